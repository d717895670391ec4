"""Find the fields that hold a record's spans, and list field names without showing any text."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evalcore.errors import Message, as_argument, listing, quoted
from evalcore.read.field_names import (
    BARE_LIST,
    KNOWN_NAMES,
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
from evalcore.read.values import BadValueError, as_list, parse_embedded, pick

_MAX_DEPTH = 4
_SAMPLED_ITEMS = 20  # This many items of each list are searched.
# AWS and Google DLP give these offsets, which are exact, unlike those of a language model.
_SERVICE_OFFSETS = ("BeginOffset", "location.byteRange", "location.byte_range")
_IDENTIFIER = re.compile(r"[a-z_][a-zA-Z0-9_]*")
_TAG = re.compile(r"[BI]-.+|[A-Z_]+")
_LIST_SUFFIX = r"(_(entities|ents|spans|annotations|labels|(ner_)?tags))?"
_PREDICTED_NAME = re.compile(rf"(?i)((y|model|llm)_)?(preds?|predictions?|predicted){_LIST_SUFFIX}")
_SUGGESTIONS = ("suggestion", "suggestions")  # Argilla keeps a model's spans under these names.
_GOLD_NAME = re.compile(rf"(?i)(y_)?(gold|true|ground_truth){_LIST_SUFFIX}")
USUAL_LISTS = ("entities", "spans", "ents", "annotations", "privacy_mask", "pii_spans", "label",
               "results", *TAG_LISTS[:5])  # fmt: skip
_ANNOTATION_LISTS = (*USUAL_LISTS, "Entities")


class Field(NamedTuple):
    """A field at any depth of a record, identified by its dotted path."""

    path: str
    within: str | None  # The path of the enclosing list, if the field belongs to its items.
    name: str  # The last step of the path.
    above: "Field | None"  # The parent field.


def walk_fields(
    value: Object, above: Field | None = None, *, is_item: bool = False, depth: int = 0
) -> Iterator[tuple[Field, Any, Object]]:
    """Yield each field of a record at any depth, with its value and the object that contains it."""
    prefix = f"{above.path}." if above and not is_item else ""
    within = (above.path if is_item else above.within) if above else None
    for name, item in value.items():
        if isinstance(item, str) and re.match(r"\[\s*\{", item):
            with suppress(BadValueError):
                item = parse_embedded(item)
        field = Field(prefix + name, within, name, above)
        yield field, item, value
        if isinstance(item, dict) and depth < _MAX_DEPTH:
            yield from walk_fields(item, field, depth=depth + 1)
        elif isinstance(item, list) and within is None:
            for inner in item[:_SAMPLED_ITEMS]:
                if isinstance(inner, dict):
                    yield from walk_fields(inner, field, is_item=True, depth=depth + 1)


def safe_field_names(sample: list[Object]) -> list[str]:
    """Return the field paths that are safe to show in a message.

    A key can be a word from a document, so only keys that look like part of a schema are listed.
    """
    counts: Counter[Field] = Counter()
    needed: dict[Field, float] = {}
    objects = set()
    for value in sample:
        for field, item, owner in walk_fields(value):
            counts[field] += 1
            if field not in needed:
                needed[field] = _occurrences_needed(
                    field, owner, isinstance(item, str) or len(sample) > 1
                )
            if isinstance(item, dict):
                objects.add(field)

    def is_safe(field: Field | None) -> bool:
        return field is None or (counts[field] >= needed[field] and is_safe(field.above))

    shown = (f.path for f in counts if f not in objects and f.path != BARE_LIST and is_safe(f))
    return list(dict.fromkeys(shown))


def _occurrences_needed(field: Field, owner: Object, may_be_word: bool) -> float:
    """Return how often a key must occur before it is trusted to be a field's name."""
    name = field.name
    if name == BARE_LIST or column_name(name) in KNOWN_NAMES:
        return 1
    is_flattened = name.endswith((".responses", ".suggestion")) and name.count(".") == 1
    if is_flattened and _IDENTIFIER.fullmatch(name.replace(".", "_")):
        return 2
    if not is_name_like(name) or " " in name or "." in name:
        return math.inf
    has_no_known_sibling = KNOWN_NAMES.isdisjoint(map(column_name, owner))
    if has_no_known_sibling and all(_TAG.fullmatch(str(cell)) for cell in owner.values()):
        return math.inf  # The object maps a document's words to their tags.
    if _IDENTIFIER.fullmatch(name):
        # A nested object may map a document's words to their types or offsets.
        return 2 if field.above and may_be_word else 1
    return math.inf if has_no_known_sibling else 2


