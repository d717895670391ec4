"""The upload form of the Open page, which previews files, scores them and keeps the runs."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from evalcore.analysis.caveats import Figures, attributed, reading_caveats, select
from evalcore.analysis.task import REDACTION, TASKS
from evalcore.core.tables import SLICE
from evalcore.dashboard import components, shared_gold, state, text_access
from evalcore.dashboard.controls import LABELS, OPTIONS, Control
from evalcore.dashboard.shared_gold import GoldEdits
from evalcore.decisions.label_draft import suggest_label_map
from evalcore.decisions.members import names_for
from evalcore.display import counted, joined
from evalcore.errors import EvalcoreWarning, InputError, printable, quoted
from evalcore.evaluation import unwrap
from evalcore.files import Json
from evalcore.read.inspection import Inspection, field_names, inspect
from evalcore.read.options import ROLES, ReadOptions, Upload
from evalcore.run.data import RunData
from evalcore.run.ignored_words import TITLES, possible_names
from evalcore.run.manifest import task_name
from evalcore.run.source import find_input
from evalcore.scoring import rescore, score

_DROP = "(drop it)"
_OPTIONS_IN_A_ROW = 4
_MAIN_OPTIONS = (
    "ignore_words",
    "direct",
    "near_misses",
    "hold_above",
    "slices",
    "group_by",
    "repeats",
)
_REDACTION_OPTIONS = ("ignore_words", "direct")
_OPTIONS_FOR_BOTH_SIDES = ("encoding", "annotator", "layer", "scheme", "stray_i", "unannotated")
# A reused gold must be read and counted as before, or the runs could not be compared.
_RULES_OF_THE_GOLD = (
    *("gold_format", "gold_offset_unit", "gold_field", "gold_annotator", "unannotated", "layer"),
    *("encoding", "overlap", "unscored", "direct", "stray_i", "restrict_to_gold_types"),
)
_PICKERS_IN_A_ROW = 3
_MAX_LABELS_SHOWN = 8


class _Preview(NamedTuple):
    """A run that has not been kept yet, with the arguments of `score` that gave it."""

    run: RunData
    arguments: Json


def score_uploads() -> list[str]:
    """Draw the form, and return the names of the new runs once they are scored and kept."""
    gold_column, predictions_column = st.columns(2)
    with gold_column:
        tooltip = "Your annotated documents, in any common format. Zip a folder first."
        gold_file = st.file_uploader("Gold", key="gold_file", help=tooltip)
        earlier = None if gold_file else _choose_earlier_gold()
    with predictions_column:
        tooltip = "One file for each model, with its predicted spans or its redacted text."
        predicted = st.file_uploader(
            "Predictions", key="predictions_files", accept_multiple_files=True, help=tooltip
        )
    options, texts_file = _choose_options(task_name(earlier.manifest) if earlier else None)
    if not (gold_file or predicted):
        st.session_state.pop("uploaded", None)
        return []

    file_ids = [file.file_id for file in (gold_file, texts_file, *predicted) if file]
    shared = _gold_arguments(earlier) if earlier else {}
    shared |= {side: _upload(f) for side, f in (("gold", gold_file), ("texts", texts_file)) if f}
    # Without a gold, each file must hold both the gold and the predictions.
    side = "predictions" if "gold" in shared else "gold"
    jobs = [shared | options | {side: _upload(file)} for file in predicted] or [shared | options]
    cache: Json = state.remember_last("uploaded", (file_ids, earlier and earlier.id, options), dict)
    form, details = st.container(), st.container()
    try:
        with details:
            previews = _preview(jobs, cache)
    except InputError as error:
        with form:
            lines = error.worded(components.as_control).split("\n")
            if not predicted and getattr(error.args[0], "code", None) == "one_side":
                components.callout("Now add the predictions.")
            else:
                components.callout(*lines, tone="bad")
        return []
    with form:
        return _confirm(previews)


def _upload(file: UploadedFile) -> Upload:
    return Upload(file.name, file.getvalue())


def _uploads_in(arguments: Json) -> list[Upload]:
    return [value for value in arguments.values() if isinstance(value, Upload)]


def _choose_earlier_gold() -> RunData | None:
    """Offer the golds that this browser may read, and return a run on the chosen one."""
    library = state.library()
    golds: dict[str, tuple[str, str]] = {}
    for name, manifest in library.manifests().items():
        gold = manifest["inputs"]["gold"]
        is_available = gold["path"] or gold["digest"] in library.uploads
        if is_available and name not in library.synthetic and text_access.may_read(manifest):
            golds.setdefault(gold["digest"], (name, f"{gold['name']}, the gold of {name}"))
    if not golds:
        return None
    digest = st.selectbox(
        "Or reuse a gold", list(golds), None, format_func=lambda key: printable(golds[key][1])
    )
    return library.run(golds[digest][0]) if digest else None


def _gold_arguments(run: RunData) -> Json:
    """Return the arguments of `score` that read this run's gold in the same way again."""
    manifest, sources = run.manifest, state.library().sources_of(run)
    rules: Json = dict(manifest["rules"])
    inputs = manifest["inputs"].items()
    # A label that was dropped only from the earlier predictions must not be dropped from these.
    drops_gold = manifest["spans"]["gold"]["set_aside"].get("dropped_by_label_map")
    return {
        **{side: find_input(file, sources) for side, file in inputs if side != "predictions"},
        **{name: rules[name] for name in _RULES_OF_THE_GOLD if rules.get(name)},
        "label_map": {
            label: name for label, name in rules["label_map"].items() if name or drops_gold
        },
        "slices": run.tables.fields(SLICE),
        "group_by": manifest["group_by"],
        "hash_ids": bool(rules["id_key"]),
    }


