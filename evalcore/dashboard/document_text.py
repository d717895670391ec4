"""Shows document text to tabs that may read it, and steps through the leaking spans."""

import dataclasses
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st

from evalcore.analysis.document_view import Document, row_of
from evalcore.analysis.spans import texts_by_row
from evalcore.analysis.task import task_of
from evalcore.arrays import distinct, positions
from evalcore.dashboard import components, state, text_access, widgets
from evalcore.dashboard.view import View, current
from evalcore.display import joined
from evalcore.errors import InputError
from evalcore.run.data import RunEvaluation
from evalcore.run.source import find_input, redacted_text_of, texts_of

_MAX_CHARS_SHOWN_WHOLE = 100_000
# This script scrolls the text to the leak in focus, and scrolls the page only if it must.
# The redacted text beside the original scrolls along with it.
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


def show_text(view: View, document: Document, filtered: Document, offset: int) -> None:
    """Show the text around `offset`, marking only the spans of `filtered`.

    The recipient's view uses all of the document's masks, whatever the page's filters are.
    """
    if not is_readable(view):
        show_unlock_prompt()
        return
    try:
        text, redacted = text_of(view, document.id), _redacted_text_of(view, document.id)
    except InputError as error:
        components.show_error(error, tone="warning")
        return
    document = dataclasses.replace(document, text=text, delivered=redacted)
    filtered = dataclasses.replace(filtered, text=text, delivered=redacted)
    window, whole = document.window_at(offset), (0, document.length)
    st.html(_FOLLOW_FOCUS, unsafe_allow_javascript=True)
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            label = "As a recipient would see it"
            as_received = (
                redacted is None and document.has_masks and widgets.toggle(label, "recipient")
            )
            can_expand = window != whole and document.length <= _MAX_CHARS_SHOWN_WHOLE
            if can_expand and widgets.toggle("Whole document", "whole"):
                window = whole
        if as_received:
            st.html(document.as_received(*window))
            return
        marked = filtered.marked(*window, focus=offset)
        st.html(document.beside(marked, *window))


def text_of(view: View, document_id: str) -> str:
    """Return a document's text, reading the source again only for a different document."""

    def read() -> str:
        sources = state.library().sources_of(view.run)
        with st.spinner("Reading the source file"):
            return texts_of(view.run.manifest, [document_id], sources)[document_id]

    return state.remember_last("text", (view.run.id, document_id), read)


def _redacted_text_of(view: View, document_id: str) -> str | None:
    """Return a document's redacted text, or None if the run was scored from spans."""
    sources = state.library().sources_of(view.run)
    return state.remember_last(
        "redacted_text",
        (view.run.id, document_id),
        lambda: redacted_text_of(view.run.manifest, document_id, sources),
    )


def all_texts(view: View) -> dict[int, str]:
    """Return every document's text by row. It is read once, but the source is always checked."""
    evaluation, sources = view.evaluation, state.library().sources_of(view.run)
    for side in view.run.manifest["inputs"].keys() - {"predictions"}:
        find_input(view.run.manifest["inputs"][side], sources)
    rows = np.arange(evaluation.index.size)
    with st.spinner("Reading the source file"):
        return view.cached_across_contracts(
            "texts", lambda: texts_by_row(evaluation, rows, sources)
        )


def is_readable(view: View) -> bool:
    """Return whether this tab may see the run's text."""
    return view.is_synthetic or text_access.may_read(view.run.manifest)


def show_unlock_prompt() -> None:
    """Say that the text is hidden, and offer the ways to unlock it."""
    if state.library().token is not None:
        offered = st.text_input(
            "Text is locked. Paste the address that `evalcore view` printed.",
            type="password",
            key="offered_token",
            on_change=lambda: state.offer_token(
                st.session_state["offered_token"].split("token=")[-1]
            ),
        )
        if offered:
            components.callout("That address does not hold this server's token.", tone="warning")
    title = "The text is hidden. Attach the original files to read it."
    with st.expander("Or attach the original files" if state.library().token else title):
        files = text_access.text_inputs(current().run.manifest)
        flag = "" if state.library().token else ", or start the dashboard with --show-text"
        components.quiet(f"Attach {joined([file['name'] for file in files])}{flag}.")
        text_access.offer_to_attach()


