"""The serving contract, and the one decision that it makes on each prediction."""

from __future__ import annotations

import dataclasses
import json
import math
import numbers
import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from evalcore.arrays import Floats, Ints, Mask
from evalcore.caching import cached
from evalcore.errors import InputError, Message, printable, quoted, warn
from evalcore.files import (
    Json,
    PathLike,
    content_hash,
    parse_json_object,
    read_bytes,
    write_new,
)

CONTRACT_FORMAT = 2  # the newest that is read. A contract has the oldest that holds it.
MODES = ("redaction", "detection")
DECISIONS = ("dropped", "preserved", "review", "accepted")
OUTSIDE = "O"  # the tag of a token that is no entity: it masks nothing
CALIBRATORS = ("isotonic", "platt")

# A certificate is about these fields. Review levels are not among them: the band stays masked.
_CERTIFIED_FIELDS = ("threshold", "type_thresholds", "preserve", "calibrator", "label_map")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SMALLEST_ODDS = 1e-6
# Thresholds often equal a calibrated score, so the last bits of exp() must not decide a tie.
_DECIMALS = 12

LabelMap: TypeAlias = Mapping[str, str | None]


def logit(scores: Floats) -> Floats:
    clipped = np.clip(scores, _SMALLEST_ODDS, 1 - _SMALLEST_ODDS)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True)
class Calibrator:
    """Isotonic: straight lines between `knots`. Platt: a logistic curve on the score's logit."""

    method: str
    knots: tuple[tuple[float, float], ...] = ()
    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", tuple(map(tuple, self.knots)))
        if self.method == "isotonic":
            rising = all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(self.knots))
            if not (self.knots and rising and all(0 <= v <= 1 for k in self.knots for v in k)):
                raise InputError(
                    "An isotonic calibrator needs [score, probability] knots between 0 and 1 "
                    "that never decrease. Fit it again."
                )
        elif self.method != "platt":
            raise InputError("A calibrator's method must be isotonic or platt.")
        elif not (0 <= self.slope < math.inf and math.isfinite(self.intercept)):
            raise InputError(
                "This Platt calibrator has a negative or undefined slope: higher scores are not "
                "more often correct. Use isotonic, or no calibrator."
            )

    def __call__(self, scores: Floats) -> Floats:
        """Calibrate each score. NaN (no score) stays NaN."""
        if self.method == "isotonic":
            calibrated = np.interp(scores, *np.array(self.knots).T)
        else:
            calibrated = (1 + np.tanh((self.slope * logit(scores) + self.intercept) / 2)) / 2
        return np.where(np.isnan(scores), np.nan, np.round(calibrated, _DECIMALS))

    def raw_score(self, level: float) -> float | None:
        """The least score, to four decimals, that calibrates to this level or more."""
        scores = np.arange(10_001) / 10_000
        return next(iter(scores[self(scores) >= level].tolist()), None)

    def to_dict(self) -> Json:
        if self.method == "isotonic":
            return {"method": self.method, "knots": [list(knot) for knot in self.knots]}
        return {"method": self.method, "slope": self.slope, "intercept": self.intercept}

    @classmethod
    def from_dict(cls, stored: Json) -> Calibrator:
        if stored["method"] == "isotonic":
            return cls("isotonic", tuple((float(x), float(y)) for x, y in stored["knots"]))
        return cls(stored["method"], (), float(stored["slope"]), float(stored["intercept"]))


