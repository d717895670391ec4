"""One offline HTML file for a data protection officer: static charts, no script, no text."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import altair as alt

from evalcore import charts
from evalcore.analysis import summary as sentences
from evalcore.analysis.caveats import scope_notes
from evalcore.analysis.json_report import report_of, slicings
from evalcore.analysis.reliability import caveat, sample_of
from evalcore.analysis.summary import fix_first_table, metrics_table, slice_table, type_table
from evalcore.charts.base import as_svg
from evalcore.decisions.gate import Verdict
from evalcore.decisions.gate_summary import cautions, doubts
from evalcore.display import Summary, Table, escaped
from evalcore.errors import InputError
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import PathLike, write_own
from evalcore.report import briefing
from evalcore.report.provenance import findings_table, manifest_table
from evalcore.run.data import RunEvaluation
from evalcore.scorers.published import ProtocolScores

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="evalcore">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>RunEvaluation report</title>
"""
_SIGNATURE = _HEAD[: _HEAD.index("\n<meta http")]
_NO_RULES = Summary("No verdict: no release rule was given.", [])
_DETAILS = ("member", "precision_of_types", "precision_unfiltered")  # notes that limit no verdict
_STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")


def html_report(
    run: Run | Evaluation | PathLike,
    verdict: Verdict | None = None,
    protocols: ProtocolScores | None = None,
) -> str:
    """The report as a string. It needs the `report` extra.

    `verdict` comes from `gate`, and `protocols` from `protocol_scores`.
    """
    if not can_draw():
        raise InputError(
            "The HTML report needs the report extra. Install it: pip install vl-convert-python"
        )
    evaluation = as_evaluation(run)
    if verdict is not None:
        verdict.require_about(evaluation)
    body = [
        *_first_page(evaluation, verdict),
        *_findings(evaluation),
        "<h2>Appendix for the technical reader</h2>",
        *_appendix(evaluation, protocols),
    ]
    return "\n".join([f"{_HEAD}<style>{_STYLE}</style></head><body>", *body, "</body></html>\n"])


def _first_page(evaluation: RunEvaluation, verdict: Verdict | None) -> Iterator[str]:
    """The limits stand before the rules, of which there can be pages."""
    run, report = evaluation.run, report_of(evaluation)
    judged = None if verdict is None else verdict.to_dict()
    subject = briefing.subject(run.name, run.manifest, report).to_html("What was tested.")
    yield f'<h1>Evaluation report</h1><div id="subject">{subject}</div><h2>Verdict</h2>'
    summary = _NO_RULES if verdict is None else verdict.summary()
    limits = [*doubts(judged["rules"]), *cautions(judged)] if judged else []
    of_the_figures = cautions(report | {"unfiltered": None, "group_by": None})
    limits += [said for said in of_the_figures if said not in limits]
    details = [str(note) for note in scope_notes(evaluation) if note.code in _DETAILS]
    limits = [said for said in limits if said not in details]
    tone = "" if verdict is None else f" {verdict.verdict}"
    yield f'<p class="verdict{tone}">{escaped(summary.headline)}</p>'
    yield _paragraphs(briefing.meaning(report, judged))
    yield "<h2>Limits</h2>" + _paragraphs(sentences.BLIND_SPOTS, *limits)
    yield f"<h2>{'The rules' if judged else 'Terms'}</h2>" + _paragraphs(briefing.TERMS)
    rest = [block for block in summary.blocks if block not in limits]
    rest += [said for said in details if said not in rest]
    yield _blocks(rest, "Each rule and its result, those that fail first.")


def _findings(evaluation: RunEvaluation) -> Iterator[str]:
    report = report_of(evaluation)
    leakage, fixes = report["leakage"], fix_first_table(Evaluation(evaluation).fix_first())
    yield "<h2>What leaks, and where</h2>"
    yield _paragraphs(
        sentences.leakage(leakage) + ".",
        sentences.groups(leakage),
        sentences.leak_extent(leakage, picked="picked_from" in evaluation.run.manifest),
    )
    order = briefing.worst_first(len(report["per_type"]))
    yield _table(briefing.weakest_types(report), f"How well each kind is masked, {order}")
    for field, cells in slicings(report).items():
        if len(cells) > 1:
            caption = f"Leaking documents by {field}, {briefing.worst_first(len(cells))}"
            yield _table(briefing.leakiest(field, cells), caption)
    if fixes.rows:
        yield _table(fixes, "How many documents stop leaking as one kind after another is mended.")
        yield _figure(charts.causes(Evaluation(evaluation)), "Why identifiers of each kind leak.")


def _appendix(evaluation: RunEvaluation, protocols: ProtocolScores | None) -> Iterator[str]:
    report, manifest = report_of(evaluation), evaluation.run.manifest
    yield _table(briefing.GLOSSARY, "The terms of this appendix.")
    yield "<h3>Recall and precision</h3>"
    yield _paragraphs(
        sentences.recall(report), sentences.collapsed(report), sentences.all_mentions(report)
    )
    yield _table(metrics_table(report), "All documents, by how strictly a prediction must match.")
    yield _table(type_table(report), "Recall of each gold type.")
    if report["per_type"]:
        yield _figure(charts.recall(Evaluation(evaluation)), "Recall of each gold type.")
    for field, cells in slicings(report).items():
        if len(cells) > 1:
            yield _table(slice_table(field, cells), f"Leakage and recall by {field}.")
    if protocols:
        scored = protocols.summary()
        yield "<h3>Published scorers</h3>"
        yield _blocks([scored.headline, *scored.blocks], "As a published scorer counts.")
    yield "<h3>Calibration</h3>" + _paragraphs(sentences.calibration(report["calibration"]))
    if report["calibration"]:
        yield _paragraphs(caveat(sample_of(evaluation)) or "")
        yield _figure(charts.reliability(Evaluation(evaluation)), "How often each score is right.")
    yield "<h3>Contract</h3>" + _paragraphs(
        sentences.contract_terms(report["contract"]),
        f"These figures are in {report['mode']} mode.",
        sentences.policy_cost(report),
        sentences.certificate(report["contract"], report["certificate"]),
        sentences.review(report["review"]) if report["review"]["review_spans"] else "",
    )
    yield "<h3>Manifest</h3>" + _paragraphs(
        sentences.inputs(report["run"]),
        *(sentences.span_sum(side, of) for side, of in report["spans"].items()),
    )
    yield _table(manifest_table(manifest), "What it takes to repeat this run.")
    yield _table(findings_table(manifest), "What was noticed while reading the inputs.")


def _paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escaped(text)}</p>" for text in texts if text)


def _table(table: Table, caption: str) -> str:
    return table.to_html(caption) if table.rows else ""


def _blocks(blocks: Sequence[str | Table], caption: str) -> str:
    return "".join(_table(b, caption) if isinstance(b, Table) else _paragraphs(b) for b in blocks)


def _figure(chart: alt.LayerChart, caption: str) -> str:
    return f"<figure><figcaption>{escaped(caption)}</figcaption>{as_svg(chart)}</figure>"


def can_draw() -> bool:
    return find_spec("vl_convert") is not None


def write_report(path: PathLike, content: str) -> None:
    """An earlier report is replaced; any other file is left alone."""
    write_own(path, content, _SIGNATURE)
