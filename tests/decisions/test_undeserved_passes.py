"""Passes and certificates that would prove nothing, and verdicts that must keep their context."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    ROOT,
    cli,
    cli_json,
    named_corpus,
    named_run,
    record,
    rows,
    scored,
    span,
)

import evalcore
from evalcore.evaluation import unwrap
from evalcore.run.data import RunData

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def statuses(run, *rules, **more):
    return {
        (r["rule"], r["slice"]): r["status"]
        for r in evalcore.gate(run, *rules, **more).to_dict()["rules"]
    }


def doubt(result):
    (said,) = {rule["doubt"] for rule in result.to_dict()["rules"]} - {None}
    assert said in " ".join(result.summary().to_text().split())
    return said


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


def two_names(*found):
    gold = [
        record(f"d{n}", [span(0, 3), span(4, 7), span(8, 11)], f"Ann Bob Cid {n}")
        for n in range(60)
    ]
    return scored(gold, [record(g["document_id"], list(found)) for g in gold])


def test_a_baseline_in_which_every_document_leaks_still_guards_the_spans():
    baseline = two_names(span(0, 3))
    assert evalcore.gate(two_names(), baseline=baseline).verdict == "fail"
    swapped = two_names(span(4, 7), span(8, 11))
    assert evalcore.gate(swapped, baseline=baseline)
    assert evalcore.gate(swapped, baseline=baseline, max_new_leaks=60)
    assert statuses(swapped, baseline=baseline, max_new_leaks=59)["max_new_leaks", None] == "fail"
    with pytest.raises(evalcore.InputError, match="baseline="):
        evalcore.gate(swapped, max_new_leaks=0)


def test_masking_whole_documents_fails_the_example_and_is_always_shown():
    gold, _ = named_corpus([1] * 60)
    run = scored(gold, [record(g["document_id"], [span(0, 7)]) for g in gold])
    found = statuses(run, ROOT / "docs" / "examples" / "redaction.toml")
    assert [rule for (rule, _), status in found.items() if status != "pass"] == [
        "max_over_redaction"
    ]
    for result in (evalcore.gate(run, max_leakage=0.05), evalcore.tune(run, 0.05), run.evaluate()):
        assert result.to_dict()["over_redaction"]["rate"] == 1
        assert "180 of 180 characters outside the gold are masked (100.0%)" in repr(result)


def direct_and_quasi(**arguments):
    spans = [span(0, 3, identifier_type="direct"), span(4, 7, "URL", identifier_type="quasi")]
    gold = [record(f"d{n}", spans, f"Ann www {n}") for n in range(60)]
    return scored(
        gold, [record(g["document_id"], [span(0, 3, score=0.9)]) for g in gold], **arguments
    )


def test_scoped_rules_have_filters_of_their_own(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(
        '[[scoped]]\nidentifier = "direct"\nmax_leakage = 0.05\n'
        '[[scoped]]\ngold_type = "URL"\nmin_recall = 0.5'
    )
    verdict = evalcore.gate(direct_and_quasi(), rules, min_precision=0.9)
    assert rows(verdict.rules(), "rule", "scope", "status", "source") == [
        ("min_precision", None, "pass", "the arguments"),
        ("max_leakage", "identifier direct", "pass", "rules.toml"),
        ("min_recall", "gold type URL", "fail", "rules.toml"),
    ]
    assert verdict.to_dict()["unfiltered"]["leakage_rate"] == 1
    for table in ({"max_leakage": 0.1}, {"language": "und"}, {"gold_type": "URI", "min_recall": 0}):
        with pytest.raises(evalcore.InputError, match=r"needs a rule and a filter|no gold type"):
            evalcore.gate(direct_and_quasi(), {"scoped": [table]})


def test_a_verdict_keeps_its_context_on_every_face(tmp_path):
    baseline = direct_and_quasi(label_map={"URL": None}, out=tmp_path / "last-release")
    run = direct_and_quasi(label_map={"URL": None}, threshold=0.5)
    verdict = evalcore.gate(run, max_leakage=0.05, baseline=tmp_path / "last-release")
    found = verdict.to_dict()
    assert (found["run"]["id"], found["contract"]) == (run.id, run.contract.to_dict())
    assert (found["baseline"]["id"], found["dropped_gold"]) == (
        baseline.id,
        {"dropped_by_label_map": 60},
    )
    for face in (repr(verdict), evalcore.html_report(run, verdict)):
        for words in ("60 dropped by label map", "url", "baseline is last-release", run.id):
            assert words in " ".join(face.split())

    direct = direct_and_quasi().evaluate(identifier="direct")
    for result in (evalcore.gate(direct, max_leakage=0.05), evalcore.tune(direct, 0.05)):
        assert "Without filters, 60 of 60 documents leak (100.0%)." in repr(result)
    gold, _ = named_corpus([1] * 60)
    itself = evalcore.gate(scored(gold, gold), max_leakage=0.05)
    assert "against itself" in itself.to_dict()["warnings"][0]
    assert "Warning:" in repr(itself)


def test_a_report_refuses_a_verdict_on_anything_else():
    run = direct_and_quasi()
    verdict = evalcore.gate(run.evaluate(identifier="direct"), max_leakage=0.05)
    for other, named in (
        (run, "filter"),
        (run.evaluate(identifier="direct", threshold=0.95), "contract"),
        (direct_and_quasi(model_digest="b").evaluate(identifier="direct"), "run"),
    ):
        with pytest.raises(evalcore.InputError, match=f"another {named}"):
            evalcore.html_report(other, verdict)


def test_the_digits_that_decide_are_shown():
    run = named_run([None] * 6 + [0.9] * 113)
    assert "at most 5%     5.04%" in repr(evalcore.gate(run, max_leakage=0.05))
    assert "(5.04%)" in repr(evalcore.tune(run, 0.05))
    assert "4.95%" in repr(evalcore.gate(named_run([0.9] * 59), max_leakage=0.05))


def standing(run, contract, **filters):
    evaluation = run.evaluate(contract, **filters)
    said = next(line for line in repr(evaluation).splitlines() if "ertified" in line)
    assert evaluation.to_dict()["certified"] == said.startswith("Certified")
    return said


def test_a_certificate_never_stands_above_figures_that_break_it():
    def run(leaking, documents, **arguments):
        def describe(n):
            return {"language": "de" if n < 60 else "en", "metadata": {"patient": n % 100}}

        scores = [None] * leaking + [0.9] * (documents - leaking)
        return named_run(scores, describe, model_digest="m", **arguments)

    home = run(0, 200)
    plain, by_language, by_group = (
        evalcore.tune(home, 0.05, **more).contract
        for more in ({}, {"per_language": True}, {"group_by": "patient"})
    )
    assert standing(home, plain).startswith("Certified: at most 5%")
    assert standing(run(10, 201), plain).startswith(f"Certified on run {home.id}: at most 5%")
    assert "20 of 303 documents leak, which is above" in standing(run(20, 303), plain)
    assert "30 of 60 documents in de leak" in standing(run(30, 1000), by_language)
    assert "100 of 100 groups leak" in standing(run(100, 2500), by_group)
    assert "no 'patient' groups" in standing(named_run([0.9] * 99, model_digest="m"), by_group)
    assert (
        evalcore.gate(run(0, 300).evaluate(by_group), max_leakage=0.05).to_dict()["group_by"]
        == "patient"
    )


def test_a_certificate_is_recognised_on_its_own_documents_without_a_digest():
    contract = evalcore.tune(evalcore.demo_run(), 0.05).contract
    folder = ROOT / "evalcore" / "demo"
    again, other = (
        evalcore.score(folder / "gold.jsonl", folder / f"predictions-{v}.jsonl")
        for v in ("v2", "v1")
    )
    assert standing(again, contract).startswith("Certified: ")
    assert "may be for another model" in standing(other, contract)
    assert "other filters" in standing(again, contract, languages="en")
    for evaluation in (again.evaluate(contract, languages="en"), other.evaluate(contract)):
        assert "by hand" not in repr(evalcore.gate(evaluation, max_leakage=0.05))
    assert "by hand" in repr(
        evalcore.gate(again.evaluate(contract, threshold=0.3), max_leakage=0.05)
    )


def labelled_per(documents=60):
    gold, _ = named_corpus([1] * documents)
    return gold, [record(g["document_id"], [span(0, 3, "PER", 0.9)]) for g in gold]


def test_tuning_again_on_another_run_takes_that_runs_map():
    first = evalcore.tune(
        scored(*labelled_per(), label_map={"PER": "NAME", "X": None}), 0.05
    ).contract
    second = scored(*labelled_per(61))
    contract = evalcore.tune(second.evaluate(first), 0.05).contract
    assert (contract.label_map, contract.tuned_on.run) == ({}, second.id)
    assert second.evaluate(contract).to_dict()["certified"]


def test_the_gate_judges_the_map_that_production_applies():
    dropping = evalcore.Contract(label_map={"PER": None})
    assert not dropping.apply([span(0, 3, "PER")])[0]["masked"]
    assert (
        evalcore.gate(scored(*labelled_per(), contract=dropping), max_leakage=0.05).verdict
        == "fail"
    )
    with pytest.raises(evalcore.InputError, match="label map differs"):
        evalcore.gate(scored(*labelled_per()).evaluate(dropping), max_leakage=0.05)
    other = scored(*labelled_per(), contract=dropping, label_map={"PER": "NAME"})
    assert "different label map" in doubt(evalcore.gate(other, max_leakage=0.05))

    # Without the map, production would drop at the default threshold what NAME's level keeps.
    mapless = evalcore.Contract(threshold=0.95, type_thresholds={"NAME": 0.5})
    with pytest.raises(evalcore.InputError, match="label map differs"):
        evalcore.gate(
            scored(*labelled_per(), label_map={"PER": "NAME"}).evaluate(mapless), max_leakage=0.05
        )


@pytest.mark.parametrize(
    "given",
    [
        {"entity_type": "O"},
        {"masked": "false"},
        {"masked": "No"},
        {"masked": 0},
        {"masked": "true"},
    ],
)
def test_apply_masks_what_scoring_masks(given):
    predicted = span(0, 3) | given
    run = scored([record("a", [span(0, 3)], "Ann")], [record("a", [predicted])])
    assert run.contract.apply([predicted])[0]["masked"] == run.evaluate().failures().empty


def test_an_accept_level_survives_a_calibrator(tmp_path):
    evalcore.demo_run().save(tmp_path / "run")
    flags = ("--max-leakage", 0.1, "--accept", 0.8, "--calibrator", "isotonic")
    assert cli_json("tune", tmp_path / "run", *flags)["contract"]["accept"] == 0.8


def test_what_an_unreachable_tuning_offers_is_certified_and_nothing_stricter():
    run = named_run([None] * 30 + [0.5 + n / 400 for n in range(170)])
    tuning = evalcore.tune(run, 0.05, max_review_load=100)
    reachable = tuning.to_dict()["reachable"]
    assert evalcore.tune(run, reachable["max_leakage"]).status == "certified"
    assert evalcore.tune(run, reachable["max_leakage"] - 0.001).status == "insufficient"
    assert evalcore.tune(run, min_recall=reachable["min_recall"]).status == "certified"
    assert (
        evalcore.tune(run, min_recall=reachable["min_recall"]["NAME"] + 0.001).status
        == "insufficient"
    )
    assert evalcore.tune(run, min_recall=0.9).status == "unreachable"
    assert tuning.to_dict()["review"]["review_documents"] == 20


def test_a_recall_target_is_certified_like_leakage_where_each_document_has_one_span():
    run = named_run([n / 300 for n in range(300)], model_digest="m")
    tuning = evalcore.tune(run, min_recall=0.9)
    assert tuning.threshold == evalcore.tune(run, 0.1).threshold > 0
    assert evalcore.tune(run, 0.05, min_recall=0.9).threshold == evalcore.tune(run, 0.05).threshold
    assert "at least 90% of NAME spans are fully masked" in standing(run, tuning.contract)
    worse = named_run([None] * 11 + [0.9] * 89, model_digest="m")
    assert "recall of 'NAME' is below" in standing(worse, tuning.contract)


def test_a_run_picked_from_many_has_less_confidence_to_spend():
    def picked(documents):
        run = named_run([0.9] * documents)
        return evalcore.Run(RunData(unwrap(run).manifest | {"picked_from": 20}, unwrap(run).tables))

    # 0.95 ** 117 is the first power under 0.05 / 20.
    assert [evalcore.gate(picked(n), max_leakage=0.05).verdict for n in (116, 117)] == [
        "insufficient",
        "pass",
    ]
    assert [evalcore.tune(picked(n), 0.05).status for n in (116, 117)] == [
        "insufficient",
        "certified",
    ]


def test_under_a_gold_type_precision_counts_the_predictions_of_that_type():
    report = evalcore.demo_run().evaluate(gold_types="EMAIL").to_dict()
    assert (report["calibration"]["spans"], report["calibration"]["accuracy"]) == (113, 1)
    assert [report["micro"][key]["precision"] for key in ("spans_typed", "chars")] == [1, 1]


def test_no_filter_on_the_gold_hides_over_redaction_or_review():
    gold, _ = named_corpus([1] * 60)
    found = [span(0, 3, score=0.9), span(4, 7, "ID", 0.2)]
    run = scored(gold, [record(g["document_id"], found) for g in gold], accept=0.5)
    verdict = statuses(run.evaluate(gold_types="NAME"), max_over_redaction=0.5, max_review_load=500)
    assert set(verdict.values()) == {"fail"}


def test_equal_texts_are_counted():
    gold = [record(str(n), [], text) for n, text in enumerate(["ab", "ba", "ab", "ab", "ba", "c"])]
    report = scored(gold, [record(g["document_id"], []) for g in gold]).evaluate().to_dict()
    assert report["findings"]["repeated_texts"] == 3
    assert any("not independent evidence" in warning for warning in report["warnings"])
    assert "repeated_texts" not in named_run([0.9] * 500).manifest["findings"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("shell", "status"),
    [("{} > /dev/full", 2), ("ulimit -f 1; PYTHONUNBUFFERED=1 {} > out", 2), ("{} | true", 0)],
    ids=["full disk", "cut off", "closed pipe"],
)
def test_the_exit_status_survives_a_failed_write(shell, status, tmp_path):
    named_run([0.9] * 60).save(tmp_path / "run")
    command = f"{sys.executable} -B -m evalcore gate run --max-leakage 0.05 --min-f1 0.5 --json"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", shell.format(command)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert ("Cannot write the whole result" in done.stderr) == bool(status)


def test_a_contracts_map_cannot_drop_gold_unasked():
    gold, predictions = labelled_per()
    options = {"contract": evalcore.Contract(label_map={"ID": None, "PER": "NAME"})}
    for document in gold:
        document["entities"] = [span(0, 3), span(4, 7, "ID")]
    assert "drops 60 gold spans" in doubt(
        evalcore.gate(scored(gold, predictions, **options), max_leakage=0.05)
    )
    asked = scored(gold, predictions, label_map={"ID": None, "PER": "NAME"}, **options)
    assert evalcore.gate(asked, max_leakage=0.05)


def test_a_contract_that_needs_the_map_and_lacks_it_is_doubted_when_scored_with():
    levels, label_map = {None: 0.95, "NAME": 0.5}, {"PER": "NAME"}
    mapless = evalcore.Contract(threshold=0.95, type_thresholds={"NAME": 0.5})
    run = scored(*labelled_per(), contract=mapless, label_map=label_map)
    assert "different label map" in doubt(evalcore.gate(run, max_leakage=0.05))
    assert evalcore.gate(
        scored(*labelled_per(), threshold=levels, label_map=label_map), max_leakage=0.05
    )


def test_a_baseline_in_which_every_span_leaks_still_guards_the_characters():
    verdict = evalcore.gate(two_names(), baseline=two_names(span(0, 2)))
    assert verdict.verdict == "fail"
    assert "More characters leak than in the baseline: 540 against 420." in repr(verdict)


def test_a_certificate_of_recall_holds_in_any_letter_case_and_needs_its_gold():
    contract = evalcore.tune(named_run([0.9] * 99, model_digest="m"), 0.05, min_recall=0.9).contract
    gold, predictions = named_corpus([0.9] * 99)
    thin = [g | {"entities": g["entities"] * (n < 3)} for n, g in enumerate(gold)]
    assert standing(scored(thin, predictions, model_digest="m"), contract).startswith(
        "Certified on run"
    )
    renamed = [g | {"entities": [span(4, 7, "Name")] * (n < 3)} for n, g in enumerate(gold)]
    assert "recall of 'Name' is below" in standing(
        scored(renamed, predictions, model_digest="m"), contract
    )


def test_slips_of_the_hand_give_no_pass(tmp_path):
    run = named_run([0.9] * 120, lambda n: {"metadata": {"patient": n // 2}})
    with pytest.raises(evalcore.InputError, match="confidence"):
        evalcore.tune(run, 0.05, confidence=0.05)
    assert "For 1%" in doubt(evalcore.gate(run, max_over_redaction=1))
    rules = ("--rules", ROOT / "docs" / "examples" / "redaction.toml")
    assert "give one file" in cli("gate", run.save(tmp_path / "run"), *rules, *rules).stderr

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


def test_equal_counts_do_not_prove_a_certificate_again_on_the_best_of_many():
    # No leak in 60 proves 5% at a risk of 0.95 ** 60 = 4.6%, which is above 5% / 2.
    contract = evalcore.tune(named_run([0.5] * 60), 0.05).contract
    runs = [named_run([score] * 60) for score in (0.8, 0.9)]
    assert runs[0].evaluate(contract).to_dict()["certified"]
    assert not evalcore.rank(runs).run().evaluate(contract).to_dict()["certified"]


def test_a_certificate_on_groups_is_not_contradicted_by_documents():
    def run(scores):  # every document after the 60th is of one patient
        return named_run(scores, lambda n: {"metadata": {"of": min(n, 60)}}, model_digest="m")

    contract = evalcore.tune(run([0.9] * 60), 0.05, group_by="of").contract
    report = run([0.9] * 60 + [None] * 30).evaluate(contract).to_dict()
    assert (report["certified"], report["warnings"]) == (True, [])


def test_unreadable_documents_keep_a_certificate_from_being_proved_again():
    gold, predictions = named_corpus([0.9] * 70)
    contract = evalcore.tune(scored(gold[:60], predictions[:60]), 0.05).contract
    for broken in predictions[60:]:
        broken["entities"][0]["end"] = 999
    run = scored(gold, predictions, skip_bad_documents=True)
    assert not run.evaluate(contract).to_dict()["certified"]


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


def test_an_identifier_filter_says_what_is_of_neither_kind():
    gold = [record("a", [span(0, 3, identifier_type="direct"), span(4, 7)], "Ann Ann")]
    run, rule = scored(gold, [record("a", [span(0, 3)])]), {"max_leakage": 0.5}
    for verdict in (
        evalcore.gate(run.evaluate(identifier="direct"), rule),
        evalcore.gate(run, scoped=[rule | {"identifier": "direct"}]),
    ):
        assert any("1, of which 1 leak" in note for note in verdict.to_dict()["notes"])
