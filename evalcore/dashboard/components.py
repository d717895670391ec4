"""The components that pages are made of."""

from collections.abc import Callable
from typing import Any, Protocol

import altair as alt
import pandas as pd
import streamlit as st

from evalcore.analysis.caveats import fitting_notes, scope_notes
from evalcore.analysis.certificate import contract_warnings
from evalcore.dashboard import state
from evalcore.dashboard.controls import LABELS, PAGE_CONTROLS
from evalcore.dashboard.view import View, current
from evalcore.display import Summary, Table, escaped
from evalcore.errors import Message, as_flag
from evalcore.report.exports import to_csv
from evalcore.run.manifest import notices_of

# The pieces that pages are made of.
#
# Streamlit renders Markdown, remote images included, in most elements. So every string that may
# hold an id, a label or metadata goes through this module, which escapes it.


_ROW_PIXELS = 30


def opening(view: View | None, question: str, finding: str, *details: str) -> None:
    """A page's finding, and what qualifies it. A page that ignores the filters gives no view."""
    st.html(f'<p class="question">{question}</p><h1 class="finding">{escaped(finding)}</h1>')
    prose(*details)
    sources = (scope_notes, fitting_notes, contract_warnings)
    notes = [note for source in sources for note in source(view.evaluation)] if view else []
    qualify(*notes)
    st.session_state["dropped_slot"] = st.empty()


def qualify(*notes: Message) -> None:
    """One short paragraph, to keep the page's picture in view. The Run page lists the members."""
    said = " ".join(note.worded(as_control) for note in notes if note.code != "member")
    callout(said, tone="warning notes")


def say_dropped() -> None:
    """Called after the page, whose own widgets drop settings too. It shows under the finding."""
    slot = st.session_state.pop("dropped_slot", None)
    if names := ", ".join(state.take_rejected()):
        with slot or st.empty():
            callout(
                f"These settings do not fit this run, and were dropped: {names}.", tone="warning"
            )


def label_warning(view: View) -> None:
    """For pages of typed figures, which labels that were never mapped pull towards 0."""
    warnings(
        *(notice for notice in notices_of(view.run.manifest) if notice.code == "unmapped_types")
    )


def warnings(*notices: Message) -> None:
    callout(*(notice.worded(as_control) for notice in notices), tone="warning")


def as_control(option: str, value: str) -> str:
    """An option as the dashboard offers it, or as its flag where it has no control."""
    if option in PAGE_CONTROLS:
        return PAGE_CONTROLS[option]
    if option not in LABELS:
        return as_flag(option, value)
    return f"“{LABELS[option]}{value and ': '}{value}” on the Open page"


def heading(title: str, *explained: str) -> None:
    """A section's title, in this project's own words, and what its terms mean."""
    st.header(title, anchor=False)
    if explained:
        quiet(*explained)


def prose(*paragraphs: str, style: str = "") -> None:
    """Empty paragraphs are skipped. The slot is kept, so the elements below keep their state."""
    body = "".join(f"<p>{escaped(text)}</p>" for text in paragraphs if text)
    if body:
        st.html(f'<div class="prose {style}">{body}</div>')
    else:
        st.empty()


def quiet(*paragraphs: str) -> None:
    prose(*paragraphs, style="quiet")


def callout(*paragraphs: str, tone: str = "") -> None:
    """`tone` is "good", "warning" or "bad"."""
    prose(*paragraphs, style=f"callout {tone}")


def figures(*labelled: tuple[str, str]) -> None:
    """Labels are this project's own words, and values are numbers."""
    for column, (label, value) in zip(st.columns(len(labelled)), labelled, strict=True):
        column.metric(label, value, border=True)


def table(content: Table) -> None:
    if content.rows:
        st.html(f'<div class="evalcore">{content.to_html()}</div>')


def blocks(summary: Summary) -> None:
    """A summary's paragraphs and tables, without its headline."""
    for block in summary.blocks:
        if isinstance(block, Table):
            table(block)
        elif block:
            prose(block)


def chart(drawn: alt.LayerChart, description: str, picks: str = "", **more: Any) -> None:
    """With `picks`, a click on the first layer selects that field's value, as "picked"."""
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
    st.vega_lite_chart(spec=spec, width="stretch", alt=description, **more)


def cut_short(shown: int, total: int, what: str = "rows") -> None:
    quiet(f"These are the first {shown:,} of {total:,} {what}." if total > shown else "")


def count(label: str, **more: Any) -> Any:
    return st.column_config.NumberColumn(label, format="localized", **more)


def share(label: str, **more: Any) -> Any:
    return st.column_config.NumberColumn(label, format="percent", **more)


