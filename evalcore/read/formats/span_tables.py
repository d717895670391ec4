"""Read tables that have one span, or one tagged token with offsets, in each row."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from pathlib import PureWindowsPath

from evalcore.errors import Message
from evalcore.read.batches import Chunk
from evalcore.read.field_names import (
    ANNOTATORS,
    BARE_LIST,
    ENDS,
    LABELS,
    LANGUAGES,
    SCORES,
    STARTS,
    TABLE_IDS,
    TYPE_FIELD,
    WHOLE_TEXTS,
    WORDS,
    column_name,
)
from evalcore.read.files.containers import read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, errors_at
from evalcore.read.spans.columnar import DOUBTS, rows_chunk, whole_table
from evalcore.read.spans.span_lists import SpanList, is_marked_unfinished, with_scheme
from evalcore.read.spans.tags import SCHEME_SAMPLE, add_tokens, split_tag
from evalcore.read.values import (
    BadValueError,
    as_id,
    as_offset,
    as_text,
    looks_like_text,
    pick,
    scalar_text,
)

_QUOTES = ("quote", "span_text", "entity_text", "entity_value", "mention", "value")
_GOLD_LABELS = ("gold_label", "true_label", "gold_type", "true_type")
_PREDICTED_LABELS = ("predicted_label", "pred_label", "predicted_type", "pred_type")
# A column with one of these names may hold the document's text instead of its id.
_AMBIGUOUS_IDS = ("document", "doc")
# These columns name the system that produced a row.
_SOURCES = ("model", "system", "source")
# pandas writes integers this way if their column ever had a gap.
_FLOAT_ID = re.compile(r"\d+\.0")
_SPAN_SAMPLE_ROWS = 200
_PEEK_ROWS = 1000

_DocumentKey = tuple[str, str | None]  # the id as it is written, and the annotator


@dataclass(frozen=True)
class SpanTable(Format):
    """A table whose rows are grouped into documents by an id column.

    `tagged` is true if each row is a token with a tag such as B-PER. `lists_tokens` is true if the
    rows are tokens, of which those outside any span have no label.
    """

    tagged: bool = False
    lists_tokens: bool = False

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        row = _normalize_row(example, plan.fields)
        has_start = first_of(_columns_for(plan.fields, "start", STARTS), row)
        has_end = first_of(_columns_for(plan.fields, "end", (*ENDS, "length")), row)
        has_list = (
            first_of(("entities", "spans", "results", "tokens"), row) or "spans" in plan.fields
        )
        return bool(has_start and has_end and not has_list)

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        row = _normalize_row(example, plan.fields)
        format = replace(self, has_annotators=bool(first_of(ANNOTATORS, row)))
        format = replace(format, lists_tokens=self._lists_unlabeled_tokens(plan))
        if self._labels_are_tags(plan):
            tokens = map(_spans_as_tokens, format.sample(plan, SCHEME_SAMPLE))
            plan, format = with_scheme(plan, tokens, warnings), replace(format, tagged=True)
        # The header shows whether there are ids, so the table need not be read to find out.
        has_ids = first_of(_columns_for(plan.fields, "id", TABLE_IDS), row)
        return plan.with_format(format, id_source="id" if has_ids else None)

    def _lists_unlabeled_tokens(self, plan: ReadingPlan) -> bool:
        """Return whether the table has a column of tokens, or most of its rows have no label."""
        layout, sample = self.span_sample(plan)
        if not (isinstance(layout, SpanList) and layout.label[0] in sample[0][0]):
            return False
        labels = [
            pick(row, layout.label) for row, _ in sample if pick(row, layout.start) is not None
        ]
        return (
            bool(first_of(WORDS, sample[0][0]))
            or len(labels) > labels.count(None) > len(labels) / 2
        )

    def _labels_are_tags(self, plan: ReadingPlan) -> bool:
        """Return whether the first rows all have tags, and some of those start with B- or I-."""
        layout, sample = self.span_sample(plan)
        if not isinstance(layout, SpanList):
            return False
        flat_rows = [
            row for row, _ in sample if not any(isinstance(c, list | dict) for c in row.values())
        ]
        labels = {str(label) for row in flat_rows if (label := pick(row, layout.label)) is not None}
        has_prefix = any(label.startswith(("B-", "I-")) for label in labels)
        return has_prefix and all(split_tag(label)[0] for label in labels)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        rows = [row for _, row in islice(_rows(plan.files[0], plan.fields), _SPAN_SAMPLE_ROWS)]
        layout = _layout_finder(plan.files[0], plan)(tuple(rows[0])) if rows else None
        return layout, [(row, [row]) for row in rows]

    def peek(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
        return self._documents(islice(_rows(file, plan.fields), _PEEK_ROWS), file, plan, findings)

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        return self._documents(_rows(file, plan.fields), file, plan, findings)

    def _documents(
        self, rows: Objects, file: File, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterator[Record]:
        """Yield a record for each document, with its tags decoded if the rows are tokens."""
        records = self._group_rows(rows, file, plan, findings)
        if plan.is_gold and not plan.has_texts and any(record.text for record in records):
            _refuse_rows_without_content(records)
        ids = _restore_integer_ids([record.id or "" for record in records])
        for record, document_id in zip(records, ids, strict=True):
            record.id = document_id or None
            if self.tagged and not record.fault:
                tokens, record.spans = _spans_as_tokens(record), []
                with errors_at(record.where, record.id):
                    add_tokens(record, tokens, plan.options, findings)
                record.all_tokens &= any(token["label"] == "O" for token in tokens)
            yield record

    def _group_rows(
        self, rows: Objects, file: File, plan: ReadingPlan, findings: Counter[str]
    ) -> list[Record]:
        """Collect the rows into one record for each document and annotator."""
        layout_for = _layout_finder(file, plan)
        row_plan = replace(plan, fields={})  # The layouts already use the fields that were named.
        # With the id as it is written, a/1.txt and b/1.txt are a repeated id and not one document.
        records: dict[_DocumentKey, Record] = {}
        sources: set[tuple[_DocumentKey, str]] = set()
        last_text = None
        for where, row in rows:
            layout, record = layout_for(tuple(row)), None
            try:
                id_cell = pick(row, layout.ids)
                annotator = as_id(pick(row, ANNOTATORS)) if self.has_annotators else None
                # Without ids, a row belongs to the document whose text was given last.
                if not first_of(layout.ids, row):
                    id_cell = last_text = as_text(pick(row, layout.text)) or last_text
                key = (as_id(id_cell) or "").strip(), annotator
                if (record := records.get(key)) is None:
                    document_id = row_id(first_of(layout.ids, row), id_cell)
                    # This empty record receives the error if the document's fields are invalid.
                    record = records[key] = Record(where, document_id, annotator=annotator)
                    record = records[key] = layout.record_without_spans(row, where)
                    record.id, record.annotator = document_id, annotator
                record.unlisted |= plan.is_gold and is_marked_unfinished(row)
                if self.lists_tokens and pick(row, layout.label) is None:
                    findings["unlabeled_tokens"] += pick(row, layout.start) is not None
                    row = {name: row.get(name) for name in layout.text}
                if plan.redacted_field and record.redacted_text is None:
                    record.redacted_text = scalar_text(row.get(column_name(plan.redacted_field)))
                _add_row(record, row, layout, where.number, row_plan, findings)
                if source := pick(row, _SOURCES):
                    sources.add((key, str(source)))
            except BadValueError as problem:
                if record is None:
                    raise where.error(problem) from None
                record.fault = record.fault or where.error(problem, record.id)
        source_counts = Counter(key for key, _ in sources)
        findings["pooled_sources"] += sum(count > 1 for count in source_counts.values())
        return list(records.values())

    def whole_chunk(self, file: File, plan: ReadingPlan) -> Chunk | None:
        """Read a plain table with Arrow, or return None if it has to be read row by row."""
        if plan.redacted_field:
            return None
        try:
            table, first_line = whole_table(file)
            layout = _layout_finder(file, plan)(tuple(table.column_names))
            if first_of(layout.text, table.column_names) or layout.length or self.tagged:
                return None
            sources = [table[name] for name in _SOURCES if name in table.column_names]
            if any(len(source.unique()) > 1 for source in sources):
                return None
            to_ids = partial(_document_ids, layout.ids[0])
            return rows_chunk(table, first_line, layout, to_ids, replace(plan, fields={}))
        except (*DOUBTS, LookupError):
            return None


def _refuse_rows_without_content(records: list[Record]) -> None:
    """Refuse a gold row without a text or a span. Its id may be a remark, so it is not shown."""
    for record in records:
        if record.text is None and not (record.spans or record.fault):
            raise record.where.error("this row has no text and no span. Fill it in, or remove it.")


def _document_ids(column: str, cells: list[str]) -> list[str]:
    """Return the ids in a column, and call `row_id` only if it could change or refuse one."""
    if not all(cells) or column.startswith("file") or column in _AMBIGUOUS_IDS:
        cells = [row_id(column, cell) or "" for cell in cells]
    return _restore_integer_ids(cells)


def _spans_as_tokens(record: Record) -> list[Object]:
    tokens = (
        {"start": span.start, "end": span.end, "label": span.label, "score": span.score}
        for span in record.spans
    )
    return sorted(tokens, key=itemgetter("start"))


def _restore_integer_ids(ids: list[str]) -> list[str]:
    """Return the ids without their final ".0", if they all have one."""
    return [name[:-2] for name in ids] if all(map(_FLOAT_ID.fullmatch, ids)) else ids


def _columns_for(fields: Mapping[str, str], role: str, usual: tuple[str, ...]) -> tuple[str, ...]:
    """Return the column that the user named for a role, or else the usual columns."""
    return (column_name(fields[role]),) if role in fields else usual


def _normalize_row(value: Object, fields: Mapping[str, str]) -> Object:
    """Return a row with normalized column names, None for empty cells, and named paths resolved."""
    row = {column_name(name): None if cell == "" else cell for name, cell in value.items()}
    if pick(row, STARTS) == "NA":  # R writes NA for a missing value.
        row = {name: None if cell == "NA" else cell for name, cell in row.items()}
    for path in fields.values():
        if "." in path and (cell := pick(value, (path,))) is not None:
            row[column_name(path)] = cell
    return row


def _rows(file: File, fields: Mapping[str, str]) -> Objects:
    for where, value in read_objects(file):
        # A JSON array arrives under BARE_LIST if it is empty or if its rows have no `document_id`.
        for row in value.get(BARE_LIST, (value,)):
            if not isinstance(row, dict):
                raise where.error("each row must be an object with document_id, start and end.")
            yield where, _normalize_row(row, fields)


def first_of(names: tuple[str, ...], columns: Container[str]) -> str | None:
    """Return the first of the names that is among the columns."""
    return next((name for name in names if name in columns), None)


def row_id(column: str | None, cell: object) -> str | None:
    """Return the document id in a cell. A file name loses its folder and its suffix."""
    if column is None:
        return None
    name = (as_id(cell) or "").strip()
    if not name:
        raise BadValueError(f"the cell under {column} is empty. Fill it in on every row.")
    if column in _AMBIGUOUS_IDS and looks_like_text(name):
        raise BadValueError(
            f"the column {column} may hold the text, and ids are stored and shown. "
            "Rename it to document_text or document_id."
        )
    if column.startswith("file"):
        return PureWindowsPath(name).stem  # This accepts both kinds of slash.
    return name


def _layout_finder(file: File, plan: ReadingPlan) -> Callable[[tuple[str, ...]], SpanList]:
    """Return a function that maps a row's column names to the SpanList that reads the row."""
    fields, text_is_document = plan.fields, _text_is_document(file, plan.fields)
    named = set(map(column_name, fields.values()))
    own_labels = _GOLD_LABELS if plan.is_gold else _PREDICTED_LABELS
    other_labels = _PREDICTED_LABELS if plan.is_gold else _GOLD_LABELS

    @cache
    def layout(columns: tuple[str, ...]) -> SpanList:
        def present(role: str, *usual: str) -> tuple[str, ...]:
            found = tuple(name for name in usual if name in columns and name not in named)
            return _columns_for(fields, role, found or usual[:1])

        has_end = "end" in fields or first_of(ENDS, columns)
        types = [
            name for name in columns if TYPE_FIELD.fullmatch(name) and name not in other_labels
        ]
        labels = present("type", *own_labels, *LABELS, "entity_label", "class", *types, "entity")
        return SpanList(
            "table",
            lists=("spans",),
            start=present("start", *STARTS),
            end=present("end", *ENDS),
            length=("length",) if "length" in columns and not has_end else (),
            # An empty label must not fall back to `entity`, which may be the span's text.
            label=labels[:1],
            quote=present("quote", *_QUOTES, *(() if text_is_document else ("text",))),
            score=present("score", *SCORES),
            text=present("text", *WHOLE_TEXTS, *(("text",) if text_is_document else ())),
            language=_columns_for(fields, "language", LANGUAGES),
            identifier=present("identifier", "identifier_type"),
            ids=present("id", *TABLE_IDS)[:1],
            locates_by_quote=False,
        )

    return layout


