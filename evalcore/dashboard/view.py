"""The run, contract, mode and filters that a tab shows, and the sidebar that chooses them."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import streamlit as st

from evalcore.analysis.caveats import Figures, reading_caveats
from evalcore.analysis.certificate import is_other_model, origin_of
from evalcore.analysis.contracts import describe_contract, describe_raw_threshold
from evalcore.analysis.json_report import report_of
from evalcore.analysis.task import Task, task_of
from evalcore.arrays import encoded
from evalcore.core.contract import MODES, terms_for
from evalcore.core.scope import Scope
from evalcore.core.tables import GROUP, SLICE
from evalcore.dashboard import state, widgets
from evalcore.display import escaped
from evalcore.errors import InputError, printable
from evalcore.evaluation import Evaluation
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.contract import Contract
from evalcore.run.data import RunData, RunEvaluation

T = TypeVar("T")

# These settings name something inside one run, so they are cleared when another run is chosen.
_RUN_SPECIFIC_SETTINGS = (
    "doc",
    "at",
    "baseline",
    "tuning",
    "failure_type",
    "ranked",
    "recall_by",
    "gap_by",
    "followed",
    "slices",
)


@dataclass(frozen=True)
class View:
    """What one tab is looking at: a named run, evaluated with the tab's settings.

    A view offers the same evaluation in two forms. Use `public` for everything in the documented
    API: its tables, the charts, and decisions such as `tune` and `gate`. Use `evaluation`, the
    internal object, only to call the functions of `evalcore.analysis` and to list types or
    languages. Pages never wrap or unwrap an evaluation themselves.
    """

    name: str
    run: RunData
    evaluation: RunEvaluation
    saved: Contract  # This is the contract last saved or loaded, or else the run's own.

    @property
    def contract(self) -> Contract:
        """The contract in force, including any changes made in this tab."""
        return self.evaluation.contract

    @property
    def public(self) -> Evaluation:
        """The evaluation as the public API takes it."""
        return Evaluation(self.evaluation)

    @property
    def report(self) -> Json:
        """The figures that `evalcore score --json` prints. Callers must not change them."""
        return report_of(self.evaluation)

    @property
    def task(self) -> Task:
        """The run's task, which supplies the lead metrics and the words for them."""
        return task_of(self.run)

    @property
    def lead_figures(self) -> Figures:
        """The kinds of figure that the task leads with, by which a page selects its caveats."""
        needs_types = "typed" in self.task.recall
        return Figures.MEASURED if needs_types else Figures.LEAKAGE

    @property
    def has_unmapped_labels(self) -> bool:
        """Whether the model predicts types that the gold never uses."""
        caveats = reading_caveats(self.run.manifest)
        return any(caveat.message.code == "unmapped_types" for caveat in caveats)

    @property
    def is_synthetic(self) -> bool:
        """Whether the run comes from the demo, whose text anyone may read."""
        return self.name in state.library().synthetic

    @property
    def has_several_languages(self) -> bool:
        """Whether the documents that pass the filters are in more than one language."""
        return len(self.evaluation.index.languages[1]) > 1

    def describe_contract(self, contract: Contract) -> str:
        """Describe a contract's thresholds, and its policy where that matters for this run."""
        return describe_contract(contract.to_dict(), with_policy=self.has_policy(contract))

    def has_policy(self, contract: Contract) -> bool:
        """Return whether the contract's preserved types are worth mentioning.

        The default policy preserves a type that most runs lack, and then it is not mentioned.
        """
        is_default = tuple(contract.preserve) == tuple(Contract().preserve)
        return _preserves_a_type(self.run, contract) or not is_default

    def evaluate_with(self, contract: Contract, run: RunData | None = None) -> RunEvaluation:
        """Evaluate another contract, or another run, with this view's mode and filters."""
        evaluation = self.evaluation
        settings = (evaluation.mode, evaluation.group_by, evaluation.index.scope)
        return state.library().evaluation(run or self.run, contract, *settings)

    def without_identifier_filter(self) -> "View":
        """Return this view with both direct and quasi-identifiers counted."""
        evaluation = self.evaluation
        scope = replace(evaluation.index.scope, identifier=None)
        settings = (self.contract, evaluation.mode, evaluation.group_by, scope)
        return replace(self, evaluation=state.library().evaluation(self.run, *settings))

    def change_contract(self, **changes: Any) -> None:
        """Change fields of the tab's contract, recording the run and model it was tuned on."""
        origin = self.contract.tuned_on or origin_of(self.evaluation)
        use_contract(self.contract.replace(**changes, tuned_on=origin))

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a slow result, computing it once for this run, contract, mode and filters."""
        evaluation = self.evaluation
        settings = (self.contract.id, evaluation.mode, evaluation.group_by, evaluation.index.scope)
        return state.library().results_by_contract.get((self.run, settings, key), compute)

    def cached_across_contracts(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a slow result that depends only on the run, the filters and `key`."""
        scope = self.evaluation.index.scope
        return state.library().results_by_scope.get((self.run, scope, key), compute)


