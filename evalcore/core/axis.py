"""Spans as intervals on one integer axis, and how much of each the others cover."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import Floats, Ints, Mask, column, distinct, running_maximum, running_total
from evalcore.caching import cached

# Stretches of text on one integer axis, and how much of them other stretches cover.
#
# All documents lie end to end. A position has a raw offset, and a rank among the scored
# characters. Nothing here lists overlapping pairs, of which there can be quadratically many.


BOUNDS = ("start", "end", "rank_start", "rank_end")


@dataclass(frozen=True)
class Pieces:
    """Contiguous stretches sorted by start: one for each span, or for each of its fragments."""

    document: Ints
    start: Ints
    end: Ints
    rank_start: Ints
    rank_end: Ints
    span: Ints | None = None  # each piece's span; None where they are the same rows

    def take(self, rows: Ints) -> "Pieces":
        taken = {name: getattr(self, name)[rows] for name in ("document", *BOUNDS)}
        return Pieces(**taken, span=rows if self.span is None else self.span[rows])

    def from_spans(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each piece's span's value."""
        return values if self.span is None else values[self.span]

    def to_spans(self, values: NDArray[Any]) -> NDArray[Any]:
        """The sum over each span's pieces; for booleans, whether any is true."""
        if self.span is None:
            return values
        return np.bincount(self.span, values).astype(values.dtype)

    def repeats(self) -> "Pieces":
        """The head of each piece that earlier pieces hold already. The rest is their union."""
        reach, rank_reach = running_maximum(self.end)[:-1], running_maximum(self.rank_end)[:-1]
        rows = np.flatnonzero(reach > self.start)
        nested = self.take(rows)
        return replace(
            nested,
            end=np.minimum(nested.end, reach[rows]),
            rank_end=np.minimum(nested.rank_end, rank_reach[rows]),
        )


class Axis:
    def __init__(self, documents: pa.Table) -> None:
        # The gap of one keeps a span at the end of a document from touching the next document.
        lengths = column(documents, "length")
        self.longest = int(lengths.max(initial=0))
        self._origin = _narrowed(running_total(lengths + 1) + 1)
        self._rank_origin = _narrowed(running_total(column(documents, "scored_chars")))

    def envelopes(self, spans: pa.Table) -> Pieces:
        """Each span from its first character to its last."""
        document = column(spans, "document")
        return self._placed(document, [column(spans, name) for name in BOUNDS])

    def pieces(self, spans: pa.Table, envelopes: Pieces) -> Pieces:
        """The spans, with each discontinuous one cut into its fragments."""
        if "fragments" not in spans.column_names or spans["fragments"].null_count == len(spans):
            return envelopes
        fragments = spans["fragments"].combine_chunks()
        owner = pc.list_parent_indices(fragments).to_numpy()
        flat = fragments.flatten()
        parts = self._placed(envelopes.document[owner], [flat.field(n).to_numpy() for n in BOUNDS])
        whole = np.flatnonzero(fragments.is_null().to_numpy(zero_copy_only=False))
        columns = {
            name: np.concatenate([getattr(envelopes, name)[whole], getattr(parts, name)])
            for name in ("document", *BOUNDS)
        }
        joined = Pieces(**columns, span=np.concatenate([whole, owner]))
        return joined.take(np.argsort(joined.start, kind="stable"))

    def _placed(self, document: Ints, bounds: list[Ints]) -> Pieces:
        origin, rank_origin = self._origin[document], self._rank_origin[document]
        start, end, rank_start, rank_end = bounds
        return Pieces(
            document, origin + start, origin + end, rank_origin + rank_start, rank_origin + rank_end
        )


def _narrowed(origins: Ints) -> Ints:
    """Positions take their type from these, and most axes fit in half the memory."""
    return origins.astype(np.int32) if origins[-1] < 2**31 else origins


