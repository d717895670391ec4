"""The index holds everything about the spans that does not depend on the contract.

It is built once, so that evaluating another threshold takes only a few passes over arrays.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from evalcore.arrays import Floats, Ints, Mask, column, encoded, positions, recoded, starts_of_runs
from evalcore.caching import Memo, cached
from evalcore.core.axis import Axis, ByDocument, Cover, Pieces, Probe, Segments
from evalcore.core.scope import Scope
from evalcore.core.tables import CoreTables
from evalcore.errors import InputError


class Spans:
    """This holds the gold or the predicted spans, placed on the axis.

    `spans` has one interval for each span. `pieces` has one for each fragment of a discontinuous
    span, and is the same object if no span is discontinuous.
    """

    def __init__(self, table: pa.Table, axis: Axis, documents: int) -> None:
        self.table = table
        self._longest = axis.longest
        self.spans = axis.envelopes(table)
        self.pieces = axis.pieces(table, self.spans)
        self.document = self.spans.document
        self.by_document = ByDocument(self.document, documents)
        all_contiguous = self.pieces is self.spans
        self.pieces_by_document = (
            self.by_document if all_contiguous else ByDocument(self.pieces.document, documents)
        )

    def __len__(self) -> int:
        return len(self.table)

    @cached
    def chars(self) -> Ints:
        """Return the number of scored characters in each span."""
        return self.pieces.to_spans(self.pieces.rank_end - self.pieces.rank_start)

    def place_keys(self) -> Ints:
        """Return a sorted key for each span, which is equal for spans with equal start and end."""
        keys = np.multiply(self.spans.start, self._longest, dtype=np.int64)
        keys += self.spans.end  # This sorts like start * (longest + 1) + length.
        return keys


class Gold(Spans):
    """This holds gold spans, together with their positions among the predictions."""

    def __init__(self, table: pa.Table, axis: Axis, documents: int, predicted: Pieces) -> None:
        super().__init__(table, axis, documents)
        self.probe = Probe(self.pieces, predicted)
        self._repeats = Probe(self.pieces.repeats(), predicted)
        self._repeats_by_document = ByDocument(self._repeats.targets.document, documents)
        self._predicted = predicted

    @cached
    def document_chars(self) -> Ints:
        """Return the number of scored characters in each document that are inside any gold span."""
        return np.diff(Cover(self.pieces).total_chars[self.pieces_by_document.offsets])

    def covered_by_document(self, cover: Cover, in_pieces: Ints) -> Ints:
        """Sum the pieces' covered characters by document, counting overlapping gold only once."""
        counted_twice = self._repeats_by_document.sum(cover.chars_in(self._repeats))
        return self.pieces_by_document.sum(in_pieces) - counted_twice

    @cached
    def touches_prediction(self) -> Mask:
        """Mark the predictions that overlap any of these gold spans."""
        touched = Cover(self.pieces).touches(Probe(self._predicted, self.pieces))
        return self._predicted.to_spans(touched)


