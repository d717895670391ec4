"""Exports of Label Studio, Prodigy and doccano."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalcore.errors import Message
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan, SpanSample
from evalcore.read.records import Record, Where, names_in
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import FAULTS, BadValueError, parse_embedded, pick, scalar_text

_FOREIGN_LABELS = ("label", "entity_type", "type", "entity_group", "category", "tag")
_IMPORTED = (
    "{file} has spans that came with the tasks' data. They are no annotations, and were not read. "
    "To read them, give {field:spans=NAME}."
)
_POOLED = (
    "{file} has regions in several fields, and all were read. If some came with the tasks' data, "
    "name the annotations with {field:spans=NAME}."
)
_REGION = replace(USUAL, lists=("result",), label=("labels",))


@dataclass(frozen=True)
class LabelStudio(Format):
    versions: tuple[str, ...] = ("annotations", "completions")

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        has_versions = any(name in example for name in (*self.versions, "predictions"))
        return isinstance(example.get("data"), dict) and has_versions

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        lists = (task.get("predictions") for _, task in plan.objects())
        listed = (
            item for v in lists if isinstance(v, list) for item in v if isinstance(item, dict)
        )
        models = {scalar_text(item.get("model_version")) for item in listed}
        both, options = bool(models), plan.options
        asked = names_in(options.annotator, models) if options.gold_annotator else []
        is_model = both and not plan.is_gold and (not asked or models.intersection(asked))
        format = replace(self, versions=("predictions",)) if is_model else self
        return replace(plan, format=format, has_both_sides=plan.has_both_sides or both)

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        found = []
        for task in plan.sample:
            with suppress(*FAULTS):
                results = [r for version in pick(task, self.versions) for r in version["result"]]
                found.append(({"data": task["data"]}, _regions(results)))
        return _REGION, found

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        base = USUAL.record_without_spans({"id": value.get("id"), **value["data"]}, where)
        base.id = scalar_text(value.get("document_id")) or base.id
        if base.text is None:
            base.text = _only_text(value["data"])
        yield replace(base, skipped=True)  # stands for the task, should no version be left
        for version in pick(value, self.versions) or ():
            if version.get("was_cancelled") or version.get("skipped"):
                findings["rejected_annotations"] += 1
                continue
            spans = _regions(version["result"] or [])
            author = pick(version, ("completed_by.id", "completed_by", "model_version"))
            yield replace(
                base,
                spans=USUAL.spans(spans, plan, findings),
                annotator=scalar_text(author),
                curated=bool(version.get("ground_truth")),
            )


@dataclass(frozen=True)
class LabelStudioMin(Format):
    """Its rows mix what was annotated with the task's own data, which can hold spans too."""

    imported: tuple[str, ...] = ()

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "annotation_id" in example and "annotator" in example and "start" not in example

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        early: set[str] = set()  # the export writes the data, then the id, then the controls
        late: set[str] = set()
        has_foreign = False
        for _, row in plan.objects():
            names = list(row)
            for at, (name, regions) in enumerate(_region_lists(row).items()):
                has_foreign |= not all(map(_is_region, regions))
                if any(map(_is_region, regions)):
                    (early if {"id", "annotator"} <= {*names[at:]} else late).add(name)
        if plan.spans_field:
            return plan.with_format(self)
        imported = early - late if late else set()
        if imported or has_foreign:
            warnings.append(plan.message("imported_spans", _IMPORTED))
        if len(late or early) > 1:
            warnings.append(plan.message("pooled_fields", _POOLED))
        return plan.with_format(replace(self, imported=tuple(imported)))

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        return _REGION, [(row, self._regions(row)) for row in plan.sample]

    def _regions(self, row: Object) -> list[Object]:
        lists = _region_lists(row)
        return [region for name in lists if name not in self.imported for region in lists[name]]

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        record.text = _only_text(value) if record.text is None else record.text
        record.annotator = scalar_text(pick(value, ("annotator.id", "annotator")))
        record.skipped = value.get("annotation_id") in (None, "")
        for name, cell in value.items():
            if isinstance(cell, str) and cell.startswith('[{"') and cell != record.text:
                value = value | {name: parse_embedded(cell)}  # refuses a cell that is cut short
        regions = self._regions(value)
        record.spans = USUAL.spans(
            regions if "spans" in plan.fields else _each_once(list(filter(_is_region, regions))),
            plan,
            findings,
        )
        yield record


