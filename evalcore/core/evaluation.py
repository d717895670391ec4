"""Gold and predicted spans under one contract: the object that every figure is computed from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalcore.arrays import Mask
from evalcore.caching import Memo, cached
from evalcore.core.bounds import ALPHA, Units
from evalcore.core.contract import CoreContract, Policy, serving_scores
from evalcore.core.estimates import Breakdown, Slice
from evalcore.core.index import Index
from evalcore.core.outcomes import Outcomes


@dataclass(frozen=True, eq=False, repr=False)
class CoreEvaluation:
    """The spans of an index, judged under one contract. Each result is computed on first use."""

    index: Index
    contract: CoreContract
    mode: str
    group_by: str | None
    risk: float = ALPHA  # the probability with which a bound may be wrong

    @cached
    def policy(self) -> Policy:
        index, contract = self.index, self.contract
        key = ("scores", contract.calibrator)
        scores = index.memo.get(key, lambda: serving_scores(contract, index.score))
        return Policy(contract, index.labels, index.label, scores, index.masked)

    @cached
    def outcomes(self) -> Outcomes:
        return Outcomes(self.index, self.policy.kept & self.policy.eligible(self.mode))

    @cached
    def detection(self) -> Outcomes:
        return self.outcomes_of(self.policy.kept)

    @cached
    def redaction(self) -> Outcomes:
        return self.outcomes_of(self.policy.kept & self.policy.maskable)

    @cached
    def at_threshold_zero(self) -> Outcomes:
        """With every threshold at 0."""
        key = ("floor", self.mode, self.contract.preserve)
        return self.index.memo.get(key, lambda: self.outcomes_of(self.policy.eligible(self.mode)))

    floor = at_threshold_zero  # TRANSITIONAL

    @cached
    def units(self) -> Units:
        group_by, risk, tables = self.group_by, self.risk, self.index.tables
        return self.index.memo.get(
            ("units", group_by, risk), lambda: Units(tables.units(group_by), risk)
        )

    @cached
    def memo(self) -> Memo:
        """For whatever is slow and depends on the contract. `index.memo` is for the rest."""
        return Memo(32)

    def breakdown(self, field: str | None = None, by_type: bool = False) -> Breakdown:
        return Breakdown(self.outcomes, self.units, field, by_type)

    def estimates(self, field: str | None = None, by_type: bool = False) -> list[Slice]:
        """Every count and metric, for the whole or by a field, and with `by_type` by gold type."""
        return self.memo.get((field, by_type), lambda: self.breakdown(field, by_type).slices())

    def outcomes_of(self, active: Mask) -> Outcomes:
        same = np.array_equal(active, self.outcomes.active)
        return self.outcomes if same else Outcomes(self.index, active)

    def under(self, contract: CoreContract) -> Self:
        return replace(self, contract=contract)

    def only(self, kept: Mask) -> Self:
        """The same on fewer documents."""
        return self if kept.all() else replace(self, index=self.index.only(kept))
