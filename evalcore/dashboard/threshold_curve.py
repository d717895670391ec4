"""Draws the Thresholds page's curve, on which a click changes the setting."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import pyarrow as pa
import streamlit as st

from evalcore.analysis.abstention import Abstention, holding, reviewing
from evalcore.analysis.curves import Sweep, own_leakage, sweep
from evalcore.charts.tuning import Curve, abstention_curve, share_on_x_axis, threshold_curve
from evalcore.dashboard import components
from evalcore.dashboard.threshold_controls import levels, set_level
from evalcore.dashboard.view import View

_curves: WeakKeyDictionary[Sweep | Abstention, Curve] = WeakKeyDictionary()


def show_threshold(view: View, entity_type: str | None, target: float | None) -> None:
    """Draw leakage and over-redaction against one type's threshold, or the default one."""
    if (swept := sweep(view.evaluation, entity_type)) not in _curves:
        # Without added predictions, the model alone is just the curve at threshold 0.
        adds_predictions = view.run.contract.near_misses or view.run.contract.repeats
        own = own_leakage(view.evaluation) if adds_predictions else None
        _curves[swept] = threshold_curve(swept, own)
    threshold, accept = levels(view.contract, entity_type)
    _draw(
        _curves[swept],
        {"level": threshold, "accept": accept or 0.0, "target": target},
        partial(set_level, view, entity_type, "threshold"),
        "Leakage and over-redaction at every threshold",
    )


def show_abstention(view: View, setting: str, target: float | None) -> None:
    """Draw the errors that no person sees, as the setting "hold_above" or "accept" moves."""
    abstention = (holding if setting == "hold_above" else reviewing)(view.evaluation)
    if abstention not in _curves:
        _curves[abstention] = abstention_curve(abstention)
    level = getattr(view.contract, setting)
    if setting == "hold_above" and not abstention.risk.any():
        components.callout(
            "No document has a risk, because no prediction falls below the threshold. "
            "Raise the threshold first.",
            tone="warning",
        )
    else:
        tone = "quiet" if abstention.beats_random(level) else "callout warning"
        components.prose(abstention.describe_against_random(level), style=tone)
    if setting == "accept" and view.contract.type_accepts:
        components.quiet("The curve uses one review threshold for all types.")
    _draw(
        _curves[abstention],
        {
            "level": level,
            "share": share_on_x_axis(abstention, abstention.at(level)),
            "target": target,
        },
        partial(set_level, view, None, setting),
        "Errors that no person sees, against the documents that a person reads",
    )


def _draw(
    curve: Curve, now: dict[str, float | None], choose: Callable[[float], None], description: str
) -> None:
    """Draw a curve with the settings in force, and pass the level of a click to `choose`."""
    # A chart ignores a second click on the same point, so it gets a new key when the level
    # changes by other means, such as Undo.
    generation, picked = st.session_state.get("curve", (0, None))
    if picked not in (None, now["level"]):
        st.session_state["curve"] = (generation := generation + 1, None)
    key = f"curve:{'-'.join(now)}:{generation}"

    def clicked() -> None:
        for point in st.session_state[key].selection.picked:
            st.session_state["curve"] = (generation, point["level"])
            choose(point["level"])

    now_row = pa.table({name: pa.array([value], "float64") for name, value in now.items()})
    st.vega_lite_chart(
        spec=curve.spec | {"datasets": {"points": curve.points, "now": now_row}},
        key=key,
        on_select=clicked,
        selection_mode="picked",
        alt=description,
    )
