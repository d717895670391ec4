"""The public `Run` and `Evaluation` are thin wrappers that show only the documented names."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

from evalcore.analysis import (
    curves,
    documents,
    frames,
    json_report,
    mismatches,
    recall,
    reliability,
)
from evalcore.analysis.abstention import with_holding
from evalcore.analysis.caveats import Kind, Severity, list_caveats
from evalcore.analysis.contracts import review_band
from evalcore.analysis.document_view import Document, document_of
from evalcore.analysis.json_report import flat
from evalcore.analysis.leaks import fix_first_cut_off
from evalcore.analysis.micro_macro import divergence
from evalcore.analysis.mismatches import precision_by_type
from evalcore.analysis.reliability import Sample
from evalcore.analysis.spans import span_table
from evalcore.analysis.summary import summarise
from evalcore.analysis.task import task_of
from evalcore.arguments import check_method_arguments
from evalcore.display import Printable, Summary
from evalcore.errors import warn
from evalcore.files import Json, PathLike, name_of_file
from evalcore.run.contract import Contract
from evalcore.run.data import Levels, Names, RunData, RunEvaluation, adjusted, scope_from
from evalcore.run.folder import read_run, write_run
from evalcore.run.source import Moved

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Leakage:
    """The `rate` and number of `documents` that leak, and the rate's exact 95% `interval`."""

    rate: float
    documents: int
    interval: tuple[float, float]


@dataclass(frozen=True)
class Scores:
    """Precision, recall and F1 on exact span and type. Each is None where it is undefined."""

    precision: float | None
    recall: float | None
    f1: float | None


