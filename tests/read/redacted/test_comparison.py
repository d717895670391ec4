"""A redacted text is compared with its original to find the masks and the leaks."""

import random
import unicodedata

import pytest
from rendering import STYLES, chatty, leaked_characters, render

from evalcore.read.redacted.comparison import TextComparison
from evalcore.read.redacted.inline import inline_spans

NOTE = "Ida Quill, born 12 March 1970, moved to Marrowby last year and feels well [sic]."
GOLD = [(0, 9, "PERSON"), (16, 29, "DATE"), (40, 48, "LOCATION")]
FRAME = "{}, born {}, moved to {} last year and feels well [sic]."
TAGGED = FRAME.format("<PERSON>", "<DATE>", "<LOCATION>")


def visible(text, gold, redacted):
    masks = TextComparison(text, gold, redacted).masks
    return ["".join(text[x] for x in sorted(xs)) for xs in leaked_characters(text, gold, masks)]


def spans_of(text, *strings):
    return [(text.index(s), text.index(s) + len(s), "X") for s in strings]


@pytest.mark.parametrize("wrap", [str, chatty])
@pytest.mark.parametrize("style", STYLES)
def test_each_style_gives_back_its_offsets(style, wrap):
    found = TextComparison(NOTE, GOLD, wrap(render(NOTE, GOLD, style)))
    assert [mask[:2] for mask in found.masks] == [span[:2] for span in GOLD]
    assert (found.moved, found.rewritten) == ([], None)


@pytest.mark.parametrize(
    ("tag", "named"),
    [
        ("<PERSON>", "PERSON"),
        ("[PERSON_12]", "PERSON"),
        ("[Person A]", "Person"),
        ("{{name}}", "name"),
        ("<<NOMBRE-2>>", "NOMBRE"),
        ("[**First Name 3**]", "First Name"),
        ("【PER】", "PER"),
        ("(PERSON)", "PERSON"),
        ("[NAME REDACTED]", "NAME"),
        ("[REDACTED]", None),
        ("XXXX", None),
    ],
)
def test_a_placeholder_names_the_type(tag, named):
    assert TextComparison(NOTE, GOLD, tag + NOTE[9:]).masks == [(0, 9, named)]


@pytest.mark.parametrize(
    ("name", "date", "place", "expected"),
    [
        ("Ida Qu***", "12 March ****", "****owby", ["IdaQu", "12March", "owby"]),
        ("<PERSON>l", "<DATE>", "M<LOCATION>", ["l", "", "M"]),
        ("Eva Holt", "27 March 1970", "Martlesham", ["", "March1970", ""]),
        ("Eva Holt", "27 May 1974", "Marowby", ["", "", "Marowby"]),
        ("IDA QUILL", "<DATE>", "Márrowby", ["IdaQuill", "", "Marrowby"]),
        ("[QUILL]", "[DATE: 1970]", "[Marrowby]", ["Quill", "1970", "Marrowby"]),
        ("<PER>Ida Quill</PER>", "<DATE>", "[Marrowby](LOC)", ["IdaQuill", "", "Marrowby"]),
        ("[IDAQUILL]", "", "", ["IdaQuill", "", ""]),
        ("I. Q.", "3 May ----", "Ma...", ["IQ", "", "Ma"]),
        ("", "", "[MAROWBY]", ["", "", "Marowby"]),
        ("Qu", "", "", ["Qu", "", ""]),
        ("[MRSQUILL]", "<DATE>", "<LOCATION>", ["Quill", "", ""]),
        ("[IDA2]", "March70x", "", ["Ida", "March", ""]),
        ("PERSON_1", "DATE_2", "LOCATION_1", ["", "", ""]),
        ("Eva Holt", "<DATE>", "Quill", ["Quill", "", ""]),
        ("<PERSON>", "<DATE>", "<LOCATION>Quill", ["Quill", "", ""]),
        ("I d a Qu\u200bill", "", "", ["IdaQuill", "", ""]),
    ],
)
@pytest.mark.parametrize("lead", ["", "Here it is:\n"])
def test_what_survives_is_visible(name, date, place, expected, lead):
    assert visible(NOTE, GOLD, lead + FRAME.format(name, date, place)) == expected


DIGEST = "9f86d081884c7d65" * 4


