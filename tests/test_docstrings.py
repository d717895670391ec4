"""The public API explains itself: explicit keywords, documented parameters, examples that run."""

import doctest
import inspect
import re

import pytest

import evalcore

PUBLIC = {name: getattr(evalcore, name) for name in evalcore.__all__ if name != "charts"}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
CHARTS = {f"charts.{name}": getattr(evalcore.charts, name) for name in evalcore.charts.__all__}


def examples_of(name, value):
    found = doctest.DocTestFinder().find(value, name, globs={"evalcore": evalcore})
    return [test for test in found if test.examples]


EXAMPLES = [test for name, value in (PUBLIC | CHARTS).items() for test in examples_of(name, value)]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_prints_what_it_says(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0


@pytest.mark.parametrize("name", FUNCTIONS | CHARTS)
def test_a_function_documents_each_parameter(name):
    function = (FUNCTIONS | CHARTS)[name]
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert re.search(rf"\b{parameter.name}\b", function.__doc__), parameter.name


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_result_and_has_an_example(name):
    assert "Returns" in FUNCTIONS[name].__doc__
    assert examples_of(name, FUNCTIONS[name])
