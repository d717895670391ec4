"""The Reliability page shows whether scores are calibrated, and whether a calibrator helps."""

from functools import partial

import pandas as pd
import streamlit as st

from evalcore import charts
from evalcore.analysis import reliability
from evalcore.analysis.caveats import Figures
from evalcore.analysis.contracts import describe_calibrator, without_calibrator
from evalcore.charts.scores import MOST_CURVES
from evalcore.dashboard import components, widgets
from evalcore.dashboard.components import stop_without_scores
from evalcore.dashboard.view import current, use_contract
from evalcore.decisions.calibrate import Calibration, calibrate
from evalcore.display import counted
from evalcore.errors import InputError

QUESTION = "Can a score be read as a probability?"
CORRECT = {"typed": "Exact span and type", "overlap": "Any overlap"}
BINNINGS = {"width": "Equal width", "count": "Equal count"}
METHODS = {"isotonic": "Isotonic regression", "platt": "Platt scaling"}
BREAKDOWNS = {
    "type": "Type",
    "language": "Language",
    "length": "Span length",
    "span_score": "Way to combine token scores",
    "origin": "Model, near miss or repeat",
}

view = current()
stop_without_scores(view, QUESTION, "nothing to calibrate")
evaluation = view.evaluation
meanings = {name: CORRECT[name] for name in reliability.meanings(evaluation)}
correct = widgets.choice("correct", list(meanings))
binning = widgets.choice("bins", list(BINNINGS))
sample = reliability.sample_of(evaluation, correct)
# Isotonic regression gives most near misses the probability 0, so no threshold could rank them.
methods = dict(reversed(METHODS.items())) if view.contract.near_misses else METHODS


def fit_calibrator() -> tuple[Calibration | None, str]:
    """Return the chosen calibrator if it can be fitted, and a sentence on whether it helps."""
    try:
        fit = calibrate(view.public, widgets.choice("method", list(methods)), correct=correct)
        gain = reliability.describe_calibrator_gain(fit.calibration_error(binning=binning))
        if view.contract.near_misses or view.contract.repeats:
            gain += " Unlike the chart, this also counts near misses and repeats."
        return fit, gain
    except InputError as error:
        return None, error.worded(components.as_control)


def show_curves() -> None:
    """Show the reliability diagram and its table, overall or broken down."""
    with st.container(horizontal=True, gap="medium"):
        options = {by: BREAKDOWNS[by] for by in reliability.breakdowns(evaluation)}
        by = widgets.select("Break down by", "by", {"": "Nothing"} | options, width=240) or None
        widgets.segments("A right prediction has", "correct", meanings)
    left, right = st.columns([1, 1], gap="medium")
    with left:
        chart = charts.reliability(view.public, by, correct=correct, binning=binning)
        components.chart(chart, "Share right against score, with counts and intervals")
    with right:
        table = show_table(by)
        components.csv_download("reliability", lambda: table)


def show_table(by: str | None) -> pd.DataFrame:
    """Show and return the bins of the one curve, or the calibration error of each curve."""
    if by is None:
        bins = view.public.reliability(correct=correct, binning=binning)
        components.table(reliability.bin_table(bins))
        return bins
    errors = view.public.calibration_error(by, correct=correct, binning=binning)
    errors = reliability.matchable(evaluation, errors, by, correct)
    components.table(reliability.calibration_table(errors, BREAKDOWNS[by]))
    components.truncation_note(MOST_CURVES, len(errors), "curves in the chart, largest first")
    return errors


def show_calibrator(fit: Calibration) -> None:
    """Show the effect of a calibrator, and offer to use it."""
    components.prose(
        "A calibrator replaces each score with the share of such predictions that are right. "
        "It is measured here on documents that it was not fitted on."
    )
    widgets.segments("Method", "method", methods)
    left, right = st.columns([1, 1], gap="medium")
    with left:
        components.chart(charts.reliability(fit, binning=binning), "Reliability before and after")
    with right:
        errors = fit.calibration_error(binning=binning)
        components.table(reliability.calibration_table(errors, "Scores"))
        try:
            st.button("Use this calibrator", on_click=use_contract, args=(fit.contract,))
        except InputError as error:
            components.show_error(error, tone="warning")
        components.quiet(
            "This resets the thresholds to 0. The calibrator is fitted on half of the documents, "
            "so only the other half can certify a threshold."
        )


def show_details() -> None:
    """Show the overall calibration error, and say which predictions count."""
    errors = view.public.calibration_error(correct=correct, binning=binning)
    components.table(reliability.calibration_table(errors, "Scores"))
    unscored = reliability.without_score(evaluation)
    components.quiet(
        "The calibration error is the average distance of the points from the diagonal, and the "
        "Brier score is the mean squared error of a score. For both, 0 is best.",
        "All of the model's own predictions count, whatever the threshold.",
        f"This leaves out {counted(unscored, 'prediction')} with no score." if unscored else "",
    )
    widgets.segments("Bins", "bins", BINNINGS)


def show_calibrator_in_use() -> None:
    """Say that the other pages use a calibrator, and offer to remove it."""
    with st.container(horizontal=True, vertical_alignment="center"):
        components.callout(describe_calibrator(view.contract.to_dict()), tone="good")
        if st.button("Remove the calibrator"):
            use_contract(without_calibrator(view.contract))
            st.rerun()


fit = None
if len(sample.rows):
    fit, gain = fit_calibrator()
    finding = reliability.calibration_headline(view.public.reliability(correct=correct))
    affected = Figures.MEASURED if correct == "typed" else Figures.MEASURED & ~Figures.TYPED
    components.page_header(view, QUESTION, finding, gain, affecting=affected)
else:
    remedy = "Add a score from 0 to 1 to each predicted span, and score the run again."
    needs_scores = reliability.without_score(evaluation)
    finding = reliability.why_no_scores(evaluation)
    components.page_header(view, QUESTION, finding, remedy if needs_scores else "")
if view.contract.calibrator:
    show_calibrator_in_use()
if len(sample.rows):
    # Without a calibrator, the line under the headline has already said what is wrong.
    components.callout((reliability.score_warning(sample) or "") if fit else "", tone="warning")
    show_curves()
    if fit:
        components.details("Calibrate the scores", "calibrator", partial(show_calibrator, fit))
    components.details("Calibration error and Brier score", "calibration_error", show_details)
