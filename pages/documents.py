"""The Documents page shows the leaks or errors of one document on its text."""

from functools import partial
from typing import Any

import streamlit as st

from evalcore import charts
from evalcore.analysis.caveats import Figures
from evalcore.analysis.document_view import Document
from evalcore.charts.leaks import MOST_SPANS
from evalcore.dashboard import components, corrections, state, widgets
from evalcore.dashboard.components import list_rewritten
from evalcore.dashboard.document_text import Leak, LeakingDocuments, is_readable, show_text
from evalcore.dashboard.view import current
from evalcore.errors import InputError, quoted

view = current()
affected = view.lead_figures | Figures.CAUSES
evaluation, task = view.evaluation, view.task
all_causes, all_types = list(task.cause_meanings), evaluation.index.gold_types
# A spurious prediction can have a type that the gold lacks.
all_types = sorted({*all_types, *view.public.causes()["type"]})
causes, types = widgets.choices("cause", all_causes), widgets.choices("failure_type", all_types)
leaking_documents = LeakingDocuments(evaluation, causes, types)


def step_button(label: str, shortcut: str, leak: Leak | None, primary: bool = False) -> None:
    """Draw a button that goes to a leak. It is disabled if there is no such leak."""
    st.button(
        label,
        type="primary" if primary else "secondary",
        shortcut=shortcut,
        disabled=not leak,
        on_click=partial(components.open_document, keep_filters=True),
        args=(leak.document_id, leak.offset) if leak else (),
    )


def show_spans(document: Document) -> None:
    """Show the position and outcome of each span, which needs no access to the text."""
    spans = document.spans()
    spans = spans.iloc[sorted(spans.index, key=lambda row: not document.marks[row].fails)]
    components.chart(charts.document_map(document), "Gold and predicted spans by offset and type")
    components.truncation_note(MOST_SPANS, len(spans), f"spans, {task.failure}s first")
    columns = {
        "side": "Span",
        "type": "Type",
        "start": components.count_column("Start"),
        "end": components.count_column("End"),
        "score": st.column_config.NumberColumn("Score", format="%.4f"),
        "outcome": "Outcome",
        "leaked_chars": components.count_column("Leaked characters"),
    }
    columns = {name: column for name, column in columns.items() if name in spans}
    components.grid("spans", spans, columns, rows=10)


def reset_to_worst_document() -> None:
    state.put("doc", None)
    state.put("at", None)


document, refusal, filter_note = None, "", ""
if requested_id := state.get("doc"):
    try:
        document = view.public.document(requested_id)
    except InputError as error:
        refusal = error.worded(components.as_control)
# When a filter excludes the open document, the page moves on instead of showing an error.
if refusal and evaluation.index.scope.describe():
    reset_to_worst_document()
    refusal, filter_note = "", f"The sidebar's filters leave out {quoted(requested_id)}."
if not (document or refusal) and (worst := leaking_documents.first()):
    document = view.public.document(worst.document_id)

question = f"Where are the {task.failure}s in this document?"
previous_leak = next_leak = next_document = None
if document:
    offset = state.get_number("at", 0, document.length)
    offsets = leaking_documents.offsets_in(document.id)
    leak = Leak(document.id, int(next(iter(offsets), 0) if offset is None else offset))
    previous_leak, next_leak = leaking_documents.before(leak), leaking_documents.after(leak)
    next_document = leaking_documents.next_document(leak)
    # Filters that match nothing in this document would make it look clean.
    filtered = document.only(causes, types) if offsets else document
    sentences = (filter_note, *filtered.explained(leak.offset))
    components.page_header(view, question, filtered.headline(), *sentences, affecting=affected)
else:
    no_leaks = (
        f"No {task.failure} has this cause and type."
        if causes or types
        else f"No document is {task.failing}."
    )
    components.page_header(view, question, refusal or no_leaks, filter_note, affecting=affected)

with st.container(horizontal=True, gap="xsmall"):
    step_button(f"Previous {task.failure}", "P", previous_leak)
    step_button(f"Next {task.failure}", "N", next_leak, primary=True)
    step_button("Next document", "D", next_document)
    filter_options: dict[str, Any] = {
        "after_change": reset_to_worst_document,
        "label_visibility": "collapsed",
    }
    widgets.select_many("Cause", "cause", all_causes, placeholder="Any cause", **filter_options)
    widgets.select_many("Type", "failure_type", all_types, placeholder="Any type", **filter_options)
    st.text_input(
        "Document id",
        placeholder="Document id",
        icon=":material/search:",
        label_visibility="collapsed",
        **widgets.bound("doc", document.id if document else requested_id, components.open_document),
    )

if document:
    show_text(view, document, filtered, leak.offset)
    corrections.show_span_controls(view, document, leak.offset)
    corrections.show_queue(view, document.id)
    if filtered.marks and not is_readable(view):
        show_spans(filtered)

list_rewritten(view)
if len(leaking_documents):
    components.grid(
        "matching",
        leaking_documents,
        {
            "language": "Language",
            "leaking_spans": components.count_column(f"{task.failure.capitalize()}s"),
            "leaking_types": "Types",
        },
        title="Matching documents" if causes or types else f"{task.failing.capitalize()} documents",
        keep_filters=True,
    )
if document and filtered.marks and is_readable(view):
    components.details("Every span in this document", "spans", partial(show_spans, filtered))
