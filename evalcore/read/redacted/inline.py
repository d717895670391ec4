"""Read spans that are marked in the text, such as `<PER>Ida</PER>` or `[Ida](PER)`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from evalcore.read.redacted.alignment import Alignment
from evalcore.read.redacted.placeholders import (
    ALPHANUMERIC,
    LABEL_WORDS,
    MIN_DISTINCTIVE_LENGTH,
    substrings,
)
from evalcore.read.redacted.words import fold

Span = tuple[int, int, str]  # start, end, label

_NAME = r"[^\W\d][\w-]{0,40}"
_MARK = re.compile(
    rf"<(?P<opens>{_NAME})(?P<attributes>(?:\s+[\w-]+=(?:\"[^\"<>]*\"|'[^'<>]*'))*)\s*>"
    rf"|</(?P<closes>{_NAME})\s*>|(?P<bracket>\[)|\](?:\((?P<label>{_NAME})\))?"
)
# These marks have the label and the text in one pair of brackets, as in <<PER:Ida>> or [Ida|PER].
_BRACKETED = re.compile(
    r"(?P<open>[<\[{]){1,2}(?P<left>[^<>\[\]{}\n]{1,300}?) ?[:|=] ?(?P<right>[^<>\[\]{}\n]{1,300})"
    r"[>\]}]{1,2}(?!\()"
)
_SQUARE_ELEMENT = re.compile(rf"\[({_NAME})\]([^\[\]]*)\[/\1\]")
# A model uses these tags to wrap or style its answer, so they are not entity types.
_FORMATTING_TAG = re.compile(
    r"(?i)think|answer|output|result|response|(\w+_)?(text|document|note)"
    r"|b|i|u|p|em|strong|div|pre|html|body|li|ul|h\d"
)
_TYPE_ATTRIBUTE = re.compile(r"(?i)\b(?:type|label|entity_type|category)=[\"']([^\"']+)")


def inline_spans(original: str, marked: str) -> tuple[list[Span], list[str]]:
    """Return the marked spans as offsets into the original, and the labels of those not found."""
    marked = _BRACKETED.sub(partial(_as_element, original), marked.rpartition("</think>")[2])
    if "[/" not in original:
        marked = _SQUARE_ELEMENT.sub(r"<\1>\2</\1>", marked)
    plain, spans = strip_marks(marked, original)
    spans = [
        (start, end, "UNLABELED" if _quotes_text(label, plain[start:end], original) else label)
        for start, end, label in spans
    ]
    if plain == original:
        return spans, []
    alignment = Alignment(original, plain, [], bytearray(len(original) + 1))
    old, new = alignment.original_words, alignment.redacted_words
    matched = alignment.matched_tokens()
    found, not_found = [], []
    for new_start, new_end, label in spans:
        start = end = 0
        if tokens := [j for j in new.touching(new_start, new_end) if j in matched]:
            first, last = tokens[0], tokens[-1]
            start = old.starts[matched[first]] + max(new_start - new.starts[first], 0)
            end = old.ends[matched[last]] - max(new.ends[last] - new_end, 0)
        # If the span has more than doubled in length, its words matched by chance.
        if 0 < end - start <= 2 * (new_end - new_start):
            found.append((start, end, label))
        else:
            not_found.append(label)
    return found, not_found


def _as_element(original: str, mark: re.Match[str]) -> str:
    """Rewrite a mark such as `[PER: Ida]` as `<PER>Ida</PER>`, and leave other brackets alone."""
    if mark[0] in original or (mark["open"] == "<" and _MARK.fullmatch(mark[0])):
        return mark[0]
    for label, text in (mark.group("left", "right"), mark.group("right", "left")):
        if re.fullmatch(_NAME, label) and text in original:
            return f"<{label}>{text}</{label}>"
    return mark[0]


def labels_that_quote(labels: set[str], span_texts: str, gold_types: set[str]) -> set[str]:
    """Return the labels that repeat a word of the spans, as in `<QUILL>Ida Quill</QUILL>`."""
    allowed = LABEL_WORDS.union(ALPHANUMERIC.findall(fold(" ".join(gold_types))))
    names = set(ALPHANUMERIC.findall(fold(span_texts))) - allowed
    return {
        label
        for label in labels - gold_types
        for word in set(ALPHANUMERIC.findall(fold(label))) - allowed
        if word in names or not names.isdisjoint(substrings(word, MIN_DISTINCTIVE_LENGTH))
    }


def strip_marks(marked: str, original: str) -> tuple[str, list[Span]]:
    """Return the text without its marks, and the marked spans as offsets into that text."""
    pairs = list(_paired_marks(marked, original))
    parts, plain_offsets = [], {}
    position = plain_length = 0
    for start, end in sorted(mark.span() for pair in pairs for mark in pair[:2]):
        parts.append(marked[position:start])
        plain_length += start - position
        plain_offsets[start] = plain_length
        position = end
    spans = [
        (plain_offsets[opening.start()], plain_offsets[closing.start()], label)
        for opening, closing, label in pairs
        if not _FORMATTING_TAG.fullmatch(label)
    ]
    return "".join(parts) + marked[position:], spans


def _paired_marks(marked: str, original: str) -> Iterator[tuple[re.Match[str], re.Match[str], str]]:
    """Yield each opening mark with its closing mark and label, except the original's own markup."""
    in_original = {mark[0] for mark in _MARK.finditer(original) if mark["closes"] or mark["label"]}
    still_open = defaultdict(list)
    for mark in _MARK.finditer(marked):
        name = (mark["opens"] or mark["closes"] or "[").casefold()
        if mark["opens"] or mark["bracket"]:
            still_open[name].append(mark)
        elif still_open[name]:
            opening = still_open[name].pop()
            attribute = _TYPE_ATTRIBUTE.search(opening["attributes"] or "")
            label = attribute[1] if attribute else opening["opens"] or mark["label"]
            if label and mark[0] not in in_original:
                yield opening, mark, label


def _quotes_text(label: str, span_text: str, original: str) -> bool:
    """Return whether a label is document text, as in `<Quill>` or `[PERSON](Quill)`.

    Labels are stored in the run, which must never contain document text.
    """
    words = [word for word in ALPHANUMERIC.findall(label) if fold(word) not in LABEL_WORDS]
    if words and ALPHANUMERIC.findall(fold(label)) == ALPHANUMERIC.findall(fold(span_text)):
        return True
    if not words or label.isupper() or label.islower():
        return False
    # If the text has "drug", then <Drug> may still be a type, but <DRug> is not.
    return all(
        word in original if word.istitle() else word.lower() in original.lower() for word in words
    )
