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
from evalcore.analysis.recall import group_name
from evalcore.analysis.task import task_of
from evalcore.arrays import Floats, Ints, Mask, encoded
from evalcore.core.estimates import Estimate
from evalcore.core.metrics import METRICS
from evalcore.core.tables import SLICE
from evalcore.display import percent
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


class LeadingGroup(NamedTuple):
    """The group of documents that best explains the gap."""

    name: str
    members: Mask  # This marks its rows in the table of `divergence`.
    share: _GroupShare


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
    order = _largest_first(term)
    ordered = {name: values[order] for name, values in columns.items()}
    return frame(identified(evaluation, rows[order]) | ordered)


def _largest_first(term: Floats) -> Ints:
    return np.argsort(-np.abs(term), kind="stable")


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


def groups_of(group_shares: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the rows of `shares` for one grouping, by length or else largest share first."""
    groups = group_shares[group_shares["by"] == by]
    named = groups.assign(group=[group_name(by, group) for group in groups["group"]])
    if by == LENGTH:
        return named.sort_values("mean_size")
    return named.sort_values("share_of_gap", ascending=False)


def leading_group(evaluation: RunEvaluation, metric: str) -> LeadingGroup | None:
    """Return the first group of `shares` with its documents, or None if the gap is small."""

    def find() -> LeadingGroup | None:
        group_shares = shares(evaluation, metric)
        if group_shares.empty:
            return None
        top, terms = _GroupShare(*group_shares.iloc[0]), _gap_terms(evaluation, metric)
        _, group, names = next(
            found for found in _groupings(evaluation, terms) if found[0] == top.by
        )
        members = group[_largest_first(terms.term)] == names.index(top.group)
        return LeadingGroup(_describe_group(top, METRICS[metric].weight), members, top)

    return evaluation.memo.get(("leading group", metric), find)


def gap_headline(evaluation: RunEvaluation, metric: str) -> list[str]:
    """Return the headline of the page on averages, followed by the sentences that support it."""
    title, unit = task_of(evaluation).metrics[metric], METRICS[metric].weight
    estimate = evaluation.estimates()[0].estimates[metric]
    micro, macro = estimate.value, estimate.macro
    if micro is None or macro is None:
        return [f"{title} is undefined, because there are no {unit}."]
    group = leading_group(evaluation, metric)
    if group is None:
        small = " The gap is too small to need explaining." if is_small(estimate) else ""
        return [
            f"{title} is {percent(micro)} micro and {percent(macro)} macro.",
            f"Micro pools all {unit}, and macro averages the documents' own scores.{small}",
        ]
    top = group.share
    extent = "mostly" if top.share_of_gap > 0.5 else "partly"
    return [
        f"{title} is {percent(micro)} micro but {percent(macro)} macro, "
        f"{extent} because of {group.name}.",
        _explain_share(top, estimate, unit, is_macro_lower=macro < micro),
    ]


def _explain_share(top: _GroupShare, estimate: Estimate, unit: str, is_macro_lower: bool) -> str:
    """Say how much of the gap a group causes, and why."""
    share = "the whole gap" if top.share_of_gap > 0.995 else f"{top.share_of_gap:.0%} of the gap"
    is_single = top.documents == 1
    cause = "One document causes" if is_single else f"These {top.documents:,} documents cause"
    if top.as_a_whole < top.share_of_gap / 2:
        worse, better = ("short", "long") if is_macro_lower else ("long", "short")
        return (
            f"{cause} {share}. Among them, the {worse} ones score lower than the {better} ones, "
            "and long documents count for more in micro than in macro."
        )
    is_short = top.mean_size < estimate.denominator / estimate.macro_documents
    amount, weight = ("few", "less") if is_short else ("many", "more")
    score = percent(top.mean_score)
    reason = (
        f"It scores {score} and has {amount} {unit}, so it counts"
        if is_single
        else f"They average {score} and have {amount} {unit}, so they count"
    )
    return f"{cause} {share}. {reason} for {weight} in micro than in macro."


def _describe_group(share: _GroupShare, unit: str) -> str:
    if share.by == LENGTH:
        return f"documents with {share.group} {unit}"
    if share.by == "language" and not language_name(share.group).startswith("language "):
        return f"{language_name(share.group)} documents"
    return f"documents with {share.by.removeprefix(SLICE)} “{share.group}”"
