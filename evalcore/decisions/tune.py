"""Choose the highest thresholds that provably meet a target for leakage or recall."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from evalcore.analysis import certificate as holdout
from evalcore.analysis.caveats import Severity, list_caveats
from evalcore.analysis.certificate import fitting_half, judging_half
from evalcore.analysis.contracts import review_band
from evalcore.analysis.curves import sweep
from evalcore.analysis.json_report import headline
from evalcore.analysis.leaks import leaks_by_type
from evalcore.arrays import Floats, distinct, positions
from evalcore.caching import cached
from evalcore.core.bounds import bisect_first
from evalcore.decisions.checks import (
    Check,
    Evidence,
    recall_by_type,
    run_checks,
    run_checks_with_worst_cases,
)
from evalcore.decisions.context import Context, context_of
from evalcore.decisions.result import Result
from evalcore.decisions.rules import EACH, Rules, expand_wildcard, rules_from
from evalcore.decisions.thresholds import Target, search_ladder, with_accept
from evalcore.decisions.tune_summary import summarise_tuning
from evalcore.display import Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, as_keyword, listing
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.contract import Certificate, Contract, with_certificate
from evalcore.run.data import RunEvaluation

# The cover scores of each language that must meet the target, or of all documents under None.
Strata = dict[str | None, Floats]


@dataclass(frozen=True, repr=False)
class Tuning(Result):
    """The result of `tune`.

    Attributes
    ----------
    status : {"certified", "unreachable", "insufficient"}
        Whether a threshold was certified, none meets the target, or the evidence is too weak.
    contract : Contract or None
        The contract with the certified thresholds and their certificate, if there is one.
    """

    _documented = ("status", "contract", "threshold", "to_dict")

    status: str
    contract: Contract | None
    _context: Context = field(compare=False)
    _checks: list[Check] = field(compare=False)

    @property
    def threshold(self) -> float | None:
        """The certified default threshold, or None."""
        return self.contract.threshold if self.contract else None

    def to_dict(self) -> Json:
        """Return the object that `evalcore tune --json` prints."""
        return self.worded(as_flag)

    def worded(self, spelling: Spelling) -> Json:
        """Return the tuning's JSON, with options spelled as flags, keywords or controls."""
        return {
            "status": self.status,
            "threshold": self.threshold,
            **self._context.to_dict(spelling),
            "rules": [check.to_dict(spelling) for check in self._checks],
            "contract": self.contract.to_dict() if self.contract else None,
        }

    def summary(self, spelling: Spelling = as_flag) -> Summary:
        return summarise_tuning(self.worded(spelling), spelling)

    def _summary(self) -> Summary:
        return self.summary(as_keyword)


def tune(
    run: Run | Evaluation | PathLike,
    max_leakage: float | None = None,
    *,
    min_recall: float | Mapping[str, float] | None = None,
    among: str = "documents",
    confidence: float = 0.95,
    per_language: bool = False,
    per_type: bool = False,
    group_by: str | None = None,
    min_precision: float | None = None,
    max_review_load: float | None = None,
) -> Tuning:
    """Find the highest threshold that provably meets a target for leakage or recall.

    The guarantee covers future documents drawn from the same distribution. The threshold is an
    order statistic of the documents' highest safe thresholds (Wilks, 1941), which is equivalent to
    fixed-sequence testing with exact binomial tests (Angelopoulos et al., 2021).

    Parameters
    ----------
    run : Run, Evaluation or path
        The run to tune. An evaluation brings its own policy, calibrator, mode and filters.
    max_leakage : float, optional
        The largest share of documents that may leak, such as 0.05.
    min_recall : float or mapping, optional
        The lowest fully masked recall of each gold type, or of the types in the mapping. Give
        this, `max_leakage` or both.
    among : {"documents", "identifiers"}, default "documents"
        Whether leakage is a share of all documents or of those with an identifier.
    confidence : float, default 0.95
        The confidence of the one-sided bounds.
    per_language : bool, default False
        Whether `max_leakage` must hold in every language.
    per_type : bool, default False
        Whether to search for a threshold for each type on half of the documents, and certify them
        on the other half.
    group_by : str, optional
        A metadata field, such as a patient, whose groups are counted instead of documents.
    min_precision, max_review_load : float, optional
        Also set a review threshold that reaches this precision, or that sends at most this many
        documents per thousand to review. It is not certified.

    Returns
    -------
    Tuning
        The certified contract, or the reason why there is none.

    Examples
    --------
    >>> tuning = evalcore.tune(evalcore.demo_run(), 0.05)
    >>> tuning.status
    'certified'
    >>> tuning.contract.certificate.bound <= 0.05
    True
    """
    claim = _claim(max_leakage, min_recall, among, per_language)
    if not 0.5 <= confidence < 1:
        problem = "{confidence} must be at least 0.5 and below 1, such as 0.95."
        raise InputError(Message("out_of_range", problem))
    given = as_evaluation(run, group_by)
    if not len(given.index.gold):
        raise InputError("No gold span counts here, so no threshold could leak. Check the gold.")
    whole = holdout.grouped_as_fitted(_at_threshold_zero(given))
    whole = holdout.at_confidence(whole, 1 - confidence)
    judged = judging_half(whole) if per_type else holdout.held_out(whole)
    target = Target(max_leakage or 1.0, 1 - whole.risk, per_language, among == "identifiers")
    search = _Search(whole, judged, target, claim, confidence, per_type)
    outcome = search.run()

    contract, remarks = with_accept(judged.under(outcome.contract), min_precision, max_review_load)
    notes = [*outcome.notes, *(Message("accept", "{text}", text=text) for text in remarks)]
    facts: Json = {
        "type_thresholds": {},
        "max_leakage": max_leakage,
        "min_recall": claim["min_recall"] or None,
        "among": among,
        "confidence": confidence,
        "per_language": per_language,
        "per_type": per_type,
        "documents": whole.index.size,
        "documents_judged": judged.index.size,
        "floor": search.lowest_leakage,
        **dict.fromkeys(("bound", "documents_needed", "cost", "review", "accept", "reachable")),
        **outcome.facts,
    }
    is_certified = outcome.status == "certified"
    if is_certified or contract.accept is not None:
        facts.update(accept=contract.accept, review=review_band(judged.under(contract)))
    if not is_certified:
        facts["reachable"] = search.reachable_targets()
    context = context_of(whole.under(contract), facts, notes)
    return Tuning(outcome.status, contract if is_certified else None, context, outcome.checks)


