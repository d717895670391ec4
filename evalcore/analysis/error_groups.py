"""Group similar errors, and list the spans of a document on which a user can decide."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.analysis import extraction
from evalcore.analysis.document_view import Mark
from evalcore.analysis.frames import frame, named
from evalcore.analysis.leaks import CAUSES, span_causes
from evalcore.analysis.recall import length_bins
from evalcore.analysis.span_difference import SIDES, leaked, over_masked
from evalcore.analysis.spans import MATCHES, predicted_matches, quoted_in_context
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, column, starts_of_runs
from evalcore.display import counted, joined
from evalcore.run.corrections import Correction, Place
from evalcore.run.data import RunEvaluation
from evalcore.run.ignored_words import is_word, titles, words_in

if TYPE_CHECKING:
    import pandas as pd

_MAX_CASES = 400
_MAX_QUOTE_CHARS = 60
_GROUPS_SEARCHED_FOR_WORDS = 500
_MIN_DOCUMENTS_OF_A_CONVENTION = 3
_SIDE_PHRASES = {
    "start": "at the start",
    "end": "at the end",
    "both ends": "at both ends",
    "inside": "inside",
}


class ErrorGroups:
    """Similar leaks in groups, or similar over-redactions if `leaks` is false.

    Given `texts` by document row, errors are grouped by type and string, and the object holds
    document text. Otherwise they are grouped by type, cause or match, side and size.

    `table` has a row for each group, largest first. Its column "cleans" counts the documents that
    have no error outside the group.
    """

    def __init__(
        self, evaluation: RunEvaluation, leaks: bool, texts: Mapping[int, str] | None = None
    ) -> None:
        index = evaluation.index
        self._ids, self._texts = index.ids, texts
        self._errors = leaked(evaluation) if leaks else over_masked(evaluation)
        entity_type = (index.gold_type if leaks else index.predicted_type)[self._errors.rows]
        types = {"type": named(entity_type, index.types)}
        if texts is None:
            key, shape = self._shapes(evaluation, leaks)
            labels = types | shape
        else:
            self._strings = strings = pa.array(self._errors.strings(texts), pa.large_string())
            key = pc.utf8_lower(strings).dictionary_encode().indices.to_numpy().astype(np.int64)
            labels = {"string": strings} | types
        _, first_error, group = np.unique(
            key * len(index.types) + entity_type, return_index=True, return_inverse=True
        )
        outcomes = evaluation.outcomes
        counts = self._counts(group, outcomes.char_fn if leaks else outcomes.char_fp)
        order = np.lexsort([-counts["chars"], -counts["spans"]])
        self._group = np.argsort(order)[group]
        self.table = frame(
            {name: values.take(first_error[order]) for name, values in labels.items()}
            | {name: values[order] for name, values in counts.items()}
        )

    def _shapes(self, evaluation: RunEvaluation, leaks: bool) -> tuple[Ints, dict[str, pa.Array]]:
        """Return a key for each error's cause or match, side and size, and those as columns."""
        errors = self._errors
        reason = (span_causes(evaluation) if leaks else predicted_matches(evaluation))[errors.rows]
        side = errors.sides()
        size, sizes = length_bins(errors.chars[errors.rows])
        columns = {"cause": named(reason, CAUSES)} if leaks else {"match": named(reason, MATCHES)}
        columns |= {"side": named(side, SIDES), "size": named(size, sizes)}
        return (reason.astype(np.int64) * len(SIDES) + side) * len(sizes) + size, columns

    def _counts(self, group: Ints, wrong_chars_by_document: Ints) -> dict[str, Ints]:
        """Count each group's spans, characters and documents, and the documents it would clean."""
        errors, documents = self._errors, len(wrong_chars_by_document)
        document = errors.spans.document[errors.rows]
        pairs, pair = np.unique(group * documents + document, return_inverse=True)
        pair_group, pair_document = np.divmod(pairs, max(documents, 1))
        chars = np.bincount(pair, errors.chars_once(group), len(pairs))
        is_only_error = chars == wrong_chars_by_document[pair_document]
        return {
            "spans": np.bincount(group),
            "chars": np.bincount(pair_group, chars).astype(np.int64),
            "documents": np.bincount(pair_group),
            "cleans": np.bincount(pair_group, is_only_error).astype(np.int64),
        }

    def stray_words(self, limit: int) -> list[tuple[str, int]]:
        """Return the commonest words that may be in the gold only by convention, with counts.

        Such a word is all that remains of a longer span, and is separated from the rest by space.
        It is a known title, or an ordinary lower-case word that remains in several documents.
        """
        assert self._texts is not None
        errors = self._errors
        is_partial = errors.sides() != SIDES.index("whole")
        spans: Counter[str] = Counter()
        lower_case_in: defaultdict[str, set[int]] = defaultdict(set)
        spelling: dict[str, str] = {}
        is_searched = is_partial & (self._group < _GROUPS_SEARCHED_FOR_WORDS)
        for row, string in zip(
            errors.rows[is_searched], self._strings.filter(is_searched).to_pylist(), strict=True
        ):
            if not (is_word(string) and string.isalpha()):
                continue
            document = int(errors.spans.document[row])
            start, end = (errors.spans.table[edge][row].as_py() for edge in ("start", "end"))
            quote, (word,) = self._texts[document][start:end], words_in(string)
            if [word] not in map(words_in, quote.split()):
                continue
            spans[word] += 1
            spelling.setdefault(word, string)
            # In a text without capitals, a name is in lower case too.
            if string.islower() and not self._texts[document].islower():
                lower_case_in[word].add(document)
        return [
            (spelling[word], count)
            for word, count in spans.most_common()
            if word in titles() or len(lower_case_in[word]) >= _MIN_DOCUMENTS_OF_A_CONVENTION
        ][:limit]

    def examples(self, group: int, limit: int) -> pd.DataFrame:
        """Return errors from one row of `table`, taken from as many documents as possible."""
        spans, rows = self._errors.spans, self._errors.rows[self._group == group]
        repeats_a_document = ~starts_of_runs(spans.document[rows])
        rows = rows[np.argsort(repeats_a_document, kind="stable")[:limit]]
        document = spans.document[rows]
        start, end = column(spans.table, "start")[rows], column(spans.table, "end")[rows]
        columns = {"document_id": self._ids.take(document), "start": start, "end": end}
        if self._texts is not None:
            columns |= quoted_in_context(self._texts, document, start, end)
        return frame(columns)


