"""Near misses and repeats in scoring and in production, against their definitions."""

import ast
import json
import warnings
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    DATA,
    cli,
    cli_json,
    needs_data,
    read_jsonl,
    record,
    rows,
    scored,
    span,
    write_inputs,
    write_jsonl,
)

import evalcore
from evalcore import Contract, EvalcoreWarning, InputError
from evalcore.analysis.abstention import holding
from evalcore.evaluation import Run, unwrap
from evalcore.read.options import Upload
from evalcore.read.spans import columnar
from evalcore.run.manifest import has_outside_scores
from evalcore.scoring import with_levers

WORDS = ("Ann", "Ann", "Anna", "Lee", "Jo", "A-1", "4711", "é😀ab", "王小明", "说", "...", "+34")
SCORES = (0.2, 0.5, 0.9, 0.99, 1.0)
HAN = "王小明说"


def token(start, end, label="O", score=0.99, **more):
    return {"start": start, "end": end, "label": label, "score": score, **more}


@st.composite
def tagged_documents(draw, words=WORDS, spaces=(" ", " ", "", ", ")):
    """Return a text, tokens for it, and gold on some of its words."""
    text, tokens, gold = "", [], []
    for word in draw(st.lists(st.sampled_from(words), min_size=1, max_size=9)):
        start, end = len(text), len(text) + len(word)
        label = draw(st.sampled_from(["O", "O", "O", "B-NAME", "I-NAME", "B-ID", "B-OTHER_DATE"]))
        tokens.append(token(start, end, label, draw(st.sampled_from(SCORES))))
        if draw(st.booleans()):
            others = {"B-ID": draw(st.sampled_from([0.0, 0.3])), "I-NAME": 0.1}
            tokens[-1]["scores"] = {"O": 0.6, **others}
        if draw(st.booleans()):
            gold.append(span(start, end))
        text += word + draw(st.sampled_from(spaces))
    return text + " end", [*tokens, token(len(text) + 1, len(text) + 4)], gold


def corpus_of(documents):
    gold = [record(f"d{n}", spans, text) for n, (text, _, spans) in enumerate(documents)]
    predicted = [{"document_id": f"d{n}", "tokens": doc[1]} for n, doc in enumerate(documents)]
    return gold, predicted


def as_file(records):
    return Upload("a.jsonl", "".join(json.dumps(item) + "\n" for item in records).encode())


def best_scores(spans):
    best = {}
    for *place, score in spans:
        best[tuple(place)] = max(score, best.get(tuple(place), 0))
    return best


def by_definition(text, tokens, lowest):
    """Return the model's spans, its near misses and its repeats, found in the plainest way."""
    decoded = evalcore.decode_bio(text, tokens, stray_i="begin").entities
    own = [(s["start"], s["end"], s["entity_type"], s["score"]) for s in decoded]
    near_misses = []
    for word in tokens:
        score, string = round(1 - word["score"], 12), text[word["start"] : word["end"]]
        if word["label"] == "O" and score >= lowest and any(map(str.isalnum, string)):
            others = {tag: p for tag, p in word.get("scores", {}).items() if tag != "O"}
            name = max(others, key=others.get)[2:] if others else "UNLABELED"
            near_misses.append((word["start"], word["end"], name, score))

    def touches(edge, neighbour):
        return neighbour.isalnum() and neighbour not in HAN and edge not in HAN

    repeats = [
        (at, at + end - start, name, score)
        for start, end, name, score in own
        for at in range(len(text))
        if sum(map(str.isalnum, string := text[start:end])) >= 3
        and text.startswith(string, at)
        and not touches(string[0], text[at - 1 : at] or " ")
        and not touches(string[-1], text[at + len(string) :][:1] or " ")
    ]
    return own, near_misses, repeats


