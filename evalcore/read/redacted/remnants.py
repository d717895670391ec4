"""Find the pieces of masked text that are still readable in a redacted text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product

import regex
from rapidfuzz.distance import Indel, LCSseq, Postfix, Prefix

from evalcore.read.redacted.alignment import Alignment, Match, Pair
from evalcore.read.redacted.placeholders import FILLERS, LABEL_WORDS
from evalcore.read.redacted.words import BLANK, UNSPACED, Words, fold

# So few strings are sooner sought one by one.
_FEW = 100
_WORDS = regex.compile(r"[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?")


def moved_stretches(
    aligned: Alignment,
    hidden: Mapping[int, tuple[int, int]],
    masked: bytearray,
    new: list[int],
    added: list[int],
) -> list[tuple[int, int, int]]:
    """`(key, start, end)` for what is given away of the `hidden` gold spans.

    That is the whole span, where no visible copy explains its string, or else a name of it among
    the `new` words of the delivered text. Surrogate dates share months and years by chance, so a
    span with digits counts only among the words that are `added`, as does one without capitals.
    """
    folded = fold(BLANK.join([aligned.original[x:y] for x, y in hidden.values()]))
    strings = dict(zip(hidden, map(_trimmed, "".join(folded.split()).split(BLANK)), strict=False))
    repeated = _unexplained(aligned, set(strings.values()) - {""})
    stretches = [(n, *span) for n, span in hidden.items() if strings[n] in repeated]
    if len(new) < _FEW:
        keys, sought = aligned.rest.keys, " ".join(strings.values())
        new = [j for j in new if (keys[j][1:] or keys[j]) in sought]
    if not (names := new and _names(aligned.rest, new)):
        return stretches
    a, is_gold = aligned.a, aligned.is_gold
    terms = _terms(a, range(len(a.keys)))
    places = compress(zip(terms, a.starts, strict=True), map(names.__contains__, terms))
    names = names.intersection(terms) - {t for t, x in places if not (is_gold[x] and masked[x])}
    if not names:
        return stretches
    in_added = names & _names(aligned.rest, added)
    for n, span in hidden.items():
        has_digits, is_lower = any(map(str.isdigit, strings[n])), a.text[slice(*span)].islower()
        wanted = in_added if has_digits or is_lower else names
        stretches += [
            (n, a.starts[i], min(a.ends[i + (terms[i] != a.keys[i])], span[1]))
            for i in a.touching(*span)
            if terms[i] in wanted
            and ((is_lower and not has_digits) or not a.text[a.starts[i]].islower())
        ]
    return stretches


def _terms(words: Words, tokens: Sequence[int]) -> list[str]:
    """Each word. In a script without spaces, each character with the next."""
    keys = words.keys
    if words.is_plain:
        return [keys[i] for i in tokens]
    unspaced = set(UNSPACED.findall(words.joined, concurrent=False))
    return ["".join(keys[i : i + 2]) if keys[i][:1] in unspaced else keys[i] for i in tokens]


def _names(words: Words, tokens: list[int]) -> set[str]:
    """What could be a name among these. A short word may be one only by its capital."""
    names = set()
    for j, term in zip(tokens, _terms(words, tokens), strict=True):
        word = words.text[words.starts[j] : words.ends[j]]
        least = 2 if word.isdecimal() else 3 + word.islower()
        if len(term) >= least or (term != words.keys[j] and term.isalpha()):
            names.add(term)
        if words.text[words.starts[j] - 1] == "\\":  # after an escaped line end
            names.add(term[1:])
    return names - LABEL_WORDS


def _trimmed(text: str) -> str:
    """From the first word to the last."""
    if text[:1].isalnum() and text[-1].isalnum():
        return text
    found = _WORDS.search(text, concurrent=False)
    return found[0] if found else ""


def _unexplained(aligned: Alignment, wanted: set[str]) -> set[str]:
    """Those strings that are delivered, in any spacing, in or across a gap."""
    original, b = aligned.original, aligned.rest
    if len(wanted) < _FEW:
        wanted = set(filter(b.joined.__contains__, wanted))
    if not wanted:
        return wanted
    strings, found = sorted(wanted), set()
    gaps = [(at, to) for x, y, at, to in aligned.gaps if (original[x:y] + b.text[at:to]).strip()]
    gap_ends = [to for _, to in gaps]
    heads = {string[:size] for string in strings for size in (1, 2, 3)}
    for first in [j for j, key in enumerate(b.keys) if key[:3] in heads]:
        joined = ""
        for last in range(first, len(b.keys)):
            joined += b.keys[last]
            place = bisect_left(strings, joined)
            if place == len(strings) or not strings[place].startswith(joined):
                break
            if strings[place] == joined:
                n = bisect_right(gap_ends, b.starts[first])
                if n < len(gaps) and gaps[n][0] < b.ends[last]:
                    found.add(joined)
    return found


# Where a word may have been cut: at a mask of any kind, at a joint in its case, or to an initial.
_MASK = rf"[{BLANK}{FILLERS}…\ufffd]|[-.?~]{{2}}"
_MASK_BEFORE = re.compile(rf"(?:{_MASK}|\w\?)\Z")
_MASK_AFTER = re.compile(rf"{_MASK}|\?\w|\.(?<=\b[^\W\d]\.)")
_GROUP_BEFORE = re.compile(rf"{BLANK}[ -]\Z")
_GROUP_AFTER = re.compile(f"[ -]{BLANK}")
_LABEL_BEFORE = re.compile(rf"([A-Z]+){BLANK}\Z")
_DIGEST = re.compile("([0-9a-f]{32,})")
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")
_JOINT = re.compile(r"xxx+|XXX+|(?<=[a-z])(?=[A-Z])")
# Fewer characters than this agree by chance too often: a surrogate year keeps three digits.
_TELLING = 4
_MISSPELT = 0.8
_MOST_PAIRS = 2_500


def remnants(aligned: Alignment, gap: Match, old: list[int], new: list[int]) -> Iterator[Pair]:
    """Stretches of the original's words `old` that survive in the delivered words `new`."""
    a, b = aligned.a, aligned.rest
    if len(old) * len(new) > _MOST_PAIRS:
        return
    first, last, at, to = gap
    gone, come = a.text[first:last], b.text[at:to]
    for line in come.splitlines():
        if LCSseq.similarity(gone, line) == len(line):  # A deletion that cut through words
            yield from ((first + x, first + y) for x, y in _common(gone, line))
    # Most surrogates are ruled out at a glance.
    has_cut, keys = (
        _MASK_AFTER.search(b.text, at, to + 2) or _JOINT.search(come),
        " ".join([a.keys[i] for i in old]),
    )
    pieces = [
        piece
        for j in new
        if has_cut or b.keys[j][:2] in keys or b.keys[j][-2:] in keys or _is_mixed(b.keys[j])
        for piece in _pieces(b.text, b.starts[j], b.ends[j])
    ]
    # A long number may be delivered in groups.
    if len(new) > 1 and (digits := "".join([b.keys[j] for j in new])).isdecimal():
        pieces += [(digits, False, False)] * any(len(a.keys[i]) == len(digits) for i in old)
    for piece, cut_before, cut_after in pieces:
        word = fold(piece)
        for i in old:
            key, start, end = a.keys[i], a.starts[i], a.ends[i]
            for x, y in _kept(key, word, cut_before, cut_after):
                yield min(start + x, end), end if y == len(key) else min(start + y, end)


