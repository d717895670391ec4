"""A bad document is refused, or left out on request."""

import pytest

from evalcore.read import batches
from evalcore.read.options import Upload

TEXT = "Zorb met Quux"
ZORB, QUUX = (0, 4, "NAME"), (9, 13, "NAME")


def span(start=0, end=4, **fields):
    return {"start": start, "end": end, "label": "NAME", **fields}


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


GOLD = [{"id": name, "text": TEXT, "entities": [span()]} for name in "abc"]


def with_b(records, **fields):
    return [record | fields if record["id"] == "b" else record for record in records]


BAD = {
    "outside": (with_b(GOLD, entities=[span(0, 99)]), GOLD),
    "misquoted": (GOLD, with_b(GOLD, entities=[span(text="Quux")])),
    "no number": (with_b(GOLD, entities=[span("x")]), GOLD),
    "no list": (GOLD, with_b(GOLD, entities=3)),
    "no string": (with_b(GOLD, text=3), GOLD),
    "no text": (with_b(GOLD, text=None), GOLD),
    "other text": (GOLD, with_b(GOLD, text="x")),
    "score": (GOLD, with_b(GOLD, entities=[span(score=7)])),
    "row": (GOLD, upload("a.csv", "id,start,end,label", "a,0,4,NAME", "b,,4,NAME", "c,0,4,NAME")),
}


@pytest.mark.parametrize("size", [1, 2**20])
@pytest.mark.parametrize("inputs", BAD.values(), ids=BAD)
def test_a_bad_document_is_refused_or_left_out(read, refusal, inputs, size, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", size)
    assert "document 'b'" in refusal(*inputs) and "--skip-bad-documents" in refusal(*inputs)
    corpus = read(*inputs, skip_bad_documents=True)
    assert corpus.spans("gold") == corpus.spans("predictions") == {"a": [ZORB], "c": [ZORB]}
    assert corpus.reading.findings == {"bad_documents": 1}
    assert [document.id for document in corpus.reading.bad_documents] == ["b"]


def test_all_bad_documents_are_reported_at_once(refusal, tmp_path):
    for name, line in zip("abc", ["NAME 0 4\tQuux", "NAME 0 4\tZorb", "NAME zero"], strict=True):
        (tmp_path / f"{name}.txt").write_text(TEXT)
        (tmp_path / f"{name}.ann").write_text(f"T1\t{line}\n")
    message = refusal(tmp_path, with_b(GOLD, entities=[span(5, 2)]))
    assert "3 documents are bad" in message and "Zorb" not in message and "Quux" not in message
    places = [message.index(f"document '{name}'") for name in "abc"]
    assert places == sorted(places)


def test_skipping_hides_neither_a_wrong_unit_nor_an_empty_result(refusal):
    inclusive = with_b(GOLD, entities=[span(0, 3, text="Zorb")])
    assert "--offset-unit inclusive-end" in refusal(GOLD, inclusive, skip_bad_documents=True)
    other = [record | {"text": "x"} for record in GOLD]
    assert "No document is left" in refusal(GOLD, other, skip_bad_documents=True)
