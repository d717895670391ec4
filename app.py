"""The dashboard. `evalcore view` starts it, and `streamlit run app.py` opens the demo."""

from pathlib import Path

import streamlit as st

from evalcore.dashboard import shell

# Each page is a file in pages/, and its name is its URL path. Unlisted pages are hidden.
MENU = {
    "": {
        "leakage": "Leakage",
        "recall": "Recall",
        "micro_macro": "Micro and macro",
        "reliability": "Reliability",
        "thresholds": "Thresholds",
        "errors": "Errors",
        "documents": "Documents",
        "compare": "Compare",
        "release": "Release",
    },
    "More": {
        "monitor": "Monitor",
        "audit": "Audit",
        "scorers": "Scorers",
        "run": "Run",
        "open": "Open",
    },
}


def main() -> None:
    shell.show(Path(__file__).parent / "pages", MENU)


# Without `st.App`, Streamlit would run a deep link's page directly and skip `main`.
app = st.App(main)
