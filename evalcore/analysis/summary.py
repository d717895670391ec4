"""The summary of an evaluation, in sentences and tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from evalcore.analysis.json_report import slicings
from evalcore.core.contract import Calibrator
from evalcore.core.tables import SLICE
from evalcore.display import (
    NOT_RECORDED,
    Summary,
    Table,
    counted,
    decimal,
    interval,
    level,
    percent,
    target,
)
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.manifest import Account, Input

if TYPE_CHECKING:
    import pandas as pd


BLIND_SPOTS = (
    "These numbers count annotated identifiers in these documents. They cannot see a person who "
    "can be identified indirectly from the facts that remain, text that OCR lost before "
    "annotation, or how the model behaves on other kinds of document."
)
SAME_DISTRIBUTION = "This assumes that future documents are drawn like these."


def leakage(figures: Json) -> str:
    leaking = figures["documents_with_leaked_chars"]
    total = leaking + figures["documents_clean"]
    documents = counted(total, "document")
    rewritten = figures.get("rewritten_documents")
    but = f", but {rewritten:,} {'is' if rewritten == 1 else 'are'} rewritten" if rewritten else ""
    return (
        f"{leaking:,} of {documents} {'leaks' if 1 in (leaking, total) else 'leak'} "
        f"({percent(figures['leakage_rate'])}, 95% interval {interval(figures['interval'])}){but}"
    )


def leak_extent(figures: Json, *, picked: bool = False) -> str:
    amounts = (
        f"{counted(figures['total_leaked_chars'], 'character')} left visible: "
        f"{counted(figures['total_missed_entities'], 'entity', 'entities')} missed and "
        f"{figures['partly_leaked_entities']:,} partly leaked. "
    )
    context = leak_context(figures, picked=picked)
    return amounts * bool(figures["documents_with_leaked_chars"]) + context


def leak_context(figures: Json, *, picked: bool = False) -> str:
    """The usual bound is too low for a run that was `picked` as the best of many."""
    if not figures["documents_with_identifiers"]:
        return "No document here holds an identifier, so nothing could leak."
    if not figures["documents_with_leaked_chars"] and picked:
        return "No leak was seen. Only a verdict's bound says how high the true rate could be."
    if not figures["documents_with_leaked_chars"]:
        return (
            f"No leak was seen, yet with this many documents the true rate could be as high as "
            f"{percent(figures['upper_bound'])} (one-sided 95% bound)."
        )
    if figures["leakage_rate_with_identifiers"] == figures["leakage_rate"]:
        return "Every document holds an identifier."
    return (
        f"Of the {counted(figures['documents_with_identifiers'], 'document')} with an identifier, "
        f"{percent(figures['leakage_rate_with_identifiers'])} leak."
    )


def groups(figures: Json) -> str:
    if not (grouped := figures["groups"]):
        return ""
    return (
        f"By {grouped['field']}, {grouped['leaking']:,} of {counted(grouped['groups'], 'group')} "
        f"leak ({percent(grouped['leakage_rate'])}, 95% interval {interval(grouped['interval'])})."
    )


def policy_cost(report: Json) -> str:
    cost, modes = report["policy_cost"], report["modes"]
    if not cost["per_type"]:
        return "No kept prediction is preserved, so detection and redaction agree."
    return (
        f"Leaving {', '.join(cost['per_type'])} visible costs "
        f"{counted(cost['documents'], 'document')} and {counted(cost['chars'], 'character')}: "
        f"{modes['redaction']['documents_with_leaked_chars']:,} leak in redaction mode, "
        f"{modes['detection']['documents_with_leaked_chars']:,} in detection mode."
    )


def causes(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    found = ", ".join(f"{spans:,} {cause}" for cause, spans in ranked if spans)
    return f"Why spans leak: {found}." if found else ""


def collapsed(report: Json, most: int = 6) -> str:
    slices = report["collapsed_slices"]
    named = [
        f"{slice_name(entry)} ({entry['fully_masked']:,} of {entry['entities']:,} fully masked)"
        for entry in slices[:most]
    ]
    more = f", and {len(slices) - most} more" if len(slices) > most else ""
    return f"Recall has collapsed for {_joined(named)}{more}." if named else ""


def slice_name(entry: Json) -> str:
    kind, name = entry["kind"], str(entry["name"])
    if kind == "language":
        return language_name(name)
    return name if kind in ("type", "type in language") else f"{kind.removeprefix(SLICE)} {name}"


def recall(report: Json) -> str:
    masked, overlap = (report["micro"][key] for key in ("fully_masked", "spans_overlap"))
    if not masked["gt_total"]:
        return "The gold holds no spans here, so recall is undefined."
    return (
        f"Overall, {percent(overlap['recall'])} of {counted(masked['gt_total'], 'gold span')} are "
        f"noticed, and {percent(masked['recall'])} are fully masked."
    )


def all_mentions(report: Json) -> str:
    if not (figures := report["all_mentions"]):
        return ""
    return (
        f"{figures['protected']:,} of {counted(figures['entities'], 'entity', 'entities')} have "
        f"every mention fully masked ({percent(figures['recall'])}, 95% interval "
        f"{interval(figures['recall_interval'])})."
    )


def calibration(figures: Json | None) -> str:
    if not figures:
        return "No prediction has a score, so there is no reliability curve."
    return (
        f"Scores average {percent(figures['mean_score'])}, and {percent(figures['accuracy'])} of "
        f"the {counted(figures['spans'], 'scored prediction')} are right "
        f"(ECE {decimal(figures['ece'])}, Brier {decimal(figures['brier'])})."
    )


def review(band: Json) -> str:
    return (
        f"{counted(band['review_spans'], 'span')} to review, in "
        f"{band['review_documents_per_thousand']:.4g} documents per thousand. The accepted band "
        f"holds {percent(band['accepted_coverage'])} of kept spans, at "
        f"{percent(band['accepted_precision'])} typed precision. Released unreviewed, "
        f"{counted(band['leaking_if_released'], 'document')} would leak."
    )


def token_accuracy(report: Json) -> str:
    if report["token_accuracy"] is None:
        return ""
    return (
        f"Token accuracy is {percent(report['token_accuracy'])} where typed span F1 is "
        f"{percent(report['micro']['spans_typed']['f1'])}. It is a diagnostic only: most tokens "
        "are no entity."
    )


def thresholds(contract: Json) -> str:
    return _levels("threshold", contract["threshold"], contract["type_thresholds"])


def contract_terms(contract: Json, *, with_policy: bool = True) -> str:
    terms = [thresholds(contract)]
    if contract["accept"] is not None or contract["type_accepts"]:
        terms.append(_levels("accept", contract["accept"] or 0, contract["type_accepts"]))
    if with_policy:
        terms.append(f"preserves {', '.join(contract['preserve']) or 'nothing'}")
    if contract["calibrator"]:
        terms.append(f"{contract['calibrator']['method']} calibrator")
    return f"Contract {contract['id']}: {'; '.join(terms)}. {calibrator(contract)}".rstrip()


def calibrator(contract: Json) -> str:
    """What the calibrator was fitted on, and what the thresholds are in the model's own scores."""
    if not contract["calibrator"]:
        return ""
    fit = {key: value for origin in contract["fitted_on"] for key, value in origin.items()}
    right = "overlap gold" if fit.get("correct") == "overlap" else "match in type, start and end"
    only = f", fitted only on {fit['filters']}" if fit.get("filters") else ""
    fitted = Calibrator.from_dict(contract["calibrator"])
    raw = [raw_threshold(fitted, contract["threshold"])] + [
        f"{name} {raw_threshold(fitted, own)}" for name, own in contract["type_thresholds"].items()
    ]
    meaning = f"Its levels are calibrated scores: the chance to {right}{only}."
    return f"{meaning} Calibrated {'; '.join(raw)}."


