"""These array types and small NumPy and Arrow helpers are used by several layers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def column(table: pa.Table, name: str) -> NDArray[Any]:
    """Return a numeric or boolean column as a NumPy array. Null floats become NaN."""
    values: NDArray[Any] = table[name].to_numpy()
    return values


def encoded(values: pa.Array | pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """Return each row's code, and the sorted distinct strings that the codes index. Null is -1."""
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    listed = values.dictionary.to_pylist()
    filled = values.indices.fill_null(len(listed)) if values.null_count else values.indices
    indices = filled.to_numpy()
    occurs = np.zeros(len(listed) + 1, dtype=bool)
    occurs[indices] = True
    names = sorted({name for name, is_used in zip(listed, occurs, strict=False) if is_used})
    return recoded(indices, [*listed, None], names), names


def utf8_of(strings: pa.Array) -> tuple[bytes, Ints]:
    """Return the concatenated UTF-8 bytes of the strings, and the offsets of their boundaries."""
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, dtype=width, count=strings.offset + len(strings) + 1)
    offsets = offsets[strings.offset :].astype(np.int64)
    content = b"" if data is None else data[offsets[0] : offsets[-1]].to_pybytes()
    return content, offsets - offsets[0]


def owned_by_arrow(content: bytes) -> pa.BufferReader:
    """Return a reader over a copy of the bytes, held in Arrow's own memory.

    Arrow's readers read ahead on a thread even when told to use none. If that thread were the last
    to hold a Python object, it would abort the process at exit.
    """
    copy = pa.allocate_buffer(len(content))
    memoryview(copy).cast("B")[:] = content
    return pa.BufferReader(copy)


def recoded(codes: Ints, names: Sequence[str | None], new_names: Sequence[str]) -> Ints:
    """Translate codes for `names` into codes for `new_names`, with -1 for a missing name.

    The result may be the array `codes` itself.
    """
    new_codes = positions(names, new_names)
    used = int(codes.max(initial=0)) + 1
    unchanged = codes.dtype == np.int32 and np.array_equal(new_codes[:used], np.arange(used))
    return codes if unchanged else new_codes[codes]


def positions(wanted: Sequence[str | None], names: Sequence[str]) -> Ints:
    """Return the position of each wanted name in `names`, or -1 if it is not there."""
    position: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    return np.array([position.get(name, -1) for name in wanted], dtype=np.int32)


def running_total(values: NDArray[Any]) -> Ints:
    """Return an array, longer by one, whose element i is the sum of `values[:i]`."""
    totals = np.zeros(len(values) + 1, dtype=np.int64)
    np.cumsum(values, out=totals[1:])
    return totals


def running_maximum(values: Ints) -> Ints:
    """Return an array, longer by one, whose element i is the maximum of 0 and `values[:i]`."""
    highest = np.zeros(len(values) + 1, dtype=values.dtype)
    highest[1:] = values
    np.maximum.accumulate(highest, out=highest)
    return highest


def starts_of_runs(*keys: NDArray[Any]) -> Mask:
    """Mark the first row, and each row that differs from the previous one in any key."""
    starts = np.zeros(len(keys[0]), dtype=bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sorted distinct values, faster than `np.unique` does for millions of integers."""
    ordered = np.sort(values)
    return ordered[starts_of_runs(ordered)]


def compacted(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the sorted distinct keys, all below `size`, and each key's position among them."""
    if size > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(size, dtype=bool)
    occurs[keys] = True
    if occurs.all():
        return np.arange(size), keys
    return np.flatnonzero(occurs), (np.cumsum(occurs, dtype=np.int32) - 1).take(keys)


def splitmix64(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a fixed, well-mixed hash of each integer, using the output function of SplitMix64."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    hashes: NDArray[np.uint64] = np.bitwise_xor(mixed, mixed >> np.uint64(31), dtype=np.uint64)
    return hashes