def _preview(jobs: list[Json], cache: Json) -> dict[str, _Preview]:
    """Show how each file is read, and return the unstored runs by their suggested names.

    `cache` holds the results for these files and options between script runs.
    """
    names = names_for([_file_name(job) for job in jobs])
    components.heading("How the files were read")
    previews, errors, gold_fields = {}, [], {}
    for number, (name, job) in enumerate(zip(names, jobs, strict=True)):
        has_own_gold = number == 0 or "predictions" not in job
        if has_own_gold and isinstance(job["gold"], Upload):
            gold_fields = _preview_file("gold", name, job, cache)
        arguments = job | gold_fields
        if "predictions" in job:
            arguments |= _preview_file("predictions", name, job, cache)
        key = repr((name, arguments.get("gold_field"), arguments.get("field")))
        try:
            if key not in cache:
                text_access.attach(_uploads_in(job))
                cache[key] = _score_with_progress(arguments)
            previews[name] = _Preview(cache[key], arguments)
        except InputError as error:
            errors.append(InputError(f"For {quoted(name)}:", error) if len(jobs) > 1 else error)
    if errors:
        raise errors[0]
    return previews


def _file_name(job: Json) -> str:
    name: str = (job.get("predictions") or job["gold"]).name
    return name


def _preview_file(side: str, run_name: str, job: Json, cache: Json) -> Json:
    """Show how one file is read, and return any fields chosen for it as an option of `score`."""
    prefix = "gold_" if side == "gold" else ""
    field_option = f"{prefix}field"
    side_options = [prefix + name for name in ("format", "offset_unit", "annotator")]
    relevant = {*_OPTIONS_FOR_BOTH_SIDES, *side_options}
    reading = {name: value for name, value in job.items() if name in relevant}
    owner = job[side].name if side == "gold" and "predictions" in job else run_name
    keys = {role: f"{field_option}:{role}:{owner}" for role in ROLES}
    fields = {role: name for role, key in keys.items() if (name := st.session_state.get(key))}

    if (key := repr((side, owner, fields))) not in cache:
        cache[key] = _inspect(side, job, fields, reading)
    inspection, names = cache[key]
    components.prose(inspection.headline() if inspection else f"{job[side].name} cannot be read.")
    with st.expander(LABELS[field_option], expanded=bool(fields) or not inspection):
        if inspection:
            _describe(inspection)
        if names:
            _field_pickers(keys, names, inspection)
    return {field_option: fields} if fields else {}


