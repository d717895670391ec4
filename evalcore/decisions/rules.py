"""The table of gate rules, and the reading and validation of a user's rules.

Validation, rules files, command-line flags, the Release page's fields and the verdict's wording all
derive from `RULES`. To add a rule, add a row there, a check function in `checks.py` and a keyword
to `gate`. This module imports no numerical library, because `evalcore --help` loads it.
"""

from __future__ import annotations

import numbers
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcore.errors import InputError, printable, quoted, validate_choice
from evalcore.files import Json, PathLike, decode_text, read_bytes

if TYPE_CHECKING:
    from evalcore.core.scope import Scope

TASKS = ("redaction", "extraction")
AMONG = ("documents", "identifiers")
ARGUMENTS = "the arguments"  # This is the source of the rules that are given as flags or keywords.
# In a table of limits, this key means every language or gold type in the run.
EACH = "*"
_MAX_DOTS_IN_A_LINE = 1000


class Value(Enum):
    """The kind of value that a rule takes."""

    SHARE = auto()
    PER_THOUSAND = auto()
    COUNT = auto()
    SWITCH = auto()
    # A choice changes how other rules are judged and has no check. Its first option is the default.
    CHOICE = auto()


@dataclass(frozen=True)
class Rule:
    """One row of the table of gate rules.

    Attributes
    ----------
    key : str
        The keyword and the TOML key, from which the flag is named. A key that starts with "min_"
        is a lower limit, and any other limit is an upper one.
    value : Value
        The kind of value that it takes.
    help : str
        The help text of its flag.
    measure : str
        What a verdict's JSON calls the quantity that it limits. Programs may match on it.
    label : str
        The label of its field on the Release page. A rule without a label has no field.
    per : str
        "CODE" or "TYPE" if it takes a separate limit for each language or gold type.
    choices : tuple of str
        The options of a choice.
    opposite : str
        The flag that turns a switch off.
    extra_checks : mapping
        The key and measure of each further check that this rule adds to a verdict.
    limits_leakage : bool
        Whether it limits the leakage rate, whose bound and required sample size are exact.
    task : str
        The only task for which the Release page offers it, or "" if it suits both.
    """

    key: str
    value: Value
    help: str
    measure: str = ""
    label: str = ""
    per: str = ""
    choices: tuple[str, ...] = ()
    opposite: str = ""
    extra_checks: Mapping[str, str] = field(default_factory=dict)
    limits_leakage: bool = False
    task: str = ""

    @property
    def is_minimum(self) -> bool:
        """Whether the measure must be at least the limit, rather than at most."""
        return self.key.startswith("min_")


# A verdict lists its checks in this order.
_TABLE = (
    Rule(
        "max_leakage",
        Value.SHARE,
        "Largest share of documents that may leak, such as 0.05.",
        measure="leakage",
        label="Leakage at most",
        limits_leakage=True,
        task="redaction",
    ),
    Rule(
        "max_leakage_per_language",
        Value.SHARE,
        "Largest share that may leak in each language, or in one.",
        measure="leakage",
        label="Leakage in each language at most",
        per="CODE",
        limits_leakage=True,
        task="redaction",
    ),
    Rule(
        "max_held",
        Value.SHARE,
        "Largest share of documents that may be held for a person. With this rule, a held "
        "document does not count as leaking.",
        measure="share of documents held",
        label="Documents held at most",
        task="redaction",
    ),
    Rule(
        "max_unreviewed_errors",
        Value.SHARE,
        "Largest share of documents that may be wrong and skip review, in extraction.",
        measure="unreviewed errors",
        label="Unreviewed errors at most",
        task="extraction",
    ),
    Rule(
        "max_over_redaction",
        Value.SHARE,
        "Largest share of the text outside the gold that may be masked.",
        measure="over-redaction",
        label="Over-redaction at most",
        task="redaction",
    ),
    Rule(
        "min_recall",
        Value.SHARE,
        "Lowest recall of each gold type, or of one.",
        measure="fully masked recall",
        label="Recall of each type at least",
        per="TYPE",
    ),
    Rule(
        "min_precision",
        Value.SHARE,
        "Lowest precision, counting exact spans and types.",
        measure="typed precision",
        label="Precision at least",
    ),
    Rule(
        "min_accepted_precision",
        Value.SHARE,
        "Lowest precision of the spans that skip review, counting exact spans and types.",
        measure="precision of accepted spans",
        label="Accepted precision at least",
        task="extraction",
    ),
    Rule(
        "min_f1",
        Value.SHARE,
        "Lowest F1, counting exact spans and types.",
        measure="typed F1",
        label="F1 at least",
    ),
    Rule(
        "max_review_load",
        Value.PER_THOUSAND,
        "Most documents per thousand that may be sent to review.",
        measure="documents per thousand in review",
        label="Reviews per 1,000 documents at most",
    ),
    Rule(
        "no_new_leaks",
        Value.SWITCH,
        "Fail if a document newly leaks, or more spans leak. Default: on, given a baseline.",
        measure="new leaks",
        opposite="--allow-new-leaks",
        extra_checks={
            "no_more_leaked_spans": "leaking gold spans, against the baseline's",
            "no_more_leaked_chars": "leaked characters, against the baseline's",
        },
    ),
    Rule(
        "max_new_leaks",
        Value.COUNT,
        "Most gold spans that may leak now but did not in the baseline.",
        measure="gold spans that newly leak",
    ),
    Rule(
        "among",
        Value.CHOICE,
        "Leakage is a share of all documents (the default), or of those with an identifier.",
        label="Leakage among",
        choices=AMONG,
        task="redaction",
    ),
    Rule(
        "task",
        Value.CHOICE,
        "Recall counts fully masked spans (redaction) or exact ones (extraction). The default is "
        "the run's task.",
        label="Task",
        choices=TASKS,
    ),
)
RULES = {rule.key: rule for rule in _TABLE}
RULE_OF_CHECK = {check: rule for rule in _TABLE for check in (rule.key, *rule.extra_checks)}

