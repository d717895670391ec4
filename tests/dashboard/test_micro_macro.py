"""The Micro and macro page."""

from support import needs_data, record, rows, scored, span

import evalcore
from evalcore import charts
from evalcore.analysis import micro_macro
from evalcore.evaluation import unwrap


def sized(*documents):
    """Each document is a language, the length of its one gold span, and whether that is found."""
    gold = [
        record(f"d{n}", [span(0, size)], "x" * size, language=language)
        for n, (language, size, _) in enumerate(documents)
    ]
    found = [record(f"d{n}", [span(0, size)] * hit) for n, (_, size, hit) in enumerate(documents)]
    return scored(gold, found)


def test_the_gap_is_summed_by_language_and_by_length(visit):
    # Micro 18/20, macro 2/4. A term is (weight - 1/4) * (score - 1/2): 0.1 for each document.
    run = sized(("en", 9, True), ("de", 9, True), ("zh", 1, False), ("zh", 1, False))
    shares = micro_macro.shares(unwrap(run.evaluate()), "char_recall").round(9)
    assert set(rows(shares, "by", "group", "share_of_gap")) == {
        *(("language", "zh", 0.5), ("language", "en", 0.25), ("language", "de", 0.25)),
        *(("length", "1", 0.5), ("length", "2 to 9", 0.5)),
    }
    assert "90.0% micro but 50.0% macro" in visit("micro_macro", run).text


def test_a_group_of_average_length_is_not_called_short(visit):
    run = sized(*[("ru", 1, False), ("ru", 19, True)] * 5, *[("en", 10, True)] * 40)
    tab = visit("micro_macro", run)
    assert tab.finding.endswith("mostly because of Russian documents.")
    assert "Among them, the short ones score lower" in tab.text


def test_a_few_short_documents_among_equal_ones_are_found(visit):
    tab = visit("micro_macro", sized(("en", 1, False), *[("en", 20, True)] * 9))
    assert tab.finding.endswith("because of documents with 1 to 19 gold characters.")
    assert "One document causes 90% of the gap" in tab.text
    assert list(tab.app.dataframe[0].value["document_id"]) == ["d0"]


@needs_data
def test_short_chinese_sentences_explain_the_multilingual_gap(visit, multilingual):
    tab = visit("micro_macro", multilingual)
    assert tab.finding.endswith("mostly because of Chinese documents.")
    assert "These 204 documents cause 89% of the gap" in tab.text
    assert set(tab.app.dataframe[0].value["language"]) == {"Chinese"}
    evaluation = multilingual.evaluate()
    drawn = charts.outliers(evaluation).data.merge(evaluation.documents(), on="document_id")
    assert list(drawn["kind"] == "Chinese documents") == list(drawn["language"] == "zh")
    assert drawn["documents"][drawn["language"] == "zh"].sum() == 204


@needs_data
def test_the_gap_on_tab_is_too_small_to_explain(visit, judgments):
    tab = visit("micro_macro", judgments)
    assert "too small to need explaining" in tab.text
    assert "share_of_gap" not in tab.app.dataframe[0].value


def test_a_few_tenths_that_double_the_misses_are_explained(visit):
    assert "because of documents" in visit("micro_macro").finding


def test_micro_and_macro_name_the_outlier(visit):
    gold = [
        {"document_id": "long", "text": "x" * 18, "entities": [span(0, 18)]},
        {"document_id": "short", "text": "y", "entities": [span(0, 1)]},
        {"document_id": "other", "text": "z", "entities": [span(0, 1)]},
    ]
    predictions = [{"document_id": d["document_id"], "entities": d["entities"]} for d in gold]
    predictions[0]["entities"] = []
    tab = visit("micro_macro", evalcore.score(gold, predictions))
    assert "recall is 10.0% micro but 66.7% macro" in tab.text
    ranked = tab.app.dataframe[0].value
    assert ranked["document_id"][0] == "long"
    assert ranked["share_of_gap"][0] == "66.7%"
    tab.set("selectbox", "Metric", "span_overlap_recall")
    assert "Overlap recall is 66.7% micro and 66.7% macro" in tab.text
