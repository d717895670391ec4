"""The report: what its first page says, and that it holds the verdict whole."""

import html
import re
from datetime import date

import pytest
from support import named_run, record, scored, span

import evalcore
from evalcore.display import Table
from evalcore.report.html import write_report

pytest.importorskip("vl_convert")
pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Charts are slow to draw, and other tests draw them."""
    monkeypatch.setattr("evalcore.report.html.as_svg", lambda chart: "")


def corpus(leaking, documents=100):
    def language(number):
        return {"language": "de" if number < 50 else "en"}

    scores = [None] * leaking + [0.75] * (documents - leaking)
    return named_run(scores, language, model_digest="model-7", annotation_version="guide-2")


def words(markup):
    return html.unescape(re.sub(r"<[^>]*>", " ", markup.partition("<body>")[2]))


def opening(report):
    return words(report.partition("<h2>The rules")[0])


@pytest.mark.parametrize(
    ("leaking", "rules", "headline", "consequence"),
    [
        (0, {"max_leakage": 0.05}, "Pass", "can be released for documents like these"),
        (3, {"max_leakage": 0.05}, "Insufficient", "do not yet justify a release"),
        (9, {"max_leakage": 0.05}, "Fail", "should not be released"),
        (40, {"min_precision": 0.5}, "Pass", "none limits how many documents leak"),
    ],
)
def test_it_opens_with_the_subject_the_verdict_its_meaning_and_the_limits(
    leaking, rules, headline, consequence
):
    run = corpus(leaking)
    said = opening(evalcore.html_report(run, evalcore.gate(run, rules)))
    expected = [
        *("model-7", "100 annotated documents in German, English", "guide-2", str(date.today())),
        *(headline, f"In {leaking} of 100 test documents", consequence, "OCR"),
    ]
    places = [said.index(part) for part in expected]
    assert places == sorted(places)


def test_it_holds_every_word_of_the_verdict_with_the_cautions_first():
    evaluation = corpus(9).evaluate(languages="en")
    verdict = evalcore.gate(evaluation, max_leakage=0.1, min_recall=0.9, baseline=corpus(20))
    report = evalcore.html_report(evaluation, verdict)
    for block in verdict.summary().blocks:
        parts = (
            [cell for row in block.rows for cell in row] if isinstance(block, Table) else [block]
        )
        assert all(part in words(report) for part in parts)
    assert "Without filters, 9 of 100 documents leak" in opening(report)
    assert "counting only English; counting everything, in 9 of 100" in opening(report)


def test_a_picked_union_shows_no_bound_below_its_verdicts_and_lists_members_after_the_rules():
    runs = {"a": named_run([0.9, None] * 50), "b": named_run([None, 0.9] * 50)}
    union = evalcore.rank(runs, combinations=True).run("a + b")
    report = evalcore.html_report(union, evalcore.gate(union, max_leakage=0.05))
    assert "4.3%" in report and "as high as" not in report  # 1 - (0.05 / 4) ** (1 / 100)
    assert "as high as" not in repr(union.evaluate())
    assert "Production must run" in opening(report)
    assert "Member a is" not in opening(report) and "Member a is" in report


def test_a_verdict_on_other_figures_is_refused():
    passed = evalcore.gate(corpus(0), max_leakage=0.05)
    with pytest.raises(evalcore.InputError, match="about another run"):
        evalcore.html_report(corpus(9), passed)


def test_without_rules_it_gives_no_verdict_and_keeps_the_cautions():
    said = words(
        evalcore.html_report(corpus(9).evaluate(languages="de")).partition("<h2>Results")[0]
    )
    assert "does not say whether that is acceptable" in said
    assert "Filtered to German" in said


def test_tables_have_captions_and_jargon_waits_for_the_appendix():
    run = corpus(9)
    report = evalcore.html_report(run, evalcore.gate(run, max_leakage=0.05))
    assert report.count("<table>") == report.count("<table><caption>") > 8
    main, _, appendix = words(report).partition("Appendix")
    for term in ("ECE", "Brier", "F1", "overlap", "fingerprint"):
        assert term in appendix
        assert term not in main


def test_a_fail_names_its_rule_and_shows_no_figure_that_meets_the_target():
    run = corpus(4)  # All four leaks are in the 50 German documents.
    said = opening(evalcore.html_report(run, evalcore.gate(run, max_leakage_per_language=0.05)))
    assert re.search("Fail: the model misses the rule “Leakage[^”]*(de|German)”", said)
    assert "the result is 8.0%, and the target is at most 5%" in said
    assert "4.0%" not in said


def test_a_verdict_on_the_holdout_split_says_so_and_gives_that_figure():
    run = evalcore.demo_run()
    evaluation = run.evaluate(evalcore.calibrate(run).contract)
    verdict = evalcore.gate(evaluation, max_leakage=0.001)
    (rule,), judged = verdict.to_dict()["rules"], verdict.to_dict()["documents"]
    report = evalcore.html_report(evaluation, verdict)
    assert judged < 600
    assert f"judged on the other {judged}" in opening(report)
    assert f"the result on the holdout split is {rule['observed']:.1%}" in opening(report)
    assert "of 600 test documents" not in opening(report)
    assert "<h2>Results on all 600 documents" in report


@pytest.mark.parametrize(
    ("scoring", "filters", "rules"),
    [
        ({}, {"gold_types": "NAME"}, {"max_leakage": 0.05}),
        ({"label_map": {"CITY": None}}, {}, {"max_leakage": 0.05}),
        ({}, {}, {"scoped": [{"gold_type": "NAME", "max_leakage": 0.05}]}),
        ({}, {}, {"min_recall": {"NAME": 0.9}}),
    ],
)
def test_a_pass_that_covers_only_some_types_says_so(scoring, filters, rules):
    name, city = span(0, 3, "NAME"), span(7, 11, "CITY")
    gold = [record(str(number), [name, city], f"Ann in Bonn {number}") for number in range(100)]
    run = scored(gold, [record(str(number), [name]) for number in range(100)], **scoring)
    evaluation = run.evaluate(**filters)
    said = opening(evalcore.html_report(evaluation, evalcore.gate(evaluation, rules)))
    assert re.search("Pass, but only for [^.]*NAME", said)
    assert "can be released" not in said


def test_an_extraction_report_leads_with_exact_scores_and_never_speaks_of_leaks():
    run = evalcore.demo_run("extraction")
    report = evalcore.html_report(run, evalcore.gate(run, min_f1=0.9))
    assert "Pass: every rule is met" in opening(report)
    assert "Exact precision is" in opening(report)
    assert re.findall("(?i).{0,30}(?:leak|mask|redact|identifier).{0,30}", words(report)) == []


def test_a_report_replaces_an_earlier_report(tmp_path):
    path, later = tmp_path / "report.html", evalcore.html_report(corpus(1, documents=2))
    write_report(path, evalcore.html_report(corpus(0, documents=2)))
    write_report(path, later)
    assert path.read_text(encoding="utf-8") == later
