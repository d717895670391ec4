"""Catch two mistakes in calls to the public API: a wrong keyword, and a missing tuned contract."""

import difflib
import functools
import inspect
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

from evalcore.errors import InputError, Message, printable, warn

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

# These guesses are spelled too differently from the real keywords for difflib to find them.
_SYNONYMS = {
    "slice": ("slices", "where", "by"),
    "type": ("gold_types", "entity_type"),
    "gold_type": ("gold_types", "entity_type"),
    "entity_type": ("gold_types",),
    "lang": ("languages",),
    "review_threshold": ("accept",),
}
_MOST_KEYWORDS_LISTED = 20
_NO_TUNED_CONTRACT = (
    "The contract is None, because the result of tune was {status!r}. These figures use the run's "
    "own contract, not a tuned one. Print the tuning to see why."
)

# None cannot say where it came from, so the tuning that returned it leaves its status here.
_last_tuning = threading.local()


class UnknownKeywordError(InputError, TypeError):
    """Raised for a keyword that a function does not take. Callers catch it as either base class."""


def check_arguments(function: _Function, refusals: Mapping[str, str] | None = None) -> _Function:
    """Wrap a public function so that it explains a wrong keyword or a missing tuned contract.

    `refusals` maps a word to the explanation for any unknown keyword that contains it.
    """
    if hasattr(function, "__wrapped__"):
        return function
    signature = inspect.signature(function)
    keywords = [
        name
        for name, parameter in signature.parameters.items()
        if name != "self" and parameter.kind is not parameter.VAR_POSITIONAL
    ]

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in keywords:
                reasons = (why for word, why in (refusals or {}).items() if word in name.lower())
                raise UnknownKeywordError(next(reasons, _suggest(function, name, keywords)))
        if "contract" in keywords and (status := vars(_last_tuning).pop("status", None)):
            given = signature.bind_partial(*args, **kwargs).arguments
            if "contract" in given and given["contract"] is None:
                warn(Message("no_tuned_contract", _NO_TUNED_CONTRACT, status=status))
        return function(*args, **kwargs)

    return cast(_Function, checked)


def check_method_arguments(cls: _Class) -> _Class:
    """Apply `check_arguments` to every public method of a class."""
    for name, value in list(vars(cls).items()):
        if inspect.isfunction(value) and not name.startswith("_"):
            setattr(cls, name, check_arguments(value))
    return cls


def note_missing_contract(status: str | None) -> None:
    """Record the status of a tuning whose contract was just read as None, or clear the record.

    The next call that takes a contract warns if it is explicitly given None.
    """
    _last_tuning.status = status


def _suggest(function: Callable[..., Any], name: str, keywords: Collection[str]) -> str:
    """Return a message that names the keyword that was probably meant, or else the choices."""
    problem = f"{function.__qualname__}() has no argument {printable(name)}=."
    synonyms = [word for word in _SYNONYMS.get(name.removesuffix("s"), ()) if word in keywords]
    if matches := synonyms or difflib.get_close_matches(name.lower(), keywords, n=1, cutoff=0.75):
        return f"{problem} Did you mean {matches[0]}=?"
    if len(keywords) > _MOST_KEYWORDS_LISTED:
        return f"{problem} help(evalcore.{function.__qualname__}) lists its arguments."
    return f"{problem} It takes {', '.join(keywords) or 'no arguments'}."
