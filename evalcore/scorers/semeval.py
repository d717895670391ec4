"""SemEval-2013 task 9.1, as nervaluate 1.2.1 counts it on sorted spans.

Each prediction in turn uses up one gold span: the one that it matches, else the first that it
overlaps. Predictions come in order of start, so a gold span that ends before one is finished with.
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

# Given a document's gold and the part that is still free: the gold span that a prediction matches.
_Matcher: TypeAlias = Callable[[list[Span], set[Span]], Callable[[Span], Span | None]]


def score(corpus: Corpus) -> Json:
    (one, other), crowded = _untangled(corpus)
    gold = len(corpus.gold_table)
    predicted = len(other) + sum(map(len, crowded.predicted)) + corpus.unlocated.total()
    shared = np.minimum(one[:, 1], other[:, 1]) - np.maximum(one[:, 0], other[:, 0])
    overlaps, same = 100 * shared >= one[:, 1] - one[:, 0], one == other

    def paired(matches: Mask, matcher: _Matcher) -> tuple[int, int]:
        matched, overlapping = _paired(crowded, matcher)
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

    same_place, overlapping = paired(same[:, :2].all(axis=1), _same_place)
    return {
        "strict": figures(*paired(same.all(axis=1), _same_span)),
        "exact": figures(same_place, overlapping),
        "partial": figures(same_place, 0, overlapping),
        "type": figures(*paired(same[:, 2] & overlaps, _closest_of_type)),
    }


def _untangled(corpus: Corpus) -> tuple[tuple[Ints, Ints], Corpus]:
    """Most spans touch one of the other side and nothing else, so their order cannot matter.

    Returns those pairs, as rows of start, end and type, and the rest of the corpus.
    """
    sides = corpus.gold_table, corpus.predicted_table
    both = pa.concat_tables(side.select(["document", "start", "end", "type"]) for side in sides)
    origin = column(both, "document").astype(np.int64) << 32
    start, end = origin + column(both, "start"), origin + column(both, "end")
    order = np.argsort(start, kind="stable")
    opens = np.flatnonzero(start[order] >= running_maximum(end[order])[:-1])
    twos = opens[np.diff(opens, append=len(order)) == 2]
    pairs = np.sort([order[twos], order[twos + 1]], axis=0)
    pairs = pairs[:, (pairs[0] < len(sides[0])) & (pairs[1] >= len(sides[0]))]
    rest = np.ones(len(both), dtype=bool)
    rest[pairs] = False
    gold, predicted = map(pa.Table.filter, sides, np.split(rest, [len(sides[0])]))
    spans = np.column_stack([start, end, encoded(both["type"])[0]])
    crowded = replace(corpus, gold_table=gold, predicted_table=predicted)
    return (spans[pairs[0]], spans[pairs[1]]), crowded


def _paired(corpus: Corpus, matcher: _Matcher) -> tuple[int, int]:
    """How many predictions match a gold span, and how many only overlap one."""
    matched = overlapping = 0
    for gold, predicted in zip(corpus.gold, corpus.predicted, strict=True):
        if not (gold and predicted):
            continue
        free, waiting = set(gold), deque(gold)
        match = matcher(gold, free)
        for span in predicted:
            if taken := match(span):
                matched += 1
            elif taken := _first_overlapped(span, waiting, free):
                overlapping += 1
            else:
                continue
            free.remove(taken)
    return matched, overlapping


def _overlaps(gold: Span, predicted: Span) -> bool:
    """By at least 1% of the gold span."""
    return 100 * (min(gold[1], predicted[1]) - max(gold[0], predicted[0])) >= gold[1] - gold[0]


def _first_overlapped(span: Span, waiting: deque[Span], free: set[Span]) -> Span | None:
    at = 0
    while at < len(waiting) and (gold := waiting[at])[0] < span[1]:
        if gold not in free or gold[1] <= span[0]:
            del waiting[at]
        elif _overlaps(gold, span):
            return gold
        else:
            at += 1
    return None


def _same_span(gold: list[Span], free: set[Span]) -> Callable[[Span], Span | None]:
    return lambda span: span if span in free else None


def _same_place(gold: list[Span], free: set[Span]) -> Callable[[Span], Span | None]:
    def match(span: Span) -> Span | None:
        at = bisect_left(gold, place := span[:2])
        while at < len(gold) and gold[at][:2] == place:
            if gold[at] in free:
                return gold[at]
            at += 1
        return None

    return match


def _closest_of_type(gold: list[Span], free: set[Span]) -> Callable[[Span], Span | None]:
    """Of the overlapped spans of its type, the one whose bounds are nearest; then the first."""
    of_type = defaultdict(list)
    for span in gold:
        of_type[span[2]].append(span)

    def match(span: Span) -> Span | None:
        if span in free:
            return span
        (start, end, kind), best = span, (math.inf, span)
        others = of_type[kind]
        # Outwards from the prediction's start, for as long as a nearer span is possible.
        for step in (1, -1):
            at = bisect_left(others, span) - (step < 0)
            while 0 <= at < len(others) and (other := others[at])[0] < end:
                if (shift := abs(other[0] - start)) > best[0]:
                    break
                if other not in free or other[1] <= start:
                    del others[at]
                    at -= step < 0
                    continue
                if _overlaps(other, span):
                    best = min(best, (shift + abs(other[1] - end), other))
                at += step
        return best[1] if best[0] < math.inf else None

    return match
