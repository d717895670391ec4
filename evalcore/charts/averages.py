"""Charts that look behind an average: outliers, slices and differences."""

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
from evalcore.decisions.compare_summary import BETTER, UNCLEAR, WORSE, reading
from evalcore.display import GREEN, GREY, LEAK, MASKED, SKY, percent
from evalcore.evaluation import Evaluation, unwrap
from evalcore.languages import language_name

HIGHLIGHTED = 10
MOST_POINTS = 1500
MOST_ROWS = 60


def micro_macro(evaluation: Evaluation) -> alt.LayerChart:
    """Micro beside macro for every metric."""
    wide = _titled(evaluation.metrics())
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
    """Each document's score against its weight. The ten that widen a gap most are marked."""
    table = evaluation.outliers(metric)
    kinds = ["widen the gap most", "other documents"]
    widening = table["share_of_gap"].rank(ascending=False, method="first") <= HIGHLIGHTED
    marked = widening & (table["share_of_gap"] > 0)
    if is_small(unwrap(evaluation).estimates()[0].estimates[metric]):
        marked[:], kinds = False, kinds[1:]
    table["kind"] = np.where(marked, kinds[0], kinds[-1])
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
        higher = max(("micro", "macro"), key=lambda name: averages[name])
        for name, dash in (("micro", [1, 0]), ("macro", [5, 4])):
            at = {"y": averages[name]}
            label = {
                "text": f"{name} {percent(averages[name])}",
                "align": "left",
                "x": "width",
            }
            layers.append(guide("rule", at, color=GREY, strokeDash=dash))
            layers.append(
                guide("text", at, color=GREY, dx=8, dy=-7 if name == higher else 7, **label)
            )
    table["rank"] = table.index
    columns = ["rank", "document_id", "score", "size", "share_of_gap", "kind"]
    drawn = _thinned(table, marked).iloc[::-1].sort_values("kind", kind="stable")  # marked on top
    return layered(drawn[columns], *layers, height=340)


def _thinned(table: pd.DataFrame, marked: "pd.Series[bool]") -> pd.DataFrame:
    """The top of the ranking, and one document for each small cell of the plot that holds any."""
    if len(table) <= MOST_POINTS:
        return table
    across = np.log(table["size"]) / np.log(table["size"].max() + 1)
    cell = (across * 35).round() * 100 + (table["score"] * 35).round()
    kept: pd.DataFrame = table[marked | (table.index < 200) | ~cell.duplicated()]
    return kept


def recall(evaluation: Evaluation, by: str | None = None) -> alt.LayerChart:
    """Each kind of recall with its 95% interval, weakest first (up to 60)."""
    kinds = list(RECALLS)
    table = evaluation.recall(by).dropna()
    names = table["group"].map(language_name) if by == "language" else table["group"]
    table["label"] = [f"{g} ({n:,})" for g, n in zip(names, table["gold_spans"], strict=True)]
    weakest = table[table["kind"] == "fully masked"].sort_values("recall")["label"][:MOST_ROWS]
    looks = series("kind", kinds, [SKY, LEAK, GREEN, GREY])
    axis: Spec = {
        "title": "Recall, with its 95% interval",
        "axis": SHARE | {"orient": "top", "tickCount": 10},
        "scale": ZERO_TO_ONE,
    }
    return layered(
        table[table["label"].isin(weakest)],
        mark(
            "rule", {"x": number("low", **axis), "x2": {"field": "high"}, "color": looks["color"]}
        ),
        mark("point", {"x": number("recall", **axis), **looks}, filled=True, size=70, opacity=1),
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
    """Fully masked recall of each type in each language."""
    table = evaluation.recall_by_type_and_language()
    table["label"] = [
        f"{a:,}/{b:,}" for a, b in zip(table["found"], table["gold_spans"], strict=True)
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
    """Candidate minus baseline with paired 95% intervals: "overall", by "type" or "language"."""
    table = comparison.differences().dropna()
    table = table[table["by"] == by]
    readings = [reading({str(k): v for k, v in row.items()}) for row in table.to_dict("records")]
    table = _titled(table).assign(
        change=[of if of in (BETTER, WORSE) else UNCLEAR for of in readings]
    )
    if by != "overall":
        table["metric"] = table["group"] + ": " + table["metric"]
    looks = series("change", [BETTER, WORSE, UNCLEAR], [MASKED, LEAK, GREY])
    axis: Spec = {"title": "Candidate minus baseline", "axis": {"format": "+~%"}}
    rows = list(table["metric"])
    return layered(
        table,
        guide("rule", {"x": 0}, color=GREY),
        mark(
            "rule", {"x": number("low", **axis), "x2": {"field": "high"}, "color": looks["color"]}
        ),
        mark(
            "point", {"x": number("difference", **axis), **looks}, filled=True, size=70, opacity=1
        ),
        y=category("metric", rows, axis={"labelLimit": 280, "grid": True, "labelFlush": False}),
        tooltip=tooltips(metric=None, baseline=".2%", candidate=".2%", low="+.2%", high="+.2%"),
        height=rows_height(len(rows), 24),
    )


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(metric=table["metric"].map(title_of))
