"""The columns of a span, declared once, and what the readers hand to the build step."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import InputError, Message
from evalcore.read.options import SPAN_SCORES
from evalcore.read.values import as_identifier, as_masked, as_name

# Start and end of a predicted string that is not in the text: a false positive that masks nothing.
UNLOCATED = -1


class SpanColumn(NamedTuple):
    type: pa.DataType
    sides: tuple[str, ...] = ("gold", "predictions")  # the tables of a Batch that hold it
    field: str | None = None  # both reader paths copy it from this field of a span, through `parse`
    parse: Callable[[Any], Any] = as_name


_GOLD, _PREDICTED, _NEVER_STORED = ("gold",), ("predictions",), ()
SPAN_COLUMNS = {
    "start": SpanColumn(pa.int32()),
    "end": SpanColumn(pa.int32()),
    "label": SpanColumn(pa.string()),
    # The parts of a discontinuous span.
    "fragments": SpanColumn(pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32())]))),
    "entity_id": SpanColumn(pa.string(), _GOLD, "entity_id"),
    "identifier": SpanColumn(pa.string(), _GOLD, "identifier_type", as_identifier),
    "masked": SpanColumn(pa.bool_(), _PREDICTED, "masked", as_masked),
    "score": SpanColumn(pa.float64(), _PREDICTED),
    **{f"score_{rule}": SpanColumn(pa.float64(), _PREDICTED) for rule in SPAN_SCORES},
    "quote": SpanColumn(pa.large_string(), _NEVER_STORED),
    "kind": SpanColumn(pa.string(), _NEVER_STORED),
    "line": SpanColumn(pa.int32(), _NEVER_STORED),
}


class RawSpan(NamedTuple):
    """A row of SPAN_COLUMNS as its file gives it, before it is checked against the text."""

    start: int
    end: int
    label: str
    quote: str | None = None
    score: float | None = None
    # "string": no offsets. "words": offsets count words. "tokens": may start with a space.
    # "open": the same, and no tag closed it. "tag": one token, to be decoded against the text.
    # "pair": a string and its type, perhaps the other way round.
    # "marked": the quote is the whole document, with its spans marked inline.
    kind: Literal["string", "pair", "words", "tokens", "open", "tag", "marked"] | None = None
    line: int | None = None  # where each span has a line of its own
    rest: Mapping[str, Any] | None = None  # the columns that the readers only pass on
    fragments: list[dict[str, int]] | None = None


@dataclass(frozen=True)
class Batch:
    """Consecutive gold documents with their predictions, validated, in code points.

    `gold` and `predictions` hold one span a row, in any order: `document` (the row in this
    batch), `start`, `end` and `label`. Zero-width and repeated spans are still there.
    The side's other SPAN_COLUMNS may be absent or hold nulls.
    """

    ids: pa.Array
    texts: pa.Array = field(repr=False)
    languages: pa.Array
    metadata: Mapping[str, pa.Array] = field(repr=False)  # strings, null where absent
    predicted: NDArray[np.bool_]  # whether the document has a prediction record
    window_end: NDArray[np.int64]  # where the tokens of a truncated document stop, else -1
    processing_ms: NDArray[np.float64]  # NaN where not recorded
    token_count: NDArray[np.float64]  # likewise
    gold: pa.Table
    predictions: pa.Table
    delivered: pa.Array | None = field(default=None, repr=False)  # redacted texts, not yet spans
    facts: Mapping[str, Any] = field(default_factory=dict)  # more columns for the documents table


@dataclass(frozen=True)
class InputInfo:
    """One input, as the manifest records it."""

    name: str
    path: str | None  # absolute; None for data that was only in memory
    digest: str  # "sha256:<hex>"
    format: str
    offset_unit: str | None


class BadDocument(NamedTuple):
    id: str
    language: str
    error: InputError


@dataclass
class Reading:
    """What the readers found besides the spans."""

    gold: InputInfo
    predictions: InputInfo
    texts: InputInfo | None
    pairing: str  # "id", "file name", "order", "position" or "same file"
    findings: Counter[str] = field(default_factory=Counter)
    # Spans that were read but are in no batch, by reason.
    gold_set_aside: Counter[str] = field(default_factory=Counter)
    predictions_set_aside: Counter[str] = field(default_factory=Counter)
    warnings: list[Message] = field(default_factory=list)
    bad_documents: list[BadDocument] = field(default_factory=list)  # left out, on request
    token_accuracy: float | None = None
