"""A run's manifest and tables, and an evaluation that knows which run it belongs to.

These are the objects that evalcore works with internally. `evalcore.Run` and `evalcore.Evaluation`
wrap them, and show users the documented names only.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from evalcore.caching import Memo
from evalcore.core.contract import MODES
from evalcore.core.evaluation import CoreEvaluation
from evalcore.core.index import Index
from evalcore.core.scope import Scope
from evalcore.errors import InputError, validate_choice
from evalcore.files import Json, PathLike
from evalcore.run.contract import Contract, contract_from_dict, needs_no_map
from evalcore.run.folder import MANIFEST
from evalcore.run.manifest import Manifest
from evalcore.run.tables import Tables

# One level for all types, or levels by type, where the key None stands for the default.
Levels: TypeAlias = float | Mapping[str, float] | Mapping[str | None, float]
Names: TypeAlias = str | Iterable[str]


class RunData:
    """The manifest and tables of a run. Both are shared, so callers must not change them."""

    def __init__(self, manifest: Manifest, tables: Tables, name: str | None = None) -> None:
        self.manifest = manifest
        self.tables = tables
        self.name = name or _name_in(manifest)
        self.id = manifest["id"]
        self.contract = contract_from_dict(manifest["contract"], MANIFEST)
        self._indexes = Memo(3)

    def evaluate(
        self,
        contract: Contract | None = None,
        mode: str | None = None,
        group_by: str | None = None,
        scope: Scope | None = None,
    ) -> RunEvaluation:
        """Evaluate the run without issuing warnings. Omitted settings are the run's own."""
        contract = contract or self.contract
        group_by = group_by or self.manifest["group_by"]
        if group_by:
            self.tables.units(group_by)  # This refuses an unknown field.
        index = self.index(scope or Scope())
        # A contract that was written without a map takes the run's, unless that changes a decision.
        if needs_no_map(contract, index.labels):
            contract = contract.replace(label_map=self.contract.label_map)
        mode = validate_choice(mode or self.manifest["mode"], MODES, "mode")
        return RunEvaluation(index, contract, mode, group_by, run=self)

    def index(self, scope: Scope) -> Index:
        """Return the index of the spans that pass these filters."""
        return self._indexes.get(scope, lambda: Index(self.tables, scope))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunEvaluation(CoreEvaluation):
    """The core's evaluation, together with the run that its spans come from."""

    run: RunData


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
