"""The terms that the dashboard defines in tooltips, wherever a sentence or a label uses them."""

import html
import re
from collections.abc import Iterable

from evalcore.display import escaped

# A term that both tasks use must be defined without the words "leak" and "mask".
TERMS = {
    "gold span": "A piece of text that your annotations mark, with its type and position.",
    "fully masked": "The whole gold span is masked, apart from spaces and common punctuation.",
    "over-redaction": "Masking text that is not annotated as an identifier.",
    "over-redacted": "Masked, although not annotated as an identifier.",
    "partly covered": "The model found only part of the gold span.",
    "preserved type": "A type that is left readable on purpose, such as an ordinary date.",
    "95% interval": "The range in which the true value probably is, given this many documents.",
    "exact span and type": "The prediction has the same start, end and type as a gold span.",
    "exact span": "The prediction has the same start and end as a gold span, whatever its type.",
    "exact precision": "The share of predictions whose start, end and type match a gold span.",
    "exact recall": "The share of gold spans predicted with the right start, end and type.",
    "any overlap": "The prediction and a gold span share at least one character.",
    "micro": "Computed over all documents pooled together, so long documents count for more.",
    "macro": "Computed for each document and then averaged, so every document counts equally.",
    "share of the gap": (
        "How much of the difference between micro and macro comes from these documents. "
        "The shares add up to 100%, and a negative share narrows the gap."
    ),
    "direct identifier": "It identifies a person by itself, as a name or a case number does.",
    "quasi-identifier": "It identifies a person only together with other facts, as an age does.",
    "contract": "The thresholds and other settings that production applies to the predictions.",
    "calibrator": "A mapping from a model's score to the probability that the span is right.",
    "review threshold": "A prediction that scores below this is sent to a person for review.",
    "near miss": "A word that the model almost tagged as an entity.",
    "risk": "The sum of the scores of a document's predictions that fall below the threshold.",
    "certified": "Shown with the stated confidence to hold on future documents like these.",
    "holdout": "The half of the documents that was not used to choose the settings.",
    "ensemble": "Several detectors whose predictions are combined.",
}
_TERM = re.compile(
    rf"\b({'|'.join(map(re.escape, sorted(TERMS, key=len, reverse=True)))})(?:e?s)?\b",
    re.IGNORECASE,
)


def definition_in(label: str) -> str | None:
    """Return the definition of the first term in a label, or None if it has no term."""
    match = _TERM.search(label)
    return TERMS.get(match[1].lower()) if match else None


def definitions_of(labels: Iterable[str]) -> str:
    """Return a Markdown list that defines each of these labels, for the tooltip of a control."""
    return "\n".join(f"- **{label}**: {definition_in(label)}" for label in labels)


def with_tooltips(text: str) -> str:
    """Escape text for HTML, and give the first use of each term its definition as a tooltip."""
    undefined = dict(TERMS)

    def marked(match: re.Match[str]) -> str:
        definition = undefined.pop(match[1].lower(), None)
        if definition is None:
            return match[0]
        return f'<abbr title="{html.escape(definition)}">{match[0]}</abbr>'

    return _TERM.sub(marked, escaped(text))
