"""The certificate's promise, on a distribution whose true leakage is known."""

import runpy

import numpy as np
import pytest
from scipy.stats import binom
from support import ROOT

import evalcore
from evalcore.core.bounds import Tally, Units
from evalcore.decisions.thresholds import Target

simulation = runpy.run_path(str(ROOT / "scripts" / "simulate_certification.py"))
draw_scores, misses = simulation["draw_scores"], simulation["misses"]


def test_the_stated_truth_is_that_of_the_draws():
    scores = draw_scores(np.random.default_rng(1), 200_000)
    truth = simulation["true_leakage"]({"NAME": 0.7, "ID": 0.2})
    assert (scores < [0.7, 0.2]).any(axis=1).mean() == pytest.approx(truth, abs=0.003)


def test_a_certified_threshold_rarely_misses_and_a_naive_one_often_does():
    random, target = np.random.default_rng(2), Target(0.05, 0.95, False)
    samples = [draw_scores(random, 300) for _ in range(2000)]
    certified = [target.highest_threshold(scores.min(axis=1)) for scores in samples]
    for scores, threshold in zip(samples[:5], certified, strict=False):
        assert evalcore.tune(simulation["run_of"](scores, random), 0.05).threshold == threshold
    missed = sum(misses(threshold) for threshold in certified if threshold >= 0)
    # In theory it misses in 3.4% of samples, so a needlessly timid rule fails here too.
    assert 0.02 < missed / 2000 <= 0.05
    assert 0.43 < np.mean([misses(simulation["naive_threshold"](s)) for s in samples]) < 0.62


def test_per_type_thresholds_keep_the_promise_and_mask_less():
    result = simulation["simulate"](30, 600, per_type=True)
    assert result.certified >= 28
    assert result.certified_misses <= binom.ppf(0.99, 30, 0.05)
    assert result.over_redaction < 0.9 * result.over_redaction_with_one_threshold


coverage = runpy.run_path(str(ROOT / "scripts" / "simulate_coverage.py"))


@pytest.mark.parametrize("pattern", coverage["PATTERNS"].values(), ids=coverage["PATTERNS"])
def test_a_bound_on_spans_is_wrong_in_at_most_one_sample_of_twenty(pattern):
    random = np.random.default_rng(3)
    targets = coverage["targets"](*coverage["draw"](pattern, random, 2_000_000))
    truth = targets["min_recall"]
    tally = Tally(Units(np.arange(160)), np.arange(160))
    samples = [coverage["draw"](pattern, random, 160) for _ in range(600)]
    bounds = [tally.rate(names - wrong, names).lower_bound[0] for names, wrong in samples]
    assert sum(bound >= truth for bound in bounds) <= binom.ppf(0.99, 600, 0.05)

    # The gate gives that very bound, to every rule on spans.
    with pytest.warns(evalcore.EvalcoreWarning, match="repeat"):
        run = evalcore.score(*coverage["corpus_of"](*samples[0]))
    rules = evalcore.gate(run, targets).rules().set_index("rule")["bound"]
    assert rules[["min_recall", "min_precision", "min_f1"]].tolist() == pytest.approx(
        [bounds[0]] * 3
    )
    assert rules["max_over_redaction"] == pytest.approx(1 - bounds[0])
