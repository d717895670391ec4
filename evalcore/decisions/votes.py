"""Count what each union or vote of some detectors would mask, without building it."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from evalcore.arrays import Ints, Mask, column, compacted, distinct, running_total
from evalcore.core.axis import within
from evalcore.decisions.pairing import rows_in
from evalcore.run.data import RunEvaluation

# What any union or vote of some detectors would mask, counted without building its run.
#
# The scored characters are cut at every span boundary. A segment's pattern says which members mask
# it, and there are few patterns, so a system is one yes or no for each pattern.


class System(NamedTuple):
    """A character is masked when at least `votes` of these members mask it."""

    members: tuple[int, ...]
    votes: int = 1


class Ballot:
    """Documents and gold spans are in the order of the first member, the `reference`."""

    def __init__(self, members: Sequence[RunEvaluation]) -> None:
        self.reference = members[0]
        index = self.reference.index
        origins = running_total(column(index.tables.documents, "scored_chars"))
        origins = origins.astype(index.gold.pieces.rank_start.dtype)
        masks = [self._masks(member, origins) for member in members]
        counted, annotated = (
            (side.pieces.rank_start, side.pieces.rank_end) for side in (index.gold, index.annotated)
        )
        cuts = distinct(np.concatenate([origins, *annotated, *(end for of in masks for end in of)]))

        def held(bounds: tuple[Ints, Ints]) -> Mask:
            first, last = (np.searchsorted(cuts, ends) for ends in bounds)
            return within(first, last, len(cuts) - 1)

        pattern: Ints = np.zeros(len(cuts) - 1, dtype=np.int32)
        self._masked_by = np.zeros((1, 0), dtype=bool)  # a row for each pattern
        for bounds in masks:
            kept, pattern = compacted(2 * pattern + held(bounds), 2 * len(self._masked_by))
            self._masked_by = np.column_stack([self._masked_by[kept // 2], kept % 2 == 1])

        document = np.repeat(np.arange(index.size), np.diff(np.searchsorted(cuts, origins)))

        def chars(segments: Mask) -> csr_array:
            cells = (document[segments], pattern[segments])
            sizes = np.diff(cuts)[segments].astype(np.int64)
            return coo_array((sizes, cells), (index.size, len(self._masked_by))).tocsr()

        in_gold = held(counted)
        self._gold_chars, self._other_chars = chars(in_gold), chars(~held(annotated))
        self._gold_pattern = pattern[in_gold].astype(np.intp)
        slot = running_total(in_gold)
        self._first, self._last = (slot[np.searchsorted(cuts, ends)] for ends in counted)

    def leaks(self, system: System) -> Mask:
        """For each gold span, whether any of it stays visible."""
        visible = running_total((~self._masked(system)).take(self._gold_pattern))
        pieces = self.reference.index.gold.pieces
        return pieces.to_spans(visible.take(self._last) > visible.take(self._first))

    def leaked_chars(self, system: System) -> Ints:
        """In each document."""
        return np.asarray(self._gold_chars @ ~self._masked(system))

    def over_redacted_chars(self, system: System) -> Ints:
        """In each document."""
        return np.asarray(self._other_chars @ self._masked(system))

    def _masked(self, system: System) -> Mask:
        return np.asarray(self._masked_by[:, system.members].sum(axis=1) >= system.votes)

    def _masks(self, member: RunEvaluation, origins: Ints) -> tuple[Ints, Ints]:
        """The ranks of what the member masks, moved to where the reference has each document."""
        pieces = member.index.predictions.pieces
        active = pieces.from_spans(member.outcomes.active)
        own = running_total(column(member.index.tables.documents, "scored_chars"))[:-1]
        shift = (origins[rows_in(self.reference, member)] - own).astype(origins.dtype)
        moved = shift[pieces.document[active]]
        return pieces.rank_start[active] + moved, pieces.rank_end[active] + moved


MOST_FOR_ALL = 6


def systems(members: int, cost: Callable[[System], tuple[int, ...]]) -> Iterator[System]:
    """Every combination of up to six members. Beyond, those that a greedy search passes."""
    if members <= MOST_FOR_ALL:
        for size in range(2, members + 1):
            for chosen in combinations(range(members), size):
                yield from (System(chosen, votes) for votes in range(1, size + 1))
        return
    chosen = ()
    while rest := [member for member in range(members) if member not in chosen]:
        chosen = min(
            (tuple(sorted((*chosen, one))) for one in rest), key=lambda of: cost(System(of))
        )
        if len(chosen) > 1:
            yield from (System(chosen, votes) for votes in range(1, len(chosen) + 1))


def possible(choices: Sequence[int], combining: bool) -> int:
    """The systems that the choice is among, where each member stands for some `choices`.

    A greedy search steers by these same documents, so it counts all that it could have reached:
    each set of members, once for each number of votes.
    """
    if not combining:
        return sum(choices)
    sets = math.prod(1 + count for count in choices)
    return sum(sets // (1 + count) * count for count in choices)
