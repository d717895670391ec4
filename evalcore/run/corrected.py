"""Apply corrections to the gold, and keep the uncorrected tables beside the corrected ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from evalcore.arrays import column, encoded
from evalcore.core.contract import LabelMap, type_of
from evalcore.errors import listing, quoted
from evalcore.files import Json, content_hash
from evalcore.read.schema import Batch
from evalcore.run.build import BuildOptions, Built, Part, build
from evalcore.run.corrections import TYPE_IS_TEXT, Correction, Corrections, Place, repeats_text
from evalcore.run.manifest import Manifest, format_of
from evalcore.run.tables import Tables

# This maps the line of each applied correction to the reason why it failed, or to None.
ProblemsByLine: TypeAlias = dict[int, str | None]
_SpansByOffsets: TypeAlias = dict[tuple[int, int], list[Json]]


class _Corrector:
    """Applies the corrections of one file to batches of gold.

    `stored_id` turns a document's id into the one that the run holds. A correction may use either.
    """

    def __init__(
        self, file: Corrections, label_map: LabelMap, stored_id: Callable[[str], str] | None
    ) -> None:
        self._file, self._label_map, self._stored_id = file, label_map, stored_id or str
        self._changes = [correction for correction in file.active if correction.action != "keep"]
        self._by_document: dict[str, list[Correction]] = {}
        for correction in self._changes:
            self._by_document.setdefault(correction.document_id, []).append(correction)

    def correct(self, batch: Batch) -> tuple[Batch, ProblemsByLine]:
        """Return the corrected batch and any problems. `check` raises those later.

        This has no side effects, because a batch may be read twice.
        """
        by_row = enumerate(map(self._corrections_for, batch.ids.to_pylist()))
        corrections_by_row = {row: corrections for row, corrections in by_row if corrections}
        if not corrections_by_row:
            return batch, {}
        is_affected = np.isin(column(batch.gold, "document"), list(corrections_by_row))
        spans_by_row: dict[int, _SpansByOffsets] = {row: {} for row in corrections_by_row}
        for span in batch.gold.filter(is_affected).to_pylist():
            _insert(spans_by_row[span["document"]], span)
        labels = [
            name for side in (batch.gold, batch.predictions) for name in encoded(side["label"])[1]
        ]
        known_types = {*labels, *self._label_map.values()}
        problems: ProblemsByLine = {}
        for row, corrections in corrections_by_row.items():
            text = batch.texts[row].as_py()
            for correction in sorted(corrections, key=lambda correction: correction.line):
                new = correction.adds
                if (
                    new
                    and new.entity_type not in known_types
                    and repeats_text(new.entity_type, text[new.start : new.end], text)
                ):
                    problems[correction.line] = TYPE_IS_TEXT
                else:
                    problems[correction.line] = self._apply(
                        correction, spans_by_row[row], len(text)
                    )
        rows = [
            span | {"document": row}
            for row, by_offsets in spans_by_row.items()
            for spans in by_offsets.values()
            for span in spans
        ]
        return replace(batch, gold=_append_spans(batch.gold.filter(~is_affected), rows)), problems

    def check(self, by_batch: Iterable[ProblemsByLine], skipped_ids: list[str]) -> None:
        """Raise an error for the first correction that failed, or whose document never came.

        The corrections of a document that was skipped as unreadable are skipped with it.
        """
        problems = {line: problem for batch in by_batch for line, problem in batch.items()}
        for document_id in skipped_ids:
            problems |= {correction.line: None for correction in self._corrections_for(document_id)}
        for correction in self._changes:
            name = quoted(correction.document_id)
            unknown = f"the gold has no document {name}, or skips it as unannotated. Check the id."
            if problem := problems.get(correction.line, unknown):
                raise self._file.error_at(correction.line, problem)

    def _corrections_for(self, document_id: str) -> list[Correction]:
        ids = {document_id, self._stored_id(document_id)}
        return [correction for name in ids for correction in self._by_document.get(name, ())]

    def _apply(
        self, correction: Correction, spans: _SpansByOffsets, text_length: int
    ) -> str | None:
        """Change a document's spans in place. Return why that is impossible, or None."""
        document, old, new = quoted(correction.document_id), correction.removes, correction.adds
        if new and new.end > text_length:
            return f"the span ends at {new.end:,}, but {document} has {text_length:,} characters."
        # A changed span inherits its other columns from the span that it replaces.
        originals: list[Json] = [{"identifier": correction.identifier_type}]
        if old:
            same_offsets = spans.get(old[:2], [])
            types = [self._type_of(span["label"], correction) for span in same_offsets]
            originals = list(compress(same_offsets, (name == old.entity_type for name in types)))
            if not originals:
                hint = f" Types there: {listing(filter(None, types))}." if same_offsets else ""
                return (
                    f"{document} has no gold span {quoted(old.entity_type)} at {old.start}-"
                    f"{old.end}.{hint} Offsets count code points, and earlier lines apply first."
                )
            spans[old[:2]] = [span for span in same_offsets if span not in originals]
        return self._add(correction, new, originals, spans) if new else None

    def _add(
        self, correction: Correction, new: Place, originals: list[Json], spans: _SpansByOffsets
    ) -> str | None:
        """Append a copy of each original with the new offsets and type, or return why not."""
        old = correction.removes
        changes: Json = {}
        if not old or new[:2] != old[:2]:
            changes |= {"start": new.start, "end": new.end, "fragments": None}
        if not old or new.entity_type != old.entity_type:
            changes["label"] = self._label_for(new.entity_type, correction)
            if changes["label"] is None:
                return f"the label map leaves no label of the type {quoted(new.entity_type)}."
        for original in originals:
            _insert(spans, original | changes)
        return None

    def _type_of(self, label: str, correction: Correction) -> str | None:
        """Return the name by which the correction would refer to a gold label."""
        return type_of(label, self._label_map) if correction.mapped else label

    def _label_for(self, name: str, correction: Correction) -> str | None:
        """Return a gold label that the correction would refer to by this name, if there is one."""
        labels = (name, *self._label_map)
        return next((label for label in labels if self._type_of(label, correction) == name), None)


