"""CoNLL, and tables like it: a token a line, with its tag in a column."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby, pairwise

from evalcore.errors import InputError, Message, quoted
from evalcore.read.field_names import ROW_IDS, SENTENCE_IDS, WORD_TAGS, WORDS, column_name
from evalcore.read.files.containers import read_objects
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, WordList, blaming
from evalcore.read.spans.tags import (
    UNANNOTATED,
    decode_words,
    detect_scheme,
    scheme_notices,
    split_tag,
)
from evalcore.read.values import looks_like_text, pick, scalar_text

_COMMENT = re.compile(r"#\s*([\w.]+(?: id)?)\s*=\s?(.*)|#\s*(newdoc|newpar)\s*", re.IGNORECASE)
_HEADER = re.compile(r"(?i)(\w+\s+)*(token|word)s?\s+(\w+\s+)*(label|tag|ner|ner_tag|pred\w*)s?\s*")
_ROW_END = re.compile(r"[\t ](O|[BIESLUM]-\S+)[\t ]*$")
_GOLD = re.compile(r"(^|_)(gold|true|truth|actual|ref)")
_PREDICTED = re.compile(r"(^|_)(pred|model|system)")
_MOST_TITLE_LINES = 10
_UNRECOGNISED = (
    "its format was not recognised: it is not JSON, XML, a table with a header (document_id, "
    "start, end, entity_type) or CoNLL with a column of tags."
)
_SEVERAL = (
    "{file} has several tag columns: column {column} was read. Choose another with {layer:NUMBER}."
)


@dataclass(repr=False)
class Sentence:
    lines: list[int] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    opens_document: bool = False


class Columns:
    """A parsed file, and which of its columns hold what."""

    def __init__(
        self, file: File, sentences: list[Sentence], header: list[str], fields: Mapping[str, str]
    ) -> None:
        self.file, self.sentences = file, [sentence for sentence in sentences if sentence.rows]
        self.width = self._even_rows()
        self.header = header if len(header) == self.width else []
        self.named = {role: self._named(name) for role, name in fields.items()}
        self.cells = list(zip(*(row for s in self.sentences for row in s.rows), strict=True))
        words = self.named.get("text", self.named.get("quote", self.find((*WORDS, "text"))))
        self.tag_columns = self._tag_columns(words)
        if not self.tag_columns:
            raise file.error(_UNRECOGNISED)
        self._divide(words)
        self.token_column = self._token_column(self.cells) if words is None else words
        if not any(self.cells[self.token_column]):
            raise file.error("its column of tokens is empty. Give a token and its tag on each row.")

    def find(self, names: Iterable[str]) -> int | None:
        return next((self.header.index(name) for name in names if name in self.header), None)

    def _named(self, name: str) -> int:
        if (column := self.find([column_name(name)])) is None:
            raise self.file.error(f"has no header with the column {quoted(name)}.")
        return column

    def _even_rows(self) -> int:
        """The usual width, once remarks are dropped and labels with a space are joined."""
        rows = [row for sentence in self.sentences for row in sentence.rows]
        widths = Counter(len(row) for row in rows if "O" in row[1:]) or Counter(map(len, rows))
        if not widths:
            raise self.file.error(_UNRECOGNISED)
        width = widths.most_common(1)[0][0]
        has_prefixes = any(_is_tag(cell) and cell != "O" for row in rows for cell in row[1:])
        for sentence in self.sentences:
            kept = []
            for line, row in zip(sentence.lines, sentence.rows, strict=True):
                if (
                    row[0].startswith("#")
                    and not any(map(_is_tag, row[1:]))
                    and (has_prefixes or len(row) != width)
                ):
                    continue
                row = _with_whole_labels(row) if len(row) > width > 1 else row
                if len(row) != width:
                    problem = f"this line has {len(row)} columns and most have {width}. "
                    problem += "Give a token and its tag on each."
                    has_tags = has_prefixes or any("O" in row[1:] for row in rows)
                    raise (
                        self.file.line(line).error(problem)
                        if has_tags
                        else self.file.error(_UNRECOGNISED)
                    )
                kept.append((line, row))
            sentence.lines, sentence.rows = [line for line, _ in kept], [row for _, row in kept]
        self.sentences = [sentence for sentence in self.sentences if sentence.rows]
        return width

    def _tag_columns(self, words: int | None) -> list[int]:
        if (named := self.named.get("type", self.named.get("spans"))) is not None:
            return [named]
        if words is None:
            return _tag_columns(self.cells)
        return [
            index
            for index, (name, cells) in enumerate(zip(self.header, self.cells, strict=True))
            if index != words and "chunk" not in name
            and (_is_tagged(cells) or (name in WORD_TAGS and "O" in cells))
        ]  # fmt: skip

    def _divide(self, words: int | None) -> None:
        """Where a column names the documents or the sentences, a change in it starts one."""
        document, sentence = self.named.get("id", self.find(ROW_IDS)), self.find(SENTENCE_IDS)
        is_unbroken = len(self.sentences) == 1
        first = self.find(["id"]) if self.header else (0 if self.tag_columns[0] > 1 else None)
        restarts: set[int] = set()
        if is_unbroken and document is None and sentence is None:
            restarts = set() if first is None else _restarts(self.cells[first])
            sentence = None if restarts else self._sentence_column(words or 0)
        if document is None and sentence is None and not restarts:
            return
        # If the column divides what blank lines do not, those are only stray rows.
        is_unbroken |= any(
            len({_cell(row, sentence) for row in s.rows} - {""}) > 1 for s in self.sentences
        )
        divided: list[Sentence] = []
        names, count = ("", ""), 0
        for old in self.sentences:
            for at, (line, row) in enumerate(zip(old.lines, old.rows, strict=True)):
                # A name is often written on the first of its rows only.
                before = names
                names = _cell(row, document) or names[0], _cell(row, sentence) or names[1]
                if not (at or (is_unbroken and divided)) or names != before or count in restarts:
                    divided.append(Sentence() if at else replace(old, lines=[], rows=[]))
                    key, name = (
                        ("sent_id", names[1] if is_unbroken else "")
                        if document is None
                        else ("newdoc id", names[0])
                    )
                    divided[-1].opens_document |= names[0] != before[0]
                    if (
                        name
                        and not looks_like_text(name)
                        and (" " not in name or name[-1].isdecimal())
                    ):
                        divided[-1].comments = {key: name} | divided[-1].comments
                divided[-1].lines.append(line)
                divided[-1].rows.append(row)
                count += 1
        self.sentences = divided

    def _sentence_column(self, words: int) -> int | None:
        """The finest whose values come in runs. After the words, they must end in a number."""
        found = (
            at
            for at, cells in enumerate(self.cells)
            if at not in self.tag_columns and _is_in_runs(cells)
            and (at <= words or re.fullmatch(r"[^.]*\d", cells[0]))
        )  # fmt: skip
        return max(found, key=lambda at: len(set(self.cells[at])), default=None)

    def _token_column(self, columns: list[tuple[str, ...]]) -> int:
        """The first that neither numbers the tokens nor names their sentence or document."""
        longer = [sentence.rows for sentence in self.sentences if len(sentence.rows) > 1]
        for index in range(self.tag_columns[0] - 1):
            is_name = longer and all(len({row[index] for row in rows}) == 1 for rows in longer)
            if not (is_name or all(cell.isdecimal() for cell in columns[index])):
                return index
        return self.tag_columns[0] - 1 if longer or columns[0][0].isdecimal() else 0

    def tags(self, column: int) -> list[list[str]]:
        found = [[row[column] for row in sentence.rows] for sentence in self.sentences]
        kinds = {split_tag(tag)[0] for tags in found for tag in tags}
        has_prefixes = bool(kinds - {"", "O"})
        for sentence, tags in zip(self.sentences, found, strict=True):
            for line, tag in zip(sentence.lines, tags, strict=True):
                if not tag or (has_prefixes and not split_tag(tag)[0]):
                    raise self.file.line(line).error(
                        "the tag is not O and has no prefix such as B-."
                    )
        return found

    def documents(self) -> list[tuple[str | None, int]]:
        """The id and the number of sentences of each document."""
        sentences = self.sentences
        marks = sum(sentence.opens_document for sentence in sentences)
        # Label Studio writes one marker for the whole export, and a task a sentence.
        is_unmarked = not marks or (marks == 1 and sentences[0].rows[0][1:3] == ["-X-", "_"])
        if is_unmarked or any("sent_id" in sentence.comments for sentence in sentences):
            return [(s.comments.get("sent_id") or s.comments.get("id"), 1) for s in sentences]
        starts = [0] + [index for index, s in enumerate(sentences) if index and s.opens_document]
        return [
            (sentences[start].comments.get("newdoc id"), end - start)
            for start, end in zip(starts, [*starts[1:], len(sentences)], strict=True)
        ]


def _with_whole_labels(row: list[str]) -> list[str]:
    """A word after a tag such as B-FIRST is the rest of its label."""
    cells = row[:2]
    for cell in row[2:]:
        if cells[-1] != "O" and _is_tag(cells[-1]) and cell[:1].isalpha() and not _is_tag(cell):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return cells


def _cell(row: list[str], column: int | None) -> str:
    """pandas adds .0 to the numbers of a column that has gaps."""
    cell = "" if column is None else row[column].strip()
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def _is_in_runs(cells: tuple[str, ...]) -> bool:
    """As the names of sentences are, and no tokens."""
    runs = [name for name, _ in groupby(filter(None, cells))]
    return 1 < len(runs) == len(set(runs)) <= len(cells) / 2


def _restarts(cells: tuple[str, ...]) -> set[int]:
    """The rows at which a column that numbers each sentence's tokens starts again."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return set()
    breaks = {at for at, (a, b) in enumerate(pairwise(map(int, cells)), 1) if b != a + 1}
    return breaks if len(set(cells)) > 1 and all(cells[at] == cells[0] for at in breaks) else set()