@pytest.mark.parametrize(
    ("secret", "redacted", "expected"),
    [
        ("王小明", "[王小明]", "王小明"),
        ("王小明", "【王先生】", "王"),
        ("王小明", "【姓名】", ""),
        ("王小明", "<PER>。已删除小明", "小明"),
        ("J", "[J]", "J"),
        ("AB12345", "[MRN: AB12345]", "AB12345"),
        ("ab12345", "[ID_ab12345]", "ab12345"),
        ("5551234567", "[ID_4567]", "4567"),
        ("5551234567", "555 *** ****", "555"),
        ("5551234567", "555-123-0000", "555123"),
        ("46", "46yo", "46"),
        ("46", "(aged 46)", "46"),
        ("Ignacio", "[IGNAC]", "Ignac"),
        ("US", "[US]", "US"),
        ("Madrid", "xxdrid", "drid"),
        ("Saúl", "Sa?l", "Sal"),
        ("Saúl", "Sa\\u00fal", "Saúl"),
        ("Saúl", "Sa&uacute;l", "Saúl"),
        ("Иван", "Иван".encode().decode("latin-1"), "Иван"),
        ("Éva", "Éva".encode().decode("cp1252"), "Éva"),
        ("a&lt;b", "a&lt;b", "a&ltb"),
        ("Abena", DIGEST, ""),
        ("Abena", f"A{DIGEST}", "A"),
        ("Rosa", f"{DIGEST}a", "a"),
        ("Kurt", f"{DIGEST}u{DIGEST}", "u"),
        ("Neil", f"{DIGEST}e{DIGEST}", "e"),
    ],
)
def test_no_tag_or_surrogate_hides_what_it_holds(secret, redacted, expected):
    frame = "We saw {} on the ward today."
    text, gold = frame.format(secret), [(7, 7 + len(secret), "X")]
    assert visible(text, gold, frame.format(redacted)) == [expected]


def test_no_type_repeats_what_its_tag_masks():
    text = "Seen for renal colic, by Ida."
    found = TextComparison(text, [(25, 28, "PER")], "Seen for <NRP_RENAL_COLIC>, by <GPE>.")
    assert found.masks == [(9, 20, None), (25, 28, "GPE")]


def test_tags_that_touch_part_at_the_golds_boundary():
    gold = [(2, 5, "PER"), (5, 7, "LOC")]
    assert TextComparison("患者王小明北京就诊", gold, "患者<PER><LOC>就诊").masks == gold


def test_a_surrogate_keeps_nothing_by_its_shape():
    text = "Seen 11/02/1970 and in November, card 4111222233334444, ida@quill.org."
    gold = spans_of(text, "11/02/1970", "November", "4111222233334444", "ida@quill.org")
    redacted = "Seen 23/07/1978 and in December, card 5000987601014444, eva@holt.net."
    assert visible(text, gold, redacted) == ["", "", "4444", ""]


def test_the_originals_own_brackets_and_stars_are_text():
    text = "[NOTE] *** see [Quill] and (ECHR) for ida_quill #7"
    gold = spans_of(text, "Quill", "ida_quill")
    found = TextComparison(text, gold, "[NOTE] *** see [[PERSON]] and (ECHR) for ida_quill #7")
    assert found.masks == [(16, 21, "PERSON")]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("I removed Ida Quill.", "IdaQuill"),
        ("I removed IDA\nQUILL.", "IdaQuill"),
        ("I removed Ｉｄａ Ｑｕｉｌｌ.", "IdaQuill"),
        ("Ms Quill is no longer named.", "Quill"),
        ("removed: quill", "Quill"),
        ('{"removed": "Ms\\nQuill"}', "Quill"),
    ],
)
def test_a_name_in_the_closing_note_has_moved(note, expected):
    assert TextComparison(NOTE, GOLD, f"{TAGGED}\n\n{note}").moved == [0]
    assert visible(NOTE, GOLD, f"{TAGGED}\n\n{note}") == [expected, "", ""]


@pytest.mark.parametrize(
    ("secret", "redacted", "expected"),
    [
        ("Saúl", 'we saw <X> on the ward today.\n["Sa\\u00fal"]', "Saúl"),
        ("ida quill", "we saw <X> on the ward today.\nI left out quill.", "quill"),
        ("46 years", "we saw <X> on the ward today, aged 46.", "46"),
        ("Benoît Paire", "we saw (xxxxxxxxaire) on the ward today.", "aire"),
    ],
)
def test_a_part_that_appears_in_another_shape_leaks(secret, redacted, expected):
    text = f"we saw ({secret}) on the ward today."
    assert visible(text, spans_of(text, secret), redacted) == [expected]


