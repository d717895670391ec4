"""Count what each ensemble of detectors would mask, without building a run for it.

The scored characters are cut into segments at every span boundary. A segment's pattern is the set
of members that mask it. There are few distinct patterns, so an ensemble is evaluated by deciding
once for each pattern whether it is masked.
"""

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

# With more members than this, there are too many ensembles to try them all.
MOST_FOR_ALL = 6


class System(NamedTuple):
    """A detector or an ensemble, which masks a character if at least `votes` members do."""

    members: tuple[int, ...]
    votes: int = 1


class VoteCounts:
    """The number of gold and other characters that each pattern of members masks.

    Documents and gold spans are in the order of the first member, the `reference`.
    """

    def __init__(self, members: Sequence[RunEvaluation]) -> None:
        self.reference = members[0]
        index = self.reference.index
        origins = running_total(column(index.tables.documents, "scored_chars"))
        origins = origins.astype(index.gold.pieces.rank_start.dtype)
        masks = [self._masks(member, origins) for member in members]
        counted, annotated = (
            (side.pieces.rank_start, side.pieces.rank_end) for side in (index.gold, index.annotated)
        )
        cuts = distinct(
            np.concatenate([origins, *annotated, *(end for bounds in masks for end in bounds)])
        )

        def covered_segments(bounds: tuple[Ints, Ints]) -> Mask:
            first, last = (np.searchsorted(cuts, ends) for ends in bounds)
            return within(first, last, len(cuts) - 1)

        pattern: Ints = np.zeros(len(cuts) - 1, dtype=np.int32)
        self._masked_by = np.zeros((1, 0), dtype=bool)  # Rows are patterns, columns members.
        for bounds in masks:
            kept, pattern = compacted(
                2 * pattern + covered_segments(bounds), 2 * len(self._masked_by)
            )
            self._masked_by = np.column_stack([self._masked_by[kept // 2], kept % 2 == 1])

        document = np.repeat(np.arange(index.size), np.diff(np.searchsorted(cuts, origins)))

        def chars(segments: Mask) -> csr_array:
            cells = (document[segments], pattern[segments])
            sizes = np.diff(cuts)[segments].astype(np.int64)
            return coo_array((sizes, cells), (index.size, len(self._masked_by))).tocsr()

        in_gold = covered_segments(counted)
        self._gold_chars, self._other_chars = chars(in_gold), chars(~covered_segments(annotated))
        self._gold_pattern = pattern[in_gold].astype(np.intp)
        slot = running_total(in_gold)
        self._first, self._last = (slot[np.searchsorted(cuts, ends)] for ends in counted)

    def leaks(self, system: System) -> Mask:
        """Return whether each gold span leaks under this system."""
        visible = running_total((~self._masked(system)).take(self._gold_pattern))
        pieces = self.reference.index.gold.pieces
        return pieces.to_spans(visible.take(self._last) > visible.take(self._first))

    def leaked_chars(self, system: System) -> Ints:
        """Return the number of leaked characters in each document."""
        return np.asarray(self._gold_chars @ ~self._masked(system))

    def over_redacted_chars(self, system: System) -> Ints:
        """Return the number of needlessly masked characters in each document."""
        return np.asarray(self._other_chars @ self._masked(system))

    def _masked(self, system: System) -> Mask:
        """Return whether this system masks each pattern."""
        return np.asarray(self._masked_by[:, system.members].sum(axis=1) >= system.votes)

    def _masks(self, member: RunEvaluation, origins: Ints) -> tuple[Ints, Ints]:
        """Return the start and end ranks of a member's masks, in the reference's document order."""
        pieces = member.index.predictions.pieces
        active = pieces.from_spans(member.outcomes.active)
        own = running_total(column(member.index.tables.documents, "scored_chars"))[:-1]
        shift = (origins[rows_in(self.reference, member)] - own).astype(origins.dtype)
        moved = shift[pieces.document[active]]
        return pieces.rank_start[active] + moved, pieces.rank_end[active] + moved


def systems(members: int, cost: Callable[[System], tuple[int, ...]]) -> Iterator[System]:
    """Yield every ensemble of up to six members, or those found by greedy forward selection."""
    if members <= MOST_FOR_ALL:
        for size in range(2, members + 1):
            for chosen in combinations(range(members), size):
                yield from (System(chosen, votes) for votes in range(1, size + 1))
        return
    chosen = ()
    while rest := [member for member in range(members) if member not in chosen]:
        chosen = min(
            (tuple(sorted((*chosen, added))) for added in rest),
            key=lambda subset: cost(System(subset)),
        )
        if len(chosen) > 1:
            yield from (System(chosen, votes) for votes in range(1, len(chosen) + 1))


def possible(choices: Sequence[int], combining: bool) -> int:
    """Count the systems that a ranking chooses among, for the Bonferroni correction.

    `choices` says how many systems each member was itself picked from. The greedy search is guided
    by the same documents, so every ensemble that it could have reached counts: each set of members,
    once for each number of votes.
    """
    if not combining:
        return sum(choices)
    sets = math.prod(1 + count for count in choices)
    return sum(sets // (1 + count) * count for count in choices)
