"""Records with a list of spans. Most formats are this, and differ only in their field names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self, cast

from evalcore.errors import Message
from evalcore.read import field_names, values
from evalcore.read import fields as span_field
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.options import ROLES, TOKEN_UNITS
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, Where, WordList, span_label
from evalcore.read.schema import SPAN_COLUMNS, RawSpan
from evalcore.read.spans.tags import add_tokens, scheme_notices, scheme_of_tokens
from evalcore.read.values import FAULTS, BadValueError, as_offset, parse_embedded, pick, scalar_text

_SCORED_GOLD = "The gold's spans have scores. Check that the gold is the first input."
_ROLES = {"id": "ids", "type": "label"}
_TOKEN_ROLES = {"start": "start", "end": "end", "type": "label", "score": "score"}
_NUMBER = re.compile(r"\s*[\d.,]+%?\s*")
_SAMPLE_SPANS = 50  # of each record
_SOME_OFFSETS = "only some spans have offsets. Give them for all, or ignore them with {format:llm}."


@dataclass(frozen=True)
class SpanList(Format):
    """Each tuple lists the fields that may hold a value; the first that is not null counts."""

    lists: tuple[str, ...] = field_names.SPAN_LISTS
    start: tuple[str, ...] = field_names.STARTS  # empty where spans have no offsets
    end: tuple[str, ...] = field_names.ENDS
    length: tuple[str, ...] = ()
    label: tuple[str, ...] = field_names.LABELS
    quote: tuple[str, ...] = ("text",)
    score: tuple[str, ...] = field_names.SCORES
    ids: tuple[str, ...] = field_names.DOCUMENT_IDS + field_names.OTHER_IDS
    id_parts: tuple[str, ...] = ()  # fields that name a document only together
    text: tuple[str, ...] = field_names.TEXTS
    language: tuple[str, ...] = field_names.LANGUAGES
    # What tells this format from those after it: fields of the record, and of its spans.
    marks: tuple[str, ...] = ()
    span_marks: tuple[str, ...] = ()
    is_fallback: bool = False  # taken where every list is empty, so that nothing tells
    triples: bool = False  # spans are lists: start, end, label
    tagged: bool = False  # the list holds tokens
    trims: bool = False  # a tokenizer may have put a space at the start of a span
    locates: bool = True  # a span whose offsets are null is found by its quote
    ignores_offsets: bool = False  # strings are located, even if they come with offsets

    def named(self, plan: ReadingPlan) -> Self:
        """With the fields that the user named, or that were guessed, in place of the usual."""
        return cast("Self", _named(self, tuple(plan.fields.items()))) if plan.fields else self

    def roles(self) -> dict[str, tuple[str, ...]]:
        """The fields that each role is looked for in."""
        roles = {role: getattr(self, _ROLES.get(role, role)) for role in ROLES if role != "spans"}
        tags = {"type": field_names.TAG_FIELDS} if self.tagged else {}
        return roles | {"spans": self.lists, "end": self.length or self.end} | tags

    @property
    def is_columnar(self) -> bool:
        """Whether field names say it all, so that Arrow may stand in for `convert`."""
        hooks = ("read", "convert", "bare", "position")
        is_plain = all(getattr(type(self), hook) is getattr(SpanList, hook) for hook in hooks)
        is_special = self.triples or self.length or self.has_annotators or self.unit in TOKEN_UNITS
        return is_plain and bool(self.start) and not is_special

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return self.fitted(example) is not None

    def fitted(self, value: Object) -> Self | None:
        """The format, looking first where this record has a span that is written in it."""
        for path in self.lists if all(mark in value for mark in self.marks) else ():
            try:
                spans = self._listed(pick(value, (path,)))
            except (BadValueError, TypeError):
                continue
            if self.tagged and spans and isinstance(spans, dict):
                spans = next(iter(spans.values()))
            if spans and isinstance(spans, list) and self._fits(spans[0]):
                return replace(self, lists=tuple(dict.fromkeys((path, *self.lists))))
        return None

    def _listed(self, value: Any) -> Any:
        spans = _span_list(value)
        if self.tagged or not (isinstance(spans, dict) and self.start):
            return spans
        if not all(isinstance(items, list | None) for items in spans.values()):
            return spans
        return [  # by type
            [*item, name] if isinstance(item, list) else {"label": name, **item}
            for name, items in spans.items()
            for item in items or ()
        ]

    def _fits(self, span: Any) -> bool:
        if self.tagged and span and isinstance(span, list):
            span = span[0]
        if self.triples:
            return isinstance(span, list) and not _is_pair(span)
        if not isinstance(span, dict):
            return (isinstance(span, str) or _is_pair(span)) and not self.start
        if any(mark not in span for mark in self.span_marks):
            return False
        if self.tagged:
            tags = field_names.TAG_FIELDS + self.label * (self.label != field_names.LABELS)
            return pick(span, tags) is not None and self.start[0].partition(".")[0] in span
        if not self.start:  # offsets under an unknown name must not be taken for none
            return isinstance(pick(span, self.quote), str) and not self._has_offsets(span)
        offsets = self.start + self.end
        return pick(span, offsets) is not None or any(key in span for key in offsets)

    def _has_offsets(self, span: Object) -> bool:
        named = (re.search("(?i)start|begin|offset|from", key) for key in span)
        return not self.ignores_offsets and any(named)

    def has_list(self, value: Object) -> bool:
        """Whether the record has the list of spans, even an empty one."""
        return any(path in value for path in self.lists)

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        format, sample = self.fitted(example) or self, plan.sample
        warnings += span_field.rival_notices(sample, format.lists, plan.display_name, plan.is_gold)
        if self.tagged:
            lists = (pick(value, format.lists) for _, value in plan.objects())
            plan = with_scheme(plan, (_named_tokens(rows, plan) for rows in lists), warnings)
        spans = pick(example, format.lists)
        first = spans[0] if isinstance(spans, list) and spans else None
        if plan.is_gold and isinstance(first, dict) and pick(first, self.score) not in (None, 1):
            warnings.append(Message("scored_gold", _SCORED_GOLD))
        return plan.with_format(format)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        layout, found = self.named(plan), []
        for value in plan.sample:
            with suppress(*FAULTS):
                items = self._listed(pick(value, self.lists)) or []
                named = (
                    item if self.tagged else layout.as_object(item)
                    for item in items[:_SAMPLE_SPANS]
                )
                found.append((value, [item for item in named if isinstance(item, dict)]))
        return layout, found

    def peek(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
        layout = self.named(plan)
        return self.records(
            plan.objects(file), plan, findings, lambda v, where, *_: [layout.bare(v, where)]
        )

    def identify(self, value: Object, where: Where, plan: ReadingPlan) -> str | None:
        ignored = dict.fromkeys((*self.text, *field_names.MEASURES))
        return replace(self.named(plan), text=()).bare(value | ignored, where).id

    def bare(self, value: Object, where: Where) -> Record:
        """Everything of a record but its spans."""
        if self.id_parts:
            value = value | {self.id_parts[0]: ":".join(str(value[n]) for n in self.id_parts)}
        record = Record(where, values.as_id(pick(value, self.ids)))
        record.text = values.as_text(pick(value, self.text))
        record.language = scalar_text(pick(value, self.language))
        record.processing_ms, record.token_count = (
            values.as_measure(value.get(name), name) for name in field_names.MEASURES
        )
        if isinstance(metadata := pick(value, field_names.METADATA), dict):
            fields = ((key, scalar_text(item)) for key, item in metadata.items())
            record.metadata = {key: text for key, text in fields if text is not None}
        return record

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = self.named(plan).bare(value, where)
        spans = self._listed(pick(value, self.lists))
        if self.unit in TOKEN_UNITS and (
            words := parse_embedded(pick(value, field_names.TOKEN_LISTS))
        ):
            record.words = WordList(
                [w if isinstance(w, str) else w["text"] + "" for w in words], [], ""
            )
        if self.tagged and spans is not None:
            add_tokens(record, _named_tokens(spans, plan), plan.options, findings)
        elif spans is not None:
            record.spans = self.spans(spans, plan, findings)
        elif has_failed(value):
            findings["failed_documents"] += 1
            record.skipped = True
        elif other := self.instead(value):
            return other.convert(value, where, plan, findings)
        else:
            record.unlisted = True
            findings["records_without_spans_field"] += not self.has_list(value)
        return [record]

    def instead(self, value: Object) -> SpanList | None:
        """Another layout for a record that lacks the list."""
        return None

    def spans(
        self, items: Any, plan: ReadingPlan, findings: Counter[str], line: int | None = None
    ) -> list[RawSpan]:
        if not isinstance(items, list):
            raise BadValueError("the spans must be a list.")
        copied = [(name, c.field, c.parse) for name, c in SPAN_COLUMNS.items() if c.field]
        layout, spans = self.named(plan), []
        for given in items:
            item = given if type(given) is dict else layout.as_object(given)
            rest = {name: parse(item[field]) for name, field, parse in copied if field in item}
            if rest.get("identifier") == values.NO_MASK:
                findings["no_mask"] += 1
                continue
            start, end, quote, kind = layout.position(item)
            if kind == "string" and isinstance(given, list):
                kind = "pair"
            label = pick(item, layout.label)
            for name in (label or [None]) if isinstance(label, list) else [label]:
                score = pick(item, layout.score)
                if isinstance(name, dict):  # as Flair gives it, with its own score
                    score = pick(name, field_names.SCORES) if score is None else score
                    name = pick(name, ("value", "name", *field_names.LABELS))
                score = None if plan.is_gold else values.as_score(score, plan.score_scale)
                name = span_label(name, findings)
                spans.append(RawSpan(start, end, name, quote, score, kind, line, rest or None))
        return spans

    def as_object(self, item: Any) -> Object:
        """A span that is given as a tuple or a bare string, with its parts named."""
        if isinstance(item, dict):
            return item
        if not self.start and (isinstance(item, str) or _is_pair(item)):
            parts = [item] if isinstance(item, str) else item
            return dict(zip((self.quote[0], self.label[0], "score"), parts, strict=False))
        if not isinstance(item, list):
            raise BadValueError("each span must be an object with start, end and entity_type.")
        item = [part for one in item for part in (one if _is_range(one) else [one])]
        at = next((at for at in range(len(item)) if _is_range(item[at : at + 2])), 0)
        named = dict(zip((*self.start[:1], *self.end[:1]), item[at:], strict=False))
        others = item[:at] + item[at + 2 :]
        words = [p for p in others if isinstance(p, str) and not _NUMBER.fullmatch(p)]
        if not at and len(words) < 2:  # the label and the score, unless the score comes first
            others = others[::-1] if words and type(others[0]) is float else others
            return named | dict(zip((self.label[0], "score"), others, strict=False))
        named["score"] = next((p for p in others if type(p) is float), None)
        strings = [part for part in others if isinstance(part, str)][:2]
        if len(strings) == 2:  # the quote is as long as the span, and a type is in capitals
            width = item[at + 1] - item[at]
            strings.sort(
                key=lambda s: (
                    len(s) - width not in (0, 1),
                    field_names.is_usual_type(s),
                    s.isupper(),
                )
            )
            if len(strings[0]) - width not in (0, 1) and not at:
                return named | {self.label[0]: others[0]}  # the fourth is something else
            named[(self.quote or ("text",))[0]] = strings.pop(0)
        return named | {self.label[0]: strings[0] if strings else None}

    def position(self, item: Object) -> tuple[int, int, str | None, Any]:
        """A span's start, end, quote and kind."""
        quote = pick(item, self.quote)
        if not self.start:
            interval = item.get("char_interval") or {}
            if interval.get("start_pos") is not None:  # LangExtract has aligned it, perhaps loosely
                return USUAL.position(interval)
            if self._has_offsets(item):
                raise BadValueError(Message("some_offsets", _SOME_OFFSETS))
            if (string := scalar_text(quote)) is None:
                raise BadValueError("a span has no offsets and no text.")
            return 0, 0, string, "string"
        start = pick(item, self.start)
        if start is None and self.locates and not item.keys().isdisjoint(self.start):
            string = quote or item.get("word")  # from a tokenizer that gives no offsets
            if isinstance(string, str) and pick(item, self.end) is None:
                return 0, 0, string, "string"
        start = as_offset(start, "a span's start")
        if self.length:
            end = as_offset(start + as_offset(pick(item, self.length), "a length"), "a span's end")
        else:
            end = as_offset(pick(item, self.end), "a span's end")
        # A quote that was stored as a number has lost its spelling, and proves nothing.
        quote = quote if isinstance(quote, str) and quote else None
        return start, end, quote, "tokens" if self.trims else None


