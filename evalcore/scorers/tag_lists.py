"""Score lists of tags, such as those that a training loop produces."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from numbers import Integral
from typing import Any

from evalcore.core.contract import LabelMap
from evalcore.decisions.result import given_arguments
from evalcore.errors import EvalcoreWarning, InputError
from evalcore.evaluation import Run
from evalcore.files import Json, PathLike
from evalcore.progress import Progress
from evalcore.read.options import Source
from evalcore.read.spans.tags import split_tag
from evalcore.run.contract import Contract
from evalcore.run.data import Levels, Names
from evalcore.run.ignored_words import WordList
from evalcore.scoring import score

# PyTorch and transformers give this label to padding and to the later pieces of a word.
_SKIPPED = -100
# These Unicode planes contain no spaces or punctuation, so every character in them is scored.
_LETTERS = range(0x20000, 0xE0000)


def score_tags(
    y_true: Iterable[Iterable[Any]],
    y_pred: Iterable[Iterable[Any]],
    *,
    labels: Sequence[str] | Mapping[int, str] | None = None,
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
) -> Run:
    """Score a list of tags for each sentence, as seqeval does in its default mode.

    Each sentence is a document, and each token counts as one character.

    Parameters
    ----------
    y_true, y_pred : list of lists, array or tensor
        The gold and predicted tags, as strings such as "B-PER" or as class numbers. Positions
        where `y_true` is -100 are skipped.
    labels : list or mapping, optional
        The tag of each class number, such as a model's `id2label`.
    direct, near_misses, repeats, hold_above,
    out, task, texts, label_map, ignore_words, corrections, restrict_to_gold_types,
    only_predicted_documents, slices, group_by, hash_ids, annotation_version, tokenizer_version,
    model_digest, contract, threshold, accept, preserve, mode, progress, gold_offset_unit,
    offset_unit, annotator, gold_annotator, layer, scheme, stray_i, span_score, overlap,
    unscored, ignore_unknown_documents, gold_field, field, encoding, skip_bad_documents,
    unannotated
        These are passed to `score`. Unlike there, a stray I- tag starts a span by default, no
        type is preserved, and no progress is shown.

    Returns
    -------
    Run
        The scored run.

    Examples
    --------
    >>> run = evalcore.score_tags([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]])
    >>> run.evaluate().headline()["typed_recall"]
    0.5
    """
    options = given_arguments(locals(), besides=("y_true", "y_pred", "labels"))
    gold, predictions = _paired_tags(y_true, y_pred, {} if labels is None else _class_names(labels))
    used_tags = {tag for tags in gold + predictions for tag in tags}
    if any(tag.startswith("LABEL_") for tag in used_tags):
        raise InputError("Names such as LABEL_0 are not tags. Set id2label in the model's config.")
    is_bioes = any(split_tag(tag)[0] in ("E", "S") for tag in used_tags)
    defaults: Json = {
        "gold_format": "hf-datasets",
        "format": "hf-datasets",
        "scheme": "bioes" if is_bioes else "bio",
        "stray_i": "begin",
        "progress": False,
    }
    if contract is None:
        defaults["preserve"] = ()
    with warnings.catch_warnings():
        # Ill-formed tags are normal during training. The run still records its warnings.
        warnings.simplefilter("ignore", EvalcoreWarning)
        return score(_records(gold), _records(predictions), **defaults | options)


def _paired_tags(
    y_true: Iterable[Iterable[Any]], y_pred: Iterable[Iterable[Any]], names: dict[int, str]
) -> tuple[list[list[str]], list[list[str]]]:
    """Check that the two sides line up, and return their tags without the skipped positions."""
    truths, guesses = _as_list(y_true, "y_true"), _as_list(y_pred, "y_pred")
    if len(truths) != len(guesses):
        raise InputError(
            f"y_true has {len(truths):,} sentences and y_pred {len(guesses):,}. Give both the same."
        )
    gold, predictions = [], []
    for number, (truth, guess) in enumerate(zip(truths, guesses, strict=True)):
        truth_name, guess_name = f"y_true[{number}]", f"y_pred[{number}]"
        truth, guess = _as_list(truth, truth_name), _as_list(guess, guess_name)
        if len(truth) != len(guess):
            raise InputError(
                f"{truth_name} has {len(truth)} tags and {guess_name} {len(guess)}. "
                "Give one tag for each token."
            )
        kept = [position for position, tag in enumerate(truth) if tag != _SKIPPED]
        gold.append(_tag_names([truth[position] for position in kept], names, truth_name))
        predictions.append(_tag_names([guess[position] for position in kept], names, guess_name))
    return gold, predictions


def _class_names(labels: Sequence[str] | Mapping[int, str]) -> dict[int, str]:
    """Return the name of each class number."""
    numbered = labels.items() if isinstance(labels, Mapping) else enumerate(labels)
    try:
        return {int(number): str(name) for number, name in numbered}
    except ValueError:
        raise InputError("labels maps names to numbers. Give id2label, not label2id.") from None


def _as_list(values: Any, name: str) -> list[Any]:
    """Convert an array, a tensor or another iterable to a list."""
    listed = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise InputError(f"{name} is not a list. Give a list of tags for each sentence.")
    return list(listed)


def _tag_names(tags: list[Any], names: dict[int, str], where: str) -> list[str]:
    """Return one sentence's tags as strings, looking up class numbers in `names`."""
    if all(isinstance(tag, str) for tag in tags):
        return tags
    if any(isinstance(tag, list | float) for tag in tags):
        raise InputError(f"{where} holds scores, not tags. For logits, give logits.argmax(-1).")
    if None in tags:
        raise InputError(f"{where} holds None. Give O for a token outside any entity.")
    if not names:
        raise InputError(f"{where} holds class numbers. Name them with labels=, such as id2label.")
    if not all(isinstance(tag, Integral) and tag in names for tag in tags):
        raise InputError(
            f"{where} holds a class that is none of the {len(names)} in labels. Only y_true "
            "marks skipped positions with -100: check the labels, and the order of the arguments."
        )
    return [names[tag] for tag in tags]


def _records(sentences: list[list[str]]) -> list[Json]:
    """Make a document from each sentence, with one character for each token.

    Each sentence uses a different letter, so that sentences of equal length are not duplicates.
    """
    return [
        {"document_id": str(number), "tokens": [chr(letter)] * len(tags), "ner_tags": tags}
        for (number, tags), letter in zip(enumerate(sentences), cycle(_LETTERS))
    ]
