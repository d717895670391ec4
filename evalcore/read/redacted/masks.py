"""Turn redacted texts into predicted spans, and report what else the texts changed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.arrays import Ints, encoded, positions
from evalcore.core.tables import CoreTables, with_column
from evalcore.errors import InputError, Message, quoted
from evalcore.read.batches import MAX_DOCUMENT_CHARACTERS, Chunk
from evalcore.read.field_names import REDACTED_TEXTS
from evalcore.read.fields import safe_field_names
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import UNLABELED, Where
from evalcore.read.schema import MOVED, REWRITTEN, SHOWN_IN, Batch, RawSpan
from evalcore.read.values import BadValueError

if TYPE_CHECKING:
    from evalcore.read.redacted.comparison import TextComparison

# A returned text may be this many times as long as its original, plus this many characters.
_MAX_GROWTH, _MAX_ADDED_CHARACTERS = 10, 1_000_000
_TOO_LONG = (
    "the returned text is above the limit of {:,} characters for this document. Check that it "
    "holds only this document, and split a document that is so long."
)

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
    "shown_spans": "Gold spans that the spans mask, but that the redacted text beside them shows.",
}
_WARNINGS = {
    "rewritten_documents": "Some texts were rewritten and not just redacted: {count:,} ({kinds}). "
    "Only words that are kept literally can be found in them, so leakage may be higher. A verdict "
    "is a pass only if it holds when they all leak.",
    "moved_spans": "Some gold spans leak because they are masked in place but appear elsewhere in "
    "the redacted text, for example in a closing note: {count:,}.",
    "ambiguous_documents": "Some redacted texts can be aligned with the original in several ways, "
    "or replace too many words in one place to compare them: {count:,}. Gold that may be visible "
    "in them counts as a leak.",
}
_SHOWN_SPANS = (
    "The redacted text in {name} shows {count:,} gold spans that the predicted spans mask. Only "
    "the spans were scored. To score the text, give {format:redacted}{naming}."
)
_CHANGED_WORDS = (
    "Outside the gold and the placeholders, the redacted text alters {altered_words:,} words, "
    "invents {invented_words:,} and loses {lost_words:,}. Altered and lost words count as masked."
)


def overlong_texts(gold: Chunk, predictions: Chunk) -> dict[int, InputError]:
    """Return an error for each row whose redacted text is too long to compare with its original."""
    redacted = predictions.column("redacted_text")
    if redacted.null_count == len(redacted):
        return {}
    lengths, originals = (
        pc.utf8_length(texts).fill_null(0).to_numpy().astype(np.int64)
        for texts in (redacted, gold.column("text"))
    )
    limits = _length_limit(originals)
    return {
        row: predictions.where(row).error(_TOO_LONG.format(limits[row]), gold.id(row))
        for row in np.flatnonzero(lengths > limits).tolist()
    }


def refuse_overlong_text(original: str, returned: str) -> None:
    """Raise an error if a returned text is too long to compare with its original."""
    if len(returned) > (limit := _length_limit(len(original))):
        raise BadValueError(_TOO_LONG.format(limit))


def _length_limit(original_length: Ints | int) -> Any:
    return np.minimum(
        _MAX_GROWTH * original_length + _MAX_ADDED_CHARACTERS, MAX_DOCUMENT_CHARACTERS
    )


def with_returned_texts(batch: Batch, predictions: Chunk, plan: ReadingPlan) -> Batch:
    """Return the batch with the redacted texts of its prediction records, if they have any."""
    redacted = predictions.column("redacted_text")
    if plan.format.is_redacted:
        return replace(batch, redacted_texts=redacted, cut_off=predictions.column("cut_off"))
    if plan.format.is_returned_text:
        return _without_names_as_labels(batch)
    if redacted.null_count == len(redacted):
        return batch
    is_safe = str(plan.redacted_field).removesuffix(".0") in safe_field_names(plan.raw_sample)
    name = plan.redacted_field if is_safe else None
    return replace(batch, redacted_texts=redacted, checked_field=name or "redacted_text")


def _without_names_as_labels(batch: Batch) -> Batch:
    """Replace each inline label that is no gold type and repeats a word of any span."""
    from evalcore.read.redacted.inline import labels_that_quote

    gold, predicted = (_spans_by_document(batch, side) for side in (batch.gold, batch.predictions))
    gold_types = set(encoded(batch.gold["label"])[1])
    labels = batch.predictions["label"].cast(pa.string()).to_pylist()
    for text, expected, found in zip(batch.texts.to_pylist(), gold, predicted, strict=True):
        spans = " ".join(text[start:end] for start, end, _ in (*expected.values(), *found.values()))
        withheld = labels_that_quote({labels[row] for row in found}, spans, gold_types)
        for row in found:
            labels[row] = UNLABELED if labels[row] in withheld else labels[row]
    predictions = with_column(batch.predictions, "label", _dictionary_array(labels))
    return replace(batch, predictions=predictions)


def removed_spans(original: str, redacted: str, findings: Counter[str]) -> list[RawSpan]:
    """Return what a redacted text removes from its original, for gold that is kept in that form."""
    from evalcore.read.redacted.comparison import TextComparison

    result = TextComparison(original, [], redacted)
    if result.rewritten and not result.alignment.is_verbatim:
        raise BadValueError(
            f"the redacted text is {result.rewritten}, so it does not show where the identifiers "
            "are. Replace each one with a tag such as [NAME], and keep the other words."
        )
    findings["ambiguous_gold"] += bool(result.alignment.uncertain)
    return [RawSpan(start, end, label or UNLABELED) for start, end, label in result.masks]


def _spans_by_document(batch: Batch, spans: pa.Table) -> list[dict[int, tuple[int, int, str]]]:
    """Return each document's spans as `(start, end, label)`, keyed by their row in the table."""
    found: list[dict[int, tuple[int, int, str]]] = [{} for _ in batch.predicted]
    columns = [spans[name].to_pylist() for name in ("document", "start", "end", "label")]
    for row, (document, start, end, label) in enumerate(zip(*columns, strict=True)):
        found[document][row] = start, end, label
    return found


