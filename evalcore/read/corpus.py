"""Read the gold and the predictions into batches of paired documents.

The predictions are read first and kept in memory without their text. The gold is then streamed,
and each chunk of it is paired with its predictions, checked against the text and processed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.errors import InputError, Message, listing, quoted
from evalcore.progress import Progress
from evalcore.read.align import constant_offset, pairing, placing
from evalcore.read.align.constant_offset import Shifts
from evalcore.read.align.encodings import require_same_encoding
from evalcore.read.align.placing import MAX_BAD_DOCUMENTS, UnitError, bad_documents_error
from evalcore.read.batches import Chunk
from evalcore.read.detect.format_detection import detect_plan
from evalcore.read.detect.text_beside_spans import with_text_beside_spans
from evalcore.read.fields import message_listing_fields
from evalcore.read.files.inputs import InputFiles, open_input
from evalcore.read.findings import report_findings
from evalcore.read.formats import FORMATS
from evalcore.read.near_misses import OUTSIDE_SCORES
from evalcore.read.options import CHARACTER_UNITS, ReadOptions, Source, for_side
from evalcore.read.plan import ReadingPlan
from evalcore.read.redacted import masks
from evalcore.read.schema import BadDocument, Batch, InputInfo, Reading
from evalcore.read.streaming import WORKERS, annotators_in, chunks_of, in_order, share_read
from evalcore.read.texts import read_documents

T = TypeVar("T")

_WARNINGS = {
    "same_data": "The gold and the predictions are the same data, which was scored against itself.",
    "paired_by_order": "Records were paired by order, because the two inputs share no ids. "
    "Check that both list the documents in the same order.",
    "joined_texts": "The gold has only tokens, so its text is those tokens joined by spaces. If "
    "the predicted offsets refer to the original documents, give them with {texts}.",
    "unused_annotator": "{annotator} did nothing, because neither format names annotators.",
    "unused_gold_annotator": "{gold_annotator} did nothing, because the gold names no annotators.",
}
_UNIT_DETECTED = "Offsets in the {side} were read as {unit}, which fits every quote."
_QUOTE_IGNORED = (
    "A field of the {side} looks like the spans' own text, but is not always the text at their "
    "offsets. The offsets were trusted. To see where the two differ, give {field:quote=NAME}."
)
_NO_TEXT = (
    "the gold has no text for this document. Add it, or give the documents with {texts}. "
    "If this file holds the predictions, swap the two inputs, because the gold comes first."
)


def read_corpus(
    gold: Source,
    predictions: Source | None,
    options: ReadOptions,
    process: Callable[[Batch], T],
    *,
    texts: Source | None = None,
    progress: Progress | None = None,
) -> tuple[list[T], Reading]:
    """Return the result of `process` for each batch, in gold order, and how the inputs were read.

    `process` is called from worker threads. It must have no side effects, because the gold is read
    again if the spans' quotes show that the offsets are in a different unit.
    """
    texts_input = None if texts is None else open_input(texts, "texts", options)
    warnings: list[Message] = []
    plans = _detect_both_sides(gold, predictions, options, texts_input is not None, warnings)
    pool = ThreadPoolExecutor(WORKERS, "evalcore-reader")
    try:
        reader = _CorpusReader(*plans, texts_input, warnings, pool, progress or (lambda *_: None))
        _check_layer_is_used(plans, texts_input, warnings)
        return reader.read(process)
    finally:
        pool.shutdown(cancel_futures=True)


def read_texts(
    gold: Source,
    options: ReadOptions,
    wanted: Callable[[str], bool],
    *,
    texts: Source | None = None,
) -> dict[str, str]:
    """Return the text of each wanted document by its id, exactly as it is scored."""
    texts_input = None if texts is None else open_input(texts, "texts", options)
    plan = _detect_gold(gold, options, has_texts=texts_input is not None)
    separate_texts = None if texts_input is None else read_documents(texts_input, Counter())
    found: dict[str, str] = {}
    with ThreadPoolExecutor(WORKERS, "evalcore-reader") as pool:
        for chunk, _ in chunks_of(plan, separate_texts, pool, Counter()):
            is_wanted = np.fromiter(map(wanted, chunk.column("id").to_pylist()), bool)
            has_text = np.asarray(chunk.column("text").is_valid())
            kept = chunk.take(np.flatnonzero(is_wanted & has_text & ~chunk.skipped))
            found |= zip(
                kept.column("id").to_pylist(), kept.column("text").to_pylist(), strict=True
            )
    return found


def read_redacted_texts(
    gold: Source,
    predictions: Source,
    options: ReadOptions,
    wanted: Callable[[str], bool],
    *,
    texts: Source | None = None,
) -> dict[str, str]:
    """Return the redacted text of each wanted document that has one, paired as for scoring."""

    def wanted_texts(batch: Batch) -> dict[str, str]:
        if batch.redacted_texts is None or batch.checked_field:
            return {}
        pairs = zip(batch.ids.to_pylist(), batch.redacted_texts.to_pylist(), strict=True)
        return {name: text for name, text in pairs if text is not None and wanted(name)}

    parts, _ = read_corpus(gold, predictions, options, wanted_texts, texts=texts)
    return {name: text for part in parts for name, text in part.items()}


def annotators_of(gold: Source, options: ReadOptions, has_texts: bool) -> list[str]:
    """Return the sorted names of everyone who annotated a document of the gold."""
    return annotators_in(_detect_gold(gold, options, has_texts))


def _detect_gold(gold: Source, options: ReadOptions, has_texts: bool) -> ReadingPlan:
    source = open_input(gold, "gold", options)
    return detect_plan(source, options, [], is_gold=True, has_texts=has_texts)


def _detect_both_sides(
    gold: Source,
    predictions: Source | None,
    options: ReadOptions,
    has_texts: bool,
    warnings: list[Message],
) -> tuple[ReadingPlan, ReadingPlan]:
    """Return the reading plans of the gold and of the predictions, which may share one input."""
    gold_input = predicted_input = open_input(gold, "gold", options)
    if predictions is not None:
        other = open_input(predictions, "predictions", options)
        if other.path is None or other.path != gold_input.path:
            predicted_input = other
    detect = partial(
        detect_plan, options=options, warnings=warnings, is_shared=predicted_input is gold_input
    )
    gold_plan = detect(gold_input, is_gold=True, has_texts=has_texts)
    if predictions is None and not _holds_predictions_too(gold_plan):
        template = (
            "{file} holds only one set of spans. Give the predictions as a second input. One file "
            "can hold both in two CoNLL columns, in a field named predictions, or in a field named "
            "redacted_text with {format:redacted}. If you have predictions but no gold, compare "
            "them with an evaluated run by using monitor."
        )
        raise InputError(Message("one_side", template, file=gold_plan.display_name))
    return gold_plan, detect(predicted_input, is_gold=False, gold=gold_plan)


def _check_layer_is_used(
    plans: tuple[ReadingPlan, ...], texts: InputFiles | None, warnings: list[Message]
) -> None:
    """Refuse a `layer` that names no sheet or tag column, or warn if the inputs have neither."""
    layer = plans[0].options.layer
    files = [file for plan in plans for file in plan.files] + (texts.files if texts else [])
    sheets = dict.fromkeys(sheet for file in files for sheet in file.sheets)
    if not layer or layer in sheets or any(plan.uses_layer for plan in plans):
        return
    if sheets:
        template = "No input has a sheet named {name}. Give {layer} one of these: {names}."
    elif any(plan.format.pairs_by_position for plan in plans):
        template = "No input has the tag column {name}. Give {layer} a column's number or name."
    else:
        warnings.append(
            Message("unused_layer", "{layer} did nothing, because no input has layers.")
        )
        return
    raise InputError(Message("choose_layer", template, name=quoted(layer), names=listing(sheets)))


def _holds_predictions_too(gold: ReadingPlan) -> bool:
    """Return whether the gold's input also holds predictions, or a second annotator to score."""
    annotator, gold_annotator = gold.options.annotator, gold.options.gold_annotator
    names_two_annotators = bool(annotator) and gold_annotator not in (None, annotator)
    has_returned_text = any(f.is_returned_text and f.name == gold.options.format for f in FORMATS)
    return (
        gold.has_both_sides
        or has_returned_text
        or (names_two_annotators and gold.format.has_annotators)
    )


