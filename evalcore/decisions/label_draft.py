"""Draft a label map from how the predictions overlap the gold."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evalcore.analysis.frames import table
from evalcore.arrays import Ints, Mask
from evalcore.core.axis import Cover, Probe
from evalcore.core.contract import load_label_map, terms_for
from evalcore.core.tables import UNLABELED
from evalcore.display import Displayed, Summary, Table, counted
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike, write_new
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    import pandas as pd


_COLUMNS = ("predicted_label", "predictions", "gold_type", "overlaps", "evidence")


def suggest_label_map(evaluation: RunEvaluation) -> pd.DataFrame:
    """For each predicted type that the gold lacks, the gold type that it overlaps most often.

    A suggestion never changes what is masked: no label is dropped, or put under other terms.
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
    spans, on_none = by_type(~index.is_copy), by_type(~index.gold.touches_prediction)
    rows = []
    for code, name in enumerate(index.types):
        if name not in index.gold_types and not (index.tables.is_delivered and name == UNLABELED):
            found = {other: int(counts[code]) for other, counts in overlaps.items() if counts[code]}
            ranked = sorted(found, key=lambda other: -found[other])
            seen = [f"on {other} {found[other]:,}" for other in ranked[:2]]
            seen += [f"on no gold {on_none[code]:,}"] if on_none[code] else []
            target, reason = _target(evaluation, name, ranked)
            rows.append((name, spans[code], target, found.get(target, 0), ", ".join(seen) + reason))
    return table(rows, _COLUMNS)


def _target(evaluation: RunEvaluation, name: str, ranked: list[str]) -> tuple[str, str]:
    # A map ignores case and applies to the gold too, so any other line would rename this twin.
    for twin in evaluation.index.gold_types:
        if twin.casefold() == name.casefold():
            return twin, "; the same name"
    if len({terms_for(evaluation.contract, of, of) for of in (name, *ranked[:1])}) > 1:
        return name, f"; not mapped, because the contract treats {ranked[0]} differently"
    return (ranked[0], "") if ranked else (name, "; not mapped")


class LabelDraft(Displayed):
    """Made by `draft_label_map`. `label_map` is the run's own map with the new lines."""

    def __init__(self, evaluation: RunEvaluation) -> None:
        self._lines = suggest_label_map(evaluation).to_dict("records")
        to = {line["predicted_label"]: line["gold_type"] for line in self._lines}
        new = {
            label.casefold(): to[name]
            for name, label in evaluation.index.labels
            if to.get(name, name) != name
        }
        self.label_map = load_label_map(evaluation.run.manifest["rules"]["label_map"] | new)

    def save(self, path: PathLike) -> Path:
        """Write the map as a new JSON file, for `label_map=`."""
        return write_new(path, json.dumps(self.label_map, indent=2, ensure_ascii=False) + "\n")

    def to_dict(self) -> Json:
        """The object that `evalcore labels --json` prints."""
        return {"label_map": self.label_map, "lines": self._lines}

    def summary(self) -> Summary:
        if not self._lines:
            return Summary("Every predicted label is a gold type already: nothing to map.", [])
        rows = [
            (of["predicted_label"], of["gold_type"], f"{of['predictions']:,}", of["evidence"])
            for of in self._lines
        ]
        return Summary(
            f"The gold lacks {counted(len(rows), 'predicted label')}. This draft is not applied.",
            [
                Table(("Label", "Draft", "Predictions", "Where they lie"), rows),
                "Check each line. The draft changes typed figures only, never what is masked.",
            ],
        )


def draft_label_map(run: Run | Evaluation | PathLike) -> LabelDraft:
    """For each predicted label that the gold lacks, the gold type that it overlaps most often."""
    return LabelDraft(as_evaluation(run))
