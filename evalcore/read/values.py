"""Convert the single values of a record to numbers, strings and lists."""

import ast
import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from evalcore.core.contract import truth_of

LARGEST_OFFSET = 2**31 - 2
HIGHEST_SCORE = 1 + 1e-5  # A sum of 32-bit floats can come out just above 1.
NO_MASK = "no_mask"

_MAY_GROUP_DIGITS = re.compile(r"\s*\d{1,3}[.,]\d{3}\s*")
_AMBIGUOUS_COMMA = re.compile(r"\s*\+?[1-9]\d{0,2},\d{3}\s*")
_WRITTEN_RANGE = re.compile(r"[\[(]?(\d{1,9})(?: ?[-\u2013:,] ?|\.\.| )(\d{1,9})[\])]?")
_FILE_NAME = re.compile(
    r"(?i)(?:.*[/\\])?([^/\\]+?)"
    r"(?:\.(?:txt|text|xmi|xml|jsonl?|ann|html?|pdf|docx?|rtf|md|eml|[ct]sv|out)){1,2}"
)
_LITERAL_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?P<dtype>,\s*dtype=[^)]*)|(?P<call>(?:(?:np|numpy)\.\w+|array|tensor)\()"
    r"|[\w.+-]+|\S",
    re.DOTALL,
)
_PYTHON_CONSTANTS = {"nan": "None", "null": "None", "true": "True", "false": "False"}
_PRINTED_PRESIDIO_RESULT = re.compile(r"type: ([^,]+), start: (\d+), end: (\d+), score: ([\d.e-]+)")


class BadValueError(Exception):
    """One record holds a bad value. The caller adds the location and raises an `InputError`."""


