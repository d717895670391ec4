"""The audit finds what is planted, says how to mend it, and shows no text."""

import re
import runpy
import stat
from collections import Counter

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support import (
    DATA,
    ROOT,
    cli,
    cli_json,
    needs_data,
    read_jsonl,
    record,
    rows,
    span,
    write_inputs,
    write_jsonl,
)  # fmt: skip

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

SUGGESTION = ("kind", "start", "end", "action", "to_start", "to_end", "to_type")


def suggestions(text, gold, predicted=None, **options):
    predictions = None if predicted is None else [record("d", predicted)]
    found = evalcore.audit([record("d", gold, text)], predictions, **options).suspects()
    return [tuple(cell for cell in row.dropna()) for _, row in found[list(SUGGESTION)].iterrows()]


def test_a_prediction_of_a_preserved_type_is_no_evidence_in_redaction():
    case = ("Ann left in May", [span(0, 3)], [span(12, 15, "OTHER_DATE", 0.99)])
    added = [("confident prediction", 12, 15, "add")]
    assert suggestions(*case) == []
    assert suggestions(*case, preserve=[]) == added
    assert suggestions(*case, task="extraction") == added


@pytest.mark.parametrize(
    ("text", "gold", "expected"),
    [
        ("Quill met Quill", [span(0, 5)], [("unmarked repeat", 10, 15, "add")]),
        ("Quill met Quillon and quill", [span(0, 5)], []),
        ("12 of 12", [span(0, 2)], []),
        ("Quill, Ida Quill", [span(0, 5), span(7, 16)], []),
        ("田中さんと田中さん", [span(0, 2)], [("unmarked repeat", 5, 7, "add")]),
        ("Ely Ely Ely", [span(0, 3), span(4, 7), span(8, 11, "CITY")],
         [("several types", 8, 11, "change", 8, 11, "NAME")]),
        ("Ely", [span(0, 3), span(0, 3, "CITY")], []),
        ("Ida Quill sat", [span(1, 8)], [("cuts a word", 1, 8, "change", 0, 9, "NAME")]),
        ("Zoe\u0308 sat", [span(0, 3)], [("cuts a word", 0, 3, "change", 0, 4, "NAME")]),
        ("a Ida\nsat", [span(1, 6)], [("space at the edge", 1, 6, "change", 2, 5, "NAME")]),
        ("a  b", [span(1, 3)], [("space at the edge", 1, 3, "remove")]),
    ],
)  # fmt: skip
def test_each_check_and_what_it_leaves_alone(text, gold, expected):
    assert suggestions(text, gold) == expected


def test_a_predicted_initial_is_not_suggested():
    predicted = [span(0, 1, score=0.99), span(3, 7, score=0.99), span(8, 9, score=0.99)]
    found = suggestions("M. Falk 李 met Ida", [span(14, 17)], predicted)
    assert sorted(found) == [("confident prediction", *at, "add") for at in ((3, 7), (8, 9))]


def test_an_untyped_mask_is_suggested_only_with_a_type_that_the_gold_gives_its_text():
    gold = [record("a", [span(0, 4)], "Zorb sat down"), record("b", [], "Zorb met Quill today")]
    texts = {"a": "**** sat down", "b": "**** met ***** today"}
    redacted = [{"document_id": name, "redacted_text": text} for name, text in texts.items()]
    found = evalcore.audit(gold, redacted).suspects()
    assert rows(found, "document_id", "start", "type", "action") == [("b", 0, "NAME", "add")]


def test_predictions_add_suspects_and_a_place_is_listed_once():
    predicted = [span(0, 3, score=1), span(4, 7, score=0.9), span(8, 11, score=0.9)]
    predicted += [span(8, 11, "CITY", 0.85), span(12, 15, score=0.5)]
    assert suggestions("Ann Ann Bob Cyd", [span(0, 3)], predicted) == [
        ("unmarked repeat", 4, 7, "add"),
        ("confident prediction", 8, 11, "add"),
    ]


def test_a_slip_ranks_above_a_convention():
    gold = [record(f"c{n}", [span(0, 5)], "Court and Court, Court") for n in range(3)]
    gold += [record("slip", [span(0, 5), span(6, 11)], "Quill Quill Quill")]
    assert list(evalcore.audit(gold).suspects()["document_id"])[:2] == ["slip", "c0"]


def test_faults_planted_in_the_demos_gold_are_found():
    simulation = runpy.run_path(str(ROOT / "scripts" / "simulate_audit.py"))
    hits = simulation["listed"](*simulation["planted"](seed=99, each=20), with_model=True)
    found = Counter(hits)
    assert found["ends in a space"] == 20
    assert min(found["span left out"], found["wrong type"], found["ends inside a word"]) >= 12
    assert sum(map(bool, hits[:30])) >= 24


@needs_data
def test_unmarked_repeats_in_tab_equal_a_plain_search():
    gold, expected = read_jsonl(DATA / "tab" / "gold.jsonl"), set()
    for document in gold:
        text = document["text"]
        marked = {at for s in document["entities"] for at in range(s["start"], s["end"])}
        for string in {text[s["start"] : s["end"]].strip() for s in document["entities"]}:
            for match in re.finditer(rf"(?<![^\W_]){re.escape(string)}(?![^\W_])", text):
                if len(re.findall(r"\w", string)) > 2 and marked.isdisjoint(range(*match.span())):
                    expected.add((document["document_id"], match.start()))
    found = evalcore.audit(gold).suspects().query("kind == 'unmarked repeat'")
    assert set(rows(found, "document_id", "start")) == expected and len(expected) > 50


