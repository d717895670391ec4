"""Build a run's tables from measured batches. Nothing here sees a file or a text."""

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
from evalcore.core.tables import GROUP, SLICE, UNANNOTATED, Tables, with_column
from evalcore.errors import InputError, Message, listing, quoted
from evalcore.read.schema import UNLOCATED
from evalcore.run.manifest import Hashes, IdHasher, fingerprint, gold_hash
from evalcore.run.measure import Measured


def precedence(priority: Sequence[str], *names: str) -> int:
    """The place of a label in the list, under any of its names and in any letter case."""
    folded = {name.casefold() for name in names}
    return next((at for at, of in enumerate(priority) if of.casefold() in folded), len(priority))


def winners(document: Ints, start: Ints, end: Ints, place: Ints) -> Mask:
    """Of spans that overlap, the one whose type is listed first, and then the longest."""
    order = np.lexsort([start, start - end, place])
    kept: dict[int, list[tuple[int, int]]] = {}
    wins = np.zeros(len(order), dtype=bool)
    for row, of, low, high in np.array(
        [order, document[order], start[order], end[order]]
    ).T.tolist():
        others = kept.setdefault(of, [])
        at = bisect_left(others, (high,))
        if not (at and others[at - 1][1] > low):
            others.insert(at, (low, high))
            wins[row] = True
    return wins


def refuse_unknown(priority: Sequence[str], names: Iterable[str]) -> None:
    """A misspelt type would lose every overlap, in silence."""
    known = sorted(set(names))
    if unknown := [name for name in priority if precedence(known, name) == len(known)]:
        raise InputError(
            Message(
                "unknown_priority",
                "{overlap} lists {unknown}, which no span has. Choose from: {known}.",
                unknown=listing(unknown),
                known=listing(known, 30),
            )
        )


_FRAGMENTS = pa.list_(pa.struct([(name, pa.int32()) for name in BOUNDS]))
_PLACE = ("document", *BOUNDS)
# Any other column goes into the run as it is.
_REWRITTEN = {*_PLACE, "label", "score", "masked", "entity_id", "identifier", "fragments"}


