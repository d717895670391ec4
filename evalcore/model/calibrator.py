"""A fitted, non-decreasing map from a model's score to a probability, as plain numbers."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evalcore.model.arrays import Floats
from evalcore.model.errors import InputError
from evalcore.model.files import Json

METHODS = ("isotonic", "platt")

_SMALLEST_ODDS = 1e-6
# Thresholds often equal a calibrated score, so the last bits of exp() must not decide a tie.
_DECIMALS = 12


def logit(scores: Floats) -> Floats:
    clipped = np.clip(scores, _SMALLEST_ODDS, 1 - _SMALLEST_ODDS)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True)
class Calibrator:
    """Isotonic: straight lines between `knots`. Platt: a logistic curve on the score's logit."""

    method: str
    knots: tuple[tuple[float, float], ...] = ()
    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        if self.method == "isotonic":
            rising = all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(self.knots))
            if not (self.knots and rising and all(0 <= v <= 1 for k in self.knots for v in k)):
                raise InputError(
                    "An isotonic calibrator needs [score, probability] knots between 0 and 1 "
                    "that never decrease. Fit it again."
                )
        elif self.method != "platt":
            raise InputError("A calibrator's method must be isotonic or platt.")
        elif not (0 <= self.slope < math.inf and math.isfinite(self.intercept)):
            raise InputError(
                "This Platt calibrator has a negative or undefined slope: higher scores are not "
                "more often correct. Use isotonic, or no calibrator."
            )

    def __call__(self, scores: Floats) -> Floats:
        """Calibrate each score. NaN (no score) stays NaN."""
        if self.method == "isotonic":
            calibrated = np.interp(scores, *np.array(self.knots).T)
        else:
            calibrated = (1 + np.tanh((self.slope * logit(scores) + self.intercept) / 2)) / 2
        return np.where(np.isnan(scores), np.nan, np.round(calibrated, _DECIMALS))

    def to_dict(self) -> Json:
        if self.method == "isotonic":
            return {"method": self.method, "knots": [list(knot) for knot in self.knots]}
        return {"method": self.method, "slope": self.slope, "intercept": self.intercept}

    @classmethod
    def from_dict(cls, stored: Json) -> "Calibrator":
        if stored["method"] == "isotonic":
            return cls("isotonic", tuple((float(x), float(y)) for x, y in stored["knots"]))
        return cls(stored["method"], (), float(stored["slope"]), float(stored["intercept"]))
