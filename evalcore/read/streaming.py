"""One side as chunks, made on worker threads by either reader path, and handed back in order."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from evalcore.read import batches
from evalcore.read.batches import Chunk, chunk_of
from evalcore.read.files import containers
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Objects
from evalcore.read.plan import Reader
from evalcore.read.records import ReadContext, Record, one_version_each
from evalcore.read.spans import columnar
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.texts import with_texts

T = TypeVar("T")
WORKERS = min(os.cpu_count() or 1, 4)


def in_order(pool: ThreadPoolExecutor, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Like `pool.map`, but with only a few jobs in memory at a time."""
    running: deque[Future[T]] = deque()
    for job in jobs:
        running.append(pool.submit(job))
        if len(running) > WORKERS:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def chunks_of(
    reader: Reader, texts: dict[str, str] | None, pool: ThreadPoolExecutor, notes: Counter[str]
) -> Iterator[tuple[Chunk, int]]:
    """Each chunk, with the number of documents before it."""
    before = 0
    for chunk in in_order(pool, _jobs(reader, texts, notes)):
        notes.update(chunk.notes)
        if len(chunk):
            yield _with_ids(chunk, reader.naming == "order", before), before
            before += len(chunk)


def annotators_in(reader: Reader) -> list[str]:
    """Everyone who annotated some document, sorted."""
    if not reader.format.has_annotators:
        return []
    records = _named_records(reader, reader.side.context())
    return sorted({r.annotator for r in records if r.annotator and not r.skipped})


def share_read(reader: Reader) -> float:
    return sum(file.share_read for file in reader.side.files) / len(reader.side.files)


def _jobs(
    reader: Reader, texts: dict[str, str] | None, notes: Counter[str]
) -> Iterator[Callable[[], Chunk]]:
    side, format, context = reader.side, reader.format, reader.side.context(notes)
    is_streamed = reader.naming != "file name" and all(map(containers.is_streamed, side.files))
    is_as_written = texts is None and not side.spans_field
    for file in side.files:
        file.share_read = 0.0
    if isinstance(format, SpanList) and format.is_columnar and is_streamed and is_as_written:
        parser = columnar.LineParser()
        for file in side.files:
            if containers.container_of(file) == "columns":
                for first, table in containers.column_tables(file):
                    yield partial(_table_chunk, format, context, file, first, table)
            else:
                for first, block in file.blocks(batches.BATCH_BYTES):
                    yield partial(_block_chunk, format, context, parser, file, first, block)
        return
    is_simple = len(side.files) == 1 and not (side.is_gold or format.has_annotators)
    if is_simple and (chunk := format.whole_chunk(side.files[0], context)):
        yield lambda: chunk
        return
    records = _named_records(reader, context)
    if format.has_annotators:
        records = one_version_each(records, format.repeats_texts, context)
    if side.is_gold:
        records = with_texts(records, reader, texts, context)
    yield from (partial(chunk_of, group) for group in batches.grouped(records))


def _block_chunk(
    format: SpanList, context: ReadContext, parser: columnar.LineParser, file: File, first: int,
    block: bytes,
) -> Chunk:  # fmt: skip
    if parsed := parser.parse(block):
        source, lines = file.line(first).source, parsed[1] + first
        if chunk := columnar.table_chunk(parsed[0], format, source, lines, context):
            return chunk
    return plain_chunk(format, context, containers.line_objects(file, first, block))


def _table_chunk(
    format: SpanList, context: ReadContext, file: File, first: int, table: pa.Table
) -> Chunk:
    rows = np.arange(first, first + len(table))
    chunk = columnar.table_chunk(table, format, f"{file.shown}, row", rows, context)
    return chunk or plain_chunk(format, context, containers.table_objects(file, first, table))


def plain_chunk(format: SpanList, context: ReadContext, values: Objects) -> Chunk:
    """For a block that Arrow left alone."""
    own = context.apart()
    chunk = chunk_of(list(format.records(values, own)))
    chunk.notes = own.notes
    return chunk


def _named_records(reader: Reader, context: ReadContext) -> Iterator[Record]:
    for file in reader.side.files:
        for record in reader.format.read(file, reader.side, context):
            if record.id is None and reader.naming == "file name":
                record.id = file.path.stem
            yield record
        file.share_read = 1.0


def _with_ids(chunk: Chunk, by_order: bool, before: int) -> Chunk:
    """Documents of a file without ids are `line-1`, `line-2` and so on."""
    ids = chunk.column("id")
    if ids.null_count != (len(chunk) if by_order else 0):
        for fault in chunk.faults.values():
            raise fault  # it may be why an id is missing
        row = ids.is_null().to_pylist().index(not by_order)
        raise chunk.where(row).error("only some records have an id. Give each a document_id.")
    if by_order:
        names = pa.array([f"line-{before + row}" for row in range(1, len(chunk) + 1)], pa.string())
        chunk.documents = chunk.documents.set_column(0, "id", names)
    return chunk
