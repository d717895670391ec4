"""Gold plus corrections against the gold corrected by other means."""

import copy
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import LABELS, case_from
from support import cli, cli_json, record, scored, span, write_inputs, write_jsonl

import evalcore
from evalcore import scoring
from evalcore.evaluation import unwrap
from evalcore.read import batches
from evalcore.run.corrections import load_corrections

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

PLACE = ("start", "end", "entity_type")
FIGURES = ("leakage", "micro", "macro", "per_type", "causes", "all_mentions", "spans", "findings")


def rescore(run, *arguments):
    return evalcore.Run(scoring.rescore(unwrap(run), *arguments))


def edited(random, gold):
    """Edit a copy of the gold at random, and write down each edit."""
    gold, lines = copy.deepcopy(gold), []
    documents = [document for document in gold if document["text"]]
    for document in random.choices(documents, k=random.randint(1, 6)) if documents else ():
        start = random.randrange(len(document["text"]))
        new = span(start, random.randint(start + 1, len(document["text"])), random.choice(LABELS))
        entities, line = document["entities"], {"document_id": document["document_id"]}
        wide = [entity for entity in entities if entity["end"] > entity["start"]]
        action = random.choice(["add", "remove", "change", "change"]) if wide else "add"
        if action == "add":
            entities.append(new | {"identifier_type": random.choice(["direct", "quasi"])})
            lines.append(line | {"action": "add"} | entities[-1])
            continue
        old = {key: value for key, value in random.choice(wide).items() if key in PLACE}
        to = {key: new[key] for key in random.choice([PLACE, PLACE[:2], PLACE[2:]])}
        for entity in [entity for entity in entities if old.items() <= entity.items()]:
            entities.remove(entity)
            entities += [entity | to] * (action == "change")
        lines.append(line | {"action": action} | old | ({"to": to} if action == "change" else {}))
    return gold, lines


def counts(evaluation):
    headline = evaluation.headline()
    return {
        "documents_with_leaked_chars": headline["leakage"]["documents_with_leaked_chars"],
        "leaked_spans": len(evaluation.failures()),
        "over_redacted_chars": headline["over_redacted_chars"],
    }


@settings(max_examples=15)
@given(st.randoms(use_true_random=True), st.sampled_from([batches.BATCH_BYTES, 40]))
def test_gold_plus_corrections_scores_as_the_corrected_gold(random, batch_bytes):
    case = case_from(random)
    chosen = case.settings
    corrected, lines = edited(random, case.gold)
    rules = {name: getattr(chosen, name) for name in ("label_map", "unscored", "ignore_words")}
    terms = {"threshold": chosen.threshold, "mode": chosen.mode}
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(batches, "BATCH_BYTES", batch_bytes),
    ):
        file, out = write_jsonl(Path(folder, "c.jsonl"), lines), Path(folder, "run")
        scored(case.gold, case.predictions, corrections=file, slices="site", out=out, **rules)
        run = evalcore.open_run(out)
    before, after = case.run(), replace(case, gold=corrected).run()
    actual, expected = (of.evaluate(**terms).to_dict() for of in (run, after))
    assert {key: actual[key] for key in FIGURES} == {key: expected[key] for key in FIGURES}
    assert run.manifest["gold_fingerprint"] == after.manifest["gold_fingerprint"]
    assert run.manifest["parent"] == before.id != run.id
    assert counts(before.evaluate(**terms)).items() <= actual["before_corrections"].items()


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_compare_tells_the_golds_change_from_the_models(random):
    case = case_from(random)
    corrected, _ = edited(random, case.gold)
    other = [document | {"entities": document["entities"][1:]} for document in case.predictions]
    rules = {"ignore_words": case.settings.ignore_words}
    old = scored(case.gold, case.predictions, annotation_version="1", **rules)
    between, new = (
        scored(corrected[::-1], predictions, annotation_version="2", **rules)
        for predictions in (case.predictions, other)
    )
    across, within = (evalcore.compare(of, new).to_dict() for of in (old, between))
    assert [across[key] for key in ("worse", "better")] == [within["worse"], within["better"]]
    if old.manifest["gold_fingerprint"] != new.manifest["gold_fingerprint"]:
        assert counts(old.evaluate()).items() <= across["gold_change"]["before"].items()
        assert counts(between.evaluate()).items() <= across["gold_change"]["after"].items()


