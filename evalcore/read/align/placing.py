"""Check a chunk of spans against its texts, and combine gold and predictions into a `Batch`.

Most spans need only their bounds and their quote checked, which is done for all of them at once.
A document that needs more, or that fails this check, goes through `offsets.place` by itself.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.caching import cached
from evalcore.core.contract import OUTSIDE
from evalcore.errors import InputError, Message
from evalcore.languages import language_code
from evalcore.read.align import offsets
from evalcore.read.align.offsets import OffsetError
from evalcore.read.align.quotes import refuse_quotes_as_labels
from evalcore.read.batches import Chunk, single, span_table, table_spans
from evalcore.read.field_names import is_type_like
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import UNLABELED, Where, WordList, errors_at
from evalcore.read.schema import SPAN_COLUMNS, BadDocument, Batch, RawSpan
from evalcore.read.values import BadValueError, looks_like_text

MAX_BAD_DOCUMENTS = (
    1000  # Reading stops after this many bad documents, unless they are being skipped.
)
_MAX_LISTED_DOCUMENTS = 50
_TOKEN_TAG = re.compile(r"[BI]-.+|LABEL_\d+|O")
# In UTF-8, every white-space character starts with one of these bytes.
_SPACE_LEAD_BYTES = np.array([*range(33), 0xC2, 0xE1, 0xE2, 0xE3], np.uint8).view(np.int8)


class UnitError(InputError):
    """Raised when one side's offsets do not fit the texts in the unit that was tried."""

    def __init__(self, message: str, is_gold: bool, units: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.is_gold = is_gold
        self.units = units  # These other units do fit the documents that were checked.


class Texts:
    """A chunk's texts, which are addressed by code point without decoding their UTF-8 bytes."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array
        self.lengths: NDArray[np.int64] = pc.utf8_length(array).to_numpy().astype(np.int64)
        self.is_ascii = self.lengths == pc.binary_length(array).to_numpy()

    def may_be_space(
        self, rows: NDArray[np.int64], positions: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """Return whether the character at each position could be white space."""
        _, content = _string_buffers(self.array)
        return np.isin(content[self._byte_offsets(rows, positions)], _SPACE_LEAD_BYTES)

    def misquoted(
        self,
        rows: NDArray[np.int64],
        starts: NDArray[np.int64],
        ends: NDArray[np.int64],
        quotes: pa.Array,
    ) -> NDArray[np.bool_]:
        """Return whether each span, which must be inside its text, differs from its quote."""
        _, content = _string_buffers(self.array)
        quote_bounds, quote_bytes = _string_buffers(quotes)
        byte_starts, sizes = self._byte_offsets(rows, starts), np.diff(quote_bounds)
        differs: NDArray[np.bool_] = self._byte_offsets(rows, ends) - byte_starts != sizes
        if len(content):
            shifts = np.repeat(byte_starts - quote_bounds[:-1], sizes)
            covered_bytes = content.take(shifts + np.arange(len(quote_bytes)), mode="clip")
            mismatches = np.flatnonzero(covered_bytes != quote_bytes)
            differs[np.searchsorted(quote_bounds, mismatches, "right") - 1] = True
        return differs

    def _byte_offsets(
        self, rows: NDArray[np.int64], positions: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Convert positions in code points to offsets into the bytes of all the texts."""
        bounds, _ = _string_buffers(self.array)
        byte_offsets: NDArray[np.int64] = bounds[rows] + positions
        if len(non_ascii := np.flatnonzero(~self.is_ascii[rows])):
            text_starts = np.cumsum(self.lengths) - self.lengths
            points = text_starts[rows[non_ascii]] + positions[non_ascii]
            extra_bytes = np.searchsorted(self._characters_before_continuations, points, "right")
            byte_offsets[non_ascii] = points + extra_bytes
        return byte_offsets

    @cached
    def _characters_before_continuations(self) -> NDArray[np.int64]:
        """For each continuation byte (10xxxxxx), the number of characters that start before it."""
        continuations = np.flatnonzero(_string_buffers(self.array)[1] < -64)
        return continuations - np.arange(len(continuations))


def _string_buffers(strings: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Return the byte bounds of each string in an Arrow array, and the bytes of all of them."""
    _, edges, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds = np.frombuffer(edges, width)[strings.offset : strings.offset + len(strings) + 1]
    content = np.frombuffer(data or b"", np.int8)[bounds[0] : bounds[-1]]
    return bounds.astype(np.int64) - int(bounds[0]), content


@dataclass
class Placed:
    """One side's spans in code points, and the errors of the documents that did not fit, by row."""

    spans: pa.Table
    window_end: NDArray[np.int64]
    findings: Counter[str]
    faults: dict[int, InputError] = field(default_factory=dict)

    @property
    def misfit(self) -> UnitError | None:
        """The first error that another offset unit might avoid, if there is one."""
        return next((f for f in self.faults.values() if isinstance(f, UnitError)), None)


def place_chunk(chunk: Chunk, gold: Chunk, texts: Texts, plan: ReadingPlan) -> Placed:
    """Place the spans of `chunk`, which is the gold or its predictions, in the gold's texts."""
    if plan.ignores_quotes and "quote" in chunk.spans.column_names:
        chunk = replace(chunk, spans=chunk.spans.drop_columns("quote"))
    rows = np.repeat(np.arange(len(chunk)), np.diff(chunk.bounds))  # Each span's document.
    table = chunk.spans.append_column("document", pa.array(rows))
    placed = Placed(table, np.full(len(chunk), -1, np.int64), Counter())
    is_irregular = _find_irregular_documents(chunk, rows, texts, plan)
    if is_irregular.any():
        converted = _place_one_by_one(chunk, gold, rows, is_irregular, plan, placed)
        regular = table.filter(~is_irregular[rows])
        table = pa.concat_tables([regular, converted], promote_options="default")
    side = "gold" if plan.is_gold else "predictions"
    stored = [name for name, column in SPAN_COLUMNS.items() if side in column.sides]
    table = table.select([name for name in (*stored, "document") if name in table.column_names])
    table = table.combine_chunks()
    with errors_at(chunk.where(rows[0]) if len(rows) else Where("")):
        refuse_quotes_as_labels(table, texts.array)
    if not plan.is_gold:
        table = _withhold_quoted_labels(table, texts, placed.findings)
    placed.spans = _drop_outside_tags(table, plan.is_gold, placed.findings)
    return placed


def _find_irregular_documents(
    chunk: Chunk, rows: NDArray[np.int64], texts: Texts, plan: ReadingPlan
) -> NDArray[np.bool_]:
    """Return which documents need more than the vectorized check, or fail it."""
    if plan.format.unit_varies or plan.unit not in ("codepoint", "utf16", "utf8"):
        return np.ones(len(chunk), bool)
    reach = chunk.column("reach").fill_null(0).to_numpy()
    is_irregular: NDArray[np.bool_] = reach > texts.lengths
    if plan.unit != "codepoint":
        is_irregular |= ~texts.is_ascii
    is_irregular[list(chunk.words)] = True
    lists_all_tokens = np.asarray(chunk.column("all_tokens").fill_null(False))
    may_be_truncated = lists_all_tokens & (reach < texts.lengths) & ~is_irregular
    for row in np.flatnonzero(may_be_truncated).tolist():
        is_irregular[row] = not offsets.is_unscored(texts.array[row].as_py()[reach[row] :], plan)
    is_irregular[rows[_find_irregular_spans(chunk.spans, rows, texts)]] = True
    return is_irregular


def _find_irregular_spans(
    spans: pa.Table, rows: NDArray[np.int64], texts: Texts
) -> NDArray[np.bool_]:
    """Return which spans are out of bounds, misquoted, or not a plain range of characters."""
    starts, ends = (spans[name].to_numpy().astype(np.int64) for name in ("start", "end"))
    is_irregular: NDArray[np.bool_] = (ends < starts) | (ends > texts.lengths[rows])
    if "fragments" in spans.column_names:
        is_irregular |= spans["fragments"].is_valid().to_numpy()
    if "kind" in spans.column_names:
        are_tokens = pc.is_in(spans["kind"], pa.array(["tokens", "open"])).to_numpy()
        is_irregular |= spans["kind"].is_valid().to_numpy() & ~are_tokens
        checked = are_tokens & ~is_irregular & (ends > starts)
        is_irregular[checked] = texts.may_be_space(rows[checked], starts[checked])
    if "quote" in spans.column_names:
        quotes = single(spans["quote"])
        checked = ~is_irregular & quotes.is_valid().to_numpy(zero_copy_only=False)
        quotes = quotes if checked.all() else quotes.filter(checked)
        if len(quotes):
            misquoted = texts.misquoted(rows[checked], starts[checked], ends[checked], quotes)
            is_irregular[checked] = misquoted
    return is_irregular


def _place_one_by_one(
    chunk: Chunk,
    gold: Chunk,
    rows: NDArray[np.int64],
    selected: NDArray[np.bool_],
    plan: ReadingPlan,
    placed: Placed,
) -> pa.Table:
    """Return the placed spans of the selected documents, and record their errors in `placed`."""
    raw_spans, end = table_spans(chunk.spans.filter(selected[rows])), 0
    spans: list[RawSpan] = []
    documents: list[int] = []
    for row in np.flatnonzero(selected).tolist():
        start, end = end, end + chunk.bounds[row + 1] - chunk.bounds[row]
        try:
            converted = _place_document(chunk, gold, row, raw_spans[start:end], plan, placed)
        except BadValueError as problem:
            where = chunk.where(row)
            placed.faults[row] = _document_error(problem, where, gold.id(row), plan.is_gold)
            continue
        spans += converted
        documents += [row] * len(converted)
    return span_table(spans).append_column("document", pa.array(documents, pa.int64()))


def _place_document(
    chunk: Chunk, gold: Chunk, row: int, spans: list[RawSpan], plan: ReadingPlan, placed: Placed
) -> list[RawSpan]:
    """Place one document's spans, and record in `placed` whether its tokens were truncated."""
    text, reach = gold.documents["text"][row].as_py(), chunk.documents["reach"][row].as_py()
    lists_all_tokens = chunk.documents["all_tokens"][row].as_py()
    word_ranges: list[tuple[int, int]] = []
    words = chunk.words.get(row)
    if row in gold.words and (words or plan.unit in TOKEN_UNITS):
        word_ranges = gold.words[row].ranges
        if words and not plan.is_gold:
            _compare_words(gold.words[row], words, placed.findings)
    elif words:
        word_ranges = offsets.align(words.tokens, text)
        reach, lists_all_tokens = word_ranges[-1][1] if word_ranges else 0, True
    elif reach is not None:
        reach = offsets.reach_in_code_points(text, reach, plan.unit)
    spans = offsets.place(text, spans, plan, placed.findings, word_ranges)
    if lists_all_tokens and not plan.is_gold:
        placed.window_end[row] = offsets.window_end(text, reach, spans, plan, placed.findings)
    return spans


def _compare_words(gold: WordList, predicted: WordList, findings: Counter[str]) -> None:
    """Require as many predicted tokens as gold ones, and count the tokens and tags that agree."""
    if len(gold.tokens) != len(predicted.tokens):
        raise BadValueError(
            f"there are {len(predicted.tokens)} tokens here and {len(gold.tokens)} in the gold. "
            "Tags pair by position, so give one for each gold token."
        )
    findings["differing_tokens"] += sum(map(str.__ne__, gold.tokens, predicted.tokens))
    if gold.scheme == predicted.scheme:
        findings["tags"] += len(gold.tags)
        findings["equal_tags"] += sum(map(str.__eq__, gold.tags, predicted.tags))


def _document_error(
    problem: BadValueError, where: Where, document_id: str | None, is_gold: bool
) -> InputError:
    if not isinstance(problem, OffsetError):
        return where.error(problem, document_id)
    if problem.line:
        where = Where(where.source if where.number else f"{where.source}, line", problem.line)
    return UnitError(f"{where.describe(document_id)}: {problem}", is_gold)


def _withhold_quoted_labels(spans: pa.Table, texts: Texts, findings: Counter[str]) -> pa.Table:
    """Replace with `UNLABELED` each label that is just the text of its own span."""
    labels = single(spans["label"])
    is_free_text = np.array([not is_type_like(n) for n in labels.dictionary.to_pylist()], bool)
    is_located = spans["start"].to_numpy() >= 0
    suspects = np.flatnonzero(is_free_text[labels.indices.to_numpy()] & is_located)
    if not len(suspects):
        return spans
    rows, starts, ends = (spans[n].to_numpy()[suspects] for n in ("document", "start", "end"))
    is_quote, names = np.zeros(len(spans), bool), labels.cast(pa.string())
    is_quote[suspects] = ~texts.misquoted(rows, starts, ends, names.take(suspects))
    findings["texts_as_labels"] += int(is_quote.sum())
    safe_labels = pc.if_else(is_quote, UNLABELED, names).dictionary_encode()
    return spans.set_column(spans.column_names.index("label"), "label", safe_labels)


def _drop_outside_tags(spans: pa.Table, is_gold: bool, findings: Counter[str]) -> pa.Table:
    """Drop predicted spans labelled O, and count the spans whose label is a token's tag.

    Where every token is listed as a span, an O would mask text that the model left visible.
    """
    labels = {name for part in spans["label"].chunks for name in part.dictionary.to_pylist()}
    if tags := list(filter(_TOKEN_TAG.fullmatch, labels)):
        if OUTSIDE in tags and not is_gold:
            kept = spans.filter(pc.not_equal(spans["label"].cast(pa.string()), OUTSIDE))
            findings["outside_spans"] += len(spans) - len(kept)
            spans = kept
        are_tags = pc.is_in(spans["label"].cast(pa.string()), pa.array(tags))
        findings["tags_as_labels"] += pc.sum(are_tags, min_count=0).as_py()
    return spans


def language_codes(gold: Chunk, findings: Counter[str]) -> pa.Array:
    """Return each document's language code, which is `und` where the field seems to hold text."""
    languages = gold.column("language").fill_null("").dictionary_encode()
    names = languages.dictionary.to_pylist()
    is_text = np.array([looks_like_text(name) for name in names])
    findings["texts_as_languages"] += int(is_text[languages.indices.to_numpy()].sum())
    codes = ["und" if looks_like_text(name) else language_code(name) for name in names]
    return pa.array(codes, pa.string()).take(languages.indices)


def build_batch(
    gold: Chunk, predictions: Chunk, predicted: NDArray[np.bool_], spans: tuple[Placed, Placed]
) -> Batch:
    """Combine paired chunks and their placed gold and predicted spans into a `Batch`."""
    placed_gold, placed_predictions = spans

    def measure(name: str) -> NDArray[np.float64]:
        return np.asarray(predictions.column(name).to_numpy(zero_copy_only=False), np.float64)

    return Batch(
        ids=gold.column("id"),
        texts=gold.column("text"),
        languages=language_codes(gold, placed_gold.findings),
        metadata=gold.metadata,
        predicted=predicted,
        window_end=placed_predictions.window_end,
        processing_ms=measure("processing_ms"),
        token_count=measure("token_count"),
        gold=placed_gold.spans,
        predictions=placed_predictions.spans,
    )


def bad_documents_error(
    bad: list[BadDocument], plans: Mapping[bool, ReadingPlan], some_are_good: bool
) -> InputError:
    """Return one error that explains the first bad document and lists the others, one to a line.

    `plans[True]` is the plan of the gold, and `plans[False]` is that of the predictions.
    """
    first, *others = (document.error for document in bad)
    template = "{first}"
    if isinstance(first, UnitError):
        template += (
            f" Offsets were read as {plans[first.is_gold].unit}. No other offset unit "
            "fits either. Check that the offsets refer to this very text."
        )
    listed = {f"other_{n}": error for n, error in enumerate(others[:_MAX_LISTED_DOCUMENTS])}
    if plans[True].options.skip_bad_documents:
        template += " No document is left to score."
    elif others:
        count = (
            f"More than {MAX_BAD_DOCUMENTS:,}" if len(bad) > MAX_BAD_DOCUMENTS else f"{len(bad):,}"
        )
        template += f"\n{count} documents are bad. "
        if some_are_good:
            template += "Fix them, or leave them out with {skip_bad_documents:True}. "
        template += "The others:" + "".join(f"\n{{{name}}}" for name in listed)
        if len(others) > len(listed):
            template += f"\nand {len(others) - len(listed):,} more."
    elif some_are_good:
        template += " To score the other documents, give {skip_bad_documents:True}."
    code = first.args[0].code if isinstance(first.args[0], Message) else "bad_document"
    return InputError(Message(code, template, first=first, **listed))
