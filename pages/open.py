"""The Open page scores uploaded files and lists the runs that can be opened."""

import streamlit as st

from evalcore.dashboard import components, shell, state, uploads
from evalcore.display import NOT_RECORDED, counted
from evalcore.errors import InputError


def open_run(name: str) -> None:
    """Go to a run's Leakage page, without the previous run's threshold, contract or filters."""
    state.parameters().clear()
    state.put("run", name)
    state.go_to("leakage")


library = state.library()
names = library.names()
components.page_header(
    None,
    "Which run?",
    "Score your own files, or open a run below." if names else "Score your own files.",
    "Give the gold (your annotations) and the model's predictions, or one file that holds both. "
    "Predictions may be spans, or the redacted text that is delivered. "
    "Formats are recognised by their content; zip a folder first.",
)
lifetime = f"is stored in {library.store}" if library.store else "lasts until the server stops"
storage = f"The run holds no text, and {lifetime}."
if shell.UPLOADS_STAY_IN_MEMORY:
    components.quiet(f"The files are never written to disk. {storage}")
else:
    components.callout(shell.SPOOLING_WARNING, storage, tone="warning")
if scored := uploads.score_uploads():
    open_run(scored)
    st.rerun()

if names:
    components.heading("Runs")
for name in names:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.button("Open", key=f"open:{name}", on_click=open_run, args=(name,))
        try:
            manifest = library.manifest(name)
        except InputError as error:
            components.prose(error.worded(components.as_control))
            continue
        components.prose(
            f"{name}: {counted(manifest['documents'], 'document')}, "
            f"{manifest['inputs']['predictions']['name']}, scored {manifest['created'][:10]}, "
            f"model {(manifest['model_digest'] or NOT_RECORDED)[:19]}. {library.storage_note(name)}"
        )
