"""Decide which files of an input hold the data, and in which format they are."""

from dataclasses import replace

from evalcore.errors import InputError, Message, listing, printable, quoted
from evalcore.read.detect.field_detection import (
    detect_record_fields,
    detect_span_fields,
    unread_offset_fields,
)
from evalcore.read.field_names import QUOTES, STARTS, TEXTS, WHOLE_TEXTS
from evalcore.read.fields import (
    message_listing_fields,
    only_span_list,
    resolved,
    safe_field_names,
    suggested_path,
    walk_fields,
)
from evalcore.read.files.inputs import File, InputFiles, is_companion
from evalcore.read.files.json_documents import Object
from evalcore.read.formats import FORMATS, SUFFIXES, standoff
from evalcore.read.formats.model_answers import STRINGS
from evalcore.read.options import ReadOptions, for_side
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Where, errors_at
from evalcore.read.spans.offset_fields import OffsetFields
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import looks_like_text, pick

_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MOST_ID_WORDS = 8
_EMPTY_SPAN_LISTS: tuple[object, ...] = (None, [], "", "[]")


def format_names() -> list[str]:
    """Return the names that users can give as a format, in alphabetical order."""
    return sorted({format.name for format in FORMATS})


def detect_plan(
    source: InputFiles,
    options: ReadOptions,
    warnings: list[Message],
    *,
    is_gold: bool,
    gold: ReadingPlan | None = None,
    is_shared: bool = False,
    has_texts: bool = False,
) -> ReadingPlan:
    """Return the plan for reading one side, and append a warning for each guess that was made.

    Formats that are recognised by their files, such as brat or CoNLL, are tried first. Otherwise
    the input holds records, and the format is the first one that fits a record.
    """
    if is_gold:
        options = replace(options, near_misses=None)  # The gold's O tokens never become spans.
    plan = choose_files(source, options, is_gold=is_gold, is_shared=is_shared)
    _reject_unsupported_file(plan.files[0])
    plan = _with_named_fields(replace(plan, gold=gold, has_texts=has_texts))
    stated = _stated_format(options, is_gold, is_shared)
    formats = [format for format in FORMATS if stated in (None, format.name)]
    if file_format := _detect_file_format(plan, formats, is_stated=bool(stated)):
        return file_format.prepare({}, plan, warnings)
    if not _format_keeps_sides_apart(plan):
        plan = detect_record_fields(plan, warnings)
    format, example = _detect_record_format(plan, formats, stated)
    return detect_span_fields(format.prepare(example, plan, warnings), warnings)


def choose_files(
    source: InputFiles, options: ReadOptions, *, is_gold: bool, is_shared: bool = False
) -> ReadingPlan:
    """Return a plan that says which files to read, but that has no format yet."""
    options.validate(format_names())
    stated = _stated_format(options, is_gold, is_shared)
    preferred = next((format.suffixes for format in FORMATS if format.name == stated), ())
    candidates = _candidate_files(source)
    files = _files_of_first_kind(candidates, preferred)
    ignored = _count_ignored_files(candidates, files)
    return ReadingPlan(source, files, options, is_gold, is_shared=is_shared, ignored_files=ignored)


def _stated_format(options: ReadOptions, is_gold: bool, is_shared: bool) -> str | None:
    """Return the format that the user gave. In a shared file, the gold's is the default."""
    return options.gold_format if is_gold or (is_shared and not options.format) else options.format


def _candidate_files(source: InputFiles) -> list[File]:
    """Return the files that may hold annotations, leaving out those that only accompany them."""
    files = source.files
    if len(files) > 1:
        splits = {file.path.parent.name for file in files if file.suffix == ".arrow"}
        if source.beside("dataset_dict.json") and len(splits) > 1:
            raise InputError(
                f"{printable(source.name)}: it holds the splits {listing(sorted(splits))}. "
                "Give the folder of one of them."
            )
        in_project = [file for file in files if standoff.IN_PROJECT.search(file.name)]
        readable = [file for file in in_project if file.suffix != ".ser"]
        files = readable or in_project or [file for file in files if not is_companion(file)]
    if not files:
        raise InputError(f"{printable(source.name)}: this folder or archive is empty.")
    return files


def _files_of_first_kind(files: list[File], preferred: tuple[str, ...]) -> list[File]:
    """Return the files that have the first group of suffixes which is present, or else all."""
    for suffixes in (preferred, *SUFFIXES, *(format.suffixes for format in FORMATS)):
        if matching := [file for file in files if file.suffix in suffixes]:
            return matching
    return files


