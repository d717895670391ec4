"""The Documents page, and who may see text."""

import pytest
from support import named_run, record, scored, span, write_jsonl

import evalcore
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap

TEXT = "x " * 3000 + "Dr Zorb lives at 9 Elm 70411 <b>now</b>"


@pytest.fixture
def library(tmp_path):
    def at(quote, entity_type):
        start = TEXT.index(quote)
        return {"start": start, "end": start + len(quote), "entity_type": entity_type}

    gold = [at("Dr Zorb", "NAME"), at("9 Elm 70411", "ADDRESS"), at("70411", "POSTCODE")]
    predictions = [at("Zorb", "NAME"), at("70411", "POSTCODE")]
    source = write_jsonl(
        tmp_path / "g.jsonl", [{"document_id": "a", "text": TEXT, "entities": gold}]
    )
    library = Library()
    library.add(
        "run", unwrap(evalcore.score(source, [{"document_id": "a", "entities": predictions}]))
    )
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
    while not tab.widget("button", "Next leak").disabled:
        seen.append(tab.click("Next leak").finding.split()[0])
    assert sorted(seen) == ["doc-090", "doc-184", "doc-332", "doc-350"]
    assert tab.click("Previous leak").finding.startswith(seen[-2])


def test_an_unknown_document_is_named(visit):
    assert visit("documents", doc="nope").finding == "This run has no document 'nope'."


def test_a_filter_moves_on_from_a_document_that_it_leaves_out(visit):
    tab = visit("documents").set("multiselect", "Languages", ["ja"])
    assert " leaks " in tab.finding
    assert "doc-063" not in tab.text  # the worst of all, which nobody chose
    tab = visit("documents", doc="doc-294").set("multiselect", "Languages", ["ja"])
    assert " leaks " in tab.finding
    assert "filters leave out 'doc-294'" in tab.text


def test_the_cause_and_type_filters_apply_to_the_whole_page(visit, library):
    library.token = "secret"
    tab = visit("documents", library, token="secret", failure_type="ADDRESS", show="spans")
    assert tab.finding == "a has 2 leaking gold spans, and the filters show 1."
    assert "ADDRESS: partly covered" in tab.text
    assert "NAME" not in tab.text
    documents, spans = (table.value for table in tab.app.dataframe)
    assert list(spans["type"]) == ["ADDRESS", "POSTCODE"]
    assert list(documents["leaking_types"]) == ["ADDRESS"]
    assert "Dr [NAME] lives" in tab.set("toggle", "As a recipient would see it", True).text


@pytest.mark.parametrize("mode", ["redaction", "detection"])
def test_a_recipient_gets_a_preserved_date_in_either_mode(visit, mode):
    tab = visit("documents", doc="doc-184", mode=mode, recipient="1")
    assert "Ms [PERSON] came to us on 2024-05-02" in tab.text
    assert "She came to us on 9 November 2022" in tab.text


def test_a_map_that_is_cut_says_so(visit):
    gold = [record("a", [span(n, n + 1) for n in range(0, 3002, 2)], "x " * 1501)]
    tab = visit("documents", scored(gold, [record("a", [])]))
    assert "first 1,500 of 1,501 spans" in tab.text
    assert "1-10 of 1,501" in tab.text


def test_a_cause_that_matches_nothing_is_not_a_clean_run(visit):
    tab = visit("documents", named_run([None]), cause="below the threshold")
    assert tab.finding == "No leak has this cause and type."


def test_a_leftover_filter_does_not_hide_the_document_that_is_opened_next(visit):
    tab = visit("documents", failure_type="USERNAME").go("leakage").click("Open the worst document")
    assert "failure_type" not in tab.app.query_params
    tab = visit("documents", cause="preserved by policy")
    tab.set("text_input", "Document id", "doc-294")
    assert tab.finding.startswith("doc-294 leaks") and "cause" not in tab.app.query_params


def test_a_link_whose_filter_matches_nothing_shows_the_whole_document(visit, library):
    tab = visit("documents", library, doc="a", cause="below the threshold")
    assert tab.finding == "a leaks 6 characters in 2 gold spans (NAME, ADDRESS)."
    tab = visit("documents", named_run([0.5]), doc="d0", cause="below the threshold")
    assert "1 gold span" in tab.finding