def _from_text(file: File, fields: Mapping[str, str]) -> Columns:
    lines = re.split(r"\r*\n|\r", file.text())
    named = set(map(column_name, fields.values()))
    for above, line in enumerate(lines[:_MOST_TITLE_LINES]):
        declared = re.fullmatch(r"#\s*global\.columns\s*=(.*)", line)
        cells = declared[1].split() if declared else line.split("\t" if "\t" in line else None)
        if any(map(_is_tag, cells)):
            break
        header = list(map(column_name, cells))
        has_both = all({*names, *named}.intersection(header) for names in (WORDS, WORD_TAGS))
        is_header = (has_both and len(header) > 1) or _HEADER.fullmatch(line)
        # Below the first line, only tabs tell a header from a comment or a token with its type.
        if declared or (is_header and (not above or ("\t" in line and line[0] != "#"))):
            body = [""] * (above + 1) + lines[above + 1 :]
            if line.startswith('"'):  # every cell is in quotation marks
                body = ["\t".join(next(csv.reader([row], delimiter="\t"), [])) for row in body]
            return Columns(file, list(_sentences(body)), header, fields)
    return Columns(file, list(_sentences(lines)), [], fields)


def _from_table(file: File, fields: Mapping[str, str]) -> Columns:
    sentences: list[Sentence] = []
    header: list[str] = []
    following = 0  # the line below the last row
    for where, value in read_objects(file):
        header = header or list(value)
        if not sentences or where.number > following:
            sentences.append(Sentence())  # after a blank row
        sentences[-1].lines.append(where.number)
        sentences[-1].rows.append([(scalar_text(value.get(name)) or "").strip() for name in header])
        following = where.number + 1 + "".join(sentences[-1].rows[-1]).count("\n")
    return Columns(file, sentences, list(map(column_name, header)), fields)


