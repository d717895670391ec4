"""A context window that the model does not declare."""

import numpy as np
import pyarrow as pa
import pytest
from support import DATA, needs_data, read_jsonl, record, scored, span

from evalcore.run.findings import silent_window
from evalcore.run.tables import Tables


def test_leaks_past_the_last_prediction_are_blamed_on_the_window():
    names = [span(at, at + 3) for at in range(0, 2000, 100)]
    gold = [record(f"d{n}", names, "Ann " * 500 + str(n)) for n in range(5)]
    run = scored(gold, [record(f"d{n}", names[1:6]) for n in range(5)])
    report = run.evaluate().to_dict()
    assert report["causes"]["past the model's window"] == 5 * 14
    assert report["causes"]["never detected"] == 5
    assert "No prediction ends after character 503" in report["warnings"][0]


def test_a_type_that_is_never_found_is_no_window():
    found, late = [span(at, at + 3) for at in range(0, 600, 100)], span(1900, 1903, "ID")
    gold = [record(f"d{n}", [*found, late], "Ann " * 500 + str(n)) for n in range(20)]
    assert not scored(gold, [record(f"d{n}", found) for n in range(20)]).manifest["warnings"]


def simulated(random, window):
    """30 documents of very unequal length. Recall differs by document, and some are all missed."""
    length = (random.lognormal(7.5, 0.8, 30) + 50).astype(np.int32)
    document = np.repeat(np.arange(30, dtype=np.int32), length // 150 + 1)
    start = (random.random(len(document)) * (length[document] - 10)).astype(np.int32)
    start = start[np.lexsort([start, document])]
    bounds = {"start": start, "end": start + 8, "rank_start": start, "rank_end": start + 8}
    gold = pa.table({"document": document, **bounds, "type": ["NAME"] * len(start)})
    found = (random.random(len(start)) < random.beta(1.2, 0.3, 30)[document]) & (start < window)
    about = {"length": length, "scored_chars": length, "predicted": np.ones(30, dtype=bool)}
    return Tables(
        pa.table(about | {"window_end": pa.nulls(30, pa.int32())}), gold, gold.filter(found)
    )


@pytest.mark.parametrize(("window", "fewest", "most"), [(np.inf, 0, 3), (2000, 475, 500)])
def test_a_window_is_found_where_there_is_one_and_rarely_elsewhere(window, fewest, most):
    random = np.random.default_rng(0)
    found = sum(silent_window(simulated(random, window)) is not None for _ in range(500))
    assert fewest <= found <= most


@needs_data
@pytest.mark.parametrize(
    ("name", "cut"), [("pipeline-simple", True), ("pred-bert", False), ("pred-presidio", False)]
)
def test_a_real_pipeline_that_was_cut_at_512_tokens(name, cut):
    predictions = DATA / "tab" / f"{name}.jsonl"
    gold = read_jsonl(DATA / "tab" / "gold.jsonl")
    run = scored(gold, predictions, only_predicted_documents=True)
    assert bool(run.evaluate().to_dict()["causes"]["past the model's window"]) == cut