def message_listing_fields(
    code: str, problem: str, sample: list[Object], role: str, is_gold: bool, **values: str
) -> Message:
    """Return an error message that goes on to list the fields and the option for naming one."""
    names = safe_field_names(sample)
    fix = for_side(
        f" Its fields: {{names}}. Say which is which with {{field:{role}=NAME}}", is_gold
    )
    fix += f", for the roles {', '.join(ROLES)}." if role == "ROLE" else "."
    listed = listing(names, 30) if names else "none that is safe to show"
    return Message(code, problem + fix, names=listed, **values)


def resolved(named: Mapping[str, str], values: Iterable[Object]) -> dict[str, str]:
    """Map each role to the field that the user named, spelled as in the records, if it occurs."""
    found: dict[str, str] = {}
    for value in values if named else ():
        walked = list(walk_fields(value))
        paths = {field.path for field, _, _ in walked}
        for role, name in named.items():
            for spelling in (name, _as_column_path(name)):
                if spelling in paths or ("." in name and _is_indexed_path(spelling, walked)):
                    found.setdefault(role, spelling)
        if len(found) == len(named):
            break
    return found


def _as_column_path(name: str) -> str:
    """Return a path as a table spells it, which normalizes the column but not an index after it."""
    column, _, index = name.rpartition(".")
    return f"{column_name(column)}.{index}" if column and index.isdecimal() else column_name(name)


def _is_indexed_path(path: str, walked: list[tuple[Field, Any, Object]]) -> bool:
    """Return whether the path leads to a value from a record or from an item of its lists."""
    owners = (owner for field, _, owner in walked if path.startswith(f"{field.path}."))
    return any(pick(owner, (path,)) is not None for owner in owners)


def suggested_path(path: str, sample: list[Object]) -> str:
    """Return a path as the value of a suggested option, or NAME if it may hold document text."""
    safe_names = safe_field_names(sample)
    before_index = re.split(r"\.\d", path)[0]
    later_steps = re.findall(r"\.([^.\d][^.]*)", path[len(before_index) :])
    is_safe = before_index in safe_names and all(map(_IDENTIFIER.fullmatch, later_steps))
    return as_argument(path) if is_safe else "NAME"


def merge_parallel_lists(columns: Object, record: Object, has_starts: bool) -> Object:
    """Return the record with the values of lists such as `scores` moved into its spans or tokens.

    If one of the lists holds the starts, the lists themselves make up the spans.
    """
    rest = {name: item for name, item in record.items() if name not in columns}
    lists = (name for name in (*_ANNOTATION_LISTS, "predictions", "tokens") if rest.get(name))
    field = "spans" if has_starts else next(lists, "spans")
    columns = {name: parse_embedded(cell) for name, cell in columns.items() if cell is not None}
    sizes = {len(column) if isinstance(column, list) else -1 for column in columns.values()}
    items = [{}] * max(sizes, default=0) if has_starts else parse_embedded(rest.get(field))
    if not (columns and isinstance(items, list)) or any(isinstance(i, str) for i in items):
        return record  # The formats for lists of tags read a list of scores themselves.
    if sizes != {len(items)}:
        raise BadValueError(f"the lists {listing(columns)} must have one value for each span.")
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    merged = [
        item | row if isinstance(item, dict) else [*as_list(item), *row.values()]
        for item, row in zip(items, rows, strict=True)
    ]
    return rest | {field: merged}


def _holds_spans(value: Any) -> bool:
    """Return whether a value is a list whose first item has offsets and a label."""
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        return pick(first, STARTS) is not None and pick(first, LABELS) is not None
    return isinstance(first, list) and [type(item) for item in first[:3]] == [int, int, str]


