"""What a protocol is given, and the counts that it gives back."""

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
Place: TypeAlias = tuple[int, int]


@dataclass(frozen=True, repr=False)
class Corpus:
    """`gold` and `predicted` hold each document's distinct spans, by start, end and type."""

    documents: int
    gold_table: pa.Table
    predicted_table: pa.Table  # an equal span may come twice
    unlocated: Counter[str]  # predicted strings that are not in the text, by type: false alarms
    kept_table: pa.Table  # every active prediction, whatever its type
    texts: Sequence[str] = ()

    @cached
    def gold(self) -> list[list[Span]]:
        return by_document(self.gold_table, self.documents)

    @cached
    def predicted(self) -> list[list[Span]]:
        return by_document(self.predicted_table, self.documents)


def corpus_of(evaluation: RunEvaluation, active: Mask, texts: Sequence[str] = ()) -> Corpus:
    """With the active predictions. A gold-type filter narrows both sides."""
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
    if not evaluation.index.has_types:
        raise InputError(
            f"{needed_by} compares types, and no placeholder in this delivered text names one. "
            "The i2b2, meddocan and semeval protocols have measures without types."
        )


def texts_in_order(evaluation: RunEvaluation, source: Moved, needed_by: str) -> list[str]:
    ids = evaluation.index.ids.to_pylist()
    try:
        texts = texts_of(evaluation.run.manifest, ids, source)
    except InputError as error:
        problem = "{what} needs the text, which no run stores. {why}"
        raise InputError(Message("needs_text", problem, what=needed_by, why=str(error))) from None
    return [texts[name] for name in ids]


def by_document(table: pa.Table, documents: int) -> list[list[Span]]:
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


def places(spans: Iterable[Span]) -> set[Place]:
    return {span[:2] for span in spans}


@dataclass
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def add(self, gold: AbstractSet[Any], predicted: AbstractSet[Any]) -> None:
        hits = len(gold & predicted)
        self.tp += hits
        self.fp += len(predicted) - hits
        self.fn += len(gold) - hits

    def f(self, beta: int) -> float | None:
        weighted = (1 + beta**2) * self.tp
        return ratio(weighted, weighted + beta**2 * self.fn + self.fp)

    def to_dict(self) -> Json:
        return vars(self) | {
            "precision": ratio(self.tp, self.tp + self.fp),
            "recall": ratio(self.tp, self.tp + self.fn),
            "f1": self.f(1),
        }
