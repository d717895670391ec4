"""Downloads, saves and loads contracts on the Thresholds page."""

from pathlib import Path

import streamlit as st

from evalcore.analysis.contracts import describe_thresholds
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import View, use_contract
from evalcore.errors import InputError, printable
from evalcore.files import parse_json_object, read_bytes
from evalcore.run.contract import Contract, contract_from_dict, unsaved_unit_warning
from evalcore.run.folder import is_run


def show(view: View) -> None:
    """Draw the controls that download, save and load the contract."""
    contract = view.contract
    name = f"contract-{contract.id}.json"
    components.prose(
        "A contract is the file that gives these settings to production.",
        view.describe_contract(contract),
    )
    components.warnings(*unsaved_unit_warning(contract))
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
        _show_later(f"Loaded {name}. It was edited, so its certificate is void.", "warning")
    else:
        _show_later(f"Loaded {name}.", "good")


def _show_later(message: str, tone: str) -> None:
    """Keep a message for the next script run, since a callback cannot draw in the pane."""
    st.session_state["contract_message"] = (message, tone)