# A key that contains one of these words is refused with an explanation.
MISLEADING_MEASURES = {
    "accuracy": "Token accuracy cannot be gated on: most tokens are outside any entity, so a model "
    "that finds nothing still scores high. Use max_leakage, or min_f1 for extraction.",
    "overlap": "Overlap cannot be gated on: it credits one masked digit of an identifier as a "
    "find. Use min_recall, which counts fully masked spans, or exact ones for extraction.",
}
_SCOPED = "scoped"
_FILTERS = ("identifier", "gold_type", "language", "where")


@dataclass(frozen=True)
class Rules:
    """The rules that a user has set.

    Attributes
    ----------
    settings : mapping
        The value of each rule that is set. A rule with `per` has a mapping of limits.
    scoped : tuple
        Further rules, each paired with the filters that select the gold it applies to.
    sources : mapping
        Where each setting came from, by its key and its language or type (or None).
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    scoped: tuple[tuple[Scope, Rules], ...] = ()
    sources: Mapping[tuple[str, str | None], str] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        """Return a rule's value. If it is not set, return a choice's default, or else None."""
        choices = RULES[key].choices
        return self.settings.get(key, choices[0] if choices else None)

    def limits(self) -> dict[str, Any]:
        """Return the settings that lead to a check, in the order of the table."""
        return {
            key: self[key]
            for key, rule in RULES.items()
            if rule.value is not Value.CHOICE and self[key] is not False
            if self[key] not in (None, {})
        }

    def source(self, key: str, name: str | None = None) -> str | None:
        """Return where the limit for this rule, and for this language or type, was set."""
        sources = {
            (rule, slice_name and slice_name.casefold()): source
            for (rule, slice_name), source in self.sources.items()
        }
        candidates = ((key, name and name.casefold()), (key, EACH), (key, None))
        return next((sources[candidate] for candidate in candidates if candidate in sources), None)

    def overridden(self, by: Rules) -> Rules:
        """Return these rules with those in `by` taking precedence. Tables of limits are merged."""
        settings = dict(self.settings)
        for key, value in by.settings.items():
            settings[key] = {**settings.get(key, {}), **value} if RULES[key].per else value
        return Rules(settings, self.scoped + by.scoped, {**self.sources, **by.sources})


def rules_from(given: Mapping[str, Any], source: str = ARGUMENTS) -> Rules:
    """Validate every key and value, so that a misspelt rule cannot pass by doing nothing."""
    settings = {key: _validated(key, value) for key, value in given.items() if key != _SCOPED}
    sources: dict[tuple[str, str | None], str] = {
        (key, name): source
        for key, value in settings.items()
        for name in (value if RULES[key].per else [None])
    }
    tables = given.get(_SCOPED, ())
    if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping) for t in tables):
        raise InputError("Write each scoped table as [[scoped]], with two brackets.")
    return Rules(settings, tuple(_scoped_rules(table, source) for table in tables), sources)


def parse_rules(content: bytes, name: str) -> Json:
    """Parse the content of a TOML rules file, without validating the rules."""
    text = decode_text(content, name)
    # The time to parse a dotted key grows with the square of its length.
    if any(line.count(".") > _MAX_DOTS_IN_A_LINE for line in text.splitlines()):
        raise InputError(
            f"{printable(name)} has a line with more than {_MAX_DOTS_IN_A_LINE:,} dots. "
            "Write one rule on each line."
        )
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{printable(name)} is not valid TOML: {printable(error)}.") from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{printable(name)} is nested too deeply, or has a number that is too long. "
            "Rules need at most three levels."
        ) from None


def read_rules(path: PathLike) -> Json:
    """Read a TOML rules file. The path of its `baseline` is relative to the file."""
    settings = parse_rules(read_bytes(path, "rules file"), str(path))
    if "baseline" in settings:
        settings["baseline"] = Path(path).parent / str(settings["baseline"])
    return settings


def expand_wildcard(limits: Mapping[str, float], present: list[str]) -> list[tuple[str, float]]:
    """List a table of limits with "*" expanded to the names `present`, in their letter case."""
    spellings = {name.casefold(): name for name in present} | {name: name for name in present}
    # If no name is present, "*" stays, so that the verdict shows there was nothing to judge.
    expanded = dict.fromkeys(present or [EACH], limits[EACH]) if EACH in limits else {}
    for name, limit in limits.items():
        if name != EACH:
            expanded[spellings.get(name, spellings.get(name.casefold(), name))] = limit
    return sorted(expanded.items())


def _validated(key: str, value: Any) -> Any:
    """Return a rule's value in its standard form, or raise an error that says what it takes."""
    if key not in RULES:
        raise InputError(_why_unknown(key))
    rule = RULES[key]
    if rule.per:
        limits = value if isinstance(value, Mapping) else {EACH: value}
        return {str(name): _validated_limit(rule, limit) for name, limit in limits.items()}
    if rule.value is Value.CHOICE:
        return validate_choice(value, rule.choices, f"choice for {key}")
    if rule.value is Value.SWITCH:
        if not isinstance(value, bool):
            raise InputError(f"{key} must be true or false.")
        return value
    return _validated_limit(rule, value)


