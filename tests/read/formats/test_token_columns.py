"""Files that hold a token on each row."""

import json

import pandas as pd
import pytest

from evalcore.read.options import Upload

TEXT = "Zorb met Quux Vane"
ZORB, QUUX = (0, 4, "NAME"), (9, 18, "NAME")
BOTH = {"7": [ZORB, QUUX]}
SPANS = [{"start": a, "end": b, "label": label} for a, b, label in (ZORB, QUUX)]
GOLD = [{"id": 7, "text": TEXT, "entities": SPANS}]
TAGS = ["B-NAME", "O", "B-NAME", "I-NAME"]


def upload(name, *lines, encoding="utf-8"):
    return Upload(name, "\n".join(lines).encode(encoding))


def as_json(value):
    return upload("a.json", json.dumps(value))


@pytest.mark.parametrize(
    "lines",
    [
        [
            "Sentence #,Word,POS,Tag",
            "Sentence: 1,a,N,B-X",
            ",b,N,O",
            "Sentence: 2,c,N,B-X",
            ",d,N,O",
        ],
        ["sentence,word,tag", "1,a, B-X", "", "1,b,O", "2,c,B-X", "2,d,O"],
        ["Export", "", "sent_id\tword\ttag", "1\ta\tB-X", "1\tb\tO", "2\tc\tB-X", "2\td\tO"],
        ['"word"\t"tag"', '"a"\t"B-X"', '"b"\t"O"', "", '"c"\t"B-X"', '"d"\t"O"'],
        ["word,tag", "a,B-X", "b,O", ",", "c,B-X", "d,O"],
        ["s1 a B-X", "s1 b O", "s2 c B-X", "s2 d O"],
        ["1 a B-X", "2 b O", "1 c B-X", "2 d O"],
        ["ner\tchunk\ttoken", "B-X\tO\ta", "O\tB-Y\tb", "", "B-X\tO\tc", "O\tO\td"],
        ["# global.columns = ID FORM NE", "1\ta\tB-X", "2\tb\tO", "", "1\tc\tB-X", "2\td\tO"],
        ["a B-X", "# checked twice", "b O", "", "#source: web", "c B-X", "d O"],
        ["a X-B", "b O", "", "c X-B", "d -"],
        ["a B-X 1", "b O 1", "c B-X 2", "d O 2"],
        ["f 1 a B-X", "f 1 b O", "f 2 c B-X", "f 2 d O"],
        ["text,tag,example", "a,B-X,e1", "b,O,e1", "c,B-X,e2", "d,O,e2"],
    ],
)
def test_a_token_a_row(read, lines):
    source = upload("a.csv" if "," in lines[0] else "a.txt", *lines)
    corpus = read(source, source)
    assert corpus.column("text") == ["a b", "c d"]
    assert list(corpus.spans("gold").values()) == [[(0, 1, "X")]] * 2


def test_named_tag_columns_and_a_space_in_a_label(read):
    corpus = read(upload("a.csv", "note_id,token,pred,gold", "7,a,B-X,O", "7,b,O,B-X"))
    assert corpus.spans("gold") == {"7": [(2, 3, "X")]}
    assert corpus.spans("predictions") == {"7": [(0, 1, "X")]}
    spaced = upload("7.conll", "a B-FIRST NAME", "b I-FIRST NAME", "c O")
    assert read(spaced, spaced).spans("gold") == {"7": [(0, 3, "FIRST NAME")]}


def test_only_the_gold_can_show_that_tags_are_nested(read):
    nested = upload("7.conll", "a B-ORG O", "b I-ORG B-LOC", "c O O")
    assert read(nested, nested).spans("predictions") == {"7": [(0, 3, "ORG")]}
    gold = upload("7.conll", "a B-ORG", "b I-ORG", "c O")
    assert read(gold, nested).spans("predictions") == {"7": [(2, 3, "LOC")]}
    assert read(gold, upload("7.conll", "a B-ORG O", "b I-ORG O", "c O O")).spans(
        "predictions"
    ) == {"7": []}


def test_predicted_tags_may_come_before_the_gold(read):
    corpus = read(upload("a.csv", "word,preds,labels", "a,O,B-X", "b,B-Y,O"))
    assert corpus.spans("gold", "label") == {"a": [("X",)]}
    assert corpus.spans("predictions", "label") == {"a": [("Y",)]}


def test_an_empty_column_of_nested_tags_is_no_prediction(read):
    gold, predicted = upload("a.txt", "a B-X O", "b O O"), upload("b.txt", "a B-Y O", "b O O")
    assert read(gold, predicted).spans("predictions", "label") == {"a": [("Y",)]}


def test_a_bare_tag_among_prefixed_ones_is_said_aloud(read):
    record = {"id": 7, "tokens": TEXT.split(), "tags": ["B-NAME", "OUT", "B-NAME", "I-NAME"]}
    assert read(GOLD, [record]).reading.findings["unprefixed_tags"] == 1


def test_a_table_of_tokens_without_o_rows_shows_no_truncation(read):
    table = upload("a.csv", "id,start,end,tag", "7,0,4,B-NAME")
    assert read(GOLD, table).column("window_end") == [-1]


def test_a_named_column_of_tags_has_its_own_classes(read, tmp_path):
    features = {n: {"feature": {"names": ["O", f"B-{n}"]}} for n in ("ner_tags", "fine")}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"features": features}))
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"id": 7, "tokens": ["a"], "ner_tags": [1], "fine": [1]}))
    corpus = read(path, path, gold_field={"spans": "fine"})
    assert corpus.spans("gold", "label") == {"7": [("fine",)]}


def test_words_with_their_tags_are_no_field_names(refusal):
    assert "zorb" not in refusal(GOLD, as_json([[{"zorb": "B-NAME"}, {"met": "O"}]] * 2))


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, lambda f: f.to_json(orient="index")])
def test_a_sentence_column_of_any_name_divides_a_table_of_tokens(read, write):
    rows = pd.DataFrame({"Satz": list("aaaabbbb"), "word": TEXT.split() * 2, "tag": TAGS * 2})
    table = upload("tokens", write(rows))
    assert read(table, table).spans("gold") == {"a": [ZORB, QUUX], "b": [ZORB, QUUX]}


@pytest.mark.parametrize(("name", "listed"), [("ents", SPANS), ("ner_tags", TAGS)])
def test_null_tags_and_ents_are_unannotated(read, name, listed):
    gold = [
        {"id": n, "text": TEXT, "tokens": TEXT.split(), name: found}
        for n, found in ((7, listed), (8, None))
    ]
    assert read(gold, GOLD).reading.findings["gold_without_span_list"] == 1
    assert read(gold, GOLD, unannotated="skip").spans("gold") == BOTH


@pytest.mark.parametrize("number", ["0.5", "Infinity", "NaN"])
def test_a_class_is_a_whole_number(refusal, tmp_path, number):
    (tmp_path / "names.json").write_text('["O", "B-NAME"]')
    (tmp_path / "a.json").write_text(f'{{"id": 7, "tokens": ["Zorb"], "ner_tags": [{number}]}}')
    assert "not one of the 2 classes" in refusal(tmp_path / "a.json", GOLD)
