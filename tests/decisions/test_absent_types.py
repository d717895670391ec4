"""Rules and certificates made on one split still apply to a split that lacks one of their types."""

import pytest
from support import DATA, named_run, needs_data, record, scored, span

import evalcore


def run_with(types, missed=(), **arguments):
    """Every one of 100 documents has a span of each type, and the `missed` types always leak."""
    spans = {name: span(2 * place, 2 * place + 1, name) for place, name in enumerate(types)}
    found = [each | {"score": 0.9} for name, each in spans.items() if name not in missed]
    gold = [record(f"d{n}", [*spans.values()], f"a b c d {n}") for n in range(100)]
    return scored(
        gold, [record(f"d{n}", found) for n in range(100)], model_digest="v1", **arguments
    )


def gate_on(run, *types):
    return evalcore.gate(run, scoped=[{"gold_type": list(types), "max_leakage": 0.05}])


@pytest.fixture(scope="module")
def test_split():
    return run_with(["NAME", "EMAIL"], missed=["EMAIL"])


def test_an_absent_type_is_reported_and_the_others_are_judged(test_split):
    verdict = gate_on(test_split, "NAME", "FAX")
    (warning,) = verdict.to_dict()["warnings"]
    assert verdict and "absent" in warning and "FAX" in warning


def test_a_rule_on_absent_types_alone_proves_nothing(test_split):
    for verdict in gate_on(test_split, "FAX"), evalcore.gate(test_split, min_recall={"FAX": 0.5}):
        assert verdict.verdict == "insufficient"
        assert "FAX" in verdict.to_dict()["warnings"][0]


@pytest.mark.parametrize("typo", ["EMIAL", "email", "EMAILS", "MAIL", "EMAIL_ADDRESS"])
def test_a_misspelt_type_cannot_hide_its_leaks(test_split, typo):
    verdict = gate_on(test_split, "NAME", typo)
    assert verdict.verdict == "insufficient"
    assert "'EMAIL' was meant" in verdict.rules()["doubt"][0]


def test_a_certificate_travels_with_its_filter(test_split):
    types = ["NAME", "EMAIL_HOST"]
    dev = run_with(types).evaluate(gold_types=types)
    contract = evalcore.tune(dev, 0.05).contract
    verdict = gate_on(test_split.evaluate(contract), *types)
    assert verdict and verdict.to_dict()["certificate"]["certified"]
    report = test_split.evaluate(contract, gold_types=types).to_dict()
    assert report["certified"] and "EMAIL_HOST" in report["warnings"][0]
    with pytest.raises(evalcore.InputError, match="no gold type"):
        test_split.evaluate(gold_types=types)


def test_a_pass_without_a_rule_on_leakage_carries_a_warning(test_split):
    verdict = evalcore.gate(test_split, max_over_redaction=0.5)
    assert verdict and "100 of 100 documents leak" in verdict.to_dict()["warnings"][0]


def test_per_type_tuning_points_to_a_single_threshold_that_can_be_certified():
    run = named_run([0.9] * 70)
    tuning = evalcore.tune(run, 0.05, per_type=True)
    assert (tuning.status, tuning.to_dict()["better_single_threshold"]) == ("insufficient", 0.9)
    assert "tune without --per-type" in " ".join(tuning.summary().to_text().split())


@pytest.mark.parametrize(
    ("other", "verdict"), [("EMIAL", "insufficient"), ("email", "fail"), ("FAX", "pass")]
)
def test_a_misspelt_direct_type_cannot_hide_its_leaks(other, verdict):
    run = run_with(["NAME", "EMAIL"], missed=["EMAIL"], direct=["NAME", other])
    rule = {"identifier": "direct", "max_leakage": 0.05}
    assert evalcore.gate(run, scoped=[rule]).verdict == verdict
    tuning = evalcore.tune(run.evaluate(identifier="direct"), 0.05)
    assert (tuning.status == "certified") == (verdict == "pass")


@needs_data
def test_per_type_tuning_says_so_when_its_own_table_favours_one_threshold():
    files = (DATA / "meddocan-crf" / f"{side}-dev.jsonl.gz" for side in ("gold", "tokens"))
    run = scored(*files, stray_i="begin", span_score="minimum", near_misses=0.001, repeats=True)
    tuning = evalcore.tune(run, 0.2, per_type=True).to_dict()
    cost = {name: figures["over_redacted_chars"] for name, figures in tuning["cost"].items()}
    assert cost["single_threshold"] < cost["tuned"]
    assert tuning["better_single_threshold"] == evalcore.tune(run, 0.2).threshold
