"""The summary of an evaluation, in sentences and tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.contracts import describe_contract, describe_policy_cost, describe_review
from evalcore.analysis.json_report import slicings
from evalcore.analysis.leaks import (
    describe_causes,
    describe_group_leakage,
    describe_leak_extent,
    describe_leakage,
    describe_over_redaction,
    slice_table,
)
from evalcore.analysis.provenance import describe_inputs
from evalcore.analysis.recall import describe_all_mentions, describe_collapsed, type_table
from evalcore.analysis.reliability import describe_calibration
from evalcore.display import Summary, Table, interval, percent
from evalcore.files import Json

if TYPE_CHECKING:
    pass


BLIND_SPOTS = (
    "These numbers count annotated identifiers in these documents. They cannot see a person who "
    "can be identified indirectly from the facts that remain, text that OCR lost before "
    "annotation, or how the model behaves on other kinds of document."
)


def token_accuracy(report: Json) -> str:
    if report["token_accuracy"] is None:
        return ""
    return (
        f"Token accuracy is {percent(report['token_accuracy'])} where typed span F1 is "
        f"{percent(report['micro']['spans_typed']['f1'])}. It is a diagnostic only: most tokens "
        "are no entity."
    )


_MOST_ROWS = 15


def summarise_report(report: Json) -> Summary:
    findings = ", ".join(f"{name} {count:,}" for name, count in report["findings"].items() if count)
    whole_run = " in the whole run" if report["notes"] else ""
    slices = slicings(report)
    return Summary(
        describe_leakage(report["leakage"]),
        [
            *report["notes"],
            describe_group_leakage(report["leakage"]),
            describe_leak_extent(report["leakage"], picked="picked_from" in report["run"]),
            describe_over_redaction(report["over_redaction"]),
            describe_causes(report["causes"]),
            describe_policy_cost(report) if report["policy_cost"]["per_type"] else "",
            describe_collapsed(report),
            metrics_table(report),
            type_table(report, _MOST_ROWS),
            *(slice_table(name, of, _MOST_ROWS) for name, of in slices.items() if len(of) > 1),
            describe_all_mentions(report),
            describe_calibration(report["calibration"]) if report["calibration"] else "",
            token_accuracy(report),
            describe_review(report["review"]) if report["review"]["review_spans"] else "",
            f"Findings{whole_run}: {findings}." if findings else "",
            f"{report['mode'].capitalize()} mode. {describe_contract(report['contract'])}",
            describe_certificate(report["contract"], report["certificate"]),
            describe_inputs(report["run"]),
        ],
    )


def metrics_table(report: Json) -> Table:
    names = {
        "chars": "Characters",
        "fully_masked": "Spans, fully masked",
        "spans_overlap": "Spans, overlap",
        "spans_exact": "Spans, exact",
        "spans_typed": "Spans, typed exact",
    }
    rows = []
    for key, name in names.items():
        figures = report["micro"][key]
        precision, f1 = (percent(figures[k]) if k in figures else "" for k in ("precision", "f1"))
        recall = (percent(figures["recall"]), interval(figures["recall_interval"]))
        rows.append((name, *recall, precision, f1))
    return Table(("Micro", "Recall", "95% interval", "Precision", "F1"), rows)
