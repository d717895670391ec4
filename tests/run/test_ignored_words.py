import re
import warnings

import pytest
from hypothesis import given, settings
from strategies import cases
from support import DATA, cli, needs_data, record, scored, span, write_inputs, write_jsonl

import evalcore
from evalcore.analysis.gold_changes import ignored_words
from evalcore.evaluation import unwrap
from evalcore.run.manifest import scoring_of

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def leaked(text, gold, masked=(), words=("mr", "no"), **options):
    run = scored([record("d", gold, text)], [record("d", masked)], ignore_words=words, **options)
    return run.evaluate().to_dict()["leakage"]["total_leaked_chars"]


@pytest.mark.parametrize(
    ("text", "gold", "expected"),
    [
        ("MR. Quill", [span(0, 9)], 5),
        ("Mr No", [span(0, 5)], 4),
        ("Ann No", [span(0, 6), span(4, 6, "SURNAME")], 5),
        ("Bruno Li", [span(3, 8)], 4),  # the word is Bruno
        ("No\u0308 Li", [span(0, 6)], 5),  # and here Nö
    ],
)
def test_a_word_is_unscored_only_beside_an_unlisted_one(text, gold, expected):
    assert leaked(text, gold) == expected


@pytest.mark.parametrize(("name", "expected"), [("Li", 2), ("No", 4)])
def test_a_discontinuous_span_holds_the_words_of_its_fragments(name, expected, tmp_path):
    (tmp_path / "d.txt").write_text(f"Mr and {name}")
    (tmp_path / "d.ann").write_text(f"T1\tNAME 0 2;7 9\tMr {name}\n")
    run = scored(tmp_path, [record("d", [])], ignore_words=["mr", "no"])
    assert run.evaluate().to_dict()["leakage"]["total_leaked_chars"] == expected


def test_gold_that_the_label_map_drops_protects_nothing():
    assert leaked("Mr Li", [span(0, 5), span(0, 2, "TITLE")], label_map={"TITLE": None}) == 2


@settings(max_examples=40)
@given(cases)
def test_what_ignoring_changed_equals_the_oracle(case):
    effect = ignored_words(unwrap(case.evaluation()))
    if not case.settings.ignore_words:
        assert effect is None
        return
    pairs = list(zip(case.documents(), case.documents(ignore_words=()), strict=True))
    spans = [(g.positions, now, then) for now, then in pairs for g in now.gold]
    assert effect["spans"] == sum(bool(at & (then.scored - now.scored)) for at, now, then in spans)
    assert effect["spans_cleared"] == sum(
        bool(at & then.leaked) and not at & now.leaked for at, now, then in spans
    )
    assert effect["documents_leaking_without"] == sum(bool(then.leaked) for _, then in pairs)


@pytest.fixture
def inputs(tmp_path):
    gold = [record("d", [span(0, 8), span(13, 19)], "Mr Quill met Mr Lee")]
    return write_inputs(tmp_path, gold, [record("d", [span(3, 8)])])


def test_the_text_marks_as_leaked_what_is_counted(inputs, tmp_path):
    scored(*inputs, ignore_words="titles", out=tmp_path / "run")
    evaluation = evalcore.open_run(tmp_path / "run").evaluate()
    document = evaluation.document("d", show_text=True)
    assert re.findall(r'class="leaked"[^>]*>([^<]*)', document.marked(0, 19)) == ["Lee"]
    assert document.leaked_chars == 3
    said = "the bundled titles. Ignoring them changes 1 of the 2 spans that hold one from leaking"
    for face in (evaluation, evalcore.gate(evaluation, max_leakage=0.5)):
        assert said in " ".join(repr(face).split())


def test_a_delivered_text_marks_no_ignored_word(inputs, tmp_path):
    texts = [{"document_id": "d", "redacted_text": "Mr <NAME> met Mr Lee"}]
    run = scored(inputs[0], write_jsonl(tmp_path / "texts.jsonl", texts), ignore_words="titles")
    received = run.evaluate().document("d", show_text=True).as_received(0, 19)
    assert re.findall(r'class="leaked"[^>]*>([^<]*)', received) == ["Lee"]


def test_the_list_is_a_rule_only_where_it_is_used(inputs):
    plain, empty, titled = (scored(*inputs, ignore_words=words) for words in (None, [], ["Mr."]))
    assert plain.id == empty.id != titled.id
    assert [run.manifest["format_version"] for run in (empty, titled)] == [1, 2]
    assert (
        scoring_of(unwrap(plain).manifest) == "span_score product, stray_i drop, unscored default"
    )
    assert scoring_of(unwrap(titled).manifest) != scoring_of(unwrap(plain).manifest)
    with pytest.raises(evalcore.InputError, match="ignore_words="):
        evalcore.compare(plain, titled)


def test_a_line_of_two_words_is_refused_without_quoting_it(inputs, tmp_path):
    (tmp_path / "words").write_text("# forms of address\nmr\n\nAnn Quill\n", encoding="utf-16")
    done = cli("score", *inputs, "--ignore-words", tmp_path / "words")
    assert done.exit_code and "line 4" in done.stderr and "Quill" not in done.stderr


def test_a_possible_name_is_warned_of_before_it_is_stored(inputs, tmp_path):
    stopped = pytest.raises(evalcore.EvalcoreWarning, match=r"may be a name .*: 'lee'\.")
    with warnings.catch_warnings(action="error", category=evalcore.EvalcoreWarning), stopped:
        evalcore.score(*inputs, ignore_words=["Mr", "Lee"], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert "may be a name" not in cli("score", *inputs, "--ignore-words", "titles").stderr
    assert "one word a line" in cli("score", *inputs, "--ignore-words", "mr,ms").stderr


@needs_data
def test_titles_explain_most_direct_leaks_in_tab():
    def fully_masked(words):
        tab = DATA / "tab"
        run = scored(tab / "gold.jsonl", tab / "pred-presidio.jsonl", ignore_words=words)
        return 215 - len(run.evaluate(identifier="direct").failures())

    assert fully_masked(None) == 23
    assert fully_masked(["mr", "mrs", "ms", "no", "nr", "about"]) == 111