@check_method_arguments
class Run(Printable):
    """A run holds gold and predicted spans, without the text of their documents.

    `score` creates a run, and `open_run` reads a stored one. A run never changes. It can be
    pickled, for example to pass it to another process.

    Examples
    --------
    >>> run = evalcore.demo_run()
    >>> run.evaluate().headline()["documents"]
    600
    """

    def __init__(self, inner: RunData) -> None:
        self._inner = inner

    @property
    def id(self) -> str:
        """Return a hash of the run's inputs, versions, rules and contract."""
        return self._inner.id

    @property
    def manifest(self) -> Json:
        """Return a copy of the record of what was scored, and by which rules."""
        return copy.deepcopy(dict(self._inner.manifest))

    @property
    def contract(self) -> Contract:
        """Return the contract that the run was scored with."""
        return self._inner.contract

    def evaluate(
        self,
        contract: Contract | PathLike | None = None,
        *,
        threshold: Levels | None = None,
        accept: Levels | None = None,
        preserve: Names | None = None,
        hold_above: float | None = None,
        mode: str | None = None,
        group_by: str | None = None,
        languages: Names = (),
        gold_types: Names = (),
        identifier: str | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Evaluation:
        """Evaluate the run under its own contract or another one, optionally with filters.

        Parameters
        ----------
        contract : Contract or path, optional
            This replaces the contract that the run was scored with.
        threshold : float or dict, optional
            This changes the contract's threshold. A dict sets thresholds by type, and its key None
            sets the default.
        accept : float or dict, optional
            This changes the review threshold, below which a kept prediction goes to manual review.
        preserve : str or list of str, optional
            Predictions of these types are left visible. An empty list or "none" preserves nothing.
        hold_above : float, optional
            A document is held for a person if its risk is above this. The risk is the sum of the
            scores of its dropped predictions.
        mode : {"redaction", "detection"}, optional
            Redaction scores only the predictions that mask text, and detection also scores the
            preserved ones. The default is the run's own mode.
        group_by : str, optional
            Documents that share this metadata field count as one unit in every bound.
        languages : str or list of str, optional
            Only documents in these languages are counted.
        gold_types : str or list of str, optional
            Only gold spans of these types are counted.
        identifier : {"direct", "quasi"}, optional
            Only gold spans of this kind are counted.
        where : dict, optional
            Only documents with these metadata values are counted, as in `{"ward": [1, 2]}`. Each
            field must have been scored as a slice. None selects documents without a value.

        Returns
        -------
        Evaluation
            Its figures and tables are computed on first use.

        Examples
        --------
        >>> evaluation = evalcore.demo_run().evaluate(threshold={"PERSON": 0.5}, languages="en")
        >>> evaluation.contract.type_thresholds
        {'PERSON': 0.5}
        """
        scope = scope_from(languages, gold_types, identifier, where)
        base = self._inner.contract if contract is None else contract
        evaluation = self._inner.evaluate(
            adjusted(base, threshold, accept, preserve, hold_above), mode, group_by, scope
        )
        for caveat in list_caveats(evaluation, Severity.WARNING, kind=Kind.CONTRACT):
            warn(caveat.message)
        return Evaluation(evaluation)

    def to_markdown(self) -> str:
        """Return the verbose summary as Markdown, for a job summary or a pull request."""
        return Evaluation(self._inner.evaluate()).to_markdown()

    def save(self, path: PathLike) -> Path:
        """Write the run to a new folder at `path`, and return that path.

        An existing run is never overwritten.
        """
        write_run(self._inner.manifest, self._inner.tables, path)
        return Path(path)

    def _summary(self) -> Summary:
        return summarise(self._inner.evaluate())


@check_method_arguments
class Evaluation(Printable):
    """An evaluation gives the figures of one run under one contract.

    `Run.evaluate` creates it. Tables are tidy DataFrames, with NaN where a ratio is undefined.

    The columns `low` and `high` are the ends of a 95% interval. Rates over documents have exact
    intervals (Clopper and Pearson, 1934). Ratios over spans or characters use the Bayesian
    bootstrap (Rubin, 1981) over documents, with one added worst-case document.

    Examples
    --------
    >>> evaluation = evalcore.demo_run().evaluate()
    >>> evaluation.leakage.documents
    10
    >>> round(evaluation.scores.f1, 3)
    0.904
    >>> evaluation.fix_first().head(1)
         type  documents_cleaned  documents_still_leaking
    0  PERSON                  3                        7
    """

    def __init__(self, inner: RunEvaluation) -> None:
        self._inner = inner

    @property
    def contract(self) -> Contract:
        """Return the contract under which the figures are computed."""
        return self._inner.contract

    @property
    def mode(self) -> str:
        """Return the scoring mode, which is "redaction" or "detection"."""
        return self._inner.mode

    @property
    def leakage(self) -> Leakage:
        """Return the `rate` and number of `documents` that leak, and the rate's 95% `interval`.

        A document leaks if any part of an annotated identifier is still readable, even if the
        contract holds that document for a person.
        """
        figures = json_report.leakage(self._inner, self._inner.outcomes)
        low, high = figures["interval"]
        return Leakage(figures["leakage_rate"], figures["documents_with_leaked_chars"], (low, high))

    @property
    def scores(self) -> Scores:
        """Return the micro-averaged `precision`, `recall` and `f1` on exact span and type."""
        figures = self.headline()
        return Scores(figures["typed_precision"], figures["typed_recall"], figures["typed_f1"])

    def summary(self, verbose: bool = False) -> str:
        """Return the text that `evalcore score` prints. It fits one screen unless it is verbose."""
        return summarise(self._inner, verbose).to_text()

    def to_markdown(self) -> str:
        """Return the verbose summary as Markdown, for a job summary or a pull request."""
        return summarise(self._inner, verbose=True).to_markdown()

    def to_dict(self) -> Json:
        """Return every figure, unrounded, in the form that `evalcore score --json` prints."""
        return copy.deepcopy(json_report.report_of(self._inner))

    def headline(self) -> Json:
        """Return leakage, over-redaction, and precision, recall and F1 on exact span and type.

        This is much faster than `to_dict`, so it suits a loop over thresholds.
        """
        return json_report.headline(self._inner)

    def flat(self) -> dict[str, float]:
        """Return the figures as a flat dict of floats, for experiment trackers such as MLflow.

        Undefined figures are left out.
        """
        return flat(self._inner)

    def review(self) -> Json:
        """Return how many predictions are dropped, sent to review and accepted.

        The result also gives the number of documents to review, and the leakage that would result
        if reviewers unmasked every prediction sent to them.
        """
        return review_band(self._inner)

    def metrics(self) -> pd.DataFrame:
        """Return one row for each metric, with its micro average, interval and macro average.

        The micro average pools the counts of all documents. The macro average is the mean over
        the `macro_documents` documents for which the metric is defined.
        """
        return frames.micro_and_macro(self._inner.estimates()[0])

    def documents(self) -> pd.DataFrame:
        """Return one row of counts for each document, starting with the worst.

        If the contract holds documents, the table also has each one's `risk` and `held`.
        """
        return with_holding(task_of(self._inner).document_table(self._inner, None), self._inner)

    def outliers(self, metric: str = "char_recall") -> pd.DataFrame:
        """Return each document's `contribution` to the gap between the micro and macro averages.

        Parameters
        ----------
        metric : str, default "char_recall"
            This is one of the names that `metrics` lists, such as "span_typed_f1" for extraction.
        """
        return divergence(self._inner, metric)

    def spans(self, text: bool = False, *, source: Moved = ()) -> pd.DataFrame:
        """Return one row for each gold and each predicted span, with the kind of its `match`.

        Parameters
        ----------
        text : bool, default False
            If true, the table also quotes each span, its context and the part that leaks. It then
            holds personal data.
        source : path or list of paths, optional
            The text is read from these files if the scored ones have moved.
        """
        return span_table(self._inner, text, source)

    def recall(self, by: str | None = None, *, spans: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return four kinds of recall for each group of gold spans, with counts and intervals.

        The kinds are overlap, fully masked, exact span, and exact span and type ("typed").

        Parameters
        ----------
        by : str, default "type"
            This is "type", "language", a slice field, or a span's "length", "position", "mention"
            or "identifier". A slice field named type must be written "slice:type".
        spans : DataFrame, optional
            This is a table from `spans`, to which you may have added columns. `by` then names one
            of its columns.
        """
        return recall.recall_table(self._inner, by, spans)

    def recall_by_type_and_language(self) -> pd.DataFrame:
        """Return the recall of each type in each language where it occurs.

        It counts fully masked spans, or exact matches on an extraction run.
        """
        slices = self._inner.estimates("language", by_type=True)
        return frames.type_by_language(slices, task_of(self._inner).recall)

    def precision_by_type(self) -> pd.DataFrame:
        """Return each predicted type's precision, and the characters that it masks needlessly."""
        return precision_by_type(self._inner)

    def slices(self, by: str = "language") -> pd.DataFrame:
        """Return the leakage rate and the micro averages for each group of documents.

        An extraction run has the share of wrong documents in place of the leakage rate.

        Parameters
        ----------
        by : str, default "language"
            This is "language" or a metadata field that was scored as a slice.
        """
        task, slices = (
            task_of(self._inner),
            self._inner.estimates(recall.slice_field(self._inner, by)),
        )
        return frames.failure_rate_and_micro(
            slices, task.document_rate, f"{task.failing}_documents"
        )

    def throughput(self) -> pd.DataFrame:
        """Return each language's mean length, tokens per character and characters per second."""
        return documents.throughput(self._inner)

    def failures(self) -> pd.DataFrame:
        """Return one row for each leaking gold span, with the `cause` of the leak.

        An extraction run has one row for each error, with its gold and predicted offsets. Its
        `cause` is "missed", "wrong boundary", "wrong type" or "spurious".
        """
        return task_of(self._inner).failures(self._inner)

    def causes(self) -> pd.DataFrame:
        """Return the number of failures for each type and cause."""
        return task_of(self._inner).causes_by_type(self._inner)

    def fix_first(self) -> pd.DataFrame:
        """Return up to ten types, in the order in which fixing them would stop the most leaks.

        Each row says how many more documents stop leaking once that type is fully masked too. For
        extraction, it says how many become right once that type has no errors. A warning says
        if more than ten types need fixing.
        """
        fixes = task_of(self._inner).fix_first(self._inner)
        if cut_off := fix_first_cut_off(fixes):
            warn(cut_off)
        return fixes

    def confusion(self) -> pd.DataFrame:
        """Return how often each gold type overlaps each predicted type.

        A span that overlaps nothing is paired with "(missed)" or "(spurious)".
        """
        return self._inner.memo.get("confusion", lambda: mismatches.confusion(self._inner)).copy()

    def boundary_errors(self) -> pd.DataFrame:
        """Return the number of gold spans found with a wrong boundary, by type, side and size."""
        return mismatches.boundary_errors(self._inner)

    def threshold_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Return leakage, over-redaction, precision and recall at every distinct score.

        Parameters
        ----------
        entity_type : str, optional
            This type's threshold is varied. If it is omitted, the default threshold is varied.
        """
        return curves.sweep(self._inner, entity_type).curve()

    def leakage_curve(self, entity_type: str | None = None) -> pd.DataFrame:
        """Return the leakage rate at every threshold where it changes.

        Parameters
        ----------
        entity_type : str, optional
            This type's threshold is varied. If it is omitted, the default threshold is varied.
        """
        return curves.sweep(self._inner, entity_type).leakage_curve()

    def acceptance_curve(self) -> pd.DataFrame:
        """Return the review load at each review threshold (`accept`).

        `coverage` is the share of kept predictions that skip review, and `precision` is theirs.
        """
        return curves.acceptance_curve(self._inner)

    def reliability(
        self, by: str | None = None, *, correct: str = "typed", binning: str = "width"
    ) -> pd.DataFrame:
        """Return the bins of a reliability diagram, which compares raw scores with accuracy.

        Parameters
        ----------
        by : {"type", "language", "length", "span_score", "origin"}, optional
            Each of these groups gets its own curve. "span_score" needs token predictions.
        correct : {"typed", "overlap"}, default "typed"
            A correct prediction matches a gold span's position and type, or merely overlaps one.
        binning : {"width", "count"}, default "width"
            The bins have equal widths, or hold equal numbers of predictions.
        """
        return reliability.reliability(self._samples(by, correct), self._inner.units, binning)

    def calibration_error(
        self, by: str | None = None, *, correct: str = "typed", binning: str = "width"
    ) -> pd.DataFrame:
        """Return the Brier score and the expected calibration error of each reliability curve.

        These follow Brier (1950) and Naeini, Cooper and Hauskrecht (2015). The parameters `by`,
        `correct` and `binning` are those of `reliability`.
        """
        return reliability.summaries(self._samples(by, correct), binning)

    def document(
        self,
        document_id: str | int,
        *,
        show_text: bool = False,
        source: PathLike | Collection[PathLike] = (),
    ) -> Document:
        """Return one document's spans and leaks, in a form that a notebook can display.

        Parameters
        ----------
        document_id : str or int
            This is the id of the document.
        show_text : bool, default False
            If true, the document's text is read from the files that were scored.
        source : path or list of paths, optional
            The text is read from these files if the scored ones have moved.
        """
        return document_of(self._inner, document_id, show_text, source)

    def _summary(self) -> Summary:
        return summarise(self._inner)

    def _samples(self, by: str | None, correct: str) -> dict[str, Sample]:
        return reliability.breakdown(self._inner, by, correct)


def open_run(path: PathLike) -> Run:
    """Open a stored run, and verify that none of its files has changed.

    Parameters
    ----------
    path : path
        This is the folder that `score` or `Run.save` wrote.

    Returns
    -------
    Run
        The stored run is returned. If it is missing or damaged, `InputError` is raised.

    Examples
    --------
    >>> run = evalcore.demo_run()
    >>> evalcore.open_run(run.save("demo-run")).id == run.id
    True
    """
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
