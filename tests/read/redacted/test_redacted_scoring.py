"""Redacted texts are recognised, scored and reported like any other predictions."""

import csv
import json
import re

import pandas as pd
import pytest
from rendering import chatty, leaked_characters, render
from support import DATA, needs_data

import evalcore
from evalcore import InputError
from evalcore.read.redacted.comparison import TextComparison

pytestmark = pytest.mark.filterwarnings("ignore")

TEXTS = {"a": "Ida Quill moved to Marrowby last year.", "b": "Call Olen Fask about the results."}
SPANS = {"a": [(0, 9, "PERSON"), (19, 27, "LOCATION")], "b": [(5, 14, "PERSON")]}
GOLD = [{"document_id": name, "text": TEXTS[name], "entities": SPANS[name]} for name in TEXTS]
DELIVERED = {
    "a": "<PERSON> moved to <LOCATION> last year.",
    "b": "Call <PERSON> Fask about the results.",
}
INLINE = {
    "a": "<PERSON>Ida Quill</PERSON> moved to [Marrowby](LOCATION) last year.",
    "b": "Call <PERSON>Olen</PERSON> Fask about the results.",
}


def records(field, texts=DELIVERED):
    return [{"document_id": name, field: text} for name, text in texts.items()]


def leaks(run):
    table = run.evaluate().failures()
    return table[["document_id", "leaked_chars", "cause"]].to_numpy().tolist()


def warnings_of(run):
    return " ".join(run.manifest["warnings"])


def chat(text):
    message = {"role": "assistant", "content": text, "refusal": None}
    return {"id": "chatcmpl-1", "choices": [{"index": 0, "message": message}]}


def claude(text):
    blocks = [{"type": "thinking", "thinking": "Ida Quill"}, {"type": "text", "text": text}]
    return {"id": "msg_1", "type": "message", "role": "assistant", "content": blocks}


