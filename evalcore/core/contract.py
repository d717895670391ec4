"""The thresholds of a contract, and the decision that they make on each prediction."""

from __future__ import annotations

import dataclasses
import math
import numbers
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from evalcore.arrays import Floats, Ints, Mask
from evalcore.caching import cached
from evalcore.errors import InputError, quoted

MODES = ("redaction", "detection")
DECISIONS = ("dropped", "preserved", "review", "accepted")
CALIBRATORS = ("isotonic", "platt")
OUTSIDE = "O"  # This tag marks a token that is not part of an entity, so it masks nothing.

_SMALLEST_PROBABILITY = 1e-6
# Thresholds often equal a calibrated score, so the last bits of exp() must not decide a tie.
_CALIBRATED_DECIMALS = 12
_LOWEST_NEAR_MISS = "The lowest score of a near miss"
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# A label map gives each case-folded label its type, or None if the label is dropped.
LabelMap: TypeAlias = Mapping[str, str | None]


def logit(scores: Floats) -> Floats:
    """Return the log-odds of each score, clipped so that 0 and 1 give finite values."""
    clipped = np.clip(scores, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True)
class Calibrator:
    """A calibrator is a non-decreasing function from a model's score to a probability.

    Isotonic regression (Zadrozny and Elkan, 2002) interpolates linearly between `knots`.
    Platt scaling (Platt, 1999) applies a logistic curve to the logit of the score.
    """

    method: str
    knots: tuple[tuple[float, float], ...] = ()
    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", tuple(map(tuple, self.knots)))
        if self.method == "isotonic":
            rising = all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(self.knots))
            in_range = all(0 <= value <= 1 for knot in self.knots for value in knot)
            if not (self.knots and rising and in_range):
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
        """Return the calibrated scores. A missing score (NaN) stays missing."""
        if self.method == "isotonic":
            calibrated = np.interp(scores, *np.array(self.knots).T)
        else:
            # This is the logistic function, in a form that cannot overflow.
            calibrated = (1 + np.tanh((self.slope * logit(scores) + self.intercept) / 2)) / 2
        return np.where(np.isnan(scores), np.nan, np.round(calibrated, _CALIBRATED_DECIMALS))

    def raw_score(self, level: float) -> float | None:
        """Return the lowest score that calibrates to at least `level`, or None if none does."""
        steps = 10**_CALIBRATED_DECIMALS
        first = bisect_left(range(steps + 1), level, key=lambda n: self(np.array(n / steps)).item())
        return round(first / steps, _CALIBRATED_DECIMALS - 2) if first <= steps else None

    def to_dict(self) -> dict[str, Any]:
        """Return the method and its parameters as plain values."""
        if self.method == "isotonic":
            return {"method": self.method, "knots": [list(knot) for knot in self.knots]}
        return {"method": self.method, "slope": self.slope, "intercept": self.intercept}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Calibrator:
        """Rebuild a calibrator from the result of `to_dict`."""
        if stored["method"] == "isotonic":
            return cls("isotonic", tuple((float(x), float(y)) for x, y in stored["knots"]))
        return cls(stored["method"], (), float(stored["slope"]), float(stored["intercept"]))


