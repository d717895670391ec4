"""The scorers of CoNLL, i2b2 2014, MEDDOCAN and the Text Anonymization Benchmark."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from evalcore.core.bounds import ratio
from evalcore.errors import InputError
from evalcore.files import Json
from evalcore.scorers.matches import Corpus, Counts, Place, Span, places


def conlleval_score(corpus: Corpus) -> Json:
    counts = Counts(fp=corpus.unlocated.total())
    for gold, predicted in zip(corpus.gold, corpus.predicted, strict=True):
        counts.add(set(gold), set(predicted))
    return {"micro": counts.to_dict()}


_I2B2_TOKEN = re.compile("[A-Za-z0-9]+")
_SLACK = 2  # characters by which a relaxed match's end may differ
_MEASURES = ("token", "binary_token", "strict", "relaxed", "binary_strict")


def i2b2_score(corpus: Corpus) -> Json:
    counts = {name: Counts(fp=corpus.unlocated.total()) for name in _MEASURES}
    for gold, predicted, text in zip(corpus.gold, corpus.predicted, corpus.texts, strict=True):
        counts["strict"].add(set(gold), set(predicted))
        counts["binary_strict"].add(places(gold), places(predicted))
        _add_relaxed(counts["relaxed"], gold, predicted)
        gold_tokens, predicted_tokens = tokens(gold, text), tokens(predicted, text)
        counts["token"].add(gold_tokens, predicted_tokens)
        counts["binary_token"].add(places(gold_tokens), places(predicted_tokens))
    return {name: of.to_dict() for name, of in counts.items()}


def tokens(spans: Iterable[Span], text: str) -> set[Span]:
    """Each span's own text is cut up, so half a word is a token that matches no whole one."""
    found: set[Span] = set()
    for start, end, kind in spans:
        own = [(*token.span(), kind) for token in _I2B2_TOKEN.finditer(text, start, end)]
        found.update(own or [(end, end, kind)])
    return found


def _add_relaxed(counts: Counts, gold: list[Span], predicted: list[Span]) -> None:
    ours, theirs = _apart(gold), _apart(predicted)
    missed = sum(not _is_near(span, theirs) for span in ours)
    counts.tp += len(ours) - missed
    counts.fn += missed
    counts.fp += sum(not _is_near(span, ours) for span in theirs)


def _apart(spans: list[Span]) -> set[Span]:
    """Spans of one side that would match each other are one member of its set."""
    kept: set[Span] = set()
    for span in spans:
        if not _is_near(span, kept):
            kept.add(span)
    return kept


def _is_near(span: Span, others: set[Span]) -> bool:
    start, end, kind = span
    return any((start, end + shift, kind) in others for shift in range(-_SLACK, _SLACK + 1))


def meddocan_score(corpus: Corpus) -> Json:
    counts = {name: Counts(fp=corpus.unlocated.total()) for name in ("ner", "strict", "merged")}
    for gold, predicted, text in zip(corpus.gold, corpus.predicted, corpus.texts, strict=True):
        counts["ner"].add(set(gold), set(predicted))
        ours, theirs = places(gold), places(predicted)
        counts["strict"].add(ours, theirs)
        hits = (ours & theirs) | (_joined(ours, text) & _joined(theirs, text))
        counts["merged"].add(hits | _outside(ours, hits), hits | _outside(theirs, hits))
    return {name: of.to_dict() for name, of in counts.items()}


def _joined(spans: set[Place], text: str) -> set[Place]:
    """Neighbours with no letter or digit between them are one. The later one's end wins."""
    joined: list[Place] = []
    for start, end in sorted(spans):
        if joined and not any(map(str.isalnum, text[joined[-1][1] : start])):
            start = joined.pop()[0]
        joined.append((start, end))
    return set(joined)


def _outside(spans: set[Place], hits: set[Place]) -> set[Place]:
    """The errors that stand: one that lies inside a hit is forgiven."""
    ordered = sorted(hits)
    starts = [start for start, _ in ordered]
    reach = [-1, *accumulate((end for _, end in ordered), max)]
    return {(start, end) for start, end in spans if reach[bisect_right(starts, start)] < end}


_TAB_TOKEN = re.compile(r"\w+")
_IGNORED = re.compile(
    r"""[ ,.\-;:/&()\[\]–'"’“”]|\b(?:no|nr|about)\b|\b(?:mr|mrs|ms)\b(?!\.)""", re.IGNORECASE
)
_CONTEXT = 6  # enough characters around a mention to tell a whole ignored word from a piece


def tab_score(corpus: Corpus) -> Json:
    if "identifier" not in corpus.gold_table.column_names:
        raise InputError(
            "The tab protocol needs gold that marks identifiers as direct or quasi, in the field "
            "identifier_type. This gold does not."
        )
    masked = _masked(corpus)
    entities: dict[object, tuple[str, bool]] = {}  # its kind, and whether all so far is masked
    tokens = masked_tokens = 0
    for row, mention in enumerate(corpus.gold_table.to_pylist()):
        document, start, end = mention["document"], mention["start"], mention["end"]
        text, hidden = corpus.texts[document], masked[document][start:end]
        for ignored in _IGNORED.finditer(text, max(start - _CONTEXT, 0), end + _CONTEXT):
            for at in range(max(ignored.start(), start), min(ignored.end(), end)):
                hidden[at - start] = True
        for token in _TAB_TOKEN.finditer(text[start:end]):
            tokens += 1
            masked_tokens += all(hidden[token.start() : token.end()])
        key = row if mention.get("entity") is None else (document, mention["entity"])
        kind, protected = entities.get(key, (mention["identifier"], True))
        entities[key] = kind, protected and all(hidden)

    counts = {}
    for name, is_direct in (("entity_recall_direct", True), ("entity_recall_quasi", False)):
        found = [safe for kind, safe in entities.values() if (kind == "direct") == is_direct]
        counts[name] = {"tp": sum(found), "fn": len(found) - sum(found)}
    counts["token_recall"] = {"tp": masked_tokens, "fn": tokens - masked_tokens}
    recalls = {name: ratio(of["tp"], of["tp"] + of["fn"]) for name, of in counts.items()}
    return recalls | {"counts": counts}


def _masked(corpus: Corpus) -> list[bytearray]:
    """For each character, whether a prediction covers it."""
    masked = [bytearray(len(text)) for text in corpus.texts]
    kept = corpus.kept_table
    needed = {"document", "start", "end", "fragments"}.intersection(kept.column_names)
    for span in kept.select(list(needed)).to_pylist():
        for part in span.get("fragments") or ([span] if span["start"] >= 0 else []):
            start, end = part["start"], part["end"]
            masked[span["document"]][start:end] = b"\1" * (end - start)
    return masked
