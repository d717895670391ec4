"""Pass, fail, or insufficient evidence."""

import pytest
from support import ROOT, named_corpus, named_run, record, scored, span

import evalcore


def leaky(leaking, documents, *more, **arguments):
    return named_run([None] * leaking + [0.9] * (documents - leaking), *more, **arguments)


def only_rule(run, **rules):
    (rule,) = evalcore.gate(run, **rules).to_dict()["rules"]
    return rule


@pytest.mark.parametrize(
    ("leaking", "documents", "verdict"),
    [
        (0, 59, "pass"),
        (0, 58, "insufficient"),
        (5, 120, "insufficient"),
        (6, 120, "insufficient"),
        (7, 120, "fail"),
    ],
)
@pytest.mark.parametrize("rule", [{"max_leakage": 0.05}, {"min_recall": 0.95}])
def test_the_worked_examples(leaking, documents, verdict, rule):
    result = evalcore.gate(leaky(leaking, documents), **rule)
    assert (result.verdict, bool(result)) == (verdict, verdict == "pass")


@pytest.mark.parametrize(("leaking", "documents"), [(0, 58), (5, 120)])
def test_the_stated_number_of_clean_documents_is_just_enough(leaking, documents):
    enough = documents + only_rule(leaky(leaking, documents), max_leakage=0.05)["more_documents"]
    assert evalcore.gate(leaky(leaking, enough), max_leakage=0.05)
    assert not evalcore.gate(leaky(leaking, enough - 1), max_leakage=0.05)


def test_a_failure_outranks_insufficient_evidence():
    run = leaky(
        2, 200, lambda number: {"language": "cy" if number < 3 else "ga" if number < 6 else "en"}
    )
    verdict = evalcore.gate(run, max_leakage=0.05, max_leakage_per_language=0.05)
    statuses = {rule["slice"]: rule["status"] for rule in verdict.to_dict()["rules"]}
    assert statuses == {None: "pass", "cy": "fail", "en": "pass", "ga": "insufficient"}
    assert verdict.verdict == "fail"


@pytest.mark.parametrize(
    "rule", [{"max_leakage_per_language": {"cy": 1}}, {"min_recall": {"ID": 0}}]
)
def test_an_empty_slice_never_passes(rule):
    assert evalcore.gate(leaky(0, 100), **rule).verdict == "insufficient"


def test_filters_that_together_leave_no_gold_cannot_pass():
    gold, predictions = named_corpus([0.9] * 100, lambda _: {"language": "en"})
    run = scored([*gold, record("z", [span(0, 3, "ID")], "481", language="cy")], predictions)
    with pytest.raises(evalcore.InputError, match="No gold span"):
        run.evaluate(languages="en", gold_types="ID")


def test_recall_is_fully_masked_for_redaction_and_typed_exact_for_extraction():
    gold, _ = named_corpus([1] * 60)

    def run(*predicted, **arguments):
        return scored(gold, [record(g["document_id"], list(predicted)) for g in gold], **arguments)

    for subject, expected in (
        (run(span(0, 7, "ID")), (1, 0)),
        (run(span(0, 1)), (0, 0)),
        (run(span(0, 3), preserve="NAME"), (0, 1)),
    ):
        rules = [only_rule(subject, min_recall=0.9, task=t) for t in ("redaction", "extraction")]
        assert tuple(rule["observed"] for rule in rules) == expected
    noisy = run(span(0, 3), span(4, 7))
    assert only_rule(noisy, min_precision=0.4)["observed"] == 0.5
    assert only_rule(noisy, min_f1=0.7)["observed"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("group_by", [None, "patient"])
def test_the_review_load_is_in_documents_per_thousand(group_by):
    run = named_run([0.4] * 18 + [0.9] * 82, lambda n: {"metadata": {"patient": n}})
    evaluation = run.evaluate(accept=0.5, group_by=group_by)
    statuses = [only_rule(evaluation, max_review_load=most)["status"] for most in (179, 180, 300)]
    assert statuses == ["fail", "insufficient", "pass"]


def test_groups_are_the_evidence():
    run = leaky(0, 116, lambda number: {"metadata": {"patient": number // 2}}, group_by="patient")
    rule = only_rule(run, max_leakage=0.05)
    assert (rule["status"], rule["support"], rule["more_documents"]) == ("insufficient", 58, 1)


def test_one_new_leak_fails_however_many_are_fixed(tmp_path):
    named_run([None, None, 0.9]).save(tmp_path / "last")
    (rules := tmp_path / "rules.toml").write_text('baseline = "last"')
    assert evalcore.gate(named_run([0.9, 0.9, None]), rules).verdict == "fail"
    assert evalcore.gate(named_run([0.9, None, 0.9]), rules).verdict == "pass"


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        ({"min_token_accuracy": 0.9}, "most tokens"),
        ({"min_overlap_recall": 0.9}, "one masked digit"),
        ({"max_leekage": 0.05}, "no rule"),
        ({"max_leakage": 5}, "0.05 for 5%"),
        ({"max_leakage": "5%"}, "number"),
        ({"max_leakage": 10**400}, "from 0 to 1"),
        ({"no_new_leaks": True}, "baseline"),
        ({}, "no rule"),
    ],
)
def test_rules_that_would_mislead_are_refused(rules, why):
    with pytest.raises(evalcore.InputError, match=why):
        evalcore.gate(leaky(0, 3), rules)


@pytest.mark.parametrize("name", ["redaction", "extraction"])
def test_the_example_files_tell_a_good_model_from_a_bad_one(name):
    rules = ROOT / "docs" / "examples" / f"{name}.toml"
    assert evalcore.gate(leaky(0, 100), rules).verdict == "pass"
    assert evalcore.gate(leaky(20, 100), rules).verdict == "fail"
    assert evalcore.gate(leaky(0, 100), rules, min_recall=0.99).verdict == "insufficient"


def test_a_contract_fitted_on_another_corpus_is_noted():
    tuning = evalcore.tune(leaky(0, 200), 0.1, per_type=True)
    verdict = evalcore.gate(leaky(0, 201).evaluate(tuning.contract), max_leakage=0.1).to_dict()
    assert verdict["documents"] == 201
    assert any("another corpus" in note for note in verdict["notes"])


def test_documents_without_any_identifier_prove_nothing():
    gold, predictions = named_corpus([0.9] * 120, lambda n: {"language": ("de", "en")[n % 2]})
    for document in gold[::2]:
        document["entities"] = []
    run = scored(gold, predictions)
    rules = evalcore.gate(run, max_leakage_per_language=0.05).rules()
    assert list(rules["status"]) == ["insufficient", "pass"]
    german = run.evaluate(languages="de")
    assert evalcore.gate(german, max_leakage=0.05).verdict == "insufficient"
    with pytest.raises(evalcore.InputError, match="No gold span"):
        evalcore.tune(german, 0.05)


def test_a_rule_or_filter_may_name_a_language_as_the_gold_does():
    run = named_run([None] * 10 + [0.9] * 190, lambda n: {"language": "deu" if n < 100 else "eng"})
    assert evalcore.gate(run, max_leakage_per_language={"deu": 0.01, "*": 0.2}).verdict == "fail"
    assert (
        evalcore.gate(run, {"scoped": [{"language": "deu", "max_leakage": 0.01}]}).verdict == "fail"
    )
    assert run.evaluate(languages="deu").to_dict()["documents"] == 100
