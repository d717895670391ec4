"""Show one document with its gold and predicted spans marked. The HTML is in document.html."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.analysis import extraction
from evalcore.analysis.frames import table
from evalcore.analysis.leaks import CAUSE_MEANINGS, CAUSES, span_causes
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.characters import unscored_characters
from evalcore.core.contract import DECISIONS
from evalcore.display import Table, counted, decimal, joined, render_html
from evalcore.errors import InputError, printable, quoted
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.source import Moved, redacted_text_of, texts_of
from evalcore.run.tables import REWRITTEN

if TYPE_CHECKING:
    import pandas as pd

_TEMPLATE = "document.html"
_EXCERPT_CHARS = 3000
_MAX_WORD_CHARS = 40
_MAX_SPANS_PER_SEGMENT = 8
_MAX_TYPES_NAMED = 3
_MAX_TABLE_ROWS = 50


@dataclass(frozen=True)
class Mark:
    """A gold or predicted span of one document, and what became of it."""

    side: str  # This is "gold" or "predicted".
    type: str
    start: int
    end: int
    parts: tuple[tuple[int, int], ...]  # A predicted string that is not in the text has none.
    outcome: str  # For gold this is "masked" or a cause, and otherwise the contract's decision.
    score: float | None = None
    leaked_chars: int = 0
    masks: bool = False  # This says whether the prediction counts as a mask in the current mode.
    hides: bool = False  # This says whether production masks it, which a preserved type is not.
    fails: bool = False  # This says whether the span is a leak, or an extraction error.
    prediction: Mark | None = None  # This is the wrong prediction that was made for a gold span.


class _Segment(NamedTuple):
    """The text between two span boundaries, and how the template draws it."""

    texts: list[tuple[str, bool]]  # Each piece of the text comes with whether it is at fault.
    styles: list[str]
    tooltip: list[str]
    labelled: list[Mark]  # The labels of these spans follow the text.


@dataclass(frozen=True, repr=False)
class Document:
    """One document's spans, as `Evaluation.document` returns them.

    `text` is None unless it was asked for. `delivered` is the model's redacted text, if that was
    scored and text was asked for, and `rewritten` says how it differs from a plain redaction.
    `window_end` is the offset at which a model with a limited context stopped reading.
    """

    id: str
    language: str
    length: int
    leaked_chars: int
    window_end: int | None
    _unscored: str  # This names the run's set of unscored characters.
    marks: list[Mark]
    text: str | None
    _ignored_words: tuple[tuple[int, int], ...] = ()
    _hidden_failures: int = 0  # This counts the leaking spans that `only` left out.
    delivered: str | None = None
    rewritten: str | None = None
    has_masks: ClassVar[bool] = True

    def spans(self) -> pd.DataFrame:
        """Return the gold and predicted spans in text order, with their outcomes and no text."""
        columns = ("side", "type", "start", "end", "score", "outcome", "leaked_chars")
        return table([[getattr(span, name) for name in columns] for span in self.marks], columns)

    def headline(self) -> str:
        """Say what leaks in this document."""
        headline = self._describe_failures()
        if self.rewritten:
            headline += f" Its redacted text is {self.rewritten}, so more may leak than is seen."
        return headline

    def only(self, causes: Collection[str], types: Collection[str]) -> Document:
        """Keep the leaks of these causes and types, and the predictions that overlap them.

        An empty collection does not filter.
        """
        if not (causes or types):
            return self
        leaks = self._failures()
        if causes:
            leaks = [span for span in leaks if span.outcome in causes]
        if types:
            leaks = [span for span in leaks if span.type in types]
        marks = sorted(leaks + self._predictions_on(leaks), key=lambda span: span.start)
        return replace(self, marks=marks, _hidden_failures=len(self._failures()) - len(leaks))

    def explained(self, offset: int) -> list[str]:
        """Explain why each leaking gold span that starts at this offset leaks."""
        return [
            f"The {span.type} at characters {span.start:,}-{span.end:,} leaks because "
            f"{CAUSE_MEANINGS[span.outcome]}."
            for span in self._failures()
            if span.start == offset
        ]

    def window_at(self, offset: int) -> tuple[int, int]:
        """Return the bounds of the excerpt to show. In a long text it starts before the offset."""
        is_short = self.length <= _EXCERPT_CHARS // 2
        start = 0 if is_short else max(0, offset - _EXCERPT_CHARS // 10)
        if start and self.text:
            earliest = max(0, start - _MAX_WORD_CHARS)
            last_space = max(self.text.rfind(space, earliest, start) for space in " \n")
            if last_space >= 0:
                start = last_space + 1
        return start, min(self.length, start + _EXCERPT_CHARS)

    def marked(self, start: int, end: int, focus: int | None = None) -> str:
        """Return an excerpt as HTML with every span marked, highlighting a leak at `focus`."""
        segments = self._segments(start, end, focus)
        return render_html(_TEMPLATE, "marked", segments, focus, start, self.length - end)

    def as_received(self, start: int, end: int) -> str:
        """Return an excerpt as HTML after masking, with each mask as its type in brackets."""
        if self.delivered is not None:
            pieces = self._redacted_pieces(start, end)
            return render_html(_TEMPLATE, "redacted", pieces, start, self.length - end)
        return render_html(
            _TEMPLATE, "masked", self._masked_pieces(start, end), start, self.length - end
        )

    def beside(self, marked: str, start: int, end: int) -> str:
        """Add a legend to the HTML from `marked`, and put any redacted text beside it."""
        if self.delivered is None:
            return render_html(_TEMPLATE, "with_legend", marked)
        return render_html(_TEMPLATE, "side_by_side", marked, self.as_received(start, end))

    def __repr__(self) -> str:
        return f"{printable(self.headline())}\n\n{self._table().to_text()}"

    def _repr_html_(self) -> str:
        if self.text is None:
            body = self._table().to_html()
        else:
            first_leak = next((span.start for span in self._failures()), 0)
            start, end = self.window_at(first_leak)
            body = self.beside(self.marked(start, end), start, end)
        return render_html(_TEMPLATE, "notebook_cell", self.headline(), body)

    def _failures(self) -> list[Mark]:
        return [span for span in self.marks if span.fails]

    def _predictions_on(self, gold: list[Mark]) -> list[Mark]:
        covered = np.zeros(self.length, dtype=bool)
        for span in gold:
            covered[span.start : span.end] = True
        predictions = [span for span in self.marks if span.side != "gold"]
        return [span for span in predictions if covered[span.start : span.end].any()]

    def _describe_failures(self) -> str:
        leaks = self._failures()
        if self._hidden_failures:
            total = counted(len(leaks) + self._hidden_failures, "leaking gold span")
            return f"{self.id} has {total}, and the filters show {len(leaks):,}."
        if not leaks:
            gold = sum(span.side == "gold" for span in self.marks)
            return f"{self.id} does not leak: {counted(gold, 'gold span')}, none left visible."
        types = list(dict.fromkeys(span.type for span in leaks))
        named = ", ".join(types[:_MAX_TYPES_NAMED])
        if len(types) > _MAX_TYPES_NAMED:
            named += f" and {len(types) - _MAX_TYPES_NAMED} more"
        return (
            f"{self.id} leaks {counted(self.leaked_chars, 'character')} in "
            f"{counted(len(leaks), 'gold span')} ({named})."
        )

    def _table(self) -> Table:
        """Return the spans as a table, with the leaking ones first."""
        shown = sorted(self.marks, key=lambda span: not span.fails)[:_MAX_TABLE_ROWS]
        rows = [
            (
                span.side,
                span.type,
                str(span.start),
                str(span.end),
                decimal(span.score),
                span.outcome,
            )
            for span in shown
        ]
        if more := len(self.marks) - len(shown):
            rows.append((f"({more:,} more)", "", "", "", "", ""))
        return Table(("Side", "Type", "Start", "End", "Score", "Outcome"), rows)

    def _cut_at_boundaries(self, start: int, end: int) -> Iterator[tuple[str, int, list[Mark]]]:
        """Yield the text between each two boundaries, its end, and the spans that cover it.

        Cutting at every boundary means that nested and crossing spans need no special case.
        """
        opening: dict[int, list[int]] = {}
        closing: dict[int, list[int]] = {}
        for number, span in enumerate(self.marks):
            for low, high in span.parts:
                if max(low, start) < min(high, end):
                    opening.setdefault(max(low, start), []).append(number)
                    closing.setdefault(min(high, end), []).append(number)
        word_edges = [edge for word in self._ignored_words for edge in word if start < edge < end]
        covering: dict[int, Mark] = {}
        for low, high in pairwise(sorted({start, end, *opening, *closing, *word_edges})):
            for number in closing.get(low, ()):
                covering.pop(number, None)
            covering |= {number: self.marks[number] for number in opening.get(low, ())}
            yield (self.text or "")[low:high], high, list(covering.values())

    def _segments(self, start: int, end: int, focus: int | None) -> Iterator[_Segment]:
        unscored = re.compile(f"([{re.escape(unscored_characters(self._unscored))}]+)")
        ignored_ends = {at for low, high in self._ignored_words for at in range(low + 1, high + 1)}
        for text, text_end, spans in self._cut_at_boundaries(start, end):
            gold = [span for span in spans if span.side == "gold"]
            texts = [(text, False)]
            if gold and not any(span.masks for span in spans) and text_end not in ignored_ends:
                # Splitting on a group gives scored and unscored pieces in turn.
                pieces = enumerate(unscored.split(text))
                texts = [(piece, position % 2 == 0) for position, piece in pieces if piece]
            yield _Segment(
                texts,
                _styles_of(spans, focus),
                [_tooltip_line(span) for span in spans[:_MAX_SPANS_PER_SEGMENT]],
                [span for span in gold if span.end == text_end][:_MAX_SPANS_PER_SEGMENT],
            )

    def _masked_pieces(self, start: int, end: int) -> Iterator[tuple[str, bool]]:
        """Yield visible text with False, and the type of each run of masks with True."""
        follows_a_mask = False
        for text, _, spans in self._cut_at_boundaries(start, end):
            mask = next((span for span in spans if span.hides), None)
            if mask is None:
                yield text, False
            elif not follows_a_mask:
                yield mask.type, True
            follows_a_mask = mask is not None

    def _redacted_pieces(self, start: int, end: int) -> Iterator[tuple[str, str]]:
        """Yield pieces of the redacted text with their kind: "masked", "leaked", "new" or ""."""
        # The aligner is imported here because it loads slowly, and few commands need it.
        from evalcore.read.redacted.comparison import TextComparison
        from evalcore.read.redacted.words import BLANK

        gold = [(span.start, span.end, span.type) for span in self.marks if span.side == "gold"]
        comparison = TextComparison(self.text or "", gold, self.delivered or "")
        text, alignment = comparison.redacted, comparison.alignment
        original, redacted = alignment.original_words, alignment.redacted_words
        # This maps each redacted word that was copied to its position among the original words.
        copied_from = alignment.matched_tokens()
        leaking = {
            word for span in self._failures() for word in original.words_in(span.start, span.end)
        }
        leaking -= {word for bounds in self._ignored_words for word in original.words_in(*bounds)}
        leaking_spellings = {original.keys[word] for word in leaking}

        def kind_of(word: int) -> str:
            if word in copied_from:
                return "leaked" if copied_from[word] in leaking else ""
            if redacted.keys[word].startswith(BLANK):
                return "masked"
            return "leaked" if redacted.keys[word] in leaking_spellings else "new"

        copies = copied_from.items()
        before = [redacted.ends[copy] for copy, word in copies if original.ends[word] <= start]
        after = [redacted.starts[copy] for copy, word in copies if original.starts[word] >= end]
        position, stop = max(before, default=0), min(after, default=len(text))
        for kind, group in groupby(redacted.touching(position, stop), kind_of):
            words = list(group)
            low, high = redacted.starts[words[0]], redacted.ends[words[-1]]
            yield text[position:low], ""
            yield text[low:high], kind
            position = high
        if position < stop:
            yield text[position:stop], ""


class ExtractedDocument(Document):
    """One document of an extraction run, whose failures are errors and not leaks."""

    has_masks = False

    def spans(self) -> pd.DataFrame:
        """Return the gold and predicted spans in text order, with their outcomes and no text."""
        return super().spans().drop(columns="leaked_chars")

    def explained(self, offset: int) -> list[str]:
        """Describe each error that starts at this offset, with its gold and predicted offsets."""
        return [_explain_error(span) for span in self._failures() if max(span.start, 0) == offset]

    def beside(self, marked: str, start: int, end: int) -> str:
        """Add a legend to the HTML from `marked`."""
        return render_html(_TEMPLATE, "with_extraction_legend", marked)

    def _predictions_on(self, gold: list[Mark]) -> list[Mark]:
        return [span for span in super()._predictions_on(gold) if not span.fails]

    def _describe_failures(self) -> str:
        causes = Counter(span.outcome for span in self._failures())
        if self._hidden_failures:
            total = counted(causes.total() + self._hidden_failures, "error")
            return f"{self.id} has {total}, and the filters show {causes.total():,}."
        if not causes:
            return f"{self.id} has no errors."
        listed = joined([f"{count:,} {cause}" for cause, count in causes.items()])
        return f"{self.id} has {counted(causes.total(), 'error')}: {listed}."

    def _segments(self, start: int, end: int, focus: int | None) -> Iterator[_Segment]:
        faults = np.zeros(self.length + 1, dtype=bool)
        for error in self._failures():
            for low, high in _faulty_ranges(error):
                faults[low:high] = True
        for text, text_end, spans in self._cut_at_boundaries(start, end):
            ending = [span for span in spans if span.end == text_end]
            labelled = [span for span in ending if span.side == "gold" or span.fails]
            yield _Segment(
                [(text, bool(faults[text_end - 1]))],
                _styles_of(spans, focus),
                [_tooltip_line(span) for span in spans[:_MAX_SPANS_PER_SEGMENT]],
                labelled[:_MAX_SPANS_PER_SEGMENT],
            )


def _faulty_ranges(error: Mark) -> Sequence[tuple[int, int]]:
    """Return the text to highlight. For a wrong boundary, that is where the two spans differ."""
    if error.outcome != "wrong boundary" or error.prediction is None:
        return error.parts
    edges = sorted([error.start, error.end, error.prediction.start, error.prediction.end])
    return [(edges[0], edges[1]), (edges[2], edges[3])]


def _explain_error(error: Mark) -> str:
    def place(span: Mark) -> str:
        where = f"at {span.start:,}-{span.end:,}" if span.parts else "that is not in the text"
        return f"{span.type} {where}"

    cause = error.outcome.capitalize()
    if error.side != "gold":
        return f"{cause}: the model predicted {place(error)}, which the gold does not have."
    predicted = place(error.prediction) if error.prediction else "nothing for it"
    return f"{cause}: the gold has {place(error)}, and the model predicted {predicted}."


def document_of(
    evaluation: RunEvaluation, document_id: str | int, show_text: bool = False, source: Moved = ()
) -> Document:
    """Return the view of one document. Its text is read only if `show_text` is true."""
    row, name, manifest = row_of(evaluation, document_id), str(document_id), evaluation.run.manifest
    (stored,) = evaluation.index.tables.documents.slice(row, 1).to_pylist()
    view, marks = Document, [*_gold_marks(evaluation, row), *_predicted_marks(evaluation, row)]
    if task_of(evaluation) is EXTRACTION:
        view, marks = ExtractedDocument, _extraction_marks(evaluation, row)
    return view(
        id=name,
        language=stored["language"],
        length=stored["length"],
        leaked_chars=int(evaluation.outcomes.char_fn[row]),
        window_end=stored["window_end"],
        _unscored=manifest["rules"]["unscored"],
        marks=sorted(marks, key=lambda span: (span.start, span.side, -span.end)),
        text=texts_of(manifest, [name], source)[name] if show_text else None,
        _ignored_words=tuple((word["start"], word["end"]) for word in stored.get("ignored", ())),
        delivered=redacted_text_of(manifest, name, source) if show_text else None,
        rewritten=stored.get(REWRITTEN),
    )


def row_of(evaluation: RunEvaluation, document_id: object) -> int:
    """Return the row of the document with this id, or raise `InputError` if there is none."""
    row = int(pc.index(evaluation.index.ids, pa.scalar(str(document_id))).as_py())
    if row < 0:
        filtered = " under these filters" if evaluation.index.scope.describe() else ""
        raise InputError(f"This run has no document {quoted(document_id)}{filtered}.")
    return row


def _gold_marks(evaluation: RunEvaluation, document: int) -> Iterator[Mark]:
    gold, causes = evaluation.index.gold, span_causes(evaluation)
    first, stop = gold.by_document.offsets[document : document + 2]
    for row, stored in enumerate(gold.table[first:stop].to_pylist(), first):
        outcome = CAUSES[causes[row]] if causes[row] >= 0 else "masked"
        leaked_chars = int(evaluation.outcomes.leaked_chars[row])
        yield replace(
            _mark("gold", stored, outcome), leaked_chars=leaked_chars, fails=leaked_chars > 0
        )


def _predicted_marks(evaluation: RunEvaluation, document: int) -> Iterator[Mark]:
    predictions, policy = evaluation.index.predictions, evaluation.policy
    first, stop = predictions.by_document.offsets[document : document + 2]
    decisions = policy.decisions(slice(first, stop))
    for row, stored in enumerate(predictions.table[first:stop].to_pylist(), first):
        yield replace(
            _mark("predicted", stored, DECISIONS[decisions[row - first]]),
            score=float(policy.scores[row]) if np.isfinite(policy.scores[row]) else None,
            masks=bool(evaluation.outcomes.active[row]),
            hides=bool(evaluation.redaction.active[row]),
        )


def _extraction_marks(evaluation: RunEvaluation, document: int) -> list[Mark]:
    """Return a document's spans, with each error on its gold span or its spurious prediction."""
    index, errors = evaluation.index, extraction.errors_of(evaluation)
    first, stop = index.gold.by_document.offsets[document : document + 2]
    stored_gold = enumerate(index.gold.table[first:stop].to_pylist(), first)
    gold = {row: _mark("gold", stored, "correct") for row, stored in stored_gold}
    first = index.predictions.by_document.offsets[document]
    predicted = dict(enumerate(_predicted_marks(evaluation, document), first))
    for error in range(*np.searchsorted(errors.document, [document, document + 1])):
        row, prediction = errors.gold[error], errors.prediction[error]
        cause = extraction.CAUSES[errors.cause[error]]
        if row < 0:
            predicted[prediction] = replace(predicted[prediction], outcome=cause, fails=True)
        else:
            paired = predicted.get(prediction)
            gold[row] = replace(gold[row], outcome=cause, fails=True, prediction=paired)
    return [*gold.values(), *predicted.values()]


def _mark(side: str, stored: Json, outcome: str) -> Mark:
    fragments = stored.get("fragments") or ([stored] if stored["start"] >= 0 else [])
    parts = tuple((fragment["start"], fragment["end"]) for fragment in fragments)
    return Mark(side, stored["type"], stored["start"], stored["end"], parts, outcome)


def _styles_of(spans: list[Mark], focus: int | None) -> list[str]:
    """Return the names of the template's styles for text that these spans cover."""
    gold = [span for span in spans if span.side == "gold"]
    masks = sum(span.masks for span in spans)
    styles = []
    if gold:
        styles.append("gold" if len(gold) == 1 else "nested gold")
    if masks:
        styles.append("masked" if masks == 1 else "masked twice")
    elif len(spans) > len(gold):
        styles.append("unused")
    if any(span.start == focus and span.fails for span in spans):
        styles.append("focus")
    return styles


def _tooltip_line(span: Mark) -> str:
    score = "" if span.score is None else f", score {decimal(span.score)}"
    return f"{span.side} {span.type} {span.start}-{span.end}{score}: {span.outcome}"
