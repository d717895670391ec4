"""Bounds on ratios: exact for independent units, and else by giving the units random weights.

The weighted ratio gets one more unit, which was never seen and goes wholly against the bound.
docs/metrics.md explains why.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalcore.arrays import Floats, Ints, Mask, compacted, starts_of_runs
from evalcore.caching import cached

ALPHA = 0.05
# Beyond this many units, they are dealt into buckets at random and the buckets are weighted.
# Sums over random buckets vary as sums over units do, and the cost stops growing with the corpus.
MOST_BUCKETS = 2000
_DRAWS = 1000
_TAIL, _SHOULDER = 0.025, 0.2  # the smallest risk that the draws resolve, and a larger one
_SEED = 0
_BLOCK = 128  # cells that are worked out at a time
_NODES = 256
_LARGEST_SAMPLE = 10**9

Values: TypeAlias = NDArray[Any]  # one for each row of a tally
Terms: TypeAlias = tuple[Values, Values]  # a numerator and a denominator
Extremes: TypeAlias = tuple[int, slice, tuple[Floats, Floats]]


def ratio(numerator: float, denominator: float) -> float | None:
    """None for an empty denominator, never 0 or 1."""
    return float(numerator / denominator) if denominator else None


def ratios(numerators: ArrayLike, denominators: ArrayLike) -> Floats:
    """NaN for an empty denominator."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(denominators, 0), np.nan, np.divide(numerators, denominators))


