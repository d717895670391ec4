"""These functions give a ratio its confidence bounds. See docs/reference/metrics.md.

A share of independent units, such as the leakage rate, gets the exact binomial bounds of Clopper
and Pearson (1934).

A ratio over spans or characters cannot, because errors cluster within documents. It gets the
Bayesian bootstrap (Rubin, 1981), in which each draw gives every unit a random Exp(1) weight. One
worst-case unit is added, which fails entirely for a lower bound and succeeds entirely for an upper
bound. Without it, a sample with no errors would give an interval of zero width.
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
# Above this many units, units are assigned to buckets at random and the buckets are weighted.
# Sums over random buckets vary as sums over units do, so the cost stops growing with the corpus.
MOST_BUCKETS = 2000

_DRAWS = 1000
_SEED = 0
# The draws cannot resolve a smaller risk than the first of these. Beyond it, the tail is
# extrapolated from the quantiles at both.
_SMALLEST_RESOLVED_RISK = 0.025
_REFERENCE_RISK = 0.2
_CELLS_PER_BLOCK = 128  # Cells are bootstrapped in blocks to limit memory.
_INTEGRATION_NODES = 256
_BISECTION_STEPS = 30
_LARGEST_SAMPLE = 10**9

# This array has one value for each row of a tally.
Values: TypeAlias = NDArray[Any]
# These are the numerator and the denominator of a ratio.
Terms: TypeAlias = tuple[Values, Values]
# These are a ratio's bootstrap draws if the worst-case unit fails, and if it succeeds.
Draws: TypeAlias = tuple[Floats, Floats]


def ratio(numerator: float, denominator: float) -> float | None:
    """Return the ratio, or None if the denominator is 0."""
    return float(numerator / denominator) if denominator else None


def ratios(numerators: ArrayLike, denominators: ArrayLike) -> Floats:
    """Return the ratios, with NaN wherever the denominator is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(denominators, 0), np.nan, np.divide(numerators, denominators))


def optional(value: float) -> float | None:
    """Return the value as a Python float, or None if it is NaN."""
    return None if np.isnan(value) else float(value)


def exact_upper(hits: ArrayLike, trials: ArrayLike, alpha: float = ALPHA) -> Floats:
    """Return the one-sided Clopper-Pearson upper bound on the probability of a hit."""
    from scipy.special import betaincinv

    misses = np.subtract(trials, hits)
    return np.where(misses > 0, betaincinv(np.add(hits, 1), misses, 1 - alpha), 1.0)


def exact_lower(hits: ArrayLike, trials: ArrayLike, alpha: float = ALPHA) -> Floats:
    """Return the one-sided Clopper-Pearson lower bound on the probability of a hit."""
    return 1 - exact_upper(np.subtract(trials, hits), trials, alpha)


def bisect_first(is_enough: Callable[[int], bool], beyond: int = _LARGEST_SAMPLE) -> int | None:
    """Return the smallest n up to `beyond` for which a monotone condition holds, or None."""
    if not is_enough(beyond):
        return None
    too_few, enough = -1, beyond
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough


class Rates(NamedTuple):
    """These arrays give a ratio and its bounds for each cell of a tally, or NaN if undefined."""

    numerator: Floats
    denominator: Floats
    value: Floats
    low: Floats  # `low` and `high` are the ends of the two-sided interval.
    high: Floats
    lower_bound: Floats  # `lower_bound` and `upper_bound` are each one-sided.
    upper_bound: Floats
    units: Ints  # This counts the units that contribute to the denominator.
    effective_units: Floats  # This many units of equal size would give as much evidence.


class Units:
    """Units are the documents, or groups of documents, that are assumed to be independent.

    `of_document` gives each document's unit, numbered from 0. A unit's number decides its random
    weights. `risk` is the probability with which a bound may be wrong.
    """

    def __init__(self, of_document: Ints, risk: float = ALPHA) -> None:
        self.of_document = of_document
        self.risk = risk
        self.count = int(of_document.max(initial=-1)) + 1
        self.buckets = max(1, min(self.count, MOST_BUCKETS))

    @cached
    def bucket(self) -> Ints:
        """Return each document's bucket. The documents of one bucket share their weights."""
        bucket_of_unit = np.random.default_rng(_SEED).permutation(self.count) % self.buckets
        return bucket_of_unit[self.of_document]


