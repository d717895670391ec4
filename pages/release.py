"""The Release page gates the run on the chosen rules, and offers the report."""

import streamlit as st

from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.caveats import Figures
from evalcore.analysis.task import task_of
from evalcore.dashboard import baselines, components, release_rules, widgets
from evalcore.dashboard.view import current
from evalcore.decisions import gate_summary
from evalcore.decisions.gate import Verdict, gate
from evalcore.errors import InputError
from evalcore.report.exports import to_csv
from evalcore.report.html import can_draw, html_report
from evalcore.report.opening import limited_coverage

QUESTION = "Can it ship?"
HOW_RULES_ARE_JUDGED = (
    "A rule passes if even its 95% bound, the worst value that is plausible on these documents, "
    "meets the target. It fails if the observed value misses the target. In between, it needs "
    "more documents."
)
NO_DRAWING = "The report needs the report extra: pip install vl-convert-python"

view = current()


def show_verdict(verdict: Verdict) -> None:
    """Show the verdict, the result of each rule, and on demand what the verdict is about."""
    result = verdict.worded(components.as_control)
    headline = verdict.summary(components.as_control).headline
    if verdict.verdict == "pass" and (coverage := limited_coverage(view.evaluation, result)):
        headline += f" It covers only {coverage}."
    # A pass that leaves leakage unchecked gets the colour of a warning.
    is_partial = any(caveat.message.code == "leakage_not_limited" for caveat in verdict.caveats)
    with st.container(key="partial" if is_partial else verdict.verdict):
        components.page_header(view, QUESTION, headline, affecting=Figures.NONE)
    components.show_caveats(*release_rules.caveats_on_rules(verdict))
    components.table(release_rules.rule_table(result))
    components.callout(*gate_summary.doubts(result["rules"]), tone="warning")
    components.prose(describe_hold(result.get("hold")), *gate_summary.overall_leakage(result))
    components.quiet(HOW_RULES_ARE_JUDGED)
    about = gate_summary.describe_subject(result, with_policy=view.has_policy(view.contract))
    about.append(task_of(view.run).blind_spots)
    components.details("What was judged", "judged", lambda: components.prose(*about))


left, right = st.columns([7, 3], gap="medium")
with right:
    # The buttons are at the top of their own column, so a new verdict cannot move them mid-click.
    downloads = st.container(horizontal=True, wrap=False, gap="xsmall")
    rules, against, problems = release_rules.choose(view)

verdict = None
if rules:
    try:
        baseline = baselines.baseline_view(view, against).public if against else None
        verdict = gate(view.public, rules, baseline=baseline)
    except InputError as error:
        problems = [error.worded(components.as_control)]

with downloads:
    wants_report = st.button(
        "Download the report",
        type="secondary" if verdict is None else "primary",
        disabled=bool(problems) or not can_draw(),
        help=None if can_draw() else NO_DRAWING,
    )
    wants_rules = st.button("Rules as CSV", width="stretch", disabled=verdict is None)

with left:
    if verdict is not None:
        show_verdict(verdict)
    elif problems:
        components.page_header(view, QUESTION, "There is no verdict.", affecting=Figures.NONE)
        components.callout(*problems, tone="bad")
    else:
        observed = f"{task_of(view.run).headline(view.evaluation)}."
        components.page_header(
            view,
            QUESTION,
            "Choose a target to get a verdict.",
            observed,
            affecting=view.lead_figures,
        )
        release_rules.offer_presets(view)
    if wants_report and not problems:
        report = html_report(view.public, verdict)
        widgets.download_now(f"evalcore-report-{view.run.id}.html", report)
    if wants_rules and verdict is not None:
        widgets.download_now("rules.csv", to_csv(verdict.rules()))
