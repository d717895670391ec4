"""Show a document's text, and step through the leaking spans."""

import dataclasses
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
import streamlit as st

from evalcore.analysis.document_view import LEGEND, Document, row_of
from evalcore.analysis.documents import document_table
from evalcore.analysis.leaks import failing_documents, leaking_spans
from evalcore.analysis.spans import texts_by_row
from evalcore.arrays import column
from evalcore.dashboard import components, state, widgets
from evalcore.dashboard.view import View
from evalcore.errors import InputError
from evalcore.run.data import RunEvaluation
from evalcore.run.source import delivered_text, located, texts_of

_LONGEST_SHOWN_WHOLE = 100_000
# Scrolls the text to each leak that comes into focus, and the page only if it must.
# The delivered text beside it follows.
_FOLLOW_FOCUS = """<script>
window.evalcoreFollower ??= new MutationObserver(() => {
  const leak = document.querySelector(".evalcore-text .focus:not([data-seen])");
  if (!leak) return;
  leak.dataset.seen = "";
  const box = leak.closest(".evalcore-text");
  box.scrollTop += leak.getBoundingClientRect().top - box.getBoundingClientRect().top - 90;
  leak.style.scrollMargin = "2rem";
  leak.scrollIntoView({ block: "nearest" });
  const share = box.scrollTop / (box.scrollHeight - box.clientHeight || 1);
  for (const pane of box.closest(".panes")?.querySelectorAll(".evalcore-text") ?? [])
    pane.scrollTop = share * (pane.scrollHeight - pane.clientHeight);
});
evalcoreFollower.observe(document.body, { childList: true, subtree: true });
</script>"""


def show_text(view: View, document: Document, shown: Document, offset: int) -> None:
    """`shown` has the spans to mark. A recipient gets the whole document's masks."""
    if not is_readable(view):
        explain_lock()
        return
    try:
        text, delivered = text_of(view, document.id), _delivered(view, document.id)
    except InputError as error:
        components.show_error(error, tone="warning")
        return
    document, shown = (
        dataclasses.replace(each, text=text, delivered=delivered) for each in (document, shown)
    )
    window = document.window_at(offset)
    st.html(_FOLLOW_FOCUS, unsafe_allow_javascript=True)
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            label = "As a recipient would see it"
            as_received = delivered is None and widgets.toggle(label, "recipient")
            is_cut = window != (0, document.length) and document.length <= _LONGEST_SHOWN_WHOLE
            if is_cut and widgets.toggle("Whole document", "whole"):
                window = (0, document.length)
        if as_received:
            st.html(document.as_received(*window))
        else:
            marked = shown.marked(*window, focus=offset)
            alone = f'<p style="font-size:0.85rem">{LEGEND}</p>{marked}'
            st.html(alone if delivered is None else document.beside(marked, *window))


def is_readable(view: View) -> bool:
    return view.is_synthetic or state.is_unlocked()


def text_of(view: View, document_id: str) -> str:
    """The last text is kept, because stepping within a document should not read the source."""
    key = (view.run.id, document_id)
    if st.session_state.get("text", (None,))[0] != key:
        with st.spinner("Reading the source file"):
            texts = texts_of(view.run.manifest, [document_id], state.library().sources_of(view.run))
        st.session_state["text"] = (key, texts[document_id])
    return str(st.session_state["text"][1])


def _delivered(view: View, document_id: str) -> str | None:
    key = (view.run.id, document_id)
    if st.session_state.get("delivered", (None,))[0] != key:
        text = delivered_text(view.run.manifest, document_id, state.library().sources_of(view.run))
        st.session_state["delivered"] = (key, text)
    return cast(str | None, st.session_state["delivered"][1])


def all_texts(view: View) -> dict[int, str]:
    """By the document's row. They are read once, but the source is checked each time."""
    index, sources = view.evaluation.index, state.library().sources_of(view.run)
    for side in view.run.manifest["inputs"].keys() - {"predictions"}:
        located(view.run.manifest["inputs"][side], sources)
    with st.spinner("Reading the source file"):
        every = np.arange(index.size)
        return index.memo.get("texts", lambda: texts_by_row(view.evaluation, every, sources))


def explain_lock() -> None:
    if state.library().token is None:
        components.quiet("Text is hidden. To read it, start the dashboard with --show-text.")
        return
    offered = st.text_input(
        "Text is locked. Paste the token from the URL that the launcher printed.",
        type="password",
        key="offered_token",
        on_change=lambda: state.offer_token(st.session_state["offered_token"].split("token=")[-1]),
    )
    if offered:
        components.callout("That is not this server's token.", tone="warning")


@dataclass(frozen=True)
class Leak:
    document_id: str
    offset: int


class Failures:
    """An empty collection of causes or types filters nothing."""

    def __init__(
        self, evaluation: RunEvaluation, causes: Collection[str] = (), types: Collection[str] = ()
    ) -> None:
        self._evaluation = evaluation
        self._spans = leaking_spans(evaluation, causes, types)
        self._documents = failing_documents(evaluation, self._spans)

    def __len__(self) -> int:
        return len(self._documents)

    def first(self) -> Leak | None:
        return self._place(0, 0)

    def table(self, rows: slice = slice(None)) -> pd.DataFrame:
        documents, index = self._documents[rows], self._evaluation.index
        bounds = index.gold.by_document.offsets
        counts = [
            Counter(index.gold_type[first:after][self._spans[first:after]].tolist())
            for first, after in zip(bounds[documents], bounds[documents + 1], strict=True)
        ]
        return document_table(self._evaluation, documents).assign(
            leaking_spans=[types.total() for types in counts],
            leaking_types=[
                ", ".join(index.types[code] for code, _ in types.most_common()) for types in counts
            ],
        )

    def offsets_in(self, document_id: str) -> list[int]:
        return self._offsets(row_of(self._evaluation, document_id))

    def rank_of(self, document_id: str) -> int | None:
        """From 1, among the documents that pass the filters."""
        found = np.flatnonzero(self._documents == row_of(self._evaluation, document_id))
        return int(found[0]) + 1 if len(found) else None

    def after(self, place: Leak) -> Leak | None:
        later = [offset for offset in self.offsets_in(place.document_id) if offset > place.offset]
        return Leak(place.document_id, later[0]) if later else self.next_document(place)

    def before(self, place: Leak) -> Leak | None:
        earlier = [offset for offset in self.offsets_in(place.document_id) if offset < place.offset]
        if earlier:
            return Leak(place.document_id, earlier[-1])
        return self._place((self.rank_of(place.document_id) or 0) - 2, -1)

    def next_document(self, place: Leak) -> Leak | None:
        return self._place(self.rank_of(place.document_id) or 0, 0)

    def _place(self, position: int, which: int) -> Leak | None:
        if not 0 <= position < len(self):
            return None
        row = int(self._documents[position])
        return Leak(self._evaluation.index.ids[row].as_py(), self._offsets(row)[which])

    def _offsets(self, row: int) -> list[int]:
        gold = self._evaluation.index.gold
        first, after = gold.by_document.offsets[row : row + 2]
        starts = column(gold.table, "start")[first:after][self._spans[first:after]]
        return sorted(set(starts.tolist()))