SHAPES = {
    "field": lambda name, text: {"id": name, "text": TEXTS[name], "redacted_text": text},
    "text": lambda name, text: {"id": name, "text": text},
    "presidio": lambda name, text: {"document_id": name, "text": text, "items": []},
    "output": lambda name, text: {"id": name, "text": TEXTS[name], "output": chatty(text)},
    "json answer": lambda name, text: {"id": name, "output": json.dumps({"redacted_text": text})},
    "string": lambda name, text: text,
    "chat": lambda name, text: chat(text),
    "openai batch": lambda name, text: {
        "id": "batch_req_1",
        "custom_id": name,
        "response": {"status_code": 200, "body": chat(text)},
        "error": None,
    },
    "responses": lambda name, text: {
        "id": "resp_1",
        "text": {"format": {"type": "text"}},
        "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}],
    },
    "anthropic batch": lambda name, text: {
        "custom_id": name,
        "result": {"type": "succeeded", "message": claude(text)},
    },
    "gemini batch": lambda name, text: {
        "key": name,
        "response": {"candidates": [{"content": {"parts": [{"text": text}], "role": "model"}}]},
    },
    "messages": lambda name, text: {
        "id": name,
        "messages": [{"role": "user", "content": TEXTS[name]}, chat(text)["choices"][0]["message"]],
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_record_is_recognised(shape):
    run = evalcore.score(GOLD, [SHAPES[shape](*item) for item in DELIVERED.items()])
    assert run.manifest["inputs"]["predictions"]["format"] == "redacted"
    assert leaks(run) == [["b", 4, "partly covered"]]
    assert run.evaluate().to_dict()["micro"]["spans_typed"]["tp"] == 2


@pytest.mark.parametrize("stated", [None, "redacted"])
@pytest.mark.parametrize("kind", ["folder", "csv", "parquet"])
def test_each_kind_of_file_is_read(tmp_path, kind, stated):
    path = tmp_path if kind == "folder" else tmp_path / f"delivered.{kind}"
    table = pd.DataFrame(records("anonymized_text"))
    if kind == "folder":
        for name, text in DELIVERED.items():
            (path / f"{name}.txt").write_bytes(f"\ufeff{text}\r\n".encode())
    elif kind == "csv":
        table.to_csv(path, index=False, quoting=csv.QUOTE_ALL)
    else:
        table.to_parquet(path)
    assert leaks(evalcore.score(GOLD, path, format=stated)) == [["b", 4, "partly covered"]]


def test_offsets_win_unless_the_text_is_asked_for():
    both = [each | {"entities": []} for each in records("redacted_text")]
    assert len(leaks(evalcore.score(GOLD, both))) == 3
    assert len(leaks(evalcore.score(GOLD, both, format="redacted"))) == 1


def test_inline_annotation_says_how_it_was_read():
    spans = evalcore.score(GOLD, records("output", INLINE))
    assert leaks(spans) == [["b", 4, "partly covered"]]
    assert "--format redacted" in warnings_of(spans)
    assert len(leaks(evalcore.score(GOLD, records("output", INLINE), format="redacted"))) == 3
    named = evalcore.score(GOLD, records("redacted_text", INLINE))
    assert len(leaks(named)) == 3
    assert "--format inline" in warnings_of(named)


def test_a_wrapper_around_the_answer_is_no_span():
    wrapped = {name: f"<answer>{text}</answer>" for name, text in INLINE.items()}
    assert len(leaks(evalcore.score(GOLD, records("output", wrapped)))) == 1


def test_a_repeated_name_has_the_cause_moved(tmp_path):
    texts = DELIVERED | {"a": DELIVERED["a"] + "\n\nI removed Ida Quill."}
    evalcore.score(GOLD, records("output", texts), out=tmp_path / "run")
    run = evalcore.open_run(tmp_path / "run")
    assert leaks(run)[0] == ["a", 8, "moved"]
    assert (run.evaluate().to_dict()["causes"]["moved"], run.manifest["format_version"]) == (1, 2)
    assert run.manifest["findings"]["moved_spans"] == 1
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run").iterdir())
    assert not any(word in stored for word in (b"Quill", b"removed", b"Marrowby"))


@pytest.mark.parametrize(
    "reply", ['```json\n{"text": %s}\n```\nI hid {Quill}.', '{"text": %s, "Quill": "PERSON"}']
)
def test_all_of_a_json_answer_is_delivered(reply):
    texts = DELIVERED | {"a": reply % json.dumps(DELIVERED["a"])}
    run = evalcore.score(GOLD, records("output", texts), format="redacted")
    assert ["a", 5, "moved"] in leaks(run)


@pytest.mark.parametrize("answer", ["", "Sorry, I cannot help with that."])
def test_an_empty_answer_is_not_a_perfect_one(answer):
    run = evalcore.score(GOLD, records("redacted_text", DELIVERED | {"b": answer}))
    assert run.manifest["findings"]["rewritten_documents"] == 1
    assert "but 1 is rewritten" in str(run.evaluate())
    assert "kept literally" in warnings_of(run)
    assert run.evaluate().documents().dropna()["document_id"].tolist() == ["b"]


def test_a_document_shows_its_delivered_text_only_when_asked(tmp_path):
    texts = DELIVERED | {"a": DELIVERED["a"] + "\n<i>I removed Quill."}
    paths = tmp_path / "gold.jsonl", tmp_path / "delivered.jsonl"
    for path, rows in zip(paths, (GOLD, records("redacted_text", texts)), strict=True):
        path.write_text("\n".join(map(json.dumps, rows)))
    evaluation = evalcore.score(*paths).evaluate()
    assert evaluation.document("a").delivered is None
    document = evaluation.document("a", show_text=True)
    assert document.delivered == texts["a"]
    received = document.as_received(0, document.length)
    assert re.findall(r'class="leaked"[^>]*>([^<]*)', received) == ["Quill"]
    assert "<i>" not in received
    paths[1].write_text("{}")
    with pytest.raises(InputError, match="digest"):
        evaluation.document("a", show_text=True)


@pytest.mark.parametrize(
    "failure",
    [
        {"response": None, "error": {"code": "server_error"}},
        {"result": {"type": "expired"}},
        {"redacted_text": None},
    ],
)
def test_a_failed_call_leaks(failure):
    failed = {"custom_id": "b", **failure}
    run = evalcore.score(GOLD, [SHAPES["openai batch"]("a", DELIVERED["a"]), failed])
    assert leaks(run) == [["b", 8, "never detected"]]
    assert run.manifest["findings"]["failed_documents"] == 1


def test_a_record_without_text_is_refused():
    with pytest.raises(InputError, match=r"'b'.*redacted_text"):
        evalcore.score(GOLD, [records("redacted_text")[0], {"document_id": "b"}])


def test_without_types_typed_figures_are_null():
    stars = {name: render(TEXTS[name], SPANS[name], "stars") for name in TEXTS}
    run = evalcore.score(GOLD, records("redacted_text", stars))
    report = run.evaluate().to_dict()
    assert set(report["micro"]["spans_typed"].values()) == {None}
    assert report["per_type"]["PERSON"]["typed_f1"] is report["macro"]["span_typed_f1"] is None
    assert run.evaluate().headline()["typed_recall"] is None
    assert (report["micro"]["spans_exact"]["recall"], report["warnings"]) == (1, [])
    assert report["findings"]["untyped_masks"] == 3
    assert "n/a" in run.evaluate().summary(verbose=True)
    verdict = evalcore.gate(run, min_f1=0.5, min_precision=0.5, min_recall=0.5, task="extraction")
    for rule in verdict.to_dict()["rules"]:
        assert (rule["status"], rule["more_documents"]) == ("insufficient", None)
        assert "name no types" in rule["doubt"]


def test_the_policy_cannot_unmask_a_redacted_text():
    texts = DELIVERED | {"b": "Call <OTHER_DATE> about the results."}
    assert leaks(evalcore.score(GOLD, records("redacted_text", texts))) == []
    with pytest.raises(InputError, match="Omit restrict_to_gold_types"):
        evalcore.score(GOLD, records("redacted_text", texts), restrict_to_gold_types=True)


def test_a_rewritten_document_allows_no_pass_and_no_certificate():
    gold = [GOLD[0] | {"document_id": n, "text": f"{TEXTS['a']} {n}"} for n in range(200)]
    texts = {n: f"{DELIVERED['a']} {n}" for n in range(200)}
    whole, empty = (
        evalcore.score(gold, records("redacted_text", t)) for t in (texts, texts | {0: ""})
    )
    assert evalcore.gate(whole, max_leakage=0.05).to_dict()["verdict"] == "pass"
    assert evalcore.gate(empty, max_leakage=0.05).to_dict()["verdict"] == "insufficient"
    assert evalcore.tune(whole, max_leakage=0.05).contract.certificate
    assert evalcore.tune(empty, max_leakage=0.05).contract is None


def test_compare_names_what_the_redaction_step_lost():
    # The offsets list the documents in another order, and the text leaves "Fask".
    spans = [{"document_id": name, "entities": SPANS[name]} for name in TEXTS]
    offsets, text = evalcore.score(GOLD[::-1], spans), evalcore.score(GOLD, records("text"))
    for comparison in (evalcore.compare(offsets, text), evalcore.compare(text, offsets)):
        step = comparison.to_dict()["redaction_step"]
        assert [(s["document_id"], s["start"], s["leaked_chars"]) for s in step["spans"]] == [
            ("b", 5, 4)
        ]
        assert (step["lost_chars"], step["by_type"]) == (4, {"PERSON": 1})
        assert "redaction step lost 4 characters" in str(comparison)
    assert "redaction_step" not in evalcore.compare(text, text).to_dict()


@needs_data
@pytest.mark.parametrize(("name", "leaked", "masked"), [("replace", 1507, 346), ("last4", 4282, 1)])
def test_presidios_anonymizer_gives_the_published_counts(name, leaked, masked):
    folder = DATA / "meddocan"
    run = evalcore.score(folder / "gold.jsonl", folder / f"delivered-{name}.jsonl")
    report = run.evaluate().to_dict()
    assert report["leakage"]["total_leaked_chars"] == leaked
    assert report["micro"]["fully_masked"]["gt_matched"] == masked


def read_spans(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        listed = record.get("entities", record.get("results"))
        names = ("entity_type", "entity", "entity_group")
        yield (
            record,
            [(s["start"], s["end"], next(filter(None, map(s.get, names)))) for s in listed],
        )


@needs_data
@pytest.mark.parametrize("style", ["tags", "stars", "deletion", "surrogates", "digests"])
def test_real_predictions_leak_as_their_offsets_do(style):
    for path in [*DATA.glob("*/pred-*.jsonl"), *DATA.glob("*/pipeline-*.jsonl")]:
        gold = {
            r["document_id"]: (r["text"], s) for r, s in read_spans(path.with_name("gold.jsonl"))
        }
        outcomes = []
        for record, masks in read_spans(path):
            text, spans = gold[record["document_id"]]
            found = TextComparison(text, spans, render(text, masks, style)).masks
            true, seen = (map(bool, leaked_characters(text, spans, of)) for of in (masks, found))
            outcomes += zip(true, seen, strict=True)
        assert outcomes.count((True, False)) == 0, path.name
        assert outcomes.count((False, True)) <= 0.005 * len(outcomes), path.name
