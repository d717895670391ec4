"""Widgets that show and change a setting."""

import base64
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import streamlit as st

from evalcore.dashboard import state
from evalcore.display import level, target
from evalcore.errors import printable

# Widgets that show and change a setting.
#
# Radios and segmented controls render Markdown, so they take only this project's own words.
# Users' strings go in `select` and `select_many`.


def bound(key: str, value: object, store: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and hand each change to `store`."""
    key = f"widget:{key}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: store(st.session_state[key])}


def choice(name: str, options: Sequence[str]) -> str:
    """A setting's value. The first option is the default."""
    value = state.get(name)
    if value is not None and value not in options:
        state.reject(name)
    return state.get(name) or options[0]


def choices(name: str, options: Sequence[str]) -> list[str]:
    fitting = [value for value in dict.fromkeys(state.get_all(name)) if value in options]
    if fitting != state.get_all(name):
        state.reject(name, fitting)
    return fitting


def select(label: str, name: str, options: Mapping[str, str], **more: Any) -> str:
    """`options` maps each value to its caption."""
    value = choice(name, list(options))
    arguments = bound(name, value, lambda new: state.put(name, new or None))
    st.selectbox(
        label, list(options), format_func=lambda v: printable(options[v]), **arguments, **more
    )
    return value


def segments(label: str, name: str, options: Mapping[str, str], **more: Any) -> str:
    value = choice(name, list(options))
    arguments = bound(name, value, lambda new: state.put(name, new or None))
    st.segmented_control(
        label, list(options), required=True, format_func=options.__getitem__, **arguments, **more
    )
    return value


def select_many(
    label: str,
    name: str,
    options: Sequence[str],
    then: Callable[[], None] | None = None,
    **more: Any,
) -> list[str]:
    """`then` is called after a change."""

    def store(new: list[str]) -> None:
        state.put(name, new)
        if then:
            then()

    values = choices(name, options)
    arguments = bound(name, values, store)
    more.setdefault("placeholder", "All")
    st.multiselect(label, options, format_func=printable, **arguments, **more)
    return values


def toggle(label: str, name: str, **more: Any) -> bool:
    value = state.get(name) == "1"
    st.toggle(label, **bound(name, value, lambda on: state.put(name, "1" if on else None)), **more)
    return value


def small_file(label: str, key: str, take: Callable[[bytes, str], None]) -> None:
    """Hands over a file's content and name, then empties: a file left in view looks in force."""
    turn = st.session_state.get(f"{key}:turn", 0)

    def changed() -> None:
        if upload := st.session_state[f"{key}:{turn}"]:
            st.session_state[f"{key}:turn"] = turn + 1
            take(upload.getvalue(), upload.name)

    st.file_uploader(label, key=f"{key}:{turn}", on_change=changed, max_upload_size=1)


def level_slider(
    label: str, key: str, value: float, store: Callable[[float], None], **more: Any
) -> None:
    """A slider from 0 to 1. A certified threshold can lie between its steps."""
    written = level(value)
    shown = f"%.{max(len(written.partition('.')[2]), 2)}f"
    arguments = bound(key, float(written), lambda new: store(round(new, 6)))
    st.slider(label, 0.0, 1.0, step=0.01, format=shown, **arguments, **more)


# Numbers that are typed.
#
# Streamlit's number input keeps an entry that it refuses in the browser, and the page would go on
# with the previous value. These are text fields, so a page learns of every entry.


@dataclass(frozen=True)
class Unit:
    advice: str
    most: float = 1
    percent: bool = False
    high: bool = False  # whether a bare 0.95 is more likely meant as 95% than as 0.95%

    def read(self, text: str) -> float | None:
        """Raises ValueError or ArithmeticError for what is no number of this unit."""
        if not (text := text.strip()):
            return None
        value = float(Decimal(text.removesuffix("%")) / 100 if self.percent else text)
        ambiguous = self.high and 0 < value <= 0.01 and not text.endswith("%")
        if ambiguous or not 0 <= value <= self.most:
            raise ValueError(text)
        return value

    def written(self, value: float | None) -> str:
        if value is None:
            return ""
        return level(value) if self is LEVEL else target(value) if self.percent else f"{value:.10g}"


LEVEL = Unit("a score from 0 to 1, such as 0.995")
PERCENT = Unit("a percentage from 0 to 100, such as 0.5", percent=True)
HIGH_PERCENT = Unit("a percentage up to 100: for 95%, type 95", percent=True, high=True)
PER_THOUSAND = Unit("a number of documents from 0 to 1000, such as 50", most=1000)


class Fields:
    """Fields that are used together. Nothing may act on them while there are `problems`."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def number(
        self,
        label: str,
        key: str,
        unit: Unit,
        value: float | None,
        store: Callable[[float | None], None],
        **more: Any,
    ) -> None:
        def entered(text: str) -> None:
            try:
                new = unit.read(text)
            except (ArithmeticError, ValueError):
                _refused()[key] = (value, text)
            else:
                _refused().pop(key, None)
                store(new)

        # A refused entry stays in its field until it is mended, or the value changes elsewhere.
        if key in _refused() and _refused()[key][0] == value:
            shown = _refused()[key][1]
            self.problems.append(f"“{label}” must be {unit.advice}.")
        else:
            _refused().pop(key, None)
            shown = unit.written(value)
        st.text_input(label, autocomplete="off", **bound(key, shown, entered), **more)

    def setting(
        self,
        label: str,
        name: str,
        unit: Unit = PERCENT,
        default: float | None = None,
        then: Callable[[], None] = lambda: None,
        **more: Any,
    ) -> float | None:
        """A number in the URL, where a share runs from 0 to 1. Once cleared, it stays empty."""

        def store(new: float | None) -> None:
            state.put(name, "" if new is None and default is not None else new)
            then()

        text = state.get(name)
        try:
            value = default if text is None else Unit("", unit.most).read(text)
        except ValueError:
            # Dropping it would leave an answer to another question than the link asked.
            value = None
            _refused().setdefault(name, (None, "unreadable in the link"))
        self.number(label, name, unit, value, store, **{"placeholder": "Not set"} | more)
        return value


def is_refused(*names: str) -> bool:
    return any(name in _refused() for name in names)


def clear(*names: str) -> None:
    for name in names:
        state.put(name, None)
        _refused().pop(name, None)


def _refused() -> dict[str, tuple[float | None, str]]:
    refused: dict[str, tuple[float | None, str]] = st.session_state.setdefault("refused", {})
    return refused


# A download that is made after the click, from the page as it then stands.
#
# Streamlit's own download button holds the content of the run that drew it. A click straight after
# typing would get the file for the previous entry, or none.


# The comment differs each time, or the browser would see no new script to run.
_SAVE = """<script>/* %s */ {
    const [name, content] = %s;
    const bytes = Uint8Array.from(atob(content), character => character.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}));
    Object.assign(document.createElement("a"), {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}</script>"""


def send(name: str, content: str | bytes) -> None:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    script = _SAVE % (secrets.token_hex(8), json.dumps([name, encoded]))
    st.html(script, unsafe_allow_javascript=True)
