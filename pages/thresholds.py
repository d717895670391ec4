"""The Thresholds page shows what each setting costs, and certifies one for a target."""

import streamlit as st

from evalcore.analysis import reliability
from evalcore.analysis.caveats import Figures
from evalcore.analysis.contracts import describe_calibrator
from evalcore.dashboard import (
    certifying,
    components,
    contract_files,
    levers,
    threshold_controls,
    threshold_curve,
    threshold_figures,
    widgets,
)
from evalcore.dashboard.view import current

QUESTION = "Where should the threshold be?"
PANES = {
    "cost": ("Details", certifying.show_details),
    "review": ("Manual review", threshold_controls.show_review),
    "types": ("By type", threshold_controls.show_types),
    "typed": ("Precision and recall", threshold_controls.show_precision_and_recall),
    "contracts": ("Save and load", contract_files.show),
}

view = current()
components.stop_without_scores(view, QUESTION, "no threshold to move")
setting = threshold_controls.chosen_setting(view)

components.page_header(
    view,
    QUESTION,
    threshold_figures.headline(view.evaluation),
    describe_calibrator(view.contract.to_dict()),
    affecting=view.lead_figures | Figures.PRECISION | Figures.CAUSES,
)
threshold_figures.show_cards(view)

left, right = st.columns([7, 3], gap="medium")
with right:
    target = certifying.certify(view, setting)
    components.callout(reliability.score_warning_of(view.evaluation) or "", tone="warning")
with left:
    entity_type = threshold_controls.level_fields(view, setting)
    if setting == "threshold":
        threshold_curve.show_threshold(view, entity_type, target)
    else:
        threshold_curve.show_abstention(view, setting, target)

levers.show(view, 0.0 if certifying.is_out_of_reach(view) else target or levers.ACCEPTABLE_LEAKAGE)
widgets.show_chosen_pane("More", "curve", PANES, view)
