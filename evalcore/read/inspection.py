"""Describe how one input is read, without showing any of its text."""

from __future__ import annotations

import codecs
import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from evalcore.display import Displayed, Summary, Table, counted
from evalcore.errors import (
    InputError,
    Message,
    Spelling,
    as_flag,
    as_keyword,
    listing,
    quoted,
    validate_choice,
)
from evalcore.files import Json
from evalcore.read.corpus import read_corpus
from evalcore.read.detect.format_detection import choose_files, detect_plan
from evalcore.read.field_names import KNOWN_NAMES, MEASURES, METADATA, column_name, is_usual_type
from evalcore.read.fields import safe_field_names, walk_fields
from evalcore.read.files.inputs import open_input
from evalcore.read.findings import describe_finding, report_findings
from evalcore.read.formats.redacted_text import INLINE, REDACTED
from evalcore.read.options import ROLES, FieldNames, ReadOptions, Source, Upload
from evalcore.read.plan import ReadingPlan, SpanSample
from evalcore.read.records import UNLABELED
from evalcore.read.schema import SPAN_COLUMNS, InputInfo, Reading
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.streaming import WORKERS, chunks_of
from evalcore.read.values import looks_like_text

_NO_PREDICTIONS = Upload("none.csv", b"document_id,start,end\n")
_UPPERCASE_TYPE = re.compile(r"[A-Z][A-Z0-9_-]*")
_RECORD_ROLES = ("id", "text", "language", "spans")  # The other roles are fields of a span.
_MOST_ROWS = 30
_ID_SOURCES = {
    "id": "Documents have ids.",
    "file name": "Documents are named by their files.",
    "order": "Documents have no ids, so they are paired by order.",
}


@dataclass
class InputSummary:
    """The reading plan of an input, and the counts from reading it. The names are JSON keys."""

    name: str
    side: str
    format: str
    offset_unit: str | None
    encoding: str
    files: int
    ids: str  # where the ids come from: "id", "file name" or "order"
    fields: dict[str, str]  # the field that plays each role
    ignored_fields: list[str]
    has_text: bool = False
    documents: int = 0
    spans: int = 0
    scored_spans: int = 0
    labels: Counter[str] = dataclasses.field(default_factory=Counter)  # none that may be text
    findings: dict[str, int] = dataclasses.field(default_factory=dict)
    faults: list[InputError] = dataclasses.field(default_factory=list)
    warnings: list[Message] = dataclasses.field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    """The result of `inspect`, which prints as a description of how the input is read."""

    found: InputSummary

    def to_dict(self) -> Json:
        """Return the object that `evalcore inspect --json` prints."""
        return vars(self.found) | {
            "labels": dict(self.found.labels.most_common()),
            "faults": [fault.worded(as_flag) for fault in self.found.faults],
            "warnings": [str(message) for message in self.found.warnings],
        }

    def headline(self) -> str:
        """Return one sentence with the side, the format and the numbers of documents and spans."""
        found = self.found
        start = (
            f"{found.name} is read as {found.side} in the format {found.format}: "
            f"{counted(found.documents, 'document')}"
        )
        if found.format in (REDACTED.name, INLINE.name):
            return f"{start}. Scoring finds the spans by comparing each with the gold's text."
        return f"{start} and {counted(found.spans, 'span')}."

    def facts(self, spelling: Spelling = as_keyword) -> list[str]:
        """Return paragraphs about the plan and the findings. One that does not apply is empty."""
        found = self.found
        roles = ", ".join(f"{role} from {quoted(name)}" for role, name in found.fields.items())
        ignored = listing(found.ignored_fields, _MOST_ROWS)
        # These findings are shown as warnings or as faults instead.
        shown_elsewhere = {message.code for message in found.warnings}
        shown_elsewhere |= {"bad_documents", "in_bad_documents"}
        return [
            " ".join(self._plan_sentences()),
            f"Read: {roles}." if roles else "",
            f"Ignored: {ignored}." if found.ignored_fields else "",
            *(
                describe_finding(name, count).worded(spelling)
                for name, count in found.findings.items()
                if name not in shown_elsewhere
            ),
        ]

    def _plan_sentences(self) -> Iterator[str]:
        found, is_gold = self.found, self.found.side == "gold"
        yield _ID_SOURCES[found.ids]
        if found.offset_unit and is_gold:
            yield f"Offsets count in the unit {found.offset_unit}."
        elif found.offset_unit:
            yield f"Offsets are taken as {found.offset_unit}, which only scoring can check."
        if found.spans and not is_gold:
            yield f"{found.scored_spans:,} spans have a score."
        yield f"The encoding is {found.encoding}."

    def labels(self, most: int = _MOST_ROWS) -> Table:
        """Return a table of the `most` commonest labels, with one more row for the other spans."""
        rows = self.found.labels.most_common(most)
        if others := self.found.spans - sum(count for _, count in rows):
            rows.append(("(others, or labels that may be text)", others))
        return Table(("Label", "Spans"), [(label, f"{count:,}") for label, count in rows])

    def summary(self, spelling: Spelling = as_keyword) -> Summary:
        """Return the whole description, with options in the given spelling."""
        blocks: list[str | Table] = [*self.facts(spelling), self.labels()]
        blocks += [f"Warning: {message.worded(spelling)}" for message in self.found.warnings]
        if faults := self.found.faults:
            documents, option = counted(len(faults), "document"), "skip_bad_documents"
            blocks.append(
                f"Scoring refuses {documents}, unless {spelling(option, 'True')} is given:"
            )
            blocks += [fault.worded(spelling) for fault in faults[:_MOST_ROWS]]
        return Summary(self.headline(), blocks)


