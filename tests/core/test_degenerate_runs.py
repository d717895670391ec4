"""Runs with something missing get a sensible answer from every table, summary and chart."""

import re

import pytest
from outputs import every_output
from support import record, scored, span

import evalcore

NAME, FOUND = [span(0, 3)], [span(0, 3, score=0.9)]
# The text, gold and predictions of each document; their number; and the headline's start.
RUNS = {
    "no scores": ("Ann sat", NAME, [span(0, 2)], 6, "6 of 6 documents leak"),
    "no leaks": ("Ann sat", NAME, FOUND, 6, "0 of 6 documents leak"),
    "no gold": ("Ann sat", [], FOUND, 6, "0 of 6 documents leak"),
    "no predictions": ("Ann sat", NAME, [], 6, "6 of 6 documents leak"),
    "no text": ("", [], [], 6, "0 of 6 documents leak"),
    "only punctuation": ("...", NAME, [], 6, "0 of 6 documents leak"),
    "one document": ("Ann sat", NAME, [span(1, 7, "ID", 0.2)], 1, "1 of 1 document leaks"),
}


def run_of(name):
    text, gold, predicted, documents, _ = RUNS[name]
    ids = [f"d{number}" for number in range(documents)]
    return scored([record(n, gold, text) for n in ids], [record(n, predicted) for n in ids])


@pytest.mark.parametrize("name", RUNS)
def test_every_output_works(name, tmp_path):
    run, headline = evalcore.open_run(run_of(name).save(tmp_path / "run")), RUNS[name][-1]
    assert repr(run).startswith(headline)
    report = evalcore.html_report(run)
    assert headline in report
    for output in (*every_output(run), report):
        assert not re.search(r"\b(nan|NaN|None|inf)\b", output), output[:300]


@pytest.mark.parametrize("name", RUNS)
def test_fitting_succeeds_or_says_what_it_lacks(name):
    run = run_of(name)
    with pytest.raises(evalcore.InputError, match="at least 100"):
        evalcore.calibrate(run)
    if not RUNS[name][1]:
        with pytest.raises(evalcore.InputError, match="No gold span"):
            evalcore.tune(run, 0.9)
    elif name == "one document":
        assert evalcore.tune(run, 0.9).status == "unreachable"
    else:
        expected = "certified" if RUNS[name][-1].startswith("0") else "unreachable"
        assert (
            repr(evalcore.tune(run, 0.9, confidence=0.5, per_type=True))
            .lower()
            .startswith(expected)
        )


def test_an_empty_denominator_is_null_and_shown_as_not_applicable():
    evaluation = run_of("no predictions").evaluate()
    chars = evaluation.to_dict()["micro"]["chars"]
    assert (chars["precision"], chars["precision_interval"], chars["f1"]) == (None, None, 0)
    assert re.search(r"Characters +0.0% +\S+ +n/a", evaluation.summary(verbose=True))
