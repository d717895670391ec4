"""Redacted texts are recognised, scored and reported like any other predictions."""

import csv
import itertools
import json
import re

import pandas as pd
import pytest
from rendering import chatty, leaked_characters, render
from support import DATA, needs_data

import evalcore
from evalcore import InputError
from evalcore.errors import as_flag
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


MANY = [GOLD[0] | {"document_id": n, "text": f"{TEXTS['a']} {n}"} for n in range(200)]
MANY_REDACTED = {n: f"{DELIVERED['a']} {n}" for n in range(200)}


# The exact 95% upper bound is 4.5% for 4 leaks in 200 documents, and 5.2% for 5.
@pytest.mark.parametrize(("rewritten", "verdict"), [(0, "pass"), (4, "pass"), (5, "insufficient")])
@pytest.mark.parametrize("has_gold", [True, False])
def test_rewritten_documents_block_a_pass_only_if_their_leaks_would(rewritten, verdict, has_gold):
    gold = [r if has_gold or r["document_id"] >= rewritten else r | {"entities": []} for r in MANY]
    texts = MANY_REDACTED | dict.fromkeys(range(rewritten), "")
    run = evalcore.score(gold, records("redacted_text", texts))
    assert evalcore.gate(run, max_leakage=0.05).to_dict()["verdict"] == verdict
    assert (evalcore.tune(run, max_leakage=0.05).contract is not None) == (verdict == "pass")


def test_a_rewritten_document_may_hide_a_new_leak():
    whole, empty = (
        evalcore.score(MANY, records("redacted_text", MANY_REDACTED | t)) for t in ({}, {0: ""})
    )
    assert evalcore.gate(empty, baseline=whole).to_dict()["verdict"] == "insufficient"


@pytest.mark.parametrize("field", ["redacted_text", "Sanitized Prompt", "sent"])
@pytest.mark.parametrize("in_file", [True, False])
def test_a_text_beside_spans_is_checked(tmp_path, field, in_file):
    def score(texts, **options):
        spans = [{"start": start, "end": end, "label": label} for start, end, label in SPANS["a"]]
        rows = [row | {"entities": spans} for row in records(field, texts)]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return evalcore.score(MANY, tmp_path / "rows.jsonl" if in_file else rows, **options)

    honest = score(MANY_REDACTED)
    assert (honest.manifest["format_version"], honest.manifest["warnings"]) == (1, [])
    texts = {n: text.replace("<PERSON>", "<PERSON> Quill") for n, text in MANY_REDACTED.items()}
    score(texts, out=tmp_path / "run")
    run = evalcore.open_run(tmp_path / "run")
    assert leaks(run) == []
    assert (run.manifest["findings"]["shown_spans"], run.manifest["format_version"]) == (200, 3)
    assert "--format redacted" in warnings_of(run)
    assert evalcore.gate(run, max_leakage=0.05).to_dict()["verdict"] == "insufficient"
    assert evalcore.tune(run, max_leakage=0.05).contract is None
    assert len(leaks(score(texts, format="redacted", field={"text": field}))) == 200


def with_spans(**fields):
    """Return a perfect prediction for each of MANY, with further fields made from its text."""
    spans = [{"start": start, "end": end, "label": label} for start, end, label in SPANS["a"]]
    return [
        {"id": row["document_id"], "entities": spans}
        | {name: make(row["text"]) for name, make in fields.items()}
        for row in MANY
    ]


def verdict(run):
    return evalcore.gate(run, max_leakage=0.05).to_dict()["verdict"]


@pytest.mark.parametrize(
    "fields",
    [
        {"result": str},
        {"model_output": lambda text: text.replace("Ida", "")},
        {"result": lambda text: text if text.endswith("0") else "The service is busy."},
        {"text": str, "clean": str},
        {"is_redacted": lambda _: "yes", "redacted_text": str},
        {"redacted_text": lambda text: [text]},
    ],
)
def test_an_output_that_redacts_nothing_blocks_a_pass(fields):
    run = evalcore.score(MANY, with_spans(**fields))
    assert verdict(run) == "insufficient" and list(fields)[-1] in warnings_of(run)


def test_an_output_is_checked_when_the_originals_are_given_apart_and_in_another_order():
    gold = [{key: value for key, value in row.items() if key != "text"} for row in MANY]
    assert verdict(evalcore.score(gold, with_spans(result=str)[::-1], texts=MANY)) == "insufficient"


@pytest.mark.parametrize("name", ["text", "input", "user_prompt", "original_text", "note"])
def test_an_echo_of_the_input_is_not_reported(name):
    run = evalcore.score(MANY, with_spans(**{name: str}))
    assert (verdict(run), run.manifest["warnings"]) == ("pass", [])


@pytest.mark.parametrize(
    "fields",
    [
        {"clean": str},
        {"text": str, "normalized": str.lower},
        {"tagged": lambda text: text.replace("Ida Quill", "<PERSON>Ida Quill</PERSON>")},
    ],
)
def test_a_version_that_may_be_honest_is_named_and_can_pass(fields):
    run = evalcore.score(MANY, with_spans(**fields))
    assert verdict(run) == "pass" and f"--field text={list(fields)[-1]}" in warnings_of(run)


@pytest.mark.parametrize("fields", [{"result": str}, {"text": str, "clean": str}])
def test_the_user_can_say_whether_a_copy_is_the_input_or_the_output(fields):
    rows, field = with_spans(**fields), {"text": list(fields)[-1]}
    as_input = evalcore.score(MANY, rows, field=field)
    assert (verdict(as_input), as_input.manifest["warnings"]) == ("pass", [])
    as_output = evalcore.score(MANY, rows, field=field, format="redacted")
    assert len(leaks(as_output)) == len(MANY) * len(SPANS["a"])


