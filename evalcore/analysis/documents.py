"""Tables with one row for each document, and for each language's cost to process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.frames import frame, named
from evalcore.arrays import Floats, Ints, column
from evalcore.core.bounds import ratios
from evalcore.core.metrics import METRICS
from evalcore.core.tables import REWRITTEN
from evalcore.errors import validate_choice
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


def gap_terms(evaluation: RunEvaluation, metric: str) -> tuple[Ints, Ints, Floats, Floats]:
    """The rows where the metric is defined, their sizes and scores, and their terms of the gap."""
    above, below = METRICS[validate_choice(metric, METRICS, "metric")].terms(evaluation.outcomes)
    rows = np.flatnonzero(below)
    score = above[rows] / below[rows]
    weight = below[rows] / max(below.sum(), 1)
    count = max(len(rows), 1)
    return rows, below[rows], score, (weight - 1 / count) * (score - score.sum() / count)


def divergence(evaluation: RunEvaluation, metric: str) -> pd.DataFrame:
    """Each document's term of micro minus macro, largest first. The terms add up to the gap."""
    rows, size, score, term = gap_terms(evaluation, metric)
    gap = term.sum()
    # With no gap, rounding noise would otherwise be shown as enormous shares.
    share = term / gap if abs(gap) > 1e-12 else np.full(len(rows), np.nan)
    order = np.argsort(-np.abs(term), kind="stable")
    columns = {
        "score": score,
        "size": size,
        "weight": size / max(size.sum(), 1),
        "contribution": term,
        "share_of_gap": share,
    }
    return frame(identified(evaluation, rows[order]) | {k: of[order] for k, of in columns.items()})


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
