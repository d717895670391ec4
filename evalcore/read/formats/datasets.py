"""Public data sets, as they are published."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from evalcore.read.field_names import BARE, DOCUMENT_IDS
from evalcore.read.files import containers
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, Reader, SideInput
from evalcore.read.records import ReadContext, Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList


class Tab(Format):
    def detect(self, example: Object, side: SideInput) -> bool:
        found = example.get("annotations")
        return isinstance(found, dict) and any(
            isinstance(v, dict) and "entity_mentions" in v for v in found.values()
        )

    def convert(self, value: Object, where: Where, context: ReadContext) -> Iterable[Record]:
        base = USUAL.bare(value, where)
        yield replace(base, skipped=True)
        for name, annotation in value["annotations"].items():
            own = context.apart()  # only the chosen annotator's counts stay
            spans = _MENTIONS.spans(annotation["entity_mentions"], own)
            yield replace(base, spans=spans, annotator=name, notes=own.notes)


class Nemotron(SpanList):
    def prepare(self, example: Object, side: SideInput) -> Reader:
        reader, seen = super().prepare(example, side), set()
        for count, uid in enumerate(chain.from_iterable(map(_uids, side.files)), 1):
            seen.add(str(uid))
            if len(seen) < count:
                format = replace(self.fitted(example) or self, id_parts=("uid", "locale"))
                told = "{file} repeats uids, so its ids are uid:locale."
                return replace(reader, format=format).warning("joined_ids", told)
        return reader


def _uids(file: File) -> Iterator[object]:
    if container_of(file) != "columns":
        yield from (value.get("uid") for _, value in read_objects(file))
        return
    for _, table in containers.column_tables(file):
        yield from table["uid"].to_pylist() if "uid" in table.column_names else ()


_MENTIONS = replace(USUAL, quote=("span_text",))
TAB = Tab("tab", has_annotators=True)
GLINER_TRAINING = SpanList(
    "gliner-training", "token-inclusive", lists=("ner",), triples=True, marks=("tokenized_text",)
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
    marks=("uid", "locale"),
)
GRETEL_FINANCE = SpanList(
    "gretel-finance",
    numbers_rows=True,
    lists=("pii_spans",),
    ids=(*DOCUMENT_IDS, "index"),
    text=("generated_text",),
)
PRESIDIO_RESEARCH = SpanList(
    "presidio-research", lists=("spans",), quote=("entity_value",), marks=("full_text",)
)
