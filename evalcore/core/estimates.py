"""The table of estimates: each metric on each slice that holds anything.

The DataFrames, the JSON, release rules and comparisons all read it.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from evalcore.arrays import Floats, Ints, Mask, compacted, encoded
from evalcore.caching import cached
from evalcore.core.bounds import Rates, Tally, Units, Values, ratios
from evalcore.core.metrics import COSTS, GROUP_LEAKAGE, LEAKAGE, LEAKAGE_AMONG, METRICS, terms_of
from evalcore.core.outcomes import Outcomes

# The counts that a slice carries beside its estimates. `Outcomes` defines them.
COUNTS = (
    *("documents", "holds_gold", "char_tp", "char_fp", "char_fn", "char_tn"),
    *("gold_spans", "gold_overlapped", "gold_partly_leaked"),
    *("judged.char_tp", "judged.char_fp", "judged.char_fn"),
    *("judged.gold_spans", "judged.gold_overlapped", "judged.gold_exact"),
)
_OF_A_TYPE = ("leaked_chars", "predicted_spans", "typed_tp", "judged.gold_spans")


class Estimate(NamedTuple):
    """One metric on one slice. What is undefined is None."""

    numerator: int
    denominator: int
    value: float | None
    low: float | None  # the 95% interval
    high: float | None
    lower_bound: float | None  # one-sided, 95%
    upper_bound: float | None
    units: int  # documents, or groups, that enter the denominator
    macro: float | None = None  # the mean over the documents where the metric is defined
    macro_documents: int = 0

    @property
    def interval(self) -> list[float | None] | None:
        return None if self.value is None else [self.low, self.high]


class Slice(NamedTuple):
    group: str  # the field's value; "all" without a field
    type: str  # the gold type; empty unless broken down by type
    counts: dict[str, int]
    estimates: dict[str, Estimate]


class Breakdown:
    """The documents split by a field, or their gold spans split by that and by type."""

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
            self._filled, cell = compacted(keys, len(groups) * len(index.types))
            pairs = (divmod(key, len(index.types)) for key in self._filled.tolist())
            self.names = [(groups[code], index.types[of_type]) for code, of_type in pairs]
            self.tally = Tally(units, index.gold.document, cell, len(self.names))
            self._counts = _of_each_gold_span(outcomes)
        else:
            self.names = [(name, "") for name in groups]
            self.tally = Tally(units, np.arange(index.size), group, len(groups))

    def slices(
        self, metrics: Iterable[str] | None = None, counts: Iterable[str] | None = None
    ) -> list[Slice]:
        """Every metric and count that applies, or only those named."""
        if metrics is None:
            typed = [name for name, metric in METRICS.items() if metric.by_type]
            metrics = typed if self._by_type else [LEAKAGE, GROUP_LEAKAGE, *METRICS, *COSTS]
        if counts is None:
            counts = _OF_A_TYPE if self._by_type else COUNTS
        sums = {name: self._count(name) for name in counts}
        estimates = self._estimates(list(metrics))
        return [
            Slice(
                *name,
                {k: of[at] for k, of in sums.items()},
                {k: of[at] for k, of in estimates.items()},
            )
            for at, name in enumerate(self.names)
        ]

    def terms(self, metric: str) -> tuple[Values, Values]:
        """The numerator and denominator of each row of the tally."""
        return terms_of(metric, self._counts)

    def values(self, metric: str) -> Floats:
        """The metric in each slice, without its bounds."""
        return ratios(*map(self.tally.total, self.terms(metric)))

    def total(self, values: Values) -> list[int]:
        totals: list[int] = self.tally.total(values).astype(np.int64).tolist()
        return totals

    def document_rate(self, flags: Mask) -> list[Estimate]:
        """The share of documents that are flagged. It is exact, unless they come in groups."""
        ungrouped = self._units.count == len(flags)
        return self.unit_rate(flags) if ungrouped else rows_of(self.tally.rate(flags))

    def unit_rate(self, flags: Mask, among: Mask | None = None) -> list[Estimate]:
        """The share of units with a flagged document, of all or of those with one `among` these."""
        among = np.ones_like(flags) if among is None else among
        return rows_of(self.tally.exact(*map(self.tally.units_with, (flags, among))))

    def _estimates(self, metrics: list[str]) -> dict[str, list[Estimate]]:
        outcomes = self._outcomes
        of_documents: dict[str, Callable[[Mask], list[Estimate]]] = {
            LEAKAGE: self.document_rate,
            GROUP_LEAKAGE: self.unit_rate,
            LEAKAGE_AMONG: lambda leaks: self.unit_rate(leaks, outcomes.index.can_leak),
        }
        found = {
            n: rate(outcomes.document_leaks) for n, rate in of_documents.items() if n in metrics
        }
        terms = {name: self.terms(name) for name in metrics if name not in found}
        rates = self.tally.rates(list(terms.values())) if terms else []
        for (name, pair), micro in zip(terms.items(), rates, strict=True):
            found[name] = rows_of(micro, *(() if self._by_type else self._macro(*pair)))
        return found

    def _macro(self, above: Values, below: Values) -> tuple[Values, Values]:
        defined = self.tally.total(below > 0).astype(np.int64)
        return ratios(self.tally.total(above / np.maximum(below, 1)), defined), defined

    def _count(self, name: str) -> list[int]:
        if not self._by_type or hasattr(self._counts, name):
            return self.total(attrgetter(name)(self._counts))
        # These spans are not the tally's rows, so they are looked up among the filled cells.
        index, counted = self._outcomes.index.for_precision, self._outcomes.counted
        if name == "judged.gold_spans":
            keys = self._keys(index.gold.by_document.sizes, index.gold_type)
        else:
            keys = self._predicted_keys
            keys = keys[counted & index.is_correct if name == "typed_tp" else counted]
        sums = np.bincount(keys, minlength=self._filled.max(initial=0) + 1)
        counts: list[int] = sums[self._filled].tolist()
        return counts

    @cached
    def _predicted_keys(self) -> Ints:
        index = self._outcomes.index
        return self._keys(index.predictions.by_document.sizes, index.predicted_type)

    def _keys(self, spans_in_document: Ints, span_type: Ints) -> Ints:
        types = len(self._outcomes.index.types)
        return np.repeat(self._group.astype(np.intp) * types, spans_in_document) + span_type


def rows_of(rates: Rates, *more: Values) -> list[Estimate]:
    columns = [*(counts.astype(np.int64) for counts in rates[:2]), *rates[2:], *more]
    return [
        Estimate(*(None if cell != cell else cell for cell in row))  # type: ignore[arg-type]
        for row in zip(*(values.tolist() for values in columns), strict=True)
    ]


def _of_each_gold_span(outcomes: Outcomes) -> SimpleNamespace:
    """The counts that `Outcomes` has for each document, here for each gold span."""
    flags = {
        "gold_spans": np.ones_like(outcomes.leaks),
        "gold_overlapped": outcomes.overlapped,
        "gold_fully_masked": ~outcomes.leaks,
        "gold_exact": outcomes.matched_exactly,
        "gold_typed": outcomes.matched_typed,
    }
    # As numbers, because NumPy takes the sum of two flags for their "or".
    counts = {name: flag.view(np.int8) for name, flag in flags.items()}
    return SimpleNamespace(
        **counts, leaked_chars=outcomes.leaked_chars, has_types=outcomes.has_types
    )
