"""Write and read a run's folder.

A run appears in one step, is never overwritten, and is checked against its digests whenever it is
opened.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import pyarrow as pa

from evalcore.arrays import owned_by_arrow
from evalcore.errors import DamagedRunError, InputError, Message, printable
from evalcore.files import (
    PathLike,
    already_exists,
    cannot_write,
    content_hash,
    parse_json_object,
    read_bytes,
)
from evalcore.run.manifest import RUN_FORMAT, Manifest
from evalcore.run.tables import TABLES, Tables

MANIFEST = "manifest.json"
_UNCORRECTED_PREFIX = "uncorrected-"


def is_run(path: Path) -> bool:
    """Return whether the folder has a manifest, without checking its content."""
    return os.path.lexists(path / MANIFEST)


def runs_in(folder: Path) -> list[Path]:
    """Return the runs in a folder, sorted by name. Hidden folders are unfinished writes."""
    try:
        children = sorted(folder.iterdir())
    except OSError:
        return []
    return [child for child in children if not child.name.startswith(".") and is_run(child)]


def check_writable(path: PathLike) -> None:
    """Raise an error if no run could be written to the path, so that no scoring is wasted."""
    target = Path(path)
    try:
        if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
            raise already_exists(target)
        existing_parent = next(folder for folder in target.absolute().parents if folder.exists())
        _create_staging_folder(existing_parent, target).rmdir()
    except OSError as error:
        raise cannot_write(target, error) from None


def write_run(manifest: Manifest, tables: Tables, path: PathLike) -> Manifest:
    """Write a run to a hidden folder, rename that to the path, and return the stored manifest."""
    import pyarrow.parquet as pq  # A run that is not stored should not wait for this import.

    target = Path(path)
    check_writable(target)
    staging = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = _create_staging_folder(target.absolute().parent, target)
        written = {}
        for name, table in _tables_by_file(tables).items():
            sink = pa.BufferOutputStream()
            dictionary_columns = [f.name for f in table.schema if pa.types.is_dictionary(f.type)]
            pq.write_table(table, sink, use_dictionary=dictionary_columns, write_statistics=False)
            content = sink.getvalue()
            _write_durably(staging / f"{name}.parquet", content)
            written[name] = {"rows": len(table), "digest": _digest(content)}
        manifest = {**manifest, "tables": written}
        manifest["checksum"] = _checksum(manifest)
        _write_durably(staging / MANIFEST, (json.dumps(manifest, indent=2) + "\n").encode())
        with suppress(FileNotFoundError):
            target.rmdir()  # Windows cannot rename onto a folder, even an empty one.
        staging.rename(target)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        if staging:
            shutil.rmtree(staging, ignore_errors=True)
    return manifest


def _tables_by_file(tables: Tables) -> dict[str, pa.Table]:
    """Return the tables to store, by file name.

    The uncorrected gold is always stored, and the other uncorrected tables only if they differ.
    """
    files = {name: getattr(tables, name) for name in TABLES}
    if tables.uncorrected is None:
        return files
    for name in TABLES:
        table = getattr(tables.uncorrected, name)
        if name == "gold" or not table.equals(files[name]):
            files[_UNCORRECTED_PREFIX + name] = table
    return files


def read_manifest(path: PathLike) -> Manifest:
    """Return a run's manifest, after checking its format version and its checksum."""
    folder = Path(path)
    if not is_run(folder):
        raise _not_a_run(folder)
    if not (folder / MANIFEST).is_file():
        raise _damaged(folder, f"{MANIFEST} is not a file")
    content = read_bytes(folder / MANIFEST, "manifest")
    try:
        manifest = parse_json_object(content, MANIFEST)
    except InputError:
        raise _damaged(folder, f"{MANIFEST} is not valid JSON") from None
    stored_format = manifest.get("format_version")
    if isinstance(stored_format, int) and stored_format > RUN_FORMAT:
        raise InputError(
            f"{printable(folder)} is in run format {stored_format}, newer than format "
            f"{RUN_FORMAT}, which this evalcore reads. Upgrade evalcore to open it."
        )
    if manifest.get("checksum") != _checksum(manifest):
        raise _damaged(folder, f"{MANIFEST} does not match its checksum")
    return cast(Manifest, manifest)


def read_run(path: PathLike) -> tuple[Manifest, Tables]:
    """Return a run's manifest and tables, after checking every digest."""
    import pyarrow.parquet as pq

    folder = Path(path)
    manifest = read_manifest(folder)

    def read_table(name: str) -> pa.Table:
        file = folder / f"{name}.parquet"
        if not file.is_file():
            raise _damaged(folder, f"{file.name} is missing")
        content = read_bytes(file, "table")
        if _digest(content) != manifest["tables"][name]["digest"]:
            raise _damaged(folder, f"{file.name} does not match its digest")
        return pq.ParquetFile(owned_by_arrow(content)).read().combine_chunks()

    with ThreadPoolExecutor(len(TABLES)) as pool:
        optional = [_UNCORRECTED_PREFIX + name for name in TABLES]
        names = [*TABLES, *(name for name in optional if name in manifest["tables"])]
        read = dict(zip(names, pool.map(read_table, names), strict=True))
    tables = Tables(**{name: read[name] for name in TABLES})
    if len(read) > len(TABLES):
        before = {name: read.get(_UNCORRECTED_PREFIX + name, read[name]) for name in TABLES}
        tables = replace(tables, uncorrected=Tables(**before))
    pa.default_memory_pool().release_unused()
    return manifest, tables


def _create_staging_folder(parent: Path, target: Path) -> Path:
    staging = parent / f".{target.name[:40]}.{secrets.token_hex(6)}.unfinished"
    staging.mkdir()
    return staging


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _checksum(manifest: Mapping[str, object]) -> str:
    return content_hash({key: value for key, value in manifest.items() if key != "checksum"})


def _digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def _not_a_run(folder: Path) -> InputError:
    """Return the error for a path that has no manifest, with the most likely fix."""
    if any(os.path.lexists(folder / f"{name}.parquet") for name in TABLES):
        return _damaged(folder, f"{MANIFEST} is missing")
    cause = f"it has no {MANIFEST}" if os.path.lexists(folder) else "it does not exist"
    problem = f"{printable(folder)} is not a run: {cause}."
    if runs := runs_in(folder):
        examples = ", ".join(map(printable, runs[:3]))
        return InputError(f"{problem} Name one of its runs: {examples}.")
    return InputError(problem, Message("not_a_run", "To make one, score with {out:RUN}."))


def _damaged(folder: Path, cause: str) -> DamagedRunError:
    return DamagedRunError(
        f"The run {printable(folder)} is damaged: {cause}. Restore it, or score the inputs again."
    )
