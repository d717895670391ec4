"""The upload form of the Open page, which previews files, scores them and keeps the run."""

import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evalcore.analysis.caveats import Figures, reading_caveats, select
from evalcore.analysis.provenance import describe_inputs
from evalcore.dashboard import components, state
from evalcore.dashboard.controls import LABELS, OPTIONS, Control
from evalcore.decisions.label_draft import suggest_label_map
from evalcore.errors import EvalcoreWarning, InputError
from evalcore.evaluation import unwrap
from evalcore.files import Json
from evalcore.read.inspection import Inspection, field_names, inspect
from evalcore.read.options import ROLES, ReadOptions, Upload
from evalcore.run.data import RunData
from evalcore.run.ignored_words import TITLES, possible_names
from evalcore.scoring import score

_FILE_LABELS = {"gold": "Gold", "predictions": "Predictions", "texts": LABELS["texts"]}
_DROP = "(drop it)"
_OPTIONS_IN_A_ROW = 4
_OPTIONS_FOR_BOTH_SIDES = ("encoding", "annotator", "layer", "scheme", "stray_i", "unannotated")
_PICKERS_IN_A_ROW = 3
_MAX_LABELS_SHOWN = 8


def score_uploads() -> str | None:
    """Draw the form, and return the new run's name once it has been scored and kept."""
    uploaded = {
        side: column.file_uploader(label, key=f"{side}_file")
        for column, (side, label) in zip(st.columns(3), _FILE_LABELS.items(), strict=True)
    }
    with st.expander("Options"):
        options = _choose_options()
    files = {side: Upload(file.name, file.getvalue()) for side, file in uploaded.items() if file}
    if "gold" not in files and "predictions" in files:
        # A single file may hold both the gold and the predictions.
        files["gold"] = files.pop("predictions")
    if "gold" not in files:
        st.session_state.pop("preview", None)
        return None

    file_ids = [file.file_id for file in uploaded.values() if file]
    for column, side in zip(st.columns(2), ("gold", "predictions"), strict=True):
        if side in files:
            with column:
                options |= _preview_file(side, files, file_ids, options)
    try:
        preview = state.remember_last(
            "preview", (file_ids, options), lambda: _score_with_progress(files | options)
        )
    except InputError as error:
        lines = error.worded(components.as_control).split("\n")
        components.callout(*lines, tone="bad" if len(files) > 1 else "")
        return None
    return _confirm(preview, files, options)


def _preview_file(side: str, files: dict[str, Upload], file_ids: list[str], options: Json) -> Json:
    """Show how one file is read, and return any fields chosen for it as an option of `score`."""
    prefix = "gold_" if side == "gold" else ""
    field_option = f"{prefix}field"
    side_options = [prefix + name for name in ("format", "offset_unit", "annotator")]
    relevant = {*_OPTIONS_FOR_BOTH_SIDES, *side_options}
    reading = {name: value for name, value in options.items() if name in relevant}
    keys = {role: f"{field_option}:{role}:{files[side].name}" for role in ROLES}
    fields = {role: name for role, key in keys.items() if (name := st.session_state.get(key))}

    inspection, names = state.remember_last(
        f"{side}_inspection",
        (file_ids, reading, fields),
        lambda: _inspect(side, files, fields, reading),
    )
    with st.container():
        if inspection:
            _describe(inspection)
    if names:
        with st.expander(LABELS[field_option], expanded=bool(fields) or not inspection):
            _field_pickers(keys, names, inspection)
    return {field_option: fields} if fields else {}


def _inspect(
    side: str, files: dict[str, Upload], fields: dict[str, str], reading: Json
) -> tuple[Inspection | None, list[str]]:
    """Return what was detected in one file, or None if it is unreadable, and its field names."""
    names = field_names(files[side], ReadOptions(**reading))
    texts = files.get("texts") if side == "gold" else None
    try:
        return inspect(files[side], side=side, texts=texts, field=fields, **reading), names
    except InputError:
        return None, names  # Scoring raises the same error, and the form shows it then.


def _describe(inspection: Inspection) -> None:
    components.prose(inspection.headline())
    labels = ", ".join(" ".join(row) for row in inspection.labels(_MAX_LABELS_SHOWN).rows)
    components.quiet(
        *inspection.facts(components.as_control), f"Labels: {labels}." if labels else ""
    )


def _field_pickers(keys: dict[str, str], names: list[str], inspection: Inspection | None) -> None:
    """Draw a select box for each role that a field can have, showing the detected field."""
    for (role, key), cell in zip(keys.items(), _cells(_PICKERS_IN_A_ROW), strict=False):
        hint = inspection.found.fields.get(role, "None") if inspection else "Detect"
        cell.selectbox(
            role.capitalize(), names, None, key=key, placeholder=hint, accept_new_options=True
        )