def _validated_limit(rule: Rule, value: Any) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if rule.value is Value.COUNT:
        if not (is_number and isinstance(value, numbers.Integral) and int(value) >= 0):
            raise InputError(f"{rule.key} must be a whole number, such as 0 or 10.")
        return int(value)
    is_share = rule.value is Value.SHARE
    most, example = (1, "0.05 for 5%") if is_share else (1000, "50 documents per thousand")
    if not is_number:
        raise InputError(f"{rule.key} must be a number, such as {example}.")
    if not 0 <= value <= most:
        raise InputError(f"{rule.key} must be from 0 to {most}, such as {example}.")
    return float(value)


def _why_unknown(key: str) -> str:
    for word, reason in MISLEADING_MEASURES.items():
        if word in str(key).lower():
            return reason
    return f"There is no rule named {quoted(key)}. Choose from: {', '.join([*RULES, _SCOPED])}."


def _scoped_rules(table: Mapping[str, Any], source: str) -> tuple[Scope, Rules]:
    """Split a [[scoped]] table into its filters and its rules."""
    from evalcore.core.scope import Scope

    rules = rules_from({key: value for key, value in table.items() if key not in _FILTERS}, source)
    where, identifier = table.get("where", {}), table.get("identifier")
    if not isinstance(where, Mapping):
        raise InputError('In [[scoped]], write where = { FIELD = "VALUE" }.')
    if identifier is not None:
        validate_choice(identifier, ("direct", "quasi"), "identifier")
    scope = Scope(
        _sorted_names(table.get("language", ())),
        _sorted_names(table.get("gold_type", ())),
        identifier,
        tuple((str(name), _sorted_names(values)) for name, values in sorted(where.items())),
    )
    has_limit = any(RULES[key].value is not Value.CHOICE for key, _ in rules.sources)
    if rules.scoped or not has_limit or not scope.describe():
        raise InputError(
            f"Each [[scoped]] table needs a rule and a filter ({', '.join(_FILTERS)}), "
            "and cannot contain another such table."
        )
    return scope, rules


def _sorted_names(value: object) -> tuple[str, ...]:
    return tuple(sorted(map(str, value if isinstance(value, list | tuple) else [value])))
