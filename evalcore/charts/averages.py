"""These charts show what an average hides: outliers, weak slices and uncertain differences."""

import altair as alt
import numpy as np
import pandas as pd

from evalcore.analysis.frames import RECALLS
from evalcore.analysis.micro_macro import is_small
from evalcore.charts.base import (
    SHARE,
    ZERO_TO_ONE,
    Spec,
    category,
    guide,
    layered,
    mark,
    number,
    recall_cells,
    rows_height,
    series,
    tooltips,
)
from evalcore.core.metrics import METRICS, title_of
from evalcore.decisions.compare import Comparison
from evalcore.decisions.compare_summary import BETTER, UNCLEAR, WORSE, classify_difference
from evalcore.display import GREEN, GREY, LEAK, MASKED, SKY, percent
from evalcore.evaluation import Evaluation, unwrap
from evalcore.languages import language_name

HIGHLIGHTED = 10
MOST_POINTS = 1500
MOST_ROWS = 60
_ALWAYS_DRAWN = 200
_GRID_SIZE = 35


def micro_macro(evaluation: Evaluation) -> alt.LayerChart:
    """Plot each metric's micro average beside its macro average.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.micro_macro(evalcore.demo_run().evaluate())
    """
    wide = _with_titles(evaluation.metrics())
    table = wide.melt("metric", ["micro", "macro"], var_name="average", value_name="score")
    return layered(
        table.dropna(),
        mark("line", {"detail": category("metric")}, color=GREY),
        mark("point", series("average", ["micro", "macro"]), filled=True, size=90, opacity=1),
        x=number("score", axis=SHARE, scale={"zero": False, "padding": 10}),
        y=category("metric", list(wide["metric"]), axis={"labelLimit": 200, "labelFlush": False}),
        tooltip=tooltips(metric=None, average=None, score=".2%"),
        height=rows_height(len(wide), 24),
    )


def outliers(evaluation: Evaluation, metric: str = "char_recall") -> alt.LayerChart:
    """Plot each document's score against its size.

    The ten documents that most widen the gap between the micro and macro averages are highlighted.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    metric : str, default "char_recall"
        This is one of the names that `Evaluation.metrics` lists.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.outliers(evalcore.demo_run().evaluate())
    """
    table = evaluation.outliers(metric)
    kinds = ["widen the gap most", "other documents"]
    widening = table["share_of_gap"].rank(ascending=False, method="first") <= HIGHLIGHTED
    highlighted = widening & (table["share_of_gap"] > 0)
    if is_small(unwrap(evaluation).estimates()[0].estimates[metric]):
        highlighted[:], kinds = False, kinds[1:]
    table["kind"] = np.where(highlighted, kinds[0], kinds[-1])
    averages = evaluation.metrics().set_index("metric").to_dict("index")[metric]
    weight = f"Length: {METRICS[metric].weight} in the document"
    points = {
        "x": number(
            "size",
            weight,
            scale={"type": "log", "nice": False, "padding": 15},
            axis={"grid": False, "format": "~s"},
        ),
        "y": number("score", METRICS[metric].title, axis=SHARE, scale=ZERO_TO_ONE),
        "tooltip": tooltips(document_id=None, score=".1%", size=",d", share_of_gap=".1%"),
        **series("kind", kinds, [LEAK, MASKED][-len(kinds) :]),
    }
    layers = [mark("point", points, filled=True, size=70, opacity=0.7)]
    if len(table):
        layers += _average_lines(averages["micro"], averages["macro"])
    table["rank"] = table.index
    columns = ["rank", "document_id", "score", "size", "share_of_gap", "kind"]
    # The highlighted documents are drawn last, so that they appear on top.
    drawn = _thin_out(table, highlighted).iloc[::-1].sort_values("kind", kind="stable")
    return layered(drawn[columns], *layers, height=340)


def _average_lines(micro: float, macro: float) -> list[Spec]:
    """Return a labelled line for each average, with the labels on the sides that face apart."""
    higher = "micro" if micro >= macro else "macro"
    layers = []
    for name, value, dash in (("micro", micro, [1, 0]), ("macro", macro, [5, 4])):
        label = {"text": f"{name} {percent(value)}", "align": "left", "x": "width"}
        shift = -7 if name == higher else 7
        layers.append(guide("rule", {"y": value}, color=GREY, strokeDash=dash))
        layers.append(guide("text", {"y": value}, color=GREY, dx=8, dy=shift, **label))
    return layers


def _thin_out(table: pd.DataFrame, highlighted: "pd.Series[bool]") -> pd.DataFrame:
    """Return the top-ranked documents, and one for each occupied cell of a grid on the plot."""
    if len(table) <= MOST_POINTS:
        return table
    relative_size = np.log(table["size"]) / np.log(table["size"].max() + 1)
    cell = (relative_size * _GRID_SIZE).round() * 100 + (table["score"] * _GRID_SIZE).round()
    kept: pd.DataFrame = table[highlighted | (table.index < _ALWAYS_DRAWN) | ~cell.duplicated()]
    return kept


