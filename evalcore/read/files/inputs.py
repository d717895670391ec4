"""Open paths, folders, archives and data in memory as one list of files."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import json
import lzma
import math
import os
import re
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import numpy as np

from evalcore.errors import InputError, Message, printable
from evalcore.read.options import ReadOptions, Source, Upload
from evalcore.read.records import BOM, Where
from evalcore.read.values import valid_text

_WIDE_MARKS = {codecs.BOM_UTF32_LE: "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
# What other encodings look like as Windows-1252: whole words above ASCII (Cyrillic, Greek, CJK),
# symbols that cling to a letter (Central European, DOS, Mac), or a damaged UTF-8 file.
_NOT_WESTERN = re.compile(
    r"[^\0-\x7f\xa0]{4}|[^\W\d_][„“†‡‰¡¿£¥¦§¨©¬¯±¶¸¹³¼½¾×÷ˆ˜ƒ][^\W\d_]|[a-z][ŠŒŽŸ]"
    r"|[ÂÃ][\x80-\xbf]|â€|[\x80-\x9f]"
)


def encoding_of(content: bytes) -> str:
    for mark, encoding in _WIDE_MARKS.items():
        if content.startswith(mark):
            return encoding
    if len(content) >= 4 and content[:4].count(0) == 2:
        return "utf-16-le" if content[0] else "utf-16-be"
    return "utf-8"


def western_encoding(content: bytes) -> str | None:
    """Windows-1252, which includes Latin-1's letters, unless the text then looks wrong."""
    try:
        return None if _NOT_WESTERN.search(content.decode("cp1252")) else "windows-1252"
    except UnicodeDecodeError:
        return None


# The most that is held at once: one line of JSON Lines, or a whole file of another format.
MAX_PIECE_BYTES = 2**30
# Above this size, an archive may not unpack to more than this many times its own size.
FREE_UNPACKED_BYTES = 100 * 2**20
MAX_UNPACK_RATIO = 200

_READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(eq=False)
class File:
    name: str  # inside its folder or archive, with forward slashes
    shown: str  # as messages name it
    opener: Callable[[], IO[bytes]] = field(repr=False)
    size: int
    version: tuple[int, ...] | None = None  # of a file on disk, when it was first seen
    is_records: bool = False  # given in memory, not as a file
    options: ReadOptions = field(default_factory=ReadOptions)  # for its encoding and its sheet
    other_encoding: str | None = None  # taken because it is not Unicode
    share_read: float = 0.0
    # Detection and reading each pass over a file. What is costly to find again is kept here.
    is_alone: bool = False
    is_lines: bool | None = None
    values: list[tuple[Where, Any]] | None = field(default=None, repr=False)
    _table_text: str | None = field(default=None, repr=False)

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(re.sub(r"(?i)\.gz$", "", unicodedata.normalize("NFC", self.name)))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def line(self, number: int) -> Where:
        return Where(f"{self.shown}, {'record' if self.is_records else 'line'}", number)

    def error(self, problem: str | Message) -> InputError:
        return Where(self.shown).error(problem)

    @contextmanager
    def raw(self) -> Iterator[IO[bytes]]:
        """Every pass, the digest's too, comes through here, so all of them see the same bytes."""
        with reading(self.shown), self.opener() as stream:
            self._require_unchanged(stream)
            yield stream
            self._require_unchanged(stream)

    def _require_unchanged(self, stream: IO[bytes]) -> None:
        if self.version and version_of(os.fstat(stream.fileno())) != self.version:
            raise self.error("changed while it was being read. Try again once it is written.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.raw() as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if packed else stream

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(4096)

    def pieces(self, size: int) -> Iterator[bytes]:
        """The bytes, in pieces of about this size that end where a line does."""
        most, done = most_unpacked(self.size), 0
        with self.open() as stream:
            while piece := stream.read(size):
                piece += stream.readline(min(MAX_PIECE_BYTES, most))
                done += len(piece)
                if done > most:
                    raise unpacks_too_far(self.shown)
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

    def text(self, *, keep_mark: bool = False, may_guess: bool = True) -> str:
        content = self.content()
        text = self.decode(content, encoding=encoding_of(content), may_guess=may_guess)
        return text if keep_mark else text.lstrip(BOM)

    def table_text(self) -> str:
        """A table's encoding shows only in all of it, so even a look at its first rows needs it."""
        text = self._table_text or self.text()
        self._table_text = text if self.is_alone else None
        return text

    def decode(
        self, content: bytes, first_line: int = 1, encoding: str = "utf-8", may_guess: bool = False
    ) -> str:
        try:
            return content.decode(encoding)
        except UnicodeDecodeError as error:
            line = first_line + content.count(b"\n", 0, error.start)
        if encoding == "utf-8" and not content.startswith(codecs.BOM_UTF8):
            other = self.options.encoding or (western_encoding(content) if may_guess else None)
            if other and codecs.lookup(other).name != "utf-8":
                self.other_encoding = other
                return self.decode(content, first_line, other)
        problem = (
            "this is not valid {name} text. Save the file with encoding UTF-8, or name its "
            "encoding, as in {encoding:cp1250}."
        )
        raise self.line(line).error(Message("unknown_encoding", problem, name=encoding.upper()))

    def blocks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Whole lines in UTF-8, each block with the number of its first line."""
        line, source = 1, self
        if encoding_of(self.head()) != "utf-8":
            source = in_memory(self.name, self.shown, self.text().encode())
        for piece in source.pieces(size):
            if self.options.encoding:
                piece = self.decode(piece, line).encode()
            yield line, piece.removeprefix(codecs.BOM_UTF8)
            line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))


def in_memory(name: str, shown: str, content: bytes, *, is_records: bool = False) -> File:
    return File(name, shown, partial(io.BytesIO, content), len(content), is_records=is_records)


def version_of(status: os.stat_result) -> tuple[int, ...]:
    changed = status.st_ctime_ns if os.name == "posix" else 0  # elsewhere stat and fstat disagree
    return status.st_ino, status.st_size, status.st_mtime_ns, changed


def most_unpacked(packed_size: int) -> int:
    return max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * packed_size)


def checked_archive(file: File, source: Path | IO[bytes]) -> zipfile.ZipFile:
    """A zip, which a workbook also is, that stays within the limit when unpacked."""
    with reading(file.shown):
        archive = zipfile.ZipFile(source)
    if sum(member.file_size for member in archive.infolist()) > most_unpacked(file.size):
        raise unpacks_too_far(file.shown)
    return archive


def unpacks_too_far(shown: str) -> InputError:
    return InputError(
        f"{shown}: unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size. "
        "If you trust it, unpack it yourself."
    )


@contextmanager
def reading(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_READ_ERRORS, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short or encrypted"
        raise InputError(f"{shown}: cannot be read ({cause}).") from None


_COMPANIONS = re.compile(
    r"(?i)(names|dataset_info|dataset_dict|state|exportedproject)\.json|typesystem\.xml|~\$.*|cache-\w+\.arrow"
    r"|(readme|license)(\.md|\.txt|\.rst)?"
)


@dataclass(frozen=True)
class InputFiles:
    name: str
    path: Path | None
    files: list[File]
    digest: Callable[[], str] = field(repr=False)
    # What lies next to a single file and changes how it is read. The digest covers these too.
    companions: list[File] = field(default_factory=list)

    def encoding_notices(self) -> list[Message]:
        """For the files that were read in an encoding that nobody stated."""
        files = self.files + self.companions
        if not any(file.other_encoding and not file.options.encoding for file in files):
            return []
        told = (
            "{file} is not UTF-8, and was read as Windows-1252 (Latin-1). If it is in another "
            "encoding, name that, as in {encoding:cp1250}."
        )
        return [Message("encoding_detected", told, file=printable(self.name))]

    def beside(self, name: str) -> File | None:
        return next((f for f in self.files + self.companions if f.path.name == name), None)


def open_input(source: Source, role: str, options: ReadOptions | None = None) -> InputFiles:
    if isinstance(source, Upload):
        opened = _single(in_memory(source.name, printable(source.name), source.content))
    elif isinstance(source, str | os.PathLike):
        opened = _from_path(source, role)
    else:
        opened = _from_memory(source, role)
    for file in opened.files + opened.companions:
        file.options = options or file.options
    return opened


def source_digest(path: str | os.PathLike[str]) -> str:
    """The digest that a run records for this file, folder or archive."""
    return _from_path(path, "source").digest()


def _from_path(source: str | os.PathLike[str], role: str) -> InputFiles:
    path, shown = Path(source).expanduser(), printable(os.fspath(source))
    if not os.fspath(source) or "\n" in str(path) or str(path).startswith(("{", '["', "[{")):
        raise InputError(f"The {role} must be a path or a list of records, not a file's content.")
    with reading(shown):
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
    return InputFiles(path.name, path, files, partial(_digest_folder, files))


def is_companion(file: File) -> bool:
    """Whether the file only describes the data that it lies beside."""
    return bool(_COMPANIONS.fullmatch(file.path.name))


def _raise(error: OSError) -> None:
    raise error


def _disk_file(path: Path, name: str) -> File:
    if not path.is_file():
        raise InputError(f"{printable(path)}: is not a regular file. Move it out of the folder.")
    status = path.stat()
    return File(name, printable(path), lambda: path.open("rb"), status.st_size, version_of(status))


def _single(file: File, path: Path | None = None) -> InputFiles:
    files, file.is_alone = [file], True
    if file.head().startswith((b"PK\x03\x04", b"PK\x05\x06")):
        files = members_of(file, path)
    companions = _companions(path, file) if path else []
    return InputFiles(file.name, path, files, partial(_digest_with, file, companions), companions)


def _companions(path: Path, file: File) -> list[File]:
    """brat's text, or the names of a data set's classes."""
    if file.suffix == ".ann":
        stem = Path(path.name.removesuffix(".gz")).stem
        options = {f"{stem}{suffix}": f"{file.path.stem}.txt" for suffix in (".txt", ".TXT")}
    else:
        options = {name: name for name in ("names.json", "dataset_info.json")}
    present = [name for name in options if path.with_name(name).is_file()]
    return [_disk_file(path.with_name(name), options[name]) for name in present[:1]]


def members_of(file: File, path: Path | None = None) -> list[File]:
    """The files in a zip. A workbook, which is one too, stays whole."""
    archive = checked_archive(file, path or file.opener())
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    named = {_member_name(member): member for member in members}
    if len(named) < len(members):
        raise file.error("holds two files of one name. Pack it again.")
    if "xl/workbook.xml" in named:
        return [file]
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


def _from_memory(source: Any, role: str) -> InputFiles:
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
        if isinstance(row, dict):  # DataFrame.to_dict() leaves NaN in the gaps
            row = {k: None if k != "score" and _is_nan(v) else v for k, v in row.items()}
        elif isinstance(row, str) and role == "predictions":
            row = {"output": row}
        lines.write(as_json(row, Where(f"{name}, record", number)).encode() + b"\n")
    file = in_memory("records.jsonl", name, lines.getvalue(), is_records=True)
    return InputFiles(name, None, [file], partial(_digest_file, file))


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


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
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, Iterator):
        return list(value)
    if is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "to_dict"):
        return asdict(value)
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return json.loads(value.to_json()) if hasattr(value, "to_json") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_json_value)


def _digest_file(file: File) -> str:
    with file.raw() as stream:
        return "sha256:" + hashlib.file_digest(cast("io.BytesIO", stream), "sha256").hexdigest()


def _digest_with(file: File, companions: list[File]) -> str:
    digests = [_digest_file(each) for each in (file, *companions)]
    return _digest_json(digests) if companions else digests[0]


def _digest_folder(files: list[File]) -> str:
    return _digest_json([[file.name, _digest_file(file)] for file in files])


def _digest_json(value: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value).encode()).hexdigest()