def _is_region(span: Object) -> bool:
    return "labels" in span or span.keys().isdisjoint(_FOREIGN_LABELS)


def _region_lists(row: Object) -> dict[str, list[Object]]:
    lists: dict[str, list[Object]] = {}
    for name, cell in row.items():
        if isinstance(cell, str) and cell.startswith('[{"'):  # the CSV export
            with suppress(BadValueError):
                cell = parse_embedded(cell)
        items = cell if isinstance(cell, list) else ()
        lists[name] = [item for item in items if isinstance(item, dict) and "start" in item]
    return lists


def _regions(results: list[Object]) -> list[Object]:
    if any(result.get("type") in ("hypertextlabels", "paragraphlabels") for result in results):
        raise BadValueError("its offsets index HTML or a dialogue. Annotate with the Text tag.")
    return _each_once([{"score": r.get("score"), **r.get("value", {})} for r in results])


def _each_once(values: list[Any]) -> list[Object]:
    """A region is repeated for each control on it. One with no labels is still a span."""
    regions = [v for v in values if isinstance(v, dict) and "start" in v]
    labelled = [region for region in regions if "labels" in region]
    places = dict.fromkeys((r["start"], r.get("end")) for r in regions)
    taken = {(region["start"], region.get("end")) for region in labelled}
    return labelled + [{"start": a, "end": b} for a, b in places if (a, b) not in taken]


def _only_text(data: Object) -> str | None:
    """The project names the text's field, so it can be told only by being the one string."""
    others = (*USUAL.ids, "language", "lang", "annotator", "created_at", "updated_at")
    strings = [v for key, v in data.items() if isinstance(v, str) and key not in others]
    if len(strings) != 1 or re.fullmatch(r"(\w+://|/data/)\S+", strings[0]):
        return None
    return strings[0]


class Prodigy(Format):
    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "_input_hash" in example or example.get("answer") in ("accept", "reject", "ignore")

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        record.annotator = scalar_text(pick(value, ("_annotator_id", "_session_id")))
        record.curated = value.get("_view_id") == "review"
        record.skipped = value.get("answer", "accept") != "accept"
        findings["rejected_annotations"] += record.skipped
        spans = [] if record.skipped else value.get("spans") or []
        if plan.is_gold and (value.get("_view_id") == "ner" or any("answer" in s for s in spans)):
            raise BadValueError(
                "it comes from a binary recipe, which leaves the rest of the text unannotated. "
                "Export gold from ner.manual or ner.correct."
            )
        record.spans = USUAL.spans(spans, plan, findings)
        yield record


class Doccano(SpanList):
    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        for record in super().read(file, plan, findings):
            if not self.names_users:  # it exports a file for each member
                record.annotator = record.id and file.path.stem
            yield record

    @property
    def names_users(self) -> bool:
        return "user" in self.required_span_fields

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        """Older exports put every user's spans in one list."""
        spans = pick(value, self.lists) if self.names_users else None
        users = dict.fromkeys(scalar_text(span.get("user")) for span in spans or ())
        if not users:
            yield from super().convert(value, where, plan, findings)
        for user in users:
            own = [span for span in spans or () if scalar_text(span.get("user")) == user]
            for record in super().convert(value | {self.lists[0]: own}, where, plan, findings):
                yield replace(record, annotator=user)


_STUDIO: dict[str, Any] = {"unit_varies": True, "quotes": "any spacing", "has_annotators": True}
LABEL_STUDIO = LabelStudio("label-studio", keeps_sides_apart=True, **_STUDIO)
LABEL_STUDIO_MIN = LabelStudioMin("label-studio-min", **_STUDIO)
PRODIGY = Prodigy("prodigy", has_annotators=True, repeats_texts=True)
_DOCCANO = Doccano("doccano", "utf16", unit_varies=True, has_annotators=True, lists=("entities",))
DOCCANO = (
    replace(
        _DOCCANO, lists=("annotations", "entities"), required_span_fields=("start_offset", "user")
    ),
    replace(_DOCCANO, lists=("label", "labels"), triples=True),
    replace(_DOCCANO, required_span_fields=("id", "start_offset", "label")),
    replace(_DOCCANO, required_fields=("relations",), required_span_fields=("start_offset",)),
)
