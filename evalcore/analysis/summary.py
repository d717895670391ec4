"""Assemble the printed summary of an evaluation. Each sentence is in its feature's module."""

from evalcore.analysis import contracts, leaks, recall
from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.json_report import slicings
from evalcore.analysis.provenance import describe_inputs
from evalcore.analysis.reliability import describe_calibration
from evalcore.display import Summary, Table, interval, percent
from evalcore.files import Json

BLIND_SPOTS = (
    "These numbers count annotated identifiers in these documents. They cannot see a person who "
    "can be identified indirectly from the facts that remain, text that OCR lost before "
    "annotation, or how the model behaves on other kinds of document."
)
_MAX_ROWS = 15
_MICRO_TITLES = {
    "chars": "Characters",
    "fully_masked": "Spans, fully masked",
    "spans_overlap": "Spans, overlap",
    "spans_exact": "Spans, exact",
    "spans_typed": "Spans, typed exact",
}


def summarise_report(report: Json) -> Summary:
    """Return the summary of the JSON report that `evalcore score` prints."""
    leakage, contract = report["leakage"], contracts.describe_contract(report["contract"])
    slice_tables = [
        leaks.slice_table(field, slices, _MAX_ROWS)
        for field, slices in slicings(report).items()
        if len(slices) > 1
    ]
    return Summary(
        leaks.describe_leakage(leakage),
        [
            *report["notes"],
            leaks.describe_group_leakage(leakage),
            describe_hold(report.get("hold")),
            leaks.describe_leak_extent(leakage, picked="picked_from" in report["run"]),
            leaks.describe_over_redaction(report["over_redaction"]),
            leaks.describe_causes(report["causes"]),
            contracts.describe_policy_cost(report) if report["policy_cost"]["per_type"] else "",
            recall.describe_collapsed(report),
            metrics_table(report),
            recall.type_table(report, _MAX_ROWS),
            *slice_tables,
            recall.describe_all_mentions(report),
            describe_calibration(report["calibration"]) if report["calibration"] else "",
            describe_token_accuracy(report),
            contracts.describe_review(report["review"]) if report["review"]["review_spans"] else "",
            _describe_findings(report),
            f"{report['mode'].capitalize()} mode. {contract}",
            describe_certificate(report["contract"], report["certificate"]),
            describe_inputs(report["run"]),
        ],
    )


def metrics_table(report: Json) -> Table:
    """Tabulate micro recall, precision and F1 for each way of matching."""
    rows = []
    for key, title in _MICRO_TITLES.items():
        figures = report["micro"][key]
        rows.append(
            (
                title,
                percent(figures["recall"]),
                interval(figures["recall_interval"]),
                percent(figures["precision"]) if "precision" in figures else "",
                percent(figures["f1"]) if "f1" in figures else "",
            )
        )
    return Table(("Micro", "Recall", "95% interval", "Precision", "F1"), rows)


def describe_token_accuracy(report: Json) -> str:
    if report["token_accuracy"] is None:
        return ""
    return (
        f"Token accuracy is {percent(report['token_accuracy'])} where typed span F1 is "
        f"{percent(report['micro']['spans_typed']['f1'])}. It is a diagnostic only: most tokens "
        "are not part of any entity."
    )


def _describe_findings(report: Json) -> str:
    findings = ", ".join(f"{name} {count:,}" for name, count in report["findings"].items() if count)
    # A note may say that the figures are filtered, which the findings never are.
    scope = " in the whole run" if report["notes"] else ""
    return f"Findings{scope}: {findings}." if findings else ""
