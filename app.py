"""The dashboard. `evalcore view` starts it, and `streamlit run app.py` opens the demo."""

from pathlib import Path

import streamlit as st

from evalcore.dashboard import shell

HERE = Path(__file__).parent

# Each page's file name is its URL path.
PAGES = {
    "leakage": "Leakage",
    "documents": "Documents",
    "micro_macro": "Micro and macro",
    "recall": "Recall",
    "reliability": "Reliability",
    "thresholds": "Thresholds",
    "calibration": "Calibration",
    "compare": "Compare",
    "release": "Release",
    "run": "Run",
    "open": "Open",
}


def main() -> None:
    shell.show(
        {
            name: st.Page(HERE / "pages" / f"{name}.py", title=title, default=name == "leakage")
            for name, title in PAGES.items()
        }
    )


app = st.App(main)
