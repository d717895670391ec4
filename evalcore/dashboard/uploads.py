"""The upload form: preview files, score them and keep the run."""

import warnings
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, TypeVar

import streamlit as st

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

T = TypeVar("T")
_SHARED = ("encoding", "annotator", "layer", "scheme", "stray_i", "unannotated")
_PICKERS_IN_A_ROW = 3
_MOST_LABELS = 8


def preview(side: str, file: Upload, identity: object, options: Json, texts: Upload | None) -> Json:
    """Returns the fields that were picked, as an option of `score`."""
    prefix = "gold_" if side == "gold" else ""
    option = f"{prefix}field"
    own = (*_SHARED, *(prefix + name for name in ("format", "offset_unit", "annotator")))
    reading = {name: value for name, value in options.items() if name in own}
    keys = {role: f"{option}:{role}:{file.name}" for role in ROLES}
    picked = {role: name for role, key in keys.items() if (name := st.session_state.get(key))}

    def look() -> tuple[Inspection | None, list[str]]:
        names = field_names(file, ReadOptions(**reading))
        try:
            given = texts if side == "gold" else None
            return inspect(file, side=side, texts=given, field=picked, **reading), names
        except InputError:
            return None, names  # scoring words the refusal

    found, names = _remembered(f"{side}_inspection", (identity, reading, picked), look)
    with st.container():
        if found:
            components.prose(found.headline())
            labels = ", ".join(" ".join(row) for row in found.labels(_MOST_LABELS).rows)
            components.quiet(*found.facts(), labels and f"Labels: {labels}.")
    if names:
        with st.expander(LABELS[option], expanded=bool(picked) or not found):
            for place, (role, key) in enumerate(keys.items()):
                if place % _PICKERS_IN_A_ROW == 0:
                    cells = iter(st.columns(_PICKERS_IN_A_ROW))
                hint = found.found.fields.get(role, "None") if found else "Detect"
                next(cells).selectbox(
                    role.capitalize(),
                    names,
                    None,
                    key=key,
                    placeholder=hint,
                    accept_new_options=True,
                )
    return {option: picked} if picked else {}


def _remembered(name: str, key: Any, compute: Callable[[], T]) -> T:
    if st.session_state.get(name, (None,))[0] != key:
        st.session_state[name] = (key, compute())
    result: T = st.session_state[name][1]
    return result


_FILES = {"gold": "Gold", "predictions": "Predictions", "texts": LABELS["texts"]}
_DROP = "(drop it)"
_OPTIONS_IN_A_ROW = 4


def score_uploads() -> str | None:
    """The form. Returns the new run's name, once there is one."""
    picked = {
        side: column.file_uploader(label, key=f"{side}_file")
        for column, (side, label) in zip(st.columns(len(_FILES)), _FILES.items(), strict=True)
    }
    with st.expander("Options"):
        options = _options()
    files = {side: Upload(file.name, file.getvalue()) for side, file in picked.items() if file}
    if "gold" not in files and "predictions" in files:
        files["gold"] = files.pop("predictions")  # a lone file may hold both sides
    if "gold" not in files:
        st.session_state.pop("preview", None)
        return None

    identity = [file.file_id for file in picked.values() if file]
    for column, side in zip(st.columns(2), ("gold", "predictions"), strict=True):
        with column:
            if side in files:
                options |= preview(side, files[side], identity, options, files.get("texts"))
    key = (identity, options)
    if st.session_state.get("preview", (None,))[0] != key:
        try:
            st.session_state["preview"] = (key, _scored(files | options))
        except InputError as error:
            lines = error.worded(components.as_control).split("\n")
            components.callout(*lines, tone="bad" if len(files) > 1 else "")
            return None
    return _confirm(st.session_state["preview"][1], files, options)


def _confirm(preview: RunData, files: dict[str, Upload], options: Json) -> str | None:
    """In a form, so that a field counts without Enter, and typing in one resets no other."""
    library = state.library()
    components.callout(describe_inputs(dict(preview.manifest)), tone="good")
    components.warnings(*select(reading_caveats(preview.manifest), affecting=Figures.LEAKAGE))
    components.warnings(*possible_names(preview.manifest["rules"].get("ignore_words", ())))
    with st.form("confirm", border=False, enter_to_submit=False):
        label_map = _label_map(preview)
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
    more: Json = {"label_map": label_map if mapped else None, "model_digest": digest or None}
    try:
        run = _scored(files | options | more) if any(more.values()) else preview
        library.keep(name, run, list(files.values()), store=store)
    except InputError as error:
        components.show_error(error)
        return None
    return name


def _options() -> Json:
    chosen = {}
    for place, (name, control) in enumerate(OPTIONS.items()):
        if place % _OPTIONS_IN_A_ROW == 0:
            cells = iter(st.columns(_OPTIONS_IN_A_ROW, vertical_alignment="bottom"))
        with next(cells):
            chosen[name] = _widget(control)
    if chosen["ignore_words"] == [TITLES]:
        chosen["ignore_words"] = TITLES  # the bundled list
    return {name: value for name, value in chosen.items() if value}


def _widget(control: Control) -> Any:
    label, takes, hint = control
    if takes is bool:
        return st.checkbox(label)
    if not isinstance(takes, type):
        return st.selectbox(label, takes, index=None, placeholder=hint)
    typed = st.text_input(label, placeholder=hint).strip()
    return typed if takes is str else [part.strip() for part in typed.split(",") if part.strip()]


def _scored(arguments: Json) -> RunData:
    bar = st.progress(0.0, "Reading")

    def advance(_stage: str, share: float) -> None:
        bar.progress(share, "Reading")

    try:
        # The page shows the run's warnings itself.
        with warnings.catch_warnings(action="ignore", category=EvalcoreWarning):
            return unwrap(score(**arguments, progress=advance))
    finally:
        bar.empty()


def _label_map(preview: RunData) -> dict[str, str | None] | None:
    """None where there is nothing to map."""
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
    return {label: None if to == _DROP else to for label, to in pairs if to != label}
