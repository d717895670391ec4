"""Rank several runs on one gold, together with the ensembles that can be made from them."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis import extraction
from evalcore.analysis.caveats import (
    Caveat,
    Kind,
    attributed,
    list_caveats,
    redacted_member_caveats,
    select,
)
from evalcore.analysis.frames import table
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, column
from evalcore.caching import cached
from evalcore.core.bounds import (
    ALPHA,
    Tally,
    Units,
    drawn_difference,
    exact_difference,
    exact_upper,
    ratio,
)
from evalcore.decisions import votes
from evalcore.decisions.combine import choices, combined, picked, title_of
from evalcore.decisions.members import (
    Members,
    Subjects,
    members_of,
    notes_on_leakage,
    unfiltered,
    warnings_of,
)
from evalcore.decisions.pairing import rows_in
from evalcore.decisions.rank_summary import summarise_extraction_ranking, summarise_ranking
from evalcore.decisions.result import ResultWithNotes, given_arguments
from evalcore.decisions.votes import System, VoteCounts
from evalcore.display import Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, quoted
from evalcore.evaluation import Run, as_evaluation
from evalcore.files import Json
from evalcore.run.data import Names, RunData, RunEvaluation

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("name", "documents_with_leaked_chars", "leakage_rate", "upper_bound", "leaked_spans"),
    *("fully_masked_recall", "over_redacted_chars", "over_redaction", "chars_per_second", "pareto"),
)


class Intervals:
    """Simultaneous bounds and intervals for all systems, by the Bonferroni correction.

    The best system is known only after seeing the data. Upper bounds are therefore corrected for
    the number of systems, and differences from the best for the number of pairs. Each method takes
    every system's counts by document, with the best system first.
    """

    def __init__(self, unit: Ints, systems: int) -> None:
        self._units = Units(unit, ALPHA / systems)
        self._pairs = Units(unit, ALPHA / max(math.comb(systems, 2), 1))

    def leakage(self, leaked: Iterable[Ints]) -> Iterator[tuple[float, Json]]:
        """Yield each system's upper bound on leakage, and its difference from the best system's."""
        units = self._units
        leaks = np.array([np.bincount(units.of_document, row, units.count) > 0 for row in leaked])
        only_here, only_in_best = (leaks & ~leaks[0]).sum(axis=1), (~leaks & leaks[0]).sum(axis=1)
        bounds = exact_upper(leaks.sum(axis=1), units.count, units.risk)
        totals = np.full(len(leaks), float(units.count))
        changes = (only_here - only_in_best) / totals
        intervals = exact_difference(only_here, only_in_best, totals, self._pairs.risk).T
        for bound, change, interval in zip(bounds, changes, intervals, strict=True):
            yield float(bound), _difference(change, interval)

    def against_best(self, numerators: Iterable[Ints], denominator: Ints) -> Iterator[Json | None]:
        """Yield each system's difference from the best in a ratio, or None if it is undefined."""
        tally, best = Tally(self._pairs, np.arange(len(denominator))), None
        for numerator in numerators:
            if not denominator.any():
                yield None
                continue
            ((*_, draws),) = tally.extremes([(numerator, denominator)])
            best = best or (numerator.sum(), draws)
            ends = drawn_difference(draws, best[1], self._pairs.risk)[:, 0]
            yield _difference((numerator.sum() - best[0]) / denominator.sum(), ends)


def _difference(change: float, ends: Iterable[float]) -> Json:
    return dict(zip(("difference", "low", "high"), map(float, (change, *ends)), strict=True))


