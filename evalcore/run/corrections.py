"""Read and write the file of corrections that reviewers make to the gold."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from evalcore.errors import InputError, listing, printable, quoted
from evalcore.files import Json, PathLike, append_lines, cannot_write, decode_lines, read_bytes
from evalcore.run.manifest import Corrected

# "keep" records that a span was looked at and the gold is right. It changes nothing.
ACTIONS = ("add", "remove", "change", "keep")
REASONS = (
    *("model is wrong", "not an identifier", "missed annotation"),
    *("wrong boundary", "wrong type", "deliberate"),
)
# For each side, this lists what a reviewer can decide about a span, and the resulting action.
DECISIONS = {
    "gold": {
        "model is wrong": "keep",
        "not an identifier": "remove",
        "wrong boundary": "change",
        "wrong type": "change",
    },
    "prediction": {"model is wrong": "keep", "missed annotation": "add"},
}
_LOCK_TIMEOUT_SECONDS = 10
TYPE_IS_TEXT = "the new type repeats words of the document. Give the name of a type, such as NAME."
_UNDO = "undo"
_PLACE_FIELDS = ("start", "end", "entity_type")
_OPTIONAL_FIELDS = ("identifier_type", "mapped", "reason", "by", "at")


class Place(NamedTuple):
    """The offsets and type that identify a span within its document."""

    start: int
    end: int
    entity_type: str


@dataclass(frozen=True)
class Correction:
    """One decision about one span. It never holds document text."""

    document_id: str
    action: str
    span: Place
    to: Place | None = None  # what a change turns the span into
    identifier_type: str | None = None  # of an added span: "direct" or "quasi"
    mapped: bool = False  # whether it names types after the label map, not the gold's labels
    reason: str | None = None
    by: str | None = None
    at: str | None = None
    line: int = field(default=0, compare=False)
    on_gold: bool = field(default=True, compare=False)  # whether the span is in the gold

    @property
    def removes(self) -> Place | None:
        """Return the span that this takes out of the gold, if any."""
        return self.span if self.action in ("remove", "change") else None

    @property
    def adds(self) -> Place | None:
        """Return the span that this puts into the gold, if any."""
        return self.span if self.action == "add" else self.to

    def to_dict(self) -> Json:
        """Return the correction as a line of the file."""
        line: Json = {"document_id": self.document_id, "action": self.action, **self.span._asdict()}
        if self.to:
            target = self.to._asdict()
            line["to"] = {name: value for name, value in target.items() if value != line[name]}
        return line | {name: value for name in _OPTIONAL_FIELDS if (value := getattr(self, name))}


@dataclass(frozen=True)
class Corrections:
    """A corrections file as it was read, with its decisions in order, less those undone."""

    path: Path
    digest: str
    size: int  # in bytes
    active: tuple[Correction, ...]

    def counts(self) -> dict[str, int]:
        """Count the spans that are added, removed and changed."""
        actions = [correction.action for correction in self.active]
        names = {"added": "add", "removed": "remove", "changed": "change"}
        return {name: actions.count(action) for name, action in names.items()}

    def pending(self, scored: Iterable[Correction]) -> int:
        """Count the changes to the gold that were made or undone since `scored` were applied."""
        current, applied = (
            {correction.line for correction in corrections if correction.action != "keep"}
            for corrections in (self.active, scored)
        )
        return len(current ^ applied)

    def error_at(self, line: int, problem: str | InputError) -> InputError:
        """Return an error that names this file and line."""
        return InputError(f"{printable(self.path.name)}, line {line}:", problem)


def load_corrections(path: PathLike | Corrections) -> Corrections:
    """Read and validate a corrections file, unless it has been read already."""
    if isinstance(path, Corrections):
        return path
    return parse_corrections(read_bytes(path, "corrections file"), Path(path).absolute())


def applied_corrections(recorded: Corrected) -> Corrections:
    """Return the corrections that a run was scored with, without any lines added since."""
    path = Path(recorded["path"])
    applied = parse_corrections(read_bytes(path, "corrections file")[: recorded["bytes"]], path)
    if applied.digest != recorded["digest"]:
        raise InputError(
            f"{printable(path)} no longer starts with the corrections that this run was scored "
            "with. Restore it, or score the inputs again."
        )
    return applied


def parse_corrections(content: bytes, path: Path) -> Corrections:
    """Validate the content of a corrections file, and apply its undo lines."""
    file = Corrections(path, "sha256:" + hashlib.sha256(content).hexdigest(), len(content), ())
    active: dict[int, Correction] = {}
    for number, line in enumerate(decode_lines(content, path), 1):
        if not line.strip():
            continue
        try:
            given = json_object(line)
            if given.get("action") != _UNDO:
                active[number] = replace(correction_from(given), line=number)
            elif type(given.get("line")) is not int or not active.pop(given["line"], None):
                raise InputError(
                    "an undo needs the line of an earlier decision that is not undone."
                )
        except InputError as error:
            raise file.error_at(number, error) from None
    return replace(file, active=tuple(active.values()))


def json_object(line: str) -> Json:
    """Parse one line of JSON Lines, which must hold an object."""
    try:
        given = json.loads(line)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("this is not a JSON object. Write one {...} on each line.")
    return given


def correction_from(given: Json) -> Correction:
    """Validate one line's object. No error quotes a value, which could be document text."""
    given = {key: value for key, value in given.items() if value is not None}
    _refuse_other_fields(
        given, ("document_id", "action", *_PLACE_FIELDS, "to", *_OPTIONAL_FIELDS), "a correction"
    )
    if type(given.get("document_id")) not in (str, int):
        raise InputError("document_id is missing. Give it as a string.")
    action = _parse_choice(given, "action", (*ACTIONS, _UNDO))
    span = _parse_place(given)
    target = _target_of_change(given, action, span)
    if "identifier_type" in given and action != "add":
        raise InputError(
            "only an added span takes an identifier_type. A changed one keeps its own."
        )
    if not isinstance(given.get("mapped", False), bool):
        raise InputError("mapped must be true or false.")
    optional: Json = {key: str(given[key]) for key in ("by", "at") if key in given}
    for key, choices in (("identifier_type", ("direct", "quasi")), ("reason", REASONS)):
        if key in given:
            optional[key] = _parse_choice(given, key, choices)
    mapped = given.get("mapped", False)
    return Correction(str(given["document_id"]), action, span, target, mapped=mapped, **optional)


