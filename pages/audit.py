"""The Audit page lists places where the gold itself is likely to be wrong."""

from functools import partial

import streamlit as st

from evalcore.auditing import finders
from evalcore.auditing.audit import MISSES_EXPLAINED, Audit, audit, in_context, suggestion
from evalcore.auditing.finders import Suspect
from evalcore.dashboard import components, corrections, document_text, state, widgets
from evalcore.dashboard.view import View, current
from evalcore.display import SKY, escaped
from evalcore.errors import InputError

QUESTION = "Where might the annotations themselves be wrong?"
KIND_TITLES = {
    finders.UNMARKED_REPEAT: "Unannotated repeat",
    finders.SEVERAL_TYPES: "Inconsistent type",
    finders.CUTS_A_WORD: "Split word",
    finders.SPACE_AT_EDGE: "Stray space",
    finders.CONFIDENT_PREDICTION: "Model disagrees",
    finders.DISAGREEMENT: "Annotators disagree",
}
SUSPECTS_AT_A_TIME = 5
MARK_STYLE = f"background:{SKY}66;color:inherit;font-weight:600;white-space:pre-wrap"


def show_suspect(view: View, gold_audit: Audit, suspect: Suspect, text: str) -> None:
    """Show one suspect span in its context, with buttons that record a decision on it."""
    correction = gold_audit.correction(suspect)
    name, (start, end, _) = correction.document_id, suspect.span
    key = f"{view.run.id}:{suspect.document}:{suspect.span}"
    before, quote, after = (
        escaped(part.replace("\n", "↵")) for part in in_context(text, start, end)
    )
    with st.container(border=True, gap="xsmall"):
        marked = f'…{before}<mark style="{MARK_STYLE}">{quote}</mark>{after}…'
        st.html(f'<div class="prose"><p>{marked}</p></div>')
        components.quiet(f"Suggestion for {name}: {suggestion(suspect)}. {suspect.evidence}")
        with st.container(horizontal=True, vertical_alignment="center"):
            if suspect.action == "add" and "identifier" in view.run.tables.gold.column_names:
                for kind in ("direct", "quasi"):
                    if st.button(f"Add as {kind}", key=f"{kind}:{key}"):
                        corrections.record(view, gold_audit.correction(suspect, kind))
                        st.rerun()
            elif st.button(suspect.action.capitalize(), key=f"accept:{key}"):
                corrections.record(view, correction)
                st.rerun()
            if st.button("The gold is right", key=f"dismiss:{key}"):
                corrections.record(view, gold_audit.dismissal(suspect))
                st.rerun()
            open_document = partial(components.open_document, name, start)
            st.button(
                "Open the document", key=f"open:{key}", type="tertiary", on_click=open_document
            )


def choose_kind(gold_audit: Audit) -> str:
    """Draw the switch between kinds of fault, and return the chosen kind, or "" for all."""
    counts = gold_audit.kinds()
    captions = {kind: f"{KIND_TITLES[kind]} ({count:,})" for kind, count in counts.items() if count}
    if len(captions) < 2:
        return ""
    options = {"all": "All"} | captions
    kind = widgets.segments("Kind of error", "fault", options, label_visibility="collapsed")
    return "" if kind == "all" else kind


def show_undecided(view: View, gold_audit: Audit, kind: str) -> None:
    """Show the most likely faults that have no decision yet, if this tab may read the text."""
    if not document_text.is_readable(view):
        document_text.show_unlock_prompt()
        return
    texts = document_text.all_texts(view)
    undecided = gold_audit.undecided(corrections.journal_of(view).read().active, kind)
    components.heading(f"Suggestions to review ({len(undecided):,} left)")
    for suspect in undecided[:SUSPECTS_AT_A_TIME]:
        show_suspect(view, gold_audit, suspect, texts[suspect.document])


def show_all_suspects(gold_audit: Audit, kind: str) -> None:
    suspects = gold_audit.suspects().assign(suggestion=list(map(suggestion, gold_audit.found)))
    if kind:
        suspects = suspects[suspects["kind"] == kind]
    columns = {
        "kind": "Kind",
        "suggestion": "Suggestion",
        "start": components.count_column("Start"),
        "end": components.count_column("End"),
        # These are only in the download. The evidence is too long for a cell.
        **dict.fromkeys(("type", "action", "evidence")),
    }
    listed = suspects.assign(kind=suspects["kind"].map(KIND_TITLES))
    components.grid(
        "suspects", listed, columns, rows=10, title="All suggestions, most likely first"
    )


def show_agreement(gold_audit: Audit) -> None:
    """Show how far the annotators agree, and list their differences."""
    components.table(gold_audit.agreement_table())
    components.quiet(MISSES_EXPLAINED)
    differences = gold_audit.disagreements()
    differences["start"] = differences["first_start"].fillna(differences["second_start"])
    names = ("first", "second", "difference", "first_type", "second_type", "start")
    columns = {name: name.replace("_", " ").capitalize() for name in names}
    components.grid("disagreements", differences, columns, rows=10)


view = current()
sources = state.library().sources_of(view.run)
try:
    with st.spinner("Reading the source file"):
        key = ("audit", view.contract.calibrator, view.contract.preserve)
        gold_audit = view.cached_across_contracts(key, lambda: audit(view.public, source=sources))
except InputError as error:
    components.page_header(None, QUESTION, "The audit needs the original gold file.")
    components.show_error(error, tone="warning")
else:
    components.page_header(None, QUESTION, gold_audit.headline(), " ".join(gold_audit.notes()))
    if gold_audit.found:
        kind = choose_kind(gold_audit)
        show_undecided(view, gold_audit, kind)
    corrections.show_queue(view)
    if gold_audit.found:
        show_all_suspects(gold_audit, kind)
    if gold_audit.agreement_table().rows:
        draw = partial(show_agreement, gold_audit)
        components.details("Agreement between annotators", "agreement", draw)
