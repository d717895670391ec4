"""Recall by type, slice or any property of a span, and the slices in which it is weak."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evalcore.analysis import frames
from evalcore.analysis.documents import identified
from evalcore.analysis.spans import MENTIONS, mentions
from evalcore.analysis.task import REDACTION, Task, task_of, task_of_report
from evalcore.arrays import Ints, column, compacted, encoded
from evalcore.caching import Memo
from evalcore.core.bounds import ALPHA, Tally, ratio
from evalcore.core.estimates import Slice, rows_of
from evalcore.core.index import Index
from evalcore.core.tables import SLICE
from evalcore.display import Table, counted, interval, joined, percent
from evalcore.errors import InputError, Message, listing, quoted, validate_choice, warn
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import NO_VALUE

if TYPE_CHECKING:
    import pandas as pd

PROPERTIES = ("length", "position", "mention", "identifier")
ALL_TYPES, ALL_LANGUAGES = "All types", "All languages"

# These properties need an optional column of the gold table, which comes from this input field.
_COLUMN_NEEDED = {"mention": "entity", "identifier": "identifier"}
_FIELD_NEEDED = {"mention": "entity_id", "identifier": "identifier_type"}
_LENGTH_EDGES = (1, 4, 8, 16, 32)
_POSITION_BINS = [f"{low}-{low + 20}%" for low in range(0, 100, 20)]
_SPAN_KEY = ["document_id", "type", "start", "end"]
_MAX_GROUPS = 200
_MAX_CACHED_SLICINGS = 32
_TYPE, _TYPE_IN_LANGUAGE = "type", "type in language"
_SLICES_IN_HEADLINE = 3
_SLICES_BELOW_HEADLINE = 6
# For each task, these keys of the JSON report's "per_type" are tabulated, the lead recall first.
_TYPE_COLUMNS = {
    "redaction": {
        "span_recall_fully_masked": "Fully masked",
        "span_recall_overlap": "Any overlap",
        "typed_recall": "Exact span and type",
    },
    "extraction": {"typed_recall": "Recall", "typed_precision": "Precision", "typed_f1": "F1"},
}
_NO_GOLD = "There are no gold spans, so recall is undefined."
_SLICE_NAMED_TYPE = Message(
    "slice_named_type",
    'These are the gold types. For the slice named type, ask for "slice:type".',
)


def recall_table(
    evaluation: RunEvaluation, by: str | None = None, spans: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return the four kinds of recall by gold type, slice, span property or column of `spans`."""
    slice_fields = evaluation.run.tables.fields(SLICE)
    if spans is not None:
        return _recall_of_groups(evaluation, *_group_by_column(evaluation, by or _TYPE, spans))
    if by in PROPERTIES and by not in slice_fields:
        return _recall_of_groups(evaluation, *_group_by_property(evaluation, by))
    if by is not None and by != _TYPE:
        return frames.recall(evaluation.estimates(slice_field(evaluation, by)))
    if by in slice_fields:
        warn(_SLICE_NAMED_TYPE)
    return frames.recall(evaluation.estimates(by_type=True))


def ordered_recall(evaluation: RunEvaluation, by: str | None, kind: str) -> pd.DataFrame:
    """Return `recall_table` with its groups named and ordered for a reader.

    Bins of length or position keep their own order. Other groups start from the lowest recall of
    this kind.
    """
    validate_choice(kind, frames.RECALLS, "kind of recall")
    table = recall_table(evaluation, by).dropna()
    if by not in ("length", "position") or by not in properties_of(evaluation):
        recalls = table[table["kind"] == kind].set_index("group")["recall"]
        table = table.sort_values("group", key=lambda groups: groups.map(recalls), kind="stable")
    return table.assign(group=[group_name(by, group) for group in table["group"]])


def recall_side_by_side(evaluation: RunEvaluation, by: str | None, kind: str) -> pd.DataFrame:
    """Return `ordered_recall` with one row for each group, and a column for each kind of recall."""
    table = ordered_recall(evaluation, by, kind)
    groups = table[["group", "gold_spans"]].drop_duplicates("group")
    return groups.join(table.pivot_table("recall", "group", "kind"), on="group")


