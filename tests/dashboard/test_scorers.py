"""The Scorers page, which never shows document text."""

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


def test_scorers_stand_beside_leakage_and_say_when_the_source_is_gone(visit, library, tmp_path):
    tab = visit("scorers", library)
    assert tab.finding == "i2b2 2014 token F1 is 50.0%."
    assert "0 of 1 document leaks (0.0%" in tab.text
    assert "Micro|50.0|50.0|50.0|50.0|2|" in tab.text and "Zorb" not in tab.markup
    assert "Type|100.0%|" in tab.set("segmented_control", "Scorer", "semeval").text
    (tmp_path / "gold.jsonl").unlink()
    assert "needs the text" in tab.set("segmented_control", "Scorer", "meddocan").text
    assert "needs the original gold file" in tab.go("audit").finding


def test_scorers_say_that_delivered_text_was_rewritten(visit, tmp_path):
    gold = [record("d", [span(0, 4)], "Zorb met a friend at the old mill on the river")]
    delivered = [{"document_id": "d", "redacted_text": "Two people had an encounter somewhere"}]
    scored(*write_inputs(tmp_path, gold, delivered), format="redacted", out=tmp_path / "runs" / "a")
    tab = visit("scorers", Library(tmp_path / "runs"))
    assert "but 1 is rewritten" in tab.text and "recovered from redacted text" in tab.text


def test_scorers_say_when_they_count_preserved_predictions(visit):
    gold = [record("d", [span(0, 2)], "Al May")]
    run = scored(gold, [record("d", [span(0, 2), span(3, 6, "OTHER_DATE")])])
    tab = visit("scorers", run, protocol="semeval")
    assert "Strict|50.0%|" in tab.text and "Micro|100.0|" in tab.text
    assert "count the predictions of preserved types" in tab.text
    assert "preserved types" not in visit("scorers", scored(gold, gold), protocol="semeval").text


def test_the_direct_filter_is_set_aside_and_the_page_says_so(visit):
    spans = [span(0, 2, identifier_type="direct"), span(3, 5, identifier_type="quasi")]
    run = scored([record("d", spans, "Al 42")], [record("d", [span(0, 2)])])
    tab = visit("scorers", run, identifier="direct", protocol="semeval")
    assert tab.finding == "SemEval-2013 strict F1 is 66.7%."
    assert "ignores the Identifiers filter" in tab.text and "Filtered to" not in tab.text
    assert "Micro|100.0|50.0|66.7|" in tab.text
