"""Build a run's tables from measured batches. Nothing here sees a file or a text.

`build_part` cleans one batch on any thread, and `build` then joins the parts.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.arrays import Ints, Mask, column, distinct, encoded, positions, starts_of_runs
from evalcore.core.axis import BOUNDS
from evalcore.core.contract import LabelMap, type_of
from evalcore.core.tables import GROUP, SLICE, with_column
from evalcore.errors import InputError, Message, listing, quoted
from evalcore.read.schema import NEAR_MISS, ORIGIN, UNLOCATED
from evalcore.run.manifest import Hashes, IdHasher, fingerprint, gold_hash
from evalcore.run.measure import Measured
from evalcore.run.tables import NO_VALUE, UNANNOTATED, UNLABELED, Tables

_MAX_SLICE_VALUES = 200
_FRAGMENTS_TYPE = pa.list_(pa.struct([(name, pa.int32()) for name in BOUNDS]))
_POSITION_COLUMNS = ("document", *BOUNDS)
# Any other column of the spans is copied into the run unchanged.
_REBUILT_COLUMNS = {
    *_POSITION_COLUMNS,
    *("label", "score", "masked", "entity_id", "identifier", "fragments"),
}


@dataclass(frozen=True)
class BuildOptions:
    """The options of `evalcore.score` that decide which spans and documents enter a run."""

    label_map: LabelMap = field(default_factory=dict)
    restrict_to_gold_types: bool = False
    only_predicted_documents: bool = False
    slices: Sequence[str] = ()
    hash_id: IdHasher | None = None
    overlap_priority: Sequence[str] = ()


@dataclass(frozen=True)
class Part:
    """The cleaned tables of one batch, with its share of the run's counts and hashes."""

    tables: Tables
    metadata: pa.Table
    gold_tally: Counter[str]
    predicted_tally: Counter[str]
    documents_hash: int
    gold_hash: int
    text_keys: Hashes
    labels_and_types: set[str]


@dataclass(frozen=True)
class Built:
    """The tables of a whole run, and the facts that its manifest will record.

    A tally counts the spans that were read, and those that were dropped for each reason.
    """

    tables: Tables
    gold_tally: Counter[str]
    predicted_tally: Counter[str]
    documents_without_predictions: int
    documents_fingerprint: str
    gold_fingerprint: str
    dropped_labels: list[str]  # by `restrict_to_gold_types`
    repeated_texts: int


def build_part(measured: Measured, options: BuildOptions) -> Part:
    """Clean and hash one batch, which needs nothing from the other batches."""
    documents, hashes = measured.tables.documents, measured.hashes
    is_scored = column(documents, "predicted") | (not options.only_predicted_documents)
    gold = _SpanCleaner(measured.tables.gold, is_scored, options.label_map)
    predicted_map = options.label_map
    if measured.tables.is_redacted_text:  # Dropping a label cannot bring removed text back.
        predicted_map = {label: name or UNLABELED for label, name in predicted_map.items()}
    predictions = _SpanCleaner(measured.tables.predictions, is_scored, predicted_map)
    if options.hash_id:
        ids = pa.array(map(options.hash_id, documents["id"].to_pylist()), pa.string())
        documents = with_column(documents, "id", ids)
    tables = Tables(
        documents,
        _copy_to_arrow_memory(gold.gold_table(options.overlap_priority)),
        _copy_to_arrow_memory(predictions.predictions_table()),
    )
    # The unnamed column keeps the row count of a batch that has no metadata.
    metadata = {"": pa.nulls(len(documents))} | {
        name: values.cast(pa.large_string()) for name, values in measured.metadata.items() if name
    }
    return Part(
        tables=tables,
        metadata=pa.table(metadata),
        gold_tally=gold.tally,
        predicted_tally=predictions.tally,
        documents_hash=int(hashes.sum()),
        gold_hash=int(hashes[is_scored].sum()) + gold_hash(tables.gold, hashes),
        text_keys=measured.text_keys[is_scored],
        labels_and_types=gold.labels_and_types | predictions.labels_and_types,
    )


