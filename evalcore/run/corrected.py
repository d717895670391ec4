"""Apply corrections to the gold, and keep the uncorrected tables beside the corrected ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from evalcore.arrays import column
from evalcore.core.contract import LabelMap, type_of
from evalcore.core.tables import Tables
from evalcore.errors import listing, quoted
from evalcore.files import Json, content_hash
from evalcore.read.schema import Batch
from evalcore.run.build import BuildOptions, Built, Part, build
from evalcore.run.corrections import Correction, Corrections
from evalcore.run.manifest import Manifest, format_of

# For each line whose document was met: why it does not fit, or None.
Met: TypeAlias = dict[int, str | None]


class Corrector:
    """`stored_id` gives a document's id as the run holds it. A line may use either."""

    def __init__(
        self, file: Corrections, label_map: LabelMap, stored_id: Callable[[str], str] | None
    ) -> None:
        self._file, self._label_map, self._stored_id = file, label_map, stored_id or str
        self._by_document: dict[str, list[Correction]] = {}
        for correction in file.standing:
            if correction.action != "keep":
                self._by_document.setdefault(correction.document_id, []).append(correction)

    def corrected(self, batch: Batch) -> tuple[Batch, Met]:
        """It is pure, since a batch may be read twice. `check` raises what it finds."""
        about = map(self._about, batch.ids.to_pylist())
        wanted = {row: corrections for row, corrections in enumerate(about) if corrections}
        if not wanted:
            return batch, {}
        touched = np.isin(column(batch.gold, "document"), list(wanted))
        spans: dict[int, list[Json]] = {row: [] for row in wanted}
        for span in batch.gold.filter(touched).to_pylist():
            spans[span["document"]].append(span)
        met: Met = {}
        for row, corrections in wanted.items():
            length = len(batch.texts[row].as_py())
            for correction in sorted(corrections, key=lambda correction: correction.line):
                met[correction.line] = self._apply(correction, spans[row], length)
        rows = [span | {"document": row} for row, listed in spans.items() for span in listed]
        return replace(batch, gold=_with_rows(batch.gold.filter(~touched), rows)), met

    def check(self, found: Iterable[Met], skipped: list[str]) -> None:
        """The lines of a document that was `skipped` as unreadable are left out with it."""
        met = {line: problem for of_batch in found for line, problem in of_batch.items()}
        met |= {correction.line: None for name in skipped for correction in self._about(name)}
        for correction in self._file.standing:
            name = quoted(correction.document_id)
            unknown = f"the gold has no document {name}, or skips it as unannotated. Check the id."
            if correction.action != "keep" and (problem := met.get(correction.line, unknown)):
                raise self._file.refusal(correction.line, problem)

    def _about(self, name: str) -> list[Correction]:
        return [c for key in {name, self._stored_id(name)} for c in self._by_document.get(key, ())]

    def _apply(self, correction: Correction, spans: list[Json], length: int) -> str | None:
        where, old, new = quoted(correction.document_id), correction.takes, correction.gives
        taken: list[Json] = [{"identifier": correction.identifier_type}]
        if new and new.end > length:
            return f"the span ends at {new.end:,}, but {where} has {length:,} characters."
        if old:
            placed = [span for span in spans if (span["start"], span["end"]) == old[:2]]
            names = [self._name_of(span["label"], correction) for span in placed]
            taken = [s for s, name in zip(placed, names, strict=True) if name == old.entity_type]
            if not taken:
                there = f" Types there: {listing(filter(None, names))}." if placed else ""
                return (
                    f"{where} has no gold span {quoted(old.entity_type)} at {old.start}-{old.end}."
                    f"{there} Offsets count code points, and earlier lines are applied first."
                )
            spans[:] = [span for span in spans if span not in taken]
        if new:
            changes: Json = {}
            if not old or new[:2] != old[:2]:
                changes |= {"start": new.start, "end": new.end, "fragments": None}
            if not old or new.entity_type != old.entity_type:
                changes["label"] = self._label_of(new.entity_type, correction)
                if changes["label"] is None:
                    return f"the label map leaves no label of the type {quoted(new.entity_type)}."
            spans += [span | changes for span in taken]
        return None

    def _name_of(self, label: str, correction: Correction) -> str | None:
        return type_of(label, self._label_map) if correction.mapped else label

    def _label_of(self, name: str, correction: Correction) -> str | None:
        labels = (name, *self._label_map)
        return next((label for label in labels if self._name_of(label, correction) == name), None)


def _with_rows(gold: pa.Table, rows: list[Json]) -> pa.Table:
    if "identifier" not in gold.column_names and any(row.get("identifier") for row in rows):
        gold = gold.append_column("identifier", pa.nulls(len(gold), pa.string()))
    return pa.concat_tables([gold, pa.Table.from_pylist(rows, gold.schema)]).combine_chunks()


class BeforeAndAfter(NamedTuple):
    before: Part
    after: Part
    met: Met


class Builder:
    """From batches to tables, through the corrections if there are any."""

    def __init__(
        self, part_of: Callable[[Batch], Part], options: BuildOptions, file: Corrections | None
    ) -> None:
        self._part_of, self._options = part_of, options
        self._corrector = file and Corrector(file, options.label_map, options.hash_id)

    def process(self, batch: Batch) -> BeforeAndAfter:
        part = self._part_of(batch)
        corrected, met = self._corrector.corrected(batch) if self._corrector else (batch, {})
        return BeforeAndAfter(part, self._part_of(corrected) if met else part, met)

    def build(
        self, batches: list[BeforeAndAfter], skipped: list[str]
    ) -> tuple[Built, Built | None]:
        """As read, and as corrected. The list is emptied, to free its memory."""
        before, after = [of.before for of in batches], [of.after for of in batches]
        met = [of.met for of in batches]
        batches.clear()
        if not self._corrector:
            after.clear()
            return build(before, self._options), None
        self._corrector.check(met, skipped)
        return build(before, self._options), build(after, self._options)


def as_child(
    corrected: tuple[Manifest, Tables], parent: tuple[Manifest, Tables], file: Corrections
) -> tuple[Manifest, Tables]:
    """The corrected run, tied to the one that the same inputs give without the file."""
    manifest, parent_id = corrected[0].copy(), parent[0]["id"]
    manifest["id"], manifest["parent"] = content_hash([parent_id, file.digest])[:12], parent_id
    manifest["corrections"] = {
        "name": file.path.name,
        "path": str(file.path),
        "digest": file.digest,
        "bytes": file.size,
        "counts": file.counts(),
    }
    manifest["format_version"] = format_of(manifest)
    return manifest, replace(corrected[1], uncorrected=parent[1])
