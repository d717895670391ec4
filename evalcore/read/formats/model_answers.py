"""Strings without offsets, as language models give them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from evalcore.read.field_names import (
    BARE,
    DOCUMENT_IDS,
    LABELS,
    OUTPUTS,
    STARTS,
    TYPE_FIELD,
    column_name,
)
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList, holds_offsets
from evalcore.read.values import parse_printed, pick, scalar_text

# Where the APIs of OpenAI, Anthropic, Google and Ollama put a reply, and their batches a response.
REPLIES = ("choices", "candidates", "message", "content", "parts", "text", "refusal")
_CALLS = ("tool_calls", "function_call", "function", "arguments")
ENVELOPES = (*OUTPUTS, "body", "result")
_OPENING = re.compile(r"""\[\s*([\]{"']|[\[(]\s*(["']|\d+,))|\{\s*["'}]""")
_STRING_KEY = re.compile(r"(?i)(.*_)?(text|value|string|mention|word|phrase|original)s?")
_LIST_KEY = re.compile(
    r"(?i)(.*_)?(entities|spans|extractions|pii|phi|results?|items|data|answer|identifiers)"
)
_REMARK_KEY = re.compile(
    r"(?i)(.*_)?(reason(ing)?|explanation|comment|notes?|summary|thoughts?|text|status|count|total"
    r"|start|end|score|confidence|language|replacement)"
)
_ANSWERS = (*OUTPUTS, "result.message")
_NOTHING = ("", "none", "null", "n/a")


class Answers(Format):
    """A model's raw answer. Offsets in it are ignored, as such models cannot count."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        found = example.get("entities")
        if isinstance(found, dict) and found and "start" not in found:
            return bool(plan.options.format) or not holds_offsets(found)
        return not USUAL.has_list(example) and pick(example, _ANSWERS) is not None

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record, answer = _ANSWERED.bare(value, where), pick(value, (*_ANSWERS, "entities"))
        if isinstance(answer, dict) and answer.keys() & {"choices", "body", "message", "role"}:
            answer = reply_text(answer) or answer
        unread: list[object] = []
        found = _values(answer, unread) if isinstance(answer, str) else [answer]
        if any(isinstance(part, list | dict) for part in found):
            items = [item for part in found for item in _items(part, None, plan, unread)]
            record.spans = _LISTED.spans(items, replace(plan, fields={}), findings)
            findings["partly_read_outputs"] += bool(unread)
        else:
            findings["unreadable_outputs"] += 1
        yield record


def _items(found: Any, label: str | None, plan: ReadingPlan, unread: list[object]) -> Iterator[Any]:
    """Every string of an answer, as an object or a pair. What is none goes to `unread`."""
    if isinstance(found, dict):
        yield from _of_mapping(found, label, plan, unread)
    elif isinstance(found, list):
        # As in {"Ida Quill": [5, 14, "NAME"]}, where the key is the string.
        is_tuple = label and sorted(type(part).__name__ for part in found) == ["int", "int", "str"]
        for item in [[label, *found]] if is_tuple else found:
            strings = [part for part in item if isinstance(part, str)] if type(item) is list else []
            if len(strings) > 1:  # a tuple, perhaps with offsets or a score
                unread += strings[2:]
                yield [*strings[:2], *(part for part in item if type(part) is float)][:3]
            elif strings and not label and len(item) > 2:
                unread.append(item)  # offsets and a type, with no string to look for
            else:
                yield from _items(strings or item, label, plan, unread)
    elif found is not None and not isinstance(found, bool):
        yield {"text": found, "type": label}


def _of_mapping(
    found: Object, label: str | None, plan: ReadingPlan, unread: list[object]
) -> Iterator[Any]:
    """One span, or else types with their strings."""
    layout = _LISTED.named(plan)
    spelt = {column_name(key): item for key, item in found.items()} | found
    types = [
        *(k for k in layout.label if k in found),
        *(k for k in found if TYPE_FIELD.fullmatch(column_name(k))),
    ]
    quotes = [*(k for k in layout.quote if k in found), *filter(_STRING_KEY.fullmatch, found)]
    if not types and "entity" in found and set(quotes) != {"entity"}:
        types = ["entity"]
    quote = next((key for key in quotes if key not in types[:1]), None)
    others = [k for k, v in found.items() if k != quote and v and not _REMARK_KEY.fullmatch(k)]
    rest = [key for key in others if key not in types and isinstance(found[key], str)]
    if quote is None and types and types[0] in layout.label:  # under another name, or the key
        if rest:
            quote = rest.pop(0)
        elif label and len(others) == 1:
            quote, found = "text", found | {"text": label}
    has_lists = any(
        isinstance(found[key], list | dict) for key in others if _LIST_KEY.fullmatch(key)
    )
    if (
        quote
        and not has_lists
        and (types or not (others or quote.lower() == "name" or found[quote] is None))
    ):
        kind, score = found[types[0]] if types else label, _score(pick(spelt, layout.score))
        unread += rest
        strings = found[quote] if isinstance(found[quote], list) else [found[quote]]
        kinds = kind if type(kind) is list and len(kind) == len(strings) else [kind] * len(strings)
        kept = {key: found[key] for key in ("char_interval", "masked") if key in found}
        for string, own in zip(strings, kinds, strict=True):
            if string is not None:
                yield kept | {"text": string, "type": own, "score": score}
        return
    if types and not spelt.keys().isdisjoint(STARTS) and not has_lists:
        unread.append(found)  # offsets and a type, with no string to look for
        return
    for key, item in found.items():
        if isinstance(item, str) and _OPENING.match(item):  # JSON within JSON
            item = _values(item, unread)
            item = item[0] if len(item) == 1 else item
        if isinstance(item, list | dict):
            yield from _items(item, label if _LIST_KEY.fullmatch(key) else key, plan, unread)
        elif isinstance(item, bool) or (scalar_text(item) or "").strip().lower() in _NOTHING:
            continue
        elif _REMARK_KEY.fullmatch(key):
            unread += [item] if isinstance(item, str) else []
        else:
            yield [scalar_text(item), key]


def _score(given: object) -> object:
    """A model may answer "high"."""
    return None if isinstance(given, str) and not re.search(r"\d", given) else given


def _values(answer: str, unread: list[object]) -> list[Any]:
    """The JSON values after any reasoning. Where there are code fences, those inside them."""
    pieces = re.split(r"```\w*", answer.rpartition("</think>")[2])
    if any(map(_OPENING.search, pieces[1::2])):
        unread += [prose for prose in pieces[::2] if _OPENING.search(prose)]
        pieces = pieces[1::2]
    values = []
    for rest in pieces:
        while opening := _OPENING.search(rest):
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


def reply_text(value: Any) -> str | None:
    """The text of a model's reply, in whichever envelopes it comes."""
    if isinstance(value, list):
        is_choice = any(isinstance(item, dict) and "index" in item for item in value)
        parts = [
            reply_text(item)
            for item in (value[:1] if is_choice else value)
            if isinstance(item, dict)
        ]
        return "".join(filter(None, parts)) if any(p is not None for p in parts) else None
    if not isinstance(value, dict):
        return value if isinstance(value, str) else None
    if value.get("type") in ("thinking", "reasoning", "errored") or value.get("thought"):
        return None
    fields = [name for name in (*ENVELOPES, *REPLIES, *_CALLS) if name in value]
    # Beside an answer, `text` is the original, even where the answer is null.
    if fields[:1] != ["text"] and "text" in fields:
        fields.remove("text")
    return next((text for name in fields if (text := reply_text(value[name])) is not None), None)


def answer_json(answer: str) -> Any:
    """The JSON value of an answer, several as a list, or None."""
    values = _values(answer, [])
    return values if len(values) > 1 else next(iter(values), None)


STRINGS = SpanList(
    "llm", None, lists=("entities", "spans", "extractions", "pii", BARE), start=(), end=(),
    label=(*LABELS, "extraction_class"),
    quote=("text", "value", "entity", "string", "span", "name", "extraction_text"),
)  # fmt: skip
# A batch job has ids of its own, and returns the caller's as custom_id.
_ANSWERED = replace(USUAL, ids=(*DOCUMENT_IDS, "custom_id", *USUAL.ids))
_LISTED = replace(STRINGS, ignores_offsets=True)
ANSWERS = Answers("llm", unit=None)
GRETEL_MASKING = replace(
    STRINGS, name="gretel-masking", label=("types",), span_marks=("entity", "types")
)
