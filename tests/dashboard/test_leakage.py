"""The Leakage page. Expected demo figures are those of test_demo_data.py."""

import pytest
from support import DATA, named_run, needs_data, span

import evalcore


def corpus(documents, leaking):
    """Documents with one name each, of which the first few are missed."""
    return named_run([None] * leaking + [0.75] * (documents - leaking))


def test_leakage_opens_with_the_rate_and_its_exact_interval(visit):
    tab = visit("leakage", corpus(120, 7))
    assert tab.finding == "7 of 120 documents leak (5.8%, 95% interval 2.4-11.6%)"
    assert tab.figures == {
        "Leaked characters": "21",
        "Gold spans missed": "7",
        "Gold spans partly visible": "0",
        "Over-redacted characters": "0",
    }
    assert list(tab.app.dataframe[0].value["document_id"]) == [f"d{n}" for n in range(7)]
    assert "NAME|7|0|" in tab.text
    assert "OCR" in tab.text


def test_leakage_shows_the_cost_of_the_policy(visit):
    tab = visit("leakage")
    tab.set("segmented_control", "More", "preserving")
    assert tab.finding.startswith("10 of 600 documents leak")
    assert "Synthetic demo" in tab.text
    assert "6 in detection mode" in tab.text
    assert "Leaving OTHER_DATE visible costs 4 documents" in tab.text
    assert tab.set("segmented_control", "Mode", "detection").finding.startswith("6 of 600")


@needs_data
def test_the_multilingual_run_shows_which_languages_collapse(visit):
    folder = DATA / "multilingual"
    tab = visit("leakage", evalcore.score(folder / "gold.jsonl", folder / "pred-bert.jsonl"))
    assert tab.finding.startswith("525 of 2,400 documents leak")
    assert "worst for Chinese" in tab.text
    assert "zh|400|" in tab.set("segmented_control", "More", "slices").text
    assert "Spans, fully masked|61.6%|" in tab.set("segmented_control", "More", "metrics").text
    assert tab.set("segmented_control", "More", "sizes").charts == 2
    assert "and Russian" in tab.go("recall").finding
    speed = tab.app.dataframe[-1].value.set_index("language")
    assert speed.loc["ru", "tokens_per_char"] == pytest.approx(0.843, abs=5e-4)


def test_many_types_are_cut_short_aloud(visit):
    spans = [span(n, n + 1) | {"entity_type": f"T{n}"} for n in range(21)]
    gold = [{"document_id": "a", "text": "x" * 21, "entities": spans}]
    tab = visit("leakage", evalcore.score(gold, [{"document_id": "a", "entities": []}]))
    assert "first 20 of 21 leaking types" in tab.text
    assert "first 8 of 21 types" in tab.go("thresholds").text
    assert tab.go("documents").finding.endswith("(T0, T1, T2 and 18 more).")
