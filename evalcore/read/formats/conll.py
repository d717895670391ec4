"""Read CoNLL files and tables like them, which have a token and its tags on each line."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from evalcore.errors import InputError, Message
from evalcore.read.field_names import WORD_TAGS, WORDS, column_name
from evalcore.read.files.inputs import File
from evalcore.read.files.json_documents import Object
from evalcore.read.formats.token_columns import (
    Document,
    TokenColumns,
    is_tag,
    parse_table,
    parse_text,
)
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, WordList, errors_at
from evalcore.read.spans.tags import decode_words, detect_scheme, scheme_notices
from evalcore.read.values import pick

_GOLD_HEADER = re.compile(r"(^|_)(gold|true|truth|actual|ref)")
_PREDICTED_HEADER = re.compile(r"(^|_)(pred|model|system)")
_HEADER_GUESSED = "The first line of {file} has no tag, so it was read as a header."
_SEVERAL_COLUMNS = (
    "{file} has several tag columns: column {column} was read. Choose another with {layer:NUMBER}."
)


@dataclass(frozen=True)
class Conll(Format):
    """Tagged tokens in columns. `prepare` parses every file and divides it into documents."""

    parsed: dict[File, TokenColumns] = field(default_factory=dict)
    documents: dict[File, list[Document]] = field(default_factory=dict)

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return _is_token_row(example, plan) if self.has_records else plan.container == "text"

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        parse = parse_table if self.has_records else parse_text
        parsed = {file: parse(file, plan.fields) for file in plan.files}
        documents, id_source = _divide_into_documents(parsed, plan)
        format = replace(self, parsed=parsed, documents=documents)
        first = parsed[plan.files[0]]
        column = format.tag_column(first, plan)
        if len(first.tag_columns) > (2 if plan.is_shared else 1):
            warnings.append(plan.message("several_columns", _SEVERAL_COLUMNS, column=column + 1))
        if plan.options.scheme == "auto":
            warnings += scheme_notices(detect_scheme(first.tags(column)), plan.display_name)
        predicted_column = (plan.options.field or {}).get("type")
        has_both_sides = (
            plan.has_both_sides
            or len(first.tag_columns) > 1
            or predicted_column not in (None, plan.fields.get("type"))
        )
        if first.has_unfamiliar_header:
            warnings.append(plan.message("header_guessed", _HEADER_GUESSED))
        uses_layer = _requested_column(first, plan) is not None
        plan = plan.with_format(format, id_source)
        return replace(plan, has_both_sides=has_both_sides, uses_layer=uses_layer)

    def tag_column(self, columns: TokenColumns, plan: ReadingPlan) -> int:
        """Return this side's tag column, chosen by the user, by header or by position."""
        column = _requested_column(columns, plan)
        if column is None:
            column = _column_by_header(columns, plan.is_gold)
        return self._column_by_position(columns, plan) if column is None else column

    def _column_by_position(self, columns: TokenColumns, plan: ReadingPlan) -> int:
        """Return one of the last two tag columns, which conlleval orders as gold and predicted."""
        first, last = columns.tag_columns[-2:][0], columns.tag_columns[-1]
        if plan.is_shared:
            return first if plan.is_gold else last
        if plan.is_gold:
            files = (file for file in self.parsed.values() if first < file.width)
            return last if all(set(file.cells[first]) == {"O"} for file in files) else first
        # Only the gold can show that tags are nested, since a poor model's tags may look nested.
        gold_files = _parsed_gold(plan)
        has_same_columns = gold_files and gold_files[0].tag_columns == columns.tag_columns
        return first if has_same_columns and _is_nested(gold_files[0], columns) else last

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        columns = self.parsed[file]
        all_tags = columns.tags(self.tag_column(columns, plan))
        scheme = detect_scheme(all_tags) if plan.options.scheme == "auto" else plan.options.scheme
        end = 0
        for document_id, sentence_count in self.documents[file]:
            start, end = end, end + sentence_count
            sentences = columns.sentences[start:end]
            words = WordList([], [], scheme)
            record = Record(file.line(sentences[0].lines[0]), document_id, words=words)
            for sentence, tags in zip(sentences, all_tags[start:end], strict=True):
                with errors_at(file.line(sentence.lines[0]), document_id):
                    scores = None if plan.is_gold else columns.scores(sentence)
                    record.spans += decode_words(
                        tags, scheme, plan.options, findings, len(words.tokens), scores
                    )
                words.tokens += [row[columns.token_column] for row in sentence.rows]
                words.tags += tags
            if plan.is_gold and all("text" in sentence.comments for sentence in sentences):
                record.text = "\n".join(sentence.comments["text"] for sentence in sentences)
            record.language = pick(sentences[0].comments, ("language", "lang"))
            yield record


