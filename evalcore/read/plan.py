"""What a format is, what it is given, and what it hands back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from typing import Literal, TypeAlias

from evalcore.caching import cached
from evalcore.errors import InputError, Message, printable
from evalcore.read import fields as span_field
from evalcore.read.batches import Chunk
from evalcore.read.field_names import DOCUMENT_IDS, OTHER_IDS, TEXTS
from evalcore.read.files.containers import container_of, read_objects
from evalcore.read.files.inputs import File, InputFiles
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.options import ReadOptions, for_side
from evalcore.read.records import ReadContext, Record, Where
from evalcore.read.values import FAULTS, BadValueError, as_id, as_text, pick, scalar_text

Converter: TypeAlias = Callable[[Object, Where, ReadContext], Iterable[Record]]
SpanSample: TypeAlias = list[tuple[Object, list[Object]]]  # records, each with some of its spans
_SAMPLE_RECORDS = 200
_SAMPLE_CHARACTERS = 2**20
_OF_RECORD = {"id": as_id, "text": as_text, "language": scalar_text}


@dataclass(frozen=True)
class SideInput:
    """The files that hold the gold or the predictions, whatever their format."""

    input: InputFiles
    files: list[File]
    options: ReadOptions
    notes: Counter[str]  # from opening it
    is_gold: bool
    gold: Reader | None = None  # for the predictions
    is_shared: bool = False  # both sides are read from this one input
    has_texts: bool = False  # the documents are given apart
    holds_both: bool = False  # its records have a field for each side
    fields: Mapping[str, str] = field(default_factory=dict)  # named by the user, or guessed
    quote_is_guessed: bool = False
    score_scale: int = 1
    _first: list[Object] = field(default_factory=list, repr=False)  # shared with its copies

    @property
    def spans_field(self) -> str | None:
        return self.fields.get("spans")

    @property
    def stated_unit(self) -> str | None:
        return self.options.gold_offset_unit if self.is_gold else self.options.offset_unit

    @property
    def has_records(self) -> bool:
        return self.container in ("json", "csv", "columns", "workbook")

    @property
    def raw_sample(self) -> list[Object]:
        """The first records, as they are written."""
        size = 0
        for _, value in () if self._first else chain.from_iterable(map(read_objects, self.files)):
            self._first.append(value)
            listed = sum(len(item) for item in value.values() if type(item) is list)
            size += len(str(pick(value, TEXTS))) + 10 * listed
            if len(self._first) == _SAMPLE_RECORDS or size > _SAMPLE_CHARACTERS:
                break
        return self._first

    @property
    def sample(self) -> list[Object]:
        """The first records, as `objects` gives them."""
        name = self.spans_field
        return [span_field.with_only(name, value) if name else value for value in self.raw_sample]

    def context(self, notes: Counter[str] | None = None) -> ReadContext:
        notes = Counter() if notes is None else notes
        return ReadContext(self.options, self.is_gold, notes, self.fields, self.score_scale)

    @property
    def shown(self) -> str:
        return self.files[0].shown if len(self.files) == 1 else printable(self.input.name)

    def notice(self, code: str, template: str, /, **values: str | float) -> Message:
        """About this side, which the template calls {file}."""
        return Message(code, for_side(template, self.is_gold), file=self.shown, **values)

    @cached
    def container(self) -> str:
        return next((kind for kind in map(container_of, self.files) if kind != "empty"), "empty")

    def objects(self, file: File | None = None) -> Objects:
        """The records of one file, or of all."""
        found = chain.from_iterable(map(read_objects, [file] if file else self.files))
        if name := self.spans_field:
            return ((where, span_field.with_only(name, value)) for where, value in found)
        return found


@dataclass(frozen=True)
class Format:
    """A format has `detect`, and `read` for a whole file or `convert` for each of its records."""

    name: str
    unit: str | None = "codepoint"  # of its offsets, if it has any
    unit_varies: bool = False  # with the tool's version or settings
    quotes: Literal["exact", "any spacing", "any case"] = "exact"
    suffixes: tuple[str, ...] = ()  # of its files in a folder
    has_records: bool = True  # it comes as JSON, Parquet or a table
    has_columns: bool = False  # without `has_records`, it still has fields that can be named
    may_be_empty: bool = False  # an empty file is a document without spans
    omits_empty: bool = False  # a document without spans has no record
    keeps_sides_apart: bool = False  # its own rules say which spans are gold and which predicted
    has_annotators: bool = False
    repeats_texts: bool = False  # records without ids that share a text are one document
    numbers_rows: bool = False  # its ids are only row numbers
    is_delivered: bool = False  # its records hold the redacted text, and no spans
    pairs_by_position: bool = False  # with another file of its kind, token by token

    def detect(self, example: Object, side: SideInput) -> bool:
        """Whether this record is in the format. Without `has_records`, only the files can tell."""
        raise NotImplementedError

    def prepare(self, example: Object, side: SideInput) -> Reader:
        """Settle whatever holds for the whole input."""
        return Reader(side, self)

    def objects(self, file: File, side: SideInput) -> Objects:
        return side.objects(file)

    def read(self, file: File, side: SideInput, context: ReadContext) -> Iterable[Record]:
        return self.records(self.objects(file, side), context)

    def convert(self, value: Object, where: Where, context: ReadContext) -> Iterable[Record]:
        raise NotImplementedError

    def records(
        self, values: Objects, context: ReadContext, convert: Converter | None = None
    ) -> Iterator[Record]:
        """A record that cannot be read gives one that says why, so that the rest are still read."""
        named = [(role, (name,)) for role, name in context.fields.items() if role in _OF_RECORD]
        for where, value in values:
            try:
                records = list((convert or self.convert)(value, where, context))
                for record, (role, path) in product(records, named):
                    setattr(record, role, _OF_RECORD[role](pick(value, path)))
            except InputError:
                raise
            except FAULTS as error:
                name = None
                with suppress(*FAULTS):
                    name = self.identify(value, where, context)
                records = [Record(where, name, fault=where.error(self.problem(error), name))]
            yield from records

    def identify(self, value: Object, where: Where, context: ReadContext) -> str | None:
        """The id of a record that has a fault."""
        named = context.fields.get("id")
        return as_id(pick(value, (named,) if named else DOCUMENT_IDS + OTHER_IDS))

    def problem(self, error: Exception) -> BadValueError | str:
        # The error's own words could quote the field.
        wrong_type = f"a field is missing or has the wrong type for the format {self.name}."
        return error if isinstance(error, BadValueError) else wrong_type

    def whole_chunk(self, file: File, context: ReadContext) -> Chunk | None:
        """What `read` gives for predictions, if there is a quicker way to it."""
        return None

    def span_sample(self, side: SideInput) -> tuple[Format | None, SpanSample]:
        """The `SpanList` that names the fields, if any does, and some records with their spans."""
        return None, []

    def peek(self, file: File, side: SideInput, context: ReadContext) -> Iterable[Record]:
        """As `read`, but the spans may be left out."""
        return self.read(file, side, context)

    def sample(self, side: SideInput, size: int) -> list[Record]:
        """The first records, as `peek` gives them."""
        context = side.context()
        records = chain.from_iterable(self.peek(file, side, context) for file in side.files)
        return list(islice(records, size))


@dataclass(frozen=True)
class Reader:
    """One side with its format."""

    side: SideInput
    format: Format
    warnings: Sequence[Message] = ()
    holds_both: bool = False  # by the format's own rules
    known_naming: str | None = None

    @property
    def unit(self) -> str | None:
        return self.format.unit and (self.side.stated_unit or self.format.unit)

    def warning(self, code: str, template: str, /, **values: str | float) -> Reader:
        """The same, with one more."""
        return replace(self, warnings=[*self.warnings, self.side.notice(code, template, **values)])

    @cached
    def first_records(self) -> list[Record]:
        """Up to two, from the first file that has any."""
        context = self.side.context()
        found = (list(islice(self.format.peek(f, self.side, context), 2)) for f in self.side.files)
        return next(filter(None, found), [])

    @cached
    def naming(self) -> str:
        """Where the documents' ids come from: "id", "file name" or "order"."""
        if self.known_naming:
            return self.known_naming
        first = self.first_records
        if not first or any(record.id is not None for record in first):
            return "id"
        return "file name" if len(first) == 1 and not self.side.files[0].is_records else "order"
