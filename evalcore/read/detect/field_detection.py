"""What a sample of the spans shows, where no name does. Each guess is said aloud."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple

from evalcore.errors import InputError, Message, listing, quoted
from evalcore.read import field_names
from evalcore.read import fields as span_field
from evalcore.read.fields import fields_of, shown_fields
from evalcore.read.files.json_documents import Object
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan, SpanSample
from evalcore.read.schema import SPAN_COLUMNS
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import (
    FAULTS,
    HIGHEST_SCORE,
    BadValueError,
    as_number,
    as_score,
    looks_like_text,
    pick,
)

_PERCENT = "The scores of {file} reach {top:g}, and were read as percentages."
_POOLED = (
    "The spans of a document in {file} name several annotators or users, and were pooled. To "
    "score one of them, keep only theirs, or give a table with a column named annotator."
)
_UNREAD_SCORES = (
    "{file} has no scores that were read, so every threshold keeps all its spans. If {names} holds "
    "them, give {field:score=NAME}, or put a score in each span or in each token with offsets."
)
_SCORE_NAME = re.compile(
    r"(^|_)((score|conf|confidence|proba?)s?|probabilit(y|ies)|certainty)($|_)"
)
_GUESSED = "In {{file}}, {{name}} was taken for the {0}. If that is wrong, give {{field:{0}=NAME}}."
_TOKEN_UNITS = "{offset_unit:token}, or {offset_unit:token-inclusive} if the end is the last token."
_MAY_COUNT_TOKENS = (
    "{file} has tokens, and no span ends beyond their number. Offsets were read as characters: "
    "if they count tokens, give " + _TOKEN_UNITS
)
_ASK_TOKEN_UNIT = (
    "The offsets of {file} seem to count its tokens. Give " + _TOKEN_UNITS
    + " If they count characters, give {offset_unit:codepoint} and the texts."
)  # fmt: skip


class _Example(NamedTuple):
    record: Object
    item: Object
    start: int
    end: int
    quote: str | None


def with_spans_and_id(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """People often add predictions to the gold's records. The gold in them is no prediction."""
    sample, options = plan.raw_sample, plan.options
    own, has_both_sides = span_field.own_field(sample, plan.is_gold)
    gold, predicted = ((named or {}).get("spans") for named in (options.gold_field, options.field))
    if plan.is_shared and predicted:
        has_both_sides = predicted != gold and bool(gold or predicted not in span_field.USUAL_LISTS)
    wrapped = None if own or plan.spans_field else span_field.wrapped_field(sample)
    guessed = {"spans": own or wrapped, "id": _id_field(sample)}
    fields = {role: name for role, name in guessed.items() if name} | dict(plan.fields)
    warnings += [_guess_notice(plan, "spans", wrapped)] if wrapped else []
    return replace(plan, fields=fields, has_both_sides=has_both_sides)


def _id_field(sample: list[Object]) -> str | None:
    """`document` may hold the text, so it is the id only where no value could be one."""

    def is_id(cell: object) -> bool:
        is_word = isinstance(cell, str) and re.fullmatch(r"[^\s@]+", cell)
        return type(cell) is int or bool(is_word and not looks_like_text(str(cell)))

    if not sample or any(pick(value, USUAL.ids) is not None for value in sample):
        return None
    return next((n for n in ("document", "doc") if all(is_id(v.get(n)) for v in sample)), None)