def recall_grid(evaluation: RunEvaluation, kind: str) -> pd.DataFrame:
    """Tabulate one kind of recall by type and language, with totals for each type and language.

    In a total, the type is ALL_TYPES or the language is ALL_LANGUAGES. Languages are given by name.
    A corpus in one language has only the totals over all languages.
    """
    fields = (None, "language") if len(evaluation.index.languages[1]) > 1 else (None,)
    metric = frames.RECALLS[validate_choice(kind, frames.RECALLS, "kind of recall")]
    cells = [
        cell._replace(
            type=cell.type if by_type else ALL_TYPES,
            group=language_name(cell.group) if field else ALL_LANGUAGES,
        )
        for field in fields
        for by_type in (False, True)
        for cell in evaluation.estimates(field, by_type=by_type)
    ]
    return frames.type_by_language(cells, metric).dropna()


def group_name(by: str | None, group: str) -> str:
    """Return the name under which a group is shown. Only language codes change."""
    return language_name(group) if by == "language" else group


def slice_field(evaluation: RunEvaluation, by: str) -> str:
    """Return the field that `by` names, with or without the prefix "slice:"."""
    return by if by in evaluation.run.tables.fields(SLICE) else by.removeprefix(SLICE)


def properties_of(evaluation: RunEvaluation) -> list[str]:
    """Return the span properties that this gold has, except those that a slice is named after."""
    tables = evaluation.run.tables
    missing = {by for by, name in _COLUMN_NEEDED.items() if name not in tables.gold.column_names}
    return [by for by in PROPERTIES if by not in missing and by not in tables.fields(SLICE)]


def length_bins(lengths: Ints) -> tuple[Ints, list[str]]:
    """Return the bin of each length in characters, and the names of the bins."""
    names = [f"{low}-{high - 1}" for low, high in pairwise(_LENGTH_EDGES)]
    names.append(f"{_LENGTH_EDGES[-1]} or more")
    return np.searchsorted(_LENGTH_EDGES, lengths, side="right") - 1, names


def _recall_of_groups(evaluation: RunEvaluation, group: Ints, names: Sequence[str]) -> pd.DataFrame:
    """Return recall for each group of gold spans. A span whose group is -1 is left out."""
    rows, outcomes = np.flatnonzero(group >= 0), evaluation.outcomes
    if not len(rows):
        return frames.recall([])
    used_groups, cell = compacted(group[rows], len(names))
    tally = Tally(evaluation.units, evaluation.index.gold.document[rows], cell, len(used_groups))
    found = (outcomes.overlapped, ~outcomes.leaks, outcomes.matched_exactly, outcomes.matched_typed)
    rates = {
        metric: rows_of(tally.rate(is_found[rows]))
        for metric, is_found in zip(frames.RECALLS.values(), found, strict=True)
    }
    if not evaluation.index.has_types:
        rates[frames.RECALLS["typed"]] = [frames.UNDEFINED] * len(used_groups)
    return frames.recall(
        [
            Slice(names[code], "", {}, {metric: rates[metric][position] for metric in rates})
            for position, code in enumerate(used_groups)
        ]
    )


def _group_by_property(evaluation: RunEvaluation, by: str) -> tuple[Ints, Sequence[str]]:
    """Return each gold span's group under one of PROPERTIES, and the names of the groups."""
    if by not in properties_of(evaluation):
        raise InputError(f"Recall by {by} needs gold spans with the field {_FIELD_NEEDED[by]}.")
    index, gold = evaluation.index, evaluation.index.gold.table
    start = column(gold, "start").astype(np.int64)
    if by == "length":
        return length_bins(column(gold, "end") - start)
    if by == "position":
        document_length = column(index.tables.documents, "length")[index.gold.document]
        return len(_POSITION_BINS) * start // document_length, _POSITION_BINS
    if by == "mention":
        return mentions(index).astype(np.int32), MENTIONS
    codes, kinds = encoded(gold["identifier"])
    return np.where(codes < 0, len(kinds), codes), [*kinds, NO_VALUE]


