"""The gold's texts, where they come from a second input or must be made from tokens."""

from collections import Counter
from collections.abc import Iterable, Iterator

from evalcore.errors import InputError, Message
from evalcore.read.align import offsets
from evalcore.read.field_names import WHOLE_TEXTS, column_name
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File, InputFiles
from evalcore.read.formats.span_tables import IDS, first_of, row_id
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import BOM, Record, Where, blaming
from evalcore.read.values import BadValueError, as_text, pick


def _misfit(template: str) -> BadValueError:
    return BadValueError(Message("texts_misfit", template))


def read_documents(source: InputFiles, findings: Counter[str]) -> dict[str, str]:
    """`--texts`: a file for each document, or records with an id and a text."""
    texts: dict[str, str] = {}
    plain = [file for file in source.files if file.suffix == ".txt"]
    for file in plain or source.files:
        for where, document_id, text in _texts_in(file, bool(plain), findings):
            document_id = document_id or f"line-{len(texts) + 1}"
            if document_id in texts:
                raise where.error(_misfit("this id is used twice in {texts}."), document_id)
            texts[document_id] = text
    return texts


def _texts_in(
    file: File, is_plain: bool, findings: Counter[str]
) -> Iterator[tuple[Where, str | None, str]]:
    if is_plain or container_of(file) in ("text", "empty"):
        text = file.text(keep_mark=True)
        findings["byte_order_marks"] += text.startswith(BOM)
        yield Where(file.shown), file.path.stem, text
        return
    for where, value in read_objects(file):
        row = {column_name(key): cell for key, cell in value.items()}
        with blaming(where):
            whole = as_text(pick(row, (*WHOLE_TEXTS, "text", "content")))
            column = first_of(IDS, row)
            if whole is not None:
                yield where, row_id(column, row.get(column or "")), whole
            elif column is None and all(isinstance(cell, str) for cell in value.values()):
                yield from ((where, key, cell) for key, cell in value.items())
            else:
                raise _misfit("{texts} needs the fields document_id and text.")


def with_texts(
    records: Iterable[Record],
    gold: ReadingPlan,
    texts: dict[str, str] | None,
    findings: Counter[str],
) -> Iterator[Record]:
    unused = dict(texts or {})
    in_order = list(unused.values()) if gold.id_source == "order" else []
    count = 0
    for count, record in enumerate(records, 1):
        text = in_order[count - 1] if count <= len(in_order) else (texts or {}).get(record.id or "")
        try:
            if texts is not None and text is None and record.text is None and not record.skipped:
                raise _misfit("{texts} has no document with this id.")
            _settle_text(record, text, findings)
        except BadValueError as misfit:
            record.fault = record.fault or record.where.error(misfit, record.id)
        unused.pop(record.id or "", None)
        yield record
    if in_order and count != len(in_order):
        problem = (
            "{file} has {count} documents without ids, and {texts} has {given}. "
            "They pair by order, so the counts must be equal."
        )
        raise InputError(gold.message("texts_misfit", problem, count=count, given=len(in_order)))
    if in_order and not gold.first_records[0].words:  # words prove it by their alignment
        findings["texts_by_order"] += count
    if gold.format.omits_empty:
        findings["documents_without_rows"] += len(unused)
        yield from (
            Record(Where("--texts"), name, text, unlisted=True) for name, text in unused.items()
        )


def _settle_text(record: Record, given: str | None, findings: Counter[str]) -> None:
    if record.words is None:
        if given is not None and record.text not in (None, given):
            raise _misfit("the text differs from the one in {texts}. Leave that flag out.")
        record.text = given if record.text is None else record.text
        return
    tokens = record.words.tokens
    text = record.text if given is None else given
    try:
        if text is not None:
            ranges = offsets.align(tokens, text)
            if text[ranges[-1][1] if ranges else 0 :].strip():
                raise _misfit("the tokens stop before the text in {texts} does.")
            record.text, record.words.ranges = text, ranges
            return
    except BadValueError:
        if given is not None:
            raise
        findings["unaligned_texts"] += 1
    record.text = " ".join(tokens)
    record.words.ranges = offsets.align(tokens, record.text)
    findings["joined_texts"] += 1