def refined(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """The reader, with whatever its first spans show."""
    layout, sample = plan.format.span_sample(plan)
    if not isinstance(layout, SpanList):
        return _without_scores(plan, warnings)
    examples = [] if layout.tagged else _examples(layout, sample)
    lacks_text = not plan.has_texts and all(r.text is None for r in plan.first_records)
    if plan.is_gold and lacks_text and (name := _text_field(layout, examples)):
        plan, lacks_text = _guessing(plan, warnings, "text", name), False
    if not plan.stated_unit and plan.format.unit not in TOKEN_UNITS and _may_count_tokens(examples):
        plan = _with_token_unit(plan, warnings, examples, plan.is_gold and lacks_text)
    elif plan.stated_unit in TOKEN_UNITS:
        plan = replace(plan, format=replace(plan.format, unit=plan.stated_unit))
    if (
        plan.unit not in TOKEN_UNITS
        and "quote" not in plan.fields
        and (name := _quote_field(layout, examples))
    ):
        fields = {**plan.fields, "quote": name}
        plan = replace(plan, fields=fields, quote_is_guessed=True)
    if "type" not in plan.fields and (name := _type_field(layout, examples, plan)):
        plan = _guessing(plan, warnings, "type", name)
    if not plan.format.has_annotators and _pools_annotators(layout, examples):
        warnings.append(plan.message("pooled_annotators", _POOLED))
    return plan if plan.is_gold else _with_scores(plan, warnings, layout, sample)


def _guess_notice(plan: ReadingPlan, role: str, name: str) -> Message:
    safe = shown_fields(plan.raw_sample)
    shown = quoted(name) if name in (*safe, *map(field_names.column_name, safe)) else "a field"
    return plan.message("field_guessed", _GUESSED.format(role), name=shown)


def _guessing(plan: ReadingPlan, warnings: list[Message], role: str, name: str) -> ReadingPlan:
    plan = replace(plan, fields={**plan.fields, role: name})
    warnings.append(_guess_notice(plan, role, name))
    return plan


def _with_token_unit(
    plan: ReadingPlan, warnings: list[Message], examples: list[_Example], lacks_text: bool
) -> ReadingPlan:
    """For offsets that never exceed the number of tokens."""
    is_telling = len(examples) > 4 or any(example.quote for example in examples)
    cuts_words = is_telling and 2 * sum(map(_has_whole_words, examples)) < len(examples)
    if not (lacks_text or cuts_words):
        warnings.append(plan.message("offsets_may_count_tokens", _MAY_COUNT_TOKENS))
        return plan
    if not (unit := _token_unit(examples)):
        raise InputError(plan.message("choose_unit", _ASK_TOKEN_UNIT))
    plan = replace(plan, format=replace(plan.format, unit=unit))
    told = "The offsets of {file} count its tokens, and were read in the unit {unit}."
    warnings.append(plan.message("unit_detected", told, unit=unit))
    return plan


def _with_scores(
    plan: ReadingPlan, warnings: list[Message], layout: SpanList, sample: SpanSample
) -> ReadingPlan:
    scores = _scores(layout.score, sample)
    if not (scores or "score" in plan.fields) and layout.score:
        likely = _score_fields(layout, sample)
        if len(obvious := _named_like_scores(likely)) == 1:
            plan, scores = _guessing(plan, warnings, "score", obvious[0]), likely[obvious[0]]
        else:
            shares = [n for n, v in likely.items() if max(v) <= 1 and any(x % 1 for x in v)]
            lists = (n for r, _ in sample for n, v in r.items() if v and isinstance(v, list))
            if unread := [*shares, *_named_like_scores(lists)]:
                plan = _with_unread_scores(plan, warnings, unread)
    if not _are_percent(scores) or layout.tagged:
        return plan
    plan = replace(plan, score_scale=100)
    warnings.append(plan.message("percent_scores", _PERCENT, top=max(scores)))
    return plan


def _without_scores(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    """For a format that finds its spans by rules of its own."""
    if not plan.is_gold and (named := _named_like_scores(shown_fields(plan.raw_sample))):
        read = (span for record in plan.format.sample(plan, 200) for span in record.spans)
        if {span.score for span in read} == {None}:
            return _with_unread_scores(plan, warnings, named)
    return plan


def _named_like_scores(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if _SCORE_NAME.search(field_names.column_name(path))]


def _with_unread_scores(
    plan: ReadingPlan, warnings: list[Message], paths: list[str]
) -> ReadingPlan:
    unread = set(map(field_names.column_name, paths))
    shown = [p for p in shown_fields(plan.raw_sample) if field_names.column_name(p) in unread]
    listed = listing(shown) if shown else "a field"
    warnings.append(plan.message("unread_scores", _UNREAD_SCORES, names=listed))
    return plan


def _examples(layout: SpanList, sample: SpanSample) -> list[_Example]:
    found = []
    for record, items in sample:
        for item in items:
            with suppress(*FAULTS):
                start, end, quote, kind = layout.position(item)
                found += [_Example(record, item, start, end, quote)] if kind != "string" else []
    return found


def _text_field(layout: SpanList, examples: list[_Example]) -> str | None:
    """The only string that has room for every span, and holds most quotes."""

    def fits(path: str) -> bool:
        texts = [pick(example.record, (path,)) for example in examples]
        if not all(
            isinstance(t, str) and len(t) >= e.end for t, e in zip(texts, examples, strict=True)
        ):
            return False
        quotes = [e.quote in text for text, e in zip(texts, examples, strict=True) if e.quote]
        if quotes:
            return 2 * sum(quotes) > len(quotes)
        return any(" " in text or looks_like_text(text) for text in texts)

    taken = (*layout.ids, *layout.lists, *layout.label, *field_names.OUTPUTS)
    paths = {
        field.path
        for example in examples[:1]
        for field, item, _ in fields_of(example.record)
        if isinstance(item, str) and not field.within and field.path not in taken
    }
    fitting = [path for path in paths if fits(path) and not path.endswith("_at")]
    return fitting[0] if len(fitting) == 1 else None


def _quote_field(layout: SpanList, examples: list[_Example]) -> str | None:
    """A string that is as long as its span, or one longer. The text then proves it or not."""
    if not layout.quote or any(example.quote for example in examples):
        return None
    copied = (column.field for column in SPAN_COLUMNS.values())
    read = layout.label + layout.start + layout.end + layout.score + layout.ids
    taken = {*read, *field_names.ROW_IDS, *copied}
    votes = Counter(
        (name, len(cell) - (example.end - example.start))
        for example in examples
        for name, cell in example.item.items()
        if isinstance(cell, str) and name not in taken
    )
    usual = (key for key, count in votes.most_common() if count >= 0.8 * len(examples))
    return next((name for name, excess in usual if excess in (0, 1)), None)


def _type_field(layout: SpanList, examples: list[_Example], plan: ReadingPlan) -> str | None:
    """The only string named like a type, where no span has a label."""
    if any(pick(example.item, layout.label) is not None for example in examples):
        return None
    copied = (column.field for column in SPAN_COLUMNS.values())
    taken = {*layout.quote, *copied, plan.fields.get("quote")}
    found = [
        (field.path, item)
        for example in examples[:20]
        for field, item, _ in fields_of(example.item)
        if isinstance(item, str) and not field.within and field.path not in taken
        and (field_names.TYPE_FIELD.fullmatch(field_names.column_name(field.name))
             or (field.name == "entity" and item.isupper()))
    ]  # fmt: skip
    paths = {path for path, item in found if field_names.is_usual_type(item)} or set(dict(found))
    return paths.pop() if len(paths) == 1 else None


def _pools_annotators(layout: SpanList, examples: list[_Example]) -> bool:
    authors = {
        (str(pick(example.record, layout.ids) or id(example.record)), str(author))
        for example in examples
        if (author := pick(example.item, (*field_names.ANNOTATORS, "user", "user_id"))) is not None
    }
    return len(dict(authors)) < len(authors)


def _tokens(example: _Example) -> list[Any]:
    tokens = pick(example.record, field_names.TOKEN_LISTS)
    return tokens if isinstance(tokens, list) else []


def _may_count_tokens(examples: list[_Example]) -> bool:
    counted = list(filter(_tokens, examples))
    return bool(counted) and all(example.end <= len(_tokens(example)) for example in counted)


def _has_whole_words(example: _Example) -> bool:
    """Whether the span, read as characters, starts and ends where tokens do."""
    words = [str(w.get("text") if isinstance(w, dict) else w) for w in _tokens(example)]
    text = str(pick(example.record, field_names.TEXTS) or " ".join(words))
    edges = {0, *accumulate(len("".join(word.split())) for word in words)}
    start, end = (len("".join(text[:at].split())) for at in (example.start, example.end))
    return not words or (start < end and {start, end} <= edges)


def _token_unit(examples: list[_Example]) -> str | None:
    """Quotes prove it, as does an end that is past the last token, or equals its start."""
    is_exclusive = is_inclusive = False
    for example in examples:
        tokens, quote = _tokens(example), "".join((example.quote or "").split())
        short, long = ("".join(map(str, tokens[example.start : example.end + n])) for n in (0, 1))
        is_exclusive |= example.end == len(tokens) or bool(quote and quote == short)
        is_inclusive |= example.end == example.start or quote == long != short
    return None if is_exclusive == is_inclusive else TOKEN_UNITS[is_inclusive]


def _scores(paths: tuple[str, ...], sample: SpanSample) -> list[float]:
    """Empty unless all are numbers."""
    with suppress(BadValueError):
        cells = (pick(item, paths) for _, items in sample for item in items)
        found = (as_score(c) if str(c).endswith("%") else as_number(c, "") for c in cells)
        return [score for score in found if score is not None]
    return []


def _are_percent(scores: list[float]) -> bool:
    return bool(scores) and median(scores) >= 20 and max(scores) <= 100  # logits stay lower


def _score_fields(layout: SpanList, sample: SpanSample) -> dict[str, list[float]]:
    """The fields of the spans whose values could be scores."""
    items = (item for _, items in sample for item in items[:1])
    paths = dict.fromkeys(f.path for item in items for f, _, _ in fields_of(item) if not f.within)
    others = (*layout.start, *layout.end, *field_names.MEASURES)
    found = {path: _scores((path,), sample) for path in paths if path not in others}
    return {
        path: values
        for path, values in found.items()
        if values and min(values) >= 0 and (max(values) <= HIGHEST_SCORE or _are_percent(values))
    }