class Probe:
    """Target pieces, placed once among the pieces that may cover them."""

    def __init__(self, targets: Pieces, among: Pieces) -> None:
        self.targets = targets
        self._among = among
        self.before_end = np.searchsorted(among.start, targets.end)

    @cached
    def before_start(self) -> Ints:
        return np.searchsorted(self._among.start, self.targets.start)


class Cover:
    """The union of the active pieces."""

    def __init__(self, pieces: Pieces, active: Mask | bool = True) -> None:
        self._pieces = pieces
        self._active = active

    def touches(self, probe: Probe) -> Mask:
        """Whether the union overlaps each target."""
        return self._reach.take(probe.before_end) > probe.targets.start

    def chars_in(self, probe: Probe) -> Ints:
        """How many scored characters of each target the union holds."""
        to_end = self._chars_before(probe.before_end, probe.targets.rank_end)
        to_end -= self._chars_before(probe.before_start, probe.targets.rank_start)
        return to_end

    def left_of(self, probe: Probe, rows: Ints) -> tuple[Ints, Ints]:
        """Where these targets start and end, counting only the characters outside the union."""
        start, end = probe.targets.rank_start[rows], probe.targets.rank_end[rows]
        return (
            start - self._chars_before(probe.before_start[rows], start),
            end - self._chars_before(probe.before_end[rows], end),
        )

    @cached
    def total_chars(self) -> Ints:
        """Element i is the size of the union of the first i pieces."""
        reach = self._rank_reach
        totals = np.zeros_like(reach)
        gain = totals[1:]
        np.maximum(reach[:-1], self._pieces.rank_start, out=gain)
        np.subtract(reach[1:], gain, out=gain)
        np.maximum(gain, 0, out=gain)
        return np.cumsum(totals, out=totals)

    def _chars_before(self, earlier: Ints, rank: Ints) -> Ints:
        # Of the pieces that start earlier, only the longest-reaching one can pass this position.
        excess = self._rank_reach.take(earlier)
        excess -= rank
        np.maximum(excess, 0, out=excess)
        return np.subtract(self.total_chars.take(earlier), excess, out=excess)

    @cached
    def _reach(self) -> Ints:
        return running_maximum(self._pieces.end * self._active)

    @cached
    def _rank_reach(self) -> Ints:
        return running_maximum(self._pieces.rank_end * self._active)


class ByDocument:
    """Sums over rows that are sorted by document."""

    def __init__(self, document: Ints, documents: int) -> None:
        self.sizes = np.bincount(document, minlength=documents)
        self.offsets = running_total(self.sizes)
        self._occupied = np.flatnonzero(self.sizes)
        self._first_rows = self.offsets[self._occupied]

    def sum(self, values: NDArray[Any]) -> Ints:
        sums = np.zeros(len(self.sizes), dtype=np.int64)
        # Flags sum quicker in 32 bits, but the characters of nested spans can exceed them.
        width = np.int32 if values.dtype == bool else np.int64
        sums[self._occupied] = np.add.reduceat(values, self._first_rows, dtype=width)
        return sums

    def minimum(self, values: NDArray[Any], empty: float) -> NDArray[Any]:
        lowest = np.full(len(self.sizes), empty, dtype=values.dtype)
        lowest[self._occupied] = np.minimum.reduceat(values, self._first_rows)
        return lowest


def overlaps_another_type(spans: Pieces, types: Ints) -> Mask:
    """Whether each piece overlaps a piece of a different type."""
    crowded = running_maximum(spans.end)[:-1] > spans.start
    crowded[:-1] |= spans.end[:-1] > spans.start[1:]
    rows = np.flatnonzero(crowded)
    start, end = spans.start[rows].astype(np.int64), spans.end[rows].astype(np.int64)
    own_lane = types[rows] * (end.max(initial=0) + 1)

    def overlaps(start: Ints, end: Ints) -> Ints:
        begun = np.searchsorted(np.sort(start), end)
        return begun - np.searchsorted(np.sort(end), start, side="right")

    crowded[rows] = overlaps(start, end) > overlaps(start + own_lane, end + own_lane)
    return crowded