@dataclass(frozen=True)
class _Outcome:
    """What a search found. Unless it is certified, its contract has every threshold at 0."""

    status: str
    contract: Contract
    checks: list[Check]
    facts: Json = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)


@dataclass(frozen=True)
class _NestedContracts:
    """A sequence of contracts in which each masks no more than the one before it."""

    contract_at: Callable[[float], Contract]
    levels: Floats  # These rise, and every distinct contract is at one of them.
    cover: Floats  # This is the highest level at which each document does not leak.


@dataclass(frozen=True)
class _Search:
    """The search for a contract that can be certified.

    `whole` has all documents and `judged` those that the bound comes from, both at threshold 0.
    `claim` is what must be certified, written as gate rules.
    """

    whole: RunEvaluation
    judged: RunEvaluation
    target: Target
    claim: Rules
    confidence: float
    per_type: bool

    def run(self) -> _Outcome:
        """Check that threshold 0 can be certified, then raise it as far as the target allows."""
        target, at_zero = self.target, self.whole.contract
        checks = self._checks(at_zero)
        recall_fails = any(
            check.rule == "min_recall" and check.status == "fail" for check in checks
        )
        if recall_fails or self.lowest_leakage["leakage_rate"] > target.max_leakage:
            return _Outcome("unreachable", at_zero, checks)
        highest = min(map(target.highest_threshold, self._judged_strata.values()))
        if target.max_leakage < 1 and highest == -np.inf:
            shortfall = _shortfall(target, self._all_strata, self._judged_strata)
            return _Outcome("insufficient", at_zero, checks, shortfall)
        if not _are_met(checks):
            return _Outcome("insufficient", at_zero, checks)
        return self._raise_thresholds()

    @cached
    def lowest_leakage(self) -> Json:
        """The leakage at threshold 0, in the stratum where it is worst."""
        evaluation, strata = self.whole, self._all_strata
        worst = max(strata, key=lambda name: _lowest_leakage_rate(strata[name]))
        if worst is not None:
            language, languages = evaluation.index.languages
            evaluation = evaluation.only(language == languages.index(worst))
        by_type = leaks_by_type(evaluation, evaluation.at_threshold_zero)
        documents_by_type = zip(by_type["type"], by_type["documents"].tolist(), strict=True)
        return {
            "leakage_rate": _lowest_leakage_rate(strata[worst]),
            "leaking": _leaking(strata[worst]),
            "units": len(strata[worst]),
            "language": worst,
            "documents_by_type": dict(documents_by_type),
        }

    def reachable_targets(self) -> Json:
        """Return the strictest targets that threshold 0 certifies, rounded to stay certifiable."""
        target, judged = self.target, self.judged
        rates = [
            target.bound(_leaking(cover), len(cover)) for cover in self._judged_strata.values()
        ]
        rates += map(_lowest_leakage_rate, self._all_strata.values())
        lowest = math.floor(1000 * max(rates) + 1) / 1000
        settings: Json = {"among": self.claim["among"]}
        if target.per_language:
            settings["max_leakage_per_language"] = {EACH: lowest}
        else:
            settings["max_leakage"] = lowest
        blockers = list_caveats(judged, Severity.BLOCKER)
        checks = run_checks_with_worst_cases(Evidence(judged, judged, Rules(settings)), blockers)
        recall = {
            name: math.floor(1000 * (estimate.lower_bound or 0)) / 1000
            for name, estimate in recall_by_type(judged).items()
        }
        best_first = sorted(recall, key=lambda name: -recall[name])
        return {
            "max_leakage": lowest if lowest < 1 and _are_met(checks) else None,
            "min_recall": {name: recall[name] for name in best_first if recall[name]},
        }

    @cached
    def _all_strata(self) -> Strata:
        return self.target.strata(self.whole, sweep(self.whole).cover_scores)

    @cached
    def _judged_strata(self) -> Strata:
        # A language that is missing from the holdout has no evidence, so it certifies nothing.
        empty = {name: np.empty(0) for name in self._all_strata}
        return empty | self.target.strata(self.judged, sweep(self.judged).cover_scores)

    def _checks(self, contract: Contract) -> list[Check]:
        judged = self.judged if contract is self.judged.contract else self.judged.under(contract)
        blockers = list_caveats(self.judged, Severity.BLOCKER)
        return run_checks_with_worst_cases(Evidence(judged, self.whole, self.claim), blockers)

    def _raise_thresholds(self) -> _Outcome:
        """Certify the highest thresholds, and record what they save compared with lower ones."""
        whole, judged = self.whole, self.judged
        unscored_types = _types_without_scores(whole)
        contract = self._highest_certifiable(_single_threshold_contracts(judged, unscored_types))
        compared = {"at_zero": whole.contract}
        if self.per_type:
            compared["single_threshold"] = contract
            contract = self._highest_certifiable(_per_type_contracts(whole, judged, unscored_types))
        checks = self._checks(contract)
        if not _are_met(checks):
            return _Outcome("insufficient", whole.contract, checks)
        if self.per_type:
            contract = holdout.marked_as_fitted(whole, contract)
        tuned = judged.under(contract)
        certificate = self._certificate(tuned)
        contract = with_certificate(tuned.contract, certificate, holdout.origin_of(whole))
        compared["tuned"] = contract
        facts = {
            "type_thresholds": dict(contract.type_thresholds),
            "bound": certificate.bound,
            "cost": {name: headline(judged.under(each)) for name, each in compared.items()},
        }
        notes = [_no_scores(whole, unscored_types)] if unscored_types else []
        return _Outcome("certified", contract, checks, facts, notes)

    def _highest_certifiable(self, contracts: _NestedContracts) -> Contract:
        """Return the last contract in the sequence that meets the leakage and recall targets."""
        levels, target = contracts.levels, self.target
        if target.max_leakage < 1:
            strata = target.strata(self.judged, contracts.cover).values()
            levels = levels[levels <= min(map(target.highest_threshold, strata))]
        recall_rules = Rules({"min_recall": self.claim["min_recall"]})

        def misses_recall(position: int) -> bool:
            judged = self.judged.under(contracts.contract_at(float(levels[position])))
            checks = run_checks(Evidence(judged, self.whole, recall_rules))
            return any(check.status != "pass" for check in checks)

        too_high = bisect_first(misses_recall, len(levels) - 1) if recall_rules.limits() else None
        position = -1 if too_high is None else max(too_high - 1, 0)
        return contracts.contract_at(float(levels[position]))

    def _certificate(self, tuned: RunEvaluation) -> Certificate:
        """Record the claim, with the evidence of the stratum whose bound is weakest."""
        target, whole = self.target, self.whole
        cover = np.where(tuned.outcomes.document_leaks, -np.inf, np.inf)
        counts = [(_leaking(part), len(part)) for part in target.strata(tuned, cover).values()]
        leaking, units = max(counts, key=lambda count: target.bound(*count))
        min_recall = expand_wildcard(self.claim["min_recall"] or {}, whole.index.gold_types)
        return Certificate(
            max_leakage=float(target.max_leakage) if target.max_leakage < 1 else None,
            confidence=float(self.confidence),
            bound=target.bound(leaking, units),
            units=units,
            leaking=leaking,
            mode=whole.mode,
            per_language=target.per_language,
            group_by=whole.group_by,
            scope=whole.index.scope.describe(),
            settings="",
            among="identifiers" if target.among_identifiers else None,
            min_recall=dict(min_recall) or None,
        )


