"""Which kinds of document make a metric's micro and macro values differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.documents import gap_terms
from evalcore.analysis.frames import table
from evalcore.arrays import Ints, encoded
from evalcore.core.estimates import Estimate
from evalcore.core.tables import SLICE
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


LENGTH = "length"
_ALWAYS_SMALL, _NEVER_SMALL = 0.001, 0.05
_COLUMNS = ("by", "group", "documents", "mean_size", "mean_score", "share_of_gap", "as_a_whole")


def is_small(of: Estimate) -> bool:
    """Under a tenth of a point, or under five points and within micro's own 95% interval.

    Near 100% a few tenths can double the misses, so it must also be under half of those.
    """
    if of.value is None or of.macro is None or of.low is None or of.high is None:
        return True
    gap = abs(of.value - of.macro)
    limit = min(_NEVER_SMALL, (1 - of.value) / 2)
    return gap < _ALWAYS_SMALL or (gap < limit and of.low <= of.macro <= of.high)


def shares(evaluation: RunEvaluation, metric: str) -> pd.DataFrame:
    """The documents' shares of the gap, summed by language, by each slice and by length.

    `as_a_whole` is the part of a share that comes from the group's mean size and score. The rest
    comes from differences within it. The group that most exceeds its share of documents is first.
    """
    if is_small(evaluation.estimates()[0].estimates[metric]):
        return table([], _COLUMNS)  # shares of next to nothing are noise
    rows, size, score, term = gap_terms(evaluation, metric)
    found: list[tuple[Any, ...]] = []
    for by, group, names in _groupings(evaluation, rows, size):
        count = np.bincount(group)
        sizes, scores, terms = (np.bincount(group, of) for of in (size, score, term))
        for code in np.flatnonzero((count > 0) & (count < len(rows))).tolist():
            means = sizes[code] / count[code], scores[code] / count[code]
            whole = count[code] / len(rows) * (means[0] / size.mean() - 1)
            parts = np.array([terms[code], whole * (means[1] - score.mean())]) / term.sum()
            found.append((by, names[code], count[code], *means, *parts))
    return table(sorted(found, key=lambda row: row[2] / len(rows) - row[5]), _COLUMNS)


def _groupings(
    evaluation: RunEvaluation, rows: Ints, size: Ints
) -> Iterator[tuple[str, Ints, Sequence[str]]]:
    tables = evaluation.index.tables
    for field in ("language", *tables.fields(SLICE)):
        group, names = encoded(tables.slice_column(field))
        yield (field if field == "language" else SLICE + field), group[rows], names
    quartiles = np.unique(np.quantile(size, [0.25, 0.5, 0.75, 1], method="lower"))
    if len(quartiles) == 1:  # most documents are of the largest size
        quartiles = np.r_[quartiles - 1, quartiles]
    ends = pairwise([int(size.min()) - 1, *quartiles.tolist()])
    names = [f"{high:,}" if low + 1 == high else f"{low + 1:,} to {high:,}" for low, high in ends]
    yield LENGTH, np.searchsorted(quartiles, size), names
