"""Runs and evaluations can be pickled and copied, without their caches or any text."""

import copy
import pickle

import pytest
from support import FIXTURES, named_run

import evalcore


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy])
@pytest.mark.parametrize("version", ["v2", "delivered"])
def test_a_copy_gives_the_same_figures(clone, version):
    run = evalcore.demo_run(version)
    evaluation = run.evaluate(threshold=0.5, languages=["de", "en"], gold_types="PERSON")
    expected = evaluation.to_dict()
    assert clone(evaluation).to_dict() == expected
    assert clone(run).manifest == run.manifest
    assert clone(run).evaluate().headline() == run.evaluate().headline()


def test_a_copy_of_a_stored_run_can_be_saved_again(tmp_path):
    run = evalcore.open_run(FIXTURES / "format-1" / "run")
    reopened = evalcore.open_run(pickled(run).save(tmp_path / "run"))
    assert reopened.evaluate().headline() == run.evaluate().headline()


def test_a_pickle_does_not_grow_with_the_results_that_were_computed():
    run = evalcore.demo_run()
    evaluation = run.evaluate()
    size = len(pickle.dumps(run))
    evaluation.to_dict()
    evaluation.threshold_curve()
    assert len(pickle.dumps(run)) == size
    assert len(pickle.dumps(evaluation)) < size + 2000


def test_a_pickle_holds_no_text():
    run = named_run([None, 0.9])
    assert b"Ann sat" not in pickle.dumps(run.evaluate())
