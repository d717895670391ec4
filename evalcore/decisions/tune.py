"""Choose thresholds that provably meet a target for leakage, or for recall."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evalcore.analysis import certificate as holdout
from evalcore.analysis.caveats import Severity, list_caveats
from evalcore.analysis.certificate import fitting_half, judging_half
from evalcore.analysis.contracts import review_band
from evalcore.analysis.curves import sweep
from evalcore.analysis.json_report import headline
from evalcore.analysis.leaks import leaks_by_type
from evalcore.arrays import Floats, distinct, positions
from evalcore.core.bounds import bisect_first
from evalcore.core.contract import Certificate, Contract, with_certificate
from evalcore.decisions.context import Context, context_of
from evalcore.decisions.rules import (
    Check,
    Rules,
    bounded_checks,
    cautiously,
    expand_wildcard,
    recall_by_type,
    rules_from,
)
from evalcore.decisions.thresholds import Target, search_ladder, with_accept
from evalcore.decisions.tune_summary import summarise_tuning
from evalcore.display import Displayed, Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, listing
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import RunEvaluation

Strata = dict[str | None, Floats]


@dataclass(frozen=True, repr=False)
class Tuning(Displayed):
    """`status` is "certified", "unreachable" or "insufficient". Only the first has a contract."""

    status: str
    contract: Contract | None
    _context: Context = field(compare=False)
    _checks: list[Check] = field(compare=False)

    @property
    def threshold(self) -> float | None:
        return self.contract.threshold if self.contract else None

    def to_dict(self) -> Json:
        """The object that `evalcore tune --json` prints."""
        return self.worded(as_flag)

    def worded(self, spelling: Spelling) -> Json:
        return {
            "status": self.status,
            "threshold": self.threshold,
            **self._context.to_dict(spelling),
            "rules": [check.to_dict(spelling) for check in self._checks],
            "contract": self.contract.to_dict() if self.contract else None,
        }

    def summary(self, spelling: Spelling = as_flag) -> Summary:
        return summarise_tuning(self.worded(spelling), spelling)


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
    """Find the highest threshold at which at most `max_leakage` of documents leak.

    The bound holds with `confidence` for future documents drawn like these: in every language
    at once with `per_language`, on groups with `group_by`, and on those that hold an identifier
    with `among="identifiers"`. `min_recall` is a target for the fully masked recall of each gold
    type, or of some, beside that or in its place. `per_type` searches thresholds by type on half
    of the documents and certifies them on the rest. `min_precision` or `max_review_load`
    (documents per thousand) also sets an accept level, which is not certified.
    Pass an RunEvaluation to tune under its policy, calibrator, mode and filters.
    """
    claim = _claim(max_leakage, min_recall, among, per_language)
    if not 0.5 <= confidence < 1:
        raise InputError("--confidence must be at least 0.5 and below 1, such as 0.95.")
    given = as_evaluation(run, group_by)
    if not len(given.index.gold):
        raise InputError("No gold span counts here, so no threshold could leak. Check the gold.")
    whole = holdout.at_confidence(holdout.grouped_as_fitted(_at_zero(given)), 1 - confidence)
    judged = judging_half(whole) if per_type else holdout.held_out(whole)
    target = Target(max_leakage or 1.0, 1 - whole.risk, per_language, among == "identifiers")

    def judge(evaluation: RunEvaluation) -> list[Check]:
        return list(bounded_checks(evaluation, whole, claim))

    floors = target.strata(whole, sweep(whole).cover_scores)
    # A language that is missing from the held-out half has no evidence, and so certifies nothing.
    strata = {name: np.empty(0) for name in floors} | target.strata(
        judged, sweep(judged).cover_scores
    )
    facts: Json = {
        "type_thresholds": {},
        "max_leakage": max_leakage,
        "min_recall": dict(claim.min_recall) or None,
        "among": among,
        "confidence": confidence,
        "per_language": per_language,
        "per_type": per_type,
        "documents": whole.index.size,
        "documents_judged": judged.index.size,
        "floor": _floor(whole, floors),
        **dict.fromkeys(("bound", "documents_needed", "cost", "review", "accept", "reachable")),
    }

    def answer(
        status: str, contract: Contract, checks: list[Check], notes: list[Message]
    ) -> Tuning:
        contract, remarks = with_accept(judged.under(contract), min_precision, max_review_load)
        notes += [Message("accept", "{text}", text=text) for text in remarks]
        if status == "certified" or contract.accept is not None:
            facts.update(accept=contract.accept, review=review_band(judged.under(contract)))
        if status != "certified":
            facts["reachable"] = _reachable(judged, target, floors, strata)
        context = context_of(whole.under(contract), facts, notes)
        return Tuning(status, contract if status == "certified" else None, context, checks)

    checks = cautiously(judge, judged, list_caveats(judged, Severity.BLOCKER))
    recall_fails = any(c.rule == "min_recall" and c.status == "fail" for c in checks)
    if recall_fails or facts["floor"]["leakage_rate"] > target.max_leakage:
        return answer("unreachable", whole.contract, checks, [])
    if max_leakage and min(map(target.highest_threshold, strata.values())) == -np.inf:
        facts |= _shortfall(target, floors, strata)
    if "short" in facts or not _are_met(checks):
        return answer("insufficient", whole.contract, checks, [])

    held = _types_without_scores(whole)
    family = _by_type(whole, judged, held) if per_type else _one_threshold(judged, held)
    contract = _highest(family, judged, target, claim, whole)
    checks = cautiously(judge, judged.under(contract), list_caveats(judged, Severity.BLOCKER))
    if not _are_met(checks):
        return answer("insufficient", whole.contract, checks, [])
    if per_type:
        contract = holdout.marked_as_fitted(whole, contract)
    contract = _certified(judged.under(contract), whole, target, claim, confidence)
    single = (
        _highest(_one_threshold(judged, held), judged, target, claim, whole) if per_type else None
    )
    costs = {"at_zero": whole.contract, "single_threshold": single, "tuned": contract}
    facts |= {
        "type_thresholds": dict(contract.type_thresholds),
        "bound": contract.certificate.bound if contract.certificate else None,
        "cost": {name: headline(judged.under(of)) for name, of in costs.items() if of},
    }
    return answer("certified", contract, checks, [_no_scores(whole, held)] if held else [])


def _claim(
    max_leakage: float | None,
    min_recall: float | Mapping[str, float] | None,
    among: str,
    per_language: bool,
) -> Rules:
    """What is to be certified, as the gate's rules."""
    settings: Json = {"among": among} | ({} if min_recall is None else {"min_recall": min_recall})
    if max_leakage is not None:
        if not 0 < max_leakage < 1:
            raise InputError("--max-leakage must be above 0 and below 1, such as 0.05 for 5%.")
        settings["max_leakage_per_language" if per_language else "max_leakage"] = max_leakage
    elif per_language or not min_recall:
        what = (
            "{per_language} needs {max_leakage}."
            if min_recall
            else "Give {max_leakage} or {min_recall}."
        )
        raise InputError(Message("no_target", f"There is no target to certify. {what}"))
    return rules_from(settings)


