"""Charts over the model's scores: thresholds, review and reliability."""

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

# Curves are exact at each drawn point; only the number of points is cut.
_DRAWN_POINTS = 300
MOST_CURVES = 8
_CURVE_HEIGHT = 280


def leakage_curve(evaluation: Evaluation, entity_type: str | None = None) -> alt.LayerChart:
    """The leakage rate as one type's threshold moves, or the default one."""
    scale = {"type": "sqrt", "domain": {"unionWith": [0, 0.01]}}
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    y = number("leakage_rate", "Documents leaking", scale=scale, axis=SHARE | {"values": ticks})
    return _over_threshold(evaluation, entity_type, _steps({"y": y}, color=LEAK))


def over_redaction_curve(evaluation: Evaluation, entity_type: str | None = None) -> alt.LayerChart:
    """Characters masked outside any gold span, as the threshold moves."""
    # A curve that is 0 throughout has no extent, and its axis would read NaN.
    scale, axis = {"domain": {"unionWith": [0, 5]}}, WHOLE | {"format": "~s"}
    y = number("over_redacted_chars", "Over-redacted characters", scale=scale, axis=axis)
    return _over_threshold(evaluation, entity_type, _steps({"y": y}, color=MASKED))


def precision_recall_curve(
    evaluation: Evaluation, entity_type: str | None = None
) -> alt.LayerChart:
    """Typed precision and recall as the threshold moves."""
    kinds = ["typed precision", "typed recall"]
    looks = {
        "color": series("kind", kinds, [MASKED, AMBER])["color"],
        "strokeDash": category("kind", scale={"domain": kinds}, legend=LEGEND),
        "y": number("share", axis=SHARE, scale=ZERO_TO_ONE),
    }
    long = [
        {"fold": ["typed_precision", "typed_recall"], "as": ["kind", "share"]},
        {"calculate": "replace(datum.kind, '_', ' ')", "as": "kind"},
    ]
    return _over_threshold(evaluation, entity_type, _steps(looks) | {"transform": long})


def _steps(encoding: Spec, **style: object) -> Spec:
    return mark("line", encoding, interpolate="step-before", strokeWidth=2.5, **style)


def _over_threshold(
    evaluation: Evaluation, entity_type: str | None, *lines: Spec
) -> alt.LayerChart:
    contract = evaluation.contract
    now = (
        terms_for(contract, entity_type, entity_type).threshold
        if entity_type
        else contract.threshold
    )
    figures = tooltips(
        threshold=".4f",
        leaking_documents=",d",
        leakage_rate=".2%",
        over_redacted_chars=",d",
        typed_precision=".1%",
        typed_recall=".1%",
    )
    return layered(
        sweep(unwrap(evaluation), entity_type).curve(_DRAWN_POINTS),
        *lines,
        guide("rule", {"x": now}, color=GREY, strokeDash=[4, 4], strokeWidth=2),
        mark("rule", {"tooltip": figures}, opacity=0, strokeWidth=10),
        x=number("threshold", "Threshold (dashed: now)", scale=ZERO_TO_ONE),
        height=_CURVE_HEIGHT,
    )


def acceptance(evaluation: Evaluation) -> alt.LayerChart:
    """Precision against coverage of the accepted band, as the accept level moves."""
    figures = tooltips(
        accept=".4f",
        coverage=".1%",
        precision=".1%",
        review_spans=",d",
        review_documents_per_thousand=".1f",
    )
    layers = [
        mark("line", {"order": number("accept")}, color=MASKED, strokeWidth=2.5),
        mark("point", {"tooltip": figures}, opacity=0, size=150),
    ]
    band = evaluation.review()
    if band["accepted_precision"] is not None:
        now = {"x": band["accepted_coverage"], "y": band["accepted_precision"]}
        layers.append(guide("point", now, color=AMBER, filled=True, size=120, opacity=1))
    return layered(
        acceptance_curve(unwrap(evaluation), _DRAWN_POINTS).dropna(),
        *layers,
        x=number("coverage", "Kept spans accepted (dot: now)", axis=SHARE, scale=ZERO_TO_ONE),
        y=number("precision", "Typed precision", axis=SHARE, scale={"zero": False}),
        height=_CURVE_HEIGHT,
    )


def reliability(
    subject: Evaluation | Calibration,
    by: str | None = None,
    *,
    correct: str = "typed",
    binning: str = "width",
) -> alt.LayerChart:
    """Accuracy against score in each bin, with counts and 95% intervals.

    An Evaluation gives a curve for each group of `by` (the 8 largest). A Calibration gives the
    curves before and after.
    """
    if isinstance(subject, Calibration):
        table = subject.reliability(binning=binning)
    else:
        table = subject.reliability(by, correct=correct, binning=binning)
        table = matchable(unwrap(subject), table, by, correct)
    largest = table.groupby("group", sort=False)["spans"].sum().nlargest(MOST_CURVES).index
    groups = [group for group in dict.fromkeys(table["group"]) if group in largest]
    looks = series("group", groups)
    y: Spec = {"title": "Share of spans that are right", "axis": SHARE, "scale": ZERO_TO_ONE}
    stroke = {"color": looks["color"]}
    size = number("spans", scale={"type": "sqrt", "range": [25, 260]}, legend=None)
    layers = [
        guide("rule", {"x": 0, "y": 0, "x2": 1, "y2": 1}, color=GREY, strokeDash=[4, 4]),
        mark("rule", {"y": number("low", **y), "y2": {"field": "high"}, **stroke}, opacity=0.45),
        mark("line", stroke | {"detail": category("group")}, strokeWidth=1.5),
        mark("point", looks | {"size": size}, filled=True, opacity=1),
    ]
    if len(groups) == 1:
        count = {"text": number("spans", format=",d")}
        layers.append(mark("text", count, color=GREY, align="right", dx=-8, dy=-11))
    return layered(
        table[table["group"].isin(groups)],
        *layers,
        x=number("mean_score", "Mean score in the bin (dashed: perfect)", scale=ZERO_TO_ONE),
        y=number("accuracy", **y),
        tooltip=tooltips(
            group=None, spans=",d", mean_score=".3f", accuracy=".1%", low=".1%", high=".1%"
        ),
        height=360,
    )
