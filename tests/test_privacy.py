"""Text stays in the source file, and users' names for things stay text."""

import csv
import io
import json
import logging
import re
from html.parser import HTMLParser

import pandas as pd
import pyarrow.parquet as pq
import pytest
from outputs import every_output
from support import cli, read_jsonl, record, scored, span, write_inputs

import evalcore
from evalcore.report.exports import to_csv

CANARY = "Zqxcanary"
TEXT = f"{CANARY} met {CANARY}son at noon"


def planted(documents=12):
    names = [span(0, 9, text=CANARY, entity_id=CANARY), span(14, 26, text=f"{CANARY}son")]
    metadata = {"patient": CANARY, "site": "x"}
    gold = [record(f"d{n}", names, TEXT, metadata=metadata) for n in range(documents)]
    found = [span(0, 9, score=0.9, text=CANARY), span(14, 16, "ID", 0.3)]
    return gold, [record(f"d{n}", found) for n in range(documents)]


def stored(folder):
    tables = [pq.read_table(file) for file in folder.glob("*.parquet")]
    assert len(tables) == 3
    return (
        str([(t.to_pylist(), t.schema.metadata, t.columns) for t in tables])
        + (folder / "manifest.json").read_text()
    )


@pytest.fixture
def run(tmp_path):
    inputs = write_inputs(tmp_path, *planted())
    scored(*inputs, slices="site", group_by="patient", out=tmp_path / "run")
    return tmp_path / "run"


def test_no_output_holds_the_text(run, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    outputs = [stored(run), *every_output(evalcore.open_run(run))]
    for command in (
        "report",
        "tune --max-leakage .5",
        "gate --max-leakage .5",
        "compare --threshold .5",
    ):
        results = [cli(*command.split(), run, *form) for form in ([], ["--json"])]
        # A command that stops with an error prints no text either.
        assert all(
            r.exit_code in (0, 1, 3) and r.stdout and "Error" not in r.stderr for r in results
        )
        outputs += [result.output for result in results]
    written = cli("report", run, "--csv", tmp_path / "out", "--html", tmp_path / "out" / "r.html")
    assert written.exit_code == 0
    outputs += [file.read_text() for file in (tmp_path / "out").iterdir()]
    assert (tmp_path / "out" / "failures.csv").exists()
    assert CANARY.lower() not in "".join([*outputs, caplog.text]).lower()
    assert CANARY in evalcore.open_run(run).evaluate().document("d0", show_text=True)._repr_html_()


def test_hashed_ids_keep_personal_ids_out_of_the_run(tmp_path):
    gold, predictions = ([side[0] | {"document_id": CANARY}] for side in planted(1))
    scored(*write_inputs(tmp_path, gold, predictions), hash_ids=True, out=tmp_path / "run")
    assert CANARY not in stored(tmp_path / "run")
    cli("samples", tmp_path / "run", "--out", tmp_path / "samples")
    (sample,) = read_jsonl(tmp_path / "samples")
    assert sample["text"] == f"{CANARY}son"
    assert sample["document_id"] != CANARY


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "line",
    [
        f'{{"document_id": "d1", "text": "{CANARY}',
        f"{CANARY} is no JSON",
        json.dumps([CANARY]),
        json.dumps(record("d1", CANARY, TEXT)),
        json.dumps(record("d1", [span(1, 10, text=CANARY)], TEXT)),
        json.dumps(record("d1", [span(0, 99, text=CANARY)], TEXT)),
        json.dumps(record("d1", [span(CANARY, 9)], TEXT)),
        json.dumps(record("d0", [], TEXT)),
    ],
)
def test_no_error_holds_the_text(side, line, tmp_path):
    sides = list(planted(2))
    del sides[side][1]
    inputs = write_inputs(tmp_path, sides[0], sides[1] if side else sides[1][:1])
    with inputs[side].open("a") as file:
        file.write(line + "\n")
    result = cli("score", *inputs)
    assert result.exit_code == 2
    assert CANARY not in result.output


