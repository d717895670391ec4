"""The controls of the Thresholds page that change the contract by hand."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis.contracts import describe_policy_cost, policy_cost
from evalcore.analysis.json_report import modes
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.core.contract import terms_for
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.glossary import TERMS
from evalcore.dashboard.view import View, set_threshold
from evalcore.decisions.thresholds import with_accept
from evalcore.display import Table, percent
from evalcore.files import Json
from evalcore.run.contract import Contract

_REDACTION_SETTINGS = {"threshold": "Threshold", "hold_above": "Hold documents"}
_LABELS = {"threshold": "Threshold", "accept": "Review below", "hold_above": "Hold above risk"}
_UNITS = {"threshold": widgets.LEVEL, "accept": widgets.REVIEW_LEVEL, "hold_above": widgets.RISK}
_TOOLTIPS = {
    "accept": TERMS["review threshold"],
    "hold_above": f"A document with a higher risk is held for a person. Risk: {TERMS['risk']}",
}


def chosen_setting(view: View) -> str:
    """Return the field of the contract that the curve varies and Certify chooses."""
    if task_of(view.run) is EXTRACTION:
        return "accept"
    return widgets.choice("adjust", list(_REDACTION_SETTINGS))


def levels(contract: Contract, entity_type: str | None) -> tuple[float, float | None]:
    """Return the threshold and the review threshold of one type, or the default ones."""
    if entity_type is None:
        return contract.threshold, contract.accept
    threshold, accept, _ = terms_for(contract, entity_type, entity_type)
    return threshold, accept or None


def level_fields(view: View, setting: str) -> str | None:
    """Draw the fields above the curve, and return the type they apply to, or None for all."""
    fields, entity_type = widgets.Fields(), None
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        if setting in _REDACTION_SETTINGS:
            widgets.segments("Adjust", "adjust", _REDACTION_SETTINGS, label_visibility="collapsed")
        if setting == "threshold":
            entity_type = widgets.select("Applies to", "tuning", _type_options(view)) or None
        for name in dict.fromkeys(("threshold", setting)):
            _level_field(view, fields, entity_type, name)
    if entity_type != state.get("tuning"):
        # The sidebar's slider, which is already drawn, must move the same threshold as the field.
        state.put("tuning", entity_type)
        st.rerun()
    components.callout(*fields.problems, tone="bad")
    _warn_if_over_budget(view)
    return entity_type


def set_level(view: View, entity_type: str | None, name: str, value: float | None) -> None:
    """Set "threshold", "accept" or "hold_above", for one type or for all. None removes a level."""
    if entity_type is not None:
        view.change_contract(**_type_level_change(view.contract, entity_type, name, value))
    elif name == "threshold":
        set_threshold(value or 0.0)
    elif name == "accept":
        widgets.clear("budget", "precision")
        view.change_contract(accept=value or None)
    else:
        view.change_contract(hold_above=value)


def _level_field(view: View, fields: widgets.Fields, entity_type: str | None, name: str) -> None:
    threshold, accept = levels(view.contract, entity_type)
    fields.number(
        _LABELS[name],
        f"typed:{name}",
        _UNITS[name],
        {"threshold": threshold, "accept": accept, "hold_above": view.contract.hold_above}[name],
        partial(set_level, view, entity_type, name),
        width=140,
        placeholder="Off",
        help=_TOOLTIPS.get(name),
    )


def _warn_if_over_budget(view: View) -> None:
    """Say so if a change has sent more documents to review than the budget allows."""
    budget = None if widgets.is_refused("budget") else state.get_number("budget", 0, 1000)
    has_review = view.contract.accept or view.contract.type_accepts
    if budget is None or not has_review:
        st.empty()
    elif (load := view.public.review()["review_documents_per_thousand"]) > budget:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            components.callout(
                f"{load:.4g} documents per thousand go to review, which exceeds your budget of "
                f"{budget:g}.",
                tone="warning",
            )
            contract, _ = with_accept(view.evaluation, state.get_number("precision", 0, 1), budget)
            if contract != view.contract:
                st.button(
                    "Fit the budget", on_click=lambda: view.change_contract(accept=contract.accept)
                )
    else:
        st.empty()


def show_review(view: View) -> None:
    """Draw the pane that sets the review threshold by hand, from a budget or from a precision."""
    fields = widgets.Fields()

    def request() -> None:
        st.session_state["set_accept"] = True

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if chosen_setting(view) != "accept":
            _level_field(view, fields, state.get("tuning"), "accept")
        label = "Review budget, documents per thousand"
        budget = fields.setting(label, "budget", widgets.PER_THOUSAND, after_change=request)
        label = "Precision without review, at least"
        precision = fields.setting(label, "precision", widgets.HIGH_PERCENT, after_change=request)
        st.button("Set the review threshold", on_click=request)
    is_requested = st.session_state.pop("set_accept", False)
    notes: list[str] = []
    if (budget, precision) != (None, None) and not fields.problems:
        contract, notes = with_accept(view.evaluation, precision, budget)
        if contract != view.contract:
            if is_requested:
                view.change_contract(accept=contract.accept)
                st.rerun()
            notes = ["These limits now give another review threshold. Set it again."]
    components.callout(*fields.problems, *notes, tone="warning")
    left, right = st.columns(2, gap="large")
    with left:
        components.table(_review_table(view, view.public.review()))
    with right:
        components.chart(charts.acceptance(view.public), "Precision against coverage")
    components.warn_about_unmapped_labels(view)


def _review_table(view: View, band: Json) -> Table:
    rows = [
        ("Predictions dropped", f"{band['dropped_spans']:,}"),
        ("Predictions sent to review", f"{band['review_spans']:,}"),
        ("Predictions accepted without review", f"{band['accepted_spans']:,}"),
        ("Precision without review", percent(band["accepted_precision"])),
        ("Documents to review, per thousand", f"{band['review_documents_per_thousand']:.4g}"),
    ]
    if task_of(view.run) is not EXTRACTION:
        label = "Leakage if the predictions in review were not masked"
        rows.append((label, percent(band["leakage_rate_if_released"])))
    return Table(("At these thresholds", ""), rows)


def show_types(view: View) -> None:
    """Draw the By type pane, an editable table of each type's levels and whether it is masked."""
    evaluation, table = view.evaluation, _type_table(view)
    advice = "Edit a cell, or clear it to use the default."
    if task_of(view.run) is EXTRACTION:
        table = table.drop(columns="masked")
    elif (cost := policy_cost(evaluation))["per_type"]:
        advice += " " + describe_policy_cost({"policy_cost": cost, "modes": modes(evaluation)})
    components.prose(advice)
    components.callout(st.session_state.pop("refused_cell", ""), tone="bad")
    # The levels are text, because a number column silently turns 50 into its maximum. The key
    # changes with every edit, so that a refused entry does not stay in its cell.
    edits = st.session_state.get("type_edits", 0)
    key = f"types:{view.name}:{view.contract.id}:{edits}"

    def edited() -> None:
        st.session_state["type_edits"] = edits + 1
        _apply_edits(view, st.session_state[key]["edited_rows"])

    st.data_editor(
        table,
        column_config={
            "type": "Predicted type",
            "threshold": st.column_config.TextColumn(_LABELS["threshold"]),
            "accept": st.column_config.TextColumn(_LABELS["accept"], help=_TOOLTIPS["accept"]),
            "masked": st.column_config.CheckboxColumn(
                "Masked", help="Untick to leave it readable."
            ),
        },
        disabled=["type"],
        hide_index=True,
        height="content",
        placeholder="",
        key=key,
        on_change=edited,
    )
    if view.contract.type_thresholds or view.contract.type_accepts:
        st.button(
            "Use the defaults for all types",
            on_click=lambda: view.change_contract(type_thresholds={}, type_accepts={}),
        )


