"""Build the JSON report that `evalcore score --json` prints, and its flat form for MLflow."""

from __future__ import annotations

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from evalcore.analysis import reliability
from evalcore.analysis.abstention import hold_figures
from evalcore.analysis.caveats import Figures, Severity, list_caveats
from evalcore.analysis.certificate import certificate_status
from evalcore.analysis.contracts import policy_cost, policy_cost_by, review_band
from evalcore.analysis.extraction import extraction_figures, wrong_figures
from evalcore.analysis.gold_changes import gold_effects
from evalcore.analysis.recall import all_mentions, collapsed_slices
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.core.bounds import ratio
from evalcore.core.estimates import Breakdown, Estimate, Slice
from evalcore.core.metrics import GROUP_LEAKAGE, LEAKAGE, METRICS, OVER_REDACTION, WRONG_DOCUMENTS
from evalcore.core.outcomes import Outcomes
from evalcore.core.tables import SLICE
from evalcore.files import Json, content_hash
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import provenance

# These tables map released JSON keys to metrics. Any other metric appears under its own name.
_MICRO_KEYS = {
    "chars": {key: f"char_{key}" for key in ("precision", "recall", "f1")},
    "spans_overlap": {key: f"span_overlap_{key}" for key in ("precision", "recall")},
    "spans_exact": {key: f"span_exact_{key}" for key in ("precision", "recall")},
    "spans_typed": {key: f"span_typed_{key}" for key in ("precision", "recall", "f1")},
    "fully_masked": {"recall": "fully_masked_recall"},
}
_PER_TYPE_KEYS = {
    "span_recall_overlap": "span_overlap_recall",
    "span_recall_fully_masked": "fully_masked_recall",
    "span_recall_exact": "span_exact_recall",
    "typed_recall": "span_typed_recall",
}
_LEAKAGE_COUNTS = ("holds_gold", "char_fn", "gold_spans", "gold_overlapped", "gold_partly_leaked")
_FLAT_TYPE_KEYS = {
    "gold_spans": "entities",
    "fully_masked_recall": "span_recall_fully_masked",
    **{f"span_typed_{name}": f"typed_{name}" for name in ("precision", "recall", "f1")},
}
# On a larger corpus, two estimates at once would raise the peak memory of a whole `score` process.
_MOST_DOCUMENTS_IN_PARALLEL = 150_000
_MAX_KEY_CHARS = 50  # MLflow allows 250 characters in a key, and stores it as a file name.


def report_of(evaluation: RunEvaluation) -> Json:
    """Return every figure. The result is cached, so callers must not change it."""
    return evaluation.memo.get("report", lambda: _build_report(evaluation))


def _estimate_in_parallel(evaluation: RunEvaluation) -> None:
    """Fill the evaluation's cache of estimates on two cores, as they take most of the time."""
    evaluation.estimates()  # The other breakdowns share the outcomes that this one computes.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(evaluation.estimates, ("language", None, "language"), (True, True, False)))


