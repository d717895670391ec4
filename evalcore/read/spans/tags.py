"""Decode tag sequences (BIO, IOB1, IO, BIOES and BILOU) into spans.

`decode` defines the result, one token at a time. `decode_rows` gives the same result for whole
columns of tokens, and leaves anything unusual to `decode`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.arrays import Floats, Ints, Mask, starts_of_runs
from evalcore.errors import Message
from evalcore.read import near_misses
from evalcore.read.field_names import SCORES, TAG_FIELDS
from evalcore.read.options import SPAN_SCORES, ReadOptions
from evalcore.read.records import UNLABELED, Record, span_label
from evalcore.read.schema import NEAR_MISS, ORIGIN, RawSpan
from evalcore.read.values import RECORD_ERRORS, BadValueError, as_masked, as_offset, as_score, pick

_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_SCHEMES_WITHOUT_END = ("bio", "iob1", "io")  # These have no E- or S- tags.
_SCHEMES_WITH_END = ("bioes", "bilou")
_SCHEMES_OPENING_WITH_I = ("io", "iob1")
_MAX_TOKEN_GAP = 2  # More characters than this between two tokens may hide an omitted one.
SCHEME_SAMPLE = 5000  # documents
UNANNOTATED = "-"  # spaCy gives this tag to a token that nobody has annotated.
SCORE_COLUMNS = [f"score_{rule}" for rule in SPAN_SCORES]


class Token(NamedTuple):
    """A tagged token, with its offsets in the text."""

    start: int
    end: int
    tag: str
    score: float | None = None
    masked: bool | None = None
    tag_scores: Any = None  # This is the probability of each tag, if the model gives them all.


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str]:
    """Return a tag's prefix, as O, B, I, E or S, and its type. A bare type has the prefix ""."""
    if tag in ("O", "o", "O-", "_", UNANNOTATED):
        return "O", ""
    if tag[:1].upper() in _PREFIXES and tag[1:2] in ("-", "_", ":", ""):
        return _PREFIXES[tag[0].upper()], tag[2:]
    if tag[-2:-1] in ("-", "_") and (tag[-1] in "BIES" or tag[-2:] in ("-b", "-i", "-L", "-U")):
        return _PREFIXES[tag[-1].upper()], tag[:-2]
    return "", tag


@lru_cache(maxsize=4096)
def is_class_number(tag: str) -> bool:
    """Return whether the tag is empty, or a class number such as LABEL_0 instead of a name.

    A model without `id2label` writes LABEL_0 for O, so treating it as a type would mask every word.
    """
    return not tag or tag.removeprefix("LABEL_").lstrip("-").isdigit()


def _is_outside(tag: str) -> bool:
    """Return whether a model chose this tag to say that a token is not part of an entity."""
    return split_tag(tag)[0] == "O" and tag != UNANNOTATED


def _type_of_tag(tag: str) -> str:
    """Return the entity type that a tag names, or an empty string if it names none."""
    return "" if is_class_number(tag) else split_tag(tag)[1]


def detect_scheme(sentences: Iterable[Sequence[str]]) -> str:
    """Return the tagging scheme that a whole file follows."""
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
    """Return a warning if the detected scheme could also be malformed BIO."""
    template = (
        "The tags of {file} were read as {read}, because no span opens with B-. "
        "If they are meant as BIO, give {scheme:bio}."
    )
    notice = Message("scheme_detected", template, file=shown, read=detected.upper())
    return [notice] if detected in _SCHEMES_OPENING_WITH_I else []


def decode(
    tokens: Sequence[Token], scheme: str, options: ReadOptions, findings: Counter[str]
) -> list[RawSpan]:
    """Return the spans of tokens in text order. One left open at the end has the kind "open"."""
    _check_tags(tokens, scheme, findings)
    spans: list[RawSpan] = []
    members: list[Token] = []  # the tokens of the span that is still open
    open_label = stray_label = None
    continuing = _continuing_prefixes(scheme)
    for token in tokens:
        prefix, label = split_tag(token.tag)
        if members and not (prefix in continuing and label == open_label):
            findings["malformed_transitions"] += scheme in _SCHEMES_WITH_END
            spans.append(_span(members, options, findings))
            members = []
        # A stray tag continues a span that was never opened. A run of them counts once.
        is_stray = prefix in ("I", "E") and not members and scheme not in _SCHEMES_OPENING_WITH_I
        findings["malformed_transitions"] += is_stray and label != stray_label
        stray_label = label if is_stray and prefix == "I" else None
        if prefix == "O" or (is_stray and options.stray_i == "drop"):
            continue
        members.append(token)
        open_label = label
        if prefix in ("E", "S"):
            spans.append(_span(members, options, findings))
            members = []
    if members:
        spans.append(_span(members, options, findings)._replace(kind="open"))
    return spans


