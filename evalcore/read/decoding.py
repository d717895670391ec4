"""Decode one document's tags, as scoring does."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evalcore.errors import InputError
from evalcore.read.align import offsets
from evalcore.read.files.inputs import InputFiles, as_json
from evalcore.read.options import ReadOptions
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where, blaming
from evalcore.read.spans.span_lists import TOKENS

_ALWAYS_REPORTED = (
    "malformed_transitions",
    "truncated_spans",
    "truncated_documents",
    "trimmed_spaces",
)


@dataclass(frozen=True)
class Decoded:
    entities: list[dict[str, Any]]  # native predictions: start, end, entity_type, score, masked
    findings: dict[str, int]


def decode_bio(
    text: str,
    tokens: Iterable[Mapping[str, Any]],
    *,
    scheme: str = "auto",
    stray_i: str = "drop",
    span_score: str = "product",
) -> Decoded:
    """The spans that tagged tokens mark in a text.

    Each token has `start`, `end` and `label`, and optionally `score` and `word_id`.
    """
    options = ReadOptions(scheme=scheme, stray_i=stray_i, span_score=span_score)
    options.validate()
    if not isinstance(text, str) or not isinstance(tokens, Iterable):
        raise InputError("decode_bio takes the text, and then a list of tokens.")
    where = Where("decode_bio")
    plan = ReadingPlan(InputFiles(where.source, None, [], str), [], options, False, format=TOKENS)
    findings: Counter[str] = Counter()
    listed = tokens if isinstance(tokens, Mapping) else list(tokens)
    value = {"tokens": json.loads(as_json(listed, where))}
    (record,) = TOKENS.records(iter([(where, value)]), plan, findings)
    if record.fault:
        raise record.fault
    with blaming(where):
        reach = offsets.reach_in_code_points(text, record.reach or 0, plan.unit)
        spans = offsets.place(text, record.spans, plan, findings)
    if record.all_tokens:
        offsets.window_end(text, reach, spans, plan, findings)
    entities = [
        {"start": span.start, "end": span.end, "entity_type": span.label, "score": span.score}
        | ({"masked": False} if (span.rest or {}).get("masked") is False else {})
        for span in spans
    ]
    return Decoded(entities, dict.fromkeys(_ALWAYS_REPORTED, 0) | dict(+findings))
