"""Find the placeholders in a redacted text: tags such as `[NAME]`, and runs such as `****`.

Text in brackets is not always a placeholder. `[QUILL]` still shows a name, so a tag that quotes
the original is treated as ordinary text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extractOne

from evalcore.caching import cached
from evalcore.read.redacted.words import BLANK, UNSPACED, Words, fold
from evalcore.read.values import BadValueError

GoldSpan = tuple[int, int, str]  # start, end, type

_BRACKETS = ["{{ }}", "<< >>", "[** **]"]
_BRACKETS += map(" ".join, zip("<[{(【〔［（＜〈《⟨⟦«‹", ">]})】〕］）＞〉》⟩⟧»›", strict=True))
_LABEL = r"[^\W\d_](?:[\w :#/-]{0,60}\w)?"
FILLERS = "*#_█▇▆■▓▒░●•×＊〇○"
_CANDIDATE = re.compile(
    "|".join(
        [re.escape(pair).replace(r"\ ", _LABEL) for pair in _BRACKETS]
        + [f"{re.escape(filler)}{re.escape(filler)}*" for filler in FILLERS]
        + ["XXX*", "xxxx*"]
    )
)
_CONTENT = re.compile(_LABEL)
_COUNTER = re.compile(r"(?:[ _:#-]+(?:[0-9a-f]*\d[0-9a-f]*|[A-Z])|\d+)$")
ALPHANUMERIC = re.compile(r"[^\W_]+")

# Strings shorter than this agree by chance too often. A surrogate year keeps three digits.
MIN_DISTINCTIVE_LENGTH = 4
_MIN_FUZZY_LENGTH = 7
_MIN_FUZZY_RATIO = 85
_MAX_LABEL_LENGTH = 62
# Each label is compared with every word of the original.
MAX_LABELS = 1_000
_AGE_LABELS = ("age", "aged", "alter", "edad")

_GENERIC = "redacted|removed|masked|mask|hidden|anonymized|anonymised|phi|pii|x+"
_GENERIC_WORD = re.compile(rf"(?i)(?<![^\W_])(?:{_GENERIC})(?![^\W_])")
# These words are common in labels, so they are no leak in a tag even if the document uses them.
LABEL_WORDS = frozenset(
    ALPHANUMERIC.findall(
        fold(f"""{_GENERIC}
    account address age bank birth card city clinic code company country credit date datetime
    doctor driver email facility fax first full hospital iban id in ip last license loc location
    mail medical misc name nhs no number of org organisation organization other passport patient
    per person phone place postcode profession record ssn state street time uk url us year zip
    adresse apellido data datum direccion edad fecha lieu lugar nom nombre nome ort persona
    telefon telefono 姓名 人名 地名 地址 地点 日期 电话 机构 组织 氏名 名前 住所 日付 이름 주소
    """)
    )
)


class Placeholder(NamedTuple):
    """A placeholder at `start:end` of the redacted text.

    `is_run` is true for a repeated character and false for a tag. `unknown_words` are the words
    of the tag that are neither common in labels nor part of a gold type.
    """

    start: int
    end: int
    type: str | None
    is_run: bool
    unknown_words: frozenset[str]

    def type_for(self, original: str, start: int, end: int) -> str | None:
        """Return the tag's type, or None if it repeats part of `original[start:end]`.

        Types are stored in the run, which must never contain document text.
        """
        if self.unknown_words:
            masked = "".join(_folded_words(original[start:end]))
            if any(word in masked for word in self.unknown_words if len(word) > 1):
                return None
        return self.type


def find_placeholders(original: str, redacted: str, gold: Sequence[GoldSpan]) -> list[Placeholder]:
    """Return the placeholders of a redacted text, in order."""
    matches = list(_CANDIDATE.finditer(redacted))
    if not matches:
        return []
    meanings = _TagClassifier(original, gold, [match[0] for match in matches]).classify_all()
    return [
        Placeholder(match.start(), match.end(), *meaning)
        for match in matches
        if (meaning := meanings[match[0]])
    ]


def refuse_too_many_labels(original: str, redacted: str) -> None:
    """Raise an error if a text adds too many different tags. Numbered tags share one label."""
    if (
        len(redacted) <= 3 * MAX_LABELS
        or len(tags := set(_CANDIDATE.findall(redacted))) <= MAX_LABELS
    ):
        return
    added = tags.difference(_CANDIDATE.findall(original))
    if len({_parse_tag(tag)[1] for tag in added if tag[0] != tag[-1]}) > MAX_LABELS:
        raise BadValueError(
            f"the redacted text is above the limit of {MAX_LABELS:,} different tags. Number the "
            "tags of one type, as in [NAME_2], or split the document."
        )


def blank_out(text: str, placeholders: list[Placeholder]) -> str:
    """Return a text of the same length that has BLANK in the placeholders and nowhere else."""
    text = text.replace(BLANK, "\1")
    parts, position = [], 0
    for start, end, *_ in placeholders:
        parts.append(text[position:start] + BLANK * (end - start))
        position = end
    return "".join(parts) + text[position:]


# These are the last three fields of a Placeholder: type, is_run and unknown_words.
_Meaning = tuple[str | None, bool, frozenset[str]]


class _TagClassifier:
    """Decides which candidates of one document are placeholders and which are ordinary text."""

    def __init__(self, original: str, gold: Sequence[GoldSpan], candidates: list[str]) -> None:
        self.original = original
        self.gold = gold
        self.candidates = set(candidates)
        self.max_counter = max(len(candidates), 99)
        openings = {tag[0] for tag in self.candidates}
        self.openings_in_original = {opening for opening in openings if opening in original}
        # Numbered tags share a label, so each label is checked only once.
        self._label_quotes_text: dict[str, bool] = {}

    @cached
    def original_words(self) -> Words:
        return Words(self.original)

    @cached
    def gold_words(self) -> Words:
        return Words(" ".join([self.original[start:end] for start, end, _ in self.gold]))

    @cached
    def gold_names(self) -> frozenset[str]:
        return self.gold_words.vocabulary - LABEL_WORDS

    @cached
    def gold_name_prefixes(self) -> set[str]:
        sizes = range(MIN_DISTINCTIVE_LENGTH, _MAX_LABEL_LENGTH + 1)
        return {
            name[:size]
            for name in self.gold_names
            for size in sizes[: len(name)]
            if size < len(name)
        }

    @cached
    def gold_digits(self) -> str:
        return "".join(filter(str.isdecimal, self.gold_words.joined))

    @cached
    def gold_type_words(self) -> frozenset[str]:
        return frozenset(_folded_words(" ".join({span[2] for span in self.gold})))

    def classify_all(self) -> dict[str, _Meaning | None]:
        """Return the meaning of each candidate, which is None for ordinary text."""
        in_original = set(_CANDIDATE.findall(self.original) if self.openings_in_original else ())
        return {tag: None if tag in in_original else self._classify(tag) for tag in self.candidates}

    def _classify(self, tag: str) -> _Meaning | None:
        if tag[0] == tag[-1]:
            return None, True, frozenset()
        content, label, uncommon_words, type_name = _parse_tag(tag)
        original_has_bracket = tag[0] in self.openings_in_original
        # "(age 52)" is a surrogate if the original has "(age 46)".
        if original_has_bracket and " " in content and tag.partition(" ")[0] + " " in self.original:
            return None
        if content != label and self._counter_is_original_value(content, label):
            return None
        unknown_words = uncommon_words and uncommon_words - self.gold_type_words
        if unknown_words:
            if self._quotes_text(label, unknown_words):
                return None
            if not label.isupper():
                return None if original_has_bracket else (None, False, unknown_words)
        return type_name, False, unknown_words

    def _counter_is_original_value(self, content: str, label: str) -> bool:
        """Return whether a tag's number comes from the original, as in [AGE 46] or [ID_AB123]."""
        counter = _folded_words(content)[-1]
        if not counter.isdecimal():
            return len(counter) > 1 and counter in self.original_words.vocabulary
        if int(counter) <= self.max_counter and fold(label) not in _AGE_LABELS:
            return False
        return counter in self.original_words.vocabulary or (
            len(counter) >= MIN_DISTINCTIVE_LENGTH and counter in self.gold_digits
        )

    def _quotes_text(self, label: str, unknown_words: frozenset[str]) -> bool:
        """Return whether the unknown words of a label come from the original."""
        if label not in self._label_quotes_text:
            groups = (
                [word for word in ALPHANUMERIC.findall(chunk) if word in unknown_words]
                for chunk in fold(label).split()
            )
            self._label_quotes_text[label] = any(
                self._occurs_in_original(words) or self._reveals_gold(words) for words in groups
            )
        return self._label_quotes_text[label]

    def _occurs_in_original(self, words: list[str]) -> bool:
        """Return whether the original has these words, even if they are joined or misspelt."""
        joined, vocabulary = "".join(words), self.original_words.vocabulary
        if len(joined) > 1 and vocabulary.issuperset(words):
            return True
        if len(joined) < _MIN_FUZZY_LENGTH:
            return False
        if joined in self.original_words.joined:
            return True
        closest = extractOne(joined, vocabulary, scorer=ratio, score_cutoff=_MIN_FUZZY_RATIO)
        return closest is not None

    def _reveals_gold(self, words: list[str]) -> bool:
        """Return whether the words reveal a gold word, as in [MRSQUILL], [QUIL] or [王先生]."""
        joined = "".join(words)
        return (
            joined in self.gold_names
            or joined in self.gold_name_prefixes
            or not self.gold_names.isdisjoint(substrings(joined, MIN_DISTINCTIVE_LENGTH))
            or not self.gold_names.isdisjoint(UNSPACED.findall(joined))
        )


def substrings(word: str, min_length: int) -> Iterator[str]:
    """Yield every part of a word that has at least this many characters."""
    for start in range(len(word)):
        yield from (word[start:end] for end in range(start + min_length, len(word) + 1))


@lru_cache(1_024)
def _parse_tag(tag: str) -> tuple[str, str, frozenset[str], str | None]:
    """Return a tag's content, its label without the counter, its uncommon words and its type."""
    content = _CONTENT.findall(tag)[0]
    label = _COUNTER.sub("", content)
    uncommon_words = frozenset(_folded_words(label)) - LABEL_WORDS
    type_name = _GENERIC_WORD.sub("", label).strip(" _:#-") or None
    return content, label, uncommon_words, type_name


def _folded_words(text: str) -> list[str]:
    return ALPHANUMERIC.findall(fold(text))
