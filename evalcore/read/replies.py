"""Unwrap the reply of a language model or a cloud service into its text, tool calls and status.

Every API wraps its answer in a few nested objects, which together are the envelope. Only the fields
that are listed here lead to the answer, so a token count or an error message is never part of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, Literal, NamedTuple, TypeAlias

from evalcore.read.field_names import OUTPUTS, REDACTED_TEXTS
from evalcore.read.fields import walk_fields
from evalcore.read.files.json_documents import Object
from evalcore.read.values import BadValueError, parse_embedded, pick

# Beside one of the outer fields, `content` or `text` holds the original document or a setting.
OUTER_FIELDS = (*OUTPUTS, "body", "result", "modelOutput", "choices", "candidates", "messages",
                "message", "output_text")  # fmt: skip
INNER_FIELDS = ("content", "parts", "text")
_CALL_FIELDS = ("tool_calls", "function_call", "functionCall", "toolUse")
_ARGUMENT_FIELDS = ("function.arguments", "arguments", "args", "input")
_PARSED_FIELDS = ("entities", "spans", "extractions", "pii", "parsed", *REDACTED_TEXTS)
_CALL_BLOCKS = ("tool_use", "function_call")
_TEXT_BLOCKS = ("text", "output_text")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")
_MODEL_ROLES = ("assistant", "model", "ai")
_ENVELOPE_OBJECTS = ("usage", "usageMetadata", "usage_metadata", "promptFeedback", "message")
_API_CALL_ID = re.compile(r"chatcmpl-|cmpl-|msg_|resp_|gen-")
_MAX_DEPTH = 12

_ERRORS = ("error", "Error", "is_error", "ErrorCode", "refusal", "promptFeedback.blockReason",
           "prompt_feedback.block_reason")  # fmt: skip
_HTTP_STATUSES = ("status_code", "statusCode", "ResponseMetadata.HTTPStatusCode", "status")
_MORE_TO_COME = ("PaginationToken", "NextToken", "nextLink", "nextPageToken", "Errors", "truncated",
                 "incomplete_details", "findingsTruncated", "findings_truncated",
                 "result.findingsTruncated", "result.findings_truncated")  # fmt: skip
_FINISH_REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason",
                   "response_metadata.finish_reason", "response_metadata.stop_reason",
                   "response_metadata.done_reason")  # fmt: skip
# Any other finish reason means that the model did not finish. Gemini's SDK may write STOP as 1.
_FINISHED = re.compile(
    r"stop(_sequence)?|end_turn|tool_(calls?|use)|function_call|eos.*|complete.?|1"
)
_FAILED = re.compile(
    r"fail(ed|ure)|error(ed)?|cancell?ed|expired|timeout|refus(al|ed)|blocked|blocklist|safety|spii"
    r"|recitation|content_filter(ed)?|prohibited_content|malformed_function_call"
)
_UNFINISHED = ("incomplete", "in_progress", "queued", "truncated", "partial")
_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens")
_UNSET = ("", "none", "null", "nan", "false", "0")

# A record that has none of these fields says nothing about how its call went.
STATUS_FIELDS = frozenset(
    path.partition(".")[0]
    for paths in (_ERRORS, _HTTP_STATUSES, _MORE_TO_COME, _FINISH_REASONS, OUTER_FIELDS)
    for path in (*paths, "done", "success", "warnings")
)


class Status(IntEnum):
    """How a call ended. If the layers of an envelope disagree, the highest value holds."""

    COMPLETE = 0
    CUT_OFF = 1
    FAILED = 2


class Reply(NamedTuple):
    """What a model returned, without its envelope and its reasoning."""

    status: Status
    text: str | None
    tool_calls: list[Any]  # These are the arguments of each call, as JSON text or already parsed.
    parsed: Any = None  # This is an answer that was saved as a list or an object, and not as text.


_Part: TypeAlias = tuple[Literal["status", "text", "tool call", "parsed"], Any]


def unwrap_reply(record: Object, field: str | None = None) -> Reply:
    """Return the reply in a record. A call that returned nothing at all has failed.

    `field` is as for `stated_status`.
    """
    found = defaultdict(list)
    for kind, value in _parts_of_envelope(record, 0):
        found[kind].append(value)
    status = stated_status(record, field)
    answers = found["text"] + found["tool call"] + found["parsed"]
    if status is Status.FAILED or not answers or (status is Status.CUT_OFF and not any(answers)):
        return Reply(Status.FAILED, None, [])
    text = "".join(found["text"]) if found["text"] else None
    return Reply(status, text, found["tool call"], next(iter(found["parsed"]), None))


def stated_status(record: Object, field: str | None = None) -> Status:
    """Return the status that a record states, whether or not it holds a model's reply.

    `field` is the path that the user gave for the answer, which may lead through an envelope.
    """
    if not field and STATUS_FIELDS.isdisjoint(record):
        return Status.COMPLETE
    inner = [(name, record[name]) for name in OUTER_FIELDS if record.get(name) is not None]
    if field and "." in field:
        inner.append(("output", record.get(field.partition(".")[0])))
    parts = (part for name, value in inner for part in _parts_of_field(name, value, 1))
    return max([_status_of(record), *(value for kind, value in parts if kind == "status")])


def reached_token_limit(record: Object) -> bool:
    """Return whether a field at any depth gives the token limit as the reason for stopping.

    This finds the status of a reply that was saved under any name beside its extracted text.
    """
    return any(
        field.name.lower().endswith("reason") and _plain(value) in _TOKEN_LIMITS
        for field, value, _ in walk_fields(record)
    )


def with_callers_fields(record: Object) -> Object:
    """Return the record with the caller's id in place of the API's, and no `text` but a string."""
    fields = dict(record)
    if not isinstance(fields.get("text"), str):
        fields.pop("text", None)
    has_api_id = _API_CALL_ID.match(str(fields.get("id"))) and is_envelope(record)
    if has_api_id or "custom_id" in fields or "id" not in fields:
        fields["id"] = pick(fields, ("custom_id", "key", "recordId"))
    return fields


def is_envelope(value: Any, depth: int = 0) -> bool:
    """Return whether a value was written by an API, and is not a model's own JSON answer."""
    if depth > _MAX_DEPTH or not isinstance(value, list | dict):
        return False
    if isinstance(value, list):
        # A span may have a status too, so a status does not mark an item of a list.
        return any(_is_message_part(item) for item in value)
    return (
        _is_message_part(value)
        or _status_of(value) is not Status.COMPLETE
        or any(is_envelope(value.get(name), depth + 1) for name in (*OUTER_FIELDS, "content"))
    )


