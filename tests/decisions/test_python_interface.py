"""Python callers see keywords rather than flags, and only the documented names of a result."""

import inspect

import pytest
from support import cli, named_run

import evalcore


@pytest.fixture(scope="module")
def run():
    return named_run([None] * 10 + [0.9] * 90)


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda run: evalcore.tune(run, 5), "max_leakage"),
        (lambda run: evalcore.tune(run), "max_leakage"),
        (lambda run: evalcore.tune(run, 0.3, confidence=95), "confidence"),
        (lambda run: evalcore.tune(run, 0.3, min_precision=99), "min_precision"),
        (lambda run: evalcore.tune(run, 0.3, max_review_load=-1), "max_review_load"),
        (lambda run: evalcore.gate(run), "max_leakage"),
        (lambda run: evalcore.gate(run, max_new_leaks=1), "baseline"),
        (lambda run: evalcore.combine(run, run, votes=3), "votes"),
        (lambda run: evalcore.rank(run, run.evaluate(mode="detection")), "mode"),
        (lambda run: evalcore.compare(run, run.evaluate(mode="detection")), "mode"),
    ],
)
def test_an_error_names_the_keyword(run, call, keyword):
    with pytest.raises(evalcore.InputError, match=f"{keyword}=") as error:
        call(run)
    assert "--" not in str(error.value)


def test_a_tuning_suggests_a_keyword_that_works(run):
    tuning = evalcore.tune(run, 0.01)
    reachable = tuning.to_dict()["reachable"]["min_recall"]
    assert f"min_recall={reachable}" in " ".join(repr(tuning).split())
    assert evalcore.tune(run, min_recall=reachable).status == "certified"


def test_a_result_lists_only_its_documented_names(run):
    verdict = evalcore.gate(run, max_leakage=0.5)
    assert dir(verdict) == ["rules", "to_dict", "to_markdown", "verdict"]
    for result in (
        verdict,
        evalcore.tune(run, 0.3),
        evalcore.compare(run, run),
        evalcore.rank(run),
    ):
        assert all(hasattr(result, name) for name in dir(result))


def test_functions_that_score_accept_every_option_of_score():
    options = set(inspect.signature(evalcore.score).parameters) - {"gold", "predictions"}
    assert options <= set(inspect.signature(evalcore.audit).parameters)
    formats = {"format", "gold_format"}
    assert options - formats <= set(inspect.signature(evalcore.score_tags).parameters)


@pytest.mark.parametrize("name", ["compare", "rank", "history"])
def test_notes_name_keywords_in_python_and_flags_in_commands_and_json(name, tmp_path):
    run = named_run([0.9] * 10, only_predicted_documents=True)
    result, folder = getattr(evalcore, name)(run, run), run.save(tmp_path / "run")
    assert "(only_predicted_documents=)" in repr(result)
    assert "(--only-predicted-documents)" in cli(name, folder, folder).stdout
    assert "(--only-predicted-documents)" in " ".join(result.to_dict()["notes"])
