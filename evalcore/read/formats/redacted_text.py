"""Read the whole text that a system returned, either redacted or with its spans marked inline.

The modules of `read.redacted` are slow to import, and `detect` runs for every input. They are
therefore imported only once an input looks like returned text.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Literal, TypeAlias

from evalcore.errors import InputError, Message, as_argument, listing
from evalcore.read import field_names
from evalcore.read.field_names import (
    REDACTED_TEXTS,
    is_named_as_redacted,
)
from evalcore.read.fields import safe_field_names, walk_fields
from evalcore.read.files.containers import container_of
from evalcore.read.files.inputs import File, is_companion
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.formats.model_answers import answer_json
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.replies import (
    INNER_FIELDS,
    OUTER_FIELDS,
    Status,
    reached_token_limit,
    stated_status,
    unwrap_reply,
    with_callers_fields,
)
from evalcore.read.schema import RawSpan
from evalcore.read.spans.span_lists import USUAL, count_status
from evalcore.read.values import BadValueError, as_text, looks_like_text, pick, without_extension

TextPairs: TypeAlias = list[tuple[str, str]]  # Each pair is an original and a version of it.

SAMPLE_SIZE = 50
_SAMPLE_CHARACTERS = 10_000

# In a record with one of these fields, the field `text` is the original.
_OUTPUT_FIELDS = (*REDACTED_TEXTS, *OUTER_FIELDS)
_LISTS_WITHOUT_SPANS = (
    *_OUTPUT_FIELDS, *INNER_FIELDS, *field_names.METADATA,
    "items", "tools", "tool_calls", "context", "include", "warnings", "prompt_filter_results",
)  # fmt: skip
_PLACEHOLDER = re.compile(r"[<\[{][A-Z][A-Z_ \d]+[>\]}]|[*█X#]{3}")
_CONLL_TAG = re.compile(r"O|[BIESLUM]-[^\W\d]\S+")
_EMBEDDED_LIST = re.compile(r"\[\s*([\[{(]\s*[\"'\d]|\]$)")
_XML_OR_JSON = re.compile(r"""\ufeff?\s*(<\?xml|<\w+>\s*<TEXT>|[\[\s]*\{\s*["']|\[+\s*(\]|\d+,))""")
_WARNINGS = {
    "marks_as_spans": "{file} marks spans inline, and was read as a detector's answer. If "
    "recipients get this very text, the marked words leak: score that with {format:redacted}.",
    "marks_delivered": "{file} marks spans inline, and was read as redacted text, where the "
    "marked words leak. If it is a detector's answer, give {format:inline}.",
    "text_as_delivered": "{file} holds text and no spans, so it was read as redacted text. "
    "Confirm that with {format:redacted}, or name another format.",
    "second_text": "{file} holds another version of each document under {names}, which was not "
    "scored. To score it, give {field:text=NAME}.",
}
_ORIGINAL_AS_TEXT = (
    "The text that would be scored in {file} is a copy of the original, and {names} differs from "
    "it. Name the field that holds the redacted text with {field:text={example}}."
)


@dataclass(frozen=True)
class ReturnedText(Format):
    """The returned text of each document, in a record or in a `.txt` file of its own."""

    is_returned_text: bool = True
    has_text_files: bool = False
    is_keyed_by_id: bool = False  # Each JSON object maps the ids of documents to their texts.

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if plan.is_gold or plan.is_shared or plan.fields.keys() - {"id", "text", "language"}:
            return False
        if _text_files(plan):
            return True
        return plan.has_records and self._records_hold_text(plan)

    def _records_hold_text(self, plan: ReadingPlan) -> bool:
        """Return whether the first records have no spans, but a version of the gold's text."""
        sample = []
        for _, value in islice(plan.objects(), SAMPLE_SIZE):
            if _may_have_spans(value):
                return False
            sample.append(value)
        if any(map(_is_declared_redacted, sample)):
            return True
        is_keyed = _is_keyed_by_id(plan)
        if not (is_keyed or _text_field(plan) or all(map(_has_text_field, sample))):
            return False
        pairs = replace(self, is_keyed_by_id=is_keyed).sample_pairs(plan)
        json_answers = sum(answer_json(text) is not None for _, text in pairs)
        if json_answers >= len(pairs) / 2:
            return False
        return sum(_is_version_of(*pair) for pair in pairs) >= len(pairs) / 4

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        format, id_source = self, None
        if files := _text_files(plan):
            ignored_files = plan.ignored_files + len({*plan.files} - {*files})
            plan = replace(plan, files=files, ignored_files=ignored_files)
            format, id_source = replace(self, has_text_files=True), "file name"
        elif _is_keyed_by_id(plan):
            format = replace(self, is_keyed_by_id=True)
        elif plan.has_records and not (plan.is_gold or _text_field(plan)):
            warnings += _check_for_second_text(plan)
        if _is_stated(plan):
            return plan.with_format(format, id_source)
        has_marks = is_marked_inline(format.sample_pairs(plan))
        if not files and (_text_field(plan) or any(map(_is_declared_redacted, plan.sample))):
            code = "marks_delivered" if has_marks else None
        elif has_marks:
            code, format = "marks_as_spans", replace(format, name=INLINE.name, is_redacted=False)
        else:
            code = "text_as_delivered"
        if code:
            warnings.append(plan.message(code, _WARNINGS[code]))
        return plan.with_format(format, id_source)

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        seen = set()
        for where, value in plan.objects(file):
            if self.is_keyed_by_id:
                yield from ((where, {"id": key, "output": text}) for key, text in value.items())
            elif pick(value, field_names.STARTS) is None:
                yield where, value
            elif (row := _document_in_row(value, plan)) not in seen:
                seen.add(row)  # A table of spans repeats its document in each row.
                yield where, value

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        if self.has_text_files:
            record = Record(Where(file.shown), file.path.stem)
            return [self._with_text(record, file.text(), plan)]
        # In this format, the field that the user names as `text` is not the original.
        other_fields = {role: path for role, path in plan.fields.items() if role != "text"}
        convert = partial(self._convert, _text_field(plan))
        values = self.objects(file, plan)
        return self.records(values, replace(plan, fields=other_fields), findings, convert)

    def _convert(
        self,
        field: str | None,
        value: Object,
        where: Where,
        plan: ReadingPlan,
        findings: Counter[str],
    ) -> Iterable[Record]:
        if not (field or _has_text_field(value)):
            raise BadValueError("this record has no text. Put it in a field named redacted_text.")
        fields = with_callers_fields(value)
        has_original = field != "text" and plan.is_gold if field else value.keys() & _OUTPUT_FIELDS
        if not has_original:
            fields.pop("text", None)
        if plan.is_gold and "text" not in fields:
            fields["text"] = pick(value, ("original_text", "original"))
        record = USUAL.record_without_spans(fields, where)
        text, status = _returned_text(value, field)
        if text == "" and plan.container in ("csv", "workbook"):  # A table saves null this way.
            text, status = None, Status.FAILED
        if plan.is_gold and (text is None or status is not Status.COMPLETE):
            return [replace(record, unlisted=True)]
        if status is Status.COMPLETE and reached_token_limit(value):
            status = Status.CUT_OFF
        if status is Status.CUT_OFF and self.is_redacted:
            record.cut_off = True
        else:
            count_status(status, record, findings)
        return [record if text is None else self._with_text(record, text, plan)]

    def _with_text(self, record: Record, text: str, plan: ReadingPlan) -> Record:
        if self.is_redacted and not plan.is_gold:
            record.redacted_text = text
        else:
            kind: Literal["removed", "marked"] = "removed" if self.is_redacted else "marked"
            record.spans = [RawSpan(0, 0, "", text, kind=kind)]
        return record

    def sample_pairs(self, plan: ReadingPlan) -> TextPairs:
        """Return `(original, returned)` for the first documents. An unknown original is ""."""
        records = self.sample(plan, SAMPLE_SIZE)
        originals = originals_of(plan, [record.id for record in records])
        return [
            (o, r.redacted_text) for o, r in zip(originals, records, strict=True) if r.redacted_text
        ]


def _check_for_second_text(plan: ReadingPlan) -> list[Message]:
    """Warn about other versions of the text, or refuse if the one to be scored is the original."""
    if not (paths := _other_versions(plan)):
        return []
    names = [path for path in paths if path in safe_field_names(plan.raw_sample)]
    shown = listing(names) if names else "another field"
    pairs = REDACTED.sample_pairs(plan)
    differs = (text.split() != old.split() if old else has_placeholder(text) for old, text in pairs)
    if not pairs or any(differs):
        return [plan.message("second_text", _WARNINGS["second_text"], names=shown)]
    example = as_argument(names[0]) if len(names) == 1 else "NAME"
    raise InputError(plan.message("second_text", _ORIGINAL_AS_TEXT, names=shown, example=example))


def _other_versions(plan: ReadingPlan) -> list[str]:
    """Return the fields, other than the one to be scored, that hold a changed original."""
    sample = plan.raw_sample[:SAMPLE_SIZE]
    # A string that every record repeats is a setting, such as a system prompt.
    repeats = Counter(text for value in sample for _, text in string_fields(value))
    found: list[str] = []
    for value, original in zip(sample, originals_of(plan, ids_of(sample, plan)), strict=True):
        returned = ""
        with suppress(BadValueError):  # A bad record is reported when it is read.
            returned = _returned_text(value, None)[0] or ""
        for path, text in string_fields(value):
            # A prompt contains the whole original, and an answer in JSON quotes from it.
            is_copy = text in returned or (original and original.strip() in text)
            if is_copy or path in found or repeats[text] >= len(sample) > 2 or answer_json(text):
                continue
            if has_placeholder(text) or shares_most_words(original, text):
                found.append(path)
    return found


def has_placeholder(text: str) -> bool:
    """Return whether the start of a text has a tag such as [NAME], or a run of mask characters."""
    return bool(_PLACEHOLDER.search(text, 0, _SAMPLE_CHARACTERS))


def string_fields(value: Object) -> Iterator[tuple[str, str]]:
    """Yield the path and the value of each string in a record, except those in longer lists."""
    without_lists = {key: item for key, item in value.items() if not isinstance(item, list)}
    for field, item, _ in walk_fields(without_lists):
        if isinstance(item, str) and not field.within:
            yield field.path, item
    for key, item in value.items():
        is_single = isinstance(item, list) and len(item) == 1 and isinstance(item[0], str)
        if is_single and is_named_as_redacted(key):
            yield f"{key}.0", item[0]


def ids_of(sample: list[Object], plan: ReadingPlan) -> list[str | None]:
    """Return the id of each record, or None if it has no valid one."""
    ids: list[str | None] = []
    for value in sample:
        ids.append(None)
        with suppress(BadValueError):  # A bad id is reported when its record is read.
            ids[-1] = REDACTED.identify(with_callers_fields(value), Where(""), plan)
    return ids


def originals_of(
    plan: ReadingPlan, ids: list[str | None], texts: dict[str, str] | None = None
) -> list[str]:
    """Return the original of each of the first documents, or "" where it is not known.

    The search stops after the start of the gold, unless none of the documents was found there.
    """
    if not (gold := plan.gold):
        return [""] * len(ids)
    records = chain.from_iterable(gold.format.peek(file, gold, Counter()) for file in gold.files)
    documents = texts.items() if texts else ((record.id, record.text) for record in records)
    keys = [without_extension(name) if name else position for position, name in enumerate(ids)]
    wanted = set(keys)
    found: dict[str | int, str | None] = {}
    for position, (name, text) in enumerate(documents):
        if position >= 4 * SAMPLE_SIZE and (found or not name):
            break
        found |= dict.fromkeys(wanted & {position, without_extension(name or "")}, text)
    return [found.get(key) or "" for key in keys]


def _document_in_row(row: Object, plan: ReadingPlan) -> tuple[str | None, str]:
    """Return the id and the returned text in a row of a table of spans."""
    field = _text_field(plan)
    return ids_of([row], plan)[0], str(pick(row, (field,) if field else _OUTPUT_FIELDS))


def _is_stated(plan: ReadingPlan) -> bool:
    return bool(plan.options.gold_format if plan.is_gold else plan.options.format)


def _text_field(plan: ReadingPlan) -> str | None:
    """Return the field that the user named as this side's returned text, if any."""
    named = plan.options.gold_field if plan.is_gold else plan.options.field
    return plan.fields.get("text") if "text" in (named or ()) else None


def _is_keyed_by_id(plan: ReadingPlan) -> bool:
    """Return whether the first record is an object whose keys are ids of gold documents."""
    if plan.container != "json" or plan.fields or not plan.gold or not plan.raw_sample:
        return False
    first = plan.raw_sample[0]
    if _has_text_field(first) or any(map(looks_like_text, first)):
        return False
    return any(record.id in first for record in plan.gold.format.sample(plan.gold, SAMPLE_SIZE))


def _text_files(plan: ReadingPlan) -> list[File]:
    """Return the `.txt` files of an input that has one for each document, or else nothing."""
    files = plan.input.files if _is_stated(plan) else plan.files
    # The redaction jobs of AWS Comprehend append .out to each file's name.
    texts = [f for f in files if f.suffix == ".txt" or f.path.name.endswith(".txt.out")]
    texts = [file for file in texts if file.is_alone or not is_companion(file)]
    if len(texts) < len(files) / 2:
        return []
    if _is_stated(plan):
        return texts
    if _looks_like_data(next((file for file in texts if file.size), texts[0])):
        return []
    has_too_few = len(texts) == 1 and plan.gold and len(plan.gold.first_records) > 1
    return [] if has_too_few else texts


def _looks_like_data(file: File) -> bool:
    """Return whether a `.txt` file holds CoNLL, a table, XML or JSON instead of prose."""
    head = file.head_text()
    rows = [line.split() for line in head.splitlines() if line.strip() and line[0] != "#"]
    is_tagged = sum(any(map(_CONLL_TAG.fullmatch, row)) for row in rows) > len(rows) / 2
    has_even_columns = len(rows) > 9 and len(set(map(len, rows[1:-1]))) == 1
    if is_tagged or has_even_columns or _XML_OR_JSON.match(head):
        return True
    return container_of(file) == "csv"


def _may_have_spans(value: Object) -> bool:
    """Return whether a record has offsets, or a list that could hold spans."""
    if USUAL.has_list(value) or pick(value, ("result.findings",)) is not None:
        return True
    for key, item in value.items():
        is_list = isinstance(item, list) or (isinstance(item, str) and _EMBEDDED_LIST.match(item))
        if is_list and key not in _LISTS_WITHOUT_SPANS:
            return True
    return any(field_names.column_name(key) in field_names.STARTS for key in value)


def _is_declared_redacted(value: Object) -> bool:
    """Return whether a record has a field for redacted text, or comes from Presidio Anonymizer."""
    return pick(value, REDACTED_TEXTS) is not None or {"text", "items"} <= value.keys()


def _has_text_field(value: Object) -> bool:
    has_field = not value.keys().isdisjoint((*_OUTPUT_FIELDS, *INNER_FIELDS))
    return has_field or _is_declared_redacted(value) or stated_status(value) is Status.FAILED


def _returned_text(value: Object, field: str | None) -> tuple[str | None, Status]:
    """Return the text in a record and the status of its call. A failed call has no text."""
    if field or pick(value, REDACTED_TEXTS) is not None or value.keys() & REDACTED_TEXTS:
        content, status = (
            pick(value, (field,) if field else REDACTED_TEXTS),
            stated_status(value, field),
        )
        if content is None or status is Status.FAILED:
            return None, Status.FAILED
        if not (field and isinstance(content, dict | list)):
            return as_text(content), status
        value = {"output": content}
    reply = unwrap_reply(value)
    if isinstance(reply.parsed, dict):
        text, status = _returned_text(reply.parsed, None)
        return text, max(status, reply.status)
    answers = [] if reply.text is None else [reply.text]
    answers += [
        c if isinstance(c, str) else json.dumps(c, ensure_ascii=False) for c in reply.tool_calls
    ]
    if not answers:
        return None, Status.FAILED
    return "\n".join(filter(None, map(_unwrap_json_reply, answers))), reply.status


def _unwrap_json_reply(reply: str) -> str:
    """Return the text field of a JSON reply, followed by the rest, which can leak as well."""
    answer = answer_json(reply) if reply.lstrip().startswith(("{", "```json")) else None
    if not isinstance(answer, dict):
        return reply
    text = pick(answer, (*REDACTED_TEXTS, *filter(is_named_as_redacted, answer), "text"))
    # An object with a label is a span, and its text is only a quote.
    if not isinstance(text, str) or pick(answer, field_names.LABELS) is not None:
        return reply
    parts = [text]
    if other_fields := {key: item for key, item in answer.items() if item is not text}:
        parts.append(json.dumps(other_fields, ensure_ascii=False))
    if note := _text_after_json(reply):
        parts.append(note)
    return "\n".join(parts)


def _text_after_json(reply: str) -> str:
    try:
        end = json.JSONDecoder().raw_decode(reply, reply.index("{"))[1]
    except (ValueError, RecursionError):
        end = reply.rfind("}") + 1
    return reply[end:].strip().strip("`")


def _is_version_of(original: str, text: str) -> bool:
    """Return whether a text has most of the original's words, inline marks or placeholders."""
    from evalcore.read.redacted.inline import strip_marks
    from evalcore.read.redacted.placeholders import find_placeholders

    original, text = original[:_SAMPLE_CHARACTERS], text[:_SAMPLE_CHARACTERS]
    if shares_most_words(original, text):
        return True
    return bool(strip_marks(text, original)[1] or find_placeholders(original, text, ()))


def shares_most_words(original: str, text: str) -> bool:
    """Return whether a text has more than half of the distinct words of the original."""
    from evalcore.read.redacted.words import Words

    old, new = (Words(string[:_SAMPLE_CHARACTERS]).vocabulary for string in (original, text))
    return len(old & new) > len(old) / 2


def is_marked_inline(pairs: TextPairs) -> bool:
    """Return whether the returned texts have more inline marks than placeholder tags."""
    from evalcore.read.redacted.inline import strip_marks
    from evalcore.read.redacted.placeholders import find_placeholders

    marks = tags = 0
    for original, text in pairs:
        plain, spans = strip_marks(text[:_SAMPLE_CHARACTERS], original)
        marks += len(spans)
        tags += sum(not tag.is_run for tag in find_placeholders(original, plain, ()))
    return marks > tags


REDACTED = ReturnedText(
    "redacted", None, has_records=False, has_columns=True, may_be_empty=True, is_redacted=True
)
INLINE = replace(REDACTED, name="inline", is_redacted=False)
