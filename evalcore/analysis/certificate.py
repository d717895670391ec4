"""The holdout split, and whether a contract's certificate holds on a run.

Anything that is fitted, such as a calibrator or per-type thresholds, is fitted on one half of the
documents and judged on the other. The halves are fixed by the document ids.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalcore.analysis import levers, worst_cases
from evalcore.analysis.abstention import released_leaks, unreviewed_errors
from evalcore.analysis.filters import plain_filters
from evalcore.arrays import Mask, splitmix64
from evalcore.core.bounds import ALPHA, exact_lower, exact_upper
from evalcore.core.contract import named_level
from evalcore.core.estimates import Estimate
from evalcore.core.tables import GROUP
from evalcore.display import joined, target
from evalcore.errors import InputError, Message, quoted
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.read.field_names import SAMPLE_WEIGHT
from evalcore.run.contract import Certificate, Contract, Origin
from evalcore.run.data import RunEvaluation
from evalcore.run.findings import varies
from evalcore.run.manifest import Hashes, Manifest, all_members, scoring_of, string_hashes

SAME_DISTRIBUTION = "This assumes that future documents are drawn like these."

# These reasons complete "the certificate ...", for each warning of `_model_mismatch`.
_MISMATCH_REASONS = {
    "unknown_model": "may be for another model: one of the two runs has no model digest",
    "other_model": "is for another model",
    "other_rules": "is for other scoring rules",
}


def split_keys(evaluation: RunEvaluation) -> Hashes:
    """Return a random number for each document, fixed by its id and shared by its group."""

    def compute() -> Hashes:
        tables = evaluation.run.tables
        by_document = splitmix64(string_hashes(tables.documents["id"].combine_chunks()))
        unit = tables.units(evaluation.group_by)
        smallest_in_unit = np.full(unit.max() + 1, by_document.max())
        np.minimum.at(smallest_in_unit, unit, by_document)
        return splitmix64(smallest_in_unit[unit])[evaluation.index.rows]

    return evaluation.index.memo.get(("split keys", evaluation.group_by), compute)


def fitting_half(evaluation: RunEvaluation) -> RunEvaluation:
    """Return the half of the documents on which a contract may be fitted."""
    return _half(evaluation, split_keys(evaluation) % 2 == 0)


def judging_half(evaluation: RunEvaluation) -> RunEvaluation:
    """Return the half of the documents that is held out from fitting."""
    return _half(evaluation, split_keys(evaluation) % 2 == 1)


def _half(evaluation: RunEvaluation, kept: Mask) -> RunEvaluation:
    if not kept.any():
        raise InputError(
            "There are too few documents to fit on one half and judge on the other. "
            "Use more documents, or one threshold and no calibrator."
        )
    return evaluation.only(kept)


def held_out(evaluation: RunEvaluation) -> RunEvaluation:
    """Return the evaluation without any documents that the contract was fitted on."""
    return judging_half(grouped_as_fitted(evaluation)) if fitted_here(evaluation) else evaluation


def origin_of(evaluation: RunEvaluation) -> Origin:
    """Return the record by which a contract remembers this run."""
    manifest = evaluation.run.manifest
    return Origin(
        manifest["id"],
        manifest["model_digest"],
        scoring_of(manifest),
        manifest["documents_fingerprint"],
        manifest["rules"]["id_key"],
        evaluation.group_by,
    )


def fitting_origins(evaluation: RunEvaluation) -> list[Origin]:
    """Return the runs on which the contract, or that of any ensemble member, was fitted."""
    origins = list(evaluation.contract.fitted_on)
    for member in all_members(evaluation.run.manifest):
        origins += map(Origin.from_dict, member["contract"]["fitted_on"])
    return origins


def fitted_here(evaluation: RunEvaluation) -> Origin | None:
    """Return the contract's record of being fitted on half of these documents, if it has one."""
    documents = evaluation.run.manifest["documents_fingerprint"]
    origins = fitting_origins(evaluation)
    return next((origin for origin in origins if origin.documents == documents), None)


def marked_as_fitted(evaluation: RunEvaluation, contract: Contract, **how: str | None) -> Contract:
    """Return the contract with a record that it was fitted on half of these documents.

    `how` may give the `filters` of a calibrator, and what it took as `correct`.
    """
    origin = origin_of(evaluation)
    elsewhere = [known for known in contract.fitted_on if known.documents != origin.documents]
    earlier = next((known for known in contract.fitted_on if known not in elsewhere), origin)
    filters, correct = how.get("filters", earlier.filters), how.get("correct", earlier.correct)
    fitted = replace(origin, filters=filters, correct=correct)
    if contract.calibrator:
        # Fitting thresholds on top of a calibrator must not hide which model it was fitted for.
        fitted = replace(fitted, run=earlier.run, model_digest=earlier.model_digest)
    return contract.replace(fitted_on=[*elsewhere, fitted], tuned_on=origin)