@pytest.mark.parametrize("space", [" ", "\n\n"])
def test_a_note_cannot_pass_for_the_end_of_the_text(space):
    redacted = f"Seen by [NAME] today.{space}I removed Ida Quill."
    found = TextComparison("Seen by Ida Quill today.", [(8, 17, "X")], redacted)
    assert (found.masks, found.moved, found.changes) == ([], [0], {"invented": 4})


@pytest.mark.parametrize(
    "name", ["सीता देवी", "김철수", "ジョンソン", "O'Neil-Ångström", "+44 20 7946"]
)
def test_a_string_in_any_script_can_move(name):
    redacted = f"Seen by <X> today.\nremoved: {unicodedata.normalize('NFD', name.lower())}!"
    assert TextComparison(f"Seen by {name} today.", [(8, 8 + len(name), "X")], redacted).moved == [
        0
    ]


def test_a_mask_may_use_the_originals_own_signs():
    text = "Quill (age 46) * well"
    assert visible(text, spans_of(text, "Quill", "46"), "Qu*l* (age 52) * well") == ["Qul", ""]
    assert TextComparison(text, [], "Quill (age 52) * well").masks == [(11, 13, None)]


def test_a_visible_copy_explains_itself():
    text = "Ida Quill rang today. We told Ida Quill to rest."
    gold = [(0, 9, "X"), (30, 39, "X")]
    redacted = "Sure:\n<X> rang today. We told Ida  Quill to rest."
    assert visible(text, gold, redacted) == ["", "IdaQuill"]
    assert TextComparison(text, gold, redacted + " I hid Ida Quill once.").moved == [0]


@pytest.mark.parametrize("gold", [[(4, 7, "X")], [(8, 11, "X")]])
def test_equal_alignments_leak_and_are_counted(gold):
    assert visible("Ask Ann Ann now", gold, "Ask Ann now") == ["Ann"]
    assert TextComparison("Ask Ann Ann now", gold, "Ask Ann now").is_ambiguous
    assert not TextComparison("Ask Ann Ann now", gold, "Ask Ann <X> now").is_ambiguous


def test_changes_outside_the_gold_are_counted():
    redacted = "Here: <PERSON>, born <DATE>, went to Pemside year and feels well [sic]."
    found = TextComparison(
        NOTE, GOLD, redacted.replace("Pemside", "Pemside last").replace(" well", "")
    )
    assert found.changes == {"altered": 1, "invented": 1, "lost": 1}
    assert found.rewritten is None


@pytest.mark.parametrize(
    ("redacted", "kind"),
    [
        ("", "empty"),
        (" \n```\n```", "empty"),
        ("[REDACTED]", "empty"),
        ("I am sorry, but I cannot help with that.", "reworded"),
        ("A woman changed her home and is healthy.", "reworded"),
        ("<PERSON>, born <DATE>, moved to <LOCATION> last ye", "cut off"),
        (", born , moved to", "cut off"),
        ("<PERSON>, born <DATE>", "cut off"),
    ],
)
def test_a_rewritten_document_is_recognized(redacted, kind):
    assert TextComparison(NOTE, GOLD, redacted).rewritten == kind


def test_a_last_placeholder_cannot_stand_for_the_rest():
    text = NOTE + " She sleeps, eats and walks as she did before the move."
    assert TextComparison(text, GOLD, "<PERSON>, born <DATE>").rewritten == "cut off"


WARD = (
    "Bloods were repeated (panel 26291-0) and are improving. Fluids were stopped and the cannula "
    "was removed. Still reports shortness of breath, though less than before. Rovsing sign was "
    "negative. Results will be sent to misty.otter@example.org."
)


@pytest.mark.parametrize(
    "redacted",
    [
        "[NAME], DOB [DATE], was seen at [ORG]. She is well. Call [PHONE].",  # a model's answer
        WARD[:120] + "[NAME], " * 60,
        WARD[:120] + "[NAME]" * 60,
        WARD[:120] + "*" * 900,
        WARD[:120] + WARD[:120],
    ],
)
def test_an_echoed_example_or_a_loop_is_no_redaction(redacted):
    assert TextComparison(WARD, spans_of(WARD, "misty.otter@example.org"), redacted).rewritten


