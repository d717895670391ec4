"""Find masked text that is still readable in a redacted text.

`find_remnants` finds parts of a word that are left where the word was, such as "Qu" in "Qu***".
`find_moved` finds gold that appears somewhere else, such as a name in a model's closing note.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, LCSseq, Postfix, Prefix

from evalcore.read.redacted.alignment import Alignment, Range, RangePair
from evalcore.read.redacted.placeholders import FILLERS, LABEL_WORDS, MIN_DISTINCTIVE_LENGTH
from evalcore.read.redacted.words import BLANK, UNSPACED, Words, fold

# A word may have been cut at a mask of any kind, at a change of case, or down to an initial.
_MASK = rf"[{BLANK}{FILLERS}…\ufffd]|[-.?~]{{2}}"
_MASK_BEFORE = re.compile(rf"(?:{_MASK}|\w\?)\Z")
_MASK_AFTER = re.compile(rf"{_MASK}|\?\w|\.(?<=\b[^\W\d]\.)")
_CUT_INSIDE_WORD = re.compile(r"xxx+|XXX+|(?<=[a-z])(?=[A-Z])")
_MASKED_GROUP_BEFORE = re.compile(rf"{BLANK}[ -]\Z")
_MASKED_GROUP_AFTER = re.compile(f"[ -]{BLANK}")
_LABEL_BEFORE = re.compile(rf"([A-Z]+){BLANK}\Z")
_HEX_DIGEST = re.compile("([0-9a-f]{32,})")
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")
_FIRST_TO_LAST_WORD = regex.compile(r"[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?")

_MIN_MISSPELLING_SIMILARITY = 0.8
# With fewer strings than this, it is faster to rule most of them out by substring search first.
_PREFILTER_BELOW = 100


class _Fragment(NamedTuple):
    """A part of a redacted word that may come from the original, and where it borders on a cut."""

    text: str
    cut_before: bool = False
    cut_after: bool = False


def find_remnants(
    alignment: Alignment, gap: RangePair, old_tokens: list[int], new_tokens: list[int]
) -> Iterator[Range]:
    """Yield the ranges of a gap's original words that are still readable in its new words."""
    old, new = alignment.original_words, alignment.words_outside_body
    start, end, new_start, new_end = gap
    removed = old.text[start:end]
    for line in new.text[new_start:new_end].splitlines():
        # A line that is a subsequence of the original was left by a deletion inside words.
        if LCSseq.similarity(removed, line) == len(line):
            for first, last in _common_ranges(removed, line):
                yield start + first, start + last
    old_keys = [old.keys[i] for i in old_tokens]
    for text, cut_before, cut_after in _gap_fragments(new, gap, old_keys, new_tokens):
        word = fold(text)
        for i in old_tokens:
            key, start, end = old.keys[i], old.starts[i], old.ends[i]
            for first, last in _readable_ranges(key, word, cut_before, cut_after):
                # Folding can change the length of a word.
                yield min(start + first, end), end if last == len(key) else min(start + last, end)


def _gap_fragments(
    new: Words, gap: RangePair, old_keys: list[str], new_tokens: list[int]
) -> Iterator[_Fragment]:
    """Yield the fragments of a gap's new words that are worth comparing with its old words."""
    _, _, new_start, new_end = gap
    has_cut = _MASK_AFTER.search(new.text, new_start, new_end + 2) or _CUT_INSIDE_WORD.search(
        new.text[new_start:new_end]
    )
    old_text = " ".join(old_keys)
    for j in new_tokens:
        key = new.keys[j]
        # This cheap test rules out most surrogates.
        if has_cut or key[:2] in old_text or key[-2:] in old_text or _is_mixed(key):
            yield from _word_fragments(new.text, new.starts[j], new.ends[j])
    # A long number may have been split into groups.
    digits = "".join([new.keys[j] for j in new_tokens])
    if len(new_tokens) > 1 and digits.isdecimal() and len(digits) in map(len, old_keys):
        yield _Fragment(digits)


def _word_fragments(text: str, start: int, end: int) -> Iterator[_Fragment]:
    """Yield the fragments of the redacted word `text[start:end]`."""
    word = text[start:end]
    cut_before, cut_after = _cuts_around(text, start, end)
    if _HEX_DIGEST.search(word):
        yield from _fragments_beside_digests(word, cut_before, cut_after)
        return
    parts = _CUT_INSIDE_WORD.split(word)
    for number, part in enumerate(parts, 1):
        if part:
            yield _Fragment(part, cut_before or number > 1, cut_after or number < len(parts))
    # A value may be joined to its unit, as in "46yo".
    if _is_mixed(word) and len(parts := _LETTERS_OR_DIGITS.findall(word)) in (2, 3):
        yield from (_Fragment(part) for part in parts if len(part) > 1)


