"""The table of metrics. Each is one sum of counts over another, so micro, macro and bounds agree.

A new row appears in the tables, the JSON and comparisons.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple


class Metric(NamedTuple):
    title: str
    weight: str  # what the denominator counts
    # The numerator and denominator, from counts that are named as in `Outcomes`.
    counts: Callable[[Any], tuple[Any, Any]]
    by_type: bool = False  # whether each gold type has a figure of its own
    judged: bool = False  # whether it judges predictions, and so takes `Outcomes.judged`

    def terms(self, outcomes: Any) -> tuple[Any, Any]:
        return self.counts(outcomes.judged if self.judged else outcomes)


def _if_typed(outcomes: Any, spans: Any) -> Any:
    """Where predictions have no types, a typed ratio has nothing to divide by."""
    return spans if outcomes.has_types else 0 * spans


METRICS = {
    "char_recall": Metric(
        "Character recall", "gold characters", lambda o: (o.char_tp, o.char_tp + o.char_fn)
    ),
    "char_precision": Metric(
        "Character precision",
        "masked characters",
        lambda o: (o.char_tp, o.char_tp + o.char_fp),
        judged=True,
    ),
    "char_f1": Metric(
        "Character F1",
        "gold and masked characters",
        lambda o: (2 * o.char_tp, 2 * o.char_tp + o.char_fp + o.char_fn),
        judged=True,
    ),
    "fully_masked_recall": Metric(
        "Fully masked recall",
        "gold spans",
        lambda o: (o.gold_fully_masked, o.gold_spans),
        by_type=True,
    ),
    "span_overlap_recall": Metric(
        "Overlap recall", "gold spans", lambda o: (o.gold_overlapped, o.gold_spans), by_type=True
    ),
    "span_overlap_precision": Metric(
        "Overlap precision",
        "predictions",
        lambda o: (o.predicted_overlapping, o.predicted_spans),
        judged=True,
    ),
    "span_exact_recall": Metric(
        "Exact recall", "gold spans", lambda o: (o.gold_exact, o.gold_spans), by_type=True
    ),
    "span_exact_precision": Metric(
        "Exact precision",
        "predictions",
        lambda o: (o.predicted_exact, o.predicted_spans),
        judged=True,
    ),
    "span_typed_recall": Metric(
        "Typed recall",
        "gold spans",
        lambda o: (o.gold_typed, _if_typed(o, o.gold_spans)),
        by_type=True,
    ),
    "span_typed_precision": Metric(
        "Typed precision",
        "predictions",
        lambda o: (o.typed_tp, _if_typed(o, o.predicted_spans)),
        judged=True,
    ),
    "span_typed_f1": Metric(
        "Typed F1",
        "gold and predicted spans",
        lambda o: (2 * o.typed_tp, _if_typed(o, o.gold_spans + o.predicted_spans)),
        judged=True,
    ),
}

# These are estimated like the others, but are costs, and stand apart from the tables of scores.
OVER_REDACTION = "over_redaction"
COSTS = {
    OVER_REDACTION: Metric(
        "Over-redaction",
        "characters outside the gold",
        lambda o: (o.char_fp, o.char_fp + o.char_tn),
    ),
}
# The share of documents that leak; of units, which are the groups of `group_by` if there is one;
# and of the units that hold an identifier.
LEAKAGE, GROUP_LEAKAGE, LEAKAGE_AMONG = "leakage_rate", "group_leakage_rate", "leakage_among"
_TITLES = {LEAKAGE: "Leakage rate", GROUP_LEAKAGE: "Leakage rate of groups"}


def title_of(metric: str) -> str:
    return _TITLES.get(metric) or (METRICS | COSTS)[metric].title


def terms_of(metric: str, outcomes: Any) -> tuple[Any, Any]:
    """Each document's numerator and denominator."""
    if metric == LEAKAGE:
        return outcomes.document_leaks, outcomes.documents
    return (METRICS | COSTS)[metric].terms(outcomes)


def exact_span_counts(
    gold_by_id: Mapping[Hashable, Iterable[tuple[str, int, int]]],
    predicted_by_id: Mapping[Hashable, Iterable[tuple[str, int, int]]],
) -> dict[str, float]:
    """Typed exact `precision`, `recall` and `f1` over (type, start, end) triples.

    Documents are the union of the ids, and counts are pooled before dividing. Unlike everywhere
    else in evalcore, an empty denominator gives 0.0.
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
