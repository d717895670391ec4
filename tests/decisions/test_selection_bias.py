"""What picking a winner costs in confidence, and what a combination owes to its members."""

import runpy

import numpy as np
import pytest
from scipy.stats import beta, binomtest
from support import ROOT, named_corpus, named_run, record, scored, span

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def leaking(documents, of=200, **arguments):
    return named_run([None if n in documents else 0.9 for n in range(of)], **arguments)


def test_the_best_of_twenty_equal_systems_rarely_passes_and_unadjusted_often_would():
    wrong = runpy.run_path(str(ROOT / "scripts" / "simulate_ranking.py"))["simulate"](
        16, paired=False
    )
    assert wrong["passes as saved"] <= 2 < 5 <= wrong["passes as if alone"]


def test_the_ranking_the_gate_and_tune_share_one_wider_bound():
    runs = {"a": leaking(range(4)), "b": leaking(range(20)), "c": leaking(range(30))}
    ranking, wider = evalcore.rank(runs), beta.ppf(1 - 0.05 / 3, 5, 196)
    assert ranking.to_dict()["systems"][0]["upper_bound"] == pytest.approx(wider)
    assert evalcore.gate(runs["a"], max_leakage=0.05).verdict == "pass"
    verdict = evalcore.gate(ranking.run(), max_leakage=0.05)
    assert verdict.verdict == "insufficient"
    assert verdict.rules()["bound"][0] == pytest.approx(wider)
    assert "picked from 3 systems" in repr(verdict)
    assert evalcore.tune(runs["a"], 0.05).status == "certified"
    assert evalcore.tune(ranking.run(), 0.05).status == "insufficient"


@pytest.mark.parametrize("more", [6, 8, 9, 12])
def test_a_lead_is_clear_when_mcnemar_rejects_for_every_pair(more):
    runs = [leaking(range(n)) for n in (2, 2 + more, 50, 60)]
    second = evalcore.rank(runs).to_dict()["systems"][1]["against_best"]
    assert second["leakage"]["difference"] == pytest.approx(more / 200)
    assert second["fully_masked_recall"]["difference"] == pytest.approx(-more / 200)
    assert (second["leakage"]["low"] > 0) == (binomtest(0, more).pvalue < 0.05 / 6)


def test_between_two_runs_the_paired_intervals_are_those_of_compare():
    best, other = evalcore.demo_run("v2"), evalcore.demo_run("v1")
    paired = evalcore.rank(best, other).to_dict()["systems"][1]["against_best"]
    rows = evalcore.compare(best, other).differences().query("by == 'overall'").set_index("metric")
    for name, metric in {"leakage": "leakage_rate", "fully_masked_recall": None}.items():
        expected = rows.loc[metric or name, ["difference", "low", "high"]].to_dict()
        assert paired[name] == pytest.approx(expected)


def test_with_groups_the_bound_counts_groups():
    def patient(n):
        return {"metadata": {"patient": n // 4}}

    runs = [leaking(range(n), describe=patient) for n in (4, 9)]
    best = evalcore.rank(runs, group_by="patient").to_dict()["systems"][0]
    assert best["upper_bound"] == pytest.approx(beta.ppf(1 - 0.05 / 2, 2, 49))


def test_the_verdict_and_the_report_say_what_production_must_run():
    strict = leaking([0], model_digest="sha256:abc").evaluate(threshold=0.25, accept=0.95)
    run = evalcore.combine({"tagger": strict, "rules": leaking([1])})
    verdict = evalcore.gate(run, max_leakage=0.05)
    for shown in (repr(verdict), repr(run), evalcore.html_report(run, verdict)):
        shown = " ".join(shown.split())
        assert "mask what any of tagger, rules masks" in shown
        assert f"model sha256:abc. Contract {strict.contract.id}: threshold 0.25" in shown
        assert "send to review count as masked" in shown


def test_a_member_fitted_on_these_documents_leaves_only_the_other_half_to_judge():
    gold, predictions = named_corpus(np.linspace(0.1, 0.9, 200))
    for predicted in predictions[::3]:
        predicted["entities"].append(span(4, 7, score=0.05))
    fitted = scored(gold, predictions)
    member = fitted.evaluate(evalcore.calibrate(fitted, "isotonic").contract)
    held_out = evalcore.gate(member, max_leakage=0.5).to_dict()["documents"]
    pair = evalcore.combine(member, leaking([1]))
    for run in (pair, evalcore.combine(pair, leaking([2]))):
        assert evalcore.gate(run, max_leakage=0.5).to_dict()["documents"] == held_out < 200
        assert run.manifest["format_version"] == 2
        assert "tuned on the same documents" in " ".join(repr(run).split())


def test_a_document_that_one_member_could_not_read_is_not_forgotten():
    gold, predictions = named_corpus([0.9] * 80)
    whole = scored(gold, predictions)
    broken = record("broken", [span(0, 99)], "Ann sat")
    skipping = scored([*gold, broken], predictions, skip_bad_documents=True)
    manifest = evalcore.combine({"whole": whole, "skipping": skipping}).manifest
    assert manifest["bad_documents"] == skipping.manifest["bad_documents"] != []
    assert (manifest["findings"]["bad_documents"], manifest["format_version"]) == (1, 2)
    assert manifest["warnings"][0].startswith("skipping: Documents that cannot be read: 1")


def test_unannotated_gold_stays_in_doubt_unless_every_member_settled_it():
    gold, predictions = named_corpus([0.9] * 80)
    for document in gold[30:]:
        document["entities"] = None
    settled, open_ = scored(gold, predictions, unannotated="clean"), scored(gold, predictions)
    verdicts = [
        evalcore.gate(evalcore.combine(settled, other), max_leakage=0.05).verdict
        for other in (settled, open_)
    ]
    assert verdicts == ["pass", "insufficient"]
