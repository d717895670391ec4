"""`evalcore.inspect`: describe how one input is read, without showing its text."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from evalcore.display import Displayed, Summary, Table, counted
from evalcore.errors import InputError, Message, listing, quoted, validate_choice
from evalcore.files import Json
from evalcore.read import findings as reader_findings
from evalcore.read.corpus import read_corpus
from evalcore.read.detect.format_detection import open_reader, open_side
from evalcore.read.field_names import KNOWN, MEASURES, METADATA, column_name, is_usual_type
from evalcore.read.fields import fields_of, shown_fields
from evalcore.read.files.inputs import open_input
from evalcore.read.findings import FINDINGS
from evalcore.read.formats.redacted_text import INLINE, REDACTED
from evalcore.read.options import ROLES, ReadOptions, Source, Upload
from evalcore.read.plan import ReadingPlan, SpanSample
from evalcore.read.records import UNLABELED
from evalcore.read.schema import SPAN_COLUMNS, InputInfo, Reading
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.streaming import WORKERS, chunks_of
from evalcore.read.values import looks_like_text

_NO_PREDICTIONS = Upload("none.csv", b"document_id,start,end\n")
_TYPE = re.compile(r"[A-Z][A-Z0-9_-]*")


@dataclass
class InputSummary:
    name: str
    side: str  # "gold" or "predictions"
    format: str
    offset_unit: str | None
    encoding: str
    files: int
    ids: str  # "id", "file name" or "order"
    fields: dict[str, str]  # role to name
    ignored_fields: list[str]
    has_text: bool = False
    documents: int = 0
    spans: int = 0
    scored_spans: int = 0
    labels: Counter[str] = field(default_factory=Counter)  # without those that may be text
    findings: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)


def summarize_input(
    source: Source, options: ReadOptions, side: str | None = None, texts: Source | None = None
) -> InputSummary:
    """Without a `side`, what has a text or tokens, and no scores, is taken for gold."""
    source = list(source) if isinstance(source, Iterator) else source  # it is read twice
    opened = open_input(source, side or "input", options)
    if side != "gold":
        warnings: list[Message] = []
        found = _counted(open_reader(open_side(opened, options, False), warnings), warnings)
        if side or not (texts is not None or (found.has_text and not found.scored_spans)):
            return found
    plan = open_reader(open_side(opened, options, True, has_texts=texts is not None), [])
    return _checked(plan, source, texts)


def field_names(source: Source, options: ReadOptions) -> list[str]:
    """The names to choose among, even where the input is refused."""
    try:
        plan = open_side(open_input(source, "input", options), options, True)
        return shown_fields(plan.sample) if plan.has_records else []
    except InputError:
        return []


def _described(plan: ReadingPlan) -> InputSummary:
    format = plan.format
    layout, sample = format.span_sample(plan)
    fields, ignored = dict(plan.fields), []
    if isinstance(layout, SpanList):
        for role, paths in layout.roles().items():
            of_record = role in ("id", "text", "language", "spans")
            present = _paths(sample, of_record)
            if name := next((path for path in paths if path in present), None):
                fields.setdefault(role, name)
    if format.has_records:
        shown = shown_fields(plan.raw_sample)
        safe = {*shown, *map(column_name, shown)}
        fields = {role: name for role, name in fields.items() if name in safe or name in KNOWN}
        if isinstance(layout, SpanList) and (isinstance(format, SpanList) or format.omits_empty):
            read = {*fields.values(), *MEASURES, *(c.field for c in SPAN_COLUMNS.values())}
            unread = (path for path in shown if read.isdisjoint((path, column_name(path))))
            ignored = [path for path in unread if path.partition(".")[0] not in METADATA]
    return InputSummary(
        plan.input.name, "gold" if plan.is_gold else "predictions", format.name,
        plan.unit, "", len(plan.files), plan.id_source,
        {role: fields[role] for role in ROLES if role in fields}, ignored,
    )  # fmt: skip


def _paths(sample: SpanSample, of_record: bool) -> set[str]:
    values = (of for record, items in sample for of in ([record] if of_record else items[:1]))
    found = (found for value in values for found in fields_of(value))
    return {f.path for f, item, _ in found if item is not None and not f.within}


def _encoding(plan: ReadingPlan) -> str:
    files = plan.input.files + plan.input.companions
    encoding = next((file.encoding for file in files if file.encoding != "utf-8"), "utf-8")
    stated = plan.options.encoding
    if stated and codecs.lookup(stated).name == encoding:
        return stated
    return "windows-1252" if encoding == "cp1252" else encoding


def _counted(plan: ReadingPlan, warnings: list[Message]) -> InputSummary:
    """Without the gold's text, offsets cannot be checked."""
    found, notes = _described(plan), Counter(ignored_files=plan.ignored_files)
    doubtful: Counter[str] = Counter()
    of_strings: set[str] = set()  # a model may have put the string in the label's place
    are_quotes = False
    with ThreadPoolExecutor(WORKERS, "evalcore-reader") as pool:
        for chunk, _ in chunks_of(plan, None, pool, notes):
            spans = chunk.spans
            if "kind" in spans.column_names:  # a marked text has spans only beside its original
                spans = spans.filter(pc.not_equal(spans["kind"].fill_null(""), "marked"))
            found.documents += int((~chunk.skipped).sum()) - len(chunk.faults)
            found.spans += len(spans)
            found.has_text |= bool(chunk.words) or chunk.column("text").null_count < len(chunk)
            if "score" in spans.column_names:
                found.scored_spans += len(spans) - spans["score"].null_count
            found.faults += map(str, chunk.faults.values())
            found.labels += _labels(spans)
            doubtful += _labels(spans.filter(_may_be_quotes(spans)))
            of_strings.update(_labels(spans.filter(pc.equal(spans["start"], spans["end"]))))
            are_quotes |= _follow_widths(spans)
    if are_quotes:
        found.labels.clear()
    for label, count in doubtful.items():
        if 2 * count > found.labels[label] and not _TYPE.fullmatch(label):
            del found.labels[label]
    for label in of_strings:
        if not (is_usual_type(label) or label == UNLABELED):
            del found.labels[label]
    info = InputInfo(found.name, None, "", found.format, found.offset_unit)
    reading = Reading(info, info, None, "", warnings=[*warnings, *plan.input.encoding_notices()])
    reader_findings.report(reading, notes, plan.options.stray_i, is_gold=False)
    return _finished(found, plan, reading, reading.predictions_set_aside)