def _preserves_a_type(run: RunData, contract: Contract) -> bool:
    """Return whether the contract leaves any of the run's predicted types visible."""
    return any(terms_for(contract, *pair).preserved for pair in run.index(Scope()).labels)


def current() -> View:
    """Return the view that the sidebar chose for this script run."""
    view: View = st.session_state["view"]
    return view


def use_contract(contract: Contract | None, *, as_saved: bool = False) -> None:
    """Put a contract in force for this tab. None restores the run's own contract."""
    state.put("contract", state.pack_contract(contract) if contract else None)
    state.put("threshold", None)
    if as_saved:
        state.put("saved", state.get("contract"))


def _use_own_contract() -> None:
    use_contract(None, as_saved=True)


def set_threshold(threshold: float) -> None:
    """Override the default threshold of the tab's contract."""
    state.put("threshold", threshold)


def choose_run(name: str) -> None:
    """Switch this tab to the named run."""
    _leave_calibrator_behind(state.get("run"), name)
    state.put("run", name)
    state.put("run_id", None)
    for setting in _RUN_SPECIFIC_SETTINGS:
        state.put(setting, None)


def _leave_calibrator_behind(left: str | None, entered: str) -> None:
    """Set a calibrated contract aside on the way to another model, and restore it on return."""
    set_aside = st.session_state.setdefault("calibrated_contracts", {})
    contract, library = state.get_contract("contract"), state.library()
    manifests = library.manifests() if contract and contract.calibrator else {}
    if left in manifests and is_other_model(manifests[left], library.manifest(entered)):
        set_aside[left] = {name: state.get(name) for name in ("contract", "threshold")}
        use_contract(None)
        st.toast("The calibrator belongs to the previous model, so this run does not use it.")
    for name, value in set_aside.pop(entered, {}).items():
        state.put(name, value)


def choose_run_in_sidebar() -> str | None:
    """Draw the run selector and return the run's name, or None if the URL's run is missing."""
    library = state.library()
    state.put("run", state.get("run") or library.default_name())
    _follow_renamed_run()
    name = state.get("run") if state.get("run") in library.names() else None
    listed = list(dict.fromkeys(filter(None, [*library.current_names(), name])))
    st.selectbox("Run", listed, format_func=printable, **widgets.bound("run", name, choose_run))
    if name and (note := library.storage_note(name)):
        st.html(f'<p class="quiet note">{escaped(note)}</p>')
    return name


def _follow_renamed_run() -> None:
    """Switch to the new name of the URL's run, whose old name may now belong to another run.

    The setting "run_id" holds the name too, so that it lapses when "run" is edited by hand.
    """
    library, name = state.library(), state.get("run") or ""
    linked_id, _, linked_name = (state.get("run_id") or "").partition(":")
    with suppress(InputError):
        # Reading only this run's manifest keeps the slider fast in a folder of many runs.
        if (linked_id, linked_name) == (library.manifest(name)["id"], name):
            return
    manifests = library.manifests()
    names_now = [known for known, manifest in manifests.items() if manifest["id"] == linked_id]
    if linked_name == name and names_now and name not in names_now:
        state.put("run", name := names_now[0])
        st.toast("This run has been renamed. The sidebar shows its new name.")
    if name in manifests:
        state.put("run_id", f"{manifests[name]['id']}:{name}")


def _restore_ranking_filters(run: RunData) -> None:
    """On entering a run that was picked from a filtered ranking, set those filters again.

    The setting "entered" records that this was done, so a filter that is then cleared stays so.
    """
    filters = run.manifest.get("picked_under")
    if filters and state.get("entered") != run.id:
        slices = {SLICE + field: values for field, values in filters["where"].items()}
        named = {"language": filters["languages"], "type": filters["gold_types"]}
        for name, values in (named | slices | {"identifier": filters["identifier"]}).items():
            state.put(name, state.get_all(name) or values)
    state.put("entered", run.id if filters else None)


def choose_in_sidebar(name: str) -> View:
    """Draw the sidebar's controls for the named run, and return the view that they describe."""
    library = state.library()
    run = library.run(name)
    _restore_ranking_filters(run)
    base = state.get_contract("contract") or run.contract
    contract = _choose_threshold(run, base)
    with st.container(horizontal=True, gap="xsmall"):
        state.undo_button(name, contract.id)
        # A changed policy or a loaded contract stays in force on other runs, where the slider
        # alone would not reveal it.
        if base.replace(tuned_on=None) != run.contract.replace(tuned_on=None):
            tooltip = "Discard the thresholds and other settings that were changed or loaded."
            st.button("Back to the run's own contract", on_click=_use_own_contract, help=tooltip)
    scope = _choose_filters(run)
    mode = _choose_mode(run, contract)
    group_by = _choose_grouping(run)

    evaluation = library.evaluation(run, contract, mode, group_by, scope)
    if contract != base and not contract.tuned_on:
        contract = contract.replace(tuned_on=origin_of(evaluation))
        evaluation = library.evaluation(run, contract, mode, group_by, scope)
    return View(name, run, evaluation, state.get_contract("saved") or run.contract)


