"""The demo's third detector: four fixed rules on the shape of words, untrained and unscored.

They were written with the taggers' leaks in view, as a team would write them, so the demo flatters
them. Alone they find little.
"""

import hashlib
import re

PATTERNS = {
    # This matches Latin letters after a Cyrillic word, or a lower-case word opening a chat line.
    "USERNAME": r"(?<=[а-я] )[a-z]{6,}\b(?![.@])|^[a-z]{6,}(?=:)",
    # A date before 2000 is too early to be that of a visit.
    "BIRTH_DATE": r"\b19\d\d-\d\d-\d\d|\b\d\d?(?:[./]\d\d[./]|\.? (?:de )?\w+ (?:de )?)19\d\d\b",
    "EMAIL": r"[a-z0-9.]+@[a-z.]+[a-z]",
    # This matches kanji before an honorific.
    "PERSON": r"[\u4e00-\u9fff]{2,5}(?=さん)",
}


def detect(text: str) -> list[tuple[int, int, str]]:
    """Return the start, end and type of every match, in order."""
    return sorted(
        (*match.span(), entity_type)
        for entity_type, pattern in PATTERNS.items()
        for match in re.finditer(pattern, text, re.MULTILINE)
    )


def digest() -> str:
    return f"sha256:{hashlib.sha256(repr(PATTERNS).encode()).hexdigest()}"
