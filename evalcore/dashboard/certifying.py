"""Certifies a threshold on the Thresholds page, and explains the result."""

from functools import partial

import streamlit as st

from evalcore import display
from evalcore.analysis.certificate import certificate_status, describe_certificate
from evalcore.analysis.json_report import leakage
from evalcore.analysis.leaks import describe_leakage, leaks_by_type
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import View, use_contract
from evalcore.decisions.rules import EACH
from evalcore.decisions.tune import Tuning, tune
from evalcore.decisions.tune_summary import explain_tuning
from evalcore.display import Table
from evalcore.errors import InputError
from evalcore.files import Json
from evalcore.run.contract import Contract

_TONES = {"certified": "good", "unreachable": "bad", "insufficient": "warning"}
_BEST = {
    "threshold": "highest threshold",
    "hold_above": "highest hold level",
    "accept": "lowest review threshold",
}
_MAX_TYPES_SHOWN = 8


def certify(view: View, setting: str) -> float | None:
    """Draw the target's controls and the result, and return the target that the curve can show.

    `setting` is the field of the contract that Certify chooses.
    """
    fields = widgets.Fields()
    goal, target = _choose_target(view, setting, fields)
    st.button("Certify", type="primary", width="stretch", on_click=_request_certification)
    result = st.container()
    # Unlike a popover, a closed expander keeps the values of its widgets.
    with st.expander("Options"):
        options = goal | _choose_options(setting, goal, fields)

    problems = fields.problems or _range_problems(target, options["confidence"])
    is_requested = st.session_state.pop("certify", False)
    if is_requested and widgets.is_refused("budget", "precision"):
        problems.append("An entry under “Manual review” is not valid. Fix or clear it first.")
    if is_requested and not problems:
        try:
            _run_certification(view, options)
        except InputError as error:
            problems.append(error.worded(components.as_control))

    if st.session_state.get("tuning_options") != options:
        st.session_state.pop("tuning_result", None)
    with result:
        if problems:
            components.callout(*problems, tone="bad")
        elif tuning := _current_result(view):
            _show_result(tuning, setting)
        else:
            _show_status(view, setting)
    return None if "min_recall" in goal else target


def is_out_of_reach(view: View) -> bool:
    """Return whether the last attempt to certify found no setting that meets the target."""
    tuning = _current_result(view)
    return tuning is not None and tuning.contract is None


def show_details(view: View) -> None:
    """Draw the Details pane: the last certification, or else the types that cause failures."""
    if tuning := _current_result(view):
        components.blocks(
            explain_tuning(tuning.worded(components.as_control), components.as_control)
        )
        return
    evaluation = view.evaluation
    if (task := task_of(evaluation)) is EXTRACTION:
        components.prose(f"Before review, {task.headline(evaluation)}.", task.definition)
        return
    lowest = evaluation.at_threshold_zero

    def describe_lowest() -> tuple[str, Table, int]:
        leaking_types = leaks_by_type(evaluation, lowest)
        worst = leaking_types.head(_MAX_TYPES_SHOWN).itertuples(index=False)
        rows = [(name, f"{documents:,}", f"{spans:,}") for name, documents, spans in worst]
        table = Table(("Type", "Leaking documents", "Leaking spans"), rows)
        return describe_leakage(leakage(evaluation, lowest)), table, len(leaking_types)

    key = ("lowest reachable leakage", lowest, evaluation.group_by)
    sentence, table, type_count = view.cached_across_contracts(key, describe_lowest)
    has_threshold = view.contract.threshold or view.contract.type_thresholds
    components.prose(
        f"With every prediction kept, {sentence}. No threshold leaks less."
        if has_threshold
        else "No threshold leaks less than this one."
    )
    components.table(table)
    components.truncation_note(_MAX_TYPES_SHOWN, type_count, "types")


def _choose_target(view: View, setting: str, fields: widgets.Fields) -> tuple[Json, float | None]:
    """Draw the target, and return it both as keyword arguments for `tune` and as a number."""
    if setting == "accept":
        tooltip = "The share of all documents that are wrong and go through automatically."
        target = fields.setting("Unreviewed errors at most", "target", default=0.05, help=tooltip)
        return {"max_unreviewed_errors": target}, target
    if setting == "hold_above":
        tooltip = "This is a share of all documents, whether held or released."
        target = fields.setting(
            "Released with a leak, at most", "target", default=0.05, help=tooltip
        )
        return {"max_leakage": target, "hold": True}, target
    gold_types = view.evaluation.index.gold_types
    goals = {"": "Leakage", f"recall:{EACH}": "Recall of each type"}
    goals |= {f"recall:{name}": f"Recall of {name}" for name in gold_types if name != EACH}
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
        if goal := widgets.select("Target", "goal", goals):
            target = fields.setting("At least", "recall", widgets.HIGH_PERCENT, 0.95, width=75)
            return {"min_recall": {goal.removeprefix("recall:"): target}}, target
        target = fields.setting("At most", "target", default=0.05, width=75)
        return {"max_leakage": target}, target