def _at_zero(given: RunEvaluation) -> RunEvaluation:
    """The policy and the calibrator stay. The label map is the run's, as the figures are."""
    cleared: Json = {"threshold": 0.0, "type_thresholds": {}, "certificate": None, "tuned_on": None}
    return given.under(given.contract.replace(**cleared, label_map=given.run.contract.label_map))


def _are_met(checks: list[Check]) -> bool:
    """Leakage is held to its bound by `Target`, so only a doubt can still stand in its way."""
    return all(c.status == "pass" if c.rule == "min_recall" else not c.doubt for c in checks)


def _types_without_scores(evaluation: RunEvaluation) -> list[str]:
    """Nothing here shows what a threshold would do to them once production reads their scores."""
    index = evaluation.index
    unscored = np.isnan(index.score) & evaluation.outcomes.active
    return [index.types[code] for code in distinct(index.predicted_type[unscored])]


def _no_scores(evaluation: RunEvaluation, types: list[str]) -> Message:
    if "members" in evaluation.run.manifest or evaluation.run.tables.is_delivered:
        said = "A combination or a delivered text has no scores, so it is certified as it stands."
        return Message("no_scores", said)
    return Message(
        "no_scores",
        "Predictions of {types} have no score, so their threshold stays at 0. If the file holds "
        "scores under another name, give it with {field:score=NAME}.",
        types=listing(types),
    )


@dataclass(frozen=True)
class _Family:
    """Contracts that each mask no more than those at a lower level."""

    contract_at: Callable[[float], Contract]
    levels: Floats  # rising; every distinct contract is at one of them
    cover: Floats  # for each document, the highest level at which it does not leak


def _one_threshold(judged: RunEvaluation, held: list[str]) -> _Family:
    index = judged.index
    if not (
        judged.outcomes.active & ~np.isin(index.predicted_type, positions(held, index.types))
    ).any():
        return _Family(lambda _: judged.contract, np.zeros(1), sweep(judged).cover_scores)
    base = judged.contract.replace(type_thresholds=dict.fromkeys(held, 0.0))
    swept = sweep(judged.under(base))
    return _Family(lambda at: base.replace(threshold=at), swept.thresholds, swept.cover_scores)


def _by_type(whole: RunEvaluation, judged: RunEvaluation, held: list[str]) -> _Family:
    ladder = search_ladder(
        fitting_half(whole), [t for t in whole.index.predicted_types if t not in held]
    )
    return _Family(
        lambda height: whole.contract.replace(type_thresholds=ladder.thresholds_at(height)),
        np.arange(1.0 + sum(len(heights) for _, heights in ladder.rungs.values())),
        ladder.cover_heights(judged),
    )