def grouped_as_fitted(evaluation: RunEvaluation) -> RunEvaluation:
    """Return the evaluation grouped as it was in fitting, so that the split is the same."""
    earlier = fitted_here(evaluation)
    if earlier is None:
        return evaluation
    if earlier.id_key != origin_of(evaluation).id_key:
        template = (
            "The contract was fitted on these documents under other ids ({hash_ids}), so the "
            "held-out half cannot be found. Score with the same setting and key, or fit again."
        )
        raise InputError(Message("other_ids", template))
    if evaluation.group_by not in (None, earlier.group_by):
        template = (
            "The contract was fitted without grouping by {name}, so a group could be in both "
            "halves. Fit it again with that grouping."
        )
        raise InputError(Message("other_grouping", template, name=quoted(evaluation.group_by)))
    return replace(evaluation, group_by=earlier.group_by)


def at_confidence(evaluation: RunEvaluation, risk: float = ALPHA) -> RunEvaluation:
    """Return the evaluation with bounds that are wrong with a probability of at most `risk`.

    A run that was picked as the best of several gets the Bonferroni correction (Dunn, 1961).
    """
    return replace(evaluation, risk=risk / evaluation.run.manifest.get("picked_from", 1))


def fitted_here_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say that figures on all documents are optimistic if the contract was fitted on half."""
    if fitted_here(evaluation):
        yield Message(
            "fitted_here",
            "The contract was fitted on half of these documents, so these figures may be "
            "optimistic. The gate and the certificate use only the other half.",
        )


def fitted_elsewhere_notes(evaluation: RunEvaluation) -> Iterator[Message]:
    """Name each other corpus that was used in fitting. A contract holds no ids to check overlap."""
    for origin in fitting_origins(evaluation):
        if origin.documents != evaluation.run.manifest["documents_fingerprint"]:
            yield Message(
                "fitted_elsewhere",
                "The contract was fitted on another corpus (run {run}). If some of these documents "
                "are from it, this result is optimistic.",
                run=origin.run,
            )


def certificate_status(evaluation: RunEvaluation) -> Json:
    """Return whether the contract's certificate applies to this evaluation.

    "reason" says why it does not, and "on_run" names the run that proved it, if that is another.
    """

    def compute() -> Json:
        certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
        if not (certificate and origin):
            return {"certified": False, "on_run": None, "reason": None}
        reason = _other_setting(evaluation, certificate) or _missed_target(evaluation, certificate)
        proved_here = origin.run == evaluation.run.id or _is_proved_again(evaluation)
        on_run = None if proved_here else origin.run
        return {"certified": not reason, "on_run": on_run, "reason": reason}

    return dict(evaluation.memo.get("certificate status", compute))


def _other_setting(evaluation: RunEvaluation, certificate: Certificate) -> str | None:
    """Say how this evaluation is set up differently from the certified one, if it is."""
    if certificate.mode != evaluation.mode and certificate.max_unreviewed_errors:
        return "the certificate is for extraction, and this run was scored for redaction"
    if certificate.mode != evaluation.mode:
        return f"the certificate is for {certificate.mode} mode"
    if certificate.scope != evaluation.index.scope.describe():
        return f"the certificate is for other filters ({certificate.scope or 'none'})"
    if mismatch := _model_mismatch(evaluation):
        return f"the certificate {_MISMATCH_REASONS[mismatch.code]}"
    if has_other_label_map(evaluation):
        return "the certificate is for another label map"
    if any(levers.mismatch(evaluation)):
        return "the certificate is for other near misses, repeats or reading options"
    return None


def _missed_target(evaluation: RunEvaluation, certificate: Certificate) -> str | None:
    """Say which certified target these documents miss or cannot show, if any."""
    grouped = _grouped_as_certified(evaluation, certificate)
    if grouped is None:
        return f"this run has no {quoted(certificate.group_by)} groups to check the certificate on"
    if missed := _target_missed_by(grouped, certificate):
        return missed
    rewritten = int(grouped.index.tables.rewritten.sum())
    if rewritten and _target_missed_by(worst_cases.rewritten_as_leaking(grouped), certificate):
        return f"the target is missed if the {rewritten:,} rewritten documents leak"
    shown = int(worst_cases.shown_spans(grouped).sum())
    if shown and _target_missed_by(worst_cases.shown_as_leaking(grouped), certificate):
        return f"the redacted text shows {shown:,} gold spans that count as masked"
    return None


def _target_missed_by(evaluation: RunEvaluation, certificate: Certificate) -> str | None:
    """Say which target an evaluation misses, if any. It must be grouped as the certificate is."""
    for language, rate in _certified_rates(evaluation, certificate).items():
        if (rate.value or 0) > certificate.limit:
            units = "groups" if certificate.group_by else "documents"
            where = f" in {language_name(language)}" if certificate.per_language else ""
            return (
                f"{rate.numerator:,} of {rate.denominator:,} {units}{where} "
                f"{describe_failure(certificate.to_dict())}, which is above the certified target"
            )
    for entity_type, min_recall, recall in _certified_recall(evaluation, certificate):
        if (recall.value or 0) < min_recall:
            return f"the recall of {quoted(entity_type)} is below the certificate's target"
    return None


def _grouped_as_certified(
    evaluation: RunEvaluation, certificate: Certificate
) -> RunEvaluation | None:
    """Return the evaluation with the certificate's grouping, or None if it lacks that field."""
    if certificate.group_by not in (None, "language", *evaluation.run.tables.fields(GROUP)):
        return None
    return replace(evaluation, group_by=certificate.group_by)


