"""Decode and read small files, and write outputs without overwriting the user's files."""

import codecs
import errno
import hashlib
import json
import math
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from evalcore.errors import InputError, Message, printable, warn

PathLike: TypeAlias = str | os.PathLike[str]
Json: TypeAlias = dict[str, Any]

WINDOWS_1252 = "cp1252"
# The little-endian mark of UTF-32 starts with that of UTF-16.
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Python's codecs that charset-normalizer accepts only with a byte-order mark, or not at all.
_UNMARKED_CODECS = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


class DecodedText(NamedTuple):
    """A text without its byte-order mark, and Python's name for the encoding that it had."""

    text: str
    encoding: str


def decode_bytes(
    content: bytes, *, stated: str | None = None, legacy: str | None = WINDOWS_1252
) -> DecodedText | None:
    """Decode the bytes of any kind of file, or return None if no allowed encoding fits them.

    A byte-order mark decides first, and a `stated` encoding second. Otherwise the bytes are read
    as Unicode if they are valid as such, and else in the `legacy` encoding.
    """
    from charset_normalizer import from_bytes  # Streamed JSON never needs this import.

    # An empty sample and no threshold turn off the library's test for plausible prose. That test
    # rejects valid UTF-8 with control characters or mojibake, which real documents contain.
    match = from_bytes(
        content,
        cp_isolation=_allowed_encodings(content, stated, legacy),
        steps=1,
        chunk_size=0,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return None if match is None else DecodedText(str(match), codecs.lookup(match.encoding).name)


def _allowed_encodings(content: bytes, stated: str | None, legacy: str | None) -> list[str]:
    if content.startswith(BYTE_ORDER_MARKS):
        names = ["utf-8", "utf-16", "utf-32"]
        return names[:1] if content.startswith(codecs.BOM_UTF8) else names[1:]
    if stated:
        names = [stated]
    elif len(content) >= 4 and content[:4].count(0) == 2:  # Two ASCII characters in UTF-16.
        names = ["utf-16-le" if content[0] else "utf-16-be"]
    else:
        names = ["utf-8", legacy or "utf-8"]
    canonical = (codecs.lookup(name).name for name in names)
    return [_UNMARKED_CODECS.get(name, name) for name in canonical]


def decode_text(content: bytes, name: PathLike) -> str:
    """Decode a contract, word list or other small file, with a warning if it is not Unicode."""
    decoded = decode_bytes(content)
    if decoded is None:
        raise InputError(f"{printable(name)} is not UTF-8 text. Save it as UTF-8.")
    if decoded.encoding == WINDOWS_1252:
        template = (
            "{file} is not UTF-8, and was read as Windows-1252 (Latin-1). If it is in another "
            "encoding, save it as UTF-8."
        )
        warn(Message("encoding_detected", template, file=printable(name)))
    return decoded.text


def decode_lines(content: bytes, name: PathLike) -> list[str]:
    """Decode a small JSON Lines file into its lines."""
    # str.splitlines would also split at U+2028, which may appear inside a JSON string.
    return re.split(r"\r\n|\n|\r", decode_text(content, name))


def append_lines(content: bytes, lines: Iterable[str]) -> bytes:
    """Return a file's bytes unchanged, followed by these ASCII lines in the same encoding."""
    text, encoding = decode_bytes(content) or ("", "utf-8")
    if encoding in ("utf-16", "utf-32"):  # These codecs would write a second byte-order mark.
        encoding += "-le" if content.startswith(codecs.BOM_UTF16_LE) else "-be"
    separator = "\n" if text and not text.endswith("\n") else ""
    return content + (separator + "".join(line + "\n" for line in lines)).encode(encoding)


def read_bytes(path: PathLike, what: str) -> bytes:
    """Return a file's bytes. `what` names the kind of file in an error, such as "contract"."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {printable(path)}: {error.strerror}. Check the path."
        ) from None


def parse_json_object(content: bytes, name: str) -> Json:
    """Parse the content of a file that must hold one JSON object."""
    text = decode_text(content, name)
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{printable(name)}, line {error.lineno}: not valid JSON ({error.msg}). Correct it."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{printable(name)} is not JSON text. Save it as UTF-8 JSON.") from None
    if not isinstance(value, dict):
        raise InputError(f"{printable(name)} must hold one JSON object, {{...}}.")
    return value


def content_hash(value: object) -> str:
    """Return the SHA-256 of a JSON value, which does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def name_of_file(path: PathLike) -> str:
    """Return a short name for an input, such as `pred-bert` for `out/pred-bert.jsonl.gz`."""
    # Path.resolve would replace the name of a symbolic link with that of its target.
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    return absolute.name if absolute.is_dir() else Path(absolute.name.removesuffix(".gz")).stem


def write_new(path: PathLike, content: str | bytes, *, private: bool = False) -> Path:
    """Write a file that must not exist yet, and leave nothing behind if that fails.

    `private` sets mode 0600, so that only the owner can read the file. Windows ignores the mode.
    """
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(
            target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666
        )
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(descriptor)
        except BaseException:
            target.unlink()
            raise
    except OSError as error:
        raise cannot_write(target, error) from None
    return target


def write_report_file(path: PathLike, content: str, signature: str) -> None:
    """Write a report, replacing an existing file only if it is empty or starts with `signature`."""
    target = Path(path)
    if not _is_replaceable(target, signature.encode()):
        write_new(target, content)
        return
    # The new content goes to a temporary file first, so that a full disk leaves the old one whole.
    target = target.resolve()
    staging = write_new(target.with_name(f".report.{secrets.token_hex(6)}.unfinished"), content)
    try:
        shutil.copymode(target, staging)
        staging.replace(target)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        staging.unlink(missing_ok=True)


def _is_replaceable(target: Path, signature: bytes) -> bool:
    try:
        if not target.is_file():
            return False
        with target.open("rb") as existing:
            return existing.read(len(signature)) in (signature, b"")
    except OSError:
        return False


def cannot_write(target: Path, error: OSError) -> InputError:
    """Return the error to show when writing `target` failed."""
    if error.errno in (errno.EEXIST, errno.ENOTEMPTY) and os.path.lexists(target):
        return already_exists(target)
    cause = os.strerror(error.errno) if error.errno else "the write failed"
    return InputError(
        f"Cannot write {printable(target)}: {cause}. Choose a writable place with free space."
    )


def already_exists(target: Path) -> InputError:
    """Return the error to show when an output would overwrite `target`."""
    return InputError(
        f"{printable(target)} already exists, and is never overwritten. Choose another name."
    )
