"""Export errors and suspected gold faults with their text, and read decisions on them back."""

import json
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from evalcore.analysis.caveats import Kind, Severity, list_caveats
from evalcore.analysis.leaks import failures, leaking_spans
from evalcore.auditing.audit import Audit, in_context
from evalcore.errors import InputError, printable
from evalcore.evaluation import Evaluation, unwrap
from evalcore.files import Json, PathLike, decode_lines, read_bytes, write_new
from evalcore.run.corrections import (
    DECISIONS,
    Correction,
    correction_for,
    correction_from,
    json_object,
)
from evalcore.run.data import RunEvaluation
from evalcore.run.source import texts_of

NOTICE = "SENSITIVE: holds personal data from the documents. Do not share; delete after use."
FALSE_ALARM = "false alarm"
_LONGEST_SPAN = 500


def write_samples(
    public: Evaluation,
    path: PathLike,
    limit: int,
    context: int,
    causes: Collection[str],
    source: Collection[PathLike],
    false_alarms: bool = False,
) -> int:
    """Write JSON Lines that only the owner can read, and return the number of samples."""
    evaluation = unwrap(public)
    rows = np.flatnonzero(leaking_spans(evaluation, causes))
    table = failures(evaluation, np.random.default_rng(0).permutation(rows)).assign(side="gold")
    if false_alarms:
        # Side by side, so that a small limit still gets some of each.
        both = pd.concat([table, _false_alarms(evaluation).reset_index(drop=True)])
        table = both.sort_index(kind="stable").reset_index(drop=True)
    # One of each type and cause in turn, so that the commonest failure cannot crowd out the rest.
    turn = table.groupby(["type", "cause"]).cumcount()
    picked = table.loc[turn.sort_values(kind="stable").index[:limit]].to_dict("records")
    texts = texts_of(evaluation.run.manifest, {row["document_id"] for row in picked}, source)
    notes = [str(note) for note in list_caveats(evaluation, Severity.NOTES, kind=~Kind.CONTRACT)]
    lines = []
    for row in picked:
        text, start, end = texts[row["document_id"]], row["start"], row["end"]
        nearby = [
            {
                "type": s.type,
                "start": s.start,
                "end": s.end,
                "score": s.score,
                "decision": s.outcome,
            }
            for s in Evaluation(evaluation).document(row["document_id"]).marks
            if s.side == "predicted" and s.start < end and s.end > start
        ]
        sample = {
            "sensitive": NOTICE,
            "decision": None,
            **row,
            "before": text[max(0, start - context) : start],
            "text": text[start : min(end, start + _LONGEST_SPAN)],
            "after": text[end : end + context],
            "predictions": nearby,
            "choices": list(DECISIONS[row["side"]]),
            "notes": notes,
        }
        lines.append(json.dumps(sample, ensure_ascii=False) + "\n")
    write_new(path, "".join(lines), private=True)
    return len(lines)


def read_decisions(path: PathLike) -> tuple[list[Correction], int]:
    """The corrections that the filled-in samples call for, and how many are still undecided."""
    corrections, undecided = [], 0
    for number, line in enumerate(decode_lines(read_bytes(path, "samples"), path), 1):
        try:
            sample = json_object(line) if line.strip() else None
            if sample and sample.get("decision"):
                corrections.append(_decided(sample))
            elif sample:
                undecided += 1
        except InputError as error:
            raise InputError(f"{printable(path)}, line {number}: {error}") from None
    return corrections, undecided


def _decided(sample: Json) -> Correction:
    """It is checked as a line of corrections first, which takes none of the sample's text."""
    line = {key: sample.get(key) for key in ("document_id", "start", "end", "to", "by")}
    action = "change" if sample.get("to") else "keep"
    given = correction_from(line | {"action": action, "entity_type": sample.get("type")})
    side = "prediction" if sample.get("side") == "prediction" else "gold"
    decision = str(sample["decision"]).strip().lower()
    identifier = sample.get("identifier_type")
    correction = correction_for(given.document_id, side, given.span, decision, given.to, identifier)
    return replace(correction_from(correction.to_dict()), by=given.by, on_gold=correction.on_gold)


def _false_alarms(evaluation: RunEvaluation) -> pd.DataFrame:
    spans = Evaluation(evaluation).spans()
    alarms = spans[(spans["match"] == "spurious") & (spans["over_masked_chars"] > 0)]
    alarms = alarms.assign(chars=alarms["over_masked_chars"], cause=FALSE_ALARM)
    columns = ["document_id", "language", "type", "start", "end", "chars", "leaked_chars"]
    return alarms[[*columns, "cause", "side"]].sample(frac=1, random_state=0)


def write_suspects(audit: Audit, path: PathLike, limit: int) -> int:
    """Write JSON Lines that only the owner can read, and return the number of suspects."""
    best = [(suspect, audit.correction(suspect)) for suspect in audit.found[:limit]]
    texts = texts_of(
        audit.evaluation.run.manifest, {of.document_id for _, of in best}, audit.source
    )
    lines = []
    for suspect, correction in best:
        start, end, kind = suspect.span
        before, quote, after = in_context(texts[correction.document_id], start, end)
        line = {
            "sensitive": NOTICE,
            "decision": None,
            "choices": [correction.reason, audit.dismissal(suspect).reason],
            "kind": suspect.kind,
            "evidence": suspect.evidence,
            **{"before": before, "text": quote, "after": after},
            **{"document_id": correction.document_id, "type": kind, "start": start, "end": end},
            "to": correction.to_dict().get("to"),
            "side": "prediction" if suspect.action == "add" else "gold",
        }
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    write_new(path, "".join(lines), private=True)
    return len(lines)
