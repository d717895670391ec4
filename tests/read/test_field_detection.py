"""The right fields are read, and doubtful ones get a warning."""

import pytest

from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")
BOTH = {"7": [(0, 4, "NAME"), (9, 13, "NAME")], "b": []}


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


GOLD = [record(7, span(), span(9, 13), text=TEXT), record("b", text="Nothing")]
NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]
WORDS = {"id": 7, "tokens": TEXT.split()}


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


def test_document_fields(read):
    metadata = {"ward": 3.0, "urgent": True, "day": "2020-01-01", "list": [1], "none": None}
    gold = [record(n, text="\ud83d\ude00", language=language, metadata=metadata)
            for n, language in enumerate(["DE", "de_DE", "German", None])]  # fmt: skip
    corpus = read(gold, [record(0, processing_ms=1.5, token_count=9)])
    assert corpus.column("language") == ["de", "de", "de", "und"]
    assert corpus.column("metadata")[0] == {"ward": "3", "urgent": "true", "day": "2020-01-01"}
    assert corpus.column("text")[0] == "\ufffd\ufffd"
    assert corpus.column("measures")[:2] == [("1.5", "9.0"), ("nan", "nan")]


def test_gaps_in_the_gold_are_counted(read):
    gold = [record(7, {"start": 0, "end": 4}, text=TEXT), {"document_id": "b", "text": "x"}]
    corpus = read(gold, [record(7)])
    assert corpus.spans("gold")["7"] == [(0, 4, "UNLABELED")]
    assert corpus.reading.findings == {
        "unlabeled_spans": 1,
        "records_without_spans_field": 1,
        "gold_without_span_list": 1,
    }


@pytest.mark.parametrize("field", ["predictions", "pred_entities"])
def test_predictions_added_to_the_golds_records(read, field):
    both = [GOLD[1] | {field: [span(0, 2)]}, GOLD[0] | {field: []}]
    for corpus in (read(both), read(GOLD, both)):
        assert corpus.spans("gold") == BOTH
        assert corpus.spans("predictions") == {"7": [], "b": [(0, 2, "NAME")]}
    tagged = read([{"id": 1, "tokens": ["a", "b"], "ner_tags": ["B-X", "O"], field: ["O", "B-X"]}])
    assert tagged.spans("gold") == {"1": [(0, 1, "X")]}
    assert tagged.spans("predictions") == {"1": [(2, 3, "X")]}


def test_likely_mix_ups_get_a_warning(read):
    assert "first input" in read([record(7, span(score=0.5), text=TEXT)], GOLD[:1]).warnings
    assert "copy of the gold" in read(GOLD, [GOLD[0] | {"output": "[]"}]).warnings


@pytest.mark.parametrize(
    "fields",
    [
        {"gold": [span()], "predictions": [span(9, 13)]},
        {"true_spans": [span()], "entities": [span(9, 13)]},
        {"entities": [span()], "prediction": [span(9, 13)]},
        {"entities": [span()], "predictions": {"NAME": ["Quux"]}},
        {"spans": [span()], "answer": "accept", "pred_spans": [span(9, 13)]},
        {"tokens": [{"start": 0, "end": 4, "label": "B-NAME"}], "predictions": [span(9, 13)]},
        WORDS | {"y_true": ["B-NAME", "O", "O"], "y_pred": ["O", "O", "B-NAME"]},
        WORDS | {"ner_tags": ["B-NAME", "O", "O"], "predictions": [span(9, 13)]},
    ],
)
def test_each_side_takes_its_own_field(read, fields):
    corpus = read([{"id": 7, "text": TEXT, **fields}])
    assert corpus.spans("gold") == {"7": [ZORB]}
    assert corpus.spans("predictions") == {"7": [QUUX]}
    assert "has both" not in corpus.warnings


def test_the_gold_is_no_prediction_where_the_first_record_has_none(read):
    both = [NOTE[0], NOTE[0] | {"document_id": 8, "predictions": [span()]}]
    assert read(both, both).spans("predictions") == {"7": [], "8": [ZORB]}


def test_a_predicted_class_is_not_taken_for_the_spans(read):
    corpus = read(NOTE, [{"id": 7, "entities": [span()], "prediction": "has_pii"}])
    assert corpus.spans("predictions") == {"7": [ZORB]}


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (NOTE[0] | {"detected": [span()]}, "both 'entities' and 'detected'"),
        (
            NOTE[0] | {"tokens": [{"start": 0, "end": 4, "label": "O"}]},
            "'entities' and 'tokens'",
        ),
        ({"id": 7, "labels": [], "phi": [span()]}, "both 'labels' and 'phi'"),
        (WORDS | {"tags": ["O"] * 3, "bert": ["B-X"] * 3}, "both 'tags' and 'bert'"),
        (WORDS | {"entities": [span(2, 3)]}, "If they count tokens"),
        ({"id": 7, "entities": [span(entity_type="B-NAME")]}, "label is a tag"),
    ],
)
def test_doubtful_predictions_get_a_warning(read, record, words):
    assert words in read(NOTE, [record]).warnings


def test_an_annotator_that_selects_nothing_is_said_aloud(read):
    assert "--annotator did nothing" in read(NOTE, NOTE, annotator="ann").warnings


@pytest.mark.parametrize("name", ["Confidence", "SCORE", "modelProb", "entity_score"])
def test_scores_under_an_obvious_name_are_read(read, name):
    token = {"start": 0, "end": 4, "label": "B-NAME", name: 0.5}
    table = upload("a.csv", f"id,start,end,label,{name}", "7,0,4,NAME,0.5")
    for source in (
        [{"id": 7, "spans": [span(**{name: 0.5})]}],
        [{"id": 7, "tokens": [token]}],
        table,
    ):
        assert read(NOTE, source).spans("predictions", "score") == {"7": [(0.5,)]}


def test_other_numbers_that_may_be_scores_are_said_aloud(read):
    corpus = read(NOTE, [{"id": 7, "entities": [span(p=0.5, page=1)]}])
    assert corpus.spans("predictions", "score") == {"7": [(None,)]}
    assert "If 'p' holds them, give --field score=p" in corpus.warnings
    assert not read(NOTE, [{"id": 7, "entities": [span(page=1)]}]).warnings
