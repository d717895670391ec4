"""Measure how far the annotators of one gold agree."""

import dataclasses
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from evalcore.auditing.finders import DISAGREEMENT, Page, Suspect
from evalcore.core.bounds import ratio
from evalcore.errors import EvalcoreWarning, InputError, listing, quoted
from evalcore.evaluation import unwrap
from evalcore.files import Json
from evalcore.read.corpus import annotators_of
from evalcore.read.options import Source, Upload
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.source import Moved, located, read_options, texts_of
from evalcore.scorers.matches import Span, by_document
from evalcore.scoring import score

# One annotator's work: the spans of each document that they annotated, by its number.
Version: TypeAlias = Mapping[int, list[Span]]


class Pair(NamedTuple):
    """`first_leaks_*` is what would leak if the first's spans were the masks, by the second's."""

    first: str
    second: str
    documents: int
    first_spans: int
    second_spans: int
    typed_f1: float | None
    span_f1: float | None
    char_f1: float | None
    char_kappa: float | None
    first_leaks_documents: int
    first_leaks_spans: int
    second_leaks_documents: int
    second_leaks_spans: int


def pairs(versions: Mapping[str, Version], pages: list[Page], rules: Json) -> Iterator[Pair]:
    """Each annotator is scored as the other's model, on the documents that both annotated."""

    def report(gold: str, masks: str, shared: list[int]) -> Json:
        sides = (
            [_record(pages[number], versions[name][number]) for number in shared]
            for name in (gold, masks)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EvalcoreWarning)
            return score(*sides, preserve=(), progress=False, **rules).evaluate().to_dict()

    for first, second in combinations(versions, 2):
        if not (shared := sorted(versions[first].keys() & versions[second].keys())):
            continue
        reports = report(second, first, shared), report(first, second, shared)
        micro = reports[0]["micro"]
        yield Pair(
            first,
            second,
            len(shared),
            micro["spans_exact"]["pred_total"],
            micro["spans_exact"]["gt_total"],
            micro["spans_typed"]["f1"],
            micro["spans_exact"]["f1"],
            micro["chars"]["f1"],
            _kappa(*(micro["chars"][count] for count in ("tp", "fp", "fn", "tn"))),
            *(count for of in reports for count in _leaks(of)),
        )


def _record(page: Page, spans: list[Span]) -> Json:
    entities = [{"start": start, "end": end, "entity_type": kind} for start, end, kind in spans]
    return {"document_id": str(page.number), "text": page.text, "entities": entities}


def _leaks(report: Json) -> tuple[int, int]:
    masked = report["micro"]["fully_masked"]
    return report["leakage"]["documents_with_leaked_chars"], masked["gt_total"] - masked[
        "gt_matched"
    ]


def _kappa(both: int, first: int, second: int, neither: int) -> float | None:
    """Cohen's, on whether each scored character is marked."""
    margins = (both + first) * (first + neither) + (both + second) * (second + neither)
    return ratio(2 * (both * neither - first * second), margins)


def differences(ours: list[Span], theirs: list[Span]) -> Iterator[tuple[Span | None, Span | None]]:
    """The spans that only one side has, each with the closest such span of the other, if any."""
    left = sorted(set(theirs) - set(ours))
    for span in sorted(set(ours) - set(theirs)):
        near = [other for other in left if other[0] < span[1] and span[0] < other[1]]
        closest = min(
            near, key=lambda to: abs(to[0] - span[0]) + abs(to[1] - span[1]), default=None
        )
        if closest:
            left.remove(closest)
        yield span, closest
    yield from ((None, other) for other in left)


def difference_of(first: Span | None, second: Span | None) -> str:
    if first and second:
        return "type" if first[:2] == second[:2] else "boundary"
    return "only first" if first else "only second"


def disputed(versions: Mapping[str, Version], page: Page) -> Iterator[Suspect]:
    """Where annotators differ from the audited gold. The more of them, the higher the priority."""
    names = [name for name, version in versions.items() if page.number in version]
    views = defaultdict(list)
    for name in names:
        for view in differences(list(page.gold), versions[name][page.number]):
            views[view].append(name)
    for (ours, theirs), holders in views.items():
        action = "change" if ours and theirs else "remove" if ours else "add"
        span, to = ours or theirs, theirs if ours else None
        assert span
        evidence = f"So annotated by {listing(holders)}: {len(holders)} of {len(names)}."
        yield Suspect(
            len(holders) / len(names), DISAGREEMENT, page.number, span, action, to, evidence
        )


_NO_SPANS = Upload("none.csv", b"document_id,start,end,entity_type\n")


def gold_alone(gold: Source, **options: Any) -> RunData:
    """A run without predictions, and without the warnings that this would earn it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EvalcoreWarning)
        options.update(format="table", field=None, progress=False)
        return unwrap(score(gold, _NO_SPANS, **options))


def versions_of(
    evaluation: RunEvaluation, texts: list[str], others: Mapping[str, Source], source: Moved
) -> dict[str, Version]:
    """Those inside the gold's own file, and those in `others`. One alone is none."""
    info = evaluation.run.manifest
    number_of = {name: number for number, name in enumerate(evaluation.index.ids.to_pylist())}
    gold, reading = located(info["inputs"]["gold"], source), read_options(info)
    shared: dict[str, Any] = {
        "label_map": info["rules"]["label_map"],
        "hash_ids": bool(info["rules"]["id_key"]),
        "texts": located(info["inputs"]["texts"], source) if "texts" in info["inputs"] else None,
    }

    def version(run: RunData) -> Version:
        ids = run.tables.documents["id"].to_pylist()
        spans = zip(ids, by_document(run.tables.gold, len(ids)), strict=True)
        return {number_of[name]: own for name, own in spans if name in number_of}

    names, versions = annotators_of(gold, reading, "texts" in info["inputs"]), {}
    for name in names if len(names) > 1 else ():
        own = dataclasses.replace(reading, gold_annotator=name, annotator=None)
        versions[name] = version(gold_alone(gold, **shared, **dataclasses.asdict(own)))
    if others and not versions:
        audited = by_document(evaluation.index.tables.gold, evaluation.index.size)
        versions["gold"] = dict(enumerate(audited))
    for name, other in others.items():
        run = gold_alone(other, **shared, overlap=reading.overlap)
        theirs = texts_of(run.manifest, number_of, other)
        if not theirs:
            raise InputError(f"{quoted(name)} shares no document id with the gold. Use its ids.")
        for document in (d for d, text in theirs.items() if text != texts[number_of[d]]):
            raise InputError(
                f"The document {quoted(document)} has another text in {quoted(name)}, so their "
                "offsets cannot be compared. Give both annotators the same text."
            )
        versions[f"other {name}" if name in versions else name] = version(run)
    return versions
