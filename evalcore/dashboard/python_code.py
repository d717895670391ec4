"""Offers the lines of Python that reproduce what a tab shows, so that a notebook can continue."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import streamlit as st

from evalcore import demo
from evalcore.dashboard import components, state
from evalcore.dashboard.view import View
from evalcore.evaluation import Run
from evalcore.run.contract import Contract
from evalcore.run.folder import is_run

# These parts of a contract are too long to write out, so a contract with new ones goes in a file.
_FITTED_FIELDS = ("calibrator", "certificate", "fitted_on")


def show(view: View) -> None:
    """Show the code, or first ask to store a run that Python could not open."""
    opening = _opening_call(view)
    if opening is None:
        components.prose("Python can open this run only after it is stored. It holds no text.")
        store = state.library().store
        if store and st.button("Store the run"):
            Run(view.run).save(store / view.name)
            st.rerun()
        return
    changes = _contract_changes(view.run.contract, view.contract)
    if changes.keys() & _FITTED_FIELDS:
        file = f"contract-{view.contract.id}.json"
        st.download_button(f"Download {file}", view.contract.to_json(), file, on_click="ignore")
        contract = f"evalcore.Contract.load({file!r})"
    else:
        contract = f"run.contract.replace({_keywords(changes)})" if changes else ""
    arguments = ["contract" if contract else "", _keywords(_settings(view))]
    lines = [
        "import evalcore\n",
        f"run = {opening}",
        f"contract = {contract}" if contract else "",
        f"evaluation = run.evaluate({', '.join(filter(None, arguments))})",
        "evaluation",
    ]
    st.code("\n".join(filter(None, lines)), language="python", wrap_lines=True)


def _opening_call(view: View) -> str | None:
    """Return the call that opens the view's run, or None if the run exists only in memory."""
    store, version = state.library().store, view.name.removeprefix("demo-")
    if view.is_synthetic and version in demo.VERSIONS:
        return f"evalcore.demo_run({version!r})"
    if store and is_run(store / view.name):
        return f"evalcore.open_run({str((store / view.name).absolute())!r})"
    return None


def _contract_changes(own: Contract, current: Contract) -> dict[str, Any]:
    """Return the fields in which the current contract differs from the run's own."""
    names = (field.name for field in dataclasses.fields(Contract) if field.name != "tuned_on")
    values = {name: getattr(current, name) for name in names}
    return {name: value for name, value in values.items() if value != getattr(own, name)}


def _settings(view: View) -> dict[str, Any]:
    """Return the arguments of `Run.evaluate` for the view's mode, grouping and filters."""
    evaluation, manifest = view.evaluation, view.run.manifest
    scope = evaluation.index.scope
    settings = {
        "mode": evaluation.mode if evaluation.mode != manifest["mode"] else None,
        "group_by": evaluation.group_by if evaluation.group_by != manifest["group_by"] else None,
        "languages": list(scope.languages),
        "gold_types": list(scope.gold_types),
        "identifier": scope.identifier,
        "where": {field: list(values) for field, values in scope.where},
    }
    return {name: value for name, value in settings.items() if value}


def _keywords(arguments: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={dict(value) if isinstance(value, Mapping) else value!r}"
        for name, value in arguments.items()
    )
