"""Read the exports of Label Studio, Prodigy and doccano."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalcore.errors import InputError, Message
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, Where, split_names
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import RECORD_ERRORS, BadValueError, parse_embedded, pick, scalar_text

# Label Studio calls a span a region, and keeps its types under `labels`.
_REGION = replace(USUAL, lists=("result",), label=("labels",))
_OTHER_TOOLS_LABEL_FIELDS = ("label", "entity_type", "type", "entity_group", "category", "tag")
_IMPORTED_SPANS = (
    "{file} has spans that came with the tasks' data. They are not annotations, so they were not "
    "read. To read them, give {field:spans=NAME}."
)
_ONLY_PREDICTION_IDS = (
    "{file} lists only the ids of its predictions, and not their spans. Give the model's own "
    "output, or fetch the tasks with their predictions from Label Studio's API "
    "(/api/tasks?project=ID&fields=all)."
)
_ANNOTATIONS_AS_PREDICTIONS = (
    "{file} holds no spans from a model, so its human annotations were read as the predictions."
)
_MIXED_EXPORTS = (
    "this task is from Label Studio's full export, and earlier ones are from its JSON-MIN export. "
    "Give only one of the two."
)
_POOLED_FIELDS = (
    "{file} has regions in several fields, and all were read. If some came with the tasks' data, "
    "name the annotations with {field:spans=NAME}."
)


@dataclass(frozen=True)
class LabelStudio(Format):
    """Label Studio's JSON export, in which a task has annotations and may have predictions.

    `version_fields` are the fields of a task that list the versions which this side reads.
    """

    version_fields: tuple[str, ...] = ("annotations", "completions")

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        has_versions = any(name in example for name in (*self.version_fields, "predictions"))
        return isinstance(example.get("data"), dict) and has_versions

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        models = _model_versions(plan)
        if not models:
            has_prediction_ids = any(task.get("predictions") for _, task in plan.objects())
            if not (plan.is_gold or _scores_an_annotator(plan)):
                if has_prediction_ids and plan.gold:
                    raise InputError(plan.message("only_prediction_ids", _ONLY_PREDICTION_IDS))
                warnings.append(plan.message("human_predictions", _ANNOTATIONS_AS_PREDICTIONS))
            return replace(plan, format=self, has_both_sides=has_prediction_ids)
        # The user may score one annotator against another, instead of a model against the gold.
        requested = (
            split_names(plan.options.annotator, models) if plan.options.gold_annotator else []
        )
        reads_model = not plan.is_gold and (not requested or not models.isdisjoint(requested))
        format = replace(self, version_fields=("predictions",)) if reads_model else self
        return replace(plan, format=format, has_both_sides=True)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        sample = []
        for task in plan.sample:
            with suppress(*RECORD_ERRORS):
                versions = pick(task, self.version_fields)
                results = [result for version in versions for result in version["result"]]
                sample.append(({"data": task["data"]}, _regions_of_results(results)))
        return _REGION, sample

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        task = USUAL.record_without_spans({"id": value.get("id"), **value["data"]}, where)
        task.id = scalar_text(value.get("document_id")) or task.id
        if task.text is None:
            task.text = _guess_text(value["data"])
        yield replace(task, skipped=True)  # This remains if no version of the task is chosen.
        for version in pick(value, self.version_fields) or ():
            if version.get("was_cancelled") or version.get("skipped"):
                findings["rejected_annotations"] += 1
                continue
            regions = _regions_of_results(version["result"] or [])
            author = pick(version, ("completed_by.id", "completed_by", "model_version"))
            yield replace(
                task,
                spans=USUAL.spans(regions, plan, findings),
                annotator=scalar_text(author),
                curated=bool(version.get("ground_truth")),
                unlisted=plan.is_gold and _is_unfinished(version, value, bool(regions)),
            )


def _is_unfinished(annotation: Object, task: Object, has_regions: bool) -> bool:
    """Return whether a reviewer rejected an annotation, or changes to it are not yet submitted."""
    drafts = task.get("drafts") or []
    edited = {draft.get("annotation") for draft in drafts if isinstance(draft, dict)} - {None}
    has_draft = annotation.get("id") in edited or (bool(drafts) and not has_regions)
    return has_draft or annotation.get("last_action") == "rejected"


def _scores_an_annotator(plan: ReadingPlan) -> bool:
    """Return whether the user named an annotator for the predictions, and not for the gold."""
    may_be_for_gold = plan.gold and plan.gold.format.has_annotators
    return bool(plan.options.annotator and (plan.options.gold_annotator or not may_be_for_gold))


def _model_versions(plan: ReadingPlan) -> set[str | None]:
    """Return the `model_version` of every prediction in the export."""
    return {
        scalar_text(prediction.get("model_version"))
        for _, task in plan.objects()
        if isinstance(task.get("predictions"), list)
        for prediction in task["predictions"]
        if isinstance(prediction, dict)
    }


@dataclass(frozen=True)
class LabelStudioMin(Format):
    """Label Studio's JSON-MIN and CSV exports, whose rows mix the annotations with the task's data.

    `imported_fields` hold spans that came with the task's data, and are not read.
    """

    imported_fields: tuple[str, ...] = ()

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "annotation_id" in example and "annotator" in example and "start" not in example

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        if not (plan.is_gold or plan.spans_field or _scores_an_annotator(plan)):
            warnings.append(plan.message("human_predictions", _ANNOTATIONS_AS_PREDICTIONS))
        # The export writes the task's data first, then its id, and then the annotations.
        before_id: set[str] = set()
        after_id: set[str] = set()
        has_other_spans = False
        for _, row in plan.objects():
            names = list(row)
            for index, (name, spans) in enumerate(_spans_by_field(row).items()):
                has_other_spans |= not all(map(_is_region, spans))
                if any(map(_is_region, spans)):
                    is_before_id = {"id", "annotator"}.issubset(names[index:])
                    (before_id if is_before_id else after_id).add(name)
        if plan.spans_field:
            return plan.with_format(self)
        imported_fields = before_id - after_id if after_id else set()
        if imported_fields or has_other_spans:
            warnings.append(plan.message("imported_spans", _IMPORTED_SPANS))
        if len(after_id or before_id) > 1:
            warnings.append(plan.message("pooled_fields", _POOLED_FIELDS))
        return plan.with_format(replace(self, imported_fields=tuple(imported_fields)))

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        return _REGION, [(row, self._annotated_spans(row)) for row in plan.sample]

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        if "annotator" not in value and isinstance(value.get("data"), dict):
            raise where.error(_MIXED_EXPORTS)
        record = USUAL.record_without_spans(value, where)
        if record.text is None:
            record.text = _guess_text(value)
        record.annotator = scalar_text(pick(value, ("annotator.id", "annotator")))
        record.skipped = value.get("annotation_id") in (None, "")
        # Parsing here refuses a cell that is cut short, which `_spans_by_field` would skip.
        parsed_cells = {
            name: parse_embedded(cell)
            for name, cell in value.items()
            if _is_json_list(cell) and cell != record.text
        }
        spans = self._annotated_spans(value | parsed_cells)
        if "spans" not in plan.fields:
            spans = _distinct_regions(list(filter(_is_region, spans)))
        record.spans = USUAL.spans(spans, plan, findings)
        yield record

    def _annotated_spans(self, row: Object) -> list[Object]:
        fields = _spans_by_field(row)
        return [
            span for name in fields if name not in self.imported_fields for span in fields[name]
        ]


def _is_region(span: Object) -> bool:
    """Return whether a span could have been written by Label Studio."""
    return "labels" in span or span.keys().isdisjoint(_OTHER_TOOLS_LABEL_FIELDS)


def _is_json_list(cell: object) -> bool:
    """Return whether a cell of the CSV export holds a list of objects."""
    return isinstance(cell, str) and cell.startswith('[{"')


def _spans_by_field(row: Object) -> dict[str, list[Object]]:
    """Return the spans in each field of a row, with an empty list for any other field."""
    spans: dict[str, list[Object]] = {}
    for name, cell in row.items():
        if _is_json_list(cell):
            with suppress(BadValueError):
                cell = parse_embedded(cell)
        items = cell if isinstance(cell, list) else ()
        spans[name] = [item for item in items if isinstance(item, dict) and "start" in item]
    return spans


def _regions_of_results(results: list[Object]) -> list[Object]:
    if any(result.get("type") in ("hypertextlabels", "paragraphlabels") for result in results):
        raise BadValueError("its offsets index HTML or a dialogue. Annotate with the Text tag.")
    values = [{"score": result.get("score"), **result.get("value", {})} for result in results]
    return _distinct_regions(values)


def _distinct_regions(values: list[Any]) -> list[Object]:
    """Return the labelled regions, and one unlabelled span for each region that has no label.

    Label Studio repeats a region for each control that applies to it, such as a comment box.
    """
    regions = [value for value in values if isinstance(value, dict) and "start" in value]
    labelled = [region for region in regions if "labels" in region]
    all_ranges = dict.fromkeys((region["start"], region.get("end")) for region in regions)
    labelled_ranges = {(region["start"], region.get("end")) for region in labelled}
    unlabelled = [offsets for offsets in all_ranges if offsets not in labelled_ranges]
    return labelled + [{"start": start, "end": end} for start, end in unlabelled]


def _guess_text(data: Object) -> str | None:
    """Return a task's only string, unless it is a URL. Each project names this field itself."""
    other_fields = (*USUAL.ids, "language", "lang", "annotator", "created_at", "updated_at")
    strings = [v for key, v in data.items() if isinstance(v, str) and key not in other_fields]
    if len(strings) != 1 or re.fullmatch(r"(\w+://|/data/)\S+", strings[0]):
        return None
    return strings[0]


