"""Read spans on the fast path, where Arrow parses a block and no span becomes a Python object.

The result must equal that of the plain reader, `SpanList.convert`. Anything unusual or wrong is
therefore left to the plain reader, which also words the errors.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.json as arrow_json
from numpy.typing import NDArray

from evalcore.arrays import owned_by_arrow
from evalcore.read import batches
from evalcore.read.batches import DOCUMENT_TYPES, Chunk, bounds_of, single
from evalcore.read.field_names import (
    MEASURES,
    METADATA,
    SCORES,
    STARTS,
    TAG_FIELDS,
    TOKEN_LISTS,
    WEIGHTS,
    column_name,
)
from evalcore.read.files.containers import column_tables, container_of, is_nested_deeper
from evalcore.read.files.inputs import File
from evalcore.read.files.spreadsheets import find_header
from evalcore.read.options import ReadOptions
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where
from evalcore.read.replies import STATUS_FIELDS, Status, stated_status
from evalcore.read.schema import SPAN_COLUMNS, SpanColumn
from evalcore.read.spans.span_lists import (
    DECISION_FIELDS,
    PROGRESS_FIELDS,
    PROGRESS_IN_METADATA,
    SpanList,
    is_marked_unfinished,
)
from evalcore.read.spans.tags import DecodedRows, TokenRows, decode_rows
from evalcore.read.values import (
    HIGHEST_SCORE,
    LARGEST_OFFSET,
    NO_MASK,
    BadValueError,
    as_name,
    parse_embedded,
    scalar_text,
)


class UnusualError(Exception):
    """Raised when a block needs the plain reader."""


# Any of these sends a block to the plain reader, which either reads it or explains the fault.
DOUBTS = (UnusualError, BadValueError, pa.ArrowException, ValueError, TypeError, OverflowError,
           RecursionError)  # fmt: skip
_LARGEST_EXACT_FLOAT = 2**53
_SAMPLE_SIZE = 20  # A schema is first learnt from this many lines, and items of each list.
_MAX_NESTING = 20
_NOT_GOLD_SPANS = (*TOKEN_LISTS, "fragments", "sents", "predictions")


def _require(condition: object) -> None:
    """Send the block to the plain reader unless the condition holds."""
    if not condition:
        raise UnusualError


def _shortened(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value[:_SAMPLE_SIZE] if isinstance(value, list) else value
        for key, value in record.items()
    }


class LineParser:
    """Parses JSON Lines with a schema that is learnt from the lines themselves.

    Arrow's own inference would turn strings into dates, and has no limit on nesting.
    """

    def __init__(self) -> None:
        self._schema = pa.schema([])

    def parse(self, block: bytes) -> tuple[pa.Table, NDArray[np.int64]] | None:
        """Return the block's rows and their line numbers from 0, or None if parsing fails."""
        data = np.frombuffer(block, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(data[:-1] == ord("\n")) + 1])
        ends = np.append(starts[1:], len(data))
        is_short = ends - starts <= len(b"\r\n")
        lines = np.flatnonzero(~is_short)
        if not len(lines) or (data[starts[lines]] != ord("{")).any():
            return None
        if any(block[starts[n] : ends[n]].strip(b" \r\n") for n in np.flatnonzero(is_short)):
            return None

        def records() -> Iterator[Any]:
            return (json.loads(block[starts[line] : ends[line]]) for line in lines)

        # The known schema is tried first, then one extended by a sample, and then by every line.
        for examples in ((), map(_shortened, islice(records(), _SAMPLE_SIZE)), records()):
            with suppress(*DOUBTS):
                if values := list(examples):
                    self._learn(values)
                table = self._read(block)
                _require(len(table) == len(lines))
                return table, lines
        return None

    def _learn(self, values: list[Any]) -> None:
        """Extend the schema with the fields and types of these records."""
        _require(not is_nested_deeper(values, _MAX_NESTING))
        seen = pa.schema(list(pa.infer_type(values)))
        self._schema = pa.unify_schemas([self._schema, seen], promote_options="permissive")

    def _read(self, block: bytes) -> pa.Table:
        schema = self._schema
        _require(len(schema))
        table = arrow_json.read_json(
            owned_by_arrow(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        return table


def table_chunk(
    table: pa.Table, format: SpanList, source: str, numbers: NDArray[np.int64], plan: ReadingPlan
) -> Chunk | None:
    """Convert a table with one document in each row, or return None if it needs the plain reader.

    `source` and `numbers` give the file and the line of each row, for error messages.
    """
    format = format.named(plan)
    findings: Counter[str] = Counter()
    try:
        _require(not (format.tagged and plan.fields.keys() - {"id", "text", "language"}))
        if format.id_parts:
            table = _with_joined_ids(table, format.id_parts)
        if not plan.is_gold and (names := STATUS_FIELDS.intersection(table.column_names)):
            calls = table.select(sorted(names)).to_pylist()
            _require(all(stated_status(call) is Status.COMPLETE for call in calls))
        if plan.is_gold and (names := PROGRESS_FIELDS.intersection(table.column_names)):
            _require(not any(map(is_marked_unfinished, table.select(sorted(names)).to_pylist())))
        records = single(table.to_struct_array())
        lists = _field(records, format.lists)
        _require(lists is not None and not lists.null_count)
        lists = _parse_embedded_lists(lists) if _is_string(lists) else lists
        _require(pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type))
        columns = _document_columns(records, format)
        if plan.redacted_field and (redacted := _field(records, (plan.redacted_field,))):
            _require(_is_string(redacted))
            columns["redacted_text"] = redacted.cast(pa.large_string())
        columns["source"] = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [source])
        columns["number"] = pa.array(numbers, pa.int64())
        counts = lists.value_lengths().to_numpy()
        if format.tagged:
            decoded = _decode_tokens(lists.flatten(), counts, plan.options, findings)
            spans, counts = batches.spans_from(decoded.spans), decoded.counts
            columns |= {
                "reach": pa.array(decoded.reach),
                "all_tokens": pa.array(decoded.all_tokens),
            }
        else:
            # Only the plain reader reports gold spans that are outside the list.
            starts = (*format.start, *STARTS)
            _require(not plan.is_gold or _count_start_fields(records.type, starts) <= 1)
            spans = _span_table(lists.flatten(), format, plan)
        metadata = _metadata_columns(_field(records, METADATA))
        _require(not plan.is_gold or PROGRESS_IN_METADATA.isdisjoint(metadata))
        for name in WEIGHTS:
            if (weights := _field(records, (name,))) is not None:
                _require(name not in metadata)
                metadata[name] = _as_text(weights)
        return Chunk(pa.table(columns), spans, bounds_of(counts), metadata, findings=findings)
    except DOUBTS:
        return None