class Ranking(ResultWithNotes):
    """Detectors and their ensembles from best to worst, as returned by `rank`.

    Systems are ordered by leaking documents, then by leaked spans, then by over-redaction.
    """

    _documented = ("systems", "recall", "run", "to_dict")

    def __init__(self, members: Members, combinations: bool) -> None:
        self.members, self._names = members, list(members)
        self._counts = counts = VoteCounts(list(members.values()))
        self._reference = counts.reference
        self._index = index = counts.reference.index
        self._picked_from = votes.possible(
            [choices(member) for member in members.values()], combinations
        )

        @cache
        def leaked_spans(system: System) -> tuple[Ints, Ints]:
            """Count a system's leaked spans in each document, and of each type."""
            rows = np.flatnonzero(counts.leaks(system))
            by_document = np.bincount(index.gold.document[rows], minlength=index.size)
            by_type = np.bincount(index.gold_type[rows], minlength=len(index.types))
            return by_document.astype(np.int32), by_type

        @cache
        def cost(system: System) -> tuple[int, int, int]:
            spans, over = leaked_spans(system)[0], counts.over_redacted_chars(system)
            return int(np.count_nonzero(spans)), int(spans.sum()), int(over.sum())

        systems = [System((member,)) for member in range(len(members))]
        systems += votes.systems(len(members), cost) if combinations else []
        self._systems = sorted(systems, key=lambda system: (cost(system), len(system.members)))
        self._leaked = [leaked_spans(system) for system in self._systems]
        self._costs = np.array([cost(system) for system in self._systems])

    def systems(self) -> pd.DataFrame:
        """Return one row for each system, best first. `to_dict` also has the intervals.

        The `upper_bound` on leakage holds for all systems at once. `pareto` is true if no other
        system is better on leaked spans or over-redaction without being worse on the other.
        """
        return table(
            [[system[key] for key in _COLUMNS] for system in self.figures["systems"]], _COLUMNS
        )

    def recall(self) -> pd.DataFrame:
        """Return each gold type's fully masked recall, or exact recall, under each system."""
        metric = task_of(self._reference).recall
        rows = [
            (system["name"], name, figures["gold_spans"], figures[metric])
            for system in self.figures["systems"]
            for name, figures in system["per_type"].items()
        ]
        return table(rows, ("name", "type", "gold_spans", "recall"))

    def run(self, system: int | str = 1) -> Run:
        """Return a system as a run, given its place in the ranking (from 1) or its name.

        The run records how many systems it was picked from, and widens its bounds accordingly.
        It also records the ranking's filters, with which the dashboard opens it.
        """
        places: dict[int | str, System] = dict(enumerate(self._systems, 1))
        places |= {self._name(ranked): ranked for ranked in self._systems}
        if system not in places:
            raise InputError(
                f"The ranking has no system {quoted(system)}. "
                f"Give a place from 1 to {len(self._systems):,}, or a name as it is listed."
            )
        chosen = places[system]
        members = {
            self._names[member]: self.members[self._names[member]] for member in chosen.members
        }
        if len(members) == 1:
            run = picked(*next(iter(members.items())), self._picked_from)
        else:
            run = combined(members, chosen.votes, self._picked_from)
        if not (scope := self._index.scope).describe():
            return Run(run)
        filters = {
            "languages": list(scope.languages),
            "gold_types": list(scope.gold_types),
            "identifier": scope.identifier,
            "where": {field: list(values) for field, values in scope.where},
        }
        return Run(RunData({**run.manifest, "picked_under": filters}, run.tables, run.name))

    def to_dict(self) -> Json:
        """Return the object that `evalcore rank --json` prints."""
        return copy.deepcopy(self.figures)

    def summary(self, spelling: Spelling = as_flag) -> Summary:
        is_extraction = task_of(self._reference) is EXTRACTION
        summarise = summarise_extraction_ranking if is_extraction else summarise_ranking
        return summarise(self.figures | {"notes": [note.worded(spelling) for note in self.notes]})

    def evaluation(self, place: int) -> RunEvaluation:
        """Evaluate the system at this place, with the ranking's mode and filters."""
        return as_evaluation(self.run(place), like=self._reference)

    @cached
    def figures(self) -> Json:
        """The ranking's JSON. It is shared, so callers must not change it."""
        systems = [
            self._row(place) | intervals for place, intervals in enumerate(self._intervals())
        ]
        return {"systems": systems, "catches": self._masked_by_one_or_none()} | self._context()

    def _context(self) -> Json:
        """Return the part of the JSON that says what was ranked, and on which documents."""
        reference = self._reference
        return {
            "task": task_of(reference).name,
            "documents": self._index.size,
            "gold_spans": len(self._index.gold),
            "mode": reference.mode,
            "group_by": reference.group_by,
            "filters": self._index.scope.describe(),
            "picked_from": self._picked_from,
            "runs": {
                name: {
                    "run": member.run.id,
                    "contract": member.contract.id,
                    "combined": "members" in member.run.manifest,
                }
                for name, member in self.members.items()
            },
            "notes": [str(note) for note in self.notes],
            "warnings": [str(warning) for warning in warnings_of(self.members)],
        }

    @cached
    def notes(self) -> list[Caveat]:
        """The caveats on the members' leakage, each naming the members that it applies to."""
        notes = {
            name: select(notes_on_leakage(member), kind=~Kind.IGNORED_WORDS)
            for name, member in self.members.items()
        }
        found, manifests = (
            attributed(notes),
            [member.run.manifest for member in self.members.values()],
        )
        if manifests[0]["rules"].get("ignore_words"):
            # Ignored words can affect the best ensemble very differently from its members.
            best = self._name(self._systems[0])
            found += [
                note.attributed_to(best)
                for note in list_caveats(self.evaluation(1), kind=Kind.IGNORED_WORDS)
            ]
        return found + (
            redacted_member_caveats(manifests) if len(self._systems) > len(manifests) else []
        )

    def _name(self, system: System) -> str:
        return title_of([self._names[member] for member in system.members], system.votes)

    def _row(self, place: int) -> Json:
        """Return the figures of the system at this position, counted from 0."""
        system, index = self._systems[place], self._index
        documents, spans, over = self._costs[place].tolist()
        # The Pareto front is on leaked spans and over-redaction.
        costs = self._costs[:, 1:]
        dominating = (costs <= costs[place]).all(axis=1) & (costs < costs[place]).any(axis=1)
        by_type = zip(index.types, self._gold_by_type, self._leaked[place][1].tolist(), strict=True)
        return {
            "name": self._name(system),
            "members": [self._names[member] for member in system.members],
            "votes": system.votes,
            "documents_with_leaked_chars": documents,
            "leaked_spans": spans,
            "over_redacted_chars": over,
            "pareto": not dominating.any(),
            "leakage_rate": documents / index.size,
            "leaked_chars": int(self._counts.leaked_chars(system).sum()),
            "fully_masked_recall": ratio(len(index.gold) - spans, len(index.gold)),
            "over_redaction": ratio(over, self._other_chars.sum()),
            "chars_per_second": self._speed(system),
            "unfiltered": self._unfiltered(system),
            "per_type": {
                name: {
                    "gold_spans": total,
                    "leaked_spans": leaked,
                    "fully_masked_recall": (total - leaked) / total,
                }
                for name, total, leaked in by_type
                if total
            },
        }

    def _intervals(self) -> Iterator[Json]:
        """Yield each system's upper bound and its differences from the best."""
        intervals = Intervals(self._reference.units.of_document, self._picked_from)
        leaked, gold = [spans for spans, _ in self._leaked], self._index.gold.by_document.sizes
        recalls = intervals.against_best((gold - spans for spans in leaked), gold)
        for place, (bound, leakage) in enumerate(intervals.leakage(leaked)):
            paired = {"leakage": leakage, "fully_masked_recall": next(recalls)}
            yield {"upper_bound": bound, "against_best": paired if place else None}

    @cached
    def _gold_by_type(self) -> list[int]:
        return list(np.bincount(self._index.gold_type, minlength=len(self._index.types)).tolist())

    @cached
    def _other_chars(self) -> Ints:
        """The number of scored characters outside the gold in each document."""
        scored: Ints = column(self._index.tables.documents, "scored_chars")
        return scored - self._index.annotated.document_chars

    @cached
    def _milliseconds(self) -> Any:
        """The time that each member took on each document, with NaN where it is unknown."""
        return np.array(
            [
                column(member.index.tables.documents, "processing_ms")[
                    rows_in(member, self._reference)
                ]
                for member in self.members.values()
            ]
        )

    def _speed(self, system: System) -> float | None:
        """Return characters per second if the members run in turn, on documents that all timed."""
        taken = self._milliseconds[list(system.members)].sum(axis=0)
        timed = ~np.isnan(taken)
        chars = column(self._index.tables.documents, "length")[timed].sum(dtype=np.int64)
        return ratio(1000 * chars, taken[timed].sum())

    @cached
    def _unfiltered_counts(self) -> VoteCounts:
        return VoteCounts(list(unfiltered(self.members).values()))

    def _unfiltered(self, system: System) -> Json | None:
        """Return a system's leakage without the filters, or None if there are none."""
        if not self._index.scope.describe():
            return None
        leaked = self._unfiltered_counts.leaked_chars(system)
        return {
            "documents_with_leaked_chars": int(np.count_nonzero(leaked)),
            "documents": len(leaked),
        }

    def _masked_by_one_or_none(self) -> Json:
        """Count by type the gold spans that only one member masks, and those the union leaks."""
        index, everyone = self._index, tuple(range(len(self._names)))
        masks = [~self._counts.leaks(System((member,))) for member in everyone]
        masked_by_one = np.sum(masks, axis=0) == 1

        def by_type(spans: Any) -> dict[str, int]:
            counts = np.bincount(index.gold_type[spans], minlength=len(index.types))
            order = np.argsort(-counts, kind="stable")
            return {index.types[code]: int(counts[code]) for code in order if counts[code]}

        return {
            "alone": {
                name: by_type(own & masked_by_one)
                for name, own in zip(self._names, masks, strict=True)
            },
            "none": by_type(self._counts.leaks(System(everyone))),
        }


