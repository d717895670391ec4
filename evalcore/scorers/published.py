"""Score an evaluation by the rules of a published scorer, and sign each result."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

from evalcore.analysis.frames import table
from evalcore.decisions.result import Result
from evalcore.display import Summary, Table, Verbatim, level, percent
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
    """One published scorer: its scoring function and how its results are described."""

    score: Callable[[Corpus], Json]
    title: str
    needs_text: bool
    lead: tuple[str, str, str]  # The name, measure and rate of the figure that papers report first.
    untyped_measures: tuple[str, ...]
    rules: str
    caveat: str = ""


PROTOCOLS = {
    "i2b2": Protocol(
        shared_tasks.i2b2_score,
        "i2b2 2014",
        True,
        ("token F1", "token", "f1"),
        ("binary_token", "binary_strict"),
        "A token is a run of ASCII letters and digits. A strict match has the same type, start and "
        "end. A relaxed match may end up to 2 characters away. Binary measures ignore types.",
    ),
    "meddocan": Protocol(
        shared_tasks.meddocan_score,
        "MEDDOCAN",
        True,
        ("NER F1", "ner", "f1"),
        ("strict", "merged"),
        "A NER match has the same type, start and end. A strict match ignores types. A merged "
        "match also joins neighbouring spans that have no letter or digit between them.",
    ),
    "semeval": Protocol(
        semeval.score,
        "SemEval-2013",
        False,
        ("strict F1", "strict", "f1"),
        ("exact", "partial"),
        "Spans are paired one to one. A strict match has the same type, start and end, and an "
        "exact match may have any type. A type match is an overlap of the same type. The partial "
        "measure gives half credit for any overlap.",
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
        "A match has the same type, start and end. A stray I- tag opens a span.",
    ),
}
_RATES = ("precision", "recall", "f1")
_REDACTED_TEXT_NOTE = (
    "These spans were recovered from redacted text. Published scorers cannot detect an "
    "identifier that was moved or a document that was rewritten."
)
_HEADINGS = {"tp": "TP", "fp": "FP", "fn": "FN"}


@dataclass(frozen=True, repr=False)
class ProtocolScores(Result):
    """The figures of one or more published scorers, as returned by `protocol_scores`."""

    _documented = ("to_dict", "to_dataframe")

    _scores: dict[str, Json]

    def to_dict(self) -> Json:
        """Return each protocol's figures, signature and notes, keyed by its name."""
        return copy.deepcopy(self._scores)

    def to_dataframe(self) -> "pd.DataFrame":
        """Return precision, recall and F1, with one row for each measure of each protocol."""
        rows = [
            (name, measure, *(figures.get(rate) for rate in _RATES))
            for name in self._scores
            for measure, figures in self._measures(name).items()
        ]
        return table(rows, ["protocol", "measure", *_RATES])

    def lead(self, name: str) -> str:
        """State the figure that papers using this protocol report first."""
        figure, measure, rate = PROTOCOLS[name].lead
        value = self._measures(name).get(measure, {}).get(rate)
        return f"{PROTOCOLS[name].title} {figure} is {percent(value)}"

    def table(self, name: str) -> Table:
        """Lay out one protocol's measures as a table."""
        measures = self._measures(name)
        keys = list(next(iter(measures.values())))
        rates, counts = [k for k in _RATES if k in keys], [k for k in keys if k not in _RATES]
        rows = [
            (
                measure.replace("_", " ").capitalize().replace("Ner", "NER"),
                *(percent(figures[key]) for key in rates),
                *(f"{figures[key]:,}" for key in counts),
            )
            for measure, figures in measures.items()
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
        if "counts" in scores:  # TAB reports only recall.
            return {
                key: figures | {"recall": scores[key]} for key, figures in scores["counts"].items()
            }
        return {key: figures for key, figures in scores.items() if isinstance(figures, dict)}


def protocol_scores(
    subject: Run | Evaluation | PathLike, protocols: Names, *, source: Moved = ()
) -> ProtocolScores:
    """Score a run by the rules of one or more published scorers.

    Every prediction that passes the threshold counts, whether or not the contract masks it.

    Parameters
    ----------
    subject : Run, Evaluation or path
        The run to score.
    protocols : str or list of str
        Any of "i2b2" (Stubbs et al., 2015), "meddocan" (Marimon et al., 2019), "semeval"
        (Segura-Bedmar et al., 2013), "tab" (Pilán et al., 2022) and "conll" (Tjong Kim Sang and
        De Meulder, 2003).
    source : path, list of paths or records, optional
        The gold, if it has moved or was only in memory. i2b2, MEDDOCAN and TAB read its text.

    Returns
    -------
    ProtocolScores
        Each protocol's figures, with a signature that says how they were made.

    Examples
    --------
    >>> scores = evalcore.protocol_scores(evalcore.demo_run(), "semeval")
    >>> list(scores.to_dataframe()["measure"])
    ['strict', 'exact', 'partial', 'type']
    """
    names = [protocols] if isinstance(protocols, str) else list(dict.fromkeys(protocols))
    needing_text = [
        name for name in names if PROTOCOLS[validate_choice(name, PROTOCOLS, "protocol")].needs_text
    ]
    evaluation = as_evaluation(subject)
    texts = (
        texts_in_order(evaluation, source, f"The {needing_text[0]} protocol")
        if needing_text
        else ()
    )
    corpus = cache(lambda scored: corpus_of(scored, scored.policy.kept, texts))
    scores = {}
    for name in names:
        scored = _with_stray_tags(evaluation, source) if name == "conll" else evaluation
        protocol, tables = PROTOCOLS[name], scored.index.tables
        if not protocol.untyped_measures:
            require_types(scored, f"The {name} protocol")
        figures = protocol.score(corpus(scored))
        if not scored.index.has_types:
            figures = {
                key: value if key in protocol.untyped_measures else None
                for key, value in figures.items()
            }
        notes = [protocol.caveat, _REDACTED_TEXT_NOTE if tables.is_redacted_text else ""]
        if (scored.policy.kept & ~scored.outcomes.active).any():
            notes.append(
                "Unlike the other figures, these count the predictions of preserved types."
            )
        scores[name] = figures | {
            "signature": signature(name, scored),
            "notes": [*filter(None, notes)],
        }
    return ProtocolScores(scores)


def signature(name: str, evaluation: RunEvaluation) -> str:
    """Return one line that identifies how a figure was made, as sacreBLEU does (Post, 2018)."""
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
    """Rescore a run that dropped stray I- tags, because conlleval starts a span at each."""
    manifest = evaluation.run.manifest.copy()
    if manifest["rules"]["stray_i"] == "begin" or not manifest["findings"]["malformed_transitions"]:
        return evaluation
    manifest["rules"] = manifest["rules"] | {"stray_i": "begin"}
    try:
        if "corrections" in manifest:
            raise InputError("Its corrections may not fit the spans that those tags open.")
        rescored = rescore(RunData(manifest, evaluation.run.tables), None, moved=source)
    except InputError as error:
        problem = "The conll protocol needs the stray I- tags that this run dropped: score with "
        problem += "{stray_i:begin}. They could not be read again. {why}"
        raise InputError(Message("stray_tags_dropped", problem, why=error)) from None
    return rescored.evaluate(evaluation.contract, evaluation.mode, None, evaluation.index.scope)
