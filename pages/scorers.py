"""The Scorers page shows the figures of published scorers, and a table for a paper."""

import streamlit as st

from evalcore.analysis.leaks import describe_leakage
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import current
from evalcore.errors import InputError
from evalcore.scorers.paper import paper_table
from evalcore.scorers.published import PROTOCOLS, protocol_scores

view = current()
sources = state.library().sources_of(view.run)
name = widgets.choice("protocol", list(PROTOCOLS))
scores, problem = None, ""
try:
    scores = view.cached(
        ("protocol", name), lambda: protocol_scores(view.public, name, source=sources)
    )
except InputError as error:
    problem = error.worded(components.as_control)

finding = describe_leakage(view.report["leakage"]) + (f"; {scores.lead(name)}" if scores else "")
components.page_header(view, "What would a published scorer say?", finding)
widgets.segments("Scorer", "protocol", {key: scorer.title for key, scorer in PROTOCOLS.items()})
components.callout(problem, tone="warning")
if scores:
    figures = scores.to_dict()[name]
    components.quiet(PROTOCOLS[name].rules, *figures["notes"])
    components.table(scores.table(name))
    st.code(figures["signature"], language=None, wrap_lines=True)

components.heading("A table for a paper")
level = widgets.segments("Count", "level", {"span": "Spans", "token": "Tokens"})
try:
    paper = view.cached(("paper", level), lambda: paper_table(view.public, level, source=sources))
except InputError as error:
    components.show_error(error, tone="warning")
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        components.quiet(paper.summary().headline)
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
    components.blocks(paper.summary())
    components.warn_about_unmapped_labels(view)
