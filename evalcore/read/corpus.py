"""Read two inputs into batches: the predictions first, and then the gold as a stream."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import InputError, Message
from evalcore.progress import Progress
from evalcore.read import findings
from evalcore.read.align import constant_offset, pairing, placing
from evalcore.read.align.constant_offset import Shifts
from evalcore.read.align.placing import MOST_FAULTS, UnitError, refusal_of
from evalcore.read.batches import Chunk
from evalcore.read.detect.format_detection import open_reader, open_side
from evalcore.read.fields import with_fields
from evalcore.read.files.inputs import InputFiles, open_input
from evalcore.read.options import CHARACTER_UNITS, ReadOptions, Source, for_side
from evalcore.read.plan import ReadingPlan
from evalcore.read.schema import BadDocument, Batch, InputInfo, Reading
from evalcore.read.streaming import WORKERS, annotators_in, chunks_of, in_order, share_read
from evalcore.read.texts import read_documents

T = TypeVar("T")

_WARNINGS = {
    "same_data": "Gold and predictions are the same data, scored against itself.",
    "paired_by_order": "Records were paired by order, as the two inputs share no ids. "
    "Check that both list the documents in the same order.",
    "joined_texts": "The gold has only tokens, so its text is those tokens joined by spaces. If "
    "the predicted offsets refer to the original documents, give them with {texts}.",
    "unused_annotator": "{annotator} did nothing: neither format names annotators.",
    "unused_gold_annotator": "{gold_annotator} did nothing: the gold names no annotators.",
}


def read_corpus(
    gold: Source,
    predictions: Source | None,
    options: ReadOptions,
    process: Callable[[Batch], T],
    *,
    texts: Source | None = None,
    progress: Progress | None = None,
) -> tuple[list[T], Reading]:
    """Call `process` on each batch, from worker threads, and return the results in gold order.

    `process` must be pure: when the quotes show another offset unit, the gold is read again.
    """
    documents = None if texts is None else open_input(texts, "texts", options)
    ours = open_input(gold, "gold", options)
    theirs = ours if predictions is None else open_input(predictions, "predictions", options)
    is_shared = theirs is ours or (theirs.path is not None and theirs.path == ours.path)
    warnings: list[Message] = []
    expected = open_reader(
        open_side(ours, options, True, is_shared=is_shared, has_texts=bool(documents)), warnings
    )
    if predictions is None and not _holds_both(expected):
        raise InputError(
            f"{expected.display_name} holds only one set of spans. Give the predictions as "
            "a second input. One file can hold both in two CoNLL columns, or in a field "
            "named predictions."
        )
    theirs = ours if is_shared else theirs
    found = open_reader(
        open_side(theirs, options, False, gold=expected, is_shared=is_shared), warnings
    )
    pool = ThreadPoolExecutor(WORKERS, "evalcore-reader")
    try:
        return _Corpus(
            expected, found, documents, warnings, pool, progress or (lambda *_: None)
        ).read(process)
    finally:
        pool.shutdown(cancel_futures=True)


def read_texts(
    gold: Source,
    options: ReadOptions,
    wanted: Callable[[str], bool],
    *,
    texts: Source | None = None,
) -> dict[str, str]:
    """The text of each wanted document, exactly as it is scored."""
    documents = None if texts is None else open_input(texts, "texts", options)
    plan = _gold_alone(gold, options, bool(documents))
    given = _given_texts(documents, Counter())
    found: dict[str, str] = {}
    with ThreadPoolExecutor(WORKERS, "evalcore-reader") as pool:
        for chunk, _ in chunks_of(plan, given, pool, Counter()):
            is_wanted = np.fromiter(map(wanted, chunk.column("id").to_pylist()), bool)
            has_text = np.asarray(chunk.column("text").is_valid())
            kept = chunk.take(np.flatnonzero(is_wanted & has_text & ~chunk.skipped))
            found |= zip(*(kept.column(name).to_pylist() for name in ("id", "text")), strict=True)
    return found


def annotators_of(gold: Source, options: ReadOptions, has_texts: bool) -> list[str]:
    return annotators_in(_gold_alone(gold, options, has_texts))


def _gold_alone(gold: Source, options: ReadOptions, has_texts: bool) -> ReadingPlan:
    source = open_input(gold, "gold", options)
    return open_reader(open_side(source, options, True, has_texts=has_texts), [])


def read_delivered(
    gold: Source,
    predictions: Source,
    options: ReadOptions,
    wanted: Callable[[str], bool],
    *,
    texts: Source | None = None,
) -> dict[str, str]:
    """The delivered text of each wanted document that has one, paired as it is for scoring."""

    def of_batch(batch: Batch) -> dict[str, str]:
        delivered = [] if batch.delivered is None else batch.delivered.to_pylist()
        pairs = zip(batch.ids.to_pylist(), delivered, strict=False)
        return {name: text for name, text in pairs if text is not None and wanted(name)}

    parts, _ = read_corpus(gold, predictions, options, of_batch, texts=texts)
    return {name: text for part in parts for name, text in part.items()}


def _holds_both(plan: ReadingPlan) -> bool:
    options = plan.options
    has_two = options.annotator and options.gold_annotator not in (None, options.annotator)
    return bool(plan.has_both_sides or (has_two and plan.format.has_annotators))


def _given_texts(source: InputFiles | None, notes: Counter[str]) -> dict[str, str] | None:
    return None if source is None else read_documents(source, notes)


@dataclass
class _Pass:
    """What a reading of the gold has found, in one chunk or in all."""

    results: list[Any] = field(default_factory=list)
    bad: list[BadDocument] = field(default_factory=list)
    gold_notes: Counter[str] = field(default_factory=Counter)
    predicted_notes: Counter[str] = field(default_factory=Counter)
    shifts: Shifts = field(default_factory=Shifts)

    def add(self, other: _Pass) -> None:
        self.results += other.results
        self.bad += other.bad
        self.gold_notes.update(other.gold_notes)
        self.predicted_notes.update(other.predicted_notes)
        self.shifts.update(other.shifts)


# Given a chunk of gold, its predictions and their rows: a result, or the faults of some documents.
_Work: TypeAlias = Callable[[Chunk, Chunk, NDArray[np.int64]], _Pass | dict[int, InputError]]


class _Corpus:
    def __init__(
        self,
        gold: ReadingPlan,
        predicted: ReadingPlan,
        texts: InputFiles | None,
        warnings: list[Message],
        pool: ThreadPoolExecutor,
        progress: Progress,
    ) -> None:
        self._gold, self._predicted, self._texts = gold, predicted, texts
        self._pool, self._progress, self._options = pool, progress, gold.options
        inputs = {id(i): i for i in (predicted.input, gold.input, texts) if i}
        self._digests = {key: pool.submit(source.digest) for key, source in inputs.items()}
        self._gold_notes = Counter(ignored_files=gold.ignored_files)
        self._gold_chunks = partial(chunks_of, gold, _given_texts(texts, self._gold_notes), pool)
        self._rules = {True: gold, False: predicted}  # by `is_gold`
        self._warnings = warnings
        self._notes = Counter(ignored_files=predicted.ignored_files)
        self._predictions = pairing.PredictionRecords(predicted, gold, self._prediction_chunks())

    def _prediction_chunks(self) -> Iterator[Chunk]:
        self._progress("Reading predictions", 0.0)
        for chunk, _ in chunks_of(self._predicted, None, self._pool, self._notes):
            self._progress("Reading predictions", share_read(self._predicted))
            yield chunk
        self._progress("Reading predictions", 1.0)

    def read(self, process: Callable[[Batch], T]) -> tuple[list[T], Reading]:
        while True:
            try:
                found = self._pass(partial(self._batch, process))
                return found.results, self._reading(found)
            except InputError as error:
                failure = error
            if self._predictions.pairing == "order":  # a missing record explains any misfit
                count = sum(len(chunk) for chunk, _ in self._gold_chunks(Counter()))
                self._predictions.require_equal_counts(count)
            if not isinstance(failure, UnitError):
                raise failure
            self._rules[failure.is_gold] = self._other_rules(failure)

    def _info(self, source: InputFiles, format: str, unit: str | None) -> InputInfo:
        path = None if source.path is None else str(source.path)
        return InputInfo(source.name, path, self._digests[id(source)].result(), format, unit)

    def _reading(self, found: _Pass) -> Reading:
        gold, predicted, notes = self._gold, self._predicted, found.predicted_notes + self._notes
        reading = Reading(
            self._info(gold.input, gold.format.name, self._rules[True].unit),
            self._info(predicted.input, predicted.format.name, self._rules[False].unit),
            self._info(self._texts, "texts", None) if self._texts else None,
            self._predictions.pairing,
            token_accuracy=notes["equal_tags"] / notes["tags"] if notes["tags"] else None,
        )
        by_position = gold.format.pairs_by_position and predicted.format.pairs_by_position
        if predicted.is_shared:
            reading.pairing = "same file"
        elif by_position and predicted.id_source == "order":
            reading.pairing = "position"
        has_annotators = gold.format.has_annotators or predicted.format.has_annotators
        holds = {
            "same_data": reading.gold.digest == reading.predictions.digest
            and not (_holds_both(gold) or predicted.format.is_redacted),
            "paired_by_order": reading.pairing == "order",
            "joined_texts": found.gold_notes["joined_texts"]
            and self._rules[False].unit in CHARACTER_UNITS,
            "unused_annotator": self._options.annotator and not has_annotators,
            "unused_gold_annotator": self._options.gold_annotator
            and not gold.format.has_annotators,
        }
        reading.warnings = self._warnings + [Message(c, _WARNINGS[c]) for c in holds if holds[c]]
        for source in (gold.input, predicted.input, self._texts)[predicted.is_shared :]:
            reading.warnings += source.encoding_notices() if source else []
        reading.warnings += constant_offset.shift_notices(found.shifts)
        reading.bad_documents = found.bad
        found.gold_notes["bad_documents"] = len(found.bad)
        stray_i = self._options.stray_i
        findings.report(reading, found.gold_notes + self._gold_notes, stray_i, is_gold=True)
        findings.report(reading, notes, stray_i, is_gold=False)
        return reading

    def _other_rules(self, misfit: UnitError) -> ReadingPlan:
        """With the unit that fits every quote, where that may be taken. Else refuse, or settle."""
        rules, side = self._rules[misfit.is_gold], "gold" if misfit.is_gold else "predictions"
        tried = {unit: self._try(replace(rules, corrected_unit=unit)) for unit in misfit.units}
        fits = [unit for unit, has_quotes in tried.items() if has_quotes is not None]
        proven = [unit for unit, has_quotes in tried.items() if has_quotes]
        may_vary = rules.format.unit_varies or rules.quote_is_guessed
        if proven and may_vary and rules.unit_is_assumed:
            told = "Offsets in the {side} were read as {unit}, which fits every quote."
            self._warnings.append(Message("unit_detected", told, side=side, unit=proven[0]))
            return replace(rules, corrected_unit=proven[0])
        if rules.quote_is_guessed:
            told = (
                "A field of the {side} looks like the spans' own text, but is not always the text "
                "at their offsets. The offsets were trusted. To see where the two differ, give "
                "{field:quote=NAME}."
            )
            self._warnings.append(
                Message("quote_ignored", for_side(told, rules.is_gold), side=side)
            )
            return replace(rules, quote_is_guessed=False, ignores_quotes=True)
        if not fits or (self._options.skip_bad_documents and not proven):
            return replace(rules, unit_is_final=True)
        told = "{misfit} Offsets were read as {unit}. Every span would fit with "
        told += for_side(" or ".join(f"{{offset_unit:{u}}}" for u in fits), rules.is_gold) + "."
        if not proven:
            told += " The file has no quotes to confirm that: use it only if the file counts so."
        raise InputError(Message("offsets_misfit", told, misfit=str(misfit), unit=str(rules.unit)))

    def _try(self, rules: ReadingPlan) -> bool | None:
        """None if one side does not fit these rules; else whether it has quotes to prove them."""

        def check(gold: Chunk, predictions: Chunk, rows: NDArray[np.int64]) -> _Pass:
            chunk = gold if rules.is_gold else predictions
            placed = placing.place_chunk(chunk, gold, placing.Texts(gold.column("text")), rules)
            if placed.misfit:
                raise placed.misfit
            return _Pass(["quote" in chunk.spans.column_names and not rules.ignores_quotes])

        try:
            return any(self._pass(check, "Trying offset units", is_trial=True).results)
        except UnitError:
            return None

    def _batch(
        self,
        process: Callable[[Batch], T],
        gold: Chunk,
        predictions: Chunk,
        rows: NDArray[np.int64],
    ) -> _Pass | dict[int, InputError]:
        texts = placing.Texts(gold.column("text"))
        expected = _placed(gold, gold, texts, self._rules[True])
        found = _placed(predictions, gold, texts, self._rules[False])
        if expected.faults or found.faults:
            return found.faults | expected.faults
        predicted = self._predictions.are_records(rows)
        batch = placing.batch_of(gold, predictions, predicted, (expected, found))
        if self._predicted.format.is_redacted:
            batch = replace(batch, delivered=predictions.column("delivered"))
        unlisted = gold.column("unlisted")
        if not self._options.unannotated and unlisted.true_count:
            batch = replace(batch, facts={"unannotated": unlisted})
            expected.findings["gold_without_span_list"] += unlisted.true_count
        apart = constant_offset.count_shifts(batch.gold, batch.predictions)
        return _Pass([process(batch)], [], expected.findings, found.findings, apart)

    def _without_bad(self, work: _Work, gold: Chunk, rows: NDArray[np.int64]) -> _Pass:
        """The work on those documents of a chunk that have no fault."""
        predictions = self._predictions.all.take(rows)
        faults = dict(pairing.differing_texts(gold, predictions)) | self._missing_texts(gold)
        done = faults | predictions.faults | gold.faults or work(gold, predictions, rows)
        if isinstance(done, _Pass):
            return done
        bad = np.array(sorted(done))
        good = np.delete(np.arange(len(gold)), bad)
        found = self._without_bad(work, gold.take(good), rows[good]) if len(good) else _Pass()
        languages = placing.language_codes(gold, Counter()).to_pylist()
        found.bad += [
            BadDocument(str(gold.id(row)), languages[row], done[row]) for row in bad.tolist()
        ]
        position = {name: row for row, name in enumerate(gold.column("id").to_pylist())}
        found.bad.sort(key=lambda document: position[document.id])
        found.gold_notes["in_bad_documents"] += int(np.diff(gold.bounds)[bad].sum())
        found.predicted_notes["in_bad_documents"] += int(np.diff(predictions.bounds)[bad].sum())
        return found

    def _missing_texts(self, gold: Chunk) -> dict[int, InputError]:
        missing = np.flatnonzero(np.asarray(gold.column("text").is_null())).tolist()
        missing = [row for row in missing if row not in gold.faults]
        if not missing:
            return {}
        problem = (
            "the gold has no text for this document. Add it, or give the documents with {texts}. "
            "If this file holds the predictions, swap the two: the gold comes first."
        )
        gold_plan, notice = self._gold, Message("no_text", problem)
        has_none = all(record.text is None for record in self._gold.first_records)
        if has_none and len(missing) == len(gold):
            if self._gold.format.has_records:
                notice = with_fields("no_text", problem, gold_plan.raw_sample, "text", True)
            raise gold.where(missing[0]).error(notice, gold.id(missing[0]))
        return {row: gold.where(row).error(notice, gold.id(row)) for row in missing}

    def _pass(self, work: _Work, stage: str = "Reading gold", *, is_trial: bool = False) -> _Pass:
        found, predictions = _Pass(), self._predictions
        skips = is_trial or self._options.skip_bad_documents
        used = np.zeros(len(predictions.all), bool)
        seen: list[pa.Table] = []

        def jobs() -> Iterator[Callable[[], _Pass]]:
            for chunk, before in self._gold_chunks(found.gold_notes):
                seen.append(chunk.documents.select(["id", "source", "number"]))
                rows, skipped = predictions.rows_for(chunk, before), chunk.skipped
                used[rows[rows >= 0]] = True
                if self._options.unannotated == "skip":
                    unlisted = np.asarray(chunk.column("unlisted")) & ~skipped
                    found.gold_notes["unannotated_documents"] += int(unlisted.sum())
                    skipped = skipped | unlisted
                if skipped.any():
                    unscored = len(predictions.all.take(rows[skipped]).spans)
                    found.predicted_notes["in_unannotated_documents"] += unscored
                    chunk, rows = chunk.take(np.flatnonzero(~skipped)), rows[~skipped]
                if len(chunk):
                    yield partial(self._without_bad, work, chunk, rows)

        try:
            for part in in_order(self._pool, jobs()):
                found.add(part)
                self._progress(stage, share_read(self._gold))
                if len(found.bad) > MOST_FAULTS and not skips:
                    break
        finally:
            if seen:  # spans that are held against a namesake's text misfit, too
                pairing.refuse_repeats(pa.concat_tables(seen))
        if found.bad and not is_trial and not (skips and found.results):
            raise refusal_of(found.bad, self._rules)
        if not found.results and not found.bad:
            shown = self._gold.display_name
            raise InputError(f"{shown}: the gold is empty: it has no annotated document.")
        predictions.require_equal_counts(sum(map(len, seen)))
        predictions.count_unknown(used, seen[0]["id"][0].as_py(), found.predicted_notes)
        self._progress(stage, 1.0)
        return found


def _placed(chunk: Chunk, gold: Chunk, texts: placing.Texts, rules: ReadingPlan) -> placing.Placed:
    """A misfit names the units that fit this chunk: only those are worth a pass over the rest."""
    placed = placing.place_chunk(chunk, gold, texts, rules)
    if placed.misfit and not rules.unit_is_final:
        others = (
            replace(rules, corrected_unit=unit) for unit in CHARACTER_UNITS if unit != rules.unit
        )
        units = [
            str(o.unit) for o in others if not placing.place_chunk(chunk, gold, texts, o).misfit
        ]
        raise UnitError(str(placed.misfit), rules.is_gold, units)
    return placed
