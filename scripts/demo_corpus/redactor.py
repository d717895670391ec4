"""The demo's redactor, which turns a detector's spans into redacted text."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalcore import Contract

# Many products keep a number's last digits. Scoring the spans alone cannot reveal that leak.
_KEEPS_LAST_FOUR = "PHONE"


def redact(text: str, predictions: Iterable[Mapping[str, Any]]) -> str:
    """Replace each masked span with a tag, and all but the end of a phone number with stars."""
    masked = [span for span in Contract().apply(predictions) if span["masked"]]
    parts, done = [], 0
    for span in sorted(masked, key=lambda span: (span["start"], -span["end"])):
        start, end, name = max(span["start"], done), span["end"], span["entity_type"]
        if start < end:
            stars = text[start:end][-4:].rjust(end - start, "*")
            parts += [text[done:start], stars if name == _KEEPS_LAST_FOUR else f"<{name}>"]
            done = end
    return "".join(parts) + text[done:]