@dataclass(frozen=True)
class _Stored:
    """A field with a default came with format 2, and is stored only where it is used."""

    def to_dict(self) -> Json:
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {
            field.name: dict(value) if isinstance(value, dict) else value
            for field, value in values
            if value != field.default
        }

    @property
    def format_version(self) -> int:
        later = (field for field in dataclasses.fields(self) if field.default is None)
        return 2 if any(getattr(self, field.name) for field in later) else 1

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Raises TypeError for a missing, unknown or mistyped field."""
        for name, hint in typing.get_type_hints(cls).items():
            kinds = [typing.get_origin(kind) or kind for kind in typing.get_args(hint) or [hint]]
            if not isinstance(stored.get(name), (*kinds, *([int] if float in kinds else []))):
                raise TypeError(name)
        return cls(**stored)


@dataclass(frozen=True)
class Origin(_Stored):
    """The run on which a contract was tuned, or on half of which something was fitted."""

    run: str
    model_digest: str | None
    scoring: str  # the rules that give scores and leaks their meaning
    documents: str  # fingerprint of the ids and texts
    id_key: str | None  # names the key of --hash-ids; the halves depend on the stored ids
    group_by: str | None
    filters: str | None = None  # those that a calibrator was fitted under, in words
    correct: str | None = None  # what a calibrator took for right, unless typed exact


@dataclass(frozen=True)
class Certificate(_Stored):
    """With this `confidence`, at most `max_leakage` of documents like these leak."""

    max_leakage: float | None  # None where only recall is claimed
    confidence: float
    bound: float  # the one-sided exact bound, at most max_leakage
    units: int  # documents, or groups
    leaking: int
    mode: str
    per_language: bool
    group_by: str | None
    scope: str | None  # the filters in force, in words
    settings: str  # hash of this claim, and of the contract's fields that it is about
    among: str | None = None  # "identifiers": the rate is over the units that hold one
    min_recall: dict[str, float] | None = None  # also claimed: fully masked recall by gold type

    def __post_init__(self) -> None:
        if self.min_recall is not None:
            object.__setattr__(self, "min_recall", _levels(self.min_recall, "The recall"))


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What production does with a prediction.

    A prediction is kept when its score, after the `calibrator`, is at least its type's
    threshold. A kept one below its type's `accept` level goes to manual review and stays masked
    meanwhile. Types in `preserve` are left visible. Types are matched in any letter case, before
    or after `label_map`.
    """

    threshold: float = 0.0
    type_thresholds: Mapping[str, float] = field(default_factory=dict)
    accept: float | None = None
    type_accepts: Mapping[str, float] = field(default_factory=dict)
    preserve: Sequence[str] = ("OTHER_DATE",)
    calibrator: Calibrator | None = None
    label_map: LabelMap = field(default_factory=dict)
    tuned_on: Origin | None = None
    fitted_on: Sequence[Origin] = ()
    certificate: Certificate | None = None

    def __post_init__(self) -> None:
        preserve = [self.preserve] if isinstance(self.preserve, str) else self.preserve
        if not all(isinstance(name, str) for name in preserve):
            raise InputError("preserve must be a list of type names.")
        checked = {
            "threshold": _level(self.threshold, "The threshold"),
            "type_thresholds": _levels(self.type_thresholds, "The threshold"),
            "accept": None if self.accept is None else _level(self.accept, "The accept level"),
            "type_accepts": _levels(self.type_accepts, "The accept level"),
            "preserve": tuple(sorted(set(preserve))),
            "label_map": _Frozen(load_label_map(dict(self.label_map))),
            "fitted_on": tuple(self.fitted_on) if self.calibrator or self.type_thresholds else (),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.certificate and self.certificate.settings != _seal(self, self.certificate):
            object.__setattr__(self, "certificate", None)

    @cached
    def id(self) -> str:
        """A hash of the content."""
        return content_hash(_content(self))[:12]

    def replace(self, **changes: Any) -> Contract:
        """A changed copy. A new threshold, policy or calibrator voids the certificate."""
        return dataclasses.replace(self, **changes)

    def apply(self, predictions: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Decide each span as the dashboard does, and return copies that carry the decision.

        Takes native spans (`entity_type`, optional `score` and `masked`), or native records with
        `entities`. Each span gains `decision` ("dropped", "preserved", "review" or "accepted")
        and `masked`, and `calibrated_score` where there is a calibrator.
        """
        if hasattr(predictions, "to_dict"):
            # A DataFrame has only NaN with which to say that a cell is empty.
            predictions = [
                {name: None if _is_nan(cell) else cell for name, cell in row.items()}
                for row in predictions.to_dict("records")
            ]
        if isinstance(predictions, Mapping):
            raise InputError("apply takes a list of spans or of records. Wrap this one in a list.")
        items = list(predictions)
        decided = iter(_decided(self, [item for item in items if "entities" not in item]))
        return [
            {**item, "entities": self.apply([] if item["entities"] is None else item["entities"])}
            if "entities" in item
            else next(decided)
            for item in items
        ]

    def to_dict(self) -> Json:
        parts = filter(None, [self.certificate, self.tuned_on, *self.fitted_on])
        version = max((part.format_version for part in parts), default=1)
        return {"format_version": version, "id": self.id, **_content(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def save(self, path: PathLike) -> Path:
        """Write a new JSON file. An existing file is never overwritten."""
        return write_new(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Contract:
        name = os.fspath(path)
        return contract_from_dict(parse_json_object(read_bytes(path, "contract"), name), name)


class Terms(NamedTuple):
    """What a contract says of one label."""

    threshold: float
    accept: float
    preserved: bool


def terms_for(contract: Contract, entity_type: str, label: str) -> Terms:
    """A type's own level wins over its label's, and either over the default."""
    threshold = named_level(contract.type_thresholds, entity_type, label)
    accept = named_level(contract.type_accepts, entity_type, label)
    names = (entity_type.casefold(), label.casefold())
    return Terms(
        contract.threshold if threshold is None else threshold,
        (contract.accept or 0.0) if accept is None else accept,
        any(name.casefold() in names for name in contract.preserve),
    )


def needs_no_map(contract: Contract, labels: Iterable[tuple[str, str]]) -> bool:
    """Whether it has no map, and treats each label as it would the label's type."""
    return not (contract.label_map or contract.tuned_on) and all(
        terms_for(contract, name, label) == terms_for(contract, label, label)
        for name, label in labels
    )


def named_level(levels: Mapping[str, float], *names: str) -> float | None:
    """The level set for the first of these names that has one, preferring the exact spelling."""
    folded = {name.casefold(): level for name, level in levels.items()}
    found = (levels.get(name, folded.get(name.casefold())) for name in names)
    return next((level for level in found if level is not None), None)


def serving_scores(contract: Contract, scores: Floats) -> Floats:
    """The scores that levels apply to: calibrated, and infinite where there is none (NaN)."""
    scores = contract.calibrator(scores) if contract.calibrator else scores
    missing = np.isnan(scores)
    return np.where(missing, np.inf, scores) if missing.any() else scores


@dataclass(frozen=True, eq=False)
class Policy:
    """The decision on each prediction. Scoring and `Contract.apply` both make it here."""

    contract: Contract
    labels: Sequence[tuple[str, str]]  # each distinct label's type, and the label
    label: Ints  # each prediction's position in `labels`
    scores: Floats  # from `serving_scores`
    masked: Mask  # false where the prediction itself asks to stay visible

    @cached
    def kept(self) -> Mask:
        return self._reaches([terms.threshold for terms in self._terms])

    @cached
    def accepted(self) -> Mask:
        return self.kept & self._reaches([terms.accept for terms in self._terms])

    @cached
    def maskable(self) -> Mask:
        """Not preserved, by the contract or by the prediction itself."""
        return self.masked & ~self._labelled([terms.preserved for terms in self._terms])

    def decisions(self, rows: slice = slice(None)) -> Ints:
        """Positions in DECISIONS."""
        stopped = [~self.kept[rows], ~self.maskable[rows], ~self.accepted[rows]]
        return np.select(stopped, range(len(stopped)), len(stopped))

    def eligible(self, mode: str) -> Mask:
        """The predictions that this mode scores if they are kept."""
        return self.maskable if mode == "redaction" else np.ones(len(self.scores), dtype=bool)

    def governed_by(self, entity_type: str | None) -> Mask:
        """The predictions that this type's threshold decides; for None, the default threshold."""
        # A threshold also matches other letter cases, and labels from before the label map.
        mark = None if entity_type is None else np.inf
        marked = {**self.contract.type_thresholds, **({entity_type: np.inf} if entity_type else {})}
        return self._labelled([named_level(marked, *names) == mark for names in self.labels])

    @cached
    def _terms(self) -> list[Terms]:
        return [terms_for(self.contract, *names) for names in self.labels]

    def _reaches(self, levels: list[float]) -> Mask:
        return self.scores >= (levels[0] if len(set(levels)) == 1 else np.take(levels, self.label))

    def _labelled(self, passes: list[bool]) -> Mask:
        if len(set(passes)) < 2:
            return np.full(len(self.scores), any(passes))
        return np.take(passes, self.label)


def _decided(contract: Contract, spans: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
    labels: dict[str, int] = {}
    codes, scores = [], []
    for span in spans:
        label, score = span.get("entity_type"), span.get("score")
        if not isinstance(label, str):
            raise InputError("Each span needs an entity_type. Decode tokens first: decode_bio.")
        codes.append(labels.setdefault(label, len(labels)))
        what = f"The score of a {quoted(label)} span"
        scores.append(np.nan if score is None else _level(score, what))
    types = [None if label == OUTSIDE else type_of(label, contract.label_map) for label in labels]
    policy = Policy(
        contract,
        [(name or label, label) for name, label in zip(types, labels, strict=True)],
        np.array(codes, dtype=np.int32),
        serving_scores(contract, np.array(scores, dtype=np.float64)),
        np.array([_is_masked(span.get("masked")) for span in spans], dtype=bool),
    )
    decided = []
    for span, code, score, at in zip(spans, codes, policy.scores, policy.decisions(), strict=True):
        decision = DECISIONS[at] if types[code] else "dropped"
        has_score = contract.calibrator and math.isfinite(score)
        calibrated = {"calibrated_score": float(score)} if has_score else {}
        masked = decision in ("review", "accepted")
        decided.append({**span, **calibrated, "decision": decision, "masked": masked})
    return decided


def _is_masked(stated: object) -> bool:
    if stated is None or stated == "" or _is_nan(stated):
        return True
    if (masked := truth_of(stated)) is None:
        raise InputError("A span's 'masked' must be true or false.")
    return masked


def truth_of(stated: object) -> bool | None:
    """What a span's `masked` says, as JSON or a spreadsheet writes it. None if it says neither."""
    return _TRUTH.get(str(stated).strip().lower().removesuffix(".0"))


def with_certificate(contract: Contract, certificate: Certificate, origin: Origin) -> Contract:
    tuned = contract.replace(tuned_on=origin)
    sealed = dataclasses.replace(certificate, settings=_seal(tuned, certificate))
    return tuned.replace(certificate=sealed)


def settings_hash(contract: Contract) -> str:
    """Equal for contracts that mask the same predictions."""
    content = _content(contract)
    return content_hash([content[name] for name in _CERTIFIED_FIELDS])[:16]


def _seal(contract: Contract, certificate: Certificate) -> str:
    """Ties a claim to the settings and the run that it was proved for, against edits."""
    claim = certificate.to_dict() | {"settings": settings_hash(contract)}
    return content_hash([claim, contract.tuned_on and contract.tuned_on.to_dict()])[:16]


def _content(contract: Contract) -> Json:
    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(plain, value))
        if isinstance(value, dict):
            return dict(value)
        return value.to_dict() if isinstance(value, Calibrator | _Stored) else value

    return {of.name: plain(getattr(contract, of.name)) for of in dataclasses.fields(contract)}


def contract_from_dict(stored: Json, name: str) -> Contract:
    """Rebuild a stored contract. Unknown keys are refused: a misspelt one would do nothing."""
    where = printable(name)
    version = stored.get("format_version")
    if not isinstance(version, int) or "threshold" not in stored:
        raise InputError(
            f"{where} is not an evalcore contract: it needs format_version and threshold. "
            "Write one with `evalcore tune --out`, or on the Thresholds page."
        )
    if version > CONTRACT_FORMAT:
        raise InputError(
            f"{where} is in contract format {version}, and this evalcore reads up to format "
            f"{CONTRACT_FORMAT}. Upgrade evalcore."
        )
    fields = {key: value for key, value in stored.items() if key not in ("format_version", "id")}
    for key in fields.keys() - {known.name for known in dataclasses.fields(Contract)}:
        raise InputError(f"{where} has the unknown key {quoted(key)}. Correct or remove it.")
    try:
        for key, kind in (
            ("calibrator", Calibrator),
            ("tuned_on", Origin),
            ("certificate", Certificate),
        ):
            if fields.get(key) is not None:
                fields[key] = kind.from_dict(fields[key])
        fields["fitted_on"] = [Origin.from_dict(origin) for origin in fields.get("fitted_on", ())]
        contract = Contract(**fields)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"{where} has a field of the wrong shape. Save it again.") from None
    if fields.get("certificate") and not contract.certificate:
        warn(
            Message("edited_contract", "{file} was edited, so its certificate is void.", file=where)
        )
    return contract


def load_label_map(source: LabelMap | PathLike | None) -> dict[str, str | None]:
    """A checked map with case-folded keys. A None value drops the label."""
    if isinstance(source, str | os.PathLike):
        source = parse_json_object(read_bytes(source, "label map"), os.fspath(source))
    folded: dict[str, str | None] = {}
    for label, target in (source or {}).items():
        if not isinstance(label, str) or not (
            target is None or (isinstance(target, str) and target)
        ):
            raise InputError(
                f"The label map's entry for {quoted(label)} must be a type name, "
                "or null to drop the label."
            )
        if folded.setdefault(label.casefold(), target) != target:
            raise InputError(
                f"The label map sends {quoted(label)} to two types (its keys ignore case). "
                "Keep one entry."
            )
    return dict(sorted(folded.items()))


def type_of(label: str, label_map: LabelMap) -> str | None:
    return label_map.get(label.casefold(), label)


class _Frozen(dict[str, Any]):
    """A dict that cannot change, and still pickles and goes into JSON as a read-only view won't."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A contract never changes. Use contract.replace(...) for a changed copy.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _level(value: Any, what: str) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= 1):
        raise InputError(f"{what} must be a number from 0 to 1.")
    return float(value)


def _levels(levels: Mapping[str, float], what: str) -> dict[str, float]:
    return _Frozen(
        (name, _level(levels[name], f"{what} of {quoted(name)}")) for name in sorted(levels)
    )