@dataclass
class _PassResult:
    """What one pass over the gold has produced, for one chunk or for all of them."""

    results: list[Any] = field(default_factory=list)
    bad_documents: list[BadDocument] = field(default_factory=list)
    gold_findings: Counter[str] = field(default_factory=Counter)
    predicted_findings: Counter[str] = field(default_factory=Counter)
    shifts: Shifts = field(default_factory=Shifts)

    def add(self, other: _PassResult) -> None:
        self.results += other.results
        self.bad_documents += other.bad_documents
        self.gold_findings.update(other.gold_findings)
        self.predicted_findings.update(other.predicted_findings)
        self.shifts.update(other.shifts)


# For each document of a gold chunk, the row of its prediction record, or -1 if it has none.
_Rows: TypeAlias = NDArray[np.int64]
# The error of each bad document, by its position in the chunk.
_Faults: TypeAlias = dict[int, InputError]
# The work that a pass does on a chunk of gold, its predictions and their rows.
_ChunkWork: TypeAlias = Callable[[Chunk, Chunk, _Rows], _PassResult | _Faults]


class _CorpusReader:
    """Reads both sides under their plans, and revises a plan whose offsets do not fit the text."""

    def __init__(
        self,
        gold: ReadingPlan,
        predicted: ReadingPlan,
        texts: InputFiles | None,
        warnings: list[Message],
        pool: ThreadPoolExecutor,
        progress: Progress,
    ) -> None:
        self._gold = gold
        self._predicted = predicted
        self._texts = texts
        self._warnings = warnings
        self._pool = pool
        self._progress = progress
        self._options = gold.options
        self._digests: dict[int, Future[str]] = {}
        # These hold what is counted only once, however many passes are made over the gold.
        self._gold_findings = Counter(ignored_files=gold.ignored_files)
        self._predicted_findings = Counter(ignored_files=predicted.ignored_files)
        separate_texts = None if texts is None else read_documents(texts, self._gold_findings)
        self._predicted = with_text_beside_spans(predicted, separate_texts, warnings)
        self._gold_chunks = partial(chunks_of, gold, separate_texts, pool)
        self._predictions = pairing.PredictionRecords(predicted, gold, self._prediction_chunks())

    def read(self, process: Callable[[Batch], T]) -> tuple[list[T], Reading]:
        """Process every batch, starting again with a revised plan whenever offsets do not fit."""
        while True:
            try:
                done = self._pass_over_gold(partial(self._process_chunk, process))
                return done.results, self._describe_reading(done)
            except InputError as error:
                failure = error
            if self._predictions.pairing == "order":
                # A missing record shifts every later pair, which would explain any other error.
                count = sum(len(chunk) for chunk, _ in self._gold_chunks(Counter()))
                self._predictions.require_equal_counts(count)
            if not isinstance(failure, UnitError):
                raise failure
            if failure.is_gold:
                self._gold = self._revised_plan(self._gold, failure)
            else:
                self._predicted = self._revised_plan(self._predicted, failure)

    def _prediction_chunks(self) -> Iterator[Chunk]:
        self._progress("Reading predictions", 0.0)
        for chunk, _ in chunks_of(self._predicted, None, self._pool, self._predicted_findings):
            self._progress("Reading predictions", share_read(self._predicted))
            yield chunk
        self._progress("Reading predictions", 1.0)
        # The workers would otherwise be idle while this thread indexes the predictions.
        for source in (self._gold.input, self._predicted.input, self._texts):
            if source and id(source) not in self._digests:
                self._digests[id(source)] = self._pool.submit(source.digest)

    def _pass_over_gold(
        self, work: _ChunkWork, stage: str = "Reading gold", *, is_trial: bool = False
    ) -> _PassResult:
        """Do the work on every chunk of the gold. A trial tolerates bad documents."""
        total, predictions = _PassResult(), self._predictions
        skips_bad = is_trial or self._options.skip_bad_documents
        is_paired = np.zeros(len(predictions.all), bool)
        seen: list[pa.Table] = []
        paired_rows = [np.empty(0, np.int64)]

        def jobs() -> Iterator[Callable[[], _PassResult]]:
            for chunk, documents_before in self._gold_chunks(total.gold_findings):
                seen.append(chunk.documents.select(["id", "source", "number"]))
                rows = predictions.rows_for(chunk, documents_before)
                is_paired[rows[rows >= 0]] = True
                paired_rows.append(rows)
                chunk, rows = self._without_unannotated(chunk, rows, total)
                if len(chunk):
                    yield partial(self._work_on_good_documents, work, chunk, rows)

        try:
            for part in in_order(self._pool, jobs()):
                total.add(part)
                self._progress(stage, share_read(self._gold))
                if len(total.bad_documents) > MAX_BAD_DOCUMENTS and not skips_bad:
                    break
        finally:
            # A repeated id pairs spans with the wrong text, so it explains any other error.
            if seen:
                pairing.refuse_repeats(pa.concat_tables(seen))
                predictions.refuse_shared_records(np.concatenate(paired_rows))
        if total.bad_documents and not is_trial and not (skips_bad and total.results):
            raise bad_documents_error(
                total.bad_documents, {True: self._gold, False: self._predicted}, bool(total.results)
            )
        if not total.results and not total.bad_documents:
            name = self._gold.display_name
            raise InputError(f"{name}: the gold is empty, because it has no annotated document.")
        predictions.require_equal_counts(sum(map(len, seen)))
        predictions.count_unknown(is_paired, seen[0]["id"][0].as_py(), total.predicted_findings)
        self._progress(stage, 1.0)
        return total

    def _without_unannotated(
        self, gold: Chunk, rows: _Rows, total: _PassResult
    ) -> tuple[Chunk, _Rows]:
        """Drop the documents that nobody annotated, and count what is dropped in `total`."""
        skipped = gold.skipped
        if self._options.unannotated == "skip":
            unlisted = np.asarray(gold.column("unlisted")) & ~skipped
            total.gold_findings["unannotated_documents"] += int(unlisted.sum())
            skipped = skipped | unlisted
        if not skipped.any():
            return gold, rows
        dropped_spans = len(self._predictions.all.take(rows[skipped]).spans)
        total.predicted_findings["in_unannotated_documents"] += dropped_spans
        return gold.take(np.flatnonzero(~skipped)), rows[~skipped]

    def _work_on_good_documents(self, work: _ChunkWork, gold: Chunk, rows: _Rows) -> _PassResult:
        """Do the work on the documents of a chunk that have no fault, and list the others."""
        predictions = self._predictions.all.take(rows)
        inputs = (self._predicted.input, self._texts, self._gold.input)
        require_same_encoding(gold, predictions, inputs)
        faults = dict(pairing.differing_texts(gold, predictions)) | self._missing_texts(gold)
        faults |= masks.overlong_texts(gold, predictions) | predictions.faults | gold.faults
        if not faults:
            outcome = work(gold, predictions, rows)
            if isinstance(outcome, _PassResult):
                return outcome
            faults = outcome
        bad = np.array(sorted(faults))
        good = np.delete(np.arange(len(gold)), bad)
        done = _PassResult()
        if len(good):
            done = self._work_on_good_documents(work, gold.take(good), rows[good])
        languages = placing.language_codes(gold, Counter()).to_pylist()
        done.bad_documents += [
            BadDocument(str(gold.id(row)), languages[row], faults[row]) for row in bad.tolist()
        ]
        position = {name: row for row, name in enumerate(gold.column("id").to_pylist())}
        done.bad_documents.sort(key=lambda document: position[document.id])
        done.gold_findings["in_bad_documents"] += int(np.diff(gold.bounds)[bad].sum())
        done.predicted_findings["in_bad_documents"] += int(np.diff(predictions.bounds)[bad].sum())
        return done

    def _missing_texts(self, gold: Chunk) -> _Faults:
        """Return an error for each document without a text, or raise one if no document has any."""
        without_text = np.flatnonzero(np.asarray(gold.column("text").is_null())).tolist()
        missing = [row for row in without_text if row not in gold.faults]
        if not missing:
            return {}
        message = Message("no_text", _NO_TEXT)
        starts_without_text = all(record.text is None for record in self._gold.first_records)
        if starts_without_text and len(missing) == len(gold):
            if self._gold.format.has_records:
                message = message_listing_fields(
                    "no_text", _NO_TEXT, self._gold.raw_sample, "text", True
                )
            raise gold.where(missing[0]).error(message, gold.id(missing[0]))
        return {row: gold.where(row).error(message, gold.id(row)) for row in missing}

    def _process_chunk(
        self, process: Callable[[Batch], T], gold: Chunk, predictions: Chunk, rows: _Rows
    ) -> _PassResult | _Faults:
        """Place both sides' spans in the texts, and process the resulting batch."""
        texts = placing.Texts(gold.column("text"))
        expected = _place_spans(gold, gold, texts, self._gold)
        predicted = _place_spans(predictions, gold, texts, self._predicted)
        if expected.faults or predicted.faults:
            return predicted.faults | expected.faults
        has_record = self._predictions.has_prediction(rows)
        batch = placing.build_batch(gold, predictions, has_record, (expected, predicted))
        batch = masks.with_returned_texts(batch, predictions, self._predicted)
        unlisted = gold.column("unlisted")
        if not self._options.unannotated and unlisted.true_count:
            batch = replace(batch, facts={"unannotated": unlisted})
            expected.findings["gold_without_span_list"] += unlisted.true_count
        shifts = constant_offset.count_shifts(batch.gold, batch.predictions)
        return _PassResult([process(batch)], [], expected.findings, predicted.findings, shifts)

    def _revised_plan(self, plan: ReadingPlan, error: UnitError) -> ReadingPlan:
        """Return the plan to try after offsets did not fit, or raise if the user must choose."""
        trials = {unit: self._try_plan(replace(plan, corrected_unit=unit)) for unit in error.units}
        fitting = [unit for unit, has_quotes in trials.items() if has_quotes is not None]
        proven = [unit for unit, has_quotes in trials.items() if has_quotes]
        if proven and plan.unit_is_assumed and (plan.format.unit_varies or plan.quote_is_guessed):
            unit = proven[0]
            self._warnings.append(
                Message("unit_detected", _UNIT_DETECTED, side=plan.side, unit=unit)
            )
            return replace(plan, corrected_unit=unit)
        if plan.quote_is_guessed:
            template = for_side(_QUOTE_IGNORED, plan.is_gold)
            self._warnings.append(Message("quote_ignored", template, side=plan.side))
            return replace(plan, quote_is_guessed=False, ignores_quotes=True)
        if not fitting or (self._options.skip_bad_documents and not proven):
            return replace(plan, unit_is_final=True)
        raise _wrong_unit_error(error, plan, fitting, is_proven=bool(proven))

    def _try_plan(self, plan: ReadingPlan) -> bool | None:
        """Return None if a span does not fit under the plan, and else whether quotes prove it."""

        def check(gold: Chunk, predictions: Chunk, rows: _Rows) -> _PassResult:
            chunk = gold if plan.is_gold else predictions
            placed = placing.place_chunk(chunk, gold, placing.Texts(gold.column("text")), plan)
            if placed.misfit:
                raise placed.misfit
            has_quotes = "quote" in chunk.spans.column_names and not plan.ignores_quotes
            return _PassResult([has_quotes])

        try:
            return any(self._pass_over_gold(check, "Trying offset units", is_trial=True).results)
        except UnitError:
            return None

    def _describe_reading(self, done: _PassResult) -> Reading:
        """Return how the inputs were read, with all the findings and warnings."""
        gold, predicted, texts = self._gold, self._predicted, self._texts
        gold_findings = done.gold_findings + self._gold_findings
        gold_findings["bad_documents"] = len(done.bad_documents)
        predicted_findings = done.predicted_findings + self._predicted_findings
        tags = predicted_findings["tags"]
        reading = Reading(
            self._input_info(gold.input, gold.format.name, gold.unit),
            self._input_info(predicted.input, predicted.format.name, predicted.unit),
            self._input_info(texts, "texts", None) if texts else None,
            self._pairing_name(),
            token_accuracy=predicted_findings["equal_tags"] / tags if tags else None,
            bad_documents=done.bad_documents,
            records_with_outside_scores=predicted_findings[OUTSIDE_SCORES],
            scheme=predicted.options.scheme,
        )
        reading.warnings = self._warnings + self._input_warnings(reading, gold_findings)
        for source in (gold.input, None if predicted.is_shared else predicted.input, texts):
            if source:
                reading.warnings += source.warnings()
        reading.warnings += self._predictions.warnings
        reading.warnings += constant_offset.shift_warnings(done.shifts)
        if any(
            warning.code in ("unread_spans", "rival_field")
            and warning.values["file"] == gold.display_name
            for warning in self._warnings
        ):
            del gold_findings["unread_gold_spans"]  # Detection has already named the field.
        report_findings(reading, gold_findings, gold)
        report_findings(reading, predicted_findings, predicted)
        return reading

    def _input_info(self, source: InputFiles, format: str, unit: str | None) -> InputInfo:
        path = None if source.path is None else str(source.path)
        return InputInfo(source.name, path, self._digests[id(source)].result(), format, unit)

    def _pairing_name(self) -> str:
        """Return how the manifest says that the documents of the two sides were paired."""
        gold, predicted = self._gold, self._predicted
        if predicted.is_shared:
            return "same file"
        by_position = gold.format.pairs_by_position and predicted.format.pairs_by_position
        if by_position and predicted.id_source == "order":
            return "position"
        return self._predictions.pairing

    def _input_warnings(self, reading: Reading, gold_findings: Counter[str]) -> list[Message]:
        """Return warnings about the combination of inputs and options."""
        gold, predicted, options = self._gold, self._predicted, self._options
        is_same_file = reading.gold.digest == reading.predictions.digest
        has_two_sides = _holds_predictions_too(gold) or predicted.format.is_redacted
        if gold.format.is_returned_text:
            has_two_sides = options.field != options.gold_field
        has_annotators = gold.format.has_annotators or predicted.format.has_annotators
        applies = {
            "same_data": is_same_file and not has_two_sides,
            "paired_by_order": reading.pairing == "order",
            "joined_texts": gold_findings["joined_texts"] and predicted.unit in CHARACTER_UNITS,
            "unused_annotator": options.annotator and not has_annotators,
            "unused_gold_annotator": options.gold_annotator and not gold.format.has_annotators,
        }
        return [Message(code, template) for code, template in _WARNINGS.items() if applies[code]]