class ExtractionErrorGroups:
    """The errors of an extraction run, grouped by type, cause and how the prediction differs.

    `table` has a row for each group, largest first. `texts` is needed only to quote examples.
    """

    def __init__(self, evaluation: RunEvaluation, texts: Mapping[int, str] | None) -> None:
        self._texts, self._document = texts, extraction.errors_of(evaluation).document
        self._errors = errors = extraction.failures(evaluation)
        errors["difference"] = _describe_differences(errors)
        groups = errors.groupby(["type", "cause", "difference"], as_index=False)
        table = groups.agg(spans=("cause", "size"), documents=("document_id", "nunique"))
        table = table.sort_values("spans", ascending=False, kind="stable")
        self._group = np.argsort(table.index)[groups.ngroup()]
        self.table = table.reset_index(drop=True)

    def examples(self, group: int, limit: int) -> pd.DataFrame:
        """Return errors from one row of `table`, with their gold and predicted offsets or text."""
        rows = np.flatnonzero(self._group == group)[:limit]
        errors = self._errors.iloc[rows].reset_index(drop=True)
        examples = errors[["document_id", "start", "end", "predicted_start", "predicted_end"]]
        if self._texts is None:
            return examples

        def quotes(start: str, end: str) -> pd.Series[str]:
            bounds = (errors[name].fillna(-1).to_numpy(np.int64) for name in (start, end))
            return frame(quoted_in_context(self._texts or {}, self._document[rows], *bounds))[
                "quote"
            ]

        return examples.assign(
            gold=quotes("start", "end"), predicted=quotes("predicted_start", "predicted_end")
        )


def _describe_differences(errors: pd.DataFrame) -> list[str]:
    """Say how each error's prediction differs from its gold span, if it has both."""

    def shift(edge: str) -> pd.Series[str]:
        direction = (errors[f"predicted_{edge}"] - errors[edge]).fillna(0).clip(-1, 1)
        return direction.map({-1: f"{edge}s too early", 0: "", 1: f"{edge}s too late"}).astype(str)

    other_type = errors["predicted_type"].notna() & (errors["predicted_type"] != errors["type"])
    has_type = ("has the type " + errors["predicted_type"].astype(str)).where(other_type, "")
    parts = zip(shift("start"), shift("end"), has_type, strict=True)
    return [joined([*filter(None, part)]) for part in parts]


def error_kinds(evaluation: RunEvaluation) -> dict[str, str]:
    """Return the kinds of error that can be grouped for this task, with their titles."""
    if task_of(evaluation) is EXTRACTION:
        return {"errors": "Errors"}
    return {"leaks": "Leaks", "masks": "Over-redactions"}


def error_groups_of(
    evaluation: RunEvaluation, leaks: bool, texts: Mapping[int, str] | None
) -> ErrorGroups | ExtractionErrorGroups:
    """Return an evaluation's groups of errors, which are computed only once."""
    key = ("patterns", leaks, texts is None)
    if task_of(evaluation) is EXTRACTION:
        return evaluation.memo.get(key, lambda: ExtractionErrorGroups(evaluation, texts))
    return evaluation.memo.get(key, lambda: ErrorGroups(evaluation, leaks, texts))


