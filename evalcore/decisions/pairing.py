"""Match the rows of two runs on the same gold, which may list its documents in any order."""

import numpy as np
import pyarrow.compute as pc

from evalcore.arrays import Ints
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import Tables


def document_rows(reference: Tables, other: Tables) -> Ints:
    """Return the row in `reference` of each document of `other`, or -1 if it is missing."""
    rows = pc.index_in(other.documents["id"], reference.documents["id"].combine_chunks())
    return np.asarray(rows.fill_null(-1))


def rows_in(reference: RunEvaluation, other: RunEvaluation) -> Ints:
    """Return the row in `reference` of each document of `other`, after both are filtered."""
    return document_rows(reference.index.tables, other.index.tables)


def gold_rows_in(reference: RunEvaluation, other: RunEvaluation) -> Ints:
    """Return the row in `reference` of each gold span of `other`.

    Within a document, both runs list the gold spans in the same order.
    """
    reference_spans, other_spans = reference.index.gold.by_document, other.index.gold.by_document
    shift = np.repeat(
        reference_spans.offsets[rows_in(reference, other)] - other_spans.offsets[:-1],
        other_spans.sizes,
    )
    return np.arange(len(shift)) + shift
