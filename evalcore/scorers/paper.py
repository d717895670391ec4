"""Build the results table of a paper: precision, recall, F1, F2 and support."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from evalcore.analysis.frames import table
from evalcore.decisions.rank import Ranking
from evalcore.decisions.result import Result
from evalcore.display import Summary, Table, Verbatim, percent
from evalcore.errors import printable, validate_choice
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import RunEvaluation
from evalcore.run.source import Moved
from evalcore.scorers.matches import Counts, corpus_of, require_types, texts_in_order
from evalcore.scorers.published import signature
from evalcore.scorers.shared_tasks import tokens

if TYPE_CHECKING:
    import pandas as pd

LEVELS = {"span": "Typed exact spans", "token": "Typed tokens, cut as i2b2 cuts them"}
_RATES = ("precision", "recall", "f1", "f2")
_MACRO = "Macro is the mean over all gold and predicted types. An undefined value counts as 0."


@dataclass(frozen=True, repr=False)
class PaperTable(Result):
    """A results table for a paper, as returned by `paper_table`."""

    _documented = ("to_dataframe", "to_latex")

    _columns: tuple[str, ...]
    _rows: list[tuple[Any, ...]]
    _average_rows: int  # This many rows at the end are averages.
    _title: str
    _notes: list[str]

    def to_dataframe(self) -> pd.DataFrame:
        """Return the unrounded figures, with NaN where a ratio is undefined."""
        return table(self._rows, self._columns)

    def to_latex(self) -> str:
        """Return a booktabs `tabular`, preceded by comments that say how it was made."""
        comments = [f"% {printable(line)}\n" for line in (self._title, *self._notes)]
        return "".join(comments) + self.table().to_latex(self._average_rows) + "\n"

    def table(self) -> Table:
        rows = [(name, *map(_cell, figures)) for name, *figures in self._rows]
        return Table(
            [name.replace("_", " ").capitalize().replace("f1", "F1") for name in self._columns],
            rows,
        )

    def summary(self) -> Summary:
        return Summary(self._title, [self.table(), *self._notes])


def paper_table(
    subject: Run | Evaluation | Ranking | PathLike, level: str = "span", *, source: Moved = ()
) -> PaperTable:
    """Tabulate precision, recall, F1, F2 and support by type, with micro and macro averages.

    Parameters
    ----------
    subject : Run, Evaluation, Ranking or path
        What to tabulate. A ranking gets one row per system, with its micro figures and macro F1.
    level : {"span", "token"}, default "span"
        Whether to count spans with the exact offsets and type, or typed i2b2 tokens.
    source : path or list of paths, optional
        Where the gold is now, if it has moved. Only the token level reads the text.

    Returns
    -------
    PaperTable
        The table, which converts to a DataFrame, Markdown or LaTeX.

    Examples
    --------
    >>> table = evalcore.paper_table(evalcore.demo_run()).to_dataframe()
    >>> list(table["type"][-2:])
    ['Micro', 'Macro']
    """
    title = f"{LEVELS[validate_choice(level, LEVELS, 'level')]}, in percent."
    if isinstance(subject, Ranking):
        return _ranking_table(subject, level, source, title)
    evaluation = as_evaluation(subject)
    rows = _rows(evaluation, level, _texts_by_id(evaluation, level, source))
    notes = [_MACRO, _signature_line(level, evaluation)]
    return PaperTable(("type", *_RATES, "support"), rows, 2, title, notes)


def _ranking_table(ranking: Ranking, level: str, source: Moved, title: str) -> PaperTable:
    """Build the table with one row for each system of a ranking."""
    figures, rows = ranking.figures, []
    texts: dict[str, str] = {}  # the systems share one gold
    for place, system in enumerate(figures["systems"], 1):
        evaluation = ranking.evaluation(place)
        texts = texts or _texts_by_id(evaluation, level, source)
        *_, (_, *micro, support), (_, _, _, macro_f1, *_) = _rows(evaluation, level, texts)
        leaking = system["documents_with_leaked_chars"]
        rows.append((system["name"], leaking, *micro, macro_f1, support))
    order = f"In the order of the ranking, by leaking documents of {figures['documents']:,}."
    signed = [
        _signature_line(f"{name}: {level}", member) for name, member in ranking.members.items()
    ]
    columns = ("system", "leaking_documents", *_RATES, "macro_f1", "support")
    return PaperTable(columns, rows, 0, title, [order, _MACRO, *signed])


def _signature_line(name: str, evaluation: RunEvaluation) -> str:
    return Verbatim(f"{signature(name, evaluation)}|mode:{evaluation.mode}")


def _texts_by_id(evaluation: RunEvaluation, level: str, source: Moved) -> dict[str, str]:
    if level != "token":
        return {}
    texts = texts_in_order(evaluation, source, "The token level")
    return dict(zip(evaluation.index.ids.to_pylist(), texts, strict=True))


def _rows(evaluation: RunEvaluation, level: str, texts: dict[str, str]) -> list[tuple[Any, ...]]:
    """Return one row for each type, followed by the micro and macro averages."""
    by_type = _counts_by_type(evaluation, level, texts)
    rows: list[tuple[Any, ...]] = [
        (name, *_rates(counts), counts.tp + counts.fn) for name, counts in by_type.items()
    ]
    micro = _pooled(by_type)
    # As in scikit-learn and seqeval, a type that is never predicted counts as 0 in the mean.
    macro = [fmean(row[column] or 0 for row in rows) if rows else None for column in range(1, 5)]
    support = micro.tp + micro.fn
    return [*rows, ("Micro", *_rates(micro), support), ("Macro", *macro, support)]


def _counts_by_type(
    evaluation: RunEvaluation, level: str, texts: dict[str, str]
) -> dict[str, Counts]:
    """Count the true positives, false positives and false negatives of each type."""
    require_types(evaluation, "This table")
    corpus, ids = corpus_of(evaluation, evaluation.outcomes.active), evaluation.index.ids
    counts = defaultdict(Counts, {name: Counts(fp=n) for name, n in corpus.unlocated.items()})
    for name, *sides in zip(ids.to_pylist(), corpus.gold, corpus.predicted, strict=True):
        gold, predicted = (
            tokens(spans, texts[name]) if level == "token" else set(spans) for spans in sides
        )
        for span in gold:
            counts[span[2]].tp += span in predicted
            counts[span[2]].fn += span not in predicted
        for span in predicted - gold:
            counts[span[2]].fp += 1
    return dict(sorted(counts.items()))


def _pooled(by_type: dict[str, Counts]) -> Counts:
    return Counts(
        *(sum(getattr(counts, key) for counts in by_type.values()) for key in ("tp", "fp", "fn"))
    )


def _rates(counts: Counts) -> list[float | None]:
    figures: Json = counts.to_dict() | {"f2": counts.f_score(2)}
    return [figures[name] for name in _RATES]


def _cell(figure: float | None) -> str:
    return f"{figure:,}" if isinstance(figure, int) else percent(figure).removesuffix("%")
