"""Ranking and combining as a user does: on the command line, on the demo and on TAB."""

import json

import pytest
from support import (
    DATA,
    cli,
    cli_json,
    named_corpus,
    named_run,
    needs_data,
    record,
    scored,
    span,
    write_jsonl,
)

import evalcore
from evalcore.decisions import votes
from evalcore.evaluation import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")

TEXT = "Ann Bob Cy sat"
GOLD = [record("a", [span(0, 3), span(4, 7, "ID"), span(8, 10)], TEXT)]


def detector(*places, **more):
    return scored(GOLD, [record("a", [span(*at) for at in places], **more)])


@needs_data
def test_two_commands_find_the_union_that_ships_on_tab(tmp_path):
    tab, words = DATA / "tab", tmp_path / "words.txt"
    words.write_text("mr\nmrs\nms\nno\nnr\nabout\n")
    files = sorted(tab.glob("pred-*.jsonl"))
    cli("score", tab / "gold.jsonl", *files, "--ignore-words", words, "--out", tmp_path / "runs")
    found = cli_json("rank", tmp_path / "runs", "--combinations", "--identifier", "direct")
    leaking = {of["name"]: of["documents_with_leaked_chars"] for of in found["systems"]}
    assert [leaking[file.stem] for file in files] == [97, 95, 99]
    best = found["systems"][0]
    assert (best["members"], best["votes"]) == ([file.stem for file in files], 1)
    assert best["documents_with_leaked_chars"] == 1
    assert best["unfiltered"] == {"documents_with_leaked_chars": 88, "documents": 100}
    (ignored,) = [note for note in found["notes"] if "ignored" in note]
    assert ignored.startswith(best["name"]) and "leak: 1, against 84" in ignored


def test_what_each_alone_catches_and_what_none_does():
    runs = {"a": detector((0, 3), (4, 5)), "b": detector((0, 3), (5, 7)), "c": detector((4, 7))}
    assert evalcore.rank(runs).to_dict()["catches"] == {
        "alone": {"a": {}, "b": {}, "c": {"ID": 1}},
        "none": {"NAME": 1},
    }


def test_a_combination_takes_the_time_of_all_its_members():
    runs = {"a": detector(processing_ms=5), "b": detector(processing_ms=2), "c": detector()}
    systems = evalcore.rank(runs, combinations=True).to_dict()["systems"]
    speed = {of["name"]: of["chars_per_second"] for of in systems}
    assert [speed[name] for name in ("a", "a + b", "a + c")] == [2800, 2000, None]
    assert evalcore.combine(runs["a"], runs["b"]).evaluate().throughput().iloc[0, -1] == 2000


def test_beyond_six_a_greedy_search_still_finds_the_pair_and_counts_all_it_could_reach():
    runs = {f"weak{n}": detector((0, 1), (11, 12 + n % 3)) for n in range(5)}
    runs |= {"names": detector((0, 3), (8, 10)), "ids": detector((4, 7))}
    ranking = evalcore.rank(runs, combinations=True).to_dict()
    assert ranking["systems"][0]["name"] == "names + ids"
    assert len(ranking["systems"]) == 7 + sum(range(2, 8))
    assert ranking["picked_from"] == 7 * 2**6


def test_a_member_that_was_picked_stands_for_all_that_it_was_picked_from():
    assert votes.possible([12, 1], combining=False) == 13
    assert votes.possible([12, 1], combining=True) == 12 + 1 + 2 * 12
    winner = evalcore.rank(detector((0, 3)), detector(), detector((4, 7))).run()
    assert evalcore.combine(winner, detector(), picked_from=2).manifest["picked_from"] == 6


