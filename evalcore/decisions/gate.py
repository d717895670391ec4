"""The release gate, which judges a run against rules and returns a verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcore.analysis import certificate
from evalcore.analysis.absent_types import absent_types_warning
from evalcore.analysis.abstention import ASSUMES_FIXED, hold_figures
from evalcore.analysis.caveats import DETECTION_MODE, Caveat, Severity, list_caveats
from evalcore.analysis.certificate import certificate_status, has_other_label_map
from evalcore.analysis.extraction import automatic_documents
from evalcore.analysis.frames import table
from evalcore.analysis.task import task_of
from evalcore.arguments import check_arguments
from evalcore.decisions.checks import Check, Evidence, run_checks_with_worst_cases
from evalcore.decisions.context import Context, context_of
from evalcore.decisions.gate_summary import summarise_verdict
from evalcore.decisions.result import ResultWithNotes, given_arguments
from evalcore.decisions.rules import (
    ARGUMENTS,
    EACH,
    MISLEADING_MEASURES,
    RULE_OF_CHECK,
    Rules,
    expand_wildcard,
    read_rules,
    rules_from,
)
from evalcore.display import Summary, percent
from evalcore.errors import InputError, Message, Spelling, as_flag, quoted
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import all_members

if TYPE_CHECKING:
    import pandas as pd


_OTHER_LABEL_MAP = Message(
    "other_label_map",
    "The contract's label map differs from this run's, so Contract.apply would not decide as these "
    "figures do. Score again with {contract}, which brings its map, or tune on this run.",
)


class Verdict(ResultWithNotes):
    """The result of `gate`. In a boolean context, it is true only for a pass.

    Attributes
    ----------
    verdict : {"pass", "fail", "insufficient"}
        The worst status of any rule. A failure outranks insufficient evidence.
    """

    _documented = ("verdict", "rules", "to_dict")

    def __init__(self, checks: list[Check], context: Context, about: RunEvaluation) -> None:
        self._checks = checks
        self._context = context
        self._about = _identity(about)
        statuses = {check.status for check in checks}
        self.verdict = next(
            status for status in ("fail", "insufficient", "pass") if status in statuses
        )

    def rules(self) -> pd.DataFrame:
        """Return one row for each rule and slice.

        Besides the `status`, `target` and `observed` value, a row has the one-sided `bound`, the
        `support` in documents or groups, and how many `more_documents` without an error would make
        it pass. `scope` has its [[scoped]] filters, `source` says where it was set, and `doubt`
        explains why more documents would not help. If the evidence is insufficient,
        `planned_documents` is the size that `plan` gives for the observed rate, and
        `minimum_documents` is the size that it would take even with no error.
        """
        columns = [field.name for field in dataclasses.fields(Check)]
        return table([list(check.to_dict(as_flag).values()) for check in self._checks], columns)

    def to_dict(self) -> Json:
        """Return the object that `evalcore gate --json` prints."""
        return self.worded(as_flag)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def worded(self, spelling: Spelling) -> Json:
        """Return the verdict's JSON, with options spelled as flags, keywords or controls."""
        rules = [check.to_dict(spelling) for check in self._checks]
        return {"verdict": self.verdict, "rules": rules, **self._context.to_dict(spelling)}

    def summary(self, spelling: Spelling = as_flag, *, with_policy: bool = True) -> Summary:
        return summarise_verdict(self.worded(spelling), with_policy=with_policy)

    @property
    def caveats(self) -> list[Caveat]:
        """The notes and warnings that qualify this verdict."""
        return list(self._context.caveats)

    def require_about(self, evaluation: RunEvaluation) -> None:
        """Raise an error unless this verdict was reached on the given evaluation."""
        other = _identity(evaluation)
        if differences := [name for name, value in self._about.items() if value != other[name]]:
            raise InputError(
                f"This verdict is about another {' and '.join(differences)}. "
                "Pass gate the same run or evaluation as the report."
            )


