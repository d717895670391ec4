"""The same three documents in every format, against the spans that they were made from."""

import gzip
import json
import random
import shutil
import sys
import zipfile
from importlib.util import find_spec

import pytest
from support import FIXTURES, read_json, read_jsonl

from evalcore.errors import InputError
from evalcore.read import batches
from evalcore.read.corpus import read_texts
from evalcore.read.options import ReadOptions, Upload
from evalcore.read.schema import UNLOCATED

SAMPLES = FIXTURES / "format-samples"
EXPECTED = read_json(SAMPLES / "expected.json")
GOLD, TEXTS = SAMPLES / "jsonl/gold.jsonl", SAMPLES / "texts"
PERSONAL = ("Quill", "Marrowby", "Brandt", "0142")
ROUNDS = 15
DOC_BIN = "spacy/docs.spacy"
READABLE = [name for name in EXPECTED["samples"] if name != DOC_BIN or find_spec("spacy")]
DETECTORS = ("presidio/", "gliner", "transformers", "aws", "azure", "google", "llm", "tab/masks")
ANNOTATED = [name for name in READABLE if not f"{name}/".startswith(DETECTORS)]
FORMATS = {
    "jsonl": "native",
    DOC_BIN: "spacy-docbin",
    "tab/masks.json": "tab-masks",
    "label-studio/export-min.json": "label-studio-min",
    "gretel/finance.parquet": "gretel-finance",
    "gretel/masking.parquet": "gretel-masking",
}


def options_for(name, flag):
    options = {"annotator": "1,annotator1"} if name.startswith(("label-studio", "tab/gold")) else {}
    if name in ("doccano/grapheme.jsonl", "doccano/codepoint.jsonl"):
        options[flag] = EXPECTED["samples"][name]["unit"]
    return options


def expected_spans(name):
    sample, shift = EXPECTED["samples"][name], int(name == "brat/bom")
    labels = sample.get("labels", {})
    found = []
    for document in EXPECTED[sample.get("compare_with", "documents")]:
        spans = [(e["start"], e["end"], e["entity_type"]) for e in document["entities"]]
        spans = sample.get("differs", {}).get(document["document_id"], spans)
        if name == "tab/gold.json":
            spans = [span for span in spans if span[2] != "LOCATION"]
        found.append(
            sorted((a + shift, b + shift, labels.get(t, t) or "UNLABELED") for a, b, t in spans)
        )
    if name == "llm/messy.jsonl":
        found[2] = [(UNLOCATED, UNLOCATED, "PERSON")]
    return found


def texts_for(name):
    return TEXTS if EXPECTED["samples"][name]["unit"] == "token" else None


