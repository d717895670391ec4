"""The controls that correct the gold or ignore words in it, and score the runs again."""

from functools import partial

import streamlit as st

from evalcore.analysis import error_groups
from evalcore.analysis.document_view import Document
from evalcore.analysis.error_groups import Case, ErrorGroups, cases_in
from evalcore.arrays import encoded
from evalcore.dashboard import components, document_text, shared_gold, state
from evalcore.dashboard.shared_gold import GoldEdits
from evalcore.dashboard.view import View, choose_run
from evalcore.display import counted
from evalcore.errors import InputError, printable
from evalcore.run.corrections import (
    Correction,
    Corrections,
    Journal,
    Place,
    correction_for,
    occurrences,
    place_of,
)
from evalcore.run.ignored_words import load_words, possible_names, titles

_RECENT_CORRECTIONS_SHOWN = 5
_MAX_WORDS_OFFERED = 10
_CONTEXT_CHARS = 20


def journal_of(view: View) -> Journal:
    """Return the journal in which corrections to this run's gold are recorded."""
    return shared_gold.journal_for(state.library(), view.run.manifest)


def record(view: View, *corrections: Correction) -> None:
    """Append corrections to the journal of this run's gold."""
    journal_of(view).record(*corrections)


def show_span_controls(view: View, document: Document, offset: int) -> None:
    """Draw the controls that correct the span at `offset`, if this tab may read the text."""
    if not document_text.is_readable(view):
        return
    try:
        text = document_text.text_of(view, document.id)
    except InputError:
        return  # `show_text` reports this error on the same page.
    try:
        recorded = [c for c in journal_of(view).read().active if c.document_id == document.id]
        case = None
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            if cases := cases_in(document.marks, offset):
                case = _choose_case(view, document.id, text, cases, offset)
                _offer_decisions(view, document.id, text, case, _decisions_on(case, recorded))
            with st.popover("Add a missed span"):
                _offer_to_add(view, document, text, recorded)
    except InputError as error:
        components.show_error(error)
        return
    decisions = [c.reason or c.action for c in _decisions_on(case, recorded)] if case else []
    components.callout(f"Recorded: {', '.join(decisions)}." if decisions else "", tone="good")


def _choose_case(view: View, document_id: str, text: str, cases: list[Case], offset: int) -> Case:
    nearest = min(cases, key=lambda case: (abs(case.span.start - offset), not case.is_error))
    return st.selectbox(
        "Is the gold right about this span?",
        cases,
        cases.index(nearest),
        format_func=lambda case: printable(error_groups.case_label(case, text)),
        key=f"case:{view.run.id}:{document_id}:{offset}",
    )


def _decisions_on(case: Case, recorded: list[Correction]) -> list[Correction]:
    """Return the decisions on a span. A false alarm may have been added with other boundaries."""

    def adds_it(correction: Correction) -> bool:
        is_addition = case.side == "prediction" and correction.action == "add"
        return (
            is_addition
            and correction.span.start < case.span.end
            and case.span.start < correction.span.end
        )

    return [c for c in recorded if c.span == case.span or adds_it(c)]


def _offer_decisions(
    view: View, document_id: str, text: str, case: Case, decisions: list[Correction]
) -> None:
    """Draw the possible decisions on a span, unless a change to it is waiting to be applied."""
    if any(c.removes or (c.adds and case.side == "prediction") for c in decisions):
        return
    correct, correction = partial(correction_for, document_id, case.side, case.span), None
    if st.button("The gold is right", disabled=not case.is_error):
        correction = correct("model is wrong")
    if case.side == "gold" and st.button("Remove from the gold"):
        correction = correct("not an identifier")
    if edit := _edit_form(view, case, text, key=f"edit:{view.run.id}:{document_id}:{case}"):
        correction = correct(*edit)
    if correction:
        record(view, correction)
        st.rerun()


def _edit_form(view: View, case: Case, text: str, key: str) -> tuple[str, Place, str | None] | None:
    """Draw the form that edits a gold span, or adds a false alarm to the gold.

    Once it is submitted, return the decision, the new span and its kind of identifier.
    """
    is_gold, (start, end, own_type) = case.side == "gold", case.span
    with st.popover("Edit" if is_gold else "Add to the gold"), st.form(key, border=False):
        quote = st.text_area("Words that the gold should mark", text[start:end], height=68)
        entity_type = _choose_type(view, f"type:{key}", own_type)
        identifier = None if is_gold else _choose_identifier(view, f"identifier:{key}")
        is_submitted = st.form_submit_button("Record", type="primary")
        if case.suggested != (start, end) and st.form_submit_button("Use the model's boundaries"):
            return "wrong boundary", Place(*case.suggested, entity_type), None
    if not is_submitted:
        return None
    new_span = place_of(quote, text, case.span, entity_type)
    if not is_gold:
        return "missed annotation", new_span, identifier
    return "wrong type" if new_span[:2] == (start, end) else "wrong boundary", new_span, None


def _choose_type(view: View, key: str, own_type: str | None = None) -> str:
    types = sorted({*encoded(view.run.tables.gold["type"])[1], *filter(None, [own_type])})
    position = types.index(own_type) if own_type else 0
    return st.selectbox("Type of the span", types, position, format_func=printable, key=key)


def _choose_identifier(view: View, key: str) -> str | None:
    if "identifier" not in view.run.tables.gold.column_names:
        return None
    return st.selectbox("Kind of identifier", ("direct", "quasi"), key=key)


