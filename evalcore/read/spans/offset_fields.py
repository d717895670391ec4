"""Find the numbers in a span that could be its offsets, whatever their fields are called.

Searching for a quote finds every mention of it, including those that the model missed. A span is
therefore searched for only if this module finds no offsets in it.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from evalcore.read.field_names import QUOTES, column_name
from evalcore.read.files.json_documents import Object
from evalcore.read.values import LARGEST_OFFSET, as_list, pick

_POSITION_NAME = re.compile(r"(^|_)(start|begin|offset|from|pos|loc|range|span|interval|char|at$)")
_NOT_A_POSITION = re.compile(
    r"(^|_)((?<!char_)ids?|score|confidence|count|page(?!_offset)|created_at|updated_at)($|_)"
)

_Number: TypeAlias = tuple[str, int]  # a path and the number that it leads to


class OffsetFields(NamedTuple):
    """The paths of a span's possible offsets."""

    start: str
    end: str | None  # This is None if the span has only a start, or a start and a length.
    quote: str | None  # This is the field whose length agrees with the offsets, if there is one.


def find_offset_fields(span: Object) -> OffsetFields | None:
    """Return the fields that most likely hold the span's offsets, or None if none could."""
    quote_field = next((name for name in QUOTES if isinstance(pick(span, (name,)), str)), None)
    others = {name: value for name, value in span.items() if name != quote_field}
    quote = pick(span, (quote_field,)) if quote_field else None
    length = None if quote is None else len(quote)
    numbers = _possible_offsets(others)
    # A pair as long as the quote counts under any name, even if it is written as text.
    written = _possible_offsets({k: v for k, v in others.items() if v != quote}, in_any_text=True)
    for (start_path, start), (end_path, end) in _ordered_pairs(numbers) + _ordered_pairs(written):
        if end - start == length:
            return OffsetFields(start_path, end_path, quote_field)
    for (start_path, _), (length_path, size) in pairwise(numbers):
        if size == length and "len" in length_path.lower():
            return OffsetFields(start_path, None, quote_field)
    if pairs := _ordered_pairs(numbers):
        (start_path, _), (end_path, _) = max(pairs, key=lambda pair: _is_position(pair[0][0]))
        return OffsetFields(start_path, end_path, None)
    if numbers and _is_position(numbers[0][0]):
        return OffsetFields(numbers[0][0], None, None)
    return None


def possible_start(span: Object) -> int:
    """Return a span's only whole number, such as `index`, or 0. Only the text can confirm it."""
    numbers = _possible_offsets(span)
    return numbers[0][1] if len(numbers) == 1 and 0 < numbers[0][1] <= LARGEST_OFFSET else 0


def is_from_langextract(span: Object) -> bool:
    """Return whether a span has LangExtract's `char_interval`, which is null if not aligned."""
    interval = span.get("char_interval", False)
    return interval in (None, {}) or (isinstance(interval, dict) and "start_pos" in interval)


def stated_ranges(span: Object) -> list[tuple[int, int]]:
    """Return the start and end of each mention that a span lists for the string under `text`."""
    if not (fields := find_offset_fields(span)):
        guess = possible_start(span)
        return [(guess, guess)] if guess else []
    numbers = dict(_whole_numbers(span, "", in_any_text=True))
    # In `positions.0.start` and `positions.0.end`, the shared index numbers the mentions.
    indexed = re.match(r"(.+?\.)\d+\.", fields.start)
    if indexed and not (fields.end or fields.start).startswith(indexed[0]):
        indexed = None
    prefixes = [f"{indexed[1]}{n}." for n in range(len(numbers))] if indexed else [""]
    shared = indexed.end() if indexed else 0
    ranges = []
    for prefix in prefixes:
        if (start := numbers.get(prefix + fields.start[shared:])) is not None:
            # A model may make up any number, and a range must be non-empty and fit in 32 bits.
            start = min(max(start, 0), LARGEST_OFFSET - 1)
            end = start + len(str(span["text"]))
            if fields.end:
                end = numbers.get(prefix + fields.end[shared:], end)
            ranges.append((start, min(max(end, start + 1), LARGEST_OFFSET)))
    return ranges


def offset_keys(span: Object) -> set[str]:
    """Return the keys that hold a span's offsets, judging by their names or by its quote."""
    fields = find_offset_fields(span)
    if not fields or not (fields.quote or _is_position(fields.start)):
        return set()
    return {path.partition(".")[0] for path in (fields.start, fields.end) if path}


def _is_position(path: str) -> bool:
    return bool(_POSITION_NAME.search(column_name(path)))


def _possible_offsets(span: Object, in_any_text: bool = False) -> list[_Number]:
    numbers = _whole_numbers(span, "", in_any_text)
    return [number for number in numbers if not _NOT_A_POSITION.search(column_name(number[0]))]


def _ordered_pairs(numbers: list[_Number]) -> list[list[_Number]]:
    """Return each two neighbouring numbers, with the smaller one first."""
    return [sorted(pair, key=lambda number: number[1]) for pair in pairwise(numbers)]


def _whole_numbers(value: Any, path: str, in_any_text: bool) -> Iterator[_Number]:
    """Yield each whole number. One that is written as text needs a field named like a position."""
    reads_text = in_any_text or _is_position(path)
    if isinstance(value, dict | list) or (reads_text and as_list(value)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(as_list(value)):
            yield from _whole_numbers(item, f"{path}.{key}" if path else str(key), in_any_text)
    elif type(value) is int:
        yield path, value
    elif reads_text and re.fullmatch(r"\d{1,9}(\.0)?", str(value)):
        yield path, int(float(value))
