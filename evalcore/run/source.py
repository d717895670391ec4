"""The one way back to a run's text: its source file, after the digest is checked.

The readers are imported on use, so that a command on a stored run does not wait for them.
"""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias, cast

from evalcore.errors import InputError, printable
from evalcore.files import PathLike
from evalcore.read.files.inputs import open_input, source_digest
from evalcore.read.options import ReadOptions, Source, Upload
from evalcore.run.manifest import ID_KEY_VARIABLE, IdHasher, Input, Manifest

_LARGE_FILE = 20_000_000


# New places of a run's inputs, or the records themselves where they were only in memory.
Moved: TypeAlias = "Source | Collection[PathLike | Upload]"


def texts_of(manifest: Manifest, ids: Collection[str], moved: Moved = ()) -> dict[str, str]:
    """The texts of these documents."""
    from evalcore.read.corpus import read_texts

    gold = located(manifest["inputs"]["gold"], moved)
    texts = located(manifest["inputs"]["texts"], moved) if "texts" in manifest["inputs"] else None
    stored_id, wanted = stored_ids(manifest), set(ids)
    options = read_options(manifest)
    found = read_texts(gold, options, lambda name: stored_id(name) in wanted, texts=texts)
    return {stored_id(name): text for name, text in found.items()}


def delivered_text(manifest: Manifest, document_id: str, moved: Moved = ()) -> str | None:
    """What a recipient got of this document, if the run was scored on such text."""
    from evalcore.read.corpus import read_delivered
    from evalcore.read.formats.redacted_text import REDACTED

    if manifest["inputs"]["predictions"]["format"] != REDACTED.name:
        return None
    inputs = {
        side: located(recorded, moved)
        for side, recorded in manifest["inputs"].items()
        if side in ("gold", "predictions", "texts")
    }
    stored_id = stored_ids(manifest)
    found = read_delivered(
        inputs["gold"],
        inputs["predictions"],
        read_options(manifest),
        lambda name: stored_id(name) == document_id,
        texts=inputs.get("texts"),
    )
    return next(iter(found.values()), None)


def read_options(manifest: Manifest) -> ReadOptions:
    known = {field.name for field in dataclasses.fields(ReadOptions)}
    recorded: dict[str, Any] = {k: v for k, v in manifest["rules"].items() if k in known}
    return ReadOptions(**recorded)


def stored_ids(manifest: Manifest) -> Callable[[str], str]:
    """From an id in the source to the id in the run."""
    if not (key := manifest["rules"]["id_key"]):
        return str
    if (hasher := IdHasher()).key_name != key:
        raise InputError(
            f"This run's ids were hashed with another key. Set {ID_KEY_VARIABLE} to that key."
        )
    return hasher


def located(recorded: Input, moved: Moved = ()) -> Source:
    """One of a run's inputs, from wherever its digest fits."""
    name = printable(recorded["name"])
    listed: Any = [moved] if isinstance(moved, str | os.PathLike) else moved
    if isinstance(listed, Iterator):
        listed = list(listed)
    if isinstance(listed, list) and any(isinstance(each, Upload) for each in listed):
        fitting = (file for file in listed if open_input(file, name).digest() == recorded["digest"])
        listed = next(fitting, listed[0])
    is_data = isinstance(listed, Upload) or hasattr(listed, "columns")
    if is_data or any(isinstance(each, Mapping) for each in listed):
        if open_input(listed, "source").digest() == recorded["digest"]:
            return cast(Source, listed)
        if not recorded["path"]:
            raise InputError(f"These records are not the {name} that this run was scored on.")
        listed = []
    places = [Path(place) for place in (*listed, recorded["path"]) if place]
    present = [place for place in places if place.exists()]
    for place in present:
        if _digest(place) == recorded["digest"]:
            return place
    if present:
        raise InputError(
            f"{printable(present[0])} is not the {name} that this run was scored on: its digest "
            "differs. Pass the original with --source."
        )
    cause = f"is no longer at {printable(places[0])}" if places else "was not read from a file"
    again = "" if places else " If it was an upload, upload it again under the same run name."
    raise InputError(f"The run's source, {name}, {cause}. Pass it with --source.{again}")


def _digest(path: Path) -> str:
    """Only a large file's is remembered: a small one's may cover the files beside it."""
    status = path.stat()
    if path.is_dir() or status.st_size < _LARGE_FILE:
        return source_digest(path)
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=8)
def _file_digest(path: Path, *unchanged_while: int) -> str:
    return source_digest(path)
