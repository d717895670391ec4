"""Describe a tuning: its certificate, or why there is none and what the user can do instead."""

from evalcore.analysis.abstention import describe_hold
from evalcore.analysis.certificate import SAME_DISTRIBUTION, describe_claim, describe_failure
from evalcore.analysis.contracts import describe_review
from evalcore.analysis.extraction import describe_automation
from evalcore.decisions import gate_summary
from evalcore.decisions.levers import lever_table
from evalcore.display import Summary, Table, joined, level, percent, target
from evalcore.errors import Spelling, as_keyword
from evalcore.files import Json
from evalcore.languages import language_name

COST_COLUMNS = ("Leaking", "Over-redacted characters", "Precision", "Recall")
_TYPES_NAMED = 3

Blocks = list[str | Table]


def summarise_tuning(tuning: Json, spelling: Spelling, *, verbose: bool = True) -> Summary:
    """Build the summary from a tuning's JSON.

    Unless it is `verbose`, a result without a contract keeps only its reason and the next steps.
    """
    describe = _with_contract if tuning["contract"] else _without_contract
    headline, blocks = describe(tuning)
    blocks += [*_next_steps(tuning, spelling), _review(tuning)]
    if tuning["contract"]:
        return Summary(headline, [*blocks, *gate_summary.describe_context(tuning)])
    details = _details(tuning, spelling)
    if verbose:
        return Summary(headline, [*blocks, *details, *gate_summary.describe_context(tuning)])
    more = f"Add {spelling('verbose', 'True')} for the figures by type." if details else ""
    return Summary(headline, [*blocks, *gate_summary.cautions(tuning), more])


def explain_tuning(tuning: Json, spelling: Spelling) -> Summary:
    """Build the summary for a page, which names the run and shows the levers by itself."""
    describe = _with_contract if tuning["contract"] else _without_contract
    headline, blocks = describe(tuning)
    blocks += [*_next_steps(tuning | {"levers": None}, spelling), _review(tuning)]
    details = [] if tuning["contract"] else _details(tuning, spelling)
    return Summary(headline, [*blocks, *details, *gate_summary.cautions(tuning)])


def _units(tuning: Json) -> str:
    units = f"{tuning['group_by']} groups" if tuning["group_by"] else "documents"
    return f"{units} with an identifier" if tuning["among"] == "identifiers" else units


def _without_contract(tuning: Json) -> tuple[str, Blocks]:
    """Return the headline and the details that explain why nothing was certified."""
    if missed := tuning.get("missed"):
        return f"Unreachable: {_missed_review_target(tuning, missed)}.", []
    goal = tuning["max_leakage"] or tuning["max_unreviewed_errors"] or 1
    setting, at_best = _at_best(tuning, goal)
    if tuning["floor"]["leakage_rate"] > goal:
        headline = f"Unreachable: no {setting} meets the {target(goal)} target. {at_best}."
        return headline, [_most_leaking_types(tuning["floor"]["documents_by_type"])]
    unmet = [rule for rule in tuning["rules"] if rule["status"] != "pass"]
    rules: Blocks = [gate_summary.rule_table(unmet, tuning), *gate_summary.doubts(unmet)]
    if tuning["status"] == "unreachable":
        return "Unreachable: recall is below the target even at threshold 0.", rules
    if gate_summary.doubts(unmet):
        return "Insufficient: the target is not met in the worst case that the data allows.", rules
    if "short" not in tuning:
        return "Insufficient: there are too few documents to certify this recall.", rules
    short, needed = tuning["short"], tuning["planned_documents"]
    language = _in_language(short["language"])
    takes = (
        f"takes about {needed:,} {_units(tuning)}{language}, and there are {short['units']:,}"
        if needed
        else "is out of reach, because the lowest reachable rate is too close to it"
    )
    halved = tuning["documents_judged"] < tuning["documents"]
    return f"Insufficient: certifying {target(goal)} {takes}.", [
        f"{at_best}.",
        "That size gives an 80% chance of success, if this rate is the true one." if needed else "",
        "This estimate allows for half of the documents being used for fitting." if halved else "",
    ]


def _at_best(tuning: Json, goal: float) -> tuple[str, str]:
    """Name the setting that was tuned, and say how many documents fail at its safest value."""
    if tuning["task"] == "extraction":
        setting, fail = "review threshold", "are wrong and skip review at review threshold 1"
    elif "hold" in tuning:
        setting, fail = "hold level", "leak and have a risk of 0, so they are never held"
    else:
        setting, fail = "threshold", "leak at threshold 0"
    lowest = tuning["floor"]
    where = _in_language(lowest["language"])
    rate = gate_summary.percent_against_limit(lowest["leakage_rate"], goal)
    counts = f"{lowest['leaking']:,} of {lowest['units']:,} {_units(tuning)}"
    return setting, f"{counts}{where} {fail} ({rate})"


def _in_language(code: str | None) -> str:
    return f" in {language_name(code)}" if code else ""


def _missed_review_target(tuning: Json, missed: Json) -> str:
    budget = missed["max_review_load"]
    if "min_precision" in missed:
        within = (
            "" if budget is None else f" with at most {budget:g} documents per thousand reviewed"
        )
        return f"no review threshold gives {target(missed['min_precision'])} precision{within}"
    reviewed = 1 - tuning["extraction"]["automatic_documents"] / tuning["documents"]
    return (
        f"certifying {target(tuning['max_unreviewed_errors'])} sends {1000 * reviewed:.4g} "
        f"documents per thousand to review, and the limit is {budget:g}"
    )


