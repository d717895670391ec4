"""Tune the Python process for one `evalcore score`.

These settings affect a whole process. They therefore apply only when the process exists to run
the command, and never when another program calls evalcore.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import click

# The entry point passes this to click as the context's object.
DEDICATED = object()

_TEXT_SUFFIXES = {".jsonl", ".json", ".csv", ".tsv", ".conll", ".txt"}
_LARGE_BLOCK_BYTES = 16 * 2**20


def is_dedicated() -> bool:
    """Return whether this process was started only to run the current command."""
    return click.get_current_context().obj is DEDICATED


def tune_for_scoring(inputs: Iterable[str]) -> None:
    """Prepare to score these files. Call this before NumPy is imported."""
    # Nearly all that the imports create is kept, so looking for garbage often is wasted work.
    gc.set_threshold(100_000)
    # A thread that returns from NumPy or Arrow waits this long for the interpreter's lock.
    sys.setswitchinterval(0.0005)
    # The matrix products are small, and OpenBLAS's idle threads would spin on the readers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # After it has freed one large block, glibc reuses memory instead of mapping it for each batch.
    bytes(_LARGE_BLOCK_BYTES)
    # Only Parquet and Arrow files can hold values that pyarrow needs pandas to convert.
    if all(Path(name.removesuffix(".gz")).suffix in _TEXT_SUFFIXES for name in inputs):
        _start_pyarrow_without_pandas()


def import_in_background(module: str) -> None:
    """Start an import on another core, so that it is finished by the time it is needed."""
    threading.Thread(target=import_module, args=[module]).start()


def _start_pyarrow_without_pandas() -> None:
    """Keep pyarrow from importing pandas, which it otherwise does for its first conversion.

    pyarrow looks for pandas once and remembers the answer, so pandas is hidden only for that long.
    """
    blocker = _PandasBlocker()
    sys.meta_path.insert(0, blocker)
    try:
        import pyarrow as pa

        pa.array([0.0], from_pandas=True).to_numpy()
    finally:
        sys.meta_path.remove(blocker)


class _PandasBlocker:
    """An import hook under which pandas appears not to be installed."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
