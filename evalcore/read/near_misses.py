"""Find near misses: words that a model tagged O, but gave some probability of being an entity.

Like the tags themselves, they are read either one token at a time or from whole columns, and the
two ways give the same result. `added_spans` later drops those without a letter or digit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from evalcore.arrays import Floats

# This key of the reader's findings counts the records in which some O token has a score.
OUTSIDE_SCORES = "records_with_outside_scores"
HOW_TO_GET_SCORES = (
    "With transformers, call the token-classification pipeline with ignore_labels=[] and no "
    "aggregation, and save its output as each record's tokens. With a CRF, save every token with "
    "its label and, as its score, that label's marginal probability."
)

# Scores are rounded to 12 decimals, so that an O with the score 0.9 reaches a threshold of 0.1.
_SCALE = 1e12

# This gives the entity type that a tag names, or an empty string if it names none.
TypeOfTag = Callable[[str], str]


def entity_probability(outside_score: float) -> float:
    """Return the probability that a token is part of an entity, given its probability of O."""
    return round((1 - outside_score) * _SCALE) / _SCALE


def entity_probabilities(outside_scores: Floats) -> Floats:
    """Return `entity_probability` for a column of scores. A missing score (NaN) stays missing."""
    return np.rint((1 - outside_scores) * _SCALE) / _SCALE


def likeliest_type(scores: Any, type_of_tag: TypeOfTag) -> str | None:
    """Return the type of the likeliest entity tag in a token's `scores`, if it has any.

    Of equally likely tags, the first in alphabetical order wins.
    """
    if not isinstance(scores, dict):
        return None
    tags = [tag for tag in sorted(scores) if type_of_tag(tag) and type(scores[tag]) in (int, float)]
    return type_of_tag(max(tags, key=scores.__getitem__)) if tags else None


def likeliest_types(scores: pa.Array | None, tokens: int, type_of_tag: TypeOfTag) -> pa.Array:
    """Return `likeliest_type` for a column of `scores`, with null where a token has none."""
    if scores is None or not pa.types.is_struct(scores.type):
        return pa.nulls(tokens, pa.string())
    columns = {
        tag: values.cast(pa.float64()).fill_null(-np.inf).to_numpy()
        for tag, values in zip(scores.type.names, scores.flatten(), strict=True)
        if type_of_tag(tag)
        and (pa.types.is_floating(values.type) or pa.types.is_integer(values.type))
    }
    tags = sorted(columns)
    # The first row stands for no tag at all, and wins only if every other score is missing.
    best = np.argmax([np.full(tokens, -np.inf), *(columns[tag] for tag in tags)], axis=0)
    return pa.array([None, *map(type_of_tag, tags)], pa.string()).take(best)