def _holds_tags(value: Any) -> bool:
    """Return whether a value is a list with a B- or I- tag."""
    return isinstance(value, list) and any(
        isinstance(tag, str) and tag.startswith(("B-", "I-")) for tag in value
    )


def _may_hold_spans(value: Any) -> bool:
    if isinstance(value, str):
        return "[" in value or "{" in value
    return isinstance(value, list | dict | None)


def find_side_field(sample: list[Object], is_gold: bool) -> tuple[str | None, bool]:
    """Find the field whose name, such as `y_true` or `preds`, says that it holds this side.

    Return that name or None, and whether the records hold both the gold and the predictions.
    """
    names = list(dict.fromkeys(name for record in sample for name in record))
    gold = next((name for name in names if _is_gold_field(name, sample)), None)
    predicted = next((name for name in names if _is_predicted_field(name, sample)), None)
    has_usual_list = any(
        not record.keys().isdisjoint(USUAL_LISTS) or _holds_spans(record.get("tokens"))
        for record in sample
    )
    holds_both = sum(map(bool, (gold, predicted, has_usual_list))) > 1
    if is_gold:
        return gold, holds_both
    if predicted == "predictions" and not holds_both:
        return None, False  # Several formats have a field of this name, and read it themselves.
    return predicted, holds_both


def _is_gold_field(name: str, sample: list[Object]) -> bool:
    if not _GOLD_NAME.fullmatch(name):
        return False
    values = [record.get(name) for record in sample]
    return any(_holds_spans(v) or _holds_tags(v) for v in values) or all(v == [] for v in values)


def _is_predicted_field(name: str, sample: list[Object]) -> bool:
    values = (record[name] for record in sample if name in record)
    return bool(_PREDICTED_NAME.fullmatch(name)) and any(map(_may_hold_spans, values))


def keep_only_field(field: str, record: Object) -> Object:
    """Return the record with `field` as its only list of spans or tags, under a standard name."""
    content = pick(record, (field,))
    try:
        content = parse_embedded(content)
    except BadValueError:
        if not content.lstrip().startswith("["):  # This is a model's answer, with its prose.
            return _without_annotations(record) | {"output": content}
    is_flat_list = isinstance(content, list) and content and not isinstance(content[0], dict | list)
    if is_flat_list and pick(record, (*TOKEN_LISTS, "offset_mapping")):
        return _without_annotations(record, keep="tokens") | {"ner_tags": content}
    if field == "tokens" and _holds_spans(content):
        name = "tokens"
    else:
        name = "entities" if isinstance(content, dict) else "spans"
    return _without_annotations(record) | {name: content}


def _without_annotations(record: Object, keep: str | None = None) -> Object:
    """Return the record without any field that may hold spans or tags, other than `keep`."""
    return {
        key: item
        for key, item in record.items()
        if not (
            key in _ANNOTATION_LISTS or _GOLD_NAME.fullmatch(key) or _PREDICTED_NAME.fullmatch(key)
        )
        and (key == keep or not _holds_spans(item))
    }


def competing_field_warnings(
    sample: list[Object], lists: tuple[str, ...], shown: str, is_gold: bool
) -> list[Message]:
    """Return a warning if a record has annotations in another field than the one that is read.

    The field that is read is the first of `lists` that is not null.
    """
    holds_annotations = _holds_tags if lists == TAG_LISTS else _holds_spans
    for value in sample:
        read = next((name for name in lists if value.get(name) is not None), lists[0])
        for name, item in value.items():
            inside = walk_fields(item) if name in OUTPUTS and isinstance(item, dict) else ()
            wraps_read = read in value and any(inner is value[read] for _, inner, _ in inside)
            is_rival = holds_annotations(item) or (
                name in OUTPUTS and item and not (is_gold or wraps_read)
            )
            is_other_side = (_PREDICTED_NAME if is_gold else _GOLD_NAME).fullmatch(name)
            if is_rival and not is_other_side and name not in (read, "chunk_tags"):
                template = "{file} has both {read} and {rival}. The first was read: remove it if "
                template += "it is not the gold." if is_gold else "it is a copy of the gold."
                names = {"read": quoted(read), "rival": quoted(name)}
                return [Message("rival_field", template, file=shown, **names)]
    return []


