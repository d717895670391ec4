"""Decode tag sequences (BIO, IOB1, IO, BIOES and BILOU) into spans."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.arrays import Floats, Ints, Mask, starts_of_runs
from evalcore.errors import Message
from evalcore.read.field_names import SCORES, TAG_FIELDS
from evalcore.read.options import SPAN_SCORES, ReadOptions
from evalcore.read.records import Record, span_label
from evalcore.read.schema import RawSpan
from evalcore.read.values import FAULTS, BadValueError, as_masked, as_offset, as_score, pick

_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
SCHEME_SAMPLE = 5000  # documents
UNANNOTATED = "-"  # as spaCy marks a token that nobody looked at
SCORE_COLUMNS = [f"score_{rule}" for rule in SPAN_SCORES]


class Token(NamedTuple):
    start: int
    end: int
    tag: str
    score: float | None = None
    masked: bool | None = None


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str]:
    """The prefix, one of O B I E S, and the type. A bare type has the prefix ""."""
    if tag in ("O", "o", "O-", "_", UNANNOTATED):
        return "O", ""
    if tag[:1].upper() in _PREFIXES and tag[1:2] in ("-", "_", ":", ""):
        return _PREFIXES[tag[0].upper()], tag[2:]
    if tag[-2:-1] in ("-", "_") and (tag[-1] in "BIES" or tag[-2:] in ("-b", "-i", "-L", "-U")):
        return _PREFIXES[tag[-1].upper()], tag[:-2]
    return "", tag


@lru_cache(maxsize=4096)
def is_class_number(tag: str) -> bool:
    """A model without `id2label` calls O LABEL_0, which would mask every word."""
    return not tag or tag.removeprefix("LABEL_").lstrip("-").isdigit()


def detect_scheme(sentences: Iterable[Sequence[str]]) -> str:
    """The scheme that a whole file's tags follow."""
    prefixes: set[str] = set()
    opens_with_b = False
    for tags in sentences:
        previous = None
        for prefix, label in map(split_tag, tags):
            prefixes.add(prefix)
            opens_with_b |= prefix == "B" and label != previous
            previous = None if prefix == "O" else label
    if prefixes & {"E", "S"}:
        return "bioes"
    if opens_with_b or prefixes <= {"O"}:
        return "bio"
    return "iob1" if "B" in prefixes else "io"


def scheme_notices(detected: str, shown: str) -> list[Message]:
    template = (
        "The tags of {file} were read as {read}, because no span opens with B-. "
        "If they are meant as BIO, give {scheme:bio}."
    )
    notice = Message("scheme_detected", template, file=shown, read=detected.upper())
    return [notice] if detected in ("io", "iob1") else []


def decode(
    tokens: Sequence[Token], scheme: str, options: ReadOptions, findings: Counter[str]
) -> list[RawSpan]:
    """One pass over tokens in text order. A span that no tag closed has the kind "open"."""
    spans: list[RawSpan] = []
    members: list[Token] = []
    current = stray = None
    needs_end = scheme in ("bioes", "bilou")
    prefixes = [split_tag(token.tag)[0] for token in tokens]
    if "" in prefixes and "B" in prefixes:
        findings["unprefixed_tags"] += prefixes.count("")
    for token in tokens:
        prefix, label = split_tag(token.tag)
        if token.tag == UNANNOTATED:
            findings["unannotated_tokens"] += 1
        if prefix in ("E", "S") and scheme in ("bio", "iob1", "io"):
            problem = f"a tag does not belong to {{scheme:{scheme}}}. Leave that flag out."
            raise BadValueError(Message("wrong_scheme", problem))
        continues = prefix in ("I", "E", "") or (prefix == "B" and scheme == "io")
        if members and not (continues and label == current):
            findings["malformed_transitions"] += needs_end
            spans.append(_span(members, options, findings))
            members = []
        is_stray = prefix in ("I", "E") and not members and scheme not in ("io", "iob1")
        findings["malformed_transitions"] += is_stray and label != stray
        stray = label if is_stray and prefix == "I" else None
        if prefix == "O" or (is_stray and options.stray_i == "drop"):
            continue
        members.append(token)
        current = label
        if prefix in ("E", "S"):
            spans.append(_span(members, options, findings))
            members = []
    if members:
        spans.append(_span(members, options, findings)._replace(kind="open"))
    return spans