@pytest.fixture
def inputs(tmp_path):
    gold = [record("d", [span(0, 3, "PER"), span(8, 12, "PER")], "Ann met Time and Bob")]
    return write_inputs(tmp_path, gold, [record("d", [span(0, 3), span(17, 20)])])


def line(action, start, end, entity_type="PER", **more):
    return {"document_id": "d", "action": action, **span(start, end, entity_type), **more}


def test_every_face_gives_the_figure_before_and_after(inputs, tmp_path):
    file = write_jsonl(tmp_path / "c.jsonl", [line("remove", 8, 12), line("add", 17, 20)])
    untouched, run = inputs[0].read_bytes(), tmp_path / "run"
    report = cli_json("score", *inputs, "--corrections", file, "--out", run)
    assert report["corrections"] == {"added": 1, "removed": 1, "changed": 0}
    assert inputs[0].read_bytes() == untouched
    assert evalcore.open_run(run).manifest["format_version"] == 2
    cli("report", run, "--html", tmp_path / "report.html")
    printed = [cli(command, run, "--max-leakage", 0.99).stdout for command in ("gate", "tune")]
    for face in (*printed, cli("report", run).stdout, (tmp_path / "report.html").read_text()):
        assert "Documents that leak: 1 before, 0 after" in " ".join(face.split())
        assert "flatters" in face


def test_compare_says_what_corrections_did_and_the_gate_takes_one_gold(inputs, tmp_path):
    file = write_jsonl(tmp_path / "c.jsonl", [line("remove", 8, 12), line("add", 17, 20)])
    parent, child = scored(*inputs), scored(*inputs, corrections=file)
    comparison = evalcore.compare(parent, child)
    change = comparison.to_dict()["gold_change"]
    assert (change["spans_gone"], change["spans_new"], change["fixed"]) == (1, 1, ["d"])
    assert comparison.fixed == []  # the model did nothing
    assert "leaked spans fall from 1 to 0" in repr(comparison)
    with pytest.raises(evalcore.InputError, match="other annotations"):
        evalcore.gate(child, baseline=parent)


def test_a_filter_may_name_what_only_a_correction_brought(inputs, tmp_path):
    file = write_jsonl(tmp_path / "c", [line("add", 4, 7, "VERB", identifier_type="quasi")])
    report = scored(*inputs, corrections=file).evaluate(gold_types="VERB", identifier="quasi")
    assert report.to_dict()["before_corrections"]["gold_spans"] == 0
    assert len(report.failures()) == 1


@pytest.mark.parametrize(
    ("second", "named"),
    [
        (line("remove", 8, 12), "no gold span 'PER' at 8-12"),  # the first line took it
        (line("remove", 0, 3, "NAME"), "Types there: 'PER'"),  # before the label map
        (line("add", 17, 21), "has 20 characters"),
        (line("add", 3, 3), "start < end"),
        (line("add", 1, 3, document_id="e"), "no document 'e'"),
        (line("add", 17, 20, text="Bob"), "holds no text"),
        (line("add", 17, 20, reason="Bob is a name"), "reason must be one of"),
        (line("change", 0, 3), 'needs "to"'),
        (line("change", 0, 3, to={"text": "Bob"}), "holds no text"),
        ({"action": "undo", "line": 2}, "earlier decision"),
        ("Bob", "not a JSON object"),
    ],
)
def test_a_line_that_does_not_fit_is_refused_by_its_number(second, named, inputs, tmp_path):
    file = write_jsonl(tmp_path / "c.jsonl", [line("remove", 8, 12), second])
    with pytest.raises(evalcore.InputError, match=f"c.jsonl, line 2: .*{named}") as caught:
        scored(*inputs, corrections=file, label_map={"PER": "NAME"})
    assert "Bob" not in str(caught.value)


