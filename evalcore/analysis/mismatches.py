"""Where predictions disagree with the gold: false alarms, wrong types and wrong boundaries."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.extraction import errors_of
from evalcore.analysis.frames import UNDEFINED, frame, named, table
from evalcore.analysis.span_difference import over_masked
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, compacted, running_maximum
from evalcore.core.axis import Pieces, within
from evalcore.core.bounds import Tally
from evalcore.core.estimates import rows_of
from evalcore.display import NOT_APPLICABLE, Table, percent
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd

MISSED, SPURIOUS = "(missed)", "(spurious)"
_COUNT_TITLES = {
    "predictions": "Predictions",
    "spurious": "Outside the gold",
    "over_masked_chars": "Over-redacted characters",
}
_PRECISION_COLUMNS = (
    *("type", "predictions", "spurious", "over_masked_chars"),
    *("typed_precision", "typed_low", "typed_high"),
    *("overlap_precision", "overlap_low", "overlap_high"),
)


def precision_by_type(evaluation: RunEvaluation) -> pd.DataFrame:
    """Tabulate the precision of each predicted type, with the most over-redaction first.

    A character that two types mask counts under both.
    """
    index, rows = evaluation.index, np.flatnonzero(evaluation.outcomes.counted)
    unused = ["over_masked_chars"] if task_of(evaluation) is EXTRACTION else []
    if not len(rows):
        return table([], _PRECISION_COLUMNS).drop(columns=unused)
    used_types, cell = compacted(index.predicted_type[rows], len(index.types))
    tally = Tally(evaluation.units, index.predictions.document[rows], cell, len(used_types))
    typed_rates = rows_of(tally.rate(index.is_correct[rows]))
    overlap_rates = rows_of(tally.rate(index.for_precision.gold.touches_prediction[rows]))
    if not index.has_types:
        typed_rates = [UNDEFINED] * len(used_types)
    spurious_rows = rows[~index.annotated.touches_prediction[rows]]
    spurious = np.bincount(index.predicted_type[spurious_rows], minlength=len(index.types))
    excess = over_masked(evaluation)
    excess_type = index.predicted_type[excess.rows]
    chars = np.bincount(excess_type, excess.chars_once(excess_type), len(index.types))
    result: list[tuple[Any, ...]] = [
        (
            *(index.types[code], overlap.denominator, spurious[code], int(chars[code])),
            *(typed.value, typed.low, typed.high),
            *(overlap.value, overlap.low, overlap.high),
        )
        for code, typed, overlap in zip(used_types, typed_rates, overlap_rates, strict=True)
    ]
    chars_column = _PRECISION_COLUMNS.index("over_masked_chars")
    result.sort(key=lambda row: -row[chars_column])
    return table(result, _PRECISION_COLUMNS).drop(columns=unused)


def precision_table(precisions: pd.DataFrame) -> Table:
    """Format the result of `precision_by_type`."""

    def with_interval(row: Any, kind: str) -> str:
        value, low, high = row[f"{kind}_precision"], row[f"{kind}_low"], row[f"{kind}_high"]
        if math.isnan(value):
            return NOT_APPLICABLE
        return f"{percent(value)} ({percent(low)} to {percent(high)})"

    counts = {name: title for name, title in _COUNT_TITLES.items() if name in precisions}
    rows = [
        (
            row["type"],
            *(f"{row[count]:,}" for count in counts),
            with_interval(row, "overlap"),
            with_interval(row, "typed"),
        )
        for row in precisions.to_dict("records")
    ]
    precisions_shown = ("Precision (any overlap)", "Precision (exact span and type)")
    return Table(("Predicted type", *counts.values(), *precisions_shown), rows)


def confusion(evaluation: RunEvaluation) -> pd.DataFrame:
    """Count gold spans by their gold and predicted types, and spurious predictions by type."""
    index, no_type = evaluation.index, len(evaluation.index.types)
    if task_of(evaluation) is EXTRACTION:
        errors = errors_of(evaluation)
        paired, spurious = (
            errors.of_cause("wrong boundary", "wrong type"),
            errors.of_cause("spurious"),
        )
        found_as = np.where(evaluation.outcomes.matched_typed, index.gold_type, no_type)
        found_as[paired.gold] = index.predicted_type[paired.prediction]
        spurious_types = spurious.type
    else:
        found_as = _predicted_type_of_gold(evaluation)
        is_spurious = evaluation.outcomes.counted & ~index.annotated.touches_prediction
        spurious_types = index.predicted_type[is_spurious]
    width = no_type + 1
    gold_cells = index.gold_type * width + found_as
    spurious_cells = no_type * width + spurious_types
    counts = np.bincount(np.concatenate([gold_cells, spurious_cells]))
    cells = np.flatnonzero(counts)
    return frame(
        {
            "gold_type": named(cells // width, [*index.types, SPURIOUS]),
            "predicted_type": named(cells % width, [*index.types, MISSED]),
            "spans": counts[cells],
        }
    )


def _predicted_type_of_gold(evaluation: RunEvaluation) -> Ints:
    """Return the type that each gold span was found as, or the number of types if it was missed.

    That is its own type if a prediction of that type overlaps it, and otherwise the type of the
    first prediction that does.
    """
    index, outcomes = evaluation.index, evaluation.outcomes
    # A typed match settles most spans, but equal bounds do not prove that fragments overlap.
    no_fragments = index.gold.pieces.span is None and index.predictions.pieces.span is None
    settled = outcomes.matched_typed & no_fragments
    found_as = np.where(settled, index.gold_type, len(index.types))
    gold = index.gold.pieces
    gold = gold.take(np.flatnonzero(gold.from_spans(outcomes.overlapped & ~settled)))
    assert gold.span is not None
    predicted, predicted_type = _active_near(evaluation, gold.start, gold.end)
    first, overlapped = _first_overlapping(predicted.start, predicted.end, gold.start, gold.end)
    found_as[gold.span[overlapped]] = predicted_type[first[overlapped]]

    # Each type is shifted to its own part of the axis, where only that type can overlap it.
    axis_length = np.int64(max(gold.end.max(initial=0), predicted.end.max(initial=0))) + 1
    order = np.argsort(predicted_type, kind="stable")
    predicted_shift = predicted_type[order] * axis_length
    gold_shift = gold.from_spans(index.gold_type) * axis_length
    _, overlapped_by_own_type = _first_overlapping(
        predicted.start[order] + predicted_shift,
        predicted.end[order] + predicted_shift,
        gold.start + gold_shift,
        gold.end + gold_shift,
    )
    spans = gold.span[overlapped_by_own_type]
    found_as[spans] = index.gold_type[spans]
    return found_as


def boundary_errors(evaluation: RunEvaluation) -> pd.DataFrame:
    """Count the gold spans that were overlapped but not matched exactly, by type, side and size.

    The predictions on a span are taken together. A span that is wrong at both sides counts at each,
    and one that is right at both but predicted in several parts has the side "inside".
    """
    index, outcomes = evaluation.index, evaluation.outcomes
    rows, predicted_start, predicted_end = _wrong_boundaries(evaluation)
    start, end = index.gold.spans.start[rows], index.gold.spans.end[rows]
    # This has a row for each side, and is negative where the prediction is too long.
    shortfall = np.stack([predicted_start - start, end - predicted_end, np.zeros_like(end)])
    is_wrong = shortfall != 0
    is_wrong[2] = ~is_wrong.any(axis=0)
    side, position = np.nonzero(is_wrong)
    span, chars = rows[position], shortfall[side, position]
    errors = frame(
        {
            "type": named(index.gold_type[span], index.types),
            "side": named(side, ["start", "end", "inside"]),
            "prediction": named(np.sign(chars) + 1, ["too long", "split", "too short"]),
            "chars": np.abs(chars),
            "leaking": outcomes.leaks[span],
        }
    )
    counts = errors.groupby(["type", "side", "prediction", "chars"], as_index=False).agg(
        spans=("leaking", "size"), leaking=("leaking", "sum")
    )
    if task_of(evaluation) is EXTRACTION:
        counts = counts.drop(columns="leaking")
    return counts.sort_values("spans", ascending=False, kind="stable", ignore_index=True)


def _wrong_boundaries(evaluation: RunEvaluation) -> tuple[Ints, Ints, Ints]:
    """Return the gold spans with a wrong boundary, and where their predictions start and end."""
    index, outcomes = evaluation.index, evaluation.outcomes
    if task_of(evaluation) is EXTRACTION:
        errors, spans = errors_of(evaluation).of_cause("wrong boundary"), index.predictions.spans
        return errors.gold, spans.start[errors.prediction], spans.end[errors.prediction]
    rows = np.flatnonzero(outcomes.overlapped & ~outcomes.matched_exactly)
    start, end = index.gold.spans.start[rows], index.gold.spans.end[rows]
    predicted, _ = _active_near(evaluation, start, end)
    first, _ = _first_overlapping(predicted.start, predicted.end, start, end)
    furthest_end = running_maximum(predicted.end)[np.searchsorted(predicted.start, end)]
    return rows, predicted.start[first], furthest_end


def _active_near(evaluation: RunEvaluation, start: Ints, end: Ints) -> tuple[Pieces, Ints]:
    """Return the active predictions that may overlap any of these ranges, and their types."""
    pieces = evaluation.index.predictions.pieces
    first = np.searchsorted(running_maximum(pieces.end)[1:], start, side="right")
    stop = np.maximum(first, np.searchsorted(pieces.start, end))
    is_near = within(first, stop, len(pieces.start))
    active = pieces.take(np.flatnonzero(is_near & pieces.from_spans(evaluation.outcomes.active)))
    return active, active.from_spans(evaluation.index.predicted_type)


def _first_overlapping(
    start: Ints, end: Ints, query_start: Ints, query_end: Ints
) -> tuple[Ints, Ints]:
    """Return the first sorted range to end after each query starts, and which queries overlap."""
    first = np.searchsorted(running_maximum(end)[1:], query_start, side="right")
    return first, np.flatnonzero(first < np.searchsorted(start, query_end))
