"""Warn when most predictions miss the gold by the same offset, which suggests a counting error."""

from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import Message
from evalcore.read.schema import ORIGIN

_SAMPLED_GOLD_SPANS = 200  # This many are compared in each batch.
_WARNING = (
    "Most predictions miss a gold span by the same distance: {start:+} at the start and {end:+} "
    "at the end. They were scored as given. "
)
_FIXES = {
    (0, -1): "If their end is the last character, give {offset_unit:inclusive-end}.",
    (0, 1): "If the gold's end is the last character, give {gold_offset_unit:inclusive-end}.",
}

# A key is the difference in start and in end between a predicted span and a gold span.
# The key None holds the number of spans that could have matched.
Shifts = Counter[tuple[int, int] | None]


def count_shifts(gold: pa.Table, predictions: pa.Table) -> Shifts:
    """Count the exact matches and the commonest shifts in a sample of one batch's spans."""
    if ORIGIN in predictions.column_names:
        predictions = predictions.filter(predictions[ORIGIN].is_null())  # Leave out near misses.
    gold_rows, predicted_rows = _as_rows(gold.slice(0, _SAMPLED_GOLD_SPANS)), _as_rows(predictions)
    is_comparable = np.isin(predicted_rows[:, 0], gold_rows[:, 0]) & (predicted_rows[:, 1] >= 0)
    predicted_rows = predicted_rows[is_comparable][: 4 * _SAMPLED_GOLD_SPANS]
    gold_index, predicted_index = np.nonzero(gold_rows[:, None, 0] == predicted_rows[None, :, 0])
    differences = (predicted_rows[predicted_index] - gold_rows[gold_index])[:, 1:]
    has_similar_length = abs(differences[:, 0] - differences[:, 1]) <= 1
    shifts = Shifts(map(tuple, differences[has_similar_length].tolist()))
    possible = min(len(gold_rows), len(predicted_rows))
    return Shifts({**dict(shifts.most_common(3)), (0, 0): shifts[0, 0], None: possible})


def _as_rows(spans: pa.Table) -> NDArray[np.int64]:
    return np.stack([spans[name].to_numpy() for name in ("document", "start", "end")], axis=1)


def shift_warnings(shifts: Shifts) -> list[Message]:
    """Return a warning if one shift explains at least half of the spans and few match exactly."""
    shift, count = next(((s, n) for s, n in shifts.most_common() if s), ((0, 0), 0))
    if count < max(3, shifts[None] / 2) or 4 * shifts[0, 0] > count:
        return []
    fix = _FIXES.get(shift, "Check that both sides count from 0, in the same text.")
    return [Message("constant_offset", _WARNING + fix, start=shift[0], end=shift[1])]
