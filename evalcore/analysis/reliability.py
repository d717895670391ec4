"""Whether a span's score is the probability that the span is right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import frame
from evalcore.arrays import Floats, Ints, Mask, column, distinct
from evalcore.core.bounds import Tally, Units, ratios
from evalcore.display import Table, counted, decimal, interval, percent
from evalcore.errors import validate_choice
from evalcore.files import Json
from evalcore.read.options import SPAN_SCORES
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


BINS = 10
BINNINGS = ("width", "count")
CORRECT = ("typed", "overlap")
BREAKDOWNS = ("type", "language", "length", "span_score")
FEWEST_SPANS = 100

_CLOSE, _FAR = 0.05, 0.1  # in ECE
_LENGTHS = {"1-3": 3, "4-7": 7, "8-15": 15, "16-31": 31, "32+": np.inf}


@dataclass(frozen=True)
class Sample:
    """The predictions that have a score, whatever the thresholds."""

    rows: Ints
    document: Ints
    score: Floats
    correct: Mask

    def take(self, kept: Mask) -> Sample:
        return Sample(self.rows[kept], self.document[kept], self.score[kept], self.correct[kept])

    def rescored(self, score: Floats) -> Sample:
        return Sample(self.rows, self.document, score, self.correct).take(~np.isnan(score))


def sample_of(evaluation: RunEvaluation, correct: str = "typed") -> Sample:
    index = evaluation.index
    typed = validate_choice(correct, CORRECT, "meaning of correct") == "typed"
    is_correct = index.is_correct if typed else index.for_precision.gold.touches_prediction
    rows = np.flatnonzero(~np.isnan(index.score) & ~index.is_copy & index.judged)
    return Sample(rows, index.predictions.document[rows], index.score[rows], is_correct[rows])


def without_score(evaluation: RunEvaluation) -> int:
    index = evaluation.index
    return int(np.count_nonzero(np.isnan(index.score) & ~index.is_copy & index.judged))


def meanings(evaluation: RunEvaluation) -> tuple[str, ...]:
    """Those of CORRECT that apply: where no label is a gold type, none can be right by type."""
    index = evaluation.index
    return CORRECT if set(index.predicted_types) & set(index.gold_types) else CORRECT[1:]


def matchable(
    evaluation: RunEvaluation, groups: pd.DataFrame, by: str | None, correct: str
) -> pd.DataFrame:
    """Without the curves of labels that the gold never uses, which are never right by type."""
    if (by, correct) != ("type", "typed"):
        return groups
    return groups[groups["group"].isin(evaluation.index.gold_types)]


def verdict(bins: pd.DataFrame) -> tuple[str, Json]:
    """Whether scores are probabilities (yes, roughly, no or unknown), and the bin that shows it.

    An ECE within the bins' own 95% intervals could be chance, so it is never a "no".
    """
    weight = bins["spans"] / bins["spans"].sum()
    off = (bins["mean_score"] - bins["accuracy"]).abs()
    ece, chance = (weight * off).sum(), (weight * (bins["high"] - bins["low"]) / 2).sum()
    if ece <= _CLOSE:
        found = "yes" if bins["spans"].sum() >= FEWEST_SPANS else "unknown"
    else:
        found = "unknown" if ece <= chance else "roughly" if ece <= _FAR else "no"
    telling = (weight if found in ("yes", "unknown") else weight * off**2).idxmax()
    return found, {name: bins[name][telling] for name in bins.columns}


def summary(sample: Sample, binning: str = "width") -> Json | None:
    """Brier score, and ECE: the gap between score and accuracy in each bin, weighted by count."""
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
    return evaluation.index.memo.get("caveat", lambda: score_warning(sample_of(evaluation)))


def score_warning(sample: Sample) -> str | None:
    """Why these scores say little, if they do."""
    spans = len(sample.rows)
    if not spans:
        return "No prediction has a score, so thresholds and calibration have nothing to work on."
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
            f"Only {spans} predictions have a score. That is too few for a reliable curve or a "
            f"calibrator, which take at least {FEWEST_SPANS}."
        )
    return None


def breakdowns(evaluation: RunEvaluation, sample: Sample) -> list[str]:
    """Those of BREAKDOWNS that give more than one curve."""
    return evaluation.index.memo.get(
        "breakdowns",
        lambda: [by for by in BREAKDOWNS if len(breakdown(evaluation, sample, by)) > 1],
    )


def breakdown(evaluation: RunEvaluation, sample: Sample, by: str | None) -> dict[str, Sample]:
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
        group = np.searchsorted(list(_LENGTHS.values()), length)
        names = [f"{name} characters" for name in _LENGTHS]
    return {names[code]: sample.take(group == code) for code in distinct(group)}


def reliability(samples: dict[str, Sample], units: Units, binning: str) -> pd.DataFrame:
    """One row for each bin that holds a span, in each named sample."""
    names = ("bin_low", "bin_high", "spans", "mean_score", "accuracy", "low", "high")
    groups: list[str] = []
    blocks = [np.empty((len(names), 0))]
    for group, sample in samples.items():
        if len(sample.rows):
            cell, edges = _bins(sample.score, binning)
            tally = Tally(units, sample.document, cell, BINS)
            right = tally.rate(sample.correct)
            spans = right.denominator
            mean = ratios(tally.total(sample.score), spans)
            block = np.array(
                [edges[:-1], edges[1:], spans, mean, right.value, right.low, right.high]
            )
            blocks.append(block[:, spans > 0])
            groups += [group] * blocks[-1].shape[1]
    columns = dict(zip(names, np.hstack(blocks), strict=True))
    return frame({"group": groups} | columns).astype({"spans": int})


def summaries(samples: dict[str, Sample], binning: str) -> pd.DataFrame:
    found = {group: of for group, sample in samples.items() if (of := summary(sample, binning))}
    names = ("spans", "brier", "ece", "mean_score", "accuracy")
    return frame({"group": list(found)} | {n: [of[n] for of in found.values()] for n in names})


def _bins(scores: Floats, binning: str) -> tuple[Ints, Floats]:
    """Each score's bin, and the edges. Bins are closed on the right, so ties share one."""
    edges = np.arange(BINS + 1) / BINS
    if validate_choice(binning, BINNINGS, "binning") == "count":
        edges = np.quantile(scores, edges)
    bins = np.zeros(len(scores), dtype=np.int8)
    for edge in edges[1:-1]:  # several times quicker than a search
        bins += scores > edge
    return bins, edges


