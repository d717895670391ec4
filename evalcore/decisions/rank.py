"""Rank several runs on one gold, together with their unions and votes."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.caveats import (
    Caveat,
    Kind,
    attributed,
    list_caveats,
    redacted_member_caveats,
    select,
)
from evalcore.analysis.frames import table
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
from evalcore.decisions.rank_summary import summarise_ranking
from evalcore.decisions.votes import System, VoteCounts
from evalcore.display import Displayed, Summary
from evalcore.errors import InputError, quoted
from evalcore.evaluation import Run, as_evaluation
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


class Intervals:
    """Each method takes every system's counts by document, the best first.

    The best is known only after looking, so a difference from it must hold for every pair.
    """

    def __init__(self, unit: Ints, systems: int) -> None:
        self._units = Units(unit, ALPHA / systems)
        self._pairs = Units(unit, ALPHA / max(math.comb(systems, 2), 1))

    def leakage(self, leaked: Iterable[Ints]) -> Iterator[tuple[float, Json]]:
        """The upper bound, and the difference, of the share of documents or groups that leak."""
        units = self._units
        leaks = np.array([np.bincount(units.of_document, of, units.count) > 0 for of in leaked])
        gained, lost = (of.sum(axis=1) for of in (leaks & ~leaks[0], ~leaks & leaks[0]))
        bounds = exact_upper(leaks.sum(axis=1), units.count, units.risk)
        every = np.full(len(leaks), float(units.count))
        ends = exact_difference(gained, lost, every, self._pairs.risk).T
        for bound, change, interval in zip(bounds, (gained - lost) / every, ends, strict=True):
            yield float(bound), _difference(change, interval)

    def against_best(self, numerators: Iterable[Ints], denominator: Ints) -> Iterator[Json | None]:
        """Of a ratio. None where it has no denominator."""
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


_COLUMNS = (
    *("name", "documents_with_leaked_chars", "leakage_rate", "upper_bound", "leaked_spans"),
    *("fully_masked_recall", "over_redacted_chars", "over_redaction", "chars_per_second", "pareto"),
)


class Ranking(Displayed):
    """Made by `rank`. The order is by leaking documents, leaked spans, then over-redaction."""

    def __init__(self, members: Members, combinations: bool) -> None:
        self.members, self._names = members, list(members)
        self._ballot = ballot = VoteCounts(list(members.values()))
        self._index = index = ballot.reference.index
        self._picked_from = votes.possible([choices(m) for m in members.values()], combinations)

        @cache
        def leaked_spans(system: System) -> tuple[Ints, Ints]:
            """In each document, and of each type."""
            rows = np.flatnonzero(ballot.leaks(system))
            by_document = np.bincount(index.gold.document[rows], minlength=index.size)
            by_type = np.bincount(index.gold_type[rows], minlength=len(index.types))
            return by_document.astype(np.int32), by_type

        @cache
        def cost(system: System) -> tuple[int, int, int]:
            spans, over = leaked_spans(system)[0], ballot.over_redacted_chars(system)
            return int(np.count_nonzero(spans)), int(spans.sum()), int(over.sum())

        systems = [System((member,)) for member in range(len(members))]
        systems += votes.systems(len(members), cost) if combinations else []
        self._systems = sorted(systems, key=lambda system: (cost(system), len(system.members)))
        self._leaked = [leaked_spans(system) for system in self._systems]
        self._costs = np.array([cost(system) for system in self._systems])

    def systems(self) -> pd.DataFrame:
        """One row for each system, best first. `to_dict` has the intervals too."""
        return table([[of[key] for key in _COLUMNS] for of in self.figures["systems"]], _COLUMNS)

    def recall(self) -> pd.DataFrame:
        """Fully masked recall of each gold type under each system."""
        rows = [
            (system["name"], name, of["gold_spans"], of["fully_masked_recall"])
            for system in self.figures["systems"]
            for name, of in system["per_type"].items()
        ]
        return table(rows, ("name", "type", "gold_spans", "recall"))

    def run(self, system: int | str = 1) -> Run:
        """A system, by its place or its name, as a run that remembers what it was picked from."""
        places = {key: of for n, of in enumerate(self._systems, 1) for key in (n, self._name(of))}
        if system not in places:
            raise InputError(
                f"The ranking has no system {quoted(system)}. "
                f"Give a place from 1 to {len(self._systems):,}, or a name as it is listed."
            )
        chosen = places[system]
        members = {self._names[at]: self.members[self._names[at]] for at in chosen.members}
        if len(members) == 1:
            return Run(picked(*next(iter(members.items())), self._picked_from))
        return Run(combined(members, chosen.votes, self._picked_from))

    def to_dict(self) -> Json:
        """The object that `evalcore rank --json` prints."""
        return copy.deepcopy(self.figures)

    def summary(self) -> Summary:
        return summarise_ranking(self.figures)

    # The inner interface.

    def evaluation(self, place: int) -> RunEvaluation:
        """A system in the ranking's mode and under its filters."""
        return as_evaluation(self.run(place), like=self._ballot.reference)

    @cached
    def figures(self) -> Json:
        reference = self._ballot.reference
        return {
            "systems": [self._row(place) | of for place, of in enumerate(self._intervals())],
            "documents": self._index.size,
            "gold_spans": len(self._index.gold),
            "mode": reference.mode,
            "group_by": reference.group_by,
            "filters": self._index.scope.describe(),
            "picked_from": self._picked_from,
            "runs": {
                n: {
                    "run": m.run.id,
                    "contract": m.contract.id,
                    "combined": "members" in m.run.manifest,
                }
                for n, m in self.members.items()
            },
            "catches": self._catches(),
            "notes": [str(note) for note in self.notes],
            "warnings": [str(warning) for warning in warnings_of(self.members)],
        }

    @cached
    def notes(self) -> list[Caveat]:
        notes = {
            name: select(notes_on_leakage(of), kind=~Kind.IGNORED_WORDS)
            for name, of in self.members.items()
        }
        found, infos = attributed(notes), [of.run.manifest for of in self.members.values()]
        if infos[0]["rules"].get("ignore_words"):
            # Its members' counts can be far from what the words do for the best.
            best = self._name(self._systems[0])
            found += [
                note.attributed_to(best)
                for note in list_caveats(self.evaluation(1), kind=Kind.IGNORED_WORDS)
            ]
        return found + (redacted_member_caveats(infos) if len(self._systems) > len(infos) else [])

    def _name(self, system: System) -> str:
        return title_of([self._names[member] for member in system.members], system.votes)

    def _row(self, place: int) -> Json:
        system, index = self._systems[place], self._index
        documents, spans, over = self._costs[place].tolist()
        trade = self._costs[:, 1:]
        beaten = (trade <= trade[place]).all(axis=1) & (trade < trade[place]).any(axis=1)
        of_types = zip(
            index.types, self._gold_by_type, self._leaked[place][1].tolist(), strict=True
        )
        return {
            "name": self._name(system),
            "members": [self._names[member] for member in system.members],
            "votes": system.votes,
            "documents_with_leaked_chars": documents,
            "leaked_spans": spans,
            "over_redacted_chars": over,
            "pareto": not beaten.any(),
            "leakage_rate": documents / index.size,
            "leaked_chars": int(self._ballot.leaked_chars(system).sum()),
            "fully_masked_recall": ratio(len(index.gold) - spans, len(index.gold)),
            "over_redaction": ratio(over, self._other_chars.sum()),
            "chars_per_second": self._speed(system),
            "unfiltered": self._unfiltered(system),
            "per_type": {
                name: {"gold_spans": n, "leaked_spans": lost, "fully_masked_recall": (n - lost) / n}
                for name, n, lost in of_types
                if n
            },
        }

    def _intervals(self) -> Iterator[Json]:
        intervals = Intervals(self._ballot.reference.units.of_document, self._picked_from)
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
        scored: Ints = column(self._index.tables.documents, "scored_chars")
        return scored - self._index.annotated.document_chars

    @cached
    def _milliseconds(self) -> Any:
        return np.array(
            [
                column(of.index.tables.documents, "processing_ms")[
                    rows_in(of, self._ballot.reference)
                ]
                for of in self.members.values()
            ]
        )

    def _speed(self, system: System) -> float | None:
        """With the members run one after another, on the documents that all of them timed."""
        taken = self._milliseconds[list(system.members)].sum(axis=0)
        timed = ~np.isnan(taken)
        chars = column(self._index.tables.documents, "length")[timed].sum(dtype=np.int64)
        return ratio(1000 * chars, taken[timed].sum())

    @cached
    def _whole(self) -> VoteCounts:
        return VoteCounts(list(unfiltered(self.members).values()))

    def _unfiltered(self, system: System) -> Json | None:
        if not self._index.scope.describe():
            return None
        leaked = self._whole.leaked_chars(system)
        return {
            "documents_with_leaked_chars": int(np.count_nonzero(leaked)),
            "documents": len(leaked),
        }

    def _catches(self) -> Json:
        """Gold spans by type: that only one member masks fully, and that all together leak."""
        index, everyone = self._index, tuple(range(len(self._names)))
        masks = [~self._ballot.leaks(System((member,))) for member in everyone]
        sole = np.sum(masks, axis=0) == 1

        def by_type(spans: Any) -> dict[str, int]:
            counts = np.bincount(index.gold_type[spans], minlength=len(index.types))
            order = np.argsort(-counts, kind="stable")
            return {index.types[code]: int(counts[code]) for code in order if counts[code]}

        return {
            "alone": {n: by_type(own & sole) for n, own in zip(self._names, masks, strict=True)},
            "none": by_type(self._ballot.leaks(System(everyone))),
        }


def rank(*runs: Subjects, combinations: bool = False, **filters: Any) -> Ranking:
    """Rank runs on one gold, each under its own contract.

    Each is a run, an evaluation, a run's folder or a folder of runs; a mapping names them. With
    `combinations`, their unions and votes are ranked too. `filters` are the filters, `mode` and
    `group_by` of `RunData.evaluate`.
    """
    return Ranking(members_of(runs, **filters), combinations)
