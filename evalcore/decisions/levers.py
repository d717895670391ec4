"""Measure what each way of reducing leakage without retraining would buy and cost on a run."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from evalcore.analysis.abstention import held_documents, holding, released_leaks
from evalcore.core.bounds import ratio
from evalcore.display import Table, percent
from evalcore.errors import InputError, Message, Spelling, as_flag, as_keyword
from evalcore.files import Json
from evalcore.read.near_misses import HOW_TO_GET_SCORES
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.manifest import has_outside_scores
from evalcore.run.source import Moved
from evalcore.scoring import with_levers

# Near misses between these two scores are not masked, but they give a document its risk.
_LOWEST_NEAR_MISS, _MASKED_NEAR_MISS = 0.001, 0.01

# Scoring again is slow, so each run keeps the runs that were made from it, by their settings.
_RESCORED: WeakKeyDictionary[RunData, dict[tuple[float | None, bool], RunData]]
_RESCORED = WeakKeyDictionary()


@dataclass(frozen=True)
class Lever:
    """One setting that reduces leakage. `evaluation` has the run and the contract that apply it."""

    title: str
    settings: Json  # These are the keywords of `score` that this row adds or changes.
    evaluation: RunEvaluation

    @property
    def leaking(self) -> int:
        """The number of documents that are released with a leak."""
        return int(released_leaks(self.evaluation).sum())

    @property
    def over_redaction(self) -> float | None:
        """The share of the characters outside the gold that are masked."""
        outcomes = self.evaluation.outcomes
        return ratio(outcomes.char_fp.sum(), (outcomes.char_fp + outcomes.char_tn).sum())

    @property
    def held(self) -> int:
        """The number of documents that are held for a person."""
        return int(held_documents(self.evaluation).sum())

    def to_dict(self, spelling: Spelling) -> Json:
        """Return the figures, with the settings spelled as flags, keywords or controls."""
        return {
            "title": self.title,
            "options": _spell_settings(self.settings, spelling),
            "leaking": self.leaking,
            "over_redaction": self.over_redaction,
            "held_documents": self.held,
        }


def _spell_settings(settings: Json, spelling: Spelling) -> str:
    """Write keywords of `score` so that they can be pasted into a call or a command."""
    if spelling is as_keyword:
        return ", ".join(f"{name}={value!r}" for name, value in settings.items())
    options = []
    for name, value in settings.items():
        by_type = value if isinstance(value, dict) else {None: value}
        words = (f"{key}={each}" if key else str(each) for key, each in by_type.items())
        options += [spelling(name, shlex.quote(word)) for word in words]
    return " ".join(options)


@dataclass(frozen=True)
class Levers:
    """The present setting followed by the available levers, and advice on the other levers."""

    options: list[Lever]
    advice: list[Message]

    def to_dict(self, spelling: Spelling = as_flag) -> Json:
        """Return the figures of each lever, and the advice as sentences."""
        return {
            "options": [lever.to_dict(spelling) for lever in self.options],
            "advice": [message.worded(spelling) for message in self.advice],
        }

    def table(self) -> Table:
        """Tabulate the levers for a page, which applies them itself and so needs no flags."""
        holds = any(lever.held for lever in self.options)
        leaking = "Released with a leak" if holds else "Leaking documents"
        header = ("Setting", leaking, "Over-redaction", "Held for a person")
        shown = len(header) if holds else len(header) - 1
        return Table(header[:shown], [row[:shown] for row in lever_table(self.to_dict()).rows])


def lever_table(levers: Json) -> Table:
    """Tabulate the result of `Levers.to_dict`."""
    rows = [
        (
            lever["title"],
            f"{lever['leaking']:,}",
            percent(lever["over_redaction"], 2),
            f"{lever['held_documents']:,}",
            lever["options"],
        )
        for lever in levers["options"]
    ]
    return Table(("Setting", "Leaking", "Over-redaction", "Held", "Add"), rows)


def list_levers(evaluation: RunEvaluation, moved: Moved = ()) -> Levers:
    """Apply each available lever on top of the ones before it, and return the results.

    No lever is listed unless one of them leaks in fewer documents. Repeats and near misses need
    the run's source files, and `moved` says where those are now.
    """
    options, advice = [Lever("Now", {}, evaluation)], []
    if evaluation.run.tables.is_redacted_text or "members" in evaluation.run.manifest:
        return Levers(options, [])  # These have neither scores nor tokens to work from.
    options += _masking_preserved_types(evaluation)
    try:
        for add_lever in (_masking_repeats, _masking_near_misses):
            options += add_lever(options[-1].evaluation, evaluation.run, moved)
    except InputError:
        advice.append(_HOW_TO_RESCORE)
    if evaluation.contract.near_misses is None and not has_outside_scores(evaluation.run.manifest):
        advice.append(_HOW_TO_GET_SCORES)
    masking = options[-1].evaluation
    title = "Also lower the threshold"
    for lever in _holding_documents(masking):
        title = "Or lower the threshold"
        options.append(lever)
        abstention, level = holding(lever.evaluation), lever.evaluation.contract.hold_above
        if not abstention.beats_random(level):
            comparison = abstention.describe_against_random(level)
            advice.append(Message("against_random", "{text}", text=comparison))
    options += _lowering_thresholds(masking, title)
    if all(lever.leaking >= options[0].leaking for lever in options):
        del options[1:]
    return Levers(options, advice)


_HOW_TO_RESCORE = Message(
    "levers_need_source",
    "The run's source files could not be scored again here. To also mask every repeat of a found "
    "string, score them with {repeats:True}. If the tokens have scores for O, add "
    "{near_misses:0.01} to mask the words that the model nearly tagged.",
)
_HOW_TO_GET_SCORES = Message(
    "no_outside_scores",
    "To mask the words that the model nearly tagged, save its scores for the O tokens too. {how}",
    how=HOW_TO_GET_SCORES,
)


def _masking_preserved_types(evaluation: RunEvaluation) -> Iterator[Lever]:
    masked = evaluation.under(evaluation.contract.replace(preserve=()))
    if _leaks_less(masked, evaluation):
        yield Lever("Also mask preserved types", {"preserve": "none"}, masked)


def _masking_repeats(evaluation: RunEvaluation, run: RunData, moved: Moved) -> Iterator[Lever]:
    if not evaluation.contract.repeats:
        rescored = _rescored(evaluation, run, moved, repeats=True)
        yield Lever("Also mask repeats", {"repeats": True}, rescored)


def _masking_near_misses(evaluation: RunEvaluation, run: RunData, moved: Moved) -> Iterator[Lever]:
    if evaluation.contract.near_misses is None and has_outside_scores(run.manifest):
        settings = {"near_misses": _LOWEST_NEAR_MISS, "threshold": _MASKED_NEAR_MISS}
        rescored = _rescored(evaluation, run, moved, **settings)
        yield Lever("Also mask near misses", settings, rescored)


def _holding_documents(evaluation: RunEvaluation) -> Iterator[Lever]:
    """Hold about the riskiest quarter of the documents, if fewer are then released with a leak."""
    contract, settings = evaluation.contract, {}
    leaking_before = released_leaks(evaluation).sum()
    if contract.hold_above:
        return
    if contract.near_misses and not holding(evaluation).risk.any():
        # Only dropped predictions carry risk, so the weakest near misses must be dropped.
        settings["threshold"] = min(round(10 * contract.near_misses, 12), 0.5)
        evaluation = evaluation.under(contract.replace(**settings))
    settings["hold_above"] = float(f"{holding(evaluation).typical_level:.2g}")
    held = evaluation.under(contract.replace(**settings))
    if released_leaks(held).sum() < leaking_before:
        yield Lever("Also hold risky documents", settings, held)


def _lowering_thresholds(evaluation: RunEvaluation, title: str) -> Iterator[Lever]:
    contract = evaluation.contract
    at_zero = evaluation.under(contract.replace(threshold=0.0, type_thresholds={}))
    if _leaks_less(at_zero, evaluation):
        # A type's own threshold overrides the default, so each must be lowered by name.
        by_type = {name: 0 for name, level in contract.type_thresholds.items() if level}
        yield Lever(title, {"threshold": {None: 0, **by_type} if by_type else 0}, at_zero)


def _leaks_less(candidate: RunEvaluation, present: RunEvaluation) -> bool:
    return bool(candidate.outcomes.document_leaks.sum() < present.outcomes.document_leaks.sum())


def _rescored(
    evaluation: RunEvaluation, run: RunData, moved: Moved, **changes: Any
) -> RunEvaluation:
    """Return the evaluation under a changed contract that needs `run` to be scored again."""
    contract = evaluation.contract.replace(**changes)
    known, key = _RESCORED.setdefault(run, {}), (contract.near_misses, contract.repeats)
    if key not in known:
        known[key] = with_levers(run, *key, moved)
    scope = evaluation.index.scope
    index = known[key].index(scope, allow_absent_types=True)
    return RunEvaluation(index, contract, evaluation.mode, evaluation.group_by, run=known[key])
