"""Errors, warnings and the messages that they carry. No message quotes a document's text.

A message names options abstractly, so that each interface can spell them its own way: as keywords
in Python, as flags on the command line, and as controls in the dashboard.
"""

from __future__ import annotations

import inspect
import re
import traceback
import warnings
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeAlias

# A spelling is given the Python name of an option and a value, which may be empty.
Spelling: TypeAlias = Callable[[str, str], str]

_LONGEST_NAME = 80
_PYTHON_LITERAL = re.compile(r"True|False|\d+(\.\d+)?")
# A flag that can be repeated is singular, although its keyword takes a list and is plural.
_FLAG_OF_KEYWORD = {
    "slices": "slice",
    "languages": "language",
    "gold_types": "gold_type",
    "protocols": "protocol",
}
_KEYWORD_OF_FLAG = {flag: keyword for keyword, flag in _FLAG_OF_KEYWORD.items()}


def as_flag(option: str, value: str = "") -> str:
    """Spell an option as a command-line flag. A switch that is `True` is just its flag."""
    flag = "--" + _FLAG_OF_KEYWORD.get(option, option).replace("_", "-")
    return flag if value in ("", "True") else f"{flag} {value}"


def as_keyword(option: str, value: str = "") -> str:
    """Spell an option as a Python keyword argument."""
    needs_quotes = value and not _PYTHON_LITERAL.fullmatch(value)
    keyword = _KEYWORD_OF_FLAG.get(option, option)
    return f'{keyword}="{value}"' if needs_quotes else f"{keyword}={value}"


class Message:
    """A sentence for the user, with a code by which programs can recognise it.

    A field of the template that is not among the values names an option. For example,
    `{stray_i:begin}` is spelled `stray_i="begin"` in Python. A value may itself be a `Message` or
    an `InputError`, whose options are then spelled the same way. Anything that comes from a user's
    file belongs in the values and never in the template, where its braces would be interpreted.

    `str(message)` uses flags, because that is the spelling which runs and JSON reports store.
    """

    def __init__(
        self, code: str, template: str, /, **values: str | float | Message | InputError
    ) -> None:
        self.code = code
        self.template = template
        self.values = values

    def worded(self, spelling: Spelling = as_flag) -> str:
        """Return the sentence, with its options in the given spelling."""
        return self.template.format_map(_TemplateFields(self._worded_values(spelling), spelling))

    def to_dict(self) -> dict[str, Any]:
        """Return the message in the form in which a run stores it."""
        values = self._worded_values(as_flag)
        return {"code": self.code, "template": self.template, "values": values}

    def _worded_values(self, spelling: Spelling) -> dict[str, str | float]:
        return {
            name: value.worded(spelling) if isinstance(value, Message | InputError) else value
            for name, value in self.values.items()
        }

    def __str__(self) -> str:
        return self.worded()

    def __repr__(self) -> str:
        return f"Message({self.code!r}, {self.worded()!r})"


class _TemplateFields(dict[str, object]):
    """The values of a template, in which any missing name is taken to be an option."""

    def __init__(self, values: dict[str, str | float], spelling: Spelling) -> None:
        super().__init__(values)
        self._spelling = spelling

    def __missing__(self, name: str) -> _OptionField:
        return _OptionField(name, self._spelling)


class _OptionField:
    """An option in a template, whose format specification is the option's value."""

    def __init__(self, name: str, spelling: Spelling) -> None:
        self._name = name
        self._spelling = spelling

    def __format__(self, value: str) -> str:
        return self._spelling(self._name, value)


class InputError(ValueError):
    """Raised for bad input or usage, with a message that names the cause and the fix.

    Examples
    --------
    >>> try:
    ...     evalcore.score("gold.jsonl", "predictions.jsonl", stray_i="keep")
    ... except evalcore.InputError as error:
    ...     print(error)
    stray_i= cannot be 'keep'. Choose one of: drop, begin.
    """

    def worded(self, spelling: Spelling) -> str:
        """Return the message, with its options in the given spelling.

        The error's arguments are joined by spaces. Each is a string, a `Message` or another
        `InputError`, so `InputError("In the baseline:", error)` wraps one without losing anything.
        """
        return _join_worded(self.args, spelling)

    def __str__(self) -> str:
        return self.worded(as_keyword)


class DamagedRunError(InputError):
    """Raised when the files of a stored run no longer match the digests in its manifest."""


class EvalcoreWarning(UserWarning):
    """Warns that the figures are right for the input, but the input may not be what was meant."""

    def worded(self, spelling: Spelling) -> str:
        """Return the message, with its options in the given spelling."""
        return _join_worded(self.args, spelling)

    def __str__(self) -> str:
        return self.worded(as_keyword)


def _join_worded(parts: Iterable[object], spelling: Spelling) -> str:
    return " ".join(
        part.worded(spelling) if isinstance(part, Message | InputError) else str(part)
        for part in parts
    )


def warn(message: Message) -> None:
    """Issue a warning that points at the line which called the public function."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    own_frames = list(takewhile(lambda module: module.startswith("evalcore."), modules))
    warnings.warn(EvalcoreWarning(message), stacklevel=len(own_frames) + 1)


def printable(value: object) -> str:
    """Escape control characters, so that an id or a label cannot send commands to a terminal."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(name: object) -> str:
    """Return an id, label or field name in quotes, escaped and shortened for a message."""
    text = str(name)
    ellipsis = "…" if len(text) > _LONGEST_NAME else ""
    return f"'{printable(text[:_LONGEST_NAME])}{ellipsis}'"


def as_argument(name: str) -> str:
    """Return a name as the value of a suggested option, or NAME if a shell would change it."""
    return name if len(name) <= _LONGEST_NAME and re.fullmatch(r"\w[\w.,:@+-]*", name) else "NAME"


def listing(names: Iterable[str], most: int = 12) -> str:
    """Return the first `most` names, quoted and separated by commas, and count the rest."""
    listed = list(names)
    if not listed:
        return "none"
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(map(quoted, listed[:most])) + more


def validate_choice(name: str, choices: Iterable[str], what: str) -> str:
    """Return the name if it is one of the choices, and otherwise raise an `InputError`."""
    if name not in choices:
        raise InputError(f"{quoted(name)} is no {what}. Choose from: {', '.join(choices)}.")
    return name


def describe_bug(error: BaseException) -> str:
    """Describe an unexpected exception by its type and location, as its message may quote text."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"A bug in evalcore: {type(error).__name__} at {trail}. Please report this line."
