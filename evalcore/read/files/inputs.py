"""Open a path, folder, archive or data in memory as a list of files that can be read repeatedly."""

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
from evalcore.files import BYTE_ORDER_MARKS, WINDOWS_1252, decode_bytes
from evalcore.read.options import ReadOptions, Source, Upload
from evalcore.read.records import BOM, Where
from evalcore.read.values import valid_text

# The limit on what is held at once: one line of JSON Lines, or a whole file of another format.
MAX_PIECE_BYTES = 2**30
# An archive may unpack to the first size, or to the ratio times its own size if that is more.
FREE_UNPACKED_BYTES = 100 * 2**20
MAX_UNPACK_RATIO = 200
HEAD_BYTES = 4096

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_UTF8_FLAG = 0x800
_READ_ERRORS = (
    OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip
_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")
_COMPANION_NAME = re.compile(
    r"(?i)(names|dataset_info|dataset_dict|state|exportedproject\d*)\.json|typesystem\.xml|~\$.*"
    r"|cache-\w+\.arrow|(readme|license)(\.md|\.txt|\.rst)?"
)
_ENCODING_WARNINGS = {
    "encoding_detected": (
        "{file} is not UTF-8, and was read as Windows-1252 (Latin-1). If it is in another "
        "encoding, name that, as in {encoding:cp1250}."
    ),
    "encoding_overrides_utf8": (
        "{file} looks like UTF-8, but was read in the encoding that {encoding} names. If it is "
        "UTF-8, convert the other files to UTF-8 too and leave that option out."
    ),
    "zero_bytes_in_text": (
        "{file} was read as UTF-8, but contains zero bytes, as UTF-16 does. If it is UTF-16, "
        "give {encoding:utf-16-le}."
    ),
}


@dataclass(eq=False)
class File:
    """One file of an input, which may be on disk, in an archive or in memory."""

    name: str  # The path inside its folder or archive, with forward slashes.
    shown: str  # The name that messages use.
    opener: Callable[[], IO[bytes]] = field(repr=False)
    size: int
    version: tuple[int, ...] | None = None  # It changes when a file on disk is rewritten.
    is_records: bool = False  # The caller gave records in memory, which have no lines.
    is_alone: bool = False  # It is the input's only file, so its content is worth caching.
    is_gold: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)
    # Reading fills in these five.
    encoding: str = "utf-8"
    encoding_warning: str | None = None
    share_read: float = 0.0
    sheets: list[str] = field(default_factory=list)  # The names of a workbook's sheets.
    omissions: dict[str, Message] = field(default_factory=dict)  # What was not read, by code.
    # Detection and reading each pass over the file, so these cache what is slow to find again.
    is_lines: bool | None = None
    values: list[tuple[Where, Any]] | None = field(default=None, repr=False)
    _table_text: str | None = field(default=None, repr=False)

    @property
    def path(self) -> PurePosixPath:
        """The name in Unicode form NFC, without a `.gz` suffix."""
        return PurePosixPath(re.sub(r"(?i)\.gz$", "", unicodedata.normalize("NFC", self.name)))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def line(self, number: int) -> Where:
        """Return the location of a line, for use in messages."""
        return Where(f"{self.shown}, {'record' if self.is_records else 'line'}", number)

    def error(self, problem: str | Message) -> InputError:
        """Return an error that names this file."""
        return Where(self.shown).error(problem)

    @contextmanager
    def raw(self) -> Iterator[IO[bytes]]:
        """Open the stored bytes, and refuse a file that has changed since it was first seen.

        Every pass goes through here, so the recorded digest is that of the bytes that were scored.
        """
        with reading(self.shown), self.opener() as stream:
            self._require_unchanged(stream)
            yield stream
            self._require_unchanged(stream)

    def _require_unchanged(self, stream: IO[bytes]) -> None:
        if self.version and _version(os.fstat(stream.fileno())) != self.version:
            raise self.error("changed while it was being read. Try again once it is written.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, decompressing them if they are gzipped."""
        with self.raw() as stream:
            is_gzipped = stream.read(2) == _GZIP_SIGNATURE
            stream.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if is_gzipped else stream

    def head(self) -> bytes:
        """Return the first bytes, from which the format is detected."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    def head_text(self) -> str:
        """Return the ASCII structure of the first bytes, whatever the file's encoding is.

        Other characters may come out wrong, so this is fit only for detecting a format.
        """
        head = self.head().replace(b"\0", b"").removeprefix(codecs.BOM_UTF16_LE)
        return head.removeprefix(codecs.BOM_UTF16_BE).decode(errors="replace").lstrip(BOM)

    def pieces(self, size: int) -> Iterator[bytes]:
        """Yield the bytes in pieces of about `size` that end at the end of a line."""
        limit, bytes_read = max_unpacked_bytes(self.size), 0
        with self.open() as stream:
            while piece := stream.read(size):
                piece += stream.readline(min(MAX_PIECE_BYTES, limit))
                bytes_read += len(piece)
                if bytes_read > limit:
                    raise unpack_limit_error(self.shown)
                if len(piece) > MAX_PIECE_BYTES:
                    raise self.error("a line is above the limit of 1 GB. Write one record a line.")
                self.share_read = min(bytes_read / max(self.size, 1), 1.0)
                yield piece

    def content(self) -> bytes:
        """Return all of the file's bytes."""
        whole = io.BytesIO()
        for piece in self.pieces(2**20):
            whole.write(piece)
            if whole.tell() > MAX_PIECE_BYTES:
                raise self.error("is above this format's limit of 1 GB. Use JSON Lines or Parquet.")
        return whole.getvalue()

    def text(self, *, keep_mark: bool = False, declared: str | None = None) -> str:
        """Return the decoded text of a file that is not JSON.

        `keep_mark` keeps a UTF-8 byte-order mark, because a document's offsets may count it.
        `declared` is the encoding that the file itself names, as XML can.
        """
        content = self.content()
        stated = declared or self._stated_encoding(content)
        text = self._decode(content, stated, WINDOWS_1252)
        if not declared:
            self.encoding_warning = _encoding_warning(content, stated, self.encoding)
        if not keep_mark:
            return text.lstrip(BOM)
        return BOM + text if content.startswith(codecs.BOM_UTF8) else text

    def table_text(self) -> str:
        """Return `text()`, cached because detection and reading both need all of a table."""
        text = self._table_text or self.text()
        self._table_text = text if self.is_alone else None
        return text

    def json_text(self, content: bytes, first_line: int = 1) -> str:
        """Decode JSON, which is Unicode unless it is invalid as such and an encoding is stated."""
        return self._decode(content, None, self.options.encoding, first_line).lstrip(BOM)

    def blocks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Yield JSON Lines in UTF-8 blocks of whole lines, each with its first line's number."""
        line, source = 1, self
        if b"\0" in self.head()[:8]:  # UTF-16 and UTF-32 cannot be split at a newline byte.
            source = in_memory(self.name, self.shown, self.json_text(self.content()).encode())
        for block in source.pieces(size):
            if self.options.encoding and source is self:
                block = self.json_text(block, line).encode()
            yield line, block.removeprefix(codecs.BOM_UTF8)
            line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))

    def _stated_encoding(self, content: bytes) -> str | None:
        """Return the stated encoding, unless it cannot be meant for this file.

        One option covers every input. UTF-16 texts often come with a UTF-8 table of spans, which
        is told apart because UTF-16 would store each of its delimiters with a zero byte.
        """
        stated = self.options.encoding
        is_wide = stated and b"\0" in ",".encode(stated)
        return None if is_wide and self.suffix != ".txt" and b"\0" not in content else stated

    def _decode(
        self, content: bytes, stated: str | None, legacy: str | None, first_line: int = 1
    ) -> str:
        decoded = decode_bytes(content, stated=stated, legacy=legacy)
        if decoded is None:
            raise self.encoding_error(content, first_line, stated or "utf-8")
        if decoded.encoding != "utf-8":
            self.encoding = decoded.encoding
        return decoded.text

    def encoding_error(self, content: bytes, first_line: int, encoding: str) -> InputError:
        """Return the error for bytes that are not valid in `encoding`, with the first bad line."""
        valid_part = content.decode(encoding, "replace").partition("\ufffd")[0]
        template = (
            "this is not valid {name} text. Save the file with encoding UTF-8, or name its "
            "encoding, as in {encoding:cp1250}."
        )
        where = self.line(first_line + valid_part.count("\n"))
        return where.error(Message("unknown_encoding", template, name=encoding.upper()))


