"""What a contract does to a run: its terms, the cost of preserved types, and the review load."""

from collections.abc import Iterator, Mapping
from functools import partial

from evalcore.analysis.filters import plain_filters
from evalcore.arrays import Mask, distinct
from evalcore.core.bounds import ratio
from evalcore.core.contract import Calibrator, named_level
from evalcore.core.outcomes import Outcomes
from evalcore.display import Table, counted, level, percent
from evalcore.errors import Message, listing, quoted
from evalcore.files import Json
from evalcore.run.contract import Contract
from evalcore.run.data import RunEvaluation


def describe_contract(contract: Json, *, with_policy: bool = True) -> str:
    """List a contract's thresholds, review thresholds, preserved types and calibrator."""
    terms = [describe_thresholds(contract)]
    if (contract["certificate"] or {}).get("max_unreviewed_errors"):
        # Rounding this one down would accept a document that the certificate sends to review.
        terms.append(f"review below {level(contract['accept'], round_up=True)}")
    elif contract["accept"] is not None or contract["type_accepts"]:
        terms.append(
            _describe_levels("review below", contract["accept"] or 0, contract["type_accepts"])
        )
    if "near_misses" in contract:
        terms.append(f"near misses from {level(contract['near_misses'])}")
    if "repeats" in contract:
        terms.append("repeats")
    if "hold_above" in contract:
        terms.append(f"holds documents with a risk above {level(contract['hold_above'])}")
    if with_policy:
        terms.append(f"preserves {', '.join(contract['preserve']) or 'nothing'}")
    if contract["calibrator"]:
        terms.append(f"{contract['calibrator']['method']} calibrator")
    sentence = f"Contract {contract['id']}: {'; '.join(terms)}."
    return f"{sentence} {describe_calibrator(contract)}".rstrip()


def describe_thresholds(contract: Json) -> str:
    """List a contract's thresholds, as in "threshold 0.5 (PERSON 0.3)"."""
    return _describe_levels("threshold", contract["threshold"], contract["type_thresholds"])


def _describe_levels(name: str, default: float, by_type: Mapping[str, float]) -> str:
    # Rounding a review threshold down would let through the error that it was set just above.
    written = partial(level, round_up=name != "threshold")
    exceptions = ", ".join(
        f"{entity_type} {written(value)}" for entity_type, value in by_type.items()
    )
    return f"{name} {written(default)}" + (f" ({exceptions})" if exceptions else "")


def describe_calibrator(contract: Json) -> str:
    """Say what the calibrator was fitted on, and give the thresholds in the model's own scores."""
    if not contract["calibrator"]:
        return ""
    fit = {key: value for origin in contract["fitted_on"] for key, value in origin.items()}
    event = "overlap gold" if fit.get("correct") == "overlap" else "match in type, start and end"
    filters = f", fitted only on {plain_filters(fit['filters'])}" if fit.get("filters") else ""
    calibrator = Calibrator.from_dict(contract["calibrator"])
    conversions = [describe_raw_threshold(calibrator, contract["threshold"])] + [
        f"{entity_type} {describe_raw_threshold(calibrator, threshold)}"
        for entity_type, threshold in contract["type_thresholds"].items()
    ]
    return (
        f"Thresholds apply to calibrated scores: the chance to {event}{filters}. "
        f"Calibrated {'; '.join(conversions)}."
    )


def without_calibrator(contract: Contract) -> Contract:
    """Return the contract without its calibrator, and without the levels set on its scores."""
    levels: Json = {"threshold": 0.0, "type_thresholds": {}, "accept": None, "type_accepts": {}}
    return contract.replace(
        **levels, hold_above=None, calibrator=None, certificate=None, tuned_on=None, fitted_on=()
    )


def describe_raw_threshold(calibrator: Calibrator, threshold: float) -> str:
    """Give the raw score for a calibrated threshold, rounded down so that it leaks no more."""
    raw_score = calibrator.raw_score(threshold)
    if raw_score is None:
        return f"{level(threshold)} is above every score"
    return f"{level(threshold)} is raw score {level(raw_score)}"


def unknown_types_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn about types that the contract names and the model never predicts."""
    contract, predicted = evaluation.contract, evaluation.run.tables.predicted_names
    known = {name.casefold() for name in predicted}
    # OTHER_DATE is preserved by default, so the user may never have named it.
    named = {*contract.type_thresholds, *contract.type_accepts, *contract.preserve} - {"OTHER_DATE"}
    if unknown := sorted(name for name in named if name.casefold() not in known):
        yield Message(
            "unknown_types",
            "The contract names types that no prediction has, to no effect: {unknown}. "
            "Predicted: {predicted}.",
            unknown=listing(unknown),
            predicted=listing(predicted),
        )


def overruled_label_warnings(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn about a label's threshold that gives way to the threshold of its mapped type."""
    contract, index = evaluation.contract, evaluation.index
    settings = {"threshold": contract.type_thresholds, "review threshold": contract.type_accepts}
    for setting, levels in settings.items():
        for entity_type, label in index.labels:
            in_force = named_level(levels, entity_type, label)
            if named_level(levels, label) not in (None, in_force) and label not in index.types:
                yield Message(
                    "overruled_label",
                    "The {what} of {label} has no effect: that label is mapped to {name}, which "
                    "has its own. Set the {what} of {name} instead.",
                    what=setting,
                    label=quoted(label),
                    name=quoted(entity_type),
                )


