"""Decode the tagged tokens of one document into spans, in the same way as scoring does."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from evalcore.errors import InputError
from evalcore.read.align import offsets
from evalcore.read.files.inputs import InputFiles, as_json
from evalcore.read.near_misses import OUTSIDE_SCORES
from evalcore.read.options import ReadOptions
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where, errors_at
from evalcore.read.schema import ORIGIN, RawSpan
from evalcore.read.spans.span_lists import SPANS, TOKENS

_ALWAYS_REPORTED = (
    "malformed_transitions",
    "truncated_spans",
    "truncated_documents",
    "trimmed_spaces",
)


@dataclass(frozen=True)
class Decoded:
    """The result of `decode_bio`.

    Attributes
    ----------
    entities : list of dict
        The spans as native predictions, each with `start`, `end`, `entity_type` and `score`.
    findings : dict
        How often each irregularity occurred, such as "malformed_transitions".
    """

    entities: list[dict[str, Any]]
    findings: dict[str, int]


def decode_bio(
    text: str,
    tokens: Iterable[Mapping[str, Any]],
    *,
    scheme: str = "auto",
    stray_i: str = "drop",
    span_score: str = "product",
) -> Decoded:
    """Decode tagged tokens into the spans that they mark in a text.

    Parameters
    ----------
    text : str
        The document that was tokenized.
    tokens : iterable of dict
        The tokens, each with `start`, `end` and `label`, and optionally `score` and `word_id`.
    scheme : {"auto", "bio", "iob1", "io", "bioes", "bilou"}, default "auto"
        The tagging scheme of the labels.
    stray_i : {"drop", "begin"}, default "drop"
        Whether an I- tag that continues no span is dropped or begins one.
    span_score : {"product", "minimum", "mean", "first"}, default "product"
        How token scores are combined into a span's score.

    Returns
    -------
    Decoded
        The spans in `entities`, and counts of irregular tags in `findings`.

    Examples
    --------
    >>> tokens = [
    ...     {"start": 0, "end": 3, "label": "B-NAME", "score": 0.5},
    ...     {"start": 4, "end": 7, "label": "I-NAME", "score": 0.5},
    ...     {"start": 8, "end": 12, "label": "O", "score": 0.9},
    ... ]
    >>> evalcore.decode_bio("Ann Lee left", tokens).entities
    [{'start': 0, 'end': 7, 'entity_type': 'NAME', 'score': 0.25}]
    """
    options = ReadOptions(scheme=scheme, stray_i=stray_i, span_score=span_score)
    options.validate()
    if not isinstance(text, str) or not isinstance(tokens, Iterable):
        raise InputError("decode_bio takes the text, and then a list of tokens.")
    document = read_document(text, "tokens", tokens, options, "decode_bio")
    found = {name: n for name, n in document.findings.items() if n and name != OUTSIDE_SCORES}
    return Decoded(list(map(as_entity, document.spans)), dict.fromkeys(_ALWAYS_REPORTED, 0) | found)


class ReadDocument(NamedTuple):
    """The spans of one document in code points, and what was noticed while reading them."""

    spans: list[RawSpan]
    findings: Counter[str]


def read_document(
    text: str,
    field: Literal["entities", "tokens"],
    items: Iterable[Any],
    options: ReadOptions,
    caller: str = "The record",
) -> ReadDocument:
    """Read one document's native spans or tagged tokens, and check them against its text."""
    where, format = Where(caller), TOKENS if field == "tokens" else SPANS
    no_files = InputFiles(where.source, None, [], digest=lambda: "")
    plan = ReadingPlan(no_files, [], options, is_gold=False, format=format)
    findings: Counter[str] = Counter()
    # The round trip through JSON turns NumPy's numbers into Python's, as reading a file would.
    listed = items if isinstance(items, Mapping) else list(items)
    value: dict[str, Any] = {field: json.loads(as_json(listed, where))}
    (record,) = format.records(iter([(where, value)]), plan, findings)
    if record.fault:
        raise record.fault
    with errors_at(where):
        reach = offsets.reach_in_code_points(text, record.reach or 0, plan.unit)
        spans = offsets.place(text, record.spans, plan, findings)
    if record.all_tokens:
        offsets.window_end(text, reach, spans, plan, findings)  # This counts any truncation.
    return ReadDocument(spans, findings)


def as_entity(span: RawSpan) -> dict[str, Any]:
    """Return a span in the native format for predictions."""
    entity = {"start": span.start, "end": span.end, "entity_type": span.label, "score": span.score}
    rest = span.rest or {}
    if rest.get("masked") is False:
        entity["masked"] = False
    if rest.get(ORIGIN):
        entity[ORIGIN] = rest[ORIGIN]
    return entity
