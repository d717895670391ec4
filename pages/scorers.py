"""The Scorers page shows the figures of published scorers, and a table for a paper."""

import streamlit as st

from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import current
from evalcore.errors import InputError
from evalcore.scorers.paper import PaperTable, paper_table
from evalcore.scorers.published import PROTOCOLS, protocol_scores

QUESTION = "What would a published scorer report?"
LEVELS = {"span": "Exact span and type", "token": "Tokens"}

# A prediction is neither direct nor quasi, so precision cannot be computed under that filter.
view = current().without_identifier_filter()
sources = state.library().sources_of(view.run)
name = widgets.choice("protocol", list(PROTOCOLS))


def show_downloads(paper: PaperTable, level: str) -> None:
    for label, suffix, content in (
        ("Download LaTeX", "tex", paper.to_latex()),
        ("Download Markdown", "md", paper.to_markdown()),
    ):
        st.download_button(
            label,
            content,
            f"{level}s.{suffix}",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
    components.csv_download(f"{level}s", paper.to_dataframe)


def show_paper_table() -> None:
    """Show precision, recall and F-scores by type, and offer them as files."""
    components.heading(
        "A table for a paper",
        tooltip="Figures are in percent. Here, macro is the mean over types, with 0 for an "
        "undefined value. F2 weights recall above precision, and support counts the gold.",
    )
    toolbar = st.container(horizontal=True, vertical_alignment="center")
    with toolbar:
        level = widgets.segments("Count", "level", LEVELS, label_visibility="collapsed")
    try:
        paper = view.cached(
            ("paper", level), lambda: paper_table(view.public, level, source=sources)
        )
    except InputError as error:
        components.show_error(error, tone="warning")
        return
    with toolbar:
        show_downloads(paper, level)
    components.table(paper.table())


scores, problem = None, ""
try:
    scores = view.cached(
        ("protocol", name), lambda: protocol_scores(view.public, name, source=sources)
    )
except InputError as error:
    problem = error.worded(components.as_control)

has_identifier_filter = current().evaluation.index.scope.identifier
components.page_header(
    view,
    QUESTION,
    f"{scores.lead(name)}." if scores else f"The {PROTOCOLS[name].title} scorer cannot be run.",
    f"For comparison, {view.task.headline(view.evaluation)}.",
    "This page ignores the Identifiers filter, because predictions are neither direct nor quasi."
    if has_identifier_filter
    else "",
)
titles = {key: scorer.title for key, scorer in PROTOCOLS.items()}
widgets.segments("Scorer", "protocol", titles, label_visibility="collapsed")
components.callout(problem, tone="warning")
if scores:
    components.table(scores.table(name))
    components.quiet(PROTOCOLS[name].rules, *scores.to_dict()[name]["notes"])
show_paper_table()
if scores:
    signature = scores.to_dict()[name]["signature"]
    components.details(
        "A signature to cite with these scores",
        "signature",
        lambda: st.code(signature, language=None, wrap_lines=True),
    )
