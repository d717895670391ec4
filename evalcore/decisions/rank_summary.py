"""Describe a ranking in sentences and tables, given its JSON."""

from evalcore.analysis.filters import plain_filters
from evalcore.display import NOT_APPLICABLE, Summary, Table, counted, joined, percent, points, whole
from evalcore.files import Json

OVER_REDACTION = "Over-redaction is the share of the text outside the gold that is masked."
ENSEMBLE_NAMES = (
    '"A + B" masks what either masks, and "2 of A, B, C" masks what two of them agree on.'
)
TERMS = (
    f"{ENSEMBLE_NAMES} {OVER_REDACTION} A system is a best trade-off if every system that leaks "
    "fewer spans also over-redacts more."
)
PAIRED = (
    "The table gives each system minus the best, in percentage points. A difference whose 95% "
    "interval crosses 0 could be chance. The intervals hold for all pairs at once."
)
_LEAKING = "documents_with_leaked_chars"
_MEASURES = ("leakage", "fully_masked_recall")
_MOST_COMBINATIONS, _MOST_TYPES = 10, 3


def summarise_ranking(ranking: Json) -> Summary:
    """Build the summary of a ranking."""
    shown = systems_to_show(ranking["systems"])
    return Summary(
        headline(ranking),
        [
            describe_over_redaction(ranking),
            describe_close_rivals(ranking),
            *ranking["notes"],
            ranking_table(ranking, shown),
            describe_hidden_systems(ranking, "the JSON"),
            TERMS,
            describe_upper_bounds(ranking),
            paired_table(ranking, shown),
            PAIRED,
            catches_table(ranking),
        ],
    )


def summarise_extraction_ranking(ranking: Json) -> Summary:
    """Build the summary of a ranking of extraction runs."""
    best, *rest = ranking["systems"]
    close = [system["name"] for system in rest if _sign_of_difference(system, "wrong_rate") <= 0]
    lead = f"Its lead over {joined(close)} could be chance." if close else ""
    rows = [
        (
            system["name"],
            *(percent(system[key]) for key in ("precision", "recall", "f1")),
            whole(system["wrong_documents"]),
            whole(system["errors"]),
        )
        for system in ranking["systems"]
    ]
    return Summary(
        f"{best['name']} has the fewest wrong documents, {best['wrong_documents']:,} of "
        f"{ranking['documents']:,}, and an exact F1 of {percent(best['f1'])}.",
        [
            lead or ("It is clearly ahead of every other run." if rest else ""),
            *ranking["notes"],
            Table(("Run", "Precision", "Recall", "F1", "Wrong documents", "Errors"), rows),
        ],
    )


def systems_to_show(systems: list[Json]) -> list[Json]:
    """Return every single detector and the best ensembles, in ranking order."""
    best = [system for system in systems if len(system["members"]) > 1][:_MOST_COMBINATIONS]
    return [system for system in systems if len(system["members"]) == 1 or system in best]


def describe_hidden_systems(ranking: Json, where: str) -> str:
    """Say how many ensembles are not shown, and where to find them."""
    hidden = len(ranking["systems"]) - len(systems_to_show(ranking["systems"]))
    return f"Not shown: {counted(hidden, 'worse ensemble')}. See {where}." if hidden else ""


def headline(ranking: Json) -> str:
    """Name the system that leaks least."""
    best, single = ranking["systems"][0], _best_single(ranking)
    leaks = f"{best[_LEAKING]:,} of {counted(ranking['documents'], 'document')}"
    rival = single if single is not best else ranking["systems"][:2][-1]
    if rival[_LEAKING] == best[_LEAKING] > 0:
        leaks = f"{counted(best['leaked_spans'], 'span')}, in {leaks}"
    among = f", counting only {plain_filters(ranking['filters'])}" if ranking["filters"] else ""
    return f"{best['name']} leaks least: {leaks}{among}."


def describe_ensemble_gain(ranking: Json) -> str:
    """Say so if an ensemble leaks in fewer documents than the best single detector."""
    best, single = ranking["systems"][0], _best_single(ranking)
    if best[_LEAKING] == single[_LEAKING]:
        return ""
    return (
        f"An ensemble does better: {best['name']} leaks in {counted(best[_LEAKING], 'document')}"
        f", and the best single detector in {single[_LEAKING]:,}."
    )


def _best_single(ranking: Json) -> Json:
    """Return the best system that is not an ensemble, or the best of all if each is one."""
    systems: list[Json] = ranking["systems"]
    detectors = [[name] for name, entry in ranking["runs"].items() if not entry["combined"]]
    return next((entry for entry in systems if entry["members"] in detectors), systems[0])