def _span(members: list[Token], options: ReadOptions, findings: Counter[str]) -> RawSpan:
    label = span_label(split_tag(members[0].tag)[1], findings)
    rest: dict[str, Any] = {"masked": False} if any(t.masked is False for t in members) else {}
    if scores := [token.score for token in members if token.score is not None]:
        combined = math.prod(scores), min(scores), math.fsum(scores) / len(scores), scores[0]
        rest |= zip(SCORE_COLUMNS, combined, strict=True)
    start, end = members[0].start, max(token.end for token in members)
    score = rest.get(f"score_{options.span_score}")
    return RawSpan(start, end, label, None, score, "tokens", rest=rest or None)


def decode_words(
    tags: Sequence[str], scheme: str, options: ReadOptions, findings: Counter[str], first: int = 0
) -> list[RawSpan]:
    """Spans whose offsets count words, the first of which has the number `first`."""
    tokens = [Token(index, index + 1, tag) for index, tag in enumerate(tags, first)]
    return [span._replace(kind="words") for span in decode(tokens, scheme, options, findings)]


def add_tokens(record: Record, rows: Any, options: ReadOptions, findings: Counter[str]) -> None:
    """Decode tokens with offsets into the record: one sequence, or one for each tag head."""
    for head in _heads(rows):
        tokens, lists_outside = _whole_words(head)
        if lists_outside or not tokens or "index" in head[0]:
            record.spans += _decode_head(tokens, options, findings)
        else:  # only the text can show where O rows were left out
            tokens.append(Token(tokens[-1].end, tokens[-1].end, "O"))  # ends this head
            record.spans += [
                RawSpan(a, b, tag, None, score, "tag", rest={"masked": masked})
                for a, b, tag, score, masked in tokens
            ]
        record.reach = max([record.reach or 0, *(token.end for token in tokens)])
        record.all_tokens |= lists_outside


def scheme_of_tokens(documents: Iterable[Any]) -> str | None:
    """IOB1 or IO where tokens with offsets open their spans with I-, and never with B-.

    One such span alone may be a stray, unless it is from the transformers pipeline.
    """
    sentences: list[list[str]] = []
    fewest = 2
    for rows in islice(documents, SCHEME_SAMPLE):
        with suppress(*FAULTS):
            if isinstance(rows, list) and rows and "entity" in rows[0]:
                fewest = 1
            for tokens, _ in map(_whole_words, _heads(rows)):
                for before, token in zip([None, *tokens], tokens, strict=False):
                    if before is None or token.start > before.end + 2:
                        sentences.append([])
                    sentences[-1].append(token.tag)
                    prefix, label = split_tag(token.tag)
                    if prefix == "B" and [label] != [split_tag(t)[1] for t in sentences[-1][-2:-1]]:
                        return None
    opened = sum(split_tag(tag)[0] == "I" for tags in sentences for tag, _ in groupby(tags))
    scheme = detect_scheme(sentences)
    return scheme if opened >= fewest and scheme in ("io", "iob1") else None


def _decode_head(
    tokens: list[Token], options: ReadOptions, findings: Counter[str]
) -> list[RawSpan]:
    scheme = options.scheme
    if scheme == "auto" and any(split_tag(token.tag)[0] in ("E", "S") for token in tokens):
        scheme = "bioes"
    return decode(tokens, scheme, options, findings)


def decode_sparse(
    rows: list[RawSpan],
    between: Callable[[int, int], str],
    options: ReadOptions,
    findings: Counter[str],
) -> list[RawSpan]:
    """Decode tokens without O rows: a word between two of them closes the span."""
    tokens: list[Token] = []
    for row in rows:
        if tokens and any(map(str.isalnum, between(tokens[-1].end, row.start))):
            tokens.append(Token(row.start, row.start, "O"))
        tokens.append(
            Token(row.start, row.end, row.label, row.score, (row.rest or {}).get("masked"))
        )
    return _decode_head(tokens, options, findings)


