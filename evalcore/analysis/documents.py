"""Tables about documents: how much each leaks, and what each language costs to process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evalcore.analysis.frames import frame, named
from evalcore.arrays import Floats, Ints, column
from evalcore.core.bounds import ratios
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import REWRITTEN

if TYPE_CHECKING:
    import pandas as pd


class FailurePlaces(NamedTuple):
    """Each array has one value for each leak or error, in the order of the documents."""

    document: Ints
    start: Ints
    type: Ints
    cause: Ints  # This is a position among the task's causes.


def identified(evaluation: RunEvaluation, rows: Ints) -> dict[str, Any]:
    """Return the "document_id" and "language" columns for the documents in these rows."""
    language, languages = evaluation.index.languages
    return {
        "document_id": evaluation.index.ids.take(rows),
        "language": named(language[rows], languages),
    }


def worst_first(evaluation: RunEvaluation, rows: Ints) -> Ints:
    """Sort the rows of documents so that those with the most leaked characters come first."""
    return rows[np.argsort(-evaluation.outcomes.char_fn[rows], kind="stable")]


def document_table(evaluation: RunEvaluation, rows: Ints | None = None) -> pd.DataFrame:
    """Tabulate the documents in `rows`. The default is every document, worst first."""
    index, outcomes = evaluation.index, evaluation.outcomes
    if rows is None:
        rows = worst_first(evaluation, np.arange(index.size))
    columns = {
        "leaks": outcomes.document_leaks,
        "leaked_chars": outcomes.char_fn,
        "leaked_share": ratios(outcomes.char_fn, index.gold.document_chars),
        "missed_entities": outcomes.gold_spans - outcomes.gold_overlapped,
        "partly_leaked_entities": outcomes.gold_partly_leaked,
        "gold_spans": outcomes.gold_spans,
        "gold_chars": index.gold.document_chars,
        "predicted_spans": outcomes.predicted_spans,
        "over_redacted_chars": outcomes.char_fp,
        "length": column(index.tables.documents, "length"),
    }
    if index.tables.is_redacted_text:
        columns["rewritten"] = np.array(index.tables.documents[REWRITTEN].to_pylist())
    selected = {name: values[rows] for name, values in columns.items()}
    return frame(identified(evaluation, rows) | selected)


def leak_sizes(evaluation: RunEvaluation) -> pd.DataFrame:
    """Count the leaking documents by the share of their gold characters that leak, in tenths."""
    leaks = evaluation.outcomes.document_leaks
    leaked_chars = evaluation.outcomes.char_fn[leaks]
    gold_chars = evaluation.index.gold.document_chars[leaks]
    # Subtracting 1 closes each bin on the right, so that a share of exactly 10% is in the first.
    documents = np.bincount((10 * leaked_chars - 1) // gold_chars, minlength=10)
    tenths = np.arange(10)
    return frame({"from_share": tenths / 10, "to_share": (tenths + 1) / 10, "documents": documents})


def throughput(evaluation: RunEvaluation) -> pd.DataFrame:
    """Tabulate length, tokens and speed by language, each over the documents that record it."""
    documents = evaluation.index.tables.documents
    language, languages = evaluation.index.languages
    length = column(documents, "length")

    def per_character(name: str) -> Floats:
        values = column(documents, name)
        recorded = ~np.isnan(values)
        total = np.bincount(language, np.where(recorded, values, 0))
        return ratios(total, np.bincount(language, np.where(recorded, length, 0)))

    count = np.bincount(language)
    return frame(
        {
            "language": languages,
            "documents": count,
            "mean_length": np.bincount(language, length) / count,
            "tokens_per_char": per_character("token_count"),
            "chars_per_second": ratios(1000, per_character("processing_ms")),
        }
    )
