"""The Errors page shows which errors repeat, and errors of type and boundary."""

import weakref
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis import error_groups
from evalcore.analysis.caveats import Figures
from evalcore.analysis.error_groups import ErrorGroups, ExtractionErrorGroups, error_groups_of
from evalcore.analysis.mismatches import precision_table
from evalcore.dashboard import components, corrections, document_text, widgets
from evalcore.dashboard.view import View, current
from evalcore.display import escaped
from evalcore.errors import InputError

MAX_EXAMPLES = 200
# Each table shows those of these columns that it has.
GROUP_COLUMNS = {
    "string": st.column_config.TextColumn("Text", width=200),
    "type": "Type",
    "cause": "Cause",
    "match": "Match with the gold",
    "difference": "How the prediction differs",
    "side": "Part of the span",
    "size": "Length in characters",
    "spans": components.count_column("Spans"),
    "documents": components.count_column("Documents"),
    "chars": components.count_column("Characters"),
    "cleans": components.count_column("Documents with no other leak"),
}
OFFSET_COLUMNS = {
    "start": "Start",
    "end": "End",
    "predicted_start": "Predicted start",
    "predicted_end": "Predicted end",
}
TEXT_COLUMNS = {
    "before": st.column_config.TextColumn("Before", alignment="right"),
    "quote": "Span",
    "after": "After",
    "gold": "Gold",
    "predicted": "Predicted",
}

Groups = ErrorGroups | ExtractionErrorGroups


def read_texts(view: View) -> tuple[dict[int, str] | None, str]:
    """Return the documents' text if this tab can read it, and any error in reading it."""
    if not document_text.is_readable(view):
        return None, ""
    try:
        return document_text.all_texts(view), ""
    except InputError as error:
        return None, error.worded(components.as_control)


def choose_group(groups: Groups, table: pd.DataFrame, are_leaks: bool, has_text: bool) -> Any:
    """List the groups of errors, and return the index of the chosen one, or else the first."""
    shown = set(table.columns) - (set() if are_leaks else {"cleans"})
    columns = {name: column for name, column in GROUP_COLUMNS.items() if name in shown}

    # A choice is a row number, so it is stored together with the list that it refers to.
    this_list = weakref.ref(groups)
    components.grid(
        "patterns",
        table,
        columns,
        rows=5,
        title="Most common first",
        pick=lambda group: st.session_state.update(pattern=(this_list, group)),
        private=has_text,
    )
    chosen_list, group = st.session_state.get("pattern", (None, None))
    return group if chosen_list == this_list and group in table.index else table.index[0]


def show_examples(groups: Groups, group: Any, has_text: bool) -> None:
    """List one group's spans, in their context if the text is available."""
    st.html(f"<h3>Examples of {escaped(error_groups.group_label(groups.table.loc[group]))}</h3>")
    examples = groups.examples(group, MAX_EXAMPLES)
    possible = TEXT_COLUMNS if has_text else OFFSET_COLUMNS
    columns = {name: column for name, column in possible.items() if name in examples}
    components.grid("lines", examples, columns, rows=5, private=has_text)
    components.truncation_note(MAX_EXAMPLES, groups.table.loc[group, "spans"], "spans")


def show_precision(view: View) -> None:
    components.quiet("Each precision is followed by its 95% interval.")
    components.table(precision_table(view.public.precision_by_type()))
    components.warn_about_unmapped_labels(view)


def show_confusion(view: View) -> None:
    components.quiet("Each gold span is counted once. In blue cells, the predicted type is right.")
    components.chart(charts.confusion(view.public), "Gold types against predicted types")


def show_wrong_boundaries(view: View) -> None:
    boundaries = view.public.boundary_errors()
    if boundaries.empty:
        components.prose("No gold span was found with a wrong boundary.")
        return
    components.quiet(
        "If many spans are wrong by the same amount, the model and the gold probably follow "
        "different conventions, such as whether a title is part of a name."
    )
    columns = {
        "type": "Gold type",
        "prediction": "The prediction is",
        "side": "Where",
        "chars": components.count_column("By how many characters"),
        "spans": components.count_column("Spans"),
        "leaking": components.count_column("Leaking spans"),
    }
    columns = {name: column for name, column in columns.items() if name in boundaries}
    components.grid("boundary-errors", boundaries, columns, rows=10)


view = current()
evaluation = view.evaluation
kinds = error_groups.error_kinds(evaluation)
are_leaks = widgets.choice("errors", list(kinds)) == "leaks"
types = widgets.choices("error_type", evaluation.index.types)
texts, problem = read_texts(view)
has_text = texts is not None
groups = error_groups_of(evaluation, are_leaks, texts)
table = groups.table[groups.table["type"].isin(types)] if types else groups.table

finding, effect = error_groups.describe_commonest(table, are_leaks)
leaked_words = groups if are_leaks and has_text and isinstance(groups, ErrorGroups) else None
if leaked_words and table["string"][:1].isin(dict(leaked_words.stray_words(1))).any():
    effect += " If this word is only a title, you can ignore it below."
components.page_header(
    view, "Which errors repeat?", finding, effect, affecting=view.lead_figures | Figures.CAUSES
)
components.callout(problem, tone="warning")
with st.container(horizontal=True, vertical_alignment="bottom"):
    if len(kinds) > 1:
        widgets.segments("Errors", "errors", kinds, label_visibility="collapsed")
    widgets.select_many(
        "Type",
        "error_type",
        evaluation.index.types,
        width=300,
        placeholder="Any type",
        label_visibility="collapsed",
    )
if not document_text.is_readable(view):
    document_text.show_unlock_prompt()

if len(table):
    show_examples(groups, choose_group(groups, table, are_leaks, has_text), has_text)
    if leaked_words:
        corrections.show_words_to_ignore(view, leaked_words)
if len(evaluation.index.predictions):
    components.details("Precision by predicted type", "precision", partial(show_precision, view))
    components.details("Which types are confused", "confusion", partial(show_confusion, view))
    components.details("Wrong boundaries", "boundaries", partial(show_wrong_boundaries, view))
