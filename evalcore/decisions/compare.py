"""Compare two evaluations on the same gold, paired document by document."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis import extraction
from evalcore.analysis.caveats import Caveat, Figures, Severity, attributed, list_caveats
from evalcore.analysis.documents import identified
from evalcore.analysis.frames import frame, table
from evalcore.analysis.gold_changes import described
from evalcore.analysis.task import EXTRACTION, Task, task_of
from evalcore.arrays import Floats, Ints, Mask, column, distinct, splitmix64
from evalcore.caching import cached
from evalcore.core.bounds import Units, exact_difference, optional
from evalcore.core.estimates import Breakdown
from evalcore.core.index import Index
from evalcore.core.metrics import GROUP_LEAKAGE, METRICS
from evalcore.decisions.changes import (
    are_versions,
    gold_change,
    lost_spans,
    on_gold_of,
    summarise_lost_spans,
)
from evalcore.decisions.compare_summary import summarise_comparison
from evalcore.decisions.pairing import gold_rows_in, rows_in
from evalcore.decisions.result import ResultWithNotes
from evalcore.display import Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, printable
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

# Both runs must share these scoring rules, because they change what a number means. Label maps may
# differ: each system has its own labels, and a map that changes the gold changes its fingerprint.
_SHARED_RULES = {
    "unscored": "{unscored}",
    "ignore_words": "{ignore_words}",
    "overlap": "{overlap}",
    "stray_i": "{stray_i}",
    "restrict_to_gold_types": "{restrict_to_gold_types}",
    "id_key": "the key of {hash_ids}",
}
_DIFFERENCE_COLUMNS = (
    "by",
    "group",
    "metric",
    "baseline",
    "candidate",
    "difference",
    "low",
    "high",
)


class Comparison(ResultWithNotes):
    """The differences between a baseline and a candidate, as returned by `compare`.

    Each list of document ids starts with the document whose leaked characters changed most. On
    extraction runs, wrong documents take the place of leaking ones, and errors that of characters.
    """

    _documented = (
        *("newly_leaking", "fixed", "p_value"),
        *("documents", "differences", "lost_in_redaction", "to_dict"),
    )

    def __init__(
        self,
        baseline: RunEvaluation,
        candidate: RunEvaluation,
        names: tuple[str, str] | None = None,
        across_versions: bool = False,
    ) -> None:
        """With `across_versions`, judge a baseline with an older gold on the candidate's gold."""
        self._original_baseline = baseline
        if across_versions:
            baseline = on_gold_of(baseline, candidate) or baseline
        if differences := why_not_comparable(baseline, candidate):
            problem = (
                "These runs cannot be compared. They differ in {differences}. "
                "Score both on the same gold with the same rules."
            )
            raise InputError(Message(differences.code, problem, differences=differences))
        self._baseline = baseline
        self._candidate = candidate
        old, new = names or (baseline.run.name, candidate.run.name)
        self._names = (f"{old} (baseline)", f"{new} (candidate)") if old == new else (old, new)
        self._baseline_row = rows_in(baseline, candidate)
        self.task = task_of(candidate)
        self._before = _failure_sizes(baseline)[self._baseline_row]
        self._after = _failure_sizes(candidate)
        order = np.argsort(-np.abs(self._after - self._before), kind="stable")
        self._worse = order[(self._after > self._before)[order]]
        self._better = order[(self._after < self._before)[order]]
        self._new = self._worse[self._before[self._worse] == 0]
        self._fixed = self._better[self._after[self._better] == 0]

    @property
    def newly_leaking(self) -> list[str]:
        """The ids of the documents that leak in the candidate but not in the baseline."""
        return self._ids(self._new)

    @property
    def fixed(self) -> list[str]:
        """The ids of the documents that leak in the baseline but not in the candidate."""
        return self._ids(self._fixed)

    @cached
    def span_leaks(self) -> tuple[Mask, Mask]:
        """Whether each gold span fails in the baseline, and whether it does in the candidate."""
        old, new = self._baseline, self._candidate
        is_found = self.task.span_is_found
        return ~is_found(old.outcomes)[gold_rows_in(old, new)], ~is_found(new.outcomes)

    @property
    def leaked_chars(self) -> tuple[int, int]:
        """The total number of leaked characters in the baseline and in the candidate."""
        return int(self._before.sum()), int(self._after.sum())

    @cached
    def p_value(self) -> float:
        """The p-value of the exact two-sided McNemar test on which documents or groups leak."""
        from scipy.special import bdtr

        unit = self._candidate.units.of_document
        before, after = (distinct(unit[leaked > 0]) for leaked in (self._before, self._after))
        both = len(np.intersect1d(before, after, assume_unique=True))
        fixed, new = len(before) - both, len(after) - both
        return min(1.0, 2 * float(bdtr(min(fixed, new), fixed + new, 0.5)))

    def documents(self, every_change: bool = False) -> pd.DataFrame:
        """Return the documents that newly leak, followed by those that are fixed.

        With `every_change`, also return those that leak in both runs but by different amounts.
        """
        is_extraction, new = self.task is EXTRACTION, {f"newly {self.task.failing}": self._new}
        kinds = new | {"fixed": self._fixed}
        if every_change:
            more, less = self._before[self._worse] > 0, self._after[self._better] > 0
            kinds = (
                new | {"more errors" if is_extraction else "leaks more": self._worse[more]} | kinds
            )
            kinds["fewer errors" if is_extraction else "leaks less"] = self._better[less]
        size = "errors" if is_extraction else "leaked_chars"
        rows = np.concatenate(list(kinds.values()))
        changes = [kind for kind, rows_of_kind in kinds.items() for _ in rows_of_kind]
        return frame(
            identified(self._candidate, rows)
            | {
                "change": np.array(changes, dtype=str),
                f"baseline_{size}": self._before[rows],
                f"candidate_{size}": self._after[rows],
            }
        )

    def differences(self) -> pd.DataFrame:
        """Return candidate minus baseline for each metric and slice, with a paired 95% interval."""
        return table(self._differences, _DIFFERENCE_COLUMNS)

    def lost_in_redaction(self) -> pd.DataFrame | None:
        """Return the gold spans that leak more in a redacted text than its offsets imply.

        Returns None unless one run scores redacted text and the other scores offsets.
        """
        return lost_spans(self._baseline, self._candidate)

    def to_dict(self) -> Json:
        """Return the object that `evalcore compare --json` prints."""
        differences = [
            dict(zip(_DIFFERENCE_COLUMNS, row, strict=True)) for row in self._differences
        ]
        result = {
            "task": self.task.name,
            f"newly_{self.task.failing}": self.newly_leaking,
            "fixed": self.fixed,
            "worse": self._ids(self._worse),
            "better": self._ids(self._better),
            "saturated": self.task is not EXTRACTION and self._is_saturated(),
            "types_that_fell": _types_that_fell(differences, self.task),
            "p_value": self.p_value,
            "documents": self._candidate.index.size,
            "mode": self._candidate.mode,
            "group_by": self._candidate.group_by,
            "baseline": _totals(self._names[0], self._baseline),
            "candidate": _totals(self._names[1], self._candidate),
            "differences": differences,
        }
        if (lost := self.lost_in_redaction()) is not None:
            result["redaction_step"] = summarise_lost_spans(lost)
        if self._original_baseline is not self._baseline:
            result["gold_change"] = gold_change(self._original_baseline, self._baseline)
        result["changes"] = _changed_settings(self._baseline, self._candidate)
        result["notes"] = [str(note) for note in self.notices]
        return result

    @cached
    def notices(self) -> list[Caveat]:
        """The caveats on either run's figures, each naming the run that it applies to."""
        sides = [
            list_caveats(side, Severity.NOTES | Severity.BLOCKER, affecting=Figures.OBSERVED)
            for side in (self._original_baseline, self._candidate)
        ]
        return attributed(dict(zip(self._names, sides, strict=True)))

    def _ids(self, rows: Ints) -> list[str]:
        return list(self._candidate.index.ids.take(rows).to_pylist())

    def _is_saturated(self) -> bool:
        """Return whether counting documents hides the change.

        It does if most documents leak in both runs, or if leaks changed but no document became
        clean or began to leak.
        """
        both = np.count_nonzero((self._before > 0) & (self._after > 0))
        changed, crossed = len(self._worse) + len(self._better), len(self._new) + len(self._fixed)
        hidden = changed and not crossed
        return bool(hidden or 2 * both > self._candidate.outcomes.holds_gold.sum())

    @cached
    def _differences(self) -> list[tuple[Any, ...]]:
        """The rows of `differences`."""
        # The bootstrap is paired: each draw gives a document the same weight in both runs.
        units = self._candidate.units
        in_baseline_order = np.empty_like(units.of_document)
        in_baseline_order[self._baseline_row] = units.of_document
        rows = []
        slicings = _slicings(self.task, bool(self._candidate.group_by))
        for by, (field, by_type, metrics) in slicings.items():
            before = Breakdown(
                self._baseline.outcomes, Units(in_baseline_order, units.risk), field, by_type
            )
            after = self._candidate.breakdown(field, by_type)
            for metric, (old, new, ends) in self._paired(metrics, before, after):
                figures = zip(after.names, old, new, new - old, *ends, strict=True)
                rows += [
                    (by, name[1] or name[0], metric, *map(optional, values))
                    for name, *values in figures
                ]
        return rows

    def _paired(
        self, metrics: list[str], before: Breakdown, after: Breakdown
    ) -> Iterator[tuple[str, tuple[Floats, Floats, Floats]]]:
        """Yield each metric's values in both runs, and the interval of their difference."""
        exact_metric = GROUP_LEAKAGE if self._candidate.group_by else self.task.document_rate
        bootstrapped = [metric for metric in metrics if metric != exact_metric]
        old, new = ([side.terms(metric) for metric in bootstrapped] for side in (before, after))
        ends = dict(zip(bootstrapped, after.tally.differences(new, before.tally, old), strict=True))
        for metric in metrics:
            if metric == exact_metric:
                yield metric, self._paired_units(after)
            else:
                yield metric, (before.values(metric), after.values(metric), ends[metric])

    def _paired_units(self, after: Breakdown) -> tuple[Floats, Floats, Floats]:
        """Return the leakage of documents or groups in both runs, with an exact interval."""
        leaked, leaks = self._before > 0, self._after > 0
        flags = (leaked, leaks, leaked | leaks, np.ones_like(leaks))
        old, new, either, units = map(after.tally.units_with, flags)
        ends = exact_difference(either - old, either - new, units, self._candidate.units.risk)
        return old / units, new / units, ends

    def summary(self, spelling: Spelling = as_flag) -> Summary:
        notes = [note.worded(spelling) for note in self.notices]
        return summarise_comparison(self.to_dict() | {"notes": notes})


