"""Put the filters of an evaluation into plain words."""

from evalcore.languages import language_name

_IDENTIFIERS = {"identifier direct": "direct identifiers", "identifier quasi": "quasi-identifiers"}


def plain_filters(described: str | None) -> str:
    """Reword the result of `Scope.describe`, whose own form is fixed, for use in a sentence."""
    return "; ".join(map(_plain_filter, (described or "").split("; ")))


def _plain_filter(described: str) -> str:
    name, _, values = described.partition(" ")
    if name == "language":
        return ", ".join(map(language_name, values.split(", ")))
    return _IDENTIFIERS.get(described, described.removeprefix("gold type "))
