"""Public corpora and real systems, against values from other scorers."""

from collections import Counter
from functools import cache

import oracle
import pytest
from support import DATA, assert_holds, cli, needs_data, read_json, read_jsonl, rows, scored

import evalcore

pytestmark = needs_data
SYSTEMS = [
    ("multilingual", "pred-bert.jsonl"),
    ("tab", "pred-bert.jsonl"),
    ("tab", "pred-presidio.jsonl"),
    ("meddocan", "pred-presidio.jsonl"),
    ("inception", "pred-presidio.jsonl"),
]


@cache
def system(corpus, file):
    expected = read_json(DATA / corpus / "expected.json")["runs"][file]
    inputs = (DATA / corpus / "gold.jsonl", DATA / corpus / file)
    return scored(*inputs, label_map=expected["label_map"]), expected


@cache
def repeats(corpus, file):
    """The listed predictions that repeat a better one's triple, which other scorers count."""
    label_map = system(corpus, file)[1]["label_map"]
    gold = {r["document_id"]: r["entities"] for r in read_jsonl(DATA / corpus / "gold.jsonl")}
    found = []
    for record in read_jsonl(DATA / corpus / file):
        truth, seen = oracle.spans_of(gold[record["document_id"]], label_map), set()
        listed = oracle.spans_of(record.get("entities", record.get("results")), label_map)
        for p in sorted(listed, key=lambda p: -p.score):
            if p.triple in seen:
                matches = {
                    "spans_overlap": any(p.positions & g.positions for g in truth),
                    "spans_exact": any(p.triple[1:] == g.triple[1:] for g in truth),
                    "typed": any(p.triple == g.triple for g in truth),
                }
                found.append((p.score, matches))
            seen.add(p.triple)
    return found


def picked(values, *names):
    return {name: values[name] for name in names}


def check_counts(ours, expected, repeated=()):
    theirs = expected["deidentifier"]
    assert_holds(ours["leakage"], theirs["leakage"], "leakage", 1e-4)
    assert_holds(ours["micro"]["chars"], picked(theirs["micro"]["chars"], "tp", "fp", "fn", "tn"))
    assert_holds(ours["micro"]["spans_typed"], picked(expected["typed_exact"], "tp", "fp", "fn"))
    for kind in ("spans_overlap", "spans_exact"):
        counts = picked(
            theirs["micro"][kind], "gt_total", "gt_matched", "pred_total", "pred_matched"
        )
        counts["pred_total"] -= len(repeated)
        counts["pred_matched"] -= sum(matches[kind] for matches in repeated)
        assert_holds(ours["micro"][kind], counts, kind)
    assert_holds(ours["per_type"], theirs.get("per_type", {}), "per_type", 1e-4)
    # Their macro mean counts an undefined score as 0.
    for name, mean in theirs["macro"].items():
        total = (ours["macro"][name] or 0) * ours["macro"]["documents"][name]
        assert total / ours["documents"] == pytest.approx(mean, abs=1e-4), name


@pytest.mark.parametrize(("corpus", "file"), SYSTEMS)
def test_counts_equal_the_reference_at_every_threshold(corpus, file):
    run, expected = system(corpus, file)
    for level, at_level in expected["thresholds"].items():
        report = run.evaluate(threshold=float(level)).to_dict()
        check_counts(report, at_level, [m for s, m in repeats(corpus, file) if s >= float(level)])
        for language, of_language in at_level.get("per_language", {}).items():
            check_counts(report["per_language"][language], of_language)
        for name, ours in report["per_type"].items():
            theirs = at_level["typed_exact_per_type"][name]
            assert (ours["typed_tp"], ours["predicted"]) == (
                theirs["tp"],
                theirs["tp"] + theirs["fp"],
            )
        fully_masked = report["micro"]["fully_masked"]
        assert (
            sum(report["causes"].values()) == fully_masked["gt_total"] - fully_masked["gt_matched"]
        )


@pytest.mark.parametrize(("corpus", "file"), SYSTEMS)
def test_brier_and_ece_equal_the_reference(corpus, file):
    run, expected = system(corpus, file)
    theirs, repeated = expected["calibration"], repeats(corpus, file)
    spans = theirs["spans"] - len(repeated)
    squares = theirs["brier"] * theirs["spans"] - sum((s - m["typed"]) ** 2 for s, m in repeated)
    gaps = Counter(
        {b["bin"]: b["count"] * (b["mean_score"] - b["accuracy"]) for b in theirs["bins"]}
    )
    for score, matches in repeated:
        gaps[sum(score > edge / 10 for edge in range(1, 10))] -= score - matches["typed"]
    derived = {
        "spans": spans,
        "brier": squares / spans,
        "ece": sum(map(abs, gaps.values())) / spans,
    }
    assert_holds(run.evaluate(threshold=0.9).to_dict()["calibration"], derived, "", 2e-6)


@pytest.mark.parametrize("submission", ["uh_ritual", "spinningbytes.txt", "mic-cis.txt"])
@pytest.mark.parametrize(("stray_i", "key"), [("begin", "default"), ("drop", "strict_iob2")])
def test_shared_task_counts_equal_seqeval(submission, stray_i, key):
    folder = DATA / "wnut17"
    expected = read_json(folder / "expected.json")["submissions"][submission][key]
    inputs = (folder / "emerging.test.annotated", folder / "submissions" / submission)
    report = scored(*inputs, stray_i=stray_i).evaluate().to_dict()
    assert_holds(report["micro"]["spans_typed"], picked(expected, "tp", "fp", "fn"))
    assert sum(report["causes"].values()) == 1079 - report["micro"]["fully_masked"]["gt_matched"]


def test_calibration_repairs_the_multilingual_scores_out_of_fold():
    before, after = evalcore.calibrate(system(*SYSTEMS[0])[0]).calibration_error()["ece"]
    assert before == pytest.approx(0.418, abs=5e-4)
    assert after < 0.05


def test_five_percent_is_unreachable_where_two_languages_collapse(tmp_path):
    run = system(*SYSTEMS[0])[0]
    result = cli("tune", run.save(tmp_path / "run"), "--max-leakage", 0.05)
    assert result.exit_code == 1
    assert "525 of 2,400 documents leak at threshold 0" in result.stdout
    collapsed = run.evaluate().to_dict()["collapsed_slices"]
    assert {entry["name"] for entry in collapsed if entry["kind"] == "language"} == {"zh", "ru"}


def test_the_window_is_blamed_for_gold_past_the_cut():
    inputs = (DATA / "tab/gold.jsonl", DATA / "tab/tokens-bert.jsonl")
    evaluation = scored(*inputs, only_predicted_documents=True).evaluate()
    causes = Counter(rows(evaluation.failures(), "document_id", "cause"))
    for name, expected in read_json(DATA / "tab/expected-tokens.json")["documents"].items():
        assert causes[name, "past the model's window"] == expected["gold_spans_ending_after_cut"]
    assert "80 are left out" in repr(evaluation)
