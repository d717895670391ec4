"""The pages on a run of redacted text."""

import pytest
from support import write_jsonl

import evalcore
from evalcore.dashboard.library import Library
from evalcore.evaluation import unwrap


@pytest.fixture
def library(tmp_path):
    gold = [{"id": n, "text": "Dr Zorb is well.", "entities": [[3, 7, "NAME"]]} for n in "ab"]
    texts = {"a": "Dr **** is well.\nI hid Zorb.", "b": ""}
    delivered = [{"id": name, "redacted_text": text} for name, text in texts.items()]
    paths = write_jsonl(tmp_path / "g.jsonl", gold), write_jsonl(tmp_path / "d.jsonl", delivered)
    library = Library()
    with pytest.warns(evalcore.EvalcoreWarning):
        library.add("run", unwrap(evalcore.score(*paths)))
    return library


def test_the_redacted_text_is_shown_beside_the_original_once_unlocked(visit, library):
    library.token = "secret"
    locked = visit("documents", library)
    assert "I hid" not in locked.text
    assert "appears elsewhere in the redacted text" in locked.text
    assert "so read them yourself" in locked.text
    assert (
        "RedactedDr **** is well.\nI hid Zorb." in visit("documents", library, token="secret").text
    )
    assert "redacted text is empty" in visit("documents", library, doc="b").finding


def test_compare_names_what_the_redaction_step_lost(visit):
    tab = visit("compare", run="demo-delivered", baseline="demo-v2")
    assert "The redaction step lost 824 characters" in tab.text


def test_compare_says_what_stands_against_the_baseline(visit, library, tmp_path):
    with pytest.warns(evalcore.EvalcoreWarning):
        library.add("offsets", unwrap(evalcore.score(tmp_path / "g.jsonl", tmp_path / "g.jsonl")))
    tab = visit("compare", library, run="offsets", baseline="run")
    assert "run: " in tab.text and "cut off" in tab.text


@pytest.mark.parametrize("page", ["reliability", "thresholds"])
def test_the_pages_of_scores_say_why_they_do_not_apply(visit, library, page):
    assert visit(page, library).finding.startswith("Redacted text has no scores")


@pytest.mark.parametrize("page", ["leakage", "recall", "micro_macro", "release", "run"])
def test_the_other_pages_work_without_types(visit, library, page):
    assert "nan" not in visit(page, library).text.lower().split()
