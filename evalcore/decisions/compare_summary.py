"""Describe a comparison of two runs in sentences and tables, given its JSON."""

from evalcore.analysis.task import EXTRACTION, task_of_report
from evalcore.core.metrics import GROUP_LEAKAGE, LEAKAGE, WRONG_DOCUMENTS, title_of
from evalcore.display import NOT_APPLICABLE, Summary, Table, counted, percent, points
from evalcore.files import Json

BETTER, WORSE, UNCLEAR = "better", "worse", "could be chance"
_MARKS = {BETTER: "✓ better", WORSE: "✗ worse"}
_SIDES = ("baseline", "candidate")
_MOST_IDS = 10
_MOST_UNCLEAR_FALLS = 3
_GOLD_CHANGE_FIGURES = {
    "wrong_documents": "wrong documents",
    "errors": "errors",
    "documents_with_leaked_chars": "leaking documents",
    "leaked_spans": "leaked spans",
    "over_redacted_chars": "over-masked characters",
}


def summarise_comparison(comparison: Json) -> Summary:
    """Build the summary of a comparison."""
    if only_gold_differs(comparison):
        blocks = (describe_gold_change(comparison), *comparison["notes"], change_table(comparison))
        return Summary(headline(comparison), list(blocks))
    differences = comparison["differences"]
    overall = [row for row in differences if row["by"] == "overall"]
    languages = {row["group"] for row in differences if row["by"] == "language"}
    slicings = ("type", "language") if len(languages) > 1 else ("type",)
    clear = [
        row for row in differences if row["by"] in slicings and classify_difference(row) in _MARKS
    ]
    failing = task_of_report(comparison).failing
    lists = {f"Newly {failing}": f"newly_{failing}", "Fixed": "fixed"}
    lists |= {"Leaking more": "worse"} if comparison["saturated"] else {}
    return Summary(
        headline(comparison),
        [
            describe_gold_change(comparison),
            describe_winner(comparison),
            describe_redaction_loss(comparison),
            *comparison["notes"],
            describe_significance(comparison),
            describe_fallen_types(comparison),
            *(_list_ids(title, comparison[key]) for title, key in lists.items()),
            difference_table(comparison, overall, "Overall"),
            difference_table(comparison, clear, "Slices that clearly moved"),
            change_table(comparison),
        ],
    )


def describe_winner(comparison: Json) -> str:
    """Say which run is better, if the difference is statistically significant."""
    old, new = (comparison[side]["name"] for side in _SIDES)
    overall = {row["metric"]: row for row in comparison["differences"] if row["by"] == "overall"}
    if task_of_report(comparison) is EXTRACTION:
        changes = {BETTER: "a clearly higher", WORSE: "a clearly lower"}
        change = changes.get(classify_difference(overall["span_typed_f1"]))
        return f"{new} has {change or 'no clearly higher or lower'} F1 than {old}."
    if comparison["saturated"]:
        directions = {
            classify_difference(overall[name]) for name in ("fully_masked_recall", "char_recall")
        }
    else:
        # The test is on groups if there are any, and groups can move opposite to documents.
        fewer = overall.get(GROUP_LEAKAGE, overall[LEAKAGE])["difference"] < 0
        directions = {BETTER if fewer else WORSE} if comparison["p_value"] < 0.05 else set()
    if {BETTER, WORSE} <= directions:
        return f"Spans and characters disagree on whether {new} leaks less than {old}."
    if BETTER in directions or WORSE in directions:
        ahead = comparison["candidate" if BETTER in directions else "baseline"]
        if rewritten_count := ahead["rewritten_documents"]:
            rewritten = counted(rewritten_count, "rewritten document")
            return f"{ahead['name']} shows fewer leaks, but may hide some in {rewritten}."
        return f"{new} leaks {'less' if BETTER in directions else 'more'} than {old}."
    return f"{new} does not clearly leak more or less than {old}."