def compare(
    baseline: Run | Evaluation | PathLike, candidate: Run | Evaluation | PathLike
) -> Comparison:
    """Compare two runs on the same gold, or one run under two contracts.

    The change in leaking documents is tested with the exact McNemar test (McNemar, 1947). The
    intervals of other differences come from a paired Bayesian bootstrap (Rubin, 1981).

    Parameters
    ----------
    baseline, candidate : Run, Evaluation or path
        The earlier and the later run, which must share their scoring rules. If they use two
        versions of one gold, both are judged on the candidate's, and `gold_change` in `to_dict`
        says how that affected the baseline.

    Returns
    -------
    Comparison
        The documents that newly leak or are fixed, and the change in each metric.

    Examples
    --------
    >>> comparison = evalcore.compare(evalcore.demo_run("v1"), evalcore.demo_run("v2"))
    >>> len(comparison.newly_leaking), len(comparison.fixed)
    (2, 48)
    """
    return Comparison(as_evaluation(baseline), as_evaluation(candidate), across_versions=True)


def why_not_comparable(baseline: RunEvaluation, candidate: RunEvaluation) -> Message | None:
    """Name the differences that make two evaluations incomparable, or return None."""
    old, new = baseline.run.manifest, candidate.run.manifest
    pairs = {
        name: (old["rules"].get(key), new["rules"].get(key)) for key, name in _SHARED_RULES.items()
    }
    if not all(side["findings"]["malformed_transitions"] for side in (old, new)):
        del pairs["{stray_i}"]  # A run without stray tags is the same under either rule.
    if task_of(baseline) is task_of(candidate):
        pairs["{mode}"] = (baseline.mode, candidate.mode)
    pairs["{task}"] = (task_of(baseline).name, task_of(candidate).name)
    pairs["{group_by}"] = (baseline.group_by, candidate.group_by)
    pairs["the filters"] = (
        baseline.index.scope.describe(),
        candidate.index.scope.describe(),
    )
    found: dict[str, str | Message] = {
        name: printable(f"{_describe_rule(before)} against {_describe_rule(after)}")
        for name, (before, after) in pairs.items()
        if before != after
    }
    if old["gold_fingerprint"] != new["gold_fingerprint"]:
        found = {"the gold": _gold_difference(old, new)} | found
    if found:
        template = "; ".join(f"{name} ({{how{number}}})" for number, name in enumerate(found))
        values = {f"how{number}": how for number, how in enumerate(found.values())}
        return Message("unlike", template, **values)
    if not _same_documents(baseline, candidate):
        return Message("unlike", "the gold's languages, metadata or kinds of identifier")
    return None


