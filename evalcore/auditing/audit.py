"""Audit the gold: list likely annotation errors and measure inter-annotator agreement."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.filters import plain_filters
from evalcore.analysis.frames import table
from evalcore.analysis.task import REDACTION, task_of
from evalcore.arrays import column
from evalcore.auditing import agreement
from evalcore.auditing.agreement import (
    Annotations,
    PairAgreement,
    read_annotators,
    score_without_predictions,
)
from evalcore.auditing.finders import (
    CONFIDENT,
    CONFIDENT_PREDICTION,
    KINDS,
    AnnotatedText,
    Suspect,
    suspects_in,
)
from evalcore.core.contract import LabelMap
from evalcore.decisions.result import Result, given_arguments
from evalcore.display import Summary, Table, counted, decimal, percent
from evalcore.errors import InputError, Message, warn
from evalcore.evaluation import Evaluation, Run, as_evaluation, unwrap
from evalcore.files import Json, PathLike
from evalcore.progress import Progress
from evalcore.read.corpus import annotators_of
from evalcore.read.options import ReadOptions, Source
from evalcore.run.contract import Contract
from evalcore.run.corrections import Correction, Place, correction_for
from evalcore.run.data import Levels, Names, RunData, RunEvaluation
from evalcore.run.folder import MANIFEST
from evalcore.run.ignored_words import WordList
from evalcore.run.source import Moved, texts_of
from evalcore.scorers.matches import Span, by_document, texts_in_order
from evalcore.scoring import score

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("priority", "kind", "document_id", "start", "end", "type"),
    *("action", "to_start", "to_end", "to_type", "evidence"),
)
_SPAN_FIELDS = ("start", "end", "type")
_NO_SPAN = (None, None, None)
_CONTEXT, _LONGEST_QUOTE = 80, 500
_SHOWN = 10

MISSES_EXPLAINED = (
    '"First misses 5 in 2" means that the first annotator\'s spans do not fully cover 5 of the '
    "second annotator's spans, in 2 documents."
)


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """The likely annotation errors in a gold, as returned by `audit`. It stores no text."""

    _documented = ("suspects", "agreement", "disagreements", "to_dict")

    evaluation: RunEvaluation
    found: list[Suspect]  # The highest priority comes first.
    _pairs: list[PairAgreement]
    _annotators: dict[str, Annotations]
    source: Moved

    def suspects(self, text: bool = False) -> pd.DataFrame:
        """Return the likely errors, highest priority first, each with a suggested correction.

        With `text=True`, the columns `before`, `quote` and `after` are read from the original gold.
        """
        found = _with_nullable_integers(table(self._rows(), _COLUMNS), ("to_start", "to_end"))
        if not text:
            return found
        texts = texts_of(self.evaluation.run.manifest, set(found["document_id"]), self.source)
        quotes = [
            in_context(texts[name], start, end)
            for name, start, end in found[["document_id", "start", "end"]].itertuples(index=False)
        ]
        return found.join(table(quotes, ("before", "quote", "after")))

    def agreement(self) -> pd.DataFrame:
        """Return F1, Cohen's kappa and leakage for each pair of annotators who share a document."""
        return table(self._pairs, PairAgreement._fields)

    def disagreements(self) -> pd.DataFrame:
        """Return one row for each span on which two annotators differ."""
        ids, annotators = self.evaluation.index.ids.to_pylist(), self._annotators
        rows = [
            (
                first,
                second,
                ids[n],
                agreement.difference_of(a, b),
                *(a or _NO_SPAN),
                *(b or _NO_SPAN),
            )
            for first, second in combinations(annotators, 2)
            for n in sorted(annotators[first].keys() & annotators[second].keys())
            for a, b in agreement.differences(annotators[first][n], annotators[second][n])
        ]
        spans = [f"{side}_{name}" for side in ("first", "second") for name in _SPAN_FIELDS]
        found = table(rows, ["first", "second", "document_id", "difference", *spans])
        return _with_nullable_integers(found, [name for name in spans if not name.endswith("type")])

    def to_dict(self) -> Json:
        """Return the object that `evalcore audit --json` prints."""
        return {
            "run": self.evaluation.run.id,
            "documents": self.evaluation.index.size,
            "gold_spans": len(self.evaluation.index.annotated),
            "kinds": self.kinds(),
            "suspects": [dict(zip(_COLUMNS, row, strict=True)) for row in self._rows()],
            "agreement": [pair._asdict() for pair in self._pairs],
            "notes": self.notes(),
        }

    def summary(self) -> Summary:
        best = [
            (kind, name, f"{start}-{end}", suggestion(suspect), suspect.evidence)
            for suspect, (_, kind, name, start, end, *_) in zip(
                self.found, self._rows(_SHOWN), strict=False
            )
        ]
        kinds = [(kind, f"{count:,}") for kind, count in self.kinds().items() if count]
        return Summary(
            self.headline(),
            [
                *self.notes(),
                Table(("Kind", "Suggestions"), kinds),
                Table(("Kind", "Document", "Offsets", "Suggestion", "Evidence"), best),
                self.agreement_table(),
                MISSES_EXPLAINED if self._pairs else "",
            ],
        )

    def headline(self) -> str:
        """Say how many possible annotation errors were found."""
        if not self.found:
            return "No likely annotation error was found."
        return f"The gold has {counted(len(self.found), 'possible annotation error')}."

    def correction(self, suspect: Suspect, identifier: str | None = None) -> Correction:
        """Return the correction that accepts a suggestion.

        `identifier` says whether a span to be added is a direct or a quasi identifier.
        """
        name, span = self.evaluation.index.ids[suspect.document].as_py(), Place(*suspect.span)
        to = Place(*suspect.to) if suspect.to else None
        reason = {"add": "missed annotation", "remove": "not an identifier"}.get(suspect.action)
        reason = reason or ("wrong type" if to and to[:2] == span[:2] else "wrong boundary")
        side = "prediction" if suspect.action == "add" else "gold"
        return correction_for(name, side, span, reason, to, identifier)

    def dismissal(self, suspect: Suspect) -> Correction:
        """Return the record that rejects a suggestion and keeps the gold as it is."""
        return replace(self.correction(suspect), action="keep", to=None, reason="deliberate")

    def undecided(self, decisions: Iterable[Correction], kind: str = "") -> list[Suspect]:
        """Return the suspects, optionally of one kind, that no decision covers yet."""
        ids = self.evaluation.index.ids.to_pylist()
        decided = {
            (made.document_id, place) for made in decisions for place in (made.span, made.to)
        }
        listed = (suspect for suspect in self.found if kind in ("", suspect.kind))
        return [
            suspect for suspect in listed if (ids[suspect.document], suspect.span) not in decided
        ]

    def kinds(self) -> dict[str, int]:
        """Count the suspects of each kind."""
        return dict.fromkeys(KINDS, 0) | Counter(suspect.kind for suspect in self.found)

    def notes(self) -> list[str]:
        """Describe what the audit covered and what it could not check."""
        index, scope = self.evaluation.index, self.evaluation.index.scope
        size = f"{counted(len(index.annotated), 'gold span')} in {counted(index.size, 'document')}"
        notes = [f"The audit checked {size}. It can raise false alarms, and it can miss errors."]
        if predicted := self.kinds()[CONFIDENT_PREDICTION]:
            share = "all" if predicted == len(self.found) else f"{predicted:,}"
            notes.append(f"For {share} of the suggestions, the only evidence is a prediction.")
        if scope.describe():
            notes.append(f"Filtered to {plain_filters(scope.describe())}.")
        set_aside = self.evaluation.run.manifest["spans"]["gold"]["set_aside"]
        if hidden := sum(set_aside.get(why, 0) for why in ("no_mask", "dropped_by_label_map")):
            notes.append(f"The audit treats the {hidden:,} unscored gold spans as unannotated.")
        if scope.identifier:
            notes.append("The audit ignores the filter on direct or quasi-identifiers.")
        if not len(self.evaluation.index.predictions):
            notes.append("Without predictions, a name that is never marked cannot be found.")
        if self._annotators and not self._pairs:
            notes.append("No two annotators share a document, so their agreement is unknown.")
        return notes

    def agreement_table(self) -> Table:
        rows = [
            (
                *(pair.first, pair.second, f"{pair.documents:,}"),
                *map(percent, (pair.typed_f1, pair.span_f1, pair.char_f1)),
                decimal(pair.char_kappa),
                f"{pair.first_leaks_spans:,} in {pair.first_leaks_documents:,}",
                f"{pair.second_leaks_spans:,} in {pair.second_leaks_documents:,}",
            )
            for pair in self._pairs
        ]
        scores = ("F1 (span and type)", "F1 (span)", "F1 (characters)", "Kappa")
        figures = (*scores, "First misses", "Second misses")
        return Table(("First", "Second", "Documents", *figures), rows)

    def _rows(self, most: int | None = None) -> list[tuple[Any, ...]]:
        listed = self.found[:most]
        ids = self.evaluation.index.ids.take(
            np.array([suspect.document for suspect in listed], dtype=int)
        )
        return [
            (
                suspect.priority,
                suspect.kind,
                name,
                *suspect.span,
                suspect.action,
                *(suspect.to or _NO_SPAN),
                suspect.evidence,
            )
            for suspect, name in zip(listed, ids.to_pylist(), strict=True)
        ]


