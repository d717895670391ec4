"""Complete a model's predictions with their near misses and repeats, which both need the text.

Scoring calls `with_added_spans` on each batch, and `Contract.apply` calls it on each record.
"""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import (
    Ints,
    Mask,
    column,
    distinct,
    encoded,
    running_total,
    starts_of_runs,
    utf8_of,
)
from evalcore.caching import cached
from evalcore.core.tables import with_column
from evalcore.read.options import ReadOptions
from evalcore.read.schema import MODEL, NEAR_MISS, ORIGIN, ORIGINS, REPEAT

_FEWEST_REPEATED_LETTERS = 3  # Digits count too.
# These scripts put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED_SCRIPTS = (
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x323AF),
)
# These are the kinds of character. Both of the last two are letters or digits.
_OTHER, _SPACED, _UNSPACED = range(3)
_PADDING = 3  # These extra characters let four be read from any position of a text.
_GOLDEN_RATIO = np.uint32(0x9E3779B1)


def with_added_spans(spans: pa.Table, texts: pa.Array, options: ReadOptions) -> pa.Table:
    """Return the predictions with the near misses and repeats that the options ask for.

    The model's own spans keep their order, and the repeats come last. If any option is set, the
    result has an `origin` column.
    """
    if options.near_misses is None and not options.repeats:
        return spans
    characters = _Characters(texts)
    origin = np.full(len(spans), ORIGINS.index(MODEL), dtype=np.int8)
    if ORIGIN in spans.column_names:
        is_near_miss = np.asarray(spans[ORIGIN].is_valid())
        origin[is_near_miss] = ORIGINS.index(NEAR_MISS)
        start, end = characters.positions_of(spans)
        is_kept = ~is_near_miss
        is_kept[is_near_miss] = characters.letters_in(start[is_near_miss], end[is_near_miss]) > 0
        spans, origin = spans.drop_columns(ORIGIN).filter(is_kept), origin[is_kept]
    if options.repeats:
        repeats = _repeats_of(spans, origin == ORIGINS.index(MODEL), characters)
        spans = pa.concat_tables([spans, repeats])
        origin = np.append(origin, np.full(len(repeats), ORIGINS.index(REPEAT), dtype=np.int8))
    origins = pa.DictionaryArray.from_arrays(origin, ORIGINS)
    return spans.append_column(ORIGIN, origins).combine_chunks()


