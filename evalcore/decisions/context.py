"""The facts and caveats that accompany a verdict or a tuning, so that it can be read alone."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalcore.analysis.caveats import (
    Caveat,
    Figures,
    Kind,
    Severity,
    dropped_gold,
    list_caveats,
    select,
    spans_without_identifier_type,
)
from evalcore.analysis.json_report import over_redaction
from evalcore.core.metrics import OVER_REDACTION
from evalcore.core.scope import Scope
from evalcore.errors import Message, Spelling
from evalcore.files import Json
from evalcore.run.data import RunEvaluation


@dataclass(frozen=True)
class Context:
    """What a verdict or a tuning is about, and the notes and warnings that qualify it."""

    facts: Json
    caveats: Sequence[Caveat]

    def to_dict(self, spelling: Spelling) -> Json:
        """Return the facts, with the caveats as sentences under "notes" and "warnings"."""
        notes, warnings = (
            select(self.caveats, Severity.NOTES),
            select(self.caveats, Severity.WARNING),
        )
        return copy.deepcopy(self.facts) | {
            "notes": [note.worded(spelling) for note in notes],
            "warnings": [warning.worded(spelling) for warning in warnings],
        }


def context_of(
    evaluation: RunEvaluation,
    facts: Json,
    notes: Sequence[Message],
    scoped: Sequence[Scope] = (),
    warnings: Sequence[Message] = (),
) -> Context:
    """Add the facts and caveats of an evaluation to a decision's own facts, notes and warnings.

    `scoped` holds the filters of those gate rules that have filters of their own.
    """
    run, scope = evaluation.run, evaluation.index.scope
    (overall,) = evaluation.breakdown().slices([OVER_REDACTION], ())
    unfiltered = None
    if scope.describe() or scoped:
        unfiltered = _leakage(replace(evaluation, index=run.index(Scope())))
    facts = facts | {
        "run": {"id": run.id, "name": run.name, "model_digest": run.manifest["model_digest"]},
        "mode": evaluation.mode,
        "group_by": evaluation.group_by,
        "leakage": _leakage(evaluation),
        "filters": scope.describe(),
        "unfiltered": unfiltered,
        "dropped_gold": dropped_gold(run.manifest),
        "over_redaction": over_redaction(overall.estimates[OVER_REDACTION]),
    }
    if any(filters.identifier for filters in (scope, *scoped)):
        notes = [*notes, *spans_without_identifier_type(evaluation)]
    caveats = list_caveats(evaluation, Severity.NOTES | Severity.WARNING, affecting=Figures.VERDICT)
    caveats += [Caveat(note, Kind.EVIDENCE, Severity.NOTE, Figures.VERDICT) for note in notes]
    said = {caveat.message.code: str(caveat) for caveat in caveats}
    caveats += [
        Caveat(warning, Kind.EVIDENCE, Severity.WARNING, Figures.VERDICT)
        for warning in warnings
        if said.get(warning.code) != str(warning)
    ]
    return Context(facts, caveats)


def _leakage(evaluation: RunEvaluation) -> Json:
    leaks = evaluation.outcomes.document_leaks
    return {
        "documents": len(leaks),
        "documents_with_leaked_chars": int(leaks.sum()),
        "leakage_rate": float(leaks.mean()),
    }
