"""The Compare page: two runs, the ranking and the history."""

import json

from support import named_corpus, named_run, record, scored, span, write_jsonl

import evalcore
from evalcore.dashboard.library import Library, demo_library, library_for
from evalcore.evaluation import unwrap
from evalcore.read.options import Upload


def test_compare_leads_with_what_newly_leaks(visit):
    tab = visit("compare")
    assert tab.finding == "demo-v2 leaks less than demo-v1."
    assert "2 documents newly leak and 48 are fixed: 56 of 600 leaked, now 10." in tab.text
    assert set(tab.app.dataframe[0].value["document_id"][:2]) == {"doc-090", "doc-332"}
    assert "tokenizer_version|" in tab.show("changes").text


def test_compare_takes_one_run_under_two_contracts(visit):
    tab = visit("compare", baseline="demo-v2", threshold="0.4")
    assert tab.finding == "demo-v2 leaks more than demo-v2 as saved."
    assert "8 documents newly leak and 0 are fixed: 10 of 600 leaked, now 18." in tab.text
    assert "p = 0.0078" in tab.show("changes").text  # 2 * 0.5 ** 8


def test_the_demo_shows_a_combination_winning(visit):
    tab = visit("compare")
    assert "demo-v2 + demo-v1 + demo-rules leaks in 2 documents" in tab.text
    tab.click("See the ranking")
    assert tab.finding == "demo-v2 + demo-v1 + demo-rules leaks least: 2 of 600 documents."
    assert tab.charts == 1
    tab.set("toggle", "Leave out ensembles", True)
    assert tab.finding == "demo-v2 leaks least: 10 of 600 documents."


def test_a_union_of_the_demo_stays_a_readable_demo_and_is_not_stored(visit, tmp_path):
    library = demo_library()
    library.store = tmp_path
    tab = visit("compare", library, comparing="ranking").click("See its results").go("documents")
    assert "Synthetic demo" in tab.text and "evalcore-text" in tab.markup
    assert "Member demo-v1" not in tab.text and "Member demo-v1" in tab.go("run").text
    assert not list(tmp_path.iterdir())


def test_a_union_of_uploads_has_their_text_for_a_tab_with_the_token(visit, tmp_path):
    library = Library(tmp_path)
    library.token = "token"
    for name, start in (("a", 0), ("b", 4)):
        gold = record("d", [span(0, 3), span(4, 7), span(8, 11)], "Ann Bob Zqx")
        sides = {"gold": gold, name: record("d", [span(start, start + 3)])}
        files = [Upload(f"{side}.jsonl", json.dumps(of).encode()) for side, of in sides.items()]
        run = unwrap(evalcore.score(*files))
        library.keep(name, run, store=True)
        library.hold_upload(run.manifest["inputs"]["gold"]["digest"], files[0])
    tab = visit("compare", library, comparing="ranking", token="token").click("See its results")
    assert tab.go("errors").finding == "The most common leak is “Zqx”: 1 NAME span in 1 document."
    assert "Zqx" not in visit("documents", library, run="a + b").text


def test_one_click_stores_the_winner_as_it_was_tuned(visit, tmp_path):
    named_run([0.9, 0.2, None, None], out=tmp_path / "a")
    named_run([None, None, 0.3, 0.3], out=tmp_path / "b")
    named_run([0.9] * 4, unscored="unicode", out=tmp_path / "c")
    tab = visit("compare", Library(tmp_path), comparing="ranking", threshold="0.5")
    assert tab.finding == "a + b leaks least: 1 of 4 documents."
    assert "settings apply only to a." in tab.text
    assert "'c' is left out: it differs in" in tab.text
    tab.click("See its results")
    assert tab.finding.startswith("1 of 4 documents")
    manifest = evalcore.open_run(tmp_path / "a + b").manifest
    assert [member["contract"]["threshold"] for member in manifest["members"]] == [0.5, 0]
    assert manifest["picked_from"] == 4
    # What was stored does not join the next ranking unasked.
    again = visit("compare", Library(tmp_path), comparing="ranking", threshold="0.5")
    again.click("See its results")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a + b", "b", "c"]


