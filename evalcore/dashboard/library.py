"""The runs that one server shows. All browser tabs share them, and the results cached for them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from evalcore import demo
from evalcore.caching import Memo
from evalcore.core.scope import Scope
from evalcore.decisions.members import score_each
from evalcore.errors import InputError, printable, quoted
from evalcore.evaluation import Run, open_run, unwrap
from evalcore.files import Json
from evalcore.read.options import Upload
from evalcore.run.contract import Contract
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.folder import is_run, read_manifest, runs_in
from evalcore.run.manifest import Manifest
from evalcore.scoring import score

DEFAULT_STORE = "evalcore-runs"
_VALID_RUN_NAME = re.compile(r"\w([\w .+-]{0,78}\w)?")


class Library:
    """A collection of named runs, some stored in a folder and some held only in memory.

    The dashboard works with the internal `RunData`, so a public `Run` is unwrapped as it enters.
    """

    def __init__(self, folder: Path | None = None, first: str | None = None) -> None:
        # This is the folder that the user named, if any. Contracts are saved in it.
        self.folder = folder
        # Runs are listed from this folder and stored in it. It is created when first needed.
        self.store = folder
        # Document text is shown only to tabs that offer this token, and never if it is None.
        self.token: str | None = None
        self.sources: Sequence[str] = ()
        self.synthetic: set[str] = set()
        # The first page opens with the settings of this evaluation, which the launcher was given.
        self.opening: RunEvaluation | None = None
        self.opens_on_ranking = False
        # There are two caches so that moving the threshold cannot evict the documents' text.
        self.results_by_contract = Memo(8)
        self.results_by_scope = Memo(6)
        self._first = first
        self._in_memory: dict[str, RunData] = {}
        self._uploads: dict[str, list[Upload]] = {}
        self._opened = Memo(3)
        self._evaluations = Memo(8)

    def names(self) -> list[str]:
        """Return the names of all runs, starting with the one that the user asked to open."""
        stored = [path.name for path in runs_in(self.store)] if self.store else []
        names = dict.fromkeys([*self._in_memory, *stored])
        return sorted(names, key=lambda name: name != self._first)

    def add(self, name: str, run: RunData) -> str:
        """Hold a run in memory and return its name, which gains the run's id if it is taken."""
        if name in self.names():
            name = f"{name} {run.id}"
        self.hold(name, run)
        return name

    def hold(self, name: str, run: RunData) -> None:
        """Hold a run in memory under exactly this name."""
        run.name = name
        self._in_memory[name] = run

    def free_name(self, preferred: str) -> str:
        """Return a valid, unused run name that is as close as possible to the preferred one."""
        stem = preferred if _VALID_RUN_NAME.fullmatch(f"{preferred}-99") else "run"
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in candidates if name not in self.names())

    def keep(self, name: str, run: RunData, files: list[Upload], *, store: bool) -> None:
        """Add a run that was scored in the dashboard, and write it to disk if `store` is true.

        The uploaded files stay in memory only if this server may show their text.
        """
        if not _VALID_RUN_NAME.fullmatch(name) or name.casefold() == "contracts":
            raise InputError(
                f"{quoted(name)} cannot name a run. Use up to 80 letters, digits, spaces, dots "
                "and hyphens, and a name other than 'contracts'."
            )
        if name in self.names() and self.manifest(name)["id"] != run.id:
            raise InputError(f"Another run is called {quoted(name)}. Choose another name.")
        if store and self.store and not is_run(self.store / name):
            Run(run).save(self.store / name)
        if name not in self.names():
            self.hold(name, run)
        if self.token:
            self._uploads[run.id] = files

    def keep_derived(self, preferred_name: str, run: RunData, parents: Sequence[str]) -> str:
        """Add a run that was made from other runs, whose text it shares, and return its name."""
        identical = (name for name, known in self.manifests().items() if known["id"] == run.id)
        name = next(identical, self.free_name(preferred_name))
        is_synthetic = self.synthetic.issuperset(parents)
        parent_ids = [self.manifest(parent)["id"] for parent in parents]
        files = [file for run_id in parent_ids for file in self._uploads.get(run_id, [])]
        self.keep(name, run, files or self._uploads.get(run.id, []), store=not is_synthetic)
        if is_synthetic:
            self.synthetic.add(name)
        return name

    def sources_of(self, run: RunData) -> Sequence[Upload] | Sequence[str]:
        """Return the uploads or paths in which to look for the run's text."""
        return self._uploads.get(run.id) or self.sources

    def storage_note(self, name: str) -> str:
        """Return a remark on a run that is synthetic or not stored, and "" for any other."""
        if name in self.synthetic:
            return "Synthetic demo: invented documents"
        stored = self.store and is_run(self.store / name)
        return "" if stored else "Not stored: gone when the server stops"

    def run(self, name: str) -> RunData:
        """Return the named run, loading it from disk if necessary."""
        if name in self._in_memory:
            return self._in_memory[name]
        # A folder can be deleted and scored again under the same name while the server runs.
        key = (name, self.manifest(name)["checksum"])
        return unwrap(self._opened.get(key, lambda: open_run(self._path(name))))

    def manifest(self, name: str) -> Manifest:
        """Return the named run's manifest without loading its tables."""
        if name in self._in_memory:
            return self._in_memory[name].manifest
        return read_manifest(self._path(name))

    def manifests(self) -> dict[str, Manifest]:
        """Return each run's manifest by name, skipping runs that cannot be read."""
        readable = {}
        for name in self.names():
            with suppress(InputError):
                readable[name] = self.manifest(name)
        return readable

    def evaluation(
        self, run: RunData, contract: Contract, mode: str, group_by: str | None, scope: Scope
    ) -> RunEvaluation:
        """Evaluate a run, reusing a recent evaluation that had the same settings."""
        key = (run, contract.id, mode, group_by, scope)
        return self._evaluations.get(key, lambda: run.evaluate(contract, mode, group_by, scope))

    def _path(self, name: str) -> Path:
        if self.store is None or name not in self.names():
            raise InputError(f"There is no run {printable(name)} here. Choose one in the sidebar.")
        return self.store / name


