"""The spans that a published scorer takes as input, and the counts that it returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from evalcore.arrays import Mask, column, encoded, positions, starts_of_runs
from evalcore.caching import cached
from evalcore.core.bounds import ratio
from evalcore.errors import InputError, Message
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.source import Moved, texts_of

Span: TypeAlias = tuple[int, int, str]  # start, end, type
Offsets: TypeAlias = tuple[int, int]  # start, end


@dataclass(frozen=True, repr=False)
class Corpus:
    """The gold and predicted spans of a set of documents, with their texts if needed."""

    documents: int
    gold_table: pa.Table
    predicted_table: pa.Table  # This may contain duplicate spans.
    unlocated: Counter[str]  # Predicted strings missing from the text are false positives.
    kept_table: pa.Table  # These are the predictions before the gold-type filter.
    texts: Sequence[str] = ()

    @cached
    def gold(self) -> list[list[Span]]:
        """Return each document's distinct gold spans, sorted by start, end and type."""
        return by_document(self.gold_table, self.documents)

    @cached
    def predicted(self) -> list[list[Span]]:
        """Return each document's distinct predictions, sorted by start, end and type."""
        return by_document(self.predicted_table, self.documents)


def corpus_of(evaluation: RunEvaluation, active: Mask, texts: Sequence[str] = ()) -> Corpus:
    """Build a corpus from the `active` predictions. A gold-type filter applies to both sides."""
    index = evaluation.index
    if index.scope.identifier:
        problem = "A prediction is neither direct nor quasi, so these scores take no {identifier}."
        raise InputError(Message("identifier_filter", problem + " Leave that filter out."))
    gold, kept = index.tables.gold, index.tables.predictions.filter(active)
    predicted = kept
    if types := index.scope.gold_types:
        gold, predicted = (side.filter(_has_type(side, types)) for side in (gold, kept))
    located = column(predicted, "start") >= 0
    unlocated = Counter(predicted["type"].filter(~located).to_pylist())
    return Corpus(index.size, gold, predicted.filter(located), unlocated, kept, texts)


def require_types(evaluation: RunEvaluation, needed_by: str) -> None:
    """Raise an error if the predictions have no entity types."""
    if not evaluation.index.has_types:
        raise InputError(
            f"{needed_by} compares types, and no placeholder in this redacted text names one. "
            "The i2b2, meddocan and semeval protocols have measures without types."
        )


def texts_in_order(evaluation: RunEvaluation, source: Moved, needed_by: str) -> list[str]:
    """Read the text of each document from the original gold, in the evaluation's order."""
    ids = evaluation.index.ids.to_pylist()
    try:
        texts = texts_of(evaluation.run.manifest, ids, source)
    except InputError as error:
        problem = "{what} needs the text, which no run stores. {why}"
        raise InputError(Message("needs_text", problem, what=needed_by, why=error)) from None
    return [texts[name] for name in ids]


def by_document(table: pa.Table, documents: int) -> list[list[Span]]:
    """Group a table of spans by document, sorted and without duplicates."""
    codes, names = encoded(table["type"])
    keys = [*(column(table, name) for name in ("document", "start", "end")), codes]
    order = np.lexsort(keys[::-1])
    order = order[starts_of_runs(*(key[order] for key in keys))]
    document, start, end, code = (key[order] for key in keys)
    types = np.array(names, dtype=object)[code]
    spans = list(zip(start.tolist(), end.tolist(), types.tolist(), strict=True))
    cuts = np.searchsorted(document, np.arange(documents + 1)).tolist()
    return [spans[first:after] for first, after in pairwise(cuts)]


def _has_type(table: pa.Table, types: Sequence[str]) -> Mask:
    codes, names = encoded(table["type"])
    return (positions(names, types) >= 0)[codes]


def without_types(spans: Iterable[Span]) -> set[Offsets]:
    return {span[:2] for span in spans}


@dataclass
class Counts:
    """Running totals of true positives, false positives and false negatives."""

    tp: int = 0
    fp: int = 0
    fn: int = 0

    def add(self, gold: AbstractSet[Any], predicted: AbstractSet[Any]) -> None:
        """Add the counts from one document's gold and predicted items."""
        hits = len(gold & predicted)
        self.tp += hits
        self.fp += len(predicted) - hits
        self.fn += len(gold) - hits

    def f_score(self, beta: int) -> float | None:
        """Return the F-beta score, or None if there is nothing to count."""
        weighted = (1 + beta**2) * self.tp
        return ratio(weighted, weighted + beta**2 * self.fn + self.fp)

    def to_dict(self) -> Json:
        return vars(self) | {
            "precision": ratio(self.tp, self.tp + self.fp),
            "recall": ratio(self.tp, self.tp + self.fn),
            "f1": self.f_score(1),
        }
