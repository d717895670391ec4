"""Near misses: the wrong type, and the wrong boundary."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, running_maximum
from evalcore.core.axis import Pieces, within
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


MISSED, SPURIOUS = "(missed)", "(spurious)"


def confusion(evaluation: RunEvaluation) -> pd.DataFrame:
    """Each gold span once, and each prediction that overlaps no gold once, as spurious.

    A gold span counts under its own type if a prediction of that type overlaps it, else under
    the type of the first prediction that does, else as missed.
    """
    index, outcomes = evaluation.index, evaluation.outcomes
    none = len(index.types)
    # A typed match settles most spans, but equal bounds do not prove that fragments overlap.
    contiguous = index.gold.pieces.span is None and index.predictions.pieces.span is None
    settled = outcomes.matched_typed & contiguous
    found_as = np.where(settled, index.gold_type, none)
    gold = index.gold.pieces
    gold = gold.take(np.flatnonzero(gold.from_spans(outcomes.overlapped & ~settled)))
    owner = gold.span
    assert owner is not None
    predicted, predicted_type = _active_near(evaluation, gold.start, gold.end)
    first, overlapped = _first_overlapping(predicted.start, predicted.end, gold.start, gold.end)
    found_as[owner[overlapped]] = predicted_type[first[overlapped]]

    # Each type gets its own stretch of the axis, where only that type can overlap.
    stretch = np.int64(max(gold.end.max(initial=0), predicted.end.max(initial=0))) + 1
    order = np.argsort(predicted_type, kind="stable")
    lane, gold_lane = predicted_type[order] * stretch, gold.from_spans(index.gold_type) * stretch
    _, by_own_type = _first_overlapping(
        predicted.start[order] + lane,
        predicted.end[order] + lane,
        gold.start + gold_lane,
        gold.end + gold_lane,
    )
    found_as[owner[by_own_type]] = index.gold_type[owner[by_own_type]]

    spurious = index.predicted_type[outcomes.counted & ~index.annotated.touches_prediction]
    width = none + 1
    counts = np.bincount(
        np.concatenate([index.gold_type * width + found_as, none * width + spurious])
    )
    cells = np.flatnonzero(counts)
    return frame(
        {
            "gold_type": named(cells // width, [*index.types, SPURIOUS]),
            "predicted_type": named(cells % width, [*index.types, MISSED]),
            "spans": counts[cells],
        }
    )


def boundary_errors(evaluation: RunEvaluation) -> pd.DataFrame:
    """Gold spans that were overlapped but not matched exactly, by side and size, commonest first.

    The predictions on a span are taken together. A span wrong at both sides counts at each, and
    one that is right at both but predicted in several parts has the side "inside".
    """
    index, outcomes = evaluation.index, evaluation.outcomes
    rows = np.flatnonzero(outcomes.overlapped & ~outcomes.matched_exactly)
    start, end = index.gold.spans.start[rows], index.gold.spans.end[rows]
    predicted, _ = _active_near(evaluation, start, end)
    first, _ = _first_overlapping(predicted.start, predicted.end, start, end)
    reach = running_maximum(predicted.end)[np.searchsorted(predicted.start, end)]
    too_short = np.concatenate([predicted.start[first] - start, end - reach, np.zeros_like(end)])
    wrong = (too_short != 0).reshape(3, -1)
    wrong[2] = ~wrong.any(axis=0)
    at = np.flatnonzero(wrong)
    span, excess = np.tile(rows, 3)[at], too_short[at]
    errors = frame(
        {
            "type": named(index.gold_type[span], index.types),
            "side": named(np.repeat([0, 1, 2], len(rows))[at], ["start", "end", "inside"]),
            "prediction": named(np.sign(excess) + 1, ["too long", "split", "too short"]),
            "chars": np.abs(excess),
            "leaking": outcomes.leaks[span],
        }
    )
    counts = errors.groupby(["type", "side", "prediction", "chars"], as_index=False).agg(
        spans=("leaking", "size"), leaking=("leaking", "sum")
    )
    return counts.sort_values("spans", ascending=False, kind="stable", ignore_index=True)


def _active_near(evaluation: RunEvaluation, low: Ints, high: Ints) -> tuple[Pieces, Ints]:
    """The active predictions that may overlap any [low, high), and their types."""
    pieces = evaluation.index.predictions.pieces
    first = np.searchsorted(running_maximum(pieces.end)[1:], low, side="right")
    after = np.maximum(first, np.searchsorted(pieces.start, high))
    near = within(first, after, len(pieces.start))
    active = pieces.take(np.flatnonzero(near & pieces.from_spans(evaluation.outcomes.active)))
    return active, active.from_spans(evaluation.index.predicted_type)


def _first_overlapping(start: Ints, end: Ints, low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """For each [low, high), the first sorted range to end after low; and where that overlaps."""
    first = np.searchsorted(running_maximum(end)[1:], low, side="right")
    return first, np.flatnonzero(first < np.searchsorted(start, high))
