"""The records that every format is read into, and the choice among annotators' versions."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcore.errors import InputError, Message, quoted
from evalcore.read.options import ReadOptions
from evalcore.read.schema import RawSpan
from evalcore.read.values import BadValueError, scalar_text

UNLABELED = "UNLABELED"
BOM = "\ufeff"


class Where(NamedTuple):
    source: str  # a file's name, and with a number what is counted: "gold.jsonl, line"
    number: int = 0

    def describe(self, document_id: str | None = None) -> str:
        place = f"{self.source} {self.number}" if self.number else self.source
        return place if document_id is None else f"{place}, document {quoted(document_id)}"

    def error(self, problem: str | Message | BadValueError, name: str | None = None) -> InputError:
        told = problem.args[0] if isinstance(problem, BadValueError) else problem
        place = self.describe(name)
        if isinstance(told, Message):
            return InputError(
                Message(told.code, "{place}: " + told.template, place=place, **told.values)
            )
        return InputError(f"{place}: {told}")


@contextmanager
def blaming(where: Where, document_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except BadValueError as problem:
        raise where.error(problem, document_id) from None


@dataclass(repr=False)
class WordList:
    """Tagged words that have no offsets of their own."""

    tokens: list[str]
    tags: list[str]
    scheme: str
    ranges: list[tuple[int, int]] = field(default_factory=list)  # in the gold's text


@dataclass(slots=True, repr=False)
class Record:
    """One document of either side."""

    where: Where
    id: str | None = None
    text: str | None = None
    spans: list[RawSpan] = field(default_factory=list)
    delivered: str | None = None  # the redacted text, in place of spans
    language: str | None = None
    metadata: Mapping[str, str] | None = None
    processing_ms: float | None = None
    token_count: float | None = None
    words: WordList | None = None
    reach: int | None = None  # where the last token ends
    all_tokens: bool = False  # O tokens are listed too, so `reach` can show truncation
    annotator: str | None = None
    curated: bool = False
    findings: Counter[str] | None = None  # counts that hold only if this annotator is chosen
    unlisted: bool = False  # it has no list of spans, not even an empty one
    fault: InputError | None = None  # why it cannot be scored
    skipped: bool = False  # keeps its place in the file, but was never annotated or processed


def span_label(value: object, findings: Counter[str]) -> str:
    """Return a span's label as text. A missing label is counted, and becomes UNLABELED."""
    if isinstance(value, list):
        raise BadValueError("a span's label is a list. Give one span for each label.")
    if label := scalar_text(value):
        return label
    findings["unlabeled_spans"] += 1
    return UNLABELED


def one_version_each(
    records: Iterable[Record],
    by_text: bool,
    options: ReadOptions,
    is_gold: bool,
    findings: Counter[str],
) -> Iterator[Record]:
    """The named annotator's version of each document, else the curated one, else the only one."""
    versions: dict[object, list[Record]] = {}
    for record in records:
        # Without an id, only the text shows that two annotators saw one document.
        is_version = record.text is not None and (by_text or record.annotator or record.skipped)
        key = record.id or ((record.text,) if is_version else object())
        versions.setdefault(key, []).append(record)
    names = {r.annotator for group in versions.values() for r in group if not r.skipped} - {None}
    option = "gold_annotator" if is_gold and options.gold_annotator else "annotator"
    wanted = [name for name in names_in(getattr(options, option), names) if name in names]
    # One name for both sides need not be the predictions' too.
    is_needed = is_gold or options.gold_annotator
    if getattr(options, option) and names and not wanted and is_needed:
        holder = "gold" if is_gold else "side of the predictions"
        problem = f"The {holder} has no such {{{option}}}. It has {{names}}."
        raise InputError(Message("unknown_annotator", problem, names=_listed(names)))
    for group in versions.values():
        if faulty := [record for record in group if record.fault]:
            yield faulty[0]
            continue
        done = [record for record in group if not record.skipped]
        if wanted:
            named = ([r for r in done if r.annotator == name] for name in wanted)
            done = next(filter(None, named), [])
        done = [record for record in done if record.curated] or done
        if len(annotators := {record.annotator for record in done}) > 1:
            problem = "it has several annotators, who are never pooled: {names}. "
            problem += "Choose one with {annotator}."
            notice = Message("several_annotators", problem, names=_listed(annotators))
            raise done[0].where.error(notice, done[0].id)
        if any((r.text, r.spans) != (done[0].text, done[0].spans) for r in done[1:]):
            raise done[1].where.error(
                "this document is repeated, and differs. Keep one.", done[0].id
            )
        if not done:
            findings["unannotated_documents"] += 1
            group[0].skipped, group[0].spans = True, []
        else:
            findings.update(done[0].findings or {})
        yield (done or group)[0]


def names_in(given: str | None, known: Container[str | None] = ()) -> list[str]:
    """Names are separated by commas, unless the whole is a name."""
    if given and given in known:
        return [given]
    return [name.strip() for name in (given or "").split(",") if name.strip()]


def _listed(names: set[str | None]) -> str:
    return ", ".join(sorted(map(quoted, names))[:20])
