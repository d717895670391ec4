"""Two runs, paired document by document."""

import re

import numpy as np
import pytest
from scipy.stats import binomtest
from support import cli, named_corpus, named_run, record, scored, span

import evalcore
from evalcore.core.bounds import exact_difference


@pytest.mark.parametrize(("new", "fixed"), [(0, 0), (1, 0), (3, 3), (9, 2), (1, 12)])
def test_mcnemar_equals_scipy_in_any_order_of_documents(new, fixed):
    before = named_run([0.9] * new + [None] * fixed + [None, 0.9, 0.9])
    gold, predictions = named_corpus([None] * new + [0.9] * fixed + [None, 0.9, 0.9])
    comparison = evalcore.compare(before, scored(gold[::-1], predictions))
    assert set(comparison.newly_leaking) == {f"d{n}" for n in range(new)}
    assert set(comparison.fixed) == {f"d{n}" for n in range(new, new + fixed)}
    expected = binomtest(new, new + fixed).pvalue if new + fixed else 1
    assert comparison.p_value == pytest.approx(expected)
    leaked, leaks = comparison.span_leaks
    assert ((leaks & ~leaked).sum(), (leaked & ~leaks).sum()) == (new, fixed)


def test_no_change_is_paired_and_still_uncertain():
    gold, predictions = named_corpus([None] * 20 + [0.9] * 30)
    same = evalcore.compare(scored(gold, predictions), scored(gold[::-1], predictions))
    table = same.differences().set_index(["by", "metric"])
    assert set(table["difference"]) == {0}
    # Only the unseen document moves it: by what no change in 50 documents leaves possible.
    unseen = 1 - 0.025 ** (1 / 50)
    for metric, tolerance in (("leakage_rate", 1e-9), ("fully_masked_recall", 0.006)):
        ends = table.loc["overall", metric][["low", "high"]].tolist()
        assert ends == pytest.approx([-unseen, unseen], abs=tolerance)


def test_the_interval_on_leakage_excludes_0_exactly_when_the_test_rejects():
    new, fixed = np.array([(a, b) for a in range(16) for b in range(16)], dtype=float).T
    low, high = exact_difference(new, fixed, np.full(len(new), 30.0), 0.05)
    tests = [
        binomtest(int(a), int(a + b)).pvalue if a + b else 1
        for a, b in zip(new, fixed, strict=True)
    ]
    assert ((low > 0) | (high < 0)).tolist() == [p < 0.05 for p in tests]

    comparison = evalcore.compare(named_run([None] * 4 + [0.9] * 26), named_run([0.9] * 30))
    leakage = comparison.to_dict()["differences"][0]
    assert comparison.p_value == pytest.approx(0.125)
    assert leakage["low"] < leakage["difference"] < 0 < leakage["high"]


@pytest.mark.parametrize(
    ("new", "fixed", "same"), [(1, 0, 29), (9, 2, 19), (12, 18, 0), (40, 0, 900)]
)
def test_that_interval_is_the_quantile_of_the_weights(new, fixed, same):
    random = np.random.default_rng(0)
    rose, fell, rest = (random.gamma(n, size=200_000) for n in (new, fixed + 1, same))
    low, _ = exact_difference(*np.array([[new], [fixed], [new + fixed + same]], float), 0.05)
    assert low[0] == pytest.approx(
        np.quantile((rose - fell) / (rose + fell + rest), 0.025), abs=0.003
    )


def test_one_run_under_two_contracts():
    run = named_run([0.4] * 20 + [0.9] * 80)
    result = evalcore.compare(run, run.evaluate(threshold=0.5)).to_dict()
    leakage = result["differences"][0]
    assert (leakage["metric"], leakage["difference"]) == ("leakage_rate", 0.2)
    assert (leakage["low"], leakage["high"]) == pytest.approx((0.115, 0.292), abs=0.005)
    assert {"setting": "contract.threshold", "baseline": 0, "candidate": 0.5} in result["changes"]


