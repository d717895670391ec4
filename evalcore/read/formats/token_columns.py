"""Parse a file with one token on each line, and work out what each of its columns holds."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby, pairwise

from evalcore.errors import InputError, quoted
from evalcore.read.field_names import (
    ROW_IDS,
    SENTENCE_IDS,
    WORD_TAGS,
    WORDS,
    column_name,
    is_name_like,
)
from evalcore.read.files.containers import read_objects
from evalcore.read.files.inputs import File
from evalcore.read.spans.tags import UNANNOTATED, split_tag
from evalcore.read.values import as_score, looks_like_text, scalar_text

Document = tuple[str | None, int]  # id, number of sentences

_COMMENT = re.compile(r"#\s*([\w.]+(?: id)?)\s*=\s?(.*)|#\s*(newdoc|newpar)\s*", re.IGNORECASE)
_DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
_HEADER = re.compile(r"(?i)(\w+\s+)*(token|word)s?\s+(\w+\s+)*(label|tag|ner|ner_tag|pred\w*)s?\s*")
_TAG_AT_END = re.compile(r"[\t ](O|[BIESLUM]-\S+)[\t ]*$")
_MAX_LINES_TO_HEADER = 10
_UNRECOGNISED = (
    "its format was not recognised: it is not JSON, XML, a table with a header (document_id, "
    "start, end, entity_type) or CoNLL with a column of tags."
)


@dataclass(repr=False)
class Sentence:
    """The rows of one sentence with their line numbers, and the `# key = value` comments above."""

    lines: list[int] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    opens_document: bool = False


class TokenColumns:
    """The sentences of a file, and the positions of its token column and its tag columns.

    `cells[n]` holds the cells of column `n` for the whole file. `fields` maps each role to the
    column that the user named for it.
    """

    def __init__(
        self, file: File, sentences: list[Sentence], header: list[str], fields: Mapping[str, str]
    ) -> None:
        self.file = file
        self.width = _make_rows_even(file, sentences)
        self.sentences = [sentence for sentence in sentences if sentence.rows]
        self.header = header if len(header) == self.width else []
        self._named = {role: self._named_column(name) for role, name in fields.items()}
        self.cells = list(zip(*(row for s in self.sentences for row in s.rows), strict=True))
        words = self._named.get("text", self._named.get("quote", self.find((*WORDS, "text"))))
        self.has_unfamiliar_header = bool(self.header) and words is None and not fields
        self.tag_columns = self._find_tag_columns(words)
        if not self.tag_columns:
            raise file.error(_UNRECOGNISED)
        self._split_by_id_columns(words or 0)
        self.token_column = self._guess_token_column() if words is None else words
        if not any(self.cells[self.token_column]):
            raise file.error("its column of tokens is empty. Give a token and its tag on each row.")

    def find(self, names: Iterable[str]) -> int | None:
        """Return the position of the first of these names that the header has."""
        return next((self.header.index(name) for name in names if name in self.header), None)

    def tags(self, column: int) -> list[list[str]]:
        """Return each sentence's tags in a column, and refuse a tag that lacks its prefix."""
        all_tags = [[row[column] for row in sentence.rows] for sentence in self.sentences]
        prefixes = {split_tag(tag)[0] for tags in all_tags for tag in tags}
        has_prefixes = bool(prefixes - {"", "O"})
        for sentence, tags in zip(self.sentences, all_tags, strict=True):
            for line, tag in zip(sentence.lines, tags, strict=True):
                if not tag or (has_prefixes and not split_tag(tag)[0]):
                    problem = "the tag is not O and has no prefix such as B-."
                    if line <= _MAX_LINES_TO_HEADER:
                        problem += " If this line is a title or a header, remove it."
                    raise self.file.line(line).error(problem)
        return all_tags

    def scores(self, sentence: Sentence) -> list[float | None] | None:
        """Return the score of each token in a sentence, if the user named a column of scores."""
        column = self._named.get("score")
        return None if column is None else [as_score(row[column]) for row in sentence.rows]

    def documents(self) -> list[Document]:
        """Return the documents. Without document markers, each sentence is one."""
        sentences = self.sentences
        markers = sum(sentence.opens_document for sentence in sentences)
        # Label Studio writes one marker for the whole export, and one sentence for each task.
        is_label_studio = markers == 1 and sentences[0].rows[0][1:3] == ["-X-", "_"]
        if not markers or is_label_studio or any("sent_id" in s.comments for s in sentences):
            return [(s.comments.get("sent_id") or s.comments.get("id"), 1) for s in sentences]
        starts = [index for index, s in enumerate(sentences) if index == 0 or s.opens_document]
        return [
            (sentences[start].comments.get("newdoc id"), end - start)
            for start, end in pairwise([*starts, len(sentences)])
        ]

    def _named_column(self, name: str) -> int:
        if (column := self.find([column_name(name)])) is None:
            raise self.file.error(f"has no header with the column {quoted(name)}.")
        return column

    def _find_tag_columns(self, word_column: int | None) -> list[int]:
        if (named := self._named.get("type", self._named.get("spans"))) is not None:
            return [named]
        if word_column is None:
            return _guess_tag_columns(self.cells)
        return [
            index
            for index, (name, cells) in enumerate(zip(self.header, self.cells, strict=True))
            if index != word_column
            and "chunk" not in name
            and (_is_mostly_tags(cells) or (name in WORD_TAGS and "O" in cells))
        ]

    def _guess_token_column(self) -> int:
        """Return the first column that neither numbers the tokens nor identifies their sentence."""
        long_sentences = [sentence.rows for sentence in self.sentences if len(sentence.rows) > 1]
        before_tags = self.tag_columns[0] - 1
        for index in range(before_tags):
            is_constant = all(len({row[index] for row in rows}) == 1 for rows in long_sentences)
            is_id = bool(long_sentences) and is_constant
            if not (is_id or all(cell.isdecimal() for cell in self.cells[index])):
                return index
        return before_tags if long_sentences or self.cells[0][0].isdecimal() else 0

    def _split_by_id_columns(self, word_column: int) -> None:
        """Start a new sentence wherever an id column changes or the token numbers restart."""
        document_column = self._named.get("id", self.find(ROW_IDS))
        sentence_column = self.find(SENTENCE_IDS)
        restarts: set[int] = set()
        if document_column is None and sentence_column is None:
            if len(self.sentences) > 1:
                return
            if not (restarts := self._token_number_restarts()):
                sentence_column = self._guess_sentence_column(word_column)
                if sentence_column is None:
                    return
        self.sentences = _split(self.sentences, document_column, sentence_column, restarts)

    def _token_number_restarts(self) -> set[int]:
        """Return the rows at which a column that numbers each sentence's tokens starts again."""
        column = self.find(["id"]) if self.header else 0 if self.tag_columns[0] > 1 else None
        if column is None:
            return set()
        cells = self.cells[column]
        if len(set(cells)) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
            return set()
        jumps = {row for row, (a, b) in enumerate(pairwise(map(int, cells)), 1) if b != a + 1}
        return jumps if all(cells[row] == cells[0] for row in jumps) else set()

    def _guess_sentence_column(self, word_column: int) -> int | None:
        """Return the column with the most runs of equal values, if any column looks like ids.

        A column after the words may be a lemma or a part of speech, so it must end in a digit.
        """
        candidates = (
            index
            for index, cells in enumerate(self.cells)
            if index not in self.tag_columns
            and _comes_in_runs(cells)
            and (index <= word_column or re.fullmatch(r"[^.]*\d", cells[0]))
        )
        return max(candidates, key=lambda index: len(set(self.cells[index])), default=None)