def _insert(spans: _SpansByOffsets, span: Json) -> None:
    spans.setdefault((span["start"], span["end"]), []).append(span)


def _append_spans(gold: pa.Table, rows: list[Json]) -> pa.Table:
    if "identifier" not in gold.column_names and any(row.get("identifier") for row in rows):
        gold = gold.append_column("identifier", pa.nulls(len(gold), pa.string()))
    return pa.concat_tables([gold, pa.Table.from_pylist(rows, gold.schema)]).combine_chunks()


class BeforeAndAfter(NamedTuple):
    """One batch as it was read, and after its corrections."""

    before: Part
    after: Part
    problems: ProblemsByLine


class Builder:
    """Builds a run's tables from batches, both with and without any corrections."""

    def __init__(
        self, build_part: Callable[[Batch], Part], options: BuildOptions, file: Corrections | None
    ) -> None:
        self._build_part, self._options = build_part, options
        self._corrector = file and _Corrector(file, options.label_map, options.hash_id)

    def process(self, batch: Batch) -> BeforeAndAfter:
        """Build one batch, and build it again if a correction applies to it."""
        part = self._build_part(batch)
        corrected, problems = self._corrector.correct(batch) if self._corrector else (batch, {})
        return BeforeAndAfter(part, self._build_part(corrected) if problems else part, problems)

    def build(
        self, batches: list[BeforeAndAfter], skipped_ids: list[str]
    ) -> tuple[Built, Built | None]:
        """Return the tables as read and as corrected. The list is emptied to free its memory."""
        before, after = [batch.before for batch in batches], [batch.after for batch in batches]
        problems = [batch.problems for batch in batches]
        batches.clear()
        if not self._corrector:
            after.clear()
            return build(before, self._options), None
        self._corrector.check(problems, skipped_ids)
        return build(before, self._options), build(after, self._options)


def as_child(
    corrected: tuple[Manifest, Tables], parent: tuple[Manifest, Tables], file: Corrections
) -> tuple[Manifest, Tables]:
    """Return the corrected run, whose parent is the run of the same inputs without the file."""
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
