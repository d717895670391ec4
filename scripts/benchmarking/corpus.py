"""Write the benchmark's input files.

Beyond DISTINCT documents the texts and offsets repeat, under new ids and with new scores.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarking.documents import TYPES, Document, make_document

DISTINCT = 10_000
_NEAR_MISS_EVERY = 20  # One word in this many is a near miss, if it is tagged O.

_dumps = partial(json.dumps, ensure_ascii=False)
_document = cache(make_document)


def write(path: Path, size: int) -> None:
    """Write the file that the path's name identifies, with this many documents."""
    unfinished = path.with_suffix(".unfinished")
    if path.suffix == ".parquet":
        _write_parquet(unfinished, size, _PARQUET[path.stem])
    else:
        with unfinished.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _LINES[path.name](size))
    unfinished.rename(path)


def _id(number: int) -> str:
    return f"doc-{number:07d}"


def _documents(size: int) -> Iterator[tuple[str, Document]]:
    return ((_id(number), _document(number % DISTINCT)) for number in range(size))


def _entities(placed: Iterable[tuple[int, int, str]], **more: Any) -> list[dict[str, Any]]:
    return [
        {"start": start, "end": end, "entity_type": name, **more} for start, end, name in placed
    ]


def _records(fields: Callable[[Document], dict[str, Any]], size: int) -> Iterator[str]:
    """Yield a line of JSON for each document, with its id and these fields."""
    serialized = [_dumps(fields(document))[1:] for _, document in _documents(min(size, DISTINCT))]
    return (f'{{"document_id": "{_id(n)}", {serialized[n % DISTINCT]}' for n in range(size))


def _gold(document: Document) -> dict[str, Any]:
    entities = _entities(document.placed(document.gold))
    return {"language": document.language, "text": document.text, "entities": entities}


def _predictions(seed: int, size: int) -> Iterator[str]:
    """Yield the predictions in random order. Right ones tend to score higher than wrong ones."""
    templates, exponents = [], []
    for _, document in _documents(min(size, DISTINCT)):
        spans = document.flat + document.nested
        record = {"document_id": "%s", "entities": _entities(document.placed(spans), score="%.8f")}
        templates.append(_dumps(record).replace('"%.8f"', "%.8f"))
        exponents.append(np.array([1 / 10 if span in document.gold else 1 / 2 for span in spans]))
    random = np.random.default_rng(seed)
    for number in random.permutation(size).tolist():
        exponent = exponents[number % DISTINCT]
        scores = random.random(len(exponent)) ** exponent
        yield templates[number % DISTINCT] % (_id(number), *scores.tolist())


def _tokens(document: Document) -> dict[str, Any]:
    """Return the predictions as tagged tokens."""
    rows, start = [], 0
    for word, tag in zip(document.words, document.tags(document.flat), strict=True):
        rows.append({"start": start, "end": start + len(word), "label": tag, "score": 0.9})
        start += len(word) + 1
    return {"tokens": rows}


def _scored_tokens(document: Document) -> dict[str, Any]:
    """Return tagged tokens in which the model is sure of most words that it tags O."""
    record = _tokens(document)
    for number, token in enumerate(record["tokens"]):
        if token["label"] == "O" and number % _NEAR_MISS_EVERY:
            token["score"] = 0.9999
    return record


def _near_misses(document: Document) -> Counter[str]:
    return Counter(near_misses=document.tags(document.flat)[::_NEAR_MISS_EVERY].count("O"))


def _table(size: int) -> Iterator[str]:
    """Yield the predictions as the lines of a CSV file."""
    yield "document_id,start,end,entity_type,score"
    for record in map(json.loads, _predictions(0, size)):
        for entity in record["entities"]:
            yield ",".join(map(str, (record["document_id"], *entity.values())))


def _answers(
    size: int, count: Callable[[Document], Counter[str]] = Document.answers
) -> Iterator[str]:
    """Yield one line with the expected counts for the whole corpus."""
    each = [count(document) for _, document in _documents(min(size, DISTINCT))]
    rounds, rest = divmod(size, len(each))
    whole, part = sum(each, Counter[str]()), sum(each[:rest], Counter[str]())
    yield _dumps({name: rounds * total + part[name] for name, total in whole.items()})