def _cuts_around(text: str, start: int, end: int) -> tuple[bool, bool]:
    """Return whether a mask comes directly before and directly after `text[start:end]`."""
    cut_before = bool(_MASK_BEFORE.search(text, max(start - 2, 0), start))
    cut_after = bool(_MASK_AFTER.match(text, end))
    if not text[start:end].isdecimal():
        return cut_before, cut_after
    if label := _LABEL_BEFORE.search(text, max(start - 20, 0), start):
        # The 2 of "PERSON_2" is a counter, and not the end of a masked number.
        cut_before = label[1].lower() not in LABEL_WORDS
    elif end - start > 1:
        # A number may be masked group by group, as in "555 *** ****".
        cut_before |= bool(_MASKED_GROUP_BEFORE.search(text, max(start - 3, 0), start))
        cut_after |= bool(_MASKED_GROUP_AFTER.match(text, end))
    return cut_before, cut_after


def _is_mixed(word: str) -> bool:
    """Return whether a word is neither all letters nor all digits."""
    return not (word.isalpha() or word.isdecimal())


def _fragments_beside_digests(word: str, cut_before: bool, cut_after: bool) -> Iterator[_Fragment]:
    """Yield what a word contains besides hash digests.

    The length of a digest is a multiple of eight, so any further hexadecimal digits come from
    the original. They may be at either end of a digest or between two digests.
    """
    parts = ["", *_HEX_DIGEST.split(word), ""]
    for before, text, after in zip(parts[:-1:2], parts[1::2], parts[2::2], strict=True):
        for leading, trailing in product(range(len(before) % 8 + 1), range(len(after) % 8 + 1)):
            if fragment := before[len(before) - leading :] + text + after[:trailing]:
                yield _Fragment(fragment, cut_before or bool(before), cut_after or bool(after))
        if extra := len(after) % 8:
            digest_size = next((size for size in (64, 40) if (len(after) - extra) % size == 0), 32)
            for start in range(digest_size, len(after) - digest_size, digest_size):
                yield _Fragment(after[start : start + extra], cut_before=True, cut_after=True)


def _readable_ranges(old: str, new: str, cut_before: bool, cut_after: bool) -> list[Range]:
    """Return the ranges of the original word `old` that the fragment `new` reveals."""
    if old == new:
        return [(0, len(old))]
    if cut_after and old.startswith(new):
        return [(0, len(new))]
    if cut_before and old.endswith(new):
        return [(len(old) - len(new), len(old))]
    if cut_before and cut_after and new in old:
        return [(old.index(new), old.index(new) + len(new))]
    if len(old) == len(new) and all(b in (a, "x") for a, b in zip(old, new, strict=True)):
        return [(index, index + 1) for index, char in enumerate(new) if char != "x"]
    return _similar_ranges(old, new)


def _similar_ranges(old: str, new: str) -> list[Range]:
    """Return the ranges of `old` that a misspelling or a long shared prefix or suffix reveals."""
    distinctive = MIN_DISTINCTIVE_LENGTH
    if len(old) < distinctive or len(new) < distinctive:
        return []
    is_misspelt = (
        len(old) > distinctive
        and Indel.normalized_similarity(old, new) >= _MIN_MISSPELLING_SIMILARITY
    )
    if is_misspelt or old in new or new in old:
        return _common_ranges(old, new)
    if old[:distinctive] != new[:distinctive] and old[-distinctive:] != new[-distinctive:]:
        return []
    prefix, suffix = Prefix.similarity(old, new), Postfix.similarity(old, new)
    shared = max(prefix, suffix)
    # Shared letters count only if a whole surrogate is joined to them, so that "December" reveals
    # nothing of "November".
    if new.isalpha() and min(shared, len(new) - shared) <= distinctive:
        return []
    return [(0, prefix) if prefix > suffix else (len(old) - suffix, len(old))]


def _common_ranges(old: str, new: str) -> list[Range]:
    """Return the ranges of `old` that form its longest common subsequence with `new`."""
    blocks = LCSseq.editops(old, new).as_matching_blocks()
    return [(block.a, block.a + block.size) for block in blocks if block.size]


def find_moved(
    alignment: Alignment,
    masked_gold: Mapping[int, Range],
    is_masked: bytearray,
    new_tokens: list[int],
    added_tokens: list[int],
) -> list[tuple[int, int, int]]:
    """Return `(key, start, end)` for each part of `masked_gold` that appears somewhere else.

    A whole span has moved if its text appears in a gap. One word of it has moved if it looks like
    a name and is among `new_tokens`, the redacted words that match nothing. Surrogates share
    months, years and common words by chance, so the words of a span with digits or without
    capitals count only among `added_tokens`, the new words that replace nothing either.
    """
    joined = fold(
        BLANK.join([alignment.original[start:end] for start, end in masked_gold.values()])
    )
    unspaced = "".join(joined.split()).split(BLANK)
    strings = dict(zip(masked_gold, map(_strip_punctuation, unspaced), strict=False))
    in_gaps = _strings_in_gaps(alignment, set(strings.values()) - {""})
    moved = [(key, *span) for key, span in masked_gold.items() if strings[key] in in_gaps]

    new = alignment.words_outside_body
    if len(new_tokens) < _PREFILTER_BELOW:
        gold_text = " ".join(strings.values())
        new_tokens = [j for j in new_tokens if (new.keys[j][1:] or new.keys[j]) in gold_text]
    if not new_tokens or not (names := _possible_names(new, new_tokens)):
        return moved
    old = alignment.original_words
    terms = _terms(old, range(len(old.keys)))
    if not (names := _only_in_masked_gold(names, terms, alignment, is_masked)):
        return moved
    added_names = names & _possible_names(new, added_tokens)
    for key, span in masked_gold.items():
        has_digits = any(map(str.isdigit, strings[key]))
        ranges = _moved_words(old, terms, span, has_digits, names, added_names)
        moved += [(key, start, end) for start, end in ranges]
    return moved