def _build_report(evaluation: RunEvaluation) -> Json:
    if evaluation.index.size <= _MOST_DOCUMENTS_IN_PARALLEL:
        _estimate_in_parallel(evaluation)
    manifest, overall = evaluation.run.manifest, _by_field(evaluation, None)["all"]
    overall["leakage"] |= _rewritten(evaluation)
    notes = list_caveats(evaluation, Severity.NOTES, affecting=Figures.OBSERVED)
    return {
        "documents": overall["documents"],
        "mode": evaluation.mode,
        "contract": evaluation.contract.to_dict(),
        **{
            key: overall[key] for key in ("leakage", "over_redaction", "micro", "macro", "per_type")
        },
        "per_language": _by_field(evaluation, "language"),
        "policy_cost": policy_cost(evaluation),
        "calibration": evaluation.index.memo.get(
            "calibration", lambda: reliability.summary(reliability.sample_of(evaluation))
        ),
        "findings": manifest["findings"],
        "per_slice": {
            field: _by_field(evaluation, field) for field in evaluation.run.tables.fields(SLICE)
        },
        "modes": modes(evaluation),
        "causes": task_of(evaluation).cause_counts(evaluation),
        "all_mentions": all_mentions(evaluation),
        "review": review_band(evaluation),
        "token_accuracy": manifest["token_accuracy"],
        "spans": manifest["spans"],
        "group_by": evaluation.group_by,
        "certified": certificate_status(evaluation)["certified"],
        "certificate": certificate_status(evaluation),
        "notes": [str(note) for note in notes],
        "warnings": [str(warning) for warning in list_caveats(evaluation, Severity.WARNING)],
        "run": provenance(manifest),
        "collapsed_slices": collapsed_slices(evaluation),
        **gold_effects(evaluation),
        **({} if evaluation.contract.hold_above is None else {"hold": hold_figures(evaluation)}),
        **_extraction(evaluation),
    }


def _extraction(evaluation: RunEvaluation) -> Json:
    """Return the keys that only an extraction run has."""
    if task_of(evaluation) is not EXTRACTION:
        return {}
    return {"task": EXTRACTION.name, "extraction": extraction_figures(evaluation)}


def headline(evaluation: RunEvaluation) -> Json:
    """Return the main figures without bootstrap intervals, quickly enough for a slider."""
    outcomes, index = evaluation.outcomes, evaluation.index
    masked_gold, masked_other = (
        int(outcomes.judged.char_tp.sum()),
        int(outcomes.judged.char_fp.sum()),
    )
    correct, predicted = (
        int((outcomes.counted & index.is_correct).sum()),
        int(outcomes.counted.sum()),
    )
    found = int(outcomes.matched_typed.sum()) if index.scope.identifier else correct
    return {
        "documents": index.size,
        "leakage": leakage(evaluation, outcomes),
        "over_redacted_chars": int(outcomes.char_fp.sum()),
        "char_precision": ratio(masked_gold, masked_gold + masked_other),
        "typed_precision": _typed_ratio(index.has_types, correct, predicted),
        "typed_recall": _typed_ratio(index.has_types, found, len(index.gold)),
        "typed_f1": _typed_ratio(
            index.has_types, 2 * correct, len(index.for_precision.gold) + predicted
        ),
        **_extraction(evaluation),
    }


def _typed_ratio(has_types: bool, numerator: int, denominator: int) -> float | None:
    """Divide, or return None if the predictions have no types."""
    return ratio(numerator, denominator) if has_types else None


def leakage(evaluation: RunEvaluation, outcomes: Outcomes) -> Json:
    """Return the "leakage" part of the report for other outcomes on the same documents."""
    rates = [LEAKAGE, GROUP_LEAKAGE] if evaluation.group_by else [LEAKAGE]
    (overall,) = Breakdown(outcomes, evaluation.units).slices(rates, _LEAKAGE_COUNTS)
    return _leakage(overall, evaluation.group_by) | _rewritten(evaluation)


def _rewritten(evaluation: RunEvaluation) -> Json:
    tables = evaluation.index.tables
    return {"rewritten_documents": int(tables.rewritten.sum())} if tables.is_redacted_text else {}


def modes(evaluation: RunEvaluation) -> Json:
    """Return the leakage in detection mode and in redaction mode."""

    def leaked(outcomes: Outcomes) -> Json:
        leaking = int(outcomes.document_leaks.sum())
        return {
            "documents_with_leaked_chars": leaking,
            "leakage_rate": leaking / evaluation.index.size,
            "total_leaked_chars": int(outcomes.char_fn.sum()),
        }

    return {"detection": leaked(evaluation.detection), "redaction": leaked(evaluation.redaction)}


