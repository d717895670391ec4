"""A run's tables are built without text, and read into Arrow's own memory."""

import pyarrow as pa
import pyarrow.parquet as pq
from support import (
    FIXTURES,
)

import evalcore
from evalcore.run import folder
from evalcore.run.build import BuildOptions, build, build_part
from evalcore.run.measure import Measured
from evalcore.run.tables import Tables


def test_a_run_is_built_from_tables_without_text_and_keeps_a_new_column():
    place = {"document": [0], "start": [0], "end": [3], "rank_start": [0], "rank_end": [3]}
    spans = pa.table(place | {"label": ["per"], "toy": [7]})
    documents = pa.table({"id": ["a"], "predicted": [True]})
    hashes = pa.array([1], pa.uint64()).to_numpy()
    measured = Measured(Tables(documents, spans, spans), {}, hashes, hashes)
    options = BuildOptions(label_map={"per": "NAME"})
    tables = build([build_part(measured, options)], options).tables
    for side in (tables.gold, tables.predictions):
        assert side.select(["type", "toy"]).to_pylist() == [{"type": "NAME", "toy": 7}]


def test_arrow_never_holds_the_memory_that_python_read(monkeypatch):
    """Its threads would need the interpreter's lock to free that, even while Python exits."""
    contents, held = [], []
    read_bytes, open_parquet = folder.read_bytes, pq.ParquetFile

    def read(path, what):
        contents.append(read_bytes(path, what))
        return contents[-1]

    def opened(reader):
        held.append(reader.read_buffer(4).address)
        return open_parquet(reader)

    monkeypatch.setattr(folder, "read_bytes", read)
    monkeypatch.setattr(pq, "ParquetFile", opened)
    evalcore.open_run(FIXTURES / "format-1" / "run")
    assert len(held) == 3
    assert not {pa.py_buffer(content).address for content in contents} & set(held)
