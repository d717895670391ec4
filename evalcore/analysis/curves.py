"""Compute exact figures at every value of one threshold, with the rest of the contract fixed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import frame
from evalcore.arrays import Floats, Ints, distinct, running_total
from evalcore.caching import cached
from evalcore.core.bounds import ratios
from evalcore.core.contract import named_level
from evalcore.core.index import Index
from evalcore.errors import validate_choice
from evalcore.files import Json
from evalcore.read.schema import MODEL
from evalcore.run.contract import settings_hash
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class Steps:
    """Items sorted by score, so that those on either side of any threshold can be counted.

    With `weights`, each item counts for its weight.
    """

    def __init__(self, scores: Floats, weights: Ints | None = None) -> None:
        if weights is None:
            self.scores, self._below = np.sort(scores), np.arange(len(scores) + 1)
        else:
            order = np.argsort(scores)
            self.scores, self._below = scores[order], running_total(weights[order])

    def lost(self, thresholds: Floats) -> Ints:
        """Count the items whose score is below each threshold."""
        return self._below[np.searchsorted(self.scores, thresholds)]

    def kept(self, thresholds: Floats) -> Ints:
        """Count the items whose score is at or above each threshold."""
        kept: Ints = self._below[-1] - self.lost(thresholds)
        return kept


class Sweep:
    """The figures of an evaluation as a function of one threshold.

    `scores` is +inf for a prediction that every threshold keeps, and -inf for one that none does.
    """

    def __init__(self, index: Index, scores: Floats) -> None:
        self._index = index
        self._scores = scores

    @cached
    def cover_scores(self) -> Floats:
        """Return the highest threshold at which each document does not leak."""
        return self._index.segments.cover_scores(self._scores)

    @cached
    def documents(self) -> Steps:
        """Return the documents by cover score. Those that a threshold loses are leaking."""
        return Steps(self.cover_scores)

    @cached
    def over_redaction(self) -> Steps:
        """Return the characters outside the gold, by the highest score that masks them."""
        return Steps(*self._index.segments.best_outside_gold(self._scores))

    @cached
    def spans(self) -> tuple[Steps, Steps, Steps]:
        """Return the distinct predictions: all, the correct ones, and those counted in recall."""
        index = self._index
        best = np.where(index.judged, self._scores, -np.inf)
        rows = np.flatnonzero(~index.is_copy)
        if index.has_copies:
            best = np.maximum.reduceat(best, rows)
        correct = Steps(best[index.is_correct[rows]])
        found = Steps(best[index.typed_match[rows] >= 0]) if index.scope.identifier else correct
        return Steps(best), correct, found

    @cached
    def thresholds(self) -> Floats:
        """Return every threshold at which a figure can change, together with 0 and 1."""
        return _with_ends(self._scores)

    def leakage_curve(self) -> pd.DataFrame:
        """Tabulate leakage at every threshold where it changes."""
        thresholds = _with_ends(self.cover_scores)
        return frame({"threshold": thresholds} | self._leakage(thresholds))

    def curve(self, points: int | None = None) -> pd.DataFrame:
        """Tabulate the figures at every threshold, or at about `points` of them.

        A row holds from just above the previous row's threshold up to its own.
        """
        return frame(self._figures(self.thresholds if points is None else self._thinned(points)))

    def at(self, threshold: float) -> Json:
        """Return one row of `curve` quickly enough for a slider. An undefined ratio is None."""
        figures = self._figures(np.array([threshold]))
        row = {name: values.item() for name, values in figures.items()}
        return {name: None if np.isnan(value) else value for name, value in row.items()}

    def _figures(self, thresholds: Floats) -> dict[str, Ints | Floats]:
        predicted, correct, found = (steps.kept(thresholds) for steps in self.spans)
        return {
            "threshold": thresholds,
            **self._leakage(thresholds),
            "over_redacted_chars": self.over_redaction.kept(thresholds),
            "predicted_spans": predicted,
            "typed_precision": _typed_ratios(self._index, correct, predicted),
            "typed_recall": _typed_ratios(self._index, found, len(self._index.gold)),
        }

    def _leakage(self, thresholds: Floats) -> dict[str, Ints | Floats]:
        leaking = self.documents.lost(thresholds)
        return {"leaking_documents": leaking, "leakage_rate": leaking / len(self.cover_scores)}

    def _thinned(self, points: int) -> Floats:
        """Choose thresholds that are spread evenly, and also where leakage and precision change."""
        every = self.thresholds
        if len(every) <= points:
            return every
        evenly = every[np.searchsorted(every, np.linspace(0, 1, points // 2))]
        by_precision = _evenly_ranked(every, points // 4)
        by_leakage = _evenly_ranked(_with_ends(self.cover_scores), points // 4)
        return distinct(np.concatenate([evenly, by_precision, by_leakage]))


def sweep(evaluation: RunEvaluation, entity_type: str | None = None) -> Sweep:
    """Return the sweep of one type's threshold, or of the default threshold if no type is given."""
    if entity_type is not None:
        validate_choice(entity_type, evaluation.index.predicted_types, "predicted type")
    contract = evaluation.contract
    if entity_type is None:
        other_settings = contract.replace(threshold=0.0)
    else:
        other_settings = contract.replace(
            type_thresholds={**contract.type_thresholds, entity_type: 0}
        )

    def build() -> Sweep:
        at_zero = evaluation.under(other_settings)
        scores = np.where(at_zero.policy.governed_by(entity_type), evaluation.policy.scores, np.inf)
        scores[~at_zero.outcomes.active] = -np.inf
        return Sweep(evaluation.index, scores)

    key = ("sweep", evaluation.mode, entity_type, settings_hash(other_settings))
    return evaluation.index.memo.get(key, build)


