"""One offline HTML file for a data protection officer: static charts, no script, no text."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import altair as alt

from evalcore import charts
from evalcore.analysis import summary as sentences
from evalcore.analysis.caveats import Figures, Severity, list_caveats, select
from evalcore.analysis.certificate import describe_certificate
from evalcore.analysis.contracts import describe_contract, describe_policy_cost, describe_review
from evalcore.analysis.json_report import report_of, slicings
from evalcore.analysis.leaks import (
    describe_group_leakage,
    describe_leak_extent,
    describe_leakage,
    fix_first_table,
    slice_table,
)
from evalcore.analysis.provenance import (
    describe_inputs,
    describe_span_counts,
    findings_table,
    manifest_table,
)
from evalcore.analysis.recall import (
    describe_all_mentions,
    describe_collapsed,
    describe_recall,
    type_table,
)
from evalcore.analysis.reliability import describe_calibration, sample_of, score_warning
from evalcore.analysis.summary import metrics_table
from evalcore.charts.base import as_svg
from evalcore.decisions.gate import Verdict
from evalcore.decisions.gate_summary import cautions, doubts, summarise_verdict
from evalcore.display import Summary, Table, escaped
from evalcore.errors import InputError
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import PathLike, write_own
from evalcore.report import briefing
from evalcore.run.data import RunEvaluation
from evalcore.scorers.published import ProtocolScores

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="evalcore">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation report</title>
"""
_SIGNATURE = _HEAD[: _HEAD.index("\n<meta http")]
_NO_RULES = Summary("No verdict: no release rule was given.", [])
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
    summary = _NO_RULES
    caveats = list_caveats(evaluation, ~Severity.BLOCKER, affecting=Figures.OBSERVED)
    if verdict is not None and judged:
        summary = summarise_verdict(judged, with_policy=True, with_caveats=False)
        caveats = [*verdict.caveats, *(c for c in caveats if not c.affects & Figures.VERDICT)]
    listed = {
        "notes": [str(note) for note in select(caveats, Severity.NOTE)],
        "warnings": [str(warning) for warning in select(caveats, Severity.WARNING)],
    }
    limits = doubts(judged["rules"]) if judged else []
    limits += cautions((judged or {"unfiltered": None, "group_by": None}) | listed)
    tone = "" if verdict is None else f" {verdict.verdict}"
    yield f'<p class="verdict{tone}">{escaped(summary.headline)}</p>'
    yield _paragraphs(briefing.meaning(report, judged))
    yield "<h2>Limits</h2>" + _paragraphs(sentences.BLIND_SPOTS, *limits)
    yield f"<h2>{'The rules' if judged else 'Terms'}</h2>" + _paragraphs(briefing.TERMS)
    rest = [*summary.blocks, *map(str, select(caveats, Severity.DETAIL))]
    yield _blocks(rest, "Each rule and its result, those that fail first.")


def _findings(evaluation: RunEvaluation) -> Iterator[str]:
    report = report_of(evaluation)
    leakage, fixes = report["leakage"], fix_first_table(Evaluation(evaluation).fix_first())
    yield "<h2>What leaks, and where</h2>"
    yield _paragraphs(
        describe_leakage(leakage) + ".",
        describe_group_leakage(leakage),
        describe_leak_extent(leakage, picked="picked_from" in evaluation.run.manifest),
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
        describe_recall(report), describe_collapsed(report), describe_all_mentions(report)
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
    yield "<h3>Calibration</h3>" + _paragraphs(describe_calibration(report["calibration"]))
    if report["calibration"]:
        yield _paragraphs(score_warning(sample_of(evaluation)) or "")
        yield _figure(charts.reliability(Evaluation(evaluation)), "How often each score is right.")
    yield "<h3>Contract</h3>" + _paragraphs(
        describe_contract(report["contract"]),
        f"These figures are in {report['mode']} mode.",
        describe_policy_cost(report),
        describe_certificate(report["contract"], report["certificate"]),
        describe_review(report["review"]) if report["review"]["review_spans"] else "",
    )
    yield "<h3>Manifest</h3>" + _paragraphs(
        describe_inputs(report["run"]),
        *(describe_span_counts(side, of) for side, of in report["spans"].items()),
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
