"""Measure inter-annotator agreement, and list the spans on which annotators differ."""

import dataclasses
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from evalcore.auditing.finders import DISAGREEMENT, AnnotatedText, Suspect
from evalcore.core.bounds import ratio
from evalcore.errors import EvalcoreWarning, InputError, Message, listing, quoted, warn
from evalcore.evaluation import unwrap
from evalcore.files import Json
from evalcore.read.corpus import annotators_of
from evalcore.read.options import Source, Upload
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.source import Moved, find_input, read_options, texts_of
from evalcore.scorers.matches import Span, by_document
from evalcore.scoring import score

# One annotator's spans, keyed by the number of each document that they annotated.
Annotations: TypeAlias = Mapping[int, list[Span]]

MAX_ANNOTATORS = 20  # Every pair is scored, so the time grows with the square of this.
_NO_PREDICTIONS = Upload("none.csv", b"document_id,start,end,entity_type\n")


class PairAgreement(NamedTuple):
    """The agreement between two annotators.

    The `first_leaks_*` fields count what would leak if the first annotator's spans were the masks
    and the second's were the gold. The `second_leaks_*` fields count the reverse.
    """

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


def pairwise_agreement(
    annotators: Mapping[str, Annotations], documents: list[AnnotatedText], rules: Json
) -> Iterator[PairAgreement]:
    """Score each annotator against each other one, on the documents that both annotated."""

    def report(gold: str, masks: str, shared: list[int]) -> Json:
        sides = (
            [_record(documents[number], annotators[name][number]) for number in shared]
            for name in (gold, masks)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EvalcoreWarning)
            return score(*sides, preserve=(), progress=False, **rules).evaluate().to_dict()

    for first, second in combinations(annotators, 2):
        if not (shared := sorted(annotators[first].keys() & annotators[second].keys())):
            continue
        reports = report(second, first, shared), report(first, second, shared)
        micro = reports[0]["micro"]
        yield PairAgreement(
            first,
            second,
            len(shared),
            micro["spans_exact"]["pred_total"],
            micro["spans_exact"]["gt_total"],
            micro["spans_typed"]["f1"],
            micro["spans_exact"]["f1"],
            micro["chars"]["f1"],
            _cohens_kappa(*(micro["chars"][count] for count in ("tp", "fp", "fn", "tn"))),
            *(count for direction in reports for count in _leaks(direction)),
        )


def _record(document: AnnotatedText, spans: list[Span]) -> Json:
    entities = [{"start": start, "end": end, "entity_type": kind} for start, end, kind in spans]
    return {"document_id": str(document.number), "text": document.text, "entities": entities}


def _leaks(report: Json) -> tuple[int, int]:
    """Return the numbers of leaking documents and leaking spans in a report."""
    masked = report["micro"]["fully_masked"]
    leaking_spans = masked["gt_total"] - masked["gt_matched"]
    return report["leakage"]["documents_with_leaked_chars"], leaking_spans


def _cohens_kappa(both: int, first: int, second: int, neither: int) -> float | None:
    """Return Cohen's kappa (Cohen, 1960) on whether each scored character is annotated."""
    margins = (both + first) * (first + neither) + (both + second) * (second + neither)
    return ratio(2 * (both * neither - first * second), margins)


def differences(ours: list[Span], theirs: list[Span]) -> Iterator[tuple[Span | None, Span | None]]:
    """Yield each span that only one side has, paired with the other's closest overlapping one."""
    unpaired = set(theirs) - set(ours)
    ahead, behind = deque(sorted(unpaired)), list[Span]()
    for span in sorted(set(ours) - set(theirs)):
        while ahead and ahead[0][0] < span[1]:
            behind.append(ahead.popleft())
        # A span that ends before this one starts cannot overlap any later one either.
        behind = [other for other in behind if span[0] < other[1] and other in unpaired]
        near = [other for other in behind if other[0] < span[1]]
        closest = min(
            near, key=lambda to: abs(to[0] - span[0]) + abs(to[1] - span[1]), default=None
        )
        if closest:
            unpaired.remove(closest)
        yield span, closest
    yield from ((None, other) for other in sorted(unpaired))


