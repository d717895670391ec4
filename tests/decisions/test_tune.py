"""Certified thresholds, accept levels and calibrators."""

import numpy as np
import pytest
from scipy.stats import binomtest
from support import named_corpus, named_run, record, scored, span

import evalcore
from evalcore.analysis.certificate import judging_half
from evalcore.evaluation import unwrap


def rising(documents):
    return [(number + 1) / (documents + 1) for number in range(documents)]


def noisy_run(documents=400, seed=0, **arguments):
    """Every name is found, beside a false alarm that usually scores lower."""
    random = np.random.default_rng(seed)
    gold, predictions = named_corpus(
        random.power(4, documents), lambda n: {"metadata": {"patient": n // 2, "ward": n // 4}}
    )
    for prediction in predictions:
        prediction["entities"].append(span(4, 7, score=random.random() ** 2))
    return scored(gold, predictions, **arguments)


@pytest.mark.parametrize(("documents", "k"), [(59, 0), (120, 1), (300, 8), (1000, 38)])
def test_the_threshold_is_the_cover_score_after_k_leaks(documents, k):
    run = named_run(rising(documents)[::-1])
    tuning = evalcore.tune(run, 0.05)
    assert (tuning.status, tuning.threshold) == ("certified", rising(documents)[k])
    report = run.evaluate(tuning.contract).to_dict()
    assert (report["certified"], report["leakage"]["documents_with_leaked_chars"]) == (True, k)
    bound = binomtest(k, documents, alternative="less").proportion_ci().high
    assert tuning.to_dict()["bound"] == pytest.approx(bound)
    assert "drawn like these" in " ".join(repr(tuning).split())


@pytest.mark.parametrize(("target", "needed"), [(0.05, 59), (0.01, 299)])
def test_too_few_documents_are_insufficient(target, needed):
    short = evalcore.tune(named_run([0.9] * (needed - 1)), target).to_dict()
    assert (short["status"], short["threshold"]) == ("insufficient", None)
    assert short["documents_needed"] == needed
    assert evalcore.tune(named_run([0.9] * needed), target).threshold == 0.9


@pytest.mark.parametrize(
    ("missed", "status"),
    [(1, "certified"), (2, "insufficient"), (6, "insufficient"), (7, "unreachable")],
)
def test_the_floor_decides_the_answer(missed, status):
    tuning = evalcore.tune(named_run([None] * missed + [0.9] * (120 - missed)), 0.05).to_dict()
    assert (tuning["status"], tuning["floor"]["leaking"]) == (status, missed)
    assert tuning["floor"]["documents_by_type"] == {"NAME": missed}


def test_no_threshold_above_0_is_certified_for_predictions_without_a_score():
    gold, _ = named_corpus([1] * 59)
    found = [record(g["document_id"], [span(0, 3), span(4, 7, "OTHER_DATE")]) for g in gold]
    tuning = evalcore.tune(scored(gold, found), 0.05)
    assert (tuning.threshold, tuning.contract.type_thresholds) == (0, {})
    assert "have no score" in repr(tuning)

    gold = [record(f"d{n}", [span(0, 3), span(4, 7, "ID")], "Ann 481") for n in range(59)]
    found = [record(f"d{n}", [span(0, 3, score=0.7), span(4, 7, "ID")]) for n in range(59)]
    for per_type in (False, True):
        contract = evalcore.tune(scored(gold, found), 0.2, per_type=per_type).contract
        assert contract.apply([span(4, 7, "ID", 0.01)])[0]["masked"]
    assert evalcore.tune(scored(gold, found), 0.05).threshold == 0.7


def test_a_preserved_type_is_part_of_the_floor():
    run = named_run([0.9] * 59, preserve="NAME")
    assert evalcore.tune(run, 0.05).status == "unreachable"
    contract = evalcore.tune(run.evaluate(mode="detection"), 0.05).contract
    assert run.evaluate(contract, mode="detection").to_dict()["certified"]
    assert not run.evaluate(contract).to_dict()["certified"]


def test_every_language_takes_the_lowest_threshold_at_the_full_confidence():
    def language(number):
        return {"language": "en" if number < 1000 else "cy"}

    run = named_run([0.9] * 1000 + rising(120), language)
    assert evalcore.tune(run, 0.05, per_language=True).threshold == rising(120)[1]
    rare = named_run([0.9] * 1058, language)
    short = evalcore.tune(rare, 0.05, per_language=True).to_dict()
    assert (short["status"], short["short"]["language"]) == ("insufficient", "cy")
    leaky = named_run([0.9] * 1010 + [None], language)
    assert evalcore.tune(leaky, 0.05, per_language=True).status == "unreachable"


def test_a_group_leaks_when_any_of_its_documents_does():
    run = named_run(rising(240), lambda number: {"metadata": {"patient": number // 2}})
    tuning = evalcore.tune(run, 0.05, group_by="patient")
    assert (tuning.threshold, tuning.contract.certificate.units) == (rising(240)[2], 120)


def test_accept_levels_meet_a_precision_or_a_budget():
    gold, predictions = named_corpus(rising(100))
    for number in (10, 30):
        predictions[number]["entities"].append(span(4, 7, score=rising(100)[number]))
    run = scored(gold, predictions)
    assert evalcore.tune(run, 0.05, min_precision=1).contract.accept == rising(100)[31]
    budgeted = evalcore.tune(run, 0.05, max_review_load=100)
    # The lowest prediction is dropped, and the next ten are reviewed.
    assert budgeted.contract.accept == rising(100)[11]
    assert budgeted.contract.certificate
    both = evalcore.tune(run, 0.05, min_precision=1, max_review_load=100)
    assert "No review threshold reaches" in both.to_dict()["notes"][0]


@pytest.mark.parametrize("fitted", ["per type", "isotonic", "platt"])
def test_what_is_fitted_is_judged_on_the_other_documents(fitted):
    run = noisy_run()
    subject = (
        run if fitted == "per type" else run.evaluate(evalcore.calibrate(run, fitted).contract)
    )
    contract = evalcore.tune(subject, 0.1, per_type=fitted == "per type").contract
    (rule,) = evalcore.gate(run.evaluate(contract), max_leakage=0.1).to_dict()["rules"]
    assert 160 < rule["support"] == contract.certificate.units < 240
    assert (rule["status"], rule["bound"]) == ("pass", pytest.approx(contract.certificate.bound))
    assert "fitted on half" in " ".join(run.evaluate(contract).to_dict()["notes"])
    elsewhere = noisy_run(401).evaluate(contract)
    assert evalcore.gate(elsewhere, max_leakage=0.1).to_dict()["documents"] == 401
    assert elsewhere.to_dict()["notes"] == []


def test_no_document_is_both_fitted_on_and_judged():
    """Changing one document's score moves the calibrator or the gate's count, never both."""
    gold, predictions = named_corpus([0.9] * 120)
    for prediction in predictions:
        prediction["entities"].append(span(4, 7, score=0.5))
    roles = set()
    for changed in range(8):
        altered = list(predictions)
        altered[changed] = record(f"d{changed}", [span(4, 7, score=0.1)])
        run = scored(gold, altered)
        contract = evalcore.calibrate(run).contract
        (rule,) = evalcore.gate(run.evaluate(contract), max_leakage=0.5).to_dict()["rules"]
        roles.add((contract.calibrator.knots[0][0] == 0.1, rule["observed"] > 0))
    assert roles == {(True, False), (False, True)}


def test_groups_stay_whole_when_the_documents_are_halved():
    run = noisy_run()
    contract = evalcore.tune(run, 0.1, per_type=True, group_by="patient").contract
    verdict = evalcore.gate(run.evaluate(contract), max_leakage=0.1).to_dict()
    assert verdict["documents"] == 2 * verdict["rules"][0]["support"]
    with pytest.raises(evalcore.InputError, match="tuned on 'patient' groups"):
        evalcore.gate(run.evaluate(contract, group_by="ward"), max_leakage=0.1)
    with pytest.raises(evalcore.InputError, match="hash_ids"):
        evalcore.gate(noisy_run(hash_ids=True).evaluate(contract), max_leakage=0.1)


@pytest.mark.parametrize("method", ["isotonic", "platt"])
def test_production_applies_a_calibrated_threshold_as_the_engine_does(method, tmp_path):
    run = noisy_run()
    tuned = evalcore.tune(run.evaluate(evalcore.calibrate(run, method).contract), 0.2).contract
    loaded = evalcore.Contract.load(tuned.save(tmp_path / "contract.json"))
    assert loaded == tuned
    names = [span(0, 3, score=score) for score in np.random.default_rng(0).power(4, 400)]
    leaking = sum(not decided["masked"] for decided in loaded.apply(names))
    assert 0 < leaking == run.evaluate(loaded).headline()["leakage"]["documents_with_leaked_chars"]


def test_platt_is_refused_where_higher_scores_are_worse():
    gold, predictions = named_corpus(np.linspace(0.1, 0.6, 100))
    for prediction, score in zip(predictions, np.linspace(0.4, 0.9, 100), strict=True):
        prediction["entities"].append(span(4, 7, score=float(score)))
    with pytest.raises(evalcore.InputError, match="negative"):
        repr(evalcore.calibrate(scored(gold, predictions), "platt"))


def test_a_calibrator_never_sees_the_document_that_it_is_judged_on():
    names = [span(n, n + 1) for n in range(10)]
    coin_flips = [span(n, n + 1, "NAME" if n % 2 else "ID", 0.5) for n in range(10)]
    gold = [record(f"d{n}", names, "x" * 10) for n in range(21)]
    predictions = [record(f"d{n}", coin_flips) for n in range(20)]
    # Only this document shows that 0.99 means right, so out of fold its spans get one half too.
    predictions.append(record("d20", [name | {"score": 0.99} for name in names]))
    after = evalcore.calibrate(scored(gold, predictions)).calibration_error().iloc[1]
    assert after["brier"] >= 0.25


def test_per_type_thresholds_are_searched_without_the_judging_half():
    gold, predictions = named_corpus(rising(300))
    judged = judging_half(unwrap(scored(gold, predictions).evaluate())).index.ids.to_pylist()

    def threshold(false_alarms_in):
        noisy = [
            p | {"entities": [*p["entities"], span(4, 7, score=score)]}
            if false_alarms_in(p["document_id"])
            else p
            for p, score in zip(predictions, rising(300), strict=True)
        ]
        tuning = evalcore.tune(scored(gold, noisy), 0.2, per_type=True)
        return tuning.contract.type_thresholds["NAME"]

    assert threshold(lambda name: name in judged) == 0
    assert threshold(lambda name: name not in judged) > 0.05


@pytest.mark.parametrize(
    ("other", "label", "label_map"), [("name", "NAME", {}), ("X", "ID", {"ID": "NAME", "X": "ID"})]
)
def test_a_type_without_scores_does_not_get_another_types_threshold(other, label, label_map):
    # The other type is always wrong and scores higher, so its threshold would drop every name.
    gold = [record(f"d{n}", [span(0, 3)], f"Ann was seen {n}") for n in range(200)]
    predictions = [
        record(f"d{n}", [span(0, 3, label, 0.3 if n else None), span(4, 7, other, 0.5)])
        for n in range(200)
    ]
    run = scored(gold, predictions, label_map=label_map)
    contract = evalcore.tune(run, 0.1, per_type=True).contract
    assert contract.type_thresholds["NAME"] == 0 and max(contract.type_thresholds.values()) > 0.5
    assert contract.certificate.leaking == 0