def test_a_line_may_use_the_runs_own_types_and_hashed_ids(inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALCORE_ID_KEY", "key")
    run = scored(*inputs, label_map={"PER": "NAME", "NAME": "ID"}, hash_ids=True)
    own = {"document_id": run.evaluate().documents()["document_id"][0], "mapped": True}
    lines = [line("remove", 8, 12, "NAME", **own), line("add", 17, 20, "NAME", **own)]
    child = rescore(run, load_corrections(write_jsonl(tmp_path / "c", lines)))
    gold = child.evaluate().spans().query("side == 'gold'")
    assert list(zip(gold["type"], gold["start"], strict=True)) == [("NAME", 0), ("NAME", 17)]


def test_rescoring_keeps_every_setting_and_names_its_parent(inputs, tmp_path):
    options = {"threshold": 0.3, "unscored": "unicode", "ignore_words": ["mr"], "mode": "detection"}
    run = scored(*inputs, restrict_to_gold_types=True, annotation_version="v1", **options)
    assert rescore(run, None).id == run.id
    file = load_corrections(write_jsonl(tmp_path / "c", [line("remove", 8, 12)]))
    child = rescore(rescore(run, file), file, ["Ms"]).manifest
    assert child["annotation_version"] == f"v1+corrections.{file.digest[7:15]}"
    assert child["rules"]["ignore_words"] == ["mr", "ms"]
    assert rescore(run, file).manifest["parent"] == run.id
    assert str(tmp_path) not in json.dumps(rescore(run, file).evaluate().to_dict())


@pytest.mark.parametrize("label_map", [None, {"PER": None, "NAME": "ID"}])
def test_rescoring_settles_no_doubt_about_the_contracts_label_map(label_map, tmp_path):
    gold = [record(f"d{n}", [span(0, 3), span(4, 7, "PER")], f"Ann Bob {n}") for n in range(9)]
    inputs = write_inputs(tmp_path, gold, [record(f"d{n}", [span(0, 3)]) for n in range(9)])
    contract = evalcore.Contract(label_map={"PER": None, "NAME": "OTHER"})
    run = scored(*inputs, contract=contract, label_map=label_map)
    for judged in (run, rescore(run, None, ["mr"])):
        assert evalcore.gate(judged, max_leakage=0.9).verdict == "insufficient"


def test_the_lines_of_a_skipped_document_are_left_out_with_it(tmp_path):
    gold = [record(name, [span(0, 3, "PER")], f"Ann {name}") for name in "def"]
    masks = [record("d", [span(0, 99)]), record("e", []), record("f", [])]
    lines = [line("remove", 0, 3), line("remove", 0, 3, document_id="e")]
    file = write_jsonl(tmp_path / "c", lines)
    run = scored(*write_inputs(tmp_path, gold, masks), corrections=file, skip_bad_documents=True)
    assert list(run.evaluate().failures()["document_id"]) == ["f"]


@pytest.mark.parametrize("name", ["Ida Quill", "QUILL", "quill", "Bob"])
def test_a_name_cannot_become_a_type(name, tmp_path):
    inputs = write_inputs(
        tmp_path, [record("a", [span(0, 3)], "Bob met Ida Quill")], [record("a", [])]
    )
    added = {"document_id": "a", "action": "add", "start": 8, "end": 17}
    with pytest.raises(evalcore.InputError, match="line 1: the new type repeats") as refusal:
        scored(*inputs, corrections=write_jsonl(tmp_path / "c", [added | {"entity_type": name}]))
    assert name not in str(refusal.value).replace(str(tmp_path), "")
    new_type = write_jsonl(tmp_path / "d", [added | {"entity_type": "Doctor"}])
    assert "Doctor" in scored(*inputs, corrections=new_type).evaluate().to_dict()["per_type"]
