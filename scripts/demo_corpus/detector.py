"""The demo's detector in two versions: patterns for regular identifiers, a tagger for the rest."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .documents import Document, training_documents
from .tagger import Classifier, Prediction, Tagger, TaggerSettings, shape

PATTERNS = {
    "EMAIL": r"[a-z0-9.]+@[a-z.]+[a-z]",
    "PHONE": r"(?:\+\d{1,2}|\b0\d{2,4})(?: \d{2,8}){1,3}",
    "POSTCODE": r"\b[A-Z]{2}\d{1,2} \d[A-Z]{2}\b|(?<![\w-])(?<!\d )(?:\d{5,6}|\d{3}-\d{4})\b",
    "ID": r"\b(?:[A-Z]{2}-\d{4,6}|[A-Z]\d{7,9}|(?<!\d )\d{8})\b",
}
# This rule has no Russian cue on purpose, so the demo has a weak slice that averages hide.
USERNAME_CUE = re.compile(r"\b(?:user|Benutzer|usuario) ([a-z]+)")


@dataclass(frozen=True)
class Version:
    documents_per_language: int
    patterns: dict[str, str]
    tagger: TaggerSettings


VERSIONS = {
    # v1 masks every numeric date as a birth date; v2 learns to tell dates apart, and can err.
    "v1": Version(
        documents_per_language=100,
        patterns=PATTERNS | {"BIRTH_DATE": r"\b(?:\d\d[./]\d\d[./]\d{4}|\d{4}-\d\d-\d\d)\b"},
        tagger=TaggerSettings(
            tokenizer_version="words-1",
            entity_types=("PERSON", "ADDRESS", "ORGANIZATION", "BIRTH_DATE"),
            window=2,
            inverse_regularisation=2.0,
            entity_floor=0.25,
        ),
    ),
    "v2": Version(
        documents_per_language=200,
        patterns=PATTERNS,
        tagger=TaggerSettings(
            tokenizer_version="words-2",
            entity_types=("PERSON", "ADDRESS", "ORGANIZATION", "BIRTH_DATE", "OTHER_DATE"),
            window=3,
            inverse_regularisation=3.0,
            entity_floor=0.1,
        ),
    ),
}


@dataclass(frozen=True)
class Hit:
    start: int
    end: int
    entity_type: str
    features: list[str]


class Rules:
    """Finds matches of patterns, and scores each by how likely it is to be a gold span."""

    def __init__(self, patterns: dict[str, str], documents: Sequence[Document]) -> None:
        self._patterns = {name: re.compile(pattern) for name, pattern in patterns.items()}
        rows, labels = [], []
        for document in documents:
            gold = {(span.start, span.end, span.entity_type) for span in document.entities}
            for hit in self._hits(document.text):
                rows.append(hit.features)
                labels.append("right" if (hit.start, hit.end, hit.entity_type) in gold else "wrong")
        self.classifier = Classifier(rows, labels, inverse_regularisation=0.3)

    def predict(self, text: str) -> Iterator[Prediction]:
        if hits := list(self._hits(text)):
            probabilities = self.classifier.probabilities([hit.features for hit in hits])
            scores = probabilities[:, self.classifier.labels.index("right")]
            for hit, score in zip(hits, scores, strict=True):
                yield Prediction(hit.start, hit.end, hit.entity_type, float(score))

    def _hits(self, text: str) -> Iterator[Hit]:
        patterns = dict(self._patterns)
        if cue := USERNAME_CUE.search(text):
            patterns["USERNAME"] = re.compile(rf"\b{cue[1]}\b")
        for entity_type, pattern in patterns.items():
            for match in pattern.finditer(text):
                start, end = match.span()
                words_before = re.findall(r"[^\W\d]+", text[max(0, start - 30) : start].lower())
                features = [
                    f"rule {entity_type}",
                    f"shape {shape(match[0])} {len(match[0])}",
                    *(f"before {word}" for word in words_before[-2:]),
                ]
                yield Hit(start, end, entity_type, features)


class Detector:
    """Combines the patterns with a tagger. Both are fitted on separate training documents."""

    def __init__(self, version: Version, seed: int) -> None:
        documents = training_documents(seed, version.documents_per_language)
        self._version = version
        self._rules = Rules(version.patterns, documents)
        self._tagger = Tagger(version.tagger, documents)

    def detect(self, text: str) -> tuple[list[Prediction], int]:
        """Return the predictions for a text, and the number of tokens in it."""
        tokens = self._tagger.tokenize(text)
        hits = list(self._rules.predict(text))
        tagged = [
            span
            for span in self._tagger.predict(tokens)
            if not any(hit.start <= span.start and span.end <= hit.end for hit in hits)
        ]
        return sorted(hits + tagged), len(tokens)

    def digest(self) -> str:
        """Return a hash of the detector's rules and fitted weights."""
        rules = f"{self._version!r} {USERNAME_CUE.pattern}".encode()
        weights = self._rules.classifier.weights() + self._tagger.classifier.weights()
        return f"sha256:{hashlib.sha256(rules + weights).hexdigest()}"
