"""A refusal names the cause and the place, and never quotes a document."""

import json

import pytest
from support import write_jsonl

from evalcore.read import batches
from evalcore.read.options import Upload

TEXT = "Zorb met Quux"


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


GOLD = [record(7, span(), span(9, 13), text=TEXT), record("b", text="Nothing")]
TABLES = {
    "spaced": "doc, start, end, type, score, text\n7, 0, 4, NAME, 0.5, Zorb\n7, 9, 13, NAME, , ",
    "plain": "document_id,start,end,entity_type,score\n7,0,4,NAME,0.5\n7,9,13,NAME,\n",
    "spreadsheet": "Export;;;;\r\n\r\nDoc ID;Begin;END;Label;Confidence\r\n"
    "7;0,0;4;NAME;0,5\r\n;;;;\r\n7;9;13; NAME;",
    "quotes": "file\tstart\tlength\ttype\tscore\ttext\n"
    "7.txt\t0\t4\tNAME\t.5\tZorb\n7.txt\t9\t4\tNAME\t\tQuux\n",
    "whole text": f"id,text,start,end,label,score\n7,{TEXT},0,4,NAME,0.5\n"
    f"b,Nothing,,,,\n7,{TEXT},9,13,NAME,\n",
}
NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


IN_CELL = {"codepointRange": {"end": "2"}, "contentLocations": [{"recordLocation": {"row": 1}}]}


@pytest.mark.parametrize(
    ("gold", "predictions", "words"),
    [
        ([*GOLD, GOLD[0]], [record(7)], "record 3, document '7': this id is repeated"),
        (GOLD, [record(7), record("7")], "repeated"),
        ([], [record(7)], "empty"),
        (GOLD, [record(7, span(score=1.5))], "between 0 and 1"),
        (GOLD, [record(7, span(score=float("nan")))], "between 0 and 1"),
        (GOLD, [record(7, span(4, 2))], "4-2 ends before it starts"),
        (GOLD, [record(7, span(9, 14))], "9-14 is outside"),
        (GOLD, [record(7, span(-1, 4))], "whole numbers"),
        (GOLD, [record(7, span(0.5, 4))], "whole numbers"),
        (GOLD, [record(7, span(True, 4))], "not a number"),
        (GOLD, [record(7, span(0, 3, text="Zorb"))], "--offset-unit inclusive-end"),
        (GOLD, [record(7, span(text="Quux"))], "No other offset unit"),
        (GOLD, [record(7, span(masked="Zorb"))], "true or false"),
        (GOLD, [record(7, text=TEXT + " ")], "text differs"),
        (GOLD, [record(7), {"entities": []}], "only some records have an id"),
        (GOLD, [{"document_id": 7, "found": [span()]}], "no record has a recognised span field"),
        (GOLD, [record(7, {"from": 0, "to": 3, "text": "Zorb"})], "start=from --field end=to"),
        (GOLD, [record(7, {"text": "Zorb"}, span())], "--format llm"),
        (GOLD, [[span(0, 99)]], "counts must be equal"),
        ([{"text": TEXT, "entities": []}] * 2, [record(2), record(1)], "out of order"),
        ([record(7, span(score=0.5))], GOLD, "swap"),
        (GOLD, None, "second input"),
        ("no/such.jsonl", GOLD, "no such file"),
        (json.dumps(GOLD), GOLD, "not a file's content"),
        (Upload("a.jsonl", b'{"entities": []}\n{"text": "Zorb\n'), GOLD, "a.jsonl, line 2"),
        (
            Upload("a.jsonl", b'{"entities": []}\n{"text": "Zorb\xe9"}\n'),
            GOLD,
            "line 2: this is not valid UTF-8",
        ),
        (Upload("a.json", b"[" * 100_000), GOLD, "nested too deeply"),
        (Upload("a.xml", b'<!DOCTYPE a [<!ENTITY b "Zorb">]><a>&b;</a>'), GOLD, "never expanded"),
        (Upload("a.txt", TEXT.encode()), GOLD, "not recognised"),
    ],
)
def test_refusals_name_the_cause_and_never_the_text(refusal, gold, predictions, words):
    message = refusal(gold, predictions)
    assert words in message
    assert "Zorb" not in message and "Quux" not in message


@pytest.mark.parametrize("option", ["format", "gold_offset_unit", "scheme", "overlap", "unscored"])
def test_unknown_option_values(refusal, option):
    assert f"--{option.replace('_', '-')} cannot be 'x'" in refusal(GOLD, GOLD, **{option: "x"})


def test_a_late_error_names_its_line(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 500)
    records = [record(n, span(0, 99 if n == 40 else 4), text=TEXT) for n in range(50)]
    path = write_jsonl(tmp_path / "gold.jsonl", records)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n\n"))
    assert "gold.jsonl, line 81, document '40'" in refusal(path, [record(0)])


def test_a_unit_must_fit_the_whole_file(refusal, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)
    gold = [
        record(n, span(start, start + 4, text="Zorb"), text="😀 Zorb")
        for n, start in enumerate([3, 2])
    ]
    assert "--gold-offset-unit utf16" in refusal(gold[:1], [record(0)])
    assert "No other offset unit" in refusal(gold, [record(0)])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("7,9,13,NAME,0,5", "6 cells"),
        ("7,9,1.013,NAME,", "thousands"),
        ("7,9,14,NAME,", "outside"),
        (",9,13,NAME,", "empty"),
    ],
)
def test_bad_rows_name_their_line(refusal, row, words):
    message = refusal(GOLD, Upload("a.csv", (TABLES["plain"] + row).encode()))
    assert "a.csv, line 4" in message and words in message


@pytest.mark.parametrize(
    ("predictions", "words"),
    [
        ([{"id": 7, "result": [span()]}], "no record has a recognised span field"),
        ([{"id": 7, "result": {"findings": [{"location": IN_CELL}]}}], "table's cell"),
        (
            [NOTE[0], {"id": 8, "entities": {"start": [0, 9], "end": [4]}}],
            "differ in length",
        ),
        ([{"id": 7, "tokens": [{"start": 0, "end": 4, "label": "LABEL_0"}]}], "needs a tag"),
        (upload("a.csv", "id,start,end,entity", "7,0,4,Zorb", "7,9,13,Quux"), "own text"),
        ([{"id": 7, "entities": [[0, 4, "Zorb"]]}], "own text"),
        (upload("a.csv", "document,start,end,label", f"{TEXT},0,4,NAME"), "may hold the text"),
        (
            {"train": [NOTE[0] | {"document_id": 8}], "test": NOTE},
            "no record has a recognised",
        ),
        ({TEXT: [[0, 4, "NAME"]]}, "may be texts"),
        (upload("a.txt", "B-NAME Zorb", "O O", "B-NAME Quux"), "not recognised"),
        (upload("a.csv", "sent_id,word,tag", "7,,B-NAME"), "column of tokens is empty"),
        (upload("a.csv", "file,start,end", "a/7.txt,0,4", "b\\7.txt,9,13"), "id is repeated"),
        (upload("a.csv", "id,start,end,rater", "7,0,4,a", "7,9,13,b"), "never pooled"),
        (upload("a.csv", "id,start,end,mention", "7,0,4,Zorb", "7,,,Quux"), "start is missing"),
    ],
)
def test_refusals(refusal, predictions, words):
    message = refusal(NOTE, predictions)
    assert words in message
    assert "Zorb" not in message and "Quux" not in message
