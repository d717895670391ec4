"""The Release page: a verdict stands only on rules that somebody chose, and on all of them."""

import re

import pytest
from support import named_run

import evalcore
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

NONE = "There is no verdict."


def corpus(documents, leaking):
    return named_run([None] * leaking + [0.75] * (documents - leaking))


def enter(tab, text, label="Leakage at most"):
    return tab.set("text_input", label, text)


def give(tab, content, name="rules.toml"):
    tab.app.file_uploader[0].set_value((name, content, "text/plain"))
    return tab.run()


def row(tab, start):
    return next(line for line in tab.text.splitlines() if line.startswith(start))


def downloaded(tab):
    return "createObjectURL" in tab.markup


@pytest.mark.parametrize(
    ("documents", "leaking", "status"), [(59, 0, "pass"), (58, 0, "insufficient"), (120, 7, "fail")]
)
def test_a_released_link_gives_its_verdict_on_a_share(visit, documents, leaking, status):
    tab = visit("release", corpus(documents, leaking), max_leakage="0.05")
    assert tab.finding.lower().startswith(status)
    assert f'<tr class="{status}">' in tab.markup
    assert tab.widget("text_input", "Leakage at most").value == "5%"


def test_no_target_gives_no_pass(visit):
    tab = visit("release", corpus(100, 0))
    assert tab.finding == "Choose a target to get a verdict."
    assert "0 of 100 documents leak" in tab.text
    assert enter(tab, "5").finding.startswith("Pass")
    assert "OTHER_DATE" not in tab.text
    assert enter(tab, "").finding.startswith("Choose a target")


@pytest.mark.parametrize("text", ["1", "1%", " 1.0 %"])
def test_1_means_one_percent(visit, text):
    tab = enter(visit("release", corpus(100, 2)), text)
    assert tab.finding.startswith("Fail")
    assert "at most 1%|" in tab.text
    assert "at most 1%|" in visit("release", corpus(100, 2), **tab.app.query_params).text


def test_a_share_typed_for_a_percentage_gives_no_pass(visit):
    tab = enter(visit("release", corpus(100, 50)), "0.95", "Recall of each type at least")
    assert tab.finding == NONE
    assert "for 95%, type 95" in tab.text
    assert enter(tab, "95", "Recall of each type at least").finding.startswith("Fail")


def test_an_invalid_entry_gives_no_verdict_and_no_report(visit):
    tab = enter(visit("release", corpus(100, 0), max_leakage="0.05"), "o.1")
    assert tab.finding == NONE
    assert tab.widget("button", "Download the report").disabled
    assert tab.widget("button", "Rules as CSV").disabled


def test_without_a_target_only_the_report_can_be_downloaded(visit):
    pytest.importorskip("vl_convert")
    tab = visit("release", corpus(10, 0))
    assert tab.widget("button", "Rules as CSV").disabled
    assert downloaded(tab.click("Download the report"))


def test_a_preset_gives_a_verdict_in_one_click(visit):
    tab = visit("release", corpus(100, 2)).click("Leakage at most 1%")
    assert tab.finding.startswith("Fail")
    assert tab.widget("text_input", "Leakage at most").value == "1%"


def test_the_certified_target_still_applies_after_the_slider_moves(visit):
    run = named_run([n / 100 for n in range(1, 101)])
    tab = visit("thresholds", run, target="0.1").click("Certify").go("release")
    assert enter(tab, "50", "Precision at least").finding == "Pass: 2 of 2 rules met."
    assert tab.set("slider", "Threshold", 0.5).finding.startswith("Fail")
    assert "at most 10%|49.0%|" in row(tab, "Leakage|")


def test_the_certified_target_applies_until_it_is_overridden_or_ignored(visit):
    tab = visit("thresholds", corpus(100, 2), target="0.1").click("Certify").go("release")
    assert re.search(r"at most 10%\|.*Pass\|the certified target", row(tab, "Leakage|"))
    assert enter(tab, "1").finding.startswith("Fail")
    assert (
        enter(tab, "")
        .set("toggle", "Ignore the certified target", True)
        .finding.startswith("Choose")
    )


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("against", "gone", "The baseline 'gone' is not here"),
        ("min_recall", "99", "“Recall of each type at least” must be"),
        ("rules", "cut-off", "The rules in this link are damaged"),
    ],
)
def test_a_rule_that_a_link_loses_leaves_no_verdict(visit, name, value, said):
    tab = visit("release", corpus(100, 0), max_leakage="0.05", **{name: value})
    assert tab.finding == tab.run().finding == NONE
    assert said in tab.text


