"""A certificate claims no more than its documents prove."""

import pytest
from support import (
    ROOT,
    cli_json,
    named_corpus,
    named_run,
    scored,
    span,
)

import evalcore
from evalcore.evaluation import unwrap
from evalcore.run.data import RunData

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def standing(run, contract, **filters):
    evaluation = run.evaluate(contract, **filters)
    said = next(line for line in repr(evaluation).splitlines() if "ertified" in line)
    assert evaluation.to_dict()["certified"] == said.startswith("Certified")
    return said


def test_a_certificate_never_stands_above_figures_that_break_it():
    def run(leaking, documents, **arguments):
        def describe(n):
            return {"language": "de" if n < 60 else "en", "metadata": {"patient": n % 100}}

        scores = [None] * leaking + [0.9] * (documents - leaking)
        return named_run(scores, describe, model_digest="m", **arguments)

    home = run(0, 200)
    plain, by_language, by_group = (
        evalcore.tune(home, 0.05, **more).contract
        for more in ({}, {"per_language": True}, {"group_by": "patient"})
    )
    assert standing(home, plain).startswith("Certified: at most 5%")
    assert standing(run(10, 201), plain).startswith(f"Certified on run {home.id}: at most 5%")
    assert "20 of 303 documents leak, which is above" in standing(run(20, 303), plain)
    assert "30 of 60 documents in German leak" in standing(run(30, 1000), by_language)
    assert "100 of 100 groups leak" in standing(run(100, 2500), by_group)
    assert "no 'patient' groups" in standing(named_run([0.9] * 99, model_digest="m"), by_group)
    assert (
        evalcore.gate(run(0, 300).evaluate(by_group), max_leakage=0.05).to_dict()["group_by"]
        == "patient"
    )


def test_a_certificate_is_recognised_on_its_own_documents_without_a_digest():
    contract = evalcore.tune(evalcore.demo_run(), 0.05).contract
    folder = ROOT / "evalcore" / "demo"
    again, other = (
        evalcore.score(folder / "gold.jsonl", folder / f"predictions-{v}.jsonl")
        for v in ("v2", "v1")
    )
    assert standing(again, contract).startswith("Certified: ")
    assert "may be for another model" in standing(other, contract)
    assert "other filters" in standing(again, contract, languages="en")
    for evaluation in (again.evaluate(contract, languages="en"), other.evaluate(contract)):
        assert "by hand" not in repr(evalcore.gate(evaluation, max_leakage=0.05))
    assert "by hand" in repr(
        evalcore.gate(again.evaluate(contract, threshold=0.3), max_leakage=0.05)
    )


def test_an_accept_level_survives_a_calibrator(tmp_path):
    evalcore.demo_run().save(tmp_path / "run")
    flags = ("--max-leakage", 0.1, "--accept", 0.8, "--calibrator", "isotonic")
    assert cli_json("tune", tmp_path / "run", *flags)["contract"]["accept"] == 0.8


def test_what_an_unreachable_tuning_offers_is_certified_and_nothing_stricter():
    run = named_run([None] * 30 + [0.5 + n / 400 for n in range(170)])
    tuning = evalcore.tune(run, 0.05, max_review_load=100)
    reachable = tuning.to_dict()["reachable"]
    assert evalcore.tune(run, reachable["max_leakage"]).status == "certified"
    assert evalcore.tune(run, reachable["max_leakage"] - 0.001).status == "insufficient"
    assert evalcore.tune(run, min_recall=reachable["min_recall"]).status == "certified"
    assert (
        evalcore.tune(run, min_recall=reachable["min_recall"]["NAME"] + 0.001).status
        == "insufficient"
    )
    assert evalcore.tune(run, min_recall=0.9).status == "unreachable"
    assert tuning.to_dict()["review"]["review_documents"] == 20


