"""A plain `evalcore score` imports only what it needs, because imports take a tenth of its time."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SPAN = {"start": 0, "end": 3, "entity_type": "PERSON"}
GOLD = {"document_id": "a", "language": "en", "text": "Ann met Bob", "entities": [SPAN]}
PREDICTED = {"document_id": "a", "entities": [SPAN | {"score": 0.9}]}
UNNEEDED = {
    *("altair", "filelock", "jinja2", "openpyxl", "pandas", "rapidfuzz", "regex", "sklearn"),
    *("streamlit", "tqdm", "evalcore.read.redacted.alignment"),
}
RUN_AND_LIST_MODULES = """
import atexit, pathlib, runpy, sys
atexit.register(lambda: pathlib.Path("modules").write_text(" ".join(sys.modules)))
runpy.run_module("evalcore", run_name="__main__")
"""


@pytest.fixture
def score(tmp_path):
    """Run the command in a process of its own, and return its output and the modules it loaded."""
    (tmp_path / "gold.jsonl").write_text(json.dumps(GOLD))
    (tmp_path / "predictions.jsonl").write_text(json.dumps(PREDICTED))

    def run(*arguments):
        command = [sys.executable, "-c", RUN_AND_LIST_MODULES, "score", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, set((tmp_path / "modules").read_text().split())

    return run


def test_the_json_report_loads_nothing_unneeded(score):
    output, modules = score("gold.jsonl", "predictions.jsonl", "--json")
    assert json.loads(output)["micro"]["spans_typed"]["tp"] == 1
    assert "evalcore.core.index" in modules
    assert not modules & {*UNNEEDED, "babel"}


def test_the_summary_and_a_stored_run_load_nothing_unneeded(score):
    _, modules = score("gold.jsonl", "predictions.jsonl", "--out", "run")
    assert "pyarrow.parquet" in modules
    assert not modules & UNNEEDED


def test_parquet_values_that_need_pandas_are_still_read(score, tmp_path):
    nanoseconds = pa.array([1_700_000_000_000_000_001], pa.timestamp("ns"))
    metadata = pa.StructArray.from_arrays([nanoseconds], ["written"])
    table = pa.Table.from_pylist([GOLD]).append_column("metadata", metadata)
    pq.write_table(table, tmp_path / "gold.parquet")
    output, _ = score("gold.parquet", "predictions.jsonl", "--json")
    assert json.loads(output)["micro"]["spans_typed"]["tp"] == 1
