"""The Thresholds page's curve of leakage and over-redaction, and the figures around it.

The browser follows the pointer without asking the server. Everything that a slider changes is in
the small data set "now", so the chart is updated rather than rebuilt.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
import pyarrow as pa
import streamlit as st

from evalcore.analysis.curves import Sweep, sweep
from evalcore.charts.base import SHARE, WHOLE, Spec, mark, number
from evalcore.core.contract import terms_for
from evalcore.display import (
    AMBER,
    GREY,
    LEAK,
    MASKED,
    Table,
    counted,
    level,
    percent,
    points,
    whole,
)
from evalcore.files import Json
from evalcore.run.contract import Contract
from evalcore.run.data import RunEvaluation

TERMS = (
    "A prediction is kept when its score is at least the threshold. A kept one below the accept "
    "level goes to review, and stays masked meanwhile. Over-redacted characters are masked though "
    "they belong to no identifier. Typed precision and recall count a prediction only when its "
    "type and both its ends are right."
)


_CURVE_POINTS = 300
# The axis is stretched above each of these thresholds that has enough points above it.
_STRETCH_STARTS = (0.9, 0.99, 0.999, 0.9999)
_MIN_POINTS_TO_STRETCH = 15
_STRETCH_WIDTH = 0.13  # This is a fraction of the chart's width.
_HINT = "Point at the chart to read a threshold, and click to set it."
_TEXT_COLOR = "currentColor"

_charts_by_sweep: WeakKeyDictionary[Sweep, tuple[Spec, pa.Table]] = WeakKeyDictionary()


def levels(contract: Contract, entity_type: str | None) -> tuple[float, float | None]:
    """Return the threshold and the review threshold of one type, or the default ones."""
    if entity_type is None:
        return contract.threshold, contract.accept
    threshold, accept, _ = terms_for(contract, entity_type, entity_type)
    return threshold, accept or None


def headline(point: Json, documents: int, contract: Contract) -> str:
    """Say how many documents leak at one point of the curve."""
    setting = f"threshold {level(contract.threshold)}"
    setting = "these per-type thresholds" if contract.type_thresholds else setting
    setting += " on the calibrated score" if contract.calibrator else ""
    return (
        f"At {setting}, {point['leaking_documents']:,} of {counted(documents, 'document')} "
        f"leak ({percent(point['leakage_rate'])})."
    )


def _describe_point(point: Mapping[Hashable, Any]) -> str:
    """Return the caption that appears when the pointer is at one point of the curve."""
    return (
        f"At {level(point['threshold'])}: {point['leaking_documents']:,} leak "
        f"({percent(point['leakage_rate'])}), {point['over_redacted_chars']:,} characters "
        "over-redacted"
    )


def comparison_cards(now: Json, before: Json, source: str) -> str:
    """Return HTML cards that compare four figures with those of the contract named `source`."""
    cards = []
    for label, key, format_value, more_is_better in (
        ("Leaking documents", "leaking_documents", whole, False),
        ("Over-redacted characters", "over_redacted_chars", whole, False),
        ("Typed precision", "typed_precision", percent, True),
        ("Typed recall", "typed_recall", percent, True),
    ):
        new, old = now[key], before[key]
        tone, change = "", f"{source}: {format_value(old)}"
        if new != old and None not in (new, old):
            tone = "better" if (new > old) == more_is_better else "worse"
            size = f"{new - old:+,}" if format_value is whole else points(new - old)
            change = f"<strong>{size} {tone}</strong> ({change})"
        cards.append(
            f'<div class="{tone}"><p>{label}</p><p class="value">{format_value(new)}</p>'
            f"<p>{change}</p></div>"
        )
    return f'<div class="changes">{"".join(cards)}</div>'


def review_load(band: Json | None) -> str:
    """Say how many spans and documents go to review."""
    if not band or not band["review_spans"]:
        return "Nothing goes to review."
    return (
        f"To review: {counted(band['review_spans'], 'span')}, in "
        f"{band['review_documents_per_thousand']:.4g} documents per thousand."
    )


def band_table(band: Json, leakage_rate: float) -> Table:
    """Tabulate how many spans are dropped, reviewed and accepted, and what then leaks."""
    rows = [
        ("Spans dropped", f"{band['dropped_spans']:,}"),
        ("Spans sent to review", f"{band['review_spans']:,}"),
        ("Spans accepted", f"{band['accepted_spans']:,}"),
        ("Share of kept spans accepted", percent(band["accepted_coverage"])),
        ("Typed precision of the accepted", percent(band["accepted_precision"])),
        (
            "Leakage while the review band stays masked",
            percent(leakage_rate),
        ),
        ("Leakage if it is released unreviewed", percent(band["leakage_rate_if_released"])),
    ]
    return Table(("Dropped, reviewed, accepted", "Now"), rows)


def show(
    evaluation: RunEvaluation,
    entity_type: str | None,
    target: float | None,
    choose: Callable[[float], None],
) -> None:
    """Draw the curve for one type's threshold, or the default. A click passes it to `choose`."""
    if (threshold_sweep := sweep(evaluation, entity_type)) not in _charts_by_sweep:
        _charts_by_sweep[threshold_sweep] = _build_chart(threshold_sweep)
    spec, points = _charts_by_sweep[threshold_sweep]
    threshold, accept = levels(evaluation.contract, entity_type)
    now = pa.table(
        {
            "threshold": [threshold],
            "accept": [accept or 0.0],
            "target": pa.array([target], "float64"),
        }
    )

    # A chart ignores a second click on the same point, so it gets a new key when the threshold
    # changes by other means, such as Undo.
    generation, picked = st.session_state.get("curve", (0, None))
    if picked not in (None, threshold):
        st.session_state["curve"] = (generation := generation + 1, None)

    def clicked() -> None:
        for point in st.session_state[f"curve:{generation}"].selection.picked:
            st.session_state["curve"] = (generation, point["threshold"])
            choose(point["threshold"])

    st.vega_lite_chart(
        spec=spec | {"datasets": {"points": points, "now": now}},
        key=f"curve:{generation}",
        on_select=clicked,
        selection_mode="picked",
        alt="Leakage and over-redaction at every threshold",
    )


