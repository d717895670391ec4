"""Which errors repeat?"""

import weakref
from typing import Any

import streamlit as st

from evalcore import charts
from evalcore.analysis import error_groups as words
from evalcore.analysis.caveats import Figures, Kind, list_caveats
from evalcore.analysis.error_groups import error_groups_of
from evalcore.dashboard import components, corrections, document_text, widgets
from evalcore.dashboard.view import current
from evalcore.display import escaped
from evalcore.errors import InputError

KINDS = {"leaks": "What leaks", "masks": "What is masked needlessly"}
MOST_LINES = 200

view = current()
evaluation = view.evaluation
leaks = widgets.choice("errors", list(KINDS)) == "leaks"
types = widgets.choices("error_type", evaluation.index.types)
try:
    texts, problem = document_text.all_texts(view) if document_text.is_readable(view) else None, ""
except InputError as error:
    texts, problem = None, error.worded(components.as_control)
patterns = error_groups_of(evaluation, leaks, texts)
table = patterns.table[patterns.table["type"].isin(types)] if types else patterns.table

finding, effect = words.describe_commonest(table, leaks)
if leaks and "string" in table and any(table["string"][:1].isin(dict(patterns.stray_words(1)))):
    effect += " A title that the gold includes can be ticked under “Words to ignore”, below."
components.opening(view, "Which errors repeat?", finding, effect)
components.callout(problem, tone="warning")
components.warnings(*list_caveats(view.evaluation, affecting=Figures.CAUSES, kind=Kind.READING))
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.segments("Errors", "errors", KINDS, label_visibility="collapsed")
    widgets.select_many("Type", "error_type", evaluation.index.types, width=360)
if not document_text.is_readable(view):
    document_text.show_unlock_prompt()

if len(table):
    shape = {"cause": "Cause"} if leaks else {"match": "Match"}
    shape |= {"side": "Part of the span", "size": "Characters in each"}
    string = {"string": st.column_config.TextColumn("String", width=260)}
    columns: dict[str, Any] = (
        {"type": "Type", **shape} if texts is None else string | {"type": "Type"}
    )
    counts = {"spans": "Spans", "documents": "Documents", "chars": "Characters"}
    counts |= {"cleans": "Documents that it alone cleans"} if leaks else {}
    # The choice is a row's number in this list, so it is kept for this list alone.
    listing = weakref.ref(patterns)
    components.grid(
        "patterns",
        table,
        columns | {name: components.count_column(label) for name, label in counts.items()},
        rows=5,
        pick=lambda group: st.session_state.update(pattern=(listing, group)),
        private=texts is not None,
    )
    chosen_in, group = st.session_state.get("pattern", (None, None))
    group = group if chosen_in == listing and group in table.index else table.index[0]
    lines = patterns.examples(group, MOST_LINES)
    st.html(f"<h3>{escaped(words.group_label(table.loc[group]))}</h3>")
    context = {
        "before": st.column_config.TextColumn("Before", alignment="right"),
        "quote": "Span",
        "after": "After",
    }
    places = {"start": "Start", "end": "End"}
    components.grid(
        "lines", lines, places if texts is None else context, 5, private=texts is not None
    )
    components.truncation_note(MOST_LINES, table.loc[group, "spans"], "spans")
    if leaks and texts is not None:
        corrections.show_words_to_ignore(view, patterns)

if len(precision := view.public.precision_by_type()):
    components.heading(
        "Precision by predicted type",
        "Overlap: the prediction touches a gold span. Typed: it has the same offsets and type. "
        "Brackets give the 95% interval.",
    )
    components.table(words.precision_table(precision))
    components.label_warning(view)

if len(confusion := view.public.confusion()):
    components.heading(
        "Wrong types",
        "Each gold span once, under the predicted type that overlaps it. Blue cells agree.",
    )
    components.chart(charts.confusion(view.public), "Gold types against predicted types")

if len(boundaries := view.public.boundary_errors()):
    components.heading(
        "Wrong boundaries",
        "Many spans wrong by the same amount at the same side point to a convention, such as a "
        "title that the gold includes and the model leaves out.",
    )
    components.grid(
        "boundary-errors",
        boundaries,
        {
            "type": "Gold type",
            "side": "Side",
            "prediction": "The prediction is",
            "chars": components.count_column("By characters"),
            "spans": components.count_column("Spans"),
            "leaking": components.count_column("Of which leak"),
        },
        rows=10,
    )
