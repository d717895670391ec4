"""Pair each gold document with its prediction record, by id, by file name or by order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.caching import cached
from evalcore.errors import InputError, Message, quoted
from evalcore.read.batches import Chunk, chunk_of, joined
from evalcore.read.field_names import OTHER_IDS, ROW_IDS, TEXTS
from evalcore.read.fields import suggested_path, walk_fields
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where
from evalcore.read.spans.span_lists import USUAL
from evalcore.read.values import looks_like_text, pick, scalar_text, without_extension

# A plain `id` is often a tool's own, which need not agree between the two sides.
_OWN_ID_NAMES = frozenset((*ROW_IDS, *OTHER_IDS)) - {"id"}


def _replace_texts_with_hashes(chunk: Chunk) -> Chunk:
    """Free the memory of a chunk of predictions, keeping only enough to compare texts later."""
    texts = chunk.column("text")
    has_no_texts = texts.null_count == len(texts)
    hashes = pa.nulls(len(texts), pa.int64()) if has_no_texts else _hash_texts(texts)
    position = chunk.documents.column_names.index("text")
    chunk.documents, chunk.metadata = chunk.documents.set_column(position, "text", hashes), {}
    return chunk


def _hash_texts(texts: pa.Array) -> pa.Array:
    """Hash each text for comparison within this process. The hashes are never stored."""
    return pa.array(
        [text if text is None else hash(text) for text in texts.to_pylist()], pa.int64()
    )


def differing_texts(gold: Chunk, predictions: Chunk) -> Iterator[tuple[int, InputError]]:
    """Yield the row and an error for each prediction that was made on a different text."""
    predicted_hashes = predictions.column("text")
    if predicted_hashes.null_count == len(predicted_hashes):
        return
    differs = pc.not_equal(predicted_hashes, _hash_texts(gold.column("text"))).fill_null(False)
    for row in np.flatnonzero(differs.to_numpy(zero_copy_only=False)).tolist():
        fix = "Predict on the gold's own text, with its line ends and spacing."
        if row in gold.words:
            fix = "The gold has only tokens: give the documents with {texts}."
        problem = "the text differs from the gold's ({gold}). " + fix
        message = Message("texts_differ", problem, gold=gold.where(row).describe())
        yield row, predictions.where(row).error(message, gold.id(row))


def refuse_repeats(documents: pa.Table) -> None:
    """Raise an error that names both places if two documents have the same id."""
    if pc.count_distinct(documents["id"]).as_py() == len(documents):
        return
    rows: dict[str, int] = {}
    for row, name in enumerate(documents["id"].to_pylist()):
        if rows.setdefault(name, row) != row:
            first, again = (
                Where(documents["source"][index].as_py(), documents["number"][index].as_py())
                for index in (rows[name], row)
            )
            problem = f"this id is repeated (first in {first.describe()})."
            raise again.error(f"{problem} Give each document one record.", name)


class _SharedField(NamedTuple):
    """A field on each side that could be the id, because the two have mostly the same values."""

    predicted: str
    gold: str
    has_same_order: bool


def _find_shared_field(gold: ReadingPlan, predictions: ReadingPlan) -> _SharedField | None:
    """Return fields by which the first records could be paired, preferring any out of order."""
    if not (gold.has_records and predictions.has_records) or predictions.is_shared:
        return None
    found: list[_SharedField] = []
    columns = (_unique_columns(plan.raw_sample).items() for plan in (predictions, gold))
    for (name, values), (gold_name, gold_values) in product(*columns):
        last_step, gold_last_step = name.rpartition(".")[2], gold_name.rpartition(".")[2]
        # Two unrelated fields of numbers may well have the same values.
        is_related = (
            gold_last_step in (last_step, *ROW_IDS, *OTHER_IDS) or not values[0].isdecimal()
        )
        shared = len(set(values).intersection(gold_values))
        has_same_order = all(map(str.__eq__, values, gold_values))
        if not is_related or 2 * shared <= min(len(values), len(gold_values)):
            continue
        if not any(map(looks_like_text, values)):
            paths = (
                suggested_path(name, predictions.raw_sample),
                suggested_path(gold_name, gold.raw_sample),
            )
            found.insert(0, _SharedField(*paths, has_same_order))
        elif not has_same_order:  # Running text shows the order, but must not become the id.
            found.append(_SharedField("NAME", "NAME", has_same_order))
    return min(found, key=lambda field: field.has_same_order, default=None)


def _first_texts_differ(gold: ReadingPlan, predictions: ReadingPlan) -> bool:
    pairs = zip(gold.first_records, predictions.first_records, strict=False)
    return any(expected.text != predicted.text for expected, predicted in pairs)


def _contradicting_id_warnings(gold: ReadingPlan, predictions: ReadingPlan) -> Iterator[Message]:
    """Warn if a field such as `note_id` would pair the records differently than their ids do.

    This happens when an annotation tool numbers the documents itself, and nests the user's ids.
    """
    plans = (predictions, gold)
    if not all(plan.has_records and "id" not in plan.fields for plan in plans):
        return
    columns = (_unique_columns(plan.raw_sample) for plan in plans)
    for name, gold_name in product(*columns):
        last_step = name.rpartition(".")[2]
        if last_step != gold_name.rpartition(".")[2] or last_step not in _OWN_ID_NAMES:
            continue
        if _is_the_id(name, predictions) and _is_the_id(gold_name, gold):
            continue
        gold_id_of = dict(_values_with_ids(gold_name, gold))
        pairs = _values_with_ids(name, predictions)
        if any(gold_id_of.get(value, own) != own for value, own in pairs):
            paths = (
                suggested_path(name, predictions.raw_sample),
                suggested_path(gold_name, gold.raw_sample),
            )
            problem = "Records were paired by id, but a field on both sides pairs them differently."
            yield _naming_the_ids("contradicting_ids", problem, _SharedField(*paths, False))


def _is_the_id(path: str, plan: ReadingPlan) -> bool:
    """Return whether a field is the one that the ids are read from."""
    first = plan.raw_sample[0]
    return path == next((name for name in USUAL.ids if pick(first, (name,)) is not None), None)


def _values_with_ids(path: str, plan: ReadingPlan) -> Iterator[tuple[str, str | None]]:
    """Yield the value of a field and the id, for every record that has the field."""
    for _, record in plan.objects():
        if value := scalar_text(pick(record, (path,))):
            yield value, scalar_text(pick(record, USUAL.ids))


def _naming_the_ids(code: str, problem: str, field: _SharedField, **values: str | int) -> Message:
    """Return a message that ends with the options by which a shared field becomes the id."""
    fix = " To pair by that field, give {field:id={predicted}} {gold_field:id={gold}}."
    return Message(code, problem + fix, predicted=field.predicted, gold=field.gold, **values)


def _unique_columns(sample: list[Object]) -> dict[str, list[str]]:
    """Return the values of each field, at any depth, that is different in every record."""
    fields = (field for value in sample[:1] for field, _, _ in walk_fields(value))
    # The column without a name is the index that pandas writes.
    paths = (f.path for f in fields if f.name and f.name not in TEXTS and not f.within)
    columns = {path: [scalar_text(pick(v, (path,))) or "" for v in sample] for path in paths}
    return {path: cells for path, cells in columns.items() if len(set(cells)) == len(cells) > 1}


class PredictionRecords:
    """All prediction records, held without their texts so that the gold can be streamed."""

    def __init__(self, plan: ReadingPlan, gold: ReadingPlan, chunks: Iterable[Chunk]) -> None:
        self._plan, self._gold = plan, gold
        parts = list(map(_replace_texts_with_hashes, chunks)) or [
            _replace_texts_with_hashes(chunk_of([]))
        ]
        self.all = joined(parts)
        ids = self.all.column("id").to_pylist()
        self._rows = dict(zip(ids, range(len(ids)), strict=True))
        if len(self._rows) < len(ids):
            refuse_repeats(self.all.documents)
        self.warnings: list[Message] = []
        # The extra entry makes row -1, which means that there is no record, count as skipped.
        self._skipped: NDArray[np.bool_] = np.append(self.all.skipped, True)
        self.pairing = self._choose_pairing(ids)

    def _choose_pairing(self, ids: list[str]) -> str:
        """Decide whether records pair with the gold by "id", by "file name" or by "order"."""
        gold, predictions = self._gold, self._plan
        if not ids or not gold.first_records:
            return "id"
        id_sources = (gold.id_source, predictions.id_source)
        only_gold_lacks_ids = gold.id_source == "order" != predictions.id_source
        if only_gold_lacks_ids and all(name.startswith("line-") for name in ids):
            return "id"  # These are the ids that gold without ids is given.
        if "order" in id_sources:
            # Where both sides have texts, comparing those checks the order.
            if self.all.column("text").null_count or _first_texts_differ(gold, predictions):
                self._check_order()
            if only_gold_lacks_ids:
                self._refuse_unsorted_numbers(ids)
            return "order"
        gold_id = gold.first_records[0].id or gold.files[0].path.stem
        has_row_numbers = gold.format.numbers_rows or predictions.format.numbers_rows
        if has_row_numbers and gold_id.isdecimal() != ids[0].isdecimal():
            return "order"
        if "file name" not in id_sources:
            self.warnings += _contradicting_id_warnings(gold, predictions)
            return "id"
        is_single_document = len(ids) == len(gold.first_records) == len(gold.files) == 1
        return "order" if is_single_document and gold_id != ids[0] else "file name"

    def _check_order(self) -> None:
        """Refuse to pair by order if a field shows another order, and name one that does not."""
        if not (field := _find_shared_field(self._gold, self._plan)):
            return
        if not field.has_same_order:
            problem = "{file} would pair with the gold by order, but a field shows another order."
            raise InputError(
                _naming_the_ids("other_order", problem, field, file=self._plan.display_name)
            )
        self.warnings.append(
            _naming_the_ids("unused_id", "A field on both sides could be the id.", field)
        )

    def _refuse_unsorted_numbers(self, ids: list[str]) -> None:
        if all(map(str.isdecimal, ids)) and ids != sorted(ids, key=lambda name: name.zfill(30)):
            raise InputError(
                f"{self._gold.display_name} has no ids, and the numbered records of "
                f"{self._plan.display_name} are out of order. "
                "Give the gold a document_id, or sort the predictions."
            )

    def rows_for(self, gold: Chunk, before: int) -> NDArray[np.int64]:
        """Return the row of each gold document's record, or -1 where it has none.

        `before` is the number of gold documents that come before this chunk.
        """
        if self.pairing == "order":
            rows = np.arange(before, before + len(gold))
            return np.where(rows < len(self.all), rows, -1)
        find, names = self._rows.get, gold.column("id").to_pylist()
        rows = np.array([find(name, -1) for name in names], np.int64)
        for index in np.flatnonzero(rows < 0).tolist():
            rows[index] = self._rows_by_stem.get(without_extension(names[index]), -1)
        return rows

    @cached
    def _rows_by_stem(self) -> dict[str, int]:
        """The row of each id without its extension, unless two ids then become the same."""
        rows: dict[str, int] = {}
        for name, row in self._rows.items():
            stem = without_extension(name)
            rows[stem] = -1 if stem in rows else row
        return rows

    def has_prediction(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return whether each row counts as a prediction for its document, even an empty one."""
        if self._plan.format.omits_empty:
            return np.ones(len(rows), bool)
        return ~self._skipped[rows]

    def refuse_shared_records(self, rows: NDArray[np.int64]) -> None:
        """Refuse a record that was paired twice, as `a` would be with both `a.txt` and `a.xml`."""
        counts = np.bincount(rows[rows >= 0])
        if counts.max(initial=0) > 1:
            row = int(counts.argmax())
            problem = "several gold documents have this id, with different extensions or folders."
            raise self.all.where(row).error(f"{problem} Use the gold's ids.", self.all.id(row))

    def require_equal_counts(self, gold_count: int) -> None:
        """Refuse to pair by order if the two sides have different numbers of documents."""
        if self.pairing == "order" and gold_count != len(self.all):
            raise InputError(
                f"{self._gold.display_name} has {gold_count:,} documents and "
                f"{self._plan.display_name} has {len(self.all):,}. Without ids on both sides they "
                "pair by order, so the counts must be equal. Give each record a document_id.",
                *self.warnings,
            )

    def count_unknown(
        self, used: NDArray[np.bool_], first_gold_id: str, findings: Counter[str]
    ) -> None:
        """Refuse records that match no gold document, or count them if they are to be ignored."""
        unknown = np.flatnonzero(~used & ~self._skipped[:-1])
        if not len(unknown):
            return
        if not (self._plan.options.ignore_unknown_documents and used.any()):
            message = self._unknown_message(len(unknown), first_gold_id, bool(used.any()))
            row = int(unknown[0])
            # An error in the record itself comes first, as it may be why the id is unknown.
            if row in self.all.faults:
                raise self.all.faults[row]
            # A row of a table that has no spans may be a footnote, whose words must not be shown.
            has_spans = self.all.bounds[row + 1] > self.all.bounds[row]
            may_be_footnote = self._plan.container in ("csv", "workbook") and not has_spans
            raise self.all.where(row).error(message, None if may_be_footnote else self.all.id(row))
        findings["unknown_documents"] += len(unknown)
        findings["in_unknown_documents"] += int(np.diff(self.all.bounds)[unknown].sum())

    def _unknown_message(self, count: int, first_gold_id: str, some_match: bool) -> Message:
        problem = "the gold has no such document ({count:,} in all). "
        if some_match:
            problem += (
                "Check the ids, or leave such records out with {ignore_unknown_documents:True}."
            )
        elif field := _find_shared_field(self._gold, self._plan):
            problem += "No id is on both sides, but the values of another field are."
            return _naming_the_ids("unknown_documents", problem, field, count=count)
        else:
            problem += (
                "No id is on both sides: the gold's first is {first}. If the ids are in "
                "another field, give {field:id=NAME}."
            )
        return Message("unknown_documents", problem, count=count, first=quoted(first_gold_id))