def recall(evaluation: Evaluation, by: str | None = None) -> alt.LayerChart:
    """Plot each kind of recall with its 95% interval, for the 60 weakest groups.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    by : str, default "type"
        This groups the gold spans, as in `Evaluation.recall`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.recall(evalcore.demo_run().evaluate())
    """
    kinds = list(RECALLS)
    table = evaluation.recall(by).dropna()
    names = table["group"].map(language_name) if by == "language" else table["group"]
    table["label"] = [
        f"{name} ({count:,})" for name, count in zip(names, table["gold_spans"], strict=True)
    ]
    weakest = table[table["kind"] == "fully masked"].sort_values("recall")["label"][:MOST_ROWS]
    style = series("kind", kinds, [SKY, LEAK, GREEN, GREY])
    axis: Spec = {
        "title": "Recall, with its 95% interval",
        "axis": SHARE | {"orient": "top", "tickCount": 10},
        "scale": ZERO_TO_ONE,
    }
    return layered(
        table[table["label"].isin(weakest)],
        mark(
            "rule", {"x": number("low", **axis), "x2": {"field": "high"}, "color": style["color"]}
        ),
        mark("point", {"x": number("recall", **axis), **style}, filled=True, size=70, opacity=1),
        y=category(
            "label", list(weakest), axis={"labelLimit": 280, "grid": True, "tickBand": "extent"}
        ),
        yOffset=category("kind", kinds, scale={"padding": 0.9, "type": "point"}),
        tooltip=tooltips(
            group=None, kind=None, found=",d", gold_spans=",d", recall=".1%", low=".1%", high=".1%"
        ),
        height=rows_height(len(weakest), 44),
    )


def recall_heatmap(evaluation: Evaluation) -> alt.LayerChart:
    """Plot the fully masked recall of each type in each language.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.recall_heatmap(evalcore.demo_run().evaluate())
    """
    table = evaluation.recall_by_type_and_language()
    table["label"] = [
        f"{found:,}/{total:,}"
        for found, total in zip(table["found"], table["gold_spans"], strict=True)
    ]
    legend = {"format": "%", "title": "Fully masked", "gradientLength": 120}
    return layered(
        table,
        *recall_cells(legend, labelled=table["language"].nunique() <= 12),
        x=category("language", axis={"labelAngle": 0, "orient": "top", "labelOverlap": False}),
        y=category("type", axis={"labelLimit": 280}),
        tooltip=tooltips(
            type=None,
            language=None,
            found=",d",
            gold_spans=",d",
            recall=".1%",
            low=".1%",
            high=".1%",
        ),
        height=max(rows_height(table["type"].nunique()) - 70, 180),
    )


def differences(comparison: Comparison, by: str = "overall") -> alt.LayerChart:
    """Plot the candidate's metrics minus the baseline's, with paired 95% intervals.

    Parameters
    ----------
    comparison : Comparison
        This is the result of `evalcore.compare`.
    by : {"overall", "type", "language"}, default "overall"
        This selects the slices that are compared.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> comparison = evalcore.compare(evalcore.demo_run("v1"), evalcore.demo_run("v2"))
    >>> chart = evalcore.charts.differences(comparison)
    """
    table = comparison.differences().dropna()
    table = table[table["by"] == by]
    changes = [
        classify_difference({str(k): v for k, v in row.items()}) for row in table.to_dict("records")
    ]
    table = _with_titles(table).assign(
        change=[change if change in (BETTER, WORSE) else UNCLEAR for change in changes]
    )
    if by != "overall":
        table["metric"] = table["group"] + ": " + table["metric"]
    style = series("change", [BETTER, WORSE, UNCLEAR], [MASKED, LEAK, GREY])
    axis: Spec = {"title": "Candidate minus baseline", "axis": {"format": "+~%"}}
    rows = list(table["metric"])
    return layered(
        table,
        guide("rule", {"x": 0}, color=GREY),
        mark(
            "rule", {"x": number("low", **axis), "x2": {"field": "high"}, "color": style["color"]}
        ),
        mark(
            "point", {"x": number("difference", **axis), **style}, filled=True, size=70, opacity=1
        ),
        y=category("metric", rows, axis={"labelLimit": 280, "grid": True, "labelFlush": False}),
        tooltip=tooltips(metric=None, baseline=".2%", candidate=".2%", low="+.2%", high="+.2%"),
        height=rows_height(len(rows), 24),
    )


def _with_titles(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each metric's name replaced by its title."""
    return table.assign(metric=table["metric"].map(title_of))
