"""The size of a test set, against published values and a search over every size."""

import numpy as np
import pytest
from scipy.stats import binom
from support import cli, cli_json, named_run, record, scored, span

import evalcore


@pytest.mark.parametrize(
    ("target", "expected", "documents"), [(0.05, 0, 59), (0.05, 0.025, 434), (0.01, 0.005, 2185)]
)
def test_the_reference_sizes(target, expected, documents):
    assert (
        cli_json("plan", "--max-leakage", target, "--expected", expected)["documents"] == documents
    )


@pytest.mark.parametrize("power", [0.5, 0.8, 0.99])
@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(("target", "expected"), [(0.02, 0.003), (0.3, 0.26), (0.9, 0.5)])
def test_the_size_is_the_one_after_the_last_dip_in_power(target, expected, power, confidence):
    planned = evalcore.plan(target, expected, power=power, confidence=confidence)
    sizes = np.arange(1, 2 * planned.documents + 200)
    allowed = binom.ppf(1 - confidence, sizes, target)
    allowed -= binom.cdf(allowed, sizes, target) > 1 - confidence + 1e-12
    too_weak = sizes[binom.cdf(allowed, sizes, expected) < power - 1e-12]
    assert planned.documents == too_weak.max(initial=0) + 1
    assert planned.allowed_leaks == allowed[planned.documents - 1]


def test_the_gate_passes_with_the_allowed_leaks_and_not_with_one_more():
    planned = evalcore.plan(0.05, 0.025)
    for leaks, passes in ((planned.allowed_leaks, True), (planned.allowed_leaks + 1, False)):
        run = named_run([None] * leaks + [0.9] * (planned.documents - leaks))
        assert bool(evalcore.gate(run, max_leakage=0.05)) == passes


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("5 --expected 0.01", "--max-leakage must be a share"),
        ("0.05 --expected 0.05", "--expected must be below --max-leakage"),
        ("0.05 --expected nan", "--expected must be a share"),
        ("0.05 --expected 0.0499999", "more than 100,000,000 documents"),
        ("0.05 --expected 0 --power 80", "--power must be a share"),
    ],
)
def test_an_impossible_request_names_its_cause(arguments, named):
    result = cli("plan", "--max-leakage", *arguments.split())
    assert (result.exit_code, named in result.stderr) == (2, True)


def test_the_gate_and_tune_give_the_planned_size_when_evidence_is_insufficient():
    run, planned = named_run([None] * 2 + [0.9] * 248), evalcore.plan(0.01, 2 / 250).documents
    verdict, tuning = evalcore.gate(run, max_leakage=0.01), evalcore.tune(run, 0.01)
    (rule,) = verdict.to_dict()["rules"]
    assert rule["planned_documents"] == tuning.to_dict()["planned_documents"] == planned
    assert f"{planned:,}" in repr(verdict)
    assert f"{planned:,}" in repr(tuning)
    # The released keys keep their meaning.
    assert (rule["more_documents"], tuning.to_dict()["documents_needed"]) == (378, 6903)


def test_a_ratio_rule_says_how_many_documents_it_takes_even_with_no_error():
    def perfect(documents):
        """Every fourth document is ten times as long, so it weighs more in the ratio."""
        texts = ("Ann " + "x" * (10 if n % 4 else 100) for n in range(documents))
        gold = [record(n, [span(0, 3)], text) for n, text in enumerate(texts)]
        return evalcore.gate(scored(gold, gold), max_over_redaction=0.01)

    minimum = perfect(320).to_dict()["rules"][0]["minimum_documents"]
    assert f"even with no error, it takes about {minimum:,} documents" in repr(perfect(320))
    assert not perfect(int(0.85 * minimum))
    assert perfect(int(1.15 * minimum))