@dataclass(frozen=True)
class Leak:
    """The position of a leaking span."""

    document_id: str
    offset: int


class LeakingDocuments:
    """The documents that leak, worst first, with methods that step from leak to leak.

    On an extraction run, these are the wrong documents and their errors. Only leaks of the given
    causes and types count. An empty collection means all of them.
    """

    def __init__(
        self, evaluation: RunEvaluation, causes: Collection[str] = (), types: Collection[str] = ()
    ) -> None:
        self._evaluation = evaluation
        self._task = task = task_of(evaluation)
        places = task.failure_places(evaluation)
        selected = np.ones(len(places.document), dtype=bool)
        if causes:
            selected &= np.isin(places.cause, positions(list(causes), list(task.cause_meanings)))
        if types:
            selected &= np.isin(places.type, positions(list(types), evaluation.index.types))
        self._document, self._start, self._type, _ = (values[selected] for values in places)
        self._documents = task.worst_first(evaluation, distinct(self._document))

    def __len__(self) -> int:
        return len(self._documents)

    def first(self) -> Leak | None:
        """Return the first leak of the worst document, or None if nothing leaks."""
        return self._leak_at(0, 0)

    def table(self, rows: slice = slice(None)) -> pd.DataFrame:
        """Return these rows of the document table, with the number and types of their leaks."""
        documents, index = self._documents[rows], self._evaluation.index
        counts = [Counter(self._type[self._leaks_in(row)].tolist()) for row in documents]
        return self._task.document_table(self._evaluation, documents).assign(
            leaking_spans=[types.total() for types in counts],
            leaking_types=[
                ", ".join(index.types[code] for code, _ in types.most_common()) for types in counts
            ],
        )

    def offsets_in(self, document_id: str) -> list[int]:
        """Return the offsets at which the document's leaks start, in order."""
        return self._offsets(row_of(self._evaluation, document_id))

    def rank_of(self, document_id: str) -> int | None:
        """Return the document's rank, counting from 1, or None if it does not leak."""
        found = np.flatnonzero(self._documents == row_of(self._evaluation, document_id))
        return int(found[0]) + 1 if len(found) else None

    def after(self, leak: Leak) -> Leak | None:
        """Return the next leak, moving on to the next document if necessary."""
        later = [offset for offset in self.offsets_in(leak.document_id) if offset > leak.offset]
        return Leak(leak.document_id, later[0]) if later else self.next_document(leak)

    def before(self, leak: Leak) -> Leak | None:
        """Return the previous leak, moving back to the previous document if necessary."""
        earlier = [offset for offset in self.offsets_in(leak.document_id) if offset < leak.offset]
        if earlier:
            return Leak(leak.document_id, earlier[-1])
        return self._leak_at((self.rank_of(leak.document_id) or 0) - 2, -1)

    def next_document(self, leak: Leak) -> Leak | None:
        """Return the first leak of the next document."""
        return self._leak_at(self.rank_of(leak.document_id) or 0, 0)

    def _leak_at(self, position: int, leak_index: int) -> Leak | None:
        """Return a leak of the document at this position, or None if there is no document."""
        if not 0 <= position < len(self):
            return None
        row = int(self._documents[position])
        return Leak(self._evaluation.index.ids[row].as_py(), self._offsets(row)[leak_index])

    def _offsets(self, row: int) -> list[int]:
        return sorted(set(self._start[self._leaks_in(row)].tolist()))

    def _leaks_in(self, row: int) -> slice:
        return slice(*np.searchsorted(self._document, [row, row + 1]))