def test_a_recall_target_is_certified_like_leakage_where_each_document_has_one_span():
    run = named_run([n / 300 for n in range(300)], model_digest="m")
    tuning = evalcore.tune(run, min_recall=0.9)
    assert tuning.threshold == evalcore.tune(run, 0.1).threshold > 0
    assert evalcore.tune(run, 0.05, min_recall=0.9).threshold == evalcore.tune(run, 0.05).threshold
    assert "at least 90% of NAME spans are fully masked" in standing(run, tuning.contract)
    worse = named_run([None] * 11 + [0.9] * 89, model_digest="m")
    assert "recall of 'NAME' is below" in standing(worse, tuning.contract)


def test_a_run_picked_from_many_has_less_confidence_to_spend():
    def picked(documents):
        run = named_run([0.9] * documents)
        return evalcore.Run(RunData(unwrap(run).manifest | {"picked_from": 20}, unwrap(run).tables))

    # 0.95 ** 117 is the first power under 0.05 / 20.
    assert [evalcore.gate(picked(n), max_leakage=0.05).verdict for n in (116, 117)] == [
        "insufficient",
        "pass",
    ]
    assert [evalcore.tune(picked(n), 0.05).status for n in (116, 117)] == [
        "insufficient",
        "certified",
    ]


def test_a_certificate_of_recall_holds_in_any_letter_case_and_needs_its_gold():
    contract = evalcore.tune(named_run([0.9] * 99, model_digest="m"), 0.05, min_recall=0.9).contract
    gold, predictions = named_corpus([0.9] * 99)
    thin = [g | {"entities": g["entities"] * (n < 3)} for n, g in enumerate(gold)]
    assert standing(scored(thin, predictions, model_digest="m"), contract).startswith(
        "Certified on run"
    )
    renamed = [g | {"entities": [span(4, 7, "Name")] * (n < 3)} for n, g in enumerate(gold)]
    assert "recall of 'Name' is below" in standing(
        scored(renamed, predictions, model_digest="m"), contract
    )


def test_equal_counts_do_not_prove_a_certificate_again_on_the_best_of_many():
    # No leak in 60 proves 5% at a risk of 0.95 ** 60 = 4.6%, which is above 5% / 2.
    contract = evalcore.tune(named_run([0.5] * 60), 0.05).contract
    runs = [named_run([score] * 60) for score in (0.8, 0.9)]
    assert runs[0].evaluate(contract).to_dict()["certified"]
    assert not evalcore.rank(runs).run().evaluate(contract).to_dict()["certified"]


def test_a_certificate_on_groups_is_not_contradicted_by_documents():
    def run(scores):  # every document after the 60th is of one patient
        return named_run(scores, lambda n: {"metadata": {"of": min(n, 60)}}, model_digest="m")

    contract = evalcore.tune(run([0.9] * 60), 0.05, group_by="of").contract
    report = run([0.9] * 60 + [None] * 30).evaluate(contract).to_dict()
    assert (report["certified"], report["warnings"]) == (True, [])


def test_unreadable_documents_keep_a_certificate_from_being_proved_again():
    gold, predictions = named_corpus([0.9] * 70)
    contract = evalcore.tune(scored(gold[:60], predictions[:60]), 0.05).contract
    for broken in predictions[60:]:
        broken["entities"][0]["end"] = 999
    run = scored(gold, predictions, skip_bad_documents=True)
    assert not run.evaluate(contract).to_dict()["certified"]


def test_the_review_band_is_given_for_the_holdout_and_described_for_all_documents():
    run = evalcore.demo_run()
    tuning = evalcore.tune(run, 0.06, per_type=True, max_review_load=100)
    result, overall = tuning.to_dict(), run.evaluate(tuning.contract).review()
    load = 1000 * result["review"]["review_documents"] / result["documents_judged"]
    assert 0 < load == result["review"]["review_documents_per_thousand"] <= 100
    assert result["review_on_all_documents"] == overall
    assert f"{overall['leaking_if_released']} documents would leak" in " ".join(str(tuning).split())
