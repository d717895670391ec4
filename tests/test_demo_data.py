"""The bundled demo tells the story it is meant to, counted without the engine."""

import json
import re
import runpy
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from statistics import median

import pytest
from scipy.stats import binom

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "evalcore" / "demo"
UNSCORED = set(" ,.!?:;-()\"'\n\t\r")


@cache
def records(name):
    lines = (DEMO / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def documents_with_masks(version, threshold=0.0, preserve=("OTHER_DATE",)):
    for document, predicted in zip(records("gold"), records(f"predictions-{version}"), strict=True):
        kept = [span for span in predicted["entities"] if span.get("score", 1) >= threshold]
        yield document, [span for span in kept if span["entity_type"] not in preserve]


def characters(document, spans):
    positions = {position for span in spans for position in range(span["start"], span["end"])}
    return {position for position in positions if document["text"][position] not in UNSCORED}


def leaking(version, **contract):
    return {
        document["document_id"]
        for document, masks in documents_with_masks(version, **contract)
        if characters(document, document["entities"]) - characters(document, masks)
    }


def gold_spans_with_masked_share(version):
    for document, masks in documents_with_masks(version):
        masked = characters(document, masks)
        for span in document["entities"]:
            own = characters(document, [span])
            yield document, span, len(own & masked) / len(own)


def triples(spans):
    return {(span["entity_type"], span["start"], span["end"]) for span in spans}


def typed_precision_and_f1(version, threshold=0.0):
    right = predicted = expected = 0
    for document, masks in documents_with_masks(version, threshold):
        right += len(triples(masks) & triples(document["entities"]))
        predicted += len(masks)
        expected += len(document["entities"])
    return right / predicted, 2 * right / (predicted + expected)


def over_redacted_characters(threshold):
    return sum(
        len(characters(document, masks) - characters(document, document["entities"]))
        for document, masks in documents_with_masks("v2", threshold)
    )


def test_the_generator_reproduces_the_gold_byte_for_byte(tmp_path):
    script = ROOT / "scripts" / "make_demo.py"
    subprocess.run([sys.executable, script, "--gold-only", "--out", tmp_path], check=True)
    assert (tmp_path / "gold.jsonl").read_bytes() == (DEMO / "gold.jsonl").read_bytes()


def test_the_demo_is_small():
    assert sum(path.stat().st_size for path in DEMO.glob("*.json*")) < 1_500_000


def test_documents_vary_and_are_labelled_synthetic():
    gold = records("gold")
    lengths = [len(document["text"]) for document in gold]
    assert len({document["document_id"] for document in gold}) == len(gold) == 600
    assert min(lengths) < 50 < median(lengths) < 3000 < max(lengths)
    assert {document["language"] for document in gold} == {"en", "de", "es", "ru", "ja"}
    assert all(document["metadata"]["synthetic"] is True for document in gold)
    assert len({document["metadata"]["source"] for document in gold}) >= 4
    assert set(Counter(document["metadata"]["patient"] for document in gold).values()) == {1, 2, 3}
    assert sum(not document["entities"] for document in gold) > 30


def test_postcodes_nest_in_addresses_and_mentions_are_linked():
    mentions = defaultdict(set)
    for document in records("gold"):
        spans = triples(document["entities"])
        addresses = [(start, end) for kind, start, end in spans if kind == "ADDRESS"]
        for span in document["entities"]:
            if span["entity_type"] == "POSTCODE":
                assert any(start <= span["start"] < span["end"] <= end for start, end in addresses)
            if span["entity_type"] == "PERSON":
                mentions[span["entity_id"]].add(document["text"][span["start"] : span["end"]])
    assert any(len(spellings) > 1 for spellings in mentions.values())


def test_contact_details_come_from_reserved_ranges():
    reserved = {
        "EMAIL": r"\S+@example\.org",
        "PHONE": r"((0|\+44 )7700 900|020 7946 0|0113 496 0"
        r"|030 23125|069 90009|\+49 40 66969|089 99998)\d{3}|\+1 202 555 01\d\d",
    }
    for document in records("gold"):
        for kind, start, end in triples(document["entities"]):
            if kind in reserved:
                assert re.fullmatch(reserved[kind], document["text"][start:end])


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_every_document_has_a_scored_and_timed_prediction_record(version):
    scores = set()
    for document, predicted in zip(records("gold"), records(f"predictions-{version}"), strict=True):
        assert predicted["document_id"] == document["document_id"]
        assert predicted["token_count"] > 0
        assert predicted["processing_ms"] > 0
        for span in predicted["entities"]:
            assert 0 <= span["start"] < span["end"] <= len(document["text"])
            assert 0 <= span["score"] <= 1
            scores.add(span["score"])
    assert len(scores) > 500
    assert {int(score * 10) for score in scores} >= set(range(10))


def test_versions_name_two_different_models():
    versions = json.loads((DEMO / "versions.json").read_text(encoding="utf-8"))
    assert versions["annotation_version"] == "synthetic-1"
    assert versions["v1"]["model_digest"] != versions["v2"]["model_digest"]
    for version in ("v1", "v2"):
        assert versions[version]["tokenizer_version"]
        assert re.fullmatch("sha256:[0-9a-f]{64}", versions[version]["model_digest"])


def test_v2_leaks_rarely_and_partly_because_of_the_policy():
    assert 8 <= len(leaking("v2")) <= 10
    assert 3 <= len(leaking("v2") - leaking("v2", preserve=())) <= 4


def test_v2_misses_a_name_and_partly_covers_a_span():
    shares = [(span["entity_type"], share) for _, span, share in gold_spans_with_masked_share("v2")]
    assert ("PERSON", 0) in shares
    assert any(0 < share < 1 for _, share in shares)


def test_a_higher_threshold_trades_leakage_for_precision():
    thresholds = (0, 0.4, 0.6, 0.9)
    leaks = [len(leaking("v2", threshold=threshold)) for threshold in thresholds]
    precisions = [typed_precision_and_f1("v2", threshold)[0] for threshold in thresholds]
    assert leaks == sorted(set(leaks))
    assert leaks[-1] > 0.15 * 600
    assert precisions == sorted(precisions)
    assert precisions[1] > precisions[0] + 0.05


def test_a_five_percent_target_certifies_a_useful_threshold():
    assert binom.cdf(len(leaking("v2", threshold=0.35)), 600, 0.05) <= 0.05
    assert over_redacted_characters(0.35) < over_redacted_characters(0) / 2


def test_a_high_f1_hides_a_collapsed_rare_slice():
    usernames = defaultdict(list)
    for document, span, share in gold_spans_with_masked_share("v2"):
        if span["entity_type"] == "USERNAME":
            usernames[document["language"]].append(share)
    assert 0.88 < typed_precision_and_f1("v2")[1] < 0.95
    assert set(usernames["ru"]) == {0}
    assert set(usernames["en"]) == {1}


def test_v1_leaks_more_yet_v2_has_regressions():
    assert 0.06 <= len(leaking("v1")) / 600 <= 0.12
    assert leaking("v2") - leaking("v1")


def test_the_rules_are_what_their_patterns_find_and_mend_most_of_v2s_leaks():
    shapes = runpy.run_path(ROOT / "scripts" / "demo_corpus" / "shapes.py")
    for document, predicted in zip(records("gold"), records("predictions-rules"), strict=True):
        stored = [tuple(span.values()) for span in predicted["entities"]]
        assert stored == shapes["detect"](document["text"])
    both = zip(documents_with_masks("v2"), documents_with_masks("rules"), strict=True)
    left = [d for (d, a), (_, b) in both if characters(d, d["entities"]) - characters(d, a + b)]
    assert len(leaking("rules")) > 400
    assert len(left) == 3


def test_the_delivered_text_is_v2_redacted():
    redact = runpy.run_path(ROOT / "scripts" / "demo_corpus" / "redactor.py")["redact"]
    every = zip(*map(records, ("gold", "predictions-v2", "predictions-delivered")), strict=True)
    for document, predicted, delivered in every:
        assert delivered["redacted_text"] == redact(document["text"], predicted["entities"])


def test_the_extraction_demo_is_what_its_tagger_predicts(tmp_path):
    script = ROOT / "scripts" / "make_extraction_demo.py"
    subprocess.run([sys.executable, script, "--out", tmp_path], check=True)
    assert (tmp_path / "gold.jsonl").read_bytes() == (DEMO / "extraction/gold.jsonl").read_bytes()
    rebuilt = map(json.loads, (tmp_path / "predictions.jsonl").read_bytes().splitlines())
    for fresh, stored in zip(rebuilt, records("extraction/predictions"), strict=True):
        assert triples(fresh["entities"]) == triples(stored["entities"])


def test_the_extraction_demo_has_nested_postcodes_and_27_wrong_documents():
    wrong = 0
    both = zip(records("extraction/gold"), records("extraction/predictions"), strict=True)
    for document, predicted in both:
        spans = triples(document["entities"])
        wrong += spans != triples(predicted["entities"])
        addresses = [(start, end) for kind, start, end in spans if kind == "ADDRESS"]
        for _, start, end in (span for span in spans if span[0] == "POSTCODE"):
            assert any(low <= start < end <= high for low, high in addresses)
    assert wrong == 27
