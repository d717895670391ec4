"""Read CSV, TSV and Excel workbooks, including those with title rows above the header."""

import csv
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

from evalcore.errors import InputError, Message, as_argument, listing
from evalcore.read.field_names import (
    ENDS,
    KNOWN_NAMES,
    LABELS,
    QUOTES,
    STARTS,
    TABLE_IDS,
    TYPE_FIELD,
    WHOLE_TEXTS,
    WORDS,
    column_name,
    is_name_like,
)
from evalcore.read.files.inputs import MAX_PIECE_BYTES, File, checked_archive
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.records import Where
from evalcore.read.values import looks_like_text, scalar_text

_Rows: TypeAlias = Iterator[tuple[Where, list[str]]]

_NOT_A_HEADER, _POSSIBLE, _LIKELY, _CERTAIN = range(4)
_MAX_TITLE_ROWS = 30
_FIELD_LIMIT_LOCK = threading.Lock()
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MAX_WORKBOOK_COLUMNS = 1000
_COLUMNS_CHECKED_BESIDE_TABLE = 100
_MOST_WORDS_IN_FIRST_ID = 3
_TAG = re.compile(r"(O|[BI]-\S+)\s*")
_FOOTNOTE = "{place} has a remark in place of an id, and no data. Such rows were not read."
_UNREAD_CELLS = "{place} has cells to the right of the last named column. Such cells were not read."
_UNREAD_SHEETS = (
    "Only the sheet {read} of {file} was read, and not {names}. If those hold spans too, move "
    "their rows to that sheet, or choose another with {layer}."
)
_SPANS_ON_OTHER_SHEETS = (
    "{file} has its table on the sheet {read}, but {names} may hold gold spans too. Move those "
    "rows to that table. If they are not gold, give {layer:{example}}."
)
_SPANS_OUTSIDE_TABLE = (
    "{place} seems to hold a span above or beside the table, where it is not read. Move it into "
    "the table, or remove it."
)
_NO_HEADER = (
    "has no header that names its columns. "
    "A table of spans needs document_id, start, end and entity_type."
)


def _header_confidence(cells: list[str], below: list[str]) -> int:
    """Rate how likely these cells are to be a header, from `_NOT_A_HEADER` to `_CERTAIN`."""
    names = set(map(column_name, cells)) - {""}
    has_offsets = names.intersection(STARTS) and names.intersection((*ENDS, "length"))
    has_id = names.intersection(TABLE_IDS)
    has_content = names & {"text", "source_text", "full_text", "entities", "spans"}
    if has_offsets or (has_id and has_content) or {"text", "entities"} <= names:
        return _CERTAIN
    if len(names) < 2 or not all(is_name_like(cell) for cell in cells if cell.strip()):
        return _NOT_A_HEADER
    if len(names & KNOWN_NAMES) > 1:
        return _LIKELY
    # Unknown words can still be a header if numbers, lists or tags appear below them.
    values = [cell for title, cell in zip(cells, below, strict=False) if title.strip()]
    has_data = any(re.fullmatch(r'"?(\d+|[\[{].*)"?', cell.strip()) for cell in values)
    has_tags = any(map(_TAG.fullmatch, values)) and not any(map(_TAG.fullmatch, cells))
    return _POSSIBLE if has_data or has_tags else _NOT_A_HEADER


def find_header(text: str, is_table: bool = False) -> tuple[int, str] | None:
    """Return the number of lines above a table's header and its delimiter, or None if it has none.

    Unless `is_table` says that the text is known to be a table, a doubtful header counts only on
    the first line, and only where the text cannot be CoNLL or prose instead.
    """
    lines = list(islice(_lines(text[:65536]), _MAX_TITLE_ROWS))
    best_confidence, best = _NOT_A_HEADER, None
    for lines_above, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        for delimiter in ",;\t|":
            cells = line.split(delimiter)
            confidence = _header_confidence(cells, below.split(delimiter))
            if confidence > best_confidence and (
                is_table
                or confidence == _CERTAIN
                or (lines_above == 0 and _starts_a_table(cells, below, delimiter, confidence))
            ):
                best_confidence, best = confidence, (lines_above, delimiter)
    return best


def _starts_a_table(cells: list[str], below: str, delimiter: str, confidence: int) -> bool:
    """Return whether a doubtful header and the line below it rule out CoNLL and prose."""
    if re.search(r"""\[(['"{]|\d+,? \d)""", below):  # A cell holds a list.
        return True
    if delimiter == "\t" and not set(WORDS).isdisjoint(map(column_name, cells)):
        return False
    return confidence == _LIKELY or sum(map(str.isdecimal, below.strip().split(delimiter))) > 1