def audit(
    gold: Run | Evaluation | Source,
    predictions: Source | None = None,
    *,
    other_gold: Mapping[str, Source] | Iterable[PathLike] | PathLike = (),
    source: Moved = (),
    out: PathLike | None = None,
    task: str | None = None,
    direct: Names | None = None,
    near_misses: float | None = None,
    repeats: bool | None = None,
    hold_above: float | None = None,
    texts: Source | None = None,
    label_map: LabelMap | PathLike | None = None,
    ignore_words: WordList | None = None,
    corrections: PathLike | None = None,
    restrict_to_gold_types: bool | None = None,
    only_predicted_documents: bool | None = None,
    slices: Names | None = None,
    group_by: str | None = None,
    hash_ids: bool | None = None,
    annotation_version: str | None = None,
    tokenizer_version: str | None = None,
    model_digest: str | None = None,
    contract: Contract | PathLike | None = None,
    threshold: Levels | None = None,
    accept: Levels | None = None,
    preserve: Names | None = None,
    mode: str | None = None,
    progress: Progress | bool | None = None,
    gold_format: str | None = None,
    format: str | None = None,
    gold_offset_unit: str | None = None,
    offset_unit: str | None = None,
    annotator: str | None = None,
    gold_annotator: str | None = None,
    layer: str | None = None,
    scheme: str | None = None,
    stray_i: str | None = None,
    span_score: str | None = None,
    overlap: str | None = None,
    unscored: str | None = None,
    ignore_unknown_documents: bool | None = None,
    gold_field: Mapping[str, str] | None = None,
    field: Mapping[str, str] | None = None,
    encoding: str | None = None,
    skip_bad_documents: bool | None = None,
    unannotated: str | None = None,
) -> Audit:
    """List likely annotation errors in the gold, and measure how well its annotators agree.

    Agreement is reported as F1 and as Cohen's kappa on characters (Cohen, 1960).

    Parameters
    ----------
    gold : Run, Evaluation, path, records or DataFrame
        A run whose gold is audited, or gold in any form that `score` reads.
    predictions : path, records or DataFrame, optional
        A model's predictions, which help to find identifiers that were never annotated.
    other_gold : path, list of paths or mapping of name to gold, optional
        Other annotators' work on the same texts. Annotators within `gold` are always compared.
    source : path, list of paths or records, optional
        A run's gold, if it has moved or was only in memory. The audit reads its text.
    direct, near_misses, repeats, hold_above,
    out, task, texts, label_map, ignore_words, corrections, restrict_to_gold_types,
    only_predicted_documents, slices, group_by, hash_ids, annotation_version, tokenizer_version,
    model_digest, contract, threshold, accept, preserve, mode, progress, gold_format, format,
    gold_offset_unit, offset_unit, annotator, gold_annotator, layer, scheme, stray_i,
    span_score, overlap, unscored, ignore_unknown_documents, gold_field, field, encoding,
    skip_bad_documents, unannotated
        These are passed to `score`, so they cannot be used with a run that is already scored.

    Returns
    -------
    Audit
        The suspects, highest priority first, and the agreement between annotators.

    Examples
    --------
    >>> name = {"start": 0, "end": 4, "entity_type": "PERSON"}
    >>> gold = [{"document_id": "a", "text": "Anna left. Anna came back.", "entities": [name]}]
    >>> evalcore.audit(gold).suspects()[["kind", "start", "end"]].values.tolist()
    [['unmarked repeat', 11, 15]]
    """
    scoring = given_arguments(locals(), besides=("gold", "predictions", "other_gold", "source"))
    is_stored = isinstance(gold, str | os.PathLike) and Path(gold, MANIFEST).is_file()
    if not (is_stored or isinstance(gold, Run | Evaluation)):
        # The gold is read more than once, which would exhaust an iterator.
        source = list(gold) if isinstance(gold, Iterator) else gold
        evaluation = as_evaluation(Run(_score_for_audit(source, predictions, scoring)))
    elif predictions is not None or scoring:
        raise InputError("This run is already scored. Pass it alone, or pass its gold instead.")
    else:
        evaluation = as_evaluation(gold)  # type: ignore[arg-type]
    return _audit(evaluation, _by_name(other_gold), source)


