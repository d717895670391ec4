"""The rules of a release gate, and how each one is judged."""

import dataclasses
import math
import numbers
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalcore.analysis.caveats import Caveat
from evalcore.analysis.contracts import accepted_band, in_review
from evalcore.core.bounds import bisect_first, exact_upper
from evalcore.core.estimates import Estimate
from evalcore.core.metrics import GROUP_LEAKAGE, LEAKAGE_AMONG, OVER_REDACTION
from evalcore.core.scope import Scope
from evalcore.errors import InputError, Message, Spelling, printable, quoted, validate_choice
from evalcore.files import Json, PathLike, decode_text, read_bytes
from evalcore.run.data import RunEvaluation

TASKS = ("redaction", "extraction")
AMONG = ("documents", "identifiers")
EACH = "*"
_FILTERS = ("identifier", "gold_type", "language", "where")

_NOT_GATEABLE = {
    "accuracy": "Token accuracy cannot be gated on: most tokens are no entity, so a model that "
    "finds nothing still scores high. Use max_leakage, or min_f1 for extraction.",
    "overlap": "Overlap cannot be gated on: it credits one masked digit of an identifier as a "
    "find. Use min_recall, which counts fully masked spans, or typed exact ones for extraction.",
}


@dataclass(frozen=True)
class Rules:
    """In a table of limits, the key "*" stands for each language or gold type of the run."""

    task: str = "redaction"
    max_leakage: float | None = None
    max_leakage_per_language: Mapping[str, float] = field(default_factory=dict)
    min_recall: Mapping[str, float] = field(default_factory=dict)
    min_precision: float | None = None
    min_f1: float | None = None
    max_review_load: float | None = None  # documents per thousand
    max_over_redaction: float | None = None
    no_new_leaks: bool = False
    max_new_leaks: int | None = None  # gold spans
    among: str = "documents"  # what the leakage rate is a share of
    scoped: tuple[tuple[Scope, "Rules"], ...] = ()
    # Where each rule that is set came from, by its key and its language or type.
    sources: Mapping[tuple[str, str | None], str] = field(default_factory=dict)

    def source(self, rule: str, name: str | None = None) -> str | None:
        named = {(key, of and of.casefold()): source for (key, of), source in self.sources.items()}
        keys = ((rule, name and name.casefold()), (rule, EACH), (rule, None))
        return next((named[key] for key in keys if key in named), None)

    def overridden(self, by: "Rules") -> "Rules":
        """These rules, with those that `by` sets in their place. Tables are merged."""
        changes: Json = {key: getattr(by, key) for key, _ in by.sources}
        for key, value in changes.items():
            if isinstance(value, Mapping):
                changes[key] = {**getattr(self, key), **value}
        changes["scoped"] = self.scoped + by.scoped
        return dataclasses.replace(self, **changes, sources={**self.sources, **by.sources})


def rules_from(settings: Mapping[str, Any], source: str = "the arguments") -> Rules:
    """Check every key and value: a misspelt rule must never pass by doing nothing."""
    checked = {key: _checked(key, value, source) for key, value in settings.items()}
    sources = {
        (key, name): source
        for key, value in checked.items()
        for name in (value if isinstance(value, Mapping) else [None])
    }
    return Rules(**checked, sources=sources)


def _checked(key: str, value: Any, source: str) -> Any:
    known = [rule.name for rule in dataclasses.fields(Rules) if rule.name != "sources"]
    if key not in known:
        reasons = [reason for word, reason in _NOT_GATEABLE.items() if word in str(key).lower()]
        raise InputError(
            next(iter(reasons), f"{quoted(key)} is no rule. Choose from: {', '.join(known)}.")
        )
    if key in ("task", "among"):
        return validate_choice(value, TASKS if key == "task" else AMONG, f"choice for {key}")
    if key == "no_new_leaks":
        if not isinstance(value, bool):
            raise InputError("no_new_leaks must be true or false.")
        return value
    if key == "max_new_leaks":
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 0:
            raise InputError("max_new_leaks must be a number of gold spans, such as 0 or 10.")
        return int(value)
    if key == "scoped":
        if not (isinstance(value, list | tuple) and all(isinstance(of, Mapping) for of in value)):
            raise InputError("Write each scoped table as [[scoped]], with two brackets.")
        return tuple(_scoped(table, source) for table in value)
    if key in ("max_leakage_per_language", "min_recall"):
        limits = value if isinstance(value, Mapping) else {EACH: value}
        return {str(name): _limit(key, limit) for name, limit in limits.items()}
    return _limit(key, value)