def describe_redaction_loss(comparison: Json) -> str:
    """Say what the redacted text reveals that the offsets mask. It is empty for other runs."""
    if (step := comparison.get("redaction_step")) is None:
        return ""
    if not step["lost_spans"]:
        return "The redaction step lost nothing: the text masks all gold that the offsets do."
    types, causes = (
        ", ".join(f"{name} {count:,}" for name, count in list(step[key].items())[:_MOST_IDS])
        for key in ("by_type", "by_cause")
    )
    return (
        f"The redaction step lost {counted(step['lost_chars'], 'character')} that the offsets "
        f"mask, in {counted(step['lost_spans'], 'gold span')} of "
        f"{counted(step['documents'], 'document')} ({types}; by cause: {causes}). "
        f"By the offsets, {step['fully_masked_by_offsets']:,} of them are fully masked."
    )


def only_gold_differs(comparison: Json) -> bool:
    """Return whether another version of the gold explains the whole difference."""
    moved = comparison["worse"] or any(row["difference"] for row in comparison["differences"])
    return "gold_change" in comparison and not moved


def describe_gold_change(comparison: Json) -> str:
    """Say how another version of the gold changed the baseline's figures, if it did."""
    if (change := comparison.get("gold_change")) is None:
        return ""
    old, new = _names(comparison)
    moves = ", ".join(
        f"{what} {_describe_change(change['before'][key], change['after'][key])}"
        for key, what in _GOLD_CHANGE_FIGURES.items()
        if key in change["before"]
    )
    failing = task_of_report(comparison).failing
    sentences = (
        f"The gold lost {counted(change['spans_gone'], 'span')} and gained "
        f"{change['spans_new']:,}. By that alone, for {old}, {moves}.",
        _list_ids(f"{failing.capitalize()} only on the old gold", change["fixed"]),
        _list_ids(f"{failing.capitalize()} only on the new gold", change[f"newly_{failing}"]),
        "" if only_gold_differs(comparison) else f"The rest judges both on the gold of {new}.",
    )
    return " ".join(filter(None, sentences))


def headline(comparison: Json) -> str:
    """State the main change, in spans and characters if the document count hides it."""
    is_extraction = task_of_report(comparison) is EXTRACTION
    if only_gold_differs(comparison):
        key = "errors" if is_extraction else "leaked_spans"
        change = _describe_change(
            *(comparison["gold_change"][at][key] for at in ("before", "after"))
        )
        return f"Only the gold makes a difference: {_GOLD_CHANGE_FIGURES[key]} {change}."
    if is_extraction:
        return _describe_extraction(comparison)
    if not comparison["saturated"]:
        return _describe_documents(comparison)
    spans, chars = (
        _describe_change(*(comparison[side][key] for side in _SIDES))
        for key in ("leaked_spans", "leaked_chars")
    )
    return f"Leaked spans {spans}, and leaked characters {chars}."


def describe_significance(comparison: Json) -> str:
    """Say whether the change in leaking documents could be chance."""
    if comparison["saturated"]:
        return (
            f"The count of leaking documents says little here. {_describe_documents(comparison)} "
            f"By characters, {len(comparison['worse']):,} got worse and "
            f"{len(comparison['better']):,} better."
        )
    p_value = comparison["p_value"]
    on = f" on {comparison['group_by']} groups" if comparison["group_by"] else ""
    chance = "is unlikely to be chance" if p_value < 0.05 else "could be chance"
    figure = f"= {p_value:.2g}" if p_value else "< 1e-300"
    failing = "wrong documents" if task_of_report(comparison) is EXTRACTION else "leakage"
    return f"The change in {failing} {chance} (exact McNemar test{on}, p {figure})."


def describe_fallen_types(comparison: Json) -> str:
    """Name the gold types whose recall fell."""
    task = task_of_report(comparison)
    clear: list[str] = []
    unclear: list[str] = []
    for row in comparison["types_that_fell"]:
        fall = f"{row['group']} from {percent(row['baseline'])} to {percent(row['candidate'])}"
        (clear if classify_difference(row) == WORSE else unclear).append(fall)
    if len(unclear) > _MOST_UNCLEAR_FALLS + 1:
        unclear[_MOST_UNCLEAR_FALLS:] = [f"and {len(unclear) - _MOST_UNCLEAR_FALLS} other types"]
    leads = {"fell": clear, "fell, perhaps by chance,": unclear}
    sentences = (
        f"{task.metrics[task.recall]} {lead} for {', '.join(falls)}."
        for lead, falls in leads.items()
        if falls
    )
    return " ".join(sentences)


