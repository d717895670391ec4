"""Look for pieces of the masked gold anywhere in a redacted text.

An alignment can be misled by an added bullet or by swapped lines, so this check only counts. A
piece is four consecutive digits or a name word. It leaks if the redacted text has it more often
than the visible part of the original does.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evalcore.read.redacted.alignment import Alignment, Range
from evalcore.read.redacted.placeholders import LABEL_WORDS, GoldSpan
from evalcore.read.redacted.words import BLANK, fold

_PIECE_DIGITS = 4
_NUMBER = re.compile(rf"\d(?:(?:[^\w{BLANK}]|_){{0,3}}\d){{3,}}")
_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(19|20)\d\d")
_WORD = re.compile(r"[^\W\d_]{3,}")
_HASH = re.compile(r"(?=[\d-]{0,40}[a-f])[0-9a-f]{8}-[0-9a-f-]{27}|(?=\d{0,40}[a-f])[0-9a-f]{16,}")
_MASKED_RUN = re.compile(b"\1\1*")
# Matches with surrogates count only if chance would give as many in fewer documents than this.
_MAX_CHANCE = 0.005

_Place = tuple[int, int, int]  # the index of a gold span, and the start and end of its piece


def find_leftovers(
    alignment: Alignment,
    gold: Sequence[GoldSpan],
    is_masked: bytearray,
    surrogates: list[Range],
    tags: list[str],
) -> list[_Place]:
    """Return the places of the masked pieces of gold that the redacted text still shows.

    `surrogates` are the ranges of the redacted text that replace gold. Their digits, and those of
    the `tags`, are often random, so they need more evidence than the rest of the text.
    """
    original, redacted = alignment.original, alignment.redacted
    # A number that is no greater than the number of tags is a counter, as in [NAME_1024].
    invented = [
        digits
        for digits in _numbers(BLANK.join(tags))
        if digits[0] == "0" or len(digits) > 9 or int(digits) > len(tags)
    ]
    if alignment.is_verbatim and not invented:
        return []
    places, endings = _masked_pieces(original, gold, is_masked)
    if not places:
        return []
    counts = _count_pieces(_blanked(redacted, surrogates))
    invented += _numbers(_surrogate_text(redacted, surrogates))
    suspects = _kept_by_surrogates(invented, places, endings)
    if not suspects and places.keys().isdisjoint(counts):
        return []
    visible = _blanked(original, [run.span() for run in _MASKED_RUN.finditer(is_masked)])
    explained = _count_pieces(visible)
    unexplained = Counter(suspects) + counts - explained
    if _is_chance(len(unexplained.keys() & suspects), len(invented) * len(endings)):
        unexplained = counts - explained
    # A word that the document also has in lower case, such as "the", is not a name.
    common = {fold(word) for word in set(_WORD.findall(original)) if word.islower()}
    return [place for piece in unexplained.keys() - common for place in places.get(piece, ())]


def _masked_pieces(
    original: str, gold: Sequence[GoldSpan], is_masked: bytearray
) -> tuple[dict[str, list[_Place]], set[str]]:
    """Return the places of each piece that is not fully visible, and the numbers' last pieces."""
    places, endings = defaultdict(list), set()
    for index, (start, end, _) in enumerate(gold):
        pieces = [
            (fold(word[0]), *word.span())
            for word in _WORD.finditer(original, start, end)
            if word[0][0].isupper() and fold(word[0]) not in LABEL_WORDS
        ]
        for number in _NUMBER.finditer(original, start, end):
            offsets = [digit.start() for digit in _DIGIT.finditer(original, *number.span())]
            for first, piece in enumerate(_windows(_digits(number[0]))):
                pieces.append((piece, offsets[first], offsets[first + _PIECE_DIGITS - 1] + 1))
            endings.add(pieces[-1][0])
        for piece, first, last in pieces:
            if 1 in is_masked[first:last]:
                places[piece].append((index, first, last))
    return places, endings


def _kept_by_surrogates(
    numbers: list[str], places: dict[str, list[_Place]], endings: set[str]
) -> list[str]:
    """Return the pieces of the numbers that end as gold does, or that consist of gold pieces."""
    kept = []
    for number in numbers:
        pieces = list(_windows(number))
        if all(piece in places for piece in pieces):
            kept += pieces
        elif pieces[-1] in endings:
            kept.append(pieces[-1])
    # Surrogate dates often have the year of another date in the document.
    return [piece for piece in kept if not _YEAR.fullmatch(piece)]


def _is_chance(matches: int, pairs: int) -> bool:
    """Return whether that many pairs of random numbers could well share that many pieces."""
    if not matches or not pairs:
        return not matches
    # This bounds the upper tail of the Poisson distribution: mean ** k / k!.
    log_chance = matches * math.log(pairs / 10**_PIECE_DIGITS) - math.lgamma(matches + 1)
    return log_chance > math.log(_MAX_CHANCE)


def _surrogate_text(redacted: str, surrogates: list[Range]) -> str:
    """Return the surrogates, keeping together those that only a separator divides."""
    parts: list[str] = []
    position = 0
    for start, end in surrogates:
        parts += redacted[position:start] if start - position <= 1 else BLANK, redacted[start:end]
        position = end
    return "".join(parts).replace("\n", BLANK)


def _count_pieces(text: str) -> Counter[str]:
    # Upper and lower case count alike, except that a short word in lower case is seldom a name.
    words = [word for word in _WORD.findall(text) if len(word) > 3 or not word.islower()]
    counts = Counter(fold(" ".join(words)).split())
    counts.update(piece for number in _numbers(text) for piece in _windows(number))
    return counts


def _numbers(text: str) -> list[str]:
    """Return the digits of each number that has at least four, leaving out hashes."""
    if not _NUMBER.search(text):
        return []
    return list(map(_digits, _NUMBER.findall(_HASH.sub(BLANK, text))))


def _digits(number: str) -> str:
    """Return the digits of a number as ASCII, whatever its script and its separators."""
    return "".join([str(int(digit)) for digit in _DIGIT.findall(number)])


def _windows(digits: str) -> Iterator[str]:
    return (digits[end - _PIECE_DIGITS : end] for end in range(_PIECE_DIGITS, len(digits) + 1))


def _blanked(text: str, ranges: list[Range]) -> str:
    """Return the text with one BLANK in place of each of these ordered ranges."""
    edges = [0, *(edge for pair in ranges for edge in pair), len(text)]
    return BLANK.join([text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)])
