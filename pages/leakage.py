"""The Leakage page shows how many documents leak, why, and which ones."""

from collections.abc import Callable

import streamlit as st

from evalcore import charts
from evalcore.analysis import summary
from evalcore.analysis.caveats import Figures, Kind, list_caveats
from evalcore.analysis.contracts import describe_policy_cost, policy_table
from evalcore.analysis.json_report import slicings
from evalcore.analysis.leaks import (
    advice_if_most_leak,
    describe_group_leakage,
    describe_leak_context,
    describe_leakage,
    fix_first_table,
    leaks_by_type,
    slice_table,
)
from evalcore.analysis.recall import (
    describe_all_mentions,
    describe_weakest,
    varied_fields,
    weak_slices,
)
from evalcore.analysis.summary import metrics_table
from evalcore.charts.leaks import MOST_TYPES
from evalcore.dashboard import components, widgets
from evalcore.dashboard.document_text import LeakingDocuments
from evalcore.dashboard.view import View, current

view = current()
evaluation = view.evaluation
headline = view.public.headline()
leakage = headline["leakage"]
leaking_documents = LeakingDocuments(evaluation)
context = describe_leak_context(leakage, picked="picked_from" in view.run.manifest)


def show_documents(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        components.heading("The documents that leak, worst first")
        if worst := leaking_documents.first():
            st.button(
                "Open the worst", on_click=components.open_document, args=(worst.document_id,)
            )
    components.grid(
        "leaking",
        leaking_documents,
        {
            "language": "Language",
            "leaked_chars": components.count_column("Leaked characters"),
            "leaked_share": components.percent_column("Share of its gold"),
            "missed_entities": components.count_column("Missed"),
            "partly_leaked_entities": components.count_column("Partly visible"),
            "leaking_types": "Leaking types",
        },
    )


def show_leak_sizes(view: View) -> None:
    components.chart(charts.leak_sizes(view.public), "Leaking documents by share of gold leaked")
    components.csv_download("failures", view.public.failures, "Every leaking span as CSV")


def show_slices(view: View) -> None:
    for field, cells in slicings(view.report).items():
        if len(cells) > 1:
            components.table(slice_table(field, cells))


def show_policy_cost(view: View) -> None:
    meaning = "A preserved type is found and left visible on purpose. Detection mode credits it."
    components.prose(meaning, describe_policy_cost(view.report))
    components.table(policy_table(view.report))


def show_metrics(view: View) -> None:
    components.table(metrics_table(view.report))
    components.prose(
        describe_all_mentions(view.report), summary.describe_token_accuracy(view.report)
    )
    components.warn_about_unmapped_labels(view)


components.page_header(
    view,
    "What leaks, and where?",
    describe_leakage(leakage),
    "A document leaks when any of a gold span (an annotated identifier) stays visible, and "
    "over-redaction is masking anything else. "
    f"{context} {describe_group_leakage(leakage)} {advice_if_most_leak(leakage)}",
)
components.warnings(*list_caveats(view.evaluation, affecting=Figures.LEAKAGE, kind=Kind.READING))
components.figures(
    ("Leaked characters", f"{leakage['total_leaked_chars']:,}"),
    ("Gold spans missed", f"{leakage['total_missed_entities']:,}"),
    ("Gold spans partly visible", f"{leakage['partly_leaked_entities']:,}"),
    ("Over-redacted characters", f"{headline['over_redacted_chars']:,}"),
)

if len(leaking_documents):
    left, right = st.columns([4, 3], gap="large")
    with left:
        components.heading("Why it leaks")
        components.chart(charts.causes(view.public), "Leaking gold spans by type and cause")
        types = len(leaks_by_type(evaluation, evaluation.outcomes))
        components.truncation_note(MOST_TYPES, types, "leaking types")
    with right:
        components.heading("Fix first", "If this type were always fully masked, and then the next.")
        components.table(fix_first_table(view.public.fix_first()))
    components.callout(describe_weakest(weak_slices(evaluation)), tone="bad")

panes: dict[str, tuple[str, Callable[[View], None]]] = {}
if len(leaking_documents):
    panes["documents"] = ("Documents", show_documents)
    panes["sizes"] = ("How much each leaks", show_leak_sizes)
if varied_fields(evaluation):
    panes["slices"] = ("By language and slice", show_slices)
if not evaluation.policy.maskable.all():
    panes["preserving"] = ("What preserving costs", show_policy_cost)
panes["metrics"] = ("Precision, recall and F1", show_metrics)
widgets.show_chosen_pane("More", "leakage_pane", panes, view)
components.quiet(summary.BLIND_SPOTS)
