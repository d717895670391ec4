"""This module defines the metrics. To add one, add a row to `METRICS`.

Every metric is one sum of counts divided by another, so its micro average, macro average and
bounds all follow from that row. It then appears in the tables, the JSON and comparisons.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple


class Metric(NamedTuple):
    """A metric is a ratio of counts that `Outcomes` provides for each document."""

    title: str
    weight: str  # This says in words what the denominator counts.
    # This returns the numerator and the denominator, given an `Outcomes`.
    counts: Callable[[Any], tuple[Any, Any]]
    by_type: bool = False  # If true, the metric is also computed for each gold type.
    judged: bool = False  # If true, it scores predictions, and so is given `Outcomes.judged`.

    def terms(self, outcomes: Any) -> tuple[Any, Any]:
        """Return the numerator and the denominator for each row of the outcomes."""
        return self.counts(outcomes.judged if self.judged else outcomes)


def _if_typed(outcomes: Any, spans: Any) -> Any:
    """Return the counts, or zeros if predictions have no types, so that the ratio is undefined."""
    return spans if outcomes.has_types else 0 * spans


METRICS = {
    "char_recall": Metric(
        "Character recall",
        "gold characters",
        lambda counts: (counts.char_tp, counts.char_tp + counts.char_fn),
    ),
    "char_precision": Metric(
        "Character precision",
        "masked characters",
        lambda counts: (counts.char_tp, counts.char_tp + counts.char_fp),
        judged=True,
    ),
    "char_f1": Metric(
        "Character F1",
        "gold and masked characters",
        lambda counts: (2 * counts.char_tp, 2 * counts.char_tp + counts.char_fp + counts.char_fn),
        judged=True,
    ),
    "fully_masked_recall": Metric(
        "Fully masked recall",
        "gold spans",
        lambda counts: (counts.gold_fully_masked, counts.gold_spans),
        by_type=True,
    ),
    "span_overlap_recall": Metric(
        "Overlap recall",
        "gold spans",
        lambda counts: (counts.gold_overlapped, counts.gold_spans),
        by_type=True,
    ),
    "span_overlap_precision": Metric(
        "Overlap precision",
        "predictions",
        lambda counts: (counts.predicted_overlapping, counts.predicted_spans),
        judged=True,
    ),
    "span_exact_recall": Metric(
        "Exact recall",
        "gold spans",
        lambda counts: (counts.gold_exact, counts.gold_spans),
        by_type=True,
    ),
    "span_exact_precision": Metric(
        "Exact precision",
        "predictions",
        lambda counts: (counts.predicted_exact, counts.predicted_spans),
        judged=True,
    ),
    "span_typed_recall": Metric(
        "Typed recall",
        "gold spans",
        lambda counts: (counts.gold_typed, _if_typed(counts, counts.gold_spans)),
        by_type=True,
    ),
    "span_typed_precision": Metric(
        "Typed precision",
        "predictions",
        lambda counts: (counts.typed_tp, _if_typed(counts, counts.predicted_spans)),
        judged=True,
    ),
    "span_typed_f1": Metric(
        "Typed F1",
        "gold and predicted spans",
        lambda counts: (
            2 * counts.typed_tp,
            _if_typed(counts, counts.gold_spans + counts.predicted_spans),
        ),
        judged=True,
    ),
}

# Costs are estimated like other metrics, but are kept out of the score tables: lower is better.
OVER_REDACTION = "over_redaction"
COSTS = {
    OVER_REDACTION: Metric(
        "Over-redaction",
        "characters outside the gold",
        lambda counts: (counts.char_fp, counts.char_fp + counts.char_tn),
    ),
}

LEAKAGE = "leakage_rate"  # This is the share of documents that leak.
GROUP_LEAKAGE = "group_leakage_rate"  # This is the share of units (groups, if any) that leak.
LEAKAGE_AMONG = "leakage_among"  # This counts only the units that hold an identifier.
WRONG_DOCUMENTS = "wrong_document_rate"  # This is the share whose spans differ from the gold.
_TITLES = {
    LEAKAGE: "Leakage rate",
    GROUP_LEAKAGE: "Leakage rate of groups",
    WRONG_DOCUMENTS: "Share of wrong documents",
}


def title_of(metric: str) -> str:
    """Return the name under which a metric is displayed."""
    return _TITLES.get(metric) or (METRICS | COSTS)[metric].title


def terms_of(metric: str, outcomes: Any) -> tuple[Any, Any]:
    """Return the named metric's numerator and denominator for each row of the outcomes."""
    if metric == LEAKAGE:
        return outcomes.document_leaks, outcomes.documents
    if metric == WRONG_DOCUMENTS:
        return outcomes.document_is_wrong, outcomes.documents
    return (METRICS | COSTS)[metric].terms(outcomes)


def exact_span_counts(
    gold_by_id: Mapping[Hashable, Iterable[tuple[str, int, int]]],
    predicted_by_id: Mapping[Hashable, Iterable[tuple[str, int, int]]],
) -> dict[str, float]:
    """Compute micro-averaged precision, recall and F1 on exact span and type.

    Every id on either side counts as a document, and duplicate spans count once.

    Parameters
    ----------
    gold_by_id : mapping
        This maps each document id to its gold spans, as (type, start, end) triples.
    predicted_by_id : mapping
        This maps each document id to its predicted spans, in the same form.

    Returns
    -------
    dict
        The keys are "precision", "recall" and "f1". Unlike elsewhere in evalcore, a ratio with an
        empty denominator is 0.0.

    Examples
    --------
    >>> gold = {"note-1": [("NAME", 0, 3), ("CITY", 13, 17)]}
    >>> evalcore.exact_span_counts(gold, {"note-1": [("NAME", 0, 3)]})
    {'precision': 1.0, 'recall': 0.5, 'f1': 0.666...}
    """
    gold, predicted = (
        {(name, *triple) for name, triples in side.items() for triple in triples}
        for side in (gold_by_id, predicted_by_id)
    )
    hits = len(gold & predicted)
    return {
        "precision": hits / max(len(predicted), 1),
        "recall": hits / max(len(gold), 1),
        "f1": 2 * hits / max(len(gold) + len(predicted), 1),
    }