class SpanTidier:
    """`rows` are the rows still in play, and `tally` says where the others went."""

    def __init__(self, spans: pa.Table, wanted: Mask, label_map: LabelMap) -> None:
        self._spans = spans
        self._document, self._start, self._end = (
            column(spans, name).astype(np.int32) for name in ("document", "start", "end")
        )
        self._label, self._labels = encoded(spans["label"])
        mapped = [type_of(label, label_map) for label in self._labels]
        self.names = dict(zip(self._labels, mapped, strict=True))
        self._types = sorted({name for name in mapped if name is not None})
        self._type = positions(mapped, self._types)[self._label]

        self.tally = Counter(read=len(spans))
        self._rows = np.arange(len(spans))
        self._keep(wanted[self._document], "in_documents_without_predictions")
        self._keep(self._type[self._rows] >= 0, "dropped_by_label_map")
        has_width = (self._end > self._start) | (self._start == UNLOCATED)
        self._keep(has_width[self._rows], "zero_width_spans")

    def gold(self, priority: Sequence[str] = ()) -> pa.Table:
        direct = self._optional("identifier", "") == "direct"
        first = self._sort(~direct)
        fragments = self._fragments(first)
        self._keep(first, "duplicate_spans")
        extra = {} if fragments is None else {"fragments": fragments.filter(first)}
        if priority:
            wins = self._winners(priority)
            self._keep(wins, "flattened_overlaps")
            extra = {name: values.filter(wins) for name, values in extra.items()}
        if self._has("entity_id"):
            # An entity id can be a name, so it is stored as a number that holds in its document.
            entity = self._spans["entity_id"].take(self._rows).cast(pa.string()).combine_chunks()
            extra["entity"] = entity.dictionary_encode().indices
        if self._has("identifier"):
            identifier = self._spans["identifier"].take(self._rows).cast(pa.string())
            extra["identifier"] = identifier.dictionary_encode()
        return pa.table(self._placed() | extra | self._carried())

    def predictions(self) -> pa.Table:
        score = self._optional("score", np.nan).astype(np.float64)
        masked = self._optional("masked", True).astype(bool)
        first = self._sort(-np.nan_to_num(score, nan=np.inf))
        first |= self._start[self._rows] == UNLOCATED
        self.tally["duplicate_spans"] += int((~first).sum())
        if not first.all() and not self._has("fragments"):
            # A copy can matter only where a contract may treat it unlike the copies before it.
            treatment = (self._label * 2 + masked)[self._rows]
            key = np.cumsum(first) * (2 * len(self._labels)) + treatment
            useful = np.unique(key, return_index=True)[1]
            useful.sort()
            self._rows, first = self._rows[useful], first[useful]
        extra = {
            "label": pa.DictionaryArray.from_arrays(
                self._label[self._rows], _strings(self._labels)
            ),
            "score": pa.array(score[self._rows], from_pandas=True),
            "masked": masked[self._rows],
            "copy": ~first,
        }
        extra |= self._carried()
        if (fragments := self._fragments(np.ones_like(first))) is not None:
            extra["fragments"] = fragments
        return pa.table(self._placed() | extra)

    def _keep(self, kept: Mask, reason: str) -> None:
        self.tally[reason] += len(kept) - int(kept.sum())
        self._rows = self._rows[kept]

    def _winners(self, priority: Sequence[str]) -> Mask:
        places = [precedence(priority, label, name or label) for label, name in self.names.items()]
        place = np.array(places, dtype=np.int32)[self._label]
        return winners(*(of[self._rows] for of in (self._document, self._start, self._end, place)))

    def _sort(self, preference: NDArray[Any]) -> Mask:
        """Order the rows, the preferred of equal spans first, and mark those first rows."""
        place = (self._document.astype(np.int64) << 32) + self._start
        self._rows = self._rows[np.argsort(place[self._rows], kind="stable")]
        keys = (place, self._end, self._type)
        tied = ~starts_of_runs(place[self._rows])
        tied[:-1] |= tied[1:]
        rows = self._rows[tied]
        self._rows[tied] = rows[np.lexsort([key[rows] for key in (preference, *keys[::-1])])]
        return starts_of_runs(*(key[self._rows] for key in keys))

    def _has(self, name: str) -> bool:
        spans = self._spans
        return name in spans.column_names and spans[name].null_count < len(spans)

    def _optional(self, name: str, default: object) -> NDArray[Any]:
        if not self._has(name):
            return np.full(len(self._spans), default)
        values: NDArray[Any] = self._spans[name].cast(pa.scalar(default).type).fill_null(default)
        return np.asarray(values)

    def _placed(self) -> dict[str, Any]:
        place = {name: column(self._spans, name)[self._rows].astype(np.int32) for name in _PLACE}
        types = pa.DictionaryArray.from_arrays(self._type[self._rows], _strings(self._types))
        return place | {"type": types}

    def _carried(self) -> dict[str, pa.ChunkedArray]:
        names = [name for name in self._spans.column_names if name not in _REWRITTEN]
        return {name: self._spans[name].take(self._rows) for name in names if self._has(name)}

    def _fragments(self, first: Mask) -> pa.Array | None:
        """A row marked `first` takes the characters of the rows after it too."""
        if not self._has("fragments"):
            return None
        listed = self._spans["fragments"].take(self._rows).to_pylist()
        stored: list[list[dict[str, int]] | None] = [None] * len(listed)
        starts = np.flatnonzero(first)
        for at, after in zip(starts, [*starts[1:], len(listed)], strict=False):
            copies = listed[at:after]
            if all(copies):
                stored[at] = _merged([part for copy in copies for part in copy]) or None
        return pa.array(stored, _FRAGMENTS)


