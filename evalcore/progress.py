"""Show the progress of long work on a terminal or in a notebook."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from evalcore.errors import printable

# A callback that receives the name of the current stage and the fraction of it that is done.
Progress: TypeAlias = Callable[[str, float], None]

_DELAY_SECONDS = 1.0  # Work that finishes sooner shows no bar.
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(progress: Progress | bool) -> Iterator[Progress | None]:
    """Yield the callback to report progress to, or None if nobody would see it.

    A callback is passed through. True draws a bar on standard error, provided that it is a
    terminal or a notebook. The bar is erased when the work ends.
    """
    if callable(progress):
        yield progress
        return
    if not (progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield None
        return

    from tqdm import tqdm  # A run that shows no bar should not wait for this import.

    # tqdm draws nothing on a terminal that reports a size of zero, as some containers do.
    size = shutil.get_terminal_size()
    with tqdm(
        total=100,
        bar_format="{desc} {percentage:3.0f}%|{bar:24}|",
        delay=_DELAY_SECONDS,
        mininterval=_REDRAW_SECONDS,
        miniters=0,
        leave=False,
        ncols=size.columns - 1,
        nrows=size.lines,
    ) as bar:

        def draw(stage: str, fraction: float) -> None:
            bar.set_description_str(printable(stage), refresh=False)
            bar.update(round(100 * fraction) - bar.n)

        yield draw