@dataclass(frozen=True, kw_only=True)
class CoreContract:
    """These settings decide what happens to a prediction. `evalcore.Contract` documents them."""

    threshold: float = 0.0
    type_thresholds: Mapping[str, float] = field(default_factory=dict)
    accept: float | None = None
    type_accepts: Mapping[str, float] = field(default_factory=dict)
    preserve: Sequence[str] = ("OTHER_DATE",)
    calibrator: Calibrator | None = None
    label_map: LabelMap = field(default_factory=dict)
    near_misses: float | None = None
    repeats: bool = False
    hold_above: float | None = None

    def __post_init__(self) -> None:
        preserve = [self.preserve] if isinstance(self.preserve, str) else self.preserve
        if not all(isinstance(name, str) for name in preserve):
            raise InputError("preserve must be a list of type names.")
        if not isinstance(self.repeats, bool):
            raise InputError("repeats must be true or false.")
        review, lowest = "The review threshold (accept)", self.near_misses
        validated = {
            "threshold": validate_level(self.threshold, "The threshold"),
            "type_thresholds": validate_levels(self.type_thresholds, "The threshold"),
            "accept": None if self.accept is None else validate_level(self.accept, review),
            "type_accepts": validate_levels(self.type_accepts, review),
            "preserve": tuple(sorted(set(preserve))),
            "label_map": FrozenDict(validate_label_map(dict(self.label_map))),
            "near_misses": None if lowest is None else validate_level(lowest, _LOWEST_NEAR_MISS),
            "hold_above": None if self.hold_above is None else _validate_risk(self.hold_above),
        }
        for name, value in validated.items():
            object.__setattr__(self, name, value)

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which the named fields have new values."""
        return dataclasses.replace(self, **changes)


class LabelSettings(NamedTuple):
    """These are the settings of a contract that apply to one label."""

    threshold: float
    accept: float
    preserved: bool


def terms_for(contract: CoreContract, entity_type: str, label: str) -> LabelSettings:
    """Return the settings that apply to a label, which the label map turns into `entity_type`.

    A threshold set for the type overrides one set for the label, and both override the default.
    """
    threshold = named_level(contract.type_thresholds, entity_type, label)
    accept = named_level(contract.type_accepts, entity_type, label)
    names = (entity_type.casefold(), label.casefold())
    return LabelSettings(
        contract.threshold if threshold is None else threshold,
        (contract.accept or 0.0) if accept is None else accept,
        any(name.casefold() in names for name in contract.preserve),
    )


def named_level(levels: Mapping[str, float], *names: str) -> float | None:
    """Return the level of the first name that has one, in its exact or any other letter case."""
    folded = {name.casefold(): level for name, level in levels.items()}
    found = (levels.get(name, folded.get(name.casefold())) for name in names)
    return next((level for level in found if level is not None), None)


def serving_scores(contract: CoreContract, scores: Floats) -> Floats:
    """Return the calibrated scores. A missing score becomes infinite, so that it always passes."""
    scores = contract.calibrator(scores) if contract.calibrator else scores
    missing = np.isnan(scores)
    return np.where(missing, np.inf, scores) if missing.any() else scores


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy applies a contract to an array of predictions.

    Scoring and `Contract.apply` both decide here, so that they cannot disagree.
    """

    contract: CoreContract
    labels: Sequence[tuple[str, str]]  # Each distinct label is listed as (type, label).
    label: Ints  # This is each prediction's position in `labels`.
    scores: Floats  # These come from `serving_scores`.
    masked: Mask  # This is false where the prediction itself asks to stay visible.

    @cached
    def kept(self) -> Mask:
        """Mark the predictions that reach their threshold."""
        return self._reaches([settings.threshold for settings in self._settings])

    @cached
    def accepted(self) -> Mask:
        """Mark the kept predictions that need no manual review."""
        return self.kept & self._reaches([settings.accept for settings in self._settings])

    @cached
    def maskable(self) -> Mask:
        """Mark the predictions that mask text if they are kept, as they are not preserved."""
        preserved = self._per_prediction([settings.preserved for settings in self._settings])
        return self.masked & ~preserved

    def decisions(self, rows: slice = slice(None)) -> Ints:
        """Return each prediction's decision as a position in `DECISIONS`."""
        stopped = [~self.kept[rows], ~self.maskable[rows], ~self.accepted[rows]]
        return np.select(stopped, range(len(stopped)), len(stopped))

    def eligible(self, mode: str) -> Mask:
        """Mark the predictions that can count in this mode, whatever their score.

        Redaction mode counts only those that mask text. Detection mode counts them all.
        """
        return self.maskable if mode == "redaction" else np.ones(len(self.scores), dtype=bool)

    def governed_by(self, entity_type: str | None) -> Mask:
        """Mark the predictions that this type's threshold decides, or for None the default one."""
        # A threshold also matches other letter cases, and labels from before the label map. Giving
        # the type an impossible threshold shows which labels would receive it.
        levels = dict(self.contract.type_thresholds)
        if entity_type:
            levels[entity_type] = np.inf
        wanted = None if entity_type is None else np.inf
        return self._per_prediction([named_level(levels, *pair) == wanted for pair in self.labels])

    @cached
    def _settings(self) -> list[LabelSettings]:
        return [terms_for(self.contract, *pair) for pair in self.labels]

    def _reaches(self, levels: list[float]) -> Mask:
        """Compare each prediction's score with the level of its label."""
        return self.scores >= (levels[0] if len(set(levels)) == 1 else np.take(levels, self.label))

    def _per_prediction(self, label_flags: list[bool]) -> Mask:
        """Give each prediction the flag of its label."""
        if len(set(label_flags)) < 2:
            return np.full(len(self.scores), any(label_flags))
        return np.take(label_flags, self.label)


def type_of(label: str, label_map: LabelMap) -> str | None:
    """Return the type of a label, or None if the label map drops it."""
    return label_map.get(label.casefold(), label)


def truth_of(stated: object) -> bool | None:
    """Return the boolean that a value such as "yes" or 1.0 spells, or None if it spells none."""
    return _BOOLEANS.get(str(stated).strip().lower().removesuffix(".0"))


def validate_label_map(label_map: LabelMap) -> dict[str, str | None]:
    """Return the label map with sorted, case-folded keys, or raise `InputError`."""
    folded: dict[str, str | None] = {}
    for label, target in label_map.items():
        is_valid_target = target is None or (isinstance(target, str) and target != "")
        if not (isinstance(label, str) and is_valid_target):
            raise InputError(
                f"The label map's entry for {quoted(label)} must be a type name, "
                "or null to drop the label."
            )
        if folded.setdefault(label.casefold(), target) != target:
            raise InputError(
                f"The label map sends {quoted(label)} to two types (its keys ignore case). "
                "Keep one entry."
            )
    return dict(sorted(folded.items()))


def validate_level(value: Any, what: str) -> float:
    """Return a number from 0 to 1 as a float, or raise an `InputError` that names `what`."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= 1):
        raise InputError(f"{what} must be a number from 0 to 1.")
    return float(value)


def _validate_risk(value: Any) -> float:
    """Return a hold level as a float. A risk is a sum of scores, so it can be above 1."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < math.inf):
        raise InputError("The risk above which a document is held must be a number of 0 or more.")
    return float(value)


def validate_levels(levels: Mapping[str, float], what: str) -> dict[str, float]:
    """Return a sorted, read-only copy of levels by type, or raise `InputError`."""
    if not all(isinstance(name, str) for name in levels):
        raise InputError(f'{what} of a type must be keyed by a string, as in {{"NAME": 0.5}}.')
    return FrozenDict(
        (name, validate_level(levels[name], f"{what} of {quoted(name)}")) for name in sorted(levels)
    )


class FrozenDict(dict[str, Any]):
    """This dict cannot change. Unlike `MappingProxyType`, it can be pickled and written as JSON."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A contract never changes. Use contract.replace(...) for a changed copy.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