USUAL = SpanList("")  # for formats that find their spans by rules of their own


def has_failed(value: Object) -> bool:
    return bool(value.get("is_error") or value.get("error"))


@lru_cache(maxsize=256)
def _named(format: SpanList, fields: tuple[tuple[str, str], ...]) -> SpanList:
    changes: dict[str, Any] = {_ROLES.get(role, role): (name,) for role, name in fields}
    changes.pop("spans", None)  # moved to the usual field as the records are read
    if not format.start:
        changes = {key: paths for key, paths in changes.items() if key not in ("start", "end")}
    changes |= {"length": ()} if "end" in changes else {}
    changes |= {"id_parts": ()} if "ids" in changes else {}
    return replace(format, **changes)


def _named_tokens(rows: Any, plan: ReadingPlan) -> Any:
    named = {_TOKEN_ROLES[role]: name for role, name in plan.fields.items() if role in _TOKEN_ROLES}
    if not named or not isinstance(rows, list):
        return rows
    return [row | {usual: pick(row, (name,)) for usual, name in named.items()} for row in rows]


def with_scheme(
    plan: ReadingPlan, documents: Iterable[Any], warnings: list[Message]
) -> ReadingPlan:
    """The side with the scheme that its tokens show, unless one is stated."""
    if plan.options.scheme != "auto" or not (scheme := scheme_of_tokens(documents)):
        return plan
    # IOB1 reads IO tags alike, and keeps its B- if one comes after the sample.
    options = replace(plan.options, scheme="iob1")
    warnings += scheme_notices(scheme, plan.display_name)
    return replace(plan, options=options)


