"""Fit a calibrator, and measure it on documents that it was not fitted on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis import certificate, reliability
from evalcore.analysis.certificate import fitting_half, split_keys
from evalcore.analysis.contracts import without_calibrator
from evalcore.analysis.reliability import FEWEST_SPANS, Sample
from evalcore.caching import cached
from evalcore.core.contract import CALIBRATORS, Calibrator, logit
from evalcore.decisions.result import Result
from evalcore.display import Summary, decimal
from evalcore.errors import InputError, Message, validate_choice, warn
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import PathLike
from evalcore.read.records import UNLABELED
from evalcore.run.contract import Contract, settings_hash
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


FOLDS = 5
_FLATTENS_NEAR_MISSES = Message(
    "flattens_near_misses",
    "A near miss without a type is never exactly right, so isotonic calibration gives most of them "
    "the probability 0. Thresholds and holding then cannot rank them. Use Platt scaling instead.",
)


class Calibration(Result):
    """A fitted calibrator and its effect, as returned by `calibrate`.

    The effect is measured by five-fold cross-validation, with folds split by document or group.
    """

    _documented = ("contract", "reliability", "calibration_error")

    def __init__(self, evaluation: RunEvaluation, method: str, correct: str) -> None:
        self._evaluation = evaluation
        self._method = validate_choice(method, CALIBRATORS, "calibration method")
        self._correct = correct
        # A calibrator applies to near misses and repeats too, so it is fitted on every origin.
        self._sample = reliability.sample_of(evaluation, correct, None)
        if len(self._sample.rows) < FEWEST_SPANS:
            raise InputError(
                f"A calibrator takes at least {FEWEST_SPANS} predictions with a score, and this "
                f"run has {len(self._sample.rows)}. Score more documents, with their scores."
            )

    @cached
    def contract(self) -> Contract:
        """The contract with this calibrator, and with its thresholds and review thresholds reset.

        The calibrator is fitted on one half of a holdout split, so that `tune` and `gate` can
        compute valid bounds on the other half.
        """
        half = reliability.sample_of(fitting_half(self._evaluation), self._correct, None)
        earlier = self._evaluation.contract
        contract = Contract(
            preserve=earlier.preserve,
            label_map=self._evaluation.run.contract.label_map,
            near_misses=earlier.near_misses,
            repeats=earlier.repeats,
            decoding=earlier.decoding,
            calibrator=_fit(half, self._method),
        )
        filters = self._evaluation.index.scope.describe()
        correct = None if self._correct == "typed" else self._correct
        return certificate.marked_as_fitted(
            self._evaluation, contract, filters=filters, correct=correct
        )

    def reliability(self, *, binning: str = "width") -> pd.DataFrame:
        """Return the reliability curve's bins before calibration and, out of fold, after it.

        `binning` is "width" for bins of equal width, or "count" for bins of equal size.
        """
        return reliability.reliability(self._before_and_after, self._evaluation.units, binning)

    def calibration_error(self, *, binning: str = "width") -> pd.DataFrame:
        """Return the Brier score and expected calibration error (ECE) before and after.

        `binning` is "width" for bins of equal width, or "count" for bins of equal size.
        """
        return reliability.summaries(self._before_and_after, binning)

    @cached
    def _before_and_after(self) -> dict[str, Sample]:
        """Return the model's own scores, and the scores calibrated out of fold."""
        sample = self._sample
        fold = (split_keys(self._evaluation) % FOLDS)[sample.document]
        calibrated = np.empty(len(fold))
        for unseen in (fold == number for number in range(FOLDS)):
            calibrated[unseen] = _fit(sample.take(~unseen), self._method)(sample.score[unseen])
        return {
            "model's score": sample,
            f"{self._method}, out of fold": sample.rescored(calibrated),
        }

    def summary(self) -> Summary:
        before, after = self.calibration_error().to_dict("records")
        headline = (
            f"Out of fold, ECE goes from {decimal(before['ece'])} to {decimal(after['ece'])}, "
            f"and Brier from {decimal(before['brier'])} to {decimal(after['brier'])}."
        )
        return Summary(headline, [reliability.score_warning(self._sample) or ""])


def calibrate(
    run: Run | Evaluation | PathLike,
    method: str = "isotonic",
    *,
    correct: str = "typed",
    group_by: str | None = None,
) -> Calibration:
    """Fit a calibrator that turns a model's scores into probabilities of being correct.

    Parameters
    ----------
    run : Run, Evaluation or path
        The run whose scores are calibrated.
    method : {"isotonic", "platt"}, default "isotonic"
        Isotonic regression (Zadrozny and Elkan, 2002), or Platt scaling (Platt, 1999), which
        here is a logistic regression on the logit of the score.
    correct : {"typed", "overlap"}, default "typed"
        Whether a correct prediction has the exact offsets and type, or just overlaps the gold.
    group_by : str, optional
        A metadata field, such as a patient, whose documents must stay in the same fold.

    Returns
    -------
    Calibration
        The contract with the calibrator, and the calibration error before and after.

    Examples
    --------
    >>> calibration = evalcore.calibrate(evalcore.demo_run(), "platt")
    >>> calibration.contract.calibrator.method
    'platt'
    """
    evaluation = as_evaluation(run, group_by)
    has_near_misses = evaluation.contract.near_misses is not None
    has_untyped = has_near_misses and UNLABELED in evaluation.index.predicted_types
    if has_untyped and (method, correct) == ("isotonic", "typed"):
        warn(_FLATTENS_NEAR_MISSES)
    # Calibration does not depend on thresholds, so they are left out of the cache key.
    policy = settings_hash(without_calibrator(evaluation.contract))
    key = ("calibration", method, correct, evaluation.group_by, policy)
    return evaluation.index.memo.get(key, lambda: Calibration(evaluation, method, correct))


def _fit(sample: Sample, method: str) -> Calibrator:
    """Fit an isotonic or Platt calibrator to a sample of scored predictions."""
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
    # The penalty is only strong enough to keep the slope finite when scores separate perfectly.
    fitted = LogisticRegression(C=1e6, tol=1e-8).fit(logits[:, None], sample.correct)
    return Calibrator("platt", (), float(fitted.coef_[0, 0]), float(fitted.intercept_[0]))
