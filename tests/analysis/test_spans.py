"""The table of spans, and the tables that group it, against the naive oracle."""

from collections import Counter, defaultdict

import oracle
import pandas as pd
import pytest
from hypothesis import given, settings
from strategies import cases
from support import DATA, needs_data, record, rows, scored, span, write_inputs

import evalcore
from evalcore.analysis.error_groups import ErrorGroups
from evalcore.evaluation import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def match(one, others, unmatched):
    if one.triple in {other.triple for other in others}:
        return "exact"
    if one.triple[1:] in {other.triple[1:] for other in others}:
        return "wrong type"
    return "boundary" if one.positions & oracle.union(others) else unmatched


def needless(document, prediction):
    return (prediction.positions & document.scored) - oracle.union(document.annotated)


@settings(max_examples=30)
@given(cases)
def test_every_span_has_the_oracles_match(case):
    expected = []
    for d in case.documents():
        for g in d.gold:
            leaked = len(g.positions & d.leaked)
            expected.append((d.id, "gold", *g.triple, match(g, d.active, "missed"), leaked, 0))
        for p in d.distinct(d.predictions):
            used = p.triple in {active.triple for active in d.active}
            result = (match(p, d.annotated, "spurious"), 0, len(needless(d, p)))
            expected.append(
                (d.id, "prediction", *p.triple, *(result if used else ("unused", 0, 0)))
            )
    names = ("document_id", "side", "type", "start", "end", "match")
    names += ("leaked_chars", "over_masked_chars")
    assert sorted(rows(case.evaluation().spans(), *names)) == sorted(expected)


@settings(max_examples=30)
@given(cases)
def test_a_leaked_string_holds_what_leaks_and_cleans_what_it_claims(case):
    docs, evaluation = case.documents(), case.evaluation()
    texts = {row: d.record["text"] for row, d in enumerate(docs)}

    def letters(text):
        return "".join(c for c in text if oracle.is_scored(c, case.settings.unscored))

    by_string = ErrorGroups(unwrap(evaluation), True, texts)
    expected = Counter(
        (g.type, "".join(d.record["text"][at] for at in sorted(g.positions & d.leaked)))
        for d in docs
        for g in d.gold
        if g.positions & d.leaked
    )
    found = Counter()
    for group, of in enumerate(by_string.table.itertuples()):
        found[of.type, letters(of.string.replace("…", ""))] += of.spans
        fixed = defaultdict(set)
        for name, start, end in rows(by_string.examples(group, 99), "document_id", "start", "end"):
            fixed[name] |= set(range(start, end))
        assert of.cleans == sum(bool(d.leaked) and d.leaked <= fixed[d.id] for d in docs)
        assert of.chars == sum(len(d.leaked & fixed[d.id]) for d in docs)
    assert found == expected
    assert ErrorGroups(unwrap(evaluation), True).table["spans"].sum() == expected.total()


@settings(max_examples=15)
@given(cases)
def test_precision_by_type_equals_the_oracle(case):
    counts, chars = defaultdict(list), defaultdict(set)
    for d in case.documents():
        for p in d.judged:
            counts[p.type].append(d.is_right(p))
        for p in d.active:
            chars[p.type] |= {(d.id, at) for at in needless(d, p)}
    table = case.evaluation().precision_by_type()
    assert sorted(rows(table, "type", "predictions", "typed_precision", "over_masked_chars")) == [
        (name, len(right), sum(right) / len(right), len(chars[name]))
        for name, right in sorted(counts.items())
    ]


@pytest.fixture
def inputs(tmp_path):
    text = "Mr Ann Quill, of Leeds, wrote to Quill on Monday"
    gold = [span(0, 12, entity_id="q"), span(17, 22, "CITY"), span(33, 38, entity_id="q")]
    masks = [span(3, 6), span(14, 22, "CITY"), span(33, 38), span(42, 48, "DATE")]
    return write_inputs(tmp_path, [record("d", gold, text)], [record("d", masks)])


