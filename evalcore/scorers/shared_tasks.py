"""The scorers of CoNLL, i2b2 2014, MEDDOCAN and the Text Anonymization Benchmark."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from evalcore.core.bounds import ratio
from evalcore.errors import InputError
from evalcore.files import Json
from evalcore.scorers.matches import Corpus, Counts, Offsets, Span, without_types

_I2B2_TOKEN = re.compile("[A-Za-z0-9]+")
_I2B2_MEASURES = ("token", "binary_token", "strict", "relaxed", "binary_strict")
_RELAXED_END_TOLERANCE = 2  # characters

_TAB_TOKEN = re.compile(r"\w+")
_TAB_IGNORED = re.compile(
    r"""[ ,.\-;:/&()\[\]–'"’“”]|\b(?:no|nr|about)\b|\b(?:mr|mrs|ms)\b(?!\.)""", re.IGNORECASE
)
# This many characters around a mention are enough to tell an ignored word from part of another.
_TAB_CONTEXT = 6


def conlleval_score(corpus: Corpus) -> Json:
    """Score exact spans and types as conlleval does (Tjong Kim Sang and De Meulder, 2003)."""
    counts = Counts(fp=corpus.unlocated.total())
    for gold, predicted in zip(corpus.gold, corpus.predicted, strict=True):
        counts.add(set(gold), set(predicted))
    return {"micro": counts.to_dict()}


def i2b2_score(corpus: Corpus) -> Json:
    """Return the measures of the 2014 i2b2 de-identification task (Stubbs et al., 2015)."""
    counts = {name: Counts(fp=corpus.unlocated.total()) for name in _I2B2_MEASURES}
    for gold, predicted, text in zip(corpus.gold, corpus.predicted, corpus.texts, strict=True):
        counts["strict"].add(set(gold), set(predicted))
        counts["binary_strict"].add(without_types(gold), without_types(predicted))
        _add_relaxed(counts["relaxed"], gold, predicted)
        gold_tokens, predicted_tokens = tokens(gold, text), tokens(predicted, text)
        counts["token"].add(gold_tokens, predicted_tokens)
        counts["binary_token"].add(without_types(gold_tokens), without_types(predicted_tokens))
    return {name: measure.to_dict() for name, measure in counts.items()}


def tokens(spans: Iterable[Span], text: str) -> set[Span]:
    """Split each span's own text into i2b2 tokens. Half a word does not match the whole word."""
    found: set[Span] = set()
    for start, end, kind in spans:
        own = [(*token.span(), kind) for token in _I2B2_TOKEN.finditer(text, start, end)]
        found.update(own or [(end, end, kind)])
    return found


def _add_relaxed(counts: Counts, gold: list[Span], predicted: list[Span]) -> None:
    """Add one document's counts for the relaxed measure, which lets the ends differ a little."""
    gold_spans, predicted_spans = (
        _without_near_duplicates(gold),
        _without_near_duplicates(predicted),
    )
    missed = sum(not _is_near(span, predicted_spans) for span in gold_spans)
    counts.tp += len(gold_spans) - missed
    counts.fn += missed
    counts.fp += sum(not _is_near(span, gold_spans) for span in predicted_spans)


def _without_near_duplicates(spans: list[Span]) -> set[Span]:
    """Keep one of any spans that would match each other under the relaxed measure."""
    kept: set[Span] = set()
    for span in spans:
        if not _is_near(span, kept):
            kept.add(span)
    return kept


def _is_near(span: Span, others: set[Span]) -> bool:
    start, end, kind = span
    return any(
        (start, end + shift, kind) in others
        for shift in range(-_RELAXED_END_TOLERANCE, _RELAXED_END_TOLERANCE + 1)
    )


