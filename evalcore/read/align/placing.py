"""Check a chunk of gold and predicted spans against the texts, and refuse bad documents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.caching import cached
from evalcore.core.contract import OUTSIDE
from evalcore.errors import InputError, Message
from evalcore.languages import language_code
from evalcore.read.align import offsets
from evalcore.read.align.offsets import MisfitError
from evalcore.read.batches import Chunk, single, span_table, table_spans
from evalcore.read.field_names import is_type_like, is_usual_type
from evalcore.read.options import TOKEN_UNITS
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import UNLABELED, Where, WordList, blaming
from evalcore.read.schema import SPAN_COLUMNS, BadDocument, Batch, RawSpan
from evalcore.read.values import BadValueError, looks_like_text

_SAMPLE = 20
_SLACK = 3  # characters
_PLACEHOLDER = re.compile(r"\W*[A-Z_]+\W*|[<\[{].*[>\]}]")
_TAG = re.compile(r"[BI]-.+|LABEL_\d+|O")


def refuse_quotes_as_labels(spans: pa.Table, texts: pa.Array) -> None:
    """Labels are stored and shown, so they must not be the text that the spans cover."""
    sample = spans.select(["document", "start", "end", "label"]).slice(0, _SAMPLE).to_pylist()
    pairs = [(s["label"], piece) for s in sample if (piece := _repeated(s, texts)) is not None]
    # A text may hold a placeholder such as NAME, or by chance the name of one type.
    telling = {label for label, piece in pairs if not _PLACEHOLDER.fullmatch(piece)}
    has_phrase = any(" " in label and not is_usual_type(label) for label in telling)
    if 2 * len(pairs) > len(sample) and (has_phrase or len(telling) >= min(2, len(sample))):
        raise BadValueError(
            Message(
                "text_as_label",
                "the field that was taken for the label holds each span's own text. Put the "
                "type in a field named entity_type, or name its field with {field:type=NAME} or "
                "{gold_field:type=NAME} (for CAS JSON, give {layer:TYPE:FEATURE}).",
            )
        )


def _repeated(span: dict[str, Any], texts: pa.Array) -> str | None:
    """The span's text if its label repeats that, in any case or spacing, or a little beside it."""
    label, start, end = span["label"], span["start"], span["end"]
    if start < 0 or len(label) < end - start - _SLACK:
        return None
    text: str = texts[span["document"]].as_py()
    near, bare = _letters(text[max(start - _SLACK, 0) : end + _SLACK]), _letters(label)
    piece = text[start:end]
    is_quoted = label == piece or (len(piece) > _SLACK and piece in label)  # as in "PER: Ida Quill"
    return piece if is_quoted or (len(bare) > 2 and bare in near) else None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def without_outside(spans: pa.Table, is_gold: bool, findings: Counter[str]) -> pa.Table:
    """Tokens listed as spans: a predicted O would mask what the model left visible."""
    names = {name for part in spans["label"].chunks for name in part.dictionary.to_pylist()}
    if tags := list(filter(_TAG.fullmatch, names)):
        if OUTSIDE in tags and not is_gold:
            kept = spans.filter(pc.not_equal(spans["label"].cast(pa.string()), OUTSIDE))
            findings["outside_spans"] += len(spans) - len(kept)
            spans = kept
        are_tags = pc.is_in(spans["label"].cast(pa.string()), pa.array(tags))
        findings["tags_as_labels"] += pc.sum(are_tags, min_count=0).as_py()
    return spans


# A chunk of gold and its predictions, checked against the texts and made into a Batch.
#
# Most spans only need their bounds and quote compared, which is done for all of them at once.
# A document that needs more, or fails, goes through `offsets.place`.


