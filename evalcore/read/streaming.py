"""Stream one side of a corpus as chunks, which worker threads make and return in order."""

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
from evalcore.read.records import Record, select_annotator_versions
from evalcore.read.spans import columnar
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.texts import with_texts

T = TypeVar("T")
WORKERS = min(os.cpu_count() or 1, 4)


def in_order(pool: ThreadPoolExecutor, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield the jobs' results in order, like `pool.map`, with only a few in memory at a time."""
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
    """Yield each chunk of the input, with the number of documents that came before it."""
    before = 0
    for chunk in in_order(pool, _jobs(plan, texts, findings)):
        findings.update(chunk.findings)
        if len(chunk):
            yield _with_ids(chunk, plan.id_source == "order", before), before
            before += len(chunk)


def annotators_in(plan: ReadingPlan) -> list[str]:
    """Return the sorted names of everyone who annotated a document."""
    if not plan.format.has_annotators:
        return []
    records = _records_with_ids(plan, Counter())
    return sorted(filter(None, {record.annotator for record in records if not record.skipped}))


def share_read(plan: ReadingPlan) -> float:
    """Return the fraction of the input that has been read so far."""
    return sum(file.share_read for file in plan.files) / len(plan.files)


def _jobs(
    plan: ReadingPlan, texts: dict[str, str] | None, findings: Counter[str]
) -> Iterator[Callable[[], Chunk]]:
    """Yield a job for each chunk, on the fastest path that can read the input."""
    format = plan.format
    for file in plan.files:
        file.share_read = 0.0
    is_streamed = plan.id_source != "file name" and all(map(containers.is_streamed, plan.files))
    is_self_contained = texts is None and not plan.rearranges_records
    if isinstance(format, SpanList) and format.is_columnar and is_streamed and is_self_contained:
        yield from _columnar_jobs(format, plan)
        return
    is_single_table = len(plan.files) == 1 and not (plan.is_gold or format.has_annotators)
    if is_single_table and (chunk := format.whole_chunk(plan.files[0], plan)):
        yield lambda: chunk
        return
    records = _records_with_ids(plan, findings)
    if format.has_annotators:
        records = select_annotator_versions(
            records, format.repeats_texts, plan.options, plan.is_gold, findings
        )
    if plan.is_gold:
        records = with_texts(records, plan, texts, findings)
        if format.saves_unannotated and plan.options.unannotated != "clean":
            records = _counting_empty(records, findings)
    yield from (partial(chunk_of, group) for group in batches.grouped(records))


def _counting_empty(records: Iterable[Record], findings: Counter[str]) -> Iterator[Record]:
    """Yield the records, and count those that will be scored as having no spans."""
    for record in records:
        is_empty = not (record.spans or record.skipped or record.unlisted or record.fault)
        findings["empty_annotations"] += is_empty
        yield record


def _columnar_jobs(format: SpanList, plan: ReadingPlan) -> Iterator[Callable[[], Chunk]]:
    """Yield a job for each block of JSON Lines, or for each batch of a Parquet file's rows."""
    parser = columnar.LineParser()
    for file in plan.files:
        if containers.container_of(file) == "columns":
            for first, table in containers.column_tables(file):
                yield partial(_table_chunk, format, plan, file, first, table)
        else:
            for first, block in file.blocks(batches.BATCH_BYTES):
                yield partial(_block_chunk, format, plan, parser, file, first, block)


def _block_chunk(
    format: SpanList,
    plan: ReadingPlan,
    parser: columnar.LineParser,
    file: File,
    first: int,
    block: bytes,
) -> Chunk:
    """Convert a block of JSON Lines whose first line has the number `first`."""
    if parsed := parser.parse(block):
        table, lines = parsed
        source = file.line(first).source
        if chunk := columnar.table_chunk(table, format, source, lines + first, plan):
            return chunk
    return plain_chunk(format, plan, containers.line_objects(file, first, block))


def _table_chunk(
    format: SpanList, plan: ReadingPlan, file: File, first: int, table: pa.Table
) -> Chunk:
    """Convert a table whose first row has the number `first`."""
    rows = np.arange(first, first + len(table))
    chunk = columnar.table_chunk(table, format, f"{file.shown}, row", rows, plan)
    return chunk or plain_chunk(format, plan, containers.table_objects(file, first, table))


def plain_chunk(format: SpanList, plan: ReadingPlan, values: Objects) -> Chunk:
    """Convert records one by one in Python, for a block that the columnar path declined."""
    findings: Counter[str] = Counter()
    chunk = chunk_of(list(format.records(values, plan, findings)))
    chunk.findings = findings
    return chunk


def _records_with_ids(plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
    """Yield every record, giving it its file's name as its id where the plan says so."""
    for file in plan.files:
        for record in plan.format.read(file, plan, findings):
            if record.id is None and plan.id_source == "file name":
                record.id = file.path.stem
            yield record
        file.share_read = 1.0


def _with_ids(chunk: Chunk, by_order: bool, before: int) -> Chunk:
    """Check that either all documents have ids or none has, and name the latter `line-N`."""
    ids = chunk.column("id")
    if ids.null_count != (len(chunk) if by_order else 0):
        if chunk.faults:  # A fault may be the reason why an id is missing.
            raise next(iter(chunk.faults.values()))
        row = ids.is_null().to_pylist().index(not by_order)
        raise chunk.where(row).error("only some records have an id. Give each a document_id.")
    if by_order:
        names = pa.array([f"line-{before + row}" for row in range(1, len(chunk) + 1)], pa.string())
        chunk.documents = chunk.documents.set_column(0, "id", names)
    return chunk
