"""Widgets that show and change a tab's settings, numeric text fields, and downloads.

Radio buttons and segmented controls render Markdown, so they may show only this project's own
words. Strings from a user's files go in `select` and `select_many`.
"""

import base64
import json
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import streamlit as st

from evalcore.dashboard import state
from evalcore.display import level, target
from evalcore.errors import printable

T = TypeVar("T")


def bound(key: str, value: object, store: Callable[[Any], None]) -> dict[str, Any]:
    """Return the arguments that make a widget show `value` and pass each change to `store`."""
    key = f"widget:{key}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: store(st.session_state[key])}


def choice(name: str, options: Sequence[str]) -> str:
    """Return a setting's value, which must be one of the options and defaults to the first."""
    value = state.get(name)
    if value is not None and value not in options:
        state.reject(name)
    return state.get(name) or options[0]


def choices(name: str, options: Sequence[str]) -> list[str]:
    """Return those values of a setting that are among the options, and reject the others."""
    fitting = [value for value in dict.fromkeys(state.get_all(name)) if value in options]
    if fitting != state.get_all(name):
        state.reject(name, fitting)
    return fitting


def select(label: str, name: str, options: Mapping[str, str], **widget_options: Any) -> str:
    """Draw a select box for a setting and return its value. `options` maps values to captions."""
    value = choice(name, list(options))
    arguments = bound(name, value, lambda new: state.put(name, new or None))
    st.selectbox(
        label,
        list(options),
        format_func=lambda v: printable(options[v]),
        **arguments,
        **widget_options,
    )
    return value


def segments(label: str, name: str, options: Mapping[str, str], **widget_options: Any) -> str:
    """Draw a segmented control for a setting, and return its value."""
    value = choice(name, list(options))
    arguments = bound(name, value, lambda new: state.put(name, new or None))
    st.segmented_control(
        label,
        list(options),
        required=True,
        format_func=options.__getitem__,
        **arguments,
        **widget_options,
    )
    return value


def show_chosen_pane(
    label: str, name: str, panes: Mapping[str, tuple[str, Callable[[T], None]]], subject: T
) -> None:
    """Draw a switch between (title, function) panes, and call the chosen one with `subject`.

    `st.tabs` would draw every pane, and so make each move of the threshold wait for all of them.
    """
    titles = {key: title for key, (title, _) in panes.items()}
    _, show_pane = panes[segments(label, name, titles, label_visibility="collapsed")]
    show_pane(subject)


def select_many(
    label: str,
    name: str,
    options: Sequence[str],
    after_change: Callable[[], None] | None = None,
    **widget_options: Any,
) -> list[str]:
    """Draw a multiple selection for a setting, and return its values."""

    def store(new: list[str]) -> None:
        state.put(name, new)
        if after_change:
            after_change()

    values = choices(name, options)
    arguments = bound(name, values, store)
    widget_options.setdefault("placeholder", "All")
    widget_options.setdefault("format_func", printable)
    st.multiselect(label, options, **arguments, **widget_options)
    return values


def toggle(label: str, name: str, **widget_options: Any) -> bool:
    """Draw a switch for a setting, and return whether it is on."""
    value = state.get(name) == "1"
    st.toggle(
        label,
        **bound(name, value, lambda on: state.put(name, "1" if on else None)),
        **widget_options,
    )
    return value


def small_file(label: str, key: str, on_upload: Callable[[bytes, str], None]) -> None:
    """Draw a file picker that passes a file's content and name to `on_upload`.

    The picker then empties itself, because a file left in view would seem to be still in force.
    """
    generation = st.session_state.get(f"{key}:generation", 0)

    def changed() -> None:
        if upload := st.session_state[f"{key}:{generation}"]:
            st.session_state[f"{key}:generation"] = generation + 1
            on_upload(upload.getvalue(), upload.name)

    st.file_uploader(label, key=f"{key}:{generation}", on_change=changed, max_upload_size=1)


def level_slider(
    label: str, key: str, value: float, store: Callable[[float], None], **widget_options: Any
) -> None:
    """Draw a slider from 0 to 1, which can also show a certified value between its steps."""
    written = level(value)
    shown = f"%.{max(len(written.partition('.')[2]), 2)}f"
    arguments = bound(key, float(written), lambda new: store(round(new, 6)))
    st.slider(label, 0.0, 1.0, step=0.01, format=shown, **arguments, **widget_options)