def describe_calibration(figures: Json | None) -> str:
    if not figures:
        return "No prediction has a score, so there is no reliability curve."
    return (
        f"Scores average {percent(figures['mean_score'])}, and {percent(figures['accuracy'])} of "
        f"the {counted(figures['spans'], 'scored prediction')} are right "
        f"(ECE {decimal(figures['ece'])}, Brier {decimal(figures['brier'])})."
    )


def bin_table(bins: pd.DataFrame) -> Table:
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
    return Table(("Scores", "Spans", "Mean", "Right", "95% interval"), rows)


def calibration_table(errors: pd.DataFrame) -> Table:
    rows = [
        (row["group"], f"{row['spans']:,}", decimal(row["ece"]), decimal(row["brier"]))
        for row in errors.to_dict("records")
    ]
    return Table(("Curve", "Spans", "ECE", "Brier"), rows)


_TRUSTED = {"yes": "Yes", "roughly": "Only roughly", "no": "No", "unknown": "Too few to tell"}


def calibration_headline(verdict: str, telling: Json) -> str:
    """From `calibration.verdict`."""
    low, high = telling["bin_low"], telling["bin_high"]
    scores = f"above {low:g}" if high == 1 else f"from {low:g} to {high:g}"
    right = percent(telling["accuracy"], digits=0)
    return f"{_TRUSTED[verdict]}: scores {scores} are right {right} of the time."
