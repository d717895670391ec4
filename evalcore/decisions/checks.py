"""Judge an evaluation against gate rules, with one check function for each row of `RULES`.

A rate passes if its one-sided confidence bound meets the target, and fails if the observed value
misses it. Otherwise the evidence is insufficient. Leakage has the exact binomial bound (Clopper and
Pearson, 1934), and other rates have a Bayesian bootstrap bound (Rubin, 1981). A gate passes only
if every check does, which is an intersection-union test (Berger, 1982), so the bounds need no
correction for the number of rules.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from evalcore.analysis.abstention import held_documents, released_leaks, unreviewed_errors
from evalcore.analysis.caveats import Caveat
from evalcore.analysis.contracts import accepted_band, in_review
from evalcore.analysis.extraction import automatic_documents
from evalcore.analysis.sample_size import required_sample
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.caching import cached
from evalcore.core.bounds import bisect_first, exact_upper
from evalcore.core.estimates import Breakdown, Estimate
from evalcore.core.metrics import OVER_REDACTION
from evalcore.decisions.compare import Comparison
from evalcore.decisions.rules import RULES, Rule, Rules, expand_wildcard
from evalcore.errors import InputError, Message, Spelling
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

_NO_LIMIT = Message(
    "no_limit", "A limit of 100% cannot be missed. For 1%, give 0.01, or 1 in a percent field."
)
_NO_TYPES = Message(
    "no_types",
    "The masks name no types, so exact matches cannot be counted, however many documents are "
    "added. Redact with tags such as <PERSON>, or judge the detector's offsets.",
)
# On an extraction run, the rules against a baseline count wrong documents and unmatched spans.
_BASELINE_MEASURES_IN_EXTRACTION = {
    "no_new_leaks": "newly wrong documents",
    "no_more_leaked_spans": "gold spans without an exact match, against the baseline's",
    "max_new_leaks": "gold spans that newly lack an exact match",
}


@dataclass(frozen=True)
class Check:
    """The result of one rule on one slice. Its fields are the columns of `Verdict.rules`."""

    rule: str
    slice: str | None
    measure: str
    status: str
    target: float
    observed: float | None = None
    bound: float | None = None
    support: int = 0
    more_documents: int | None = None
    scope: str | None = None
    source: str | None = None
    doubt: Message | None = None
    planned_documents: int | None = None
    minimum_documents: int | None = None

    def to_dict(self, spelling: Spelling) -> Json:
        """Return the fields, with the doubt as a sentence."""
        return vars(self) | {"doubt": self.doubt and self.doubt.worded(spelling)}

    def doubted(self, doubt: Message) -> "Check":
        """Mark the check as insufficient for this reason, unless it fails or already has one."""
        if self.status == "fail" or self.doubt:
            return self
        return replace(
            self,
            status="insufficient",
            doubt=doubt,
            more_documents=None,
            planned_documents=None,
            minimum_documents=None,
        )


@dataclass(frozen=True)
class Evidence:
    """Everything that a check function may look at.

    Attributes
    ----------
    judged : RunEvaluation
        The documents that bounds come from. If the contract was fitted, these are the holdout.
    whole : RunEvaluation
        All documents. Slices are named from these, so one with no held-out document is still shown.
    rules : Rules
        All the rules, including the choices that change how a check is made.
    baseline : RunEvaluation or None
        The run that new leaks are counted against.
    excuses_held : bool
        Whether a document that is held for a person does not count as leaking.
    """

    judged: RunEvaluation
    whole: RunEvaluation
    rules: Rules
    baseline: RunEvaluation | None = None
    excuses_held: bool = False

    @property
    def is_extraction(self) -> bool:
        """Whether the task is extraction rather than redaction."""
        return bool(self.rules["task"] == "extraction")

    @cached
    def for_task(self) -> RunEvaluation:
        """The judged documents. For extraction, predictions of preserved types count too."""
        return replace(self.judged, mode="detection") if self.is_extraction else self.judged

    def comparison(self, rule: Rule) -> Comparison:
        """Return the comparison with the baseline, which `rule` needs."""
        if self._comparison is None:
            problem = "{rule} needs a run to compare with. Give {baseline:RUN}."
            raise InputError(Message("no_baseline", problem, rule=rule.key))
        return self._comparison

    @cached
    def _comparison(self) -> Comparison | None:
        if self.baseline is None:
            return None
        # New leaks are counted and not bounded, so all documents are used and groups are ignored.
        mode = self.judged.mode
        index = self.baseline.run.index(self.whole.index.scope, allow_absent_types=True)
        return Comparison(
            replace(self.baseline, index=index, mode=mode, group_by=None),
            replace(self.whole, mode=mode, group_by=None),
        )


CheckFunction: TypeAlias = Callable[[Rule, Any, Evidence], Iterator[Check]]
CHECK_FUNCTIONS: dict[str, CheckFunction] = {}
_BASELINE_RULES = ("no_new_leaks", "no_more_leaked_spans", "no_more_leaked_chars", "max_new_leaks")


def run_checks(evidence: Evidence) -> list[Check]:
    """Check every rule that is set."""
    return [
        check
        for key, limit in evidence.rules.limits().items()
        for check in CHECK_FUNCTIONS[key](RULES[key], limit, evidence)
    ]


def run_checks_with_worst_cases(evidence: Evidence, blockers: Iterable[Caveat]) -> list[Check]:
    """Check every rule, and let a check pass only if it also passes in each blocker's worst case.

    The worst cases accumulate, and a check that stops passing is given that blocker as its doubt.
    """
    checks = run_checks(evidence)
    for blocker in blockers:
        if not _passing(checks):
            break
        still_passing = set()
        if worst_case := blocker.worst_case(evidence.judged):
            evidence = replace(evidence, judged=worst_case)
            still_passing = _passing(run_checks(evidence))
        if blocker.message.code in ("rewritten", "shown_by_text"):
            # These hide which spans leak, so a comparison with the baseline proves nothing.
            still_passing = {key for key in still_passing if key[0] not in _BASELINE_RULES}
        lost = _passing(checks) - still_passing
        checks = [
            check.doubted(blocker.message) if (check.rule, check.slice) in lost else check
            for check in checks
        ]
    return checks


def recall_by_type(
    evaluation: RunEvaluation, metric: str = "fully_masked_recall"
) -> dict[str, Estimate]:
    """Return the estimate of a recall metric for each gold type."""
    slices = evaluation.breakdown(by_type=True).slices([metric], ())
    return {type_slice.type: type_slice.estimates[metric] for type_slice in slices}


def _checks_rule(key: str) -> Callable[[CheckFunction], CheckFunction]:
    """Register the decorated function as the check for a row of `RULES`."""
    return lambda function: CHECK_FUNCTIONS.setdefault(key, function)


@_checks_rule("max_leakage")
def _check_leakage(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    estimates = _leakage_estimates(evidence, None)
    yield _leakage_check(rule, limit, estimates.get("all"), evidence)


@_checks_rule("max_leakage_per_language")
def _check_leakage_per_language(
    rule: Rule, limits: Mapping[str, float], evidence: Evidence
) -> Iterator[Check]:
    estimates = _leakage_estimates(evidence, "language")
    limits = {evidence.whole.run.language_named(name): limit for name, limit in limits.items()}
    for language, limit in expand_wildcard(limits, evidence.whole.index.languages[1]):
        check = _leakage_check(rule, limit, estimates.get(language), evidence)
        doubt = check.doubt if language in estimates else _no_gold_in(language)
        yield replace(check, slice=language, doubt=doubt)


@_checks_rule("max_held")
def _check_held(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.judged
    (held,) = judged.breakdown().document_rate(held_documents(judged))
    check = _bounded_check(rule, limit, held, judged.risk, is_binomial=not judged.group_by)
    yield check.doubted(_NO_LIMIT) if limit == 1 else check


@_checks_rule("max_unreviewed_errors")
def _check_unreviewed_errors(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.for_task
    (errors,) = judged.breakdown().unit_rate(unreviewed_errors(judged))
    estimate = errors if len(judged.index.gold) else None
    check = _bounded_check(rule, limit, estimate, judged.risk, is_binomial=True)
    yield _needing_types(check.doubted(_NO_LIMIT) if limit == 1 else check, judged)


@_checks_rule("max_over_redaction")
def _check_over_redaction(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.judged
    check = _bounded_check(rule, limit, _overall(judged, OVER_REDACTION), judged.risk)
    yield check.doubted(_NO_LIMIT) if limit == 1 else check


@_checks_rule("min_recall")
def _check_recall(rule: Rule, limits: Mapping[str, float], evidence: Evidence) -> Iterator[Check]:
    judged = evidence.for_task
    metric = "span_typed_recall" if evidence.is_extraction else "fully_masked_recall"
    estimates = recall_by_type(judged, metric)
    for gold_type, limit in expand_wildcard(limits, evidence.whole.index.gold_types):
        check = _bounded_check(rule, limit, estimates.get(gold_type), judged.risk)
        if evidence.is_extraction:
            check = _needing_types(replace(check, measure="typed exact recall"), judged)
        yield replace(check, slice=gold_type)


@_checks_rule("min_precision")
def _check_precision(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.for_task
    estimate = _overall(judged, "span_typed_precision")
    yield _needing_types(_bounded_check(rule, limit, estimate, judged.risk), judged)


@_checks_rule("min_accepted_precision")
def _check_accepted_precision(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged, metric = evidence.for_task, "span_typed_precision"
    (accepted,) = Breakdown(accepted_band(judged), judged.units).slices([metric], ())
    check = _bounded_check(rule, limit, accepted.estimates[metric], judged.risk)
    yield _needing_types(check, judged)


@_checks_rule("min_f1")
def _check_f1(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.for_task
    estimate = _overall(judged, "span_typed_f1")
    yield _needing_types(_bounded_check(rule, limit, estimate, judged.risk), judged)


@_checks_rule("max_review_load")
def _check_review_load(rule: Rule, limit: float, evidence: Evidence) -> Iterator[Check]:
    judged = evidence.for_task
    if task_of(judged) is EXTRACTION:
        reviewed = ~automatic_documents(judged)
    else:
        reviewed = in_review(judged, accepted_band(judged))
    (load,) = judged.breakdown().document_rate(reviewed)
    check = _bounded_check(rule, limit / 1000, load, judged.risk, is_binomial=not judged.group_by)
    observed, bound = (1000 * (share or 0) for share in (check.observed, check.bound))
    yield replace(check, target=limit, observed=observed, bound=bound)


@_checks_rule("no_new_leaks")
def _check_no_new_leaks(rule: Rule, _is_on: bool, evidence: Evidence) -> Iterator[Check]:
    comparison = evidence.comparison(rule)
    leaked_before, leaks_now = comparison.span_leaks
    yield _count_check(rule, rule.key, 0, len(comparison.newly_leaking), evidence)
    yield _count_check(rule, "no_more_leaked_spans", leaked_before.sum(), leaks_now.sum(), evidence)
    if leaked_before.all() and task_of(evidence.whole) is not EXTRACTION:
        # Every span leaked already, so neither check above could fail.
        yield _count_check(rule, "no_more_leaked_chars", *comparison.leaked_chars, evidence)


@_checks_rule("max_new_leaks")
def _check_max_new_leaks(rule: Rule, limit: int, evidence: Evidence) -> Iterator[Check]:
    leaked_before, leaks_now = evidence.comparison(rule).span_leaks
    yield _count_check(rule, rule.key, limit, (leaks_now & ~leaked_before).sum(), evidence)


def _passing(checks: list[Check]) -> set[tuple[str, str | None]]:
    return {(check.rule, check.slice) for check in checks if check.status == "pass"}


def _overall(evaluation: RunEvaluation, metric: str) -> Estimate:
    return evaluation.breakdown().slices([metric], ())[0].estimates[metric]


def _needing_types(check: Check, evaluation: RunEvaluation) -> Check:
    return check if evaluation.index.has_types else check.doubted(_NO_TYPES)


def _leakage_estimates(
    evidence: Evidence, field: str | None
) -> dict[str, tuple[Estimate, Estimate]]:
    """Return each slice's leakage among all units, and among those with an identifier.

    A slice without any identifier is left out.
    """
    judged = evidence.judged
    leaks = released_leaks(judged) if evidence.excuses_held else judged.outcomes.document_leaks
    breakdown = judged.breakdown(field)
    overall, among = breakdown.unit_rate(leaks), breakdown.unit_rate(leaks, judged.index.can_leak)
    return {
        name: (of_all, of_identifiers)
        for (name, _), of_all, of_identifiers in zip(breakdown.names, overall, among, strict=True)
        if of_identifiers.denominator
    }


def _leakage_check(
    rule: Rule, limit: float, estimates: tuple[Estimate, Estimate] | None, evidence: Evidence
) -> Check:
    """Check one slice's leakage. A limit that masking nothing would also meet cannot pass."""
    among_identifiers = evidence.rules["among"] == "identifiers"
    if evidence.excuses_held:
        rule = replace(rule, measure=f"{rule.measure} after holding")
    if among_identifiers:
        rule = replace(rule, measure=f"{rule.measure} where there is an identifier")
    if estimates is None:
        return _bounded_check(rule, limit, None, evidence.judged.risk)
    of_all, of_identifiers = estimates
    estimate = of_identifiers if among_identifiers else of_all
    check = _bounded_check(rule, limit, estimate, evidence.judged.risk, is_binomial=True)
    with_identifier, units = of_identifiers.denominator, estimate.denominator
    if with_identifier / units > limit:
        return check
    if with_identifier == units:
        return check.doubted(_NO_LIMIT)
    too_few = Message(
        "few_identifiers",
        "Only {holding:,} of {units:,} hold an identifier, so masking nothing would meet this "
        "target too. Judge those that hold one, with {among:identifiers}.",
        holding=with_identifier,
        units=units,
    )
    return check.doubted(too_few)