def _count_start_fields(kind: pa.DataType, starts: tuple[str, ...]) -> int:
    """Count the objects in a type that have a start and may be gold spans, at any depth."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return _count_start_fields(kind.value_type, starts)
    if not pa.types.is_struct(kind):
        return 0
    fields = [field for field in kind if field.name not in _NOT_GOLD_SPANS]
    has_start = any(field.name in starts for field in fields)
    return has_start + sum(_count_start_fields(field.type, starts) for field in fields)


def _decode_tokens(
    items: pa.Array, counts: NDArray[np.int64], options: ReadOptions, findings: Counter[str]
) -> DecodedRows:
    """Decode tagged tokens into spans. `counts` gives the number of tokens in each document."""
    _require(len(items) and pa.types.is_struct(items.type) and not items.null_count)
    start, end, index, word = (
        _numbers(_field(items, (name,)), LARGEST_OFFSET, pa.int32())
        for name in ("start", "end", "index", "word_id")
    )
    tags = _strings(_field(items, TAG_FIELDS), integers=False)
    _require(all(values is not None for values in (start, end, tags)))
    _require(not any(values is not None and values.null_count for values in (start, end, index)))
    _require(_field(items, ("masked",)) is None)
    score, word = (
        np.full(len(items), np.nan) if values is None else values.to_numpy(zero_copy_only=False)
        for values in (_scores(_field(items, SCORES), 1), word)
    )
    gaps = np.zeros(len(items), bool)
    if index is not None:
        gaps[1:] = np.diff(index.to_numpy()) > 1
    tags = tags.fill_null("").dictionary_encode()
    rows = TokenRows(
        document=np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        start=start.to_numpy(),
        end=end.to_numpy(),
        tag=tags.indices.to_numpy(),
        score=score,
        word=word,
        after_gap=gaps,
        row=np.arange(len(items), dtype=np.int32),
    )
    names, tag_scores = tags.dictionary.to_pylist(), _field(items, ("scores",))
    decoded = decode_rows(
        rows, names, len(counts), index is not None, options, findings, tag_scores
    )
    if decoded is None:
        raise UnusualError
    return decoded


def _scores(values: Any, scale: int) -> Any:
    """Return the scores divided by their scale and capped at 1, or None if there is no column."""
    scores = _numbers(values, scale * HIGHEST_SCORE, pa.float64())
    if scores is None or (scale == 1 and pc.max(scores).as_py() <= 1):
        return scores
    return pc.min_element_wise(pc.divide(scores, float(scale)), 1.0, skip_nulls=False)


def _with_joined_ids(table: pa.Table, names: tuple[str, ...]) -> pa.Table:
    """Replace the first of the named columns by all of them joined with colons."""
    _require(all(table.column_names.count(name) == 1 for name in names))
    parts = [single(table[name]) for name in names]
    _require(all(_is_string(part) and not part.null_count for part in parts))
    joined = pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), ":")
    return table.drop_columns(names[0]).append_column(names[0], joined)


def _parse_embedded_lists(strings: pa.Array) -> pa.Array:
    """Parse a column of lists that are stored as strings, as `parse_embedded` does for one."""

    def as_line(string: str) -> str:
        # Without quotation marks or escapes, every apostrophe must delimit a string.
        is_simple = '"' not in string and "\\" not in string
        value = string.replace("'", '"') if is_simple else json.dumps(parse_embedded(string))
        return f'{{"list":{value}}}\n'

    parsed = LineParser().parse("".join(map(as_line, strings.to_pylist())).encode())
    if parsed is None or parsed[0].column_names != ["list"]:
        raise UnusualError
    lists = single(parsed[0]["list"])
    _require(len(lists) == len(strings) and not lists.null_count)
    return lists


def _field(objects: pa.Array, paths: tuple[str, ...]) -> Any:
    """Return each object's first value among the paths, as `pick` does, or None if all are null."""
    found = []
    for path in paths:
        _require("." not in path or objects.type.get_field_index(path) < 0)
        values = objects
        for key in path.split("."):
            _require(not key.isdecimal())  # Only the plain reader indexes lists.
            if not pa.types.is_struct(values.type) or values.type.get_field_index(key) < 0:
                break
            values = pc.struct_field(values, key)
        else:
            if values.null_count < len(values):
                found.append(values)
    if len(found) > 1 and found[0].null_count:
        _require(all(values.type == found[0].type for values in found))
        return reduce(pc.coalesce, found)
    return found[0] if found else None


