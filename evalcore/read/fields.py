"""Find the fields of a record that hold its id, its text and its spans."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evalcore.errors import Message, listing, quoted
from evalcore.read.field_names import (
    BARE,
    KNOWN,
    LABELS,
    OUTPUTS,
    STARTS,
    TAG_LISTS,
    TOKEN_LISTS,
    column_name,
    is_name_like,
)
from evalcore.read.files.json_documents import Object
from evalcore.read.options import ROLES, for_side
from evalcore.read.values import BadValueError, parse_embedded, pick

_DEEPEST = 4
_ITEMS = 20  # of each list
_IDENTIFIER = re.compile(r"[a-z_][a-zA-Z0-9_]*")
_TAG = re.compile(r"[BI]-.+|[A-Z_]+")


class Field(NamedTuple):
    path: str
    within: str | None  # the path of the list whose items have it
    name: str  # the last step of the path
    above: "Field | None"


def fields_of(
    value: Object, above: Field | None = None, *, is_item: bool = False, depth: int = 0
) -> Iterator[tuple[Field, Any, Object]]:
    """Each field, however deep, with its value and the object that holds it."""
    prefix = f"{above.path}." if above and not is_item else ""
    within = (above.path if is_item else above.within) if above else None
    for name, item in value.items():
        if isinstance(item, str) and re.match(r"\[\s*\{", item):
            with suppress(BadValueError):
                item = parse_embedded(item)
        field = Field(prefix + name, within, name, above)
        yield field, item, value
        if isinstance(item, dict) and depth < _DEEPEST:
            yield from fields_of(item, field, depth=depth + 1)
        elif isinstance(item, list) and within is None:
            for inner in item[:_ITEMS]:
                if isinstance(inner, dict):
                    yield from fields_of(inner, field, is_item=True, depth=depth + 1)


def shown_fields(sample: list[Object]) -> list[str]:
    """Keys can be a document's words, so only those that look like part of a schema are shown."""
    counts: Counter[Field] = Counter()
    needed: dict[Field, float] = {}
    objects = set()
    for value in sample:
        for field, item, owner in fields_of(value):
            counts[field] += 1
            if field not in needed:
                needed[field] = _times_needed(
                    field, owner, isinstance(item, str) or len(sample) > 1
                )
            if isinstance(item, dict):
                objects.add(field)

    def is_safe(field: Field | None) -> bool:
        return field is None or (counts[field] >= needed[field] and is_safe(field.above))

    shown = (f.path for f in counts if f not in objects and f.path != BARE and is_safe(f))
    return list(dict.fromkeys(shown))


def _times_needed(field: Field, owner: Object, may_be_word: bool) -> float:
    """How often a key must occur to pass for a name."""
    name = field.name
    if name == BARE or column_name(name) in KNOWN:
        return 1
    if not is_name_like(name) or " " in name or "." in name:
        return math.inf
    is_alone = KNOWN.isdisjoint(map(column_name, owner))
    if is_alone and all(_TAG.fullmatch(str(cell)) for cell in owner.values()):
        return math.inf  # a word, with its tag
    if _IDENTIFIER.fullmatch(name):
        return 2 if field.above and may_be_word else 1  # it may map a word to its type or place
    return math.inf if is_alone else 2


def with_fields(
    code: str, problem: str, sample: list[Object], role: str, is_gold: bool, **values: str
) -> Message:
    """A refusal that goes on to list the fields, and the option that would read them."""
    names = shown_fields(sample)
    fix = for_side(
        f" Its fields: {{names}}. Say which is which with {{field:{role}=NAME}}", is_gold
    )
    fix += f", for the roles {', '.join(ROLES)}." if role == "ROLE" else "."
    listed = listing(names, 30) if names else "none that is safe to show"
    return Message(code, problem + fix, names=listed, **values)


def resolved(named: Mapping[str, str], values: Iterable[Object]) -> dict[str, str]:
    """Those of the names that occur, as the records spell them: a table's are in lower case."""
    found: dict[str, str] = {}
    for value in values if named else ():
        paths = {field.path for field, _, _ in fields_of(value)}
        for role, name in named.items():
            if spelling := next((n for n in (name, column_name(name)) if n in paths), None):
                found.setdefault(role, spelling)
        if len(found) == len(named):
            break
    return found


_OF = r"(_(entities|ents|spans|annotations|labels|(ner_)?tags))?"
_PREDICTED = re.compile(rf"(?i)((y|model|llm)_)?(preds?|predictions?|predicted){_OF}")
_GOLD = re.compile(rf"(?i)(y_)?(gold|true|ground_truth){_OF}")
USUAL_LISTS = ("entities", "spans", "ents", "annotations", "privacy_mask", "pii_spans", "label",
               "results", *TAG_LISTS[:5])  # fmt: skip