class Rows(Protocol):
    """A table that costs too much to build whole for each page of it."""

    def __len__(self) -> int: ...

    def table(self, rows: slice) -> pd.DataFrame: ...


def grid(
    key: str,
    content: pd.DataFrame | Rows,
    columns: dict[str, Any],
    rows: int = 25,
    *,
    pick: Callable[[Any], None] | None = None,
    private: bool = False,
) -> None:
    """The named columns, a page at a time, with the whole table as `key`.csv.

    A click on a heading sorts all rows. The order and the page are settings, so Back keeps them.
    A row with a `document_id` opens that document, at its `start` if it has one. With `pick`, a
    row's button hands over its index instead. A `private` table holds text, so it has no download.
    """
    total, order = len(content), state.get(f"sort:{key}") or ""
    by, descending = order.removeprefix("-"), order.startswith("-")

    def part(wanted: slice) -> pd.DataFrame:
        taken = slice(None) if by else wanted
        table = content.iloc[taken] if isinstance(content, pd.DataFrame) else content.table(taken)
        if by in table:
            table = table.sort_values(by, ascending=not descending, kind="stable")
        return table.iloc[wanted] if by else table

    # The total is kept with the page, so that other rows start again at the first.
    pages = range(1, max(-(-total // rows), 1) + 1)
    number, _, of = (state.get(f"page:{key}") or "").partition("of")
    page = int(number) if of == str(total) and number.isdecimal() and int(number) in pages else 1
    first = (page - 1) * rows
    shown = part(slice(first, first + rows))
    opens = "document_id" in shown
    config: dict[str, Any] = ({"document_id": "Document"} if opens else {}) | columns
    if len(current().evaluation.index.languages[1]) < 2:
        config.pop("language", None)
    names = list(config)

    def turn(pager: str) -> None:
        state.put(f"page:{key}", f"{st.session_state[pager]}of{total}")

    with st.container(horizontal=True, vertical_alignment="center"):
        quiet(f"{min(first + 1, total):,}-{first + len(shown):,} of {total:,}")
        if len(pages) > 1:
            pager = f"{key}:{page}of{total}"
            st.pagination(
                len(pages),
                default=page,
                width=300,
                key=pager,
                on_change=turn,
                args=(pager,),
            )
        if not private:
            csv_download(key, lambda: part(slice(None))[names])

    def sort() -> None:
        for name in set(st.session_state[f"{key}:{order}"].selection.columns) & set(names):
            down = not descending if name == by else pd.api.types.is_numeric_dtype(shown[name])
            state.put(f"sort:{key}", f"-{name}" if down else name)
            state.put(f"page:{key}", None)

    def open_row() -> None:
        row = shown.iloc[st.session_state[f"{key}:open"].row]
        if pick:
            pick(row.name)
            return
        open_document(row["document_id"], int(row["start"]) if pd.notna(row.get("start")) else None)

    if by in config:
        column = {"label": config[by]} if isinstance(config[by], str) else config[by]
        config[by] = column | {"label": f"{column['label']} {'↓' if descending else '↑'}"}
    if opens or pick:
        button = st.column_config.ButtonColumn(
            "", width=70, pinned=True, key=f"{key}:open", on_click=open_row
        )
        config = {"open": button} | config
    # Selecting columns turns off the browser's own sorting, which would see only this page.
    st.dataframe(
        shown.assign(open="Show" if pick else "Open")[list(config)].reset_index(drop=True),
        column_config=config,
        hide_index=True,
        height="content",
        row_height=_ROW_PIXELS,
        placeholder="n/a",
        key=f"{key}:{order}",
        selection_mode="single-column",
        on_select=sort,
    )


def open_document(document_id: str, at: int | None = None) -> None:
    state.put("doc", document_id)
    state.put("at", at)
    state.go_to("documents")


def csv_download(
    name: str, content: Callable[[], pd.DataFrame], label: str = "Download CSV"
) -> None:
    """The table is built only when it is asked for."""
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
    """For the pages that need scores."""
    if not view.run.tables.is_delivered:
        return
    opening(
        view,
        question,
        f"Delivered text has no scores, so there is {missing}.",
        "The redactor has already decided what to mask, and the text shows only the outcome. "
        "For this page, score the detector's own spans. Compare then shows what the redaction "
        "step lost between the two runs.",
    )
    st.stop()


def list_rewritten(view: View) -> None:
    if view.evaluation.index.tables.rewritten.any():
        rewritten = view.public.documents().dropna(subset="rewritten")
        heading(
            "The documents that were rewritten",
            "Only words that survive literally are seen in these, so read them yourself.",
        )
        columns = {
            "language": "Language",
            "rewritten": "The delivered text is",
            "leaked_chars": count("Leaked characters seen"),
        }
        grid("rewritten", rewritten, columns, rows=10)
