"""Samples of both kinds of error, and their decisions read back."""

import pytest
from support import cli, cli_json, read_jsonl, record, scored, span, write_inputs, write_jsonl

import evalcore
from evalcore.report.samples import write_samples


@pytest.fixture
def inputs(tmp_path):
    gold = [record("d", [span(0, 8), span(13, 17)], "Mr Quill met Time and Bob")]
    inputs = write_inputs(tmp_path, gold, [record("d", [span(3, 8), span(22, 25)])])
    scored(*inputs, out=tmp_path / "run")
    return inputs


def test_decisions_come_back_as_corrections_without_text(inputs, tmp_path):
    cli("samples", tmp_path / "run", "--out", tmp_path / "all", "--false-alarms")
    samples = {sample["text"]: sample for sample in read_jsonl(tmp_path / "all")}
    assert samples["Bob"]["cause"] == "false alarm"
    samples["Bob"]["decision"] = "missed annotation"
    samples["Time"]["decision"] = "Not an identifier"
    samples["Mr Quill"] |= {"decision": "wrong boundary", "to": {"start": 3}}
    decided, file = write_jsonl(tmp_path / "decided", samples.values()), tmp_path / "c.jsonl"
    for _ in range(2):  # reading them twice adds nothing
        assert cli("adjudicate", decided, "--corrections", file).exit_code == 0
    assert not any(text in file.read_text() for text in ("Quill", "Time", "Bob"))
    report = cli_json("score", *inputs, "--corrections", file)
    assert report["corrections"] == {"added": 1, "removed": 1, "changed": 1}
    assert report["micro"]["spans_typed"]["f1"] == 1


@pytest.mark.parametrize("decision", ["Quill is a name", "wrong type", "missed annotation"])
def test_one_bad_decision_stops_them_all(decision, inputs, tmp_path):
    cli("samples", tmp_path / "run", "--out", tmp_path / "leaks")
    first, second = read_jsonl(tmp_path / "leaks")
    lines = [first | {"decision": "not an identifier"}, second | {"decision": decision}]
    done = cli("adjudicate", write_jsonl(tmp_path / "d", lines), "--corrections", tmp_path / "c")
    assert done.exit_code == 2 and "line 2" in done.stderr and "Quill" not in done.stderr
    assert not (tmp_path / "c").exists()


def test_the_sample_does_not_depend_on_the_order_of_the_documents(tmp_path):
    gold = [record(f"d{number}", [span(0, 3)], f"Ann {number} sat") for number in range(20)]
    predictions = [record(f"d{number}", [span(4, 5)]) for number in range(20)]
    written = []
    for name, step in (("forwards", 1), ("backwards", -1)):
        (tmp_path / name).mkdir()
        run = evalcore.score(*write_inputs(tmp_path / name, gold[::step], predictions))
        path = tmp_path / name / "samples.jsonl"
        assert write_samples(run.evaluate(), path, 4, 5, (), (), false_alarms=True) == 4
        written.append(path.read_text())
    assert written[0] == written[1]