def test_the_text_in_a_table_of_spans_can_be_scored(tmp_path):
    rows = [
        {"id": "a", "start": start, "end": end, "label": label, "result": TEXTS["a"]}
        for start, end, label in SPANS["a"]
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "spans.csv", index=False)
    options = {"format": "redacted", "field": {"text": "result"}}
    assert len(leaks(evalcore.score(GOLD[:1], tmp_path / "spans.csv", **options))) == len(rows)


def test_a_text_beside_the_spans_of_a_json_answer_is_checked():
    answer = {"redacted_text": TEXTS["b"], "entities": [{"text": "Olen Fask", "type": "PERSON"}]}
    run = evalcore.score(GOLD[1:], [{"id": "b", "output": json.dumps(answer)}])
    assert run.manifest["findings"]["shown_spans"] == 1


def test_a_text_in_a_table_of_spans_is_checked(tmp_path):
    row = {
        "document_id": "b",
        "start": 5,
        "end": 14,
        "label": "PERSON",
        "Masked Text": DELIVERED["b"],
    }
    pd.DataFrame([row]).to_csv(tmp_path / "spans.csv", index=False)
    assert evalcore.score(GOLD, tmp_path / "spans.csv").manifest["findings"]["shown_spans"] == 1


def test_an_empty_cell_is_a_null_text(tmp_path):
    pd.DataFrame(records("redacted_text", DELIVERED | {"b": None})).to_csv(tmp_path / "texts.csv")
    assert leaks(evalcore.score(GOLD, tmp_path / "texts.csv")) == [["b", 8, "never detected"]]


def test_a_copy_of_the_original_is_not_scored_beside_another_version():
    rows = [{"id": name, "text": TEXTS[name], "clean": DELIVERED[name]} for name in TEXTS]
    for stated in (None, "redacted"):
        with pytest.raises(InputError) as caught:
            evalcore.score(GOLD, rows, format=stated)
        assert "--field text=clean" in caught.value.worded(as_flag)
        assert len(leaks(evalcore.score(GOLD, rows, format=stated, field={"text": "clean"}))) == 1
    prompted = [{"id": n, "prompt": f"Use [NAME]: {t}", "output": t} for n, t in TEXTS.items()]
    assert len(leaks(evalcore.score(GOLD, prompted))) == 3


def test_a_second_redacted_text_is_named():
    rows = [row | {"second_pass": "<PERSON> moved."} for row in records("redacted_text")]
    assert "second_pass" in warnings_of(evalcore.score(GOLD, rows))


@pytest.mark.parametrize("options", [{"label_map": {"DRUG": None}}, {"preserve": ["DRUG"]}])
def test_removed_text_stays_over_redacted(options):
    texts = DELIVERED | {"b": "Call <PERSON> about the <DRUG>."}
    report = evalcore.score(GOLD, records("redacted_text", texts), **options).evaluate().to_dict()
    assert report["over_redaction"]["chars"] == len("results")


@pytest.mark.parametrize(("format", "field"), [("redacted", "redacted_text"), ("inline", "output")])
def test_the_gold_may_be_a_text_beside_its_original(format, field):
    texts = {"redacted": DELIVERED, "inline": INLINE}[format]
    gold = [row | {"text": TEXTS[row["document_id"]]} for row in records(field, texts)]
    run = evalcore.score(gold, GOLD, gold_format=format)
    typed = run.evaluate().to_dict()["micro"]["spans_typed"]
    assert (typed["tp"], typed["fp"], typed["fn"]) == (2, 1, 1)


def test_redacted_gold_must_be_declared_and_complete():
    def gold(text):
        rows = records("redacted_text", DELIVERED | {"b": text})
        return [row | {"text": TEXTS[row["document_id"]]} for row in rows]

    with pytest.raises(InputError, match="gold_format"):
        evalcore.score(gold(DELIVERED["b"]), GOLD)
    with pytest.raises(InputError, match="reworded"):
        evalcore.score(gold("Someone should be phoned."), GOLD, gold_format="redacted")
    run = evalcore.score(gold(None), GOLD, gold_format="redacted")
    assert run.manifest["findings"]["gold_without_span_list"] == 1


@pytest.mark.parametrize(
    "mark", ["<<PER:{}>>", "[PER: {}]", "[{}|PER]", "{{PER={}}}", "[PER]{}[/PER]"]
)
def test_other_kinds_of_inline_mark_are_read_on_request(mark):
    marked = TEXTS["b"].replace("Olen Fask", mark.format("Olen Fask"))
    assert leaks(evalcore.score(GOLD[1:], [marked], format="inline")) == []


@pytest.mark.parametrize("label", ["FASK", "fask", "PERSON_FASK", "MRFASK"])
def test_a_name_does_not_become_a_type_through_an_inline_tag(label):
    marked = TEXTS["b"].replace("Olen", f"<{label}>Olen</{label}>")
    report = evalcore.score(GOLD[1:], [marked], format="inline").evaluate().to_dict()
    assert "fask" not in json.dumps(report).lower()


def test_limits_on_a_redacted_text_are_stated():
    tags = " ".join(f"[{a}{b}{c}]" for a, b, c in itertools.product("BCDFGHJKLMN", repeat=3))
    for text, limit in ((tags, "1,000 different tags"), ("a " * 600_000, "1,000,330 characters")):
        with pytest.raises(InputError, match=limit):
            evalcore.score(GOLD, records("redacted_text", DELIVERED | {"b": text}))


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