def raw_threshold(fitted: Calibrator, threshold: float) -> str:
    raw = fitted.raw_score(threshold)
    return f"{level(threshold)} is " + (
        "above every score" if raw is None else f"raw score {raw:g}"
    )


def claim(terms: Json) -> str:
    """What a certificate says."""
    units = f"{terms['group_by']} groups" if terms["group_by"] else "documents"
    units += " with an identifier" if terms.get("among") else ""
    claims = []
    if terms["max_leakage"]:
        where = " in every language" if terms["per_language"] else ""
        claims.append(f"at most {target(terms['max_leakage'])} of {units} leak{where}")
    if recall := terms.get("min_recall"):
        shares = _joined([f"{target(least)} of {name}" for name, least in recall.items()])
        claims.append(f"at least {shares} spans are fully masked")
    limits = [" in detection mode"] if terms["mode"] == "detection" else []
    limits += [f" (counting only {terms['scope']})"] if terms.get("scope") else []
    return f"{' and '.join(claims)}{''.join(limits)}, with {target(terms['confidence'])} confidence"


def certificate(contract: Json, standing: Json) -> str:
    """`standing` is from `metrics.standing`."""
    if standing["certified"]:
        where = f" on run {standing['on_run']}" if standing["on_run"] else ""
        return f"Certified{where}: {claim(contract['certificate'])}. {SAME_DISTRIBUTION}"
    if standing["reason"]:
        return f"Observed, not certified: {standing['reason']}."
    return "Observed on these documents, not certified."


