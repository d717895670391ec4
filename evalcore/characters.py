"""Define the spacing and punctuation that character counts and leakage leave out."""

import sys
import unicodedata
from functools import cache

UNSCORED_SETS = ("default", "unicode")

# LLMAIx and KatherLab/deidentifier leave out the same characters, so our figures compare to theirs.
_DEFAULT_UNSCORED = " ,.!?:;-()\"'\n\t\r"


@cache
def unscored_characters(name: str) -> str:
    """Return every character in the named set, which is one of `UNSCORED_SETS`."""
    if name == "default":
        return _DEFAULT_UNSCORED
    everything = map(chr, range(sys.maxunicode + 1))
    # These Unicode categories are separators, punctuation and invisible format characters.
    unscored = (c for c in everything if unicodedata.category(c).startswith(("Z", "P", "Cf")))
    return _DEFAULT_UNSCORED + "".join(unscored)
