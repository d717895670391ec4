"""The printed summary fits one screen, and --verbose adds the rest."""

import re

import pytest
from support import cli, record, scored, span

import evalcore


@pytest.mark.parametrize("version", ["v2", "extraction"])
def test_the_summary_fits_one_screen_and_verbose_adds_the_rest(version, tmp_path):
    path = evalcore.demo_run(version).save(tmp_path / "run")
    short, verbose = (cli("report", path, *flags).stdout for flags in ([], ["--verbose"]))
    assert len(short.splitlines()) <= 24
    assert "--verbose" in short
    assert "German" in verbose and "German" not in short


def test_an_extraction_summary_leads_with_exact_scores_and_never_speaks_of_leaks():
    order, street = span(0, 6, "ORDER"), span(10, 14, "STREET")
    gold = [record(name, [order, street], "A-1234 to Mill") for name in "ab"]
    predictions = [record("a", [order, street]), record("b", [order, street, span(7, 9, "OTHER")])]
    run = scored(gold, predictions, task="extraction", label_map={"STREET": None})
    summary = run.evaluate().summary(verbose=True)
    assert summary.startswith("1 of 2 documents is wrong")
    assert "precision is 66.7%, recall is 100.0% and F1 is 80.0%" in summary
    assert not re.search("(?i)leak|mask|redact", " ".join([summary, *run.manifest["warnings"]]))


@pytest.mark.parametrize("task", ["redaction", "extraction"])
def test_unmapped_labels_are_not_reported_as_zero_precision(task):
    gold, predictions = [record("a", [span(0, 3)], "Ann")], [record("a", [span(0, 3, "PER", 0.9)])]
    summary = scored(gold, predictions, task=task).evaluate().summary(verbose=True)
    assert "need the model's labels to be mapped" in summary
    assert not re.search(r"(?<!\d)0\.0%", summary.partition("\n")[2])
