"""The sidebar and the URL."""

import pytest
from support import named_run, span

import evalcore
from evalcore import Contract

OWN = "Back to the run's own contract"


def give(tab, content):
    tab.app.file_uploader[0].set_value(("file", content, "text/plain"))
    return tab.run()


def buttons(tab):
    return [button.label for button in tab.app.button]


def test_settings_come_from_the_url_and_hold_on_every_page(visit):
    tab = visit("leakage", run="demo-v2", threshold="0.4")
    assert tab.finding.startswith("18 of 600")
    tab.set("multiselect", "Languages", ["ja"])
    for page in ("recall", "thresholds", "release"):
        assert "Filtered to Japanese" in tab.go(page).text
    assert " of 20 documents" in visit("leakage", **tab.app.query_params).finding


def test_narrowing_the_gold_types(visit):
    tab = visit("leakage").set("multiselect", "Types", ["USERNAME"])
    assert tab.finding.startswith("3 of 600")


def test_a_setting_that_does_not_fit_is_dropped_aloud(visit):
    tab = visit("leakage", threshold="7", language="xx", contract="!!")
    assert tab.finding.startswith("10 of 600")
    assert "were dropped: contract, threshold, language" in tab.text


def test_tabs_share_a_run_and_keep_their_own_thresholds(visit, demo):
    first, second = visit("leakage"), visit("leakage")
    first.set("slider", "Threshold", 0.5)
    assert first.finding.startswith("31 of")
    assert second.run().finding.startswith("10 of")
    assert first.app.session_state["view"].run is second.app.session_state["view"].run


def test_a_stale_url_does_not_undo_a_quick_drag(visit):
    tab = visit("leakage", threshold="0.1").set("slider", "Threshold", 0.4)
    tab.app.query_params["threshold"] = "0.1"
    assert tab.set("slider", "Threshold", 0.5).finding.startswith("31 of")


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


def test_a_click_that_takes_an_option_away_gives_no_warning(visit):
    tab = visit("recall").set("selectbox", "Break down by", "language")
    assert "were dropped" not in tab.set("multiselect", "Languages", ["ja"]).text
    tab = visit("leakage", leakage_pane="sizes").set("multiselect", "Types", ["EMAIL"])
    assert tab.finding.startswith("0 of") and "were dropped" not in tab.text


def test_a_filter_on_a_runs_only_value_can_be_cleared(visit):
    tab = visit("leakage", named_run([None, 0.5]), type="NAME")
    assert "Filtered to" in tab.text
    assert "Filtered to" not in tab.set("multiselect", "Types", []).text


def test_a_loaded_contract_shows_on_other_runs_and_can_be_left(visit):
    tab = visit("thresholds", curve="contracts")
    assert OWN not in buttons(tab)
    give(tab, Contract(preserve=[]).to_json().encode())
    assert tab.go("leakage").finding.startswith("6 of 600")
    tab.set("selectbox", "Run", "demo-v1").click(OWN)
    assert tab.finding.startswith("56 of 600")
    assert OWN not in buttons(tab)
    assert not {"contract", "saved"} & set(tab.app.query_params)


@pytest.mark.parametrize("name", ["a b", "x&y=1", "#1", "Müller 日本", "7", "50%+"])
def test_an_odd_id_survives_a_reload(visit, name):
    ids = ("worst", name)
    gold = [{"document_id": i, "text": "Zorb", "entities": [span(0, 4)]} for i in ids]
    run = evalcore.score(gold, [{"document_id": i, "entities": []} for i in ids])
    tab = visit("documents", run).set("text_input", "Document id", name)
    assert visit("documents", run, **tab.app.query_params).finding.startswith(f"{name} leaks")
