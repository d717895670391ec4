"""The output of transformers' pipelines and tokenizers, and data sets of tagged words."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from evalcore.errors import Message
from evalcore.read import fields
from evalcore.read.field_names import TAG_FIELDS, TAG_LISTS, TOKEN_LISTS
from evalcore.read.files.containers import container_of, table_metadata
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where, WordList
from evalcore.read.spans import tags
from evalcore.read.spans.span_lists import USUAL, SpanList, with_scheme
from evalcore.read.values import FAULTS, BadValueError, parse_embedded, pick


class OffsetMapping(Format):
    """A tokenizer's `offset_mapping`, or tokens with offsets, and a list with a tag for each."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if "offset_mapping" in example:
            return any(name in example for name in TAG_LISTS)
        tokens, given = example.get("tokens"), pick(example, TAG_LISTS)
        if not (tokens and given and isinstance(tokens, list) and isinstance(given, list)):
            return False
        if not (isinstance(tokens[0], dict) and "start" in tokens[0] and isinstance(given[0], str)):
            return False
        is_named = bool(plan.spans_field)  # else the tokens' own tags come first
        return is_named or (
            len(tokens) == len(given)
            and pick(tokens[0], TAG_FIELDS) is None
            and not pick(example, ("entities", "spans"))
        )

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        def tokens(value: Object) -> list[Object]:
            with suppress(*FAULTS):
                return _token_rows(value)
            return []

        documents = (tokens(value) for _, value in plan.objects())
        return with_scheme(plan, documents, warnings).with_format(self)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        tags.add_tokens(record, _token_rows(value), plan.options, findings)
        record.all_tokens = True
        yield record


def _token_rows(value: Object) -> list[Object]:
    ranges = value.get("offset_mapping")
    if ranges is None:
        ranges = [(token["start"], token["end"]) for token in value["tokens"]]
    columns = {
        "label": pick(value, TAG_LISTS),
        "score": value.get("scores"),
        "word_id": value.get("word_ids"),
    }
    given = {name: values for name, values in columns.items() if values is not None}
    special = value.get("special_tokens_mask") or [0] * len(ranges)
    if any(len(values) != len(ranges) for values in (special, *given.values())):
        raise BadValueError("the tags and the offsets differ in length. Give a tag a token.")
    return [
        {"start": start, "end": end} | {name: values[index] for name, values in given.items()}
        for index, (start, end) in enumerate(ranges)
        if not special[index]
    ]


@dataclass(frozen=True)
class TaggedWords(Format):
    classes: list[str] | None = None
    scheme: str = "auto"

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        try:
            tokens = parse_embedded(pick(example, TOKEN_LISTS))
            given = parse_embedded(pick(example, TAG_LISTS))
        except BadValueError:
            return False
        if not (tokens and given and isinstance(tokens, list) and isinstance(given, list)):
            return False
        # WikiANN's `spans` only repeat the tags, as strings.
        lists = (example[name] for name in ("privacy_mask", "spans", "entities") if name in example)
        has_spans = any(not re.match(r"""\[['"]""", str(found)) for found in lists)
        return (
            isinstance(tokens[0], str) and isinstance(given[0], str | int | float) and not has_spans
        )

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        classes, scheme = _class_names(plan), plan.options.scheme
        if scheme == "auto":
            sentences = []
            for _, row in islice(plan.objects(), tags.SCHEME_SAMPLE):
                with suppress(*FAULTS):  # told later
                    sentences.append(_tags(row, classes))
            scheme = tags.detect_scheme(sentences)
            warnings += tags.scheme_notices(scheme, plan.display_name)
        rows = plan.sample
        warnings += fields.rival_notices(rows, TAG_LISTS, plan.display_name, plan.is_gold)
        return plan.with_format(replace(self, classes=classes, scheme=scheme))

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        record = USUAL.record_without_spans(value, where)
        tokens = parse_embedded(pick(value, TOKEN_LISTS))
        is_null = parse_embedded(pick(value, TAG_LISTS)) is None
        record.unlisted = is_null and not value.keys().isdisjoint(TAG_LISTS)
        labels = ["O"] * len(tokens) if record.unlisted else _tags(value, self.classes)
        if len(tokens) != len(labels) or not all(isinstance(token, str) for token in tokens):
            raise BadValueError(
                f"it has {len(tokens)} tokens and {len(labels)} tags. Give a tag a token."
            )
        record.words = WordList(list(tokens), labels, self.scheme)
        record.spans = tags.decode_words(labels, self.scheme, plan.options, findings)
        yield record


def _class_names(plan: ReadingPlan) -> list[str] | None:
    """What a Hugging Face data set calls its class numbers."""
    source, first = plan.input, plan.files[0]
    try:
        if container_of(first) == "columns" and (
            stored := table_metadata(first).get(b"huggingface")
        ):
            found = json.loads(stored)["info"]
        elif file := source.beside("names.json") or source.beside("dataset_info.json"):
            found = json.loads(file.text())
        else:
            return None
        if isinstance(found, dict):
            features = map(found["features"].get, (plan.spans_field, *TAG_LISTS))
            items = (f[0] if isinstance(f, list) else f.get("feature", {}) for f in features if f)
            found = next((item["names"] for item in items if "names" in item), None)
        return found if all(isinstance(name, str) and name for name in found) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None  # the reader says what is needed, if the tags turn out to be numbers


def _tags(row: Object, names: list[str] | None) -> list[str]:
    """The row's tags, with class numbers looked up. A negative one marks an ignored word."""
    given = parse_embedded(pick(row, TAG_LISTS))
    if all(isinstance(tag, str) and tag and not tag.isdecimal() for tag in given):
        return list(given)
    if names is None:
        raise BadValueError(
            "the tags are class numbers, and the file does not name the classes. Save the data "
            "set as Parquet, or put the list of names in names.json beside it."
        )
    if not all(float(tag).is_integer() and int(tag) < len(names) for tag in given):
        raise BadValueError(f"a tag is not one of the {len(names)} classes that are named.")
    return [names[int(tag)] if int(tag) >= 0 else "O" for tag in given]


OFFSET_MAPPING = OffsetMapping("transformers")
TAGGED_WORDS = TaggedWords("hf-datasets", unit=None)
PIPELINES = (
    SpanList("transformers", quote=(), trims=True, required_span_fields=("entity_group",)),
    SpanList("transformers", tagged=True, required_span_fields=("entity", "word")),
    SpanList("transformers", tagged=True, required_span_fields=("entity", "index")),
)