def _merged(parts: list[dict[str, int]]) -> list[dict[str, int]]:
    merged: list[dict[str, int]] = []
    for part in sorted(parts, key=lambda part: part["start"]):
        if merged and part["start"] <= merged[-1]["end"]:
            merged[-1] |= {name: max(merged[-1][name], part[name]) for name in ("end", "rank_end")}
        elif part["end"] > part["start"]:
            merged.append(part)
    return merged


def _strings(names: list[str]) -> pa.Array:
    return pa.array(names, pa.string())


MOST_SLICE_VALUES = 200
NO_VALUE = "(none)"


@dataclass(frozen=True)
class BuildOptions:
    label_map: LabelMap = field(default_factory=dict)
    restrict_to_gold_types: bool = False
    only_predicted_documents: bool = False
    slices: Sequence[str] = ()
    hash_id: IdHasher | None = None
    overlap_priority: Sequence[str] = ()


@dataclass(frozen=True)
class Built:
    """The tables, still without a manifest, and the facts that go into it."""

    tables: Tables
    gold_tally: Counter[str]
    predicted_tally: Counter[str]
    documents_without_predictions: int
    documents_fingerprint: str
    gold_fingerprint: str
    dropped_labels: list[str]  # by --restrict-to-gold-types
    repeated_texts: int


@dataclass(frozen=True)
class Part:
    tables: Tables
    metadata: pa.Table
    gold_tally: Counter[str]
    predicted_tally: Counter[str]
    documents_hash: int
    gold_hash: int
    text_keys: Hashes
    names: set[str]  # every label and type


def part_of(measured: Measured, options: BuildOptions) -> Part:
    """The share of the work that each batch can do alone, on any thread."""
    documents, hashes = measured.tables.documents, measured.hashes
    wanted = column(documents, "predicted") | (not options.only_predicted_documents)
    gold = SpanTidier(measured.tables.gold, wanted, options.label_map)
    predictions = SpanTidier(measured.tables.predictions, wanted, options.label_map)
    if options.hash_id:
        ids = pa.array(map(options.hash_id, documents["id"].to_pylist()), pa.string())
        documents = with_column(documents, "id", ids)
    tables = Tables(
        documents, _pooled(gold.gold(options.overlap_priority)), _pooled(predictions.predictions())
    )
    # The unnamed column keeps the row count of a batch that has no metadata.
    metadata = {"": pa.nulls(len(documents))} | {
        name: values.cast(pa.large_string()) for name, values in measured.metadata.items() if name
    }
    return Part(
        tables,
        pa.table(metadata),
        gold.tally,
        predictions.tally,
        int(hashes.sum()),
        int(hashes[wanted].sum()) + gold_hash(tables.gold, hashes),
        measured.text_keys[wanted],
        {
            name
            for side in (gold, predictions)
            for pair in side.names.items()
            for name in pair
            if name
        },
    )


