"""What a set of active predictions does to each gold span and each document."""

import numpy as np

from evalcore.arrays import Ints, Mask, column, starts_of_runs
from evalcore.caching import cached
from evalcore.core.axis import Cover
from evalcore.core.index import Index


class Outcomes:
    """Each result is worked out on first use, so a headline does not pay for the whole table."""

    def __init__(self, index: Index, active: Mask) -> None:
        self.index = index
        self.active = active
        pieces = index.predictions.pieces
        self._cover = Cover(pieces, pieces.from_spans(active))

    @property
    def has_types(self) -> bool:
        """Without them a typed ratio has nothing to divide by."""
        return self.index.has_types

    @property
    def judged(self) -> "Outcomes":
        """What precision and F1 count. Without a filter on the gold, that is everything."""
        scope = self.index.scope
        return self._of_judged if scope.gold_types or scope.identifier else self

    @cached
    def _of_judged(self) -> "Outcomes":
        return Outcomes(self.index.for_precision, self.active & self.index.judged)

    # One value for each prediction.

    @cached
    def distinct(self) -> Mask:
        """The active predictions, with one row for each distinct span."""
        distinct = self.active.copy()
        if self.index.has_copies:
            rows = np.flatnonzero(distinct)
            distinct[rows] = starts_of_runs(np.cumsum(~self.index.is_copy)[rows])
        return distinct

    @cached
    def counted(self) -> Mask:
        """Those that precision counts."""
        return self.distinct & self.index.judged if self.index.scope.gold_types else self.distinct

    # One value for each gold span.

    @cached
    def leaked_chars(self) -> Ints:
        covered: Ints = self.index.gold.pieces.to_spans(self._covered_in_pieces)
        return self.index.gold.chars - covered

    @cached
    def leaks(self) -> Mask:
        return self.leaked_chars > 0

    @cached
    def overlapped(self) -> Mask:
        return self.index.gold.pieces.to_spans(self._cover.touches(self.index.gold.probe))

    @cached
    def matched_exactly(self) -> Mask:
        return self._gold_hit_by(self.index.exact_match)[self.index.gold_place]

    @cached
    def matched_typed(self) -> Mask:
        return self._gold_hit_by(self.index.typed_match)

    # Only what leaks, which is far less to go through.

    @cached
    def leaking(self) -> Ints:
        """The rows of the gold spans that leak."""
        return np.flatnonzero(self.leaks)

    def visible_pieces(self) -> tuple[Ints, Ints, Ints]:
        """The rows of the gold pieces that leak, and their ranges among the visible characters."""
        gold = self.index.gold
        rows = np.flatnonzero(
            self._covered_in_pieces < gold.pieces.rank_end - gold.pieces.rank_start
        )
        return rows, *self._cover.left_of(gold.probe, rows)

    # One value for each document.

    @cached
    def char_tp(self) -> Ints:
        return self.index.gold.covered_by_document(self._cover, self._covered_in_pieces)

    @cached
    def char_fn(self) -> Ints:
        return self.index.gold.document_chars - self.char_tp

    @cached
    def char_fp(self) -> Ints:
        index, annotated = self.index, self.index.annotated
        masked = np.diff(self._cover.total_chars[index.predictions.pieces_by_document.offsets])
        if annotated is index.gold:
            return masked - self.char_tp
        in_pieces = self._cover.chars_in(annotated.probe)
        return masked - annotated.covered_by_document(self._cover, in_pieces)

    @cached
    def char_tn(self) -> Ints:
        scored: Ints = column(self.index.tables.documents, "scored_chars")
        return scored - self.index.annotated.document_chars - self.char_fp

    @cached
    def document_leaks(self) -> Mask:
        return self.char_fn > 0

    @property
    def documents(self) -> Ints:
        return np.ones(self.index.size, dtype=np.int8)

    @property
    def holds_gold(self) -> Ints:
        return np.minimum(self.gold_spans, 1)

    @property
    def gold_spans(self) -> Ints:
        return self.index.gold.by_document.sizes

    @cached
    def gold_overlapped(self) -> Ints:
        return self.index.gold.by_document.sum(self.overlapped)

    @cached
    def gold_exact(self) -> Ints:
        return self.index.gold.by_document.sum(self.matched_exactly)

    @cached
    def gold_typed(self) -> Ints:
        return self.index.gold.by_document.sum(self.matched_typed)

    @cached
    def gold_fully_masked(self) -> Ints:
        return self.gold_spans - self.index.gold.by_document.sum(self.leaks)

    @cached
    def gold_partly_leaked(self) -> Ints:
        return self.index.gold.by_document.sum(self.leaks & self.overlapped)

    @cached
    def predicted_spans(self) -> Ints:
        return self.index.predictions.by_document.sum(self.counted)

    @cached
    def predicted_overlapping(self) -> Ints:
        return self._counted_where(self.index.gold.touches_prediction)

    @cached
    def predicted_exact(self) -> Ints:
        return self._counted_where(self.index.exact_match >= 0)

    @cached
    def typed_tp(self) -> Ints:
        return self._counted_where(self.index.is_correct)

    @cached
    def _covered_in_pieces(self) -> Ints:
        return self._cover.chars_in(self.index.gold.probe)

    def _counted_where(self, condition: Mask) -> Ints:
        return self.index.predictions.by_document.sum(self.counted & condition)

    def _gold_hit_by(self, match: Ints) -> Mask:
        hit = np.zeros(len(self.index.gold) + 1, dtype=bool)  # the last slot takes the -1s
        hit[match[self.active]] = True
        return hit[:-1]
