"""The errors that a user can act on. No message holds text from a document."""

import traceback
import warnings
from pathlib import Path

_LONGEST_NAME = 80


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix."""


class DamagedRunError(InputError):
    """A stored run no longer matches its manifest."""


class EvalcoreWarning(UserWarning):
    """The numbers are right for the input, but the input may not be what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, EvalcoreWarning, stacklevel=3)


def printable(value: object) -> str:
    """Spell out control characters, so that an id or label cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def quoted(name: object) -> str:
    """An id, label or field name as it appears in a message."""
    text = str(name)
    return f"'{printable(text[:_LONGEST_NAME])}{'…' if len(text) > _LONGEST_NAME else ''}'"


def describe_bug(error: BaseException) -> str:
    """The exception's own message is left out: it could quote a document."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"A bug in evalcore: {type(error).__name__} at {trail}. Please report this line."
