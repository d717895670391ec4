"""Positions and sums beyond 32 bits. A run holds no text, so its tables are stretched directly."""

import dataclasses

import numpy as np
import pytest
from support import record, rows, scored, span

import evalcore
from evalcore.arrays import column
from evalcore.core.tables import with_column
from evalcore.evaluation import unwrap
from evalcore.run.data import RunData

LONGEST = 100_000_000


def stretched(run, lengths, scored_chars):
    """The same spans, in documents with more text after them."""
    documents = unwrap(run).tables.documents
    for name, values in (("length", lengths), ("scored_chars", scored_chars)):
        documents = with_column(documents, name, np.full(len(documents), values, dtype=np.int32))
    return evalcore.Run(
        RunData(unwrap(run).manifest, dataclasses.replace(unwrap(run).tables, documents=documents))
    )


@pytest.mark.parametrize("scored_chars", [100_000, LONGEST], ids=["offsets", "ranks too"])
@pytest.mark.parametrize("filters", [{}, {"gold_types": "PERSON"}], ids=["all", "filtered"])
def test_an_axis_of_sixty_billion_characters_changes_no_figure(scored_chars, filters):
    run = evalcore.demo_run()
    small, large = (
        each.evaluate(threshold=0.6, **filters)
        for each in (run, stretched(run, LONGEST, scored_chars))
    )
    assert unwrap(large).index.gold.spans.end.max() > 2**35
    reports = small.to_dict(), large.to_dict()
    for report in reports:
        for cell in (report, *report["per_language"].values()):
            del cell["micro"]["chars"]["tn"]
            cell["over_redaction"] = cell["over_redaction"]["chars"]
        del report["per_slice"]
    assert reports[0] == reports[1]
    for table in ("failures", "fix_first", "confusion", "boundary_errors", "threshold_curve"):
        assert rows(getattr(small, table)()) == rows(getattr(large, table)()), table


@pytest.mark.parametrize("nested", [21, 22, 43, 65])
def test_nested_spans_whose_sizes_add_up_beyond_32_bits_are_counted_once(nested):
    gold = [record("a", [span(n, 100) for n in range(nested)], "x" * 100)]
    run = stretched(scored(gold, [record("a", [span(1, 100)])]), LONGEST, LONGEST)
    sides = {"gold": unwrap(run).tables.gold, "predictions": unwrap(run).tables.predictions}
    for side in sides:
        for name in ("end", "rank_end"):
            ends = np.full_like(column(sides[side], name), LONGEST)
            sides[side] = with_column(sides[side], name, ends)
    report = (
        evalcore.Run(
            RunData(unwrap(run).manifest, dataclasses.replace(unwrap(run).tables, **sides))
        )
        .evaluate()
        .to_dict()
    )
    counts = report["micro"]["chars"]
    assert [counts[name] for name in ("tp", "fn", "fp")] == [LONGEST - 1, 1, 0]
