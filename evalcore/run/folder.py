"""The run folder: written in one step, never overwritten, and checked whenever it is opened."""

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
import pyarrow.parquet as pq

from evalcore.arrays import owned_by_arrow
from evalcore.core.tables import TABLES, Tables
from evalcore.errors import DamagedRunError, InputError, printable
from evalcore.files import (
    PathLike,
    already_exists,
    cannot_write,
    content_hash,
    parse_json_object,
    read_bytes,
)
from evalcore.run.manifest import RUN_FORMAT, Manifest

MANIFEST = "manifest.json"
_UNCORRECTED = "uncorrected-"


def is_run(path: Path) -> bool:
    return os.path.lexists(path / MANIFEST)


def runs_in(folder: Path) -> list[Path]:
    """The runs directly inside a folder, by name. Hidden folders are unfinished writes."""
    try:
        children = sorted(folder.iterdir())
    except OSError:
        return []
    return [child for child in children if not child.name.startswith(".") and is_run(child)]


def check_writable(path: PathLike) -> None:
    """Refuse a hopeless target before the work rather than after it."""
    target = Path(path)
    try:
        if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
            raise already_exists(target)
        nearest = next(folder for folder in target.absolute().parents if folder.exists())
        _new_staging(nearest, target).rmdir()
    except OSError as error:
        raise cannot_write(target, error) from None


def write_run(manifest: Manifest, tables: Tables, path: PathLike) -> Manifest:
    """Write beside the target under a hidden name, then rename. Returns the stored manifest."""
    target = Path(path)
    check_writable(target)
    staging = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = _new_staging(target.absolute().parent, target)
        written = {}
        for name, table in _files(tables).items():
            sink = pa.BufferOutputStream()
            repetitive = [f.name for f in table.schema if pa.types.is_dictionary(f.type)]
            pq.write_table(table, sink, use_dictionary=repetitive, write_statistics=False)
            content = sink.getvalue()
            _write_durably(staging / f"{name}.parquet", content)
            written[name] = {"rows": len(table), "digest": _digest(content)}
        manifest = {**manifest, "tables": written}
        manifest["checksum"] = _checksum(manifest)
        _write_durably(staging / MANIFEST, (json.dumps(manifest, indent=2) + "\n").encode())
        # Renaming fails onto a folder that holds anything, so of two writers only one succeeds.
        with suppress(FileNotFoundError):
            target.rmdir()  # Windows cannot rename onto a folder, even an empty one.
        staging.rename(target)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        if staging:
            shutil.rmtree(staging, ignore_errors=True)
    return manifest


def _files(tables: Tables) -> dict[str, pa.Table]:
    """Of the uncorrected tables, the gold is always stored, and the others where they differ."""
    files = {name: getattr(tables, name) for name in TABLES}
    for name in TABLES if tables.uncorrected else ():
        table = getattr(tables.uncorrected, name)
        if name == "gold" or not table.equals(files[name]):
            files[_UNCORRECTED + name] = table
    return files


def read_manifest(path: PathLike) -> Manifest:
    folder = Path(path)
    where = printable(folder)
    if not is_run(folder):
        if any(os.path.lexists(folder / f"{name}.parquet") for name in TABLES):
            raise _damaged(folder, f"{MANIFEST} is missing")
        inside = ", ".join(printable(run) for run in runs_in(folder)[:3])
        raise InputError(
            f"{where} is not a run: "
            + (f"it has no {MANIFEST}. " if os.path.lexists(folder) else "it does not exist. ")
            + (f"Name one of its runs: {inside}." if inside else "")
            + ("" if inside else "Make one with `evalcore score GOLD PREDICTIONS --out RUN`.")
        )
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
            f"{where} is in run format {stored_format}, newer than format {RUN_FORMAT}, which "
            "this evalcore reads. Upgrade evalcore to open it."
        )
    if manifest.get("checksum") != _checksum(manifest):
        raise _damaged(folder, f"{MANIFEST} does not match its checksum")
    return cast(Manifest, manifest)


def read_run(path: PathLike) -> tuple[Manifest, Tables]:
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
        earlier = [_UNCORRECTED + name for name in TABLES]
        names = [*TABLES, *(name for name in earlier if name in manifest["tables"])]
        read = dict(zip(names, pool.map(read_table, names), strict=True))
    tables = Tables(**{name: read[name] for name in TABLES})
    if len(read) > len(TABLES):
        before = {name: read.get(_UNCORRECTED + name, read[name]) for name in TABLES}
        tables = replace(tables, uncorrected=Tables(**before))
    pa.default_memory_pool().release_unused()
    return manifest, tables


def _new_staging(parent: Path, target: Path) -> Path:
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


def _damaged(folder: Path, cause: str) -> DamagedRunError:
    return DamagedRunError(
        f"The run {printable(folder)} is damaged: {cause}. Restore it, or score the inputs again."
    )
