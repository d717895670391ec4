"""The example in the docstring of `read.formats` is a working format."""

import re

from evalcore.read import formats
from evalcore.read.spans.span_lists import SpanList


def test_the_documented_example_is_detected_and_read(read):
    example = eval(re.search(r"ACME = (.*)", formats.__doc__)[1], {"SpanList": SpanList})
    gold = [{"document_id": "a", "text": "Zorb met Quux", "entities": []}]
    predictions = [{"document_id": "a", "hits": [{"from": 9, "to": 13, "kind": "NAME"}]}]
    formats.FORMATS.insert(0, example)
    try:
        corpus = read(gold, predictions)
    finally:
        formats.FORMATS.remove(example)
    assert corpus.reading.predictions.format == "acme"
    assert corpus.spans("predictions") == {"a": [(9, 13, "NAME")]}
