"""What all charts share: safe data, axes, colours, and display without a network."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, TypeAlias

import altair as alt
import pandas as pd

from evalcore.display import AMBER, GREY, SERIES, SKY
from evalcore.errors import printable

# Part of a chart in Vega-Lite's own terms, which merge and share more easily than Altair's classes.
Spec: TypeAlias = dict[str, Any]

SHARE = {"format": "~%"}
WHOLE = {"format": ",d", "tickMinStep": 1}
ZERO_TO_ONE = {"domain": [0, 1]}
LEGEND = {"orient": "top", "title": None, "labelLimit": 220, "columns": 4, "symbolOpacity": 1}
SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]

_WIDTH = 680
_ROOM_FOR_AXES = 130


class OfflineChart(alt.LayerChart):
    """Altair's default notebook renderer loads scripts from a CDN. This one loads nothing."""

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        bundle: dict[str, Any] = {"application/vnd.vegalite.v5+json": self.to_dict()}
        if find_spec("vl_convert"):
            bundle["image/svg+xml"] = as_svg(self)
        return bundle | {"text/plain": "<Altair chart>"}


def as_svg(chart: alt.LayerChart) -> str:
    import vl_convert

    # Invisible hover targets and a spoken label on every mark would be most of a static picture.
    spec = chart.to_dict()
    spec["layer"] = [layer for layer in spec["layer"] if layer["mark"].get("opacity") != 0]
    spec["config"] = spec.get("config", {}) | {"aria": False}
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def layered(table: pd.DataFrame, *layers: Spec, height: int = 340, **shared: Any) -> OfflineChart:
    """A chart of the table. `shared` are the encodings that every layer has."""
    table = table.copy()
    for name in table.columns:
        if pd.api.types.is_string_dtype(table[name]):
            table[name] = table[name].map(printable)
    parts = [
        alt.Chart(
            layer.get("data", alt.Undefined),
            alt.FacetedEncoding(**(({} if "data" in layer else shared) | layer["encoding"])),
            layer["mark"],
            transform=layer.get("transform", alt.Undefined),
        )
        for layer in layers
    ]
    return OfflineChart(data=table, layer=parts, width=_WIDTH, height=height, autosize="fit")


def rows_height(rows: int, each: int = 28) -> int:
    return _ROOM_FOR_AXES + each * max(rows, 1)


def number(field: str, title: str | None = None, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **options}


def category(field: str, order: Sequence[str] | None = None, **options: Any) -> Spec:
    sort = {} if order is None else {"sort": [printable(name) for name in order]}
    return {"field": field, "type": "nominal", "title": None, **sort, **options}


def series(field: str, names: Sequence[str], colours: Sequence[str] = SERIES) -> Spec:
    """Colour and shape together, so that neither has to carry the meaning alone."""
    domain = [printable(name) for name in names]
    legend = LEGEND if len(names) > 1 else None
    return {
        "color": category(field, scale={"domain": domain, "range": list(colours)}, legend=legend),
        "shape": category(field, scale={"domain": domain, "range": SHAPES}, legend=legend),
    }


def tooltips(**formats: str | None) -> list[Spec]:
    """Columns by name, each with its number format, or None for a string."""
    return [
        {"field": name, "title": name.replace("_", " ")}
        | ({"type": "quantitative", "format": format_} if format_ else {"type": "nominal"})
        for name, format_ in formats.items()
    ]


def mark(kind: str, encoding: Spec | None = None, **style: Any) -> Spec:
    return {"mark": {"type": kind, **style}, "encoding": encoding or {}}


def recall_cells(legend: Spec | None, *, labelled: bool) -> list[Spec]:
    """A heatmap's layers: cells coloured by `recall`, and their `label` where there is room."""
    scale = {"domain": [0, 0.75, 1], "range": [AMBER, "#F4F1E8", SKY], "interpolate": "rgb"}
    colour = {"color": number("recall", scale=scale, legend=legend)}
    cells = mark("rect", colour, stroke=GREY, strokeWidth=0.3)
    labels = mark("text", {"text": category("label")}, color="black")
    return [cells, labels] if labelled else [cells]


def guide(kind: str, encoding: Spec, **style: Any) -> Spec:
    """A layer drawn once, at constant positions."""
    at = {channel: {"datum": float(value)} for channel, value in encoding.items()}
    return mark(kind, at, **style) | {"data": {"values": [{"guide": 0}]}}


def ranked(table: pd.DataFrame, name: str, by: str) -> list[str]:
    """The values of one column, by the total of another, largest first."""
    totals = table.groupby(name)[by].sum().sort_values(ascending=False, kind="stable")
    return [str(value) for value in totals.index]
