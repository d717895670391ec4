"""Tables with one span a row."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import PureWindowsPath

from evalcore.errors import Message
from evalcore.read.batches import Chunk
from evalcore.read.field_names import (
    ANNOTATORS,
    BARE,
    ENDS,
    LABELS,
    LANGUAGES,
    ROW_IDS,
    SCORES,
    STARTS,
    TYPE_FIELD,
    WHOLE_TEXTS,
    column_name,
)
from evalcore.read.files.containers import read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, blaming
from evalcore.read.spans.columnar import DOUBTS, rows_chunk, whole_table
from evalcore.read.spans.span_lists import SpanList, with_scheme
from evalcore.read.spans.tags import SCHEME_SAMPLE, add_tokens, split_tag
from evalcore.read.values import BadValueError, as_id, as_offset, as_text, looks_like_text, pick

IDS = (*ROW_IDS, "id", "uid")
_QUOTES = ("quote", "span_text", "entity_text", "entity_value", "mention", "value")
_GOLD_LABELS = ("gold_label", "true_label", "gold_type", "true_type")
_PREDICTED_LABELS = ("predicted_label", "pred_label", "predicted_type", "pred_type")
_VAGUE_IDS = ("document", "doc")  # these may hold the text
_SOURCES = ("model", "system", "source")
_FLOAT_ID = re.compile(r"\d+\.0")  # as pandas writes a column of integers that once had a gap


@dataclass(frozen=True)
class SpanTable(Format):
    tagged: bool = False  # each row is a token

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        row = _row(example, plan.fields)
        has_start = first_of(_role(plan.fields, "start", STARTS), row)
        has_end = first_of(_role(plan.fields, "end", (*ENDS, "length")), row)
        has_list = (
            first_of(("entities", "spans", "results", "tokens"), row) or "spans" in plan.fields
        )
        return bool(has_start and has_end and not has_list)

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        row = _row(example, plan.fields)
        format = replace(self, has_annotators=bool(first_of(ANNOTATORS, row)))
        # Saves reading the whole table to find out.
        has_ids = first_of(_role(plan.fields, "id", IDS), row)
        layout, sample = self.span_sample(plan)
        labels = {
            pick(row, layout.label) if isinstance(layout, SpanList) else None
            for row, _ in sample
            if not any(isinstance(cell, list | dict) for cell in row.values())
        } - {None}
        if all(split_tag(str(label))[0] for label in labels) and any(
            re.match("[BI]-", str(label)) for label in labels
        ):
            tokens = (_as_tokens(record) for record in format.sample(plan, SCHEME_SAMPLE))
            plan, format = with_scheme(plan, tokens, warnings), replace(format, tagged=True)
        return plan.with_format(format, id_source="id" if has_ids else None)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        rows = [row for _, row in islice(_rows(plan.files[0], plan.fields), 200)]
        layout = _layouts(plan.files[0], plan)(tuple(rows[0])) if rows else None
        return layout, [(row, [row]) for row in rows]

    def peek(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
        return self._records(islice(_rows(file, plan.fields), 1000), file, plan, findings)

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        return self._records(_rows(file, plan.fields), file, plan, findings)

    def _records(
        self, rows: Objects, file: File, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterator[Record]:
        layouts, own = _layouts(file, plan), replace(plan, fields={})
        # By the cell as written, so that a/1.txt and b/1.txt are a repeated id, not one document.
        documents: dict[tuple[str, str | None], Record] = {}
        sources: set[tuple[tuple[str, str | None], str]] = set()
        for where, row in rows:
            layout, record = layouts(tuple(row)), None
            try:
                cell = pick(row, layout.ids)
                annotator = as_id(pick(row, ANNOTATORS)) if self.has_annotators else None
                key = (as_id(cell) or "").strip(), annotator
                if (record := documents.get(key)) is None:
                    name = row_id(first_of(layout.ids, row), cell)
                    record = documents[key] = Record(where, name, annotator=annotator)
                    record = documents[key] = replace(
                        layout.record_without_spans(row, where), id=name, annotator=annotator
                    )
                _add_row(record, row, layout, where.number, own, findings)
                if source := pick(row, _SOURCES):
                    sources.add((key, str(source)))
            except BadValueError as problem:
                if record is None:
                    raise where.error(problem) from None
                record.fault = record.fault or where.error(problem, record.id)
        pooled = Counter(key for key, _ in sources)
        findings["pooled_sources"] += sum(count > 1 for count in pooled.values())
        names = _whole_numbers([record.id or "" for record in documents.values()])
        for record, name in zip(documents.values(), names, strict=True):
            record.id = name or None
            if self.tagged and not record.fault:
                tokens, record.spans = _as_tokens(record), []
                with blaming(record.where, record.id):
                    add_tokens(record, tokens, plan.options, findings)
                record.all_tokens &= any(token["label"] == "O" for token in tokens)
            yield record

    def whole_chunk(self, file: File, plan: ReadingPlan) -> Chunk | None:
        try:
            table, first = whole_table(file)
            layout = _layouts(file, plan)(tuple(table.column_names))
            sources = [table[name] for name in _SOURCES if name in table.column_names]
            if first_of(layout.text, table.column_names) or layout.length or self.tagged:
                return None
            if any(len(values.unique()) > 1 for values in sources):
                return None

            def ids(cells: list[str]) -> list[str]:
                if (
                    not all(cells)
                    or layout.ids[0].startswith("file")
                    or layout.ids[0] in _VAGUE_IDS
                ):
                    cells = [row_id(layout.ids[0], cell) or "" for cell in cells]
                return _whole_numbers(cells)

            return rows_chunk(table, first, layout, ids, replace(plan, fields={}))
        except (*DOUBTS, LookupError):
            return None


def _as_tokens(record: Record) -> list[Object]:
    rows = (
        {"start": s.start, "end": s.end, "label": s.label, "score": s.score} for s in record.spans
    )
    return sorted(rows, key=itemgetter("start"))


def _whole_numbers(ids: list[str]) -> list[str]:
    return [name[:-2] for name in ids] if all(map(_FLOAT_ID.fullmatch, ids)) else ids


def _role(fields: Mapping[str, str], role: str, usual: tuple[str, ...]) -> tuple[str, ...]:
    return (column_name(fields[role]),) if role in fields else usual


def _row(value: Object, fields: Mapping[str, str]) -> Object:
    row = {column_name(name): None if cell == "" else cell for name, cell in value.items()}
    if pick(row, STARTS) == "NA":  # R's gaps
        row = {name: None if cell == "NA" else cell for name, cell in row.items()}
    for path in fields.values():
        if "." in path and (cell := pick(value, (path,))) is not None:
            row[column_name(path)] = cell
    return row


def _rows(file: File, fields: Mapping[str, str]) -> Objects:
    for where, value in read_objects(file):
        # An empty list stands for a file with no rows; a bare one for rows that lack `document_id`.
        for row in value.get(BARE, (value,)):
            if not isinstance(row, dict):
                raise where.error("each row must be an object with document_id, start and end.")
            yield where, _row(row, fields)


def first_of(names: tuple[str, ...], columns: Container[str]) -> str | None:
    return next((name for name in names if name in columns), None)


def row_id(column: str | None, cell: object) -> str | None:
    if column is None:
        return None
    name = (as_id(cell) or "").strip()
    if not name:
        raise BadValueError(f"the cell under {column} is empty. Fill it in on every row.")
    if column in _VAGUE_IDS and looks_like_text(name):
        raise BadValueError(
            f"the column {column} may hold the text, and ids are stored and shown. "
            "Rename it to document_text or document_id."
        )
    if column.startswith("file"):
        return PureWindowsPath(name).stem  # either kind of slash
    return name


def _layouts(file: File, plan: ReadingPlan) -> Callable[[tuple[str, ...]], SpanList]:
    """The columns that a row's span and id are read from, given the columns that it has."""
    fields, text_is_whole = plan.fields, _text_is_whole(file, plan.fields)
    named = set(map(column_name, fields.values()))

    @cache
    def layout(columns: tuple[str, ...]) -> SpanList:
        def present(role: str, *usual: str) -> tuple[str, ...]:
            found = tuple(name for name in usual if name in columns and name not in named)
            return _role(fields, role, found or usual[:1])

        has_end = "end" in fields or first_of(ENDS, columns)
        own, other = (_GOLD_LABELS, _PREDICTED_LABELS)[:: 1 if plan.is_gold else -1]
        typed = (name for name in columns if TYPE_FIELD.fullmatch(name) and name not in other)
        return SpanList(
            "table",
            lists=("spans",),
            start=present("start", *STARTS),
            end=present("end", *ENDS),
            length=("length",) if "length" in columns and not has_end else (),
            # One column only: where its cell is empty, `entity` may be the span's text.
            label=present("type", *own, *LABELS, "entity_label", "class", *typed, "entity")[:1],
            quote=present("quote", *_QUOTES, *(() if text_is_whole else ("text",))),
            score=present("score", *SCORES),
            text=present("text", *WHOLE_TEXTS, *(("text",) if text_is_whole else ())),
            language=_role(fields, "language", LANGUAGES),
            ids=present("id", *IDS)[:1],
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


def _text_is_whole(file: File, fields: Mapping[str, str]) -> bool:
    """Whether a column named `text` holds the document, as against the span's own text."""
    votes = 0
    starts, ends = _role(fields, "start", STARTS), _role(fields, "end", ENDS)
    for number, (_, row) in enumerate(_rows(file, fields)):
        text, start, end = row.get("text"), pick(row, starts), pick(row, ends)
        if "text" not in row or number > 1000:
            break
        with suppress(BadValueError):
            first, last, text = as_offset(start, ""), as_offset(end, ""), as_text(text)
            if text is None:
                continue
            if len(text) >= last and len(text) > last - first + 1:
                votes += 1
            elif first:
                votes -= 1
    return votes > 0


TABLE = SpanTable(
    "table", suffixes=(".csv", ".tsv", ".xlsx", ".xlsm"), omits_empty=True, keeps_sides_apart=True
)