@pytest.fixture(params=[1, 2**20], ids=["tiny batches", "one batch"])
def batch_size(request, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", request.param)


@pytest.mark.parametrize("name", ANNOTATED)
def test_as_gold(read, name, batch_size):
    path = SAMPLES / name
    options = options_for(name, "gold_offset_unit")
    corpus = read(
        path, path, texts_for(name), offset_unit=options.get("gold_offset_unit"), **options
    )
    assert list(corpus.spans("gold").values()) == expected_spans(name)
    assert corpus.reading.gold.format == FORMATS.get(
        name, FORMATS.get(family := name.split("/")[0], family)
    )
    shown = read_texts(path, ReadOptions(**options), lambda _: True, texts=texts_for(name))
    assert shown == {name: document["text"] for name, document in corpus.documents.items()}


@pytest.mark.parametrize("name", [n for n in READABLE if n not in ("brat/bom", "i2b2/cdata")])
def test_as_predictions(read, name, batch_size):
    corpus = read(GOLD, SAMPLES / name, **options_for(name, "offset_unit"))
    assert list(corpus.spans("predictions").values()) == expected_spans(name)
    assert all(corpus.column("predicted"))
    family = name.split("/")[0]
    assert corpus.reading.predictions.format == FORMATS.get(name, FORMATS.get(family, family))
    by_order = EXPECTED["samples"][name]["ids"] == "order"
    assert ("paired by order" in corpus.warnings) == by_order
    unit = EXPECTED["samples"][name]["unit"]
    assert corpus.reading.predictions.offset_unit == (None if unit in ("token", "none") else unit)


@pytest.mark.parametrize("name", READABLE)
def test_stating_the_detected_format_changes_nothing(read, name):
    options = options_for(name, "offset_unit")
    gold = SAMPLES / name if name in ("brat/bom", "i2b2/cdata") else GOLD
    detected = read(gold, SAMPLES / name, **options)
    stated = read(gold, SAMPLES / name, format=detected.reading.predictions.format, **options)
    assert stated.documents == detected.documents


def test_a_doc_bin_without_spacy_says_what_to_do(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert "pip install spacy" in refusal(SAMPLES / DOC_BIN, GOLD)


@pytest.mark.parametrize("name", ["brat/plain", "i2b2/escaped-cr", "presidio", "cas-json/basic"])
def test_a_zipped_folder(read, name, tmp_path):
    with zipfile.ZipFile(tmp_path / "A.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (SAMPLES / name).iterdir():
            archive.write(path, f"export/{path.stem}{path.suffix.upper()}")
    for source in (tmp_path / "A.ZIP", Upload("a.zip", (tmp_path / "A.ZIP").read_bytes())):
        assert list(read(GOLD, source).spans("predictions").values()) == expected_spans(name)


RESAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("name", ["jsonl/gold.jsonl", "azure/utf16.json", "conll/conlleval.txt"])
def test_files_as_people_save_them(read, name, resave):
    text = (SAMPLES / name).read_bytes().decode()
    if resave is RESAVED["blank lines"] and name.startswith("conll"):
        text, resave = text.replace("\n\n", "\n\n \n\n"), str.encode
    corpus = read(GOLD, Upload("export", resave(text)))
    assert list(corpus.spans("predictions").values()) == expected_spans(name)


def test_brat_keeps_fragments(read):
    first = read(SAMPLES / "brat/plain", GOLD).documents["doc-1"]["gold"][0]
    assert first["fragments"] == [{"start": 0, "end": 3}, {"start": 4, "end": 9}]


def test_a_mark_added_to_brat_text_after_annotation(read, tmp_path):
    shutil.copytree(SAMPLES / "brat/plain", tmp_path / "gold")
    text = tmp_path / "gold/doc-1.txt"
    text.write_bytes(b"\xef\xbb\xbf" + text.read_bytes())
    assert read(tmp_path / "gold", GOLD).documents == read(SAMPLES / "brat/plain", GOLD).documents


def test_tab_keeps_links_and_counts_no_mask(read):
    corpus = read(SAMPLES / "tab/gold.json", SAMPLES / "tab/masks.json", annotator="annotator1")
    assert corpus.reading.gold_set_aside == {"no_mask": 1}
    assert corpus.spans("gold", "start", "entity_id", "identifier")["doc-1"][0] == (
        0,
        "doc-1_a1_e0",
        "direct",
    )


def test_annotators_are_never_pooled(read, refusal):
    export, project = SAMPLES / "label-studio/export.json", SAMPLES / "cas-json/project.zip"
    assert "'1', '2'" in refusal(export) and "--annotator" in refusal(export)
    assert "no such --annotator" in refusal(export, annotator="3")
    corpus = read(export, annotator="2")
    assert corpus.reading.pairing == "same file"
    assert [len(spans) for spans in corpus.column("gold")] == [3, 3, 0]
    assert [len(spans) for spans in corpus.column("predictions")] == [4, 4, 0]
    assert [len(s) for s in read(project, GOLD, annotator="annotator2").column("gold")] == [3, 3, 0]


def test_doubtful_readings_are_said_aloud(read):
    assert read(SAMPLES / "nemotron/data.parquet", GOLD).reading.findings == {
        "quotes_in_another_case": 1
    }
    assert "--gold-offset-unit" in read(SAMPLES / "doccano/utf16.jsonl", GOLD).warnings
    assert "utf16, which fits every quote" in read(SAMPLES / "brat/utf16", GOLD).warnings
    assert "read as IOB1" in read(GOLD, SAMPLES / "conll/iob1.conll").warnings
    assert read(GOLD, SAMPLES / "transformers/byte-bpe-grouped.json").reading.findings == {
        "trimmed_spaces": 7
    }


def damaged(content, rng):
    at = rng.randrange(len(content))
    near = at + rng.randrange(1, 12)
    return rng.choice(
        [
            content[:at],
            content[at:],
            content[:at] + content[near:],
            content[:at] + rng.randbytes(1) + content[at + 1 :],
            content[:at]
            + rng.choice([b"9", b"-", b"\n", b"\t", b'"', b"[", b"null"])
            + content[at:],
        ]
    )


@pytest.mark.parametrize("name", EXPECTED["samples"])
def test_damaged_files_give_a_result_or_a_refusal_without_text(read, name, tmp_path):
    rng, path = random.Random(name), tmp_path / (SAMPLES / name).name
    (shutil.copytree if (SAMPLES / name).is_dir() else shutil.copy)(SAMPLES / name, path)
    files = sorted(f for f in (path.iterdir() if path.is_dir() else [path]) if f.stat().st_size)
    for _ in range(ROUNDS):
        file = rng.choice(files)
        content = file.read_bytes()
        file.write_bytes(damaged(content, rng))
        try:
            read(*rng.choice([(path, path), (GOLD, path)]), **options_for(name, "offset_unit"))
        except InputError as error:
            assert not any(word in str(error) for word in PERSONAL)
        file.write_bytes(content)


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


JSON_SAMPLES = [name for name in READABLE if name.endswith((".json", ".jsonl", ".out"))]


@pytest.mark.parametrize(
    "name", [*JSON_SAMPLES, "cas-json/basic/doc-1.json", "google-dlp/rest/doc-1.json"]
)
def test_fields_of_the_wrong_type_give_a_result_or_a_refusal(read, name):
    rng, path = random.Random(name), SAMPLES / name
    odd = [
        None,
        True,
        -1,
        0.5,
        1e999,
        10**30,
        "",
        "x",
        "\ud800",
        [],
        [None],
        [[]],
        ["x"],
        {},
        {"x": 1},
    ]
    for _ in range(ROUNDS):
        values = [read_json(path)] if path.suffix == ".json" else read_jsonl(path)
        owner, key = rng.choice(list(slots(values)))
        owner[key] = rng.choice(odd)
        source = Upload(path.name, "\n".join(map(json.dumps, values)).encode())
        try:
            read(
                *rng.choice([(source, source), (GOLD, source)]), **options_for(name, "offset_unit")
            )
        except InputError as error:
            assert not any(word in str(error) for word in PERSONAL)
