"""Compare one redacted text with its original to find what it masks and what else it changes."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from evalcore.read.redacted.alignment import Alignment, Range, RangePair
from evalcore.read.redacted.leftovers import find_leftovers
from evalcore.read.redacted.placeholders import (
    GoldSpan,
    Placeholder,
    find_placeholders,
    refuse_too_many_labels,
)
from evalcore.read.redacted.remnants import find_moved, find_remnants
from evalcore.read.redacted.words import BLANK, WORD, fold, unescape

Mask = tuple[int, int, str | None]  # start, end, type

# A redactor seldom removes this many words outside the gold at once: anywhere in the text, with
# the last placeholder, and from the end of the text without a placeholder.
_PASSAGE_WORDS = 30
_LAST_PLACEHOLDER_WORDS = 8
_ENDING_WORDS = 4
# If fewer words than this are changed, they may well be a detector's false positives.
_MANY_WORDS = 12
# This many consecutive words seldom match by chance.
_PHRASE_WORDS = 3
# A model that is stuck in a loop may leave thousands of tags in one gap.
_MAX_TAGS_PER_GAP = 100
# Each removed word of a gap is compared with each new one, up to this many pairs.
_MAX_WORD_PAIRS = 2_500

_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_RUN_OF_ONES = re.compile(b"\1\1*")
_SEPARATOR = re.compile(r"(?<=\d)\D(?=\d)|(?<=\w)@(?=\w)")


class TextComparison:
    """The differences between an original text and its redacted version.

    Attributes
    ----------
    redacted : str
        The redacted text with its escapes decoded.
    alignment : Alignment
        The parts that the two texts share.
    masks : list of Mask
        The ranges of the original that are no longer readable.
    moved : list of int
        The indices of the gold spans that are masked in place but appear somewhere else.
    changes : Counter
        The numbers of "altered", "invented" and "lost" words outside the gold and the placeholders.
    rewritten : str or None
        "empty", "too unlike to align", "reworded" or "cut off" if the text was not just redacted.
    is_ambiguous : bool
        Whether equally good alignments disagree about the gold, or a work limit was reached.
    """

    def __init__(self, original: str, gold: Sequence[GoldSpan], redacted: str) -> None:
        is_gold = bytearray(len(original) + 1)
        for start, end, _ in gold:
            is_gold[start:end] = b"\1" * (end - start)
        self.redacted = unescape(redacted, original)
        refuse_too_many_labels(original, self.redacted)
        self._placeholders = find_placeholders(original, self.redacted, gold)
        self.alignment = Alignment(original, self.redacted, self._placeholders, is_gold)
        self.changes: Counter[str] = Counter()
        self._is_masked = bytearray(len(original))
        self._new_tokens: list[int] = []  # These words of the redacted text match nothing.
        self._added_tokens: list[int] = []  # These new words replace nothing either.
        self._surrogates: list[Range] = []  # These ranges of the redacted text replace gold.
        self._unchecked: list[Range] = []  # These gaps have too many words to compare.
        for gap in self.alignment.gaps:
            self._read_gap(gap)
        self._mask_surrogate_separators()
        self.is_ambiguous = self._unmask_uncertain_gold()
        self.rewritten = _classify_rewrite(self.alignment, self.changes)
        self.moved = [] if self.alignment.is_verbatim else self._unmask_moved_gold(gold)
        self._unmask_leftovers(gold)
        self.masks = list(self._typed_masks(gold))

    def _mask(self, start: int, end: int) -> None:
        self._is_masked[start:end] = b"\1" * (end - start)

    def _unmask(self, start: int, end: int) -> None:
        self._is_masked[start:end] = b"\0" * (end - start)

    def _read_gap(self, gap: RangePair) -> None:
        """Mask what a gap removes, except for its remnants, and count the words that it changes."""
        start, end, new_start, new_end = gap
        alignment = self.alignment
        removed, inserted = alignment.original[start:end], alignment.redacted[new_start:new_end]
        if inserted and not inserted.strip(BLANK):
            if not self._only_adds_brackets(gap):
                self._mask(start, end)
            return
        old_tokens = []
        if removed.strip():
            first, last = end - len(removed.lstrip()), start + len(removed.rstrip())
            self._mask(first, last)
            if not (inserted.strip() or alignment.is_gold.count(0, first, last)):
                return  # Gold was deleted, and nothing else changed.
            old_tokens = alignment.original_words.words_in(start, end)
        new_tokens = []
        if inserted.strip():
            new_tokens = alignment.words_outside_body.words_in(new_start, new_end)
        if old_tokens and new_tokens:
            self._unmask_remnants(gap, old_tokens, new_tokens)
        self._new_tokens += new_tokens
        added_before = len(self._added_tokens)
        self._count_changes(old_tokens, new_tokens, has_placeholder=BLANK in inserted)
        if new_tokens and BLANK not in inserted and len(self._added_tokens) == added_before:
            self._surrogates.append((new_start, new_end))

    def _unmask_remnants(
        self, gap: RangePair, old_tokens: list[int], new_tokens: list[int]
    ) -> None:
        """Unmask what a gap's new words keep of its old ones, or leave a huge gap unchecked."""
        alignment = self.alignment
        if len(old_tokens) * len(new_tokens) > _MAX_WORD_PAIRS:
            starts, ends = alignment.original_words.starts, alignment.original_words.ends
            old_tokens = [i for i in old_tokens if 1 in alignment.is_gold[starts[i] : ends[i]]]
        if len(old_tokens) * len(new_tokens) > _MAX_WORD_PAIRS:
            self._unchecked.append(gap[:2])
        elif old_tokens:
            for remnant in find_remnants(alignment, gap, old_tokens, new_tokens):
                self._unmask(*remnant)

    def _only_adds_brackets(self, gap: RangePair) -> bool:
        """Return whether a gap's placeholder is the gold itself in brackets, as [US] is for US."""
        start, end, new_start, new_end = gap
        if new_end - new_start != end - start + 2 or not self.alignment.is_gold[start]:
            return False
        content = self.redacted[new_start + 1 : new_end - 1]
        return fold(content) == fold(self.alignment.original[start:end])

    def _count_changes(
        self, old_tokens: list[int], new_tokens: list[int], has_placeholder: bool
    ) -> None:
        """Count the words of a gap that are altered, lost or invented, and record added words."""
        alignment = self.alignment
        if has_placeholder:
            words = alignment.words_outside_body
            new_tokens = [j for j in new_tokens if not words.is_beside(j, BLANK)]
            if not new_tokens:
                return
        non_gold = sum(
            not alignment.is_gold[alignment.original_words.starts[i]] for i in old_tokens
        )
        replaced_gold = 0 if has_placeholder else len(old_tokens) - non_gold
        # A surrogate may be longer than the gold that it replaces.
        surrogates = min(len(new_tokens), 2 * replaced_gold + 1) if replaced_gold else 0
        altered = min(non_gold, len(new_tokens) - surrogates)
        invented = len(new_tokens) - surrogates - altered
        if non_gold or invented:
            self.changes += Counter(altered=altered, lost=non_gold - altered, invented=invented)
        explained_by_rewording = altered + 1 if altered else 0
        # In a text that uses placeholders for the gold, other new words are not surrogates.
        if invented > explained_by_rewording or (self._placeholders and not replaced_gold):
            self._added_tokens += new_tokens

    def _mask_surrogate_separators(self) -> None:
        """Mask separators that a surrogate shares with any value, such as the slashes of a date."""
        alignment, is_masked = self.alignment, self._is_masked
        for (_, end, _, new_end), (next_start, _, _, _) in pairwise(alignment.gaps):
            if (
                next_start - end == 1
                and _SEPARATOR.match(alignment.redacted, new_end)
                and _SEPARATOR.match(alignment.original, end)
            ):
                is_masked[end] = is_masked[end - 1] and is_masked[next_start]

    def _unmask_uncertain_gold(self) -> bool:
        """Unmask the gold that may be visible after all, and return whether there is any."""
        found_gold, position = False, 0
        for start, end in sorted(self.alignment.uncertain + self._unchecked):
            for run in _RUN_OF_ONES.finditer(self.alignment.is_gold, max(start, position), end):
                found_gold = True
                self._unmask(*run.span())
            position = max(position, end)
        return found_gold

    def _unmask_moved_gold(self, gold: Sequence[GoldSpan]) -> list[int]:
        """Unmask the gold that appears somewhere else, and return the indices of those spans."""
        masked_gold = {
            index: (start, end)
            for index, (start, end, _) in enumerate(gold)
            if 1 in self._is_masked[start:end]
        }
        added = self._new_tokens if self.rewritten else self._added_tokens
        moved = find_moved(self.alignment, masked_gold, self._is_masked, self._new_tokens, added)
        for _, start, end in moved:
            self._unmask(start, end)
        return sorted({index for index, _, _ in moved})

    def _unmask_leftovers(self, gold: Sequence[GoldSpan]) -> None:
        """Unmask the pieces that the leftover check finds, and count their spans as moved."""
        tags = [self.redacted[p.start : p.end] for p in self._placeholders if not p.is_run]
        surrogates = [] if self.rewritten else self._surrogates
        leftovers = find_leftovers(self.alignment, gold, self._is_masked, surrogates, tags)
        for _, start, end in leftovers:
            self._unmask(start, end)
        self.moved = sorted({*self.moved, *(index for index, _, _ in leftovers)})

    def _typed_masks(self, gold: Sequence[GoldSpan]) -> Iterator[Mask]:
        """Yield each masked range with the type that a placeholder in its gap names."""
        original, gaps = self.alignment.original, self.alignment.gaps
        ranges = [run.span() for run in _RUN_OF_ONES.finditer(self._is_masked)]
        ranges = [(start, end) for start, end in ranges if original[start:end].strip(" \t\r\n")]
        if not any(placeholder.type for placeholder in self._placeholders):
            yield from ((start, end, None) for start, end in ranges)
            return
        tag_starts = [placeholder.start for placeholder in self._placeholders]
        gap_ends = [gap[1] for gap in gaps]
        gold_edges = sorted({edge for span in gold for edge in span[:2]})
        for start, end in ranges:
            _, _, new_start, new_end = gaps[bisect_right(gap_ends, start)]
            first = bisect_left(tag_starts, new_start)
            last = min(bisect_left(tag_starts, new_end), first + _MAX_TAGS_PER_GAP)
            tags = self._placeholders[first:last]
            if len(tags) < 2:
                yield start, end, tags[0].type_for(original, start, end) if tags else None
            else:
                yield from _split_among_tags(original, (start, end), tags, gold_edges)