def unused_threshold_warnings(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn if the default threshold governs no prediction, or if some predictions have no score."""
    contract = evaluation.contract
    has_both_kinds = contract.threshold and contract.type_thresholds
    if has_both_kinds and evaluation.index.labels and not evaluation.policy.governed_by(None).any():
        yield Message(
            "idle_threshold",
            "The default threshold has no effect here: every predicted type has its own. "
            "Set the threshold of each type instead.",
        )
    without_score = evaluation.run.tables.predictions["score"].null_count
    if without_score and (contract.threshold or any(contract.type_thresholds.values())):
        yield Message(
            "no_scores",
            "{count:,} predictions have no score, and are kept at any threshold.",
            count=without_score,
        )


def policy_cost(evaluation: RunEvaluation) -> Json:
    """Count the documents and characters that leak only because some types are preserved."""
    (overall,) = policy_cost_by(evaluation, None)
    return overall | {"per_type": _policy_cost_by_type(evaluation)}


def policy_cost_by(evaluation: RunEvaluation, field: str | None) -> list[Json]:
    """Count, for each slice of a field, what leaks in redaction mode and not in detection mode."""
    redaction, detection = evaluation.redaction, evaluation.detection
    breakdown = evaluation.breakdown(field)
    documents = breakdown.total(redaction.document_leaks & ~detection.document_leaks)
    chars = breakdown.total(redaction.char_fn - detection.char_fn)
    return [
        {"documents": slice_documents, "chars": slice_chars}
        for slice_documents, slice_chars in zip(documents, chars, strict=True)
    ]


def _policy_cost_by_type(evaluation: RunEvaluation) -> Json:
    """Count, for each preserved type, what would stop leaking if that type alone were masked."""
    index, redaction = evaluation.index, evaluation.redaction
    preserved = evaluation.policy.kept & ~redaction.active
    costs = {}
    for code in distinct(index.predicted_type[preserved]):
        has_type = preserved & (index.predicted_type == code)
        if_masked = Outcomes(index, redaction.active | has_type)
        costs[index.types[code]] = {
            "predictions": int(Outcomes(index, has_type).counted.sum()),
            "documents": int((redaction.document_leaks & ~if_masked.document_leaks).sum()),
            "chars": int((redaction.char_fn - if_masked.char_fn).sum()),
        }
    return costs


def describe_policy_cost(report: Json) -> str:
    """Say how much more leaks because of the preserved types."""
    cost, modes = report["policy_cost"], report["modes"]
    if not cost["per_type"]:
        return "No kept prediction is preserved, so detection and redaction agree."
    return (
        f"Leaving {', '.join(cost['per_type'])} visible costs "
        f"{counted(cost['documents'], 'document')} and {counted(cost['chars'], 'character')}: "
        f"{modes['redaction']['documents_with_leaked_chars']:,} leak in redaction mode, "
        f"{modes['detection']['documents_with_leaked_chars']:,} in detection mode."
    )


def policy_table(report: Json) -> Table:
    """Tabulate the cost of each preserved type."""
    rows = [
        (name, f"{cost['predictions']:,}", f"{cost['documents']:,}", f"{cost['chars']:,}")
        for name, cost in report["policy_cost"]["per_type"].items()
    ]
    return Table(("Preserved type", "Predictions", "Costs documents", "Costs characters"), rows)


def accepted_band(evaluation: RunEvaluation) -> Outcomes:
    """Return the outcomes of the predictions that skip review, as preserved ones always do."""
    policy = evaluation.policy
    return evaluation.outcomes_of(evaluation.outcomes.active & (policy.accepted | ~policy.maskable))


def in_review(evaluation: RunEvaluation, accepted: Outcomes) -> Mask:
    """Mark the documents that a reviewer must open, whatever filters are set on the gold."""
    by_document = evaluation.index.predictions.by_document
    return by_document.sum(evaluation.outcomes.distinct) > by_document.sum(accepted.distinct)


def review_band(evaluation: RunEvaluation) -> Json:
    """Count the dropped, reviewed and accepted spans, and what would leak if nobody reviewed."""
    accepted, documents = accepted_band(evaluation), evaluation.index.size
    kept_spans = int(evaluation.outcomes.distinct.sum())
    accepted_spans = int(accepted.distinct.sum())
    review_documents = int(in_review(evaluation, accepted).sum())
    leaking_without_review = int(accepted.document_leaks.sum())
    precision = ratio(accepted.typed_tp.sum(), accepted.counted.sum())
    return {
        "dropped_spans": int(evaluation.at_threshold_zero.distinct.sum()) - kept_spans,
        "review_spans": kept_spans - accepted_spans,
        "accepted_spans": accepted_spans,
        "review_documents": review_documents,
        "review_documents_per_thousand": 1000 * review_documents / documents,
        "accepted_precision": precision if evaluation.index.has_types else None,
        "accepted_coverage": ratio(accepted_spans, kept_spans),
        "leaking_if_released": leaking_without_review,
        "leakage_rate_if_released": leaking_without_review / documents,
    }


def describe_review(band: Json) -> str:
    """Say how much goes to review, given the result of `review_band`."""
    return (
        f"Reviewers must check {counted(band['review_spans'], 'span')} in "
        f"{counted(band['review_documents'], 'document')}. The other "
        f"{percent(band['accepted_coverage'])} of kept spans have "
        f"{percent(band['accepted_precision'])} precision. If only those were masked, "
        f"{counted(band['leaking_if_released'], 'document')} would leak."
    )
