"""The sentences, figures and tables that summarise an evaluation on the dashboard's first page."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from evalcore.analysis import abstention, extraction, json_report, leaks
from evalcore.analysis.recall import group_name, slice_field
from evalcore.analysis.task import EXTRACTION, REDACTION, task_of
from evalcore.display import Table, counted, interval, percent
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class Overview(NamedTuple):
    """What the first page shows besides its headline and chart."""

    sentences: list[str]
    figures: dict[str, str]  # This maps each label to a formatted number.
    document_counts: dict[str, str]  # These are columns of the document table, with their titles.
    sections: list[str]  # These name the folded sections that apply to this task and run.


def overview_of(evaluation: RunEvaluation) -> Overview:
    """Return the overview for the evaluation's task."""
    return _OVERVIEWS[task_of(evaluation).name](evaluation)


def _redaction_overview(evaluation: RunEvaluation) -> Overview:
    headline = json_report.headline(evaluation)
    leakage = headline["leakage"]
    sentences = [
        REDACTION.definition,
        leaks.describe_leak_context(leakage, picked="picked_from" in evaluation.run.manifest),
        leaks.describe_group_leakage(leakage),
    ]
    if evaluation.contract.hold_above is not None:
        sentences.append(abstention.describe_hold(abstention.hold_figures(evaluation)))
    scope = evaluation.index.scope
    is_narrowed = scope.gold_types or scope.identifier or len(evaluation.index.gold_types) < 2
    if leakage["leakage_rate"] > 0.5 and not is_narrowed:
        sentences.append("To count only the identifiers that matter, use the sidebar's filters.")
    figures = {
        "Leaking gold spans": leakage["total_missed_entities"] + leakage["partly_leaked_entities"],
        "Leaked characters": leakage["total_leaked_chars"],
        "Over-redacted characters": headline["over_redacted_chars"],
    }
    document_counts = {
        "leaked_chars": "Leaked characters",
        "leaking_spans": "Leaking gold spans",
    }
    applies = {
        "metrics": True,
        "sizes": leakage["documents_with_leaked_chars"],
        "preserving": not evaluation.policy.maskable.all(),
        "limits": True,
    }
    return Overview(
        sentences,
        {label: f"{count:,}" for label, count in figures.items()},
        document_counts,
        [section for section in applies if applies[section]],
    )


def _extraction_overview(evaluation: RunEvaluation) -> Overview:
    headline = json_report.headline(evaluation)
    automation = extraction.describe_automation(
        headline | {"contract": evaluation.contract.to_dict()}
    )
    return Overview(
        [EXTRACTION.definition, automation],
        {
            "Exact precision": percent(headline["typed_precision"]),
            "Exact recall": percent(headline["typed_recall"]),
            "Exact F1": percent(headline["typed_f1"]),
        },
        {cause.replace(" ", "_"): cause.capitalize() for cause in extraction.CAUSES},
        [],
    )


_OVERVIEWS = {REDACTION.name: _redaction_overview, EXTRACTION.name: _extraction_overview}


def describe_first_fix(fixes: pd.DataFrame, failing: str) -> str:
    """Say what fixing the first type of `fix_first` would achieve."""
    entity_type, fixed, remaining = fixes.iloc[0]
    if not fixed:
        return f"Every {failing} document needs several types fixed. Start with {entity_type}."
    documents = counted(fixed + remaining, f"{failing} document")
    return f"Getting {entity_type} right would fix {fixed:,} of the {documents}."


def failure_rate_table(evaluation: RunEvaluation, by: str) -> Table:
    """Tabulate the share of failing documents for each language or slice, highest first."""
    task, field = task_of(evaluation), slice_field(evaluation, by)
    rates = {row.group: row.estimates[task.document_rate] for row in evaluation.estimates(field)}
    rows = [
        (
            group_name(by, group),
            f"{rate.denominator:,}",
            f"{rate.numerator:,}",
            percent(rate.value),
            interval(rate.interval),
        )
        for group, rate in sorted(rates.items(), key=lambda item: -(item[1].value or 0))
    ]
    titles = ("Documents", task.failing.capitalize(), task.rate_title, "95% interval")
    return Table((field.capitalize(), *titles), rows)
