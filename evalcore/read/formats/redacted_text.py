"""The document itself, as a system returned it: redacted, or with its spans marked inline."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from evalcore.errors import Message
from evalcore.read import field_names
from evalcore.read.field_names import DELIVERED
from evalcore.read.files.containers import container_of
from evalcore.read.files.inputs import File, is_companion
from evalcore.read.files.json_documents import Object
from evalcore.read.formats.model_answers import ENVELOPES, REPLIES, answer_json, reply_text
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.redacted.inline import unmark
from evalcore.read.redacted.placeholders import find_placeholders
from evalcore.read.redacted.words import Words
from evalcore.read.schema import RawSpan
from evalcore.read.spans.span_lists import USUAL, has_failed
from evalcore.read.values import BadValueError, as_text, pick

_SAMPLE = 50
_BESIDE_ORIGINAL = (*DELIVERED, *ENVELOPES, "choices", "messages")
_ERRORS = ("response.body.error", "result.error", "response.error")
_NOT_SPANS = (*DELIVERED, *REPLIES, *ENVELOPES, *field_names.METADATA, "items", "messages", "tools",
              "context", "include")  # fmt: skip
_OF_A_CALL = re.compile(r"chatcmpl-|cmpl-|msg_|resp_|batch_req_")
_TAG = re.compile(r"O|[BIESLUM]-[^\W\d]\S+")
_LIST = re.compile(r"\[\s*([\[{(]\s*[\"'\d]|\]$)")
_DATA = re.compile(r"""\ufeff?\s*(<\?xml|<\w+>\s*<TEXT>|[\[\s]*\{\s*["']|\[+\s*(\]|\d+,))""")
_READ_AS = {
    "marks_as_spans": "{file} marks spans inline, and was read as a detector's answer. If "
    "recipients get this very text, the marked words leak: score that with {format:redacted}.",
    "marks_delivered": "{file} marks spans inline, and was read as delivered text, where the "
    "marked words leak. If it is a detector's answer, give {format:inline}.",
    "text_as_delivered": "{file} holds text and no spans, and was read as the redacted text that "
    "is delivered. Confirm that with {format:redacted}, or name another format.",
}


@dataclass(frozen=True)
class Returned(Format):
    has_files: bool = False  # one for each document

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if plan.is_gold or plan.is_shared or plan.fields.keys() - {"id", "text", "language"}:
            return False
        if _text_files(plan):
            return True
        if not plan.has_records:
            return False
        sample = list(takewhile(_has_no_spans, islice((v for _, v in plan.objects()), _SAMPLE)))
        if not sample or len(sample) < len(list(islice(plan.objects(), _SAMPLE))):
            return False
        if any(map(_is_named, sample)):
            return True
        pairs = self.pairs(plan) if all(map(_has_text_field, sample)) else []
        has_json = 2 * sum(answer_json(text) is not None for _, text in pairs) >= len(pairs)
        return not has_json and 4 * sum(_is_version_of(*pair) for pair in pairs) >= len(pairs)

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        if plan.is_gold:
            raise plan.files[0].error(f"the format {self.name} is for predictions, not for gold.")
        format = self
        if files := _text_files(plan):
            ignored = plan.ignored_files + len({*plan.files} - {*files})
            plan, format = (
                replace(plan, files=files, ignored_files=ignored),
                replace(self, has_files=True),
            )
        id_source = "file name" if files else None
        if plan.options.format:
            return plan.with_format(format, id_source)
        marks = tags = 0
        for original, text in format.pairs(plan):
            plain, spans = unmark(text, original)
            marks += len(spans)
            tags += sum(not tag.is_run for tag in find_placeholders(original, plain, ()))
        is_named = not files and any(map(_is_named, plan.sample))
        told = ("marks_delivered" if is_named else "marks_as_spans") if marks > tags else None
        told = told or (None if is_named else "text_as_delivered")
        if told == "marks_as_spans":
            format = replace(INLINE, has_files=bool(files))
        if told:
            warnings.append(plan.message(told, _READ_AS[told]))
        return plan.with_format(format, id_source)

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        if self.has_files:
            return [self._with(Record(Where(file.shown), file.path.stem), file.text())]
        name, values = plan.fields.get("text"), plan.objects(file)
        if name:  # here it names the delivered text
            values = (
                (at, v | {DELIVERED[0]: pick(v, (name,)) or "", "text": None}) for at, v in values
            )
        others = {role: path for role, path in plan.fields.items() if role != "text"}
        return self.records(values, replace(plan, fields=others), findings)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        text, own = _text_in(value), dict(value)
        if not isinstance(own.get("text"), str) or own.keys().isdisjoint(_BESIDE_ORIGINAL):
            own.pop("text", None)
        if _OF_A_CALL.match(str(own.get("id"))) or "custom_id" in own or "id" not in own:
            own["id"] = pick(own, ("custom_id", "key"))
        record = USUAL.bare(own, where)
        never_ran = pick(value, ("result.type",)) in ("canceled", "expired")
        if text is None and (never_ran or has_failed(value) or pick(value, _ERRORS)):
            findings["failed_documents"] += 1
            return [replace(record, skipped=True)]
        if text is None and not _has_text_field(value):
            raise BadValueError("this record has no text. Put it in a field named redacted_text.")
        return [self._with(record, text or "")]

    def _with(self, record: Record, text: str) -> Record:
        if self.is_redacted:
            record.delivered = text
        else:
            record.spans = [RawSpan(0, 0, "", text, kind="marked")]
        return record

    def pairs(self, plan: ReadingPlan) -> list[tuple[str, str]]:
        """The first texts, each after its original if the gold's first records have that."""
        originals = plan.gold.format.sample(plan.gold, 4 * _SAMPLE) if plan.gold else []
        by_id = {record.id: record.text for record in originals}
        in_order = {n: record.text for n, record in enumerate(originals)}
        return [
            ((by_id.get(record.id) if record.id else in_order.get(n)) or "", record.delivered)
            for n, record in enumerate(self.sample(plan, _SAMPLE))
            if record.delivered
        ]


def _text_files(plan: ReadingPlan) -> list[File]:
    """A `.txt` for each document. Unless the format is stated, they must not look like data."""
    files = plan.input.files if plan.options.format else plan.files
    texts = [f for f in files if f.suffix == ".txt" and (f.is_alone or not is_companion(f))]
    if 2 * len(texts) < len(files):
        return []
    if plan.options.format:
        return texts
    file = next((file for file in texts if file.size), texts[0])
    head = file.head().decode(errors="replace").replace("\0", "")
    rows = [line.split() for line in head.splitlines() if line.strip() and line[0] != "#"]
    has_columns = 2 * sum(any(map(_TAG.fullmatch, row)) for row in rows) > len(rows) or (
        len(rows) > 9 and len(set(map(len, rows[1:-1]))) == 1
    )
    is_data = has_columns or _DATA.match(head) or container_of(file) == "csv"
    is_lone = len(texts) == 1 and plan.gold and len(plan.gold.first_records) > 1
    return [] if is_data or is_lone else texts


def _has_no_spans(value: Object) -> bool:
    """Where a record may hold spans, those are what is read."""
    lists = (
        key
        for key, item in value.items()
        if isinstance(item, list) or (isinstance(item, str) and _LIST.match(item))
    )
    has_offsets = any(field_names.column_name(key) in field_names.STARTS for key in value)
    has_list = USUAL.has_list(value) or pick(value, ("result.findings",)) is not None
    return not (has_offsets or has_list) and all(key in _NOT_SPANS for key in lists)


def _is_named(value: Object) -> bool:
    """By its field, or as a result of Presidio's anonymizer."""
    return pick(value, DELIVERED) is not None or {"text", "items"} <= value.keys()


def _has_text_field(value: Object) -> bool:
    return has_failed(value) or not value.keys().isdisjoint((*_BESIDE_ORIGINAL, *REPLIES))


def _text_in(value: Object) -> str | None:
    if (named := pick(value, DELIVERED)) is not None:
        return as_text(named)
    if not value.keys().isdisjoint(DELIVERED):
        return None
    messages = value.get("messages")
    text = reply_text(messages[-1:] if isinstance(messages, list) else value)
    if text and text.lstrip().startswith(("{", "```json")):  # The text as a field of a JSON answer
        with suppress(AttributeError):
            answer = answer_json(text)
            if isinstance(inner := pick(answer, (*DELIVERED, "text")), str):
                rest = {key: item for key, item in answer.items() if item is not inner}
                if pick(answer, field_names.LABELS) is None:
                    others = json.dumps(rest, ensure_ascii=False) if rest else ""
                    return "\n".join([inner, *filter(None, (others, _after_json(text)))])
    return text


def _after_json(reply: str) -> str:
    """A note after the object is delivered too."""
    try:
        end = json.JSONDecoder().raw_decode(reply, reply.index("{"))[1]
    except (ValueError, RecursionError):
        end = reply.rfind("}") + 1
    return reply[end:].strip().strip("`")


def _is_version_of(original: str, text: str) -> bool:
    words = Words(original[:10_000]).vocabulary
    if 2 * len(words & Words(text[:10_000]).vocabulary) > len(words):
        return True
    return bool(unmark(text, original)[1] or find_placeholders(original, text, ()))


REDACTED = Returned(
    "redacted", None, has_records=False, has_columns=True, may_be_empty=True, is_redacted=True
)
INLINE = replace(REDACTED, name="inline", is_redacted=False)