def _sentences(lines: list[str]) -> Iterator[Sentence]:
    sentence = Sentence()
    has_tabs = sum("\t" in line for line in lines) * 2 > sum(bool(line.strip()) for line in lines)
    for number, line in enumerate(lines, 1):
        line = line.rstrip(" \t")
        cells = line.split("\t") if has_tabs and "\t" in line else re.split(" +", line.lstrip(" "))
        comment = _COMMENT.fullmatch(line) if line.startswith("#") else None
        if comment and _ROW_END.search(line) and not line.lower().startswith("# text"):
            comment = None  # a hashtag with an equals sign in it
        key = (comment[1] or comment[3]).lower() if comment else ""
        is_remark = line.startswith("#") and not sentence.rows and _is_remark(line, has_tabs)
        opens = cells[0] == "-DOCSTART-" or key.startswith("newdoc")
        if sentence.rows and (opens or comment or not line or cells[0] == "-X-"):
            yield sentence
            sentence = Sentence()
        sentence.opens_document |= opens
        if comment:
            sentence.comments[key] = comment[2] or ""
        elif line and not (opens or is_remark or cells[0] == "-X-"):
            sentence.lines.append(number)
            cells = ['"' if cell == '""""' else cell for cell in cells]  # as spreadsheets save it
            sentence.rows.append([cell.strip(" ") or cell for cell in cells])
    yield sentence