def inspect(
    source: Source,
    *,
    side: str | None = None,
    texts: Source | None = None,
    gold_format: str | None = None,
    format: str | None = None,
    gold_offset_unit: str | None = None,
    offset_unit: str | None = None,
    annotator: str | None = None,
    layer: str | None = None,
    scheme: str = "auto",
    stray_i: str = "drop",
    span_score: str = "product",
    overlap: str = "keep",
    unscored: str = "default",
    ignore_unknown_documents: bool = False,
    gold_field: FieldNames | None = None,
    field: FieldNames | None = None,
    encoding: str | None = None,
    skip_bad_documents: bool = False,
    unannotated: str | None = None,
    gold_annotator: str | None = None,
) -> Inspection:
    """Describe how an input is read, without scoring it or showing its text.

    Parameters
    ----------
    source : path, iterable of dicts or DataFrame
        The gold or the predictions.
    side : {"gold", "predictions"}, optional
        Which side the input is. By default it is gold if it has texts and no scores. The spans of
        gold are also checked against its texts.
    texts : path, iterable of dicts or DataFrame, optional
        The documents' texts, if the gold does not hold them.
    format, offset_unit, field : optional
        As in `score`, but for whichever side the input is.
    gold_format, gold_offset_unit, gold_field : optional
        Alternative names for the three options above.
    annotator, gold_annotator, layer, scheme, stray_i, encoding, unannotated : optional
        As in `score`.
    span_score, overlap, unscored, ignore_unknown_documents, skip_bad_documents : optional
        As in `score`. They are accepted so that both functions can be given the same options.

    Returns
    -------
    Inspection
        The format, fields, offset unit, counts and labels, and any documents that cannot be read.

    Examples
    --------
    >>> ann = {"start": 0, "end": 3, "entity_type": "NAME"}
    >>> found = evalcore.inspect([{"document_id": "a", "text": "Ann left.", "entities": [ann]}])
    >>> found.to_dict()["side"], found.to_dict()["labels"]
    ('gold', {'NAME': 1})
    """
    if side is not None:
        validate_choice(side, ("gold", "predictions"), "side")
    format = gold_format = format or gold_format
    offset_unit = gold_offset_unit = offset_unit or gold_offset_unit
    field = gold_field = field or gold_field
    options = ReadOptions.from_arguments(locals())
    return Inspection(_summarize_input(source, options, side, texts))


def field_names(source: Source, options: ReadOptions) -> list[str]:
    """Return the field names that a user can choose among, even if no format fits the input."""
    try:
        plan = choose_files(open_input(source, "input", options), options, is_gold=True)
        return safe_field_names(plan.sample) if plan.has_records else []
    except InputError:
        return []


