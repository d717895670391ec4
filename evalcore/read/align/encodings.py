"""Refuse a redacted text that was decoded differently from its original.

A name that is decoded wrongly in only one of the two texts looks as if it had been replaced, so a
leak would count as masked.
"""

from collections.abc import Iterable

import pyarrow.compute as pc

from evalcore.errors import Message, printable
from evalcore.files import WINDOWS_1252
from evalcore.read.batches import Chunk
from evalcore.read.files.inputs import InputFiles

_WRONG_ENCODING = (
    "the original and the redacted text seem to be in different encodings, so a leak could count "
    "as masked. Save {file} as UTF-8, or name its encoding, as in {encoding:cp1251}."
)
_ISO_2022 = (
    "only one of the original and the redacted text has the escape sequences of ISO-2022, so a "
    "leak could count as masked. Save both as UTF-8, or give {encoding:iso2022_jp}."
)
# ISO-2022 uses only 7 bits, so it is always valid as UTF-8. This switches to a two-byte alphabet.
_ISO_2022_ESCAPE = r"\x1b\$[()]?[@-Q]"


def require_same_encoding(
    gold: Chunk, predictions: Chunk, inputs: Iterable[InputFiles | None]
) -> None:
    """Raise an error if the original and the redacted texts show that one was decoded wrongly."""
    redacted_texts = predictions.column("redacted_text")
    if redacted_texts.null_count == len(redacted_texts):
        return
    is_escaped = (
        pc.match_substring_regex(texts, _ISO_2022_ESCAPE)
        for texts in (gold.column("text"), redacted_texts)
    )
    if (row := pc.index(pc.not_equal(*is_escaped), True).as_py()) >= 0:
        raise predictions.where(row).error(Message("wrong_encoding", _ISO_2022), gold.id(row))
    assumed = next((source for source in inputs if source and source.has_assumed_encoding), None)
    if assumed is None:
        return
    pairs = zip(gold.column("text").to_pylist(), redacted_texts.to_pylist(), strict=True)
    for row, (original, redacted) in enumerate(pairs):
        if not original or not redacted:
            continue
        if _looks_garbled(redacted, original) or _looks_garbled(original, redacted):
            problem = Message("wrong_encoding", _WRONG_ENCODING, file=printable(assumed.name))
            raise predictions.where(row).error(problem, gold.id(row))


def _looks_garbled(text: str, reference: str) -> bool:
    """Return whether `text` has Windows-1252 characters in place of the reference's letters."""
    only_in_text, only_in_reference = set(text) - set(reference), set(reference) - set(text)
    return any(not char.isascii() and _is_windows_1252(char) for char in only_in_text) and any(
        char.isalpha() and not _is_windows_1252(char) for char in only_in_reference
    )


def _is_windows_1252(char: str) -> bool:
    return bool(char.encode(WINDOWS_1252, "ignore"))
