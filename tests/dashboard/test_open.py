"""The Open page, and what the launcher makes of its paths."""

import re
import socket

import pytest
from click.testing import CliRunner
from support import FIXTURES, named_run, record, scored, span, write_inputs, write_jsonl

from evalcore.cli import main
from evalcore.dashboard.library import Library, library_for
from evalcore.evaluation import Run, unwrap

SAMPLES = FIXTURES / "format-samples"
BOTH = b"Ida B-PER B-PER\nQuill I-PER O\nsat O O\n"


def upload(tab, gold, *predictions):
    files = [(path.name, path.read_bytes(), "text/plain") for path in (gold, *predictions)]
    tab.widget("file_uploader", "Gold").set_value(files[0])
    return tab.set("file_uploader", "Predictions", files[1:])


def test_the_runs_of_a_folder_are_listed_even_beside_a_damaged_one(visit, demo, tmp_path):
    for name in ("broken", "whole"):
        Run(demo.run("demo-v1")).save(tmp_path / name)
    (tmp_path / "broken" / "manifest.json").write_text("{")
    tab = visit("open", library_for([str(tmp_path)], {}, {}))
    assert "is damaged" in tab.text
    tab.app.button(key="open:whole").click()
    assert tab.run().finding.startswith("56 of 600")


@pytest.mark.parametrize(("use_map", "typed"), [(True, 8), (False, 0)])
def test_a_suggested_label_map_applies_only_when_confirmed(visit, tmp_path, use_map, typed):
    library = library_for([str(tmp_path)], {}, {})
    tab = visit("open", library)
    upload(tab, SAMPLES / "cas-json" / "flat.zip", SAMPLES / "azure" / "utf16.json")
    assert "flat.zip is read as gold in the format cas-json" in tab.text
    assert "utf16.json is read as predictions in the format azure" in tab.text
    suggested = tab.app.data_editor[0].value
    assert dict(zip(suggested["predicted_label"], suggested["gold_type"], strict=True)) == {
        "Address": "LOCATION",
        "Email": "EMAIL",
        "Person": "PERSON",
        "PhoneNumber": "PHONE",
    }
    tab.widget("checkbox", "Map the labels as shown below").set_value(use_map)
    assert tab.click("Score").finding.startswith("0 of 3 documents leak")
    report = Run(library.run(library.names()[0])).evaluate().to_dict()
    assert report["micro"]["spans_typed"]["tp"] == typed
    assert [path.name for path in tmp_path.iterdir()] == ["utf16"]


def test_the_form_sets_the_levers_and_the_direct_types(visit, tmp_path):
    tags = [(0, 3, "B-NAME", 0.9), (4, 7, "O", 0.8), (8, 11, "O", 1.0)]
    tokens = [dict(zip(("start", "end", "label", "score"), tag, strict=True)) for tag in tags]
    gold = [record("a", [span(0, 7), span(8, 11)], "Ann Lee Ann")]
    library = Library(tmp_path / "runs")
    tab = visit("open", library)
    tab.set("number_input", "Near misses from", 0.0).set("checkbox", "Also predict repeats", True)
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
        tab.app.selectbox(key=f"field:{role}:pred").select(name)
    assert "Ignored: 'p'." in tab.run().text and "Quill" not in tab.text
    assert "'kind' was taken for the type" in tab.text
    tab.app.selectbox(key="field:type:pred").select("kind")
    assert tab.run().click("Score").finding.startswith("0 of 2 documents leak")
    assert library.run("pred").manifest["rules"]["field"] == named | {"type": "kind"}


def give(tab, name="both.conll", content=BOTH, label="Gold"):
    file = (name, content, "text/plain")
    return tab.set("file_uploader", label, file if label == "Gold" else [file])


@pytest.mark.parametrize("label", ["Gold", "Predictions"])
def test_one_file_with_both_sides_is_scored(visit, tmp_path, label):
    tab = give(visit("open", Library(tmp_path)), label=label)
    assert tab.click("Score").finding.startswith("1 of 1 document leaks")


def test_one_file_with_one_side_asks_for_the_other(visit):
    for label, said in (("Gold", "Now add the predictions"), ("Predictions", "one set of spans")):
        assert said in give(visit("open"), content=b"Ida B-PER\nsat O\n", label=label).text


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


