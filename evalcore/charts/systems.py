"""These charts compare several detectors, several runs over time, or a batch with its run."""

import altair as alt
import numpy as np
import pandas as pd

from evalcore.charts.base import (
    LEGEND,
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
from evalcore.decisions.monitoring import Monitoring
from evalcore.decisions.rank import ExtractionRanking, Ranking
from evalcore.decisions.rank_summary import systems_to_show
from evalcore.display import AMBER, GREY, LEAK, MASKED, percent
from evalcore.errors import InputError, printable, validate_choice
from evalcore.files import Json

_SIGNAL_BINS = 20
_KINDS = {"Detector": MASKED, "Union": LEAK, "Vote": AMBER}
# Each task's history has two measures, and the first is drawn with its interval.
HISTORY_MEASURES = {
    "redaction": {"leakage_rate": "Documents that leak", "over_redaction": "Over-redaction"},
    "extraction": {"wrong_rate": "Wrong documents", "f1": "Exact F1"},
}
_LOG_SCALE_RATIO = 30
_MOST_TYPES_ACROSS = 8
# About this many letters and lines of text fit in the plot.
_LETTERS_ACROSS = 60
_LINES_DOWN = 20


def pareto(ranking: Ranking) -> alt.LayerChart:
    """Plot each system's leaked spans against its over-redaction, with the Pareto front.

    A label such as #2 gives the system's place in the ranking.

    Parameters
    ----------
    ranking : Ranking
        This is the result of `evalcore.rank`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> runs = {name: evalcore.demo_run(name) for name in ("v1", "v2")}
    >>> chart = evalcore.charts.pareto(evalcore.rank(runs))
    """
    if isinstance(ranking, ExtractionRanking):
        raise InputError("This chart is for redaction. For extraction, use recall_by_system.")
    systems = ranking.figures["systems"]
    table = ranking.systems().fillna({"over_redaction": 0})
    table["kind"] = [_kind_of(system) for system in systems]
    table["label"] = _labels(table)
    kinds = [kind for kind in _KINDS if kind in set(table["kind"])]
    front = mark("line", color=GREY, strokeDash=[4, 3], interpolate="step-after")
    style = series("kind", kinds, [_KINDS[kind] for kind in kinds])
    points = mark("point", style, filled=True, size=110, opacity=0.85)
    return layered(
        table,
        front | {"transform": [{"filter": "datum.pareto"}]},
        points | {"transform": [{"filter": "datum.kind != 'Detector'"}]},
        # Detectors are drawn last, so that an ensemble with the same figures cannot hide one.
        points | {"transform": [{"filter": "datum.kind == 'Detector'"}]},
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
        y=_leaked_spans_axis(table["leaked_spans"]),
        tooltip=tooltips(
            name=None, documents_with_leaked_chars=",d", leaked_spans=",d", over_redaction=".2%"
        ),
        height=400,
    )


def _kind_of(system: Json) -> str:
    if len(system["members"]) == 1:
        return "Detector"
    return "Union" if system["votes"] == 1 else "Vote"


def _labels(table: pd.DataFrame) -> list[str]:
    """Return a label for each point, or an empty one where it would overlap another label.

    The best system is labelled first, then single detectors, then the rest of the Pareto front.
    A detector shows its name if that fits, and every other label is a place in the ranking.
    """
    x, y = table["over_redaction"].to_numpy(), table["leaked_spans"].to_numpy()
    if _needs_log_scale(table["leaked_spans"]):
        y = np.log1p(y)
    is_detector = table["kind"].to_numpy() == "Detector"
    letter_width, line_height = x.max() / _LETTERS_ACROSS, np.ptp(y) / _LINES_DOWN
    placed: dict[int, str] = {}

    def right_edge(row: int, label: str) -> float:
        return float(x[row] + letter_width * (len(label) + 2))

    def fits(row: int, label: str) -> bool:
        return all(
            abs(y[other] - y[row]) > line_height
            or x[row] > right_edge(other, other_label)
            or right_edge(row, label) < x[other]
            for other, other_label in placed.items()
        )

    for row in dict.fromkeys([0, *np.flatnonzero(is_detector), *np.flatnonzero(table["pareto"])]):
        place = f"#{row + 1}"
        for label in [table["name"][row], place] if is_detector[row] else [place]:
            if fits(row, label):
                placed[row] = label
                break
    return [placed.get(row, "") for row in range(len(table))]


def _needs_log_scale(counts: "pd.Series[int]") -> bool:
    """Return whether the counts need a log scale, so that a poor system does not hide the rest."""
    return bool(counts.max() >= _LOG_SCALE_RATIO * max(counts.min(), 1))


def _leaked_spans_axis(counts: "pd.Series[int]") -> Spec:
    """Return the encoding of the leaked spans, on a log scale if their range is wide."""
    most = int(counts.max())
    if not _needs_log_scale(counts):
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
    """Plot each type's recall under each detector and the ten best ensembles.

    Parameters
    ----------
    ranking : Ranking
        This is the result of `evalcore.rank`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> runs = {name: evalcore.demo_run(name) for name in ("v1", "v2")}
    >>> chart = evalcore.charts.recall_by_system(evalcore.rank(runs))
    """
    names = [system["name"] for system in systems_to_show(ranking.figures["systems"])]
    table = ranking.recall()
    table = table[table["name"].isin(names)]
    table = table.assign(label=table["recall"].map(percent))
    # Rows have room for long labels, so the longer of the two lists runs down the side.
    orders = {"name": names, "type": sorted(set(table["type"]))}
    is_tall = len(orders["type"]) > max(len(names), _MOST_TYPES_ACROSS)
    across, down = ("name", "type") if is_tall else ("type", "name")
    top = {"orient": "top", "labelAngle": -25, "labelOverlap": False}
    return layered(
        table,
        *recall_cells(None, labelled=len(orders[across]) <= 14),
        x=category(across, orders[across], axis=top),
        y=category(down, orders[down], axis={"labelLimit": 320}),
        tooltip=tooltips(name=None, type=None, gold_spans=",d", recall=".1%"),
        height=rows_height(len(orders[down])) - 50,
    )


def history(runs: History, measure: str = "leakage_rate") -> alt.LayerChart:
    """Plot one measure for a series of runs, in order.

    Parameters
    ----------
    runs : History
        This is the result of `evalcore.history`.
    measure : {"leakage_rate", "over_redaction"}, default "leakage_rate"
        The leakage rate is drawn with its 95% interval. Extraction runs have "wrong_rate", which is
        then the default, and "f1".

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> runs = {name: evalcore.demo_run(name) for name in ("v1", "v2")}
    >>> chart = evalcore.charts.history(evalcore.history(runs))
    """
    table = runs.runs()
    # Runs are evenly spaced, since several are often scored in one second.
    table["when"] = table["created"].str[:10] + " " + table["name"]
    titles = HISTORY_MEASURES[runs.task.name]
    failure_rate = next(iter(titles))
    measure = failure_rate if measure == "leakage_rate" else measure
    validate_choice(measure, titles, "measure")
    colour, title = LEAK if measure == failure_rate else MASKED, titles[measure]
    y = {"y": number(measure, title, axis=SHARE)}
    band = {"y": number("low", title, axis=SHARE), "y2": {"field": "high"}}
    return layered(
        table,
        *([mark("rule", band, color=colour, opacity=0.5)] if measure == failure_rate else []),
        mark("line", y, color=colour),
        mark("point", y, color=colour, filled=True, size=70, opacity=1),
        x=category(
            "when",
            list(table["when"]),
            axis={"labelAngle": -30, "labelOverlap": True, "labelLimit": 200},
        ),
        tooltip=tooltips(name=None, created=None, **dict.fromkeys(titles, ".2%")),
        height=320,
    )


def signal(monitoring: Monitoring, name: str) -> alt.LayerChart:
    """Draw the distribution of one signal in a monitored batch, beside that in the evaluated run.

    Parameters
    ----------
    monitoring : Monitoring
        The result of `evalcore.monitor`.
    name : str
        A value of the `signal` column of `monitoring.signals()`.
    """
    values = monitoring.by_name[validate_choice(name, monitoring.by_name, "signal")]
    sides = {"Evaluated run": values.reference, "New batch": values.batch}
    pooled = np.concatenate(list(sides.values()))
    low, high = pooled.min(), pooled.max()
    is_count = bool((pooled % 1 == 0).all())
    width = np.ceil((high - low + 1) / _SIGNAL_BINS) if is_count else (high - low) / _SIGNAL_BINS
    edges = low - 0.5 * is_count + width * np.arange(_SIGNAL_BINS + 1)
    edges = edges[: np.searchsorted(edges, high) + 1]
    table = pd.concat(
        pd.DataFrame({"side": side, "low": edges[:-1], "high": edges[1:]}).assign(
            share=np.histogram(np.minimum(found, edges[-1]), edges)[0] / len(found)
        )
        for side, found in sides.items()
    )
    colours = {"domain": list(sides), "range": [GREY, AMBER]}
    return layered(
        table,
        mark("rect", opacity=0.65),
        x=number(
            "low",
            printable(name),
            axis=WHOLE if is_count else {},
            scale={"zero": False, "nice": False},
        ),
        x2={"field": "high"},
        y=number("share", "Documents", axis=SHARE),
        y2={"datum": 0},
        color=category("side", scale=colours, legend=LEGEND),
        tooltip=tooltips(side=None, share=".1%"),
        height=240,
    )
