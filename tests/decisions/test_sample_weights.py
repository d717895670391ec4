"""Gold that is not a simple random sample never passes."""

import pandas as pd
import pytest
from support import named_corpus, scored, write_inputs

import evalcore

LAYOUTS = {
    "top level": lambda name, value: {name: value},
    "metadata": lambda name, value: {"metadata": {name: value}},
}


def weighted(name, weights, layout="top level"):
    return named_corpus([0.9] * 100, lambda n: LAYOUTS[layout](name, weights[n % len(weights)]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("from_files", [True, False])
def test_unequal_sample_weights_block_a_pass(layout, from_files, tmp_path):
    inputs = weighted("sample_weight", [1, 4.5], layout)
    run = scored(*(write_inputs(tmp_path, *inputs) if from_files else inputs))
    assert evalcore.gate(run, max_leakage=0.3).verdict == "insufficient"
    assert evalcore.tune(run, 0.3).status == "insufficient"
    assert run.manifest["format_version"] == 3


def test_a_column_of_sample_weights_in_a_table_of_spans_blocks_a_pass():
    gold, predictions = weighted("sample_weight", [1, 4.5])
    table = pd.DataFrame([row | row.pop("entities")[0] for row in gold]).drop(
        columns="entities", errors="ignore"
    )
    assert evalcore.gate(scored(table, predictions), max_leakage=0.3).verdict == "insufficient"


def test_equal_sample_weights_change_nothing():
    run = scored(*weighted("sample_weight", [2, 2.0]))
    assert evalcore.gate(run, max_leakage=0.3)
    assert (run.manifest["format_version"], run.manifest["warnings"]) == (1, [])


def test_a_field_that_may_be_a_patients_weight_only_gets_a_warning():
    with pytest.warns(evalcore.EvalcoreWarning, match="If they are sampling weights"):
        run = evalcore.score(*weighted("weight", [61, 80]))
    assert evalcore.gate(run, max_leakage=0.3)


def test_a_weighted_sample_does_not_prove_a_certificate_again():
    unweighted = scored(*weighted("sample_weight", [1]), model_digest="v1")
    run = scored(*weighted("sample_weight", [1, 4.5]), model_digest="v1")
    status = run.evaluate(evalcore.tune(unweighted, 0.3).contract).to_dict()["certificate"]
    assert status["on_run"] == unweighted.id