class ExtractionRanking(Ranking):
    """Extraction runs, ordered by their wrong documents and then by exact F1.

    It has no ensembles, because those vote on characters and not on whole spans.
    """

    def __init__(self, members: Members) -> None:
        self.members, self._names, self._picked_from = members, list(members), len(members)
        self._reference = next(iter(members.values()))
        self._index = self._reference.index
        self._totals = totals = [extraction.totals(member) for member in members.values()]
        costs = [(row["wrong_documents"], -(row["f1"] or 0)) for row in totals]
        self._systems = [System((n,)) for n in sorted(range(len(costs)), key=costs.__getitem__)]

    def systems(self) -> pd.DataFrame:
        """Return one row for each run, best first. `upper_bound` is on the wrong documents."""
        columns = ("name", *self._totals[0], "upper_bound")
        return table([[row[key] for key in columns] for row in self.figures["systems"]], columns)

    @cached
    def figures(self) -> Json:
        """The ranking's JSON. It is shared, so callers must not change it."""
        order = [system.members[0] for system in self._systems]
        ranked = [self.members[self._names[number]] for number in order]
        wrong = (run.outcomes.document_is_wrong[rows_in(run, self._reference)] for run in ranked)
        intervals = Intervals(self._reference.units.of_document, self._picked_from)
        bounds = intervals.leakage(flags.view(np.int8) for flags in wrong)
        systems = [
            {"name": self._names[number], "members": [self._names[number]], **self._totals[number]}
            | {"upper_bound": bound, "per_type": _exact_recall_by_type(run)}
            | {"against_best": None if number == order[0] else {"wrong_rate": difference}}
            for number, run, (bound, difference) in zip(order, ranked, bounds, strict=True)
        ]
        return {"systems": systems} | self._context()


