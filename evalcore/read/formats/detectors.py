"""Read the output of AWS Comprehend, Azure, Google DLP, Presidio, MedCAT and GLiNER."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from evalcore.read.field_names import BARE_LIST, DOCUMENT_IDS, LABELS
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.values import BadValueError, pick


class Comprehend(SpanList):
    """AWS Comprehend, whose batch jobs identify a document by its `File` and perhaps its `Line`."""

    def record_without_spans(self, value: Object, where: Where) -> Record:
        record = super().record_without_spans(value, where)
        if record.id and record.id == value.get("File"):
            # Documents that are lines of one file have no id, and are paired by their order.
            record.id = None if "Line" in value else PurePosixPath(record.id).stem
        return record

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        values = plan.objects(file)
        first = next(plan.objects(file), None)
        if first and "Line" in first[1]:  # A batch job returns the lines in any order.
            values = iter(sorted(values, key=_file_and_line))
        return self.records(values, plan, findings)


def _file_and_line(item: tuple[Where, Object]) -> tuple[str, str]:
    _, value = item
    return str(value.get("File")), str(value.get("Line")).zfill(20)


class GoogleDlp(SpanList):
    """Google Cloud DLP, whose protocol buffers omit an empty list and a start of 0."""

    def has_list(self, value: Object) -> bool:
        if isinstance(result := value.get("result"), dict):
            return all(key.startswith("findings") for key in result)
        return super().has_list(value)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        if pick(value, self.lists) is None:
            value = value | {"findings": []}
        (record,) = super().convert(value, where, plan, findings)
        findings["ranks_not_scores"] += len(record.spans)
        yield record

    def position(self, item: Object) -> tuple[int, int, str | None, Any]:
        locations = pick(item, ("location.contentLocations", "location.content_locations")) or ()
        if any(pick(location, ("recordLocation", "record_location")) for location in locations):
            raise BadValueError(
                "its offsets count within a table's cell. Inspect the text as a whole."
            )
        has_start = pick(item, self.start) is not None
        return super().position(item if has_start else item | {self.start[0]: 0})


def _google_dlp(*range_fields: str, unit: str) -> GoogleDlp:
    return GoogleDlp(
        "google-dlp",
        unit=unit,
        lists=("result.findings", "findings", "spans"),
        start=tuple(f"location.{name}.start" for name in range_fields),
        end=tuple(f"location.{name}.end" for name in range_fields),
        label=("infoType.name", "info_type.name"),
        quote=("quote",),
        score=(),
    )


AWS_COMPREHEND = Comprehend(
    "aws-comprehend",
    lists=("Entities", BARE_LIST, "spans"),
    start=("BeginOffset",),
    end=("EndOffset",),
    label=("Type",),
    quote=("Text",),
    score=("Score",),
    ids=(*DOCUMENT_IDS, "id", "File"),
)
AWS_COMPREHEND_MEDICAL = replace(
    AWS_COMPREHEND, name="aws-comprehend-medical", required_span_fields=("Category",)
)
AZURE = SpanList(
    "azure",
    unit="grapheme",
    unit_varies=True,
    uses_unicode_8=True,
    start=("offset",),
    end=(),
    length=("length",),
    label=("category", *LABELS),
)
GOOGLE_DLP = (
    _google_dlp("codepointRange", "codepoint_range", unit="codepoint"),
    _google_dlp("byteRange", "byte_range", unit="utf8"),
)
PRESIDIO = (
    SpanList("presidio", required_span_fields=("analysis_explanation",)),
    SpanList(
        "presidio", lists=("results", BARE_LIST), required_span_fields=("entity_type", "score")
    ),
)
MEDCAT = SpanList(
    "medcat",
    label=("cui",),
    quote=("source_value",),
    score=("acc",),
    required_span_fields=("cui", "source_value"),
)
GLINER = SpanList("gliner", lists=(BARE_LIST,), required_span_fields=("label", "text", "score"))
