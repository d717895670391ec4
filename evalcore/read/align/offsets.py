"""Convert one document's spans, given as offsets or as quotes, to checked code points."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from evalcore.caching import cached
from evalcore.characters import unscored_characters
from evalcore.read.field_names import is_name_like, is_type_like, is_usual_type
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import BOM, UNLABELED
from evalcore.read.schema import UNLOCATED, RawSpan
from evalcore.read.spans.tags import decode_sparse
from evalcore.read.values import BadValueError

# Scripts that put no space between words, or between a word and its particle.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


class Finder:
    def __init__(self, text: str) -> None:
        self._text = text

    def find(self, string: str) -> list[tuple[int, int]]:
        """Every occurrence between word boundaries: exact ones, or else equivalent ones."""
        string = string.strip()
        for search in (self._exact, self._equivalent) if string else ():
            found: list[tuple[int, int]] = []
            for start, end in search(string):
                is_free = not found or found[-1][1] <= start
                if is_free and self._is_boundary(start) and self._is_boundary(end):
                    found.append((start, end))
            if found:
                return found
        return []

    def has(self, word: str) -> bool:
        """Whether the text has this word, spelt just so."""
        return any(all(map(self._is_boundary, edges)) for edges in self._exact(word))

    def _exact(self, string: str) -> Iterator[tuple[int, int]]:
        return _occurrences(string, self._text)

    def _equivalent(self, string: str) -> Iterator[tuple[int, int]]:
        folded, origins = self._folded
        for start, end in _occurrences(_fold(string)[0], folded):
            if origins[end] != origins[end - 1] and (
                not start or origins[start - 1] != origins[start]
            ):
                yield origins[start], origins[end - 1] + 1

    @cached
    def _folded(self) -> tuple[str, list[int]]:
        return _fold(self._text)

    def _is_boundary(self, offset: int) -> bool:
        if offset in (0, len(self._text)):
            return True
        before, after = self._text[offset - 1], self._text[offset]
        if _is_mark(after):
            return False
        return not (_is_in_word(before) and _is_in_word(after))


def _occurrences(string: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(string)
    while start >= 0:
        yield start, start + len(string)
        start = text.find(string, start + 1)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_in_word(character: str) -> bool:
    is_letter = character.isalnum() or _is_mark(character)
    return is_letter and not unicodedata.name(character, "").startswith(_UNSPACED)


def _fold(text: str) -> tuple[str, list[int]]:
    """The text without its case, composition and spacing, and where each character came from."""
    pieces: list[str] = []
    origins: list[int] = []
    for offset, character in enumerate(text):
        piece = " " if character.isspace() else unicodedata.normalize("NFKD", character).casefold()
        if piece != " " or pieces[-1:] != [" "]:
            pieces.append(piece)
            origins += [offset] * len(piece)
    return "".join(pieces), [*origins, len(text)]


_TYPE = re.compile(r"[A-Z][A-Z_ -]*|[a-z][a-z_]*")


def locate(text: str, spans: list[RawSpan], is_gold: bool, findings: Counter[str]) -> list[RawSpan]:
    """A span for each occurrence of each string."""
    placed, finder = [], Finder(text)
    pairs = (span for span in spans if span.kind == "pair")
    lean = sum((s.label in text) - bool(finder.find(s.quote or "")) for s in pairs)
    spans = [
        span._replace(quote=span.label, label=span.quote or "")
        if span.kind == "pair" and _is_swapped(span.quote or "", span.label, finder, lean)
        else span
        for span in spans
    ]
    # The copy with the highest score comes last, and stays.
    ranked = sorted(spans, key=lambda span: 2 if span.score is None else span.score)
    distinct = {(span.quote or "", span.label): span for span in ranked}
    findings["repeated_strings"] += len(spans) - len(distinct)
    strings = {string for string, _ in distinct}
    for (string, label), span in distinct.items():
        found = finder.find(string)
        missing = "unlocated_gold_strings" if is_gold else "unlocated_strings"
        findings["located_strings" if found else missing] += 1
        if not is_gold:
            is_doubtful = label in strings or _outdoes(string, label, bool(found))
            label = safe_label(label, is_doubtful, finder, findings)
            found = found or [(UNLOCATED, UNLOCATED)]
        placed += [span._replace(start=start, end=end, label=label) for start, end in found]
    return placed


def safe_label(label: str, is_doubtful: bool, finder: Finder, findings: Counter[str]) -> str:
    """Labels are stored and shown, so one that may be a piece of the document is withheld."""
    if label == UNLABELED:
        return label
    words = re.findall(r"[^\W_]+", label)
    if is_usual_type(label):  # City Hospital is made of such words too
        is_text = is_doubtful and not _TYPE.fullmatch(label) and finder.has(label)
    elif is_type_like(label):  # a text may well hold a word such as NHC
        is_text = is_doubtful and bool(finder.find(label))
    else:
        names = (w for w in words if len(w) > 1 and not (w.islower() or is_usual_type(w)))
        is_text = (
            is_doubtful
            or bool(re.search(r"@|\d{3}", label) or (len(words) > 1 and finder.find(label)))
            or any(map(finder.has, names))
        )
    findings["texts_as_labels"] += is_text
    return UNLABELED if is_text else label


def _outdoes(string: str, label: str, is_found: bool) -> bool:
    """Whether the string is more like a type than its label is, or is quoted in that."""
    if is_found and not is_usual_type(string):
        return len(string) > 3 and string in label
    return _likeness(string) > _likeness(label)


def _likeness(name: str) -> tuple[bool, bool, bool]:
    """How much this looks like a type."""
    is_shaped = bool(_TYPE.fullmatch(name))
    return is_usual_type(name), is_shaped, is_shaped and name.isupper()


def _is_swapped(string: str, label: str, finder: Finder, lean: int) -> bool:
    """`lean` is how many more of the document's pairs have their second part in the text."""
    has_string, has_label = bool(finder.find(string)), bool(finder.find(label))
    if is_usual_type(string) != is_usual_type(label) and has_string == has_label:
        return is_usual_type(string)
    if not _TYPE.fullmatch(string):
        # A label shaped like a type needs more than one pair against it.
        return lean > bool(_TYPE.fullmatch(label)) and is_name_like(string)
    if has_string != has_label:
        return has_label
    return not _TYPE.fullmatch(label) and lean >= 0 and (string.isupper() or not has_string)


