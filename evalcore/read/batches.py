"""Hold consecutive documents of the gold or the predictions in Arrow columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import InputError
from evalcore.read.records import Record, Where, WordList
from evalcore.read.schema import SPAN_COLUMNS, RawSpan
from evalcore.read.values import valid_text

# About this much of an input is read at a time.
BATCH_BYTES = 4 * 2**20
MAX_DOCUMENT_CHARACTERS = 100_000_000

DOCUMENT_TYPES = {
    "id": pa.string(), "text": pa.string(), "language": pa.string(), "skipped": pa.bool_(),
    "processing_ms": pa.float64(), "token_count": pa.float64(), "reach": pa.int64(),
    "all_tokens": pa.bool_(), "redacted_text": pa.large_string(), "unlisted": pa.bool_(),
    "cut_off": pa.bool_(),
}  # fmt: skip


@dataclass(repr=False)
class Chunk:
    """A group of documents from either the gold or the predictions, as the file gives them.

    The offsets are not yet checked. A chunk of gold and its predictions are later combined into a
    `Batch`. `words` and `faults` are keyed by the document's row.
    """

    documents: pa.Table  # DOCUMENT_TYPES, with `source` and `number` for messages
    spans: pa.Table  # the SPAN_COLUMNS that are in use, in the order of the documents
    bounds: NDArray[np.int64]  # Document i has the spans from bounds[i] to bounds[i + 1].
    metadata: dict[str, pa.Array] = field(default_factory=dict)
    words: dict[int, WordList] = field(default_factory=dict)
    faults: dict[int, InputError] = field(default_factory=dict)
    findings: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def column(self, name: str) -> pa.Array:
        """Return a column of the documents."""
        return single(self.documents[name])

    @property
    def skipped(self) -> NDArray[np.bool_]:
        return np.asarray(self.column("skipped"))

    def where(self, row: int) -> Where:
        """Return the file and line that a document came from."""
        return Where(self.documents["source"][row].as_py(), self.documents["number"][row].as_py())

    def id(self, row: int) -> str | None:
        return self.documents["id"][row].as_py()  # type: ignore[no-any-return]

    def take(self, rows: NDArray[np.int64]) -> Chunk:
        """Return the documents in these rows. Row -1 gives a null document without spans."""
        counts = np.where(rows < 0, 0, self.bounds[rows + 1] - self.bounds[rows])
        bounds = bounds_of(counts)
        span_rows = np.repeat(self.bounds[rows] - bounds[:-1], counts) + np.arange(bounds[-1])
        document_rows = pa.array(rows, mask=rows < 0)
        renumbered = list(enumerate(rows.tolist())) if self.words or self.faults else []
        return Chunk(
            self.documents.take(document_rows),
            self.spans.take(span_rows),
            bounds,
            {name: values.take(document_rows) for name, values in self.metadata.items()},
            {new: self.words[old] for new, old in renumbered if old in self.words},
            {new: self.faults[old] for new, old in renumbered if old in self.faults},
        )


def bounds_of(counts: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Return where each of these consecutive groups begins, followed by where the last ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def single(column: pa.ChunkedArray) -> pa.Array:
    """Return a column as one contiguous array, copying it only if that is necessary."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def array(values: Sequence[Any], arrow_type: pa.DataType) -> pa.Array:
    """Return the values as an Arrow array, replacing any lone surrogate in a string."""
    try:
        return pa.array(values, arrow_type)
    except UnicodeEncodeError:
        return pa.array([value and valid_text(value) for value in values], arrow_type)


def span_table(spans: Sequence[RawSpan]) -> pa.Table:
    """Convert span objects to a table, without the optional columns that no span uses."""
    given: dict[str, list[Any]] = {
        name: [span[index] for span in spans] for index, name in enumerate(RawSpan._fields)
    }
    extras = given.pop("rest")
    for name in set().union(*filter(None, extras)):
        given[name] = [extra.get(name) if extra else None for extra in extras]
    return spans_from({
        name: array(values, SPAN_COLUMNS[name].type)
        for name, values in given.items()
        if name in ("start", "end", "label") or values.count(None) < len(values)
    })  # fmt: skip


def spans_from(columns: dict[str, pa.Array | None]) -> pa.Table:
    """Return a table of the columns that are not None, in the schema's order and types."""
    used = {
        name: values.cast(column.type)
        for name, column in SPAN_COLUMNS.items()
        if (values := columns.get(name)) is not None
    }
    return pa.table(used | {"label": used["label"].dictionary_encode()})


def table_spans(table: pa.Table) -> list[RawSpan]:
    """Convert a table of spans back to span objects."""
    given = {
        name: single(table[name]).cast(SPAN_COLUMNS[name].type).to_pylist()
        for name in table.column_names
    }
    if others := [name for name in given if name not in RawSpan._fields]:
        rows = zip(*(given[name] for name in others), strict=True)
        given["rest"] = [dict(zip(others, row, strict=True)) for row in rows]
    absent = [None] * len(table)
    columns = (given.get(name, absent) for name in RawSpan._fields)
    return list(map(RawSpan._make, zip(*columns, strict=True)))


def grouped(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Split the records into consecutive groups of about `BATCH_BYTES` each."""
    group: list[Record] = []
    size = 0
    for record in records:
        group.append(record)
        size += len(record.text or record.redacted_text or "") + 100 * (len(record.spans) + 1)
        if size >= BATCH_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def chunk_of(records: Sequence[Record]) -> Chunk:
    """Convert records to a chunk."""
    for record in records:
        if len(record.text or "") > MAX_DOCUMENT_CHARACTERS:
            problem = f"the text is above the limit of {MAX_DOCUMENT_CHARACTERS:,} characters."
            raise record.where.error(f"{problem} Split it.", record.id)
    columns = {
        name: array([getattr(record, name) for record in records], arrow_type)
        for name, arrow_type in DOCUMENT_TYPES.items()
    }
    sources = array([record.where.source for record in records], pa.string())
    columns["source"] = sources.dictionary_encode()
    columns["number"] = array([record.where.number for record in records], pa.int64())
    return Chunk(
        pa.table(columns),
        span_table([span for record in records for span in record.spans]),
        bounds_of([len(record.spans) for record in records]),
        _metadata_columns([record.metadata or {} for record in records]),
        {row: record.words for row, record in enumerate(records) if record.words},
        {row: record.fault for row, record in enumerate(records) if record.fault},
    )


def _metadata_columns(metadata: Sequence[Mapping[str, str | None]]) -> dict[str, pa.Array]:
    keys = dict.fromkeys(key for fields in metadata for key in fields)
    return {
        valid_text(key): array([fields.get(key) for fields in metadata], pa.string())
        for key in keys
    }


def joined(chunks: list[Chunk]) -> Chunk:
    """Join chunks into one that is quick to take rows from. The list is emptied to free memory."""
    words: dict[int, WordList] = {}
    faults: dict[int, InputError] = {}
    for index, first_row in enumerate(bounds_of(list(map(len, chunks)))[:-1].tolist()):
        words |= {first_row + row: value for row, value in chunks[index].words.items()}
        faults |= {first_row + row: error for row, error in chunks[index].faults.items()}
    bounds = bounds_of(np.concatenate([np.diff(chunk.bounds) for chunk in chunks]))
    documents = pa.concat_tables(chunk.documents for chunk in chunks).combine_chunks()
    spans = pa.concat_tables((chunk.spans for chunk in chunks), promote_options="default")
    chunks.clear()
    for index, name in enumerate(spans.column_names):
        spans = spans.set_column(index, name, single(spans[name]))
    return Chunk(documents, spans, bounds, words=words, faults=faults)
