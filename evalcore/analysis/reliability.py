"""Measure calibration: whether a span's score is the probability that the span is correct.

The measures are the Brier score (Brier, 1950) and the expected calibration error, or ECE
(Naeini, Cooper and Hauskrecht, 2015).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import frame
from evalcore.arrays import Floats, Ints, Mask, column, distinct, starts_of_runs
from evalcore.core.bounds import Tally, Units, ratios
from evalcore.display import Table, counted, decimal, interval, percent
from evalcore.errors import validate_choice
from evalcore.files import Json
from evalcore.read.options import SPAN_SCORES
from evalcore.read.schema import MODEL, NEAR_MISS, REPEAT
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


BINS = 10
BINNINGS = ("width", "count")
CORRECT = ("typed", "overlap")
BREAKDOWNS = ("type", "language", "length", "span_score", "origin")
FEWEST_SPANS = 100

_FEWEST_SPANS_TO_QUOTE = 20
_USEFUL_ECE_GAIN = 0.02
_GOOD_ECE = 0.05
_POOR_ECE = 0.1
_ANSWERS = {"yes": "Yes", "roughly": "Only roughly", "no": "No"}
_ORIGINS = (MODEL, NEAR_MISS, REPEAT)
_MAX_LENGTH_BY_BIN = {"1-3": 3, "4-7": 7, "8-15": 15, "16-31": 31, "32+": np.inf}


@dataclass(frozen=True)
class Sample:
    """The predictions that have a score, whatever the thresholds, and whether each is correct."""

    rows: Ints
    document: Ints
    score: Floats
    correct: Mask

    def take(self, kept: Mask) -> Sample:
        """Return the marked predictions."""
        return Sample(self.rows[kept], self.document[kept], self.score[kept], self.correct[kept])

    def rescored(self, score: Floats) -> Sample:
        """Return the sample with other scores, without the predictions whose new score is NaN."""
        return Sample(self.rows, self.document, score, self.correct).take(~np.isnan(score))


def sample_of(
    evaluation: RunEvaluation, correct: str = "typed", origin: str | None = MODEL
) -> Sample:
    """Return the scored predictions of one origin, which by default are the model's own.

    `correct` is "typed" (exact span and type) or "overlap". The origin None selects them all.
    """
    index = evaluation.index
    typed = validate_choice(correct, CORRECT, "meaning of correct") == "typed"
    is_correct = index.is_correct if typed else index.for_precision.gold.touches_prediction
    rows = np.flatnonzero(index.judged & (index.tables.has_origin(origin) if origin else True))
    if index.has_copies:
        # A span is still the first of its origin if only a repeat with a higher score precedes it.
        rows = rows[starts_of_runs(np.cumsum(~index.is_copy)[rows])]
    rows = rows[~np.isnan(index.score[rows])]
    return Sample(rows, index.predictions.document[rows], index.score[rows], is_correct[rows])


def without_score(evaluation: RunEvaluation) -> int:
    """Count the distinct predictions that have no score."""
    index = evaluation.index
    return int(np.count_nonzero(np.isnan(index.score) & ~index.is_copy & index.judged))


def why_no_scores(evaluation: RunEvaluation) -> str:
    """Say why the sample of scored predictions is empty."""
    if without_score(evaluation):
        return "No prediction has a score."
    if evaluation.index.scope.describe():
        return "The model predicts nothing that passes these filters."
    return "The model predicts nothing."


def meanings(evaluation: RunEvaluation) -> tuple[str, ...]:
    """Return the values of `correct` that apply. "typed" needs a type that both sides use."""
    index = evaluation.index
    return CORRECT if set(index.predicted_types) & set(index.gold_types) else CORRECT[1:]


def matchable(
    evaluation: RunEvaluation, groups: pd.DataFrame, by: str | None, correct: str
) -> pd.DataFrame:
    """Drop the curves of types that the gold never uses, if those cannot be correct."""
    if (by, correct) != ("type", "typed"):
        return groups
    return groups[groups["group"].isin(evaluation.index.gold_types)]


def verdict(bins: pd.DataFrame) -> tuple[str, Json]:
    """Judge whether scores are probabilities, and return the bin that shows it best.

    The answer is "yes", "roughly", "no" or "unknown". An ECE within the bins' own 95% intervals
    could be chance, so it never gives "no".
    """
    weight = bins["spans"] / bins["spans"].sum()
    error = (bins["mean_score"] - bins["accuracy"]).abs()
    ece = (weight * error).sum()
    ece_by_chance = (weight * (bins["high"] - bins["low"]) / 2).sum()
    if bins["spans"].sum() < _FEWEST_SPANS_TO_QUOTE:
        answer = "unknown"
    elif ece <= _GOOD_ECE:
        answer = "yes" if bins["spans"].sum() >= FEWEST_SPANS else "unknown"
    elif ece <= ece_by_chance:
        answer = "unknown"
    else:
        answer = "roughly" if ece <= _POOR_ECE else "no"
    # The example is the fullest bin, or for poor calibration the one that adds most error.
    example = (weight if answer in ("yes", "unknown") else weight * error**2).idxmax()
    return answer, {name: bins[name][example] for name in bins.columns}


def summary(sample: Sample, binning: str = "width") -> Json | None:
    """Return the Brier score, ECE, mean score and accuracy, or None for an empty sample."""
    if not len(sample.rows):
        return None
    error = sample.score - sample.correct
    gaps = np.bincount(_bins(sample.score, binning)[0], error)
    return {
        "spans": len(error),
        "brier": float(np.mean(error**2)),
        "ece": float(np.abs(gaps).sum() / len(error)),
        "mean_score": float(sample.score.mean()),
        "accuracy": float(sample.correct.mean()),
    }


def score_warning_of(evaluation: RunEvaluation) -> str | None:
    """Return the cached `score_warning` for all scored predictions of an evaluation."""

    def compute() -> str | None:
        sample = sample_of(evaluation)
        return score_warning(sample) if len(sample.rows) else why_no_scores(evaluation)

    return evaluation.index.memo.get("caveat", compute)


def score_warning(sample: Sample) -> str | None:
    """Say why the scores of a sample that is not empty are of little use, if they are."""
    spans = len(sample.rows)
    # A value that holds over half of the spans is their median.
    commonest = np.partition(sample.score, spans // 2)[spans // 2]
    share = np.mean(sample.score == commonest)
    if share > 0.5 and spans > 1:
        return (
            f"The scores are nearly constant: {share:.1%} of them are exactly {commonest:g}. "
            "A threshold or a calibrator cannot tell those spans apart."
        )
    if spans < FEWEST_SPANS:
        return (
            f"The curves rest on only {counted(spans, 'scored prediction')}. "
            f"They need at least {FEWEST_SPANS} to be reliable."
        )
    return None


def breakdowns(evaluation: RunEvaluation) -> list[str]:
    """Return those of BREAKDOWNS that give more than one curve."""
    return evaluation.index.memo.get(
        "breakdowns",
        lambda: [by for by in BREAKDOWNS if len(breakdown(evaluation, by, "typed")) > 1],
    )


def breakdown(evaluation: RunEvaluation, by: str | None, correct: str) -> dict[str, Sample]:
    """Return a named sample for each curve of one of BREAKDOWNS.

    Near misses and repeats are left out, unless the breakdown is by origin.
    """
    if by == "origin":
        samples = {name: sample_of(evaluation, correct, name) for name in _ORIGINS}
        return {name: sample for name, sample in samples.items() if len(sample.rows)}
    sample = sample_of(evaluation, correct)
    if by is None:
        return {"all spans": sample}
    index, table = evaluation.index, evaluation.index.predictions.table
    if validate_choice(by, BREAKDOWNS, "breakdown") == "span_score":
        return {
            rule: sample.rescored(column(table, f"score_{rule}")[sample.rows])
            for rule in SPAN_SCORES
            if f"score_{rule}" in table.column_names
        }
    if by == "type":
        group, names = index.predicted_type[sample.rows], index.types
    elif by == "language":
        group, names = index.languages[0][sample.document], index.languages[1]
    else:
        length = (column(table, "end") - column(table, "start"))[sample.rows]
        group = np.searchsorted(list(_MAX_LENGTH_BY_BIN.values()), length)
        names = [f"{name} characters" for name in _MAX_LENGTH_BY_BIN]
    return {names[code]: sample.take(group == code) for code in distinct(group)}


def reliability(samples: dict[str, Sample], units: Units, binning: str) -> pd.DataFrame:
    """Tabulate the reliability curve of each named sample, with a row for each bin that is used."""
    names = ("bin_low", "bin_high", "spans", "mean_score", "accuracy", "low", "high")
    groups: list[str] = []
    blocks = [np.empty((len(names), 0))]
    for group, sample in samples.items():
        if len(sample.rows):
            cell, edges = _bins(sample.score, binning)
            tally = Tally(units, sample.document, cell, BINS)
            correct = tally.rate(sample.correct)
            spans = correct.denominator
            mean = ratios(tally.total(sample.score), spans)
            block = np.array(
                [edges[:-1], edges[1:], spans, mean, correct.value, correct.low, correct.high]
            )
            blocks.append(block[:, spans > 0])
            groups += [group] * blocks[-1].shape[1]
    columns = dict(zip(names, np.hstack(blocks), strict=True))
    return frame({"group": groups} | columns).astype({"spans": int})


def summaries(samples: dict[str, Sample], binning: str) -> pd.DataFrame:
    """Tabulate the `summary` of each named sample that is not empty."""
    found = {group: row for group, sample in samples.items() if (row := summary(sample, binning))}
    names = ("spans", "brier", "ece", "mean_score", "accuracy")
    columns = {name: [row[name] for row in found.values()] for name in names}
    return frame({"group": list(found)} | columns)


def _bins(scores: Floats, binning: str) -> tuple[Ints, Floats]:
    """Return each score's bin, and the edges. Bins are closed on the right, so ties share one."""
    edges = np.arange(BINS + 1) / BINS
    if validate_choice(binning, BINNINGS, "binning") == "count":
        edges = np.quantile(scores, edges)
    bins = np.zeros(len(scores), dtype=np.int8)
    # With so few bins, counting the edges below each score is several times faster than a search.
    for edge in edges[1:-1]:
        bins += scores > edge
    return bins, edges


