"""Describe a verdict in sentences and tables, given its JSON. A tuning shares some of them."""

from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.contracts import describe_contract
from evalcore.analysis.leaks import describe_over_redaction
from evalcore.decisions.rules import ARGUMENTS, RULE_OF_CHECK, Value
from evalcore.display import NOT_APPLICABLE, NOT_RECORDED, Summary, Table, counted, percent, target
from evalcore.files import Json
from evalcore.languages import language_name

VERDICTS = {"fail": "Fail", "insufficient": "Insufficient evidence", "pass": "Pass"}
# Programs may match on the JSON's `measure`, so only the summaries use these plainer names.
_PLAIN_MEASURES = {
    "typed exact recall": "recall of exact matches",
    "typed precision": "precision of exact matches",
    "typed F1": "F1 of exact matches",
}


def summarise_verdict(verdict: Json, *, with_policy: bool, with_caveats: bool = True) -> Summary:
    """Build the summary of a verdict."""
    rules = verdict["rules"]
    return Summary(
        _headline(verdict),
        [
            rule_table(rules, verdict),
            *(doubts(rules) if with_caveats else ()),
            describe_hold(verdict.get("hold")),
            *(cautions(verdict) if with_caveats else ()),
            *describe_subject(verdict, with_policy=with_policy),
        ],
    )


def describe_subject(verdict: Json, *, with_policy: bool) -> list[str]:
    """Return the sentences that name the run, contract, certificate and baseline of a verdict."""
    contract, baseline = verdict["contract"], verdict["baseline"]
    return [
        *describe_context(verdict, with_caveats=False),
        describe_contract(contract, with_policy=with_policy),
        describe_certificate(contract, verdict["certificate"]) if contract["certificate"] else "",
        "The baseline is {name} (run {id}, contract {contract}).".format(**baseline)
        if baseline
        else "",
    ]


def _headline(verdict: Json) -> str:
    """State the verdict, with the first rule that failed or with what a pass leaves open."""
    rules, outcome = verdict["rules"], verdict["verdict"]
    deciding = [rule for rule in rules if rule["status"] == outcome]
    happened = {"pass": "met", "fail": "missed", "insufficient": "not yet proved"}[outcome]
    headline = f"{VERDICTS[outcome]}: {len(deciding)} of {counted(len(rules), 'rule')} {happened}."
    if outcome == "fail":
        name, limit, observed, *_ = rule_cells(deciding[0], "")
        return f"{headline} {name}: {observed}, but the target is {limit}."
    limits_leakage = any(RULE_OF_CHECK[rule["rule"]].limits_leakage for rule in rules)
    if outcome == "pass" and verdict["task"] == "redaction" and not limits_leakage:
        return f"{headline} No rule limits leakage."
    return headline


def describe_context(result: Json, *, with_caveats: bool = True) -> list[str]:
    """Return the sentences that say what a verdict or a tuning is about."""
    run = result["run"]
    model = run["model_digest"] or NOT_RECORDED
    return [
        *(cautions(result) if with_caveats else ()),
        describe_over_redaction(result["over_redaction"]) if result["task"] == "redaction" else "",
        f"This is about {run['name']} (run {run['id']}, model {model}).",
    ]


def cautions(result: Json) -> list[str]:
    """Return the sentences about filters, groups, notes and warnings."""
    warnings = [f"Warning: {warning}" for warning in result["warnings"]]
    return [*overall_leakage(result), *result["notes"], *warnings]


def overall_leakage(result: Json) -> list[str]:
    """Say how many documents leak in all, where filters or groups keep that out of the rules."""
    whole, field = result["unfiltered"], result["group_by"]
    groups = f"The bounds count {field} groups." if field else ""
    if result["task"] == "extraction":
        return [groups]
    return [
        f"Without filters, {_leaking(whole)}." if whole else "",
        groups and f"{groups} In all, {_leaking(result['leakage'])}.",
    ]


def _leaking(figures: Json) -> str:
    documents, rate = counted(figures["documents"], "document"), percent(figures["leakage_rate"])
    return f"{figures['documents_with_leaked_chars']:,} of {documents} leak ({rate})"


def doubts(rules: list[Json]) -> list[str]:
    """Return each distinct reason why more documents would not make a rule pass."""
    return list(dict.fromkeys(rule["doubt"] for rule in rules if rule["doubt"]))


def rule_table(rules: list[Json], result: Json) -> Table:
    """Lay out the checks with failures first, and name their sources unless all are arguments."""
    ranked = sorted(rules, key=lambda rule: list(VERDICTS).index(rule["status"]))
    units = "groups" if result["group_by"] else "documents"
    has_other_source = any(rule["source"] not in (None, "", ARGUMENTS) for rule in rules)
    sources = ("Target set by",) if has_other_source else ()
    return Table(
        (
            "Rule",
            "Target",
            "Observed",
            f"{100 * result['confidence']:.6g}% bound",
            "Result",
            *sources,
        ),
        [(*rule_cells(rule, units), *(rule["source"] or "" for _ in sources)) for rule in ranked],
        [rule["status"] for rule in ranked],
    )


def rule_cells(check: Json, units: str) -> tuple[str, ...]:
    """Return a check's name, target, observed value, bound and result."""
    rule = RULE_OF_CHECK[check["rule"]]
    is_share = rule.value is Value.SHARE

    def figure(value: float | None) -> str:
        if value is None:
            return NOT_APPLICABLE
        if isinstance(value, int):
            return f"{value:,}"
        if is_share:
            return percent_against_limit(value, check["target"])
        return percent_against_limit(value / 100, check["target"] / 100).removesuffix("%")

    measure = _PLAIN_MEASURES.get(check["measure"]) or check["measure"]
    name = measure[0].upper() + measure[1:]
    if check["slice"]:
        is_language = rule.per == "CODE"
        name += f", {language_name(check['slice']) if is_language else check['slice']}"
    if check["scope"]:
        name += f" ({check['scope']})"
    limit = target(check["target"]) if is_share else f"{check['target']:,.10g}"
    return (
        name,
        f"{'at least' if rule.is_minimum else 'at most'} {limit}",
        figure(check["observed"]),
        figure(check["bound"]),
        _result(check, units),
    )


def _result(check: Json, units: str) -> str:
    """State a check's status and, if the evidence is insufficient, what it would take."""
    result = VERDICTS[check["status"]]
    if check["status"] != "insufficient":
        return result
    if not check["support"]:
        result += ": nothing to judge in this slice"
    elif check["doubt"]:
        result += ": in doubt"
    if check["doubt"]:
        return result
    planned, minimum = check["planned_documents"], check["minimum_documents"] or 0
    if minimum > check["support"]:
        result += f": even with no error, it takes about {minimum:,} {units}"
        return f"{result}; plan for {planned:,}" if planned and planned > minimum else result
    if planned:
        return f"{result}; plan for about {planned:,} {units}"
    return f"{result}; no practical sample can prove this target" if check["support"] else result


def percent_against_limit(share: float, limit: float) -> str:
    """Format a share with enough digits to show which side of a limit it is on."""
    written, side = percent(share), (share > limit) - (share < limit)
    for digits in range(2, 13):
        gap = round(float(written[:-1]) - 100 * limit, 12)
        if (gap > 0) - (gap < 0) == side:
            break
        written = f"{100 * share:.{digits}f}%"
    return written
