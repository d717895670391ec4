"""A verdict keeps its filters, its context and the digits that decide it."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    ROOT,
    named_corpus,
    named_run,
    record,
    rows,
    scored,
    span,
)
from verdicts import statuses

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def test_masking_whole_documents_fails_the_example_and_is_always_shown():
    gold, _ = named_corpus([1] * 60)
    run = scored(gold, [record(g["document_id"], [span(0, 7)]) for g in gold])
    found = statuses(run, ROOT / "docs" / "examples" / "redaction.toml")
    assert [rule for (rule, _), status in found.items() if status != "pass"] == [
        "max_over_redaction"
    ]
    for result in (evalcore.gate(run, max_leakage=0.05), evalcore.tune(run, 0.05), run.evaluate()):
        assert result.to_dict()["over_redaction"]["rate"] == 1
        assert "180 of 180 characters outside the gold are masked (100.0%)" in repr(result)


def direct_and_quasi(**arguments):
    spans = [span(0, 3, identifier_type="direct"), span(4, 7, "URL", identifier_type="quasi")]
    gold = [record(f"d{n}", spans, f"Ann www {n}") for n in range(60)]
    return scored(
        gold, [record(g["document_id"], [span(0, 3, score=0.9)]) for g in gold], **arguments
    )


def test_scoped_rules_have_filters_of_their_own(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(
        '[[scoped]]\nidentifier = "direct"\nmax_leakage = 0.05\n'
        '[[scoped]]\ngold_type = "URL"\nmin_recall = 0.5'
    )
    verdict = evalcore.gate(direct_and_quasi(), rules, min_precision=0.9)
    assert rows(verdict.rules(), "rule", "scope", "status", "source") == [
        ("min_precision", None, "pass", "the arguments"),
        ("max_leakage", "identifier direct", "pass", "rules.toml"),
        ("min_recall", "gold type URL", "fail", "rules.toml"),
    ]
    assert verdict.to_dict()["unfiltered"]["leakage_rate"] == 1
    for table in ({"max_leakage": 0.1}, {"language": "und"}):
        with pytest.raises(evalcore.InputError, match="needs a rule and a filter"):
            evalcore.gate(direct_and_quasi(), {"scoped": [table]})
    misspelt = evalcore.gate(direct_and_quasi(), scoped=[{"gold_type": "URI", "min_recall": 0}])
    assert misspelt.verdict == "insufficient"


def test_a_verdict_keeps_its_context_on_every_face(tmp_path):
    baseline = direct_and_quasi(label_map={"URL": None}, out=tmp_path / "last-release")
    run = direct_and_quasi(label_map={"URL": None}, threshold=0.5)
    verdict = evalcore.gate(run, max_leakage=0.05, baseline=tmp_path / "last-release")
    found = verdict.to_dict()
    assert (found["run"]["id"], found["contract"]) == (run.id, run.contract.to_dict())
    assert (found["baseline"]["id"], found["dropped_gold"]) == (
        baseline.id,
        {"dropped_by_label_map": 60},
    )
    for face in (repr(verdict), evalcore.html_report(run, verdict)):
        for words in ("60 dropped by label map", "url", "baseline is last-release", run.id):
            assert words in " ".join(face.split())

    direct = direct_and_quasi().evaluate(identifier="direct")
    for result in (evalcore.gate(direct, max_leakage=0.05), evalcore.tune(direct, 0.05)):
        assert "Without filters, 60 of 60 documents leak (100.0%)." in repr(result)
    gold, _ = named_corpus([1] * 60)
    itself = evalcore.gate(scored(gold, gold), max_leakage=0.05)
    assert "against itself" in itself.to_dict()["warnings"][0]
    assert "Warning:" in repr(itself)


def test_a_report_refuses_a_verdict_on_anything_else():
    run = direct_and_quasi()
    verdict = evalcore.gate(run.evaluate(identifier="direct"), max_leakage=0.05)
    for other, named in (
        (run, "filter"),
        (run.evaluate(identifier="direct", threshold=0.95), "contract"),
        (direct_and_quasi(model_digest="b").evaluate(identifier="direct"), "run"),
    ):
        with pytest.raises(evalcore.InputError, match=f"another {named}"):
            evalcore.html_report(other, verdict)


def test_the_digits_that_decide_are_shown():
    run = named_run([None] * 6 + [0.9] * 113)
    assert "at most 5%     5.04%" in repr(evalcore.gate(run, max_leakage=0.05))
    assert "(5.04%)" in repr(evalcore.tune(run, 0.05))
    assert "4.95%" in repr(evalcore.gate(named_run([0.9] * 59), max_leakage=0.05))


def test_under_a_gold_type_precision_counts_the_predictions_of_that_type():
    report = evalcore.demo_run().evaluate(gold_types="EMAIL").to_dict()
    assert (report["calibration"]["spans"], report["calibration"]["accuracy"]) == (113, 1)
    assert [report["micro"][key]["precision"] for key in ("spans_typed", "chars")] == [1, 1]


def test_no_filter_on_the_gold_hides_over_redaction_or_review():
    gold, _ = named_corpus([1] * 60)
    found = [span(0, 3, score=0.9), span(4, 7, "ID", 0.2)]
    run = scored(gold, [record(g["document_id"], found) for g in gold], accept=0.5)
    verdict = statuses(run.evaluate(gold_types="NAME"), max_over_redaction=0.5, max_review_load=500)
    assert set(verdict.values()) == {"fail"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("shell", "status"),
    [("{} > /dev/full", 2), ("ulimit -f 1; PYTHONUNBUFFERED=1 {} > out", 2), ("{} | true", 0)],
    ids=["full disk", "cut off", "closed pipe"],
)
def test_the_exit_status_survives_a_failed_write(shell, status, tmp_path):
    named_run([0.9] * 60).save(tmp_path / "run")
    command = f"{sys.executable} -B -m evalcore gate run --max-leakage 0.05 --min-f1 0.5 --json"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", shell.format(command)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert ("Cannot write the whole result" in done.stderr) == bool(status)


def test_an_identifier_filter_says_what_is_of_neither_kind():
    gold = [record("a", [span(0, 3, identifier_type="direct"), span(4, 7)], "Ann Ann")]
    run, rule = scored(gold, [record("a", [span(0, 3)])]), {"max_leakage": 0.5}
    for verdict in (
        evalcore.gate(run.evaluate(identifier="direct"), rule),
        evalcore.gate(run, scoped=[rule | {"identifier": "direct"}]),
    ):
        assert any("1, of which 1 leak" in note for note in verdict.to_dict()["notes"])


def test_json_keeps_the_released_measures_while_the_summary_uses_plain_words():
    rules = {"task": "extraction", "min_recall": {"URL": 0.5}, "min_precision": 0.5, "min_f1": 0.5}
    verdict = evalcore.gate(direct_and_quasi(), rules)
    assert list(verdict.rules()["measure"]) == ["typed exact recall", "typed precision", "typed F1"]
    assert "F1 of exact matches" in str(verdict) and "typed" not in str(verdict).lower()
