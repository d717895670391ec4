"""The caveats that qualify the figures of an evaluation.

`list_caveats` finds them. The JSON, the gate, the report and the dashboard each select from its
list by severity, by kind, or by the figures that they show.

To add a caveat, write a function that yields its message and give it a row in `_CHECKS`, at the end
of this file. A row with the severity `BLOCKER` stops both `gate` and `tune` from passing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from evalcore.analysis import (
    absent_types,
    certificate,
    contracts,
    ensembles,
    gold_changes,
    levers,
    worst_cases,
)
from evalcore.analysis.filters import plain_filters
from evalcore.arrays import column
from evalcore.core.tables import GROUP
from evalcore.errors import Message, Spelling, listing
from evalcore.read.field_names import SAMPLE_WEIGHT
from evalcore.run.data import RunEvaluation
from evalcore.run.findings import UNEQUAL_WEIGHTS, varies
from evalcore.run.manifest import Manifest, contract_mismatches, notices_of, task_name
from evalcore.run.tables import UNANNOTATED


class Severity(Flag):
    """How much a caveat matters. Combine members with `|` to select several."""

    DETAIL = auto()  # It describes how the figures were counted.
    NOTE = auto()  # It limits what the figures show.
    WARNING = auto()  # The input or the contract may not be what the user meant.
    BLOCKER = auto()  # A rule passes only if it also passes in the caveat's worst case.

    NOTES = DETAIL | NOTE  # These make up the "notes" list of every JSON result.
    ANY = NOTES | WARNING | BLOCKER


class Figures(Flag):
    """The results that a caveat affects."""

    NONE = 0
    LEAKAGE = auto()  # This includes recall and over-redaction, whatever the predicted type.
    PRECISION = auto()  # This includes F1 and calibration.
    TYPED = auto()  # These are the figures that need the predicted type to be right.
    CAUSES = auto()  # These are the causes of leaks and the error groups.
    DEPLOYMENT = auto()  # This is what production must run to get the measured figures.
    PROVENANCE = auto()  # This is the record of where the run came from.
    VERDICT = auto()  # These are the bounds of `gate` and `tune`, which use the holdout split.

    MEASURED = LEAKAGE | PRECISION | TYPED | CAUSES
    OBSERVED = MEASURED | DEPLOYMENT | PROVENANCE  # This is everything but a verdict.
    ALL = OBSERVED | VERDICT


class Kind(Flag):
    """What a caveat is about."""

    READING = auto()  # It was recorded in the run while the input files were read.
    FILTER = auto()
    OMITTED_GOLD = auto()
    IGNORED_WORDS = auto()
    CORRECTIONS = auto()
    ENSEMBLE = auto()
    CONTRACT = auto()
    EVIDENCE = auto()  # The documents may prove less than they seem to.

    ANY = (
        READING
        | FILTER
        | OMITTED_GOLD
        | IGNORED_WORDS
        | CORRECTIONS
        | ENSEMBLE
        | CONTRACT
        | EVIDENCE
    )


# This returns the evaluation as it would be in the worst case, or None if that proves nothing.
WorstCase: TypeAlias = Callable[[RunEvaluation], RunEvaluation | None]


@dataclass(frozen=True)
class Caveat:
    """Something that a reader must know before relying on certain figures."""

    message: Message
    kind: Kind
    severity: Severity
    affects: Figures
    worst_case: WorstCase = worst_cases.nothing_is_proved  # Only a blocker uses this.

    def worded(self, spelling: Spelling) -> str:
        """Return the message, with options spelled as flags, keywords or controls."""
        return self.message.worded(spelling)

    def attributed_to(self, name: str) -> Caveat:
        """Return the same caveat with the name of a run in front of its message."""
        message = self.message
        # The key must be new, because a member of an ensemble may have members of its own.
        key = f"member_{len(message.values)}"
        template, values = f"{{{key}}}: {message.template}", {**message.values, key: name}
        return replace(self, message=Message(message.code, template, **values))

    def __str__(self) -> str:
        return str(self.message)


def list_caveats(
    evaluation: RunEvaluation,
    severity: Severity = Severity.ANY,
    *,
    affecting: Figures = Figures.ALL,
    kind: Kind = Kind.ANY,
) -> list[Caveat]:
    """Return the caveats of an evaluation that have one of the given severities, figures and kinds.

    Checks that are not selected are not computed.
    """
    stored = reading_caveats(evaluation.run.manifest)
    found = select(stored, severity, affecting=affecting, kind=kind)
    for check in _CHECKS:
        if check.severity & severity and check.affects & affecting and check.kind & kind:
            found += [check.caveat(message) for message in check.find(evaluation)]
    return found


def select(
    caveats: Iterable[Caveat],
    severity: Severity = Severity.ANY,
    *,
    affecting: Figures = Figures.ALL,
    kind: Kind = Kind.ANY,
) -> list[Caveat]:
    """Return the caveats of a list that have one of the given severities, figures and kinds."""
    return [
        caveat
        for caveat in caveats
        if caveat.severity & severity and caveat.affects & affecting and caveat.kind & kind
    ]


def reading_caveats(manifest: Manifest) -> list[Caveat]:
    """Return the warnings that were recorded in a run when it was scored."""
    affects = dict(_READING_AFFECTS)
    if manifest["rules"]["stray_i"] == "begin":
        # The user chose to keep the spans of stray tags, so none is missing from the figures.
        affects["malformed_transitions"] = Figures.PROVENANCE
    return [
        Caveat(
            message,
            Kind.READING,
            Severity.WARNING,
            affects.get(message.code, Figures.LEAKAGE) | Figures.VERDICT,
        )
        for message in notices_of(manifest)
    ]


def attributed(caveats_by_run: Mapping[str, list[Caveat]]) -> list[Caveat]:
    """Merge the caveats of several runs. Each names its run, unless all the runs share it."""
    shared = set.intersection(*(set(map(str, caveats)) for caveats in caveats_by_run.values()))
    merged = [
        caveat if str(caveat) in shared else caveat.attributed_to(name)
        for name, caveats in caveats_by_run.items()
        for caveat in caveats
    ]
    return list({str(caveat): caveat for caveat in merged}.values())


def redacted_member_caveats(manifests: Iterable[Manifest]) -> list[Caveat]:
    """Return what it takes to combine these runs in production, if any is of redacted text."""
    return [
        Caveat(message, Kind.ENSEMBLE, Severity.NOTE, Figures.ALL)
        for message in ensembles.redacted_members(manifests)
    ]


def dropped_gold(manifest: Manifest) -> dict[str, int]:
    """Count the gold spans that were read but not scored, by reason."""
    cannot_hide_a_leak = ("duplicate_spans", "zero_width_spans")
    set_aside = manifest["spans"]["gold"]["set_aside"]
    return {
        reason: spans for reason, spans in set_aside.items() if reason not in cannot_hide_a_leak
    }


def spans_without_identifier_type(evaluation: RunEvaluation) -> Iterator[Message]:
    """Report the gold spans that a filter on direct or quasi identifiers always leaves out.

    This is not in `_CHECKS`, because the filter may belong to a gate rule and not the evaluation.
    """
    unfiltered = replace(evaluation, index=evaluation.index.for_precision)
    unmarked = np.asarray(unfiltered.index.gold.table["identifier"].is_null())
    if unmarked.any():
        yield Message(
            "neither_kind",
            "Gold spans that are marked neither direct nor quasi, and that a filter on either "
            "leaves out: {spans:,}, of which {leaking:,} leak. Give each an identifier_type.",
            spans=int(unmarked.sum()),
            leaking=int(unfiltered.outcomes.leaks[unmarked].sum()),
        )


def _unpredicted_documents(evaluation: RunEvaluation) -> Iterator[Message]:
    manifest = evaluation.run.manifest
    if manifest["rules"]["only_predicted_documents"]:
        yield Message(
            "only_predicted_documents",
            "Only documents with predictions are scored ({only_predicted_documents}): "
            "{left_out:,} are left out.",
            left_out=manifest["findings"]["documents_without_predictions"],
        )


def _filters(evaluation: RunEvaluation) -> Iterator[Message]:
    if filters := evaluation.index.scope.describe():
        yield Message("filtered", "Filtered to {filters}.", filters=plain_filters(filters))


def _precision_under_filters(evaluation: RunEvaluation) -> Iterator[Message]:
    scope = evaluation.index.scope
    if scope.gold_types:
        yield Message(
            "precision_of_types",
            "Precision, F1 and calibration count the predictions of those types.",
        )
    if scope.identifier:
        yield Message(
            "precision_unfiltered",
            "A prediction is neither direct nor quasi, so precision, F1 and calibration are "
            "unfiltered.",
        )


def _failure_verb(evaluation: RunEvaluation) -> str:
    return "count as errors" if task_name(evaluation.run.manifest) == "extraction" else "leak"


def _unscored_gold(evaluation: RunEvaluation) -> Iterator[Message]:
    manifest = evaluation.run.manifest
    reasons = {
        reason: f"{spans:,} {reason.replace('_', ' ')}"
        for reason, spans in dropped_gold(manifest).items()
    }
    if "dropped_by_label_map" in reasons:
        labels = [label for label, to in manifest["rules"]["label_map"].items() if to is None]
        reasons["dropped_by_label_map"] += f" (it drops {listing(labels)})"
    if reasons:
        yield Message(
            "dropped_gold",
            "Gold spans that are not scored, and so cannot {fail}: {reasons}.",
            fail=_failure_verb(evaluation),
            reasons="; ".join(reasons.values()),
        )


def _unannotated_documents(evaluation: RunEvaluation) -> Iterator[Message]:
    documents = evaluation.index.tables.documents
    if UNANNOTATED in documents.column_names and column(documents, UNANNOTATED).any():
        yield Message(
            "unannotated",
            "{count:,} gold documents have no list of spans or may be unfinished, and this result "
            "does not hold without them. Score again with {unannotated:clean} if they are "
            "complete, or else with {unannotated:skip}.",
            count=int(column(documents, UNANNOTATED).sum()),
        )


def _ungrouped_documents(evaluation: RunEvaluation) -> Iterator[Message]:
    field = evaluation.group_by
    if field is None or field == "language":
        return
    if count := evaluation.index.tables.documents[GROUP + field].null_count:
        yield Message(
            "ungrouped",
            "{count:,} documents lack the field {field}, and this result does not hold if they "
            "are one group. Fill in the field that {group_by} names.",
            count=count,
            field=field,
        )


def _rewritten_documents(evaluation: RunEvaluation) -> Iterator[Message]:
    if count := int(evaluation.index.tables.rewritten.sum()):
        yield Message(
            "rewritten",
            "{count:,} redacted documents were summarised, refused or cut off, and this result "
            "does not hold if they leak. Redact them again.",
            count=count,
        )


def _spans_shown_by_text(evaluation: RunEvaluation) -> Iterator[Message]:
    if count := int(worst_cases.shown_spans(evaluation).sum()):
        yield Message(
            "shown_by_text",
            "The redacted text beside the predicted spans shows {count:,} gold spans that count as "
            "masked. Score that text with {format:redacted}.",
            count=count,
        )


def _preserved_in_redacted_text(evaluation: RunEvaluation) -> Iterator[Message]:
    if evaluation.has_fixed_masks and set(evaluation.contract.preserve) - {"OTHER_DATE"}:
        yield Message(
            "preserve_has_no_effect",
            "{preserve} has no effect on redacted text, because the removed text is gone.",
        )


def _scored_unlike_contract(evaluation: RunEvaluation) -> list[Message]:
    return contract_mismatches(evaluation.run.manifest)


def _weighted_sample(evaluation: RunEvaluation) -> Iterator[Message]:
    if varies(evaluation.index.tables, SAMPLE_WEIGHT):
        yield UNEQUAL_WEIGHTS[SAMPLE_WEIGHT]


def _unreadable_documents(evaluation: RunEvaluation) -> Iterator[Message]:
    if unreadable := evaluation.run.manifest.get("bad_documents"):
        yield Message(
            "bad_documents",
            "{count:,} documents were left out as unreadable, and this result does not hold if "
            "they {fail}. Fix them, and score again without {skip_bad_documents}.",
            fail=_failure_verb(evaluation),
            count=len(unreadable),
        )


# The gate adds this blocker itself, because it applies only when the gate's task is redaction.
DETECTION_MODE = Caveat(
    Message(
        "detection_mode",
        "Detection mode counts preserved types as masked, so this result does not hold for what "
        "production masks. Judge with {mode:redaction}.",
    ),
    Kind.CONTRACT,
    Severity.BLOCKER,
    Figures.VERDICT,
    worst_cases.in_redaction_mode,
)

# A stored warning affects the verdict and these figures. One that is not listed affects leakage.
_READING_AFFECTS = {
    "unmapped_types": Figures.TYPED,
    "silent_window": Figures.LEAKAGE | Figures.CAUSES,
}


class _Check(NamedTuple):
    """A function that looks for one caveat, and the properties of what it finds."""

    find: Callable[[RunEvaluation], Iterable[Message]]
    kind: Kind
    severity: Severity
    affects: Figures = Figures.ALL
    worst_case: WorstCase = worst_cases.nothing_is_proved

    def caveat(self, message: Message) -> Caveat:
        return Caveat(message, self.kind, self.severity, self.affects, self.worst_case)


# Caveats are listed in this order. The worst cases of blockers add up in this order too.
_CHECKS = (
    _Check(_unpredicted_documents, Kind.OMITTED_GOLD, Severity.NOTE),
    _Check(_filters, Kind.FILTER, Severity.NOTE),
    _Check(
        _precision_under_filters, Kind.FILTER, Severity.DETAIL, Figures.PRECISION | Figures.VERDICT
    ),
    _Check(_unscored_gold, Kind.OMITTED_GOLD, Severity.NOTE),
    _Check(ensembles.recipe, Kind.ENSEMBLE, Severity.NOTE, Figures.DEPLOYMENT | Figures.VERDICT),
    _Check(ensembles.redacted_member, Kind.ENSEMBLE, Severity.NOTE),
    _Check(ensembles.members, Kind.ENSEMBLE, Severity.DETAIL, Figures.PROVENANCE | Figures.VERDICT),
    _Check(ensembles.members_tuned_here, Kind.ENSEMBLE, Severity.NOTE),
    _Check(ensembles.members_with_review, Kind.ENSEMBLE, Severity.NOTE),
    _Check(ensembles.members_that_hold, Kind.ENSEMBLE, Severity.NOTE),
    _Check(ensembles.picked_under_other_filters, Kind.ENSEMBLE, Severity.NOTE),
    _Check(ensembles.picked_from_many, Kind.ENSEMBLE, Severity.NOTE),
    _Check(gold_changes.ignored_words_note, Kind.IGNORED_WORDS, Severity.NOTE),
    _Check(gold_changes.corrections_note, Kind.CORRECTIONS, Severity.NOTE),
    _Check(certificate.fitted_here_note, Kind.CONTRACT, Severity.NOTE, Figures.OBSERVED),
    _Check(certificate.fitted_elsewhere_notes, Kind.CONTRACT, Severity.NOTE, Figures.VERDICT),
    _Check(certificate.model_warning, Kind.CONTRACT, Severity.WARNING),
    _Check(certificate.calibrator_warning, Kind.CONTRACT, Severity.WARNING),
    _Check(certificate.label_map_warning, Kind.CONTRACT, Severity.WARNING),
    _Check(certificate.contradiction_warning, Kind.CONTRACT, Severity.WARNING),
    _Check(absent_types.absent_from_certificate, Kind.FILTER, Severity.WARNING),
    _Check(_preserved_in_redacted_text, Kind.CONTRACT, Severity.WARNING),
    _Check(contracts.unknown_types_warning, Kind.CONTRACT, Severity.WARNING),
    _Check(contracts.overruled_label_warnings, Kind.CONTRACT, Severity.WARNING),
    _Check(contracts.unused_threshold_warnings, Kind.CONTRACT, Severity.WARNING),
    _Check(
        absent_types.misspelling_doubt,
        Kind.FILTER,
        Severity.BLOCKER,
        worst_case=absent_types.with_similar_types,
    ),
    _Check(
        _unannotated_documents,
        Kind.EVIDENCE,
        Severity.BLOCKER,
        worst_case=worst_cases.without_unannotated,
    ),
    _Check(
        _ungrouped_documents,
        Kind.EVIDENCE,
        Severity.BLOCKER,
        worst_case=worst_cases.ungrouped_as_one_group,
    ),
    _Check(levers.mismatch, Kind.CONTRACT, Severity.WARNING | Severity.BLOCKER),
    _Check(
        _rewritten_documents,
        Kind.EVIDENCE,
        Severity.BLOCKER,
        worst_case=worst_cases.rewritten_as_leaking,
    ),
    _Check(
        _spans_shown_by_text,
        Kind.EVIDENCE,
        Severity.BLOCKER,
        worst_case=worst_cases.shown_as_leaking,
    ),
    _Check(_weighted_sample, Kind.EVIDENCE, Severity.BLOCKER),
    _Check(_scored_unlike_contract, Kind.CONTRACT, Severity.BLOCKER),
    _Check(
        _unreadable_documents,
        Kind.EVIDENCE,
        Severity.BLOCKER,
        worst_case=worst_cases.unreadable_as_leaking,
    ),
)