@dataclass(frozen=True)
class Unit:
    """How one kind of number is typed and shown. `advice` describes a valid entry."""

    advice: str
    maximum: float = 1
    percent: bool = False
    # If values are usually high, a bare 0.95 is refused, because it probably means 95%.
    usually_high: bool = False

    def read(self, text: str) -> float | None:
        """Parse an entry, returning None if it is empty.

        An invalid entry raises ValueError or ArithmeticError.
        """
        if not (text := text.strip()):
            return None
        value = float(Decimal(text.removesuffix("%")) / 100 if self.percent else text)
        ambiguous = self.usually_high and 0 < value <= 0.01 and not text.endswith("%")
        if ambiguous or not 0 <= value <= self.maximum:
            raise ValueError(text)
        return value

    def written(self, value: float | None) -> str:
        """Format a value as the text of its field."""
        if value is None:
            return ""
        if self in (LEVEL, REVIEW_LEVEL, RISK):
            return level(value, round_up=self is REVIEW_LEVEL)
        return target(value) if self.percent else f"{value:.10g}"


LEVEL = Unit("a score from 0 to 1, such as 0.995")
REVIEW_LEVEL = Unit("a score from 0 to 1, such as 0.9")
RISK = Unit("a number from 0 up, such as 0.05", maximum=sys.float_info.max)
PERCENT = Unit("a percentage from 0 to 100, such as 0.5", percent=True)
HIGH_PERCENT = Unit("a percentage up to 100: for 95%, type 95", percent=True, usually_high=True)
PER_THOUSAND = Unit("a number of documents from 0 to 1000, such as 50", maximum=1000)


class Fields:
    """Numeric fields that are used together. Do not act on them while there are `problems`.

    These are text fields. Streamlit's number input keeps an entry that it refuses in the browser,
    so the page would carry on with the previous value.
    """

    def __init__(self) -> None:
        self.problems: list[str] = []

    def number(
        self,
        label: str,
        key: str,
        unit: Unit,
        value: float | None,
        store: Callable[[float | None], None],
        **widget_options: Any,
    ) -> None:
        """Draw a field that shows `value` and passes each valid entry to `store`."""

        def entered(text: str) -> None:
            try:
                new = unit.read(text)
            except (ArithmeticError, ValueError):
                _refused_entries()[key] = (value, text)
            else:
                _refused_entries().pop(key, None)
                store(new)

        # A refused entry stays in its field until it is fixed, or the value changes elsewhere.
        if key in _refused_entries() and _refused_entries()[key][0] == value:
            shown = _refused_entries()[key][1]
            self.problems.append(f"“{label}” must be {unit.advice}.")
        else:
            _refused_entries().pop(key, None)
            shown = unit.written(value)
        st.text_input(label, autocomplete="off", **bound(key, shown, entered), **widget_options)

    def setting(
        self,
        label: str,
        name: str,
        unit: Unit = PERCENT,
        default: float | None = None,
        after_change: Callable[[], None] = lambda: None,
        **widget_options: Any,
    ) -> float | None:
        """Draw a field for a numeric setting, and return its value.

        The URL holds a percentage as a fraction. A cleared field does not return to its default.
        """

        def store(new: float | None) -> None:
            state.put(name, "" if new is None and default is not None else new)
            after_change()

        text = state.get(name)
        try:
            value = default if text is None else Unit("", unit.maximum).read(text)
        except ValueError:
            # If the setting were dropped, the page would answer a question the link did not ask.
            value = None
            _refused_entries().setdefault(name, (None, "unreadable in the link"))
        self.number(label, name, unit, value, store, **{"placeholder": "Not set"} | widget_options)
        return value


def is_refused(*names: str) -> bool:
    """Return whether any of these fields holds an invalid entry."""
    return any(name in _refused_entries() for name in names)


def clear(*names: str) -> None:
    """Remove these settings, together with any invalid entries in their fields."""
    for name in names:
        state.put(name, None)
        _refused_entries().pop(name, None)


def _refused_entries() -> dict[str, tuple[float | None, str]]:
    """Return, for each field with an invalid entry, the value in force and the entry."""
    refused: dict[str, tuple[float | None, str]] = st.session_state.setdefault("refused", {})
    return refused


# The script starts with a random comment, because a browser does not run an unchanged one again.
_DOWNLOAD_SCRIPT = """<script>/* %s */ {
    const [name, content] = %s;
    const bytes = Uint8Array.from(atob(content), character => character.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}));
    Object.assign(document.createElement("a"), {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}</script>"""


def download_now(name: str, content: str | bytes) -> None:
    """Make the browser download a file that was built after the click.

    Streamlit's download button holds the content of the script run that drew it, so a click
    straight after typing would get the file for the previous entry.
    """
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    script = _DOWNLOAD_SCRIPT % (secrets.token_hex(8), json.dumps([name, encoded]))
    st.html(script, unsafe_allow_javascript=True)
