"""Long work shows progress to a person, and to nobody else."""

import sys

import pytest
from support import named_corpus

import evalcore
from evalcore import progress


@pytest.mark.parametrize("watcher", ["terminal", "notebook", None])
def test_progress_is_drawn_and_erased_only_where_someone_watches(watcher, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watcher == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if watcher == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    evalcore.score(*named_corpus([0.9]))
    printed = capsys.readouterr()
    assert not printed.out
    assert ("Reading gold [########################] 100%" in printed.err) == bool(watcher)
    assert printed.err.endswith(" \r") == bool(watcher)
