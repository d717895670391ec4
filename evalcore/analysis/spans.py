"""The table of all gold and predicted spans, each with its match."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from evalcore.analysis.documents import identified
from evalcore.analysis.frames import frame
from evalcore.analysis.leaks import CAUSES, span_causes
from evalcore.arrays import (
    Ints,
    Mask,
    column,
    distinct,
    encoded,
    running_maximum,
    running_total,
    starts_of_runs,
)
from evalcore.caching import cached
from evalcore.characters import unscored_characters
from evalcore.core.axis import BOUNDS, Axis, Pieces
from evalcore.core.index import Index, Spans
from evalcore.core.scope import Scope
from evalcore.run.data import RunEvaluation
from evalcore.run.ignored_words import IGNORED, flattened
from evalcore.run.source import Moved, texts_of

if TYPE_CHECKING:
    import pandas as pd


# What is left of one side's spans once the other side's are taken away.
#
# Of the gold, that is what leaks. Of the predictions, it is what is masked needlessly.


SIDES = ("whole", "start", "end", "both ends", "inside")
GAP = " … "


class Stretches(NamedTuple):
    """Sorted by span, then by start."""

    span: Ints
    start: Ints
    end: Ints


class Leftovers:
    """Of the `wanted` spans, the scored characters outside `cover`."""

    def __init__(
        self, evaluation: RunEvaluation, spans: Spans, wanted: Mask, cover: Pieces
    ) -> None:
        self.spans = spans
        self._index, self._cover = evaluation.index, cover
        self._unscored = unscored_characters(evaluation.run.manifest["rules"]["unscored"])
        pieces = _where(spans.pieces, wanted)
        self.ranks = _outside(
            pieces, pieces.rank_start, pieces.rank_end, cover.rank_start, cover.rank_end
        )
        sizes = self.ranks.end - self.ranks.start
        self.chars: Ints = np.bincount(self.ranks.span, sizes, len(spans)).astype(np.int32)
        self.rows = np.flatnonzero(self.chars)

    def sides(self) -> Ints:
        """For each of `rows`, a position in SIDES."""
        span, start, end = self.ranks
        first = starts_of_runs(span)
        at_start = start[first] == self.spans.spans.rank_start[self.rows]
        at_end = end[np.roll(first, -1)] == self.spans.spans.rank_end[self.rows]
        whole = self.chars[self.rows] == self.spans.chars[self.rows]
        return np.select([whole, at_start & at_end, at_start, at_end], [0, 3, 1, 2], 4)

    def chars_once(self, group: Ints) -> Ints:
        """For each of `rows`, its characters that no earlier span of its `group` leaves too."""
        span, start, end = self.ranks
        row = np.cumsum(starts_of_runs(span)) - 1
        lane = group[row].astype(np.int64) * (int(end.max(initial=0)) + 1)
        order = np.argsort(lane + start, kind="stable")
        start, end = (lane + start)[order], (lane + end)[order]
        new = np.maximum(end - np.maximum(start, running_maximum(end)[:-1]), 0)
        return np.bincount(row[order], new, len(self.rows)).astype(np.int64)

    @cached
    def offsets(self) -> Stretches:
        """In their documents, and without ignored words. Some hold no scored character."""
        pieces = _where(self.spans.pieces, self.chars > 0)
        start, end = self._cover.start, self._cover.end
        documents = self._index.tables.documents
        if IGNORED in documents.column_names:
            document, low, high = flattened(documents[IGNORED])
            placed = pa.table([document, low, high, low, high], ["document", *BOUNDS])
            words = Axis(documents).envelopes(placed)
            start, end = np.concatenate([start, words.start]), np.concatenate([end, words.end])
            order = np.argsort(start, kind="stable")
            start, end = start[order], end[order]
        span, start, end = _outside(pieces, pieces.start, pieces.end, start, end)
        origin = self.spans.spans.start[span] - column(self.spans.table, "start")[span]
        return Stretches(span, start - origin, end - origin)

    def strings(self, texts: Mapping[int, str]) -> list[str]:
        """For each of `rows`, its text. `texts` are by the document's row."""
        span, start, end = self.offsets
        strings, last = [], -1
        places = (self.spans.document[span], span, start, end)
        for document, row, low, high in zip(*(of.tolist() for of in places), strict=True):
            if part := texts[document][low:high].strip(self._unscored):
                if row != last:
                    strings.append(part)
                else:
                    strings[-1] += GAP + part
                last = row
        return strings


