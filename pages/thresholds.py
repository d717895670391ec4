"""What does each threshold cost, and which one can be certified?"""

from functools import partial

import streamlit as st

from evalcore.analysis import reliability
from evalcore.analysis.contracts import describe_calibrator
from evalcore.analysis.curves import sweep
from evalcore.dashboard import (
    certifying,
    components,
    contracts,
    state,
    threshold_controls,
    threshold_curve,
    widgets,
)
from evalcore.dashboard.components import stop_without_scores
from evalcore.dashboard.view import current

QUESTION = "What does the threshold cost?"
PANES = {
    "cost": ("Details", certifying.explain),
    "review": ("Review", threshold_controls.review),
    "types": ("By type", threshold_controls.by_type),
    "typed": ("Precision and recall", threshold_controls.precision_and_recall),
    "contracts": ("Save and load", contracts.manage),
}

view = current()
stop_without_scores(view, QUESTION, "no threshold to move")
evaluation = view.evaluation
now, before = (sweep(view.evaluate_with(of)).at(of.threshold) for of in (view.contract, view.saved))

finding = threshold_curve.finding(now, evaluation.index.size, view.contract)
components.opening(view, QUESTION, finding, describe_calibrator(view.contract.to_dict()))
st.html(threshold_curve.figures(now, before, "saved" if state.get("saved") else "as scored"))

left, right = st.columns([7, 3], gap="medium")
with right:
    target = certifying.certify(view)
    components.callout(reliability.score_warning_of(evaluation) or "", tone="warning")
with left:
    entity_type = threshold_controls.by_hand(view)
    choose = partial(threshold_controls.move, view, entity_type, "threshold")
    threshold_curve.show(evaluation, entity_type, target, choose)

titles = {name: title for name, (title, _) in PANES.items()}
PANES[widgets.segments("More", "curve", titles, label_visibility="collapsed")][1](view)
components.quiet(threshold_curve.TERMS)
components.label_warning(view)
