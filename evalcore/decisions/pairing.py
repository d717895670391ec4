"""Two runs on one gold may list its documents in different orders."""

import numpy as np
import pyarrow.compute as pc

from evalcore.arrays import Ints
from evalcore.core.tables import Tables
from evalcore.run.data import RunEvaluation


def document_rows(reference: Tables, other: Tables) -> Ints:
    """Where each of the other's documents stands in the reference, or -1."""
    rows = pc.index_in(other.documents["id"], reference.documents["id"].combine_chunks())
    return np.asarray(rows.fill_null(-1))


def rows_in(reference: RunEvaluation, other: RunEvaluation) -> Ints:
    """The same for the documents that pass the filters."""
    return document_rows(reference.index.tables, other.index.tables)


def gold_rows_in(reference: RunEvaluation, other: RunEvaluation) -> Ints:
    """Where each of the other's gold spans stands. Within a document, the order is the same."""
    there, here = reference.index.gold.by_document, other.index.gold.by_document
    shift = np.repeat(there.offsets[rows_in(reference, other)] - here.offsets[:-1], here.sizes)
    return np.arange(len(shift)) + shift
