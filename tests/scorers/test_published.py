"""Each protocol against its official scorer's recorded counts, or against the scorer itself."""

import json
import random

import pytest
from nervaluate import Evaluator
from support import (
    DATA,
    assert_holds,
    cli,
    cli_json,
    named_run,
    needs_data,
    read_json,
    read_jsonl,
    record,
    rows,
    scored,
    span,
    write_inputs,
)

import evalcore

SYSTEMS = ["tab/pred-presidio.jsonl", "tab/pred-bert.jsonl", "meddocan/pred-presidio.jsonl"]


def scores(gold, predicted, text, name, **arguments):
    records = [record("d", gold, text)]
    run = scored(records, [record("d", predicted)], **arguments)
    return evalcore.protocol_scores(run, name, source=records).to_dict()[name]


def counts(figures):
    return figures["tp"], figures["fp"], figures["fn"]


@needs_data
@pytest.mark.parametrize("system", SYSTEMS)
def test_counts_equal_the_official_scripts_whatever_the_order_of_spans(system):
    expected, folder = read_json(DATA / "published-scorers.json")[system], (DATA / system).parent
    if "tab" in expected:
        expected["tab"] = expected["tab"]["without_tagger"]
    gold, predictions = read_jsonl(folder / "gold.jsonl"), read_jsonl(DATA / system)
    for seed in range(2):
        run = scored(gold, predictions, label_map=folder / "label-map.json")
        assert_holds(evalcore.protocol_scores(run, expected, source=gold).to_dict(), expected)
        for document in gold + predictions:
            random.Random(seed).shuffle(document.get("entities") or document.get("results") or [])


@needs_data
@pytest.mark.parametrize("name", ["mic-cis.txt", "spinningbytes.txt", "uh_ritual"])
def test_conll_gives_the_published_f1_of_wnut17_though_the_run_drops_stray_tags(name):
    folder = DATA / "wnut17"
    expected = read_json(folder / "expected.json")["submissions"][name]
    inputs = folder / "emerging.test.annotated", folder / "submissions" / name
    micro = cli_json("score", *inputs, "--protocol", "conll")["protocols"]["conll"]["micro"]
    assert counts(micro) == counts(expected["default"])
    assert round(100 * micro["f1"], 2) == expected["published_f1_entity"]


@pytest.mark.parametrize("longest", [4, 30, 400])
def test_semeval_equals_nervaluate_on_crowded_random_spans(longest):
    draw = random.Random(longest)

    def spans():
        starts = [draw.randrange(40) for _ in range(draw.randrange(draw.choice([3, 12])))]
        sizes = [draw.choice([1, 2, draw.randint(1, longest)]) for _ in starts]
        return sorted({(a, a + n, draw.choice("AB")) for a, n in zip(starts, sizes, strict=True)})

    sides = [[spans() for _ in range(300)] for _ in range(2)]
    gold, predictions = (
        [record(str(n), [span(*s) for s in of[::-1]], "x" * 450) for n, of in enumerate(side)]
        for side in sides
    )
    ours = evalcore.protocol_scores(scored(gold, predictions), "semeval").to_dict()["semeval"]
    inclusive = (
        [[{"start": a, "end": b - 1, "label": label} for a, b, label in of] for of in side]
        for side in sides
    )
    theirs = Evaluator(*inclusive, ["A", "B"], "dict").evaluate()["overall"]
    for schema, result in theirs.items():
        mine = ours[schema.removeprefix("ent_")]
        assert mine == pytest.approx({key: getattr(result, key) for key in mine}), schema


def test_every_protocol_takes_a_run_without_spans():
    names = ["i2b2", "meddocan", "semeval", "conll"]
    for gold, recall in (([], None), ([span(0, 3)], 0)):
        records = [record("d", gold, "Ann")]
        found = evalcore.protocol_scores(scored(records, [record("d", [])]), names, source=records)
        assert set(rows(found.to_dataframe(), "precision", "recall")) == {(None, recall)}


def test_delivered_text_without_types_has_only_the_untyped_measures():
    gold = [record("d", [span(0, 3)], "Ann sat down")]
    run = scored(gold, [{"document_id": "d", "redacted_text": "*** sat down"}])
    found = evalcore.protocol_scores(run, "i2b2", source=gold).to_dict()["i2b2"]
    assert found["token"] is None and counts(found["binary_token"]) == (1, 0, 0)
    with pytest.raises(evalcore.InputError, match="compares types"):
        evalcore.paper_table(run)


def test_i2b2_by_its_rules():
    text = "Ann Lee, 12/3 -- Zoë"
    gold = [span(0, 7), span(9, 13, "DATE"), span(14, 16, "ID"), span(17, 20)]
    predicted = [span(0, 5), span(9, 13, "ID"), span(15, 16, "ID"), span(17, 19)]
    found = scores(gold, predicted, text, "i2b2")
    assert counts(found["strict"]) == (0, 4, 4)
    assert counts(found["binary_strict"]) == (1, 3, 3)
    assert counts(found["relaxed"]) == (2, 2, 2)
    # Ann, the empty token at 16, and Zo. "L" is not "Lee".
    assert counts(found["token"]) == (3, 3, 3)
    assert counts(found["binary_token"]) == (5, 1, 1)