class Prodigy(Format):
    """The output of Prodigy's `db-out`. Only accepted examples are scored."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "_input_hash" in example or example.get("answer") in ("accept", "reject", "ignore")

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        record.annotator = scalar_text(pick(value, ("_annotator_id", "_session_id")))
        record.curated = value.get("_view_id") == "review"
        record.skipped = value.get("answer", "accept") != "accept"
        if record.skipped:
            findings["rejected_annotations"] += 1
        spans = [] if record.skipped else value.get("spans") or []
        if plan.is_gold and (value.get("_view_id") == "ner" or any("answer" in s for s in spans)):
            raise BadValueError(
                "it comes from a binary recipe, which leaves the rest of the text unannotated. "
                "Export gold from ner.manual or ner.correct."
            )
        record.spans = USUAL.spans(spans, plan, findings)
        yield record


class Doccano(SpanList):
    """doccano's JSONL export.

    Current versions write a file for each annotator. Older ones write one list, in which each span
    names its `user`.
    """

    @property
    def spans_name_users(self) -> bool:
        return "user" in self.required_span_fields

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        for record in super().read(file, plan, findings):
            if record.id and not self.spans_name_users:
                record.annotator = file.path.stem
            yield record

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        spans_by_user: dict[str | None, list[Object]] = {}
        if self.spans_name_users:
            for span in pick(value, self.lists) or ():
                spans_by_user.setdefault(scalar_text(span.get("user")), []).append(span)
        if not spans_by_user:
            yield from super().convert(value, where, plan, findings)
        for user, spans in spans_by_user.items():
            for record in super().convert(value | {self.lists[0]: spans}, where, plan, findings):
                yield replace(record, annotator=user)


LABEL_STUDIO = LabelStudio(
    "label-studio",
    unit_varies=True,
    quotes="any spacing",
    has_annotators=True,
    keeps_sides_apart=True,
)
LABEL_STUDIO_MIN = LabelStudioMin(
    "label-studio-min", unit_varies=True, quotes="any spacing", has_annotators=True
)
PRODIGY = Prodigy("prodigy", has_annotators=True, repeats_texts=True)
_DOCCANO = Doccano(
    "doccano",
    "utf16",
    unit_varies=True,
    has_annotators=True,
    saves_unannotated=True,
    lists=("entities",),
)
DOCCANO = (
    replace(
        _DOCCANO, lists=("annotations", "entities"), required_span_fields=("start_offset", "user")
    ),
    replace(_DOCCANO, lists=("label", "labels"), triples=True),
    replace(_DOCCANO, required_span_fields=("id", "start_offset", "label")),
    replace(_DOCCANO, required_fields=("relations",), required_span_fields=("start_offset",)),
)