def _group_by_column(
    evaluation: RunEvaluation, by: str, spans: pd.DataFrame
) -> tuple[Ints, list[str]]:
    """Return each gold span's group under a column of the user's table, and the groups' names.

    Rows are matched by document, type and offsets, so the table may be sorted, joined or filtered.
    """
    import pandas as pd

    if missing := [name for name in (by, "side", *_SPAN_KEY) if name not in spans.columns]:
        raise InputError(f"The table of spans has no column {listing(missing)}.")
    index, given = evaluation.index, spans[spans["side"] == "gold"]
    gold = frames.frame(
        {
            "document_id": identified(evaluation, index.gold.document)["document_id"],
            "type": frames.named(index.gold_type, index.types),
            "start": column(index.gold.table, "start"),
            "end": column(index.gold.table, "end"),
        }
    )
    rows = pd.MultiIndex.from_frame(gold).get_indexer(pd.MultiIndex.from_frame(given[_SPAN_KEY]))
    if (rows < 0).any() or len(np.unique(rows)) < len(rows):
        raise InputError(
            "The table repeats a gold span, or has one that this evaluation lacks. "
            "Start from this evaluation's spans()."
        )
    codes, values = pd.factorize(given[by], sort=True)
    if len(values) > _MAX_GROUPS:
        raise InputError(
            f"The column {quoted(by)} has {len(values):,} values, and recall takes at most "
            f"{_MAX_GROUPS}. Bin them first, with pandas.cut."
        )
    group = np.full(len(index.gold), -1)
    group[rows] = np.where(codes < 0, len(values), codes)
    return group, [*map(str, values), NO_VALUE]


def all_mentions(evaluation: RunEvaluation) -> Json | None:
    """Return the share of entities whose every mention is fully masked, or None without links.

    This is the entity-level recall of Pilán et al. (2022). An unlinked span is an entity by itself.
    """
    gold = evaluation.index.gold
    if "entity" not in gold.table.column_names or gold.table["entity"].null_count == len(gold):
        return None
    link = np.nan_to_num(column(gold.table, "entity"), nan=-1).astype(np.int64)
    unlinked = link < 0
    link[unlinked] = link.max() + 1 + np.arange(unlinked.sum())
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


class _SliceRecall(NamedTuple):
    """The counts behind one slice's recall."""

    kind: str
    name: str
    found: int
    entities: int

    def entry(self, task: Task) -> Json:
        """Return these counts as an entry of the JSON report."""
        # Redaction also gives `found` under the key that it was released with.
        return self._asdict() | ({"fully_masked": self.found} if task is REDACTION else {})


def collapsed_slices(evaluation: RunEvaluation) -> list[Json]:
    """Return the slices whose recall is under two thirds of the rest's, worst first.

    The difference must be significant in a one-sided binomial test. A rare slice can qualify: when
    the rest has 98%, two misses in two are no accident. A type within a language is listed only
    where neither the type nor the language is listed already.
    """
    candidates = _slice_recalls(evaluation)
    collapsed = [entry for counts in candidates if (entry := _if_collapsed(evaluation, counts))]
    listed = {(entry["kind"], entry["name"]) for entry in collapsed}
    for language, entity_type, found, spans in _count_found(evaluation, "language", by_type=True):
        if ("language", language) in listed or (_TYPE, entity_type) in listed:
            continue
        counts = _SliceRecall(_TYPE_IN_LANGUAGE, f"{entity_type} in {language}", found, spans)
        if entry := _if_collapsed(evaluation, counts):
            collapsed.append(entry)
    return sorted(collapsed, key=lambda entry: (entry["recall"], -entry["entities"]))


def _if_collapsed(evaluation: RunEvaluation, counts: _SliceRecall) -> Json | None:
    """Return a slice's entry in the JSON report if its recall has collapsed, and otherwise None."""
    from scipy.special import bdtr

    found, spans = counts.found, counts.entities
    all_spans = len(evaluation.index.gold)
    all_found = all_spans - len(_unfound_gold(evaluation))
    elsewhere = ratio(all_found - found, all_spans - spans)
    if not (spans and elsewhere and found / spans < elsewhere * 2 / 3):
        return None
    if bdtr(found, spans, elsewhere) >= ALPHA:
        return None
    recalls = {"recall": found / spans, "recall_elsewhere": elsewhere}
    return counts.entry(task_of(evaluation)) | recalls


