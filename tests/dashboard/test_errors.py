"""The Errors page, and deciding on errors in a document."""

import shutil

import pytest
from support import DATA, needs_data, read_jsonl, record, scored, span, write_inputs, write_jsonl

from evalcore.dashboard.library import Library

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

TEXT = "Mr Quill met Zqx Lee at noon"


def served(folder, *inputs, **options):
    scored(*inputs, out=folder / "runs" / "run", **options)
    library = Library(folder / "runs")
    library.token = "token"
    return library


@pytest.fixture
def library(tmp_path):
    gold = [record(f"d{n}", [span(0, 8), span(13, 20)][: 1 + (n == 0)], TEXT) for n in range(3)]
    found = [span(3, 8), span(17, 20), span(24, 28, "TIME")]
    predictions = [record(f"d{n}", found if n == 0 else found[:1]) for n in range(3)]
    return served(tmp_path, *write_inputs(tmp_path, gold, predictions))


def everything(tab):
    return tab.text + "".join(table.value.to_csv() for table in tab.app.dataframe)


def test_strings_need_the_token_and_stay_out_of_the_url_and_downloads(visit, library):
    locked = visit("errors", library)
    assert locked.finding == "The most common kind of leak affects 4 NAME spans in 3 documents."
    assert "Each has 1-3 characters readable at the start" in locked.text
    assert "Zqx" not in everything(locked) and not locked.app.checkbox
    tab = visit("errors", library, token="token")
    assert tab.finding == "The most common leak is “Mr”: 3 NAME spans in 3 documents."
    assert (
        "would stop 2 documents from leaking. If this word is only a title" in tab.text
        and "Zqx" in everything(tab)
    )
    tab.set("text_input", "Other words", "Zqx")
    assert "Zqx" not in str(tab.app.query_params)
    downloads = [len(of.app.get("download_button")) for of in (locked, tab)]
    assert downloads[1] == downloads[0] - 2
    assert "Zqx" not in everything(visit("errors", library))  # nor from what the other tab cached
    assert "“noon”" in visit("errors", library, token="token", errors="masks").finding


def test_a_source_that_changes_gives_a_message_and_no_text(visit, library, tmp_path):
    tab = visit("errors", library, token="token")
    (tmp_path / "gold.jsonl").write_text("{}")
    assert "its digest differs" in tab.run().text
    assert "Zqx" not in everything(tab) and tab.finding.startswith("The most common kind of leak")


def test_ticking_a_word_makes_a_new_run_and_a_possible_name_needs_a_second_tick(visit, library):
    tab = visit("errors", library, token="token").set("text_input", "Other words", "Zqx")
    assert (
        "may be a name" in tab.text
        and tab.widget("button", "Ignore them in every run on this gold").disabled
    )
    tab.set("text_input", "Other words", "").set("checkbox", "Mr (3)", True)
    assert "may be a name" not in tab.text
    tab.click("Ignore them in every run on this gold")
    assert tab.finding.startswith("1 of 3 documents leaks")
    assert tab.go("errors").finding == "The most common leak is “Zqx”: 1 NAME span in 1 document."
    manifest = library.manifest("run-ignoring")
    assert manifest["rules"]["ignore_words"] == ["mr"]
    assert manifest["parent"] == library.manifest("run")["id"]


def test_words_are_ignored_in_every_run_on_the_gold_so_that_they_still_rank(
    visit, library, tmp_path
):
    other = write_jsonl(tmp_path / "b.jsonl", [record(f"d{n}", [span(13, 20)]) for n in range(3)])
    scored(tmp_path / "gold.jsonl", other, out=tmp_path / "runs" / "b")
    tab = visit("errors", library, token="token", run="run").set("checkbox", "Mr (3)", True)
    tab.click("Ignore them in every run on this gold").go("compare")
    assert tab.widget("selectbox", "Baseline").value == "b-ignoring"
    tab.click("See the ranking")
    assert tab.finding == "b-ignoring + run-ignoring leaks least: 0 of 3 documents."
    assert "left out" not in tab.text