def _add_row(
    record: Record,
    row: Object,
    layout: SpanList,
    line: int,
    plan: ReadingPlan,
    findings: Counter[str],
) -> None:
    """Add a row's span and text to the record of its document."""
    text = as_text(pick(row, layout.text))
    if record.text is None:
        record.text = text
    elif text not in (None, record.text):
        raise BadValueError("an earlier row gives this document another text.")
    if isinstance(label := row.get(layout.label[0]), str):
        row[layout.label[0]] = label.strip()
    # A row with only an id says that the document has no spans.
    if pick(row, layout.start + layout.end + layout.label + _QUOTES) is not None:
        record.spans += layout.spans([row], plan, findings, line)


def _text_is_document(file: File, fields: Mapping[str, str]) -> bool:
    """Return whether the column `text` holds the whole document instead of the span's quote."""
    votes = 0
    starts, ends = _columns_for(fields, "start", STARTS), _columns_for(fields, "end", ENDS)
    for number, (_, row) in enumerate(_rows(file, fields)):
        text, start, end = row.get("text"), pick(row, starts), pick(row, ends)
        if "text" not in row or number > _PEEK_ROWS:
            break
        with suppress(BadValueError):
            first, last, text = as_offset(start, ""), as_offset(end, ""), as_text(text)
            if text is None:
                continue
            if len(text) >= last and len(text) > last - first + 1:
                votes += 1
            elif first:  # For a span at offset 0, the quote could also be the whole document.
                votes -= 1
    return votes > 0


TABLE = SpanTable(
    "table", suffixes=(".csv", ".tsv", ".xlsx", ".xlsm"), omits_empty=True, keeps_sides_apart=True
)