def build(parts: list[Part], options: BuildOptions) -> Built:
    """Join the parts into a run's tables. The list is emptied to free their memory."""
    names = (name for part in parts for name in part.labels_and_types)
    _check_priority(options.overlap_priority, names)
    tables = _join_parts(parts, options.slices)
    is_predicted = column(tables.documents, "predicted")
    if options.only_predicted_documents:
        if not is_predicted.any():
            problem = (
                "No gold document has a prediction record, so {only_predicted_documents} "
                "leaves nothing to score. Check that the two inputs use the same document ids."
            )
            raise InputError(Message("nothing_predicted", problem))
        tables = tables.only(is_predicted)

    predicted_tally = sum((part.predicted_tally for part in parts), Counter[str]())
    dropped_labels: list[str] = []
    if options.restrict_to_gold_types:
        tables, dropped = _restrict_to_gold_types(tables)
        predicted_tally["type_not_in_gold"] = int((~column(dropped, "copy")).sum())
        dropped_labels = encoded(dropped["label"])[1]
        _refuse_case_variants(dropped_labels, encoded(tables.predictions["label"])[1])

    distinct_texts = len(distinct(np.concatenate([part.text_keys for part in parts])))
    built = Built(
        tables=tables,
        gold_tally=sum((part.gold_tally for part in parts), Counter[str]()),
        predicted_tally=predicted_tally,
        documents_without_predictions=int((~is_predicted).sum()),
        documents_fingerprint=fingerprint(part.documents_hash for part in parts),
        gold_fingerprint=fingerprint(part.gold_hash for part in parts),
        dropped_labels=dropped_labels,
        repeated_texts=len(tables.documents) - distinct_texts,
    )
    parts.clear()
    pa.default_memory_pool().release_unused()
    return built


