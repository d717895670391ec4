"""The release gate: judge what production would do, and say what the verdict is about."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcore.analysis import certificate
from evalcore.analysis.caveats import DETECTION_MODE, Caveat, Severity, list_caveats
from evalcore.analysis.certificate import certificate_status, has_other_label_map
from evalcore.analysis.frames import table
from evalcore.decisions.compare import Comparison
from evalcore.decisions.context import Context, context_of
from evalcore.decisions.gate_summary import summarise_verdict
from evalcore.decisions.rules import (
    Check,
    Rules,
    bounded_checks,
    cautiously,
    read_rules,
    rules_from,
)
from evalcore.display import Displayed, Summary
from evalcore.errors import InputError, Message, Spelling, as_flag, quoted
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import all_members

if TYPE_CHECKING:
    import pandas as pd

_COUNTED = {
    "no_new_leaks": "new leaks",
    "no_more_leaked_spans": "leaking gold spans, against the baseline's",
    "no_more_leaked_chars": "leaked characters, against the baseline's",
    "max_new_leaks": "gold spans that newly leak",
}
_OTHER_LABEL_MAP = Message(
    "other_label_map",
    "The contract's label map differs from this run's, so Contract.apply would not decide as these "
    "figures do. Score again with {contract}, which brings its map, or tune on this run.",
)


class Verdict(Displayed):
    """Made by `gate`. `verdict` is "pass", "fail" or "insufficient"."""

    def __init__(self, checks: list[Check], context: Context, about: RunEvaluation) -> None:
        self._checks = checks
        self._context = context
        self._about = _subject(about)
        statuses = {check.status for check in checks}
        self.verdict = next(s for s in ("fail", "insufficient", "pass") if s in statuses)

    def rules(self) -> pd.DataFrame:
        """One row for each rule and slice."""
        columns = [field.name for field in dataclasses.fields(Check)]
        return table([list(check.to_dict(as_flag).values()) for check in self._checks], columns)

    def to_dict(self) -> Json:
        """The object that `evalcore gate --json` prints."""
        return self.worded(as_flag)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    # The inner interface.

    def worded(self, spelling: Spelling) -> Json:
        rules = [check.to_dict(spelling) for check in self._checks]
        return {"verdict": self.verdict, "rules": rules, **self._context.to_dict(spelling)}

    def summary(self, spelling: Spelling = as_flag, *, with_policy: bool = True) -> Summary:
        return summarise_verdict(self.worded(spelling), with_policy=with_policy)

    @property
    def caveats(self) -> list[Caveat]:
        """The notes and warnings that qualify this verdict."""
        return list(self._context.caveats)

    def require_about(self, evaluation: RunEvaluation) -> None:
        """Refuse to stand above figures that it was not drawn from."""
        other = _subject(evaluation)
        if unlike := [name for name, value in self._about.items() if value != other[name]]:
            raise InputError(
                f"This verdict is about another {' and '.join(unlike)}. "
                "Pass gate the same run or evaluation as the report."
            )


def gate(
    run: Run | Evaluation | PathLike,
    rules: Mapping[str, Any] | PathLike | Rules | None = None,
    *,
    baseline: Run | Evaluation | PathLike | None = None,
    **overrides: Any,
) -> Verdict:
    """Judge a run against rules from a TOML file, a mapping, or keyword arguments.

    The rules are `max_leakage`, `max_leakage_per_language`, `max_over_redaction`, `min_recall`,
    `min_precision`, `min_f1`, `max_review_load` and `max_new_leaks`; `task` is "redaction" or
    "extraction", and `among` "documents" or "identifiers". With `baseline`, no document may newly
    leak, and no more gold spans. A rule passes when its one-sided 95% bound meets the target and
    fails when the observed value misses it. The verdict is true only for a pass.
    """
    checked, in_file = _checked(rules)
    overrides = {key: value for key, value in overrides.items() if value is not None}
    checked = checked.overridden(rules_from(overrides))
    if baseline is not None and not checked.no_new_leaks:
        checked = checked.overridden(rules_from({"no_new_leaks": True}))
    given, baseline = as_evaluation(run), in_file if baseline is None else baseline
    before = None if baseline is None else as_evaluation(baseline, like=given)
    whole = certificate.at_confidence(_as_served(given))

    checks = _checks(whole, before, checked)
    for scope, own in checked.scoped:
        own = replace(
            own, **{key: getattr(checked, key) for key in ("task", "among") if not own.source(key)}
        )
        within = replace(whole, index=whole.run.index(whole.index.scope.within(scope)))
        checks += [replace(check, scope=scope.describe()) for check in _checks(within, before, own)]
    if not checks:
        raise InputError("The gate has no rule. Give one, such as --max-leakage 0.05, or --rules.")
    judged = certificate.held_out(whole)
    facts = {
        "documents": judged.index.size,
        "task": checked.task,
        "among": checked.among,
        "confidence": 1 - whole.risk,
        "contract": whole.contract.to_dict(),
        "certificate": certificate_status(given),
        "baseline": before
        and {"id": before.run.id, "name": before.run.name, "contract": before.contract.id},
    }
    scoped = [scope for scope, _ in checked.scoped]
    context = context_of(whole, facts, list(_notes(judged, whole, before)), scoped)
    return Verdict(checks, context, given)


def _checked(rules: Mapping[str, Any] | PathLike | Rules | None) -> tuple[Rules, Any]:
    """The rules, and the baseline that they name."""
    if isinstance(rules, Rules):
        return rules, None
    if isinstance(rules, Mapping | None):
        settings, source = dict(rules or {}), "the arguments"
    else:
        settings, source = read_rules(rules), Path(rules).name
    if (baseline := settings.pop("baseline", None)) is not None:
        settings["no_new_leaks"] = True
    return rules_from(settings, source), baseline


def _as_served(evaluation: RunEvaluation) -> RunEvaluation:
    """With the groups that the contract or a member's was tuned on, and its own label map."""
    if has_other_label_map(evaluation):
        raise InputError(_OTHER_LABEL_MAP)
    group_by, members = evaluation.group_by, all_members(evaluation.run.manifest)
    for contract in (evaluation.contract.to_dict(), *(member["contract"] for member in members)):
        tuned = contract["tuned_on"] and contract["tuned_on"]["group_by"]
        if tuned and group_by not in (None, tuned):
            raise InputError(
                f"The contract was tuned on {quoted(tuned)} groups, and this is judged on "
                f"{quoted(group_by)} groups. Judge on the first, or tune again."
            )
        group_by = tuned or group_by
    evaluation.run.tables.units(group_by)  # refuses a field that this run lacks
    return certificate.grouped_as_fitted(replace(evaluation, group_by=group_by))


