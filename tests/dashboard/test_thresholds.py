"""The Thresholds page. Expected demo figures are those of test_demo_data.py."""

import json
import re

import pytest
from support import DATA, named_run, needs_data, record, scored, span

import evalcore
from evalcore import Contract, Run, charts
from evalcore.analysis.curves import sweep
from evalcore.charts.base import as_svg
from evalcore.core.contract import Calibrator
from evalcore.dashboard.library import Library, library_for
from evalcore.evaluation import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


BACK = "Back to the saved contract"


def enter(tab, label, text):
    return tab.set("text_input", label, text)


def contract_of(tab):
    return tab.app.session_state["view"].contract


def buttons(tab):
    return [button.label for button in tab.app.button]


def give(tab, content):
    tab.app.file_uploader[0].set_value(("file", content, "text/plain"))
    return tab.run()


def stairs(missed=0):
    """100 documents with one name each, scored 0.01 to 1, of which the lowest are missed."""
    return named_run([None] * missed + [n / 100 for n in range(missed + 1, 101)])


def test_a_threshold_set_by_hand_is_observed_and_marked_better_and_worse(visit):
    tab = enter(visit("thresholds"), "Threshold", "0.4")
    assert tab.finding == "18 of 600 documents leak (3.0%) at a threshold of 0.4."
    assert '<div class="worse"><p>Leaking documents' in tab.markup
    assert re.search('<div class="better"><p><abbr [^>]*>Over-redacted', tab.markup)
    assert "+8 worse (was 10)" in tab.text
    assert "These settings are not certified." in tab.text
    assert "With every prediction kept, 10 of 600 documents leak" in tab.text
    assert tab.widget("slider", "Threshold").value == 0.4


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 0.4},
        {"threshold": 1.0},
        {"threshold": {"PERSON": 0.9}, "mode": "detection"},
        {"threshold": 0.6, "gold_types": ["EMAIL"]},
        {"threshold": 0.6, "languages": ["de"]},
    ],
)
def test_figures_read_off_the_curve_are_those_that_scoring_gives(demo, settings):
    evaluation = Run(demo.run("demo-v2")).evaluate(**settings)
    point = sweep(unwrap(evaluation)).at(evaluation.contract.threshold)
    scored = evaluation.headline()
    assert point["leaking_documents"] == scored["leakage"]["documents_with_leaked_chars"]
    for name in ("over_redacted_chars", "typed_precision", "typed_recall"):
        assert point[name] == scored[name]


def test_a_typed_threshold_reaches_scores_above_099(visit):
    tab = enter(visit("thresholds", named_run([0.9991, 0.9993, 0.9995])), "Threshold", "0.9994")
    assert tab.finding == "2 of 3 documents leak (66.7%) at a threshold of 0.9994."


def test_a_level_is_never_shown_rounded_up(visit):
    tab = visit("thresholds", named_run([0.04546, 0.5]), threshold="0.04546")
    slider = tab.widget("slider", "Threshold")
    assert slider.proto.format % slider.value == tab.widget("text_input", "Threshold").value
    shown = tab.widget("text_input", "Threshold").value
    typed_back = visit("thresholds", named_run([0.04546]), threshold="0.0454")
    assert typed_back.finding == f"0 of 1 document leaks (0.0%) at a threshold of {shown}."


@pytest.mark.parametrize("text", ["1.5", "-1", "half", "nan"])
def test_an_invalid_level_is_named_and_changes_nothing(visit, text):
    tab = enter(visit("thresholds", stairs(), threshold="0.5"), "Threshold", text)
    assert "“Threshold” must be a score from 0 to 1" in tab.text
    assert contract_of(tab).threshold == 0.5
    assert "must be" not in tab.set("slider", "Threshold", 0.3).text


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("At most", "150"),
        ("At most", "5 percent"),
        ("At most", ""),
        ("At most", "100"),
        ("Confidence", "0.95"),
        ("Confidence", ""),
        ("Review budget, documents per thousand", "5000"),
    ],
)
def test_an_invalid_field_certifies_nothing(visit, label, text):
    tab = enter(visit("thresholds", stairs(), curve="review"), label, text).click("Certify")
    assert contract_of(tab).certificate is None
    assert "callout bad" in tab.markup
    assert "--" not in tab.text


