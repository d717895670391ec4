"""Filters: the documents and the gold spans that an evaluation counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evalcore.arrays import Mask, encoded, positions
from evalcore.core.tables import CoreTables
from evalcore.errors import InputError, listing, quoted


@dataclass(frozen=True)
class Scope:
    """An empty field filters nothing."""

    languages: tuple[str, ...] = ()
    gold_types: tuple[str, ...] = ()
    identifier: str | None = None
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (slice field, its values)

    def documents(self, tables: CoreTables) -> Mask:
        kept = np.ones(len(tables.documents), dtype=bool)
        if self.languages:
            kept &= _among(tables.documents["language"], self.languages, "language")
        for field, values in self.where:
            kept &= _among(tables.slice_column(field), values, f"{quoted(field)} value")
        if not kept.any():
            raise InputError("No document passes all these filters. Remove one of them.")
        return kept

    def check_gold(self, tables: CoreTables) -> None:
        """Refuse a filter that would quietly leave no gold, and so no leak."""
        if self.gold_types:
            _among(tables.gold["type"], self.gold_types, "gold type")
        if self.identifier:
            if "identifier" not in tables.gold.column_names:
                raise InputError(
                    "This gold does not mark identifiers as direct or quasi. Filter by gold type."
                )
            _among(tables.gold["identifier"], [self.identifier], "kind of identifier")

    def gold(self, tables: CoreTables) -> Mask:
        kept = np.ones(len(tables.gold), dtype=bool)
        if self.gold_types:
            kept &= _among(tables.gold["type"], self.gold_types)
        if self.identifier:
            kept &= _among(tables.gold["identifier"], [self.identifier])
        return kept

    def within(self, other: "Scope") -> "Scope":
        """What passes both."""

        def both(mine: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
            shared = tuple(name for name in mine if name in theirs)
            if mine and theirs and not shared:
                raise InputError(
                    f"Nothing is both {self.describe()} and {other.describe()}. Remove a filter."
                )
            return shared or mine or theirs

        kinds = both(*((of.identifier,) if of.identifier else () for of in (self, other)))
        return Scope(
            both(self.languages, other.languages),
            both(self.gold_types, other.gold_types),
            next(iter(kinds), None),
            self.where + other.where,
        )

    def describe(self) -> str | None:
        filters = [
            ("language", self.languages),
            *self.where,
            ("gold type", self.gold_types),
            ("identifier", (self.identifier,) if self.identifier else ()),
        ]
        return "; ".join(f"{name} {', '.join(only)}" for name, only in filters if only) or None


def _among(values: pa.ChunkedArray, wanted: Sequence[str], what: str | None = None) -> Mask:
    """Rows with a wanted value. With `what`, a value that never occurs is refused."""
    codes, names = encoded(values)
    found = positions(wanted, names)
    if what and (found < 0).any():
        raise InputError(
            f"This run has no {what} {quoted(wanted[int(found.argmin())])}. "
            f"Choose from: {listing(names)}."
        )
    return np.isin(codes, found[found >= 0])
