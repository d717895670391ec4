"""Work that is timed in a process of its own: python -m benchmarking.workloads NAME ARGUMENT...

Each function imports what it needs before its clock starts, and its result is printed as JSON.
"""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import Any

_THRESHOLDS = [step / 20 for step in range(1, 20)]
_SCHEMAS = ("strict", "exact", "partial", "type")
_OUTCOMES = ("correct", "incorrect", "partial", "missed", "spurious")


def write(path: str, size: str) -> None:
    from benchmarking import corpus

    corpus.write(Path(path), int(size))


def package_path() -> str:
    """Return the folder that evalcore is imported from."""
    import evalcore

    return str(Path(evalcore.__file__).resolve().parent)


def json_pass(*paths: str) -> None:
    for path in paths:
        for _ in _records(path):
            pass


def with_evalcore(gold: str, predictions: str) -> dict[str, Any]:
    from evalcore import EvalcoreWarning, score

    warnings.simplefilter("ignore", EvalcoreWarning)
    for imported_on_first_use in ("pandas", "scipy.special"):
        import_module(imported_on_first_use)
    began, cpu_before = time.perf_counter(), time.process_time()
    report = score(gold, predictions, progress=False).evaluate().to_dict()
    seconds = time.perf_counter() - began
    cpu, f1 = time.process_time() - cpu_before, report["micro"]["spans_typed"]["f1"]
    return {"seconds": seconds, "cpu": cpu, "f1": f1, "report": report}


def with_nervaluate(gold: str, predictions: str) -> dict[str, float]:
    import_module("nervaluate")
    began = time.perf_counter()
    f1 = _nervaluate(gold, predictions, list).evaluate()["overall"]["strict"].f1
    return {"seconds": time.perf_counter() - began, "f1": f1}


def with_sorted_nervaluate(gold: str, predictions: str) -> dict[str, Any]:
    import_module("nervaluate")
    began = time.process_time()
    in_order = partial(sorted, key=itemgetter("start", "end", "entity_type"))
    evaluator = _nervaluate(gold, predictions, in_order)
    read = time.process_time()
    found = {k.removeprefix("ent_"): v for k, v in evaluator.evaluate()["overall"].items()}
    counts = {name: [getattr(found[name], key) for key in _OUTCOMES] for name in _SCHEMAS}
    ended = time.process_time()
    return {"from files": ended - began, "from spans": ended - read, "counts": counts}


def _nervaluate(gold: str, predictions: str, ordered: Callable[[Any], list[Any]]) -> Any:
    from nervaluate import Evaluator

    def spans(path: str) -> dict[str, list[dict[str, Any]]]:
        return {
            record["document_id"]: [
                {"label": span["entity_type"], "start": span["start"], "end": span["end"] - 1}
                for span in ordered(record["entities"])
            ]
            for record in _records(path)
        }

    true, found = spans(gold), spans(predictions)
    types = sorted({span["label"] for document in true.values() for span in document})
    return Evaluator(list(true.values()), [found[name] for name in true], types, "dict")


def with_semeval(gold: str, predictions: str) -> dict[str, Any]:
    from evalcore import protocol_scores, score

    for imported_on_first_use in ("pandas", "scipy.special"):
        import_module(imported_on_first_use)
    began = time.process_time()
    run = score(gold, predictions, progress=False)
    read = time.process_time()
    found = protocol_scores(run, "semeval").to_dict()
    counts = {name: [found["semeval"][name][key] for key in _OUTCOMES] for name in _SCHEMAS}
    ended = time.process_time()
    return {"from files": ended - began, "from spans": ended - read, "counts": counts}


def with_seqeval(tags: str) -> dict[str, float]:
    """It is given ready tags, and so spared the way from offsets to tokens."""
    from seqeval.metrics import classification_report

    began = time.perf_counter()
    true, found = zip(*((record["gold"], record["flat"]) for record in _records(tags)), strict=True)
    report = classification_report(list(true), list(found), output_dict=True)
    return {"seconds": time.perf_counter() - began, "f1": report["micro avg"]["f1-score"]}


def interaction(path: str) -> dict[str, float]:
    """Seconds for each step of a session with a stored run, in this order."""
    from evalcore import open_run

    for imported_on_first_use in ("pandas", "scipy.special"):
        import_module(imported_on_first_use)
    began = time.perf_counter()
    run = open_run(path)
    opening = time.perf_counter() - began

    def headline(threshold: float | dict[str, float]) -> object:
        return run.evaluate(threshold=threshold).headline()

    def curve(entity_type: str | None = None, threshold: float = 0.0) -> object:
        return run.evaluate(threshold=threshold).leakage_curve(entity_type)

    return {
        "open_run": opening,
        "first headline": _timed(partial(headline, 0.0)),
        "headline at a new threshold": _typical(headline),
        "headline at new thresholds by type": _typical(lambda t: headline({"ID": t, "AGE": t / 2})),
        "first leakage curve": _timed(curve),
        "leakage curve at a new threshold": _typical(partial(curve, None)),
        "one type's curve, worked out anew": _typical(partial(curve, "PERSON")),
        "full report with intervals": _timed(run.evaluate(threshold=0.5).to_dict),
        "table of all documents": _timed(run.evaluate(threshold=0.5).documents),
    }


def spans(path: str) -> dict[str, float]:
    """Seconds for the table of spans and for the full report, each on a run just opened."""
    from evalcore import open_run

    for imported_on_first_use in ("pandas", "scipy.special"):
        import_module(imported_on_first_use)
    report = _timed(open_run(path).evaluate().to_dict)
    evaluation = open_run(path).evaluate()
    seconds, table = _timed(evaluation.spans), evaluation.spans()
    exact = int((table["match"] == "exact").sum())
    return {"report": report, "spans": seconds, "rows": len(table), "exact": exact}


def first_headline(path: str) -> object:
    from evalcore import open_run

    return open_run(path).evaluate().headline()


def help_imports() -> list[str]:
    from click.testing import CliRunner

    from evalcore.cli import main

    CliRunner().invoke(main, ["--help"], catch_exceptions=False)
    return sorted({"numpy", "pandas", "pyarrow", "sklearn", "streamlit"} & sys.modules.keys())


def _records(path: str) -> Iterator[Any]:
    with Path(path).open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _typical(work: Callable[[float], object]) -> float:
    return statistics.median(_timed(partial(work, threshold)) for threshold in _THRESHOLDS)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