def test_a_stored_combination_needs_no_text_and_lists_its_members(tmp_path):
    for name, scores in {"a": [0.9, 0.2, None], "b": [None, None, 0.2]}.items():
        named_run(scores, threshold=0.5 if name == "a" else 0, out=tmp_path / name)
    report = cli_json("combine", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both")
    assert report["leakage"]["documents_with_leaked_chars"] == 1
    manifest = evalcore.open_run(tmp_path / "both").manifest
    listed = [(of["name"], of["contract"]["threshold"]) for of in manifest["members"]]
    assert listed == [("a", 0.5), ("b", 0)]
    assert manifest["format_version"] == 1
    assert cli("gate", tmp_path / "both", "--max-leakage", 0.1).exit_code == 1


def test_a_saved_winner_remembers_the_choice_in_format_2(tmp_path):
    named_run([0.9, None], out=tmp_path / "runs" / "a")
    named_run([None, 0.9], out=tmp_path / "runs" / "b")
    for place, name in ((1, "union"), (2, "single")):
        cli("rank", tmp_path / "runs", "--combinations", "--pick", place, "--out", tmp_path / name)
        run = evalcore.open_run(tmp_path / name)
        assert (run.manifest["picked_from"], run.manifest["format_version"]) == (4, 2)
        assert run.evaluate().headline()["leakage"]["documents_with_leaked_chars"] == place - 1
    assert run.id != evalcore.open_run(tmp_path / "runs" / "a").id


def test_a_members_warnings_reach_the_combination_under_its_name():
    gold, predictions = named_corpus([0.9, 0.9])
    runs = {"whole": scored(gold, predictions), "{half}": scored(gold, predictions[:1])}
    (warning,) = evalcore.combine(runs).manifest["warnings"]
    assert warning.startswith("{half}: 1 of 2 gold documents have no prediction record")
    nested = evalcore.combine({"pair": evalcore.combine(runs), "whole": runs["whole"]})
    assert nested.manifest["warnings"] == [f"pair: {warning}"]


def test_a_rewritten_text_of_any_member_stays_in_doubt():
    refused = scored(GOLD, [{"document_id": "a", "redacted_text": "I cannot help with that."}])
    run = evalcore.combine(detector((0, 10)), refused)
    assert unwrap(run).tables.rewritten.tolist() == [True]
    assert (run.manifest["findings"]["rewritten_documents"], run.manifest["format_version"]) == (
        1,
        2,
    )


@pytest.mark.parametrize("together", [evalcore.rank, evalcore.combine, evalcore.history])
def test_other_gold_or_rules_are_refused_by_name(together):
    for other, difference in (
        (named_run([0.9, 0.9]), "1 documents against 2"),
        (named_run([0.9], ignore_words="titles"), "against the bundled titles"),
        (named_run([0.9], unscored="unicode"), r"unscored= \(default against unicode\)"),
    ):
        with pytest.raises(evalcore.InputError, match=f"'a' and 'b' differ in .*{difference}"):
            together({"a": named_run([0.9]), "b": other})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("combine a --out new", "at least two runs"),
        ("combine a b --votes 3 --out new", "--votes must be from 1 to 2"),
        ("combine a b --picked-from 0 --out new", "--picked-from must be"),
        ("combine a b --out a", "never overwritten"),
        ("rank a b --pick 3 --out new", "a place from 1 to 2"),
        ("rank a b --pick 2", "Add --out"),
        ("rank a nowhere", "nowhere is not a run"),
    ],
)
def test_bad_usage_names_the_fix_and_stores_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        named_run([0.9], out=name)
    result = cli(*arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "new").exists()


def test_runs_of_one_name_are_told_apart(tmp_path):
    for folder in "ab":
        named_run([0.9], out=tmp_path / folder / "run")
    ranking = cli_json("rank", tmp_path / "a" / "run", tmp_path / "b")
    assert [of["members"] for of in ranking["systems"]] == [["run"], ["run-2"]]


def test_a_stored_combination_is_told_from_a_new_one_and_is_no_single_detector():
    runs = {"a": detector((0, 3)), "b": detector((4, 10))}
    ranking = evalcore.rank(runs, {"a + b": evalcore.combine(runs)}, combinations=True)
    names = ranking.systems()["name"]
    assert names.is_unique and list(names[:2]) == ["(a + b)", "a + b"]
    assert "The best single detector, b," in " ".join(repr(ranking).split())


def test_the_best_by_documents_is_not_clearly_ahead_of_one_that_masks_more_spans():
    gold = [{**GOLD[0], "document_id": str(n), "text": f"{TEXT} {n}"} for n in range(60)]
    runs = {
        "once": scored(gold, [record("0", [span(0, 10)])]),
        "mostly": scored(gold, [record(str(n), [span(0, 7)]) for n in range(60)]),
    }
    said = " ".join(repr(evalcore.rank(runs)).split())
    assert said.startswith("once leaks least") and "clearly ahead" not in said
    assert "mostly leaks in 60 documents, but clearly fewer spans, 60 against 177" in said


