"""Score lists of tags, as a training loop has them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from numbers import Integral
from typing import Any

from evalcore.errors import EvalcoreWarning, InputError
from evalcore.evaluation import Run
from evalcore.files import Json
from evalcore.read.spans.tags import split_tag
from evalcore.scoring import score

_SKIPPED = -100  # PyTorch's and transformers' mark on padding and on later pieces of a word
_LETTERS = range(0x20000, 0xE0000)  # planes of Unicode that hold no space or punctuation


def score_tags(
    y_true: Iterable[Iterable[Any]],
    y_pred: Iterable[Iterable[Any]],
    *,
    labels: Sequence[str] | Mapping[int, str] | None = None,
    **options: Any,
) -> Run:
    """Score a list of tags for each sentence, as seqeval's default mode does.

    With `labels`, a list or an `id2label`, tags are class numbers, and a position where `y_true`
    has -100 is skipped. Each sentence is a document, and each token counts as one character.
    `options` are those of `score`. Here a stray I- opens a span, and no type is preserved.
    """
    names = {} if labels is None else _class_names(labels)
    truths, guesses = _listed(y_true, "y_true"), _listed(y_pred, "y_pred")
    if len(truths) != len(guesses):
        raise InputError(
            f"y_true has {len(truths):,} sentences and y_pred {len(guesses):,}. Give both the same."
        )
    gold, predictions = [], []
    for number, (truth, guess) in enumerate(zip(truths, guesses, strict=True)):
        truth, guess = _listed(truth, f"y_true[{number}]"), _listed(guess, f"y_pred[{number}]")
        if len(truth) != len(guess):
            raise InputError(
                f"y_true[{number}] has {len(truth)} tags and y_pred[{number}] {len(guess)}. "
                "Give a tag a token."
            )
        kept = [at for at, tag in enumerate(truth) if tag != _SKIPPED]
        gold.append(_named([truth[at] for at in kept], names, f"y_true[{number}]"))
        predictions.append(_named([guess[at] for at in kept], names, f"y_pred[{number}]"))
    used = {tag for tags in gold + predictions for tag in tags}
    if any(tag.startswith("LABEL_") for tag in used):
        raise InputError("LABEL_0 and its like are no tags. Give the model's config an id2label.")
    closes = any(split_tag(tag)[0] in ("E", "S") for tag in used)
    defaults: Json = {"scheme": "bioes" if closes else "bio", "stray_i": "begin", "progress": False}
    defaults |= {} if "contract" in options else {"preserve": ()}
    formats: Json = {"gold_format": "hf-datasets", "format": "hf-datasets"}
    with warnings.catch_warnings():
        # Ill-formed tags are usual in training. The run keeps its warnings.
        warnings.simplefilter("ignore", EvalcoreWarning)
        return score(_records(gold), _records(predictions), **formats, **defaults | options)


def _class_names(labels: Sequence[str] | Mapping[int, str]) -> dict[int, str]:
    numbered = labels.items() if isinstance(labels, Mapping) else enumerate(labels)
    try:
        return {int(number): str(name) for number, name in numbered}
    except ValueError:
        raise InputError("labels maps names to numbers. Give id2label, not label2id.") from None


def _listed(values: Any, name: str) -> list[Any]:
    listed = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise InputError(f"{name} is no list. Give a list of tags for each sentence.")
    return list(listed)


def _named(tags: list[Any], names: dict[int, str], where: str) -> list[str]:
    if all(isinstance(tag, str) for tag in tags):
        return tags
    if any(isinstance(tag, list | float) for tag in tags):
        raise InputError(f"{where} holds scores, not tags. For logits, give logits.argmax(-1).")
    if None in tags:
        raise InputError(f"{where} holds None. Give O for a token that is no entity.")
    if not names:
        raise InputError(f"{where} holds class numbers. Name them with labels=, such as id2label.")
    if not all(isinstance(tag, Integral) and tag in names for tag in tags):
        raise InputError(
            f"{where} holds a class that is none of the {len(names)} in labels. Only y_true "
            "marks skipped positions with -100: check the labels, and the order of the arguments."
        )
    return [names[tag] for tag in tags]


def _records(sentences: list[list[str]]) -> list[Json]:
    """Each sentence is written in a letter of its own, or those of one length would be repeats."""
    return [
        {"document_id": str(number), "tokens": [chr(letter)] * len(tags), "ner_tags": tags}
        for (number, tags), letter in zip(enumerate(sentences), cycle(_LETTERS))
    ]
