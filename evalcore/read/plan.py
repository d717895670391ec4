"""The reading plan that detection returns, and the interface that every format implements.

A `ReadingPlan` says how one side (the gold or the predictions) is read, and never changes. What
reading notices is collected apart from it: detection appends to a list of `warnings`, and the
formats count events in a `findings` counter, whose keys `read.findings` explains to the user.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from typing import Literal, TypeAlias

from evalcore.caching import cached
from evalcore.errors import InputError, Message, printable
from evalcore.read.batches import Chunk
from evalcore.read.field_names import DOCUMENT_IDS, OTHER_IDS, TEXTS
from evalcore.read.fields import keep_only_field, merge_parallel_lists
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File, InputFiles
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.options import ReadOptions, for_side
from evalcore.read.records import Record, Where, errors_at
from evalcore.read.values import RECORD_ERRORS, BadValueError, as_id, as_text, pick, scalar_text

Converter: TypeAlias = Callable[[Object, Where, "ReadingPlan", Counter[str]], Iterable[Record]]
SpanSample: TypeAlias = list[tuple[Object, list[Object]]]  # records, each with some of its spans

_SAMPLE_RECORDS = 200
_SAMPLE_CHARACTERS = 2**20
_CHARACTERS_PER_LIST_ITEM = 10  # an estimate, used only to limit the size of the sample
_RECORD_FIELD_PARSERS = {"id": as_id, "text": as_text, "language": scalar_text}


@dataclass(frozen=True)
class Format:
    """An input format, which knows how to recognise its files and turn them into records.

    A subclass implements `detect`, and either `read` for a whole file or `convert` for one record.
    List the new format in `read.formats.FORMATS` to make it available.

    Attributes
    ----------
    name : The name that users give as `format=` or `gold_format=`.
    unit : What its offsets count, or None if it has no offsets.
    unit_varies : Whether the unit depends on the version or settings of the tool that wrote it.
    uses_unicode_8 : Whether it counts graphemes as that version of Unicode defined them.
    quotes : How closely a span's quoted text must match the document's text.
    suffixes : The suffixes by which its files are found in a folder.
    has_records : Whether it is stored as JSON, Parquet or a table.
    has_columns : Whether users can name its fields although it has no records.
    may_be_empty : Whether an empty file is a document without spans.
    omits_empty : Whether a document without spans has no record.
    saves_unannotated : Whether a document that nobody annotated looks like one without spans.
    keeps_sides_apart : Whether it marks which of its spans are gold and which are predicted.
    has_annotators : Whether it names the annotator of each version of a document.
    repeats_texts : Whether records without ids that have the same text are one document.
    numbers_rows : Whether its ids are only row numbers.
    is_returned_text : Whether its records hold a version of the whole text in place of spans.
    is_redacted : Whether that text is redacted, as opposed to marked inline.
    pairs_by_position : Whether two files in this format are paired token by token.
    """

    name: str
    unit: str | None = "codepoint"
    unit_varies: bool = False
    uses_unicode_8: bool = False
    quotes: Literal["exact", "any spacing"] = "exact"
    suffixes: tuple[str, ...] = ()
    has_records: bool = True
    has_columns: bool = False
    may_be_empty: bool = False
    omits_empty: bool = False
    saves_unannotated: bool = False
    keeps_sides_apart: bool = False
    has_annotators: bool = False
    repeats_texts: bool = False
    numbers_rows: bool = False
    is_returned_text: bool = False
    is_redacted: bool = False
    pairs_by_position: bool = False

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        """Return whether the example record is in this format.

        A format without records gets an empty example, and looks at the plan's files instead.
        """
        raise NotImplementedError

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        """Return the plan with this format, and with whatever holds for the whole input.

        Any guess that the user should know about is appended to `warnings`.
        """
        return plan.with_format(self)

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        """Return the unconverted records of a file, each with its location."""
        return plan.objects(file)

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        """Return the documents of a file, and count anything notable in `findings`."""
        return self.records(self.objects(file, plan), plan, findings)

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        """Return the documents that one record of the file holds."""
        raise NotImplementedError

    def records(
        self,
        values: Objects,
        plan: ReadingPlan,
        findings: Counter[str],
        convert: Converter | None = None,
    ) -> Iterator[Record]:
        """Convert each record. One that cannot be read carries its error, and reading goes on."""
        convert = convert or self.convert
        named = [item for item in plan.fields.items() if item[0] in _RECORD_FIELD_PARSERS]
        for where, value in values:
            try:
                records = list(convert(value, where, plan, findings))
                for record, (role, name) in product(records, named):
                    setattr(record, role, _RECORD_FIELD_PARSERS[role](pick(value, (name,))))
                if plan.redacted_field and len(records) == 1:
                    redacted = pick(value, (plan.redacted_field,))
                    records[0].redacted_text = redacted if isinstance(redacted, str) else None
            except InputError:
                raise
            except RECORD_ERRORS as error:
                document_id = None
                with suppress(*RECORD_ERRORS):
                    document_id = self.identify(value, where, plan)
                fault = where.error(self.problem(error), document_id)
                records = [Record(where, document_id, fault=fault)]
            yield from records

    def identify(self, value: Object, where: Where, plan: ReadingPlan) -> str | None:
        """Return the id of a record that could not be converted, for its error message."""
        named = plan.fields.get("id")
        return as_id(pick(value, (named,) if named else DOCUMENT_IDS + OTHER_IDS))

    def problem(self, error: Exception) -> BadValueError | str:
        """Describe a conversion error. Python's own message could quote the document."""
        if isinstance(error, BadValueError):
            return error
        return f"a field is missing or has the wrong type for the format {self.name}."

    def whole_chunk(self, file: File, plan: ReadingPlan) -> Chunk | None:
        """Return a file of predictions as one chunk, if the format has a faster way than `read`."""
        return None

    def span_sample(self, plan: ReadingPlan) -> tuple[Format | None, SpanSample]:
        """Return the `SpanList` that names the fields, if any, and some records with spans."""
        return None, []

    def peek(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        """Return the documents of a file as `read` does, except that spans may be left out."""
        return self.read(file, plan, findings)

    def sample(self, plan: ReadingPlan, size: int) -> list[Record]:
        """Return the first documents of the input, as `peek` gives them."""
        records = chain.from_iterable(self.peek(file, plan, Counter()) for file in plan.files)
        return list(islice(records, size))


@dataclass(frozen=True)
class ReadingPlan:
    """Everything that is decided about how one side is read. `evalcore inspect` prints it.

    Each step of detection returns a copy with more filled in.

    Attributes
    ----------
    input : The file, folder or archive that the user gave.
    files : The files of the input that hold the data.
    options : The user's reading options.
    is_gold : Whether this side is the gold or the predictions.
    gold : The gold's plan, if this side is the predictions.
    is_shared : Whether both sides are read from this one input.
    has_texts : Whether the documents' texts are given as a separate input.
    ignored_files : How many files of the input are of another kind, and are not read.
    format : The format, once it is detected.
    has_both_sides : Whether the input holds both gold and predicted spans.
    fields : The field that plays each role, where the user named it or it was guessed.
    parallel_lists : The named fields that are lists in a record, with one value for each span.
    uses_layer : Whether the format takes its spans from the layer or column that the user named.
    redacted_field : The field that holds a redacted text beside the predicted spans, if any.
    score_scale : What scores are divided by, which is 100 for percentages.
    known_id_source : The `id_source`, if the format knows it without reading a record.
    quote_is_guessed : Whether the quote field was guessed, so that a mismatch proves nothing.
    ignores_quotes : Whether quotes are left unchecked, because the guessed field was wrong.
    corrected_unit : The offset unit that replaces the assumed one, which the quotes disproved.
    unit_is_final : Whether no other unit fits, so that a misplaced span is its document's fault.
    """

    input: InputFiles
    files: list[File]
    options: ReadOptions
    is_gold: bool
    gold: ReadingPlan | None = None
    is_shared: bool = False
    has_texts: bool = False
    ignored_files: int = 0
    format: Format = Format("undetected")  # a Format is frozen
    has_both_sides: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)
    parallel_lists: tuple[str, ...] = ()
    uses_layer: bool = False
    redacted_field: str | None = None
    score_scale: int = 1
    known_id_source: str | None = None
    quote_is_guessed: bool = False
    ignores_quotes: bool = False
    corrected_unit: str | None = None
    unit_is_final: bool = False
    # Copies of a plan share this cache, so that detection parses the first records only once.
    _sample_cache: list[Object] = field(default_factory=list, repr=False, compare=False)

    def with_format(self, format: Format, id_source: str | None = None) -> ReadingPlan:
        """Return a copy that reads this format, with the source of its ids if that is known."""
        return replace(self, format=format, known_id_source=id_source)

    @property
    def side(self) -> str:
        """The name of this side, which is "gold" or "predictions"."""
        return "gold" if self.is_gold else "predictions"

    @property
    def display_name(self) -> str:
        """The name by which messages refer to this input."""
        return self.files[0].shown if len(self.files) == 1 else printable(self.input.name)

    def message(self, code: str, template: str, /, **values: str | float) -> Message:
        """Return a message about this side, in which `{file}` is the name of the input."""
        return Message(code, for_side(template, self.is_gold), file=self.display_name, **values)

    @property
    def stated_unit(self) -> str | None:
        """The offset unit that the user gave for this side, if any."""
        return self.options.gold_offset_unit if self.is_gold else self.options.offset_unit

    @property
    def unit(self) -> str | None:
        """The unit in which offsets are read, or None if the format has no offsets."""
        return self.corrected_unit or (self.format.unit and (self.stated_unit or self.format.unit))

    @property
    def unit_is_assumed(self) -> bool:
        return not self.stated_unit

    @property
    def spans_field(self) -> str | None:
        return self.fields.get("spans")

    @property
    def named_span_fields(self) -> set[str | None]:
        """The fields that were named or guessed as the spans of either side."""
        named = (self.fields, self.options.field or {}, self.options.gold_field or {})
        return {fields.get("spans") for fields in named}

    @cached
    def container(self) -> str:
        """The kind of file that holds the data, such as "json" or "csv"."""
        return next((kind for kind in map(container_of, self.files) if kind != "empty"), "empty")

    @property
    def has_records(self) -> bool:
        """Whether the files hold records with named fields."""
        return self.container in ("json", "csv", "columns", "workbook")

    def objects(self, file: File | None = None) -> Objects:
        """Return the records of one file or of all, with their spans moved to the usual field."""
        found = chain.from_iterable(map(read_objects, [file] if file else self.files))
        if self.rearranges_records:
            return ((where, self._rearranged(value, where)) for where, value in found)
        return found

    @property
    def rearranges_records(self) -> bool:
        return bool(self.spans_field or self.parallel_lists)

    def _rearranged(self, value: Object, where: Where) -> Object:
        """Return a record with its spans in the usual field, and each one's values inside it."""
        columns = {name: pick(value, (name,)) for name in self.parallel_lists}
        if self.spans_field:
            value = keep_only_field(self.spans_field, value)
        if not columns:
            return value
        with errors_at(where):
            return merge_parallel_lists(columns, value, self.fields.get("start") in columns)

    @property
    def raw_sample(self) -> list[Object]:
        """The first records, exactly as they are written in the files."""
        if self._sample_cache:
            return self._sample_cache
        size = 0
        for _, value in chain.from_iterable(map(read_objects, self.files)):
            self._sample_cache.append(value)
            list_items = sum(len(item) for item in value.values() if type(item) is list)
            size += len(str(pick(value, TEXTS))) + _CHARACTERS_PER_LIST_ITEM * list_items
            if len(self._sample_cache) == _SAMPLE_RECORDS or size > _SAMPLE_CHARACTERS:
                break
        return self._sample_cache

    @property
    def sample(self) -> list[Object]:
        """The first records, as `objects` gives them."""
        if not self.rearranges_records:
            return self.raw_sample
        return [value for _, value in islice(self.objects(), len(self.raw_sample))]

    @cached
    def first_records(self) -> list[Record]:
        """The first one or two documents of the first file that has any."""
        for file in self.files:
            if records := list(islice(self.format.peek(file, self, Counter()), 2)):
                return records
        return []

    @cached
    def id_source(self) -> str:
        """Where the documents' ids come from, which is "id", "file name" or "order"."""
        if self.known_id_source:
            return self.known_id_source
        first = self.first_records
        if not first or any(record.id is not None for record in first):
            return "id"
        return "file name" if len(first) == 1 and not self.files[0].is_records else "order"
