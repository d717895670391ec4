"""Fields that the user names are read in place of the usual ones."""

import pytest

from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "label": "NAME", **fields}


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


GOLD = [{"id": name, "text": TEXT, "entities": [span()]} for name in "abc"]


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ([{"id": "x", "ref": "a", "entities": [span(9, 13)]}], "id=ref"),
        ([{"id": "a", "entities": [span()], "b": {"c": [span(9, 13)]}}], "spans=b.c"),
        (
            [{"id": "a", "spans": [span(0, 4, i=9, j=13, label="X", k="NAME")]}],
            "start=i end=j type=k",
        ),
        (
            [{"id": "a", "spans": [{"offset": 0, "length": 1, "i": 9, "j": 13, "type": "NAME"}]}],
            "start=i end=j",
        ),
        (
            [{"id": "a", "tokens": TEXT.split(), "tags": ["B-X"] * 3, "m": ["O", "O", "B-NAME"]}],
            "spans=m",
        ),
        ([{"id": "a", "tokens": [span(0, 8, m="O"), span(9, 13, m="B-NAME")]}], "type=m"),
        ([{"id": "a", "reply": 'Sure: {"NAME": ["Quux"]}'}], "spans=reply"),
        ([{"at": {"n": "a", "i": 9, "j": 13}, "label": "NAME"}], "id=at.n start=at.i end=at.j"),
        (upload("a.csv", "Ref;From;To;Kind", "a;9;13;NAME"), "id=Ref start=From end=To type=Kind"),
        (
            upload("a.tsv", "Ref\tFrom\tTo\tKind", "a\t9\t13\tNAME"),
            "id=ref start=from end=to type=kind",
        ),
        (
            upload("a.tsv", "n\tw\tm", "a\tZorb\tO", "a\tmet\tO", "a\tQuux\tB-NAME"),
            "id=n text=w type=m",
        ),
    ],
)
def test_named_fields_win(read, source, fields):
    assert read(GOLD, source, field=fields.split()).spans("predictions")["a"] == [QUUX]


def test_a_named_field_that_is_null_does_not_fall_back(read):
    spans = [span(p=0.5, score=0.1), span(9, 13, p=None, score=0.1)]
    corpus = read(GOLD, [{"id": "a", "entities": spans}], field={"score": "p"})
    assert corpus.spans("predictions", "start", "score")["a"] == [(0, 0.5), (9, None)]


def test_one_file_with_both_sides_named(read):
    both = [{"n": "a", "text": "x", "body": TEXT, "l": "German", "u": [span()], "v": [span(9, 13)]}]
    named = {"id": "n", "text": "body", "language": "l", "spans": "u"}
    corpus = read(both, gold_field=named, field="spans=v")
    assert (corpus.spans("gold"), corpus.spans("predictions")) == ({"a": [ZORB]}, {"a": [QUUX]})
    assert (corpus.column("language"), corpus.warnings) == (["de"], "")


def test_fields_of_a_tool_can_be_named_too(read, refusal):
    result = [{"value": {"start": 0, "end": 4, "labels": ["NAME"]}}]
    tasks = [{"id": "a", "data": {"a": TEXT, "b": TEXT[::-1]}, "annotations": [{"result": result}]}]
    assert "'data.a', 'data.b'" in refusal([*tasks, tasks[0] | {"id": "b"}], GOLD[:2])
    assert read(tasks, GOLD[:1], gold_field="text=data.a").column("text") == [TEXT]


@pytest.mark.parametrize(
    ("source", "field", "words"),
    [
        (
            upload("a.csv", "Ref,From,To", "a,0,4"),
            None,
            "'ref', 'from', 'to'. Say which is which with --field",
        ),
        ([{"id": "a", "p": {"hits": [{"i": 0}]}}], None, "'id', 'p.hits', 'i'"),
        (GOLD, "score=prob", "no record has the field 'prob'"),
        (GOLD, "label=x", "--field cannot be 'label=x'"),
        (upload("a.ann", "T1\tNAME 0 4\tZorb"), "id=x", "has no fields"),
        (upload("a.csv", f"a,{TEXT},0,4", f"b,{TEXT},0,4"), None, "has no header"),
        (upload("a.csv", "Zorb,Quux", "met,Zorb"), None, "has no header"),
        ([{"Zorb": "NAME", "Quux": {"zorb": 1}}] * 2, None, "none that is safe to show"),
        (
            [{"id": "a", "Zorb": 1, "found": {"quux": "NAME", TEXT: 1, "zorb@x.org": 2}}],
            None,
            "'id'.",
        ),
    ],
)
def test_refusals_list_the_fields_but_no_text(refusal, source, field, words):
    message = refusal(GOLD, source, field=field)
    assert words in message
    assert "zorb" not in message.lower() and "quux" not in message.lower()
