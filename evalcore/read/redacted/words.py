"""Split text into tokens that compare equal regardless of case, accents and escaping."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

import regex

from evalcore.caching import cached

# This replaces each character of a placeholder, so that its letters cannot match the original.
BLANK = "\0"

# These scripts are tokenized by character, because spaces do not separate their words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(rf"(?V1)({_LETTER}[{_LETTER}\p{{M}}]*|\0+|(?=\p{{Hangul}})\X|\S\p{{M}}*)")
# These give the same tokens faster, for Latin, Greek and Cyrillic without combining marks.
_PLAIN_TOKEN = re.compile(r"([^\W_]+|\0+|\S)")
_ASCII_TOKEN = re.compile(r"([a-z0-9]+|\0+|\S)")
_NOT_PLAIN = re.compile("[^\0-\u02ff\u0370-\u0482\u048a-\u052f\u2000-\u20cf\ufeff]")
WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*|[\p{{L}}\p{{N}}]")
UNSPACED = regex.compile(f"[{_UNSPACED}]")
_ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")


def fold(text: str) -> str:
    """Return the text in lower case, without accents and invisible characters."""
    if text.isascii():
        return text.lower()
    return _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text).casefold())


class Words:
    """A text and its tokens.

    A token is a word, a punctuation mark, or one character of a script without spaces.
    Token `i` is `text[starts[i]:ends[i]]`, and `keys[i]` is its folded form.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_plain = text.isascii() or not _NOT_PLAIN.search(text)
        if text.isascii():
            parts = _ASCII_TOKEN.split(text.lower())
            self.keys = parts[1::2]
        else:
            # By default, regex releases the global interpreter lock at every token, which is slow.
            parts = (
                _PLAIN_TOKEN.split(text) if self.is_plain else _TOKEN.split(text, concurrent=False)
            )
            self.keys = fold("\n".join(parts[1::2])).split("\n") if parts[1:] else []
        edges = list(accumulate(map(len, parts)))
        self.starts, self.ends = edges[:-1:2], edges[1::2]

    def touching(self, start: int, end: int) -> range:
        """Return the indices of the tokens that overlap `text[start:end]`."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def between(self, left: int, right: int) -> str:
        """Return the text between two tokens. An index out of range means the text's edge."""
        end = self.starts[right] if right < len(self.starts) else None
        return self.text[self.ends[left] if left >= 0 else 0 : end]

    def is_beside(self, token: int, character: str) -> bool:
        """Return whether the character is in the token or directly next to it."""
        return character in self.text[max(self.starts[token] - 1, 0) : self.ends[token] + 1]

    def words_in(self, start: int, end: int) -> list[int]:
        """Return the indices of the tokens that overlap the range and are not punctuation."""
        keys = self.keys
        return [i for i in self.touching(start, end) if keys[i][:1].isalnum()]

    @cached
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.keys)

    @cached
    def joined(self) -> str:
        return "".join(self.keys)


# An escape is a JSON escape, an HTML entity, or UTF-8 that was decoded as Latin-1 or Windows-1252.
_CP1252_BYTES = {bytes([n]).decode("cp1252", "ignore") or chr(n): n for n in range(0x80, 0xA0)}
_CONTINUATION_BYTE = f"[\x80-\xbf{''.join(_CP1252_BYTES)}]"
_ESCAPE = re.compile(
    r"[\\&\xc2-\xf4](?:(?<=\\)u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*|(?<=&)#?\w{2,8};"
    rf"|(?<=[\xc2-\xf4]){_CONTINUATION_BYTE}{{1,3}})"
)


def unescape(redacted: str, original: str) -> str:
    """Decode the escapes in a redacted text, except those that the original also contains."""
    if redacted.isascii() and "&" not in redacted and "\\" not in redacted:
        return redacted
    if not (escapes := set(_ESCAPE.findall(redacted))):
        return redacted
    # This is searched as a string, because a mask may have cut a run of escapes short.
    in_original = "\n".join(set(_ESCAPE.findall(original)))
    decoded = {escape: escape if escape in in_original else _decode(escape) for escape in escapes}
    return _ESCAPE.sub(lambda match: decoded[match[0]], redacted)


def _decode(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "\\":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    try:
        return bytes(_CP1252_BYTES.get(char, ord(char)) for char in escape).decode()
    except UnicodeDecodeError:
        return escape
