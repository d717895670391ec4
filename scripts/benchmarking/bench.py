"""Where the files are kept, and how a whole process is measured."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SCRIPTS = Path(__file__).resolve().parents[1]
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float  # peak resident memory
    output: Any

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    """A child's peak memory starts at its parent's, so all real work is done in children."""

    folder: Path
    repeats: int

    @property
    def environment(self) -> dict[str, str]:
        """Bytecode is cached, as it is in an installed package."""
        return os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
            "PYTHONPATH": str(_SCRIPTS),
        }

    def file(self, size: int, name: str) -> Path:
        path = self.folder / str(size) / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.work("write", path, size)
        return path

    def inputs(self, size: int, prefix: str = "") -> tuple[Path, Path]:
        return self.file(size, f"{prefix}gold.jsonl"), self.file(size, f"{prefix}predictions.jsonl")

    def stored_run(self, size: int, predictions: str = "predictions") -> Path:
        path = self.folder / str(size) / "runs" / predictions
        if not path.exists():
            inputs = self.file(size, "gold.jsonl"), self.file(size, f"{predictions}.jsonl")
            self.evalcore("score", *inputs, "--out", path)
        return path

    def check(self, size: int, report: dict[str, Any]) -> None:
        """A wrong answer must not be timed."""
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

    def evalcore(self, *arguments: object) -> Finished:
        return self._python("-m", "evalcore", *arguments, "--json")

    def work(self, name: str, *arguments: object) -> Finished:
        """Run one function of `workloads`."""
        return self._python("-m", "benchmarking.workloads", name, *arguments)

    def _python(self, *arguments: object) -> Finished:
        command = [sys.executable, *map(str, arguments)]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment) as child:
            assert child.stdout
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            child.returncode = os.waitstatus_to_exitcode(status)
        require(not child.returncode, f"{' '.join(command)} ended with {child.returncode}")
        return Finished(seconds, usage.ru_maxrss * _RSS_UNIT / 1e6, json.loads(output))


def typical(runs: Iterable[Finished]) -> Finished:
    """The median time, and the highest peak of memory."""
    every = list(runs)
    seconds = statistics.median(run.seconds for run in every)
    return Finished(seconds, max(run.megabytes for run in every), every[0].output)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise SystemExit(f"The benchmark stopped: {problem}.")


def show(what: str, figure: object) -> None:
    print(f"  {what:<60}{figure}", flush=True)
