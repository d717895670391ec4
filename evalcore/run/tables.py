"""A run's tables extend the core's with redacted text and with corrections to the gold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evalcore.arrays import Mask, encoded
from evalcore.caching import cached
from evalcore.core.tables import CoreTables
from evalcore.read.records import UNLABELED
from evalcore.read.schema import MODEL, MOVED, ORIGIN, REWRITTEN, SHOWN_IN

__all__ = [
    "MOVED",
    "NO_VALUE",
    "REWRITTEN",
    "SHOWN_IN",
    "TABLES",
    "UNANNOTATED",
    "UNLABELED",
    "Tables",
]

TABLES = ("documents", "gold", "predictions")

# This column of the documents marks those whose gold may be unfinished. It may be absent.
UNANNOTATED = "unannotated"
# A slice column has this value for the documents that lack the field.
NO_VALUE = "(none)"


@dataclass(frozen=True)
class Tables(CoreTables):
    """These are the tables of a run. A corrected run also keeps its `uncorrected` tables."""

    uncorrected: Tables | None = None

    @property
    def is_redacted_text(self) -> bool:
        """Return whether the predictions were derived from redacted text."""
        return REWRITTEN in self.documents.column_names

    @cached
    def has_types(self) -> bool:
        """Return False for redacted text in which no placeholder names a type."""
        if not self.is_redacted_text:
            return True
        return any(name != UNLABELED for name in encoded(self.predictions["type"])[1])

    @cached
    def rewritten(self) -> Mask:
        """Mark the documents whose redacted text was changed by more than masking."""
        if not self.is_redacted_text:
            return np.zeros(len(self.documents), dtype=bool)
        return np.asarray(self.documents[REWRITTEN].is_valid())

    def has_origin(self, origin: str) -> Mask:
        """Mark the predictions that have this origin: `MODEL`, `NEAR_MISS` or `REPEAT`."""
        if ORIGIN not in self.predictions.column_names:
            return np.full(len(self.predictions), origin == MODEL)
        codes, names = encoded(self.predictions[ORIGIN])
        return np.array([name == origin for name in names], dtype=bool)[codes]

    @cached
    def predicted_names(self) -> list[str]:
        """Return every predicted label and type, from before and after the label map."""
        labels, types = (encoded(self.predictions[name])[1] for name in ("label", "type"))
        return sorted({*labels, *types})
