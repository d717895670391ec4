"""Compare this checkout's `evalcore score` with that of another checkout or commit."""

import io
import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarking.bench import REPOSITORY, Bench, require, show, summarize


def baseline(bench: Bench, size: int) -> None:
    """Time the whole `score` process side by side with the baseline that --against names."""
    if bench.against is None:
        show("skipped", "Name a commit or a checkout with --against.")
        return
    versions = (replace(bench, checkout=_checkout_of(bench.against, bench.folder)), bench)
    inputs = bench.inputs(size)
    for version in versions:
        imported = Path(version.work("package_path").output)
        require(imported.parent == version.checkout, f"evalcore was imported from {imported}")
        version.evalcore("score", *bench.inputs(100))  # This fills the bytecode cache.

    # The two versions alternate, so that a drift in the machine's speed affects both alike.
    rounds = [
        [version.evalcore("score", *inputs) for version in versions] for _ in range(bench.repeats)
    ]
    old, new = map(summarize, zip(*rounds, strict=True))
    for name, result in ((bench.against, old), ("this checkout", new)):
        bench.check(size, result.output)
        show(name, f"{result}, {result.cpu_seconds:.2f} s of CPU time")
    ratios = [after.seconds / before.seconds for before, after in rounds]
    spread = f"single rounds range from {min(ratios):.2f} to {max(ratios):.2f}"
    show("ratio of wall time, median of the rounds", f"{median(ratios):.2f} ({spread})")
    show("ratio of CPU time", f"{new.cpu_seconds / old.cpu_seconds:.2f}")
    show("ratio of peak memory", f"{new.megabytes / old.megabytes:.2f}")


def _checkout_of(folder_or_commit: str, cache: Path) -> Path:
    """Return the folder that holds the baseline's package. A commit is unpacked into the cache."""
    if (Path(folder_or_commit) / "evalcore").is_dir():
        return Path(folder_or_commit).resolve()
    command = ["git", "-C", str(REPOSITORY), "archive", folder_or_commit, "evalcore"]
    archive = subprocess.run(command, capture_output=True, check=False)
    require(archive.returncode == 0, f"{folder_or_commit} is neither a checkout nor a commit")
    checkout = cache / "baseline"
    shutil.rmtree(checkout, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(checkout, filter="data")
    return checkout
