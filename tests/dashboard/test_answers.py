"""Leakage, Recall, Micro and macro, and Reliability each answer their question."""

import numpy as np
import pytest
from support import DATA, named_corpus, named_run, needs_data, record, rows, scored, span

from evalcore import Contract, charts
from evalcore.analysis import micro_macro, reliability
from evalcore.core.contract import Calibrator
from evalcore.dashboard.state import pack_contract
from evalcore.evaluation import unwrap


@pytest.fixture(scope="module")
def multilingual():
    return scored(DATA / "multilingual" / "gold.jsonl", DATA / "multilingual" / "pred-bert.jsonl")


@pytest.fixture(scope="module")
def judgments():
    return scored(DATA / "tab" / "gold.jsonl", DATA / "tab" / "pred-presidio.jsonl")


def sized(*documents):
    """Each document is a language, the length of its one gold span, and whether that is found."""
    gold = [
        record(f"d{n}", [span(0, size)], "x" * size, language=language)
        for n, (language, size, _) in enumerate(documents)
    ]
    found = [record(f"d{n}", [span(0, size)] * hit) for n, (_, size, hit) in enumerate(documents)]
    return scored(gold, found)


def test_a_run_shows_nothing_that_does_not_apply_to_it(visit):
    tab = visit("leakage", named_run([None, 0.5, 0.7]))
    for page in ("leakage", "documents", "recall", "micro_macro", "reliability", "run"):
        text = tab.go(page).text
        assert not any(word in text for word in ("OTHER_DATE", "preserv", "und|", "Language"))
        assert not any("language" in table.value for table in tab.app.dataframe)
    assert "Language" not in tab.go("recall").widget("selectbox", "Break down by").options


def test_the_gap_is_summed_by_language_and_by_length(visit):
    # Micro 18/20, macro 2/4. A term is (weight - 1/4) * (score - 1/2): 0.1 for each document.
    run = sized(("en", 9, True), ("de", 9, True), ("zh", 1, False), ("zh", 1, False))
    shares = micro_macro.shares(run.evaluate(), "char_recall").round(9)
    assert set(rows(shares, "by", "group", "share_of_gap")) == {
        *(("language", "zh", 0.5), ("language", "en", 0.25), ("language", "de", 0.25)),
        *(("length", "1", 0.5), ("length", "2 to 9", 0.5)),
    }
    assert "90.0% micro and 50.0% macro: a gap of +40.0 points" in visit("micro_macro", run).text


def test_a_group_of_average_length_is_not_called_short(visit):
    run = sized(*[("ru", 1, False), ("ru", 19, True)] * 5, *[("en", 10, True)] * 40)
    tab = visit("micro_macro", run)
    assert tab.finding.startswith("Russian documents make 100% of the gap")
    assert "Among them, the short ones score lower" in tab.text


def test_a_few_short_documents_among_equal_ones_are_found(visit):
    tab = visit("micro_macro", sized(("en", 1, False), *[("en", 20, True)] * 9))
    assert tab.finding.startswith("Short documents (1 to 19 gold characters) make 90%")


@needs_data
def test_short_chinese_sentences_explain_the_multilingual_gap(visit, multilingual):
    tab = visit("micro_macro", multilingual)
    assert tab.finding.startswith("Short Chinese documents make 89% of the gap")
    assert (tab.app.dataframe[1].value["share_of_gap"] > 0).all()
    drawn = charts.outliers(multilingual.evaluate()).data
    assert list(drawn["share_of_gap"][drawn["kind"] == "widen the gap most"] > 0) == [True] * 10


@needs_data
def test_the_gap_on_tab_is_too_small_to_explain(visit, judgments):
    tab = visit("micro_macro", judgments)
    assert tab.finding.endswith("too small to explain.")
    assert "share_of_gap" not in tab.app.dataframe[0].value


def test_a_few_tenths_that_double_the_misses_are_explained(visit):
    assert "of the gap between micro and macro" in visit("micro_macro").finding


def test_recall_of_nothing_is_called_a_failure(visit):
    assert visit("recall", named_run([None] * 5)).finding.startswith("Most of the gold is missed")
    assert visit("recall", named_run([0.5] * 5)).finding.startswith("Nothing stands out")


def test_a_slice_under_half_is_named_though_the_rest_is_little_better(visit):
    run = sized(*[("de", 3, n < 9) for n in range(20)], *[("en", 3, n < 12) for n in range(20)])
    assert visit("recall", run).finding == "Recall is worst for German (9 of 20 fully masked)."


@needs_data
def test_recall_names_the_worst_three_of_many(visit, judgments):
    finding = visit("recall", judgments).finding
    assert finding.count("fully masked") == 3
    assert "MISC (1 of 129 fully masked)" in finding


def test_recalls_chart_and_table_hold_the_same_figures(visit, demo):
    tab = visit("recall", recall_by="type")
    table = tab.app.dataframe[0].value.set_index("group").drop(columns="gold_spans")
    drawn = charts.recall(demo.run("demo-v2").evaluate()).data
    assert table.stack().to_dict() == drawn.set_index(["group", "kind"])["recall"].to_dict()
    assert table.loc["USERNAME", "fully masked"] == 6 / 15


@needs_data
def test_reliability_answers_before_it_gives_the_ece(visit, multilingual):
    tab = visit("reliability", multilingual, by="type")
    assert tab.finding == "No: scores above 0.9 are right 61% of the time."
    assert "(ECE) is 0.418" in tab.text
    assert "PER|" in tab.text
    assert "MISC|" not in tab.text  # the gold has no such type


def test_predictions_without_a_score_are_counted(visit):
    gold, predictions = named_corpus([0.75] * 4)
    predictions[0]["entities"] = [span(0, 3)]
    tab = visit("reliability", scored(gold, predictions))
    assert tab.finding.startswith("Too few to tell")
    assert "Left out: 1 prediction with no score." in tab.text


def test_unmapped_labels_are_judged_by_overlap(visit):
    gold, _ = named_corpus([None] * 100)
    found = [record(f"d{n}", [span(0, 3, "PER", 0.99)]) for n in range(100)]
    tab = visit("reliability", scored(gold, found))
    assert tab.finding == "Yes: scores above 0.9 are right 100% of the time."


def test_the_calibration_url_leads_to_reliability(visit):
    tab = visit("calibration", run="demo-v1", method="platt")
    assert "platt, out of fold|" in tab.text
    assert "Run demo-v1" in tab.text


def test_a_calibrator_says_what_it_was_fitted_on_wherever_it_goes(visit):
    tab = visit("reliability", language="en", correct="overlap")
    tab.click("Put this calibrator in the contract").set("multiselect", "Languages", [])
    assert "the chance to overlap gold, fitted only on language en" in tab.text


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
