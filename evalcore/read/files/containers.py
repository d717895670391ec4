"""Read JSON, Parquet, Arrow, CSV or a workbook as a stream of objects, one per record or row."""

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
from evalcore.read.files.inputs import HEAD_BYTES, File
from evalcore.read.files.json_documents import Objects, is_record, unpack
from evalcore.read.files.spreadsheets import csv_rows, find_header, workbook_rows
from evalcore.read.records import Where
from evalcore.read.values import parse_printed

MAX_NESTING = 100
_TOO_DEEP = f"this JSON is nested too deeply: the limit is {MAX_NESTING} levels."

_PARQUET_SIGNATURE = b"PAR1"
_ARROW_FILE_SIGNATURE = b"ARROW1"
_ARROW_STREAM_SIGNATURE = b"\xff\xff\xff\xff"
_ARROW_BATCH_ROWS = 2048
_MAX_PARQUET_BATCH_ROWS = 8192
_JSON_START = re.compile(r"""\{\s*["'}]|\[\s*([\[{(]|\]\s*(\[|$))""")
_XML_START = re.compile(r"<\?xml|<!|<[\w:]+( [\w:]+=[^>]*)?>\s*<")
_PYTHON_LIST_START = re.compile(r"\[\s*(\(|\{\s*')")
_DECODER = json.JSONDecoder()
_JSON_WHITESPACE = re.compile(r"[ \t\r\n\ufeff]*")


def container_of(file: File) -> str:
    """Detect what kind of file this is from its first bytes.

    The result is "columns" (Parquet or Arrow), "workbook", "json", "xml", "csv", "text" or "empty".
    """
    head = file.head()
    if head.startswith((_PARQUET_SIGNATURE, _ARROW_FILE_SIGNATURE, _ARROW_STREAM_SIGNATURE)):
        return "columns"
    if head.startswith(b"PK\x03\x04"):
        return "workbook"
    text = file.head_text().lstrip(" \t\r\n")
    if not text:
        return "empty" if len(head) < HEAD_BYTES else "json"
    if file.suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return "json"
    if _XML_START.match(text):
        return "xml"
    return "csv" if file.suffix == ".csv" or find_header(text) else "text"


def read_objects(file: File) -> Objects:
    """Yield each record or table row of the file, with its location."""
    container = container_of(file)
    if container == "columns":
        for first_row, table in column_tables(file):
            # Rows are converted a few at a time, because detection needs only the first ones.
            for offset in range(0, len(table), 100):
                yield from table_objects(file, first_row + offset, table.slice(offset, 100))
    elif container == "workbook":
        yield from workbook_rows(file)
    elif container == "csv":
        yield from csv_rows(file)
    elif container == "json" and _is_json_lines(file):
        for first_line, block in file.blocks(2**16):
            yield from line_objects(file, first_line, block)
    elif container == "json":
        values = file.values or _parse_whole_file(file)
        file.values = values if file.is_alone else None
        for where, value in values:
            yield from unpack(value, where)
    elif container != "empty":
        raise file.error("is not JSON, Parquet or a table with a header. Check its format.")


def is_streamed(file: File) -> bool:
    """Return whether the file can be read in batches, as JSON Lines, Parquet and Arrow can."""
    container = container_of(file)
    is_lines = container == "json" and (_is_json_lines(file) or _is_one_record(file))
    return container == "columns" or is_lines


def _is_one_record(file: File) -> bool:
    """Return whether detection found a single line that holds one document and no wrapper."""
    if not file.values or len(file.values) > 1:
        return False
    where, value = file.values[0]
    return bool(where.number) and is_record(value, where)


def _is_json_lines(file: File) -> bool:
    """Return whether the first line holds a whole JSON value and more lines follow."""
    if file.is_lines is None:
        lines = (line for _, block in file.blocks(2**16) for line in block.split(b"\n"))
        first = list(islice(filter(bytes.strip, lines), 2))
        try:
            file.is_lines = len(first) == 2 and json.loads(first[0]) is not None
        except (ValueError, RecursionError):
            file.is_lines = False
    return file.is_lines


def _parse_whole_file(file: File) -> list[tuple[Where, Any]]:
    """Parse a JSON file that is not streamed, and return each top-level value with its location."""
    text = file.json_text(file.content()).rstrip()
    values = list(_parse_json_values(text, file, 1))
    has_lines = len(values) > 1 or ("\n" not in text and text.startswith("{"))
    return [(file.line(line) if has_lines else Where(file.shown), value) for line, value in values]


