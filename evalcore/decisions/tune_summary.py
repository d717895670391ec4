"""Describe a tuning: its certificate, or why there is none and which targets are reachable."""

from evalcore.analysis.certificate import SAME_DISTRIBUTION, describe_claim
from evalcore.analysis.contracts import describe_review
from evalcore.decisions import gate_summary
from evalcore.display import Summary, Table, level, percent, target
from evalcore.errors import Spelling, as_keyword
from evalcore.files import Json

COST_COLUMNS = ("Leaking", "Over-redacted chars", "Typed precision", "Typed recall")


def summarise_tuning(tuning: Json, spelling: Spelling) -> Summary:
    """Build the summary from a tuning's JSON."""
    units = f"{tuning['group_by']} groups" if tuning["group_by"] else "documents"
    if tuning["among"] == "identifiers":
        units += " with an identifier"
    describe = _certified if tuning["status"] == "certified" else _not_certified
    headline, blocks = describe(tuning, units)
    if tuning["accept"] is not None:
        at = "" if tuning["contract"] else " at threshold 0"
        band = describe_review(tuning["review"])
        blocks.append(
            f"Accept level {level(tuning['accept'])}{at}, observed and not certified: {band}"
        )
    return Summary(
        headline,
        [
            *blocks,
            *_within_reach(tuning["reachable"], spelling),
            *gate_summary.describe_context(tuning),
        ],
    )


def _not_certified(tuning: Json, units: str) -> tuple[str, list[str | Table]]:
    """Return the headline and the details that explain why nothing was certified."""
    lowest, goal = tuning["floor"], tuning["max_leakage"] or 1
    where = f" in {lowest['language']}" if lowest["language"] else ""
    at_zero = (
        f"{lowest['leaking']:,} of {lowest['units']:,} {units}{where} leak at threshold 0 "
        f"({gate_summary.percent_against_limit(lowest['leakage_rate'], goal)})"
    )
    if lowest["leakage_rate"] > goal:
        by_type = [(name, f"{count:,}") for name, count in lowest["documents_by_type"].items()]
        return f"Unreachable: no threshold meets the {target(goal)} target. {at_zero}.", [
            "Improve the model on these types, or mask a type that the policy preserves.",
            Table(("Leaking type", "Documents"), by_type),
        ]
    unmet = [rule for rule in tuning["rules"] if rule["status"] != "pass"]
    rules: list[str | Table] = [gate_summary.rule_table(unmet, tuning), *gate_summary.doubts(unmet)]
    if tuning["status"] == "unreachable":
        return "Unreachable: recall is below the target even at threshold 0.", rules
    if gate_summary.doubts(unmet):
        return "Insufficient: the target is not met in the worst case that the data allows.", rules
    if "short" not in tuning:
        return "Insufficient: there are too few documents to certify this recall.", rules
    short, needed = tuning["short"], tuning["documents_needed"]
    language = f" in {short['language']}" if short["language"] else ""
    takes = (
        f"takes about {needed:,} {units}{language}, and there are {short['units']:,}"
        if needed
        else "is out of reach for any sample, because the lowest reachable leakage equals it"
    )
    halved = tuning["documents_judged"] < tuning["documents"]
    return f"Insufficient: certifying {target(goal)} {takes}.", [
        f"{at_zero}.",
        "This estimate allows for half of the documents being used for fitting." if halved else "",
    ]


def _within_reach(reachable: Json | None, spelling: Spelling) -> list[str | Table]:
    """List the strictest targets that could be certified instead."""
    if not reachable:
        return []
    lowest, recall = reachable["max_leakage"], reachable["min_recall"]
    blocks: list[str | Table] = [
        f"The lowest leakage target that can be certified is {target(lowest)}." if lowest else ""
    ]
    if recall:
        best, least = next(iter(recall.items()))
        if spelling is as_keyword:
            example = f"min_recall={ {best: least} }"
        else:
            example = spelling("min_recall", f"{best}={least:g}")
        blocks.append(f"These targets for recall can be certified, as with {example}.")
        blocks.append(
            Table(
                ("Gold type", "Fully masked, at least"),
                [(name, target(share)) for name, share in recall.items()],
            )
        )
    return blocks


def _certified(tuning: Json, units: str) -> tuple[str, list[str | Table]]:
    """Return the headline and the details of a certificate, with what it costs."""
    certificate = tuning["contract"]["certificate"]
    setting = (
        "these per-type thresholds"
        if tuning["per_type"]
        else f"threshold {level(tuning['threshold'])}"
    )
    weakest = " of the language with the weakest bound" if tuning["per_language"] else ""
    held_out = "held-out " if tuning["documents_judged"] < tuning["documents"] else ""
    names = {"at_zero": "Threshold 0", "single_threshold": "One threshold", "tuned": "Certified"}
    costs = [(names[key], *cost_cells(figures)) for key, figures in tuning["cost"].items()]
    single, tuned = tuning["cost"].get("single_threshold"), tuning["cost"]["tuned"]
    no_gain = single and single["over_redacted_chars"] <= tuned["over_redacted_chars"]
    return f"Certified: at {setting}, {describe_claim(certificate)}.", [
        f"{certificate['leaking']:,} of {certificate['units']:,} {held_out}{units}{weakest} leak "
        f"there, which bounds the rate at {percent(certificate['bound'])}. " + SAME_DISTRIBUTION,
        Table(
            ("Type", "Threshold"),
            [(name, level(threshold)) for name, threshold in tuning["type_thresholds"].items()],
        ),
        Table((f"On {tuning['documents_judged']:,} {held_out}documents", *COST_COLUMNS), costs),
        "Here per-type thresholds save nothing over a single one." if no_gain else "",
    ]


def cost_cells(headline: Json) -> tuple[str, ...]:
    """Format an evaluation's headline figures for the columns in `COST_COLUMNS`."""
    return (
        f"{headline['leakage']['documents_with_leaked_chars']:,}",
        f"{headline['over_redacted_chars']:,}",
        percent(headline["typed_precision"]),
        percent(headline["typed_recall"]),
    )
