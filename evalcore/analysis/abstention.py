"""Send the riskiest documents to a person, and count the errors in those that are released.

Holding documents in redaction and reviewing them in extraction are the same selective prediction
(El-Yaniv and Wiener, 2010) with different risk scores, so `Abstention` describes both.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis import extraction
from evalcore.analysis.curves import Steps, review_scores
from evalcore.analysis.frames import frame
from evalcore.arrays import Floats, Mask, distinct
from evalcore.caching import cached
from evalcore.core.bounds import ALPHA, ratio
from evalcore.display import counted, percent
from evalcore.errors import Message
from evalcore.files import Json
from evalcore.read.schema import REPEAT
from evalcore.run.contract import settings_hash
from evalcore.run.data import RunEvaluation
from evalcore.run.risk import RISK_DECIMALS, document_risks

if TYPE_CHECKING:
    import pandas as pd

ASSUMES_FIXED = Message("assumes_fixed", "This assumes that a person fixes each held document.")
_TYPICAL_SHARE_HELD = 0.25


@dataclass(frozen=True, eq=False)
class Abstention:
    """The documents that go to a person, and the errors that remain, as a function of one level.

    For holding, the level is `hold_above`. For review, it is the review threshold, and a document's
    risk is minus its lowest kept score. In both, a document goes to a person if its risk is above
    `cutoff(level)`.
    """

    risk: Floats
    has_error: Mask
    is_review: bool = False

    def cutoff(self, level: float) -> float:
        """Turn a level into the highest risk that is released, or such a risk into its level."""
        return 0.0 - level if self.is_review else level

    @property
    def strictest_cutoff(self) -> float:
        """The cutoff that sends the most documents to a person."""
        return -1.0 if self.is_review else 0.0

    @cached
    def highest_safe_cutoffs(self) -> Floats:
        """Return the highest cutoff at which each document is not released with an error."""
        one_step_down = np.round(self.risk - 10.0**-RISK_DECIMALS, RISK_DECIMALS)
        just_below = np.minimum(one_step_down, np.nextafter(self.risk, -np.inf))
        return np.where(self.has_error, just_below, np.inf)

    def at(self, level: float | None) -> Json:
        """Return one row of `curve`. If the level is None, every document is released."""
        cutoff = np.inf if level is None else self.cutoff(level)
        return {name: values.item() for name, values in self._figures(np.array([cutoff])).items()}

    def curve(self, points: int | None = None) -> pd.DataFrame:
        """Tabulate the figures at every level, or at `points` of them, fewest held documents first.

        `random_errors` is the number of errors that would be released on average if as many
        documents were chosen at random.
        """
        risks = self.risk[np.isfinite(self.risk)]
        cutoffs = distinct(np.concatenate([[self.strictest_cutoff, 0.0], risks]))[::-1]
        if points is not None and len(cutoffs) > points:
            cutoffs = cutoffs[np.linspace(0, len(cutoffs) - 1, points).astype(np.intp)]
        levels = 0.0 - cutoffs if self.is_review else np.ascontiguousarray(cutoffs)
        return frame({"level": levels} | self._figures(cutoffs))

    @cached
    def typical_level(self) -> float:
        """The level at which about a quarter of the documents go to a person."""
        risk = float(np.quantile(self.risk, 1 - _TYPICAL_SHARE_HELD, method="lower"))
        return self.cutoff(max(risk, self.strictest_cutoff))

    def beats_random(self, level: float | None = None) -> bool:
        """Return whether this level picks more documents with an error than chance would.

        This is Fisher's exact test, one-sided at 5%. The default level is `typical_level`.
        """
        from scipy.stats import hypergeom

        figures = self.at(self.typical_level if level is None else level)
        documents, errors = len(self.risk), int(self.has_error.sum())
        caught = errors - figures["released_errors"]
        return bool(hypergeom.sf(caught - 1, documents, errors, figures["held_documents"]) < ALPHA)

    def describe_against_random(self, level: float | None = None) -> str:
        """Compare this level with a random choice, or return "" if there is nothing to compare."""
        figures = self.at(self.typical_level if level is None else level)
        held, errors = figures["held_documents"], int(self.has_error.sum())
        if not (held and errors):
            return ""
        if self.is_review:
            action, kind = f"Reviewing the {counted(held, 'least confident document')}", "wrong"
        else:
            action, kind = f"Holding the {counted(held, 'riskiest document')}", "leaking"
        verdict = "better" if self.beats_random(level) else "no better"
        return (
            f"{action} is {verdict} than choosing them at random: it catches "
            f"{errors - figures['released_errors']:,} of {counted(errors, f'{kind} document')}, "
            f"and a random choice would catch about {errors - figures['random_errors']:,.0f}."
        )

    @cached
    def _steps(self) -> tuple[Steps, Steps]:
        # `Steps` keeps a score that equals its threshold, as a document at the cutoff is released.
        return Steps(-self.risk), Steps(-self.risk[self.has_error])

    def _figures(self, cutoffs: Floats) -> Json:
        released, released_errors = (steps.kept(-cutoffs) for steps in self._steps)
        return {
            "held_documents": len(self.risk) - released,
            "released_documents": released,
            "released_errors": released_errors,
            "random_errors": released * self.has_error.mean(),
        }


def holding(evaluation: RunEvaluation) -> Abstention:
    """Return the effect of holding documents on leakage, at the evaluation's thresholds."""

    def build() -> Abstention:
        index = evaluation.index
        span, is_repeat = np.cumsum(~index.is_copy) - 1, index.tables.has_origin(REPEAT)
        document = index.predictions.document
        risk = document_risks(evaluation.policy, span, document, index.size, ~is_repeat)
        return Abstention(risk, evaluation.outcomes.document_leaks)

    key = ("holding", evaluation.mode, settings_hash(evaluation.contract))
    return evaluation.index.memo.get(key, build)


