"""Measure how often a certified hold level or review threshold truly misses its target.

Each synthetic document has one identifier and one uniformly distributed score `u`. A document has
an error with probability `ERROR_SLOPE * u`, and a higher `u` makes it look riskier. If documents up
to `u = c` are released, the true share that is released with an error is `ERROR_SLOPE * c**2 / 2`.

Scoring every corpus would take minutes, so most cutoffs come from the functions that `tune` calls.
The first corpora are also scored and tuned in full, and must give the same cutoffs.

Run: python scripts/simulate_abstention.py
"""

import argparse
import math
from typing import NamedTuple

import numpy as np

import evalcore
from evalcore.analysis.abstention import Abstention
from evalcore.arrays import Floats, Mask
from evalcore.decisions.thresholds import Target

TARGET, CONFIDENCE, SEED = 0.05, 0.95, 0
DOCUMENTS, ERROR_SLOPE = 300, 0.5
TASKS = ("redaction", "extraction")


class Misses(NamedTuple):
    """These count the simulated corpora."""

    certified_misses: int
    naive_misses: int


def true_rate(cutoff: float) -> float:
    """Return the true share of documents that are released with an error at this cutoff."""
    return ERROR_SLOPE * min(cutoff, 1) ** 2 / 2


def draw(random: np.random.Generator, documents: int = DOCUMENTS) -> tuple[Floats, Mask]:
    """Draw each document's risk, and whether it has an error."""
    risk = random.random(documents).round(9)
    return risk, random.random(documents) < ERROR_SLOPE * risk


def naive_cutoff(risk: Floats, has_error: Mask) -> float:
    """Return the highest cutoff that just meets the target on the sample."""
    ordered = np.sort(np.where(has_error, risk, np.inf))
    return float(ordered[int(TARGET * len(risk))])


def certified_cutoff(task: str, risk: Floats, has_error: Mask) -> float:
    """Return the highest cutoff on risk that can be certified."""
    is_review = task == "extraction"
    shift = 1 if is_review else 0  # In review, the risk is minus the score, which is 1 - u.
    safe_cutoffs = Abstention(risk - shift, has_error, is_review).highest_safe_cutoffs
    return Target(TARGET, CONFIDENCE, per_language=False).highest_threshold(safe_cutoffs) + shift


def tuned_cutoff(task: str, risk: Floats, has_error: Mask) -> float | None:
    """Score and tune a corpus with these risks and errors, and return the cutoff on risk."""

    def span(start: int, end: int, **score: float) -> dict[str, object]:
        return {"entity_type": "NAME", "start": start, "end": end, **score}

    gold, predictions = [], []
    for number, (u, is_wrong) in enumerate(zip(risk.tolist(), has_error.tolist(), strict=True)):
        end = 2 if is_wrong else 3
        if task == "redaction":
            found = [span(0, end, score=1), span(4, 7, score=u)]  # The threshold drops the second.
        else:
            found = [span(0, end, score=1 - u)]
        text = f"Ann was seen {number}"
        gold.append({"document_id": f"d{number}", "text": text, "entities": [span(0, 3)]})
        predictions.append({"document_id": f"d{number}", "entities": found})
    if task == "extraction":
        run = evalcore.score(gold, predictions, task=task, progress=False)
        contract = evalcore.tune(run, max_unreviewed_errors=TARGET, confidence=CONFIDENCE).contract
        return 1 - (contract.accept or 0) if contract else None
    run = evalcore.score(gold, predictions, threshold=1, progress=False)
    contract = evalcore.tune(run, TARGET, hold=True, confidence=CONFIDENCE).contract
    if contract is None:
        return None
    return math.inf if contract.hold_above is None else contract.hold_above


def simulate(task: str, samples: int, tuned_in_full: int) -> Misses:
    """Tune on each of many random corpora, and compare the result with the truth."""
    random = np.random.default_rng([SEED, TASKS.index(task)])
    corpora = [draw(random) for _ in range(samples)]
    cutoffs = [certified_cutoff(task, *corpus) for corpus in corpora]
    for corpus, cutoff in zip(corpora[:tuned_in_full], cutoffs, strict=False):
        if not math.isclose(tuned_cutoff(task, *corpus) or 0, cutoff, abs_tol=1e-10):
            raise AssertionError("tune chose another cutoff than the one that is simulated.")
    return Misses(
        sum(true_rate(cutoff) > TARGET for cutoff in cutoffs),
        sum(true_rate(naive_cutoff(*corpus)) > TARGET for corpus in corpora),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    samples = parser.parse_args().samples
    print(
        f"Target: at most {TARGET:.0%} are released with an error, at {CONFIDENCE:.0%} confidence."
    )
    for task in TASKS:
        result = simulate(task, samples, tuned_in_full=20)
        print(f"{task}: {samples:,} samples of {DOCUMENTS} documents.")
        for name, misses in ("certified", result.certified_misses), ("naive", result.naive_misses):
            share = misses / samples
            error = math.sqrt(share * (1 - share) / samples)
            print(f"  The {name} level misses it in {share:.1%} (standard error {error:.1%}).")


if __name__ == "__main__":
    main()
