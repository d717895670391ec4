"""Corrections to the gold, and the file that stores them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from evalcore.errors import InputError, listing, printable, quoted
from evalcore.files import Json, PathLike, append_lines, cannot_write, decode_lines, read_bytes

# "keep" records that a span was looked at and the gold is right. It changes nothing.
ACTIONS = ("add", "remove", "change", "keep")
REASONS = (
    *("model is wrong", "not an identifier", "missed annotation"),
    *("wrong boundary", "wrong type", "deliberate"),
)
_UNDO = "undo"
_PLACE = ("start", "end", "entity_type")
_OPTIONAL = ("identifier_type", "mapped", "reason", "by", "at")


class Place(NamedTuple):
    start: int
    end: int
    entity_type: str


@dataclass(frozen=True)
class Correction:
    """One decision. It holds no text."""

    document_id: str
    action: str
    span: Place
    to: Place | None = None  # what a change makes of the span
    identifier_type: str | None = None  # of an added span: "direct" or "quasi"
    mapped: bool = False  # its types are a run's, after the label map, and not the gold's labels
    reason: str | None = None
    by: str | None = None
    at: str | None = None
    line: int = field(default=0, compare=False)
    on_gold: bool = field(default=True, compare=False)  # or on unmarked text; never stored

    @property
    def takes(self) -> Place | None:
        return self.span if self.action in ("remove", "change") else None

    @property
    def gives(self) -> Place | None:
        return self.span if self.action == "add" else self.to

    def to_dict(self) -> Json:
        line: Json = {"document_id": self.document_id, "action": self.action, **self.span._asdict()}
        if self.to:
            line["to"] = {k: v for k, v in self.to._asdict().items() if v != line[k]}
        return line | {name: value for name in _OPTIONAL if (value := getattr(self, name))}


@dataclass(frozen=True)
class Corrections:
    """A file as it was read. `standing` has its decisions in order, without those undone."""

    path: Path
    digest: str
    size: int  # in bytes
    standing: tuple[Correction, ...]

    def counts(self) -> dict[str, int]:
        actions = [correction.action for correction in self.standing]
        names = {"added": "add", "removed": "remove", "changed": "change"}
        return {name: actions.count(action) for name, action in names.items()}

    def pending(self, scored: Iterable[Correction]) -> int:
        """How many changes to the gold were made or undone since those were scored."""
        now, then = ({c.line for c in of if c.action != "keep"} for of in (self.standing, scored))
        return len(now ^ then)

    def refusal(self, line: int, problem: str) -> InputError:
        return InputError(f"{printable(self.path.name)}, line {line}: {problem}")


def load_corrections(path: PathLike) -> Corrections:
    return parse_corrections(read_bytes(path, "corrections file"), Path(path).absolute())


def parse_corrections(content: bytes, path: Path) -> Corrections:
    file = Corrections(path, "sha256:" + hashlib.sha256(content).hexdigest(), len(content), ())
    standing: dict[int, Correction] = {}
    for number, line in enumerate(decode_lines(content, path), 1):
        if not line.strip():
            continue
        try:
            given = json_object(line)
            if given.get("action") != _UNDO:
                standing[number] = replace(correction_from(given), line=number)
            elif type(given.get("line")) is not int or not standing.pop(given["line"], None):
                raise InputError("an undo needs the line of an earlier decision that still stands.")
        except InputError as error:
            raise file.refusal(number, str(error)) from None
    return replace(file, standing=tuple(standing.values()))


def undo_of(line: int) -> Json:
    return {"action": _UNDO, "line": line}


def json_object(line: str) -> Json:
    try:
        given = json.loads(line)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("this is no JSON object in UTF-8. Write one {...} on each line.")
    return given


def correction_from(given: Json) -> Correction:
    """No message quotes a value: a mistaken one could be text."""
    given = {key: value for key, value in given.items() if value is not None}
    _only(given, ("document_id", "action", *_PLACE, "to", *_OPTIONAL), "a correction")
    if type(given.get("document_id")) not in (str, int):
        raise InputError("document_id is missing. Give it as a string.")
    action = _one_of(given, "action", (*ACTIONS, _UNDO))
    span, to = _place(given), given.get("to")
    if (action == "change") != (to is not None) or not isinstance(to, dict | None) or to == {}:
        raise InputError('a change, and nothing else, needs "to": {start, end or entity_type}.')
    if to:
        _only(to, _PLACE, '"to"')
    if "identifier_type" in given and action != "add":
        raise InputError(
            "only an added span takes an identifier_type. A changed one keeps its own."
        )
    if not isinstance(given.get("mapped", False), bool):
        raise InputError("mapped must be true or false.")
    by, at = (str(given[key]) if key in given else None for key in ("by", "at"))
    return Correction(
        str(given["document_id"]),
        action,
        span,
        _place(span._asdict() | to) if to else None,
        _one_of(given, "identifier_type", ("direct", "quasi"))
        if "identifier_type" in given
        else None,
        given.get("mapped", False),
        _one_of(given, "reason", REASONS) if "reason" in given else None,
        by,
        at,
    )


def _only(given: Json, keys: tuple[str, ...], what: str) -> None:
    if unknown := [key for key in given if key not in keys]:
        raise InputError(
            f"{what} holds no text, and no field {listing(unknown, 3)}. "
            f"Its fields are: {', '.join(keys)}."
        )


def _one_of(given: Json, key: str, choices: tuple[str, ...]) -> str:
    value: Any = given.get(key)
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{key} must be one of: {', '.join(choices)}.")
    return value.lower()


def _place(given: Json) -> Place:
    start, end, entity_type = (given.get(key) for key in _PLACE)
    if type(start) is not int or type(end) is not int or not 0 <= start < end:
        raise InputError("start and end must be whole numbers, with 0 <= start < end.")
    if not isinstance(entity_type, str) or not entity_type.strip() or not entity_type.isprintable():
        raise InputError("entity_type is missing. Give the span's type.")
    return Place(start, end, entity_type)


# By the side of the span that was judged: each decision, and its action.
DECISIONS = {
    "gold": {
        "model is wrong": "keep",
        "not an identifier": "remove",
        "wrong boundary": "change",
        "wrong type": "change",
    },
    "prediction": {"model is wrong": "keep", "missed annotation": "add"},
}


def correction_for(
    document_id: str,
    side: str,
    span: Place,
    decision: str,
    to: Place | None = None,
    identifier: str | None = None,
) -> Correction:
    """`span` is as a run has it. `to` is what the gold should hold, where that is not `span`."""
    # An audit's suspect has no model to be wrong: the annotator meant it.
    if not (action := "keep" if decision == "deliberate" else DECISIONS[side].get(decision)):
        raise InputError(f"For a {side} span, decide on one of: {', '.join(DECISIONS[side])}.")
    if action == "change" and to in (None, span):
        raise InputError("That is what the gold has. Give the right boundary or type.")
    made = Correction(document_id, action, span, None, None, True, decision, on_gold=side == "gold")
    if action == "add":
        return replace(made, span=to or span, identifier_type=identifier)
    return replace(made, to=to) if action == "change" else made


def place_of(quote: str, text: str, near: Place, entity_type: str) -> Place:
    """Where the quote stands so that it overlaps the span, and moves its bounds least."""
    # A browser's text field changes line ends, so any white space stands for any other.
    pattern = re.compile(r"\s+".join(map(re.escape, quote.split())))
    starts = range(max(near.start - 2 * len(quote), 0), near.end if quote.strip() else 0)
    matches = filter(None, (pattern.match(text, start) for start in starts))
    found = [match.span() for match in matches if match.end() > near.start]
    if not found:
        raise InputError("The text does not read so at this span. Copy the words exactly.")
    start, end = min(found, key=lambda at: abs(at[0] - near.start) + abs(at[1] - near.end))
    return Place(start, end, entity_type)


_PATIENCE = 10  # seconds


class Journal:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()

    def read(self, size: int | None = None) -> Corrections:
        """The file, or what it was at this size. One that does not exist yet is empty."""
        return parse_corrections(self._content()[:size], self.path)

    def record(self, *corrections: Correction) -> int:
        """Append all of these or none, and return how many were new."""
        now = datetime.now(UTC).isoformat(timespec="seconds")

        def lines(file: Corrections) -> list[Json]:
            latest: dict[object, object] = {}
            for earlier in file.standing:
                latest.pop((earlier.document_id, earlier.to), None)
                latest[_subject(earlier)] = _gist(earlier)
            new = [c for c in dict.fromkeys(corrections) if latest.get(_subject(c)) != _gist(c)]
            if clash := _first_clash(file.standing, new):
                raise InputError(
                    f"The span at {clash.span.start}-{clash.span.end} of "
                    f"{quoted(clash.document_id)} is changed already. Undo that first."
                )
            return [replace(c, at=c.at or now).to_dict() for c in new]

        return self._append(lines)

    def undo(self, line: int) -> None:
        """Withdraw the decision on this line. One that is withdrawn already stays so."""

        def lines(file: Corrections) -> list[Json]:
            undone = next((c for c in file.standing if c.line == line), None)
            if undone is None:
                return []
            rest = [c for c in file.standing if c is not undone]
            made = (undone.document_id, undone.gives)
            heirs = [c for c in rest if c.line > line and c.takes and made == _subject(c)]
            if heir := next(iter(heirs), None) or _first_clash(rest):
                raise file.refusal(heir.line, "this builds on that decision. Undo it first.")
            return [undo_of(line)]

        self._append(lines)

    def _content(self) -> bytes:
        return read_bytes(self.path, "corrections file") if self.path.exists() else b""

    def _append(self, decide: Callable[[Corrections], Sequence[Json]]) -> int:
        """The longer file replaces the shorter in one step, so a crash cannot tear a line."""
        lock, draft = (self.path.with_name(f".{self.path.name}.{end}") for end in ("lock", "new"))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock, timeout=_PATIENCE):
                content = self._content()
                if not (lines := decide(parse_corrections(content, self.path))):
                    return 0
                content = append_lines(content, map(json.dumps, lines))
                parse_corrections(content, self.path)  # never store what could not be read back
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


def _subject(correction: Correction) -> tuple[str, Place]:
    return correction.document_id, correction.span


def _gist(correction: Correction) -> object:
    return correction.action, correction.to


def _first_clash(
    standing: Sequence[Correction], new: Sequence[Correction] = ()
) -> Correction | None:
    """The first that takes a span which is gone, or newly keeps what an earlier one altered."""
    in_gold: dict[tuple[str, Place | None], bool] = {}
    for number, correction in enumerate([*standing, *new]):
        is_there = in_gold.get(_subject(correction))
        # Keeping undoes nothing, so the earlier decision would silently stand.
        keeps = correction.action == "keep" and number >= len(standing)
        if (keeps and is_there is (not correction.on_gold)) or (
            correction.takes and is_there is False
        ):
            return correction
        in_gold[correction.document_id, correction.takes] = False
        in_gold[correction.document_id, correction.gives] = True
    return None
