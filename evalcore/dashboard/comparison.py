"""The Compare page on two runs."""

from evalcore import charts
from evalcore.analysis.caveats import Kind, Severity, list_caveats
from evalcore.dashboard import baselines, components, ranking, widgets
from evalcore.dashboard.view import View
from evalcore.decisions import compare_summary as words
from evalcore.decisions.compare import Comparison
from evalcore.errors import InputError, printable

QUESTION = "What got worse, and what got better?"
REFUSAL = "These runs cannot be compared."
SLICES = {"overall": "Overall", "type": "By type", "language": "By language"}


def show(view: View) -> None:
    options = baselines.options(view)
    baseline = widgets.choice("baseline", list(options))
    old = f"{baseline} as saved" if baseline == view.name else baseline
    explained = (
        "The run in the sidebar is taken as you have tuned it. Another run is taken under the "
        "contract that it was scored with."
    )
    try:
        before = baselines.baseline_view(view, baseline).evaluation
        comparison = Comparison(before, view.evaluation, (old, view.name), across_versions=True)
    except InputError as error:
        why = error.worded(components.as_control).removeprefix(f"{REFUSAL} ")
        components.opening(view, QUESTION, REFUSAL, why)
        widgets.select("Baseline", "baseline", options, width=420, help=explained)
        return

    figures = comparison.to_dict()
    finding = f"{words.answer(figures)} {words.headline(figures)}"
    details = (words.gold_change, words.redaction_step, words.evidence, words.fallen_types)
    if words.only_gold_differs(figures):
        components.opening(view, QUESTION, words.headline(figures), words.gold_change(figures))
        widgets.select("Baseline", "baseline", options, width=420, help=explained)
        components.table(words.change_table(figures))
        return
    components.opening(None, QUESTION, finding, *(said(figures) for said in details))
    components.qualify(
        *comparison.notices, *list_caveats(view.evaluation, Severity.WARNING, kind=Kind.CONTRACT)
    )
    ranking.invite(view)
    widgets.select("Baseline", "baseline", options, width=420, help=explained)
    if not figures["changes"]:
        components.callout("Both sides are the same. Move the threshold, or open a folder of runs.")

    if (lost := comparison.lost_in_redaction()) is not None and len(lost):
        components.heading("What the redaction step lost")
        lost_columns = {
            "type": "Type",
            "cause": "Cause",
            "leaked_chars_by_offsets": components.count_column("Leaked chars, by the offsets"),
            "leaked_chars": components.count_column("Leaked chars, in the text"),
        }
        components.grid("lost-in-redaction", lost, lost_columns, rows=5)

    units = f"{figures['group_by']} groups" if figures["group_by"] else "documents"
    components.heading(
        "Differences",
        f"{view.name} minus {old}, with 95% intervals from pairing the same {units}. "
        "An interval that crosses 0 could be chance.",
    )
    several = len(view.evaluation.index.languages[1]) > 1
    slices = {by: title for by, title in SLICES.items() if several or by != "language"}
    by = widgets.segments("Slices", "slices", slices, label_visibility="collapsed")
    components.chart(charts.differences(comparison, by), "Differences with their intervals")
    rows = [row for row in figures["differences"] if row["by"] == by]
    components.table(words.difference_table(figures, rows, "Metric"))

    if len(changed := comparison.documents(every_change=True)):
        components.heading("Documents that got worse, then better")
        columns = {
            "change": "Change",
            "language": "Language",
            "baseline_leaked_chars": components.count_column(f"Leaked chars, {printable(old)}"),
            "candidate_leaked_chars": components.count_column(
                f"Leaked chars, {printable(view.name)}"
            ),
        }
        components.grid("changed-documents", changed, columns)

    if figures["changes"]:
        components.heading("Between the manifests and contracts")
        components.table(words.change_table(figures))
