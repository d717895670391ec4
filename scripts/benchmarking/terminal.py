"""Run a long `score` in a terminal, as a person would."""

import os
import pty
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarking.bench import Bench, require, show


def interrupt(bench: Bench, size: int) -> None:
    """Check the progress bar on a terminal, and time stopping halfway."""
    inputs = bench.inputs(size)
    for name, number in (("Ctrl-C", signal.SIGINT), ("a kill", signal.SIGKILL)):
        screen, terminal = pty.openpty()
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            command = [sys.executable, "-m", "evalcore", "score", *map(str, inputs), "--out", "run"]
            began = time.perf_counter()
            child = subprocess.Popen(
                command,
                cwd=folder,
                stdout=terminal,
                stderr=terminal,
                env=bench.environment,
                # A background job inherits an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            os.close(terminal)
            _read_until(screen, b"%")
            if number == signal.SIGINT:
                show("progress appears after", f"{time.perf_counter() - began:.1f} s")
            _read_until(screen, b"Reading gold")
            began = time.perf_counter()
            child.send_signal(number)
            status = child.wait()
            show(f"{name} ends it in", f"{time.perf_counter() - began:.2f} s, status {status}")
            require(not any(Path(folder).iterdir()), f"{name} left files behind")
        os.close(screen)


def _read_until(screen: int, wanted: bytes) -> None:
    """Read the terminal's output until these bytes appear, and fail if they never do."""
    seen = b""
    with suppress(OSError):  # The other end has closed.
        while wanted not in seen and (more := os.read(screen, 4096)):
            seen += more
    require(wanted in seen, "no progress was shown; it needs a corpus that takes some seconds")
