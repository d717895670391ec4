"""Align a redacted text with its original, word by word."""

import re
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, pairwise

from rapidfuzz.distance import LCSseq

from evalcore.caching import cached
from evalcore.read.redacted.placeholders import Placeholder, blanked
from evalcore.read.redacted.words import BLANK, Words

# RapidFuzz keeps a bit for each pair of words, so long texts are aligned a section at a time.
_SECTION = 1_000
_SUBSEQUENCE_MOST_PAIRS = 30_000**2
_FEWEST_LANDMARKS = 0.02  # for each word


def common_blocks(a: list[str], b: list[str]) -> tuple[list[tuple[int, int, int]], bool]:
    """Runs `(i, j, n)` with `a[i:i + n] == b[j:j + n]`, and whether every section was aligned."""
    cuts = [(0, 0)]
    if len(a) * len(b) > (4 * _SECTION) ** 2:
        landmarks = _landmarks(a, b)
        if len(a) * len(b) > _SUBSEQUENCE_MOST_PAIRS and len(landmarks) < _FEWEST_LANDMARKS * len(
            a
        ):
            return [], False
        for i, j in landmarks:
            if i - cuts[-1][0] >= _SECTION:
                cuts.append((i, j))
    blocks, whole = [], True
    for (i, j), (i_end, j_end) in pairwise([*cuts, (len(a), len(b))]):
        if (i_end - i) * (j_end - j) > _SUBSEQUENCE_MOST_PAIRS:
            whole = False
            continue
        steps = LCSseq.opcodes(a[i:i_end], b[j:j_end]).as_list()
        blocks += [(i + x, j + y, end - x) for step, x, end, y, _ in steps if step == "equal"]
    return blocks, whole


def _landmarks(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """Where phrases that are equally frequent in both stand: the longest chain in one order."""
    in_a, in_b = _phrases(a), _phrases(b)
    pairs = sorted(
        pair
        for phrase, places in in_a.items()
        if len(in_b.get(phrase, ())) == len(places)
        for pair in zip(places, in_b[phrase], strict=True)
    )
    lowest_end: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(lowest_end, j)
        lowest_end[length : length + 1] = [j]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_end) - len(chain) - 1:
            chain.append(pair)
    # The middle of a phrase, since either end may belong to a mask beside it.
    return [(i + 1, j + 1) for i, j in reversed(chain)]


def _phrases(words: list[str]) -> dict[int, list[int]]:
    places = defaultdict(list)
    for place, phrase in enumerate(map(hash, zip(words, words[1:], words[2:], strict=False))):
        places[phrase].append(place)
    return places


# Which stretches of the original stand in the delivered text, and where.
#
# Text between placeholders is first sought as it is. Failing that, words are aligned. The common
# subsequence settles most of them, and those that could stand elsewhere are weighed one by one.


_BLANKS = re.compile(f"({BLANK}{BLANK}*)")  # Unlike +, this is sought as a literal.
# Past these, no place is weighed against another: all of them are in doubt.
_MOST_PLACES = 24
_ALIGNMENT_MOST_PAIRS = 120
_BREAK = re.compile(r"[\n.:!?。](?:(?<=\n)| )\s*")
_MOST_BREAKS, _LITTLE = 10, 16
# A matched word outweighs any number of gaps.
_WORD = 1_000

Pair = tuple[int, int]
# `original[start:end]` stands at `delivered[at:to]`. A gap between two has the same shape.
Match = tuple[int, int, int, int]


