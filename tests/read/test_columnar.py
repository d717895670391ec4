"""The Arrow path against the plain one, and offsets against Python's own encoders."""

import io
import json
from functools import partial
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evalcore.errors import InputError
from evalcore.read import batches, streaming
from evalcore.read.align import placing
from evalcore.read.options import Upload
from evalcore.read.spans import columnar

TEXTS = st.text('ab é鑫😀\r\n\u2028"', max_size=12)
ODD = st.sampled_from(
    [None, "", "7", "2020-01-01", "\ud800", "\udc00", "no_mask", 0, 3, -1, 3.0, 0.5, 2**31, 2**70,
     2**53 + 1, float("nan"), True, [], [None], ["A", "B"], {}, {"a": 1}]
)  # fmt: skip
RECORD_FIELDS = ["document_id", "id", "text", "entities", "spans", "tokens", "language", "lang",
                 "metadata", "meta", "processing_ms", "token_count", "data", "error"]  # fmt: skip
SPAN_FIELDS = ["start", "end", "begin", "entity_type", "label", "text", "score", "confidence",
               "masked", "entity_id", "identifier_type", "other"]  # fmt: skip


@st.composite
def corpora(draw, faults):
    records = []
    for number in range(draw(st.integers(2, 6))):
        text, spans = draw(TEXTS), []
        for _ in range(draw(st.integers(number == 0, 3))):
            start, end = sorted(draw(st.tuples(*[st.integers(0, len(text))] * 2)))
            optional = {"score": st.sampled_from([0, 1, 0.1 + 0.2]), "masked": st.booleans()}
            optional |= {"text": st.just(text[start:end] or None), "entity_id": st.just("e")}
            span = {"start": start, "end": end, "entity_type": draw(st.sampled_from("AB"))}
            spans.append(span | draw(st.fixed_dictionaries({}, optional=optional)))
        extras = {"language": st.sampled_from(["DE", "de_DE", "en"]), "token_count": st.just(4)}
        extras["metadata"] = st.fixed_dictionaries({"site": ODD if faults else st.just("x")})
        record = {"document_id": f"d{number}", "text": text, "entities": spans}
        records.append(record | draw(st.fixed_dictionaries({}, optional=extras)))
    places = [(record, RECORD_FIELDS) for record in records]
    places += [(span, SPAN_FIELDS) for record in records for span in record["entities"]]
    for _ in range(draw(st.integers(0, faults))):
        owner, fields = draw(st.sampled_from(places))
        owner[draw(st.sampled_from(fields))] = draw(ODD)
    return records


def lines(records):
    return Upload("a.jsonl", "".join(json.dumps(record) + "\n" for record in records).encode())


def outcome(read, source):
    try:
        corpus = read(source, source)
    except InputError as error:
        return str(error)
    for document in corpus.documents.values():
        document["gold"].sort(key=repr)
        document["predictions"].sort(key=repr)
    corpus.reading.warnings = corpus.warnings
    return corpus


def assert_paths_agree(read, source, size):
    with mock.patch.object(batches, "BATCH_BYTES", size):
        fast = outcome(read, source)
        with mock.patch.object(columnar, "table_chunk", return_value=None):
            assert outcome(read, source) == fast


@settings(max_examples=300)
@given(corpora(faults=2), st.sampled_from([1, 300, 2**20]))
def test_json_lines_read_the_same_both_ways(read, records, size):
    assert_paths_agree(read, lines(records), size)


@given(corpora(faults=0), st.sampled_from([1, 2**20]))
def test_parquet_reads_as_json_lines_do(read, records, size):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), stream, row_group_size=2)
    parquet = Upload("a.parquet", stream.getvalue())
    assert_paths_agree(read, parquet, size)
    assert outcome(read, parquet).documents == outcome(read, lines(records)).documents


@settings(max_examples=200)
@given(corpora(faults=2), st.sampled_from([repr, json.dumps]), st.sampled_from([1, 2**20]))
def test_spans_stored_as_strings_read_the_same_both_ways(read, records, written, size):
    stored = [record | {"entities": written(record["entities"])} for record in records]
    assert_paths_agree(read, lines(stored), size)


@given(corpora(faults=2))
def test_a_single_line_reads_the_same_both_ways(read, records):
    assert_paths_agree(read, lines(records[:1]), 2**20)


def test_repeated_uids_with_spans_as_strings_never_need_the_plain_path(read):
    spans = repr([{"start": 0, "end": 6, "label": "NAME", "text": "O'Hara"}])
    records = [{"uid": "a", "locale": at, "text": "O'Hara", "spans": spans} for at in ("us", "de")]
    with mock.patch.object(streaming, "plain_chunk", side_effect=AssertionError):
        corpus = read(lines(records), lines(records))
    assert corpus.spans("gold") == {"a:us": [(0, 6, "NAME")], "a:de": [(0, 6, "NAME")]}


@given(corpora(faults=0))
def test_clean_lines_never_need_the_plain_path(read, records):
    plain = mock.patch.object(streaming, "plain_chunk", side_effect=AssertionError)
    with plain, mock.patch("evalcore.read.align.offsets.place", side_effect=AssertionError):
        corpus = read(lines(records), lines(records[::-1]))
    expected = {
        record["document_id"]: sorted(
            (e["start"], e["end"], e["entity_type"]) for e in record["entities"]
        )
        for record in records
    }
    assert corpus.spans("gold") == corpus.spans("predictions") == expected


TAGS = ["O", "O", "B-A", "I-A", "I-A", "B-C", "I-C"]