def test_decisions_are_queued_undone_and_scored(visit, library, tmp_path):
    assert "Rescore" not in [b.label for b in visit("documents", library, doc="d0").app.button]
    tab = visit("documents", library, token="token", doc="d0", at="0")
    tab.click("Remove from the gold").click("Undo this")
    tab.click("Use the model's boundaries")
    other = visit("documents", library, token="token", doc="d0", at="24")
    other.click("Record").click("Rescore")
    (file,) = (tmp_path / "runs" / "corrections").glob("*.jsonl")
    lines = read_jsonl(file)
    assert [line["action"] for line in lines] == ["remove", "undo", "change", "add"]
    assert lines[2]["to"] == {"start": 3} and "Quill" not in file.read_text()
    counts = library.manifest("run-corrected")["corrections"]["counts"]
    assert counts == {"added": 1, "removed": 0, "changed": 1}
    assert other.widget("button", "Rescore").disabled
    assert "leaked spans fall from 4 to 3" in other.go("compare").text
    file.write_text("")
    assert "is gone or its lines were edited" in other.go("documents").text


def recorded(folder):
    (file,) = (folder / "corrections").glob("*.jsonl")
    return read_jsonl(file)


def test_changing_only_the_type_keeps_the_boundaries(visit, tmp_path):
    gold = [record("d", [span(0, 9), span(24, 28, "TIME")], TEXT)]
    library = served(tmp_path, *write_inputs(tmp_path, gold, [record("d", [span(3, 8)])]))
    tab = visit("documents", library, token="token", doc="d", at="0")
    tab.widget("selectbox", "Type of the span").select("TIME")
    assert "Recorded: wrong type" in tab.click("Record").text
    assert recorded(tmp_path / "runs")[0]["to"] == {"entity_type": "TIME"}
    assert tab.click("Rescore").finding.startswith("d leaks 6 characters")  # "Mr" and "noon"


def test_an_edited_missed_annotation_is_confirmed_and_cannot_be_added_twice(visit, library):
    tab = visit("documents", library, token="token", doc="d0", at="24")
    tab.widget("text_area", "Words that the gold should mark").set_value("at noon")
    assert "Recorded: missed annotation" in tab.click("Record").text
    assert "Record" not in [button.label for button in tab.app.button]
    assert [(line["start"], line["end"]) for line in recorded(library.store)] == [(21, 28)]


def test_a_span_that_both_sides_missed_can_be_added(visit, library):
    tab = visit("documents", library, token="token", doc="d1")
    assert "not in this document" in tab.set("text_input", "Words that the gold missed", "Ida").text
    tab.set("text_input", "Words that the gold missed", "Zqx Lee").click("Add")
    assert "now marked" in tab.text and "Add" not in [button.label for button in tab.app.button]
    assert tab.click("Rescore").finding.startswith("d1 leaks 8 characters")  # "Mr", "Zqx", "Lee"


@pytest.mark.parametrize("part", ["", "run-corrected"])
def test_corrections_in_a_copied_folder_leave_the_original_alone(visit, library, tmp_path, part):
    tab = visit("documents", library, token="token", doc="d0", at="0")
    tab.click("Remove from the gold").click("Rescore")
    shutil.copytree(library.store / part, tmp_path / "copy" / part)
    copy = Library(tmp_path / "copy")
    copy.token = "token"
    tab = visit("documents", copy, token="token", run="run-corrected", doc="d1")
    tab.click("Remove from the gold")
    assert (len(recorded(library.store)), len(recorded(copy.store))) == (1, 2)


def test_only_titles_and_ordinary_words_are_offered_to_ignore(visit, tmp_path):
    remainders = {
        "Mr Quill": 3,
        "no. 12345": 4,
        "España": 2,
        "Ann Lee": 4,
        "田中 太郎": 3,
        "12 Elm": 3,
        "ann@x.org": 4,
    }
    cases = [case for case in remainders.items() for _ in range(3)]
    gold = [
        record(f"d{n}", [span(0, len(quote))], f"{quote} Wrote")
        for n, (quote, _) in enumerate(cases)
    ]
    found = [record(f"d{n}", [span(start, len(quote))]) for n, (quote, start) in enumerate(cases)]
    tab = visit("errors", served(tmp_path, *write_inputs(tmp_path, gold, found)), token="token")
    assert {box.label for box in tab.app.checkbox} == {"Mr (3)", "no (3)", "Common titles"}


@needs_data
def test_titles_lead_the_leaks_of_persons_in_tab(visit, tmp_path):
    library = served(tmp_path, DATA / "tab" / "gold.jsonl", DATA / "tab" / "pred-presidio.jsonl")
    tab = visit("errors", library, token="token", error_type="PERSON")
    assert tab.finding.startswith("The most common leak is “Mr”: 149 PERSON spans")


def test_recall_breaks_down_by_a_property_of_the_span(visit, library):
    table = visit("recall", library, recall_by="length").app.dataframe[0].value
    assert dict(zip(table["group"], table["gold_spans"], strict=True)) == {"4-7": 1, "8-15": 3}
