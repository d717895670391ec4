"""A ranking in words and tables."""

from evalcore.display import NOT_APPLICABLE, Summary, Table, counted, percent, points, whole
from evalcore.files import Json

OVER_REDACTION = "Over-redaction is the share of the text outside the gold that is masked."
TERMS = (
    '"A + B" masks what either masks, and "2 of A, B, C" what two of them agree on. '
    f"{OVER_REDACTION} A system is on the front when no other does better on leaked spans or "
    "over-redaction without doing worse on the other."
)
PAIRED = (
    "Each system minus the best, in percentage points, paired on the same documents. The 95% "
    "intervals hold for all pairs at once, and one that crosses 0 could be chance."
)
_LEAKING = "documents_with_leaked_chars"
_MEASURES = ("leakage", "fully_masked_recall")
_MOST_COMBINATIONS, _MOST_TYPES = 10, 3


def summarise_ranking(ranking: Json) -> Summary:
    shown = leading(ranking["systems"])
    return Summary(
        headline(ranking),
        [
            cost(ranking),
            rivals(ranking),
            *ranking["notes"],
            ranking_table(ranking, shown),
            others(ranking, "the JSON"),
            TERMS,
            confidence(ranking),
            paired_table(ranking, shown),
            PAIRED,
            catches_table(ranking),
        ],
    )


def leading(systems: list[Json]) -> list[Json]:
    """Every single detector, and the best combinations."""
    best = [of for of in systems if len(of["members"]) > 1][:_MOST_COMBINATIONS]
    return [of for of in systems if len(of["members"]) == 1 or of in best]


def others(ranking: Json, where: str) -> str:
    hidden = len(ranking["systems"]) - len(leading(ranking["systems"]))
    return f"Not shown: {counted(hidden, 'worse combination')}. See {where}." if hidden else ""


def headline(ranking: Json) -> str:
    best, single = ranking["systems"][0], _best_single(ranking)
    leaks = f"{best[_LEAKING]:,} of {counted(ranking['documents'], 'document')}"
    rival = single if single is not best else ranking["systems"][:2][-1]
    if rival[_LEAKING] == best[_LEAKING] > 0:
        leaks = f"{counted(best['leaked_spans'], 'span')}, in {leaks}"
    among = f", counting only {ranking['filters']}" if ranking["filters"] else ""
    return f"{best['name']} leaks least: {leaks}{among}."


def gain(ranking: Json) -> str:
    """Empty unless a combination leaks in fewer documents than any of its members."""
    best, single = ranking["systems"][0], _best_single(ranking)
    if best[_LEAKING] == single[_LEAKING]:
        return ""
    return (
        f"A combination does better: {best['name']} leaks in {counted(best[_LEAKING], 'document')}"
        f", and the best single detector in {single[_LEAKING]:,}."
    )


def _best_single(ranking: Json) -> Json:
    """A stored combination is no single detector. Among nothing else, this is the best."""
    systems: list[Json] = ranking["systems"]
    detectors = [[name] for name, of in ranking["runs"].items() if not of["combined"]]
    return next((of for of in systems if of["members"] in detectors), systems[0])


def cost(ranking: Json) -> str:
    best = ranking["systems"][0]
    said = [
        f"It masks {counted(best['over_redacted_chars'], 'character')} needlessly, "
        f"{percent(best['over_redaction'])} of the text outside the gold."
    ]
    if every := best["unfiltered"]:
        said.append(
            f"Without the filter, {every[_LEAKING]:,} of "
            f"{counted(every['documents'], 'document')} leak."
        )
    if (single := _best_single(ranking)) is not best:
        said.append(
            f"The best single detector, {single['name']}, leaks in "
            f"{single[_LEAKING]:,} and masks "
            f"{percent(single['over_redaction'])}."
        )
    return " ".join(said)


