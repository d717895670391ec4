"""Which prediction record belongs to which gold document."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.errors import InputError, Message, quoted
from evalcore.read.batches import Chunk, chunk_of, joined
from evalcore.read.field_names import DOCUMENT_IDS, OTHER_IDS, TEXTS
from evalcore.read.fields import shown_fields
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Where
from evalcore.read.values import pick, scalar_text


def _without_text(chunk: Chunk) -> Chunk:
    texts = chunk.column("text")
    has_none = texts.null_count == len(texts)
    hashes = pa.nulls(len(texts), pa.int64()) if has_none else _hashes(texts)
    position = chunk.documents.column_names.index("text")
    chunk.documents, chunk.metadata = chunk.documents.set_column(position, "text", hashes), {}
    return chunk


def _hashes(texts: pa.Array) -> pa.Array:
    """Lets two sides compare their texts while only one is in memory. Never stored."""
    return pa.array(
        [text if text is None else hash(text) for text in texts.to_pylist()], pa.int64()
    )


def differing_texts(gold: Chunk, predictions: Chunk) -> Iterator[tuple[int, InputError]]:
    theirs = predictions.column("text")
    if theirs.null_count == len(theirs):
        return
    differs = pc.not_equal(theirs, _hashes(gold.column("text"))).fill_null(False)
    for row in np.flatnonzero(differs.to_numpy(zero_copy_only=False)).tolist():
        fix = "Predict on the gold's own text, with its line ends and spacing."
        if row in gold.words:
            fix = "The gold has only tokens: give the documents with {texts}."
        problem = "the text differs from the gold's ({gold}). " + fix
        notice = Message("texts_differ", problem, gold=gold.where(row).describe())
        yield row, predictions.where(row).error(notice, gold.id(row))


def refuse_repeats(documents: pa.Table) -> None:
    if pc.count_distinct(documents["id"]).as_py() == len(documents):
        return
    rows: dict[str, int] = {}
    for row, name in enumerate(documents["id"].to_pylist()):
        if rows.setdefault(name, row) != row:
            first, again = (
                Where(documents["source"][at].as_py(), documents["number"][at].as_py())
                for at in (rows[name], row)
            )
            problem = f"this id is repeated (first in {first.describe()})."
            raise again.error(f"{problem} Give each document one record.", name)


def _refuse_other_order(gold: ReadingPlan, predicted: ReadingPlan) -> None:
    """A field of any name may show that the records of the two sides are not in step."""
    if not (gold.has_records and predicted.has_records):
        return
    expected = _distinct_columns(gold.raw_sample)
    ids = pick(expected, DOCUMENT_IDS + OTHER_IDS) or []
    for name, cells in _distinct_columns(predicted.raw_sample).items():
        theirs = expected.get(name, ids)
        is_shared = 2 * len(set(cells).intersection(theirs)) > min(len(cells), len(theirs))
        if is_shared and not all(map(str.__eq__, cells, theirs)):
            told = (
                "{file} would pair with the gold by order, but {name} shows another order. If it "
                "is the id, give {field:id=NAME} and {gold_field:id=NAME}. Else remove it."
            )
            shown = quoted(name) if name in shown_fields(predicted.raw_sample) else "a field"
            raise InputError(predicted.message("other_order", told, name=shown))


def _distinct_columns(sample: list[Object]) -> dict[str, list[str]]:
    """The fields in which each record has a value of its own. pandas' index has no name."""
    names = (name for value in sample[:1] for name in value if name and name not in TEXTS)
    columns = {name: [scalar_text(value.get(name)) or "" for value in sample] for name in names}
    return {name: cells for name, cells in columns.items() if len(set(cells)) == len(cells) > 1}


