"""The table of estimates as DataFrames, and how any table becomes one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from evalcore.arrays import Ints
from evalcore.core.estimates import Estimate, Slice
from evalcore.core.metrics import LEAKAGE, METRICS

if TYPE_CHECKING:
    import pandas as pd

RECALLS = {
    "overlap": "span_overlap_recall",
    "fully masked": "fully_masked_recall",
    "exact": "span_exact_recall",
    "typed": "span_typed_recall",
}
_RECALL_COLUMNS = ("gold_spans", "found", "recall", "low", "high")


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    # An Arrow thread that frees NumPy's memory while Python exits aborts the process.
    converted: pd.DataFrame = pa.table(columns).to_pandas(use_threads=False)
    return converted


def table(rows: Sequence[Sequence[Any]], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd

    cells = [[float("nan") if cell is None else cell for cell in row] for row in rows]
    return pd.DataFrame(cells, columns=list(columns))


def named(codes: Ints, names: Sequence[str]) -> pa.Array:
    return pa.array(names, pa.string()).take(codes)


def micro_and_macro(whole: Slice) -> pd.DataFrame:
    rows = []
    for name in METRICS:
        of = whole.estimates[name]
        gap = None if of.value is None or of.macro is None else of.value - of.macro
        rows.append((name, of.value, of.low, of.high, of.macro, of.macro_documents, gap))
    return table(rows, ["metric", "micro", "low", "high", "macro", "macro_documents", "gap"])


def recall(slices: list[Slice]) -> pd.DataFrame:
    rows = [
        (of.type or of.group, kind, *_cells(of.estimates[metric]))
        for of in slices
        for kind, metric in RECALLS.items()
    ]
    return table(rows, ["group", "kind", *_RECALL_COLUMNS])


def recall_side_by_side(long: pd.DataFrame) -> pd.DataFrame:
    """`recall` with a column for each kind that is defined, weakest first."""
    wide = long.dropna().pivot_table("recall", ["group", "gold_spans"], "kind").reset_index()
    return wide.sort_values("fully masked", kind="stable")


def type_by_language(slices: list[Slice]) -> pd.DataFrame:
    rows = [(of.type, of.group, *_cells(of.estimates["fully_masked_recall"])) for of in slices]
    return table(rows, ["type", "language", *_RECALL_COLUMNS])


def leakage_and_micro(slices: list[Slice]) -> pd.DataFrame:
    rows = [
        (of.group, *_cells(of.estimates[LEAKAGE]), *(of.estimates[name].value for name in METRICS))
        for of in slices
    ]
    leakage = ["documents", "leaking_documents", "leakage_rate", "low", "high"]
    return table(rows, ["group", *leakage, *METRICS])


def _cells(of: Estimate) -> tuple[float | None, ...]:
    return of.denominator, of.numerator, of.value, of.low, of.high
