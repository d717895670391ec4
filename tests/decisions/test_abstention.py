"""Holding documents and reviewing them: the figures, the certificate and the gate's rules."""

import runpy
import shlex

import numpy as np
import pytest
from scipy.stats import beta, binom
from support import DATA, ROOT, cli, cli_json, needs_data, record, scored, span, write_inputs

import evalcore
from evalcore.analysis.abstention import Abstention, holding, reviewing
from evalcore.evaluation import unwrap

simulation = runpy.run_path(str(ROOT / "scripts" / "simulate_abstention.py"))

# Of 200 documents, the 20 even ones from d160 on have an error. A 5% target allows 4 of them.
RISKS = [number / 400 for number in range(200)]
ERRORS = [number for number in range(160, 200) if number % 2 == 0]
ALLOWED = max(k for k in range(20) if binom.cdf(k, 200, 0.05) <= 0.05)
FIRST_TOO_MANY = ERRORS[ALLOWED]


def gold_of(describe):
    return [record(f"d{n}", [span(0, 3)], f"Ann was seen {n}", **describe(n)) for n in range(200)]


def redaction_run(describe=lambda number: {}, extra_gold=(), **arguments):
    predictions = [
        record(f"d{n}", [span(0, 2 if n in ERRORS else 3, score=0.9), span(4, 7, score=risk)])
        for n, risk in enumerate(RISKS)
    ]
    return scored([*gold_of(describe), *extra_gold], predictions, threshold=0.6, **arguments)


def extraction_run(**arguments):
    predictions = [
        record(f"d{n}", [span(0, 2 if n in ERRORS else 3, score=1 - risk)])
        for n, risk in enumerate(RISKS)
    ]
    return scored(gold_of(lambda number: {}), predictions, task="extraction", **arguments)


@pytest.fixture(scope="module")
def run():
    return redaction_run()


@pytest.fixture(scope="module")
def extraction():
    return extraction_run()


def test_risk_sums_the_dropped_spans_once_each_and_leaves_out_preserved_ones():
    spans = [
        span(0, 1, score=0.1),
        span(2, 3, score=0.2),
        span(2, 3, "PER", score=0.15),  # The label map makes this a duplicate.
        span(4, 5, score=0.9),
        span(4, 5, "PER", score=0.3),  # This is a duplicate of a kept span.
        span(6, 7, "OTHER_DATE", score=0.4),
        span(8, 9),
    ]
    gold = [record("a", [span(10, 11)], "a b c d e f")]
    run = scored(gold, [record("a", spans)], label_map={"PER": "NAME"}, threshold=0.5)
    assert holding(unwrap(run.evaluate())).risk.tolist() == [0.3]
    held = [run.evaluate(hold_above=r).to_dict()["hold"]["held_documents"] for r in (0.29, 0.3)]
    assert held == [1, 0]


def test_a_held_document_that_leaks_still_counts_as_leaking(run):
    report = run.evaluate(hold_above=RISKS[169]).to_dict()
    assert report["leakage"]["documents_with_leaked_chars"] == 20
    assert report["hold"] == {
        "held_documents": 30,
        "released_documents": 170,
        "released_leaking": 5,
        "released_leakage_rate": 5 / 170,
    }
    assert "hold" not in run.evaluate().to_dict()


def test_the_curves_agree_with_counting(run, extraction):
    for abstention, is_held in (
        (holding(unwrap(run.evaluate())), lambda n, level: RISKS[n] > level),
        (reviewing(unwrap(extraction.evaluate())), lambda n, level: 1 - RISKS[n] < level),
    ):
        for row in abstention.curve(25).itertuples():
            held = sum(is_held(n, row.level) for n in range(200))
            errors = sum(not is_held(n, row.level) for n in ERRORS)
            assert (row.held_documents, row.released_errors) == (held, errors)
            assert row.random_errors == pytest.approx((200 - held) / 10)
        assert abstention.beats_random()


def test_a_useless_risk_seldom_beats_random():
    random = np.random.default_rng(0)
    useless = [Abstention(random.random(200), random.random(200) < 0.2) for _ in range(200)]
    for level in (None, 0.7):
        assert sum(each.beats_random(level) for each in useless) <= binom.ppf(0.99, 200, 0.05)


