"""These charts show what leaks, and why."""

import altair as alt
import pandas as pd

from evalcore.analysis import documents
from evalcore.analysis.document_view import Document, Mark
from evalcore.analysis.mismatches import MISSED, SPURIOUS
from evalcore.analysis.task import task_of
from evalcore.charts.base import (
    LEGEND,
    SHARE,
    WHOLE,
    ZERO_TO_ONE,
    category,
    guide,
    layered,
    mark,
    number,
    ranked,
    rows_height,
    tooltips,
)
from evalcore.display import AMBER, GREEN, GREY, LEAK, MASKED, PINK, SKY
from evalcore.evaluation import Evaluation, unwrap

MOST_TYPES = 20
MOST_SPANS = 1500
_CAUSE_COLOURS = {
    "redaction": (PINK, SKY, GREY, AMBER, LEAK, GREEN),
    "extraction": (LEAK, AMBER, PINK, SKY),
}
# These legends name a failure, a good gold span, an applied prediction and an unused one.
_REDACTION_STATES = ("leaking gold", "masked gold", "prediction", "dropped or preserved")
_EXTRACTION_STATES = ("error", "gold, correct", "extracted", "below the threshold")


def causes(evaluation: Evaluation) -> alt.LayerChart:
    """Plot the leaks or extraction errors by type and cause, for the 20 types with the most.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.causes(evalcore.demo_run().evaluate())
    """
    table, task = evaluation.causes(), task_of(unwrap(evaluation))
    types = ranked(table, "type", "spans")[:MOST_TYPES]
    present = set(table["cause"])
    hues = zip(task.cause_meanings, _CAUSE_COLOURS[task.name], strict=True)
    colours = {cause: hue for cause, hue in hues if cause in present}
    scale = {"domain": list(colours), "range": list(colours.values())}
    return layered(
        table[table["type"].isin(types)],
        mark("bar"),
        x=number("spans", f"{task.failure.capitalize()}s", axis=WHOLE | {"tickCount": 6}),
        y=category("type", types, axis={"labelLimit": 220}),
        color=category("cause", scale=scale, legend=LEGEND | {"columns": 2}),
        tooltip=tooltips(type=None, cause=None, spans=",d"),
        height=rows_height(len(types)) + 20,
    )


def leak_sizes(evaluation: Evaluation) -> alt.LayerChart:
    """Plot a histogram of the share of gold characters that leaking documents leave visible.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.leak_sizes(evalcore.demo_run().evaluate())
    """
    return layered(
        documents.leak_sizes(unwrap(evaluation)),
        mark("bar", color=LEAK, binSpacing=2),
        x=number(
            "from_share",
            "Share of the document's gold characters that leak",
            axis=SHARE,
            scale=ZERO_TO_ONE,
            bin="binned",
        ),
        x2={"field": "to_share"},
        y=number("documents", "Leaking documents", axis=WHOLE),
        tooltip=tooltips(from_share=".0%", to_share=".0%", documents=",d"),
        height=240,
    )


def confusion(evaluation: Evaluation) -> alt.LayerChart:
    """Plot a confusion matrix of gold types against the predicted types that overlap them.

    Parameters
    ----------
    evaluation : Evaluation
        This is the result of `Run.evaluate`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = evalcore.charts.confusion(evalcore.demo_run().evaluate())
    """
    table = evaluation.confusion()
    gold = sorted(set(table["gold_type"]) - {SPURIOUS})
    predicted = set(table["predicted_type"]) - {MISSED}
    columns = [
        *(name for name in gold if name in predicted),
        *sorted(predicted - set(gold)),
        MISSED,
    ]
    table["shade"] = table["spans"] / table.groupby("gold_type")["spans"].transform("sum")
    table["agrees"] = table["gold_type"] == table["predicted_type"]
    colour = {"condition": {"test": "datum.agrees", "value": SKY}, "value": AMBER}
    shade = number("shade", scale={"domain": [0, 1], "range": [0.3, 1]}, legend=None)
    return layered(
        table,
        mark("rect", color="white"),
        mark("rect", {"color": colour, "opacity": shade}),
        mark("text", {"text": number("spans", format=",d")}, color="black"),
        x=category(
            "predicted_type",
            columns,
            title="Predicted type",
            axis={"labelAngle": -35, "labelOverlap": False},
        ),
        y=category("gold_type", [*gold, SPURIOUS], title="Gold type", axis={"labelLimit": 220}),
        tooltip=tooltips(gold_type=None, predicted_type=None, spans=",d"),
        height=rows_height(len(gold) + 1) + 30,
    )


def document_map(document: Document) -> alt.LayerChart:
    """Plot the positions of one document's gold and predicted spans, without its text.

    Parameters
    ----------
    document : Document
        This is the result of `Evaluation.document`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> document = evalcore.demo_run().evaluate().document("doc-063")
    >>> chart = evalcore.charts.document_map(document)
    """
    spans = [span for span in document.marks if span.parts]
    spans = sorted(spans, key=lambda span: not span.fails)[:MOST_SPANS]
    states = _REDACTION_STATES if document.has_masks else _EXTRACTION_STATES
    rows = [
        {
            "type": span.type,
            "side": span.side,
            "state": states[_state(span)],
            "start": start,
            "end": end,
            "score": span.score,
            "outcome": span.outcome,
        }
        for span in spans
        for start, end in span.parts
    ]
    table = pd.DataFrame(
        rows, columns=["type", "side", "state", "start", "end", "score", "outcome"]
    )
    scale = {"domain": list(states), "range": [LEAK, GREEN, MASKED, GREY]}
    bars = {
        "x": number(
            "start", "Character offset", scale={"domain": [0, document.length], "nice": False}
        ),
        "x2": {"field": "end"},
        "y": category("type", axis={"labelLimit": 220, "grid": True, "tickBand": "extent"}),
        "yOffset": category("side", scale={"domain": ["gold", "predicted"]}),
        "color": category("state", scale=scale, legend=LEGEND),
        "tooltip": tooltips(side=None, type=None, start="d", end="d", score=".3f", outcome=None),
    }
    # The bar of a short span in a long document is thinner than a pixel, so a tick marks it too.
    ticks = {channel: encoding for channel, encoding in bars.items() if channel != "x2"}
    layers = [mark("bar", bars, clip=True), mark("tick", ticks, clip=True, thickness=2, opacity=1)]
    if document.window_end is not None:
        layers.append(
            guide("rule", {"x": document.window_end}, color=GREY, strokeDash=[4, 4], clip=True)
        )
    return layered(table, *layers, height=rows_height(table["type"].nunique(), 30))


def _state(span: Mark) -> int:
    """Return the position of a span's entry in the legend."""
    return [span.fails, span.side == "gold", span.masks, True].index(True)