def describe_calibration(figures: Json | None) -> str:
    """Compare the mean score with the accuracy, given the result of `summary`."""
    if not figures:
        return "No prediction has a score, so there is no reliability curve."
    if not figures["accuracy"]:
        return (
            "No prediction has the exact type and offsets of a gold span, so the scores cannot be "
            "checked. If the model's labels differ from the gold types, add a label map."
        )
    return (
        f"Scores average {percent(figures['mean_score'])}, and {percent(figures['accuracy'])} of "
        f"the {counted(figures['spans'], 'scored prediction')} are right "
        f"(ECE {decimal(figures['ece'])}, Brier {decimal(figures['brier'])})."
    )


def bin_table(bins: pd.DataFrame) -> Table:
    """Format the result of `reliability`."""
    rows = [
        (
            f"{row['bin_low']:.4g} to {row['bin_high']:.4g}",
            f"{row['spans']:,}",
            percent(row["mean_score"]),
            percent(row["accuracy"]),
            interval([row["low"], row["high"]]),
        )
        for row in bins.to_dict("records")
    ]
    return Table(("Score", "Predictions", "Mean score", "Right", "95% interval"), rows)


def calibration_table(errors: pd.DataFrame, heading: str) -> Table:
    """Format the result of `summaries`, with `heading` above the names of its curves."""
    rows = [
        (row["group"], f"{row['spans']:,}", decimal(row["ece"]), decimal(row["brier"]))
        for row in errors.to_dict("records")
    ]
    return Table((heading, "Predictions", "Calibration error (ECE)", "Brier score"), rows)


