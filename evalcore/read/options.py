"""The table of reading options.

Each option is declared once, as a field of `ReadOptions`. Validation, the rules that a run records,
the command-line flags and the controls of the upload form are all derived from that declaration.
A new option also needs a keyword in `score` and in `inspect`, which a test checks.

This module loads no numerical library, so that `--help` is instant.
"""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from evalcore.characters import UNSCORED_SETS
from evalcore.errors import InputError, Message, quoted

if TYPE_CHECKING:
    import pandas as pd

CHARACTER_UNITS = ("codepoint", "utf16", "utf8", "grapheme", "crlf-as-one", "inclusive-end")
TOKEN_UNITS = ("token", "token-inclusive")
OFFSET_UNITS = (*CHARACTER_UNITS, *TOKEN_UNITS)
ROLES = ("id", "text", "spans", "start", "end", "type", "score", "quote", "language", "identifier")
SCHEMES = ("auto", "bio", "iob1", "io", "bioes", "bilou")
SPAN_SCORES = ("product", "minimum", "mean", "first")


@dataclass(frozen=True)
class Upload:
    """A file that exists only in memory."""

    name: str
    content: bytes = dataclasses.field(repr=False)


Source: TypeAlias = "str | os.PathLike[str] | Upload | Iterable[Mapping[str, Any]] | pd.DataFrame"
# The field that plays each role, as a mapping or as "ROLE=NAME" strings.
FieldNames: TypeAlias = Mapping[str, str] | Iterable[str]


@dataclass(frozen=True)
class Option:
    """The declaration of one reading option.

    Attributes
    ----------
    label : The label of its control in the upload form.
    help : The help text of its command-line flag.
    kind : What it takes. A "format" is the name of a format, and "fields" are `FieldNames`.
    default : Its value when the user gives none.
    choices : The values that it allows, if its kind is "choice".
    metavar : How the command-line help refers to its value.
    placeholder : What its control shows while empty, if that is not the default value.
    always_recorded : Whether a run records it even at its default. The recorded rules enter the
        run's id, so a new option must leave this false.
    only_for_scoring : Whether `evalcore inspect` has no flag for it.
    """

    label: str
    help: str
    kind: Literal["text", "choice", "format", "fields", "switch", "number"] = "text"
    default: str | bool | None = None
    choices: tuple[str, ...] = ()
    metavar: str | None = None
    placeholder: str = ""
    always_recorded: bool = False
    only_for_scoring: bool = False