class _Characters:
    """The code points of several texts, laid end to end with a line break before each text."""

    def __init__(self, texts: pa.Array) -> None:
        self._lengths = pc.utf8_length(texts).to_numpy().astype(np.int64)
        self.text_starts = running_total(self._lengths + 1)[:-1] + 1
        nothing, line_break = (pa.scalar(string, texts.type) for string in ("", "\n"))
        content, _ = utf8_of(pc.binary_join_element_wise(nothing, texts, line_break))
        wide = (content + b"\n" * _PADDING).decode().encode("utf-32-le")
        self.points = np.frombuffer(wide, dtype="<u4")
        self._kinds = _character_kinds(int(self.points.max()).bit_length()).take(self.points)

    def positions_of(self, spans: pa.Table) -> tuple[Ints, Ints]:
        """Return where each span starts and ends among all the characters."""
        text_start = self.text_starts[column(spans, "document")]
        return text_start + column(spans, "start"), text_start + column(spans, "end")

    def document_at(self, position: Ints) -> Ints:
        return np.searchsorted(self.text_starts, position, side="right") - 1

    def text_end(self, document: Ints) -> Ints:
        ends: Ints = self.text_starts[document] + self._lengths[document]
        return ends

    def letters_in(self, start: Ints, end: Ints) -> Ints:
        """Count the letters and digits in each range."""
        is_letter = self._kinds[_ranges(start, end - start)] != _OTHER
        return np.diff(running_total(is_letter)[running_total(end - start)])

    def string_codes(self, start: Ints, end: Ints) -> Ints:
        """Return a number for each range, which is equal for ranges that hold the same string."""
        points, bounds = self.points[_ranges(start, end - start)], running_total(end - start)
        buffers = [None, pa.py_buffer(bounds * points.itemsize), pa.py_buffer(points)]
        strings = pa.Array.from_buffers(pa.large_binary(), len(start), buffers)
        return np.asarray(strings.dictionary_encode().indices, dtype=np.int64)

    def is_clear(self, edge: Ints | slice, neighbour: Ints | slice) -> Mask:
        """Mark the edges of strings that no neighbouring letter or digit joins to a longer word."""
        is_clear: Mask = (self._kinds[neighbour] != _SPACED) | (self._kinds[edge] == _UNSPACED)
        return is_clear

    def possible_starts(self) -> tuple[Ints, Ints]:
        """Return each position where a string could start alone, and its document."""
        places = np.flatnonzero(self.is_clear(slice(1, -_PADDING), slice(0, -_PADDING - 1))) + 1
        counts = np.diff(np.searchsorted(places, self.text_starts), append=len(places))
        return places, np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    def prefix_hashes(self, position: Ints, document: Ints) -> NDArray[np.uint32]:
        """Hash the three characters from each position on, together with their document."""
        prefix = self._next_four_bytes[position] & np.uint32(0xFFFFFF)
        mixed = (prefix + document.astype(np.uint32) * _GOLDEN_RATIO) * _GOLDEN_RATIO
        return (mixed ^ (mixed >> 16)).astype(np.uint32, copy=False)

    @cached
    def _next_four_bytes(self) -> NDArray[np.uint32]:
        """Return, for each position, the lowest bytes of the four characters from there on."""
        lowest = self.points.astype(np.uint8)
        return np.ndarray(len(lowest) - 3, "<u4", lowest, strides=(1,))


@cache
def _character_kinds(bits: int) -> NDArray[np.int8]:
    """Return the kind of every code point that has at most this many bits."""
    points = np.arange(min(2**bits, 0x110000), dtype=np.uint32)
    kinds = np.where(np.char.isalnum(points.view("U1")), _SPACED, _OTHER).astype(np.int8)
    for first, last in _UNSPACED_SCRIPTS:
        script = kinds[first : last + 1]
        script[script == _SPACED] = _UNSPACED
    return kinds


def _ranges(starts: Ints, sizes: Ints) -> Ints:
    """Return the integers of several ranges, one range after another."""
    bounds = running_total(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])


def _matching_pairs(
    keys: NDArray[np.integer], sorted_keys: NDArray[np.integer]
) -> tuple[Ints, Ints]:
    """Return the positions in `keys` and in `sorted_keys` of every pair of equal values."""
    first = np.searchsorted(sorted_keys, keys)
    matches = np.searchsorted(sorted_keys, keys, side="right") - first
    return np.repeat(np.arange(len(keys)), matches), _ranges(first, matches)


