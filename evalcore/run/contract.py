"""The public `Contract` adds a certificate, a file format and `apply` to the core's thresholds."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evalcore.caching import cached
from evalcore.core.contract import (
    Calibrator,
    CoreContract,
    FrozenDict,
    LabelMap,
    terms_for,
    validate_label_map,
    validate_levels,
)
from evalcore.errors import InputError, Message, printable, quoted, warn
from evalcore.files import Json, PathLike, content_hash, parse_json_object, read_bytes, write_new
from evalcore.read.options import ReadOptions

if TYPE_CHECKING:
    from evalcore.run.production import Production, Redacted

# This is the newest format that can be read. A contract is written in the oldest that holds it.
CONTRACT_FORMAT = 3

# A certificate depends on these fields. The review threshold is not among them, because
# predictions stay masked while they wait for review.
_CERTIFIED_FIELDS = ("threshold", "type_thresholds", "preserve", "calibrator", "label_map")
# These fields need format 3. They are stored and certified only when they differ from their
# defaults, so that the ids and seals of older contracts stay the same.
_FORMAT_3_FIELDS = ("near_misses", "repeats", "hold_above")
_DEFAULT_DECODING = {
    "scheme": "auto",
    "span_score": "product",
    "stray_i": "drop",
    "offset_unit": "codepoint",
}
_UNIT_NOT_SAVED = (
    "The file does not record the unit of the predictions' offsets, so Contract.redact would mask "
    "the wrong characters. After loading it, use contract.replace(decoding={decoding})."
)
# A record's field that needs format 3 is declared as `field(default=None, metadata=FORMAT_3)`.
FORMAT_3 = {"format": 3}


@dataclass(frozen=True)
class _Record:
    """A record is a part of a stored contract.

    Fields with a default were added after format 1, and are written only when they are used.
    """

    @property
    def format_version(self) -> int:
        """Return the oldest contract format that can hold this record."""
        added_later = [field for field in dataclasses.fields(self) if field.default is None]
        used = [field for field in added_later if getattr(self, field.name) not in (None, "", {})]
        return max((field.metadata.get("format", 2) for field in used), default=1)

    def to_dict(self) -> Json:
        """Return the fields that are in use, as plain values."""
        return {
            field.name: _to_plain(getattr(self, field.name))
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        }

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Rebuild a record, raising `TypeError` for a missing, unknown or mistyped field."""
        for name, hint in typing.get_type_hints(cls).items():
            allowed = [typing.get_origin(kind) or kind for kind in typing.get_args(hint) or [hint]]
            if float in allowed:
                allowed.append(int)
            if not isinstance(stored.get(name), tuple(allowed)):
                raise TypeError(name)
        return cls(**stored)


@dataclass(frozen=True)
class Origin(_Record):
    """An origin identifies the run on which a contract was tuned or a calibrator was fitted."""

    run: str
    model_digest: str | None
    scoring: str  # These rules give scores and leaks their meaning.
    documents: str  # This is the fingerprint of the ids and texts.
    id_key: str | None  # This names the key that hashed the ids, which decide the holdout split.
    group_by: str | None
    filters: str | None = None  # A calibrator was fitted under the filters that this describes.
    correct: str | None = None  # This is what counted as correct, if not exact span and type.


@dataclass(frozen=True)
class Certificate(_Record):
    """A certificate claims, with `confidence`, that at most `max_leakage` of documents leak."""

    max_leakage: float | None  # This is None if leakage is not part of the claim.
    confidence: float
    bound: float  # This is the one-sided Clopper-Pearson bound, which is at most `max_leakage`.
    units: int  # This counts documents, or groups if there is a `group_by`.
    leaking: int
    mode: str
    per_language: bool
    group_by: str | None
    scope: str | None  # This describes the filters that were in force.
    settings: str  # This is the seal: a hash of the claim and of the fields that it depends on.
    among: str | None = None  # With "identifiers", only the units that hold one are counted.
    min_recall: dict[str, float] | None = None  # This is the claimed fully masked recall by type.
    # If this is true, a document that is held for a person does not count as leaking.
    hold: bool | None = dataclasses.field(default=None, metadata=FORMAT_3)
    # This limits the documents that are wrong and skip review, which `leaking` then counts.
    max_unreviewed_errors: float | None = dataclasses.field(default=None, metadata=FORMAT_3)

    def __post_init__(self) -> None:
        if self.min_recall is not None:
            object.__setattr__(self, "min_recall", validate_levels(self.min_recall, "The recall"))

    @property
    def limit(self) -> float:
        """Return the largest share of units that may fail, which is 1 if only recall is claimed."""
        return self.max_leakage or self.max_unreviewed_errors or 1.0