def _comparisons(
    batch: Batch, redacted_texts: pa.Array
) -> Iterator[tuple[int, dict[int, tuple[int, int, str]], TextComparison]]:
    """Yield each document that has a redacted text, with its gold and the comparison."""
    # This import is slow, and runs that are scored from offsets do not need it.
    from evalcore.read.redacted.comparison import TextComparison

    gold = _spans_by_document(batch, batch.gold)
    texts = zip(batch.texts.to_pylist(), redacted_texts.to_pylist(), strict=True)
    for document, (original, redacted) in enumerate(texts):
        if redacted is None:
            continue
        try:
            result = TextComparison(original, list(gold[document].values()), redacted)
        except BadValueError as problem:
            raise Where("The predictions").error(problem, batch.ids[document].as_py()) from None
        yield document, gold[document], result


def _with_shown_spans(batch: Batch, redacted_texts: pa.Array) -> Batch:
    """Mark the gold spans that the predicted spans mask, but that the redacted text shows."""
    predicted = _spans_by_document(batch, batch.predictions)
    shown_in: list[str | None] = [None] * len(batch.gold)
    for document, gold, result in _comparisons(batch, redacted_texts):
        original = result.alignment.original
        left_by_text = _readable(original, result.masks)
        left_by_spans = _readable(original, list(predicted[document].values()))
        for row, (start, end, _) in gold.items():
            if left_by_text(start, end) and not left_by_spans(start, end):
                shown_in[row] = batch.checked_field
    return replace(batch, gold=batch.gold.append_column(SHOWN_IN, _dictionary_array(shown_in)))


def _readable(
    text: str, masks: Sequence[tuple[int, int, str | None]]
) -> Callable[[int, int], bool]:
    """Return a function that says whether the masks leave a letter or digit of a range visible."""
    is_masked = bytearray(len(text))
    for start, end, _ in masks:
        is_masked[start:end] = b"\1" * (end - start)
    return lambda start, end: any(text[i].isalnum() and not is_masked[i] for i in range(start, end))


def with_masks(batch: Batch) -> Batch:
    """Return the batch with the masks of its redacted texts as predictions.

    Texts that stand beside predicted spans are only checked against those spans.
    """
    if batch.redacted_texts is None:
        return batch
    if batch.checked_field:
        return _with_shown_spans(batch, batch.redacted_texts)
    masks = []
    is_moved = np.zeros(len(batch.gold), bool)
    rewritten: list[str | None] = [None] * len(batch.predicted)
    counts = np.zeros((len(_COUNT_COLUMNS), len(batch.predicted)), np.int32)
    is_cut_off = batch.cut_off.to_pylist() if batch.cut_off else [False] * len(rewritten)
    for document, gold, result in _comparisons(batch, batch.redacted_texts):
        masks += [(document, start, end, label or UNLABELED) for start, end, label in result.masks]
        if result.moved:
            is_moved[np.take(list(gold), result.moved)] = True
        rewritten[document] = "cut off" if is_cut_off[document] else result.rewritten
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
        shown = _shown_in(tables)
        return {"shown_spans": len(shown)} if shown else {}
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


def _shown_in(tables: CoreTables) -> list[str]:
    """Return the name of the redacted text's field, once for each gold span that only it shows."""
    if SHOWN_IN not in tables.gold.column_names:
        return []
    names: list[str] = tables.gold[SHOWN_IN].drop_null().to_pylist()
    return names


def notices(tables: CoreTables) -> list[Message]:
    """Return the warnings about a run's redacted texts."""
    if not (counts := findings(tables)):
        return []
    if shown := _shown_in(tables):
        is_usual = shown[0] in REDACTED_TEXTS or not re.fullmatch(r"[\w.]+", shown[0])
        naming = "" if is_usual else f" and {{field:text={shown[0]}}}"
        template = _SHOWN_SPANS.replace("{naming}", naming)
        return [Message("shown_spans", template, name=quoted(shown[0]), count=len(shown))]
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
