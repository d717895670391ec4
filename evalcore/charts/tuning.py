"""The interactive charts of the Thresholds page, as Vega-Lite specifications.

The browser follows the pointer without asking the server. A chart reads its curve from the data set
"points" and the settings in force from the one-row data set "now", so a slider only updates "now".
"""

from collections.abc import Hashable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from evalcore.analysis.abstention import Abstention
from evalcore.analysis.curves import Sweep
from evalcore.charts.base import SHARE, WHOLE, ZERO_TO_ONE, Spec, mark, number
from evalcore.display import AMBER, GREY, LEAK, MASKED, counted, level, percent
from evalcore.files import Json

_POINTS = 300
# The axis is stretched beyond each of these thresholds that has enough points beyond it.
_LOW_STRETCHES = (0.001, 0.01, 0.1)
_HIGH_STRETCHES = (0.9, 0.99, 0.999, 0.9999)
_MIN_POINTS_TO_STRETCH = 15
# These are the relative widths of a stretch near 0, of the middle, and of a stretch near 1.
_LOW_WIDTH, _MIDDLE_WIDTH, _HIGH_WIDTH = 3, 4, 1
_TEXT: Spec = {"color": "currentColor", "fontSize": 12, "align": "left", "dx": 4}
_RIGHT_TEXT: Spec = _TEXT | {"align": "right", "dx": -4, "x": {"expr": "width"}}
_DOT: Spec = {"filled": True, "size": 70, "opacity": 1}


class Curve(NamedTuple):
    """A chart and its points. A click on it selects the `level` of the nearest point."""

    spec: Spec
    points: pa.Table


def threshold_curve(sweep: Sweep, own: Json | None) -> Curve:
    """Plot leakage and over-redaction against the threshold.

    `own` is the result of `own_leakage`, for a run with near misses or repeats.
    The data set "now" needs the columns "level", "accept" and "target".
    """
    curve = sweep.curve(_POINTS)
    x = {"x": number("level", **_threshold_axis(curve["threshold"]))}
    leakage, cost = redaction_axes()
    steps = {"interpolate": "step-before", "strokeWidth": 2.5}
    on_leakage = [
        *(_own_leakage_line(leakage, own) if own else ()),
        mark("line", x | {"y": leakage}, color=LEAK, **steps),
        *_target_line(leakage),
        _pointed(mark("point", x | {"y": leakage}, color=LEAK, **_DOT)),
    ]
    on_cost = [
        mark("line", x | {"y": cost}, color=MASKED, strokeDash=[6, 3], **steps),
        _pointed(mark("point", x | {"y": cost}, color=MASKED, **_DOT)),
    ]
    reviews = "datum.accept > datum.level"
    layers = [
        _now(mark("rect", x | {"x2": {"field": "accept"}}, color=AMBER, opacity=0.2), reviews),
        _now(mark("text", x, text="sent to review", y=22, **_TEXT), reviews),
        {"layer": on_leakage},
        {"layer": on_cost},
    ]
    spec = _with_pointer(layers, x, "Click the chart to set the threshold.")
    points = {
        "level": curve["threshold"],
        "leakage_rate": curve["leakage_rate"],
        "over_redacted_chars": curve["over_redacted_chars"],
        "reading": [_read_threshold(point) for point in curve.to_dict("records")],
    }
    return Curve(spec | {"resolve": {"scale": {"y": "independent"}}}, pa.table(points))


def redaction_axes() -> tuple[Spec, Spec]:
    """Return the encodings of the solid leakage curve and the dashed over-redaction curve."""
    leakage = number(
        "leakage_rate",
        "Leaking documents (solid)",
        scale={"type": "sqrt", "domain": {"unionWith": [0, 0.01]}},
        axis=SHARE | {"values": [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]},
    )
    over_redaction = number(
        "over_redacted_chars",
        "Over-redacted characters (dashed)",
        scale={"domain": {"unionWith": [0, 5]}},
        axis=WHOLE | {"orient": "right", "grid": False},
    )
    return leakage, over_redaction


def abstention_curve(abstention: Abstention) -> Curve:
    """Plot the errors that no person sees against the documents held, or those not reviewed.

    The data set "now" needs the columns "share" and "target".
    """
    curve, total = abstention.curve(_POINTS), len(abstention.risk)
    if abstention.is_review:
        read, setting = _read_review, "review threshold"
        x_title, y_title = "Documents that go through automatically", "Wrong and not reviewed"
    else:
        read, setting = _read_hold, "hold level"
        x_title, y_title = "Documents held for a person", "Released with a leak"
    x = {"x": number("share", x_title, axis=SHARE, scale=ZERO_TO_ONE)}
    errors = number("errors", y_title, axis=SHARE, scale={"domain": {"unionWith": [0, 0.01]}})
    # A random choice of documents removes errors in proportion, which is a straight line.
    error_rate = float(abstention.has_error.mean())
    ends = (0.0, error_rate) if abstention.is_review else (error_rate, 0.0)
    at_random = [{"share": share, "errors": rate} for share, rate in enumerate(ends)]
    middle = [{"share": 0.5, "errors": error_rate / 2}]
    side = {"align": "right", "dx": -8} if abstention.is_review else {"dx": 8}
    on_curve = x | {"y": errors}
    layers = [
        mark("line", on_curve, color=GREY, strokeDash=[6, 3]) | {"data": {"values": at_random}},
        mark("text", on_curve, text="choosing documents at random", dy=-8, **_TEXT | side)
        | {"data": {"values": middle}},
        mark("line", on_curve, color=LEAK, strokeWidth=2.5),
        *_target_line(errors),
        _pointed(mark("point", on_curve, color=LEAK, **_DOT)),
    ]
    spec = _with_pointer([{"layer": layers}], x, f"Click the chart to set the {setting}.")
    spec["height"] = 290  # A sentence above this chart takes some of its room.
    points = {
        "level": curve["level"],
        "share": share_on_x_axis(abstention, curve),
        "errors": curve["released_errors"] / total,
        "reading": [read(point) for point in curve.to_dict("records")],
    }
    return Curve(spec, pa.table(points))


