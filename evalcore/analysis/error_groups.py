"""Group similar errors, and list those on which a reader can decide."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.analysis.document_view import Mark
from evalcore.analysis.frames import frame, named
from evalcore.analysis.leaks import CAUSES, span_causes
from evalcore.analysis.recall import binned
from evalcore.analysis.spans import (
    MATCHES,
    SIDES,
    leaked,
    over_masked,
    predicted_matches,
    quoted_in_context,
)
from evalcore.arrays import column, starts_of_runs
from evalcore.display import NOT_APPLICABLE, Table, counted, percent
from evalcore.run.corrections import Correction, Corrections, Place
from evalcore.run.data import RunEvaluation
from evalcore.run.ignored_words import is_word, words_in

if TYPE_CHECKING:
    import pandas as pd


class ErrorGroups:
    """The leaks, or the needless masks, in groups. With `texts`, by document row, it holds text.

    `table` has a row for each group. `cleans` counts the documents that have no other such error.
    """

    def __init__(
        self, evaluation: RunEvaluation, leaks: bool, texts: Mapping[int, str] | None = None
    ) -> None:
        index, outcomes = evaluation.index, evaluation.outcomes
        self._ids, self._texts = index.ids, texts
        self._left = left = leaked(evaluation) if leaks else over_masked(evaluation)
        of_type = (index.gold_type if leaks else index.predicted_type)[left.rows]
        shown: dict[str, pa.Array] = {"type": named(of_type, index.types)}
        if texts is None:
            why = (span_causes(evaluation) if leaks else predicted_matches(evaluation))[left.rows]
            side, (size, sizes) = left.sides(), binned(left.chars[left.rows])
            shown["cause" if leaks else "match"] = named(why, CAUSES if leaks else MATCHES)
            shown |= {"side": named(side, SIDES), "size": named(size, sizes)}
            alike = (why.astype(np.int64) * len(SIDES) + side) * len(sizes) + size
        else:
            strings = pa.array(left.strings(texts), pa.large_string())
            shown = {"string": strings} | shown
            alike = pc.utf8_lower(strings).dictionary_encode().indices.to_numpy().astype(np.int64)
        _, first, group = np.unique(
            alike * len(index.types) + of_type, return_index=True, return_inverse=True
        )
        document = left.spans.document[left.rows]
        pairs, pair = np.unique(group * index.size + document, return_inverse=True)
        pair_group, pair_document = np.divmod(pairs, max(index.size, 1))
        chars = np.bincount(pair, left.chars_once(group), len(pairs))
        alone = chars == (outcomes.char_fn if leaks else outcomes.char_fp)[pair_document]
        counts: dict[str, Any] = {
            "spans": np.bincount(group),
            "chars": np.bincount(pair_group, chars).astype(np.int64),
            "documents": np.bincount(pair_group),
            "cleans": np.bincount(pair_group, alone).astype(np.int64),
        }
        order = np.lexsort([-counts["chars"], -counts["spans"]])
        self._group = np.argsort(order)[group]
        self.table = frame(
            {name: values.take(first[order]) for name, values in shown.items()}
            | {name: values[order] for name, values in counts.items()}
        )

    def stray_words(self, most: int) -> list[tuple[str, int]]:
        """Single words that are all that is left of a longer span, with the number of spans."""
        partial = self._group[self._left.sides() > 0]
        spans = np.bincount(partial, minlength=len(self.table))
        groups = np.argsort(-spans, kind="stable")[: min(np.count_nonzero(spans), 50 * most)]
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for string, count in zip(self.table["string"].iloc[groups], spans[groups], strict=True):
            if is_word(string):
                counts[spelling.setdefault(words_in(string)[0], string)] += int(count)
        return counts.most_common(most)

    def examples(self, group: int, most: int) -> pd.DataFrame:
        """The first errors of this row of `table`, from as many documents as there are."""
        left = self._left
        rows = left.rows[self._group == group]
        rows = rows[np.argsort(~starts_of_runs(left.spans.document[rows]), kind="stable")[:most]]
        document = left.spans.document[rows]
        start, end = (column(left.spans.table, name)[rows] for name in ("start", "end"))
        columns = {"document_id": self._ids.take(document)}
        columns |= {"start": start, "end": end}
        if self._texts is not None:
            columns |= quoted_in_context(self._texts, document, start, end)
        return frame(columns)


def error_groups_of(
    evaluation: RunEvaluation, leaks: bool, texts: Mapping[int, str] | None
) -> ErrorGroups:
    key = ("patterns", leaks, texts is None)
    return evaluation.memo.get(key, lambda: ErrorGroups(evaluation, leaks, texts))


_MOST_MARKS = 400


class Case(NamedTuple):
    side: str  # "gold" or "prediction"
    span: Place
    is_error: bool
    outcome: str
    suggested: tuple[int, int]  # the bounds, were the model right


def cases_in(marks: Sequence[Mark], offset: int) -> list[Case]:
    """The gold spans, and the masks that touch none. In a crowded document, those nearest."""
    marks = [mark for mark in marks if mark.side == "gold" or (mark.masks and mark.parts)]
    start, end = np.array([(m.start, m.end) for m in marks], dtype=np.int64).reshape(-1, 2).T
    is_gold = np.array([mark.side == "gold" for mark in marks], dtype=bool)
    cases = set()
    for row in np.argsort(np.abs(start - offset), kind="stable")[:_MOST_MARKS]:
        mark, place = marks[row], _place(marks[row])
        near = np.flatnonzero((start < mark.end) & (end > mark.start) & (is_gold != is_gold[row]))
        others = [marks[at] for at in near if _overlap(mark, marks[at])]
        if is_gold[row]:
            bounds = min(m.start for m in others or [mark]), max(m.end for m in others or [mark])
            outcome = f"leaks, {mark.outcome}" if mark.leaked_chars else "masked"
            cases.add(Case("gold", place, place not in map(_place, others), outcome, bounds))
        elif not others:
            cases.add(Case("prediction", place, True, "false alarm", place[:2]))
    return sorted(cases, key=lambda case: case.span)


def _place(mark: Mark) -> Place:
    return Place(mark.start, mark.end, mark.type)


def _overlap(one: Mark, other: Mark) -> bool:
    return any(a < d and c < b for a, b in one.parts for c, d in other.parts)


_LONGEST_QUOTE = 60
_PARTS = {
    "whole": "in full",
    "start": "at the start",
    "end": "at the end",
    "both ends": "at both ends",
    "inside": "inside",
}


def describe_commonest(table: pd.DataFrame, leaks: bool) -> tuple[str, str]:
    """The finding for a table of `Patterns`, and what mending it would do."""
    if table.empty:
        return "Nothing leaks." if leaks else "Nothing is masked needlessly.", ""
    top = table.iloc[0]
    spans = counted(top["spans"], f"{top['type']} span")
    documents = counted(top["documents"], "document")
    if "string" in table:
        what = "leaks most" if leaks else "is the commonest needless mask"
        finding = f"{_quote(top['string'])} {what}: {spans} in {documents}."
    else:
        what = "leak" if leaks else "needless mask"
        finding = f"The commonest {what}: {spans} in {documents}, {_shape(top)}."
    if not leaks:
        return finding, ""
    return finding, f"Masking just these would clean {counted(top['cleans'], 'document')}."


def group_label(row: Any) -> str:
    """Of a row of `Patterns.table`."""
    return f"{row['type']}: {_quote(row['string']) if 'string' in row else _shape(row)}"


def precision_table(table: pd.DataFrame) -> Table:
    def rate(row: Any, kind: str) -> str:
        if math.isnan(row[f"{kind}_precision"]):
            return NOT_APPLICABLE
        value, low, high = (percent(row[f"{kind}_{end}"]) for end in ("precision", "low", "high"))
        return f"{value} ({low} to {high})"

    headings = ("Predicted type", "Predictions", "On no gold", "Over-redacted characters")
    return Table(
        (*headings, "Overlap precision", "Typed precision"),
        [
            (
                row["type"],
                *(f"{row[count]:,}" for count in ("predictions", "spurious", "over_masked_chars")),
                *(rate(row, kind) for kind in ("overlap", "typed")),
            )
            for row in table.to_dict("records")
        ],
    )


def case_label(of: Case, text: str) -> str:
    start, end, entity_type = of.span
    return f"{_quote(text[start:end])} · {entity_type} {start}-{end} · {of.outcome}"


def describe_decision(of: Correction) -> str:
    spans = (f"{span.entity_type} {span.start}-{span.end}" for span in (of.span, of.to) if span)
    reason = f" ({of.reason})" if of.reason else ""
    return f"Line {of.line}, {of.document_id}: {of.action} {' → '.join(spans)}{reason}"


def describe_pending(file: Corrections, pending: int) -> str:
    left = f"{counted(pending, 'change')} to the gold not yet" if pending else "Every change is"
    return f"{left} in this run. {counted(len(file.standing), 'decision')} in {file.path}."


def _shape(row: Any) -> str:
    why = row["cause"] if "cause" in row else row["match"]
    return f"{row['size']} characters {_PARTS[row['side']]} ({why})"


def _quote(text: str) -> str:
    return f"“{' '.join(text[:_LONGEST_QUOTE].split())}{'…' * (len(text) > _LONGEST_QUOTE)}”"