def _is_remark(line: str, has_tabs: bool) -> bool:
    return not _ROW_END.search(line) and (line.startswith("# ") or (has_tabs and "\t" not in line))


@lru_cache(maxsize=4096)
def _is_tag(cell: str) -> bool:
    return cell == "O" or (len(cell) > 1 and bool(split_tag(cell)[0]))


def _is_tagged(column: tuple[str, ...]) -> bool:
    return sum(map(_is_tag, column)) * 2 > len(column) - column.count(UNANNOTATED)


def _tag_columns(columns: list[tuple[str, ...]]) -> list[int]:
    found: list[int] = []
    for index, column in enumerate(columns[1:], 1):
        # Bare types end the line. A column of words can hold an O too, but not as its commonest.
        is_last = index == len(columns) - 1 and not found
        is_bare = is_last and column.count("O") == max(Counter(column).values())
        if _is_tagged(column) or (is_bare and not _is_tagged(columns[0])):
            found.append(index)
    # CoNLL-2003 tags noun phrases in the column before its entities.
    return [i for i in found if not {"B-NP", "I-NP"}.intersection(columns[i])] or found


def _is_nested(gold: Columns, predicted: Columns) -> bool:
    """Whether the last tags mark other spans inside those before them, as in GermEval."""
    outer, inner = (gold.cells[at] for at in (gold.tag_columns * 2)[-2:])
    pairs = [(a, b) for a, b in zip(outer, inner, strict=True) if b != "O"]
    if not pairs:  # then the predictions' outer column is either their own or a copy of the gold's
        return predicted.cells[gold.tag_columns[-2:][0]] != outer
    return all(a != "O" for a, _ in pairs) and 2 * sum(a != b for a, b in pairs) > len(pairs)


def _divide_like(predicted: Columns, gold: Columns) -> list[tuple[str | None, int]]:
    """The gold's documents, for predictions that must have the same sentences."""
    for ours, theirs in zip(predicted.sentences, gold.sentences, strict=False):
        if len(ours.rows) != len(theirs.rows):
            raise predicted.file.line(ours.lines[0]).error(
                f"this sentence has {len(ours.rows)} tokens, and {len(theirs.rows)} in the gold "
                f"(line {theirs.lines[0]}). CoNLL files pair by position: tag each token."
            )
    if len(predicted.sentences) != len(gold.sentences):
        raise InputError(
            f"{predicted.file.shown} has {len(predicted.sentences):,} sentences and the gold "
            f"{len(gold.sentences):,}. CoNLL files pair by position: give every sentence."
        )
    return [(None, count) for _, count in gold.documents()]


