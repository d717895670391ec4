"""Turn redacted texts into predicted spans, and report what else the texts changed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalcore.arrays import column, encoded, positions
from evalcore.core.tables import CoreTables
from evalcore.errors import Message
from evalcore.read.records import UNLABELED
from evalcore.read.schema import MOVED, REWRITTEN, Batch

_CHANGES = ("altered", "invented", "lost")
_CHANGE_COLUMNS = tuple(f"{change}_words" for change in _CHANGES)
_COUNT_COLUMNS = ("ambiguous", *_CHANGE_COLUMNS)

FINDINGS = {
    "rewritten_documents": "Redacted texts that are empty, cut off, reworded or refused.",
    "ambiguous_documents": "Redacted texts that can be aligned with the original in several ways.",
    "moved_spans": "Gold spans that are masked in place but appear elsewhere in the redacted text.",
    "altered_words": "Words outside the gold that were replaced by other words.",
    "invented_words": "Words in the redacted text that replace nothing in the original.",
    "lost_words": "Words outside the gold that were removed without a placeholder.",
    "untyped_masks": "Masks whose placeholder names no type.",
}
_WARNINGS = {
    "rewritten_documents": "Some texts were rewritten and not just redacted: {count:,} ({kinds}). "
    "Only words that are kept literally can be found in them, so leakage may be higher and no "
    "verdict can be a pass.",
    "moved_spans": "Some gold spans leak because they are masked in place but appear elsewhere in "
    "the redacted text, for example in a closing note: {count:,}.",
    "ambiguous_documents": "Some redacted texts can be aligned with the original in several ways: "
    "{count:,}. Gold that is visible in any of these alignments counts as a leak.",
}
_CHANGED_WORDS = (
    "Outside the gold and the placeholders, the redacted text alters {altered_words:,} words, "
    "invents {invented_words:,} and loses {lost_words:,}. Altered and lost words count as masked."
)


def with_masks(batch: Batch) -> Batch:
    """Return the batch with the masks of its redacted texts as predictions.

    A batch without redacted texts is returned unchanged.
    """
    if batch.delivered is None:
        return batch
    # This import is slow, and runs that are scored from offsets do not need it.
    from evalcore.read.redacted.comparison import TextComparison

    document_count = len(batch.predicted)
    gold_rows: list[list[int]] = [[] for _ in range(document_count)]
    for row, document in enumerate(column(batch.gold, "document").tolist()):
        gold_rows[document].append(row)
    starts, ends = (column(batch.gold, name).tolist() for name in ("start", "end"))
    gold = list(zip(starts, ends, batch.gold["label"].cast(pa.string()).to_pylist(), strict=True))

    masks = []
    is_moved = np.zeros(len(gold), bool)
    rewritten: list[str | None] = [None] * document_count
    counts = np.zeros((len(_COUNT_COLUMNS), document_count), np.int32)
    texts = zip(batch.texts.to_pylist(), batch.delivered.to_pylist(), strict=True)
    for document, (original, redacted) in enumerate(texts):
        if redacted is None:
            continue
        rows = gold_rows[document]
        result = TextComparison(original, [gold[row] for row in rows], redacted)
        masks += [(document, start, end, label or UNLABELED) for start, end, label in result.masks]
        for index in result.moved:
            is_moved[rows[index]] = True
        rewritten[document] = result.rewritten
        counts[:, document] = result.is_ambiguous, *(result.changes[kind] for kind in _CHANGES)
    return replace(
        batch,
        gold=batch.gold.append_column(MOVED, pa.array(is_moved)),
        predictions=_prediction_table(masks),
        facts={
            **batch.facts,
            REWRITTEN: _dictionary_array(rewritten),
            **dict(zip(_COUNT_COLUMNS, counts, strict=True)),
        },
    )


def _prediction_table(masks: list[tuple[int, int, int, str]]) -> pa.Table:
    *numbers, labels = zip(*masks, strict=True) if masks else [()] * 4
    columns = [*(pa.array(values, pa.int32()) for values in numbers), _dictionary_array(labels)]
    return pa.table(columns, ["document", "start", "end", "label"])


def _dictionary_array(strings: Sequence[str | None]) -> pa.Array:
    return pa.array(strings, pa.string()).dictionary_encode()


def findings(tables: CoreTables) -> dict[str, int]:
    """Return the counts that FINDINGS describes, or nothing for a run that has no redacted text."""
    if REWRITTEN not in tables.documents.column_names:
        return {}
    is_moved = tables.gold[MOVED].to_pylist() if MOVED in tables.gold.column_names else []
    codes, types = encoded(tables.predictions["type"])
    totals = {name: int(tables.documents[name].to_numpy().sum()) for name in _COUNT_COLUMNS}
    return {
        "rewritten_documents": len(tables.documents[REWRITTEN].drop_null()),
        "ambiguous_documents": totals["ambiguous"],
        "moved_spans": is_moved.count(True),
        **{name: totals[name] for name in _CHANGE_COLUMNS},
        "untyped_masks": int(np.count_nonzero(codes == positions([UNLABELED], types))),
    }


def notices(tables: CoreTables) -> list[Message]:
    """Return the warnings about a run's redacted texts."""
    if not (counts := findings(tables)):
        return []
    kinds = tables.documents[REWRITTEN].drop_null().cast(pa.string()).value_counts().to_pylist()
    listed_kinds = ", ".join(f"{kind['counts']:,} {kind['values']}" for kind in kinds)
    warnings = [
        Message(code, template, count=counts[code], kinds=listed_kinds)
        for code, template in _WARNINGS.items()
        if counts[code]
    ]
    changes = {name: counts[name] for name in _CHANGE_COLUMNS}
    if any(changes.values()):
        warnings.append(Message("changed_words", _CHANGED_WORDS, **changes))
    return warnings
