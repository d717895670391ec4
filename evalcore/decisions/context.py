"""What a verdict or a tuning is about. It goes with them everywhere, so that they stand alone."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalcore.analysis.caveats import doubts_of, dropped_gold, fitting_notes, scope_notes
from evalcore.analysis.certificate import contract_warnings, overlap_notes
from evalcore.analysis.json_report import over_redaction
from evalcore.arrays import Mask
from evalcore.core.metrics import OVER_REDACTION
from evalcore.core.scope import Scope
from evalcore.errors import Message, Spelling
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import notices_of


@dataclass(frozen=True)
class Context:
    facts: Json
    notes: Sequence[Message]
    warnings: Sequence[Message]

    def to_dict(self, spelling: Spelling) -> Json:
        return copy.deepcopy(self.facts) | {
            "notes": [notice.worded(spelling) for notice in self.notes],
            "warnings": [notice.worded(spelling) for notice in self.warnings],
        }


def context_of(
    evaluation: RunEvaluation, facts: Json, notes: Sequence[Message], scoped: Sequence[Scope] = ()
) -> Context:
    """`scoped` has the filters that some rules have of their own."""
    run, filters = evaluation.run, evaluation.index.scope.describe()
    (whole,) = evaluation.breakdown().slices([OVER_REDACTION], ())
    leaks = evaluation.outcomes.document_leaks
    about = {
        "run": {"id": run.id, "name": run.name, "model_digest": run.manifest["model_digest"]},
        "mode": evaluation.mode,
        "group_by": evaluation.group_by,
        "leakage": _leakage(leaks),
        "filters": filters,
        "unfiltered": _leakage(_unfiltered(evaluation)) if filters or scoped else None,
        "dropped_gold": dropped_gold(run.manifest),
        "over_redaction": over_redaction(whole.estimates[OVER_REDACTION]),
    }
    if any(scope.identifier for scope in (evaluation.index.scope, *scoped)):
        notes = [*notes, *_of_neither_kind(evaluation)]
    return Context(
        facts | about,
        [*scope_notes(evaluation), *overlap_notes(evaluation), *notes],
        [*notices_of(run.manifest), *contract_warnings(evaluation)],
    )


def reservations(evaluation: RunEvaluation) -> list[Message]:
    """What qualifies the figures where they stand beside another run's, with no verdict."""
    doubts = [doubt.notice for doubt in doubts_of(evaluation)]
    return scope_notes(evaluation) + fitting_notes(evaluation) + doubts


def _of_neither_kind(evaluation: RunEvaluation) -> list[Message]:
    """Such as a span that a correction added."""
    every = replace(evaluation, index=evaluation.index.for_precision)
    unmarked = np.asarray(every.index.gold.table["identifier"].is_null())
    notice = Message(
        "neither_kind",
        "Gold spans that are marked neither direct nor quasi, and that a filter on either leaves "
        "out: {spans:,}, of which {leaking:,} leak. Give each an identifier_type.",
        spans=int(unmarked.sum()),
        leaking=int(every.outcomes.leaks[unmarked].sum()),
    )
    return [notice] if unmarked.any() else []


def _unfiltered(evaluation: RunEvaluation) -> Mask:
    return replace(evaluation, index=evaluation.run.index(Scope())).outcomes.document_leaks


def _leakage(leaks: Mask) -> Json:
    return {
        "documents": len(leaks),
        "documents_with_leaked_chars": int(leaks.sum()),
        "leakage_rate": float(leaks.mean()),
    }