def test_tune_holds_from_the_first_leak_too_many(run, tmp_path):
    tuning = evalcore.tune(run, 0.05, hold=True)
    contract = evalcore.Contract.load(tuning.contract.save(tmp_path / "contract.json"))
    assert contract.threshold == 0.6
    assert RISKS[FIRST_TOO_MANY] - 1e-9 < contract.hold_above < RISKS[FIRST_TOO_MANY]
    assert contract.certificate.bound == pytest.approx(beta.ppf(0.95, ALLOWED + 1, 200 - ALLOWED))
    assert run.evaluate(contract).to_dict()["certified"]
    assert contract.replace(hold_above=0.5).certificate is None
    assert "assumes that a person fixes each held document" in tuning.summary().to_text()


def test_nothing_is_held_if_the_target_is_met_without(run):
    contract = evalcore.tune(run, 0.2, hold=True).contract
    assert (contract.hold_above, contract.certificate.hold) == (None, None)
    assert contract.replace(hold_above=0.1).certificate == contract.certificate


def test_leaks_without_risk_cannot_be_held(run):
    tuning = evalcore.tune(run.evaluate(threshold=0), 0.05, hold=True)
    assert tuning.status == "unreachable"
    assert "20 of 200 documents leak and have a risk of 0" in tuning.summary().headline


def test_the_gate_excuses_held_documents_only_if_their_share_is_limited(run):
    held = run.evaluate(evalcore.tune(run, 0.05, hold=True).contract)
    assert evalcore.gate(held, max_leakage=0.05).verdict == "fail"
    verdict = evalcore.gate(held, max_leakage=0.05, max_held=0.25)
    assert verdict.rules()["observed"].tolist() == [ALLOWED / 200, (200 - FIRST_TOO_MANY) / 200]
    assert verdict and "a person fixes each held document" in " ".join(verdict.to_dict()["notes"])
    everything = run.evaluate(hold_above=0)
    assert evalcore.gate(everything, max_leakage=0.05, max_held=0.25).verdict == "fail"
    assert evalcore.gate(everything, max_leakage=0.05, max_held=1).verdict == "insufficient"
    scoped = [{"gold_type": "NAME", "max_leakage": 0.05}]
    assert evalcore.gate(held, scoped=scoped, max_held=0.25)


