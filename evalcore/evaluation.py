"""The public `Run` and `Evaluation`: thin wrappers that show the documented names only."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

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
from evalcore.analysis.certificate import contract_warnings
from evalcore.analysis.contracts import review_band
from evalcore.analysis.document_view import Document, row_of, spans_of
from evalcore.analysis.json_report import flat
from evalcore.analysis.micro_macro import divergence
from evalcore.analysis.reliability import Sample
from evalcore.analysis.spans import span_table
from evalcore.analysis.summary import summarise_report
from evalcore.core.scope import Scope
from evalcore.core.tables import SLICE
from evalcore.display import Printable, Summary
from evalcore.errors import Message, warn
from evalcore.files import Json, PathLike, name_of_file
from evalcore.run.contract import Contract
from evalcore.run.data import Levels, Names, RunData, RunEvaluation, adjusted, names_of
from evalcore.run.folder import read_run, write_run
from evalcore.run.source import Moved, delivered_text, texts_of
from evalcore.run.tables import REWRITTEN

if TYPE_CHECKING:
    import pandas as pd


_TYPE_IS_A_SLICE_TOO = Message(
    "slice_named_type",
    'These are the gold types. For the slice named type, ask for "slice:type".',
)


class Run(Printable):
    """Gold and predicted spans without their text. Made by `score` or `open_run`; never changes."""

    def __init__(self, inner: RunData) -> None:
        self._inner = inner

    @property
    def id(self) -> str:
        """A hash of the inputs, versions, rules and contract."""
        return self._inner.id

    @property
    def manifest(self) -> Json:
        """A copy of the record of what was scored, and by which rules."""
        return copy.deepcopy(dict(self._inner.manifest))

    @property
    def contract(self) -> Contract:
        """The contract that the run was scored with."""
        return self._inner.contract

    def evaluate(
        self,
        contract: Contract | PathLike | None = None,
        *,
        threshold: Levels | None = None,
        accept: Levels | None = None,
        preserve: Names | None = None,
        mode: str | None = None,
        group_by: str | None = None,
        languages: Names = (),
        gold_types: Names = (),
        identifier: str | None = None,
        where: Mapping[str, Names] | None = None,
    ) -> Evaluation:
        """The run's figures under its own contract, or under another.

        `threshold`, `accept` and `preserve` change the contract. `mode` is "redaction" or
        "detection". `group_by` names the metadata field whose groups are the unit of every bound.
        The rest are filters: `gold_types` and `identifier` ("direct" or "quasi") narrow the gold
        that counts, and `languages` and `where` (slice field to values) narrow the documents.
        """
        slices = sorted((field, names_of(values)) for field, values in (where or {}).items())
        scope = Scope(names_of(languages), names_of(gold_types), identifier, tuple(slices))
        base = self._inner.contract if contract is None else contract
        evaluation = self._inner.evaluate(
            adjusted(base, threshold, accept, preserve), mode, group_by, scope
        )
        for notice in contract_warnings(evaluation):
            warn(notice)
        return Evaluation(evaluation)

    def save(self, path: PathLike) -> Path:
        """Write the run as a new folder. An existing run is never overwritten."""
        write_run(self._inner.manifest, self._inner.tables, path)
        return Path(path)

    def _summary(self) -> Summary:
        return summarise_report(json_report.report_of(self._inner.evaluate()))


class Evaluation(Printable):
    """Made by `Run.evaluate`. Tables are tidy DataFrames, with NaN where a ratio is undefined."""

    def __init__(self, inner: RunEvaluation) -> None:
        self._inner = inner

    @property
    def contract(self) -> Contract:
        """The contract under which the figures are computed."""
        return self._inner.contract

    @property
    def mode(self) -> str:
        """The scoring mode, which is "redaction" or "detection"."""
        return self._inner.mode

    def to_dict(self) -> Json:
        """Every figure, unrounded: the object that `evalcore score --json` prints."""
        return copy.deepcopy(json_report.report_of(self._inner))

    def headline(self) -> Json:
        """Leakage, over-redaction, and typed precision, recall and F1. Quick enough for a loop."""
        return json_report.headline(self._inner)

    def flat(self) -> dict[str, float]:
        """Finite floats, under keys fit for MLflow. Undefined ones are left out."""
        return flat(self._inner)

    def review(self) -> Json:
        """The dropped, review and accepted bands, the review load, and leakage without review."""
        return review_band(self._inner)

    def metrics(self) -> pd.DataFrame:
        """Each metric's micro value with its interval, and its macro value."""
        return frames.micro_and_macro(self._inner.estimates()[0])

    def documents(self) -> pd.DataFrame:
        """One row for each document, the most leaked characters first."""
        every = np.arange(self._inner.index.size)
        return documents.document_table(self._inner, documents.worst_first(self._inner, every))

    def outliers(self, metric: str = "char_recall") -> pd.DataFrame:
        """Documents by their `contribution` to micro minus macro. These add up to the gap."""
        return divergence(self._inner, metric)

    def spans(self, text: bool = False, *, source: Moved = ()) -> pd.DataFrame:
        """One row for each gold and each predicted span, in text order, with its `match`.

        With `text`, also the quote, its context and what leaks of it, read as in `document`.
        """
        return span_table(self._inner, text, source)

    def recall(self, by: str | None = None, *, spans: pd.DataFrame | None = None) -> pd.DataFrame:
        """Overlap, fully masked, exact and typed recall, with support and 95% interval.

        `by` is "type" (the default), "language", a field that was scored with `slices`, or a
        span's "length", "position", "mention" or "identifier". A field can also be written
        "slice:FIELD", and one named type must be. With `spans`, `by` is any column of that table.
        """
        if spans is not None or (
            by in recall.PROPERTIES and by not in self._inner.run.tables.fields(SLICE)
        ):
            return recall.recall_by(self._inner, by or "type", spans)
        if by is not None and by != "type":
            return frames.recall(self._inner.estimates(self._field(by)))
        if by in self._inner.run.tables.fields(SLICE):
            warn(_TYPE_IS_A_SLICE_TOO)
        return frames.recall(self._inner.estimates(by_type=True))

    def recall_by_type_and_language(self) -> pd.DataFrame:
        """Fully masked recall of each type in each language where it occurs."""
        return frames.type_by_language(self._inner.estimates("language", by_type=True))

    def precision_by_type(self) -> pd.DataFrame:
        """For each predicted type: typed and overlap precision, and the over-masked characters."""
        return recall.precision_by_type(self._inner)

    def slices(self, by: str = "language") -> pd.DataFrame:
        """Leakage and the micro metrics for each language, or each value of a slice field."""
        return frames.leakage_and_micro(self._inner.estimates(self._field(by)))

    def throughput(self) -> pd.DataFrame:
        """Length, tokens per character and characters per second, by language."""
        return documents.throughput(self._inner)

    def failures(self) -> pd.DataFrame:
        """One row for each leaking gold span, with its cause."""
        return leaks.failures(self._inner, np.flatnonzero(leaks.span_causes(self._inner) >= 0))

    def causes(self) -> pd.DataFrame:
        """Leaking gold spans by type and cause. Each has exactly one cause."""
        return leaks.causes_by_type(self._inner)

    def fix_first(self) -> pd.DataFrame:
        """How many documents become clean if one type is fully masked, then the next (up to 10)."""
        return leaks.fix_first(self._inner)

    def confusion(self) -> pd.DataFrame:
        """Gold type against overlapping predicted type, with "(missed)" and "(spurious)"."""
        return self._inner.memo.get("confusion", lambda: mismatches.confusion(self._inner)).copy()

    def boundary_errors(self) -> pd.DataFrame:
        """Gold spans that were noticed but not matched exactly, by type, side and size."""
        return mismatches.boundary_errors(self._inner)

    def threshold_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Exact figures at every distinct score, moving one type's threshold or the default."""
        return curves.sweep(self._inner, entity_type).curve()

    def leakage_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Leakage alone, at every threshold where it changes."""
        return curves.sweep(self._inner, entity_type).leakage_curve()

    def acceptance_curve(self) -> pd.DataFrame:
        """Precision and coverage of the accepted band, and review load, at each accept level."""
        return curves.acceptance_curve(self._inner)

    def reliability(
        self, by: str | None = None, *, correct: str = "typed", binning: str = "width"
    ) -> pd.DataFrame:
        """The bins of the reliability curve of the model's own scores.

        `by` is "type", "language", "length" or, for token input, "span_score". `correct` is
        "typed" or "overlap". `binning` is equal "width" or equal "count".
        """
        return reliability.reliability(self._samples(by, correct), self._inner.units, binning)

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
        row = row_of(self._inner, document_id)
        name = str(document_id)
        stored = self._inner.index.tables.documents.slice(row, 1).to_pylist()[0]
        return Document(
            name,
            stored["language"],
            stored["length"],
            int(self._inner.outcomes.char_fn[row]),
            stored["window_end"],
            self._inner.run.manifest["rules"]["unscored"],
            spans_of(self._inner, row),
            texts_of(self._inner.run.manifest, [name], source)[name] if show_text else None,
            tuple((word["start"], word["end"]) for word in stored.get("ignored", ())),
            delivered=delivered_text(self._inner.run.manifest, name, source) if show_text else None,
            rewritten=stored.get(REWRITTEN),
        )

    def _summary(self) -> Summary:
        return summarise_report(json_report.report_of(self._inner))

    def _field(self, by: str) -> str:
        return by if by in self._inner.run.tables.fields(SLICE) else by.removeprefix(SLICE)

    def _samples(self, by: str | None, correct: str) -> dict[str, Sample]:
        return reliability.breakdown(self._inner, reliability.sample_of(self._inner, correct), by)


def open_run(path: PathLike) -> Run:
    """Open a stored run, checking every digest. A damaged run raises `InputError`."""
    return Run(RunData(*read_run(path), name_of_file(path)))


@overload
def unwrap(public: Run) -> RunData: ...
@overload
def unwrap(public: Evaluation) -> RunEvaluation: ...
def unwrap(public: Run | Evaluation) -> RunData | RunEvaluation:
    """Return the internal object behind a public one."""
    return public._inner  # noqa: SLF001


def as_evaluation(
    subject: Run | Evaluation | PathLike,
    group_by: str | None = None,
    like: RunEvaluation | None = None,
) -> RunEvaluation:
    """Return the internal evaluation for whatever a user passed to a public function.

    A run or a path is evaluated under its own contract, with the mode and filters of `like`.
    """
    if isinstance(subject, Evaluation):
        evaluation = unwrap(subject)
        return replace(evaluation, group_by=group_by) if group_by else evaluation
    run = subject if isinstance(subject, Run) else open_run(subject)
    if like is None:
        return unwrap(run.evaluate(group_by=group_by))
    return unwrap(run).evaluate(run.contract, like.mode, like.group_by, like.index.scope)
