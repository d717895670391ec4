"""The corrections file under several writers, mistakes and crashes."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evalcore import InputError
from evalcore.run.corrections import Correction, Journal, Place, correction_for, place_of

ANN, ANNA = Place(0, 3, "NAME"), Place(0, 4, "NAME")
REMOVE, WIDEN = Correction("d", "remove", ANN), Correction("d", "change", ANN, ANNA)


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "new" / "corrections.jsonl")


def actions(journal):
    return [correction.action for correction in journal.read().active]


def test_no_writer_loses_anothers_decision(journal):
    def decide(number):
        Journal(journal.path).record(replace(REMOVE, document_id=f"d{number}"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decide, range(24)))
    assert {c.document_id for c in journal.read().active} == {f"d{n}" for n in range(24)}


def test_undo_appends_and_a_second_undo_does_nothing(journal):
    journal.record(REMOVE, replace(REMOVE, document_id="e"))
    earlier = journal.path.read_bytes()
    journal.undo(1)
    journal.undo(1)
    assert journal.path.read_bytes() == earlier + b'{"action": "undo", "line": 1}\n'
    assert [c.document_id for c in journal.read().active] == ["e"]
    assert len(journal.read(len(earlier)).active) == 2


def test_a_second_tab_cannot_make_the_file_unfit(journal):
    assert [journal.record(WIDEN), journal.record(WIDEN)] == [1, 0]
    with pytest.raises(InputError, match="changed already"):
        journal.record(REMOVE)
    assert [journal.record(Correction("d", "remove", ANNA)) for _ in range(2)] == [1, 0]
    with pytest.raises(InputError, match="line 2: this builds on"):
        journal.undo(1)
    assert actions(journal) == ["change", "remove"]


@pytest.mark.parametrize(
    ("side", "decision", "then"),
    [("gold", "not an identifier", "prediction"), ("prediction", "missed annotation", "gold")],
)
def test_a_change_of_mind_needs_an_undo(side, decision, then, journal):
    keep = correction_for("d", side, ANN, "model is wrong")
    journal.record(correction_for("d", side, ANN, decision))
    with pytest.raises(InputError, match="Undo that first"):
        journal.record(keep)
    # Once rescored, the span is on the other side, where the model may well be wrong.
    assert journal.record(correction_for("d", then, ANN, "model is wrong")) == 1
    journal.undo(2)
    journal.undo(1)
    journal.record(keep)
    assert actions(journal) == ["keep"]


def test_a_crash_while_writing_leaves_the_file_whole(journal, monkeypatch):
    journal.record(WIDEN)

    def crash(descriptor):
        os.ftruncate(descriptor, 30)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(os, "fsync", crash)
        journal.record(Correction("e", "add", ANN))
    assert actions(journal) == ["change"]
    journal.record(Correction("e", "add", ANN))
    assert actions(journal) == ["change", "add"]


def test_a_typed_quote_is_placed_at_the_span():
    text = "Ann and Mr Ann Lee"
    assert place_of("Ann", text, Place(8, 18, "A"), "B") == (11, 14, "B")
    assert place_of("a\nb ", "a\r\nb", Place(3, 4, "A"), "A") == (0, 4, "A")
    with pytest.raises(InputError, match="do not appear at this span"):
        place_of("and", text, Place(8, 18, "A"), "A")