def _count_ignored_files(files: list[File], chosen: list[File]) -> int:
    """Count the unread files, except the texts, settings and binary copies that tools export."""
    expected_suffixes = (".ser", ".conf", ".txt") if chosen[0].suffix == ".ann" else (".ser",)
    stems = {file.path.stem for file in chosen}
    others = [file for file in set(files) - set(chosen) if file.suffix not in expected_suffixes]
    return sum(file.suffix != ".txt" or file.path.stem not in stems for file in others)


def _reject_unsupported_file(file: File) -> None:
    """Raise an error that says how to convert a file whose format is known but not supported."""
    head = file.head()
    if file.suffix == ".ser":
        raise file.error(f"is binary CAS, which is not read. {standoff.EXPORT_JSON}")
    if head.startswith(_OLD_OFFICE_SIGNATURE):
        raise file.error(
            "is an old or encrypted Office file. Save it as .xlsx, without a password."
        )
    if head[257:262] == b"ustar":
        raise file.error("is a tar archive. Unpack it.")


def _with_named_fields(plan: ReadingPlan) -> ReadingPlan:
    """Add the fields that the user named to the plan, after checking that the records have them."""
    gold_fields = plan.options.gold_field or {}
    named = dict(gold_fields if plan.is_gold else plan.options.field or {})
    if plan.is_shared and not plan.is_gold:  # Both sides are in the same records.
        named = {role: name for role, name in gold_fields.items() if role in ("id", "text")} | named
    if not (named and plan.has_records):
        return replace(plan, fields=named)
    found = resolved(named, (value for _, value in plan.objects()))
    if missing := [role for role in named if role not in found]:
        role, problem = missing[0], "no record has the field {name}."
        name = quoted(named[role])
        message = message_listing_fields(
            "unknown_field", problem, plan.sample, role, plan.is_gold, name=name
        )
        raise Where(plan.display_name).error(message)
    _refuse_texts_as_ids(plan, found)
    return replace(plan, fields=found, parallel_lists=_parallel_lists(plan, found))


def _refuse_texts_as_ids(plan: ReadingPlan, fields: dict[str, str]) -> None:
    """Refuse a field that was named as the id if it holds the documents' texts."""
    if not (name := fields.get("id")):
        return
    ids = [str(pick(record, (name,))) for record in plan.raw_sample]
    is_text_field = name in (*TEXTS, *WHOLE_TEXTS, fields.get("text"))
    if any(looks_like_text(i) and (is_text_field or len(i.split()) > _MOST_ID_WORDS) for i in ids):
        template = (
            "{file}: {name} holds running text, which cannot be the id because ids are stored and "
            "shown. Name another field, or none to pair the documents by order."
        )
        raise InputError(plan.message("text_as_id", template, name=quoted(name)))


def _parallel_lists(plan: ReadingPlan, fields: dict[str, str]) -> tuple[str, ...]:
    """Return the fields that were named for a role in a span, but are lists in the record."""
    names = [
        name for role, name in fields.items() if role not in ("id", "text", "language", "spans")
    ]
    walked = [
        entry for record in (plan.raw_sample if names else ()) for entry in walk_fields(record)
    ]
    lists = {
        field.path
        for field, value, _ in walked
        if isinstance(value, list) or (isinstance(value, str) and value.startswith("["))
    }
    in_spans = {field.path for field, _, _ in walked if field.within}
    return tuple(name for name in names if name in lists - in_spans)


def _detect_file_format(plan: ReadingPlan, formats: list[Format], is_stated: bool) -> Format | None:
    """Return the format that is recognised by its files, or None if the input holds records."""
    file_formats = (format for format in formats if not format.has_records)
    found = next((format for format in file_formats if is_stated or format.detect({}, plan)), None)
    if plan.container == "empty" and not (found and found.may_be_empty):
        raise InputError(f"{plan.display_name}: the {plan.side} input is empty.")
    if found and plan.fields and not found.has_columns:
        template = "{file} is in the format {name}, which has no fields. Leave out {field}."
        raise InputError(plan.message("unknown_field", template, name=found.name))
    return found


def _format_keeps_sides_apart(plan: ReadingPlan) -> bool:
    """Return whether the first record is in a format that itself marks gold and predictions."""
    first = None if plan.spans_field else next(plan.objects(), None)
    if first is None:
        return False
    where, value = first
    with errors_at(where):
        return any(format.keeps_sides_apart and format.detect(value, plan) for format in FORMATS)


