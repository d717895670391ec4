"""Find a run's source files, check their digests, and read the text that the run omits.

The readers are imported on use, so that a command on a stored run does not wait for them.
"""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias, cast

from evalcore.errors import InputError, Message, printable
from evalcore.files import PathLike
from evalcore.read.files.inputs import open_input, source_digest
from evalcore.read.options import ReadOptions, Source, Upload
from evalcore.run.manifest import ID_KEY_VARIABLE, IdHasher, Input, Manifest

_LARGE_FILE_BYTES = 20_000_000


# The new paths of a run's inputs, or the records themselves if they were only in memory.
Moved: TypeAlias = "Source | Collection[PathLike | Upload]"


def texts_of(manifest: Manifest, ids: Collection[str], moved: Moved = ()) -> dict[str, str]:
    """Return the original texts of these documents, by their ids in the run."""
    from evalcore.read.corpus import read_texts

    gold = find_input(manifest["inputs"]["gold"], moved)
    texts = (
        find_input(manifest["inputs"]["texts"], moved) if "texts" in manifest["inputs"] else None
    )
    stored_id, wanted = stored_ids(manifest), set(ids)
    options = read_options(manifest)
    found = read_texts(gold, options, lambda name: stored_id(name) in wanted, texts=texts)
    return {stored_id(name): text for name, text in found.items()}


def redacted_text_of(manifest: Manifest, document_id: str, moved: Moved = ()) -> str | None:
    """Return a document's redacted text, or None if the run was not scored on redacted text."""
    from evalcore.read.corpus import read_redacted_texts
    from evalcore.read.formats.redacted_text import REDACTED

    if manifest["inputs"]["predictions"]["format"] != REDACTED.name:
        return None
    inputs = {
        side: find_input(recorded, moved)
        for side, recorded in manifest["inputs"].items()
        if side in ("gold", "predictions", "texts")
    }
    stored_id = stored_ids(manifest)
    found = read_redacted_texts(
        inputs["gold"],
        inputs["predictions"],
        read_options(manifest),
        lambda name: stored_id(name) == document_id,
        texts=inputs.get("texts"),
    )
    return next(iter(found.values()), None)


def read_options(manifest: Manifest) -> ReadOptions:
    """Return the options with which the run's inputs were read."""
    known = {field.name for field in dataclasses.fields(ReadOptions)}
    recorded: dict[str, Any] = {k: v for k, v in manifest["rules"].items() if k in known}
    return ReadOptions(**recorded)


def stored_ids(manifest: Manifest) -> Callable[[str], str]:
    """Return a function that turns an id in the source into its id in the run."""
    if not (key := manifest["rules"]["id_key"]):
        return str
    if (hasher := IdHasher()).key_name != key:
        raise InputError(
            f"This run's ids were hashed with another key. Set {ID_KEY_VARIABLE} to that key."
        )
    return hasher


def find_input(recorded: Input, moved: Moved = ()) -> Source:
    """Return the input with the recorded digest, from among `moved` or at its recorded path."""
    name = printable(recorded["name"])
    candidates: Any = [moved] if isinstance(moved, str | os.PathLike) else moved
    if isinstance(candidates, Iterator):
        candidates = list(candidates)
    if isinstance(candidates, list) and any(isinstance(item, Upload) for item in candidates):
        for item in candidates:
            if isinstance(item, Upload) and _matches(item, recorded):
                return item
        candidates = [item for item in candidates if not isinstance(item, Upload)]
    if not _is_in_memory(candidates):
        return _find_file(recorded, candidates)
    if _matches(candidates, recorded):
        return cast(Source, candidates)
    if not recorded["path"]:
        raise InputError(f"These records are not the {name} that this run was scored on.")
    return _find_file(recorded, [])


def _is_in_memory(source: Any) -> bool:
    """Return whether this is an upload, a table or a list of records, rather than some paths."""
    if isinstance(source, Upload) or hasattr(source, "columns"):
        return True
    return any(isinstance(item, Mapping) for item in source)


def _matches(source: Source, recorded: Input) -> bool:
    return open_input(source, "source").digest() == recorded["digest"]


def _find_file(recorded: Input, other_paths: Collection[PathLike]) -> Path:
    """Return the first of these paths, or else the recorded one, that has the recorded digest."""
    paths = [Path(path) for path in (*other_paths, recorded["path"]) if path]
    existing = [path for path in paths if path.exists()]
    for path in existing:
        if _digest(path) == recorded["digest"]:
            return path
    if existing:
        problem = (
            "{path} is not the {name} that this run was scored on: its digest differs. "
            "Pass the original with {source}."
        )
    elif paths:
        problem = "The run's source, {name}, is no longer at {path}. Pass it with {source}."
    else:
        problem = "The run's source, {name}, was not read from a file. Pass it with {source}."
    name, shown = printable(recorded["name"]), printable(next(iter(existing or paths), ""))
    raise InputError(Message("source_not_found", problem, name=name, path=shown))


def _digest(path: Path) -> str:
    """Return the digest of a source, which is cached only for a large file.

    A small file's digest may also cover the files beside it, whose changes the cache would miss.
    """
    status = path.stat()
    if path.is_dir() or status.st_size < _LARGE_FILE_BYTES:
        return source_digest(path)
    return _cached_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=8)
def _cached_digest(path: Path, *cache_key: int) -> str:
    return source_digest(path)
