"""What exactly leaks in this document?"""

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
failures = LeakingDocuments(evaluation, causes, types)


def step(label: str, key: str, place: Leak | None, primary: bool = False) -> None:
    st.button(
        label,
        type="primary" if primary else "secondary",
        shortcut=key,
        disabled=not place,
        on_click=components.open_document,
        args=(place.document_id, place.offset) if place else (),
    )


def back_to_worst() -> None:
    state.put("doc", None)
    state.put("at", None)


document, refusal, moved_on = None, "", ""
if asked := state.get("doc"):
    try:
        document = view.public.document(asked)
    except InputError as error:
        refusal = error.worded(components.as_control)
if refusal and evaluation.index.scope.describe():
    back_to_worst()
    refusal, moved_on = "", f"The sidebar's filters leave out {quoted(asked)}."
if not (document or refusal) and (worst := failures.first()):
    document = view.public.document(worst.document_id)
shown = document and document.only(causes, types)

nothing = "No leak matches the cause and type below." if causes or types else "No document leaks."
finding = shown.headline() if shown else refusal or nothing
components.opening(view, "What exactly leaks here?", finding, moved_on)
cause, kind, by_id = st.columns(3)
with cause:
    widgets.select_many("Cause", "cause", CAUSES, after_change=back_to_worst)
with kind:
    widgets.select_many("Leaking type", "failure_type", gold_types, after_change=back_to_worst)
by_id.text_input(
    "Document id",
    **widgets.bound("doc", document.id if document else asked, components.open_document),
)

if document and shown:
    offset = state.get_number("at", 0, document.length)
    offsets = failures.offsets_in(document.id)
    here = Leak(document.id, int(next(iter(offsets), 0) if offset is None else offset))
    with st.container(horizontal=True, vertical_alignment="center"):
        step("Previous leak", "P", failures.before(here))
        step("Next leak", "N", failures.after(here), primary=True)
        step("Next document", "D", failures.next_document(here))
        rank = failures.rank_of(document.id)
        components.quiet(f"Document {rank:,} of {len(failures):,}, worst first." if rank else "")
    components.callout(*shown.explained(here.offset), tone="bad")
    corrections.show_span_controls(view, document, here.offset)
    show_text(view, document, shown, here.offset)
    corrections.show_queue(view, document.id)

    if len(spans := shown.spans()):
        components.heading("Where the spans lie")
        components.chart(charts.document_map(shown), "Gold and predicted spans by offset and type")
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
if len(failures):
    components.heading("The documents that match" if causes or types else "The documents that leak")
    components.grid(
        "matching",
        failures,
        {
            "language": "Language",
            "leaking_spans": components.count_column("Leaking gold spans"),
            "leaking_types": "Leaking types",
        },
    )
