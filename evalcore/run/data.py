"""`RunData` and `RunEvaluation` are the internal forms of a run and an evaluation.

The public `Run` and `Evaluation` wrap them. The functions below turn a user's arguments into
the contract and the scope that they take.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from evalcore.arrays import encoded
from evalcore.caching import Memo, cached
from evalcore.core.contract import MODES, Policy
from evalcore.core.evaluation import CoreEvaluation
from evalcore.core.index import Index
from evalcore.core.scope import Scope
from evalcore.errors import InputError, Message, validate_choice
from evalcore.files import Json, PathLike
from evalcore.languages import language_code
from evalcore.read.values import scalar_text
from evalcore.run.contract import Contract, contract_from_dict, needs_no_map, with_decoding
from evalcore.run.folder import MANIFEST
from evalcore.run.manifest import Manifest, decoding_of, task_name
from evalcore.run.tables import NO_VALUE, Tables

# This is one level for all types, or levels by type in which the key None sets the default.
Levels: TypeAlias = float | Mapping[str, float] | Mapping[str | None, float]
Names: TypeAlias = str | Iterable[str]


class RunData:
    """This holds a run's manifest and tables. Both are shared, so callers must not change them."""

    def __init__(self, manifest: Manifest, tables: Tables, name: str | None = None) -> None:
        self.manifest = manifest
        self.tables = tables
        self.name = name or _default_name(manifest)
        self.id = manifest["id"]
        stored = contract_from_dict(manifest["contract"], MANIFEST)
        self.contract = with_decoding(stored, decoding_of(manifest))
        self._indexes = Memo(3)

    def evaluate(
        self,
        contract: Contract | None = None,
        mode: str | None = None,
        group_by: str | None = None,
        scope: Scope | None = None,
    ) -> RunEvaluation:
        """Evaluate the run without issuing warnings. Omitted settings are the run's own."""
        contract = with_decoding(contract or self.contract, decoding_of(self.manifest))
        group_by = group_by or self.manifest["group_by"]
        if group_by:
            self.tables.units(group_by)  # This refuses an unknown field.
        scope, certificate = scope or Scope(), contract.certificate
        # A certificate for the same filter shows that its types exist in other documents.
        is_certified = bool(certificate and certificate.scope == scope.describe())
        has_a_type = len(self.absent_types(scope.gold_types)) < len(scope.gold_types)
        index = self.index(scope, allow_absent_types=is_certified and has_a_type)
        # A contract that was written without a map takes the run's, unless that changes a decision.
        if needs_no_map(contract, index.labels):
            contract = contract.replace(label_map=self.contract.label_map)
        mode = validate_choice(mode or self.manifest["mode"], MODES, "mode")
        if task_name(self.manifest) == "extraction":
            refuse_holding_in_extraction(contract)
            mode = "detection"  # The gate counts every kept prediction, so every figure must too.
        return RunEvaluation(index, contract, mode, group_by, run=self)

    def language_named(self, name: str) -> str:
        """Return the run's code for a language, so that `deu` finds the documents in `de`."""
        present = encoded(self.tables.documents["language"])[1]
        return (
            language_code(name) if name not in present and language_code(name) in present else name
        )

    def index(self, scope: Scope, *, allow_absent_types: bool = False) -> RunIndex:
        """Return the index of the spans that pass these filters.

        A filter on a type that the gold lacks raises `InputError`, unless that is allowed.
        """
        where = tuple(
            (name, tuple(map(self.language_named, values)) if name == "language" else values)
            for name, values in scope.where
        )
        languages = tuple(map(self.language_named, scope.languages))
        scope = replace(scope, languages=languages, where=where)
        if allow_absent_types and self.absent_types(scope.gold_types):
            replace(scope, gold_types=()).check_gold(self.tables)
            return RunIndex(self.tables, scope, scope.documents(self.tables))
        return self._indexes.get(scope, lambda: RunIndex(self.tables, scope))

    @cached
    def gold_types(self) -> list[str]:
        """Return the types of all gold spans."""
        return encoded(self.tables.gold["type"])[1]

    def absent_types(self, names: Iterable[str]) -> list[str]:
        """Return those of the names that are not the type of any gold span."""
        return sorted({name for name in names if name not in self.gold_types})


class RunIndex(Index):
    """This index is built on a run's tables, which hold more than the core's."""

    tables: Tables


