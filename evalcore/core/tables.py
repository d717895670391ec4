"""The core takes three Arrow tables as its input: documents, gold spans and predicted spans."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.arrays import Ints, Mask, column, encoded, owned_by_arrow, running_total
from evalcore.caching import cached, field_values
from evalcore.errors import InputError, Message, listing, quoted

# The documents table has up to two columns for a metadata field, with these prefixes. A slice
# column holds the field's values. A group column holds only a number for each distinct value.
SLICE = "slice:"
GROUP = "group:"


@dataclass(frozen=True)
class CoreTables:
    """These tables hold documents and their spans, but no text.

    Spans are sorted by document, start and end. See docs/reference/run-format.md.
    """

    documents: pa.Table
    gold: pa.Table
    predictions: pa.Table

    @property
    def has_types(self) -> bool:
        """Return whether predictions have types. Metrics that compare types need them."""
        return True

    def fields(self, prefix: str) -> list[str]:
        """Return the metadata fields that have a column with this prefix, `SLICE` or `GROUP`."""
        names = self.documents.column_names
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def slice_column(self, field: str) -> pa.ChunkedArray:
        """Return each document's value of a slice field, or its language."""
        if field == "language":
            return self.documents["language"]
        if field not in self.fields(SLICE):
            template = "The field {name} was not kept. Score again with {slices} and that name."
            raise InputError(Message("unknown_slice", template, name=quoted(field)))
        return self.documents[SLICE + field]

    @cached
    def id_rank(self) -> Ints:
        """Return each document's position in the sorted list of ids."""
        order = pc.sort_indices(self.documents["id"]).to_numpy()
        rank = np.empty(len(order), dtype=np.int64)
        rank[order] = np.arange(len(order))
        return rank

    def units(self, group_by: str | None) -> Ints:
        """Return each document's sampling unit, which is its group or else the document itself.

        Units are numbered from 0 in the order of their smallest document id. The bootstrap assigns
        its random weights by these numbers, so no bound depends on the order of the rows.
        """
        if group_by is None:
            return self.id_rank
        group = self._group_codes(group_by)
        has_group = group >= 0
        smallest_rank = np.full(group.max(initial=0) + 1, len(group))
        np.minimum.at(smallest_rank, group[has_group], self.id_rank[has_group])
        unit_keys = np.where(has_group, smallest_rank[group], self.id_rank)
        return np.unique(unit_keys, return_inverse=True)[1]

    def only(self, kept: Mask) -> Self:
        """Return the three tables for the kept documents only."""
        new_row = running_total(kept).astype(np.int32)

        def kept_spans(spans: pa.Table) -> pa.Table:
            rest = spans.filter(kept[column(spans, "document")])
            return with_column(rest, "document", new_row[column(rest, "document")])

        documents = self.documents.filter(kept)
        return type(self)(documents, kept_spans(self.gold), kept_spans(self.predictions))

    def _group_codes(self, group_by: str) -> Ints:
        """Return a number for each document's value of the field, or -1 if it has none."""
        if group_by == "language":
            return encoded(self.documents["language"])[0]
        if group_by not in self.fields(GROUP):
            raise InputError(
                f"No gold document has the metadata field {quoted(group_by)} to group by. "
                f"Fields found: {listing(self.fields(GROUP))}."
            )
        codes: Ints = self.documents[GROUP + group_by].fill_null(-1).to_numpy()
        return codes

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the tables in compressed form, and leave out cached results."""
        return {
            name: _compress(value) if isinstance(value, pa.Table) else value
            for name, value in field_values(self).items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = _decompress(value) if isinstance(value, bytes) else value


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    """Return the table with new values in one column."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values)
    return table.set_column(table.schema.get_field_index(name), name, values)


def _compress(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _decompress(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(owned_by_arrow(content)).read_all().combine_chunks()
