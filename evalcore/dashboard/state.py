"""Keeps the settings of one browser tab in its URL, and remembers them for Undo.

Each setting is a URL parameter, so a link or a reload reproduces the page. A setting that does not
fit the run is rejected: it is removed, and the page says so.
"""

import base64
import hmac
import json
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import streamlit as st

from evalcore.dashboard.library import Library, library_for
from evalcore.errors import InputError
from evalcore.files import parse_json_object
from evalcore.run.contract import Contract, contract_from_dict

T = TypeVar("T")
Parameters = dict[str, list[str]]

_MAX_UNPACKED_BYTES = 1_000_000
_UNDOABLE_SETTINGS = ("contract", "threshold")
_FILTERS = ("type", "identifier", "language", "slice", "group")
_MAX_UNDO_STEPS = 100
_served: list[Library] = []
_library_lock = threading.Lock()


def use_library(served: Library) -> None:
    """Make this the library that every tab shows."""
    _served[:] = [served]


def library() -> Library:
    """Return the launcher's library, or the demo under a plain `streamlit run`."""
    with _library_lock:
        if not _served:
            use_library(library_for([], {}, {}))
    return _served[0]


def opening_parameters(served: Library) -> Parameters:
    """Return the URL parameters for the settings that the launcher was given."""
    if served.opening is None:
        return {}
    evaluation = served.opening
    given = {
        "contract": pack_contract(evaluation.contract),
        "mode": evaluation.mode,
        "group": evaluation.group_by,
    }
    return {name: [value] for name, value in given.items() if value}


def read_url() -> None:
    """Take the settings from the URL after a link, a reload or the back button.

    An empty query is ignored, because Streamlit empties it whenever the page changes. The URL that
    arrives with a widget's change is ignored too, because during a quick drag it is several steps
    out of date.
    """
    url = _url_parameters()
    for token in url.pop("token", []):
        offer_token(token)
    if url and not _has_unwritten_changes():
        if url != parameters():
            st.session_state["followed_link"] = True
        st.session_state["parameters"], st.session_state["written"] = url, dict(url)


def write_url() -> None:
    """Write the settings to the URL. The token is left out, so the address is safe to share."""
    if _has_unwritten_changes() or _url_parameters() != parameters():
        st.query_params.from_dict(parameters())
    st.session_state["written"] = dict(parameters())


def _has_unwritten_changes() -> bool:
    return bool(parameters() != st.session_state.get("written", {}))


def get(name: str) -> str | None:
    """Return a setting's first value, or None if it is not set."""
    return next(iter(get_all(name)), None)


def get_all(name: str) -> list[str]:
    """Return all values of a setting."""
    return list(parameters().get(name, []))


def names() -> list[str]:
    """Return the names of the settings that are set."""
    return list(parameters())


def get_number(name: str, low: float, high: float) -> float | None:
    """Return a numeric setting, rejecting it unless it is between `low` and `high`."""
    if not (text := get(name)):
        return None
    try:
        if low <= (number := float(text)) <= high:
            return number
    except ValueError:
        pass
    reject(name)
    return None


def put(name: str, value: str | float | Sequence[str] | None) -> None:
    """Set a setting, or remove it if the value is None or an empty list."""
    if isinstance(value, str | int | float):
        parameters()[name] = [str(value)]
    elif value:
        parameters()[name] = list(value)
    else:
        parameters().pop(name, None)


def reject(name: str, kept: Sequence[str] = ()) -> None:
    """Drop a setting's values except those in `kept`, and record it so that the page says so."""
    put(name, kept)
    st.session_state.setdefault("rejected", []).append(name)


def was_rejected(*names: str) -> bool:
    """Return whether any of these settings was rejected while this page was drawn."""
    return any(name in names for name in st.session_state.get("rejected", []))


def take_rejected() -> list[str]:
    """Return the names of the rejected settings that the user should hear of, and forget them all.

    A click often takes an option away, such as the list of leaks when none is left. That needs no
    warning, unless it clears a filter and so changes the figures.
    """
    rejected = dict.fromkeys(st.session_state.pop("rejected", []))
    followed_link = st.session_state.pop("followed_link", False)
    return [name for name in rejected if followed_link or name.partition(":")[0] in _FILTERS]


def offer_token(token: str) -> None:
    """Unlock the text that a token or an upload's secret stands for, if this server issued it."""
    for issued in filter(None, (library().token, *library().upload_secrets.values())):
        if hmac.compare_digest(token.strip().encode(), issued.encode()):
            held_secrets().add(issued)


def held_secrets() -> set[str]:
    """Return the secrets that this tab has presented."""
    held: set[str] = st.session_state.setdefault("secrets", set())
    return held


def go_to(page: str) -> None:
    """Switch to a page on the next script run. Callbacks cannot switch pages themselves."""
    st.session_state["destination"] = page


def remember_last(name: str, key: object, compute: Callable[[], T]) -> T:
    """Return a result that this tab keeps under `name`, recomputing it when `key` changes."""
    if st.session_state.get(name, (None,))[0] != key:
        st.session_state[name] = (key, compute())
    result: T = st.session_state[name][1]
    return result


def pack(content: bytes) -> str:
    """Compress and encode a small file so that it fits in a URL parameter."""
    return base64.urlsafe_b64encode(zlib.compress(content, 9)).decode().rstrip("=")


def get_bytes(name: str) -> bytes:
    """Return the content of a packed setting, rejecting the setting if it is damaged."""
    try:
        compressed = base64.urlsafe_b64decode((get(name) or "") + "==")
        return zlib.decompressobj().decompress(compressed, _MAX_UNPACKED_BYTES)
    except (ValueError, zlib.error):
        reject(name)
        return b""


def pack_contract(contract: Contract) -> str:
    """Encode a contract as the value of a URL parameter."""
    return pack(json.dumps(contract.to_dict(), separators=(",", ":")).encode())


def get_contract(name: str) -> Contract | None:
    """Return the contract in a setting, or None if the setting is absent or damaged."""
    content = get_bytes(name)
    if get(name) is None:
        return None
    try:
        return contract_from_dict(parse_json_object(content, name), name)
    except InputError:
        reject(name)
        return None


def parameters() -> Parameters:
    """Return all of this tab's settings. Changing the dictionary changes them."""
    held: Parameters = st.session_state.setdefault("parameters", {})
    return held


def _url_parameters() -> Parameters:
    return {name: st.query_params.get_all(name) for name in st.query_params}


class _UndoStep(NamedTuple):
    """The settings that put one contract in force on one run."""

    run: str
    contract: str
    settings: dict[str, str | None]


def undo_button(run: str, contract_id: str) -> None:
    """Record the contract in force, and draw the button that restores the one before it."""
    step = _UndoStep(run, contract_id, {name: get(name) for name in _UNDOABLE_SETTINGS})
    earlier = [known for known in _undo_steps() if known.run == step.run]
    if earlier and earlier[-1].contract == step.contract:
        earlier.pop()
    _undo_steps()[:] = [*earlier[-_MAX_UNDO_STEPS:], step]
    st.button("Undo", on_click=_undo, disabled=not earlier)


def _undo() -> None:
    if len(_undo_steps()) > 1:
        _undo_steps().pop()
        for name, value in _undo_steps()[-1].settings.items():
            put(name, value)


def _undo_steps() -> list[_UndoStep]:
    steps: list[_UndoStep] = st.session_state.setdefault("steps", [])
    return steps
