"""Align a redacted text with its original.

The text between the placeholders is first searched for verbatim. If that fails, the two texts are
aligned by the longest common subsequence of their tokens, and tokens that could match in several
places are then scored one by one.

Throughout this package, `start` and `end` are offsets into the original, and `new_start` and
`new_end` are offsets into the redacted text. Likewise, `i` indexes the tokens of the original and
`j` those of the redacted text.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, pairwise

from rapidfuzz.distance import LCSseq

from evalcore.caching import cached
from evalcore.read.redacted.placeholders import Placeholder, blank_out
from evalcore.read.redacted.words import BLANK, Words

Range = tuple[int, int]  # start, end
RangePair = tuple[int, int, int, int]  # start, end, new_start, new_end
_TokenPair = tuple[int, int]  # i, j
_Block = tuple[int, int, int]  # i, j, number of equal tokens
_Piece = tuple[str, int]  # the text between two placeholders, and its new_start

# RapidFuzz needs a bit for each pair of tokens, so long texts are aligned one section at a time.
_SECTION_TOKENS = 1_000
_MAX_SUBSEQUENCE_PAIRS = 30_000**2
_MIN_ANCHORS_PER_TOKEN = 0.02

# Beyond these limits, alternatives are not scored, and all of them count as uncertain.
_MAX_SCORED_POSITIONS = 24
_MAX_SCORED_PAIRS = 120
# A matched token outweighs any number of penalties for spacing.
_MATCH_SCORE = 1_000

# A preamble or a closing note may be this many sentences long.
_MAX_BREAKS = 10
_MAX_NON_GOLD_AT_EDGE = 16
_SENTENCE_BREAK = re.compile(r"[\n.:!?。](?:(?<=\n)| )\s*")
# The pattern starts with a literal, which `re` finds faster than it finds `BLANK+`.
_BLANK_RUN = re.compile(f"({BLANK}{BLANK}*)")


class Alignment:
    """The parts of an original that appear unchanged in its redacted text.

    If several alignments fit equally well, the one that leaves the most gold visible is chosen,
    so that a leak is never hidden.

    Attributes
    ----------
    original, redacted : str
        The two texts. The placeholders of the redacted text are filled with BLANK.
    is_gold : bytearray
        1 for each character of the original that is in a gold span, plus a final 0.
    matches : list of RangePair
        The unchanged parts, in the order of both texts.
    uncertain : list of Range
        The parts of the original that another, equally good alignment would leave visible.
    has_only_runs : bool
        Whether every placeholder is a run of one character, such as stars.
    is_verbatim : bool
        Whether the texts differ only by the placeholders.
    is_by_tokens : bool
        Whether the verbatim search failed, so that tokens had to be aligned.
    is_complete : bool
        False if the texts are too long and too different to be aligned in full.
    """

    def __init__(
        self, original: str, redacted: str, placeholders: list[Placeholder], is_gold: bytearray
    ) -> None:
        self.original = blank_out(original, [])
        self.redacted = blank_out(redacted, placeholders)
        self.is_gold = is_gold
        self.matches: list[RangePair] = []
        self.uncertain: list[Range] = []
        self.is_complete = True
        self.has_only_runs = all(placeholder.is_run for placeholder in placeholders)
        self._body = 0, 0
        end, new_end = len(original), len(redacted)
        # Stars keep every offset, even if a final line break was added or dropped.
        if placeholders and end != new_end and len(original.rstrip()) == len(redacted.rstrip()):
            end = new_end = len(original.rstrip())
        self.is_verbatim = self._match_verbatim(0, end, 0, new_end)
        self.is_by_tokens = not (self.is_verbatim or self._match_body())
        if self.is_by_tokens:
            self._match_tokens()

    @cached
    def original_words(self) -> Words:
        return Words(self.original)

    @cached
    def redacted_words(self) -> Words:
        return Words(self.redacted)

    @cached
    def words_outside_body(self) -> Words:
        """The tokens of the redacted text, without the body if that was matched verbatim."""
        start, end = self._body
        if not end:
            return self.redacted_words
        return Words(self.redacted[:start] + BLANK * (end - start) + self.redacted[end:])

    @cached
    def gaps(self) -> list[RangePair]:
        """The ranges between the matches. One side of a gap may be empty."""
        gaps, start, new_start = [], 0, 0
        sentinel = len(self.original), 0, len(self.redacted), 0
        for end, next_start, new_end, next_new_start in [*self.matches, sentinel]:
            if end > start or new_end > new_start:
                gaps.append((start, end, new_start, new_end))
            start, new_start = next_start, next_new_start
        return gaps

    def matched_tokens(self) -> dict[int, int]:
        """Return the index in the original of each matched token of the redacted text."""
        old, new = self.original_words, self.redacted_words
        # The two sides of a match may differ in spacing and form, but they have the same tokens.
        return {
            j: i
            for start, end, new_start, new_end in self.matches
            for i, j in zip(
                old.touching(start, end), new.touching(new_start, new_end), strict=False
            )
        }

    def _match_verbatim(self, start: int, end: int, new_start: int, new_end: int) -> bool:
        """Match two ranges if they differ only by placeholders, and return whether they do."""
        parts = _BLANK_RUN.split(self.redacted[new_start:new_end])
        offsets = list(accumulate(map(len, parts), initial=new_start))
        pieces = [piece for piece in zip(parts[::2], offsets[::2], strict=True) if piece[0]]
        if not pieces:
            return new_start < new_end or start == end
        keeps_length = self.has_only_runs and end - start == new_end - new_start
        if keeps_length and self._match_in_place(pieces, shift=start - new_start):
            return True
        latest_positions = self._latest_positions(pieces, (start, end, new_start, new_end))
        if latest_positions is None:
            return False
        # A placeholder replaces at least one character.
        earliest = first_free = start + 1 if self.redacted[new_start] == BLANK else start
        for (piece, offset), last in zip(pieces, latest_positions, strict=True):
            size = len(piece)
            first = last if offset + size == new_end else self.original.find(piece, earliest)
            position = last if first == last else self._choose(piece, first, last, first_free)
            self.matches.append((position, position + size, offset, offset + size))
            earliest, first_free = first + size + 1, position + size + 1
        return True

    def _match_in_place(self, pieces: list[_Piece], shift: int) -> bool:
        """Match the pieces if all are at their own offset plus `shift`, and return whether so."""
        if not all(self.original.startswith(piece, offset + shift) for piece, offset in pieces):
            return False
        self.matches += [
            (offset + shift, offset + shift + len(piece), offset, offset + len(piece))
            for piece, offset in pieces
        ]
        return True

    def _latest_positions(self, pieces: list[_Piece], ranges: RangePair) -> list[int] | None:
        """Return the last possible position of each piece in the original, or None if one has none.

        A piece at the edge of the redacted range must also be at the edge of the original range.
        """
        start, end, new_start, new_end = ranges
        positions = []
        limit = end - 1 if self.redacted[new_end - 1] == BLANK else end
        for piece, offset in reversed(pieces):
            if offset == new_start:
                position = start if self.original.startswith(piece, start, max(limit, 0)) else -1
            else:
                position = self.original.rfind(piece, start + 1, max(limit, 0))
            if position < 0 or (offset + len(piece) == new_end and position + len(piece) != end):
                return None
            positions.append(position)
            limit = position - 1
        return positions[::-1]

    def _choose(self, piece: str, first: int, last: int, first_free: int) -> int:
        """Return the position of a piece that occurs several times between `first` and `last`.

        The position that leaves the most gold visible wins, and then one that borders on gold.
        Whitespace reveals nothing, so it is placed outside the gold instead.
        """
        positions, size, is_gold = [first], len(piece), self.is_gold
        while positions[-1] < last and len(positions) < _MAX_SCORED_POSITIONS:
            positions.append(self.original.find(piece, positions[-1] + 1))
        is_readable = bool(piece.strip(" \t\r\n"))
        if is_readable:
            self.uncertain += [(position, position + size) for position in positions]
            if positions[-1] < last:
                self.uncertain.append((positions[-1], last + size))

        def preference(position: int) -> tuple[int, int]:
            gold_inside = is_gold.count(1, position, position + size)
            gold_beside = is_gold[position - 1] + is_gold[position + size]
            return gold_inside if is_readable else -gold_inside, gold_beside

        free = [position for position in positions if position >= first_free]
        return max(free or [self.original.find(piece, first_free)], key=preference)

    def _match_body(self) -> bool:
        """Match verbatim the text between a preamble and a closing note, and return whether it fit.

        Language models often add both, and both may quote from the original.
        """
        original, redacted = self.original, self.redacted
        if BLANK not in redacted:
            return False
        start, end = len(original) - len(original.lstrip()), len(original.rstrip())
        breaks = [0, *(match.end() for match in _SENTENCE_BREAK.finditer(redacted)), len(redacted)]
        for new_start in breaks[:_MAX_BREAKS]:
            opening = redacted[new_start : new_start + 20].partition(BLANK)[0]
            if not original.startswith(opening, start):
                continue
            for note_start in reversed(breaks[-_MAX_BREAKS:]):
                new_end = len(redacted[:note_start].rstrip())
                ending = redacted[max(new_end - 20, new_start) : new_end].rpartition(BLANK)[2]
                if new_start >= new_end or not original.endswith(ending, 0, end):
                    continue
                fits = self._match_verbatim(start, end, new_start, new_end)
                if fits and self._outer_gaps_are_short(start, end):
                    self._body = new_start, new_end
                    return True
                self.matches, self.uncertain = [], []
        return False

    def _outer_gaps_are_short(self, start: int, end: int) -> bool:
        """Return whether the first and last gaps are too short to hide a line that was dropped."""
        edges = [start, *(edge for match in self.matches for edge in match[:2]), end]
        gaps = list(zip(edges[::2], edges[1::2], strict=True))
        outer_gaps = gaps[:2] + gaps[-2:]
        return all(self.is_gold.count(0, *gap) <= _MAX_NON_GOLD_AT_EDGE for gap in outer_gaps)

    def _match_tokens(self) -> None:
        """Match the unambiguous blocks of common tokens, and then the gaps between them."""
        old, new = self.original_words, self.redacted_words
        blocks, self.is_complete = _common_blocks(old.keys, new.keys)
        if not (blocks or self.is_complete):
            return
        sentinel = len(old.keys), len(new.keys), 0
        i = j = start = new_start = 0
        for block_i, block_j, size in [*_trim_ambiguous_ends(blocks, old.keys), sentinel]:
            end = old.starts[block_i] if size else len(old.text)
            new_end = new.starts[block_j] if size else len(new.text)
            is_matched = j == block_j or (
                BLANK in new.text[new_start:new_end]
                and self._match_verbatim(start, end, new_start, new_end)
            )
            if not is_matched:
                self._match_gap(range(i, block_i), range(j, block_j))
            if size:
                i, j = block_i + size, block_j + size
                start, new_start = old.ends[i - 1], new.ends[j - 1]
                self.matches.append((end, start, new_end, new_start))

    def _match_gap(self, old_tokens: range, new_tokens: range) -> None:
        """Match as many tokens of a gap as possible, and break ties by the spacing around them."""
        old, new = self.original_words, self.redacted_words
        old_keys = old.keys[old_tokens.start : old_tokens.stop]
        new_keys = new.keys[new_tokens.start : new_tokens.stop]
        if not (shared := set(old_keys).intersection(new_keys)):
            return
        occurrences = defaultdict(list)
        for j in new_tokens:
            occurrences[new.keys[j]].append(j)
        candidates = [i for i in old_tokens if old.keys[i] in shared]
        if sum(len(occurrences[old.keys[i]]) for i in candidates) > _MAX_SCORED_PAIRS:
            blocks, _ = _common_blocks(old_keys, new_keys)
            chain = [
                (old_tokens[i + k], new_tokens[j + k]) for i, j, size in blocks for k in range(size)
            ]
            uncertain = candidates
        else:
            pairs = [(i, j) for i in candidates for j in occurrences[old.keys[i]]]
            before = old_tokens.start - 1, new_tokens.start - 1
            after = old_tokens.stop, new_tokens.stop
            chain, uncertain = self._best_chain([before, *pairs, after])
        self.matches += [(old.starts[i], old.ends[i], new.starts[j], new.ends[j]) for i, j in chain]
        self.uncertain += [(old.starts[i], old.ends[i]) for i in uncertain]

    def _best_chain(self, pairs: list[_TokenPair]) -> tuple[list[_TokenPair], list[int]]:
        """Return a best chain between the first and last pair, and the uncertain original tokens.

        A token is uncertain if equally good chains disagree about it.
        """
        predecessors = self._best_predecessors(pairs)
        last = len(pairs) - 1
        in_a_best_chain = {last}
        for index in reversed(range(len(pairs))):
            if index in in_a_best_chain:
                in_a_best_chain.update(predecessors[index])

        def shows_gold(index: int) -> int:
            return self.is_gold[self.original_words.starts[pairs[index][0]]] if index else 0

        chain, index = [], last
        while index := max(predecessors[index], key=shows_gold):
            chain.append(pairs[index])
        alternatives = {pairs[index] for index in in_a_best_chain - {0, last}} - set(chain)
        contested = {j for _, j in alternatives}
        return chain[::-1], [i for i, j in [*alternatives, *chain] if j in contested]

    def _best_predecessors(self, pairs: list[_TokenPair]) -> list[list[int]]:
        """Return, for each pair, the pairs that come just before it in its best-scoring chains."""
        scores, predecessors = [0], [[0]]
        for index, (i, j) in enumerate(pairs[1:], 1):
            earlier = [k for k in range(index) if pairs[k][0] < i and pairs[k][1] < j]
            # Only the longest chains can win, so the others need no penalty.
            cutoff = max(scores[k] for k in earlier) - _MATCH_SCORE // 2
            options = {
                k: scores[k] - self._spacing_penalty(pairs[k], (i, j))
                for k in earlier
                if scores[k] > cutoff
            }
            best = max(options.values())
            scores.append(best + _MATCH_SCORE)
            predecessors.append([k for k, score in options.items() if score == best])
        return predecessors

    def _spacing_penalty(self, left: _TokenPair, right: _TokenPair) -> int:
        """Return 0 to 3 for how unlikely the change between two matched tokens is."""
        removed = self.original_words.between(left[0], right[0])
        inserted = self.redacted_words.between(left[1], right[1])
        if not removed.strip():
            return 0 if removed == inserted else 2
        before, after = _outer_whitespace(removed)
        if not inserted.strip():
            # A deletion leaves the spaces around it. Without spaces, every position fits equally.
            spaces = len(removed) - len("".join(removed.split()))
            if len(before + after) <= len(inserted) <= spaces:
                return 1 if spaces else 0
            return 3 if spaces else 2
        new_before, new_after = _outer_whitespace(inserted)
        return sum((BLANK not in inserted, new_before != before, new_after != after))


def _outer_whitespace(text: str) -> tuple[str, str]:
    return text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]


def _trim_ambiguous_ends(blocks: list[_Block], old_keys: list[str]) -> list[_Block]:
    """Remove from the ends of each block the tokens that also occur in the neighbouring gap."""
    kept: list[tuple[int, int, int, set[str]]] = []  # Each block has the keys of the gap before it.
    gap: set[str] = set()
    position = 0
    for i, j, size in [*blocks, (len(old_keys), 0, 0)]:
        gap.update(old_keys[position:i])
        position = i + size
        while kept:
            previous_i, previous_j, previous_size, previous_gap = kept.pop()
            while previous_size and old_keys[previous_i + previous_size - 1] in gap:
                previous_size -= 1
            if previous_size:
                kept.append((previous_i, previous_j, previous_size, previous_gap))
                break
            # The previous block is gone, so the gaps on its two sides merge.
            smaller, gap = sorted((gap, previous_gap), key=len)
            gap |= smaller
        while size and old_keys[i] in gap:
            i, j, size = i + 1, j + 1, size - 1
        if size:
            kept.append((i, j, size, gap))
            gap = set()
    return [block[:3] for block in kept]


def _common_blocks(old: list[str], new: list[str]) -> tuple[list[_Block], bool]:
    """Return the blocks of a longest common subsequence, and whether every section was aligned."""
    cuts = [(0, 0)]
    if len(old) * len(new) > (4 * _SECTION_TOKENS) ** 2:
        anchors = _anchors(old, new)
        is_too_long = len(old) * len(new) > _MAX_SUBSEQUENCE_PAIRS
        if is_too_long and len(anchors) < _MIN_ANCHORS_PER_TOKEN * len(old):
            return [], False
        for i, j in anchors:
            if i - cuts[-1][0] >= _SECTION_TOKENS:
                cuts.append((i, j))
    blocks, is_complete = [], True
    for (i, j), (i_end, j_end) in pairwise([*cuts, (len(old), len(new))]):
        if (i_end - i) * (j_end - j) > _MAX_SUBSEQUENCE_PAIRS:
            is_complete = False
            continue
        opcodes = LCSseq.opcodes(old[i:i_end], new[j:j_end]).as_list()
        blocks += [
            (i + start, j + new_start, end - start)
            for operation, start, end, new_start, _ in opcodes
            if operation == "equal"
        ]
    return blocks, is_complete


def _anchors(old: list[str], new: list[str]) -> list[_TokenPair]:
    """Return pairs of tokens at which both texts can be cut into sections.

    As in patience diff, trigrams that are equally frequent in both texts are paired, and the
    longest increasing subsequence of those pairs is kept.
    """
    in_old, in_new = _trigram_positions(old), _trigram_positions(new)
    pairs = sorted(
        pair
        for trigram, positions in in_old.items()
        if len(in_new.get(trigram, ())) == len(positions)
        for pair in zip(positions, in_new[trigram], strict=True)
    )
    lowest_end: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(lowest_end, j)
        lowest_end[length : length + 1] = [j]
        lengths.append(length)
    chain: list[_TokenPair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_end) - len(chain) - 1:
            chain.append(pair)
    # The middle token is the anchor, because either end may belong to a neighbouring mask.
    return [(i + 1, j + 1) for i, j in reversed(chain)]


def _trigram_positions(keys: list[str]) -> dict[int, list[int]]:
    positions = defaultdict(list)
    for position, trigram in enumerate(map(hash, zip(keys, keys[1:], keys[2:], strict=False))):
        positions[trigram].append(position)
    return positions
