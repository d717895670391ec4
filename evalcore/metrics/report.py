"""The object that `score --json` prints, and the notes that qualify it."""

from evalcore.metrics import calibration, slices
from evalcore.metrics.causes import cause_counts
from evalcore.metrics.intervals import exact_lower, ratio
from evalcore.metrics.leakage import all_mentions, leakage, policy_cost_by_type, review_band
from evalcore.metrics.scored import Scored
from evalcore.model.arrays import Ints
from evalcore.model.contract import named_level
from evalcore.model.errors import quoted
from evalcore.model.files import Json
from evalcore.model.provenance import scoring_of
from evalcore.model.run import SLICE
from evalcore.model.scope import listing
from evalcore.scoring.outcomes import Outcomes

_PROVENANCE = (
    "id",
    "annotation_version",
    "tokenizer_version",
    "model_digest",
    "gold_fingerprint",
    "pairing",
    "rules",
)


def headline(scored: Scored) -> Json:
    """The few figures that follow a slider, without the intervals of the full report."""
    outcomes = scored.outcomes
    masked_gold, over_redacted = int(outcomes.char_tp.sum()), int(outcomes.char_fp.sum())
    correct = int((outcomes.counted & scored.index.is_correct).sum())
    predicted, gold = int(outcomes.counted.sum()), len(scored.index.gold)
    return {
        "documents": scored.index.size,
        "leakage": leakage(scored, outcomes),
        "over_redacted_chars": over_redacted,
        "char_precision": ratio(masked_gold, masked_gold + over_redacted),
        "typed_precision": ratio(correct, predicted),
        "typed_recall": ratio(correct, gold),
        "typed_f1": ratio(2 * correct, gold + predicted),
    }


def modes(scored: Scored) -> Json:
    """Detection beside redaction."""

    def leaked(outcomes: Outcomes) -> Json:
        leaking = int(outcomes.document_leaks.sum())
        return {
            "documents_with_leaked_chars": leaking,
            "leakage_rate": leaking / scored.index.size,
            "total_leaked_chars": int(outcomes.char_fn.sum()),
        }

    return {"detection": leaked(scored.detection), "redaction": leaked(scored.redaction)}


def full_report(scored: Scored, cause: Ints) -> Json:
    data = scored.selection.data
    manifest, whole = data.manifest, slices.overall(scored)
    report = {
        "documents": whole["documents"],
        "mode": scored.mode,
        "contract": scored.contract.to_dict(),
        **{key: whole[key] for key in ("leakage", "micro", "macro", "per_type")},
        "per_language": slices.by_field(scored, "language"),
        "policy_cost": whole["policy_cost"] | {"per_type": policy_cost_by_type(scored)},
        "calibration": scored.selection.memo.get(
            "calibration", lambda: calibration.summary(calibration.sample_of(scored))
        ),
        "findings": manifest["findings"],
        "per_slice": {field: slices.by_field(scored, field) for field in data.fields(SLICE)},
        "modes": modes(scored),
        "causes": cause_counts(cause),
        "all_mentions": all_mentions(scored),
        "review": review_band(scored),
        "token_accuracy": manifest["token_accuracy"],
        "spans": manifest["spans"],
        "group_by": scored.group_by,
        "certified": is_certified(scored),
        "notes": scope_notes(scored) + fitting_notes(scored),
        "warnings": manifest["warnings"] + contract_warnings(scored),
        "run": {key: manifest[key] for key in _PROVENANCE}
        | {
            "inputs": {
                side: {key: value for key, value in info.items() if key != "path"}
                for side, info in manifest["inputs"].items()
            }
        },
    }
    return report | {"collapsed_slices": slices.collapsed_slices(report)}


def scope_notes(scored: Scored) -> list[str]:
    """What is left out. Every output repeats these."""
    manifest = scored.selection.data.manifest
    notes = []
    if manifest["rules"]["only_predicted_documents"]:
        notes.append(
            "Only documents with predictions are scored (--only-predicted-documents): "
            f"{manifest['findings']['documents_without_predictions']:,} are left out."
        )
    if filters := scored.selection.scope.describe():
        notes.append(f"Filtered to {filters}.")
    return notes


