"""A progress line for long work, on a terminal or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from evalcore.errors import printable

Progress: TypeAlias = Callable[[str, float], None]

_QUIET_SECONDS = 1.0
_CELLS = 24


@contextmanager
def progress_bar(progress: Progress | bool) -> Iterator[Progress | None]:
    """Pass a callback through. For True, draw on standard error if a person is watching."""
    if callable(progress):
        yield progress
        return
    if not (progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield None
        return
    began, drawn = time.monotonic(), ""

    def draw(stage: str, share: float) -> None:
        nonlocal drawn
        line = f"{printable(stage)} [{'#' * round(share * _CELLS):<{_CELLS}}] {share:4.0%}"
        if line != drawn.rstrip() and time.monotonic() - began >= _QUIET_SECONDS:
            drawn = line.ljust(len(drawn))
            print(f"\r{drawn}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if drawn:
            print(f"\r{' ' * len(drawn)}\r", end="", file=sys.stderr, flush=True)
