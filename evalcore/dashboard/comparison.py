"""The three panes of the Compare page: two runs side by side, a ranking, and a history."""

from dataclasses import replace
from itertools import chain, islice
from typing import Any

import streamlit as st

from evalcore import charts
from evalcore.analysis.caveats import Kind, Severity, list_caveats, select
from evalcore.dashboard import baselines, components, state, widgets
from evalcore.dashboard.view import View, choose_run
from evalcore.decisions import compare_summary, rank_summary
from evalcore.decisions.compare import Comparison
from evalcore.decisions.history import History
from evalcore.decisions.members import warnings_of
from evalcore.decisions.rank import Ranking
from evalcore.errors import InputError, printable
from evalcore.evaluation import unwrap
from evalcore.files import Json

_COMPARISON_QUESTION = "What got worse, and what got better?"
_REFUSAL = "These runs cannot be compared."
_SLICE_TITLES = {"overall": "Overall", "type": "By type", "language": "By language"}
_RANKING_QUESTION = "Which detector, or which combination, leaks least?"
_HISTORY_QUESTION = "Is it getting better?"
_HOW_TO_ADD_A_RUN = "Score another detector's predictions on the same gold, with the same rules."
_DEMO_HISTORY = ["demo-v1", "demo-v2"]
# Up to this many documents over all runs, ranking them unasked does not slow the page.
_MAX_DOCUMENTS_FOR_SUGGESTION = 30_000


def show_two_runs(view: View) -> None:
    """Compare the current run with the chosen baseline."""
    options = baselines.options(view)
    baseline = widgets.choice("baseline", list(options))
    baseline_label = f"{baseline} as saved" if baseline == view.name else baseline
    try:
        before = baselines.baseline_view(view, baseline).evaluation
        names = (baseline_label, view.name)
        comparison = Comparison(before, view.evaluation, names, across_versions=True)
    except InputError as error:
        reason = error.worded(components.as_control).removeprefix(f"{_REFUSAL} ")
        components.page_header(view, _COMPARISON_QUESTION, _REFUSAL, reason)
        _choose_baseline(options)
        return

    figures = comparison.to_dict()
    headline, gold_change = (
        compare_summary.headline(figures),
        compare_summary.describe_gold_change(figures),
    )
    if compare_summary.only_gold_differs(figures):
        components.page_header(view, _COMPARISON_QUESTION, headline, gold_change)
        _choose_baseline(options)
        components.table(compare_summary.change_table(figures))
        return
    components.page_header(
        None,
        _COMPARISON_QUESTION,
        f"{compare_summary.describe_winner(figures)} {headline}",
        gold_change,
        compare_summary.describe_redaction_loss(figures),
        compare_summary.describe_significance(figures),
        compare_summary.describe_fallen_types(figures),
    )
    contract_caveats = list_caveats(view.evaluation, Severity.WARNING, kind=Kind.CONTRACT)
    components.show_caveats(*comparison.notices, *contract_caveats)
    _suggest_ensemble(view)
    _choose_baseline(options)
    if not figures["changes"]:
        components.callout("Both sides are the same. Move the threshold, or open a folder of runs.")
    _show_lost_in_redaction(comparison)
    _show_differences(view, comparison, figures, baseline_label)
    _show_changed_documents(view, comparison, baseline_label)
    if figures["changes"]:
        components.heading("Between the manifests and contracts")
        components.table(compare_summary.change_table(figures))


def _choose_baseline(options: dict[str, str]) -> None:
    tooltip = (
        "The run in the sidebar is taken as you have tuned it. Another run is taken under the "
        "contract that it was scored with."
    )
    widgets.select("Baseline", "baseline", options, width=420, help=tooltip)


def _show_lost_in_redaction(comparison: Comparison) -> None:
    """List the spans that the detector masked but that leak in the redacted text."""
    lost = comparison.lost_in_redaction()
    if lost is None or lost.empty:
        return
    components.heading("What the redaction step lost")
    columns = {
        "type": "Type",
        "cause": "Cause",
        "leaked_chars_by_offsets": components.count_column("Leaked chars, by the offsets"),
        "leaked_chars": components.count_column("Leaked chars, in the text"),
    }
    components.grid("lost-in-redaction", lost, columns, rows=5)


