"""Find quoted strings in a document, and keep the document's text out of span labels.

A language model often returns strings and types without offsets, and sometimes confuses the two.
Labels are stored and shown, so one that may be a piece of the document is withheld.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow as pa

from evalcore.caching import cached
from evalcore.errors import Message
from evalcore.read.field_names import is_name_like, is_type_like, is_usual_type
from evalcore.read.records import UNLABELED
from evalcore.read.schema import UNLOCATED, RawSpan
from evalcore.read.values import BadValueError

# These scripts put no space between words, or between a word and its particle.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_TYPE_SHAPE = re.compile(r"[A-Z][A-Z_ -]*|[a-z][a-z_]*")
_PLACEHOLDER = re.compile(r"\W*[A-Z_]+\W*|[<\[{].*[>\]}]")
_SAMPLED_SPANS = 20
_SLACK_CHARACTERS = 3
_NO_OFFSETS = (0, 0)

_Range: TypeAlias = tuple[int, int]


class TextSearch:
    """Searches one document for strings that start and end at word boundaries."""

    def __init__(self, text: str) -> None:
        self._text = text

    def find(self, string: str) -> list[tuple[int, int]]:
        """Return the start and end of each occurrence, leaving out those that overlap.

        Case, Unicode composition and spacing are ignored only if there is no exact occurrence.
        """
        string = string.strip()
        if not string:
            return []
        exact = self._whole_words(_occurrences(string, self._text))
        return exact or self._whole_words(self._folded_occurrences(string))

    def has_word(self, word: str) -> bool:
        """Return whether the text has this word in exactly this spelling."""
        return any(all(map(self._is_boundary, edges)) for edges in _occurrences(word, self._text))

    def _whole_words(self, occurrences: Iterator[tuple[int, int]]) -> list[tuple[int, int]]:
        kept: list[tuple[int, int]] = []
        for start, end in occurrences:
            overlaps_previous = kept and start < kept[-1][1]
            if not overlaps_previous and self._is_boundary(start) and self._is_boundary(end):
                kept.append((start, end))
        return kept

    def _folded_occurrences(self, string: str) -> Iterator[tuple[int, int]]:
        folded, origins = self._folded
        for start, end in _occurrences(_fold(string)[0], folded):
            # One character may fold to several, as ß does to ss, and a match must not split them.
            starts_character = not start or origins[start - 1] != origins[start]
            if starts_character and origins[end] != origins[end - 1]:
                yield origins[start], origins[end - 1] + 1

    @cached
    def _folded(self) -> tuple[str, list[int]]:
        return _fold(self._text)

    def _is_boundary(self, offset: int) -> bool:
        if offset in (0, len(self._text)):
            return True
        before, after = self._text[offset - 1], self._text[offset]
        if _is_combining_mark(after):
            return False
        return not (_is_word_character(before) and _is_word_character(after))


def _occurrences(string: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(string)
    while start >= 0:
        yield start, start + len(string)
        start = text.find(string, start + 1)


def _is_combining_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_word_character(character: str) -> bool:
    is_letter = character.isalnum() or _is_combining_mark(character)
    return is_letter and not unicodedata.name(character, "").startswith(_UNSPACED)


def _fold(text: str) -> tuple[str, list[int]]:
    """Normalize case, composition and spacing, and return each new character's original offset."""
    pieces: list[str] = []
    origins: list[int] = []
    for offset, character in enumerate(text):
        piece = " " if character.isspace() else unicodedata.normalize("NFKD", character).casefold()
        if piece != " " or pieces[-1:] != [" "]:
            pieces.append(piece)
            origins += [offset] * len(piece)
    return "".join(pieces), [*origins, len(text)]


