"""The serving contract and its certificate."""

import json

import pandas as pd
import pytest
from support import named_run, record, rows, scored, span

import evalcore
from evalcore import Contract, EvalcoreWarning, InputError
from evalcore.core.contract import Calibrator


@pytest.fixture(scope="module")
def run():
    return named_run([0.8] * 59, model_digest="one")


@pytest.fixture(scope="module")
def certified(run):
    return evalcore.tune(run, 0.05).contract


def load_edited(contract, folder, edit):
    stored = contract.to_dict()
    edit(stored)
    (path := folder / "edited.json").write_text(json.dumps(stored))
    return Contract.load(path)


def test_the_id_follows_the_content_alone():
    one = Contract(threshold=1, type_thresholds={"A": 0.1, "B": 0.2}, preserve=["X", "Y"])
    same = Contract(threshold=1.0, type_thresholds={"B": 0.2, "A": 0.1}, preserve=("Y", "X"))
    assert one.id == same.id != one.replace(accept=0.5).id


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": 0.81},
        {"type_thresholds": {"NAME": 0.9}},
        {"preserve": ["NAME"]},
        {"calibrator": Calibrator("platt")},
        {"label_map": {"NAME": None}},
    ],
)
def test_a_change_to_what_is_masked_voids_the_certificate(certified, change):
    assert certified.replace(accept=0.9).certificate
    assert certified.replace(**change).certificate is None


@pytest.mark.parametrize(
    "edit",
    [
        lambda stored: stored.update(threshold=0.99),
        lambda stored: stored.update(tuned_on=None),
        lambda stored: stored["tuned_on"].update(model_digest="two"),
        lambda stored: stored["certificate"].update(max_leakage=0.001),
        lambda stored: stored["certificate"].update(per_language=True),
    ],
)
def test_editing_the_file_voids_the_certificate(certified, edit, tmp_path):
    with pytest.warns(EvalcoreWarning, match="void"):
        assert load_edited(certified, tmp_path, edit).certificate is None


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"format_version": 4}, "format 4"),
        ({"treshold": 0.5}, "treshold"),
        ({"threshold": 1.5}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"threshold": 10**400}, "from 0 to 1"),
        ({"preserve": [1]}, "type names"),
        ({"calibrator": {"method": "isotonic", "knots": [[0, 1], [1, 0]]}}, "never decrease"),
        ({"calibrator": {"method": "platt", "slope": -1, "intercept": 0}}, "negative"),
        ({"calibrator": {"method": "platt", "slope": 10**400, "intercept": 0}}, "wrong shape"),
        ({"certificate": {"bound": 0}}, "wrong shape"),
    ],
)
def test_a_bad_file_is_refused(change, named, tmp_path):
    with pytest.raises(InputError, match=named):
        load_edited(Contract(), tmp_path, lambda stored: stored.update(change))


def test_a_saved_contract_is_never_overwritten(certified, tmp_path):
    path = certified.save(tmp_path / "contract.json")
    with pytest.raises(InputError, match="never overwritten"):
        Contract().save(path)
    assert Contract.load(path) == certified


@pytest.mark.parametrize(
    ("score", "digest", "warning"),
    [
        (0.9, "two", "another model"),
        (0.9, None, "model digest"),
        (0.1, "one", "Clearly more of these documents leak"),
    ],
)
def test_a_certificate_does_not_carry_over(certified, score, digest, warning):
    with pytest.warns(EvalcoreWarning, match=warning):
        evaluation = named_run([score] * 30, model_digest=digest).evaluate(certified)
    assert not evaluation.to_dict()["certified"]
    assert named_run([0.9] * 30, model_digest="one").evaluate(certified).to_dict()["certified"]


def test_leaks_outside_the_certificate_s_claim_do_not_contradict_it():
    def mixed(documents):
        scores = [0.9, None] * documents
        return named_run(scores, lambda n: {"language": "cy" if n % 2 else "en"}, model_digest="m")

    contract = evalcore.tune(mixed(60).evaluate(languages="en"), 0.05).contract
    report = mixed(70).evaluate(contract).to_dict()
    assert (report["certified"], report["warnings"]) == (False, [])


def test_a_new_level_replaces_the_old_in_any_letter_case():
    run = named_run([0.6], threshold={"NAME": 0.5}, accept={"NAME": 0.5})
    assert run.evaluate(threshold={"name": 0.9}).headline()["leakage"]["leakage_rate"] == 1
    assert run.evaluate(accept={"name": 0.9}).review()["review_spans"] == 1


def test_a_level_for_a_label_that_its_type_overrules_is_pointed_out():
    gold, predictions = [record("a", [span(0, 3)], "Ann")], [record("a", [span(0, 3, "PER", 0.6)])]
    run = scored(gold, predictions, label_map={"PER": "NAME"}, threshold={"NAME": 0.5})
    with pytest.warns(EvalcoreWarning, match="'PER' has no effect"):
        run.evaluate(threshold={"PER": 0.9})


def test_a_default_threshold_that_decides_nothing_is_pointed_out():
    with pytest.warns(EvalcoreWarning, match="default threshold has no effect"):
        named_run([0.6], threshold={"NAME": 0.5}).evaluate(threshold=0.9)


def test_a_type_s_curve_moves_every_prediction_that_its_threshold_does():
    predictions = [record("a", [span(0, 3, "name", 0.6), span(4, 7, "NAME", 0.9)])]
    run = scored([record("a", [span(0, 3)], "Ann sat")], predictions)
    assert run.evaluate(threshold={"NAME": 1}).headline()["leakage"]["leakage_rate"] == 1
    assert rows(run.evaluate().leakage_curve("NAME"))[-1] == (1, 1, 1)


def test_production_drops_what_restricting_to_gold_types_dropped():
    def restricted(label):
        predictions = [record("a", [span(0, 3), span(4, 7, label)])]
        gold = [record("a", [span(0, 3)], "Ann sat")]
        return scored(gold, predictions, restrict_to_gold_types=True).contract

    decided = restricted("URL").apply([span(0, 3), span(4, 7, "URL")])
    assert [s["decision"] for s in decided] == ["accepted", "dropped"]
    # A contract ignores case, so dropping "name" would unmask every NAME in production.
    with pytest.raises(InputError, match="letter case"):
        restricted("name")


def test_scoring_says_when_it_sets_a_contract_s_label_map_aside():
    gold = [record("a", [span(0, 3)], "Ann")]
    with pytest.warns(EvalcoreWarning, match="label map"):
        evalcore.score(gold, gold, contract=Contract(label_map={"NAME": None}))


def test_an_empty_cell_of_a_data_frame_is_no_score():
    spans = pd.DataFrame([span(0, 3), span(4, 7, score=0.1, masked=True)])
    assert [s["decision"] for s in Contract(threshold=0.5).apply(spans)] == ["accepted", "dropped"]
    with pytest.raises(InputError, match="from 0 to 1"):
        Contract().apply([span(0, 3, score=float("nan"))])
