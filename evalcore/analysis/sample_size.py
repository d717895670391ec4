"""Compute how many annotated documents it takes to show that a rate is below its target.

This is the power analysis of the one-sided exact binomial test that the gate uses. The power is not
monotone in the sample size (Chernick and Liu, 2002): it jumps each time one more error is allowed,
and falls until the next jump. The answer is therefore the size after the last dip.
"""

import math
from typing import NamedTuple

import numpy as np

from evalcore.arrays import Ints
from evalcore.core.bounds import ALPHA

DEFAULT_POWER = 0.8
MAX_DOCUMENTS = 10**8


class SampleSize(NamedTuple):
    """A number of documents, how many of them may have an error, and the chance of a pass."""

    documents: int
    allowed_errors: int
    power: float


def required_sample(
    target: float, expected: float, power: float = DEFAULT_POWER, risk: float = ALPHA
) -> SampleSize | None:
    """Return the smallest size from which on a test of `target` passes with this probability.

    `expected` is the true rate, and `risk` is one minus the confidence. The result is None if the
    expected rate is not below the target, or so close to it that no sample is practical.
    """
    from scipy.special import bdtr, ndtri

    if not 0 <= expected < target < 1:
        return None
    spread = ndtri(1 - risk) * math.sqrt(target * (1 - target))
    spread += ndtri(power) * math.sqrt(expected * (1 - expected))
    approximate_size = (spread / (target - expected)) ** 2
    if approximate_size > MAX_DOCUMENTS or target * MAX_DOCUMENTS < 1:
        return None
    # The last dip is within a few standard deviations of the normal approximation's error count.
    centre = int(approximate_size * target)
    margin = 40 + 6 * math.isqrt(centre)
    allowed = np.arange(max(centre - margin, 0), centre + margin)
    sizes = _smallest_sizes(allowed, target, risk)
    # The power is lowest just before the size at which one more error is allowed.
    dips = np.flatnonzero(bdtr(allowed[:-1], sizes[1:] - 1, expected) < power - 1e-12)
    first = dips[-1] + 1 if len(dips) else 0
    chance = float(bdtr(allowed[first], sizes[first], expected))
    return SampleSize(int(sizes[first]), int(allowed[first]), chance)


def _smallest_sizes(errors: Ints, target: float, risk: float) -> Ints:
    """Return, for each count of errors, the smallest sample whose exact bound meets the target."""
    from scipy.special import betainc

    too_few = errors.copy()
    enough = np.ceil((2 * errors + 2 - 4 * math.log(risk)) / target).astype(np.int64)
    while (enough - too_few > 1).any():
        middle = (too_few + enough + 1) // 2
        passes = betainc(errors + 1, middle - errors, target) >= 1 - risk
        too_few, enough = np.where(passes, too_few, middle), np.where(passes, middle, enough)
    return enough