def locate_strings(
    text: str, spans: list[RawSpan], is_gold: bool, findings: Counter[str]
) -> list[RawSpan]:
    """Return a span for each occurrence of each string, or for the one that its offsets mean.

    A predicted string that is not in the text gets one `UNLOCATED` span, and a gold one gets none.
    """
    search = TextSearch(text)
    spans = _confirm_possible_starts(text, _unswap_pairs(text, spans, search))
    # Of repeated strings, the one with the highest score is sorted last, and so is the one kept.
    by_score = sorted(spans, key=lambda span: 2 if span.score is None else span.score)
    mentions: dict[tuple[str, str], dict[_Range, RawSpan]] = defaultdict(dict)
    for span in by_score:
        mentions[span.quote or "", span.label][span.start, span.end] = span
    findings["repeated_strings"] += len(spans) - sum(map(len, mentions.values()))
    strings = {string for string, _ in mentions}
    located = []
    for (string, label), by_offsets in mentions.items():
        placed = _place_mentions(text, string, by_offsets, search, findings)
        if not placed:
            findings["unlocated_gold_strings" if is_gold else "unlocated_strings"] += 1
        if not is_gold:
            is_suspect = label in strings or _may_be_swapped(string, label, bool(placed))
            label = _safe_label(label, is_suspect, search, findings)
            placed = placed or {(UNLOCATED, UNLOCATED): [*by_offsets.values()][-1]}
        located += [span._replace(start=a, end=b, label=label) for (a, b), span in placed.items()]
    return located


def _confirm_possible_starts(text: str, spans: list[RawSpan]) -> list[RawSpan]:
    """Use numbers such as `index` as starts if every string is there, and else discard them."""
    if not any(span.start == span.end > 0 for span in spans):
        return spans
    if all(text.startswith(span.quote or "", span.start) for span in spans):
        return [span._replace(end=span.start + len(span.quote or "")) for span in spans]
    return [span._replace(start=0, end=0) if span.start == span.end else span for span in spans]


def _place_mentions(
    text: str,
    string: str,
    mentions: dict[_Range, RawSpan],
    search: TextSearch,
    findings: Counter[str],
) -> dict[_Range, RawSpan]:
    """Return the mentions of one string by their place in the text, given their stated offsets.

    Language models miscount, so a mention with wrong offsets takes the nearest free occurrence.
    """
    placed = {(a, b): span for (a, b), span in mentions.items() if a < b and text[a:b] == string}
    if len(placed) == len(mentions):
        return placed
    free = [occurrence for occurrence in search.find(string) if occurrence not in placed]
    if _NO_OFFSETS in mentions:
        findings["located_strings"] += bool(free)
        return dict.fromkeys(free, mentions[_NO_OFFSETS]) | placed
    for offsets in sorted(mentions.keys() - placed.keys()):
        if not free:
            findings["repeated_strings"] += bool(placed)
            continue
        after = bisect_left(free, offsets)
        neighbours = range(max(after - 1, 0), min(after + 1, len(free)))
        _, nearest = min((abs(free[index][0] - offsets[0]), index) for index in neighbours)
        placed[free.pop(nearest)] = mentions[offsets]
        findings["corrected_offsets"] += 1
    return placed


def locate_inline_tags(text: str, marked_text: str, findings: Counter[str]) -> list[RawSpan]:
    """Return the spans that a model marked with inline tags in its copy of the text."""
    # This import is slow, and only predictions that are marked inline need it.
    from evalcore.read.redacted.inline import inline_spans

    located, unlocated_labels = inline_spans(text, marked_text)
    findings["unlocated_strings"] += len(unlocated_labels)
    unlocated = [(UNLOCATED, UNLOCATED, label) for label in unlocated_labels]
    search = TextSearch(text)
    return [
        RawSpan(start, end, _safe_label(str(label), False, search, findings))
        for start, end, label in [*located, *unlocated]
    ]


def _unswap_pairs(text: str, spans: list[RawSpan], search: TextSearch) -> list[RawSpan]:
    """Exchange the string and the type of each pair that gives the type first."""
    pairs = (span for span in spans if span.kind == "pair")
    swap_votes = sum((pair.label in text) - bool(search.find(pair.quote or "")) for pair in pairs)
    return [
        span._replace(quote=span.label, label=span.quote or "")
        if span.kind == "pair" and _is_swapped(span.quote or "", span.label, search, swap_votes)
        else span
        for span in spans
    ]


