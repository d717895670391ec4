"""The Reliability page shows whether scores are calibrated, and whether a calibrator helps."""

import streamlit as st

from evalcore import charts
from evalcore.analysis import reliability
from evalcore.analysis.reliability import (
    bin_table,
    calibration_headline,
    calibration_table,
    describe_calibration,
)
from evalcore.charts.scores import MOST_CURVES
from evalcore.dashboard import components, widgets
from evalcore.dashboard.components import stop_without_scores
from evalcore.dashboard.view import current, use_contract
from evalcore.decisions.calibrate import calibrate
from evalcore.display import counted, decimal, percent
from evalcore.errors import InputError

QUESTION = "Can a score be read as a probability?"
CORRECT = {"typed": "Same type, start and end", "overlap": "Overlaps gold"}
BINNINGS = {"width": "Equal width", "count": "Equal count"}
METHODS = {"isotonic": "Isotonic", "platt": "Platt"}
BREAKDOWNS = {
    "type": "Type",
    "language": "Language",
    "length": "Span length",
    "span_score": "Span score rule",
}

view = current()
stop_without_scores(view, QUESTION, "nothing to calibrate")
evaluation = view.evaluation
meanings = {name: CORRECT[name] for name in reliability.meanings(evaluation)}
correct = widgets.choice("correct", list(meanings))
binning = widgets.choice("bins", list(BINNINGS))
sample = reliability.sample_of(evaluation, correct)
figures = reliability.summary(sample, binning)


def show_curves() -> None:
    """Show the reliability diagram and its table, overall or broken down."""
    with st.container(horizontal=True, gap="medium"):
        breakdowns = {by: BREAKDOWNS[by] for by in reliability.breakdowns(evaluation, sample)}
        by = widgets.select("Break down by", "by", {"": "Nothing"} | breakdowns, width=170) or None
        widgets.segments("Right means", "correct", meanings)
        widgets.segments("Bins", "bins", BINNINGS)
    left, right = st.columns([5, 4], gap="large")
    with left:
        chart = charts.reliability(view.public, by, correct=correct, binning=binning)
        components.chart(chart, "Share right against score, with counts and intervals")
    with right:
        if by:
            table = view.public.calibration_error(by, correct=correct, binning=binning)
            table = reliability.matchable(evaluation, table, by, correct)
            components.table(calibration_table(table))
            components.truncation_note(
                MOST_CURVES, len(table), "curves in the chart, largest first"
            )
        else:
            table = view.public.reliability(correct=correct, binning=binning)
            components.table(bin_table(table))
        components.csv_download("reliability", lambda: table)


def show_calibrator() -> None:
    """Show the effect of a calibrator, and offer to put it in the contract."""
    components.heading(
        "Can a calibrator mend it?",
        "A calibrator turns each score into the share of such spans that were right. Each span "
        "here is calibrated by a fit on other documents (five folds).",
    )
    method = widgets.segments("Calibrator", "method", METHODS)
    try:
        fit = calibrate(view.public, method, correct=correct)
        errors, contract = fit.calibration_error(binning=binning), fit.contract
    except InputError as error:
        components.show_error(error, tone="warning")
        return
    left, right = st.columns([5, 4], gap="large")
    with left:
        components.chart(charts.reliability(fit, binning=binning), "Reliability before and after")
    with right:
        components.table(calibration_table(errors))
        components.quiet(
            "The calibrator in a contract is fitted on half of the documents, so that the other "
            "half can certify it. Thresholds then apply to the calibrated score, and start again "
            "at 0."
        )
        st.button("Put this calibrator in the contract", on_click=use_contract, args=(contract,))


if not figures:
    remedy = "Add a score from 0 to 1 to each predicted span, and score the run again."
    components.page_header(view, QUESTION, describe_calibration(None), remedy)
else:
    unscored = reliability.without_score(evaluation)
    components.page_header(
        view,
        QUESTION,
        calibration_headline(*reliability.verdict(view.public.reliability(correct=correct))),
        f"The model's own scores average {percent(figures['mean_score'])} over "
        f"{counted(figures['spans'], 'prediction')}, and {percent(figures['accuracy'])} are right. "
        + (f"Left out: {counted(unscored, 'prediction')} with no score." if unscored else ""),
    )
    components.callout(reliability.score_warning(sample) or "", tone="warning")
    show_curves()
    components.prose(
        f"Expected calibration error (ECE) is {decimal(figures['ece'])}: the mean distance of the "
        f"points from the diagonal. The Brier score is {decimal(figures['brier'])}: the mean "
        "squared error of a score. For both, 0 is best. Unlike precision, these count every "
        "scored prediction, also one that a threshold drops or the policy leaves visible."
    )
    components.warn_about_unmapped_labels(view)
    show_calibrator()

if view.contract.calibrator:
    components.callout(view.describe_contract(view.contract), tone="good")
    uncalibrated = {"threshold": 0.0, "type_thresholds": {}, "accept": None, "type_accepts": {}}
    st.button(
        "Remove the calibrator and reset thresholds",
        on_click=lambda: view.change_contract(calibrator=None, **uncalibrated),
    )