def _most_leaking_types(documents_by_type: Json) -> str:
    counts = [f"{name} ({count:,})" for name, count in documents_by_type.items()][:_TYPES_NAMED]
    return f"The types that leak in the most documents are {joined(counts)}." if counts else ""


def _next_steps(tuning: Json, spelling: Spelling) -> Blocks:
    """Say which target, or which other setting, would work better."""
    blocks: Blocks = []
    if (single := tuning.get("better_single_threshold")) is not None:
        reason = f"{level(single)} can be certified"
        if tuning["contract"]:
            reason = "per-type thresholds save no over-redaction on the holdout"
        blocks.append(
            f"One threshold for all types is the better choice here, because {reason}. "
            f"To get it, tune without {spelling('per_type', 'True')}."
        )
    reachable = tuning["reachable"] or {}
    lowest = reachable.get("max_leakage") or reachable.get("max_unreviewed_errors")
    if lowest and not tuning.get("missed"):
        blocks.append(f"The lowest target that can be certified is {target(lowest)}.")
    if levers := tuning["levers"]:
        if len(levers["options"]) > 1:
            blocks += ["These settings reduce leakage without retraining:", lever_table(levers)]
        blocks += levers["advice"]
    return blocks


def _details(tuning: Json, spelling: Spelling) -> Blocks:
    """List the types that leak, and the targets for recall that could be certified instead."""
    blocks: Blocks = []
    if tuning["levers"] and (by_type := tuning["floor"]["documents_by_type"]):
        rows = [(name, f"{count:,}") for name, count in by_type.items()]
        blocks.append(Table(("Leaking type", "Documents"), rows))
    if recall := tuning["reachable"]["min_recall"]:
        best, least = next(iter(recall.items()))
        if spelling is as_keyword:
            example = f"min_recall={ {best: least} }"
        else:
            example = spelling("min_recall", f"{best}={least:g}")
        rows = [(name, target(share)) for name, share in recall.items()]
        blocks.append(f"These targets for recall can be certified, as with {example}.")
        blocks.append(Table(("Gold type", "Fully masked, at least"), rows))
    return blocks


def _review(tuning: Json) -> str:
    """Describe the review threshold of a redaction run, which is never certified."""
    if tuning["accept"] is None or tuning["task"] == "extraction":
        return ""
    at = "" if tuning["contract"] or "hold" in tuning else " at threshold 0"
    band = describe_review(tuning["review_on_all_documents"])
    accept = level(tuning["accept"], round_up=True)
    return f"The review threshold is {accept}{at}, and is not certified. {band}"


def _with_contract(tuning: Json) -> tuple[str, Blocks]:
    """Return the headline and the details of a tuned contract, with what it costs."""
    certificate = tuning["contract"]["certificate"]
    automation = describe_automation(tuning) if "extraction" in tuning else ""
    if not certificate:
        precision = percent(tuning["extraction"]["accepted_precision"])
        return (
            f"Observed, not certified: {_setting(tuning)}, the spans that skip review have "
            f"{precision} precision."
        ), [automation]
    weakest = " of the language with the weakest bound" if tuning["per_language"] else ""
    held_out = "holdout " if tuning["documents_judged"] < tuning["documents"] else ""
    names = {"at_zero": "Threshold 0", "single_threshold": "One threshold", "tuned": "Certified"}
    costs = [(names[key], *cost_cells(figures)) for key, figures in (tuning["cost"] or {}).items()]
    thresholds = [(name, level(value)) for name, value in tuning["type_thresholds"].items()]
    return f"Certified: {_setting(tuning)}, {describe_claim(certificate)}.", [
        f"Here {certificate['leaking']:,} of {certificate['units']:,} {held_out}{_units(tuning)}"
        f"{weakest} {describe_failure(certificate)}, so the upper bound is "
        f"{percent(certificate['bound'])}. {SAME_DISTRIBUTION}",
        describe_hold(tuning.get("hold")),
        automation,
        Table(("Type", "Threshold"), thresholds),
        Table((f"On {tuning['documents_judged']:,} {held_out}documents", *COST_COLUMNS), costs),
    ]


def _setting(tuning: Json) -> str:
    """Name the certified setting. Each level is rounded in the direction that keeps the claim."""
    if tuning["task"] == "extraction":
        return f"at review threshold {level(tuning['accept'], round_up=True)}"
    if "hold" in tuning:
        hold_above = tuning["contract"].get("hold_above")
        if hold_above is None:
            return "without holding any document"
        return f"if documents with a risk above {level(hold_above)} are held"
    if tuning["per_type"]:
        return "at these per-type thresholds"
    return f"at threshold {level(tuning['threshold'])}"


def cost_cells(headline: Json) -> tuple[str, ...]:
    """Format an evaluation's headline figures for the columns in `COST_COLUMNS`."""
    return (
        f"{headline['leakage']['documents_with_leaked_chars']:,}",
        f"{headline['over_redacted_chars']:,}",
        percent(headline["typed_precision"]),
        percent(headline["typed_recall"]),
    )
