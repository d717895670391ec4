"""The Leakage page. Expected demo figures are those of test_demo_data.py."""

import pytest
from support import DATA, named_run, needs_data, record, scored, span, write_inputs

import evalcore
from evalcore.dashboard import levers


def corpus(documents, leaking):
    """Documents with one name each, of which the first few are missed."""
    return named_run([None] * leaking + [0.75] * (documents - leaking))


def test_leakage_opens_with_the_rate_and_its_exact_interval(visit):
    tab = visit("leakage", corpus(120, 7))
    assert tab.finding == "7 of 120 documents leak (5.8%, 95% interval 2.4-11.6%)"
    assert tab.figures == {
        "Leaked characters": "21",
        "Leaking gold spans": "7",
        "Over-redacted characters": "0",
    }
    assert list(tab.app.dataframe[0].value["document_id"]) == [f"d{n}" for n in range(7)]
    assert "NAME|7|0|" in tab.text
    assert "Getting NAME right would fix 7 of the 7 leaking documents." in tab.text
    assert "OCR" in tab.show("limits").text


def test_leakage_shows_the_cost_of_the_policy(visit):
    tab = visit("leakage", leakage_pane="preserving")  # a link from an earlier release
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
    assert "low for Chinese" in tab.text
    assert "Chinese|400|" in tab.show("slices").text
    assert "Fully masked spans|61.6%|" in tab.show("metrics").text
    assert tab.show("sizes").charts == 2
    assert tab.go("recall").finding.endswith("for Chinese.") and "Russian" in tab.text
    speed = tab.show("throughput").app.dataframe[-1].value.set_index("language")
    assert speed.loc["Russian", "tokens_per_char"] == pytest.approx(0.843, abs=5e-4)


def test_many_types_are_cut_short_aloud(visit):
    spans = [span(n, n + 1) | {"entity_type": f"T{n}"} for n in range(21)]
    gold = [{"document_id": "a", "text": "x" * 21, "entities": spans}]
    tab = visit("leakage", evalcore.score(gold, [{"document_id": "a", "entities": []}]))
    assert "first 20 of 21 types" in tab.text and "The list stops at 10 types." in tab.text
    assert "first 8 of 21 types" in tab.go("thresholds").text
    assert tab.go("documents").finding.endswith("(T0, T1, T2 and 18 more).")


def test_an_extraction_run_leads_with_exact_scores_and_wrong_documents(visit):
    gold = [record(name, [span(0, 4)], "Zorb sat") for name in "abcd"]
    found = {"a": [span(0, 4)], "b": [span(0, 3)], "c": [], "d": [span(0, 4), span(5, 8)]}
    run = scored(gold, [record(*item) for item in found.items()], task="extraction")
    tab = visit("leakage", run)
    assert tab.finding.startswith("3 of 4 documents are wrong")
    assert tab.figures == {"Exact precision": "50.0%", "Exact recall": "50.0%", "Exact F1": "50.0%"}
    counts = tab.app.dataframe[0].value[["missed", "wrong_boundary", "wrong_type", "spurious"]]
    assert list(counts.sum()) == [1, 1, 0, 1]


def test_leakage_offers_the_levers_only_where_many_documents_leak(visit):
    def titles(run):
        return [header.value for header in visit("leakage", run=run).app.header]

    assert levers.TITLE in titles("demo-token-tagger")
    assert levers.TITLE not in titles("demo-v2")


def test_a_lever_that_fixes_no_document_is_not_offered(visit, tmp_path):
    gold = [record("d", [span(0, 3)], "Ann sat")]
    run = scored(*write_inputs(tmp_path, gold, [record("d", [span(4, 7)])]))
    assert "Also mask repeats" not in visit("leakage", run).text
    gold = [record("d", [span(0, 3), span(8, 11)], "Ann met Ann")]
    run = scored(*write_inputs(tmp_path, gold, [record("d", [span(0, 3)])]))
    assert "Also mask repeats" in visit("leakage", run).text
