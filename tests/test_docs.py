"""Run each page's examples in order, on the demo's files, and check the output that it shows."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import evalcore

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INPUTS = {
    "gold.jsonl": "gold.jsonl",
    "predictions.jsonl": "predictions-v2.jsonl",
    "delivered.jsonl": "predictions-delivered.jsonl",
    "rules.jsonl": "predictions-rules.jsonl",
    "old-predictions.jsonl": "predictions-v1.jsonl",
    "support-gold.jsonl": "extraction/gold.jsonl",
    "support-predictions.jsonl": "extraction/predictions.jsonl",
}


def read(path):
    return path.read_text(encoding="utf-8")


def examples(page):
    """Blocks marked `sh` install something, start a server or take minutes, and are left out."""
    return re.findall(r"^```(bash|python|text)\n(.*?)^```", read(page), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    for name, demo_file in INPUTS.items():
        shutil.copy(ROOT / "evalcore" / "demo" / demo_file, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {}, ""
    for language, code in examples(page):
        if language == "bash":
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr
            printed = done.stdout
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        else:
            assert set(code.splitlines()) - {"…"} <= set(printed.splitlines()), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", read(page))
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", read(linked), re.M)
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]


def test_ci_calls_the_readmes_test_command():
    command = next(line for line in read(ROOT / "README.md").splitlines() if "bin/pytest" in line)
    assert command in read(ROOT / ".ci" / "run").splitlines()


def test_every_public_name_is_documented():
    page = read(ROOT / "docs/reference/python-api.md")
    visible = [*dir(evalcore.demo_run()), *dir(evalcore.demo_run().evaluate())]
    methods = [name for name in visible if not name.startswith("_")]
    assert "headline" in methods
    for name in (*evalcore.__all__, *evalcore.charts.__all__, *methods):
        assert re.search(rf"[`.]{name}\b", page), name
    for name in evalcore.__all__:
        assert getattr(evalcore, name).__doc__
