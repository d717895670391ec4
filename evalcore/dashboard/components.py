"""The text, tables and charts that pages are made of.

Every page has the same shape: the answer (`page_header`), the picture (`chart`), the table (`grid`
or `table`), and then `details`, which are drawn only on demand.

Streamlit renders Markdown, including remote images, in most elements. Every string that may hold an
id, a label or metadata therefore goes through this module, which escapes it.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import altair as alt
import pandas as pd
import streamlit as st

from evalcore.analysis.caveats import Caveat, Figures, Kind, Severity, list_caveats
from evalcore.analysis.filters import plain_filters
from evalcore.dashboard import state, widgets
from evalcore.dashboard.controls import LABELS, PAGE_CONTROLS
from evalcore.dashboard.glossary import definition_in, with_tooltips
from evalcore.dashboard.view import View, current
from evalcore.display import Summary, Table, escaped, percent
from evalcore.errors import InputError, Message, as_flag
from evalcore.languages import language_name
from evalcore.report.exports import to_csv

_ROW_PIXELS = 30


def page_header(
    view: View | None,
    question: str,
    finding: str,
    *sentences: str,
    affecting: Figures = Figures.MEASURED,
) -> None:
    """Show a page's question, its answer, and the caveats `affecting` the figures that it shows.

    A page that ignores the filters passes None as the view. One that lists its own caveats passes
    `Figures.NONE`.
    """
    filters = plain_filters(view.evaluation.index.scope.describe()) if view else ""
    badge = f' <span class="filters">Filtered to {escaped(filters)}</span>' if filters else ""
    st.html(f'<p class="question">{question}{badge}</p><h1 class="finding">{escaped(finding)}</h1>')
    prose(*sentences)
    caveats = list_caveats(view.evaluation, ~Severity.BLOCKER, affecting=affecting) if view else []
    show_caveats(*caveats)
    st.session_state["dropped_slot"] = st.empty()


def show_caveats(*caveats: Caveat) -> None:
    """Show caveats in one line that expands, with the most severe first."""
    # The page's header names the filters, where other caveats cannot hide them.
    caveats = tuple(caveat for caveat in caveats if caveat.message.code != "filtered")
    if not caveats:
        st.empty()
        return
    ranked = sorted(caveats, key=lambda caveat: -caveat.severity.value)
    first, *others = dict.fromkeys(caveat.worded(as_control) for caveat in ranked)
    tone = "" if ranked[0].severity & Severity.NOTES else "warning"
    count = f'<span class="more">+{len(others)} more</span>' if others else ""
    st.html(
        f'<details class="callout caveats {tone}"><summary><p>{escaped(first)}</p>{count}</summary>'
        f"{''.join(f'<p>{escaped(text)}</p>' for text in others)}</details>"
    )


def show_dropped_settings() -> None:
    """Name the rejected settings under the page's headline.

    This is called after the page is drawn, because the page's own widgets can reject settings.
    """
    slot = st.session_state.pop("dropped_slot", None)
    if names := ", ".join(state.take_rejected()):
        with slot or st.empty():
            callout(
                f"These settings do not apply to this run and were dropped: {names}.",
                tone="warning",
            )


def warn_about_unmapped_labels(view: View) -> None:
    """Warn that unmapped labels lower the figures that require the right type.

    This is for a section with such figures. If the task leads with them, the header has warned.
    """
    if Figures.TYPED not in view.lead_figures:
        show_caveats(*list_caveats(view.evaluation, affecting=Figures.TYPED, kind=Kind.READING))


def warnings(*notices: Message | Caveat) -> None:
    """Show each warning as its own paragraph."""
    callout(*(notice.worded(as_control) for notice in notices), tone="warning")


def as_control(option: str, value: str) -> str:
    """Name an option by its control in the dashboard, or by its flag if it has no control."""
    if option in PAGE_CONTROLS:
        return PAGE_CONTROLS[option]
    if option not in LABELS:
        return as_flag(option, value)
    control = f"{LABELS[option]}: {value}" if value else LABELS[option]
    return f"“{control}” on the Open page"


def show_error(error: InputError, tone: str = "bad") -> None:
    """Show an error, naming the options in it as the dashboard's controls."""
    callout(error.worded(as_control), tone=tone)


def heading(title: str, *explanations: str, tooltip: str | None = None) -> None:
    """Show a section's title. Neither it nor its tooltip may hold a user's string."""
    st.header(title, anchor=False, help=tooltip)
    if explanations:
        quiet(*explanations)


def details(title: str, name: str, draw: Callable[[], object]) -> None:
    """Show a folded section, and call `draw` inside it only while it is open.

    The setting "show" lists the names of the open sections, so a link or a reload keeps them open.
    """

    def store(is_open: bool) -> None:
        others = [shown for shown in state.get_all("show") if shown != name]
        state.put("show", [*others, name] if is_open else others)

    is_open = name in state.get_all("show")
    with st.expander(title, is_open, **widgets.bound(f"show:{name}", is_open, store)):
        if is_open:
            draw()


