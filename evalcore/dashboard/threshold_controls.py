"""The controls of the Thresholds page that change, save and load the contract by hand."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis.contracts import describe_policy_cost, describe_thresholds, policy_cost
from evalcore.analysis.curves import sweep
from evalcore.analysis.json_report import modes
from evalcore.core.contract import terms_for
from evalcore.dashboard import components, state, threshold_curve, widgets
from evalcore.dashboard.view import View, set_threshold, use_contract
from evalcore.decisions.thresholds import with_accept
from evalcore.display import level
from evalcore.errors import InputError, printable
from evalcore.files import parse_json_object, read_bytes
from evalcore.run.contract import Contract, contract_from_dict
from evalcore.run.folder import is_run


def level_fields(view: View) -> str | None:
    """Draw the fields above the curve, and return the type they apply to, or None for all."""
    fields = widgets.Fields()
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        entity_type = widgets.select("Applies to", "tuning", _type_options(view), width=140) or None
        threshold, accept = threshold_curve.levels(view.contract, entity_type)
        for label, name, value in (
            ("Threshold", "threshold", threshold),
            ("Accept level", "accept", accept),
        ):
            store = partial(set_level, view, entity_type, name)
            fields.number(label, f"typed:{name}", widgets.LEVEL, value, store, width=85)
        has_review_band = view.contract.accept or view.contract.type_accepts
        review = view.public.review() if has_review_band else None
        components.quiet(threshold_curve.review_load(review))
    components.callout(*fields.problems, tone="bad")
    return entity_type


def set_level(view: View, entity_type: str | None, name: str, value: float | None) -> None:
    """Set the level named "threshold" or "accept" for one type, or the default one.

    "accept" is the review threshold. A value of None removes the level.
    """
    if name == "accept":
        widgets.clear("budget", "precision")
    if entity_type is not None:
        view.change_contract(**_type_level_change(view.contract, entity_type, name, value))
    elif name == "threshold":
        set_threshold(value or 0.0)
    else:
        view.change_contract(accept=value or None)


def show_review(view: View) -> None:
    """Draw the Review pane, which sets the review threshold from a budget or a precision."""
    evaluation, fields = view.evaluation, widgets.Fields()

    def request() -> None:
        st.session_state["set_accept"] = True

    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Review budget, documents per thousand"
        budget = fields.setting(label, "budget", widgets.PER_THOUSAND, after_change=request)
        label = "Precision of the accepted, at least (%)"
        precision = fields.setting(label, "precision", widgets.HIGH_PERCENT, after_change=request)
        st.button("Set the accept level", on_click=request)
    is_requested = st.session_state.pop("set_accept", False)
    notes: list[str] = []
    if (budget, precision) != (None, None) and not fields.problems:
        contract, notes = with_accept(evaluation, precision, budget)
        if contract != view.contract:
            if is_requested:
                view.change_contract(accept=contract.accept, type_accepts={})
                st.rerun()
            notes = ["The accept level in force is not the one that these give. Set it again."]
    components.callout(*fields.problems, *notes, tone="warning")
    left, right = st.columns(2, gap="large")
    with left:
        leakage_rate = sweep(evaluation).at(view.contract.threshold)["leakage_rate"]
        components.table(threshold_curve.band_table(view.public.review(), leakage_rate))
    with right:
        components.chart(charts.acceptance(view.public), "Precision against coverage")


def show_types(view: View) -> None:
    """Draw the By type pane, an editable table of each type's levels and whether it is masked."""
    evaluation, contract = view.evaluation, view.contract
    cost = {"policy_cost": policy_cost(evaluation), "modes": modes(evaluation)}
    components.prose(
        "Edit a cell, or clear it to use the default. A type that is not masked is preserved: it "
        f"stays visible. {describe_policy_cost(cost)}"
    )
    key = f"types:{view.name}:{contract.id}"
    score_column = partial(
        st.column_config.NumberColumn, min_value=0.0, max_value=1.0, format="plain"
    )
    st.data_editor(
        _type_table(view),
        column_config={
            "type": "Predicted type",
            "threshold": score_column("Threshold"),
            "accept": score_column("Accept level"),
            "masked": "Masked",
        },
        disabled=["type"],
        hide_index=True,
        height="content",
        placeholder="",
        key=key,
        on_change=lambda: _apply_edits(view, st.session_state[key]["edited_rows"]),
    )
    if contract.type_thresholds or contract.type_accepts:
        st.button(
            "Clear per-type levels",
            on_click=lambda: view.change_contract(type_thresholds={}, type_accepts={}),
        )


