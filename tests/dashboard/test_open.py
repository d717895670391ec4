"""The Open page, and what the launcher makes of its paths."""

import re
import socket

import pytest
from click.testing import CliRunner
from support import FIXTURES, named_run, record, span, write_inputs

from evalcore.cli import main
from evalcore.dashboard.library import Library, library_for
from evalcore.evaluation import Run

SAMPLES = FIXTURES / "format-samples"
BOTH = b"Ida B-PER B-PER\nQuill I-PER O\nsat O O\n"


def upload(tab, gold, predictions):
    for label, path in (("Gold", gold), ("Predictions", predictions)):
        tab.widget("file_uploader", label).set_value((path.name, path.read_bytes(), "text/plain"))
    return tab.run()


def test_the_runs_of_a_folder_are_listed_even_beside_a_damaged_one(visit, demo, tmp_path):
    for name in ("broken", "whole"):
        Run(demo.run("demo-v1")).save(tmp_path / name)
    (tmp_path / "broken" / "manifest.json").write_text("{")
    tab = visit("open", library_for([str(tmp_path)], {}, {}))
    assert "is damaged" in tab.text
    tab.app.button(key="open:whole").click()
    assert tab.run().finding.startswith("56 of 600")


@pytest.mark.parametrize(
    ("button", "typed"), [("Score with this map", 8), ("Score without a map", 0)]
)
def test_a_suggested_label_map_applies_only_when_confirmed(visit, tmp_path, button, typed):
    library = library_for([str(tmp_path)], {}, {})
    tab = visit("open", library)
    upload(tab, SAMPLES / "cas-json" / "flat.zip", SAMPLES / "azure" / "utf16.json")
    assert "flat.zip (cas-json, utf16 offsets)" in tab.text
    assert "utf16.json (azure, utf16 offsets)" in tab.text
    suggested = tab.app.data_editor[0].value
    assert dict(zip(suggested["predicted_label"], suggested["gold_type"], strict=True)) == {
        "Address": "LOCATION",
        "Email": "EMAIL",
        "Person": "PERSON",
        "PhoneNumber": "PHONE",
    }
    assert tab.click(button).finding.startswith("0 of 3 documents leak")
    report = Run(library.run(library.names()[0])).evaluate().to_dict()
    assert report["micro"]["spans_typed"]["tp"] == typed
    assert [path.name for path in tmp_path.iterdir()] == ["utf16"]


def test_the_form_sets_the_levers_and_the_direct_types(visit, tmp_path):
    tags = [(0, 3, "B-NAME", 0.9), (4, 7, "O", 0.8), (8, 11, "O", 1.0)]
    tokens = [dict(zip(("start", "end", "label", "score"), tag, strict=True)) for tag in tags]
    gold = [record("a", [span(0, 7), span(8, 11)], "Ann Lee Ann")]
    library = Library(tmp_path / "runs")
    tab = visit("open", library)
    tab.set("number_input", "Near misses from", 0.0).set("checkbox", "Also mask repeats", True)
    tab.set("number_input", "Hold documents with a risk above", 0.2)
    tab.set("text_input", "Types that are direct identifiers", "NAME")
    upload(tab, *write_inputs(tmp_path, gold, [{"document_id": "a", "tokens": tokens}]))
    tab.click("Score")
    run = library.run("pred")
    assert (run.contract.near_misses, run.contract.repeats, run.contract.hold_above) == (
        0,
        True,
        0.2,
    )
    assert run.manifest["rules"]["direct"] == ["NAME"]


def test_a_bad_upload_gets_the_readers_message(visit):
    tab = upload(visit("open"), SAMPLES / "texts" / "doc-1.txt", SAMPLES / "azure" / "utf16.json")
    assert "its format was not recognised" in tab.text
    assert "Quill" not in tab.text