def _by_field(evaluation: RunEvaluation, field: str | None) -> Json:
    """Return the figures for each value of a field, or under "all" if there is no field."""
    has_types = evaluation.index.has_types
    cells: Json = {
        row.group: {
            "documents": row.counts["documents"],
            "leakage": _leakage(row, evaluation.group_by),
            "over_redaction": over_redaction(row.estimates[OVER_REDACTION]),
            "micro": _micro(row, has_types),
            "macro": {name: row.estimates[name].macro for name in METRICS}
            | {"documents": {name: row.estimates[name].macro_documents for name in METRICS}},
            "per_type": {},
            "policy_cost": cost,
        }
        for row, cost in zip(
            evaluation.estimates(field), policy_cost_by(evaluation, field), strict=True
        )
    }
    if task_of(evaluation) is EXTRACTION:
        for row in evaluation.estimates(field):
            cells[row.group]["extraction"] = wrong_figures(row.estimates[WRONG_DOCUMENTS])
    for row in evaluation.estimates(field, by_type=True):
        cells[row.group]["per_type"][row.type] = _per_type(row, has_types)
    return cells


def _leakage(row: Slice, group_by: str | None) -> Json:
    rate, counts = row.estimates[LEAKAGE], row.counts
    groups = row.estimates[GROUP_LEAKAGE] if group_by else None
    return {
        "documents_with_leaked_chars": rate.numerator,
        "documents_clean": rate.denominator - rate.numerator,
        "leakage_rate": rate.value,
        "total_leaked_chars": counts["char_fn"],
        "total_missed_entities": counts["gold_spans"] - counts["gold_overlapped"],
        "partly_leaked_entities": counts["gold_partly_leaked"],
        "interval": rate.interval,
        "upper_bound": rate.upper_bound,
        "documents_with_identifiers": counts["holds_gold"],
        "leakage_rate_with_identifiers": ratio(rate.numerator, counts["holds_gold"]),
        "groups": groups
        and {
            "field": group_by,
            "groups": groups.denominator,
            "leaking": groups.numerator,
            "leakage_rate": groups.value,
            "interval": groups.interval,
            "upper_bound": groups.upper_bound,
        },
    }


def _micro(row: Slice, has_types: bool) -> Json:
    """Return the micro averages. Counts named "judged" ignore any filter on identifier type."""
    counts, estimates = row.counts, row.estimates
    figures_by_group = {group: _figures(row, keys) for group, keys in _MICRO_KEYS.items()}

    def many_to_many(group: str, judged_hits: int) -> Json:
        """Return the figures for a kind of match in which one span may match several."""
        precision, recall = (estimates[name] for name in _MICRO_KEYS[group].values())
        gold = counts["judged.gold_spans"]
        correct, predicted = precision.numerator, precision.denominator
        # F1 is the harmonic mean of precision and recall, in whole numbers. With no match it is 0.
        denominator = judged_hits * predicted + correct * gold
        return {
            "gt_total": recall.denominator,
            "gt_matched": recall.numerator,
            "pred_total": predicted,
            "pred_matched": correct,
            **figures_by_group[group],
            "f1": ratio(2 * judged_hits * correct, denominator or gold + predicted),
        }

    tp, fp, fn = (counts[f"judged.char_{name}"] for name in ("tp", "fp", "fn"))
    found, gold = estimates["span_typed_recall"].numerator, counts["gold_spans"]
    correct, predicted = estimates["span_typed_precision"][:2]
    typed = {"tp": found, "fp": predicted - correct, "fn": gold - found}
    others = METRICS.keys() - {name for keys in _MICRO_KEYS.values() for name in keys.values()}
    return {
        "chars": {name: counts[f"char_{name}"] for name in ("tp", "fp", "fn", "tn")}
        | figures_by_group["chars"]
        | {"f2": ratio(5 * tp, 5 * tp + 4 * fn + fp)},
        "spans_overlap": many_to_many("spans_overlap", counts["judged.gold_overlapped"]),
        "spans_exact": many_to_many("spans_exact", counts["judged.gold_exact"]),
        "spans_typed": (typed if has_types else dict.fromkeys(typed))
        | figures_by_group["spans_typed"],
        "fully_masked": {"gt_total": gold, "gt_matched": estimates["fully_masked_recall"].numerator}
        | figures_by_group["fully_masked"],
        **{name: _figures(row, {"rate": name}) for name in sorted(others)},
    }


