"""The table of reading options, and everything that is derived from it."""

import inspect
import re

import pytest
from support import named_corpus, scored

import evalcore
from evalcore.cli import main
from evalcore.dashboard.controls import LABELS, OPTIONS
from evalcore.read.options import READING_OPTIONS

# The keywords that the first release accepted, and which of them it recorded at their defaults.
ALWAYS_RECORDED = {
    *("gold_format", "format", "gold_offset_unit", "offset_unit", "annotator", "layer", "scheme"),
    *("stray_i", "span_score", "overlap", "unscored", "ignore_unknown_documents"),
}
RECORDED_IF_GIVEN = {
    *("gold_field", "field", "encoding", "skip_bad_documents", "unannotated", "gold_annotator")
}
WITH_CHOICES = [n for n, option in READING_OPTIONS.items() if option.kind in ("choice", "format")]


def test_every_released_option_is_in_the_table():
    assert set(READING_OPTIONS) >= ALWAYS_RECORDED | RECORDED_IF_GIVEN


@pytest.mark.parametrize("function", [evalcore.score, evalcore.inspect])
def test_the_signature_and_the_docstring_cover_the_table(function):
    parameters = inspect.signature(function).parameters
    for name, option in READING_OPTIONS.items():
        if function is evalcore.inspect and name in ("near_misses", "repeats"):
            continue  # These add predictions, and `inspect` describes only what a file holds.
        assert parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        follows_contract = function is evalcore.score and name in ("stray_i", "span_score")
        assert parameters[name].default == (None if follows_contract else option.default)
        assert re.search(rf"^ *(\w+, )*{name}(, \w+)*( : |$)", function.__doc__, re.M), name


def test_the_docstring_of_score_lists_every_choice():
    for option in READING_OPTIONS.values():
        for choice in option.choices:
            assert f'"{choice}"' in evalcore.score.__doc__


def test_every_option_has_a_flag_and_a_control():
    flags = {parameter.name for parameter in main.commands["score"].params}
    assert flags >= set(READING_OPTIONS)
    assert set(READING_OPTIONS) - set(OPTIONS) == {"gold_field", "field"}
    assert set(LABELS) >= set(READING_OPTIONS)


@pytest.mark.parametrize("name", WITH_CHOICES)
def test_an_unknown_choice_is_refused_with_the_known_ones(name):
    with pytest.raises(evalcore.InputError, match=f"^{name}= cannot be 'x'. Choose one of: "):
        scored(*named_corpus([1]), **{name: "x"})


def test_a_run_records_later_options_only_if_they_are_given():
    """The recorded rules enter a run's id, which must not change when an option is added."""
    plain = scored(*named_corpus([1])).manifest["rules"]
    assert plain.keys() & READING_OPTIONS.keys() == ALWAYS_RECORDED
    given = scored(*named_corpus([1]), unannotated="skip", field="id=document_id").manifest["rules"]
    assert given == plain | {"unannotated": "skip", "field": {"id": "document_id"}}
