"""The Open page, and what the launcher makes of its paths."""

import socket

import pytest
from click.testing import CliRunner
from support import FIXTURES

from evalcore.cli import main
from evalcore.dashboard.library import library_for

SAMPLES = FIXTURES / "format-samples"


def upload(tab, gold, predictions):
    for label, path in (("Gold", gold), ("Predictions", predictions)):
        tab.widget("file_uploader", label).set_value((path.name, path.read_bytes(), "text/plain"))
    return tab.run()


def test_the_runs_of_a_folder_are_listed_even_beside_a_damaged_one(visit, demo, tmp_path):
    for name in ("broken", "whole"):
        demo.run("demo-v1").save(tmp_path / name)
    (tmp_path / "broken" / "manifest.json").write_text("{")
    tab = visit("open", library_for([str(tmp_path)], {}, {}))
    assert tab.finding.startswith("2 runs to open")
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
    report = library.run(library.names()[0]).evaluate().to_dict()
    assert report["micro"]["spans_typed"]["tp"] == typed
    assert not list(tmp_path.iterdir())


def test_a_bad_upload_gets_the_readers_message(visit):
    tab = upload(visit("open"), SAMPLES / "cas-xmi" / "doc-1.xmi", SAMPLES / "azure" / "utf16.json")
    assert "XMI" in tab.text
    assert "Quill" not in tab.text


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
        (["a", "b", "c"], "two paths at most"),
    ],
)
def test_bad_arguments_start_no_server(arguments, said):
    result = CliRunner().invoke(main, ["view", *arguments])
    assert result.exit_code == 2
    assert said in result.stderr