def _is_message_part(value: Any) -> bool:
    """Return whether a value has a role, a type or a field that only an API gives it."""
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    return (
        value.get("role") in _MODEL_ROLES
        or kind in (*_CALL_BLOCKS, *_REASONING_BLOCKS, "succeeded")
        or (kind in (*_TEXT_BLOCKS, "message") and not value.keys().isdisjoint(INNER_FIELDS))
        or any(isinstance(value.get(name), dict) for name in _ENVELOPE_OBJECTS)
        or not value.keys().isdisjoint((*_CALL_FIELDS, *_FINISH_REASONS, "choices", "status_code"))
        or pick(value, ("content.parts", "candidates.0.content")) is not None
    )


def _parts_of_envelope(envelope: Object, depth: int) -> Iterator[_Part]:
    """Yield the status of one layer of an envelope, and everything inside that layer."""
    yield "status", _status_of(envelope)
    is_prompt = envelope.get("role") in ("user", "system", "developer", "tool") and depth
    is_reasoning = envelope.get("type") in _REASONING_BLOCKS or envelope.get("thought") is True
    if is_prompt or is_reasoning or depth > _MAX_DEPTH:
        return
    calls = envelope if envelope.get("type") in _CALL_BLOCKS else pick(envelope, _CALL_FIELDS)
    for call in calls if isinstance(calls, list) else [calls]:
        if isinstance(call, dict) and (arguments := pick(call, _ARGUMENT_FIELDS)) is not None:
            yield "tool call", arguments
    inner_fields = ("content",) if calls else INNER_FIELDS
    fields = inner_fields if envelope.keys().isdisjoint(OUTER_FIELDS) else OUTER_FIELDS
    if depth and (
        parsed := {k: envelope[k] for k in _PARSED_FIELDS if envelope.get(k) is not None}
    ):
        yield "parsed", parsed
    elif name := next((name for name in fields if envelope.get(name) is not None), None):
        yield from _parts_of_field(name, envelope[name], depth + 1)


def _parts_of_field(name: str, value: Any, depth: int) -> Iterator[_Part]:
    """Yield the parts of a field that leads to the answer."""
    if isinstance(value, str) and name not in INNER_FIELDS:
        value = _parse_if_envelope(value)
    if isinstance(value, str):
        yield "text", value
    elif name in (*OUTPUTS, "body", "result") and not is_envelope(value):
        yield "parsed", value
    else:
        items = value if isinstance(value, list) else [value]
        # Further choices are alternatives to the first, and earlier messages are the prompt.
        items = {"choices": items[:1], "candidates": items[:1], "messages": items[-1:]}.get(
            name, items
        )
        for item in items:
            if isinstance(item, dict):
                yield from _parts_of_envelope(item, depth)
            elif isinstance(item, str):
                yield "text", item


def _parse_if_envelope(text: str) -> Any:
    """Return the envelope that was saved as this string, as in a CSV cell, or else the string."""
    if re.match(r"\s*\[?\s*\{", text):
        with suppress(BadValueError):
            if is_envelope(parsed := parse_embedded(text)):
                return parsed
    return text


def _status_of(layer: Object) -> Status:
    """Return the status that one object states, without looking at the objects inside it."""
    reason, state = (_plain(pick(layer, paths)) for paths in (_FINISH_REASONS, ("status",)))
    # Anthropic's batches give the outcome as the type of an object that has no answer.
    kind = layer.get("type") if layer.keys() <= {"type", "error"} else None
    if (
        _has_any(layer, _ERRORS)
        or any(_FAILED.fullmatch(word) for word in (reason, state, _plain(kind)))
        or re.fullmatch(r"[45]\d\d", _plain(pick(layer, _HTTP_STATUSES)))
        or _plain(layer.get("success")) == "false"
    ):
        return Status.FAILED
    if (
        _has_any(layer, _MORE_TO_COME)
        or not (reason in _UNSET or _FINISHED.fullmatch(reason))
        or state in _UNFINISHED
        or _plain(layer.get("done")) == "false"
        or "DocumentTruncated" in str(layer.get("warnings"))
    ):
        return Status.CUT_OFF
    return Status.COMPLETE


def _has_any(layer: Object, paths: tuple[str, ...]) -> bool:
    """Return whether any of these fields is filled in. A table may spell an empty one as "None"."""
    for value in (pick(layer, (path,)) for path in paths):
        if isinstance(value, dict):
            value = any(value.values())
        if value and not isinstance(value, float) and str(value).strip().lower() not in _UNSET:
            return True
    return False


def _plain(value: object) -> str:
    """Return a status in lower case, without the name of its class, as in FinishReason.STOP."""
    return str(value).removesuffix(".0").rpartition(".")[2].strip().lower()
