"""The table of all gold and predicted spans, with how each one is matched."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from evalcore.analysis.documents import identified
from evalcore.analysis.extraction import errors_of
from evalcore.analysis.frames import frame
from evalcore.analysis.leaks import CAUSES, span_causes
from evalcore.analysis.span_difference import (
    SpanDifference,
    leaked,
    listed_predictions,
    over_masked,
)
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, Mask, column, distinct, encoded
from evalcore.core.index import Index
from evalcore.core.scope import Scope
from evalcore.read.schema import ORIGIN
from evalcore.run.data import RunEvaluation, RunIndex
from evalcore.run.source import Moved, texts_of

if TYPE_CHECKING:
    import pandas as pd

MATCHES = ("exact", "wrong type", "boundary", "missed", "spurious", "unused")
_EXACT, _WRONG_TYPE, _BOUNDARY, _MISSED, _SPURIOUS, _UNUSED = map(np.int8, range(len(MATCHES)))
MENTIONS = ("first", "later")
CONTEXT = 40  # This many characters are quoted on each side of a span.


def span_table(evaluation: RunEvaluation, text: bool, source: Moved) -> pd.DataFrame:
    """Tabulate the gold and predicted spans in text order, and quote them if `text` is true."""
    index, outcomes = evaluation.index, evaluation.outcomes
    gold, predictions = index.gold, index.predictions
    # These row numbers run through the gold spans and then through the predictions.
    shown = np.flatnonzero(listed_predictions(evaluation) & index.judged)
    rows = np.concatenate([np.arange(len(gold)), len(gold) + shown])
    starts = np.concatenate([gold.spans.start, predictions.spans.start[shown]])
    rows = rows[np.argsort(starts, kind="stable")]

    def merged(gold_values: Any, predicted_values: Any) -> Any:
        """Return one column of the table, given each side's array or constant."""
        sides = ((gold_values, len(gold)), (predicted_values, len(predictions)))
        return np.concatenate([np.broadcast_to(values, size) for values, size in sides])[rows]

    document, start, end = (
        merged(column(gold.table, name), column(predictions.table, name))
        for name in ("document", "start", "end")
    )
    scores, identity = evaluation.policy.scores, identified(evaluation, document)
    document_length = np.maximum(column(index.tables.documents, "length"), 1)[document]
    columns = {
        "document_id": identity["document_id"],
        "side": _names((rows >= len(gold)).view(np.int8), ("gold", "prediction")),
        "type": _names(merged(index.gold_type, index.predicted_type), index.types),
        "start": start,
        "end": end,
        "score": merged(np.nan, np.where(np.isfinite(scores), scores, np.nan)),
        "language": identity["language"],
        "match": _names(merged(gold_matches(evaluation), predicted_matches(evaluation)), MATCHES),
        "length": end - start,
        "position": np.where(start < 0, np.nan, start) / document_length,
        "leaked_chars": merged(outcomes.leaked_chars, np.int32(0)),
        "over_masked_chars": merged(np.int32(0), over_masked(evaluation).chars),
        "cause": _names(merged(span_causes(evaluation), np.int8(-1)), CAUSES),
    }
    if "entity" in gold.table.column_names:
        columns["mention"] = _names(merged(mentions(index), np.int8(-1)), MENTIONS)
    if "identifier" in gold.table.column_names:
        kind, kinds = encoded(gold.table["identifier"])
        columns["identifier"] = _names(merged(kind, np.int32(-1)), kinds)
    if ORIGIN in predictions.table.column_names:
        origin, origins = encoded(predictions.table[ORIGIN])
        columns[ORIGIN] = _names(merged(np.int32(-1), origin), origins)
    if text:
        texts = texts_by_row(evaluation, document, source)
        leaks, excess = leaked(evaluation), over_masked(evaluation)
        columns |= quoted_in_context(texts, document, start, end)
        columns["leaked"] = _names(merged(_string_codes(leaks), -1), leaks.strings(texts))
        columns["over_masked"] = _names(merged(-1, _string_codes(excess)), excess.strings(texts))
    return frame(columns)


