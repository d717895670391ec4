"""What was scored, and by which rules?"""

import streamlit as st

from evalcore.dashboard import parts
from evalcore.dashboard.view import current
from evalcore.present import openings, sentences
from evalcore.present.manifest import findings_table, manifest_table

view = current()
manifest = view.run.manifest

parts.opening(
    view,
    "What was scored, and how?",
    openings.accounting(manifest),
    *(sentences.span_sum(side, account) for side, account in manifest["spans"].items()),
)
parts.callout(*manifest["warnings"], tone="warning")

st.header("Findings", anchor=False)
parts.table(findings_table(manifest))

st.header("Manifest", anchor=False)
parts.table(manifest_table(manifest))
parts.prose(f"Scored in {manifest['mode']} mode. {sentences.contract_terms(manifest['contract'])}")
