"""Pairing, tables, data in memory, limits and refusals."""

import gzip
import hashlib
import json
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import write_jsonl

from evalcore.read import batches
from evalcore.read.corpus import read_corpus
from evalcore.read.files import inputs
from evalcore.read.files.inputs import source_digest
from evalcore.read.findings import FINDINGS
from evalcore.read.options import ReadOptions, Upload
from evalcore.read.schema import UNLOCATED

TEXT = "Zorb met Quux"
BOTH = {"7": [(0, 4, "NAME"), (9, 13, "NAME")], "b": []}


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "entity_type": "NAME", **fields}


def record(name, *spans, **fields):
    return {"document_id": name, "entities": list(spans), **fields}


GOLD = [record(7, span(), span(9, 13), text=TEXT), record("b", text="Nothing")]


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


@pytest.mark.parametrize(
    ("gold", "predictions", "words"),
    [
        ([*GOLD, GOLD[0]], [record(7)], "record 3, document '7': this id is repeated"),
        (GOLD, [record(7), record("7")], "repeated"),
        ([], [record(7)], "empty"),
        (GOLD, [record(7, span(score=1.5))], "between 0 and 1"),
        (GOLD, [record(7, span(score=float("nan")))], "between 0 and 1"),
        (GOLD, [record(7, span(4, 2))], "4-2 ends before it starts"),
        (GOLD, [record(7, span(9, 14))], "9-14 lies outside"),
        (GOLD, [record(7, span(-1, 4))], "whole numbers"),
        (GOLD, [record(7, span(0.5, 4))], "whole numbers"),
        (GOLD, [record(7, span(True, 4))], "not a number"),
        (GOLD, [record(7, span(0, 3, text="Zorb"))], "--offset-unit inclusive-end"),
        (GOLD, [record(7, span(text="Quux"))], "No other offset unit"),
        (GOLD, [record(7, span(masked="Zorb"))], "true or false"),
        (GOLD, [record(7, text=TEXT + " ")], "text differs"),
        (GOLD, [record(7), {"entities": []}], "only some records have an id"),
        (GOLD, [{"document_id": 7, "found": [span()]}], "no record has a recognised span field"),
        (GOLD, [record(7, {"from": 0, "to": 4, "text": "Zorb"})], "recognised span field"),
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


def test_batches_come_back_in_order_with_progress_on_this_thread(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 200)
    gold, calls = [record(n, span(), text=TEXT) for n in range(30)], []

    def progress(stage, share):
        calls.append((threading.get_ident(), share))

    ids, _ = read_corpus(
        gold, gold[::-1], ReadOptions(), lambda b: b.ids.to_pylist(), progress=progress
    )
    assert len(ids) > 5
    assert [name for batch in ids for name in batch] == [str(n) for n in range(30)]
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert calls[-1][1] == 1 and any(0 < share < 1 for _, share in calls)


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


def test_data_frames(read):
    rows = pd.DataFrame(
        {"id": 7, "Start": [0.0, 9], "End": [4, 13], "label": "NAME", "score": [0.5, np.nan]}
    )
    documents = pd.DataFrame(GOLD).set_index("document_id")
    corpus = read(documents, rows)
    assert corpus.spans("gold") == corpus.spans("predictions") == BOTH
    assert corpus.spans("predictions", "start", "score")["7"] == [(0, 0.5), (9, None)]
    assert corpus.column("predicted") == [True, True]
    assert read(rows, rows, texts=documents).spans("gold") == BOTH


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


def test_digests(read, tmp_path):
    path = write_jsonl(tmp_path / "gold.jsonl", GOLD)
    expected = "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    corpus = read(path, path)
    assert corpus.reading.gold.digest == source_digest(path) == expected
    assert "against itself" in corpus.warnings
    before = source_digest(tmp_path)
    write_jsonl(path, GOLD[:1])
    assert source_digest(tmp_path) != before


def test_limits(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "FREE_UNPACKED_BYTES", 1000)
    content = json.dumps(record(7, text="x" * 10**6)).encode()
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jsonl", content)
    assert "unpacks to more" in refusal(tmp_path / "a.zip", GOLD)
    assert "unpacks to more" in refusal(Upload("a.gz", gzip.compress(content)), GOLD)
    monkeypatch.setattr(batches, "MAX_DOCUMENT_CHARACTERS", 10)
    assert "limit of 10 characters" in refusal(GOLD, [record(7)])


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


def test_quotes_show_whether_a_byte_order_mark_is_counted(read):
    gold = [record(7, span(1, 5, text="Zorb"), text="\ufeff" + TEXT)]
    corpus = read(gold, [record(7, span(text="Zorb"))])
    assert corpus.spans("gold") == corpus.spans("predictions") == {"7": [(1, 5, "NAME")]}
    assert corpus.reading.findings == {"uncounted_byte_order_marks": 1}
