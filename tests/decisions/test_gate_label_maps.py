"""The gate judges the label map that production would apply."""

import pytest
from support import (
    named_corpus,
    record,
    scored,
    span,
)
from verdicts import doubt

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def labelled_per(documents=60):
    gold, _ = named_corpus([1] * documents)
    return gold, [record(g["document_id"], [span(0, 3, "PER", 0.9)]) for g in gold]


def test_tuning_again_on_another_run_takes_that_runs_map():
    first = evalcore.tune(
        scored(*labelled_per(), label_map={"PER": "NAME", "X": None}), 0.05
    ).contract
    second = scored(*labelled_per(61))
    contract = evalcore.tune(second.evaluate(first), 0.05).contract
    assert (contract.label_map, contract.tuned_on.run) == ({}, second.id)
    assert second.evaluate(contract).to_dict()["certified"]


def test_the_gate_judges_the_map_that_production_applies():
    dropping = evalcore.Contract(label_map={"PER": None})
    assert not dropping.apply([span(0, 3, "PER")])[0]["masked"]
    assert (
        evalcore.gate(scored(*labelled_per(), contract=dropping), max_leakage=0.05).verdict
        == "fail"
    )
    with pytest.raises(evalcore.InputError, match="label map differs"):
        evalcore.gate(scored(*labelled_per()).evaluate(dropping), max_leakage=0.05)
    other = scored(*labelled_per(), contract=dropping, label_map={"PER": "NAME"})
    assert "different label map" in doubt(evalcore.gate(other, max_leakage=0.05))

    # Without the map, production would drop at the default threshold what NAME's level keeps.
    mapless = evalcore.Contract(threshold=0.95, type_thresholds={"NAME": 0.5})
    with pytest.raises(evalcore.InputError, match="label map differs"):
        evalcore.gate(
            scored(*labelled_per(), label_map={"PER": "NAME"}).evaluate(mapless), max_leakage=0.05
        )


@pytest.mark.parametrize(
    "given",
    [
        {"entity_type": "O"},
        {"masked": "false"},
        {"masked": "No"},
        {"masked": 0},
        {"masked": "true"},
    ],
)
def test_apply_masks_what_scoring_masks(given):
    predicted = span(0, 3) | given
    run = scored([record("a", [span(0, 3)], "Ann")], [record("a", [predicted])])
    assert run.contract.apply([predicted])[0]["masked"] == run.evaluate().failures().empty


def test_a_contracts_map_cannot_drop_gold_unasked():
    gold, predictions = labelled_per()
    options = {"contract": evalcore.Contract(label_map={"ID": None, "PER": "NAME"})}
    for document in gold:
        document["entities"] = [span(0, 3), span(4, 7, "ID")]
    assert "drops 60 gold spans" in doubt(
        evalcore.gate(scored(gold, predictions, **options), max_leakage=0.05)
    )
    asked = scored(gold, predictions, label_map={"ID": None, "PER": "NAME"}, **options)
    assert evalcore.gate(asked, max_leakage=0.05)


def test_a_contract_that_needs_the_map_and_lacks_it_is_doubted_when_scored_with():
    levels, label_map = {None: 0.95, "NAME": 0.5}, {"PER": "NAME"}
    mapless = evalcore.Contract(threshold=0.95, type_thresholds={"NAME": 0.5})
    run = scored(*labelled_per(), contract=mapless, label_map=label_map)
    assert "different label map" in doubt(evalcore.gate(run, max_leakage=0.05))
    assert evalcore.gate(
        scored(*labelled_per(), threshold=levels, label_map=label_map), max_leakage=0.05
    )
