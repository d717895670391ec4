"""Export errors and suspected gold faults with their text, and read decisions on them back."""

import json
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from evalcore.analysis.caveats import Kind, Severity, list_caveats
from evalcore.analysis.document_view import document_of
from evalcore.analysis.spans import span_table
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.auditing.audit import Audit, in_context
from evalcore.errors import InputError, printable, validate_choice
from evalcore.evaluation import Evaluation, unwrap
from evalcore.files import Json, PathLike, decode_lines, read_bytes, write_new
from evalcore.run.corrections import (
    DECISIONS,
    TYPE_IS_TEXT,
    Correction,
    correction_for,
    correction_from,
    json_object,
    repeats_text,
)
from evalcore.run.data import RunEvaluation
from evalcore.run.source import texts_of

NOTICE = "SENSITIVE: holds personal data from the documents. Do not share; delete after use."
FALSE_ALARM = "false alarm"
_MAX_SPAN_CHARS = 500
_MAX_PREDICTIONS = 100


def write_samples(
    public: Evaluation,
    path: PathLike,
    limit: int,
    context: int,
    causes: Collection[str],
    source: Collection[PathLike],
    false_alarms: bool = False,
) -> int:
    """Write up to `limit` errors with `context` characters around each, and return how many."""
    evaluation = unwrap(public)
    errors = _sample_errors(evaluation, causes, false_alarms).head(limit).to_dict("records")
    texts = texts_of(evaluation.run.manifest, {error["document_id"] for error in errors}, source)
    notes = [str(note) for note in list_caveats(evaluation, Severity.NOTES, kind=~Kind.CONTRACT)]
    predictions = {document_id: _Predictions(evaluation, document_id) for document_id in texts}
    samples = []
    for error in errors:
        document_id, start, end = error["document_id"], error["start"], error["end"]
        text = texts[document_id]
        samples.append(
            {
                "sensitive": NOTICE,
                "decision": None,
                **error,
                "before": text[max(0, start - context) : start],
                "text": text[start : min(end, start + _MAX_SPAN_CHARS)],
                "after": text[end : end + context],
                "predictions": predictions[document_id].between(start, end),
                "choices": list(DECISIONS[error["side"]]),
                "notes": notes,
            }
        )
    _write_private_lines(path, samples)
    return len(samples)


def _sample_errors(
    evaluation: RunEvaluation, causes: Collection[str], false_alarms: bool
) -> pd.DataFrame:
    """Return the errors in a fixed random order in which each type and cause takes its turn.

    Taking turns keeps the commonest error from crowding the others out of a small sample.
    """
    task = task_of(evaluation)
    failures = task.failures(evaluation).assign(side="gold")
    if causes:
        wanted = [validate_choice(cause, task.cause_meanings, "cause") for cause in causes]
        failures = failures[failures["cause"].isin(wanted)]
    errors = _shuffled(_located(failures) if task is EXTRACTION else failures)
    if false_alarms and task is not EXTRACTION:
        # Both tables are numbered from 0, so sorting by that number interleaves them.
        both = pd.concat([errors, _shuffled(_false_alarms(evaluation))])
        errors = both.sort_index(kind="stable").reset_index(drop=True)
    turn = errors.groupby(["type", "cause"]).cumcount()
    return errors.loc[turn.sort_values(kind="stable").index]


def _located(errors: pd.DataFrame) -> pd.DataFrame:
    """Place each extraction error on its gold span, or on its prediction if it is spurious."""
    located = errors[["document_id", "language", "type", "cause"]].assign(
        start=errors["start"].fillna(errors["predicted_start"]),
        end=errors["end"].fillna(errors["predicted_end"]),
        side=np.where(errors["start"].isna(), "prediction", "gold"),
    )
    return located[located["start"] >= 0]


def _shuffled(spans: pd.DataFrame) -> pd.DataFrame:
    """Shuffle spans into an order that does not depend on the order of the input files."""
    by_id = spans.sort_values("document_id", kind="stable")
    return by_id.iloc[np.random.default_rng(0).permutation(len(spans))].reset_index(drop=True)