def line_objects(file: File, first_line: int, block: bytes) -> Objects:
    """Yield the records in one UTF-8 block of JSON Lines."""
    try:
        text = block.decode()
    except UnicodeDecodeError:
        raise file.encoding_error(block, first_line, "utf-8") from None
    for line, value in _parse_json_values(text, file, first_line):
        yield from unpack(value, file.line(line))


def _parse_json_values(text: str, file: File, line: int) -> Iterator[tuple[int, Any]]:
    """Yield each of the consecutive JSON values in a text, with the line on which it starts."""
    start = end = 0
    first_line = line
    while (space := _JSON_WHITESPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if _PYTHON_LIST_START.match(text):  # spaCy's training data is often saved this way.
                value, end = parse_printed(text), len(text)
                if value is not None:
                    yield line, value
                    return
            # A line that is cut short is noticed only on the next one.
            at_line_start = error.colno == 1 and text[start + 1 : start + 2] not in "\r\n"
            line = line if at_line_start else first_line + error.lineno - 1
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}). Fix the line."
            raise file.line(line).error(problem) from None
        except RecursionError:
            raise file.line(line).error(_TOO_DEEP) from None
        except ValueError:
            raise file.line(line).error("this JSON holds a number that is too long.") from None
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_NESTING and is_nested_deeper(value, MAX_NESTING):
            raise file.line(line).error(_TOO_DEEP)
        yield line, value


def is_nested_deeper(value: Any, levels: int) -> bool:
    """Return whether lists and objects are nested more than `levels` deep in a JSON value."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        inside = chain.from_iterable(v.values() if type(v) is dict else v for v in level)
        level = [item for item in inside if type(item) in (dict, list)]
    return bool(level)


@contextmanager
def _open_parquet(file: File) -> Iterator[Any]:
    import pyarrow.parquet as pq

    # Threads and reading ahead stay off, because Arrow must not outlive this Python stream.
    with file.open() as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError):
            raise file.error("is not valid Parquet: it is damaged or cut short.") from None


def _read_arrow(file: File) -> pa.Table:
    """Read a Feather file, or the Arrow stream that Hugging Face `datasets` saves."""
    content = file.content()
    is_file_format = content.startswith(_ARROW_FILE_SIGNATURE)
    open_reader = pa.ipc.open_file if is_file_format else pa.ipc.open_stream
    try:
        table = open_reader(owned_by_arrow(content)).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError):
        raise file.error("is not a valid Arrow file: it is damaged or cut short.") from None
    return table


def table_metadata(file: File) -> dict[bytes, bytes]:
    """Return the schema metadata of a Parquet or Arrow file."""
    if not file.head().startswith(_PARQUET_SIGNATURE):
        return _read_arrow(file).schema.metadata or {}
    with _open_parquet(file) as parquet:
        return parquet.schema_arrow.metadata or {}


def column_tables(file: File) -> Iterator[tuple[int, pa.Table]]:
    """Yield a Parquet or Arrow file in batches, each with the number of its first row."""
    if not file.head().startswith(_PARQUET_SIGNATURE):
        table = _read_arrow(file)
        for rows_read in range(0, len(table), _ARROW_BATCH_ROWS):
            file.share_read = rows_read / len(table)
            yield rows_read + 1, table.slice(rows_read, _ARROW_BATCH_ROWS)
        return
    with _open_parquet(file) as parquet:
        rows, rows_read = parquet.metadata.num_rows, 0
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        row_bytes = sum(group.total_byte_size for group in groups) // max(rows, 1) + 1
        count = min(max(batches.BATCH_BYTES // row_bytes, 1), _MAX_PARQUET_BATCH_ROWS)
        for batch in parquet.iter_batches(count, use_threads=False):
            batch.validate(full=True)
            file.share_read = min((rows_read + len(batch)) / max(rows, 1), 1.0)
            yield rows_read + 1, pa.Table.from_batches([batch])
            rows_read += len(batch)


def table_objects(file: File, first_row: int, table: pa.Table) -> Objects:
    """Convert the rows of an Arrow table to objects, each with its location."""
    source = f"{file.shown}, row"
    try:
        rows = table.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError):
        raise file.error("holds a Parquet column that cannot be read.") from None
    return ((Where(source, number), row) for number, row in enumerate(rows, first_row))