def _exact_recall_by_type(evaluation: RunEvaluation) -> Json:
    breakdown = evaluation.breakdown(by_type=True)
    found, gold = map(breakdown.total, breakdown.terms(EXTRACTION.recall))
    return {
        name: {"gold_spans": total, EXTRACTION.recall: matched / total}
        for (_, name), matched, total in zip(breakdown.names, found, gold, strict=True)
    }


def ranking_of(members: Members, combinations: bool) -> Ranking:
    """Rank runs by the measure of their task. Only redaction runs are also combined."""
    is_extraction = task_of(next(iter(members.values()))) is EXTRACTION
    return ExtractionRanking(members) if is_extraction else Ranking(members, combinations)


def rank(
    *runs: Subjects,
    combinations: bool = False,
    mode: str | None = None,
    group_by: str | None = None,
    languages: Names | None = None,
    gold_types: Names | None = None,
    identifier: str | None = None,
    where: Mapping[str, Names] | None = None,
) -> Ranking:
    """Rank runs on the same gold by how little they leak, each under its own contract.

    Extraction runs are ranked by their wrong documents, and then by exact F1.

    Bounds and intervals hold for all systems at once, by the Bonferroni correction (Dunn, 1961).

    Parameters
    ----------
    *runs : Run, Evaluation, path, or a list or mapping of them
        The runs. A path is a stored run or a folder of runs, and a mapping gives their names.
    combinations : bool, default False
        Whether to also rank the ensembles made by union or by vote.
    mode, group_by, languages, gold_types, identifier, where
        These apply to every run, as in `Run.evaluate`.

    Returns
    -------
    Ranking
        The systems, best first.

    Examples
    --------
    >>> runs = {"v1": evalcore.demo_run("v1"), "v2": evalcore.demo_run("v2")}
    >>> evalcore.rank(runs).systems()["name"].tolist()
    ['v2', 'v1']
    """
    settings = given_arguments(locals(), besides=("runs", "combinations"))
    ranking = ranking_of(members_of(runs, **settings), combinations)
    if combinations and isinstance(ranking, ExtractionRanking):
        problem = "Ensembles are ranked only for redaction. Omit {combinations:True}."
        raise InputError(Message("extraction_ensembles", problem))
    return ranking
