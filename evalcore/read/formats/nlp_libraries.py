"""Read what spaCy and Hugging Face's transformers and datasets libraries write."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import islice
from typing import Any

from evalcore.errors import Message, as_argument, listing
from evalcore.read.field_names import TAG_FIELDS, TAG_LISTS, TOKEN_LISTS
from evalcore.read.fields import competing_field_warnings
from evalcore.read.files.containers import container_of, table_metadata
from evalcore.read.files.inputs import (
    MAX_PIECE_BYTES,
    File,
    max_unpacked_bytes,
    reading,
    unpack_limit_error,
)
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where, WordList
from evalcore.read.spans import tags
from evalcore.read.spans.span_lists import USUAL, SpanList, with_scheme
from evalcore.read.values import RECORD_ERRORS, BadValueError, as_score, parse_embedded, pick

_ZLIB_HEADER = b"\x78\x9c"


@dataclass(frozen=True)
class SpacyDocs(Format):
    """spaCy's `Doc.to_json()`, which has spans under `ents` or in named span groups.

    If any document has `ents`, they are read for the whole input, unless a layer is named.
    """

    has_ents: bool = False

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return "ents" in example or ("tokens" in example and isinstance(example.get("spans"), dict))

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        documents = (value for file in plan.files for _, value in self.objects(file, plan))
        has_ents = any(document.get("ents") for document in documents)
        return replace(plan, format=replace(self, has_ents=has_ents), uses_layer=True)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        record.spans = USUAL.spans(self._chosen_spans(value, plan, findings), plan, findings)
        if not value.get("spans"):
            record.unlisted = "ents" in value and value["ents"] is None
            record.skipped = "ents" not in value
        if record.skipped:
            findings["unannotated_documents"] += 1
        yield record

    def _chosen_spans(self, value: Object, plan: ReadingPlan, findings: Counter[str]) -> Any:
        """Return the span group that the user named, or the `ents`, or the only span group."""
        layer, groups = plan.options.layer, value.get("spans") or {}
        used_groups = [name for name, spans in groups.items() if spans]
        if layer in groups:
            return groups[layer]
        if not used_groups or layer == "ents":
            return value.get("ents") or []
        # A layer that is named for the gold need not exist in the predictions.
        if self.has_ents and not (layer and plan.is_gold):
            findings["unread_span_groups"] += 1
            return value.get("ents") or []
        if len(used_groups) == 1 and layer is None:
            return groups[used_groups[0]]
        template = "it has the span groups {names}. Choose one with {layer:{example}}."
        names, example = listing(groups, 30), as_argument(used_groups[0])
        raise BadValueError(Message("choose_layer", template, names=names, example=example))


class SpacyDocBin(SpacyDocs):
    """spaCy's binary DocBin, which can be read only if spaCy is installed."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.files[0].suffix == ".spacy" or plan.files[0].head().startswith(_ZLIB_HEADER)

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        try:
            spacy = import_module("spacy")
        except ImportError:
            raise file.error(
                "is a spaCy DocBin, which only spaCy reads: pip install spacy. Or write "
                "json.dumps(doc.to_json()) on a line for each doc."
            ) from None
        # spaCy decompresses without a limit, so the size is checked first.
        content, limit = file.content(), min(max_unpacked_bytes(file.size), MAX_PIECE_BYTES)
        with reading(file.shown):
            if len(zlib.decompressobj().decompress(content, limit + 1)) > limit:
                raise unpack_limit_error(file.shown)
        try:
            docs = spacy.tokens.DocBin().from_bytes(content).get_docs(spacy.vocab.Vocab())
            for number, doc in enumerate(docs, 1):
                yield Where(f"{file.shown}, record", number), doc.to_json()
        except Exception:  # spaCy's own messages can quote the document.
            raise file.error("is not a valid spaCy DocBin: it is damaged or cut short.") from None


class OffsetMapping(Format):
    """A tokenizer's `offset_mapping`, or tokens with offsets, and a separate list of their tags."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if "offset_mapping" in example:
            return any(name in example for name in TAG_LISTS)
        tokens, labels = example.get("tokens"), pick(example, TAG_LISTS)
        if not (_starts_with(tokens, dict) and _starts_with(labels, str)):
            return False
        first_token = example["tokens"][0]
        if "start" not in first_token:
            return False
        # Unless the user named the list of tags, the tokens' own tags and any spans are preferred.
        return bool(plan.spans_field) or (
            len(example["tokens"]) == len(labels)
            and pick(first_token, TAG_FIELDS) is None
            and not pick(example, ("entities", "spans"))
        )

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        def tokens_if_valid(value: Object) -> list[Object]:
            with suppress(*RECORD_ERRORS):  # `convert` reports an invalid record later.
                return _tagged_tokens(value)
            return []

        documents = (tokens_if_valid(value) for _, value in plan.objects())
        return with_scheme(plan, documents, warnings).with_format(self)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        if name := plan.fields.get("score"):
            value = value | {"scores": pick(value, (name,))}
        tags.add_tokens(record, _tagged_tokens(value), plan.options, findings)
        record.all_tokens = True
        yield record


def _starts_with(value: object, item_type: Any) -> bool:
    """Return whether the value is a list whose first item has this type."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], item_type)


def _tagged_tokens(value: Object) -> list[Object]:
    """Combine a record's parallel lists into one object for each token, except special tokens."""
    ranges = value.get("offset_mapping")
    if ranges is None:
        ranges = [(token["start"], token["end"]) for token in value["tokens"]]
    optional_columns = {
        "label": pick(value, TAG_LISTS),
        "score": value.get("scores"),
        "word_id": value.get("word_ids"),
    }
    columns = {name: column for name, column in optional_columns.items() if column is not None}
    is_special = value.get("special_tokens_mask") or [0] * len(ranges)
    if any(len(column) != len(ranges) for column in (is_special, *columns.values())):
        raise BadValueError("the tags and the offsets differ in length. Give each token one tag.")
    return [
        {"start": start, "end": end} | {name: column[index] for name, column in columns.items()}
        for index, (start, end) in enumerate(ranges)
        if not is_special[index]
    ]


