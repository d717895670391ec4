"""Measure how often each gate rule passes when the truth just misses it. The limit is 5%.

A large corpus is scored, so that its rates are the truth, and random samples of it are gated.
Run: python scripts/simulate_coverage.py
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np

import evalcore
from evalcore.arrays import Floats, Ints
from evalcore.evaluation import unwrap
from evalcore.files import Json

SEED = 0
SIZES = (30, 160, 600)
_POPULATION = 30_000

# A pattern returns each document's number of names, and the chance that each name is missed.
Pattern = Callable[[np.random.Generator, int], tuple[Ints, Floats]]


def independent(random: np.random.Generator, documents: int) -> tuple[Ints, Floats]:
    return random.integers(1, 20, documents), np.full(documents, 0.02)


def clustered(random: np.random.Generator, documents: int) -> tuple[Ints, Floats]:
    return random.integers(1, 20, documents), np.where(random.random(documents) < 0.08, 0.5, 0)


def whole_documents(random: np.random.Generator, documents: int) -> tuple[Ints, Floats]:
    return np.full(documents, 10), np.where(random.random(documents) < 0.03, 1.0, 0)


def long_documents(random: np.random.Generator, documents: int) -> tuple[Ints, Floats]:
    """One document in twenty is ten times as long, and only those go wrong."""
    is_long = random.random(documents) < 0.05
    names = random.integers(2, 7, documents) * np.where(is_long, 10, 1)
    return names, np.where(is_long & (random.random(documents) < 0.4), 0.4, 0)


PATTERNS: dict[str, Pattern] = {
    "Independent": independent,
    "Clustered": clustered,
    "Whole documents": whole_documents,
    "In rare long documents": long_documents,
}


def draw(pattern: Pattern, random: np.random.Generator, documents: int) -> tuple[Ints, Ints]:
    """Return each document's number of names, and how many of them the detector gets wrong."""
    names, chance = pattern(random, documents)
    return names, random.binomial(names, chance)


def targets(names: Ints, wrong: Ints) -> dict[str, float]:
    """Return rules whose targets equal the population's true rates."""
    share, documents = float(wrong.sum() / names.sum()), float(np.mean(wrong > 0))
    return {
        **dict.fromkeys(("min_recall", "min_precision", "min_f1"), 1 - share),
        "max_over_redaction": share,
        "max_leakage": documents,
        "max_review_load": 1000 * documents,
    }


def corpus_of(names: Ints, wrong: Ints) -> tuple[list[Json], list[Json]]:
    """Build gold and predictions. A wrong name is missed, and the next word goes to review."""

    def span(start: int, **more: float) -> dict[str, object]:
        return {"entity_type": "NAME", "start": start, "end": start + 1, **more}

    gold, found = [], []
    for number, (count, missed) in enumerate(zip(names.tolist(), wrong.tolist(), strict=True)):
        spans = [span(4 * at) for at in range(count)]
        name = f"{number:07d}"
        gold.append({"document_id": name, "text": "N w " * count, "entities": spans})
        alarms = [span(4 * at + 2, score=0.4) for at in range(missed)]
        found.append({"document_id": name, "entities": alarms + spans[missed:]})
    return gold, found


def passes(run: evalcore.Run, rules: Json, documents: int, samples: int) -> Counter[str]:
    """Gate random samples of the run's documents, and count how often each rule passes."""
    random, whole = np.random.default_rng(SEED), run.evaluate()
    passed = Counter(dict.fromkeys(rules, 0))
    for _ in range(samples):
        sample = evalcore.Evaluation(
            unwrap(whole).only(random.permutation(_POPULATION) < documents)
        )
        checks = evalcore.gate(sample, rules).to_dict()["rules"]
        passed.update(check["rule"] for check in checks if check["status"] == "pass")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=600, help="for each setting; default: 600")
    samples = parser.parse_args().samples
    warnings.simplefilter("ignore", evalcore.EvalcoreWarning)
    for name, pattern in PATTERNS.items():
        population = draw(pattern, np.random.default_rng(SEED), _POPULATION)
        run = evalcore.score(*corpus_of(*population), accept=0.5, progress=False)
        for documents in SIZES:
            passed = passes(run, targets(*population), documents, samples)
            shares = ", ".join(f"{rule} {count / samples:.1%}" for rule, count in passed.items())
            print(f"{name}, {documents} documents: {shares}", flush=True)


if __name__ == "__main__":
    main()
