"""Plan how many documents to annotate for a test set."""

from __future__ import annotations

import numbers
from dataclasses import asdict, dataclass

from evalcore.analysis.sample_size import DEFAULT_POWER, MAX_DOCUMENTS, required_sample
from evalcore.decisions.result import Result
from evalcore.display import Summary, counted, percent, target
from evalcore.errors import InputError, Message
from evalcore.files import Json


@dataclass(frozen=True, repr=False)
class Plan(Result):
    """The size of a test set, as returned by `plan`.

    Attributes
    ----------
    documents : int
        How many documents to annotate.
    allowed_leaks : int
        The gate passes if at most this many of them leak.
    """

    _documented = ("documents", "allowed_leaks", "to_dict")

    documents: int
    allowed_leaks: int
    chance_of_pass: float
    max_leakage: float
    expected: float
    power: float
    confidence: float

    def to_dict(self) -> Json:
        """Return the object that `evalcore plan --json` prints."""
        return asdict(self)

    def summary(self) -> Summary:
        limit = f"at most {self.allowed_leaks:,}" if self.allowed_leaks else "none"
        return Summary(
            f"Annotate {counted(self.documents, 'document')}, drawn at random.",
            [
                f"The {target(self.max_leakage)} target is met with {target(self.confidence)} "
                f"confidence if {limit} of them {'leak' if self.allowed_leaks > 1 else 'leaks'}.",
                f"If the true leakage is {target(self.expected)}, the chance of that is "
                f"{percent(self.chance_of_pass)}.",
            ],
        )


def plan(
    max_leakage: float, expected: float, *, power: float = DEFAULT_POWER, confidence: float = 0.95
) -> Plan:
    """Say how many documents to annotate so that a model that is good enough will pass the gate.

    This is the power analysis of the one-sided exact binomial test (Clopper and Pearson, 1934). If
    documents are grouped, for example by patient, the result counts groups.

    Parameters
    ----------
    max_leakage : float
        The largest share of documents that may leak.
    expected : float
        The share that you expect to leak, for example from a pilot. It must be below the target.
    power : float, default 0.8
        The probability with which the gate should pass if the true share is `expected`.
    confidence : float, default 0.95
        The confidence of the gate's bound.

    Returns
    -------
    Plan
        The smallest number of `documents` from which on the gate passes with at least that
        probability, and the `allowed_leaks` among them.

    Examples
    --------
    >>> planned = evalcore.plan(max_leakage=0.05, expected=0.025)
    >>> planned.documents, planned.allowed_leaks
    (434, 14)
    """
    _require_share("max_leakage", max_leakage, 0, "0.05")
    _require_share("expected", expected, 0, "0.025")
    _require_share("power", power, 0.5, "0.8")
    _require_share("confidence", confidence, 0.5, "0.95")
    if expected >= max_leakage:
        problem = (
            "{expected} must be below {max_leakage}. No sample can show that a model meets a "
            "target that it only just reaches, or misses."
        )
        raise InputError(Message("expected_too_high", problem))
    size = required_sample(max_leakage, expected, power, 1 - confidence)
    if size is None:
        problem = (
            "This would take more than {limit:,} documents. Raise {max_leakage}, or improve the "
            "model so that {expected} is further below it."
        )
        raise InputError(Message("sample_too_large", problem, limit=MAX_DOCUMENTS))
    return Plan(*size, float(max_leakage), float(expected), float(power), float(confidence))


def _require_share(option: str, value: object, lowest: float, example: str) -> None:
    if not (isinstance(value, numbers.Real) and lowest <= float(value) < 1):
        problem = f"{{{option}}} must be a share from {lowest} to below 1, such as {example}."
        raise InputError(Message("not_a_share", problem))