class Index:
    """An index places the spans of the documents that pass the filters on one axis.

    `rows`, if given, selects the documents in place of the scope's filters.

    `gold` holds the gold spans that pass the filters, and `annotated` holds all of them. A span
    that is filtered out is neutral: it cannot leak, and masking it is not over-redaction.
    """

    def __init__(self, whole: CoreTables, scope: Scope, rows: Mask | None = None) -> None:
        if rows is None:
            scope.check_gold(whole)
        self._whole = whole
        self.scope = scope
        self.rows = scope.documents(whole) if rows is None else rows
        self.tables = tables = whole if self.rows.all() else whole.only(self.rows)
        self.size = len(tables.documents)
        self.has_types = whole.has_types
        self.memo = Memo(10)  # This caches results that outlive a change of threshold.

        counted_gold = scope.gold(tables)
        if rows is None and (scope.gold_types or scope.identifier) and not counted_gold.any():
            raise InputError(
                "No gold span passes all these filters, so nothing could leak. Remove one of them."
            )
        axis = Axis(tables.documents)
        self.predictions = Spans(tables.predictions, axis, self.size)
        self.annotated = self.gold = Gold(tables.gold, axis, self.size, self.predictions.pieces)
        if not counted_gold.all():
            counted = tables.gold.filter(counted_gold)
            self.gold = Gold(counted, axis, self.size, self.predictions.pieces)

        # `gold_type` and `predicted_type` give each span's position in the shared list `types`.
        gold_codes, self.gold_types = encoded(self.gold.table["type"])
        predicted_codes, self.predicted_types = encoded(tables.predictions["type"])
        annotated_types = self.gold_types if counted_gold.all() else encoded(tables.gold["type"])[1]
        self.types = sorted({*annotated_types, *self.predicted_types})
        self.gold_type = recoded(gold_codes, self.gold_types, self.types)
        self.predicted_type = recoded(predicted_codes, self.predicted_types, self.types)

        # Contracts match a label before or after the label map, so both names are kept.
        self.label, labels = encoded(tables.predictions["label"])
        type_of_label = np.zeros(len(labels), dtype=np.int32)
        type_of_label[self.label] = self.predicted_type
        self.labels = [(self.types[t], name) for t, name in zip(type_of_label, labels, strict=True)]
        self.score: Floats = column(tables.predictions, "score")
        self.masked: Mask = column(tables.predictions, "masked")
        # A duplicate prediction is stored if a contract could treat it differently from the first.
        self.is_copy: Mask = column(tables.predictions, "copy")
        self.has_copies = bool(self.is_copy.any())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the inputs, from which the index is built again."""
        return type(self), (self._whole, self.scope, self.rows)

    def only(self, kept: Mask) -> Self:
        """Return the index of the kept documents only."""
        rows = self.rows.copy()
        rows[self.rows] = kept
        return type(self)(self._whole, self.scope, rows)

    def on(self, tables: CoreTables) -> Self:
        """Return an index of all documents of other tables, with the same filters on the gold."""
        return type(self)(tables, self.scope, np.ones(len(tables.documents), dtype=bool))

    @cached
    def ids(self) -> pa.Array:
        """Return the id of each document."""
        return self.tables.documents["id"].combine_chunks()

    @cached
    def languages(self) -> tuple[Ints, list[str]]:
        """Return each document's language code, and the languages that the codes index."""
        return encoded(self.tables.documents["language"])

    @cached
    def segments(self) -> Segments:
        """Return the segments that the threshold curves are computed from."""
        return Segments(self.predictions.pieces, self.gold.pieces, self.annotated.pieces, self.size)

    @cached
    def can_leak(self) -> Mask:
        """Mark the documents that would leak if nothing were masked."""
        return self.gold.document_chars > 0

    @cached
    def judged(self) -> Mask:
        """Mark the predictions that precision counts, which a filter on gold types narrows."""
        if not self.scope.gold_types:
            return np.ones(len(self.predictions), dtype=bool)
        return np.isin(self.predicted_type, positions(self.scope.gold_types, self.types))

    @property
    def for_precision(self) -> Self:
        """Return the index whose gold is used for precision.

        Predictions are neither direct nor quasi-identifiers, so precision ignores that filter.
        """
        return self._without_identifier_filter if self.scope.identifier else self

    @cached
    def _without_identifier_filter(self) -> Self:
        return type(self)(self._whole, replace(self.scope, identifier=None), self.rows)

    @cached
    def gold_place(self) -> Ints:
        """Return, for each gold span, the first gold span with the same start and end."""
        first = starts_of_runs(self.gold.spans.start, self.gold.spans.end)
        return np.maximum.accumulate(np.where(first, np.arange(len(first), dtype=np.int32), 0))

    @cached
    def exact_match(self) -> Ints:
        """Return, for each prediction, the first gold span with the same start and end, or -1."""
        return _find(self.predictions.place_keys(), self.gold.place_keys())

    @cached
    def typed_match(self) -> Ints:
        """Return, for each prediction, the gold span with the same start, end and type, or -1."""
        place, types = self.exact_match, len(self.types)
        same_type = np.append(self.gold_type, np.int32(-1))[place] == self.predicted_type
        match = np.where(same_type, place, -1)
        # Few gold spans share their start and end with another, and only those need a search.
        later = np.flatnonzero(self.gold_place[1:] == self.gold_place[:-1]) + 1
        gold_keys = self.gold_place[later].astype(np.int64) * types + self.gold_type[later]
        rows, order = np.flatnonzero(~same_type), np.argsort(gold_keys)
        keys = place[rows].astype(np.int64) * types + self.predicted_type[rows]
        match[rows] = np.append(later[order], -1)[_find(keys, gold_keys[order])]
        return match

    @cached
    def is_correct(self) -> Mask:
        """Mark the predictions that match a gold span's start, end and type."""
        return self.for_precision.typed_match >= 0


def _find(keys: Ints, sorted_keys: Ints) -> Ints:
    """Return the first position of each key in `sorted_keys`, or -1 if it is not there."""
    if not len(sorted_keys):
        return np.full(len(keys), -1, dtype=np.int32)
    at = np.searchsorted(sorted_keys, keys).astype(np.int32)
    return np.where(sorted_keys.take(at, mode="clip") == keys, at, -1)