class UnitError(InputError):
    """One side's offsets do not fit in the unit that was tried."""

    def __init__(self, message: str, is_gold: bool, units: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.is_gold = is_gold
        self.units = units  # those that fit the documents at hand


# The first bytes of the characters that can be white space.
_SPACE_BYTES = np.array([*range(33), 0xC2, 0xE1, 0xE2, 0xE3], np.uint8).view(np.int8)


def _buffers(strings: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    _, edges, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds = np.frombuffer(edges, width)[strings.offset : strings.offset + len(strings) + 1]
    content = np.frombuffer(data or b"", np.int8)[bounds[0] : bounds[-1]]
    return bounds.astype(np.int64) - int(bounds[0]), content


class Texts:
    """A chunk's texts, addressed by code point without being decoded."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array
        self.lengths: NDArray[np.int64] = pc.utf8_length(array).to_numpy().astype(np.int64)
        self.is_ascii = self.lengths == pc.binary_length(array).to_numpy()

    @cached
    def _characters_before_continuations(self) -> NDArray[np.int64]:
        continuations = np.flatnonzero(_buffers(self.array)[1] < -64)  # the bytes 10xxxxxx
        return continuations - np.arange(len(continuations))

    def _byte_offsets(self, rows: NDArray[np.int64], at: NDArray[np.int64]) -> NDArray[np.int64]:
        found: NDArray[np.int64] = _buffers(self.array)[0][rows] + at
        if len(wide := np.flatnonzero(~self.is_ascii[rows])):
            points = (np.cumsum(self.lengths) - self.lengths)[rows[wide]] + at[wide]
            before = self._characters_before_continuations
            found[wide] = points + np.searchsorted(before, points, "right")
        return found

    def may_be_space(self, rows: NDArray[np.int64], at: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.isin(_buffers(self.array)[1][self._byte_offsets(rows, at)], _SPACE_BYTES)

    def misquoted(
        self, rows: NDArray[np.int64], starts: NDArray[np.int64], ends: NDArray[np.int64],
        quotes: pa.Array,
    ) -> NDArray[np.bool_]:  # fmt: skip
        """Which of these spans, all inside their texts, differ from their quotes."""
        bounds, quoted = _buffers(quotes)
        first, sizes = self._byte_offsets(rows, starts), np.diff(bounds)
        wrong: NDArray[np.bool_] = self._byte_offsets(rows, ends) - first != sizes
        content = _buffers(self.array)[1]
        if len(content):
            positions = np.repeat(first - bounds[:-1], sizes) + np.arange(len(quoted))
            differing = np.flatnonzero(content.take(positions, mode="clip") != quoted)
            wrong[np.searchsorted(bounds, differing, "right") - 1] = True
        return wrong


@dataclass
class Placed:
    spans: pa.Table
    window_end: NDArray[np.int64]
    findings: Counter[str]
    faults: dict[int, InputError] = field(default_factory=dict)

    @property
    def misfit(self) -> UnitError | None:
        return next((f for f in self.faults.values() if isinstance(f, UnitError)), None)


def _needs_care(
    chunk: Chunk, rows: NDArray[np.int64], texts: Texts, plan: ReadingPlan
) -> NDArray[np.bool_]:
    if plan.format.unit_varies or plan.unit not in ("codepoint", "utf16", "utf8"):
        return np.ones(len(chunk), bool)
    reach = chunk.column("reach").fill_null(0).to_numpy()
    care: NDArray[np.bool_] = (reach > texts.lengths) | (
        ~texts.is_ascii & (plan.unit != "codepoint")
    )
    care[list(chunk.words)] = True
    lists_all = np.asarray(chunk.column("all_tokens").fill_null(False))
    for row in np.flatnonzero(lists_all & (reach < texts.lengths) & ~care).tolist():
        care[row] = not offsets.is_filler(texts.array[row].as_py()[reach[row] :], plan)
    spans = chunk.spans
    starts, ends = (spans[name].to_numpy().astype(np.int64) for name in ("start", "end"))
    odd = (ends < starts) | (ends > texts.lengths[rows])
    if "fragments" in spans.column_names:
        odd |= spans["fragments"].is_valid().to_numpy()
    if "kind" in spans.column_names:
        are_tokens = pc.is_in(spans["kind"], pa.array(["tokens", "open"])).to_numpy()
        odd |= spans["kind"].is_valid().to_numpy() & ~are_tokens
        some = are_tokens & ~odd & (ends > starts)
        odd[some] = texts.may_be_space(rows[some], starts[some])
    if "quote" in spans.column_names:
        quotes = single(spans["quote"])
        some = ~odd & quotes.is_valid().to_numpy(zero_copy_only=False)
        quotes = quotes if some.all() else quotes.filter(some)
        if len(quotes):
            odd[some] = texts.misquoted(rows[some], starts[some], ends[some], quotes)
    care[rows[odd]] = True
    return care


def place_chunk(chunk: Chunk, gold: Chunk, texts: Texts, plan: ReadingPlan) -> Placed:
    if plan.ignores_quotes and "quote" in chunk.spans.column_names:
        chunk = replace(chunk, spans=chunk.spans.drop_columns("quote"))
    rows = np.repeat(np.arange(len(chunk)), np.diff(chunk.bounds))
    care = _needs_care(chunk, rows, texts, plan)
    table = chunk.spans.append_column("document", pa.array(rows))
    placed = Placed(table, np.full(len(chunk), -1, np.int64), Counter())
    if care.any():
        waiting, done = table_spans(chunk.spans.filter(care[rows])), 0
        spans: list[RawSpan] = []
        owners: list[int] = []
        for row in np.flatnonzero(care).tolist():
            given = waiting[done : (done := done + chunk.bounds[row + 1] - chunk.bounds[row])]
            try:
                found = _place_document(chunk, gold, row, given, plan, placed)
            except BadValueError as problem:
                placed.faults[row] = _refusal(problem, chunk.where(row), gold.id(row), plan.is_gold)
                continue
            spans += found
            owners += [row] * len(found)
        redone = span_table(spans).append_column("document", pa.array(owners, pa.int64()))
        table = pa.concat_tables([table.filter(~care[rows]), redone], promote_options="default")
    side = "gold" if plan.is_gold else "predictions"
    stored = [name for name, column in SPAN_COLUMNS.items() if side in column.sides]
    table = table.select([n for n in (*stored, "document") if n in table.column_names])
    table = table.combine_chunks()
    with blaming(chunk.where(rows[0]) if len(rows) else Where("")):
        refuse_quotes_as_labels(table, texts.array)
    table = table if plan.is_gold else _without_own_texts(table, texts, placed.findings)
    placed.spans = without_outside(table, plan.is_gold, placed.findings)
    return placed


def _without_own_texts(spans: pa.Table, texts: Texts, findings: Counter[str]) -> pa.Table:
    """A model that gives offsets may still write a few spans' text for their labels."""
    given = single(spans["label"])
    is_free = np.array([not is_type_like(name) for name in given.dictionary.to_pylist()], bool)
    rows = np.flatnonzero(is_free[given.indices.to_numpy()] & (spans["start"].to_numpy() >= 0))
    if not len(rows):
        return spans
    owners, starts, ends = (spans[name].to_numpy()[rows] for name in ("document", "start", "end"))
    is_own, names = np.zeros(len(spans), bool), given.cast(pa.string())
    is_own[rows] = ~texts.misquoted(owners, starts, ends, names.take(rows))
    findings["texts_as_labels"] += int(is_own.sum())
    kept = pc.if_else(is_own, UNLABELED, names).dictionary_encode()
    return spans.set_column(spans.column_names.index("label"), "label", kept)


def _refusal(problem: BadValueError, where: Where, name: str | None, is_gold: bool) -> InputError:
    if not isinstance(problem, MisfitError):
        return where.error(problem, name)
    if problem.line:
        where = Where(where.source if where.number else f"{where.source}, line", problem.line)
    return UnitError(f"{where.describe(name)}: {problem}", is_gold)


def _place_document(
    chunk: Chunk, gold: Chunk, row: int, spans: list[RawSpan], plan: ReadingPlan, placed: Placed
) -> list[RawSpan]:
    text, reach = gold.documents["text"][row].as_py(), chunk.documents["reach"][row].as_py()
    sees_end = chunk.documents["all_tokens"][row].as_py()
    ranges: list[tuple[int, int]] = []
    words = chunk.words.get(row)
    if row in gold.words and (words or plan.unit in TOKEN_UNITS):
        ranges = gold.words[row].ranges
        if words and not plan.is_gold:
            _compare_words(gold.words[row], words, placed.findings)
    elif words:
        ranges = offsets.align(words.tokens, text)
        reach, sees_end = ranges[-1][1] if ranges else 0, True
    elif reach is not None:
        reach = offsets.reach_in_code_points(text, reach, plan.unit)
    spans = offsets.place(text, spans, plan, placed.findings, ranges)
    if sees_end and not plan.is_gold:
        placed.window_end[row] = offsets.window_end(text, reach, spans, plan, placed.findings)
    return spans


def _compare_words(gold: WordList, predicted: WordList, findings: Counter[str]) -> None:
    if len(gold.tokens) != len(predicted.tokens):
        raise BadValueError(
            f"there are {len(predicted.tokens)} tokens here and {len(gold.tokens)} in the gold. "
            "Tags pair by position, so give one for each gold token."
        )
    findings["differing_tokens"] += sum(map(str.__ne__, gold.tokens, predicted.tokens))
    if gold.scheme == predicted.scheme:
        findings["tags"] += len(gold.tags)
        findings["equal_tags"] += sum(map(str.__eq__, gold.tags, predicted.tags))


def language_codes(gold: Chunk, findings: Counter[str]) -> pa.Array:
    languages = gold.column("language").fill_null("").dictionary_encode()
    names = languages.dictionary.to_pylist()
    is_text = np.array([looks_like_text(name) for name in names])
    findings["texts_as_languages"] += int(is_text[languages.indices.to_numpy()].sum())
    codes = ["und" if odd else language_code(n) for n, odd in zip(names, is_text, strict=True)]
    return pa.array(codes, pa.string()).take(languages.indices)


def batch_of(
    gold: Chunk, predictions: Chunk, predicted: NDArray[np.bool_], spans: tuple[Placed, Placed]
) -> Batch:
    def measure(name: str) -> NDArray[np.float64]:
        return np.asarray(predictions.column(name).to_numpy(zero_copy_only=False), np.float64)

    return Batch(
        ids=gold.column("id"),
        texts=gold.column("text"),
        languages=language_codes(gold, spans[0].findings),
        metadata=gold.metadata,
        predicted=predicted,
        window_end=spans[1].window_end,
        processing_ms=measure("processing_ms"),
        token_count=measure("token_count"),
        gold=spans[0].spans,
        predictions=spans[1].spans,
    )


MOST_FAULTS = 1000  # reading stops here, unless bad documents are to be skipped
_LISTED_FAULTS = 50


def refusal_of(bad: list[BadDocument], plan: Mapping[bool, ReadingPlan]) -> InputError:
    """The first fault with its remedy, and then all the others."""
    first, others = bad[0].error, [str(document.error) for document in bad[1:]]
    told = first.args[0]
    told = told if isinstance(told, Message) else Message("bad_document", "{fault}", fault=told)
    template = told.template
    if isinstance(first, UnitError):
        template += (
            f" Offsets were read as {plan[first.is_gold].unit}. No other offset unit "
            "fits either. Check that the offsets refer to this very text."
        )
    if plan[True].options.skip_bad_documents:
        template += " No document is left to score."
    elif others:
        count = f"More than {MOST_FAULTS:,}" if len(bad) > MOST_FAULTS else f"{len(bad):,}"
        template += f"\n{count} documents are bad. Mend them, or leave them out with "
        template += "{skip_bad_documents}. The others:\n{others}"
    else:
        template += " To score the other documents, give {skip_bad_documents}."
    if len(others) > _LISTED_FAULTS:
        others[_LISTED_FAULTS:] = [f"and {len(others) - _LISTED_FAULTS:,} more."]
    return InputError(Message(told.code, template, **told.values, others="\n".join(others)))
