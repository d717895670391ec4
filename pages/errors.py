"""The Errors page shows which errors repeat, and errors of type and boundary."""

import weakref
from typing import Any

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis import error_groups
from evalcore.analysis.caveats import Figures, Kind, list_caveats
from evalcore.analysis.error_groups import ErrorGroups, error_groups_of
from evalcore.analysis.mismatches import precision_table
from evalcore.dashboard import components, corrections, document_text, widgets
from evalcore.dashboard.view import View, current
from evalcore.display import escaped
from evalcore.errors import InputError

KINDS = {"leaks": "What leaks", "masks": "What is masked needlessly"}
MAX_EXAMPLES = 200


def read_texts(view: View) -> tuple[dict[int, str] | None, str]:
    """Return the documents' text if this tab can read it, and any error in reading it."""
    if not document_text.is_readable(view):
        return None, ""
    try:
        return document_text.all_texts(view), ""
    except InputError as error:
        return None, error.worded(components.as_control)


def choose_group(groups: ErrorGroups, table: pd.DataFrame, are_leaks: bool, has_text: bool) -> Any:
    """List the groups of errors, and return the index of the chosen one, or else the first."""
    columns: dict[str, Any]
    if has_text:
        columns = {"string": st.column_config.TextColumn("String", width=260), "type": "Type"}
    else:
        columns = {"type": "Type"} | ({"cause": "Cause"} if are_leaks else {"match": "Match"})
        columns |= {"side": "Part of the span", "size": "Characters in each"}
    counts = {"spans": "Spans", "documents": "Documents", "chars": "Characters"}
    if are_leaks:
        counts["cleans"] = "Documents that it alone cleans"
    columns |= {name: components.count_column(label) for name, label in counts.items()}

    # A choice is a row number, so it is stored together with the list that it refers to.
    this_list = weakref.ref(groups)
    components.grid(
        "patterns",
        table,
        columns,
        rows=5,
        pick=lambda group: st.session_state.update(pattern=(this_list, group)),
        private=has_text,
    )
    chosen_list, group = st.session_state.get("pattern", (None, None))
    return group if chosen_list == this_list and group in table.index else table.index[0]


def show_examples(groups: ErrorGroups, group: Any, has_text: bool) -> None:
    """List one group's spans, in their context if the text is available."""
    st.html(f"<h3>{escaped(error_groups.group_label(groups.table.loc[group]))}</h3>")
    columns: dict[str, Any] = {"start": "Start", "end": "End"}
    if has_text:
        before = st.column_config.TextColumn("Before", alignment="right")
        columns = {"before": before, "quote": "Span", "after": "After"}
    examples = groups.examples(group, MAX_EXAMPLES)
    components.grid("lines", examples, columns, rows=5, private=has_text)
    components.truncation_note(MAX_EXAMPLES, groups.table.loc[group, "spans"], "spans")


def show_precision(view: View) -> None:
    if len(precision := view.public.precision_by_type()):
        components.heading(
            "Precision by predicted type",
            "Overlap: the prediction touches a gold span. Typed: it has the same offsets and type. "
            "Brackets give the 95% interval.",
        )
        components.table(precision_table(precision))
        components.warn_about_unmapped_labels(view)


def show_wrong_types(view: View) -> None:
    if len(view.public.confusion()):
        components.heading(
            "Wrong types",
            "Each gold span once, under the predicted type that overlaps it. Blue cells agree.",
        )
        components.chart(charts.confusion(view.public), "Gold types against predicted types")


def show_wrong_boundaries(view: View) -> None:
    if len(boundaries := view.public.boundary_errors()):
        components.heading(
            "Wrong boundaries",
            "Many spans wrong by the same amount at the same side point to a convention, such as a "
            "title that the gold includes and the model leaves out.",
        )
        columns = {
            "type": "Gold type",
            "side": "Side",
            "prediction": "The prediction is",
            "chars": components.count_column("By characters"),
            "spans": components.count_column("Spans"),
            "leaking": components.count_column("Of which leak"),
        }
        components.grid("boundary-errors", boundaries, columns, rows=10)


view = current()
evaluation = view.evaluation
are_leaks = widgets.choice("errors", list(KINDS)) == "leaks"
types = widgets.choices("error_type", evaluation.index.types)
texts, problem = read_texts(view)
has_text = texts is not None
groups = error_groups_of(evaluation, are_leaks, texts)
table = groups.table[groups.table["type"].isin(types)] if types else groups.table

finding, effect = error_groups.describe_commonest(table, are_leaks)
if are_leaks and "string" in table and table["string"][:1].isin(dict(groups.stray_words(1))).any():
    effect += " A title that the gold includes can be ticked under “Words to ignore”, below."
components.page_header(view, "Which errors repeat?", finding, effect)
components.callout(problem, tone="warning")
components.warnings(*list_caveats(evaluation, affecting=Figures.CAUSES, kind=Kind.READING))
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.segments("Errors", "errors", KINDS, label_visibility="collapsed")
    widgets.select_many("Type", "error_type", evaluation.index.types, width=360)
if not document_text.is_readable(view):
    document_text.show_unlock_prompt()

if len(table):
    show_examples(groups, choose_group(groups, table, are_leaks, has_text), has_text)
    if are_leaks and has_text:
        corrections.show_words_to_ignore(view, groups)
show_precision(view)
show_wrong_types(view)
show_wrong_boundaries(view)
