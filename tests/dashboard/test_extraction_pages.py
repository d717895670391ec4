"""The Errors and Documents pages show the four kinds of extraction error."""

import pytest
from support import record, scored, span, write_inputs

import evalcore
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap

TEXT, ORDER = "Order A-1234 is late.", span(6, 12, "ORDER")
PREDICTED = {
    "early-1": [span(0, 12, "ORDER")],
    "early-2": [span(0, 12, "ORDER"), span(16, 20, "DATE")],
    "invoice": [span(6, 12, "INVOICE")],
    "right": [ORDER],
}


@pytest.fixture
def library(tmp_path):
    gold = [record(name, [ORDER], TEXT) for name in PREDICTED]
    inputs = write_inputs(tmp_path, gold, [record(*item) for item in PREDICTED.items()])
    library = Library()
    library.synthetic.add(library.add("run", unwrap(evalcore.score(*inputs, task="extraction"))))
    return library


def test_errors_are_grouped_by_how_the_prediction_differs(visit, library):
    tab = visit("errors", library)
    assert tab.finding == (
        "The most common error is a wrong boundary for ORDER: 2 spans in 2 documents."
    )
    assert "In each, the prediction starts too early." in tab.text
    examples = tab.app.dataframe[1].value
    assert set(examples["gold"]) == {"A-1234"}
    assert set(examples["predicted"]) == {"Order A-1234"}
    assert "has the type INVOICE" in set(tab.app.dataframe[0].value["difference"])


def test_the_documents_page_steps_through_every_error(visit, library):
    tab = visit("documents", library)
    assert tab.finding == "early-2 has 2 errors: 1 wrong boundary and 1 spurious."
    assert "the gold has ORDER at 6-12, and the model predicted ORDER at 0-12" in tab.text
    assert "Spurious: the model predicted DATE at 16-20" in tab.click("Next error").text
    assert tab.click("Next error").finding == "early-1 has 1 error: 1 wrong boundary."


def test_a_type_that_only_the_model_uses_can_be_selected(visit, library):
    tab = visit("documents", library, failure_type="DATE")
    assert tab.finding == "early-2 has 2 errors, and the filters show 1."


@pytest.mark.parametrize(
    ("gold", "predicted", "finding"),
    [
        ([ORDER], [ORDER], "There are no errors."),
        ([ORDER], [], "The most common error is a missed ORDER: 1 span in 1 document."),
        ([], [ORDER], "The most common error is a spurious ORDER: 1 span in 1 document."),
    ],
)
def test_runs_with_an_empty_side_or_no_errors_are_shown(visit, gold, predicted, finding):
    run = scored([record("a", gold, TEXT)], [record("a", predicted)], task="extraction")
    tab = visit("errors", run, show=["precision", "confusion", "boundaries"])
    assert tab.finding == finding
    assert "leak" not in tab.go("documents").text + run.evaluate().summary(verbose=True)