def _target_of_change(given: Json, action: str, span: Place) -> Place | None:
    """Return what a change turns the span into, or None for any other action."""
    to = given.get("to")
    if action != "change" and to is None:
        return None
    if action != "change" or not isinstance(to, dict) or not to:
        raise InputError('a change, and nothing else, needs "to": {start, end or entity_type}.')
    _refuse_other_fields(to, _PLACE_FIELDS, '"to"')
    return _parse_place(span._asdict() | to)


def _refuse_other_fields(given: Json, keys: tuple[str, ...], what: str) -> None:
    if unknown := [key for key in given if key not in keys]:
        raise InputError(
            f"{what} holds no text, and no field {listing(unknown, 3)}. "
            f"Its fields are: {', '.join(keys)}."
        )


def _parse_choice(given: Json, key: str, choices: tuple[str, ...]) -> str:
    value: Any = given.get(key)
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{key} must be one of: {', '.join(choices)}.")
    return value.lower()


def _parse_place(given: Json) -> Place:
    start, end, entity_type = (given.get(key) for key in _PLACE_FIELDS)
    if type(start) is not int or type(end) is not int or not 0 <= start < end:
        raise InputError("start and end must be whole numbers, with 0 <= start < end.")
    if not isinstance(entity_type, str) or not entity_type.strip() or not entity_type.isprintable():
        raise InputError("entity_type is missing. Give the span's type.")
    return Place(start, end, entity_type)


def correction_for(
    document_id: str,
    side: str,
    span: Place,
    decision: str,
    to: Place | None = None,
    identifier: str | None = None,
) -> Correction:
    """Return the correction that follows from a reviewer's decision about a span of a run.

    `to` is the span that the gold should have, if that differs from `span`.
    """
    # "deliberate" comes from an audit, and says that the annotator meant what the gold has.
    if not (action := "keep" if decision == "deliberate" else DECISIONS[side].get(decision)):
        raise InputError(f"For a {side} span, decide on one of: {', '.join(DECISIONS[side])}.")
    if action == "change" and to in (None, span):
        raise InputError("The gold already has this span. Give the right boundary or type.")
    correction = Correction(
        document_id, action, span, mapped=True, reason=decision, on_gold=side == "gold"
    )
    if action == "add":
        return replace(correction, span=to or span, identifier_type=identifier)
    return replace(correction, to=to) if action == "change" else correction


def repeats_text(entity_type: str, span_text: str, document_text: str) -> bool:
    """Return whether a new type seems to be words of the document, such as a name in the wrong box.

    A type in capitals may match a heading elsewhere, so it is compared only with its own span.
    """
    words = rf"(?<![^\W_]){re.escape(entity_type.strip().casefold())}(?![^\W_])"
    searched = span_text if entity_type.isupper() else document_text
    if entity_type.lower() == entity_type.upper():  # The script has no capitals, nor maybe spaces.
        return entity_type in searched
    return bool(re.search(words, searched.casefold()))


def occurrences(quote: str, text: str) -> list[tuple[int, int]]:
    """Return the offsets of a quote in a text, as whole words unless it never appears that way."""
    if not (words := _pattern_of(quote)):
        return []
    found = list(re.finditer(rf"(?<!\w){words}(?!\w)", text)) or re.finditer(words, text)
    return [match.span() for match in found]


def _pattern_of(quote: str) -> str:
    # A browser's text field changes line ends, so any white space matches any other.
    return r"\s+".join(map(re.escape, quote.split()))


