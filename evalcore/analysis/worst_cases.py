"""Worst-case checks: what an evaluation would be if the risk that a caveat names were real.

Each function returns the changed evaluation, or None if no rule could then be proved. A rule passes
only if it passes in the worst case too.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalcore.arrays import Mask, column
from evalcore.core.index import Index
from evalcore.core.tables import GROUP, with_column
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import SHOWN_IN, UNANNOTATED, Tables


def nothing_is_proved(evaluation: RunEvaluation) -> None:
    """Assume that the documents prove nothing, so that no rule can pass."""
    return


def in_redaction_mode(evaluation: RunEvaluation) -> RunEvaluation:
    """Assume that the preserved types are left visible, as they are in production."""
    return replace(evaluation, mode="redaction")


def without_unannotated(evaluation: RunEvaluation) -> RunEvaluation | None:
    """Assume that the documents without a list of spans were never annotated."""
    annotated = ~column(evaluation.index.tables.documents, UNANNOTATED)
    return evaluation.only(annotated) if annotated.any() else None


def ungrouped_as_one_group(evaluation: RunEvaluation) -> RunEvaluation:
    """Assume that all documents without a value in the grouping field belong to one group."""
    tables, name = evaluation.index.tables, f"{GROUP}{evaluation.group_by}"
    unused_group = len(evaluation.run.tables.documents)
    documents = with_column(tables.documents, name, tables.documents[name].fill_null(unused_group))
    return replace(evaluation, index=evaluation.index.on(replace(tables, documents=documents)))


def rewritten_as_leaking(evaluation: RunEvaluation) -> RunEvaluation:
    """Assume that nothing is masked in a rewritten document, and that it has an identifier."""
    index = evaluation.index
    rewritten = index.tables.rewritten
    tables = _without_masks(evaluation, rewritten)
    has_text = column(tables.documents, "scored_chars") > 0
    without_gold = np.flatnonzero(rewritten & has_text & (index.gold.document_chars == 0))
    if len(without_gold) and len(index.gold):
        # Each of these documents gets one span that covers all of it.
        spans = index.gold.table.take(np.zeros(len(without_gold), np.intp))
        documents = tables.documents.take(without_gold)
        zeros = np.zeros(len(spans), np.int32)
        columns = {
            "document": without_gold.astype(np.int32),
            "start": zeros,
            "end": documents["length"],
            "rank_start": zeros,
            "rank_end": documents["scored_chars"],
        }
        for name, values in columns.items():
            spans = with_column(spans, name, values)
        spans = spans.select([name for name in spans.column_names if name != "fragments"])
        gold = pa.concat_tables([tables.gold, spans], promote_options="default")
        order = [(name, "ascending") for name in ("document", "start", "end")]
        tables = replace(tables, gold=gold.sort_by(order).combine_chunks())
    return replace(evaluation, index=index.on(tables))


def shown_spans(evaluation: RunEvaluation) -> Mask:
    """Mark the gold spans that count as masked, although a redacted text shows them."""
    gold = evaluation.index.gold.table
    if SHOWN_IN not in gold.column_names:
        return np.zeros(len(gold), bool)
    is_shown: Mask = np.asarray(gold[SHOWN_IN].is_valid())
    return is_shown & ~evaluation.outcomes.leaks


def shown_as_leaking(evaluation: RunEvaluation) -> RunEvaluation:
    """Assume that nothing is masked in a document whose redacted text contradicts its spans."""
    index = evaluation.index
    contradicted = index.gold.by_document.sum(shown_spans(evaluation)) > 0
    return replace(evaluation, index=index.on(_without_masks(evaluation, contradicted)))


def _without_masks(evaluation: RunEvaluation, documents: Mask) -> Tables:
    """Return the tables without the kept predictions of these documents."""
    tables = evaluation.index.tables
    is_removed = evaluation.policy.kept & documents[column(tables.predictions, "document")]
    return replace(tables, predictions=tables.predictions.filter(~is_removed))


def unreadable_as_leaking(evaluation: RunEvaluation) -> RunEvaluation | None:
    """Assume that each unreadable document is a group of its own and leaks a span of every type."""
    index, tables = evaluation.index, evaluation.index.tables
    languages = _languages_of_unreadable(evaluation)
    if not languages:
        return evaluation
    spans = _one_span_of_each_type(index)
    if not len(spans):
        return None
    new_rows = np.arange(index.size, index.size + len(languages), dtype=np.int32)
    new_gold = pa.concat_tables([spans] * len(new_rows))
    new_gold = with_column(new_gold, "document", new_rows.repeat(len(spans)))
    documents = pa.concat_tables([tables.documents, _placeholder_documents(tables, languages)])
    gold = pa.concat_tables([tables.gold, new_gold])
    extended = replace(tables, documents=documents.combine_chunks(), gold=gold.combine_chunks())
    return replace(evaluation, index=index.on(extended))


def _languages_of_unreadable(evaluation: RunEvaluation) -> list[str]:
    """Return the language of each unreadable document that the language filter would keep."""
    codes, present = evaluation.index.languages
    # An unknown language is taken to be the rarest one, because a leak weighs most there.
    rarest = present[np.bincount(codes).argmin()]
    stated = [document["language"] for document in evaluation.run.manifest["bad_documents"]]
    languages = [rarest if name == "und" and name not in present else name for name in stated]
    return [name for name in languages if name in present or not evaluation.index.scope.languages]


def _one_span_of_each_type(index: Index) -> pa.Table:
    """Return the first span of each gold type, by document id so that row order does not matter."""
    scored = np.flatnonzero(index.gold.chars > 0)
    scored = scored[np.argsort(index.tables.id_rank[index.gold.document[scored]], kind="stable")]
    first_of_type = np.unique(index.gold_type[scored], return_index=True)[1]
    spans = index.gold.table.take(scored[first_of_type])
    return spans.sort_by([("start", "ascending"), ("end", "ascending")])


def _placeholder_documents(tables: Tables, languages: list[str]) -> pa.Table:
    """Return an ungrouped document for each language, long enough to hold any of the gold spans."""
    count = len(languages)
    columns = {
        "language": languages,
        "length": [column(tables.documents, "length").max()] * count,
        "scored_chars": [column(tables.documents, "scored_chars").max()] * count,
        **{GROUP + field: [None] * count for field in tables.fields(GROUP)},
    }
    # They copy the largest id, so that they are numbered last whatever the order of the rows.
    documents = tables.documents.take(np.full(count, tables.id_rank.argmax()))
    for name, values in columns.items():
        documents = with_column(documents, name, pa.array(values, documents[name].type))
    return documents
