"""Pair each gold document with its prediction record, by id, by file name or by order."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.errors import InputError, Message, quoted
from evalcore.read.batches import Chunk, chunk_of, joined
from evalcore.read.field_names import DOCUMENT_IDS, OTHER_IDS, TEXTS
from evalcore.read.fields import safe_field_names
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where
from evalcore.read.values import pick, scalar_text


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


def _refuse_other_order(gold: ReadingPlan, predictions: ReadingPlan) -> None:
    """Refuse to pair by order where a field has the same values on both sides in another order."""
    if not (gold.has_records and predictions.has_records):
        return
    gold_columns = _unique_columns(gold.raw_sample)
    gold_ids = pick(gold_columns, DOCUMENT_IDS + OTHER_IDS) or []
    for name, values in _unique_columns(predictions.raw_sample).items():
        gold_values = gold_columns.get(name, gold_ids)
        shared = len(set(values).intersection(gold_values))
        is_same_field = 2 * shared > min(len(values), len(gold_values))
        if is_same_field and not all(map(str.__eq__, values, gold_values)):
            template = (
                "{file} would pair with the gold by order, but {name} shows another order. If it "
                "is the id, give {field:id=NAME} and {gold_field:id=NAME}. Else remove it."
            )
            shown = quoted(name) if name in safe_field_names(predictions.raw_sample) else "a field"
            raise InputError(predictions.message("other_order", template, name=shown))


def _unique_columns(sample: list[Object]) -> dict[str, list[str]]:
    """Return the values of each field that is different in every record of the sample."""
    # The column without a name is the index that pandas writes.
    names = (name for value in sample[:1] for name in value if name and name not in TEXTS)
    columns = {name: [scalar_text(value.get(name)) or "" for value in sample] for name in names}
    return {name: cells for name, cells in columns.items() if len(set(cells)) == len(cells) > 1}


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
        if plan.id_source == "file name":  # A batch job names the result for a.txt as a.txt.out.
            stems = {name[:-4]: row for name, row in self._rows.items() if name.endswith(".txt")}
            self._rows = stems | self._rows
        # The extra entry makes row -1, which means that there is no record, count as skipped.
        self._skipped: NDArray[np.bool_] = np.append(self.all.skipped, True)
        self.pairing = self._choose_pairing(ids)

    def _choose_pairing(self, ids: list[str]) -> str:
        """Decide whether records pair with the gold by "id", by "file name" or by "order"."""
        gold, predictions = self._gold, self._plan
        if not ids or not gold.first_records:
            return "id"
        id_sources = (gold.id_source, predictions.id_source)
        if gold.id_source == "order" and predictions.id_source != "order":
            if all(name.startswith("line-") for name in ids):
                return "id"  # These are the ids that gold without ids is given.
            self._refuse_unsorted_numbers(ids)
        if "order" in id_sources:
            if self.all.column(
                "text"
            ).null_count:  # Otherwise comparing the texts checks the order.
                _refuse_other_order(gold, predictions)
            return "order"
        gold_id = gold.first_records[0].id or gold.files[0].path.stem
        has_row_numbers = gold.format.numbers_rows or predictions.format.numbers_rows
        if has_row_numbers and gold_id.isdecimal() != ids[0].isdecimal():
            return "order"
        if "file name" not in id_sources:
            return "id"
        is_single_document = len(ids) == len(gold.first_records) == len(gold.files) == 1
        return "order" if is_single_document and gold_id != ids[0] else "file name"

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
        find = self._rows.get
        return np.array([find(name, -1) for name in gold.column("id").to_pylist()], np.int64)

    def has_prediction(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return whether each row counts as a prediction for its document, even an empty one."""
        if self._plan.format.omits_empty:
            return np.ones(len(rows), bool)
        return ~self._skipped[rows]

    def require_equal_counts(self, gold_count: int) -> None:
        """Refuse to pair by order if the two sides have different numbers of documents."""
        if self.pairing == "order" and gold_count != len(self.all):
            raise InputError(
                f"{self._gold.display_name} has {gold_count:,} documents and "
                f"{self._plan.display_name} has {len(self.all):,}. Without ids on both sides they "
                "pair by order, so the counts must be equal. Give each record a document_id."
            )

    def count_unknown(
        self, used: NDArray[np.bool_], first_gold_id: str, findings: Counter[str]
    ) -> None:
        """Refuse records that match no gold document, or count them if they are to be ignored."""
        unknown = np.flatnonzero(~used & ~self._skipped[:-1])
        if not len(unknown):
            return
        if not (self._plan.options.ignore_unknown_documents and used.any()):
            problem = "the gold has no such document ({count:,} in all). " + (
                "Check the ids, or leave such records out with {ignore_unknown_documents:True}."
                if used.any()
                else "No id is on both sides: the gold's first is {first}. If the ids are in "
                "another field, give {field:id=NAME}."
            )
            message = Message(
                "unknown_documents", problem, count=len(unknown), first=quoted(first_gold_id)
            )
            row = int(unknown[0])
            # An error in the record itself comes first, as it may be why the id is unknown.
            raise self.all.faults.get(row) or self.all.where(row).error(message, self.all.id(row))
        findings["unknown_documents"] += len(unknown)
        findings["in_unknown_documents"] += int(np.diff(self.all.bounds)[unknown].sum())
