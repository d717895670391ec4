"""Words that annotators include in a span but that identify nobody, such as titles."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.arrays import Ints, Mask, column, encoded, running_total
from evalcore.core.axis import within
from evalcore.core.contract import LabelMap, type_of
from evalcore.errors import InputError, Message, listing, printable
from evalcore.files import PathLike, decode_text, read_bytes

WordList: TypeAlias = PathLike | Iterable[str]
TITLES = "titles"
# The documents table's column of the stretches that are ignored.
IGNORED = "ignored"


def load_words(given: WordList | None) -> list[str]:
    """The words of a file, of the bundled list or of a Python list: folded, distinct and sorted."""
    if given is None:
        return []
    if given == TITLES:
        return list(titles())
    if not isinstance(given, str | os.PathLike):
        return _checked(map(str, given), "The words to ignore, item")
    if not os.path.lexists(given):
        raise InputError(
            f"There is no file {printable(given)}. The words to ignore are a file with one word a "
            f"line, or {TITLES} for the bundled list."
        )
    lines = decode_text(read_bytes(given, "list of words to ignore"), given).splitlines()
    return _checked(lines, f"{printable(given)}, line")


@cache
def titles() -> tuple[str, ...]:
    return tuple(load_words(Path(__file__).with_name("titles.txt")))


def words_in(text: str) -> list[str]:
    """Its runs of letters and digits, folded as a list holds them."""
    return [_folded(word) for word in "".join(c if _in_word(c) else " " for c in text).split()]


def possible_names(words: Iterable[str]) -> list[Message]:
    """A warning, if one is due. Any word but a bundled title may be a name: case proves nothing."""
    doubtful = [word for word in words if _folded(word) not in titles()]
    warning = (
        "Each of these words to ignore may be a name or a number that identifies someone: {words}. "
        "The list is stored in the run and printed in reports, and a name in it hides leaks."
    )
    listed = listing(doubtful, len(doubtful))
    return [Message("possible_names", warning, words=listed)] if doubtful else []


def is_word(text: str) -> bool:
    return bool(text) and all(map(_in_word, text))


def ignored_stretches(
    texts: pa.Array, gold: pa.Table, words: Collection[str], label_map: LabelMap
) -> pa.ListArray:
    """For each text, the listed words that lie in a gold span and are unscored there.

    A span that touches no unlisted word keeps all of its own: "No" may be a surname.
    """
    text = "\n".join(texts.to_pylist())
    origin = running_total(pc.utf8_length(texts).to_numpy() + 1)
    word_start, word_end = _word_bounds(text)
    span, start, end = _pieces(gold, label_map)
    start, end = (origin[column(gold, "document")[span]] + bound for bound in (start, end))

    def words_of(first: Ints, last: Ints) -> Mask:
        return within(first, np.maximum(first, last), len(word_start))

    first, last = np.searchsorted(word_end, start, "right"), np.searchsorted(word_start, end)
    longest = max(len(unicodedata.normalize("NFD", word)) for word in words)
    asked = np.flatnonzero(words_of(first, last) & (word_end - word_start <= longest))
    is_listed = cache(lambda word: _folded(word) in words)
    listed = np.zeros(len(word_start), dtype=bool)
    bounds = zip(word_start[asked].tolist(), word_end[asked].tolist(), strict=True)
    listed[asked] = [is_listed(text[low:high]) for low, high in bounds]

    unlisted = running_total(~listed)
    bare = (np.bincount(span, unlisted[last] - unlisted[first]) == 0)[span]
    whole = words_of(np.searchsorted(word_start, start), np.searchsorted(word_end, end, "right"))
    rows = np.flatnonzero(listed & whole & ~words_of(first[bare], last[bare]))
    offsets = np.searchsorted(word_start[rows], origin).astype(np.int32)
    own_origin = np.repeat(origin[:-1], np.diff(offsets))
    stretches = [(bound[rows] - own_origin).astype(np.int32) for bound in (word_start, word_end)]
    return pa.ListArray.from_arrays(
        offsets, pa.StructArray.from_arrays(stretches, ["start", "end"])
    )


def flattened(lists: pa.Array | pa.ChunkedArray) -> tuple[Ints, Ints, Ints]:
    """The row, start and end of every stretch in a column of lists."""
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    start, end = (lists.flatten().field(name).to_numpy() for name in ("start", "end"))
    return np.repeat(np.arange(len(lists)), sizes), start, end


def _checked(lines: Iterable[str], where: str) -> list[str]:
    listed = set()
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith("#"):
            if len(found := words_in(line)) != 1:
                raise InputError(
                    f"{where} {number}: this is {len(found)} words. Give one at a time: a word "
                    "is a run of letters and digits."
                )
            listed.add(found[0])
    return sorted(listed)


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).casefold())


def _in_word(character: str) -> bool:
    # An accent or a vowel sign belongs to its letter.
    return unicodedata.category(character)[0] in "LNM"


def _word_bounds(text: str) -> tuple[Ints, Ints]:
    code_points = np.frombuffer(text.encode("utf-32-le"), dtype="<u4")
    in_word = np.zeros(0x110000, dtype=bool)
    in_word[code_points] = True
    occurring = np.flatnonzero(in_word)
    in_word[occurring] = [_in_word(chr(point)) for point in occurring.tolist()]
    edges = np.flatnonzero(np.diff(in_word[code_points], prepend=False, append=False))
    return edges[::2].copy(), edges[1::2].copy()


def _pieces(gold: pa.Table, label_map: LabelMap) -> tuple[Ints, Ints, Ints]:
    """The span, start and end of each stretch of gold that will be scored."""
    span, start, end = np.arange(len(gold)), column(gold, "start"), column(gold, "end")
    if "fragments" in gold.column_names:
        parts = flattened(gold["fragments"])
        whole = ~np.isin(span, parts[0])
        span, start, end = (
            np.concatenate([of_spans[whole], of_parts])
            for of_spans, of_parts in zip((span, start, end), parts, strict=True)
        )
    codes, labels = encoded(gold["label"])
    mapped = np.array([type_of(label, label_map) is not None for label in labels], dtype=bool)
    kept = mapped[codes[span]] & (end > start)
    return span[kept], start[kept], end[kept]
