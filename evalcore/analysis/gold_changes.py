"""How ignored words and corrections to the gold change the figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalcore.arrays import Ints, Mask, distinct
from evalcore.core.axis import BOUNDS, Axis, Cover, Pieces, Probe
from evalcore.core.index import Index
from evalcore.core.outcomes import Outcomes
from evalcore.core.scope import Scope
from evalcore.core.tables import CoreTables
from evalcore.errors import Message, listing, quoted
from evalcore.files import Json
from evalcore.run.data import RunEvaluation, RunIndex
from evalcore.run.ignored_words import IGNORED, flattened, titles
from evalcore.run.manifest import task_name

_MAX_WORDS_LISTED = 40
_DIGEST_CHARS = 15  # This is "sha256:" and eight digits.


def gold_effects(evaluation: RunEvaluation) -> Json:
    """Return the keys that the JSON report gains if words are ignored or the gold is corrected."""
    corrections = evaluation.run.manifest.get("corrections")
    effects = {
        "ignored_words": ignored_words(evaluation),
        "corrections": dict(corrections["counts"]) if corrections else None,
        "before_corrections": before_corrections(evaluation),
    }
    return {name: effect for name, effect in effects.items() if effect}


def leak_counts(outcomes: Outcomes) -> dict[str, int]:
    """Return the counts that are compared before and after a change to the gold."""
    return {
        "documents_with_leaked_chars": int(outcomes.document_leaks.sum()),
        "leaked_spans": int(outcomes.leaks.sum()),
        "gold_spans": len(outcomes.leaks),
        "over_redacted_chars": int(outcomes.char_fp.sum()),
    }


def before_corrections(evaluation: RunEvaluation) -> dict[str, int] | None:
    """Return `leak_counts` on the uncorrected gold, or None if the run has no corrections."""
    index, tables = evaluation.index, evaluation.run.tables.uncorrected
    if tables is None:
        return None

    def compute() -> dict[str, int]:
        scope = _UncorrectedScope(**vars(index.scope))
        uncorrected = index.memo.get("uncorrected", lambda: RunIndex(tables, scope, index.rows))
        return leak_counts(replace(evaluation, index=uncorrected).outcomes)

    return dict(evaluation.memo.get("uncorrected", compute))


class _UncorrectedScope(Scope):
    """Filters that accept gold without identifier types, which corrections may have added."""

    def gold(self, tables: CoreTables) -> Mask:
        if self.identifier and "identifier" not in tables.gold.column_names:
            return np.zeros(len(tables.gold), dtype=bool)
        return super().gold(tables)


def corrections_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say how the gold was corrected, and give the main counts before and after."""
    corrections = evaluation.run.manifest.get("corrections")
    if not corrections:
        return
    origin = corrections["digest"][:_DIGEST_CHARS]
    if parent := evaluation.run.manifest.get("parent"):
        origin += f"; parent run {parent}"
    values: Json = corrections["counts"] | {"name": quoted(corrections["name"]), "origin": origin}
    template = (
        "The gold is corrected by {name} ({origin}): {added:,} added, "
        "{removed:,} removed, {changed:,} changed. "
    )
    is_redaction = task_name(evaluation.run.manifest) == "redaction"
    if is_redaction and (before := before_corrections(evaluation)):
        template += (
            "Documents that leak: {documents_with_leaked_chars_before:,} before, "
            "{documents_with_leaked_chars:,} after. Leaking spans: {leaked_spans_before:,} before, "
            "{leaked_spans:,} after. Over-masked characters: {over_redacted_chars_before:,} "
            "before, {over_redacted_chars:,} after. "
        )
        values |= {f"{name}_before": count for name, count in before.items()}
        values |= leak_counts(evaluation.outcomes)
    template += (
        "Reviewing only a model's errors flatters it: what model and gold both miss stays unseen."
    )
    yield Message("corrections", template, **values)


def ignored_words(evaluation: RunEvaluation) -> Json | None:
    """Return the ignored words and what ignoring them changes, or None if there are none."""
    words = evaluation.run.manifest["rules"].get("ignore_words")
    if not words or IGNORED not in evaluation.index.tables.documents.column_names:
        return None
    index, outcomes = evaluation.index, evaluation.outcomes
    located = index.memo.get("ignored words", lambda: _IgnoredWords(index))
    visible = evaluation.memo.get("ignored words", lambda: located.visible(outcomes.active))
    return {
        "words": list(words),
        "spans": int(located.in_gold_span.sum()),
        "spans_cleared": int((visible & ~outcomes.leaks).sum()),
        "documents_leaking": int(outcomes.document_leaks.sum()),
        "documents_leaking_without": len(distinct(index.gold.document[visible | outcomes.leaks])),
    }


def ignored_words_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say which words are ignored inside gold spans, and how much leakage that removes."""
    if ignored := ignored_words(evaluation):
        yield Message(
            "ignored_words",
            "Words ignored inside gold spans: {listed}. Ignoring them changes {spans_cleared:,} "
            "of the {spans:,} spans that hold one from leaking to masked. Documents that leak: "
            "{documents_leaking:,}, against {documents_leaking_without:,} with every word scored.",
            listed=described(ignored["words"]),
            **{name: count for name, count in ignored.items() if name != "words"},
        )


def described(words: list[str]) -> str:
    """List ignored words for a message. A full set of the bundled titles is named, not listed."""
    if not set(titles()) <= set(words):
        return listing(words, _MAX_WORDS_LISTED)
    others = sorted(set(words) - set(titles()))
    return "the bundled titles" + (f", {listing(others, _MAX_WORDS_LISTED)}" if others else "")


def ignored_word_pieces(index: Index) -> Pieces:
    """Return where the ignored words are on the corpus's character axis."""
    document, start, end = flattened(index.tables.documents[IGNORED])
    words = pa.table([document, start, end, start, end], ["document", *BOUNDS])
    return Axis(index.tables.documents).envelopes(words)


class _IgnoredWords:
    """The ignored words together with the predictions, on an axis where every character counts."""

    def __init__(self, index: Index) -> None:
        self._gold, self._predicted = index.gold.pieces, index.predictions.pieces
        words = ignored_word_pieces(index)
        self._word_count = len(words.start)
        self.in_gold_span = self._gold.to_spans(Cover(words).touches(Probe(self._gold, words)))
        document, start, end = (
            np.concatenate([getattr(words, name), getattr(self._predicted, name)])
            for name in ("document", "start", "end")
        )
        self._both = Pieces(document, start, end, start, end).take(np.argsort(start, kind="stable"))
        gold = replace(self._gold, rank_start=self._gold.start, rank_end=self._gold.end)
        self._probe = Probe(gold, self._both)

    def visible(self, active: Mask) -> Mask:
        """Mark the gold spans in which these predictions leave part of an ignored word visible."""
        masks = self._predicted.from_spans(active)

        def chars_covered(with_words: bool) -> Ints:
            rows = np.concatenate([np.full(self._word_count, with_words), masks])
            return Cover(self._both, self._both.from_spans(rows)).chars_in(self._probe)

        return self._gold.to_spans(chars_covered(with_words=True) > chars_covered(with_words=False))