def describe_over_redaction(ranking: Json) -> str:
    """Say how much the best system over-redacts, and how the best single detector compares."""
    best = ranking["systems"][0]
    sentences = [f"It also masks {percent(best['over_redaction'])} of the text outside the gold."]
    if (single := _best_single(ranking)) is not best:
        sentences.append(
            f"The best single detector, {single['name']}, leaks in "
            f"{counted(single[_LEAKING], 'document')} and over-redacts "
            f"{percent(single['over_redaction'])}."
        )
    if unfiltered := best["unfiltered"]:
        sentences.append(
            f"Without the filter, {unfiltered[_LEAKING]:,} of "
            f"{counted(unfiltered['documents'], 'document')} leak."
        )
    return " ".join(sentences)


def describe_close_rivals(ranking: Json) -> str:
    """Name a system that clearly masks more spans, or the cheapest that may be just as good."""
    best, *rest = ranking["systems"]
    if masking_more := [
        system for system in rest if _sign_of_difference(system, "fully_masked_recall") > 0
    ]:
        most = min(masking_more, key=lambda system: system["leaked_spans"])
        return (
            f"Documents and spans disagree: {most['name']} leaks in "
            f"{counted(most[_LEAKING], 'document')}, "
            f"but clearly fewer spans, {most['leaked_spans']:,} against {best['leaked_spans']:,}."
        )
    close = [
        system
        for system in rest
        if _sign_of_difference(system, "leakage")
        <= 0
        <= _sign_of_difference(system, "fully_masked_recall")
    ]
    if not close:
        return "It is clearly ahead of every other system." if rest else ""
    cheapest = min(close, key=lambda system: system["over_redacted_chars"])
    sentence = f"Its lead over {counted(len(close), 'other system')} could be chance."
    if cheapest["over_redacted_chars"] >= best["over_redacted_chars"]:
        return sentence
    return (
        f"{sentence} Of those, {cheapest['name']} over-redacts least "
        f"({percent(cheapest['over_redaction'])}) "
        f"and leaks in {counted(cheapest[_LEAKING], 'document')}."
    )


def _sign_of_difference(system: Json, measure: str) -> int:
    """Return 1 if a system is clearly above the best, -1 if clearly below, or else 0."""
    difference = system["against_best"][measure]
    return int(difference["low"] > 0) - int(difference["high"] < 0) if difference else 0


def paired_table(ranking: Json, systems: list[Json]) -> Table:
    """Lay out each system's difference from the best, with its interval."""

    def cell(system: Json, measure: str) -> str:
        if not (gap := system["against_best"][measure]):
            return NOT_APPLICABLE
        return f"{points(gap['difference'])} ({points(gap['low'])} to {points(gap['high'])})"

    leakage = "Leaking groups" if ranking["group_by"] else "Leakage"
    return Table(
        ("Against the best", leakage, "Fully masked"),
        [
            (system["name"], *(cell(system, measure) for measure in _MEASURES))
            for system in systems
            if system["against_best"]
        ],
    )


def describe_upper_bounds(ranking: Json) -> str:
    """Explain the column of upper bounds."""
    units = f"{ranking['group_by']} groups" if ranking["group_by"] else "documents"
    return (
        f'"Leakage at most" bounds the share of {units} that leak, with 95% confidence for all '
        f"{counted(ranking['picked_from'], 'possible system')} at once."
    )


def ranking_table(ranking: Json, systems: list[Json]) -> Table:
    """Lay out these systems, one in each row."""
    place = {system["name"]: n for n, system in enumerate(ranking["systems"], 1)}
    columns = {
        "#": [str(place[system["name"]]) for system in systems],
        "System": [system["name"] for system in systems],
        "Leaking documents": [whole(system[_LEAKING]) for system in systems],
        "Leakage at most": [percent(system["upper_bound"]) for system in systems],
        "Leaked spans": [whole(system["leaked_spans"]) for system in systems],
        "Fully masked": [percent(system["fully_masked_recall"]) for system in systems],
        "Over-redaction": [percent(system["over_redaction"]) for system in systems],
    }
    if ranking["filters"]:
        columns["Leaking, unfiltered"] = [
            whole(system["unfiltered"][_LEAKING]) for system in systems
        ]
    if any(system["chars_per_second"] for system in systems):
        columns["Characters/s"] = [whole(system["chars_per_second"]) for system in systems]
    columns["Best trade-off"] = ["yes" if system["pareto"] else "" for system in systems]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def catches_table(ranking: Json) -> Table:
    """Lay out the gold spans that only one detector masks, and those that none does."""

    def row(who: str, by_type: dict[str, int]) -> tuple[str, str, str]:
        listed = [f"{name} {spans:,}" for name, spans in by_type.items()]
        more = [f"{counted(len(listed) - _MOST_TYPES, 'other')}"] if listed[_MOST_TYPES:] else []
        return who, whole(sum(by_type.values())), ", ".join(listed[:_MOST_TYPES] + more)

    catches = ranking["catches"]
    rows = [row(f"Only {name}", by_type) for name, by_type in catches["alone"].items()]
    rows.append(row("No detector, even together", catches["none"]))
    return Table(("Fully masked by", "Spans", "Types"), rows)
