"""Folders, data in memory, digests and size limits."""

import gzip
import hashlib
import json
import threading
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import write_jsonl

from evalcore.read import batches
from evalcore.read.corpus import read_corpus
from evalcore.read.files import inputs
from evalcore.read.files.inputs import source_digest
from evalcore.read.options import ReadOptions, Upload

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


@dataclass
class Found:
    start: int
    end: int
    label: str
    prob: float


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
    found = read(NOTE, make()).spans("predictions", "start", "end", "label", "score")
    assert found == {"7": [(*ZORB, 0.5)]}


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
        corpus = read(tmp_path / name, NOTE)
        assert corpus.spans("gold") == {"7": [ZORB]}
        assert corpus.reading.gold.digest == source_digest(tmp_path / name)
        (tmp_path / companion).write_text(content + " ")
        assert corpus.reading.gold.digest != source_digest(tmp_path / name)


def test_json_may_nest_100_levels(read, refusal):
    def nested(levels):
        deep = json.loads("[" * (levels - 1) + "]" * (levels - 1))
        return [*NOTE, NOTE[0] | {"document_id": 8, "extra": deep}]

    assert len(read(nested(100), NOTE).documents) == 2
    assert "record 2: this JSON is nested too deeply: the limit is 100" in refusal(
        nested(101), NOTE
    )


def test_gaps_in_records_from_a_data_frame(read):
    records = pd.DataFrame([{"id": 7}, {"id": 8, "text": TEXT, "entities": [span()]}])
    corpus = read([*NOTE, NOTE[0] | {"document_id": 8}], records.to_dict("records"))
    assert corpus.spans("predictions") == {"7": [], "8": [ZORB]}