def _scoped(table: Mapping[str, Any], source: str) -> tuple[Scope, Rules]:
    def names(value: object) -> tuple[str, ...]:
        return tuple(sorted(map(str, value if isinstance(value, list | tuple) else [value])))

    rules = rules_from({key: of for key, of in table.items() if key not in _FILTERS}, source)
    where, identifier = table.get("where", {}), table.get("identifier")
    if not isinstance(where, Mapping):
        raise InputError('In [[scoped]], write where = { FIELD = "VALUE" }.')
    scope = Scope(
        names(table.get("language", ())),
        names(table.get("gold_type", ())),
        None
        if identifier is None
        else validate_choice(identifier, ("direct", "quasi"), "identifier"),
        tuple((str(name), names(values)) for name, values in sorted(where.items())),
    )
    limits = {key for key, _ in rules.sources} - {"task", "among"}
    if rules.scoped or not limits or not scope.describe():
        raise InputError(
            f"Each [[scoped]] table needs a rule and a filter ({', '.join(_FILTERS)}), "
            "and holds no other such table."
        )
    return scope, rules


def parse_rules(content: bytes, name: str) -> Json:
    try:
        return tomllib.loads(decode_text(content, name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{printable(name)} is not valid TOML: {printable(error)}.") from None


def read_rules(path: PathLike) -> Json:
    """A `baseline` in the file is relative to the file."""
    settings = parse_rules(read_bytes(path, "rules file"), str(path))
    if "baseline" in settings:
        settings["baseline"] = Path(path).parent / str(settings["baseline"])
    return settings


def _limit(key: str, value: Any) -> float:
    most, example = (1000, "50 documents per thousand") if "load" in key else (1, "0.05 for 5%")
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number:
        raise InputError(f"{key} must be a number, such as {example}.")
    if not 0 <= value <= most:
        raise InputError(f"{key} must be from 0 to {most}, such as {example}.")
    return float(value)


_NO_LIMIT = Message(
    "no_limit", "A limit of 100% cannot be missed. For 1%, give 0.01, or 1 in a percent field."
)
_NO_TYPES = Message(
    "no_types",
    "The masks name no types, so there are no typed figures, however many documents are added. "
    "Deliver tags such as <PERSON>, or judge the detector's offsets.",
)


@dataclass(frozen=True)
class Check:
    """One rule on one slice. `more_documents` is how many clean ones would make it pass."""

    rule: str
    slice: str | None
    measure: str
    status: str
    target: float
    observed: float | None = None
    bound: float | None = None  # one-sided
    support: int = 0  # documents, or groups
    more_documents: int | None = None
    scope: str | None = None  # the filters of its [[scoped]] table
    source: str | None = None
    doubt: Message | None = None  # why more documents like these would not make it pass

    def to_dict(self, spelling: Spelling) -> Json:
        return vars(self) | {"doubt": self.doubt and self.doubt.worded(spelling)}

    def doubted(self, doubt: Message) -> "Check":
        if self.status == "fail" or self.doubt:
            return self
        return dataclasses.replace(self, status="insufficient", more_documents=None, doubt=doubt)


def cautiously(
    judge: Callable[[RunEvaluation], list[Check]],
    evaluation: RunEvaluation,
    doubts: Iterable[Caveat],
) -> list[Check]:
    """The checks, of which only those pass that pass under each cautious reading, added in turn."""
    checks = judge(evaluation)
    for doubt in doubts:
        if not any(check.status == "pass" for check in checks):
            break
        cautious = doubt.worst_case(evaluation)
        passes = {
            (c.rule, c.slice) for c in (judge(cautious) if cautious else ()) if c.status == "pass"
        }
        checks = [
            c.doubted(doubt.message)
            if c.status == "pass" and (c.rule, c.slice) not in passes
            else c
            for c in checks
        ]
        evaluation = cautious or evaluation
    return checks


def bounded_checks(
    evaluation: RunEvaluation, whole: RunEvaluation, rules: Rules
) -> Iterator[Check]:
    """Slices are named from the `whole` run, so one that is not held out still gets its row."""
    if rules.max_leakage is not None:
        yield from _leakage(evaluation, rules, None, [("all", rules.max_leakage)])
    if limits := expand_wildcard(rules.max_leakage_per_language, whole.index.languages[1]):
        yield from _leakage(evaluation, rules, "language", limits)
    if rules.max_over_redaction is not None:
        estimate = _overall(evaluation, OVER_REDACTION)
        names = ("max_over_redaction", None, "over-redaction")
        check = _check(*names, rules.max_over_redaction, estimate, evaluation.risk)
        yield check.doubted(_NO_LIMIT) if rules.max_over_redaction == 1 else check

    # An extractor's output counts whether or not a redaction policy would mask it.
    extracting = rules.task == "extraction"
    judged = dataclasses.replace(evaluation, mode="detection") if extracting else evaluation

    def typed(check: Check) -> Check:
        return check if judged.index.has_types else check.doubted(_NO_TYPES)

    if limits := expand_wildcard(rules.min_recall, whole.index.gold_types):
        measure = "typed exact recall" if extracting else "fully masked recall"
        found = recall_by_type(judged, "span_typed_recall" if extracting else "fully_masked_recall")
        for name, limit in limits:
            check = _check("min_recall", name, measure, limit, found.get(name), judged.risk)
            yield typed(check) if extracting else check
    for rule, metric, measure, least in (
        ("min_precision", "span_typed_precision", "typed precision", rules.min_precision),
        ("min_f1", "span_typed_f1", "typed F1", rules.min_f1),
    ):
        if least is not None:
            yield typed(_check(rule, None, measure, least, _overall(judged, metric), judged.risk))
    if rules.max_review_load is not None:
        yield _review_load(judged, rules.max_review_load)


def recall_by_type(
    evaluation: RunEvaluation, metric: str = "fully_masked_recall"
) -> dict[str, Estimate]:
    slices = evaluation.breakdown(by_type=True).slices([metric], ())
    return {of.type: of.estimates[metric] for of in slices}


def expand_wildcard(limits: Mapping[str, float], present: list[str]) -> list[tuple[str, float]]:
    """A table of limits, with "*" spelled out and names in the run's letter case."""
    spelt = {name.casefold(): name for name in present} | {name: name for name in present}
    named = {spelt.get(n, spelt.get(n.casefold(), n)): v for n, v in limits.items() if n != EACH}
    # With nothing to apply it to, "*" is itself an empty slice.
    every = dict.fromkeys(present or [EACH], limits[EACH]) if EACH in limits else {}
    return sorted((every | named).items())


def _overall(evaluation: RunEvaluation, metric: str) -> Estimate:
    return evaluation.breakdown().slices([metric], ())[0].estimates[metric]


def _leakage(
    evaluation: RunEvaluation, rules: Rules, field: str | None, limits: list[tuple[str, float]]
) -> Iterator[Check]:
    among = rules.among == "identifiers"
    rule = "max_leakage_per_language" if field else "max_leakage"
    measure = "leakage where there is an identifier" if among else "leakage"
    slices = evaluation.breakdown(field).slices([GROUP_LEAKAGE, LEAKAGE_AMONG], ())
    found = {of.group: of.estimates for of in slices if of.estimates[LEAKAGE_AMONG].denominator}
    for name, limit in limits:
        if name not in found:
            check = _check(rule, field and name, measure, limit, None, evaluation.risk)
            yield dataclasses.replace(check, doubt=_no_gold(name)) if field else check
            continue
        estimate = found[name][LEAKAGE_AMONG if among else GROUP_LEAKAGE]
        check = _check(rule, field and name, measure, limit, estimate, evaluation.risk, exact=True)
        holding = found[name][LEAKAGE_AMONG].denominator
        says_nothing = holding / estimate.denominator <= limit
        yield (
            check.doubted(_needs_no_model(holding, estimate.denominator)) if says_nothing else check
        )


def _no_gold(language: str) -> Message:
    return Message(
        "no_gold_in_language",
        "No gold span counts in the language {name}, so nothing is known of it. Leave it out with "
        "a filter ({language}), or annotate some.",
        name=language,
    )


def _needs_no_model(holding: int, units: int) -> Message:
    if holding == units:
        return _NO_LIMIT
    return Message(
        "few_identifiers",
        "Only {holding:,} of {units:,} hold an identifier, so masking nothing would meet this "
        "target too. Judge those that hold one, with {among:identifiers}.",
        holding=holding,
        units=units,
    )


def _review_load(evaluation: RunEvaluation, limit: float) -> Check:
    (load,) = evaluation.breakdown().document_rate(in_review(evaluation, accepted_band(evaluation)))
    names = ("max_review_load", None, "documents per thousand in review")
    check = _check(*names, limit / 1000, load, evaluation.risk, exact=not evaluation.group_by)
    observed, bound = (1000 * (share or 0) for share in (check.observed, check.bound))
    return dataclasses.replace(check, target=limit, observed=observed, bound=bound)


def _check(
    rule: str,
    name: str | None,
    measure: str,
    limit: float,
    of: Estimate | None,
    risk: float,
    exact: bool = False,
) -> Check:
    """`exact` says that the estimate counts independent units."""
    at_most = rule.startswith("max")
    allowed, units = limit if at_most else 1 - limit, of.units if of else 0
    errors = of.numerator if of and exact else 0
    more = bisect_first(lambda extra: bool(exact_upper(errors, units + extra, risk) <= allowed))
    bound = of and (of.upper_bound if at_most else of.lower_bound)
    if of is None or of.value is None or bound is None:
        return Check(rule, name, measure, "insufficient", limit, more_documents=more or None)
    if of.value > limit if at_most else of.value < limit:
        return Check(rule, name, measure, "fail", limit, of.value, bound, units)
    if bound <= limit if at_most else bound >= limit:
        return Check(rule, name, measure, "pass", limit, of.value, bound, units)
    if more is not None and not exact:
        # Clean documents leave the bound on the number of errors about where it is.
        more = max(more, math.ceil(units * ((bound if at_most else 1 - bound) / allowed - 1)), 1)
    return Check(rule, name, measure, "insufficient", limit, of.value, bound, units, more)