def place_of(quote: str, text: str, near: Place, entity_type: str) -> Place:
    """Return the occurrence of the quote that overlaps the span and is closest to it."""
    if quote.split() == text[near.start : near.end].split():
        return near._replace(entity_type=entity_type)
    pattern = re.compile(_pattern_of(quote))
    starts = range(max(near.start - 2 * len(quote), 0), near.end if quote.strip() else 0)
    matches = filter(None, (pattern.match(text, start) for start in starts))
    found = [match.span() for match in matches if match.end() > near.start]
    if not found:
        raise InputError("These words do not appear at this span. Copy the words exactly.")
    start, end = min(found, key=lambda span: abs(span[0] - near.start) + abs(span[1] - near.end))
    return Place(start, end, entity_type)


class Journal:
    """A corrections file that is only appended to, and that several processes may share."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()

    def read(self, size: int | None = None) -> Corrections:
        """Return the file, or what it held at the given size. A missing file counts as empty."""
        return parse_corrections(self._content()[:size], self.path)

    def record(self, *corrections: Correction) -> int:
        """Append either all of these corrections or none, and return how many were new."""
        now = datetime.now(UTC).isoformat(timespec="seconds")

        def lines(file: Corrections) -> list[Json]:
            new = _not_yet_recorded(corrections, file.active)
            if clash := _first_clash(file.active, new):
                raise InputError(
                    f"The span at {clash.span.start}-{clash.span.end} of "
                    f"{quoted(clash.document_id)} is changed already. Undo that first."
                )
            return [replace(correction, at=correction.at or now).to_dict() for correction in new]

        return self._append(lines)

    def undo(self, line: int) -> None:
        """Withdraw the decision on this line, unless it is already withdrawn."""

        def lines(file: Corrections) -> list[Json]:
            others = {correction.line: correction for correction in file.active}
            if (undone := others.pop(line, None)) is None:
                return []
            added = (undone.document_id, undone.adds)
            dependents = (
                other
                for other in others.values()
                if other.line > line and other.removes and _subject(other) == added
            )
            if dependent := next(dependents, None) or _first_clash(list(others.values())):
                raise file.error_at(dependent.line, "this builds on that decision. Undo it first.")
            return [{"action": _UNDO, "line": line}]

        self._append(lines)

    def _content(self) -> bytes:
        return read_bytes(self.path, "corrections file") if self.path.exists() else b""

    def _append(self, decide: Callable[[Corrections], Sequence[Json]]) -> int:
        """Append the lines that `decide` returns for the current file, and count them.

        The longer file replaces the shorter in one step, so a crash cannot leave half a line.
        """
        from filelock import FileLock, Timeout  # Scoring only reads corrections, and needs no lock.

        lock, draft = (self.path.with_name(f".{self.path.name}.{end}") for end in ("lock", "new"))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock, timeout=_LOCK_TIMEOUT_SECONDS):
                content = self._content()
                if not (lines := decide(parse_corrections(content, self.path))):
                    return 0
                content = append_lines(content, map(json.dumps, lines))
                parse_corrections(content, self.path)  # This ensures that it can be read back.
                with draft.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                if self.path.exists():
                    shutil.copymode(self.path, draft)
                draft.replace(self.path)
                return len(lines)
        except Timeout:
            raise InputError(f"{printable(self.path)} is being written to. Try again.") from None
        except OSError as error:
            raise cannot_write(self.path, error) from None


class MemoryJournal(Journal):
    """A journal that writes nothing to disk. `path` is where it would be stored."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self.content, self._lock = b"", threading.Lock()

    def _content(self) -> bytes:
        return self.content

    def _append(self, decide: Callable[[Corrections], Sequence[Json]]) -> int:
        with self._lock:
            if lines := decide(self.read()):
                self.content = append_lines(self.content, map(json.dumps, lines))
            return len(lines)


def _subject(correction: Correction) -> tuple[str, Place]:
    return correction.document_id, correction.span


def _not_yet_recorded(
    corrections: Iterable[Correction], recorded: Iterable[Correction]
) -> list[Correction]:
    """Return the distinct corrections that differ from the latest decision on their span."""
    latest: dict[object, tuple[str, Place | None]] = {}
    for earlier in recorded:
        latest.pop((earlier.document_id, earlier.to), None)
        latest[_subject(earlier)] = (earlier.action, earlier.to)
    return [
        correction
        for correction in dict.fromkeys(corrections)
        if latest.get(_subject(correction)) != (correction.action, correction.to)
    ]


def _first_clash(
    recorded: Sequence[Correction], new: Sequence[Correction] = ()
) -> Correction | None:
    """Return the first correction that contradicts an earlier one, or None.

    It either removes a span that is already gone, or it is new and keeps the gold as it was before
    an earlier change. Keeping undoes nothing, so that change would silently remain in force.
    """
    is_in_gold: dict[tuple[str, Place | None], bool] = {}
    for number, correction in enumerate([*recorded, *new]):
        is_present = is_in_gold.get(_subject(correction))  # None if no correction has touched it
        removes_absent_span = correction.removes and is_present is False
        is_new_keep = correction.action == "keep" and number >= len(recorded)
        was_changed = is_present is not None and is_present != correction.on_gold
        if removes_absent_span or (is_new_keep and was_changed):
            return correction
        is_in_gold[correction.document_id, correction.removes] = False
        is_in_gold[correction.document_id, correction.adds] = True
    return None