def _pieces(text: str, at: int, to: int) -> Iterator[tuple[str, bool, bool]]:
    """What of a delivered word may be the original's, and whether it is cut before and after."""
    word = text[at:to]
    cut_before = bool(_MASK_BEFORE.search(text, max(at - 2, 0), at))
    cut_after = bool(_MASK_AFTER.match(text, to))
    if word.isdecimal() and (label := _LABEL_BEFORE.search(text, max(at - 20, 0), at)):
        cut_before = label[1].lower() not in LABEL_WORDS  # PERSON_2 ends in a counter.
    elif len(word) > 1 and word.isdecimal():  # 555 *** ****
        cut_before |= bool(_GROUP_BEFORE.search(text, max(at - 3, 0), at))
        cut_after |= bool(_GROUP_AFTER.match(text, to))
    if _DIGEST.search(word):
        yield from _beside_digests(word, cut_before, cut_after)
        return
    parts = _JOINT.split(word)
    for n, part in enumerate(parts, 1):
        if part:
            yield part, cut_before or n > 1, cut_after or n < len(parts)
    if _is_mixed(word) and len(parts := _LETTERS_OR_DIGITS.findall(word)) in (2, 3):  # 46yo
        yield from ((part, False, False) for part in parts if len(part) > 1)


def _is_mixed(word: str) -> bool:
    return not (word.isalpha() or word.isdecimal())


def _beside_digests(
    word: str, cut_before: bool, cut_after: bool
) -> Iterator[tuple[str, bool, bool]]:
    """Digests come in eights of digits, so any more are the original's, at either end or within."""
    parts = ["", *_DIGEST.split(word), ""]
    for before, text, after in zip(parts[:-1:2], parts[1::2], parts[2::2], strict=True):
        for x, y in product(range(len(before) % 8 + 1), range(len(after) % 8 + 1)):
            if piece := before[len(before) - x :] + text + after[:y]:
                yield piece, cut_before or bool(before), cut_after or bool(after)
        if extra := len(after) % 8:
            size = next((n for n in (64, 40) if (len(after) - extra) % n == 0), 32)
            yield from (
                (after[x : x + extra], True, True) for x in range(size, len(after) - size, size)
            )


def _kept(key: str, word: str, cut_before: bool, cut_after: bool) -> list[Pair]:
    if key == word:
        return [(0, len(key))]
    if cut_after and key.startswith(word):
        return [(0, len(word))]
    if cut_before and key.endswith(word):
        return [(len(key) - len(word), len(key))]
    if cut_before and cut_after and word in key:
        return [(key.index(word), key.index(word) + len(word))]
    if len(key) == len(word) and all(y in (x, "x") for x, y in zip(key, word, strict=True)):
        return [(x, x + 1) for x, sign in enumerate(word) if sign != "x"]
    if len(key) < _TELLING or len(word) < _TELLING:
        return []
    alike = len(key) > _TELLING and Indel.normalized_similarity(key, word) >= _MISSPELT
    if alike or key in word or word in key:
        return _common(key, word)
    if key[:_TELLING] != word[:_TELLING] and key[-_TELLING:] != word[-_TELLING:]:
        return []
    head, tail = Prefix.similarity(key, word), Postfix.similarity(key, word)
    shared = max(head, tail)
    # Letters count where a whole surrogate is joined to them. December is no part of November.
    if word.isalpha() and min(shared, len(word) - shared) <= _TELLING:
        return []
    return [(0, head) if head > tail else (len(key) - tail, len(key))]


def _common(old: str, new: str) -> list[Pair]:
    return [(x.a, x.a + x.size) for x in LCSseq.editops(old, new).as_matching_blocks() if x.size]
