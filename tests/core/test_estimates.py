"""Every metric is estimated on every slice, in memory that grows only with the data."""

import subprocess
import sys

import pytest
from support import (
    ROOT,
    named_run,
    rows,
)

import evalcore
from evalcore.core.metrics import METRICS, Metric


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
    assert "collapsed for type “letter”" in repr(evaluation)
