"""What the readers promise to those who extend them, and to the build step."""

import ast
import hashlib
import json
import subprocess
import sys
from unittest import mock

import pyarrow as pa
import pyarrow.json as arrow_json
import pyarrow.parquet as pq
import pytest
from support import ROOT, write_jsonl

from evalcore.arrays import owned_by_arrow
from evalcore.errors import InputError, as_keyword
from evalcore.languages import language_name
from evalcore.read import streaming
from evalcore.read.corpus import read_corpus
from evalcore.read.formats import FORMATS
from evalcore.read.options import ReadOptions, Upload
from evalcore.read.plan import Format
from evalcore.read.records import Record, Where
from evalcore.read.schema import SPAN_COLUMNS, RawSpan, SpanColumn
from evalcore.read.spans import columnar


def corpus_of(label="NAME", **fields):
    span = {"start": 0, "end": 4, "entity_type": label, "text": "Zorb", **fields}
    return [{"document_id": name, "text": "Zorb met Quux", "entities": [span]} for name in "ab"]


class Hits(Format):
    def detect(self, example, plan):
        return "hits" in example

    def convert(self, value, where, plan, findings):
        yield Record(where, value["key"], spans=[RawSpan(*hit, "HIT") for hit in value["hits"]])


class Ranges(Format):
    def detect(self, example, plan):
        return plan.files[0].suffix == ".ranges"

    def read(self, file, plan, findings):
        for name, start, end in map(str.split, file.text().splitlines()):
            yield Record(Where(file.shown), name, spans=[RawSpan(int(start), int(end), "HIT")])


@pytest.mark.parametrize(
    ("toy", "source"),
    [
        (Hits("toy"), [{"key": "a", "hits": [[9, 13]]}]),
        (Ranges("toy", has_records=False), Upload("a.ranges", b"a 9 13\n")),
    ],
)
def test_a_format_is_one_object_and_one_line(read, refusal, toy, source):
    refusal(corpus_of(), source)
    FORMATS.insert(0, toy)
    try:
        for stated in (None, "toy"):
            corpus = read(corpus_of(), source, format=stated)
            assert corpus.spans("predictions") == {"a": [(9, 13, "HIT")], "b": []}
            assert corpus.reading.predictions.format == "toy"
    finally:
        FORMATS.remove(toy)


def test_shared_code_names_no_format():
    names = {format.name for format in FORMATS}
    for file in (ROOT / "evalcore/read").glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        assert not names & {n.value for n in nodes if isinstance(n, ast.Constant)}, file.name


@pytest.mark.parametrize(
    ("column", "given", "stored"),
    [
        (SpanColumn(pa.string(), field="toy"), "x", "x"),
        (SpanColumn(pa.int16(), field="toy", parse=int), "7", 7),
    ],
)
@pytest.mark.parametrize("unit", ["codepoint", "grapheme"])  # placed all at once, and one by one
def test_a_new_column_reaches_the_batch_on_both_paths(read, column, given, stored, unit):
    records = corpus_of(toy=given)
    fast = mock.patch.object(streaming, "plain_chunk", side_effect=AssertionError)
    plain = mock.patch.object(columnar, "table_chunk", return_value=None)
    for path in (fast, plain):
        with mock.patch.dict(SPAN_COLUMNS, new=column), path:
            corpus = read(records, records, offset_unit=unit)
        expected = {"a": [(stored,)], "b": [(stored,)]}
        assert corpus.spans("gold", "new") == corpus.spans("predictions", "new") == expected


def test_a_batch_holds_only_what_may_be_stored():
    records = corpus_of(entity_id="Zorb", identifier_type="DIRECT", masked=True, score=1)
    (batch,), _ = read_corpus(records, records, ReadOptions(), lambda batch: batch)
    both = {"document", "start", "end", "label"}
    assert set(batch.gold.column_names) == both | {"entity_id", "identifier"}
    assert set(batch.predictions.column_names) == both | {"score", "masked"}


def test_each_face_words_the_remedy_its_own_way(read):
    tags = Upload("a{0}.conll", b"Zorb B-A\nmet O\nQuux I-A\n")
    notice = next(w for w in read(tags, tags).reading.warnings if w.code == "malformed_transitions")
    assert "--stray-i begin opens" in str(notice)
    assert 'stray_i="begin" opens' in notice.worded(as_keyword)
    with pytest.raises(InputError) as caught:
        read(corpus_of()[:1], Upload("{a}.json", json.dumps(corpus_of()).encode()))
    assert "{a}.json" in str(caught.value)
    assert "out with ignore_unknown_documents=True." in caught.value.worded(as_keyword)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("side", ["gold", "predictions"])
@pytest.mark.parametrize("moment", range(5))
def test_the_digest_is_of_the_bytes_that_were_scored(tmp_path, side, moment, in_place):
    paths = {n: write_jsonl(tmp_path / f"{n}.jsonl", corpus_of()) for n in ("gold", "predictions")}
    newer = write_jsonl(tmp_path / "newer.jsonl", corpus_of("NEWER"))
    versions = {"NAME": paths[side].read_bytes(), "NEWER": newer.read_bytes()}
    calls = iter(range(99))

    def progress(stage, share):
        if next(calls) == moment:
            paths[side].write_bytes(versions["NEWER"]) if in_place else newer.replace(paths[side])

    def label(batch):
        return getattr(batch, side)["label"][0].as_py()

    try:
        (scored,), reading = read_corpus(*paths.values(), ReadOptions(), label, progress=progress)
    except InputError as error:
        assert f"{side}.jsonl: changed while it was being read" in str(error)
    else:
        digest = hashlib.sha256(versions[scored]).hexdigest()
        assert getattr(reading, side).digest == f"sha256:{digest}"


def test_arrow_threads_get_nothing_that_python_owns(read, tmp_path):
    with mock.patch.object(arrow_json, "read_json", wraps=arrow_json.read_json) as parse:
        read(corpus_of(), corpus_of())
    assert parse.call_count
    for call in parse.call_args_list:
        call.args[0].seek(0)
        first = call.args[0].read_buffer().address
        assert first % 64 == 0  # as Arrow allocates; the content of `bytes` follows a header
    before = pa.total_allocated_bytes()
    held = owned_by_arrow(b"x" * 10**6)
    assert pa.total_allocated_bytes() - before >= held.size()

    pq.write_table(pa.Table.from_pylist(corpus_of()), tmp_path / "a.parquet")
    batches = pq.ParquetFile.iter_batches
    with mock.patch.object(pq.ParquetFile, "iter_batches", autospec=True) as spy:
        spy.side_effect = batches
        read(tmp_path / "a.parquet", corpus_of())
    assert {call.kwargs["use_threads"] for call in spy.call_args_list} == {False}


def test_languages_join_by_their_names(read):
    given = ["Japanese", "ja", "POLISH", "pl-PL", "Welsh", "Brazilian Portuguese", "Elvish"]
    gold = [corpus_of()[0] | {"document_id": name, "language": name} for name in given]
    assert read(gold, gold).column("language") == ["ja", "ja", "pl", "pl", "cy", "pt", "elvish"]
    assert list(map(language_name, ["ja", "cy", "und"])) == ["Japanese", "Welsh", "language und"]


def test_options_and_language_codes_load_no_library():
    program = (
        "import sys, evalcore.read.options, evalcore.languages as l; l.language_code('de_DE');"
        "sys.exit(bool({'numpy', 'pyarrow', 'babel'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
