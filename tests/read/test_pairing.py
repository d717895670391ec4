"""Predictions are paired with the right gold documents."""

import pytest

from evalcore.read.findings import FINDINGS

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")
BOTH = {"7": [(0, 4, "NAME"), (9, 13, "NAME")], "b": []}


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


GOLD = [record(7, span(), span(9, 13), text=TEXT), record("b", text="Nothing")]
NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


def test_ids_pair_in_any_order_and_spelling(read):
    corpus = read(
        GOLD, [{"document_id": "b", "entities": None}, record(7.0, span(0.0, "4"), span(9, 13))]
    )
    assert corpus.spans("predictions") == BOTH
    assert (corpus.reading.pairing, corpus.reading.warnings) == ("id", [])
    assert read(GOLD, [record("b")]).column("predicted") == [False, True]


def test_unknown_documents(read, refusal):
    predictions = [record(7), record("z", span(), span(1, 2))]
    assert "record 2, document 'z'" in refusal(GOLD, predictions)
    reading = read(GOLD, predictions, ignore_unknown_documents=True).reading
    assert reading.findings == {"unknown_documents": 1}
    assert reading.predictions_set_aside == {"in_unknown_documents": 2}
    assert {*reading.findings, *reading.predictions_set_aside} <= set(FINDINGS)
    assert "No id is on both" in refusal(GOLD, predictions[1:], ignore_unknown_documents=True)


def test_rejected_rows_are_not_clean_documents(read):
    gold = [
        {"meta": {"document_id": 7}, "text": TEXT, "spans": [span()], "answer": "reject"},
        {"meta": {"document_id": "b"}, "text": "Nothing", "answer": "accept"},
    ]
    corpus = read(gold, [record(7, span()), record("b")])
    assert list(corpus.documents) == ["b"]
    assert corpus.reading.predictions_set_aside == {"in_unannotated_documents": 1}


def test_documents_that_a_service_failed_on_have_no_record(read):
    found = {"id": "b", "entities": [{"offset": 0, "length": 2, "category": "X", "text": "No"}]}
    response = {"results": {"documents": [found], "errors": [{"id": "7", "error": {"code": 1}}]}}
    assert read(GOLD, response).column("predicted") == [False, True]


def test_nemotron_ids_take_the_locale_where_they_repeat(read):
    rows = [
        {"uid": "u", "locale": place, "text": TEXT, "spans": str([span()])}
        for place in ("us", "intl")
    ]
    assert list(read(rows, rows).documents) == ["u:us", "u:intl"]


def test_comprehend_lines_pair_by_their_number(read):
    entity = {"BeginOffset": 9, "EndOffset": 13, "Type": "NAME"}
    job = [
        {"File": "a.txt", "Line": 1, "Entities": []},
        {"File": "a.txt", "Line": 0, "Entities": [entity]},
    ]
    assert read(GOLD, job).spans("predictions") == {"7": [(9, 13, "NAME")], "b": []}


def test_texts_that_pair_by_order_are_said_aloud(read):
    gold, texts = [{"entities": [span()]}] * 2, {"a": TEXT, "b": TEXT}
    assert read(gold, gold, texts=texts).reading.findings == {"texts_by_order": 2}


@pytest.mark.parametrize("name", ["note_id", "documentId"])
def test_other_names_for_the_id_still_pair_by_it(read, name):
    gold = [*NOTE, NOTE[0] | {"document_id": 8}]
    corpus = read(gold, [{name: 8, "entities": [span()]}, {name: 7, "entities": []}])
    assert corpus.spans("predictions") == {"7": [], "8": [ZORB]}