def _is_token_row(example: Object, plan: ReadingPlan) -> bool:
    """Return whether a row of a table holds one word and its tag."""
    row = {column_name(name): cell for name, cell in example.items()}
    named = {role: column_name(name) for role, name in plan.fields.items()}
    has_word = not row.keys().isdisjoint((*WORDS, named.get("text"), named.get("quote")))
    if any(isinstance(cell, list | dict) or str(cell)[:1] in "[{" for cell in row.values() if cell):
        tags = [row.get(name) for name in (*WORD_TAGS, named.get("type", ""))]
    else:
        tags = list(row.values())
        has_word = has_word or ("text" in row and " " not in str(row["text"]))
    return has_word and any(isinstance(tag, str) and " " not in tag and is_tag(tag) for tag in tags)


def _requested_column(columns: TokenColumns, plan: ReadingPlan) -> int | None:
    """Return the tag column that the `layer` option gives by number or by name, if any."""
    layer = plan.options.layer
    # If both sides are in one file, the option chooses the gold's column.
    if not layer or (plan.is_shared and not plan.is_gold):
        return None
    column = int(layer) - 1 if layer.isdecimal() else columns.find([column_name(layer)])
    return column if column in columns.tag_columns else None


def _column_by_header(columns: TokenColumns, is_gold: bool) -> int | None:
    """Return the tag column whose name says that it belongs to this side, if any."""
    if not columns.header or len(columns.tag_columns) < 2:
        return None
    own, other = (_GOLD_HEADER, _PREDICTED_HEADER) if is_gold else (_PREDICTED_HEADER, _GOLD_HEADER)
    possible = [index for index in columns.tag_columns if not other.search(columns.header[index])]
    if len(possible) == 1:
        return possible[0]
    return next((index for index in possible if own.search(columns.header[index])), None)


def _parsed_gold(plan: ReadingPlan) -> list[TokenColumns]:
    """Return the gold's files, if this side is the predictions and the gold is also in columns."""
    if plan.gold and isinstance(plan.gold.format, Conll):
        return list(plan.gold.format.parsed.values())
    return []


def _is_nested(gold: TokenColumns, predicted: TokenColumns) -> bool:
    """Return whether the last tag column marks spans inside the previous one's, as in GermEval."""
    outer_column, inner_column = gold.tag_columns[-2:][0], gold.tag_columns[-1]
    outer_tags, inner_tags = gold.cells[outer_column], gold.cells[inner_column]
    pairs = [pair for pair in zip(outer_tags, inner_tags, strict=True) if pair[1] != "O"]
    if not pairs:
        # The predictions' outer column is then either their own tags or a copy of the gold's.
        return predicted.cells[outer_column] != outer_tags
    differing = sum(outer != inner for outer, inner in pairs)
    return all(outer != "O" for outer, _ in pairs) and differing > len(pairs) / 2


def _divide_into_documents(
    parsed: dict[File, TokenColumns], plan: ReadingPlan
) -> tuple[dict[File, list[Document]], str | None]:
    """Return each file's documents, and the source of their ids if it is not the file's own."""
    documents = {file: columns.documents() for file, columns in parsed.items()}
    has_ids = all(document_id for found in documents.values() for document_id, _ in found)
    if len(parsed) > 1 and not has_ids:
        named = {file: _name_after_file(parsed[file], found) for file, found in documents.items()}
        return named, "file name"
    gold_files = _parsed_gold(plan)
    if plan.gold and len(gold_files) == len(parsed) == 1:
        file = plan.files[0]
        if not (has_ids and plan.gold.id_source == "id"):
            return {file: _divide_like_gold(parsed[file], gold_files[0])}, "order"
    return documents, None


def _name_after_file(columns: TokenColumns, documents: list[Document]) -> list[Document]:
    """Return the file as one document, or as numbered documents if it has document markers."""
    stem = columns.file.path.stem
    if len(documents) > 1 and any(sentence.opens_document for sentence in columns.sentences):
        return [(f"{stem}-{number}", size) for number, (_, size) in enumerate(documents, 1)]
    return [(stem, len(columns.sentences))]


def _divide_like_gold(predicted: TokenColumns, gold: TokenColumns) -> list[Document]:
    """Return the gold's division into documents, after checking that the sentences agree."""
    for sentence, gold_sentence in zip(predicted.sentences, gold.sentences, strict=False):
        if len(sentence.rows) != len(gold_sentence.rows):
            raise predicted.file.line(sentence.lines[0]).error(
                f"this sentence has {len(sentence.rows)} tokens, and {len(gold_sentence.rows)} in "
                f"the gold (line {gold_sentence.lines[0]}). CoNLL files pair by position: "
                "tag each token."
            )
    if len(predicted.sentences) != len(gold.sentences):
        raise InputError(
            f"{predicted.file.shown} has {len(predicted.sentences):,} sentences and the gold "
            f"{len(gold.sentences):,}. CoNLL files pair by position: give every sentence."
        )
    return [(None, size) for _, size in gold.documents()]


CONLL = Conll(
    "conll",
    unit=None,
    suffixes=(".conll", ".conllu", ".iob", ".iob2", ".bio"),
    has_records=False,
    has_columns=True,
    pairs_by_position=True,
)
TOKEN_TABLE = Conll("token-table", unit=None, suffixes=(".csv",), pairs_by_position=True)