def optional(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def exact_upper(hits: ArrayLike, trials: ArrayLike, alpha: float = ALPHA) -> Floats:
    """The one-sided Clopper-Pearson upper bound."""
    from scipy.special import betaincinv

    misses = np.subtract(trials, hits)
    return np.where(misses > 0, betaincinv(np.add(hits, 1), misses, 1 - alpha), 1.0)


def exact_lower(hits: ArrayLike, trials: ArrayLike, alpha: float = ALPHA) -> Floats:
    return 1 - exact_upper(np.subtract(trials, hits), trials, alpha)


def bisect_first(is_enough: Callable[[int], bool], beyond: int = _LARGEST_SAMPLE) -> int | None:
    """The least n from 0 to `beyond` that is enough, if more never hurts."""
    if not is_enough(beyond):
        return None
    too_few, enough = -1, beyond
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough


class Rates(NamedTuple):
    """One ratio for each cell of a tally, with its bounds. NaN where the denominator is empty."""

    numerator: Floats
    denominator: Floats
    value: Floats
    low: Floats  # two-sided
    high: Floats
    lower_bound: Floats  # one-sided
    upper_bound: Floats
    units: Ints  # documents, or groups, that enter the denominator


class Units:
    """What is taken to be independent. `of` numbers each document's unit: itself, or its group.

    `risk` is how often a bound may be wrong.
    """

    def __init__(self, of: Ints, risk: float = ALPHA) -> None:
        self.of_document = self.of = of
        self.risk = risk
        self.count = int(of.max(initial=-1)) + 1
        self.buckets = max(1, min(self.count, MOST_BUCKETS))

    @cached
    def bucket(self) -> Ints:
        dealt = np.random.default_rng(_SEED).permutation(self.count) % self.buckets
        return dealt[self.of]


class _Sizes(NamedTuple):
    """Of the units' denominators, in each cell."""

    units: Ints
    unseen: Floats  # the size of the unit in which a random span lies, on average
    are_equal: Mask


class _Sums(NamedTuple):
    by_slot: Floats  # a row for each distinct array
    ratios: list[tuple[int, int, _Sizes]]  # the rows of a numerator and its denominator


class Tally:
    """Sums of rows by cell, with bounds. Memory follows the rows, however many cells there are.

    Each row belongs to a `document`, and to one of `cells` cells.
    """

    def __init__(self, units: Units, document: Ints, cell: Ints | int = 0, cells: int = 1) -> None:
        self._units = units
        self._document = document
        self._cell = np.broadcast_to(cell, document.shape).astype(np.intp)  # as bincount takes it
        self._cells = cells

    def total(self, values: Values) -> Floats:
        """The sum of the values in each cell."""
        return self._sum(self._cell, values)

    def units_with(self, flags: Mask) -> Floats:
        """How many units have a flagged row, in each cell."""
        if self._rows_are_units:
            return self.total(flags)
        return self._sizes(flags).units.astype(np.float64)

    def exact(self, hits: Floats, trials: Floats) -> Rates:
        """Clopper-Pearson, for trials that are independent units."""
        risks = (self._units.risk / 2, self._units.risk)
        ends = (end(hits, trials, risk) for risk in risks for end in (exact_lower, exact_upper))
        low, high, lower, upper = (np.where(trials > 0, end, np.nan) for end in ends)
        return Rates(
            hits, trials, ratios(hits, trials), low, high, lower, upper, trials.astype(int)
        )

    def rate(self, numerator: Values, denominator: Values | None = None) -> Rates:
        """A rate over `denominator`, or over the rows."""
        below = np.ones(len(numerator), dtype=bool) if denominator is None else denominator
        return self.rates([(numerator, below)])[0]

    def rates(self, terms: Sequence[Terms]) -> list[Rates]:
        """Several at once, which is quicker: an array that they share is summed only once."""
        sums, risk = self._sums(terms), self._units.risk
        drawn = np.empty((len(terms), 4, self._cells))
        for at, cells, (failing, succeeding) in self._extremes(sums):
            drawn[at, 0::2, cells] = _lowest(failing, risk / 2, risk)
            drawn[at, 1::2, cells] = -_lowest(-succeeding, risk / 2, risk)
        return [
            self._rates(sums.by_slot[above], sums.by_slot[below], sizes, ends)
            for (above, below, sizes), ends in zip(sums.ratios, drawn, strict=True)
        ]

    def differences(
        self, terms: Sequence[Terms], baseline: "Tally", of_baseline: Sequence[Terms]
    ) -> Floats:
        """For each rate, the two ends of its difference from the baseline's, on the same units."""
        ends = np.empty((len(terms), 2, self._cells))
        sides = zip(self.extremes(terms), baseline.extremes(of_baseline), strict=True)
        for (at, cells, new), (*_, old) in sides:
            ends[at, :, cells] = drawn_difference(new, old, self._units.risk)
        return ends

    def extremes(self, terms: Sequence[Terms]) -> Iterator[Extremes]:
        """For each rate and block of cells, its draws if the unseen unit fails, and succeeds."""
        return self._extremes(self._sums(terms))

    def _sum(self, cell: Ints, values: Values) -> Floats:
        if self._cells == 1:
            return np.array([values.sum()], dtype=np.float64)
        return np.bincount(cell, values, self._cells).astype(np.float64)

    def _rates(self, above: Floats, below: Floats, sizes: _Sizes, drawn: Floats) -> Rates:
        """Where equal units each succeed or fail whole, the draws have a closed form."""
        cell = self._slots[0] // self._units.buckets
        hits, trials, mixed = (
            self._sum(cell, of) for of in (above, below, above * (below - above))
        )
        value = ratios(hits, trials)
        is_exact = sizes.are_equal & ((mixed == 0) | (sizes.unseen == 1))
        exact = self.exact(np.rint(value * sizes.units), sizes.units.astype(np.float64))
        low, high, lower, upper = np.where(is_exact, exact[3:7], drawn.clip(0, 1))
        low, lower = np.minimum([low, lower], value)
        high, upper = np.maximum([high, upper], value)
        return Rates(hits, trials, value, low, high, lower, upper, sizes.units)

    @cached
    def _rows_are_units(self) -> bool:
        ungrouped = self._units.count == len(self._units.of)
        return ungrouped and bool((self._document[1:] > self._document[:-1]).all())

    def _sizes(self, denominator: Values) -> _Sizes:
        cell, size = self._cell, denominator
        if not self._rows_are_units:
            count = max(self._units.count, 1)
            keys = cell * count + self._units.of[self._document]
            if denominator.min(initial=1) == denominator.max(initial=1) == 1:
                # Counting runs in a plain sort is several times quicker, the more so in 32 bits.
                keys = np.sort(keys.astype(np.int32) if self._cells * count < 2**31 else keys)
                first = np.flatnonzero(starts_of_runs(keys))
                keys, size = keys[first], np.diff(first, append=len(keys))
            else:
                keys, unit = np.unique(keys, return_inverse=True)
                size = np.bincount(unit, size)
            cell = (keys // count).astype(np.intp)
        real = size.astype(np.float64)
        units, total, squares = (self._sum(cell, of) for of in (np.sign(real), real, real**2))
        return _Sizes(units.astype(np.int64), ratios(squares, total), squares * units == total**2)

    @cached
    def _slots(self) -> tuple[Ints, Ints]:
        """The pairs of cell and bucket that hold a row, and each row's position among them."""
        buckets = self._units.buckets
        slot = self._units.bucket.take(self._document)
        slot += self._cell * buckets
        size = self._cells * buckets
        return (np.arange(size), slot) if size <= len(slot) else compacted(slot, size)

    def _sums(self, terms: Sequence[Terms]) -> _Sums:
        arrays = {id(values): values for pair in terms for values in pair}
        row = {key: position for position, key in enumerate(arrays)}
        sizes = {key: self._sizes(arrays[key]) for key in {id(below) for _, below in terms}}
        slots, slot = self._slots
        return _Sums(
            np.array([np.bincount(slot, of, len(slots)) for of in arrays.values()], dtype=float),
            [(row[id(above)], row[id(below)], sizes[id(below)]) for above, below in terms],
        )

    def _extremes(self, sums: _Sums) -> Iterator[Extremes]:
        for cells, drawn, unseen_weight in self._weighted(sums.by_slot):
            for at, (above, below, sizes) in enumerate(sums.ratios):
                unseen = np.outer(sizes.unseen[cells], unseen_weight)
                whole = drawn[below] + unseen
                yield at, cells, (drawn[above] / whole, (drawn[above] + unseen) / whole)

    def _weighted(self, by_slot: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each block of cells: each array's sum in each draw, and the unseen unit's weight."""
        buckets = self._units.buckets
        weights, (cell, bucket) = _weights(buckets + 1), np.divmod(self._slots[0], buckets)
        for first in range(0, self._cells, _BLOCK):
            after = min(first + _BLOCK, self._cells)
            rows = slice(*np.searchsorted(cell, [first, after]))
            used, column = compacted(bucket[rows], buckets)
            sums = np.zeros((len(by_slot), after - first, len(used)))
            sums[:, cell[rows] - first, column] = by_slot[:, rows]
            of_used = weights[:-1] if len(used) == buckets else weights[used]
            yield slice(first, after), np.tensordot(sums, of_used, axes=1), weights[-1]


def drawn_difference(new: tuple[Floats, Floats], old: tuple[Floats, Floats], risk: float) -> Floats:
    """The two ends of the interval, from each side's `Tally.extremes`."""
    low, high = _lowest(new[0] - old[1], risk / 2), -_lowest(old[0] - new[1], risk / 2)
    return np.concatenate([low, high]).clip(-1, 1)


def exact_difference(gained: Floats, lost: Floats, units: Floats, risk: float) -> Floats:
    """`Tally.differences` for flags on units, integrated instead of drawn.

    It excludes 0 exactly when McNemar's exact test rejects.
    """
    return np.array([_lower_end(gained, lost, units, risk), -_lower_end(lost, gained, units, risk)])


def _lower_end(gained: Floats, lost: Floats, units: Floats, risk: float) -> Floats:
    """The weights' difference is S * (2B - 1): S of them changed, and the share B of those rose."""
    from scipy.special import betainc, betaincinv

    same, middles = units - gained - lost, (np.arange(_NODES)[:, None] + 0.5) / _NODES
    changed = np.where(same > 0, betaincinv(gained + lost + 1, same, middles), 1)

    def is_in_tail(end: Floats) -> Mask:
        rose = np.clip((end / changed + 1) / 2, 0, 1)
        below: Floats = betainc(np.maximum(gained, 1), lost + 1, rose).mean(axis=0)
        return below < risk / 2

    low = np.where(is_in_tail(np.zeros_like(units)), 0.0, -1.0)
    for halving in range(1, 31):
        low += 0.5**halving * is_in_tail(low + 0.5**halving)
    return np.where(gained > 0, low, -exact_upper(lost, units, risk / 2))


def _lowest(draws: Floats, *risks: float) -> Floats:
    """For each risk, the value that so few of a row's draws fall below.

    Past the draws the tail is continued as an exponential one, which is as heavy as it can be.
    """
    ordered = np.sort(draws)

    def at(risk: float) -> Floats:
        if risk < _TAIL * 0.999:
            steps = math.log(_TAIL / risk) / math.log(_SHOULDER / _TAIL)
            return at(_TAIL) - steps * (at(_SHOULDER) - at(_TAIL))
        return ordered[:, math.floor(risk * (_DRAWS + 1)) - 1]

    return np.array([at(risk) for risk in risks])


@lru_cache(maxsize=4)
def _weights(buckets: int) -> Floats:
    """Exp(1). Each row holds its evenly spaced quantiles, shuffled, so the seed counts less."""
    quantiles = -np.log((np.arange(_DRAWS) + 0.5) / _DRAWS)
    weights = np.tile(quantiles, (buckets, 1))
    return np.random.default_rng(_SEED).permuted(weights, axis=1, out=weights)
