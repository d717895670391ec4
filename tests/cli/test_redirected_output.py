"""The command line's output is readable when it is redirected, on Windows too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import evalcore
from evalcore.cli import main


def record(name, end=3, label="NAME"):
    return {"id": name, "text": "Ida left", "entities": [{"start": 0, "end": end, "label": label}]}


def saved(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return str(path)


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    gold = saved(tmp_path / "gold.jsonl", record("a", label="ИМЯ"), record("b", label="AÑO"))
    command = [sys.executable, "-m", "evalcore", "inspect", gold]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert "ИМЯ".encode() in output and "AÑO".encode() in output


def test_each_bad_document_gets_its_own_line(tmp_path):
    gold = saved(tmp_path / "gold.jsonl", record("a", 99), record("b", 99), record("c\nd", 99))
    lines = CliRunner().invoke(main, ["score", gold, gold]).stderr.splitlines()
    documents = [line.split("document '")[1].split("'")[0] for line in lines if "0-99" in line]
    assert documents == ["a", "b", "c\\nd"]


def test_a_run_goes_into_an_empty_folder_where_renaming_cannot_replace_one(tmp_path, monkeypatch):
    rename = Path.rename

    def rename_as_on_windows(source, target):
        if os.path.lexists(target):
            raise FileExistsError(17, "Cannot create a file when that file already exists")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_as_on_windows)
    evalcore.score([record("a")], [record("a")], out=tmp_path)
    assert (tmp_path / "manifest.json").is_file()
    with pytest.raises(evalcore.InputError, match="already exists"):
        evalcore.score([record("a")], [record("a")], out=tmp_path)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")
def test_a_terminal_shows_a_warning_once_and_a_saved_verdict_still_has_it(tmp_path):
    gold = saved(tmp_path / "gold.jsonl", record("a"))
    predictions = saved(tmp_path / "predictions.jsonl", record("a", label="PER"))
    CliRunner().invoke(main, ["score", gold, predictions, "--out", str(tmp_path / "run")])
    arguments = ["gate", str(tmp_path / "run"), "--max-leakage", "0.5"]
    warning = "The gold never uses"
    assert warning in CliRunner().invoke(main, arguments).stdout

    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-m", "evalcore", *arguments], stdout=terminal, stderr=terminal)
    os.write(terminal, b"<end>")
    shown = b""
    while b"<end>" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.decode().count(warning) == 1