@pytest.mark.parametrize("token", [None, "secret"])
def test_an_uploads_text_is_shown_to_its_uploader_and_others_need_the_token(visit, tmp_path, token):
    library = Library(tmp_path)
    library.token = token
    tab = give(visit("open", library)).click("Score").go("documents")
    assert "Quill" in tab.text
    (secret,) = library.upload_secrets.values()
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*.*"))
    assert secret not in str(tab.app.query_params) and secret.encode() not in stored
    other = visit("documents", library)
    assert "Quill" not in other.text and secret not in other.markup
    assert "Or reuse a gold" not in [box.label for box in other.go("open").app.selectbox]
    assert ("Quill" in visit("documents", library, token="secret").text) == bool(token)


def test_uploading_one_gold_unlocks_no_other(visit, tmp_path):
    library = Library(tmp_path)
    give(visit("open", library)).click("Score")
    tab = give(visit("open", library), "mine.conll", BOTH.replace(b"Quill", b"Other")).click(
        "Score"
    )
    assert "Quill" not in tab.set("selectbox", "Run", "both").go("documents").text


@pytest.fixture
def files(tmp_path):
    """A gold and three models. Each leaves "Mr" readable, and finds one name or none."""
    gold = [record("d", [span(0, 8), span(13, 16), span(21, 24)], "Mr Quill met Zqx and Bob")]
    found = {"a": [span(3, 8)], "b": [span(13, 16, "PER")], "c": [span(21, 24)]}
    return [write_jsonl(tmp_path / "gold.jsonl", gold)] + [
        write_jsonl(tmp_path / f"{name}.jsonl", [record("d", spans)])
        for name, spans in found.items()
    ]


def test_several_predictions_are_scored_at_once_and_ranked(visit, files, tmp_path):
    library = Library(tmp_path / "runs")
    tab = upload(visit("open", library), *files)
    tab.app.text_input(key="name:b").set_value("a")
    assert "same name" in tab.click("Score").text and not library.names()
    tab.app.text_input(key="name:b").set_value("second")
    assert tab.click("Score").finding.startswith("c + second leaks least: 1 span")
    maps = {name: run["rules"]["label_map"] for name, run in library.manifests().items()}
    assert maps == {"a": {}, "c": {}, "second": {"per": "NAME"}}


def test_one_unreadable_file_among_several_is_named_and_nothing_is_stored(visit, files, tmp_path):
    files[2].write_text("{")
    tab = upload(visit("open", Library(tmp_path / "runs")), *files)
    assert "For 'b':" in tab.text and "Score" not in [button.label for button in tab.app.button]


def test_a_later_upload_reuses_the_gold_with_its_ignored_words_and_corrections(
    visit, files, tmp_path
):
    library = Library(tmp_path / "runs")
    tab = upload(visit("open", library), *files[:3]).click("Score").go("errors")
    tab.set("checkbox", "Mr (1)", True).click("Ignore them in every run on this gold")
    tab.app.query_params["at"] = "21"
    tab.go("documents").click("Remove from the gold").click("Rescore").go("open")
    assert library.current_names() == ["a-corrected", "b-corrected"]
    tab.widget("selectbox", "Or reuse a gold").select_index(0)
    tab.set("file_uploader", "Predictions", [("c.jsonl", files[3].read_bytes(), "text/plain")])
    assert tab.widget("checkbox", "Use this gold's 1 ignored word and corrections").value
    tab.click("Score")
    for name in ("a-corrected", "b-corrected", "c"):
        manifest = library.manifest(name)
        assert manifest["rules"]["ignore_words"] == ["mr"]
        assert manifest["corrections"]["counts"]["removed"] == 1
    ranking = visit("compare", library, comparing="ranking")
    assert ranking.finding == "a-corrected + b-corrected leaks least: 0 of 1 document."
    assert "left out" not in ranking.text


def test_a_reused_gold_does_not_drop_a_label_that_was_dropped_for_another_model(
    visit, files, tmp_path
):
    scored(files[0], files[2], label_map={"PER": None}, out=tmp_path / "runs" / "earlier")
    library = Library(tmp_path / "runs")
    library.token = "token"
    tab = visit("open", library, token="token")
    tab.widget("selectbox", "Or reuse a gold").select_index(0)
    tab.set("file_uploader", "Predictions", [("b.jsonl", files[2].read_bytes(), "text/plain")])
    tab.click("Score")
    assert library.manifest("b")["rules"]["label_map"] == {"per": "NAME"}


