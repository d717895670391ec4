"""What the user's decisions about the gold did to the figures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalcore.arrays import Mask, distinct
from evalcore.core.axis import BOUNDS, Axis, Cover, Pieces, Probe
from evalcore.core.index import Index
from evalcore.core.outcomes import Outcomes
from evalcore.core.scope import Scope
from evalcore.core.tables import Tables
from evalcore.errors import Message, listing, quoted
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.ignored_words import IGNORED, flattened, titles

_MOST_WORDS = 40
_CORRECTED = (
    "The gold is corrected by {name} ({origin}): {added:,} added, "
    "{removed:,} removed, {changed:,} changed. "
)
_BEFORE_AND_AFTER = (
    "Documents that leak: {documents_with_leaked_chars_before:,} before, "
    "{documents_with_leaked_chars:,} after. Leaking spans: {leaked_spans_before:,} before, "
    "{leaked_spans:,} after. Over-masked characters: {over_redacted_chars_before:,} before, "
    "{over_redacted_chars:,} after. "
)
_FLATTERS = (
    "Reviewing only a model's errors flatters it: what model and gold both miss stays unseen."
)


def gold_effects(evaluation: RunEvaluation) -> Json:
    """The keys that the JSON gains where they apply."""
    recorded = evaluation.run.manifest.get("corrections")
    effects = {
        "ignored_words": ignored_words(evaluation),
        "corrections": dict(recorded["counts"]) if recorded else None,
        "before_corrections": before_corrections(evaluation),
    }
    return {name: effect for name, effect in effects.items() if effect}


def ignored_words_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say which words are ignored inside gold spans, and how much leakage that removes."""
    if ignored := ignored_words(evaluation):
        yield Message(
            "ignored_words",
            "Words ignored inside gold spans: {listed}. Gold spans that hold one: "
            "{spans:,}; fully masked only for that reason: {spans_cleared:,}. Documents that "
            "leak: {documents_leaking:,}, against {documents_leaking_without:,} with every "
            "word scored.",
            listed=described(ignored["words"]),
            **{name: count for name, count in ignored.items() if name != "words"},
        )


def corrections_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say how the gold was corrected, and give the main counts before and after."""
    recorded = evaluation.run.manifest.get("corrections")
    if not recorded:
        return
    values: Json = recorded["counts"] | {"name": quoted(recorded["name"])}
    parent = evaluation.run.manifest.get("parent")
    values["origin"] = recorded["digest"][:15] + (f"; parent run {parent}" if parent else "")
    template = _CORRECTED
    if before := before_corrections(evaluation):
        template += _BEFORE_AND_AFTER
        values |= {f"{name}_before": count for name, count in before.items()}
        values |= leak_counts(evaluation.outcomes)
    yield Message("corrections", template + _FLATTERS, **values)


def leak_counts(outcomes: Outcomes) -> dict[str, int]:
    return {
        "documents_with_leaked_chars": int(outcomes.document_leaks.sum()),
        "leaked_spans": int(outcomes.leaks.sum()),
        "gold_spans": len(outcomes.leaks),
        "over_redacted_chars": int(outcomes.char_fp.sum()),
    }


def before_corrections(evaluation: RunEvaluation) -> dict[str, int] | None:
    """The same contract, filters and documents, on the gold as its file has it."""
    index, tables = evaluation.index, evaluation.run.tables.uncorrected
    if tables is None:
        return None

    def counts() -> dict[str, int]:
        earlier = index.memo.get("uncorrected", lambda: _index_of(tables, index))
        return leak_counts(replace(evaluation, index=earlier).outcomes)

    return dict(evaluation.memo.get("uncorrected", counts))


def _index_of(tables: Tables, like: Index) -> Index:
    """A filter may name a type or a kind that only the corrections brought."""
    return Index(tables, _Lenient(**vars(like.scope)), like.rows)


class _Lenient(Scope):
    def gold(self, tables: Tables) -> Mask:
        if self.identifier and "identifier" not in tables.gold.column_names:
            return np.zeros(len(tables.gold), dtype=bool)
        return super().gold(tables)


def described(words: list[str]) -> str:
    others = sorted(set(words) - set(titles()))
    if len(words) - len(others) < len(titles()):
        return listing(words, _MOST_WORDS)
    return "the bundled titles" + (f", {listing(others, _MOST_WORDS)}" if others else "")


def ignored_words(evaluation: RunEvaluation) -> Json | None:
    """The words, and what ignoring them changes under this contract and these filters."""
    words = evaluation.run.manifest["rules"].get("ignore_words")
    if not words or IGNORED not in evaluation.index.tables.documents.column_names:
        return None
    index, outcomes = evaluation.index, evaluation.outcomes
    placed = index.memo.get("ignored words", lambda: _IgnoredWords(index))
    visible = evaluation.memo.get("ignored words", lambda: placed.visible(outcomes.active))
    return {
        "words": list(words),
        "spans": int(placed.held.sum()),
        "spans_cleared": int((visible & ~outcomes.leaks).sum()),
        "documents_leaking": int(outcomes.document_leaks.sum()),
        "documents_leaking_without": len(distinct(index.gold.document[visible | outcomes.leaks])),
    }


class _IgnoredWords:
    """The ignored words among the predictions, on an axis where every character counts."""

    def __init__(self, index: Index) -> None:
        self._gold, self._predicted = index.gold.pieces, index.predictions.pieces
        document, start, end = flattened(index.tables.documents[IGNORED])
        stretches = pa.table([document, start, end, start, end], ["document", *BOUNDS])
        words = Axis(index.tables.documents).envelopes(stretches)
        self._words = len(document)
        self.held = self._gold.to_spans(Cover(words).touches(Probe(self._gold, words)))
        document, start, end = (
            np.concatenate([getattr(words, name), getattr(self._predicted, name)])
            for name in ("document", "start", "end")
        )
        self._both = Pieces(document, start, end, start, end).take(np.argsort(start, kind="stable"))
        raw = replace(self._gold, rank_start=self._gold.start, rank_end=self._gold.end)
        self._probe = Probe(raw, self._both)

    def visible(self, active: Mask) -> Mask:
        """For each gold span, whether these predictions leave some of an ignored word in it."""
        masks = self._predicted.from_spans(active)

        def covered(words: bool) -> Cover:
            rows = np.concatenate([np.full(self._words, words), masks])
            return Cover(self._both, self._both.from_spans(rows))

        more = covered(True).chars_in(self._probe) > covered(False).chars_in(self._probe)
        return self._gold.to_spans(more)
