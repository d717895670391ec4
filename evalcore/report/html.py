"""Build the offline HTML report for a data protection officer. Its layout is in report.html."""

from datetime import date
from importlib.util import find_spec

from evalcore import charts
from evalcore.analysis import contracts, leaks, provenance, recall, reliability
from evalcore.analysis.caveats import Caveat, Figures, Severity, list_caveats, select
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.json_report import report_of, slicings
from evalcore.analysis.summary import BLIND_SPOTS, metrics_table
from evalcore.charts.base import as_svg
from evalcore.decisions.gate import Verdict
from evalcore.decisions.gate_summary import doubts, overall_leakage, summarise_verdict
from evalcore.display import NOT_RECORDED, Summary, Table, counted, percent, render_html
from evalcore.errors import InputError
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike, write_report_file
from evalcore.languages import language_name
from evalcore.run.data import RunEvaluation
from evalcore.scorers.published import ProtocolScores

# Every report starts with this text, which is how an earlier report is recognised.
SIGNATURE = (
    "<!doctype html>\n"
    '<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="evalcore">'
)
_MAX_ROWS = 12
_GLOSSARY = Table(
    ("Term", "Meaning"),
    [
        ("Gold", "The annotation that the model is measured against"),
        ("Span, entity", "One stretch of text, annotated or predicted"),
        ("Recall", "The share of the gold that the model finds"),
        ("Precision", "The share of the model's predictions that are right"),
        ("F1", "The harmonic mean of precision and recall"),
        ("Fully masked", "No character of the span leaks"),
        ("Overlap", "A prediction covers some of the span"),
        ("Exact", "A prediction has the same start and end as the span"),
        ("Typed exact", "A prediction has the same start, end and type as the span"),
        ("Micro", "Counts are added over all documents before dividing"),
        ("95% interval", "The range of true values that fit these documents"),
        ("Threshold", "The lowest score at which a prediction is kept"),
        ("Contract", "The thresholds and policy under which the model runs"),
        ("ECE, Brier", "How far the scores are from true probabilities; 0 is best"),
    ],
)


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
        _leaks_section(evaluation),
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
    summary = Summary("No verdict: no release rule was given.", [])
    limits = [BLIND_SPOTS]
    if result is not None:
        summary = summarise_verdict(result, with_policy=True, with_caveats=False)
        limits += doubts(result["rules"])
        limits += overall_leakage(result)
    limits += [str(note) for note in select(caveats, Severity.NOTE)]
    limits += [f"Warning: {warning}" for warning in select(caveats, Severity.WARNING)]
    return {
        "subject": _subject_table(evaluation),
        "status": result and result["verdict"],
        "headline": summary.headline,
        "meaning": f"{_observation(report_of(evaluation), result)} {_consequence(result)}",
        "limits": limits,
        "rules": [*summary.blocks, *map(str, select(caveats, Severity.DETAIL))],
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


def _observation(report: Json, verdict: Json | None) -> str:
    """Say how many documents leak, for a reader who does not evaluate models."""
    leakage = report["leakage"]
    fate = "left readable" if report["mode"] == "redaction" else "not detected"
    sentence = (
        f"In {leakage['documents_with_leaked_chars']:,} of "
        f"{counted(report['documents'], 'test document')} ({percent(leakage['leakage_rate'])}), "
        f"all or part of an identifier was {fate}"
    )
    if verdict and verdict["filters"]:
        unfiltered = verdict["unfiltered"]
        sentence += (
            f", counting only {verdict['filters']}; counting everything, in "
            f"{unfiltered['documents_with_leaked_chars']:,} of {unfiltered['documents']:,}"
        )
    return sentence + "."


def _consequence(verdict: Json | None) -> str:
    """Say what the verdict means for a release."""
    if verdict is None:
        return "No release rule was given, so this report does not say whether that is acceptable."
    if verdict["verdict"] == "fail":
        return "The model misses a rule that was set for it, so it should not be released as it is."
    if verdict["verdict"] == "insufficient":
        return (
            "No rule is missed, but these documents do not prove that all of them hold, so they "
            "do not yet justify a release."
        )
    if not any(rule["rule"].startswith("max_leakage") for rule in verdict["rules"]):
        return "The model meets every rule that was set, but none limits how many documents leak."
    return (
        "The model meets every rule that was set, with a margin for chance, so by those rules it "
        "can be released for documents like these."
    )


def _leaks_section(evaluation: RunEvaluation) -> Json:
    """Return how much leaks, in which types and slices, and what to fix first."""
    report = report_of(evaluation)
    leakage, fixes = report["leakage"], leaks.fix_first_table(leaks.fix_first(evaluation))
    type_header = ("Kind of identifier", "In the test", "Fully masked", "Likely range")
    by_type = Table(type_header, [row[:4] for row in recall.type_table(report).rows])
    tables = [_worst_rows("How well each kind is masked", by_type)]
    for field, slices in _varied_slicings(report):
        tables.append(_worst_rows(f"Leaking documents by {field}", _leakage_table(field, slices)))
    return {
        "sentences": [
            leaks.describe_leakage(leakage) + ".",
            leaks.describe_group_leakage(leakage),
            leaks.describe_leak_extent(leakage, picked="picked_from" in evaluation.run.manifest),
        ],
        "tables": tables,
        "fixes": fixes,
        "causes_chart": as_svg(charts.causes(Evaluation(evaluation))) if fixes.rows else None,
    }


def _varied_slicings(report: Json) -> list[tuple[str, Json]]:
    return [(field, slices) for field, slices in slicings(report).items() if len(slices) > 1]


def _leakage_table(field: str, slices: Json) -> Table:
    """Return the leakage of each slice, without the columns that need the glossary."""
    rows = [
        (language_name(name) if field == "language" else name, documents, rate, interval)
        for name, documents, _, rate, interval, *_ in leaks.slice_table(field, slices).rows
    ]
    return Table((field.capitalize(), "Documents", "Leaking", "Likely range"), rows)


def _worst_rows(title: str, table: Table) -> tuple[str, Table]:
    """Return a caption, and the first rows of a table that is sorted worst first."""
    total = len(table.rows)
    shown = f"the worst {_MAX_ROWS} of {total:,}" if total > _MAX_ROWS else "the worst first"
    caption = f"{title}, {shown}. The likely range is a 95% interval."
    return caption, Table(table.header, table.rows[:_MAX_ROWS])


def _appendix(evaluation: RunEvaluation, protocols: ProtocolScores | None) -> Json:
    """Return the technical figures: recall, precision, calibration, contract and manifest."""
    report, manifest, public = (
        report_of(evaluation),
        evaluation.run.manifest,
        Evaluation(evaluation),
    )
    calibration = [reliability.describe_calibration(report["calibration"])]
    if report["calibration"]:
        calibration.append(reliability.score_warning_of(evaluation) or "")
    return {
        "glossary": _GLOSSARY,
        "recall": [
            recall.describe_recall(report),
            recall.describe_collapsed(report),
            recall.describe_all_mentions(report),
        ],
        "metrics": metrics_table(report),
        "types": recall.type_table(report),
        "recall_chart": as_svg(charts.recall(public)) if report["per_type"] else None,
        "slices": [
            (field, leaks.slice_table(field, slices)) for field, slices in _varied_slicings(report)
        ],
        "scorers": protocols.summary() if protocols else None,
        "calibration": calibration,
        "reliability_chart": as_svg(charts.reliability(public)) if report["calibration"] else None,
        "contract": [
            contracts.describe_contract(report["contract"]),
            f"These figures are in {report['mode']} mode.",
            contracts.describe_policy_cost(report),
            describe_certificate(report["contract"], report["certificate"]),
            contracts.describe_review(report["review"]) if report["review"]["review_spans"] else "",
        ],
        "inputs": [
            provenance.describe_inputs(report["run"]),
            *(provenance.describe_span_counts(*side) for side in report["spans"].items()),
        ],
        "manifest": provenance.manifest_table(manifest),
        "findings": provenance.findings_table(manifest),
    }
