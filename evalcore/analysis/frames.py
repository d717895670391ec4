"""Build DataFrames. pandas is imported only when one is asked for, because it loads slowly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from evalcore.arrays import Ints
from evalcore.core.estimates import Estimate, Slice
from evalcore.core.metrics import METRICS

if TYPE_CHECKING:
    import pandas as pd

# This maps each kind of recall, as tables name it, to its metric.
RECALLS = {
    "overlap": "span_overlap_recall",
    "fully masked": "fully_masked_recall",
    "exact": "span_exact_recall",
    "typed": "span_typed_recall",
}
# A typed metric has this estimate when the predictions have no types.
UNDEFINED = Estimate(0, 0, None, None, None, None, None, 0)
_RECALL_COLUMNS = ("gold_spans", "found", "recall", "low", "high")


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    """Return a DataFrame of these NumPy or Arrow columns."""
    # Threads are off, because one that frees NumPy's memory while Python exits aborts the process.
    converted: pd.DataFrame = pa.table(columns).to_pandas(use_threads=False)
    return converted


def table(rows: Sequence[Sequence[Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Return a DataFrame of these rows, with NaN in place of None."""
    import pandas as pd

    cells = [[float("nan") if cell is None else cell for cell in row] for row in rows]
    return pd.DataFrame(cells, columns=list(columns))


def named(codes: Ints, names: Sequence[str]) -> pa.Array:
    """Return a column that holds the name of each code."""
    return pa.array(names, pa.string()).take(codes)


def micro_and_macro(overall: Slice) -> pd.DataFrame:
    """Tabulate each metric's micro average with its interval, its macro average, and the gap."""
    rows = []
    for name in METRICS:
        estimate = overall.estimates[name]
        micro, macro = estimate.value, estimate.macro
        gap = None if micro is None or macro is None else micro - macro
        rows.append(
            (name, micro, estimate.low, estimate.high, macro, estimate.macro_documents, gap)
        )
    return table(rows, ["metric", "micro", "low", "high", "macro", "macro_documents", "gap"])


def recall(slices: list[Slice]) -> pd.DataFrame:
    """Tabulate recall, with a row for each slice and kind of recall."""
    rows = [
        (row.type or row.group, kind, *_counts_and_interval(row.estimates[metric]))
        for row in slices
        for kind, metric in RECALLS.items()
    ]
    return table(rows, ["group", "kind", *_RECALL_COLUMNS])


def type_by_language(slices: list[Slice], metric: str) -> pd.DataFrame:
    """Tabulate one kind of recall for each type in each language."""
    rows = [(row.type, row.group, *_counts_and_interval(row.estimates[metric])) for row in slices]
    return table(rows, ["type", "language", *_RECALL_COLUMNS])


def failure_rate_and_micro(slices: list[Slice], rate: str, count_column: str) -> pd.DataFrame:
    """Tabulate the share of failing documents and every micro average of each slice."""
    rows = [
        (
            row.group,
            *_counts_and_interval(row.estimates[rate]),
            *(row.estimates[name].value for name in METRICS),
        )
        for row in slices
    ]
    return table(rows, ["group", "documents", count_column, rate, "low", "high", *METRICS])


def _counts_and_interval(estimate: Estimate) -> tuple[float | None, ...]:
    return estimate.denominator, estimate.numerator, estimate.value, estimate.low, estimate.high