def _summarize_input(
    source: Source, options: ReadOptions, side: str | None, texts: Source | None
) -> InputSummary:
    """Read the input as the given side, or as the side that it appears to be."""
    if isinstance(source, Iterator):
        source = list(source)  # It is read more than once.
    opened = open_input(source, side or "input", options)
    if side != "gold":
        warnings: list[Message] = []
        plan = detect_plan(opened, options, warnings, is_gold=False)
        summary = _summarize_predictions(plan, warnings)
        looks_like_gold = texts is not None or (summary.has_text and not summary.scored_spans)
        if side or plan.format.is_returned_text or not looks_like_gold:
            return summary
    plan = detect_plan(opened, options, [], is_gold=True, has_texts=texts is not None)
    return _summarize_gold(plan, source, texts)


def _summarize_gold(plan: ReadingPlan, source: Source, texts: Source | None) -> InputSummary:
    """Read the gold exactly as scoring would, but against no predictions."""
    options = replace(plan.options, format=None, field=None, skip_bad_documents=True)
    parts, reading = read_corpus(
        source,
        _NO_PREDICTIONS,
        options,
        lambda batch: (len(batch.ids), _count_labels(batch.gold)),
        texts=texts,
    )
    labels = sum((labels for _, labels in parts), Counter[str]())
    return replace(
        _describe_plan(plan),
        offset_unit=reading.gold.offset_unit,
        has_text=True,
        documents=sum(count for count, _ in parts),
        spans=labels.total(),
        labels=_without_running_text(labels),
        findings=dict(reading.findings + reading.gold_set_aside),
        faults=[document.error for document in reading.bad_documents],
        # That warning is about predicted offsets, and there are none here.
        warnings=[message for message in reading.warnings if message.code != "joined_texts"],
    )


def _summarize_predictions(plan: ReadingPlan, warnings: list[Message]) -> InputSummary:
    """Count the predictions. Their offsets cannot be checked without the gold's texts."""
    summary, labels = _describe_plan(plan), _PredictedLabels()
    findings = Counter(ignored_files=plan.ignored_files)
    with ThreadPoolExecutor(WORKERS, "evalcore-reader") as pool:
        for chunk, _ in chunks_of(plan, None, pool, findings):
            spans = chunk.spans
            # A marked-up text yields spans only when it is scored.
            if "kind" in spans.column_names:
                spans = spans.filter(pc.not_equal(spans["kind"].fill_null(""), "marked"))
            summary.documents += int((~chunk.skipped).sum()) - len(chunk.faults)
            summary.spans += len(spans)
            summary.has_text |= bool(chunk.words) or chunk.column("text").null_count < len(chunk)
            if "score" in spans.column_names:
                summary.scored_spans += len(spans) - spans["score"].null_count
            summary.faults += chunk.faults.values()
            labels.add(spans)
    info = InputInfo(summary.name, None, "", summary.format, summary.offset_unit)
    reading = Reading(info, info, None, "", warnings=warnings + plan.input.warnings())
    report_findings(reading, findings, plan)
    return replace(
        summary,
        encoding=_encoding_name(plan),  # It is certain only once every file has been read.
        labels=labels.safe_to_show(),
        findings=dict(reading.findings + reading.predictions_set_aside),
        warnings=reading.warnings,
    )


def _describe_plan(plan: ReadingPlan) -> InputSummary:
    """Return a summary of what the plan decides, without any counts yet."""
    layout, sample = plan.format.span_sample(plan)
    fields, ignored = dict(plan.fields), []
    if isinstance(layout, SpanList):
        fields = _fields_in_use(layout, sample) | fields
    if plan.format.has_records:
        # A key of a record can be document text, so only names that are known to be safe are shown.
        shown = safe_field_names(plan.raw_sample)
        safe = {*shown, *map(column_name, shown), *KNOWN_NAMES}
        fields = {role: name for role, name in fields.items() if name in safe}
        reads_only_named_fields = isinstance(plan.format, SpanList) or plan.format.omits_empty
        if isinstance(layout, SpanList) and reads_only_named_fields:
            ignored = _ignored_fields(shown, fields)
    return InputSummary(
        name=plan.input.name,
        side=plan.side,
        format=plan.format.name,
        offset_unit=plan.unit,
        encoding=_encoding_name(plan),
        files=len(plan.files),
        ids=plan.id_source,
        fields={role: fields[role] for role in ROLES if role in fields},
        ignored_fields=ignored,
    )


