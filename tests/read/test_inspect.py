"""`evalcore inspect` says how a file is read, and shows none of its text."""

import json

import pytest
from support import FIXTURES, cli, cli_json, read_json

import evalcore
from evalcore.read.options import Upload

FILES = FIXTURES / "ordinary-files"
CASES = read_json(FILES / "expected.json")


def test_predictions_with_named_fields():
    _, name, *flags = CASES["named-fields"]["args"]
    found = cli_json("inspect", FILES / "named-fields" / name, *flags[:-2])
    assert (found["side"], found["documents"], found["spans"]) == ("predictions", 2, 4)
    assert found["labels"] == {"NAME": 2, "PHONE": 1, "CITY": 1}
    assert found["fields"] == dict(flag.split("=") for flag in flags[1:-2:2])
    assert (found["ignored_fields"], found["scored_spans"]) == (["p"], 0)


def test_gold_is_checked_against_its_text():
    rows = "id;text;start;end;label;ward\na;Ruf Jürgen;4;10;NAME;x\nb;Ruf an;4;99;NAME;x\n"
    rows += "a;Ruf Jürgen;0;3;NAME;x\n"
    inspection = evalcore.inspect(Upload("a.csv", rows.encode("cp1252")))
    found = inspection.to_dict()
    assert (found["side"], found["format"], found["encoding"]) == ("gold", "table", "windows-1252")
    assert (found["documents"], found["labels"], found["ignored_fields"]) == (
        1,
        {"NAME": 2},
        ["ward"],
    )
    assert "line 3, document 'b': the span 4-99 is outside" in repr(inspection)


@pytest.mark.parametrize("name", CASES)
def test_counts_are_those_that_are_scored_and_no_text_is_shown(name):
    gold, predictions, *flags = CASES[name]["args"]
    expected = CASES[name]["expect"]
    for side, file, total in (
        ("gold", gold, "gt_total"),
        ("predictions", predictions, "pred_total"),
    ):
        own = [] if side == "gold" and "--field" in flags else flags
        found = cli_json("inspect", FILES / name / file, "--side", side, *own)
        assert found["documents"] == expected["documents"]
        assert found["spans"] == expected[f"micro.spans_overlap.{total}"]
        assert not any(word in json.dumps(found).lower() for word in ("quill", "norby", "555"))


@pytest.mark.parametrize(
    "source",
    [
        Upload("a.csv", b"id,start,end,entity\na,0,4,Zorb\na,9,12,quux\n"),
        [{"id": "a", "output": '[["name", "Zorb"], ["Quux", "city"]]'}],
        [{"id": "a", "output": '{"Zorb": ["NAME"]}'}],
    ],
)
def test_labels_that_may_be_text_are_only_counted(source):
    shown = repr(evalcore.inspect(source)).lower()
    assert "may be text" in shown and "zorb" not in shown and "quux" not in shown


def test_a_refusal_is_bad_input():
    result = cli("inspect", FILES / "named-fields/pred.jsonl")
    assert result.exit_code == 2 and "'payload.hits'" in result.stderr


def test_names_in_capitals_and_in_nested_keys_are_not_shown():
    records = [
        {
            "id": n,
            "entities": [{"start": 0, "end": len(name), "label": name.upper()}],
            "seen": {name: [0]},
        }
        for n, name in enumerate(["ida", "otto", "quill"])
    ]
    found = evalcore.inspect(records).to_dict()
    assert (found["spans"], found["labels"], found["ignored_fields"]) == (3, {}, [])