def _lines(text: str) -> Iterator[str]:
    """Yield each line with its line ending, without the copy of the text that StringIO makes."""
    return (line[0] for line in _LINE.finditer(text))


def csv_rows(file: File) -> Objects:
    """Yield each row of a CSV or TSV file as an object, with its location."""
    text = file.table_text()
    header = find_header(text, is_table=True)
    if header is None:
        raise file.error(_NO_HEADER)
    lines_above, delimiter = header
    titles = enumerate(islice(_lines(text), lines_above), 1)
    outside = [(file.line(n), line.replace('"', "").split(delimiter)) for n, line in titles]
    rows = _rows_as_objects(file, _csv_cells(file, text, lines_above, delimiter))
    return _checking_outside(file, rows, outside) if outside else rows


def _csv_cells(file: File, text: str, above: int, delimiter: str) -> _Rows:
    """Yield the cells of the header and of each row below it, with the line where they start."""
    lines = islice(_lines(text), above, None)
    heading = next(lines)
    is_spaced = f"{delimiter} " in heading
    reader = csv.reader(
        chain([heading], lines), delimiter=delimiter, strict=True, skipinitialspace=is_spaced
    )
    where, names = file.line(above + 1), list(map(column_name, heading.split(delimiter)))
    try:
        while (cells := _next_row(reader)) is not None:
            if delimiter == "\t" and _has_merged_rows(names, cells):
                raise csv.Error
            yield where, cells
            where = Where(where.source, above + reader.line_num + 1)
    except csv.Error:
        raise where.error("a quotation mark is not closed, or not doubled in a cell.") from None


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """Read one row, whose cells may be longer than the csv module allows by default.

    That limit is global to the process, so it is raised only while the row is being parsed.
    """
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(MAX_PIECE_BYTES)
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(previous_limit)


def _has_merged_rows(names: list[str], cells: list[str]) -> bool:
    """Return whether a stray quotation mark has pulled several rows of a TSV file into one cell."""
    return any(
        "\n" in cell and cell.count("\t") >= len(names) - 1 and name not in (*WHOLE_TEXTS, "text")
        for name, cell in zip(names, cells, strict=False)
    )


def _rows_as_objects(file: File, rows: _Rows) -> Objects:
    """Yield each row after the first as an object, whose keys are the first row's cells."""
    where, titles = next(rows)
    names = list(map(column_name, titles))
    if len(set(filter(None, names))) < len(list(filter(None, names))):
        raise where.error("two columns have the same name. Rename one.")
    last_named_column = max(index for index, name in enumerate(names, 1) if name)
    id_column, most_id_words, ids_have_digits = _id_column(file, names), 0, True
    for where, cells in rows:
        if not "".join(cells).strip() or cells == titles:  # Joined files repeat the header.
            continue
        id_cell = cells[id_column] if id_column is not None and id_column < len(cells) else ""
        is_remark = id_cell and _is_unlike_ids(id_cell, most_id_words, ids_have_digits)
        if is_remark and _has_no_data(id_cell, cells, names):
            file.omissions.setdefault(
                "footnote", Message("footnote", _FOOTNOTE, place=where.describe())
            )
            continue
        most_id_words = max(most_id_words, len(id_cell.split()))
        ids_have_digits &= not id_cell or bool(re.search(r"\d", id_cell))
        if len(cells) < last_named_column or any(cell.strip() for cell in cells[len(names) :]):
            raise where.error(
                f"this row has {len(cells)} cells and the header {len(names)}. "
                "Put quotation marks around cells that hold the delimiter."
            )
        yield where, dict(zip(names, cells, strict=False))


def _id_column(file: File, names: list[str]) -> int | None:
    """Return the position of the column that holds the documents' ids, if there is one."""
    named = [
        fields.get("id", "") for fields in (file.options.gold_field, file.options.field) if fields
    ]
    candidates = (*map(column_name, filter(None, named)), *TABLE_IDS)
    return next((names.index(name) for name in candidates if name in names), None)


def _is_unlike_ids(cell: str, most_id_words: int, ids_have_digits: bool) -> bool:
    """Return whether a cell is wordier than any id above it, or is the first without a digit."""
    if len(cell.split()) > (most_id_words or _MOST_WORDS_IN_FIRST_ID):
        return True
    lacks_digit = most_id_words and ids_have_digits and not re.search(r"\d", cell)
    return bool(lacks_digit or (most_id_words == 1 and looks_like_text(cell)))


