"""The Reliability page."""

import re

import numpy as np
import pytest
from support import DATA, named_corpus, named_run, needs_data, record, scored, span

import evalcore
from evalcore import Contract
from evalcore.analysis import reliability
from evalcore.core.contract import Calibrator
from evalcore.dashboard.state import pack_contract
from evalcore.evaluation import unwrap


def contract_text(tab):
    return tab.go("thresholds").set("segmented_control", "More", "contracts").text


def corpus(documents, leaking):
    """Documents with one name each, of which the first few are missed."""
    return named_run([None] * leaking + [0.75] * (documents - leaking))


@needs_data
def test_reliability_answers_before_it_gives_the_ece(visit, multilingual):
    tab = visit("reliability", multilingual, by="type", show="calibration_error")
    assert tab.finding == "No: predictions scored above 0.9 are right 61% of the time."
    assert "|0.418|" in tab.text
    assert "PER|" in tab.text
    assert "MISC|" not in tab.text  # the gold has no such type


def test_predictions_without_a_score_are_counted(visit):
    gold, predictions = named_corpus([0.75] * 4)
    predictions[0]["entities"] = [span(0, 3)]
    tab = visit("reliability", scored(gold, predictions), show="calibration_error")
    assert tab.finding == "There is too little to tell from 3 scored predictions."
    assert "leaves out 1 prediction with no score." in tab.text


def test_a_type_that_is_never_predicted_is_not_said_to_lack_scores(visit):
    gold = [record("a", [span(0, 3), span(4, 7, "CITY")], "Ann Ulm")]
    run = scored(gold, [record("a", [span(0, 3, score=0.9)])])
    for page in ("reliability", "thresholds"):
        text = visit(page, run, type="CITY").text
        assert "The model predicts nothing that passes these filters." in text
        assert "has a score" not in text


def test_the_headline_never_rests_on_a_few_predictions(visit):
    gold = [record("a", [span(0, 3)], "Ann sat")]
    one_wrong = scored(gold, [record("a", [span(4, 7, score=0.99)])])
    assert visit("reliability", one_wrong).finding.startswith("There is too little to tell")
    # The 10 low scores add the most error, and the mean gap is (10 * 0.95 + 90 * 0.01) / 100.
    tab = visit("reliability", named_run([0.05] * 10 + [0.99] * 90))
    assert tab.finding == "No: on average, scores are off by 0.10."


def test_the_summary_does_not_call_unmapped_predictions_wrong():
    gold, _ = named_corpus([None])
    report = scored(gold, [record("d0", [span(0, 3, "PER", 0.99)])]).evaluate().to_dict()
    assert "add a label map" in reliability.describe_calibration(report["calibration"])


@pytest.mark.parametrize(("score", "said"), [(0.99, "helps"), (0.5, "does not help much")])
def test_one_sentence_says_whether_a_calibrator_helps(visit, score, said):
    gold, _ = named_corpus([None] * 100)
    half_right = [span(0, 3, score=score), span(4, 7, score=score)]
    run = scored(gold, [record(f"d{n}", half_right) for n in range(100)])
    assert f"A calibrator {said}:" in visit("reliability", run).text


def test_unmapped_labels_are_judged_by_overlap(visit):
    gold, _ = named_corpus([None] * 100)
    found = [record(f"d{n}", [span(0, 3, "PER", 0.99)]) for n in range(100)]
    tab = visit("reliability", scored(gold, found))
    assert tab.finding == "Yes: predictions scored above 0.9 are right 100% of the time."


def test_the_calibration_url_leads_to_reliability(visit):
    tab = visit("calibration", run="demo-v1", method="platt")
    assert "platt, out of fold|" in tab.text
    assert tab.widget("selectbox", "Run").value == "demo-v1"


def test_a_calibrator_says_what_it_was_fitted_on_wherever_it_goes(visit):
    tab = visit("reliability", language="en", correct="overlap", show="calibrator")
    tab.click("Use this calibrator").set("multiselect", "Languages", [])
    assert "the chance to overlap gold, fitted only on English" in tab.text