def _unfound_gold(evaluation: RunEvaluation) -> Ints:
    """Return the rows of the gold spans that do not count towards the task's recall."""
    is_found = task_of(evaluation).span_is_found
    return evaluation.memo.get("unfound", lambda: np.flatnonzero(~is_found(evaluation.outcomes)))


def weak_slices(evaluation: RunEvaluation) -> list[Json]:
    """Return the collapsed slices, and those with recall under 50% that are not the whole gold.

    They are ordered by the top of their Clopper-Pearson interval, so 6 of 150 precedes 0 of 2.
    """
    from scipy.special import betaincinv

    weak = {(entry["kind"], entry["name"]): entry for entry in collapsed_slices(evaluation)}
    for counts in _slice_recalls(evaluation):
        if 2 * counts.found < counts.entities < len(evaluation.index.gold):
            weak.setdefault((counts.kind, counts.name), counts.entry(task_of(evaluation)))

    def highest_plausible_recall(entry: Json) -> float:
        found = entry["found"]
        return float(betaincinv(found + 1, entry["entities"] - found, 1 - ALPHA / 2))

    return sorted(weak.values(), key=highest_plausible_recall)


def varied_fields(evaluation: RunEvaluation) -> list[str]:
    """Return the values of `by` for the language and the slice fields that have several values."""
    tables = evaluation.index.tables
    fields = ["language", *(SLICE + name for name in tables.fields(SLICE))]
    return [name for name in fields if len(tables.documents[name].unique()) > 1]


def _slice_recalls(evaluation: RunEvaluation) -> Iterator[_SliceRecall]:
    """Yield the counts of each language, each value of a slice field, and each gold type."""
    for field in ("language", *evaluation.index.tables.fields(SLICE)):
        kind = SLICE + field if field in (_TYPE, _TYPE_IN_LANGUAGE) else field
        for value, _, found, spans in _count_found(evaluation, field, by_type=False):
            yield _SliceRecall(kind, value, found, spans)
    for _, entity_type, found, spans in _count_found(evaluation, None, by_type=True):
        yield _SliceRecall(_TYPE, entity_type, found, spans)


def _count_found(
    evaluation: RunEvaluation, field: str | None, by_type: bool
) -> list[tuple[str, str, int, int]]:
    """Return the field value, type, found spans and total spans of each cell with gold."""
    index = evaluation.index
    # The cells do not depend on the threshold, so they are cached. They share one key, so that a
    # run with many slices pushes nothing else out of the index's cache.
    cache = index.memo.get("cells", lambda: Memo(_MAX_CACHED_SLICINGS))
    names, cell, totals = cache.get((field, by_type), lambda: _cells(index, field, by_type))
    found = totals - np.bincount(cell[_unfound_gold(evaluation)], minlength=len(names))
    rows = zip(names, found.tolist(), totals.tolist(), strict=True)
    return [(*name, found_spans, spans) for name, found_spans, spans in rows]


