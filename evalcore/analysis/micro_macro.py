"""Explain the gap between a metric's micro average and its macro average over documents.

The gap is a sum with one term for each document: (weight - mean weight) * (score - mean score).
A document's weight is its share of the metric's denominator, which is here called its size.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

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
_ALWAYS_SMALL_GAP = 0.001
_NEVER_SMALL_GAP = 0.05


class _GapTerms(NamedTuple):
    """The documents on which a metric is defined, and each one's term of the gap."""

    rows: Ints
    size: Ints
    score: Floats
    term: Floats


class _GroupShare(NamedTuple):
    """One row of `shares`."""

    by: str
    group: str
    documents: int
    mean_size: float
    mean_score: float
    share_of_gap: float
    as_a_whole: float


def _gap_terms(evaluation: RunEvaluation, metric: str) -> _GapTerms:
    definition = METRICS[validate_choice(metric, METRICS, "metric")]
    numerator, denominator = definition.terms(evaluation.outcomes)
    rows = np.flatnonzero(denominator)
    size, count = denominator[rows], max(len(rows), 1)
    score = numerator[rows] / size
    weight = size / max(size.sum(), 1)
    return _GapTerms(rows, size, score, (weight - 1 / count) * (score - score.sum() / count))


def divergence(evaluation: RunEvaluation, metric: str) -> pd.DataFrame:
    """Tabulate each document's term of the gap, largest first. The terms add up to the gap."""
    rows, size, score, term = _gap_terms(evaluation, metric)
    gap = term.sum()
    columns = {
        "score": score,
        "size": size,
        "weight": size / max(size.sum(), 1),
        "contribution": term,
        # With no gap, rounding noise would otherwise be shown as enormous shares.
        "share_of_gap": term / gap if abs(gap) > 1e-12 else np.full(len(rows), np.nan),
    }
    order = np.argsort(-np.abs(term), kind="stable")
    ordered = {name: values[order] for name, values in columns.items()}
    return frame(identified(evaluation, rows[order]) | ordered)


def is_small(estimate: Estimate) -> bool:
    """Return whether the gap is too small to explain.

    That is so under a tenth of a point, or under five points and within micro's own 95% interval.
    Near 100% a few tenths of a point can double the misses, so it must also be under half of those.
    """
    micro, macro, low, high = estimate.value, estimate.macro, estimate.low, estimate.high
    if micro is None or macro is None or low is None or high is None:
        return True
    gap = abs(micro - macro)
    limit = min(_NEVER_SMALL_GAP, (1 - micro) / 2)
    return gap < _ALWAYS_SMALL_GAP or (gap < limit and low <= macro <= high)


def shares(evaluation: RunEvaluation, metric: str) -> pd.DataFrame:
    """Sum the documents' shares of the gap by language, by each slice field and by length.

    `as_a_whole` is the part of a share that comes from the group's mean size and score. The rest
    comes from differences within it. The group that most exceeds its share of documents is first.
    The table is empty if the gap is small, because the shares are then noise.
    """
    if is_small(evaluation.estimates()[0].estimates[metric]):
        return table([], _GroupShare._fields)
    terms = _gap_terms(evaluation, metric)
    groups = [
        share
        for grouping in _groupings(evaluation, terms)
        for share in _group_shares(terms, *grouping)
    ]
    groups.sort(key=lambda group: group.documents / len(terms.rows) - group.share_of_gap)
    return table(groups, _GroupShare._fields)


def _groupings(
    evaluation: RunEvaluation, terms: _GapTerms
) -> Iterator[tuple[str, Ints, Sequence[str]]]:
    """Yield each way to group the documents: its name, each one's group, and the groups' names."""
    tables = evaluation.index.tables
    for field in ("language", *tables.fields(SLICE)):
        group, names = encoded(tables.slice_column(field))
        yield (field if field == "language" else SLICE + field), group[terms.rows], names
    quartiles = np.unique(np.quantile(terms.size, [0.25, 0.5, 0.75, 1], method="lower"))
    if len(quartiles) == 1:
        # Most documents have the largest size, so they are set against all the shorter ones.
        quartiles = np.concatenate([quartiles - 1, quartiles])
    edges = pairwise([int(terms.size.min()) - 1, *quartiles.tolist()])
    names = [f"{high:,}" if low + 1 == high else f"{low + 1:,} to {high:,}" for low, high in edges]
    yield LENGTH, np.searchsorted(quartiles, terms.size), names


def _group_shares(
    terms: _GapTerms, by: str, group: Ints, names: Sequence[str]
) -> Iterator[_GroupShare]:
    """Yield the share of each group that holds some, but not all, of the documents."""
    counts, documents, gap = np.bincount(group), len(terms.rows), terms.term.sum()
    sizes, scores = np.bincount(group, terms.size), np.bincount(group, terms.score)
    share_of_gap = np.bincount(group, terms.term) / gap
    overall_size, overall_score = terms.size.mean(), terms.score.mean()
    for code in np.flatnonzero((counts > 0) & (counts < documents)).tolist():
        count = counts[code]
        size, score = sizes[code] / count, scores[code] / count
        as_a_whole = count / documents * (size / overall_size - 1) * (score - overall_score) / gap
        yield _GroupShare(by, names[code], count, size, score, share_of_gap[code], as_a_whole)


def gap_headline(metric: str, estimate: Estimate, group_shares: pd.DataFrame) -> list[str]:
    """Return the headline of the page on averages, followed by the sentences that support it."""
    title, unit = METRICS[metric].title, METRICS[metric].weight
    micro, macro = estimate.value, estimate.macro
    if micro is None or macro is None:
        return [f"{title} is undefined here: there are no {unit}."]
    figures = (
        f"{title} is {percent(micro)} micro and {percent(macro)} macro: a gap of "
        f"{points(micro - macro)} points. Micro pools all {unit}, so long documents count "
        f"for more. Macro averages the {counted(estimate.macro_documents, 'document')} that "
        "have any."
    )
    if group_shares.empty:
        scale = f"Micro's own 95% interval is {interval([estimate.low or 0, estimate.high or 0])}."
        return ["The gap between micro and macro is too small to explain.", f"{figures} {scale}"]

    top = _GroupShare(*group_shares.iloc[0])
    documents = _describe_group(top, unit)
    if top.as_a_whole < top.share_of_gap / 2:
        worse, better = ("short", "long") if micro > macro else ("long", "short")
        reason = f"Among them, the {worse} ones score lower than the {better} ones."
    else:
        is_short = top.mean_size < estimate.denominator / estimate.macro_documents
        length, weight = ("short", "less") if is_short else ("long", "more")
        reason = (
            f"These {counted(top.documents, 'document')} average {percent(top.mean_score)}. "
            f"They are {length}, so they count for {weight} in micro than in macro."
        )
        documents = f"{length} {documents}"
    share = f"{top.share_of_gap:.0%}"
    if top.share_of_gap > 1.005:
        share, reason = "all", f"{reason} The other documents pull the opposite way."
    headline = f"{documents} make {share} of the gap between micro and macro."
    return [headline[0].upper() + headline[1:], reason, figures]


def _describe_group(share: _GroupShare, unit: str) -> str:
    if share.by == LENGTH:
        return f"documents ({share.group} {unit})"
    if share.by == "language" and not language_name(share.group).startswith("language "):
        return f"{language_name(share.group)} documents"
    return f"documents with {share.by.removeprefix(SLICE)} {share.group}"