def leaked(evaluation: RunEvaluation) -> Leftovers:
    index, outcomes = evaluation.index, evaluation.outcomes

    def compute() -> Leftovers:
        masks = _where(index.predictions.pieces, outcomes.active)
        return Leftovers(evaluation, index.gold, outcomes.leaks, masks)

    return evaluation.memo.get("leaked", compute)


def over_masked(evaluation: RunEvaluation) -> Leftovers:
    index = evaluation.index

    def compute() -> Leftovers:
        wanted = listed_predictions(evaluation) & evaluation.outcomes.active
        if index.gold.pieces.span is None and index.predictions.pieces.span is None:
            wanted &= index.exact_match < 0  # most predictions, and nothing is left of them
        return Leftovers(evaluation, index.predictions, wanted, index.annotated.pieces)

    return evaluation.memo.get("over-masked", compute)


def listed_predictions(evaluation: RunEvaluation) -> Mask:
    """One row for each distinct prediction: the first that is active, else the first."""
    index, active = evaluation.index, evaluation.outcomes.active
    if not index.has_copies:
        return np.ones(len(active), dtype=bool)
    distinct = np.cumsum(~index.is_copy)
    order = np.lexsort([~active, distinct])
    listed = np.zeros(len(active), dtype=bool)
    listed[order[starts_of_runs(distinct[order])]] = True
    return listed


def _where(pieces: Pieces, spans: Mask) -> Pieces:
    return pieces.take(np.flatnonzero(pieces.from_spans(spans)))


def _outside(pieces: Pieces, start: Ints, end: Ints, low: Ints, high: Ints) -> Stretches:
    """The parts of each piece's [start, end) that lie in none of the sorted [low, high)."""
    gap_start, gap_end = running_maximum(high), np.append(low, np.iinfo(low.dtype).max)
    is_gap = gap_end > gap_start
    gap_start, gap_end = gap_start[is_gap], gap_end[is_gap]
    first = np.searchsorted(gap_end, start, side="right")
    counts = np.maximum(np.searchsorted(gap_start, end) - first, 0) * (end > start)
    piece = np.repeat(np.arange(len(start)), counts)
    gap = np.arange(len(piece)) - (running_total(counts)[:-1] - first)[piece]
    assert pieces.span is not None
    order = np.argsort(pieces.span[piece], kind="stable")
    piece, gap = piece[order], gap[order]
    return Stretches(
        pieces.span[piece],
        np.maximum(start[piece], gap_start[gap]),
        np.minimum(end[piece], gap_end[gap]),
    )


MATCHES = ("exact", "wrong type", "boundary", "missed", "spurious", "unused")
MENTIONS = ("first", "later")
CONTEXT = 40  # characters on each side


def span_table(evaluation: RunEvaluation, text: bool, source: Moved) -> pd.DataFrame:
    index, outcomes = evaluation.index, evaluation.outcomes
    gold, predictions = index.gold, index.predictions
    shown = np.flatnonzero(listed_predictions(evaluation) & index.judged)
    places = np.concatenate([gold.spans.start, predictions.spans.start[shown]])
    rows = np.concatenate([np.arange(len(gold)), len(gold) + shown])
    rows = rows[np.argsort(places, kind="stable")]

    def both(of_gold: Any, of_predictions: Any) -> Any:
        sides = ((of_gold, len(gold)), (of_predictions, len(predictions)))
        return np.concatenate([np.broadcast_to(values, size) for values, size in sides])[rows]

    def stored(name: str) -> Any:
        return both(column(gold.table, name), column(predictions.table, name))

    document, start, end = stored("document"), stored("start"), stored("end")
    scores = evaluation.policy.scores
    about = identified(evaluation, document)
    columns = {
        "document_id": about["document_id"],
        "side": _names((rows >= len(gold)).view(np.int8), ("gold", "prediction")),
        "type": _names(both(index.gold_type, index.predicted_type), index.types),
        "start": start,
        "end": end,
        "score": both(np.nan, np.where(np.isfinite(scores), scores, np.nan)),
        "language": about["language"],
        "match": _names(both(gold_matches(evaluation), predicted_matches(evaluation)), MATCHES),
        "length": end - start,
        "position": np.where(start < 0, np.nan, start)
        / np.maximum(column(index.tables.documents, "length"), 1)[document],
        "leaked_chars": both(outcomes.leaked_chars, np.int32(0)),
        "over_masked_chars": both(np.int32(0), over_masked(evaluation).chars),
        "cause": _names(both(span_causes(evaluation), np.int8(-1)), CAUSES),
    }
    if "entity" in gold.table.column_names:
        columns["mention"] = _names(both(mentions(index), np.int8(-1)), MENTIONS)
    if "identifier" in gold.table.column_names:
        kind, kinds = encoded(gold.table["identifier"])
        columns["identifier"] = _names(both(kind, np.int32(-1)), kinds)
    if text:
        texts = texts_by_row(evaluation, document, source)
        columns |= quoted_in_context(texts, document, start, end)
        columns["leaked"] = _strings(leaked(evaluation), texts, 0, rows)
        columns["over_masked"] = _strings(over_masked(evaluation), texts, len(gold), rows)
    return frame(columns)


