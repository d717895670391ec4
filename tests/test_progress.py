"""Long work shows progress to a person, and to nobody else."""

import os
import sys

import pytest
from support import named_corpus

import evalcore
from evalcore import progress


@pytest.mark.parametrize("watcher", ["terminal", "notebook", None])
def test_progress_is_drawn_and_erased_only_where_someone_watches(watcher, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watcher == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if watcher == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    evalcore.score(*named_corpus([0.9]))
    printed = capsys.readouterr()
    assert not printed.out
    assert ("Reading gold 100%|" in printed.err) == bool(watcher)
    assert printed.err.endswith(" \r") == bool(watcher)


def test_quick_work_shows_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 3600)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    evalcore.score(*named_corpus([0.9]))
    assert not capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals.")
def test_a_terminal_that_reports_no_size_shows_the_bar(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    screen, terminal = os.openpty()
    with os.fdopen(terminal, "w") as stream, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stream)
        with progress.progress_bar(True) as draw:
            draw("Reading gold", 0.5)
        print("end", file=stream, flush=True)
        output = b""
        while b"end" not in output:
            output += shown.read(4096)
    assert b"Reading gold  50%|" in output