def _encoding_warning(content: bytes, stated: str | None, used: str) -> str | None:
    """Return the code of a warning if the file may have been read in the wrong encoding."""
    if content.startswith(BYTE_ORDER_MARKS):
        return None
    if stated and used != "utf-8":
        is_also_utf8 = not content.isascii() and decode_bytes(content, stated="utf-8")
        return "encoding_overrides_utf8" if is_also_utf8 else None
    if used == WINDOWS_1252:
        return "encoding_detected"
    return "zero_bytes_in_text" if not stated and used == "utf-8" and b"\0" in content else None


@dataclass(frozen=True)
class InputFiles:
    """All the files of one input: the gold, the predictions or the texts."""

    name: str
    path: Path | None
    files: list[File]
    digest: Callable[[], str] = field(repr=False)
    # Files beside a single file that change how it is read. The digest covers them too.
    companions: list[File] = field(default_factory=list)

    @property
    def has_assumed_encoding(self) -> bool:
        """Whether a file has been read as Windows-1252 only because it is not UTF-8."""
        return any(file.encoding_warning == "encoding_detected" for file in self.files)

    def warnings(self) -> list[Message]:
        """Return warnings about parts that were not read, and about doubtful encodings."""
        codes = {file.encoding_warning for file in self.files + self.companions}
        return [message for file in self.files for message in file.omissions.values()] + [
            Message(code, template, file=printable(self.name))
            for code, template in _ENCODING_WARNINGS.items()
            if code in codes
        ]

    def beside(self, name: str) -> File | None:
        """Return the file or companion with this name, if there is one."""
        return next((f for f in self.files + self.companions if f.path.name == name), None)


