"""spaCy's `Doc.to_json()`, its DocBin, and its training data."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module

from evalcore.errors import Message, listing
from evalcore.read.files.inputs import (
    MAX_PIECE_BYTES,
    File,
    most_unpacked,
    reading,
    unpacks_too_far,
)
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import BadValueError


@dataclass(frozen=True)
class SpacyDocs(Format):
    has_ents: bool = False  # anywhere: one layer serves the whole input

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "ents" in example or ("tokens" in example and isinstance(example.get("spans"), dict))

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        documents = (value for file in plan.files for _, value in self.objects(file, plan))
        return plan.with_format(
            replace(self, has_ents=any(value.get("ents") for value in documents))
        )

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record, layer = USUAL.record_without_spans(value, where), plan.options.layer
        groups = value.get("spans") or {}
        filled = [name for name, spans in groups.items() if spans]
        if layer in groups:
            spans = groups[layer]
        elif not filled or layer == "ents" or (self.has_ents and not (layer and plan.is_gold)):
            spans = value.get("ents") or []
            findings["unread_span_groups"] += bool(filled) and layer != "ents"
        elif len(filled) == 1 and layer is None:
            spans = groups[filled[0]]
        else:
            problem = "it has the span groups {names}. Choose one with {layer}."
            raise BadValueError(Message("choose_layer", problem, names=listing(groups, 30)))
        record.spans = USUAL.spans(spans, plan, findings)
        record.unlisted = value.get("ents", ()) is None and not groups
        record.skipped = "ents" not in value and not groups
        findings["unannotated_documents"] += record.skipped
        yield record


class DocBin(SpacyDocs):
    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.files[0].suffix == ".spacy" or plan.files[0].head().startswith(b"\x78\x9c")

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        try:
            spacy = import_module("spacy")
        except ImportError:
            raise file.error(
                "is a spaCy DocBin, which only spaCy reads: pip install spacy. Or write "
                "json.dumps(doc.to_json()) on a line for each doc."
            ) from None
        content, most = file.content(), min(most_unpacked(file.size), MAX_PIECE_BYTES)
        with reading(file.shown):
            if len(zlib.decompressobj().decompress(content, most + 1)) > most:
                raise unpacks_too_far(file.shown)
        try:
            docs = spacy.tokens.DocBin().from_bytes(content).get_docs(spacy.vocab.Vocab())
            for number, doc in enumerate(docs, 1):
                yield Where(f"{file.shown}, record", number), doc.to_json()
        except Exception:  # its errors can quote the text
            raise file.error("is not a valid spaCy DocBin: it is damaged or cut short.") from None


DOC_BIN = DocBin("spacy-docbin", suffixes=(".spacy",), has_records=False)
DOCS = SpacyDocs("spacy")
TRAINING_DATA = SpanList("spacy", lists=("entities",), triples=True, required_fields=("text",))
