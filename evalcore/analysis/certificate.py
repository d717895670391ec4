"""The holdout split, and whether a contract's certificate holds on a run."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalcore.arrays import Mask, splitmix64
from evalcore.core.bounds import ALPHA, exact_lower, exact_upper
from evalcore.core.contract import Certificate, Contract, Origin, named_level
from evalcore.core.estimates import Estimate
from evalcore.core.metrics import GROUP_LEAKAGE, LEAKAGE_AMONG
from evalcore.core.tables import GROUP
from evalcore.display import joined, target
from evalcore.errors import InputError, Message, listing, quoted
from evalcore.files import Json
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import Hashes, all_members, scoring_of, string_hashes


def fitting_origins(evaluation: RunEvaluation) -> list[Origin]:
    """Where the contract was fitted, and in a combination, where each member's was."""
    members = all_members(evaluation.run.manifest)
    of_members = [
        Origin.from_dict(o) for member in members for o in member["contract"]["fitted_on"]
    ]
    return [*evaluation.contract.fitted_on, *of_members]


def fitted_here(evaluation: RunEvaluation) -> Origin | None:
    """The contract's record of having been fitted on half of these documents."""
    documents = evaluation.run.manifest["documents_fingerprint"]
    return next((o for o in fitting_origins(evaluation) if o.documents == documents), None)


def split_keys(evaluation: RunEvaluation) -> Hashes:
    """A random number for each document, fixed by its id and shared by its group."""

    def drawn() -> Hashes:
        whole = evaluation.run.tables
        own = splitmix64(string_hashes(whole.documents["id"].combine_chunks()))
        unit = whole.units(evaluation.group_by)
        least = np.full(unit.max() + 1, own.max())
        np.minimum.at(least, unit, own)
        return splitmix64(least[unit])[evaluation.index.rows]

    return evaluation.index.memo.get(("draws", evaluation.group_by), drawn)


def fitting_half(evaluation: RunEvaluation) -> RunEvaluation:
    return _half(evaluation, split_keys(evaluation) % 2 == 0)


def judging_half(evaluation: RunEvaluation) -> RunEvaluation:
    return _half(evaluation, split_keys(evaluation) % 2 == 1)


def _half(evaluation: RunEvaluation, kept: Mask) -> RunEvaluation:
    if not kept.any():
        raise InputError(
            "There are too few documents to fit on one half and judge on the other. "
            "Use more documents, or one threshold and no calibrator."
        )
    return evaluation.only(kept)


_MODEL_DOUBTS = {
    "unknown_model": "may be for another model: one of the two runs has no model digest",
    "other_model": "is for another model",
    "other_rules": "is for other scoring rules",
}


def certificate_status(evaluation: RunEvaluation) -> Json:
    """Whether the contract's certificate holds here; if so on which other run, and if not why."""

    def worked_out() -> Json:
        certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
        if not (certificate and origin):
            return {"certified": False, "on_run": None, "reason": None}
        reason = _objection(evaluation, certificate)
        here = origin.run == evaluation.run.id or _is_proved_again(evaluation)
        return {"certified": not reason, "on_run": None if here else origin.run, "reason": reason}

    return dict(evaluation.memo.get("standing", worked_out))


