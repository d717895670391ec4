"""The Documents page shows exactly what leaks in one document."""

import streamlit as st

from evalcore import charts
from evalcore.analysis.leaks import CAUSES
from evalcore.charts.leaks import MOST_SPANS
from evalcore.dashboard import components, corrections, state, widgets
from evalcore.dashboard.components import list_rewritten
from evalcore.dashboard.document_text import Leak, LeakingDocuments, show_text
from evalcore.dashboard.view import current
from evalcore.errors import InputError, quoted

view = current()
evaluation = view.evaluation
gold_types = evaluation.index.gold_types
causes, types = widgets.choices("cause", CAUSES), widgets.choices("failure_type", gold_types)
leaking_documents = LeakingDocuments(evaluation, causes, types)


def step_button(label: str, shortcut: str, leak: Leak | None, primary: bool = False) -> None:
    """Draw a button that goes to a leak. It is disabled if there is no such leak."""
    st.button(
        label,
        type="primary" if primary else "secondary",
        shortcut=shortcut,
        disabled=not leak,
        on_click=components.open_document,
        args=(leak.document_id, leak.offset) if leak else (),
    )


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
filtered = document and document.only(causes, types)

no_leaks = "No leak matches the cause and type below." if causes or types else "No document leaks."
finding = filtered.headline() if filtered else refusal or no_leaks
components.page_header(view, "What exactly leaks here?", finding, filter_note)
cause_column, type_column, id_column = st.columns(3)
with cause_column:
    widgets.select_many("Cause", "cause", CAUSES, after_change=reset_to_worst_document)
with type_column:
    widgets.select_many(
        "Leaking type", "failure_type", gold_types, after_change=reset_to_worst_document
    )
id_column.text_input(
    "Document id",
    **widgets.bound("doc", document.id if document else requested_id, components.open_document),
)

if document and filtered:
    offset = state.get_number("at", 0, document.length)
    offsets = leaking_documents.offsets_in(document.id)
    current_leak = Leak(document.id, int(next(iter(offsets), 0) if offset is None else offset))
    with st.container(horizontal=True, vertical_alignment="center"):
        step_button("Previous leak", "P", leaking_documents.before(current_leak))
        step_button("Next leak", "N", leaking_documents.after(current_leak), primary=True)
        step_button("Next document", "D", leaking_documents.next_document(current_leak))
        rank = leaking_documents.rank_of(document.id)
        components.quiet(
            f"Document {rank:,} of {len(leaking_documents):,}, worst first." if rank else ""
        )
    components.callout(*filtered.explained(current_leak.offset), tone="bad")
    corrections.show_span_controls(view, document, current_leak.offset)
    show_text(view, document, filtered, current_leak.offset)
    corrections.show_queue(view, document.id)

    if len(spans := filtered.spans()):
        components.heading("Where the spans lie")
        components.chart(
            charts.document_map(filtered), "Gold and predicted spans by offset and type"
        )
        components.truncation_note(MOST_SPANS, len(spans), "spans, leaks first")
        components.grid(
            "spans",
            spans.sort_values("leaked_chars", ascending=False, kind="stable"),
            {
                "side": "Side",
                "type": "Type",
                "start": "Start",
                "end": "End",
                "score": st.column_config.NumberColumn("Score", format="%.4f"),
                "outcome": "Outcome",
                "leaked_chars": components.count_column("Leaked characters"),
            },
            rows=10,
        )

list_rewritten(view)
if len(leaking_documents):
    components.heading("The documents that match" if causes or types else "The documents that leak")
    components.grid(
        "matching",
        leaking_documents,
        {
            "language": "Language",
            "leaking_spans": components.count_column("Leaking gold spans"),
            "leaking_types": "Leaking types",
        },
    )