def test_meddocan_forgives_a_split_but_not_a_missing_word():
    text = "Ana Ruiz y Luis Gil"
    predicted = [span(0, 3), span(4, 8), span(11, 15)]
    found = scores([span(0, 8), span(11, 19)], predicted, text, "meddocan")
    assert (counts(found["strict"]), counts(found["merged"])) == ((0, 3, 2), (1, 1, 1))


def test_tab_ignores_a_title_and_needs_every_mention():
    def mention(start, end, entity, kind):
        return span(start, end, entity_id=entity, identifier_type=kind)

    text = "Mr Quill, Mr. Roe, Oslo and Oslo"
    gold = [mention(0, 8, "a", "DIRECT"), mention(10, 17, "b", "DIRECT")]
    gold += [mention(19, 23, "c", "QUASI"), mention(28, 32, "c", "DIRECT")]
    found = scores(gold, [span(3, 8), span(14, 17), span(19, 23)], text, "tab")
    expected = {"entity_recall_direct": 1 / 2, "entity_recall_quasi": 0.0, "token_recall": 4 / 6}
    assert_holds(found, expected)
    with pytest.raises(evalcore.InputError, match="direct or quasi"):
        scores([span(0, 8)], [], text, "tab")


def test_every_kept_prediction_counts_and_the_signature_says_which():
    gold = [span(0, 3, "OTHER_DATE"), span(4, 7)]
    predicted = [span(0, 3, "OTHER_DATE", 0.9), span(4, 7, score=0.2)]
    found = scores(gold, predicted, "May Ann", "conll", threshold=0.5)
    assert counts(found["micro"]) == (1, 0, 1)
    assert found["signature"].startswith("conll|evalcore:")
    assert "|threshold:0.5|" in found["signature"]


def test_filters_narrow_both_sides_or_are_refused():
    gold = [span(0, 3, identifier_type="DIRECT"), span(4, 7, "CITY", identifier_type="QUASI")]
    run = scored([record("d", gold, "Ann Ely x")], [record("d", [span(0, 3), span(8, 9, "CITY")])])
    found = evalcore.protocol_scores(run.evaluate(gold_types="CITY"), "conll").to_dict()["conll"]
    assert counts(found["micro"]) == (0, 1, 1)
    assert found["signature"].endswith("only:gold type CITY")
    with pytest.raises(evalcore.InputError, match="identifier="):
        evalcore.protocol_scores(run.evaluate(identifier="direct"), "conll")


def test_a_string_that_is_not_in_the_text_is_a_false_alarm():
    gold = [record("d", [span(0, 3)], "Ann sat")]
    listed = [{"text": name, "entity_type": "NAME"} for name in ("Ann", "Bob", "Cy")]
    run = scored(gold, [record("d", listed)])
    found = evalcore.protocol_scores(run, ["i2b2", "semeval"], source=gold).to_dict()
    assert counts(found["i2b2"]["token"]) == counts(found["i2b2"]["strict"]) == (1, 2, 0)
    assert found["semeval"]["type"]["spurious"] == 2


def test_text_comes_from_the_verified_source_and_goes_nowhere(tmp_path):
    gold = [record("d", [span(0, 9)], "Zebulonia sat")]
    inputs = write_inputs(tmp_path, gold, [record("d", [span(0, 9)])])
    printed = cli("score", *inputs, "--out", tmp_path / "run", "--protocol", "i2b2").stdout
    assert printed.index("leak") < printed.index("i2b2 2014") and "Zebulonia" not in printed
    moved = inputs[0].rename(tmp_path / "moved.jsonl")
    command = ("report", tmp_path / "run", "--json", "--protocol", "semeval")
    assert list(json.loads(cli(*command).stdout)["protocols"]) == ["semeval"]
    refused = cli(*command, "--protocol", "i2b2")
    assert refused.exit_code == 2 and "i2b2 protocol needs the text" in refused.stderr
    assert cli(*command, "--protocol", "i2b2", "--source", moved).exit_code == 0
    run = scored(gold, [record("d", [])])
    with pytest.raises(evalcore.InputError, match="records are not"):
        evalcore.protocol_scores(run, "i2b2", source=[record("d", [span(0, 9)], "Another text")])


def test_the_html_report_and_the_csv_tables_carry_the_scores_with_their_signature(tmp_path):
    run = named_run([0.9, None]).save(tmp_path / "run")
    page, folder = tmp_path / "report.html", tmp_path / "tables"
    assert cli("report", run, "--protocol", "conll", "--html", page, "--csv", folder).exit_code == 0
    assert "conlleval F1 is 66.7%" in page.read_text(encoding="utf-8")
    assert '"conll","micro",1.0,0.5,' in (folder / "protocols.csv").read_text()
    assert "conll|evalcore:" in (folder / "about.txt").read_text()
