"""The fast reading path, in which Arrow parses a block and no span becomes a Python object."""

import json
import re
from collections import Counter
from collections.abc import Callable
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
from evalcore.read.field_names import MEASURES, METADATA, SCORES, TAG_FIELDS, column_name
from evalcore.read.files.containers import column_tables, container_of, is_deeper
from evalcore.read.files.inputs import File
from evalcore.read.files.spreadsheets import find_header
from evalcore.read.options import ReadOptions
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where
from evalcore.read.schema import SPAN_COLUMNS, SpanColumn
from evalcore.read.spans.span_lists import SpanList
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

# The fast way to a chunk: Arrow parses a block, and no span becomes a Python object.
#
# The result must equal what `SpanList.convert` gives. Anything unusual, and anything wrong,
# is therefore left to that function, which also words the errors.


class UnusualError(Exception):
    """This block needs the plain reader."""


DOUBTS = (UnusualError, BadValueError, pa.ArrowException, ValueError, TypeError, OverflowError,
           RecursionError)  # fmt: skip
_EXACT_FLOATS = 2**53
_SAMPLE = 20  # lines, and items of each list, that a schema is first learnt from
_DEEPEST = 20


def _require(condition: object) -> None:
    if not condition:
        raise UnusualError


def _shortened(record: dict[str, Any]) -> dict[str, Any]:
    return {key: v[:_SAMPLE] if isinstance(v, list) else v for key, v in record.items()}


class LineParser:
    """Parses JSON Lines with a schema that is learnt from the lines themselves.

    Arrow's own inference would turn strings into dates, and has no limit on nesting.
    """

    def __init__(self) -> None:
        self._schema = pa.schema([])

    def parse(self, block: bytes) -> tuple[pa.Table, NDArray[np.int64]] | None:
        """The block's rows, and the line of each, counted from 0."""
        data = np.frombuffer(block, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(data[:-1] == ord("\n")) + 1])
        ends = np.append(starts[1:], len(data))
        lines = np.flatnonzero(ends - starts > 2)
        blank = np.flatnonzero(ends - starts <= 2)
        if not len(lines) or (data[starts[lines]] != ord("{")).any():
            return None
        if any(block[starts[line] : ends[line]].strip(b" \r\n") for line in blank):
            return None
        for attempt, sample in enumerate((0, _SAMPLE, len(lines))):
            try:
                if sample:
                    pieces = zip(starts[lines], ends[lines], strict=True)
                    values = [json.loads(block[a:b]) for a, b in islice(pieces, sample)]
                    self._learn(values if attempt == 2 else list(map(_shortened, values)))
                table = self._read(block)
                _require(len(table) == len(lines))
            except DOUBTS:
                continue
            return table, lines
        return None

    def _learn(self, values: list[Any]) -> None:
        _require(not is_deeper(values, _DEEPEST))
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
    format = format.named(plan)
    findings: Counter[str] = Counter()
    try:
        _require(not (format.tagged and plan.fields.keys() - {"id", "text", "language"}))
        if format.id_parts:
            table = _with_joined_ids(table, format.id_parts)
        records = single(table.to_struct_array())
        lists = _field(records, format.lists)
        _require(lists is not None and not lists.null_count)
        lists = _embedded(lists) if _is_string(lists) else lists
        _require(pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type))
        columns = _documents(records, format)
        columns["source"] = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [source])
        columns["number"] = pa.array(numbers, pa.int64())
        counts = lists.value_lengths().to_numpy()
        if format.tagged:
            decoded = _decoded(lists.flatten(), counts, plan.options, findings)
            spans, counts = batches.spans_from(decoded.spans), decoded.counts
            columns |= {
                "reach": pa.array(decoded.reach),
                "all_tokens": pa.array(decoded.all_tokens),
            }
        else:
            spans = _spans(lists.flatten(), format, plan)
        metadata = _metadata(_field(records, METADATA))
        return Chunk(pa.table(columns), spans, bounds_of(counts), metadata, findings=findings)
    except DOUBTS:
        return None


