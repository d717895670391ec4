"""The first page shows how many documents leak or are wrong, why, and which ones."""

import streamlit as st

from evalcore import charts
from evalcore.analysis import summary
from evalcore.analysis.caveats import Figures
from evalcore.analysis.contracts import describe_policy_cost, policy_table
from evalcore.analysis.leaks import fix_first_table
from evalcore.analysis.overview import describe_first_fix, failure_rate_table, overview_of
from evalcore.analysis.recall import (
    describe_all_mentions,
    describe_weakest,
    varied_fields,
    weak_slices,
)
from evalcore.charts.leaks import MOST_TYPES
from evalcore.dashboard import components, levers, state
from evalcore.dashboard.document_text import LeakingDocuments
from evalcore.dashboard.view import current

view = current()
evaluation, task = view.evaluation, view.task
overview = overview_of(evaluation)
failing_documents = LeakingDocuments(evaluation)


def show_causes() -> None:
    """Show the failures by type and cause, beside the order in which to fix the types."""
    left, right = st.columns([4, 3], gap="large")
    with left:
        meanings = (f"- **{cause}**: {meaning}" for cause, meaning in task.cause_meanings.items())
        title = f"{task.failure.capitalize()}s by type and cause"
        components.heading(title, tooltip="\n".join(meanings))
        components.chart(charts.causes(view.public), title)
        components.truncation_note(MOST_TYPES, view.public.causes()["type"].nunique(), "types")
    with right:
        fixes = task.fix_first(evaluation)
        components.heading("What to fix first")
        components.prose(describe_first_fix(fixes, task.failing))
        components.table(fix_first_table(fixes, task.failing))
    components.callout(describe_weakest(weak_slices(evaluation), task))


def show_documents() -> None:
    counts = {
        name: components.count_column(title) for name, title in overview.document_counts.items()
    }
    components.grid(
        "leaking",
        failing_documents,
        {"language": "Language", **counts, "leaking_types": "Types"},
        rows=10,
        title=f"{task.failing.capitalize()} documents, worst first",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if worst := failing_documents.first():
            st.button(
                "Open the worst document",
                on_click=components.open_document,
                args=(worst.document_id,),
            )
        components.csv_download("failures", view.public.failures, f"Download every {task.failure}")


def show_slices() -> None:
    for field in varied_fields(evaluation):
        components.table(failure_rate_table(evaluation, field))


def show_metrics() -> None:
    components.table(summary.metrics_table(view.report))
    components.prose(
        describe_all_mentions(view.report), summary.describe_token_accuracy(view.report)
    )
    components.warn_about_unmapped_labels(view)


def show_leak_sizes() -> None:
    components.chart(charts.leak_sizes(view.public), "Leaking documents by share of gold leaked")


def show_policy_cost() -> None:
    components.prose(describe_policy_cost(view.report))
    components.table(policy_table(view.report))


SECTIONS = {
    "metrics": ("Precision, recall and F1", show_metrics),
    "sizes": ("How much of each document leaks", show_leak_sizes),
    "preserving": ("Leaks from types that are left readable on purpose", show_policy_cost),
    "limits": ("What these figures cannot show", lambda: components.prose(summary.BLIND_SPOTS)),
}

# Earlier releases named the open section with this setting.
if pane := state.get("leakage_pane"):
    state.put("show", pane)
    state.put("leakage_pane", None)

components.page_header(
    view,
    f"Which documents have {task.failure}s, and why?",
    task.headline(evaluation),
    " ".join(filter(None, overview.sentences)),
    affecting=view.lead_figures | Figures.DEPLOYMENT,
)
components.figures(*overview.figures.items())
if len(failing_documents):
    show_causes()
    levers.show(view)
    show_documents()
if varied_fields(evaluation):
    components.details(f"{task.rate_title} by language and metadata", "slices", show_slices)
for name in overview.sections:
    title, draw = SECTIONS[name]
    components.details(title, name, draw)