def describe_commonest(table: pd.DataFrame, leaks: bool) -> tuple[str, str]:
    """Return a sentence on the largest error group, and one on what fixing it would do."""
    if "difference" in table:
        return _describe_commonest_extraction_error(table)
    if table.empty:
        return ("Nothing leaks." if leaks else "Nothing is over-redacted."), ""
    top, error = table.iloc[0], "leak" if leaks else "over-redaction"
    spans = counted(top["spans"], f"{top['type']} span")
    extent = f"{spans} in {counted(top['documents'], 'document')}"
    if "string" in table:
        headline, sentences = f"The most common {error} is {_quote(top['string'])}: {extent}.", []
    else:
        headline = f"The most common kind of {error} affects {extent}."
        sentences = [f"Each has {_describe_shape(top)}."]
    if leaks and top["cleans"]:
        sentences.append(f"Fixing it would stop {counted(top['cleans'], 'document')} from leaking.")
    elif leaks:
        sentences.append("Every document with this leak has other leaks too.")
    return headline, " ".join(sentences)


def _describe_commonest_extraction_error(table: pd.DataFrame) -> tuple[str, str]:
    if table.empty:
        return "There are no errors.", ""
    top = table.iloc[0]
    extent = f"{counted(top['spans'], 'span')} in {counted(top['documents'], 'document')}"
    difference = top["difference"] and f"In each, the prediction {top['difference']}."
    return f"The most common error is {group_label(top)}: {extent}.", difference


def group_label(row: Any) -> str:
    """Return a short name for a row of a table of error groups."""
    if "difference" in row:
        cause, name = row["cause"], row["type"]
        return f"a {cause} for {name}" if row["difference"] else f"a {cause} {name}"
    if "string" in row:
        return f"{_quote(row['string'])} in {row['type']} spans"
    return f"{row['type']} spans with {_describe_shape(row)}"


def _describe_shape(row: Any) -> str:
    effect, reason = ("readable", row["cause"]) if "cause" in row else ("masked", row["match"])
    if row["side"] == "whole":
        return f"{row['size']} characters, all of them {effect} ({reason})"
    return f"{row['size']} characters {effect} {_SIDE_PHRASES[row['side']]} ({reason})"


def _quote(text: str) -> str:
    ellipsis = "…" if len(text) > _MAX_QUOTE_CHARS else ""
    return f"“{' '.join(text[:_MAX_QUOTE_CHARS].split())}{ellipsis}”"


class Case(NamedTuple):
    """A span on which a user can decide whether the model or the gold is right."""

    side: str  # This is "gold" or "prediction".
    span: Place
    is_error: bool
    outcome: str
    suggested: tuple[
        int, int
    ]  # These are the bounds that the gold would have if the model is right.


def cases_in(marks: Sequence[Mark], offset: int) -> list[Case]:
    """Return a document's gold spans and false alarms. Of very many, those nearest `offset`."""
    marks = [mark for mark in marks if mark.side == "gold" or (mark.masks and mark.parts)]
    start = np.array([mark.start for mark in marks], dtype=np.int64)
    end = np.array([mark.end for mark in marks], dtype=np.int64)
    is_gold = np.array([mark.side == "gold" for mark in marks], dtype=bool)
    cases = set()
    for row in np.argsort(np.abs(start - offset), kind="stable")[:_MAX_CASES]:
        mark = marks[row]
        nearby = np.flatnonzero((start < mark.end) & (end > mark.start) & (is_gold != is_gold[row]))
        opposite = [marks[other] for other in nearby if _overlap(mark, marks[other])]
        if is_gold[row]:
            cases.add(_gold_case(mark, opposite))
        elif not opposite:
            cases.add(Case("prediction", _place(mark), True, "false alarm", (mark.start, mark.end)))
    return sorted(cases, key=lambda case: case.span)


def _gold_case(gold: Mark, predictions: list[Mark]) -> Case:
    covering = predictions or [gold]
    suggested = min(span.start for span in covering), max(span.end for span in covering)
    is_error = _place(gold) not in map(_place, predictions)
    outcome = f"leaks, {gold.outcome}" if gold.leaked_chars else gold.outcome
    return Case("gold", _place(gold), is_error, outcome, suggested)


def _place(mark: Mark) -> Place:
    return Place(mark.start, mark.end, mark.type)


def _overlap(one: Mark, other: Mark) -> bool:
    return any(
        start < other_end and other_start < end
        for start, end in one.parts
        for other_start, other_end in other.parts
    )


def case_label(case: Case, text: str) -> str:
    """Return one line that quotes a case from the document's text and gives its outcome."""
    start, end, entity_type = case.span
    return f"{_quote(text[start:end])} · {entity_type} {start}-{end} · {case.outcome}"


def describe_decision(correction: Correction) -> str:
    """Describe one line of a corrections file."""
    places = [place for place in (correction.span, correction.to) if place]
    spans = " → ".join(f"{place.entity_type} {place.start}-{place.end}" for place in places)
    reason = f" ({correction.reason})" if correction.reason else ""
    return f"In {correction.document_id}: {correction.action} {spans}{reason}"


def describe_pending(pending: int) -> str:
    """Say how many corrections the run's figures do not include yet."""
    if not pending:
        return "The figures include every correction."
    return f"The figures do not include {counted(pending, 'change')} to the gold yet."