@partial(check_arguments, refusals=MISLEADING_MEASURES)
def gate(
    run: Run | Evaluation | PathLike,
    rules: Mapping[str, Any] | PathLike | Rules | None = None,
    *,
    baseline: Run | Evaluation | PathLike | None = None,
    max_leakage: float | None = None,
    max_leakage_per_language: float | Mapping[str, float] | None = None,
    max_held: float | None = None,
    max_unreviewed_errors: float | None = None,
    max_over_redaction: float | None = None,
    min_recall: float | Mapping[str, float] | None = None,
    min_precision: float | None = None,
    min_accepted_precision: float | None = None,
    min_f1: float | None = None,
    max_review_load: float | None = None,
    no_new_leaks: bool | None = None,
    max_new_leaks: int | None = None,
    among: str | None = None,
    task: str | None = None,
    scoped: Sequence[Mapping[str, Any]] | None = None,
) -> Verdict:
    """Judge whether a run meets the rules for a release.

    A rule passes if its one-sided 95% bound meets the target, and fails if the observed value
    misses it. Otherwise the evidence is insufficient. The bound on leakage is exact (Clopper and
    Pearson, 1934), and those on other rates come from a Bayesian bootstrap (Rubin, 1981).

    Parameters
    ----------
    run : Run, Evaluation or path
        The run to judge. An evaluation brings its own contract, mode and filters.
    rules : mapping or path, optional
        Rules with the same keys as the keywords below, or a TOML file of them. Keywords win.
    baseline : Run, Evaluation or path, optional
        An earlier run on the same gold, against which new leaks are counted.
    max_leakage : float, optional
        The largest share of documents that may leak, such as 0.05.
    max_leakage_per_language : float or mapping, optional
        The same limit for each language. In a mapping, "*" means every other language.
    max_held : float, optional
        The largest share of documents that may be held for a person. Only with this rule do the
        limits on leakage assume that a person fixes each held document.
    max_unreviewed_errors : float, optional
        The largest share of documents that may be wrong and skip review, in extraction. If any
        document goes to review, it passes only together with `max_review_load`, because reviewing
        every document would meet it.
    max_over_redaction : float, optional
        The largest share of the text outside the gold that may be masked.
    min_recall : float or mapping, optional
        The lowest recall of each gold type. In a mapping, "*" means every other type.
    min_precision, min_f1 : float, optional
        The lowest precision and F1, counting spans with the exact offsets and type.
    min_accepted_precision : float, optional
        The lowest precision of the spans that skip review.
    max_review_load : float, optional
        The most documents per thousand that may be sent to review.
    no_new_leaks : bool, optional
        Whether to fail if any document newly leaks, or if more gold spans leak than in the
        baseline. It is on by default when there is a baseline.
    max_new_leaks : int, optional
        The most gold spans that may leak now but did not in the baseline. To tolerate that many,
        also pass `no_new_leaks=False`.
    among : {"documents", "identifiers"}, optional
        Whether leakage is a share of all documents (the default) or of those with an identifier.
    task : {"redaction", "extraction"}, optional
        Whether recall counts fully masked spans or exact spans and types. The default is the
        run's task.
    scoped : list of mappings, optional
        Rules for part of the gold, each with an "identifier", "gold_type", "language" or "where".

    Returns
    -------
    Verdict
        The status of each rule. It is true only if all of them pass.

    Examples
    --------
    >>> run = evalcore.demo_run()
    >>> evalcore.gate(run, max_leakage=0.05).verdict
    'pass'
    >>> evalcore.gate(run, max_leakage=0.01).verdict
    'fail'
    """
    keywords = rules_from(given_arguments(locals(), besides=("run", "rules", "baseline")))
    in_force, baseline = _rules_in_force(rules, keywords, baseline)
    evaluation = as_evaluation(run)
    before = None if baseline is None else as_evaluation(baseline, like=evaluation)
    return _verdict(evaluation, before, in_force)


def _rules_in_force(
    rules: Mapping[str, Any] | PathLike | Rules | None,
    keywords: Rules,
    baseline: Run | Evaluation | PathLike | None,
) -> tuple[Rules, Run | Evaluation | PathLike | None]:
    """Merge the rules and the keywords, and return them with the baseline that either names."""
    baseline_source = ARGUMENTS
    if not isinstance(rules, Rules):
        if isinstance(rules, Mapping | None):
            settings, source = dict(rules or {}), ARGUMENTS
        else:
            settings, source = read_rules(rules), Path(rules).name
        if (named_baseline := settings.pop("baseline", None)) is not None:
            baseline, baseline_source = named_baseline if baseline is None else baseline, source
        rules = rules_from(settings, source)
    # A baseline only supplies the default, so an explicit no_new_leaks=False is respected.
    defaults = Rules() if baseline is None else rules_from({"no_new_leaks": True}, baseline_source)
    return defaults.overridden(rules).overridden(keywords), baseline


