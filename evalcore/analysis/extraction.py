"""The errors of an extraction system, and the documents that it handles without review.

A span is right only if its type, start and end all match a gold span.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from evalcore.analysis.contracts import accepted_band, in_review
from evalcore.analysis.documents import FailurePlaces, identified
from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, Mask, column, distinct, starts_of_runs
from evalcore.core.bounds import ratio
from evalcore.core.estimates import Estimate
from evalcore.core.index import Index
from evalcore.core.metrics import terms_of
from evalcore.display import counted, interval, percent
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd

CAUSE_MEANINGS = {
    "missed": "the gold span has no prediction of its own",
    "wrong boundary": "the prediction starts or ends in the wrong place",
    "wrong type": "the prediction has the right start and end, but another type",
    "spurious": "the prediction has no gold span of its own",
}
CAUSES = tuple(CAUSE_MEANINGS)
_MISSED, _WRONG_BOUNDARY, _WRONG_TYPE, _SPURIOUS = range(len(CAUSES))
# The number of overlapping pairs can be quadratic, so each gold span is compared with at most this
# many wrong predictions on either side of its start.
_MAX_NEIGHBOURS = 32
_MAX_FIXES = 10


class Errors(NamedTuple):
    """Each array has one value for each error, in text order. A missing span has the row -1."""

    gold: Ints
    prediction: Ints
    document: Ints
    type: Ints  # This is the gold type, or the predicted type of a spurious prediction.
    cause: Ints
    start: Ints  # This is on the gold span, if there is one.

    def of_cause(self, *causes: str) -> Errors:
        """Return only the errors that have one of these causes."""
        selected = np.isin(self.cause, [CAUSES.index(cause) for cause in causes])
        return Errors(*(values[selected] for values in self))


def automatic_documents(evaluation: RunEvaluation) -> Mask:
    """Mark the documents in which no kept prediction is below its review threshold."""
    return ~in_review(evaluation, accepted_band(evaluation))


def extraction_figures(evaluation: RunEvaluation) -> Json:
    """Return the "extraction" part of the JSON report."""
    outcomes, automatic = evaluation.outcomes, automatic_documents(evaluation)
    accepted = accepted_band(evaluation)
    (wrong,) = evaluation.breakdown().document_rate(outcomes.document_is_wrong)
    return {
        **wrong_figures(wrong),
        "automatic_documents": int(automatic.sum()),
        "automatic_wrong_documents": int((automatic & outcomes.document_is_wrong).sum()),
        "accepted_precision": ratio(
            int(accepted.typed_tp.sum()), int(accepted.predicted_spans.sum())
        ),
    }


def wrong_figures(wrong: Estimate) -> Json:
    """Return the number and share of wrong documents, under the keys of the JSON report."""
    return {
        "wrong_documents": wrong.numerator,
        "wrong_rate": wrong.value,
        "wrong_interval": wrong.interval,
    }


def errors_of(evaluation: RunEvaluation) -> Errors:
    """List each gold span without an exact match, and each wrong prediction not paired with one."""
    return evaluation.memo.get("extraction errors", lambda: _find_errors(evaluation))


def _find_errors(evaluation: RunEvaluation) -> Errors:
    index, outcomes = evaluation.index, evaluation.outcomes
    gold = np.flatnonzero(~outcomes.matched_typed)
    wrong = np.flatnonzero(outcomes.counted & ~index.is_correct)
    paired_gold, paired, same_place = _pair(index, gold, wrong)
    at = np.searchsorted(gold, paired_gold)
    prediction, cause = np.full(len(gold), -1), np.full(len(gold), _MISSED)
    prediction[at], cause[at] = paired, np.where(same_place, _WRONG_TYPE, _WRONG_BOUNDARY)
    spurious = np.setdiff1d(wrong, paired)
    columns = [
        (gold, np.full(len(spurious), -1)),
        (prediction, spurious),
        (index.gold.document[gold], index.predictions.document[spurious]),
        (index.gold_type[gold], index.predicted_type[spurious]),
        (cause, np.full(len(spurious), _SPURIOUS)),
        (
            column(index.gold.table, "start")[gold],
            column(index.predictions.table, "start")[spurious],
        ),
    ]
    errors = Errors(*map(np.concatenate, columns))
    order = np.lexsort([errors.start, errors.document])
    return Errors(*(values[order] for values in errors))


def _pair(index: Index, gold: Ints, predictions: Ints) -> tuple[Ints, Ints, Mask]:
    """Give each of these gold spans the overlapping prediction that resembles it most, if any does.

    Return the paired rows of both sides, and whether each pair has the same start and end.
    """
    gold, predictions = _nearby_pairs(index, gold, predictions)
    gold_spans, predicted_spans = index.gold.spans, index.predictions.spans
    starts = np.stack([gold_spans.start[gold], predicted_spans.start[predictions]])
    ends = np.stack([gold_spans.end[gold], predicted_spans.end[predictions]])
    overlap = (ends.min(0) - starts.max(0)) / np.maximum(ends.max(0) - starts.min(0), 1)
    same_type = index.gold_type[gold] == index.predicted_type[predictions]
    best_first = np.lexsort([-overlap, ~same_type, overlap < 1])
    best_first = best_first[overlap[best_first] > 0]

    def best_for_each(rows: Ints, pairs: Ints) -> Ints:
        return pairs[np.unique(rows[pairs], return_index=True)[1]]

    # A prediction of another type explains only the gold span that it resembles most. An address
    # with a wrong boundary therefore does not hide that the postcode inside it was missed.
    is_allowed = same_type.copy()
    is_allowed[best_for_each(predictions, best_first)] = True
    chosen = best_for_each(gold, best_first[is_allowed[best_first]])
    return gold[chosen], predictions[chosen], overlap[chosen] == 1


def _nearby_pairs(index: Index, gold: Ints, predictions: Ints) -> tuple[Ints, Ints]:
    """Return the pairs of these gold spans and predictions that could overlap."""
    start, end = index.gold.spans.start[gold], index.gold.spans.end[gold]
    predicted_start = index.predictions.spans.start[predictions]
    reach = np.maximum.accumulate(index.predictions.spans.end[predictions])
    middle = np.searchsorted(predicted_start, start)
    first = np.maximum(np.searchsorted(reach, start, side="right"), middle - _MAX_NEIGHBOURS)
    stop = np.minimum(np.searchsorted(predicted_start, end), middle + _MAX_NEIGHBOURS)
    counts = np.maximum(stop - first, 0)
    neighbours = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    return np.repeat(gold, counts), predictions[neighbours]


def error_places(evaluation: RunEvaluation) -> FailurePlaces:
    """Return where each error is. A prediction that is not in the text is placed at the start."""
    errors = errors_of(evaluation)
    return FailurePlaces(errors.document, np.maximum(errors.start, 0), errors.type, errors.cause)


def failures(evaluation: RunEvaluation) -> pd.DataFrame:
    """Tabulate every error with its cause, and the offsets of its gold span and its prediction."""
    index, errors = evaluation.index, errors_of(evaluation)
    gold, predicted = (pa.array(rows, mask=rows < 0) for rows in (errors.gold, errors.prediction))
    scores = evaluation.policy.scores
    table = frame(
        identified(evaluation, errors.document)
        | {
            "type": named(errors.type, index.types),
            "start": index.gold.table["start"].take(gold),
            "end": index.gold.table["end"].take(gold),
            "cause": named(errors.cause, CAUSES),
            "predicted_type": index.predictions.table["type"].take(predicted).cast(pa.string()),
            "predicted_start": index.predictions.table["start"].take(predicted),
            "predicted_end": index.predictions.table["end"].take(predicted),
            "score": pa.array(scores, mask=~np.isfinite(scores)).take(predicted),
        }
    )
    return table.astype(
        dict.fromkeys(["start", "end", "predicted_start", "predicted_end"], "Int64")
    )


def cause_counts(evaluation: RunEvaluation) -> dict[str, int]:
    """Count the errors of each cause."""
    counts = np.bincount(errors_of(evaluation).cause, minlength=len(CAUSES))
    return dict(zip(CAUSES, counts.tolist(), strict=True))


def causes_by_type(evaluation: RunEvaluation) -> pd.DataFrame:
    """Count the errors of each type and cause."""
    errors = errors_of(evaluation)
    keys = errors.type.astype(np.int64) * len(CAUSES) + errors.cause
    cells, counts = np.unique(keys, return_counts=True)
    return frame(
        {
            "type": named(cells // len(CAUSES), evaluation.index.types),
            "cause": named(cells % len(CAUSES), CAUSES),
            "spans": counts,
        }
    )


def errors_by_document(evaluation: RunEvaluation) -> Ints:
    """Count the errors in each document."""
    return np.bincount(errors_of(evaluation).document, minlength=evaluation.index.size)


def worst_first(evaluation: RunEvaluation, rows: Ints) -> Ints:
    """Sort the rows of documents so that those with the most errors come first."""
    return rows[np.argsort(-errors_by_document(evaluation)[rows], kind="stable")]


def totals(evaluation: RunEvaluation) -> Json:
    """Return the few figures by which extraction runs are compared with each other."""
    outcomes = evaluation.outcomes
    wrong = int(outcomes.document_is_wrong.sum())
    scores = {
        name: ratio(*(int(term.sum()) for term in terms_of(f"span_typed_{name}", outcomes)))
        for name in ("precision", "recall", "f1")
    }
    return scores | {
        "wrong_documents": wrong,
        "wrong_rate": wrong / evaluation.index.size,
        "errors": len(errors_of(evaluation).cause),
    }


def document_table(evaluation: RunEvaluation, rows: Ints | None = None) -> pd.DataFrame:
    """Tabulate the errors of the documents in `rows`. The default is all of them, worst first."""
    index, outcomes, errors = evaluation.index, evaluation.outcomes, errors_of(evaluation)
    if rows is None:
        rows = worst_first(evaluation, np.arange(index.size))
    columns = {
        "wrong": outcomes.document_is_wrong,
        "automatic": automatic_documents(evaluation),
        "errors": errors_by_document(evaluation),
        **{
            cause.replace(" ", "_"): np.bincount(
                errors.document[errors.cause == code], minlength=index.size
            )
            for code, cause in enumerate(CAUSES)
        },
        "gold_spans": outcomes.gold_spans,
        "predicted_spans": outcomes.predicted_spans,
        "length": column(index.tables.documents, "length"),
    }
    selected = {name: values[rows] for name, values in columns.items()}
    return frame(identified(evaluation, rows) | selected)


def fix_first(evaluation: RunEvaluation) -> pd.DataFrame:
    """Choose greedily the types whose errors, once fixed, would make the most documents right."""
    errors, types = errors_of(evaluation), evaluation.index.types
    pairs = distinct(errors.document.astype(np.int64) * len(types) + errors.type)
    document, error_type = np.divmod(pairs, max(len(types), 1))
    steps: list[tuple[int, int, int]] = []
    while len(document) and len(steps) < _MAX_FIXES:
        is_only_type = np.bincount(document)[document] == 1
        fixed = np.bincount(error_type[is_only_type], minlength=len(types))
        best = np.lexsort([-np.bincount(error_type, minlength=len(types)), -fixed])[0]
        document, error_type = document[error_type != best], error_type[error_type != best]
        steps.append((int(best), int(fixed[best]), int(starts_of_runs(document).sum())))
    codes, fixed, remaining = np.array(steps, dtype=np.int64).reshape(-1, 3).T
    return frame(
        {"type": named(codes, types), "documents_fixed": fixed, "documents_still_wrong": remaining}
    )


def describe_wrong_documents(evaluation: RunEvaluation) -> str:
    """Say how many documents are wrong, without a full stop."""
    (wrong,) = evaluation.breakdown().document_rate(evaluation.outcomes.document_is_wrong)
    verb = "is" if 1 in (wrong.numerator, wrong.denominator) else "are"
    return (
        f"{wrong.numerator:,} of {counted(wrong.denominator, 'document')} {verb} wrong "
        f"({percent(wrong.value)}, 95% interval {interval(wrong.interval)})"
    )


def describe_automation(report: Json) -> str:
    """Say how many documents skip manual review, and how many of those are wrong."""
    figures, contract = report["extraction"], report["contract"]
    if contract["accept"] is None and not contract["type_accepts"]:
        return "No review threshold is set, so every document goes through without review."
    automatic, wrong = figures["automatic_documents"], figures["automatic_wrong_documents"]
    if not automatic:
        return "Every document goes to manual review."
    return (
        f"{automatic:,} of {counted(report['documents'], 'document')} "
        f"{'goes' if automatic == 1 else 'go'} through without review, and {wrong:,} of those "
        f"{'is' if wrong == 1 else 'are'} wrong."
    )