def build(parts: list[Part], options: BuildOptions) -> Built:
    """Join the parts. The list is emptied, to free their memory."""
    refuse_unknown(options.overlap_priority, (name for part in parts for name in part.names))
    tables = _joined(parts, options.slices)
    predicted = column(tables.documents, "predicted")
    if options.only_predicted_documents:
        if not predicted.any():
            raise InputError(
                Message(
                    "nothing_predicted",
                    "No gold document has a prediction record, so {only_predicted_documents} "
                    "leaves nothing to score. Check that the two inputs use the same document ids.",
                )
            )
        tables = tables.only(predicted)
    predicted_tally = sum((part.predicted_tally for part in parts), Counter[str]())
    dropped_labels: list[str] = []
    if options.restrict_to_gold_types and tables.is_delivered:
        problem = "No mask of a delivered text can be dropped. Leave out {restrict_to_gold_types}."
        raise InputError(Message("restricted_text", problem))
    if options.restrict_to_gold_types:
        codes, types = encoded(tables.predictions["type"])
        foreign = (positions(types, encoded(tables.gold["type"])[1]) < 0)[codes]
        dropped = tables.predictions.filter(foreign)
        predicted_tally["type_not_in_gold"] = int((~column(dropped, "copy")).sum())
        dropped_labels = encoded(dropped["label"])[1]
        tables = Tables(tables.documents, tables.gold, tables.predictions.filter(~foreign))
        _refuse_lookalikes(dropped_labels, encoded(tables.predictions["label"])[1])
    built = Built(
        tables,
        sum((part.gold_tally for part in parts), Counter[str]()),
        predicted_tally,
        int((~predicted).sum()),
        fingerprint(part.documents_hash for part in parts),
        fingerprint(part.gold_hash for part in parts),
        dropped_labels,
        len(tables.documents) - len(distinct(np.concatenate([part.text_keys for part in parts]))),
    )
    parts.clear()
    pa.default_memory_pool().release_unused()
    return built


def _refuse_lookalikes(dropped: list[str], kept: list[str]) -> None:
    """A contract ignores case, so in production it would drop the kept label as well."""
    folded = {label.casefold(): label for label in kept}
    for label in dropped:
        if twin := folded.get(label.casefold()):
            raise InputError(
                Message(
                    "labels_differ_in_case",
                    "The predicted labels {label} and {twin} differ only in letter case, so "
                    "{restrict_to_gold_types} cannot drop just one. Use {label_map}.",
                    label=quoted(label),
                    twin=quoted(twin),
                )
            )


def _pooled(table: pa.Table) -> pa.Table:
    """A copy in Arrow's memory. NumPy's, once freed, would stay with the worker that took it."""
    copies = [pa.concat_arrays(values.chunks) if len(table) else values for values in table.columns]
    return pa.table(copies, schema=table.schema)


def _joined(parts: list[Part], slices: Sequence[str]) -> Tables:
    first_rows = np.cumsum([0] + [len(part.tables.documents) for part in parts]).tolist()

    def spans(side: str) -> pa.Table:
        of_side = [getattr(part.tables, side) for part in parts]
        return _concatenated(
            [
                with_column(table, "document", column(table, "document") + first_row)
                for table, first_row in zip(of_side, first_rows, strict=False)
            ]
        )

    documents = _concatenated([part.tables.documents for part in parts])
    if UNANNOTATED in documents.column_names:  # only the batches that have one say so
        documents = with_column(documents, UNANNOTATED, documents[UNANNOTATED].fill_null(False))
    metadata = _concatenated([part.metadata for part in parts]).drop_columns([""])
    for name in metadata.column_names:
        # Numbered in order of appearance: enough to group by, and nothing of the value.
        groups = metadata[name].combine_chunks().dictionary_encode().indices
        documents = documents.append_column(GROUP + name, groups)
    for name in dict.fromkeys(slices):
        if name != "language":
            documents = documents.append_column(SLICE + name, _slice_values(metadata, name))
    return Tables(documents, spans("gold"), spans("predictions"))


def _concatenated(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def _slice_values(metadata: pa.Table, name: str) -> pa.Array:
    if name not in metadata.column_names:
        raise InputError(
            f"No gold document has the metadata field {quoted(name)} to slice by. "
            f"Fields found: {listing(metadata.column_names)}."
        )
    values = metadata[name].fill_null(NO_VALUE).cast(pa.string()).combine_chunks()
    coded = values.dictionary_encode()
    if len(coded.dictionary) > MOST_SLICE_VALUES:
        raise InputError(
            Message(
                "too_many_values",
                "The field {name} has {values:,} values, and a slice takes at most {most}. "
                "For a patient or a case, use {group_by}.",
                name=quoted(name),
                values=len(coded.dictionary),
                most=MOST_SLICE_VALUES,
            )
        )
    return coded