def prose(*paragraphs: str, style: str = "") -> None:
    """Show the paragraphs that are not empty.

    If all are empty, a placeholder is drawn so that the elements below it keep their state.
    """
    body = "".join(f"<p>{with_tooltips(text)}</p>" for text in paragraphs if text)
    if body:
        st.html(f'<div class="prose {style}">{body}</div>')
    else:
        st.empty()


def quiet(*paragraphs: str) -> None:
    """Show paragraphs of secondary text."""
    prose(*paragraphs, style="quiet")


def callout(*paragraphs: str, tone: str = "") -> None:
    """Show paragraphs in a box whose `tone` is "good", "warning", "bad" or neutral."""
    prose(*paragraphs, style=f"callout {tone}")


def figures(*labelled: tuple[str, str]) -> None:
    """Show a row of (label, number) cards. Labels must not hold a user's string."""
    for column, (label, value) in zip(st.columns(len(labelled)), labelled, strict=True):
        column.metric(label, value, border=True, help=definition_in(label))


def table(content: Table) -> None:
    """Show a small static table, unless it has no rows."""
    if content.rows:
        st.html(f'<div class="evalcore">{content.to_html()}</div>')


def blocks(summary: Summary) -> None:
    """Show a summary's paragraphs and tables, without its headline."""
    for block in summary.blocks:
        if isinstance(block, Table):
            table(block)
        elif block:
            prose(block)


def chart(drawn: alt.LayerChart, description: str, picks: str = "", **options: Any) -> None:
    """Show a chart. With `picks`, a click on its first layer selects that field as "picked"."""
    # Validating against Altair's schema would double the cost; the tests validate every chart.
    spec = drawn.properties(data=alt.NamedData("table")).to_dict(validate=False)
    del spec["width"], spec["config"]
    spec["autosize"] = {"type": "fit", "contains": "padding"}
    if picks:
        spec["layer"][0]["params"] = [
            {"name": "picked", "select": {"type": "point", "fields": [picks]}}
        ]
        spec["layer"][0]["mark"]["cursor"] = "pointer"
    spec.setdefault("datasets", {})["table"] = drawn.data
    st.vega_lite_chart(spec=spec, width="stretch", alt=description, **options)


def truncation_note(shown: int, total: int, what: str = "rows") -> None:
    """Say how many items are shown, if that is not all of them."""
    quiet(f"Showing the first {shown:,} of {total:,} {what}." if total > shown else "")


def count_column(label: str, **options: Any) -> Any:
    """Return the configuration of a column of whole numbers."""
    options.setdefault("help", definition_in(label))
    return st.column_config.NumberColumn(label, format="localized", **options)


class _PercentColumn(dict[str, Any]):
    """A column of shares. `grid` formats them, because Streamlit varies the number of decimals."""


def percent_column(label: str, **options: Any) -> Any:
    """Return the configuration of a column of shares in a `grid`."""
    options.setdefault("help", definition_in(label))
    return _PercentColumn(st.column_config.TextColumn(label, alignment="right", **options))


class Rows(Protocol):
    """A table that is too slow to build whole, so that only the visible rows are built."""

    def __len__(self) -> int: ...

    def table(self, rows: slice) -> pd.DataFrame: ...


def grid(
    key: str,
    content: pd.DataFrame | Rows,
    columns: dict[str, Any],
    rows: int = 25,
    *,
    title: str = "",
    pick: Callable[[Any], None] | None = None,
    private: bool = False,
    keep_filters: bool = False,
) -> None:
    """Show the named columns of a large table, sorted and paged on the server.

    The sort order and the page are settings, so the back button keeps them. A row that has a
    `document_id` gets a button that opens the document. With `pick`, the button passes the row's
    index to `pick` instead. A `private` table holds document text, so it cannot be downloaded.
    `keep_filters` is passed to `open_document`.
    """
    order = state.get(f"sort:{key}") or ""
    sort_column, descending = order.removeprefix("-"), order.startswith("-")
    total = len(content)
    page_count = max(math.ceil(total / rows), 1)
    page = _current_page(key, total, page_count)
    first = (page - 1) * rows
    shown = _sorted_rows(content, slice(first, first + rows), sort_column, descending)

    has_documents = "document_id" in shown
    config: dict[str, Any] = ({"document_id": "Document"} if has_documents else {}) | columns
    if not current().has_several_languages:
        config.pop("language", None)
    names = list(config)

    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        if title:
            heading(title)
        if page_count > 1:
            position = f"{first + 1:,}-{first + len(shown):,} of {total:,}"
            st.html(f'<p class="quiet position">{position}</p>', width="content")
            _pagination(key, total, page, page_count)
        if not private:
            csv_download(
                key, lambda: _sorted_rows(content, slice(None), sort_column, descending)[names]
            )

    def sort() -> None:
        for name in set(st.session_state[f"{key}:{order}"].selection.columns) & set(names):
            is_numeric = pd.api.types.is_numeric_dtype(shown[name])
            largest_first = not descending if name == sort_column else is_numeric
            state.put(f"sort:{key}", f"-{name}" if largest_first else name)
            state.put(f"page:{key}", None)

    if sort_column in config:
        config[sort_column] = _with_sort_arrow(config[sort_column], descending)
    if has_documents or pick:
        config = {"open": _row_button(f"{key}:open", shown, pick, keep_filters)} | config
    # Selecting columns turns off the browser's own sorting, which would see only this page.
    st.dataframe(
        _formatted(shown, columns).assign(open="Show" if pick else "Open")[list(config)],
        column_config=config,
        hide_index=True,
        height="content",
        row_height=_ROW_PIXELS,
        placeholder="n/a",
        key=f"{key}:{order}",
        selection_mode="single-column",
        on_select=sort,
    )


