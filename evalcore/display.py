"""How numbers, tables and summaries are laid out for a terminal, HTML, Markdown and LaTeX."""

import html
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from evalcore.errors import printable

NOT_APPLICABLE = "n/a"
NOT_RECORDED = "not recorded"


def percent(share: float | None, digits: int = 1) -> str:
    return NOT_APPLICABLE if _undefined(share) else _rounded(100 * (share or 0), digits, 100) + "%"


def decimal(value: float | None) -> str:
    return NOT_APPLICABLE if _undefined(value) else _rounded(value or 0, 3, 1)


def whole(value: float | None) -> str:
    return NOT_APPLICABLE if _undefined(value) else f"{value:,.0f}"


def points(difference: float | None) -> str:
    """A difference of shares, in percentage points."""
    if difference is None or math.isnan(difference):
        return NOT_APPLICABLE
    size = _rounded(abs(100 * round(difference, 12)), 1, 100)
    return size if float(size) == 0 else ("+" if difference > 0 else "-") + size


def interval(bounds: Sequence[float] | None) -> str:
    if not bounds or _undefined(bounds[0]):
        return NOT_APPLICABLE
    return f"{percent(bounds[0]).removesuffix('%')}-{percent(bounds[1])}"


def target(share: float) -> str:
    """A share that somebody chose, with the digits that they gave it."""
    return f"{100 * share:.10g}%"


def level(threshold: float) -> str:
    """Rounded down, so that typing it back keeps every prediction that the exact one keeps."""
    if round(threshold, 4) == threshold:
        return f"{threshold:g}"
    digits = max(4, 2 - math.floor(math.log10(min(threshold, 1 - threshold))))
    return f"{math.floor(threshold * 10**digits) / 10**digits:.{digits}f}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _undefined(value: float | None) -> bool:
    return value is None or math.isnan(value)


def _rounded(value: float, digits: int, full: float) -> str:
    while digits < 12 and round(value, digits) in (0, full) and value not in (0, full):
        digits += 1
    return f"{value:.{digits}f}"


_WIDTH = 100
_SHORT_CELL, _LONG_WORD = 16, 32
_FIGURE = re.compile(r"n/a|[-+]?[\d.,]+%?([- ].*)?|")
# Markdown's own signs, and those with which GitHub writes mathematics and links.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)
_OPENS_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"[": "{[}", "*": "{*}", "`": "\\textasciigrave{}", "\\": "\\textbackslash{}"}
    | {"~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "|": "\\textbar{}"}
    | {"<": "\\textless{}", ">": "\\textgreater{}"}
)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    tones: Sequence[str] = ()  # in HTML, a class for each row

    def numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [i > 0 and all(_FIGURE.fullmatch(row[i]) for row in self.rows) for i in columns]

    def to_text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        formats = [
            f"{'>' if right else '<'}{w}" for right, w in zip(self.numeric(), widths, strict=True)
        ]
        return "\n".join(("  " + "  ".join(map(format, row, formats))).rstrip() for row in rows)

    def to_html(self, caption: str = "") -> str:
        sides = ["right" if numeric else "left" for numeric in self.numeric()]

        def row(tag: str, cells: Sequence[str]) -> str:
            wrap = _wrapping if tag == "td" else lambda _: ""
            return "".join(
                f'<{tag} style="text-align:{side}{wrap(cell)}">{escaped(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )

        opened = [f'<tr class="{tone}">' for tone in self.tones] or ["<tr>"] * len(self.rows)
        rows = zip(opened, self.rows, strict=True)
        body = "".join(f"{tag}{row('td', cells)}</tr>" for tag, cells in rows)
        head = f"<caption>{escaped(caption)}</caption>" if caption else ""
        head += f"<thead><tr>{row('th', self.header)}</tr></thead>"
        return f"<table>{head}<tbody>{body}</tbody></table>"

    def to_markdown(self) -> str:
        rule = ["--:" if numeric else ":--" for numeric in self.numeric()]
        header, *rows = ([*map(_markdown, row)] for row in (self.header, *self.rows))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))

    def to_latex(self, totals: int = 0) -> str:
        """For the booktabs package. A rule sets off the last `totals` rows."""
        header, *rows = (
            " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        if 0 < totals < len(rows):
            rows.insert(-totals, r"\midrule")
        sides = "".join("r" if numeric else "l" for numeric in self.numeric())
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}"])


class Verbatim(str):
    """A line to be copied, such as a signature: never wrapped, and code in Markdown."""


@dataclass(frozen=True)
class Summary:
    """A finding in one sentence, then paragraphs and tables."""

    headline: str
    blocks: Sequence[str | Table]

    def to_text(self) -> str:
        lines = [printable(self.headline)]
        for block in self._blocks():
            if isinstance(block, Table):
                lines += [*([""] if lines[-1] else []), block.to_text(), ""]
            elif isinstance(block, Verbatim):
                lines.append(printable(block))
            else:
                wrapped = textwrap.wrap(printable(block), _WIDTH, break_on_hyphens=False)
                lines.append("\n".join(wrapped))
        return "\n".join(lines).rstrip()

    def to_html(self) -> str:
        parts = [f'<p style="font-size:1.15em"><strong>{escaped(self.headline)}</strong></p>']
        parts += [
            block.to_html() if isinstance(block, Table) else f"<p>{escaped(block)}</p>"
            for block in self._blocks()
        ]
        # These classes keep a notebook from reading dollar signs in a label as mathematics.
        return f'<div class="evalcore tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def to_markdown(self) -> str:
        parts = [
            block.to_markdown() if isinstance(block, Table) else _paragraph(block)
            for block in self._blocks()
        ]
        return "\n\n".join([f"**{_markdown(self.headline)}**", *parts]) + "\n"

    def _blocks(self) -> list[str | Table]:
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


def escaped(text: object) -> str:
    return html.escape(printable(text))


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).strip())


def _paragraph(text: str) -> str:
    if isinstance(text, Verbatim):
        return f"    {printable(text)}"
    return _OPENS_BLOCK.sub(r"\1\\\2", _markdown(text))


def _wrapping(cell: str) -> str:
    """A figure stays on one line, and only a very long word, such as a digest, may break."""
    if len(cell) <= _SHORT_CELL:
        return ";white-space:nowrap"
    return ";overflow-wrap:anywhere" * any(len(word) > _LONG_WORD for word in cell.split())


LEAK = "#D55E00"
MASKED = "#0072B2"
SKY = "#56B4E9"
AMBER = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
GREY = "#8A8F98"

SERIES = [MASKED, AMBER, GREEN, PINK, SKY, LEAK, GREY, "#B8A800"]


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def shortened(table: Table, most: int | None) -> Table:
    if most is None or len(table.rows) <= most:
        return table
    rest = (f"({counted(len(table.rows) - most, 'better one')})", *[""] * (len(table.header) - 1))
    return Table(table.header, [*table.rows[:most], rest])