@dataclass(frozen=True, kw_only=True)
class Contract(CoreContract):
    """A contract says what production does with each prediction.

    Type names match in any letter case, before or after `label_map`. A contract never changes:
    `replace` returns a changed copy.

    Parameters
    ----------
    threshold : float, default 0.0
        A prediction is kept if its calibrated score is at least this, or if it has no score.
    type_thresholds : mapping of str to float, optional
        These thresholds override `threshold` for single types.
    accept : float, optional
        This is the review threshold. A kept prediction below it goes to manual review, and stays
        masked in the meantime.
    type_accepts : mapping of str to float, optional
        These review thresholds override `accept` for single types.
    preserve : sequence of str, default ("OTHER_DATE",)
        Predictions of these types are left visible.
    calibrator : Calibrator, optional
        This turns scores into probabilities before any threshold applies. `calibrate` fits one.
    label_map : mapping of str to str or None, optional
        This turns the model's labels into gold types. None drops a label.
    near_misses : float, optional
        A word that the model tagged `O` is predicted too, if its probability of being an entity is
        at least this.
    repeats : bool, default False
        If true, a predicted string is predicted again wherever it repeats in its document.
    hold_above : float, optional
        A document is held for a person if its risk is above this. The risk is the sum of the
        scores of its dropped predictions.
    decoding : dict, optional
        These are the reading options `scheme`, `span_score`, `stray_i` and `offset_unit`, with
        which `apply` and `redact` read a record. A run's contract has those of the run. They are
        saved only if the contract uses near misses, repeats or holding.
    tuned_on, fitted_on, certificate
        `tune` and `calibrate` record here which run they used and what they proved.

    Examples
    --------
    >>> contract = evalcore.Contract(threshold=0.5, accept=0.9)
    >>> spans = [{"entity_type": "NAME", "score": score} for score in (0.2, 0.7, 0.95)]
    >>> [span["decision"] for span in contract.apply(spans)]
    ['dropped', 'review', 'accepted']
    >>> evalcore.Contract.load(contract.save("contract.json")) == contract
    True
    """

    tuned_on: Origin | None = None
    fitted_on: Sequence[Origin] = ()
    certificate: Certificate | None = None
    decoding: Mapping[str, str] | None = dataclasses.field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decoding is not None:
            object.__setattr__(self, "decoding", _validate_decoding(self.decoding))
        has_fitted_part = self.calibrator or self.type_thresholds
        object.__setattr__(self, "fitted_on", tuple(self.fitted_on) if has_fitted_part else ())
        if self.certificate and self.certificate.settings != _seal(self, self.certificate):
            object.__setattr__(self, "certificate", None)

    @cached
    def id(self) -> str:
        """Return a hash of the contract's content."""
        return content_hash(_content(self))[:12]

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which the named fields have new values.

        The copy loses its certificate if the change could alter which predictions are masked.
        """
        return dataclasses.replace(self, **changes)

    def apply(self, predictions: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Decide each span exactly as scoring does.

        Parameters
        ----------
        predictions : iterable of dict, or DataFrame
            Each item is a span (`entity_type`, and optionally `score` and `masked`), or the record
            of a document, with its `entities` or its tagged `tokens`. A contract that holds
            documents takes only records. Tokens and repeats also need the record's `text`.

        Returns
        -------
        list of dict
            These are copies of the items. Each span gains `decision` ("dropped", "preserved",
            "review" or "accepted") and `masked`, and `calibrated_score` if there is a calibrator.
            Each record gains `risk` and `held`, and its `entities` include any near misses and
            repeats, which `origin` tells apart.
        """
        return _production(self).apply(predictions)

    def redact(self, record: Mapping[str, Any]) -> Redacted:
        """Mask one document exactly as scoring does.

        Parameters
        ----------
        record : dict
            This has the document's `text`, and the model's `entities` or tagged `tokens`.

        Returns
        -------
        Redacted
            Its `text` has a placeholder for each masked stretch. If its `held` is true, a person
            must check the document before it is released. Its `risk` decides that.

        Examples
        --------
        >>> ann = {"start": 0, "end": 3, "entity_type": "NAME", "score": 0.9}
        >>> record = {"text": "Ann left. Call Ann.", "entities": [ann]}
        >>> evalcore.Contract(repeats=True).redact(record).text
        '[NAME] left. Call [NAME].'
        """
        return _production(self).redact(record)

    def to_dict(self) -> Json:
        """Return the content of the contract's file as plain values."""
        records = filter(None, [self.certificate, self.tuned_on, *self.fitted_on])
        version = max((record.format_version for record in records), default=1)
        if _format_3_content(self):
            version = 3
        return {"format_version": version, "id": self.id, **_content(self)}

    def to_json(self) -> str:
        """Return the text of the contract's file."""
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def save(self, path: PathLike) -> Path:
        """Write the contract to a new JSON file at `path`, and return that path.

        An existing file is never overwritten.
        """
        for message in unsaved_unit_warning(self):
            warn(message)
        return write_new(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Contract:
        """Return the contract in the JSON file at `path`."""
        name = os.fspath(path)
        return contract_from_dict(parse_json_object(read_bytes(path, "contract"), name), name)


def contract_from_dict(stored: Json, name: str) -> Contract:
    """Rebuild a stored contract. Error messages refer to it by `name`."""
    file = printable(name)
    _validate_format(stored, file)
    fields = {key: value for key, value in stored.items() if key not in ("format_version", "id")}
    # A misspelt key would otherwise do nothing, and the user would not notice.
    if unknown := fields.keys() - {field.name for field in dataclasses.fields(Contract)}:
        raise InputError(
            f"{file} has the unknown key {quoted(min(unknown))}. Correct or remove it."
        )
    try:
        contract = Contract(**(fields | _nested_fields(fields)))
    except InputError as error:
        raise InputError(f"{file}:", error) from None
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"{file} has a field of the wrong shape. Save it again.") from None
    if fields.get("certificate") and not contract.certificate:
        warn(
            Message("edited_contract", "{file} was edited, so its certificate is void.", file=file)
        )
    return contract


