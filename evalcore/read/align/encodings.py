"""Refuse a redacted text that was decoded differently from its original.

A name that is decoded wrongly in only one of the two texts looks as if it had been replaced, so a
leak would count as masked.
"""

from collections.abc import Iterable

from evalcore.errors import Message, printable
from evalcore.files import WINDOWS_1252
from evalcore.read.batches import Chunk
from evalcore.read.files.inputs import InputFiles

_WRONG_ENCODING = (
    "the original and the redacted text seem to be in different encodings, so a leak could count "
    "as masked. Save {file} as UTF-8, or name its encoding, as in {encoding:cp1251}."
)


def require_same_encoding(
    gold: Chunk, predictions: Chunk, inputs: Iterable[InputFiles | None]
) -> None:
    """Raise an error if an input was assumed to be Windows-1252 and the texts contradict that."""
    redacted_texts = predictions.column("delivered")
    if redacted_texts.null_count == len(redacted_texts):
        return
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
