"""Run the commands many times on a busy machine, and count the exits that are not clean.

A thread that outlives the interpreter aborts the process only now and then, so no test can show it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from evalcore import demo


def exit_status(command: list[str]) -> tuple[str, int]:
    """Run one evalcore command in a new process, and return its name and exit status."""
    finished = subprocess.run([sys.executable, "-m", "evalcore", *command], capture_output=True)
    return command[0], finished.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exits", type=int, default=1000, help="default: 1000")
    parser.add_argument("--at-once", type=int, default=2 * (os.cpu_count() or 1), metavar="N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.at_once) as pool:
        run = str(demo.demo_run().save(Path(folder) / "run"))
        inputs = [
            str(Path(demo.__file__).with_name(f"{n}.jsonl")) for n in ("gold", "predictions-v2")
        ]
        commands = [
            ["score", *inputs],
            ["report", run],
            ["tune", run, "--max-leakage", "0.05"],
            ["gate", run, "--max-leakage", "0.05"],
            ["compare", run, "--threshold", "0.5"],
            # It exits straight after reading, which leaves a thread the least time to finish.
            *[["verify", run]] * 15,
        ]
        exits = Counter(pool.map(exit_status, islice(cycle(commands), arguments.exits)))
    for (command, status), count in sorted(exits.items()):
        print(f"{command:<8} exit status {status}: {count:,} times")
    sys.exit(any(status for _, status in exits))


if __name__ == "__main__":
    main()
