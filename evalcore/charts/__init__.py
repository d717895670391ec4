"""Each function here returns one of the dashboard's charts as an Altair chart.

Charts hold figures and document ids, but never text. A notebook renders them without a network.
"""

from evalcore.arguments import check_arguments
from evalcore.charts.averages import differences, micro_macro, outliers, recall, recall_heatmap
from evalcore.charts.explorer import threshold_explorer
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
    "threshold_explorer",
]

for _name in __all__:
    globals()[_name] = check_arguments(globals()[_name])
    globals()[_name].__module__ = __name__  # pickle looks a function up by its module and name.
