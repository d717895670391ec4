"""Assemble the printed summary of an evaluation. Each sentence is in its feature's module."""

from evalcore.analysis import contracts, extraction, leaks, recall
from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.json_report import report_of
from evalcore.analysis.overview import failure_rate_table
from evalcore.analysis.provenance import describe_inputs
from evalcore.analysis.reliability import describe_calibration
from evalcore.analysis.task import EXTRACTION, REDACTION, task_of, task_of_report
from evalcore.display import NOT_APPLICABLE, Summary, Table, interval, joined, percent
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import notices_of

BLIND_SPOTS = REDACTION.blind_spots
_MAX_SHORT_ROWS = 5
_MAX_ROWS = 15
_MAX_COLLAPSED = 3
_MATCHES = {
    "spans_typed": "Exact span and type",
    "spans_exact": "Exact span",
    "spans_overlap": "Any overlap",
}
_MASKS = {"fully_masked": "Fully masked spans", "chars": "Characters"}


def summarise(evaluation: RunEvaluation, verbose: bool = False) -> Summary:
    """Return the summary that `evalcore score` prints. It fits one screen unless it is verbose."""
    report = report_of(evaluation)
    is_redaction, is_unmapped = task_of(evaluation) is REDACTION, _needs_label_map(evaluation)
    max_rows = _MAX_ROWS if verbose else _MAX_SHORT_ROWS
    by_type = recall.type_table(report, max_rows, brief=is_unmapped or not verbose)
    blocks: list[str | Table] = [
        *describe_results(evaluation),
        _describe_exact_scores(evaluation) if is_redaction else "",
        *report["notes"],
        recall.describe_collapsed(report, _MAX_ROWS if verbose else _MAX_COLLAPSED),
        by_type if is_redaction or not is_unmapped else "",
        *(_details(evaluation) if verbose else ()),
        *describe_settings(report),
        describe_certificate(report["contract"], report["certificate"]),
    ]
    return Summary(task_of(evaluation).headline(evaluation), blocks)


def describe_results(evaluation: RunEvaluation) -> list[str]:
    """Return the sentences that follow the headline, in the summary and in the report."""
    report = report_of(evaluation)
    if task_of(evaluation) is EXTRACTION:
        scores = _describe_exact_scores(evaluation)
        return [scores, extraction.describe_automation(report), _describe_causes(report)]
    leakage = report["leakage"]
    return [
        leaks.describe_group_leakage(leakage),
        describe_hold(report.get("hold")),
        leaks.describe_leak_extent(leakage, picked="picked_from" in report["run"]),
        _describe_causes(report) if _has_other_causes(report) else "",
        contracts.describe_policy_cost(report) if report["policy_cost"]["chars"] else "",
        leaks.describe_over_redaction(report["over_redaction"]),
    ]


def _has_other_causes(report: Json) -> bool:
    """Return whether the causes say more than the counts of missed and partly masked spans."""
    causes = {cause for cause, count in report["causes"].items() if count}
    return not causes <= {"never detected", "partly covered"}


def _describe_causes(report: Json) -> str:
    counts = report["causes"]
    ranked = sorted(filter(counts.get, counts), key=lambda cause: -counts[cause])
    listed = joined([f"{counts[cause]:,} {cause}" for cause in ranked])
    return listed and f"{task_of_report(report).failure.capitalize()}s by cause: {listed}."


def _describe_exact_scores(evaluation: RunEvaluation) -> str:
    """Give precision, recall and F1 on exact matches, unless unmapped labels make them zero."""
    if not evaluation.index.has_types:
        return ""
    if _needs_label_map(evaluation):
        return "Precision, recall and F1 need the model's labels to be mapped to the gold types."
    figures = report_of(evaluation)["micro"]["spans_typed"]
    return (
        f"On exact span and type, precision is {percent(figures['precision'])}, recall is "
        f"{percent(figures['recall'])} and F1 is {percent(figures['f1'])}."
    )


def _needs_label_map(evaluation: RunEvaluation) -> bool:
    """Return whether no prediction is right, and some have labels that the gold never uses."""
    codes = {notice.code for notice in notices_of(evaluation.run.manifest)}
    return "unmapped_types" in codes and not evaluation.outcomes.typed_tp.any()


def _details(evaluation: RunEvaluation) -> list[str | Table]:
    """Return the tables and sentences that only the verbose summary has."""
    report = report_of(evaluation)
    slice_tables = [
        failure_rate_table(evaluation, field).shortened(_MAX_ROWS)
        for field in recall.varied_fields(evaluation)
    ]
    return [
        metrics_table(report, with_types=not _needs_label_map(evaluation)),
        *slice_tables,
        recall.describe_all_mentions(report) if task_of(evaluation) is REDACTION else "",
        describe_calibration(report["calibration"]) if report["calibration"] else "",
        describe_token_accuracy(report),
        _describe_findings(report),
        describe_inputs(report["run"]),
    ]


def describe_settings(report: Json) -> list[str]:
    """Describe the contract and, for redaction, the mode and the review load."""
    if task_of_report(report) is EXTRACTION:
        contract = report["contract"]
        return [contracts.describe_contract(contract, with_policy=bool(contract["preserve"]))]
    return [
        contracts.describe_review(report["review"]) if report["review"]["review_spans"] else "",
        f"{report['mode'].capitalize()} mode. {contracts.describe_contract(report['contract'])}",
    ]


def metrics_table(report: Json, *, with_types: bool = True) -> Table:
    """Tabulate micro recall, precision and F1 for each way of matching."""
    rows: list[tuple[str, ...]] = []
    titles = _MATCHES if task_of_report(report) is EXTRACTION else _MASKS | _MATCHES
    for key, title in titles.items():
        figures = report["micro"][key]
        if key == "spans_typed" and not with_types:
            rows.append((title, *[NOT_APPLICABLE] * 4))
            continue
        rows.append(
            (
                title,
                percent(figures["recall"]),
                interval(figures["recall_interval"]),
                percent(figures["precision"]) if "precision" in figures else "",
                percent(figures["f1"]) if "f1" in figures else "",
            )
        )
    return Table(("Match", "Recall", "95% interval", "Precision", "F1"), rows)


def describe_token_accuracy(report: Json) -> str:
    """Set token accuracy beside F1, if the predictions were tagged tokens."""
    if report["token_accuracy"] is None:
        return ""
    return (
        f"Token accuracy is {percent(report['token_accuracy'])}, but F1 on exact span and type is "
        f"{percent(report['micro']['spans_typed']['f1'])}. Accuracy flatters a model, because most "
        "tokens are not part of any entity."
    )


def _describe_findings(report: Json) -> str:
    findings = ", ".join(f"{name} {count:,}" for name, count in report["findings"].items() if count)
    # A note may say that the figures are filtered, which the findings never are.
    scope = " in the whole run" if report["notes"] else ""
    return f"Findings{scope}: {findings}." if findings else ""