@settings(max_examples=40)
@given(st.lists(tagged_documents(), min_size=1, max_size=4), st.sampled_from([0.0, 0.01, 0.1]))
def test_both_reading_paths_add_the_predictions_that_the_definitions_give(documents, lowest):
    gold, predicted = corpus_of(documents)
    options = {"near_misses": lowest, "repeats": True, "stray_i": "begin", "scheme": "bio"}
    with mock.patch("evalcore.read.streaming.plain_chunk", side_effect=AssertionError):
        gold_file = as_file([*gold, record("any", [span(0, 1)], "x")])
        fast = unwrap(scored(gold_file, as_file(predicted), **options)).tables.predictions
    with mock.patch.object(columnar, "table_chunk", return_value=None):
        plain = unwrap(scored(gold_file, as_file(predicted), **options)).tables.predictions
    assert fast.to_pylist() == plain.to_pylist()
    for number, (text, tokens, _) in enumerate(documents):
        found = {"model": [], "near miss": [], "repeat": []}
        for row in fast.to_pylist():
            if row["document"] == number:
                found[row["origin"]].append((row["start"], row["end"], row["type"], row["score"]))
        own, near_misses, repeats = by_definition(text, tokens, lowest)
        assert (found["model"], found["near miss"]) == (own, near_misses)
        assert best_scores(own + found["repeat"]) == best_scores(own + repeats)


