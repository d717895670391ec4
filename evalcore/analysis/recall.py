"""Recall by any property of a span, and the slices in which it has collapsed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis import frames
from evalcore.analysis.documents import identified
from evalcore.analysis.spans import MENTIONS, mentions, over_masked
from evalcore.arrays import Ints, column, compacted, encoded
from evalcore.caching import Memo
from evalcore.core.bounds import Tally, ratio
from evalcore.core.estimates import Estimate, Slice, rows_of
from evalcore.core.index import Index
from evalcore.core.tables import SLICE
from evalcore.display import Table, counted, interval, joined, percent, shortened
from evalcore.errors import InputError, listing, quoted
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


PROPERTIES = ("length", "position", "mention", "identifier")
NO_VALUE = "(none)"
_MOST_GROUPS = 200
_LENGTHS = (1, 4, 8, 16, 32)
_FIFTHS = [f"{low}-{low + 20}%" for low in range(0, 100, 20)]
_NEEDS = {"mention": ("entity", "entity_id"), "identifier": ("identifier", "identifier_type")}
_PRECISION = (
    *("type", "predictions", "spurious", "over_masked_chars"),
    *("typed_precision", "typed_low", "typed_high"),
    *("overlap_precision", "overlap_low", "overlap_high"),
)
_UNDEFINED = Estimate(0, 0, None, None, None, None, None, 0)
_KEY = ["document_id", "type", "start", "end"]


def recall_by(evaluation: RunEvaluation, by: str, spans: pd.DataFrame | None) -> pd.DataFrame:
    group, names = _property(evaluation, by) if spans is None else _column(evaluation, by, spans)
    rows, outcomes = np.flatnonzero(group >= 0), evaluation.outcomes
    filled, cell = compacted(group[rows], len(names))
    if not len(rows):
        return frames.recall([])
    tally = Tally(evaluation.units, evaluation.index.gold.document[rows], cell, len(filled))
    found = (outcomes.overlapped, ~outcomes.leaks, outcomes.matched_exactly, outcomes.matched_typed)
    rates = [rows_of(tally.rate(flags[rows])) for flags in found]
    if not evaluation.index.has_types:
        rates[-1] = [_UNDEFINED] * len(filled)
    return frames.recall(
        [
            Slice(names[code], "", {}, dict(zip(frames.RECALLS.values(), of_group, strict=True)))
            for code, *of_group in zip(filled, *rates, strict=True)
        ]
    )


def properties_of(evaluation: RunEvaluation) -> list[str]:
    """Those that this gold has, and that no slice shares its name with."""
    tables = evaluation.run.tables
    known = [
        by for by in PROPERTIES if by not in _NEEDS or _NEEDS[by][0] in tables.gold.column_names
    ]
    return [by for by in known if by not in tables.fields(SLICE)]


def precision_by_type(evaluation: RunEvaluation) -> pd.DataFrame:
    """The most over-masked characters first. One that two types mask counts under both."""
    index, left = evaluation.index, over_masked(evaluation)
    rows = np.flatnonzero(evaluation.outcomes.counted)
    if not len(rows):
        return frames.table([], _PRECISION)
    filled, cell = compacted(index.predicted_type[rows], len(index.types))
    tally = Tally(evaluation.units, index.predictions.document[rows], cell, len(filled))
    typed, overlap = (
        rows_of(tally.rate(right[rows]))
        for right in (index.is_correct, index.for_precision.gold.touches_prediction)
    )
    if not index.has_types:
        typed = [_UNDEFINED] * len(filled)
    on_no_gold = rows[~index.annotated.touches_prediction[rows]]
    spurious = np.bincount(index.predicted_type[on_no_gold], minlength=len(index.types))
    of_type = index.predicted_type[left.rows]
    chars = np.bincount(of_type, left.chars_once(of_type), len(index.types)).astype(np.int64)
    table = [
        (
            *(index.types[code], b.denominator, spurious[code], chars[code]),
            *(a.value, a.low, a.high, b.value, b.low, b.high),
        )
        for code, a, b in zip(filled, typed, overlap, strict=True)
    ]
    return frames.table(sorted(table, key=lambda row: -row[3]), _PRECISION)


def binned(sizes: Ints) -> tuple[Ints, list[str]]:
    names = [f"{low}-{high - 1}" for low, high in pairwise(_LENGTHS)]
    return np.searchsorted(_LENGTHS, sizes, side="right") - 1, [*names, f"{_LENGTHS[-1]} or more"]


def _property(evaluation: RunEvaluation, by: str) -> tuple[Ints, Sequence[str]]:
    index, gold = evaluation.index, evaluation.index.gold.table
    start = column(gold, "start").astype(np.int64)
    if by not in properties_of(evaluation):
        raise InputError(f"Recall by {by} needs gold spans with the field {_NEEDS[by][1]}.")
    if by == "length":
        return binned(column(gold, "end") - start)
    if by == "position":
        return 5 * start // column(index.tables.documents, "length")[index.gold.document], _FIFTHS
    if by == "mention":
        return mentions(index).astype(np.int32), MENTIONS
    codes, kinds = encoded(gold["identifier"])
    return np.where(codes < 0, len(kinds), codes), [*kinds, NO_VALUE]


def _column(evaluation: RunEvaluation, by: str, spans: pd.DataFrame) -> tuple[Ints, list[str]]:
    """Rows are found by their place, so the table may have been sorted, joined or narrowed."""
    import pandas as pd

    if missing := [name for name in (by, "side", *_KEY) if name not in spans.columns]:
        raise InputError(f"The table of spans has no column {listing(missing)}.")
    index, given = evaluation.index, spans[spans["side"] == "gold"]
    ours = frames.frame(
        {
            "document_id": identified(evaluation, index.gold.document)["document_id"],
            "type": frames.named(index.gold_type, index.types),
            **{name: column(index.gold.table, name) for name in ("start", "end")},
        }
    )
    rows = pd.MultiIndex.from_frame(ours).get_indexer(pd.MultiIndex.from_frame(given[_KEY]))
    if (rows < 0).any() or len(np.unique(rows)) < len(rows):
        raise InputError(
            "The table repeats a gold span, or has one that this evaluation lacks. "
            "Start from this evaluation's spans()."
        )
    codes, values = pd.factorize(given[by], sort=True)
    if len(values) > _MOST_GROUPS:
        raise InputError(
            f"The column {quoted(by)} has {len(values):,} values, and recall takes at most "
            f"{_MOST_GROUPS}. Bin them first, with pandas.cut."
        )
    group = np.full(len(index.gold), -1)
    group[rows] = np.where(codes < 0, len(values), codes)
    return group, [*map(str, values), NO_VALUE]


_TYPE, _TYPE_IN_LANGUAGE = "type", "type in language"
_MOST_SLICINGS = 32


def collapsed_slices(evaluation: RunEvaluation) -> list[Json]:
    """Slices whose fully masked recall is under two thirds of the rest's, and not by chance.

    A rare slice qualifies too: against a rest of 98%, two misses in two are no accident.
    A type within a language is listed only where neither is listed already.
    """
    from scipy.special import bdtr

    all_masked, all_spans = _total(evaluation)
    found: list[Json] = []

    def consider(kind: str, name: str, masked: int, spans: int) -> None:
        rest = ratio(all_masked - masked, all_spans - spans)
        if spans and rest and masked / spans < rest * 2 / 3 and bdtr(masked, spans, rest) < 0.05:
            counts = {"kind": kind, "name": name, "fully_masked": masked, "entities": spans}
            found.append(counts | {"recall": masked / spans, "recall_elsewhere": rest})

    for of in _slices(evaluation):
        consider(*of)
    listed = {(entry["kind"], entry["name"]) for entry in found}
    for language, name, masked, spans in _counts(evaluation, "language", by_type=True):
        if not {("language", language), (_TYPE, name)} & listed:
            consider(_TYPE_IN_LANGUAGE, f"{name} in {language}", masked, spans)
    return sorted(found, key=lambda entry: (entry["recall"], -entry["entities"]))


def weak_slices(evaluation: RunEvaluation) -> list[Json]:
    """Collapsed slices, and those under half fully masked, but none that is all of the gold.

    They are ordered by the top of their interval, so 6 of 150 comes before 0 of 2.
    """
    from scipy.special import betaincinv

    _, total = _total(evaluation)
    found = {(entry["kind"], entry["name"]): entry for entry in collapsed_slices(evaluation)}
    for kind, name, masked, spans in _slices(evaluation):
        if 2 * masked < spans < total:
            counts = {"kind": kind, "name": name, "fully_masked": masked, "entities": spans}
            found.setdefault((kind, name), counts)

    def at_best(entry: Json) -> float:
        masked = entry["fully_masked"]
        return float(betaincinv(masked + 1, entry["entities"] - masked, 0.975))

    return sorted(found.values(), key=at_best)


def varied_fields(evaluation: RunEvaluation) -> list[str]:
    """The language and the slices, as values of `by`, where they take several values."""
    tables = evaluation.index.tables
    fields = ["language", *(SLICE + name for name in tables.fields(SLICE))]
    return [name for name in fields if len(tables.documents[name].unique()) > 1]


def breakdown_of(entry: Json) -> str:
    """The `by` of `Evaluation.recall` under which a listed slice is found."""
    kind: str = entry["kind"]
    if kind in (_TYPE, _TYPE_IN_LANGUAGE):
        return _TYPE
    return kind if kind == "language" else SLICE + kind.removeprefix(SLICE)


def _total(evaluation: RunEvaluation) -> tuple[int, int]:
    spans = len(evaluation.index.gold)
    return spans - len(evaluation.outcomes.leaking), spans


def _slices(evaluation: RunEvaluation) -> Iterator[tuple[str, str, int, int]]:
    """Each language, slice and type: its kind and name, its fully masked spans, and all of them."""
    for field in ("language", *evaluation.index.tables.fields(SLICE)):
        kind = SLICE + field if field in (_TYPE, _TYPE_IN_LANGUAGE) else field
        for group, _, masked, spans in _counts(evaluation, field, by_type=False):
            yield kind, group, masked, spans
    for _, name, masked, spans in _counts(evaluation, None, by_type=True):
        yield _TYPE, name, masked, spans


def _counts(
    evaluation: RunEvaluation, field: str | None, by_type: bool
) -> list[tuple[str, str, int, int]]:
    """A threshold moves only the leaks, so the cells are kept and only those are counted."""
    index = evaluation.index
    # Under one key, so that many slices push nothing else out of the index's memo.
    known = index.memo.get("cells", lambda: Memo(_MOST_SLICINGS))
    names, cell, spans = known.get((field, by_type), lambda: _cells(index, field, by_type))
    masked = spans - np.bincount(cell[evaluation.outcomes.leaking], minlength=len(names))
    rows = zip(names, masked.tolist(), spans.tolist(), strict=True)
    return [(*name, of_masked, of_all) for name, of_masked, of_all in rows]


def _cells(
    index: Index, field: str | None, by_type: bool
) -> tuple[list[tuple[str, str]], Ints, Ints]:
    """The group and type of each cell that holds gold, each span's cell, and each cell's size."""
    everything = np.zeros(index.size, dtype=np.int32), ["all"]
    group, groups = everything if field is None else encoded(index.tables.slice_column(field))
    types = index.types if by_type else [""]
    keys = group[index.gold.document] * len(types) + index.gold_type * by_type
    filled, cell = compacted(keys, len(groups) * len(types))
    names = [(groups[key // len(types)], types[key % len(types)]) for key in filled.tolist()]
    return names, cell.astype(np.min_scalar_type(len(names))), np.bincount(cell)


def describe_collapsed(report: Json, most: int = 6) -> str:
    slices = report["collapsed_slices"]
    named = [
        f"{slice_name(entry)} ({entry['fully_masked']:,} of {entry['entities']:,} fully masked)"
        for entry in slices[:most]
    ]
    more = f", and {len(slices) - most} more" if len(slices) > most else ""
    return f"Recall has collapsed for {joined(named)}{more}." if named else ""


def slice_name(entry: Json) -> str:
    kind, name = entry["kind"], str(entry["name"])
    if kind == "language":
        return language_name(name)
    return name if kind in ("type", "type in language") else f"{kind.removeprefix(SLICE)} {name}"


def describe_recall(report: Json) -> str:
    masked, overlap = (report["micro"][key] for key in ("fully_masked", "spans_overlap"))
    if not masked["gt_total"]:
        return "The gold holds no spans here, so recall is undefined."
    return (
        f"Overall, {percent(overlap['recall'])} of {counted(masked['gt_total'], 'gold span')} are "
        f"noticed, and {percent(masked['recall'])} are fully masked."
    )


def describe_all_mentions(report: Json) -> str:
    if not (figures := report["all_mentions"]):
        return ""
    return (
        f"{figures['protected']:,} of {counted(figures['entities'], 'entity', 'entities')} have "
        f"every mention fully masked ({percent(figures['recall'])}, 95% interval "
        f"{interval(figures['recall_interval'])})."
    )


def type_table(report: Json, most: int | None = None) -> Table:
    ranked = sorted(report["per_type"].items(), key=lambda of: of[1]["span_recall_fully_masked"])
    rows = [
        (
            name,
            f"{of['entities']:,}",
            percent(of["span_recall_fully_masked"]),
            interval(of["span_recall_fully_masked_interval"]),
            percent(of["span_recall_overlap"]),
            percent(of["typed_recall"]),
        )
        for name, of in ranked
    ]
    header = ("Gold type", "Spans", "Fully masked", "95% interval", "Overlap", "Typed exact")
    return shortened(Table(header, rows), most)


_NAMED = 3


def describe_weakest(weak: list[Json]) -> str:
    named = [
        f"{slice_name(entry)} ({entry['fully_masked']:,} of {entry['entities']:,} fully masked)"
        for entry in weak[:_NAMED]
    ]
    return f"Recall is worst for {_listed(named)}." if named else ""


def recall_headline(whole: Estimate, weak: list[Json]) -> list[str]:
    """The answer, then what qualifies it."""
    if whole.value is None:
        return ["The gold holds no spans here, so recall is undefined."]
    overall = (
        f"{whole.numerator:,} of {counted(whole.denominator, 'gold span')} are fully masked "
        f"({percent(whole.value)})."
    )
    more = _listed([slice_name(entry) for entry in weak[_NAMED : 3 * _NAMED]])
    more = more and f"Also weak{', among others' if len(weak) > 3 * _NAMED else ''}: {more}."
    if whole.value < 0.5:
        return [f"Most of the gold is missed: {overall}", describe_weakest(weak), more]
    if weak:
        return [describe_weakest(weak), f"Overall, {overall} {more}"]
    return [f"Nothing stands out: {overall}"]


def _listed(names: list[str]) -> str:
    return joined(names) if names else ""


def all_mentions(evaluation: RunEvaluation) -> Json | None:
    """Entities whose every mention is fully masked. A mention with no link is its own entity."""
    gold = evaluation.index.gold
    if "entity" not in gold.table.column_names or gold.table["entity"].null_count == len(gold):
        return None
    link = np.nan_to_num(column(gold.table, "entity"), nan=-1).astype(np.int64)
    alone = link < 0
    link[alone] = link.max() + 1 + np.arange(alone.sum())
    key = gold.document.astype(np.int64) * (link.max() + 1) + link
    _, first_mention, entity = np.unique(key, return_index=True, return_inverse=True)
    protected = np.bincount(entity, evaluation.outcomes.leaks) == 0
    (recall,) = rows_of(Tally(evaluation.units, gold.document[first_mention]).rate(protected))
    return {
        "entities": len(protected),
        "protected": int(protected.sum()),
        "recall": recall.value,
        "recall_interval": recall.interval,
    }