def _no_gold_in(language: str) -> Message:
    return Message(
        "no_gold_in_language",
        "No gold span counts in the language {name}, so its leakage is unknown. Leave it out with "
        "a filter ({language}), or annotate some of its documents.",
        name=language,
    )


def _count_check(rule: Rule, key: str, limit: int, count: int, evidence: Evidence) -> Check:
    """Check a count against its limit. Without any gold span, the count proves nothing."""
    index = evidence.whole.index
    support = index.size if len(index.gold) else 0
    status = "pass" if support else "insufficient"
    if count > limit:
        status = "fail"
    measure = rule.extra_checks.get(key, rule.measure)
    if task_of(evidence.whole) is EXTRACTION:
        measure = _BASELINE_MEASURES_IN_EXTRACTION[key]
    return Check(key, None, measure, status, int(limit), int(count), support=support)


def _bounded_check(
    rule: Rule, limit: float, estimate: Estimate | None, risk: float, is_binomial: bool = False
) -> Check:
    """Check a rate and its bound. `is_binomial` means that the rate counts independent units."""

    def meets_limit(rate: float) -> bool:
        return rate >= limit if rule.is_minimum else rate <= limit

    def error_rate(rate: float) -> float:
        return 1 - rate if rule.is_minimum else rate

    check = Check(rule.key, None, rule.measure, "insufficient", limit)
    units = estimate.units if estimate else 0
    errors = estimate.numerator if estimate and is_binomial else 0
    allowed = error_rate(limit)
    more = bisect_first(lambda extra: bool(exact_upper(errors, units + extra, risk) <= allowed))
    bound = estimate and (estimate.lower_bound if rule.is_minimum else estimate.upper_bound)
    if estimate is None or estimate.value is None or bound is None:
        planned = _sample_size(allowed, 0, risk)
        return replace(check, more_documents=more or None, planned_documents=planned)

    check = replace(check, observed=estimate.value, bound=bound, support=units)
    if not meets_limit(estimate.value):
        return replace(check, status="fail")
    if meets_limit(bound):
        return replace(check, status="pass")
    if more is not None and not is_binomial:
        # Adding clean documents leaves the bound on the number of errors roughly unchanged.
        more = max(more, math.ceil(units * (error_rate(bound) / allowed - 1)), 1)
    # Long documents dominate a ratio, so a sample gives the evidence of fewer equal ones.
    dilution = units / (estimate.effective_units or units)
    planned = _sample_size(allowed, error_rate(estimate.value), risk, dilution)
    return replace(
        check,
        more_documents=more,
        planned_documents=planned and max(planned, units + 1),
        minimum_documents=_sample_size(allowed, 0, risk, dilution),
    )


def _sample_size(allowed: float, error_rate: float, risk: float, dilution: float = 1) -> int | None:
    """Return the number of documents that `plan` gives for this error rate.

    Documents of unequal size carry less evidence than equal ones, so `dilution` scales the number
    up by the ratio of the real sample size to the effective one.
    """
    size = required_sample(allowed, error_rate, risk=risk)
    return None if size is None else math.ceil(size.documents * dilution)
