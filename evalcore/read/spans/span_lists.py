"""Read records that hold a list of spans.

Most formats are of this kind, and differ only in the names of their fields. Each of them is a
`SpanList`. With its default field names, a `SpanList` reads evalcore's own format.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self, cast

from evalcore.core.contract import truth_of
from evalcore.errors import Message
from evalcore.read import field_names, values
from evalcore.read.fields import competing_field_warnings, may_have_unread_spans, unread_span_paths
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.options import ROLES, TOKEN_UNITS
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, Where, WordList, span_label
from evalcore.read.replies import Status, stated_status
from evalcore.read.schema import SPAN_COLUMNS, RawSpan
from evalcore.read.spans.offset_fields import (
    find_offset_fields,
    is_from_langextract,
    possible_start,
)
from evalcore.read.spans.tags import add_tokens, scheme_notices, scheme_of_tokens
from evalcore.read.values import (
    RECORD_ERRORS,
    BadValueError,
    as_offset,
    parse_embedded,
    pick,
    scalar_text,
)

# Every other role has the same name as its attribute of SpanList.
_ATTRIBUTE_OF_ROLE = {"id": "ids", "type": "label"}
_TOKEN_FIELD_OF_ROLE = {"start": "start", "end": "end", "type": "label", "score": "score"}
_NUMBER = re.compile(r"\s*[\d.,]+%?\s*")
_OFFSET_KEY = re.compile("(?i)start|begin|offset|from")
_INDEXED_RANGE = re.compile(r"(.+?)\.\d+\.")  # This matches `offsets.0.1`, but not `position.0`.
_SAMPLE_SPANS_PER_RECORD = 50
PROGRESS_FIELDS = frozenset(
    ("status", "annotation_status", "is_confirmed", "annotated", "is_annotated", "is_labeled")
)
# In metadata, these two usually describe the document's subject, such as a ticket or a diagnosis.
PROGRESS_IN_METADATA = PROGRESS_FIELDS - {"status", "is_confirmed"}
_UNFINISHED_STATES = frozenset((
    "false", "pending", "in_progress", "draft", "todo", "unannotated", "unlabeled", "not_started",
    "unfinished", "incomplete", "needs_review", "skipped", "edited", "discarded", "rejected",
))  # fmt: skip
# With these fields, a predicted span can say that production leaves it visible.
_DECISION_FLAGS = ("is_pii", "is_phi", "is_sensitive", "redact", "should_redact", "should_mask")
_DECISION_WORDS = ("action", "decision", "operator", "answer")
_REPLACEMENTS = ("replacement", "replaced_with", "surrogate")
DECISION_FIELDS = frozenset((*_DECISION_FLAGS, *_DECISION_WORDS, *_REPLACEMENTS))
_SCORED_GOLD = "The gold's spans have scores. Check that the gold is the first input."
_SOME_OFFSETS = "only some spans have offsets. Give them for all, or ignore them with {format:llm}."


@dataclass(frozen=True)
class SpanList(Format):
    """A format whose records hold a list of spans, described by the names of its fields.

    Each tuple lists the fields that may hold a value, and the first that is not null is used.
    A dot in a name steps into a nested object.

    Attributes
    ----------
    lists, ids, text, language : The fields of a record. `lists` are those that hold its spans.
    start, end, length, label, quote, score, identifier : The fields of a span. `start` is empty
        if spans have no offsets.
    id_parts : Fields that identify a document only when they are joined.
    required_fields : Fields that a record must have to be detected as this format.
    required_span_fields : Fields that its first span must have.
    is_fallback : Whether this format is assumed when every list of spans is empty.
    triples : Whether a span is a list such as `[start, end, label]` instead of an object.
    tagged : Whether the list holds tagged tokens instead of spans.
    trims : Whether a tokenizer may have included a space at the start of a span.
    locates_by_quote : Whether a span with null offsets is searched for by its quote.
    ends_with_quote : Whether a span without an end is as long as its quote.
    ignores_offsets : Whether strings are searched for even if they come with offsets.
    """

    lists: tuple[str, ...] = field_names.SPAN_LISTS
    start: tuple[str, ...] = field_names.STARTS
    end: tuple[str, ...] = field_names.ENDS
    length: tuple[str, ...] = ()
    label: tuple[str, ...] = field_names.LABELS
    quote: tuple[str, ...] = ("text",)
    score: tuple[str, ...] = field_names.SCORES
    identifier: tuple[str, ...] = ("identifier_type",)
    ids: tuple[str, ...] = field_names.DOCUMENT_IDS + field_names.OTHER_IDS
    id_parts: tuple[str, ...] = ()
    text: tuple[str, ...] = field_names.TEXTS
    language: tuple[str, ...] = field_names.LANGUAGES
    required_fields: tuple[str, ...] = ()
    required_span_fields: tuple[str, ...] = ()
    is_fallback: bool = False
    triples: bool = False
    tagged: bool = False
    trims: bool = False
    locates_by_quote: bool = True
    ends_with_quote: bool = False
    ignores_offsets: bool = False

    def named(self, plan: ReadingPlan) -> Self:
        """Return this format with the plan's named or guessed fields in place of its own."""
        if not plan.fields:
            return self
        return cast("Self", _with_named_fields(self, tuple(plan.fields.items())))

    def roles(self) -> dict[str, tuple[str, ...]]:
        """Return the fields in which each role, such as "start" or "type", is looked for."""
        roles = {
            role: getattr(self, _ATTRIBUTE_OF_ROLE.get(role, role))
            for role in ROLES
            if role != "spans"
        }
        roles |= {"spans": self.lists, "end": self.length or self.end}
        if self.tagged:
            roles["type"] = field_names.TAG_FIELDS
        return roles

    def extra_columns(self) -> dict[str, tuple[str, ...]]:
        """Return the fields of each span column that is passed on as the file gives it."""
        usual = {name: (column.field,) for name, column in SPAN_COLUMNS.items() if column.field}
        return usual | {"identifier": self.identifier}

    @property
    def is_columnar(self) -> bool:
        """Whether the field names describe the format fully, so that Arrow can read it."""
        hooks = ("read", "convert", "record_without_spans", "position")
        has_own_code = any(getattr(type(self), h) is not getattr(SpanList, h) for h in hooks)
        is_special = self.triples or self.length or self.has_annotators or self.unit in TOKEN_UNITS
        return bool(self.start) and not (has_own_code or is_special)

    def has_list(self, value: Object) -> bool:
        """Return whether the record has a field for its spans, even an empty one."""
        return any(path in value for path in self.lists)

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return self.fit_to(example) is not None

    def fit_to(self, value: Object) -> Self | None:
        """Return this format with the record's own list first, or None if it does not fit."""
        if any(name not in value for name in self.required_fields):
            return None
        for path in self.lists:
            try:
                spans = self._as_list(pick(value, (path,)))
            except (BadValueError, TypeError):
                continue
            if self.tagged and spans and isinstance(spans, dict):
                spans = next(iter(spans.values()))  # The model has several heads.
            if spans and isinstance(spans, list) and self._fits_span(spans[0]):
                return replace(self, lists=tuple(dict.fromkeys((path, *self.lists))))
        return None

    def _fits_span(self, span: Any) -> bool:
        """Return whether a span, or a token, is written as this format writes it."""
        if self.tagged and span and isinstance(span, list):
            span = span[0]
        if self.triples:
            return isinstance(span, list) and not _is_string_and_type(span)
        if isinstance(span, dict):
            return self._fits_object(span)
        return not self.start and (isinstance(span, str) or _is_string_and_type(span))

    def _fits_object(self, span: Object) -> bool:
        if any(name not in span for name in self.required_span_fields):
            return False
        if self.tagged:
            named_labels = () if self.label == field_names.LABELS else self.label
            has_tag = pick(span, field_names.TAG_FIELDS + named_labels) is not None
            return has_tag and self.start[0].partition(".")[0] in span
        if not self.start:
            return isinstance(pick(span, self.quote), str) and not self._has_unread_offsets(span)
        offsets = self.start + self.end
        return pick(span, offsets) is not None or any(key in span for key in offsets)

    def _has_unread_offsets(self, span: Object) -> bool:
        """Return whether a span seems to have offsets, which must not be dropped silently."""
        if self.ignores_offsets or is_from_langextract(span):
            return False
        return any(map(_OFFSET_KEY.search, span)) or find_offset_fields(span) is not None

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        format = self.fit_to(example) or self
        warnings += competing_field_warnings(
            plan.sample, format.lists, plan.display_name, plan.is_gold
        )
        if self.tagged:
            lists = (pick(value, format.lists) for _, value in plan.objects())
            plan = with_scheme(plan, (_rename_token_fields(rows, plan) for rows in lists), warnings)
        spans = pick(example, format.lists)
        first = spans[0] if isinstance(spans, list) and spans else None
        if plan.is_gold and isinstance(first, dict) and pick(first, self.score) not in (None, 1):
            warnings.append(Message("scored_gold", _SCORED_GOLD))
        return plan.with_format(format)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        layout, sample = self.named(plan), []
        for value in plan.sample:
            with suppress(*RECORD_ERRORS):
                spans = (self._as_list(pick(value, self.lists)) or [])[:_SAMPLE_SPANS_PER_RECORD]
                objects = spans if self.tagged else map(layout.as_object, spans)
                sample.append((value, [span for span in objects if isinstance(span, dict)]))
        return layout, sample

    def peek(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterator[Record]:
        layout = self.named(plan)

        def convert(value: Object, where: Where, *_: object) -> list[Record]:
            return [layout.record_without_spans(value, where)]

        return self.records(plan.objects(file), plan, findings, convert)

    def identify(self, value: Object, where: Where, plan: ReadingPlan) -> str | None:
        # These fields are blanked because they may be why the record could not be converted.
        blanks = dict.fromkeys((*self.text, *field_names.MEASURES))
        return replace(self.named(plan), text=()).record_without_spans(value | blanks, where).id

    def record_without_spans(self, value: Object, where: Where) -> Record:
        """Return a record with the document's id, text, language, measures and metadata."""
        if self.id_parts:
            joined_id = ":".join(str(value[name]) for name in self.id_parts)
            value = value | {self.id_parts[0]: joined_id}
        record = Record(where, values.as_id(pick(value, self.ids)))
        record.text = values.as_text(pick(value, self.text))
        record.language = scalar_text(pick(value, self.language))
        record.processing_ms, record.token_count = (
            values.as_measure(value.get(name), name) for name in field_names.MEASURES
        )
        metadata = pick(value, field_names.METADATA)
        weights = {name: value[name] for name in field_names.WEIGHTS if value.get(name) is not None}
        if metadata := (metadata if isinstance(metadata, dict) else {}) | weights:
            fields = ((key, scalar_text(item)) for key, item in metadata.items())
            record.metadata = {key: text for key, text in fields if text is not None}
        return record

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = self.named(plan).record_without_spans(value, where)
        spans = self._as_list(pick(value, self.lists))
        if spans is None and (alternative := self.alternative_layout(value)):
            return alternative.convert(value, where, plan, findings)
        # Gold that has spans may use a field such as `status` for something else.
        is_call = not plan.is_gold or (spans is None and pick(value, ("is_error", "error")))
        if (
            is_call
            and count_status(stated_status(value, plan.spans_field), record, findings)
            is Status.FAILED
        ):
            return [record]
        if self.unit in TOKEN_UNITS:
            record.words = _word_list(value)
        if self.tagged and spans is not None:
            add_tokens(record, _rename_token_fields(spans, plan), plan.options, findings)
        elif spans is not None:
            record.spans = self.spans(spans, plan, findings)
            if plan.is_gold and self.start and may_have_unread_spans(value, spans):
                self._count_unread_spans(value, spans, plan, findings)
        else:
            record.unlisted = True
            if not self.has_list(value):
                findings["records_without_spans_field"] += 1
        record.unlisted |= plan.is_gold and is_marked_unfinished(value)
        return [record]

    def _count_unread_spans(
        self, value: Object, spans: list[Any], plan: ReadingPlan, findings: Counter[str]
    ) -> None:
        """Count a record that has spans outside its list. Detection sees only the first records."""
        layout = self.named(plan)
        paths = unread_span_paths(value, list(map(layout.as_object, spans)), layout.start)
        if set(paths) - plan.named_span_fields:
            findings["unread_gold_spans"] += 1

    def alternative_layout(self, value: Object) -> SpanList | None:
        """Return the layout that reads a record which lacks this format's list, if there is one."""
        return None

    def _as_list(self, value: Any) -> Any:
        """Return the spans as a list, even if they are grouped by type."""
        spans = _unpack_spans(value)
        if self.tagged or not (isinstance(spans, dict) and self.start):
            return spans
        if not all(isinstance(group, list | None) for group in spans.values()):
            return spans
        return [
            [*span, label] if isinstance(span, list) else {"label": label, **span}
            for label, group in spans.items()
            for span in group or ()
        ]

    def spans(
        self, items: Any, plan: ReadingPlan, findings: Counter[str], line: int | None = None
    ) -> list[RawSpan]:
        """Convert a list of spans. An item with several labels gives one span for each."""
        if not isinstance(items, list):
            raise BadValueError("the spans must be a list.")
        layout, spans = self.named(plan), []
        extra_columns = layout.extra_columns().items()
        ranges_field = layout.start and _INDEXED_RANGE.match(layout.start[0])
        for given in items:
            item = given if type(given) is dict else layout.as_object(given)
            extra = {
                name: SPAN_COLUMNS[name].parse(value)
                for name, paths in extra_columns
                if (value := pick(item, paths)) is not None
            }
            if not (plan.is_gold or DECISION_FIELDS.isdisjoint(item)) and _is_left_visible(item):
                extra.setdefault("masked", False)
            if ranges_field and len(values.as_list(pick(item, (ranges_field[1],)))) > 1:
                findings["unread_ranges"] += 1
            if extra.get("identifier") == values.NO_MASK:
                findings["no_mask"] += 1
                continue
            start, end, quote, kind = layout.position(item)
            if kind == "string" and isinstance(given, list):
                kind = "pair"
            for raw_label, raw_score in _labels_with_scores(item, layout):
                score = None if plan.is_gold else values.as_score(raw_score, plan.score_scale)
                label = span_label(raw_label, findings)
                spans.append(RawSpan(start, end, label, quote, score, kind, line, extra or None))
        return spans

    def as_object(self, item: Any) -> Object:
        """Return a span as an object, naming its parts if it is a tuple or a bare string."""
        if isinstance(item, dict):
            return item
        if not self.start and (isinstance(item, str) or _is_string_and_type(item)):
            parts = [item] if isinstance(item, str) else item
            return dict(zip((self.quote[0], self.label[0], "score"), parts, strict=False))
        if not isinstance(item, list):
            raise BadValueError("each span must be an object with start, end and entity_type.")
        # The offsets may be a nested pair, as in [[0, 3], "PER"].
        return self._name_parts([p for part in item for p in (part if _is_range(part) else [part])])

    def _name_parts(self, parts: list[Any]) -> Object:
        """Name the offsets, label, quote and score of a tuple, which may come in any order."""
        first = next((n for n in range(len(parts)) if _is_range(parts[n : n + 2])), 0)
        span = dict(zip((*self.start[:1], *self.end[:1]), parts[first:], strict=False))
        others = parts[:first] + parts[first + 2 :]
        strings = [part for part in others if isinstance(part, str)]
        words = [string for string in strings if not _NUMBER.fullmatch(string)]
        if first == 0 and len(words) < 2:
            if words and type(others[0]) is float:
                others.reverse()  # The score comes before the label.
            return span | dict(zip((self.label[0], *self.score[:1]), others, strict=False))
        span["score"] = next((part for part in others if type(part) is float), None)
        if len(strings) < 2:
            return span | {self.label[0]: strings[0] if strings else None}
        length = parts[first + 1] - parts[first]
        quote, label = _quote_and_label(strings[:2], length)
        if first == 0 and not _has_length(quote, length):
            return span | {self.label[0]: others[0]}  # The fourth part is not a quote.
        return span | {(self.quote or ("text",))[0]: quote, self.label[0]: label}

    def position(self, item: Object) -> tuple[int, int, str | None, Any]:
        """Return a span's start, end and quote, and the kind of RawSpan that it is."""
        quote = pick(item, self.quote)
        if not self.start:
            return self._position_of_string(item, quote)
        start = pick(item, self.start)
        if start is None and self.locates_by_quote and not item.keys().isdisjoint(self.start):
            # Some tokenizers give null offsets.
            string = quote or item.get("word")
            has_no_offsets = pick(item, self.end) is None and not find_offset_fields(item)
            if isinstance(string, str) and has_no_offsets:
                return 0, 0, string, "string"
        start = as_offset(start, "a span's start")
        if self.length:
            end = as_offset(start + as_offset(pick(item, self.length), "a length"), "a span's end")
        elif self.ends_with_quote and isinstance(quote, str) and pick(item, self.end) is None:
            end = start + len(quote)
        else:
            end = as_offset(pick(item, self.end), "a span's end")
        # A quote that was stored as a number has lost its spelling, so it cannot be checked.
        quote = quote if isinstance(quote, str) and quote else None
        return start, end, quote, "tokens" if self.trims else None

    def _position_of_string(self, item: Object, quote: object) -> tuple[int, int, str | None, Any]:
        # LangExtract has already aligned this string, and its match may be approximate.
        if pick(item, ("char_interval.start_pos",)) is not None:
            return USUAL.position(item["char_interval"])
        if self._has_unread_offsets(item):
            raise BadValueError(Message("some_offsets", _SOME_OFFSETS))
        if (string := scalar_text(quote)) is None:
            raise BadValueError("a span has no offsets and no text.")
        start = 0 if self.ignores_offsets or quote is not string else possible_start(item)
        return start, start, string, "string"


class Native(SpanList):
    """evalcore's own format, in which one record may hold spans and the next tagged tokens."""

    def alternative_layout(self, value: Object) -> SpanList | None:
        if self.tagged:
            return SPANS if pick(value, SPANS.lists) is not None else None
        return TOKENS.fit_to(value)


def is_marked_unfinished(record: Object) -> bool:
    """Return whether a gold record says that its annotation is not finished."""
    states = [record[name] for name in PROGRESS_FIELDS.intersection(record)]
    if isinstance(metadata := pick(record, field_names.METADATA), dict):
        states += [metadata[name] for name in PROGRESS_IN_METADATA.intersection(metadata)]
    return any(field_names.column_name(str(state)) in _UNFINISHED_STATES for state in states)


def _is_left_visible(span: Object) -> bool:
    """Return whether a predicted span says that it was found but is not masked."""
    is_declined = any(truth_of(span.get(name)) is False for name in _DECISION_FLAGS)
    words = (str(span.get(name)).lower() for name in _DECISION_WORDS)
    is_kept = any(word in ("keep", "ignore", "allow", "reject") for word in words)
    replacement = pick(span, _REPLACEMENTS)
    is_unchanged = bool(replacement) and replacement == pick(
        span, ("original", *field_names.QUOTES)
    )
    return is_declined or is_kept or is_unchanged


def count_status(status: Status, record: Record, findings: Counter[str]) -> Status:
    """Count a call that failed or was cut off, and return its status. A failed one is skipped."""
    if status is Status.FAILED:
        findings["failed_documents"] += 1
        record.skipped = True
    elif status is Status.CUT_OFF:
        findings["incomplete_results"] += 1
    return status


def holds_offsets(spans: Object) -> bool:
    """Return whether a mapping, keyed by span id or by type, holds spans with offsets."""
    for group in spans.values():
        for span in group if isinstance(group, list) else [group]:
            has_start = isinstance(span, dict) and pick(span, field_names.STARTS) is not None
            if (
                has_start
                or _is_range(span)
                or (isinstance(span, dict) and find_offset_fields(span))
            ):
                return True
    return False


def with_scheme(
    plan: ReadingPlan, documents: Iterable[Any], warnings: list[Message]
) -> ReadingPlan:
    """Return the plan with the tagging scheme that its tokens show, unless the user stated one."""
    if plan.options.scheme != "auto" or not (scheme := scheme_of_tokens(documents)):
        return plan
    warnings += scheme_notices(scheme, plan.display_name)
    # IOB1 also reads IO tags, and still honours a B- tag that comes after the sample.
    return replace(plan, options=replace(plan.options, scheme="iob1"))


@lru_cache(maxsize=256)
def _with_named_fields(format: SpanList, fields: tuple[tuple[str, str], ...]) -> SpanList:
    changes: dict[str, Any] = {_ATTRIBUTE_OF_ROLE.get(role, role): (name,) for role, name in fields}
    changes.pop("spans", None)  # The plan moves the spans to the usual field as it reads them.
    if not format.start:
        changes.pop("start", None)
        changes.pop("end", None)
    if "end" in changes:
        changes["length"] = ()
    changes["ends_with_quote"] = "start" in changes and "end" not in changes
    if "ids" in changes:
        changes["id_parts"] = ()
    return replace(format, **changes)


def _rename_token_fields(tokens: Any, plan: ReadingPlan) -> Any:
    """Return the tokens with the fields that the user named copied to their usual names."""
    names = {
        _TOKEN_FIELD_OF_ROLE[role]: name
        for role, name in plan.fields.items()
        if role in _TOKEN_FIELD_OF_ROLE
    }
    if not names or not isinstance(tokens, list):
        return tokens
    return [
        token | {usual: pick(token, (name,)) for usual, name in names.items()} for token in tokens
    ]


def _word_list(value: Object) -> WordList | None:
    """Return the tokens of a record whose offsets count tokens."""
    if not (tokens := parse_embedded(pick(value, field_names.TOKEN_LISTS))):
        return None
    words = [token if isinstance(token, str) else token["text"] for token in tokens]
    if not all(isinstance(word, str) for word in words):
        raise BadValueError("the text of a token is not a string.")
    return WordList(words, [], "")


def _labels_with_scores(span: Object, layout: SpanList) -> list[tuple[object, object]]:
    """Return each label of a span with its score. A span without labels gives one None."""
    labels, score = pick(span, layout.label), pick(span, layout.score)
    pairs: list[tuple[object, object]] = []
    for label in (labels or [None]) if isinstance(labels, list) else [labels]:
        if isinstance(label, dict):  # Flair gives each label as an object with its own score.
            name = pick(label, ("value", "name", *field_names.LABELS))
            pairs.append((name, pick(label, field_names.SCORES) if score is None else score))
        else:
            pairs.append((label, score))
    return pairs


def _quote_and_label(strings: list[str], length: int) -> list[str]:
    """Order two strings as quote and label. A quote is as long as its span, and a type is known."""

    def resembles_label(string: str) -> tuple[bool, bool, bool]:
        return not _has_length(string, length), field_names.is_usual_type(string), string.isupper()

    return sorted(strings, key=resembles_label)


def _has_length(quote: str, length: int) -> bool:
    """Return whether a quote is as long as its span, whose end may be inclusive."""
    return len(quote) in (length, length + 1)


def _is_string_and_type(item: Any) -> bool:
    """Return whether an item is a string and its type, in either order, with an optional score."""
    if not isinstance(item, list) or list(map(type, item)) not in ([str, str], [str, str, float]):
        return False
    return not all(map(_NUMBER.fullmatch, item[:2]))


def _is_range(item: Any) -> bool:
    return isinstance(item, list) and list(map(type, item)) == [int, int]


def _unpack_spans(value: Any) -> Any:
    """Return the spans as a list if they are embedded JSON, nested, in columns or keyed by id."""
    spans = parse_embedded(value)
    if not isinstance(spans, dict):
        return spans
    if len(spans) == 1 and isinstance(spans.get("entities"), list):  # spaCy nests them this way.
        return spans["entities"]
    if isinstance(spans.get("start"), list):
        return _columns_to_spans(spans)
    if all(isinstance(span, dict) for span in spans.values()):
        return list(spans.values())
    return spans


def _columns_to_spans(fields: Object) -> list[Object]:
    columns = {name: column for name, column in fields.items() if column is not None}
    if any(not isinstance(c, list) or len(c) != len(fields["start"]) for c in columns.values()):
        raise BadValueError("the lists of the spans' starts, ends and labels differ in length.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


# Formats with code of their own use this to read records and spans under the usual field names.
USUAL = SpanList("")
SPANS = Native("native", is_fallback=True)
TRIPLES = replace(SPANS, triples=True)
TOKENS = replace(SPANS, lists=("tokens", "heads"), tagged=True)
# Prodigy's `token_end` is the index of the span's last token.
TOKEN_RANGES = SpanList("native", "token-inclusive", start=("token_start",), end=("token_end",))
