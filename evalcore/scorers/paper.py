"""The table that a paper prints: precision, recall, F1, F2 and support."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from evalcore.analysis.frames import table
from evalcore.decisions.rank import Ranking
from evalcore.display import Displayed, Summary, Table, Verbatim, percent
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
_MACRO = "Macro is the mean over the types of both sides, with n/a as 0."


@dataclass(frozen=True, repr=False)
class PaperTable(Displayed):
    """Made by `paper_table`."""

    _columns: tuple[str, ...]  # a name, then rates (floats or None) and counts (integers)
    _rows: list[tuple[Any, ...]]
    _totals: int  # how many of the last rows are averages
    _title: str
    _notes: list[str]

    def to_dataframe(self) -> pd.DataFrame:
        """Unrounded, with NaN where a ratio is undefined."""
        return table(self._rows, self._columns)

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package, under comments that say how it was made."""
        comments = [f"% {printable(line)}\n" for line in (self._title, *self._notes)]
        return "".join(comments) + self.table().to_latex(self._totals) + "\n"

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
    """Precision, recall, F1, F2 and support by type, with micro and macro rows.

    A ranking gets a row for each system, with its micro figures and its macro F1.

    `level` is "span" (the same type, start and end) or "token", which reads the text from the
    gold that was scored, or from `source`.
    """
    title = f"{LEVELS[validate_choice(level, LEVELS, 'level')]}, in percent."
    if isinstance(subject, Ranking):
        return _of_ranking(subject, level, source, title)
    evaluation = as_evaluation(subject)
    rows = _rows(evaluation, level, _texts(evaluation, level, source))
    notes = [_MACRO, _signed(level, evaluation)]
    return PaperTable(("type", *_RATES, "support"), rows, 2, title, notes)


def _of_ranking(ranking: Ranking, level: str, source: Moved, title: str) -> PaperTable:
    figures, rows = ranking.figures, []
    texts: dict[str, str] = {}  # the systems share one gold
    for place, system in enumerate(figures["systems"], 1):
        evaluation = ranking.evaluation(place)
        texts = texts or _texts(evaluation, level, source)
        *_, (_, *micro, support), (_, _, _, macro_f1, *_) = _rows(evaluation, level, texts)
        leaking = system["documents_with_leaked_chars"]
        rows.append((system["name"], leaking, *micro, macro_f1, support))
    order = f"In the order of the ranking, by leaking documents of {figures['documents']:,}."
    signed = [_signed(f"{name}: {level}", of) for name, of in ranking.members.items()]
    columns = ("system", "leaking_documents", *_RATES, "macro_f1", "support")
    return PaperTable(columns, rows, 0, title, [order, _MACRO, *signed])


def _signed(name: str, evaluation: RunEvaluation) -> str:
    return Verbatim(f"{signature(name, evaluation)}|mode:{evaluation.mode}")


def _texts(evaluation: RunEvaluation, level: str, source: Moved) -> dict[str, str]:
    if level != "token":
        return {}
    texts = texts_in_order(evaluation, source, "The token level")
    return dict(zip(evaluation.index.ids.to_pylist(), texts, strict=True))


def _rows(evaluation: RunEvaluation, level: str, texts: dict[str, str]) -> list[tuple[Any, ...]]:
    by_type = _by_type(evaluation, level, texts)
    rows: list[tuple[Any, ...]] = [
        (name, *_rates(of), of.tp + of.fn) for name, of in by_type.items()
    ]
    micro = _pooled(by_type)
    # As scikit-learn and seqeval average: leaving out a type that is never found would flatter.
    macro = [fmean(row[at] or 0 for row in rows) if rows else None for at in range(1, 5)]
    support = micro.tp + micro.fn
    return [*rows, ("Micro", *_rates(micro), support), ("Macro", *macro, support)]


def _by_type(evaluation: RunEvaluation, level: str, texts: dict[str, str]) -> dict[str, Counts]:
    require_types(evaluation, "This table")
    corpus, ids = corpus_of(evaluation, evaluation.outcomes.active), evaluation.index.ids
    counts = defaultdict(Counts, {name: Counts(fp=n) for name, n in corpus.unlocated.items()})
    for name, *sides in zip(ids.to_pylist(), corpus.gold, corpus.predicted, strict=True):
        gold, predicted = (tokens(of, texts[name]) if level == "token" else set(of) for of in sides)
        for span in gold:
            counts[span[2]].tp += span in predicted
            counts[span[2]].fn += span not in predicted
        for span in predicted - gold:
            counts[span[2]].fp += 1
    return dict(sorted(counts.items()))


def _pooled(by_type: dict[str, Counts]) -> Counts:
    return Counts(*(sum(getattr(of, key) for of in by_type.values()) for key in ("tp", "fp", "fn")))


def _rates(counts: Counts) -> list[float | None]:
    figures: Json = counts.to_dict() | {"f2": counts.f(2)}
    return [figures[name] for name in _RATES]


def _cell(figure: float | None) -> str:
    return f"{figure:,}" if isinstance(figure, int) else percent(figure).removesuffix("%")
