"""Count what was noticed while a run was built, and turn it into warnings."""

import unicodedata
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcore.arrays import column, distinct, encoded
from evalcore.core.axis import Axis, Cover, Probe, overlaps_another_type
from evalcore.core.tables import GROUP, with_column
from evalcore.errors import InputError, Message, listing
from evalcore.read.field_names import SAMPLE_WEIGHT, WEIGHT
from evalcore.read.findings import FINDINGS as READER_FINDINGS
from evalcore.read.near_misses import HOW_TO_GET_SCORES
from evalcore.read.redacted import masks
from evalcore.read.schema import MODEL, NEAR_MISS, REPEAT, Reading
from evalcore.run.build import BuildOptions, Built
from evalcore.run.manifest import Account
from evalcore.run.tables import UNLABELED, Tables

_MIN_WINDOW_CHARS = 200  # No model has a shorter context window.
# Gold just after the last prediction may be a closing formula that the model always misses.
_WINDOW_MARGIN = 1.1
_MIN_DOCUMENTS = 3
_SIGNIFICANCE = 1e-3

# This explains each count in the manifest's findings.
FINDINGS = (
    READER_FINDINGS
    | masks.FINDINGS
    | {
        "zero_width_spans": "These spans have no characters and are not scored.",
        "duplicate_spans": "These spans repeat another's type, start and end, and count once.",
        "cross_type_overlaps": "These predictions overlap one of another type. All are scored.",
        "documents_without_predictions": "These gold documents have no prediction record.",
        "dropped_by_label_map": "The label map drops these spans by mapping them to null.",
        "flattened_overlaps": "These gold spans were dropped for an overlapping one.",
        "repeated_texts": "These documents have the same text as an earlier one.",
        "type_not_in_gold": "These predictions were dropped, as the gold never uses their type.",
        "in_documents_without_predictions": "These gold spans are in documents left unscored.",
    }
)
_ALWAYS_LISTED = ("malformed_transitions", "truncated_spans", "truncated_documents")
UNEQUAL_WEIGHTS = {
    SAMPLE_WEIGHT: Message(
        "unequal_sample_weights",
        "The gold's sample_weight field has unequal values. Every figure assumes a simple random "
        "sample and ignores weights, so nothing can pass. Annotate a simple random sample, or "
        "score each stratum on its own.",
    ),
    WEIGHT: Message(
        "unequal_weights",
        "The gold's weight field has unequal values. If they are sampling weights, these figures "
        "do not hold, because they assume a simple random sample.",
    ),
}


class SilentWindow(NamedTuple):
    """A context window that the model did not declare, inferred from where predictions stop."""

    end: int
    spans: int  # gold spans that end after the window
    documents: int  # documents that hold such spans

    def notice(self) -> Message:
        """Return the warning about this window."""
        return Message(
            "silent_window",
            "No prediction ends after character {end:,}, yet {spans:,} gold spans in {documents:,} "
            "documents do. The model seems to stop reading there, and those misses are blamed on "
            "its window. Run it on overlapping chunks.",
            **self._asdict(),
        )

    def marked(self, tables: Tables) -> Tables:
        """Return the tables as they would be if the model had declared this window."""
        documents = tables.documents
        is_truncated = column(documents, "predicted") & (column(documents, "length") > self.end)
        ends = pa.array(np.full(len(is_truncated), self.end, dtype=np.int32), mask=~is_truncated)
        return replace(tables, documents=with_column(documents, "window_end", ends))


