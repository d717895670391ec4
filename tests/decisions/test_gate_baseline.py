"""New leaks are counted against a baseline, even one that leaks everywhere."""

import pytest
from support import (
    record,
    scored,
    span,
)
from verdicts import statuses

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def two_names(*found):
    gold = [
        record(f"d{n}", [span(0, 3), span(4, 7), span(8, 11)], f"Ann Bob Cid {n}")
        for n in range(60)
    ]
    return scored(gold, [record(g["document_id"], list(found)) for g in gold])


def test_a_baseline_in_which_every_document_leaks_still_guards_the_spans():
    baseline = two_names(span(0, 3))
    assert evalcore.gate(two_names(), baseline=baseline).verdict == "fail"
    swapped = two_names(span(4, 7), span(8, 11))
    assert evalcore.gate(swapped, baseline=baseline)
    assert evalcore.gate(swapped, baseline=baseline, max_new_leaks=60)
    assert statuses(swapped, baseline=baseline, max_new_leaks=59)["max_new_leaks", None] == "fail"
    with pytest.raises(evalcore.InputError, match="baseline="):
        evalcore.gate(swapped, max_new_leaks=0)


def test_a_baseline_in_which_every_span_leaks_still_guards_the_characters():
    verdict = evalcore.gate(two_names(), baseline=two_names(span(0, 2)))
    assert verdict.verdict == "fail"
    assert "More characters leak than in the baseline: 540 against 420." in repr(verdict)