class _UnitSizes(NamedTuple):
    """These arrays describe, for each cell, how much each unit adds to the denominator."""

    units: Ints  # This counts the units that add anything.
    worst_case: Floats  # This is the size-weighted mean size, which the worst-case unit is given.
    are_equal: Mask


class _SlotSums(NamedTuple):
    """This holds the sums of several ratios' terms in each slot, a pair of cell and bucket."""

    by_slot: Floats  # This has one row for each distinct array of values.
    ratios: list[tuple[int, int, _UnitSizes]]  # Each names its numerator's and denominator's row.


class Tally:
    """A tally sums rows by cell, and gives bounds on the ratios of those sums.

    A row is a document or a span. Each row belongs to one `document` and to one `cell`, such as a
    language or a type, out of `cells`. Memory grows with the rows, not with the number of cells.
    """

    def __init__(self, units: Units, document: Ints, cell: Ints | int = 0, cells: int = 1) -> None:
        self._units = units
        self._document = document
        # `np.bincount` would otherwise convert this array on every call.
        self._cell = np.broadcast_to(cell, document.shape).astype(np.intp)
        self._cells = cells

    def total(self, values: Values) -> Floats:
        """Return the sum of the values in each cell."""
        return self._sum_by_cell(self._cell, values)

    def units_with(self, flags: Mask) -> Floats:
        """Return the number of units in each cell that have a flagged row."""
        if self._rows_are_units:
            return self.total(flags)
        return self._unit_sizes(flags).units.astype(np.float64)

    def exact(self, hits: Floats, trials: Floats) -> Rates:
        """Return rates with Clopper-Pearson bounds. The trials must be independent."""
        risk, defined = self._units.risk, trials > 0
        return Rates(
            numerator=hits,
            denominator=trials,
            value=ratios(hits, trials),
            low=np.where(defined, exact_lower(hits, trials, risk / 2), np.nan),
            high=np.where(defined, exact_upper(hits, trials, risk / 2), np.nan),
            lower_bound=np.where(defined, exact_lower(hits, trials, risk), np.nan),
            upper_bound=np.where(defined, exact_upper(hits, trials, risk), np.nan),
            units=trials.astype(int),
            effective_units=trials,
        )

    def rate(self, numerator: Values, denominator: Values | None = None) -> Rates:
        """Return a ratio with bootstrap bounds. By default the denominator counts the rows."""
        if denominator is None:
            denominator = np.ones(len(numerator), dtype=bool)
        return self.rates([(numerator, denominator)])[0]

    def rates(self, terms: Sequence[Terms]) -> list[Rates]:
        """Return several ratios with bootstrap bounds, summing each shared array only once."""
        sums, risk = self._slot_sums(terms), self._units.risk
        # The middle axis holds low, high, lower_bound and upper_bound.
        bounds = np.empty((len(terms), 4, self._cells))
        for position, cells, (failing, succeeding) in self._draws(sums):
            bounds[position, 0::2, cells] = _lower_quantiles(failing, risk / 2, risk)
            bounds[position, 1::2, cells] = -_lower_quantiles(-succeeding, risk / 2, risk)
        return [
            self._with_bounds(sums.by_slot[numerator], sums.by_slot[denominator], sizes, drawn)
            for (numerator, denominator, sizes), drawn in zip(sums.ratios, bounds, strict=True)
        ]

    def differences(
        self, terms: Sequence[Terms], baseline: "Tally", baseline_terms: Sequence[Terms]
    ) -> Floats:
        """Return the paired interval of each ratio's difference from the baseline's ratio.

        Both tallies must number their units alike. The axes are ratio, interval end and cell.
        """
        ends = np.empty((len(terms), 2, self._cells))
        both = zip(self.extremes(terms), baseline.extremes(baseline_terms), strict=True)
        for (position, cells, new), (_, _, old) in both:
            ends[position, :, cells] = drawn_difference(new, old, self._units.risk)
        return ends

    def extremes(self, terms: Sequence[Terms]) -> Iterator[tuple[int, slice, Draws]]:
        """Yield the bootstrap draws, with the ratio's position and the block of cells."""
        return self._draws(self._slot_sums(terms))

    @cached
    def _rows_are_units(self) -> bool:
        """Return whether no two rows belong to the same unit."""
        ungrouped = self._units.count == len(self._units.of_document)
        return ungrouped and bool((self._document[1:] > self._document[:-1]).all())

    @cached
    def _slots(self) -> tuple[Ints, Ints]:
        """Return the key of each slot (a pair of cell and bucket), and each row's slot."""
        buckets = self._units.buckets
        keys = self._units.bucket.take(self._document)
        keys += self._cell * buckets
        size = self._cells * buckets
        return (np.arange(size), keys) if size <= len(keys) else compacted(keys, size)

    def _sum_by_cell(self, cell: Ints, values: Values) -> Floats:
        if self._cells == 1:
            return np.array([values.sum()], dtype=np.float64)
        return np.bincount(cell, values, self._cells).astype(np.float64)

    def _sum_by_unit(self, values: Values) -> tuple[Ints, Values]:
        """Return the cell and the sum of the values for each pair of cell and unit."""
        if self._rows_are_units:
            return self._cell, values
        count = max(self._units.count, 1)
        keys = self._cell * count + self._units.of_document[self._document]
        sums: Values
        if values.min(initial=1) == values.max(initial=1) == 1:
            # Counting runs after a plain sort is several times faster, especially in 32 bits.
            keys = np.sort(keys.astype(np.int32) if self._cells * count < 2**31 else keys)
            first = np.flatnonzero(starts_of_runs(keys))
            keys, sums = keys[first], np.diff(first, append=len(keys))
        else:
            keys, pair = np.unique(keys, return_inverse=True)
            sums = np.bincount(pair, values)
        return (keys // count).astype(np.intp), sums

    def _unit_sizes(self, denominator: Values) -> _UnitSizes:
        cell, sums = self._sum_by_unit(denominator)
        sizes = sums.astype(np.float64)
        units = self._sum_by_cell(cell, np.sign(sizes))
        total = self._sum_by_cell(cell, sizes)
        squares = self._sum_by_cell(cell, sizes**2)
        # By the Cauchy-Schwarz inequality, these are equal only if all sizes are.
        are_equal = squares * units == total**2
        return _UnitSizes(units.astype(np.int64), ratios(squares, total), are_equal)

    def _slot_sums(self, terms: Sequence[Terms]) -> _SlotSums:
        arrays = {id(values): values for pair in terms for values in pair}
        row = {key: position for position, key in enumerate(arrays)}
        denominators = {id(denominator) for _, denominator in terms}
        sizes = {key: self._unit_sizes(arrays[key]) for key in denominators}
        slots, slot_of_row = self._slots
        by_slot = [np.bincount(slot_of_row, values, len(slots)) for values in arrays.values()]
        return _SlotSums(
            np.array(by_slot, dtype=float),
            [
                (row[id(numerator)], row[id(denominator)], sizes[id(denominator)])
                for numerator, denominator in terms
            ],
        )

    def _draws(self, sums: _SlotSums) -> Iterator[tuple[int, slice, Draws]]:
        weights = _bootstrap_weights(self._units.buckets + 1)
        for cells, weighted in self._weighted_sums(sums.by_slot, weights[:-1]):
            for position, (numerator, denominator, sizes) in enumerate(sums.ratios):
                worst_case = np.outer(sizes.worst_case[cells], weights[-1])
                hits, trials = weighted[numerator], weighted[denominator] + worst_case
                yield position, cells, (hits / trials, (hits + worst_case) / trials)

    def _weighted_sums(self, by_slot: Floats, weights: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield each block of cells with its weighted sums, on the axes array, cell and draw."""
        buckets = self._units.buckets
        cell, bucket = np.divmod(self._slots[0], buckets)
        for start in range(0, self._cells, _CELLS_PER_BLOCK):
            stop = min(start + _CELLS_PER_BLOCK, self._cells)
            slots = slice(*np.searchsorted(cell, [start, stop]))
            used, column = compacted(bucket[slots], buckets)
            sums = np.zeros((len(by_slot), stop - start, len(used)))
            sums[:, cell[slots] - start, column] = by_slot[:, slots]
            used_weights = weights if len(used) == buckets else weights[used]
            yield slice(start, stop), np.tensordot(sums, used_weights, axes=1)

    def _with_bounds(
        self, numerator: Floats, denominator: Floats, sizes: _UnitSizes, drawn: Floats
    ) -> Rates:
        """Combine one ratio's sums by slot with the bounds that the bootstrap drew for it."""
        cell = self._slots[0] // self._units.buckets
        hits, trials = self._sum_by_cell(cell, numerator), self._sum_by_cell(cell, denominator)
        value = ratios(hits, trials)

        # If equally sized units each succeed or fail entirely, the bootstrap's distribution is
        # that of Clopper-Pearson, so the exact bounds replace the drawn ones.
        all_or_nothing = self._sum_by_cell(cell, numerator * (denominator - numerator)) == 0
        is_exact = sizes.are_equal & (all_or_nothing | (sizes.worst_case == 1))
        exact = self.exact(np.rint(value * sizes.units), sizes.units.astype(np.float64))
        exact_bounds = [exact.low, exact.high, exact.lower_bound, exact.upper_bound]
        low, high, lower, upper = np.where(is_exact, exact_bounds, drawn.clip(0, 1))

        low, lower = np.minimum([low, lower], value)
        high, upper = np.maximum([high, upper], value)
        effective_units = ratios(trials, sizes.worst_case)  # This is Kish's (1965) formula.
        return Rates(hits, trials, value, low, high, lower, upper, sizes.units, effective_units)


def drawn_difference(new: Draws, old: Draws, risk: float) -> Floats:
    """Return both ends of the interval of `new` minus `old`, from their `Tally.extremes`."""
    (new_failing, new_succeeding), (old_failing, old_succeeding) = new, old
    low = _lower_quantiles(new_failing - old_succeeding, risk / 2)
    high = -_lower_quantiles(old_failing - new_succeeding, risk / 2)
    return np.concatenate([low, high]).clip(-1, 1)


def exact_difference(gained: Floats, lost: Floats, units: Floats, risk: float) -> Floats:
    """Return both ends of the interval of the change in the share of flagged units.

    Of all `units`, some `gained` the flag and some `lost` it. This is the interval of
    `Tally.differences`, computed by numerical integration instead of random draws. It excludes 0
    exactly when the exact form of McNemar's test (1947) rejects.
    """
    return np.array([_lower_end(gained, lost, units, risk), -_lower_end(lost, gained, units, risk)])


def _lower_end(gained: Floats, lost: Floats, units: Floats, risk: float) -> Floats:
    """Return the lower end of `exact_difference`.

    The weighted difference is S * (2B - 1), where S is the share of the weight on units that
    changed and B is the share of that on units that gained. Both follow beta distributions.
    """
    from scipy.special import betainc, betaincinv

    unchanged = units - gained - lost
    nodes = (np.arange(_INTEGRATION_NODES)[:, None] + 0.5) / _INTEGRATION_NODES
    changed_share = np.where(unchanged > 0, betaincinv(gained + lost + 1, unchanged, nodes), 1)

    def is_in_tail(end: Floats) -> Mask:
        gained_share = np.clip((end / changed_share + 1) / 2, 0, 1)
        probability: Floats = betainc(np.maximum(gained, 1), lost + 1, gained_share).mean(axis=0)
        return probability < risk / 2

    low = np.where(is_in_tail(np.zeros_like(units)), 0.0, -1.0)
    for step in range(1, _BISECTION_STEPS + 1):
        middle = low + 0.5**step
        low = np.where(is_in_tail(middle), middle, low)
    return np.where(gained > 0, low, -exact_upper(lost, units, risk / 2))


def _lower_quantiles(draws: Floats, *risks: float) -> Floats:
    """Return, for each risk and each row, the value below which that share of the draws falls.

    A risk too small for the draws is extrapolated with an exponential tail, which is cautious.
    """
    ordered = np.sort(draws)

    def quantile(risk: float) -> Floats:
        smallest, reference = _SMALLEST_RESOLVED_RISK, _REFERENCE_RISK
        if risk < smallest * 0.999:
            steps = math.log(smallest / risk) / math.log(reference / smallest)
            return quantile(smallest) - steps * (quantile(reference) - quantile(smallest))
        return ordered[:, math.floor(risk * (_DRAWS + 1)) - 1]

    return np.array([quantile(risk) for risk in risks])


@lru_cache(maxsize=4)
def _bootstrap_weights(buckets: int) -> Floats:
    """Return an Exp(1) weight for each bucket and draw.

    Each bucket gets the same evenly spaced quantiles in its own random order. This is Latin
    hypercube sampling (McKay, Beckman and Conover, 1979), which reduces the effect of the seed.
    """
    quantiles = -np.log((np.arange(_DRAWS) + 0.5) / _DRAWS)
    weights = np.tile(quantiles, (buckets, 1))
    return np.random.default_rng(_SEED).permuted(weights, axis=1, out=weights)