def _continuing_prefixes(scheme: str) -> tuple[str, ...]:
    """Return the prefixes with which a token continues an open span of its type."""
    return ("I", "E", "", "B") if scheme == "io" else ("I", "E", "")


def _check_tags(tokens: Sequence[Token], scheme: str, findings: Counter[str]) -> None:
    """Refuse tags that the scheme does not have, and count the unusual ones."""
    tags = [token.tag for token in tokens]
    prefixes = [split_tag(tag)[0] for tag in tags]
    if "" in prefixes and "B" in prefixes:
        findings["unprefixed_tags"] += prefixes.count("")
    if UNANNOTATED in tags:
        findings["unannotated_tokens"] += tags.count(UNANNOTATED)
    if scheme in _SCHEMES_WITHOUT_END and ("E" in prefixes or "S" in prefixes):
        problem = f"a tag does not belong to {{scheme:{scheme}}}. Leave that option out."
        raise BadValueError(Message("wrong_scheme", problem))


def _span(members: list[Token], options: ReadOptions, findings: Counter[str]) -> RawSpan:
    """Return the span of these tokens, with their scores combined by each of the rules."""
    label = span_label(split_tag(members[0].tag)[1], findings)
    rest: dict[str, Any] = {}
    if any(token.masked is False for token in members):
        rest["masked"] = False
    if scores := [token.score for token in members if token.score is not None]:
        combined = math.prod(scores), min(scores), math.fsum(scores) / len(scores), scores[0]
        rest |= zip(SCORE_COLUMNS, combined, strict=True)
    start, end = members[0].start, max(token.end for token in members)
    score = rest.get(f"score_{options.span_score}")
    return RawSpan(start, end, label, None, score, "tokens", rest=rest or None)


def decode_words(
    tags: Sequence[str],
    scheme: str,
    options: ReadOptions,
    findings: Counter[str],
    first: int = 0,
    scores: Sequence[float | None] | None = None,
) -> list[RawSpan]:
    """Return spans whose offsets count words, starting from the number `first`."""
    scored = enumerate(zip(tags, scores or [None] * len(tags), strict=True), first)
    tokens = [Token(index, index + 1, tag, score) for index, (tag, score) in scored]
    return [span._replace(kind="words") for span in decode(tokens, scheme, options, findings)]


def add_tokens(record: Record, rows: Any, options: ReadOptions, findings: Counter[str]) -> None:
    """Decode tokens with offsets into the record: one sequence, or one for each tag head."""
    has_outside_scores = False
    for head in _heads(rows):
        tokens, lists_outside = _whole_words(head)
        if lists_outside or not tokens or "index" in head[0]:
            record.spans += _decode_head(tokens, options, findings)
            has_outside_scores |= any(t.score is not None and _is_outside(t.tag) for t in tokens)
            if options.near_misses is not None:
                record.spans += _near_misses(tokens, options.near_misses)
        else:
            # Only the text can show where O rows were omitted, so `decode_sparse` decodes these.
            tokens.append(Token(tokens[-1].end, tokens[-1].end, "O"))  # This ends the head.
            record.spans += [
                RawSpan(start, end, tag, None, score, "tag", rest={"masked": masked})
                for start, end, tag, score, masked, _ in tokens
            ]
        record.reach = max([record.reach or 0, *(token.end for token in tokens)])
        record.all_tokens |= lists_outside
    findings[near_misses.OUTSIDE_SCORES] += has_outside_scores


