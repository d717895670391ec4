"""Apply a contract to new predictions, with the code that scoring uses.

`Contract.apply` and `Contract.redact` are the public faces of this module.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from evalcore.core.contract import (
    DECISIONS,
    OUTSIDE,
    CoreContract,
    Policy,
    serving_scores,
    truth_of,
    type_of,
    validate_level,
)
from evalcore.errors import InputError, Message, quoted, warn
from evalcore.read import batches
from evalcore.read.added_spans import with_added_spans
from evalcore.read.decoding import ReadDocument, as_entity, read_document
from evalcore.read.field_names import is_type_like
from evalcore.read.near_misses import HOW_TO_GET_SCORES, OUTSIDE_SCORES
from evalcore.read.options import ReadOptions
from evalcore.read.records import UNLABELED
from evalcore.read.schema import ORIGIN, REPEAT, UNLOCATED, RawSpan
from evalcore.read.spans.tags import SCORE_COLUMNS
from evalcore.run.risk import document_risks

Item: TypeAlias = Mapping[str, Any]  # This is a span, or the record of one document.

_SPAN_FIELDS = ("start", "end", "entity_type", "score", "masked", "text")
_TOKEN_FIELDS = ("tokens", "heads")
_UNKNOWN_DECODING = Message(
    "unknown_decoding",
    "This contract does not record how its run decoded tags, and the result depends on that. If "
    "the run did not use the defaults, pass its options, as in "
    'contract.replace(decoding={{"stray_i": "begin", "span_score": "minimum"}}).',
)


@dataclass(frozen=True)
class Redacted:
    """The result of `Contract.redact`.

    Attributes
    ----------
    text : str
        The document, with a placeholder such as [NAME] for each masked stretch.
    held : bool
        Whether a person must check the document before it is released.
    risk : float
        The sum of the scores of the document's dropped predictions.
    """

    text: str = field(repr=False)  # It may still hold identifiers, so it stays out of logs.
    held: bool
    risk: float


@dataclass(frozen=True)
class Production:
    """This applies one contract to spans and records. `decoding` has the known reading options."""

    contract: CoreContract
    decoding: Mapping[str, str]

    def apply(self, predictions: Iterable[Item]) -> list[dict[str, Any]]:
        """Return copies of the spans and records, with the contract's decisions added."""
        items = _as_items(predictions)
        spans = [item for item in items if not _is_record(item)]
        contract = self.contract
        if spans and (self._adds_spans or contract.hold_above is not None):
            raise InputError(
                "This contract works on whole documents, so it cannot take single spans. "
                'Give records, as in [{"text": ..., "entities": [...]}] or with "tokens".'
            )
        decided = iter(_decide_spans(contract, spans, _policy_for(contract, spans)))
        return [self._decide_record(item) if _is_record(item) else next(decided) for item in items]

    def redact(self, record: Item) -> Redacted:
        """Return a record's text with its masked spans replaced."""
        fields = ("entities", *_TOKEN_FIELDS)
        if not isinstance(record, Mapping) or all(record.get(name) is None for name in fields):
            raise InputError('redact takes one record, with "text" and "entities" or "tokens".')
        decided = self._decide_record(record, needs_text=True)
        masks = [span for span in decided["entities"] if span["masked"]]
        return Redacted(self._masked_text(record["text"], masks), decided["held"], decided["risk"])

    @property
    def _adds_spans(self) -> bool:
        return self.contract.near_misses is not None or self.contract.repeats

    def _decide_record(self, record: Item, needs_text: bool = False) -> dict[str, Any]:
        """Return a copy of the record with all of its predictions, their decisions and its risk."""
        entities = record.get("entities")
        spans: list[Item] = [] if entities is None else list(entities)
        tokens = next(
            (record[name] for name in _TOKEN_FIELDS if record.get(name) is not None), None
        )
        if self.contract.near_misses is not None or (entities is None and tokens is not None):
            spans = self._spans_of_tokens(_text_of(record), tokens)
        elif needs_text or self._adds_spans:
            spans = self._placed_spans(_text_of(record), spans)
        policy = _policy_for(self.contract, spans)
        numbers = _span_numbers(self.contract, spans)
        risk, hold_above = _risk(spans, numbers, policy), self.contract.hold_above
        held = hold_above is not None and risk > hold_above
        decided = _decide_spans(self.contract, spans, policy)
        _accept_duplicates(decided, numbers)
        return {**record, "entities": decided, "risk": risk, "held": held}

    @property
    def _options(self) -> ReadOptions:
        options = ReadOptions.from_arguments(self.decoding)
        return replace(
            options, near_misses=self.contract.near_misses, repeats=self.contract.repeats
        )

    def _spans_of_tokens(self, text: str, tokens: Any) -> list[Item]:
        """Decode tagged tokens, and add the near misses and repeats that the contract asks for."""
        document = None if tokens is None else read_document(text, "tokens", tokens, self._options)
        needs_scores = self.contract.near_misses is not None
        if document is None or (needs_scores and _lacks_outside_scores(text, document)):
            raise InputError(
                "This contract uses near misses, so each record needs tokens in which the O tokens "
                f"have a score. {HOW_TO_GET_SCORES}"
            )
        if self._depends_on_unknown_options(document):
            warn(_UNKNOWN_DECODING)
        return self._with_added_spans(text, document.spans)

    def _depends_on_unknown_options(self, document: ReadDocument) -> bool:
        """Return whether an option that the contract lacks could change what is masked here."""
        if (
            "scheme" not in self.decoding
            and self._options.stray_i == "drop"
            and document.findings["malformed_transitions"]
        ):
            return True
        has_threshold = self.contract.threshold or any(self.contract.type_thresholds.values())
        if "span_score" in self.decoding or not has_threshold:
            return False
        scores = (map((span.rest or {}).get, SCORE_COLUMNS) for span in document.spans)
        return any(len(set(by_rule)) > 1 for by_rule in scores)

    def _placed_spans(self, text: str, entities: list[Item]) -> list[Item]:
        """Check the spans against the text, and add their repeats if the contract asks for them."""
        _policy_for(self.contract, entities)  # This refuses a span without a type.
        native = [{name: span[name] for name in _SPAN_FIELDS if name in span} for span in entities]
        placed = read_document(text, "entities", native, self._options).spans
        spans = self._with_added_spans(text, placed)
        # A span keeps its other fields, unless it had no offsets and was found by its quote.
        if len(placed) == len(entities) and not any(span.kind for span in placed):
            own = zip(entities, spans, strict=False)
            spans[: len(entities)] = [{**given, **span} for given, span in own]
        return spans

    def _with_added_spans(self, text: str, spans: list[RawSpan]) -> list[Item]:
        table = batches.span_table(spans)
        table = table.append_column("document", [np.zeros(len(spans), dtype=np.int64)])
        table = with_added_spans(table, batches.array([text], pa.string()), self._options)
        return list(map(as_entity, batches.table_spans(table.drop_columns("document"))))

    def _masked_text(self, text: str, masks: list[Item]) -> str:
        """Replace each stretch of overlapping masks by the type of the first and longest."""
        pieces, position = [], 0
        for mask in sorted(masks, key=lambda mask: (mask["start"], -mask["end"])):
            if mask["end"] > mask["start"] >= position:
                name = type_of(mask["entity_type"], self.contract.label_map) or UNLABELED
                # A label that does not look like a type may be a copy of the text that it masks.
                is_safe = name != UNLABELED and is_type_like(name)
                is_safe &= name != text[mask["start"] : mask["end"]]
                pieces += [text[position : mask["start"]], f"[{name if is_safe else 'REDACTED'}]"]
                position = mask["end"]
            elif mask["start"] < position:
                position = max(position, mask["end"])
        return "".join([*pieces, text[position:]])


