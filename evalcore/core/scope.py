"""A scope filters the documents and the gold spans that an evaluation counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evalcore.arrays import Mask, encoded, positions
from evalcore.core.tables import CoreTables
from evalcore.errors import InputError, listing, quoted


@dataclass(frozen=True)
class Scope:
    """A scope is a set of filters, all of which must pass. An empty field filters nothing."""

    languages: tuple[str, ...] = ()
    gold_types: tuple[str, ...] = ()
    identifier: str | None = None
    where: tuple[
        tuple[str, tuple[str, ...]], ...
    ] = ()  # Each item is a slice field and its values.

    def documents(self, tables: CoreTables) -> Mask:
        """Mark the documents that pass the filters, and raise `InputError` if none does."""
        kept = np.ones(len(tables.documents), dtype=bool)
        if self.languages:
            kept &= _has_value(tables.documents["language"], self.languages, "language")
        for field, values in self.where:
            kept &= _has_value(tables.slice_column(field), values, f"{quoted(field)} value")
        if not kept.any():
            raise InputError("No document passes all these filters. Remove one of them.")
        return kept

    def check_gold(self, tables: CoreTables) -> None:
        """Reject a filter that matches no gold span, because nothing could leak under it."""
        if self.gold_types:
            _has_value(tables.gold["type"], self.gold_types, "gold type")
        if self.identifier:
            if "identifier" not in tables.gold.column_names:
                raise InputError(
                    "This gold does not mark identifiers as direct or quasi. Filter by gold type."
                )
            _has_value(tables.gold["identifier"], [self.identifier], "kind of identifier")

    def gold(self, tables: CoreTables) -> Mask:
        """Mark the gold spans that pass the filters."""
        kept = np.ones(len(tables.gold), dtype=bool)
        if self.gold_types:
            kept &= _has_value(tables.gold["type"], self.gold_types)
        if self.identifier:
            kept &= _has_value(tables.gold["identifier"], [self.identifier])
        return kept

    def within(self, other: "Scope") -> "Scope":
        """Return the scope that passes only what both scopes pass."""

        def intersect(mine: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
            shared = tuple(name for name in mine if name in theirs)
            if mine and theirs and not shared:
                raise InputError(
                    f"Nothing is both {self.describe()} and {other.describe()}. Remove a filter."
                )
            return shared or mine or theirs

        kinds = intersect(self.identifiers, other.identifiers)
        return Scope(
            intersect(self.languages, other.languages),
            intersect(self.gold_types, other.gold_types),
            next(iter(kinds), None),
            self.where + other.where,
        )

    def describe(self) -> str | None:
        """Return the filters as text, or None if there are none.

        Certificates store and compare this text, so its form must not change.
        """
        filters = [
            ("language", self.languages),
            *self.where,
            ("gold type", self.gold_types),
            ("identifier", self.identifiers),
        ]
        parts = [f"{name} {', '.join(values)}" for name, values in filters if values]
        return "; ".join(parts) or None

    @property
    def identifiers(self) -> tuple[str, ...]:
        """Return the identifier filter as a tuple, like the other filters."""
        return (self.identifier,) if self.identifier else ()


def _has_value(values: pa.ChunkedArray, wanted: Sequence[str], what: str | None = None) -> Mask:
    """Mark the rows that hold a wanted value.

    If `what` names the column, a wanted value that never occurs raises `InputError`.
    """
    codes, names = encoded(values)
    found = positions(wanted, names)
    if what and (found < 0).any():
        raise InputError(
            f"This run has no {what} {quoted(wanted[int(found.argmin())])}. "
            f"Choose from: {listing(names)}."
        )
    return np.isin(codes, found[found >= 0])
