"""The runs that one server shows. All tabs share them; each tab has its own settings."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from evalcore import demo
from evalcore.caching import Memo
from evalcore.core.contract import Contract
from evalcore.core.scope import Scope
from evalcore.decisions.members import score_each
from evalcore.errors import InputError, printable, quoted
from evalcore.evaluation import Run, open_run, unwrap
from evalcore.files import Json
from evalcore.read.options import Upload
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.folder import is_run, read_manifest, runs_in
from evalcore.run.manifest import Manifest
from evalcore.scoring import score

DEFAULT_STORE = "evalcore-runs"
_NAME = re.compile(r"\w([\w .+-]{0,78}\w)?")


class Library:
    def __init__(self, folder: Path | None = None, first: str | None = None) -> None:
        self.folder = folder  # the one that was asked for
        self.store = folder  # where runs are listed and uploads stored; made on first use
        self.token: str | None = None  # set when text may be shown to those who hold it
        self.sources: Sequence[str] = ()
        self.synthetic: set[str] = set()
        self.opening: RunEvaluation | None = None  # the settings that the launcher was given
        self.opens_on_ranking = False
        self._first = first
        self._in_memory: dict[str, RunData] = {}
        self._uploads: dict[str, list[Upload]] = {}
        self._opened = Memo(3)
        self._evaluations = Memo(8)

    def names(self) -> list[str]:
        stored = [path.name for path in runs_in(self.store)] if self.store else []
        names = dict.fromkeys([*self._in_memory, *stored])
        return sorted(names, key=lambda name: name != self._first)

    def add(self, name: str, run: RunData) -> str:
        """Keep a run for as long as the server runs. Returns its name, made distinct."""
        if name in self.names():
            name = f"{name} {run.id}"
        self.hold(name, run)
        return name

    def hold(self, name: str, run: RunData) -> None:
        run.name = name
        self._in_memory[name] = run

    def free_name(self, wish: str) -> str:
        stem = wish if _NAME.fullmatch(f"{wish}-99") else "run"
        tried = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in tried if name not in self.names())

    def keep(self, name: str, run: RunData, files: list[Upload], *, store: bool) -> None:
        """Take in an upload. Its files are held only where their text may be shown."""
        if not _NAME.fullmatch(name) or name.casefold() == "contracts":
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

    def keep_derived(self, wish: str, run: RunData, parents: Sequence[str]) -> str:
        """Take in a run that was made from others, whose text it shares. Returns its name."""
        same = (name for name, of in self.manifests().items() if of["id"] == run.id)
        name, is_synthetic = next(same, self.free_name(wish)), self.synthetic >= set(parents)
        files = [file for of in parents for file in self._uploads.get(self.manifest(of)["id"], [])]
        self.keep(name, run, files or self._uploads.get(run.id, []), store=not is_synthetic)
        if is_synthetic:
            self.synthetic.add(name)
        return name

    def sources_of(self, run: RunData) -> Sequence[Upload] | Sequence[str]:
        return self._uploads.get(run.id) or self.sources

    def standing(self, name: str) -> str:
        """What to know of a run, unless it is a stored one."""
        if name in self.synthetic:
            return "Synthetic demo: invented documents"
        stored = self.store and is_run(self.store / name)
        return "" if stored else "Not stored: gone when the server stops"

    def run(self, name: str) -> RunData:
        if name in self._in_memory:
            return self._in_memory[name]
        # A folder can be deleted and scored again under the same name while the server runs.
        key = (name, self.manifest(name)["checksum"])
        return unwrap(self._opened.get(key, lambda: open_run(self._path(name))))

    def manifest(self, name: str) -> Manifest:
        """Without loading the tables."""
        if name in self._in_memory:
            return self._in_memory[name].manifest
        return read_manifest(self._path(name))

    def manifests(self) -> dict[str, Manifest]:
        """Of the runs that can be read."""
        readable = {}
        for name in self.names():
            with suppress(InputError):
                readable[name] = self.manifest(name)
        return readable

    def evaluation(
        self, run: RunData, contract: Contract, mode: str, group_by: str | None, scope: Scope
    ) -> RunEvaluation:
        key = (run, contract.id, mode, group_by, scope)
        return self._evaluations.get(key, lambda: run.evaluate(contract, mode, group_by, scope))

    def _path(self, name: str) -> Path:
        if self.store is None or name not in self.names():
            raise InputError(f"There is no run {printable(name)} here. Choose one in the sidebar.")
        return self.store / name


def demo_library() -> Library:
    library = Library()
    for version in demo.VERSIONS:
        library.synthetic.add(library.add(f"demo-{version}", unwrap(demo.demo_run(version))))
    return library


def library_for(paths: Sequence[str], scoring: Json, evaluating: Json) -> Library:
    """What `evalcore view` was asked to show. Bad input is refused before a server starts."""
    path = Path(os.path.abspath(paths[0])) if paths else None  # noqa: PTH100 - keeps a link's name
    stored = len(paths) == 1 and path is not None and not _is_input(path)
    if paths and not stored:
        library = Library()
        library.opens_on_ranking = len(paths) > 2
        if library.opens_on_ranking:
            runs = score_each(paths[0], paths[1:], **scoring, **evaluating)
        else:
            run = score(paths[0], next(iter(paths[1:]), None), **scoring, **evaluating)
            runs = {Path(paths[-1]).name or "run": run}
        for name, run in runs.items():
            library.add(name, unwrap(run))
        library.store = Path.cwd() / DEFAULT_STORE
        return library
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
        library.opening = unwrap(Run(library.run(library.names()[0])).evaluate(**evaluating))
    return library


def _is_input(path: Path) -> bool:
    """A lone file, or a folder of files that are no runs, may hold gold and predictions both."""
    if path.is_dir():
        has_files = any(child.is_file() and child.suffix != ".parquet" for child in path.iterdir())
        return has_files and not is_run(path) and not runs_in(path)
    return path.exists()