def _split_among_tags(
    original: str, masked: Range, tags: list[Placeholder], gold_edges: list[int]
) -> list[Mask]:
    """Divide a masked range among adjacent tags, if the gold has one boundary between each two.

    The redacted text itself does not say where one tag's text ends and the next one's begins.
    """
    start, end = masked
    types = [tag.type_for(original, start, end) for tag in tags]
    cuts = gold_edges[bisect_right(gold_edges, start) : bisect_left(gold_edges, end)]
    if len(cuts) != len(tags) - 1:
        return [(start, end, next(filter(None, types), None))]
    return list(zip([start, *cuts], [*cuts, end], types, strict=True))


def _classify_rewrite(alignment: Alignment, changes: Counter[str]) -> str | None:
    """Return how a text was rewritten, or None if it was only redacted."""
    original, redacted = alignment.original, alignment.redacted
    if not _LETTER_OR_DIGIT.search(redacted) and _LETTER_OR_DIGIT.search(original):
        is_short = not _has_non_gold_words(alignment, 0, len(original), _ENDING_WORDS)
        is_starred = _is_masked_in_full(alignment, (0, len(original), 0, len(redacted)))
        return None if BLANK in redacted and (is_short or is_starred) else "empty"
    if not alignment.is_complete:
        return "too unlike to align"
    if changes and not any(_LETTER_OR_DIGIT.search(original, *m[:2]) for m in alignment.matches):
        return "reworded"
    is_mostly_changed = _is_mostly_changed(alignment, changes["lost"] + changes["altered"])
    dropped = _dropped_part(alignment)
    if dropped == "ending":
        return "reworded" if is_mostly_changed and changes["altered"] else "cut off"
    if dropped == "passage" or is_mostly_changed:
        return "reworded"
    return "cut off" if alignment.is_by_tokens and _ending_matches_by_chance(alignment) else None


