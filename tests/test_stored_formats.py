"""Runs and contracts as each format stored them. Every later release must read them like this.

The documents are synthetic. Never regenerate them: add a folder for a new format.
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


# In format 2, each of 120 documents reads "Mr Quill saw 481 on ward N." The detectors miss "Mr",
# miss 481 in two documents, and mask "ward" in every other one.
SECOND = FIXTURES / "format-2"


def opened(name):
    run = evalcore.open_run(SECOND / name)
    assert run.manifest["format_version"] == 2
    return run


def leaks(report):
    return report["leakage"]["documents_with_leaked_chars"], report["leakage"]["total_leaked_chars"]


def test_a_corrected_run_keeps_its_words_its_past_and_its_doubts():
    run = opened("corrected")
    report = run.evaluate().to_dict()
    assert (leaks(report), report["over_redaction"]["chars"]) == ((1, 3), 240)
    assert report["ignored_words"]["spans_cleared"] == 120
    assert report["corrections"] == {"added": 0, "removed": 1, "changed": 0}
    assert report["before_corrections"]["documents_with_leaked_chars"] == 2
    # 1 of 121 is bounded by 3.86%, 1 of 120 by 3.89%, and 2 of 121 by 5.1%.
    for target, doubt in ((0.0388, "no list of spans"), (0.045, "unreadable")):
        assert doubt in evalcore.gate(run, max_leakage=target).to_dict()["rules"][0]["doubt"]


def test_a_combination_keeps_its_members_and_the_confidence_that_it_spent():
    run = opened("combination")
    assert leaks(run.evaluate().to_dict()) == (2, 6)
    assert [member["name"] for member in run.manifest["members"]] == ["names", "ids"]
    assert evalcore.gate(run, max_leakage=0.1).to_dict()["confidence"] == pytest.approx(0.9875)


def test_delivered_text_keeps_its_moved_leak_and_its_refusal():
    run = opened("delivered")
    report = run.evaluate().to_dict()
    assert (leaks(report), report["causes"]["moved"]) == ((1, 7), 1)
    assert report["micro"]["spans_typed"]["f1"] is None
    # The upper bound is 3.9% with the one known leak, and 5.2% if the refusal leaks too.
    assert "refused" in evalcore.gate(run, max_leakage=0.045).to_dict()["rules"][0]["doubt"]


def test_a_contract_of_format_2_keeps_its_id_and_its_claims():
    contract = evalcore.Contract.load(SECOND / "contract.json")
    assert contract.to_json() == (SECOND / "contract.json").read_text()
    assert (contract.certificate.among, contract.certificate.min_recall) == (
        "identifiers",
        {"NAME": 0.8},
    )
    assert contract.fitted_on[0].correct == "overlap"
    assert opened("tuned").evaluate(contract).to_dict()["certified"]


# In format 3, each of 120 documents reads "Quill met Lee and Quill on ward N." The tagger finds
# only the first Quill. It gives Lee 0.3, but 0.05 in twelve documents and 0 in one. It gives "ward"
# 0.2 in every other document.
THIRD = FIXTURES / "format-3"


def test_a_run_keeps_its_near_misses_its_repeats_and_its_held_documents():
    run = evalcore.open_run(THIRD / "levers")
    evaluation = run.evaluate(identifier="direct")
    report = evaluation.to_dict()
    assert (run.manifest["format_version"], leaks(report)) == (3, (13, 39))
    assert report["over_redaction"]["chars"] == 240
    assert (report["hold"]["held_documents"], report["hold"]["released_leaking"]) == (12, 1)
    origins = evaluation.spans()["origin"].value_counts().to_dict()
    assert origins == {"model": 120, "near miss": 119 + 60, "repeat": 120}


def test_a_contract_of_format_3_keeps_its_id_its_certificate_and_its_reading_options():
    contract = evalcore.Contract.load(THIRD / "contract.json")
    assert contract.to_json() == (THIRD / "contract.json").read_text()
    assert evalcore.open_run(THIRD / "levers").evaluate(contract).to_dict()["certified"]
    # The minimum of the name's scores reaches the threshold of 0.1, and their product would not.
    tags = [(0, 3, "B-NAME", 0.3), (4, 9, "I-NAME", 0.3), (10, 13, "O", 0.95)]
    tokens = [dict(zip(("start", "end", "label", "score"), tag, strict=True)) for tag in tags]
    result = contract.redact({"text": "Ida Quill Lee", "tokens": tokens})
    assert (result.text, result.held) == ("[NAME] Lee", True)


def test_an_extraction_run_keeps_its_task():
    figures = evalcore.open_run(THIRD / "extraction").evaluate().to_dict()["extraction"]
    assert (figures["wrong_documents"], figures["automatic_documents"]) == (120, 0)
