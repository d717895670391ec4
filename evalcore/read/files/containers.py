"""JSON, Parquet, Arrow, CSV and workbooks, each as a stream of objects: a document or a row."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from evalcore.arrays import owned_by_arrow
from evalcore.errors import InputError
from evalcore.read import batches
from evalcore.read.files.inputs import File, encoding_of
from evalcore.read.files.json_documents import Objects, is_record, unpack
from evalcore.read.files.spreadsheets import csv_rows, find_header, workbook_rows
from evalcore.read.records import BOM, Where
from evalcore.read.values import parse_printed

MAX_NESTING = 100
_TOO_DEEP = f"this JSON is nested too deeply: the limit is {MAX_NESTING} levels."

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


def container_of(file: File) -> str:
    """How the file is encoded: "columns", "workbook", "json", "xml", "csv", "text" or "empty"."""
    head = file.head()
    if head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return "columns"
    if head.startswith(b"PK\x03\x04"):
        return "workbook"
    text = head.decode(encoding_of(head), "replace").lstrip(BOM + " \t\r\n")
    if not text:
        return "empty" if len(head) < 4096 else "json"
    if file.suffix in (".json", ".jsonl", ".ndjson") or re.match(
        r"""\{\s*["'}]|\[\s*([\[{(]|\]\s*(\[|$))""", text
    ):
        return "json"
    if re.match(r"<\?xml|<!|<[\w:]+( [\w:]+=[^>]*)?>\s*<", text):
        return "xml"
    return "csv" if file.suffix == ".csv" or find_header(text) else "text"


def read_objects(file: File) -> Objects:
    container = container_of(file)
    if container == "columns":
        for first_row, table in column_tables(file):
            for skipped in range(0, len(table), 100):  # detection needs only the first few
                yield from table_objects(file, first_row + skipped, table.slice(skipped, 100))
    elif container == "workbook":
        yield from workbook_rows(file)
    elif container == "csv":
        yield from csv_rows(file)
    elif container == "json" and _is_json_lines(file):
        for first_line, block in file.blocks(2**16):
            yield from line_objects(file, first_line, block)
    elif container == "json":
        values = file.values or _whole_values(file)
        file.values = values if file.is_alone else None
        for where, value in values:
            yield from unpack(value, where)
    elif container != "empty":
        raise file.error("is not JSON, Parquet or a table with a header. Check its format.")


def is_streamed(file: File) -> bool:
    container = container_of(file)
    is_lines = container == "json" and (_is_json_lines(file) or _is_one_record(file))
    return container == "columns" or is_lines


def _is_one_record(file: File) -> bool:
    """Whether detection found a single line, which holds one document and no wrapper."""
    if not file.values or len(file.values) > 1:
        return False
    where, value = file.values[0]
    return bool(where.number) and is_record(value, where)


def _is_json_lines(file: File) -> bool:
    """Whether the first line holds a whole value, and more lines follow."""
    if file.is_lines is None:
        lines = (line for _, block in file.blocks(2**16) for line in block.split(b"\n"))
        first = list(islice(filter(bytes.strip, lines), 2))
        try:
            file.is_lines = len(first) == 2 and json.loads(first[0]) is not None
        except (ValueError, RecursionError):
            file.is_lines = False
    return file.is_lines


def _whole_values(file: File) -> list[tuple[Where, Any]]:
    text = file.text(may_guess=False).rstrip()  # JSON is Unicode by definition
    values = list(_json_values(text, file, 1))
    has_lines = len(values) > 1 or ("\n" not in text and text.startswith("{"))
    return [(file.line(line) if has_lines else Where(file.shown), value) for line, value in values]


def line_objects(file: File, first_line: int, block: bytes) -> Objects:
    for line, value in _json_values(file.decode(block, first_line), file, first_line):
        yield from unpack(value, file.line(line))


def _json_values(text: str, file: File, line: int) -> Iterator[tuple[int, Any]]:
    start = end = 0
    first_line = line
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if re.match(r"\[\s*(\(|\{\s*')", text):  # as spaCy's training data is often saved
                value, end = parse_printed(text), len(text)
                if value is not None:
                    yield line, value
                    return
            # A line that is cut short is noticed only on the next one.
            at_line_start = error.colno == 1 and text[start + 1 : start + 2] not in "\r\n"
            line = line if at_line_start else first_line + error.lineno - 1
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}). Mend the line."
            raise file.line(line).error(problem) from None
        except RecursionError:
            raise file.line(line).error(_TOO_DEEP) from None
        except ValueError:
            raise file.line(line).error("this JSON holds a number that is too long.") from None
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_NESTING and is_deeper(value, MAX_NESTING):
            raise file.line(line).error(_TOO_DEEP)
        yield line, value


def is_deeper(value: Any, levels: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        inside = chain.from_iterable(v.values() if type(v) is dict else v for v in level)
        level = [item for item in inside if type(item) in (dict, list)]
    return bool(level)


@contextmanager
def _parquet(file: File) -> Iterator[Any]:
    import pyarrow.parquet as pq

    # No threads and no reading ahead: Arrow must never hold this Python stream on its own.
    with file.open() as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError):
            raise file.error("is not valid Parquet: it is damaged or cut short.") from None


def _arrow(file: File) -> pa.Table:
    """As `datasets` saves it, or Feather."""
    content = file.content()
    opened = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
    try:
        table = opened(owned_by_arrow(content)).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError):
        raise file.error("is not a valid Arrow file: it is damaged or cut short.") from None
    return table


def table_metadata(file: File) -> dict[bytes, bytes]:
    if not file.head().startswith(b"PAR1"):
        return _arrow(file).schema.metadata or {}
    with _parquet(file) as parquet:
        return parquet.schema_arrow.metadata or {}


def column_tables(file: File) -> Iterator[tuple[int, pa.Table]]:
    """Consecutive rows, with the number of the first."""
    if not file.head().startswith(b"PAR1"):
        table = _arrow(file)
        for done in range(0, len(table), 2048):
            file.share_read = done / len(table)
            yield done + 1, table.slice(done, 2048)
        return
    with _parquet(file) as parquet:
        rows, done = parquet.metadata.num_rows, 0
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        row_bytes = sum(group.total_byte_size for group in groups) // max(rows, 1) + 1
        count = min(max(batches.BATCH_BYTES // row_bytes, 1), 8192)
        for batch in parquet.iter_batches(count, use_threads=False):
            batch.validate(full=True)
            file.share_read = min((done + len(batch)) / max(rows, 1), 1.0)
            yield done + 1, pa.Table.from_batches([batch])
            done += len(batch)


def table_objects(file: File, first_row: int, table: pa.Table) -> Objects:
    source = f"{file.shown}, row"
    try:
        rows = table.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError):
        raise file.error("holds a Parquet column that cannot be read.") from None
    return ((Where(source, number), row) for number, row in enumerate(rows, first_row))