def _decoded(
    items: pa.Array, counts: NDArray[np.int64], options: ReadOptions, findings: Counter[str]
) -> DecodedRows:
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
    tags, documents = tags.fill_null("").dictionary_encode(), np.arange(len(counts), dtype=np.int32)
    columns = (values.to_numpy() for values in (start, end, tags.indices))
    rows = TokenRows._make((np.repeat(documents, counts), *columns, score, word, gaps))
    decoded = decode_rows(
        rows, tags.dictionary.to_pylist(), len(counts), index is not None, options, findings
    )
    if decoded is None:
        raise UnusualError
    return decoded


def _scores(values: Any, scale: int) -> Any:
    scores = _numbers(values, scale * HIGHEST_SCORE, pa.float64())
    if scores is None or (scale == 1 and pc.max(scores).as_py() <= 1):
        return scores
    return pc.min_element_wise(pc.divide(scores, float(scale)), 1.0, skip_nulls=False)


def _with_joined_ids(table: pa.Table, names: tuple[str, ...]) -> pa.Table:
    _require(all(table.column_names.count(name) == 1 for name in names))
    parts = [single(table[name]) for name in names]
    _require(all(_is_string(part) and not part.null_count for part in parts))
    joined = pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), ":")
    return table.drop_columns(names[0]).append_column(names[0], joined)


def _embedded(strings: pa.Array) -> pa.Array:
    """As `printed.parse_embedded`, for a column of lists that are stored as strings."""

    def as_line(string: str) -> str:
        is_simple = '"' not in string and "\\" not in string  # each apostrophe delimits
        value = string.replace("'", '"') if is_simple else json.dumps(parse_embedded(string))
        return f'{{"list":{value}}}\n'

    parsed = LineParser().parse("".join(map(as_line, strings.to_pylist())).encode())
    if parsed is None or parsed[0].column_names != ["list"]:
        raise UnusualError
    lists = single(parsed[0]["list"])
    _require(len(lists) == len(strings) and not lists.null_count)
    return lists


def _field(objects: pa.Array, paths: tuple[str, ...]) -> Any:
    """As `values.pick`, for a column of objects. None where every value is null."""
    found = []
    for path in paths:
        _require("." not in path or objects.type.get_field_index(path) < 0)
        values = objects
        for key in path.split("."):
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
    """Strings that are not empty, or None for no column."""
    if values is None:
        return None
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    _require(_is_string(values) or (integers and pa.types.is_integer(values.type)))
    values = values.cast(pa.string())
    _require(pc.min(pc.binary_length(values)).as_py())
    return values


def _numbers(values: Any, highest: float, kind: pa.DataType) -> Any:
    if values is None:
        return None
    _require(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
    present = values.drop_null().to_numpy()
    _require(present.min() >= 0 and present.max() <= highest)  # NaN fails both
    return values.cast(kind)


def _documents(records: pa.Array, format: SpanList) -> dict[str, pa.Array]:
    columns = {name: _numbers(_field(records, (name,)), 1e15, pa.float64()) for name in MEASURES}
    columns["id"] = _strings(_field(records, format.ids))
    if (languages := _field(records, format.language)) is not None:
        columns["language"] = _as_text(languages)
    if (texts := _field(records, format.text)) is not None:
        _require(_is_string(texts))
        _require(pc.max(pc.binary_length(texts)).as_py() <= batches.MAX_DOCUMENT_CHARACTERS)
        columns["text"] = texts.cast(pa.string())
    columns |= dict.fromkeys(("skipped", "all_tokens", "unlisted"), pa.repeat(False, len(records)))
    return {
        name: pa.nulls(len(records), kind) if columns.get(name) is None else columns[name]
        for name, kind in DOCUMENT_TYPES.items()
    }


def _spans(items: pa.Array, format: SpanList, plan: ReadingPlan) -> pa.Table:
    if not len(items):
        return batches.span_table([])
    _require(pa.types.is_struct(items.type) and not items.null_count)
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
    for name, column in SPAN_COLUMNS.items():
        if column.field and (values := _field(items, (column.field,))) is not None:
            columns[name] = _parsed(values, column)
    return batches.spans_from(columns)


def _parsed(values: pa.Array, column: SpanColumn) -> pa.Array | None:
    """The plain reader's own parser, called once for each distinct value."""
    if column.parse is as_name:
        return _strings(values)
    coded = values.dictionary_encode()
    parsed = [column.parse(value) for value in coded.dictionary.to_pylist()]
    _require(NO_MASK not in parsed)  # such spans are dropped and counted
    return pa.array(parsed, column.type).take(coded.indices)


def _as_text(values: pa.Array) -> pa.Array:
    if _is_string(values) or pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):  # a long integer among floats has lost digits
        _require(pc.max(pc.abs(values)).as_py() < _EXACT_FLOATS)
    return pa.array([scalar_text(value) for value in values.to_pylist()], pa.string())


