"""Record corrections and ignored words, and rescore a run with them."""

from collections.abc import Iterable
from pathlib import Path

import streamlit as st

from evalcore.analysis import error_groups as words
from evalcore.analysis.document_view import Document
from evalcore.analysis.error_groups import Case, ErrorGroups, cases_in
from evalcore.arrays import encoded
from evalcore.dashboard import baselines, components, document_text, state
from evalcore.dashboard.library import DEFAULT_STORE
from evalcore.dashboard.view import View, choose_run
from evalcore.errors import InputError, printable, quoted
from evalcore.files import content_hash
from evalcore.run.corrections import Correction, Corrections, Journal, correction_for, place_of
from evalcore.run.ignored_words import possible_names, titles
from evalcore.scoring import rescore

COMBINED = "To change the gold of a combination, score its members again and combine those."
_MOST_SHOWN = 5  # beside those on the open document


def journal_of(view: View) -> Journal:
    """A corrected run's own file. Other runs on one gold share one, beside the stored runs."""
    info = view.run.manifest
    folder = (state.library().store or Path(DEFAULT_STORE)) / "corrections"
    if not (recorded := info.get("corrections")):
        gold = content_hash([info["gold_fingerprint"], info["rules"]["id_key"]])[:8]
        return Journal(folder / f"gold-{gold}.jsonl")
    for journal in (Journal(recorded["path"]), Journal(folder / recorded["name"])):
        if journal.read(recorded["bytes"]).digest == recorded["digest"]:
            return journal
    raise InputError(
        f"This run's corrections file, {printable(recorded['path'])}, is gone or its lines were "
        "edited. Put the original back, or score again with --corrections."
    )


def decide(view: View, *corrections: Correction) -> None:
    journal_of(view).record(*corrections)


def judge(view: View, document: Document, offset: int) -> None:
    """Only those who can read a document can judge it."""
    if not document_text.is_readable(view):
        return
    try:
        text = document_text.text_of(view, document.id)
    except InputError:
        return  # the reader says so
    with st.container(gap="xsmall"):
        try:
            if cases := cases_in(document.marks, offset):
                _offer(view, document.id, text, cases, offset)
        except InputError as error:
            components.show_error(error)


def queue(view: View, document_id: str | None = None) -> None:
    """The decisions so far, each with its undo, and the button that scores them."""
    if not document_text.is_readable(view):
        return
    try:
        journal = journal_of(view)
        file, applied = journal.read(), view.run.manifest.get("corrections")
        scored = journal.read(applied["bytes"]).standing if applied else ()
        if not (file.standing or scored):
            components.quiet("Decisions go to a file without text. The gold file is never changed.")
            return
        pending = file.pending(scored)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            if "members" in view.run.manifest:
                components.quiet(COMBINED)
            elif st.button("Rescore", type="primary", disabled=not pending):
                choose_run(rescored(view.name, "corrected", file))
                state.put("doc", document_id)
                st.rerun()
            components.quiet(words.describe_pending(file, pending))
        latest, here = file.standing[-_MOST_SHOWN:], document_id
        for correction in [c for c in file.standing[::-1] if c in latest or c.document_id == here]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                if st.button("Undo this", key=f"undo:{correction.line}", type="tertiary"):
                    journal.undo(correction.line)
                    st.rerun()
                components.quiet(words.describe_decision(correction))
    except InputError as error:
        components.show_error(error)


def rescored(
    name: str, suffix: str, corrections: Corrections | None, ignored: Iterable[str] = ()
) -> str:
    """Score a run again, and keep the new one. Returns its name."""
    library = state.library()
    parent = library.run(name)
    with st.spinner("Scoring again"):
        run = rescore(parent, corrections, ignored, library.sources_of(parent))
    return library.keep_derived(f"{name.partition(f'-{suffix}')[0]}-{suffix}", run, [name])