def silent_window(tables: Tables) -> SilentWindow | None:
    """Return a window at the last predicted offset, if too much is missed after it for chance.

    Misses within a document are correlated, so each document counts once. It contributes the one of
    its later spans whose type has the highest recall before that offset.
    """
    documents, gold, predictions = tables.documents, tables.gold, tables.predictions
    # Repeats are found in the whole text, also where the model did not read.
    end = int(column(predictions, "end").max(initial=0, where=~tables.has_origin(REPEAT)))
    is_declared = documents["window_end"].null_count < len(documents)
    if end < _MIN_WINDOW_CHARS or is_declared or tables.is_redacted_text:
        return None
    document, ends_later = column(gold, "document"), column(gold, "end") > end
    has_predictions = np.bincount(column(predictions, "document"), minlength=len(documents)) > 0
    starts_later = (column(gold, "start") > end * _WINDOW_MARGIN) & has_predictions[document]
    if len(distinct(document[starts_later])) < _MIN_DOCUMENTS:
        return None
    axis = Axis(documents)
    predicted = axis.envelopes(predictions)
    found = Cover(predicted).touches(Probe(axis.envelopes(gold), predicted))
    gold_type = encoded(gold["type"])[0]
    recall_by_type = np.bincount(gold_type, found & ~ends_later) / (
        np.bincount(gold_type, ~ends_later) + 1
    )
    best_recall = np.zeros(len(documents))
    np.maximum.at(best_recall, document[starts_later], recall_by_type[gold_type[starts_later]])
    if np.prod(1 - best_recall) > _SIGNIFICANCE:
        return None
    ends_later &= column(documents, "predicted")[document]
    return SilentWindow(end, int(ends_later.sum()), len(distinct(document[ends_later])))


def varies(tables: Tables, field: str) -> bool:
    """Return whether the documents differ in a metadata field. Lacking it is a difference too."""
    return field in tables.fields(GROUP) and len(tables.documents[GROUP + field].unique()) > 1


def findings(built: Built, reading: Reading) -> dict[str, int]:
    """Return the counts that the manifest lists as findings."""
    both_sides = built.gold_tally + built.predicted_tally
    filtered = ("dropped_by_label_map", "type_not_in_gold")
    return {
        **dict.fromkeys(_ALWAYS_LISTED, 0),
        "zero_width_spans": both_sides["zero_width_spans"],
        "cross_type_overlaps": _cross_type_overlaps(built.tables),
        "duplicate_spans": both_sides["duplicate_spans"],
        "documents_without_predictions": built.documents_without_predictions,
        **{name: both_sides[name] for name in filtered if both_sides[name]},
        **({"repeated_texts": built.repeated_texts} if built.repeated_texts else {}),
        **{name: int(count) for name, count in reading.findings.items()},
        **masks.findings(built.tables),
        **({"unequal_sample_weights": 1} if varies(built.tables, SAMPLE_WEIGHT) else {}),
    }


def accounts(built: Built, reading: Reading) -> dict[str, Account]:
    """Return, for each side, how many spans were read, scored and set aside."""
    predicted = int((~column(built.tables.predictions, "copy")).sum())
    return {
        "gold": _account(built.gold_tally, reading.gold_set_aside, len(built.tables.gold)),
        "predictions": _account(built.predicted_tally, reading.predictions_set_aside, predicted),
    }


def near_miss_notices(built: Built, reading: Reading) -> list[Message]:
    """Warn if only some prediction records can have near misses, and refuse if none can."""
    if not reading.records_with_outside_scores:
        problem = (
            "{near_misses} needs tagged tokens in which the O tokens have a score, and these "
            f"predictions have none. {HOW_TO_GET_SCORES}"
        )
        raise InputError(Message("no_outside_scores", problem))
    records = int(column(built.tables.documents, "predicted").sum())
    if (without := records - reading.records_with_outside_scores) <= 0:
        return []
    template = (
        "{without:,} of {records:,} prediction records have no O token with a score, so "
        "{near_misses} adds nothing to them."
    )
    return [Message("some_outside_scores", template, without=without, records=records)]