def test_view_scores_several_files_and_ranks_them(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scores in {"a": [0.9, None], "b": [None, 0.9]}.items():
        gold, predictions = named_corpus(scores)
        write_jsonl(tmp_path / f"{name}.jsonl", predictions)
    write_jsonl(tmp_path / "gold.jsonl", gold)
    library = library_for(["gold.jsonl", "a.jsonl", "b.jsonl"], {}, {})
    assert library.opens_on_ranking
    tab = visit("compare", library, comparing="ranking")
    assert tab.finding == "a + b leaks least: 0 of 2 documents."


def test_history_follows_only_the_versions_of_one_model(visit, tmp_path):
    named_run([None, None], out=tmp_path / "1")
    tab = visit("compare", Library(tmp_path), comparing="ranking")
    assert tab.finding == "A ranking needs at least two runs."
    named_run([0.9, 0.9], out=tmp_path / "another model")
    tab = visit("compare", Library(tmp_path), comparing="history")
    assert tab.finding == "There is no other version of this model." and not tab.charts
    named_run([0.9, None], out=tmp_path / "2")
    tab = visit("compare", Library(tmp_path), comparing="history")
    assert "leakage went from 100.0% to 50.0%" in tab.finding
    assert tab.charts == 2


def test_an_ensemble_reopens_with_the_filter_that_it_was_picked_under(visit, tmp_path):
    kinds = [span(0, 3, identifier_type="direct"), span(4, 7, identifier_type="direct")]
    gold = [record("d", [*kinds, span(8, 11, identifier_type="quasi")], "Ann Bob tax")]
    names = ("a" * 50, "b" * 50)
    for name, start in zip(names, (0, 4), strict=True):
        scored(gold, [record("d", [span(start, start + 3)])], out=tmp_path / name)
    tab = visit("compare", Library(tmp_path), comparing="ranking")
    assert "1 of 1 document" in tab.finding
    tab.click("Rank on direct identifiers").click("See its results")
    name = f"{names[0]} + {'b' * 23}"
    tab = visit("leakage", Library(tmp_path), run=name)
    assert tab.finding.startswith("0 of 1") and "Filtered to direct identifiers" in tab.text
    assert tab.set("multiselect", "Identifiers", []).finding.startswith("1 of 1")
    reloaded = visit("leakage", Library(tmp_path), **tab.app.query_params)
    assert reloaded.finding.startswith("1 of 1")
    assert "when counting only direct identifiers" in reloaded.text


def test_a_run_scored_later_is_offered_the_golds_ignored_words(visit, tmp_path):
    gold = write_jsonl(tmp_path / "gold.jsonl", [record("d", [span(0, 6)], "Mr Ann")])
    for name, found, words in (("a", [], ["mr"]), ("b", [span(3, 6)], None)):
        predictions = write_jsonl(tmp_path / f"{name}.jsonl", [record("d", found)])
        scored(gold, predictions, ignore_words=words, out=tmp_path / "runs" / name)
    tab = visit("compare", Library(tmp_path / "runs"), comparing="ranking")
    tab.click("Give every run on this gold the same ignored words and corrections")
    assert tab.finding == "b-ignoring leaks least: 0 of 1 document."


def test_runs_of_another_task_are_not_compared_unasked(visit, tmp_path):
    named_run([0.9, 0.9], out=tmp_path / "a")
    named_run([0.9, 0.9], task="extraction", out=tmp_path / "b")
    named_run([0.9, None], task="extraction", out=tmp_path / "c")
    tab = visit("compare", Library(tmp_path), run="c")
    assert tab.widget("selectbox", "Baseline").value == "b"
    assert "left out" not in visit("compare", Library(tmp_path), run="c", comparing="ranking").text


def test_a_baseline_on_other_gold_is_refused_once_and_by_name(visit):
    library = Library()
    library.add("demo", unwrap(evalcore.demo_run()))
    library.add("other", unwrap(named_run([0.5])))
    tab = visit("compare", library, baseline="other")
    assert tab.text.count("cannot be compared") == 1
    assert "In the baseline 'other'" in tab.set("multiselect", "Languages", ["ja"]).text
