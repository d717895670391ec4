"""Saving, listing and loading contracts."""

from pathlib import Path

import streamlit as st

from evalcore.analysis.contracts import describe_thresholds
from evalcore.core.contract import Contract, contract_from_dict
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import View, use_contract
from evalcore.errors import InputError, printable
from evalcore.files import parse_json_object, read_bytes
from evalcore.run.folder import is_run


def manage(view: View) -> None:
    contract = view.contract
    name = f"contract-{contract.id}.json"
    components.prose(
        "A contract is the file that gives production these levels.",
        view.describe_contract(contract),
    )
    # Both act in the page, not in a callback, so that they see a level that was typed just before.
    with st.container(horizontal=True):
        if st.button("Download the contract", type="primary"):
            widgets.download_now(name, contract.to_json())
        if st.button("Save", key="save"):
            _save(contract, _folder() / name)
            st.rerun()
        if state.get("saved") and view.saved != contract:
            st.button("Back to the saved contract", on_click=use_contract, args=(view.saved,))
    message, tone = st.session_state.pop("contract_message", ("", ""))
    components.callout(message, tone=tone)

    saved = _saved()
    chosen = next((path for path, known in saved.items() if known == contract), None)
    st.selectbox(
        "Saved contracts",
        saved,
        None,
        lambda path: printable(_caption(path, saved[path])),
        placeholder="Choose one to use it" if saved else "None yet",
        **widgets.bound("saved", chosen, _open),
    )
    widgets.small_file("Load a contract", "contract_file", _load)


def _folder() -> Path:
    folder = state.library().folder or Path.cwd()
    return (folder.parent if is_run(folder) else folder) / "contracts"


def _saved() -> dict[str, Contract | None]:
    """By file name, the newest first. None for a file that is no contract."""
    found: dict[str, Contract | None] = {}
    for path in sorted(_folder().glob("*.json"), key=lambda path: -path.lstat().st_mtime):
        try:
            found[path.name] = Contract.load(path)
        except InputError:
            found[path.name] = None
    return found


def _caption(name: str, contract: Contract | None) -> str:
    if contract is None:
        return f"{name}: cannot be read"
    return f"{name}: {describe_thresholds(contract.to_dict())}"


def _save(contract: Contract, path: Path) -> None:
    """The name holds the id, so a file of that name can only be this contract."""
    try:
        if not (path.exists() and Contract.load(path) == contract):
            contract.save(path)
    except InputError as error:
        _say(str(error), "bad")
        return
    use_contract(contract, as_saved=True)
    _say(f"Saved as {path}.", "good")


def _open(name: str | None) -> None:
    try:
        if name:
            _load(read_bytes(_folder() / name, "contract"), name)
    except InputError as error:
        _say(str(error), "bad")


def _load(content: bytes, name: str) -> None:
    try:
        stored = parse_json_object(content, name)
        contract = contract_from_dict(stored, name)
    except InputError as error:
        _say(str(error), "bad")
        return
    use_contract(contract, as_saved=True)
    if stored.get("certificate") and not contract.certificate:
        _say(
            f"Loaded contract {contract.id}. It was edited, so its certificate is void.", "warning"
        )
    else:
        _say(f"Loaded contract {contract.id}.", "good")


def _say(message: str, tone: str) -> None:
    st.session_state["contract_message"] = (message, tone)
