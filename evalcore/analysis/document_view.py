"""One document with its gold and predicted spans marked."""

from __future__ import annotations

import html
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.analysis.frames import table
from evalcore.analysis.leaks import CAUSES, span_causes
from evalcore.characters import unscored_characters
from evalcore.core.contract import DECISIONS
from evalcore.display import AMBER, GREY, SKY, Table, counted, decimal, escaped
from evalcore.errors import InputError, printable, quoted
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Mark:
    """A gold or predicted span, as a document's view draws it."""

    side: str  # "gold" or "predicted"
    type: str
    start: int
    end: int
    parts: tuple[tuple[int, int], ...]  # its fragments; none for a string not found in the text
    outcome: str  # gold: "masked" or a cause; predicted: the contract's decision
    score: float | None = None
    leaked_chars: int = 0
    masks: bool = False  # whether this prediction counts as a mask in this mode
    hides: bool = False  # whether it really is one: detection mode also counts preserved spans


def row_of(evaluation: RunEvaluation, document_id: object) -> int:
    row = int(pc.index(evaluation.index.ids, pa.scalar(str(document_id))).as_py())
    if row < 0:
        filtered = " under these filters" if evaluation.index.scope.describe() else ""
        raise InputError(f"This run has no document {quoted(document_id)}{filtered}.")
    return row


def spans_of(evaluation: RunEvaluation, document: int) -> list[Mark]:
    index, policy, cause = evaluation.index, evaluation.policy, span_causes(evaluation)
    spans = []
    first, after = index.gold.by_document.offsets[document : document + 2]
    for row, stored in enumerate(index.gold.table[first:after].to_pylist(), first):
        outcome = CAUSES[cause[row]] if cause[row] >= 0 else "masked"
        leaked = int(evaluation.outcomes.leaked_chars[row])
        spans.append(Mark("gold", *_placed(stored), outcome, leaked_chars=leaked))
    first, after = index.predictions.by_document.offsets[document : document + 2]
    decisions = policy.decisions(slice(first, after))
    for row, stored in enumerate(index.predictions.table[first:after].to_pylist(), first):
        decision = DECISIONS[decisions[row - first]]
        score = float(policy.scores[row]) if np.isfinite(policy.scores[row]) else None
        masks, hides = (bool(of.active[row]) for of in (evaluation.outcomes, evaluation.redaction))
        spans.append(Mark("predicted", *_placed(stored), decision, score, masks=masks, hides=hides))
    return sorted(spans, key=lambda span: (span.start, span.side, -span.end))


def _placed(stored: Json) -> tuple[str, int, int, tuple[tuple[int, int], ...]]:
    parts = stored.get("fragments") or ([stored] if stored["start"] >= 0 else [])
    bounds = tuple((part["start"], part["end"]) for part in parts)
    return stored["type"], stored["start"], stored["end"], bounds


def delivered_pieces(
    original: str,
    gold: list[Mark],
    delivered: str,
    start: int,
    end: int,
    ignored: Iterable[tuple[int, int]],
) -> Iterator[tuple[str, str]]:
    """What stands for `original[start:end]`. A piece is "masked", "leaked", "new" or ""."""
    from evalcore.read.redacted.masks import Survival
    from evalcore.read.redacted.words import BLANK

    found = Survival(original, [(s.start, s.end, s.type) for s in gold], delivered)
    aligned, delivered = found.aligned, found.delivered
    a, b, twins = aligned.a, aligned.b, aligned.twins()
    leaking = {i for span in gold if span.leaked_chars for i in a.words_in(span.start, span.end)}
    leaking -= {i for word in ignored for i in a.words_in(*word)}
    leaked_words = {a.keys[i] for i in leaking}
    before = [b.ends[j] for j, i in twins.items() if a.ends[i] <= start]
    after = [b.starts[j] for j, i in twins.items() if a.starts[i] >= end]
    done, last = max(before, default=0), min(after, default=len(delivered))

    def kind_of(j: int) -> str:
        if j in twins:
            return "leaked" if twins[j] in leaking else ""
        if b.keys[j].startswith(BLANK):
            return "masked"
        return "leaked" if b.keys[j] in leaked_words else "new"

    for kind, group in groupby(b.touching(done, last), kind_of):
        tokens = list(group)
        first, after_last = b.starts[tokens[0]], b.ends[tokens[-1]]
        yield delivered[done:first], ""
        yield delivered[first:after_last], kind
        done = after_last
    if done < last:
        yield delivered[done:last], ""