def parse_text(file: File, fields: Mapping[str, str]) -> TokenColumns:
    """Parse a CoNLL file, whose columns are separated by tabs or spaces."""
    lines = re.split(r"\r*\n|\r", file.text())
    header: list[str] = []
    named_columns = set(map(column_name, fields.values()))
    if found := _find_header(lines, named_columns) or _find_unfamiliar_header(lines):
        index, header = found
        has_quoted_cells = lines[index].startswith('"')
        lines[: index + 1] = [""] * (index + 1)  # Blank lines keep the line numbers right.
        if has_quoted_cells:
            lines = ["\t".join(next(csv.reader([line], delimiter="\t"), [])) for line in lines]
    return TokenColumns(file, list(_sentences(lines)), header, fields)


def parse_table(file: File, fields: Mapping[str, str]) -> TokenColumns:
    """Parse a table with a header, in which a blank row ends a sentence."""
    sentences: list[Sentence] = []
    header: list[str] = []
    next_line = 0
    for where, value in read_objects(file):
        header = header or list(value)
        if not sentences or where.number > next_line:
            sentences.append(Sentence())
        row = [(scalar_text(value.get(name)) or "").strip() for name in header]
        sentences[-1].lines.append(where.number)
        sentences[-1].rows.append(row)
        next_line = where.number + 1 + "".join(row).count("\n")
    return TokenColumns(file, sentences, list(map(column_name, header)), fields)