def _only_in_masked_gold(
    names: set[str], terms: list[str], alignment: Alignment, is_masked: bytearray
) -> set[str]:
    """Return the names that occur in the original, and only inside masked gold."""
    starts = alignment.original_words.starts
    occurrences = compress(zip(terms, starts, strict=True), map(names.__contains__, terms))
    elsewhere = {
        term for term, start in occurrences if not (alignment.is_gold[start] and is_masked[start])
    }
    return names.intersection(terms) - elsewhere


def _moved_words(
    old: Words,
    terms: list[str],
    span: Range,
    has_digits: bool,
    names: set[str],
    added_names: set[str],
) -> Iterator[Range]:
    """Yield the ranges of the words of one gold span that appear somewhere else."""
    start, end = span
    is_lower_case = old.text[start:end].islower()
    wanted = added_names if has_digits or is_lower_case else names
    accepts_lower_case = is_lower_case and not has_digits
    for i in old.touching(start, end):
        if terms[i] in wanted and (accepts_lower_case or not old.text[old.starts[i]].islower()):
            last_token = i if terms[i] == old.keys[i] else i + 1
            yield old.starts[i], min(old.ends[last_token], end)


def _terms(words: Words, tokens: Sequence[int]) -> list[str]:
    """Return the search term of each token: its key, or a bigram in a script without spaces."""
    keys = words.keys
    if words.is_plain:
        return [keys[i] for i in tokens]
    unspaced = set(UNSPACED.findall(words.joined, concurrent=False))
    return ["".join(keys[i : i + 2]) if keys[i][:1] in unspaced else keys[i] for i in tokens]


def _possible_names(words: Words, tokens: list[int]) -> set[str]:
    """Return the terms of the tokens that are long enough to identify someone."""
    names = set()
    for j, term in zip(tokens, _terms(words, tokens), strict=True):
        word = words.text[words.starts[j] : words.ends[j]]
        min_length = 2 if word.isdecimal() else 4 if word.islower() else 3
        is_bigram = term != words.keys[j] and term.isalpha()
        if len(term) >= min_length or is_bigram:
            names.add(term)
        # In "Ms\nQuill", the n of the escaped line break is joined to the name.
        if words.text[words.starts[j] - 1] == "\\":
            names.add(term[1:])
    return names - LABEL_WORDS


def _strip_punctuation(text: str) -> str:
    """Return the text from its first word to its last."""
    if text[:1].isalnum() and text[-1].isalnum():
        return text
    match = _FIRST_TO_LAST_WORD.search(text, concurrent=False)
    return match[0] if match else ""


def _strings_in_gaps(alignment: Alignment, strings: set[str]) -> set[str]:
    """Return the strings that the redacted text has, in any spacing, in or across a gap."""
    new = alignment.words_outside_body
    if len(strings) < _PREFILTER_BELOW:
        strings = {string for string in strings if string in new.joined}
    if not strings:
        return strings
    gaps = [
        (new_start, new_end)
        for start, end, new_start, new_end in alignment.gaps
        if (alignment.original[start:end] + new.text[new_start:new_end]).strip()
    ]
    gap_ends = [new_end for _, new_end in gaps]
    found = set()
    for string, start, end in _occurrences(new, sorted(strings)):
        next_gap = bisect_right(gap_ends, start)
        if next_gap < len(gaps) and gaps[next_gap][0] < end:
            found.add(string)
    return found


def _occurrences(words: Words, sorted_strings: list[str]) -> Iterator[tuple[str, int, int]]:
    """Yield `(string, start, end)` wherever consecutive tokens spell one of the strings."""
    prefixes = {string[:size] for string in sorted_strings for size in (1, 2, 3)}
    for first in [j for j, key in enumerate(words.keys) if key[:3] in prefixes]:
        joined = ""
        for last in range(first, len(words.keys)):
            joined += words.keys[last]
            index = bisect_left(sorted_strings, joined)
            if index == len(sorted_strings) or not sorted_strings[index].startswith(joined):
                break
            if sorted_strings[index] == joined:
                yield joined, words.starts[first], words.ends[last]