def load_label_map(source: LabelMap | PathLike | None) -> dict[str, str | None]:
    """Return a validated label map, given the map itself or the path of a JSON file."""
    if isinstance(source, str | os.PathLike):
        source = parse_json_object(read_bytes(source, "label map"), os.fspath(source))
    return validate_label_map(source or {})


def needs_no_map(contract: Contract, labels: Iterable[tuple[str, str]]) -> bool:
    """Return whether the contract has no label map, and would decide alike with or without one.

    `labels` lists each label as (type, label).
    """
    return not (contract.label_map or contract.tuned_on) and all(
        terms_for(contract, entity_type, label) == terms_for(contract, label, label)
        for entity_type, label in labels
    )


def stated_decoding(contract: Contract) -> dict[str, str]:
    """Return the reading options that the contract's file would state, which may be none."""
    return dict(_format_3_content(contract).get("decoding", {}))


def unsaved_unit_warning(contract: Contract) -> Iterator[Message]:
    """Warn if the contract's file would lose an offset unit that production needs."""
    decoding = dict(contract.decoding or _DEFAULT_DECODING)
    if decoding["offset_unit"] != "codepoint" and not stated_decoding(contract):
        yield Message("unit_not_saved", _UNIT_NOT_SAVED, decoding=str(decoding))


def with_decoding(contract: Contract, decoding: Mapping[str, str]) -> Contract:
    """Return the contract with a run's reading options, unless its file would state its own."""
    if stated_decoding(contract) or contract.decoding == decoding:
        return contract
    return contract.replace(decoding=decoding)


