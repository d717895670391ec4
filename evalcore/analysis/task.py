"""A task supplies the lead metrics, the failures and the words for a run.

Pages, summaries and reports ask `task_of` for these, so that they need not branch on the task.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

from evalcore.analysis import documents, extraction, leaks
from evalcore.arrays import Ints, Mask
from evalcore.core.contract import MODES
from evalcore.core.metrics import LEAKAGE, METRICS, WRONG_DOCUMENTS
from evalcore.core.outcomes import Outcomes
from evalcore.files import Json
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.manifest import task_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Task:
    """Describes what counts as a failure in one task, and how to speak of it."""

    name: str
    modes: tuple[str, ...]  # These are the scoring modes that a user can choose between.

    document_rate: str  # This metric is the share of documents that fail.
    recall: str
    precision: str
    averaged_metric: str  # Micro and macro averages are compared on this metric by default.
    metrics: Mapping[str, str]  # These are the metrics worth showing, with their titles.
    recalls: Mapping[str, str]  # These are the kinds of recall, the lead one first, with titles.

    title: str  # This names the first page.
    rate_title: str
    failure: str  # This noun names one failure.
    failing: str  # This adjective describes a document that fails.
    found: str  # This describes a gold span that counts towards recall.
    definition: str  # This sentence says when a document fails.
    blind_spots: str  # This says what the figures cannot show.
    cause_meanings: Mapping[str, str]

    document_fails: Callable[[Outcomes], Mask]
    span_is_found: Callable[[Outcomes], Mask]
    headline: Callable[[RunEvaluation], str]
    failures: Callable[[RunEvaluation], pd.DataFrame]
    cause_counts: Callable[[RunEvaluation], dict[str, int]]
    causes_by_type: Callable[[RunEvaluation], pd.DataFrame]
    failure_places: Callable[[RunEvaluation], documents.FailurePlaces]
    worst_first: Callable[[RunEvaluation, Ints], Ints]  # This sorts rows of documents.
    document_table: Callable[[RunEvaluation, Ints | None], pd.DataFrame]
    # The columns are the type, the documents that fixing it repairs, and those that still fail.
    fix_first: Callable[[RunEvaluation], pd.DataFrame]


REDACTION = Task(
    name="redaction",
    modes=MODES,
    document_rate=LEAKAGE,
    recall="fully_masked_recall",
    precision="char_precision",
    averaged_metric="char_recall",
    metrics={name: metric.title for name, metric in METRICS.items()}
    | {
        "span_exact_recall": "Exact span recall",
        "span_exact_precision": "Exact span precision",
        "span_typed_recall": "Exact span and type recall",
        "span_typed_precision": "Exact span and type precision",
        "span_typed_f1": "Exact span and type F1",
    },
    recalls={
        "fully masked": "Fully masked",
        "overlap": "Any overlap",
        "exact": "Exact span",
        "typed": "Exact span and type",
    },
    title="Leakage",
    rate_title="Leakage rate",
    failure="leak",
    failing="leaking",
    found="fully masked",
    definition="A document leaks if any part of an annotated identifier is still readable.",
    blind_spots=(
        "These figures count only the annotated identifiers in these documents. They cannot show "
        "whether the remaining facts identify a person, whether OCR lost text before annotation, "
        "or how the model behaves on other kinds of document."
    ),
    cause_meanings=leaks.CAUSE_MEANINGS,
    document_fails=attrgetter("document_leaks"),
    span_is_found=lambda outcomes: ~outcomes.leaks,
    headline=leaks.describe_leaking_documents,
    failures=leaks.failures,
    cause_counts=leaks.cause_counts,
    causes_by_type=leaks.causes_by_type,
    failure_places=leaks.leak_places,
    worst_first=documents.worst_first,
    document_table=documents.document_table,
    fix_first=leaks.fix_first,
)

EXTRACTION = Task(
    name="extraction",
    modes=("detection",),
    document_rate=WRONG_DOCUMENTS,
    recall="span_typed_recall",
    precision="span_typed_precision",
    averaged_metric="span_typed_f1",
    metrics={
        "span_typed_precision": "Exact precision",
        "span_typed_recall": "Exact recall",
        "span_typed_f1": "Exact F1",
    },
    recalls={"typed": "Exact span and type", "exact": "Exact span", "overlap": "Any overlap"},
    title="Accuracy",
    rate_title="Share of wrong documents",
    failure="error",
    failing="wrong",
    found="extracted exactly",
    definition="A document is wrong if its extracted spans differ from its gold spans in any way.",
    blind_spots=(
        "These figures compare the model with the annotation of these documents. They cannot show "
        "whether a reviewer corrects each document that is sent to review, or how the model "
        "behaves on other kinds of document."
    ),
    cause_meanings=extraction.CAUSE_MEANINGS,
    document_fails=attrgetter("document_is_wrong"),
    span_is_found=attrgetter("matched_typed"),
    headline=extraction.describe_wrong_documents,
    failures=extraction.failures,
    cause_counts=extraction.cause_counts,
    causes_by_type=extraction.causes_by_type,
    failure_places=extraction.error_places,
    worst_first=extraction.worst_first,
    document_table=extraction.document_table,
    fix_first=extraction.fix_first,
)

TASKS = {task.name: task for task in (REDACTION, EXTRACTION)}


def task_of(subject: RunData | RunEvaluation) -> Task:
    """Return the task that a run was scored for."""
    run = subject if isinstance(subject, RunData) else subject.run
    return TASKS[task_name(run.manifest)]


def task_of_report(report: Json) -> Task:
    """Return the task of a JSON result, which names it only if it is not redaction."""
    return TASKS[report.get("task", REDACTION.name)]
