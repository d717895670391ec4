"""These charts show what an average hides: outliers, weak slices and uncertain differences."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from evalcore.analysis.micro_macro import leading_group
from evalcore.analysis.recall import ALL_LANGUAGES, ALL_TYPES, ordered_recall, recall_grid
from evalcore.analysis.task import task_of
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
from evalcore.display import GREEN, GREY, LEAK, MASKED, SKY, counted, percent
from evalcore.evaluation import Evaluation, unwrap

MOST_POINTS = 1500
MOST_ROWS = 60
_ALWAYS_DRAWN = 200
_GRID_SIZE = 35
_MOST_COLUMNS_WITH_COUNTS = 7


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
    wide = evaluation.metrics()
    wide["metric"] = wide["metric"].map(task_of(unwrap(evaluation)).metrics)
    wide = wide.dropna(subset="metric")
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

    The group of documents that best explains the gap between micro and macro is highlighted.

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
    inner = unwrap(evaluation)
    group = leading_group(inner, metric)
    kinds = [group.name, "other documents"] if group else ["documents"]
    table["highlighted"] = group.members if group else False
    table["kind"] = np.where(table["highlighted"], kinds[0], kinds[-1])
    # Documents with the same size and score would hide each other, so they share a larger point.
    position = ["size", "score", "kind"]
    table["documents"] = table.groupby(position)["kind"].transform("size")
    most = int(np.max(table["documents"].to_numpy(), initial=10))
    averages = evaluation.metrics().set_index("metric").to_dict("index")[metric]
    weight = f"{METRICS[metric].weight.capitalize()} in the document (log scale)"
    points = {
        "x": number(
            "size",
            weight,
            scale={"type": "log", "nice": False, "padding": 15},
            axis={"grid": False, "format": "~s"},
        ),
        "y": number(
            "score",
            task_of(inner).metrics.get(metric, title_of(metric)),
            axis=SHARE,
            scale=ZERO_TO_ONE,
        ),
        "size": number(
            "documents",
            scale={"type": "sqrt", "domain": [1, most], "range": [60, 500]},
            legend=None,
        ),
        "tooltip": tooltips(
            document_id=None, documents=",d", score=".1%", size=",d", share_of_gap=".1%"
        ),
        **series("kind", kinds, [LEAK, GREY] if group else [MASKED]),
    }
    layers = [mark("point", points, filled=True, opacity=0.7)]
    if len(table):
        layers += _average_lines(averages["micro"], averages["macro"])
    table["rank"] = table.index
    columns = ["rank", "document_id", "score", "size", "share_of_gap", "kind", "documents"]
    # The highlighted documents are drawn last, so that they appear on top.
    drawn = (
        _thin_out(table.drop_duplicates(position))
        .iloc[::-1]
        .sort_values("highlighted", kind="stable")
    )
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


def _thin_out(table: pd.DataFrame) -> pd.DataFrame:
    """Return the top-ranked documents, and one of each kind in each cell of a grid on the plot."""
    if len(table) <= MOST_POINTS:
        return table
    relative_size = np.log(table["size"]) / np.log(table["size"].max() + 1)
    cell = (relative_size * _GRID_SIZE).round() * 100 + (table["score"] * _GRID_SIZE).round()
    is_first = ~table[["kind"]].assign(cell=cell).duplicated()
    kept: pd.DataFrame = table[(table.index < _ALWAYS_DRAWN) | is_first]
    return kept


def recall(
    evaluation: Evaluation, by: str | None = None, kind: str | None = None
) -> alt.LayerChart:
    """Plot recall with its 95% interval, for the 60 weakest groups.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    by : str, default "type"
        This groups the gold spans, as in `Evaluation.recall`.
    kind : {"fully masked", "overlap", "exact", "typed"}, optional
        Only this kind of recall is drawn, as bars. By default, every kind is drawn as a marker.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.recall(evalcore.demo_run().evaluate())
    """
    titles = task_of(unwrap(evaluation)).recalls
    table = ordered_recall(unwrap(evaluation), by, kind or next(iter(titles)))
    table = table[table["kind"].isin([kind] if kind else list(titles))]
    table["label"] = _counted_labels(table)
    labels = list(table["label"].drop_duplicates()[:MOST_ROWS])
    axis: Spec = {
        "title": "Recall, with its 95% interval",
        "axis": SHARE | {"orient": "top", "tickCount": 10},
        "scale": ZERO_TO_ONE,
    }
    value, bounds = (
        {"x": number("recall", **axis)},
        {"x": number("low", **axis), "x2": {"field": "high"}},
    )
    if kind:
        layers = [
            mark("bar", value, color=SKY, size=16),
            mark("rule", bounds, color=MASKED, size=2),
        ]
    else:
        style = series("kind", list(titles), [LEAK, SKY, GREEN, GREY])
        row = {"yOffset": category("kind", list(titles), scale={"padding": 0.9, "type": "point"})}
        layers = [
            mark("rule", bounds | row | {"color": style["color"]}),
            mark("point", value | row | style, filled=True, size=70, opacity=1),
        ]
    return layered(
        table[table["label"].isin(labels)],
        *layers,
        y=category(
            "label", labels, axis={"labelLimit": 320, "grid": not kind, "tickBand": "extent"}
        ),
        tooltip=tooltips(
            group=None, kind=None, found=",d", gold_spans=",d", recall=".1%", low=".1%", high=".1%"
        ),
        height=rows_height(len(labels), 26) - 70 if kind else rows_height(len(labels), 44),
    )


def _counted_labels(table: pd.DataFrame) -> list[str]:
    """Return each row's name followed by its number of gold spans."""
    rows = zip(table["group"], table["gold_spans"], strict=True)
    return [f"{group} ({counted(count, 'span')})" for group, count in rows]


