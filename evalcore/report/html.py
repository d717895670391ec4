"""Build the offline HTML report for a data protection officer. Its layout is in report.html."""

from datetime import date
from importlib.util import find_spec

from evalcore import charts
from evalcore.analysis import leaks, provenance, recall, reliability, summary
from evalcore.analysis.caveats import Caveat, Figures, Severity, list_caveats, select
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.json_report import report_of
from evalcore.analysis.overview import failure_rate_table
from evalcore.analysis.task import REDACTION, task_of
from evalcore.charts.base import as_svg
from evalcore.decisions.gate import Verdict
from evalcore.decisions.gate_summary import doubts, overall_leakage, summarise_verdict
from evalcore.display import NOT_RECORDED, Table, counted, render_html
from evalcore.errors import InputError
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike, write_report_file
from evalcore.languages import language_name
from evalcore.report.opening import opening_of
from evalcore.run.data import RunEvaluation
from evalcore.scorers.published import ProtocolScores

# Every report starts with this text, which is how an earlier report is recognised.
SIGNATURE = (
    "<!doctype html>\n"
    '<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="evalcore">'
)
_MAX_ROWS = 12
_TERMS = {
    "Gold": "The annotation that the model is measured against",
    "Span": "One stretch of text, annotated or predicted",
    "Recall": "The share of the gold that the model finds",
    "Precision": "The share of the model's predictions that are right",
    "F1": "The harmonic mean of precision and recall",
    "Any overlap": "A prediction covers some of the span",
    "Exact span": "A prediction has the same start and end as the span",
    "95% interval": "The range of true values that fit these documents",
    "Threshold": "The lowest score at which a prediction is kept",
    "Contract": "The thresholds and policy under which the model runs",
    "ECE, Brier": "How far the scores are from true probabilities, where 0 is best",
}
_REDACTION_TERMS = {
    "Fully masked": "Nothing of the span is readable, apart from spaces and common punctuation",
    "Over-redaction": "The masking of text that the annotation does not mark",
}


def html_report(
    run: Run | Evaluation | PathLike,
    verdict: Verdict | None = None,
    protocols: ProtocolScores | None = None,
) -> str:
    """Return a self-contained HTML report, which holds no script and no document text.

    The charts need the `report` extra.

    Parameters
    ----------
    run : Run, Evaluation or path
        The run to report on. Pass an evaluation to report under other thresholds or filters.
    verdict : Verdict, optional
        The result of `gate` on the same run or evaluation. Without it, the report gives the
        figures and does not judge them.
    protocols : ProtocolScores, optional
        The result of `protocol_scores`, which is added to the appendix.

    Returns
    -------
    str
        The whole HTML page.

    Examples
    --------
    >>> run = evalcore.demo_run()
    >>> page = evalcore.html_report(run, evalcore.gate(run, max_leakage=0.001))
    >>> "should not be released" in page
    True
    """
    if not can_draw():
        raise InputError(
            "The HTML report needs the report extra. Install it: pip install vl-convert-python"
        )
    evaluation = as_evaluation(run)
    if verdict is not None:
        verdict.require_about(evaluation)
    return render_html(
        "report.html",
        "page",
        _verdict_section(evaluation, verdict),
        _results_section(evaluation),
        _appendix(evaluation, protocols),
    )


def can_draw() -> bool:
    """Return whether the package that draws the report's charts is installed."""
    return find_spec("vl_convert") is not None


def write_report(path: PathLike, content: str) -> None:
    """Write a report. It replaces an earlier report, but never any other file."""
    write_report_file(path, content, SIGNATURE)


def _verdict_section(evaluation: RunEvaluation, verdict: Verdict | None) -> Json:
    """Return what was tested, the verdict, its limits and its rules."""
    caveats = _caveats(evaluation, verdict)
    result = None if verdict is None else verdict.to_dict()
    task = task_of(evaluation)
    rules, limits = [], [task.blind_spots]
    if result is not None:
        rules = list(
            summarise_verdict(result, with_policy=task is REDACTION, with_caveats=False).blocks
        )
        limits += doubts(result["rules"])
        limits += overall_leakage(result)
    notes = select(caveats, Severity.NOTE)
    # The opening already explains the holdout split.
    limits += [str(note) for note in notes if note.message.code != "held_out"]
    limits += [f"Warning: {warning}" for warning in select(caveats, Severity.WARNING)]
    return {
        "subject": _subject_table(evaluation),
        "status": result and result["verdict"],
        "opening": opening_of(evaluation, result),
        "limits": limits,
        "rules": [*rules, *map(str, select(caveats, Severity.DETAIL))],
    }


