"""Keep the benchmark's files, and measure the time and memory of whole processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measurement:
    """What one process cost, and the JSON that it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory
    output: Any

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    """Runs the measured work in child processes.

    A child's peak memory starts at its parent's, so this process must do no real work itself.
    """

    folder: Path
    repeats: int
    against: str | None = None  # the commit or checkout that section `baseline` compares with
    checkout: Path = REPOSITORY  # where the children import evalcore from

    @property
    def environment(self) -> dict[str, str]:
        """Return the children's environment, which caches bytecode as an installed package does."""
        return os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
            "PYTHONPATH": os.pathsep.join([str(self.checkout), str(REPOSITORY / "scripts")]),
            "PYTHONSAFEPATH": "1",  # Otherwise the working directory would outrank the checkout.
        }

    def file(self, size: int, name: str) -> Path:
        """Return the path of one file of the corpus, and write the file on first use."""
        path = self.folder / str(size) / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.work("write", path, size)
        return path

    def inputs(self, size: int, prefix: str = "") -> tuple[Path, Path]:
        """Return the paths of the gold and the predictions."""
        return self.file(size, f"{prefix}gold.jsonl"), self.file(size, f"{prefix}predictions.jsonl")

    def stored_run(self, size: int, predictions: str = "predictions") -> Path:
        """Return the folder of a stored run, and score it on first use."""
        path = self.folder / str(size) / "runs" / predictions
        if not path.exists():
            inputs = self.file(size, "gold.jsonl"), self.file(size, f"{predictions}.jsonl")
            self.evalcore("score", *inputs, "--out", path)
        return path

    def check(self, size: int, report: dict[str, Any]) -> None:
        """Stop the benchmark unless the report has the counts that plain set arithmetic gives."""
        typed, leakage = report["micro"]["spans_typed"], report["leakage"]
        found = {
            "gold": typed["tp"] + typed["fn"],
            "predicted": typed["tp"] + typed["fp"],
            "correct": typed["tp"],
            "leaked_chars": leakage["total_leaked_chars"],
            "leaking_documents": leakage["documents_with_leaked_chars"],
        }
        expected = json.loads(self.file(size, "answers.json").read_bytes())
        require(found == expected, f"evalcore found {found}, and set arithmetic {expected}")

    def evalcore(self, *arguments: object) -> Measurement:
        """Run and measure an evalcore command with --json."""
        return self._python("-m", "evalcore", *arguments, "--json")

    def work(self, name: str, *arguments: object) -> Measurement:
        """Run and measure one function of `workloads`."""
        return self._python("-m", "benchmarking.workloads", name, *arguments)

    def _python(self, *arguments: object) -> Measurement:
        command = [sys.executable, *map(str, arguments)]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment) as child:
            assert child.stdout
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            child.returncode = os.waitstatus_to_exitcode(status)
        require(not child.returncode, f"{' '.join(command)} ended with {child.returncode}")
        megabytes = usage.ru_maxrss * _BYTES_PER_RSS_UNIT / 1e6
        return Measurement(seconds, usage.ru_utime + usage.ru_stime, megabytes, json.loads(output))


def summarize(measurements: Iterable[Measurement]) -> Measurement:
    """Return the median times, the highest peak of memory and the first output."""
    runs = list(measurements)
    return Measurement(
        seconds=median(run.seconds for run in runs),
        cpu_seconds=median(run.cpu_seconds for run in runs),
        megabytes=max(run.megabytes for run in runs),
        output=runs[0].output,
    )


def require(condition: object, problem: str) -> None:
    """Stop the benchmark with this problem unless the condition holds."""
    if not condition:
        raise SystemExit(f"The benchmark stopped: {problem}.")


def show(label: str, figure: object) -> None:
    """Print one line of results."""
    print(f"  {label:<60}{figure}", flush=True)
