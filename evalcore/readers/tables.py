"""Tables with one span a row, and the texts that go with them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from evalcore.readers import dialects
from evalcore.readers.delimited import ENDS, ROW_IDS, STARTS, column_name
from evalcore.readers.files import File
from evalcore.readers.inputs import Input
from evalcore.readers.objects import BARE, Object, container_of, read_objects
from evalcore.readers.records import (
    BOM,
    BadValueError,
    Context,
    Format,
    Record,
    Where,
    as_id,
    as_offset,
    as_text,
    blaming,
    pick,
)

TABLE = Format("table")
IDS = (*ROW_IDS, "id", "uid")
_WHOLE_TEXTS = ("document_text", "full_text", "source_text", "note_text")
_QUOTES = ("quote", "span_text", "entity_text", "entity_value", "mention", "value")
_LABELS = (*dialects.LABELS, "entity_label", "class", "entity")
_ROW = replace(dialects.NATIVE, label=("label",))


def is_span_row(value: Object) -> bool:
    names = set(map(column_name, value))
    has_offsets = names.intersection(STARTS) and names.intersection((*ENDS, "length"))
    return bool(has_offsets) and names.isdisjoint(("entities", "spans", "results", "tokens"))


def _rows(file: File) -> Iterator[tuple[Where, Object]]:
    for where, value in read_objects(file):
        # An empty list stands for a file with no rows; a bare one for rows that lack `document_id`.
        for row in value.get(BARE, [value]):
            if not isinstance(row, dict):
                raise where.error("each row must be an object with document_id, start and end.")
            cells = {column_name(key): None if cell == "" else cell for key, cell in row.items()}
            # One column holds the labels: where its cell is empty, `entity` may be the span's text.
            label = next((cells[name] for name in _LABELS if name in cells), None)
            yield where, cells | {"label": label.strip() if isinstance(label, str) else label}


def _row_id(row: Object) -> str | None:
    column = next((name for name in IDS if name in row), None)
    if column is None:
        return None
    document_id = (as_id(row[column]) or "").strip()
    if not document_id:
        raise BadValueError(f"the cell under {column} is empty. Fill it in on every row.")
    return PurePosixPath(document_id).stem if column.startswith("file") else document_id


def read_table(file: File, context: Context) -> Iterator[Record]:
    text_is_whole = _text_is_whole(file)
    texts = (*_WHOLE_TEXTS, "text") if text_is_whole else _WHOLE_TEXTS
    layout = replace(_ROW, quote=_QUOTES if text_is_whole else (*_QUOTES, "text"), text=texts)
    by_length = replace(layout, length=("length",))
    documents: dict[tuple[str | None, str | None], Record] = {}
    for where, row in _rows(file):
        with blaming(where):
            key = _row_id(row), as_id(row.get("annotator"))
        with blaming(where, key[0]):
            if key not in documents:
                documents[key] = dialects.bare_record(row, where, layout)
                documents[key].id, documents[key].annotator = key
            record, text = documents[key], as_text(pick(row, texts))
            if record.text is None:
                record.text = text
            elif text not in (None, record.text):
                raise BadValueError("an earlier row gives this document another text.")
            # A row with only an id says that the document has no spans.
            if pick(row, STARTS + ENDS + layout.label) is not None:
                has_end = "length" not in row or any(name in row for name in ENDS)
                spans = dialects.read_spans([row], layout if has_end else by_length, context)
                record.spans += [span._replace(line=where.number) for span in spans]
    yield from documents.values()


def _text_is_whole(file: File) -> bool:
    """Whether a column named `text` holds the document, as against the span's own text."""
    votes = 0
    for number, (where, row) in enumerate(_rows(file)):
        text, start, end = row.get("text"), pick(row, STARTS), pick(row, ENDS)
        if "text" not in row or number > 1000:
            break
        if isinstance(text, str) and start is not None and end is not None:
            with blaming(where):
                first, last = as_offset(start, "a span's start"), as_offset(end, "a span's end")
            if len(text) >= last and len(text) > last - first + 1:
                votes += 1
            elif first:
                votes -= 1
    return votes > 0


def read_documents(source: Input, context: Context) -> dict[str, str]:
    """`--texts`: a file for each document, or records with an id and a text."""
    texts: dict[str, str] = {}
    plain = [file for file in source.files if file.suffix == ".txt"]
    for file in plain or source.files:
        for where, document_id, text in _texts_in(file, bool(plain), context):
            document_id = document_id or f"line-{len(texts) + 1}"
            if document_id in texts:
                raise where.error("this id is used twice in --texts.", document_id)
            texts[document_id] = text
    return texts


def _texts_in(
    file: File, is_plain: bool, context: Context
) -> Iterator[tuple[Where, str | None, str]]:
    if is_plain or container_of(file) in ("text", "empty"):
        text = file.text(keep_mark=True)
        context.notes["byte_order_marks"] += text.startswith(BOM)
        yield Where(file.shown), file.path.stem, text
        return
    for where, value in read_objects(file):
        row = {column_name(key): cell for key, cell in value.items()}
        with blaming(where):
            whole = as_text(pick(row, (*_WHOLE_TEXTS, "text", "content")))
            if whole is not None:
                yield where, _row_id(row), whole
            elif _row_id(row) is None and all(isinstance(cell, str) for cell in value.values()):
                yield from ((where, key, cell) for key, cell in value.items())
            else:
                raise BadValueError("--texts needs the fields document_id and text.")
