"""Run one timed function in its own process: python -m benchmarking.workloads NAME ARGUMENT...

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
    """Write one file of the corpus."""
    from benchmarking import corpus

    corpus.write(Path(path), int(size))


def package_path() -> str:
    """Return the folder that evalcore is imported from."""
    import evalcore

    return str(Path(evalcore.__file__).resolve().parent)


def json_pass(*paths: str) -> None:
    """Parse every line with `json.loads`, which is the least that a Python scorer must do."""
    for path in paths:
        for _ in _records(path):
            pass


def with_evalcore(gold: str, predictions: str) -> dict[str, Any]:
    """Time evalcore from files to the full report."""
    from evalcore import EvalcoreWarning, score

    warnings.simplefilter("ignore", EvalcoreWarning)
    _import_lazy_dependencies()
    began, cpu_before = time.perf_counter(), time.process_time()
    report = score(gold, predictions, progress=False).evaluate().to_dict()
    seconds = time.perf_counter() - began
    cpu, f1 = time.process_time() - cpu_before, report["micro"]["spans_typed"]["f1"]
    return {"seconds": seconds, "cpu": cpu, "f1": f1, "report": report}


def with_nervaluate(gold: str, predictions: str) -> dict[str, float]:
    """Time nervaluate from files to its strict F1."""
    import_module("nervaluate")
    began = time.perf_counter()
    f1 = _nervaluate(gold, predictions, list).evaluate()["overall"]["strict"].f1
    return {"seconds": time.perf_counter() - began, "f1": f1}


def with_sorted_nervaluate(gold: str, predictions: str) -> dict[str, Any]:
    """Time nervaluate on sorted spans, and return its counts for each schema."""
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
    """Read both files into a nervaluate evaluator, whose ends are inclusive."""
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
    """Time evalcore's `semeval` protocol, and return its counts for each schema."""
    from evalcore import protocol_scores, score

    _import_lazy_dependencies()
    began = time.process_time()
    run = score(gold, predictions, progress=False)
    read = time.process_time()
    found = protocol_scores(run, "semeval").to_dict()
    counts = {name: [found["semeval"][name][key] for key in _OUTCOMES] for name in _SCHEMAS}
    ended = time.process_time()
    return {"from files": ended - began, "from spans": ended - read, "counts": counts}


def with_seqeval(tags: str) -> dict[str, float]:
    """Time seqeval on ready-made tags, which spares it converting offsets to tokens."""
    from seqeval.metrics import classification_report

    began = time.perf_counter()
    true, found = zip(*((record["gold"], record["flat"]) for record in _records(tags)), strict=True)
    report = classification_report(list(true), list(found), output_dict=True)
    return {"seconds": time.perf_counter() - began, "f1": report["micro avg"]["f1-score"]}


def interaction(path: str) -> dict[str, float]:
    """Return the seconds that each step of a session with a stored run takes, in order."""
    from evalcore import open_run

    _import_lazy_dependencies()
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
        "headline at a new threshold": _median_over_thresholds(headline),
        "headline at new thresholds by type": _median_over_thresholds(
            lambda t: headline({"ID": t, "AGE": t / 2})
        ),
        "first leakage curve": _timed(curve),
        "leakage curve at a new threshold": _median_over_thresholds(partial(curve, None)),
        "one type's curve, worked out anew": _median_over_thresholds(partial(curve, "PERSON")),
        "full report with intervals": _timed(run.evaluate(threshold=0.5).to_dict),
        "table of all documents": _timed(run.evaluate(threshold=0.5).documents),
    }


def moving(path: str) -> dict[str, float]:
    """Return the median CPU time to get the figures at a new threshold, and at a new hold level."""
    from evalcore import open_run
    from evalcore.analysis.abstention import hold_figures
    from evalcore.evaluation import unwrap

    _import_lazy_dependencies()
    run = open_run(path)

    def at_threshold(threshold: float) -> object:
        return run.evaluate(threshold=threshold).headline()

    def at_hold_level(level: float) -> object:
        return hold_figures(unwrap(run.evaluate(threshold=0.5, hold_above=level)))

    return {
        "headline at a new threshold": _median_over_thresholds(at_threshold, time.process_time),
        "held and released at a new hold level": _median_over_thresholds(
            at_hold_level, time.process_time
        ),
    }


def one_name(times: str) -> dict[str, float]:
    """Time repeats in a document that is one name many times, of which the model finds half."""
    from evalcore import score

    _import_lazy_dependencies()
    names = [
        {"start": 6 * number, "end": 6 * number + 5, "entity_type": "NAME"}
        for number in range(int(times))
    ]
    gold = {"document_id": "one", "text": "Quill " * len(names), "entities": names}
    found = [names[n] | {"score": n / len(names)} for n in range(0, len(names), 2)]
    began = time.process_time()
    run = score([gold], [{"document_id": "one", "entities": found}], repeats=True, progress=False)
    leaked = run.evaluate().headline()["leakage"]["total_leaked_chars"]
    return {"seconds": time.process_time() - began, "leaked_chars": leaked}


def spans(path: str) -> dict[str, float]:
    """Time the table of spans and the full report, each on a run that was just opened."""
    from evalcore import open_run

    _import_lazy_dependencies()
    report = _timed(open_run(path).evaluate().to_dict)
    evaluation = open_run(path).evaluate()
    seconds, table = _timed(evaluation.spans), evaluation.spans()
    exact = int((table["match"] == "exact").sum())
    return {"report": report, "spans": seconds, "rows": len(table), "exact": exact}


def first_headline(path: str) -> object:
    """Open a run and return its headline figures."""
    from evalcore import open_run

    return open_run(path).evaluate().headline()


def help_imports() -> list[str]:
    """Return the heavy libraries that `evalcore --help` imports."""
    from click.testing import CliRunner

    from evalcore.cli import main

    CliRunner().invoke(main, ["--help"], catch_exceptions=False)
    return sorted({"numpy", "pandas", "pyarrow", "sklearn", "streamlit"} & sys.modules.keys())


def _import_lazy_dependencies() -> None:
    """Import what evalcore loads on first use, so that the import is not timed."""
    for name in ("pandas", "pyarrow.parquet", "scipy.special"):
        import_module(name)


def _records(path: str) -> Iterator[Any]:
    with Path(path).open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def _timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def _median_over_thresholds(
    work: Callable[[float], object], clock: Callable[[], float] = time.perf_counter
) -> float:
    return statistics.median(_timed(partial(work, level), clock) for level in _THRESHOLDS)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
