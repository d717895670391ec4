"""The Monitor page checks whether new predictions, without gold, look like the run's."""

import warnings

import streamlit as st

from evalcore import charts
from evalcore.dashboard import components
from evalcore.dashboard.view import current
from evalcore.decisions.monitoring import Monitoring, monitor
from evalcore.errors import EvalcoreWarning, InputError, Message
from evalcore.read.options import Upload

QUESTION = "Do new documents look like the evaluated ones?"
MAX_CHARTS = 12

view = current()


def compare(uploads: list[Upload | None]) -> tuple[Monitoring, list[Message]]:
    """Compare the uploaded batch with the run, and return the warnings from reading it too."""
    predictions, texts = uploads
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = monitor(view.public, predictions or [], texts=texts)
    return result, [w.message.args[0] for w in caught if isinstance(w.message, EvalcoreWarning)]


def show_result(result: Monitoring) -> None:
    """Draw each shifted signal beside its reference, and offer a sample to annotate."""
    shown = result.shifted[:MAX_CHARTS]
    columns = st.columns(2)
    for position, signal in enumerate(shown):
        with columns[position % len(columns)]:
            chart = charts.signal(result, signal["signal"])
            components.chart(chart, "A signal's distribution in the run and in the batch")
    components.truncation_note(len(shown), len(result.shifted), "shifted signals")

    components.heading("Draw documents to annotate")
    documents = result.to_dict()["documents"]
    size = st.number_input("Documents", 1, documents, min(documents, 100), width=200)
    ids = "".join(f"{name}\n" for name in result.draw(size))
    st.download_button(f"Download {size:,} ids", ids, "to-annotate.txt", on_click="ignore")

    def show_all_signals() -> None:
        titles = {
            "signal": "Signal",
            "shifted": "Shifted",
            "reference_mean": st.column_config.NumberColumn("Average in the run", format="%.3f"),
            "batch_mean": st.column_config.NumberColumn("Average in the batch", format="%.3f"),
            "statistic": components.percent_column(
                "Difference",
                help="The Kolmogorov-Smirnov statistic: the largest gap between the distributions.",
            ),
        }
        components.grid("signals", result.signals(), titles, rows=10)

    if result.by_name:
        components.details("All signals", "signals", show_all_signals)


header = st.container()
left, right = st.columns(2)
files = [
    left.file_uploader("Predictions on new documents"),
    right.file_uploader("Their texts (optional)", help="Near misses and repeats need the text."),
]
if files[0] is None:
    with header:
        components.page_header(
            None,
            QUESTION,
            "Upload the model's predictions on new documents. They need no gold.",
            "This run's figures hold only for documents like the annotated ones.",
        )
    st.stop()

# The result is kept for this tab alone, because the batch's ids belong to whoever uploaded it.
key = (view.run.id, view.contract.id, view.evaluation.mode, *(f and f.file_id for f in files))
if st.session_state.get("monitored", (None,))[0] != key:
    try:
        outcome = compare([Upload(f.name, f.getvalue()) if f else None for f in files])
    except InputError as error:
        with header:
            components.page_header(None, QUESTION, "This batch cannot be compared with the run.")
            components.show_error(error)
        st.stop()
    st.session_state["monitored"] = (key, *outcome)
_, result, notices = st.session_state["monitored"]
summary = result.summary()
with header:
    sentences = [block for block in summary.blocks if isinstance(block, str)]
    components.page_header(None, QUESTION, summary.headline, *sentences)
    components.warnings(*notices)
show_result(result)
