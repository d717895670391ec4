"""Public data sets, as they are published."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from evalcore.errors import Message
from evalcore.read.field_names import BARE, DOCUMENT_IDS
from evalcore.read.files import containers
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList


class Tab(Format):
    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        found = example.get("annotations")
        return isinstance(found, dict) and any(
            isinstance(v, dict) and "entity_mentions" in v for v in found.values()
        )

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        base = USUAL.record_without_spans(value, where)
        yield replace(base, skipped=True)
        for name, annotation in value["annotations"].items():
            own: Counter[str] = Counter()  # only the chosen annotator's counts stay
            spans = _MENTIONS.spans(annotation["entity_mentions"], plan, own)
            yield replace(base, spans=spans, annotator=name, findings=own)


class Nemotron(SpanList):
    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        prepared, seen = super().prepare(example, plan, warnings), set()
        for count, uid in enumerate(chain.from_iterable(map(_uids, plan.files)), 1):
            seen.add(str(uid))
            if len(seen) < count:
                format = replace(self.fit_to(example) or self, id_parts=("uid", "locale"))
                told = "{file} repeats uids, so its ids are uid:locale."
                warnings.append(plan.message("joined_ids", told))
                return prepared.with_format(format)
        return prepared


def _uids(file: File) -> Iterator[object]:
    if container_of(file) != "columns":
        yield from (value.get("uid") for _, value in read_objects(file))
        return
    for _, table in containers.column_tables(file):
        yield from table["uid"].to_pylist() if "uid" in table.column_names else ()


_MENTIONS = replace(USUAL, quote=("span_text",))
TAB = Tab("tab", has_annotators=True)
GLINER_TRAINING = SpanList(
    "gliner-training",
    "token-inclusive",
    lists=("ner",),
    triples=True,
    required_fields=("tokenized_text",),
)
TAB_MASKS = SpanList("tab-masks", lists=(BARE,), triples=True)
AI4PRIVACY = SpanList(
    "ai4privacy", lists=("privacy_mask",), quote=("value",), text=("source_text",)
)
NEMOTRON = Nemotron(
    "nemotron",
    quotes="any case",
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