def demo_library() -> Library:
    """Return a library that holds every version of the synthetic demo."""
    library = Library()
    for version in demo.VERSIONS:
        library.synthetic.add(library.add(f"demo-{version}", unwrap(demo.demo_run(version))))
    return library


def library_for(paths: Sequence[str], scoring: Json, evaluating: Json) -> Library:
    """Return the library for the arguments of `evalcore view`.

    No path means the demo. One path may be a run, a folder of runs, or an input that holds both
    gold and predictions. Several paths are gold followed by predictions.
    """
    # Unlike `Path.resolve`, this keeps the name of a symbolic link.
    path = Path(os.path.abspath(paths[0])) if paths else None  # noqa: PTH100
    if len(paths) > 1 or (path and _is_input(path)):
        return _score_inputs(paths, scoring | evaluating)
    if scoring:
        flag = "--" + next(iter(scoring)).replace("slices", "slice").replace("_", "-")
        raise InputError(f"{flag} applies when scoring: give it with GOLD and PREDICTIONS.")
    if path is None:
        library = demo_library()
        library.store = Path.cwd() / DEFAULT_STORE
    elif is_run(path) or not path.is_dir():
        library = Library(path.parent, path.name)
        library.hold(path.name, unwrap(open_run(paths[0])))
    else:
        library = Library(path)
    if evaluating and library.names():
        first_run = Run(library.run(library.names()[0]))
        library.opening = unwrap(first_run.evaluate(**evaluating))
    return library


def _score_inputs(paths: Sequence[str], options: Json) -> Library:
    """Score each file of predictions against the gold, and return a library of the runs."""
    gold, *predictions = paths
    library = Library()
    library.store = Path.cwd() / DEFAULT_STORE
    library.opens_on_ranking = len(predictions) > 1
    if library.opens_on_ranking:
        runs = score_each(gold, predictions, **options)
    else:
        run = score(gold, predictions[0] if predictions else None, **options)
        runs = {Path(paths[-1]).name or "run": run}
    for name, run in runs.items():
        library.add(name, unwrap(run))
    return library


def _is_input(path: Path) -> bool:
    """Return whether the path is something to score, rather than a run or a folder of runs."""
    if path.is_dir():
        has_files = any(child.is_file() and child.suffix != ".parquet" for child in path.iterdir())
        return has_files and not is_run(path) and not runs_in(path)
    return path.exists()
