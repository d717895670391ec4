"""Search for the thresholds at which a bound on leakage, or a limit on review, holds.

A document's cover score is the highest threshold at which it does not leak. Leakage can only rise
with the threshold, so the highest certifiable threshold is an order statistic of the cover scores:
a distribution-free tolerance limit (Wilks, 1941). This is equivalent to fixed-sequence testing with
exact binomial tests, as in Learn then Test (Angelopoulos et al., 2021), so trying many thresholds
needs no correction for multiple testing.
"""

from dataclasses import dataclass

import numpy as np

from evalcore.analysis.curves import Sweep, acceptance_curve, sweep
from evalcore.arrays import Floats, Mask
from evalcore.core.bounds import bisect_first, exact_upper
from evalcore.errors import InputError, Message
from evalcore.run.contract import Contract
from evalcore.run.data import RunEvaluation

_RUNGS_PER_TYPE = 400


@dataclass(frozen=True)
class Target:
    """The leakage rate to certify, the confidence, and the documents that the rate is among."""

    max_leakage: float
    confidence: float
    per_language: bool
    among_identifiers: bool = False

    def allowed_leaks(self, units: int) -> int | None:
        """Return the largest k with BinomialCDF(k; units, max_leakage) <= 1 - confidence."""
        from scipy.special import bdtr

        risk = 1 - self.confidence
        too_many = bisect_first(lambda k: bdtr(k, units, self.max_leakage) > risk, beyond=units)
        return too_many - 1 if too_many else None

    def highest_threshold(self, cover_scores: Floats) -> float:
        """Return the highest certifiable threshold, or minus infinity if there is none."""
        allowed = self.allowed_leaks(len(cover_scores))
        return -np.inf if allowed is None else float(np.partition(cover_scores, allowed)[allowed])

    def bound(self, leaking: float, units: int) -> float:
        """Return the one-sided upper bound on the leakage rate (Clopper and Pearson, 1934)."""
        return float(exact_upper(leaking, units, 1 - self.confidence))

    def units_needed(self, rate: float) -> int | None:
        """Estimate the sample size that would certify the target if this share always leaks."""
        return bisect_first(lambda units: self.bound(rate * units, units) <= self.max_leakage)

    def strata(self, evaluation: RunEvaluation, cover_scores: Floats) -> dict[str | None, Floats]:
        """Return the cover score of each document or group, in each stratum that must pass.

        The key is a language or, if the target applies to all documents together, None.
        """
        language, languages = evaluation.index.languages
        counted = evaluation.index.can_leak | (not self.among_identifiers)
        if not self.per_language:
            return {None: _by_unit(evaluation, cover_scores, counted)}
        return {
            name: _by_unit(evaluation, cover_scores, counted & (language == code))
            for code, name in enumerate(languages)
        }


def _by_unit(evaluation: RunEvaluation, cover_scores: Floats, documents: Mask) -> Floats:
    """Return each group's lowest cover score, because a group leaks if any document does."""
    lowest: Floats = np.full(evaluation.units.count, np.nan)
    np.fmin.at(lowest, evaluation.units.of_document[documents], cover_scores[documents])
    return lowest[~np.isnan(lowest)]


@dataclass(frozen=True)
class Ladder:
    """A fixed sequence of per-type thresholds that can be certified like a single threshold.

    Each rung raises one type's threshold, and a rung's height is its position in the sequence.
    Rungs that save the most over-redaction for the least leakage come first. The order is chosen
    on one half of a holdout split, and the height is certified on the other.
    """

    rungs: dict[str, tuple[Floats, Floats]]  # Each type has rising thresholds and their heights.

    def thresholds_at(self, height: float) -> dict[str, float]:
        """Return each type's threshold after climbing to this height."""
        return {
            name: float(thresholds[heights <= height].max(initial=0))
            for name, (thresholds, heights) in self.rungs.items()
        }

    def cover_heights(self, evaluation: RunEvaluation) -> Floats:
        """Return the greatest height at which each document does not leak."""
        index = evaluation.index
        survives_to = np.full(len(index.predictions), np.inf)
        for code, name in enumerate(index.types):
            if name in self.rungs:
                thresholds, heights = self.rungs[name]
                rows = index.predicted_type == code
                first_rung_above = np.searchsorted(
                    thresholds, evaluation.policy.scores[rows], side="right"
                )
                survives_to[rows] = np.append(heights - 1, np.inf)[first_rung_above]
        survives_to[~evaluation.policy.eligible(evaluation.mode)] = -np.inf
        return Sweep(evaluation.index, survives_to).cover_scores


def search_ladder(evaluation: RunEvaluation, types: list[str]) -> Ladder:
    """Order the rungs of these types, given an evaluation with every threshold at 0.

    A type that is never predicted gets no rungs, so its threshold stays at 0.
    """
    found = {
        name: _useful_thresholds(evaluation, name)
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


def _useful_thresholds(evaluation: RunEvaluation, entity_type: str) -> tuple[Floats, Floats]:
    """Return one type's useful thresholds, and the characters each saves per added leak."""
    from scipy.optimize import isotonic_regression

    curve = sweep(evaluation, entity_type).curve(_RUNGS_PER_TYPE)
    thresholds = curve["threshold"].to_numpy()
    # A range with no leak in the sample still carries risk, so one leak is spread over 0 to 1.
    risk = np.diff(curve["leaking_documents"].to_numpy() + thresholds)
    saved = -np.diff(curve["over_redacted_chars"].to_numpy())
    risk = np.maximum(risk, 1e-9)
    # Isotonic regression gives the slopes of the concave hull, which keeps the rungs in order.
    value = isotonic_regression(saved / risk, weights=risk, increasing=False).x
    return thresholds[1:][value > 0], np.minimum.accumulate(value[value > 0])


def with_accept(
    evaluation: RunEvaluation, min_precision: float | None, max_review_load: float | None
) -> tuple[Contract, list[str]]:
    """Set the review threshold, and return the contract with any remarks for the user.

    It is the lowest one that reaches `min_precision` within `max_review_load`. If none does, or no
    precision is asked for, it is the highest one within that load. Types with their own review
    threshold keep it.
    """
    if min_precision is None and max_review_load is None:
        return evaluation.contract, []
    if min_precision is not None and not 0 <= min_precision <= 1:
        raise InputError(
            Message("out_of_range", "{min_precision} must be from 0 to 1, such as 0.99.")
        )
    if max_review_load is not None and not 0 <= max_review_load <= 1000:
        raise InputError(
            Message(
                "out_of_range", "{max_review_load} must be from 0 to 1000 documents per thousand."
            )
        )
    curve = acceptance_curve(evaluation, keep_type_levels=True)
    if max_review_load is not None:
        curve = curve[curve["review_documents_per_thousand"] <= max_review_load]
    if curve.empty:
        note = "The review thresholds of single types already exceed the review budget. Lower them."
        return evaluation.contract.replace(accept=0.0), [note]
    level, notes = curve["accept"].max(), []
    if min_precision is not None:
        precise = curve[curve["precision"] >= min_precision]
        if len(precise):
            level = precise["accept"].min()
        else:
            limit = "" if max_review_load is None else " within the review budget"
            notes.append(
                f"No review threshold reaches a precision of {min_precision:g}{limit}, so the "
                "highest one is set."
            )
    return evaluation.contract.replace(accept=float(level)), notes
