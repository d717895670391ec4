"""The Recall page shows which types and languages the model misses."""

import streamlit as st

from evalcore import charts
from evalcore.analysis.frames import RECALLS, recall_side_by_side
from evalcore.analysis.recall import (
    breakdown_of,
    properties_of,
    recall_headline,
    varied_fields,
    weak_slices,
)
from evalcore.charts.averages import MOST_ROWS
from evalcore.core.tables import SLICE
from evalcore.dashboard import components, widgets
from evalcore.dashboard.view import View, current
from evalcore.languages import language_name

SPAN_PROPERTY_TITLES = {
    "length": "Characters in the span",
    "position": "Position in the document",
    "mention": "First or later mention",
    "identifier": "Direct or quasi",
}


def breakdown_titles(view: View) -> dict[str, str]:
    """Return the title of each field by which this run's recall can be broken down."""
    fields = ("type", *varied_fields(view.evaluation))
    titles = {field: field.removeprefix(SLICE).capitalize() for field in fields}
    return titles | {name: SPAN_PROPERTY_TITLES[name] for name in properties_of(view.evaluation)}


def show_breakdown(view: View, titles: dict[str, str], default: str) -> None:
    """Show recall by the chosen field, as a chart and a table."""
    default_first = dict(sorted(titles.items(), key=lambda item: item[0] != default))
    left, right = st.columns([1, 4], vertical_alignment="bottom")
    with left:
        by = widgets.select("Break down by", "recall_by", default_first)
    with right:
        components.quiet(
            "A gold span counts as overlap when it is noticed at all, fully masked when nothing of "
            "it stays visible, exact with the same start and end, and typed with the same type too."
        )
    field = None if by == "type" else by
    table = recall_side_by_side(view.public.recall(field))
    if by == "language":
        table["group"] = table["group"].map(language_name)
    components.chart(charts.recall(view.public, field), "Recall with intervals, weakest first")
    components.truncation_note(MOST_ROWS, len(table), "rows, weakest first")
    columns = {"group": titles[by], "gold_spans": components.count_column("Gold spans")}
    for measure in RECALLS:
        if measure in table:
            columns[measure] = components.percent_column(measure.capitalize())
    components.grid(f"recall-by-{'slice' if by.startswith(SLICE) else by}", table, columns)
    components.warn_about_unmapped_labels(view)


def show_heatmap(view: View) -> None:
    components.heading("Type by language", "Gold spans that are fully masked, of all in the cell.")
    components.chart(charts.recall_heatmap(view.public), "Fully masked recall by type and language")


def show_throughput(view: View) -> None:
    """Show token counts and speed by language, if the predictions record either."""
    throughput = view.public.throughput().dropna(axis="columns", how="all")
    optional = {
        "tokens_per_char": st.column_config.NumberColumn("Tokens per character", format="%.3f"),
        "chars_per_second": st.column_config.NumberColumn("Characters per second", format="%,.0f"),
    }
    recorded = {name: column for name, column in optional.items() if name in throughput}
    if not recorded:
        return
    components.heading(
        "Length and speed", "Many tokens per character fill a model's window sooner."
    )
    lengths = {
        "language": "Language",
        "documents": components.count_column("Documents"),
        "mean_length": st.column_config.NumberColumn("Mean characters", format="%,.0f"),
    }
    components.grid("throughput", throughput, lengths | recorded)


view = current()
overall = view.evaluation.estimates()[0].estimates["fully_masked_recall"]
weakest = weak_slices(view.evaluation)
question = "Which types and languages are missed?"
components.page_header(view, question, *recall_headline(overall, weakest))
if overall.denominator:
    titles = breakdown_titles(view)
    show_breakdown(view, titles, default=breakdown_of(weakest[0]) if weakest else "type")
    if "language" in titles:
        show_heatmap(view)
show_throughput(view)
