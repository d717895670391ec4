"""Work out which spans of the original a redacted text masks."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from evalcore.arrays import column, encoded, positions
from evalcore.core.tables import MOVED, REWRITTEN, UNLABELED, Tables
from evalcore.errors import Message
from evalcore.read.redacted.alignment import Alignment, Match
from evalcore.read.redacted.placeholders import find_placeholders
from evalcore.read.redacted.remnants import moved_stretches, remnants
from evalcore.read.redacted.words import BLANK, WORD, fold, unescaped
from evalcore.read.schema import Batch

# Words outside the gold that a redactor seldom takes at once: anywhere, with the text's last
# placeholder, and from its end without one.
_PASSAGE, _LAST_MASK, _ENDING = 30, 8, 4
# Of fewer changed words, a greater share may be a detector's false alarms.
_MANY = 12
_PHRASE = 3  # So many words in a row seldom match by chance.
_LETTER = re.compile(r"[^\W_]")


def how_rewritten(aligned: Alignment, changes: Counter[str]) -> str | None:
    """One of "empty", "too unlike to align", "reworded" and "cut off", or None if it is not."""
    original, delivered = aligned.original, aligned.delivered
    size, has_placeholders = len(original), BLANK in delivered
    if not _LETTER.search(delivered) and _LETTER.search(original):
        return None if has_placeholders and not _holds(aligned, 0, size, 1) else "empty"
    if not aligned.complete:
        return "too unlike to align"
    if changes and not any(_LETTER.search(original, *match[:2]) for match in aligned.matches):
        return "reworded"
    changed = changes["lost"] + changes["altered"]
    share = 0.5 if changed >= _MANY else 0.75
    mostly = changed and not _holds(aligned, 0, size, math.ceil(changed / share))
    # Placeholders in another text stand for nothing, so there it counts how little is kept.
    if has_placeholders and changed >= _ENDING and _holds(aligned, 0, size, _MANY):
        kept = sum(aligned.is_gold.count(0, start, end) for start, end, _, _ in aligned.matches)
        mostly = mostly or 2 * kept < aligned.is_gold.count(0)
    for start, end, at, to in reversed(aligned.gaps):
        stands_for = delivered.count(BLANK, at, to)
        if stands_for == end - start:  # A run of stars as long as the text has lost nothing.
            continue
        if not _LETTER.search(original, end):
            # The full stop of a closing note may pass for the original's last.
            is_open = not stands_for and (end == size or "\n" in delivered[at:to])
            holds_several = aligned.is_gold.count(b"\0\1", start, end) > 1
            least = _ENDING if is_open or holds_several else _LAST_MASK
            least = 1 if is_open and has_placeholders else least
            if _holds(aligned, start, end, least):
                return "reworded" if mostly and changes["altered"] else "cut off"
        elif end - start > _PASSAGE and _holds(aligned, start, end, _PASSAGE):
            return "reworded"
    if mostly:
        return "reworded"
    return "cut off" if aligned.by_words and _trails_off(aligned) else None


def _trails_off(aligned: Alignment) -> bool:
    """Whether the ending is gone but for chance matches, as when a model ends in a loop."""
    gone, after = 0, len(aligned.original)
    for start, end, _, _ in reversed(aligned.gaps):
        if _holds(aligned, end, after, _PHRASE):
            break
        gone, after = gone + sum(_words_outside(aligned, start, end)), start
    return gone >= _MANY


def _holds(aligned: Alignment, start: int, end: int, words: int) -> bool:
    """Whether this stretch of the original has so many words outside the gold."""
    if aligned.is_gold.count(0, start, end) < words:
        return False
    return any(islice(_words_outside(aligned, start, end), words - 1, None))


def _words_outside(aligned: Alignment, start: int, end: int) -> Iterator[bool]:
    words = WORD.finditer(aligned.original, start, end, concurrent=False)
    return (True for word in words if not aligned.is_gold[word.start()])


_RUN = re.compile(b"\1\1*")
_MOST = 100  # tags read in one gap, where a model in a loop may leave thousands
_SEPARATOR = re.compile(r"(?<=\d)\D(?=\d)|(?<=\w)@(?=\w)")


Stretch = tuple[int, int, str | None]  # start, end, type


class Survival:
    """An original, with its gold as `(start, end, type)`, compared with its delivered text.

    - `delivered`: that text, with its escapes read.
    - `masks`: what does not survive.
    - `moved`: positions in the gold of spans that are masked in place and delivered elsewhere.
    - `changes`: words "altered", "invented" and "lost", beside the gold and the placeholders.
    - `rewritten`: None, or how.
    - `ambiguous`: whether alignments that fit equally differ on the gold.
    """

    def __init__(self, original: str, gold: Sequence[tuple[int, int, str]], delivered: str) -> None:
        is_gold, self._masked = bytearray(len(original) + 1), bytearray(len(original))
        for start, end, _ in gold:
            is_gold[start:end] = b"\1" * (end - start)
        self.delivered = delivered = unescaped(delivered, original)
        self.placeholders = find_placeholders(original, delivered, gold)
        self.aligned = Alignment(original, delivered, self.placeholders, is_gold)
        self.changes: Counter[str] = Counter()
        self._new: list[int] = []  # delivered words that match none
        self._added: list[int] = []  # those that replace none either
        for gap in self.aligned.gaps:
            self._read_gap(gap)
        self._join_surrogates()
        self.ambiguous = self._show_doubts()
        self.rewritten = how_rewritten(self.aligned, self.changes)
        self.moved = [] if self.aligned.verbatim else self._show_moved(gold)
        self.masks = list(self._typed_masks(gold))

    def _set(self, start: int, end: int, masked: bool) -> None:
        self._masked[start:end] = (b"\1" if masked else b"\0") * (end - start)

    def _read_gap(self, gap: Match) -> None:
        """Mask it, count its changes and note its delivered words."""
        start, end, at, to = gap
        aligned = self.aligned
        gone, come = aligned.original[start:end], aligned.delivered[at:to]
        if come and not come.strip(BLANK):
            is_quoted = to - at == end - start + 2 and aligned.is_gold[start]  # [US] for US
            if not (is_quoted and fold(self.delivered[at + 1 : to - 1]) == fold(gone)):
                self._set(start, end, True)
            return
        old = []
        if gone.strip():
            first, last = end - len(gone.lstrip()), start + len(gone.rstrip())
            self._set(first, last, True)
            if not (come.strip() or aligned.is_gold.count(0, first, last)):
                return
            old = aligned.a.words_in(start, end)
        new = aligned.rest.words_in(at, to) if come.strip() else []
        for kept in remnants(aligned, gap, old, new) if old and new else ():
            self._set(*kept, False)
        self._new += new
        if BLANK in come and not (new := [j for j in new if not aligned.rest.is_beside(j, BLANK)]):
            return
        outside = [aligned.is_gold[aligned.a.starts[i]] for i in old].count(0)
        replaced = 0 if BLANK in come else len(old) - outside
        # A surrogate may be longer than what it replaces.
        surrogate = min(len(new), replaced and 2 * replaced + 1)
        altered = min(outside, len(new) - surrogate)
        invented = len(new) - surrogate - altered
        if outside or invented:
            changes = {"altered": altered, "lost": outside - altered, "invented": invented}
            self.changes.update({kind: count for kind, count in changes.items() if count})
        # Where placeholders stand for the gold, other new words are no surrogates.
        if invented > (altered and altered + 1) or (self.placeholders and not replaced):
            self._added += new

    def _join_surrogates(self) -> None:
        """A surrogate number or address has the separators of any other, and they tell nothing."""
        aligned, masked = self.aligned, self._masked
        for (_, end, _, to), (start, _, _, _) in pairwise(aligned.gaps):
            if (
                start - end == 1
                and _SEPARATOR.match(aligned.delivered, to)
                and _SEPARATOR.match(aligned.original, end)
            ):
                masked[end] = masked[end - 1] and masked[start]

    def _show_doubts(self) -> bool:
        any_gold, done = False, 0
        for start, end in sorted(self.aligned.doubts):
            for run in _RUN.finditer(self.aligned.is_gold, max(start, done), end):
                any_gold = True
                self._set(*run.span(), False)
            done = max(done, end)
        return any_gold

    def _show_moved(self, gold: Sequence[tuple[int, int, str]]) -> list[int]:
        added = self._new if self.rewritten else self._added
        hidden = {n: (x, y) for n, (x, y, _) in enumerate(gold) if 1 in self._masked[x:y]}
        stretches = moved_stretches(self.aligned, hidden, self._masked, self._new, added)
        for _, start, end in stretches:
            self._set(start, end, False)
        return sorted({n for n, _, _ in stretches})

    def _typed_masks(self, gold: Sequence[tuple[int, int, str]]) -> Iterator[Stretch]:
        """Each masked run, under the type that a placeholder in its gap names."""
        original = self.aligned.original
        runs = [run.span() for run in _RUN.finditer(self._masked)]
        runs = [(x, y) for x, y in runs if original[x:y].strip(" \t\r\n")]
        if not any(placeholder.type for placeholder in self.placeholders):
            yield from ((start, end, None) for start, end in runs)
            return
        starts = [placeholder.start for placeholder in self.placeholders]
        gap_ends = [gap[1] for gap in self.aligned.gaps]
        edges: list[int] = []
        for start, end in runs:
            _, _, at, to = self.aligned.gaps[bisect_right(gap_ends, start)]
            first_tag = bisect_left(starts, at)
            tags = self.placeholders[first_tag : min(bisect_left(starts, to), first_tag + _MOST)]
            if len(tags) < 2:
                yield (start, end, tags[0].type_of(original, start, end) if tags else None)
                continue
            # Nothing in the text says where tags that touch meet. The gold may.
            edges = edges or sorted({edge for span in gold for edge in span[:2]})
            cuts = edges[bisect_right(edges, start) : bisect_left(edges, end)]
            if len(cuts) == len(tags) - 1:
                for tag, (first, last) in zip(tags, pairwise([start, *cuts, end]), strict=True):
                    yield first, last, tag.type_of(original, start, end)
            else:
                types = (tag.type_of(original, start, end) for tag in tags)
                yield start, end, next(filter(None, types), None)


_CHANGES = ("altered", "invented", "lost")
_COUNTS = ("ambiguous", *(f"{change}_words" for change in _CHANGES))
FINDINGS = {
    "rewritten_documents": "Delivered texts that are empty, cut off, reworded or refused.",
    "ambiguous_documents": "Delivered texts that fit their original in several ways.",
    "moved_spans": "Gold spans that are masked in place and delivered elsewhere.",
    "altered_words": "Words outside the gold that are delivered as other words.",
    "invented_words": "Delivered words that stand for nothing in the original.",
    "lost_words": "Words outside the gold that are gone without a placeholder.",
    "untyped_masks": "Masks whose placeholder names no type.",
}
_WARNINGS = {
    "rewritten_documents": "Delivered texts that are rewritten, and not just redacted: "
    "{count:,} ({kinds}). Only words that survive literally are seen there, so leakage may be "
    "higher, and no verdict can be a pass.",
    "moved_spans": "Gold spans that are masked where they stood and delivered elsewhere, as in a "
    "closing note: {count:,}. They leak.",
    "ambiguous_documents": "Delivered texts that fit their original in several ways, which differ "
    "on the gold: {count:,}. Whatever is visible in any of them leaks.",
}
_CHANGED = (
    "Outside the gold and the placeholders, the delivered text alters {altered_words:,} words, "
    "invents {invented_words:,} and loses {lost_words:,}. What is altered or lost counts as masked."
)


def with_masks(batch: Batch) -> Batch:
    if batch.delivered is None:
        return batch
    rows: list[list[int]] = [[] for _ in batch.predicted]
    for row, document in enumerate(column(batch.gold, "document").tolist()):
        rows[document].append(row)
    starts, ends = (column(batch.gold, name).tolist() for name in ("start", "end"))
    gold = list(zip(starts, ends, batch.gold["label"].cast(pa.string()).to_pylist(), strict=True))
    moved, masks = np.zeros(len(gold), bool), []
    rewritten: list[str | None] = [None] * len(rows)
    counts = np.zeros((len(_COUNTS), len(rows)), np.int32)
    texts = zip(batch.texts.to_pylist(), batch.delivered.to_pylist(), strict=True)
    for document, (original, delivered) in enumerate(texts):
        if delivered is None:
            continue
        found = Survival(original, [gold[row] for row in rows[document]], delivered)
        masks += [(document, start, end, name or UNLABELED) for start, end, name in found.masks]
        if found.moved:
            moved[[rows[document][n] for n in found.moved]] = True
        rewritten[document] = found.rewritten
        counts[:, document] = found.ambiguous, *(found.changes[change] for change in _CHANGES)
    *place, labels = zip(*masks, strict=True) if masks else [()] * 4
    spans = [*(pa.array(of, pa.int32()) for of in place), _coded(labels)]
    return replace(
        batch,
        gold=batch.gold.append_column(MOVED, pa.array(moved)),
        predictions=pa.table(spans, ["document", "start", "end", "label"]),
        facts={
            **batch.facts,
            REWRITTEN: _coded(rewritten),
            **dict(zip(_COUNTS, counts, strict=True)),
        },
    )


def _coded(names: Any) -> pa.Array:
    return pa.array(names, pa.string()).dictionary_encode()


def findings(tables: Tables) -> dict[str, int]:
    if not tables.is_delivered:
        return {}
    moved = tables.gold[MOVED].to_pylist() if MOVED in tables.gold.column_names else []
    codes, types = encoded(tables.predictions["type"])
    ambiguous, *changes = (int(tables.documents[name].to_numpy().sum()) for name in _COUNTS)
    return {
        "rewritten_documents": int(tables.rewritten.sum()),
        "ambiguous_documents": ambiguous,
        "moved_spans": moved.count(True),
        **dict(zip(_COUNTS[1:], changes, strict=True)),
        "untyped_masks": int(np.count_nonzero(codes == positions([UNLABELED], types))),
    }


def notices(tables: Tables) -> list[Message]:
    if not (counts := findings(tables)):
        return []
    kinds = tables.documents[REWRITTEN].drop_null().cast(pa.string()).value_counts().to_pylist()
    listed = ", ".join(f"{kind['counts']:,} {kind['values']}" for kind in kinds)
    found = [
        Message(code, template, count=counts[code], kinds=listed)
        for code, template in _WARNINGS.items()
        if counts[code]
    ]
    changes = {name: counts[name] for name in _COUNTS[1:]}
    return found + [Message("changed_words", _CHANGED, **changes)] * any(changes.values())