def _is_swapped(string: str, label: str, search: TextSearch, swap_votes: int) -> bool:
    """Return whether a pair gives its type first.

    `swap_votes` is the number of the document's pairs whose second part is in the text, minus the
    number whose first part is.
    """
    has_string, has_label = bool(search.find(string)), bool(search.find(label))
    if is_usual_type(string) != is_usual_type(label) and has_string == has_label:
        return is_usual_type(string)
    label_looks_like_type = bool(_TYPE_SHAPE.fullmatch(label))
    if not _TYPE_SHAPE.fullmatch(string):
        votes_needed = 2 if label_looks_like_type else 1
        return swap_votes >= votes_needed and is_name_like(string)
    if has_string != has_label:
        return has_label
    return not label_looks_like_type and swap_votes >= 0 and (string.isupper() or not has_string)


def _may_be_swapped(string: str, label: str, is_in_text: bool) -> bool:
    """Return whether the label contains the string, or looks less like a type than it does."""
    if is_in_text and not is_usual_type(string):
        return len(string) > 3 and string in label
    return _type_likeness(string) > _type_likeness(label)


def _type_likeness(name: str) -> tuple[bool, bool, bool]:
    """Return a sort key that is higher the more a name looks like an entity type."""
    has_type_shape = bool(_TYPE_SHAPE.fullmatch(name))
    return is_usual_type(name), has_type_shape, has_type_shape and name.isupper()


def _safe_label(label: str, is_suspect: bool, search: TextSearch, findings: Counter[str]) -> str:
    """Return the label, or `UNLABELED` if it may be a piece of the document."""
    if label == UNLABELED:
        return label
    is_text = _may_be_text(label, is_suspect, search)
    findings["texts_as_labels"] += is_text
    return UNLABELED if is_text else label


def _may_be_text(label: str, is_suspect: bool, search: TextSearch) -> bool:
    if is_usual_type(label):  # A name such as City Hospital is made of usual type words too.
        return is_suspect and not _TYPE_SHAPE.fullmatch(label) and search.has_word(label)
    if is_type_like(label):  # A real type such as NHC may well appear in the text.
        return is_suspect and bool(search.find(label))
    words = re.findall(r"[^\W_]+", label)
    names = (w for w in words if len(w) > 1 and not (w.islower() or is_usual_type(w)))
    return (
        is_suspect
        or bool(re.search(r"@|\d{3}", label) or (len(words) > 1 and search.find(label)))
        or any(map(search.has_word, names))
    )


def refuse_quotes_as_labels(spans: pa.Table, texts: pa.Array) -> None:
    """Refuse spans whose label field mostly holds the text that they cover."""
    sample = spans.select(["document", "start", "end", "label"]).slice(0, _SAMPLED_SPANS)
    repeats = [
        (span["label"], covered)
        for span in sample.to_pylist()
        if (covered := _text_repeated_by_label(span, texts)) is not None
    ]
    # A text may contain a placeholder such as NAME, or by chance the name of one type.
    suspects = {label for label, covered in repeats if not _PLACEHOLDER.fullmatch(covered)}
    has_phrase = any(" " in label and not is_usual_type(label) for label in suspects)
    if 2 * len(repeats) > len(sample) and (has_phrase or len(suspects) >= min(2, len(sample))):
        raise BadValueError(
            Message(
                "text_as_label",
                "the field that was taken for the label holds each span's own text. Put the "
                "type in a field named entity_type, or name its field with {field:type=NAME} or "
                "{gold_field:type=NAME} (for CAS JSON, give {layer:TYPE:FEATURE}).",
            )
        )


def _text_repeated_by_label(span: dict[str, Any], texts: pa.Array) -> str | None:
    """Return the span's text if its label repeats it, allowing for case and a small shift."""
    label, start, end = span["label"], span["start"], span["end"]
    if start < 0 or len(label) < end - start - _SLACK_CHARACTERS:
        return None
    text: str = texts[span["document"]].as_py()
    covered = text[start:end]
    # A label may also quote the text after a type, as "PER: Ida Quill" does.
    if label == covered or (len(covered) > _SLACK_CHARACTERS and covered in label):
        return covered
    nearby = text[max(start - _SLACK_CHARACTERS, 0) : end + _SLACK_CHARACTERS]
    letters = _folded_letters(label)
    return covered if len(letters) > 2 and letters in _folded_letters(nearby) else None


def _folded_letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
