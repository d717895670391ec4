"""The Release page gates the run on the chosen rules, and offers the report."""

import streamlit as st

from evalcore.analysis.json_report import leakage
from evalcore.analysis.leaks import describe_leakage
from evalcore.analysis.summary import BLIND_SPOTS
from evalcore.dashboard import baselines, components, release_rules, widgets
from evalcore.dashboard.view import current
from evalcore.decisions.gate import gate
from evalcore.errors import InputError
from evalcore.report.exports import to_csv
from evalcore.report.html import can_draw, html_report

QUESTION = "Can it ship?"

view = current()
# The buttons are at the top of their own column, so a new verdict cannot move them mid-click.
left, right = st.columns([7, 3], gap="medium")
with right:
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        wants_report = st.button("Download the report", type="primary", disabled=not can_draw())
        wants_rules = st.button("CSV", width="stretch")
    rules, against, problems = release_rules.choose(view)

verdict = None
if rules:
    try:
        baseline = baselines.baseline_view(view, against).public if against else None
        verdict = gate(view.public, rules, baseline=baseline)
    except InputError as error:
        problems = [error.worded(components.as_control)]

with left:
    if verdict is None:
        status = (
            "There is no verdict." if problems else "There is no verdict until you set a target."
        )
        components.page_header(view, QUESTION, status)
        components.callout(*problems, tone="bad")
        observed = leakage(view.evaluation, view.evaluation.outcomes)
        components.prose(f"{describe_leakage(observed)}.", view.describe_contract(view.contract))
    else:
        summary = verdict.summary(components.as_control, with_policy=view.has_policy(view.contract))
        with st.container(key=verdict.verdict):
            components.page_header(None, QUESTION, summary.headline)
        components.blocks(summary)
    components.quiet(
        "A rule passes when its bound, the worst value that fits these documents, "
        "meets the target. It fails when the observed value misses the target. Otherwise the "
        "evidence is insufficient.",
        "Recall is judged for each type: fully masked by default, and typed exact for the task "
        "Extraction. Leakage among Identifiers counts only the documents that hold one.",
        BLIND_SPOTS,
        "" if can_draw() else "The report needs the report extra: pip install vl-convert-python",
    )
    if wants_report and not problems:
        report = html_report(view.public, verdict)
        widgets.download_now(f"evalcore-report-{view.run.id}.html", report)
    if wants_rules and verdict is not None:
        widgets.download_now("rules.csv", to_csv(verdict.rules()))