def recall_heatmap(evaluation: Evaluation, kind: str | None = None) -> alt.LayerChart:
    """Plot the recall of each type in each language, with totals, from the weakest to the best.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.
    kind : {"fully masked", "overlap", "exact", "typed"}, optional
        This is the kind of recall. The default is "fully masked", or "typed" for extraction.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.recall_heatmap(evalcore.demo_run().evaluate())
    """
    inner = unwrap(evaluation)
    table = recall_grid(inner, kind or next(iter(task_of(inner).recalls)))
    weakest_first = table.sort_values("recall", kind="stable")
    types = [ALL_TYPES, *weakest_first["type"][weakest_first["language"] == ALL_LANGUAGES]]
    languages = [ALL_LANGUAGES, *weakest_first["language"][weakest_first["type"] == ALL_TYPES]]
    columns = table["language"].nunique()
    table["label"] = [
        f"{percent(recall)} of {total:,}"
        if columns <= _MOST_COLUMNS_WITH_COUNTS
        else percent(recall)
        for recall, total in zip(table["recall"], table["gold_spans"], strict=True)
    ]
    angle = 0 if columns <= _MOST_COLUMNS_WITH_COUNTS else -40
    is_labelled = columns <= 2 * _MOST_COLUMNS_WITH_COUNTS
    legend = {"format": "%", "title": "Recall", "gradientLength": 120}
    return layered(
        table,
        *recall_cells(None if is_labelled else legend, labelled=is_labelled),
        x=category(
            "language",
            list(dict.fromkeys(languages)),
            axis={"labelAngle": angle, "orient": "top", "labelOverlap": False, "labelFlush": False},
        ),
        y=category(
            "type", list(dict.fromkeys(types)), axis={"labelLimit": 280, "labelFlush": False}
        ),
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
    table = _with_titles(table, comparison.task.metrics).assign(
        change=[change if change in (BETTER, WORSE) else UNCLEAR for change in changes]
    )
    if by != "overall":
        table["metric"] = table["group"] + ": " + table["metric"]
    style = series("change", [BETTER, WORSE, UNCLEAR], [MASKED, LEAK, GREY])
    axis: Spec = {
        "title": "Difference from the baseline, in percentage points",
        "axis": {"labelExpr": "format(100 * datum.value, datum.value ? '+.3~f' : 'd')"},
    }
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


def _with_titles(table: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """Return the table with each metric's name replaced by its title, preferring those given."""
    return table.assign(metric=[titles.get(name) or title_of(name) for name in table["metric"]])