def notices(built: Built, options: BuildOptions) -> list[Message]:
    """Return the warnings that follow from the built tables."""
    found = masks.notices(built.tables)
    if built.documents_without_predictions and not options.only_predicted_documents:
        found.append(
            Message(
                "documents_without_predictions",
                "{missing:,} of {documents:,} gold documents have no prediction record, so all "
                "their gold spans count as missed. {only_predicted_documents} scores the others "
                "alone.",
                missing=built.documents_without_predictions,
                documents=len(built.tables.documents),
            )
        )
    if flattened := built.gold_tally["flattened_overlaps"]:
        found.append(
            Message(
                "flattened_overlaps",
                "Gold spans that gave way to another under {overlap:priority}: {count:,} in the "
                "gold. Characters that only they cover no longer count as identifiers.",
                count=flattened,
            )
        )
    if built.repeated_texts:
        found.append(
            Message(
                "repeated_texts",
                "{count:,} of {documents:,} documents repeat the text of an earlier one. They are "
                "not independent evidence, so the bounds are too narrow. Remove them, or give "
                "equal texts one value of {group_by}.",
                count=built.repeated_texts,
                documents=len(built.tables.documents),
            )
        )
    found += [message for name, message in UNEQUAL_WEIGHTS.items() if varies(built.tables, name)]
    return found + _type_warnings(built.tables) + _similar_type_warnings(built.tables)


def _similar_type_warnings(tables: Tables) -> list[Message]:
    """Warn about gold types that differ only in case, Unicode form or surrounding spaces."""
    spellings: dict[str, list[str]] = {}
    for name in encoded(tables.gold["type"])[1]:
        folded = unicodedata.normalize("NFKD", name).casefold().strip()
        spellings.setdefault(folded, []).append(name)
    similar = [name for names in spellings.values() if len(names) > 1 for name in names]
    template = (
        "These gold labels differ only in letter case, spacing or Unicode form, and count as "
        "separate types: {names}. Merge them with {label_map}."
    )
    return [Message("similar_types", template, names=listing(similar))] if similar else []


def _type_warnings(tables: Tables) -> list[Message]:
    """Warn if the gold has no spans, or never uses some of the predicted types."""
    gold_types = encoded(tables.gold["type"])[1]
    if not gold_types:
        template = "The gold holds no spans, so nothing can be missed. Check the gold input."
        return [Message("no_gold", template)]
    may_lack_types = tables.is_redacted_text or tables.has_origin(NEAR_MISS).any()
    known = [*gold_types, UNLABELED] if may_lack_types else gold_types
    unmapped = [name for name in encoded(tables.predictions["type"])[1] if name not in known]
    if not unmapped:
        return []
    template = (
        "The gold never uses these predicted types: {foreign}. They never count as exact "
        "matches. Map them with {label_map} (gold types: {gold_types})"
    )
    template += "." if tables.is_redacted_text else ", or drop them with {restrict_to_gold_types}."
    values = {"foreign": listing(unmapped), "gold_types": listing(gold_types)}
    return [Message("unmapped_types", template, **values)]


def _account(tally: Counter[str], dropped_by_readers: Counter[str], scored: int) -> Account:
    """Return one side's account. Its counts come from separate steps, so their sum is checked."""
    read = tally["read"] + dropped_by_readers.total()
    set_aside = {why: int(n) for why, n in (tally + dropped_by_readers).items() if why != "read"}
    if read != scored + sum(set_aside.values()):
        raise AssertionError("spans were lost between reading and scoring")
    return {"read": int(read), "scored": scored, "set_aside": set_aside}


def _cross_type_overlaps(tables: Tables) -> int:
    """Count the model's own predictions that overlap one of another type."""
    spans = tables.predictions
    counted = ~column(spans, "copy") & (column(spans, "start") >= 0) & tables.has_origin(MODEL)
    if not counted.all():
        spans = spans.filter(counted)
    axis = Axis(tables.documents)
    pieces = axis.pieces(spans, axis.envelopes(spans))
    types = pieces.from_spans(encoded(spans["type"])[0])
    return int(np.count_nonzero(pieces.to_spans(overlaps_another_type(pieces, types))))
