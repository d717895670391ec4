"""What a contract does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from evalcore.arrays import Mask, distinct
from evalcore.core.bounds import ratio
from evalcore.core.contract import Calibrator
from evalcore.core.outcomes import Outcomes
from evalcore.display import Table, counted, level, percent
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

if TYPE_CHECKING:
    pass


def describe_policy_cost(report: Json) -> str:
    cost, modes = report["policy_cost"], report["modes"]
    if not cost["per_type"]:
        return "No kept prediction is preserved, so detection and redaction agree."
    return (
        f"Leaving {', '.join(cost['per_type'])} visible costs "
        f"{counted(cost['documents'], 'document')} and {counted(cost['chars'], 'character')}: "
        f"{modes['redaction']['documents_with_leaked_chars']:,} leak in redaction mode, "
        f"{modes['detection']['documents_with_leaked_chars']:,} in detection mode."
    )


def describe_review(band: Json) -> str:
    return (
        f"{counted(band['review_spans'], 'span')} to review, in "
        f"{band['review_documents_per_thousand']:.4g} documents per thousand. The accepted band "
        f"holds {percent(band['accepted_coverage'])} of kept spans, at "
        f"{percent(band['accepted_precision'])} typed precision. Released unreviewed, "
        f"{counted(band['leaking_if_released'], 'document')} would leak."
    )


def describe_thresholds(contract: Json) -> str:
    return _levels("threshold", contract["threshold"], contract["type_thresholds"])


def describe_contract(contract: Json, *, with_policy: bool = True) -> str:
    terms = [describe_thresholds(contract)]
    if contract["accept"] is not None or contract["type_accepts"]:
        terms.append(_levels("accept", contract["accept"] or 0, contract["type_accepts"]))
    if with_policy:
        terms.append(f"preserves {', '.join(contract['preserve']) or 'nothing'}")
    if contract["calibrator"]:
        terms.append(f"{contract['calibrator']['method']} calibrator")
    return (
        f"Contract {contract['id']}: {'; '.join(terms)}. {describe_calibrator(contract)}".rstrip()
    )


def describe_calibrator(contract: Json) -> str:
    """What the calibrator was fitted on, and what the thresholds are in the model's own scores."""
    if not contract["calibrator"]:
        return ""
    fit = {key: value for origin in contract["fitted_on"] for key, value in origin.items()}
    right = "overlap gold" if fit.get("correct") == "overlap" else "match in type, start and end"
    only = f", fitted only on {fit['filters']}" if fit.get("filters") else ""
    fitted = Calibrator.from_dict(contract["calibrator"])
    raw = [describe_raw_threshold(fitted, contract["threshold"])] + [
        f"{name} {describe_raw_threshold(fitted, own)}"
        for name, own in contract["type_thresholds"].items()
    ]
    meaning = f"Its levels are calibrated scores: the chance to {right}{only}."
    return f"{meaning} Calibrated {'; '.join(raw)}."


def describe_raw_threshold(fitted: Calibrator, threshold: float) -> str:
    raw = fitted.raw_score(threshold)
    return f"{level(threshold)} is " + (
        "above every score" if raw is None else f"raw score {raw:g}"
    )


def _levels(name: str, default: float, by_type: Mapping[str, float]) -> str:
    own = ", ".join(f"{entity_type} {level(value)}" for entity_type, value in by_type.items())
    return f"{name} {level(default)}" + (f" ({own})" if own else "")


def policy_table(report: Json) -> Table:
    rows = [
        (name, f"{of['predictions']:,}", f"{of['documents']:,}", f"{of['chars']:,}")
        for name, of in report["policy_cost"]["per_type"].items()
    ]
    return Table(("Preserved type", "Predictions", "Costs documents", "Costs characters"), rows)


def policy_cost(evaluation: RunEvaluation) -> Json:
    return policy_cost_by(evaluation, None)[0] | {"per_type": _policy_cost_by_type(evaluation)}


def policy_cost_by(evaluation: RunEvaluation, field: str | None) -> list[Json]:
    """What leaks in redaction mode and not in detection mode, in each slice."""
    redaction, detection, breakdown = (
        evaluation.redaction,
        evaluation.detection,
        evaluation.breakdown(field),
    )
    documents = breakdown.total(redaction.document_leaks & ~detection.document_leaks)
    chars = breakdown.total(redaction.char_fn - detection.char_fn)
    return [{"documents": d, "chars": c} for d, c in zip(documents, chars, strict=True)]


def _policy_cost_by_type(evaluation: RunEvaluation) -> Json:
    """For each type left visible: what would stop leaking if that type alone were masked."""
    index, redaction = evaluation.index, evaluation.redaction
    visible = evaluation.policy.kept & ~redaction.active
    costs = {}
    for code in distinct(index.predicted_type[visible]):
        of_type = visible & (index.predicted_type == code)
        masked = Outcomes(index, redaction.active | of_type)
        costs[index.types[code]] = {
            "predictions": int(Outcomes(index, of_type).counted.sum()),
            "documents": int((redaction.document_leaks & ~masked.document_leaks).sum()),
            "chars": int((redaction.char_fn - masked.char_fn).sum()),
        }
    return costs


def accepted_band(evaluation: RunEvaluation) -> Outcomes:
    """What counts without review. A preserved prediction is never reviewed, in either mode."""
    policy = evaluation.policy
    return evaluation.outcomes_of(evaluation.outcomes.active & (policy.accepted | ~policy.maskable))


def in_review(evaluation: RunEvaluation, accepted: Outcomes) -> Mask:
    """The documents that a reviewer must open. No filter on the gold spares them one."""
    by_document = evaluation.index.predictions.by_document
    return by_document.sum(evaluation.outcomes.distinct) > by_document.sum(accepted.distinct)


def review_band(evaluation: RunEvaluation) -> Json:
    """The three bands, the load on reviewers, and the leakage if nobody reviews."""
    accepted = accepted_band(evaluation)
    kept_spans, accepted_spans = (int(o.distinct.sum()) for o in (evaluation.outcomes, accepted))
    documents = int(in_review(evaluation, accepted).sum())
    released = int(accepted.document_leaks.sum())
    return {
        "dropped_spans": int(evaluation.floor.distinct.sum()) - kept_spans,
        "review_spans": kept_spans - accepted_spans,
        "accepted_spans": accepted_spans,
        "review_documents": documents,
        "review_documents_per_thousand": 1000 * documents / evaluation.index.size,
        "accepted_precision": ratio(
            accepted.typed_tp.sum(), accepted.has_types * accepted.counted.sum()
        ),
        "accepted_coverage": ratio(accepted_spans, kept_spans),
        "leaking_if_released": released,
        "leakage_rate_if_released": released / evaluation.index.size,
    }