def _certified_rates(evaluation: RunEvaluation, certificate: Certificate) -> dict[str, Estimate]:
    """Return the rate that the certificate limits, overall or for each language."""
    breakdown = evaluation.breakdown("language" if certificate.per_language else None)
    among = evaluation.index.can_leak if certificate.among else None
    rates = breakdown.unit_rate(_failing_documents(evaluation, certificate), among)
    return {language: rate for (language, _), rate in zip(breakdown.names, rates, strict=True)}


def _failing_documents(evaluation: RunEvaluation, certificate: Certificate) -> Mask:
    """Mark the documents that count against the certificate's limit."""
    if certificate.max_unreviewed_errors:
        return unreviewed_errors(evaluation)
    return released_leaks(evaluation) if certificate.hold else evaluation.outcomes.document_leaks


def _certified_recall(
    evaluation: RunEvaluation, certificate: Certificate
) -> Iterator[tuple[str, float, Estimate]]:
    """Yield each gold type whose recall is certified, with its target and its recall here."""
    if not certificate.min_recall:
        return
    for row in evaluation.estimates(by_type=True):
        if (min_recall := named_level(certificate.min_recall, row.type)) is not None:
            yield row.type, min_recall, row.estimates["fully_masked_recall"]


def _is_proved_again(evaluation: RunEvaluation) -> bool:
    """Return whether this run has the certified documents, and proves the certificate on them."""
    certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
    documents = evaluation.run.manifest["documents_fingerprint"]
    if not (certificate and origin and origin.documents == documents):
        return False
    grouped = _grouped_as_certified(evaluation, certificate)
    if grouped is None or varies(evaluation.index.tables, SAMPLE_WEIGHT):
        return False
    judged = at_confidence(grouped, 1 - certificate.confidence)
    if fitted_here(judged):
        judged = judging_half(judged)
    return _proves_leakage(judged, certificate) and _proves_recall(judged, certificate)


def _proves_leakage(judged: RunEvaluation, certificate: Certificate) -> bool:
    rates = _certified_rates(judged, certificate).values()
    worst = max(rates, key=lambda rate: rate.upper_bound or 1)
    if (worst.numerator, worst.denominator) != (certificate.leaking, certificate.units):
        return False
    # In the worst case, every unreadable document leaks.
    unreadable = len(judged.run.manifest.get("bad_documents", ()))
    bound = exact_upper(worst.numerator + unreadable, worst.denominator + unreadable, judged.risk)
    # The same texts may have so little gold that a model that masks nothing would meet the target.
    could_leak = judged.breakdown().unit_rate(judged.index.can_leak)[0].value or 0
    needs_a_model = bool(certificate.among) or could_leak > (certificate.max_leakage or 0)
    return bool(bound <= certificate.limit) and needs_a_model


def _proves_recall(judged: RunEvaluation, certificate: Certificate) -> bool:
    if not certificate.min_recall:
        return True
    if judged.run.manifest.get("bad_documents"):
        return False
    proved = sum(
        (recall.lower_bound or 0) >= min_recall
        for _, min_recall, recall in _certified_recall(judged, certificate)
    )
    return proved == len(certificate.min_recall)


def has_other_label_map(evaluation: RunEvaluation) -> bool:
    """Return whether the contract's label map differs from the one that the run was scored with."""
    return evaluation.contract.label_map != evaluation.run.contract.label_map


def label_map_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn if production would map labels differently from this run."""
    if has_other_label_map(evaluation):
        yield Message(
            "other_label_map",
            "The contract's label map differs from this run's. These numbers use the run's, and "
            "Contract.apply uses the contract's. Score again with the same {label_map}.",
        )


def model_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn if the contract may have been tuned for another model or under other scoring rules."""
    if mismatch := _model_mismatch(evaluation):
        yield mismatch