def _formatted(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Return the rows with shares as percentages, and languages by name."""
    shares = [name for name, column in columns.items() if isinstance(column, _PercentColumn)]
    cells = {name: rows[name].map(percent) for name in shares}
    if "language" in rows:
        cells["language"] = rows["language"].map(language_name)
    return rows.assign(**cells).reset_index(drop=True)


def _sorted_rows(
    content: pd.DataFrame | Rows, wanted: slice, sort_column: str, descending: bool
) -> pd.DataFrame:
    """Return the wanted rows of the sorted table. Only sorting needs the whole table built."""
    needed = slice(None) if sort_column else wanted
    frame = content.iloc[needed] if isinstance(content, pd.DataFrame) else content.table(needed)
    if sort_column in frame:
        frame = frame.sort_values(sort_column, ascending=not descending, kind="stable")
    return frame.iloc[wanted] if sort_column else frame


def _current_page(key: str, total: int, page_count: int) -> int:
    """Return the page in a setting such as "3of60", or 1 if the number of rows has changed."""
    page, _, recorded_total = (state.get(f"page:{key}") or "").partition("of")
    if recorded_total == str(total) and page.isdecimal() and 1 <= int(page) <= page_count:
        return int(page)
    return 1


def _pagination(key: str, total: int, page: int, page_count: int) -> None:
    widget_key = f"{key}:{page}of{total}"

    def turn_page() -> None:
        state.put(f"page:{key}", f"{st.session_state[widget_key]}of{total}")

    st.pagination(
        page_count, default=page, max_visible_pages=0, key=widget_key, on_change=turn_page
    )


def _with_sort_arrow(column: str | dict[str, Any], descending: bool) -> dict[str, Any]:
    config = {"label": column} if isinstance(column, str) else column
    return config | {"label": f"{config['label']} {'↓' if descending else '↑'}"}


def _row_button(
    key: str, shown: pd.DataFrame, pick: Callable[[Any], None] | None, keep_filters: bool
) -> Any:
    """Return a column of buttons that pick a row, or open its document at the row's `start`."""

    def clicked() -> None:
        row = shown.iloc[st.session_state[key].row]
        if pick:
            pick(row.name)
        else:
            start = int(row["start"]) if pd.notna(row.get("start")) else None
            open_document(row["document_id"], start, keep_filters=keep_filters)

    return st.column_config.ButtonColumn("", width=70, pinned=True, key=key, on_click=clicked)


def open_document(document_id: str, at: int | None = None, *, keep_filters: bool = False) -> None:
    """Go to a document on the Documents page, at the character offset `at` if given.

    That page's own filters are cleared by default, because they could hide what the user opened.
    """
    if not keep_filters:
        state.put("cause", None)
        state.put("failure_type", None)
    state.put("doc", document_id)
    state.put("at", at)
    state.go_to("documents")


def csv_download(
    name: str, content: Callable[[], pd.DataFrame], label: str = "Download CSV"
) -> None:
    """Draw a button that downloads a table as `name`.csv, building it only on a click."""
    st.download_button(
        label,
        lambda: to_csv(content()),
        f"{name}.csv",
        "text/csv",
        key=f"csv:{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def stop_without_scores(view: View, question: str, missing: str) -> None:
    """End a page that needs scores with an explanation, if the run is of redacted text."""
    if not view.run.tables.is_redacted_text:
        return
    page_header(
        view,
        question,
        f"Redacted text has no scores, so there is {missing}.",
        "To use this page, score the detector's predicted spans instead of its redacted text.",
    )
    st.stop()


def list_rewritten(view: View) -> None:
    """List the documents whose redacted text was rewritten, if there are any."""
    if view.evaluation.index.tables.rewritten.any():
        rewritten = view.public.documents().dropna(subset="rewritten")
        heading(
            "Rewritten documents",
            "Only word-for-word leaks can be found in these documents, so read them yourself.",
        )
        columns = {
            "language": "Language",
            "rewritten": "The redacted text is",
            "leaked_chars": count_column("Leaked characters found"),
        }
        grid("rewritten", rewritten, columns, rows=10)
