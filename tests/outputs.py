"""Everything that a run can show without its text."""

import json

import evalcore
from evalcore import charts
from evalcore.decisions.monitoring import Monitoring
from evalcore.evaluation import unwrap
from evalcore.report.exports import to_csv

TABLES = [
    "metrics", "documents", "outliers", "recall", "recall_by_type_and_language", "slices",
    "throughput", "failures", "causes", "fix_first", "confusion", "boundary_errors",
    "threshold_curve", "leakage_curve", "acceptance_curve", "reliability", "calibration_error",
    "spans", "precision_by_type",
]  # fmt: skip


def every_output(run):
    """Each table, summary, JSON object and chart payload, as a string."""
    evaluation = run.evaluate()
    comparison = evalcore.compare(run, run.evaluate(threshold=0.5))
    limits = dict.fromkeys(
        ("max_leakage_per_language", "min_recall", "min_precision", "min_f1"), 0.5
    )
    verdict = evalcore.gate(run, max_leakage=0.5, max_review_load=100, baseline=run, **limits)
    pair = {"own": run, "strict": run.evaluate(threshold=0.5)}
    ranking, history = evalcore.rank(pair, combinations=True), evalcore.history(pair)
    results = [evaluation, comparison, verdict, ranking, history, evalcore.draft_label_map(run)]
    results.append(evalcore.combine(pair, votes=2).evaluate())
    monitoring = Monitoring(*(unwrap(run.evaluate(threshold=level)) for level in (0, 0.5)))
    results.append(monitoring)
    if run.manifest["spans"]["gold"]["scored"]:
        results.append(evalcore.tune(run, 0.9, confidence=0.5, min_precision=0.9))
    document = evaluation.document(evaluation.documents()["document_id"][0])
    tables = [getattr(evaluation, name)() for name in TABLES]
    tables += [comparison.documents(), comparison.differences(), verdict.rules()]
    for by in ("type", "language", "length", "span_score"):
        tables += [evaluation.reliability(by, binning="count"), evaluation.calibration_error(by)]
    yield from map(to_csv, tables)
    for result in results:
        yield json.dumps(result.to_dict(), allow_nan=False)
    for result in (run, *results, document):
        yield repr(result)
        yield result._repr_html_()
    subjects = {"differences": comparison, "document_map": document, "history": history}
    subjects |= {"pareto": ranking, "recall_by_system": ranking}
    others = (name for name in charts.__all__ if name != "signal")
    drawn = [getattr(charts, name)(subjects.get(name, evaluation)) for name in others]
    drawn += [charts.signal(monitoring, name) for name in monitoring.signals()["signal"]]
    for chart in drawn:
        yield json.dumps(chart.to_dict(validate=False), allow_nan=False)
