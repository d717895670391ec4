"""A run's three tables, none of which holds text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evalcore.arrays import Ints, Mask, column, encoded, running_total
from evalcore.caching import cached
from evalcore.errors import InputError, listing, quoted

TABLES = ("documents", "gold", "predictions")

# Prefixes of the documents table's metadata columns: values for slices, bare numbers for groups.
SLICE = "slice:"
GROUP = "group:"
UNANNOTATED = "unannotated"  # a column of the documents, where some gold has no list of spans
# Only in a run of delivered text: a column of the documents, one of the gold, and a type.
REWRITTEN, MOVED, UNLABELED = "rewritten", "moved", "UNLABELED"


@dataclass(frozen=True)
class Tables:
    """Spans are sorted by document, start and end. docs/run-format.md lists the columns."""

    documents: pa.Table
    gold: pa.Table
    predictions: pa.Table
    uncorrected: "Tables | None" = None  # of a run with corrections: the same without them

    def fields(self, prefix: str) -> list[str]:
        names = self.documents.column_names
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    @cached
    def predicted_names(self) -> list[str]:
        """Every predicted label and type, before and after the label map."""
        return sorted({n for side in ("label", "type") for n in encoded(self.predictions[side])[1]})

    @property
    def is_delivered(self) -> bool:
        """Whether the predictions are what a redacted text masks."""
        return REWRITTEN in self.documents.column_names

    @cached
    def has_types(self) -> bool:
        """False for delivered text in which no placeholder names a type."""
        return not self.is_delivered or bool({*encoded(self.predictions["type"])[1]} - {UNLABELED})

    @cached
    def rewritten(self) -> Mask:
        """For each document, whether its delivered text is more than a redaction of it."""
        if not self.is_delivered:
            return np.zeros(len(self.documents), dtype=bool)
        return np.asarray(self.documents[REWRITTEN].is_valid())

    def slice_column(self, field: str) -> pa.ChunkedArray:
        if field == "language":
            return self.documents["language"]
        if field not in self.fields(SLICE):
            raise InputError(
                f"This run holds no values of the field {quoted(field)}. "
                "Score it again with --slice and that name."
            )
        return self.documents[SLICE + field]

    def units(self, group_by: str | None) -> Ints:
        """Each document's group, numbered from 0. A document without the field stands alone."""
        if group_by is None:
            return np.arange(len(self.documents))
        if group_by == "language":
            return encoded(self.documents["language"])[0]
        if group_by not in self.fields(GROUP):
            raise InputError(
                f"No gold document has the metadata field {quoted(group_by)} to group by. "
                f"Fields found: {listing(self.fields(GROUP))}."
            )
        group = self.documents[GROUP + group_by].fill_null(-1).to_numpy()
        alone = -1 - np.arange(len(group))
        return np.unique(np.where(group < 0, alone, group), return_inverse=True)[1]

    def only(self, kept: Mask) -> "Tables":
        """The same tables with fewer documents."""
        new_row = running_total(kept).astype(np.int32)

        def narrowed(spans: pa.Table) -> pa.Table:
            rest = spans.filter(kept[column(spans, "document")])
            return with_column(rest, "document", new_row[column(rest, "document")])

        documents = self.documents.filter(kept)
        return Tables(documents, narrowed(self.gold), narrowed(self.predictions))


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    """The table with one column replaced."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values)
    return table.set_column(table.schema.get_field_index(name), name, values)