def _inspect(
    side: str, files: Json, fields: dict[str, str], reading: Json
) -> tuple[Inspection | None, list[str]]:
    """Return what was detected in one file, or None if it is unreadable, and its field names."""
    names = field_names(files[side], ReadOptions(**reading))
    texts = files.get("texts") if side == "gold" else None
    try:
        return inspect(files[side], side=side, texts=texts, field=fields, **reading), names
    except InputError:
        return None, names  # Scoring raises the same error, and the form shows it then.


def _describe(inspection: Inspection) -> None:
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


def _confirm(previews: dict[str, _Preview]) -> list[str]:
    """Ask for the runs' names and label maps, and return the names once the runs are kept.

    The fields are in a form so that an entry counts without Enter and resets no other field.
    """
    library = state.library()
    runs = {name: preview.run for name, preview in previews.items()}
    edits = {name: shared_gold.edits_in_force(library, run.manifest) for name, run in runs.items()}
    _show_warnings(runs)
    suggested = _suggest_label_maps(runs)
    with st.form("confirm", border=False, enter_to_submit=False):
        with st.container(horizontal=True, vertical_alignment="center"):
            is_submitted = st.form_submit_button("Score", type="primary")
            tooltip = "A stored run holds offsets and counts, but never your files or their text."
            store = st.checkbox(
                "Store the run", bool(library.store), disabled=not library.store, help=tooltip
            )
            use_map = len(suggested) > 0 and st.checkbox("Map the labels as shown below", True)
            label = _describe_edits(list(edits.values()))
            use_edits = bool(label) and st.checkbox(label, True)
        names, digests = _ask_for_names(runs)
        label_maps = _edit_label_maps(suggested, runs) if len(suggested) else {}
    if not is_submitted:
        return []
    try:
        if len({name.casefold() for name in names.values()}) < len(names):
            raise InputError("Two of these runs have the same name. Give each its own.")
        final = {
            names[key]: _finish(
                preview,
                label_maps.get(key, {}) if use_map else {},
                digests[key],
                edits[key] if use_edits else GoldEdits(),
            )
            for key, preview in previews.items()
        }
        for name, run in final.items():
            library.check_name(name, run.id)
        for name, run in final.items():
            library.keep(name, run, store=store)
            with suppress(InputError):  # This stores any corrections that were only in memory.
                shared_gold.journal_for(library, run.manifest)
    except InputError as error:
        components.show_error(error)
        return []
    text_access.attach(
        {file for preview in previews.values() for file in _uploads_in(preview.arguments)}
    )
    return list(final)


def _finish(preview: _Preview, label_map: Json, digest: str, edits: GoldEdits) -> RunData:
    """Return the previewed run, scored again if the form adds anything to it."""
    run, arguments = preview
    if label_map or digest:
        label_map = arguments.get("label_map", {}) | {k.casefold(): v for k, v in label_map.items()}
        run = _score_with_progress(
            arguments | {"label_map": label_map, "model_digest": digest or None}
        )
    if edits.are_in(run.manifest):
        return run
    sources = [*_uploads_in(arguments), *state.library().sources_of(run)]
    return rescore(run, edits.corrections, edits.words, sources)


def _show_warnings(runs: dict[str, RunData]) -> None:
    caveats = {
        name: select(reading_caveats(run.manifest), affecting=Figures.LEAKAGE)
        for name, run in runs.items()
    }
    components.show_caveats(*attributed(caveats))
    components.warnings(
        *possible_names(shared_gold.ignored_words(next(iter(runs.values())).manifest))
    )


def _describe_edits(edits: list[GoldEdits]) -> str:
    """Return the label of the checkbox that applies earlier edits, or "" if there are none."""
    words = {word for edit in edits for word in edit.words}
    parts = [counted(len(words), "ignored word")] if words else []
    parts += ["corrections"] if any(edit.corrections for edit in edits) else []
    return f"Use this gold's {joined(parts)}" if parts else ""


