"""These charts vary the threshold and the review threshold, and show the reliability of scores."""

import altair as alt

from evalcore.analysis.curves import acceptance_curve, sweep
from evalcore.analysis.reliability import matchable
from evalcore.charts.base import (
    LEGEND,
    SHARE,
    WHOLE,
    ZERO_TO_ONE,
    Spec,
    category,
    guide,
    layered,
    mark,
    number,
    series,
    tooltips,
)
from evalcore.core.contract import terms_for
from evalcore.decisions.calibrate import Calibration
from evalcore.display import AMBER, GREY, LEAK, MASKED
from evalcore.evaluation import Evaluation, unwrap

# A curve is drawn through at most this many points, each of which is exact.
_DRAWN_POINTS = 300
MOST_CURVES = 8
_CURVE_HEIGHT = 280


def leakage_curve(evaluation: Evaluation, entity_type: str | None = None) -> alt.LayerChart:
    """Plot the share of documents that leak at each threshold.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    entity_type : str, optional
        This type's threshold is varied. If it is omitted, the default threshold is varied.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.leakage_curve(evalcore.demo_run().evaluate())
    """
    scale = {"type": "sqrt", "domain": {"unionWith": [0, 0.01]}}
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    y = number("leakage_rate", "Documents leaking", scale=scale, axis=SHARE | {"values": ticks})
    return _over_threshold(evaluation, entity_type, _step_line({"y": y}, color=LEAK))


def over_redaction_curve(evaluation: Evaluation, entity_type: str | None = None) -> alt.LayerChart:
    """Plot the number of characters masked outside all gold spans at each threshold.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    entity_type : str, optional
        This type's threshold is varied. If it is omitted, the default threshold is varied.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.over_redaction_curve(evalcore.demo_run().evaluate())
    """
    # A curve that is 0 throughout has no extent, and its axis would read NaN.
    scale, axis = {"domain": {"unionWith": [0, 5]}}, WHOLE | {"format": "~s"}
    y = number("over_redacted_chars", "Over-redacted characters", scale=scale, axis=axis)
    return _over_threshold(evaluation, entity_type, _step_line({"y": y}, color=MASKED))


def precision_recall_curve(
    evaluation: Evaluation, entity_type: str | None = None
) -> alt.LayerChart:
    """Plot precision and recall on exact span and type at each threshold.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    entity_type : str, optional
        This type's threshold is varied. If it is omitted, the default threshold is varied.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.precision_recall_curve(evalcore.demo_run().evaluate())
    """
    kinds = ["exact precision", "exact recall"]
    style = {
        "color": series("kind", kinds, [MASKED, AMBER])["color"],
        "strokeDash": category("kind", scale={"domain": kinds}, legend=LEGEND),
        "y": number("share", axis=SHARE, scale=ZERO_TO_ONE),
    }
    to_long_form = [
        {"fold": ["typed_precision", "typed_recall"], "as": ["kind", "share"]},
        {"calculate": "replace(datum.kind, 'typed_', 'exact ')", "as": "kind"},
    ]
    line = _step_line(style) | {"transform": to_long_form}
    return _over_threshold(evaluation, entity_type, line, with_leakage=False)


def threshold_in_force(evaluation: Evaluation, entity_type: str | None) -> float:
    """Return the contract's threshold for this type, or its default threshold."""
    contract = evaluation.contract
    if entity_type:
        return terms_for(contract, entity_type, entity_type).threshold
    return contract.threshold


def _step_line(encoding: Spec, **style: object) -> Spec:
    """Return a step line, because a figure changes only at a prediction's score."""
    return mark("line", encoding, interpolate="step-before", strokeWidth=2.5, **style)


def _over_threshold(
    evaluation: Evaluation, entity_type: str | None, line: Spec, with_leakage: bool = True
) -> alt.LayerChart:
    """Return a chart of this line against the threshold, marking the one in force."""
    current = threshold_in_force(evaluation, entity_type)
    leakage = {"leaking_documents": ",d", "leakage_rate": ".2%", "over_redacted_chars": ",d"}
    tooltip = tooltips(
        threshold=".4f",
        **(leakage if with_leakage else {}),
        typed_precision=".1%",
        typed_recall=".1%",
    )
    return layered(
        sweep(unwrap(evaluation), entity_type).curve(_DRAWN_POINTS),
        line,
        guide("rule", {"x": current}, color=GREY, strokeDash=[4, 4], strokeWidth=2),
        mark("rule", {"tooltip": tooltip}, opacity=0, strokeWidth=10),
        x=number("threshold", "Threshold (the dashed line is now)", scale=ZERO_TO_ONE),
        height=_CURVE_HEIGHT,
    )