def _cells(
    index: Index, field: str | None, by_type: bool
) -> tuple[list[tuple[str, str]], Ints, Ints]:
    """Return the field value and type of each cell with gold, each span's cell, and their sizes."""
    one_group = np.zeros(index.size, dtype=np.int32), ["all"]
    group, groups = one_group if field is None else encoded(index.tables.slice_column(field))
    types, keys = [""], group[index.gold.document]
    if by_type:
        types, keys = index.types, keys * len(index.types) + index.gold_type
    used_keys, cell = compacted(keys, len(groups) * len(types))
    names = [(groups[key // len(types)], types[key % len(types)]) for key in used_keys.tolist()]
    return names, cell.astype(np.min_scalar_type(len(names))), np.bincount(cell)


def slice_name(entry: Json) -> str:
    """Return the name by which a sentence refers to a weak or collapsed slice."""
    kind, name = entry["kind"], str(entry["name"])
    if kind == "language":
        return language_name(name)
    if kind == _TYPE_IN_LANGUAGE:
        entity_type, _, language = name.rpartition(" in ")
        return f"{entity_type} in {language_name(language)}"
    return name if kind == _TYPE else f"{kind.removeprefix(SLICE)} “{name}”"


def _names_with_counts(entries: list[Json], task: Task) -> str:
    return joined(
        [
            f"{slice_name(entry)} ({entry['found']:,} of {entry['entities']:,} {task.found})"
            for entry in entries
        ]
    )


def describe_collapsed(report: Json, max_named: int = 6) -> str:
    """Name the slices in which recall has collapsed, if there are any."""
    slices = report["collapsed_slices"]
    if not slices:
        return ""
    more = ", among others" if len(slices) > max_named else ""
    names = _names_with_counts(slices[:max_named], task_of_report(report))
    return f"Recall has collapsed for {names}{more}."


def describe_weakest(weak: list[Json], task: Task = REDACTION) -> str:
    """Name the first few of `weak_slices`, if there are any."""
    names = _names_with_counts(weak[:_SLICES_IN_HEADLINE], task) if weak else ""
    return names and f"Recall is low for {names}."


def describe_all_mentions(report: Json) -> str:
    """Give the entity-level recall, if the gold links mentions."""
    figures = report["all_mentions"]
    if not figures:
        return ""
    return (
        f"{figures['protected']:,} of {counted(figures['entities'], 'entity', 'entities')} have "
        f"every mention fully masked ({percent(figures['recall'])}, 95% interval "
        f"{interval(figures['recall_interval'])})."
    )


def recall_headline(evaluation: RunEvaluation) -> list[str]:
    """Return the headline of the Recall page, followed by the sentences that support it."""
    task, spans, unfound = (
        task_of(evaluation),
        len(evaluation.index.gold),
        _unfound_gold(evaluation),
    )
    if not spans:
        return [_NO_GOLD]
    found = spans - len(unfound)
    counts = (
        f"{found:,} of {counted(spans, 'gold span')} {'is' if found == 1 else 'are'} {task.found}."
    )
    if len(unfound):
        causes = sorted(task.cause_counts(evaluation).items(), key=lambda item: -item[1])
        # A spurious prediction has no gold span, so it does not lower recall.
        listed = [f"{count:,} {cause}" for cause, count in causes if count and cause != "spurious"]
        counts += f" The rest, by cause, are {joined(listed)}."
    weak = [
        entry
        for entry in weak_slices(evaluation)
        if entry["found"] / entry["entities"] < found / spans
    ]
    overall = f"Recall is {percent(found / spans)} overall"
    # The opening chart shows types and languages, so the headline names one of those.
    charted = (_TYPE, _TYPE_IN_LANGUAGE, "language")
    worst = next((entry for entry in weak if entry["kind"] in charted), None)
    if worst:
        weak.remove(worst)
        overall += (
            f", but only {percent(worst['found'] / worst['entities'])} for {slice_name(worst)}"
        )
    if weak:
        weak.sort(key=lambda entry: entry["kind"] not in charted)
        names = [slice_name(entry) for entry in weak[:_SLICES_BELOW_HEADLINE]]
        more = [f"{len(weak) - len(names):,} more"] if len(weak) > len(names) else []
        counts += f" Recall is {'also ' if worst else ''}low for {joined(names + more)}."
    return [f"{overall}.", counts]


def type_table(report: Json, max_rows: int | None = None, *, brief: bool = False) -> Table:
    """Tabulate the recall of each gold type, lowest first. `brief` omits secondary recalls."""
    (lead, lead_title), *others = _TYPE_COLUMNS[task_of_report(report).name].items()
    if brief and task_of_report(report) is REDACTION:
        others = []
    rows = [
        (
            name,
            f"{figures['entities']:,}",
            percent(figures[lead]),
            interval(figures[f"{lead}_interval"]),
            *(percent(figures[key]) for key, _ in others),
        )
        for name, figures in sorted(report["per_type"].items(), key=lambda item: item[1][lead])
    ]
    header = ("Gold type", "Spans", lead_title, "95% interval", *(title for _, title in others))
    return Table(header, rows).shortened(max_rows)