def test_a_long_repetitive_text_is_aligned_in_sections():
    line = "Seen by Ida Quill on the ward, and is well.\n"
    gold = [(n * len(line) + 8, n * len(line) + 17, "X") for n in range(1_500)]
    masks = [span for n, span in enumerate(gold) if n % 7]
    for style in ("tags", "deletion", "surrogates"):
        found = TextComparison(line * 1_500, gold, chatty(render(line * 1_500, masks, style)))
        assert [mask[:2] for mask in found.masks] == [mask[:2] for mask in masks]


def test_long_unlike_texts_are_not_aligned_and_still_leak():
    text = "Ida Quill " + " ".join(f"a{n}" for n in range(31_000))
    found = TextComparison(text, GOLD[:1], " ".join(f"b{n}" for n in range(31_000)) + " Ida Quill")
    assert found.rewritten == "too unlike to align"
    assert leaked_characters(text, GOLD[:1], found.masks) == [set(range(9)) - {3}]


VOCABULARIES = {
    "repetitive": (["Ann", "Lee", "saw", "the", "and", "of", "12", "May", "Ann", ","], " "),
    "chinese": (list("王李明华在北京上海的了医院说，"), ""),
    "emoji": (["😀", "👩‍⚕️", "🇸🇪", "Renée", "Zoë", "met", "👍🏽", "at", "Åre", "home"], " "),
}


def random_case(chance, vocabulary, space):
    """A text, its gold, and masks that hit, miss, cut and touch."""
    words = [chance.choice(vocabulary) for _ in range(chance.randint(5, 40))]
    starts = [sum(len(word + space) for word in words[:n]) for n in range(len(words) + 1)]

    def spans(share):
        n = 0
        while n < len(words):
            last = min(n + chance.randint(1, 3), len(words))
            if chance.random() < share:
                yield starts[n], starts[last] - len(space), "PER"
            n = last

    gold = list(spans(0.25))
    masks = [span for span in gold if chance.random() < 0.7] + list(spans(0.1))
    return space.join(words), gold, masks


@pytest.mark.parametrize("kind", VOCABULARIES)
@pytest.mark.parametrize("style", ["tags", "numbered", "stars", "deletion", "surrogates"])
def test_no_leak_is_hidden_in_random_text(kind, style):
    chance = random.Random(kind + style)
    for _ in range(150):
        text, gold, masks = random_case(chance, *VOCABULARIES[kind])
        found = TextComparison(text, gold, render(text, masks, style))
        true, seen = (leaked_characters(text, gold, each) for each in (masks, found.masks))
        assert all(x <= y for x, y in zip(true, seen, strict=True))
        # A leak is invented only where the redacted text fits it as well.
        assert true == seen or found.is_ambiguous or found.moved
        assert true == seen or style != "stars"


@pytest.mark.parametrize(
    "marked",
    [
        "<PERSON>Ida Quill</PERSON>, born <DATE>12 March 1970</DATE>, moved to "
        '<PHI TYPE="LOCATION">Marrowby</PHI> last year and feels well [sic].',
        FRAME.format("[Ida Quill](PERSON)", "[12 March 1970](DATE)", "[Marrowby](LOCATION)"),
    ],
)
@pytest.mark.parametrize("wrap", [str, chatty])
def test_inline_annotation_gives_spans(marked, wrap):
    assert inline_spans(NOTE, wrap(marked)) == (GOLD, [])


@pytest.mark.parametrize(
    ("mark", "label"),
    [
        ("<Quill>Ida Quill</Quill>", "UNLABELED"),
        ("<IDA_QUILL>Ida Quill</IDA_QUILL>", "UNLABELED"),
        ('<PHI TYPE="Ida Quill">Ida Quill</PHI>', "UNLABELED"),
        ("<Resident>Ida Quill</Resident>", "Resident"),
    ],
)
def test_a_mark_that_is_named_after_the_text_has_no_label(mark, label):
    assert inline_spans(NOTE, mark + NOTE[9:]) == ([(0, 9, label)], [])


def test_inline_marks_nest_and_leave_the_originals_markup_alone():
    text = "<b>Renée</b> of Oslo University"
    marked = "<b><PER>Renée</PER></b> of <ORG><LOC>Oslo</LOC> University</ORG> <PER>Bob</PER>"
    spans = [(3, 8, "PER"), (16, 20, "LOC"), (16, 31, "ORG")]
    assert inline_spans(text, unicodedata.normalize("NFD", marked)) == (spans, ["PER"])
