"""Spans marked in the text itself: `<PER>Ida</PER>`, `<PHI TYPE="PER">Ida</PHI>`, `[Ida](PER)`."""

import re
from collections import defaultdict

from evalcore.read.redacted.alignment import Alignment
from evalcore.read.redacted.masks import Stretch
from evalcore.read.redacted.placeholders import LABEL_WORDS
from evalcore.read.redacted.words import fold

_NAME = r"[^\W\d][\w-]{0,40}"
_MARK = re.compile(
    rf"<(?P<opens>{_NAME})(?P<attributes>(?:\s+[\w-]+=(?:\"[^\"<>]*\"|'[^'<>]*'))*)\s*>"
    rf"|</(?P<closes>{_NAME})\s*>|(?P<bracket>\[)|\](?:\((?P<label>{_NAME})\))?"
)
# What a model wraps or styles its answer in.
_NO_TYPE = re.compile(
    r"(?i)think|answer|output|result|response|(\w+_)?(text|document|note)"
    r"|b|i|u|p|em|strong|div|pre|html|body|li|ul|h\d"
)
_WORD = re.compile(r"[^\W_]+")
_TYPE = re.compile(r"(?i)\b(?:type|label|entity_type|category)=[\"']([^\"']+)")


def unmark(marked: str, original: str = "") -> tuple[str, list[Stretch]]:
    """The text without its marks, and their spans in it. The original's own markup is text."""
    own = {mark[0] for mark in _MARK.finditer(original) if mark["closes"] or mark["label"]}
    still_open = defaultdict(list)
    pairs = []
    for mark in _MARK.finditer(marked):
        name = (mark["opens"] or mark["closes"] or "[").casefold()
        if mark["opens"] or mark["bracket"]:
            still_open[name].append(mark)
        elif still_open[name]:
            opening = still_open[name].pop()
            named = _TYPE.search(opening["attributes"] or "")
            label = named[1] if named else opening["opens"] or mark["label"]
            if label and mark[0] not in own:
                pairs.append((opening, mark, label))
    parts, place, done, size = [], {}, 0, 0
    for start, end in sorted(mark.span() for pair in pairs for mark in pair[:2]):
        parts.append(marked[done:start])
        place[start] = size = size + start - done
        done = end
    spans = [
        (place[left.start()], place[right.start()], label)
        for left, right, label in pairs
        if not _NO_TYPE.fullmatch(label)
    ]
    return "".join(parts) + marked[done:], spans


def inline_spans(original: str, marked: str) -> tuple[list[Stretch], list[str]]:
    """The marked spans as offsets into the original, and the labels of those not in it."""
    plain, spans = unmark(marked.rpartition("</think>")[2], original)
    spans = [
        (at, to, "UNLABELED" if _is_text(str(label), plain[at:to], original) else label)
        for at, to, label in spans
    ]
    if plain == original:
        return spans, []
    aligned = Alignment(original, plain, [], bytearray(len(original) + 1))
    a, b, twin = aligned.a, aligned.b, aligned.twins()
    placed, unplaced = [], []
    for at, to, label in spans:
        start = end = 0
        if tokens := [j for j in b.touching(at, to) if j in twin]:
            first, last = tokens[0], tokens[-1]
            start = a.starts[twin[first]] + max(at - b.starts[first], 0)
            end = a.ends[twin[last]] - max(b.ends[last] - to, 0)
        # Across a longer stretch, its words have matched by chance.
        if 0 < end - start <= 2 * (to - at):
            placed.append((start, end, label))
        else:
            unplaced.append(str(label))
    return placed, unplaced


def _is_text(label: str, marked: str, original: str) -> bool:
    """Labels are stored, and a model may name a mark after the text: <Quill>, [PERSON](Quill)."""
    words = [word for word in _WORD.findall(label) if fold(word) not in LABEL_WORDS]
    if words and _WORD.findall(fold(label)) == _WORD.findall(fold(marked)):
        return True
    if not words or label.isupper() or label.islower():
        return False
    # <Drug> may be a type where the text has "drug". <DRug> is none.
    return all(
        word in original if word.istitle() else word.lower() in original.lower() for word in words
    )