def _describe_rule(rule: Any) -> str:
    return described(rule) if isinstance(rule, list) else str(rule)


def _same_documents(baseline: RunEvaluation, candidate: RunEvaluation) -> bool:
    """Return whether both evaluations count the same documents, groups and gold spans."""
    old, new = baseline.index, candidate.index
    row = rows_in(baseline, candidate)
    if old.size != new.size or (row < 0).any() or old.languages[1] != new.languages[1]:
        return False
    before, after = baseline.units, candidate.units
    group_pairs = distinct(
        before.of_document[row].astype(np.int64) * after.count + after.of_document
    )
    return (
        before.count == after.count == len(group_pairs)
        and old.gold_types == new.gold_types
        and np.array_equal(old.languages[0][row], new.languages[0])
        and np.array_equal(_gold_checksums(old)[row], _gold_checksums(new))
    )


def _gold_checksums(index: Index) -> Floats:
    """Return a checksum of each document's filtered gold, which the fingerprint cannot see."""
    start, end = (column(index.gold.table, name).astype(np.int64) for name in ("start", "end"))
    checks = splitmix64((start << 32) | end) >> np.uint64(40)
    return np.bincount(index.gold.document, checks, index.size).astype(np.float64)


def _gold_difference(old: Manifest, new: Manifest) -> str | Message:
    """Say how two golds with different fingerprints differ."""
    if old["documents"] != new["documents"]:
        return f"{old['documents']:,} documents against {new['documents']:,}"
    if old["documents_fingerprint"] != new["documents_fingerprint"]:
        return "other ids or texts"
    if old["rules"]["label_map"] != new["rules"]["label_map"]:
        return "the same texts with other spans or types; the label maps differ too"
    spans = (side["spans"]["gold"]["scored"] for side in (old, new))
    counts = "{:,} spans against {:,}".format(*spans)
    hint = (
        "they are two versions, with other corrections or another annotation version"
        if are_versions(old, new)
        else "for compare to take two versions, give each its own {annotation_version}"
    )
    return Message("other_gold", f"the same texts with other annotations: {counts}; {hint}")