def may_have_unread_spans(record: Object, read: list[Any]) -> bool:
    """Return whether a record or its spans have other lists or objects, which is quick to check."""
    owners = [record, *(span for span in read if type(span) is dict)]
    return any(
        type(item) in (dict, list) and item is not read
        for owner in owners
        for item in owner.values()
    )


def unread_span_paths(record: Object, read: list[Object], starts: tuple[str, ...]) -> Iterator[str]:
    """Yield the path of each span in a record whose start is not that of a span in `read`."""
    starts += STARTS
    read_starts = {str(pick(span, starts)) for span in read}
    for path, item in _nested_objects(record):
        is_one_side = _is_from_model(path) or any(map(_GOLD_NAME.fullmatch, path.split(".")))
        is_span = type(pick(item, starts)) is int and pick(item, (*LABELS, "Type")) is not None
        if is_span and path and not is_one_side and str(pick(item, starts)) not in read_starts:
            yield path
    for span in read:  # The mentions inside a span need no label of their own.
        for name, items in span.items():
            if isinstance(items, list) and name not in TOKEN_LISTS:
                inner_starts = (pick(item, starts) for item in items if isinstance(item, dict))
                if any(
                    type(start) is int and str(start) not in read_starts for start in inner_starts
                ):
                    yield name


def _nested_objects(value: Any, path: str = "") -> Iterator[tuple[str, Object]]:
    """Yield every object in a value, with a path in which the items of lists are not numbered."""
    if isinstance(value, dict):
        yield path, value
        for name, item in value.items():
            if isinstance(item, dict | list) and name not in TOKEN_LISTS:
                yield from _nested_objects(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for item in value:
            yield from _nested_objects(item, path)


def _is_from_model(path: str) -> bool:
    """Return whether a step of a path says that it holds a model's spans."""
    return any(_PREDICTED_NAME.fullmatch(name) or name in _SUGGESTIONS for name in path.split("."))


def _span_list_paths(value: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the path of each list of spans, stepping into the first item of any other list."""
    if _holds_spans(value):
        yield path
    elif isinstance(value, dict | list) and depth <= _MAX_DEPTH:
        for name, item in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from _span_list_paths(item, f"{path}.{name}" if path else str(name), depth + 1)


def only_span_list(sample: list[Object], is_gold: bool) -> str | None:
    """Return the path of the only list of spans in the sample that could belong to this side."""
    paths = {path for record in sample for path in _span_list_paths(record)}
    from_model = set(filter(_is_from_model, paths))
    own = paths - from_model if is_gold else from_model or paths
    return own.pop() if len(own) == 1 else None


def find_nested_span_field(sample: list[Object], is_gold: bool) -> str | None:
    """Return the path of the only nested list of spans, if the records have none at the top.

    A model's spans are never taken for the gold, because the model would then miss nothing.
    """
    if any(
        not value.keys().isdisjoint((*_ANNOTATION_LISTS, BARE_LIST, "predictions", "tokens"))
        and not isinstance(value.get("results"), dict)
        for value in sample
    ):
        return None
    found = {
        field.path
        for value in sample
        for field, item, _ in walk_fields(value)
        if not field.within and isinstance(item, list) and _is_nested_span_list(field.path, item)
        if not (is_gold and _is_from_model(field.path))
    }
    return found.pop() if len(found) == 1 else None


def _is_nested_span_list(path: str, items: list[Any]) -> bool:
    outer, *inner = path.split(".")
    # Where a model's answer quotes its spans, the quotes are read, as its offsets are unreliable.
    if outer in OUTPUTS:
        first = items[0] if items else None
        if isinstance(first, dict) and pick(first, _SERVICE_OFFSETS) is not None:
            return True
        return _holds_spans(items) and not any(key in items[0] for key in ("text", "value", "Text"))
    is_usual = inner and inner[-1].lower() in ("entities", "spans", "ents", "results")
    return bool(is_usual or (inner and _holds_spans(items)))