def _verdict(evaluation: RunEvaluation, baseline: RunEvaluation | None, rules: Rules) -> Verdict:
    """Check the overall rules and the scoped ones, and record what the verdict is about."""
    whole = certificate.at_confidence(_as_in_production(evaluation))
    rules = Rules({"task": task_of(evaluation).name}).overridden(rules)
    inherited = Rules({"task": rules["task"], "among": rules["among"]})
    checks, parts = _checks(whole, baseline, rules, rules), [(whole, rules)]
    for scope, scoped_rules in rules.scoped:
        index = whole.run.index(whole.index.scope.within(scope), allow_absent_types=True)
        part = replace(whole, index=index)
        scoped_checks = _checks(part, baseline, inherited.overridden(scoped_rules), rules)
        checks += [replace(check, scope=scope.describe()) for check in scoped_checks]
        parts.append((part, scoped_rules))
    if not checks:
        example = "{min_f1}" if rules["task"] == "extraction" else "{max_leakage}"
        problem = f"The gate has no rule. Give one, such as {example}, or a file with {{rules}}."
        raise InputError(Message("no_rule", problem))
    judged = certificate.held_out(whole)
    facts = {
        "documents": judged.index.size,
        "task": rules["task"],
        "among": rules["among"],
        "confidence": 1 - whole.risk,
        "contract": whole.contract.to_dict(),
        "certificate": _certificate_status([evaluation, *(part for part, _ in parts[1:])]),
        "baseline": baseline
        and {"id": baseline.run.id, "name": baseline.run.name, "contract": baseline.contract.id},
    }
    if whole.contract.hold_above is not None:
        facts["hold"] = hold_figures(whole)
    scopes = [scope for scope, _ in rules.scoped]
    notes = [*_notes(judged, whole, baseline, rules), *_holding_notes(whole, checks)]
    warnings = [
        *absent_types_warning(whole.run, _named_types(parts)),
        *_unlimited_leakage_warning(whole, rules, checks),
    ]
    return Verdict(checks, context_of(whole, facts, notes, scopes, warnings), evaluation)


def _certificate_status(evaluations: list[RunEvaluation]) -> Json:
    """Return the certificate's status under its own filters, or else on the first evaluation."""
    claim = evaluations[0].contract.certificate
    matching = (
        part for part in evaluations if claim and claim.scope == part.index.scope.describe()
    )
    return certificate_status(next(matching, evaluations[0]))


def _named_types(parts: list[tuple[RunEvaluation, Rules]]) -> Iterator[str]:
    """Yield the gold types that the filters and the limits on recall name."""
    for part, rules in parts:
        yield from part.index.scope.gold_types
        limits = expand_wildcard(rules["min_recall"] or {}, part.run.gold_types)
        yield from (name for name, _ in limits if name != EACH)


def _as_in_production(evaluation: RunEvaluation) -> RunEvaluation:
    """Group the evaluation as its contract was tuned, and refuse a mismatched label map."""
    if has_other_label_map(evaluation):
        raise InputError(_OTHER_LABEL_MAP)
    group_by, members = evaluation.group_by, all_members(evaluation.run.manifest)
    for contract in (evaluation.contract.to_dict(), *(member["contract"] for member in members)):
        tuned = contract["tuned_on"] and contract["tuned_on"]["group_by"]
        if tuned and group_by not in (None, tuned):
            raise InputError(
                f"The contract was tuned on {quoted(tuned)} groups, and this is judged on "
                f"{quoted(group_by)} groups. Use the same grouping, or tune again."
            )
        group_by = tuned or group_by
    evaluation.run.tables.units(group_by)  # This refuses a field that the run lacks.
    return certificate.grouped_as_fitted(replace(evaluation, group_by=group_by))


def _checks(
    whole: RunEvaluation, baseline: RunEvaluation | None, rules: Rules, overall: Rules
) -> list[Check]:
    """Check the rules on the held-out documents, and record where each rule was set.

    `overall` holds the rules outside any scope, whose `max_held` covers the scoped rules too.
    """
    judged = certificate.held_out(whole)
    blockers = list_caveats(judged, Severity.BLOCKER)
    if whole.mode == "detection" and rules["task"] == "redaction":
        blockers.append(DETECTION_MODE)
    is_holding_limited = rules["max_held"] is not None or overall["max_held"] is not None
    excuses_held = is_holding_limited and whole.contract.hold_above is not None
    evidence = Evidence(judged, whole, rules, baseline, excuses_held)
    checks = run_checks_with_worst_cases(evidence, blockers)
    # A limit of 1,000 documents per thousand cannot be missed, so it limits nothing.
    if all(each["max_review_load"] in (None, 1000) for each in (rules, overall)):
        checks = [_needing_review_limit(check, judged) for check in checks]
    return [
        replace(check, source=rules.source(RULE_OF_CHECK[check.rule].key, check.slice))
        for check in checks
    ]


