"""The settings of one browser tab, which live in its URL, and their undo history."""

import base64
import hmac
import json
import threading
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st

from evalcore.core.contract import Contract, contract_from_dict
from evalcore.dashboard.library import Library, library_for
from evalcore.errors import InputError
from evalcore.files import parse_json_object

Parameters = dict[str, list[str]]

_LARGEST_FILE = 1_000_000
_served: list[Library] = []
_starting = threading.Lock()


def use(served: Library) -> None:
    _served[:] = [served]


def library() -> Library:
    """The launcher's library, or under a plain `streamlit run`, the demo."""
    with _starting:
        if not _served:
            use(library_for([], {}, {}))
    return _served[0]


def opening_parameters(served: Library) -> Parameters:
    if served.opening is None:
        return {}
    evaluation = served.opening
    given = {
        "contract": packed(evaluation.contract),
        "mode": evaluation.mode,
        "group": evaluation.group_by,
    }
    return {name: [value] for name, value in given.items() if value}


def read_url() -> None:
    """Adopt the URL after a link, a reload or the back button.

    Streamlit empties the query when the page changes, and that is no change of settings. Nor is
    the URL that comes with a widget's change: during a quick drag, it is several steps old.
    """
    url = _url()
    for token in url.pop("token", []):
        offer_token(token)
    if url and not _has_unwritten_changes():
        st.session_state["parameters"], st.session_state["written"] = url, dict(url)


def write_url() -> None:
    """The token is never written back, so the address bar is safe to share."""
    if _has_unwritten_changes() or _url() != parameters():
        st.query_params.from_dict(parameters())
    st.session_state["written"] = dict(parameters())


def _has_unwritten_changes() -> bool:
    return bool(parameters() != st.session_state.get("written", {}))


def get(name: str) -> str | None:
    return next(iter(get_all(name)), None)


def get_all(name: str) -> list[str]:
    return list(parameters().get(name, []))


def names() -> list[str]:
    return list(parameters())


def get_number(name: str, low: float, high: float) -> float | None:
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
    if isinstance(value, str | int | float):
        parameters()[name] = [str(value)]
    elif value:
        parameters()[name] = list(value)
    else:
        parameters().pop(name, None)


def reject(name: str, kept: Sequence[str] = ()) -> None:
    """Drop a setting that does not fit, and say so rather than show other numbers silently."""
    put(name, kept)
    st.session_state.setdefault("rejected", []).append(name)


def was_rejected(*names: str) -> bool:
    return any(name in names for name in st.session_state.get("rejected", []))


def take_rejected() -> list[str]:
    return list(st.session_state.pop("rejected", []))


def offer_token(token: str) -> None:
    expected = library().token
    if expected and hmac.compare_digest(token.strip().encode(), expected.encode()):
        st.session_state["unlocked"] = True


def is_unlocked() -> bool:
    return bool(st.session_state.get("unlocked"))


def go_to(page: str) -> None:
    """For callbacks, which cannot switch pages themselves."""
    st.session_state["destination"] = page


def pack(content: bytes) -> str:
    """A small file as a URL parameter."""
    return base64.urlsafe_b64encode(zlib.compress(content, 9)).decode().rstrip("=")


def get_bytes(name: str) -> bytes:
    try:
        compressed = base64.urlsafe_b64decode((get(name) or "") + "==")
        return zlib.decompressobj().decompress(compressed, _LARGEST_FILE)
    except (ValueError, zlib.error):
        reject(name)
        return b""


def packed(contract: Contract) -> str:
    return pack(json.dumps(contract.to_dict(), separators=(",", ":")).encode())


def get_contract(name: str) -> Contract | None:
    content = get_bytes(name)
    if get(name) is None:
        return None
    try:
        return contract_from_dict(parse_json_object(content, name), name)
    except InputError:
        reject(name)
        return None


def parameters() -> Parameters:
    held: Parameters = st.session_state.setdefault("parameters", {})
    return held


def _url() -> Parameters:
    return {name: st.query_params.get_all(name) for name in st.query_params}


_SETTINGS = ("contract", "threshold")
_MOST_STEPS = 100


class _Step(NamedTuple):
    run: str
    contract: str
    settings: dict[str, str | None]


def offer(run: str, contract_id: str) -> None:
    """Note the contract in force, and show the way back to the one before it."""
    step = _Step(run, contract_id, {name: get(name) for name in _SETTINGS})
    earlier = [known for known in _steps() if known.run == step.run]
    if earlier and earlier[-1].contract == step.contract:
        earlier.pop()
    _steps()[:] = [*earlier[-_MOST_STEPS:], step]
    st.button("Undo", on_click=_undo, disabled=not earlier)


def _undo() -> None:
    if len(_steps()) > 1:
        _steps().pop()
        for name, value in _steps()[-1].settings.items():
            put(name, value)


def _steps() -> list[_Step]:
    steps: list[_Step] = st.session_state.setdefault("steps", [])
    return steps
