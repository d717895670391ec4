"""Why each gold span leaks, which types to fix first, and what review would catch."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.documents import identified, worst_first
from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, Mask, column, distinct, positions, starts_of_runs
from evalcore.core.axis import within
from evalcore.core.outcomes import Outcomes
from evalcore.core.tables import MOVED
from evalcore.display import Table, counted, interval, percent, shortened
from evalcore.errors import validate_choice
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


CAUSES = (
    "preserved by policy",
    "below the threshold",
    "past the model's window",
    "partly covered",
    "never detected",
    "moved",
)
_POLICY, _THRESHOLD, _WINDOW, _PARTLY, _NEVER, _MOVED = range(len(CAUSES))
_MOST_FIXES = 10


def span_causes(evaluation: RunEvaluation) -> Ints:
    """Return each gold span's position in CAUSES, or -1 if the span does not leak."""
    return evaluation.memo.get("causes", lambda: _find_causes(evaluation))


def _find_causes(evaluation: RunEvaluation) -> Ints:
    """A position in CAUSES, or -1 for a span that does not leak.

    The policy and the threshold are blamed only where changing them would mask the whole span.
    """
    index = evaluation.index
    everything = evaluation.index.memo.get(
        "everything", lambda: evaluation.outcomes_of(np.ones(len(index.predictions), dtype=bool))
    )
    rows = evaluation.outcomes.leaking
    window_end = column(index.tables.documents, "window_end")[index.gold.document[rows]]
    tests = [
        (~evaluation.detection.leaks[rows], _POLICY),
        (~evaluation.floor.leaks[rows], _THRESHOLD),
        (~everything.leaks[rows], _POLICY),
        (column(index.gold.table, "end")[rows] > window_end, _WINDOW),
        (everything.overlapped[rows], _PARTLY),
    ]
    if MOVED in index.gold.table.column_names:
        tests.insert(0, (np.asarray(index.gold.table[MOVED].fill_null(False))[rows], _MOVED))
    causes = np.full(len(index.gold), -1, dtype=np.int8)
    causes[rows] = np.select([test for test, _ in tests], [cause for _, cause in tests], _NEVER)
    return causes


def cause_counts(evaluation: RunEvaluation) -> dict[str, int]:
    counts = np.bincount(
        span_causes(evaluation)[span_causes(evaluation) >= 0], minlength=len(CAUSES)
    )
    possible = CAUSES if evaluation.index.tables.is_delivered else CAUSES[:_MOVED]
    return dict(zip(possible, counts.tolist(), strict=False))


def leaking_spans(
    evaluation: RunEvaluation, causes: Collection[str] = (), types: Collection[str] = ()
) -> Mask:
    """The gold spans that leak, with these causes and types. An empty list filters nothing."""
    index, spans = evaluation.index, span_causes(evaluation) >= 0
    if causes:
        wanted = [validate_choice(cause, CAUSES, "cause") for cause in causes]
        spans &= np.isin(span_causes(evaluation), positions(wanted, CAUSES))
    if types:
        spans &= np.isin(index.gold_type, positions(list(types), index.types))
    return spans