def _near_misses(words: list[Token], lowest: float) -> Iterator[RawSpan]:
    """Yield a span for each O word whose probability of being an entity is at least `lowest`."""
    for start, end, tag, outside_score, _, tag_scores in words:
        if outside_score is None or not _is_outside(tag):
            continue
        if (score := near_misses.entity_probability(outside_score)) >= lowest:
            label = near_misses.likeliest_type(tag_scores, _type_of_tag) or UNLABELED
            yield RawSpan(start, end, label, None, score, "tokens", rest={ORIGIN: NEAR_MISS})


def scheme_of_tokens(documents: Iterable[Any]) -> str | None:
    """Return IOB1 or IO if tokens with offsets open their spans with I-, and never with B-.

    A single such span may be a stray tag, unless it comes from the transformers pipeline.
    """
    sentences: list[list[str]] = []
    min_spans = 2
    for rows in islice(documents, SCHEME_SAMPLE):
        with suppress(*RECORD_ERRORS):
            if isinstance(rows, list) and rows and "entity" in rows[0]:
                min_spans = 1
            for tokens, _ in map(_whole_words, _heads(rows)):
                for before, token in zip([None, *tokens], tokens, strict=False):
                    if before is None or token.start > before.end + _MAX_TOKEN_GAP:
                        sentences.append([])
                    if _opens_with_b(token.tag, sentences[-1]):
                        return None
                    sentences[-1].append(token.tag)
    opened = sum(split_tag(tag)[0] == "I" for tags in sentences for tag, _ in groupby(tags))
    scheme = detect_scheme(sentences)
    return scheme if opened >= min_spans and scheme in _SCHEMES_OPENING_WITH_I else None


def _opens_with_b(tag: str, earlier_tags: list[str]) -> bool:
    """Return whether this is a B- tag that does not merely separate two spans of one type."""
    prefix, label = split_tag(tag)
    return prefix == "B" and not (earlier_tags and split_tag(earlier_tags[-1])[1] == label)


def _decode_head(
    tokens: list[Token], options: ReadOptions, findings: Counter[str]
) -> list[RawSpan]:
    """Decode the tokens of one head, as BIOES if no scheme is set and any tag ends a span."""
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
    """Decode tokens whose O rows were omitted. A word between two of them closes the span."""
    tokens: list[Token] = []
    for row in rows:
        if tokens and any(map(str.isalnum, between(tokens[-1].end, row.start))):
            tokens.append(Token(row.start, row.start, "O"))
        tokens.append(
            Token(row.start, row.end, row.label, row.score, (row.rest or {}).get("masked"))
        )
    return _decode_head(tokens, options, findings)


def _heads(rows: Any) -> list[Any]:
    """Return one list of tokens for each of the model's tagging heads."""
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
        [
            {key: cell[head] if isinstance(cell, list) else cell for key, cell in row.items()}
            for row in rows
        ]
        for head in range(counts.pop())
    ]


def _whole_words(rows: list[dict[str, Any]]) -> tuple[list[Token], bool]:
    """Merge subword tokens into words, and also return whether the O tokens are listed."""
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
            # This is a special token, such as [CLS] or [SEP].
            last_index = index
            continue
        if end < start or start < last_start:
            raise BadValueError(
                f"token {number} ({start}-{end}) goes backwards. "
                "List the tokens in text order, and merge overlapping windows first."
            )
        saw_gap |= start > (tokens[-1].end + _MAX_TOKEN_GAP if tokens else 0)
        if word is not None and word == last_word:
            tokens[-1] = tokens[-1]._replace(end=max(end, tokens[-1].end))
        else:
            if not isinstance(tag, str) or is_class_number(tag):
                raise BadValueError(f"token {number} needs a tag such as B-NAME or O as its label.")
            if index is not None and last_index is not None and index > last_index + 1:
                tokens.append(Token(start, start, "O"))  # This replaces the omitted rows.
            score, masked = as_score(pick(row, SCORES)), as_masked(row.get("masked"))
            tokens.append(Token(start, end, tag, score, masked, row.get("scores")))
        last_start, last_word, last_index = start, word, index
    unbroken = bool(tokens) and not saw_gap and last_index is None
    return tokens, saw_outside or unbroken


