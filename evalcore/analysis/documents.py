"""Tables with one row for each document, and for each language's cost to process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.frames import frame, named
from evalcore.arrays import Ints, column
from evalcore.core.bounds import ratios
from evalcore.core.tables import REWRITTEN
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


def identified(evaluation: RunEvaluation, rows: Ints) -> dict[str, Any]:
    """The id and language columns of these documents."""
    language, languages = evaluation.index.languages
    return {
        "document_id": evaluation.index.ids.take(rows),
        "language": named(language[rows], languages),
    }


def worst_first(evaluation: RunEvaluation, rows: Ints) -> Ints:
    return rows[np.argsort(-evaluation.outcomes.char_fn[rows], kind="stable")]


def document_table(evaluation: RunEvaluation, rows: Ints) -> pd.DataFrame:
    outcomes = evaluation.outcomes
    gold_chars = evaluation.index.gold.document_chars
    columns = {
        "leaks": outcomes.document_leaks,
        "leaked_chars": outcomes.char_fn,
        "leaked_share": ratios(outcomes.char_fn, gold_chars),
        "missed_entities": outcomes.gold_spans - outcomes.gold_overlapped,
        "partly_leaked_entities": outcomes.gold_partly_leaked,
        "gold_spans": outcomes.gold_spans,
        "gold_chars": gold_chars,
        "predicted_spans": outcomes.predicted_spans,
        "over_redacted_chars": outcomes.char_fp,
        "length": column(evaluation.index.tables.documents, "length"),
    }
    if evaluation.index.tables.is_delivered:
        columns["rewritten"] = np.array(evaluation.index.tables.documents[REWRITTEN].to_pylist())
    return frame(identified(evaluation, rows) | {name: of[rows] for name, of in columns.items()})


def leak_sizes(evaluation: RunEvaluation) -> pd.DataFrame:
    """How many leaking documents leave each tenth of their gold characters visible."""
    leaks = evaluation.outcomes.document_leaks
    leaked, held = evaluation.outcomes.char_fn[leaks], evaluation.index.gold.document_chars[leaks]
    tenths = np.arange(10)
    documents = np.bincount((10 * leaked - 1) // held, minlength=10)
    return frame({"from_share": tenths / 10, "to_share": (tenths + 1) / 10, "documents": documents})


def throughput(evaluation: RunEvaluation) -> pd.DataFrame:
    """Length, tokens and time by language, each over the documents that record it."""
    documents = evaluation.index.tables.documents
    language, languages = evaluation.index.languages
    length = column(documents, "length")

    def per_character(name: str) -> Any:
        values = column(documents, name)
        recorded = ~np.isnan(values)
        total = np.bincount(language, np.where(recorded, values, 0))
        return ratios(total, np.bincount(language, length * recorded))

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
