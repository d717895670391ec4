"""Measure evalcore on a seeded corpus, beside its baselines.

It needs evalcore[benchmark] and Unix. Every timed score is checked against answers that were
computed without evalcore. The corpus is kept between calls and takes 2.6 GB for each million
documents, so delete its folder when you are done.
"""

import argparse
import os
import platform
import shutil
import tempfile
from pathlib import Path

from benchmarking import baseline, browser, levers, redacted, sections, terminal
from benchmarking.bench import Bench

# Each section has a usual number of documents, which is 0 if it brings its own input.
# The docstring of its function is printed as its heading.
SECTIONS = {
    "scorers": (sections.scorers, 10_000),
    "semeval": (sections.semeval, 10_000),
    "score": (sections.score, 100_000),
    "baseline": (baseline.baseline, 100_000),
    "monitor": (sections.monitor, 100_000),
    "store": (sections.store, 100_000),
    "interaction": (sections.interaction, 100_000),
    "decisions": (sections.decisions, 100_000),
    "levers": (levers.levers, 100_000),
    "ranking": (sections.ranking, 100_000),
    "formats": (sections.formats, 100_000),
    "redacted": (redacted.redacted, 10_000),
    "extremes": (sections.extremes, 0),
    "startup": (sections.startup, 0),
    "slider": (browser.slider, 100_000),
    "pages": (browser.pages, 100_000),
    "errors": (browser.errors, 100_000),
    "interrupt": (terminal.interrupt, 300_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--sizes", type=int, nargs="+", metavar="N", help="numbers of documents")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown; default: 3")
    parser.add_argument("--against", help="the commit or checkout that `baseline` compares with")
    usual_folder = Path(tempfile.gettempdir()) / "evalcore-benchmark"
    parser.add_argument("--folder", type=Path, default=usual_folder, help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)}")

    bench = Bench(arguments.folder.resolve(), arguments.repeats, arguments.against)
    for stale in bench.folder.glob("[0-9]*/runs"):  # Another version may have scored them.
        shutil.rmtree(stale)
    bench.work("with_evalcore", *bench.inputs(100))  # This fills the bytecode cache.
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}"
    )
    for name in arguments.sections or SECTIONS:
        measure, usual = SECTIONS[name]
        for size in (usual and arguments.sizes) or [usual]:
            corpus = f" The corpus has {size:,} documents." if size else ""
            print(f"\n{measure.__doc__}{corpus}", flush=True)
            measure(bench, size)


if __name__ == "__main__":
    main()
