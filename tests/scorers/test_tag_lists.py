"""Tags in, a flat dict or a paper's table out, against seqeval."""

import math
import random
import re
import warnings

import numpy as np
import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from support import cli, record, rows, scored, span

import evalcore

TYPES = ("PER", "creative-work", "OTHER_DATE")


def random_tags(seed, prefixes):
    draw = random.Random(seed)
    tags = ["O"] * 4 + [f"{prefix}-{name}" for prefix in prefixes for name in TYPES]
    truth = [draw.choices(tags, k=draw.randrange(12)) for _ in range(200)]
    guesses = [*tags, f"{prefixes[0]}-ONLY_PREDICTED"]
    return truth, [[t if draw.random() < 0.7 else draw.choice(guesses) for t in s] for s in truth]


def assert_equals_seqeval(run, truth, guess, **mode):
    theirs = classification_report(truth, guess, output_dict=True, zero_division=0, **mode)
    del theirs["weighted avg"]
    table = evalcore.paper_table(run).to_dataframe().fillna(0)
    ours = rows(table, "precision", "recall", "f1", "support")
    assert list(table["type"]) == [*list(theirs)[:-2], "Micro", "Macro"]
    np.testing.assert_allclose(ours, [list(row.values()) for row in theirs.values()])
    assert run.evaluate().flat()["span_typed_f1"] == pytest.approx(theirs["micro avg"]["f1-score"])


@pytest.mark.parametrize(("seed", "prefixes"), list(enumerate(["BI", "I", "BIES"])))
def test_score_tags_equals_seqeval_on_random_tags(seed, prefixes):
    truth, guess = random_tags(seed, prefixes)
    with warnings.catch_warnings():
        warnings.simplefilter("error", evalcore.EvalcoreWarning)
        run = evalcore.score_tags(truth, guess)
    assert_equals_seqeval(run, truth, guess)


def test_dropping_stray_tags_equals_seqevals_strict_mode():
    truth, guess = random_tags(7, "BI")
    run = evalcore.score_tags(truth, guess, stray_i="drop")
    assert_equals_seqeval(run, truth, guess, mode="strict", scheme=IOB2)


@pytest.mark.parametrize("unscored", ["default", "unicode"])
def test_sentences_of_one_length_are_not_called_repeats(unscored):
    run = evalcore.score_tags([["B-A", "I-A"]] * 3, [["B-A", "O"]] * 3, unscored=unscored)
    assert not run.manifest["warnings"] and run.evaluate().flat()["leaked_chars"] == 3


@pytest.mark.parametrize("labels", [["O", "B-A", "I-A"], {0: "O", 1: "B-A", 2: "I-A"}])
def test_class_numbers_skip_what_the_gold_marks_with_minus_100(labels):
    truth = np.array([[-100, 1, -100, 2, 0, -100], [-100, 0, 1, -100, -100, -100]])
    guess = np.array([[1, 1, 0, 2, 0, 1], [2, 0, 0, 1, 1, -100]])
    flat = evalcore.score_tags(truth, guess, labels=labels).evaluate().flat()
    expected = {"span_typed_precision": 1, "span_typed_recall": 0.5, "leakage_rate": 0.5}
    assert expected.items() <= flat.items()


@pytest.mark.parametrize(
    ("truth", "guess", "labels", "fix"),
    [
        ([["O"]], [], None, "both the same"),
        ([["O"]], [["O", "O"]], None, "one tag for each token"),
        (["O", "B-A"], ["O", "B-A"], None, "for each sentence"),
        ([[0, 1]], [[0, 1]], None, "labels="),
        ([[0, 1]], [[0, 2]], ["O", "B-A"], "none of the 2"),
        ([[0, 1]], [[0, -100]], ["O", "B-A"], "order of the arguments"),
        ([[0]], np.zeros((1, 1, 2)), ["O", "B-A"], "argmax"),
        ([[0]], [[1]], ["LABEL_0", "LABEL_1"], "id2label"),
        ([[0]], [[1]], {"O": 0, "B-A": 1}, "not label2id"),
        ([["O"]], [[None]], None, "Give O"),
    ],
)
def test_tags_that_cannot_be_scored_are_refused_with_the_fix(truth, guess, labels, fix):
    with pytest.raises(evalcore.InputError, match=fix):
        evalcore.score_tags(truth, guess, labels=labels)


def test_flat_holds_finite_floats_under_keys_that_mlflow_takes():
    types = ["a b", "a/b", "A_B", "..", "it's", "名前", "x" * 300]
    gold = [record("d", [span(n, n + 1, name) for n, name in enumerate(types)], "abcdefg")]
    flat = scored(gold, [record("d", [])]).evaluate().flat()
    assert all(type(value) is float and math.isfinite(value) for value in flat.values())
    assert all(re.fullmatch(r"[\w-]{1,60}(/[\w-]{1,60})*", key) for key in flat)
    assert len({key.casefold() for key in flat if key.endswith("/gold_spans")}) == len(types)
    assert flat["type/it_s/span_typed_f1"] == 0 and "span_typed_precision" not in flat


def test_a_table_of_tokens_as_markdown_and_latex(tmp_path):
    gold = [record("d", [span(0, 7, "A_|B"), span(8, 11, "C")], "Ann Lee Ely")]
    run = scored(gold, [record("d", [span(0, 3, "A_|B")])])
    table = evalcore.paper_table(run, "token", source=gold)
    assert rows(table.to_dataframe())[:3] == [
        ("A_|B", 1, 1 / 2, 2 / 3, 5 / 9, 2),
        ("C", None, 0, 0, 0, 1),
        ("Micro", 1, 1 / 3, 1 / 2, 5 / 13, 3),
    ]
    assert r"| A\_\|B | 100.0 | 50.0 | 66.7 | 55.6 | 2 |" in table.to_markdown()
    assert "\\midrule\nMicro & 100.0 & 33.3 & 50.0 & 38.5 & 3 \\\\\n" in table.to_latex()
    run.save(tmp_path / "run")
    assert cli("table", tmp_path / "run", "--latex").stdout == evalcore.paper_table(run).to_latex()


def test_a_ranking_has_each_systems_own_figures_under_its_filters(tmp_path):
    runs = {name: evalcore.demo_run(name) for name in ("v1", "v2")}
    table = evalcore.paper_table(evalcore.rank(runs, languages="de", combinations=True))
    found = table.to_dataframe().set_index("system")
    assert len(found) == 4 and found["leaking_documents"].is_monotonic_increasing
    for name, run in runs.items():
        report = run.evaluate(languages="de").to_dict()
        assert found["f1"][name] == pytest.approx(report["micro"]["spans_typed"]["f1"])
        assert found["leaking_documents"][name] == report["leakage"]["documents_with_leaked_chars"]
        run.save(tmp_path / name)
    printed = cli("table", tmp_path, "--language", "de", "--combinations").stdout
    assert printed == table.to_markdown()