def _false_alarms(evaluation: RunEvaluation) -> pd.DataFrame:
    """Return the predictions that mask text and overlap no gold, with the columns of `failures`."""
    spans = span_table(evaluation, text=False, source=())
    alarms = spans[(spans["match"] == "spurious") & (spans["over_masked_chars"] > 0)]
    alarms = alarms.assign(chars=alarms["over_masked_chars"], cause=FALSE_ALARM)
    columns = ["document_id", "language", "type", "start", "end", "chars", "leaked_chars"]
    return alarms[[*columns, "cause", "side"]]


class _Predictions:
    """The predictions of one document, which are listed once however many samples it has."""

    def __init__(self, evaluation: RunEvaluation, document_id: str) -> None:
        marks = document_of(evaluation, document_id).marks
        self._spans = [span for span in marks if span.side == "predicted"]
        self._starts = np.array([span.start for span in self._spans])
        self._ends = np.array([span.end for span in self._spans])

    def between(self, start: int, end: int) -> list[Json]:
        """Return the first predictions that overlap this range."""
        rows = np.flatnonzero((self._starts < end) & (self._ends > start))[:_MAX_PREDICTIONS]
        return [
            {
                "type": span.type,
                "start": span.start,
                "end": span.end,
                "score": span.score,
                "decision": span.outcome,
            }
            for span in (self._spans[row] for row in rows)
        ]


def write_suspects(audit: Audit, path: PathLike, limit: int) -> int:
    """Write up to `limit` suspected faults in the gold, and return their number."""
    suspects = [(suspect, audit.correction(suspect)) for suspect in audit.found[:limit]]
    document_ids = {correction.document_id for _, correction in suspects}
    texts = texts_of(audit.evaluation.run.manifest, document_ids, audit.source)
    samples = []
    for suspect, correction in suspects:
        start, end, entity_type = suspect.span
        before, quote, after = in_context(texts[correction.document_id], start, end)
        samples.append(
            {
                "sensitive": NOTICE,
                "decision": None,
                "choices": [correction.reason, audit.dismissal(suspect).reason],
                "kind": suspect.kind,
                "evidence": suspect.evidence,
                "before": before,
                "text": quote,
                "after": after,
                "document_id": correction.document_id,
                "type": entity_type,
                "start": start,
                "end": end,
                "to": correction.to_dict().get("to"),
                "side": "prediction" if suspect.action == "add" else "gold",
            }
        )
    _write_private_lines(path, samples)
    return len(samples)


def _write_private_lines(path: PathLike, samples: Collection[object]) -> None:
    """Write JSON Lines that only the owner can read, because they hold document text."""
    lines = (json.dumps(sample, ensure_ascii=False) + "\n" for sample in samples)
    write_new(path, "".join(lines), private=True)


def read_decisions(path: PathLike) -> tuple[list[Correction], int]:
    """Return the corrections that filled-in samples call for, and how many are still undecided."""
    corrections, undecided = [], 0
    for number, line in enumerate(decode_lines(read_bytes(path, "samples"), path), 1):
        try:
            sample = json_object(line) if line.strip() else None
            if sample and sample.get("decision"):
                corrections.append(_correction_of(sample))
            elif sample:
                undecided += 1
        except InputError as error:
            raise InputError(f"{printable(path)}, line {number}:", error) from None
    return corrections, undecided


def _correction_of(sample: Json) -> Correction:
    """Turn a decided sample into a correction, which holds none of the sample's text."""
    # The fields are validated as a line of a corrections file, and so is the result.
    line = {key: sample.get(key) for key in ("document_id", "start", "end", "to", "by")}
    action = "change" if sample.get("to") else "keep"
    given = correction_from(line | {"action": action, "entity_type": sample.get("type")})
    if given.to and given.to.entity_type != given.span.entity_type:
        before, quote, after = (str(sample.get(key, "")) for key in ("before", "text", "after"))
        if repeats_text(given.to.entity_type, quote, before + quote + after):
            raise InputError(TYPE_IS_TEXT)
    side = "prediction" if sample.get("side") == "prediction" else "gold"
    decision = str(sample["decision"]).strip().lower()
    identifier = sample.get("identifier_type")
    correction = correction_for(given.document_id, side, given.span, decision, given.to, identifier)
    return replace(correction_from(correction.to_dict()), by=given.by, on_gold=correction.on_gold)
