"""The Python API can be guessed, and it explains the usual wrong guesses."""

import inspect
import pickle
import warnings

import pytest
from scipy.stats import binomtest
from support import named_corpus, record, scored, span

import evalcore
from evalcore import charts

FUNCTIONS = [
    value
    for module in (evalcore, charts)
    for name in module.__all__
    if inspect.isfunction(value := getattr(module, name))
]


@pytest.fixture(scope="module")
def run():
    """Ten documents with one name each, two of which are missed."""
    scores = [None, None, 0.2, 0.3, 0.3, 0.5, 0.7, 0.9, 0.999, 1.0]
    return scored(*named_corpus(scores, lambda _: {"language": "en"}))


def test_leakage_and_scores_are_attributes(run):
    leakage, scores = run.evaluate().leakage, run.evaluate().scores
    assert (leakage.rate, leakage.documents) == (0.2, 2)
    assert leakage.interval == pytest.approx(tuple(binomtest(2, 10).proportion_ci()))
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((1, 0.8, 16 / 18))
    assert run.evaluate(threshold=0.4).leakage.documents == 5


def test_an_undefined_score_is_none():
    scores = scored(*named_corpus([None])).evaluate().scores
    assert (scores.precision, scores.recall) == (None, 0)


@pytest.mark.parametrize(
    ("call", "guess", "keyword"),
    [
        (lambda run: run.evaluate, "gold_type", "gold_types"),
        (lambda run: run.evaluate, "language", "languages"),
        (lambda run: run.evaluate, "slice", "where"),
        (lambda run: run.evaluate().recall, "slice", "by"),
        (lambda run: evalcore.score, "slice", "slices"),
        (lambda run: evalcore.rank, "gold_type", "gold_types"),
        (lambda run: evalcore.gate, "max_leekage", "max_leakage"),
        (lambda run: charts.leakage_curve, "type", "entity_type"),
    ],
)
def test_a_wrong_keyword_suggests_the_right_one(run, call, guess, keyword):
    with pytest.raises(TypeError, match=rf"no argument {guess}=\. Did you mean {keyword}=\?"):
        call(run)(**{guess: "x"})


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_public_function_checks_its_keywords_and_can_be_pickled(function):
    with pytest.raises(evalcore.InputError, match=r"xyzzy=\. (It takes|help)") as raised:
        function(xyzzy=1)
    assert isinstance(raised.value, TypeError)
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_gate_explains_why_it_takes_no_token_accuracy(run):
    with pytest.raises(evalcore.InputError, match="Token accuracy cannot be gated on"):
        evalcore.gate(run, min_token_accuracy=0.9)


def test_the_missing_contract_of_an_unreachable_tuning_warns_at_the_callers_line(run):
    tuning = evalcore.tune(run, 0.05)
    with pytest.warns(evalcore.EvalcoreWarning, match="tune was 'unreachable'") as caught:
        evaluation = run.evaluate(tuning.contract)
    assert caught[0].filename == __file__
    assert evaluation.contract == run.contract
    with pytest.warns(evalcore.EvalcoreWarning, match="tune was 'unreachable'"):
        evalcore.score(*named_corpus([0.5]), contract=tuning.contract)


def test_other_uses_of_none_stay_silent(run):
    with warnings.catch_warnings(action="error"):
        tuning = evalcore.tune(run, 0.05)
        assert tuning.threshold is None
        assert tuning.to_dict()["contract"] is None
        run.evaluate(None)
        assert tuning.contract is None
        run.evaluate()
        run.evaluate(None)


def test_one_language_gets_no_rows_or_columns_of_its_own():
    def two_runs(languages):
        corpus = named_corpus([0.5] * 60, lambda n: {"language": languages[n % len(languages)]})
        run = scored(*corpus)
        heatmap = charts.recall_heatmap(run.evaluate()).data
        return set(heatmap["language"]), str(evalcore.compare(run, run.evaluate(threshold=0.9)))

    columns, comparison = two_runs(["en"])
    assert columns == {"All languages"}
    assert ", en " not in comparison
    columns, comparison = two_runs(["en", "de"])
    assert columns == {"All languages", "English", "German"}
    assert ", en " in comparison


def test_an_error_about_the_text_of_gold_in_memory_names_a_fix_that_works():
    gold = [record("a", [span(0, 3)], "Ann sat")]
    evaluation = scored(gold, [record("a", [])]).evaluate()
    with pytest.raises(evalcore.InputError, match="source="):
        evaluation.spans(text=True)
    with pytest.raises(evalcore.InputError, match="source="):
        evaluation.document("a", show_text=True)
    assert evaluation.document("a", show_text=True, source=gold).text == "Ann sat"


@pytest.mark.parametrize(("threshold", "leaking"), [(0, 2), (0.3, 3), (0.301, 5), (1, 9)])
def test_the_explorer_draws_the_figures_at_its_slider(run, threshold, leaking):
    evaluation = run.evaluate(threshold=threshold)
    bundle = charts.threshold_explorer(evaluation)._repr_mimebundle_()
    (slider,) = bundle["application/vnd.vegalite.v5+json"]["params"]
    assert slider["bind"]["input"] == "range"
    assert bundle["image/svg+xml"].count("At threshold") == 1
    assert f"({leaking} of 10 documents)" in bundle["image/svg+xml"]


def test_the_explorer_shows_precision_and_recall_for_extraction():
    run = scored(*named_corpus([None, 0.2, 0.6, 0.9]), task="extraction")
    figures = charts.threshold_explorer(run.evaluate()).data.set_index("threshold")["figures"]
    assert "recall is 50.0% and precision is 100" in figures[0.5]
    assert not figures.str.contains("leak").any()
