"""What the design promises: one place for each idea, sharing between threads, sparse memory."""

import copy
import json
import pickle
import subprocess
import sys
import threading
import warnings

import pyarrow as pa
import pytest
from support import (
    FIXTURES,
    ROOT,
    cli,
    named_corpus,
    named_run,
    record,
    rows,
    scored,
    span,
    write_inputs,
)

import evalcore
from evalcore.core.metrics import METRICS, Metric
from evalcore.core.tables import Tables
from evalcore.errors import Message, as_keyword
from evalcore.evaluation import unwrap
from evalcore.run import folder
from evalcore.run.build import BuildOptions, build, part_of
from evalcore.run.manifest import notices_of
from evalcore.run.measure import Measured


def test_a_new_metric_is_one_row(monkeypatch):
    toy = Metric("Missed", "gold spans", lambda o: (o.gold_spans - o.gold_overlapped, o.gold_spans))
    monkeypatch.setitem(METRICS, "toy", toy._replace(by_type=True))
    run = named_run([None, 0.2, 0.9, 0.9])
    evaluation = run.evaluate()
    assert rows(evaluation.metrics(), "metric", "micro", "macro")[-1] == ("toy", 0.25, 0.25)
    assert evaluation.slices()["toy"].tolist() == [0.25]
    assert evaluation.outliers("toy")["score"].sum() == 1
    report = evaluation.to_dict()
    assert report["micro"]["toy"]["rate"] == report["per_type"]["NAME"]["toy"] == 0.25
    assert report["per_language"]["und"]["macro"]["toy"] == 0.25
    comparison = evalcore.compare(run, run.evaluate(threshold=0.5))
    assert ("toy", 0.25, 0.5) in rows(comparison.differences(), "metric", "baseline", "candidate")
    assert "Missed" in repr(comparison)


def test_a_run_is_built_from_tables_without_text_and_keeps_a_new_column():
    place = {"document": [0], "start": [0], "end": [3], "rank_start": [0], "rank_end": [3]}
    spans = pa.table(place | {"label": ["per"], "toy": [7]})
    documents = pa.table({"id": ["a"], "predicted": [True]})
    hashes = pa.array([1], pa.uint64()).to_numpy()
    measured = Measured(Tables(documents, spans, spans), {}, hashes, hashes)
    options = BuildOptions(label_map={"per": "NAME"})
    tables = build([part_of(measured, options)], options).tables
    for side in (tables.gold, tables.predictions):
        assert side.select(["type", "toy"]).to_pylist() == [{"type": "NAME", "toy": 7}]


def test_two_threads_can_share_a_run():
    run = evalcore.demo_run()

    def sweeps():
        for step in range(150):
            run.evaluate(threshold=step / 150).leakage_curve("PERSON")

    def headlines():
        for step in range(300):
            run.evaluate(threshold=step / 300).headline()

    threads = [threading.Thread(target=work, daemon=True) for work in (sweeps, headlines)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(120)
    finally:
        sys.setswitchinterval(interval)
    assert not any(thread.is_alive() for thread in threads)


def test_arrow_never_holds_the_memory_that_python_read(monkeypatch):
    """Its threads would need the interpreter's lock to free that, even while Python exits."""
    contents, held = [], []
    read_bytes, open_parquet = folder.read_bytes, folder.pq.ParquetFile

    def read(path, what):
        contents.append(read_bytes(path, what))
        return contents[-1]

    def opened(reader):
        held.append(reader.read_buffer(4).address)
        return open_parquet(reader)

    monkeypatch.setattr(folder, "read_bytes", read)
    monkeypatch.setattr(folder.pq, "ParquetFile", opened)
    evalcore.open_run(FIXTURES / "format-1" / "run")
    assert len(held) == 3
    assert not {pa.py_buffer(content).address for content in contents} & set(held)


@pytest.mark.parametrize("field", ["type_thresholds", "type_accepts", "label_map"])
def test_a_contract_cannot_be_changed_in_place(field):
    run = named_run([0.5], threshold={"NAME": 0.1}, accept={"NAME": 0.2}, label_map={"a": "NAME"})
    levels = getattr(run.contract, field)
    for change in (lambda: levels.update(NAME=1.0), levels.clear, levels.popitem):
        with pytest.raises(TypeError, match="never changes"):
            change()
    with pytest.raises(TypeError, match="never changes"):
        levels["NAME"] = 1.0
    run.contract.to_dict()[field].clear()
    run.manifest["contract"][field].clear()
    assert json.loads(json.dumps(levels)) == run.manifest["contract"][field] != {}
    assert pickle.loads(pickle.dumps(run.contract)) == copy.deepcopy(run.contract) == run.contract


MANY_CELLS = """
import evalcore
def spans(n): return [{"start": 0, "end": 3, "entity_type": f"T{n * 7 // 3 % TYPES}"}]
gold = [
    {"document_id": str(n), "text": "Ann", "entities": spans(n), "metadata": {"site": n % 200}}
    for n in range(4000)
]
found = [{"document_id": str(n), "entities": spans(n) * (n % 3 > 0)} for n in range(4000)]
sites = evalcore.score(gold, found, slices="site").evaluate().to_dict()["per_slice"]["site"]
assert sum(of["entities"] for site in sites.values() for of in site["per_type"].values()) == 4000
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize("types", [100, 1000])
def test_memory_follows_the_cells_that_are_filled(types):
    program = f"TYPES = {types}{MANY_CELLS}"
    kilobytes = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)
    assert int(kilobytes) < 600_000


def test_a_slice_named_type_can_be_told_from_the_gold_types():
    def kind(number):
        return {"metadata": {"type": "letter" if number < 20 else "note"}}

    evaluation = named_run([None] * 20 + [0.9] * 20, kind, slices="type").evaluate()
    assert set(evaluation.recall()["group"]) == {"NAME"}
    assert set(rows(evaluation.recall("slice:type"), "group", "recall")) == {
        ("letter", 0),
        ("note", 1),
    }
    with pytest.warns(evalcore.EvalcoreWarning, match="slice:type"):
        assert set(evaluation.recall("type")["group"]) == {"NAME"}
    assert "collapsed for type letter" in repr(evaluation)


def test_each_face_words_a_remedy_its_own_way(tmp_path):
    gold, predictions = named_corpus([0.9, 0.9])
    inputs = write_inputs(tmp_path, gold, predictions[:1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evalcore.score(*inputs, out=tmp_path / "run")
    assert "missed. only_predicted_documents= scores" in str(caught[0].message)
    for command in (["score", *inputs], ["report", tmp_path / "run"]):
        assert "missed. --only-predicted-documents scores" in cli(*command).stderr
    (notice,) = notices_of(unwrap(evalcore.open_run(tmp_path / "run")).manifest)
    assert (notice.code, notice.values["missing"]) == ("documents_without_predictions", 1)


def test_a_value_is_never_taken_for_an_option():
    notice = Message("toy", "{name} needs {stray_i:begin}.", name="{scheme}")
    assert notice.worded(as_keyword) == '{scheme} needs stray_i="begin".'


def test_a_run_that_stored_only_sentences_keeps_its_warnings():
    manifest = scored([record("a", [span(0, 1)], "x")], [record("a", [span(0, 1, "{T}")])]).manifest
    del manifest["notices"]
    assert [(n.code, str(n)) for n in notices_of(manifest)] == [
        ("unmapped_types", *manifest["warnings"])
    ]