def test_text_comes_only_when_asked_for_and_only_from_the_scored_file(inputs):
    evaluation = scored(*inputs).evaluate()
    assert "Quill" not in evaluation.spans().to_csv()
    assert rows(evaluation.spans(text=True), "quote", "leaked", "over_masked") == [
        ("Mr Ann Quill", "Mr … Quill", None),
        ("Ann", None, None),
        ("of Leeds", None, "of"),
        ("Leeds", None, None),
        ("Quill", None, None),
        ("Quill", None, None),
        ("Monday", None, "Monday"),
    ]
    titled = scored(*inputs, ignore_words="titles").evaluate().spans(text=True)
    assert rows(titled, "leaked", "after")[0] == ("Quill", ", of Leeds, wrote to Quill on Monday")
    moved = inputs[0].rename(inputs[0].with_name("moved.jsonl"))
    with pytest.raises(evalcore.InputError, match="no longer at"):
        evaluation.spans(text=True)
    assert len(evaluation.spans(text=True, source=moved)) == 7
    inputs[0].write_text(moved.read_text().replace("Ann", "Amy"))
    with pytest.raises(evalcore.InputError, match="digest differs"):
        evaluation.spans(text=True)


def test_errors_without_text_are_grouped_by_shape(inputs):
    evaluation = scored(*inputs).evaluate()
    assert rows(ErrorGroups(unwrap(evaluation), True).table) == [
        ("NAME", "partly covered", "both ends", "4-7", 1, 7, 1, 1)
    ]
    assert rows(ErrorGroups(unwrap(evaluation), False).table, "type", "match", "side", "chars") == [
        ("DATE", "spurious", "whole", 6),
        ("CITY", "boundary", "start", 2),
    ]


def fully_masked(table):
    return rows(table[table["kind"] == "fully masked"], "group", "found", "gold_spans")


def test_recall_by_a_property_of_the_span(inputs):
    evaluation = scored(*inputs).evaluate()
    assert fully_masked(evaluation.recall("length")) == [("4-7", 2, 2), ("8-15", 0, 1)]
    assert fully_masked(evaluation.recall("mention")) == [("first", 1, 2), ("later", 1, 1)]
    fifths = [("0-20%", 0, 1), ("20-40%", 1, 1), ("60-80%", 1, 1)]
    assert fully_masked(evaluation.recall("position")) == fifths
    with pytest.raises(evalcore.InputError, match="identifier_type"):
        evaluation.recall("identifier")


def test_recall_by_a_users_column_survives_sorting_and_narrowing(inputs):
    evaluation = scored(*inputs).evaluate()
    table = evaluation.spans(text=True)
    table["titled"] = table["quote"].str.startswith("Mr")
    shuffled = table[table["type"] == "NAME"].iloc[::-1].reset_index(drop=True)
    assert fully_masked(evaluation.recall("titled", spans=shuffled)) == [
        ("False", 1, 1),
        ("True", 0, 1),
    ]
    with pytest.raises(evalcore.InputError, match="repeats a gold span"):
        evaluation.recall("titled", spans=pd.concat([table, table]))


def test_recall_by_a_column_has_the_intervals_of_recall_by_type():
    evaluation = evalcore.demo_run().evaluate()
    by_column = evaluation.recall("type", spans=evaluation.spans())
    pd.testing.assert_frame_equal(by_column, evaluation.recall("type"))


@needs_data
def test_titles_leak_most_in_tab():
    tab = DATA / "tab"
    evaluation = scored(tab / "gold.jsonl", tab / "pred-presidio.jsonl").evaluate()
    spans = evaluation.spans(text=True)
    commonest = spans[spans["type"] == "PERSON"]["leaked"].value_counts()
    assert commonest[:2].to_dict() == {"Mr": 149, "Mrs": 4}  # counted from sets of positions
