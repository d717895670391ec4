"""The flags that several commands share. Each is named after its Python argument."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from evalcore.cli.console import warn
from evalcore.decisions.rules import EACH, MISLEADING_MEASURES, RULES, Rule, Value
from evalcore.errors import InputError, as_flag, quoted
from evalcore.read.options import READING_OPTIONS, Option

if TYPE_CHECKING:
    from evalcore import Evaluation

Command = TypeVar("Command", bound=Callable[..., Any])
Arguments = dict[str, Any]


class _Flag(NamedTuple):
    """One flag, with the name of its argument and what `click.option` needs to declare it."""

    name: str
    declarations: list[str]
    settings: Arguments


class Flags:
    """A group of flags, which adds them to a command when it is used as a decorator."""

    def __init__(self, *flags: _Flag) -> None:
        self._flags = flags

    def __call__(self, command: Command) -> Command:
        for flag in reversed(self._flags):
            command = click.option(*flag.declarations, **flag.settings)(command)
        return command

    def given(self, arguments: Arguments) -> Arguments:
        """Return the values of those flags in this group that the user gave."""
        values = {flag.name: arguments.get(flag.name) for flag in self._flags}
        # An ordinary switch is False when it is absent, but an on/off pair is False when given.
        pairs = {flag.name for flag in self._flags if "/" in flag.declarations[0]}
        return {
            name: value
            for name, value in values.items()
            if value not in (None, ()) and (value is not False or name in pairs)
        }


def _flag(declarations: str, help_text: str, metavar: str | None = None, **more: Any) -> _Flag:
    """Declare a flag. One that has neither a metavar nor a type is a switch."""
    settings = {"help": help_text, "metavar": metavar, **more}
    if not (metavar or "type" in more):
        settings["is_flag"] = True
    words = declarations.split()
    return _Flag(str(click.Option(words).name), words, settings)


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _reading_flag(name: str, option: Option) -> _Flag:
    """Declare the flag for an entry in the table of reading options."""
    flag = as_flag(name)
    if option.kind == "switch":
        return _flag(flag, option.help)
    if option.kind == "number":
        return _flag(flag, option.help, option.metavar, type=float)
    if option.kind == "choice":
        return _flag(flag, option.help, option.metavar, type=_choice(*option.choices))
    return _flag(flag, option.help, option.metavar or "NAME", multiple=option.kind == "fields")


def _numbers_by_name(default_key: str | None) -> Callable[..., dict[str | None, float] | None]:
    """Return a parser of repeated `[NAME=]NUMBER` values. A bare number gets the default key."""

    def parse(_context: click.Context, _flag: click.Parameter, values: tuple[str, ...]) -> Any:
        numbers = {}
        for value in values:
            name, _, number = value.rpartition("=")
            try:
                numbers[name or default_key] = float(number)
            except ValueError:
                raise click.BadParameter(
                    f"{quoted(value)} is neither a number such as 0.5 nor NAME=0.5."
                ) from None
        return numbers or None

    return parse


def _values_by_field(_context: click.Context, _flag: click.Parameter, pairs: list[str]) -> Any:
    """Parse repeated `FIELD=VALUE` pairs into the list of values for each field."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        field, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{quoted(pair)} is not of the form FIELD=VALUE.")
        values.setdefault(field, []).append(value)
    return values or None


def _at_most_once(
    _context: click.Context, _flag: click.Parameter, values: tuple[str, ...]
) -> str | None:
    """Refuse a repeated flag, because click would silently keep only its last value."""
    if len(values) > 1:
        raise click.BadParameter("Give only one file, because a second would replace the first.")
    return next(iter(values), None)


_THRESHOLDS: Arguments = {"multiple": True, "callback": _numbers_by_name(None)}
_LIMITS: Arguments = {"multiple": True, "callback": _numbers_by_name(EACH)}


def _rule_flag(rule: Rule) -> _Flag:
    """Declare the flag for a row of the table of gate rules."""
    flag = as_flag(rule.key)
    if rule.value is Value.CHOICE:
        return _flag(flag, rule.help, type=_choice(*rule.choices))
    if rule.value is Value.SWITCH:
        return _flag(f"{flag}/{rule.opposite}", rule.help, default=None)
    metavar = "SHARE" if rule.value is Value.SHARE else "N"
    if rule.per:
        return _flag(flag, rule.help, f"[{rule.per}=]{metavar}", **_LIMITS)
    return _flag(flag, rule.help, metavar, type=int if rule.value is Value.COUNT else float)


def _refused_flag(declarations: str, measure: str) -> _Flag:
    """Declare a hidden flag that only explains why its measure cannot be gated on."""

    def refuse(_context: click.Context, _flag: click.Parameter, value: str | None) -> None:
        if value is not None:
            raise InputError(MISLEADING_MEASURES[measure])

    return _flag(declarations, "", "SHARE", hidden=True, callback=refuse)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a summary.")
