"""A rule does not pass when the data leaves room for a worse case."""

import pytest
from support import (
    ROOT,
    cli,
    named_corpus,
    named_run,
    record,
    scored,
    span,
)
from verdicts import doubt

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def few_identifiers(scores, documents=1000):
    gold, predictions = named_corpus(scores + [None] * (documents - len(scores)))
    for document in gold[len(scores) :]:
        document["entities"] = []
    return scored(gold, predictions)


def test_a_target_that_masking_nothing_meets_says_nothing():
    run = few_identifiers([0.9] + [None] * 30)
    verdict, tuning = evalcore.gate(run, max_leakage=0.05), evalcore.tune(run, 0.05)
    assert (verdict.verdict, tuning.status, tuning.contract) == (
        "insufficient",
        "insufficient",
        None,
    )
    assert "--among identifiers" in doubt(verdict)
    assert "--among identifiers" in doubt(tuning)
    (rule,) = evalcore.gate(run, max_leakage=0.05, among="identifiers").to_dict()["rules"]
    assert (rule["status"], rule["observed"], rule["support"]) == ("fail", 30 / 31, 31)
    assert evalcore.tune(run, 0.05, among="identifiers").status == "unreachable"
    assert "For 1%, give 0.01" in doubt(evalcore.gate(named_run([None] * 60), max_leakage=1))


def test_the_rate_among_identifiers_can_be_certified(tmp_path):
    run = few_identifiers([0.8] * 59, 2000)
    assert evalcore.gate(run, max_leakage=0.05, among="identifiers")
    tuning = evalcore.tune(run, 0.05, among="identifiers")
    assert "0.8, at most 5% of documents with an identifier leak" in repr(tuning)
    loaded = evalcore.Contract.load(tuning.contract.save(tmp_path / "contract.json"))
    assert (loaded, loaded.to_dict()["format_version"]) == (tuning.contract, 2)
    assert evalcore.tune(named_run([0.8] * 59), 0.05).contract.to_dict()["format_version"] == 1


def test_documents_that_lack_the_field_may_be_one_group():
    def run(filled, documents):
        def patient(number):
            return {"metadata": {"patient": number} if number < filled else {}}

        return named_run([0.9] * documents, patient, group_by="patient")

    assert "lack the field patient" in doubt(evalcore.gate(run(1, 100), max_leakage=0.05))
    assert "lack the field patient" in doubt(evalcore.tune(run(1, 100), 0.05))
    assert evalcore.gate(run(58, 100), max_leakage=0.05)  # 58 and one more are 59
    assert not evalcore.gate(run(57, 100), min_recall=0.95)


def test_a_language_without_gold_is_not_certified():
    gold, predictions = named_corpus([0.9] * 120, lambda n: {"language": ("de", "en")[n % 2]})
    for document in gold[::2]:
        document["entities"] = []
    run = scored(gold, predictions)
    assert "language de" in doubt(evalcore.tune(run, 0.05, per_language=True))
    assert evalcore.tune(run.evaluate(languages="en"), 0.05, per_language=True).contract


def test_detection_mode_cannot_pass_what_production_leaves_visible():
    run = named_run([0.9] * 60, preserve="NAME", mode="detection")
    assert "--mode redaction" in doubt(evalcore.gate(run, max_leakage=0.05))
    assert evalcore.gate(run.evaluate(preserve="none"), max_leakage=0.05)


def test_equal_texts_are_counted():
    gold = [record(str(n), [], text) for n, text in enumerate(["ab", "ba", "ab", "ab", "ba", "c"])]
    report = scored(gold, [record(g["document_id"], []) for g in gold]).evaluate().to_dict()
    assert report["findings"]["repeated_texts"] == 3
    assert any("not independent evidence" in warning for warning in report["warnings"])
    assert "repeated_texts" not in named_run([0.9] * 500).manifest["findings"]


def test_slips_of_the_hand_give_no_pass(tmp_path):
    run = named_run([0.9] * 120, lambda n: {"metadata": {"patient": n // 2}})
    with pytest.raises(evalcore.InputError, match="confidence"):
        evalcore.tune(run, 0.05, confidence=0.05)
    assert "For 1%" in doubt(evalcore.gate(run, max_over_redaction=1))
    rules = ("--rules", ROOT / "docs" / "examples" / "redaction.toml")
    assert "Give only one file" in cli("gate", run.save(tmp_path / "run"), *rules, *rules).stderr

    grouped = evalcore.tune(run, 0.05, group_by="patient").contract
    assert "In all, 0 of 120 documents" in repr(
        evalcore.gate(run.evaluate(grouped), max_leakage=0.05)
    )
    with pytest.raises(evalcore.InputError, match="'patient' to group by"):
        evalcore.gate(named_run([0.9] * 60).evaluate(grouped), max_leakage=0.05)


def test_empty_answers_look_perfect_nowhere():
    gold = [record(str(n), [span(0, 3)], f"Ann sat by door {n} all day") for n in range(60)]

    def delivered(redact):
        return scored(gold, [{"redacted_text": redact(of["text"])} for of in gold])

    masked, empty = delivered(lambda text: "[NAME]" + text[3:]), delivered(lambda _: "")
    contract = evalcore.tune(masked, 0.05).contract
    assert masked.evaluate(contract).to_dict()["certified"]
    assert not empty.evaluate(contract).to_dict()["certified"]
    assert empty.evaluate().flat()["rewritten_documents"] == 60
    comparison = evalcore.compare(delivered(lambda text: text.replace("all", "[DATE]")), empty)
    assert "may hide some in 60 rewritten documents" in " ".join(repr(comparison).split())
    assert any("refused or cut off" in note for note in comparison.to_dict()["notes"])


def test_a_ranking_or_a_union_keeps_what_stood_against_its_members():
    good, bad = (
        named_run([score] * 200, lambda n: {"metadata": {"of": n % 5}}) for score in (0.9, None)
    )
    drops_all = good.evaluate(evalcore.Contract(label_map={"NAME": None}))
    for run in (evalcore.rank(drops_all, bad).run(), evalcore.combine(drops_all, bad)):
        assert "label map differs" in doubt(evalcore.gate(run, max_leakage=0.05))
        assert evalcore.tune(run, 0.05).status == "insufficient"
    by_patient = good.evaluate(evalcore.tune(good, 0.6, group_by="of").contract)
    verdict = evalcore.gate(evalcore.combine(bad, by_patient), max_leakage=0.05).to_dict()
    assert (verdict["verdict"], verdict["rules"][0]["support"]) == ("insufficient", 5)


def test_a_union_says_what_any_member_left_out():
    gold, predictions = named_corpus([0.9] * 3)
    runs = {
        "whole": scored(gold[:2], predictions[:2]),
        "part": scored(gold, predictions[:2], only_predicted_documents=True),
    }
    for members in (runs, dict(reversed(runs.items()))):
        said = " ".join(repr(evalcore.gate(evalcore.combine(members), max_leakage=0.5)).split())
        assert said.count("1 are left out") == 1