def _heads(rows: Any) -> list[Any]:
    if isinstance(rows, dict):
        return list(rows.values())
    if rows and isinstance(rows[0], list):
        return list(rows)
    counts = {len(tags) for row in rows if isinstance(tags := pick(row, TAG_FIELDS), list)}
    if not counts:
        return [rows]
    if len(counts) > 1:
        raise BadValueError("the tokens have different numbers of labels. Give one for each head.")
    return [
        [{key: v[head] if isinstance(v, list) else v for key, v in row.items()} for row in rows]
        for head in range(counts.pop())
    ]


def _whole_words(rows: list[dict[str, Any]]) -> tuple[list[Token], bool]:
    """The tokens that carry a label, each as long as its word; and whether O rows are listed."""
    tokens: list[Token] = []
    last_start, last_word, last_index = 0, None, None
    saw_outside = saw_gap = False
    for number, row in enumerate(rows, 1):
        start = as_offset(row.get("start"), "a token's start")
        end = as_offset(row.get("end"), "a token's end")
        tag, word, index = pick(row, TAG_FIELDS), row.get("word_id"), row.get("index")
        index = None if index is None else as_offset(index, "a token's index")
        saw_outside |= tag == "O"
        if start == end and word is None and (end == 0 or tag == "O"):
            last_index = index
            continue
        if end < start or start < last_start:
            raise BadValueError(
                f"token {number} ({start}-{end}) goes backwards. "
                "List the tokens in text order, and merge overlapping windows first."
            )
        saw_gap |= start > (tokens[-1].end + 2 if tokens else 0)
        if word is not None and word == last_word:
            tokens[-1] = tokens[-1]._replace(end=max(end, tokens[-1].end))
        else:
            if not isinstance(tag, str) or is_class_number(tag):
                raise BadValueError(f"token {number} needs a tag such as B-NAME or O as its label.")
            if index is not None and last_index is not None and index > last_index + 1:
                tokens.append(Token(start, start, "O"))  # stands for the rows that were dropped
            score, masked = as_score(pick(row, SCORES)), as_masked(row.get("masked"))
            tokens.append(Token(start, end, tag, score, masked))
        last_start, last_word, last_index = start, word, index
    unbroken = bool(tokens) and not saw_gap and last_index is None
    return tokens, saw_outside or unbroken


class TokenRows(NamedTuple):
    document: Ints
    start: Ints
    end: Ints
    tag: Ints  # position among the tags' names
    score: Floats  # NaN where there is none
    word: Floats  # likewise
    after_gap: Mask  # its `index` shows that rows were left out before it

    def take(self, rows: NDArray[Any]) -> "TokenRows":
        return TokenRows._make(values[rows] for values in self)


class DecodedRows(NamedTuple):
    spans: dict[str, pa.Array]
    counts: Ints  # of each document's spans
    reach: Ints
    all_tokens: Mask


def decode_rows(
    rows: TokenRows,
    tags: list[str],
    documents: int,
    has_index: bool,
    options: ReadOptions,
    findings: Counter[str],
) -> DecodedRows | None:
    """None where only the plain reader can decode the rows, or word their fault."""
    is_o = np.array([tag == "O" for tag in tags])[rows.tag]
    all_tokens = np.bincount(rows.document[is_o], minlength=documents) > 0
    is_special = (rows.start == rows.end) & np.isnan(rows.word) & ((rows.end == 0) | is_o)
    rows = rows.take(~is_special) if is_special.any() else rows
    first = starts_of_runs(rows.document)
    goes_back = (rows.end < rows.start) | (~first & (rows.start < np.roll(rows.start, 1)))
    if not len(first) or goes_back.any():
        return None
    if not has_index:
        is_far = rows.start > np.where(first, 0, np.roll(rows.end, 1).astype(np.int64) + 2)
        if (is_far & ~all_tokens[rows.document]).any():
            return None  # only the text can show where O rows were left out
        all_tokens[rows.document[first]] = True
    if len(heads := np.flatnonzero(first | (rows.word != np.roll(rows.word, 1)))) < len(first):
        rows = rows.take(heads)._replace(end=np.maximum.reduceat(rows.end, heads))
    decoded = _spans(rows, tags, documents, options, findings)
    if decoded is None:
        return None
    reach, firsts = np.zeros(documents, np.int64), np.flatnonzero(starts_of_runs(rows.document))
    reach[rows.document[firsts]] = np.maximum.reduceat(rows.end, firsts)
    return DecodedRows(decoded[0], np.bincount(decoded[1], minlength=documents), reach, all_tokens)


