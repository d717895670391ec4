"""A run and a contract as format 1 stored them. Every later release must read them like this.

They hold 241 synthetic documents. Never regenerate them: add a folder for a new format.
"""

import pytest
from support import FIXTURES, cli

import evalcore

pytestmark = pytest.mark.filterwarnings("error::evalcore.EvalcoreWarning")

STORED = FIXTURES / "format-1"


@pytest.fixture(scope="module")
def run():
    return evalcore.open_run(STORED / "run")


def figures(evaluation):
    report = evaluation.to_dict()
    leakage, typed = report["leakage"], report["micro"]["spans_typed"]
    leaks = (leakage["documents_with_leaked_chars"], leakage["total_leaked_chars"])
    return (*leaks, typed["tp"], typed["fp"], typed["fn"])


def test_the_run_opens_whole(run):
    assert cli("verify", STORED / "run").exit_code == 0
    assert (run.id, run.manifest["annotation_version"]) == ("6e3b5d0db16a", "synthetic-1")
    assert run.contract.label_map == {"per": "PERSON"}
    assert figures(run.evaluate()) == (5, 59, 867, 145, 16)


def test_its_optional_columns_still_work(run):
    evaluation = run.evaluate()
    assert evaluation.to_dict()["all_mentions"]["protected"] == 774
    assert evaluation.to_dict()["causes"]["past the model's window"] == 1
    assert len(evaluation.slices("source")) == 7
    assert len(evaluation.calibration_error("span_score")) == 4
    groups = run.evaluate(identifier="quasi", group_by="patient").headline()["leakage"]["groups"]
    assert (groups["leaking"], groups["groups"]) == (1, 183)


def test_the_contract_keeps_its_id_its_certificate_and_its_held_out_half(run):
    contract = evalcore.Contract.load(STORED / "contract.json")
    evaluation = run.evaluate(contract)
    assert contract.id == "4b151398ba86"
    assert figures(evaluation) == (12, 178, 861, 5, 22)
    assert evaluation.to_dict()["certified"]
    (rule,) = evalcore.gate(evaluation, max_leakage=0.15).to_dict()["rules"]
    assert (rule["support"], rule["bound"]) == (108, pytest.approx(contract.certificate.bound))
