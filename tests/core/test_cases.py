"""Small inputs with known answers, through the command line."""

import json
from functools import reduce

import pytest
from support import FIXTURES, assert_holds, cli, read_json, write_inputs

import evalcore

CASES = [c for name in ("scoring", "decoding") for c in read_json(FIXTURES / f"cases/{name}.json")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    inputs = write_inputs(tmp_path, case["gold"], case["predictions"])
    result = cli("score", *inputs, "--json", *case.get("args", []))
    if "refused_naming" in case:
        assert (result.exit_code, result.stdout) == (2, "")
        message = result.stderr.replace(str(tmp_path), "")
        assert [w for w in case["refused_naming"] if w.lower() not in message.lower()] == []
        assert not any(g["text"] in message for g in case["gold"] if len(g.get("text", "")) > 3)
        return
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    for path, value in case["expect"].items():
        assert_holds(reduce(dict.__getitem__, path.split("."), report), value, path, 1e-6)


def test_exact_span_counts_pools_over_the_union_of_ids():
    gold = {"a": {("ORDER", 14, 19), ("POSTCODE", 30, 36)}}
    predicted = {"a": {("ORDER", 14, 19), ("POSTCODE", 30, 35)}}
    assert evalcore.exact_span_counts(gold, predicted)["f1"] == 0.5
    elsewhere = predicted | {"b": {("POSTCODE", 30, 36), ("ORDER", 0, 1)}}
    assert_holds(evalcore.exact_span_counts(gold, elsewhere), {"precision": 0.25, "recall": 0.5})
    assert evalcore.exact_span_counts({}, {}) == {"precision": 0.0, "recall": 0.0, "f1": 0.0}