def gold_matches(evaluation: RunEvaluation) -> Ints:
    """Return how each gold span is matched, as a position in MATCHES."""
    outcomes = evaluation.outcomes
    if task_of(evaluation) is EXTRACTION:
        matches = np.where(outcomes.matched_typed, _EXACT, _MISSED)
        matches[errors_of(evaluation).of_cause("wrong type").gold] = _WRONG_TYPE
        matches[errors_of(evaluation).of_cause("wrong boundary").gold] = _BOUNDARY
        return matches
    tests = [outcomes.matched_typed, outcomes.matched_exactly, outcomes.overlapped]
    return np.select(tests, [_EXACT, _WRONG_TYPE, _BOUNDARY], _MISSED)


def predicted_matches(evaluation: RunEvaluation) -> Ints:
    """Return how each prediction is matched, as a position in MATCHES.

    A prediction on gold that the filters leave out is not spurious.
    """
    index, unused = evaluation.index, ~evaluation.outcomes.active
    if task_of(evaluation) is EXTRACTION:
        matches = np.select([unused, index.is_correct], [_UNUSED, _EXACT], _SPURIOUS)
        matches[errors_of(evaluation).of_cause("wrong boundary").prediction] = _BOUNDARY
        matches[errors_of(evaluation).of_cause("wrong type").prediction] = _WRONG_TYPE
        return matches
    if index.gold is not index.annotated:
        index = index.memo.get("all gold", lambda: RunIndex(index.tables, Scope()))
    tests = [unused, index.is_correct, index.exact_match >= 0, index.gold.touches_prediction]
    return np.select(tests, [_UNUSED, _EXACT, _WRONG_TYPE, _BOUNDARY], _SPURIOUS)


def mentions(index: Index) -> Ints:
    """Return each gold span's position in MENTIONS. A span without a link is a first mention."""

    def compute() -> Ints:
        # All of the gold is searched, because the filters may leave the first mention out.
        gold = index.annotated.table
        entity = gold["entity"].fill_null(-1).to_numpy()
        keys = (column(gold, "document").astype(np.int64) << 32) + entity
        is_later: Mask = entity >= 0
        is_later[np.unique(keys, return_index=True)[1]] = False
        return is_later[index.scope.gold(index.tables)].view(np.int8)

    return index.memo.get("mentions", compute)


def texts_by_row(evaluation: RunEvaluation, documents: Ints, source: Moved) -> dict[int, str]:
    """Read the texts of the documents in these rows from the gold file."""
    rows = distinct(documents)
    ids = evaluation.index.ids.take(rows).to_pylist()
    texts = texts_of(evaluation.run.manifest, ids, source)
    return {row: texts[name] for row, name in zip(rows.tolist(), ids, strict=True)}


def quoted_in_context(
    texts: Mapping[int, str], document: Ints, start: Ints, end: Ints
) -> dict[str, pa.Array]:
    """Return the "before", "quote" and "after" columns. A span with no offsets has nulls."""
    span_texts = [texts[row] for row in document.tolist()]

    def cut(starts: Ints, ends: Ints) -> pa.Array:
        bounds = zip(span_texts, np.maximum(starts, 0).tolist(), ends.tolist(), strict=True)
        quotes = [text[low:high] for text, low, high in bounds]
        return pa.array(quotes, pa.large_string(), mask=start < 0)

    return {
        "before": cut(start - CONTEXT, np.maximum(start, 0)),
        "quote": cut(start, end),
        "after": cut(end, end + CONTEXT),
    }


def _string_codes(difference: SpanDifference) -> Ints:
    """Return each span's position in the list from `difference.strings`, or -1 if it has none."""
    codes = np.full(len(difference.spans), -1)
    codes[difference.rows] = np.arange(len(difference.rows))
    return codes


def _names(codes: Ints, names: Collection[str]) -> pa.Array:
    """Return the name of each code, or null for -1, as strings that pandas need not copy."""
    return pa.array(names, pa.large_string()).take(pa.array(codes, mask=codes < 0))
