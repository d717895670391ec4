"""This module estimates each metric, with its bounds, on each slice of the data.

The DataFrames, the JSON report, gate rules and comparisons all read these estimates.
"""

import math
from collections.abc import Iterable
from operator import attrgetter
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from evalcore.arrays import Floats, Ints, Mask, compacted, encoded
from evalcore.caching import cached
from evalcore.core.bounds import Rates, Tally, Units, Values, ratios
from evalcore.core.metrics import (
    COSTS,
    GROUP_LEAKAGE,
    LEAKAGE,
    LEAKAGE_AMONG,
    METRICS,
    WRONG_DOCUMENTS,
    terms_of,
)
from evalcore.core.outcomes import Outcomes

# A slice carries these counts beside its estimates. `Outcomes` defines them.
COUNTS = (
    *("documents", "holds_gold", "char_tp", "char_fp", "char_fn", "char_tn"),
    *("gold_spans", "gold_overlapped", "gold_partly_leaked"),
    *("judged.char_tp", "judged.char_fp", "judged.char_fn"),
    *("judged.gold_spans", "judged.gold_overlapped", "judged.gold_exact"),
)
_DOCUMENT_RATES = (LEAKAGE, GROUP_LEAKAGE, WRONG_DOCUMENTS)
_COUNTS_BY_TYPE = ("leaked_chars", "predicted_spans", "typed_tp", "judged.gold_spans")


class Estimate(NamedTuple):
    """An estimate is the value of one metric on one slice. Undefined figures are None."""

    numerator: int
    denominator: int
    value: float | None
    low: float | None  # `low` and `high` are the ends of the two-sided interval.
    high: float | None
    lower_bound: float | None  # `lower_bound` and `upper_bound` are each one-sided.
    upper_bound: float | None
    units: int  # This counts the documents or groups that contribute to the denominator.
    effective_units: float | None = None  # This many of equal size would give as much evidence.
    macro: float | None = None  # This is the mean over documents where the metric is defined.
    macro_documents: int = 0

    @property
    def interval(self) -> list[float | None] | None:
        """Return the two-sided interval, or None if the metric is undefined."""
        return None if self.value is None else [self.low, self.high]


class Slice(NamedTuple):
    """A slice holds the counts and estimates for one group of documents or of gold spans."""

    group: str  # This is the field's value, or "all" if there is no field.
    type: str  # This is the gold type, or empty if spans are not split by type.
    counts: dict[str, int]
    estimates: dict[str, Estimate]