def _show_differences(
    view: View, comparison: Comparison, figures: Json, baseline_label: str
) -> None:
    """Show each metric's paired difference, overall or by type or language."""
    units = f"{figures['group_by']} groups" if figures["group_by"] else "documents"
    components.heading(
        "Differences",
        f"{view.name} minus {baseline_label}, with 95% intervals from pairing the same {units}. "
        "An interval that crosses 0 could be chance.",
    )
    slices = dict(_SLICE_TITLES)
    if not view.has_several_languages:
        del slices["language"]
    by = widgets.segments("Slices", "slices", slices, label_visibility="collapsed")
    components.chart(charts.differences(comparison, by), "Differences with their intervals")
    rows = [row for row in figures["differences"] if row["by"] == by]
    components.table(compare_summary.difference_table(figures, rows, "Metric"))


def _show_changed_documents(view: View, comparison: Comparison, baseline_label: str) -> None:
    changed = comparison.documents(every_change=True)
    if changed.empty:
        return
    components.heading("Documents that got worse, then better")
    columns: dict[str, Any] = {"change": "Change", "language": "Language"}
    for side, name in (("baseline", baseline_label), ("candidate", view.name)):
        label = f"Leaked chars, {printable(name)}"
        columns[f"{side}_leaked_chars"] = components.count_column(label)
    components.grid("changed-documents", changed, columns)


def show_ranking(view: View) -> None:
    """Rank the runs on this gold, and their ensembles, by how much they leak."""
    options = list(baselines.on_same_gold(view))
    names = widgets.choices("ranked", options) or _single_detectors(view)
    ranking, left_out = _rank(view, names, state.get("singles") != "1")
    if ranking is None:
        components.page_header(
            view,
            _RANKING_QUESTION,
            "A ranking takes at least two runs.",
            _HOW_TO_ADD_A_RUN,
            *left_out,
        )
        _choose_ranked_runs(options, names)
        return
    figures = ranking.figures
    components.page_header(
        None,
        _RANKING_QUESTION,
        rank_summary.headline(figures),
        rank_summary.describe_over_redaction(figures),
    )
    picture, controls = st.columns([3, 2], gap="large")
    with picture:
        components.chart(charts.pareto(ranking), "Leaked spans against over-redaction")
        components.quiet(
            "Lower left is better. # gives the rank. The dashed line joins the best trade-offs."
        )
    with controls:
        _choose_ranked_runs(options, names)
        _offer_to_keep(view, ranking)
        components.quiet(rank_summary.describe_close_rivals(figures))
    notes = [
        note.worded(components.as_control) for note in select(ranking.notes, kind=~Kind.FILTER)
    ]
    components.callout(*left_out, *notes, tone="warning")
    _show_ranking_details(ranking)


def _suggest_ensemble(view: View) -> None:
    """Point to the ranking if an ensemble leaks in fewer documents than any single detector."""
    names = _single_detectors(view)
    if len(names) * view.run.manifest["documents"] > _MAX_DOCUMENTS_FOR_SUGGESTION:
        return
    ranking, _ = _rank(view, names, combinations=True)
    if ranking and (gain := rank_summary.describe_ensemble_gain(ranking.figures)):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            components.callout(gain, tone="good")
            st.button("See the ranking", on_click=state.put, args=("comparing", "ranking"))


def show_history(view: View) -> None:
    """Show how the figures changed from run to run on this gold."""
    options = list(baselines.on_same_gold(view))
    # The demo is scored again at each start, so its order cannot be taken from its dates.
    default = _DEMO_HISTORY if view.is_synthetic else list(baselines.latest(view))
    names = widgets.choices("followed", options) or [name for name in default if name in options]
    history, left_out = _history(view, names)
    if history is None:
        headline = "A history takes at least two runs."
        components.page_header(view, _HISTORY_QUESTION, headline, _HOW_TO_ADD_A_RUN, *left_out)
        widgets.select_many("Runs", "followed", options, placeholder=_joined_names(names))
        return
    explanation = "Each run is under its own contract, in the order in which they were scored."
    details = f"{explanation} {rank_summary.OVER_REDACTION}"
    components.page_header(None, _HISTORY_QUESTION, history.summary().headline, details)
    notes = [note.worded(components.as_control) for note in history.notes]
    components.callout(*left_out, *notes, tone="warning")
    widgets.select_many("Runs", "followed", options, placeholder=_joined_names(names))
    for column, measure in zip(st.columns(2), ("leakage_rate", "over_redaction"), strict=True):
        with column:
            components.chart(charts.history(history, measure), "The runs over time")
    components.table(history.table())