def _detect_record_format(
    plan: ReadingPlan, formats: list[Format], stated: str | None
) -> tuple[Format, Object]:
    """Return the first format that fits a record, together with that record.

    A record without spans fits no format, so the search goes on until one has spans.
    """
    candidates = _record_format_candidates(plan, formats, is_stated=bool(stated))
    span_lists = [format for format in candidates if isinstance(format, SpanList)]
    span_lists.sort(key=lambda format: not format.is_fallback)
    first_record = first_unrecognised = format_of_empty_list = None
    for where, value in plan.objects():
        first_record = first_record or where
        with errors_at(where):
            for format in candidates:
                # Without a span list among the candidates, the format was stated by the user.
                if format.detect(value, plan) or not span_lists:
                    return format, value
        if owner := next((format for format in span_lists if format.has_list(value)), None):
            if pick(value, owner.lists) in _EMPTY_SPAN_LISTS:
                format_of_empty_list = format_of_empty_list or owner
            else:
                first_unrecognised = first_unrecognised or where
    if first_record is None:
        return _format_without_records(plan), {}
    if format_of_empty_list and not first_unrecognised:
        return format_of_empty_list, {}
    raise (first_unrecognised or first_record).error(_unknown_layout_message(plan, stated))


def _format_without_records(plan: ReadingPlan) -> Format:
    """Return the format of a table that has only a header. Any other empty input is an error."""
    if plan.container not in ("csv", "columns", "workbook"):
        raise InputError(f"{plan.display_name}: this input is empty, because it has no record.")
    return next(format for format in FORMATS if format.omits_empty)


def _unknown_layout_message(plan: ReadingPlan, stated: str | None) -> Message:
    path = None if stated or plan.spans_field else only_span_list(plan.raw_sample, plan.is_gold)
    if path and (example := suggested_path(path, plan.raw_sample)) != "NAME":
        template = (
            "no record has a recognised span field, such as entities. Give {field:spans={example}}."
        )
        return Message("unknown_layout", for_side(template, plan.is_gold), example=example)
    unread = [] if "start" in plan.fields else unread_offset_fields(plan)
    if len({list_field for list_field, _ in unread}) == 1:  # Naming one list would drop the others.
        return _name_the_offsets_message(plan, *unread[0])
    for_format = f" for the format {stated}" if stated else ""
    problem = (
        f"no record has a recognised span field{for_format}. "
        "A native record has document_id and entities, each with start, end and entity_type."
    )
    if not stated:
        option = "{gold_format:redacted}" if plan.is_gold else "{format:redacted}"
        problem += f" If the file holds redacted text, give {option}."
    return message_listing_fields("unknown_layout", problem, plan.raw_sample, "ROLE", plan.is_gold)


def _name_the_offsets_message(plan: ReadingPlan, list_field: str, offsets: OffsetFields) -> Message:
    """Return a refusal with the options that would read spans whose offsets have unusual fields."""
    paths = {"start": offsets.start, "end": offsets.end}
    if list_field not in USUAL.lists:
        paths = {"spans": list_field, **paths}
    if not offsets.end:
        present = {field.path for record in plan.sample for field, _, _ in walk_fields(record)}
        paths["quote"] = next((name for name in QUOTES[1:] if name in present), None)
    named = {role: suggested_path(path, plan.raw_sample) for role, path in paths.items() if path}
    options = " ".join(f"{{field:{role}={{{role}}}}}" for role in named)
    template = (
        "no record has a recognised span field. Its fields: {names}. "
        f"Some of them may be offsets. To read those, give {options}."
    )
    if list_field in STRINGS.lists:
        search = "{gold_format:llm}" if plan.is_gold else "{format:llm}"
        template += f" If they are not offsets, {search} searches the text for each quote."
    names = listing(safe_field_names(plan.raw_sample), 30)
    return Message("unknown_layout", for_side(template, plan.is_gold), names=names, **named)


def _record_format_candidates(
    plan: ReadingPlan, formats: list[Format], is_stated: bool
) -> list[Format]:
    """Return the formats to try on the records, in order, adapted to the user's field names."""
    candidates: list[Format] = []
    relaxed: list[Format] = []
    for format in formats:
        if not isinstance(format, SpanList):
            if format.has_records:
                candidates.append(format)
        elif adapted := _adapt_span_list(format, plan, is_stated):
            candidates.append(adapted)
            if is_stated and not adapted.tagged:
                # A format that the user stated need not show its distinguishing fields.
                relaxed.append(replace(adapted, required_fields=(), required_span_fields=()))
    return candidates + relaxed


def _adapt_span_list(format: SpanList, plan: ReadingPlan, is_stated: bool) -> SpanList | None:
    """Return the format with the user's field names, or None if those rule it out."""
    start = plan.fields.get("start")
    if start and format.start != STARTS and start not in format.start:
        return None  # The format's unit and other fields apply only to its own offset fields.
    format = format.named(plan)
    lists = format.lists
    if plan.has_both_sides and plan.is_gold:
        # The predictions must not be read as gold, even in a record whose gold list is empty.
        lists = tuple(path for path in lists if path != "predictions")
    return replace(format, lists=lists, ignores_offsets=is_stated)