def test_holding_by_group_and_by_language():
    def describe(number):
        return {"language": "de" if number % 2 == 0 else "en", "metadata": {"patient": number // 2}}

    run = redaction_run(describe)
    allowed = max(k for k in range(20) if binom.cdf(k, 100, 0.05) <= 0.05)
    for option in ({"per_language": True}, {"group_by": "patient"}):
        contract = evalcore.tune(run, 0.05, hold=True, **option).contract
        assert contract.hold_above == pytest.approx(RISKS[ERRORS[allowed]])
        assert (contract.certificate.leaking, contract.certificate.units) == (allowed, 100)
        assert evalcore.gate(run.evaluate(contract), max_leakage_per_language=0.05, max_held=0.3)


def test_an_unreadable_document_is_assumed_to_be_released_with_a_leak():
    unreadable = [record("bad", [span(0, 99)], "short")]
    run = redaction_run(extra_gold=unreadable, skip_bad_documents=True)
    contract = evalcore.tune(run, 0.05, hold=True).contract
    assert contract.hold_above == pytest.approx(RISKS[ERRORS[ALLOWED - 1]])
    too_high = run.evaluate(hold_above=RISKS[FIRST_TOO_MANY - 1])
    assert evalcore.gate(too_high, max_leakage=0.05, max_held=0.3).verdict == "insufficient"


def test_a_calibrated_hold_level_is_certified_on_the_holdout(run):
    calibrated = run.evaluate(evalcore.calibrate(run, "platt").contract, threshold=0.5)
    tuning = evalcore.tune(calibrated, 0.1, hold=True).to_dict()
    assert tuning["contract"]["certificate"]["units"] == tuning["documents_judged"] < 150


def test_tune_certifies_the_lowest_review_threshold(extraction):
    tuning = evalcore.tune(extraction, max_unreviewed_errors=0.05)
    contract, score = tuning.contract, 1 - RISKS[FIRST_TOO_MANY]
    assert score < contract.accept < score + 1e-9
    assert contract.to_dict()["format_version"] == 3
    assert contract.replace(accept=0.1).certificate is None
    tuned = extraction.evaluate(contract)
    assert tuned.to_dict()["certified"]
    verdict = evalcore.gate(
        tuned, max_unreviewed_errors=0.05, min_accepted_precision=0.9, max_review_load=250
    )
    assert verdict.rules()["observed"].tolist() == pytest.approx(
        [ALLOWED / 200, 1 - ALLOWED / FIRST_TOO_MANY, 5 * (200 - FIRST_TOO_MANY)]
    )
    assert verdict and not verdict.to_dict()["warnings"]


def test_reviewing_documents_passes_only_with_a_limit_on_the_review_load(extraction):
    rules, reviewed = {"max_unreviewed_errors": 0.05}, extraction.evaluate(accept=0.9)
    unlimited = evalcore.gate(extraction.evaluate(accept=1.0), rules)
    assert unlimited.verdict == "insufficient"
    assert "limit the review load" in str(unlimited)
    scoped = {"scoped": [rules | {"gold_type": "NAME"}]}
    assert evalcore.gate(reviewed, scoped).verdict == "insufficient"
    assert evalcore.gate(reviewed, scoped, max_review_load=900).verdict == "pass"
    assert evalcore.gate(extraction, max_unreviewed_errors=0.9).verdict == "pass"


def test_a_review_budget_can_make_the_target_unreachable(extraction):
    def status(budget):
        return evalcore.tune(extraction, max_unreviewed_errors=0.05, max_review_load=budget).status

    assert (status(160), status(155)) == ("certified", "unreachable")


def test_precision_alone_sets_the_review_threshold_of_an_extraction_run(tmp_path):
    extraction_run(out=tmp_path / "run", threshold=0.2)
    out = tmp_path / "contract.json"
    result = cli("tune", tmp_path / "run", "--min-precision", 0.99, "--out", out)
    contract = evalcore.Contract.load(out)
    assert (result.exit_code, contract.threshold, contract.certificate) == (0, 0.2, None)
    assert contract.accept == 1 - RISKS[161]  # One of the 162 accepted spans is wrong.
    assert cli_json("gate", tmp_path / "run", "--min-recall", 0.5)["task"] == "extraction"


def test_extraction_decisions_do_not_speak_of_leaks(extraction):
    tuning = evalcore.tune(extraction, max_unreviewed_errors=0.05)
    gold = [record("a", [span(0, 3), span(4, 7, "URL")], "Ann was"), record("b", [span(0, 9)], "B")]
    options = {"task": "extraction", "label_map": {"URL": None}, "skip_bad_documents": True}
    with_caveats = scored(gold, [record("a", [span(0, 3)])], **options)
    results = [
        evalcore.gate(with_caveats, min_recall=0.04),
        tuning,
        evalcore.tune(extraction, max_unreviewed_errors=0.001),
        evalcore.tune(extraction, min_precision=0.99),
        evalcore.gate(extraction, max_unreviewed_errors=0.05, min_recall=0.5),
        evalcore.gate(extraction, baseline=extraction, max_new_leaks=0),
        evalcore.gate(extraction.evaluate(tuning.contract, gold_types="NAME"), min_f1=0.5),
    ]
    for text in map(repr, results):
        assert not any(word in text for word in ("leak", "mask", "redact")), text


def test_each_task_refuses_the_other_s_targets(run, extraction):
    with pytest.raises(evalcore.InputError, match="scored for extraction"):
        evalcore.tune(extraction, 0.05)
    with pytest.raises(evalcore.InputError, match='task="extraction"'):
        evalcore.tune(run, max_unreviewed_errors=0.05)


@pytest.mark.parametrize("task", simulation["TASKS"])
def test_a_certified_level_rarely_misses_and_a_naive_one_often_does(task):
    risk, has_error = simulation["draw"](np.random.default_rng(1), 200_000)
    truth = simulation["true_rate"](0.6)
    assert (has_error & (risk <= 0.6)).mean() == pytest.approx(truth, abs=0.002)
    result = simulation["simulate"](task, 2000, tuned_in_full=3)
    # In theory it misses in 3.4% of samples, so a needlessly timid rule fails here too.
    assert 0.02 < result.certified_misses / 2000 <= 0.05
    assert result.naive_misses / 2000 > 0.43


def crf_run(split, **arguments):
    files = [DATA / "meddocan-crf" / f"{side}-{split}.jsonl.gz" for side in ("gold", "tokens")]
    return scored(*files, stray_i="begin", span_score="minimum", **arguments)


@needs_data
def test_holding_is_no_better_than_random_on_the_crf_s_dev_split():
    run = crf_run("dev", near_misses=0.001, repeats=True, threshold=0.01, hold_above=0.05)
    hold, abstention = run.evaluate().to_dict()["hold"], holding(unwrap(run.evaluate()))
    assert (hold["held_documents"], hold["released_leaking"]) == (52, 29)
    for level in (0.05, None):
        assert "no better than choosing them at random" in abstention.describe_against_random(level)


@needs_data
def test_an_unreachable_target_leads_to_the_levers(tmp_path):
    run = crf_run("test", out=tmp_path / "run")
    options = evalcore.tune(run, 0.05).to_dict()["levers"]["options"]
    assert [lever["leaking"] for lever in options[:3]] == [80, 72, 29]
    assert options[3]["held_documents"] <= 70 and options[3]["leaking"] <= 15
    short = cli("tune", tmp_path / "run", "--max-leakage", 0.05).stdout
    assert "--near-misses 0.001 --threshold 0.01" in short and len(short.splitlines()) <= 17


@needs_data
def test_holding_is_not_offered_when_more_documents_would_be_released_with_a_leak():
    # Holding needs a higher threshold here, which adds more leaks than the held documents remove.
    run = crf_run("dev", near_misses=0.001, repeats=True)
    options = evalcore.tune(run, 0.05).to_dict()["levers"]["options"]
    assert [lever["title"] for lever in options] == ["Now"]


def test_without_the_source_the_levers_say_how_to_get_them(run):
    levers = evalcore.tune(run, 0.05).to_dict()["levers"]
    assert [lever["leaking"] for lever in levers["options"]] == [20, 0]
    assert "--repeats" in levers["advice"][0] and "transformers" in levers["advice"][1]


def test_the_table_of_documents_says_which_are_held(run):
    assert "held" not in run.evaluate().documents()
    table = run.evaluate(hold_above=0.49).documents().set_index("document_id")
    assert set(table.index[table["held"]]) == {"d197", "d198", "d199"}
    assert table["risk"].to_dict() == {f"d{n}": risk for n, risk in enumerate(RISKS)}


def test_an_extraction_run_cannot_hold_documents(extraction):
    for attempt in (extraction.evaluate, extraction_run):
        with pytest.raises(evalcore.InputError, match="only to redaction"):
            attempt(hold_above=0.1)


def test_an_extraction_run_counts_preserved_types_in_every_mode(extraction):
    evaluation = extraction.evaluate(preserve="NAME", mode="redaction")
    assert evaluation.headline()["extraction"]["wrong_documents"] == len(ERRORS)
    assert "preserves NAME" in evaluation.summary(verbose=True)


def test_tune_says_that_predictions_without_scores_never_go_to_review():
    predictions = [record(f"d{n}", [span(0, 2)]) for n in range(200)]
    run = scored(gold_of(lambda number: {}), predictions, task="extraction")
    assert "have no score" in evalcore.tune(run, min_precision=0.9).to_dict()["warnings"][-1]


def test_a_comparison_shows_the_effect_of_the_review_threshold(extraction):
    # Documents d0 to d170 score at least 0.574, and the six even ones from d160 on are wrong.
    comparison = evalcore.compare(extraction, extraction.evaluate(accept=0.574))
    assert "from 200 to 171, and the wrong ones among them fall from 20 to 6" in str(comparison)


def test_isotonic_calibration_warns_that_it_flattens_near_misses():
    def tokens(number):
        name = {"start": 0, "end": 2 + number % 2, "label": "B-NAME", "score": 0.9}
        return [name, {"start": 4, "end": 7, "label": "O", "score": 1 - RISKS[number]}]

    predictions = [{"document_id": f"d{n}", "tokens": tokens(n)} for n in range(200)]
    run = scored(gold_of(lambda number: {}), predictions, near_misses=0.01)
    with pytest.warns(evalcore.EvalcoreWarning, match="Use Platt scaling"):
        isotonic = evalcore.calibrate(run).contract.calibrator
    platt, scores = evalcore.calibrate(run, "platt").contract.calibrator, np.array([0.1, 0.4])
    assert not isotonic(scores).any() and platt(scores)[0] < platt(scores)[1]


def test_the_certificate_counts_an_error_that_a_confident_duplicate_takes_out_of_review():
    # Each error is also predicted with a score that would send it to review if it stood alone.
    predictions = [
        record(f"d{n}", [span(0, 2, score=s) for s in (0.1, 1 - risk)])
        if n in ERRORS
        else record(f"d{n}", [span(0, 3, score=1 - risk)])
        for n, risk in enumerate(RISKS)
    ]
    run = scored(gold_of(lambda number: {}), predictions, task="extraction")
    contract = evalcore.tune(run, max_unreviewed_errors=0.05).contract
    assert contract.accept == pytest.approx(1 - RISKS[FIRST_TOO_MANY])
    figures = run.evaluate(contract).to_dict()["extraction"]
    assert contract.certificate.leaking == figures["automatic_wrong_documents"] == ALLOWED


def test_a_review_load_that_cannot_be_missed_is_not_a_limit(extraction):
    all_reviewed = extraction.evaluate(accept=1)
    verdict = evalcore.gate(all_reviewed, max_unreviewed_errors=0.05, max_review_load=1000)
    assert verdict.verdict == "insufficient"


def test_an_observed_review_threshold_keeps_its_precision_when_it_is_typed_back():
    predictions = [record(f"d{n}", [span(0, 3, score=0.50008)]) for n in range(100)]
    predictions += [record(f"d{n}", [span(0, 2, score=0.50004)]) for n in range(100, 200)]
    run = scored(gold_of(lambda number: {}), predictions, task="extraction")
    assert "review threshold 0.5001," in str(evalcore.tune(run, min_precision=0.99))


def test_the_flags_of_each_lever_give_its_row_when_a_type_has_its_own_threshold(tmp_path):
    # Documents 0 to 9 miss the name, which is a near miss in five. In 10 to 29 it scores low.
    tags = [("O", 0.9)] * 5 + [("O", 1.0)] * 5 + [("B-NAME", 0.4)] * 20 + [("B-NAME", 0.9)] * 170
    predictions = [
        {"document_id": f"d{n}", "tokens": [{"start": 0, "end": 3, "label": tag, "score": score}]}
        for n, (tag, score) in enumerate(tags)
    ]
    inputs = write_inputs(tmp_path, gold_of(lambda number: {}), predictions)
    tuning = evalcore.tune(scored(*inputs, threshold={"NAME": 0.5}), 0.01)
    levers = [row for row in tuning.to_dict()["levers"]["options"] if not row["held_documents"]]
    assert [lever["leaking"] for lever in levers] == [30, 30, 25, 5]
    flags = ["--threshold", "NAME=0.5"]
    for lever in levers:
        flags += shlex.split(lever["options"])
        leakage = cli_json("score", *inputs, *flags)["leakage"]
        assert leakage["documents_with_leaked_chars"] == lever["leaking"]
    assert "near_misses=0.001, threshold=0.01" in repr(tuning)
    assert "threshold={None: 0, 'NAME': 0}" in repr(tuning)


def test_a_calibrator_does_not_silently_reset_the_threshold_that_holding_keeps(run, tmp_path):
    tune = ("tune", run.save(tmp_path / "run"), "--max-leakage", 0.2, "--calibrator", "platt")
    refused = cli(*tune, "--hold")
    assert refused.exit_code == 2 and "Give --threshold" in refused.stderr
    assert cli_json(*tune, "--hold", "--threshold", 0.5)["contract"]["threshold"] == 0.5
    assert cli_json(*tune, "--hold-above", 0.3)["contract"]["hold_above"] == 0.3


def test_a_comparison_names_a_changed_hold_level(run):
    changes = evalcore.compare(run, run.evaluate(hold_above=0.4)).to_dict()["changes"]
    assert {"setting": "contract.hold_above", "baseline": None, "candidate": 0.4} in changes


def test_a_redaction_run_says_that_a_certificate_is_for_extraction(extraction, run):
    contract = evalcore.tune(extraction, max_unreviewed_errors=0.05).contract
    with pytest.warns(evalcore.EvalcoreWarning, match="tuned on another run"):
        summary = " ".join(run.evaluate(contract).summary().split())
    assert "not certified: the certificate is for extraction" in summary
