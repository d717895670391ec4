"""These helpers build the layers, axes and colours that all charts share."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, TypeAlias

import altair as alt
import pandas as pd

from evalcore.display import AMBER, GREY, SERIES
from evalcore.errors import printable

# A spec is a fragment of Vega-Lite JSON. Plain dicts are easier to merge than Altair's classes.
Spec: TypeAlias = dict[str, Any]

SHARE = {"format": "~%"}
WHOLE = {"format": ",d", "tickMinStep": 1}
ZERO_TO_ONE = {"domain": [0, 1]}
LEGEND = {"orient": "top", "title": None, "labelLimit": 320, "columns": 4, "symbolOpacity": 1}
SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]

_WIDTH = 680
_ROOM_FOR_AXES = 130


class OfflineChart(alt.LayerChart):
    """This chart displays in a notebook without the scripts that Altair would load from a CDN."""

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        bundle: dict[str, Any] = {"application/vnd.vegalite.v5+json": self.to_dict()}
        if find_spec("vl_convert"):
            bundle["image/svg+xml"] = as_svg(self)
        return bundle | {"text/plain": "<Altair chart>"}


def as_svg(chart: alt.LayerChart) -> str:
    """Render a chart as a static SVG image, without using the network."""
    import vl_convert

    # Invisible hover targets and each mark's accessibility label would be most of the file.
    spec = chart.to_dict()
    spec["layer"] = [layer for layer in spec["layer"] if layer["mark"].get("opacity") != 0]
    spec["config"] = spec.get("config", {}) | {"aria": False}
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def layered(table: pd.DataFrame, *layers: Spec, height: int = 340, **shared: Any) -> OfflineChart:
    """Return a chart that draws the table in these layers. `shared` holds their common encodings.

    Control characters in the table's strings are spelled out.
    """
    table = table.copy()
    for name in table.columns:
        if pd.api.types.is_string_dtype(table[name]):
            table[name] = table[name].map(printable)
    parts = []
    for layer in layers:
        # A layer with its own data lacks the columns that the shared encodings refer to.
        encoding = layer["encoding"] if "data" in layer else shared | layer["encoding"]
        parts.append(
            alt.Chart(
                layer.get("data", alt.Undefined),
                alt.FacetedEncoding(**encoding),
                layer["mark"],
                transform=layer.get("transform", alt.Undefined),
            )
        )
    return OfflineChart(data=table, layer=parts, width=_WIDTH, height=height, autosize="fit")


def rows_height(rows: int, row_height: int = 28) -> int:
    """Return the height in pixels of a chart with this many rows."""
    return _ROOM_FOR_AXES + row_height * max(rows, 1)


def number(field: str, title: str | None = None, **options: Any) -> Spec:
    """Return the encoding of a numeric column."""
    return {"field": field, "type": "quantitative", "title": title, **options}


def category(field: str, order: Sequence[str] | None = None, **options: Any) -> Spec:
    """Return the encoding of a categorical column, optionally in a fixed order."""
    sort = {} if order is None else {"sort": [printable(name) for name in order]}
    return {"field": field, "type": "nominal", "title": None, **sort, **options}


def series(field: str, names: Sequence[str], colours: Sequence[str] = SERIES) -> Spec:
    """Return encodings that tell series apart by shape too, for readers who cannot see colour."""
    domain = [printable(name) for name in names]
    legend = LEGEND if len(names) > 1 else None
    return {
        "color": category(field, scale={"domain": domain, "range": list(colours)}, legend=legend),
        "shape": category(field, scale={"domain": domain, "range": SHAPES}, legend=legend),
    }


def tooltips(**formats: str | None) -> list[Spec]:
    """Return a tooltip for these columns. Each value is a number format, or None for a string."""
    return [
        {"field": name, "title": name.replace("_", " ")}
        | ({"type": "quantitative", "format": format_} if format_ else {"type": "nominal"})
        for name, format_ in formats.items()
    ]


def mark(kind: str, encoding: Spec | None = None, **style: Any) -> Spec:
    """Return a layer that draws the table with one kind of Vega-Lite mark."""
    return {"mark": {"type": kind, **style}, "encoding": encoding or {}}


def recall_cells(legend: Spec | None, *, labelled: bool) -> list[Spec]:
    """Return the layers of a heatmap of the `recall` column, optionally showing its `label`."""
    scale = {"domain": [0, 0.75, 1], "range": [AMBER, "#F7EFDC", "#BFE0F5"], "interpolate": "rgb"}
    colour = {"color": number("recall", scale=scale, legend=legend)}
    cells = mark("rect", colour, stroke=GREY, strokeWidth=0.3)
    labels = mark("text", {"text": category("label")}, color="black", fontSize=12)
    return [cells, labels] if labelled else [cells]


def guide(kind: str, encoding: Spec, **style: Any) -> Spec:
    """Return a layer that is drawn once at constant positions, such as a reference line."""
    constants = {channel: {"datum": float(value)} for channel, value in encoding.items()}
    return mark(kind, constants, **style) | {"data": {"values": [{"guide": 0}]}}


def ranked(table: pd.DataFrame, name: str, by: str) -> list[str]:
    """Return the distinct values of column `name`, in descending order of their sum of `by`."""
    totals = table.groupby(name)[by].sum().sort_values(ascending=False, kind="stable")
    return [str(value) for value in totals.index]
