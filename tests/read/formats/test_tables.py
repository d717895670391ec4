"""Tables of spans and of tokens."""

import pytest

from evalcore.read.files.inputs import source_digest
from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")
BOTH = {"7": [(0, 4, "NAME"), (9, 13, "NAME")], "b": []}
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


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


NOTE = [{"document_id": 7, "text": TEXT, "entities": [span(), span(9, 13)]}]


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_tables(read, table, tmp_path):
    (tmp_path / "7.txt").write_text(TEXT)
    (tmp_path / "b.txt").write_text("Nothing")
    source = Upload("spans.CSV", table.encode("utf-16"))
    corpus = read(source, source, texts=tmp_path)
    assert corpus.spans("gold") == corpus.spans("predictions") == BOTH
    assert corpus.spans("predictions", "start", "score")["7"] == [(0, 0.5), (9, None)]
    assert corpus.reading.texts.digest == source_digest(tmp_path)


@pytest.mark.parametrize(
    "predictions",
    [
        upload("a.csv", "id,start,end,tag", "7,0,4,NAME", "7,9,13,O"),
        [[{"entity_group": name, "start": a, "end": b} for a, b, name in (ZORB, (9, 13, "O"))]],
    ],
)
def test_a_predicted_o_masks_nothing(read, predictions):
    corpus = read(NOTE, predictions)
    assert corpus.spans("predictions") == {"7": [ZORB]}
    assert corpus.reading.predictions_set_aside == {"outside_spans": 1}


@pytest.mark.parametrize("row", ["s1 {} {}", "s1 1 {} {}", "1 {} NN {}", "{} NN {}"])
def test_conll_finds_the_column_of_tokens(read, row):
    rows = map(row.format, TEXT.split(), ["B-NAME", "O", "B-NAME"])
    source = upload("a.conll", "# SENT_ID = 7", "# LANG = DE", *rows)
    corpus = read(source, source)
    assert corpus.spans("gold") == {"7": [ZORB, QUUX]}
    assert (corpus.column("text"), corpus.column("language")) == ([TEXT], ["de"])


@pytest.mark.parametrize("rest", [[], [{"start": 5, "end": 13, "label": "O"}]])
def test_tokens_keep_masked_and_confidence(read, rest):
    token = {"start": 0, "end": 4, "label": "B-NAME", "masked": False, "confidence": 0.5}
    corpus = read(NOTE, [{"id": 7, "tokens": [token, *rest]}])
    assert corpus.spans("predictions", "end", "masked", "score") == {"7": [(4, False, 0.5)]}


def test_a_table_with_both_labels_and_two_models(read):
    table = upload(
        "a.csv", "id,start,end,true_label,pred_label,label,model", "7,0,4,A,B,C,x", "7,9,13,A,B,C,y"
    )
    corpus = read(table, table, texts=NOTE)
    assert corpus.spans("gold", "label") == {"7": [("A",), ("A",)]}
    assert corpus.spans("predictions", "label") == {"7": [("B",), ("B",)]}
    assert "rows were pooled" in corpus.warnings


def test_stray_quotation_marks_do_not_join_rows(refusal):
    table = upload("a.tsv", "id\tstart\tend\tcontext", '7\t0\t4\t"a', '7\t9\t13\tb"')
    assert "line 2: a quotation mark" in refusal(NOTE, table)


def test_conll_headers_and_a_third_tag_column(read):
    corpus = read(upload("7.tsv", "Token\tLabel", "Zorb\tNAME", "met\tO", "x\tO"), [[]])
    assert corpus.spans("gold") == {"7": [ZORB]}
    assert "column 3 was read" in read(upload("a.conll", "Zorb B-A B-B B-C")).warnings