def _has_no_data(id_cell: str, cells: list[str], names: list[str]) -> bool:
    """Return whether a row has only its id cell or, in a table of spans, too little for a span.

    A remark may have a count or a date beside it, so one offset without a label is too little.
    """
    if set(STARTS).isdisjoint(names):
        return "".join(cells).strip() == id_cell.strip()
    filled = {name for name, cell in zip(names, cells, strict=False) if cell.strip()}
    parts = [filled.intersection(columns) for columns in (STARTS, (*ENDS, "length"))]
    parts.append(set(filter(_is_label_column, filled)))
    return filled.isdisjoint((*WHOLE_TEXTS, *QUOTES)) and sum(map(bool, parts)) < 2


def _is_label_column(name: str) -> bool:
    return name in LABELS or bool(TYPE_FIELD.fullmatch(name))


def _labels_in(row: Object) -> Iterator[str]:
    return (cell.strip() for name, cell in row.items() if cell.strip() and _is_label_column(name))


def _checking_outside(file: File, rows: Objects, outside: list[tuple[Where, list[str]]]) -> Objects:
    """Yield a table's rows, and then report any span among the cells above or beside the table.

    Gold is refused in that case, because a span that is not read can never leak.
    """
    labels: set[str] = set()
    for where, row in rows:
        labels.update(_labels_in(row))
        yield where, row
    for where, cells in outside:
        filled = list(filter(None, map(str.strip, cells)))
        has_offsets = sum(map(str.isdecimal, filled)) > 1
        # A row of totals has a label and two numbers too, but no fourth cell for the id.
        if has_offsets and len(filled) > 3 and not labels.isdisjoint(filled):
            message = Message("spans_outside_table", _SPANS_OUTSIDE_TABLE, place=where.describe())
            if file.is_gold:
                raise InputError(message)
            file.omissions.setdefault(message.code, message)


def workbook_rows(file: File) -> Objects:
    """Yield each row of a workbook's table as an object, with its location."""
    if file.values is None:
        with _open_sheets(file) as sheets:
            file.sheets = list(sheets)
            if file.options.layer in sheets:
                sheets = {file.options.layer: sheets[file.options.layer]}
            tops = {title: _top_rows(sheet) for title, sheet in sheets.items()}
            title = _choose_sheet(file, tops)
            table = list(_sheet_table(file, sheets[title], tops[title]))
            others = {name: sheets[name] for name in sheets if tops[name] and name != title}
            _report_other_sheets(file, title, others, [row for _, row in table])
            file.values = table
    return iter(file.values)


def _sheet_table(file: File, sheet: Any, top_rows: list[list[str]]) -> Objects:
    """Yield each row of a sheet's table as an object, and report the cells outside the table."""
    _, rows_above = _find_header_row(top_rows)
    width = len(top_rows[rows_above])
    if width > _MAX_WORKBOOK_COLUMNS:
        raise file.error(
            f"has more than the limit of {_MAX_WORKBOOK_COLUMNS:,} columns. "
            "Remove those that are not needed."
        )
    inside, outside = [], []
    for number, row in _filled_rows(sheet, width):
        where = Where(f"{file.shown}, row", number)
        if number <= rows_above:
            outside.append((where, _filled_cells(row)))
            continue
        inside.append((where, _cell_texts(row[:width])))
        if any(row[width:]):
            outside.append((where, _filled_cells(row[width:])))
            message = Message("unread_cells", _UNREAD_CELLS, place=where.describe())
            file.omissions.setdefault(message.code, message)
    return _checking_outside(file, _rows_as_objects(file, iter(inside)), outside)