def _needing_review_limit(check: Check, judged: RunEvaluation) -> Check:
    """Keep a limit on unreviewed errors from passing while the review load has no limit."""
    if check.rule != "max_unreviewed_errors":
        return check
    reviewed = float((~automatic_documents(judged)).mean())
    doubt = Message(
        "review_not_limited",
        "Reviewing every document would meet this target, so limit the review load too, with "
        "{max_review_load:N} below 1,000. Here {load} documents per thousand go to review.",
        load=f"{1000 * reviewed:.4g}",
    )
    return check.doubted(doubt) if reviewed else check


def _holding_notes(whole: RunEvaluation, checks: list[Check]) -> Iterator[Message]:
    """Say how held documents are counted, if the contract or a rule is about holding."""
    is_limited = any(check.rule == "max_held" for check in checks)
    if whole.contract.hold_above is None:
        if is_limited:
            yield Message("nothing_held", "No document is held, because {hold_above:R} is not set.")
    elif is_limited:
        yield ASSUMES_FIXED
    else:
        yield Message(
            "held_still_count",
            "Held documents that leak still count here. To judge only the released ones, limit "
            "the share that is held with {max_held:SHARE}.",
        )


def _unlimited_leakage_warning(
    whole: RunEvaluation, rules: Rules, checks: list[Check]
) -> Iterator[Message]:
    """Warn if a redaction system passes without any limit on its leakage."""
    checked = {RULE_OF_CHECK[check.rule].key for check in checks}
    passes = all(check.status == "pass" for check in checks)
    limits_leakage = any(RULE_OF_CHECK[key].limits_leakage for key in checked)
    if passes and rules["task"] == "redaction" and not limits_leakage:
        leaks = whole.outcomes.document_leaks
        yield Message(
            "leakage_not_limited",
            "No rule limits leakage: {leaking:,} of {documents:,} documents leak ({share}). Add "
            "{max_leakage:SHARE}.",
            leaking=int(leaks.sum()),
            documents=len(leaks),
            share=percent(float(leaks.mean())),
        )


def _notes(
    judged: RunEvaluation, whole: RunEvaluation, baseline: RunEvaluation | None, rules: Rules
) -> Iterator[Message]:
    """Yield the remarks that apply to a verdict in particular."""
    if judged.index.size < whole.index.size:
        yield Message(
            "held_out",
            "The contract was fitted on half of these documents, so the bounds come from the "
            "other {judged:,} of {documents:,}.",
            judged=judged.index.size,
            documents=whole.index.size,
        )
    contract, documents = whole.contract, whole.run.manifest["documents_fingerprint"]
    tuned_here = contract.tuned_on and contract.tuned_on.documents == documents
    only_calibrated = contract.calibrator and not (contract.threshold or contract.type_thresholds)
    if tuned_here and not contract.certificate and not only_calibrated:
        yield Message(
            "set_by_hand",
            "The contract was set by hand on these same documents, so a pass may be optimistic. "
            "Certify it, or gate on other documents.",
        )
    if baseline and _identity(baseline) == _identity(whole):
        yield Message(
            "own_baseline", "The baseline is this very run and contract, so it proves nothing."
        )
    is_redaction = rules["task"] == "redaction"
    if baseline and is_redaction:
        was, now = (int(side.outcomes.char_fn.sum()) for side in (baseline, whole))
        if now > was:
            yield Message(
                "more_leaked",
                "More characters leak than in the baseline: {now:,} against {was:,}.",
                now=now,
                was=was,
            )
    if whole.mode == "detection" and is_redaction:
        yield Message(
            "detection_mode",
            "Detection mode counts preserved types as masked; production would not.",
        )


def _identity(evaluation: RunEvaluation) -> dict[str, object]:
    """Return what identifies the figures that a verdict is about."""
    return {
        "run": evaluation.run.id,
        "contract": evaluation.contract.id,
        "mode": evaluation.mode,
        "filter": evaluation.index.scope,
    }
