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
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Record, one_version_each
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
    plan: ReadingPlan,
    texts: dict[str, str] | None,
    pool: ThreadPoolExecutor,
    findings: Counter[str],
) -> Iterator[tuple[Chunk, int]]:
    """Each chunk, with the number of documents before it."""
    before = 0
    for chunk in in_order(pool, _jobs(plan, texts, findings)):
        findings.update(chunk.findings)
        if len(chunk):
            yield _with_ids(chunk, plan.id_source == "order", before), before
            before += len(chunk)


def annotators_in(plan: ReadingPlan) -> list[str]:
    """Everyone who annotated some document, sorted."""
    if not plan.format.has_annotators:
        return []
    records = _named_records(plan, Counter())
    return sorted({r.annotator for r in records if r.annotator and not r.skipped})


def share_read(plan: ReadingPlan) -> float:
    return sum(file.share_read for file in plan.files) / len(plan.files)


def _jobs(
    plan: ReadingPlan, texts: dict[str, str] | None, findings: Counter[str]
) -> Iterator[Callable[[], Chunk]]:
    format = plan.format
    is_streamed = plan.id_source != "file name" and all(map(containers.is_streamed, plan.files))
    is_as_written = texts is None and not plan.spans_field
    for file in plan.files:
        file.share_read = 0.0
    if isinstance(format, SpanList) and format.is_columnar and is_streamed and is_as_written:
        parser = columnar.LineParser()
        for file in plan.files:
            if containers.container_of(file) == "columns":
                for first, table in containers.column_tables(file):
                    yield partial(_table_chunk, format, plan, file, first, table)
            else:
                for first, block in file.blocks(batches.BATCH_BYTES):
                    yield partial(_block_chunk, format, plan, parser, file, first, block)
        return
    is_simple = len(plan.files) == 1 and not (plan.is_gold or format.has_annotators)
    if is_simple and (chunk := format.whole_chunk(plan.files[0], plan)):
        yield lambda: chunk
        return
    records = _named_records(plan, findings)
    if format.has_annotators:
        records = one_version_each(
            records, format.repeats_texts, plan.options, plan.is_gold, findings
        )
    if plan.is_gold:
        records = with_texts(records, plan, texts, findings)
    yield from (partial(chunk_of, group) for group in batches.grouped(records))


def _block_chunk(
    format: SpanList, plan: ReadingPlan, parser: columnar.LineParser, file: File, first: int,
    block: bytes,
) -> Chunk:  # fmt: skip
    if parsed := parser.parse(block):
        source, lines = file.line(first).source, parsed[1] + first
        if chunk := columnar.table_chunk(parsed[0], format, source, lines, plan):
            return chunk
    return plain_chunk(format, plan, containers.line_objects(file, first, block))


def _table_chunk(
    format: SpanList, plan: ReadingPlan, file: File, first: int, table: pa.Table
) -> Chunk:
    rows = np.arange(first, first + len(table))
    chunk = columnar.table_chunk(table, format, f"{file.shown}, row", rows, plan)
    return chunk or plain_chunk(format, plan, containers.table_objects(file, first, table))


def plain_chunk(format: SpanList, plan: ReadingPlan, values: Objects) -> Chunk:
    """For a block that Arrow left alone."""
    own: Counter[str] = Counter()
    chunk = chunk_of(list(format.records(values, plan, own)))
    chunk.findings = own
    return chunk


def _named_records(plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
    for file in plan.files:
        for record in plan.format.read(file, plan, findings):
            if record.id is None and plan.id_source == "file name":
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
