"""The Thresholds page shows what each threshold costs, and certifies one for a target."""

from functools import partial

import streamlit as st

from evalcore.analysis import reliability
from evalcore.analysis.contracts import describe_calibrator
from evalcore.analysis.curves import sweep
from evalcore.dashboard import (
    certifying,
    components,
    state,
    threshold_controls,
    threshold_curve,
    widgets,
)
from evalcore.dashboard.components import stop_without_scores
from evalcore.dashboard.view import current

QUESTION = "What does the threshold cost?"
PANES = {
    "cost": ("Details", certifying.show_details),
    "review": ("Review", threshold_controls.show_review),
    "types": ("By type", threshold_controls.show_types),
    "typed": ("Precision and recall", threshold_controls.show_precision_and_recall),
    "contracts": ("Save and load", threshold_controls.show_contracts),
}

view = current()
stop_without_scores(view, QUESTION, "no threshold to move")
evaluation = view.evaluation
now = sweep(evaluation).at(view.contract.threshold)
before = sweep(view.evaluate_with(view.saved)).at(view.saved.threshold)

finding = threshold_curve.headline(now, evaluation.index.size, view.contract)
components.page_header(view, QUESTION, finding, describe_calibrator(view.contract.to_dict()))
st.html(
    threshold_curve.comparison_cards(now, before, "saved" if state.get("saved") else "as scored")
)

left, right = st.columns([7, 3], gap="medium")
with right:
    target = certifying.certify(view)
    components.callout(reliability.score_warning_of(evaluation) or "", tone="warning")
with left:
    entity_type = threshold_controls.level_fields(view)
    choose = partial(threshold_controls.set_level, view, entity_type, "threshold")
    threshold_curve.show(evaluation, entity_type, target, choose)

widgets.show_chosen_pane("More", "curve", PANES, view)
components.quiet(threshold_curve.TERMS)
components.warn_about_unmapped_labels(view)