def test_a_target_is_typed_in_percent_and_linked_as_a_share(visit):
    tab = enter(visit("thresholds", stairs()), "At most", "10").click("Certify")
    # BinomialCDF(4; 100, 0.1) is 0.024 and (5) is 0.058, so four may leak.
    assert "Certified: at threshold 0.05, at most 10% of documents leak" in tab.text
    assert tab.app.query_params["target"] in ("0.1", ["0.1"])
    assert visit("thresholds", target="0.07").widget("text_input", "At most").value == "7%"


def test_certifying_and_then_moving_the_threshold_voids_the_certificate(visit):
    tab = visit("thresholds").click("Certify")
    assert "Certified: at threshold 0.4187, at most 5% of documents leak, with 95%" in tab.text
    assert tab.finding == "20 of 600 documents leak (3.3%) at a threshold of 0.4187."
    assert "Certified" in visit("thresholds", **tab.app.query_params).text
    assert "Certified" not in enter(tab, "Threshold", "0.43").text


def test_an_unreachable_target_offers_one_that_certifies(visit):
    tab = visit("thresholds", stairs(missed=20)).click("Certify")
    assert "Unreachable" in tab.text
    # The exact one-sided 95% bound on 20 of 100 is 27.72%.
    tab.click("Certify 27.8% leakage instead")
    assert "at most 27.8% of documents leak" in tab.text
    assert tab.widget("text_input", "At most").value == "27.8%"


def test_a_recall_target_can_be_certified_where_leakage_cannot(visit):
    tab = visit("thresholds", stairs(missed=20)).click("Certify")
    assert "--" not in tab.text
    tab.click(next(label for label in buttons(tab) if "recall of the best type" in label))
    assert "Certified: at threshold 0.21, at least" in tab.text
    enter(tab, "At least", "60").click("Certify")
    assert "at least 60% of NAME spans are fully masked" in tab.text
    assert 0.21 < contract_of(tab).threshold < 0.41


def test_a_review_budget_works_where_nothing_can_be_certified(visit):
    tab = visit("thresholds", stairs(missed=20), curve="review")
    enter(tab, "Review budget, documents per thousand", "100")
    assert contract_of(tab).accept == 0.31
    assert "Documents to review, per thousand|100|" in tab.text
    assert "Set it again" in enter(tab, "Threshold", "0.5").text
    assert contract_of(tab.click("Set the review threshold")).accept == 0.6
    assert "budget" not in enter(tab, "Review below", "0.9").app.query_params


def test_a_precision_target_works_by_itself(visit):
    found = [span(0, 3, score=0.9), span(4, 7, score=0.6)]
    run = evalcore.score(
        [{"document_id": "a", "text": "Ann sat", "entities": [span(0, 3)]}],
        [{"document_id": "a", "entities": found}],
    )
    tab = visit("thresholds", run, curve="review")
    assert contract_of(enter(tab, "Precision without review, at least", "99")).accept == 0.9


def test_the_review_band_stays_masked(visit):
    tab = enter(visit("thresholds", curve="review"), "Review below", "0.9")
    assert tab.finding.startswith("10 of 600 documents leak (1.7%)")
    assert "were not masked|34.0%|" in tab.text


def test_one_types_threshold_survives_a_reload(visit):
    tab = visit("thresholds", curve="types").set("selectbox", "Applies to", "EMAIL")
    enter(tab, "Threshold", "1")
    assert contract_of(visit("leakage", **tab.app.query_params)).type_thresholds == {"EMAIL": 1}
    assert tab.click("Use the defaults for all types").finding.startswith("10 of 600")


def test_after_a_per_type_certificate_the_controls_work_and_the_fitting_is_named(visit):
    tab = visit("thresholds", per_type="1", target="0.1")
    assert "may be optimistic" not in tab.text
    certified = contract_of(tab.click("Certify")).type_thresholds
    assert "may be optimistic" in tab.text
    assert list(tab.app.dataframe[0].value["type"]) == list(certified)
    first = tab.widget("selectbox", "Applies to").value
    assert contract_of(enter(tab, "Threshold", "1")).type_thresholds == certified | {first: 1}


def test_undo_brings_back_what_certify_and_a_calibrator_replaced(visit):
    tab = visit("thresholds")
    assert tab.widget("button", "Undo").disabled
    enter(tab, "Threshold", "0.2").set("selectbox", "Applies to", "EMAIL")
    tuned = contract_of(enter(tab, "Threshold", "0.9"))
    assert not contract_of(tab.click("Certify")).type_thresholds
    assert contract_of(tab.click("Undo")) == tuned
    tab.go("reliability").show("calibrator").click("Use this calibrator")
    assert contract_of(tab).calibrator
    assert contract_of(tab.click("Undo")) == tuned
    assert tab.go("thresholds").click("Undo").finding.endswith("at a threshold of 0.2.")
    assert tab.click("Undo").widget("button", "Undo").disabled


