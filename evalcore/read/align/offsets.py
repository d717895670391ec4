"""Convert one document's offsets from any unit to code points, and check them against its text."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from evalcore.characters import unscored_characters
from evalcore.read.align.quotes import locate_inline_tags, locate_strings
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import BOM
from evalcore.read.redacted.masks import refuse_overlong_text, removed_spans
from evalcore.read.schema import RawSpan
from evalcore.read.spans.tags import decode_sparse
from evalcore.read.values import BadValueError

_KINDS_WITHOUT_OFFSETS = ("string", "pair")
# Unicode 8 did not yet join the consonants of an Indic conjunct into one grapheme.
_GRAPHEMES: dict[str | None, str] = {
    "grapheme": r"\X",
    "grapheme-v8": r"(?=[\u0900-\u0dff])\p{L}[\p{M}\u200c\u200d]*|\X",
}
_SPACING = re.compile(r"[\s\ufeff\u200b]*")


class OffsetError(BadValueError):
    """Raised for offsets that do not fit the text, although they might in another unit."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


class OffsetConverter:
    """Converts offsets into one text from a unit, such as UTF-16, to code points.

    `skip` is the number of characters at the start of the text that the offsets do not count.
    """

    def __init__(self, text: str, unit: str | None, skip: int = 0) -> None:
        self._length = len(text)
        self._end_shift = 1 if unit == "inclusive-end" else 0
        # These are the start and end, in the given unit, of each piece that it counts differently.
        self._starts: list[int] = []
        self._ends: list[int] = []
        # An offset that comes after the first n of those pieces needs the shift at index n.
        self._shifts = [skip]
        for start, end, width in _differently_counted(text[skip:], unit):
            self._starts.append(start + skip - self._shifts[-1])
            self._ends.append(self._starts[-1] + width)
            self._shifts.append(self._shifts[-1] + end - start - width)

    @property
    def counts_code_points(self) -> bool:
        """Whether the unit counts each code point of this text once."""
        return not self._starts

    def convert(self, start: int, end: int) -> tuple[int, int]:
        """Return a span's start and end in code points, or raise an `OffsetError`."""
        end += self._end_shift
        if end < start:
            raise OffsetError("ends before it starts")
        return self._to_code_point(start), self._to_code_point(end)

    def _to_code_point(self, offset: int) -> int:
        passed = bisect_right(self._ends, offset)
        if passed < len(self._starts) and self._starts[passed] < offset:
            raise OffsetError("cuts a character in two")
        if offset + self._shifts[passed] > self._length:
            raise OffsetError(f"is outside the text, which has {self._length} characters")
        return offset + self._shifts[passed]


def _differently_counted(text: str, unit: str | None) -> Iterator[tuple[int, int, int]]:
    """Yield the start, end and width in `unit` of each piece whose width is not its length."""
    if unit == "utf16":
        yield from ((*m.span(), 2) for m in re.finditer("[\U00010000-\U0010ffff]", text))
    elif unit == "utf8":
        yield from ((*m.span(), len(m[0].encode())) for m in re.finditer("[^\0-\x7f]", text))
    elif unit == "crlf-as-one" or (unit in _GRAPHEMES and text.isascii()):
        yield from ((*m.span(), 1) for m in re.finditer("\r\n", text))
    elif unit in _GRAPHEMES:
        import regex

        yield from ((*m.span(), 1) for m in regex.finditer(_GRAPHEMES[unit], text) if len(m[0]) > 1)


def place(
    text: str,
    spans: list[RawSpan],
    plan: ReadingPlan,
    findings: Counter[str],
    word_ranges: Sequence[tuple[int, int]] = (),
) -> list[RawSpan]:
    """Return a document's spans in code points, each inside the text and equal to its quote.

    `word_ranges` gives the start and end of each token, for spans whose offsets count tokens.
    """
    if spans and spans[0].kind in ("marked", "removed"):
        returned = spans[0].quote or ""
        refuse_overlong_text(text, returned)
        find_spans = locate_inline_tags if spans[0].kind == "marked" else removed_spans
        return find_spans(text, returned, findings)
    strings, token_spans, tags, with_offsets = _group_by_kind(spans, plan.unit)
    placed = locate_strings(text, strings, plan.is_gold, findings)
    placed += [_place_token_span(span, word_ranges) for span in token_spans]
    if tags:
        text_between = partial(_text_between, text, OffsetConverter(text, plan.unit))
        with_offsets += decode_sparse(tags, text_between, plan.options, findings)
    if with_offsets:
        placed += _place_offsets(text, with_offsets, plan, findings)
    return placed


def _group_by_kind(spans: list[RawSpan], unit: str | None) -> tuple[list[RawSpan], ...]:
    """Divide spans into strings, spans of tokens, tagged tokens and spans of characters."""
    strings, token_spans, tags, with_offsets = [], [], [], []
    for span in spans:
        if span.kind in _KINDS_WITHOUT_OFFSETS:
            strings.append(span)
        elif span.kind == "words":
            token_spans.append(span)
        elif span.kind == "tag":
            tags.append(span)
        elif span.kind is None and unit in TOKEN_UNITS:
            end = span.end + 1 if unit == "token-inclusive" else span.end
            token_spans.append(span._replace(end=end, kind="words"))
        else:
            with_offsets.append(span)
    return strings, token_spans, tags, with_offsets