def _is_mostly_changed(alignment: Alignment, changed_words: int) -> bool:
    """Return whether most of the text outside the gold is altered or lost."""
    if not changed_words:
        return False
    size, is_gold = len(alignment.original), alignment.is_gold
    share = 0.5 if changed_words >= _MANY_WORDS else 0.75
    if not _has_non_gold_words(alignment, 0, size, math.ceil(changed_words / share)):
        return True
    # The placeholders of an unrelated text hide its changes, so measure how little is kept.
    if (
        BLANK in alignment.redacted
        and changed_words >= _ENDING_WORDS
        and _has_non_gold_words(alignment, 0, size, _MANY_WORDS)
    ):
        kept = sum(is_gold.count(0, start, end) for start, end, _, _ in alignment.matches)
        return 2 * kept < is_gold.count(0)
    return False


def _dropped_part(alignment: Alignment) -> str | None:
    """Return "ending" or "passage" for the last gap that is too long to be a mask, if any."""
    for gap in reversed(alignment.gaps):
        start, end, _, _ = gap
        if _is_masked_in_full(alignment, gap):
            continue
        if not _LETTER_OR_DIGIT.search(alignment.original, end):
            if _has_non_gold_words(alignment, start, end, _words_that_mean_cut_off(alignment, gap)):
                return "ending"
        elif end - start > _PASSAGE_WORDS and _has_non_gold_words(
            alignment, start, end, _PASSAGE_WORDS
        ):
            return "passage"
    return None


