"""Define the `Record` that every format is read into, and choose among annotators' versions."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcore.errors import InputError, Message, as_argument, quoted
from evalcore.read.options import ReadOptions
from evalcore.read.schema import RawSpan
from evalcore.read.values import BadValueError, looks_like_text, scalar_text

UNLABELED = "UNLABELED"
BOM = "\ufeff"


class Where(NamedTuple):
    """A location in an input, such as a line of a file, for use in error messages."""

    source: str  # The file's name, followed by what `number` counts, as in "gold.jsonl, line".
    number: int = 0

    def describe(self, document_id: str | None = None) -> str:
        """Return the location as text, with the document's id unless that may be running text."""
        place = f"{self.source} {self.number}" if self.number else self.source
        if document_id is None or looks_like_text(document_id):
            return place
        return f"{place}, document {quoted(document_id)}"

    def error(self, problem: str | Message | BadValueError, name: str | None = None) -> InputError:
        """Return an error that starts with this location. `name` is the document's id."""
        cause = problem.args[0] if isinstance(problem, BadValueError) else problem
        place = self.describe(name)
        if isinstance(cause, Message):
            return InputError(
                Message(cause.code, "{place}: " + cause.template, place=place, **cause.values)
            )
        return InputError(f"{place}: {cause}")


@contextmanager
def errors_at(where: Where, document_id: str | None = None) -> Iterator[None]:
    """Turn a `BadValueError` in the block into an `InputError` that names this location."""
    try:
        yield
    except BadValueError as problem:
        raise where.error(problem, document_id) from None


@dataclass(repr=False)
class WordList:
    """Tokens and their tags, from a format that gives no character offsets."""

    tokens: list[str]
    tags: list[str]
    scheme: str
    ranges: list[tuple[int, int]] = field(default_factory=list)  # Offsets into the gold's text.


@dataclass(slots=True, repr=False)
class Record:
    """One document of the gold or of the predictions, as its file gives it."""

    where: Where
    id: str | None = None
    text: str | None = None
    spans: list[RawSpan] = field(default_factory=list)
    redacted_text: str | None = None  # It comes in place of spans, or beside them.
    cut_off: bool = False  # The service says that it did not finish the redacted text.
    language: str | None = None
    metadata: Mapping[str, str] | None = None
    processing_ms: float | None = None
    token_count: float | None = None
    words: WordList | None = None
    reach: int | None = None  # The offset at which the last token ends.
    all_tokens: bool = False  # Tokens tagged O are listed too, so `reach` can reveal truncation.
    annotator: str | None = None
    curated: bool = False
    findings: Counter[str] | None = None  # These count only if this version is chosen.
    unlisted: bool = False  # It has no list of spans, or its annotation may be unfinished.
    fault: InputError | None = None  # The reason why the document cannot be scored.
    skipped: bool = False  # It keeps its place in the file, but was never annotated or processed.


def span_label(value: object, findings: Counter[str]) -> str:
    """Return a span's label as text. A missing label is counted, and becomes UNLABELED."""
    if isinstance(value, list):
        raise BadValueError("a span's label is a list. Give one span for each label.")
    if label := scalar_text(value):
        return label
    findings["unlabeled_spans"] += 1
    return UNLABELED


def select_annotator_versions(
    records: Iterable[Record],
    by_text: bool,
    options: ReadOptions,
    is_gold: bool,
    findings: Counter[str],
) -> Iterator[Record]:
    """Yield one version of each document: the named annotator's, the curated one or the only one.

    `by_text` says that records without an id are versions of one document if their texts are equal.
    """
    versions: dict[object, list[Record]] = {}
    for record in records:
        is_version = record.text is not None and (by_text or record.annotator or record.skipped)
        key = record.id or ((record.text,) if is_version else object())
        versions.setdefault(key, []).append(record)
    annotators = {r.annotator for group in versions.values() for r in group if not r.skipped}
    wanted = _wanted_annotators(annotators - {None}, options, is_gold)
    for group in versions.values():
        if faulty := next((record for record in group if record.fault), None):
            yield faulty
            continue
        if is_gold and options.unannotated != "clean":
            _doubt_empty_versions(group)
        if chosen := _choose_version(group, wanted, options.annotator, findings):
            findings.update(chosen.findings or {})
            yield chosen
        else:
            findings["unannotated_documents"] += 1
            group[0].skipped, group[0].spans = True, []
            yield group[0]


def _doubt_empty_versions(versions: list[Record]) -> None:
    """Mark a document's empty versions as unfinished if another annotator found spans in it."""
    annotators_with_spans = {r.annotator for r in versions if r.spans and not r.skipped}
    for record in versions:
        if not (record.spans or record.curated) and annotators_with_spans - {record.annotator}:
            record.unlisted = True


def _wanted_annotators(present: set[str | None], options: ReadOptions, is_gold: bool) -> list[str]:
    """Return the annotators whom the user named and who are present, in order of preference."""
    option = "gold_annotator" if is_gold and options.gold_annotator else "annotator"
    requested = getattr(options, option)
    wanted = [name for name in split_names(requested, present) if name in present]
    # A name that is given once for both sides may be meant only for the gold.
    is_required = is_gold or options.gold_annotator
    if requested and present and not wanted and is_required:
        side = "gold" if is_gold else "side of the predictions"
        template = f"The {side} has no such {{{option}}}. It has {{names}}."
        raise InputError(Message("unknown_annotator", template, names=_list_names(present)))
    return wanted


def _preferred_versions(
    versions: list[Record], wanted: list[str], findings: Counter[str]
) -> list[Record]:
    """Return the versions by the first wanted annotator, with unfinished ones as a last resort."""
    usable = [r for r in versions if not r.skipped and (not wanted or r.annotator in wanted)]
    finished = [record for record in usable if not record.unlisted] or usable
    findings["unfinished_versions"] += len(usable) - len(finished)
    by_preference = ([r for r in finished if r.annotator == name] for name in wanted)
    return next(filter(None, by_preference), finished)


def _choose_version(
    versions: list[Record], wanted: list[str], requested: str | None, findings: Counter[str]
) -> Record | None:
    """Return the version of one document to score, or None if no wanted annotator has done it."""
    if not (candidates := _preferred_versions(versions, wanted, findings)):
        return None
    chosen, *others = [record for record in candidates if record.curated] or candidates
    annotators = {record.annotator for record in (chosen, *others)}
    if len(annotators) > 1 and any(record.spans for record in (chosen, *others)):
        template = (
            "it has several annotators, who are never pooled: {names}. "
            "Choose one, as in {annotator:{example}}."
        )
        # The option serves both sides, so a name that was given for the other side must stay.
        example = as_argument(",".join(filter(None, (requested, chosen.annotator))))
        names = _list_names(annotators)
        message = Message("several_annotators", template, names=names, example=example)
        raise chosen.where.error(message, chosen.id)
    if any((other.text, other.spans) != (chosen.text, chosen.spans) for other in others):
        raise others[0].where.error("this document is repeated, and differs. Keep one.", chosen.id)
    return chosen


def split_names(given: str | None, known: Container[str | None] = ()) -> list[str]:
    """Split a comma-separated list of names, unless the whole string is one known name."""
    if given and given in known:
        return [given]
    return [name.strip() for name in (given or "").split(",") if name.strip()]


def _list_names(names: set[str | None]) -> str:
    return ", ".join(sorted(map(quoted, names))[:20])
