"""`CoreEvaluation` is the entry point of the core, from which every figure is computed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from evalcore.arrays import Mask
from evalcore.caching import Memo, cached, field_values
from evalcore.core.bounds import ALPHA, Units
from evalcore.core.contract import CoreContract, Policy, serving_scores
from evalcore.core.estimates import Breakdown, Slice
from evalcore.core.index import Index
from evalcore.core.outcomes import Outcomes


@dataclass(frozen=True, eq=False, repr=False)
class CoreEvaluation:
    """This applies one contract to the spans of an index. Each result is computed on first use."""

    index: Index
    contract: CoreContract
    mode: str
    group_by: str | None
    risk: float = ALPHA  # This is the probability with which a bound may be wrong.

    @cached
    def policy(self) -> Policy:
        """Return the contract's decision on each prediction."""
        index, contract = self.index, self.contract
        key = ("scores", contract.calibrator)
        scores = index.memo.get(key, lambda: serving_scores(contract, index.score))
        return Policy(contract, index.labels, index.label, scores, index.masked)

    @cached
    def outcomes(self) -> Outcomes:
        """Return the outcomes in this evaluation's own mode."""
        return Outcomes(self.index, self.policy.kept & self.policy.eligible(self.mode))

    @cached
    def detection(self) -> Outcomes:
        """Return the outcomes of all kept predictions, including the preserved ones."""
        return self.outcomes_of(self.policy.kept)

    @cached
    def redaction(self) -> Outcomes:
        """Return the outcomes of the kept predictions that mask text."""
        return self.outcomes_of(self.policy.kept & self.policy.maskable)

    @cached
    def at_threshold_zero(self) -> Outcomes:
        """Return the outcomes with every threshold at 0, where leakage is lowest."""
        key = ("threshold zero", self.mode, self.contract.preserve)
        return self.index.memo.get(key, lambda: self.outcomes_of(self.policy.eligible(self.mode)))

    @cached
    def units(self) -> Units:
        """Return the independent sampling units, which are documents or groups of them."""
        group_by, risk, tables = self.group_by, self.risk, self.index.tables
        return self.index.memo.get(
            ("units", group_by, risk), lambda: Units(tables.units(group_by), risk)
        )

    @cached
    def memo(self) -> Memo:
        """Return the cache for results that depend on the contract. Others go in `index.memo`."""
        return Memo(32)

    def breakdown(self, field: str | None = None, by_type: bool = False) -> Breakdown:
        """Split the documents by a field, and with `by_type` split their spans by gold type."""
        return Breakdown(self.outcomes, self.units, field, by_type)

    def estimates(self, field: str | None = None, by_type: bool = False) -> list[Slice]:
        """Return every count and metric for each slice of `breakdown(field, by_type)`."""
        return self.memo.get((field, by_type), lambda: self.breakdown(field, by_type).slices())

    def outcomes_of(self, active: Mask) -> Outcomes:
        """Return the outcomes if exactly the `active` predictions were applied."""
        same = np.array_equal(active, self.outcomes.active)
        return self.outcomes if same else Outcomes(self.index, active)

    def under(self, contract: CoreContract) -> Self:
        """Return the evaluation of the same spans under another contract."""
        return replace(self, contract=contract)

    def only(self, kept: Mask) -> Self:
        """Return the evaluation of the kept documents only."""
        return self if kept.all() else replace(self, index=self.index.only(kept))

    def __getstate__(self) -> dict[str, Any]:
        return field_values(self)