def _objection(evaluation: RunEvaluation, certificate: Certificate) -> str | None:
    if certificate.mode != evaluation.mode:
        return f"the certificate is for {certificate.mode} mode"
    if certificate.scope != evaluation.index.scope.describe():
        return f"the certificate is for other filters ({certificate.scope or 'none'})"
    if doubt := _model_doubt(evaluation):
        return f"the certificate {_MODEL_DOUBTS[doubt.code]}"
    if has_other_label_map(evaluation):
        return "the certificate is for another label map"
    if not (grouped := _grouped_as_certified(evaluation, certificate)):
        return f"this run has no {quoted(certificate.group_by)} groups to check the certificate on"
    if rewritten := int(evaluation.index.tables.rewritten.sum()):
        return f"what leaks cannot be seen in {rewritten:,} rewritten documents"
    for name, rate in _leakage_as_certified(grouped, certificate).items():
        if certificate.max_leakage and (rate.value or 0) > certificate.max_leakage:
            units = "groups" if certificate.group_by else "documents"
            where = f" in {name}" if certificate.per_language else ""
            return (
                f"{rate.numerator:,} of {rate.denominator:,} {units}{where} leak, which is above "
                "the certificate's target"
            )
    for name, limit, recall in _recall_as_certified(evaluation, certificate):
        if (recall.value or 0) < limit:
            return f"the recall of {quoted(name)} is below the certificate's target"
    return None


def _grouped_as_certified(
    evaluation: RunEvaluation, certificate: Certificate
) -> RunEvaluation | None:
    """None if the run lacks the certificate's field."""
    known = certificate.group_by in (None, "language", *evaluation.run.tables.fields(GROUP))
    return replace(evaluation, group_by=certificate.group_by) if known else None


def _recall_as_certified(
    evaluation: RunEvaluation, certificate: Certificate
) -> Iterator[tuple[str, float, Estimate]]:
    for of in evaluation.estimates(by_type=True) if certificate.min_recall else ():
        if (limit := named_level(certificate.min_recall or {}, of.type)) is not None:
            yield of.type, limit, of.estimates["fully_masked_recall"]


def _leakage_as_certified(
    evaluation: RunEvaluation, certificate: Certificate
) -> dict[str, Estimate]:
    metric = LEAKAGE_AMONG if certificate.among else GROUP_LEAKAGE
    breakdown = evaluation.breakdown("language" if certificate.per_language else None)
    return {of.group: of.estimates[metric] for of in breakdown.slices([metric], ())}


def _is_proved_again(evaluation: RunEvaluation) -> bool:
    """Whether the very documents of the certificate give its counts again, in another run."""
    certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
    manifest = evaluation.run.manifest
    if not (certificate and origin and origin.documents == manifest["documents_fingerprint"]):
        return False
    if not (grouped := _grouped_as_certified(evaluation, certificate)):
        return False
    judged = replace(grouped, risk=(1 - certificate.confidence) / manifest.get("picked_from", 1))
    judged = judging_half(judged) if fitted_here(judged) else judged
    rates = _leakage_as_certified(judged, certificate).values()
    worst = max(rates, key=lambda rate: rate.upper_bound or 1)
    unread = len(manifest.get("bad_documents", ()))  # cautiously, they leak
    bound = exact_upper(worst.numerator + unread, worst.denominator + unread, judged.risk)
    # The texts may be the same, and the gold on them too little to prove anything.
    holding = judged.breakdown().unit_rate(judged.index.can_leak)[0].value or 0
    recalls = [
        (of.lower_bound or 0) >= least for _, least, of in _recall_as_certified(judged, certificate)
    ]
    return (
        worst[:2] == (certificate.leaking, certificate.units)
        and bool(bound <= (certificate.max_leakage or 1))
        and not (unread and certificate.min_recall)
        and bool(certificate.among or holding > (certificate.max_leakage or 0))
        and sum(recalls) == len(certificate.min_recall or ())
    )


def contract_warnings(evaluation: RunEvaluation) -> list[Message]:
    doubt = _model_doubt(evaluation)
    return [*([doubt] if doubt else []), *_misfits(evaluation), *_idle_settings(evaluation)]


def label_map_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    if has_other_label_map(evaluation):
        yield Message(
            "other_label_map",
            "The contract's label map differs from this run's. These numbers use the run's, and "
            "Contract.apply uses the contract's. Score again with the same {label_map}.",
        )


