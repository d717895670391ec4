"""The published scorers' figures for an evaluation, each with its signature."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

from evalcore.analysis.frames import table
from evalcore.display import Displayed, Summary, Table, Verbatim, level, percent
from evalcore.errors import InputError, Message, validate_choice
from evalcore.evaluation import Evaluation, Run, as_evaluation
from evalcore.files import Json, PathLike
from evalcore.run.data import Names, RunData, RunEvaluation
from evalcore.run.source import Moved
from evalcore.scorers import semeval, shared_tasks
from evalcore.scorers.matches import Corpus, corpus_of, require_types, texts_in_order
from evalcore.scoring import rescore

if TYPE_CHECKING:
    import pandas as pd


class Protocol(NamedTuple):
    score: Callable[[Corpus], Json]
    title: str
    needs_text: bool
    lead: tuple[str, str, str]  # the figure that papers lead with: its name, measure and rate
    untyped: tuple[str, ...]  # the measures that need no predicted types
    rules: str
    caveat: str = ""


PROTOCOLS = {
    "i2b2": Protocol(
        shared_tasks.i2b2_score,
        "i2b2 2014",
        True,
        ("token F1", "token", "f1"),
        ("binary_token", "binary_strict"),
        "Tokens are runs of ASCII letters and digits. Strict needs the same type, start and end, "
        "relaxed lets the end differ by 2, and binary ignores types.",
    ),
    "meddocan": Protocol(
        shared_tasks.meddocan_score,
        "MEDDOCAN",
        True,
        ("NER F1", "ner", "f1"),
        ("strict", "merged"),
        "NER needs the same type, start and end, and strict ignores types. Merged also joins "
        "neighbours that have no letter or digit between them.",
    ),
    "semeval": Protocol(
        semeval.score,
        "SemEval-2013",
        False,
        ("strict F1", "strict", "f1"),
        ("exact", "partial"),
        "Spans are paired one to one. Strict needs the same type and bounds, exact the same "
        "bounds, and type an overlap of the same type. Partial gives an overlap half credit.",
    ),
    "tab": Protocol(
        shared_tasks.tab_score,
        "TAB",
        True,
        ("recall of direct identifiers", "entity_recall_direct", "recall"),
        ("entity_recall_direct", "entity_recall_quasi", "token_recall", "counts"),
        "An entity is protected when all its mentions are masked, titles and punctuation aside.",
        "TAB's own scorer also ignores the function words that its tagger finds, which adds "
        "a few points, and pools all annotators of a document, where a run has one.",
    ),
    "conll": Protocol(
        shared_tasks.conlleval_score,
        "conlleval",
        False,
        ("F1", "micro", "f1"),
        (),
        "A hit has the same type, start and end. A stray I- tag opens a span.",
    ),
}
_RATES = ("precision", "recall", "f1")
_DELIVERED = (
    "These spans were recovered from delivered text. No published scorer sees a string that "
    "was moved, or a document that was rewritten."
)
_HEADINGS = {"tp": "TP", "fp": "FP", "fn": "FN"}


@dataclass(frozen=True, repr=False)
class ProtocolScores(Displayed):
    """Made by `protocol_scores`."""

    _scores: dict[str, Json]

    def to_dict(self) -> Json:
        """By protocol: what `--protocol` adds to the JSON, under `protocols`."""
        return copy.deepcopy(self._scores)

    def to_dataframe(self) -> "pd.DataFrame":
        """Precision, recall and F1: a row for each measure of each protocol."""
        rows = [
            (name, measure, *(figures.get(rate) for rate in _RATES))
            for name in self._scores
            for measure, figures in self._measures(name).items()
        ]
        return table(rows, ["protocol", "measure", *_RATES])

    def lead(self, name: str) -> str:
        figure, measure, rate = PROTOCOLS[name].lead
        value = self._measures(name).get(measure, {}).get(rate)
        return f"{PROTOCOLS[name].title} {figure} is {percent(value)}"

    def table(self, name: str) -> Table:
        measures = self._measures(name)
        keys = list(next(iter(measures.values())))
        rates, counts = [k for k in _RATES if k in keys], [k for k in keys if k not in _RATES]
        rows = [
            (
                measure.replace("_", " ").capitalize().replace("Ner", "NER"),
                *(percent(of[key]) for key in rates),
                *(f"{of[key]:,}" for key in counts),
            )
            for measure, of in measures.items()
        ]
        headings = [_HEADINGS.get(key, key.capitalize()) for key in rates + counts]
        return Table((PROTOCOLS[name].title, *headings), rows)

    def summary(self) -> Summary:
        blocks: list[str | Table] = []
        for name, scores in self._scores.items():
            blocks += [self.table(name), Verbatim(scores["signature"]), *scores["notes"]]
        return Summary("; ".join(map(self.lead, self._scores)), blocks)

    def _measures(self, name: str) -> dict[str, Json]:
        scores = self._scores[name]
        if "counts" in scores:  # TAB has recalls alone
            return {key: of | {"recall": scores[key]} for key, of in scores["counts"].items()}
        return {key: of for key, of in scores.items() if isinstance(of, dict)}


def protocol_scores(
    subject: Run | Evaluation | PathLike, protocols: Names, *, source: Moved = ()
) -> ProtocolScores:
    """Score by the rules of "i2b2", "meddocan", "semeval", "tab" or "conll", one or several.

    Every kept prediction counts, whether the contract masks it or not. A protocol that needs text
    reads the gold that was scored, or `source` if that has moved or was only in memory.
    """
    names = [protocols] if isinstance(protocols, str) else list(dict.fromkeys(protocols))
    needing = [
        name for name in names if PROTOCOLS[validate_choice(name, PROTOCOLS, "protocol")].needs_text
    ]
    evaluation = as_evaluation(subject)
    texts = texts_in_order(evaluation, source, f"The {needing[0]} protocol") if needing else ()
    corpus = cache(lambda of: corpus_of(of, of.policy.kept, texts))
    scores = {}
    for name in names:
        scored = _with_stray_tags(evaluation, source) if name == "conll" else evaluation
        protocol, tables = PROTOCOLS[name], scored.index.tables
        if not protocol.untyped:
            require_types(scored, f"The {name} protocol")
        figures = protocol.score(corpus(scored))
        if not scored.index.has_types:
            figures = {key: of if key in protocol.untyped else None for key, of in figures.items()}
        notes = [protocol.caveat, _DELIVERED if tables.is_delivered else ""]
        scores[name] = figures | {
            "signature": signature(name, scored),
            "notes": [*filter(None, notes)],
        }
    return ProtocolScores(scores)


def signature(name: str, evaluation: RunEvaluation) -> str:
    """One line that says how a figure was made. The two ids pin down all the rest."""
    run, contract = evaluation.run.manifest, evaluation.contract
    settings = {
        "evalcore": version("evalcore"),
        "run": run["id"],
        "contract": contract.id,
        "threshold": "by-type" if contract.type_thresholds else level(contract.threshold),
        "labels": "mapped" if contract.label_map else "as-given",
        "stray-i": run["rules"]["stray_i"] if run["findings"]["malformed_transitions"] else None,
        "gold": "corrected" if "corrections" in run else None,
        "only": evaluation.index.scope.describe(),
    }
    return "|".join([name, *(f"{key}:{value}" for key, value in settings.items() if value)])


def _with_stray_tags(evaluation: RunEvaluation, source: Moved) -> RunEvaluation:
    """A stray I- opens a span for conlleval. A run that dropped some is read once more."""
    info = evaluation.run.manifest.copy()
    if info["rules"]["stray_i"] == "begin" or not info["findings"]["malformed_transitions"]:
        return evaluation
    info["rules"] = info["rules"] | {"stray_i": "begin"}
    try:
        if "corrections" in info:
            raise InputError("Its corrections may not fit the spans that those tags open.")
        again = rescore(RunData(info, evaluation.run.tables), None, moved=source)
    except InputError as error:
        problem = "The conll protocol needs the stray I- tags that this run dropped: score with "
        problem += "{stray_i:begin}. They could not be read again. {why}"
        raise InputError(Message("stray_tags_dropped", problem, why=str(error))) from None
    return again.evaluate(evaluation.contract, evaluation.mode, None, evaluation.index.scope)