def test_attached_files_serve_every_run_made_from_them_after_a_restart(visit, files, tmp_path):
    tab = upload(visit("open", Library(tmp_path / "runs")), *files[:3]).click("Score").go("errors")
    tab.set("checkbox", "Mr (1)", True).click("Ignore them in every run on this gold")
    tab = visit("documents", Library(tmp_path / "runs"), run="b-ignoring")
    label, gold = "Attach the original files", files[0].read_bytes()
    tab.set("file_uploader", label, [("gold.jsonl", gold.replace(b"Bob", b"Rob"), "text/plain")])
    assert "No run was scored on" in tab.text and "Quill" not in tab.text
    assert "Quill" in tab.set("file_uploader", label, [("renamed.jsonl", gold, "text/plain")]).text
    assert "Quill" in tab.set("selectbox", "Run", "a-ignoring").text


def test_nothing_made_from_an_unstored_run_is_written_to_disk(visit, files, tmp_path):
    library = Library(tmp_path / "runs")
    tab = upload(visit("open", library), files[0], *files[2:])
    tab.widget("checkbox", "Store the run").set_value(False)
    tab.click("Score").click("See its results").go("documents")
    tab.click("Remove from the gold").click("Rescore")
    assert library.current_names() == ["b-corrected", "c-corrected", "b + c-corrected"]
    assert "Not stored" in tab.text and not library.store.exists()


def test_runs_are_renamed_and_removed_with_undo(visit, tmp_path):
    run_id = named_run([0.5], out=tmp_path / "one").id
    named_run([None], out=tmp_path / "two")
    library = Library(tmp_path)
    tab = visit("open", library)
    for new_name, names in (
        ("two", ["one", "two"]),
        ("../up", ["one", "two"]),
        ("1", ["1", "two"]),
    ):
        tab.app.text_input(key="new_name:one").set_value(new_name)
        tab.app.button(key="renamed:one").click()
        tab.run()
        assert library.names() == names
    tab.click("Undo").app.button(key="remove:one").click()
    assert "'one' was removed" in tab.run().text and library.names() == ["two"]
    tab.click("Undo").app.button(key="remove:one").click()
    tab.run()

    named_run([0.1], out=tmp_path / "one")
    restarted = Library(tmp_path)
    visit("open", restarted, show="removed").click("Restore")
    assert restarted.run("one-2").id == run_id and not restarted.removed()


def test_a_link_follows_its_run_when_another_run_takes_the_old_name(visit, tmp_path):
    named_run([0.5, 0.5], out=tmp_path / "best")
    named_run([None, None], out=tmp_path / "other")
    library = Library(tmp_path)
    link = dict(visit("leakage", library, run="best").app.query_params)
    assert visit("leakage", library, **link | {"run": "other"}).finding.startswith("2 of 2")
    library.rename("best", "old")
    library.rename("other", "best")
    tab = visit("leakage", library, **link)
    assert tab.finding.startswith("0 of 2") and tab.widget("selectbox", "Run").value == "old"
    assert "renamed" in tab.app.toast[0].value
    assert tab.set("selectbox", "Run", "best").finding.startswith("2 of 2")


def test_a_removed_demo_runs_name_does_not_make_an_upload_public():
    library = Library()
    library.synthetic.add(library.add("demo", unwrap(named_run([0.5]))))
    place = library.remove("demo")
    assert not library.synthetic
    library.restore(place)
    assert library.synthetic == {"demo"}


def test_the_form_sets_the_task_and_then_never_speaks_of_leaks(visit, files, tmp_path):
    library = Library(tmp_path / "runs")
    tab = upload(visit("open", library).set("radio", "Task", "extraction"), *files)
    said = [
        tab.text,
        *(
            f"{w.label} {w.help}"
            for w in (*tab.app.checkbox, *tab.app.text_input, *tab.app.number_input)
        ),
    ]
    said.append(tab.click("Score").text)
    assert "has the fewest wrong documents" in tab.finding
    for pane in ("two", "history"):
        said.append(visit("compare", library, comparing=pane).text)
    said.append(visit("compare", library, comparing="history", followed=["a", "b"]).text)
    assert not re.search("(?i)leak|mask|over-redact", " ".join(said))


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
