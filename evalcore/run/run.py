"""A run, and the way from it to an evaluation."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from evalcore.analysis.certificate import contract_warnings
from evalcore.caching import Memo
from evalcore.core.contract import MODES, Contract, contract_from_dict, needs_no_map
from evalcore.core.index import Index
from evalcore.core.scope import Scope
from evalcore.core.tables import Tables
from evalcore.display import Displayed, Summary
from evalcore.errors import InputError, chosen, warn
from evalcore.evaluation import Evaluation
from evalcore.files import Json, PathLike, name_of_file
from evalcore.run.folder import MANIFEST, read_run, write_run
from evalcore.run.manifest import Manifest

# One level for all types, or levels by type, where the key None stands for the default.
Levels: TypeAlias = float | Mapping[str, float] | Mapping[str | None, float]
Names: TypeAlias = str | Iterable[str]


class Run(Displayed):
    """Gold and predicted spans without their text. Made by `score` or `open_run`; never changes."""

    def __init__(self, manifest: Manifest, tables: Tables, name: str | None = None) -> None:
        # The inner interface. `info` is the manifest itself, so never change it.
        self.info = manifest
        self.tables = tables
        self.name = name or _name_in(manifest)
        self._indexes = Memo(3)
        self._contract = contract_from_dict(manifest["contract"], MANIFEST)

    @property
    def id(self) -> str:
        """A hash of the inputs, versions, rules and contract."""
        return self.info["id"]

    @property
    def manifest(self) -> Json:
        return copy.deepcopy(dict(self.info))

    @property
    def contract(self) -> Contract:
        """The contract that the run was scored with."""
        return self._contract

    def evaluate(
        self,
        contract: Contract | PathLike | None = None,
        *,
        threshold: Levels | None = None,
        accept: Levels | None = None,
        preserve: Names | None = None,
        mode: str | None = None,
        group_by: str | None = None,
        languages: Names = (),
        gold_types: Names = (),
        identifier: str | None = None,
        where: Mapping[str, Names] | None = None,
    ) -> Evaluation:
        """The run's figures under its own contract, or under another.

        `threshold`, `accept` and `preserve` change the contract. `mode` is "redaction" or
        "detection". `group_by` names the metadata field whose groups are the unit of every bound.
        The rest are filters: `gold_types` and `identifier` ("direct" or "quasi") narrow the gold
        that counts, and `languages` and `where` (slice field to values) narrow the documents.
        """
        slices = sorted((field, names_of(values)) for field, values in (where or {}).items())
        scope = Scope(names_of(languages), names_of(gold_types), identifier, tuple(slices))
        base = self._contract if contract is None else contract
        evaluation = self.under(adjusted(base, threshold, accept, preserve), mode, group_by, scope)
        for notice in contract_warnings(evaluation):
            warn(notice)
        return evaluation

    def save(self, path: PathLike) -> Path:
        """Write the run as a new folder. An existing run is never overwritten."""
        write_run(self.info, self.tables, path)
        return Path(path)

    def under(
        self, contract: Contract, mode: str | None, group_by: str | None, scope: Scope
    ) -> Evaluation:
        """`evaluate` for settings that are parsed already. It warns of nothing."""
        group_by = group_by or self.info["group_by"]
        if group_by:
            self.tables.units(group_by)  # refuses an unknown field
        index = self.index(scope)
        # A contract that was written without a map takes the run's, unless that changes a decision.
        if needs_no_map(contract, index.labels):
            contract = contract.replace(label_map=self._contract.label_map)
        mode = chosen(mode or self.info["mode"], MODES, "mode")
        return Evaluation(self, index, contract, mode, group_by)

    def index(self, scope: Scope) -> Index:
        return self._indexes.get(scope, lambda: Index(self.tables, scope))

    def summary(self) -> Summary:
        return self.under(self._contract, None, None, Scope()).summary()


def open_run(path: PathLike) -> Run:
    """Open a stored run, checking every digest. A damaged run raises `InputError`."""
    return Run(*read_run(path), name_of_file(path))


def as_evaluation(
    subject: Run | Evaluation | PathLike,
    group_by: str | None = None,
    like: Evaluation | None = None,
) -> Evaluation:
    """A run is taken under its own contract, and under the mode and filters of `like`."""
    if isinstance(subject, Evaluation):
        return dataclasses.replace(subject, group_by=group_by) if group_by else subject
    run = subject if isinstance(subject, Run) else open_run(subject)
    if like is None:
        return run.evaluate(group_by=group_by)
    return run.under(run.contract, like.mode, like.group_by, like.index.scope)


def adjusted(
    contract: Contract | PathLike,
    threshold: Levels | None,
    accept: Levels | None,
    preserve: Names | None,
) -> Contract:
    """The contract, or the one in that file, changed by the arguments that are given."""
    base = contract if isinstance(contract, Contract) else Contract.load(contract)
    changes: Json = {} if preserve is None else {"preserve": _preserved(preserve)}
    for name, levels in (("threshold", threshold), ("accept", accept)):
        if levels is not None:
            given: dict[Any, float] = (
                dict(levels) if isinstance(levels, Mapping) else {None: levels}
            )
            changes[name] = given.pop(None, getattr(base, name))
            # The exact spelling would win, so an earlier level in another letter case must go.
            replaced = {str(key).casefold() for key in given}
            earlier = getattr(base, f"type_{name}s").items()
            kept = {key: level for key, level in earlier if key.casefold() not in replaced}
            changes[f"type_{name}s"] = kept | given
    return base.replace(**changes)


def _name_in(manifest: Manifest) -> str:
    """A run that has no folder goes by the file of its predictions."""
    name = manifest["inputs"]["predictions"]["name"]
    return name if "members" in manifest else Path(name.removesuffix(".gz")).stem


def _preserved(preserve: Names) -> tuple[str, ...]:
    names = names_of(preserve)
    if "none" in map(str.casefold, names):
        if len(names) > 1:
            raise InputError("--preserve none clears the list, so it takes no type beside it.")
        return ()
    return names


def names_of(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(sorted(set(map(str, names))))