def _cells(per_row: int, **layout: Any) -> Iterator[DeltaGenerator]:
    """Yield the cells of a grid, adding each row only when it is needed."""
    while True:
        yield from st.columns(per_row, **layout)


def _confirm(preview: RunData, files: dict[str, Upload], options: Json) -> str | None:
    """Ask for the run's name and label map, and return the name once the run is kept.

    The fields are in a form so that an entry counts without Enter and resets no other field.
    """
    library = state.library()
    components.callout(describe_inputs(dict(preview.manifest)), tone="good")
    components.warnings(*select(reading_caveats(preview.manifest), affecting=Figures.LEAKAGE))
    components.warnings(*possible_names(preview.manifest["rules"].get("ignore_words", ())))
    with st.form("confirm", border=False, enter_to_submit=False):
        label_map = _edit_label_map(preview)
        stem = PurePath(files.get("predictions", files["gold"]).name).stem
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name of the run", library.free_name(stem)).strip()
            digest = st.text_input(LABELS["model_digest"], placeholder="Optional").strip()
            store = st.checkbox("Store the run", bool(library.store), disabled=not library.store)
        with st.container(horizontal=True):
            can_map = label_map is not None
            mapped = can_map and st.form_submit_button("Score with this map", type="primary")
            plain = st.form_submit_button(
                "Score without a map" if can_map else "Score",
                type="secondary" if can_map else "primary",
            )
    if not (mapped or plain):
        return None
    final_options: Json = {
        "label_map": label_map if mapped else None,
        "model_digest": digest or None,
    }
    try:
        run = (
            _score_with_progress(files | options | final_options)
            if any(final_options.values())
            else preview
        )
        library.keep(name, run, list(files.values()), store=store)
    except InputError as error:
        components.show_error(error)
        return None
    return name


def _choose_options() -> Json:
    """Draw a control for each scoring option, and return the options that are set."""
    chosen = {}
    cells = _cells(_OPTIONS_IN_A_ROW, vertical_alignment="bottom")
    for name, control in OPTIONS.items():
        with next(cells):
            chosen[name] = _option_widget(control)
    if chosen["ignore_words"] == [TITLES]:
        # As a string rather than a list, this names the bundled list of titles.
        chosen["ignore_words"] = TITLES
    return {name: value for name, value in chosen.items() if value or isinstance(value, float)}


def _option_widget(control: Control) -> Any:
    """Draw the widget that suits the option's kind of value, and return that value."""
    if control.takes is bool:
        return st.checkbox(control.label)
    if control.takes is float:
        return st.number_input(
            control.label, 0.0, value=None, step=0.001, format="%g", placeholder=control.hint
        )
    if not isinstance(control.takes, type):
        return st.selectbox(control.label, control.takes, index=None, placeholder=control.hint)
    text = st.text_input(control.label, placeholder=control.hint).strip()
    if control.takes is str:
        return text
    return [part.strip() for part in text.split(",") if part.strip()]


def _score_with_progress(arguments: Json) -> RunData:
    """Call `score` with these arguments while showing a progress bar."""
    bar = st.progress(0.0, "Reading")

    def advance(_stage: str, share: float) -> None:
        bar.progress(share, "Reading")

    try:
        # The page shows the run's warnings itself.
        with warnings.catch_warnings(action="ignore", category=EvalcoreWarning):
            return unwrap(score(**arguments, progress=advance))
    finally:
        bar.empty()


def _edit_label_map(preview: RunData) -> dict[str, str | None] | None:
    """Let the reader edit a suggested label map. Return it, or None if none is needed."""
    evaluation = preview.evaluate()
    suggested = suggest_label_map(evaluation)
    if suggested.empty or not evaluation.index.gold_types:
        return None
    components.heading(
        LABELS["label_map"],
        "The gold never uses these predicted labels. Each is filled in with the gold type that it "
        "overlaps most: double-click one to change it. A dropped label masks nothing.",
    )
    targets = [_DROP, *evaluation.index.gold_types, *suggested["predicted_label"]]
    edited = st.data_editor(
        suggested,
        hide_index=True,
        disabled=[name for name in suggested.columns if name != "gold_type"],
        column_config={
            "predicted_label": "Predicted label",
            "predictions": components.count_column("Predictions"),
            "gold_type": st.column_config.SelectboxColumn(
                "Counts as", options=targets, required=True
            ),
            "overlaps": None if "evidence" in suggested else components.count_column("Overlaps"),
            "evidence": "Where its predictions lie",
        },
        key=f"label_map:{list(suggested['predicted_label'])}",
    )
    pairs = zip(edited["predicted_label"], edited["gold_type"], strict=True)
    return {
        label: None if gold_type == _DROP else gold_type
        for label, gold_type in pairs
        if gold_type != label
    }
