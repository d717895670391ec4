"""The run, contract, mode and filters that a tab is looking at, and the sidebar that sets them."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from evalcore.analysis import summary
from evalcore.analysis.certificate import origin_of
from evalcore.analysis.json_report import report_of
from evalcore.arrays import encoded
from evalcore.core.contract import MODES, Contract, terms_for
from evalcore.core.scope import Scope
from evalcore.core.tables import GROUP, SLICE
from evalcore.dashboard import state, widgets
from evalcore.display import escaped
from evalcore.errors import printable
from evalcore.evaluation import Evaluation
from evalcore.files import Json
from evalcore.run.data import RunData, RunEvaluation

# Settings that name something inside one run, and mean nothing in the next.
_OF_ONE_RUN = (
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
    name: str
    run: RunData
    evaluation: RunEvaluation
    saved: Contract  # the last one saved or loaded, or else the run's own

    @property
    def contract(self) -> Contract:
        return self.evaluation.contract

    @property
    def public(self) -> Evaluation:
        """The same evaluation as the public API takes it, for tables, charts and decisions."""
        return Evaluation(self.evaluation)

    @property
    def report(self) -> Json:
        return report_of(self.evaluation)

    @property
    def is_synthetic(self) -> bool:
        return self.name in state.library().synthetic

    def terms(self, contract: Contract) -> str:
        return summary.contract_terms(contract.to_dict(), with_policy=self.has_policy(contract))

    def has_policy(self, contract: Contract) -> bool:
        """The default policy preserves a type that most runs lack: that goes unsaid."""
        labels = self.run.index(Scope()).labels
        applies = any(terms_for(contract, *pair).preserved for pair in labels)
        return applies or tuple(contract.preserve) != tuple(Contract().preserve)

    def under(self, contract: Contract, run: RunData | None = None) -> RunEvaluation:
        """Another contract, or another run, in the same mode and under the same filters."""
        evaluation = self.evaluation
        settings = (evaluation.mode, evaluation.group_by, evaluation.index.scope)
        return state.library().evaluation(run or self.run, contract, *settings)

    def change(self, **changes: Any) -> None:
        """A contract records the run and the model that it was tuned on."""
        origin = self.contract.tuned_on or origin_of(self.evaluation)
        use_contract(self.contract.replace(**changes, tuned_on=origin))


def current() -> View:
    view: View = st.session_state["view"]
    return view


def use_contract(contract: Contract | None, *, as_saved: bool = False) -> None:
    """None goes back to the run's own."""
    state.put("contract", state.packed(contract) if contract else None)
    state.put("threshold", None)
    if as_saved:
        state.put("saved", state.get("contract"))


def _use_own_contract() -> None:
    use_contract(None, as_saved=True)


def set_threshold(threshold: float) -> None:
    state.put("threshold", threshold)


def choose_run(name: str) -> None:
    state.put("run", name)
    for setting in _OF_ONE_RUN:
        state.put(setting, None)


def choose_run_in_sidebar() -> str | None:
    """None where the URL names a run that is not here."""
    names = state.library().names()
    state.put("run", state.get("run") or names[0])
    name = state.get("run") if state.get("run") in names else None
    st.selectbox("Run", names, format_func=printable, **widgets.bound("run", name, choose_run))
    return name


def choose_in_sidebar(name: str) -> View:
    library = state.library()
    run = library.run(name)
    manifest = run.manifest

    own_first = sorted(MODES, key=lambda mode: mode != manifest["mode"])
    mode = widgets.choice("mode", own_first)
    st.segmented_control(
        "Mode",
        MODES,
        required=True,
        format_func=str.capitalize,
        width="stretch",
        help="Redaction scores only what is masked. Detection also credits preserved types.",
        **widgets.bound("mode", mode, lambda new: state.put("mode", new)),
    )
    base = state.get_contract("contract") or run.contract
    threshold = state.get_number("threshold", 0, 1)
    contract = base if threshold is None else base.replace(threshold=threshold)
    explained = "A prediction is kept when its score is at least this."
    if run.tables.is_delivered:
        st.caption("Delivered text has no scores, and so no threshold.")
    else:
        widgets.level_slider(
            "Threshold", "threshold", contract.threshold, set_threshold, help=explained
        )
    if contract.type_thresholds:
        st.caption("Some types have their own: see Thresholds.")
    if contract.calibrator:
        st.caption(f"Calibrated {summary.raw_threshold(contract.calibrator, contract.threshold)}.")
    with st.container(horizontal=True, gap="xsmall"):
        state.offer(name, contract.id)
        # A policy or a loaded contract follows the reader to other runs, and the slider hides both.
        if base.replace(tuned_on=None) != run.contract.replace(tuned_on=None):
            explained = "These figures use a contract that was tuned or loaded: see Thresholds."
            st.button("Back to the run's own contract", on_click=_use_own_contract, help=explained)
    scope = _filters(run)
    group_by = manifest["group_by"]
    if not group_by and (fields := _vocabulary(run)["group"]):
        explained = (
            "Documents of one patient or case are not independent: bounds then count groups."
        )
        options = {"": "Document"} | {field: field for field in fields}
        group_by = widgets.select("Unit of the bounds", "group", options, help=explained) or None
    elif state.get("group") not in (None, group_by):
        state.reject("group")

    evaluation = library.evaluation(run, contract, mode, group_by, scope)
    if contract != base and not contract.tuned_on:
        contract = contract.replace(tuned_on=origin_of(evaluation))
        evaluation = library.evaluation(run, contract, mode, group_by, scope)
    return View(name, run, evaluation, state.get_contract("saved") or run.contract)


def _filters(run: RunData) -> Scope:
    vocabulary = _vocabulary(run)
    for name in state.names():
        if name.startswith(SLICE) and name not in vocabulary:
            state.reject(name)

    def is_offered(name: str) -> bool:
        """A filter that is set keeps its widget, or it could never be cleared."""
        return bool(widgets.choices(name, vocabulary[name])) or len(vocabulary[name]) > 1

    def narrowed(label: str, name: str, **more: Any) -> tuple[str, ...]:
        if not is_offered(name):
            return ()
        return tuple(sorted(widgets.select_many(label, name, vocabulary[name], **more)))

    explained = "Other gold is neutral: masking it is neither a hit nor a false alarm."
    gold_types = narrowed("Gold types that count", "type", help=explained)
    identifiers = narrowed("Identifiers that count", "identifier")
    languages = narrowed("Languages", "language")
    where = []
    for field in run.tables.fields(SLICE):
        # A label is Markdown, so the field's name goes beside the widget as plain text.
        if is_offered(SLICE + field):
            st.html(f'<p class="label">{escaped(field)}</p>')
        if values := narrowed("Slice", SLICE + field, label_visibility="collapsed"):
            where.append((field, values))
    identifier = identifiers[0] if len(identifiers) == 1 else None
    return Scope(languages, gold_types, identifier, tuple(where))


@st.cache_resource(max_entries=8, show_spinner=False, hash_funcs={RunData: lambda run: run.id})
def _vocabulary(run: RunData) -> dict[str, list[str]]:
    """The values that each filter can take."""
    data = run.tables
    columns = {"language": data.documents["language"], "type": data.gold["type"]}
    columns |= {SLICE + field: data.documents[SLICE + field] for field in data.fields(SLICE)}
    if "identifier" in data.gold.column_names:
        columns["identifier"] = data.gold["identifier"]
    groups = [f for f in data.fields(GROUP) if len(data.documents[GROUP + f].unique()) > 1]
    values = {name: encoded(column)[1] for name, column in columns.items()}
    return {"identifier": [], "group": groups} | values
