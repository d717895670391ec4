"""A document's HTML shows its text exactly, and never as markup."""

import html
import re

import pytest
from support import record, span, write_inputs

import evalcore

TEXT = 'Ann <b>Lee</b>\n\t& {{ 1 + 1 }} "Bo"'
LABEL = '"><img src=x>'


@pytest.fixture
def document(tmp_path):
    gold = [record("d", [span(0, 3, LABEL), span(7, 10, LABEL)], TEXT)]
    run = evalcore.score(*write_inputs(tmp_path, gold, [record("d", [span(0, 3, LABEL)])]))
    return run.evaluate().document("d", show_text=True)


def visible_text(markup):
    without_labels = re.sub(r'<(sub|span class="cause)[^>]*>[^<]*', "", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", without_labels))


def test_the_marked_text_keeps_every_character_and_adds_none(document):
    assert visible_text(document.marked(0, len(TEXT))) == TEXT
    assert visible_text(document.as_received(0, len(TEXT))) == f"[{LABEL}]{TEXT[3:]}"


def test_neither_the_text_nor_a_label_becomes_an_element(document):
    tags = set(re.findall(r"<(\w+)", document._repr_html_()))
    assert tags == {"div", "p", "strong", "span", "sub"}