def test_groups_are_the_unit_of_the_test():
    run = named_run([0.4] * 12, lambda n: {"metadata": {"patient": n // 4}}, group_by="patient")
    assert evalcore.compare(run, run.evaluate(threshold=0.5)).p_value == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("change", "arguments", "named"),
    [
        ({"text": "Amy sat"}, {}, "other ids or texts"),
        ({"entities": [span(0, 2)]}, {}, "other annotations"),
        ({"language": "cy"}, {}, "languages"),
        ({}, {"label_map": {"NAME": "PERSON"}}, "label maps differ"),
        ({}, {"unscored": "unicode"}, "unscored="),
        ({}, {"mode": "detection"}, "mode="),
        ({}, {"hash_ids": True}, "hash_ids="),
    ],
)
def test_unlike_runs_are_refused_with_what_differs(change, arguments, named):
    gold, predictions = named_corpus([0.9, 0.9])
    other = scored([gold[0] | change, gold[1]], predictions, **arguments)
    with pytest.raises(evalcore.InputError, match=named):
        evalcore.compare(scored(gold, predictions), other)


def test_gold_that_marks_other_spans_as_direct_is_other_gold():
    def direct_only(*kinds):
        spans = [span(4 * n, 4 * n + 3, identifier_type=kind) for n, kind in enumerate(kinds)]
        run = scored([record("a", spans, "Ann Bob")], [record("a", [span(0, 3)])])
        return run.evaluate(identifier="direct")

    with pytest.raises(evalcore.InputError, match="cannot be compared"):
        evalcore.compare(direct_only("direct", "quasi"), direct_only("quasi", "direct"))


def test_gold_with_other_groups_is_other_gold():
    def grouped(size):
        return named_run([0.9] * 6, lambda n: {"metadata": {"case": n // size}}, group_by="case")

    with pytest.raises(evalcore.InputError, match="metadata"):
        evalcore.compare(grouped(2), grouped(3))


def test_the_stray_i_rule_must_agree_only_where_both_runs_have_stray_tags():
    gold = [{"document_id": "a", "text": "Zorb", "entities": [span(0, 4)]}]
    stray = [{"document_id": "a", "tokens": [{"start": 0, "end": 4, "label": "I-NAME"}]}]
    opened = scored(gold, stray, scheme="bio", stray_i="begin")
    assert evalcore.compare(scored(gold, [record("a", [])]), opened).fixed == ["a"]
    with pytest.raises(evalcore.InputError, match="stray_i="):
        evalcore.compare(scored(gold, stray, scheme="bio"), opened)


def test_where_documents_saturate_spans_and_characters_lead():
    gold = [
        record(f"d{n}", [span(0, 5), span(6, 9, "ORG"), span(10, 12, "ID")], "Annie ACM 42")
        for n in range(30)
    ]
    old, new = (
        scored(gold, [record(f"d{n}", spans if n else first) for n in range(30)])
        for first, spans in (([span(0, 9)], [span(6, 9)]), ([], [span(0, 5)]))
    )
    comparison = evalcore.compare(old, new)
    assert comparison.summary().headline == (
        "Leaked spans rise from 59 to 61, and leaked characters fall from 205 to 155."
    )
    assert comparison.to_dict()["worse"] == ["d0"]
    assert comparison.documents().empty
    assert (
        list(comparison.documents(every_change=True)["change"])
        == ["leaks more"] + ["leaks less"] * 29
    )
    text = " ".join(repr(comparison).split())
    assert "fell for ORG from 100.0% to 0.0%." in text
    assert "Leaking more: d0." in text
    assert re.search(r"Fully masked recall, ORG [^✓✗]* ✗ worse", text)
    assert re.search(r"Fully masked recall, NAME [^✓✗]* ✓ better", text)


def test_the_answer_names_both_runs_and_less_leakage_is_better(tmp_path):
    named_run([None] * 8 + [0.9] * 12, out=tmp_path / "old")
    named_run([0.9] * 20, out=tmp_path / "new")
    printed = cli("compare", tmp_path / "old", tmp_path / "new").stdout
    assert "new leaks less than old." in printed
    assert re.search("Leakage rate .* ✓ better", printed)
    assert "old leaks more than new." in repr(evalcore.compare(tmp_path / "new", tmp_path / "old"))
