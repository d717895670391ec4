"""Check whether a batch of predictions without gold still looks like the evaluated run."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis import levers
from evalcore.analysis.abstention import held_documents
from evalcore.analysis.contracts import accepted_band, in_review
from evalcore.analysis.drift import signals_of
from evalcore.analysis.frames import table
from evalcore.arrays import column
from evalcore.decisions.result import Result, given_arguments
from evalcore.display import Summary, Table, counted, decimal, percent
from evalcore.errors import InputError, Message, warn
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.read.options import Source
from evalcore.read.schema import Batch
from evalcore.read.without_gold import read_without_gold
from evalcore.run.build import BuildOptions, Part, build, build_part
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.measure import measure
from evalcore.run.source import read_options

if TYPE_CHECKING:
    import pandas as pd

MIN_DOCUMENTS = 30
NOT_PROOF = "Stable does not mean safe: a change that the model does not react to stays invisible."
_SIGNAL_COLUMNS = ("signal", "shifted", "reference_mean", "batch_mean", "statistic", "p_value")
_OMITS_EMPTY = Message(
    "omits_empty",
    "This format has no record for a document without predictions, so such documents are neither "
    "compared nor drawn. To include them, give all the documents with {texts}.",
)


class Monitoring(Result):
    """The comparison of a batch with an evaluated run, as returned by `monitor`.

    Attributes
    ----------
    status : str
        "stable", "shifted", or "insufficient" if either side has fewer than 30 documents.
    """

    _documented = ("status", "signals", "draw", "to_dict")

    def __init__(self, reference: RunEvaluation, batch: RunEvaluation) -> None:
        self._ids = batch.index.ids
        has_enough = min(reference.index.size, batch.index.size) >= MIN_DOCUMENTS
        signals = signals_of(reference, batch) if has_enough else []
        self.by_name = {signal.name: signal for signal in signals}
        results = [signal.to_dict(len(signals)) for signal in signals]
        results.sort(key=lambda result: (not result["shifted"], -result["statistic"]))
        self.shifted = [result for result in results if result["shifted"]]
        self.status = "insufficient" if not has_enough else "shifted" if self.shifted else "stable"
        self._has_review = reference.contract.accept is not None or reference.contract.type_accepts
        self._holds = reference.contract.hold_above is not None
        self._figures = {
            "status": self.status,
            "run": reference.run.id,
            "contract": reference.contract.id,
            **_workload(batch),
            "reference": _workload(reference),
            "signals": results,
            "notes": [NOT_PROOF],
        }

    def signals(self) -> pd.DataFrame:
        """Return one row for each signal, with the shifted ones first.

        The columns give its mean for each document in the run and in the batch, and the
        Kolmogorov-Smirnov `statistic` and `p_value`.
        """
        rows = [list(result.values()) for result in self._figures["signals"]]
        return table(rows, _SIGNAL_COLUMNS)

    def draw(self, documents: int, seed: int = 0) -> list[str]:
        """Return the ids of a simple random sample of the batch, to be annotated.

        The same `seed` gives the same sample, whatever the order of the batch.
        """
        ids = sorted(self._ids.to_pylist())
        if not (isinstance(documents, int | np.integer) and 1 <= documents <= len(ids)):
            raise InputError(f"Draw a whole number of documents from 1 to {len(ids):,}.")
        rows = np.random.default_rng(seed).choice(len(ids), documents, replace=False)
        return [ids[row] for row in np.sort(rows)]

    def to_dict(self) -> Json:
        """Return the object that `evalcore monitor --json` prints."""
        return copy.deepcopy(self._figures)

    def summary(self) -> Summary:
        batch, run = self._figures["documents"], self._figures["reference"]["documents"]
        if self.status == "insufficient":
            return Summary(
                f"Insufficient: a comparison takes {MIN_DOCUMENTS} documents on each side.",
                [f"The batch has {batch:,}, and the run has {run:,}.", *self._describe_workload()],
            )
        if self.status == "stable":
            return Summary(
                f"Stable: the predictions on these {batch:,} documents look like the run's.",
                [NOT_PROOF, *self._describe_workload()],
            )
        rows = [
            [result["signal"], decimal(result["reference_mean"]), decimal(result["batch_mean"])]
            for result in self.shifted
        ]
        return Summary(
            f"Shifted: the predictions on these {batch:,} documents differ from the run's in "
            f"{counted(len(rows), 'way')}.",
            [
                "The run's results may not hold for them. To find out, annotate a "
                "random sample of the batch and score it under the same contract.",
                *self._describe_workload(),
                Table(("Average for a document", "In the run", "In the batch"), rows),
            ],
        )

    def _describe_workload(self) -> list[str]:
        """Say how many documents the contract sends to a person, if it sends any."""
        batch, run = self._figures, self._figures["reference"]
        wanted = (
            (self._has_review, "review_documents", "sends {} to review"),
            (self._holds, "held_documents", "holds {} for a person"),
        )
        return [
            f"The contract {action.format(counted(batch[key], 'document'))}: "
            f"{percent(batch[key] / batch['documents'])} of the batch, against "
            f"{percent(run[key] / max(run['documents'], 1))} of the run."
            for applies, key, action in wanted
            if applies
        ]


def monitor(
    run: Run | Evaluation | PathLike,
    predictions: Source,
    *,
    texts: Source | None = None,
    format: str | None = None,
    field: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Monitoring:
    """Check whether predictions on new documents, which have no gold, look like a run's.

    For each document, the signals are the number of kept spans in all and of each type, their mean
    and lowest score, and the risk. A signal has shifted if a two-sample Kolmogorov-Smirnov test
    rejects at 1% divided by the number of signals, with a statistic of at least 0.1. A stable batch
    can still leak, because a change that the model does not react to stays invisible.

    Parameters
    ----------
    run : Run, Evaluation or path
        The evaluated run. The batch is read by its rules and decided by its contract. Filters are
        ignored, because the batch has no gold to filter on.
    predictions : path, list of dicts or DataFrame
        The model's predictions on the new documents, in any format that has offsets.
    texts : path, list of dicts or DataFrame, optional
        The documents. They are needed if the contract masks near misses or repeats, and the
        predictions do not hold their text.
    format, field, encoding : optional
        These are as in `score`, for a batch that is laid out differently from the run's input.

    Returns
    -------
    Monitoring
        The `status`, the `signals()`, and `draw(documents)` for a sample to annotate.

    Examples
    --------
    >>> nothing_found = [{"document_id": number, "entities": []} for number in range(100)]
    >>> evalcore.monitor(evalcore.demo_run(), nothing_found).status
    'shifted'
    """
    layout: dict[str, Any] = given_arguments(locals(), besides=("run", "predictions", "texts"))
    evaluated = as_evaluation(run)
    manifest, contract, mode = evaluated.run.manifest, evaluated.contract, evaluated.mode
    if "members" in manifest or evaluated.run.tables.is_redacted_text:
        raise InputError(
            "A batch can be compared only with a run of one detector's spans, and this run is an "
            "ensemble or redacted text. Monitor each detector against its own run."
        )
    if mismatch := next(levers.mismatch(evaluated), None):
        raise InputError(mismatch)
    options = replace(read_options(manifest), **layout)
    build_options = BuildOptions(evaluated.run.contract.label_map)

    def build_batch(batch: Batch) -> Part:
        return build_part(measure(batch, options.unscored), build_options)

    scored = manifest["inputs"]["predictions"]
    units = {scored["format"]: scored["offset_unit"]}
    parts, reading = read_without_gold(predictions, options, build_batch, texts, units)
    for message in reading.warnings + ([_OMITS_EMPTY] if reading.omits_empty else []):
        warn(message)
    tables = build(parts, build_options).tables
    if len(tables.documents) == 1 and not len(tables.predictions):  # This is how "[]" is read.
        raise InputError("The batch holds no predictions. Check that it is the right file.")
    batch_run = RunData(manifest | {"group_by": None}, tables)
    reference, batch = (data.evaluate(contract, mode) for data in (evaluated.run, batch_run))
    if reading.omits_empty:
        predicted = column(reference.index.tables.predictions, "document")
        reference = reference.only(np.bincount(predicted, minlength=reference.index.size) > 0)
    return Monitoring(reference, batch)


def _workload(evaluation: RunEvaluation) -> Json:
    """Count the documents, the kept spans, and the documents that go to a person."""
    documents = evaluation.index.size
    reviewed = int(in_review(evaluation, accepted_band(evaluation)).sum())
    return {
        "documents": documents,
        "kept_spans": int(evaluation.detection.distinct.sum()),
        "review_documents": reviewed,
        "review_documents_per_thousand": 1000 * reviewed / max(documents, 1),
        "held_documents": int(held_documents(evaluation).sum()),
    }