class PredictionRecords:
    """Every prediction record, without text, ready to be looked up."""

    def __init__(self, plan: ReadingPlan, gold: ReadingPlan, chunks: Iterable[Chunk]) -> None:
        self._plan, self._gold = plan, gold
        parts = list(map(_without_text, chunks)) or [_without_text(chunk_of([]))]
        self.all = joined(parts)
        ids = self.all.column("id").to_pylist()
        self._rows = dict(zip(ids, range(len(ids)), strict=True))
        if len(self._rows) < len(ids):
            refuse_repeats(self.all.documents)
        if plan.id_source == "file name":  # a batch job names its result a.txt.out
            stems = {name[:-4]: row for name, row in self._rows.items() if name.endswith(".txt")}
            self._rows = stems | self._rows
        self._skipped: NDArray[np.bool_] = np.append(self.all.skipped, True)  # and row -1
        self.pairing = self._choose_pairing(ids)

    def _choose_pairing(self, ids: list[str]) -> str:
        gold, ours = self._gold, self._plan
        first = gold.first_records
        if not ids or not first:
            return "id"
        if gold.id_source == "order" != ours.id_source:
            if all(name.startswith("line-") for name in ids):
                return "id"
            if all(name.isdecimal() for name in ids) and ids != sorted(
                ids, key=lambda n: n.zfill(30)
            ):
                raise InputError(
                    f"{gold.display_name} has no ids, and the numbered records of "
                    f"{ours.display_name} are out of order. "
                    "Give the gold a document_id, or sort the predictions."
                )
        if "order" in (gold.id_source, ours.id_source):
            if self.all.column("text").null_count:  # else the texts prove the order
                _refuse_other_order(gold, ours)
            return "order"
        gold_id = first[0].id or gold.files[0].path.stem
        has_row_numbers = gold.format.numbers_rows or ours.format.numbers_rows
        if has_row_numbers and gold_id.isdecimal() != ids[0].isdecimal():
            return "order"
        if "file name" not in (gold.id_source, ours.id_source):
            return "id"
        is_lone_pair = len(ids) == len(first) == len(gold.files) == 1
        return "order" if is_lone_pair and gold_id != ids[0] else "file name"

    def rows_for(self, gold: Chunk, before: int) -> NDArray[np.int64]:
        """The record of each gold document, or -1."""
        if self.pairing == "order":
            rows = np.arange(before, before + len(gold))
            return np.where(rows < len(self.all), rows, -1)
        find = self._rows.get
        return np.array([find(name, -1) for name in gold.column("id").to_pylist()], np.int64)

    def are_records(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        if self._plan.format.omits_empty:
            return np.ones(len(rows), bool)
        return ~self._skipped[rows]

    def require_equal_counts(self, gold_count: int) -> None:
        if self.pairing == "order" and gold_count != len(self.all):
            raise InputError(
                f"{self._gold.display_name} has {gold_count:,} documents and "
                f"{self._plan.display_name} has {len(self.all):,}. Without ids on both sides they "
                "pair by order, so the counts must be equal. Give each record a document_id."
            )

    def count_unknown(
        self, used: NDArray[np.bool_], a_gold_id: str, findings: Counter[str]
    ) -> None:
        unknown = np.flatnonzero(~used & ~self._skipped[:-1])
        if not len(unknown):
            return
        if not (self._plan.options.ignore_unknown_documents and used.any()):
            problem = "the gold has no such document ({count:,} in all). " + (
                "Check the ids, or leave such records out with {ignore_unknown_documents}."
                if used.any()
                else "No id is on both sides: the gold's first is {first}. If the ids are in "
                "another field, give {field:id=NAME}."
            )
            notice = Message(
                "unknown_documents", problem, count=len(unknown), first=quoted(a_gold_id)
            )
            row = int(unknown[0])  # a fault in the record may be why its id is unknown
            raise self.all.faults.get(row) or self.all.where(row).error(notice, self.all.id(row))
        findings["unknown_documents"] += len(unknown)
        findings["in_unknown_documents"] += int(np.diff(self.all.bounds)[unknown].sum())