def _as_items(predictions: Iterable[Item]) -> list[Item]:
    if hasattr(predictions, "to_dict"):
        rows = predictions.to_dict("records")
        return [
            {name: None if _is_nan(cell) else cell for name, cell in row.items()} for row in rows
        ]
    if isinstance(predictions, Mapping):
        raise InputError("apply takes a list of spans or of records. Wrap this one in a list.")
    return list(predictions)


def _is_record(item: Item) -> bool:
    is_span = "entity_type" in item
    return "entities" in item or (not is_span and any(name in item for name in _TOKEN_FIELDS))


def _text_of(record: Item) -> str:
    if not isinstance(text := record.get("text"), str):
        raise InputError('This needs the document itself. Add it to each record as "text".')
    return text


def _lacks_outside_scores(text: str, document: ReadDocument) -> bool:
    """Return whether some word is outside every span, and yet no O token has a score."""
    if document.findings[OUTSIDE_SCORES]:
        return False
    covered = {at for span in document.spans for at in range(span.start, span.end)}
    return any(character.isalnum() and at not in covered for at, character in enumerate(text))


def _risk(spans: list[Item], numbers: list[int], policy: Policy) -> float:
    """Return the risk of one document. It counts the spans that scoring would store and count."""
    counted = [
        _entity_type(policy.contract, span) is not None
        and not (_is_located(span) and span["start"] == span.get("end"))
        and span.get(ORIGIN) != REPEAT
        for span in spans
    ]
    numbered, document = np.array(numbers, dtype=np.intp), np.zeros(len(spans), dtype=np.intp)
    return float(document_risks(policy, numbered, document, 1, np.array(counted, dtype=bool))[0])


