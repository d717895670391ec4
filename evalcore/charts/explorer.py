"""The threshold explorer is a chart with a slider that works in a notebook without a server."""

import altair as alt
import pandas as pd

from evalcore.analysis.curves import sweep
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.charts.base import SHARE, ZERO_TO_ONE, Spec, layered, mark, number
from evalcore.charts.scores import threshold_in_force
from evalcore.charts.tuning import redaction_axes
from evalcore.display import GREY, LEAK, MASKED, counted, percent
from evalcore.evaluation import Evaluation, unwrap
from evalcore.files import Json

_SLIDER_STEPS = 1000


def threshold_explorer(evaluation: Evaluation, entity_type: str | None = None) -> alt.LayerChart:
    """Plot leakage and over-redaction against the threshold, with a slider and live figures.

    The slider moves in steps of 0.001, and the figures at each step equal those of
    `Run.evaluate` with that threshold. An extraction run shows recall and precision instead.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`. The slider starts at its threshold.
    entity_type : str, optional
        This type's threshold is varied. If it is omitted, the default threshold is varied.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.threshold_explorer(evalcore.demo_run().evaluate())
    """
    inner = unwrap(evaluation)
    is_extraction = task_of(inner) is EXTRACTION
    figures = sweep(inner, entity_type)
    rows = [figures.at(step / _SLIDER_STEPS) for step in range(_SLIDER_STEPS + 1)]
    solid, dashed = _extraction_axes() if is_extraction else redaction_axes()
    table = pd.DataFrame(rows)[["threshold", solid["field"], dashed["field"]]].astype(float)
    table["figures"] = [
        _describe_spans(row) if is_extraction else _describe_leakage(row, inner.index.size)
        for row in rows
    ]

    x = {"x": number("threshold", "Threshold", scale=ZERO_TO_ONE, axis={"tickCount": 10})}
    line = {"interpolate": "step-before", "strokeWidth": 2.5}
    at_slider = {
        "transform": [{"filter": f"abs(datum.threshold - slider) < {0.5 / _SLIDER_STEPS}"}]
    }
    above = {"x": 0, "y": -34, "align": "left", "fontSize": 13, "lineBreak": " | "}
    chart = layered(
        table,
        mark("line", x | {"y": solid}, color=LEAK, **line),
        mark("line", x | {"y": dashed}, color=MASKED, strokeDash=[6, 3], **line),
        mark("rule", x, color=GREY, strokeWidth=2) | at_slider,
        mark("text", {"text": {"field": "figures", "type": "nominal"}}, **above) | at_slider,
    )
    slider = alt.param(
        name="slider",
        value=round(threshold_in_force(evaluation, entity_type), 3),
        bind=alt.binding_range(min=0, max=1, step=1 / _SLIDER_STEPS, name="Threshold "),
    )
    chart.params = [slider.param]
    chart.resolve = alt.Resolve(scale=alt.ScaleResolveMap(y="independent"))
    return chart


def _extraction_axes() -> tuple[Spec, Spec]:
    """Return the encodings of the solid recall curve and the dashed precision curve."""
    on_right = SHARE | {"orient": "right"}
    return (
        number("typed_recall", "Recall (solid)", scale=ZERO_TO_ONE, axis=SHARE),
        number("typed_precision", "Precision (dashed)", scale=ZERO_TO_ONE, axis=on_right),
    )


def _describe_leakage(row: Json, documents: int) -> str:
    return (
        f"At threshold {row['threshold']:g}, leakage is {percent(row['leakage_rate'])} "
        f"({row['leaking_documents']:,} of {counted(documents, 'document')}). | "
        f"Over-redaction is {counted(row['over_redacted_chars'], 'character')}."
    )


def _describe_spans(row: Json) -> str:
    return (
        f"At threshold {row['threshold']:g}, recall is {percent(row['typed_recall'])} and "
        f"precision is {percent(row['typed_precision'])}. | "
        f"The model keeps {counted(row['predicted_spans'], 'prediction')}."
    )