@st.composite
def token_records(draw):
    """Rows of one tokenizer's kind: with or without O rows, subwords, indices and scores."""
    tags = draw(st.sampled_from([TAGS, [*TAGS, "E-A", "S-C"], ["O", "A", "C"], ["O", "I-A"]]))
    has = {name: draw(st.booleans()) for name in ("index", "word_id", "score", "gaps", "special")}
    rng, records = draw(st.randoms(use_true_random=True)), []
    for number in range(3):
        text, rows, word = "", [], 0
        for index in range(rng.randrange(8)):
            text += rng.choice(["", " ", " "])
            piece, word = rng.choice(["a", "é鑫", " b", "."]), word + (rng.random() < 0.7)
            row = {"start": len(text), "end": len(text + piece), "label": rng.choice(tags)}
            extras = {"index": index + 1, "word_id": word, "score": rng.random()}
            text += piece
            if row["label"] != "O" or not has["gaps"]:
                rows.append(row | {name: extras[name] for name in extras if has[name]})
        if has["special"]:
            rows.insert(
                0,
                {"start": 0, "end": 0, "label": "O"} | {"index": 0}
                if has["index"]
                else {"start": 0, "end": 0, "label": "O"},
            )
        if rows and rng.random() < 0.03:
            rng.choice(rows)[rng.choice(["start", "label", "score", "masked"])] = draw(ODD)
        records.append({"id": number, "text": text + rng.choice(["", "\n", " x"]), "tokens": rows})
    return records


@settings(max_examples=150)
@given(
    token_records(),
    st.sampled_from(["auto", "auto", "bio", "iob1", "io", "bioes"]),
    st.sampled_from(["drop", "begin"]),
)
def test_tokens_read_the_same_both_ways(read, records, scheme, stray_i):
    read = partial(read, scheme=scheme, stray_i=stray_i)
    fast = outcome(read, lines(records))
    every = mock.patch.object(
        placing, "_find_irregular_documents", lambda chunk, *_: np.ones(len(chunk), bool)
    )
    with mock.patch.object(columnar, "table_chunk", return_value=None), every:
        assert outcome(read, lines(records)) == fast


CELLS = ["", " ", "0", "2", "2.0", "1e0", "0x1", "-1", "0,5", "50%", "nan", "1.0000001", "A ", "O",
         '"A"', 'A"b', '"A"b', '"a\nb"', "é", "true", "7.0", "d1"]  # fmt: skip


@settings(max_examples=120)
@given(st.randoms(use_true_random=True), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_tables_read_the_same_both_ways(read, rng, delimiter, newline):
    extras = {"score": "0.25", "quote": "ab", "masked": "no", "processing_ms": "3", "model": "m"}
    extras = dict(rng.sample(sorted(extras.items()), rng.randrange(4)))
    rows = [[f"d{rng.randrange(3)}", "0", "2", rng.choice("AB"), *extras.values()] for _ in "12345"]
    for _ in range(rng.randrange(3)):
        rng.choice(rows)[rng.randrange(len(rows[0]))] = rng.choice(CELLS)
    rows.insert(0, ["Doc ID", "start", "end", "label", *extras])
    table = Upload("a.csv", "".join(delimiter.join(row) + newline for row in rows).encode())
    gold = [{"id": f"d{n}", "text": "abc", "entities": []} for n in range(3)]
    assert_paths_agree(lambda *_: read(gold, table), table, 2**20)


def test_clean_tables_and_tokens_never_need_the_plain_path(read):
    gold = [{"id": name, "text": "Zorb met Quux", "entities": []} for name in "ab"]
    table = Upload("a.csv", b'id,start,end,type\nb,9,13,"N"\na,0,4,N\nb,0,4,N\n')
    rows = [(0, 4, "B-N"), (5, 8, "O"), (9, 13, "B-N")]
    tokens = [{"start": a, "end": b, "label": tag} for a, b, tag in rows]
    tagged = [{"id": "a", "tokens": tokens[:2]}, {"id": "b", "tokens": tokens}]
    for source in (table, tagged):
        with mock.patch.object(streaming, "chunk_of", side_effect=AssertionError):
            found = read(gold, source).spans("predictions")
        assert found == {"a": [(0, 4, "N")], "b": [(0, 4, "N"), (9, 13, "N")]}


@settings(max_examples=200)
@given(
    st.lists(TEXTS, min_size=2, max_size=4),
    st.integers(0, 6),
    st.integers(0, 6),
    TEXTS.filter(bool),
)
@example(["é", "aéb"], 1, 1, "é")
@example(["é", "aéb"], 1, 1, "b ")
def test_a_quote_passes_only_if_it_is_the_slice(read, texts, start, length, quote):
    span = {"start": start, "end": start + length, "entity_type": "A", "text": quote}
    records = [{"id": n, "text": text, "entities": []} for n, text in enumerate(texts)]
    records[-1]["entities"] = [span]
    fits = start + length <= len(texts[-1]) and texts[-1][start : start + length] == quote
    assert isinstance(outcome(read, lines(records)), str) != fits


WIDTHS = {
    "utf8": lambda text: len(text.encode()),
    "utf16": lambda text: len(text.encode("utf-16-le")) // 2,
    "crlf-as-one": lambda text: len(text.replace("\r\n", "\n")),
}


@given(
    st.tuples(*[st.lists(st.sampled_from(["a", "é", "鑫", "😀", "\r\n"])).map("".join)] * 3),
    st.sampled_from(list(WIDTHS)),
)
def test_units_convert_as_the_encoders_count(read, parts, unit):
    before, inside, _ = parts
    span = {"start": WIDTHS[unit](before), "end": WIDTHS[unit](before + inside), "label": "A"}
    records = [{"id": "a", "text": "".join(parts), "entities": [span]}]
    corpus = read(records, records, gold_offset_unit=unit, offset_unit=unit)
    expected = {"a": [(len(before), len(before + inside), "A")]}
    assert corpus.spans("gold") == corpus.spans("predictions") == expected
