"""Paths, folders, archives and data in memory, as one list of files. Nothing is put on disk."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import json
import lzma
import os
import re
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import numpy as np

from evalcore.model.corpus import Source, Upload
from evalcore.model.errors import InputError, printable
from evalcore.readers.records import BOM, Where, valid_text

# The most that is held at once: one line of JSON Lines, or a whole file of another format.
MAX_PIECE_BYTES = 2**30
# Above this size, an archive may not unpack to more than this many times its own size.
FREE_UNPACKED_BYTES = 100 * 2**20
MAX_UNPACK_RATIO = 200

_READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
_WIDE_MARKS = {codecs.BOM_UTF32_LE: "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}


@dataclass(eq=False)
class File:
    name: str  # inside its folder or archive, with forward slashes
    shown: str  # as messages name it
    opener: Callable[[], IO[bytes]] = field(repr=False)
    size: int
    is_records: bool = False  # given in memory, not as a file
    share_read: float = 0.0

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(re.sub(r"(?i)\.gz$", "", unicodedata.normalize("NFC", self.name)))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def line(self, number: int) -> Where:
        return Where(f"{self.shown}, {'record' if self.is_records else 'line'}", number)

    def error(self, problem: str) -> InputError:
        return Where(self.shown).error(problem)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reading(self.shown), self.opener() as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if packed else stream

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(4096)

    def pieces(self, size: int) -> Iterator[bytes]:
        """The bytes, in pieces of about this size that end where a line does."""
        most, done = _most_unpacked(self.size), 0
        with self.open() as stream:
            while piece := stream.read(size):
                piece += stream.readline(min(MAX_PIECE_BYTES, most))
                done += len(piece)
                if done > most:
                    raise _unpacks_too_far(self.shown)
                if len(piece) > MAX_PIECE_BYTES:
                    raise self.error("a line is above the limit of 1 GB. Write one record a line.")
                self.share_read = min(done / max(self.size, 1), 1.0)
                yield piece

    def content(self) -> bytes:
        whole = io.BytesIO()
        for piece in self.pieces(2**20):
            whole.write(piece)
            if whole.tell() > MAX_PIECE_BYTES:
                raise self.error("is above this format's limit of 1 GB. Use JSON Lines or Parquet.")
        return whole.getvalue()

    def text(self, *, keep_mark: bool = False) -> str:
        content = self.content()
        text = self.decode(content, encoding=encoding_of(content))
        return text if keep_mark else text.lstrip(BOM)

    def decode(self, content: bytes, first_line: int = 1, encoding: str = "utf-8") -> str:
        try:
            return content.decode(encoding)
        except UnicodeDecodeError as error:
            line = first_line + content.count(b"\n", 0, error.start)
        problem = f"this is not valid {encoding.upper()} text. Save the file with encoding UTF-8."
        raise self.line(line).error(problem)

    def blocks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Whole lines in UTF-8, each block with the number of its first line."""
        wide = encoding_of(self.head()) != "utf-8"
        line = 1
        source = File(self.name, self.shown, self.opener, self.size) if wide else self
        if wide:
            content = self.text().encode()
            source.opener, source.size = partial(io.BytesIO, content), len(content)
        for piece in source.pieces(size):
            yield line, piece.removeprefix(codecs.BOM_UTF8)
            line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))


def encoding_of(content: bytes) -> str:
    for mark, encoding in _WIDE_MARKS.items():
        if content.startswith(mark):
            return encoding
    if len(content) >= 4 and content[:4].count(0) == 2:
        return "utf-16-le" if content[0] else "utf-16-be"
    return "utf-8"


@dataclass(frozen=True)
class Input:
    name: str
    path: Path | None
    files: list[File]
    digest: Callable[[], str] = field(repr=False)

    def beside(self, name: str) -> File | None:
        """A companion file: in the same folder or archive, or next to a single file."""
        if self.path and self.path.is_file() and (self.path.parent / name).is_file():
            return _disk_file(self.path.parent / name, name)
        return next((file for file in self.files if file.path.name == name), None)


def open_input(source: Source, role: str) -> Input:
    if isinstance(source, Upload):
        content = partial(io.BytesIO, source.content)
        return _single(File(source.name, printable(source.name), content, len(source.content)))
    if isinstance(source, str | os.PathLike):
        return _from_path(source, role)
    return _from_memory(source, role)


def source_digest(path: str | os.PathLike[str]) -> str:
    """The digest that a run records for this file, folder or archive."""
    return _from_path(path, "source").digest()


