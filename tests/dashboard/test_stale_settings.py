"""What is in force shows on the page, and what is on the page is in force."""

import pytest
from support import named_run, span

import evalcore
from evalcore import Contract, charts
from evalcore.charts.base import as_svg
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

OWN = "Back to the run's own contract"


def give(tab, content):
    tab.app.file_uploader[0].set_value(("file", content, "text/plain"))
    return tab.run()


def buttons(tab):
    return [button.label for button in tab.app.button]


@pytest.mark.parametrize(
    ("page", "name", "value"),
    [
        ("thresholds", "tuning", "NO_SUCH_TYPE"),
        ("documents", "at", "99999999"),
        ("leakage", "slice:ward", "3"),
        ("leakage", "group", "patient"),
    ],
)
def test_a_dropped_setting_is_named_at_once_and_only_once(visit, page, name, value):
    tab = visit(page, named_run([None, 0.5]), **{name: value})
    assert f"were dropped: {name}." in tab.text
    assert "were dropped" not in tab.go("run").text


def test_a_filter_on_a_runs_only_value_can_be_cleared(visit):
    tab = visit("leakage", named_run([None, 0.5]), type="NAME")
    assert "Filtered to" in tab.text
    assert "Filtered to" not in tab.set("multiselect", "Gold types that count", []).text


def test_a_loaded_contract_shows_on_other_runs_and_can_be_left(visit):
    tab = visit("thresholds", curve="contracts")
    assert OWN not in buttons(tab)
    give(tab, Contract(preserve=[]).to_json().encode())
    assert tab.go("leakage").finding.startswith("6 of 600")
    tab.set("selectbox", "Run", "demo-v1").click(OWN)
    assert tab.finding.startswith("56 of 600")
    assert OWN not in buttons(tab)
    assert not {"contract", "saved"} & set(tab.app.query_params)


def test_a_baseline_on_other_gold_is_refused_once_and_by_name(visit, demo):
    library = Library()
    library.add("demo", demo.run("demo-v2"))
    library.add("other", unwrap(named_run([0.5])))
    tab = visit("compare", library, baseline="other")
    assert tab.text.count("cannot be compared") == 1
    assert "In the baseline 'other'" in tab.set("multiselect", "Languages", ["ja"]).text


def test_a_cause_that_matches_nothing_is_not_a_clean_run(visit):
    tab = visit("documents", named_run([None]), cause="below the threshold")
    assert tab.finding == "No leak matches the cause and type below."


def test_many_types_are_cut_short_aloud(visit):
    spans = [span(n, n + 1) | {"entity_type": f"T{n}"} for n in range(21)]
    gold = [{"document_id": "a", "text": "x" * 21, "entities": spans}]
    tab = visit("leakage", evalcore.score(gold, [{"document_id": "a", "entities": []}]))
    assert "first 20 of 21 leaking types" in tab.text
    assert "first 8 of 21 types" in tab.go("thresholds").text
    assert tab.go("documents").finding.endswith("(T0, T1, T2 and 18 more).")


def test_typed_figures_come_with_the_warning_about_unmapped_labels(visit):
    gold = [{"document_id": "a", "text": "Zorb", "entities": [span(0, 4)]}]
    found = span(0, 4, score=0.9) | {"entity_type": "PER"}
    tab = visit("leakage", evalcore.score(gold, [{"document_id": "a", "entities": [found]}]))
    for page in ("recall", "reliability", "thresholds"):
        assert "never uses these predicted types" in tab.go(page).text


def test_figures_that_include_the_fitting_half_say_so(visit):
    tab = visit("thresholds", per_type="1", target="0.1")
    assert "may flatter it" not in tab.text
    tab.click("Certify")
    for page in ("thresholds", "leakage", "compare"):
        assert "may flatter it" in tab.go(page).text


def test_a_curve_that_stays_at_zero_has_a_numbered_axis():
    pytest.importorskip("vl_convert")
    evaluation = named_run([0.5, 0.75]).evaluate()
    assert "NaN" not in as_svg(charts.over_redaction_curve(evaluation))


@pytest.mark.parametrize("name", ["a b", "x&y=1", "#1", "Müller 日本", "7", "50%+"])
def test_an_odd_id_survives_a_reload(visit, name):
    ids = ("worst", name)
    gold = [{"document_id": i, "text": "Zorb", "entities": [span(0, 4)]} for i in ids]
    run = evalcore.score(gold, [{"document_id": i, "entities": []} for i in ids])
    tab = visit("documents", run).set("text_input", "Document id", name)
    assert visit("documents", run, **tab.app.query_params).finding.startswith(f"{name} leaks")
