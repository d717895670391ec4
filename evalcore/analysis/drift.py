"""Compare the predictions on two sets of documents, without looking at any gold.

Each signal is one number for each document. It has shifted if the two-sample Kolmogorov-Smirnov
test (Smirnov, 1939) rejects, with a Bonferroni correction for the number of signals, and the
difference is also large enough to matter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalcore.analysis.abstention import holding
from evalcore.arrays import Floats, Mask, encoded, positions
from evalcore.caching import cached
from evalcore.core.bounds import ratios
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

FALSE_ALARM_RATE = 0.01
MIN_STATISTIC = 0.1  # Without this, a huge batch would raise an alarm over a trivial difference.


@dataclass(frozen=True, eq=False)
class Signal:
    """The sorted values of one signal in the evaluated run and in a batch."""

    name: str
    reference: Floats
    batch: Floats

    @cached
    def statistic(self) -> float:
        """The largest difference between the two cumulative distributions."""
        values = np.concatenate([self.reference, self.batch])
        difference = share_up_to(self.reference, values) - share_up_to(self.batch, values)
        return float(np.abs(difference).max())

    @cached
    def p_value(self) -> float:
        """The asymptotic p-value, which is conservative for counts."""
        from scipy.special import kolmogorov

        size = len(self.reference) * len(self.batch) / (len(self.reference) + len(self.batch))
        return float(kolmogorov(np.sqrt(size) * self.statistic))

    def to_dict(self, signals: int) -> Json:
        """Return the test's result, given the number of signals that are tested together."""
        is_significant = self.p_value < FALSE_ALARM_RATE / signals
        return {
            "signal": self.name,
            "shifted": is_significant and self.statistic >= MIN_STATISTIC,
            "reference_mean": float(self.reference.mean()),
            "batch_mean": float(self.batch.mean()),
            "statistic": self.statistic,
            "p_value": self.p_value,
        }


def share_up_to(sorted_values: Floats, limits: Floats) -> Floats:
    """Return the share of the values that are at most each limit."""
    return np.searchsorted(sorted_values, limits, side="right") / len(sorted_values)


def signals_of(reference: RunEvaluation, batch: RunEvaluation) -> list[Signal]:
    """Return the signals that can be compared, which are those that vary and exist on both sides.

    Only the reference's types are named, because a batch's labels cannot be checked for text.
    """
    types = encoded(reference.index.tables.predictions["type"])[1]
    signals = []
    both = zip(_signal_values(reference, types), _signal_values(batch, types), strict=True)
    for (name, expected), (_, observed) in both:
        if len(expected) and len(observed) and np.ptp(np.concatenate([expected, observed])):
            signals.append(Signal(name, np.sort(expected), np.sort(observed)))
    return signals


def _signal_values(evaluation: RunEvaluation, types: Sequence[str]) -> Iterator[tuple[str, Floats]]:
    """Yield the name of each signal, and its value for each document in which it is defined."""
    index, is_kept = evaluation.index, evaluation.detection.distinct
    document = index.predictions.document[is_kept]

    def count(selected: Mask | slice) -> Floats:
        return np.bincount(document[selected], minlength=index.size).astype(np.float64)

    spans = count(slice(None))
    yield "Number of spans", spans
    codes, names = encoded(index.tables.predictions["type"])
    kept_type = positions(names, types)[codes[is_kept]]
    for code, name in enumerate(types):
        yield f"Number of {name} spans", count(kept_type == code)
    yield "Number of spans of new types", count(kept_type < 0)
    # A prediction without a score is kept at any threshold, as one with the score 1 is.
    scores = np.minimum(evaluation.policy.scores[is_kept], 1.0)
    means = ratios(np.bincount(document, scores, index.size), spans)
    # Rounding keeps the order of summation from telling equal means apart.
    yield "Mean score", means[spans > 0].round(9)
    lowest = np.ones(index.size)
    np.minimum.at(lowest, document, scores)
    yield "Lowest score", lowest[spans > 0]
    yield "Risk", holding(evaluation).risk