def with_certificate(contract: Contract, certificate: Certificate, origin: Origin) -> Contract:
    """Return the contract with a sealed certificate that was proved on the run `origin`."""
    tuned = contract.replace(tuned_on=origin)
    sealed = dataclasses.replace(certificate, settings=_seal(tuned, certificate))
    return tuned.replace(certificate=sealed)


def settings_hash(contract: Contract) -> str:
    """Return a hash of the fields that decide which predictions are masked."""
    content = _content(contract)
    certified = [content[name] for name in _CERTIFIED_FIELDS]
    added = _format_3_content(contract.replace(hold_above=None, certificate=None)).items()
    return content_hash([*certified, *added])[:16]


def _seal(contract: Contract, certificate: Certificate) -> str:
    """Return a hash that changes if the claim, its settings or its run are edited."""
    claim = certificate.to_dict() | {"settings": settings_hash(contract)}
    if certificate.hold:
        claim["hold_above"] = contract.hold_above
        claim["decoding"] = _format_3_content(contract).get("decoding")
    if certificate.max_unreviewed_errors:
        claim["accept"] = [contract.accept, dict(contract.type_accepts)]
    return content_hash([claim, contract.tuned_on and contract.tuned_on.to_dict()])[:16]


def _content(contract: Contract) -> Json:
    names = [field.name for field in dataclasses.fields(contract)]
    always_stored = [name for name in names if name not in (*_FORMAT_3_FIELDS, "decoding")]
    content = {name: _to_plain(getattr(contract, name)) for name in always_stored}
    return content | _format_3_content(contract)


def _format_3_content(contract: Contract) -> Json:
    """Return those of the fields that need format 3 which the contract uses."""
    values = {name: getattr(contract, name) for name in _FORMAT_3_FIELDS}
    used = {name: value for name, value in values.items() if value != getattr(Contract, name)}
    # The reading options alone do not raise the format, because that would change older run ids.
    return used | {"decoding": dict(contract.decoding)} if used and contract.decoding else used


def _to_plain(value: Any) -> Any:
    """Return a field's value as the lists and dicts that JSON holds."""
    if isinstance(value, tuple):
        return [_to_plain(item) for item in value]
    if isinstance(value, dict):
        return dict(value)
    return value.to_dict() if isinstance(value, Calibrator | _Record) else value


def _validate_format(stored: Json, file: str) -> None:
    version = stored.get("format_version")
    if not isinstance(version, int) or "threshold" not in stored:
        raise InputError(
            f"{file} is not an evalcore contract: it needs format_version and threshold. "
            "Create one with tune, or on the Thresholds page."
        )
    if version > CONTRACT_FORMAT:
        raise InputError(
            f"{file} is in contract format {version}, and this evalcore reads up to format "
            f"{CONTRACT_FORMAT}. Upgrade evalcore."
        )


def _nested_fields(stored: Json) -> Json:
    """Rebuild the fields of a stored contract that are objects themselves."""
    nested: Json = {"fitted_on": [Origin.from_dict(item) for item in stored.get("fitted_on", ())]}
    readers = {
        "calibrator": Calibrator.from_dict,
        "tuned_on": Origin.from_dict,
        "certificate": Certificate.from_dict,
    }
    for key, read in readers.items():
        if stored.get(key) is not None:
            nested[key] = read(stored[key])
    return nested


def _validate_decoding(decoding: Mapping[str, str]) -> Mapping[str, str]:
    """Return the reading options with defaults for the missing ones, or raise `InputError`."""
    if unknown := decoding.keys() - _DEFAULT_DECODING.keys():
        names = ", ".join(_DEFAULT_DECODING)
        raise InputError(
            f"decoding has the unknown key {quoted(min(unknown))}. Choose from: {names}."
        )
    ReadOptions.from_arguments(decoding).validate()
    return FrozenDict(_DEFAULT_DECODING | dict(decoding))


def _production(contract: Contract) -> Production:
    """Return the code that applies the contract, with whichever reading options are known."""
    # Imported here, so that opening a run does not load the readers.
    from evalcore.run.production import Production

    tuned_with = contract.tuned_on.scoring if contract.tuned_on else ""
    stated = dict(re.findall(r"\b(span_score|stray_i) (\w+)", tuned_with)[:2])
    return Production(contract, contract.decoding or stated)