def _misfits(evaluation: RunEvaluation) -> Iterator[Message]:
    yield from label_map_warning(evaluation)
    if _contradicted(evaluation):
        yield Message(
            "certificate_contradicted",
            "These documents leak clearly more than the contract's certificate allows, so they "
            "are not like those that it was certified on. Tune again on documents like these.",
        )


def _idle_settings(evaluation: RunEvaluation) -> Iterator[Message]:
    contract, whole = evaluation.contract, evaluation.run.tables
    known = {name.casefold() for name in whole.predicted_names}
    named = {*contract.type_thresholds, *contract.type_accepts, *contract.preserve}
    if unknown := sorted(n for n in named - {"OTHER_DATE"} if n.casefold() not in known):
        yield Message(
            "unknown_types",
            "The contract names types that no prediction has, to no effect: {unknown}. "
            "Predicted: {predicted}.",
            unknown=listing(unknown),
            predicted=listing(whole.predicted_names),
        )
    by_type = {"threshold": contract.type_thresholds, "accept level": contract.type_accepts}
    for what, levels in by_type.items():
        for name, label in evaluation.index.labels:
            in_force = named_level(levels, name, label)
            if (
                named_level(levels, label) not in (None, in_force)
                and label not in evaluation.index.types
            ):
                yield Message(
                    "overruled_label",
                    "The {what} of {label} has no effect: that label is mapped to {name}, which "
                    "has its own. Set the {what} of {name} instead.",
                    what=what,
                    label=quoted(label),
                    name=quoted(name),
                )
    only_own = contract.threshold and contract.type_thresholds and evaluation.index.labels
    if only_own and not evaluation.policy.governed_by(None).any():
        yield Message(
            "idle_threshold",
            "The default threshold has no effect here: every predicted type has its own. "
            "Set those as TYPE=T.",
        )
    unscored = whole.predictions["score"].null_count
    if unscored and (contract.threshold or any(contract.type_thresholds.values())):
        yield Message(
            "no_scores",
            "{count:,} predictions have no score, and are kept at any threshold.",
            count=unscored,
        )


def _contradicted(evaluation: RunEvaluation) -> bool:
    certificate, origin = evaluation.contract.certificate, evaluation.contract.tuned_on
    if not (certificate and certificate.max_leakage and origin and origin.run != evaluation.run.id):
        return False
    if (certificate.mode, certificate.scope) != (
        evaluation.mode,
        evaluation.index.scope.describe(),
    ):
        return False
    grouped = _grouped_as_certified(evaluation, certificate)
    rates = _leakage_as_certified(grouped, certificate).values() if grouped else ()
    return any(
        exact_lower(rate.numerator, rate.denominator) > certificate.max_leakage
        for rate in rates
        if rate.denominator
    )


def has_other_label_map(evaluation: RunEvaluation) -> bool:
    return evaluation.contract.label_map != evaluation.run.contract.label_map


def _model_doubt(evaluation: RunEvaluation) -> Message | None:
    origin, manifest = evaluation.contract.tuned_on, evaluation.run.manifest
    if origin is None or origin.run == manifest["id"]:
        return None
    digests = origin.model_digest, manifest["model_digest"]
    if None in digests and not _is_proved_again(evaluation):
        return Message(
            "unknown_model",
            "The contract was tuned on another run ({run}), and without a model digest on both it "
            "may be for another model. Record one with {model_digest}.",
            run=origin.run,
        )
    if None not in digests and digests[0] != digests[1]:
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


def origin_of(evaluation: RunEvaluation) -> Origin:
    manifest = evaluation.run.manifest
    return Origin(
        manifest["id"],
        manifest["model_digest"],
        scoring_of(manifest),
        manifest["documents_fingerprint"],
        manifest["rules"]["id_key"],
        evaluation.group_by,
    )


