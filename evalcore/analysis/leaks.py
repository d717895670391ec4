"""How much leaks, why each gold span leaks, and which types to fix first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.documents import FailurePlaces, identified
from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, Mask, column, distinct, starts_of_runs
from evalcore.core.axis import within
from evalcore.core.outcomes import Outcomes
from evalcore.display import Table, counted, interval, percent
from evalcore.errors import Message
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import MOVED

if TYPE_CHECKING:
    import pandas as pd

CAUSE_MEANINGS = {
    "preserved by policy": "the model found it, but gave it a type that is left readable",
    "below the threshold": "the model found it, but with too low a score",
    "past the model's window": "the model stopped reading the document before this point",
    "partly covered": "the model found only part of it",
    "never detected": "the model predicted nothing here",
    "moved": "it is masked here, but appears elsewhere in the redacted text",
}
CAUSES = tuple(CAUSE_MEANINGS)
_POLICY, _THRESHOLD, _WINDOW, _PARTLY, _NEVER, _MOVED = range(len(CAUSES))
_MAX_FIXES = 10


def span_causes(evaluation: RunEvaluation) -> Ints:
    """Return each gold span's position in CAUSES, or -1 if the span does not leak."""
    return evaluation.memo.get("causes", lambda: _find_causes(evaluation))


def _find_causes(evaluation: RunEvaluation) -> Ints:
    """Give each leaking span the first cause that applies.

    The policy and the threshold are blamed only where changing them would mask the whole span.
    """
    index, leaking = evaluation.index, evaluation.outcomes.leaking
    with_all_predictions = index.memo.get(
        "everything", lambda: evaluation.outcomes_of(np.ones(len(index.predictions), dtype=bool))
    )
    window_end = column(index.tables.documents, "window_end")[index.gold.document[leaking]]
    tests = [
        (_POLICY, ~evaluation.detection.leaks[leaking]),
        (_THRESHOLD, ~evaluation.at_threshold_zero.leaks[leaking]),
        (_POLICY, ~with_all_predictions.leaks[leaking]),
        (_WINDOW, column(index.gold.table, "end")[leaking] > window_end),
        (_PARTLY, with_all_predictions.overlapped[leaking]),
    ]
    if MOVED in index.gold.table.column_names:
        tests.insert(0, (_MOVED, np.asarray(index.gold.table[MOVED].fill_null(False))[leaking]))
    causes = np.full(len(index.gold), -1, dtype=np.int8)
    causes[leaking] = np.select([test for _, test in tests], [cause for cause, _ in tests], _NEVER)
    return causes


def cause_counts(evaluation: RunEvaluation) -> dict[str, int]:
    """Count the leaking spans of each cause. Only redacted text can have the cause "moved"."""
    causes = span_causes(evaluation)
    counts = np.bincount(causes[causes >= 0], minlength=len(CAUSES))
    possible = CAUSES if evaluation.index.tables.is_redacted_text else CAUSES[:_MOVED]
    return dict(zip(possible, counts.tolist(), strict=False))


