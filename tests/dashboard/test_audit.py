"""The Audit page records decisions, and shows text only to a tab with the token."""

import pytest
from support import record, scored, span, write_inputs

from evalcore.dashboard.library import Library


@pytest.fixture
def library(tmp_path):
    gold = [record("d", [span(0, 4), span(18, 22)], "Zorb met Zorb <b> Quill")]
    inputs = write_inputs(tmp_path, gold, [record("d", [span(0, 4), span(18, 23)])])
    scored(*inputs, out=tmp_path / "runs" / "first")
    library = Library(tmp_path / "runs")
    library.token = "secret"
    return library


def test_without_the_token_the_audit_has_places_but_no_text_and_no_decisions(visit, library):
    tab = visit("audit", library, token="wrong")
    assert tab.finding == "The gold has 2 possible annotation errors."
    listed = tab.app.dataframe[0].value
    assert list(listed["kind"]) == ["Split word", "Unannotated repeat"]
    assert list(listed["suggestion"]) == ["move this NAME span to 18-23", "add this NAME span"]
    assert "Zorb" not in tab.markup + listed.to_csv()
    assert not {"Add", "Rescore"} & {button.label for button in tab.app.button}


def test_a_decision_joins_the_queue_and_rescoring_shows_the_leak(visit, library, tmp_path):
    tab = visit("audit", library, token="secret")
    assert ">Zorb</mark> &lt;b&gt; Quill" in tab.markup
    assert tab.click("The gold is right").click("Add").app.header[0].value.endswith("(0 left)")
    (file,) = (tmp_path / "runs" / "corrections").glob("*.jsonl")
    assert "Zorb" not in file.read_text() + str(tab.app.query_params)
    assert tab.click("Rescore").finding == "The gold has 1 possible annotation error."
    assert tab.go("leakage").finding.startswith("1 of 1 document")


def test_a_suspect_opens_its_document(visit, library):
    tab = visit("audit", library, token="secret").click("Open the document")
    assert "Zorb" in tab.markup and "Suggestion for" not in tab.text