def _highest(
    family: _Family, judged: RunEvaluation, target: Target, claim: Rules, whole: RunEvaluation
) -> Contract:
    levels, recall = family.levels, Rules(min_recall=claim.min_recall)
    if target.max_leakage < 1:
        strata = target.strata(judged, family.cover).values()
        levels = levels[levels <= min(map(target.highest_threshold, strata))]

    def misses_recall(at: int) -> bool:
        evaluation = judged.under(family.contract_at(float(levels[at])))
        return any(check.status != "pass" for check in bounded_checks(evaluation, whole, recall))

    too_high = bisect_first(misses_recall, len(levels) - 1) if claim.min_recall else None
    return family.contract_at(float(levels[-1 if too_high is None else max(too_high - 1, 0)]))


def _certified(
    tuned: RunEvaluation, whole: RunEvaluation, target: Target, claim: Rules, confidence: float
) -> Contract:
    clean = np.where(tuned.outcomes.document_leaks, -np.inf, np.inf)
    counts = [(int((of < 0).sum()), len(of)) for of in target.strata(tuned, clean).values()]
    leaking, units = max(counts, key=lambda count: target.bound(*count))
    certificate = Certificate(
        max_leakage=float(target.max_leakage) if target.max_leakage < 1 else None,
        confidence=float(confidence),
        bound=target.bound(leaking, units),
        units=units,
        leaking=leaking,
        mode=whole.mode,
        per_language=target.per_language,
        group_by=whole.group_by,
        scope=whole.index.scope.describe(),
        settings="",
        among="identifiers" if target.among_identifiers else None,
        min_recall=dict(expand_wildcard(claim.min_recall, whole.index.gold_types)) or None,
    )
    return with_certificate(tuned.contract, certificate, holdout.origin_of(whole))


def _reachable(judged: RunEvaluation, target: Target, everything: Strata, strata: Strata) -> Json:
    """The strictest targets that threshold 0 certifies, rounded so that they still do."""
    bounds = [target.bound(int((of < 0).sum()), len(of)) for of in strata.values()]
    lowest = math.floor(1000 * max(*bounds, *map(_floor_rate, everything.values())) + 1) / 1000
    rules = Rules(among="identifiers" if target.among_identifiers else "documents")
    rules = (
        replace(rules, max_leakage_per_language={"*": lowest})
        if target.per_language
        else replace(rules, max_leakage=lowest)
    )
    checks = cautiously(
        lambda of: list(bounded_checks(of, judged, rules)),
        judged,
        list_caveats(judged, Severity.BLOCKER),
    )
    recall = {
        name: math.floor(1000 * (of.lower_bound or 0)) / 1000
        for name, of in recall_by_type(judged).items()
    }
    return {
        "max_leakage": lowest if lowest < 1 and _are_met(checks) else None,
        "min_recall": {
            name: recall[name] for name in sorted(recall, key=lambda n: -recall[n]) if recall[name]
        },
    }


def _floor_rate(cover_scores: Floats) -> float:
    return float(np.mean(cover_scores < 0)) if len(cover_scores) else 0.0


def _floor(evaluation: RunEvaluation, strata: Strata) -> Json:
    """The leakage left at threshold 0, in the stratum where it is worst."""
    worst = max(strata, key=lambda name: _floor_rate(strata[name]))
    if worst is not None:
        language, languages = evaluation.index.languages
        evaluation = evaluation.only(language == languages.index(worst))
    by_type = leaks_by_type(evaluation, evaluation.floor)
    return {
        "leakage_rate": _floor_rate(strata[worst]),
        "leaking": int((strata[worst] < 0).sum()),
        "units": len(strata[worst]),
        "language": worst,
        "documents_by_type": dict(zip(by_type["type"], by_type["documents"].tolist(), strict=True)),
    }


def _shortfall(target: Target, everything: Strata, judged: Strata) -> Json:
    """How large a corpus the stratum that is furthest from certifying would take."""
    needs: dict[str | None, float] = {}
    for name, sample in judged.items():
        if target.highest_threshold(sample) == -np.inf:
            floor = _floor_rate(sample)
            if floor >= target.max_leakage:
                floor = _floor_rate(everything[name])
            needed = max(target.units_needed(floor) or np.inf, len(sample) + 1)
            was_halved = any(len(judged[other]) < len(everything[other]) for other in judged)
            needs[name] = max(needed * (2 if was_halved else 1), len(everything[name]) + 1)
    neediest = max(needs, key=needs.__getitem__)
    return {
        "documents_needed": int(needs[neediest]) if needs[neediest] < np.inf else None,
        "short": {"language": neediest, "units": len(everything[neediest])},
    }
