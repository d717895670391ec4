"""Reduce a batch of documents to numbers. This is the last step that sees their text."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import Ints, Mask, column, running_total, splitmix64, utf8_of
from evalcore.characters import unscored_characters
from evalcore.core.axis import BOUNDS, within
from evalcore.core.contract import LabelMap
from evalcore.core.tables import with_column
from evalcore.read.schema import Batch
from evalcore.run.ignored_words import IGNORED, flattened, ignored_stretches
from evalcore.run.manifest import Hashes, document_hashes, string_hashes
from evalcore.run.tables import Tables

_UTF8_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True)
class Measured:
    """A batch without its text. Its spans are as they were read, with ranks added."""

    tables: Tables
    metadata: dict[str, pa.Array]
    hashes: Hashes  # of each document's id and text
    text_keys: Hashes  # Equal texts have equal keys.


def measure(
    batch: Batch, unscored: str, words: Collection[str] = (), label_map: LabelMap | None = None
) -> Measured:
    """Count and hash the characters of each document, and add ranks to its spans.

    `unscored` names the set of characters that are not counted. Nor are the `words`, where they
    appear inside a gold span that the label map keeps.
    """
    ignored = ignored_stretches(batch.texts, batch.gold, words, label_map or {}) if words else None
    ranks = Ranks(batch.texts, unscored, ignored)
    documents = {
        "id": batch.ids.cast(pa.string()),
        "language": batch.languages.cast(pa.string()).dictionary_encode(),
        "length": ranks.lengths,
        "scored_chars": ranks.scored_chars,
        "predicted": batch.predicted,
        "window_end": pa.array(batch.window_end, pa.int32(), mask=batch.window_end < 0),
        "processing_ms": pa.array(batch.processing_ms, from_pandas=True),
        "token_count": pa.array(batch.token_count, from_pandas=True),
        **batch.facts,
    }
    if ignored is not None:
        documents[IGNORED] = ignored
    tables = Tables(pa.table(documents), ranks.add_to(batch.gold), ranks.add_to(batch.predictions))

    text_hashes = string_hashes(batch.texts)
    # Among millions of documents, two checksums would collide by chance, so counts are mixed in.
    middle_rank = ranks.at(np.arange(len(text_hashes)), ranks.lengths // 2).astype(np.int64)
    text_keys = splitmix64(text_hashes) + splitmix64(middle_rank << 32 | ranks.scored_chars)
    hashes = document_hashes(batch.ids, text_hashes)
    return Measured(tables, dict(batch.metadata), hashes, text_keys)


class Ranks:
    """Converts offsets to ranks. An offset's rank is the number of scored characters before it."""

    def __init__(self, texts: pa.Array, unscored: str, ignored: pa.Array | None = None) -> None:
        is_scored = _scored_flags(texts, unscored)
        self.lengths = pc.utf8_length(texts).to_numpy().astype(np.int32)
        self._text_starts = running_total(self.lengths)
        if ignored is not None:
            document, start, end = flattened(ignored)
            text_start = self._text_starts[document]
            is_scored = is_scored & ~within(text_start + start, text_start + end, len(is_scored))
        self._scored = _BitVector(is_scored)
        self._start_ranks = self._scored.ones_before(self._text_starts)
        self.scored_chars = np.diff(self._start_ranks).astype(np.int32)

    def at(self, document: Ints, offset: Ints) -> Ints:
        """Return the rank of each offset within its document."""
        position = self._text_starts.take(document) + np.maximum(offset, 0)
        ranks = self._scored.ones_before(position) - self._start_ranks.take(document)
        return ranks.astype(np.int32)

    def add_to(self, spans: pa.Table) -> pa.Table:
        """Return the spans with `rank_start` and `rank_end` added, to their fragments as well."""
        document = column(spans, "document").astype(np.intp)
        for name in ("start", "end"):
            spans = spans.append_column(f"rank_{name}", [self.at(document, column(spans, name))])
        if "fragments" not in spans.column_names:
            return spans
        fragments = spans["fragments"].combine_chunks()
        span, start, end = flattened(fragments)
        ranks = [self.at(document[span], offsets) for offsets in (start, end)]
        ranked = pa.ListArray.from_arrays(
            running_total(np.bincount(span, minlength=len(spans))).astype(np.int32),
            pa.StructArray.from_arrays([start, end, *ranks], BOUNDS),
            mask=fragments.is_null(),
        )
        return with_column(spans, "fragments", ranked)


class _BitVector:
    """A packed array of bits that counts the ones before any position in constant time."""

    def __init__(self, flags: Mask) -> None:
        packed = np.zeros((len(flags) // 64 + 1) * 8, dtype=np.uint8)
        packed[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
        self._words = packed.view("<u8")
        self._ones_before_word = running_total(np.bitwise_count(self._words))

    def ones_before(self, position: Ints) -> Ints:
        word = position >> 6
        earlier_bits = (np.uint64(1) << (position & 63).astype(np.uint64)) - np.uint64(1)
        in_word = np.bitwise_count(self._words.take(word) & earlier_bits)
        ones: Ints = self._ones_before_word.take(word) + in_word
        return ones


def _scored_flags(texts: pa.Array, unscored: str) -> Mask:
    """Return whether each character is scored, for all the texts end to end."""
    content, _ = utf8_of(texts)
    is_scored = _is_scored_by_code_point(unscored)
    if unscored == "default":
        # Every unscored character is ASCII, so the first byte decides, and decoding can be skipped.
        flags = content.translate(is_scored[:256].tobytes(), _UTF8_CONTINUATION_BYTES)
        return np.frombuffer(flags, dtype=bool)
    code_points = np.frombuffer(content.decode().encode("utf-32-le"), dtype="<u4")
    return is_scored.take(code_points)


@cache
def _is_scored_by_code_point(unscored: str) -> NDArray[np.bool_]:
    is_scored = np.ones(0x110000, dtype=bool)
    is_scored[[ord(character) for character in unscored_characters(unscored)]] = False
    return is_scored
