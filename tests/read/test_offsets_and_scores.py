"""Offsets and scores on an unusual scale are converted or reported."""

import pandas as pd
import pytest

from evalcore.read.options import Upload

TEXT = "Zorb met Quux Vane"
ZORB, QUUX = (0, 4, "NAME"), (9, 18, "NAME")
BOTH = {"7": [ZORB, QUUX]}
SPANS = [{"start": a, "end": b, "label": label} for a, b, label in (ZORB, QUUX)]
GOLD = [{"id": 7, "text": TEXT, "entities": SPANS}]
ROWS = pd.DataFrame(SPANS).assign(document_id=7)
TAGS = ["B-NAME", "O", "B-NAME", "I-NAME"]


def upload(name, *lines, encoding="utf-8"):
    return Upload(name, "\n".join(lines).encode(encoding))


QUOTED = [span | {"text": TEXT[span["start"] : span["end"]]} for span in SPANS]


def test_token_offsets(read, refusal):
    def gold(*ranges):
        return [{"id": 7, "tokens": TEXT.split(), "entities": [[*r, "NAME"] for r in ranges]}]

    for ranges in ([(0, 1), (2, 4)], [(0, 0), (2, 3)]):
        assert read(gold(*ranges), GOLD).spans("gold") == BOTH
    assert "--gold-offset-unit token-inclusive" in refusal(gold((2, 3)), GOLD)
    table = upload("a.csv", "id,start,end,label", "7,0,1,NAME", "7,2,4,NAME")
    assert read(gold((0, 0)), table, offset_unit="token").spans("predictions") == BOTH
    assert "outside the document's 4 tokens" in refusal(
        gold((0, 0)), table, offset_unit="token-inclusive"
    )


@pytest.mark.parametrize(
    ("shift", "words"), [((0, -1), "inclusive-end"), ((1, 1), "+1 at the start"), ((0, 0), None)]
)
def test_a_constant_offset_is_noticed(read, shift, words):
    gold = [GOLD[0] | {"id": n, "text": TEXT + "."} for n in range(3)]
    moved = [[a + shift[0], b + shift[1], label] for a, b, label in BOTH["7"]]
    warnings = read(gold, [{"id": n, "entities": moved} for n in range(3)]).warnings
    assert words in warnings if words else not warnings


def test_a_field_that_only_looks_like_a_quote_refuses_nothing(read):
    spans = [span | {"surrogate": span["text"][::-1], "text": None} for span in QUOTED]
    corpus = read(GOLD, [{"id": 7, "entities": spans}])
    assert corpus.spans("predictions") == BOTH
    assert "--field quote=NAME" in corpus.warnings


@pytest.mark.parametrize("scores", [("93%", "50 %"), (93, 50.0)])
def test_percent_scores(read, scores):
    for source in (ROWS.assign(score=scores), upload("a.csv", ROWS.assign(score=scores).to_csv())):
        assert read(GOLD, source).spans("predictions", "score") == {"7": [(0.5,), (0.93,)]}


def test_logits_are_no_percentages(refusal):
    assert "between 0 and 1" in refusal(GOLD, ROWS.assign(score=[4.2, 11.0]))


def test_offsets_that_cut_most_words_are_no_characters(refusal):
    spans = [{"start": 2, "end": 3, "label": "NAME"}]
    gold = [{"id": n, "text": TEXT, "tokens": TEXT.split(), "spans": spans} for n in range(5)]
    assert "--gold-offset-unit token" in refusal(gold, gold)


@pytest.mark.parametrize(
    "record",
    [
        {"entities": SPANS, "scores": [0.9, 0.8]},
        {"tokens": TEXT.split(), "ner_tags": TAGS, "confidences": [0.9] * 4},
        {"ents": [span | {"Confidence": 0.9} for span in SPANS]},
    ],
)
def test_scores_that_are_not_read_get_a_warning(read, record):
    assert "No scores were read" in read(GOLD, [{"id": 7} | record]).warnings
