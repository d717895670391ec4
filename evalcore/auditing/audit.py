"""The audit: its suspects, best first, and the agreement between annotators."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcore.analysis.frames import table
from evalcore.arrays import column
from evalcore.auditing import agreement
from evalcore.auditing.agreement import Pair, Version, gold_alone, versions_of
from evalcore.auditing.finders import (
    CONFIDENT,
    CONFIDENT_PREDICTION,
    KINDS,
    Page,
    Suspect,
    suspects_in,
)
from evalcore.display import Displayed, Summary, Table, counted, decimal, percent
from evalcore.errors import InputError, Message, warn
from evalcore.evaluation import Evaluation, Run, as_evaluation, unwrap
from evalcore.files import Json, PathLike
from evalcore.read.corpus import annotators_of
from evalcore.read.options import ReadOptions, Source
from evalcore.run.corrections import Correction, Place, correction_for
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.folder import MANIFEST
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


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayed):
    """Made by `audit`. It holds no text."""

    evaluation: RunEvaluation
    found: list[Suspect]  # best first
    _pairs: list[Pair]
    _versions: dict[str, Version]
    source: Moved

    def suspects(self, text: bool = False) -> pd.DataFrame:
        """Likely faults, best first, each with the correction that would mend it.

        `text` adds the `quote`, and what stands `before` and `after` it, from the verified source.
        """
        found = _with_offsets(table(self._rows(), _COLUMNS), ("to_start", "to_end"))
        if not text:
            return found
        texts = texts_of(self.evaluation.run.manifest, set(found["document_id"]), self.source)
        quotes = [
            in_context(texts[name], start, end)
            for name, start, end in found[["document_id", "start", "end"]].itertuples(index=False)
        ]
        return found.join(table(quotes, ("before", "quote", "after")))

    def agreement(self) -> pd.DataFrame:
        """One row for each pair of annotators who share a document."""
        return table(self._pairs, Pair._fields)

    def disagreements(self) -> pd.DataFrame:
        """For each pair of annotators, the spans on which they differ."""
        ids, versions = self.evaluation.index.ids.to_pylist(), self._versions
        rows = [
            (
                first,
                second,
                ids[n],
                agreement.difference_of(a, b),
                *(a or _NO_SPAN),
                *(b or _NO_SPAN),
            )
            for first, second in combinations(versions, 2)
            for n in sorted(versions[first].keys() & versions[second].keys())
            for a, b in agreement.differences(versions[first][n], versions[second][n])
        ]
        spans = [f"{side}_{name}" for side in ("first", "second") for name in _SPAN_FIELDS]
        found = table(rows, ["first", "second", "document_id", "difference", *spans])
        return _with_offsets(found, [name for name in spans if not name.endswith("type")])

    def to_dict(self) -> Json:
        """What `evalcore audit --json` prints."""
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
            (kind, name, f"{start}-{end}", suggestion(of), of.evidence)
            for of, (_, kind, name, start, end, *_) in zip(
                self.found, self._rows(_SHOWN), strict=False
            )
        ]
        kinds = [(kind, f"{count:,}") for kind, count in self.kinds().items() if count]
        return Summary(
            self.headline(),
            [
                *self.notes(),
                Table(("Kind", "Suspects"), kinds),
                Table(("Best first", "Document", "At", "Suggestion", "Evidence"), best),
                self.agreement_table(),
                LEAKS_EXPLAINED if self._pairs else "",
            ],
        )

    # The inner interface.

    def headline(self) -> str:
        found = counted(len(self.found), "place") if self.found else "Nothing"
        predicted = self.kinds()[CONFIDENT_PREDICTION]
        share = "all" if predicted == len(self.found) else f"{predicted:,} of them"
        on_its_word = f", {share} only on the model's word" if predicted else ""
        return f"{found} to check in the gold{on_its_word}"

    def correction(self, suspect: Suspect, identifier: str | None = None) -> Correction:
        """What accepting the suggestion records. `identifier` is that of a span to add."""
        name, span = self.evaluation.index.ids[suspect.document].as_py(), Place(*suspect.span)
        to = Place(*suspect.to) if suspect.to else None
        reason = {"add": "missed annotation", "remove": "not an identifier"}.get(suspect.action)
        reason = reason or ("wrong type" if to and to[:2] == span[:2] else "wrong boundary")
        side = "prediction" if suspect.action == "add" else "gold"
        return correction_for(name, side, span, reason, to, identifier)

    def dismissal(self, suspect: Suspect) -> Correction:
        """The record that the gold is right as it stands."""
        return replace(self.correction(suspect), action="keep", to=None, reason="deliberate")

    def undecided(self, decisions: Iterable[Correction], kind: str = "") -> list[Suspect]:
        ids = self.evaluation.index.ids.to_pylist()
        decided = {(of.document_id, place) for of in decisions for place in (of.span, of.to)}
        listed = (of for of in self.found if kind in ("", of.kind))
        return [of for of in listed if (ids[of.document], of.span) not in decided]

    def kinds(self) -> dict[str, int]:
        return dict.fromkeys(KINDS, 0) | Counter(suspect.kind for suspect in self.found)

    def notes(self) -> list[str]:
        index, scope = self.evaluation.index, self.evaluation.index.scope
        size = f"{counted(len(index.annotated), 'span')} in {counted(index.size, 'document')}"
        notes = [f"It has {size}. A place can be so on purpose, and some faults leave no trace."]
        notes += [f"Only {scope.describe()}."] if scope.describe() else []
        set_aside = self.evaluation.run.manifest["spans"]["gold"]["set_aside"]
        if hidden := sum(set_aside.get(why, 0) for why in ("no_mask", "dropped_by_label_map")):
            notes.append(f"Gold spans that are not scored, and so look unmarked: {hidden:,}.")
        if scope.identifier:
            notes.append("The audit ignores the identifier filter: unmarked text has no such kind.")
        if not len(self.evaluation.index.predictions):
            notes.append("Without predictions, a name that is never marked cannot be found.")
        if self._versions and not self._pairs:
            notes.append("No two annotators share a document, so their agreement is unknown.")
        return notes

    def agreement_table(self) -> Table:
        rows = [
            (
                *(of.first, of.second, f"{of.documents:,}"),
                *map(percent, (of.typed_f1, of.span_f1, of.char_f1)),
                decimal(of.char_kappa),
                f"{of.first_leaks_spans:,} in {of.first_leaks_documents:,}",
                f"{of.second_leaks_spans:,} in {of.second_leaks_documents:,}",
            )
            for of in self._pairs
        ]
        figures = ("Typed F1", "Span F1", "Character F1", "Kappa", "First leaks", "Second leaks")
        return Table(("First", "Second", "Documents", *figures), rows)

    def _rows(self, most: int | None = None) -> list[tuple[Any, ...]]:
        listed = self.found[:most]
        ids = self.evaluation.index.ids.take(np.array([of.document for of in listed], dtype=int))
        return [
            (of.priority, of.kind, name, *of.span, of.action, *(of.to or _NO_SPAN), of.evidence)
            for of, name in zip(listed, ids.to_pylist(), strict=True)
        ]


LEAKS_EXPLAINED = (
    "\"First leaks 5 in 2\": had the first annotator's spans been the masks, 5 of the second's "
    "spans would leak, in 2 documents."
)


def audit(
    gold: Run | Evaluation | Source,
    predictions: Source | None = None,
    *,
    other_gold: Mapping[str, Source] | Iterable[PathLike] | PathLike = (),
    source: Moved = (),
    **scoring: Any,
) -> Audit:
    """List likely faults in the gold of a run, or in gold that is given as it is to `score`.

    It reads the text, from `source` if a run's gold has moved or was only in memory. Annotators in
    the gold's own file are compared, as are those in `other_gold`: paths, or sources by name.
    """
    is_stored = isinstance(gold, str | os.PathLike) and Path(gold, MANIFEST).is_file()
    if not (is_stored or isinstance(gold, Run | Evaluation)):
        source = list(gold) if isinstance(gold, Iterator) else gold
        run = _scored(source, predictions, scoring)
        evaluation = as_evaluation(Run(run))
    elif predictions is not None or scoring:
        raise InputError("A run is scored already. Give it alone, or give its gold in its place.")
    else:
        evaluation = as_evaluation(gold)  # type: ignore[arg-type]
    texts = texts_in_order(evaluation, source, "The audit")
    pages = _pages(evaluation, texts)
    versions = versions_of(evaluation, texts, _by_name(other_gold), source)
    found = suspects_in(pages)
    found += [suspect for page in pages for suspect in agreement.disputed(versions, page)]
    if types := evaluation.index.scope.gold_types:
        found = [suspect for suspect in found if suspect.span[2] in types]
    rules: Json = dict(evaluation.run.manifest["rules"])
    pairs = list(
        agreement.pairs(
            versions,
            pages,
            {name: rules[name] for name in ("unscored", "ignore_words") if name in rules},
        )
    )
    return Audit(evaluation, _best_first(found), pairs, versions, source)


def _scored(gold: Source, predictions: Source | None, options: Json) -> RunData:
    def run(**more: Any) -> RunData:
        try:
            return unwrap(score(gold, predictions, **options | more))
        except InputError:
            if predictions is not None:
                raise
        return gold_alone(gold, **options | more)  # it holds no predictions of its own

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
    if isinstance(others, Mapping):
        return dict(others)
    paths = [others] if isinstance(others, str | os.PathLike) else list(others)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError('Give records in memory a name: other_gold={"name": records}.')
    names = [Path(path).name for path in paths]
    return {n if names.count(n) == 1 else str(p): p for n, p in zip(names, paths, strict=True)}


def _pages(evaluation: RunEvaluation, texts: list[str]) -> list[Page]:
    index, scores = evaluation.index, evaluation.policy.scores
    predictions = index.tables.predictions
    rows = np.flatnonzero((scores >= CONFIDENT) & (column(predictions, "start") >= 0))
    fields = (predictions[name].take(rows).to_pylist() for name in ("document", *_SPAN_FIELDS))
    confident: list[dict[Span, float]] = [{} for _ in texts]
    for document, start, end, kind, value in zip(*fields, scores[rows].tolist(), strict=True):
        confident[document].setdefault((start, end, kind), value)
    gold = by_document(index.tables.gold, index.size)
    return list(map(Page, range(index.size), texts, gold, confident))


def _best_first(suspects: list[Suspect]) -> list[Suspect]:
    """One gold span, or one unmarked stretch, is listed once: under its best evidence."""
    kept, seen = [], set[tuple[Any, ...]]()
    for of in sorted(suspects, key=lambda of: (-of.priority, of.document, of.span, of.kind)):
        covered = range(*of.span[:2]) if of.action == "add" else [of.span]
        if seen.isdisjoint(claims := [(of.document, part) for part in covered]):
            kept.append(of)
            seen.update(claims)
    return kept


def suggestion(suspect: Suspect) -> str:
    if not suspect.to:
        return f"{suspect.action} {suspect.span[2]}"
    (start, end, kind), span = suspect.to, suspect.span
    moved = f" at {start}-{end}" if (start, end) != span[:2] else ""
    return f"{span[2]} to {kind}{moved}" if kind != span[2] else f"move {kind} to {start}-{end}"


def in_context(text: str, start: int, end: int) -> tuple[str, str, str]:
    quote = text[start : min(end, start + _LONGEST_QUOTE)]
    return text[max(start - _CONTEXT, 0) : start], quote, text[end : end + _CONTEXT]


def _with_offsets(found: pd.DataFrame, optional: Iterable[str]) -> pd.DataFrame:
    return found.astype(dict.fromkeys(optional, "Int64"))
