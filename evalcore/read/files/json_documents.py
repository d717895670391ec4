"""Find the documents in a JSON value, however a service or pandas has wrapped them."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from evalcore.read.field_names import (
    BARE_LIST,
    KNOWN_NAMES,
    LABELS,
    ROW_IDS,
    STARTS,
    TABLE_IDS,
    TEXTS,
    column_name,
)
from evalcore.read.records import Where
from evalcore.read.values import looks_like_text, pick

Object: TypeAlias = dict[str, Any]
Objects: TypeAlias = Iterator[tuple[Where, Object]]

_WRAPPER_FIELDS = (
    "documents",
    "data",
    "records",
    "items",
    "predictions",
    "results",
    "examples",
    "rows",
    "tasks",
)
_SPAN_FIELDS = (*STARTS, "BeginOffset", "entity_group", "entity_type", "type")
_RECORD_FIELDS = ("document_id", "doc_id", "id", "uid", "text", "full_text", "source_text",
                  "entities", "spans", "privacy_mask", "pii_spans")  # fmt: skip
_LIST_FIELDS = ("entities", "ents", "spans", "results", "tokens", "findings", "predictions",
                "annotations", "label", "labels", "extractions")  # fmt: skip
_MAX_WRAPPER_DEPTH = 4


def unpack(value: Any, where: Where, depth: int = 0) -> Objects:
    """Yield each document in one JSON value as an object, with its location."""
    if isinstance(value, dict):
        yield from ((where, item) for item in _unwrap(value, where))
    elif not isinstance(value, list) or depth > 2:
        raise where.error("a record must be a JSON object or a list of spans.")
    elif _is_annotated_text(value):
        yield where, {"text": value[0], **value[1]}
    elif (
        not value
        or _is_span(value[0])
        or ((where.number or depth) and _are_labelled_strings(value))
    ):
        yield where, {BARE_LIST: value}
    else:
        for number, item in enumerate(value, 1):
            inner = where if where.number else Where(f"{where.source}, record", number)
            yield from unpack(item, inner, depth + 1)


def is_record(value: Object, where: Where) -> bool:
    """Return whether this object is one document, rather than a wrapper around documents."""
    documents = [] if value.keys().isdisjoint(_RECORD_FIELDS) else _unwrap(value, where)
    return len(documents) == 1 and documents[0] is value


def _is_annotated_text(value: Any) -> bool:
    """Return whether this is a pair of a text and its annotations, as in spaCy's training data."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _is_span(value: Any) -> bool:
    """Return whether this list or object is one span, rather than a document."""
    if isinstance(value, list):
        kinds = [type(item) for item in value]
        return 2 <= len(value) <= 5 and (kinds[0] in (int, float) or kinds.count(int) == 2)
    if not isinstance(value, dict):
        return False
    lists = [item for item in value.values() if isinstance(item, list) and item]
    if any(list(map(type, item)) != [int, int] for item in lists):  # A pair may be its offsets.
        return False
    is_row = any(column_name(key) in ROW_IDS for key in value)
    is_document = any(key in value for key in _LIST_FIELDS if key != "label")
    return not (is_row or is_document) and any(key in value for key in _SPAN_FIELDS)


def _are_labelled_strings(items: list[Any]) -> bool:
    """Return whether a list inside a file holds one document's strings, each with its label."""
    return all(
        isinstance(item, dict)
        and isinstance(label := pick(item, LABELS), str)
        and not re.match(r"[\[{]|[BI]-|O$", label)
        and item.keys().isdisjoint(ROW_IDS)
        for item in items
    )


def _unwrap(value: Object, where: Where) -> list[Object]:
    """Return the documents in an object, which is often just the object itself."""
    if not value:
        return [value]
    if (rows := _data_frame_rows(value, where)) is not None:
        return rows
    has_record_fields = not value.keys().isdisjoint(_RECORD_FIELDS)
    if value.keys().isdisjoint((*TEXTS, "entities", "spans", "privacy_mask", "pii_spans")):
        documents = list(_find_wrapped_documents(value, _MAX_WRAPPER_DEPTH))
        # A batch job has an id too, so its items count as documents only if they have their own.
        if documents and (not has_record_fields or all(map(_is_identified, documents))):
            return documents
    if has_record_fields or any(key.lower() in _LIST_FIELDS for key in value):
        return [value]
    if all(isinstance(v, list) and (not v or _is_span(v[0])) for v in value.values()):
        return [{"document_id": key, BARE_LIST: value[key]} for key in _as_ids(value, where)]
    return [value]


def _is_identified(record: Object) -> bool:
    """Return whether this object has both an id and a result, and so is clearly a document."""
    has_id = not record.keys().isdisjoint(("id", *ROW_IDS))
    return has_id and not record.keys().isdisjoint(("entities", "spans", "is_error"))