def _is_string(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def _strings(values: Any, *, integers: bool = True) -> Any:
    """Return a column as strings, none of which may be empty, or None if there is no column."""
    if values is None:
        return None
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    _require(_is_string(values) or (integers and pa.types.is_integer(values.type)))
    values = values.cast(pa.string())
    _require(pc.min(pc.binary_length(values)).as_py())
    return values


def _numbers(values: Any, highest: float, arrow_type: pa.DataType) -> Any:
    """Return numbers from 0 to `highest` in the given type, or None if there is no column."""
    if values is None:
        return None
    _require(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
    present = values.drop_null().to_numpy()
    _require(present.min() >= 0 and present.max() <= highest)  # NaN fails both comparisons.
    return values.cast(arrow_type)


def _document_columns(records: pa.Array, format: SpanList) -> dict[str, pa.Array]:
    """Return the columns that `DOCUMENT_TYPES` lists, with nulls for those that are absent."""
    columns = {name: _numbers(_field(records, (name,)), 1e15, pa.float64()) for name in MEASURES}
    columns["id"] = _strings(_field(records, format.ids))
    if (languages := _field(records, format.language)) is not None:
        columns["language"] = _as_text(languages)
    if (texts := _field(records, format.text)) is not None:
        _require(_is_string(texts))
        _require(pc.max(pc.binary_length(texts)).as_py() <= batches.MAX_DOCUMENT_CHARACTERS)
        columns["text"] = texts.cast(pa.string())
    columns |= dict.fromkeys(
        ("skipped", "all_tokens", "unlisted", "cut_off"), pa.repeat(False, len(records))
    )
    return {
        name: pa.nulls(len(records), arrow_type) if columns.get(name) is None else columns[name]
        for name, arrow_type in DOCUMENT_TYPES.items()
    }


def _span_table(items: pa.Array, format: SpanList, plan: ReadingPlan) -> pa.Table:
    """Convert a column of span objects to a table of spans."""
    if not len(items):
        return batches.span_table([])
    _require(pa.types.is_struct(items.type) and not items.null_count)
    _require(plan.is_gold or DECISION_FIELDS.isdisjoint(items.type.names))
    columns = {
        "start": _numbers(_field(items, format.start), LARGEST_OFFSET, pa.int32()),
        "end": _numbers(_field(items, format.end), LARGEST_OFFSET, pa.int32()),
        "label": _strings(_field(items, format.label)),
    }
    _require(all(values is not None and not values.null_count for values in columns.values()))
    columns["quote"] = _strings(_field(items, format.quote), integers=False)
    if format.trims:
        columns["kind"] = pa.repeat("tokens", len(items))
    if not plan.is_gold:
        columns["score"] = _scores(_field(items, format.score), plan.score_scale)
    for name, paths in format.extra_columns().items():
        if (values := _field(items, paths)) is not None:
            columns[name] = _parse_distinct(values, SPAN_COLUMNS[name])
    return batches.spans_from(columns)


def _parse_distinct(values: pa.Array, column: SpanColumn) -> pa.Array | None:
    """Parse a column by calling the plain reader's parser once for each distinct value."""
    if column.parse is as_name:
        return _strings(values)
    coded = values.dictionary_encode()
    parsed = [column.parse(value) for value in coded.dictionary.to_pylist()]
    _require(NO_MASK not in parsed)  # The plain reader drops and counts such spans.
    return pa.array(parsed, column.type).take(coded.indices)


def _as_text(values: pa.Array) -> pa.Array:
    """Return a column of scalars as the strings that the plain reader would make of them."""
    if _is_string(values) or pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):  # A long integer among floats has lost digits.
        _require(pc.max(pc.abs(values)).as_py() < _LARGEST_EXACT_FLOAT)
    return pa.array([scalar_text(value) for value in values.to_pylist()], pa.string())


def _metadata_columns(objects: Any) -> dict[str, pa.Array]:
    """Return each metadata field that has any value, as a column of strings."""
    if objects is None:
        return {}
    _require(pa.types.is_struct(objects.type))
    columns = zip(objects.type.names, objects.flatten(), strict=True)
    texts = {name: _as_text(values) for name, values in columns if values.null_count < len(values)}
    return {name: values for name, values in texts.items() if values.null_count < len(values)}


def whole_table(file: File) -> tuple[pa.Table, Where]:
    """Return all rows of a CSV or Parquet file, and the location of the first.

    The columns get the same names as in the plain reader.
    """
    container = container_of(file)
    if container == "csv":
        table, first = _csv_table(file)
    elif container == "columns":
        table = pa.concat_tables([part for _, part in column_tables(file)])
        first = Where(f"{file.shown}, row", 1)
    else:
        raise UnusualError
    names = list(map(column_name, table.column_names))
    _require(len(set(names)) == len(names))
    return table.rename_columns(names), first


def _csv_table(file: File) -> tuple[pa.Table, Where]:
    """Return the cells of a CSV file as strings, and the location of the first row."""
    text = file.table_text()
    header_line, delimiter = find_header(text, is_table=True) or (0, ",")
    heading, _, body = text.split("\n", header_line)[-1].encode().partition(b"\n")
    body, separator = body.rstrip(b"\r\n"), re.escape(delimiter).encode()
    titles = heading.decode().split(delimiter)
    # Arrow does not complain about a quotation mark inside a cell, but the plain reader must.
    has_stray_quote = b'"' in body and re.search(
        b'(?<=[^%s\n"])"[^%s\r\n"]' % (separator, separator), body
    )
    _require(not has_stray_quote and f"{delimiter} ".encode() not in heading)
    table = arrow_csv.read_csv(
        owned_by_arrow(body + b"\n"),
        arrow_csv.ReadOptions(use_threads=False, column_names=titles),
        arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(titles, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    _require(len(table) == body.count(b"\n") + 1)
    return table, file.line(header_line + 2)


def rows_chunk(
    table: pa.Table,
    first: Where,
    layout: SpanList,
    ids: Callable[[list[str]], list[str]],
    plan: ReadingPlan,
) -> Chunk | None:
    """Convert a table with one span in each row, or return None if it needs the plain reader.

    `ids` returns the documents' ids, given the distinct cells of the layout's id column.
    """
    columns = {name: single(table[name]) for name in table.column_names}
    for name in columns.keys() & {*layout.start, *layout.end, *layout.score, *MEASURES}:
        columns[name] = _parse_numbers(columns[name], is_offset=name in layout.start + layout.end)
    cells = columns[layout.ids[0]]
    coded = cells.cast(pa.string()).dictionary_encode()
    names = coded.dictionary.to_pylist()
    words = [*names, *columns[layout.label[0]].unique().drop_null().to_pylist()]
    _require(not cells.null_count and (pa.types.is_integer(cells.type) or _is_string(cells)))
    _require(all(str(word) == str(word).strip() for word in words))
    documents = coded.indices.to_numpy()
    rows, bounds = np.argsort(documents, kind="stable"), bounds_of(np.bincount(documents))
    spans = pa.StructArray.from_arrays(list(columns.values()), list(columns))
    spans = spans if (np.diff(documents) >= 0).all() else spans.take(rows)
    records = {name: columns[name].take(rows[bounds[:-1]]) for name in MEASURES if name in columns}
    records[layout.ids[0]] = pa.array(ids(names), pa.string())
    records["spans"] = pa.LargeListArray.from_arrays(bounds, spans)
    lines = rows + first.number
    chunk = table_chunk(pa.table(records), layout, first.source, lines[bounds[:-1]], plan)
    if chunk:
        chunk.spans = chunk.spans.append_column("line", pa.array(lines, pa.int32()))
    return chunk


def _parse_numbers(cells: pa.Array, *, is_offset: bool) -> pa.Array:
    """Convert a column of strings to offsets, or to floats that may have a decimal comma."""
    if not _is_string(cells):
        return cells
    if is_offset:
        _require(pc.all(pc.ascii_is_decimal(cells)).as_py())
        return cells.cast(pa.int32())
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        # A comma that may separate thousands is left to the row reader, which explains it.
        _require(not pc.any(pc.match_substring_regex(cells, r"[1-9]\d*,\d{3}$")).as_py())
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())
