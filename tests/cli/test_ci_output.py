"""What a command leaves in a CI job's log and files."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from support import cli, named_corpus, named_run, record, span, write_inputs


@pytest.mark.parametrize(
    "mistake", [["--max-leakage", "5"], ["--max-leakge", "0.05"], ["--contract", ""]]
)
def test_an_error_replaces_an_earlier_pass_in_the_junit_file(mistake, tmp_path):
    run, junit = named_run([0.9] * 100).save(tmp_path / "run"), tmp_path / "gate.xml"
    assert cli("gate", run, "--max-leakage", 0.05, "--junit", junit).exit_code == 0
    assert cli("gate", run, *mistake, f"--junit={junit}").exit_code == 2
    assert ElementTree.parse(junit).find(".//testcase/error") is not None
    assert cli("gate", run, "--max-leakage", 0.05, "--junit", junit).exit_code == 0
    assert ElementTree.parse(junit).find(".//error") is None


def test_another_programs_file_is_not_replaced(tmp_path):
    (tmp_path / "other.xml").write_text("<mine/>")
    assert cli("gate", tmp_path / "missing", "--junit", tmp_path / "other.xml").exit_code == 2
    assert (tmp_path / "other.xml").read_text() == "<mine/>"


def test_the_suggested_command_can_be_pasted(tmp_path):
    out = tmp_path / "my run's $HOME"
    result = cli("score", *write_inputs(tmp_path, *named_corpus([0.9])), "--out", out)
    command = re.search("Browse it: (.*)", result.stderr)[1]
    assert shlex.split(command) == ["evalcore", "view", str(out)]


@pytest.mark.parametrize(
    "label", ["::error::X", " ::error::X", "##vso[task.complete]", "##[error]"]
)
def test_a_label_cannot_form_a_log_command(label, tmp_path):
    gold = [record("a", [span(0, 3, label)], "Ann sat")]
    inputs = write_inputs(tmp_path, gold, [record("a", [span(4, 7, label + "2")])])
    printed, as_json = cli("score", *inputs, "--verbose"), cli("score", *inputs, "--json")
    assert label.strip()[1:] in printed.output
    for output in (printed.output, as_json.output):
        assert not re.search(r"^\s*::|##\w*\[", output, re.MULTILINE)
    assert label.strip() in map(str.strip, json.loads(as_json.stdout)["per_type"])


@pytest.mark.parametrize(
    "content",
    ["a = " + "[" * 5000 + "]" * 5000, "a." * 50_000 + "a = 1", "a = " + "9" * 5000],
    ids=["arrays", "keys", "number"],
)
def test_an_extreme_rules_file_is_bad_input(content, tmp_path):
    (tmp_path / "rules.toml").write_text(content)
    result = cli(
        "gate", named_run([0.9]).save(tmp_path / "run"), "--rules", tmp_path / "rules.toml"
    )
    assert (result.exit_code, "rules.toml" in result.stderr) == (2, True)
