"""Files that could be read wrongly without a word, or put text where it is stored and shown."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import write_jsonl

from evalcore.read.files.inputs import source_digest
from evalcore.read.options import Upload
from evalcore.read.schema import UNLOCATED

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


GOLD = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]
WORDS = {"id": 7, "tokens": TEXT.split()}


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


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
    both = [GOLD[0], GOLD[0] | {"document_id": 8, "predictions": [span()]}]
    assert read(both, both).spans("predictions") == {"7": [], "8": [ZORB]}


def test_a_predicted_class_is_not_taken_for_the_spans(read):
    corpus = read(GOLD, [{"id": 7, "entities": [span()], "prediction": "has_pii"}])
    assert corpus.spans("predictions") == {"7": [ZORB]}


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (GOLD[0] | {"detected": [span()]}, "both 'entities' and 'detected'"),
        (GOLD[0] | {"tokens": [{"start": 0, "end": 4, "label": "O"}]}, "'entities' and 'tokens'"),
        ({"id": 7, "labels": [], "phi": [span()]}, "both 'labels' and 'phi'"),
        (WORDS | {"tags": ["O"] * 3, "bert": ["B-X"] * 3}, "both 'tags' and 'bert'"),
        (WORDS | {"entities": [span(2, 3)]}, "if they count tokens"),
        ({"id": 7, "entities": [span(entity_type="B-NAME")]}, "label is a tag"),
    ],
)
def test_doubtful_predictions_get_a_warning(read, record, words):
    assert words in read(GOLD, [record]).warnings


@pytest.mark.parametrize(
    "predictions",
    [
        upload("a.csv", "id,start,end,tag", "7,0,4,NAME", "7,9,13,O"),
        [[{"entity_group": name, "start": a, "end": b} for a, b, name in (ZORB, (9, 13, "O"))]],
    ],
)
def test_a_predicted_o_masks_nothing(read, predictions):
    corpus = read(GOLD, predictions)
    assert corpus.spans("predictions") == {"7": [ZORB]}
    assert corpus.reading.predictions_set_aside == {"outside_spans": 1}


IN_CELL = {"codepointRange": {"end": "2"}, "contentLocations": [{"recordLocation": {"row": 1}}]}


@pytest.mark.parametrize(
    ("predictions", "words"),
    [
        ([{"id": 7, "result": [span()]}], "no record has a recognised span field"),
        ([{"id": 7, "result": {"findings": [{"location": IN_CELL}]}}], "table's cell"),
        ([GOLD[0], {"id": 8, "entities": {"start": [0, 9], "end": [4]}}], "differ in length"),
        ([{"id": 7, "tokens": [{"start": 0, "end": 4, "label": "LABEL_0"}]}], "needs a tag"),
        (upload("a.csv", "id,start,end,entity", "7,0,4,Zorb", "7,9,13,Quux"), "own text"),
        ([{"id": 7, "entities": [[0, 4, "Zorb"]]}], "own text"),
        (upload("a.csv", "document,start,end,label", f"{TEXT},0,4,NAME"), "may hold the text"),
        ({"train": [GOLD[0] | {"document_id": 8}], "test": GOLD}, "no record has a recognised"),
        ({TEXT: [[0, 4, "NAME"]]}, "may be texts"),
        (upload("a.txt", "B-NAME Zorb", "O O", "B-NAME Quux"), "not recognised"),
        (upload("a.csv", "sent_id,word,tag", "7,,B-NAME"), "column of tokens is empty"),
        (upload("a.csv", "file,start,end", "a/7.txt,0,4", "b\\7.txt,9,13"), "id is repeated"),
        (upload("a.csv", "id,start,end,rater", "7,0,4,a", "7,9,13,b"), "never pooled"),
        (upload("a.csv", "id,start,end,mention", "7,0,4,Zorb", "7,,,Quux"), "start is missing"),
    ],
)
def test_refusals(refusal, predictions, words):
    message = refusal(GOLD, predictions)
    assert words in message
    assert "Zorb" not in message and "Quux" not in message


def test_a_placeholder_may_equal_its_label(read):
    gold = [{"id": 7, "text": "NAME", "entities": [span()]}]
    assert read(gold, gold).spans("gold") == {"7": [ZORB]}


@dataclass
class Found:
    start: int
    end: int
    label: str
    prob: float


@pytest.mark.parametrize(
    "make",
    [
        lambda: [{"id": np.int64(7), "entities": (Found(*ZORB, 0.5) for _ in "x")}],
        lambda: [{"id": 7, "entities": [span(score="0.5", masked=pd.NA)]}],
        lambda: pd.DataFrame({"id": [7.0], "entities": [np.array([span(score=np.float32(0.5))])]}),
        lambda: [{"id": 7, "entities": [{"offset": 0, "length": 4, "type": "NAME", "score": 0.5}]}],
        lambda: [[{"entity": "B-NAME", "index": "1", "start": "0", "end": "4", "score": "0.5"}]],
        lambda: upload("a.csv", "id,start,end,label,conf", "7.0,0.0,4.0,NAME,0.5"),
    ],
)
def test_spellings_of_one_prediction(read, make):
    found = read(GOLD, make()).spans("predictions", "start", "end", "label", "score")
    assert found == {"7": [(*ZORB, 0.5)]}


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
        assert read([task], GOLD).spans("gold") == {"7": [ZORB, (9, 13, "UNLABELED")]}


@pytest.mark.parametrize("row", ["s1 {} {}", "s1 1 {} {}", "1 {} NN {}", "{} NN {}"])
def test_conll_finds_the_column_of_tokens(read, row):
    rows = map(row.format, TEXT.split(), ["B-NAME", "O", "B-NAME"])
    source = upload("a.conll", "# SENT_ID = 7", "# LANG = DE", *rows)
    corpus = read(source, source)
    assert corpus.spans("gold") == {"7": [ZORB, QUUX]}
    assert (corpus.column("text"), corpus.column("language")) == ([TEXT], ["de"])


def test_texts_that_pair_by_order_are_said_aloud(read):
    gold, texts = [{"entities": [span()]}] * 2, {"a": TEXT, "b": TEXT}
    assert read(gold, gold, texts=texts).reading.findings == {"texts_by_order": 2}


def test_no_file_of_a_folder_is_passed_over_in_silence(read, tmp_path):
    for name in ("a.conll", "license.conll", "a.txt", "c.txt", "README.md"):
        (tmp_path / name).write_text("Zorb B-NAME\nmet O\n")
    corpus = read(tmp_path, [{"id": "a", "entities": []}])
    assert list(corpus.documents) == ["a", "license"]
    assert corpus.reading.findings == {"ignored_files": 1}


def test_the_digest_covers_what_is_read_beside_a_file(read, tmp_path):
    (tmp_path / "7.ann").write_text("T1\tNAME 0 4\tZorb\n")
    write_jsonl(tmp_path / "a.jsonl", [WORDS | {"ner_tags": [1, 0, 0]}])
    for name, companion, content in [
        ("7.ann", "7.txt", TEXT),
        ("a.jsonl", "names.json", '["O", "B-NAME"]'),
    ]:
        (tmp_path / companion).write_text(content)
        corpus = read(tmp_path / name, GOLD)
        assert corpus.spans("gold") == {"7": [ZORB]}
        assert corpus.reading.gold.digest == source_digest(tmp_path / name)
        (tmp_path / companion).write_text(content + " ")
        assert corpus.reading.gold.digest != source_digest(tmp_path / name)


def test_json_may_nest_100_levels(read, refusal):
    def nested(levels):
        deep = json.loads("[" * (levels - 1) + "]" * (levels - 1))
        return [*GOLD, GOLD[0] | {"document_id": 8, "extra": deep}]

    assert len(read(nested(100), GOLD).documents) == 2
    assert "record 2: this JSON is nested too deeply: the limit is 100" in refusal(
        nested(101), GOLD
    )


@pytest.mark.parametrize("name", ["note_id", "documentId"])
def test_other_names_for_the_id_still_pair_by_it(read, name):
    gold = [*GOLD, GOLD[0] | {"document_id": 8}]
    corpus = read(gold, [{name: 8, "entities": [span()]}, {name: 7, "entities": []}])
    assert corpus.spans("predictions") == {"7": [], "8": [ZORB]}


@pytest.mark.parametrize("rest", [[], [{"start": 5, "end": 13, "label": "O"}]])
def test_tokens_keep_masked_and_confidence(read, rest):
    token = {"start": 0, "end": 4, "label": "B-NAME", "masked": False, "confidence": 0.5}
    corpus = read(GOLD, [{"id": 7, "tokens": [token, *rest]}])
    assert corpus.spans("predictions", "end", "masked", "score") == {"7": [(4, False, 0.5)]}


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
    assert read(GOLD, [{"id": 7, "output": answer}]).spans("predictions") == {"7": spans}


def test_one_spacy_layer_serves_every_document(read, refusal):
    docs = [
        {"id": name, "text": TEXT, "ents": ents, "spans": {"sc": [span(9, 13)]}}
        for name, ents in [(8, []), (7, [span()])]
    ]
    corpus = read(docs, GOLD)
    assert corpus.spans("gold") == {"8": [], "7": [ZORB]}
    assert corpus.reading.findings == {"unread_span_groups": 2}
    assert "Choose one with --layer" in refusal(docs, GOLD, layer="cs")


def test_a_table_with_both_labels_and_two_models(read):
    table = upload(
        "a.csv", "id,start,end,true_label,pred_label,label,model", "7,0,4,A,B,C,x", "7,9,13,A,B,C,y"
    )
    corpus = read(table, table, texts=GOLD)
    assert corpus.spans("gold", "label") == {"7": [("A",), ("A",)]}
    assert corpus.spans("predictions", "label") == {"7": [("B",), ("B",)]}
    assert "rows were pooled" in corpus.warnings


def test_stray_quotation_marks_do_not_join_rows(refusal):
    table = upload("a.tsv", "id\tstart\tend\tcontext", '7\t0\t4\t"a', '7\t9\t13\tb"')
    assert "line 2: a quotation mark" in refusal(GOLD, table)


def test_conll_headers_and_a_third_tag_column(read):
    corpus = read(upload("7.tsv", "Token\tLabel", "Zorb\tNAME", "met\tO", "x\tO"), [[]])
    assert corpus.spans("gold") == {"7": [ZORB]}
    assert "column 3 was read" in read(upload("a.conll", "Zorb B-A B-B B-C")).warnings


def test_gaps_in_records_from_a_data_frame(read):
    records = pd.DataFrame([{"id": 7}, {"id": 8, "text": TEXT, "entities": [span()]}])
    corpus = read([*GOLD, GOLD[0] | {"document_id": 8}], records.to_dict("records"))
    assert corpus.spans("predictions") == {"7": [], "8": [ZORB]}


def test_text_is_no_language(read):
    gold = [GOLD[0] | {"document_id": n, "lang": name} for n, name in [(7, "DE"), (8, TEXT)]]
    corpus = read(gold, GOLD)
    assert corpus.column("language") == ["de", "und"]
    assert corpus.reading.findings == {"texts_as_languages": 1}


def test_an_annotator_that_selects_nothing_is_said_aloud(read):
    assert "--annotator did nothing" in read(GOLD, GOLD, annotator="ann").warnings


@pytest.mark.parametrize("name", ["Confidence", "SCORE", "modelProb", "entity_score"])
def test_scores_under_an_obvious_name_are_read(read, name):
    token = {"start": 0, "end": 4, "label": "B-NAME", name: 0.5}
    table = upload("a.csv", f"id,start,end,label,{name}", "7,0,4,NAME,0.5")
    for source in (
        [{"id": 7, "spans": [span(**{name: 0.5})]}],
        [{"id": 7, "tokens": [token]}],
        table,
    ):
        assert read(GOLD, source).spans("predictions", "score") == {"7": [(0.5,)]}


def test_other_numbers_that_may_be_scores_are_said_aloud(read):
    corpus = read(GOLD, [{"id": 7, "entities": [span(p=0.5, page=1)]}])
    assert corpus.spans("predictions", "score") == {"7": [(None,)]}
    assert "If 'p' holds them, give --field score=NAME" in corpus.warnings
    assert not read(GOLD, [{"id": 7, "entities": [span(page=1)]}]).warnings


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
    assert "own text" in refusal(GOLD, upload("a.csv", "id,start,end,entity", *rows))


def test_placeholders_in_brackets_may_equal_their_labels(read):
    spans = [span(0, 6, entity_type="name"), span(7, 13, entity_type="CITY")]
    gold = [{"id": 7, "text": "[name] <CITY>", "entities": spans}]
    assert len(read(gold, gold).spans("gold")["7"]) == 2


@pytest.mark.parametrize("label", ["ida quill", "IDA QUILL"])
def test_one_name_in_every_row_is_no_label(refusal, label):
    gold = [{"id": n, "text": "Ida Quill is well.", "entities": []} for n in range(3)]
    rows = (f"{n},0,9,{label}" for n in range(3))
    assert "own text" in refusal(gold, upload("a.csv", "id,start,end,entity", *rows))