class TokenRows(NamedTuple):
    """The tokens of many documents, in columns."""

    document: Ints
    start: Ints
    end: Ints
    tag: Ints  # an index into the list of tag names
    score: Floats  # NaN where there is none
    word: Floats  # the word id, or NaN
    after_gap: Mask  # whether the token's `index` shows that rows were omitted before it
    row: Ints  # the token's position before any rows were dropped

    def take(self, rows: NDArray[Any]) -> "TokenRows":
        return TokenRows._make(values[rows] for values in self)


class DecodedRows(NamedTuple):
    """The spans of many documents, in columns."""

    spans: dict[str, pa.Array]
    counts: Ints  # the number of spans in each document
    reach: Ints  # where each document's last token ends
    all_tokens: Mask  # whether the document lists its O tokens too


def decode_rows(
    rows: TokenRows,
    tags: list[str],
    documents: int,
    has_index: bool,
    options: ReadOptions,
    findings: Counter[str],
    tag_scores: pa.Array | None = None,
) -> DecodedRows | None:
    """Decode columns of tokens, or return None if only `decode` can handle or explain them.

    `tag_scores` holds each token's probability of every tag, if the model gives them.
    """
    is_outside = np.array([tag == "O" for tag in tags])[rows.tag]
    all_tokens = np.bincount(rows.document[is_outside], minlength=documents) > 0
    is_special = (rows.start == rows.end) & np.isnan(rows.word) & ((rows.end == 0) | is_outside)
    rows = rows.take(~is_special) if is_special.any() else rows
    is_first = starts_of_runs(rows.document)
    goes_back = (rows.end < rows.start) | (~is_first & (rows.start < np.roll(rows.start, 1)))
    if not len(is_first) or goes_back.any():
        return None
    if not has_index:
        previous_end = np.roll(rows.end, 1).astype(np.int64)
        follows_gap = rows.start > np.where(is_first, 0, previous_end + _MAX_TOKEN_GAP)
        if (follows_gap & ~all_tokens[rows.document]).any():
            return None  # Only the text can show where O rows were omitted.
        all_tokens[rows.document[is_first]] = True

    # A word takes the tag and score of its first subword token.
    word_starts = np.flatnonzero(is_first | (rows.word != np.roll(rows.word, 1)))
    if len(word_starts) < len(is_first):
        rows = rows.take(word_starts)._replace(end=np.maximum.reduceat(rows.end, word_starts))
    used_tags = [tags[code] for code in np.flatnonzero(np.bincount(rows.tag))]
    if not _are_regular(used_tags, options.scheme):
        return None
    decoded = _decode_word_rows(rows, tags, documents, options, findings)
    if decoded is None:
        return None
    spans, span_documents = decoded
    has_outside_score = np.array([*map(_is_outside, tags)])[rows.tag] & ~np.isnan(rows.score)
    with_outside_scores = np.bincount(rows.document[has_outside_score])
    findings[near_misses.OUTSIDE_SCORES] += int(np.count_nonzero(with_outside_scores))
    if options.near_misses is not None:
        is_likely = near_misses.entity_probabilities(rows.score) >= options.near_misses
        missed = rows.take(np.flatnonzero(has_outside_score & is_likely))
        spans, span_documents = _with_near_misses(spans, span_documents, missed, tag_scores)
    reach, firsts = np.zeros(documents, np.int64), np.flatnonzero(starts_of_runs(rows.document))
    reach[rows.document[firsts]] = np.maximum.reduceat(rows.end, firsts)
    return DecodedRows(spans, np.bincount(span_documents, minlength=documents), reach, all_tokens)


def _with_near_misses(
    spans: dict[str, pa.Array], documents: Ints, words: TokenRows, tag_scores: pa.Array | None
) -> tuple[dict[str, pa.Array], Ints]:
    """Add a span for each of these O words, after the other spans of its document."""
    count = len(words.row)
    if not count:
        return spans, documents
    scores = None if tag_scores is None else tag_scores.take(words.row)
    added = {
        "start": words.start,
        "end": words.end,
        "label": near_misses.likeliest_types(scores, count, _type_of_tag).fill_null(UNLABELED),
        "kind": pa.repeat("tokens", count),
        "score": near_misses.entity_probabilities(words.score),
        ORIGIN: pa.repeat(NEAR_MISS, count),
    }
    documents = np.concatenate([documents, words.document])
    order = np.argsort(documents, kind="stable")
    both = pa.concat_tables([pa.table(spans), pa.table(added)], promote_options="default")
    both = both.take(order)
    return {name: both[name].combine_chunks() for name in both.column_names}, documents[order]


