"""The answers that open the pages on leakage, recall, averages, scores and the run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from babel.lists import format_list

from evalcore.analysis.micro_macro import LENGTH
from evalcore.analysis.summary import slice_name
from evalcore.core.estimates import Estimate
from evalcore.core.metrics import METRICS
from evalcore.core.tables import SLICE
from evalcore.display import counted, interval, percent, points
from evalcore.files import Json
from evalcore.languages import language_name
from evalcore.run.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

_NAMED = 3
_TRUSTED = {"yes": "Yes", "roughly": "Only roughly", "no": "No", "unknown": "Too few to tell"}


def most_leak(leakage: Json) -> str:
    """Where the rate is too high to tell anything apart."""
    if leakage["leakage_rate"] <= 0.5:
        return ""
    return (
        f"{'Most documents leak' if leakage['documents_clean'] else 'Every document leaks'}: "
        "Errors shows what repeats, and the sidebar can count only what the model is meant to find."
    )


def weakest(weak: list[Json]) -> str:
    named = [
        f"{slice_name(entry)} ({entry['fully_masked']:,} of {entry['entities']:,} fully masked)"
        for entry in weak[:_NAMED]
    ]
    return f"Recall is worst for {_listed(named)}." if named else ""


def recall(whole: Estimate, weak: list[Json]) -> list[str]:
    """The answer, then what qualifies it."""
    if whole.value is None:
        return ["The gold holds no spans here, so recall is undefined."]
    overall = (
        f"{whole.numerator:,} of {counted(whole.denominator, 'gold span')} are fully masked "
        f"({percent(whole.value)})."
    )
    more = _listed([slice_name(entry) for entry in weak[_NAMED : 3 * _NAMED]])
    more = more and f"Also weak{', among others' if len(weak) > 3 * _NAMED else ''}: {more}."
    if whole.value < 0.5:
        return [f"Most of the gold is missed: {overall}", weakest(weak), more]
    if weak:
        return [weakest(weak), f"Overall, {overall} {more}"]
    return [f"Nothing stands out: {overall}"]


def gap(metric: str, of: Estimate, shares: pd.DataFrame) -> list[str]:
    """The answer, then the reason and what the terms mean."""
    title, weight = METRICS[metric].title, METRICS[metric].weight
    if of.value is None or of.macro is None:
        return [f"{title} is undefined here: there are no {weight}."]
    figures = (
        f"{title} is {percent(of.value)} micro and {percent(of.macro)} macro: a gap of "
        f"{points(of.value - of.macro)} points. Micro pools all {weight}, so long documents count "
        f"for more. Macro averages the {counted(of.macro_documents, 'document')} that have any."
    )
    if shares.empty:
        scale = f"Micro's own 95% interval is {interval([of.low or 0, of.high or 0])}."
        return ["The gap between micro and macro is too small to explain.", f"{figures} {scale}"]
    top = shares.to_dict("records")[0]
    who, share = _documents(top["by"], top["group"], weight), f"{top['share_of_gap']:.0%}"
    if top["as_a_whole"] < top["share_of_gap"] / 2:
        low, high = ("short", "long") if of.value > of.macro else ("long", "short")
        reason = f"Among them, the {low} ones score lower than the {high} ones."
    else:
        mean_size = of.denominator / of.macro_documents
        length = "short" if top["mean_size"] < mean_size else "long"
        who = f"{length} {who}"
        reason = (
            f"They average {top['mean_size']:,.1f} {weight}, against {mean_size:,.1f} overall, and "
            f"score {percent(top['mean_score'])}, against {percent(of.macro)}."
        )
    if top["share_of_gap"] > 1.005:
        share, reason = "all", f"{reason} The other documents pull the opposite way."
    answer = f"{who[0].upper()}{who[1:]} make {share} of the gap between micro and macro."
    return [answer, reason, figures]


def _documents(by: str, group: str, weight: str) -> str:
    if by == LENGTH:
        return f"documents ({group} {weight})"
    if by == "language" and not language_name(group).startswith("language "):
        return f"{language_name(group)} documents"
    return f"documents with {by.removeprefix(SLICE)} {group}"


def trust(verdict: str, telling: Json) -> str:
    """From `calibration.verdict`."""
    low, high = telling["bin_low"], telling["bin_high"]
    scores = f"above {low:g}" if high == 1 else f"from {low:g} to {high:g}"
    right = percent(telling["accuracy"], digits=0)
    return f"{_TRUSTED[verdict]}: scores {scores} are right {right} of the time."


def accounting(manifest: Manifest) -> str:
    sides = manifest["spans"].values()
    read, scored = sum(of["read"] for of in sides), sum(of["scored"] for of in sides)
    findings = sum(map(bool, manifest["findings"].values()))
    return (
        f"{scored:,} of {counted(read, 'span')} read were scored, in "
        f"{counted(manifest['documents'], 'document')}, with {counted(findings, 'finding')}."
    )


def _listed(names: list[str]) -> str:
    return format_list(names, locale="en_GB")
