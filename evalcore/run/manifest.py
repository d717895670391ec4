"""Define the manifest of a run, and compute the hashes that identify its corpus.

The manifest records what was scored, by which rules, and what was noticed on the way. It is a plain
dictionary, so a stored one is written back whole. See docs/reference/run-format.md.
"""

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
from evalcore.read.options import CHARACTER_UNITS

RUN_FORMAT = 3  # the newest format that this version can read
ID_KEY_VARIABLE = "EVALCORE_ID_KEY"

Hashes = NDArray[np.uint64]


class Input(TypedDict):
    """Describes the gold, the predictions or the texts that a run was scored on."""

    name: str
    path: str | None
    digest: str
    format: str
    offset_unit: str | None


class ScoringRules(TypedDict):
    """The options that a run was scored with.

    The other fields of `ReadOptions` are stored here too, but only the readers use them.
    """

    unscored: str
    overlap: str
    scheme: str
    stray_i: str
    span_score: str
    label_map: dict[str, str | None]
    restrict_to_gold_types: bool
    only_predicted_documents: bool
    id_key: str | None
    ignore_words: NotRequired[list[str]]
    task: NotRequired[str]  # This is absent for redaction, so that those runs keep their ids.
    near_misses: NotRequired[float]
    repeats: NotRequired[bool]
    direct: NotRequired[list[str]]


class Account(TypedDict):
    """Counts one side's spans: those read, those scored, and the rest by why they were not."""

    read: int
    scored: int
    set_aside: dict[str, int]


class Versions(TypedDict):
    """The versions that the user stated for the annotations, the tokenizer and the model."""

    annotation_version: str | None
    tokenizer_version: str | None
    model_digest: str | None


class Member(TypedDict):
    """Describes one of the runs in an ensemble, which may itself be an ensemble."""

    name: str
    run: str
    model_digest: str | None
    contract: Json
    terms: str  # the contract in words
    members: list["Member"]
    votes: int


class Corrected(TypedDict):
    """Describes the corrections file as it was when it was applied."""

    name: str
    path: str
    digest: str
    bytes: int
    counts: dict[str, int]  # added, removed and changed


class Identity(Versions):
    """The fields that make a run's id, together with its slices and its inputs' digests."""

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
    """The warnings of a run, as sentences and as data."""

    warnings: list[str]
    notices: NotRequired[list[Json]]  # the warnings as data


class Manifest(Identity, Warned):
    """The whole content of manifest.json."""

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
    outside_scores: NotRequired[bool]  # whether the O tokens have scores, as near misses need
    detected_scheme: NotRequired[str]  # the predictions' tagging scheme, if it had to be detected
    bad_documents: NotRequired[list[Json]]  # left out as unreadable: id and fault
    corrections: NotRequired[Corrected]
    parent: NotRequired[str]  # the id of the run that this one scores again
    picked_under: NotRequired[Json]  # the filters of the ranking that this run was picked from
    tables: NotRequired[dict[str, Json]]  # This and the checksum are added on saving.
    checksum: NotRequired[str]


def format_of(manifest: Manifest) -> int:
    """Return the oldest format for this run, which is 1 unless its readers would misjudge it."""
    needs_format_3 = (
        "direct" in manifest["rules"],
        "unequal_sample_weights" in manifest["findings"],
        "task" in manifest["rules"],
        "near_misses" in manifest["rules"],
        "repeats" in manifest["rules"],
        any(notice.code == "other_levers" for notice in notices_of(manifest)),
        "shown_spans" in manifest["findings"],
        manifest["contract"]["format_version"] > 2,
        any(member["contract"]["format_version"] > 2 for member in all_members(manifest)),
    )
    needs_format_2 = (
        "ignore_words" in manifest["rules"],
        "corrections" in manifest,
        "bad_documents" in manifest,
        "picked_from" in manifest,
        manifest["contract"]["format_version"] > 1,
        any(member["contract"]["tuned_on"] for member in all_members(manifest)),
        *map(manifest["findings"].get, ("rewritten_documents", "moved_spans", "untyped_masks")),
    )
    if any(needs_format_3):
        return 3
    return 2 if any(needs_format_2) else 1


def task_name(manifest: Manifest) -> str:
    """Return the task that the run was scored for, which is "redaction" or "extraction"."""
    return manifest["rules"].get("task", "redaction")


def has_outside_scores(manifest: Manifest) -> bool:
    """Return whether the run is known to come from tokens that can have near misses."""
    return manifest.get("outside_scores", False)


def decoding_of(manifest: Manifest) -> dict[str, str]:
    """Return the reading options that production needs in order to get this run's spans."""
    scheme = manifest.get("detected_scheme", manifest["rules"]["scheme"])
    return decoding_for(manifest["rules"], scheme, manifest["inputs"]["predictions"])


