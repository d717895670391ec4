"""Split text into words that compare equal across case, accents and escaping."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

import regex

from evalcore.caching import cached

# Stands for each character of a placeholder, so that its letters match nothing.
BLANK = "\0"

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(rf"(?V1)({_LETTER}[{_LETTER}\p{{M}}]*|\0+|(?=\p{{Hangul}})\X|\S\p{{M}}*)")
# The same cut, three times as fast, for Latin, Greek and Cyrillic without combining marks.
_PLAIN_TOKEN = re.compile(r"([^\W_]+|\0+|\S)")
_ASCII_TOKEN = re.compile(r"([a-z0-9]+|\0+|\S)")
_NOT_PLAIN = re.compile("[^\0-\u02ff\u0370-\u0482\u048a-\u052f\u2000-\u20cf\ufeff]")
WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*|[\p{{L}}\p{{N}}]")
UNSPACED = regex.compile(f"[{_UNSPACED}]")
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())


class Words:
    """A text cut into tokens: words, and single characters of punctuation and unspaced scripts.

    Token `i` is `text[starts[i]:ends[i]]`, and is compared by `keys[i]`.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_plain = text.isascii() or not _NOT_PLAIN.search(text)
        if text.isascii():
            parts = _ASCII_TOKEN.split(text.lower())
            self.keys = parts[1::2]
        else:
            # Left to itself, regex hands the interpreter to other threads at every token.
            parts = (
                _PLAIN_TOKEN.split(text) if self.is_plain else _TOKEN.split(text, concurrent=False)
            )
            self.keys = fold("\n".join(parts[1::2])).split("\n") if parts[1:] else []
        edges = list(accumulate(map(len, parts)))
        self.starts, self.ends = edges[:-1:2], edges[1::2]

    def touching(self, start: int, end: int) -> range:
        """The tokens that have a character in this stretch of the text."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def between(self, left: int, right: int) -> str:
        """The text between two tokens. The ends of the text count as tokens too."""
        end = self.starts[right] if right < len(self.starts) else None
        return self.text[self.ends[left] if left >= 0 else 0 : end]

    def is_beside(self, token: int, character: str) -> bool:
        return character in self.text[max(self.starts[token] - 1, 0) : self.ends[token] + 1]

    def words_in(self, start: int, end: int) -> list[int]:
        keys = self.keys
        return [i for i in self.touching(start, end) if keys[i][:1].isalnum()]

    @cached
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.keys)

    @cached
    def joined(self) -> str:
        return "".join(self.keys)


# The bytes of UTF-8 as Latin-1 and Windows-1252 show them.
_BYTES = {bytes([n]).decode("cp1252", "ignore") or chr(n): n for n in range(0x80, 0xA0)}
_FOLLOWING = f"[\x80-\xbf{''.join(_BYTES)}]"
_ESCAPE = re.compile(
    r"[\\&\xc2-\xf4](?:(?<=\\)u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*|(?<=&)#?\w{2,8};"
    rf"|(?<=[\xc2-\xf4]){_FOLLOWING}{{1,3}})"
)


def unescaped(delivered: str, original: str) -> str:
    """The text as its recipient can read it. Escapes that the original had are text."""
    if delivered.isascii() and "&" not in delivered and "\\" not in delivered:
        return delivered
    if not (escapes := set(_ESCAPE.findall(delivered))):
        return delivered
    own = "\n".join(set(_ESCAPE.findall(original)))  # A mask may have cut a run of them.
    readings = {escape: escape if escape in own else _read(escape) for escape in escapes}
    return _ESCAPE.sub(lambda found: readings[found[0]], delivered)


def _read(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "\\":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    try:
        return bytes(_BYTES.get(sign, ord(sign)) for sign in escape).decode()
    except UnicodeDecodeError:
        return escape