def show_precision_and_recall(view: View) -> None:
    """Draw the pane with the precision-recall curve of the chosen type."""
    entity_type = widgets.choice("tuning", list(_type_options(view))) or None
    chart = charts.precision_recall_curve(view.public, entity_type)
    components.chart(chart, "Typed precision and recall at every threshold")


def _type_table(view: View) -> pd.DataFrame:
    """Return a row for each predicted type, with its levels rounded as they are displayed."""
    index, contract = view.evaluation.index, view.contract
    preserved = {name for name, label in index.labels if terms_for(contract, name, label).preserved}
    rows = []
    for name in index.predicted_types:
        threshold, accept = threshold_curve.levels(contract, name)
        shown_accept = None if accept is None else float(level(accept))
        rows.append((name, float(level(threshold)), shown_accept, name not in preserved))
    table = pd.DataFrame(rows, columns=["type", "threshold", "accept", "masked"])
    return table.astype({"threshold": float, "accept": float, "masked": bool})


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
            else:
                change = _type_level_change(contract, entity_type, column, value)
                contract = contract.replace(**change)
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


def show_contracts(view: View) -> None:
    """Draw the controls that download, save and load the contract."""
    contract = view.contract
    name = f"contract-{contract.id}.json"
    components.prose(
        "A contract is the file that gives production these levels.",
        view.describe_contract(contract),
    )
    # These buttons use no callback, because a callback would miss a level typed just before.
    with st.container(horizontal=True):
        if st.button("Download the contract", type="primary"):
            widgets.download_now(name, contract.to_json())
        if st.button("Save", key="save"):
            _save_contract(contract, _contracts_folder() / name)
            st.rerun()
        if state.get("saved") and view.saved != contract:
            st.button("Back to the saved contract", on_click=use_contract, args=(view.saved,))
    message, tone = st.session_state.pop("contract_message", ("", ""))
    components.callout(message, tone=tone)

    saved = _saved_contracts()
    chosen = next((path for path, known in saved.items() if known == contract), None)
    st.selectbox(
        "Saved contracts",
        saved,
        None,
        lambda path: printable(_contract_caption(path, saved[path])),
        placeholder="Choose one to use it" if saved else "None yet",
        **widgets.bound("saved", chosen, _load_saved),
    )
    widgets.small_file("Load a contract", "contract_file", _load_contract)


def _contracts_folder() -> Path:
    folder = state.library().folder or Path.cwd()
    return (folder.parent if is_run(folder) else folder) / "contracts"


def _saved_contracts() -> dict[str, Contract | None]:
    """Return the saved contracts by file name, newest first, with None for an unreadable one."""
    found: dict[str, Contract | None] = {}
    for path in sorted(_contracts_folder().glob("*.json"), key=lambda path: -path.lstat().st_mtime):
        try:
            found[path.name] = Contract.load(path)
        except InputError:
            found[path.name] = None
    return found


def _contract_caption(name: str, contract: Contract | None) -> str:
    if contract is None:
        return f"{name}: cannot be read"
    return f"{name}: {describe_thresholds(contract.to_dict())}"


def _save_contract(contract: Contract, path: Path) -> None:
    """Write the contract unless it is already saved, and make it the tab's saved contract."""
    try:
        if not (path.exists() and Contract.load(path) == contract):
            contract.save(path)
    except InputError as error:
        _show_later(error.worded(components.as_control), "bad")
        return
    use_contract(contract, as_saved=True)
    _show_later(f"Saved as {path}.", "good")


def _load_saved(name: str | None) -> None:
    try:
        if name:
            _load_contract(read_bytes(_contracts_folder() / name, "contract"), name)
    except InputError as error:
        _show_later(error.worded(components.as_control), "bad")


def _load_contract(content: bytes, name: str) -> None:
    """Put the contract in a file's content in force, or say why it was refused."""
    try:
        stored = parse_json_object(content, name)
        contract = contract_from_dict(stored, name)
    except InputError as error:
        _show_later(error.worded(components.as_control), "bad")
        return
    use_contract(contract, as_saved=True)
    if stored.get("certificate") and not contract.certificate:
        _show_later(
            f"Loaded contract {contract.id}. It was edited, so its certificate is void.", "warning"
        )
    else:
        _show_later(f"Loaded contract {contract.id}.", "good")


def _show_later(message: str, tone: str) -> None:
    """Keep a message for the next script run, since a callback cannot draw in the pane."""
    st.session_state["contract_message"] = (message, tone)
