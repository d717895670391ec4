"""Charts of several detectors: their trade-off, their recall by type, and their history."""

import altair as alt
import numpy as np
import pandas as pd

from evalcore.charts.base import (
    SHARE,
    WHOLE,
    Spec,
    category,
    layered,
    mark,
    number,
    recall_cells,
    rows_height,
    series,
    tooltips,
)
from evalcore.decisions.history import History
from evalcore.decisions.rank import Ranking
from evalcore.decisions.rank_summary import leading
from evalcore.display import AMBER, GREY, LEAK, MASKED, percent
from evalcore.errors import validate_choice

_KINDS = {"Detector": MASKED, "Union": LEAK, "Vote": AMBER}
_MEASURES = {"leakage_rate": "Documents that leak", "over_redaction": "Over-redaction"}
_WIDE_RANGE = 30
_LETTERS_ACROSS = 60


def pareto(ranking: Ranking) -> alt.LayerChart:
    """Leaked spans against over-redaction, with the Pareto front. A number is a place."""
    systems = ranking.figures["systems"]
    table = ranking.systems().fillna({"over_redaction": 0})
    table["kind"] = [
        "Detector" if len(of["members"]) == 1 else "Union" if of["votes"] == 1 else "Vote"
        for of in systems
    ]
    table["label"] = _labels(table)
    kinds = [kind for kind in _KINDS if kind in set(table["kind"])]
    front = mark("line", color=GREY, strokeDash=[4, 3], interpolate="step-after")
    looks = series("kind", kinds, [_KINDS[kind] for kind in kinds])
    points = mark("point", looks, filled=True, size=110, opacity=0.85)
    return layered(
        table,
        front | {"transform": [{"filter": "datum.pareto"}]},
        points | {"transform": [{"filter": "datum.kind != 'Detector'"}]},
        points | {"transform": [{"filter": "datum.kind == 'Detector'"}]},  # on top of an equal vote
        mark(
            "text",
            {"text": category("label")},
            dx=7,
            dy=-11,
            align="left",
            color=GREY,
            fontSize=13,
            fontWeight="bold",
        ),
        x=number(
            "over_redaction",
            "Over-redaction",
            axis=SHARE | {"tickCount": 6},
            scale={"padding": 25, "nice": False},
        ),
        y=_leaked_spans(table["leaked_spans"]),
        tooltip=tooltips(
            name=None, documents_with_leaked_chars=",d", leaked_spans=",d", over_redaction=".2%"
        ),
        height=400,
    )


def _labels(table: pd.DataFrame) -> list[str]:
    """The best, then the detectors by name, then the front by place, while there is room."""
    x, y = table["over_redaction"].to_numpy(), table["leaked_spans"].to_numpy()
    y = np.log1p(y) if _is_wide(table["leaked_spans"]) else y
    single = table["kind"].to_numpy() == "Detector"
    letter = x.max() / _LETTERS_ACROSS
    labels, taken = [""] * len(table), list[int]()
    for at in dict.fromkeys([0, *np.flatnonzero(single), *np.flatnonzero(table["pareto"])]):
        level = [other for other in taken if abs(y[other] - y[at]) <= np.ptp(y) / 20]
        for label in (*([table["name"][at]] if single[at] else []), f"#{at + 1}"):
            ends = {other: x[other] + letter * (len(labels[other]) + 2) for other in level}
            end = x[at] + letter * (len(label) + 2)
            if all(x[at] > its_end or end < x[other] for other, its_end in ends.items()):
                labels[at] = label
                taken.append(at)
                break
    return labels


def _is_wide(counts: "pd.Series[int]") -> bool:
    """One poor system must not flatten the good ones into a line."""
    return bool(counts.max() >= _WIDE_RANGE * max(counts.min(), 1))


def _leaked_spans(counts: "pd.Series[int]") -> Spec:
    most = int(counts.max())
    if not _is_wide(counts):
        return number("leaked_spans", "Leaked spans", axis=WHOLE)
    ticks = [0, *(10**power for power in range(len(str(most)) + 1))]
    scale = {"type": "symlog", "domain": [0, 2 * most], "nice": False}
    return number(
        "leaked_spans",
        "Leaked spans (log scale)",
        scale=scale,
        axis=WHOLE | {"values": ticks, "labelOverlap": False},
    )


def recall_by_system(ranking: Ranking) -> alt.LayerChart:
    """Fully masked recall of each type, under each detector and the ten best combinations."""
    names = [of["name"] for of in leading(ranking.figures["systems"])]
    table = ranking.recall()
    table = table[table["name"].isin(names)]
    table = table.assign(label=table["recall"].map(percent))
    return layered(
        table,
        *recall_cells(None, labelled=table["type"].nunique() <= 14),
        x=category("type", axis={"orient": "top", "labelAngle": -25, "labelOverlap": False}),
        y=category("name", names, axis={"labelLimit": 320}),
        tooltip=tooltips(name=None, type=None, gold_spans=",d", recall=".1%"),
        height=rows_height(len(names)) - 50,
    )


def history(runs: History, measure: str = "leakage_rate") -> alt.LayerChart:
    """The runs in order: their "leakage_rate" with its 95% interval, or their "over_redaction"."""
    table = runs.runs()
    # Runs are evenly spaced, since several are often scored in one second.
    table["when"] = table["created"].str[:10] + " " + table["name"]
    leakage = validate_choice(measure, _MEASURES, "measure") == "leakage_rate"
    colour, title = LEAK if leakage else MASKED, _MEASURES[measure]
    y = {"y": number(measure, title, axis=SHARE)}
    band = {"y": number("low", title, axis=SHARE), "y2": {"field": "high"}}
    return layered(
        table,
        *([mark("rule", band, color=colour, opacity=0.5)] if leakage else []),
        mark("line", y, color=colour),
        mark("point", y, color=colour, filled=True, size=70, opacity=1),
        x=category(
            "when",
            list(table["when"]),
            axis={"labelAngle": -30, "labelOverlap": True, "labelLimit": 200},
        ),
        tooltip=tooltips(name=None, created=None, leakage_rate=".2%", over_redaction=".2%"),
        height=320,
    )
