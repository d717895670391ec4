"""Numbers, languages and long cells are read as the user meant them, or refused."""

import csv

import pytest

from evalcore.languages import language_code
from evalcore.read.options import Upload

GOLD = [{"id": "a", "text": "Ida left", "entities": [{"start": 0, "end": 3, "label": "NAME"}]}]


def predictions_timed(milliseconds, container):
    if container == "json":
        return [GOLD[0] | {"processing_ms": milliseconds}]
    table = f"document_id;start;end;label;processing_ms\na;0;3;NAME;{milliseconds}\n"
    return Upload("a.csv", table.encode())


@pytest.mark.parametrize("container", ["json", "csv"])
def test_a_comma_is_a_decimal_mark_only_where_it_cannot_separate_thousands(
    read, refusal, container
):
    for given, meant in [
        ("2,5", "2.5"),
        ("0,500", "0.5"),
        ("2500,125", "2500.125"),
        ("2.5", "2.5"),
    ]:
        assert read(GOLD, predictions_timed(given, container)).column("measures")[0][0] == meant
    message = refusal(GOLD, predictions_timed("2,500", container))
    assert "processing_ms is 2,500" in message and "no thousands separator" in message


@pytest.mark.parametrize(
    "spellings",
    [
        ("de", "deu", "ger", "DEU", "deu_Latn", "German"),
        ("fr", "fra", "fre"),
        ("zh", "zho", "chi", "cmn"),
        ("tl", "tgl", "Tagalog"),
        ("yue", "Cantonese"),
        ("und", ""),
    ],
)
def test_all_codes_of_a_language_are_one(spellings):
    assert set(map(language_code, spellings)) == {spellings[0]}


def test_a_long_cell_is_read_without_changing_the_csv_modules_limit(read):
    original = csv.field_size_limit(1000)
    try:
        table = Upload("a.csv", b"id,text,start,end\n7," + b"a " * 1000 + b",0,1\n")
        assert read(table, table).column("text") == ["a " * 1000]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(original)
