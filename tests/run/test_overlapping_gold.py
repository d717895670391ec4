"""Overlapping gold, flattened by priority."""

import pytest
from support import record, rows, scored, span

import evalcore


def failures(entities, **arguments):
    gold = [record("a", entities, "Bank of Ida Quill")]
    return rows(scored(gold, [record("a", [])], **arguments).evaluate().failures(), "type", "start")


NESTED = [span(0, 17, "ORG"), span(8, 17, "PER")]


@pytest.mark.parametrize(
    ("priority", "kept"), [("per,ORG", ("NAME", 8)), ("NAME", ("NAME", 8)), ("ORG", ("ORG", 0))]
)
def test_a_type_is_listed_by_either_name(priority, kept):
    assert failures(NESTED, label_map={"PER": "NAME"}, overlap=f"priority:{priority}") == [kept]


def test_a_span_that_the_map_drops_takes_no_other_with_it():
    label_map = {"ORG": None, "PER": "NAME"}
    assert failures(NESTED, label_map=label_map, overlap="priority:ORG") == [("NAME", 8)]


def test_among_unlisted_types_the_longest_wins_and_neighbours_stay():
    spans = [span(0, 4, "A"), span(4, 7, "B"), span(5, 17, "C"), span(0, 4, "A")]
    assert failures(spans, overlap="priority:A") == [("A", 0), ("C", 5)]
    run = scored([record("a", spans, "x" * 17)], [record("a", [])], overlap="priority:A")
    assert run.manifest["spans"]["gold"]["set_aside"] == {
        "duplicate_spans": 1,
        "flattened_overlaps": 1,
    }


def test_a_misspelt_type_is_refused():
    with pytest.raises(evalcore.InputError, match="'PRE', which no span has"):
        failures(NESTED, overlap="priority:PRE")
