"""A run under a contract: the numbers and tables that every face of evalcore shows."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis import (
    curves,
    documents,
    frames,
    json_report,
    leaks,
    mismatches,
    recall,
    reliability,
)
from evalcore.analysis.document_view import Document, row_of, spans_of
from evalcore.analysis.json_report import flat
from evalcore.analysis.leaks import review_band
from evalcore.analysis.reliability import Sample
from evalcore.analysis.spans import span_table
from evalcore.analysis.summary import summarise_report
from evalcore.arrays import Ints, Mask
from evalcore.caching import Memo, cached
from evalcore.core.bounds import ALPHA, Units
from evalcore.core.contract import Contract, Policy, serving_scores
from evalcore.core.estimates import Breakdown, Slice
from evalcore.core.index import Index
from evalcore.core.outcomes import Outcomes
from evalcore.core.tables import REWRITTEN, SLICE
from evalcore.display import Displayed, Summary
from evalcore.errors import Notice, warn
from evalcore.files import Json, PathLike
from evalcore.run.source import Moved, delivered_text, texts_of

if TYPE_CHECKING:
    import pandas as pd

    from evalcore.run.run import Run

_TYPE_IS_A_SLICE_TOO = Notice(
    "slice_named_type",
    'These are the gold types. For the slice named type, ask for "slice:type".',
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayed):
    """Made by `Run.evaluate`. Tables are tidy DataFrames, with NaN where a ratio is undefined."""

    run: Run
    index: Index
    contract: Contract
    mode: str
    group_by: str | None
    risk: float = ALPHA  # how often a bound may be wrong

    def to_dict(self) -> Json:
        """Every figure, unrounded: the object that `evalcore score --json` prints."""
        return copy.deepcopy(self.report)

    def headline(self) -> Json:
        """Leakage, over-redaction, and typed precision, recall and F1. Quick enough for a loop."""
        return json_report.headline(self)

    def flat(self) -> dict[str, float]:
        """Finite floats, under keys fit for MLflow. Undefined ones are left out."""
        return flat(self)

    def review(self) -> Json:
        """The dropped, review and accepted bands, the review load, and leakage without review."""
        return review_band(self)

    def metrics(self) -> pd.DataFrame:
        """Each metric's micro value with its interval, and its macro value."""
        return frames.micro_and_macro(self.estimates()[0])

    def documents(self) -> pd.DataFrame:
        """One row for each document, the most leaked characters first."""
        every = np.arange(self.index.size)
        return documents.document_table(self, documents.worst_first(self, every))

    def outliers(self, metric: str = "char_recall") -> pd.DataFrame:
        """Documents by their `contribution` to micro minus macro. These add up to the gap."""
        return documents.divergence(self, metric)

    def spans(self, text: bool = False, *, source: Moved = ()) -> pd.DataFrame:
        """One row for each gold and each predicted span, in text order, with its `match`.

        With `text`, also the quote, its context and what leaks of it, read as in `document`.
        """
        return span_table(self, text, source)

    def recall(self, by: str | None = None, *, spans: pd.DataFrame | None = None) -> pd.DataFrame:
        """Overlap, fully masked, exact and typed recall, with support and 95% interval.

        `by` is "type" (the default), "language", a field that was scored with `slices`, or a
        span's "length", "position", "mention" or "identifier". A field can also be written
        "slice:FIELD", and one named type must be. With `spans`, `by` is any column of that table.
        """
        if spans is not None or (
            by in recall.PROPERTIES and by not in self.run.tables.fields(SLICE)
        ):
            return recall.recall_by(self, by or "type", spans)
        if by is not None and by != "type":
            return frames.recall(self.estimates(self._field(by)))
        if by in self.run.tables.fields(SLICE):
            warn(_TYPE_IS_A_SLICE_TOO)
        return frames.recall(self.estimates(by_type=True))

    def recall_by_type_and_language(self) -> pd.DataFrame:
        """Fully masked recall of each type in each language where it occurs."""
        return frames.type_by_language(self.estimates("language", by_type=True))

    def precision_by_type(self) -> pd.DataFrame:
        """For each predicted type: typed and overlap precision, and the over-masked characters."""
        return recall.precision_by_type(self)

    def slices(self, by: str = "language") -> pd.DataFrame:
        """Leakage and the micro metrics for each language, or each value of a slice field."""
        return frames.leakage_and_micro(self.estimates(self._field(by)))

    def throughput(self) -> pd.DataFrame:
        """Length, tokens per character and characters per second, by language."""
        return documents.throughput(self)

    def failures(self) -> pd.DataFrame:
        """One row for each leaking gold span, with its cause."""
        return leaks.failures(self, np.flatnonzero(self.cause >= 0))

    def causes(self) -> pd.DataFrame:
        """Leaking gold spans by type and cause. Each has exactly one cause."""
        return leaks.causes_by_type(self)

    def fix_first(self) -> pd.DataFrame:
        """How many documents become clean if one type is fully masked, then the next (up to 10)."""
        return leaks.fix_first(self)

    def confusion(self) -> pd.DataFrame:
        """Gold type against overlapping predicted type, with "(missed)" and "(spurious)"."""
        return self.memo.get("confusion", lambda: mismatches.confusion(self)).copy()

    def boundary_errors(self) -> pd.DataFrame:
        """Gold spans that were noticed but not matched exactly, by type, side and size."""
        return mismatches.boundary_errors(self)

    def threshold_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Exact figures at every distinct score, moving one type's threshold or the default."""
        return curves.sweep(self, entity_type).curve()

    def leakage_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Leakage alone, at every threshold where it changes."""
        return curves.sweep(self, entity_type).leakage_curve()

    def acceptance_curve(self) -> pd.DataFrame:
        """Precision and coverage of the accepted band, and review load, at each accept level."""
        return curves.acceptance_curve(self)

    def reliability(
        self, by: str | None = None, *, correct: str = "typed", binning: str = "width"
    ) -> pd.DataFrame:
        """The bins of the reliability curve of the model's own scores.

        `by` is "type", "language", "length" or, for token input, "span_score". `correct` is
        "typed" or "overlap". `binning` is equal "width" or equal "count".
        """
        return reliability.reliability(self._samples(by, correct), self.units, binning)

    def calibration_error(
        self, by: str | None = None, *, correct: str = "typed", binning: str = "width"
    ) -> pd.DataFrame:
        """Brier score and ECE for each curve of `reliability`."""
        return reliability.summaries(self._samples(by, correct), binning)

    def document(
        self,
        document_id: str | int,
        *,
        show_text: bool = False,
        source: PathLike | Collection[PathLike] = (),
    ) -> Document:
        """One document's spans. Its text is read only with `show_text`.

        The text comes from the gold file that was scored, or from `source` if that has moved.
        """
        row = row_of(self, document_id)
        name = str(document_id)
        stored = self.index.tables.documents.slice(row, 1).to_pylist()[0]
        return Document(
            name,
            stored["language"],
            stored["length"],
            int(self.outcomes.char_fn[row]),
            stored["window_end"],
            self.run.info["rules"]["unscored"],
            spans_of(self, row),
            texts_of(self.run.info, [name], source)[name] if show_text else None,
            tuple((word["start"], word["end"]) for word in stored.get("ignored", ())),
            delivered=delivered_text(self.run.info, name, source) if show_text else None,
            rewritten=stored.get(REWRITTEN),
        )

    # The inner interface. The rest of evalcore builds on it; it is not public.

    @cached
    def policy(self) -> Policy:
        index, contract = self.index, self.contract
        key = ("scores", contract.calibrator)
        scores = index.memo.get(key, lambda: serving_scores(contract, index.score))
        return Policy(contract, index.labels, index.label, scores, index.masked)

    @cached
    def outcomes(self) -> Outcomes:
        return Outcomes(self.index, self.policy.kept & self.policy.eligible(self.mode))

    @cached
    def detection(self) -> Outcomes:
        return self.outcomes_of(self.policy.kept)

    @cached
    def redaction(self) -> Outcomes:
        return self.outcomes_of(self.policy.kept & self.policy.maskable)

    @cached
    def floor(self) -> Outcomes:
        """With every threshold at 0."""
        key = ("floor", self.mode, self.contract.preserve)
        return self.index.memo.get(key, lambda: self.outcomes_of(self.policy.eligible(self.mode)))

    @cached
    def units(self) -> Units:
        group_by, risk, tables = self.group_by, self.risk, self.index.tables
        return self.index.memo.get(
            ("units", group_by, risk), lambda: Units(tables.units(group_by), risk)
        )

    @cached
    def cause(self) -> Ints:
        """For each gold span, a position in CAUSES, or -1 if it does not leak."""
        return leaks.cause_of_each_span(self)

    @cached
    def report(self) -> Json:
        """What `to_dict` copies. It is shared, so never change it."""
        return json_report.full_report(self)

    @cached
    def memo(self) -> Memo:
        """For whatever is slow and depends on the contract. `index.memo` is for the rest."""
        return Memo(32)

    def breakdown(self, field: str | None = None, by_type: bool = False) -> Breakdown:
        return Breakdown(self.outcomes, self.units, field, by_type)

    def estimates(self, field: str | None = None, by_type: bool = False) -> list[Slice]:
        """Every count and metric, for the whole or by a field, and with `by_type` by gold type."""
        return self.memo.get((field, by_type), lambda: self.breakdown(field, by_type).slices())

    def outcomes_of(self, active: Mask) -> Outcomes:
        same = np.array_equal(active, self.outcomes.active)
        return self.outcomes if same else Outcomes(self.index, active)

    def under(self, contract: Contract) -> Evaluation:
        return replace(self, contract=contract)

    def only(self, kept: Mask) -> Evaluation:
        """The same on fewer documents."""
        return self if kept.all() else replace(self, index=self.index.only(kept))

    def summary(self) -> Summary:
        return summarise_report(self.report)

    def _field(self, by: str) -> str:
        return by if by in self.run.tables.fields(SLICE) else by.removeprefix(SLICE)

    def _samples(self, by: str | None, correct: str) -> dict[str, Sample]:
        return reliability.breakdown(self, reliability.sample_of(self, correct), by)