def share_on_x_axis(abstention: Abstention, figures: Json | pd.DataFrame) -> Any:
    """Return the share of documents that are held or, for review, that go through automatically."""
    shown = "released_documents" if abstention.is_review else "held_documents"
    return figures[shown] / len(abstention.risk)


def _read_threshold(point: Mapping[Hashable, Any]) -> str:
    return (
        f"At {level(point['threshold'])}: {point['leaking_documents']:,} leak "
        f"({percent(point['leakage_rate'])}), {point['over_redacted_chars']:,} characters "
        "over-redacted"
    )


def _read_hold(point: Mapping[Hashable, Any]) -> str:
    return (
        f"Above {level(point['level'])}: {point['held_documents']:,} held, "
        f"{point['released_errors']:,} released with a leak "
        f"({point['random_errors']:,.0f} if held at random)"
    )


def _read_review(point: Mapping[Hashable, Any]) -> str:
    return (
        f"At {level(point['level'])}: {counted(point['released_documents'], 'automatic document')}"
        f", {point['released_errors']:,} of them wrong"
    )


def _threshold_axis(thresholds: "pd.Series[float]") -> Spec:
    """Return the x axis, stretched near 0 and near 1 if the scores are crowded there."""
    low = [end for end in _LOW_STRETCHES if (thresholds < end).sum() >= _MIN_POINTS_TO_STRETCH]
    high = [end for end in _HIGH_STRETCHES if (thresholds > end).sum() >= _MIN_POINTS_TO_STRETCH]
    # Evenly spread scores fill the first stretch too, so only a second one shows crowding.
    low, high = (ends if len(ends) > 1 else [] for ends in (low, high))
    if not (low or high):
        return {"title": "Threshold", "scale": ZERO_TO_ONE}
    widths = [_LOW_WIDTH] * len(low) + [_MIDDLE_WIDTH] + [_HIGH_WIDTH] * len(high)
    places = ({"expr": f"width * {end / sum(widths)}"} for end in accumulate(widths))
    ends = " and ".join(end for end, used in (("0", low), ("1", high)) if used)
    ticks = [0, *(end / 2 for end in low), *low, 0.5, *high, 1]
    return {
        "title": f"Threshold (stretched near {ends})",
        "scale": {"domain": [0, *low, *high, 1], "range": [0, *places], "nice": False},
        "axis": {"values": sorted(ticks), "format": ".4~f", "labelOverlap": "greedy"},
    }


def _now(layer: Spec, only_if: str = "true") -> Spec:
    return layer | {"data": {"name": "now"}, "transform": [{"filter": only_if}]}


def _pointed(layer: Spec) -> Spec:
    return layer | {"transform": [{"filter": {"param": "pointed", "empty": False}}]}


def _own_leakage_line(y: Spec, own: Json) -> list[Spec]:
    row = {"data": {"values": [own]}}
    label = f"the model alone: {own['leaking_documents']:,} leaking"
    # The label goes on whichever side of its line the two curves leave free.
    offset = 10 if own["leakage_rate"] > 0.1 else -7
    return [
        mark("rule", {"y": y}, color=GREY) | row,
        mark("text", {"y": y}, text=label, dy=offset, **_RIGHT_TEXT) | row,
    ]


def _target_line(y: Spec) -> list[Spec]:
    target = {"y": y | {"field": "target"}}
    return [
        _now(mark("rule", target, color=LEAK, strokeDash=[2, 3])),
        _now(mark("text", target, text="target", x={"expr": "width * 0.22"}, dy=-7, **_TEXT)),
    ]


def _with_pointer(layers: list[Spec], x: Spec, hint: str) -> Spec:
    """Return a chart of these layers that marks the setting in force and follows the pointer."""
    above = _TEXT | {"x": 0, "y": -24, "fontSize": 13}
    nearest = {"type": "point", "fields": ["level"], "nearest": True, "toggle": False}
    pointer = [
        {"name": "pointed", "select": nearest | {"on": "pointermove", "clear": "pointerleave"}},
        {"name": "picked", "select": nearest | {"clear": False}},
    ]
    return {
        "data": {"name": "points"},
        "layer": [
            *layers,
            _now(mark("rule", x, color="currentColor", strokeWidth=1.5)),
            _now(mark("text", x, text="now", y=-6, **_TEXT | {"align": "center", "dx": 0})),
            _pointed(mark("rule", x, color=GREY)),
            _pointed(mark("text", {"text": {"field": "reading"}}, **above)),
            _now(mark("text", {}, text=hint, **above), "!length(data('pointed_store'))"),
            mark("point", x, opacity=0, cursor="pointer", aria=False) | {"params": pointer},
        ],
        "height": 335,
        "padding": {"top": 8},
        "config": {"mark": {"tooltip": None}},
        "autosize": {"type": "fit", "contains": "padding"},
    }