def meddocan_score(corpus: Corpus) -> Json:
    """Return the measures of the MEDDOCAN task (Marimon et al., 2019)."""
    counts = {name: Counts(fp=corpus.unlocated.total()) for name in ("ner", "strict", "merged")}
    for gold, predicted, text in zip(corpus.gold, corpus.predicted, corpus.texts, strict=True):
        counts["ner"].add(set(gold), set(predicted))
        gold_spans, predicted_spans = without_types(gold), without_types(predicted)
        counts["strict"].add(gold_spans, predicted_spans)
        hits = (gold_spans & predicted_spans) | (
            _merge_neighbours(gold_spans, text) & _merge_neighbours(predicted_spans, text)
        )
        counts["merged"].add(
            hits | _not_inside(gold_spans, hits), hits | _not_inside(predicted_spans, hits)
        )
    return {name: measure.to_dict() for name, measure in counts.items()}


def _merge_neighbours(spans: set[Offsets], text: str) -> set[Offsets]:
    """Merge spans with no letter or digit between them, keeping the later span's end."""
    joined: list[Offsets] = []
    for start, end in sorted(spans):
        if joined and not any(map(str.isalnum, text[joined[-1][1] : start])):
            start = joined.pop()[0]
        joined.append((start, end))
    return set(joined)


def _not_inside(spans: set[Offsets], hits: set[Offsets]) -> set[Offsets]:
    """Return the spans that no hit contains, because MEDDOCAN forgives errors inside a hit."""
    ordered = sorted(hits)
    starts = [start for start, _ in ordered]
    reach = [-1, *accumulate((end for _, end in ordered), max)]
    return {(start, end) for start, end in spans if reach[bisect_right(starts, start)] < end}


def tab_score(corpus: Corpus) -> Json:
    """Return the recall measures of the Text Anonymization Benchmark (Pilán et al., 2022)."""
    if "identifier" not in corpus.gold_table.column_names:
        raise InputError(
            "The tab protocol needs gold that marks identifiers as direct or quasi, in the field "
            "identifier_type. This gold does not."
        )
    masked = _masked_characters(corpus)
    # Each entity has its kind of identifier, and whether all its mentions so far are masked.
    entities: dict[object, tuple[str, bool]] = {}
    token_count = masked_tokens = 0
    for row, mention in enumerate(corpus.gold_table.to_pylist()):
        document, start, end = mention["document"], mention["start"], mention["end"]
        text, hidden = corpus.texts[document], masked[document][start:end]
        for ignored in _TAB_IGNORED.finditer(
            text, max(start - _TAB_CONTEXT, 0), end + _TAB_CONTEXT
        ):
            for at in range(max(ignored.start(), start), min(ignored.end(), end)):
                hidden[at - start] = True
        for token in _TAB_TOKEN.finditer(text[start:end]):
            token_count += 1
            masked_tokens += all(hidden[token.start() : token.end()])
        key = row if mention.get("entity") is None else (document, mention["entity"])
        kind, protected = entities.get(key, (mention["identifier"], True))
        entities[key] = kind, protected and all(hidden)

    counts = {}
    for name, is_direct in (("entity_recall_direct", True), ("entity_recall_quasi", False)):
        found = [safe for kind, safe in entities.values() if (kind == "direct") == is_direct]
        counts[name] = {"tp": sum(found), "fn": len(found) - sum(found)}
    counts["token_recall"] = {"tp": masked_tokens, "fn": token_count - masked_tokens}
    recalls = {
        name: ratio(count["tp"], count["tp"] + count["fn"]) for name, count in counts.items()
    }
    return recalls | {"counts": counts}


def _masked_characters(corpus: Corpus) -> list[bytearray]:
    """Return a flag for each character of each document, set where a prediction covers it."""
    masked = [bytearray(len(text)) for text in corpus.texts]
    kept = corpus.kept_table
    needed = {"document", "start", "end", "fragments"}.intersection(kept.column_names)
    for span in kept.select(list(needed)).to_pylist():
        for part in span.get("fragments") or ([span] if span["start"] >= 0 else []):
            start, end = part["start"], part["end"]
            masked[span["document"]][start:end] = b"\1" * (end - start)
    return masked