_OTHER_LISTS = (*USUAL_LISTS, "Entities")


def _holds_spans(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        return pick(first, STARTS) is not None and pick(first, LABELS) is not None
    return isinstance(first, list) and [type(item) for item in first[:3]] == [int, int, str]


def _holds_tags(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(tag, str) and tag.startswith(("B-", "I-")) for tag in value
    )


def _may_hold_spans(value: Any) -> bool:
    if isinstance(value, str):
        return "[" in value or "{" in value
    return isinstance(value, list | dict | None)


def own_field(sample: list[Object], is_gold: bool) -> tuple[str | None, bool]:
    """The field whose name says that it holds this side, and whether the records hold both."""
    names = dict.fromkeys(name for value in sample for name in value)
    gold = (
        name
        for name in filter(_GOLD.fullmatch, names)
        if any(_holds_spans(value.get(name)) or _holds_tags(value.get(name)) for value in sample)
        or all(value.get(name) == [] for value in sample)
    )
    predicted = (
        name
        for name in filter(_PREDICTED.fullmatch, names)
        if any(name in value and _may_hold_spans(value[name]) for value in sample)
    )
    ours, theirs = next(gold, None), next(predicted, None)
    has_usual = any(
        not v.keys().isdisjoint(USUAL_LISTS) or _holds_spans(v.get("tokens")) for v in sample
    )
    holds_both = bool(ours) + bool(theirs) + has_usual > 1
    if is_gold:
        return ours, holds_both
    return theirs if holds_both or theirs != "predictions" else None, holds_both


def with_only(field: str, value: Object) -> Object:
    """The record as if this field were its only list of spans or tags."""
    found = pick(value, (field,))
    try:
        found = parse_embedded(found)
    except BadValueError:
        if not found.lstrip().startswith("["):  # a model's answer, with its prose
            field, found = "", {"output": found}
    is_flat = isinstance(found, list) and found and not isinstance(found[0], dict | list)
    is_tags = is_flat and pick(value, (*TOKEN_LISTS, "offset_mapping"))
    kept = {
        key: item
        for key, item in value.items()
        if not (key in _OTHER_LISTS or _GOLD.fullmatch(key) or _PREDICTED.fullmatch(key))
        and (not _holds_spans(item) or (key == "tokens" and is_tags))
    }
    if not field:
        return kept | dict(found)
    if is_tags:
        return kept | {"ner_tags": found}
    is_tokens = field == "tokens" and _holds_spans(found)
    return kept | {
        "tokens" if is_tokens else "entities" if isinstance(found, dict) else "spans": found
    }


def rival_notices(
    sample: list[Object], lists: tuple[str, ...], shown: str, is_gold: bool
) -> list[Message]:
    """A sign that another field than the first of these `lists` should have been read."""
    holds = _holds_tags if lists == TAG_LISTS else _holds_spans
    for value in sample:
        read = next((name for name in lists if value.get(name) is not None), lists[0])
        for name, item in value.items():
            inside = fields_of(item) if name in OUTPUTS and isinstance(item, dict) else ()
            wraps_read = any(found is value.get(read, inside) for _, found, _ in inside)
            is_rival = holds(item) or (name in OUTPUTS and item and not (is_gold or wraps_read))
            is_other_side = (_PREDICTED if is_gold else _GOLD).fullmatch(name)
            if is_rival and not is_other_side and name not in (read, "chunk_tags"):
                template = "{file} has both {read} and {rival}. The first was read: remove it if "
                template += "it is not the gold." if is_gold else "it is a copy of the gold."
                names = {"read": quoted(read), "rival": quoted(name)}
                return [Message("rival_field", template, file=shown, **names)]
    return []


def wrapped_field(sample: list[Object]) -> str | None:
    """The one list of spans that lies deeper in the records, where none lies at the top."""
    if any(
        not value.keys().isdisjoint((*_OTHER_LISTS, BARE, "predictions", "tokens"))
        and not isinstance(value.get("results"), dict)
        for value in sample
    ):
        return None
    found = {
        field.path
        for value in sample
        for field, item, _ in fields_of(value)
        if not field.within and isinstance(item, list) and _is_wrapped(field.path, item)
    }
    return found.pop() if len(found) == 1 else None


def _is_wrapped(path: str, items: list[Any]) -> bool:
    outer, *inner = path.split(".")
    if outer in OUTPUTS:  # a model's answer quotes its spans, and its offsets are not to be trusted
        return _holds_spans(items) and not any(key in items[0] for key in ("text", "value", "Text"))
    is_usual = inner and inner[-1].lower() in ("entities", "spans", "ents", "results")
    return bool(is_usual or (inner and _holds_spans(items)))
