"""The Micro and macro page shows which documents make the two averages differ."""

import streamlit as st

from evalcore import charts
from evalcore.analysis import micro_macro
from evalcore.analysis.micro_macro import gap_headline
from evalcore.charts.averages import MOST_POINTS
from evalcore.core.metrics import METRICS
from evalcore.core.tables import SLICE
from evalcore.dashboard import components, widgets
from evalcore.dashboard.view import current
from evalcore.languages import language_name

SHARE_COLUMN = components.percent_column("Share of the gap")

view = current()
evaluation = view.evaluation
metric = widgets.choice("metric", list(METRICS))
weight = METRICS[metric].weight
estimate = evaluation.estimates()[0].estimates[metric]
shares = micro_macro.shares(evaluation, metric)
outliers = view.public.outliers(metric)


def open_clicked_document() -> None:
    for point in st.session_state["outlier_chart"].selection["picked"]:
        components.open_document(outliers["document_id"].iloc[point["rank"]])


def show_gap_by_group() -> None:
    """Show each group's share of the gap between micro and macro."""
    fields = {by: by.removeprefix(SLICE).capitalize() for by in shares["by"]}
    by = widgets.select("Sum the shares by", "gap_by", fields)
    groups = shares[shares["by"] == by].sort_values("share_of_gap", ascending=False)
    if by == "language":
        groups["group"] = groups["group"].map(language_name)
    means = {
        "mean_size": st.column_config.NumberColumn("Mean length", format="%.1f"),
        "mean_score": components.percent_column("Score"),
    }
    components.grid(
        "gap", groups, {"group": fields[by], **means, "share_of_gap": SHARE_COLUMN}, rows=8
    )
    components.quiet("The shares add up to 100%. A negative one narrows the gap.")


components.page_header(view, "What does the average hide?", *gap_headline(metric, estimate, shares))
has_gap = not shares.empty
left, right = st.columns([4, 3], gap="large") if has_gap else (st.container(), st.container())
with left:
    widgets.select(
        "Metric", "metric", {name: known.title for name, known in METRICS.items()}, width=300
    )
    if len(outliers):
        components.chart(
            charts.outliers(view.public, metric),
            "Each document's score against its length",
            picks="rank",
            key="outlier_chart",
            on_select=open_clicked_document,
        )
        thinned = " Crowded points are thinned." if len(outliers) > MOST_POINTS else ""
        summed = " Many small shares can outweigh the marked ones: see the sums." if has_gap else ""
        components.quiet(f"Each point is a document: click it to open it.{thinned}{summed}")

columns = {
    "language": "Language",
    "score": components.percent_column(METRICS[metric].title),
    "size": components.count_column(weight.capitalize()),
}
if has_gap:
    with right:
        show_gap_by_group()
    components.heading("The documents that widen the gap most")
    widening = outliers.sort_values("share_of_gap", ascending=False, kind="stable")
    components.grid("outliers", widening, columns | {"share_of_gap": SHARE_COLUMN}, rows=10)
elif len(outliers):
    components.heading("The documents, lowest score first")
    components.grid("outliers", outliers.sort_values("score", kind="stable"), columns, rows=10)

if len(outliers):
    components.heading("Every metric")
    components.chart(charts.micro_macro(view.public), "Micro beside macro for every metric")
