"""The Open page scores uploaded files, and lists, renames and removes runs."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from evalcore.dashboard import components, shell, state, text_access, uploads
from evalcore.display import counted
from evalcore.errors import InputError, quoted

library = state.library()


def open_run(name: str, page: str = "leakage") -> None:
    """Go to a page of a run, without the previous run's threshold, contract or filters."""
    state.parameters().clear()
    state.put("run", name)
    state.go_to(page)


def change(message: str, action: Callable[[], Callable[[], None] | None]) -> None:
    """Change the list of runs, and note the outcome. `action` may return a way to undo it."""
    try:
        st.session_state["last_change"] = message, action()
    except InputError as error:
        st.session_state["last_change"] = error.worded(components.as_control), None
    if state.get("run") not in library.names():
        state.parameters().clear()


def move(name: str, new_name: str) -> None:
    library.rename(name, new_name)
    if state.get("run") == name:
        state.put("run", new_name)


def rename(name: str) -> None:
    new_name = st.session_state[f"new_name:{name}"].strip()

    def action() -> Callable[[], None]:
        move(name, new_name)
        return partial(move, new_name, name)

    if new_name != name:
        change(f"{quoted(name)} is now called {quoted(new_name)}.", action)


def remove(name: str) -> None:
    change(f"{quoted(name)} was removed.", lambda: partial(library.restore, library.remove(name)))


def show_last_change() -> None:
    message, undo = st.session_state.get("last_change", ("", None))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        components.callout(message)
        if undo:
            st.button("Undo", on_click=change, args=("That change was undone.", undo))


def describe(name: str) -> str:
    try:
        manifest = library.manifest(name)
    except InputError as error:
        return error.worded(components.as_control)
    note = library.storage_note(name)
    source = f" of {manifest['inputs']['gold']['name']}, scored {manifest['created'][:10]}"
    source = "" if name in library.synthetic else source
    return f"{name}: {counted(manifest['documents'], 'document')}{source}. {note}{note and '.'}"


def list_runs(names: list[str]) -> None:
    for name in names:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.button("Open", key=f"open:{name}", on_click=open_run, args=(name,))
            components.prose(describe(name))
            with st.popover("Rename", type="tertiary"), st.form(f"rename:{name}", border=False):
                st.text_input("New name", name, key=f"new_name:{name}")
                st.form_submit_button(
                    "Rename", key=f"renamed:{name}", on_click=rename, args=(name,)
                )
            st.button(
                "Remove", key=f"remove:{name}", type="tertiary", on_click=remove, args=(name,)
            )


def list_removed() -> None:
    for place in library.removed():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            restore = (f"{quoted(place.name)} was restored.", partial(library.restore, place))
            st.button("Restore", key=f"restore:{place}", on_click=change, args=restore)
            components.prose(place.name)


components.page_header(
    None,
    "Which files?",
    "Score your own files.",
    "Add your annotations as the gold, and the predictions of one or more models.",
)
if shell.UPLOADS_STAY_IN_MEMORY:
    components.quiet("The files stay on this computer, and are never written to disk.")
else:
    components.callout(shell.SPOOLING_WARNING, tone="warning")
try:
    scored = uploads.score_uploads()
except InputError as error:
    components.show_error(error)
else:
    if scored:
        open_run(scored[0], "compare" if len(scored) > 1 else "leakage")
        state.put("comparing", "ranking" if len(scored) > 1 else None)
        st.rerun()

names, current = library.names(), library.current_names()
if names or library.removed():
    components.heading("Runs", f"Runs are stored in {library.store}." if library.store else "")
show_last_change()
list_runs(sorted(current, key=lambda name: name in library.synthetic))
if earlier := [name for name in names if name not in current]:
    components.details("Earlier versions, before rescoring", "earlier", partial(list_runs, earlier))
if library.removed():
    components.details("Removed runs", "removed", list_removed)
if set(names) - library.synthetic:
    with st.expander("Read the text of a stored run"):
        components.quiet("A run holds no text. Attach its files again to read or rescore it.")
        text_access.offer_to_attach()