def _claim(
    max_leakage: float | None,
    min_recall: float | Mapping[str, float] | None,
    among: str,
    per_language: bool,
) -> Rules:
    """Validate the targets, and return them as gate rules."""
    settings: Json = {"among": among} | ({} if min_recall is None else {"min_recall": min_recall})
    if max_leakage is not None:
        if not 0 < max_leakage < 1:
            problem = "{max_leakage} must be above 0 and below 1, such as 0.05 for 5%."
            raise InputError(Message("out_of_range", problem))
        settings["max_leakage_per_language" if per_language else "max_leakage"] = max_leakage
    elif per_language or not min_recall:
        what = (
            "{per_language} needs {max_leakage}."
            if min_recall
            else "Give {max_leakage} or {min_recall}."
        )
        raise InputError(Message("no_target", f"There is no target to certify. {what}"))
    return rules_from(settings)


def _at_threshold_zero(given: RunEvaluation) -> RunEvaluation:
    """Reset the thresholds and the certificate, and use the label map of the run's figures."""
    cleared: Json = {"threshold": 0.0, "type_thresholds": {}, "certificate": None, "tuned_on": None}
    return given.under(given.contract.replace(**cleared, label_map=given.run.contract.label_map))


def _are_met(checks: list[Check]) -> bool:
    """Return whether recall passes and nothing is in doubt. `Target` bounds the leakage itself."""
    return all(
        check.status == "pass" if check.rule == "min_recall" else not check.doubt
        for check in checks
    )