source = click.option(
    "--source",
    multiple=True,
    metavar="PATH",
    help="Where the gold or its texts are now, if they have moved since scoring.",
)

contract = Flags(
    _flag("--threshold", "Keep predictions that score at least T.", "[TYPE=]T", **_THRESHOLDS),
    _flag(
        "--accept", "Send kept predictions that score below T to review.", "[TYPE=]T", **_THRESHOLDS
    ),
    _flag(
        "--preserve",
        "Leave this predicted type visible, or give none. The default is OTHER_DATE.",
        "TYPE",
        multiple=True,
    ),
    _flag(
        "--hold-above",
        "Hold a document for a person if the scores of its dropped predictions sum to more than R.",
        "R",
        type=float,
    ),
    _flag("--contract", "Start from this saved contract. The flags above change it.", "FILE"),
)
scoring_mode = Flags(
    _flag(
        "--mode",
        "Score only the masked predictions (redaction, the default), or all that are kept.",
        type=_choice("redaction", "detection"),
    ),
    _flag(
        "--group-by",
        "Compute bounds over groups of documents that share this metadata field, such as patient.",
        "FIELD",
    ),
)
filters = Flags(
    _flag("--language languages", "Count only documents in this language.", "CODE", multiple=True),
    _flag("--gold-type gold_types", "Count only gold spans of this type.", "TYPE", multiple=True),
    _flag("--identifier", "Count only this kind of identifier.", type=_choice("direct", "quasi")),
    _flag(
        "--where",
        "Count only documents whose metadata field has this value.",
        "FIELD=VALUE",
        multiple=True,
        callback=_values_by_field,
    ),
)

_TEXTS = _flag("--texts", "A folder or table of the documents, if the gold has no text.", "PATH")
scoring = Flags(
    _flag(
        "--task",
        "Judge what stays readable (redaction, the default), or exact spans (extraction).",
        type=_choice(*RULES["task"].choices),
    ),
    _flag("--label-map", 'Map labels to types, as in {"PER": "NAME", "URL": null}.', "FILE"),
    _flag(
        "--ignore-words",
        "Words that may stay visible inside a gold span, one on each line.",
        "FILE|titles",
    ),
    _flag("--corrections", "Add, remove or change the gold spans that this file lists.", "FILE"),
    _flag(
        "--direct",
        "Declare these gold types direct identifiers. The others are then quasi-identifiers.",
        "TYPE,...",
        multiple=True,
    ),
    _flag("--restrict-to-gold-types", "Drop predicted types that the gold never uses."),
    _flag("--only-predicted-documents", "Leave out gold documents that have no prediction record."),
    _flag(
        "--slice slices", "Break down every metric by this metadata field.", "FIELD", multiple=True
    ),
    _flag("--hash-ids", "Store keyed hashes in place of document ids."),
    _flag("--annotation-version", "Record the version of the gold in the run.", "VERSION"),
    _flag("--tokenizer-version", "Record the version of the tokenizer in the run.", "VERSION"),
    _flag("--model-digest", "Record the model's digest in the run and its contracts.", "DIGEST"),
    _TEXTS,
    *(_reading_flag(name, option) for name, option in READING_OPTIONS.items()),
)
batch_layout = Flags(
    *(_reading_flag(name, READING_OPTIONS[name]) for name in ("format", "field", "encoding"))
)

reading = Flags(
    _TEXTS,
    *(
        _reading_flag(name, option)
        for name, option in READING_OPTIONS.items()
        if not option.only_for_scoring
    ),
)

targets = Flags(
    *(
        _rule_flag(RULES[key])
        for key in ("max_leakage", "min_recall", "among", "max_unreviewed_errors")
    )
)
rules = Flags(
    _flag(
        "--rules",
        "Read rules from this TOML file. The flags below add to them or override them.",
        "FILE",
        multiple=True,
        callback=_at_most_once,
    ),
    _flag("--baseline", "Count new leaks against this earlier run.", "RUN"),
    *map(_rule_flag, RULES.values()),
    _refused_flag("--min-token-accuracy --min-accuracy", "accuracy"),
    _refused_flag("--min-overlap-recall --min-overlap-f1 --min-overlap", "overlap"),
)


def evaluating(command: Command) -> Command:
    """Add the flags that say how a run is evaluated: its contract, mode, groups and filters."""
    return contract(scoring_mode(filters(command)))


def mode_and_filters(arguments: Arguments) -> Arguments:
    """Return the given flags that apply equally to every run when several are compared."""
    return scoring_mode.given(arguments) | filters.given(arguments)


def evaluate(run: str, arguments: Arguments) -> Evaluation:
    """Open a stored run, print its warnings, and evaluate it under the flags of `evaluating`."""
    from evalcore import open_run

    opened = open_run(run)
    for message in opened.manifest["warnings"]:
        warn(message)
    return opened.evaluate(**contract.given(arguments), **mode_and_filters(arguments))
