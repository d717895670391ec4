"""The Recall page."""

from support import named_run, needs_data, record, rows, scored, span

from evalcore import Run, charts
from evalcore.display import percent


def sized(*documents):
    """Each document is a language, the length of its one gold span, and whether that is found."""
    gold = [
        record(f"d{n}", [span(0, size)], "x" * size, language=language)
        for n, (language, size, _) in enumerate(documents)
    ]
    found = [record(f"d{n}", [span(0, size)] * hit) for n, (_, size, hit) in enumerate(documents)]
    return scored(gold, found)


def test_partly_covered_spans_are_not_called_missed(visit):
    gold = [record(f"d{n}", [span(0, 7)], "Mr Zorb") for n in range(5)]
    found = [record(f"d{n}", [span(3, 7)] * (n > 0)) for n in range(5)]
    tab = visit("recall", scored(gold, found))
    assert tab.finding == "Recall is 0.0% overall."
    assert "The rest, by cause, are 4 partly covered and 1 never detected." in tab.text


def test_recall_gives_the_causes_of_an_extraction_run_as_its_first_page_does(visit):
    # The last prediction is spurious, which does not lower recall.
    gold = [record("d", [span(0, 3), span(4, 7), span(8, 11)], "Ann Bob Cyd and more")]
    found = [record("d", [span(0, 2), span(8, 11, "PLACE"), span(16, 20)])]
    tab = visit("recall", scored(gold, found, task="extraction"))
    assert "are 1 missed, 1 wrong boundary and 1 wrong type." in tab.text


def test_a_low_recall_without_a_weak_slice_is_stated_without_praise(visit):
    tab = visit("recall", named_run([None, None, 0.5, 0.5, 0.5]))
    assert tab.finding == "Recall is 60.0% overall."


def test_a_slice_under_half_is_named_though_the_rest_is_little_better(visit):
    run = sized(*[("de", 3, n < 9) for n in range(20)], *[("en", 3, n < 12) for n in range(20)])
    assert visit("recall", run).finding == "Recall is 52.5% overall, but only 45.0% for German."


@needs_data
def test_recall_names_the_weakest_type_and_then_the_others(visit, judgments):
    tab = visit("recall", judgments)
    assert "but only" in tab.finding and "Recall is also low for" in tab.text
    assert "MISC" in tab.finding + tab.text.partition("also low")[2].splitlines()[0]


def test_recall_opens_on_types_and_languages_with_one_measure(visit):
    tab = visit("recall")
    assert tab.finding.endswith("but only 40.0% for USERNAME.")
    assert tab.widget("selectbox", "Break down by").value == "type_and_language"
    assert tab.widget("segmented_control", "What counts as found").value == "fully masked"
    assert tab.charts == 1


def test_the_heatmap_has_totals_and_follows_the_measure():
    gold = [record(code, [span(0, 7)], "Mr Zorb", language=code) for code in ("de", "en")]
    evaluation = scored(gold, [record("de", [span(3, 7)]), record("en", [span(0, 7)])]).evaluate()
    cells = charts.recall_heatmap(evaluation).data.set_index(["type", "language"])["recall"]
    assert cells.to_dict() == {
        (entity_type, language): recall
        for entity_type in ("NAME", "All types")
        for language, recall in {"German": 0, "English": 1, "All languages": 0.5}.items()
    }
    assert set(charts.recall_heatmap(evaluation, "overlap").data["recall"]) == {1}


def test_recalls_chart_and_table_hold_the_same_figures(visit, demo):
    tab = visit("recall", recall_by="type", measure="exact")
    table = tab.app.dataframe[0].value.set_index("group")
    drawn = charts.recall(Run(demo.run("demo-v2")).evaluate(), kind="exact").data
    assert list(table["exact"].items()) == [
        (group, percent(recall)) for group, recall in rows(drawn, "group", "recall")
    ]
    assert table.loc["USERNAME", "fully masked"] == "40.0%"


def test_length_bins_are_in_order_of_length(visit):
    run = sized(("en", 2, True), ("en", 5, False), ("en", 9, True), ("en", 20, False))
    bins = ["1-3", "4-7", "8-15", "16-31"]
    assert list(visit("recall", run, recall_by="length").app.dataframe[0].value["group"]) == bins
    assert list(charts.recall(run.evaluate(), "length", "fully masked").data["group"]) == bins
