"""Measure how often the best of 20 equal detectors passes a gate that none of them truly meets.

Each detector leaks each document independently, just above the target rate. The winner is gated as
evalcore saves it, and as if it had been the only one. Run: python scripts/simulate_ranking.py
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

import evalcore
from evalcore.evaluation import unwrap
from evalcore.run.data import RunData

SYSTEMS, DOCUMENTS, TARGET, TRUTH, SEED = 20, 600, 0.05, 0.0501, 0


def simulate(samples: int, paired: bool = True) -> Counter[str]:
    """Rank random detectors many times, and count each kind of wrong conclusion."""
    name = [{"start": 0, "end": 3, "entity_type": "NAME"}]
    gold = [{"document_id": n, "text": "Ann sat", "entities": name} for n in range(DOCUMENTS)]
    found = [{"document_id": n, "entities": name} for n in range(DOCUMENTS)]
    perfect = unwrap(evalcore.score(gold, found, progress=False))
    whole = perfect.tables
    random, wrong = np.random.default_rng(SEED), Counter[str]()
    for _ in range(samples):
        runs = {
            str(n): evalcore.Run(
                RunData(
                    perfect.manifest, replace(whole, predictions=whole.predictions.filter(kept))
                )
            )
            for n, kept in enumerate(random.random((SYSTEMS, DOCUMENTS)) >= TRUTH)
        }
        ranking = evalcore.rank(runs)
        winner = ranking.run()
        wrong["passes as saved"] += bool(evalcore.gate(winner, max_leakage=TARGET))
        wrong["passes as if alone"] += bool(
            evalcore.gate(runs[unwrap(winner).name], max_leakage=TARGET)
        )
        if paired:
            leads = (row["against_best"]["leakage"] for row in ranking.to_dict()["systems"][1:])
            wrong["clearly leads another"] += any(lead["low"] > 0 for lead in leads)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    samples = parser.parse_args().samples
    for what, count in simulate(samples).items():
        print(f"The winner {what} in {count:,} of {samples:,} samples ({count / samples:.1%}).")


if __name__ == "__main__":
    main()
