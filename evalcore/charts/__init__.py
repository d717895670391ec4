"""Each function here returns one of the dashboard's charts as an Altair chart.

Charts hold figures and document ids, but never text. A notebook renders them without a network.
"""

from evalcore.charts.averages import differences, micro_macro, outliers, recall, recall_heatmap
from evalcore.charts.leaks import causes, confusion, document_map, leak_sizes
from evalcore.charts.scores import (
    acceptance,
    leakage_curve,
    over_redaction_curve,
    precision_recall_curve,
    reliability,
)
from evalcore.charts.systems import history, pareto, recall_by_system, signal

__all__ = [
    "acceptance",
    "causes",
    "confusion",
    "differences",
    "document_map",
    "history",
    "leak_sizes",
    "leakage_curve",
    "micro_macro",
    "outliers",
    "over_redaction_curve",
    "pareto",
    "precision_recall_curve",
    "recall",
    "recall_by_system",
    "recall_heatmap",
    "reliability",
    "signal",
]