_STRINGS = ("string", "pair")


class MisfitError(BadValueError):
    """Offsets that do not fit the text, and might in another unit."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


class Ruler:
    """Converts a text's offsets from one unit to code points."""

    def __init__(self, text: str, unit: str | None, skip: int = 0) -> None:
        self._length = len(text)
        self._end_shift = int(unit == "inclusive-end")
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._shifts = [skip]
        for start, end, width in _uneven_pieces(text[skip:], unit):
            self._starts.append(start + skip - self._shifts[-1])
            self._ends.append(self._starts[-1] + width)
            self._shifts.append(self._shifts[-1] + end - start - width)

    @property
    def is_even(self) -> bool:
        return not self._starts

    def convert(self, start: int, end: int) -> tuple[int, int]:
        end += self._end_shift
        if end < start:
            raise MisfitError("ends before it starts")
        return self._point(start), self._point(end)

    def _point(self, offset: int) -> int:
        passed = bisect_right(self._ends, offset)
        if passed < len(self._starts) and self._starts[passed] < offset:
            raise MisfitError("cuts a character in two")
        if offset + self._shifts[passed] > self._length:
            raise MisfitError(f"lies outside the text, which has {self._length} characters")
        return offset + self._shifts[passed]


def _uneven_pieces(text: str, unit: str | None) -> Iterator[tuple[int, int, int]]:
    """Start, end and width of each piece that the unit does not count one to a code point."""
    if unit == "utf16":
        yield from ((*m.span(), 2) for m in re.finditer("[\U00010000-\U0010ffff]", text))
    elif unit == "utf8":
        yield from ((*m.span(), len(m[0].encode())) for m in re.finditer("[^\0-\x7f]", text))
    elif unit == "crlf-as-one" or (unit == "grapheme" and text.isascii()):
        yield from ((*m.span(), 1) for m in re.finditer("\r\n", text))
    elif unit == "grapheme":
        import regex

        yield from ((*m.span(), 1) for m in regex.finditer(r"\X", text) if len(m[0]) > 1)