def over_redaction(figures: Json) -> str:
    return (
        f"Over-redaction: {figures['chars']:,} of {counted(figures['outside_gold'], 'character')} "
        f"outside the gold are masked ({percent(figures['rate'])})."
    )


def inputs(run: Json) -> str:
    # Data from memory is named after its side already.
    gold, predictions = (
        source(run["inputs"][side]).removeprefix(f"{side} ") for side in ("gold", "predictions")
    )
    return f"Gold {gold} and predictions {predictions}, paired by {run['pairing']}."


def source(info: Input) -> str:
    unit = f", {info['offset_unit']} offsets" if info["offset_unit"] else ""
    return f"{info['name']} ({info['format']}{unit})"


def versions(run: Json) -> str:
    names = ("annotation_version", "tokenizer_version", "model_digest")
    listed = ", ".join(f"{name.replace('_', ' ')} {run[name] or NOT_RECORDED}" for name in names)
    return f"Run {run['id']}: {listed}."


def span_sum(side: str, account: Account) -> str:
    terms = [f"{account['scored']:,} scored"]
    terms += [f"{spans:,} {why.replace('_', ' ')}" for why, spans in account["set_aside"].items()]
    return f"{side.capitalize()}: {counted(account['read'], 'span')} read = {' + '.join(terms)}."


def _levels(name: str, default: float, by_type: Mapping[str, float]) -> str:
    own = ", ".join(f"{entity_type} {level(value)}" for entity_type, value in by_type.items())
    return f"{name} {level(default)}" + (f" ({own})" if own else "")


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


_MOST_ROWS = 15


def summarise_report(report: Json) -> Summary:
    findings = ", ".join(f"{name} {count:,}" for name, count in report["findings"].items() if count)
    whole_run = " in the whole run" if report["notes"] else ""
    slices = slicings(report)
    return Summary(
        leakage(report["leakage"]),
        [
            *report["notes"],
            groups(report["leakage"]),
            leak_extent(report["leakage"], picked="picked_from" in report["run"]),
            over_redaction(report["over_redaction"]),
            causes(report["causes"]),
            policy_cost(report) if report["policy_cost"]["per_type"] else "",
            collapsed(report),
            metrics_table(report),
            type_table(report, _MOST_ROWS),
            *(slice_table(name, of, _MOST_ROWS) for name, of in slices.items() if len(of) > 1),
            all_mentions(report),
            calibration(report["calibration"]) if report["calibration"] else "",
            token_accuracy(report),
            review(report["review"]) if report["review"]["review_spans"] else "",
            f"Findings{whole_run}: {findings}." if findings else "",
            f"{report['mode'].capitalize()} mode. {contract_terms(report['contract'])}",
            certificate(report["contract"], report["certificate"]),
            inputs(report["run"]),
        ],
    )