@dataclass(frozen=True)
class TaggedWords(Format):
    """A Hugging Face data set with a list of words and a list of tags or class numbers."""

    class_names: list[str] | None = None
    scheme: str = "auto"

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        try:
            words = parse_embedded(pick(example, TOKEN_LISTS))
            labels = parse_embedded(pick(example, TAG_LISTS))
        except BadValueError:
            return False
        if not (_starts_with(words, str) and _starts_with(labels, str | int | float)):
            return False
        # Spans are preferred to tags, but WikiANN's `spans` only repeat its tags as strings.
        lists = (example[name] for name in ("privacy_mask", "spans", "entities") if name in example)
        return all(re.match(r"""\[['"]""", str(spans)) for spans in lists)

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        class_names, scheme = _class_names(plan), plan.options.scheme
        if scheme == "auto":
            sentences = []
            for _, value in islice(plan.objects(), tags.SCHEME_SAMPLE):
                with suppress(*RECORD_ERRORS):  # `convert` reports an invalid record later.
                    sentences.append(_word_tags(value, class_names))
            scheme = tags.detect_scheme(sentences)
            warnings += tags.scheme_notices(scheme, plan.display_name)
        warnings += competing_field_warnings(
            plan.sample, TAG_LISTS, plan.display_name, plan.is_gold
        )
        return plan.with_format(replace(self, class_names=class_names, scheme=scheme))

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        words = parse_embedded(pick(value, TOKEN_LISTS))
        has_no_tags = parse_embedded(pick(value, TAG_LISTS)) is None
        record.unlisted = has_no_tags and not value.keys().isdisjoint(TAG_LISTS)
        labels = ["O"] * len(words) if record.unlisted else _word_tags(value, self.class_names)
        if len(words) != len(labels) or not all(isinstance(word, str) for word in words):
            raise BadValueError(
                f"it has {len(words)} tokens and {len(labels)} tags. Give each token one tag."
            )
        record.words = WordList(list(words), labels, self.scheme)
        scores = None if plan.is_gold else _word_scores(value, plan, len(words))
        record.spans = tags.decode_words(labels, self.scheme, plan.options, findings, scores=scores)
        yield record


def _word_scores(value: Object, plan: ReadingPlan, count: int) -> list[float | None] | None:
    """Return the score of each word, if the user named a list of them."""
    name = plan.fields.get("score")
    if not name or (scores := parse_embedded(pick(value, (name,)))) is None:
        return None
    if not isinstance(scores, list) or len(scores) != count:
        raise BadValueError("the tags and the scores differ in length. Give each token one score.")
    return list(map(as_score, scores))


def _class_names(plan: ReadingPlan) -> list[str] | None:
    """Return the names of a data set's class numbers, from its metadata or a file beside it."""
    first = plan.files[0]
    try:
        stored = container_of(first) == "columns" and table_metadata(first).get(b"huggingface")
        if stored:
            info = json.loads(stored)["info"]
        elif file := plan.input.beside("names.json") or plan.input.beside("dataset_info.json"):
            info = json.loads(file.text())
        else:
            return None
        names = _names_in_features(info["features"], plan) if isinstance(info, dict) else info
        return names if all(isinstance(name, str) and name for name in names) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None  # If the tags turn out to be numbers, `_word_tags` says what is missing.


def _names_in_features(features: Object, plan: ReadingPlan) -> Any:
    """Return the names of the first tag column that the `features` describe as a ClassLabel."""
    for column in (plan.spans_field, *TAG_LISTS):
        if column and (sequence := features.get(column)):
            item = sequence[0] if isinstance(sequence, list) else sequence.get("feature", {})
            if "names" in item:
                return item["names"]
    return None


def _word_tags(value: Object, class_names: list[str] | None) -> list[str]:
    """Return a record's tags with class numbers looked up. A negative number becomes O."""
    labels = parse_embedded(pick(value, TAG_LISTS))
    if all(isinstance(tag, str) and tag and not tag.isdecimal() for tag in labels):
        return list(labels)
    if class_names is None:
        raise BadValueError(
            "the tags are class numbers, and the file does not name the classes. Save the data "
            "set as Parquet, or put the list of names in names.json beside it."
        )
    if not all(float(tag).is_integer() and int(tag) < len(class_names) for tag in labels):
        raise BadValueError(f"a tag is not one of the {len(class_names)} classes that are named.")
    return [class_names[int(tag)] if int(tag) >= 0 else "O" for tag in labels]


SPACY_DOCS = SpacyDocs("spacy")
SPACY_DOC_BIN = SpacyDocBin("spacy-docbin", suffixes=(".spacy",), has_records=False)
SPACY_TRAINING_DATA = SpanList(
    "spacy", lists=("entities",), triples=True, required_fields=("text",)
)
OFFSET_MAPPING = OffsetMapping("transformers")
TAGGED_WORDS = TaggedWords("hf-datasets", unit=None)
# A pipeline returns spans if it has an aggregation strategy, and tagged tokens if it has none.
TRANSFORMERS_PIPELINES = (
    SpanList("transformers", quote=(), trims=True, required_span_fields=("entity_group",)),
    SpanList("transformers", tagged=True, required_span_fields=("entity", "word")),
    SpanList("transformers", tagged=True, required_span_fields=("entity", "index")),
)
