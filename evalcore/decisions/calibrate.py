"""Fit a calibrator, and judge it on documents that it has not seen."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis import certificate, reliability
from evalcore.analysis.certificate import draws, fitting_half
from evalcore.analysis.reliability import FEWEST_SPANS, Sample
from evalcore.caching import cached
from evalcore.core.contract import CALIBRATORS, Calibrator, Contract, logit
from evalcore.display import Displayed, Summary, decimal
from evalcore.errors import InputError, validate_choice
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import PathLike
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


def summarise_calibration(errors: pd.DataFrame, caveat: str | None) -> Summary:
    before, after = errors.to_dict("records")
    headline = (
        f"Out of fold, ECE goes from {decimal(before['ece'])} to {decimal(after['ece'])}, "
        f"and Brier from {decimal(before['brier'])} to {decimal(after['brier'])}."
    )
    return Summary(headline, [caveat or ""])


FOLDS = 5


class Calibration(Displayed):
    """Made by `calibrate`. The curves are cross-fitted: five folds, split by document or group."""

    def __init__(self, evaluation: RunEvaluation, method: str, correct: str) -> None:
        self._evaluation = evaluation
        self._method = validate_choice(method, CALIBRATORS, "calibration method")
        self._correct = correct
        self._sample = reliability.sample_of(evaluation, correct)
        if len(self._sample.rows) < FEWEST_SPANS:
            raise InputError(
                f"A calibrator takes at least {FEWEST_SPANS} predictions with a score, and this "
                f"run has {len(self._sample.rows)}. Score more documents, with their scores."
            )

    @cached
    def contract(self) -> Contract:
        """The contract with this calibrator, and with thresholds and accept levels reset.

        It is fitted on half of the documents, so that `tune` and `gate` can judge on the rest.
        """
        half = reliability.sample_of(fitting_half(self._evaluation), self._correct)
        earlier = self._evaluation.contract
        contract = Contract(
            preserve=earlier.preserve,
            label_map=self._evaluation.run.contract.label_map,
            calibrator=_fit(half, self._method),
        )
        filters = self._evaluation.index.scope.describe()
        correct = None if self._correct == "typed" else self._correct
        return certificate.marked_as_fitted(
            self._evaluation, contract, filters=filters, correct=correct
        )

    def reliability(self, *, binning: str = "width") -> pd.DataFrame:
        """The reliability bins before calibration, and after it out of fold."""
        return reliability.reliability(self._before_and_after, self._evaluation.units, binning)

    def calibration_error(self, *, binning: str = "width") -> pd.DataFrame:
        """Brier score and ECE before calibration, and after it out of fold."""
        return reliability.summaries(self._before_and_after, binning)

    @cached
    def _before_and_after(self) -> dict[str, Sample]:
        sample = self._sample
        fold = (draws(self._evaluation) % FOLDS)[sample.document]
        calibrated = np.empty(len(fold))
        for unseen in (fold == number for number in range(FOLDS)):
            calibrated[unseen] = _fit(sample.take(~unseen), self._method)(sample.score[unseen])
        return {
            "model's score": sample,
            f"{self._method}, out of fold": sample.rescored(calibrated),
        }

    def summary(self) -> Summary:
        return summarise_calibration(self.calibration_error(), reliability.caveat(self._sample))


def calibrate(
    run: Run | Evaluation | PathLike,
    method: str = "isotonic",
    *,
    correct: str = "typed",
    group_by: str | None = None,
) -> Calibration:
    """Fit an "isotonic" or "platt" calibrator. `correct` is "typed" (exact) or "overlap"."""
    evaluation = as_evaluation(run, group_by)
    # Thresholds play no part in it, so it is kept while they move.
    policy = (evaluation.contract.preserve, tuple(evaluation.contract.label_map.items()))
    key = ("calibration", method, correct, evaluation.group_by, policy)
    return evaluation.index.memo.get(key, lambda: Calibration(evaluation, method, correct))


def _fit(sample: Sample, method: str) -> Calibrator:
    if sample.correct.all() or not sample.correct.any():
        raise InputError(
            "A calibrator needs both right and wrong predictions in every part of the documents. "
            "Use more documents; if predicted and gold types differ, map them or judge by overlap."
        )
    if method == "isotonic":
        from sklearn.isotonic import IsotonicRegression

        fitted = IsotonicRegression(y_min=0, y_max=1).fit(sample.score, sample.correct)
        levels = np.maximum.accumulate(fitted.y_thresholds_)
        knots = zip(fitted.X_thresholds_.tolist(), levels.tolist(), strict=True)
        return Calibrator("isotonic", tuple(knots))

    from sklearn.linear_model import LogisticRegression

    logits = logit(sample.score)
    if np.ptp(logits) == 0:
        return Calibrator("platt", (), 0.0, float(logit(sample.correct.mean(keepdims=True))[0]))
    # Barely penalised: just enough to keep the slope finite where scores separate perfectly.
    fitted = LogisticRegression(C=1e6, tol=1e-8).fit(logits[:, None], sample.correct)
    return Calibrator("platt", (), float(fitted.coef_[0, 0]), float(fitted.intercept_[0]))