def _failure_sizes(evaluation: RunEvaluation) -> Ints:
    """Return each document's leaked characters, or its errors on an extraction run."""
    if task_of(evaluation) is EXTRACTION:
        return extraction.errors_by_document(evaluation)
    return evaluation.outcomes.char_fn


def _slicings(task: Task, grouped: bool) -> dict[str, tuple[str | None, bool, list[str]]]:
    """Return what is compared: for each slicing, its field, whether it is by type, and metrics."""
    others = [*([GROUP_LEAKAGE] if grouped else []), *METRICS]
    overall = [task.document_rate, *(task.metrics if task is EXTRACTION else others)]
    return {
        "overall": (None, False, overall),
        "language": ("language", False, [task.document_rate, task.recall, "span_typed_f1"]),
        "type": (None, True, list(dict.fromkeys([task.recall, "span_typed_recall"]))),
    }


def _totals(name: str, evaluation: RunEvaluation) -> Json:
    """Return one run's identity and its counts of failures."""
    identity = {"name": name, "run": evaluation.run.id, "contract": evaluation.contract.id}
    if task_of(evaluation) is EXTRACTION:
        return identity | extraction.extraction_figures(evaluation) | extraction.totals(evaluation)
    return identity | {
        "documents_with_leaked_chars": int(evaluation.outcomes.document_leaks.sum()),
        "leaked_spans": int(evaluation.outcomes.leaks.sum()),
        "leaked_chars": int(evaluation.outcomes.char_fn.sum()),
        "rewritten_documents": int(evaluation.index.tables.rewritten.sum()),
    }


def _types_that_fell(differences: list[Json], task: Task) -> list[Json]:
    """Return the rows of gold types whose recall fell, the largest fall first."""
    fallen = [
        dict(row)
        for row in differences
        if (row["by"], row["metric"]) == ("type", task.recall) and row["difference"] < 0
    ]
    return sorted(fallen, key=lambda row: row["difference"])


def _changed_settings(baseline: RunEvaluation, candidate: RunEvaluation) -> list[Json]:
    """List the settings and inputs that differ between two evaluations."""
    before, after = (dict(_flattened(_settings(side))) for side in (baseline, candidate))
    return [
        {"setting": key, "baseline": before.get(key), "candidate": after.get(key)}
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _settings(evaluation: RunEvaluation) -> Json:
    """Return the recorded versions, inputs, rules and contract of an evaluation."""
    manifest: Json = dict(evaluation.run.manifest)
    contract = evaluation.contract.to_dict()
    recorded = ("model_digest", "tokenizer_version", "annotation_version", "evalcore_version")
    serving = ("threshold", "type_thresholds", "accept", "type_accepts", "preserve", "hold_above")
    shown = ("name", "digest", "format", "offset_unit")
    calibrator = evaluation.contract.calibrator
    return {
        **{key: manifest[key] for key in (*recorded, "pairing", "rules")},
        **{side: {key: info[key] for key in shown} for side, info in manifest["inputs"].items()},
        "contract": {key: contract.get(key) for key in ("id", *serving)}
        | {"calibrator": calibrator.method if calibrator else None},
    }


def _flattened(settings: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested settings under dotted keys."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, "(dropped)" if value is None and "label_map" in prefix else value