def _caveats(evaluation: RunEvaluation, verdict: Verdict | None) -> list[Caveat]:
    """Return the verdict's caveats, and those that affect only the report's other figures."""
    observed = list_caveats(evaluation, ~Severity.BLOCKER, affecting=Figures.OBSERVED)
    if verdict is None:
        return observed
    return verdict.caveats + [
        caveat for caveat in observed if Figures.VERDICT not in caveat.affects
    ]


def _subject_table(evaluation: RunEvaluation) -> Table:
    manifest, report = evaluation.run.manifest, report_of(evaluation)
    data = counted(report["documents"], "annotated document")
    languages = [language_name(code) for code in report["per_language"] if code != "und"]
    if len(languages) > _MAX_ROWS:
        data += f" in {len(languages)} languages"
    elif languages:
        data += f" in {', '.join(languages)}"
    gold = manifest["inputs"]["gold"]["name"].removeprefix("gold ")
    version = manifest["annotation_version"] or NOT_RECORDED
    rows = [
        ("Model", f"{evaluation.run.name}; digest {manifest['model_digest'] or NOT_RECORDED}"),
        ("Data", f"{data} ({gold}; annotation version {version})"),
        ("Date", f"Scored on {manifest['created'][:10]}, reported on {date.today()}"),
    ]
    return Table(("Subject", "Description"), rows)


def _results_section(evaluation: RunEvaluation) -> Json:
    """Return how many documents fail, in which types and slices, and what to fix first."""
    report, task = report_of(evaluation), task_of(evaluation)
    fixes = leaks.fix_first_table(task.fix_first(evaluation), task.failing)
    tables = [_worst_rows("Recall by type", recall.type_table(report, brief=True))]
    for field in recall.varied_fields(evaluation):
        title = f"{task.failing.capitalize()} documents by {recall.slice_field(evaluation, field)}"
        tables.append(_worst_rows(title, failure_rate_table(evaluation, field)))
    return {
        "title": f"Results on all {counted(report['documents'], 'document')}",
        "failure": task.failure,
        "sentences": [
            f"{task.definition} {task.headline(evaluation)}.",
            *summary.describe_results(evaluation),
            recall.describe_collapsed(report),
        ],
        "tables": tables,
        "fixes": fixes,
        "causes_chart": as_svg(charts.causes(Evaluation(evaluation))) if fixes.rows else None,
    }


def _worst_rows(title: str, table: Table) -> tuple[str, Table]:
    """Return a caption, and the first rows of a table that is sorted worst first."""
    total = len(table.rows)
    shown = f"the worst {_MAX_ROWS} of {total:,}" if total > _MAX_ROWS else "the worst first"
    caption = f"{title}, {shown}."
    return caption, Table(table.header, table.rows[:_MAX_ROWS])


def _appendix(evaluation: RunEvaluation, protocols: ProtocolScores | None) -> Json:
    """Return the technical figures: recall, precision, calibration, contract and manifest."""
    report, manifest, public = (
        report_of(evaluation),
        evaluation.run.manifest,
        Evaluation(evaluation),
    )
    is_redaction = task_of(evaluation) is REDACTION
    terms = _TERMS | (_REDACTION_TERMS if is_redaction else {})
    calibration = [reliability.describe_calibration(report["calibration"])]
    if report["calibration"]:
        calibration.append(reliability.score_warning_of(evaluation) or "")
    return {
        "glossary": Table(("Term", "Meaning"), list(terms.items())),
        "recall": [recall.describe_all_mentions(report)] if is_redaction else [],
        "metrics": summary.metrics_table(report),
        "types": recall.type_table(report),
        "recall_chart": as_svg(charts.recall(public)) if report["per_type"] else None,
        # The section on results has only the worst rows of a long table.
        "slices": [
            table
            for field in recall.varied_fields(evaluation)
            if len((table := failure_rate_table(evaluation, field)).rows) > _MAX_ROWS
        ],
        "scorers": protocols.summary() if protocols else None,
        "calibration": calibration,
        "reliability_chart": as_svg(charts.reliability(public)) if report["calibration"] else None,
        "contract": [
            *summary.describe_settings(report),
            describe_certificate(report["contract"], report["certificate"]),
        ],
        "inputs": [
            provenance.describe_inputs(report["run"]),
            *(provenance.describe_span_counts(*side) for side in report["spans"].items()),
        ],
        "manifest": provenance.manifest_table(manifest),
        "findings": provenance.findings_table(manifest),
    }