def show_precision_and_recall(view: View) -> None:
    """Draw the pane with the precision-recall curve of the chosen type."""
    chart = charts.precision_recall_curve(view.public, state.get("tuning"))
    components.chart(chart, "Exact precision and recall at every threshold")
    components.warn_about_unmapped_labels(view)


def _type_table(view: View) -> pd.DataFrame:
    """Return a row for each predicted type, with its levels rounded as they are displayed."""
    index, contract = view.evaluation.index, view.contract
    preserved = {name for name, label in index.labels if terms_for(contract, name, label).preserved}
    rows = []
    for name in index.predicted_types:
        threshold, accept = levels(contract, name)
        cells = (widgets.LEVEL.written(threshold), widgets.REVIEW_LEVEL.written(accept))
        rows.append((name, *cells, name not in preserved))
    table = pd.DataFrame(rows, columns=["type", "threshold", "accept", "masked"])
    return table.astype({"threshold": str, "accept": str, "masked": bool})


def _apply_edits(view: View, edited_rows: dict[int, dict[str, Any]]) -> None:
    """Change the tab's contract to match the edited cells of the table of types."""
    index, contract = view.evaluation.index, view.contract
    for row, cells in edited_rows.items():
        entity_type = index.predicted_types[int(row)]
        for column, value in cells.items():
            if column == "masked":
                # A type can be preserved under its own name or under a label that maps to it.
                pairs = [pair for pair in index.labels if pair[0] == entity_type]
                spellings = {name.casefold() for pair in pairs for name in pair}
                others = [name for name in contract.preserve if name.casefold() not in spellings]
                contract = contract.replace(preserve=others if value else [*others, entity_type])
                continue
            try:
                new = widgets.LEVEL.read(value or "")
            except ValueError:
                st.session_state["refused_cell"] = (
                    f"Nothing was changed. “{_LABELS[column]}” for {entity_type} must be "
                    f"{widgets.LEVEL.advice}."
                )
                return
            contract = contract.replace(**_type_level_change(contract, entity_type, column, new))
    view.change_contract(
        preserve=contract.preserve,
        type_thresholds=contract.type_thresholds,
        type_accepts=contract.type_accepts,
    )


def _type_options(view: View) -> dict[str, str]:
    """Return the options of "Applies to". The default threshold is left out if no type uses it."""
    evaluation = view.evaluation
    types = {name: name for name in evaluation.index.predicted_types}
    if not view.contract.type_thresholds:
        return {"": "All types"} | types
    if types and not evaluation.policy.governed_by(None).any():
        return types
    return {"": "Other types"} | types


def _type_level_change(
    contract: Contract, entity_type: str, name: str, value: float | None
) -> dict[str, dict[str, float]]:
    """Return the change to the contract that sets or removes one type's level."""
    field = f"type_{name}s"
    levels = dict(getattr(contract, field))
    levels.pop(entity_type, None)
    if value is not None:
        levels[entity_type] = value
    return {field: levels}
