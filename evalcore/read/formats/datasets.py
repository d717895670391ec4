"""Read public data sets in the form in which they are published."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from evalcore.errors import Message
from evalcore.read.field_names import BARE_LIST, DOCUMENT_IDS
from evalcore.read.files import containers
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList


class Tab(Format):
    """The Text Anonymization Benchmark, in which each document may have several annotators."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        annotations = example.get("annotations")
        return isinstance(annotations, dict) and any(
            isinstance(item, dict) and "entity_mentions" in item for item in annotations.values()
        )

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        base = USUAL.record_without_spans(value, where)
        yield replace(base, skipped=True)  # This remains if no annotator's version is chosen.
        for name, annotation in value["annotations"].items():
            # These counts are reported only if this annotator is chosen.
            annotator_findings: Counter[str] = Counter()
            spans = _TAB_MENTIONS.spans(annotation["entity_mentions"], plan, annotator_findings)
            yield replace(base, spans=spans, annotator=name, findings=annotator_findings)


class Nemotron(SpanList):
    """NVIDIA's Nemotron-PII, in which two documents with different locales may share a `uid`."""

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        prepared = super().prepare(example, plan, warnings)
        if not _has_repeated_uids(plan.files):
            return prepared
        template = "{file} repeats uids, so its ids are uid:locale."
        warnings.append(plan.message("joined_ids", template))
        format = replace(self.fit_to(example) or self, id_parts=("uid", "locale"))
        return prepared.with_format(format)


def _has_repeated_uids(files: list[File]) -> bool:
    seen = set()
    for uid in map(str, chain.from_iterable(map(_uids, files))):
        if uid in seen:
            return True
        seen.add(uid)
    return False


def _uids(file: File) -> Iterator[object]:
    """Yield the `uid` of each record, without converting the other columns of a Parquet file."""
    if container_of(file) != "columns":
        yield from (value.get("uid") for _, value in read_objects(file))
        return
    for _, table in containers.column_tables(file):
        yield from table["uid"].to_pylist() if "uid" in table.column_names else ()


_TAB_MENTIONS = replace(USUAL, quote=("span_text",))
TAB = Tab("tab", has_annotators=True)
GLINER_TRAINING = SpanList(
    "gliner-training",
    "token-inclusive",
    lists=("ner",),
    triples=True,
    required_fields=("tokenized_text",),
)
TAB_MASKS = SpanList("tab-masks", lists=(BARE_LIST,), triples=True)
AI4PRIVACY = SpanList(
    "ai4privacy", lists=("privacy_mask",), quote=("value",), text=("source_text",)
)
NEMOTRON = Nemotron(
    "nemotron",
    lists=("spans",),
    ids=(*DOCUMENT_IDS, "uid"),
    required_fields=("uid", "locale"),
)
GRETEL_FINANCE = SpanList(
    "gretel-finance",
    numbers_rows=True,
    lists=("pii_spans",),
    ids=(*DOCUMENT_IDS, "index"),
    text=("generated_text",),
)
PRESIDIO_RESEARCH = SpanList(
    "presidio-research", lists=("spans",), quote=("entity_value",), required_fields=("full_text",)
)
