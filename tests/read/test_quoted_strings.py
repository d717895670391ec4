"""Spans that are given as strings or with quotes are found in the text."""

import json

import pytest

from evalcore.read.schema import UNLOCATED

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


@pytest.mark.parametrize(
    ("text", "string", "found"),
    [
        ("Ann, Anna and Ann", "Ann", [(0, 3), (14, 17)]),
        ("Annual", "Ann", [(UNLOCATED, UNLOCATED)]),
        ("to ZORB\r\n Quux.", "Zorb Quux", [(3, 14)]),
        ("Rene\u0301 left", "René", [(0, 5)]),
        ("Rene\u0301 left", "Rene", [(UNLOCATED, UNLOCATED)]),
        ("我叫王鑫。", "王鑫", [(2, 4)]),
    ],
)
def test_strings_are_located(read, text, string, found):
    answer = f"Here it is: {json.dumps({'NAME': [string]})}. Anything else?"
    corpus = read([record(7, text=text)], [{"document_id": 7, "output": answer}])
    assert corpus.spans("predictions", "start", "end")["7"] == found


def test_quotes_show_whether_a_byte_order_mark_is_counted(read):
    gold = [record(7, span(1, 5, text="Zorb"), text="\ufeff" + TEXT)]
    corpus = read(gold, [record(7, span(text="Zorb"))])
    assert corpus.spans("gold") == corpus.spans("predictions") == {"7": [(1, 5, "NAME")]}
    assert corpus.reading.findings == {"uncounted_byte_order_marks": 1}


@pytest.mark.parametrize(
    ("answer", "spans"),
    [
        ('{"text": "Zorb", "type": "NAME"}\n{"text": "Quux", "type": "NAME"}', [ZORB, QUUX]),
        ('<think>Is it ["Quux"]?</think>{"NAME": ["Zorb"]}', [ZORB]),
        ('{"Zorb": ["NAME"]}', [(UNLOCATED, UNLOCATED, "UNLABELED")]),
        ('{"Zorb": ["name"]}', [(UNLOCATED, UNLOCATED, "UNLABELED")]),
    ],
)
def test_model_answers(read, answer, spans):
    assert read(NOTE, [{"id": 7, "output": answer}]).spans("predictions") == {"7": spans}