@lru_cache(maxsize=4096)
def is_tag(cell: str) -> bool:
    """Return whether a cell is O or a tag with a prefix, such as B-PER."""
    return cell == "O" or (len(cell) > 1 and bool(split_tag(cell)[0]))


def _find_header(lines: list[str], named_columns: set[str]) -> tuple[int, list[str]] | None:
    """Return the index of the header line and its column names, if the file has a header."""
    for index, line in enumerate(lines[:_MAX_LINES_TO_HEADER]):
        declared = _DECLARED_COLUMNS.fullmatch(line)
        cells = declared[1].split() if declared else line.split("\t" if "\t" in line else None)
        if any(map(is_tag, cells)):
            return None
        names = list(map(column_name, cells))
        has_both = all({*usual, *named_columns}.intersection(names) for usual in (WORDS, WORD_TAGS))
        looks_like_header = (has_both and len(names) > 1) or _HEADER.fullmatch(line)
        # Below the first line, only tabs tell a header from a comment or a token with its type.
        may_be_header = index == 0 or ("\t" in line and line[0] != "#")
        if declared or (looks_like_header and may_be_header):
            return index, names
    return None


def _find_unfamiliar_header(lines: list[str]) -> tuple[int, list[str]] | None:
    """Return the first filled line as a header if it has only names, while later lines have tags.

    A line that has one of the file's types is a token whose tag lacks its prefix.
    """
    index, first = next(
        ((n, line.strip()) for n, line in enumerate(lines) if line.strip()), (0, "")
    )
    cells = first.split("\t" if "\t" in first else None)
    is_comment = first.startswith(("#", "-"))
    if len(cells) < 2 or is_comment or any(map(is_tag, cells)) or not all(map(is_name_like, cells)):
        return None
    tags = filter(is_tag, {cell for line in lines for cell in line.split()[1:]} - {"O"})
    types = {split_tag(tag)[1] for tag in tags}
    return (index, list(map(column_name, cells))) if types and types.isdisjoint(cells) else None


def _sentences(lines: list[str]) -> Iterator[Sentence]:
    """Yield the sentences that blank lines, comments and document markers separate."""
    sentence = Sentence()
    has_tabs = sum("\t" in line for line in lines) > sum(bool(line.strip()) for line in lines) / 2
    for number, line in enumerate(lines, 1):
        line = line.rstrip(" \t")
        cells = _split_line(line, has_tabs)
        comment = _parse_comment(line) if line.startswith("#") else None
        if comment or not line or cells[0] in ("-DOCSTART-", "-X-"):
            if sentence.rows:
                yield sentence
                sentence = Sentence()
            key, text = comment or ("", "")
            sentence.opens_document |= cells[0] == "-DOCSTART-" or key.startswith("newdoc")
            if comment:
                sentence.comments[key] = text
        elif sentence.rows or not _is_remark(line, has_tabs):
            sentence.lines.append(number)
            # A spreadsheet saves a lone quotation mark as four of them.
            sentence.rows.append(['"' if c == '""""' else c.strip(" ") or c for c in cells])
    yield sentence


def _split_line(line: str, has_tabs: bool) -> list[str]:
    return line.split("\t") if has_tabs and "\t" in line else re.split(" +", line.lstrip(" "))


def _parse_comment(line: str) -> tuple[str, str] | None:
    """Return the key and the value of a line such as `# sent_id = 7`, or None for other lines."""
    match = _COMMENT.fullmatch(line)
    is_tagged_hashtag = _TAG_AT_END.search(line) and not line.lower().startswith("# text")
    if not match or is_tagged_hashtag:
        return None
    return (match[1] or match[3]).lower(), match[2] or ""


def _is_remark(line: str, has_tabs: bool) -> bool:
    """Return whether a line above a sentence is a free comment, and not a token such as #tag."""
    if not line.startswith("#") or _TAG_AT_END.search(line):
        return False
    return line.startswith("# ") or (has_tabs and "\t" not in line)


def _make_rows_even(file: File, sentences: list[Sentence]) -> int:
    """Drop remarks, rejoin labels that contain a space, and return the number of columns."""
    rows = [row for sentence in sentences for row in sentence.rows]
    widths = Counter(len(row) for row in rows if "O" in row[1:]) or Counter(map(len, rows))
    if not widths:
        raise file.error(_UNRECOGNISED)
    width = widths.most_common(1)[0][0]
    has_prefixes = _has_prefixed_tag(rows)
    for sentence in sentences:
        numbered_rows = zip(sentence.lines, sentence.rows, strict=True)
        sentence.lines, sentence.rows = [], []
        for line, row in numbered_rows:
            is_untagged_comment = row[0].startswith("#") and not any(map(is_tag, row[1:]))
            if is_untagged_comment and (has_prefixes or len(row) != width):
                continue
            if len(row) > width > 1:
                row = _join_split_labels(row)
            if len(row) != width:
                raise _uneven_row_error(file, line, len(row), width, rows)
            sentence.lines.append(line)
            sentence.rows.append(row)
    return width