def open_input(source: Source, role: str, options: ReadOptions | None = None) -> InputFiles:
    """List the files of a path, an upload or records in memory. `role` names it in errors."""
    if isinstance(source, Upload):
        opened = _open_single_file(in_memory(source.name, printable(source.name), source.content))
    elif isinstance(source, str | os.PathLike):
        opened = _open_path(source, role)
    else:
        opened = _open_records(source, role)
    for file in opened.files + opened.companions:
        file.options, file.is_gold = options or file.options, role == "gold"
    return opened


def source_digest(path: str | os.PathLike[str]) -> str:
    """Return the digest that a run records for this file, folder or archive."""
    return _open_path(path, "source").digest()


def in_memory(name: str, shown: str, content: bytes, *, is_records: bool = False) -> File:
    """Return a `File` that reads from these bytes."""
    return File(name, shown, partial(io.BytesIO, content), len(content), is_records=is_records)


def is_companion(file: File) -> bool:
    """Return whether the file only describes the data in its folder, as a README does."""
    return bool(_COMPANION_NAME.fullmatch(file.path.name))


@contextmanager
def reading(shown: str) -> Iterator[None]:
    """Turn any failure to read or unpack the named file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short or encrypted"
        raise InputError(f"{shown}: cannot be read ({cause}).") from None


def _open_path(source: str | os.PathLike[str], role: str) -> InputFiles:
    path, shown = Path(source).expanduser(), printable(os.fspath(source))
    if not os.fspath(source) or "\n" in str(path) or str(path).startswith(("{", '["', "[{")):
        raise InputError(f"The {role} must be a path or a list of records, not a file's content.")
    with reading(shown):
        if not path.exists():
            raise InputError(f"{shown}: no such file or folder. Check the path of the {role}.")
        if path.is_file():
            return _open_single_file(_disk_file(path, path.name), path.resolve())
        if not path.is_dir():  # A pipe can be read only once, so its bytes are kept in memory.
            return open_input(Upload(path.name, path.read_bytes()), role)
        files = [_disk_file(path / name, name) for name in _visible_in_order(_walk(path))]
    path = path.resolve()
    return InputFiles(path.name, path, files, partial(_digest_folder, files))


def _walk(root: Path) -> Iterator[str]:
    """Yield the relative path of each file under a folder, skipping hidden subfolders."""

    def fail(error: OSError) -> None:
        raise error  # By default, os.walk silently skips a folder that it cannot read.

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders[:] = filter(_is_visible, subfolders)
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)


def _is_visible(name: str) -> bool:
    return not any(part.startswith(".") or part in _SYSTEM_FILES for part in name.split("/"))


def _visible_in_order(names: Iterable[str]) -> list[str]:
    """Return the names that are not hidden, in natural order, so that 2 comes before 10."""
    visible = filter(_is_visible, names)
    return sorted(visible, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))


def _disk_file(path: Path, name: str) -> File:
    if not path.is_file():
        raise InputError(f"{printable(path)}: is not a regular file. Move it out of the folder.")
    status = path.stat()
    return File(name, printable(path), lambda: path.open("rb"), status.st_size, _version(status))


def _version(status: os.stat_result) -> tuple[int, ...]:
    # On Windows, stat and fstat report different change times for the same file.
    change_time = status.st_ctime_ns if os.name == "posix" else 0
    return status.st_ino, status.st_size, status.st_mtime_ns, change_time


def _open_single_file(file: File, path: Path | None = None) -> InputFiles:
    file.is_alone = True
    files = archive_members(file, path) if file.head().startswith(_ZIP_SIGNATURES) else [file]
    companions = _find_companions(path, file) if path else []
    digest = partial(_digest_with_companions, file, companions)
    return InputFiles(file.name, path, files, digest, companions)


def _find_companions(path: Path, file: File) -> list[File]:
    """Find the text of a brat file, or the file that names a data set's classes."""
    if file.suffix == ".ann":
        stem = Path(path.name.removesuffix(".gz")).stem
        candidates = {f"{stem}{suffix}": f"{file.path.stem}.txt" for suffix in (".txt", ".TXT")}
    else:
        candidates = {name: name for name in ("names.json", "dataset_info.json")}
    for name_on_disk, name in candidates.items():
        if path.with_name(name_on_disk).is_file():
            return [_disk_file(path.with_name(name_on_disk), name)]
    return []


