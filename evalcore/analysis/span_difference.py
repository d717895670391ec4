"""Subtract one side's spans from the other's.

What remains of the gold is what leaks. What remains of the predictions is over-redaction.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evalcore.analysis.gold_changes import ignored_word_pieces
from evalcore.arrays import Ints, Mask, column, running_maximum, running_total, starts_of_runs
from evalcore.caching import cached
from evalcore.characters import unscored_characters
from evalcore.core.axis import Pieces
from evalcore.core.index import Spans
from evalcore.run.data import RunEvaluation
from evalcore.run.ignored_words import IGNORED

SIDES = ("whole", "start", "end", "both ends", "inside")
_WHOLE, _START, _END, _BOTH_ENDS, _INSIDE = range(len(SIDES))
GAP = " … "


class Ranges(NamedTuple):
    """Parts of spans, sorted by span and then by start."""

    span: Ints
    start: Ints
    end: Ints


class SpanDifference:
    """The scored characters of the `wanted` spans that `cover` does not cover.

    `chars` counts them for every span, and `rows` lists the spans that have any.
    """

    def __init__(
        self, evaluation: RunEvaluation, spans: Spans, wanted: Mask, cover: Pieces
    ) -> None:
        self.spans = spans
        self._index, self._cover = evaluation.index, cover
        self._unscored = unscored_characters(evaluation.run.manifest["rules"]["unscored"])
        pieces = _pieces_of(spans.pieces, wanted)
        # Ranks are positions that count only scored characters.
        self._ranks = _subtract(
            pieces, pieces.rank_start, pieces.rank_end, cover.rank_start, cover.rank_end
        )
        sizes = self._ranks.end - self._ranks.start
        self.chars: Ints = np.bincount(self._ranks.span, sizes, len(spans)).astype(np.int32)
        self.rows = np.flatnonzero(self.chars)

    def sides(self) -> Ints:
        """Return which part of each span in `rows` remains, as a position in SIDES."""
        span, start, end = self._ranks
        is_first = starts_of_runs(span)
        is_last = np.roll(is_first, -1)
        at_start = start[is_first] == self.spans.spans.rank_start[self.rows]
        at_end = end[is_last] == self.spans.spans.rank_end[self.rows]
        is_whole = self.chars[self.rows] == self.spans.chars[self.rows]
        tests = [is_whole, at_start & at_end, at_start, at_end]
        return np.select(tests, [_WHOLE, _BOTH_ENDS, _START, _END], _INSIDE)

    def chars_once(self, group: Ints) -> Ints:
        """Count the characters of each span in `rows` that no earlier span of its group shares."""
        span, start, end = self._ranks
        row = np.cumsum(starts_of_runs(span)) - 1
        # Each group is shifted to its own part of the axis, so that groups cannot overlap.
        shift = group[row].astype(np.int64) * (int(end.max(initial=0)) + 1)
        order = np.argsort(shift + start, kind="stable")
        start, end = (shift + start)[order], (shift + end)[order]
        new_chars = np.maximum(end - np.maximum(start, running_maximum(end)[:-1]), 0)
        return np.bincount(row[order], new_chars, len(self.rows)).astype(np.int64)

    @cached
    def offsets(self) -> Ranges:
        """Return what remains as document offsets, without ignored words.

        Some of the ranges may hold only unscored characters.
        """
        pieces = _pieces_of(self.spans.pieces, self.chars > 0)
        start, end = self._cover.start, self._cover.end
        if IGNORED in self._index.tables.documents.column_names:
            words = ignored_word_pieces(self._index)
            start, end = np.concatenate([start, words.start]), np.concatenate([end, words.end])
            order = np.argsort(start, kind="stable")
            start, end = start[order], end[order]
        span, start, end = _subtract(pieces, pieces.start, pieces.end, start, end)
        document_start = self.spans.spans.start[span] - column(self.spans.table, "start")[span]
        return Ranges(span, start - document_start, end - document_start)

    def strings(self, texts: Mapping[int, str]) -> list[str]:
        """Return the remaining text of each span in `rows`, given the texts by document row."""
        span, start, end = self.offsets
        columns = (self.spans.document[span], span, start, end)
        strings: dict[int, str] = {}
        for document, row, low, high in zip(*(values.tolist() for values in columns), strict=True):
            if part := texts[document][low:high].strip(self._unscored):
                strings[row] = strings[row] + GAP + part if row in strings else part
        return list(strings.values())


def leaked(evaluation: RunEvaluation) -> SpanDifference:
    """Return the parts of the gold spans that no active prediction covers."""
    index, outcomes = evaluation.index, evaluation.outcomes

    def compute() -> SpanDifference:
        masks = _pieces_of(index.predictions.pieces, outcomes.active)
        return SpanDifference(evaluation, index.gold, outcomes.leaks, masks)

    return evaluation.memo.get("leaked", compute)


def over_masked(evaluation: RunEvaluation) -> SpanDifference:
    """Return the parts of the active predictions that no gold span covers."""
    index = evaluation.index

    def compute() -> SpanDifference:
        wanted = listed_predictions(evaluation) & evaluation.outcomes.active
        if index.gold.pieces.span is None and index.predictions.pieces.span is None:
            # Without fragments nothing remains of an exact match, so most spans can be skipped.
            wanted &= index.exact_match < 0
        return SpanDifference(evaluation, index.predictions, wanted, index.annotated.pieces)

    return evaluation.memo.get("over-masked", compute)


def listed_predictions(evaluation: RunEvaluation) -> Mask:
    """Mark one copy of each distinct prediction: the first active one, or else the first."""
    index, active = evaluation.index, evaluation.outcomes.active
    if not index.has_copies:
        return np.ones(len(active), dtype=bool)
    prediction = np.cumsum(~index.is_copy)
    order = np.lexsort([~active, prediction])
    listed = np.zeros(len(active), dtype=bool)
    listed[order[starts_of_runs(prediction[order])]] = True
    return listed


def _pieces_of(pieces: Pieces, spans: Mask) -> Pieces:
    return pieces.take(np.flatnonzero(pieces.from_spans(spans)))


def _subtract(pieces: Pieces, start: Ints, end: Ints, cover_start: Ints, cover_end: Ints) -> Ranges:
    """Return the parts of each piece's range that fall in the gaps between the sorted covers."""
    gap_start = running_maximum(cover_end)
    gap_end = np.append(cover_start, np.iinfo(cover_start.dtype).max)
    is_gap = gap_end > gap_start
    gap_start, gap_end = gap_start[is_gap], gap_end[is_gap]
    first_gap = np.searchsorted(gap_end, start, side="right")
    gaps_touched = np.maximum(np.searchsorted(gap_start, end) - first_gap, 0)
    gaps_touched[end <= start] = 0
    # The result has one row for each pair of a piece and a gap that it touches.
    piece = np.repeat(np.arange(len(start)), gaps_touched)
    gap = np.arange(len(piece)) - (running_total(gaps_touched)[:-1] - first_gap)[piece]
    assert pieces.span is not None
    order = np.argsort(pieces.span[piece], kind="stable")
    piece, gap = piece[order], gap[order]
    return Ranges(
        pieces.span[piece],
        np.maximum(start[piece], gap_start[gap]),
        np.minimum(end[piece], gap_end[gap]),
    )
