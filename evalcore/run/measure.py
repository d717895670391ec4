"""The last look at the text: what a run needs to know of a batch, as numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import Ints, column, running_total, splitmix64, utf8_of
from evalcore.characters import unscored_characters
from evalcore.core.axis import BOUNDS, within
from evalcore.core.contract import LabelMap
from evalcore.core.tables import Tables, with_column
from evalcore.read.schema import Batch
from evalcore.run.ignored_words import IGNORED, flattened, ignored_stretches
from evalcore.run.manifest import Hashes, document_hashes, string_hashes

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True)
class Measured:
    """A batch without its text. Spans are still as read, with ranks beside their offsets."""

    tables: Tables
    metadata: dict[str, pa.Array]
    hashes: Hashes  # of each document's id and text
    text_keys: Hashes  # equal for equal texts


def measure(
    batch: Batch, unscored: str, words: Collection[str] = (), label_map: LabelMap | None = None
) -> Measured:
    """`words` are ignored inside the gold spans that the label map keeps."""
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
    } | ({} if ignored is None else {IGNORED: ignored})
    tables = Tables(pa.table(documents), ranks.added(batch.gold), ranks.added(batch.predictions))
    of_texts = string_hashes(batch.texts)
    # A checksum alone would meet its like by chance among millions of documents.
    middle = ranks.at(np.arange(len(of_texts)), ranks.lengths // 2).astype(np.int64)
    text_keys = splitmix64(of_texts) + splitmix64(middle << 32 | ranks.scored_chars)
    return Measured(tables, dict(batch.metadata), document_hashes(batch.ids, of_texts), text_keys)


class Ranks:
    """Positions among the scored characters. It holds one bit for each character."""

    def __init__(self, texts: pa.Array, unscored: str, ignored: pa.Array | None = None) -> None:
        content, byte_offsets = utf8_of(texts)
        if unscored == "default":
            # Every unscored character is ASCII, so a character's first byte decides.
            flags = content.translate(_is_scored(unscored)[:256].tobytes(), _CONTINUATION_BYTES)
            scored = np.frombuffer(flags, dtype=np.uint8)
        else:
            code_points = np.frombuffer(content.decode().encode("utf-32-le"), dtype="<u4")
            scored = _is_scored(unscored)[code_points]
        self._origin = byte_offsets
        if len(scored) != len(content):
            continuations = np.frombuffer(content, dtype=np.int8) < -0x40
            self._origin = byte_offsets - _ones_before(*_bit_index(continuations), byte_offsets)
        if ignored is not None:
            document, start, end = flattened(ignored)
            origin = self._origin[document]
            scored = scored * ~within(origin + start, origin + end, len(scored))
        self._words, self._before_word = _bit_index(scored)
        self._rank_origin = _ones_before(self._words, self._before_word, self._origin)
        self.lengths = np.diff(self._origin).astype(np.int32)
        self.scored_chars = np.diff(self._rank_origin).astype(np.int32)

    def added(self, spans: pa.Table) -> pa.Table:
        """The spans with `rank_start` and `rank_end`, on their fragments too."""
        document = column(spans, "document")
        for name in ("start", "end"):
            spans = spans.append_column(f"rank_{name}", [self.at(document, column(spans, name))])
        if "fragments" not in spans.column_names:
            return spans
        lists = spans["fragments"].combine_chunks()
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        bounds = [lists.flatten().field(name).to_numpy() for name in ("start", "end")]
        ranks = [self.at(np.repeat(document, sizes), offsets) for offsets in bounds]
        parts = pa.StructArray.from_arrays([*bounds, *ranks], BOUNDS)
        offsets = running_total(sizes).astype(np.int32)
        ranked = pa.ListArray.from_arrays(offsets, parts, mask=lists.is_null())
        return with_column(spans, "fragments", ranked)

    def at(self, document: Ints, offset: Ints) -> Ints:
        """How many scored characters of the document lie before the offset."""
        position = self._origin[document] + np.maximum(offset, 0)
        before = _ones_before(self._words, self._before_word, position)
        return (before - self._rank_origin[document]).astype(np.int32)


@cache
def _is_scored(unscored: str) -> NDArray[np.uint8]:
    scored = np.ones(0x110000, dtype=np.uint8)
    scored[[ord(character) for character in unscored_characters(unscored)]] = 0
    return scored


def _bit_index(flags: NDArray[np.uint8] | NDArray[np.bool_]) -> tuple[NDArray[np.uint64], Ints]:
    packed = np.zeros((len(flags) // 64 + 1) * 8, dtype=np.uint8)
    packed[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    words = packed.view("<u8")
    return words, running_total(np.bitwise_count(words))


def _ones_before(words: NDArray[np.uint64], before_word: Ints, position: Ints) -> Ints:
    word = position >> 6
    earlier_bits = (np.uint64(1) << (position & 63).astype(np.uint64)) - np.uint64(1)
    ones: Ints = before_word[word] + np.bitwise_count(words[word] & earlier_bits)
    return ones
