"""A language model's answer is read whole, and its strings never become labels."""

import json

import pytest

import evalcore
from evalcore.read.schema import UNLOCATED

TEXT = "Zorb met Quux Vane"
ZORB, QUUX = (0, 4, "NAME"), (9, 18, "NAME")
BOTH = {"7": [ZORB, QUUX]}
SPANS = [{"start": a, "end": b, "label": label} for a, b, label in (ZORB, QUUX)]
GOLD = [{"id": 7, "text": TEXT, "entities": SPANS}]
QUOTED = [span | {"text": TEXT[span["start"] : span["end"]]} for span in SPANS]


@pytest.mark.parametrize(
    "answer",
    [
        '[["NAME", "Zorb"], ["NAME", "Quux Vane"]]',
        "Found: [('Zorb', 'NAME'), ('Quux Vane', 'NAME')]. Anything else?",
        '[["Zorb", 0, 3, "NAME"], ["Quux Vane", 1, 2, "NAME"]]',
        '{"Zorb": "NAME", "Quux Vane": "NAME", "SSN": "N/A", "has_pii": true}',
        '{"NAME": "Zorb"} and {"NAME": ["Quux Vane"], "AGE": null}',
        '```json\n{"NAME": ["Zorb"]}\n```\nand\n```\n{"NAME": ["Quux Vane"]}\n```',
        '{"result": {"found": [{"entity": "NAME", "word": "Zorb"}]}, "NAME": ["Quux Vane"]}',
        '{"entities": [{"pii_type": "NAME", "values": ["Zorb", "Quux Vane"]}]}',
        '{"NAME": [{"text": "Zorb"}, {"text": "Quux Vane"}]}',
        '{"Zorb": [0, 4, "NAME"], "Quux Vane": [9, 18, "NAME"]}',
        '{"text": ["Zorb", "Quux Vane"], "label": ["NAME", "NAME"]}',
        '[{"text": "Zorb", "type": "NAME", "confidence": "high"}, ["Quux Vane", "NAME", 0.9]]',
        json.dumps({"entities": json.dumps({"NAME": ["Zorb", "Quux Vane"]})}),
        {"message": {"tool_calls": [{"function": {"arguments": json.dumps(QUOTED)}}]}},
        {"choices": [{"index": 0, "message": {"content": '{"NAME": ["Zorb", "Quux Vane"]}'}}]},
    ],
)
def test_every_part_of_an_answer_is_read(read, answer):
    corpus = read(GOLD, [{"id": 7, "output": answer}])
    assert corpus.spans("predictions") == BOTH
    assert corpus.reading.findings.keys() <= {"located_strings", "corrected_offsets"}


@pytest.mark.parametrize(
    "answer", ['{"NAME": ["Zorb"]} {"NAME": ["Qu', '{"NAME": ["Zorb"], "note": "Also Quux Vane"}']
)
def test_a_part_that_is_not_read_is_said_aloud(read, answer):
    corpus = read(GOLD, [{"id": 7, "output": answer}])
    assert corpus.spans("predictions") == {"7": [ZORB]}
    assert corpus.reading.findings["partly_read_outputs"] == 1


def test_an_invented_string_of_a_pair_does_not_become_a_label(read):
    corpus = read(GOLD, [{"id": 7, "output": '[["NAME", "Blip Vane"], ["Blop", "NAME"]]'}])
    assert corpus.spans("predictions") == {"7": [(UNLOCATED, UNLOCATED, "NAME")] * 2}


@pytest.mark.parametrize(
    "answer",
    [
        {"Zorb": "Name", "Quux Vane": "Name"},
        [["Name", "Zorb"], ["Name", "Quux Vane"]],
        {"Zorb": {"type": "NAME"}, "Quux Vane": {"label": "NAME", "confidence": 0.9}},
        [{"content": "Zorb", "type": "NAME"}, {"entity_name": "Quux Vane", "entity_type": "NAME"}],
    ],
)
def test_the_strings_of_an_answer_never_become_its_labels(read, answer):
    spans = read(GOLD, [{"id": 7, "output": json.dumps(answer)}]).spans("predictions")["7"]
    assert [(a, b, label.upper()) for a, b, label in spans] == [ZORB, QUUX]


@pytest.mark.parametrize(
    "answer",
    [
        {"Zorb": ["Name"], "Quux Vane": ["NAME"], "City Hospital": ["ORG"]},
        {"NHC": ["NAME"], "Blip Vane": ["NAME"], "quux vane": ["person"]},
        [{"text": "NAME", "type": "NHC"}, {"text": "name", "type": "Zorb"}],
        [{"text": "Zorb", "type": "Quux Vane"}, {"text": "Quux Vane", "type": "friend of Zorb"}],
        [{"text": "Zorb", "type": "Vane, Quux"}, {"text": "NHC", "type": "a@b.org"}],
        {"Zorb": "Quux Vane"},
    ],
)
def test_a_label_that_is_a_piece_of_the_document_is_withheld(read, answer):
    gold = [GOLD[0] | {"text": f"{TEXT} at City Hospital. NAME: NHC"}]
    predictions = [{"id": 7, "output": json.dumps(answer)}]
    corpus = read(gold, predictions)
    assert set(corpus.spans("predictions", "label")["7"]) == {("UNLABELED",)}
    assert "may be a piece of the document" in corpus.warnings
    assert set(evalcore.inspect(predictions).to_dict()["labels"]) <= {"City Hospital"}


@pytest.mark.parametrize(
    "record",
    [
        {"entities": [SPANS[0] | {"label": "Name"}, SPANS[1] | {"label": "Quux Vane"}]},
        {"output": '[Zorb](Name) met <e type="friend of Zorb">Quux Vane</e>'},
    ],
)
def test_one_label_among_others_is_withheld(read, record):
    found = read(GOLD, [{"id": 7} | record]).spans("predictions")
    assert found == {"7": [(0, 4, "Name"), (9, 18, "UNLABELED")]}


@pytest.mark.parametrize("label", ["Name", "NHC", "PATIENT", "Beruf", "人名", "Date of birth"])
def test_a_type_may_be_a_word_of_the_document(read, label):
    gold = [GOLD[0] | {"text": f"{TEXT}. Name, NHC, PATIENT, beruf, Date of birth"}]
    corpus = read(gold, [{"id": 7, "output": json.dumps({label: ["Zorb"]})}])
    assert corpus.spans("predictions") == {"7": [(0, 4, label)]}


def test_the_answers_of_a_batch_job_pair_by_the_callers_id(read):
    text = json.dumps({"NAME": ["Zorb", "Quux Vane"]})
    body = {"choices": [{"index": 0, "message": {"content": text}}]}
    message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    for rest in (
        {"id": "batch_req_1", "response": {"body": body}},
        {"result": {"message": message}},
    ):
        assert read(GOLD, [{"custom_id": "7"} | rest]).spans("predictions") == BOTH


def test_a_second_string_in_a_span_of_an_answer_is_reported(read):
    answer = json.dumps({"name": "Zorb", "friend": "Quux Vane", "type": "NAME"})
    assert read(GOLD, [{"id": 7, "output": answer}]).reading.findings["partly_read_outputs"] == 1


def test_labels_that_quote_their_spans_after_a_type_are_refused(refusal):
    spans = [span | {"label": f"PER: {TEXT[span['start'] : span['end']]}"} for span in SPANS]
    assert "each span's own text" in refusal(GOLD, [{"id": 7, "entities": spans}])