def _audit(evaluation: RunEvaluation, other_gold: dict[str, Source], source: Moved) -> Audit:
    """Run every check on an evaluation's gold, and compare its annotators."""
    texts = texts_in_order(evaluation, source, "The audit")
    documents = _annotated_texts(evaluation, texts)
    annotators = read_annotators(evaluation, texts, other_gold, source)
    suspects = suspects_in(documents)
    for document in documents:
        suspects += agreement.disputed(annotators, document)
    if types := evaluation.index.scope.gold_types:
        suspects = [suspect for suspect in suspects if suspect.span[2] in types]
    rules: Json = dict(evaluation.run.manifest["rules"])
    counting_rules: Json = {
        name: rules[name] for name in ("unscored", "ignore_words") if name in rules
    }
    pairs = list(agreement.pairwise_agreement(annotators, documents, counting_rules))
    return Audit(evaluation, _best_first(suspects), pairs, annotators, source)


def _score_for_audit(gold: Source, predictions: Source | None, options: Json) -> RunData:
    """Score the gold, using each document's first annotator if several exist and none is named."""

    def run(**more: Any) -> RunData:
        try:
            return unwrap(score(gold, predictions, **options | more))
        except InputError:
            if predictions is not None:
                raise
        return score_without_predictions(gold, **options | more)

    try:
        return run()
    except InputError as error:
        is_named = options.get("annotator") or options.get("gold_annotator")
        if is_named or getattr(error.args[0], "code", "") != "several_annotators":
            raise
    reading = ReadOptions(
        **{f.name: options[f.name] for f in fields(ReadOptions) if f.name in options}
    )
    names = ",".join(annotators_of(gold, reading, options.get("texts") is not None))
    told = "Each document's first annotator is audited, in the order {names}. Choose another with "
    warn(Message("first_annotator", told + "{gold_annotator}.", names=names))
    return run(gold_annotator=names)