def _repeats_of(spans: pa.Table, is_own: Mask, characters: _Characters) -> pa.Table:
    """Return a copy of the model's own spans for each other place where their strings occur.

    Of the spans that share a document, string and label, only the best is repeated, because its
    repeats are kept whenever another's would be. The work is therefore linear even if a document
    repeats one name thousands of times.
    """
    start, end = characters.positions_of(spans)
    can_repeat = is_own & (end - start >= _FEWEST_REPEATED_LETTERS)
    if "fragments" in spans.column_names:
        can_repeat &= np.asarray(spans["fragments"].is_null())
    rows = np.flatnonzero(can_repeat)
    may_repeat, found_start, found_end = _candidates(start[rows], end[rows], characters)
    rows = rows[may_repeat]
    rows = rows[characters.letters_in(start[rows], end[rows]) >= _FEWEST_REPEATED_LETTERS]
    if not len(rows):
        return spans.slice(0, 0)

    all_starts = np.concatenate([start[rows], found_start])
    strings = characters.string_codes(all_starts, np.concatenate([end[rows], found_end]))
    keys = characters.document_at(all_starts) << 32 | strings
    key, found_key = keys[: len(rows)], keys[len(rows) :]

    sources, source_start = spans.take(rows), start[rows]
    treatment, score = _treatments(sources), _scores(sources)
    order = np.lexsort([-score, treatment, key])
    is_best = starts_of_runs(key[order], treatment[order])
    best, group = order[is_best], np.cumsum(is_best) - 1
    found, repeated = _matching_pairs(found_key, key[best])

    # Where the model's own span already has the best score, a repeat would add nothing.
    size = len(characters.points)
    has_best_score = score[order] == score[best][group]
    taken = (group * size + source_start[order])[has_best_score]
    is_new = ~np.isin(repeated * size + found_start[found], taken)
    found, repeats = found[is_new], sources.take(best[repeated[is_new]])
    text_start = characters.text_starts[column(repeats, "document")]
    for name, position in (("start", found_start), ("end", found_end)):
        offsets = pa.array(position[found] - text_start, spans[name].type)
        repeats = with_column(repeats, name, offsets)
    return repeats


def _candidates(start: Ints, end: Ints, characters: _Characters) -> tuple[Mask, Ints, Ints]:
    """Mark the ranges that may occur again, and return the starts and ends of where they may.

    A candidate stands alone in the same document as some range, and has that range's length and
    first three characters. Hashes may let others through, so the caller compares the strings.
    """
    hashes = characters.prefix_hashes(start, characters.document_at(start))
    places, documents = characters.possible_starts()
    place_hashes = characters.prefix_hashes(places, documents)

    # Most strings occur only where the model found them, and counting hashes shows that.
    bits = min((16 * len(start) + 1).bit_length(), 30)
    wanted = np.flatnonzero(_shares_upper_bits(place_hashes, hashes, bits))
    counts = np.bincount(place_hashes[wanted] % 2**bits, minlength=2**bits)
    may_repeat: Mask = counts[hashes % 2**bits] > characters.is_clear(start, start - 1)
    wanted = wanted[_shares_upper_bits(place_hashes[wanted], hashes[may_repeat], bits)]

    # The upper half of each shape is a hash, and the lower half is a length.
    keys, place_keys = ((h >> 1).astype(np.int64) for h in (hashes, place_hashes[wanted]))
    shapes = distinct((keys << 32 | (end - start))[may_repeat])
    place, shape = _matching_pairs(place_keys, shapes >> 32)
    found_start = places[wanted[place]]
    found_end = found_start + (shapes[shape] & 0xFFFFFFFF)
    is_inside = found_end <= characters.text_end(documents[wanted[place]])
    found_start, found_end = found_start[is_inside], found_end[is_inside]
    stands_alone = characters.is_clear(found_end - 1, found_end)
    return may_repeat, found_start[stands_alone], found_end[stands_alone]


def _shares_upper_bits(hashes: NDArray[np.uint32], others: NDArray[np.uint32], bits: int) -> Mask:
    """Mark the hashes that may be among the others. This is much faster than an exact search."""
    is_used = np.zeros(2**bits, dtype=bool)
    is_used[others >> (32 - bits)] = True
    return is_used.take(hashes >> (32 - bits))


def _treatments(spans: pa.Table) -> Ints:
    """Return a number for each span, which differs if a contract could treat them differently."""
    treatment = encoded(spans["label"])[0] * 2
    if "masked" in spans.column_names:
        treatment += np.asarray(spans["masked"].fill_null(True))
    return treatment


def _scores(spans: pa.Table) -> NDArray[np.float64]:
    """Return each span's score. A span without one is kept at any threshold, so it is the best."""
    if "score" not in spans.column_names:
        return np.full(len(spans), np.inf)
    return np.asarray(spans["score"].fill_null(np.inf))
