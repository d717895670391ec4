"""The curve of leakage and over-redaction against the threshold."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
import pyarrow as pa
import streamlit as st

from evalcore.analysis.curves import Sweep, sweep
from evalcore.charts.base import SHARE, WHOLE, Spec, mark, number
from evalcore.core.contract import Contract, terms_for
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
from evalcore.run.data import RunEvaluation

TERMS = (
    "A prediction is kept when its score is at least the threshold. A kept one below the accept "
    "level goes to review, and stays masked meanwhile. Over-redacted characters are masked though "
    "they belong to no identifier. Typed precision and recall count a prediction only when its "
    "type and both its ends are right."
)


def levels(contract: Contract, entity_type: str | None) -> tuple[float, float | None]:
    """The threshold and the accept level of one type, or the default ones."""
    if entity_type is None:
        return contract.threshold, contract.accept
    threshold, accept, _ = terms_for(contract, entity_type, entity_type)
    return threshold, accept or None


def finding(point: Json, documents: int, contract: Contract) -> str:
    setting = f"threshold {level(contract.threshold)}"
    setting = "these per-type thresholds" if contract.type_thresholds else setting
    setting += " on the calibrated score" if contract.calibrator else ""
    return (
        f"At {setting}, {point['leaking_documents']:,} of {counted(documents, 'document')} "
        f"leak ({percent(point['leakage_rate'])})."
    )


def reading(point: Mapping[Hashable, Any]) -> str:
    """One point of a threshold curve."""
    return (
        f"At {level(point['threshold'])}: {point['leaking_documents']:,} leak "
        f"({percent(point['leakage_rate'])}), {point['over_redacted_chars']:,} characters "
        "over-redacted"
    )


def figures(now: Json, before: Json, source: str) -> str:
    """Four figures as HTML, each better or worse than under the contract that `source` names."""
    cards = []
    for label, key, written, more_is_better in (
        ("Leaking documents", "leaking_documents", whole, False),
        ("Over-redacted characters", "over_redacted_chars", whole, False),
        ("Typed precision", "typed_precision", percent, True),
        ("Typed recall", "typed_recall", percent, True),
    ):
        new, old = now[key], before[key]
        tone, change = "", f"{source}: {written(old)}"
        if new != old and None not in (new, old):
            tone = "better" if (new > old) == more_is_better else "worse"
            size = f"{new - old:+,}" if written is whole else points(new - old)
            change = f"<strong>{size} {tone}</strong> ({change})"
        cards.append(
            f'<div class="{tone}"><p>{label}</p><p class="value">{written(new)}</p>'
            f"<p>{change}</p></div>"
        )
    return f'<div class="changes">{"".join(cards)}</div>'


def review_load(band: Json | None) -> str:
    if not band or not band["review_spans"]:
        return "Nothing goes to review."
    return (
        f"To review: {counted(band['review_spans'], 'span')}, in "
        f"{band['review_documents_per_thousand']:.4g} documents per thousand."
    )


def band_table(band: Json, leakage_rate: float) -> Table:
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


# Leakage and over-redaction against the threshold. The browser follows the pointer by itself.
#
# Whatever a slider changes is in the small data set "now", so the chart is updated, not rebuilt.


_POINTS = 300
_NINES = (0.9, 0.99, 0.999, 0.9999)
_CROWDED = 15  # how many points above a level earn room on the axis
_ROOM_OF_A_NINE = 0.13
_HINT = "Point at the chart to read a threshold, and click to set it."
_INK = "currentColor"

_drawn: WeakKeyDictionary[Sweep, tuple[Spec, pa.Table]] = WeakKeyDictionary()


def show(
    evaluation: RunEvaluation,
    entity_type: str | None,
    target: float | None,
    choose: Callable[[float], None],
) -> None:
    """One type's threshold, or the default. A click hands the exact one there to `choose`."""
    if (swept := sweep(evaluation, entity_type)) not in _drawn:
        _drawn[swept] = _drawing(swept)
    spec, points = _drawn[swept]
    threshold, accept = levels(evaluation.contract, entity_type)
    now = pa.table(
        {
            "threshold": [threshold],
            "accept": [accept or 0.0],
            "target": pa.array([target], "float64"),
        }
    )

    # A chart reports only a click on another point than its last, so after an undo it starts anew.
    turn, picked = st.session_state.get("curve", (0, None))
    if picked not in (None, threshold):
        st.session_state["curve"] = (turn := turn + 1, None)

    def clicked() -> None:
        for point in st.session_state[f"curve:{turn}"].selection.picked:
            st.session_state["curve"] = (turn, point["threshold"])
            choose(point["threshold"])

    st.vega_lite_chart(
        spec=spec | {"datasets": {"points": points, "now": now}},
        key=f"curve:{turn}",
        on_select=clicked,
        selection_mode="picked",
        alt="Leakage and over-redaction at every threshold",
    )


def _drawing(swept: Sweep) -> tuple[Spec, pa.Table]:
    curve = swept.curve(_POINTS)
    points = {name: curve[name] for name in ("threshold", "leakage_rate", "over_redacted_chars")}
    readings = [reading(point) for point in curve.to_dict("records")]
    return _spec(curve), pa.table(points | {"reading": readings})


def _axis(thresholds: "pd.Series[float]") -> Spec:
    """Scores often crowd just below 1, where each further nine then gets a stretch of its own."""
    nines = [nine for nine in _NINES if (thresholds > nine).sum() >= _CROWDED]
    if len(nines) < 2:
        return {"title": "Threshold", "scale": {"domain": [0, 1]}}
    places = [1 - _ROOM_OF_A_NINE * left for left in range(len(nines), -1, -1)]
    return {
        "title": "Threshold (stretched above 0.9)",
        "scale": {
            "domain": [0, *nines, 1],
            "range": [0, *({"expr": f"width * {place}"} for place in places)],
            "nice": False,
        },
        "axis": {"values": [0, 0.2, 0.4, 0.6, *nines, 1], "format": ".4~f"},
    }


def _spec(points: pd.DataFrame) -> Spec:
    x = {"x": number("threshold", **_axis(points["threshold"]))}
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
    word: Spec = {"color": _INK, "fontSize": 12, "align": "left", "dx": 4}
    above: Spec = word | {"x": 0, "y": -14, "fontSize": 13}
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
        now(mark("text", target, text="target", x=0, dy=-8, **word)),
        pointed(mark("point", x | {"y": leakage}, color=LEAK, **dot)),
    ]
    on_cost = [
        mark("line", x | {"y": cost}, color=MASKED, strokeDash=[6, 3], **steps),
        pointed(mark("point", x | {"y": cost}, color=MASKED, **dot)),
    ]
    layers = [
        now(mark("rect", x | {"x2": {"field": "accept"}}, color=AMBER, opacity=0.2), reviews),
        now(mark("text", x, text="review band", y={"expr": "height - 8"}, **word), reviews),
        {"layer": on_leakage},
        {"layer": on_cost},
        now(mark("rule", x, color=_INK, strokeWidth=1.5)),
        now(mark("text", x, text="now", y={"expr": "height - 20"}, **word)),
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