def _may_be_quotes(spans: pa.Table) -> pa.ChunkedArray:
    """Labels about as long as their spans."""
    width = pc.subtract(spans["end"], spans["start"])
    excess = pc.abs(pc.subtract(pc.utf8_length(spans["label"].cast(pa.string())), width))
    return pc.less_equal(excess, 1)


def _follow_widths(spans: pa.Table) -> bool:
    """Whether most labels are as long as their spans, or longer by one amount, as no types are."""
    first = spans.select(["start", "end", "label"]).slice(0, 200).to_pylist()
    lengths = [(len(s["label"]), s["end"] - s["start"]) for s in first if s["end"] > s["start"]]
    for excess, count in Counter(own - width for own, width in lengths).most_common(1):
        sizes = {own for own, width in lengths if own - width == excess}
        return 2 * count > len(lengths) and len(sizes) > 2
    return False


def _checked(plan: ReadingPlan, source: Source, texts: Source | None) -> InputSummary:
    """As for scoring, against no predictions."""
    found = _described(plan)
    options = replace(plan.options, format=None, field=None, skip_bad_documents=True)
    parts, reading = read_corpus(
        source, _NO_PREDICTIONS, options, lambda b: (len(b.ids), _labels(b.gold)), texts=texts
    )
    found.documents, found.has_text = sum(count for count, _ in parts), True
    found.labels = sum((labels for _, labels in parts), Counter[str]())
    found.spans, found.offset_unit = found.labels.total(), reading.gold.offset_unit
    found.faults = [str(document.error) for document in reading.bad_documents]
    reading.warnings = [notice for notice in reading.warnings if notice.code != "joined_texts"]
    return _finished(found, plan, reading, reading.gold_set_aside)


