"""Shows what each way of leaking less would buy and cost on a run, and applies one in a click."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.analysis.abstention import released_leaks
from evalcore.analysis.certificate import origin_of
from evalcore.analysis.task import REDACTION, task_of
from evalcore.dashboard import components, state
from evalcore.dashboard.view import View, choose_run, use_contract
from evalcore.decisions.levers import Lever, list_levers
from evalcore.errors import InputError

TITLE = "Ways to leak less without retraining"
ACCEPTABLE_LEAKAGE = 0.05
# Measuring the levers scores the run again, so a larger run does that only when asked.
_MAX_DOCUMENTS_UNASKED = 2_000


def show(view: View, acceptable: float = ACCEPTABLE_LEAKAGE) -> None:
    """Show the levers if more than the `acceptable` share of documents is released with a leak."""
    evaluation = view.evaluation
    with st.container(key="levers", gap="xsmall"):
        if task_of(evaluation) is not REDACTION or view.run.tables.is_redacted_text:
            return
        if len(view.run.tables.documents) <= _MAX_DOCUMENTS_UNASKED:
            if released_leaks(evaluation).mean() > acceptable:
                _show_table(view, TITLE)
        # The leakage at threshold 0 is computed only once, which keeps the slider fast.
        elif evaluation.at_threshold_zero.document_leaks.mean() > acceptable:
            components.details(TITLE, "levers", partial(_show_table, view))


def _show_table(view: View, title: str = "") -> None:
    sources = state.library().sources_of(view.run)
    levers = view.cached("levers", lambda: list_levers(view.evaluation, sources))
    advice = [message.worded(components.as_control) for message in levers.advice]
    if title and not levers.options[1:]:
        # Advice alone asks for new predictions, so it does not push the results down the page.
        if advice:
            components.details(title, "levers", lambda: components.quiet(*advice))
        return
    if title:
        components.heading(title)
    if levers.options[1:]:
        table = levers.table()
        _show_row(*table.header, style="quiet")
        _show_row(*table.rows[0])
        for lever, row in zip(levers.options[1:], table.rows[1:], strict=True):
            # There is no callback, because storing a new run can fail and must then say why.
            if _show_row(*row).button("Apply", key=f"lever:{lever.title}", width="stretch"):
                _apply(view, lever)
    components.quiet(*advice)


def _show_row(title: str, *figures: str, style: str = "") -> DeltaGenerator:
    """Show one row of the table, and return the empty cell at its end."""
    first, *middle, last = st.columns([2, *[1] * len(figures), 1], vertical_alignment="center")
    with first:
        components.prose(title, style=style)
    for column, figure in zip(middle, figures, strict=True):
        with column:
            components.prose(figure, style=f"figure {style}")
    return last


def _apply(view: View, lever: Lever) -> None:
    """Put a lever's contract in force, and switch to its run if it needed scoring again."""
    run, contract = lever.evaluation.run, lever.evaluation.contract
    if run is not view.run:
        added = "near misses" if contract.near_misses else "repeats"
        try:
            choose_run(state.library().keep_derived(f"{view.name} + {added}", run, [view.name]))
        except InputError as error:
            components.show_error(error)
            return
    # On a new run, later changes are compared with this contract and not with its threshold of 0.
    applied = contract.replace(tuned_on=origin_of(lever.evaluation))
    use_contract(applied, as_saved=run is not view.run)
    state.put("adjust", None if contract.hold_above is None else "hold_above")
    st.rerun()