def _ask_for_names(runs: dict[str, RunData]) -> tuple[dict[str, str], dict[str, str]]:
    """Draw a row of fields for each run, and return the runs' names and model digests."""
    names: dict[str, str] = {}
    suggested: list[str] = []
    digests = {}
    tooltip = "A version or hash of the model. A certified threshold is tied to it."
    for key in runs:
        shown: Any = "collapsed" if names else "visible"
        suggested.append(state.library().free_name(key, suggested))
        left, right = st.columns(2)
        names[key] = left.text_input(
            "Name of the run", suggested[-1], key=f"name:{key}", label_visibility=shown
        ).strip()
        digests[key] = right.text_input(
            LABELS["model_digest"],
            key=f"digest:{key}",
            placeholder="Optional",
            help=tooltip,
            label_visibility=shown,
        ).strip()
    return names, digests


def _choose_options(earlier_task: str | None) -> tuple[Json, UploadedFile | None]:
    """Draw the scoring options, and return those that are set and the file of texts."""
    task = st.radio(
        "Task",
        list(TASKS),
        list(TASKS).index(earlier_task or REDACTION.name),
        format_func=str.capitalize,
        horizontal=True,
        help="Redaction is judged on what stays readable. Extraction is judged on exact spans.",
    )
    main = [
        name for name in _MAIN_OPTIONS if task == REDACTION.name or name not in _REDACTION_OPTIONS
    ]
    with st.expander("Options"):
        chosen = _option_grid(main)
        with st.expander("More options"):
            chosen |= _option_grid([name for name in OPTIONS if name not in _MAIN_OPTIONS])
            texts_file = st.file_uploader(LABELS["texts"], key="texts_file")
    if chosen.get("ignore_words") == [TITLES]:
        # As a string rather than a list, this names the bundled list of titles.
        chosen["ignore_words"] = TITLES
    options = {name: value for name, value in chosen.items() if value or isinstance(value, float)}
    return options | {"task": task}, texts_file


def _option_grid(names: list[str]) -> Json:
    chosen = {}
    for name, cell in zip(
        names, _cells(_OPTIONS_IN_A_ROW, vertical_alignment="bottom"), strict=False
    ):
        with cell:
            chosen[name] = _option_widget(OPTIONS[name])
    return chosen


def _option_widget(control: Control) -> Any:
    """Draw the widget that suits the option's kind of value, and return that value."""
    label, takes, hint, tooltip = control
    if takes is bool:
        return st.checkbox(label, help=tooltip)
    shown: Json = {"placeholder": hint, "help": tooltip}
    if takes is float:
        return st.number_input(label, 0.0, value=None, step=0.001, format="%g", **shown)
    if not isinstance(takes, type):
        return st.selectbox(label, takes, index=None, **shown)
    text = st.text_input(label, **shown).strip()
    return text if takes is str else [part.strip() for part in text.split(",") if part.strip()]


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


def _suggest_label_maps(runs: dict[str, RunData]) -> pd.DataFrame:
    """Return a gold type for each predicted label that the gold lacks, with a column "run"."""
    tables = [
        suggest_label_map(evaluation).assign(run=name)
        for name, run in runs.items()
        if (evaluation := run.evaluate()).index.gold_types
    ]
    tables = [table for table in tables if len(table)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _edit_label_maps(suggested: pd.DataFrame, runs: dict[str, RunData]) -> dict[str, Json]:
    """Let the reader edit the suggested label maps, and return each run's map."""
    components.heading(
        LABELS["label_map"],
        "The gold never uses these predicted labels, so each counts as the gold type that it "
        "overlaps most. Double-click a type to change it.",
    )
    gold_types = [name for run in runs.values() for name in run.evaluate().index.gold_types]
    targets = list(dict.fromkeys([_DROP, *gold_types, *suggested["predicted_label"]]))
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
            "overlaps": None,
            "evidence": "What its predictions overlap",
            "run": "Run" if len(runs) > 1 else None,
        },
        key=f"label_map:{list(suggested['run'])}:{list(suggested['predicted_label'])}",
    )
    maps: dict[str, Json] = {name: {} for name in runs}
    for name, label, gold_type in edited[["run", "predicted_label", "gold_type"]].to_numpy():
        if gold_type != label:
            maps[name][label] = None if gold_type == _DROP else gold_type
    return maps
