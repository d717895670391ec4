"""A leak that is planted in a redacted text is found, however the rest of the text is disturbed."""

import random
import re
import textwrap

import pytest
from rendering import chatty, leaked_characters

from evalcore.read.redacted.comparison import TextComparison

LINES = [
    ("Name: ", "name", " (seen in the day clinic)"),
    ("Record: ", "record", ""),
    ("She came because of dizziness and rang from ", "phone", " before noon."),
    ("Card ", "card", ""),
    ("Her brother ", "name", " will drive her home next week."),
]
NAMES = ["Ida Quill", "Olen Fask", "Renée Marsh", "Tom Zorvath", "Benno Tarnby"]
SHAPES = {"record": "EU-######", "phone": "###-###-####", "card": "#### #### #### ####"}
MASKS = {
    "tags": lambda chance, value: "<PII>",
    "stars": lambda chance, value: "*" * len(value),
    "deletion": lambda chance, value: "",
    "surrogates": lambda chance, value: (
        fill(chance, "#" * 7) if value[-1].isdigit() else "Kwame Okonkwo"
    ),
}


def fill(chance, shape):
    return "".join(chance.choice("0123456789") if sign == "#" else sign for sign in shape)


def swap_lines(chance, text):
    lines = text.split("\n")
    first, second = chance.sample(range(len(lines)), 2)
    lines[first], lines[second] = lines[second], lines[first]
    return "\n".join(lines)


DISTURBANCES = [
    swap_lines,
    lambda chance, text: "\n".join(chance.choice(["- ", "* ", ""]) + x for x in text.split("\n")),
    lambda chance, text: "\n".join(f"{n}. {x}" for n, x in enumerate(text.split("\n"), 1)),
    lambda chance, text: "\n".join(textwrap.wrap(text, 30)),
    lambda chance, text: text.upper(),
    lambda chance, text: chatty(text),
]


def document(chance):
    """Return a text, its gold spans and their values."""
    names, text, gold, values = chance.sample(NAMES, 2), "", [], []
    for before, kind, after in LINES:
        values.append(names.pop() if kind == "name" else fill(chance, SHAPES[kind]))
        gold.append((len(text + before), len(text + before + values[-1]), kind))
        text += f"{before}{values[-1]}{after}\n"
    return text, gold, values


def disturbed(chance, replacements, note=""):
    lines = zip(LINES, replacements, strict=True)
    text = "\n".join(before + value + after for (before, _, after), value in lines) + note
    for disturb in sorted(chance.sample(DISTURBANCES, 2), key=DISTURBANCES.index):
        text = disturb(chance, text)
    return text


@pytest.mark.parametrize("style", MASKS)
@pytest.mark.parametrize("plant", ["in place", "in a note", "whole in a note"])
def test_a_planted_leak_is_never_hidden(style, plant):
    chance = random.Random(style + plant)
    for _ in range(80):
        text, gold, values = document(chance)
        replacements = [MASKS[style](chance, value) for value in values]
        leaking, note = chance.randrange(len(gold)), ""
        value = values[leaking]
        if re.fullmatch(r"(19|20)\d\d", value[-4:]) and style == "surrogates":
            continue  # Among surrogates, a year may be shared by chance.
        piece = value[-4:] if value[-1].isdigit() else " " + value.split()[-1]
        if plant == "in place":
            replacements[leaking] += piece
        else:
            whole = value.replace("-", "") if plant == "whole in a note" else piece
            note = f"\nRemoved: {whole}"
        redacted = disturbed(chance, replacements, note)
        found = TextComparison(text, gold, redacted)
        leaked = leaked_characters(text, gold, found.masks)
        # If two spans have the piece, then either of them may be the one that leaks.
        assert any(xs for xs, v in zip(leaked, values, strict=True) if piece in v), (text, redacted)


@pytest.mark.parametrize("style", ["tags", "stars", "deletion"])
def test_a_disturbance_alone_shows_no_number_or_name(style):
    chance = random.Random(style)
    for _ in range(80):
        text, gold, values = document(chance)
        redacted = disturbed(chance, [MASKS[style](chance, value) for value in values])
        leaked = leaked_characters(text, gold, TextComparison(text, gold, redacted).masks)
        # The number of a list item may match a single digit.
        assert sum(text[x].isalnum() for xs in leaked for x in xs) <= 1, (text, redacted)


def test_a_name_that_is_visible_once_may_not_appear_twice():
    text = "Ida Quill rang today about the Quill farm, and will ring again."
    redacted = "<NAME> rang today about the Quill farm, and will ring again.\n"
    assert TextComparison(text, [(0, 9, "NAME")], redacted + "Done.").moved == []
    assert TextComparison(text, [(0, 9, "NAME")], redacted + "I hid Ms Quill.").moved == [0]


def test_a_surrogate_may_have_the_year_of_another_date():
    text = "Born on 12 March 1970, and first seen on 3 May 1982 at noon."
    gold = [(8, 21, "DATE"), (41, 51, "DATE")]
    found = TextComparison(
        text, gold, "Born on 27 June 1982, and first seen on 9 July 1994 at noon."
    )
    assert leaked_characters(text, gold, found.masks) == [set(), set()]


def test_gold_in_a_gap_with_too_many_words_leaks_and_is_counted():
    text = "\n".join(f"{10**6 + n}" for n in range(60))
    gold = [(8 * n, 8 * n + 7, "ID") for n in range(60)]
    found = TextComparison(text, gold, "\n".join(f"{7777777 + 1111 * n}" for n in range(60)))
    assert found.is_ambiguous
    assert all(leaked_characters(text, gold, found.masks))
