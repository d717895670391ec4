"""Report the gold types that a rule or a certificate names, but that this run's gold lacks.

Rules are written on one split and judged on another, which may have no span of a rare type.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from evalcore.core.tables import with_column
from evalcore.errors import Message, listing, quoted
from evalcore.run.data import RunData, RunEvaluation, RunIndex
from evalcore.run.direct import not_in_gold
from evalcore.run.manifest import scoring_of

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
    """Return the similar gold types of each absent type that the filters rely on, if it has any.

    A certificate for the same filter shows that its types exist, so none of them is a misspelling.
    """
    return _misspelt_in_filter(evaluation) | _misspelt_as_direct(evaluation)


def _misspelt_in_filter(evaluation: RunEvaluation) -> dict[str, list[str]]:
    run, named = evaluation.run, evaluation.index.scope.gold_types
    if _has_certified_filter(evaluation):
        return {}
    return _similar_types(run, run.absent_types(named), named)


def _misspelt_as_direct(evaluation: RunEvaluation) -> dict[str, list[str]]:
    run, origin = evaluation.run, evaluation.contract.tuned_on
    declared = run.manifest["rules"].get("direct", ())
    is_declared_alike = origin is not None and origin.scoring == scoring_of(run.manifest)
    is_certified = is_declared_alike and _has_certified_filter(evaluation)
    if evaluation.index.scope.identifier != "direct" or is_certified:
        return {}
    absent = not_in_gold(run.gold_types, declared, run.manifest["rules"]["label_map"])
    return _similar_types(run, absent, declared)


def _has_certified_filter(evaluation: RunEvaluation) -> bool:
    certificate = evaluation.contract.certificate
    return certificate is not None and certificate.scope == evaluation.index.scope.describe()


def _similar_types(run: RunData, absent: list[str], named: Collection[str]) -> dict[str, list[str]]:
    """Return the gold types that resemble each absent name, and that are not named themselves."""
    others = [name for name in run.gold_types if name not in named]
    similar = {
        name: [other for other in others if _are_similar(name.casefold(), other.casefold())]
        for name in absent
    }
    return {name: types for name, types in similar.items() if types}


def misspelling_doubt(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say that an absent type may be a misspelling of one that the gold has."""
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
    """Assume that each possible misspelling stands for the types that it resembles."""
    index, tables = evaluation.index, evaluation.run.tables
    in_filter = chain.from_iterable(_misspelt_in_filter(evaluation).values())
    scope = replace(index.scope, gold_types=tuple(sorted({*index.scope.gold_types, *in_filter})))
    if as_direct := list(chain.from_iterable(_misspelt_as_direct(evaluation).values())):
        is_direct = pc.is_in(tables.gold["type"], pa.array(as_direct))
        kinds = pc.if_else(is_direct, "direct", tables.gold["identifier"])
        tables = replace(tables, gold=with_column(tables.gold, "identifier", kinds))
    return replace(evaluation, index=RunIndex(tables, scope, index.rows))


def _are_similar(first: str, second: str) -> bool:
    """Return whether one name contains the other, or they differ in only a few characters."""
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    longest, shortest = max(len(first), len(second)), min(len(first), len(second))
    return shared == shortest or longest - shared <= min(_MAX_MISTYPED_CHARS, longest // 2)
