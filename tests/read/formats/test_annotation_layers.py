"""The layers and regions of annotation tools are chosen, not guessed."""

import json

from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


GOLD = [record(7, span(), span(9, 13), text=TEXT), record("b", text="Nothing")]
NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


def test_cas_layers_and_features_are_chosen_not_guessed(read, refusal):
    structures = [
        {"%ID": 1, "%TYPE": "uima.cas.Sofa", "sofaString": TEXT},
        {"%TYPE": "webanno.custom.PHI", "@sofa": 1, "end": 4, "sort": "NAME", "note": "x"},
        {"%TYPE": "webanno.custom.Verb", "@sofa": 1, "begin": 5, "end": 8},
    ]
    cas = Upload("7.json", json.dumps({"%FEATURE_STRUCTURES": structures}).encode())
    assert "'webanno.custom.PHI', 'webanno.custom.Verb'" in refusal(cas, GOLD[:1])
    assert "'note', 'sort'" in refusal(cas, GOLD[:1], layer="PHI")
    assert read(cas, GOLD[:1], layer="PHI:sort").spans("gold") == {"7": [(0, 4, "NAME")]}


def test_spacy_span_groups(read, refusal):
    docs = [{"id": 7, "text": TEXT, "tokens": [], "spans": {"a": [span()], "b": [span(9, 13)]}}]
    assert "--layer" in refusal(docs, GOLD[:1])
    assert read(docs, GOLD[:1], layer="b").spans("gold") == {"7": [(9, 13, "NAME")]}


def test_label_studio_regions_without_labels_count_once(read):
    values = [
        {"start": 0, "end": 4, "labels": ["NAME"]},
        {"start": 0, "end": 4, "choices": ["sure"]},
        {"start": 9, "end": 13, "taxonomy": [["NAME"]]},
    ]
    results = [{"type": list(value)[-1], "value": value} for value in values]
    full = {"id": 7, "data": {"text": TEXT}, "annotations": [{"result": results}]}
    flat = {"id": 7, "text": TEXT, "annotation_id": 1, "annotator": 1, "ner": values}
    for task in (full, flat):
        assert read([task], NOTE).spans("gold") == {"7": [ZORB, (9, 13, "UNLABELED")]}


def test_one_spacy_layer_serves_every_document(read, refusal):
    docs = [
        {"id": name, "text": TEXT, "ents": ents, "spans": {"sc": [span(9, 13)]}}
        for name, ents in [(8, []), (7, [span()])]
    ]
    corpus = read(docs, NOTE)
    assert corpus.spans("gold") == {"8": [], "7": [ZORB]}
    assert corpus.reading.findings == {"unread_span_groups": 2}
    assert "Choose one with --layer" in refusal(docs, NOTE, layer="cs")