class _SpanCleaner:
    """Maps the labels of one side's spans to types, sorts them, and drops those not scored.

    `_rows` holds the rows that remain, and `tally` counts the others by why they were dropped.
    """

    def __init__(self, spans: pa.Table, is_scored_document: Mask, label_map: LabelMap) -> None:
        self._spans = spans
        self._document, self._start, self._end = (
            np.asarray(column(spans, name), np.int32) for name in ("document", "start", "end")
        )
        self._label, self._labels = encoded(spans["label"])
        self._type_of_label = [type_of(label, label_map) for label in self._labels]
        self._types = sorted({name for name in self._type_of_label if name is not None})
        self._type = positions(self._type_of_label, self._types).take(self._label)
        self.labels_and_types = {*self._labels, *self._types}

        self.tally = Counter(read=len(spans))
        self._rows = np.arange(len(spans))
        self._keep(is_scored_document.take(self._document), "in_documents_without_predictions")
        self._keep(self._type[self._rows] >= 0, "dropped_by_label_map")
        has_width = (self._end > self._start) | (self._start == UNLOCATED)
        self._keep(has_width[self._rows], "zero_width_spans")

    def gold_table(self, priority: Sequence[str] = ()) -> pa.Table:
        """Return the spans as gold. Of equal spans one is kept, a direct identifier if any is."""
        is_direct = self._column_or("identifier", "") == "direct"
        is_first = self._sort(preference=~is_direct)
        fragments = self._merged_fragments(is_first)
        self._keep(is_first, "duplicate_spans")
        columns = {} if fragments is None else {"fragments": fragments.filter(is_first)}
        if priority:
            wins = self._overlap_winners(priority)
            self._keep(wins, "flattened_overlaps")
            columns = {name: values.filter(wins) for name, values in columns.items()}
        if self._has("entity_id"):
            # An entity id can be a person's name, so only a number that replaces it is stored.
            entity = self._spans["entity_id"].take(self._rows).cast(pa.string()).combine_chunks()
            columns["entity"] = entity.dictionary_encode().indices
        if self._has("identifier"):
            identifier = self._spans["identifier"].take(self._rows).cast(pa.string())
            columns["identifier"] = identifier.dictionary_encode()
        return pa.table(self._position_and_type() | columns | self._unchanged_columns())

    def predictions_table(self) -> pa.Table:
        """Return the spans as predictions. Of equal spans, all but the best are marked `copy`."""
        score = self._column_or("score", np.nan).astype(np.float64)
        masked = self._column_or("masked", True).astype(bool)
        is_first = self._sort(preference=np.where(np.isnan(score), -np.inf, -score))
        is_first |= self._start[self._rows] == UNLOCATED
        self.tally["duplicate_spans"] += int((~is_first).sum())
        if not is_first.all() and not self._has("fragments"):
            # A copy matters only if a contract could treat it differently from the better copies,
            # which requires another label, another value of `masked` or another origin.
            treatment = (self._label * 2 + masked).astype(np.int64)
            if self._has(ORIGIN):
                origin, origins = encoded(self._spans[ORIGIN])
                treatment = treatment * len(origins) + origin
            key = np.cumsum(is_first) * (treatment.max() + 1) + treatment[self._rows]
            needed = np.sort(np.unique(key, return_index=True)[1])
            self._rows, is_first = self._rows[needed], is_first[needed]
        columns = {
            "label": _dictionary_array(self._label[self._rows], self._labels),
            "score": pa.array(score[self._rows], from_pandas=True),
            "masked": masked[self._rows],
            "copy": ~is_first,
            **self._unchanged_columns(),
        }
        if (fragments := self._merged_fragments(np.ones_like(is_first))) is not None:
            columns["fragments"] = fragments
        return pa.table(self._position_and_type() | columns)

    def _keep(self, is_kept: Mask, reason: str) -> None:
        dropped = len(is_kept) - int(np.count_nonzero(is_kept))
        self.tally[reason] += dropped
        if dropped:
            self._rows = self._rows[is_kept]

    def _sort(self, preference: NDArray[Any]) -> Mask:
        """Sort the rows by position and type, and mark the first of each group of equal spans.

        Within such a group, the row with the lowest `preference` comes first.
        """
        position = (self._document.astype(np.int64) << 32) + self._start
        self._rows = self._rows[np.argsort(position[self._rows], kind="stable")]
        # Few spans share their start, so only those get the slower sort by every key.
        keys = (position, self._end, self._type)
        is_tied = ~starts_of_runs(position[self._rows])
        is_tied[:-1] |= is_tied[1:]
        tied = self._rows[is_tied]
        self._rows[is_tied] = tied[np.lexsort([key[tied] for key in (preference, *keys[::-1])])]
        return starts_of_runs(*(key[self._rows] for key in keys))

    def _overlap_winners(self, priority: Sequence[str]) -> Mask:
        """Mark the spans that survive an overlap: the type listed first, and then the longest."""
        names = zip(self._labels, self._type_of_label, strict=True)
        label_ranks = [_priority_rank(priority, label, name or label) for label, name in names]
        rank = np.array(label_ranks, dtype=np.int32)[self._label[self._rows]]
        documents, starts, ends = (
            values[self._rows] for values in (self._document, self._start, self._end)
        )
        order = np.lexsort([starts, starts - ends, rank])
        candidates = np.array([order, documents[order], starts[order], ends[order]]).T.tolist()
        winners_by_document: dict[int, list[tuple[int, int]]] = {}
        wins = np.zeros(len(order), dtype=bool)
        for row, document, start, end in candidates:
            winners = winners_by_document.setdefault(document, [])
            index = bisect_left(winners, (end,))
            if index == 0 or winners[index - 1][1] <= start:
                winners.insert(index, (start, end))
                wins[row] = True
        return wins

    def _has(self, name: str) -> bool:
        spans = self._spans
        return name in spans.column_names and spans[name].null_count < len(spans)

    def _column_or(self, name: str, default: object) -> NDArray[Any]:
        """Return an optional column for all rows, with the default wherever it has no value."""
        if not self._has(name):
            return np.full(len(self._spans), default)
        return np.asarray(self._spans[name].cast(pa.scalar(default).type).fill_null(default))

    def _position_and_type(self) -> dict[str, Any]:
        position = {
            name: np.asarray(column(self._spans, name)[self._rows], np.int32)
            for name in _POSITION_COLUMNS
        }
        return position | {"type": _dictionary_array(self._type[self._rows], self._types)}

    def _unchanged_columns(self) -> dict[str, pa.ChunkedArray]:
        names = [name for name in self._spans.column_names if name not in _REBUILT_COLUMNS]
        return {name: self._spans[name].take(self._rows) for name in names if self._has(name)}

    def _merged_fragments(self, is_first: Mask) -> pa.Array | None:
        """Return the fragments, where each first row also covers those of its duplicates."""
        if not self._has("fragments"):
            return None
        fragments = self._spans["fragments"].take(self._rows).to_pylist()
        merged: list[list[dict[str, int]] | None] = [None] * len(fragments)
        firsts = np.flatnonzero(is_first)
        for first, next_first in zip(firsts, [*firsts[1:], len(fragments)], strict=False):
            copies = fragments[first:next_first]
            if all(copies):  # A copy without fragments covers the whole span.
                merged[first] = _union([fragment for copy in copies for fragment in copy]) or None
        return pa.array(merged, _FRAGMENTS_TYPE)


def _union(fragments: list[dict[str, int]]) -> list[dict[str, int]]:
    """Merge the fragments that touch or overlap, and drop the empty ones."""
    merged: list[dict[str, int]] = []
    for fragment in sorted(fragments, key=lambda fragment: fragment["start"]):
        if merged and fragment["start"] <= merged[-1]["end"]:
            for name in ("end", "rank_end"):
                merged[-1][name] = max(merged[-1][name], fragment[name])
        elif fragment["end"] > fragment["start"]:
            merged.append(fragment)
    return merged


def _dictionary_array(codes: Ints, names: list[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()))