def metrics_table(report: Json) -> Table:
    names = {
        "chars": "Characters",
        "fully_masked": "Spans, fully masked",
        "spans_overlap": "Spans, overlap",
        "spans_exact": "Spans, exact",
        "spans_typed": "Spans, typed exact",
    }
    rows = []
    for key, name in names.items():
        figures = report["micro"][key]
        precision, f1 = (percent(figures[k]) if k in figures else "" for k in ("precision", "f1"))
        recall = (percent(figures["recall"]), interval(figures["recall_interval"]))
        rows.append((name, *recall, precision, f1))
    return Table(("Micro", "Recall", "95% interval", "Precision", "F1"), rows)


def type_table(report: Json, most: int | None = None) -> Table:
    ranked = sorted(report["per_type"].items(), key=lambda of: of[1]["span_recall_fully_masked"])
    rows = [
        (
            name,
            f"{of['entities']:,}",
            percent(of["span_recall_fully_masked"]),
            interval(of["span_recall_fully_masked_interval"]),
            percent(of["span_recall_overlap"]),
            percent(of["typed_recall"]),
        )
        for name, of in ranked
    ]
    header = ("Gold type", "Spans", "Fully masked", "95% interval", "Overlap", "Typed exact")
    return _shortened(Table(header, rows), most)


def slice_table(field: str, cells: Json, most: int | None = None) -> Table:
    ranked = sorted(cells.items(), key=lambda of: -of[1]["leakage"]["leakage_rate"])
    rows = [
        (
            name,
            f"{cell['documents']:,}",
            f"{cell['leakage']['documents_with_leaked_chars']:,}",
            percent(cell["leakage"]["leakage_rate"]),
            interval(cell["leakage"]["interval"]),
            percent(cell["micro"]["fully_masked"]["recall"]),
            percent(cell["micro"]["spans_typed"]["f1"]),
        )
        for name, cell in ranked
    ]
    header = ("Documents", "Leaking", "Leakage", "95% interval", "Fully masked", "Typed F1")
    return _shortened(Table((field.capitalize(), *header), rows), most)


def fix_first_table(fixes: pd.DataFrame) -> Table:
    rows = [(name, f"{a:,}", f"{b:,}") for name, a, b in fixes.itertuples(index=False)]
    return Table(("Type to fix", "Documents cleaned", "Still leaking"), rows)


def policy_table(report: Json) -> Table:
    rows = [
        (name, f"{of['predictions']:,}", f"{of['documents']:,}", f"{of['chars']:,}")
        for name, of in report["policy_cost"]["per_type"].items()
    ]
    return Table(("Preserved type", "Predictions", "Costs documents", "Costs characters"), rows)


def bin_table(bins: pd.DataFrame) -> Table:
    rows = [
        (
            f"{row['bin_low']:.4g} to {row['bin_high']:.4g}",
            f"{row['spans']:,}",
            percent(row["mean_score"]),
            percent(row["accuracy"]),
            interval([row["low"], row["high"]]),
        )
        for row in bins.to_dict("records")
    ]
    return Table(("Scores", "Spans", "Mean", "Right", "95% interval"), rows)


def calibration_table(errors: pd.DataFrame) -> Table:
    rows = [
        (row["group"], f"{row['spans']:,}", decimal(row["ece"]), decimal(row["brier"]))
        for row in errors.to_dict("records")
    ]
    return Table(("Curve", "Spans", "ECE", "Brier"), rows)


def _shortened(table: Table, most: int | None) -> Table:
    if most is None or len(table.rows) <= most:
        return table
    rest = (f"({counted(len(table.rows) - most, 'better one')})", *[""] * (len(table.header) - 1))
    return Table(table.header, [*table.rows[:most], rest])
