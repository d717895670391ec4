"""Exit statuses, the two streams, and one plain message for bad input."""

import errno
import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from unittest import mock

import pytest
from support import cli, cli_json, named_corpus, record, span, write_inputs

from evalcore.cli import main
from evalcore.report.html import SIGNATURE


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gold, predictions = named_corpus([0.4] * 7 + [0.9] * 113, lambda _: {"metadata": {"site": "x"}})
    write_inputs(tmp_path, gold, predictions)
    (tmp_path / "junk").write_bytes(b"\xff\x00{[")
    assert (
        cli("score", "gold.jsonl", "pred.jsonl", "--slice", "site", "--out", "run").exit_code == 0
    )


@pytest.mark.parametrize(
    ("command", "status", "key", "value"),
    [
        ("gate run --max-leakage 0.05", 0, "verdict", "pass"),
        ("gate run --max-leakage 0.05 --threshold NAME=0.5", 1, "verdict", "fail"),
        ("gate run --max-leakage 0.01", 3, "verdict", "insufficient"),
        ("gate run --max-leakage 0", 3, "verdict", "insufficient"),
        ("gate run --baseline run --threshold 0.5", 1, "verdict", "fail"),
        ("tune run --max-leakage 0.05", 0, "threshold", 0.4),
        ("tune run --max-leakage 0.05 --preserve NAME", 1, "status", "unreachable"),
        ("tune run --max-leakage 0.05 --confidence 0.999", 3, "status", "insufficient"),
        ("compare run --threshold 0.5", 0, "newly_leaking", [f"d{n}" for n in range(7)]),
        ("compare run run", 0, "p_value", 1),
        ("report run --preserve NAME --mode detection", 0, "mode", "detection"),
    ],
)
def test_the_exit_status_is_the_answer(command, status, key, value):
    as_json, as_text = cli(*command.split(), "--json"), cli(*command.split())
    assert (as_json.exit_code, as_text.exit_code) == (status, status)
    assert json.loads(as_json.stdout)[key] == value


def test_score_and_report_print_the_same_object():
    flags = ("--threshold", "0.5", "--accept", "0.95", "--preserve", "none")
    report = cli_json("score", "gold.jsonl", "pred.jsonl", "--out", "other", *flags)
    assert report == cli_json("report", "other")
    assert list(report)[:4] == ["documents", "mode", "contract", "leakage"]
    assert (report["contract"]["preserve"], report["review"]["review_spans"]) == ([], 113)


def test_a_tuned_contract_is_reported_as_certified_until_it_is_changed():
    cli("tune", "run", "--max-leakage", "0.05", "--out", "contract.json")
    flags = ("report", "run", "--contract", "contract.json")
    assert cli_json(*flags)["certified"]
    assert not cli_json(*flags, "--threshold", "0.41")["certified"]


def test_warnings_go_to_standard_error_once(tmp_path):
    inputs = write_inputs(tmp_path, named_corpus([1, 1])[0], [record("d0", [span(0, 3)])])
    for result in (cli("score", *inputs, "--out", "few", "--json"), cli("report", "few", "--json")):
        assert json.loads(result.stdout)["leakage"]["leakage_rate"] == 0.5
        assert result.stderr.count("Warning: 1 of 2 gold documents have no prediction") == 1


def test_every_output_says_when_documents_are_left_out(tmp_path):
    inputs = write_inputs(tmp_path, named_corpus([1, 1])[0], [record("d0", [span(0, 3)])])
    cli("score", *inputs, "--only-predicted-documents", "--out", "few")
    for command in ("report", "compare few", "tune --max-leakage .1", "gate --max-leakage .1"):
        for form in ([], ["--json"]):
            assert "--only-predicted-documents" in cli(*command.split(), "few", *form).stdout


SCORE = "score gold.jsonl pred.jsonl --out new "
BAD = {
    SCORE: "--threshold=2 --threshold=nan --threshold=high --threshold=NAME= --accept=-1 "
    "--contract=absent --contract=junk --contract=gold.jsonl --mode=both --group-by=absent "
    "--label-map=absent --label-map=junk --slice=absent --texts=absent --gold-format=x --format=x "
    "--gold-offset-unit=x --offset-unit=x --scheme=x --stray-i=x --span-score=x --overlap=x "
    "--unscored=x --language=xx --gold-type=X --identifier=direct --where=site --where=site=y "
    "--out=run --out=junk/below --out= --contract= --group-by=",
    "report run ": "--html=junk --html= --csv=junk --max-leakage=0.1 --where=site=y --contract=",
    "tune run --max-leakage=0.05 ": "--max-leakage=0 --max-leakage=5 --max-leakage=nan "
    "--confidence=95 --min-precision=2 --max-review-load=-1 --threshold=0.5 --calibrator=platt "
    "--out=junk --out=",
    "gate run --max-leakage=0.05 ": "--rules=absent --rules=junk --rules=gold.jsonl --task=x "
    "--max-leakage=inf --max-leakage-per-language=2 --min-recall=x --min-precision=2 --min-f1=-1 "
    "--max-review-load=1001 --baseline=absent --min-token-accuracy=0.9 --min-overlap=0.9",
    "samples run --out=new ": "--limit=0 --limit=1001 --context=501 --cause=x --out=junk",
    "compare run ": "absent --json --baseline-contract=junk",
    "verify ": "absent junk .",
    "score gold.jsonl ": "absent junk run",
}


@pytest.mark.parametrize("command", BAD)
def test_bad_input_gets_one_message_and_writes_nothing(command, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    for flag in BAD[command].split():
        words = [flag[:-1], ""] if flag.count("=") == 1 and flag.endswith("=") else [flag]
        result = cli(*command.split(), *words)
        assert (result.exit_code, result.stdout) == (2, ""), (flag, result.stderr)
        assert result.stderr.count("Error: ") == 1, flag
        assert sorted(tmp_path.rglob("*")) == before, flag


def test_a_bug_is_reported_without_its_message():
    with mock.patch("evalcore.evaluation.read_run", side_effect=KeyError("Ann sat")):
        result = cli("report", "run")
    assert result.exit_code == 70
    assert "KeyError" in result.stderr
    assert "Ann" not in result.stderr


def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path):
    (earlier := tmp_path / "report.html").write_text(SIGNATURE + "earlier")
    with (
        mock.patch("evalcore.html_report", return_value=SIGNATURE + "later"),
        mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "full")) as fsync,
    ):
        assert cli("report", "run", "--html", earlier).exit_code == 2
        assert earlier.read_text().endswith("earlier")
        fsync.side_effect = None
        assert cli("report", "run", "--html", earlier).exit_code == 0
    assert earlier.read_text().endswith("later")
    assert not list(tmp_path.glob(".*"))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "evalcore", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pandas", "sklearn", "streamlit", "numpy", "pyarrow"}


def test_a_command_on_a_stored_run_loads_no_format():
    command = [sys.executable, "-X", "importtime", "-m", "evalcore", "gate", "run"]
    result = subprocess.run([*command, "--max-leakage", "0.05"], capture_output=True, text=True)
    assert result.returncode == 0
    assert "evalcore.core.index" in result.stderr
    assert "evalcore.read.formats" not in result.stderr
    assert "rapidfuzz" not in result.stderr


def test_a_caller_may_capture_the_output_as_text():
    with redirect_stdout(io.StringIO()) as output:
        main(["report", "run", "--json"], standalone_mode=False)
    assert json.loads(output.getvalue())["documents"] == 120
