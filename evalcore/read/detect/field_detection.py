"""Guess the role of unfamiliar fields from a sample of the records and their spans.

The guesses cover the text, the quote, the type and the score of a span, and whether offsets count
tokens. A guess that the text cannot verify later comes with a warning.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple

from evalcore.errors import InputError, Message, as_argument, listing, quoted
from evalcore.read import field_names
from evalcore.read.field_names import column_name
from evalcore.read.fields import (
    USUAL_LISTS,
    find_nested_span_field,
    find_side_field,
    safe_field_names,
    suggested_path,
    unread_span_paths,
    walk_fields,
)
from evalcore.read.files.json_documents import Object
from evalcore.read.formats import FORMATS
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan, SpanSample
from evalcore.read.schema import SPAN_COLUMNS
from evalcore.read.spans.offset_fields import OffsetFields, find_offset_fields, is_from_langextract
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import (
    HIGHEST_SCORE,
    RECORD_ERRORS,
    BadValueError,
    as_identifier,
    as_number,
    as_score,
    looks_like_text,
    pick,
)

_PERCENT_SCORES = "The scores of {file} reach {top:g}, and were read as percentages."
_POOLED_ANNOTATORS = (
    "The spans of a document in {file} name several annotators or users, and were pooled. To "
    "score one of them, keep only their spans, or give a table with a column named annotator."
)
_UNREAD_SPANS = (
    "{file} has nested spans under {names}, which were not read. If they count, move them into "
    "the list of spans."
)
_UNUSED_FIELD = {
    "score": "{file}: no scores can be read from {name} in the format {format}. Give each span or "
    "tagged token a number from 0 to 1, in a field of its own or in a list of the same length.",
    "identifier": "{file}: {name} does not mark any span as DIRECT, QUASI or NO_MASK in the format "
    "{format}. Name a field of the spans that holds one of these values.",
}
_UNREAD_SCORES = (
    "No scores were read from {file}, so every threshold keeps all its spans. If {names} holds "
    "them, give {field:score={example}}."
)
_TOKEN_UNIT_CHOICES = (
    "{offset_unit:token}, or {offset_unit:token-inclusive} if the end is the last token."
)
_MAY_COUNT_TOKENS = (
    "{file} has tokens, and no span ends beyond their number. Offsets were read as characters. "
    "If they count tokens, give " + _TOKEN_UNIT_CHOICES
)
_CHOOSE_TOKEN_UNIT = (
    "The offsets of {file} seem to count its tokens. Give "
    + _TOKEN_UNIT_CHOICES
    + " If they count characters, give {offset_unit:codepoint} and the texts."
)
_TOKEN_UNIT_DETECTED = "The offsets of {file} count its tokens, and were read in the unit {unit}."

_SCORE_NAME = re.compile(
    r"(^|_)((score|conf|confidence|proba?)s?|probabilit(y|ies)|certainty)($|_)"
)
_NESTED_LIST_PATH = re.compile(r"((\(bare list\)|[a-z_]\w*|Entities|\w*Attributes?)(\.|$))+")
_FORMATS_WITH_OFFSETS = [f for f in FORMATS if isinstance(f, SpanList) and f.start]
_STORED_SPAN_FIELDS = [column.field for column in SPAN_COLUMNS.values()]
_SPANS_PER_LIST = 5
_LEAST_MEDIAN_PERCENTAGE = 20  # Logits, which also exceed 1, are usually lower than this.
_LEAST_SHARE_OF_QUOTES = 0.8  # A quote field has the span's length in at least this share of spans.


class _SampledSpan(NamedTuple):
    """A span with offsets from the sample, and the record that it came from."""

    record: Object
    item: Object
    start: int
    end: int
    quote: str | None

    @property
    def tokens(self) -> list[Any]:
        """The record's list of tokens, which is empty if it has none."""
        tokens = pick(self.record, field_names.TOKEN_LISTS)
        return tokens if isinstance(tokens, list) else []