def is_other_model(one: Manifest, other: Manifest) -> bool:
    """Return whether two runs have different digests, or different predictions on one corpus."""
    if one["model_digest"] and other["model_digest"]:
        return one["model_digest"] != other["model_digest"]
    files = [run["inputs"].get("predictions") for run in (one, other)]
    digests = {file["digest"] if file else None for file in files}
    return one["documents_fingerprint"] == other["documents_fingerprint"] and len(digests) > 1


def calibrator_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn if the calibrator may be another model's, even after tuning on this run."""
    contract, manifest = evaluation.contract, evaluation.run.manifest
    other_runs = [
        origin.run
        for origin in contract.fitted_on
        if origin.run not in (manifest["id"], manifest.get("parent"))
        if origin.model_digest is None or origin.model_digest != manifest["model_digest"]
    ]
    if contract.calibrator and other_runs and not _model_mismatch(evaluation):
        yield Message(
            "other_calibrator",
            "The calibrator was fitted on another run ({run}), which may be of another model. "
            "If it is, remove the calibrator or fit it again.",
            run=other_runs[0],
        )


def _model_mismatch(evaluation: RunEvaluation) -> Message | None:
    origin, manifest = evaluation.contract.tuned_on, evaluation.run.manifest
    if origin is None or origin.run == manifest["id"]:
        return None
    both_digests_known = None not in (origin.model_digest, manifest["model_digest"])
    if not both_digests_known and not _is_proved_again(evaluation):
        return Message(
            "unknown_model",
            "The contract was tuned on another run ({run}), and without a model digest on both it "
            "may be for another model. Record one with {model_digest}.",
            run=origin.run,
        )
    if both_digests_known and origin.model_digest != manifest["model_digest"]:
        return Message(
            "other_model",
            "The contract was tuned on another model (run {run}). Thresholds and certificates do "
            "not carry over between models: tune again.",
            run=origin.run,
        )
    if origin.scoring != scoring_of(manifest):
        return Message(
            "other_rules",
            "The contract was tuned under other rules ({then}) than this run's ({now}). "
            "Score with those, or tune again.",
            then=origin.scoring,
            now=scoring_of(manifest),
        )
    return None


def contradiction_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn if even the lower bound on this run's leakage is above the certified rate."""
    certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
    if not (certificate and origin) or origin.run == evaluation.run.id:
        return
    if (
        certificate.mode != evaluation.mode
        or certificate.scope != evaluation.index.scope.describe()
        or any(levers.mismatch(evaluation))
    ):
        return
    grouped = _grouped_as_certified(evaluation, certificate)
    if grouped and any(
        exact_lower(rate.numerator, rate.denominator) > certificate.limit
        for rate in _certified_rates(grouped, certificate).values()
        if rate.denominator
    ):
        yield Message(
            "certificate_contradicted",
            "Clearly more of these documents {fail} than the contract's certificate allows, so "
            "they are not like those that it was certified on. Tune again on documents like these.",
            fail=describe_failure(certificate.to_dict()),
        )


def describe_failure(certificate: Json) -> str:
    """Complete "documents ..." with what the certificate limits."""
    if certificate.get("max_unreviewed_errors"):
        return "are wrong and skip review"
    return "are released with a leak" if certificate.get("hold") else "leak"


def describe_claim(certificate: Json) -> str:
    """Say what a certificate promises, as a clause without a full stop."""
    claims = []
    if limit := certificate["max_leakage"] or certificate.get("max_unreviewed_errors"):
        units = f"{certificate['group_by']} groups" if certificate["group_by"] else "documents"
        if certificate.get("among"):
            units += " with an identifier"
        where = " in every language" if certificate["per_language"] else ""
        claims.append(f"at most {target(limit)} of {units} {describe_failure(certificate)}{where}")
    if min_recall := certificate.get("min_recall"):
        shares = joined([f"{target(share)} of {name}" for name, share in min_recall.items()])
        claims.append(f"at least {shares} spans are fully masked")
    claim = " and ".join(claims)
    if certificate["mode"] == "detection" and not certificate.get("max_unreviewed_errors"):
        claim += " in detection mode"
    if certificate.get("scope"):
        claim += f" (counting only {plain_filters(certificate['scope'])})"
    return f"{claim}, with {target(certificate['confidence'])} confidence"


def describe_certificate(contract: Json, status: Json) -> str:
    """Say whether the figures are certified or only observed, given `certificate_status`."""
    if status["certified"]:
        where = f" on run {status['on_run']}" if status["on_run"] else ""
        return f"Certified{where}: {describe_claim(contract['certificate'])}. {SAME_DISTRIBUTION}"
    if status["reason"]:
        return f"Observed, not certified: {status['reason']}."
    return "Observed on these documents, not certified."