def _types_without_scores(evaluation: RunEvaluation) -> list[str]:
    """Return the types with unscored predictions, for which no threshold can be tested."""
    index = evaluation.index
    unscored = np.isnan(index.score) & evaluation.outcomes.active
    return [index.types[code] for code in distinct(index.predicted_type[unscored])]


def _no_scores(evaluation: RunEvaluation, types: list[str]) -> Message:
    """Explain why these types keep a threshold of 0."""
    if "members" in evaluation.run.manifest or evaluation.run.tables.is_redacted_text:
        explanation = "An ensemble or a redacted text has no scores, so it is certified as it is."
        return Message("no_scores", explanation)
    return Message(
        "no_scores",
        "Predictions of {types} have no score, so their threshold stays at 0. If the file holds "
        "scores under another name, give it with {field:score=NAME}.",
        types=listing(types),
    )


def _single_threshold_contracts(
    judged: RunEvaluation, unscored_types: list[str]
) -> _NestedContracts:
    """Return the contracts with one threshold for every type that has scores."""
    index = judged.index
    is_unscored = np.isin(index.predicted_type, positions(unscored_types, index.types))
    if not (judged.outcomes.active & ~is_unscored).any():
        return _NestedContracts(lambda _: judged.contract, np.zeros(1), sweep(judged).cover_scores)
    base = judged.contract.replace(type_thresholds=dict.fromkeys(unscored_types, 0.0))
    swept = sweep(judged.under(base))
    return _NestedContracts(
        lambda threshold: base.replace(threshold=threshold), swept.thresholds, swept.cover_scores
    )


def _per_type_contracts(
    whole: RunEvaluation, judged: RunEvaluation, unscored_types: list[str]
) -> _NestedContracts:
    """Return the contracts along a ladder of per-type thresholds, found on the fitting half."""
    ladder = search_ladder(
        fitting_half(whole),
        [name for name in whole.index.predicted_types if name not in unscored_types],
    )
    return _NestedContracts(
        lambda height: whole.contract.replace(type_thresholds=ladder.thresholds_at(height)),
        np.arange(1.0 + sum(len(heights) for _, heights in ladder.rungs.values())),
        ladder.cover_heights(judged),
    )


def _leaking(cover_scores: Floats) -> int:
    """Count the documents or groups that leak even at threshold 0."""
    return int((cover_scores < 0).sum())


def _lowest_leakage_rate(cover_scores: Floats) -> float:
    return _leaking(cover_scores) / len(cover_scores) if len(cover_scores) else 0.0


def _shortfall(target: Target, all_strata: Strata, judged: Strata) -> Json:
    """Estimate the corpus size needed by the stratum that is furthest from being certified."""
    needs: dict[str | None, float] = {}
    for name, sample in judged.items():
        if target.highest_threshold(sample) == -np.inf:
            rate = _lowest_leakage_rate(sample)
            if rate >= target.max_leakage:
                rate = _lowest_leakage_rate(all_strata[name])
            needed = max(target.units_needed(rate) or np.inf, len(sample) + 1)
            was_halved = any(len(judged[other]) < len(all_strata[other]) for other in judged)
            needs[name] = max(needed * (2 if was_halved else 1), len(all_strata[name]) + 1)
    neediest = max(needs, key=needs.__getitem__)
    return {
        "documents_needed": int(needs[neediest]) if needs[neediest] < np.inf else None,
        "short": {"language": neediest, "units": len(all_strata[neediest])},
    }
