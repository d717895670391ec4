"""A token tagger: logistic regression over each token's spelling and its neighbours."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from .documents import Document

OUTSIDE = "O"
# Japanese has no spaces, so each of its characters is a token.
JAPANESE = r"\u3040-\u30ff\u4e00-\u9fff"
TOKENIZERS = {
    "words-1": re.compile(rf"[^\W{JAPANESE}]+|\S|\n+"),
    "words-2": re.compile(rf"\d+(?:[./-]\d+)+|[^\W{JAPANESE}]+|\S|\n+"),
}


@dataclass(frozen=True, order=True)
class Prediction:
    start: int
    end: int
    entity_type: str
    score: float


@dataclass(frozen=True)
class TaggerSettings:
    tokenizer_version: str
    entity_types: tuple[str, ...]
    window: int
    inverse_regularisation: float
    # A token joins a span at this probability. It is low because a miss costs more than a mask.
    entity_floor: float


class Classifier:
    """Logistic regression over sets of named features."""

    def __init__(
        self, rows: Sequence[list[str]], labels: Sequence[str], inverse_regularisation: float
    ) -> None:
        self._vectorizer = DictVectorizer()
        self._model = LogisticRegression(C=inverse_regularisation, solver="newton-cg", tol=1e-7)
        self._model.fit(self._vectorizer.fit_transform(_indicators(rows)), labels)
        self.labels = [str(label) for label in self._model.classes_]

    def probabilities(self, rows: Sequence[list[str]]) -> NDArray[np.float64]:
        return np.asarray(self._model.predict_proba(self._vectorizer.transform(_indicators(rows))))

    def weights(self) -> bytes:
        names = "\0".join([*self.labels, *self._vectorizer.feature_names_]).encode()
        return names + np.append(self._model.coef_, self._model.intercept_).astype("<f4").tobytes()


class Tagger:
    """Classifies each token, and joins neighbouring entity tokens into spans."""

    def __init__(self, settings: TaggerSettings, documents: Sequence[Document]) -> None:
        self.settings = settings
        rows: list[list[str]] = []
        labels: list[str] = []
        for document in documents:
            tokens = self.tokenize(document.text)
            rows += self._features(tokens)
            labels += [self._gold_label(token, document) for token in tokens]
        self.classifier = Classifier(rows, labels, settings.inverse_regularisation)

    def tokenize(self, text: str) -> list[re.Match[str]]:
        return list(TOKENIZERS[self.settings.tokenizer_version].finditer(text))

    def probabilities(self, tokens: list[re.Match[str]]) -> NDArray[np.float64]:
        """Return each token's probability of each of the classifier's labels."""
        return self.classifier.probabilities(self._features(tokens))

    def predict(self, tokens: list[re.Match[str]]) -> Iterator[Prediction]:
        """Yield each run of likely tokens, scored by the mean probability of its best type."""
        labels = self.classifier.labels
        probabilities = self.probabilities(tokens)
        outside = labels.index(OUTSIDE)
        inside = 1 - probabilities[:, outside] >= self.settings.entity_floor
        probabilities[:, outside] = 0
        for is_span, run in groupby(range(len(tokens)), key=lambda place: bool(inside[place])):
            words = [place for place in run if tokens[place][0][0].isalnum()]
            if is_span and words:
                by_type = probabilities[words].mean(axis=0)
                start, end = tokens[words[0]].start(), tokens[words[-1]].end()
                yield Prediction(start, end, labels[by_type.argmax()], float(by_type.max()))

    def _gold_label(self, token: re.Match[str], document: Document) -> str:
        for entity in document.entities:
            covers = entity.start <= token.start() < entity.end
            if covers and entity.entity_type in self.settings.entity_types:
                return entity.entity_type
        return OUTSIDE

    def _features(self, tokens: list[re.Match[str]]) -> list[list[str]]:
        window = self.settings.window
        words = ["\n"] * window + [token[0] for token in tokens] + ["\n"] * window
        shapes = [shape(word) for word in words]
        words = [re.sub(r"\d", "0", word.lower()) for word in words]
        rows = []
        for place in range(window, window + len(tokens)):
            row = [f"suffix {words[place][-3:]}", f"ending {words[place][-2:]}"]
            for offset in range(-window, window + 1):
                row.append(f"word {offset} {words[place + offset]}")
                if abs(offset) <= 1:
                    row.append(f"shape {offset} {shapes[place + offset]}")
            rows.append(row)
        return rows


def shape(word: str) -> str:
    """Return a word's character classes, such as `Aa` for `Ashworth` and `0/0/0` for a date."""
    return "".join(kind for kind, _ in groupby(map(_character_kind, word)))


def _character_kind(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isupper():
        return "A"
    if character.islower():
        return "a"
    return "x" if character.isalpha() else character


def _indicators(rows: Sequence[list[str]]) -> list[dict[str, int]]:
    return [dict.fromkeys(row, 1) for row in rows]