def acceptance(evaluation: Evaluation) -> alt.LayerChart:
    """Plot the precision of accepted predictions against their share, at each review threshold.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.acceptance(evalcore.demo_run().evaluate())
    """
    tooltip = tooltips(
        accept=".4f",
        coverage=".1%",
        precision=".1%",
        review_spans=",d",
        review_documents_per_thousand=".1f",
    )
    layers = [
        mark("line", {"order": number("accept")}, color=MASKED, strokeWidth=2.5),
        mark("point", {"tooltip": tooltip}, opacity=0, size=150),
    ]
    band = evaluation.review()
    if band["accepted_precision"] is not None:
        current = {"x": band["accepted_coverage"], "y": band["accepted_precision"]}
        layers.append(guide("point", current, color=AMBER, filled=True, size=120, opacity=1))
    return layered(
        acceptance_curve(unwrap(evaluation), _DRAWN_POINTS).dropna(),
        *layers,
        x=number(
            "coverage",
            "Predictions accepted without review (the dot is now)",
            axis=SHARE,
            scale=ZERO_TO_ONE,
        ),
        y=number("precision", "Their precision", axis=SHARE, scale={"zero": False}),
        height=_CURVE_HEIGHT,
    )


def reliability(
    subject: Evaluation | Calibration,
    by: str | None = None,
    *,
    correct: str = "typed",
    binning: str = "width",
) -> alt.LayerChart:
    """Plot a reliability diagram: the accuracy in each bin of scores, with its 95% interval.

    Parameters
    ----------
    subject : Evaluation or Calibration
        A calibration gives two curves, from before and after calibrating.
    by : {"type", "language", "length", "span_score", "origin"}, optional
        For an evaluation, each of the eight largest groups gets its own curve.
    correct : {"typed", "overlap"}, default "typed"
        A correct prediction matches a gold span's position and type, or merely overlaps one.
    binning : {"width", "count"}, default "width"
        The bins have equal widths, or hold equal numbers of predictions.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.reliability(evalcore.demo_run().evaluate())
    """
    if isinstance(subject, Calibration):
        table = subject.reliability(binning=binning)
    else:
        table = subject.reliability(by, correct=correct, binning=binning)
        table = matchable(unwrap(subject), table, by, correct)
    largest = table.groupby("group", sort=False)["spans"].sum().nlargest(MOST_CURVES).index
    groups = [group for group in dict.fromkeys(table["group"]) if group in largest]
    style = series("group", groups)
    y: Spec = {"title": "Predictions that are right", "axis": SHARE, "scale": ZERO_TO_ONE}
    stroke = {"color": style["color"]}
    size = number("spans", scale={"type": "sqrt", "range": [25, 260]}, legend=None)
    layers = [
        guide("rule", {"x": 0, "y": 0, "x2": 1, "y2": 1}, color=GREY, strokeDash=[4, 4]),
        mark("rule", {"y": number("low", **y), "y2": {"field": "high"}, **stroke}, opacity=0.45),
        mark("line", stroke | {"detail": category("group")}, strokeWidth=1.5),
        mark("point", style | {"size": size}, filled=True, opacity=1),
    ]
    if len(groups) == 1:
        count = {"text": number("spans", format=",d")}
        layers.append(mark("text", count, color=GREY, align="right", dx=-8, dy=-11))
    return layered(
        table[table["group"].isin(groups)],
        *layers,
        x=number("mean_score", "Score (the dashed line is perfect calibration)", scale=ZERO_TO_ONE),
        y=number("accuracy", **y),
        tooltip=tooltips(
            group=None, spans=",d", mean_score=".3f", accuracy=".1%", low=".1%", high=".1%"
        ),
        height=360,
    )
