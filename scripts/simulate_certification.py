"""Measure how often a certified threshold, and a naive one, truly misses its target.

Corpora are drawn from a distribution whose leakage at any threshold is known exactly, then
scored and tuned by evalcore. Run: python scripts/simulate_certification.py
"""

import argparse
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import evalcore
from evalcore.arrays import Floats

TARGET, CONFIDENCE, SEED = 0.05, 0.95, 0
NEVER_DETECTED = 0.002
# A detected identifier scores below t with probability t ** power.
POWERS = {"NAME": 8, "ID": 2}
_TEXT = "Ann 481 was seen"
_PLACES = {"NAME": (0, 3), "ID": (4, 7)}
_FALSE_ALARMS = {"NAME": (8, 11), "ID": (12, 16)}


@dataclass
class Result:
    """The totals over all simulated corpora."""

    samples: int
    certified: int = 0
    certified_misses: int = 0
    naive_misses: int = 0
    over_redaction: float = 0.0
    over_redaction_with_one_threshold: float = 0.0


def true_leakage(thresholds: Mapping[str, float]) -> float:
    """Return the true leakage when each document has one independent identifier of each type."""
    return 1 - math.prod((1 - NEVER_DETECTED) * (1 - thresholds[t] ** p) for t, p in POWERS.items())


def true_over_redaction(thresholds: Mapping[str, float]) -> float:
    """Return the expected over-redacted characters per document.

    Each type has one false alarm in each document, with a uniformly distributed score.
    """
    return sum((end - start) * (1 - thresholds[t]) for t, (start, end) in _FALSE_ALARMS.items())


def misses(threshold: float) -> bool:
    """Return whether this threshold, used for every type, truly misses the target."""
    return true_leakage(dict.fromkeys(POWERS, threshold)) > TARGET


def draw_scores(random: np.random.Generator, documents: int) -> Floats:
    """Draw a score for each document and type, with minus infinity for an undetected one."""
    scores = random.power(list(POWERS.values()), (documents, len(POWERS)))
    return np.where(random.random(scores.shape) < NEVER_DETECTED, -np.inf, scores)


def naive_threshold(scores: Floats) -> float:
    """Return the highest threshold that just meets the target on the sample."""
    return max(0.0, float(np.sort(scores.min(axis=1))[int(TARGET * len(scores))]))


def run_of(scores: Floats, random: np.random.Generator) -> evalcore.Run:
    """Build and score a corpus whose identifiers are detected with these scores."""

    def span(name: str, place: tuple[int, int], **more: float) -> dict[str, object]:
        return {"entity_type": name, "start": place[0], "end": place[1], **more}

    identifiers = [span(name, place) for name, place in _PLACES.items()]
    gold, predictions = [], []
    for number, row in enumerate(scores.tolist()):
        found = [span(t, _PLACES[t], score=s) for t, s in zip(POWERS, row, strict=True) if s >= 0]
        found += [span(t, place, score=random.random()) for t, place in _FALSE_ALARMS.items()]
        gold.append(
            {"document_id": f"d{number}", "text": f"{_TEXT} {number}", "entities": identifiers}
        )
        predictions.append({"document_id": f"d{number}", "entities": found})
    return evalcore.score(gold, predictions, progress=False)


def simulate(samples: int, documents: int, *, per_type: bool) -> Result:
    """Tune a threshold on each of many random corpora, and compare it with the truth."""
    random, result = np.random.default_rng(SEED), Result(samples)
    for _ in range(samples):
        scores = draw_scores(random, documents)
        run = run_of(scores, random)
        result.naive_misses += misses(naive_threshold(scores))
        contract = evalcore.tune(run, TARGET, confidence=CONFIDENCE, per_type=per_type).contract
        if contract is None:
            continue
        thresholds = {t: contract.type_thresholds.get(t, contract.threshold) for t in POWERS}
        result.certified += 1
        result.certified_misses += true_leakage(thresholds) > TARGET
        if per_type:
            single = evalcore.tune(run, TARGET, confidence=CONFIDENCE).threshold or 0.0
            result.over_redaction += true_over_redaction(thresholds)
            result.over_redaction_with_one_threshold += true_over_redaction(
                dict.fromkeys(POWERS, single)
            )
    return result


def _share(count: int, samples: int) -> str:
    error = math.sqrt(count * (samples - count) / samples**3)
    return f"{count:,} ({count / samples:.1%}, standard error {error:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--per-type-samples", type=int, default=400)
    arguments = parser.parse_args()
    print(f"Target: at most {TARGET:.0%} of documents leak, with {CONFIDENCE:.0%} confidence.")

    one = simulate(arguments.samples, 300, per_type=False)
    print(f"One threshold: {one.samples:,} samples of 300 documents, {one.certified:,} certified.")
    missed = _share(one.certified_misses, one.samples)
    print(f"  The certified threshold misses the target in {missed}.")
    print(f"  The naive threshold misses it in {_share(one.naive_misses, one.samples)}.")

    each = simulate(arguments.per_type_samples, 600, per_type=True)
    print(f"Per type: {each.samples:,} samples of 600 documents, {each.certified:,} certified.")
    missed = _share(each.certified_misses, each.samples)
    print(f"  The certified thresholds miss the target in {missed}.")
    print(
        f"  They over-redact {each.over_redaction / max(each.certified, 1):.2f} characters a "
        f"document, against {each.over_redaction_with_one_threshold / max(each.certified, 1):.2f} "
        "with one certified threshold."
    )


if __name__ == "__main__":
    main()