def marked_as_fitted(evaluation: RunEvaluation, contract: Contract, **how: str | None) -> Contract:
    """The contract, recording that these documents' fitting half has been used."""
    origin = origin_of(evaluation)
    others = [known for known in contract.fitted_on if known.documents != origin.documents]
    here = next((known for known in contract.fitted_on if known not in others), origin)
    how = {"filters": here.filters, "correct": here.correct} | how
    fitted = dataclasses.replace(origin, filters=how["filters"], correct=how["correct"])
    return contract.replace(fitted_on=[*others, fitted], tuned_on=origin)


def grouped_as_fitted(evaluation: RunEvaluation) -> RunEvaluation:
    """The halves depend on the ids and the grouping, so both must be as they were in fitting."""
    earlier = fitted_here(evaluation)
    if earlier is None:
        return evaluation
    if earlier.id_key != origin_of(evaluation).id_key:
        said = (
            "The contract was fitted on these documents under other ids ({hash_ids}), so the "
            "held-out half cannot be found. Score with the same setting and key, or fit again."
        )
        raise InputError(Message("other_ids", said))
    if evaluation.group_by not in (None, earlier.group_by):
        said = (
            "The contract was fitted without grouping by {name}, so groups would lie in both "
            "halves. Fit it again with that grouping."
        )
        raise InputError(Message("other_grouping", said, name=quoted(evaluation.group_by)))
    return dataclasses.replace(evaluation, group_by=earlier.group_by)


def at_confidence(evaluation: RunEvaluation, risk: float = ALPHA) -> RunEvaluation:
    """Picking the best of several systems on these documents has spent some of the confidence."""
    return dataclasses.replace(
        evaluation, risk=risk / evaluation.run.manifest.get("picked_from", 1)
    )


def held_out(evaluation: RunEvaluation) -> RunEvaluation:
    """The documents on which no part of the contract was fitted."""
    return judging_half(grouped_as_fitted(evaluation)) if fitted_here(evaluation) else evaluation


def fitted_here_note(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say that figures on all documents are optimistic if the contract was fitted on half."""
    if fitted_here(evaluation):
        yield Message(
            "fitted_here",
            "The contract was fitted on half of these documents, so these figures may be "
            "optimistic. The gate and the certificate use only the other half.",
        )


def fitted_elsewhere_notes(evaluation: RunEvaluation) -> list[Message]:
    """A contract holds no ids, so documents shared with another corpus cannot be found."""
    documents = origin_of(evaluation).documents
    return [
        Message(
            "fitted_elsewhere",
            "The contract was fitted on another corpus (run {run}). If some of these documents "
            "are from it, this result is optimistic.",
            run=origin.run,
        )
        for origin in fitting_origins(evaluation)
        if origin.documents != documents
    ]


SAME_DISTRIBUTION = "This assumes that future documents are drawn like these."


def describe_claim(terms: Json) -> str:
    """What a certificate says."""
    units = f"{terms['group_by']} groups" if terms["group_by"] else "documents"
    units += " with an identifier" if terms.get("among") else ""
    claims = []
    if terms["max_leakage"]:
        where = " in every language" if terms["per_language"] else ""
        claims.append(f"at most {target(terms['max_leakage'])} of {units} leak{where}")
    if recall := terms.get("min_recall"):
        shares = joined([f"{target(least)} of {name}" for name, least in recall.items()])
        claims.append(f"at least {shares} spans are fully masked")
    limits = [" in detection mode"] if terms["mode"] == "detection" else []
    limits += [f" (counting only {terms['scope']})"] if terms.get("scope") else []
    return f"{' and '.join(claims)}{''.join(limits)}, with {target(terms['confidence'])} confidence"


def describe_certificate(contract: Json, standing: Json) -> str:
    """`standing` is from `metrics.standing`."""
    if standing["certified"]:
        where = f" on run {standing['on_run']}" if standing["on_run"] else ""
        return f"Certified{where}: {describe_claim(contract['certificate'])}. {SAME_DISTRIBUTION}"
    if standing["reason"]:
        return f"Observed, not certified: {standing['reason']}."
    return "Observed on these documents, not certified."
