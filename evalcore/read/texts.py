"""Give gold records their texts, from a separate input or by joining their tokens."""

from collections import Counter
from collections.abc import Iterable, Iterator

from evalcore.errors import InputError, Message
from evalcore.read.align import offsets
from evalcore.read.field_names import TABLE_IDS, WHOLE_TEXTS, column_name
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File, InputFiles
from evalcore.read.formats.span_tables import first_of, row_id
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import BOM, Record, Where, errors_at
from evalcore.read.values import BadValueError, as_text, pick, without_extension


def _texts_error(template: str) -> BadValueError:
    return BadValueError(Message("texts_misfit", template))


def read_documents(source: InputFiles, findings: Counter[str]) -> dict[str, str]:
    """Return the texts by document id, from one file per document or from records with a text."""
    texts: dict[str, str] = {}
    text_files = [file for file in source.files if file.suffix == ".txt"]
    for file in text_files or source.files:
        for where, document_id, text in _texts_in(file, bool(text_files), findings):
            document_id = document_id or f"line-{len(texts) + 1}"
            if document_id in texts:
                raise where.error(_texts_error("this id is used twice in {texts}."), document_id)
            texts[document_id] = text
    return texts


def _texts_in(
    file: File, is_text_file: bool, findings: Counter[str]
) -> Iterator[tuple[Where, str | None, str]]:
    """Yield the location, id and text of each document in one file."""
    if is_text_file or container_of(file) in ("text", "empty"):
        content = file.text(keep_mark=True)
        findings["byte_order_marks"] += content.startswith(BOM)
        yield Where(file.shown), file.path.stem, content
        return
    for where, value in read_objects(file):
        row = {column_name(key): cell for key, cell in value.items()}
        with errors_at(where):
            text = as_text(pick(row, (*WHOLE_TEXTS, "text", "content")))
            column = first_of(TABLE_IDS, row)
            if text is not None:
                yield where, row_id(column, row.get(column or "")), text
            elif column is None and all(isinstance(cell, str) for cell in value.values()):
                yield from ((where, key, cell) for key, cell in value.items())
            else:
                raise _texts_error("{texts} needs the fields document_id and text.")


def with_texts(
    records: Iterable[Record],
    gold: ReadingPlan,
    texts: dict[str, str] | None,
    findings: Counter[str],
) -> Iterator[Record]:
    """Yield the gold records with their texts, which pair by id or, if there are no ids, by order.

    A table of spans has no row for a document without spans, so in such formats each unused text is
    added as a document without spans.
    """
    unused = dict(texts or {})
    in_order = list(unused.values()) if gold.id_source == "order" else []
    count = 0
    for count, record in enumerate(records, 1):
        name = _name_among(texts or {}, record)
        text = in_order[count - 1] if count <= len(in_order) else (texts or {}).get(name)
        try:
            if texts is not None and text is None and record.text is None and not record.skipped:
                raise _texts_error("{texts} has no document with this id.")
            _set_text(record, text, findings)
        except BadValueError as error:
            record.fault = record.fault or record.where.error(error, record.id)
        unused.pop(name, None)
        yield record
    if in_order and count != len(in_order):
        template = (
            "{file} has {count} documents without ids, and {texts} has {given}. "
            "They pair by order, so the counts must be equal."
        )
        raise InputError(gold.message("texts_misfit", template, count=count, given=len(in_order)))
    if in_order and not gold.first_records[0].words:  # Aligning the tokens checks the order.
        findings["texts_by_order"] += count
    if gold.format.omits_empty:
        findings["documents_without_rows"] += len(unused)
        yield from (
            Record(Where("the texts"), name, text, unlisted=True) for name, text in unused.items()
        )


def _name_among(texts: dict[str, str], record: Record) -> str:
    """Return the record's id, without its extension unless a text has that exact id."""
    name = record.id or ""
    return name if name in texts else without_extension(name)


def _set_text(record: Record, supplied: str | None, findings: Counter[str]) -> None:
    """Give a record its text, and align its tokens with that text if it has any."""
    if record.words is None:
        if supplied is not None and record.text not in (None, supplied):
            raise _texts_error("the text differs from the one in {texts}. Leave that option out.")
        record.text = supplied if record.text is None else record.text
        return
    tokens = record.words.tokens
    if supplied is not None:
        record.words.ranges, record.text = _align_whole_text(tokens, supplied), supplied
        return
    if record.text is not None:
        try:
            record.words.ranges = _align_whole_text(tokens, record.text)
            return
        except BadValueError:
            findings["unaligned_texts"] += 1
    record.text = " ".join(tokens)
    record.words.ranges = offsets.align(tokens, record.text)
    findings["joined_texts"] += 1


def _align_whole_text(tokens: list[str], text: str) -> list[tuple[int, int]]:
    """Return each token's start and end, and refuse tokens that stop before the text does."""
    ranges = offsets.align(tokens, text)
    end = ranges[-1][1] if ranges else 0
    if text[end:].strip():
        raise _texts_error("the tokens stop before the text in {texts} does.")
    return ranges
