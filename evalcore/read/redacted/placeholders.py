"""What a redactor put in the place of text: a tag in brackets, or a run of one character."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extractOne

from evalcore.caching import cached
from evalcore.read.redacted.words import BLANK, UNSPACED, Words, fold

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
_NAME = re.compile(_LABEL)
_COUNTER = re.compile(r"(?:[ _:#-]+(?:[0-9a-f]*\d[0-9a-f]*|[A-Z])|\d+)$")
_LONG, _ALIKE, _TELLING = 7, 85, 4
_AGE = ("age", "aged", "alter", "edad")
_PARTS = re.compile(r"[^\W_]+")

_GENERIC = "redacted|removed|masked|mask|hidden|anonymized|anonymised|phi|pii|x+"
_NO_TYPE = re.compile(rf"(?i)(?<![^\W_])(?:{_GENERIC})(?![^\W_])")
# Words of labels. They may also be words of the document, and are still no leak inside a tag.
LABEL_WORDS = frozenset(
    _PARTS.findall(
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
    start: int
    end: int
    type: str | None
    is_run: bool
    own_words: frozenset[str]  # those of its type that the gold's types lack

    def type_of(self, original: str, start: int, end: int) -> str | None:
        """Types are stored, so a tag that repeats any of what it masks names none."""
        if self.own_words:
            masked = "".join(_PARTS.findall(fold(original[start:end])))
            if any(word in masked for word in self.own_words if len(word) > 1):
                return None
        return self.type


def find_placeholders(
    original: str, delivered: str, gold: Sequence[tuple[int, int, str]]
) -> list[Placeholder]:
    """In order. Brackets that the original had, or that hold its words, are text like any other."""
    found = list(_CANDIDATE.finditer(delivered))
    if not found:
        return []
    tags = _Tags(original, gold, [match[0] for match in found])
    return [
        Placeholder(m.start(), m.end(), *reading) for m in found if (reading := tags.readings[m[0]])
    ]


class _Tags:
    """`readings` has each candidate as a placeholder without a place, or None if it is text."""

    def __init__(self, original: str, gold: Sequence[tuple[int, int, str]], found: list[str]):
        self.original, self.gold, self.most = original, gold, max(len(found), 99)
        self.openings = {sign for sign in {tag[0] for tag in found} if sign in original}
        already_there = set(_CANDIDATE.findall(original) if self.openings else ())
        self._quotes: dict[str, bool] = {}  # by label, which numbered tags share
        self.readings = {t: None if t in already_there else self._read(t) for t in set(found)}

    @cached
    def words(self) -> Words:
        return Words(self.original)

    @cached
    def type_words(self) -> frozenset[str]:
        return frozenset(_PARTS.findall(fold(" ".join({span[2] for span in self.gold}))))

    @cached
    def secrets(self) -> Words:
        return Words(" ".join([self.original[start:end] for start, end, _ in self.gold]))

    @cached
    def digits(self) -> str:
        return "".join(filter(str.isdecimal, self.secrets.joined))

    def _read(self, tag: str) -> tuple[str | None, bool, frozenset[str]] | None:
        if tag[0] == tag[-1]:
            return None, True, frozenset()
        content, label, parts, name = _parsed(tag)
        is_own_bracket = tag[0] in self.openings
        # (age 52) is a surrogate where the original has (age 46).
        if is_own_bracket and " " in content and tag.partition(" ")[0] + " " in self.original:
            return None
        if content != label and self._holds_value(content, label):
            return None
        if own := parts and parts - self.type_words:
            if label not in self._quotes:
                chunks = ([p for p in _PARTS.findall(c) if p in own] for c in fold(label).split())
                self._quotes[label] = any(
                    _is_quoted(chunk, self.words) or self._holds_secret(chunk) for chunk in chunks
                )
            if self._quotes[label]:
                return None
            if not label.isupper():
                return None if is_own_bracket else (None, False, own)
        return name, False, own

    def _holds_value(self, content: str, label: str) -> bool:
        """Whether what looks like a tag's number is the original's: [AGE 46], [ID_AB12345]."""
        last = _PARTS.findall(fold(content))[-1]
        if not last.isdecimal():
            return len(last) > 1 and last in self.words.vocabulary
        if int(last) <= self.most and fold(label) not in _AGE:
            return False
        return last in self.words.vocabulary or (len(last) >= _TELLING and last in self.digits)

    def _holds_secret(self, parts: list[str]) -> bool:
        """Whether these parts of a label show a gold word: [MRSQUILL], [QUIL], [J], [王先生]."""
        joined = "".join(parts)
        return any(
            (word in joined and (len(word) >= _TELLING or word == joined or UNSPACED.match(word)))
            or (len(joined) >= _TELLING and word.startswith(joined))
            for word in self.secrets.vocabulary - LABEL_WORDS
        )


@lru_cache(1_024)
def _parsed(tag: str) -> tuple[str, str, frozenset[str], str | None]:
    """What is in the brackets, that without its number, its unusual words, and the type named."""
    content = _NAME.findall(tag)[0]
    label = _COUNTER.sub("", content)
    unusual = frozenset(_PARTS.findall(fold(label))) - LABEL_WORDS
    return content, label, unusual, _NO_TYPE.sub("", label).strip(" _:#-") or None


def _is_quoted(parts: list[str], original: Words) -> bool:
    """Whether these parts of a label are the original's words, perhaps joined or misspelt."""
    joined = "".join(parts)
    if len(joined) > 1 and original.vocabulary.issuperset(parts):
        return True
    return len(joined) >= _LONG and (
        joined in original.joined
        or extractOne(joined, original.vocabulary, scorer=ratio, score_cutoff=_ALIKE) is not None
    )


def blanked(text: str, placeholders: list[Placeholder]) -> str:
    """The text at its own length, with BLANK in the placeholders and nowhere else."""
    text, done = text.replace(BLANK, "\1"), 0
    parts = []
    for start, end, _, _, _ in placeholders:
        parts.append(text[done:start] + BLANK * (end - start))
        done = end
    return "".join(parts) + text[done:]
