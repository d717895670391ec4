"""Thresholds, accept levels and the policy, set by hand on the Thresholds page."""

from functools import partial

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis.contracts import describe_policy_cost, policy_cost
from evalcore.analysis.curves import sweep
from evalcore.analysis.json_report import modes
from evalcore.core.contract import Contract, terms_for
from evalcore.dashboard import components, threshold_curve, widgets
from evalcore.dashboard.view import View, set_threshold
from evalcore.decisions.thresholds import with_accept
from evalcore.display import level


def by_hand(view: View) -> str | None:
    """The fields above the curve. Returns the type that they and the curve apply to."""
    typed = widgets.Fields()
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        entity_type = widgets.select("Applies to", "tuning", _types(view), width=140) or None
        threshold, accept = threshold_curve.levels(view.contract, entity_type)
        for label, name, value in (
            ("Threshold", "threshold", threshold),
            ("Accept level", "accept", accept),
        ):
            store = partial(move, view, entity_type, name)
            typed.number(label, f"typed:{name}", widgets.LEVEL, value, store, width=85)
        has_band = view.contract.accept or view.contract.type_accepts
        components.quiet(threshold_curve.review_load(view.public.review() if has_band else None))
    components.callout(*typed.problems, tone="bad")
    return entity_type


def move(view: View, entity_type: str | None, name: str, to: float | None) -> None:
    """`name` is "threshold" or "accept". None takes a level away."""
    if name == "accept":
        widgets.clear("budget", "precision")
    if entity_type is not None:
        view.change_contract(**_moved(view.contract, entity_type, name, to))
    elif name == "threshold":
        set_threshold(to or 0.0)
    else:
        view.change_contract(accept=to or None)


def review(view: View) -> None:
    evaluation, typed = view.evaluation, widgets.Fields()

    def ask() -> None:
        st.session_state["set_accept"] = True

    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Review budget, documents per thousand"
        budget = typed.setting(label, "budget", widgets.PER_THOUSAND, after_change=ask)
        label = "Precision of the accepted, at least (%)"
        precision = typed.setting(label, "precision", widgets.HIGH_PERCENT, after_change=ask)
        st.button("Set the accept level", on_click=ask)
    asked = st.session_state.pop("set_accept", False)
    notes: list[str] = []
    if (budget, precision) != (None, None) and not typed.problems:
        contract, notes = with_accept(evaluation, precision, budget)
        if contract != view.contract:
            if asked:
                view.change_contract(accept=contract.accept, type_accepts={})
                st.rerun()
            notes = ["The accept level in force is not the one that these give. Set it again."]
    components.callout(*typed.problems, *notes, tone="warning")
    left, right = st.columns(2, gap="large")
    with left:
        rate = sweep(evaluation).at(view.contract.threshold)["leakage_rate"]
        components.table(threshold_curve.band_table(view.public.review(), rate))
    with right:
        components.chart(charts.acceptance(view.public), "Precision against coverage")


def by_type(view: View) -> None:
    evaluation, contract = view.evaluation, view.contract
    names, labels = evaluation.index.predicted_types, evaluation.index.labels
    cost = {"policy_cost": policy_cost(evaluation), "modes": modes(evaluation)}
    components.prose(
        "Edit a cell, or clear it to use the default. A type that is not masked is preserved: it "
        f"stays visible. {describe_policy_cost(cost)}"
    )
    preserved = {name for name, label in labels if terms_for(contract, name, label).preserved}
    rows = [
        (
            name,
            *(at and float(level(at)) for at in threshold_curve.levels(contract, name)),
            name not in preserved,
        )
        for name in names
    ]
    key = f"types:{view.name}:{contract.id}"

    def edited() -> None:
        changed = contract
        for row, cells in st.session_state[key]["edited_rows"].items():
            for column, value in cells.items():
                name = names[int(row)]
                if column == "masked":
                    own = {n.casefold() for pair in labels if pair[0] == name for n in pair}
                    others = [n for n in changed.preserve if n.casefold() not in own]
                    changed = changed.replace(preserve=others if value else [*others, name])
                else:
                    changed = changed.replace(**_moved(changed, name, column, value))
        view.change_contract(
            **{
                name: getattr(changed, name)
                for name in ("preserve", "type_thresholds", "type_accepts")
            }
        )

    score = partial(st.column_config.NumberColumn, min_value=0.0, max_value=1.0, format="plain")
    table = pd.DataFrame(rows, columns=["type", "threshold", "accept", "masked"])
    st.data_editor(
        table.astype({"threshold": float, "accept": float, "masked": bool}),
        column_config={
            "type": "Predicted type",
            "threshold": score("Threshold"),
            "accept": score("Accept level"),
            "masked": "Masked",
        },
        disabled=["type"],
        hide_index=True,
        height="content",
        placeholder="",
        key=key,
        on_change=edited,
    )
    if contract.type_thresholds or contract.type_accepts:
        st.button(
            "Clear per-type levels",
            on_click=lambda: view.change_contract(type_thresholds={}, type_accepts={}),
        )


def precision_and_recall(view: View) -> None:
    entity_type = widgets.choice("tuning", list(_types(view))) or None
    drawn = charts.precision_recall_curve(view.public, entity_type)
    components.chart(drawn, "Typed precision and recall at every threshold")


def _types(view: View) -> dict[str, str]:
    """The default threshold is offered only while it decides something."""
    evaluation = view.evaluation
    types = {name: name for name in evaluation.index.predicted_types}
    if not view.contract.type_thresholds:
        return {"": "All types"} | types
    return (
        types
        if types and not evaluation.policy.governed_by(None).any()
        else {"": "Other types"} | types
    )


def _moved(
    contract: Contract, entity_type: str, name: str, to: float | None
) -> dict[str, dict[str, float]]:
    field = f"type_{name}s"
    others = {n: at for n, at in getattr(contract, field).items() if n != entity_type}
    return {field: others if to is None else others | {entity_type: to}}
