"""Every kind of file is decoded by the same rules."""

import json
import random

import pytest

from evalcore.decisions.rules import parse_rules
from evalcore.errors import EvalcoreWarning
from evalcore.files import append_lines, decode_bytes, decode_lines, parse_json_object
from evalcore.read.options import Upload
from evalcore.run.ignored_words import load_words

SPANS = Upload("spans.csv", b"document_id,start,end,entity_type\na,0,1,NAME\n")
RECORDS = [{"document_id": "a", "entities": [{"start": 0, "end": 1, "entity_type": "NAME"}]}]


def table_with(text, encoding):
    return Upload("a.csv", f"id,text,start,end\n7,To {text}.,3,5\n".encode(encoding))


@pytest.mark.parametrize("spans", [SPANS, RECORDS], ids=["csv", "json"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Пациент Иванов Иван выписан", "utf-16-le"),
        ("你好", "utf-16-le"),
        ("山田太郎さんが退院した", "iso-2022-jp"),
        ("Ã© is two characters", "cp1252"),
    ],
)
def test_a_stated_encoding_wins_over_valid_utf8(read, spans, text, encoding):
    content = text.encode(encoding)
    assert content.decode("utf-8") != text
    assert read(spans, spans, Upload("a.txt", content), encoding=encoding).column("text") == [text]


def test_overriding_what_looks_like_utf8_gives_a_warning(read):
    table = table_with("Jürgen", "utf-8")
    assert "looks like UTF-8" in read(table, table, encoding="cp1250").warnings


@pytest.mark.parametrize("copies", [1, 2], ids=["whole", "streamed"])
@pytest.mark.parametrize("saved_as", ["utf-8", "cp1250", "utf-16"])
def test_json_takes_the_stated_encoding_only_if_it_is_not_unicode(read, saved_as, copies):
    records = [RECORDS[0] | {"document_id": n, "text": "Paweł"} for n in range(copies)]
    lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    gold = Upload("a.jsonl", lines.encode(saved_as))
    assert read(gold, gold, encoding="cp1250").column("text") == ["Paweł"] * copies


def test_a_byte_order_mark_wins_over_the_stated_encoding(read):
    table = table_with("Jürgen", "utf-8-sig")
    assert read(table, table, encoding="cp1250").column("text") == ["To Jürgen."]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Jürgen’s Façade", "cp1252"),
        ("Paweł Wałęsa", "cp1250"),
        ("Иван", "cp1251"),
        ("Jäger", "cp850"),
        ("山田", "shift_jis"),
    ],
)
def test_a_legacy_encoding_is_stated_or_gets_a_warning(read, name, encoding):
    table = table_with(name, encoding)
    stated, unstated = read(table, table, encoding=encoding), read(table, table)
    assert stated.column("text") == [f"To {name}."] and "UTF-8" not in stated.warnings
    assert "read as Windows-1252" in unstated.warnings
    assert (unstated.documents == stated.documents) == (encoding == "cp1252")


def test_bytes_that_fit_no_encoding_are_refused_with_their_line(refusal):
    table = table_with("ü", "cp850")  # Windows-1252 has no character for the byte 0x81.
    assert "line 2: this is not valid UTF-8" in refusal(table, table)


def test_unstated_utf16_without_a_mark_gets_a_warning(read):
    texts = Upload("a.txt", "Пациент Иванов".encode("utf-16-le"))
    assert "zero bytes" in read(SPANS, SPANS, texts).warnings


def test_xml_is_read_in_the_encoding_that_it_declares(read):
    xml = (
        '<?xml version="1.0" encoding="ISO-8859-2"?>'
        '<r><TEXT>Paweł</TEXT><TAGS><NAME start="0" end="5"/></TAGS></r>'
    )
    gold = Upload("a.xml", xml.encode("iso-8859-2"))
    assert read(gold, gold).column("text") == ["Paweł"]


def test_valid_utf8_is_never_misread_or_refused():
    rng = random.Random(0)
    alphabet = "ab \n\x01\x1b\x7f\x85Ã©â€™Иж山😀\u200b\ufffd"
    odd = [
        "",
        "Jo",
        "é",
        "JÃ¼rgen",
        "\x01\x02\x03\x04",
        "Ann\0Quill!",
        "+/v8 a",
        "coding: cp1252 é",
    ]
    generated = [
        "".join(rng.choices(alphabet, k=k)) for k in (1, 2, 4, 40, 3000) for _ in range(40)
    ]
    for text in odd + generated:
        assert decode_bytes(text.encode()) == (text, "utf-8")


def read_word_list(content, folder):
    (folder / "words.txt").write_bytes(content)
    return load_words(folder / "words.txt")


SETTINGS_FILES = [
    ("señor\n", read_word_list, ["señor"]),
    ('{"AÑO": "DATE"}', lambda content, _: parse_json_object(content, "map"), {"AÑO": "DATE"}),
    ('task = "año"', lambda content, _: parse_rules(content, "rules"), {"task": "año"}),
    ("año\r\nb", lambda content, _: decode_lines(content, "corrections"), ["año", "b"]),
]


@pytest.mark.parametrize(("text", "parse", "expected"), SETTINGS_FILES)
def test_settings_files_are_decoded_like_data(text, parse, expected, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        assert parse(text.encode(encoding), tmp_path) == expected
    with pytest.warns(EvalcoreWarning, match="read as Windows-1252"):
        assert parse(text.encode("cp1252"), tmp_path) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_appended_lines_keep_the_encoding(encoding):
    assert append_lines("año".encode(encoding), ["b"]) == "año\nb\n".encode(encoding)
