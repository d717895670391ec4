"""Count what scoring noticed, and word it as warnings."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcore.arrays import column, distinct, encoded
from evalcore.core.axis import Axis, Cover, Probe, overlaps_another_type
from evalcore.core.tables import UNLABELED, Tables, with_column
from evalcore.errors import Message, listing
from evalcore.read.findings import FINDINGS as READER_FINDINGS
from evalcore.read.redacted import masks
from evalcore.read.schema import Reading
from evalcore.run.build import BuildOptions, Built
from evalcore.run.manifest import Account

_SHORTEST = 200  # characters; no model reads fewer
_MARGIN = 1.1  # gold just past the last prediction may be a closing formula that is always missed
_FEWEST_DOCUMENTS = 3
_CHANCE = 1e-3


class SilentWindow(NamedTuple):
    end: int
    spans: int  # gold spans that end past it
    documents: int  # that hold those

    def notice(self) -> Message:
        return Message(
            "silent_window",
            "No prediction ends after character {end:,}, yet {spans:,} gold spans in {documents:,} "
            "documents do. The model seems to stop reading there, and those leaks are blamed on "
            "its window. Run it on overlapping chunks.",
            **self._asdict(),
        )

    def marked(self, tables: Tables) -> Tables:
        """The tables as if the model had declared it."""
        documents = tables.documents
        cut = column(documents, "predicted") & (column(documents, "length") > self.end)
        ends = pa.array(np.full(len(cut), self.end, dtype=np.int32), mask=~cut)
        return replace(tables, documents=with_column(documents, "window_end", ends))


def silent_window(tables: Tables) -> SilentWindow | None:
    """The last predicted offset, if the misses beyond it are too many for chance.

    Misses cluster, so each document gives evidence once: by the one of its late spans whose type
    is found most often before that offset.
    """
    documents, gold, predictions = tables.documents, tables.gold, tables.predictions
    end = int(column(predictions, "end").max(initial=0))
    is_declared = documents["window_end"].null_count < len(documents)
    if end < _SHORTEST or is_declared or tables.is_delivered:
        return None
    document, past = column(gold, "document"), column(gold, "end") > end
    answered = np.bincount(column(predictions, "document"), minlength=len(documents)) > 0
    late = (column(gold, "start") > end * _MARGIN) & answered[document]
    if len(distinct(document[late])) < _FEWEST_DOCUMENTS:
        return None
    axis = Axis(documents)
    predicted = axis.envelopes(predictions)
    found = Cover(predicted).touches(Probe(axis.envelopes(gold), predicted))
    of_type = encoded(gold["type"])[0]
    hit_rate = np.bincount(of_type, found & ~past) / (np.bincount(of_type, ~past) + 1)
    likeliest = np.zeros(len(documents))
    np.maximum.at(likeliest, document[late], hit_rate[of_type[late]])
    if np.prod(1 - likeliest) > _CHANCE:
        return None
    past &= column(documents, "predicted")[document]
    return SilentWindow(end, int(past.sum()), len(distinct(document[past])))


FINDINGS = (
    READER_FINDINGS
    | masks.FINDINGS
    | {
        "zero_width_spans": "Spans with no characters, left out of scoring.",
        "duplicate_spans": "Repeats of a span's type, start and end, counted once.",
        "cross_type_overlaps": "Predictions that overlap one of another type. All are scored.",
        "documents_without_predictions": "Gold documents with no prediction record.",
        "dropped_by_label_map": "Spans whose label the label map sends to null.",
        "flattened_overlaps": "Gold spans that gave way to another that overlaps them.",
        "repeated_texts": "Documents with the same text as an earlier one.",
        "type_not_in_gold": "Predictions dropped because the gold never uses their type.",
        "in_documents_without_predictions": "Gold left out with its unpredicted document.",
    }
)
_ALWAYS_LISTED = ("malformed_transitions", "truncated_spans", "truncated_documents")


def findings(built: Built, reading: Reading) -> dict[str, int]:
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
    }


def accounts(built: Built, reading: Reading) -> dict[str, Account]:
    predicted = int((~column(built.tables.predictions, "copy")).sum())
    return {
        "gold": _account(built.gold_tally, reading.gold_set_aside, len(built.tables.gold)),
        "predictions": _account(built.predicted_tally, reading.predictions_set_aside, predicted),
    }


def notices(built: Built, options: BuildOptions) -> list[Message]:
    found = masks.notices(built.tables)
    if built.documents_without_predictions and not options.only_predicted_documents:
        found.append(
            Message(
                "documents_without_predictions",
                "{missing:,} of {documents:,} gold documents have no prediction record, so all "
                "their identifiers count as missed. {only_predicted_documents} scores the others "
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
                "no independent evidence, so the bounds are too narrow. Remove them, or give "
                "equal texts one value of {group_by}.",
                count=built.repeated_texts,
                documents=len(built.tables.documents),
            )
        )
    gold_types = encoded(built.tables.gold["type"])[1]
    known = [*gold_types, UNLABELED] if built.tables.is_delivered else gold_types
    if not gold_types:
        found.append(
            Message(
                "no_gold", "The gold holds no spans, so nothing can leak. Check the gold input."
            )
        )
    elif foreign := [t for t in encoded(built.tables.predictions["type"])[1] if t not in known]:
        drop = "" if built.tables.is_delivered else ", or drop them with {restrict_to_gold_types}"
        found.append(
            Message(
                "unmapped_types",
                "The gold never uses these predicted types: {foreign}. They mask, but never match "
                "by type. Map them with {label_map} (gold types: {gold_types})" + drop + ".",
                foreign=listing(foreign),
                gold_types=listing(gold_types),
            )
        )
    return found


def _account(tally: Counter[str], by_readers: Counter[str], scored: int) -> Account:
    """Spans read, scored and set aside. The three are counted apart, and must add up."""
    read = tally["read"] + by_readers.total()
    set_aside = {why: int(n) for why, n in (tally + by_readers).items() if why != "read"}
    if read != scored + sum(set_aside.values()):
        raise AssertionError("spans were lost between reading and scoring")
    return {"read": int(read), "scored": scored, "set_aside": set_aside}


def _cross_type_overlaps(tables: Tables) -> int:
    spans = tables.predictions
    counted = ~column(spans, "copy") & (column(spans, "start") >= 0)
    if not counted.all():
        spans = spans.filter(counted)
    axis = Axis(tables.documents)
    pieces = axis.pieces(spans, axis.envelopes(spans))
    types = pieces.from_spans(encoded(spans["type"])[0])
    return int(np.count_nonzero(pieces.to_spans(overlaps_another_type(pieces, types))))
