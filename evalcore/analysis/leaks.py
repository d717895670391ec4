"""Why each gold span leaks, which types to fix first, and what review would catch."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.documents import identified, worst_first
from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, Mask, column, distinct, positions, starts_of_runs
from evalcore.core.axis import within
from evalcore.core.bounds import Tally, ratio
from evalcore.core.estimates import rows_of
from evalcore.core.outcomes import Outcomes
from evalcore.core.tables import MOVED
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


def policy_cost(evaluation: RunEvaluation) -> Json:
    return policy_cost_by(evaluation, None)[0] | {"per_type": _policy_cost_by_type(evaluation)}


def policy_cost_by(evaluation: RunEvaluation, field: str | None) -> list[Json]:
    """What leaks in redaction mode and not in detection mode, in each slice."""
    redaction, detection, breakdown = (
        evaluation.redaction,
        evaluation.detection,
        evaluation.breakdown(field),
    )
    documents = breakdown.total(redaction.document_leaks & ~detection.document_leaks)
    chars = breakdown.total(redaction.char_fn - detection.char_fn)
    return [{"documents": d, "chars": c} for d, c in zip(documents, chars, strict=True)]


def _policy_cost_by_type(evaluation: RunEvaluation) -> Json:
    """For each type left visible: what would stop leaking if that type alone were masked."""
    index, redaction = evaluation.index, evaluation.redaction
    visible = evaluation.policy.kept & ~redaction.active
    costs = {}
    for code in distinct(index.predicted_type[visible]):
        of_type = visible & (index.predicted_type == code)
        masked = Outcomes(index, redaction.active | of_type)
        costs[index.types[code]] = {
            "predictions": int(Outcomes(index, of_type).counted.sum()),
            "documents": int((redaction.document_leaks & ~masked.document_leaks).sum()),
            "chars": int((redaction.char_fn - masked.char_fn).sum()),
        }
    return costs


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


def accepted_band(evaluation: RunEvaluation) -> Outcomes:
    """What counts without review. A preserved prediction is never reviewed, in either mode."""
    policy = evaluation.policy
    return evaluation.outcomes_of(evaluation.outcomes.active & (policy.accepted | ~policy.maskable))


def in_review(evaluation: RunEvaluation, accepted: Outcomes) -> Mask:
    """The documents that a reviewer must open. No filter on the gold spares them one."""
    by_document = evaluation.index.predictions.by_document
    return by_document.sum(evaluation.outcomes.distinct) > by_document.sum(accepted.distinct)


def review_band(evaluation: RunEvaluation) -> Json:
    """The three bands, the load on reviewers, and the leakage if nobody reviews."""
    accepted = accepted_band(evaluation)
    kept_spans, accepted_spans = (int(o.distinct.sum()) for o in (evaluation.outcomes, accepted))
    documents = int(in_review(evaluation, accepted).sum())
    released = int(accepted.document_leaks.sum())
    return {
        "dropped_spans": int(evaluation.floor.distinct.sum()) - kept_spans,
        "review_spans": kept_spans - accepted_spans,
        "accepted_spans": accepted_spans,
        "review_documents": documents,
        "review_documents_per_thousand": 1000 * documents / evaluation.index.size,
        "accepted_precision": ratio(
            accepted.typed_tp.sum(), accepted.has_types * accepted.counted.sum()
        ),
        "accepted_coverage": ratio(accepted_spans, kept_spans),
        "leaking_if_released": released,
        "leakage_rate_if_released": released / evaluation.index.size,
    }