@dataclass(frozen=True)
class Conll(Format):
    parsed: dict[File, Columns] = field(default_factory=dict)
    documents: dict[File, list[tuple[str | None, int]]] = field(default_factory=dict)

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if not self.has_records:
            return plan.container == "text"
        row = {column_name(name): cell for name, cell in example.items()}
        named = {role: column_name(name) for role, name in plan.fields.items()}
        words = (*WORDS, named.get("text"), named.get("quote"))
        is_flat = not any(
            isinstance(c, list | dict) or str(c)[:1] in "[{" for c in row.values() if c
        )
        has_word = not row.keys().isdisjoint(words) or (
            is_flat and " " not in str(row.get("text", " "))
        )
        tags = row.values() if is_flat else map(row.get, (*WORD_TAGS, named.get("type", "")))
        return has_word and any(
            isinstance(tag, str) and " " not in tag and _is_tag(tag) for tag in tags
        )

    def column(self, columns: Columns, plan: ReadingPlan) -> int:
        """By its number or name; else the gold and then the predicted tags end the line."""
        # With both columns in one file, --layer chooses the gold's.
        layer = plan.options.layer if plan.is_gold or not plan.is_shared else None
        number = (
            int(layer) - 1
            if layer and layer.isdecimal()
            else columns.find([column_name(layer)] if layer else [])
        )
        if number is not None and number in columns.tag_columns:
            return number
        if columns.header and len(columns.tag_columns) > 1:
            own, other = (_GOLD, _PREDICTED) if plan.is_gold else (_PREDICTED, _GOLD)
            names = {at: columns.header[at] for at in columns.tag_columns}
            left = [at for at in names if not other.search(names[at])]
            named = [at for at in left if own.search(names[at])]
            if named or len(left) == 1:
                return (named or left)[0]
        first, last = columns.tag_columns[-2:][0], columns.tag_columns[-1]
        if plan.is_gold:
            is_blank = all(
                set(c.cells[first]) == {"O"} for c in self.parsed.values() if first < c.width
            )
            return last if is_blank and not plan.is_shared else first
        # Only the gold can show this: a poor model's tags could look nested.
        gold = plan.gold and not plan.is_shared and plan.gold.format
        theirs = next(iter(gold.parsed.values())) if isinstance(gold, Conll) else None
        is_alike = theirs and theirs.tag_columns == columns.tag_columns
        return first if theirs and is_alike and _is_nested(theirs, columns) else last

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        parse = _from_table if self.has_records else _from_text
        parsed = {file: parse(file, plan.fields) for file in plan.files}
        documents = {file: columns.documents() for file, columns in parsed.items()}
        has_ids = all(name for found in documents.values() for name, _ in found)
        first, gold, id_source = parsed[plan.files[0]], plan.gold, None
        if len(parsed) > 1 and not has_ids:  # a file is a document, unless it marks its own
            id_source = "file name"
            for file, columns in parsed.items():
                stem, found = file.path.stem, enumerate(documents[file], 1)
                if len(documents[file]) > 1 and any(s.opens_document for s in columns.sentences):
                    documents[file] = [(f"{stem}-{n}", size) for n, (_, size) in found]
                else:
                    documents[file] = [(stem, len(columns.sentences))]
        elif gold and isinstance(gold.format, Conll) and not (has_ids and gold.id_source == "id"):
            theirs = list(gold.format.parsed.values())
            if len(theirs) == len(parsed) == 1:
                id_source, documents[first.file] = "order", _divide_like(first, theirs[0])
        format = replace(self, parsed=parsed, documents=documents)
        column = format.column(first, plan)
        if len(first.tag_columns) > (2 if plan.is_shared else 1):
            warnings.append(plan.message("several_columns", _SEVERAL, column=column + 1))
        if plan.options.scheme == "auto":
            warnings += scheme_notices(detect_scheme(first.tags(column)), plan.display_name)
        has_both = len(first.tag_columns) > 1 or bool(
            plan.options.field
            and plan.options.field.get("type") not in (None, plan.fields.get("type"))
        )
        return replace(
            plan.with_format(format, id_source), has_both_sides=plan.has_both_sides or has_both
        )

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        columns = self.parsed[file]
        all_tags, scheme = columns.tags(self.column(columns, plan)), plan.options.scheme
        scheme = detect_scheme(all_tags) if scheme == "auto" else scheme
        first = 0
        for name, count in self.documents[file]:
            sentences = columns.sentences[first : first + count]
            words = WordList([], [], scheme)
            record = Record(file.line(sentences[0].lines[0]), name, words=words)
            for sentence, tags in zip(sentences, all_tags[first : first + count], strict=True):
                with blaming(file.line(sentence.lines[0]), name):
                    record.spans += decode_words(
                        tags, scheme, plan.options, findings, len(words.tokens)
                    )
                words.tokens += [row[columns.token_column] for row in sentence.rows]
                words.tags += tags
            if plan.is_gold and all("text" in sentence.comments for sentence in sentences):
                record.text = "\n".join(sentence.comments["text"] for sentence in sentences)
            record.language = pick(sentences[0].comments, ("language", "lang"))
            first += count
            yield record


CONLL = Conll("conll", unit=None, suffixes=(".conll", ".conllu", ".iob", ".iob2", ".bio"),
              has_records=False, has_columns=True, pairs_by_position=True)  # fmt: skip
TOKEN_TABLE = Conll("token-table", unit=None, suffixes=(".csv",), pairs_by_position=True)