def _fields_in_use(layout: SpanList, sample: SpanSample) -> dict[str, str]:
    """Return, for each role, the first of the format's field names that the sample has."""
    in_records = _filled_paths([record for record, _ in sample])
    in_spans = _filled_paths([items[0] for _, items in sample if items])
    fields = {}
    for role, paths in layout.roles().items():
        present = in_records if role in _RECORD_ROLES else in_spans
        if name := next((path for path in paths if path in present), None):
            fields[role] = name
    return fields


def _filled_paths(objects: list[Json]) -> set[str]:
    return {
        field.path
        for item in objects
        for field, value, _ in walk_fields(item)
        if value is not None and not field.within
    }


def _ignored_fields(paths: list[str], fields: dict[str, str]) -> list[str]:
    read = {*fields.values(), *MEASURES, *(column.field for column in SPAN_COLUMNS.values())}
    unread = (path for path in paths if read.isdisjoint((path, column_name(path))))
    return [path for path in unread if path.partition(".")[0] not in METADATA]


def _encoding_name(plan: ReadingPlan) -> str:
    """Return the first encoding in the input that is not UTF-8, as the user would write it."""
    files = plan.input.files + plan.input.companions
    encoding = next((file.encoding for file in files if file.encoding != "utf-8"), "utf-8")
    stated = plan.options.encoding
    if stated and codecs.lookup(stated).name == encoding:
        return stated
    return "windows-1252" if encoding == "cp1252" else encoding


class _PredictedLabels:
    """Counts predicted labels, and withholds those that may really be the text of their spans.

    A model or a wrong field name can put a span's text in the place of its label. Scoring notices
    that by looking at the document, but here only the lengths and the spelling can show it.
    """

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._as_long_as_span: Counter[str] = Counter()
        self._without_offsets: set[str] = set()
        self._all_are_quotes = False

    def add(self, spans: pa.Table) -> None:
        span_lengths = pc.subtract(spans["end"], spans["start"])
        label_lengths = pc.utf8_length(spans["label"].cast(pa.string()))
        is_as_long = pc.less_equal(pc.abs(pc.subtract(label_lengths, span_lengths)), 1)
        self._counts += _count_labels(spans)
        self._as_long_as_span += _count_labels(spans.filter(is_as_long))
        self._without_offsets.update(_count_labels(spans.filter(pc.equal(span_lengths, 0))))
        self._all_are_quotes |= _label_lengths_follow_spans(spans)

    def safe_to_show(self) -> Counter[str]:
        if self._all_are_quotes:
            return Counter()
        safe = {label: n for label, n in self._counts.items() if not self._may_be_quote(label)}
        return _without_running_text(Counter(safe))

    def _may_be_quote(self, label: str) -> bool:
        if label in self._without_offsets and not (is_usual_type(label) or label == UNLABELED):
            return True
        is_mostly_as_long = 2 * self._as_long_as_span[label] > self._counts[label]
        return is_mostly_as_long and not _UPPERCASE_TYPE.fullmatch(label)


def _label_lengths_follow_spans(spans: pa.Table) -> bool:
    """Return whether most labels differ in length from their spans by one constant amount."""
    first_spans = spans.select(["start", "end", "label"]).slice(0, 200).to_pylist()
    lengths_by_difference: dict[int, list[int]] = {}
    for span in first_spans:
        if (span_length := span["end"] - span["start"]) > 0:
            length = len(span["label"])
            lengths_by_difference.setdefault(length - span_length, []).append(length)
    total = sum(map(len, lengths_by_difference.values()))
    return any(
        2 * len(lengths) > total and len(set(lengths)) > 2
        for lengths in lengths_by_difference.values()
    )


def _count_labels(spans: pa.Table) -> Counter[str]:
    counts = pc.value_counts(spans["label"].cast(pa.string())).to_pylist()
    return Counter({row["values"]: row["counts"] for row in counts})


def _without_running_text(labels: Counter[str]) -> Counter[str]:
    return Counter(
        {label: count for label, count in labels.items() if label and not looks_like_text(label)}
    )
