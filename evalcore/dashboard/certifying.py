"""Certifying on the Thresholds page: the target, the answer, and what lies behind it."""

from functools import partial

import streamlit as st

from evalcore import display
from evalcore.analysis.certificate import certificate_status, describe_certificate
from evalcore.analysis.json_report import leakage
from evalcore.analysis.leaks import describe_leakage, leaks_by_type
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import View, use_contract
from evalcore.decisions.rules import EACH
from evalcore.decisions.tune import Tuning, tune
from evalcore.display import Table
from evalcore.errors import InputError
from evalcore.files import Json

_TONES = {"certified": "good", "unreachable": "bad", "insufficient": "warning"}
_MOST_TYPES = 8


def certify(view: View) -> float | None:
    """The target and the answer, beside the curve. Returns the target for leakage, if any."""
    typed, recalls = (
        widgets.Fields(),
        {f"recall:{name}": name for name in (EACH, *view.evaluation.index.gold_types)},
    )
    goals = {"": "Leakage"} | {
        goal: "Recall of each type" if name == EACH else f"Recall of {name}"
        for goal, name in recalls.items()
    }
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
        goal = widgets.select("Target", "goal", goals)
        if goal:
            target = typed.setting("At least", "recall", widgets.HIGH_PERCENT, 0.95, width=75)
        else:
            target = typed.setting("At most", "target", default=0.05, width=75)
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        st.button("Certify", type="primary", width="stretch", on_click=_ask)
        with st.popover("Options"):
            confidence = typed.setting("Confidence", "confidence", widgets.HIGH_PERCENT, 0.95)
            explained = "Searched on half of the documents, and certified on the other half."
            options: Json = {
                "per_type": widgets.toggle("Per-type thresholds", "per_type", help=explained)
            }
            if goal:
                options["min_recall"] = {recalls[goal]: target}
            else:
                options["max_leakage"] = target
                options["per_language"] = widgets.toggle("In every language", "per_language")
                among = {"": "Documents", "identifiers": "Identifiers"}
                explained = "Identifiers counts only the documents that hold one."
                options["among"] = (
                    widgets.select("Leakage among", "among", among, help=explained) or "documents"
                )
    if not typed.problems and {target, confidence} & {None, 0, 1}:
        typed.problems.append("The target and the confidence must be above 0% and below 100%.")
    if not typed.problems and confidence and confidence < 0.5:
        typed.problems.append("“Confidence” must be at least 50%.")
    asked = st.session_state.pop("certify", False)
    if asked and widgets.is_refused("budget", "precision"):
        typed.problems.append("An entry under Review is not valid. Mend or clear it first.")
    options["confidence"] = confidence
    if asked and not typed.problems:
        try:
            _certify(view, options)
        except InputError as error:
            typed.problems.append(error.worded(components.as_control))

    if st.session_state.get("question") != options:
        st.session_state.pop("answer", None)
    if typed.problems:
        components.callout(*typed.problems, tone="bad")
    elif answer := _answer(view):
        _say(answer)
    else:
        held = certificate_status(view.evaluation)
        said = describe_certificate(view.contract.to_dict(), held)
        components.callout(said, tone="good" if held["certified"] else "")
    return None if goal else target


def explain(view: View) -> None:
    evaluation = view.evaluation
    if answer := _answer(view):
        components.blocks(answer.summary(components.as_control))
        return

    def floor() -> tuple[str, Table, int]:
        causing = leaks_by_type(evaluation, evaluation.floor)
        worst = causing.head(_MOST_TYPES).itertuples(index=False)
        rows = [(name, f"{documents:,}", f"{spans:,}") for name, documents, spans in worst]
        said = describe_leakage(leakage(evaluation, evaluation.floor))
        return said, Table(("Gold type", "Documents", "Spans"), rows), len(causing)

    key = ("floor in words", evaluation.floor, evaluation.group_by)
    said, table, types = evaluation.index.memo.get(key, floor)
    components.prose(f"At threshold 0, {said}. No threshold can go below this floor.")
    components.table(table)
    components.truncation_note(_MOST_TYPES, types, "types")


def _say(answer: Tuning) -> None:
    components.callout(answer.summary(components.as_control).headline, tone=_TONES[answer.status])
    if not (reachable := answer.to_dict()["reachable"]):
        return
    if lowest := reachable["max_leakage"]:
        offer = f"Certify {display.target(lowest)} leakage instead"
        st.button(offer, width="stretch", on_click=partial(_ask, goal=None, target=lowest))
    for name, least in list(reachable["min_recall"].items())[:1]:
        offer = f"Certify {display.target(least)} recall of the best type"
        st.button(
            offer, width="stretch", on_click=partial(_ask, goal=f"recall:{name}", recall=least)
        )


def _ask(**settings: str | float | None) -> None:
    """The page certifies, not this callback, so that it sees what was typed just before."""
    st.session_state["certify"] = True
    for name, value in settings.items():
        state.put(name, value)


def _certify(view: View, options: Json) -> None:
    answer = tune(
        view.public,
        min_precision=state.get_number("precision", 0, 1),
        max_review_load=state.get_number("budget", 0, 1000),
        **options,
    )
    contract = answer.contract or view.contract
    st.session_state["question"] = options
    st.session_state["answer"] = (_situation(view), contract.id, answer)
    if answer.contract:
        use_contract(contract)
    state.put("curve", "types" if answer.contract and contract.type_thresholds else None)
    st.rerun()


def _answer(view: View) -> Tuning | None:
    """The last answer, while the page is still about what it was asked of."""
    *about, answer = st.session_state.get("answer", (None,))
    return answer if about == [_situation(view), view.contract.id] else None


def _situation(view: View) -> object:
    evaluation = view.evaluation
    return view.run.id, evaluation.mode, evaluation.group_by, evaluation.index.scope
