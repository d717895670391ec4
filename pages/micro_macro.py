"""The Micro and macro page shows which documents make the two averages differ."""

import streamlit as st

from evalcore import charts
from evalcore.analysis import micro_macro
from evalcore.analysis.caveats import Figures
from evalcore.charts.averages import MOST_POINTS
from evalcore.core.metrics import METRICS
from evalcore.core.tables import SLICE
from evalcore.dashboard import components, widgets
from evalcore.dashboard.view import current

SHARE_COLUMN = components.percent_column("Share of the gap")

view = current()
evaluation, task = view.evaluation, view.task
titles = {name: task.metrics[name] for name in (task.averaged_metric, *task.metrics)}
metric = widgets.choice("metric", list(titles))
size_title = METRICS[metric].weight.capitalize()
shares = micro_macro.shares(evaluation, metric)
documents = view.public.outliers(metric)
group = micro_macro.leading_group(evaluation, metric)


def open_clicked_document() -> None:
    for point in st.session_state["outlier_chart"].selection["picked"]:
        components.open_document(documents["document_id"].iloc[point["rank"]])


def show_chart() -> None:
    components.chart(
        charts.outliers(view.public, metric),
        "Each document's score against its length",
        picks="rank",
        key="outlier_chart",
        on_select=open_clicked_document,
    )
    thinned = " Crowded areas show only a sample." if len(documents) > MOST_POINTS else ""
    components.quiet(
        f"A larger point stands for several documents. Click a point to open one.{thinned}"
    )


def show_documents() -> None:
    """List the documents that the headline names, or else all of them from the lowest score."""
    columns = {
        "language": "Language",
        "score": components.percent_column(titles[metric]),
        "size": components.count_column(size_title),
    }
    if group:
        listed = documents[group.members].sort_values(
            "share_of_gap", ascending=False, kind="stable"
        )
        columns["share_of_gap"] = SHARE_COLUMN
    else:
        listed = documents.sort_values("score", kind="stable")
    title = "The highlighted documents" if group else "Documents, lowest score first"
    components.grid("outliers", listed, columns, rows=10, title=title)


def show_gap_by_group() -> None:
    fields = {by: by.removeprefix(SLICE).capitalize() for by in shares["by"]}
    by = widgets.select("Break down by", "gap_by", fields, width=230)
    columns = {
        "group": size_title if by == micro_macro.LENGTH else fields[by],
        "documents": components.count_column("Documents"),
        "mean_size": st.column_config.NumberColumn(f"Mean {size_title.lower()}", format="%.1f"),
        "mean_score": components.percent_column(f"{titles[metric]} (macro)"),
        "share_of_gap": SHARE_COLUMN,
    }
    components.grid("gap", micro_macro.groups_of(shares, by), columns, rows=10)


def show_every_metric() -> None:
    components.chart(charts.micro_macro(view.public), "Micro beside macro for every metric")


affected = Figures.LEAKAGE | Figures.TYPED if "typed" in metric else Figures.LEAKAGE
components.page_header(
    view,
    "Why do the micro and macro averages differ?",
    *micro_macro.gap_headline(evaluation, metric),
    affecting=affected | Figures.PRECISION if METRICS[metric].judged else affected,
)
widgets.select("Metric", "metric", titles, width=300)
if len(documents):
    show_chart()
    show_documents()
    if group:
        components.details("The gap by group of documents", "gap", show_gap_by_group)
    components.details("Micro and macro for every metric", "averages", show_every_metric)
