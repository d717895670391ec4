"""The Python that the dashboard offers gives the figures that the dashboard shows."""

from pathlib import Path

from support import named_run, record, scored, span

import evalcore
from evalcore.dashboard import state
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap


def assert_reproduces(tab):
    """Run the offered code, compare its figures with the tab's, and return its evaluation."""
    names = {}
    exec(tab.app.code[-1].value, names)
    shown, computed = tab.app.session_state["view"].public, names["evaluation"]
    assert computed.headline() == shown.headline()
    assert computed.review() == shown.review()
    assert computed.metrics().equals(shown.metrics())
    return computed


def test_the_threshold_the_mode_and_the_filters_are_reproduced(visit):
    settings = {"threshold": "0.6", "mode": "detection", "language": ["de", "en"], "type": "PERSON"}
    source = visit("run").widget("multiselect", "Slice").options[0]
    tab = visit("leakage", run="demo-v1", show="python", **settings, **{"slice:source": source})
    evaluation = assert_reproduces(tab)
    assert evaluation.contract.threshold == 0.6 and evaluation.mode == "detection"
    assert 0 < evaluation.headline()["documents"] < 600


def test_a_calibrated_contract_is_loaded_from_the_offered_file(visit, tmp_path, monkeypatch):
    contract = evalcore.calibrate(evalcore.demo_run()).contract.replace(threshold=0.9)
    tab = visit("run", contract=state.pack_contract(contract), show="python")
    (offered,) = tab.app.get("download_button")
    monkeypatch.chdir(tmp_path)
    contract.save(Path(offered.label.removeprefix("Download ")))
    assert assert_reproduces(tab).contract == contract


def test_a_run_in_memory_is_stored_on_request_and_then_opened(visit, tmp_path):
    library = Library(tmp_path / "it's")
    library.add("mine", unwrap(named_run([0.2, 0.4, 0.9, None])))
    contract = evalcore.Contract(type_thresholds={"NAME": 0.3}, accept=0.5)
    tab = visit("run", library, contract=state.pack_contract(contract), show="python")
    assert not tab.app.code and not (tmp_path / "it's").exists()
    evaluation = assert_reproduces(tab.click("Store the run"))
    assert evaluation.headline()["leakage"]["documents_with_leaked_chars"] == 2


def test_a_filter_on_a_missing_value_and_on_identifiers_is_reproduced(visit, tmp_path):
    spans = [span(0, 2, identifier_type="direct"), span(3, 5, identifier_type="quasi")]
    gold = [record("a", spans, "Al 42", metadata={"ward": "x"}), record("b", spans, "Bo 43")]
    scored(gold, [record(name, [span(0, 2)]) for name in "ab"], slices="ward", out=tmp_path / "r")
    tab = visit("run", Library(tmp_path), identifier="direct", show="python")
    (missing,) = set(tab.widget("multiselect", "Slice").options) - {"x"}
    headline = assert_reproduces(tab.set("multiselect", "Slice", [missing])).headline()
    assert (headline["documents"], headline["leakage"]["leakage_rate"]) == (1, 0)