def test_a_missing_baseline_can_be_given_up(visit):
    tab = visit("release", corpus(100, 0), max_leakage="0.05", against="gone")
    assert tab.set("selectbox", "No new leaks against", "").finding.startswith("Pass")


def test_a_typo_in_a_rules_file_keeps_the_good_one_and_gives_no_verdict(visit):
    tab = give(visit("release", corpus(200, 2)), b"max_leakage = 0.001", "good.toml")
    give(tab, b"max_leakge = 0.5", "typo.toml")
    assert tab.finding == tab.run().finding == NONE
    assert "typo.toml was not loaded" in tab.text
    assert not tab.app.file_uploader[0].value
    assert tab.click("Keep the earlier file").finding.startswith("Fail")
    assert "good.toml" in visit("release", corpus(200, 2), **tab.app.query_params).text
    assert "Choose a target" in tab.click("Forget the rules file").finding


def test_the_newer_of_a_field_and_a_file_wins_and_each_rule_names_its_source(visit):
    tab = enter(enter(visit("release", corpus(200, 2)), "5"), "50", "Precision at least")
    give(tab, b"max_leakage = 0.001")
    assert re.search(r"at most 0.1%\|.*rules.toml", row(tab, "Leakage|"))
    assert "the Release page" in row(tab, "Precision of exact matches|")
    assert re.search(r"at most 5%\|.*the Release page", row(enter(tab, "5"), "Leakage|"))
    assert "overriding rules.toml" in tab.text


def test_failed_rules_come_first(visit):
    tab = visit("release", corpus(200, 2), max_leakage="0.05", min_recall="0.999", min_f1="0.99")
    assert re.findall(r'<tr class="(\w+)">', tab.markup) == ["fail", "insufficient", "pass"]


def test_new_leaks_need_a_baseline_and_both_runs_are_named(visit):
    tab = give(visit("release"), b"no_new_leaks = true")
    assert tab.finding == NONE
    assert "Give a run under “No new leaks against”" in tab.text
    tab.set("selectbox", "No new leaks against", "demo-v1")
    assert tab.finding.startswith("Fail")
    assert re.search(r"[Bb]aseline.*demo-v1", tab.show("judged").text)
    assert "This is about demo-v2" in tab.text
    assert "proves nothing" in tab.set("selectbox", "Run", "demo-v1").text


def test_a_rules_file_can_tolerate_some_new_leaks(visit):
    tab = give(visit("release"), b'baseline = "old"\nno_new_leaks = false\nmax_new_leaks = 100')
    tab.set("selectbox", "No new leaks against", "demo-v1")
    assert tab.finding.startswith("Pass: 1 of 1")


def test_a_pass_under_a_filter_names_the_filter_in_its_headline(visit):
    assert visit("release", max_leakage="0.05").finding == "Pass: 1 of 1 rule met."
    tab = visit("release", max_leakage="0.05", language="en", type="EMAIL")
    assert tab.finding == "Pass: 1 of 1 rule met. It covers only English; EMAIL."


def test_a_verdict_on_no_gold_carries_a_warning(visit):
    records = [{"document_id": str(n), "text": "x", "entities": []} for n in range(60)]
    tab = visit("release", evalcore.score(records, records), max_leakage="0.05")
    assert "nothing to judge" in tab.text


def test_a_run_does_not_pass_against_itself_alone(visit):
    tab = visit("release", corpus(100, 100), against="run")
    assert tab.finding == NONE
    assert "The baseline is this very run and contract" in tab.text


@pytest.mark.parametrize("damage", [{"contract": "eNpdUcuK3DAQ"}, {"threshold": "7"}])
def test_a_link_with_a_damaged_contract_does_not_pass_on_another(visit, damage):
    tab = visit("release", corpus(100, 0), max_leakage="0.05", **damage)
    assert tab.finding == NONE
    assert tab.click("Judge the contract shown").finding.startswith("Pass")


def test_a_pass_without_a_leakage_rule_says_what_leaks(visit):
    tab = visit("release", corpus(100, 40), max_review_load="100")
    assert tab.finding.startswith("Pass")
    assert "No rule limits leakage: 40 of 100 documents leak (40.0%)." in tab.text
    assert "--" not in tab.text
    assert "No rule limits leakage" not in enter(tab, "5").text


@pytest.mark.parametrize(("page", "setting"), [("release", "against"), ("compare", "baseline")])
def test_unlike_runs_are_refused_in_the_words_of_the_controls(visit, page, setting):
    library = Library()
    library.add("new", unwrap(named_run([0.75])))
    library.add("old", unwrap(named_run([0.75], ignore_words=["mr"])))
    tab = visit(page, library, **{setting: "old"})
    assert "They differ in “Words to ignore in gold spans” on the Open page" in tab.text
    assert "--" not in tab.text