def _per_type(row: Slice, has_types: bool) -> Json:
    estimates, correct, predicted = (
        row.estimates,
        row.counts["typed_tp"],
        row.counts["predicted_spans"],
    )
    keys = _PER_TYPE_KEYS | {
        name: name for name in estimates if name not in _PER_TYPE_KEYS.values()
    }
    return {
        "entities": estimates["fully_masked_recall"].denominator,
        "detected_overlap": estimates["span_overlap_recall"].numerator,
        "fully_masked": estimates["fully_masked_recall"].numerator,
        "detected_exact": estimates["span_exact_recall"].numerator,
        "typed_tp": estimates["span_typed_recall"].numerator if has_types else None,
        "predicted": predicted,
        "leaked_chars": row.counts["leaked_chars"],
        **{key: estimates[name].value for key, name in keys.items()},
        "typed_precision": _typed_ratio(has_types, correct, predicted),
        "typed_f1": _typed_ratio(
            has_types, 2 * correct, row.counts["judged.gold_spans"] + predicted
        ),
        **{f"{key}_interval": estimates[name].interval for key, name in keys.items()},
    }


def over_redaction(estimate: Estimate) -> Json:
    """Return the "over_redaction" part of the report."""
    return {
        "chars": estimate.numerator,
        "outside_gold": estimate.denominator,
        "rate": estimate.value,
        "interval": estimate.interval,
    }


def _figures(row: Slice, metrics: dict[str, str]) -> Json:
    """Return the value and the interval of each metric, under its key."""
    values: Json = {key: row.estimates[name].value for key, name in metrics.items()}
    return values | {
        f"{key}_interval": row.estimates[name].interval for key, name in metrics.items()
    }


def flat(evaluation: RunEvaluation) -> dict[str, float]:
    """Return the main figures as floats under keys that MLflow accepts, without undefined ones."""
    (overall,) = evaluation.estimates()
    leakage, counts, tables = overall.estimates[LEAKAGE], overall.counts, evaluation.index.tables
    rates = [LEAKAGE, *([GROUP_LEAKAGE] if evaluation.group_by else []), *METRICS]
    figures: dict[str, float | None] = {name: overall.estimates[name].value for name in rates}
    figures |= {
        "leakage_upper_bound": leakage.upper_bound,
        "documents": leakage.denominator,
        "leaking_documents": leakage.numerator,
        "leaked_chars": counts["char_fn"],
        "over_redacted_chars": counts["char_fp"],
        # An empty answer leaks nothing, and must not look like a perfect one.
        "rewritten_documents": tables.rewritten.sum() if tables.is_redacted_text else None,
    }
    extraction = report_of(evaluation).get("extraction", {})
    figures |= {key: value for key, value in extraction.items() if key != "wrong_interval"}
    per_type = report_of(evaluation)["per_type"]
    for name, type_figures in zip(_flat_keys(list(per_type)), per_type.values(), strict=True):
        figures |= {
            f"type/{name}/{metric}": type_figures[key] for metric, key in _FLAT_TYPE_KEYS.items()
        }
    return {key: float(value) for key, value in figures.items() if value is not None}


def _flat_keys(types: list[str]) -> list[str]:
    """Return a safe key for each type. Types that would share a key each get a hash."""
    plain = [re.sub(r"[^\w-]", "_", name)[:_MAX_KEY_CHARS] for name in types]
    uses = Counter(map(str.casefold, plain))
    return [
        key if uses[key.casefold()] == 1 else f"{key}_{content_hash(name)[:6]}"
        for name, key in zip(types, plain, strict=True)
    ]
