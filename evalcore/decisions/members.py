"""Open, name and check the runs that are ranked, combined or listed as a history."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from evalcore.analysis.caveats import Caveat, Figures, Severity, attributed, list_caveats
from evalcore.core.scope import Scope
from evalcore.decisions.compare import why_not_comparable
from evalcore.errors import InputError, Message, quoted
from evalcore.evaluation import Evaluation, Run, open_run, unwrap
from evalcore.files import Json, PathLike, name_of_file
from evalcore.run.data import RunEvaluation
from evalcore.run.folder import is_run, runs_in
from evalcore.scoring import score

Subject: TypeAlias = Run | Evaluation | PathLike
Subjects: TypeAlias = Subject | Iterable[Subject] | Mapping[str, Subject]
# The evaluation of each run, by the name that it is shown under.
Members: TypeAlias = dict[str, RunEvaluation]


def members_of(given: Sequence[Subjects], **settings: Any) -> Members:
    """Open all the given runs, and return their evaluations by name."""
    return dict(each_member(given, **settings))


def each_member(given: Sequence[Subjects], **settings: Any) -> Iterator[tuple[str, RunEvaluation]]:
    """Open the given runs one at a time, and check that each is comparable with the first.

    `settings` are the mode, grouping and filters of `Run.evaluate`.
    """

    named = [pair for subjects in given for pair in _with_names(subjects)]
    if not named:
        raise InputError("No run was given. Name some runs, or a folder of them.")
    names = distinct_names([name for name, _ in named])
    members = (_evaluated(subject, settings) for _, subject in named)
    first = next(members)
    yield names[0], first
    for name, member in zip(names[1:], members, strict=True):
        if differences := why_not_comparable(first, member):
            raise InputError(
                Message(
                    "not_comparable",
                    "{first} and {other} differ in {differences}. "
                    "Score both on the same gold with the same rules.",
                    first=quoted(names[0]),
                    other=quoted(name),
                    differences=differences,
                )
            )
        yield name, member


def distinct_names(names: Sequence[str]) -> list[str]:
    """Make the names distinct by appending a number to each repeat."""
    taken: list[str] = []
    for name in names:
        free = (f"{name}-{n}" for n in range(2, len(names) + 2) if f"{name}-{n}" not in names)
        taken.append(next(option for option in (name, *free) if option not in taken))
    return taken


def unfiltered(members: Members) -> Members:
    """Return the members' evaluations with their filters removed."""
    return {
        name: member.run.evaluate(member.contract, member.mode, member.group_by, Scope())
        for name, member in members.items()
    }


def notes_on_leakage(member: RunEvaluation) -> list[Caveat]:
    """Return the notes and blockers that qualify a member's leakage."""
    return list_caveats(member, Severity.NOTES | Severity.BLOCKER, affecting=Figures.LEAKAGE)


def warnings_of(members: Members) -> list[Caveat]:
    """Return the warnings of all members. Each names its member, unless all of them share it."""
    return attributed(
        {name: list_caveats(member, Severity.WARNING) for name, member in members.items()}
    )


def _with_names(subjects: Subjects) -> list[tuple[str, Subject]]:
    """Flatten runs, evaluations, folders and collections of them into named subjects."""
    if isinstance(subjects, Run):
        return [(unwrap(subjects).name, subjects)]
    if isinstance(subjects, Evaluation):
        return [(unwrap(subjects).run.name, subjects)]
    if isinstance(subjects, str | os.PathLike):
        path = Path(subjects)
        folders = [path] if is_run(path) else runs_in(path) or [path]
        return [(name_of_file(folder), folder) for folder in folders]
    if isinstance(subjects, Mapping):
        return [
            (str(name), inner)
            for name, value in subjects.items()
            for _, inner in _with_names(value)
        ]
    return [pair for subject in subjects for pair in _with_names(subject)]


def _evaluated(subject: Subject, settings: Json) -> RunEvaluation:
    """Evaluate a subject with these settings. An evaluation keeps its other settings."""
    if not isinstance(subject, Evaluation):
        run = subject if isinstance(subject, Run) else open_run(subject)
        return unwrap(run.evaluate(**settings))
    evaluation = unwrap(subject)
    if not settings:
        return evaluation
    scope = evaluation.index.scope
    own: Json = dataclasses.asdict(scope) | {"where": dict(scope.where)}
    own |= {"mode": evaluation.mode, "group_by": evaluation.group_by}
    return unwrap(Run(evaluation.run).evaluate(evaluation.contract, **own | settings))


def names_for(predictions: Sequence[PathLike]) -> list[str]:
    """Name a run after each file of predictions."""
    return distinct_names([name_of_file(path) for path in predictions])


def score_each(gold: PathLike, predictions: Sequence[PathLike], **options: Any) -> dict[str, Run]:
    """Score each file of predictions against the gold, and return the runs by name."""
    if len(predictions) > 1 and options.get("model_digest"):
        raise InputError(
            Message(
                "one_digest",
                "One {model_digest} cannot name several models. Score each by itself to record it.",
            )
        )
    files = zip(names_for(predictions), predictions, strict=True)
    return {name: score(gold, path, **options) for name, path in files}