def test_text_reaches_only_the_sensitive_file_whose_decisions_mend_the_gold(tmp_path):
    text = "Zebulonia met Zebulonia and Quillfeather at Oxbridge "
    gold = [record("d", [span(0, 9, "per"), span(28, 39, "per"), span(44, 53, "per")], text)]
    right = [span(0, 9), span(14, 23), span(28, 40), span(44, 53)]
    inputs = write_inputs(tmp_path, gold, [record("d", right)])
    (tmp_path / "map.json").write_text('{"per": "NAME"}')
    options, run = ("--label-map", tmp_path / "map.json", "--hash-ids"), tmp_path / "run"
    cli("score", *inputs, *options, "--out", run)
    out, corrections = tmp_path / "suspects.jsonl", tmp_path / "corrections.jsonl"
    printed = cli("audit", run, "--out", out).output + cli("audit", run, "--json").output
    assert "3 possible annotation errors" in printed and stat.S_IMODE(out.stat().st_mode) == 0o600
    lines = read_jsonl(out)
    assert {line["text"] for line in lines} == {"Zebulonia", "Quillfeathe", "Oxbridge "}
    decided = [of | {"decision": of["choices"][of["kind"] == "space at the edge"]} for of in lines]
    assert cli("adjudicate", write_jsonl(out, decided), "--corrections", corrections).exit_code == 0
    for word in ("Zebulonia", "Quillfeathe", "Oxbridge"):
        assert word not in printed + corrections.read_text()
    report = cli_json(
        "score", *inputs, *options, "--corrections", corrections, "--protocol", "conll"
    )
    assert report["micro"]["spans_typed"]["f1"] == 1
    assert "|gold:corrected" in report["protocols"]["conll"]["signature"]

    moved = inputs[0].rename(tmp_path / "moved.jsonl")
    assert "The audit needs the text" in cli("audit", run).stderr
    assert "Zebulonia" in set(evalcore.audit(run, source=moved).suspects(text=True)["quote"])


TEXT = "Ann Lee of Ely saw Bob in May"
WORK = {
    "a": [span(0, 7), span(11, 14, "CITY"), span(19, 22)],
    "b": [span(0, 3), span(11, 14), span(19, 22), span(26, 29, "DATE")],
}


def tab_layout(work):
    return [
        {"doc_id": name, "text": TEXT,
         "annotations": {who: {"entity_mentions": work[who]} for who in annotators}}
        for name, annotators in (("both", "ab"), ("one", "a"))
    ]  # fmt: skip


def label_studio(work):
    def results(spans):
        values = (
            {"start": s["start"], "end": s["end"], "labels": [s["entity_type"]]} for s in spans
        )
        return [{"type": "labels", "value": value} for value in values]

    return [
        {"id": name, "data": {"text": TEXT},
         "predictions": [{"model_version": "m", "result": []}],
         "annotations": [{"completed_by": who, "result": results(work[who])} for who in annotators]}
        for name, annotators in (("both", "ab"), ("one", "a"))
    ]  # fmt: skip


def assert_agreement(audit):
    def flags(spans):
        scored_at = [at for at, character in enumerate(TEXT) if character != " "]
        return [any(s["start"] <= at < s["end"] for s in spans) for at in scored_at]

    kappa = cohen_kappa_score(flags(WORK["a"]), flags(WORK["b"]))
    (pair,) = rows(audit.agreement())
    assert pair[2:] == pytest.approx((1, 3, 4, 2 / 7, 4 / 7, 18 / 24, kappa, 1, 1, 1, 1))
    assert list(audit.disagreements()["difference"]) == ["boundary", "type", "only second"]
    disputed = audit.suspects().query("kind == 'disagreement'")
    assert rows(disputed, "start", "action") == [(0, "change"), (11, "change"), (26, "add")]


@pytest.mark.parametrize("layout", [tab_layout, label_studio])
def test_annotators_in_one_file_are_compared_and_scored_against_each_other(layout, tmp_path):
    file = write_jsonl(tmp_path / "export.jsonl", layout(WORK))
    with pytest.warns(evalcore.EvalcoreWarning, match="first annotator is audited"):
        assert_agreement(evalcore.audit(file))
    sides = ("--gold-annotator", "a", "--annotator", "b", "--only-predicted-documents")
    report = cli_json("score", file, *sides, "--out", tmp_path / "run")
    assert (report["documents"], report["leakage"]["total_leaked_chars"]) == (1, 3)
    assert not [warning for warning in report["warnings"] if "same data" in warning]
    assert evalcore.open_run(tmp_path / "run").evaluate().document("both", show_text=True).text
    assert "predictions has no such --annotator" in cli("score", file, *sides[:3], "c").stderr
    assert "has no such --gold-annotator" in cli("score", file, sides[0], "c", *sides[2:]).stderr


def test_annotators_in_files_of_their_own():
    first = [record("both", WORK["a"], TEXT), record("one", WORK["a"], TEXT)]
    assert_agreement(evalcore.audit(first, other_gold={"b": [record("both", WORK["b"], TEXT)]}))
    for other, fix in (("both", "same text"), ("another", "shares no document")):
        with pytest.raises(evalcore.InputError, match=fix):
            evalcore.audit(first, other_gold={"b": [record(other, [], TEXT + ".")]})


def test_agreement_is_left_out_with_a_warning_past_twenty_annotators():
    row = {"document_id": "a", "document_text": "Call Ida", "start": 5, "end": 8, "type": "NAME"}
    gold = pd.DataFrame([row | {"annotator": f"a{number}"} for number in range(21)])
    with pytest.warns(evalcore.EvalcoreWarning, match=r"21 annotators.*at most 20"):
        assert evalcore.audit(gold, gold_annotator="a0").agreement().empty
