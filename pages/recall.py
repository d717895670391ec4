"""The Recall page shows which types and languages the model misses."""

import streamlit as st

from evalcore import charts
from evalcore.analysis.caveats import Figures
from evalcore.analysis.recall import (
    properties_of,
    recall_headline,
    recall_side_by_side,
    varied_fields,
)
from evalcore.charts.averages import MOST_ROWS
from evalcore.core.tables import SLICE
from evalcore.dashboard import components, widgets
from evalcore.dashboard.glossary import definitions_of
from evalcore.dashboard.view import current

TYPE_AND_LANGUAGE = "type_and_language"
SPAN_PROPERTY_TITLES = {
    "length": "Length in characters",
    "position": "Position in the document",
    "mention": "First or later mention",
    "identifier": "Kind of identifier",
}

view = current()
evaluation = view.evaluation
measures = {
    kind: title
    for kind, title in view.task.recalls.items()
    if kind != "typed" or evaluation.index.has_types
}


def breakdown_titles() -> dict[str, str]:
    """Return the title of each way to break down this run's recall, with the default first."""
    fields = ("type", *varied_fields(evaluation))
    titles = {TYPE_AND_LANGUAGE: "Type and language"} if view.has_several_languages else {}
    titles |= {field: field.removeprefix(SLICE).capitalize() for field in fields}
    return titles | {name: SPAN_PROPERTY_TITLES[name] for name in properties_of(evaluation)}


def show_breakdown() -> None:
    """Show one measure of recall as a chart, and the measures side by side as a table."""
    titles = breakdown_titles()
    with st.container(horizontal=True, gap="medium"):
        by = widgets.select("Break down by", "recall_by", titles, width=230)
        tooltip = definitions_of(measures.values())
        kind = widgets.segments("What counts as found", "measure", measures, help=tooltip)
    field = None if by in ("type", TYPE_AND_LANGUAGE) else by
    table = recall_side_by_side(evaluation, field, kind)
    if by == TYPE_AND_LANGUAGE:
        components.chart(charts.recall_heatmap(view.public, kind), "Recall by type and language")
    else:
        components.chart(charts.recall(view.public, field, kind), "Recall with 95% intervals")
        components.truncation_note(MOST_ROWS, len(table), "rows, weakest first")
    columns = {
        "group": titles[field or "type"],
        "gold_spans": components.count_column("Gold spans"),
    }
    columns |= {name: components.percent_column(title) for name, title in measures.items()}
    if view.has_unmapped_labels and Figures.TYPED not in affected:
        # Unmapped labels make this measure misleading, so it appears only with their warning.
        columns.pop("typed", None)
    key = f"recall-by-{'slice' if by.startswith(SLICE) else field or 'type'}"
    components.grid(key, table, columns, title="The measures side by side")


def show_throughput() -> None:
    """Show each language's document length, and its token counts and speed where recorded."""
    throughput = view.public.throughput().dropna(axis="columns", how="all")
    columns = {
        "language": "Language",
        "documents": components.count_column("Documents"),
        "mean_length": st.column_config.NumberColumn("Mean characters", format="%,.0f"),
        "tokens_per_char": st.column_config.NumberColumn(
            "Tokens per character",
            format="%.3f",
            help="A language that needs more tokens reaches the model's length limit sooner.",
        ),
        "chars_per_second": st.column_config.NumberColumn("Characters per second", format="%,.0f"),
    }
    recorded = {name: column for name, column in columns.items() if name in throughput}
    components.grid("throughput", throughput, recorded)


is_typed = widgets.choice("measure", list(measures)) == "typed"
affected = view.lead_figures | Figures.TYPED if is_typed else view.lead_figures
components.page_header(
    view,
    "Which types and languages does the model miss?",
    *recall_headline(evaluation),
    affecting=affected,
)
if len(evaluation.index.gold):
    show_breakdown()
components.details("Document length and speed", "throughput", show_throughput)
