"""Score spans by SemEval-2013 task 9.1 (Segura-Bedmar et al., 2013), as nervaluate 1.2.1 does.

Predictions are taken in order of their start. Each is paired with the unpaired gold span that it
matches, or else with the first one that it overlaps.
"""

import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from evalcore.arrays import Ints, Mask, column, encoded, running_maximum
from evalcore.core.bounds import ratio
from evalcore.files import Json
from evalcore.scorers.matches import Corpus, Span

# A matcher takes a document's gold spans and the set of those still unpaired. It returns a function
# that finds the gold span matching a prediction.
_Matcher: TypeAlias = Callable[[list[Span], set[Span]], Callable[[Span], Span | None]]


def score(corpus: Corpus) -> Json:
    """Return the strict, exact, partial and type measures."""
    (simple_gold, simple_predicted), remaining = _split_off_simple_pairs(corpus)
    gold = len(corpus.gold_table)
    predicted = (
        len(simple_predicted) + sum(map(len, remaining.predicted)) + corpus.unlocated.total()
    )
    shared = np.minimum(simple_gold[:, 1], simple_predicted[:, 1]) - np.maximum(
        simple_gold[:, 0], simple_predicted[:, 0]
    )
    overlaps, same = (
        100 * shared >= simple_gold[:, 1] - simple_gold[:, 0],
        simple_gold == simple_predicted,
    )

    def paired(matches: Mask, matcher: _Matcher) -> tuple[int, int]:
        matched, overlapping = _count_pairs(remaining, matcher)
        return matched + int(matches.sum()), overlapping + int((overlaps & ~matches).sum())

    def figures(correct: int, incorrect: int, partial: int = 0) -> Json:
        paired, credit = correct + incorrect + partial, correct + partial / 2
        return {
            "correct": correct,
            "incorrect": incorrect,
            "partial": partial,
            "missed": gold - paired,
            "spurious": predicted - paired,
            "precision": ratio(credit, predicted),
            "recall": ratio(credit, gold),
            "f1": ratio(2 * credit, gold + predicted),
        }

    same_offsets, overlapping = paired(same[:, :2].all(axis=1), _same_offsets)
    return {
        "strict": figures(*paired(same.all(axis=1), _same_span)),
        "exact": figures(same_offsets, overlapping),
        "partial": figures(same_offsets, 0, overlapping),
        "type": figures(*paired(same[:, 2] & overlaps, _closest_of_type)),
    }


def _split_off_simple_pairs(corpus: Corpus) -> tuple[tuple[Ints, Ints], Corpus]:
    """Separate the gold and predicted spans that overlap only each other.

    Most spans are like this, and the order of pairing cannot affect them, so they are scored with
    array operations. Returns those pairs, as rows of start, end and type, and the remaining corpus.
    """
    sides = corpus.gold_table, corpus.predicted_table
    both = pa.concat_tables(side.select(["document", "start", "end", "type"]) for side in sides)
    origin = column(both, "document").astype(np.int64) << 32
    start, end = origin + column(both, "start"), origin + column(both, "end")
    order = np.argsort(start, kind="stable")
    cluster_starts = np.flatnonzero(start[order] >= running_maximum(end[order])[:-1])
    clusters_of_two = cluster_starts[np.diff(cluster_starts, append=len(order)) == 2]
    pairs = np.sort([order[clusters_of_two], order[clusters_of_two + 1]], axis=0)
    pairs = pairs[:, (pairs[0] < len(sides[0])) & (pairs[1] >= len(sides[0]))]
    rest = np.ones(len(both), dtype=bool)
    rest[pairs] = False
    gold, predicted = map(pa.Table.filter, sides, np.split(rest, [len(sides[0])]))
    spans = np.column_stack([start, end, encoded(both["type"])[0]])
    remaining = replace(corpus, gold_table=gold, predicted_table=predicted)
    return (spans[pairs[0]], spans[pairs[1]]), remaining


def _count_pairs(corpus: Corpus, matcher: _Matcher) -> tuple[int, int]:
    """Count the predictions that match a gold span, and those that only overlap one."""
    matched = overlapping = 0
    for gold, predicted in zip(corpus.gold, corpus.predicted, strict=True):
        if not (gold and predicted):
            continue
        unpaired, waiting = set(gold), deque(gold)
        match = matcher(gold, unpaired)
        for span in predicted:
            if taken := match(span):
                matched += 1
            elif taken := _first_overlapped(span, waiting, unpaired):
                overlapping += 1
            else:
                continue
            unpaired.remove(taken)
    return matched, overlapping


def _overlaps(gold: Span, predicted: Span) -> bool:
    """Return whether the prediction covers at least 1% of the gold span."""
    return 100 * (min(gold[1], predicted[1]) - max(gold[0], predicted[0])) >= gold[1] - gold[0]


def _first_overlapped(span: Span, waiting: deque[Span], unpaired: set[Span]) -> Span | None:
    """Return the first unpaired gold span that `span` overlaps.

    Gold spans that no later prediction can overlap are removed from `waiting`.
    """
    at = 0
    while at < len(waiting) and (gold := waiting[at])[0] < span[1]:
        if gold not in unpaired or gold[1] <= span[0]:
            del waiting[at]
        elif _overlaps(gold, span):
            return gold
        else:
            at += 1
    return None


def _same_span(gold: list[Span], unpaired: set[Span]) -> Callable[[Span], Span | None]:
    """Match a gold span with the same offsets and type."""
    return lambda span: span if span in unpaired else None


def _same_offsets(gold: list[Span], unpaired: set[Span]) -> Callable[[Span], Span | None]:
    """Match a gold span with the same offsets, whatever its type."""

    def match(span: Span) -> Span | None:
        at = bisect_left(gold, place := span[:2])
        while at < len(gold) and gold[at][:2] == place:
            if gold[at] in unpaired:
                return gold[at]
            at += 1
        return None

    return match


def _closest_of_type(gold: list[Span], unpaired: set[Span]) -> Callable[[Span], Span | None]:
    """Match the overlapping gold span of the same type whose offsets are nearest."""
    of_type = defaultdict(list)
    for span in gold:
        of_type[span[2]].append(span)

    def match(span: Span) -> Span | None:
        if span in unpaired:
            return span
        (start, end, kind), best = span, (math.inf, span)
        others = of_type[kind]
        # Search outwards from the prediction's start until no nearer span is possible.
        for step in (1, -1):
            at = bisect_left(others, span) - (1 if step < 0 else 0)
            while 0 <= at < len(others) and (other := others[at])[0] < end:
                if (shift := abs(other[0] - start)) > best[0]:
                    break
                if other not in unpaired or other[1] <= start:
                    del others[at]
                    if step < 0:
                        at -= 1
                    continue
                if _overlaps(other, span):
                    best = min(best, (shift + abs(other[1] - end), other))
                at += step
        return best[1] if best[0] < math.inf else None

    return match