WINDOW = 3000

_GOLD = "text-decoration:underline {} 2px;text-underline-offset:4px;"
_PREDICTED = f"background:{SKY}{{}};"
_UNUSED = f"outline:1px dashed {GREY};"
_LEAKED = "background:#B84A00;color:#fff;font-weight:700;"
_FOCUS = f"box-shadow:0 -3px 0 {AMBER},0 3px 0 {AMBER};"
_LABEL = "font:600 0.62em sans-serif;margin:0 0.25em;user-select:none;opacity:0.8;"
_CAUSE = (
    "font:600 0.75em sans-serif;margin:0 0.3em;padding:0 0.35em;user-select:none;"
    "white-space:nowrap;border:1px solid #D55E00;border-radius:4px;"
)
_TEXT = "white-space:pre-wrap;unicode-bidi:plaintext;overflow-wrap:anywhere;line-height:2;"
_MOST_IN_TOOLTIP = 8
_MOST_NAMED = 3
_MOST_ROWS = 50
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")

CAUSE_MEANINGS = dict(
    zip(
        CAUSES,
        (
            "it was found, but under a type that is left visible",
            "it was found, but with too low a score",
            "the model stopped reading before its end",
            "predictions cover only part of it",
            "no prediction touches it",
            "it is masked here, but stands elsewhere in the delivered text",
        ),
        strict=True,
    )
)
_STYLES = {
    "leaked": _LEAKED,
    "gold": _GOLD.format("solid"),
    "nested gold": _GOLD.format("double"),
    "masked": _PREDICTED.format("55"),
}
_DELIVERED = _STYLES | {"new": _UNUSED}
_PANES = "display:grid;grid-template-columns:repeat(auto-fit,minmax(18rem,1fr));gap:1.5rem"


def _legend(styles: dict[str, str]) -> str:
    return " &nbsp; ".join(
        f'<span style="{style}padding:1px 4px;white-space:nowrap">{name}</span>'
        for name, style in styles.items()
    )


LEGEND = _legend(_STYLES | {"predicted, but dropped or preserved": _UNUSED})
_DELIVERED_LEGEND = _legend(_STYLES | {"not in the original here": _UNUSED})


