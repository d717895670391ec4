"""Report the gold types that a rule or a certificate names, but that this run's gold lacks.

Rules are written on one split and judged on another, which may have no span of a rare type.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from evalcore.errors import Message, listing, quoted
from evalcore.run.data import RunData, RunEvaluation, RunIndex

_MAX_MISTYPED_CHARS = 2


def absent_types_warning(run: RunData, names: Iterable[str]) -> Iterator[Message]:
    """Warn if the run has no gold span of some of these types."""
    if absent := run.absent_types(names):
        yield Message(
            "absent_types",
            "These types are absent from this run's gold, so nothing is known about them here: "
            "{absent}. If that is unexpected, check their spelling.",
            absent=listing(absent),
        )


def absent_from_certificate(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn about the absent types in a certificate's filter and in its recall targets."""
    if certificate := evaluation.contract.certificate:
        names = [*evaluation.index.scope.gold_types, *(certificate.min_recall or ())]
        yield from absent_types_warning(evaluation.run, names)


def possible_misspellings(evaluation: RunEvaluation) -> dict[str, list[str]]:
    """Return the similar gold types of each absent type in the filter, where there are any.

    A certificate for the same filter shows that its types exist, so none of them is a misspelling.
    """
    run, scope, certificate = (
        evaluation.run,
        evaluation.index.scope,
        evaluation.contract.certificate,
    )
    if certificate and certificate.scope == scope.describe():
        return {}
    others = [name for name in run.gold_types if name not in scope.gold_types]
    similar = {
        name: [other for other in others if _are_similar(name.casefold(), other.casefold())]
        for name in run.absent_types(scope.gold_types)
    }
    return {name: types for name, types in similar.items() if types}


def misspelling_doubt(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say that an absent type in the filter may be a misspelling of one that the gold has."""
    for name, similar in possible_misspellings(evaluation).items():
        yield Message(
            "misspelt_type",
            "The gold has no type {name}, and this result does not hold if {similar} was meant. "
            "Correct the name or remove it.",
            name=quoted(name),
            similar=listing(similar),
        )
        return


def with_similar_types(evaluation: RunEvaluation) -> RunEvaluation:
    """Assume that each possible misspelling in the filter stands for the types it resembles."""
    index = evaluation.index
    similar = {name for types in possible_misspellings(evaluation).values() for name in types}
    scope = replace(index.scope, gold_types=tuple(sorted({*index.scope.gold_types, *similar})))
    return replace(evaluation, index=RunIndex(evaluation.run.tables, scope, index.rows))


def _are_similar(first: str, second: str) -> bool:
    """Return whether one name contains the other, or they differ in only a few characters."""
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    longest, shortest = max(len(first), len(second)), min(len(first), len(second))
    return shared == shortest or longest - shared <= min(_MAX_MISTYPED_CHARS, longest // 2)