def rivals(ranking: Json) -> str:
    """A system that clearly masks more spans, else the cheapest that could be as good."""
    best, *rest = ranking["systems"]
    if fuller := [of for of in rest if _side(of, "fully_masked_recall") > 0]:
        most = min(fuller, key=lambda of: of["leaked_spans"])
        return (
            f"Documents and spans disagree: {most['name']} leaks in "
            f"{counted(most[_LEAKING], 'document')}, "
            f"but clearly fewer spans, {most['leaked_spans']:,} against {best['leaked_spans']:,}."
        )
    close = [of for of in rest if _side(of, "leakage") <= 0 <= _side(of, "fully_masked_recall")]
    if not close:
        return "It is clearly ahead of every other system." if rest else ""
    cheapest = min(close, key=lambda of: of["over_redacted_chars"])
    said = f"Its lead over {counted(len(close), 'other system')} could be chance."
    if cheapest["over_redacted_chars"] >= best["over_redacted_chars"]:
        return said
    return (
        f"{said} Of those, {cheapest['name']} masks least: {percent(cheapest['over_redaction'])}, "
        f"with leaks in {cheapest[_LEAKING]:,}."
    )


def _side(system: Json, measure: str) -> int:
    """1 where it is clearly above the best, -1 where clearly below, else 0."""
    of = system["against_best"][measure]
    return int(of["low"] > 0) - int(of["high"] < 0) if of else 0


def paired_table(ranking: Json, systems: list[Json]) -> Table:
    def cell(system: Json, measure: str) -> str:
        if not (of := system["against_best"][measure]):
            return NOT_APPLICABLE
        return f"{points(of['difference'])} ({points(of['low'])} to {points(of['high'])})"

    leakage = "Leaking groups" if ranking["group_by"] else "Leakage"
    return Table(
        ("Against the best", leakage, "Fully masked"),
        [(of["name"], *(cell(of, m) for m in _MEASURES)) for of in systems if of["against_best"]],
    )


def confidence(ranking: Json) -> str:
    units = f"{ranking['group_by']} groups" if ranking["group_by"] else "documents"
    return (
        f'"At most" bounds the share of {units} that leak, with 95% confidence for all '
        f"{counted(ranking['picked_from'], 'possible system')} at once."
    )


def ranking_table(ranking: Json, systems: list[Json]) -> Table:
    place = {of["name"]: n for n, of in enumerate(ranking["systems"], 1)}
    columns = {
        "#": [str(place[of["name"]]) for of in systems],
        "System": [of["name"] for of in systems],
        "Leaking": [whole(of[_LEAKING]) for of in systems],
        "At most": [percent(of["upper_bound"]) for of in systems],
        "Leaked spans": [whole(of["leaked_spans"]) for of in systems],
        "Fully masked": [percent(of["fully_masked_recall"]) for of in systems],
        "Over-redaction": [percent(of["over_redaction"]) for of in systems],
    }
    if ranking["filters"]:
        columns["Unfiltered"] = [whole(of["unfiltered"][_LEAKING]) for of in systems]
    if any(of["chars_per_second"] for of in systems):
        columns["Chars/s"] = [whole(of["chars_per_second"]) for of in systems]
    columns["Front"] = ["yes" if of["pareto"] else "" for of in systems]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def catches_table(ranking: Json) -> Table:
    def row(who: str, by_type: dict[str, int]) -> tuple[str, str, str]:
        listed = [f"{name} {spans:,}" for name, spans in by_type.items()]
        more = [f"{counted(len(listed) - _MOST_TYPES, 'other')}"] if listed[_MOST_TYPES:] else []
        return who, whole(sum(by_type.values())), ", ".join(listed[:_MOST_TYPES] + more)

    catches = ranking["catches"]
    rows = [row(f"Only {name}", by_type) for name, by_type in catches["alone"].items()]
    rows.append(row("No detector, even together", catches["none"]))
    return Table(("Fully masked by", "Spans", "Types"), rows)
