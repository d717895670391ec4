"""The Recall page."""

from support import named_run, needs_data, record, scored, span

from evalcore import Run, charts


def sized(*documents):
    """Each document is a language, the length of its one gold span, and whether that is found."""
    gold = [
        record(f"d{n}", [span(0, size)], "x" * size, language=language)
        for n, (language, size, _) in enumerate(documents)
    ]
    found = [record(f"d{n}", [span(0, size)] * hit) for n, (_, size, hit) in enumerate(documents)]
    return scored(gold, found)


def test_recall_of_nothing_is_called_a_failure(visit):
    assert visit("recall", named_run([None] * 5)).finding.startswith("Most of the gold is missed")
    assert visit("recall", named_run([0.5] * 5)).finding.startswith("Nothing stands out")


def test_a_slice_under_half_is_named_though_the_rest_is_little_better(visit):
    run = sized(*[("de", 3, n < 9) for n in range(20)], *[("en", 3, n < 12) for n in range(20)])
    assert visit("recall", run).finding == "Recall is worst for German (9 of 20 fully masked)."


@needs_data
def test_recall_names_the_worst_three_of_many(visit, judgments):
    finding = visit("recall", judgments).finding
    assert finding.count("fully masked") == 3
    assert "MISC (1 of 129 fully masked)" in finding


def test_recalls_chart_and_table_hold_the_same_figures(visit, demo):
    tab = visit("recall", recall_by="type")
    table = tab.app.dataframe[0].value.set_index("group").drop(columns="gold_spans")
    drawn = charts.recall(Run(demo.run("demo-v2")).evaluate()).data
    assert table.stack().to_dict() == drawn.set_index(["group", "kind"])["recall"].to_dict()
    assert table.loc["USERNAME", "fully masked"] == 6 / 15


def test_recall_calls_out_a_rare_collapsed_type(visit):
    tab = visit("recall")
    assert "USERNAME (6 of 15 fully masked)" in tab.finding
    assert tab.charts == 2
