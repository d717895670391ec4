"""Markdown and LaTeX: a label stays text."""

import html

import pytest
from markdown_it import MarkdownIt

from evalcore.display import Summary, Table, Verbatim

LABELS = [
    "a|b", "*b*", "_i_ snake_case", "<img src=x>", "[a](b)", "![a](b)", "`c`", "~~s~~", "a\\|b\\",
    "&amp;", "# h", "- item", "1. item", "---", "> quote", "    code", "[a]: b", "+ x", "2) x",
]  # fmt: skip


@pytest.mark.parametrize("label", LABELS)
def test_markdown_renders_a_label_as_written(label):
    summary = Summary(label, [label, Table((label, "n"), [(label, "1")])])
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(summary.to_markdown())
    shown = html.escape(label.strip())
    assert page.startswith(f"<p><strong>{shown}</strong></p>\n<p>{shown}</p>\n<table>")
    assert page.count(f'"text-align:left">{shown}</t') == 2
    assert '<td style="text-align:right">1</td>' in page


def test_a_signature_stays_one_line_that_can_be_copied():
    line = "span|run:1|only:gold type <b>`_" * 9
    summary = Summary("F1", [Verbatim(line)])
    assert summary.to_text() == f"F1\n{line}" and line in summary.to_markdown()
    assert f"<code>{html.escape(line)}\n</code>" in MarkdownIt().render(summary.to_markdown())


def test_latex_spells_out_its_own_signs():
    table = Table(("Type", "F1"), [("[A_B] & 5% \\input{x}", "1.0"), ("Micro", "2.0")])
    assert table.to_latex(totals=1).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Type & F1 \\",
        r"\midrule",
        r"{[}A\_B] \& 5\% \textbackslash{}input\{x\} & 1.0 \\",
        r"\midrule",
        r"Micro & 2.0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