def _filled_rows(sheet: Any, width: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield the number and the values of each row that has any, a little beyond `width` columns."""
    # Without a last column, one styled cell at the far right pads its row to 16,384 cells.
    rows = sheet.iter_rows(max_col=width + _COLUMNS_CHECKED_BESIDE_TABLE, values_only=True)
    return ((number, row) for number, row in enumerate(rows, 1) if row.count(None) < len(row))


def _choose_sheet(file: File, tops: dict[str, list[list[str]]]) -> str:
    """Return the title of the sheet with the clearest header, given the first rows of each."""
    confidences = {title: _find_header_row(rows)[0] for title, rows in tops.items()}
    best = max(confidences.values(), default=_NOT_A_HEADER)
    if best == _NOT_A_HEADER:
        raise file.error(_NO_HEADER)
    chosen, *rivals = [title for title, confidence in confidences.items() if confidence == best]
    if rivals:
        template = "has several sheets with a table: {names}. Choose one, as in {layer:{example}}."
        names, example = listing([chosen, *rivals]), as_argument(chosen)
        raise file.error(Message("choose_layer", template, names=names, example=example))
    return chosen


def _report_other_sheets(
    file: File, chosen: str, others: dict[str, Any], table: list[Object]
) -> None:
    """Warn about the sheets that were not read, or refuse gold if any row of them may be a span."""
    values = {"file": file.shown, "read": listing([chosen])}
    if file.is_gold and others and table:
        names = list(table[0])
        id_column = _id_column(file, names)
        ids = set() if id_column is None else {row[names[id_column]].strip() for row in table}
        labels = {label for row in table for label in _labels_in(row)}

        def has_spans(sheet: Any) -> bool:
            rows = (_filled_cells(row) for _, row in _filled_rows(sheet, 0))
            return any(_may_be_span(r, ids, labels) or _is_header_of_spans(r, names) for r in rows)

        if with_spans := [title for title, sheet in others.items() if has_spans(sheet)]:
            values |= {"names": listing(with_spans), "example": as_argument(chosen)}
            raise InputError(Message("choose_layer", _SPANS_ON_OTHER_SHEETS, **values))
    if others:
        message = Message("unread_sheets", _UNREAD_SHEETS, names=listing(others), **values)
        file.omissions[message.code] = message


def _may_be_span(cells: list[str], ids: set[str], labels: set[str]) -> bool:
    """Return whether a row has a list, a name with two offsets, or a known id and label."""
    has_range = len(cells) > 2 and any(a.isdecimal() and b.isdecimal() for a, b in pairwise(cells))
    has_list = any(re.match(r"\[\s*[\[({]", cell) for cell in cells)
    return has_range or has_list or not (ids.isdisjoint(cells) or labels.isdisjoint(cells))


def _is_header_of_spans(cells: list[str], table_names: list[str]) -> bool:
    """Return whether a row repeats the table's header, or names offsets or labelled quotes."""
    names = set(map(column_name, cells))
    has_offsets = not (names.isdisjoint(STARTS) or names.isdisjoint(ENDS))
    has_quotes = not names.isdisjoint(QUOTES) and any(map(_is_label_column, names))
    has_id = not names.isdisjoint(TABLE_IDS)
    return has_offsets or (has_id and has_quotes) or names.issuperset(filter(None, table_names))


def _find_header_row(rows: list[list[str]]) -> tuple[int, int]:
    """Return the confidence and the index of the row that is most likely to be the header."""
    pairs = zip(rows[:_MAX_TITLE_ROWS], [*rows[1 : _MAX_TITLE_ROWS + 1], []], strict=False)
    confidences = [_header_confidence(cells, below) for cells, below in pairs] or [0]
    return max(confidences), confidences.index(max(confidences))


def _top_rows(sheet: Any) -> list[list[str]]:
    """Return the rows among which a header may be, without their empty cells at the end."""
    rows = []
    for row in sheet.iter_rows(max_row=_MAX_TITLE_ROWS + 1, values_only=True):
        last = max(
            (number for number, cell in enumerate(row, 1) if cell not in (None, "")), default=0
        )
        rows.append(_cell_texts(row[:last]))
    return rows


def _filled_cells(row: Iterable[Any]) -> list[str]:
    texts = _cell_texts(cell for cell in row if cell is not None)
    return list(filter(None, map(str.strip, texts)))


def _cell_texts(row: Iterable[Any]) -> list[str]:
    from openpyxl.utils.escape import unescape

    return [unescape(scalar_text(cell) or "") for cell in row]


@contextmanager
def _open_sheets(file: File) -> Iterator[dict[str, Any]]:
    """Open a workbook's sheets by name. A formula gives its saved value and is never run."""
    import openpyxl

    content = io.BytesIO(file.content())
    if "xl/workbook.xml" not in checked_archive(file, content).namelist():
        raise file.error("is an archive in an archive or folder. Unpack it.")
    try:
        # The warnings are about styles, and may quote a cell.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            sheets: list[Any] = book.worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs record the wrong dimensions.
            yield {sheet.title: sheet for sheet in sheets}
    except InputError:
        raise
    except Exception:  # openpyxl has no exception of its own for a damaged file.
        raise file.error("is not a valid workbook. Save it again, or as CSV UTF-8.") from None
