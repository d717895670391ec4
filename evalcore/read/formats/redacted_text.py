"""Read the whole text that a system returned, either redacted or with its spans marked inline.

The modules of `read.redacted` are slow to import, and `detect` runs for every input. They are
therefore imported only once an input looks like returned text.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from evalcore.errors import Message
from evalcore.read import field_names
from evalcore.read.field_names import DELIVERED
from evalcore.read.files.containers import container_of
from evalcore.read.files.inputs import File, is_companion
from evalcore.read.files.json_documents import Object
from evalcore.read.formats.model_answers import ENVELOPES, REPLIES, answer_json, reply_text
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.schema import RawSpan
from evalcore.read.spans.span_lists import USUAL, has_failed
from evalcore.read.values import BadValueError, as_text, pick

_SAMPLE_SIZE = 50
_SAMPLE_CHARACTERS = 10_000

# In a record with one of these fields, the field `text` is the original.
_OUTPUT_FIELDS = (*DELIVERED, *ENVELOPES, "choices", "messages")
_ERROR_FIELDS = ("response.body.error", "result.error", "response.error")
_LISTS_WITHOUT_SPANS = (
    *DELIVERED, *REPLIES, *ENVELOPES, *field_names.METADATA,
    "items", "messages", "tools", "context", "include",
)  # fmt: skip
_API_CALL_ID = re.compile(r"chatcmpl-|cmpl-|msg_|resp_|batch_req_")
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
}


@dataclass(frozen=True)
class ReturnedText(Format):
    """The returned text of each document, in a record or in a `.txt` file of its own."""

    has_text_files: bool = False

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if plan.is_gold or plan.is_shared or plan.fields.keys() - {"id", "text", "language"}:
            return False
        if _text_files(plan):
            return True
        return plan.has_records and self._records_hold_text(plan)

    def _records_hold_text(self, plan: ReadingPlan) -> bool:
        """Return whether the first records have no spans, but a version of the gold's text."""
        sample = []
        for _, value in islice(plan.objects(), _SAMPLE_SIZE):
            if _may_have_spans(value):
                return False
            sample.append(value)
        if any(map(_is_declared_redacted, sample)):
            return True
        if not sample or not all(map(_has_text_field, sample)):
            return False
        pairs = self.sample_pairs(plan)
        json_answers = sum(answer_json(text) is not None for _, text in pairs)
        if json_answers >= len(pairs) / 2:
            return False
        return sum(_is_version_of(*pair) for pair in pairs) >= len(pairs) / 4

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        if plan.is_gold:
            raise plan.files[0].error(f"the format {self.name} is for predictions, not for gold.")
        format, id_source = self, None
        if files := _text_files(plan):
            ignored_files = plan.ignored_files + len({*plan.files} - {*files})
            plan = replace(plan, files=files, ignored_files=ignored_files)
            format, id_source = replace(self, has_text_files=True), "file name"
        if plan.options.format:
            return plan.with_format(format, id_source)
        has_marks = _is_marked_inline(format.sample_pairs(plan))
        if not files and any(map(_is_declared_redacted, plan.sample)):
            code = "marks_delivered" if has_marks else None
        elif has_marks:
            code, format = "marks_as_spans", replace(INLINE, has_text_files=bool(files))
        else:
            code = "text_as_delivered"
        if code:
            warnings.append(plan.message(code, _WARNINGS[code]))
        return plan.with_format(format, id_source)

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        if self.has_text_files:
            return [self._with_text(Record(Where(file.shown), file.path.stem), file.text())]
        values = plan.objects(file)
        # In this format, the field that the user names as `text` holds the returned text.
        if text_field := plan.fields.get("text"):
            values = (
                (where, value | {DELIVERED[0]: pick(value, (text_field,)) or "", "text": None})
                for where, value in values
            )
        other_fields = {role: path for role, path in plan.fields.items() if role != "text"}
        return self.records(values, replace(plan, fields=other_fields), findings)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        text = _returned_text(value)
        record = USUAL.record_without_spans(_document_fields(value), where)
        never_ran = pick(value, ("result.type",)) in ("canceled", "expired")
        if text is None and (never_ran or has_failed(value) or pick(value, _ERROR_FIELDS)):
            findings["failed_documents"] += 1
            return [replace(record, skipped=True)]
        if text is None and not _has_text_field(value):
            raise BadValueError("this record has no text. Put it in a field named redacted_text.")
        return [self._with_text(record, text or "")]

    def _with_text(self, record: Record, text: str) -> Record:
        if self.is_redacted:
            record.delivered = text
        else:
            record.spans = [RawSpan(0, 0, "", text, kind="marked")]
        return record

    def sample_pairs(self, plan: ReadingPlan) -> list[tuple[str, str]]:
        """Return `(original, returned)` for the first documents. An unknown original is ""."""
        gold = plan.gold.format.sample(plan.gold, 4 * _SAMPLE_SIZE) if plan.gold else []
        by_id = {record.id: record.text for record in gold}
        by_position = dict(enumerate(record.text for record in gold))
        pairs = []
        for position, record in enumerate(self.sample(plan, _SAMPLE_SIZE)):
            original = by_id.get(record.id) if record.id else by_position.get(position)
            if record.delivered:
                pairs.append((original or "", record.delivered))
        return pairs