def _accept_duplicates(decided: list[dict[str, Any]], numbers: list[int]) -> None:
    """Take a span out of review if the document has an accepted duplicate, as scoring does."""
    numbered = list(zip(numbers, decided, strict=True))
    accepted = {number for number, span in numbered if span["decision"] == "accepted"}
    for number, span in numbered:
        if span["decision"] == "review" and number in accepted:
            span["decision"] = "accepted"


def _span_numbers(contract: CoreContract, spans: list[Item]) -> list[int]:
    """Number the spans of one document, so that those with equal offsets and type share one."""
    numbers: dict[object, int] = {}
    keys = (
        (span["start"], span.get("end"), _entity_type(contract, span)) if _is_located(span) else row
        for row, span in enumerate(spans)
    )
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _is_located(span: Item) -> bool:
    return span.get("start") not in (None, UNLOCATED)


def _entity_type(contract: CoreContract, span: Item) -> str | None:
    """Return a span's type, or None if its label is O or the label map drops it."""
    label = span["entity_type"]
    return None if label == OUTSIDE else type_of(label, contract.label_map)


def _decide_spans(
    contract: CoreContract, spans: list[Item], policy: Policy
) -> list[dict[str, Any]]:
    """Return copies of the spans that carry the contract's decision."""
    decided = []
    for span, score, position in zip(spans, policy.scores, policy.decisions(), strict=True):
        decision = DECISIONS[position] if _entity_type(contract, span) else "dropped"
        copy = dict(span)
        if contract.calibrator and math.isfinite(score):
            copy["calibrated_score"] = float(score)
        decided.append(copy | {"decision": decision, "masked": decision in ("review", "accepted")})
    return decided


def _policy_for(contract: CoreContract, spans: list[Item]) -> Policy:
    """Validate the spans, and return the policy that decides them."""
    labels: dict[str, int] = {}
    codes, scores = [], []
    for span in spans:
        label = span.get("entity_type") if hasattr(span, "get") else None
        if not isinstance(label, str):
            raise InputError(
                "Each span needs an entity_type. Give tagged tokens in a record, as in "
                '{"text": ..., "tokens": [...]}.'
            )
        codes.append(labels.setdefault(label, len(labels)))
        # A label that does not look like a type may be a copy of the document's text.
        what = f"The score of a {quoted(label)} span" if is_type_like(label) else "A span's score"
        score = span.get("score")
        scores.append(np.nan if score is None else validate_level(score, what))
    return Policy(
        contract,
        [(type_of(label, contract.label_map) or label, label) for label in labels],
        np.array(codes, dtype=np.int32),
        serving_scores(contract, np.array(scores, dtype=np.float64)),
        np.array([_is_masked(span.get("masked")) for span in spans], dtype=bool),
    )


def _is_masked(stated: object) -> bool:
    """Return what a span's `masked` field says. An empty field means true."""
    if stated is None or stated == "" or _is_nan(stated):
        return True
    if (masked := truth_of(stated)) is None:
        raise InputError("A span's 'masked' must be true or false.")
    return masked


def _is_nan(value: object) -> bool:
    """Return whether a value is NaN, with which a DataFrame marks an empty cell."""
    return isinstance(value, float) and math.isnan(value)