def decoding_for(rules: ScoringRules, scheme: str, predictions: Input) -> dict[str, str]:
    """Return `decoding_of` for a run whose manifest is not complete yet."""
    # Production takes the native format, so the unit of any other format does not carry over.
    unit = predictions["offset_unit"] if predictions["format"] == "native" else None
    return {
        "scheme": scheme,
        "span_score": rules["span_score"],
        "stray_i": rules["stray_i"],
        "offset_unit": unit if unit and unit in CHARACTER_UNITS else "codepoint",
    }


def all_members(system: Identity | Member) -> Iterator[Member]:
    """Yield the members of an ensemble, including those of nested ensembles."""
    for member in system.get("members", []):
        yield member
        yield from all_members(member)


def contract_mismatches(manifest: Manifest) -> list[Message]:
    """Return the warnings that the run differs from what its contract would do in production."""
    codes = ("other_label_map", "gold_dropped_by_contract", "other_levers")
    return [notice for notice in notices_of(manifest) if notice.code in codes]


def as_recorded(notices: list[Message]) -> Warned:
    """Return the manifest's fields for these warnings."""
    recorded: Warned = {"warnings": [str(notice) for notice in notices]}
    if notices:
        recorded["notices"] = [notice.to_dict() for notice in notices]
    return recorded


def notices_of(manifest: Manifest) -> list[Message]:
    """Return the run's warnings as messages, also for an old run that stored only sentences."""
    if "notices" in manifest:
        return [Message(n["code"], n["template"], **n["values"]) for n in manifest["notices"]]
    return [
        Message("unmapped_types" if "--label-map" in text else "stored", "{text}", text=text)
        for text in manifest["warnings"]
    ]


def scoring_of(manifest: Manifest) -> str:
    """Describe the rules that give the run's scores and leaks their meaning."""
    rules = manifest["rules"]
    scoring = "span_score {span_score}, stray_i {stray_i}, unscored {unscored}".format(**rules)
    if words := rules.get("ignore_words"):
        # A contract travels further than a run, so it gets a hash and not the words.
        scoring += f", {len(words)} ignored words ({content_hash(words)[:8]})"
    if direct := rules.get("direct"):
        scoring += f", direct {','.join(direct)}"
    return scoring


def provenance(manifest: Manifest) -> Json:
    """Return what identifies a run in a report. Paths are omitted, as they describe a machine."""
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


def document_hashes(ids: pa.Array, text_hashes: Hashes) -> Hashes:
    """Hash each document's id with its text. Only the sum over the corpus is ever stored."""
    return splitmix64(splitmix64(string_hashes(ids)) + text_hashes)


def string_hashes(strings: pa.Array) -> Hashes:
    """Return each string's CRC-32 and length, which detect accidents but not forgery."""
    content, offsets = utf8_of(strings)
    view = memoryview(content)
    checksums = [zlib.crc32(view[start:end]) for start, end in pairwise(offsets.tolist())]
    lengths = np.diff(offsets).astype(np.uint64)
    return np.array(checksums, dtype=np.uint64) | (lengths << np.uint64(32))


def gold_hash(gold: pa.Table, hash_by_document: Hashes) -> int:
    """Return the sum of the gold spans' hashes, so that neither order nor batching matters."""
    codes, types = encoded(gold["type"])
    hashes = hash_by_document[column(gold, "document")]
    hashes = hashes + splitmix64(string_hashes(pa.array(types, pa.string())))[codes]
    hashes = _hash_with_offsets(hashes, column(gold, "start"), column(gold, "end"))
    total = int(hashes.sum())
    if "fragments" in gold.column_names:
        fragments = gold["fragments"].combine_chunks()
        owners = hashes[pc.list_parent_indices(fragments).to_numpy()]
        start, end = (fragments.flatten().field(name).to_numpy() for name in ("start", "end"))
        total += int(_hash_with_offsets(owners, start, end).sum())
    return total


def fingerprint(sums: Iterable[int]) -> str:
    """Combine the batches' sums of hashes into one fingerprint."""
    return content_hash(sum(sums) % 2**64)[:32]


def _hash_with_offsets(hashes: Hashes, start: NDArray[np.int32], end: NDArray[np.int32]) -> Hashes:
    return splitmix64(hashes + splitmix64((start.astype(np.int64) << 32) | end))


class IdHasher:
    """Replaces document ids by their HMAC-SHA-256, under a key that never enters a run."""

    def __init__(self) -> None:
        self._key = os.fsencode(os.environ.get(ID_KEY_VARIABLE, "")) or _load_or_create_key()
        self.key_name = self("the name of this key")[:12]

    def __call__(self, document_id: str) -> str:
        return hmac.digest(self._key, document_id.encode(), hashlib.sha256).hex()[:20]


def _load_or_create_key() -> bytes:
    """Return the user's key. It is kept so that the ids of their runs can be compared."""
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