def test_a_calibrated_threshold_says_so_with_its_raw_score(visit):
    halving = Calibrator("isotonic", ((0, 0), (1, 0.5)))
    run = named_run([0.3, 0.5], contract=Contract(threshold=0.2, calibrator=halving))
    tab = visit("thresholds", run)
    assert (
        tab.finding
        == "1 of 2 documents leaks (50.0%) at a threshold of 0.2 on the calibrated score."
    )
    assert "0.2 is raw score 0.4" in tab.text


@pytest.mark.parametrize("unit", ["codepoint", "utf16"])
def test_the_download_warns_if_its_file_loses_the_offset_unit(visit, tmp_path, unit):
    gold, predictions = [record("a", [span(0, 3)], "Ann")], [record("a", [span(0, 3, score=0.9)])]
    scored(gold, predictions, offset_unit=unit, out=tmp_path / "run")
    tab = visit("thresholds", Library(tmp_path), threshold="0.4", curve="contracts")
    assert ("would mask the wrong characters" in tab.text) == (unit == "utf16")


def test_saved_contracts_are_listed_and_warn_on_another_model(visit, demo, tmp_path):
    for name in demo.names():
        Run(demo.run(name)).save(tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    library = library_for([str(tmp_path / "demo-v2")], {}, {})
    tab = visit("thresholds", library, threshold="0.4", curve="contracts")
    assert BACK not in buttons(tab)
    enter(tab.click("Save"), "Threshold", "0.5").click("Save")
    assert contract_of(enter(tab, "Threshold", "0.7").click(BACK)).threshold == 0.5
    saved = {Contract.load(path).threshold: path for path in (tmp_path / "contracts").iterdir()}
    assert set(saved) == {0.4, 0.5}
    assert {path: path.read_bytes() for path in before} == before
    assert json.loads(saved[0.4].read_bytes())["tuned_on"]["run"] == demo.run("demo-v2").id

    (tmp_path / "contracts" / "broken.json").write_text("{")
    other = visit("thresholds", library, run="demo-v1", curve="contracts")
    listed = other.widget("selectbox", "Saved contracts").options
    assert {f"{saved[0.4].name}: threshold 0.4", "broken.json: cannot be read"} < set(listed)
    other.set("selectbox", "Saved contracts", saved[0.4].name)
    assert other.finding.endswith("at a threshold of 0.4.")
    assert "tuned on another model" in other.text


def test_a_refused_contract_changes_nothing_and_leaves_the_picker(visit):
    tab = visit("thresholds", threshold="0.4", curve="contracts")
    give(tab, b'{"format_version": 1, "threshold": 4}')
    assert "must be a number from 0 to 1" in tab.text
    assert tab.finding.endswith("at a threshold of 0.4.")
    assert not tab.app.file_uploader[0].value


def test_an_edited_contract_loses_its_certificate(visit):
    tab = visit("thresholds").click("Certify").set("segmented_control", "More", "contracts")
    give(tab, json.dumps(contract_of(tab).to_dict() | {"threshold": 0.9}).encode())
    assert "its certificate is void" in tab.text
    assert "Certified" not in tab.text


@pytest.mark.parametrize("settings", [{}, {"threshold": "0.4"}])
def test_one_contract_has_one_id_on_every_page(visit, settings):
    tab = visit("thresholds", stairs(), curve="contracts", max_leakage="0.5", **settings)
    pages = (tab.text, tab.go("release").show("judged").text)
    ids = [set(re.findall(r"[Cc]ontract ([0-9a-f]{12})", text)) for text in pages]
    assert ids == [{contract_of(tab).id}] * 2


def test_certifying_again_on_another_run_keeps_nothing_of_the_first(visit):
    library, scores = Library(), [n / 100 for n in range(1, 101)]
    library.add("mapped", unwrap(named_run(scores, label_map={"PER": "NAME"})))
    library.add("plain", unwrap(named_run([score / 2 for score in scores])))
    tab = visit("thresholds", library, target="0.1").click("Certify")
    assert contract_of(tab).label_map
    contract = contract_of(tab.set("selectbox", "Run", "plain").click("Certify"))
    assert (contract.threshold, contract.label_map) == (0.025, {})
    assert contract.tuned_on.run == library.run("plain").id
    assert "Certified" in tab.text


def test_a_certificate_on_groups_is_not_claimed_for_documents(visit):
    run = named_run([0.9] * 120, lambda n: {"metadata": {"patient": f"p{n // 2}"}})
    tab = visit("thresholds", run, group="patient").click("Certify")
    assert "of patient groups leak" in tab.text
    assert "of documents leak" not in tab.set("selectbox", "Group documents by", "").text


@pytest.mark.parametrize("pane", ["review", "types", "typed", "contracts"])
def test_every_pane_makes_sense_of_a_run_without_predictions(visit, pane):
    tab = visit("thresholds", named_run([None]), curve=pane)
    assert tab.finding == "1 of 1 document leaks (100.0%) at a threshold of 0."
    assert "nan" not in tab.text.split()


def test_an_answer_goes_when_its_target_changes(visit):
    tab = visit("thresholds", stairs(missed=10)).click("Certify")
    assert "Unreachable" in tab.text
    assert "Unreachable" not in enter(tab, "At most", "30").text
    assert [label for label in buttons(tab) if "Certify" in label] == ["Certify"]


def test_a_low_confidence_is_refused_by_the_name_of_its_field(visit):
    tab = enter(visit("thresholds", stairs()), "Confidence", "40").click("Certify")
    assert "“Confidence” must be at least 50%." in tab.text


def test_a_curve_that_stays_at_zero_has_a_numbered_axis():
    pytest.importorskip("vl_convert")
    evaluation = named_run([0.5, 0.75]).evaluate()
    assert "NaN" not in as_svg(charts.over_redaction_curve(evaluation))


def test_the_slider_moves_the_type_that_is_chosen_and_only_on_this_page(visit):
    tab = visit("thresholds").set("selectbox", "Applies to", "PERSON")
    contract = contract_of(tab.set("slider", "Threshold", 0.5))
    assert (contract.threshold, contract.type_thresholds) == (0, {"PERSON": 0.5})
    assert "Threshold for PERSON" in tab.text
    assert contract_of(tab.go("leakage").set("slider", "Threshold", 0.2)).threshold == 0.2


def two_types(**settings):
    """100 documents, each with a NAME scored 0.01 to 1. The last five have a CITY scored 0.5."""
    spans = [
        [span(0, 3, score=n / 100)] + [span(4, 7, "CITY", 0.5)] * (n > 95) for n in range(1, 101)
    ]
    gold = [record(f"d{n}", found, f"Ann Ulm {n}") for n, found in enumerate(spans)]
    predictions = [record(f"d{n}", found) for n, found in enumerate(spans)]
    return scored(gold, predictions, contract=Contract(**settings))


def test_a_review_budget_keeps_and_counts_the_levels_of_single_types(visit):
    tab = visit("thresholds", two_types(type_accepts={"CITY": 0.9}), curve="review")
    contract = contract_of(enter(tab, "Review budget, documents per thousand", "150"))
    # Five documents go to review for their city, which leaves ten for the lowest names.
    assert (contract.accept, contract.type_accepts) == (0.11, {"CITY": 0.9})
    assert "already exceed" in enter(tab, "Review budget, documents per thousand", "40").text


def test_a_review_budget_that_a_new_threshold_exceeds_is_flagged_on_every_pane(visit):
    tab = visit("thresholds", stairs(), curve="review", threshold="0.5")
    enter(tab, "Review budget, documents per thousand", "100")
    tab.set("segmented_control", "More", "cost").set("slider", "Threshold", 0.2)
    assert "400 documents per thousand go to review, which exceeds your budget of 100" in tab.text
    assert contract_of(tab.click("Fit the budget")).accept == 0.3
    assert "exceeds" not in tab.text


def test_details_count_the_review_load_on_all_documents(visit):
    tab = visit("thresholds", per_type="1", target="0.1", budget="300").click("Certify")
    band = evalcore.demo_run().evaluate(contract_of(tab)).review()
    text = tab.set("segmented_control", "More", "cost").text
    assert f"{band['leaking_if_released']} documents would leak" in text


def test_a_calibrator_stays_with_its_model(visit):
    tab = visit("reliability", show="calibrator").click("Use this calibrator")
    tuned = contract_of(tab.set("slider", "Threshold", 0.4))
    other = contract_of(tab.set("selectbox", "Run", "demo-v1"))
    assert (other.calibrator, other.threshold) == (None, 0)
    assert contract_of(tab.set("selectbox", "Run", "demo-v2")) == tuned


def chart_of(tab):
    return tab.app.get("vega_lite_chart")[0].proto.spec


@pytest.fixture(scope="module")
def crf():
    files = (DATA / "meddocan-crf" / f"{side}-dev.jsonl.gz" for side in ("gold", "tokens"))
    return scored(*files, stray_i="begin", span_score="minimum", near_misses=0.001)


@needs_data
def test_the_curve_marks_the_models_own_answer_and_is_stretched_near_0(visit, crf):
    tab = visit("thresholds", crf, threshold="0.01", target="0.5")
    assert tab.finding == "39 of 250 documents leak (15.6%) at a threshold of 0.01."
    assert "the model alone: 88 leaking" in chart_of(tab)
    assert "stretched near 0" in chart_of(tab)
    # The run keeps the spans of its two stray tags, so only its own page mentions them.
    assert "stray tag" not in tab.text and "stray tag" in tab.go("run").text


@needs_data
def test_holding_says_when_it_is_no_better_than_random(visit, crf):
    tab = visit("thresholds", crf, adjust="hold_above", threshold="0.01", target="0.5")
    assert "no better than choosing them at random" in enter(tab, "Hold above risk", "0.05").text
    enter(enter(tab, "Threshold", "0.1"), "Hold above risk", "0.2")
    assert (
        tab.finding
        == "42 of 250 documents are held at a threshold of 0.1, and 38 of the others leak."
    )
    assert "is better than choosing them at random" in tab.text


def test_a_hold_level_is_certified_and_release_asks_for_a_limit_on_holding(visit):
    # At this threshold the names scored 0.01 to 0.2 leak, and each one's score is its risk.
    tab = visit("thresholds", stairs(), adjust="hold_above", threshold="0.21", target="0.1")
    assert 0.04 < contract_of(tab.click("Certify")).hold_above < 0.05
    assert (
        tab.finding
        == "16 of 100 documents are held at a threshold of 0.21, and 4 of the others leak."
    )
    assert tab.go("release").finding == "There is no verdict."
    assert enter(tab, "Documents held at most", "30").finding.startswith("Pass")
    assert "person fixes" in tab.text


def test_a_lever_is_offered_where_many_documents_leak_and_one_click_applies_it(visit):
    assert "Ways to leak less" not in [title.value[:17] for title in visit("thresholds").app.header]
    tab = visit("thresholds", run="demo-token-tagger")
    near_misses = re.search(r"Also mask near misses\n\s*(\d+)", tab.text)[1]
    tab.app.button("lever:Also mask near misses").click()
    assert re.fullmatch(rf"{near_misses} of .* at a threshold of 0\.01\.", tab.run().finding)
    assert contract_of(tab).near_misses


@pytest.mark.parametrize("pane", ["cost", "review", "types", "typed", "contracts"])
def test_extraction_is_tuned_without_a_word_about_leaks(visit, pane):
    tab = visit("thresholds", run="demo-extraction", curve=pane)
    labels = [widget.label for kind in ("text_input", "selectbox") for widget in tab.app.get(kind)]
    charts_shown = [chart.proto.spec for chart in tab.app.get("vega_lite_chart")]
    assert not re.search("leak|mask|redact", str([tab.text, labels, charts_shown]), re.IGNORECASE)


def test_extraction_goes_from_a_certified_review_threshold_to_a_verdict(visit):
    # The ten lowest scores belong to predictions with the wrong end.
    gold = [record(f"d{n}", [span(0, 3)], f"Ann sat {n}") for n in range(1, 101)]
    found = [record(f"d{n}", [span(0, 3 - (n <= 10), score=n / 100)]) for n in range(1, 101)]
    tab = visit("thresholds", scored(gold, found, task="extraction"), target="0.1")
    assert (
        tab.finding == "100 of 100 documents go through automatically, and 10 of those are wrong."
    )
    assert tab.click("Certify").finding.startswith("94 of 100 documents go through")
    seen = tab.text + tab.go("release").show("judged").text
    assert tab.finding.startswith("Insufficient")
    tab.set("text_input", "Reviews per 1,000 documents at most", "200")
    assert tab.finding.startswith("Pass")
    assert not re.search("leak|mask|redact", seen + tab.go("reliability").text, re.IGNORECASE)