def difference_of(first: Span | None, second: Span | None) -> str:
    """Name the kind of disagreement between two annotators' spans."""
    if first and second:
        return "type" if first[:2] == second[:2] else "boundary"
    return "only first" if first else "only second"


def disputed(annotators: Mapping[str, Annotations], document: AnnotatedText) -> Iterator[Suspect]:
    """Yield the spans on which annotators differ from the gold, prioritised by how many do."""
    names = [name for name, version in annotators.items() if document.number in version]
    annotators_by_difference = defaultdict(list)
    for name in names:
        for difference in differences(list(document.gold), annotators[name][document.number]):
            annotators_by_difference[difference].append(name)
    for (ours, theirs), dissenters in annotators_by_difference.items():
        action = "change" if ours and theirs else "remove" if ours else "add"
        span, to = ours or theirs, theirs if ours else None
        assert span
        evidence = (
            f"Annotated this way by {listing(dissenters)}: {len(dissenters)} of {len(names)}."
        )
        yield Suspect(
            len(dissenters) / len(names), DISAGREEMENT, document.number, span, action, to, evidence
        )


def score_without_predictions(gold: Source, **options: Any) -> RunData:
    """Make a run from the gold alone, without warning that nothing was predicted."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EvalcoreWarning)
        options.update(format="table", field=None, progress=False)
        return unwrap(score(gold, _NO_PREDICTIONS, **options))


def read_annotators(
    evaluation: RunEvaluation, texts: list[str], others: Mapping[str, Source], source: Moved
) -> dict[str, Annotations]:
    """Read each annotator's spans from the gold's own file and from `others`.

    The result is empty if there is only one annotator.
    """
    manifest = evaluation.run.manifest
    number_of = {name: number for number, name in enumerate(evaluation.index.ids.to_pylist())}
    gold, reading = find_input(manifest["inputs"]["gold"], source), read_options(manifest)
    shared: dict[str, Any] = {
        "label_map": manifest["rules"]["label_map"],
        "hash_ids": bool(manifest["rules"]["id_key"]),
        "texts": find_input(manifest["inputs"]["texts"], source)
        if "texts" in manifest["inputs"]
        else None,
    }

    def annotations_in(run: RunData) -> Annotations:
        ids = run.tables.documents["id"].to_pylist()
        spans = zip(ids, by_document(run.tables.gold, len(ids)), strict=True)
        return {number_of[name]: own for name, own in spans if name in number_of}

    names, annotators = annotators_of(gold, reading, "texts" in manifest["inputs"]), {}
    if len(names) > MAX_ANNOTATORS:
        problem = (
            "The gold has {count:,} annotators, and agreement is measured for at most {limit}, so "
            "it is left out. To measure it, audit an export that has fewer of them."
        )
        warn(Message("many_annotators", problem, count=len(names), limit=MAX_ANNOTATORS))
        names = []
    for name in names if len(names) > 1 else ():
        own = dataclasses.replace(reading, gold_annotator=name, annotator=None)
        annotators[name] = annotations_in(
            score_without_predictions(gold, **shared, **dataclasses.asdict(own))
        )
    if others and not annotators:
        audited = by_document(evaluation.index.tables.gold, evaluation.index.size)
        annotators["gold"] = dict(enumerate(audited))
    for name, other in others.items():
        run = score_without_predictions(other, **shared, overlap=reading.overlap)
        theirs = texts_of(run.manifest, number_of, other)
        if not theirs:
            raise InputError(f"{quoted(name)} shares no document id with the gold. Use its ids.")
        if changed := [key for key, text in theirs.items() if text != texts[number_of[key]]]:
            raise InputError(
                f"The document {quoted(changed[0])} has another text in {quoted(name)}, so their "
                "offsets cannot be compared. Give both annotators the same text."
            )
        annotators[f"other {name}" if name in annotators else name] = annotations_in(run)
    return annotators
