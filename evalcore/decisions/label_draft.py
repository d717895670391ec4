"""Draft a label map from how the predictions overlap the gold."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import table
from evalcore.arrays import Ints, Mask
from evalcore.core.axis import Cover, Probe
from evalcore.core.contract import terms_for
from evalcore.decisions.result import Result
from evalcore.display import Summary, Table, counted
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike, write_new
from evalcore.read.schema import NEAR_MISS
from evalcore.run.contract import load_label_map
from evalcore.run.data import RunEvaluation
from evalcore.run.tables import UNLABELED

if TYPE_CHECKING:
    import pandas as pd


_COLUMNS = ("predicted_label", "predictions", "gold_type", "overlaps", "evidence")


def suggest_label_map(evaluation: RunEvaluation) -> pd.DataFrame:
    """For each predicted type that the gold lacks, suggest the gold type it overlaps most.

    A suggestion never changes what is masked: it drops no label, and never maps a label to a type
    that the contract treats differently.
    """
    index = evaluation.index
    gold, predicted = index.gold.pieces, index.predictions.pieces
    probe, gold_type = Probe(predicted, gold), gold.from_spans(index.gold_type)

    def by_type(rows: Mask) -> Ints:
        return np.bincount(index.predicted_type[rows & ~index.is_copy], minlength=len(index.types))

    overlaps = {
        name: by_type(predicted.to_spans(Cover(gold, gold_type == code).touches(probe)))
        for code, name in enumerate(index.types)
        if name in index.gold_types
    }
    spans, without_gold = by_type(~index.is_copy), by_type(~index.gold.touches_prediction)
    may_lack_types = index.tables.is_redacted_text or index.tables.has_origin(NEAR_MISS).any()
    rows = []
    for code, name in enumerate(index.types):
        if name not in index.gold_types and not (may_lack_types and name == UNLABELED):
            counts_by_gold_type = {
                other: int(counts[code]) for other, counts in overlaps.items() if counts[code]
            }
            ranked = sorted(counts_by_gold_type, key=lambda other: -counts_by_gold_type[other])
            evidence = [f"on {other} {counts_by_gold_type[other]:,}" for other in ranked[:2]]
            if without_gold[code]:
                evidence.append(f"on no gold {without_gold[code]:,}")
            target, reason = _choose_gold_type(evaluation, name, ranked)
            rows.append(
                (
                    name,
                    spans[code],
                    target,
                    counts_by_gold_type.get(target, 0),
                    ", ".join(evidence) + reason,
                )
            )
    return table(rows, _COLUMNS)


def _choose_gold_type(evaluation: RunEvaluation, name: str, ranked: list[str]) -> tuple[str, str]:
    """Return the type to map a label to, and a remark to append to the evidence."""
    # A label map ignores case and also applies to the gold. Mapping this label elsewhere would
    # therefore rename a gold type that differs from it only in case.
    for gold_type in evaluation.index.gold_types:
        if gold_type.casefold() == name.casefold():
            return gold_type, "; the same name"
    if len({terms_for(evaluation.contract, label, label) for label in (name, *ranked[:1])}) > 1:
        return name, f"; not mapped, because the contract treats {ranked[0]} differently"
    return (ranked[0], "") if ranked else (name, "; not mapped")


class LabelDraft(Result):
    """A suggested label map, as returned by `draft_label_map`.

    Attributes
    ----------
    label_map : dict
        The run's own label map, with the suggested entries added.
    """

    _documented = ("label_map", "save", "to_dict")

    def __init__(self, evaluation: RunEvaluation) -> None:
        self._lines = suggest_label_map(evaluation).to_dict("records")
        gold_type_of = {line["predicted_label"]: line["gold_type"] for line in self._lines}
        new = {
            label.casefold(): gold_type_of[name]
            for name, label in evaluation.index.labels
            if gold_type_of.get(name, name) != name
        }
        self.label_map = load_label_map(evaluation.run.manifest["rules"]["label_map"] | new)

    def save(self, path: PathLike) -> Path:
        """Write the map to a new JSON file that `score` accepts as `label_map`."""
        return write_new(path, json.dumps(self.label_map, indent=2, ensure_ascii=False) + "\n")

    def to_dict(self) -> Json:
        """Return the object that `evalcore labels --json` prints."""
        return {"label_map": self.label_map, "lines": self._lines}

    def summary(self) -> Summary:
        if not self._lines:
            return Summary("Every predicted label is a gold type already: nothing to map.", [])
        rows = [
            (
                line["predicted_label"],
                line["gold_type"],
                f"{line['predictions']:,}",
                line["evidence"],
            )
            for line in self._lines
        ]
        return Summary(
            f"The gold lacks {counted(len(rows), 'predicted label')}. This draft is not applied.",
            [
                Table(("Label", "Draft", "Predictions", "What they overlap"), rows),
                "Check each line. The draft changes typed figures only, never what is masked.",
            ],
        )


def draft_label_map(run: Run | Evaluation | PathLike) -> LabelDraft:
    """Suggest a gold type for each predicted label that the gold does not use.

    Each label is mapped to the gold type that its predictions overlap most often.

    Parameters
    ----------
    run : Run, Evaluation or path
        The run whose labels need mapping.

    Returns
    -------
    LabelDraft
        The suggested map and its evidence. It is not applied to the run.

    Examples
    --------
    >>> run = evalcore.score_tags([["B-PERSON", "O"]], [["B-PER", "O"]])
    >>> evalcore.draft_label_map(run).label_map
    {'per': 'PERSON'}
    """
    return LabelDraft(as_evaluation(run))