def test_fields_are_picked_and_the_reading_is_shown_before_scoring(visit, tmp_path):
    files, library = FIXTURES / "ordinary-files" / "named-fields", Library(tmp_path)
    tab = upload(visit("open", library), files / "gold.jsonl", files / "pred.jsonl")
    assert "gold.jsonl is read as gold in the format native: 2 documents and 4 spans" in tab.text
    assert "no record has a recognised span field" in tab.text
    named = {"id": "ref", "spans": "payload.hits", "start": "where.from", "end": "where.to"}
    for role, name in named.items():
        tab.app.selectbox(key=f"field:{role}:pred.jsonl").select(name)
    assert "Ignored: 'p'." in tab.run().text and "Quill" not in tab.text
    assert "'kind' was taken for the type" in tab.text
    tab.app.selectbox(key="field:type:pred.jsonl").select("kind")
    assert tab.run().click("Score").finding.startswith("0 of 2 documents leak")
    assert library.run("pred").manifest["rules"]["field"] == named | {"type": "kind"}


def give(tab, name="both.conll", content=BOTH, label="Gold"):
    return tab.set("file_uploader", label, (name, content, "text/plain"))


@pytest.mark.parametrize("label", ["Gold", "Predictions"])
def test_one_file_with_both_sides_is_scored(visit, tmp_path, label):
    tab = give(visit("open", Library(tmp_path)), label=label)
    assert tab.click("Score").finding.startswith("1 of 1 document leaks")


def test_one_file_with_one_side_asks_for_the_other(visit):
    assert "only one set of spans" in give(visit("open"), content=b"Ida B-PER\nsat O\n").text


def test_a_run_that_is_not_stored_says_so_and_can_still_be_stored(visit, tmp_path):
    library = Library(tmp_path)
    for store in (False, True, True):
        tab = give(visit("open", library))
        tab.widget("checkbox", "Store the run").set_value(store)
        tab.widget("text_input", "Name of the run").set_value("mine")
        assert ("Not stored" in tab.click("Score").text) != store
        assert len(list(tmp_path.iterdir())) == store
    assert library.names() == ["mine"]


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", "contracts", "taken"])
def test_a_bad_or_taken_name_is_refused_and_nothing_is_lost(visit, tmp_path, name):
    taken = named_run([0.5]).save(tmp_path / "runs" / "taken")
    tab = give(visit("open", Library(taken.parent)))
    tab.widget("text_input", "Name of the run").set_value(name)
    assert re.search("cannot name a run|Another run is called", tab.click("Score").text)
    assert [path.parent for path in tmp_path.rglob("manifest.json")] == [taken]
    tab.widget("text_input", "Name of the run").set_value("free")
    assert tab.click("Score").finding.startswith("1 of 1")


def test_an_uploads_text_takes_the_token(visit, tmp_path):
    library = Library(tmp_path)
    library.token = "secret"
    assert "Quill" not in give(visit("open", library)).click("Score").go("documents").text
    assert "Quill" in visit("documents", library, token="secret").text


def test_formats_are_chosen_from_a_list_and_remedies_name_controls(visit):
    tab = visit("open")
    assert {"brat", "conll"} <= set(tab.widget("selectbox", "Gold format").options)
    give(tab, content=b"Ida B-PER B-PER\nsat O O\nQuill B-PER I-PER\n")
    assert "“Stray I- tags: begin”" in tab.text
    assert "--" not in tab.text


def test_a_taken_port_is_refused_before_any_work():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["view", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "--port" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["no-such-place"], "does not exist"),
        (["--label-map", "map.json"], "GOLD and PREDICTIONS"),
        (["--source", "gold.jsonl"], "--show-text"),
        (["a", "b", "c", "--model-digest", "d"], "cannot name several models"),
    ],
)
def test_bad_arguments_start_no_server(arguments, said):
    result = CliRunner().invoke(main, ["view", *arguments])
    assert result.exit_code == 2
    assert said in result.stderr
