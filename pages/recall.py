"""Which types and languages does the model miss?"""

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
from evalcore.dashboard.view import current
from evalcore.languages import language_name

OF_A_SPAN = {
    "length": "Characters in the span",
    "position": "Position in the document",
    "mention": "First or later mention",
    "identifier": "Direct or quasi",
}

view = current()
evaluation = view.evaluation
whole, weak = evaluation.estimates()[0].estimates["fully_masked_recall"], weak_slices(evaluation)
components.opening(view, "Which types and languages are missed?", *recall_headline(whole, weak))

if whole.denominator:
    fields = {
        by: by.removeprefix(SLICE).capitalize() for by in ("type", *varied_fields(evaluation))
    }
    fields |= {by: OF_A_SPAN[by] for by in properties_of(evaluation)}
    worst = breakdown_of(weak[0]) if weak else "type"
    options = dict(sorted(fields.items(), key=lambda field: field[0] != worst))
    left, right = st.columns([1, 4], vertical_alignment="bottom")
    with left:
        by = widgets.select("Break down by", "recall_by", options)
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
    columns = {"group": fields[by], "gold_spans": components.count_column("Gold spans")}
    measures = {
        kind: components.percent_column(kind.capitalize()) for kind in RECALLS if kind in table
    }
    components.grid(
        f"recall-by-{'slice' if by.startswith(SLICE) else by}", table, columns | measures
    )
    components.label_warning(view)

    if "language" in fields:
        components.heading(
            "Type by language", "Gold spans that are fully masked, of all in the cell."
        )
        components.chart(
            charts.recall_heatmap(view.public),
            "Fully masked recall by type and language",
        )

speed = view.public.throughput().dropna(axis="columns", how="all")
recorded = {
    "tokens_per_char": st.column_config.NumberColumn("Tokens per character", format="%.3f"),
    "chars_per_second": st.column_config.NumberColumn("Characters per second", format="%,.0f"),
}
if recorded := {name: column for name, column in recorded.items() if name in speed}:
    components.heading(
        "Length and speed", "Many tokens per character fill a model's window sooner."
    )
    lengths = {
        "language": "Language",
        "documents": components.count_column("Documents"),
        "mean_length": st.column_config.NumberColumn("Mean characters", format="%,.0f"),
    }
    components.grid("throughput", speed, lengths | recorded)
