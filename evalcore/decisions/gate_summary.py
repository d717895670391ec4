"""The summary of a verdict, and the context that it shares with a tuning."""

from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.contracts import describe_contract
from evalcore.analysis.leaks import describe_over_redaction
from evalcore.display import NOT_APPLICABLE, NOT_RECORDED, Summary, Table, counted, percent, target
from evalcore.files import Json

VERDICTS = {"fail": "Fail", "insufficient": "Insufficient evidence", "pass": "Pass"}
_COUNTS = (
    "max_review_load",
    "no_new_leaks",
    "no_more_leaked_spans",
    "no_more_leaked_chars",
    "max_new_leaks",
)


def summarise_verdict(verdict: Json, *, with_policy: bool, with_caveats: bool = True) -> Summary:
    rules, outcome, baseline = verdict["rules"], verdict["verdict"], verdict["baseline"]
    alike = sum(rule["status"] == outcome for rule in rules)
    happened = {"pass": "met", "fail": "missed", "insufficient": "not yet proved"}[outcome]
    certificate = verdict["contract"]["certificate"]
    return Summary(
        f"{VERDICTS[outcome]}: {alike} of {counted(len(rules), 'rule')} {happened}.",
        [
            rule_table(rules, verdict),
            *(doubts(rules) if with_caveats else ()),
            _unjudged_leakage(verdict),
            *context(verdict, with_caveats=with_caveats),
            describe_contract(verdict["contract"], with_policy=with_policy),
            describe_certificate(verdict["contract"], verdict["certificate"])
            if certificate
            else "",
            "The baseline is {name} (run {id}, contract {contract}).".format(**baseline)
            if baseline
            else "",
        ],
    )


def _unjudged_leakage(verdict: Json) -> str:
    """Other rules can pass while every document leaks."""
    if verdict["task"] == "extraction" or any("leakage" in of["rule"] for of in verdict["rules"]):
        return ""
    return f"No rule limits leakage: {_leaking(verdict['leakage'])}."


def context(result: Json, *, with_caveats: bool = True) -> list[str]:
    run = result["run"]
    model = run["model_digest"] or NOT_RECORDED
    return [
        *(cautions(result) if with_caveats else ()),
        describe_over_redaction(result["over_redaction"]),
        f"This is about {run['name']} (run {run['id']}, model {model}).",
    ]


def cautions(result: Json) -> list[str]:
    """What was left out, and what may be wrong with the rest."""
    whole, field = result["unfiltered"], result["group_by"]
    return [
        f"Without filters, {_leaking(whole)}." if whole else "",
        f"Bounds are on {field} groups. In all, {_leaking(result['leakage'])}." if field else "",
        *result["notes"],
        *(f"Warning: {warning}" for warning in result["warnings"]),
    ]


def _leaking(figures: Json) -> str:
    documents, rate = counted(figures["documents"], "document"), percent(figures["leakage_rate"])
    return f"{figures['documents_with_leaked_chars']:,} of {documents} leak ({rate})"


def doubts(rules: list[Json]) -> list[str]:
    return list(dict.fromkeys(rule["doubt"] for rule in rules if rule["doubt"]))


def rule_table(rules: list[Json], result: Json) -> Table:
    """Those that fail come first."""
    ranked = sorted(rules, key=lambda rule: list(VERDICTS).index(rule["status"]))
    units = "groups" if result["group_by"] else "documents"
    sources = ("From",) if any(rule["source"] for rule in rules) else ()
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


def rule_cells(rule: Json, units: str) -> tuple[str, ...]:
    is_share, at_least = rule["rule"] not in _COUNTS, rule["rule"].startswith("min")

    def figure(value: float | None) -> str:
        if value is None:
            return NOT_APPLICABLE
        if isinstance(value, int):
            return f"{value:,}"
        return (
            beside(value, rule["target"])
            if is_share
            else beside(value / 100, rule["target"] / 100)[:-1]
        )

    result = VERDICTS[rule["status"]]
    if rule["doubt"]:
        result += ": in doubt" if rule["support"] else ": nothing to judge in this slice"
    elif rule["status"] == "insufficient":
        more = rule["more_documents"]
        about = "" if "leakage" in rule["rule"] else "about "
        result += ": nothing to judge in this slice" if not rule["support"] else ""
        result += f"; takes {about}{more:,} more clean {units}" if more else ""
        result += "; no sample can prove this target" if rule["support"] and not more else ""
    name = ", ".join(
        filter(None, [rule["measure"][0].upper() + rule["measure"][1:], rule["slice"]])
    )
    limit = target(rule["target"]) if is_share else f"{rule['target']:,.10g}"
    return (
        f"{name} ({rule['scope']})" if rule["scope"] else name,
        f"{'at least' if at_least else 'at most'} {limit}",
        figure(rule["observed"]),
        figure(rule["bound"]),
        result,
    )


def beside(share: float, limit: float) -> str:
    """A share with the digits that show on which side of a limit it lies."""
    written, side = percent(share), (share > limit) - (share < limit)
    for digits in range(2, 13):
        gap = round(float(written[:-1]) - 100 * limit, 12)
        if (gap > 0) - (gap < 0) == side:
            break
        written = f"{100 * share:.{digits}f}%"
    return written
