"""Search for a contract that can be certified, and explain why there is none.

`Search` raises the thresholds. `AbstentionSearch` keeps them, and applies the same method to the
level above which documents go to a person.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from evalcore.analysis import certificate as holdout
from evalcore.analysis.abstention import (
    Abstention,
    holding,
    released_leaks,
    reviewing,
    unreviewed_errors,
)
from evalcore.analysis.caveats import Severity, list_caveats
from evalcore.analysis.certificate import fitting_half
from evalcore.analysis.curves import sweep
from evalcore.analysis.json_report import headline
from evalcore.analysis.leaks import leaks_by_type
from evalcore.analysis.sample_size import required_sample
from evalcore.arrays import Floats, Mask, distinct, positions
from evalcore.caching import cached
from evalcore.core.bounds import bisect_first
from evalcore.core.contract import named_level
from evalcore.decisions.checks import (
    Check,
    Evidence,
    recall_by_type,
    run_checks,
    run_checks_with_worst_cases,
)
from evalcore.decisions.rules import EACH, Rules, expand_wildcard
from evalcore.decisions.thresholds import Target, search_ladder
from evalcore.errors import Message, listing
from evalcore.files import Json
from evalcore.run.contract import Certificate, Contract, with_certificate
from evalcore.run.data import RunEvaluation

# The cover scores of each language that must meet the target, or of all documents under None.
Strata = dict[str | None, Floats]


@dataclass(frozen=True)
class Outcome:
    """What a search found. Unless it is certified, its contract is the most cautious one."""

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
class Search:
    """The search for a contract that can be certified.

    `whole` has all documents and `judged` those that the bound comes from, both under the most
    cautious contract. `claim` is what must be certified, written as gate rules.
    """

    whole: RunEvaluation
    judged: RunEvaluation
    target: Target
    claim: Rules
    confidence: float
    per_type: bool
    lowest_accept: float = 0.0  # A certified review threshold is never set below this.

    def run(self) -> Outcome:
        """Check that the most cautious contract can be certified, then relax it to the target."""
        target, cautious = self.target, self.whole.contract
        checks = self._checks(cautious)
        recall_fails = any(
            check.rule == "min_recall" and check.status == "fail" for check in checks
        )
        if recall_fails or self.lowest_leakage["leakage_rate"] > target.max_leakage:
            return Outcome("unreachable", cautious, checks)
        highest = min(map(target.highest_threshold, self._judged_strata.values()))
        if target.max_leakage < 1 and highest == -np.inf:
            shortfall = _shortfall(target, self._all_strata, self._judged_strata)
            return Outcome("insufficient", cautious, checks, shortfall)
        if not _are_met(checks):
            return Outcome("insufficient", cautious, checks)
        return self._relax()

    @cached
    def lowest_leakage(self) -> Json:
        """The leakage under the most cautious contract, in the stratum where it is worst."""
        evaluation, strata = self.whole, self._all_strata
        worst = max(strata, key=lambda name: _lowest_leakage_rate(strata[name]))
        if worst is not None:
            language, languages = evaluation.index.languages
            evaluation = evaluation.only(language == languages.index(worst))
        return {
            "leakage_rate": _lowest_leakage_rate(strata[worst]),
            "leaking": _leaking(strata[worst]),
            "units": len(strata[worst]),
            "language": worst,
            "documents_by_type": self._leaking_documents_by_type(evaluation),
        }

    def reachable_targets(self) -> Json:
        """Return the strictest targets that can be certified, rounded so that they still can."""
        target = self.target
        rates = [
            target.bound(_leaking(cover), len(cover)) for cover in self._judged_strata.values()
        ]
        rates += map(_lowest_leakage_rate, self._all_strata.values())
        lowest = math.floor(1000 * max(rates) + 1) / 1000
        key = next(key for key in (*self.claim.limits(), "max_leakage") if key != "min_recall")
        limit = {EACH: lowest} if target.per_language else lowest
        rules = Rules({"among": self.claim["among"], "task": self.claim["task"], key: limit})
        is_reachable = lowest < 1 and _are_met(self._checks(self.judged.contract, rules))
        name = key.removesuffix("_per_language")
        return {
            "max_leakage": None,
            name: lowest if is_reachable else None,
            "min_recall": self._reachable_recall(),
        }

    def _reachable_recall(self) -> dict[str, float]:
        recall = {
            name: math.floor(1000 * (estimate.lower_bound or 0)) / 1000
            for name, estimate in recall_by_type(self.judged).items()
        }
        best_first = sorted(recall, key=lambda name: -recall[name])
        return {name: recall[name] for name in best_first if recall[name]}

    def _leaking_documents_by_type(self, evaluation: RunEvaluation) -> dict[str, int]:
        by_type = leaks_by_type(evaluation, evaluation.at_threshold_zero)
        return dict(zip(by_type["type"], by_type["documents"].tolist(), strict=True))

    def _cover_scores(self, evaluation: RunEvaluation) -> Floats:
        """Return how far the contract can be relaxed before each document counts as failing.

        It is minus infinity for a document that fails even under the most cautious contract.
        """
        return sweep(evaluation).cover_scores

    @cached
    def _all_strata(self) -> Strata:
        return self.target.strata(self.whole, self._cover_scores(self.whole))

    @cached
    def _judged_strata(self) -> Strata:
        # A language that is missing from the holdout has no evidence, so it certifies nothing.
        empty = {name: np.empty(0) for name in self._all_strata}
        return empty | self.target.strata(self.judged, self._cover_scores(self.judged))

    def _checks(self, contract: Contract, rules: Rules | None = None) -> list[Check]:
        judged = self.judged if contract is self.judged.contract else self.judged.under(contract)
        blockers = list_caveats(self.judged, Severity.BLOCKER)
        evidence = Evidence(judged, self.whole, rules or self.claim, excuses_held=self._holds)
        return run_checks_with_worst_cases(evidence, blockers)

    @property
    def _holds(self) -> bool:
        """Whether the claim leaves out the documents that are held for a person."""
        return False

    def _relax(self) -> Outcome:
        """Certify the highest thresholds, and record what they save compared with lower ones."""
        whole, judged = self.whole, self.judged
        unscored_types = types_without_scores(whole)
        contract = self._highest_certifiable(_single_threshold_contracts(judged, unscored_types))
        compared = {"at_zero": whole.contract}
        if self.per_type:
            compared["single_threshold"] = contract
            contract = self._highest_certifiable(_per_type_contracts(whole, judged, unscored_types))
        checks = self._checks(contract)
        if not _are_met(checks):
            return Outcome("insufficient", whole.contract, checks)
        if self.per_type:
            contract = holdout.marked_as_fitted(whole, contract)
        certificate = self._certificate(judged.under(contract).outcomes.document_leaks)
        contract = with_certificate(contract, certificate, holdout.origin_of(whole))
        compared["tuned"] = contract
        facts = {
            "type_thresholds": dict(contract.type_thresholds),
            "bound": certificate.bound,
            "cost": {name: headline(judged.under(each)) for name, each in compared.items()},
        }
        notes = [_no_scores(whole, unscored_types)] if unscored_types else []
        return Outcome("certified", contract, checks, facts, notes)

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

    def _certificate(self, fails: Mask) -> Certificate:
        """Record the claim, given which judged documents fail, with its weakest stratum."""
        target, whole = self.target, self.whole
        cover = np.where(fails, -np.inf, np.inf)
        strata = target.strata(self.judged, cover).values()
        # These failures are counted apart from the search, so a fault in it cannot be certified.
        if target.max_leakage < 1 and min(map(target.highest_threshold, strata)) == -np.inf:
            raise RuntimeError("The search found a contract that misses its target.")
        counts = [(_leaking(part), len(part)) for part in strata]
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


@dataclass(frozen=True)
class AbstentionSearch(Search):
    """The search for the highest hold level, or the lowest review threshold, that is certifiable.

    The number of documents that are released with an error rises with the cutoff on risk, as
    leakage rises with a threshold, so the same order statistic certifies it.
    """

    @property
    def _holds(self) -> bool:
        return self.claim["max_unreviewed_errors"] is None

    def _abstention(self, evaluation: RunEvaluation) -> Abstention:
        return holding(evaluation) if self._holds else reviewing(evaluation)

    def _cover_scores(self, evaluation: RunEvaluation) -> Floats:
        abstention = self._abstention(evaluation)
        margin = abstention.highest_safe_cutoffs - abstention.strictest_cutoff
        return np.where(margin < 0, -np.inf, margin)

    def _reachable_recall(self) -> dict[str, float]:
        return {}

    def _leaking_documents_by_type(self, evaluation: RunEvaluation) -> dict[str, int]:
        return {}

    def _relax(self) -> Outcome:
        """Certify the highest cutoff on risk."""
        abstention, cutoff = self._abstention(self.judged), self._highest_certifiable_cutoff()
        if self._holds:
            # If the target is met with no document held, the claim is an ordinary one.
            is_needed = cutoff < np.inf
            contract = self.whole.contract.replace(hold_above=cutoff if is_needed else None)
            claim: Json = {"hold": is_needed or None}
        else:
            cutoff = min(cutoff, abstention.cutoff(self.lowest_accept))
            contract = self.whole.contract.replace(accept=abstention.cutoff(cutoff))
            claim = {"max_leakage": None, "max_unreviewed_errors": self.target.max_leakage}
        checks = self._checks(contract)
        if not _are_met(checks):
            return Outcome("insufficient", self.whole.contract, checks)
        failures = released_leaks if self._holds else unreviewed_errors
        certificate = replace(self._certificate(failures(self.judged.under(contract))), **claim)
        contract = with_certificate(contract, certificate, holdout.origin_of(self.whole))
        return Outcome("certified", contract, checks, {"bound": certificate.bound})

    def _highest_certifiable_cutoff(self) -> float:
        """Return the highest cutoff that meets the target in every stratum and every worst case."""
        cases = [self.judged]
        for blocker in list_caveats(self.judged, Severity.BLOCKER):
            cases.append(blocker.worst_case(cases[-1]) or cases[-1])
        highest = min(
            self.target.highest_threshold(stratum)
            for case in cases
            for stratum in self.target.strata(
                case, self._abstention(case).highest_safe_cutoffs
            ).values()
        )
        return max(highest, self._abstention(self.judged).strictest_cutoff)


def _are_met(checks: list[Check]) -> bool:
    """Return whether recall passes and nothing is in doubt. `Target` bounds the leakage itself."""
    return all(
        check.status == "pass" if check.rule == "min_recall" else not check.doubt
        for check in checks
    )


def types_without_scores(evaluation: RunEvaluation) -> list[str]:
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
    tuned = [name for name in whole.index.predicted_types if name not in unscored_types]
    ladder = search_ladder(fitting_half(whole), tuned)
    # A threshold also matches other letter cases and the labels from before the label map. A type
    # that must stay at 0 needs its own entry if it would otherwise get another type's threshold.
    at_zero = {
        name: 0.0
        for name, label in whole.index.labels
        if name in unscored_types and named_level(dict.fromkeys(tuned, 1.0), name, label)
    }
    return _NestedContracts(
        lambda step: whole.contract.replace(type_thresholds=at_zero | ladder.thresholds_at(step)),
        np.arange(1.0 + sum(len(heights) for _, heights in ladder.rungs.values())),
        ladder.cover_heights(judged),
    )


def _leaking(cover_scores: Floats) -> int:
    """Count the documents or groups that fail even under the most cautious contract."""
    return int((cover_scores < 0).sum())


def _lowest_leakage_rate(cover_scores: Floats) -> float:
    return _leaking(cover_scores) / len(cover_scores) if len(cover_scores) else 0.0


def _shortfall(target: Target, all_strata: Strata, judged: Strata) -> Json:
    """Estimate the corpus size needed by the stratum that is furthest from being certified."""
    needs: dict[str | None, float] = {}
    planned: dict[str | None, int | None] = {}
    for name, sample in judged.items():
        if target.highest_threshold(sample) == -np.inf:
            rate = _lowest_leakage_rate(sample)
            if rate >= target.max_leakage:
                rate = _lowest_leakage_rate(all_strata[name])
            needed = max(target.units_needed(rate) or np.inf, len(sample) + 1)
            was_halved = any(len(judged[other]) < len(all_strata[other]) for other in judged)
            needs[name] = max(needed * (2 if was_halved else 1), len(all_strata[name]) + 1)
            size = required_sample(target.max_leakage, rate, risk=1 - target.confidence)
            planned[name] = size and max(size.documents, len(sample) + 1) * (2 if was_halved else 1)
    neediest = max(needs, key=needs.__getitem__)
    return {
        "documents_needed": int(needs[neediest]) if needs[neediest] < np.inf else None,
        "planned_documents": planned[neediest],
        "short": {"language": neediest, "units": len(all_strata[neediest])},
    }
