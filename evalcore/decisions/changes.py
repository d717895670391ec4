"""Explain differences between two runs that are caused by the gold or by the redaction step."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from evalcore.analysis import extraction
from evalcore.analysis.gold_changes import leak_counts
from evalcore.analysis.leaks import failures
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, column, running_total
from evalcore.core.tables import with_column
from evalcore.decisions.pairing import document_rows, gold_rows_in
from evalcore.files import Json
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.ignored_words import IGNORED, flattened
from evalcore.run.manifest import Manifest
from evalcore.run.tables import Tables

if TYPE_CHECKING:
    import pandas as pd


_MOST_LISTED = 1_000


def are_versions(old: Manifest, new: Manifest) -> bool:
    """Return whether two runs use declared versions of one gold: the same texts, other spans."""
    same = ("documents_fingerprint", "documents")
    return (
        old["gold_fingerprint"] != new["gold_fingerprint"]
        and all(old.get(key) == new.get(key) for key in same)
        and any(old.get(key) != new.get(key) for key in ("annotation_version", "corrections"))
    )


def on_gold_of(baseline: RunEvaluation, candidate: RunEvaluation) -> RunEvaluation | None:
    """Evaluate the baseline's predictions against the candidate's version of the gold.

    Returns None if the two golds are not versions of each other, or if the baseline is redacted
    text that would have to be aligned again.
    """
    old, new = baseline.run, candidate.run
    rows = document_rows(old.tables, new.tables)
    if not are_versions(old.manifest, new.manifest) or (rows < 0).any():
        return None
    if not old.tables.is_redacted_text:
        tables = _with_new_gold(old.tables, new.tables, rows)
    elif (
        old.manifest["inputs"]["predictions"]["digest"]
        == new.manifest["inputs"]["predictions"]["digest"]
    ):
        tables = replace(new.tables, uncorrected=None)
    else:
        return None  # The masks in a redacted text were recovered with the help of the old gold.
    manifest = old.manifest.copy()
    manifest["gold_fingerprint"] = new.manifest["gold_fingerprint"]
    settings = (baseline.mode, baseline.group_by, baseline.index.scope)
    return RunData(manifest, tables, old.name).evaluate(baseline.contract, *settings)


def gold_change(before: RunEvaluation, after: RunEvaluation) -> Json:
    """Describe how the same predictions' failures differ between the old gold and the new."""
    task = task_of(after)
    old, new = (_gold_spans(side) for side in (before, after))
    leaked, leaks = (
        set(side.index.ids.filter(task.document_fails(side.outcomes)).to_pylist())
        for side in (before, after)
    )
    shared = len(old.join(new, old.column_names, join_type="left semi", use_threads=False))
    return {
        "spans_gone": len(old) - shared,
        "spans_new": len(new) - shared,
        **{
            when: extraction.totals(side) if task is EXTRACTION else leak_counts(side.outcomes)
            for when, side in (("before", before), ("after", after))
        },
        f"newly_{task.failing}": sorted(leaks - leaked),
        "fixed": sorted(leaked - leaks),
    }


def _gold_spans(evaluation: RunEvaluation) -> pa.Table:
    gold = evaluation.index.gold
    ids = evaluation.index.ids.take(gold.document)
    columns = [ids, gold.table["type"].cast(pa.string()), gold.table["start"], gold.table["end"]]
    return pa.table(columns, ["id", "type", "start", "end"])


def _with_new_gold(old: Tables, new: Tables, old_row: Ints) -> Tables:
    """Return the old run's tables with the new run's gold spans, in the old document order."""
    document = old_row.astype(np.int32)[column(new.gold, "document")]
    gold = with_column(new.gold, "document", document).take(np.argsort(document, kind="stable"))
    documents, predictions = old.documents, old.predictions
    if all(IGNORED in side.documents.column_names for side in (old, new)):
        # The gold decides which words are ignored, and so which characters are scored.
        for name in (IGNORED, "scored_chars"):
            documents = with_column(documents, name, new.documents[name].take(np.argsort(old_row)))
        versions = (old.documents[IGNORED], documents[IGNORED])
        predictions = _with_updated_ranks(predictions, column(predictions, "document"), *versions)
    return Tables(documents, gold, predictions)


def _with_updated_ranks(spans: pa.Table, document: Ints, old: pa.Array, new: pa.Array) -> pa.Table:
    """Update each span's rank among the scored characters after the ignored words change."""
    for name in ("start", "end"):
        edge = column(spans, name)
        shift = _ignored_before(old, document, edge) - _ignored_before(new, document, edge)
        ranks = (column(spans, f"rank_{name}") + shift).astype(np.int32)
        spans = with_column(spans, f"rank_{name}", ranks)
    if "fragments" not in spans.column_names:
        return spans
    lists = spans["fragments"].combine_chunks()
    owner = flattened(lists)[0]
    parts = _with_updated_ranks(
        pa.Table.from_struct_array(lists.flatten()), document[owner], old, new
    )
    offsets = running_total(np.bincount(owner, minlength=len(lists))).astype(np.int32)
    values = parts.to_struct_array().combine_chunks()
    ranked = pa.ListArray.from_arrays(offsets, values, mask=lists.is_null())
    return with_column(spans, "fragments", ranked)


def _ignored_before(ignored: pa.Array, document: Ints, offset: Ints) -> Ints:
    """Count the ignored characters before each offset, within its own document."""
    row, start, end = flattened(ignored)
    origin, first = row.astype(np.int64) << 32, document.astype(np.int64) << 32
    total, reach = running_total(end - start), np.append(0, origin + end)

    def before(position: Ints) -> Ints:
        begun = np.searchsorted(origin + start, position)
        count: Ints = total[begun] - np.maximum(reach[begun] - position, 0)
        return count

    return before(first + np.maximum(offset, 0)) - before(first)


def lost_spans(first: RunEvaluation, second: RunEvaluation) -> pd.DataFrame | None:
    """Return the gold spans that leak more in redacted text than the detector's offsets imply.

    Returns None unless one run is redacted text and the other is offsets.
    """
    offsets, text = sorted((first, second), key=lambda side: side.run.tables.is_redacted_text)
    if offsets.run.tables.is_redacted_text == text.run.tables.is_redacted_text:
        return None
    if "members" in text.run.manifest:  # An ensemble has no redacted text of its own.
        return None
    leaked_by_offsets = offsets.outcomes.leaked_chars[gold_rows_in(offsets, text)]
    rows = np.flatnonzero(text.outcomes.leaked_chars > leaked_by_offsets)
    return failures(text, rows).assign(leaked_chars_by_offsets=leaked_by_offsets[rows])


def summarise_lost_spans(lost: pd.DataFrame) -> Json:
    """Summarise the table from `lost_spans` for a comparison's JSON."""
    return {
        "lost_spans": len(lost),
        "fully_masked_by_offsets": int((lost["leaked_chars_by_offsets"] == 0).sum()),
        "lost_chars": int((lost["leaked_chars"] - lost["leaked_chars_by_offsets"]).sum()),
        "documents": int(lost["document_id"].nunique()),
        "by_type": dict(Counter(lost["type"]).most_common()),
        "by_cause": dict(Counter(lost["cause"]).most_common()),
        "spans": lost.head(_MOST_LISTED).to_dict("records"),
    }
