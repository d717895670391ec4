"""spaCy's `Doc.to_json()`, its DocBin, and its training data."""

import zlib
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
from evalcore.read.plan import Format, Reader, SideInput
from evalcore.read.records import ReadContext, Record, Where
from evalcore.read.spans.span_lists import USUAL, SpanList
from evalcore.read.values import BadValueError


@dataclass(frozen=True)
class SpacyDocs(Format):
    has_ents: bool = False  # anywhere: one layer serves the whole input

    def detect(self, example: Object, side: SideInput) -> bool:
        return "ents" in example or ("tokens" in example and isinstance(example.get("spans"), dict))

    def prepare(self, example: Object, side: SideInput) -> Reader:
        documents = (value for file in side.files for _, value in self.objects(file, side))
        return Reader(side, replace(self, has_ents=any(value.get("ents") for value in documents)))

    def convert(self, value: Object, where: Where, context: ReadContext) -> Iterable[Record]:
        record, layer = USUAL.bare(value, where), context.options.layer
        groups = value.get("spans") or {}
        filled = [name for name, spans in groups.items() if spans]
        if layer in groups:
            spans = groups[layer]
        elif not filled or layer == "ents" or (self.has_ents and not (layer and context.is_gold)):
            spans = value.get("ents") or []
            context.notes["unread_span_groups"] += bool(filled) and layer != "ents"
        elif len(filled) == 1 and layer is None:
            spans = groups[filled[0]]
        else:
            problem = "it has the span groups {names}. Choose one with {layer}."
            raise BadValueError(Message("choose_layer", problem, names=listing(groups, 30)))
        record.spans = USUAL.spans(spans, context)
        record.unlisted = value.get("ents", ()) is None and not groups
        record.skipped = "ents" not in value and not groups
        context.notes["unannotated_documents"] += record.skipped
        yield record


class DocBin(SpacyDocs):
    def detect(self, example: Object, side: SideInput) -> bool:
        return side.files[0].suffix == ".spacy" or side.files[0].head().startswith(b"\x78\x9c")

    def objects(self, file: File, side: SideInput) -> Objects:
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
TRAINING_DATA = SpanList("spacy", lists=("entities",), triples=True, marks=("text",))