def gold_matches(evaluation: RunEvaluation) -> Ints:
    """Positions in MATCHES."""
    outcomes = evaluation.outcomes
    tests = [outcomes.matched_typed, outcomes.matched_exactly, outcomes.overlapped]
    return _first_true(tests, [0, 1, 2, 3])


def predicted_matches(evaluation: RunEvaluation) -> Ints:
    """Positions in MATCHES. A mask on gold that the filters leave out is no false alarm."""
    index, unused = evaluation.index, ~evaluation.outcomes.active
    if index.gold is not index.annotated:
        index = index.memo.get("all gold", lambda: Index(index.tables, Scope()))
    tests = [unused, index.is_correct, index.exact_match >= 0, index.gold.touches_prediction]
    return _first_true(tests, [5, 0, 1, 2, 4])


def mentions(index: Index) -> Ints:
    """For each gold span, a position in MENTIONS. A span that is linked to nothing is a first."""

    def compute() -> Ints:
        # The first mention may be one that the filters leave out.
        every = index.annotated.table
        entity = every["entity"].fill_null(-1).to_numpy()
        keys = (column(every, "document").astype(np.int64) << 32) + entity
        later: Mask = entity >= 0
        later[np.unique(keys, return_index=True)[1]] = False
        return later[index.scope.gold(index.tables)].view(np.int8)

    return index.memo.get("mentions", compute)


def texts_by_row(evaluation: RunEvaluation, documents: Ints, source: Moved) -> dict[int, str]:
    rows = distinct(documents)
    ids = evaluation.index.ids.take(rows).to_pylist()
    texts = texts_of(evaluation.run.manifest, ids, source)
    return {row: texts[name] for row, name in zip(rows.tolist(), ids, strict=True)}


def quoted_in_context(
    texts: Mapping[int, str], document: Ints, start: Ints, end: Ints
) -> dict[str, pa.Array]:
    """Null for a predicted string that is not in the text."""
    of_rows = [texts[row] for row in document.tolist()]

    def cut(low: Ints, high: Ints) -> pa.Array:
        bounds = zip(of_rows, np.maximum(low, 0).tolist(), high.tolist(), strict=True)
        return pa.array([text[a:b] for text, a, b in bounds], pa.large_string(), mask=start < 0)

    return {
        "before": cut(start - CONTEXT, np.maximum(start, 0)),
        "quote": cut(start, end),
        "after": cut(end, end + CONTEXT),
    }


def _first_true(tests: list[Mask], codes: list[int]) -> Ints:
    """The last code is for where none is."""
    return np.select(tests, [np.int8(code) for code in codes[:-1]], np.int8(codes[-1]))


def _strings(left: Leftovers, texts: Mapping[int, str], first_row: int, rows: Ints) -> pa.Array:
    at = np.full(max(int(rows.max(initial=0)) + 1, first_row + len(left.spans)), -1)
    at[first_row + left.rows] = np.arange(len(left.rows))
    return _names(at[rows], left.strings(texts))


def _names(codes: Ints, names: Collection[str]) -> pa.Array:
    """Null for -1. Large strings go into pandas without a copy."""
    return pa.array(names, pa.large_string()).take(pa.array(codes, mask=codes < 0))