def test_samples_are_private_bounded_and_marked(run, tmp_path):
    result = cli(
        "samples", run, "--out", (out := tmp_path / "samples"), "--limit", 3, "--context", 4
    )
    assert CANARY not in result.output
    assert out.stat().st_mode & 0o777 == 0o600
    quoted = [(s["sensitive"][:9], s["before"], s["text"], s["after"]) for s in read_jsonl(out)]
    assert quoted == [("SENSITIVE", "met ", f"{CANARY}son", " at ")] * 3


def test_samples_come_only_from_the_file_that_was_scored(run, tmp_path):
    command = ("samples", run, "--out", (out := tmp_path / "samples"))
    moved = (tmp_path / "gold.jsonl").rename(tmp_path / "moved.jsonl")
    assert "--source" in cli(*command).stderr
    (tmp_path / "gold.jsonl").write_text(moved.read_text().replace("noon", "dawn"))
    assert "digest" in cli(*command).stderr
    assert not out.exists()
    assert cli(*command, "--source", moved).exit_code == 0
    assert {sample["after"] for sample in read_jsonl(out)} == {" at noon"}


HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "![x](http://example.invalid/x.png)",
    "=1+1",
    "\x1b[2J\x9b31m\x07",
]


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *(name for name, _ in attrs)}

    def handle_data(self, data):
        self.text += data


def test_ids_labels_and_metadata_stay_text(tmp_path):
    gold = [
        record(n, [span(0, 3, n)], "Ann sat", language=n, metadata={"site": n}) for n in HOSTILE
    ]
    predictions = [record(n, [span(0, 3, n, 0.4), span(4, 7, n + "2", 0.9)]) for n in HOSTILE]
    inputs, run, out = write_inputs(tmp_path, gold, predictions), tmp_path / "run", tmp_path / "out"
    strict = ("--threshold", 0.5)
    results = [
        cli("score", *inputs, "--slice", "site", "--model-digest", HOSTILE[-1], "--out", run),
        cli("verify", run),
        cli("compare", run, *strict),
        cli("gate", run, "--min-recall", 0.9, "--max-leakage-per-language", 0.1),
        cli("tune", run, "--max-leakage", 0.1, "--preserve", HOSTILE[-1]),
        cli("report", run, "--language", "absent"),
        cli("report", run, *strict, "--csv", out, "--html", out / "report.html", "--min-recall", 1),
    ]
    assert [result.exit_code for result in results] == [0, 0, 0, 3, 1, 2, 0]
    written = [file.read_text() for file in out.iterdir()]
    assert not re.search("[\x1b\x9b\x07]", "".join([r.output for r in results] + written))
    assert r"\x1b[2J" in results[0].stdout
    report = Markup((out / "report.html").read_text())
    assert "svg" in report.names
    assert not report.names & {"script", "img", "image", "onerror", "href", "xlink:href", "src"}
    assert all(name in report.text for name in HOSTILE[:4])
    cells = {
        cell
        for file in out.glob("*.csv")
        for row in csv.reader(io.StringIO(file.read_text()))
        for cell in row
    }
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


@pytest.mark.parametrize(
    "formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1"]
)
def test_no_cell_or_heading_is_a_formula(formula):
    written = to_csv(pd.DataFrame({formula: [formula], "number": [-1.5]}))
    for separator in ",;":
        cells = [cell.strip('" \t\r') for cell in re.split(f"[{separator}\n]", written)]
        assert [c for c in cells if c.startswith(tuple("=+-@")) and c != "-1.5"] == []
    assert written.endswith(",-1.5\n")


def test_an_edited_text_beside_a_brat_file_is_refused_after_a_first_look(tmp_path):
    (tmp_path / "a.txt").write_text("Zorb left")
    (tmp_path / "a.ann").write_text("T1\tNAME 0 4\tZorb\n")
    evaluation = evalcore.score(tmp_path / "a.ann", [record("a", [])]).evaluate()
    assert evaluation.document("a", show_text=True).text == "Zorb left"
    (tmp_path / "a.txt").write_text("Zorb came")
    with pytest.raises(evalcore.InputError, match="digest"):
        evaluation.document("a", show_text=True)
