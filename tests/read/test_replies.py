"""Every API's reply gives the same spans, text and status, and its envelope gives nothing."""

import json

import pytest

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore")

GOLD = [
    {
        "id": "a",
        "text": "Ida Quill is 46 and feels well.",
        "entities": [(0, 9, "NAME"), (13, 15, "AGE")],
    }
]
ANSWERS = {
    "spans": {"entities": [{"text": "Ida Quill", "type": "NAME"}]},
    "text": {"redacted_text": "[NAME] is 46 and feels well."},
}
USAGE = {"completion_tokens": 46}


def chat(message, reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return {"id": "chatcmpl-1", "choices": [choice], "usage": USAGE}


def responses(item, status="completed"):
    output = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "46"}]}, item]
    return {"id": "resp_1", "status": status, "output": output, "text": {}, "usage": USAGE}


def anthropic(block, reason="end_turn"):
    content = [{"type": "thinking", "thinking": "46"}, block]
    return {"id": "msg_1", "role": "assistant", "content": content, "stop_reason": reason}


def gemini(part, reason="STOP"):
    content = {"parts": [{"text": "46", "thought": True}, part], "role": "model"}
    return {"candidates": [{"content": content, "finishReason": reason}], "usageMetadata": USAGE}


def ollama(message, reason="stop"):
    message = {"role": "assistant", "content": "", "thinking": "46", **message}
    return {"message": message, "done": True, "done_reason": reason, "eval_count": 46}


def replies(answer, is_cut_off=False):
    """Return the answer in each API's envelope, as text and as a tool call."""
    text = json.dumps(answer)
    layouts = [
        (chat, "length", {"content": text}),
        (chat, "length", {"content": None, "tool_calls": [{"function": {"arguments": text}}]}),
        (
            responses,
            "incomplete",
            {"type": "message", "content": [{"type": "output_text", "text": text}]},
        ),
        (responses, "incomplete", {"type": "function_call", "arguments": text}),
        (anthropic, "max_tokens", {"type": "text", "text": text}),
        (anthropic, "max_tokens", {"type": "tool_use", "name": "report", "input": answer}),
        (gemini, "MAX_TOKENS", {"text": text}),
        (gemini, "MAX_TOKENS", {"functionCall": {"name": "report", "args": answer}}),
        (ollama, "length", {"content": text}),
        (ollama, "length", {"tool_calls": [{"function": {"arguments": answer}}]}),
    ]
    found = [wrap(part, reason) if is_cut_off else wrap(part) for wrap, reason, part in layouts]
    reason = "length" if is_cut_off else "stop"
    return [*found, {"response": text, "done_reason": reason, "context": [46]}]


WRAPPERS = [
    lambda reply: reply | {"document_id": "a"},
    lambda reply: {
        "custom_id": "a",
        "response": {"status_code": 200, "body": reply},
        "error": None,
    },
    lambda reply: {"custom_id": "a", "result": {"type": "succeeded", "message": reply}},
    lambda reply: {"key": "a", "response": reply},
    lambda reply: {"id": "a", "output": json.dumps(reply)},
]
FAILURES = [
    chat({"content": None}),
    chat({"content": "46"}, "content_filter"),
    chat({"content": ""}, "length"),
    chat({"content": None, "refusal": "I cannot list 46."}),
    responses({"type": "message", "content": [{"type": "refusal", "refusal": "46"}]}),
    responses({}, "failed"),
    anthropic({"type": "text", "text": "46"}, "refusal"),
    {"type": "error", "error": {"type": "overloaded_error", "message": "46"}},
    gemini({"text": "46"}, "SPII"),
    {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": USAGE},
    {"error": "46"},
    {"status_code": 500, "body": "46"},
]


def outcome(read, records, **options):
    corpus = read(GOLD, records, **options)
    return corpus.spans("predictions")["a"], corpus.reading.findings


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("is_cut_off", [False, True])
def test_spans_are_read_from_every_reply(read, wrap, is_cut_off):
    for reply in replies(ANSWERS["spans"], is_cut_off):
        spans, findings = outcome(read, [wrap(reply)])
        assert (spans, findings["incomplete_results"]) == ([(0, 9, "NAME")], is_cut_off), reply


@pytest.mark.parametrize("wrap", WRAPPERS[:2])
@pytest.mark.parametrize("is_cut_off", [False, True])
def test_redacted_text_is_read_from_every_reply(wrap, is_cut_off):
    for reply in replies(ANSWERS["text"], is_cut_off):
        run = evalcore.score(GOLD, [wrap(reply)])
        assert run.manifest["findings"]["rewritten_documents"] == is_cut_off, reply
        assert run.evaluate().failures()["leaked_chars"].tolist() == [2], reply


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("format", ["llm", "redacted"])
def test_a_failed_call_predicts_nothing(read, wrap, format):
    for reply in FAILURES:
        assert outcome(read, [wrap(reply)], format=format) == ([], {"failed_documents": 1}), reply


@pytest.mark.parametrize("kind", ANSWERS)
@pytest.mark.parametrize("path", ["raw", "raw.choices.0.message.content"])
def test_a_named_field_keeps_the_status_of_its_envelope(kind, path):
    content = json.dumps(ANSWERS[kind]) if kind == "spans" else ANSWERS[kind]["redacted_text"]
    run = evalcore.score(
        GOLD, [{"id": "a", "raw": chat({"content": content}, "length")}], field={kind: path}
    )
    assert (
        run.manifest["findings"]["incomplete_results" if kind == "spans" else "rewritten_documents"]
        == 1
    )


def test_an_answer_that_resembles_an_envelope_is_still_an_answer(read):
    for answer in (
        {"candidates": [{"text": "Ida Quill", "type": "NAME", "role": "patient"}]},
        [{"text": "Ida Quill", "type": "NAME", "status": "expired"}],
        {"entities": [{"text": "Ida Quill", "type": "NAME"}], "error": None, "usage": USAGE},
    ):
        assert outcome(read, [{"id": "a", "output": answer}])[0] == [(0, 9, "NAME")]


@pytest.mark.parametrize(
    ("status", "finding"),
    [
        ({"error": "timeout"}, "failed_documents"),
        ({"status": "FAILED"}, "failed_documents"),
        ({"ResponseMetadata": {"HTTPStatusCode": 429}}, "failed_documents"),
        ({"NextToken": "abc"}, "incomplete_results"),
        ({"warnings": [{"code": "DocumentTruncated"}]}, "incomplete_results"),
        ({"finish_reason": "length"}, "incomplete_results"),
        ({"error": "", "status": "ok", "warnings": [], "NextToken": None}, None),
    ],
)
def test_a_status_beside_spans_is_counted_on_both_reading_paths(read, tmp_path, status, finding):
    record = {"id": "a", "entities": [{"start": 0, "end": 9, "label": "NAME"}], **status}
    (tmp_path / "spans.jsonl").write_text(json.dumps(record) + "\n")
    spans = [] if finding == "failed_documents" else [(0, 9, "NAME")]
    for source in ([record], tmp_path / "spans.jsonl"):
        assert outcome(read, source) == (spans, {finding: 1} if finding else {})