def _by_name(others: Mapping[str, Source] | Iterable[PathLike] | PathLike) -> dict[str, Source]:
    """Name each other annotator's file by its file name, or by its path if names repeat."""
    if isinstance(others, Mapping):
        return dict(others)
    paths = [others] if isinstance(others, str | os.PathLike) else list(others)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError('Give records in memory a name: other_gold={"name": records}.')
    names = [Path(path).name for path in paths]
    return {n if names.count(n) == 1 else str(p): p for n, p in zip(names, paths, strict=True)}


def _annotated_texts(evaluation: RunEvaluation, texts: list[str]) -> list[AnnotatedText]:
    """Collect each document's text, gold spans and confident predictions."""
    index, scores = evaluation.index, evaluation.policy.scores
    predictions = index.tables.predictions
    is_evidence = (scores >= CONFIDENT) & (column(predictions, "start") >= 0)
    if task_of(evaluation) is REDACTION:
        # Production leaves a preserved prediction readable, so it does not point to an identifier.
        is_evidence &= evaluation.policy.maskable
    rows = np.flatnonzero(is_evidence)
    fields = (predictions[name].take(rows).to_pylist() for name in ("document", *_SPAN_FIELDS))
    confident: list[dict[Span, float]] = [{} for _ in texts]
    for document, start, end, kind, value in zip(*fields, scores[rows].tolist(), strict=True):
        confident[document].setdefault((start, end, kind), value)
    gold = by_document(index.tables.gold, index.size)
    return list(map(AnnotatedText, range(index.size), texts, gold, confident))


def _best_first(suspects: list[Suspect]) -> list[Suspect]:
    """Sort suspects by priority, keeping only the best one for each place in the text."""
    kept, seen = [], set[tuple[Any, ...]]()
    for suspect in sorted(
        suspects,
        key=lambda suspect: (-suspect.priority, suspect.document, suspect.span, suspect.kind),
    ):
        covered = range(*suspect.span[:2]) if suspect.action == "add" else [suspect.span]
        if seen.isdisjoint(claims := [(suspect.document, part) for part in covered]):
            kept.append(suspect)
            seen.update(claims)
    return kept


def suggestion(suspect: Suspect) -> str:
    """Describe the suggested correction in a few words."""
    if not suspect.to:
        return f"{suspect.action} this {suspect.span[2]} span"
    (start, end, kind), span = suspect.to, suspect.span
    moved = f" at {start}-{end}" if (start, end) != span[:2] else ""
    if kind != span[2]:
        return f"change {span[2]} to {kind}{moved}"
    return f"move this {kind} span to {start}-{end}"


def in_context(text: str, start: int, end: int) -> tuple[str, str, str]:
    """Return the text before a span, the span's own text, and the text after it."""
    quote = text[start : min(end, start + _LONGEST_QUOTE)]
    return text[max(start - _CONTEXT, 0) : start], quote, text[end : end + _CONTEXT]


def _with_nullable_integers(found: pd.DataFrame, optional: Iterable[str]) -> pd.DataFrame:
    return found.astype(dict.fromkeys(optional, "Int64"))