def own_leakage(evaluation: RunEvaluation) -> Json:
    """Return the leakage of the model's own spans, with no threshold, near misses or repeats."""
    at_zero = evaluation.at_threshold_zero
    leaks = evaluation.outcomes_of(at_zero.active & evaluation.index.tables.has_origin(MODEL))
    leaking = int(leaks.document_leaks.sum())
    return {"leaking_documents": leaking, "leakage_rate": leaking / evaluation.index.size}


def review_scores(evaluation: RunEvaluation, *, keep_type_levels: bool = False) -> Floats:
    """Return the highest review threshold at which each prediction skips review.

    With `keep_type_levels`, only the default moves, and types with their own level keep it.
    """
    index, outcomes, policy = evaluation.index, evaluation.outcomes, evaluation.policy
    # A preserved prediction is never reviewed, so it is accepted at every threshold.
    scores = np.where(outcomes.active & policy.maskable, policy.scores, np.inf)
    if keep_type_levels:
        levels_by_type = evaluation.contract.type_accepts
        has_own = [named_level(levels_by_type, *pair) is not None for pair in policy.labels]
        is_fixed = np.array(has_own, dtype=bool)[policy.label] & np.isfinite(scores)
        scores[is_fixed] = np.where(policy.accepted[is_fixed], np.inf, -np.inf)
    if index.has_copies:
        # A span is accepted as soon as one of its copies is.
        first = np.flatnonzero(~index.is_copy)
        best = np.maximum.reduceat(np.where(outcomes.active, scores, -np.inf), first)
        scores = np.where(outcomes.distinct, best[np.cumsum(~index.is_copy) - 1], np.inf)
    return scores


def acceptance_curve(
    evaluation: RunEvaluation, points: int | None = None, *, keep_type_levels: bool = False
) -> pd.DataFrame:
    """Tabulate the precision, coverage and review load of each possible review threshold."""
    index, outcomes = evaluation.index, evaluation.outcomes
    scores = review_scores(evaluation, keep_type_levels=keep_type_levels)
    spans = Steps(scores[outcomes.distinct])
    levels = _with_ends(spans.scores)
    if points is not None and len(levels) > points:
        levels = _evenly_ranked(levels, points)
    judged = Steps(scores[outcomes.counted])
    correct = Steps(scores[outcomes.counted & index.is_correct])
    lowest_by_document = index.predictions.by_document.minimum(scores, empty=np.inf)
    return frame(
        {
            "accept": levels,
            "coverage": ratios(spans.kept(levels), len(spans.scores)),
            "precision": _typed_ratios(index, correct.kept(levels), judged.kept(levels)),
            "review_spans": spans.lost(levels),
            "review_documents_per_thousand": 1000
            * Steps(lowest_by_document).lost(levels)
            / index.size,
        }
    )


def _typed_ratios(index: Index, numerator: Ints, denominator: Ints | int) -> Floats:
    """Divide, or return NaN throughout if the predictions have no types."""
    return ratios(numerator, denominator) if index.has_types else np.full(len(numerator), np.nan)


def _evenly_ranked(values: Floats, count: int) -> Floats:
    return np.take(values, np.linspace(0, len(values) - 1, count).astype(np.intp))


def _with_ends(scores: Floats) -> Floats:
    """Return the distinct finite scores in order, together with 0 and 1."""
    return distinct(np.concatenate([[0.0, 1.0], scores[np.isfinite(scores)]]))
