"""Measure how often `monitor` raises a false alarm, and how often it notices a real change.

Each trial splits the synthetic demo's documents at random into an evaluated run and a batch. The
batch is compared as it is, and again after a fifth or half of its predictions have been lost.
Run: python scripts/simulate_monitoring.py
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

import evalcore
from evalcore.decisions.monitoring import Monitoring
from evalcore.evaluation import unwrap
from evalcore.run.data import RunData

SEED = 0
LOST_SHARES = (0, 0.2, 0.5)


def simulate(trials: int, batch_size: int) -> Counter[float]:
    """Count the alarms on batches of this size, by the share of predictions that was lost."""
    run = unwrap(evalcore.demo_run())
    contract = run.contract.replace(threshold=0.5)
    whole, tables = run.evaluate(contract), run.tables
    random, alarms = np.random.default_rng(SEED), Counter[float]()
    for _ in range(trials):
        in_batch = random.permutation(whole.index.size) < batch_size
        reference = whole.only(~in_batch)
        for lost in LOST_SHARES:
            remaining = tables.predictions.filter(random.random(len(tables.predictions)) >= lost)
            batch = RunData(run.manifest, replace(tables, predictions=remaining)).evaluate(contract)
            alarms[lost] += Monitoring(reference, batch.only(in_batch)).status == "shifted"
    return alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for batch_size in (30, 100, 300):
        alarms = simulate(trials, batch_size)
        rates = (f"{alarms[lost] / trials:.1%} with {lost:.0%} lost" for lost in LOST_SHARES)
        print(f"Alarms on batches of {batch_size}: {', '.join(rates)}.")


if __name__ == "__main__":
    main()