def _find_wrapped_documents(wrapper: Object, depth: int) -> Iterator[Object]:
    """Yield the documents inside a service's response, looking at most `depth` levels down."""
    if "documents" in wrapper and "errors" in wrapper:  # Azure lists failed documents separately.
        yield from _objects_in(wrapper["documents"])
        yield from ({"is_error": True, **error} for error in _objects_in(wrapper["errors"]))
        return
    if "ResultList" in wrapper:  # AWS does too, and gives each document's position in the request.
        items = _objects_in(wrapper["ResultList"]) + _objects_in(wrapper.get("ErrorList"))
        yield from sorted(items, key=lambda item: str(item.get("Index")).zfill(9))
        return
    annotations = wrapper.get("annotations")
    if isinstance(annotations, list) and any(map(_is_annotated_text, annotations)):
        yield from (
            {"text": pair[0], **pair[1]} for pair in filter(_is_annotated_text, annotations)
        )
        return
    for key in _WRAPPER_FIELDS:
        items = _objects_in(wrapper.get(key))
        if items and not _is_span(items[0]):
            for item in items:
                yield from _documents_in_task(item, depth)
            return
    yield from _documents_under_other_keys(wrapper, depth)


def _documents_in_task(item: Object, depth: int) -> list[Object]:
    """Return the documents of one task in a batch job, or the item if it is a document itself."""
    if not depth or not item.keys().isdisjoint(_RECORD_FIELDS):
        return [item]
    documents = list(_find_wrapped_documents(item, depth - 1))
    return documents if documents and all(map(_is_identified, documents)) else [item]


def _documents_under_other_keys(wrapper: Object, depth: int) -> Iterator[Object]:
    """Yield documents under keys of any name, where their ids show that they are documents."""
    lists = [v for v in map(_objects_in, wrapper.values()) if v and all(map(_is_identified, v))]
    if len(lists) == 1:  # Several lists may be a data set's splits, which must not be pooled.
        yield from lists[0]
    for key, inner in wrapper.items():
        if depth and isinstance(inner, dict):
            documents = list(_find_wrapped_documents(inner, depth - 1))
            if key == "results" or all(map(_is_identified, documents)):
                yield from documents


def _data_frame_rows(value: Object, where: Where) -> list[Object] | None:
    """Return the rows of a table that pandas wrote as one JSON object, or None if it is not one."""
    if (rows := _rows_from_lists(value)) is not None:
        return rows
    rows_by_index = _rows_by_index(value)
    if rows_by_index is None:
        return None
    rows = list(rows_by_index.values())
    has_default_index = list(rows_by_index) == [str(number) for number in range(len(rows))]
    if has_default_index or not rows[0].keys().isdisjoint(TABLE_IDS):
        return rows
    return [{"document_id": key, **rows_by_index[key]} for key in _as_ids(rows_by_index, where)]


def _rows_from_lists(value: Object) -> list[Object] | None:
    """Read pandas' orientations "split" and "list"."""
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:
        names, rows = value["columns"], value["data"]
        if _is_grid(rows) and _is_grid([names, *rows]) and all(type(n) is str for n in names):
            return [dict(zip(names, row, strict=True)) for row in rows]
    columns = list(value.values())
    if any(isinstance(value.get(name), list) for name in ("id", *ROW_IDS)) and _is_grid(columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _rows_by_index(value: Object) -> dict[str, Object] | None:
    """Read pandas' orientations "columns" and "index"."""
    members = list(value.values())
    if not all(isinstance(member, dict) and member for member in members):
        return None
    index = list(members[0])
    if (
        len(members) > 1
        and KNOWN_NAMES.isdisjoint(index)
        and all(list(m) == index for m in members)
    ):
        if not (
            KNOWN_NAMES.intersection(map(column_name, value)) or all(map(str.isdecimal, index))
        ):
            return None
        return {key: {name: value[name][key] for name in value} for key in index}
    return value if KNOWN_NAMES.isdisjoint(value) and all(map(_is_row, value, members)) else None


def _is_row(key: str, value: Object) -> bool:
    # A key with a digit is more likely a document's id than the name of a wrapper.
    looks_like_id = any(map(str.isdecimal, key))
    return not value.keys().isdisjoint(KNOWN_NAMES if looks_like_id else (*TEXTS, *ROW_IDS))


def _is_grid(rows: Any) -> bool:
    """Return whether this is a list of lists of equal length."""
    return isinstance(rows, list) and all(
        isinstance(row, list) and len(row) == len(rows[0]) for row in rows
    )


def _as_ids(value: Object, where: Where) -> list[str]:
    """Return an object's keys as document ids, and refuse keys that may be document texts."""
    if any(map(looks_like_text, value)):
        raise where.error(
            "the keys of this object may be texts, and ids are stored and shown. "
            "Give each record a document_id and its spans under entities."
        )
    return list(value)


def _objects_in(value: Any) -> list[Object]:
    return value if isinstance(value, list) and all(isinstance(v, dict) for v in value) else []