def _place_spans(
    chunk: Chunk, gold: Chunk, texts: placing.Texts, plan: ReadingPlan
) -> placing.Placed:
    """Place a chunk's spans in the texts, or raise a `UnitError` if another unit may be right.

    The error lists the units that fit this chunk, since only those are worth a whole pass.
    """
    placed = placing.place_chunk(chunk, gold, texts, plan)
    if not placed.misfit or plan.unit_is_final:
        return placed
    fitting = [
        unit
        for unit in CHARACTER_UNITS
        if unit != plan.unit
        and not placing.place_chunk(chunk, gold, texts, replace(plan, corrected_unit=unit)).misfit
    ]
    raise UnitError(str(placed.misfit), plan.is_gold, fitting)


def _wrong_unit_error(
    error: UnitError, plan: ReadingPlan, fitting: list[str], is_proven: bool
) -> InputError:
    """Return the error that asks the user to state one of the units that fit."""
    choices = " or ".join(f"{{offset_unit:{unit}}}" for unit in fitting)
    template = f"{{misfit}} Offsets were read as {{unit}}. Every span would fit with {choices}."
    if not is_proven:
        template += " The file has no quotes to confirm this, so check how it counts offsets."
    template = for_side(template, plan.is_gold)
    return InputError(Message("offsets_misfit", template, misfit=error, unit=str(plan.unit)))
