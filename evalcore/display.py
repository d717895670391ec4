"""Format numbers, and lay out tables and summaries as plain text, HTML, Markdown and LaTeX."""

from __future__ import annotations

import html
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from evalcore.errors import printable

if TYPE_CHECKING:
    import jinja2

NOT_APPLICABLE = "n/a"
NOT_RECORDED = "not recorded"

# These colours can be told apart with colour blindness. Most are from Okabe and Ito (2008).
LEAK = "#D55E00"
MASKED = "#0072B2"
SKY = "#56B4E9"
AMBER = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
GREY = "#8A8F98"
SERIES = [MASKED, AMBER, GREEN, PINK, SKY, LEAK, GREY, "#B8A800"]

_LINE_WIDTH = 100
_SHORT_CELL_CHARS = 16
_LONG_WORD_CHARS = 32
_NUMERIC_CELL = re.compile(r"n/a|[-+]?[\d.,]+%?([- ].*)?|")
# This matches control characters other than tab, line feed and carriage return.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# This matches Markdown's own syntax, and the characters that start GitHub's formulas and links.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE
)
_MARKDOWN_BLOCK_START = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")
_LATEX_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}", "`": "\\textasciigrave{}", "\\": "\\textbackslash{}"}
    | {"~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "|": "\\textbar{}"}
    | {"<": "\\textless{}", ">": "\\textgreater{}"}
)


def percent(share: float | None, digits: int = 1) -> str:
    """Format a share as a percentage. It reads 0% or 100% only if it is exactly that."""
    if share is None or math.isnan(share):
        return NOT_APPLICABLE
    return _rounded(100 * (share or 0), digits, maximum=100) + "%"


def decimal(value: float | None) -> str:
    """Format a number to three decimals. It reads 0 or 1 only if it is exactly that."""
    if value is None or math.isnan(value):
        return NOT_APPLICABLE
    return _rounded(value or 0, 3, maximum=1)


def whole(value: float | None) -> str:
    """Format a number without decimals, and with thousands separators."""
    return NOT_APPLICABLE if value is None or math.isnan(value) else f"{value:,.0f}"


def points(difference: float | None) -> str:
    """Format a difference between two shares in percentage points, with its sign."""
    if difference is None or math.isnan(difference):
        return NOT_APPLICABLE
    size = _rounded(abs(100 * round(difference, 12)), 1, maximum=100)
    return size if float(size) == 0 else ("+" if difference > 0 else "-") + size


def interval(bounds: Sequence[float | None] | None) -> str:
    """Format the two ends of an interval, as in "2.4-11.6%"."""
    if not bounds or percent(bounds[0]) == NOT_APPLICABLE:
        return NOT_APPLICABLE
    return f"{percent(bounds[0]).removesuffix('%')}-{percent(bounds[1])}"


def target(share: float) -> str:
    """Format a share that the user chose as a percentage, with all the digits that they gave."""
    return f"{100 * share:.10g}%"


def level(threshold: float, *, round_up: bool = False) -> str:
    """Format a threshold. By default it is rounded down, so that typing it back drops nothing."""
    if round(threshold, 4) == threshold:
        return f"{threshold:.10g}"
    digits = max(4, 2 - math.floor(math.log10(min(threshold, abs(1 - threshold)))))
    rounded = (math.ceil if round_up else math.floor)(threshold * 10**digits)
    return f"{rounded / 10**digits:.{digits}f}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number followed by the singular or plural of a noun."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def joined(names: Sequence[str]) -> str:
    """Join names as in "a, b and c"."""
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def _rounded(value: float, digits: int, maximum: float) -> str:
    """Round a value, adding digits while it would otherwise look like 0 or the maximum."""
    while digits < 12 and round(value, digits) in (0, maximum) and value not in (0, maximum):
        digits += 1
    return f"{value:.{digits}f}"


@dataclass(frozen=True)
class Table:
    """A table of formatted cells. `tones` gives each row a CSS class in HTML."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    tones: Sequence[str] = ()

    def numeric(self) -> list[bool]:
        """Return whether each column holds only numbers, and so is aligned to the right."""
        return [
            column > 0 and all(_NUMERIC_CELL.fullmatch(row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]

    def shortened(self, max_rows: int | None) -> Table:
        """Keep the first rows of a table that is sorted worst first, and count the others."""
        if max_rows is None or len(self.rows) <= max_rows:
            return self
        omitted = f"({counted(len(self.rows) - max_rows, 'better one')})"
        last_row = [omitted] + [""] * (len(self.header) - 1)
        return Table(self.header, [*self.rows[:max_rows], last_row])

    def to_text(self) -> str:
        """Return the table in aligned columns, for a terminal."""
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [
            f"{'>' if numeric else '<'}{width}"
            for numeric, width in zip(self.numeric(), widths, strict=True)
        ]
        return "\n".join(("  " + "  ".join(map(format, row, formats))).rstrip() for row in rows)

    def to_html(self, caption: str = "") -> str:
        """Return the table as an HTML element."""
        return render_html("display.html", "table", self, caption)

    def to_markdown(self) -> str:
        """Return the table in GitHub's Markdown."""
        alignments = ["--:" if numeric else ":--" for numeric in self.numeric()]
        header, *rows = ([*map(_escape_markdown, row)] for row in (self.header, *self.rows))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *rows))

    def to_latex(self, totals: int = 0) -> str:
        """Return the table for LaTeX's booktabs, with a rule above the last `totals` rows."""
        header, *rows = (
            " & ".join(printable(cell).translate(_LATEX_ESCAPES) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        if 0 < totals < len(rows):
            rows.insert(-totals, r"\midrule")
        alignments = "".join("r" if numeric else "l" for numeric in self.numeric())
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{alignments}}}", *body, r"\end{tabular}"])


class Verbatim(str):
    """A line that users copy, such as a signature. It is never wrapped, and is code in Markdown."""


@dataclass(frozen=True)
class Summary:
    """A one-sentence result followed by paragraphs and tables. Empty blocks are not shown."""

    headline: str
    blocks: Sequence[str | Table]

    def to_text(self) -> str:
        """Return the summary for a terminal."""
        lines = [printable(self.headline)]
        for block in self._filled_blocks():
            if isinstance(block, Table):
                if lines[-1]:
                    lines.append("")
                lines += [block.to_text(), ""]
            elif isinstance(block, Verbatim):
                lines.append(printable(block))
            else:
                lines.append(textwrap.fill(printable(block), _LINE_WIDTH, break_on_hyphens=False))
        return "\n".join(lines).rstrip()

    def to_html(self) -> str:
        """Return the summary as an HTML element, for a notebook."""
        return render_html("display.html", "summary", self)

    def to_markdown(self) -> str:
        """Return the summary in GitHub's Markdown."""
        parts = [
            block.to_markdown() if isinstance(block, Table) else _markdown_paragraph(block)
            for block in self._filled_blocks()
        ]
        return "\n\n".join([f"**{_escape_markdown(self.headline)}**", *parts]) + "\n"

    def _filled_blocks(self) -> list[str | Table]:
        return [
            block for block in self.blocks if (block.rows if isinstance(block, Table) else block)
        ]


class Printable(ABC):
    """An object that prints, and displays in a notebook, as its summary."""

    @abstractmethod
    def _summary(self) -> Summary: ...

    def to_markdown(self) -> str:
        """Return the summary as Markdown, for a job summary or a pull request."""
        return self._summary().to_markdown()

    def __repr__(self) -> str:
        return self._summary().to_text()

    def _repr_html_(self) -> str:
        return self._summary().to_html()


class Displayed(Printable):
    """A printable result whose summary the dashboard and the report also lay out."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def _summary(self) -> Summary:
        return self.summary()


def render_html(template: str, macro: str, *arguments: object) -> str:
    """Call a macro of a file in evalcore/templates, and return its HTML."""
    return str(getattr(_jinja_environment().get_template(template).module, macro)(*arguments))


def escaped(text: object) -> str:
    """Escape a user's string for HTML that is not made from a template."""
    return html.escape(printable(text))


@cache
def _jinja_environment() -> jinja2.Environment:
    # Jinja2 is imported here so that commands that make no HTML do not wait for it.
    import jinja2
    from markupsafe import Markup, escape

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalcore"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        # Every value has its control characters spelled out, as it does in a terminal.
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.globals.update(LEAK=LEAK, SKY=SKY, AMBER=AMBER, GREY=GREY)
    environment.filters.update(
        counted=counted,
        wrapping_style=_wrapping_style,
        # Unlike a label, a document's text keeps its tabs and line breaks.
        document_text=lambda text: escape(_CONTROL_CHARACTER.sub("\ufffd", text)),
    )
    return environment


def _wrapping_style(cell: str) -> str:
    """Return CSS that keeps a figure on one line, and lets a hash or other long word break."""
    if len(cell) <= _SHORT_CELL_CHARS:
        return ";white-space:nowrap"
    if any(len(word) > _LONG_WORD_CHARS for word in cell.split()):
        return ";overflow-wrap:anywhere"
    return ""


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text).strip())


def _markdown_paragraph(text: str) -> str:
    if isinstance(text, Verbatim):
        return f"    {printable(text)}"
    return _MARKDOWN_BLOCK_START.sub(r"\1\\\2", _escape_markdown(text))
