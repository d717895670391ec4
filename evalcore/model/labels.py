"""The label map: which type each label counts as."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from evalcore.model.errors import InputError, quoted
from evalcore.model.files import PathLike, parse_json_object, read_bytes

LabelMap: TypeAlias = Mapping[str, str | None]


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
