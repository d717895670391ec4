"""Find the thresholds at which a bound on leakage, or a limit on review, holds."""

from dataclasses import dataclass

import numpy as np

from evalcore.analysis.curves import Sweep, acceptance_curve, sweep
from evalcore.arrays import Floats, Mask
from evalcore.core.bounds import bisect_first, exact_upper
from evalcore.core.contract import Contract
from evalcore.errors import InputError
from evalcore.run.data import RunEvaluation


@dataclass(frozen=True)
class Target:
    max_leakage: float
    confidence: float
    per_language: bool
    among_identifiers: bool = False

    def allowed_leaks(self, units: int) -> int | None:
        """The largest k with BinomialCDF(k; units, max_leakage) <= 1 - confidence."""
        from scipy.special import bdtr

        risk = 1 - self.confidence
        too_many = bisect_first(lambda k: bdtr(k, units, self.max_leakage) > risk, beyond=units)
        return too_many - 1 if too_many else None

    def highest_threshold(self, cover_scores: Floats) -> float:
        """Minus infinity where the sample certifies nothing."""
        allowed = self.allowed_leaks(len(cover_scores))
        return -np.inf if allowed is None else float(np.partition(cover_scores, allowed)[allowed])

    def bound(self, leaking: float, units: int) -> float:
        return float(exact_upper(leaking, units, 1 - self.confidence))

    def units_needed(self, floor: float) -> int | None:
        """About how large a sample certifies the target, if this share of it always leaks."""
        return bisect_first(lambda units: self.bound(floor * units, units) <= self.max_leakage)

    def strata(self, evaluation: RunEvaluation, cover_scores: Floats) -> dict[str | None, Floats]:
        """Each unit's cover score, in each language that must meet the target, or under None."""
        language, languages = evaluation.index.languages
        counted = evaluation.index.can_leak | (not self.among_identifiers)
        if not self.per_language:
            return {None: _by_unit(evaluation, cover_scores, counted)}
        return {
            name: _by_unit(evaluation, cover_scores, counted & (language == code))
            for code, name in enumerate(languages)
        }


def _by_unit(evaluation: RunEvaluation, cover_scores: Floats, documents: Mask) -> Floats:
    """A group leaks when any of its documents does."""
    lowest: Floats = np.full(evaluation.units.count, np.nan)
    np.fmin.at(lowest, evaluation.units.of[documents], cover_scores[documents])
    return lowest[~np.isnan(lowest)]


# Per-type thresholds, as a ladder that can be certified like a single threshold.
#
# Each rung raises one type's threshold. Rungs that save the most over-redaction for the least
# leakage come first. The order is found on some documents; how high to climb is decided on others.


_RUNGS_PER_TYPE = 400


@dataclass(frozen=True)
class Ladder:
    rungs: dict[str, tuple[Floats, Floats]]  # for each type: rising thresholds, and their heights

    def thresholds_at(self, height: float) -> dict[str, float]:
        return {
            name: float(thresholds[heights <= height].max(initial=0))
            for name, (thresholds, heights) in self.rungs.items()
        }

    def cover_heights(self, evaluation: RunEvaluation) -> Floats:
        """For each document, the greatest height at which it does not leak."""
        index = evaluation.index
        survives_to = np.full(len(index.predictions), np.inf)
        for code, name in enumerate(index.types):
            if name in self.rungs:
                thresholds, heights = self.rungs[name]
                rows = index.predicted_type == code
                fatal = np.searchsorted(thresholds, evaluation.policy.scores[rows], side="right")
                survives_to[rows] = np.append(heights - 1, np.inf)[fatal]
        survives_to[~evaluation.policy.eligible(evaluation.mode)] = -np.inf
        return Sweep(evaluation.index, survives_to).cover_scores


def search_ladder(evaluation: RunEvaluation, types: list[str]) -> Ladder:
    """`scored` has every threshold at 0. Types that it never predicts stay at 0."""
    found = {
        name: _worthwhile(evaluation, name)
        if name in evaluation.index.predicted_types
        else (np.empty(0), np.empty(0))
        for name in types
    }
    values = np.concatenate([np.empty(0), *(value for _, value in found.values())])
    heights = np.empty(len(values))
    heights[np.argsort(-values, kind="stable")] = np.arange(1, len(values) + 1)
    rungs = {}
    for name, (thresholds, _) in found.items():
        rungs[name], heights = (thresholds, heights[: len(thresholds)]), heights[len(thresholds) :]
    return Ladder(rungs)


def _worthwhile(evaluation: RunEvaluation, entity_type: str) -> tuple[Floats, Floats]:
    """One type's useful thresholds, and the characters that each saves for one more leak."""
    from scipy.optimize import isotonic_regression

    curve = sweep(evaluation, entity_type).curve(_RUNGS_PER_TYPE)
    thresholds = curve["threshold"].to_numpy()
    # A stretch with no leak in the sample is not free: the whole range is charged one leak.
    risk = np.diff(curve["leaking_documents"].to_numpy() + thresholds)
    saved = -np.diff(curve["over_redacted_chars"].to_numpy())
    risk = np.maximum(risk, 1e-9)
    # Pooling gives the slopes of the concave hull, so a type's rungs stay in rising order.
    value = isotonic_regression(saved / risk, weights=risk, increasing=False).x
    return thresholds[1:][value > 0], np.minimum.accumulate(value[value > 0])


def with_accept(
    evaluation: RunEvaluation, min_precision: float | None, max_review_load: float | None
) -> tuple[Contract, list[str]]:
    """The lowest accept level that is precise enough, or else the highest that is affordable."""
    if min_precision is None and max_review_load is None:
        return evaluation.contract, []
    if min_precision is not None and not 0 <= min_precision <= 1:
        raise InputError("--min-precision must be from 0 to 1, such as 0.99.")
    if max_review_load is not None and not 0 <= max_review_load <= 1000:
        raise InputError("--max-review-load is in documents per thousand, from 0 to 1000.")
    curve = acceptance_curve(evaluation)
    if max_review_load is not None:
        curve = curve[curve["review_documents_per_thousand"] <= max_review_load]
    level, notes = curve["accept"].max(), []
    if min_precision is not None:
        precise = curve[curve["precision"] >= min_precision]
        if len(precise):
            level = precise["accept"].min()
        else:
            limit = "" if max_review_load is None else " within the review budget"
            notes.append(
                f"No accept level reaches a precision of {min_precision:g}{limit}, so the highest "
                "one is set."
            )
    return evaluation.contract.replace(accept=float(level), type_accepts={}), notes
