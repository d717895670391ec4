"""Generate documents with a detector's mistakes, and score them by plain set arithmetic."""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

TYPES = ("PERSON", "DATE", "ADDRESS", "PHONE", "EMAIL", "ID", "ORGANIZATION", "AGE")
_TYPE_WEIGHTS = (30, 20, 12, 10, 8, 8, 8, 4)
_LATIN = "eeettaaooiinnsshrrdlcumwfgypb"
_ALPHABETS = {
    "en": _LATIN,
    "de": _LATIN + "äöüß",
    "es": _LATIN + "áéíñ",
    "ru": "ооееааииннттссрвлкмдпуяы",
    "ja": "のにはをたがでてとし日本人年大中田山東京𠮷",
}
_LANGUAGE_WEIGHTS = (70, 10, 10, 6, 4)
_UNSCORED = frozenset(" ,.")
# Each gold span has this many words to itself, so that a wrong boundary never meets a neighbour.
_SLOT = 8


class Span(NamedTuple):
    first_word: int
    after_word: int
    type: str


@dataclass(frozen=True)
class Document:
    """A synthetic document whose spans count words."""

    language: str
    words: list[str]
    gold: list[Span]
    flat: list[Span]  # the predictions that tags can express
    nested: list[Span]  # predictions on top of those

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def placed(self, spans: list[Span]) -> list[tuple[int, int, str]]:
        """Return the start, end and type of each span, in characters."""
        starts = [0, *accumulate(len(word) + 1 for word in self.words)]
        return [(starts[first], starts[after] - 1, name) for first, after, name in spans]

    def tags(self, spans: list[Span]) -> list[str]:
        """Return the BIO tag of each word."""
        tags = ["O"] * len(self.words)
        for first, after, name in spans:
            tags[first:after] = [f"B-{name}"] + [f"I-{name}"] * (after - first - 1)
        return tags

    def found_by(self, detector: int) -> list[Span]:
        """Return one detector's predictions, with its own misses, boundaries and false alarms."""
        generator = random.Random(f"{detector} {self.words[:3]}")
        kept = [span for span in self.flat if generator.random() < 0.85]
        alarm = generator.randrange(len(self.words))
        return [
            *(Span(first, after + (generator.random() < 0.2), name) for first, after, name in kept),
            Span(alarm, alarm + 1, generator.choice(TYPES)),
        ]

    def answers(self) -> Counter[str]:
        """Return the counts that evalcore must find when every prediction is kept."""
        text, predicted = self.text, self.flat + self.nested
        gold_chars, masked = (
            {at for start, end, _ in self.placed(spans) for at in range(start, end)}
            for spans in (self.gold, predicted)
        )
        leaked = sum(text[at] not in _UNSCORED for at in gold_chars - masked)
        return Counter(
            gold=len(self.gold),
            predicted=len(predicted),
            correct=len(set(self.gold) & set(predicted)),
            leaked_chars=leaked,
            leaking_documents=int(leaked > 0),
        )


def make_document(seed: int) -> Document:
    """Generate a document, which is always the same for the same seed."""
    generator = random.Random(seed)
    language = generator.choices(list(_ALPHABETS), _LANGUAGE_WEIGHTS)[0]
    words = generator.choices(_vocabulary(language), k=generator.randint(80, 226))
    slots = list(range(0, len(words) - _SLOT + 1, _SLOT))
    generator.shuffle(slots)
    spans = round(len(words) / 15.3 * generator.uniform(0.5, 1.5))
    gold, flat, nested = [], [], []
    for slot in slots[:spans]:
        first, size = slot + generator.randint(1, 3), generator.randint(1, 3)
        name = generator.choices(TYPES, _TYPE_WEIGHTS)[0]
        other = generator.choice([candidate for candidate in TYPES if candidate != name])
        right = Span(first, first + size, name)
        gold.append(right)
        outcomes = {
            "right": [right],
            "missed": [],
            "too short": [Span(first + (size > 1), first + size, name)],
            "too long": [Span(first - 1, first + size, name)],
            "wrong type": [Span(first, first + size, other)],
        }
        outcome = generator.choices(list(outcomes), (89, 1, 1, 5, 4))[0]
        flat += outcomes[outcome]
        if outcome == "right" and generator.random() < 0.03:
            nested.append(Span(first, first + size + 1, other))
    false_alarms = [slot for slot in slots[spans:] if generator.random() < 0.03]
    flat += [Span(slot + 2, slot + 3, generator.choice(TYPES)) for slot in false_alarms]
    return Document(language, words, sorted(gold), sorted(flat), nested)


@cache
def _vocabulary(language: str) -> list[str]:
    generator = random.Random(language)
    endings = generator.choices(("", ",", "."), (90, 5, 5), k=20_000)
    alphabet = _ALPHABETS[language]
    return [
        "".join(generator.choices(alphabet, k=generator.randint(2, 9))) + ending
        for ending in endings
    ]
