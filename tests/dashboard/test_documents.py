"""The Documents page, and who may see text."""

import pytest
from support import write_jsonl

import evalcore
from evalcore.dashboard.library import Library

TEXT = "x " * 3000 + "Dr Zorb lives at 9 Elm 70411 <b>now</b>"


@pytest.fixture
def library(tmp_path):
    def span(quote, entity_type):
        start = TEXT.index(quote)
        return {"start": start, "end": start + len(quote), "entity_type": entity_type}

    gold = [span("Dr Zorb", "NAME"), span("9 Elm 70411", "ADDRESS"), span("70411", "POSTCODE")]
    predictions = [span("Zorb", "NAME"), span("70411", "POSTCODE")]
    source = write_jsonl(
        tmp_path / "g.jsonl", [{"document_id": "a", "text": TEXT, "entities": gold}]
    )
    library = Library()
    library.add("run", evalcore.score(source, [{"document_id": "a", "entities": predictions}]))
    return library


def test_by_default_there_is_a_map_and_no_text(visit, library):
    tab = visit("documents", library, token="anything")
    assert tab.finding == "a leaks 6 characters in 2 gold spans (NAME, ADDRESS)."
    assert tab.charts == 1
    assert "Zorb" not in tab.markup
    assert list(tab.app.dataframe[0].value["outcome"][:2]) == ["partly covered"] * 2


def test_text_takes_the_token_which_leaves_the_url(visit, library):
    library.token = "secret"
    assert "Zorb" not in visit("documents", library).markup
    assert "Zorb" not in visit("documents", library, token="wrong").markup
    tab = visit("documents", library, token="secret")
    assert "token" not in tab.app.query_params
    assert "characters before]" in tab.text
    assert "&lt;b&gt;now" in tab.markup
    leaked = [part.split(">")[1].split("<")[0] for part in tab.markup.split('class="leaked"')[1:]]
    assert leaked == ["Dr", "9", "Elm"]
    tab.set("toggle", "As a recipient would see it", True)
    assert "Dr [NAME] lives at 9 Elm [POSTCODE] <b>now</b>" in tab.text


def test_a_changed_source_is_refused_and_a_moved_one_is_found(visit, library, tmp_path):
    library.token = "secret"
    source = tmp_path / "g.jsonl"
    (tmp_path / "moved.jsonl").write_bytes(source.read_bytes())
    source.write_bytes(source.read_bytes().replace(b"Zorb", b"Quux"))
    tab = visit("documents", library, token="secret")
    assert "digest differs" in tab.text
    assert "Quux" not in tab.markup
    library.sources = [str(tmp_path / "moved.jsonl")]
    assert "Zorb" in tab.run().markup


def test_stepping_visits_each_failure_of_a_cause_once(visit):
    tab = visit("documents", cause="preserved by policy")
    seen = [tab.finding.split()[0]]
    while not tab.widget("button", "Next failure").disabled:
        seen.append(tab.click("Next failure").finding.split()[0])
    assert sorted(seen) == ["doc-090", "doc-184", "doc-332", "doc-350"]
    assert tab.click("Previous failure").finding.startswith(seen[-2])


def test_an_unknown_document_is_named(visit):
    assert visit("documents", doc="nope").finding == "This run has no document 'nope'."
