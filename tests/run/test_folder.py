"""A stored run: whole or absent, never overwritten, and checked when opened."""

import errno
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from support import cli, named_corpus, named_run, record, scored, span, write_inputs

import evalcore
from evalcore.read import batches
from evalcore.run.folder import runs_in

FILES = ["documents.parquet", "gold.parquet", "manifest.json", "predictions.parquet"]


@pytest.fixture(scope="module")
def run():
    return named_run([0.9, None, 0.4], threshold=0.5, annotation_version="v3")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_run_opens_as_it_was_saved(run, tmp_path):
    folder = run.save(tmp_path / "new" / "run")
    assert sorted(contents(folder)) == FILES
    assert evalcore.open_run(folder).evaluate().to_dict() == run.evaluate().to_dict()
    result = cli("verify", folder)
    assert result.exit_code == 0
    assert "annotation version v3, tokenizer version not recorded" in result.stdout


def test_a_run_is_never_overwritten(run, tmp_path):
    before = contents(folder := run.save(tmp_path / "run"))
    with pytest.raises(evalcore.InputError, match="never overwritten"):
        named_run([0.1], out=folder)
    assert contents(folder) == before


DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-20]),
    "altered": lambda file: file.write_bytes(file.read_bytes().replace(b"e", b"f", 1)),
    "a folder": lambda file: (file.unlink(), file.mkdir()),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_and_named(run, name, damage, tmp_path):
    folder = run.save(tmp_path / "run")
    DAMAGE[damage](folder / name)
    for command in ("verify", "report"):
        result = cli(command, folder)
        assert (result.exit_code, result.stdout) == (1, "")
        assert name in result.stderr


def test_a_newer_format_is_refused_by_name(run, tmp_path):
    folder = run.save(tmp_path / "run")
    (folder / "manifest.json").write_text('{"format_version": 7}')
    result = cli("verify", folder)
    assert result.exit_code == 2
    assert "run format 7" in result.stderr


@pytest.mark.parametrize("files_written", range(len(FILES)))
@pytest.mark.parametrize(
    ("accident", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "full"), 2)]
)
def test_an_accident_leaves_nothing(accident, status, files_written, tmp_path):
    inputs = write_inputs(tmp_path, *named_corpus([0.9]))
    with mock.patch("os.fsync", side_effect=[None] * files_written + [accident]):
        result = cli("score", *inputs, "--out", tmp_path / "run")
    assert (result.exit_code, result.stdout) == (status, "")
    assert set(tmp_path.iterdir()) == set(inputs)


def test_a_killed_writer_leaves_no_run(run, tmp_path):
    whole = run.save(tmp_path / "whole")
    program = (
        "import os, sys, evalcore; os.fsync = lambda _: os._exit(9); "
        "evalcore.open_run(sys.argv[1]).save(sys.argv[2])"
    )
    killed = subprocess.run([sys.executable, "-c", program, whole, tmp_path / "run"], check=False)
    assert killed.returncode == 9
    assert runs_in(tmp_path) == [whole]
    assert evalcore.open_run(run.save(tmp_path / "run")).id == run.id


def test_of_two_writers_exactly_one_succeeds(run, tmp_path):
    in_step = threading.Barrier(2, timeout=60)

    def save(subject):
        try:
            subject.save(tmp_path / "run")
        except evalcore.InputError:
            return None
        return subject.id

    with mock.patch("os.fsync", lambda _: in_step.wait()), ThreadPoolExecutor(2) as pool:
        saved = list(filter(None, pool.map(save, [run, named_run([0.1])])))
    assert saved == [evalcore.open_run(tmp_path / "run").id]
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


def test_hashed_ids_are_stable_under_one_private_key(tmp_path, monkeypatch):
    def ids():
        return set(named_run([0.9, None], hash_ids=True).evaluate().documents()["document_id"])

    first = ids()
    assert len(first - {"d0", "d1"}) == 2
    assert ids() == first
    key = tmp_path / "config" / "evalcore" / "id-key"
    assert key.stat().st_mode & 0o777 == 0o600
    key.write_text("\n")
    with pytest.raises(evalcore.InputError, match="empty"):
        ids()
    monkeypatch.setenv("EVALCORE_ID_KEY", "another")
    assert not ids() & first


def test_the_gold_fingerprint_follows_the_content_alone(tmp_path):
    spans = [span(0, 3), span(4, 7, "ID")]
    gold = [record("a", spans, "Ann 481"), record("b", spans[:1], "Zoë"), record("c", [], "")]
    predictions = [record("a", [])]

    def fingerprint(source):
        return scored(source, predictions).manifest["gold_fingerprint"]

    reordered = [g | {"entities": g["entities"][::-1] * 2} for g in gold[::-1]]
    pd.DataFrame(gold).to_parquet(tmp_path / "gold.parquet")
    same = [reordered, write_inputs(tmp_path, gold, [])[0], tmp_path / "gold.parquet"]
    with mock.patch.object(batches, "BATCH_BYTES", 1):
        in_batches = set(map(fingerprint, same))
    assert in_batches == set(map(fingerprint, same)) == {fingerprint(gold)}
    changes = [
        {},
        {"text": "Zoe"},
        {"document_id": "B"},
        {"entities": []},
        {"entities": [span(0, 2)]},
        {"entities": [span(0, 3, "ID")]},
    ]
    assert len({fingerprint([gold[0], gold[1] | c, gold[2]]) for c in changes}) == len(changes)


def test_every_span_read_is_accounted_for():
    gold = [
        record("a", [span(0, 3), span(0, 3), span(1, 1)], "Ann"),
        record("b", [span(0, 1)], "B"),
    ]
    listed = [span(0, 3), span(0, 3, "PER"), span(0, 1, "URL"), span(0, 2, "X"), span(0, 2, "X")]
    manifest = scored(
        gold,
        [record("a", listed), record("z", [span(0, 1)])],
        label_map={"per": "NAME", "url": None},
        restrict_to_gold_types=True,
        only_predicted_documents=True,
        ignore_unknown_documents=True,
    ).manifest
    of_gold = {"duplicate_spans": 1, "zero_width_spans": 1, "in_documents_without_predictions": 1}
    of_predictions = {
        "duplicate_spans": 2,
        "dropped_by_label_map": 1,
        "type_not_in_gold": 1,
        "in_unknown_documents": 1,
    }
    assert manifest["spans"] == {
        "gold": {"read": 4, "scored": 1, "set_aside": of_gold},
        "predictions": {"read": 6, "scored": 1, "set_aside": of_predictions},
    }
