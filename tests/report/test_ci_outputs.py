"""Markdown and JUnit carry the verdict whole, and its exit status."""

import html
import os
import re
import subprocess
import sys

import pytest
from defusedxml.ElementTree import parse
from markdown_it import MarkdownIt
from support import cli, cli_json, named_corpus, scored

LABEL = "<b>|\x1b*NAME*"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One of 100 documents leaks, and its missing record earns a warning."""
    gold, predictions = named_corpus([0.9] * 100, lambda n: {"language": "de" if n < 90 else "en"})
    path = tmp_path_factory.mktemp("runs") / "nightly"
    return scored(gold, predictions[1:], label_map={"NAME": LABEL}).save(path)


def rendered(markdown):
    page = MarkdownIt().enable("table").render(markdown)
    return html.unescape(re.sub("<[^>]*>", "", page))


@pytest.mark.parametrize(
    ("limit", "status", "code"), [(0.2, "pass", 0), (0.02, "insufficient", 3), (0.001, "fail", 1)]
)
def test_gate_writes_all_that_its_json_says(run, limit, status, code, tmp_path):
    command = ("gate", run, "--max-leakage", limit, "--min-recall", 0.5, "--language", "de")
    verdict, file = cli_json(*command), tmp_path / "junit.xml"
    done = cli(*command, "--markdown", "--junit", file)
    assert done.exit_code == code and verdict["notes"] and verdict["warnings"]
    (suite,) = parse(file).getroot()
    outcomes = [case[0].get("type", "pass") for case in suite]
    assert outcomes == [status, status, "pass"]
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2" if code else "0")
    for text in (rendered(done.stdout), " ".join(suite[0][0].text.split())):
        for told in (
            *verdict["notes"],
            *verdict["warnings"],
            verdict["run"]["id"],
            "<b>|\\x1b*NAME*",
        ):
            assert told in text


def test_junit_replaces_only_its_own_file(run, tmp_path):
    command, file = ("gate", run, "--max-leakage"), tmp_path / "junit.xml"
    cli(*command, 0.2, "--junit", file)
    cli(*command, 0.001, "--junit", file)
    assert parse(file).getroot().get("failures") == "2"
    file.write_text("<testsuites/>")
    assert cli(*command, 0.2, "--junit", file).exit_code == 2
    assert file.read_text() == "<testsuites/>"


def test_a_reader_that_stops_early_changes_neither_the_status_nor_the_junit(run, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = ("gate", run, "--max-leakage", "0.2", "--markdown", "--junit", tmp_path / "gate.xml")
    with os.fdopen(writing, "wb") as closed:
        done = subprocess.run([sys.executable, "-m", "evalcore", *command], stdout=closed)
    assert done.returncode == 0 and parse(tmp_path / "gate.xml").getroot().get("failures") == "0"


def test_compare_prints_its_summary_as_markdown(run):
    command = ("compare", run, "--threshold", 0.95)
    printed = cli(*command, "--markdown").stdout
    assert rendered(printed).splitlines()[0] == cli(*command).stdout.splitlines()[0]
    assert "\n| :-- |" in printed
    assert cli(*command, "--markdown", "--json").exit_code == 2