def _choose_options(setting: str, goal: Json, fields: widgets.Fields) -> Json:
    """Draw the options that suit the goal, and return them as keyword arguments for `tune`."""
    options: Json = {
        "confidence": fields.setting("Confidence", "confidence", widgets.HIGH_PERCENT, 0.95)
    }
    if setting == "threshold":
        tooltip = "They are chosen on half of the documents, and certified on the other half."
        options["per_type"] = widgets.toggle("Per-type thresholds", "per_type", help=tooltip)
    if "max_leakage" in goal:
        options["per_language"] = widgets.toggle("In every language", "per_language")
        populations = {"": "All documents", "identifiers": "Documents with an identifier"}
        options["among"] = widgets.select("Leakage among", "among", populations) or "documents"
    return options


def _show_status(view: View, setting: str) -> None:
    """Say whether the settings in force are certified, or else what Certify would do."""
    status = certificate_status(view.evaluation)
    if view.contract.certificate:
        sentence = describe_certificate(view.contract.to_dict(), status)
        components.callout(sentence, tone="good" if status["certified"] else "warning")
    else:
        components.quiet(
            f"These settings are not certified. Certify finds the {_BEST[setting]} that also "
            "meets the target on future documents like these."
        )


def _range_problems(target: float | None, confidence: float | None) -> list[str]:
    if target in (None, 0, 1) or confidence is None or confidence in (0, 1):
        return ["The target and the confidence must be above 0% and below 100%."]
    if confidence < 0.5:
        return ["“Confidence” must be at least 50%."]
    return []


def _show_result(tuning: Tuning, setting: str) -> None:
    """Show the result's headline, and offer any better target or setting in one click."""
    components.callout(tuning.summary(components.as_control).headline, tone=_TONES[tuning.status])
    result = tuning.to_dict()
    reachable = result["reachable"] or {}

    def offer(label: str, **settings: str | float | None) -> None:
        st.button(label, width="stretch", on_click=partial(_request_certification, **settings))

    if result.get("better_single_threshold") is not None:
        components.quiet("One threshold for all types is the better choice here.")
        offer("Certify one threshold instead", per_type=None)
    if lowest := reachable.get("max_leakage"):
        offer(f"Certify {display.target(lowest)} leakage instead", goal=None, target=lowest)
    if (lowest := reachable.get("max_unreviewed_errors")) and not result.get("missed"):
        offer(f"Certify {display.target(lowest)} instead", target=lowest)
    if setting == "threshold" and reachable.get("min_recall"):
        best_type, recall = next(iter(reachable["min_recall"].items()))
        label = f"Certify {display.target(recall)} recall of the best type"
        offer(label, goal=f"recall:{best_type}", recall=recall)


def _request_certification(**settings: str | float | None) -> None:
    """Ask the next script run to certify. A callback would miss a value typed just before."""
    st.session_state["certify"] = True
    for name, value in settings.items():
        state.put(name, value)


def _run_certification(view: View, options: Json) -> None:
    """Call `tune`, put any certified contract in force, and redraw the page."""
    tuning = tune(
        view.public,
        min_precision=state.get_number("precision", 0, 1),
        max_review_load=state.get_number("budget", 0, 1000),
        **options,
    )
    contract = tuning.contract or view.contract
    st.session_state["tuning_options"] = options
    st.session_state["tuning_result"] = (_result_key(view, contract), tuning)
    if tuning.contract:
        use_contract(contract)
    state.put("curve", "types" if tuning.contract and contract.type_thresholds else None)
    st.rerun()


def _current_result(view: View) -> Tuning | None:
    """Return the last result, unless the run, contract, mode or filters have changed since."""
    key, tuning = st.session_state.get("tuning_result", (None, None))
    return tuning if key == _result_key(view, view.contract) else None


def _result_key(view: View, contract: Contract) -> object:
    evaluation = view.evaluation
    return view.run.id, contract.id, evaluation.mode, evaluation.group_by, evaluation.index.scope