def _build_chart(threshold_sweep: Sweep) -> tuple[Spec, pa.Table]:
    """Return the chart's Vega-Lite specification and its points."""
    curve = threshold_sweep.curve(_CURVE_POINTS)
    points = {name: curve[name] for name in ("threshold", "leakage_rate", "over_redacted_chars")}
    readings = [_describe_point(point) for point in curve.to_dict("records")]
    return _chart_spec(curve), pa.table(points | {"reading": readings})


def _threshold_axis(thresholds: "pd.Series[float]") -> Spec:
    """Return the x axis, stretched just below 1 if the scores are crowded there."""
    starts = [
        start for start in _STRETCH_STARTS if (thresholds > start).sum() >= _MIN_POINTS_TO_STRETCH
    ]
    if len(starts) < 2:
        return {"title": "Threshold", "scale": {"domain": [0, 1]}}
    places = [1 - _STRETCH_WIDTH * left for left in range(len(starts), -1, -1)]
    return {
        "title": "Threshold (stretched above 0.9)",
        "scale": {
            "domain": [0, *starts, 1],
            "range": [0, *({"expr": f"width * {place}"} for place in places)],
            "nice": False,
        },
        "axis": {"values": [0, 0.2, 0.4, 0.6, *starts, 1], "format": ".4~f"},
    }


def _chart_spec(points: pd.DataFrame) -> Spec:
    """Return the layers for both curves, the current levels and the pointer."""
    x = {"x": number("threshold", **_threshold_axis(points["threshold"]))}
    leakage = number(
        "leakage_rate",
        "Leakage (solid, square-root scale)",
        scale={"type": "sqrt", "domain": {"unionWith": [0, 0.01]}},
        axis=SHARE | {"values": [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]},
    )
    cost = number(
        "over_redacted_chars",
        "Over-redacted characters (dashed)",
        scale={"domain": {"unionWith": [0, 5]}},
        axis=WHOLE | {"format": "~s", "orient": "right", "grid": False},
    )
    target = {"y": leakage | {"field": "target"}}
    steps = {"interpolate": "step-before", "strokeWidth": 2.5}
    dot = {"filled": True, "size": 70, "opacity": 1}
    text_style: Spec = {"color": _TEXT_COLOR, "fontSize": 12, "align": "left", "dx": 4}
    above: Spec = text_style | {"x": 0, "y": -14, "fontSize": 13}
    nearest = {"type": "point", "fields": ["threshold"], "nearest": True, "toggle": False}
    pointer = [
        {"name": "pointed", "select": nearest | {"on": "pointermove", "clear": "pointerleave"}},
        {"name": "picked", "select": nearest | {"clear": False}},
    ]

    def now(layer: Spec, only_if: str = "true") -> Spec:
        return layer | {"data": {"name": "now"}, "transform": [{"filter": only_if}]}

    def pointed(layer: Spec) -> Spec:
        return layer | {"transform": [{"filter": {"param": "pointed", "empty": False}}]}

    reviews = "datum.accept > datum.threshold"
    on_leakage = [
        mark("line", x | {"y": leakage}, color=LEAK, **steps),
        now(mark("rule", target, color=LEAK, strokeDash=[2, 3])),
        now(mark("text", target, text="target", x=0, dy=-8, **text_style)),
        pointed(mark("point", x | {"y": leakage}, color=LEAK, **dot)),
    ]
    on_cost = [
        mark("line", x | {"y": cost}, color=MASKED, strokeDash=[6, 3], **steps),
        pointed(mark("point", x | {"y": cost}, color=MASKED, **dot)),
    ]
    layers = [
        now(mark("rect", x | {"x2": {"field": "accept"}}, color=AMBER, opacity=0.2), reviews),
        now(mark("text", x, text="review band", y={"expr": "height - 8"}, **text_style), reviews),
        {"layer": on_leakage},
        {"layer": on_cost},
        now(mark("rule", x, color=_TEXT_COLOR, strokeWidth=1.5)),
        now(mark("text", x, text="now", y={"expr": "height - 20"}, **text_style)),
        pointed(mark("rule", x, color=GREY)),
        pointed(mark("text", {"text": {"field": "reading"}}, **above)),
        now(mark("text", {}, text=_HINT, **above), "!length(data('pointed_store'))"),
        mark("point", x, opacity=0, cursor="pointer", aria=False) | {"params": pointer},
    ]
    return {
        "data": {"name": "points"},
        "layer": layers,
        "resolve": {"scale": {"y": "independent"}},
        "height": 320,
        "padding": {"top": 24},
        "config": {"mark": {"tooltip": None}},
        "autosize": {"type": "fit", "contains": "padding"},
    }