def classify_difference(row: Json) -> str:
    """Classify a difference as better, worse, the same or possibly chance."""
    if not row["difference"]:
        return "" if row["difference"] is None else "same"
    if row["low"] is None or row["low"] <= 0 <= row["high"]:
        return UNCLEAR
    lower_is_better = row["metric"] in (LEAKAGE, GROUP_LEAKAGE, WRONG_DOCUMENTS)
    return BETTER if (row["difference"] < 0) == lower_is_better else WORSE


def difference_table(comparison: Json, rows: list[Json], title: str) -> Table:
    """Lay out these differences with their paired intervals."""
    titles = task_of_report(comparison).metrics
    return Table(
        (title, *_names(comparison), "Difference in % points", "95% interval", "Change"),
        [
            (
                titles.get(row["metric"], title_of(row["metric"]))
                + ("" if row["by"] == "overall" else f", {row['group']}"),
                percent(row["baseline"]),
                percent(row["candidate"]),
                points(row["difference"]),
                NOT_APPLICABLE
                if row["low"] is None
                else f"{points(row['low'])} to {points(row['high'])}",
                _MARKS.get(classify_difference(row), classify_difference(row)),
            )
            for row in rows
        ],
    )


def change_table(comparison: Json) -> Table:
    """Lay out the settings and inputs that differ between the two runs."""

    def shown(value: object) -> str:
        if value is None:
            return "none"
        text = ", ".join(value) if isinstance(value, list) else str(value)
        return text[:19] + "…" if text.startswith("sha256:") else text or "none"

    return Table(
        ("What changed", *_names(comparison)),
        [
            (change["setting"], shown(change["baseline"]), shown(change["candidate"]))
            for change in comparison["changes"]
        ],
    )


def _describe_change(before: int, after: int) -> str:
    if before == after:
        return f"stay at {after:,}"
    return f"{'fall' if after < before else 'rise'} from {before:,} to {after:,}"


def _names(comparison: Json) -> list[str]:
    return [comparison[side]["name"] for side in _SIDES]


def _describe_documents(comparison: Json) -> str:
    new, fixed = len(comparison["newly_leaking"]), len(comparison["fixed"])
    before, after = (comparison[side]["documents_with_leaked_chars"] for side in _SIDES)
    return (
        f"{counted(new, 'document')} newly {'leaks' if new == 1 else 'leak'} and {fixed:,} "
        f"{'is' if fixed == 1 else 'are'} fixed: {before:,} of {comparison['documents']:,} leaked, "
        f"now {after:,}."
    )


def _describe_extraction(comparison: Json) -> str:
    old, new = (comparison[side] for side in _SIDES)
    accuracy = (
        f"Exact F1 goes from {percent(old['f1'])} to {percent(new['f1'])}, and wrong documents "
        f"{_describe_change(old['wrong_documents'], new['wrong_documents'])} "
        f"({len(comparison['newly_wrong']):,} newly wrong, {len(comparison['fixed']):,} fixed)."
    )
    if old["automatic_documents"] == new["automatic_documents"] == comparison["documents"]:
        return accuracy
    automatic, wrong = (
        _describe_change(old[key], new[key])
        for key in ("automatic_documents", "automatic_wrong_documents")
    )
    review = f"Documents that skip review {automatic}, and the wrong ones among them {wrong}."
    return f"{accuracy} {review}"


def _list_ids(title: str, ids: list[str]) -> str:
    more = f" and {len(ids) - _MOST_IDS:,} more" if len(ids) > _MOST_IDS else ""
    return f"{title}: {', '.join(ids[:_MOST_IDS])}{more}." if ids else ""