def _has_prefixed_tag(rows: list[list[str]]) -> bool:
    return any(is_tag(cell) and cell != "O" for row in rows for cell in row[1:])


def _uneven_row_error(
    file: File, line: int, size: int, width: int, rows: list[list[str]]
) -> InputError:
    if not any(is_tag(cell) for row in rows for cell in row[1:]):
        return file.error(_UNRECOGNISED)
    return file.line(line).error(
        f"this line has {size} columns and most have {width}. Give a token and its tag on each."
    )


def _join_split_labels(row: list[str]) -> list[str]:
    """Return the row with a label such as "B-FIRST NAME" in one cell."""
    cells = row[:2]
    for cell in row[2:]:
        if cells[-1] != "O" and is_tag(cells[-1]) and cell[:1].isalpha() and not is_tag(cell):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return cells


def _is_mostly_tags(cells: tuple[str, ...]) -> bool:
    return sum(map(is_tag, cells)) > (len(cells) - cells.count(UNANNOTATED)) / 2


def _guess_tag_columns(columns: list[tuple[str, ...]]) -> list[int]:
    """Return the columns of entity tags in a file whose header does not name the words."""
    found: list[int] = []
    for index, cells in enumerate(columns[1:], 1):
        # Types without a prefix can only be in the last column. A column of words may contain
        # an O too, but not as its most common value.
        may_be_bare = index == len(columns) - 1 and not found
        is_bare = may_be_bare and cells.count("O") == max(Counter(cells).values())
        if _is_mostly_tags(cells) or (is_bare and not _is_mostly_tags(columns[0])):
            found.append(index)
    # CoNLL-2003 tags noun phrases in the column before its entities.
    return [index for index in found if {"B-NP", "I-NP"}.isdisjoint(columns[index])] or found


def _comes_in_runs(cells: tuple[str, ...]) -> bool:
    """Return whether each value fills one run of rows, as sentence ids do and tokens do not."""
    runs = [value for value, _ in groupby(filter(None, cells))]
    return 1 < len(runs) == len(set(runs)) <= len(cells) / 2


def _split(
    blocks: list[Sentence],
    document_column: int | None,
    sentence_column: int | None,
    restarts: set[int],
) -> list[Sentence]:
    """Return the sentences that result from splitting the blocks of rows where their ids change."""
    # If the sentence ids change inside a block, the blank lines are only stray empty rows.
    ignores_blank_lines = len(blocks) == 1 or any(
        len({_id_cell(row, sentence_column) for row in block.rows} - {""}) > 1 for block in blocks
    )
    sentences: list[Sentence] = []
    document_id = sentence_id = ""
    for number, (block, index) in enumerate(_row_positions(blocks)):
        row, previous_ids = block.rows[index], (document_id, sentence_id)
        # An id is often written only on the first of its rows.
        document_id = _id_cell(row, document_column) or document_id
        sentence_id = _id_cell(row, sentence_column) or sentence_id
        starts_block = number == 0 or (index == 0 and not ignores_blank_lines)
        if starts_block or (document_id, sentence_id) != previous_ids or number in restarts:
            sentence = Sentence() if index else replace(block, lines=[], rows=[])
            sentence.opens_document |= document_id != previous_ids[0]
            if document_column is not None:
                _add_id(sentence, "newdoc id", document_id)
            elif ignores_blank_lines:
                _add_id(sentence, "sent_id", sentence_id)
            sentences.append(sentence)
        sentences[-1].lines.append(block.lines[index])
        sentences[-1].rows.append(row)
    return sentences


def _row_positions(blocks: list[Sentence]) -> Iterator[tuple[Sentence, int]]:
    return ((block, index) for block in blocks for index in range(len(block.rows)))


def _add_id(sentence: Sentence, key: str, value: str) -> None:
    """Record an id as a comment, unless it may be document text, which must never be stored."""
    if value and not looks_like_text(value) and (" " not in value or value[-1].isdecimal()):
        sentence.comments = {key: value} | sentence.comments


def _id_cell(row: list[str], column: int | None) -> str:
    """Return a cell without the ".0" that pandas adds to integers in a column with gaps."""
    cell = "" if column is None else row[column].strip()
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell
