"""Choose the thresholds, hold level or review threshold that provably meet a target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from evalcore.analysis import certificate as holdout
from evalcore.analysis.abstention import ASSUMES_FIXED, hold_figures, holding, reviewing
from evalcore.analysis.contracts import review_band
from evalcore.analysis.extraction import extraction_figures
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arguments import note_missing_contract
from evalcore.decisions.checks import Check
from evalcore.decisions.context import Context, context_of
from evalcore.decisions.levers import Levers, list_levers
from evalcore.decisions.result import ResultWithNotes, given_arguments
from evalcore.decisions.rules import Rules, rules_from
from evalcore.decisions.search import AbstentionSearch, Outcome, Search, types_without_scores
from evalcore.decisions.thresholds import Target, with_accept
from evalcore.decisions.tune_summary import summarise_tuning
from evalcore.display import Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, listing
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.contract import Contract
from evalcore.run.data import RunEvaluation

_ONLY_FOR_REDACTION = ("max_leakage", "min_recall", "hold", "per_language", "per_type")


@dataclass(frozen=True, repr=False)
class Tuning(ResultWithNotes):
    """The result of `tune`.

    Attributes
    ----------
    status : {"certified", "unreachable", "insufficient", "observed"}
        Whether a contract was certified, none meets the target, or the evidence is too weak. It is
        "observed" if an extraction run was given only a review threshold, without a certificate.
    """

    _documented = ("status", "contract", "threshold", "to_dict")

    status: str
    _contract: Contract | None
    _context: Context = field(compare=False)
    _checks: list[Check] = field(compare=False)
    _levers: Levers | None = field(default=None, compare=False)

    @property
    def contract(self) -> Contract | None:
        """The tuned contract if the status is "certified" or "observed", and otherwise None.

        Passing that None on to `Run.evaluate` or `score` gives a warning.
        """
        note_missing_contract(None if self._contract else self.status)
        return self._contract

    @property
    def threshold(self) -> float | None:
        """The certified default threshold, or None."""
        return self._contract.threshold if self._contract else None

    def to_dict(self) -> Json:
        """Return the object that `evalcore tune --json` prints."""
        return self.worded(as_flag)

    def worded(self, spelling: Spelling) -> Json:
        """Return the tuning's JSON, with options spelled as flags, keywords or controls."""
        return {
            "status": self.status,
            "threshold": self.threshold,
            **self._context.to_dict(spelling),
            "rules": [check.to_dict(spelling) for check in self._checks],
            "contract": self._contract.to_dict() if self._contract else None,
            "levers": self._levers and self._levers.to_dict(spelling),
        }

    def summary(self, spelling: Spelling = as_flag, *, verbose: bool = True) -> Summary:
        return summarise_tuning(self.worded(spelling), spelling, verbose=verbose)


def tune(
    run: Run | Evaluation | PathLike,
    max_leakage: float | None = None,
    *,
    min_recall: float | Mapping[str, float] | None = None,
    among: str = "documents",
    confidence: float = 0.95,
    per_language: bool = False,
    per_type: bool = False,
    group_by: str | None = None,
    min_precision: float | None = None,
    max_review_load: float | None = None,
    hold: bool = False,
    max_unreviewed_errors: float | None = None,
) -> Tuning:
    """Find the highest threshold that provably meets a target, or which documents need a person.

    The guarantee covers future documents drawn from the same distribution. The threshold is an
    order statistic of the documents' highest safe thresholds (Wilks, 1941), which is equivalent to
    fixed-sequence testing with exact binomial tests (Angelopoulos et al., 2021).

    Parameters
    ----------
    run : Run, Evaluation or path
        The run to tune. An evaluation brings its own policy, calibrator, mode and filters.
    max_leakage : float, optional
        The largest share of documents that may leak, such as 0.05.
    min_recall : float or mapping, optional
        The lowest fully masked recall of each gold type, or of the types in the mapping. Give
        this, `max_leakage` or both.
    among : {"documents", "identifiers"}, default "documents"
        Whether leakage is a share of all documents or of those with an identifier.
    confidence : float, default 0.95
        The confidence of the one-sided bounds.
    per_language : bool, default False
        Whether `max_leakage` must hold in every language.
    per_type : bool, default False
        Whether to search for a threshold for each type on half of the documents, and certify them
        on the other half.
    group_by : str, optional
        A metadata field, such as a patient, whose groups are counted instead of documents.
    min_precision, max_review_load : float, optional
        Also set a review threshold that reaches this precision, or that sends at most this many
        documents per thousand to review. It is not certified. On an extraction run, they need no
        other target.
    hold : bool, default False
        Whether to keep the thresholds, and instead find the highest risk above which documents
        must be held for a person, so that at most `max_leakage` are released with a leak.
    max_unreviewed_errors : float, optional
        For an extraction run, the largest share of documents that may be wrong and skip review.
        The thresholds are kept, and the lowest review threshold that meets it is certified.

    Returns
    -------
    Tuning
        The certified contract, or the reason why there is none.

    Examples
    --------
    >>> tuning = evalcore.tune(evalcore.demo_run(), 0.05)
    >>> tuning.status
    'certified'
    >>> tuning.contract.certificate.bound <= 0.05
    True
    """
    arguments = given_arguments(locals(), besides=("run",))
    if not 0.5 <= confidence < 1:
        problem = "{confidence} must be at least 0.5 and below 1, such as 0.95."
        raise InputError(Message("out_of_range", problem))
    given = as_evaluation(run, group_by)
    is_extraction = task_of(given) is EXTRACTION
    claim = _extraction_claim(arguments) if is_extraction else _redaction_claim(arguments)
    if not len(given.index.gold):
        raise InputError("No gold span counts here, so there is nothing to tune. Check the gold.")
    whole = holdout.grouped_as_fitted(given.under(_most_cautious(given, hold)))
    whole = holdout.at_confidence(whole, 1 - confidence)
    judged = holdout.judging_half(whole) if per_type else holdout.held_out(whole)
    limit = max_leakage or max_unreviewed_errors or 1.0
    target = Target(limit, 1 - whole.risk, per_language, among == "identifiers")
    settings = (whole, judged, target, claim, confidence, per_type)
    search = AbstentionSearch(*settings) if hold or is_extraction else Search(*settings)
    finish = _tune_extraction if is_extraction else _tune_redaction
    outcome = finish(search, min_precision, max_review_load)

    has_contract = outcome.status in ("certified", "observed")
    facts: Json = {
        "task": claim["task"],
        "type_thresholds": dict(outcome.contract.type_thresholds) if has_contract else {},
        "max_leakage": max_leakage,
        "max_unreviewed_errors": max_unreviewed_errors,
        "min_recall": claim["min_recall"] or None,
        "among": among,
        "confidence": confidence,
        "per_language": per_language,
        "per_type": per_type,
        "documents": whole.index.size,
        "documents_judged": judged.index.size,
        "floor": search.lowest_leakage,
        **dict.fromkeys(
            ("bound", "documents_needed", "planned_documents", "cost", "review", "accept")
        ),
        "reachable": None if has_contract else search.reachable_targets(),
        **outcome.facts,
    }
    notes = [*outcome.notes, *_reused_documents_note(given, search)]
    warnings = list(_never_reviewed_warning(whole)) if is_extraction else []
    context = context_of(whole.under(outcome.contract), facts, notes, warnings=warnings)
    levers = None
    if search.lowest_leakage["leakage_rate"] > limit and not is_extraction:
        levers = list_levers(given)
    contract = outcome.contract if has_contract else None
    return Tuning(outcome.status, contract, context, outcome.checks, levers)


def _redaction_claim(arguments: Json) -> Rules:
    """Validate the targets for a redaction run, and return them as gate rules."""
    max_leakage, min_recall = arguments.get("max_leakage"), arguments.get("min_recall")
    if "max_unreviewed_errors" in arguments:
        problem = "{max_unreviewed_errors} needs a run that was scored with {task:extraction}."
        raise InputError(Message("other_task", problem))
    if arguments["hold"] and (max_leakage is None or min_recall or arguments["per_type"]):
        problem = (
            "{hold:True} keeps the thresholds, so it needs {max_leakage} and cannot be combined "
            "with {min_recall} or {per_type:True}."
        )
        raise InputError(Message("no_target", problem))
    settings: Json = {key: arguments[key] for key in ("among", "min_recall") if key in arguments}
    if max_leakage is not None:
        key = "max_leakage_per_language" if arguments["per_language"] else "max_leakage"
        settings[key] = _validated_target(arguments, "max_leakage")
    elif arguments["per_language"] or not min_recall:
        what = (
            "{per_language} needs {max_leakage}."
            if min_recall
            else "Give {max_leakage} or {min_recall}."
        )
        raise InputError(Message("no_target", f"There is no target to certify. {what}"))
    return rules_from(settings)


def _extraction_claim(arguments: Json) -> Rules:
    """Validate the targets for an extraction run, and return the certified one as a gate rule."""
    targets = {"max_unreviewed_errors", "min_precision", "max_review_load"} & arguments.keys()
    has_other_option = any(arguments.get(name) for name in _ONLY_FOR_REDACTION)
    if has_other_option or arguments["among"] != "documents" or not targets:
        problem = (
            "This run was scored for extraction, so its targets are {max_unreviewed_errors}, "
            "{min_precision} and {max_review_load}. Give one or more of those, and no other."
        )
        raise InputError(Message("no_target", problem))
    settings: Json = {"task": EXTRACTION.name}
    # Without that target, the search only describes the run, so any limit will do.
    settings["max_unreviewed_errors"] = 1.0
    if "max_unreviewed_errors" in arguments:
        settings["max_unreviewed_errors"] = _validated_target(arguments, "max_unreviewed_errors")
    return rules_from(settings)


def _validated_target(arguments: Json, name: str) -> float:
    if not 0 < arguments[name] < 1:
        problem = "{" + name + "} must be above 0 and below 1, such as 0.05 for 5%."
        raise InputError(Message("out_of_range", problem))
    return float(arguments[name])


def _most_cautious(given: RunEvaluation, hold: bool) -> Contract:
    """Return the contract with what is being tuned at its safest value, and with no certificate."""
    if hold:
        safest: Json = {"hold_above": 0.0}
    elif task_of(given) is EXTRACTION:
        safest = {"accept": 1.0, "type_accepts": {}}
    else:
        safest = {"threshold": 0.0, "type_thresholds": {}}
    # The label map must be the one that the run's figures were computed with.
    label_map = given.run.contract.label_map
    return given.contract.replace(**safest, certificate=None, tuned_on=None, label_map=label_map)


def _tune_redaction(
    search: Search, min_precision: float | None, max_review_load: float | None
) -> Outcome:
    """Certify the thresholds or the hold level, and then set the review threshold."""
    outcome = search.run()
    judged = search.judged.under(outcome.contract)
    contract, remarks = with_accept(judged, min_precision, max_review_load)
    notes = [*outcome.notes, *(Message("accept", "{text}", text=text) for text in remarks)]
    tuned, facts = search.whole.under(contract), dict(outcome.facts)
    if outcome.status == "certified" or contract.accept is not None:
        facts |= _review_facts(search, contract)
    if search.per_type:
        facts["better_single_threshold"] = _better_single_threshold(search, outcome)
    if isinstance(search, AbstentionSearch):
        facts["hold"] = hold_figures(tuned)
        if contract.certificate and contract.certificate.hold:
            comparison = holding(tuned).describe_against_random(contract.hold_above)
            notes += [Message("against_random", "{text}", text=comparison), ASSUMES_FIXED]
    return replace(outcome, contract=contract, facts=facts, notes=notes)


def _review_facts(search: Search, contract: Contract) -> Json:
    """Count the review band on the judged documents, where it was set, and on all documents."""
    return {
        "accept": contract.accept,
        "review": review_band(search.judged.under(contract)),
        "review_on_all_documents": review_band(search.whole.under(contract)),
    }


def _better_single_threshold(search: Search, per_type: Outcome) -> float | None:
    """Return the threshold that tuning without `per_type` certifies, if it is the better choice.

    It is better if it, or one threshold certified on the same holdout, over-redacts no more.
    """
    single = replace(search, judged=holdout.held_out(search.whole), per_type=False).run()

    def over_redacted(outcome: Outcome) -> int:
        return int(search.judged.under(outcome.contract).outcomes.char_fp.sum())

    if single.status != "certified":
        return None
    if per_type.status != "certified":
        return single.contract.threshold
    on_holdout = per_type.facts["cost"]["single_threshold"]["over_redacted_chars"]
    is_better = min(on_holdout, over_redacted(single)) <= over_redacted(per_type)
    return single.contract.threshold if is_better else None


def _tune_extraction(
    search: Search, min_precision: float | None, max_review_load: float | None
) -> Outcome:
    """Set the review threshold, certifying it if there is a limit on unreviewed errors."""
    contract, _ = with_accept(search.judged, min_precision, max_review_load)
    if search.target.max_leakage < 1:
        if min_precision is not None:
            search = replace(search, lowest_accept=contract.accept or 0.0)
        outcome = search.run()
    else:
        tuned_on = holdout.origin_of(search.whole)
        outcome = Outcome("observed", contract.replace(tuned_on=tuned_on), [])
    if outcome.status not in ("certified", "observed"):
        return outcome
    judged, tuned = (part.under(outcome.contract) for part in (search.judged, search.whole))
    figures = extraction_figures(judged)
    missed: Json = {}
    reviewed = judged.index.size - figures["automatic_documents"]
    if max_review_load is not None and 1000 * reviewed / judged.index.size > max_review_load:
        missed = {"max_review_load": max_review_load}
    if min_precision is not None and (figures["accepted_precision"] or 0) < min_precision:
        missed = {"min_precision": min_precision, "max_review_load": max_review_load}
    accept = outcome.contract.accept
    facts = _review_facts(search, outcome.contract) | {"extraction": extraction_figures(tuned)}
    if missed:
        return Outcome("unreachable", tuned.contract, [], facts | {"missed": missed})
    comparison = reviewing(tuned).describe_against_random(accept)
    notes = [Message("against_random", "{text}", text=comparison)] if comparison else []
    return replace(outcome, facts=outcome.facts | facts, notes=notes)


def _never_reviewed_warning(evaluation: RunEvaluation) -> Iterator[Message]:
    """Name the types whose predictions have no score, because no review threshold affects them."""
    if types := types_without_scores(evaluation):
        yield Message(
            "never_reviewed",
            "Predictions of {types} have no score, so they never go to review. If the file holds "
            "scores under another name, give it with {field:score=NAME}.",
            types=listing(types),
        )


def _reused_documents_note(given: RunEvaluation, search: Search) -> Iterator[Message]:
    """Say if the thresholds that are kept were themselves certified on the judged documents."""
    contract, documents = given.contract, given.run.manifest["documents_fingerprint"]
    certificate, origin = contract.certificate, contract.tuned_on
    if not (isinstance(search, AbstentionSearch) and certificate and origin):
        return
    kept_thresholds = certificate.hold or certificate.max_unreviewed_errors
    if origin.documents == documents and not kept_thresholds:
        yield Message(
            "thresholds_tuned_here",
            "The thresholds were tuned on these same documents, so this bound may be optimistic. "
            "Confirm it on other documents.",
        )
