"""Define the columns of spans and documents, and the data from which a run is built."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import InputError, Message
from evalcore.read.options import SPAN_SCORES
from evalcore.read.values import as_identifier, as_masked, as_name, looks_like_text

# This column of the documents says how a text was changed beyond masking, and is null otherwise.
REWRITTEN = "rewritten"
# This column of the gold marks the spans whose text appears elsewhere in the redacted text.
MOVED = "moved"
# This column of the gold is null, except for spans that the predicted spans mask but a redacted
# text beside them shows. There it holds the name of that text's field.
SHOWN_IN = "shown_in"
# This column of the predictions says where each came from. It is absent if the model made them all.
ORIGIN = "origin"
ORIGINS = MODEL, NEAR_MISS, REPEAT = ("model", "near miss", "repeat")

# A predicted string that is not in the text gets this start and end. It is a false positive that
# masks nothing.
UNLOCATED = -1


class SpanColumn(NamedTuple):
    """The Arrow type of one column of a span table, and where its values come from and go."""

    type: pa.DataType
    sides: tuple[str, ...] = ("gold", "predictions")  # The tables of a Batch that have it.
    field: str | None = None  # If set, both reader paths fill the column with `parse(span[field])`.
    parse: Callable[[Any], Any] = as_name


_GOLD, _PREDICTED, _NEVER_STORED = ("gold",), ("predictions",), ()
SPAN_COLUMNS = {
    "start": SpanColumn(pa.int32()),
    "end": SpanColumn(pa.int32()),
    "label": SpanColumn(pa.string()),
    # A discontinuous span lists its parts here.
    "fragments": SpanColumn(pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32())]))),
    "entity_id": SpanColumn(pa.string(), _GOLD, "entity_id"),
    "identifier": SpanColumn(pa.string(), _GOLD, "identifier_type", as_identifier),
    "masked": SpanColumn(pa.bool_(), _PREDICTED, "masked", as_masked),
    "score": SpanColumn(pa.float64(), _PREDICTED),
    **{f"score_{rule}": SpanColumn(pa.float64(), _PREDICTED) for rule in SPAN_SCORES},
    ORIGIN: SpanColumn(pa.string(), _PREDICTED),  # Readers set it only for a near miss.
    "quote": SpanColumn(pa.large_string(), _NEVER_STORED),
    "kind": SpanColumn(pa.string(), _NEVER_STORED),
    "line": SpanColumn(pa.int32(), _NEVER_STORED),
}


class RawSpan(NamedTuple):
    """A span as its file gives it, before it is checked against the text.

    `kind` is None for a plain range of characters. Otherwise it says how to place the span:

    - "string" has a quote, and may have offsets that a model made up. If its start equals its end,
      it has no offsets, and that number is at most a guess at its start.
    - "pair" is a string and its type, which may be in either order.
    - "words" has offsets that count tokens.
    - "tokens" was made from tagged tokens, so it may start with a space.
    - "open" is like "tokens", but the tokens ended before a tag closed it.
    - "tag" is one tagged token, which is yet to be joined with its neighbours.
    - "marked" quotes the whole document, with its spans marked inline.
    - "removed" quotes the whole document, with its spans removed.
    """

    start: int
    end: int
    label: str
    quote: str | None = None
    score: float | None = None
    kind: (
        Literal["string", "pair", "words", "tokens", "open", "tag", "marked", "removed"] | None
    ) = None
    line: int | None = None  # Its line, in formats that have one span on each line.
    rest: Mapping[str, Any] | None = None  # Other SPAN_COLUMNS, which are passed on unchanged.
    fragments: list[dict[str, int]] | None = None


@dataclass(frozen=True)
class Batch:
    """A group of documents that is ready to be scored, with their gold and predicted spans.

    Reading hands the corpus over in batches, so that all its text is never in memory at once. By
    then the two sides are paired, and all offsets are checked and count Unicode code points. Every
    array has one value for each document.

    Attributes
    ----------
    ids, texts, languages : The id, original text and language code of each document.
    metadata : An array of strings for each metadata field, with null where a document lacks it.
    predicted : Whether the document has a prediction record.
    window_end : The offset at which the model stopped reading, or -1 if it read the whole text.
    processing_ms, token_count : What the model recorded about its work, or NaN.
    gold, predictions : Tables with one span in each row, in any order and with any empty or
        repeated spans. They have the columns `document` (an index into the arrays), `start`, `end`
        and `label`, and may have other `SPAN_COLUMNS`.
    redacted_texts : The redacted version of each text, if the predictions include one.
    cut_off : Whether the service said that it did not finish the redacted text.
    checked_field : The field that the redacted texts came from, if the predictions also have
        spans. The spans are then scored, and the texts are only checked against them.
    facts : Further arrays by name, which are stored as columns of the run's documents.
    """

    ids: pa.Array
    texts: pa.Array = field(repr=False)
    languages: pa.Array
    metadata: Mapping[str, pa.Array] = field(repr=False)
    predicted: NDArray[np.bool_]
    window_end: NDArray[np.int64]
    processing_ms: NDArray[np.float64]
    token_count: NDArray[np.float64]
    gold: pa.Table
    predictions: pa.Table
    redacted_texts: pa.Array | None = field(default=None, repr=False)
    cut_off: pa.Array | None = None
    checked_field: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class InputInfo:
    """One input, as the manifest records it."""

    name: str
    path: str | None  # An absolute path, or None for data in memory.
    digest: str  # "sha256:<hex>"
    format: str
    offset_unit: str | None


class BadDocument(NamedTuple):
    """A document that cannot be scored, with the error that explains why."""

    id: str
    language: str
    error: InputError

    @property
    def shown_id(self) -> str:
        """The id, unless it may be a remark that was typed into the id column."""
        return "(id withheld)" if looks_like_text(self.id) else self.id


@dataclass
class Reading:
    """Everything that reading found besides the documents and their spans."""

    gold: InputInfo
    predictions: InputInfo
    texts: InputInfo | None
    pairing: str  # "id", "file name", "order", "position" or "same file"
    findings: Counter[str] = field(default_factory=Counter)
    # These count, by reason, the spans that were read but are in no batch.
    gold_set_aside: Counter[str] = field(default_factory=Counter)
    predictions_set_aside: Counter[str] = field(default_factory=Counter)
    warnings: list[Message] = field(default_factory=list)
    bad_documents: list[BadDocument] = field(default_factory=list)  # Skipped at the user's request.
    token_accuracy: float | None = None
    records_with_outside_scores: int = 0  # These list O tokens with scores, as near misses need.
    scheme: str = "auto"  # This is the tagging scheme of the predictions, stated or detected.