@dataclass(frozen=True, eq=False, repr=False)
class RunEvaluation(CoreEvaluation):
    """This is the core's evaluation, together with the run that its spans come from."""

    index: RunIndex
    contract: Contract
    run: RunData = field(kw_only=True)

    @property
    def has_fixed_masks(self) -> bool:
        """Return whether the predictions are what one redactor removed, which nothing restores."""
        return self.run.tables.is_redacted_text and "members" not in self.run.manifest

    @cached
    def policy(self) -> Policy:
        """Return the decision on each prediction. No type can be preserved in redacted text."""
        contract = self.contract.replace(preserve=()) if self.has_fixed_masks else self.contract
        return CoreEvaluation(self.index, contract, self.mode, self.group_by).policy


def adjusted(
    contract: Contract | PathLike,
    threshold: Levels | None,
    accept: Levels | None,
    preserve: Names | None,
    hold_above: float | None = None,
) -> Contract:
    """Return the contract, or the one in that file, changed by the arguments that are not None."""
    if not isinstance(contract, Contract | str | os.PathLike):
        raise InputError(
            "The contract must be a Contract or the path of a contract file. "
            "To set a threshold, pass it by keyword, as in threshold=0.5."
        )
    result = contract if isinstance(contract, Contract) else Contract.load(contract)
    changes: Json = {} if hold_above is None else {"hold_above": hold_above}
    if preserve is not None:
        changes["preserve"] = _preserved_types(preserve)
    if threshold is not None:
        merged = _merge_levels(threshold, result.threshold, result.type_thresholds)
        changes["threshold"], changes["type_thresholds"] = merged
    if accept is not None:
        merged = _merge_levels(accept, result.accept, result.type_accepts)
        changes["accept"], changes["type_accepts"] = merged
    return result.replace(**changes)


def scope_from(
    languages: Names, gold_types: Names, identifier: str | None, where: Mapping[str, object] | None
) -> Scope:
    """Return the scope for the filters that a user passed to `Run.evaluate`."""
    if not isinstance(identifier, str | None):
        raise InputError('The identifier filter must be either "direct" or "quasi".')
    if not isinstance(where, Mapping | None):
        raise InputError('where must map each field to its values, as in {"ward": [1, 2]}.')
    # The value None selects the documents that lack the field.
    slices = [
        (_name_of(name), names_of([None] if values is None else values))
        for name, values in (where or {}).items()
    ]
    return Scope(names_of(languages), names_of(gold_types), identifier, tuple(sorted(slices)))


def names_of(names: object) -> tuple[str, ...]:
    """Return one name, or a collection of them, as sorted distinct strings. None gives no names."""
    if names is None:
        return ()
    if isinstance(names, Iterable) and not isinstance(names, str | bytes | Mapping):
        return tuple(sorted({_name_of(name) for name in names}))
    return (_name_of(names),)


def _name_of(value: object) -> str:
    """Spell a value as the reader does, so that 1, 1.0 and "1" select the same documents."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise InputError(
            f"A {type(value).__name__} cannot be used as a name or a filter value. "
            "Pass a string, a number or a boolean, or a list of them."
        )
    text = scalar_text(value)
    return NO_VALUE if text is None else text


def _merge_levels(
    levels: Levels, default: float | None, by_type: Mapping[str, float]
) -> tuple[float | None, dict[str, float]]:
    """Return the default level and the levels by type, after `levels` has overridden them."""
    given: dict[Any, Any] = dict(levels) if isinstance(levels, Mapping) else {None: levels}
    default = given.pop(None, default)
    # The exact spelling would win, so an earlier level in another letter case must be removed.
    replaced = {str(name).casefold() for name in given}
    kept = {name: level for name, level in by_type.items() if name.casefold() not in replaced}
    return default, kept | given


def _preserved_types(preserve: Names) -> tuple[str, ...]:
    """Return the types to preserve, where the word "none" means that there are none."""
    if isinstance(preserve, bool):
        raise InputError("preserve must be a list of type names.")
    names = names_of(preserve)
    if "none" not in map(str.casefold, names):
        return names
    if len(names) > 1:
        template = "{preserve:none} preserves nothing, so it cannot be combined with a type."
        raise InputError(Message("preserve_none", template))
    return ()


def _default_name(manifest: Manifest) -> str:
    """Return the name of a run without a folder, which is that of its predictions file."""
    name = manifest["inputs"]["predictions"]["name"]
    return name if "members" in manifest else Path(name.removesuffix(".gz")).stem


def refuse_holding_in_extraction(contract: Contract) -> None:
    """Raise an error if the contract holds documents, which no extraction figure would count."""
    if contract.hold_above is not None:
        problem = (
            "{hold_above} applies only to redaction. To send extracted documents to a person, set "
            "a review threshold with {accept} instead."
        )
        raise InputError(Message("holding_in_extraction", problem))