def _offer(view: View, document_id: str, text: str, cases: list[Case], offset: int) -> None:
    nearest = min(cases, key=lambda case: (abs(case.span.start - offset), not case.is_error))
    where = f"{view.run.id}:{document_id}:{offset}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        case = st.selectbox(
            "Who is right about this span?",
            cases,
            cases.index(nearest),
            format_func=lambda case: printable(words.case_label(case, text)),
            key=f"case:{where}",
            label_visibility="collapsed",
        )
        decision, to, identifier = None, None, None
        if st.button("The model is wrong", disabled=not case.is_error):
            decision = "model is wrong"
        if case.side == "gold" and st.button("Not an identifier"):
            decision = "not an identifier"
        gold = view.run.tables.gold
        label = "Wrong boundary or type" if case.side == "gold" else "A missed annotation"
        with st.popover(label), st.form(f"mend:{where}:{cases.index(case)}", border=False):
            quote = st.text_area("The gold should mark", text[slice(*case.suggested)], height=68)
            types = sorted({*encoded(gold["type"])[1], case.span.entity_type})
            kind = st.selectbox(
                "As", types, types.index(case.span.entity_type), format_func=printable
            )
            if case.side != "gold" and "identifier" in gold.column_names:
                identifier = st.selectbox("Identifier", ("direct", "quasi"))
            if st.form_submit_button("Record", type="primary"):
                to = place_of(quote, text, case.span, kind)
                decision = "wrong type" if to[:2] == case.span[:2] else "wrong boundary"
                decision = decision if case.side == "gold" else "missed annotation"
    if decision:
        decide(view, correction_for(document_id, case.side, case.span, decision, to, identifier))
    standing = journal_of(view).read().standing
    made = [c for c in standing if (c.document_id, c.span) == (document_id, case.span)]
    said = ", ".join(correction.reason or correction.action for correction in made)
    components.quiet(f"Recorded: {said}. Undo and Rescore are under the text." * bool(made))


_MOST_WORDS = 10


def offer(view: View, leaks: ErrorGroups) -> None:
    """`leaks` holds text, so this is only for a tab that may read it."""
    components.heading(
        "Words to ignore",
        "These words are all that leaks of a longer span. Tick those that the gold includes by "
        "convention, such as a title. A word that is a span by itself still counts.",
    )
    if "members" in view.run.manifest:
        components.quiet(COMBINED)
        return
    ignored = view.run.manifest["rules"].get("ignore_words", [])
    with st.container(horizontal=True):
        # A word holds only letters and digits, so it cannot be Markdown.
        ticked = [
            word
            for word, spans in leaks.stray_words(_MOST_WORDS)
            if st.checkbox(f"{word} ({spans:,})")
        ]
        if not set(titles()) <= set(ignored) and st.checkbox("All bundled titles"):
            ticked += titles()
    components.warnings(*(doubts := possible_names(ticked)))
    # The words are in the label, so that ticking another asks again.
    is_safe = all(st.checkbox(f"Nobody is identified by {of.values['words']}") for of in doubts)
    library, is_ready = state.library(), bool(ticked and is_safe)
    peers = [name for name in baselines.peers(view) if "members" not in library.manifest(name)]
    with st.container(horizontal=True):
        alone = st.button("Ignore them in a new run", type="primary", disabled=not is_ready)
        label = f"Ignore them in all {len(peers) + 1} runs on this gold, to compare them"
        together = bool(peers) and st.button(label, disabled=not is_ready)
    if not (alone or together):
        return
    name = view.name
    try:
        file = journal_of(view).read() if "corrections" in view.run.manifest else None
        for name in [*(peers if together else ()), view.name]:
            new = rescored(name, "ignoring", file, ticked)
    except InputError as error:
        components.callout(f"In {quoted(name)}: {error.worded(components.as_control)}", tone="bad")
        return
    choose_run(new)
    state.go_to("leakage")
    st.rerun()