def _history(view: View, names: list[str]) -> tuple[History | None, list[str]]:
    """Return the runs' history, or None for fewer than two, and why any run was left out."""
    as_scored = replace(view, evaluation=view.evaluate_with(view.run.contract))

    def compute() -> tuple[History | None, list[str]]:
        left_out: list[str] = []
        # The runs are passed on one at a time, so that they need not all be in memory.
        members = baselines.members(as_scored, names, left_out)
        first_two = list(islice(members, 2))
        if len(first_two) < 2:
            return None, left_out
        return History(chain(first_two, members), in_order=names == _DEMO_HISTORY), left_out

    return as_scored.cached(("history", _runs_key(view, names)), compute)


def _rank(view: View, names: list[str], combinations: bool) -> tuple[Ranking | None, list[str]]:
    """Return the runs' ranking, or None for fewer than two, and why any run was left out."""

    def compute() -> tuple[Ranking | None, list[str]]:
        left_out: list[str] = []
        members = dict(baselines.members(view, names, left_out))
        return Ranking(members, combinations) if len(members) > 1 else None, left_out

    return view.cached(("ranking", combinations, _runs_key(view, names)), compute)


def _runs_key(view: View, names: list[str]) -> tuple[object, ...]:
    """Return a cache key for the runs. It holds their ids, because a name can be reused."""
    manifests = baselines.on_same_gold(view)
    return view.name, *((name, manifests[name]["id"]) for name in names)


def _single_detectors(view: View) -> list[str]:
    """Return the names of the runs on this gold that were not made from other runs."""
    # The demo's redacted text is made from the v2 detector, so it is not a detector of its own.
    return [
        name
        for name, manifest in baselines.latest(view).items()
        if not {"members", "picked_from"} & manifest.keys() and name != "demo-delivered"
    ]


def _joined_names(names: list[str]) -> str:
    return ", ".join(map(printable, names))


def _choose_ranked_runs(options: list[str], names: list[str]) -> None:
    tooltip = (
        "By default, every run on this gold that was not made from another. The run in the "
        "sidebar is taken as you have tuned it, and the others under their own contracts."
    )
    widgets.select_many("Runs", "ranked", options, help=tooltip, placeholder=_joined_names(names))
    widgets.toggle("Single detectors only", "singles")


def _offer_to_keep(view: View, ranking: Ranking) -> None:
    """Draw the form that keeps one of the ranked systems as a run, and opens it."""
    systems = ranking.figures["systems"]
    options = {row["name"]: f"{rank}. {row['name']}" for rank, row in enumerate(systems, 1)}
    with st.form("store", border=False):
        system = st.selectbox("System", list(options), format_func=lambda n: printable(options[n]))
        tooltip = "Every page, the gate and the report take it. It remembers that it was picked."
        pressed = st.form_submit_button("Keep it as a run", type="primary", help=tooltip)
    if pressed:
        run, members = unwrap(ranking.run(system)), list(ranking.members)
        choose_run(state.library().keep_derived(system.replace(",", ""), run, members))
        # The tab's contract was applied to the new run's spans, so it must not apply again.
        for setting in ("contract", "saved", "threshold"):
            state.put(setting, None)
        state.go_to("leakage")
        st.rerun()


def _show_ranking_details(ranking: Ranking) -> None:
    figures = ranking.figures
    shown = rank_summary.systems_to_show(figures["systems"])
    components.heading(
        "Best first", rank_summary.TERMS, rank_summary.describe_upper_bounds(figures)
    )
    components.table(rank_summary.ranking_table(figures, shown))
    components.quiet(rank_summary.describe_hidden_systems(figures, "the CSV"))
    components.csv_download("ranking", ranking.systems)
    components.heading("Against the best", rank_summary.PAIRED)
    components.table(rank_summary.paired_table(figures, shown))
    components.heading("What only one catches, and what none does")
    components.table(rank_summary.catches_table(figures))
    components.heading("Fully masked, by type")
    components.chart(charts.recall_by_system(ranking), "Recall by type and system")
    components.warnings(*warnings_of(ranking.members))
