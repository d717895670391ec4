"""Decides whose text a browser may read, and keeps it unlocked across a reload.

The launcher's token unlocks every run. A browser that uploads a file gets a secret for that file.
The browser keeps its secrets in local storage, because a cookie would also be sent to every other
port of this host.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

import streamlit as st

from evalcore.dashboard import components, state
from evalcore.dashboard.controls import LABELS
from evalcore.display import counted
from evalcore.errors import InputError, quoted
from evalcore.read.files.inputs import open_input
from evalcore.read.formats.redacted_text import REDACTED
from evalcore.read.options import Upload
from evalcore.run.manifest import Input, Manifest

_SEND_SECRETS = """export default ({ setTriggerValue }) => {
  let stored = "";
  try { stored = localStorage.getItem("evalcore") ?? ""; } catch {}
  setTriggerValue("stored", `read ${stored}`);
}"""
# Other tabs store secrets too, so these are merged. Those of earlier servers are dropped in time.
_STORE_SECRETS = """<script>try {
  const secrets = new Set([...%s, ...(localStorage.getItem("evalcore") ?? "").split(" ")]);
  localStorage.setItem("evalcore", [...secrets].slice(0, 500).join(" "));
} catch {}</script>"""


def exchange_secrets() -> bool:
    """Fetch the browser's secrets for a new tab and store new ones. Return false while waiting."""
    library = state.library()
    # Without a lasting slot, the page would move up on the next run, which closes its popovers.
    slot = st.empty()
    if "secrets_fetched" not in st.session_state:
        # A script that is run without a browser has no URL, and would never get an answer.
        if st.context.url and (library.token or library.upload_secrets):
            ask = st.components.v2.component("secrets", js=_SEND_SECRETS)
            with slot:
                answer = ask(key="browser_secrets", on_stored_change=lambda: None).stored
            if not answer:
                return False
            for secret in str(answer).split():
                state.offer_token(secret)
        st.session_state["secrets_fetched"] = True
    if held := sorted(state.held_secrets()):
        st.html(_STORE_SECRETS % json.dumps(held), unsafe_allow_javascript=True)
    return True


def text_inputs(manifest: Manifest) -> list[Input]:
    """Return the run's input files from which the dashboard shows text."""
    inputs = manifest["inputs"].items()
    return [
        file for side, file in inputs if side != "predictions" or file["format"] == REDACTED.name
    ]


def may_read(manifest: Manifest) -> bool:
    """Return whether this browser has the token, or uploaded every file with the run's text."""
    library, held = state.library(), state.held_secrets()
    return library.token in held or all(
        library.upload_secrets.get(file["digest"]) in held for file in text_inputs(manifest)
    )


def attach(files: Iterable[Upload]) -> dict[str, list[str]]:
    """Keep and unlock the files that runs were scored on, and return those runs by file name."""
    library = state.library()
    manifests, served = library.manifests(), {}
    for file in files:
        digest = ""
        with suppress(InputError):  # No run was scored on a file that cannot be opened.
            digest = open_input(file, "source").digest()
        recorded_names = {
            name: recorded["name"]
            for name, manifest in manifests.items()
            for recorded in manifest["inputs"].values()
            if recorded["digest"] == digest
        }
        served[file.name] = list(recorded_names)
        if recorded_names:
            # Some formats take a document's id from the file's name, so that name is restored.
            original = Upload(next(iter(recorded_names.values())), file.content)
            state.offer_token(library.hold_upload(digest, original))
    return served


def offer_to_attach() -> None:
    """Draw a picker for the files of stored runs, and say what each chosen file is used for."""

    def picked() -> None:
        files = st.session_state["attached_files"]
        st.session_state["attached"] = attach(Upload(file.name, file.getvalue()) for file in files)

    if not st.file_uploader(
        LABELS["source"], key="attached_files", accept_multiple_files=True, on_change=picked
    ):
        return
    for name, runs in st.session_state.get("attached", {}).items():
        if runs:
            components.callout(
                f"{quoted(name)} is attached to {counted(len(runs), 'run')}.", tone="good"
            )
        else:
            problem = "No run was scored on a file with the content of"
            components.callout(
                f"{problem} {quoted(name)}. Attach the unchanged original.", tone="warning"
            )