class Alignment:
    """`matches` are in the order of both texts. Where several alignments fit equally they show
    the most gold, and `doubts` are the stretches of the original that the others would show.
    """

    def __init__(
        self, original: str, delivered: str, placeholders: list[Placeholder], is_gold: bytearray
    ) -> None:
        self.original, self.delivered = blanked(original, []), blanked(delivered, placeholders)
        self.is_gold = is_gold
        self._keeps_length = all(placeholder.is_run for placeholder in placeholders)
        self.matches: list[Match] = []
        self.doubts: list[Pair] = []
        self.complete = True
        self._body = 0, 0
        self.verbatim = self._place_pieces(0, len(original), 0, len(delivered))
        self.by_words = not (self.verbatim or self._place_body())
        if self.by_words:
            self._align_words()

    @cached
    def a(self) -> Words:
        return Words(self.original)

    @cached
    def b(self) -> Words:
        return Words(self.delivered)

    @cached
    def rest(self) -> Words:
        """The delivered words, less those of a body that was placed as it is."""
        at, to = self._body
        text = self.delivered
        return Words(text[:at] + BLANK * (to - at) + text[to:]) if to else self.b

    @cached
    def gaps(self) -> list[Match]:
        """What lies between the matches, on either side."""
        gaps, start, at = [], 0, 0
        last = len(self.original), 0, len(self.delivered), 0
        for end, next_start, to, next_at in [*self.matches, last]:
            if end > start or to > at:
                gaps.append((start, end, at, to))
            start, at = next_start, next_at
        return gaps

    def twins(self) -> dict[int, int]:
        """For each matched token of the delivered text, the original's."""
        a, b = self.a, self.b
        # The two sides of a match may differ in spacing and form, but they hold the same tokens.
        return {
            j: i
            for start, end, at, to in self.matches
            for i, j in zip(a.touching(start, end), b.touching(at, to), strict=False)
        }

    def _place_pieces(self, start: int, end: int, at: int, to: int) -> bool:
        """Match a stretch that differs by its placeholders alone, or return False."""
        text, delivered = self.original, self.delivered
        parts = _BLANKS.split(delivered[at:to])
        offsets = list(accumulate(map(len, parts), initial=at))
        pieces = [piece for piece in zip(parts[::2], offsets[::2], strict=True) if piece[0]]
        if not pieces:
            return at < to or start == end
        if self._keeps_length and end - start == to - at:
            places = [start + offset - at for _, offset in pieces]
            if all(text.startswith(p, x) for (p, _), x in zip(pieces, places, strict=True)):
                self.matches += [
                    (x, x + len(piece), offset, offset + len(piece))
                    for (piece, offset), x in zip(pieces, places, strict=True)
                ]
                return True

        # A placeholder stands for one character or more. Without one, a piece meets the edge.
        latest, limit = [], end - (delivered[to - 1] == BLANK)
        for piece, offset in reversed(pieces):
            if offset == at:
                place = start if text.startswith(piece, start, max(limit, 0)) else -1
            else:
                place = text.rfind(piece, start + 1, max(limit, 0))
            if place < 0 or (offset + len(piece) == to and place + len(piece) != end):
                return False
            latest.append(place)
            limit = place - 1
        earliest = free = start + (delivered[at] == BLANK)
        for (piece, offset), last in zip(pieces, reversed(latest), strict=True):
            size = len(piece)
            first = last if offset + size == to else text.find(piece, earliest)
            place = last if first == last else self._choose_place(piece, first, last, free)
            self.matches.append((place, place + size, offset, offset + size))
            earliest, free = first + size + 1, place + size + 1
        return True

    def _place_body(self) -> bool:
        """The same for a text between a preamble and a closing note, which may quote from it."""
        text, delivered = self.original, self.delivered
        if BLANK not in delivered:
            return False
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        breaks = [0, *(found.end() for found in _BREAK.finditer(delivered)), len(delivered)]
        for at in breaks[:_MOST_BREAKS]:
            if not text.startswith(delivered[at : at + 20].partition(BLANK)[0], start):
                continue
            for after in breaks[: -_MOST_BREAKS - 1 : -1]:
                to = len(delivered[:after].rstrip())
                ending = delivered[max(to - 20, at) : to].rpartition(BLANK)[2]
                if at < to and text.endswith(ending, 0, end):
                    if self._place_pieces(start, end, at, to) and self._masks_little(start, end):
                        self._body = at, to
                        return True
                    self.matches, self.doubts = [], []
        return False

    def _masks_little(self, start: int, end: int) -> bool:
        """Whether the first and last placeholders are too short to hide a line that was cut."""
        edges = [start, *(edge for match in self.matches for edge in match[:2]), end]
        gaps = list(zip(edges[::2], edges[1::2], strict=True))
        return all(self.is_gold.count(0, *gap) <= _LITTLE for gap in gaps[:2] + gaps[-2:])

    def _choose_place(self, piece: str, first: int, last: int, free: int) -> int:
        """Of the places from `free` on, the one that shows most gold, or else one at its edge."""
        places, size, is_gold = [first], len(piece), self.is_gold
        while places[-1] < last and len(places) < _MOST_PLACES:
            places.append(self.original.find(piece, places[-1] + 1))
        shows = bool(piece.strip(" \t\r\n"))
        if shows:
            self.doubts += [(place, place + size) for place in places]
            if places[-1] < last:
                self.doubts.append((places[-1], last + size))
        return max(
            [place for place in places if place >= free] or [self.original.find(piece, free)],
            key=lambda x: (
                is_gold.count(1, x, x + size) * (1 if shows else -1),
                is_gold[x - 1] + is_gold[x + size],
            ),
        )

    def _align_words(self) -> None:
        a, b = self.a, self.b
        blocks, self.complete = common_blocks(a.keys, b.keys)
        if not (blocks or self.complete):
            return
        i = j = start = at = 0
        for i_next, j_next, size in [*self._settled(blocks), (len(a.keys), len(b.keys), 0)]:
            end = a.starts[i_next] if size else len(a.text)
            to = b.starts[j_next] if size else len(b.text)
            is_placed = j == j_next or (
                BLANK in b.text[at:to] and self._place_pieces(start, end, at, to)
            )
            if not is_placed and (shared := {*a.keys[i:i_next]}.intersection(b.keys[j:j_next])):
                self._weigh(range(i, i_next), range(j, j_next), shared)
            if size:
                i, j = i_next + size, j_next + size
                start, at = a.ends[i - 1], b.ends[j - 1]
                self.matches.append((end, start, to, at))

    def _settled(self, blocks: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
        """The blocks, less the words at their ends that also occur in the gap beside them."""
        keys = self.a.keys
        settled: list[tuple[int, int, int, set[str]]] = []
        gap: set[str] = set()
        done = 0
        for i, j, size in [*blocks, (len(keys), 0, 0)]:
            gap.update(keys[done:i])
            done = i + size
            while settled:
                i_before, j_before, left, gap_before = settled.pop()
                while left and keys[i_before + left - 1] in gap:
                    left -= 1
                if left:
                    settled.append((i_before, j_before, left, gap_before))
                    break
                smaller, gap = sorted((gap, gap_before), key=len)
                gap |= smaller
            while size and keys[i] in gap:
                i, j, size = i + 1, j + 1, size - 1
            if size:
                settled.append((i, j, size, gap))
                gap = set()
        return [block[:3] for block in settled]

    def _weigh(self, rows: range, columns: range, shared: set[str]) -> None:
        """Match these tokens by the best chain of equal pairs: most words, then the best fit."""
        a, b = self.a, self.b
        places: dict[str, list[int]] = {key: [] for key in shared}
        for j in columns:
            places.get(b.keys[j], []).append(j)
        candidates = [i for i in rows if a.keys[i] in shared]
        if sum(len(places[a.keys[i]]) for i in candidates) > _ALIGNMENT_MOST_PAIRS:
            blocks, _ = common_blocks(
                a.keys[rows.start : rows.stop], b.keys[columns.start : columns.stop]
            )
            chain = [(rows[i + k], columns[j + k]) for i, j, size in blocks for k in range(size)]
        else:
            pairs = [(i, j) for i in candidates for j in places[a.keys[i]]]
            ends = (rows.start - 1, columns.start - 1), (rows.stop, columns.stop)
            chain, candidates = self._best_chains([ends[0], *pairs, ends[1]])
        self.matches += [(a.starts[i], a.ends[i], b.starts[j], b.ends[j]) for i, j in chain]
        self.doubts += [(a.starts[i], a.ends[i]) for i in candidates]

    def _best_chains(self, pairs: list[Pair]) -> tuple[list[Pair], list[int]]:
        """One best chain from the first pair to the last, and the original's tokens in doubt."""
        scores, best_before = [0], [[0]]
        for n, (i, j) in enumerate(pairs[1:], 1):
            before = [m for m in range(n) if pairs[m][0] < i and pairs[m][1] < j]
            near = max(scores[m] for m in before) - _WORD // 2
            fits = {
                m: scores[m] - self._misfit(pairs[m], (i, j)) for m in before if scores[m] > near
            }
            best = max(fits.values())
            scores.append(best + _WORD)
            best_before.append([m for m in fits if fits[m] == best])
        in_any = {len(pairs) - 1}
        for n in reversed(range(len(pairs))):
            if n in in_any:
                in_any.update(best_before[n])
        chain, n = [], len(pairs) - 1
        while n := max(
            best_before[n], key=lambda m: m and self.is_gold[self.a.starts[pairs[m][0]]]
        ):
            chain.append(pairs[n])
        rivals = {pairs[n] for n in in_any - {0, len(pairs) - 1}} - set(chain)
        contested = {j for _, j in rivals}
        return chain[::-1], [i for i, j in [*rivals, *chain] if j in contested]

    def _misfit(self, left: Pair, right: Pair) -> int:
        """How badly the step between two matched tokens is explained. Spacing is evidence."""
        gone, new = self.a.between(left[0], right[0]), self.b.between(left[1], right[1])
        if not gone.strip():
            return 0 if gone == new else 2
        before, after = gone[: len(gone) - len(gone.lstrip())], gone[len(gone.rstrip()) :]
        if not new.strip():
            # Deletions leave the spaces around them. Without spaces, any place fits as well.
            spaces = len(gone) - len("".join(gone.split()))
            return bool(spaces) + 2 * (not len(before + after) <= len(new) <= spaces)
        spacing = new[: len(new) - len(new.lstrip())], new[len(new.rstrip()) :]
        return (BLANK not in new) + (spacing[0] != before) + (spacing[1] != after)