def _text_files(plan: ReadingPlan) -> list[File]:
    """Return the `.txt` files of an input that has one for each document, or else nothing."""
    files = plan.input.files if plan.options.format else plan.files
    texts = [f for f in files if f.suffix == ".txt" and (f.is_alone or not is_companion(f))]
    if len(texts) < len(files) / 2:
        return []
    if plan.options.format:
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
    return pick(value, DELIVERED) is not None or {"text", "items"} <= value.keys()


def _has_text_field(value: Object) -> bool:
    return has_failed(value) or not value.keys().isdisjoint((*_OUTPUT_FIELDS, *REPLIES))


def _document_fields(value: Object) -> Object:
    """Return a record with the caller's id, and with `text` only if that is the original."""
    fields = dict(value)
    if not isinstance(fields.get("text"), str) or fields.keys().isdisjoint(_OUTPUT_FIELDS):
        fields.pop("text", None)
    if _API_CALL_ID.match(str(fields.get("id"))) or "custom_id" in fields or "id" not in fields:
        fields["id"] = pick(fields, ("custom_id", "key"))
    return fields


def _returned_text(value: Object) -> str | None:
    """Return the text that the system returned in this record, or None if it returned none."""
    if (text_field := pick(value, DELIVERED)) is not None:
        return as_text(text_field)
    if not value.keys().isdisjoint(DELIVERED):
        return None
    messages = value.get("messages")
    reply = reply_text(messages[-1:] if isinstance(messages, list) else value)
    if reply and reply.lstrip().startswith(("{", "```json")):
        return _unwrap_json_reply(reply)
    return reply


def _unwrap_json_reply(reply: str) -> str:
    """Return the text field of a JSON reply, followed by the rest, which can leak as well."""
    answer = answer_json(reply)
    if not isinstance(answer, dict):
        return reply
    text = pick(answer, (*DELIVERED, "text"))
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
    from evalcore.read.redacted.words import Words

    words = Words(original[:_SAMPLE_CHARACTERS]).vocabulary
    if len(words & Words(text[:_SAMPLE_CHARACTERS]).vocabulary) > len(words) / 2:
        return True
    return bool(strip_marks(text, original)[1] or find_placeholders(original, text, ()))


def _is_marked_inline(pairs: list[tuple[str, str]]) -> bool:
    """Return whether the returned texts have more inline marks than placeholder tags."""
    from evalcore.read.redacted.inline import strip_marks
    from evalcore.read.redacted.placeholders import find_placeholders

    marks = tags = 0
    for original, text in pairs:
        plain, spans = strip_marks(text, original)
        marks += len(spans)
        tags += sum(not tag.is_run for tag in find_placeholders(original, plain, ()))
    return marks > tags


REDACTED = ReturnedText(
    "redacted", None, has_records=False, has_columns=True, may_be_empty=True, is_redacted=True
)
INLINE = replace(REDACTED, name="inline", is_redacted=False)