def _place_token_span(span: RawSpan, word_ranges: Sequence[tuple[int, int]]) -> RawSpan:
    if not span.start < span.end <= len(word_ranges):
        raise BadValueError(
            f"the span that starts at token {span.start} is empty, or is outside the "
            f"document's {len(word_ranges)} tokens."
        )
    return span._replace(start=word_ranges[span.start][0], end=word_ranges[span.end - 1][1])


def _text_between(text: str, converter: OffsetConverter, end: int, start: int) -> str:
    """Return the text between the end of one token and the start of the next."""
    try:
        return text[converter.convert(0, end)[1] : converter.convert(start, start)[0]]
    except OffsetError:
        return ""  # If these offsets belong to a span, they are refused when it is placed.


def _place_offsets(
    text: str, spans: list[RawSpan], plan: ReadingPlan, findings: Counter[str]
) -> list[RawSpan]:
    """Convert spans of characters, whose quotes may show that a byte-order mark is not counted."""
    has_quotes = any(span.quote for span in spans)
    attempt: Counter[str] = Counter()  # Findings count only for the attempt that succeeds.
    unit = "grapheme-v8" if plan.unit == "grapheme" and plan.format.uses_unicode_8 else plan.unit
    try:
        placed = _convert_spans(text, spans, OffsetConverter(text, unit), plan, attempt)
    except OffsetError as error:
        if not (has_quotes and text.startswith(BOM)):
            raise
        attempt = Counter(uncounted_byte_order_marks=1)
        try:
            converter = OffsetConverter(text, unit, skip=1)
            placed = _convert_spans(text, spans, converter, plan, attempt)
        except OffsetError:
            raise error from None
    if plan.format.unit_varies and plan.unit_is_assumed and not has_quotes:
        counted_text = text[: max(span.end for span in spans)]
        attempt["unverified_offsets"] += not all(
            OffsetConverter(counted_text, unit).counts_code_points for unit in ("utf16", "grapheme")
        )
    findings.update(attempt)
    return placed


def _convert_spans(
    text: str,
    spans: list[RawSpan],
    converter: OffsetConverter,
    plan: ReadingPlan,
    findings: Counter[str],
) -> list[RawSpan]:
    placed = []
    for span in spans:
        try:
            start, end = converter.convert(span.start, span.end)
            parts = [converter.convert(part["start"], part["end"]) for part in span.fragments or ()]
            if span.quote is not None:
                covered = " ".join(text[a:b] for a, b in parts) if parts else text[start:end]
                _check_quote(covered, span.quote, plan, findings)
        except OffsetError as error:
            raise OffsetError(f"the span {span.start}-{span.end} {error}.", span.line) from None
        # Some tokenizers include the space before a word in its token.
        if span.kind and text[start : min(end, start + 1)].isspace():
            start = end - len(text[start:end].lstrip())
            findings["trimmed_spaces"] += 1
        fragments = [{"start": a, "end": b} for a, b in sorted(parts)] or None
        placed.append(span._replace(start=start, end=end, fragments=fragments))
    return placed


def _check_quote(covered: str, quote: str, plan: ReadingPlan, findings: Counter[str]) -> None:
    """Raise an `OffsetError` unless the quote matches the text as closely as its format needs."""
    tolerance = "any spacing" if plan.quote_is_guessed else plan.format.quotes
    if covered == quote or (tolerance == "any spacing" and _words(covered) == _words(quote)):
        return
    if covered.casefold() != quote.casefold():
        raise OffsetError("does not hold the text that it quotes")
    findings["quotes_in_another_case"] += 1


def _words(text: str) -> list[str]:
    return text.replace("\\n", "\n").replace(BOM, " ").split()


def align(tokens: Sequence[str], text: str) -> list[tuple[int, int]]:
    """Return each token's start and end in a text that has only spacing between the tokens."""
    ranges, cursor = [], 0
    for number, token in enumerate(tokens, 1):
        spacing = _SPACING.match(text, cursor)
        start = text.find(token, cursor, (spacing.end() if spacing else cursor) + len(token))
        if start < 0:
            raise BadValueError(
                f"token {number} is not the next word of the document's text, at offset {cursor}. "
                "Check that both come from the same document."
            )
        cursor = start + len(token)
        ranges.append((start, cursor))
    return ranges


def reach_in_code_points(text: str, reach: int, unit: str | None) -> int:
    """Convert `reach`, the end of a document's last token, to code points."""
    try:
        return OffsetConverter(text, unit).convert(0, reach)[1] if reach else 0
    except OffsetError as error:
        raise OffsetError(f"the token that ends at {reach} {error}.") from None


def window_end(
    text: str, reach: int, spans: list[RawSpan], plan: ReadingPlan, findings: Counter[str]
) -> int:
    """Return where a truncated document's tokens stop, or -1 if they cover all scored text."""
    if is_unscored(text[reach:], plan):
        return -1
    findings["truncated_documents"] += 1
    findings["truncated_spans"] += sum(span.kind == "open" for span in spans)
    return reach


def is_unscored(text: str, plan: ReadingPlan) -> bool:
    """Return whether a text has only characters that are not scored or that tokenizers drop."""
    unscored = unscored_characters(plan.options.unscored)
    return all(
        c.isspace() or unicodedata.category(c) in ("Mn", "Cf") or c in unscored for c in text
    )
