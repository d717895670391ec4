"""The documents in one JSON value, however a service or pandas has wrapped them."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from evalcore.read.field_names import BARE, KNOWN, ROW_IDS, STARTS, TEXTS, column_name
from evalcore.read.records import Where
from evalcore.read.values import looks_like_text

Object: TypeAlias = dict[str, Any]
Objects: TypeAlias = Iterator[tuple[Where, Object]]

_WRAPPERS = ("documents", "data", "records", "items", "predictions", "results", "examples", "rows")
_SPAN_MARKS = (*STARTS, "BeginOffset", "entity_group", "entity_type", "type")
_RECORD_FIELDS = ("document_id", "doc_id", "id", "uid", "text", "full_text", "source_text",
                  "entities", "spans", "privacy_mask", "pii_spans")  # fmt: skip
_LIST_FIELDS = ("entities", "ents", "spans", "results", "tokens", "findings", "predictions",
                "annotations", "label", "labels", "extractions")  # fmt: skip
_DEEPEST_WRAPPER = 4


def unpack(value: Any, where: Where, depth: int = 0) -> Objects:
    """The documents in one JSON value, however they are wrapped."""
    if isinstance(value, dict):
        yield from ((where, item) for item in _unwrap(value, where))
    elif not isinstance(value, list) or depth > 2:
        raise where.error("a record must be a JSON object or a list of spans.")
    elif _is_annotated_text(value):
        yield where, {"text": value[0], **value[1]}
    elif not value or _is_span(value[0]):
        yield where, {BARE: value}
    else:
        for number, item in enumerate(value, 1):
            inner = where if where.number else Where(f"{where.source}, record", number)
            yield from unpack(item, inner, depth + 1)


def is_record(value: Object, where: Where) -> bool:
    """Whether this is one document, and no wrapper."""
    found = [] if value.keys().isdisjoint(_RECORD_FIELDS) else _unwrap(value, where)
    return len(found) == 1 and found[0] is value


def _is_annotated_text(value: Any) -> bool:
    """A text and its annotations, as in spaCy's training data."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _is_span(value: Any) -> bool:
    if isinstance(value, list):
        kinds = [type(item) for item in value]
        return 2 <= len(value) <= 5 and (kinds[0] in (int, float) or kinds.count(int) == 2)
    if not isinstance(value, dict) or any(isinstance(v, list) and v for v in value.values()):
        return False
    is_row = any(column_name(key) in ROW_IDS for key in value)
    is_whole = any(key in value for key in _LIST_FIELDS if key != "label")
    return not (is_row or is_whole) and any(key in value for key in _SPAN_MARKS)


def _unwrap(value: Object, where: Where) -> list[Object]:
    if not value:
        return [value]
    if (rows := _frame_rows(value, where)) is not None:
        return rows
    has_id = not value.keys().isdisjoint(_RECORD_FIELDS)
    if value.keys().isdisjoint((*TEXTS, "entities", "spans", "privacy_mask", "pii_spans")):
        found = list(_wrapped(value, _DEEPEST_WRAPPER))
        # A job has an id too. What it wraps is documents only if these have ids of their own.
        if found and not (has_id and not all(map(_is_identified, found))):
            return found
    if has_id or any(key.lower() in _LIST_FIELDS for key in value):
        return [value]
    if all(isinstance(v, list) and (not v or _is_span(v[0])) for v in value.values()):
        return [{"document_id": key, BARE: value[key]} for key in _as_ids(value, where)]
    return [value]


def _is_identified(record: Object) -> bool:
    has_id = not record.keys().isdisjoint(("id", *ROW_IDS))
    return has_id and not record.keys().isdisjoint(("entities", "spans", "is_error"))


def _wrapped(value: Object, depth: int) -> Iterator[Object]:
    if "documents" in value and "errors" in value:  # Azure
        yield from _objects_in(value["documents"])
        yield from ({"is_error": True, **error} for error in _objects_in(value["errors"]))
        return
    listed = value.get("annotations")
    if isinstance(listed, list) and any(map(_is_annotated_text, listed)):
        yield from ({"text": pair[0], **pair[1]} for pair in listed if _is_annotated_text(pair))
        return
    for key in _WRAPPERS:
        items = _objects_in(value.get(key))
        if items and not _is_span(items[0]):
            for item in items:
                is_task = depth and item.keys().isdisjoint(_RECORD_FIELDS)
                inner = list(_wrapped(item, depth - 1)) if is_task else []
                yield from inner if inner and all(map(_is_identified, inner)) else [item]
            return
    lists = [v for v in map(_objects_in, value.values()) if v and all(map(_is_identified, v))]
    if len(lists) == 1:  # several may be splits, which are not pooled
        yield from lists[0]
    for key, inner in value.items() if depth else ():
        if isinstance(inner, dict):
            found = list(_wrapped(inner, depth - 1))
            if key == "results" or all(map(_is_identified, found)):
                yield from found


def _frame_rows(value: Object, where: Where) -> list[Object] | None:
    """A table as `DataFrame.to_json` and `to_dict` write it: by column, by index, or split."""
    cells = list(value.values())
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:
        names, rows = value["columns"], value["data"]
        if _is_grid(rows) and _is_grid([names, *rows]) and all(type(n) is str for n in names):
            return [dict(zip(names, row, strict=True)) for row in rows]
    if any(isinstance(value.get(name), list) for name in ("id", *ROW_IDS)) and _is_grid(cells):
        return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]
    if not all(isinstance(cell, dict) and cell for cell in cells):
        return None
    index = list(cells[0])
    if len(cells) > 1 and KNOWN.isdisjoint(index) and all(list(cell) == index for cell in cells):
        if not (KNOWN.intersection(map(column_name, value)) or all(map(str.isdecimal, index))):
            return None
        by_index = {key: {name: value[name][key] for name in value} for key in index}
    elif KNOWN.isdisjoint(value) and all(map(_is_row, value, cells)):
        by_index = value
    else:
        return None
    is_range = list(by_index) == [str(number) for number in range(len(by_index))]
    if is_range or not by_index[next(iter(by_index))].keys().isdisjoint(("id", "uid", *ROW_IDS)):
        return list(by_index.values())
    return [{"document_id": key, **by_index[key]} for key in _as_ids(by_index, where)]


def _is_row(key: str, value: Object) -> bool:
    is_named = any(map(str.isdecimal, key))  # like a document, and not like a wrapper
    return not value.keys().isdisjoint(KNOWN if is_named else (*TEXTS, *ROW_IDS))


def _is_grid(rows: Any) -> bool:
    return isinstance(rows, list) and all(
        isinstance(row, list) and len(row) == len(rows[0]) for row in rows
    )


def _as_ids(value: Object, where: Where) -> list[str]:
    if any(map(looks_like_text, value)):
        raise where.error(
            "the keys of this object may be texts, and ids are stored and shown. "
            "Give each record a document_id and its spans under entities."
        )
    return list(value)


def _objects_in(value: Any) -> list[Object]:
    return value if isinstance(value, list) and all(isinstance(v, dict) for v in value) else []
