"""Find words that annotators include in a span but that identify nobody, such as titles."""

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
# This column of the documents table lists where the ignored words are.
IGNORED = "ignored"


def load_words(given: WordList | None) -> list[str]:
    """Return the words of a file, the bundled list or a Python list, case-folded and sorted."""
    if given is None:
        return []
    if given == TITLES:
        return list(titles())
    if not isinstance(given, str | os.PathLike):
        return _parse_words(map(str, given), "The words to ignore, item")
    if not os.path.lexists(given):
        raise InputError(
            f"There is no file {printable(given)}. The words to ignore are a file with one word a "
            f"line, or {TITLES} for the bundled list."
        )
    lines = decode_text(read_bytes(given, "list of words to ignore"), given).splitlines()
    return _parse_words(lines, f"{printable(given)}, line")


@cache
def titles() -> tuple[str, ...]:
    """Return the bundled list of titles."""
    return tuple(load_words(Path(__file__).with_name("titles.txt")))


def words_in(text: str) -> list[str]:
    """Return the text's runs of letters and digits, case-folded as a word list holds them."""
    spaced = "".join(character if _is_word_character(character) else " " for character in text)
    return [_casefold(word) for word in spaced.split()]


def possible_names(words: Iterable[str]) -> list[Message]:
    """Warn about every word that is not a bundled title, since any of them may be a name."""
    possible = [word for word in words if _casefold(word) not in titles()]
    warning = (
        "Each of these words to ignore may be a name or a number that identifies someone: {words}. "
        "The list is stored in the run and printed in reports, and a name in it hides leaks."
    )
    listed = listing(possible, len(possible))
    return [Message("possible_names", warning, words=listed)] if possible else []


def is_word(text: str) -> bool:
    """Return whether the text is exactly one run of letters and digits."""
    return bool(text) and all(map(_is_word_character, text))


def ignored_stretches(
    texts: pa.Array, gold: pa.Table, words: Collection[str], label_map: LabelMap
) -> pa.ListArray:
    """Return, for each text, the offsets of the listed words that are inside a gold span.

    Nothing is ignored in a span that consists only of listed words, as "No" may be a surname.
    """
    # All offsets here are positions in the texts joined end to end.
    text = "\n".join(texts.to_pylist())
    text_starts = running_total(pc.utf8_length(texts).to_numpy() + 1)
    word_start, word_end = _word_bounds(text)
    span, start, end = _scored_gold_pieces(gold, label_map)
    shift = text_starts[column(gold, "document")[span]]
    start, end = start + shift, end + shift

    def in_ranges(first: Ints, after: Ints) -> Mask:
        return within(first, np.maximum(first, after), len(word_start))

    # Each piece of gold touches the words from `first` up to, but not including, `after`.
    first, after = np.searchsorted(word_end, start, "right"), np.searchsorted(word_start, end)
    is_listed = _are_listed(text, word_start, word_end, in_ranges(first, after), words)
    unlisted_before = running_total(~is_listed)
    all_listed = (np.bincount(span, unlisted_before[after] - unlisted_before[first]) == 0)[span]
    is_protected = in_ranges(first[all_listed], after[all_listed])
    is_inside_gold = in_ranges(
        np.searchsorted(word_start, start), np.searchsorted(word_end, end, "right")
    )
    ignored = np.flatnonzero(is_listed & is_inside_gold & ~is_protected)

    list_offsets = np.searchsorted(word_start[ignored], text_starts).astype(np.int32)
    shift = np.repeat(text_starts[:-1], np.diff(list_offsets))
    bounds = [(offsets[ignored] - shift).astype(np.int32) for offsets in (word_start, word_end)]
    stretches = pa.StructArray.from_arrays(bounds, ["start", "end"])
    return pa.ListArray.from_arrays(list_offsets, stretches)


def _are_listed(
    text: str, word_start: Ints, word_end: Ints, is_candidate: Mask, words: Collection[str]
) -> Mask:
    """Mark the candidate words of the text that are on the list."""
    longest = max(len(unicodedata.normalize("NFD", word)) for word in words)
    candidates = np.flatnonzero(is_candidate & (word_end - word_start <= longest))
    is_on_list = cache(lambda word: _casefold(word) in words)
    bounds = zip(word_start[candidates].tolist(), word_end[candidates].tolist(), strict=True)
    is_listed = np.zeros(len(word_start), dtype=bool)
    is_listed[candidates] = [is_on_list(text[start:end]) for start, end in bounds]
    return is_listed


def flattened(lists: pa.Array | pa.ChunkedArray) -> tuple[Ints, Ints, Ints]:
    """Return the row, start and end of every item in a column of lists of offsets."""
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    start, end = (lists.flatten().field(name).to_numpy() for name in ("start", "end"))
    return np.repeat(np.arange(len(lists)), sizes), start, end


def _parse_words(lines: Iterable[str], where: str) -> list[str]:
    """Return the distinct words of a list that has one word on each line."""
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


def _casefold(word: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).casefold())


def _is_word_character(character: str) -> bool:
    # An accent or a vowel sign belongs to its letter.
    return unicodedata.category(character)[0] in "LNM"


def _word_bounds(text: str) -> tuple[Ints, Ints]:
    """Return the start and end of every word in the text."""
    code_points = np.frombuffer(text.encode("utf-32-le"), dtype="<u4")
    in_word = np.zeros(0x110000, dtype=bool)
    in_word[code_points] = True
    occurring = np.flatnonzero(in_word)
    in_word[occurring] = [_is_word_character(chr(point)) for point in occurring.tolist()]
    edges = np.flatnonzero(np.diff(in_word[code_points], prepend=False, append=False))
    return edges[::2].copy(), edges[1::2].copy()


def _scored_gold_pieces(gold: pa.Table, label_map: LabelMap) -> tuple[Ints, Ints, Ints]:
    """Return the span, start and end of each continuous piece of gold that will be scored."""
    span, start, end = np.arange(len(gold)), column(gold, "start"), column(gold, "end")
    if "fragments" in gold.column_names:
        fragments = flattened(gold["fragments"])
        is_continuous = ~np.isin(span, fragments[0])
        span, start, end = (
            np.concatenate([span_values[is_continuous], fragment_values])
            for span_values, fragment_values in zip((span, start, end), fragments, strict=True)
        )
    codes, labels = encoded(gold["label"])
    is_kept_label = np.array(
        [type_of(label, label_map) is not None for label in labels], dtype=bool
    )
    kept = is_kept_label[codes[span]] & (end > start)
    return span[kept], start[kept], end[kept]
