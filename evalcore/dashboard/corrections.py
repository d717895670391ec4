"""Records corrections to the gold and words to ignore, and rescores a run with them."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import streamlit as st

from evalcore.analysis import error_groups
from evalcore.analysis.document_view import Document
from evalcore.analysis.error_groups import Case, ErrorGroups, cases_in
from evalcore.arrays import encoded
from evalcore.dashboard import baselines, components, document_text, state
from evalcore.dashboard.library import DEFAULT_STORE
from evalcore.dashboard.view import View, choose_run
from evalcore.errors import InputError, Message, printable, quoted
from evalcore.files import content_hash
from evalcore.run.corrections import (
    Correction,
    Corrections,
    Journal,
    Place,
    correction_for,
    place_of,
)
from evalcore.run.ignored_words import possible_names, titles
from evalcore.scoring import rescore

_ENSEMBLE_NOTE = "To change the gold of a combination, score its members again and combine those."
_RECENT_CORRECTIONS_SHOWN = 5
_MAX_WORDS_OFFERED = 10


def journal_of(view: View) -> Journal:
    """Return the file in which corrections to this run's gold are recorded.

    A corrected run keeps the file that it was scored with. All other runs on one gold share a file
    beside the stored runs.
    """
    manifest = view.run.manifest
    folder = (state.library().store or Path(DEFAULT_STORE)) / "corrections"
    if not (recorded := manifest.get("corrections")):
        gold = content_hash([manifest["gold_fingerprint"], manifest["rules"]["id_key"]])[:8]
        return Journal(folder / f"gold-{gold}.jsonl")
    for journal in (Journal(recorded["path"]), Journal(folder / recorded["name"])):
        if journal.read(recorded["bytes"]).digest == recorded["digest"]:
            return journal
    raise InputError(
        Message(
            "corrections_changed",
            "This run's corrections file, {path}, is gone or its lines were edited. "
            "Put the original back, or score again with {corrections}.",
            path=printable(recorded["path"]),
        )
    )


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
    with st.container(gap="xsmall"):
        try:
            if cases := cases_in(document.marks, offset):
                _show_case(view, document.id, text, cases, offset)
        except InputError as error:
            components.show_error(error)


def _show_case(view: View, document_id: str, text: str, cases: list[Case], offset: int) -> None:
    """Let the reader choose a span and record a decision on it."""
    nearest = min(cases, key=lambda case: (abs(case.span.start - offset), not case.is_error))
    key = f"{view.run.id}:{document_id}:{offset}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        case = st.selectbox(
            "Who is right about this span?",
            cases,
            cases.index(nearest),
            format_func=lambda case: printable(error_groups.case_label(case, text)),
            key=f"case:{key}",
            label_visibility="collapsed",
        )
        correct = partial(correction_for, document_id, case.side, case.span)
        if st.button("The model is wrong", disabled=not case.is_error):
            record(view, correct("model is wrong"))
        if case.side == "gold" and st.button("Not an identifier"):
            record(view, correct("not an identifier"))
        if edit := _edit_form(view, case, text, key=f"edit:{key}:{cases.index(case)}"):
            record(view, correct(*edit))
    decisions = [
        correction.reason or correction.action
        for correction in journal_of(view).read().active
        if (correction.document_id, correction.span) == (document_id, case.span)
    ]
    confirmation = f"Recorded: {', '.join(decisions)}. Undo and Rescore are under the text."
    components.quiet(confirmation if decisions else "")


def _edit_form(view: View, case: Case, text: str, key: str) -> tuple[str, Place, str | None] | None:
    """Draw the form that edits or adds a gold span.

    Once it is submitted, return the decision, the new span and its kind of identifier.
    """
    gold, is_gold = view.run.tables.gold, case.side == "gold"
    label = "Wrong boundary or type" if is_gold else "A missed annotation"
    with st.popover(label), st.form(key, border=False):
        quote = st.text_area("The gold should mark", text[slice(*case.suggested)], height=68)
        types = sorted({*encoded(gold["type"])[1], case.span.entity_type})
        entity_type = st.selectbox(
            "As", types, types.index(case.span.entity_type), format_func=printable
        )
        identifier = None
        if not is_gold and "identifier" in gold.column_names:
            identifier = st.selectbox("Identifier", ("direct", "quasi"))
        if not st.form_submit_button("Record", type="primary"):
            return None
    new_span = place_of(quote, text, case.span, entity_type)
    if not is_gold:
        return "missed annotation", new_span, identifier
    return "wrong type" if new_span[:2] == case.span[:2] else "wrong boundary", new_span, None


def show_queue(view: View, document_id: str | None = None) -> None:
    """List the recorded corrections, each with an undo button, and offer to rescore with them."""
    if not document_text.is_readable(view):
        return
    try:
        journal = journal_of(view)
        recorded, applied = journal.read(), view.run.manifest.get("corrections")
        scored = journal.read(applied["bytes"]).active if applied else ()
        if not (recorded.active or scored):
            components.quiet("Decisions go to a file without text. The gold file is never changed.")
            return
        pending = recorded.pending(scored)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            if "members" in view.run.manifest:
                components.quiet(_ENSEMBLE_NOTE)
            elif st.button("Rescore", type="primary", disabled=not pending):
                choose_run(_rescore_and_keep(view.name, "corrected", recorded))
                state.put("doc", document_id)
                st.rerun()
            components.quiet(error_groups.describe_pending(recorded, pending))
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
        "These words are all that leaks of a longer span. Tick those that the gold includes by "
        "convention, such as a title. A word that is a span by itself still counts.",
    )
    if "members" in view.run.manifest:
        components.quiet(_ENSEMBLE_NOTE)
        return
    ticked = _choose_words(view, leaks)
    library = state.library()
    peers = [name for name in baselines.peers(view) if "members" not in library.manifest(name)]
    with st.container(horizontal=True):
        for_this_run = st.button("Ignore them in a new run", type="primary", disabled=not ticked)
        label = f"Ignore them in all {len(peers) + 1} runs on this gold, to compare them"
        for_all_runs = bool(peers) and st.button(label, disabled=not ticked)
    if for_all_runs:
        _ignore_words(view, ticked, peers)
    elif for_this_run:
        _ignore_words(view, ticked, [])


def _choose_words(view: View, leaks: ErrorGroups) -> list[str]:
    """Return the ticked words, or none until the reader confirms any that may be names."""
    already_ignored = view.run.manifest["rules"].get("ignore_words", [])
    with st.container(horizontal=True):
        # A word holds only letters and digits, so it cannot be Markdown.
        ticked = [
            word
            for word, spans in leaks.stray_words(_MAX_WORDS_OFFERED)
            if st.checkbox(f"{word} ({spans:,})")
        ]
        if not set(titles()) <= set(already_ignored) and st.checkbox("All bundled titles"):
            ticked += titles()
    name_warnings = possible_names(ticked)
    components.warnings(*name_warnings)
    # The words are in the label, so ticking another word asks for confirmation again.
    is_confirmed = all(
        st.checkbox(f"Nobody is identified by {warning.values['words']}")
        for warning in name_warnings
    )
    return ticked if is_confirmed else []


def _ignore_words(view: View, words: list[str], other_runs: list[str]) -> None:
    """Rescore the other runs and then this one without the words, and open its new version."""
    name = view.name
    try:
        recorded = journal_of(view).read() if "corrections" in view.run.manifest else None
        for name in [*other_runs, view.name]:
            new_name = _rescore_and_keep(name, "ignoring", recorded, words)
    except InputError as error:
        components.callout(f"In {quoted(name)}: {error.worded(components.as_control)}", tone="bad")
        return
    choose_run(new_name)
    state.go_to("leakage")
    st.rerun()


def _rescore_and_keep(
    name: str, suffix: str, corrections: Corrections | None, ignored: Iterable[str] = ()
) -> str:
    """Score the named run again, add the result to the library, and return its name."""
    library = state.library()
    parent = library.run(name)
    with st.spinner("Scoring again"):
        run = rescore(parent, corrections, ignored, library.sources_of(parent))
    stem = name.partition(f"-{suffix}")[0]
    return library.keep_derived(f"{stem}-{suffix}", run, [name])