def _offer_to_add(view: View, document: Document, text: str, recorded: list[Correction]) -> None:
    """Draw the controls that add a span which neither the gold nor the model has."""
    key = f"add:{view.run.id}:{document.id}"
    quote = st.text_input("Words that the gold missed", key=key, autocomplete="off")
    if not quote.strip():
        return
    marked = [(mark.start, mark.end) for mark in document.marks if mark.side == "gold"]
    marked += [added[:2] for correction in recorded if (added := correction.adds)]
    found = occurrences(quote, text)
    unmarked = [
        (start, end)
        for start, end in found
        if not any(first <= start and end <= last for first, last in marked)
    ]
    if not unmarked:
        missing = "These words are not in this document. Copy them exactly."
        components.callout("These words are now marked in the gold." if found else missing)
        return

    def in_context(place: tuple[int, int]) -> str:
        words = text[max(place[0] - _CONTEXT_CHARS, 0) : place[1] + _CONTEXT_CHARS].split()
        return printable(f"{place[0]}: {' '.join(words)}")

    places = st.multiselect("Places to mark", unmarked, unmarked, format_func=in_context)
    entity_type = _choose_type(view, f"type:{key}")
    identifier = _choose_identifier(view, f"identifier:{key}")
    if st.button("Add", type="primary", disabled=not (places and entity_type)):
        add = partial(correction_for, document.id, "prediction", decision="missed annotation")
        record(view, *(add(Place(*place, entity_type), identifier=identifier) for place in places))
        st.rerun()


def show_queue(view: View, document_id: str | None = None) -> None:
    """List the recorded corrections, each with an undo button, and offer to rescore with them."""
    if not document_text.is_readable(view):
        return
    try:
        journal = journal_of(view)
        recorded, applied = journal.read(), view.run.manifest.get("corrections")
        scored = journal.read(applied["bytes"]).active if applied else ()
        if not (recorded.active or scored):
            return
        pending = recorded.pending(scored)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            tooltip = "Scores every run on this gold again. Your gold file is never changed."
            is_pressed = st.button("Rescore", type="primary", disabled=not pending, help=tooltip)
            components.quiet(error_groups.describe_pending(pending))
        if is_pressed:
            apply_to_all(view, GoldEdits(shared_gold.ignored_words(view.run.manifest), recorded))
            state.put("doc", document_id)
            st.rerun()
        _show_undo_buttons(journal, recorded, document_id)
    except InputError as error:
        components.show_error(error)


def _show_undo_buttons(journal: Journal, recorded: Corrections, document_id: str | None) -> None:
    """List the most recent corrections and all those on the open document, newest first."""
    recent = recorded.active[-_RECENT_CORRECTIONS_SHOWN:]
    for correction in reversed(recorded.active):
        if correction in recent or correction.document_id == document_id:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                if st.button("Undo this", key=f"undo:{correction.line}", type="tertiary"):
                    journal.undo(correction.line)
                    st.rerun()
                components.quiet(error_groups.describe_decision(correction))


def show_words_to_ignore(view: View, leaks: ErrorGroups) -> None:
    """Offer to rescore without words that leak. Call this only if the tab may read the text."""
    components.heading(
        "Words to ignore",
        "If your gold includes a word such as “Mr” in its spans only by convention, "
        "ignore it so that it no longer counts as a leak.",
    )
    try:
        words = _choose_words(view, leaks)
        if st.button("Ignore them in every run on this gold", type="primary", disabled=not words):
            edits = shared_gold.edits_of(state.library(), view.run.manifest)
            apply_to_all(view, edits._replace(words=[*edits.words, *words]))
            state.go_to("leakage")
            st.rerun()
    except InputError as error:
        components.show_error(error)


def _choose_words(view: View, leaks: ErrorGroups) -> list[str]:
    """Return the chosen words, or none until the reader confirms any that may be names."""
    already_ignored = shared_gold.ignored_words(view.run.manifest)
    with st.container(horizontal=True, vertical_alignment="center"):
        # A word holds only letters, so it cannot be Markdown.
        chosen = [
            word
            for word, spans in leaks.stray_words(_MAX_WORDS_OFFERED)
            if st.checkbox(f"{word} ({spans:,})")
        ]
        tooltip = "Mr, Mrs, Dr and their equivalents in several European languages."
        if not set(titles()) <= set(already_ignored) and st.checkbox("Common titles", help=tooltip):
            chosen += titles()
        label = "Other words"
        typed = st.text_input(label, placeholder=label, label_visibility="collapsed", width=200)
    words = load_words([*chosen, *typed.replace(",", " ").split()])
    name_warnings = possible_names(words)
    components.warnings(*name_warnings)
    # The words are in the label, so choosing another word asks for confirmation again.
    is_confirmed = all(
        st.checkbox(f"Nobody is identified by {warning.values['words']}")
        for warning in name_warnings
    )
    return words if is_confirmed else []


def apply_to_all(view: View, edits: GoldEdits) -> list[InputError]:
    """Score every run on this gold with the edits, and open the new version of the current one.

    Return an error for each other run that could not be scored again.
    """
    with st.spinner("Scoring again"):
        name, errors = shared_gold.apply_to_all(state.library(), view.name, edits)
    if name != view.name:
        choose_run(name)
    if errors:
        failed = counted(len(errors), "other run")
        st.toast(f"{failed} could not be scored again. You can retry in the ranking on Compare.")
    return errors
