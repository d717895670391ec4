"""Comparing a batch that has no gold with an evaluated run."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from support import (
    DATA,
    ROOT,
    cli,
    named_corpus,
    named_run,
    needs_data,
    read_jsonl,
    record,
    scored,
    span,
    write_jsonl,
)

import evalcore

DEMO = Path(evalcore.__file__).parent / "demo"
CRF = DATA / "meddocan-crf"
SCORES = np.random.default_rng(0).uniform(0.3, 1, 200)


def crf_run(split, **options):
    files = (CRF / f"{side}-{split}.jsonl.gz" for side in ("gold", "tokens"))
    return scored(*files, stray_i="begin", span_score="minimum", **options)


@needs_data
def test_both_changed_batches_are_flagged_and_the_test_split_is_not():
    dev = crf_run("dev")
    names = ("batch-lower-case", "batch-no-headings", "tokens-test")
    found = [evalcore.monitor(dev, CRF / f"{name}.jsonl.gz").status for name in names]
    assert found == ["shifted", "shifted", "stable"]


@needs_data
def test_a_contract_with_near_misses_holds_the_independently_counted_documents():
    dev = crf_run("dev", near_misses=0.001, repeats=True, threshold=0.01, hold_above=0.05)
    tokens, texts = CRF / "tokens-test.jsonl.gz", CRF / "gold-test.jsonl.gz"
    found = evalcore.monitor(dev, tokens, texts=texts).to_dict()
    assert (found["held_documents"], found["reference"]["held_documents"]) == (60, 52)
    with pytest.raises(evalcore.InputError, match=r"needs the text.*texts="):
        evalcore.monitor(dev, tokens)
    with pytest.raises(evalcore.InputError, match="O tokens have a score"):
        evalcore.monitor(dev, CRF / "batch-lower-case.jsonl.gz", texts=texts)


def test_a_runs_own_predictions_differ_from_it_in_nothing():
    evaluation = evalcore.demo_run().evaluate(threshold=0.5, accept=0.9)
    found = evalcore.monitor(evaluation, DEMO / "predictions-v2.jsonl")
    assert found.status == "stable"
    assert {"Risk", "Mean score", "Number of PERSON spans"} <= set(found.signals()["signal"])
    assert not found.signals()["statistic"].any()
    assert found.to_dict()["review_documents"] == evaluation.review()["review_documents"] > 0
    assert "does not mean safe" in repr(found)


def test_the_statistic_is_scipys():
    lower = SCORES[:80] - 0.25
    found = evalcore.monitor(named_run(SCORES), named_corpus(lower)[1])
    row = found.signals().set_index("signal").loc["Lowest score"]
    assert row["statistic"] == pytest.approx(ks_2samp(SCORES, lower).statistic)
    assert (row["batch_mean"], row["shifted"]) == (pytest.approx(lower.mean()), True)
    assert evalcore.charts.signal(found, "Lowest score").data["share"].sum() == pytest.approx(2)


def test_a_significant_but_small_difference_raises_no_alarm():
    run = named_run([0.9] * 4000)
    found = evalcore.monitor(run, named_corpus([0.9] * 3700 + [None] * 300)[1])
    assert found.signals()["p_value"].min() < 1e-6
    assert found.status == "stable"


def test_lost_scores_and_new_types_are_changes_and_new_labels_are_not_shown():
    run = named_run(SCORES)
    assert evalcore.monitor(run, [record(n, [span(0, 3)]) for n in range(50)]).status == "shifted"
    found = evalcore.monitor(run, [record(n, [span(0, 3, "Quill", 0.7)]) for n in range(50)])
    assert "Number of spans of new types" in repr(found)
    assert "Quill" not in repr(found) + json.dumps(found.to_dict())


def test_a_table_of_spans_is_compared_only_with_documents_that_have_spans():
    gold, predictions = named_corpus([*SCORES[:100], *[None] * 100])
    rows = [{"document_id": p["document_id"], **s} for p in predictions for s in p["entities"]]
    run = scored(gold, predictions)
    with pytest.warns(evalcore.EvalcoreWarning, match="no record for a document"):
        without_texts = evalcore.monitor(run, pd.DataFrame(rows)).to_dict()
    with_texts = evalcore.monitor(run, pd.DataFrame(rows), texts=gold).to_dict()
    assert (without_texts["status"], without_texts["documents"]) == ("stable", 100)
    assert (with_texts["status"], with_texts["documents"]) == ("stable", 200)


@needs_data
@pytest.mark.parametrize(
    "name", ["pred-presidio", "pipeline-simple", "pipeline-none", "tokens-bert"]
)
def test_other_formats_give_the_spans_that_scoring_finds(name):
    files = DATA / "tab" / "gold.jsonl", DATA / "tab" / f"{name}.jsonl"
    run = scored(*files, only_predicted_documents=True)
    found = evalcore.monitor(run, files[1])
    expected = run.manifest["spans"]["predictions"]["scored"]
    assert found.to_dict()["documents"] == run.manifest["documents"]
    assert found.to_dict()["kept_spans"] == pytest.approx(expected, rel=0.02)


def test_the_command_exits_with_the_status_and_draws_a_seeded_sample(tmp_path):
    run = named_run(SCORES).save(tmp_path / "run")
    batches = {0: SCORES[:100], 1: SCORES[:100] / 2, 3: SCORES[:29]}
    for status, scores in batches.items():
        batch = write_jsonl(tmp_path / f"{status}.jsonl", named_corpus(scores)[1])
        result = cli("monitor", run, batch, "--json")
        assert (result.exit_code, "leak" in result.stdout) == (status, False)
    reversed_batch = write_jsonl(tmp_path / "r.jsonl", read_jsonl(tmp_path / "0.jsonl")[::-1])
    for name, batch in (("a", tmp_path / "0.jsonl"), ("b", reversed_batch)):
        cli("monitor", run, batch, "--draw", 10, "--out", tmp_path / name)
    drawn = (tmp_path / "a").read_text().split()
    assert drawn == (tmp_path / "b").read_text().split()
    assert len(set(drawn) & {f"d{n}" for n in range(100)}) == 10
    assert cli("monitor", run, batch, "--draw", 101, "--out", tmp_path / "c").exit_code == 2


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "is empty"),
        ("[]", "no predictions"),
        ("Ann Quill sat here\n", "batch.jsonl"),
        ('{"document_id": "a", "entities": []}\n' * 2, "repeated"),
        ('{"document_id": "a", "entities": [{"text": "Ann Quill", "type": "NAME"}]}\n', "--texts"),
        ('{"document_id": "a", "redacted_text": "Ann Quill [NAME]"}\n', "redacted text"),
        (json.dumps(record("a", [span(0, 2 * 10**9)])) + "\n", "too large"),
    ],
)
def test_an_unusable_batch_is_refused_without_its_text(content, named, tmp_path):
    (tmp_path / "batch.jsonl").write_text(content)
    result = cli("monitor", named_run(SCORES).save(tmp_path / "run"), tmp_path / "batch.jsonl")
    assert result.exit_code == 2
    assert named in result.stderr
    assert "Quill" not in result.output


def test_false_alarms_are_rare_and_a_real_change_is_noticed():
    simulate = runpy.run_path(ROOT / "scripts" / "simulate_monitoring.py")["simulate"]
    alarms = simulate(trials=40, batch_size=300)
    assert alarms[0] <= 1
    assert alarms[0.5] >= 38


def test_scoring_predictions_alone_points_to_monitor(tmp_path):
    result = cli("score", write_jsonl(tmp_path / "batch.jsonl", named_corpus(SCORES)[1]))
    assert (result.exit_code, "monitor" in result.stderr.replace(str(tmp_path), "")) == (2, True)


def test_a_contract_with_other_levers_than_the_runs_is_refused():
    with pytest.warns(evalcore.EvalcoreWarning):
        evaluation = named_run(SCORES).evaluate(evalcore.Contract(repeats=True))
    with pytest.raises(evalcore.InputError, match="this run was scored with no near misses"):
        evalcore.monitor(evaluation, named_corpus(SCORES)[1])


def test_tags_without_offsets_are_read_as_in_scoring(tmp_path):
    path = tmp_path / "tags.conll"
    path.write_text("Ann B-NAME\nLee I-NAME\nmet O\nBob B-NAME\n\n" * 40)
    found = evalcore.monitor(scored(path, path), path).to_dict()
    assert (found["status"], found["documents"], found["kept_spans"]) == ("stable", 40, 80)


def test_a_batch_is_read_in_the_offset_unit_that_scoring_detected():
    gold = [record(f"d{n}", [span(2, 5)], "😀 Ann left") for n in range(40)]
    ann = {"type": "labels", "value": {"start": 3, "end": 6, "text": "Ann", "labels": ["NAME"]}}
    tasks = [
        {
            "id": each["document_id"],
            "data": {"text": each["text"]},
            "predictions": [{"result": [ann]}],
        }
        for each in gold
    ]
    run = scored(gold, tasks)
    assert run.manifest["inputs"]["predictions"]["offset_unit"] == "utf16"
    assert evalcore.monitor(run, tasks).status == "stable"


def test_texts_without_a_prediction_record_are_reported():
    gold, predictions = named_corpus(SCORES)
    with pytest.warns(evalcore.EvalcoreWarning, match="no record for 50 of the documents"):
        evalcore.monitor(named_run(SCORES), predictions[50:], texts=gold)