def _from_path(source: str | os.PathLike[str], role: str) -> Input:
    path, shown = Path(source).expanduser(), printable(os.fspath(source))
    if not os.fspath(source) or "\n" in str(path) or str(path).startswith(("{", '["', "[{")):
        raise InputError(f"The {role} must be a path or a list of records, not a file's content.")
    with _reading(shown):
        if not path.exists():
            raise InputError(f"{shown}: no such file or folder. Check the path of the {role}.")
        if path.is_file():
            return _single(_disk_file(path, path.name), path.resolve())
        if not path.is_dir():  # a pipe can be read only once
            return open_input(Upload(path.name, path.read_bytes()), role)
        names = []
        for folder, subfolders, members in os.walk(path, onerror=_raise):
            subfolders[:] = filter(_is_visible, subfolders)
            names += [Path(folder, name).relative_to(path).as_posix() for name in members]
        files = [_disk_file(path / name, name) for name in _visible_in_order(names)]
    path = path.resolve()
    return Input(path.name, path, files, partial(_digest_folder, files))


def _raise(error: OSError) -> None:
    raise error


def _disk_file(path: Path, name: str) -> File:
    if not path.is_file():
        raise InputError(f"{printable(path)}: is not a regular file. Move it out of the folder.")
    return File(name, printable(path), lambda: path.open("rb"), path.stat().st_size)


def _single(file: File, path: Path | None = None) -> Input:
    files = [file]
    if file.head().startswith((b"PK\x03\x04", b"PK\x05\x06")):
        files = _members(file, path)
    return Input(file.name, path, files, partial(_digest_file, file))


def _members(file: File, path: Path | None) -> list[File]:
    with _reading(file.shown):
        archive = zipfile.ZipFile(path or file.opener())
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if sum(member.file_size for member in members) > _most_unpacked(file.size):
        raise _unpacks_too_far(file.shown)
    named = {_member_name(member): member for member in members}
    if len(named) < len(members):
        raise file.error("holds two files of one name. Pack it again.")
    if "xl/workbook.xml" in named:
        raise file.error("is an Excel workbook. Save the sheet as CSV UTF-8.")
    return [
        File(n, f"{file.shown}/{printable(n)}", partial(archive.open, named[n]), named[n].file_size)
        for n in _visible_in_order(named)
    ]


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/").removeprefix("./")
    try:  # many archivers write UTF-8 names without the flag that says so
        return name if member.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _is_visible(name: str) -> bool:
    hidden = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return not any(part.startswith(".") or part in hidden for part in name.split("/"))


def _visible_in_order(names: Iterable[str]) -> list[str]:
    """In the order people number files: 2 before 10."""
    visible = filter(_is_visible, names)
    return sorted(visible, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))


def _most_unpacked(packed_size: int) -> int:
    return max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * packed_size)


def _unpacks_too_far(shown: str) -> InputError:
    return InputError(
        f"{shown}: unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size. "
        "If you trust it, unpack it yourself."
    )


@contextmanager
def _reading(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_READ_ERRORS, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short or encrypted"
        raise InputError(f"{shown}: cannot be read ({cause}).") from None


def _from_memory(source: Any, role: str) -> Input:
    """Records become JSON Lines in memory, so they are read, and digested, as a file would be."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        if any(name and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(f"The {role} must be a path, a list of records or a DataFrame.")
    name, lines = f"{role} in memory", io.BytesIO()
    for number, row in enumerate([source] if isinstance(source, Mapping) else source, 1):
        lines.write(as_json(row, Where(f"{name}, record", number)).encode() + b"\n")
    content = lines.getvalue()
    file = File("records.jsonl", name, partial(io.BytesIO, content), len(content), is_records=True)
    return Input(name, None, [file], partial(_digest_file, file))


def as_json(value: Any, where: Where) -> str:
    try:
        return valid_text(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError):
        raise where.error("it is nested too deeply, or has a key that is no string.") from None


def _json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value)
    return value.to_dict() if hasattr(value, "to_dict") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_json_value)


def _digest_file(file: File) -> str:
    with _reading(file.shown), file.opener() as stream:
        return "sha256:" + hashlib.file_digest(cast("io.BytesIO", stream), "sha256").hexdigest()


def _digest_folder(files: list[File]) -> str:
    listing = json.dumps([[file.name, _digest_file(file)] for file in files])
    return "sha256:" + hashlib.sha256(listing.encode()).hexdigest()