def _labels(spans: pa.Table) -> Counter[str]:
    counts = pc.value_counts(spans["label"].cast(pa.string())).to_pylist()
    return Counter({row["values"]: row["counts"] for row in counts})


def _finished(
    found: InputSummary, plan: ReadingPlan, reading: Reading, set_aside: Counter[str]
) -> InputSummary:
    labels = Counter(
        {label: n for label, n in found.labels.items() if label and not looks_like_text(label)}
    )
    return replace(
        found, encoding=_encoding(plan), labels=labels, warnings=reading.warnings,
        findings=dict(reading.findings + set_aside),
    )  # fmt: skip


_MOST_ROWS = 30
_IDS = {
    "id": "Documents have ids.",
    "file name": "Documents are named by their files.",
    "order": "Documents have no ids, and pair by order.",
}


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    found: InputSummary

    def to_dict(self) -> Json:
        found = self.found
        return {field.name: getattr(found, field.name) for field in fields(found)} | {
            "labels": dict(found.labels.most_common()),
            "warnings": [str(notice) for notice in found.warnings],
        }

    def headline(self) -> str:
        found = self.found
        spans = f" and {counted(found.spans, 'span')}"
        if found.format in (REDACTED.name, INLINE.name):
            spans = ". Scoring finds the spans, by comparing each with the gold's text"
        return (
            f"{found.name} is read as {found.side} in the format {found.format}: "
            f"{counted(found.documents, 'document')}{spans}."
        )

    def facts(self) -> list[str]:
        found = self.found
        unit = f"Offsets count in the unit {found.offset_unit}." if found.offset_unit else ""
        if unit and found.side != "gold":
            unit = f"Offsets are taken as {found.offset_unit}: only scoring can check them."
        scores = f"{found.scored_spans:,} spans have a score."
        scores = scores if found.side != "gold" and found.spans else ""
        basics = (_IDS[found.ids], unit, scores, f"The encoding is {found.encoding}.")
        roles = ", ".join(f"{role} from {quoted(name)}" for role, name in found.fields.items())
        told = {notice.code for notice in found.warnings} | {"bad_documents", "in_bad_documents"}
        return [
            " ".join(filter(None, basics)),
            f"Read: {roles}." if roles else "",
            f"Ignored: {listing(found.ignored_fields, _MOST_ROWS)}."
            if found.ignored_fields
            else "",
            *(
                f"{FINDINGS[name][:-1]}: {n:,}."
                for name, n in found.findings.items()
                if name not in told
            ),
        ]

    def labels(self, most: int = _MOST_ROWS) -> Table:
        shown = self.found.labels.most_common(most)
        if rest := self.found.spans - sum(count for _, count in shown):
            shown.append(("(others, or labels that may be text)", rest))
        return Table(("Label", "Spans"), [(label, f"{count:,}") for label, count in shown])

    def summary(self) -> Summary:
        faults = self.found.faults
        bad = (
            f"Scoring refuses {counted(len(faults), 'document')}, unless "
            "--skip-bad-documents is given:"
        )
        return Summary(
            self.headline(),
            [
                *self.facts(),
                self.labels(),
                *(f"Warning: {notice}" for notice in self.found.warnings),
                *([bad, *faults[:_MOST_ROWS]] if faults else []),
            ],
        )


def inspect(
    source: Source, *, side: str | None = None, texts: Source | None = None, **reading: Any
) -> Inspection:
    """How a file is read: its format, fields, unit, counts and labels, and what is ignored.

    `side` is "gold" or "predictions". Without it, a file with texts and no scores is gold, and its
    spans are checked. `reading` takes the reading options of `score`, for whichever side it is.
    """
    if side is not None:
        validate_choice(side, ("gold", "predictions"), "side")
    for name in ("format", "field", "offset_unit"):
        reading[name] = reading[f"gold_{name}"] = reading.get(name) or reading.get(f"gold_{name}")
    return Inspection(summarize_input(source, ReadOptions(**reading), side, texts))