def calibration_headline(bins: pd.DataFrame) -> str:
    """Say whether the scores are probabilities, given the result of `reliability`."""
    answer, example = verdict(bins)
    spans = int(bins["spans"].sum())
    if answer == "unknown":
        return f"There is too little to tell from {counted(spans, 'scored prediction')}."
    if example["spans"] < _FEWEST_SPANS_TO_QUOTE:
        gap = np.average((bins["mean_score"] - bins["accuracy"]).abs(), weights=bins["spans"])
        return f"{_ANSWERS[answer]}: on average, scores are off by {gap:.2f}."
    low, high = example["bin_low"], example["bin_high"]
    scores = f"above {low:g}" if high == 1 else f"from {low:g} to {high:g}"
    right = percent(example["accuracy"], digits=0)
    return f"{_ANSWERS[answer]}: predictions scored {scores} are right {right} of the time."


def describe_calibrator_gain(errors: pd.DataFrame) -> str:
    """Say whether a calibrator helps, given the `summaries` from before and after it."""
    before, after = errors.to_dict("records")
    helps = before["ece"] - after["ece"] >= _USEFUL_ECE_GAIN and after["brier"] < before["brier"]
    return (
        f"A calibrator {'helps' if helps else 'does not help much'}: the calibration error (ECE) "
        f"goes from {decimal(before['ece'])} to {decimal(after['ece'])}."
    )
