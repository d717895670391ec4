"""Read the strings that language models return, with or without offsets.

A model may wrap its JSON in prose and code fences, and may invent its own keys.
Whatever cannot be read as a span is collected in `unread`, so that the user is warned about it.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evalcore.read.field_names import (
    BARE_LIST,
    LABELS,
    OUTPUTS,
    REDACTED_TEXTS,
    STARTS,
    TYPE_FIELD,
    column_name,
    is_named_as_output,
    is_named_as_redacted,
)
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.replies import (
    OUTER_FIELDS,
    Status,
    is_envelope,
    unwrap_reply,
    with_callers_fields,
)
from evalcore.read.schema import RawSpan
from evalcore.read.spans.offset_fields import offset_keys, stated_ranges
from evalcore.read.spans.span_lists import (
    DECISION_FIELDS,
    USUAL,
    SpanList,
    count_status,
    holds_offsets,
)
from evalcore.read.values import looks_like_text, parse_printed, pick, scalar_text

_JSON_START = re.compile(r"""\[\s*([\]{"']|[\[(]\s*(["']|\d+,))|\{\s*["'}]""")
_QUOTE_KEY = re.compile(r"(?i)(.*_)?(text|value|string|mention|word|phrase|original)s?")
_LIST_KEY = re.compile(
    r"(?i)(.*_)?(entities|spans|extractions|pii|phi|results?|items|data|answer|identifiers)"
)
_REMARK_KEY = re.compile(
    r"(?i)(.*_)?(reason(ing)?|explanation|comment|notes?|summary|thoughts?|text|status|count|total"
    r"|start|end|score|confidence|language|replacement)"
)
# A model may also list what it decided to leave visible.
_KEPT_KEY = re.compile(r"(to_)?(keep|kept|ignored?|preserved?|(not|non)_(pii|phi|redacted))(_.*)?")
_MOST_WORDS_IN_STRING = 20
_PASSED_ON_FIELDS = ("char_interval", "masked", *DECISION_FIELDS)
_EMPTY_VALUES = ("", "none", "null", "n/a")


class _Found(NamedTuple):
    """A span of an answer, and the offsets at which the model says that its string occurs."""

    span: Object | list[Any]  # A list is a string and its type, in either order.
    ranges: Sequence[tuple[int, int]] = ()


class ModelAnswers(Format):
    """A language model's raw answer. Its offsets are ignored if the user states this format."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        entities = example.get("entities")
        if isinstance(entities, dict) and entities and "start" not in entities:
            return bool(plan.options.format) or not holds_offsets(entities)
        if pick(example, OUTPUTS) is not None:
            return not USUAL.has_list(example)
        has_reply = pick(example, (*OUTER_FIELDS, "content", "tool_calls")) is not None
        has_reply |= plan.options.format == self.name  # Every call may have failed.
        return has_reply and not pick(example, USUAL.lists) and is_envelope(example)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(with_callers_fields(value), where)
        if pick(value, OUTER_FIELDS) is None and value.get("entities") is not None:
            value = value | {"output": value["entities"]}
        reply = unwrap_reply(value, plan.spans_field)
        if count_status(reply.status, record, findings) is Status.FAILED:
            return [record]
        unread: list[object] = []
        parts: list[Any] = []
        for answer in (*reply.tool_calls, reply.text if reply.parsed is None else reply.parsed):
            parts += _json_values(answer, unread) if isinstance(answer, str) else [answer]
        if not any(isinstance(part, list | dict) for part in parts):
            findings["unreadable_outputs"] += 1
            return [record]
        finder = _SpanFinder(_ANSWER_SPANS.named(plan), unread)
        found = [span for part in parts for span in finder.find(part, None)]
        record.spans = _raw_spans(found, replace(plan, fields={}), findings)
        has_second_answer = reply.tool_calls and _is_passage(reply.text)
        if unread or (has_second_answer and not answer_json(reply.text or "")):
            findings["partly_read_outputs"] += 1
        objects = (part for part in parts if isinstance(part, dict))
        texts = (item for part in objects for key, item in part.items() if _is_redaction(key, item))
        record.redacted_text = next(texts, None)
        return [record]


def _raw_spans(found: list[_Found], plan: ReadingPlan, findings: Counter[str]) -> list[RawSpan]:
    """Convert the spans of an answer, with one span for each mention that has offsets."""
    spans = []
    for item, ranges in found:
        converted = _ANSWER_SPANS.spans([item], plan, findings)
        if ranges and (plan.is_gold or plan.options.format):
            findings["ignored_offsets"] += not plan.is_gold and any(a < b for a, b in ranges)
        elif ranges:
            converted = [s._replace(start=a, end=b) for s in converted for a, b in ranges]
        spans += converted
    return spans


@dataclass
class _SpanFinder:
    """Walks through a JSON answer, and yields its spans.

    In every method, `parent_key` is the key that the value was found under. That key is usually
    the type, as in `{"NAME": ["Ida"]}`, but may be the string, as in `{"Ida": {"type": "NAME"}}`.
    """

    layout: SpanList
    unread: list[object]

    def find(self, value: Any, parent_key: str | None) -> Iterator[_Found]:
        if isinstance(value, dict):
            yield from self._in_object(value, parent_key)
        elif isinstance(value, list):
            yield from self._in_list(value, parent_key)
        elif value is not None and not isinstance(value, bool):
            yield _Found({"text": value, "type": parent_key})

    def _in_list(self, items: list[Any], parent_key: str | None) -> Iterator[_Found]:
        if parent_key and sorted(type(item).__name__ for item in items) == ["int", "int", "str"]:
            items = [[parent_key, *items]]  # The key is the string: {"Ida": [5, 8, "NAME"]}.
        for item in items:
            if type(item) is list:
                yield from self._in_tuple(item, parent_key)
            else:
                yield from self.find(item, parent_key)

    def _in_tuple(self, parts: list[Any], parent_key: str | None) -> Iterator[_Found]:
        """Yield the span of a list within a list, which may include offsets and a score."""
        strings = [part for part in parts if isinstance(part, str)]
        numbers = [part for part in parts if not isinstance(part, str)]
        ranges = stated_ranges({"text": strings[0], "parts": numbers}) if strings else []
        if len(strings) > 1:
            self.unread += strings[2:]
            scores = [part for part in parts if type(part) is float]
            yield _Found(strings[:2] + scores[:1], ranges)
        elif strings and parent_key:
            yield _Found({"text": strings[0], "type": parent_key}, ranges)
        elif (strings and len(parts) > 2) or list(map(type, parts)) == [int, int]:
            self.unread.append(parts)  # It has offsets, but no string to check them against.
        else:
            yield from self._in_list(strings or parts, parent_key)

    def _in_object(self, value: Object, parent_key: str | None) -> Iterator[_Found]:
        """Yield the spans of an object, which is either one span or a mapping of types."""
        offsets = offset_keys(value)
        without_offsets = {key: item for key, item in value.items() if key not in offsets}
        type_keys, quote_key = self._type_and_quote_keys(without_offsets)
        other_keys = [
            key
            for key, item in without_offsets.items()
            if key != quote_key and item and not _REMARK_KEY.fullmatch(key)
        ]
        if any(_LIST_KEY.fullmatch(k) and isinstance(value[k], list | dict) for k in other_keys):
            yield from self._in_mapping(value, parent_key)
        elif type_keys:
            yield from self._in_typed_object(value, parent_key, type_keys, quote_key, other_keys)
        elif quote_key and not other_keys and _is_untyped_quote(quote_key, value):
            yield from self._spans_of(value, quote_key, parent_key)
        else:
            yield from self._in_mapping(value, parent_key)

    def _type_and_quote_keys(self, value: Object) -> tuple[list[str], str | None]:
        """Return the keys that may hold a span's type, best first, and the key of its string."""
        type_keys = [key for key in self.layout.label if key in value]
        type_keys += [key for key in value if TYPE_FIELD.fullmatch(column_name(key))]
        quote_keys = [key for key in self.layout.quote if key in value]
        quote_keys += filter(_QUOTE_KEY.fullmatch, value)
        # "entity" is the type if another key holds the string.
        if not type_keys and "entity" in value and set(quote_keys) != {"entity"}:
            type_keys = ["entity"]
        return type_keys, next((key for key in quote_keys if key not in type_keys[:1]), None)

    def _in_typed_object(
        self,
        value: Object,
        parent_key: str | None,
        type_keys: list[str],
        quote_key: str | None,
        other_keys: list[str],
    ) -> Iterator[_Found]:
        """Yield the spans of an object that has a type, whose string may be under any key."""
        spare_keys = [k for k in other_keys if k not in type_keys and isinstance(value[k], str)]
        if quote_key is None and type_keys[0] in self.layout.label:
            if spare_keys:
                quote_key = spare_keys.pop(0)
            elif parent_key and len(other_keys) == 1:
                quote_key, value = "text", value | {"text": parent_key}
        if quote_key:
            self.unread += spare_keys
            yield from self._spans_of(value, quote_key, value[type_keys[0]])
        elif not _with_plain_keys(value).keys().isdisjoint(STARTS):
            self.unread.append(value)  # It has offsets and a type, but no string to search for.
        else:
            yield from self._in_mapping(value, parent_key)

    def _spans_of(self, value: Object, quote_key: str, label: Any) -> Iterator[_Found]:
        """Yield a span for each string under the key. `label` is one type, or one for each."""
        quote = value[quote_key]
        strings = quote if isinstance(quote, list) else [quote]
        has_label_each = type(label) is list and len(label) == len(strings)
        labels = label if has_label_each else [label] * len(strings)
        score = pick(_with_plain_keys(value), self.layout.score)
        if isinstance(score, str) and not re.search(r"\d", score):
            score = None  # A model may answer "high".
        kept_fields = {key: value[key] for key in _PASSED_ON_FIELDS if key in value}
        others = {key: item for key, item in value.items() if key != quote_key}
        for index, (string, string_label) in enumerate(zip(strings, labels, strict=True)):
            if string is not None:
                row = _row_of(others, index, len(quote)) if quote is strings else others
                is_aligned = pick(value, ("char_interval.start_pos",)) is not None
                ranges = [] if is_aligned else stated_ranges(row | {"text": str(string)})
                span = kept_fields | {"text": string, "type": string_label, "score": score}
                yield _Found(span, ranges)

    def _in_mapping(self, value: Object, parent_key: str | None) -> Iterator[_Found]:
        """Yield the spans of an object whose keys are types, or names of lists."""
        for key, item in value.items():
            if isinstance(item, str) and _JSON_START.match(item):
                embedded = _json_values(item, self.unread)
                item = embedded[0] if len(embedded) == 1 else embedded
            if _is_redaction(key, item):
                continue
            if _KEPT_KEY.fullmatch(column_name(key)) or _is_passage(item):
                self.unread += [item] if item else []
            elif isinstance(item, list | dict):
                yield from self.find(item, parent_key if _LIST_KEY.fullmatch(key) else key)
            elif isinstance(item, bool) or _is_empty(item):
                continue
            elif not _REMARK_KEY.fullmatch(key):
                yield _Found([scalar_text(item), key])
            elif isinstance(item, str):
                self.unread.append(item)


def _is_redaction(key: str, item: object) -> bool:
    """Return whether a field of an answer holds the model's redacted text."""
    if not isinstance(item, str) or _JSON_START.match(item):
        return False
    if is_named_as_redacted(key):
        return key in REDACTED_TEXTS or looks_like_text(item)
    return is_named_as_output(key) and _is_passage(item)


def _is_passage(item: object) -> bool:
    """Return whether a string is too long for a span. A copy of the text would mask everything."""
    return isinstance(item, str) and len(item.split()) > _MOST_WORDS_IN_STRING


def _row_of(columns: Object, index: int, size: int) -> Object:
    """Return the item at this index of each list that has one item for every string."""
    return {
        key: column[index]
        for key, column in columns.items()
        if isinstance(column, list) and len(column) == size
    }


def _is_untyped_quote(key: str, value: Object) -> bool:
    """Return whether the key holds a span's string. In {"name": "Ida"}, the key is a type."""
    return key.lower() != "name" and value[key] is not None


def _is_empty(item: object) -> bool:
    return (scalar_text(item) or "").strip().lower() in _EMPTY_VALUES


def _with_plain_keys(value: Object) -> Object:
    """Return the object with each key also in its normalized spelling."""
    return {column_name(key): item for key, item in value.items()} | value


def _json_values(answer: str, unread: list[object]) -> list[Any]:
    """Return the JSON values that follow any reasoning, preferring those in code fences."""
    pieces = re.split(r"```\w*", answer.rpartition("</think>")[2])
    prose, fenced = pieces[::2], pieces[1::2]
    if any(map(_JSON_START.search, fenced)):
        unread += [piece for piece in prose if _JSON_START.search(piece)]
        pieces = fenced
    values = []
    for rest in pieces:
        while opening := _JSON_START.search(rest):
            rest = rest[opening.start() :]
            try:
                value, end = json.JSONDecoder().raw_decode(rest)
            except (ValueError, RecursionError):
                end = max(rest.rfind("]"), rest.rfind("}")) + 1
                value = parse_printed(rest[:end])
            if value is None:
                unread.append(rest)
                break
            values.append(value)
            rest = rest[end:]
    return values


def answer_json(answer: str) -> Any:
    """Return the JSON value in an answer, a list if there are several, or None."""
    values = _json_values(answer, [])
    return values if len(values) > 1 else next(iter(values), None)


ANSWERS = ModelAnswers("llm", unit=None)
STRINGS = SpanList(
    "llm",
    unit=None,
    lists=("entities", "spans", "extractions", "pii", BARE_LIST),
    start=(),
    end=(),
    label=(*LABELS, "extraction_class"),
    quote=("text", "value", "entity", "string", "span", "name", "extraction_text"),
)
GRETEL_MASKING = replace(
    STRINGS, name="gretel-masking", label=("types",), required_span_fields=("entity", "types")
)
_ANSWER_SPANS = replace(STRINGS, ignores_offsets=True)
