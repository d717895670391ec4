"""Clopper-Pearson intervals, and the Bayesian bootstrap with one worst-case document."""

import numpy as np
import pytest
from scipy.stats import binomtest
from support import named_run, record, scored, span

import evalcore
from evalcore.core import bounds
from evalcore.core.bounds import Tally, Units


def leakage(leaking, documents, **arguments):
    run = named_run([None] * leaking + [0.9] * (documents - leaking), **arguments)
    return run.evaluate().to_dict()["leakage"]


def test_the_worked_examples():
    seven = leakage(7, 120)
    assert seven["interval"] == pytest.approx([0.0238, 0.1165], abs=5e-5)
    assert seven["upper_bound"] == pytest.approx(0.1068, abs=5e-5)
    assert leakage(0, 20)["upper_bound"] == pytest.approx(0.139, abs=5e-4)
    headline = "7 of 120 documents leak (5.8%, 95% interval 2.4-11.6%)"
    assert repr(named_run([None] * 7 + [0.9] * 113)).splitlines()[0] == headline


@pytest.mark.parametrize(("leaking", "documents"), [(0, 1), (1, 1), (3, 9), (40, 40)])
def test_document_intervals_are_clopper_pearson(leaking, documents):
    exact = binomtest(leaking, documents).proportion_ci()
    assert leakage(leaking, documents)["interval"] == pytest.approx(list(exact))


def test_many_spans_in_few_documents_prove_little():
    names = [span(2 * n, 2 * n + 1) for n in range(200)]
    gold = [record(f"d{n}", names, "x " * 200) for n in range(5)]
    report = scored(gold, [record(g["document_id"], names) for g in gold]).evaluate().to_dict()
    for interval in (
        report["micro"]["chars"]["recall_interval"],
        report["micro"]["fully_masked"]["recall_interval"],
        report["per_type"]["NAME"]["span_recall_fully_masked_interval"],
    ):
        assert interval == pytest.approx([0.025 ** (1 / 5), 1])


def test_one_document_wholly_missed_is_one_miss_in_that_many_documents():
    names = [span(2 * n, 2 * n + 1) for n in range(10)]
    gold = [record(f"d{n}", names, "x " * 10) for n in range(160)]
    run = scored(gold, [record(f"d{n}", names * (n > 0)) for n in range(160)])
    (rule,) = evalcore.gate(run, min_recall=0.98).to_dict()["rules"]
    assert rule["bound"] == pytest.approx(
        binomtest(159, 160, alternative="greater").proportion_ci().low
    )
    assert rule["status"] == "insufficient"


@pytest.mark.parametrize("risk", [0.05, 0.05 / 20])
def test_the_bounds_are_quantiles_of_a_bayesian_bootstrap_with_one_worst_case(risk):
    random = np.random.default_rng(0)
    found, spans = clustered(random, 40)
    weights = random.exponential(size=(200_000, 41))
    worst_case = weights[:, 0] * (spans**2).sum() / spans.sum()
    above, below = weights[:, 1:] @ found, weights[:, 1:] @ spans + worst_case
    rates = Tally(Units(np.arange(40), risk), np.arange(40)).rate(found, spans)
    lower, upper = (
        np.quantile(above / below, risk),
        np.quantile((above + worst_case) / below, 1 - risk),
    )
    # Past what the draws resolve, the bounds may be wider, and never narrower.
    wider = 0.012 if risk == 0.05 else 0.07
    assert lower - wider <= rates.lower_bound[0] <= lower + 0.012
    assert upper - 0.012 <= rates.upper_bound[0] <= upper + wider


def test_rows_of_spans_give_the_bounds_of_their_documents_sums():
    found, spans = clustered(np.random.default_rng(0), 40)
    hits = np.concatenate([np.arange(n) < k for k, n in zip(found, spans, strict=True)])
    for units in (Units(np.arange(40)), Units(np.arange(40) // 3)):
        by_span = Tally(units, np.repeat(np.arange(40), spans)).rate(hits)
        assert np.allclose(by_span, Tally(units, np.arange(40)).rate(found, spans))


def clustered(random, documents):
    """Each document's found and total spans. One in five is bad, and recall is 0.86 in truth."""
    spans = random.integers(1, 30, documents)
    return random.binomial(spans, np.where(random.random(documents) < 0.2, 0.3, 1.0)), spans


def test_intervals_cover_the_truth_when_misses_cluster():
    random, tally = np.random.default_rng(0), Tally(Units(np.arange(150)), np.arange(150))
    rates = [tally.rate(*clustered(random, 150)) for _ in range(400)]
    assert 0.94 <= np.mean([rate.low[0] <= 0.86 <= rate.high[0] for rate in rates]) <= 0.99
    assert np.mean([rate.lower_bound[0] <= 0.86 for rate in rates]) >= 0.94


def test_resampling_buckets_agrees_with_resampling_documents():
    random, documents = np.random.default_rng(0), 4 * bounds.MOST_BUCKETS
    found, spans = clustered(random, documents)
    # Sorted, as real corpora often are: buckets of neighbours would be far too unlike.
    order = np.argsort(found / spans)
    found, spans = found[order], spans[order]
    draws = (random.integers(documents, size=documents) for _ in range(1000))
    low, high = np.quantile([found[d].sum() / spans[d].sum() for d in draws], [0.025, 0.975])
    rates = Tally(Units(np.arange(documents)), np.arange(documents)).rate(found, spans)
    assert [rates.low[0], rates.high[0]] == pytest.approx([low, high], abs=0.08 * (high - low))


def test_group_by_puts_the_bound_on_groups():
    def of_patient(number):
        return {"metadata": {"patient": f"p{number // 10}"}}

    grouped = leakage(12, 100, describe=of_patient, group_by="patient")
    assert (grouped["groups"]["leaking"], grouped["groups"]["groups"]) == (2, 10)
    assert grouped["groups"]["interval"] == pytest.approx(list(binomtest(2, 10).proportion_ci()))
    assert grouped["interval"][1] > 1.4 * binomtest(12, 100).proportion_ci().high


def test_a_document_without_the_field_is_its_own_group():
    def of_patient(number):
        return {"metadata": {"patient": "p"} if number < 4 else {}}

    assert leakage(0, 10, describe=of_patient, group_by="patient")["groups"]["groups"] == 7