# Reading a record can raise any of these, because any field of a file can hold any type.
RECORD_ERRORS = (BadValueError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def pick(value: Any, paths: tuple[str, ...]) -> Any:
    """Return the first of these fields that is not null.

    A dot in a path steps into an object, or into a list if a number follows, as in `position.0`.
    """
    for path in paths:
        found = value.get(path)
        if found is None and "." in path:
            found = value
            # A flattened export has dots in its keys, and an index may follow such a key.
            column, _, index = path.rpartition(".")
            for key in (column, index) if column in value else path.split("."):
                found = found.get(key) if isinstance(found, dict) else _item_at(found, key)
        if found is not None:
            return found
    return None


def _item_at(value: Any, index: str) -> Any:
    """Return an item of a list or of a range that is written as text, or None if there is none."""
    if value is None or not index.isdecimal():
        return None
    items = as_list(value)
    return items[int(index)] if int(index) < len(items) else None


def as_list(value: Any) -> list[Any]:
    """Return a list, or the two ends of a range such as "5-14". Anything else has no items."""
    if isinstance(value, str) and (ends := _WRITTEN_RANGE.fullmatch(value)):
        return [int(end) for end in ends.groups()]
    return value if isinstance(value, list) else []


def scalar_text(value: object) -> str | None:
    """Return a scalar as a string, so that 7, 7.0 and "7" are equal, or None for anything else."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if isinstance(value, dict | list | tuple) else str(value)


def as_name(value: object) -> str | None:
    """Return a scalar as a string, or None if it is empty or not a scalar."""
    return scalar_text(value) or None


def valid_text(text: str) -> str:
    """Replace each lone surrogate with one U+FFFD, so that no offset moves."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def as_id(value: object) -> str | None:
    """Return a document id as a string, or None if it is missing."""
    if isinstance(value, bool | dict | list | tuple):
        raise BadValueError("the document id must be a string or a number.")
    return scalar_text(value) or None


def without_extension(name: str) -> str:
    """Return an id without its folder and extensions if it is a file's name, or else as it is."""
    match = _FILE_NAME.fullmatch(name) if "." in name else None
    return match[1] if match else name


def looks_like_text(name: str) -> bool:
    """Return whether a supposed id or language is long enough to be a document's text."""
    has_extension = re.search(r"\.[A-Za-z]{3,4}$", name) and "@" not in name
    is_wordy = len(name.split()) > (5 if has_extension else 2)
    is_unspaced = max(name, default="") >= "\u0e00"  # Thai and Chinese put no space between words.
    return is_wordy or len(name) > (20 if is_unspaced and not has_extension else 200)


def as_text(value: object) -> str | None:
    """Return a document's text or None, and refuse any other type."""
    if value is None or isinstance(value, str):
        return value
    raise BadValueError("the document's text must be a string.")


def as_number(value: object, name: str) -> float | None:
    """Return a number, which may have a decimal comma, or None if the value is missing."""
    if value is None or value in ("", "NA"):
        return None
    try:
        if isinstance(value, str):
            return float(value.replace(",", "."))
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise BadValueError(f"{name} is not a number.")


def as_offset(value: object, name: str) -> int:
    """Return an offset, and refuse anything but a whole number that is not negative."""
    if type(value) is int and 0 <= value <= LARGEST_OFFSET:
        return value
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    if isinstance(value, str) and _MAY_GROUP_DIGITS.fullmatch(value):
        raise BadValueError(f"{name} may hold a thousands separator. Save it as a plain number.")
    number = as_number(value, name)
    if number is None:
        raise BadValueError(f"{name} is missing.")
    if not (number.is_integer() and 0 <= number <= LARGEST_OFFSET):
        raise BadValueError(f"{name} is {number:g}. Offsets are whole numbers inside the text.")
    return int(number)


def as_score(value: object, scale: int = 1) -> float | None:
    """Return a score from 0 to 1, or None. `scale` is 100 where the file gives percentages."""
    if isinstance(value, str) and value.rstrip().endswith("%"):
        value, scale = value.rstrip()[:-1], 100
    score = value if type(value) is float else as_number(value, "a score")
    if score is not None and not 0 <= score / scale <= HIGHEST_SCORE:
        raise BadValueError(f"a score is {score}. Give scores between 0 and 1, or leave them out.")
    return score if score is None else min(score / scale, 1.0)


def as_measure(value: object, name: str) -> float | None:
    """Return a processing time or token count, or None. An ambiguous "2,500" is refused."""
    if isinstance(value, str) and _AMBIGUOUS_COMMA.fullmatch(value):
        raise BadValueError(
            f"{name} is {value.strip()}, and its comma may separate either thousands or decimals. "
            "Save it with a decimal point and no thousands separator."
        )
    number = as_number(value, name)
    if number is not None and (number < 0 or math.isinf(number)):
        raise BadValueError(f"{name} is {number:g}. Give 0 or more, or leave it out.")
    return None if number is None or math.isnan(number) else number


def as_masked(value: object) -> bool | None:
    """Return whether a predicted span was masked, or None if the record does not say."""
    if value is None or value == "":
        return None
    truth = truth_of(value)
    if truth is None:
        raise BadValueError("'masked' must be true or false.")
    return truth


def as_identifier(value: object) -> str | None:
    """Return an identifier type of the TAB corpus ("direct", "quasi" or "no_mask"), or None."""
    kind = re.sub(r"[ _-]?identifier$", "", value.lower()) if isinstance(value, str) else None
    return kind if kind in ("direct", "quasi", NO_MASK) else None


def parse_embedded(value: Any) -> Any:
    """Parse a string that holds JSON or a printed list. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value.strip() or "null")
    except (ValueError, RecursionError):
        parsed = parse_printed(value)
    if parsed is None:
        raise BadValueError(
            "a list is given as a string that is not JSON or a Python literal, or is cut short."
        )
    return parsed


def parse_printed(text: str) -> Any:
    """Parse a list as Python, NumPy or Presidio prints it, without running any code.

    The result is None for anything else, such as an array that NumPy shortened with an ellipsis.
    """
    if '"' not in text and "\\" not in text:
        # Every apostrophe is then a delimiter, so the much faster JSON parser can be tried.
        with suppress(ValueError, RecursionError):
            return json.loads(text.replace("'", '"'))
    if text.startswith("[type: ") and not _PRINTED_PRESIDIO_RESULT.sub("", text).strip("[], \r\n"):
        names = ("entity_type", "start", "end", "score")
        return [
            dict(zip(names, found, strict=True)) for found in _PRINTED_PRESIDIO_RESULT.findall(text)
        ]
    try:
        return json.loads(json.dumps(ast.literal_eval(_as_python_literal(text))))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _as_python_literal(text: str) -> str:
    """Remove wrappers such as `array(...)`, and add the commas that NumPy omits between items."""
    tokens: list[str] = []
    open_brackets: list[str] = []
    after_item = False
    for match in _LITERAL_TOKEN.finditer(text):
        token = "(" if match["call"] else _PYTHON_CONSTANTS.get(match[0], match[0])
        if match["dtype"]:
            continue
        if token in ")]}":
            del open_brackets[-1:]
        elif token != "," and after_item and open_brackets[-1:] == ["["]:
            tokens.append(",")
        if token in "([{":
            open_brackets.append(token)
        tokens.append(token)
        after_item = token not in "([{,:"
    return " ".join(tokens)
