"""One table lists the caveats, and each output selects from it."""

import pytest
from support import named_run

import evalcore
from evalcore.analysis import caveats
from evalcore.analysis.caveats import Figures, Kind, Severity, list_caveats
from evalcore.errors import Message
from evalcore.evaluation import unwrap


def add_row(monkeypatch, severity, **settings):
    def find(evaluation):
        return [Message("new", "This is a new caveat.")]

    row = caveats._Check(find, Kind.EVIDENCE, severity, **settings)
    monkeypatch.setattr(caveats, "_CHECKS", (*caveats._CHECKS, row))


def test_one_new_row_blocks_the_gate_and_the_certificate_and_qualifies_comparisons(monkeypatch):
    run = named_run([0.9] * 100)
    assert evalcore.gate(run, max_leakage=0.05) and evalcore.tune(run, 0.05).contract

    add_row(monkeypatch, Severity.BLOCKER)

    (rule,) = evalcore.gate(run, max_leakage=0.05).to_dict()["rules"]
    assert (rule["status"], rule["doubt"]) == ("insufficient", "This is a new caveat.")
    assert evalcore.tune(run, 0.05).contract is None
    assert evalcore.compare(run, run).to_dict()["notes"] == ["This is a new caveat."]


@pytest.mark.parametrize(("documents", "verdict"), [(100, "insufficient"), (200, "pass")])
def test_a_blocker_allows_a_pass_that_survives_its_worst_case(monkeypatch, documents, verdict):
    """With no leak, proving a rate under 5% takes 59 documents."""

    def half(evaluation):
        return evaluation.only(evaluation.index.tables.id_rank % 2 == 0)

    add_row(monkeypatch, Severity.BLOCKER, worst_case=half)
    assert evalcore.gate(named_run([0.9] * documents), max_leakage=0.05).verdict == verdict


@pytest.mark.parametrize(
    ("affects", "listed_by"),
    [
        (Figures.ALL, {"score", "gate", "rank"}),
        (Figures.VERDICT, {"gate"}),
        (Figures.PRECISION, {"score"}),
    ],
)
def test_a_note_appears_only_beside_the_figures_that_it_affects(monkeypatch, affects, listed_by):
    add_row(monkeypatch, Severity.NOTE, affects=affects)
    run = named_run([0.9] * 5)
    results = {
        "score": run.evaluate(),
        "gate": evalcore.gate(run, max_leakage=0.5),
        "rank": evalcore.rank({"a": run, "b": run}),
    }
    assert {name for name, result in results.items() if result.to_dict()["notes"]} == listed_by


def test_caveats_are_selected_by_severity_and_by_figures():
    run = named_run([0.9] * 5)
    (entity_type,) = run.evaluate().to_dict()["per_type"]
    evaluation = unwrap(run.evaluate(gold_types=entity_type))

    def codes(*severity, **selection):
        return [caveat.message.code for caveat in list_caveats(evaluation, *severity, **selection)]

    assert codes() == ["filtered", "precision_of_types"]
    assert codes(affecting=Figures.LEAKAGE) == ["filtered"]
    assert codes(Severity.DETAIL) == ["precision_of_types"]
    assert codes(Severity.WARNING | Severity.BLOCKER) == []