def _are_regular(tags: list[str], scheme: str) -> bool:
    """Return whether `decode` would accept these tags without an error or a finding about them."""
    if any(is_class_number(tag) or tag == UNANNOTATED for tag in tags):
        return False
    if any(prefix != "O" and not label for prefix, label in map(split_tag, tags)):
        return False
    prefixes = {split_tag(tag)[0] for tag in tags} - {"O"}
    if prefixes & {"E", "S"} and scheme in _SCHEMES_WITHOUT_END:
        return False
    return "" not in prefixes or len(prefixes) == 1


def _decode_word_rows(
    words: TokenRows, tags: list[str], documents: int, options: ReadOptions, findings: Counter[str]
) -> tuple[dict[str, pa.Array], Ints] | None:
    """Return the spans' columns and each span's document, or None if only some words have scores.

    A span starts at each word that is not tagged O and does not continue the word before it.
    """
    scheme, split_tags = options.scheme, list(map(split_tag, tags))
    labels = sorted({label for _, label in split_tags})
    tagged = np.flatnonzero(np.array([prefix != "O" for prefix, _ in split_tags])[words.tag])
    ends_document = np.append(starts_of_runs(words.document)[1:], True)[tagged]
    words = words.take(tagged)

    def has_prefix(*wanted: str) -> Mask:
        found: Mask = np.array([prefix in wanted for prefix, _ in split_tags])[words.tag]
        return found

    label = np.array([labels.index(label) for _, label in split_tags])[words.tag]
    closes, continues = has_prefix("E", "S"), has_prefix(*_continuing_prefixes(scheme))
    outside_words_before = tagged - np.arange(len(tagged))
    is_separated = starts_of_runs(words.document, label, outside_words_before) | words.after_gap
    firsts = np.flatnonzero(is_separated | ~continues | np.roll(closes, 1))
    lasts = np.append(firsts, len(tagged))[1:] - 1
    is_open = (ends_document & ~closes)[lasts]
    spans = {
        "start": pa.array(words.start[firsts]),
        "end": pa.array(np.maximum.reduceat(words.end, firsts)),
        "label": pa.array(labels, pa.string()).take(label[firsts]),
        "kind": pa.array(["tokens", "open"]).take(is_open.astype(np.int8)),
    }
    if not np.isnan(words.score).all():
        if np.isnan(words.score).any():
            return None
        scores = _span_scores(words.score, firsts, lasts)
        spans |= zip(SCORE_COLUMNS, map(pa.array, scores), strict=True)
        spans["score"] = spans[f"score_{options.span_score}"]

    span_documents = words.document[firsts]
    is_stray = has_prefix("I", "E")[firsts] & (scheme not in _SCHEMES_OPENING_WITH_I)
    is_kept = ~is_stray | (options.stray_i == "begin")
    needs_end_tag = np.full(documents, scheme in _SCHEMES_WITH_END)
    needs_end_tag[words.document[closes]] = True
    is_unclosed = is_kept & ~closes[lasts] & ~ends_document[lasts] & needs_end_tag[span_documents]
    findings["malformed_transitions"] += int(is_stray.sum() + is_unclosed.sum())
    mask = pa.array(is_kept)
    return {name: values.filter(mask) for name, values in spans.items()}, span_documents[is_kept]


def _span_scores(scores: Floats, firsts: Ints, lasts: Ints) -> tuple[Floats, ...]:
    """Return the product, the minimum, the mean and the first of each span's word scores."""
    sums, sizes = np.add.reduceat(scores, firsts), lasts - firsts + 1
    # A sum of three floats or more depends on their order, so it is redone exactly as in `_span`.
    long_spans, listed = np.flatnonzero(sizes > 2), scores.tolist()
    bounds = zip(firsts[long_spans].tolist(), lasts[long_spans].tolist(), strict=True)
    sums[long_spans] = [math.fsum(listed[first : last + 1]) for first, last in bounds]
    product, lowest = np.multiply.reduceat(scores, firsts), np.minimum.reduceat(scores, firsts)
    return product, lowest, sums / sizes, scores[firsts]
