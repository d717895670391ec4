"""Which kinds of document make a metric's micro and macro values differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.documents import identified
from evalcore.analysis.frames import frame, table
from evalcore.arrays import Floats, Ints, encoded
from evalcore.core.estimates import Estimate
from evalcore.core.metrics import METRICS
from evalcore.core.tables import SLICE
from evalcore.display import counted, interval, percent, points
from evalcore.errors import validate_choice
from evalcore.languages import language_name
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


def gap_headline(metric: str, of: Estimate, shares: pd.DataFrame) -> list[str]:
    """The answer, then the reason and what the terms mean."""
    title, weight = METRICS[metric].title, METRICS[metric].weight
    if of.value is None or of.macro is None:
        return [f"{title} is undefined here: there are no {weight}."]
    figures = (
        f"{title} is {percent(of.value)} micro and {percent(of.macro)} macro: a gap of "
        f"{points(of.value - of.macro)} points. Micro pools all {weight}, so long documents count "
        f"for more. Macro averages the {counted(of.macro_documents, 'document')} that have any."
    )
    if shares.empty:
        scale = f"Micro's own 95% interval is {interval([of.low or 0, of.high or 0])}."
        return ["The gap between micro and macro is too small to explain.", f"{figures} {scale}"]
    top = shares.to_dict("records")[0]
    who, share = _documents(top["by"], top["group"], weight), f"{top['share_of_gap']:.0%}"
    if top["as_a_whole"] < top["share_of_gap"] / 2:
        low, high = ("short", "long") if of.value > of.macro else ("long", "short")
        reason = f"Among them, the {low} ones score lower than the {high} ones."
    else:
        mean_size = of.denominator / of.macro_documents
        length = "short" if top["mean_size"] < mean_size else "long"
        who = f"{length} {who}"
        reason = (
            f"They average {top['mean_size']:,.1f} {weight}, against {mean_size:,.1f} overall, and "
            f"score {percent(top['mean_score'])}, against {percent(of.macro)}."
        )
    if top["share_of_gap"] > 1.005:
        share, reason = "all", f"{reason} The other documents pull the opposite way."
    answer = f"{who[0].upper()}{who[1:]} make {share} of the gap between micro and macro."
    return [answer, reason, figures]


def _documents(by: str, group: str, weight: str) -> str:
    if by == LENGTH:
        return f"documents ({group} {weight})"
    if by == "language" and not language_name(group).startswith("language "):
        return f"{language_name(group)} documents"
    return f"documents with {by.removeprefix(SLICE)} {group}"


def gap_terms(evaluation: RunEvaluation, metric: str) -> tuple[Ints, Ints, Floats, Floats]:
    """The rows where the metric is defined, their sizes and scores, and their terms of the gap."""
    above, below = METRICS[validate_choice(metric, METRICS, "metric")].terms(evaluation.outcomes)
    rows = np.flatnonzero(below)
    score = above[rows] / below[rows]
    weight = below[rows] / max(below.sum(), 1)
    count = max(len(rows), 1)
    return rows, below[rows], score, (weight - 1 / count) * (score - score.sum() / count)


def divergence(evaluation: RunEvaluation, metric: str) -> pd.DataFrame:
    """Each document's term of micro minus macro, largest first. The terms add up to the gap."""
    rows, size, score, term = gap_terms(evaluation, metric)
    gap = term.sum()
    # With no gap, rounding noise would otherwise be shown as enormous shares.
    share = term / gap if abs(gap) > 1e-12 else np.full(len(rows), np.nan)
    order = np.argsort(-np.abs(term), kind="stable")
    columns = {
        "score": score,
        "size": size,
        "weight": size / max(size.sum(), 1),
        "contribution": term,
        "share_of_gap": share,
    }
    return frame(identified(evaluation, rows[order]) | {k: of[order] for k, of in columns.items()})
