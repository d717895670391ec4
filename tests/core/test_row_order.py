"""The order of the documents in the gold file changes no bound and no verdict."""

import gzip
import json
import random

import pandas as pd
import pytest
from support import DATA, needs_data, record, scored, span

import evalcore
from evalcore.core import bounds


def shuffled(records, seed):
    return random.Random(seed).sample(records, len(records))


def corpus(share_found):
    """Return documents of unequal sizes, most of which belong to a patient."""
    sizes, detector = random.Random(0), random.Random(share_found)
    gold, predictions = [], []
    for n in range(60):
        names = [span(3 * i, 3 * i + 2, sizes.choice("AB")) for i in range(sizes.randint(1, 9))]
        metadata = {"patient": f"p{n % 17}"} if n % 5 else {}
        gold.append(record(f"d{n}", names, "xy " * 9 + str(n), metadata=metadata))
        found = [name for name in names if detector.random() < share_found]
        predictions.append(record(f"d{n}", [s | {"score": detector.random()} for s in found]))
    return gold, predictions


def tables_with_bounds(seed, group_by):
    runs = {}
    for position, share_found in enumerate((0.7, 0.9)):
        gold, predictions = corpus(share_found)
        runs[str(share_found)] = scored(
            shuffled(gold, seed + position), predictions, group_by=group_by
        )
    evaluation = runs["0.9"].evaluate()
    return [
        evaluation.metrics(),
        evaluation.recall(),
        evaluation.recall("position"),
        evaluation.precision_by_type(),
        evaluation.reliability(binning="count"),
        evalcore.compare(*runs.values()).differences(),
        evalcore.rank(runs).systems(),
    ]


@pytest.mark.parametrize("group_by", [None, "patient"])
@pytest.mark.parametrize("most_buckets", [bounds.MOST_BUCKETS, 10])
def test_shuffling_the_gold_changes_no_interval(group_by, most_buckets, monkeypatch):
    monkeypatch.setattr(bounds, "MOST_BUCKETS", most_buckets)
    first, second = (tables_with_bounds(seed, group_by) for seed in (0, 2))
    for expected, actual in zip(first, second, strict=True):
        # Means of floats may differ in the last bit, because they are summed in another order.
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-12, atol=1e-12)


@needs_data
def test_a_borderline_verdict_on_real_data_is_the_same_in_every_order():
    folder = DATA / "meddocan-crf"
    lines = gzip.decompress((folder / "gold-dev.jsonl.gz").read_bytes()).splitlines()
    gold = [json.loads(line) for line in lines]
    results = set()
    for seed in range(3):
        run = scored(shuffled(gold, seed), folder / "tokens-dev.jsonl.gz", stray_i="begin")
        (rule,) = evalcore.gate(run, min_recall={"FECHAS": 0.84}).to_dict()["rules"]
        results.add((rule["bound"], rule["status"]))
    assert len(results) == 1
