"""The three panes of the Compare page: two runs side by side, a ranking, and a history."""

from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import streamlit as st

from evalcore import charts
from evalcore.analysis.caveats import Figures, Kind, select
from evalcore.analysis.task import REDACTION
from evalcore.charts.systems import HISTORY_MEASURES
from evalcore.dashboard import baselines, components, corrections, shared_gold, state, widgets
from evalcore.dashboard.view import View, choose_run, filter_values
from evalcore.decisions import compare_summary, rank_summary
from evalcore.decisions.compare import Comparison
from evalcore.decisions.history import History
from evalcore.decisions.members import warnings_of
from evalcore.decisions.rank import Ranking, ranking_of
from evalcore.errors import InputError, printable
from evalcore.evaluation import unwrap

_COMPARISON_QUESTION = "What got worse, and what got better?"
_REFUSAL = "These runs cannot be compared."
_SLICE_TITLES = {"overall": "Overall", "type": "By type", "language": "By language"}
_RANKING_QUESTION = "Which model is best?"
_HISTORY_QUESTION = "Is this model getting better?"
_HOW_TO_ADD_A_RUN = "To add one, score another model's predictions on the same gold."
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
        components.page_header(None, _COMPARISON_QUESTION, _REFUSAL, reason)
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
    if not figures["changes"]:
        components.page_header(
            None,
            _COMPARISON_QUESTION,
            "There is nothing to compare yet.",
            "Move the threshold to compare two settings, or score another model on this gold.",
        )
        _choose_baseline(options)
        return
    components.page_header(
        view,
        _COMPARISON_QUESTION,
        compare_summary.describe_winner(figures),
        " ".join(filter(None, [headline, compare_summary.describe_fallen_types(figures)])),
        gold_change,
        compare_summary.describe_redaction_loss(figures),
        "" if baseline == view.name else _describe_changed_settings(view, [view.name]),
        affecting=Figures.NONE,
    )
    warnings = warnings_of({baseline_label: before, view.name: view.evaluation})
    components.show_caveats(*comparison.notices, *select(warnings, affecting=Figures.MEASURED))
    _suggest_ensemble(view)
    slices = dict(_SLICE_TITLES)
    if not view.has_several_languages:
        del slices["language"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _choose_baseline(options)
        by = widgets.segments("Slices", "slices", slices, label_visibility="collapsed")
    components.chart(charts.differences(comparison, by), "Differences with their intervals")
    components.quiet("A difference whose 95% interval crosses 0 could be chance.")
    rows = [row for row in figures["differences"] if row["by"] == by]
    components.table(compare_summary.difference_table(figures, rows, "Metric"))
    _show_lost_in_redaction(comparison)
    _show_changed_documents(view, comparison, baseline_label)

    def show_details() -> None:
        components.prose(compare_summary.describe_significance(figures))
        components.table(compare_summary.change_table(figures))

    components.details("Significance test, and the settings that differ", "changes", show_details)


def _choose_baseline(options: dict[str, str]) -> None:
    widgets.select("Baseline", "baseline", options, width=420)


def _describe_changed_settings(view: View, names: list[str]) -> str:
    """Say that only the current run has the tab's settings, if they are not its own."""
    if not _has_changed_settings(view) or view.name not in names:
        return ""
    return f"Your changes to the threshold or other settings apply only to {view.name}."


def _has_changed_settings(view: View) -> bool:
    return view.contract.replace(tuned_on=None) != view.run.contract.replace(tuned_on=None)


def _show_lost_in_redaction(comparison: Comparison) -> None:
    """List the spans that the detector masked but that leak in the redacted text."""
    lost = comparison.lost_in_redaction()
    if lost is None or lost.empty:
        return
    components.heading("What the redaction step lost")
    columns = {
        "type": "Type",
        "cause": "Cause",
        "leaked_chars_by_offsets": components.count_column("Leaked characters, by the spans"),
        "leaked_chars": components.count_column("Leaked characters, in the text"),
    }
    components.grid("lost-in-redaction", lost, columns, rows=5)


def _show_changed_documents(view: View, comparison: Comparison, baseline_label: str) -> None:
    changed = comparison.documents(every_change=True)
    if changed.empty:
        return
    count, title = (
        ("leaked_chars", "Leaked characters") if view.task is REDACTION else ("errors", "Errors")
    )
    columns: dict[str, Any] = {"change": "Change", "language": "Language"}
    for side, name in (("baseline", baseline_label), ("candidate", view.name)):
        columns[f"{side}_{count}"] = components.count_column(f"{title}, {printable(name)}")
    components.grid("changed-documents", changed, columns, rows=10, title="Documents that changed")


def show_ranking(view: View) -> None:
    """Rank the runs on this gold. For redaction, their ensembles are ranked too."""
    options = list(baselines.on_same_gold(view))
    names = widgets.choices("ranked", options) or _single_detectors(view)
    ranking, left_out = _rank(view, names, state.get("singles") != "1")
    if ranking is None:
        headline = "A ranking needs at least two runs."
        components.page_header(None, _RANKING_QUESTION, headline, _HOW_TO_ADD_A_RUN)
        _explain_left_out(view, names, left_out)
        _choose_ranked_runs(view, options, names)
        return
    figures, is_redaction = ranking.figures, view.task is REDACTION
    summary = ranking.summary()
    lead = rank_summary.describe_over_redaction(figures) if is_redaction else summary.blocks[0]
    components.page_header(
        view,
        _RANKING_QUESTION,
        summary.headline,
        str(lead),
        _describe_changed_settings(view, names),
        affecting=Figures.NONE,
    )
    components.show_caveats(*select(ranking.notes, kind=~Kind.FILTER))
    _explain_left_out(view, names, left_out)
    if is_redaction:
        _point_to_direct_identifiers(view)
    picture, controls = st.columns([3, 2], gap="large")
    with controls:
        _offer_to_keep(ranking)
        _choose_ranked_runs(view, options, names)
    if is_redaction:
        with picture:
            components.chart(charts.pareto(ranking), "Leaked spans against over-redaction")
            components.quiet("Lower left is better. The dashed line joins the best trade-offs.")
        _show_ranking_tables(ranking)
    else:
        with picture:
            components.blocks(replace(summary, blocks=summary.blocks[-1:]))
            components.heading("Exact recall by type")
            _show_recall_by_type(ranking)
    if warnings := warnings_of(ranking.members):
        components.details(
            "Warnings about these runs", "warnings", partial(components.warnings, *warnings)
        )


def _explain_left_out(view: View, names: list[str], left_out: list[str]) -> None:
    """Say why runs are not ranked, and offer to give all runs on the gold the same edits."""
    components.callout(*left_out, tone="warning")
    library, manifest = state.library(), view.run.manifest
    try:
        edits = shared_gold.edits_in_force(library, manifest)
        outdated = set(shared_gold.outdated_runs(library, manifest, edits))
        # A run on the uncorrected gold is not even a candidate, so nothing is said of it above.
        is_missing = bool(outdated - baselines.on_same_gold(view).keys())
        if not (is_missing or (left_out and outdated.intersection(names))):
            return
        if st.button("Give every run on this gold the same ignored words and corrections"):
            errors = corrections.apply_to_all(view, edits)
            if not errors:
                st.rerun()
            components.callout(
                *(error.worded(components.as_control) for error in errors), tone="bad"
            )
    except InputError as error:
        components.show_error(error, tone="warning")


def _point_to_direct_identifiers(view: View) -> None:
    """Offer to rank on direct identifiers alone, if the gold tells them from other spans."""
    if view.evaluation.index.scope.identifier or set(filter_values(view.run)["identifier"]) != {
        "direct",
        "quasi",
    }:
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        components.callout(
            "This ranking counts every gold span, but a direct identifier matters most."
        )
        st.button("Rank on direct identifiers", on_click=state.put, args=("identifier", "direct"))


def _suggest_ensemble(view: View) -> None:
    """Point to the ranking if an ensemble leaks in fewer documents than any single detector."""
    names = _single_detectors(view)
    if (
        view.task is not REDACTION
        or len(names) * view.run.manifest["documents"] > _MAX_DOCUMENTS_FOR_SUGGESTION
    ):
        return
    ranking, _ = _rank(view, names, combinations=True)
    if ranking and (gain := rank_summary.describe_ensemble_gain(ranking.figures)):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            components.callout(gain, tone="good")
            st.button("See the ranking", on_click=state.put, args=("comparing", "ranking"))


def show_history(view: View) -> None:
    """Show how the figures changed from run to run on this gold."""
    options = list(baselines.on_same_gold(view))
    names = widgets.choices("followed", options) or baselines.versions_of_detector(view)
    if sorted(names) == _DEMO_HISTORY:
        # The demo is scored again at each start, so its order cannot be taken from its dates.
        names = _DEMO_HISTORY
    history, left_out = _history(view, names)
    if history is None:
        components.page_header(
            None,
            _HISTORY_QUESTION,
            "There is no other version of this model.",
            "Runs count as versions if their names differ only in numbers, as model-v1 and "
            "model-v2 do. You can also choose the runs below.",
        )
    else:
        components.page_header(
            view,
            _HISTORY_QUESTION,
            history.summary().headline,
            "Each run is shown as it was scored, without your changes to the settings."
            if _has_changed_settings(view)
            else "",
            affecting=Figures.NONE,
        )
        components.show_caveats(*history.notes)
    components.callout(*left_out, tone="warning")
    widgets.select_many("Runs", "followed", options, placeholder=_joined_names(names))
    if history is None:
        return
    for column, measure in zip(st.columns(2), HISTORY_MEASURES[view.task.name], strict=True):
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
        return ranking_of(members, combinations) if len(members) > 1 else None, left_out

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


def _choose_ranked_runs(view: View, options: list[str], names: list[str]) -> None:
    widgets.select_many("Runs", "ranked", options, placeholder=_joined_names(names))
    if view.task is REDACTION:
        widgets.toggle("Leave out ensembles", "singles")


def _offer_to_keep(ranking: Ranking) -> None:
    """Draw the form that keeps one of the ranked systems as a run, and goes on with it."""
    systems = ranking.figures["systems"]
    options = {row["name"]: f"#{rank} {row['name']}" for rank, row in enumerate(systems, 1)}
    with st.form("store", enter_to_submit=False):
        system = st.selectbox(
            "Go on with", list(options), format_func=lambda n: printable(options[n])
        )
        name = st.text_input("Name of the new run", placeholder="Optional").strip()
        with st.container(horizontal=True):
            to_release = st.form_submit_button("Check it for release", type="primary")
            to_results = st.form_submit_button("See its results")
    if not (to_release or to_results):
        return
    library, run = state.library(), unwrap(ranking.run(system))
    try:
        if name:
            library.check_name(name, run.id)
        default = f"{system}-picked" if system in ranking.members else system
        choose_run(library.keep_derived(name or default, run, list(ranking.members)))
    except InputError as error:
        components.show_error(error)
        return
    # The tab's contract was applied to the new run's spans, so it must not apply again.
    for setting in ("contract", "saved", "threshold"):
        state.put(setting, None)
    state.go_to("release" if to_release else "leakage")
    st.rerun()


def _show_recall_by_type(ranking: Ranking) -> None:
    components.chart(charts.recall_by_system(ranking), "Recall by type and system")


def _show_ranking_tables(ranking: Ranking) -> None:
    figures = ranking.figures
    shown = rank_summary.systems_to_show(figures["systems"])
    components.table(rank_summary.ranking_table(figures, shown))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        components.quiet(
            rank_summary.ENSEMBLE_NAMES if len(shown) > len(ranking.members) else "",
            rank_summary.describe_close_rivals(figures),
            rank_summary.describe_hidden_systems(figures, "the CSV"),
        )
        components.csv_download("ranking", ranking.systems)

    def show_differences() -> None:
        components.quiet(rank_summary.PAIRED, rank_summary.describe_upper_bounds(figures))
        components.table(rank_summary.paired_table(figures, shown))

    components.details(
        "Fully masked spans by type", "by_type", partial(_show_recall_by_type, ranking)
    )
    components.details(
        "Spans that only one model masks, or that none does",
        "catches",
        lambda: components.table(rank_summary.catches_table(figures)),
    )
    components.details("How sure is this ranking?", "paired", show_differences)
