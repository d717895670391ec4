"""Exact figures at every value of one threshold, with the rest of the contract held still."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import frame
from evalcore.arrays import Floats, Ints, distinct, running_total
from evalcore.caching import cached
from evalcore.core.bounds import ratios
from evalcore.core.contract import settings_hash
from evalcore.core.index import Index
from evalcore.errors import validate_choice
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class Steps:
    """How many items, or how much weight, a threshold keeps: those with score >= threshold."""

    def __init__(self, scores: Floats, weights: Ints | None = None) -> None:
        if weights is None:
            self.scores, self._below = np.sort(scores), np.arange(len(scores) + 1)
        else:
            order = np.argsort(scores)
            self.scores, self._below = scores[order], running_total(weights[order])

    def lost(self, thresholds: Floats) -> Ints:
        return self._below[np.searchsorted(self.scores, thresholds)]

    def kept(self, thresholds: Floats) -> Ints:
        kept: Ints = self._below[-1] - self.lost(thresholds)
        return kept


class Sweep:
    """`scores` are +inf for a prediction that stays whatever the threshold, -inf for one out."""

    def __init__(self, index: Index, scores: Floats) -> None:
        self._index = index
        self._scores = scores

    @cached
    def cover_scores(self) -> Floats:
        """A document leaks exactly when the threshold is above its cover score."""
        return self._index.segments.cover_scores(self._scores)

    @cached
    def documents(self) -> Steps:
        return Steps(self.cover_scores)

    @cached
    def over_redaction(self) -> Steps:
        return Steps(*self._index.segments.best_outside_gold(self._scores))

    @cached
    def spans(self) -> tuple[Steps, Steps, Steps]:
        """Each distinct span once: all, the right ones, and those that match gold that counts."""
        index = self._index
        best = np.where(index.judged, self._scores, -np.inf)
        rows = np.flatnonzero(~index.is_copy)
        if index.has_copies:
            best = np.maximum.reduceat(best, rows)
        right = Steps(best[index.is_correct[rows]])
        found = Steps(best[index.typed_match[rows] >= 0]) if index.scope.identifier else right
        return Steps(best), right, found

    @cached
    def thresholds(self) -> Floats:
        return _with_ends(self._scores)

    def leakage_curve(self) -> pd.DataFrame:
        thresholds = _with_ends(self.cover_scores)
        return frame({"threshold": thresholds} | self._leakage(thresholds))

    def curve(self, points: int | None = None) -> pd.DataFrame:
        """A row holds from just above the threshold before it, up to its own."""
        return frame(self._figures(self.thresholds if points is None else self._thinned(points)))

    def at(self, threshold: float) -> Json:
        """One row, in a time that hardly grows with the run. An undefined ratio is None."""
        row = {name: of.item() for name, of in self._figures(np.array([threshold])).items()}
        return {name: None if np.isnan(value) else value for name, value in row.items()}

    def _figures(self, thresholds: Floats) -> dict[str, Ints | Floats]:
        predicted, correct, found = (steps.kept(thresholds) for steps in self.spans)
        return {
            "threshold": thresholds,
            **self._leakage(thresholds),
            "over_redacted_chars": self.over_redaction.kept(thresholds),
            "predicted_spans": predicted,
            "typed_precision": ratios(correct, self._index.has_types * predicted),
            "typed_recall": ratios(found, self._index.has_types * len(self._index.gold)),
        }

    def _leakage(self, thresholds: Floats) -> dict[str, Ints | Floats]:
        leaking = self.documents.lost(thresholds)
        return {"leaking_documents": leaking, "leakage_rate": leaking / len(self.cover_scores)}

    def _thinned(self, points: int) -> Floats:
        """Exact points, spread along the axis and where leakage and precision move."""
        every = self.thresholds
        if len(every) <= points:
            return every
        evenly = every[np.searchsorted(every, np.linspace(0, 1, points // 2))]
        steps = _with_ends(self.cover_scores)
        ranked = [of[np.linspace(0, len(of) - 1, points // 4).astype(int)] for of in (every, steps)]
        return distinct(np.concatenate([evenly, *ranked]))


def sweep(evaluation: RunEvaluation, entity_type: str | None = None) -> Sweep:
    """Move one type's threshold, or with None the default one."""
    if entity_type is not None:
        validate_choice(entity_type, evaluation.index.predicted_types, "predicted type")
    contract = evaluation.contract
    if entity_type is None:
        held_still = contract.replace(threshold=0.0)
    else:
        held_still = contract.replace(type_thresholds={**contract.type_thresholds, entity_type: 0})

    def build() -> Sweep:
        at_zero = evaluation.under(held_still)
        scores = np.where(at_zero.policy.governed_by(entity_type), evaluation.policy.scores, np.inf)
        scores[~at_zero.outcomes.active] = -np.inf
        return Sweep(evaluation.index, scores)

    key = ("sweep", evaluation.mode, entity_type, settings_hash(held_still))
    return evaluation.index.memo.get(key, build)


def acceptance_curve(evaluation: RunEvaluation, points: int | None = None) -> pd.DataFrame:
    """Among the kept predictions: precision, coverage and review load at each accept level."""
    index, outcomes, policy = evaluation.index, evaluation.outcomes, evaluation.policy
    # What is preserved is never reviewed.
    scores = np.where(outcomes.active & policy.maskable, policy.scores, np.inf)
    if index.has_copies:  # a span is accepted as soon as one of its copies is
        first = np.flatnonzero(~index.is_copy)
        best = np.maximum.reduceat(np.where(outcomes.active, scores, -np.inf), first)
        scores = np.where(outcomes.distinct, best[np.cumsum(~index.is_copy) - 1], np.inf)
    spans = Steps(scores[outcomes.distinct])
    levels = _with_ends(spans.scores)
    if points is not None and len(levels) > points:
        levels = levels[np.linspace(0, len(levels) - 1, points).astype(int)]
    judged, right = (Steps(scores[outcomes.counted & of]) for of in (True, index.is_correct))
    lowest = index.predictions.by_document.minimum(scores, empty=np.inf)
    return frame(
        {
            "accept": levels,
            "coverage": ratios(spans.kept(levels), len(spans.scores)),
            "precision": ratios(right.kept(levels), index.has_types * judged.kept(levels)),
            "review_spans": spans.lost(levels),
            "review_documents_per_thousand": 1000 * Steps(lowest).lost(levels) / index.size,
        }
    )


def _with_ends(scores: Floats) -> Floats:
    return distinct(np.concatenate([[0.0, 1.0], scores[np.isfinite(scores)]]))
