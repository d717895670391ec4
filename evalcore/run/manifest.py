"""The manifest of a run, and the hashes that identify its corpus."""

import hashlib
import hmac
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.arrays import column, encoded, splitmix64, utf8_of
from evalcore.errors import InputError, Message, printable
from evalcore.files import Json, content_hash, read_bytes, write_new

# The manifest's fields: what was scored, by which rules, and what was noticed on the way.
#
# docs/run-format.md explains each. It stays a plain dict, so a stored one is written back whole.


RUN_FORMAT = 2  # the newest that is read


class Input(TypedDict):
    name: str
    path: str | None
    digest: str
    format: str
    offset_unit: str | None


class ScoringRules(TypedDict):
    """The other fields of `ReadOptions` are here too, and matter only to the readers."""

    unscored: str
    overlap: str
    stray_i: str
    span_score: str
    label_map: dict[str, str | None]
    restrict_to_gold_types: bool
    only_predicted_documents: bool
    id_key: str | None
    ignore_words: NotRequired[list[str]]


class Account(TypedDict):
    read: int
    scored: int
    set_aside: dict[str, int]


class Versions(TypedDict):
    annotation_version: str | None
    tokenizer_version: str | None
    model_digest: str | None


class Member(TypedDict):
    """One of the runs that a combination was made of. It may be a combination itself."""

    name: str
    run: str
    model_digest: str | None
    contract: Json
    terms: str  # the contract in words
    members: list["Member"]
    votes: int


class Corrected(TypedDict):
    """The corrections file, as it was when it was applied."""

    name: str
    path: str
    digest: str
    bytes: int
    counts: dict[str, int]  # added, removed and changed


class Identity(Versions):
    """With the inputs' digests and the slices, this makes the run's id."""

    gold_fingerprint: str
    documents_fingerprint: str
    rules: ScoringRules
    mode: str
    group_by: str | None
    contract: Json
    members: NotRequired[list[Member]]
    votes: NotRequired[int]
    picked_from: NotRequired[int]  # how many systems were ranked to choose this one


class Warned(TypedDict):
    warnings: list[str]
    notices: NotRequired[list[Json]]  # the warnings as data


class Manifest(Identity, Warned):
    format_version: int
    id: str
    created: str
    evalcore_version: str
    documents: int
    inputs: dict[str, Input]
    pairing: str
    findings: dict[str, int]
    spans: dict[str, Account]
    token_accuracy: float | None
    bad_documents: NotRequired[list[Json]]  # left out as unreadable: id and fault
    corrections: NotRequired[Corrected]
    parent: NotRequired[str]  # the id of the run that this one scores again
    tables: NotRequired[dict[str, Json]]  # once stored, as is the checksum
    checksum: NotRequired[str]


def format_of(manifest: Manifest) -> int:
    """The oldest format that holds this run: 2 only where a reader of 1 would misjudge it."""
    newer = (
        "ignore_words" in manifest["rules"],
        "corrections" in manifest,
        "bad_documents" in manifest,
        "picked_from" in manifest,
        manifest["contract"]["format_version"] > 1,
        any(member["contract"]["tuned_on"] for member in all_members(manifest)),
        *map(manifest["findings"].get, ("rewritten_documents", "moved_spans", "untyped_masks")),
    )
    return 2 if any(newer) else 1


def all_members(whole: Identity | Member) -> Iterator[Member]:
    for member in whole.get("members", []):
        yield member
        yield from all_members(member)


def misfits_of(manifest: Manifest) -> list[Message]:
    """The warnings that the run is not what production would do with the contract it was given."""
    codes = ("other_label_map", "gold_dropped_by_contract")
    return [notice for notice in notices_of(manifest) if notice.code in codes]


def as_recorded(notices: list[Message]) -> Warned:
    recorded: Warned = {"warnings": [str(notice) for notice in notices]}
    if notices:
        recorded["notices"] = [notice.to_dict() for notice in notices]
    return recorded


def notices_of(manifest: Manifest) -> list[Message]:
    """The run's warnings. A run that holds only their sentences keeps those."""
    if "notices" in manifest:
        return [Message(n["code"], n["template"], **n["values"]) for n in manifest["notices"]]
    return [
        Message("unmapped_types" if "--label-map" in text else "stored", "{text}", text=text)
        for text in manifest["warnings"]
    ]