def _choose_mode(run: RunData, contract: Contract) -> str:
    """Return the mode, which defaults to the run's own. Its switch is drawn only if it matters."""
    own_first = sorted(task_of(run).modes, key=lambda mode: mode != run.manifest["mode"])
    mode = widgets.choice("mode", own_first)
    modes_agree = mode == own_first[0] == "redaction" and not _preserves_a_type(run, contract)
    if modes_agree or len(own_first) == 1:
        return mode
    st.segmented_control(
        "Mode",
        MODES,
        required=True,
        format_func=str.capitalize,
        width="stretch",
        help="Some predicted types, such as ordinary dates, are left readable on purpose. "
        "Redaction counts them as not masked. Detection gives the model credit for finding them.",
        **widgets.bound("mode", mode, lambda new: state.put("mode", new)),
    )
    return mode


def _choose_threshold(run: RunData, base: Contract) -> Contract:
    """Draw the threshold slider, and return the base contract with the slider's threshold."""
    threshold = state.get_number("threshold", 0, 1)
    contract = base if threshold is None else base.replace(threshold=threshold)
    if run.tables.is_redacted_text:
        st.caption("Redacted text has no scores, so it has no threshold.")
    else:
        _threshold_slider(run, contract)
    if contract.type_thresholds:
        st.caption("Some types have their own threshold.")
    if contract.calibrator:
        st.caption(f"Calibrated {describe_raw_threshold(contract.calibrator, contract.threshold)}.")
    return contract


def _threshold_slider(run: RunData, contract: Contract) -> None:
    """Draw the slider for the type under "Applies to" on Thresholds, or else for the default."""
    entity_type = state.get("tuning")
    if entity_type is None or entity_type not in run.tables.predicted_names:
        tooltip = "Predictions that score below the threshold are dropped."
        widgets.level_slider(
            "Threshold", "threshold", contract.threshold, set_threshold, help=tooltip
        )
        return

    def store(threshold: float) -> None:
        current().change_contract(
            type_thresholds={**contract.type_thresholds, entity_type: threshold}
        )

    st.html(f'<p class="label">Threshold for {escaped(entity_type)}</p>')
    threshold = terms_for(contract, entity_type, entity_type).threshold
    widgets.level_slider("Threshold", "threshold", threshold, store, label_visibility="collapsed")


def _choose_grouping(run: RunData) -> str | None:
    """Return the field that groups documents for the bounds, offering one if the run has none."""
    group_by = run.manifest["group_by"]
    if not group_by and (fields := filter_values(run)["group"]):
        tooltip = "Documents about one patient or case are alike, so intervals should group them."
        options = {"": "Nothing"} | {field: field for field in fields}
        return widgets.select("Group documents by", "group", options, help=tooltip) or None
    if state.get("group") not in (None, group_by):
        state.reject("group")
    return group_by


def _choose_filters(run: RunData) -> Scope:
    """Draw the filters that apply to this run, and return the scope that they select."""
    available = filter_values(run)
    for name in state.names():
        if name.startswith(SLICE) and name not in available:
            state.reject(name)

    def is_offered(name: str) -> bool:
        # A filter that is set keeps its widget, or it could never be cleared.
        return bool(widgets.choices(name, available[name])) or len(available[name]) > 1

    def choose(label: str, name: str, **widget_options: Any) -> tuple[str, ...]:
        if not is_offered(name):
            return ()
        return tuple(sorted(widgets.select_many(label, name, available[name], **widget_options)))

    tooltip = "Gold spans of other types count neither for nor against the model."
    gold_types = choose("Types", "type", help=tooltip)
    tooltip = "A direct identifier names a person by itself. A quasi-identifier needs other facts."
    identifiers = choose("Identifiers", "identifier", help=tooltip)
    languages = choose("Languages", "language", format_func=lambda c: printable(language_name(c)))
    where = []
    for field in run.tables.fields(SLICE):
        # Streamlit renders a label as Markdown, so the field's name is written separately.
        if is_offered(SLICE + field):
            st.html(f'<p class="label">{escaped(field.capitalize())}</p>')
        if values := choose("Slice", SLICE + field, label_visibility="collapsed"):
            where.append((field, values))
    identifier = identifiers[0] if len(identifiers) == 1 else None
    return Scope(languages, gold_types, identifier, tuple(where))


@st.cache_resource(max_entries=8, show_spinner=False, hash_funcs={RunData: lambda run: run.id})
def filter_values(run: RunData) -> dict[str, list[str]]:
    """Return the values that each filter can take, by the name of its setting."""
    data = run.tables
    columns = {"language": data.documents["language"], "type": data.gold["type"]}
    columns |= {SLICE + field: data.documents[SLICE + field] for field in data.fields(SLICE)}
    if "identifier" in data.gold.column_names:
        columns["identifier"] = data.gold["identifier"]
    groups = [f for f in data.fields(GROUP) if len(data.documents[GROUP + f].unique()) > 1]
    values = {name: encoded(column)[1] for name, column in columns.items()}
    return {"identifier": [], "group": groups} | values
