"""Compute each document's risk, which decides whether it is held for a person."""

import numpy as np

from evalcore.arrays import Floats, Ints, Mask
from evalcore.core.contract import Policy

# Scores are summed as whole multiples of 1e-12, so that their order cannot change the result.
RISK_DECIMALS = 12


def document_risks(
    policy: Policy, span: Ints, document: Ints, documents: int, counted: Mask
) -> Floats:
    """Return, for each document, the sum of the scores of the spans that the threshold drops.

    Scoring and `Contract.apply` both call this, so they hold the same documents.

    Parameters
    ----------
    policy : Policy
        The contract's decision on each prediction. Preserved predictions add no risk.
    span : array of int
        A number from 0 for each prediction, shared by those with the same document, offsets and
        type. Such duplicates count once, with their highest score, and only if all are dropped.
    document : array of int
        The position of each prediction's document.
    documents : int
        The number of documents.
    counted : array of bool
        False for the predictions to leave out, such as repeats.
    """
    rows = np.flatnonzero(counted & policy.maskable)
    spans = span.max(initial=-1) + 1
    best_score = np.zeros(spans)
    np.maximum.at(best_score, span[rows], np.where(policy.kept[rows], np.inf, policy.scores[rows]))
    document_of_span = np.zeros(spans, dtype=np.intp)
    document_of_span[span] = document
    dropped = np.flatnonzero(np.isfinite(best_score))
    scale = 10.0**RISK_DECIMALS
    totals = np.zeros(documents, dtype=np.int64)
    np.add.at(totals, document_of_span[dropped], np.rint(best_score[dropped] * scale).astype(int))
    return totals / scale
