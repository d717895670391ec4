"""Documents that were never annotated, or cannot be read, must not help a model to pass."""

import json

import pytest
from scipy.stats import beta
from support import named_corpus, record, scored, span

import evalcore
from evalcore.evaluation import unwrap
from evalcore.read import batches
from evalcore.read.options import Upload


def with_nulls(**options):
    gold, predictions = named_corpus([0.9] * 298 + [None] * 2)
    gold += [record(f"n{n}", None, "Ann sat") for n in range(4700)]
    predictions += [record(f"n{n}", []) for n in range(4700)]
    return scored(gold, predictions, **options)


def test_gold_without_a_list_of_spans_proves_nothing(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 20_000)
    run = with_nulls()
    assert run.manifest["findings"]["gold_without_span_list"] == 4700
    assert unwrap(run).tables.documents["unannotated"].to_pylist() == [False] * 300 + [True] * 4700
    verdict = evalcore.gate(run, max_leakage=0.01)
    assert verdict.verdict == "insufficient" and "--unannotated skip" in json.dumps(
        verdict.to_dict()
    )
    assert evalcore.tune(run, 0.01).status == "insufficient"


@pytest.mark.parametrize(
    ("rule", "documents", "status"), [("clean", 5000, "pass"), ("skip", 300, "insufficient")]
)
def test_the_user_can_say_what_such_gold_is(rule, documents, status):
    run = with_nulls(unannotated=rule)
    assert run.manifest["documents"] == documents
    assert "unannotated" not in unwrap(run).tables.documents.column_names
    assert evalcore.gate(run, max_leakage=0.01).verdict == status


def test_each_way_to_lack_a_list(tmp_path):
    texts = {"a": "Ann sat", "b": "Ann sat"}
    predictions = [record(name, []) for name in texts]
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    (tmp_path / "a.ann").write_text("")
    golds = {
        "no field": ([record("a", []), {"document_id": "b"}], 2),
        "empty cell": (Upload("a.csv", b"id,entities\na,[]\nb,\n"), 2),
        "no row": (Upload("a.csv", b"id,start,end,label\na,,,\n"), 2),
        "no .ann": (tmp_path, 1),
    }
    for gold, by_default in golds.values():
        counts = [
            scored(gold, predictions, texts=texts, unannotated=rule).manifest["documents"]
            for rule in (None, "clean", "skip")
        ]
        assert counts == [by_default, 2, 1]


def with_bad(count, **options):
    gold, predictions = named_corpus([0.9] * 400, lambda n: {"language": "en" if n % 4 else "de"})
    gold += [record(f"Ann {n}", [span(0, 99)], "Ann sat", language="de") for n in range(count)]
    return scored(gold, predictions, skip_bad_documents=True, **options)


@pytest.mark.parametrize("count", [1, 3, 4, 20])
def test_a_pass_must_hold_if_the_bad_documents_leak(count):
    run = with_bad(count)
    holds = beta.ppf(0.95, count + 1, 400) <= 0.02
    assert holds == (count <= 3)
    verdict = evalcore.gate(run, max_leakage=0.02)
    assert verdict.verdict == ("pass" if holds else "insufficient")
    assert ("does not hold if they leak" in json.dumps(verdict.to_dict())) != holds
    assert evalcore.tune(run, 0.02).status == ("certified" if holds else "insufficient")


def test_bad_documents_count_against_their_own_language_and_against_recall():
    run = with_bad(20)
    assert evalcore.gate(run, max_leakage_per_language={"en": 0.05}).verdict == "pass"
    assert evalcore.gate(run, max_leakage_per_language={"de": 0.05}).verdict == "insufficient"
    assert evalcore.gate(run.evaluate(languages="en"), max_leakage=0.02).verdict == "pass"
    assert evalcore.gate(run, min_recall=0.97).verdict == "insufficient"
    assert evalcore.gate(with_bad(0), min_recall=0.97).verdict == "pass"


def test_the_run_lists_its_bad_documents_and_accounts_for_their_spans(tmp_path):
    with_bad(2, out=tmp_path / "run")
    manifest = evalcore.open_run(tmp_path / "run").manifest
    assert [document["id"] for document in manifest["bad_documents"]] == ["Ann 0", "Ann 1"]
    assert (manifest["format_version"], manifest["findings"]["bad_documents"]) == (2, 2)
    assert manifest["spans"]["gold"]["set_aside"] == {"in_bad_documents": 2}
    assert with_bad(0).manifest["format_version"] == 1


def test_hashed_ids_stay_hashed_in_that_list(monkeypatch):
    monkeypatch.setenv("EVALCORE_ID_KEY", "a key that is long enough for this")
    assert "Ann" not in json.dumps(with_bad(2, hash_ids=True).manifest)
