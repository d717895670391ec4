"""A calibrator's raw scores, and the model that it belongs to."""

import numpy as np
import pytest

import evalcore
from evalcore.analysis.contracts import describe_raw_threshold
from evalcore.core.contract import Calibrator


def test_the_raw_score_of_a_calibrated_threshold_is_never_rounded_up():
    steep = Calibrator("isotonic", ((0.99941, 0.0), (0.99943, 0.8), (1.0, 1.0)))
    shown = float(describe_raw_threshold(steep, 0.8).split()[-1])
    assert steep(np.array([0.99944])) > 0.8
    assert 0.99942 < shown <= 0.99943


@pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")
@pytest.mark.parametrize("per_type", [False, True])
@pytest.mark.parametrize(("fitted_on", "warns"), [("v1", True), ("v2", False)])
def test_certifying_keeps_the_warning_about_another_models_calibrator(fitted_on, warns, per_type):
    contract = evalcore.calibrate(evalcore.demo_run(fitted_on), "platt").contract
    tuning = evalcore.tune(evalcore.demo_run().evaluate(contract), 0.2, per_type=per_type)
    assert tuning.status == "certified"
    assert ("calibrator was fitted on another run" in str(tuning.to_dict()["warnings"])) == warns
