"""Normalize language codes and name languages in English, with the Unicode CLDR's data.

Babel, which holds that data, is imported only when a two-letter code is not enough.
"""

import re
from functools import cache

_EXTRA_SPELLINGS = {
    # Public data sets use these, and the CLDR does not list them.
    "france": "fr",
    "bengali": "bn",
    "x": "und",
    "": "und",
    # The CLDR maps these past their own two-letter codes, which are kept as they are.
    "tgl": "tl",
    "twi": "tw",
    "hbs": "sh",
    "bih": "bh",
}


def language_code(value: str) -> str:
    """Return one code for all spellings of a language: `de` for `de_DE`, `ger` or `German`."""
    primary = re.split("[-_]", value.strip().lower())[0]
    if primary in _EXTRA_SPELLINGS:
        return _EXTRA_SPELLINGS[primary]
    if len(primary) <= 2 or primary == "und":
        return primary
    codes = _codes_by_alias() if len(primary) == 3 else _codes_by_name()
    return codes.get(primary, primary)


def language_name(code: str) -> str:
    """Return the English name of a language, or "language xx" if the code is not known."""
    return _names_by_code().get(code, f"language {code}")


@cache
def _names_by_code() -> dict[str, str]:
    from babel import Locale

    return {code: name for code, name in Locale("en").languages.items() if code != "und"}


@cache
def _codes_by_name() -> dict[str, str]:
    return {name.lower(): code.partition("_")[0] for code, name in _names_by_code().items()}


@cache
def _codes_by_alias() -> dict[str, str]:
    """Map the three-letter codes of ISO 639-2 and 639-3 to the codes that the CLDR prefers."""
    from babel.core import get_global

    # An alias with a region, such as sr_ME for Montenegrin, would merge two languages.
    return {alias: code for alias, code in get_global("language_aliases").items() if code.isalpha()}
