"""Can it ship?"""

import streamlit as st

from evalcore.dashboard import baselines, parts, state, widgets
from evalcore.dashboard.view import current
from evalcore.decisions.gate import gate
from evalcore.decisions.rules import parse_rules
from evalcore.export.report import can_draw, html_report
from evalcore.model.errors import InputError
from evalcore.model.files import Json
from evalcore.present import sentences

QUESTION = "Can it ship?"
TASKS = {"": "As the rules say", "redaction": "Redaction", "extraction": "Extraction"}
AMOUNTS = {
    "max_leakage": "Leakage at most",
    "max_leakage_per_language": "In each language, at most",
    "min_recall": "Recall of each type, at least",
    "min_precision": "Typed precision at least",
    "min_f1": "Typed F1 at least",
}


def load_rules() -> None:
    """The file's rules go into the URL with the other settings."""
    upload = st.session_state["rules_file"]
    state.put("rules", state.pack(upload.getvalue()) if upload else None)


view = current()
top = st.container()

st.header("The rules", anchor=False)
parts.quiet(
    "Shares go from 0 to 1: 0.05 is 5%. A rule passes when its one-sided 95% bound meets the "
    "target, and fails when the observed value misses it. Otherwise evidence is insufficient."
)
has_file = state.get("rules") is not None
given: Json = {}
cells = [*st.columns(4), *st.columns(4)]
for cell, (rule, label) in zip(cells, AMOUNTS.items(), strict=False):
    with cell:
        default = 0.05 if rule == "max_leakage" and not has_file else None
        given[rule] = widgets.amount(label, rule, default=default)
with cells[5]:
    given["max_review_load"] = widgets.amount("Reviews per thousand", "max_review_load", 1000.0)
with cells[6]:
    explained = "Recall is fully masked for redaction, and typed exact for extraction."
    tasks = TASKS if has_file else TASKS | {"": "Redaction (default)"}
    given["task"] = widgets.select("Task", "task", tasks, help=explained) or None
with cells[7]:
    against = widgets.select(
        "No new leaks against", "against", {"": "Not set"} | baselines.options(view)
    )
st.file_uploader(
    "Or a TOML file of rules, which the fields above add to", key="rules_file", on_change=load_rules
)

verdict = None
with top:
    try:
        from_file = parse_rules(state.get_bytes("rules"), "The rules file")
        if "baseline" in from_file:
            # A path in an uploaded file is not followed; the baseline is chosen on this page.
            from_file = {k: v for k, v in from_file.items() if k != "baseline"} | {
                "no_new_leaks": True
            }
        baseline = baselines.evaluation(view, against) if against else None
        verdict = gate(view.evaluation, from_file, baseline=baseline, **given)
    except InputError as error:
        parts.opening(view, QUESTION, "There is no verdict yet.", str(error))
    else:
        summary = verdict._summary()
        parts.opening(view, QUESTION, summary.headline)
        parts.blocks(summary)
    parts.quiet(sentences.contract_terms(view.contract.to_dict()), sentences.BLIND_SPOTS)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download the report",
            lambda: html_report(view.evaluation, verdict),
            f"evalcore-report-{view.run.id}.html",
            "text/html",
            on_click="ignore",
            type="primary",
            disabled=not can_draw(),
        )
        if verdict is not None:
            parts.csv_download("rules", verdict.rules)
        if has_file:
            st.button("Forget the rules file", on_click=state.put, args=("rules", None))
    if not can_draw():
        parts.quiet("The report needs the report extra: pip install vl-convert-python")
