"""Mark the gold spans of the types that the user declares to be direct identifiers."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.arrays import encoded
from evalcore.core.contract import LabelMap, type_of
from evalcore.errors import Message, listing
from evalcore.read.records import split_names


def listed_types(given: Collection[str]) -> list[str]:
    """Return the sorted types that these strings name. Each may list several, with commas."""
    return sorted({name for names in given for name in split_names(names)})


def with_direct_types(gold: pa.Table, direct: Collection[str], label_map: LabelMap) -> pa.Table:
    """Return the gold with these types marked direct, and other unmarked spans marked quasi.

    Names match in any letter case, before or after the label map.
    """
    folded = {name.casefold() for name in direct}
    codes, labels = encoded(gold["label"])
    names = [{label.casefold(), (type_of(label, label_map) or "").casefold()} for label in labels]
    is_direct = np.array([not folded.isdisjoint(pair) for pair in names], dtype=bool)[codes]
    others = pa.repeat("quasi", len(gold))
    if "identifier" in gold.column_names:
        others = gold["identifier"].fill_null("quasi")
        gold = gold.drop_columns("identifier")
    return gold.append_column("identifier", pc.if_else(is_direct, "direct", others))


def not_in_gold(types: Collection[str], direct: Collection[str], label_map: LabelMap) -> list[str]:
    """Return the declared names that match none of these gold types, nor a label mapped to one."""
    labels = [label for label, mapped in label_map.items() if mapped in types]
    known = {name.casefold() for name in (*types, *labels)}
    return [name for name in direct if name.casefold() not in known]


def absent_types(gold: pa.Table, direct: Collection[str], label_map: LabelMap) -> Iterator[Message]:
    """Warn about the declared types that a run's gold lacks, because they may be misspelt."""
    types = encoded(gold["type"])[1]
    if absent := not_in_gold(types, direct, label_map):
        yield Message(
            "absent_direct_types",
            "{direct} names types that this gold does not have: {absent}. Its types are {types}.",
            absent=listing(absent),
            types=listing(types, 30),
        )
