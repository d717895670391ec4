"""Which types and languages does the model miss?"""

import streamlit as st

from evalcore import charts
from evalcore.dashboard import parts
from evalcore.dashboard.view import current
from evalcore.present import sentences
from evalcore.present.summary import slice_table, throughput_table, type_table

view = current()
evaluation, report = view.evaluation, view.report
collapsed, overall = sentences.collapsed(report, most=3), sentences.recall(report)
languages = report["per_language"]

parts.opening(
    view,
    "Which types and languages are missed?",
    collapsed or overall,
    overall
    if collapsed
    else "No type, language or slice has collapsed." * bool(report["per_type"]),
)
if collapsed != (complete := sentences.collapsed(report, most=30)):
    parts.callout(complete, tone="bad")

if report["per_type"]:
    parts.quiet(
        "Overlap: noticed at all. Fully masked: no character left visible. Exact: the same start "
        "and end. Brackets give the number of gold spans. A slice has collapsed when its fully "
        "masked recall is under two thirds of the rest's, and not by chance."
    )
    if len(languages) > 1:
        st.header("By language", anchor=False)
        parts.chart(charts.recall(evaluation, "language"), "Recall by language, with intervals")
        parts.table(slice_table("language", languages))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("By type", anchor=False)
        parts.csv_download("recall-by-type", evaluation.recall)
    parts.chart(charts.recall(evaluation), "Recall by gold type, with intervals")
    parts.table(type_table(report))
    parts.label_warning(view)

    if len(languages) > 1:
        st.header("Type by language", anchor=False)
        parts.chart(charts.recall_heatmap(evaluation), "Fully masked recall by type and language")

if report["per_slice"]:
    st.header("By metadata", anchor=False)
    for field, cells in report["per_slice"].items():
        parts.table(slice_table(field, cells))

st.header("Length and speed", anchor=False)
parts.table(throughput_table(evaluation.throughput()))
parts.quiet(
    "Many tokens per character fill a model's window sooner. Tokens and speed come from "
    "token_count and processing_ms in the predictions, and show n/a where not recorded."
)
