"""A filter value selects the documents whose metadata held that value, whatever its type."""

import datetime

import numpy as np
import pandas as pd
import pytest
from support import named_run

from evalcore import InputError

DAY = datetime.date(2024, 5, 1)


@pytest.fixture(scope="module")
def run():
    def describe(number):
        ward = [1, 1, 1, 2, 2, 2.5, None][number]
        return {"metadata": {"ward": ward, "urgent": number < 2, "day": DAY.isoformat()}}

    return named_run([0.9] * 7, describe, slices=["ward", "urgent", "day"])


@pytest.mark.parametrize(
    ("where", "documents"),
    [
        ({"ward": 1}, 3),
        ({"ward": 1.0}, 3),
        ({"ward": "1"}, 3),
        ({"ward": np.int64(2)}, 2),
        ({"ward": 2.5}, 1),
        ({"ward": [1, "2"]}, 5),
        ({"ward": np.array([1.0, 2.0])}, 5),
        ({"ward": pd.Series([2, None])}, 3),
        ({"ward": None}, 1),
        ({"urgent": True}, 2),
        ({"urgent": np.False_, "ward": 1}, 1),
        ({"day": DAY}, 7),
    ],
)
def test_a_value_of_any_scalar_type_selects_its_documents(run, where, documents):
    assert run.evaluate(where=where).headline()["documents"] == documents


def test_none_is_no_filter(run):
    assert run.evaluate(languages=None, gold_types=None).headline()["documents"] == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"ward": 9}}, "no 'ward' value '9'"),
        ({"where": {1: 1, "ward": 1}}, "field '1'"),
        ({"where": {"ward": {"min": 1}}}, "dict cannot be used"),
        ({"where": {"ward": [[1]]}}, "list cannot be used"),
        ({"where": "ward=1"}, "must map each field"),
        ({"languages": 1}, "no language '1'"),
        ({"gold_types": 1}, "no gold type '1'"),
        ({"identifier": ["direct"]}, "direct"),
        ({"group_by": 1}, "field '1'"),
        ({"preserve": True}, "list of type names"),
        ({"threshold": {1: 0.5}}, "keyed by a string"),
        ({"contract": 0.5}, "threshold=0.5"),
    ],
)
def test_a_value_that_cannot_be_used_is_explained(run, arguments, message):
    with pytest.raises(InputError, match=message):
        run.evaluate(**arguments)
