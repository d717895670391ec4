"""The Compare page on many runs: their ranking, and their history."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

import streamlit as st

from evalcore import charts
from evalcore.analysis.caveats import Kind, select
from evalcore.dashboard import baselines, components, state, widgets
from evalcore.dashboard.view import View, choose_run
from evalcore.decisions import rank_summary
from evalcore.decisions.history import History
from evalcore.decisions.members import warnings_of
from evalcore.decisions.rank import Ranking
from evalcore.errors import printable
from evalcore.evaluation import unwrap

T = TypeVar("T")

QUESTION = "Which detector, or which combination, leaks least?"
_ALONE = "Score another detector's predictions on the same gold, with the same rules."
_DEMO_HISTORY = ["demo-v1", "demo-v2"]
_QUICK = 30_000  # documents over all runs: up to here, a ranking that nobody asked for is not felt


def show(view: View) -> None:
    options = list(baselines.on_same_gold(view))
    names = widgets.choices("ranked", options) or _detectors(view)
    ranking, left_out = _ranking(view, names, state.get("singles") != "1")
    if ranking is None:
        components.opening(view, QUESTION, "A ranking takes at least two runs.", _ALONE, *left_out)
        _choose(options, names)
        return
    figures = ranking.figures
    components.opening(None, QUESTION, rank_summary.headline(figures), rank_summary.cost(figures))
    picture, controls = st.columns([3, 2], gap="large")
    with picture:
        components.chart(charts.pareto(ranking), "Leaked spans against over-redaction")
        components.quiet(
            "Lower left is better. # gives the rank. The dashed line joins the best trade-offs."
        )
    with controls:
        _choose(options, names)
        _store(view, ranking)
        components.quiet(rank_summary.rivals(figures))
    notes = [
        note.worded(components.as_control) for note in select(ranking.notes, kind=~Kind.FILTER)
    ]
    components.callout(*left_out, *notes, tone="warning")
    _details(ranking)


def invite(view: View) -> None:
    """Says so where a combination leaks in fewer documents than any detector alone."""
    names = _detectors(view)
    if len(names) * view.run.manifest["documents"] > _QUICK:
        return
    ranking, _ = _ranking(view, names, combinations=True)
    if ranking and (gain := rank_summary.gain(ranking.figures)):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            components.callout(gain, tone="good")
            st.button("See the ranking", on_click=state.put, args=("comparing", "ranking"))


def show_history(view: View) -> None:
    question, options = "Is it getting better?", list(baselines.on_same_gold(view))
    # The demo is scored anew at each start, so its dates say nothing.
    usual = _DEMO_HISTORY if view.is_synthetic else list(baselines.latest(view))
    names = widgets.choices("followed", options) or [name for name in usual if name in options]
    as_stored = replace(view, evaluation=view.evaluate_with(view.run.contract))

    def work(left_out: list[str]) -> History | None:
        members = baselines.members(as_stored, names, left_out)
        first_two = list(islice(members, 2))
        return (
            History(chain(first_two, members), in_order=names == _DEMO_HISTORY)
            if first_two[1:]
            else None
        )

    history, left_out = _remembered(as_stored, names, "history", work)
    if history is None:
        components.opening(view, question, "A history takes at least two runs.", _ALONE, *left_out)
        widgets.select_many("Runs", "followed", options, placeholder=_listed(names))
        return
    summary = history.summary()
    explained = "Each run is under its own contract, in the order in which they were scored."
    components.opening(
        None, question, summary.headline, f"{explained} {rank_summary.OVER_REDACTION}"
    )
    components.callout(
        *left_out, *(note.worded(components.as_control) for note in history.notes), tone="warning"
    )
    widgets.select_many("Runs", "followed", options, placeholder=_listed(names))
    for column, measure in zip(st.columns(2), ("leakage_rate", "over_redaction"), strict=True):
        with column:
            components.chart(charts.history(history, measure), "The runs over time")
    components.table(history.table())


def _detectors(view: View) -> list[str]:
    manifests = baselines.latest(view).items()
    # The demo's delivered text is v2 again, after a redaction step.
    return [
        name
        for name, of in manifests
        if not {"members", "picked_from"} & of.keys() and name != "demo-delivered"
    ]


def _ranking(view: View, names: list[str], combinations: bool) -> tuple[Ranking | None, list[str]]:
    def work(left_out: list[str]) -> Ranking | None:
        members = dict(baselines.members(view, names, left_out))
        return Ranking(members, combinations) if len(members) > 1 else None

    return _remembered(view, names, f"ranking {combinations}", work)


def _remembered(
    view: View, names: list[str], what: str, work: Callable[[list[str]], T]
) -> tuple[T, list[str]]:
    """The result, and why any run is left out of it."""
    manifests = baselines.on_same_gold(view)
    key = (what, view.name, *((name, manifests[name]["id"]) for name in names))
    left_out: list[str] = []
    return view.evaluation.memo.get(key, lambda: (work(left_out), left_out))


def _listed(names: list[str]) -> str:
    return ", ".join(map(printable, names))


def _choose(options: list[str], names: list[str]) -> None:
    explained = (
        "By default, every run on this gold that was not made from another. The run in the "
        "sidebar is taken as you have tuned it, and the others under their own contracts."
    )
    widgets.select_many("Runs", "ranked", options, help=explained, placeholder=_listed(names))
    widgets.toggle("Single detectors only", "singles")


def _store(view: View, ranking: Ranking) -> None:
    systems = ranking.figures["systems"]
    options = {of["name"]: f"{place}. {of['name']}" for place, of in enumerate(systems, 1)}
    with st.form("store", border=False):
        system = st.selectbox("System", list(options), format_func=lambda n: printable(options[n]))
        explained = "Every page, the gate and the report take it. It remembers that it was picked."
        pressed = st.form_submit_button("Keep it as a run", type="primary", help=explained)
    if pressed:
        run, members = unwrap(ranking.run(system)), list(ranking.members)
        choose_run(state.library().keep_derived(system.replace(",", ""), run, members))
        for setting in ("contract", "saved", "threshold"):  # they are in its spans now
            state.put(setting, None)
        state.go_to("leakage")
        st.rerun()


def _details(ranking: Ranking) -> None:
    figures = ranking.figures
    shown = rank_summary.leading(figures["systems"])
    components.heading("Best first", rank_summary.TERMS, rank_summary.confidence(figures))
    components.table(rank_summary.ranking_table(figures, shown))
    components.quiet(rank_summary.others(figures, "the CSV"))
    components.csv_download("ranking", ranking.systems)
    components.heading("Against the best", rank_summary.PAIRED)
    components.table(rank_summary.paired_table(figures, shown))
    components.heading("What only one catches, and what none does")
    components.table(rank_summary.catches_table(figures))
    components.heading("Fully masked, by type")
    components.chart(charts.recall_by_system(ranking), "Recall by type and system")
    components.warnings(*warnings_of(ranking.members))
