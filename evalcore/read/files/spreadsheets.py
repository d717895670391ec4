"""CSV, TSV and workbooks, as spreadsheets save them."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalcore.errors import Message, listing
from evalcore.read.field_names import (
    ENDS,
    KNOWN,
    ROW_IDS,
    STARTS,
    WHOLE_TEXTS,
    WORDS,
    column_name,
    is_name_like,
)
from evalcore.read.files.inputs import MAX_PIECE_BYTES, File, checked_archive
from evalcore.read.files.json_documents import Objects
from evalcore.read.records import Where
from evalcore.read.values import scalar_text

_MOST_TITLE_ROWS = 30
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NO_HEADER = (
    "has no header that names its columns. "
    "A table of spans needs document_id, start, end and entity_type."
)


def _sureness(cells: list[str], below: list[str]) -> int:
    """How surely these cells are a header: 3 for the usual columns, down to 0."""
    names = set(map(column_name, cells)) - {""}
    has_offsets = names.intersection(STARTS) and names.intersection((*ENDS, "length"))
    has_id = names.intersection((*ROW_IDS, "id", "uid"))
    has_content = names & {"text", "source_text", "full_text", "entities", "spans"}
    if has_offsets or (has_id and has_content) or {"text", "entities"} <= names:
        return 3
    if len(names) < 2 or not all(is_name_like(cell) for cell in cells if cell.strip()):
        return 0
    if len(names & KNOWN) > 1:
        return 2
    # Numbers or lists, and words above them.
    filled = [cell for title, cell in zip(cells, below, strict=False) if title.strip()]
    return int(any(re.fullmatch(r'"?(\d+|[\[{].*)"?', cell.strip()) for cell in filled))


def find_header(text: str, is_table: bool = False) -> tuple[int, str] | None:
    """The number of lines above a table's header, and its delimiter."""
    lines = list(islice(_lines(text[:65536]), _MOST_TITLE_ROWS))
    best, found = 0, None
    for above, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        for delimiter in ",;\t|":
            cells = line.split(delimiter)
            sureness = _sureness(cells, below.split(delimiter))
            if not is_table and sureness < 3:  # it could as well be CoNLL, or prose
                has_words = not set(WORDS).isdisjoint(map(column_name, cells))
                has_lists = re.search(r"""\[(['"{]|\d+,? \d)""", below)
                is_conll = delimiter == "\t" and has_words and not has_lists
                numbers = sum(map(str.isdecimal, below.strip().split(delimiter)))
                if above or is_conll or not (sureness == 2 or has_lists or numbers > 1):
                    continue
            if sureness > best:
                best, found = sureness, (above, delimiter)
    return found


def _lines(text: str) -> Iterator[str]:
    """With their ends, and without the copy of the whole text that StringIO makes."""
    return (line[0] for line in _LINE.finditer(text))


def csv_rows(file: File) -> Objects:
    text = file.table_text()
    header = find_header(text, is_table=True)
    if header is None:
        raise file.error(_NO_HEADER)
    return _named(_csv_cells(file, text, *header))


def _csv_cells(
    file: File, text: str, above: int, delimiter: str
) -> Iterator[tuple[Where, list[str]]]:
    csv.field_size_limit(MAX_PIECE_BYTES)
    lines = islice(_lines(text), above, None)
    heading = next(lines)
    is_spaced = f"{delimiter} " in heading
    reader = csv.reader(
        chain([heading], lines), delimiter=delimiter, strict=True, skipinitialspace=is_spaced
    )
    where, names = file.line(above + 1), list(map(column_name, heading.split(delimiter)))
    try:
        for cells in reader:
            if delimiter == "\t" and _swallows_rows(names, cells):
                raise csv.Error
            yield where, cells
            where = Where(where.source, above + reader.line_num + 1)
    except csv.Error:
        raise where.error("a quotation mark is not closed, or not doubled in a cell.") from None


def _swallows_rows(names: list[str], cells: list[str]) -> bool:
    """TSV is often written without quoting, where a stray mark joins the rows up to the next."""
    return any(
        "\n" in cell and cell.count("\t") >= len(names) - 1 and name not in (*WHOLE_TEXTS, "text")
        for name, cell in zip(names, cells, strict=False)
    )


def _named(rows: Iterator[tuple[Where, list[str]]]) -> Objects:
    """The rows below the first, by the names in that."""
    where, titles = next(rows)
    names = list(map(column_name, titles))
    if len(set(filter(None, names))) < len(list(filter(None, names))):
        raise where.error("two columns have the same name. Rename one.")
    needed = max(index for index, name in enumerate(names, 1) if name)
    for where, cells in rows:
        if "".join(cells).strip() and cells != titles:  # joined files repeat the header
            if len(cells) < needed or any(cell.strip() for cell in cells[len(names) :]):
                raise where.error(
                    f"this row has {len(cells)} cells and the header {len(names)}. "
                    "Put quotation marks around cells that hold the delimiter."
                )
            yield where, dict(zip(names, cells, strict=False))


def workbook_rows(file: File) -> Objects:
    """The sheet that --layer names, or else the only one that holds a table of ours."""
    if file.values is None:
        sheets = _sheets(file)
        headers = {title: _header_row(rows) for title, rows in sheets.items()}
        best = max((sureness for sureness, _ in headers.values()), default=0)
        titles = [title for title, (sureness, _) in headers.items() if sureness == best]
        titles = [file.options.layer] if file.options.layer in sheets else titles
        if len(titles) > 1 and best:
            problem = "has several sheets with a table: {names}. Choose one with {layer}."
            raise file.error(Message("choose_layer", problem, names=listing(titles)))
        if not titles or not headers[titles[0]][0]:
            raise file.error(_NO_HEADER)
        above, rows = headers[titles[0]][1], sheets[titles[0]]
        width = len(rows[above])
        file.values = list(_named(
            (Where(f"{file.shown}, row", number), (cells + [""] * width)[:width])
            for number, cells in enumerate(rows[above:], above + 1)
        ))  # fmt: skip
    return iter(file.values)


def _header_row(rows: list[list[str]]) -> tuple[int, int]:
    pairs = zip(rows[:_MOST_TITLE_ROWS], [*rows[1 : _MOST_TITLE_ROWS + 1], []], strict=False)
    found = [_sureness(cells, below) for cells, below in pairs] or [0]
    return max(found), found.index(max(found))


def _sheets(file: File) -> dict[str, list[list[str]]]:
    """A formula counts as the value that was saved with it, and is never evaluated."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    def texts(row: Iterable[Any]) -> list[str]:
        cells = [unescape(scalar_text(cell) or "") for cell in row]
        return cells[: max((at for at, cell in enumerate(cells, 1) if cell), default=0)]

    content = io.BytesIO(file.content())
    if "xl/workbook.xml" not in checked_archive(file, content).namelist():
        raise file.error("is an archive in an archive or folder. Unpack it.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, and they may quote a cell
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            sheets: list[Any] = book.worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers state them wrongly
            return {sheet.title: list(map(texts, sheet.values)) for sheet in sheets}
    except Exception:  # openpyxl has no error of its own for a damaged file
        raise file.error("is not a valid workbook. Save it again, or as CSV UTF-8.") from None