def detect_record_fields(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """Return the plan with the fields that hold each record's id and this side's spans.

    People often add their predictions to the gold's records, so one record may hold both sides.
    """
    sample = plan.raw_sample
    side_field, has_both_sides = find_side_field(sample, plan.is_gold)
    named_gold = (plan.options.gold_field or {}).get("spans")
    named_predictions = (plan.options.field or {}).get("spans")
    if plan.is_shared and named_predictions:
        has_both_sides = named_predictions != named_gold and bool(
            named_gold or named_predictions not in USUAL_LISTS
        )
    is_known = side_field or plan.spans_field
    nested_field = None if is_known else find_nested_span_field(sample, plan.is_gold)
    if nested_field:
        warnings.append(_guess_warning(plan, "spans", nested_field))
    guessed = {"spans": side_field or nested_field, "id": _guess_id_field(sample)}
    fields = {role: name for role, name in guessed.items() if name} | dict(plan.fields)
    plan = replace(plan, fields=fields, has_both_sides=has_both_sides)
    return _with_nested_offsets(_with_parallel_offsets(plan), warnings)


def _with_parallel_offsets(plan: ReadingPlan) -> ReadingPlan:
    """Return the plan with the lists, such as `starts`, that hold offsets for a list of quotes."""
    record = next((r for r in plan.raw_sample if pick(r, USUAL.lists)), None)
    if plan.rearranges_records or record is None:
        return plan
    spans = pick(record, USUAL.lists)
    if not (isinstance(spans, list) and isinstance(spans[0], dict)) or find_offset_fields(spans[0]):
        return plan
    beside = {
        name: items[0]
        for name, items in record.items()
        if isinstance(items, list) and len(items) == len(spans) and items is not spans
    }
    offsets = find_offset_fields(spans[0] | beside)
    if not (offsets and offsets.quote and offsets.end):
        return plan
    lists = dict.fromkeys(path.partition(".")[0] for path in (offsets.start, offsets.end))
    return replace(plan, parallel_lists=tuple(name for name in lists if name in beside))


def unread_offset_fields(plan: ReadingPlan) -> list[tuple[str, OffsetFields]]:
    """Return the list and the possible offset fields of each sampled span without usual offsets."""
    usual_starts = tuple(path for format in _FORMATS_WITH_OFFSETS for path in format.start)
    found = []
    for record in plan.sample:
        for field, items, _ in walk_fields(record):
            if field.within or not isinstance(items, list) or field.name in field_names.TOKEN_LISTS:
                continue
            for span in items[:_SPANS_PER_LIST]:
                if not isinstance(span, dict) or pick(span, usual_starts) is not None:
                    break
                if not is_from_langextract(span) and (offsets := find_offset_fields(span)):
                    is_one_type = field.above and field.above.path in USUAL.lists
                    found.append((field.path.split(".")[0] if is_one_type else field.path, offsets))
    return found


def _with_nested_offsets(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """Return the plan with unusual offset fields, if the length of every quote confirms them."""
    stated_format = plan.options.gold_format if plan.is_gold else plan.options.format
    if stated_format or "start" in plan.fields:
        return plan
    found = {offsets for name, offsets in unread_offset_fields(plan) if name in USUAL.lists}
    if len(found) != 1 or not (offsets := found.pop()).quote:
        return plan
    if any(format.fit_to(record) for format in _FORMATS_WITH_OFFSETS for record in plan.sample):
        return plan
    template = "In {file}, {name} was taken for the start of each span, as the quotes confirm."
    name = quoted(suggested_path(offsets.start, plan.raw_sample))
    warnings.append(plan.message("field_guessed", template, name=name))
    guessed = {role: path for role, path in offsets._asdict().items() if path}
    return replace(plan, fields=guessed | dict(plan.fields))


def detect_span_fields(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """Return the plan with whatever a sample of its spans shows about their fields and unit."""
    layout, sample = plan.format.span_sample(plan)
    _refuse_unused_field(plan, "identifier" if plan.is_gold else "score", sample)
    if not isinstance(layout, SpanList):
        _warn_if_format_reads_no_scores(plan, warnings)
        return plan
    spans = [] if layout.tagged else _spans_with_offsets(layout, sample)
    _warn_about_nested_spans(plan, layout, sample, warnings)
    gold_lacks_text = _gold_lacks_text(plan)
    if gold_lacks_text and (name := _guess_text_field(layout, spans)):
        plan, gold_lacks_text = _with_guess(plan, "text", name, warnings), False
    plan = _with_token_unit(plan, spans, gold_lacks_text, warnings)
    may_guess_quote = plan.unit not in TOKEN_UNITS and "quote" not in plan.fields
    if may_guess_quote and (name := _guess_quote_field(layout, spans)):
        plan = replace(plan, fields={**plan.fields, "quote": name}, quote_is_guessed=True)
    if "type" not in plan.fields and (name := _guess_type_field(layout, spans, plan)):
        plan = _with_guess(plan, "type", name, warnings)
    if not plan.format.has_annotators and _pools_annotators(layout, spans):
        warnings.append(plan.message("pooled_annotators", _POOLED_ANNOTATORS))
    return plan if plan.is_gold else _with_scores(plan, layout, sample, warnings)


def _refuse_unused_field(plan: ReadingPlan, role: str, sample: SpanSample) -> None:
    """Refuse a field that was named for the score or the identifier, if it gives no span one."""
    if not (name := plan.fields.get(role)):
        return
    values = (pick(item, (name,)) for _, items in sample for item in items)
    if any(as_identifier(value) if plan.is_gold else value is not None for value in values):
        return
    has_spans = False
    for file in plan.files:
        for record in plan.format.read(file, plan, Counter()):
            has_spans |= bool(record.spans)
            has_score = any(span.score is not None for span in record.spans)
            has_kind = any((span.rest or {}).get("identifier") for span in record.spans)
            if record.fault or (has_kind if plan.is_gold else has_score):
                return
    if has_spans:
        details = {"name": quoted(name), "format": plan.format.name}
        raise InputError(plan.message("unused_field", _UNUSED_FIELD[role], **details))


def _warn_about_nested_spans(
    plan: ReadingPlan, layout: SpanList, sample: SpanSample, warnings: list[Message]
) -> None:
    """Warn if the sample has spans inside other spans or objects, where they are not read."""
    if not isinstance(plan.format, SpanList) or layout.tagged:
        return
    paths = dict.fromkeys(
        path
        for record, spans in sample
        for path in unread_span_paths(record, spans, layout.start)
        # A second list at the top of a record has a warning of its own.
        if path not in plan.named_span_fields and path not in record
    )
    if paths:
        last_steps = {path.rpartition(".")[2] for path in paths if "." in path}
        # A key can be a word from a document, so only names that fields usually have are shown.
        safe = [
            path for path in paths if _NESTED_LIST_PATH.fullmatch(path) and path not in last_steps
        ]
        names = listing(safe) if safe else "a field"
        warnings.append(plan.message("unread_spans", _UNREAD_SPANS, names=names))


def _with_guess(plan: ReadingPlan, role: str, name: str, warnings: list[Message]) -> ReadingPlan:
    warnings.append(_guess_warning(plan, role, name))
    return replace(plan, fields={**plan.fields, role: name})


def _guess_warning(plan: ReadingPlan, role: str, name: str) -> Message:
    """Return the warning about a guessed field, without its name if that may be document text."""
    safe_names = safe_field_names(plan.raw_sample)
    is_safe = name in safe_names or name in map(column_name, safe_names)
    template = (
        f"In {{file}}, {{name}} was taken for the {role}. "
        f"If that is wrong, give {{field:{role}=NAME}}."
    )
    return plan.message("field_guessed", template, name=quoted(name) if is_safe else "a field")


def _spans_with_offsets(layout: SpanList, sample: SpanSample) -> list[_SampledSpan]:
    spans = []
    for record, items in sample:
        for item in items:
            with suppress(*RECORD_ERRORS):  # A bad span is reported when its document is read.
                start, end, quote, kind = layout.position(item)
                if kind != "string":
                    spans.append(_SampledSpan(record, item, start, end, quote))
    return spans


def _guess_id_field(sample: list[Object]) -> str | None:
    """Return "document" or "doc" if that field holds ids. It may just as well hold the text."""

    def is_id(value: object) -> bool:
        if isinstance(value, str):
            return bool(re.fullmatch(r"[^\s@]+", value)) and not looks_like_text(value)
        return type(value) is int

    if not sample or any(pick(record, USUAL.ids) is not None for record in sample):
        return None
    for name in ("document", "doc"):
        if all(is_id(record.get(name)) for record in sample):
            return name
    return None


def _gold_lacks_text(plan: ReadingPlan) -> bool:
    if not plan.is_gold or plan.has_texts:
        return False
    return all(record.text is None for record in plan.first_records)


def _guess_text_field(layout: SpanList, spans: list[_SampledSpan]) -> str | None:
    """Return the field of the records that could be the text, if there is exactly one."""
    if not spans:
        return None
    taken = (*layout.ids, *layout.lists, *layout.label, *field_names.OUTPUTS)
    paths = {
        field.path
        for field, value, _ in walk_fields(spans[0].record)
        if isinstance(value, str) and not field.within and field.path not in taken
    }
    # A field such as created_at is a timestamp, which can be long enough to pass for a text.
    fitting = [path for path in paths if not path.endswith("_at") and _could_be_text(path, spans)]
    return fitting[0] if len(fitting) == 1 else None


def _could_be_text(path: str, spans: list[_SampledSpan]) -> bool:
    """Return whether a field is long enough for every span, and contains most of their quotes."""
    pairs = [(pick(span.record, (path,)), span) for span in spans]
    if not all(isinstance(text, str) and len(text) >= span.end for text, span in pairs):
        return False
    if contains_quote := [span.quote in text for text, span in pairs if span.quote]:
        return 2 * sum(contains_quote) > len(contains_quote)
    return any(" " in text or looks_like_text(text) for text, _ in pairs)


def _guess_quote_field(layout: SpanList, spans: list[_SampledSpan]) -> str | None:
    """Return a string field that is usually as long as its span, or one character longer.

    The guess needs no warning, because reading checks it against the text.
    """
    if not layout.quote or any(span.quote for span in spans):
        return None
    read = layout.label + layout.start + layout.end + layout.score + layout.ids
    taken = {*read, *field_names.ROW_IDS, *_STORED_SPAN_FIELDS}
    length_differences = Counter(
        (name, len(value) - (span.end - span.start))
        for span in spans
        for name, value in span.item.items()
        if isinstance(value, str) and name not in taken
    )
    for (name, difference), count in length_differences.most_common():
        if difference in (0, 1) and count >= _LEAST_SHARE_OF_QUOTES * len(spans):
            return name
    return None


def _guess_type_field(layout: SpanList, spans: list[_SampledSpan], plan: ReadingPlan) -> str | None:
    """Return the only string field that is named like a type, if no span has a usual label."""
    if any(pick(span.item, layout.label) is not None for span in spans):
        return None
    taken = {*layout.quote, *_STORED_SPAN_FIELDS, plan.fields.get("quote")}
    candidates = [
        (field.path, value)
        for span in spans[:20]
        for field, value, _ in walk_fields(span.item)
        if not field.within and field.path not in taken and _is_named_like_type(field.name, value)
    ]
    with_usual_types = {path for path, value in candidates if field_names.is_usual_type(value)}
    paths = with_usual_types or {path for path, _ in candidates}
    return paths.pop() if len(paths) == 1 else None


def _is_named_like_type(name: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    if field_names.TYPE_FIELD.fullmatch(column_name(name)):
        return True
    return name == "entity" and value.isupper()  # Otherwise "entity" holds the span's text.


def _pools_annotators(layout: SpanList, spans: list[_SampledSpan]) -> bool:
    """Return whether the spans of any one document name more than one annotator."""
    annotators: dict[str, set[str]] = {}
    for span in spans:
        annotator = pick(span.item, (*field_names.ANNOTATORS, "user", "user_id"))
        if annotator is not None:
            document = str(pick(span.record, layout.ids) or id(span.record))
            annotators.setdefault(document, set()).add(str(annotator))
    return any(len(names) > 1 for names in annotators.values())


def _with_token_unit(
    plan: ReadingPlan, spans: list[_SampledSpan], gold_lacks_text: bool, warnings: list[Message]
) -> ReadingPlan:
    """Return the plan with a token unit, if the user stated one or the offsets clearly need one."""
    if plan.stated_unit in TOKEN_UNITS:
        return replace(plan, format=replace(plan.format, unit=plan.stated_unit))
    if plan.stated_unit or plan.format.unit in TOKEN_UNITS or not _may_count_tokens(spans):
        return plan
    if not (gold_lacks_text or _mostly_cut_words(spans)):
        warnings.append(plan.message("offsets_may_count_tokens", _MAY_COUNT_TOKENS))
        return plan
    if not (unit := _proven_token_unit(spans)):
        raise InputError(plan.message("choose_unit", _CHOOSE_TOKEN_UNIT))
    warnings.append(plan.message("unit_detected", _TOKEN_UNIT_DETECTED, unit=unit))
    return replace(plan, format=replace(plan.format, unit=unit))


def _may_count_tokens(spans: list[_SampledSpan]) -> bool:
    """Return whether the records have tokens, and no offset exceeds their number."""
    with_tokens = [span for span in spans if span.tokens]
    return bool(with_tokens) and all(span.end <= len(span.tokens) for span in with_tokens)


def _mostly_cut_words(spans: list[_SampledSpan]) -> bool:
    """Return whether most spans would start or end inside a word if offsets counted characters."""
    has_enough_evidence = len(spans) > 4 or any(span.quote for span in spans)
    return has_enough_evidence and 2 * sum(map(_covers_whole_words, spans)) < len(spans)


def _covers_whole_words(span: _SampledSpan) -> bool:
    """Return whether the span, read as characters, starts and ends where tokens do."""
    words = [str(token.get("text") if isinstance(token, dict) else token) for token in span.tokens]
    if not words:
        return True
    text = str(pick(span.record, field_names.TEXTS) or " ".join(words))
    # Positions are compared without whitespace, which the tokens do not preserve.
    boundaries = {0, *accumulate(len(_without_spaces(word)) for word in words)}
    start, end = len(_without_spaces(text[: span.start])), len(_without_spaces(text[: span.end]))
    return start < end and {start, end} <= boundaries


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _proven_token_unit(spans: list[_SampledSpan]) -> str | None:
    """Return whether token ends are exclusive or inclusive, or None if the spans do not show it.

    A quote shows it, and so does an end that is past the last token or is equal to its start.
    """
    is_exclusive = is_inclusive = False
    for span in spans:
        quote = _without_spaces(span.quote or "")
        excluding_end = "".join(map(str, span.tokens[span.start : span.end]))
        including_end = "".join(map(str, span.tokens[span.start : span.end + 1]))
        is_exclusive |= span.end == len(span.tokens) or bool(quote and quote == excluding_end)
        is_inclusive |= span.end == span.start or quote == including_end != excluding_end
    if is_exclusive == is_inclusive:
        return None
    return "token-inclusive" if is_inclusive else "token"


def _with_scores(
    plan: ReadingPlan, layout: SpanList, sample: SpanSample, warnings: list[Message]
) -> ReadingPlan:
    """Return the plan with the field that holds the scores, and with their scale."""
    scores = _sampled_scores(layout.score, sample)
    if layout.score and not scores and "score" not in plan.fields:
        candidates = _possible_score_fields(layout, sample)
        if len(named := _named_like_scores(candidates)) == 1:
            plan, scores = _with_guess(plan, "score", named[0], warnings), candidates[named[0]]
        elif unread := _suspected_score_fields(candidates, sample):
            warnings.append(_unread_scores_warning(plan, unread))
    if layout.tagged or not _are_percentages(scores):
        return plan
    warnings.append(plan.message("percent_scores", _PERCENT_SCORES, top=max(scores)))
    return replace(plan, score_scale=100)


def _sampled_scores(paths: tuple[str, ...], sample: SpanSample) -> list[float]:
    """Return the values of a span field, or an empty list unless all of them are numbers."""
    values = [pick(item, paths) for _, items in sample for item in items]
    try:
        numbers = [
            as_score(value) if str(value).endswith("%") else as_number(value, "")
            for value in values
        ]
    except BadValueError:
        return []
    return [number for number in numbers if number is not None]


def _are_percentages(scores: list[float]) -> bool:
    return bool(scores) and median(scores) >= _LEAST_MEDIAN_PERCENTAGE and max(scores) <= 100


def _possible_score_fields(layout: SpanList, sample: SpanSample) -> dict[str, list[float]]:
    """Return the values of each span field whose range is that of probabilities or percentages."""
    first_spans = (items[0] for _, items in sample if items)
    fields = (field for item in first_spans for field, _, _ in walk_fields(item))
    paths = dict.fromkeys(field.path for field in fields if not field.within)
    taken = (*layout.start, *layout.end, *field_names.MEASURES)
    numeric = {path: _sampled_scores((path,), sample) for path in paths if path not in taken}
    return {
        path: values
        for path, values in numeric.items()
        if values
        and min(values) >= 0
        and (max(values) <= HIGHEST_SCORE or _are_percentages(values))
    }


def _suspected_score_fields(candidates: dict[str, list[float]], sample: SpanSample) -> list[str]:
    """Return the span fields that hold fractions, and the records' lists named like scores."""
    fractions = [
        path
        for path, values in candidates.items()
        if max(values) <= 1 and any(value % 1 for value in values)
    ]
    lists = [
        name
        for record, _ in sample
        for name, value in record.items()
        if value and isinstance(value, list)
    ]
    return fractions + _named_like_scores(lists)


def _named_like_scores(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if _SCORE_NAME.search(column_name(path))]


def _warn_if_format_reads_no_scores(plan: ReadingPlan, warnings: list[Message]) -> None:
    """Warn if predictions have a field named like a score, but their format finds no scores."""
    if plan.is_gold or not (named := _named_like_scores(safe_field_names(plan.raw_sample))):
        return
    scores = {span.score for record in plan.format.sample(plan, 200) for span in record.spans}
    if scores == {None}:
        warnings.append(_unread_scores_warning(plan, named))


def _unread_scores_warning(plan: ReadingPlan, paths: list[str]) -> Message:
    unread = set(map(column_name, paths))
    safe_names = [path for path in safe_field_names(plan.raw_sample) if column_name(path) in unread]
    names = listing(safe_names) if safe_names else "a field"
    example = as_argument(safe_names[0]) if safe_names else "NAME"
    return plan.message("unread_scores", _UNREAD_SCORES, names=names, example=example)