@settings(max_examples=30)
@given(
    st.lists(
        tagged_documents(("Ann", "Ann", "Lee", "Quill", "4711", "saw", "ward"), (" ", ", ")),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([0.0, 0.1, 0.6]),
    st.sampled_from([None, 0.01]),
    st.booleans(),
    st.sampled_from([{}, {"stray_i": "begin", "span_score": "minimum"}]),
)
def test_redacted_text_leaks_what_the_run_says_and_the_same_documents_are_held(
    documents, threshold, near_misses, repeats, reading
):
    gold, predicted = corpus_of(documents)
    levers = {"near_misses": near_misses, "repeats": repeats, "hold_above": 0.3}
    run = scored(gold, predicted, threshold=threshold, **levers, **reading)
    # Production has only the contract's file.
    contract = Contract(**{k: v for k, v in run.contract.to_dict().items() if k in FIELDS})
    results = [contract.redact({"text": text, "tokens": tokens}) for text, tokens, _ in documents]
    evaluation = run.evaluate()
    assert [result.risk for result in results] == holding(unwrap(evaluation)).risk.tolist()
    assert sum(result.held for result in results) == evaluation.to_dict()["hold"]["held_documents"]
    texts = [{"document_id": f"d{n}", "redacted_text": r.text} for n, r in enumerate(results)]
    again = scored(gold, texts).evaluate()
    leaks = (
        sorted(rows(e.documents(), "document_id", "leaked_chars")) for e in (evaluation, again)
    )
    assert next(leaks) == next(leaks)


FIELDS = ("threshold", "preserve", "near_misses", "repeats", "hold_above", "decoding")

# The model finds the first Ann, is unsure about the second, and nearly tags Lee.
TEXT = "Ann met Lee and Ann and Ann"
TOKENS = [
    token(0, 3, "B-NAME", 0.9),
    token(4, 7),
    token(8, 11, score=0.7),
    token(12, 15),
    token(16, 19, "B-NAME", 0.4),
    token(20, 23),
    token(24, 27, score=1.0),
]
NAMES = [span(0, 3), span(8, 11), span(16, 19), span(24, 27)]


def small_corpus(copies=1):
    return corpus_of([(TEXT + " " * n, TOKENS, NAMES) for n in range(copies)])


def leaked(subject):
    return subject.evaluate().headline()["leakage"]["total_leaked_chars"]


def test_spans_show_their_origin_and_reliability_counts_only_the_models_own():
    evaluation = scored(*small_corpus(), near_misses=0.1, repeats=True).evaluate()
    predicted = evaluation.spans().query("side == 'prediction'")
    assert rows(predicted, "start", "type", "score", "origin") == [
        (0, "NAME", 0.9, "model"),
        (8, "UNLABELED", 0.3, "near miss"),
        (16, "NAME", 0.9, "repeat"),
        (24, "NAME", 0.9, "repeat"),
    ]
    assert rows(evaluation.calibration_error(), "spans", "mean_score") == [(2, 0.65)]
    assert "origin" not in scored(*small_corpus()).evaluate().spans()


def test_a_run_without_levers_keeps_its_format_and_one_with_them_gets_format_3():
    plain = scored(*small_corpus(), stray_i="begin")
    assert plain.manifest["format_version"] == plain.contract.to_dict()["format_version"] == 1
    assert (
        not {"near_misses", "repeats", "hold_above", "decoding"} & plain.contract.to_dict().keys()
    )
    for lever in ({"near_misses": 0}, {"repeats": True}, {"hold_above": 0}):
        run = scored(*small_corpus(), **lever)
        assert run.manifest["format_version"] == run.contract.to_dict()["format_version"] == 3
        assert lever.items() <= run.contract.to_dict().items()


def test_the_flags_and_a_contract_switch_the_levers_on(tmp_path):
    inputs = write_inputs(tmp_path, *small_corpus())
    contract = Contract(near_misses=0.1, repeats=True).save(tmp_path / "contract.json")
    by_flags = {(): 6, ("--repeats",): 3, ("--near-misses", 0.1): 3, ("--contract", contract): 0}
    for flags, chars in by_flags.items():
        assert cli_json("score", *inputs, *flags)["leakage"]["total_leaked_chars"] == chars


@pytest.mark.parametrize(
    "predictions",
    [
        record("d0", [span(0, 3, score=0.9)]),
        {"document_id": "d0", "tokens": [TOKENS[0], TOKENS[4]]},
        {"document_id": "d0", "tokens": [row | {"score": None} for row in TOKENS]},
    ],
)
def test_near_misses_without_the_scores_of_o_tokens_are_refused(predictions, tmp_path):
    gold = small_corpus()[0]
    result = cli("score", *write_inputs(tmp_path, gold, [predictions]), "--near-misses", 0.1)
    assert result.exit_code == 2
    assert "--near-misses needs tagged tokens" in result.stderr
    assert not has_outside_scores(scored(gold, [predictions]).manifest)
    with pytest.raises(InputError, match="O tokens have a score"):
        Contract(near_misses=0.1).redact({"text": TEXT, **predictions})


def test_records_without_the_scores_of_o_tokens_are_counted():
    gold, predicted = small_corpus(2)
    run = scored(gold, [predicted[0], record("d1", [])], near_misses=0.1)
    assert "1 of 2 prediction records have no O token" in " ".join(run.manifest["warnings"])


def test_repeats_of_redacted_text_are_refused():
    with pytest.raises(InputError, match="needs predicted spans"):
        scored(small_corpus()[0], [{"document_id": "d0", "redacted_text": TEXT[3:]}], repeats=True)


def test_the_golds_own_o_tokens_never_become_spans():
    gold = [{"document_id": "d0", "text": TEXT, "tokens": TOKENS}]
    run = scored(gold, small_corpus()[1], near_misses=0.1)
    assert run.manifest["spans"]["gold"]["scored"] == 2


def test_near_misses_without_a_type_are_not_treated_as_a_foreign_type():
    run = scored(*small_corpus(), near_misses=0.1, restrict_to_gold_types=True)
    assert (leaked(run), run.manifest["warnings"]) == (3, [])
    assert evalcore.draft_label_map(run).label_map == {}


def test_one_name_in_ten_thousand_places_gets_one_repeat_in_each():
    found = [span(4 * n, 4 * n + 3, score=(n + 1) / 10_000) for n in range(10_000)]
    run = scored([record("a", found[:1], "Ann " * 10_000)], [record("a", found)], repeats=True)
    assert len(unwrap(run).tables.predictions) == 10_000 + 9_999


@pytest.mark.parametrize(
    "other", [{"near_misses": None}, {"repeats": False}, {"decoding": {"stray_i": "begin"}}]
)
def test_a_contract_that_differs_from_the_run_cannot_pass(other):
    run = scored(*small_corpus(80), near_misses=0.1, repeats=True)
    assert evalcore.gate(run, max_leakage=0.1)
    assert evalcore.tune(run, max_leakage=0.1).to_dict()["status"] == "certified"
    with pytest.warns(EvalcoreWarning, match="do not hold for production"):
        evaluation = run.evaluate(run.contract.replace(**other))
    assert not evalcore.gate(evaluation, max_leakage=0.1)
    assert evalcore.tune(evaluation, max_leakage=0.1).to_dict()["status"] != "certified"
    assert not evalcore.gate(evalcore.combine(evaluation, evaluation), max_leakage=0.1)


def test_a_certificate_seals_the_levers_and_does_not_apply_to_a_run_without_them(tmp_path):
    inputs = write_inputs(tmp_path, *small_corpus(80))
    run = scored(*inputs, near_misses=0.1, repeats=True, model_digest="m")
    contract = Contract.load(evalcore.tune(run, max_leakage=0.1).contract.save(tmp_path / "c"))
    assert run.evaluate(contract).to_dict()["certified"]
    assert scored(*inputs, contract=contract, model_digest="m").evaluate().to_dict()["certified"]
    for change in ({"near_misses": 0.2}, {"repeats": False}, {"decoding": {"stray_i": "begin"}}):
        assert contract.replace(**change).certificate is None
    more = scored(*inputs, near_misses=0.05, repeats=True, model_digest="m")
    assert not more.evaluate(contract).to_dict()["certified"]


def test_ensembles_comparisons_and_calibrators_work_with_the_levers():
    corpus = small_corpus(110)
    near, repeated = scored(*corpus, near_misses=0.1), scored(*corpus, repeats=True)
    union = evalcore.combine(near, repeated)
    assert (leaked(near), leaked(repeated), leaked(union)) == (330, 330, 0)
    assert evalcore.gate(union, max_leakage=0.1)
    both = scored(*corpus, near_misses=0.1, repeats=True)
    assert len(evalcore.compare(near, both).to_dict()["fixed"]) == 110
    with pytest.warns(EvalcoreWarning, match="Use Platt scaling"):
        calibrated = evalcore.calibrate(both).contract
    with warnings.catch_warnings(action="error", category=EvalcoreWarning):
        both.evaluate(calibrated)


def test_switching_a_lever_on_keeps_the_runs_settings_and_corrections(tmp_path):
    inputs = write_inputs(tmp_path, *small_corpus())
    removal = {"document_id": "d0", "action": "remove", **span(24, 27)}
    file = write_jsonl(tmp_path / "corrections.jsonl", [removal])
    run = scored(*inputs, corrections=file, threshold=0.5)
    assert has_outside_scores(run.manifest)
    expected = scored(*inputs, corrections=file, threshold=0.5, repeats=True)
    write_jsonl(file, [removal, removal | span(8, 11)])  # This later line was never scored.
    again = Run(with_levers(unwrap(run), repeats=True))
    assert (leaked(run), leaked(again), again.id) == (6, 3, expected.id)


def test_apply_adds_the_predictions_and_keeps_the_fields_of_each_span():
    given_span = span(0, 3, score=0.9, note="mine")
    contract = Contract(threshold=0.5, repeats=True, hold_above=0.1)
    (result,) = contract.apply([{"text": TEXT, "entities": [given_span, span(8, 11, score=0.2)]}])
    assert (result["risk"], result["held"], result["entities"][0]["note"]) == (0.2, True, "mine")
    assert [(s["start"], s["origin"], s["masked"]) for s in result["entities"]] == [
        (0, "model", True),
        (8, "model", False),
        (16, "repeat", True),
        (24, "repeat", True),
    ]


@pytest.mark.parametrize(
    ("contract", "item", "named"),
    [
        (Contract(repeats=True), {"entities": [span(0, 3)]}, '"text"'),
        (Contract(), {"tokens": TOKENS}, '"text"'),
        (Contract(repeats=True), span(0, 3), "whole documents"),
        (Contract(hold_above=1), span(0, 3), "whole documents"),
        (Contract(repeats=True), {"text": "An", "entities": [span(0, 3)]}, "outside the text"),
    ],
)
def test_apply_refuses_what_it_cannot_decide(contract, item, named):
    with pytest.raises(InputError, match=named):
        contract.apply([item])


def test_redact_merges_overlaps_leaves_preserved_types_and_uses_the_runs_offset_unit():
    text, spans = "😀 Ann Lee, May", [span(3, 6), span(5, 10, "ID"), span(12, 15, "OTHER_DATE")]
    run = scored([record("a", [span(2, 9)], text)], [record("a", spans)], offset_unit="utf16")
    assert run.contract.redact({"text": text, "entities": spans}).text == "😀 [NAME], May"
    with pytest.raises(InputError, match="takes one record"):
        run.contract.redact({"text": text, "entities": None})


def test_a_saved_contract_that_lost_its_reading_options_says_so(tmp_path):
    document = {"text": "Ann left", "tokens": [token(0, 3, "I-NAME"), token(4, 8)]}
    gold, predicted = [record("a", [span(0, 3)], "Ann left")], [{"document_id": "a", **document}]
    contract = scored(gold, predicted, stray_i="begin").contract
    assert contract.redact(document).text == "[NAME] left"
    with pytest.warns(EvalcoreWarning, match="does not record how its run decoded tags"):
        Contract.load(contract.save(tmp_path / "contract.json")).redact(document)


@needs_data
def test_near_misses_of_bert_cover_whole_words_and_reduce_leakage():
    gold, tokens = DATA / "tab" / "gold.jsonl", DATA / "tab" / "tokens-bert.jsonl"
    texts = {document["document_id"]: document["text"] for document in read_jsonl(gold)}
    expected = set()
    for document in read_jsonl(tokens):
        name, words = document["document_id"], {}
        for subword in document["tokens"]:
            words.setdefault(subword["word_id"], []).append(subword)
        del words[None]
        for first, *rest in words.values():
            start, end = first["start"], [first, *rest][-1]["end"]
            score, is_word = (
                round(1 - first["score"], 12),
                any(map(str.isalnum, texts[name][start:end])),
            )
            if first["label"] == "O" and score >= 0.001 and is_word:
                expected.add((name, start, end, score))
    run = scored(gold, tokens, near_misses=0.001, only_predicted_documents=True)
    found = run.evaluate().spans().query("origin == 'near miss'")
    assert set(rows(found, "document_id", "start", "end", "score")) == expected
    assert leaked(run) < leaked(scored(gold, tokens, only_predicted_documents=True))


@pytest.mark.parametrize("lever", [{"near_misses": 0.1}, {"repeats": True}])
def test_a_run_made_from_added_spans_needs_format_3_even_if_its_contract_lacks_them(lever):
    # A reader of format 2 would pass these runs, although production would mask less.
    plain = scored(*small_corpus())
    with pytest.warns(EvalcoreWarning, match="do not hold for production"):
        unlike = scored(*small_corpus(), **lever).evaluate(Contract())
    picked = evalcore.rank({"unlike": unlike, "plain": plain}).run("unlike")
    for run in (picked, evalcore.combine(plain, unlike)):
        assert run.manifest["format_version"] == 3


def test_scoring_decodes_tags_as_the_contracts_file_states(tmp_path):
    # The name is masked only if its stray tag begins a span, and its score is then the minimum.
    tokens = [token(0, 3, "I-NAME", 0.6), token(4, 7, "I-NAME", 0.6)]
    inputs = write_inputs(tmp_path, *corpus_of([("Ann Lee", tokens, [span(0, 7)])]))
    settings = {"stray_i": "begin", "span_score": "minimum", "threshold": 0.5}
    run = scored(*inputs, **settings, repeats=True)
    saved = run.contract.save(tmp_path / "contract.json")
    assert scored(*inputs, contract=saved).id == run.id
    assert cli_json("score", *inputs, "--contract", saved)["leakage"]["total_leaked_chars"] == 0
    with pytest.warns(EvalcoreWarning, match="do not hold for production"):
        assert leaked(scored(*inputs, contract=saved, stray_i="drop")) == 6
    # A contract of an older format states no decoding, so its run keeps the defaults and its id.
    older = scored(*inputs, **settings).contract
    assert scored(*inputs, contract=older).id == scored(*inputs, threshold=0.5).id


def test_saving_a_contract_warns_if_the_file_loses_the_offset_unit(tmp_path):
    text, in_utf16 = "😀😀 Ann left", [span(5, 8)]
    run = scored([record("a", [span(3, 6)], text)], [record("a", in_utf16)], offset_unit="utf16")
    with pytest.warns(EvalcoreWarning, match="wrong characters") as caught:
        loaded = Contract.load(run.contract.save(tmp_path / "contract.json"))
    suggested = ast.literal_eval(str(caught[0].message).partition("decoding=")[2][:-2])
    redacted = loaded.replace(decoding=suggested).redact({"text": text, "entities": in_utf16})
    assert redacted.text == "😀😀 [NAME] left"


@pytest.mark.parametrize("entity", ["Ann Lee", span(0, 7, "Ann Lee", score=7)])
def test_a_bad_span_is_refused_without_quoting_the_document(entity):
    with pytest.raises(InputError) as error:
        Contract().redact({"text": "Ann Lee left", "entities": [entity]})
    assert "Ann" not in str(error.value)