def fitting_notes(scored: Scored) -> list[str]:
    documents = scored.selection.whole.manifest["documents_fingerprint"]
    if not any(origin.documents == documents for origin in scored.contract.fitted_on):
        return []
    return [
        "The contract was fitted on half of these documents, so these figures may flatter it. "
        "The gate and the certificate use only the other half."
    ]


def is_certified(scored: Scored) -> bool:
    """Whether the contract's certificate is about this model, mode and filters."""
    return (
        _is_claimed(scored)
        and not _model_doubt(scored)
        and not _contradicted(scored)
        and not _other_label_map(scored)
    )


def contract_warnings(scored: Scored) -> list[str]:
    contract, whole = scored.contract, scored.selection.whole
    warnings = [doubt] if (doubt := _model_doubt(scored)) else []
    if _other_label_map(scored):
        warnings.append(
            "The contract's label map differs from this run's. These numbers use the run's, and "
            "Contract.apply uses the contract's. Score again with the same --label-map."
        )
    if _contradicted(scored):
        warnings.append(
            "These documents leak clearly more than the contract's certificate allows, so they "
            "are not like those that it was certified on. Tune again on documents like these."
        )
    known = {name.casefold() for name in whole.predicted_names}
    named = {*contract.type_thresholds, *contract.type_accepts, *contract.preserve}
    if unknown := sorted(n for n in named - {"OTHER_DATE"} if n.casefold() not in known):
        warnings.append(
            f"The contract names types that no prediction has, to no effect: {listing(unknown)}. "
            f"Predicted: {listing(whole.predicted_names)}."
        )
    warnings += _overruled_labels(scored)
    only_own = contract.threshold and contract.type_thresholds and scored.index.labels
    if only_own and not scored.policy.governed_by(None).any():
        warnings.append(
            "The default threshold has no effect here: every predicted type has its own. "
            "Set those as TYPE=T."
        )
    unscored = whole.predictions["score"].null_count
    if unscored and (contract.threshold or any(contract.type_thresholds.values())):
        warnings.append(f"{unscored:,} predictions have no score, and are kept at any threshold.")
    return warnings


def _overruled_labels(scored: Scored) -> list[str]:
    contract = scored.contract
    return [
        f"The {what} of {quoted(label)} has no effect: that label is mapped to {quoted(name)}, "
        f"which has its own. Set the {what} of {quoted(name)} instead."
        for what, levels in (
            ("threshold", contract.type_thresholds),
            ("accept level", contract.type_accepts),
        )
        for name, label in scored.index.labels
        if label not in scored.index.types
        and named_level(levels, label) not in (None, named_level(levels, name, label))
    ]


def _is_claimed(scored: Scored) -> bool:
    """Whether a certificate speaks of this mode and these filters."""
    certificate = scored.contract.certificate
    return bool(
        certificate
        and certificate.mode == scored.mode
        and certificate.scope == scored.selection.scope.describe()
    )


def _contradicted(scored: Scored) -> bool:
    certificate, origin = scored.contract.certificate, scored.contract.tuned_on
    if not certificate or not origin or origin.run == scored.selection.whole.manifest["id"]:
        return False
    leaking = scored.outcomes.document_leaks.sum()
    at_least = float(exact_lower(leaking, scored.index.size))
    return _is_claimed(scored) and at_least > certificate.max_leakage


def _other_label_map(scored: Scored) -> bool:
    stored = scored.selection.whole.manifest["contract"]["label_map"]
    return bool(scored.contract.label_map != stored)


def _model_doubt(scored: Scored) -> str | None:
    origin, manifest = scored.contract.tuned_on, scored.selection.whole.manifest
    if origin is None or origin.run == manifest["id"]:
        return None
    if origin.model_digest is None or manifest["model_digest"] is None:
        return (
            f"The contract was tuned on another run ({origin.run}), and without a model digest on "
            "both it may be for another model. Record one with --model-digest."
        )
    if origin.model_digest != manifest["model_digest"]:
        return (
            f"The contract was tuned on another model (run {origin.run}). Thresholds and "
            "certificates do not carry over between models: tune again."
        )
    if origin.scoring != scoring_of(manifest):
        return (
            f"The contract was tuned under other rules ({origin.scoring}) than this run's "
            f"({scoring_of(manifest)}). Score with those, or tune again."
        )
    return None