@pytest.mark.parametrize(("level", "said"), [(0.25, "raw score 0.75"), (0.6, "above every score")])
def test_a_calibrated_threshold_gives_its_raw_score(visit, level, said):
    halving = Calibrator("isotonic", ((0.5, 0.0), (1.0, 0.5)))
    tab = visit(
        "reliability", contract=pack_contract(Contract(threshold=level, calibrator=halving))
    )
    assert f"Calibrated {level} is {said}." in tab.text
    assert tab.app.caption[0].value == f"Calibrated {level} is {said}."


@pytest.mark.parametrize(("overstated", "least", "most"), [(0, 0, 5), (0.3, 95, 100)])
def test_only_scores_that_are_off_are_said_to_be(overstated, least, most):
    """Of 100 samples of 200 spans, this many get "no" or "roughly"."""
    random, units = np.random.default_rng(0), unwrap(named_run([0.5] * 200).evaluate()).units
    every, blamed = np.arange(200), 0
    for _ in range(100):
        score = random.uniform(0.5, 1, 200)
        sample = reliability.Sample(every, every, score, random.random(200) < score - overstated)
        bins = reliability.reliability({"all": sample}, units, "width")
        blamed += reliability.verdict(bins)[0] in ("no", "roughly")
    assert least <= blamed <= most


@needs_data
def test_nearly_constant_scores_are_called_out(visit):
    run = evalcore.score(DATA / "tab" / "gold.jsonl", DATA / "tab" / "pred-presidio.jsonl")
    for page in ("reliability", "thresholds"):
        assert "are exactly 0.85" in visit(page, run).text


def test_reliability_gives_the_bins_and_says_when_scores_are_few(visit):
    tab = visit("reliability", corpus(4, 0), show="calibration_error")
    assert "all spans|4|0.250|0.062|" in tab.text
    assert "0.7 to 0.8|4|75.0%|100.0%|" in tab.text
    assert "at least 100 predictions" in tab.text


def test_a_calibrator_goes_into_the_contract_and_out_again(visit):
    tab = visit("reliability", threshold="0.4", show="calibrator")
    assert re.search(
        r"model's score\|2,820\|0.063\|.*\nisotonic, out of fold\|2,820\|0.0[0-2]", tab.text
    )
    assert "ru|" in tab.set("selectbox", "Break down by", "language").text
    tab.click("Use this calibrator")
    assert "threshold 0; preserves OTHER_DATE; isotonic calibrator" in contract_text(tab)
    tab.go("reliability").click("Remove the calibrator")
    assert "isotonic calibrator" not in contract_text(tab)


def test_span_score_rules_share_a_chart_for_token_input(visit):
    gold = [{"document_id": "a", "text": "Zorb Quux", "entities": [span(0, 9)]}]
    tokens = [
        {"start": 0, "end": 4, "label": "B-NAME", "score": 0.9},
        {"start": 5, "end": 9, "label": "I-NAME", "score": 0.5},
    ]
    run = evalcore.score(gold, [{"document_id": "a", "tokens": tokens}])
    text = visit("reliability", run, by="span_score").text
    for row in ("product|1|0.550|", "minimum|1|0.500|", "mean|1|0.300|", "first|1|0.100|"):
        assert row in text


def test_near_misses_are_left_out_unless_they_are_asked_for(visit):
    gold = [record("a", [span(0, 4)], "Zorb Quux")]
    tokens = [
        {"start": 0, "end": 4, "label": "B-NAME", "score": 0.9},
        {"start": 5, "end": 9, "label": "O", "score": 0.75},
    ]
    tab = visit(
        "reliability", scored(gold, [{"document_id": "a", "tokens": tokens}], near_misses=0.1)
    )
    assert tab.finding.endswith("from 1 scored prediction.")
    assert "near miss|1|0.250|" in tab.set("selectbox", "Break down by", "origin").text
