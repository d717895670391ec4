"""A document's text is never stored as a label or a language."""

import pytest

from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


def test_a_placeholder_may_equal_its_label(read):
    gold = [{"id": 7, "text": "NAME", "entities": [span()]}]
    assert read(gold, gold).spans("gold") == {"7": [ZORB]}


def test_text_is_no_language(read):
    gold = [NOTE[0] | {"document_id": n, "lang": name} for n, name in [(7, "DE"), (8, TEXT)]]
    corpus = read(gold, NOTE)
    assert corpus.column("language") == ["de", "und"]
    assert corpus.reading.findings == {"texts_as_languages": 1}


@pytest.mark.parametrize(
    "rows",
    [
        ["7,0,4,zorb", "7,9,13,quux"],
        ["7,0,4,ZORB", "7,9,13,QUUX"],
        ["7,0,3,Zorb", "7,9,12,Quux"],
        ["7,1,5,Zorb", "7,5,12,met  quux"],
    ],
)
def test_text_is_no_label_in_any_case_or_a_little_beside_its_span(refusal, rows):
    assert "own text" in refusal(NOTE, upload("a.csv", "id,start,end,entity", *rows))


def test_placeholders_in_brackets_may_equal_their_labels(read):
    spans = [span(0, 6, entity_type="name"), span(7, 13, entity_type="CITY")]
    gold = [{"id": 7, "text": "[name] <CITY>", "entities": spans}]
    assert len(read(gold, gold).spans("gold")["7"]) == 2


@pytest.mark.parametrize("label", ["ida quill", "IDA QUILL"])
def test_one_name_in_every_row_is_no_label(refusal, label):
    gold = [{"id": n, "text": "Ida Quill is well.", "entities": []} for n in range(3)]
    rows = (f"{n},0,9,{label}" for n in range(3))
    assert "own text" in refusal(gold, upload("a.csv", "id,start,end,entity", *rows))