def _checks(whole: RunEvaluation, before: RunEvaluation | None, rules: Rules) -> list[Check]:
    def judge(evaluation: RunEvaluation) -> list[Check]:
        against = _against_baseline(replace(whole, mode=evaluation.mode), before, rules)
        return [*bounded_checks(evaluation, whole, rules), *against]

    judged = certificate.held_out(whole)
    flattered = whole.mode == "detection" and rules.task == "redaction"
    checks = cautiously(
        judge,
        judged,
        [*list_caveats(judged, Severity.BLOCKER), *([DETECTION_MODE] if flattered else [])],
    )
    rule_of = dict.fromkeys(("no_more_leaked_spans", "no_more_leaked_chars"), "no_new_leaks")
    return [replace(c, source=rules.source(rule_of.get(c.rule, c.rule), c.slice)) for c in checks]


def _against_baseline(
    now: RunEvaluation, before: RunEvaluation | None, rules: Rules
) -> Iterator[Check]:
    """These are counts, not bounds, so groups play no part."""
    if not rules.no_new_leaks and rules.max_new_leaks is None:
        return
    if before is None:
        rule = "no_new_leaks" if rules.no_new_leaks else "max_new_leaks"
        raise InputError(
            Message(
                "no_baseline", "{rule} needs a run to compare with. Give {baseline:RUN}.", rule=rule
            )
        )
    then = replace(before, index=before.run.index(now.index.scope), mode=now.mode, group_by=None)
    comparison = Comparison(then, replace(now, group_by=None))
    leaked, leaks = comparison.span_leaks
    counts: dict[str, tuple[Any, Any]] = {}  # for each rule, its limit and what is counted
    if rules.no_new_leaks:
        counts["no_new_leaks"] = 0, len(comparison.newly_leaking)
        counts["no_more_leaked_spans"] = leaked.sum(), leaks.sum()
        if leaked.all():  # then neither of those could fail
            counts["no_more_leaked_chars"] = then.outcomes.char_fn.sum(), now.outcomes.char_fn.sum()
    if rules.max_new_leaks is not None:
        counts["max_new_leaks"] = rules.max_new_leaks, (leaks & ~leaked).sum()
    support = now.index.size if len(leaks) else 0
    for rule, (limit, count) in counts.items():
        status = "fail" if count > limit else "pass" if support else "insufficient"
        yield Check(rule, None, _COUNTED[rule], status, int(limit), int(count), None, support)


def _notes(
    judged: RunEvaluation, whole: RunEvaluation, before: RunEvaluation | None
) -> Iterator[Message]:
    if judged.index.size < whole.index.size:
        yield Message(
            "held_out",
            "The contract was fitted on half of these documents, so the bounds come from the "
            "other {judged:,} of {documents:,}.",
            judged=judged.index.size,
            documents=whole.index.size,
        )
    contract, documents = whole.contract, whole.run.manifest["documents_fingerprint"]
    here = contract.tuned_on and contract.tuned_on.documents == documents
    only_calibrated = contract.calibrator and not (contract.threshold or contract.type_thresholds)
    if here and not contract.certificate and not only_calibrated:
        yield Message(
            "set_by_hand",
            "The contract was set by hand on these same documents, so a pass may be optimistic. "
            "Certify it, or gate on other documents.",
        )
    if before and _subject(before) == _subject(whole):
        yield Message(
            "own_baseline", "The baseline is this very run and contract, so it proves nothing."
        )
    if before:
        was, now = (int(side.outcomes.char_fn.sum()) for side in (before, whole))
        if now > was:
            yield Message(
                "more_leaked",
                "More characters leak than in the baseline: {now:,} against {was:,}.",
                now=now,
                was=was,
            )
    if whole.mode == "detection":
        yield Message(
            "detection_mode",
            "Detection mode counts preserved types as masked; production would not.",
        )


def _subject(evaluation: RunEvaluation) -> dict[str, object]:
    return {
        "run": evaluation.run.id,
        "contract": evaluation.contract.id,
        "mode": evaluation.mode,
        "filter": evaluation.index.scope,
    }