class Segments:
    """Within a segment, every character lies in the same spans."""

    def __init__(self, predicted: Pieces, gold: Pieces, annotated: Pieces, documents: int) -> None:
        self._predictions, self._gold, self._annotated = predicted, gold, annotated
        self._documents = documents
        bounds = [b for side in (predicted, annotated) for b in (side.rank_start, side.rank_end)]
        self._cuts = distinct(np.concatenate([np.zeros(1, dtype=bounds[0].dtype), *bounds]))
        self._predicted = self._ranges(predicted)
        self.gold_ranges = self._ranges(gold)
        self.in_gold = within(*self.gold_ranges, len(self._cuts) - 1)

    @cached
    def gold_document(self) -> Ints:
        """The document of each gold segment."""
        first_segments = self.gold_ranges[0]
        last_begun = np.searchsorted(first_segments, np.flatnonzero(self.in_gold), side="right")
        return self._gold.document[last_begun - 1]

    def best_on_gold(self, scores: Floats) -> Floats:
        """The best of these predictions' scores on each gold segment, or minus infinity."""
        return self._on_gold(self._predictions.from_spans(scores))

    def cover_scores(self, scores: Floats) -> Floats:
        """Each document's highest threshold without a leak."""
        return self._gold_by_document.minimum(self.best_on_gold(scores), empty=np.inf)

    def best_outside_gold(self, scores: Floats) -> tuple[Floats, Ints]:
        """The best score on, and the size of, each predicted segment that no gold span holds."""
        best, sizes = self._outside
        return best(self._predictions.from_spans(scores)), sizes

    @cached
    def _on_gold(self) -> "_RangeMaximum":
        return _RangeMaximum(*self._predicted, self.in_gold)

    @cached
    def _gold_by_document(self) -> ByDocument:
        return ByDocument(self.gold_document, self._documents)

    @cached
    def _outside(self) -> tuple["_RangeMaximum", Ints]:
        size = len(self.in_gold)
        annotated = within(*self._ranges(self._annotated), size)
        outside = within(*self._predicted, size) & ~annotated
        return _RangeMaximum(*self._predicted, outside), np.diff(self._cuts)[outside]

    def _ranges(self, pieces: Pieces) -> tuple[Ints, Ints]:
        first = np.searchsorted(self._cuts, pieces.rank_start).astype(np.int32)
        return first, np.searchsorted(self._cuts, pieces.rank_end).astype(np.int32)


def within(first: Ints, last: Ints, size: int) -> Mask:
    """Which of `size` slots lie in any of the ranges [first, last)."""
    opened = np.bincount(first, minlength=size + 1) - np.bincount(last, minlength=size + 1)
    return np.cumsum(opened[:size]) > 0


class _RangeMaximum:
    """For each wanted slot, the largest value among the ranges that hold it.

    A range is two blocks whose size is a power of two; blocks are then halved down to slots.
    """

    def __init__(self, first: Ints, last: Ints, wanted: Mask) -> None:
        slot = running_total(wanted)
        first, last = slot[first], slot[last]
        self._size = int(slot[-1])
        power = np.frexp(last - first)[1] - 1
        self._levels = []
        for level in range(int(power.max(initial=-1)), -1, -1):
            rows = np.flatnonzero(power == level)
            self._levels.append((1 << level, rows, first[rows], last[rows] - (1 << level)))

    def __call__(self, values: Floats) -> Floats:
        best = np.full(self._size, -np.inf)
        for block, rows, first, second in self._levels:
            of_rows = values[rows]
            np.maximum.at(best, first, of_rows)
            if half := block // 2:
                np.maximum.at(best, second, of_rows)
                best[half:] = np.maximum(best[half:], best[:-half])
        return best