def _is_pair(item: Any) -> bool:
    """A string and its type, in either order, and perhaps a score."""
    is_two = isinstance(item, list) and list(map(type, item)) in ([str, str], [str, str, float])
    return is_two and not all(map(_NUMBER.fullmatch, item[:2]))


def _is_range(item: Any) -> bool:
    return isinstance(item, list) and list(map(type, item)) == [int, int]


def holds_offsets(spans: Any) -> bool:
    """Whether a mapping holds spans with offsets, by their ids or by their types."""
    items = (item for v in spans.values() for item in (v if isinstance(v, list) else [v]))
    return any(
        _is_range(i) or (isinstance(i, dict) and pick(i, field_names.STARTS) is not None)
        for i in items
    )


def _span_list(value: Any) -> Any:
    spans = parse_embedded(value)
    if not isinstance(spans, dict):
        return spans
    if len(spans) == 1 and isinstance(spans.get("entities"), list):  # as spaCy's training data
        return spans["entities"]
    if isinstance(spans.get("start"), list):  # a list for each field
        columns = {name: values for name, values in spans.items() if values is not None}
        if any(not isinstance(v, list) or len(v) != len(spans["start"]) for v in columns.values()):
            raise BadValueError("the lists of the spans' starts, ends and labels differ in length.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if all(isinstance(item, dict) for item in spans.values()):  # by id
        return list(spans.values())
    return spans
