"""Outcomes count what a set of active predictions does to each gold span and each document."""

import numpy as np

from evalcore.arrays import Ints, Mask, column, starts_of_runs
from evalcore.caching import cached
from evalcore.core.axis import Cover
from evalcore.core.index import Index


class Outcomes:
    """These are the results of applying the `active` predictions to the gold of an index.

    Each result is computed on first use, so a headline does not pay for the whole table. All
    character counts include only scored characters.
    """

    def __init__(self, index: Index, active: Mask) -> None:
        self.index = index
        self.active = active
        pieces = index.predictions.pieces
        self._cover = Cover(pieces, pieces.from_spans(active))

    @property
    def has_types(self) -> bool:
        """Return whether predictions have types. Metrics that compare types need them."""
        return self.index.has_types

    @property
    def judged(self) -> "Outcomes":
        """Return the outcomes that precision and F1 use, which differ only under a gold filter."""
        scope = self.index.scope
        return self._judged_outcomes if scope.gold_types or scope.identifier else self

    @cached
    def _judged_outcomes(self) -> "Outcomes":
        return Outcomes(self.index.for_precision, self.active & self.index.judged)

    # The following results have one value for each prediction.

    @cached
    def distinct(self) -> Mask:
        """Mark the active predictions, keeping only the first of any duplicates."""
        distinct = self.active.copy()
        if self.index.has_copies:
            rows = np.flatnonzero(distinct)
            distinct[rows] = starts_of_runs(np.cumsum(~self.index.is_copy)[rows])
        return distinct

    @cached
    def counted(self) -> Mask:
        """Mark the predictions that precision counts."""
        return self.distinct & self.index.judged if self.index.scope.gold_types else self.distinct

    # The following results have one value for each gold span.

    @cached
    def leaked_chars(self) -> Ints:
        """Return the number of characters of each gold span that stay visible."""
        covered: Ints = self.index.gold.pieces.to_spans(self._covered_in_pieces)
        return self.index.gold.chars - covered

    @cached
    def leaks(self) -> Mask:
        """Mark the gold spans of which any character stays visible."""
        return self.leaked_chars > 0

    @cached
    def overlapped(self) -> Mask:
        """Mark the gold spans that any active prediction overlaps."""
        return self.index.gold.pieces.to_spans(self._cover.touches(self.index.gold.probe))

    @cached
    def matched_exactly(self) -> Mask:
        """Mark the gold spans that an active prediction matches in start and end."""
        return self._gold_hit_by(self.index.exact_match)[self.index.gold_place]

    @cached
    def matched_typed(self) -> Mask:
        """Mark the gold spans that an active prediction matches in start, end and type."""
        return self._gold_hit_by(self.index.typed_match)

    # The following results list only what leaks, which is usually a small part of the gold.

    @cached
    def leaking(self) -> Ints:
        """Return the rows of the gold spans that leak."""
        return np.flatnonzero(self.leaks)

    def visible_pieces(self) -> tuple[Ints, Ints, Ints]:
        """Return the rows of the leaking gold pieces, and their ranges among visible characters."""
        gold = self.index.gold
        rows = np.flatnonzero(
            self._covered_in_pieces < gold.pieces.rank_end - gold.pieces.rank_start
        )
        return rows, *self._cover.left_of(gold.probe, rows)

    # The following results have one value for each document.

    @cached
    def char_tp(self) -> Ints:
        """Count the gold characters that are masked (true positives)."""
        return self.index.gold.covered_by_document(self._cover, self._covered_in_pieces)

    @cached
    def char_fn(self) -> Ints:
        """Count the gold characters that stay visible (false negatives)."""
        return self.index.gold.document_chars - self.char_tp

    @cached
    def char_fp(self) -> Ints:
        """Count the masked characters outside all gold (false positives, or over-redaction)."""
        index, annotated = self.index, self.index.annotated
        masked = np.diff(self._cover.total_chars[index.predictions.pieces_by_document.offsets])
        if annotated is index.gold:
            return masked - self.char_tp
        in_pieces = self._cover.chars_in(annotated.probe)
        return masked - annotated.covered_by_document(self._cover, in_pieces)

    @cached
    def char_tn(self) -> Ints:
        """Count the visible characters outside all gold (true negatives)."""
        scored: Ints = column(self.index.tables.documents, "scored_chars")
        return scored - self.index.annotated.document_chars - self.char_fp

    @cached
    def document_leaks(self) -> Mask:
        """Mark the documents in which any gold character stays visible."""
        return self.char_fn > 0

    @cached
    def document_is_wrong(self) -> Mask:
        """Mark the documents whose predictions differ from the gold in any start, end or type."""
        return (self.gold_typed < self.gold_spans) | (self.typed_tp < self.predicted_spans)

    @property
    def documents(self) -> Ints:
        """Return 1 for each document, as the denominator of a rate over documents."""
        return np.ones(self.index.size, dtype=np.int8)

    @property
    def holds_gold(self) -> Ints:
        """Return 1 for each document that has a gold span, and 0 for the others."""
        return np.minimum(self.gold_spans, 1)

    @property
    def gold_spans(self) -> Ints:
        """Count the gold spans."""
        return self.index.gold.by_document.sizes

    @cached
    def gold_overlapped(self) -> Ints:
        """Count the gold spans that a prediction overlaps."""
        return self.index.gold.by_document.sum(self.overlapped)

    @cached
    def gold_exact(self) -> Ints:
        """Count the gold spans that are matched in start and end."""
        return self.index.gold.by_document.sum(self.matched_exactly)

    @cached
    def gold_typed(self) -> Ints:
        """Count the gold spans that are matched in start, end and type."""
        return self.index.gold.by_document.sum(self.matched_typed)

    @cached
    def gold_fully_masked(self) -> Ints:
        """Count the gold spans of which nothing stays visible."""
        return self.gold_spans - self.index.gold.by_document.sum(self.leaks)

    @cached
    def gold_partly_leaked(self) -> Ints:
        """Count the gold spans that a prediction overlaps, but that still leak."""
        return self.index.gold.by_document.sum(self.leaks & self.overlapped)

    @cached
    def predicted_spans(self) -> Ints:
        """Count the predictions that enter precision."""
        return self.index.predictions.by_document.sum(self.counted)

    @cached
    def predicted_overlapping(self) -> Ints:
        """Count the predictions that overlap a gold span."""
        return self._counted_where(self.index.gold.touches_prediction)

    @cached
    def predicted_exact(self) -> Ints:
        """Count the predictions that match a gold span in start and end."""
        return self._counted_where(self.index.exact_match >= 0)

    @cached
    def typed_tp(self) -> Ints:
        """Count the predictions that match a gold span in start, end and type."""
        return self._counted_where(self.index.is_correct)

    @cached
    def _covered_in_pieces(self) -> Ints:
        return self._cover.chars_in(self.index.gold.probe)

    def _counted_where(self, condition: Mask) -> Ints:
        return self.index.predictions.by_document.sum(self.counted & condition)

    def _gold_hit_by(self, match: Ints) -> Mask:
        """Mark the gold spans to which `match` assigns an active prediction."""
        # The extra last element absorbs the -1 of predictions without a match.
        hit = np.zeros(len(self.index.gold) + 1, dtype=bool)
        hit[match[self.active]] = True
        return hit[:-1]