@pytest.mark.parametrize("ending", ["", " Signed Ann Berg"])
def test_a_combination_says_that_a_members_own_text_must_not_ship(ending):
    gold = [record("a", [span(0, 8)], "Ann Berg sat by the door all day.")]
    text = "[NAME] sat by the door all day." + ending
    runs = {
        "moves": scored(gold, [{"document_id": "a", "redacted_text": text}]),
        "masks": scored(gold, [record("a", [span(0, 8)])]),
    }
    union = evalcore.combine(runs)
    verdict, ranking = evalcore.gate(union, max_leakage=0.5), evalcore.rank(runs, combinations=True)
    for result in (union.evaluate(), verdict, ranking):
        (said,) = [note for note in result.to_dict()["notes"] if "never ships that member" in note]
        assert ("that it moved" in said) == bool(ending)
    assert evalcore.rank(runs).to_dict()["notes"] == []
    assert evalcore.compare(runs["masks"], union).lost_in_redaction() is None


def test_a_combination_gives_its_figures_before_the_corrections_too(tmp_path):
    gold = [record("a", [span(0, 3), span(4, 8), span(9, 12)], "Ann Berg sat down")]
    removal = {"document_id": "a", "action": "remove", **span(9, 12)}
    file = write_jsonl(tmp_path / "corrections.jsonl", [removal])
    runs = [scored(gold, [record("a", [span(*at)])], corrections=file) for at in ((0, 3), (4, 8))]
    evalcore.combine(runs, out=tmp_path / "union")
    report = cli_json("report", tmp_path / "union")
    assert report["before_corrections"] == {
        "documents_with_leaked_chars": 1,
        "leaked_spans": 1,
        "gold_spans": 3,
        "over_redacted_chars": 0,
    }
    assert any("Leaking spans: 1 before, 0 after" in note for note in report["notes"])


def test_compare_reads_more_leaking_groups_as_worse_though_fewer_documents_leak():
    def run(leaks):  # 20 documents of one patient, then 20 patients with one each
        scores = [None if n in leaks else 1 for n in range(40)]
        return named_run(scores, lambda n: {"metadata": {"of": max(n, 19)}}, group_by="of")

    said = repr(evalcore.compare(run(range(20)), run(range(20, 35))))
    assert " leaks more than " in said
    (row,) = [line for line in said.splitlines() if "Leakage rate of groups" in line]
    assert row.endswith("worse")


def test_compare_names_the_run_that_a_note_is_about():
    pair = evalcore.combine({"a": detector((0, 3)), "b": detector()})
    notes = evalcore.compare(detector(), pair).to_dict()["notes"]
    assert notes[0].startswith("a + b: This is an ensemble")


def test_history_is_in_the_order_of_scoring():
    runs = {"new": detector((0, 14)), "old": detector((0, 3))}
    unwrap(runs["old"]).manifest["created"] = "2020-01-01T00:00:00+00:00"
    found = evalcore.history(runs).runs()
    assert found[
        ["name", "leakage_rate", "leaked_spans", "over_redaction"]
    ].to_numpy().tolist() == [
        ["old", 1, 2, 0],
        ["new", 0, 0, 1],
    ]


def test_a_drafted_label_map_gives_its_evidence_and_changes_no_mask(tmp_path):
    gold = [record("a", [span(0, 3), span(4, 7, "ID"), span(8, 10, "OTHER_DATE")], TEXT)]
    found = [(0, 1, "PER"), (1, 3, "PER"), (4, 7, "PER"), (11, 14, "PER")]
    found += [(0, 3, "id"), (8, 10, "DAY"), (11, 14, "URL")]
    scored(gold, [record("a", [span(*of) for of in found])], out=tmp_path / "run")
    draft = cli_json("labels", tmp_path / "run", "--out", tmp_path / "map.json")
    assert json.loads((tmp_path / "map.json").read_text()) == {"id": "ID", "per": "NAME"}
    evidence = {line["predicted_label"]: line["evidence"] for line in draft["lines"]}
    assert evidence["PER"] == "on NAME 2, on ID 1, on no gold 1"
    assert "not mapped" in evidence["DAY"]
    assert evalcore.open_run(tmp_path / "run").manifest["rules"]["label_map"] == {}
