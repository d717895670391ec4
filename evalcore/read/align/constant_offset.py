"""Predictions that miss the gold by one constant offset: a fault of counting, not of the model."""

from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import Message

_SAMPLE = 200  # gold spans of each batch
_TOLD = (
    "Most predictions miss a gold span by the same distance: {start:+} at the start and {end:+} "
    "at the end. They were scored as given. "
)
_FIXES = {
    (0, -1): "If their end is the last character, give {offset_unit:inclusive-end}.",
    (0, 1): "If the gold's end is the last character, give {gold_offset_unit:inclusive-end}.",
}

# Pairs of spans by how far start and end differ. None counts the pairs that there could be.
Shifts = Counter[tuple[int, int] | None]


def count_shifts(gold: pa.Table, predictions: pa.Table) -> Shifts:
    def rows(table: pa.Table) -> NDArray[np.int64]:
        return np.stack([table[name].to_numpy() for name in ("document", "start", "end")], axis=1)

    ours, theirs = rows(gold.slice(0, _SAMPLE)), rows(predictions)
    theirs = theirs[np.isin(theirs[:, 0], ours[:, 0]) & (theirs[:, 1] >= 0)][: 4 * _SAMPLE]
    at, other = np.nonzero(ours[:, None, 0] == theirs[None, :, 0])
    apart = (theirs[other] - ours[at])[:, 1:]
    found = Shifts(map(tuple, apart[abs(apart[:, 0] - apart[:, 1]) <= 1].tolist()))
    return Shifts(
        {**dict(found.most_common(3)), (0, 0): found[0, 0], None: min(len(ours), len(theirs))}
    )


def shift_notices(shifts: Shifts) -> list[Message]:
    shift, count = next(((s, n) for s, n in shifts.most_common() if s), ((0, 0), 0))
    if count < max(3, shifts[None] / 2) or 4 * shifts[0, 0] > count:
        return []
    fix = _FIXES.get(shift, "Check that both sides count from 0, in the same text.")
    return [Message("constant_offset", _TOLD + fix, start=shift[0], end=shift[1])]
