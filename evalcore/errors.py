"""Errors and notices that a user can act on. No message holds text from a document."""

import traceback
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

_LONGEST_NAME = 80

# How a face writes an option, given its Python name and a value, which may be empty.
Spelling: TypeAlias = Callable[[str, str], str]


def as_flag(option: str, value: str = "") -> str:
    return f"--{option.replace('_', '-')} {value}".rstrip()


def as_keyword(option: str, value: str = "") -> str:
    return f'{option}="{value}"' if value else f"{option}="


class Message:
    """Something to tell the user: a code to act on, and a sentence with its values.

    A field of the `template` that is not among the `values` names an option, and each face spells
    it its own way: `{stray_i:begin}` is a flag, a keyword or a control. Whatever comes from a
    user's file goes in the values, never in the template.
    """

    def __init__(self, code: str, template: str, /, **values: str | float) -> None:
        self.code = code
        self.template = template
        self.values = values

    def worded(self, spelling: Spelling = as_flag) -> str:
        return self.template.format_map(_Fields(self.values, spelling))

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, "template": self.template, "values": dict(self.values)}

    def __str__(self) -> str:
        return self.worded()

    def __repr__(self) -> str:
        return f"Message({self.code!r}, {self.worded()!r})"


class _Fields:
    def __init__(
        self, values: dict[str, str | float], spelling: Spelling, option: str = ""
    ) -> None:
        self._values, self._spelling, self._option = values, spelling, option

    def __getitem__(self, name: str) -> object:
        return self._values.get(name, _Fields({}, self._spelling, name))

    def __format__(self, value: str) -> str:
        return self._spelling(self._option, value)


class InputError(ValueError):
    """Bad input or usage. The message, a string or a notice, names the cause and the fix."""

    def worded(self, spelling: Spelling) -> str:
        return _worded(self, spelling)


class DamagedRunError(InputError):
    """A stored run no longer matches its manifest."""


class EvalcoreWarning(UserWarning):
    """The numbers are right for the input, but the input may not be what was meant."""

    def worded(self, spelling: Spelling) -> str:
        return _worded(self, spelling)

    def __str__(self) -> str:
        return self.worded(as_keyword)


def _worded(error: Exception, spelling: Spelling) -> str:
    return " ".join(m.worded(spelling) if isinstance(m, Message) else str(m) for m in error.args)


def warn(notice: Message) -> None:
    warnings.warn(EvalcoreWarning(notice), stacklevel=3)


def printable(value: object) -> str:
    """Spell out control characters, so that an id or label cannot drive a terminal."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(name: object) -> str:
    """An id, label or field name as it appears in a message."""
    text = str(name)
    return f"'{printable(text[:_LONGEST_NAME])}{'…' if len(text) > _LONGEST_NAME else ''}'"


def listing(names: Iterable[str], most: int = 12) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(map(quoted, listed[:most])) + more if listed else "none"


def validate_choice(name: str, choices: Iterable[str], what: str) -> str:
    """The name, if it is among the choices."""
    if name not in choices:
        raise InputError(f"{quoted(name)} is no {what}. Choose from: {', '.join(choices)}.")
    return name


def describe_bug(error: BaseException) -> str:
    """The exception's own message is left out: it could quote a document."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"A bug in evalcore: {type(error).__name__} at {trail}. Please report this line."
