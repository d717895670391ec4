"""The opening of the report, which tells a reader who does not evaluate models what was decided."""

from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.extraction import describe_automation
from evalcore.analysis.filters import plain_filters
from evalcore.analysis.json_report import report_of
from evalcore.analysis.task import EXTRACTION, task_of_report
from evalcore.decisions.gate_summary import VERDICTS, rule_cells
from evalcore.decisions.rules import RULE_OF_CHECK
from evalcore.display import Summary, counted, joined, percent
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

_MAX_RULES_NAMED = 3


def opening_of(evaluation: RunEvaluation, verdict: Json | None) -> Summary:
    """Return the verdict in one line, with the figures behind it and what follows from it."""
    report = report_of(evaluation)
    if verdict is None:
        consequence = "Without a release rule, this report does not say whether that is acceptable."
        return Summary(
            "No verdict: no release rule was given.", [*_observed(report, None), consequence]
        )
    status = verdict["verdict"]
    deciding = [rule for rule in verdict["rules"] if rule["status"] == status]
    coverage = limited_coverage(evaluation, verdict) if status == "pass" else ""
    is_holdout = verdict["documents"] < report["documents"]
    blocks = [_describe_holdout(verdict, report)] if is_holdout else []
    if is_holdout or status != "pass":
        blocks += [_describe_rule(rule, is_holdout) for rule in deciding[:_MAX_RULES_NAMED]]
    if not (is_holdout or _overall_rate_would_mislead(report, verdict)):
        blocks += _observed(report, verdict)
    return Summary(
        _headline(verdict, deciding, coverage), [*blocks, _consequence(verdict, coverage)]
    )


def _overall_rate_would_mislead(report: Json, verdict: Json) -> bool:
    """Return whether a limit on leakage fails on a slice or on groups, but not on all documents."""
    return any(
        rule["status"] == "fail"
        and RULE_OF_CHECK[rule["rule"]].limits_leakage
        and report["leakage"]["leakage_rate"] <= rule["target"]
        for rule in verdict["rules"]
    )


def _headline(verdict: Json, deciding: list[Json], coverage: str) -> str:
    """Name the rule that decided the verdict, or say what a pass is limited to."""
    status = verdict["verdict"]
    if status == "pass":
        return f"Pass, but only for {coverage}." if coverage else "Pass: every rule is met."
    name = rule_cells(deciding[0], "")[0]
    others = f" and {counted(len(deciding) - 1, 'other')}" if len(deciding) > 1 else ""
    finding = "the model misses" if status == "fail" else "these documents do not prove"
    return f"{VERDICTS[status]}: {finding} the rule “{name}”{others}."


def limited_coverage(evaluation: RunEvaluation, verdict: Json) -> str:
    """Name the part of the gold that the rules cover, or return "" if they cover all of it."""
    rules = verdict["rules"]
    # Where leakage is limited, only those rules say which identifiers are protected.
    rules = [rule for rule in rules if RULE_OF_CHECK[rule["rule"]].limits_leakage] or rules
    parts = [_part_covered(rule) for rule in rules]
    slices = {rule["slice"] for rule in rules if not rule["scope"]}
    index = evaluation.index
    covers_all = "" in parts or slices >= set(index.gold_types) or slices >= set(index.languages[1])
    covered = "" if covers_all else joined(list(dict.fromkeys(parts)))
    limits = [plain_filters(verdict["filters"]), covered]
    if verdict["dropped_gold"].get("dropped_by_label_map") and not index.scope.gold_types:
        limits.append(f"the types that the label map keeps ({joined(index.gold_types)})")
    return "; ".join(dict.fromkeys(filter(None, limits)))


def _part_covered(rule: Json) -> str:
    return ", ".join(filter(None, [rule["slice"], plain_filters(rule["scope"])]))


def _describe_holdout(verdict: Json, report: Json) -> str:
    return (
        f"The contract was fitted on some of these {report['documents']:,} documents, so it is "
        f"judged on the other {verdict['documents']:,}, which are called the holdout split."
    )


def _describe_rule(rule: Json, is_holdout: bool) -> str:
    """Give a rule's observed value and target, and the bound if only that misses the target."""
    name, limit, observed, bound, _ = rule_cells(rule, "")
    if rule["observed"] is None:
        return f"{name}: these documents hold nothing on which to judge the target of {limit}."
    # Rules that count new failures against a baseline use every document.
    where = " on the holdout split" if is_holdout and rule["bound"] is not None else ""
    sentence = f"{name}: the result{where} is {observed}, and the target is {limit}."
    if rule["status"] == "insufficient" and not rule["doubt"] and rule["bound"] is not None:
        sentence += f" With this many documents, the true value could be {bound}."
    return sentence


def _observed(report: Json, verdict: Json | None) -> list[str]:
    """Say in plain words how many documents leak or are wrong."""
    documents = counted(report["documents"], "test document")
    if task_of_report(report) is EXTRACTION:
        figures, scores = report["extraction"], report["micro"]["spans_typed"]
        return [
            f"Exact precision is {percent(scores['precision'])}, recall is "
            f"{percent(scores['recall'])} and F1 is {percent(scores['f1'])}. In "
            f"{figures['wrong_documents']:,} of {documents} ({percent(figures['wrong_rate'])}), "
            "the extracted spans differ from the annotation.",
            describe_automation(report),
        ]
    leakage = report["leakage"]
    fate = "left readable" if report["mode"] == "redaction" else "not detected"
    sentence = (
        f"In {leakage['documents_with_leaked_chars']:,} of {documents} "
        f"({percent(leakage['leakage_rate'])}), all or part of an identifier was {fate}"
    )
    if verdict and verdict["filters"]:
        whole = verdict["unfiltered"]
        sentence += (
            f", counting only {plain_filters(verdict['filters'])}; counting everything, in "
            f"{whole['documents_with_leaked_chars']:,} of {whole['documents']:,}"
        )
    return [f"{sentence}.", describe_hold(report.get("hold"))]


def _consequence(verdict: Json, coverage: str) -> str:
    """Say what the verdict means for a release."""
    if verdict["verdict"] == "fail":
        return "The model should not be released as it is."
    if verdict["verdict"] == "insufficient":
        return "No rule is missed, but these documents do not yet justify a release."
    limits_leakage = any(RULE_OF_CHECK[rule["rule"]].limits_leakage for rule in verdict["rules"])
    if verdict["task"] != EXTRACTION.name and not limits_leakage:
        return "The model meets every rule that was set, but none limits how many documents leak."
    if coverage:
        return "The model meets every rule that was set, but this says nothing about the rest."
    return (
        "The model meets every rule that was set, with a margin for chance, so by those rules it "
        "can be released for documents like these."
    )