def _metadata(objects: Any) -> dict[str, pa.Array]:
    if objects is None:
        return {}
    _require(pa.types.is_struct(objects.type))
    fields = zip(objects.type, objects.flatten(), strict=True)
    texts = {f.name: _as_text(values) for f, values in fields if values.null_count < len(values)}
    return {name: values for name, values in texts.items() if values.null_count < len(values)}


def whole_table(file: File) -> tuple[pa.Table, Where]:
    """The rows, under the names that the plain reader gives them, and the place of the first."""
    container = container_of(file)
    if container == "csv":
        table, first = _csv_table(file)
    elif container == "columns":
        table = pa.concat_tables([part for _, part in column_tables(file)])
        first = Where(f"{file.shown}, row", 1)
    else:
        raise UnusualError
    names = list(map(column_name, table.column_names))
    if len(set(names)) < len(names):
        raise UnusualError
    return table.rename_columns(names), first


def _csv_table(file: File) -> tuple[pa.Table, Where]:
    text = file.table_text()
    above, delimiter = find_header(text, is_table=True) or (0, ",")
    heading, _, body = text.split("\n", above)[-1].encode().partition(b"\n")
    body, mark = body.rstrip(b"\r\n"), re.escape(delimiter).encode()
    titles = heading.decode().split(delimiter)
    # Arrow reads on where a quotation mark stands inside a cell.
    is_loose = b'"' in body and re.search(b'(?<=[^%s\n"])"[^%s\r\n"]' % (mark, mark), body)
    if is_loose or f"{delimiter} ".encode() in heading:
        raise UnusualError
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
    if len(table) != body.count(b"\n") + 1:
        raise UnusualError
    return table, file.line(above + 2)


def rows_chunk(
    table: pa.Table, first: Where, layout: SpanList, ids: Callable[[list[str]], list[str]],
    plan: ReadingPlan,
) -> Chunk | None:  # fmt: skip
    """`ids` names the documents, given the distinct cells of the layout's id column."""
    columns = {name: single(table[name]) for name in table.column_names}
    for name in columns.keys() & {*layout.start, *layout.end, *layout.score, *MEASURES}:
        columns[name] = _numeric(columns[name], is_offset=name in layout.start + layout.end)
    cells = columns[layout.ids[0]]
    coded = cells.cast(pa.string()).dictionary_encode()
    names = coded.dictionary.to_pylist()
    words = [*names, *columns[layout.label[0]].unique().drop_null().to_pylist()]
    is_plain = pa.types.is_integer(cells.type) or cells.type in (pa.string(), pa.large_string())
    if cells.null_count or not is_plain or any(str(word) != str(word).strip() for word in words):
        raise UnusualError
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


def _numeric(cells: pa.Array, *, is_offset: bool) -> pa.Array:
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    if is_offset:
        if not pc.all(pc.ascii_is_decimal(cells)).as_py():
            raise UnusualError
        return cells.cast(pa.int32())
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        # A comma that may separate thousands is left to the row reader, which explains it.
        _require(not pc.any(pc.match_substring_regex(cells, r"[1-9]\d*,\d{3}$")).as_py())
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())