def _detected(detector: int, document: Document) -> dict[str, Any]:
    return {"entities": _entities(document.placed(document.found_by(detector)), score=0.9)}


def _union(document: Document) -> Counter[str]:
    """Return the expected counts for the union of five detectors."""
    spans = [span for detector in range(5) for span in document.found_by(detector)]
    return replace(document, flat=spans, nested=[]).answers()


def _tag_answers(size: int) -> Iterator[str]:
    """Yield one line with the numbers of right and wrong spans that the tags mark."""
    right = [span in document.gold for _, document in _documents(size) for span in document.flat]
    yield _dumps([sum(right), len(right) - sum(right)])


def _crowded(is_gold: bool, spans: int) -> Iterator[str]:
    """Yield one document in which every span overlaps every other."""
    placed = [(at, spans + at + (at % 2) * is_gold, TYPES[at % 8]) for at in range(spans)]
    entities = _entities(placed) if is_gold else _entities(placed, score=0.9)
    text = {"text": "x" * (2 * spans + 1)} if is_gold else {}
    yield _dumps({"document_id": "one", **text, "entities": entities})


def _long(is_gold: bool, size: int) -> Iterator[str]:
    """Yield all the documents joined into one."""
    texts, placed, at = [], [], 0
    for _, document in _documents(size):
        spans = document.gold if is_gold else document.flat + document.nested
        placed += [(at + start, at + end, name) for start, end, name in document.placed(spans)]
        texts.append(document.text)
        at += len(texts[-1]) + 1
    entities = _entities(placed) if is_gold else _entities(placed, score=0.9)
    text = {"text": " ".join(texts)} if is_gold else {}
    yield _dumps({"document_id": "one", **text, "entities": entities})


def _quoted(document: Document, quote: str) -> list[dict[str, Any]]:
    text = document.text
    return [
        {"start": start, "end": end, "label": name, quote: text[start:end]}
        for start, end, name in document.placed(document.gold)
    ]


def _ai4privacy(document: Document) -> dict[str, Any]:
    """Return a document in the layout of the ai4privacy data sets."""
    spans = _quoted(document, "value")
    return {"source_text": document.text, "language": document.language, "privacy_mask": spans}


def _nemotron(document: Document) -> dict[str, Any]:
    """Return a document in Nemotron's layout, where the spans are a Python literal in a string."""
    return {"text": document.text, "locale": "us", "spans": repr(_quoted(document, "text"))}


def _write_parquet(path: Path, size: int, fields: Callable[[Document], dict[str, Any]]) -> None:
    distinct = pa.Table.from_pylist([fields(d) for _, d in _documents(min(size, DISTINCT))])
    with pq.ParquetWriter(path, distinct.schema.append(pa.field("uid", pa.string()))) as writer:
        for first in range(0, size, DISTINCT):
            ids = [_id(number) for number in range(first, min(first + DISTINCT, size))]
            writer.write_table(distinct[: len(ids)].append_column("uid", pa.array(ids)))


_PARQUET = {"ai4privacy": _ai4privacy, "nemotron": _nemotron}
_LINES: dict[str, Callable[[int], Iterator[str]]] = {
    "answers.json": _answers,
    "tag-answers.json": _tag_answers,
    "gold.jsonl": partial(_records, _gold),
    "predictions.jsonl": partial(_predictions, 0),
    "other-predictions.jsonl": partial(_predictions, 1),
    **{f"detector-{n}.jsonl": partial(_records, partial(_detected, n)) for n in range(5)},
    "union.json": partial(_answers, count=_union),
    "ai4privacy.jsonl": partial(_records, _ai4privacy),
    "table.csv": _table,
    "tokens.jsonl": partial(_records, _tokens),
    "scored-tokens.jsonl": partial(_records, _scored_tokens),
    "near-misses.json": partial(_answers, count=_near_misses),
    "tags.jsonl": partial(_records, lambda d: {"gold": d.tags(d.gold), "flat": d.tags(d.flat)}),
    "crowded-gold.jsonl": partial(_crowded, True),
    "crowded-predictions.jsonl": partial(_crowded, False),
    "long-gold.jsonl": partial(_long, True),
    "long-predictions.jsonl": partial(_long, False),
}
