"""Which files of an input hold the data, and in what format."""

from dataclasses import replace
from typing import Any

from evalcore.errors import InputError, Message, listing, printable, quoted
from evalcore.read.detect import field_detection
from evalcore.read.field_names import STARTS
from evalcore.read.fields import resolved, with_fields
from evalcore.read.files.inputs import File, InputFiles, is_companion
from evalcore.read.formats import FORMATS, SUFFIXES, inception
from evalcore.read.options import ReadOptions
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Where, blaming
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.values import pick

FORMAT_NAMES = sorted({format.name for format in FORMATS})


def open_side(source: InputFiles, options: ReadOptions, is_gold: bool, **facts: Any) -> ReadingPlan:
    """The files of one side, with the `facts` of a SideInput that the caller knows."""
    options.validate(FORMAT_NAMES)
    stated = _stated(options, is_gold, facts.get("is_shared", False))
    preferred = next((format.suffixes for format in FORMATS if format.name == stated), ())
    files, ignored = _data_files(source, preferred)
    return ReadingPlan(source, files, options, is_gold, ignored_files=ignored, **facts)


def _stated(options: ReadOptions, is_gold: bool, is_shared: bool) -> str | None:
    return options.gold_format if is_gold or (is_shared and not options.format) else options.format


def open_reader(plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
    stated = _stated(plan.options, plan.is_gold, plan.is_shared)
    formats = [format for format in FORMATS if stated in (None, format.name)]
    _refuse_unread_formats(plan.files[0])
    plan = _with_named_fields(plan)
    by_files = next(
        (f for f in formats if not f.has_records and (stated or f.detect({}, plan))), None
    )
    if plan.container == "empty" and not (by_files and by_files.may_be_empty):
        raise InputError(
            f"{plan.display_name}: the {'gold' if plan.is_gold else 'predictions'} input is empty."
        )
    if by_files and plan.fields and not by_files.has_columns:
        told = f"{{file}}: is {by_files.name}, which has no fields. Leave out {{field}}."
        raise InputError(plan.message("unknown_field", told))
    if by_files:
        return by_files.prepare({}, plan, warnings)
    if not _keeps_sides_apart(plan):
        plan = field_detection.with_spans_and_id(plan, warnings)
    return field_detection.refined(
        _by_records(plan, [f for f in formats if f.has_records], stated, warnings), warnings
    )


def _keeps_sides_apart(plan: ReadingPlan) -> bool:
    for where, first in plan.objects() if not plan.spans_field else ():
        with blaming(where):
            return any(f.keeps_sides_apart and f.detect(first, plan) for f in FORMATS)
    return False


def _data_files(source: InputFiles, preferred: tuple[str, ...]) -> tuple[list[File], int]:
    """The files of the first kind that is present, and how many others are left unread."""
    files = source.files
    if len(files) > 1:
        project = [file for file in files if inception.IN_PROJECT.search(file.name)]
        project = [file for file in project if file.suffix != ".ser"] or project
        splits = {file.path.parent.name for file in files if file.suffix == ".arrow"}
        if source.beside("dataset_dict.json") and len(splits) > 1:
            problem = f"it holds the splits {listing(sorted(splits))}. Give the folder of one."
            raise InputError(f"{printable(source.name)}: {problem}")
        files = project or [file for file in files if not is_companion(file)]
    if not files:
        raise InputError(f"{printable(source.name)}: this folder or archive is empty.")
    kinds = (preferred, *SUFFIXES, *(format.suffixes for format in FORMATS))
    chosen = next(filter(None, ([f for f in files if f.suffix in kind] for kind in kinds)), files)
    # Besides annotations, a tool's folder holds their texts, its settings and binary copies.
    beside = (".ser", ".conf", ".txt") if chosen[0].suffix == ".ann" else (".ser",)
    stems, read = {file.path.stem for file in chosen}, set(chosen)
    others = (f for f in files if f not in read and f.suffix not in beside)
    return chosen, sum(f.suffix != ".txt" or f.path.stem not in stems for f in others)


def _refuse_unread_formats(file: File) -> None:
    head = file.head()
    if file.suffix == ".ser":
        raise file.error(f"is binary CAS, which is not read. {inception.EXPORT_JSON}")
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error(
            "is an old or encrypted Office file. Save it as .xlsx, without a password."
        )
    if head[257:262] == b"ustar":
        raise file.error("is a tar archive. Unpack it.")


def _with_named_fields(plan: ReadingPlan) -> ReadingPlan:
    gold, predicted = plan.options.gold_field or {}, plan.options.field or {}
    named = dict(gold if plan.is_gold else predicted)
    if plan.is_shared and not plan.is_gold:  # the records are the same
        named = {role: name for role, name in gold.items() if role in ("id", "text")} | named
    if not (named and plan.has_records):
        return replace(plan, fields=named)
    found = resolved(named, (value for _, value in plan.objects()))
    for role in named.keys() - found.keys():
        problem, name = "no record has the field {name}.", quoted(named[role])
        told = with_fields("unknown_field", problem, plan.sample, role, plan.is_gold, name=name)
        raise Where(plan.display_name).error(told)
    return replace(plan, fields=found)


def _by_records(
    plan: ReadingPlan, formats: list[Format], stated: str | None, warnings: list[Message]
) -> ReadingPlan:
    """The first format that fits the first record that fits any."""
    formats = _candidates(plan, formats, bool(stated))
    lists = [format for format in formats if isinstance(format, SpanList)]
    lists.sort(key=lambda format: not format.is_fallback)
    empty = first = unknown = None
    for where, value in plan.objects():
        first = first or where
        with blaming(where):
            found = next((f for f in formats if f.detect(value, plan) or not lists), None)
        if found:
            return found.prepare(value, plan, warnings)
        if holder := next((format for format in lists if format.has_list(value)), None):
            if pick(value, holder.lists) in (None, [], "", "[]"):
                empty = empty or holder
            else:
                unknown = unknown or where
    if first is None and plan.container in ("csv", "columns", "workbook"):
        return next(format for format in FORMATS if format.omits_empty).prepare({}, plan, warnings)
    if first is None:
        raise InputError(f"{plan.display_name}: this input is empty: it has no record.")
    if empty and not unknown:
        return empty.prepare({}, plan, warnings)
    problem = (
        f"no record has a recognised span field{f' for the format {stated}' if stated else ''}. "
        "A native record has document_id and entities, each with start, end and entity_type."
    )
    sample = plan.raw_sample
    raise (unknown or first).error(
        with_fields("unknown_layout", problem, sample, "ROLE", plan.is_gold)
    )


def _candidates(plan: ReadingPlan, formats: list[Format], is_stated: bool) -> list[Format]:
    strict, loose = [], []
    for format in formats:
        if isinstance(format, SpanList):
            start = plan.fields.get("start")
            if start and format.start != STARTS and start not in format.start:
                continue  # its unit and its other names go with its own offsets
            format = format.named(plan)
            # Even where the gold has no span yet, and the predictions do.
            theirs = "predictions" if plan.has_both_sides and plan.is_gold else None
            lists = tuple(path for path in format.lists if path != theirs)
            format = replace(format, lists=lists, ignores_offsets=is_stated)
            if is_stated and not format.tagged:  # a stated format needs no proof
                loose.append(replace(format, required_fields=(), required_span_fields=()))
        strict.append(format)
    return [*strict, *loose]