def _copy_to_arrow_memory(table: pa.Table) -> pa.Table:
    """Copy a table out of NumPy's memory, which a worker thread would keep after it is freed."""
    copies = [pa.concat_arrays(values.chunks) if len(table) else values for values in table.columns]
    return pa.table(copies, schema=table.schema)


def _priority_rank(priority: Sequence[str], *names: str) -> int:
    """Return the first position in the list that matches any of the names, ignoring case."""
    folded = {name.casefold() for name in names}
    matches = (rank for rank, listed in enumerate(priority) if listed.casefold() in folded)
    return next(matches, len(priority))


def _check_priority(priority: Sequence[str], names: Iterable[str]) -> None:
    """Refuse a listed type that no span has, as a misspelt one would lose every overlap."""
    known = sorted(set(names))
    folded = {name.casefold() for name in known}
    if unknown := [name for name in priority if name.casefold() not in folded]:
        problem = "{overlap} lists {unknown}, which no span has. Choose from: {known}."
        raise InputError(
            Message("unknown_priority", problem, unknown=listing(unknown), known=listing(known, 30))
        )


def _restrict_to_gold_types(tables: Tables) -> tuple[Tables, pa.Table]:
    """Return the tables without the predictions of types that the gold lacks, and those rows."""
    if tables.is_redacted_text:
        problem = "The masks of redacted text cannot be dropped. Omit {restrict_to_gold_types}."
        raise InputError(Message("restricted_text", problem))
    codes, types = encoded(tables.predictions["type"])
    known = encoded(tables.gold["type"])[1]
    if tables.has_origin(NEAR_MISS).any():
        known.append(UNLABELED)  # A near miss without a type may belong to any gold type.
    is_in_gold = (positions(types, known) >= 0)[codes]
    kept = Tables(tables.documents, tables.gold, tables.predictions.filter(is_in_gold))
    return kept, tables.predictions.filter(~is_in_gold)


def _refuse_case_variants(dropped: list[str], kept: list[str]) -> None:
    """Refuse to drop a label if a contract, which ignores case, would drop a kept one with it."""
    kept_by_folded = {label.casefold(): label for label in kept}
    for label in dropped:
        if twin := kept_by_folded.get(label.casefold()):
            problem = (
                "The predicted labels {label} and {twin} differ only in letter case, so "
                "{restrict_to_gold_types} cannot drop just one. Use {label_map}."
            )
            raise InputError(
                Message("labels_differ_in_case", problem, label=quoted(label), twin=quoted(twin))
            )


def _join_parts(parts: list[Part], slices: Sequence[str]) -> Tables:
    """Concatenate the parts' tables, and add the columns to group and slice documents by."""
    first_rows = np.cumsum([0] + [len(part.tables.documents) for part in parts[:-1]]).tolist()

    def join_spans(tables: Iterable[pa.Table]) -> pa.Table:
        return _concatenate(
            with_column(table, "document", column(table, "document") + first_row)
            for table, first_row in zip(tables, first_rows, strict=True)
        )

    documents = _concatenate(part.tables.documents for part in parts)
    if UNANNOTATED in documents.column_names:
        # A batch without an unannotated document has no such column.
        documents = with_column(documents, UNANNOTATED, documents[UNANNOTATED].fill_null(False))
    metadata = _concatenate(part.metadata for part in parts).drop_columns([""])
    for name in metadata.column_names:
        # Numbering the values is enough to group by, and keeps the values out of the run.
        groups = metadata[name].combine_chunks().dictionary_encode().indices
        documents = documents.append_column(GROUP + name, groups)
    for name in dict.fromkeys(slices):
        if name != "language":
            documents = documents.append_column(SLICE + name, _slice_column(metadata, name))
    gold = join_spans(part.tables.gold for part in parts)
    return Tables(documents, gold, join_spans(part.tables.predictions for part in parts))


def _concatenate(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def _slice_column(metadata: pa.Table, name: str) -> pa.Array:
    """Return the values of a metadata field, provided that they are few enough to slice by."""
    if name not in metadata.column_names:
        raise InputError(
            f"No gold document has the metadata field {quoted(name)} to slice by. "
            f"Fields found: {listing(metadata.column_names)}."
        )
    values = metadata[name].fill_null(NO_VALUE).cast(pa.string()).combine_chunks()
    coded = values.dictionary_encode()
    if len(coded.dictionary) > _MAX_SLICE_VALUES:
        raise InputError(
            Message(
                "too_many_values",
                "The field {name} has {values:,} values, and a slice takes at most {most}. "
                "For a patient or a case, use {group_by}.",
                name=quoted(name),
                values=len(coded.dictionary),
                most=_MAX_SLICE_VALUES,
            )
        )
    return coded
