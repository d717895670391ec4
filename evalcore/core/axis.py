"""This module does the interval arithmetic: how much of one set of spans another set covers.

All documents are laid end to end on one integer axis, so that every step is one NumPy operation
over the whole corpus. A position has two coordinates. Its offset counts all characters, and its
rank counts only the scored ones, which leaves out whitespace, for example.

Nothing here lists pairs of overlapping spans, because there can be quadratically many.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import Floats, Ints, Mask, column, distinct, running_maximum, running_total
from evalcore.caching import cached

BOUNDS = ("start", "end", "rank_start", "rank_end")


@dataclass(frozen=True)
class Pieces:
    """Pieces are intervals on the axis, sorted by start.

    A contiguous span is one piece, and a discontinuous span has one piece for each fragment.
    """

    document: Ints
    start: Ints
    end: Ints
    rank_start: Ints
    rank_end: Ints
    span: Ints | None = None  # This is each piece's span, or None if pieces and spans coincide.

    def take(self, rows: Ints) -> "Pieces":
        """Return the pieces in these rows, which still refer to their original spans."""
        taken = {name: getattr(self, name)[rows] for name in ("document", *BOUNDS)}
        return Pieces(**taken, span=rows if self.span is None else self.span[rows])

    def from_spans(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each piece the value of its span. A discontinuous span has several pieces."""
        return values if self.span is None else values[self.span]

    def to_spans(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum the values of each span's pieces. Booleans are combined with "or"."""
        if self.span is None:
            return values
        return np.bincount(self.span, values).astype(values.dtype)

    def repeats(self) -> "Pieces":
        """Return the leading part of each piece that earlier pieces already cover.

        Subtracting these parts from a sum over all pieces counts each character only once.
        """
        reach, rank_reach = running_maximum(self.end)[:-1], running_maximum(self.rank_end)[:-1]
        rows = np.flatnonzero(reach > self.start)
        nested = self.take(rows)
        return replace(
            nested,
            end=np.minimum(nested.end, reach[rows]),
            rank_end=np.minimum(nested.rank_end, rank_reach[rows]),
        )


class Axis:
    """The axis turns positions within a document into positions within the whole corpus."""

    def __init__(self, documents: pa.Table) -> None:
        # The gap of one keeps a span at the end of a document from touching the next document.
        lengths = column(documents, "length")
        self.longest = int(lengths.max(initial=0))
        self._origin = _smallest_dtype(running_total(lengths + 1) + 1)
        self._rank_origin = _smallest_dtype(running_total(column(documents, "scored_chars")))

    def envelopes(self, spans: pa.Table) -> Pieces:
        """Return one piece for each span, from its first character to its last."""
        document = column(spans, "document")
        return self._place(document, [column(spans, name) for name in BOUNDS])

    def pieces(self, spans: pa.Table, envelopes: Pieces) -> Pieces:
        """Return the pieces of the spans, with each discontinuous span cut into its fragments."""
        if "fragments" not in spans.column_names or spans["fragments"].null_count == len(spans):
            return envelopes
        fragments = spans["fragments"].combine_chunks()
        owner = pc.list_parent_indices(fragments).to_numpy()
        flat = fragments.flatten()
        parts = self._place(envelopes.document[owner], [flat.field(n).to_numpy() for n in BOUNDS])
        whole = np.flatnonzero(fragments.is_null().to_numpy(zero_copy_only=False))
        columns = {
            name: np.concatenate([getattr(envelopes, name)[whole], getattr(parts, name)])
            for name in ("document", *BOUNDS)
        }
        joined = Pieces(**columns, span=np.concatenate([whole, owner]))
        return joined.take(np.argsort(joined.start, kind="stable"))

    def _place(self, document: Ints, bounds: list[Ints]) -> Pieces:
        origin, rank_origin = self._origin[document], self._rank_origin[document]
        start, end, rank_start, rank_end = bounds
        return Pieces(
            document, origin + start, origin + end, rank_origin + rank_start, rank_origin + rank_end
        )


def _smallest_dtype(origins: Ints) -> Ints:
    """Use 32 bits where the axis allows it, which halves the memory of all positions on it."""
    return origins.astype(np.int32) if origins[-1] < 2**31 else origins


class Probe:
    """A probe holds target pieces, with their positions among the pieces that may cover them.

    The positions do not depend on which pieces are active, so the binary search is done only once.
    `before_end` counts the pieces that start before each target ends.
    """

    def __init__(self, targets: Pieces, among: Pieces) -> None:
        self.targets = targets
        self._among = among
        self.before_end = np.searchsorted(among.start, targets.end)

    @cached
    def before_start(self) -> Ints:
        """Return the number of pieces that start before each target starts."""
        return np.searchsorted(self._among.start, self.targets.start)


class Cover:
    """A cover is the union of the active pieces. Its probes must be built on the same pieces."""

    def __init__(self, pieces: Pieces, active: Mask | bool = True) -> None:
        self._pieces = pieces
        self._active = active

    def touches(self, probe: Probe) -> Mask:
        """Mark the targets that the union overlaps."""
        return self._reach.take(probe.before_end) > probe.targets.start

    def chars_in(self, probe: Probe) -> Ints:
        """Return the number of scored characters of each target that the union covers."""
        to_end = self._chars_before(probe.before_end, probe.targets.rank_end)
        to_end -= self._chars_before(probe.before_start, probe.targets.rank_start)
        return to_end

    def left_of(self, probe: Probe, rows: Ints) -> tuple[Ints, Ints]:
        """Return the start and end of the targets in `rows`, counting only uncovered characters."""
        start, end = probe.targets.rank_start[rows], probe.targets.rank_end[rows]
        return (
            start - self._chars_before(probe.before_start[rows], start),
            end - self._chars_before(probe.before_end[rows], end),
        )

    @cached
    def total_chars(self) -> Ints:
        """Return a running total of the scored characters that the active pieces cover.

        Only active pieces count, and each character counts once.
        """
        reach = self._rank_reach
        totals = np.zeros_like(reach)
        added_chars = totals[1:]
        np.maximum(reach[:-1], self._pieces.rank_start, out=added_chars)
        np.subtract(reach[1:], added_chars, out=added_chars)
        np.maximum(added_chars, 0, out=added_chars)
        return np.cumsum(totals, out=totals)

    def _chars_before(self, earlier: Ints, rank: Ints) -> Ints:
        """Count the covered characters before `rank`, given how many pieces start `earlier`."""
        # Only the earlier piece that reaches furthest decides how much extends past this position.
        excess = self._rank_reach.take(earlier)
        excess -= rank
        np.maximum(excess, 0, out=excess)
        return np.subtract(self.total_chars.take(earlier), excess, out=excess)

    @cached
    def _reach(self) -> Ints:
        """Return an array whose element i is the furthest active end among the first i pieces."""
        # Multiplying by the mask is several times faster here than `np.where`.
        return running_maximum(self._pieces.end * self._active)

    @cached
    def _rank_reach(self) -> Ints:
        return running_maximum(self._pieces.rank_end * self._active)


class ByDocument:
    """This aggregates rows that are sorted by document.

    `sizes` counts each document's rows, and `offsets` gives the row at which each one begins.
    """

    def __init__(self, document: Ints, documents: int) -> None:
        self.sizes = np.bincount(document, minlength=documents)
        self.offsets = running_total(self.sizes)
        self._occupied = np.flatnonzero(self.sizes)
        self._first_rows = self.offsets[self._occupied]

    def sum(self, values: NDArray[Any]) -> Ints:
        """Return the sum of the values in each document."""
        sums = np.zeros(len(self.sizes), dtype=np.int64)
        # Flags sum faster in 32 bits, but the characters of nested spans could overflow them.
        width = np.int32 if values.dtype == bool else np.int64
        sums[self._occupied] = np.add.reduceat(values, self._first_rows, dtype=width)
        return sums

    def minimum(self, values: NDArray[Any], empty: float) -> NDArray[Any]:
        """Return the smallest value in each document, or `empty` for a document without rows."""
        lowest = np.full(len(self.sizes), empty, dtype=values.dtype)
        lowest[self._occupied] = np.minimum.reduceat(values, self._first_rows)
        return lowest


def overlaps_another_type(spans: Pieces, types: Ints) -> Mask:
    """Mark the pieces that overlap a piece of a different type."""
    overlapping = running_maximum(spans.end)[:-1] > spans.start
    overlapping[:-1] |= spans.end[:-1] > spans.start[1:]
    rows = np.flatnonzero(overlapping)
    start, end = spans.start[rows].astype(np.int64), spans.end[rows].astype(np.int64)
    # Shifting each type to its own stretch of the axis leaves only the overlaps within a type.
    type_shift = types[rows] * (end.max(initial=0) + 1)

    def count_overlaps(start: Ints, end: Ints) -> Ints:
        begun = np.searchsorted(np.sort(start), end)
        return begun - np.searchsorted(np.sort(end), start, side="right")

    overlapping[rows] = count_overlaps(start, end) > count_overlaps(
        start + type_shift, end + type_shift
    )
    return overlapping


class Segments:
    """Segments are the stretches between consecutive span boundaries.

    All characters of a segment are inside the same spans, so one threshold masks them all. The
    best score on each segment therefore gives the result at every threshold at once.
    """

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
        """Return the document of each segment that is inside a gold span."""
        first_segments = self.gold_ranges[0]
        last_begun = np.searchsorted(first_segments, np.flatnonzero(self.in_gold), side="right")
        return self._gold.document[last_begun - 1]

    def best_on_gold(self, scores: Floats) -> Floats:
        """Return the highest score on each gold segment, or minus infinity if nothing covers it."""
        return self._on_gold(self._predictions.from_spans(scores))

    def cover_scores(self, scores: Floats) -> Floats:
        """Return the highest threshold at which each document does not leak."""
        return self._gold_by_document.minimum(self.best_on_gold(scores), empty=np.inf)

    def best_outside_gold(self, scores: Floats) -> tuple[Floats, Ints]:
        """Return the highest score and the size of each predicted segment outside all gold."""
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
        """Return the half-open range of segments that each piece consists of."""
        first = np.searchsorted(self._cuts, pieces.rank_start).astype(np.int32)
        return first, np.searchsorted(self._cuts, pieces.rank_end).astype(np.int32)


def within(first: Ints, last: Ints, size: int) -> Mask:
    """Mark which of `size` slots are inside any of the half-open ranges from `first` to `last`."""
    opened = np.bincount(first, minlength=size + 1) - np.bincount(last, minlength=size + 1)
    return np.cumsum(opened[:size]) > 0


class _RangeMaximum:
    """This finds, for each wanted slot, the largest value among the ranges that contain it.

    It is a sparse table run in reverse. Each range is covered by two blocks whose size is a power
    of two, and each block passes its value on to its two halves until single slots remain.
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
            level_values = values[rows]
            np.maximum.at(best, first, level_values)
            if half := block // 2:
                np.maximum.at(best, second, level_values)
                best[half:] = np.maximum(best[half:], best[:-half])
        return best
