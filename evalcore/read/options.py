"""What to read, and how. It loads no numerical library, so that `--help` is instant."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from evalcore.characters import UNSCORED_SETS
from evalcore.errors import InputError, Message, quoted

if TYPE_CHECKING:
    import pandas as pd

CHARACTER_UNITS = ("codepoint", "utf16", "utf8", "grapheme", "crlf-as-one", "inclusive-end")
TOKEN_UNITS = ("token", "token-inclusive")
OFFSET_UNITS = (*CHARACTER_UNITS, *TOKEN_UNITS)
ROLES = ("id", "text", "spans", "start", "end", "type", "score", "quote", "language")
SCHEMES = ("auto", "bio", "iob1", "io", "bioes", "bilou")
SPAN_SCORES = ("product", "minimum", "mean", "first")
UNANNOTATED_RULES = ("clean", "skip")
STRAY_I_RULES = ("drop", "begin")


@dataclass(frozen=True)
class Upload:
    """A file that exists only in memory."""

    name: str
    content: bytes = field(repr=False)


Source: TypeAlias = "str | os.PathLike[str] | Upload | Iterable[Mapping[str, Any]] | pd.DataFrame"

# Called with the name of a stage and the share of it that is done, from 0 to 1.


@dataclass(frozen=True)
class ReadOptions:
    """How to read the two inputs. None leaves the choice to detection."""

    gold_format: str | None = None
    format: str | None = None
    gold_offset_unit: str | None = None
    offset_unit: str | None = None
    annotator: str | None = None
    layer: str | None = None
    scheme: str = "auto"
    stray_i: str = "drop"
    span_score: str = "product"
    overlap: str = "keep"
    unscored: str = "default"
    ignore_unknown_documents: bool = False
    gold_field: Mapping[str, str] | None = None  # role to name; "ROLE=NAME" strings do as well
    field: Mapping[str, str] | None = None
    encoding: str | None = None  # of the files that are not Unicode
    skip_bad_documents: bool = False
    unannotated: str | None = None  # what gold without a list of spans is
    gold_annotator: str | None = None  # with it, `annotator` is the predictions' alone

    def __post_init__(self) -> None:
        for option in ("gold_field", "field"):
            object.__setattr__(self, option, _roles(option, getattr(self, option)))

    def check(self, formats: Iterable[str] = ()) -> None:
        names = (None, *sorted(set(formats)))
        allowed = {
            "gold_format": names, "format": names, "gold_offset_unit": (None, *OFFSET_UNITS),
            "offset_unit": (None, *OFFSET_UNITS), "scheme": SCHEMES, "stray_i": STRAY_I_RULES,
            "span_score": SPAN_SCORES, "unscored": UNSCORED_SETS,
            "unannotated": (None, *UNANNOTATED_RULES),
        }  # fmt: skip
        for name, choices in allowed.items():
            if (value := getattr(self, name)) not in choices:
                raise _refusal(name, value, f"Choose one of: {', '.join(filter(None, choices))}.")
        overlap_priority(self)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError, TypeError):
            raise _refusal("encoding", self.encoding, "Give a name such as cp1250.") from None


def for_side(template: str, is_gold: bool) -> str:
    """A notice's template, naming the gold's own options if it is about the gold."""
    return re.sub(r"\{(field|offset_unit)\b", r"{gold_\1", template) if is_gold else template


def overlap_priority(options: ReadOptions) -> list[str]:
    """The types of `--overlap priority:A,B`; none for `keep`."""
    if options.overlap == "keep":
        return []
    rule, _, listed = str(options.overlap).partition(":")
    types = [name.strip() for name in listed.split(",")]
    if rule != "priority" or not all(types):
        raise _refusal("overlap", options.overlap, "Give keep or priority:A,B.")
    return types


def _roles(option: str, given: Mapping[str, str] | Iterable[str] | None) -> dict[str, str] | None:
    if isinstance(given, Mapping):
        given = [f"{role}={name}" for role, name in given.items() if name is not None]
    named: dict[str, str] = {}
    for item in [given] if isinstance(given, str) else given or ():
        role, _, name = (part.strip() for part in str(item).partition("="))
        if role not in ROLES or not name or named.setdefault(role, name) != name:
            raise _refusal(option, item, f"Give ROLE=NAME, once a role: {', '.join(ROLES)}.")
    return dict(sorted(named.items())) or None


def _refusal(option: str, value: object, fix: str) -> InputError:
    template = f"{{{option}}} cannot be {{value}}. {fix}"
    return InputError(Message("bad_option", template, value=quoted(value)))