def _is_masked_in_full(alignment: Alignment, gap: RangePair) -> bool:
    """Return whether a gap has a star for each character that it removes, spaces aside."""
    start, end, new_start, new_end = gap
    stars = alignment.redacted.count(BLANK, new_start, new_end)
    return stars == end - start or (
        alignment.has_only_runs
        and 0 < stars < end - start
        and stars >= len("".join(alignment.original[start:end].split()))
    )


def _words_that_mean_cut_off(alignment: Alignment, gap: RangePair) -> int:
    """Return how many words outside the gold a final gap must remove to count as a cut."""
    start, end, new_start, new_end = gap
    inserted = alignment.redacted[new_start:new_end]
    # After a line break, the full stop of a closing note may have matched the original's last.
    if BLANK not in inserted and (end == len(alignment.original) or "\n" in inserted):
        return 1 if BLANK in alignment.redacted else _ENDING_WORDS
    has_several_spans = alignment.is_gold.count(b"\0\1", start, end) > 1
    return _ENDING_WORDS if has_several_spans else _LAST_PLACEHOLDER_WORDS


def _ending_matches_by_chance(alignment: Alignment) -> bool:
    """Return whether the ending is lost except for stray matches, as when a model loops."""
    lost_words, next_gap_start = 0, len(alignment.original)
    for start, end, _, _ in reversed(alignment.gaps):
        if _has_non_gold_words(alignment, end, next_gap_start, _PHRASE_WORDS):
            break
        lost_words += len(list(_non_gold_words(alignment, start, end)))
        next_gap_start = start
    return lost_words >= _MANY_WORDS


def _has_non_gold_words(alignment: Alignment, start: int, end: int, count: int) -> bool:
    """Return whether `original[start:end]` has at least `count` words outside the gold."""
    if alignment.is_gold.count(0, start, end) < count:
        return False
    return len(list(islice(_non_gold_words(alignment, start, end), count))) == count


def _non_gold_words(alignment: Alignment, start: int, end: int) -> Iterator[str]:
    words = WORD.finditer(alignment.original, start, end, concurrent=False)
    return (word[0] for word in words if not alignment.is_gold[word.start()])