def causes_by_type(evaluation: RunEvaluation) -> pd.DataFrame:
    """Count the leaking gold spans of each type and cause."""
    index, leaking = evaluation.index, evaluation.outcomes.leaking
    counts = np.bincount(index.gold_type[leaking] * len(CAUSES) + span_causes(evaluation)[leaking])
    cells = np.flatnonzero(counts)
    return frame(
        {
            "type": named(cells // len(CAUSES), index.types),
            "cause": named(cells % len(CAUSES), CAUSES),
            "spans": counts[cells],
        }
    )


def failures(evaluation: RunEvaluation, rows: Ints | None = None) -> pd.DataFrame:
    """Tabulate how much of each gold span in `rows` leaks and why. The default is every leak."""
    gold = evaluation.index.gold
    if rows is None:
        rows = evaluation.outcomes.leaking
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


def leak_places(evaluation: RunEvaluation) -> FailurePlaces:
    """Return where each leaking gold span is."""
    index, rows = evaluation.index, evaluation.outcomes.leaking
    start, causes = column(index.gold.table, "start"), span_causes(evaluation)
    return FailurePlaces(
        index.gold.document[rows], start[rows], index.gold_type[rows], causes[rows]
    )


def leaks_by_type(evaluation: RunEvaluation, outcomes: Outcomes) -> pd.DataFrame:
    """Count the documents and spans in which each gold type leaks, worst first."""
    index, type_count = evaluation.index, max(len(evaluation.index.types), 1)
    document = index.gold.document[outcomes.leaking].astype(np.int64)
    gold_type = index.gold_type[outcomes.leaking]
    pairs = distinct(document * type_count + gold_type)
    documents = np.bincount(pairs % type_count, minlength=type_count)
    spans = np.bincount(gold_type, minlength=type_count)
    order = np.argsort(-documents, kind="stable")[: np.count_nonzero(documents)]
    return frame(
        {"type": named(order, index.types), "documents": documents[order], "spans": spans[order]}
    )


def fix_first(evaluation: RunEvaluation) -> pd.DataFrame:
    """Choose greedily the gold types whose full masking would stop the most documents leaking.

    It works on segments of leaked text, so masking an address also fixes the postcode inside it.
    Where no type cleans a document alone, the one that leaks in the most documents goes first.
    """
    index = evaluation.index
    document, still_leaks, segments_by_type = _leaked_segments(evaluation)
    segments_left = np.bincount(document[still_leaks], minlength=index.size)

    def gain(code: int) -> tuple[int, int]:
        """Return how many documents fixing this type would clean, and in how many it leaks."""
        documents = document[segments_by_type[code]]
        starts = np.flatnonzero(starts_of_runs(documents))
        fixed_segments = np.diff(starts, append=len(documents))
        cleaned = np.count_nonzero(fixed_segments == segments_left[documents[starts]])
        return int(cleaned), len(starts)

    steps: list[tuple[int, int, int]] = []
    while segments_left.any() and len(steps) < _MAX_FIXES:
        leaking_before = int(np.count_nonzero(segments_left))
        best = max(segments_by_type, key=gain)
        fixed = segments_by_type.pop(best)
        still_leaks[fixed] = False
        segments_left -= np.bincount(document[fixed], minlength=index.size)
        segments_by_type = {
            code: segments[still_leaks[segments]] for code, segments in segments_by_type.items()
        }
        leaking_after = int(np.count_nonzero(segments_left))
        steps.append((best, leaking_before - leaking_after, leaking_after))
    codes, cleaned, remaining = np.array(steps, dtype=np.int64).reshape(-1, 3).T
    return frame(
        {
            "type": named(codes, index.types),
            "documents_cleaned": cleaned,
            "documents_still_leaking": remaining,
        }
    )


def _leaked_segments(evaluation: RunEvaluation) -> tuple[Ints, Mask, dict[int, Ints]]:
    """Cut the text at both ends of every leak.

    Return each segment's document, whether it leaks, and the leaking segments of each gold type.
    """
    index, pieces = evaluation.index, evaluation.index.gold.pieces
    rows, start, end = evaluation.outcomes.visible_pieces()
    cuts = distinct(np.concatenate([start, end]))
    first, stop = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    document = np.zeros(len(cuts), dtype=np.intp)
    document[first] = pieces.document[rows]
    np.maximum.accumulate(document, out=document)
    piece_type = pieces.from_spans(index.gold_type)[rows]
    segments_by_type = {}
    for code in distinct(piece_type).tolist():
        has_type = np.flatnonzero(piece_type == code)
        segments_by_type[code] = np.flatnonzero(within(first[has_type], stop[has_type], len(cuts)))
    return document, within(first, stop, len(cuts)), segments_by_type


def describe_leaking_documents(evaluation: RunEvaluation) -> str:
    """Say how many of an evaluation's documents leak, without a full stop."""
    (rate,) = evaluation.breakdown().document_rate(evaluation.outcomes.document_leaks)
    tables = evaluation.index.tables
    return describe_leakage(
        {
            "documents_with_leaked_chars": rate.numerator,
            "documents_clean": rate.denominator - rate.numerator,
            "leakage_rate": rate.value,
            "interval": rate.interval,
            "rewritten_documents": int(tables.rewritten.sum()) if tables.is_redacted_text else 0,
        }
    )


def describe_leakage(leakage: Json) -> str:
    """Say how many documents leak, without a full stop. `leakage` is from the JSON report."""
    leaking = leakage["documents_with_leaked_chars"]
    total = leaking + leakage["documents_clean"]
    verb = "leaks" if 1 in (leaking, total) else "leak"
    sentence = (
        f"{leaking:,} of {counted(total, 'document')} {verb} "
        f"({percent(leakage['leakage_rate'])}, 95% interval {interval(leakage['interval'])})"
    )
    if rewritten := leakage.get("rewritten_documents"):
        sentence += f", but {rewritten:,} {'is' if rewritten == 1 else 'are'} rewritten"
    return sentence


def describe_leak_extent(leakage: Json, *, picked: bool = False) -> str:
    """Say how many characters and entities leak, followed by `describe_leak_context`."""
    context = describe_leak_context(leakage, picked=picked)
    if not leakage["documents_with_leaked_chars"]:
        return context
    missed, partly_masked = leakage["total_missed_entities"], leakage["partly_leaked_entities"]
    failures = f"misses {counted(missed, 'gold span')}"
    if partly_masked and missed:
        failures += f" and masks only part of {partly_masked:,}"
    elif partly_masked:
        failures = f"masks only part of {counted(partly_masked, 'gold span')}"
    readable = counted(leakage["total_leaked_chars"], "character")
    return f"The model {failures}, which leaves {readable} readable. {context}".rstrip()


def describe_leak_context(leakage: Json, *, picked: bool = False) -> str:
    """Give the rate among documents with an identifier, or how high an unseen rate could be.

    No bound is given for a run that was `picked` as the best of many, because it would be too low.
    """
    if not leakage["documents_with_identifiers"]:
        return "No document here holds an identifier, so nothing could leak."
    if not leakage["documents_with_leaked_chars"]:
        if picked:
            return "No leak was found. Only the release gate can bound the true rate of this run."
        return (
            "No leak was found, but with this many documents the true rate could be as high as "
            f"{percent(leakage['upper_bound'])} (one-sided 95% bound)."
        )
    if leakage["leakage_rate_with_identifiers"] == leakage["leakage_rate"]:
        return ""
    return (
        f"Of the {counted(leakage['documents_with_identifiers'], 'document')} with an identifier, "
        f"{percent(leakage['leakage_rate_with_identifiers'])} leak."
    )


def describe_group_leakage(leakage: Json) -> str:
    """Say how many groups leak, or nothing if the documents are not grouped."""
    groups = leakage["groups"]
    if not groups:
        return ""
    return (
        f"By {groups['field']}, {groups['leaking']:,} of {counted(groups['groups'], 'group')} "
        f"leak ({percent(groups['leakage_rate'])}, 95% interval {interval(groups['interval'])})."
    )


def describe_over_redaction(figures: Json) -> str:
    """Say how much text outside the gold is masked."""
    return (
        f"Over-redaction: {figures['chars']:,} of {counted(figures['outside_gold'], 'character')} "
        f"outside the gold are masked ({percent(figures['rate'])})."
    )


def fix_first_table(fixes: pd.DataFrame, failing: str = "leaking") -> Table:
    """Format the result of `fix_first`. `failing` is the task's word for such documents."""
    rows = [
        (f"then {entity_type}" if step else entity_type, f"{cleaned:,}", f"{remaining:,}")
        for step, (entity_type, cleaned, remaining) in enumerate(fixes.itertuples(index=False))
    ]
    if fix_first_cut_off(fixes):
        rows.append((f"(The list stops at {len(fixes)} types.)", "", ""))
    return Table(("Fix", "Documents fixed", f"Still {failing}"), rows)


def fix_first_cut_off(fixes: pd.DataFrame) -> Message | None:
    """Say that the result of `fix_first` ends before every document is fixed, if it does."""
    remaining = fixes.iloc[:, -1].tolist()
    if len(remaining) < _MAX_FIXES or not remaining[-1]:
        return None
    return Message(
        "fix_first_cut_off",
        "fix_first stops at {types} types. Other types must be fixed too in {documents}.",
        types=len(remaining),
        documents=counted(remaining[-1], "document"),
    )