def scoring_of(manifest: Manifest) -> str:
    """The rules that give scores and leaks their meaning."""
    rules = manifest["rules"]
    scoring = "span_score {span_score}, stray_i {stray_i}, unscored {unscored}".format(**rules)
    if words := rules.get("ignore_words"):
        # A contract travels further than a run, so it gets a hash and not the words.
        scoring += f", {len(words)} ignored words ({content_hash(words)[:8]})"
    return scoring


def provenance(manifest: Manifest) -> Json:
    """What identifies a run in a report. Paths are left out: they describe a machine."""
    corrections = manifest.get("corrections")
    return {
        "id": manifest["id"],
        "annotation_version": manifest["annotation_version"],
        "tokenizer_version": manifest["tokenizer_version"],
        "model_digest": manifest["model_digest"],
        "gold_fingerprint": manifest["gold_fingerprint"],
        **({"parent": manifest["parent"]} if "parent" in manifest else {}),
        **({"corrections_digest": corrections["digest"]} if corrections else {}),
        **({"picked_from": manifest["picked_from"]} if "picked_from" in manifest else {}),
        "pairing": manifest["pairing"],
        "rules": manifest["rules"],
        "inputs": {
            side: {key: value for key, value in info.items() if key != "path"}
            for side, info in manifest["inputs"].items()
        },
    }


ID_KEY_VARIABLE = "EVALCORE_ID_KEY"

Hashes = NDArray[np.uint64]


def document_hashes(ids: pa.Array, of_texts: Hashes) -> Hashes:
    """One hash for each document. Only their sum over the corpus is ever stored."""
    return splitmix64(splitmix64(string_hashes(ids)) + of_texts)


def string_hashes(strings: pa.Array) -> Hashes:
    """CRC-32 and length: enough to tell corpora apart by accident, not against forgery."""
    content, offsets = utf8_of(strings)
    view = memoryview(content)
    checks = [zlib.crc32(view[start:end]) for start, end in pairwise(offsets.tolist())]
    return np.array(checks, dtype=np.uint64) | (np.diff(offsets).astype(np.uint64) << np.uint64(32))


def gold_hash(gold: pa.Table, of_document: Hashes) -> int:
    """The sum of a hash of each gold span, so that neither order nor batching matters."""
    codes, types = encoded(gold["type"])
    hashes = of_document[column(gold, "document")]
    hashes = hashes + splitmix64(string_hashes(pa.array(types, pa.string())))[codes]
    hashes = _with_bounds(hashes, column(gold, "start"), column(gold, "end"))
    total = int(hashes.sum())
    if "fragments" in gold.column_names:
        fragments = gold["fragments"].combine_chunks()
        owners = hashes[pc.list_parent_indices(fragments).to_numpy()]
        start, end = (fragments.flatten().field(name).to_numpy() for name in ("start", "end"))
        total += int(_with_bounds(owners, start, end).sum())
    return total


def fingerprint(sums: Iterable[int]) -> str:
    return content_hash(sum(sums) % 2**64)[:32]


def _with_bounds(hashes: Hashes, start: NDArray[np.int32], end: NDArray[np.int32]) -> Hashes:
    return splitmix64(hashes + splitmix64((start.astype(np.int64) << 32) | end))


class IdHasher:
    """HMAC-SHA-256 of ids, under a key that never enters a run."""

    def __init__(self) -> None:
        self._key = os.fsencode(os.environ.get(ID_KEY_VARIABLE, "")) or _stored_key()
        self.key_name = self("the name of this key")[:12]

    def __call__(self, document_id: str) -> str:
        return hmac.digest(self._key, document_id.encode(), hashlib.sha256).hex()[:20]


def _stored_key() -> bytes:
    """One key for each user, so that their runs can be compared."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "evalcore"
    path = folder / "id-key"
    if not path.exists():
        write_new(path, secrets.token_hex(32), private=True)
    if not (key := read_bytes(path, "id key").strip()):
        raise InputError(
            f"The id key {printable(path)} is empty, so anyone could recompute the hashes. "
            "Restore it, or delete it to get a new one."
        )
    return key