@dataclass(frozen=True, repr=False)
class Document:
    """Made by `Evaluation.document`. `text` is None unless it was asked for."""

    id: str
    language: str
    length: int
    leaked_chars: int
    window_end: int | None  # where a truncated model stopped reading
    _unscored: str
    marks: list[Mark]
    text: str | None
    _ignored: tuple[tuple[int, int], ...] = ()  # words that are unscored where they stand
    _other_leaks: int = 0  # those that `only` left out
    delivered: str | None = None  # the redacted text, where that was scored and text is asked for
    rewritten: str | None = None  # how that is more than a redaction

    def spans(self) -> pd.DataFrame:
        """Gold and predicted spans in text order, with what became of each. Never any text."""
        columns = ("side", "type", "start", "end", "score", "outcome", "leaked_chars")
        return table([[getattr(span, name) for name in columns] for span in self.marks], columns)

    def __repr__(self) -> str:
        return f"{printable(self.headline())}\n\n{self._table().to_text()}"

    def _repr_html_(self) -> str:
        body = self._table().to_html()
        if self.text is not None:
            window = self.window_at(self._first_leak())
            marked = self.marked(*window)
            body = (
                f"<p>{LEGEND}</p>{marked}"
                if self.delivered is None
                else self.beside(marked, *window)
            )
        headline = f"<p><strong>{escaped(self.headline())}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{headline}{body}</div>'

    def headline(self) -> str:
        caveat = f" Its delivered text is {self.rewritten}, so more may leak than is seen."
        return self._finding() + (caveat if self.rewritten else "")

    def _finding(self) -> str:
        leaks = self._leaks()
        if self._other_leaks:
            total = counted(len(leaks) + self._other_leaks, "leaking gold span")
            return f"{self.id} has {total}. Shown: the {len(leaks):,} of this cause and type."
        if not leaks:
            gold = sum(span.side == "gold" for span in self.marks)
            return f"{self.id} does not leak: {counted(gold, 'gold span')}, none left visible."
        names = list(dict.fromkeys(span.type for span in leaks))
        more = len(names) - _MOST_NAMED
        types = ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
        return (
            f"{self.id} leaks {counted(self.leaked_chars, 'character')} in "
            f"{counted(len(leaks), 'gold span')} ({types})."
        )

    def only(self, causes: Collection[str], types: Collection[str]) -> Document:
        """The leaks of these causes and types, and the predictions on them. Empty means any."""
        if not (causes or types):
            return self
        leaks = [
            span
            for span in self._leaks()
            if (not causes or span.outcome in causes) and (not types or span.type in types)
        ]
        held = bytearray(self.length)
        for span in leaks:
            held[span.start : span.end] = b"\1" * (span.end - span.start)
        touching = [s for s in self.marks if s.side != "gold" and any(held[s.start : s.end])]
        marks = sorted(leaks + touching, key=lambda span: span.start)
        return replace(self, marks=marks, _other_leaks=len(self._leaks()) - len(leaks))

    def explained(self, offset: int) -> list[str]:
        """Why each gold span that starts here leaks."""
        return [
            f"{span.type} at {span.start:,}-{span.end:,}, {span.outcome}: "
            f"{CAUSE_MEANINGS[span.outcome]}."
            for span in self._leaks()
            if span.start == offset
        ]

    def _leaks(self) -> list[Mark]:
        return [span for span in self.marks if span.leaked_chars]

    def _first_leak(self) -> int:
        return next((span.start for span in self._leaks()), 0)

    def window_at(self, offset: int) -> tuple[int, int]:
        """All of a short document; of a long one, a stretch that opens just before the offset."""
        start = 0 if self.length <= WINDOW // 2 else max(0, offset - WINDOW // 10)
        if start and self.text:
            start = (
                max(self.text.rfind(space, max(0, start - 40), start) for space in " \n") + 1
                or start
            )
        return start, min(self.length, start + WINDOW)

    def _table(self) -> Table:
        spans = sorted(self.marks, key=lambda span: not span.leaked_chars)[:_MOST_ROWS]
        rows = [
            (s.side, s.type, str(s.start), str(s.end), decimal(s.score), s.outcome) for s in spans
        ]
        if more := len(self.marks) - len(spans):
            rows.append((f"({more:,} more)", "", "", "", "", ""))
        return Table(("Side", "Type", "Start", "End", "Score", "Outcome"), rows)

    def marked(self, start: int, end: int, focus: int | None = None) -> str:
        """Flat spans, cut at every boundary, so that nesting and crossing need no special case."""
        unscored = re.compile(f"([{re.escape(unscored_characters(self._unscored))}]+)")
        ignored = {at for low, high in self._ignored for at in range(low + 1, high + 1)}
        parts = []
        for piece, piece_end, spans in self._pieces(start, end):
            gold = [span for span in spans if span.side == "gold"]
            masks = sum(span.masks for span in spans)
            style = _GOLD.format("double" if len(gold) > 1 else "solid") if gold else ""
            if masks:
                style += _PREDICTED.format("55" if masks == 1 else "80")
            elif len(spans) > len(gold):
                style += _UNUSED
            if any(span.start == focus and span.leaked_chars for span in gold):
                style += _FOCUS
            title = "&#10;".join(escaped(_described(s)) for s in spans[:_MOST_IN_TOOLTIP])
            exposed = bool(gold) and not masks and piece_end not in ignored
            stretches = unscored.split(piece) if exposed else [piece]
            for at, stretch in enumerate(stretches):
                leaked = exposed and at % 2 == 0
                marks = f' style="{style}{_LEAKED * leaked}" title="{title}"' if spans else ""
                name = ' class="leaked"' if leaked else ""
                parts.append(f"<span{name}{marks}>{_as_text(stretch)}</span>" if stretch else "")
            for span in [span for span in gold if span.end == piece_end][:_MOST_IN_TOOLTIP]:
                parts.append(_label(span, span.start == focus))
        return self._framed(parts, start, end)

    def as_received(self, start: int, end: int) -> str:
        """What is left after masking. Each masked stretch becomes its type in brackets."""
        if self.delivered is not None:
            return self._as_delivered(start, end)
        parts, was_masked = [], False
        for piece, _, spans in self._pieces(start, end):
            mask = next((span for span in spans if span.hides), None)
            if not mask:
                parts.append(_as_text(piece))
            elif not was_masked:
                parts.append(
                    f'<span style="{_PREDICTED.format("55")}">[{escaped(mask.type)}]</span>'
                )
            was_masked = mask is not None
        return self._framed(parts, start, end)

    def beside(self, marked: str, start: int, end: int) -> str:
        """The marked original, and the same stretch of the delivered text."""
        panes = {"Original": marked, "Delivered": self._as_delivered(start, end)}
        shown = "".join(
            f"<div><strong>{title}</strong>{pane}</div>" for title, pane in panes.items()
        )
        legend = f'<p style="font-size:0.85rem">{_DELIVERED_LEGEND}</p>'
        return f'{legend}<div class="panes" style="{_PANES}">{shown}</div>'

    def _as_delivered(self, start: int, end: int) -> str:
        # the aligner loads slowly

        gold = [span for span in self.marks if span.side == "gold"]
        parts = [
            f'<span class="{kind}" style="{_DELIVERED[kind]}">{_as_text(text)}</span>'
            if kind
            else _as_text(text)
            for text, kind in delivered_pieces(
                self.text or "", gold, self.delivered or "", start, end, self._ignored
            )
        ]
        return self._framed(parts or ["<em>(empty)</em>"], start, end)

    def _pieces(self, start: int, end: int) -> Iterator[tuple[str, int, list[Mark]]]:
        """Each stretch between two boundaries, its end, and the spans that hold it."""
        events: dict[int, list[tuple[int, bool]]] = {start: [], end: []}
        events |= {at: [] for word in self._ignored for at in word if start < at < end}
        for number, span in enumerate(self.marks):
            for low, high in span.parts:
                if low < end and high > start:
                    events.setdefault(max(low, start), []).append((number, True))
                    events.setdefault(min(high, end), []).append((number, False))
        open_spans: dict[int, Mark] = {}
        for low, high in pairwise(sorted(events)):
            for number, opens in events[low]:
                if opens:
                    open_spans[number] = self.marks[number]
                else:
                    del open_spans[number]
            yield (self.text or "")[low:high], high, list(open_spans.values())

    def _framed(self, parts: list[str], start: int, end: int) -> str:
        def elided(characters: int, side: str) -> str:
            note = f"[{counted(characters, 'character')} {side}]"
            return f'<div style="opacity:0.75">{note}</div>' if characters else ""

        text = f'<div class="evalcore-text" style="{_TEXT}">{"".join(parts)}</div>'
        return elided(start, "before") + text + elided(self.length - end, "after")


def _label(gold: Mark, focused: bool) -> str:
    if not gold.leaked_chars:
        return f'<sub style="{_LABEL}">{escaped(gold.type)}</sub>'
    name = "cause focus" if focused else "cause"
    return f'<span class="{name}" style="{_CAUSE}">{escaped(gold.type)}: {gold.outcome}</span>'


def _described(span: Mark) -> str:
    score = "" if span.score is None else f", score {decimal(span.score)}"
    return f"{span.side} {span.type} {span.start}-{span.end}{score}: {span.outcome}"


def _as_text(text: str) -> str:
    return html.escape(_CONTROLS.sub("\ufffd", text))