def causes_by_type(evaluation: RunEvaluation) -> pd.DataFrame:
    cause, leaking = span_causes(evaluation), evaluation.outcomes.leaking
    counts = np.bincount(evaluation.index.gold_type[leaking] * len(CAUSES) + cause[leaking])
    cells = np.flatnonzero(counts)
    return frame(
        {
            "type": named(cells // len(CAUSES), evaluation.index.types),
            "cause": named(cells % len(CAUSES), CAUSES),
            "spans": counts[cells],
        }
    )


def failures(evaluation: RunEvaluation, rows: Ints) -> pd.DataFrame:
    """These gold spans, with what leaks of each and why."""
    gold = evaluation.index.gold
    return frame(
        identified(evaluation, gold.document[rows])
        | {
            "type": named(evaluation.index.gold_type[rows], evaluation.index.types),
            "start": column(gold.table, "start")[rows],
            "end": column(gold.table, "end")[rows],
            "chars": gold.chars[rows],
            "leaked_chars": evaluation.outcomes.leaked_chars[rows],
            "cause": named(span_causes(evaluation)[rows], CAUSES),
        }
    )


def failing_documents(evaluation: RunEvaluation, spans: Mask) -> Ints:
    """The documents that hold these gold spans, worst first."""
    return worst_first(evaluation, distinct(evaluation.index.gold.document[spans]))


def leaks_by_type(evaluation: RunEvaluation, outcomes: Outcomes) -> pd.DataFrame:
    """For each gold type that leaks: in how many documents, and how many spans. Worst first."""
    index, leaking = evaluation.index, outcomes.leaking
    types = max(len(index.types), 1)
    pairs = distinct(
        index.gold.document[leaking].astype(np.int64) * types + index.gold_type[leaking]
    )
    documents = np.bincount(pairs % types, minlength=types)
    order = np.argsort(-documents, kind="stable")[: np.count_nonzero(documents)]
    spans = np.bincount(index.gold_type[leaking], minlength=types)
    return frame(
        {"type": named(order, index.types), "documents": documents[order], "spans": spans[order]}
    )


def fix_first(evaluation: RunEvaluation) -> pd.DataFrame:
    """Greedily, the type whose full masking cleans the most documents, then the next.

    It works on leaked segments, so masking an address also fixes the postcode inside it.
    Where no type cleans a document alone, the one that leaks in most documents goes first.
    """
    index, pieces = evaluation.index, evaluation.index.gold.pieces
    rows, start, end = evaluation.outcomes.visible_pieces()
    cuts = distinct(np.concatenate([start, end]))
    first, last = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    document = np.zeros(len(cuts), dtype=np.intp)
    document[first] = pieces.document[rows]
    np.maximum.accumulate(document, out=document)
    piece_type = pieces.from_spans(index.gold_type)[rows]
    held_by = {}
    for code in distinct(piece_type).tolist():
        of_type = np.flatnonzero(piece_type == code)
        held_by[code] = np.flatnonzero(within(first[of_type], last[of_type], len(cuts)))

    still_leaks = within(first, last, len(cuts))
    left = np.bincount(document[still_leaks], minlength=index.size)

    def gain(code: int) -> tuple[int, int]:
        """How many documents the type cleans, and in how many it leaks."""
        documents = document[held_by[code]]
        starts = np.flatnonzero(starts_of_runs(documents))
        fixed = np.diff(starts, append=len(documents))
        return int(np.count_nonzero(fixed == left[documents[starts]])), len(starts)

    steps: list[tuple[int, int, int]] = []
    while left.any() and len(steps) < _MOST_FIXES:
        code, before = max(held_by, key=gain), int(np.count_nonzero(left))
        fixed = held_by.pop(code)
        still_leaks[fixed] = False
        left -= np.bincount(document[fixed], minlength=index.size)
        held_by = {other: held[still_leaks[held]] for other, held in held_by.items()}
        after = int(np.count_nonzero(left))
        steps.append((code, before - after, after))
    codes, cleaned, remaining = np.array(steps, dtype=np.int64).reshape(-1, 3).T
    return frame(
        {
            "type": named(codes, index.types),
            "documents_cleaned": cleaned,
            "documents_still_leaking": remaining,
        }
    )


def describe_leakage(figures: Json) -> str:
    leaking = figures["documents_with_leaked_chars"]
    total = leaking + figures["documents_clean"]
    documents = counted(total, "document")
    rewritten = figures.get("rewritten_documents")
    but = f", but {rewritten:,} {'is' if rewritten == 1 else 'are'} rewritten" if rewritten else ""
    return (
        f"{leaking:,} of {documents} {'leaks' if 1 in (leaking, total) else 'leak'} "
        f"({percent(figures['leakage_rate'])}, 95% interval {interval(figures['interval'])}){but}"
    )


def describe_leak_extent(figures: Json, *, picked: bool = False) -> str:
    amounts = (
        f"{counted(figures['total_leaked_chars'], 'character')} left visible: "
        f"{counted(figures['total_missed_entities'], 'entity', 'entities')} missed and "
        f"{figures['partly_leaked_entities']:,} partly leaked. "
    )
    context = describe_leak_context(figures, picked=picked)
    return amounts * bool(figures["documents_with_leaked_chars"]) + context


def describe_leak_context(figures: Json, *, picked: bool = False) -> str:
    """The usual bound is too low for a run that was `picked` as the best of many."""
    if not figures["documents_with_identifiers"]:
        return "No document here holds an identifier, so nothing could leak."
    if not figures["documents_with_leaked_chars"] and picked:
        return "No leak was seen. Only a verdict's bound says how high the true rate could be."
    if not figures["documents_with_leaked_chars"]:
        return (
            f"No leak was seen, yet with this many documents the true rate could be as high as "
            f"{percent(figures['upper_bound'])} (one-sided 95% bound)."
        )
    if figures["leakage_rate_with_identifiers"] == figures["leakage_rate"]:
        return "Every document holds an identifier."
    return (
        f"Of the {counted(figures['documents_with_identifiers'], 'document')} with an identifier, "
        f"{percent(figures['leakage_rate_with_identifiers'])} leak."
    )


def describe_group_leakage(figures: Json) -> str:
    if not (grouped := figures["groups"]):
        return ""
    return (
        f"By {grouped['field']}, {grouped['leaking']:,} of {counted(grouped['groups'], 'group')} "
        f"leak ({percent(grouped['leakage_rate'])}, 95% interval {interval(grouped['interval'])})."
    )


def describe_causes(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    found = ", ".join(f"{spans:,} {cause}" for cause, spans in ranked if spans)
    return f"Why spans leak: {found}." if found else ""


def describe_over_redaction(figures: Json) -> str:
    return (
        f"Over-redaction: {figures['chars']:,} of {counted(figures['outside_gold'], 'character')} "
        f"outside the gold are masked ({percent(figures['rate'])})."
    )


def slice_table(field: str, cells: Json, most: int | None = None) -> Table:
    ranked = sorted(cells.items(), key=lambda of: -of[1]["leakage"]["leakage_rate"])
    rows = [
        (
            name,
            f"{cell['documents']:,}",
            f"{cell['leakage']['documents_with_leaked_chars']:,}",
            percent(cell["leakage"]["leakage_rate"]),
            interval(cell["leakage"]["interval"]),
            percent(cell["micro"]["fully_masked"]["recall"]),
            percent(cell["micro"]["spans_typed"]["f1"]),
        )
        for name, cell in ranked
    ]
    header = ("Documents", "Leaking", "Leakage", "95% interval", "Fully masked", "Typed F1")
    return shortened(Table((field.capitalize(), *header), rows), most)


def fix_first_table(fixes: pd.DataFrame) -> Table:
    rows = [(name, f"{a:,}", f"{b:,}") for name, a, b in fixes.itertuples(index=False)]
    return Table(("Type to fix", "Documents cleaned", "Still leaking"), rows)


def advice_if_most_leak(leakage: Json) -> str:
    """Where the rate is too high to tell anything apart."""
    if leakage["leakage_rate"] <= 0.5:
        return ""
    return (
        f"{'Most documents leak' if leakage['documents_clean'] else 'Every document leaks'}: "
        "Errors shows what repeats, and the sidebar can count only what the model is meant to find."
    )
