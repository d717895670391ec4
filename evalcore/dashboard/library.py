"""The runs that one server shows. All browser tabs share them, and the results cached for them."""

from __future__ import annotations

import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from evalcore import demo
from evalcore.caching import Memo
from evalcore.core.scope import Scope
from evalcore.decisions.members import score_each
from evalcore.errors import InputError, printable, quoted
from evalcore.evaluation import Run, open_run, unwrap
from evalcore.files import Json, cannot_write
from evalcore.read.options import Upload
from evalcore.run.contract import Contract
from evalcore.run.corrections import MemoryJournal
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.folder import is_run, read_manifest, runs_in
from evalcore.run.manifest import Manifest
from evalcore.scoring import score

DEFAULT_STORE = "evalcore-runs"
_REMOVED_FOLDER = ".removed"
_RESERVED_NAMES = ("contracts", "corrections")
_VALID_RUN_NAME = re.compile(r"\w([\w .+-]{0,78}\w)?")
_MAX_SUGGESTED_NAME_CHARS = 76  # This leaves room for a number.


class _Held(NamedTuple):
    """What the library holds in memory under one name."""

    run: RunData | None = None
    is_synthetic: bool = False
    is_temporary: bool = False


class Library:
    """A collection of named runs, some stored in a folder and some held only in memory.

    The dashboard works with the internal `RunData`, so a public `Run` is unwrapped as it enters.
    """

    def __init__(self, folder: Path | None = None, first: str | None = None) -> None:
        # This is the folder that the user named, if any. Contracts are saved in it.
        self.folder = folder
        # Runs are listed from this folder and stored in it. It is created when first needed.
        self.store = folder
        # This token unlocks the text of every run. It is None without --show-text.
        self.token: str | None = None
        self.sources: Sequence[str] = ()
        # Uploaded files are held by digest, each with the secret that unlocks its text.
        self.uploads: dict[str, Upload] = {}
        self.upload_secrets: dict[str, str] = {}
        self.synthetic: set[str] = set()
        # The user chose not to store these runs, so nothing that is made from them is stored.
        self.temporary: set[str] = set()
        self.temporary_journals: dict[Path, MemoryJournal] = {}
        # The first page opens with the settings of this evaluation, which the launcher was given.
        self.opening: RunEvaluation | None = None
        self.opens_on_ranking = False
        # There are two caches so that moving the threshold cannot evict the documents' text.
        self.results_by_contract = Memo(8)
        self.results_by_scope = Memo(6)
        self._first = first
        self._in_memory: dict[str, RunData] = {}
        self._removed: dict[Path, _Held] = {}
        self._opened = Memo(3)
        self._evaluations = Memo(8)

    def names(self) -> list[str]:
        """Return the names of all runs, starting with the one that the user asked to open."""
        stored = [path.name for path in runs_in(self.store)] if self.store else []
        names = dict.fromkeys([*self._in_memory, *stored])
        return sorted(names, key=lambda name: name != self._first)

    def current_names(self) -> list[str]:
        """Return the names of the runs, except those that a rescored version has replaced."""
        manifests = self.manifests()
        parents = {
            run.get("parent") for run in manifests.values() if run.get("parent") != run["id"]
        }
        replaced = {name for name, run in manifests.items() if run["id"] in parents}
        return [name for name in self.names() if name not in replaced]

    def default_name(self) -> str | None:
        """Return the name of the run that a link without one opens, or None if there is no run."""
        names = self.names()
        return self._first if self._first in names else next(iter(self.current_names()), None)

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

    def free_name(self, preferred: str, taken: Sequence[str] = ()) -> str:
        """Return a valid, unused run name that is as close as possible to the preferred one."""
        allowed = re.sub(r"[^\w .+-]", "", preferred)
        stem = allowed[:_MAX_SUGGESTED_NAME_CHARS].strip(" .+-") or "run"
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        used = {name.casefold() for name in (*self.names(), *taken, *_RESERVED_NAMES)}
        return next(name for name in candidates if name.casefold() not in used)

    def check_name(self, name: str, run_id: str | None = None) -> None:
        """Raise an error if the name is invalid, or belongs to any run but the one with this id."""
        if not _VALID_RUN_NAME.fullmatch(name) or name.casefold() in _RESERVED_NAMES:
            raise InputError(
                f"{quoted(name)} cannot name a run. Use up to 80 letters, digits, spaces, dots "
                "and hyphens, and a name other than 'contracts' or 'corrections'."
            )
        if name in self.names() and (run_id is None or self.manifest(name)["id"] != run_id):
            raise InputError(f"Another run is called {quoted(name)}. Choose another name.")

    def keep(self, name: str, run: RunData, *, store: bool) -> None:
        """Add a run that was scored in the dashboard, and write it to disk if `store` is true."""
        self.check_name(name, run.id)
        if store and self.store and not self.is_stored(name):
            Run(run).save(self.store / name)
            self.temporary.discard(name)
        if name not in self.names():
            self.hold(name, run)
            self.temporary.add(name)

    def keep_derived(self, preferred_name: str, run: RunData, parents: Sequence[str]) -> str:
        """Add a run that was made from other runs, unless it is here already. Return its name."""
        for name, known in self.manifests().items():
            if (known["id"], known.get("picked_under")) == (
                run.id,
                run.manifest.get("picked_under"),
            ):
                return name
        name, is_synthetic = self.free_name(preferred_name), self.synthetic.issuperset(parents)
        self.keep(name, run, store=not is_synthetic and self.temporary.isdisjoint(parents))
        if is_synthetic:
            self.synthetic.add(name)
        return name

    def rename(self, name: str, new_name: str) -> None:
        """Give a run another name, and its folder too if it is stored."""
        self.check_name(new_name)
        self._move(self._folder(name), self._folder(new_name))
        self._put_back(new_name, self._take_out(name))

    def remove(self, name: str) -> Path:
        """Move a run to a hidden folder, and return the place from which `restore` takes it."""
        place = self._folder(_REMOVED_FOLDER) / str(time.time_ns()) / name
        self._move(self._folder(name), place)
        self._removed[place] = self._take_out(name)
        return place

    def removed(self) -> list[Path]:
        """Return the places of the removed runs, newest first. Each ends with the run's name."""
        on_disk = self._folder(_REMOVED_FOLDER).glob("*/*") if self.store else ()
        return sorted({*self._removed, *on_disk}, reverse=True)

    def restore(self, place: Path) -> None:
        """Bring back a removed run, under another name if its own has been taken since."""
        name = self.free_name(place.name) if place.name in self.names() else place.name
        self._move(place, self._folder(name))
        self._put_back(name, self._removed.pop(place, _Held()))

    def hold_upload(self, digest: str, file: Upload) -> str:
        """Keep an uploaded file in memory, and return the secret that unlocks its text."""
        self.uploads.setdefault(digest, file)
        return self.upload_secrets.setdefault(digest, secrets.token_urlsafe(24))

    def sources_of(self, run: RunData | Manifest) -> list[Upload | str]:
        """Return the uploads and paths in which to look for the run's input files."""
        inputs = (run.manifest if isinstance(run, RunData) else run)["inputs"].values()
        return [*filter(None, (self.uploads.get(file["digest"]) for file in inputs)), *self.sources]

    def is_stored(self, name: str) -> bool:
        """Return whether the run has a folder on disk."""
        return self.store is not None and is_run(self.store / name)

    def storage_note(self, name: str) -> str:
        """Return a remark on a run that is synthetic or not stored, and "" for any other."""
        if name in self.synthetic:
            return "Synthetic demo: invented documents"
        return "" if self.is_stored(name) else "Not stored: gone when the server stops"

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

    def _folder(self, name: str) -> Path:
        return (self.store or Path(DEFAULT_STORE)) / name

    def _move(self, source: Path, target: Path) -> None:
        """Move a run's folder without overwriting anything. A run in memory has none to move."""
        if self.store is None or not (source.is_symlink() or is_run(source)):
            return
        if os.path.lexists(target):
            raise InputError(f"{printable(target)} already exists. Choose another name.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        except OSError as error:
            raise cannot_write(target, error) from None

    def _take_out(self, name: str) -> _Held:
        held = _Held(
            self._in_memory.pop(name, None), name in self.synthetic, name in self.temporary
        )
        self.synthetic.discard(name)
        self.temporary.discard(name)
        return held

    def _put_back(self, name: str, held: _Held) -> None:
        if held.run:
            self.hold(name, held.run)
        if held.is_synthetic:
            self.synthetic.add(name)
        if held.is_temporary:
            self.temporary.add(name)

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
