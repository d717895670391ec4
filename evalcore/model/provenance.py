"""Where a contract came from, and what was proved of it."""

import typing
from dataclasses import dataclass
from typing import Self

from evalcore.model.files import Json


class _Stored:
    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Raises TypeError for a missing, unknown or mistyped field."""
        for name, kind in typing.get_type_hints(cls).items():
            if not isinstance(stored.get(name), (int | float) if kind is float else kind):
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


@dataclass(frozen=True)
class Certificate(_Stored):
    """With this `confidence`, at most `max_leakage` of documents like these leak."""

    max_leakage: float
    confidence: float
    bound: float  # the one-sided exact bound, at most max_leakage
    units: int  # documents, or groups
    leaking: int
    mode: str
    per_language: bool
    group_by: str | None
    scope: str | None  # the filters in force, in words
    settings: str  # hash of this claim, and of the contract's fields that it is about


def scoring_of(manifest: Json) -> str:
    rules = manifest["rules"]
    return ", ".join(f"{name} {rules[name]}" for name in ("span_score", "stray_i", "unscored"))
