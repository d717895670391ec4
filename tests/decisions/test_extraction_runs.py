"""Extraction runs are compared, ranked and followed on exact spans."""

import re

import pytest
from scipy.stats import binomtest
from support import record, scored, span

import evalcore
from evalcore.errors import InputError

TEXT, ORDER, TOO_LONG = "Order A-1234 is late.", span(6, 12, "ORDER"), span(0, 12, "ORDER")


def run(wrong, gold=ORDER, task="extraction", **arguments):
    """Score 40 documents. In the `wrong` ones the prediction is too long, which leaks nothing."""
    documents = [record(str(n), [gold if n == 0 else ORDER], TEXT) for n in range(40)]
    predictions = [record(str(n), [TOO_LONG if n in wrong else ORDER]) for n in range(40)]
    return scored(documents, predictions[::-1], task=task, **arguments)


@pytest.fixture(scope="module")
def runs():
    return {"old": run(range(20)), "new": run([0, 39])}


def assert_no_redaction_words(*shown):
    assert not re.search("(?i)leak|mask|redact", " ".join(map(str, shown)))


def test_a_comparison_counts_wrong_documents(runs):
    comparison = evalcore.compare(runs["old"], runs["new"])
    figures = comparison.to_dict()
    assert (figures["newly_wrong"], len(figures["fixed"])) == (["39"], 19)
    assert figures["p_value"] == pytest.approx(binomtest(1, 20).pvalue)
    assert str(comparison).startswith("Exact F1 goes from 50.0% to 95.0%")
    assert "clearly higher F1" in str(comparison)
    assert "worse" not in str(comparison)
    assert_no_redaction_words(comparison, comparison.documents(every_change=True).to_csv())
    assert_no_redaction_words(evalcore.charts.differences(comparison).to_json())


def test_a_new_version_of_the_gold_is_explained_in_errors():
    old, new = run([0], annotation_version="1"), run([0], TOO_LONG, annotation_version="2")
    comparison = evalcore.compare(old, new)
    assert str(comparison).startswith("Only the gold makes a difference: errors fall from 1 to 0.")
    assert_no_redaction_words(comparison)


def test_a_ranking_puts_the_fewest_wrong_documents_first(runs):
    ranking = evalcore.rank(runs)
    table = ranking.systems()[["name", "wrong_documents", "f1"]]
    assert table.to_numpy().tolist() == [["new", 2, 0.95], ["old", 20, 0.5]]
    assert ranking.recall()["recall"].tolist() == [0.95, 0.5]
    assert "clearly ahead" in str(ranking)
    assert ranking.run().evaluate().headline()["extraction"]["wrong_documents"] == 2
    assert_no_redaction_words(ranking, evalcore.charts.recall_by_system(ranking).to_json())
    with pytest.raises(InputError, match="only for redaction"):
        evalcore.rank(runs, combinations=True)


def test_a_history_follows_f1_and_wrong_documents(runs):
    history = evalcore.history(runs)
    assert dict(history.runs()[["name", "wrong_documents"]].to_numpy()) == {"old": 20, "new": 2}
    assert_no_redaction_words(history, evalcore.charts.history(history).to_json())


def test_runs_of_different_tasks_are_not_compared(runs):
    with pytest.raises(InputError, match="redaction against extraction"):
        evalcore.compare(run([], task="redaction"), runs["new"])


def test_production_reviews_the_same_documents_as_scoring_when_a_span_is_predicted_twice():
    scores = {"one is accepted": (0.6, 0.95), "both are low": (0.6, 0.7), "both pass": (0.9, 0.95)}
    predictions = [
        record(name, [ORDER | {"score": score} for score in pair]) for name, pair in scores.items()
    ]
    gold = [record(name, [ORDER], TEXT) for name in scores]
    run = scored(gold, predictions, task="extraction", accept=0.8)
    table = run.evaluate().documents()
    reviewed_in_production = [
        decided["document_id"]
        for decided in run.contract.apply(predictions)
        if any(entity["decision"] == "review" for entity in decided["entities"])
    ]
    assert reviewed_in_production == list(table.document_id[~table.automatic]) == ["both are low"]


def test_extraction_runs_cannot_be_combined(runs):
    # A vote on characters would clip an overlong span, and then count it as right.
    with pytest.raises(InputError, match="cannot be combined"):
        evalcore.combine(runs, votes=2)