def place(
    text: str,
    spans: list[RawSpan],
    plan: ReadingPlan,
    findings: Counter[str],
    word_ranges: Sequence[tuple[int, int]] = (),
) -> list[RawSpan]:
    """The spans in code points, each inside the text and equal to its quote."""
    if spans and spans[0].kind == "marked":
        return _marked(text, spans[0].quote or "", findings)
    placed = locate(text, [span for span in spans if span.kind in _STRINGS], plan.is_gold, findings)
    if plan.unit in TOKEN_UNITS:
        last = int(plan.unit == "token-inclusive")
        spans = [s if s.kind else s._replace(end=s.end + last, kind="words") for s in spans]
    for span in spans:
        if span.kind == "words":
            if not span.start < span.end <= len(word_ranges):
                raise BadValueError(
                    f"the span that starts at token {span.start} is empty, or lies outside the "
                    f"document's {len(word_ranges)} tokens."
                )
            start, end = word_ranges[span.start][0], word_ranges[span.end - 1][1]
            placed.append(span._replace(start=start, end=end))
    counted = [span for span in spans if span.kind not in (*_STRINGS, "words", "tag")]
    if rows := [span for span in spans if span.kind == "tag"]:
        counted += decode_sparse(
            rows, partial(_between, text, Ruler(text, plan.unit)), plan.options, findings
        )
    if not counted:
        return placed
    has_quotes = any(span.quote for span in counted)
    found: Counter[str] = Counter()
    try:
        placed += _convert(text, counted, Ruler(text, plan.unit), plan, found)
    except MisfitError as misfit:
        if not (has_quotes and text.startswith(BOM)):
            raise
        found = Counter(uncounted_byte_order_marks=1)
        try:
            placed += _convert(text, counted, Ruler(text, plan.unit, skip=1), plan, found)
        except MisfitError:
            raise misfit from None
    if plan.format.unit_varies and plan.unit_is_assumed and not has_quotes:
        before = text[: max(span.end for span in counted)]
        found["unverified_offsets"] += not all(
            Ruler(before, unit).is_even for unit in ("utf16", "grapheme")
        )
    findings.update(found)
    return placed


def _between(text: str, ruler: Ruler, end: int, start: int) -> str:
    try:
        return text[ruler.convert(0, end)[1] : ruler.convert(start, start)[0]]
    except MisfitError:
        return ""  # if it matters, the span's own offsets are refused


def _convert(
    text: str, spans: list[RawSpan], ruler: Ruler, plan: ReadingPlan, findings: Counter[str]
) -> list[RawSpan]:
    placed = []
    for span in spans:
        try:
            start, end = ruler.convert(span.start, span.end)
            parts = [ruler.convert(part["start"], part["end"]) for part in span.fragments or ()]
            if span.quote is not None:
                piece = " ".join(text[a:b] for a, b in parts) if parts else text[start:end]
                _check_quote(piece, span.quote, plan, findings)
        except MisfitError as misfit:
            raise MisfitError(f"the span {span.start}-{span.end} {misfit}.", span.line) from None
        if span.kind and text[start : min(end, start + 1)].isspace():
            start = end - len(text[start:end].lstrip())
            findings["trimmed_spaces"] += 1
        fragments = [{"start": a, "end": b} for a, b in sorted(parts)] or None
        placed.append(span._replace(start=start, end=end, fragments=fragments))
    return placed


def _check_quote(piece: str, quote: str, plan: ReadingPlan, findings: Counter[str]) -> None:
    match = "any spacing" if plan.quote_is_guessed else plan.format.quotes
    if piece == quote or (match == "any spacing" and _squeeze(piece) == _squeeze(quote)):
        return
    if match != "any case" or piece.casefold() != quote.casefold():
        raise MisfitError("does not hold the text that it quotes")
    findings["quotes_in_another_case"] += 1


def _squeeze(text: str) -> list[str]:
    return text.replace("\\n", "\n").replace(BOM, " ").split()


def reach_in_code_points(text: str, reach: int, unit: str | None) -> int:
    try:
        return Ruler(text, unit).convert(0, reach)[1] if reach else 0
    except MisfitError as misfit:
        raise MisfitError(f"the token that ends at {reach} {misfit}.") from None


def _marked(text: str, marked: str, findings: Counter[str]) -> list[RawSpan]:
    # This import is slow, and only predictions that are marked inline need it.
    from evalcore.read.redacted.inline import inline_spans

    found, unplaced = inline_spans(text, marked)
    findings["unlocated_strings"] += len(unplaced)
    spans, finder = [], Finder(text)
    for start, end, label in [*found, *((UNLOCATED, UNLOCATED, label) for label in unplaced)]:
        label = safe_label(str(label), False, finder, findings)
        spans.append(RawSpan(start, end, label))
    return spans


def window_end(
    text: str, reach: int, spans: list[RawSpan], plan: ReadingPlan, findings: Counter[str]
) -> int:
    """Where the tokens stop, if that is before the last scored character; else -1."""
    if is_filler(text[reach:], plan):
        return -1
    findings["truncated_documents"] += 1
    findings["truncated_spans"] += sum(span.kind == "open" for span in spans)
    return reach


def is_filler(text: str, plan: ReadingPlan) -> bool:
    skipped = unscored_characters(plan.options.unscored)
    # Tokenizers drop spaces, and invisible and combining characters, wherever they are.
    return all(c.isspace() or unicodedata.category(c) in ("Mn", "Cf") or c in skipped for c in text)


_SPACING = re.compile(r"[\s\ufeff\u200b]*")


def align(tokens: Sequence[str], text: str) -> list[tuple[int, int]]:
    """Where each token lies in a text that holds the same tokens, with only spacing between."""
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
