"""Near misses, repeats and holding on a real CRF, against counts made apart from this package."""

import json
from functools import cache

import pytest
from support import DATA, needs_data

import evalcore

pytestmark = [needs_data, pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")]
FOLDER = DATA / "meddocan-crf"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes()) if FOLDER.exists() else {}


def keywords(flags):
    """Turn flags such as `--threshold 0.1 --repeats` into keyword arguments."""
    found = {}
    for flag, value in zip(flags, [*flags[1:], "--"], strict=True):
        if flag.startswith("--"):
            value = float(value) if value[0].isdigit() else value
            found[flag[2:].replace("-", "_")] = str(value).startswith("--") or value
    return found


@cache
def run_of(split, near_misses, repeats):
    files = FOLDER / f"gold-{split}.jsonl.gz", FOLDER / f"tokens-{split}.jsonl.gz"
    reading = keywords(EXPECTED["reading"])
    return evalcore.score(*files, near_misses=near_misses, repeats=repeats, **reading)


@pytest.mark.parametrize(
    "entry", EXPECTED.get("redaction", []), ids=lambda e: " ".join([e["split"], *e["args"]])
)
def test_the_expected_counts_hold(entry):
    given = keywords(entry["args"])
    run = run_of(entry["split"], given.pop("near_misses", None), given.pop("repeats", False))
    report = run.evaluate(**given).to_dict()
    found = {path: report[path.split(".")[0]][path.split(".")[1]] for path in entry["expect"]}
    assert found == entry["expect"]
