import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcore.errors import InputError
from evalcore.read.decoding import decode_bio
from evalcore.read.options import Upload


def tokens_of(tags):
    """One letter a token, with a space between."""
    return [{"start": 2 * n, "end": 2 * n + 1, "label": tag} for n, tag in enumerate(tags)]


def decoded(tags, **options):
    result = decode_bio(" ".join("x" * len(tags)), tokens_of(tags), **options)
    spans = [(e["start"] // 2, e["end"] // 2, e["entity_type"]) for e in result.entities]
    return spans, result.findings["malformed_transitions"]


@given(st.lists(st.sampled_from(["O", "B-A", "I-A", "B-C", "I-C"])))
def test_bio_against_a_regular_expression(tags):
    letters = "".join({"O": ".", "B": tag[-1], "I": tag[-1].lower()}[tag[0]] for tag in tags)

    def matches(pattern):
        return [(m.start(), m.end() - 1, m[0][0].upper()) for m in re.finditer(pattern, letters)]

    strict, lenient = matches("Aa*|Cc*"), matches("[Aa]a*|[Cc]c*")
    assert decoded(tags) == (strict, len(lenient) - len(strict))
    assert decoded(tags, stray_i="begin") == (lenient, len(lenient) - len(strict))
    assert decoded(tags, scheme="iob1") == (lenient, 0)
    assert decoded(tags, scheme="io") == (matches("[Aa]+|[Cc]+"), 0)


@pytest.mark.parametrize(
    ("tags", "spans", "malformed"),
    [
        ("B-A I-A E-A S-A", [(0, 2, "A"), (3, 3, "A")], 0),
        ("B-A L-A U-DATE-OF-BIRTH", [(0, 1, "A"), (2, 2, "DATE-OF-BIRTH")], 0),
        ("B-A M-A E-A I-A", [(0, 2, "A")], 1),
        ("B-A O S-A", [(0, 0, "A"), (2, 2, "A")], 1),
        ("PER PER O LOC", [(0, 1, "PER"), (3, 3, "LOC")], 0),
    ],
)
def test_other_schemes(tags, spans, malformed):
    assert decoded(tags.split()) == (spans, malformed)


@pytest.mark.parametrize(
    ("rule", "score"), [("product", 0.16), ("minimum", 0.4), ("mean", 1.7 / 3), ("first", 0.8)]
)
def test_span_scores_come_from_the_labelled_subwords(rule, score):
    rows = [
        (0, 1, "B-A", 0.8, 0),
        (1, 2, "O", 0.1, 0),
        (3, 4, "I-A", 0.4, 1),
        (5, 6, "I-A", 0.5, 2),
    ]
    names = ("start", "end", "label", "score", "word_id")
    tokens = [dict(zip(names, (np.int64(a), *rest), strict=True)) for a, *rest in rows]
    (entity,) = decode_bio("xx x x", tokens, span_score=rule).entities
    assert entity == {"start": 0, "end": 6, "entity_type": "A", "score": pytest.approx(score)}


def test_several_heads_give_nested_spans():
    outer, inner = ["B-ADDRESS", "I-ADDRESS"], ["O", "B-ZIP"]
    layouts = [
        [tokens_of(outer), tokens_of(inner)],
        {"outer": tokens_of(outer), "inner": tokens_of(inner)},
        tokens_of(map(list, zip(outer, inner, strict=True))),
    ]
    for tokens in layouts:
        assert [(e["start"], e["end"]) for e in decode_bio("x x", tokens).entities] == [
            (0, 3),
            (2, 3),
        ]


@pytest.mark.parametrize(
    ("text", "tokens", "counts"),
    [
        ("x x y", tokens_of(["O", "B-A"]), (1, 1)),
        ("x x y", tokens_of(["O", "S-A"]), (1, 0)),
        ("x x!\n", tokens_of(["O", "B-A"]), (0, 0)),
        ("x x y", tokens_of(["O", "B-A"])[1:], (0, 0)),  # O rows are left out, so it is not known
    ],
)
def test_truncation(text, tokens, counts):
    found = decode_bio(text, tokens).findings
    assert (found["truncated_documents"], found["truncated_spans"]) == counts


def test_an_i_tag_does_not_reach_across_rows_that_were_left_out():
    tokens = tokens_of(["B-A", "O", "O", "I-A"])
    result = decode_bio("x y y x", [tokens[0], tokens[3]])
    assert [(e["start"], e["end"]) for e in result.entities] == [(0, 1)]


@pytest.mark.parametrize(
    ("tokens", "options", "words"),
    [
        (tokens_of(["O", "O"])[::-1], {}, "backwards"),
        (tokens_of(["O", "O", "O"]), {}, "outside the text"),
        (tokens_of([3]), {}, "needs a tag"),
        (tokens_of(["S-A"]), {"scheme": "bio"}, 'scheme="bio"'),
        (["x"], {}, "wrong type"),
        ([], {"span_score": "max"}, "product, minimum"),
    ],
)
def test_refusals(tokens, options, words):
    with pytest.raises(InputError, match=words):
        decode_bio("x x", tokens, **options)


def conll(text):
    return Upload("a.conll", text.replace("|", "\n").encode())


def test_conll_predictions_follow_the_golds_documents(read):
    gold = conll("-DOCSTART- O||a B-X||b I-X|# O||-DOCSTART- O||#c B-X")
    corpus = read(gold, conll("a B-X||B O|# O||#c B-X"))
    assert corpus.column("text") == ["a b #", "#c"]
    assert list(corpus.spans("gold").values()) == [[(0, 1, "X")], [(0, 2, "X")]]
    assert corpus.reading.findings == {"malformed_transitions": 1, "differing_tokens": 1}
    assert corpus.reading.token_accuracy == 0.75


def test_conll_lengths_must_be_equal(refusal):
    assert "line 1" in refusal(conll("a O|b O||c O"), conll("a O||b O|c O"))
    assert "1 sentences" in refusal(conll("a O||c O"), conll("a O"))


def test_conll_columns(read, refusal):
    both = read(conll("a NN B-X O|b NN O B-X"))
    assert (both.spans("gold")["a"], both.spans("predictions")["a"]) == (
        [(0, 1, "X")],
        [(2, 3, "X")],
    )
    chunked = conll("a NN B-NP B-X|b NN I-NP O")
    assert read(chunked, chunked).spans("gold") == {"a": [(0, 1, "X")]}
    assert "second input" in refusal(chunked)


def test_label_studios_single_marker_divides_nothing(read):
    export = conll("-DOCSTART- -X- O|a -X- _ B-X||b -X- _ O")
    assert read(export, export).column("text") == ["a", "b"]


def test_a_token_that_stays_visible_keeps_its_span_visible():
    tokens = tokens_of(["B-A", "I-A", "B-A"])
    tokens[1]["masked"] = False
    assert [e.get("masked") for e in decode_bio("x x x", tokens).entities] == [False, None]