def _spans(
    words: TokenRows, tags: list[str], documents: int, options: ReadOptions, findings: Counter[str]
) -> tuple[dict[str, pa.Array], Ints] | None:
    """Each word that does not continue the one before it opens a chain, and a chain is a span."""
    scheme, parts = options.scheme, list(map(split_tag, tags))
    used = [tags[at] for at in np.flatnonzero(np.bincount(words.tag))]
    prefixes = {split_tag(tag)[0] for tag in used} - {"O"}
    is_odd = any(is_class_number(tag) or tag == UNANNOTATED for tag in used)
    is_unlabeled = any(prefix != "O" and not label for prefix, label in map(split_tag, used))
    is_foreign = prefixes & {"E", "S"} and scheme in ("bio", "iob1", "io")
    if is_odd or is_unlabeled or is_foreign or ("" in prefixes and len(prefixes) > 1):
        return None
    labels = sorted({label for _, label in parts})
    inside = np.flatnonzero(np.array([prefix != "O" for prefix, _ in parts])[words.tag])
    is_last = np.append(starts_of_runs(words.document)[1:], True)[inside]
    words = words.take(inside)

    def has(*wanted: str) -> Mask:
        found: Mask = np.array([prefix in wanted for prefix, _ in parts])[words.tag]
        return found

    label = np.array([labels.index(label) for _, label in parts])[words.tag]
    closes, continues = has("E", "S"), has("I", "E", "", "B" if scheme == "io" else "I")
    is_apart = starts_of_runs(words.document, label, inside - np.arange(len(inside)))
    firsts = np.flatnonzero(is_apart | words.after_gap | ~continues | np.roll(closes, 1))
    lasts = np.append(firsts, len(inside))[1:] - 1
    is_stray = has("I", "E")[firsts] & (scheme not in ("io", "iob1"))
    kept = ~is_stray | (options.stray_i == "begin")
    needs_end = np.full(documents, scheme in ("bioes", "bilou"))
    needs_end[words.document[closes]] = True
    is_unclosed = kept & ~closes[lasts] & ~is_last[lasts] & needs_end[words.document[firsts]]
    spans = {
        "start": pa.array(words.start[firsts]),
        "end": pa.array(np.maximum.reduceat(words.end, firsts)),
        "label": pa.array(labels, pa.string()).take(label[firsts]),
        "kind": pa.array(["tokens", "open"]).take((is_last & ~closes)[lasts].astype(np.int8)),
    }
    if not np.isnan(words.score).all():
        if np.isnan(words.score).any():
            return None
        spans |= zip(SCORE_COLUMNS, map(pa.array, _scores(words.score, firsts, lasts)), strict=True)
        spans["score"] = spans[f"score_{options.span_score}"]
    findings["malformed_transitions"] += int(is_stray.sum() + is_unclosed.sum())
    mask, owners = pa.array(kept), words.document[firsts][kept]
    return {name: values.filter(mask) for name, values in spans.items()}, owners


def _scores(scores: Floats, firsts: Ints, lasts: Ints) -> tuple[Floats, ...]:
    sums, sizes = np.add.reduceat(scores, firsts), lasts - firsts + 1
    long, listed = np.flatnonzero(sizes > 2), scores.tolist()  # their sums depend on the order
    bounds = zip(firsts[long].tolist(), lasts[long].tolist(), strict=True)
    sums[long] = [math.fsum(listed[first : last + 1]) for first, last in bounds]
    product, lowest = np.multiply.reduceat(scores, firsts), np.minimum.reduceat(scores, firsts)
    return product, lowest, sums / sizes, scores[firsts]