def reviewing(evaluation: RunEvaluation) -> Abstention:
    """Return the effect of one review threshold on wrong documents, at these thresholds."""

    def build() -> Abstention:
        by_document = evaluation.index.predictions.by_document
        risk = -by_document.minimum(review_scores(evaluation), np.inf)
        return Abstention(risk, evaluation.outcomes.document_is_wrong, is_review=True)

    key = ("reviewing", evaluation.mode, settings_hash(evaluation.contract))
    return evaluation.index.memo.get(key, build)


def held_documents(evaluation: RunEvaluation) -> Mask:
    """Mark the documents that the contract holds for a person."""
    if (hold_above := evaluation.contract.hold_above) is None:
        return np.zeros(evaluation.index.size, dtype=bool)
    return holding(evaluation).risk > hold_above


def with_holding(documents: pd.DataFrame, evaluation: RunEvaluation) -> pd.DataFrame:
    """Add `risk` and `held` to a table of documents, if the contract holds documents."""
    if (hold_above := evaluation.contract.hold_above) is None:
        return documents
    risks = dict(zip(evaluation.index.ids.to_pylist(), holding(evaluation).risk, strict=True))
    risk = documents["document_id"].map(risks)
    return documents.assign(risk=risk, held=risk > hold_above)


def released_leaks(evaluation: RunEvaluation) -> Mask:
    """Mark the documents that leak and are not held."""
    return evaluation.outcomes.document_leaks & ~held_documents(evaluation)


def unreviewed_errors(evaluation: RunEvaluation) -> Mask:
    """Mark the documents that are wrong and do not go to review."""
    return evaluation.outcomes.document_is_wrong & extraction.automatic_documents(evaluation)


def hold_figures(evaluation: RunEvaluation) -> Json:
    """Return the "hold" part of the JSON report."""
    figures = holding(evaluation).at(evaluation.contract.hold_above)
    released, leaking = figures["released_documents"], figures["released_errors"]
    return {
        "held_documents": figures["held_documents"],
        "released_documents": released,
        "released_leaking": leaking,
        "released_leakage_rate": ratio(leaking, released),
    }


def describe_hold(hold: Json | None) -> str:
    """Say how many documents are held and how many of the others leak, given `hold_figures`."""
    if not hold:
        return ""
    held, released = hold["held_documents"], hold["released_documents"]
    if not released:
        return "Every document is held for a person."
    leaking = hold["released_leaking"]
    return (
        f"{held:,} of {counted(held + released, 'document')} {'is' if held == 1 else 'are'} held "
        f"for a person. Of the {released:,} released, {leaking:,} "
        f"{'leaks' if leaking == 1 else 'leak'} ({percent(hold['released_leakage_rate'])})."
    )