def _option(label: str, help_text: str, **details: Any) -> Any:
    """Return a dataclass field that carries the declaration of an option."""
    option = Option(label, help_text, **details)
    return dataclasses.field(default=option.default, metadata={"option": option})


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices of how to read the inputs. None leaves a choice to detection."""

    gold_format: str | None = _option(
        "Gold format",
        "The format of the gold. By default it is detected.",
        kind="format",
        placeholder="Detect",
        always_recorded=True,
    )
    format: str | None = _option(
        "Prediction format",
        "The format of the predictions. By default it is detected.",
        kind="format",
        placeholder="Detect",
        always_recorded=True,
    )
    gold_offset_unit: str | None = _option(
        "Gold offset unit",
        f"What the gold's offsets count: {', '.join(OFFSET_UNITS)}.",
        kind="choice",
        choices=OFFSET_UNITS,
        metavar="UNIT",
        placeholder="Detect",
        always_recorded=True,
    )
    offset_unit: str | None = _option(
        "Prediction offset unit",
        "What the predictions' offsets count. The choices are the same as for the gold.",
        kind="choice",
        choices=OFFSET_UNITS,
        metavar="UNIT",
        placeholder="Detect",
        always_recorded=True,
    )
    annotator: str | None = _option(
        "Annotator",
        "Read this annotator's spans, if the input has several annotators.",
        placeholder="If there are several",
        always_recorded=True,
    )
    layer: str | None = _option(
        "Layer",
        "Read this span layer, tag column or sheet, if the input has several.",
        placeholder="If there are several",
        always_recorded=True,
    )
    scheme: str = _option(
        "Tag scheme",
        "The tagging scheme of token labels. By default it is detected.",
        kind="choice",
        default="auto",
        choices=SCHEMES,
        placeholder="Detect",
        always_recorded=True,
    )
    stray_i: str = _option(
        "Stray I- tags",
        "Whether an I- tag that continues no span is dropped (the default) or begins one.",
        kind="choice",
        default="drop",
        choices=("drop", "begin"),
        always_recorded=True,
    )
    span_score: str = _option(
        "Span score from token scores",
        "How token scores are combined into a span's score. The default is their product.",
        kind="choice",
        default="product",
        choices=SPAN_SCORES,
        always_recorded=True,
        only_for_scoring=True,
    )
    overlap: str = _option(
        "Nested gold",
        "Keep overlapping gold spans (the default), or flatten them by a priority of types.",
        default="keep",
        metavar="keep|priority:A,B",
        placeholder="keep, or priority:A,B",
        always_recorded=True,
        only_for_scoring=True,
    )
    unscored: str = _option(
        "Characters that never count",
        "Which spaces and punctuation never count: common ASCII (the default) or all Unicode.",
        kind="choice",
        default="default",
        choices=UNSCORED_SETS,
        always_recorded=True,
        only_for_scoring=True,
    )
    ignore_unknown_documents: bool = _option(
        "Ignore predictions for unknown documents",
        "Ignore predictions for documents that are not in the gold.",
        kind="switch",
        default=False,
        always_recorded=True,
        only_for_scoring=True,
    )
    gold_field: Mapping[str, str] | None = _option(
        "Gold fields",
        f"Name the field of the gold that plays a role: {', '.join(ROLES)}.",
        kind="fields",
        metavar="ROLE=NAME",
    )
    field: Mapping[str, str] | None = _option(
        "Prediction fields",
        "Name the field of the predictions that plays a role. Write a nested field as a.b.",
        kind="fields",
        metavar="ROLE=NAME",
    )
    encoding: str | None = _option(
        "Encoding",
        "The encoding of files that are not UTF-8, such as cp1250.",
        placeholder="If not UTF-8, such as cp1250",
    )
    skip_bad_documents: bool = _option(
        "Leave out bad documents",
        "Leave out and list the documents that cannot be read.",
        kind="switch",
        default=False,
        only_for_scoring=True,
    )
    unannotated: str | None = _option(
        "Unannotated or unfinished gold",
        "Whether gold that is unfinished or has no list of spans is complete, or is skipped.",
        kind="choice",
        choices=("clean", "skip"),
        placeholder="Unknown",
    )
    gold_annotator: str | None = _option(
        "Gold annotator",
        "Take this annotator's spans as the gold, to score another annotator against them.",
        placeholder="If not the same",
        only_for_scoring=True,
    )
    near_misses: float | None = _option(
        "Near misses from",
        "Also predict each word tagged O that is at least this likely to be an entity.",
        kind="number",
        metavar="LOWEST",
        placeholder="Off, or a score such as 0.001",
        only_for_scoring=True,
    )
    repeats: bool = _option(
        "Also predict repeats",
        "Predict a found string again wherever it repeats in its document.",
        kind="switch",
        default=False,
        only_for_scoring=True,
    )

    def __post_init__(self) -> None:
        for name, option in READING_OPTIONS.items():
            if option.kind == "fields":
                object.__setattr__(self, name, _parse_field_names(name, getattr(self, name)))

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the reading options among the arguments, and ignore everything else."""
        return cls(**{name: arguments[name] for name in READING_OPTIONS if name in arguments})

    def validate(self, formats: Iterable[str] = ()) -> None:
        """Raise an `InputError` for the first invalid value, given the names of the formats."""
        format_names = tuple(sorted(set(formats)))
        for name, option in READING_OPTIONS.items():
            value = getattr(self, name)
            choices = format_names if option.kind == "format" else option.choices
            if option.kind in ("choice", "format") and value not in (option.default, *choices):
                raise _invalid_value(name, value, f"Choose one of: {', '.join(choices)}.")
        self.overlap_priority()
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError, TypeError):
            raise _invalid_value("encoding", self.encoding, "Give a name such as cp1250.") from None

    def recorded(self) -> dict[str, Any]:
        """Return the options that a run's manifest records among its rules."""
        return {
            name: getattr(self, name)
            for name, option in READING_OPTIONS.items()
            if option.always_recorded or getattr(self, name) != option.default
        }

    def overlap_priority(self) -> list[str]:
        """Return the types that `overlap="priority:A,B"` lists, or an empty list for "keep"."""
        if self.overlap == "keep":
            return []
        rule, _, listed = str(self.overlap).partition(":")
        types = [name.strip() for name in listed.split(",")]
        if rule != "priority" or not all(types):
            raise _invalid_value("overlap", self.overlap, "Give keep or priority:A,B.")
        return types


READING_OPTIONS: dict[str, Option] = {
    field.name: field.metadata["option"] for field in dataclasses.fields(ReadOptions)
}


def for_side(template: str, is_gold: bool) -> str:
    """Return a message template that names the gold's own options if it is about the gold."""
    return re.sub(r"\{(field|offset_unit)\b", r"{gold_\1", template) if is_gold else template


def _parse_field_names(option: str, given: FieldNames | None) -> dict[str, str] | None:
    """Return the field of each role, sorted by role, or None if no field is named."""
    if isinstance(given, Mapping):
        given = [f"{role}={name}" for role, name in given.items() if name is not None]
    elif isinstance(given, str):
        given = [given]
    named: dict[str, str] = {}
    for item in given or ():
        role, _, name = (part.strip() for part in str(item).partition("="))
        if role not in ROLES or not name or named.setdefault(role, name) != name:
            fix = f"Give ROLE=NAME, at most once for each role: {', '.join(ROLES)}."
            raise _invalid_value(option, item, fix)
    return dict(sorted(named.items())) or None


def _invalid_value(option: str, value: object, fix: str) -> InputError:
    template = f"{{{option}}} cannot be {{value}}. {fix}"
    return InputError(Message("bad_option", template, value=quoted(value)))
