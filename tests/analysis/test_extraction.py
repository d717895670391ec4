"""An extraction run is judged on exact spans, and lists four kinds of error."""

import random
import re

import pytest
from support import (
    DATA,
    assert_holds,
    cli,
    cli_json,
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
from evalcore.errors import InputError

CRF = DATA / "meddocan-crf"
TEXT = "Order A-1234 goes to 5 Mill Lane, AB1 2CD, by Friday."
ORDER, ADDRESS, POSTCODE = span(6, 12, "ORDER"), span(21, 41, "ADDRESS"), span(34, 41, "POSTCODE")
COLUMNS = ("cause", "type", "start", "end", "predicted_type", "predicted_start", "predicted_end")


def evaluated(*predictions, **arguments):
    gold = [record("a", [ORDER, ADDRESS, POSTCODE], TEXT)]
    return scored(gold, [record("a", list(predictions))], task="extraction", **arguments).evaluate()


def errors(evaluation):
    table = evaluation.failures().astype(object)
    return [tuple(row) for row in table.where(table.notna(), None)[list(COLUMNS)].to_numpy()]


@needs_data
@pytest.mark.parametrize("entry", range(4))
def test_the_figures_of_a_real_tagger_match_the_independent_counts(entry, monkeypatch):
    monkeypatch.chdir(CRF)
    expected = read_json(CRF / "expected.json")
    assert len(expected["extraction"]) == 4
    case = expected["extraction"][entry]
    inputs = (f"{side}-{case['split']}.jsonl.gz" for side in ("gold", "tokens"))
    report = cli_json("score", *inputs, *expected["reading"], *case["args"])
    for path, count in case["expect"].items():
        figure = report
        for key in path.split("."):
            figure = figure[key]
        assert figure == count, path
    gold_errors = sum(report["causes"].values()) - report["causes"]["spurious"]
    assert gold_errors == case["expect"]["micro.spans_typed.fn"]


def test_each_error_has_its_cause_and_both_offsets():
    evaluation = evaluated(span(6, 12, "PHONE"), span(23, 41, "ADDRESS"), span(46, 52, "ORDER"))
    assert errors(evaluation) == [
        ("wrong type", "ORDER", 6, 12, "PHONE", 6, 12),
        ("wrong boundary", "ADDRESS", 21, 41, "ADDRESS", 23, 41),
        ("missed", "POSTCODE", 34, 41, None, None, None),
        ("spurious", "ORDER", None, None, "ORDER", 46, 52),
    ]


def test_a_postcode_inside_a_correct_address_is_still_missed():
    evaluation = evaluated(ORDER, ADDRESS)
    assert errors(evaluation) == [("missed", "POSTCODE", 34, 41, None, None, None)]
    assert evaluation.boundary_errors().empty
    assert ["POSTCODE", "(missed)", 1] in evaluation.confusion().to_numpy().tolist()
    assert evaluation.spans().query("type == 'POSTCODE'")["match"].tolist() == ["missed"]


def test_a_prediction_that_is_too_long_is_an_error_although_it_hides_everything():
    evaluation = evaluated(span(0, 12, "ORDER"), ADDRESS, POSTCODE)
    assert errors(evaluation) == [("wrong boundary", "ORDER", 6, 12, "ORDER", 0, 12)]
    assert evaluation.headline()["extraction"]["wrong_documents"] == 1
    assert evaluation.boundary_errors().to_numpy().tolist() == [
        ["ORDER", "start", "too long", 6, 1]
    ]


def test_a_correct_document_has_no_failures():
    evaluation = evaluated(ORDER, ADDRESS, POSTCODE)
    assert evaluation.failures().empty
    assert evaluation.fix_first().empty
    assert evaluation.document("a").headline() == "a has no errors."


def test_the_document_view_shows_each_error_on_the_text(tmp_path):
    predicted = [record("a", [span(0, 12, "ORDER"), ADDRESS, span(46, 52, "ORDER")])]
    inputs = write_inputs(tmp_path, [record("a", [ORDER, ADDRESS, POSTCODE], TEXT)], predicted)
    document = evalcore.score(*inputs, task="extraction").evaluate().document("a", show_text=True)
    assert document.headline() == "a has 3 errors: 1 wrong boundary, 1 missed and 1 spurious."
    assert document.explained(6) == [
        "Wrong boundary: the gold has ORDER at 6-12, and the model predicted ORDER at 0-12."
    ]
    html = document._repr_html_()
    assert re.findall('class="leaked"[^>]*>([^<]*)', html) == ["Order ", "AB1 2CD", "Friday"]
    assert not re.search("leak|mask", re.sub("<[^>]*>", "", html) + repr(document))
    assert [mark.outcome for mark in document.only(["spurious"], []).marks] == ["spurious"]


@pytest.mark.parametrize("seed", range(5))
def test_random_corpora_agree_with_set_arithmetic(seed):
    rng = random.Random(seed)

    def triples():
        starts = (rng.randrange(8) for _ in range(rng.randrange(4)))
        return {(start, start + rng.randint(1, 3), rng.choice("AB")) for start in starts}

    gold = {str(number): triples() for number in range(60)}
    scores = {
        name: {triple: rng.random() for triple in (spans if rng.random() < 0.5 else triples())}
        for name, spans in gold.items()
    }
    evaluation = scored(
        [
            record(name, [span(*triple) for triple in spans], "x" * 12)
            for name, spans in gold.items()
        ],
        [record(name, [span(*t, s) for t, s in spans.items()]) for name, spans in scores.items()],
        task="extraction",
        threshold=0.2,
        accept=0.5,
    ).evaluate()
    kept = {
        name: {t for t, score in spans.items() if score >= 0.2} for name, spans in scores.items()
    }
    wrong = {name for name in gold if kept[name] != gold[name]}
    automatic = {name for name in gold if all(scores[name][t] >= 0.5 for t in kept[name])}
    accepted = [t in gold[name] for name in gold for t in kept[name] if scores[name][t] >= 0.5]
    assert_holds(
        evaluation.to_dict()["extraction"],
        {
            "wrong_documents": len(wrong),
            "automatic_documents": len(automatic),
            "automatic_wrong_documents": len(wrong & automatic),
            "accepted_precision": sum(accepted) / len(accepted),
        },
    )
    table = evaluation.failures()
    listed_gold = rows(table[table["start"].notna()], "document_id", "start", "end", "type")
    assert sorted(map(tuple, listed_gold)) == sorted(
        (name, *triple) for name in gold for triple in gold[name] - kept[name]
    )
    predicted = ("document_id", "predicted_start", "predicted_end", "predicted_type")
    assert set(map(tuple, rows(table[table["predicted_start"].notna()], *predicted))) == {
        (name, *triple) for name in gold for triple in kept[name] - gold[name]
    }
    assert evaluation.slices()["wrong_documents"].sum() == len(wrong)
    assert evaluation.fix_first()["documents_fixed"].sum() == len(wrong)


def test_a_slice_collapses_on_exact_matches_even_if_every_span_is_covered():
    languages = ["en"] * 30 + ["de"] * 10
    gold = [record(str(n), [ORDER], TEXT, language=code) for n, code in enumerate(languages)]
    predictions = [
        record(str(n), [ORDER if code == "en" else span(0, 12, "ORDER")])
        for n, code in enumerate(languages)
    ]
    assert scored(gold, predictions).evaluate().to_dict()["collapsed_slices"] == []
    evaluation = scored(gold, predictions, task="extraction").evaluate()
    (collapsed,) = evaluation.to_dict()["collapsed_slices"]
    assert (collapsed["name"], collapsed["found"], collapsed["entities"]) == ("de", 0, 10)
    recalls = evaluation.recall_by_type_and_language().set_index("language")["recall"]
    assert recalls.to_dict() == {"de": 0, "en": 1}
    assert set(evaluation.outliers("span_typed_f1")["score"]) == {0, 1}


def test_the_task_is_stored_and_no_type_is_preserved(tmp_path):
    gold = [record("a", [span(46, 52, "OTHER_DATE")], TEXT)]
    run = scored(gold, gold, task="extraction", out=tmp_path / "run")
    assert run.contract.preserve == ()
    assert run.manifest["format_version"] == 3
    assert evalcore.open_run(tmp_path / "run").evaluate().failures().empty
    assert scored(gold, gold, task="redaction").id == scored(gold, gold).id != run.id
    assert "extraction" not in scored(gold, gold).evaluate().to_dict()


def test_samples_quote_gold_errors_and_spurious_predictions(tmp_path):
    predicted = [record("a", [span(0, 12, "ORDER"), span(46, 52, "ORDER")])]
    inputs = write_inputs(tmp_path, [record("a", [ORDER], TEXT)], predicted)
    evalcore.score(*inputs, task="extraction", out=tmp_path / "run")
    assert cli("samples", tmp_path / "run", "--out", tmp_path / "samples.jsonl").exit_code == 0
    samples = read_jsonl(tmp_path / "samples.jsonl")
    assert {(sample["cause"], sample["side"], sample["text"]) for sample in samples} == {
        ("wrong boundary", "gold", "A-1234"),
        ("spurious", "prediction", "Friday"),
    }


def test_words_cannot_be_ignored_in_extraction():
    gold = [record("a", [ORDER], TEXT)]
    with pytest.warns(evalcore.EvalcoreWarning, match="compares exact offsets"):
        run = evalcore.score(gold, gold, task="extraction", ignore_words="titles")
    assert "ignore_words" not in run.manifest["rules"]


def test_redacted_text_cannot_be_scored_as_extraction():
    redacted = [{"document_id": "a", "redacted_text": TEXT.replace("A-1234", "[ORDER]")}]
    with pytest.raises(InputError, match="needs predicted spans with types"):
        scored([record("a", [ORDER], TEXT)], redacted, task="extraction")
