"""Where is the gold itself likely to be wrong?"""

from functools import partial

import streamlit as st

from evalcore.auditing.audit import LEAKS_EXPLAINED, Audit, audit, in_context, suggestion
from evalcore.auditing.finders import Suspect
from evalcore.dashboard import components, corrections, document_text, state, widgets
from evalcore.dashboard.view import View, current
from evalcore.display import SKY, escaped
from evalcore.errors import InputError

QUESTION = "Where is the gold itself likely to be wrong?"
AT_A_TIME = 5
MARK = f"background:{SKY}66;color:inherit;font-weight:600;white-space:pre-wrap"


def offer(view: View, found: Audit, suspect: Suspect, text: str) -> None:
    correction = found.correction(suspect)
    name, (start, end, _) = correction.document_id, suspect.span
    key = f"{view.run.id}:{suspect.document}:{suspect.span}"
    before, quote, after = (
        escaped(part.replace("\n", "↵")) for part in in_context(text, start, end)
    )
    with st.container(border=True, gap="xsmall"):
        marked = f'…{before}<mark style="{MARK}">{quote}</mark>{after}…'
        st.html(f'<div class="prose"><p>{marked}</p></div>')
        components.quiet(
            f"{suspect.kind.capitalize()} in {name}: {suggestion(suspect)}. {suspect.evidence}"
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            if suspect.action == "add" and "identifier" in view.run.tables.gold.column_names:
                for kind in ("direct", "quasi"):
                    if st.button(f"Add as {kind}", key=f"{kind}:{key}"):
                        corrections.record(view, found.correction(suspect, kind))
                        st.rerun()
            elif st.button(suspect.action.capitalize(), key=f"accept:{key}"):
                corrections.record(view, correction)
                st.rerun()
            if st.button("The gold is right", key=f"dismiss:{key}"):
                corrections.record(view, found.dismissal(suspect))
                st.rerun()
            opens = partial(components.open_document, name, start)
            st.button("Open the document", key=f"open:{key}", type="tertiary", on_click=opens)


def show(view: View, found: Audit) -> None:
    components.opening(None, QUESTION, found.headline(), *found.notes())
    if found.found:
        counts = {kind: count for kind, count in found.kinds().items() if count}
        kinds = {kind: f"{kind.capitalize()} ({count:,})" for kind, count in counts.items()}
        kind = widgets.segments("Kind of fault", "fault", {"all": "All"} | kinds).removeprefix(
            "all"
        )
        if document_text.is_readable(view):
            texts = document_text.all_texts(view)
            waiting = found.undecided(corrections.journal_of(view).read().standing, kind)
            components.heading("Decide, best first", f"Still to decide: {len(waiting):,}.")
            for suspect in waiting[:AT_A_TIME]:
                offer(view, found, suspect, texts[suspect.document])
        else:
            document_text.show_unlock_prompt()
    if document_text.is_readable(view):
        corrections.show_queue(view)
    if found.found:
        components.heading("The whole list", "The priority orders it, and is no probability.")
        suspects = found.suspects()
        columns = {
            "priority": st.column_config.NumberColumn("Priority", format="%.2f"),
            **{name: name.capitalize() for name in ("kind", "type", "action")},
            **{name: components.count_column(name.capitalize()) for name in ("start", "end")},
            "evidence": "Evidence",
        }
        components.grid(
            "suspects", suspects[suspects["kind"] == kind] if kind else suspects, columns, 10
        )
    if (agreement := found.agreement_table()).rows:
        components.heading("Agreement between annotators", LEAKS_EXPLAINED)
        components.table(agreement)
        differences = found.disagreements()
        differences["start"] = differences["first_start"].fillna(differences["second_start"])
        names = ("first", "second", "difference", "first_type", "second_type", "start")
        components.grid(
            "disagreements", differences, {n: n.replace("_", " ").capitalize() for n in names}, 10
        )


view = current()
evaluation, sources = view.evaluation, state.library().sources_of(view.run)
try:
    with st.spinner("Reading the source file"):
        key = ("audit", evaluation.contract.calibrator)
        audited = evaluation.index.memo.get(key, lambda: audit(view.public, source=sources))
except InputError as error:
    components.opening(None, QUESTION, "The gold cannot be audited without its source")
    components.show_error(error, tone="warning")
else:
    show(view, audited)
