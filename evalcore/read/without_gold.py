"""Read predictions that have no gold, and usually no text, into batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.arrays import Mask, column, running_total
from evalcore.core.tables import with_column
from evalcore.errors import InputError, Message
from evalcore.read.added_spans import with_added_spans
from evalcore.read.align import pairing, placing
from evalcore.read.batches import Chunk, chunk_of, joined
from evalcore.read.detect.format_detection import detect_plan
from evalcore.read.files.inputs import open_input
from evalcore.read.findings import report_findings
from evalcore.read.near_misses import HOW_TO_GET_SCORES, OUTSIDE_SCORES
from evalcore.read.options import ReadOptions, Source
from evalcore.read.plan import ReadingPlan
from evalcore.read.records import Record, Where
from evalcore.read.schema import Batch, InputInfo, Reading
from evalcore.read.streaming import WORKERS, chunks_of, in_order
from evalcore.read.texts import read_documents

T = TypeVar("T")

_MAX_STAND_IN_CHARACTERS = 10**9  # This limits the stand-in texts of one chunk.
_KINDS_WITHOUT_OFFSETS = ("string", "pair", "marked")
_GIVE_TEXT = "Add each document's text to its record, or give the documents with {texts}."
_TEXTS_WITHOUT_RECORD = (
    "The predictions have no record for {count:,} of the documents in {texts}, so those are "
    "neither compared nor drawn. Check that the model processed them."
)


class ReadWithoutGold(NamedTuple):
    """How a file of predictions was read."""

    warnings: list[Message]
    omits_empty: bool  # Whether documents without any prediction are missing from the batches.


def read_without_gold(
    predictions: Source,
    options: ReadOptions,
    process: Callable[[Batch], T],
    texts: Source | None,
    known_units: Mapping[str, str | None],
) -> tuple[list[T], ReadWithoutGold]:
    """Return the result of `process` for each batch of the predictions, and how they were read.

    The batches have no gold spans. A document without text gets a stand-in of the right length, so
    its spans, types and scores are right, but no figure about its characters is. `known_units`
    gives the offset unit that scoring found for a format.
    """
    warnings: list[Message] = []
    source = open_input(predictions, "predictions", options)
    plan = detect_plan(source, options, warnings, is_gold=False)
    if plan.format.is_redacted:
        raise InputError(f"{plan.display_name} holds redacted text. Give the detector's spans.")
    if (unit := known_units.get(plan.format.name)) and unit != plan.unit:
        plan = replace(plan, corrected_unit=unit)
    findings: Counter[str] = Counter()
    known = {} if texts is None else read_documents(open_input(texts, "texts", options), Counter())
    with ThreadPoolExecutor(WORKERS, "evalcore-reader") as pool:
        chunks = (chunk for chunk, _ in chunks_of(plan, None, pool, findings))
        if known and plan.format.omits_empty:
            chunks = (chunk for chunk in [_with_unlisted_documents(list(chunks), known)])
        jobs = (partial(_process_chunk, chunk, plan, known, process) for chunk in chunks)
        done = [result for results in in_order(pool, jobs) for result in results]
    if not done:
        raise InputError(
            f"{plan.display_name} holds no documents. Check that it is the right file."
        )
    results, places, counts = zip(*done, strict=True)
    documents = pa.concat_tables(places)
    pairing.refuse_repeats(documents)
    if known and (left_out := len(known.keys() - set(documents["id"].to_pylist()))):
        warnings.append(Message("texts_without_record", _TEXTS_WITHOUT_RECORD, count=left_out))
    if options.near_misses is not None and not findings[OUTSIDE_SCORES]:
        raise InputError(
            "The contract masks near misses, so it needs tagged tokens in which the O tokens have "
            f"a score, and {plan.display_name} has none. {HOW_TO_GET_SCORES}"
        )
    info = InputInfo(source.name, None, "", plan.format.name, plan.unit)
    reading = Reading(info, info, None, "id", warnings=warnings + source.warnings())
    report_findings(reading, sum(counts, findings), plan)
    return list(results), ReadWithoutGold(reading.warnings, plan.format.omits_empty and not known)


def _with_unlisted_documents(chunks: list[Chunk], texts: Mapping[str, str]) -> Chunk:
    """Join the chunks, and add an empty record for each text that has no prediction."""
    listed = {name for chunk in chunks for name in chunk.column("id").to_pylist()}
    unlisted = [Record(Where("texts"), name) for name in texts if name not in listed]
    return joined([*chunks, chunk_of(unlisted)])


def _process_chunk(
    chunk: Chunk, plan: ReadingPlan, known_texts: Mapping[str, str], process: Callable[[Batch], T]
) -> list[tuple[T, pa.Table, Counter[str]]]:
    """Process the documents that have a text, and then those that have none."""
    for fault in chunk.faults.values():
        raise fault
    if known_texts:
        given = pa.array(map(known_texts.get, chunk.column("id").to_pylist()), pa.string())
        chunk = _with_texts(chunk, pc.coalesce(chunk.column("text"), given))
    has_text = np.asarray(chunk.column("text").is_valid())
    done = []
    if len(with_text := _rows(chunk, has_text & ~chunk.skipped)):
        done.append(_process_documents(with_text, plan, process))
    if len(without_text := _rows(chunk, ~has_text & ~chunk.skipped)):
        # Only the order of offsets matters in a stand-in text, so their unit does not.
        as_given = replace(plan, corrected_unit="codepoint", ignores_quotes=True)
        as_given = replace(as_given, format=replace(plan.format, unit_varies=False))
        done.append(_process_documents(_with_stand_in_texts(without_text, plan), as_given, process))
    return done


def _rows(chunk: Chunk, selected: Mask) -> Chunk:
    return chunk if selected.all() else chunk.take(np.flatnonzero(selected))


def _with_texts(chunk: Chunk, texts: pa.Array) -> Chunk:
    return replace(chunk, documents=with_column(chunk.documents, "text", texts))


def _process_documents(
    chunk: Chunk, plan: ReadingPlan, process: Callable[[Batch], T]
) -> tuple[T, pa.Table, Counter[str]]:
    """Return the processed batch, where its documents are in the file, and what was noticed."""
    texts = placing.Texts(chunk.column("text"))
    # There are no gold tokens to pair tags with, so a document's own tokens are found in its text.
    placed = placing.place_chunk(chunk, replace(chunk, words={}), texts, plan)
    for fault in placed.faults.values():
        raise fault
    no_spans = placed.spans.select(["start", "end", "label", "document"]).slice(0, 0)
    no_gold = replace(placed, spans=no_spans, findings=Counter())
    placed.spans = with_added_spans(placed.spans, texts.array, plan.options)
    batch = placing.build_batch(chunk, chunk, np.ones(len(chunk), bool), (no_gold, placed))
    places = chunk.documents.select(["id", "source", "number"])
    return process(replace(batch, metadata={})), places, placed.findings


def _with_stand_in_texts(chunk: Chunk, plan: ReadingPlan) -> Chunk:
    """Give each document a text that its spans fit, or raise an error if the real one is needed."""
    if plan.options.repeats or plan.options.near_misses is not None:
        problem = f"the contract masks near misses or repeats, which needs the text. {_GIVE_TEXT}"
        raise chunk.where(0).error(Message("no_text", problem), chunk.id(0))
    if chunk.words:
        sentences = (chunk.words.get(row) for row in range(len(chunk)))
        texts = [" ".join(words.tokens) if words else "" for words in sentences]
        return _with_texts(chunk, pa.array(texts, pa.string()))
    spans, document = chunk.spans, np.repeat(np.arange(len(chunk)), np.diff(chunk.bounds))
    if (unplaced := _has_kind(spans, *_KINDS_WITHOUT_OFFSETS)).any():
        row = int(document[unplaced.argmax()])
        problem = f"these predictions have no offsets, so they need the text. {_GIVE_TEXT}"
        raise chunk.where(row).error(Message("no_text", problem), chunk.id(row))
    start, end = column(spans, "start"), column(spans, "end")
    lengths = chunk.column("reach").fill_null(0).to_numpy().copy()
    np.maximum.at(lengths, document, end.astype(np.int64))
    if lengths.sum() > _MAX_STAND_IN_CHARACTERS:
        row = int(lengths.argmax())
        raise chunk.where(row).error("an offset is too large to be in a document.", chunk.id(row))
    bounds = running_total(lengths)
    content = np.full(bounds[-1], ord("x"), np.uint8)
    # Tagged tokens join across a space but not across a word. A gap of one is taken for a space.
    has_gap = _has_kind(spans, "tag")[1:] & (start[1:] == end[:-1] + 1) & (np.diff(document) == 0)
    content[(bounds[document] + end)[:-1][has_gap]] = ord(" ")
    if (counts_tokens := _has_kind(spans, "words")).any():
        spans = with_column(spans, "kind", pc.if_else(counts_tokens, None, spans["kind"]))
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(content)]
    stand_ins = pa.Array.from_buffers(pa.string(), len(chunk), buffers)
    return _with_texts(replace(chunk, spans=spans), stand_ins)


def _has_kind(spans: pa.Table, *kinds: str) -> Mask:
    if "kind" not in spans.column_names:
        return np.zeros(len(spans), bool)
    return np.asarray(pc.is_in(spans["kind"], pa.array(kinds)))