class Breakdown:
    """A breakdown splits the documents by a field, and optionally their gold spans by type.

    `names` lists each slice as (group, type), and `tally` has one cell for each. The tally's rows
    are gold spans if `by_type` is true, and documents otherwise.
    """

    def __init__(
        self, outcomes: Outcomes, units: Units, field: str | None = None, by_type: bool = False
    ) -> None:
        self._outcomes, self._units, self._by_type = outcomes, units, by_type
        index = outcomes.index
        group, groups = np.zeros(index.size, dtype=np.int32), ["all"]
        if field is not None:
            group, groups = encoded(index.tables.slice_column(field))
        self._group: Ints = group
        self._counts: Outcomes | SimpleNamespace = outcomes
        if by_type:
            keys = self._keys(index.gold.by_document.sizes, index.gold_type)
            self._cell_keys, cell = compacted(keys, len(groups) * len(index.types))
            pairs = (divmod(key, len(index.types)) for key in self._cell_keys.tolist())
            self.names = [(groups[code], index.types[type_code]) for code, type_code in pairs]
            self.tally = Tally(units, index.gold.document, cell, len(self.names))
            self._counts = _counts_by_gold_span(outcomes)
        else:
            self.names = [(name, "") for name in groups]
            self.tally = Tally(units, np.arange(index.size), group, len(groups))

    def slices(
        self, metrics: Iterable[str] | None = None, counts: Iterable[str] | None = None
    ) -> list[Slice]:
        """Return the slices with the named metrics and counts, or by default all that apply."""
        if metrics is None:
            typed = [name for name, metric in METRICS.items() if metric.by_type]
            metrics = typed if self._by_type else [*_DOCUMENT_RATES, *METRICS, *COSTS]
        if counts is None:
            counts = _COUNTS_BY_TYPE if self._by_type else COUNTS
        sums = {name: self._count(name) for name in counts}
        estimates = self._estimates(list(metrics))
        return [
            Slice(
                *name,
                {count: by_slice[cell] for count, by_slice in sums.items()},
                {metric: by_slice[cell] for metric, by_slice in estimates.items()},
            )
            for cell, name in enumerate(self.names)
        ]

    def terms(self, metric: str) -> tuple[Values, Values]:
        """Return the metric's numerator and denominator for each row of the tally."""
        return terms_of(metric, self._counts)

    def values(self, metric: str) -> Floats:
        """Return the metric's value in each slice, without computing bounds."""
        return ratios(*map(self.tally.total, self.terms(metric)))

    def total(self, values: Values) -> list[int]:
        """Return the sum of the rows' values in each slice."""
        totals: list[int] = self.tally.total(values).astype(np.int64).tolist()
        return totals

    def document_rate(self, flags: Mask) -> list[Estimate]:
        """Estimate the share of flagged documents. Without groups, the bounds are exact."""
        ungrouped = self._units.count == len(flags)
        return self.unit_rate(flags) if ungrouped else rows_of(self.tally.rate(flags))

    def unit_rate(self, flags: Mask, among: Mask | None = None) -> list[Estimate]:
        """Estimate the share of units that have a flagged document, with exact bounds.

        If `among` is given, the denominator counts only units with a document that it marks.
        """
        among = np.ones_like(flags) if among is None else among
        return rows_of(self.tally.exact(*map(self.tally.units_with, (flags, among))))

    def _estimates(self, metrics: list[str]) -> dict[str, list[Estimate]]:
        outcomes, found = self._outcomes, {}
        if LEAKAGE in metrics:
            found[LEAKAGE] = self.document_rate(outcomes.document_leaks)
        if WRONG_DOCUMENTS in metrics:
            found[WRONG_DOCUMENTS] = self.document_rate(outcomes.document_is_wrong)
        if GROUP_LEAKAGE in metrics:
            found[GROUP_LEAKAGE] = self.unit_rate(outcomes.document_leaks)
        if LEAKAGE_AMONG in metrics:
            found[LEAKAGE_AMONG] = self.unit_rate(outcomes.document_leaks, outcomes.index.can_leak)
        terms = {name: self.terms(name) for name in metrics if name not in found}
        rates = self.tally.rates(list(terms.values())) if terms else []
        for (name, pair), micro in zip(terms.items(), rates, strict=True):
            macro = () if self._by_type else self._macro(*pair)
            found[name] = rows_of(micro, *macro)
        return found

    def _macro(self, numerator: Values, denominator: Values) -> tuple[Values, Values]:
        """Return each slice's mean ratio over documents, and how many documents have a ratio."""
        defined = self.tally.total(denominator > 0).astype(np.int64)
        summed = self.tally.total(numerator / np.maximum(denominator, 1))
        return ratios(summed, defined), defined

    def _count(self, name: str) -> list[int]:
        """Return the sum in each slice of the `Outcomes` count with this name."""
        if not self._by_type or hasattr(self._counts, name):
            return self.total(attrgetter(name)(self._counts))
        # These spans are not the tally's rows, so they are counted by key and matched to cells.
        index, counted = self._outcomes.index.for_precision, self._outcomes.counted
        if name == "judged.gold_spans":
            keys = self._keys(index.gold.by_document.sizes, index.gold_type)
        else:
            keys = self._predicted_keys
            keys = keys[counted & index.is_correct if name == "typed_tp" else counted]
        sums = np.bincount(keys, minlength=self._cell_keys.max(initial=0) + 1)
        counts: list[int] = sums[self._cell_keys].tolist()
        return counts

    @cached
    def _predicted_keys(self) -> Ints:
        index = self._outcomes.index
        return self._keys(index.predictions.by_document.sizes, index.predicted_type)

    def _keys(self, spans_in_document: Ints, span_type: Ints) -> Ints:
        """Return a key for each span that combines its document's group with its type."""
        types = len(self._outcomes.index.types)
        return np.repeat(self._group.astype(np.intp) * types, spans_in_document) + span_type


def rows_of(rates: Rates, *more: Values) -> list[Estimate]:
    """Turn arrays of rates into one `Estimate` for each cell. `more` fills the macro fields."""
    columns = [*(counts.astype(np.int64) for counts in rates[:2]), *rates[2:], *more]
    return [
        Estimate(*(None if math.isnan(cell) else cell for cell in row))  # type: ignore[arg-type]
        for row in zip(*(values.tolist() for values in columns), strict=True)
    ]


def _counts_by_gold_span(outcomes: Outcomes) -> SimpleNamespace:
    """Return, for each gold span, the counts that `Outcomes` gives for each document."""
    flags = {
        "gold_spans": np.ones_like(outcomes.leaks),
        "gold_overlapped": outcomes.overlapped,
        "gold_fully_masked": ~outcomes.leaks,
        "gold_exact": outcomes.matched_exactly,
        "gold_typed": outcomes.matched_typed,
    }
    # The flags become numbers, because NumPy adds two booleans as a logical "or".
    counts = {name: flag.view(np.int8) for name, flag in flags.items()}
    return SimpleNamespace(
        **counts, leaked_chars=outcomes.leaked_chars, has_types=outcomes.has_types
    )