def archive_members(file: File, path: Path | None = None) -> list[File]:
    """Return the files in a zip archive. An Excel workbook is a zip too, but stays one file."""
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
    try:  # Many archivers write UTF-8 names without setting the flag that says so.
        return name if member.flag_bits & _ZIP_UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


def checked_archive(file: File, source: Path | IO[bytes]) -> zipfile.ZipFile:
    """Open a zip archive or workbook, and refuse one that would unpack beyond the limit."""
    with reading(file.shown):
        archive = zipfile.ZipFile(source)
    if sum(member.file_size for member in archive.infolist()) > max_unpacked_bytes(file.size):
        raise unpack_limit_error(file.shown)
    return archive


def max_unpacked_bytes(packed_size: int) -> int:
    """Return the number of bytes to which a file of this size may unpack."""
    return max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * packed_size)


def unpack_limit_error(shown: str) -> InputError:
    """Return the error for a file that may be a decompression bomb."""
    return InputError(
        f"{shown}: unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size. "
        "If you trust it, unpack it yourself."
    )


def _open_records(source: Any, role: str) -> InputFiles:
    """Write records as JSON Lines in memory, so that they are read and digested like a file."""
    pandas = sys.modules.get("pandas")  # There can be no DataFrame unless pandas is loaded.
    if pandas and isinstance(source, pandas.DataFrame):
        if any(name and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(f"The {role} must be a path, a list of records or a DataFrame.")
    name, lines = f"{role} in memory", io.BytesIO()
    for number, row in enumerate([source] if isinstance(source, Mapping) else source, 1):
        if isinstance(row, dict):  # DataFrame.to_dict() gives NaN for a missing value.
            row = {k: None if k != "score" and _is_nan(v) else v for k, v in row.items()}
        elif isinstance(row, str) and role == "predictions":
            row = {"output": row}
        lines.write(as_json(row, Where(f"{name}, record", number)).encode() + b"\n")
    file = in_memory("records.jsonl", name, lines.getvalue(), is_records=True)
    return InputFiles(name, None, [file], partial(_digest_file, file))


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def as_json(value: Any, where: Where) -> str:
    """Serialize a record that may contain NumPy, pandas or a library's own objects."""
    try:
        return valid_text(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError):
        raise where.error("it is nested too deeply, or has a key that is no string.") from None


def _to_json_type(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value)
    if type(value).__name__ in ("NAType", "NaTType"):  # These are pandas' missing values.
        return None
    if isinstance(value, Iterator):
        return list(value)
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return json.loads(value.to_json()) if hasattr(value, "to_json") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_to_json_type)


def _digest_file(file: File) -> str:
    with file.raw() as stream:
        return "sha256:" + hashlib.file_digest(cast("io.BytesIO", stream), "sha256").hexdigest()


def _digest_with_companions(file: File, companions: list[File]) -> str:
    digests = [_digest_file(member) for member in (file, *companions)]
    return _digest_json(digests) if companions else digests[0]


def _digest_folder(files: list[File]) -> str:
    return _digest_json([[file.name, _digest_file(file)] for file in files])


def _digest_json(value: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value).encode()).hexdigest()
