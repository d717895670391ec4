"""Applies the same corrections and ignored words to all runs on one gold.

A run never changes. Scoring it again adds a new version, which names the old one as its parent.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from evalcore.dashboard.library import DEFAULT_STORE, Library
from evalcore.decisions.combine import combined
from evalcore.errors import InputError, Message, printable, quoted
from evalcore.files import content_hash, read_bytes, write_new
from evalcore.run.contract import contract_from_dict
from evalcore.run.corrections import Corrections, Journal, MemoryJournal
from evalcore.run.data import RunData
from evalcore.run.folder import MANIFEST
from evalcore.run.manifest import Manifest
from evalcore.scoring import rescore

_SHARED_JOURNAL_NAME = re.compile(r"gold-[0-9a-f]{8}\.jsonl")
_VERSION_SUFFIX = re.compile(r"(-(ignoring|corrected)(-\d+)?)+$")


class GoldEdits(NamedTuple):
    """The words that are ignored in a gold, and the corrections that are applied to it."""

    words: Collection[str] = ()
    corrections: Corrections | None = None

    def are_in(self, manifest: Manifest) -> bool:
        """Return whether the run was scored with these edits."""
        applied = manifest["corrections"]["digest"] if "corrections" in manifest else None
        is_corrected = self.corrections is None or self.corrections.digest == applied
        return is_corrected and set(self.words) <= set(ignored_words(manifest))


def ignored_words(manifest: Manifest) -> list[str]:
    """Return the words that the run ignores in gold spans."""
    return list(manifest["rules"].get("ignore_words", ()))


def original_name(name: str) -> str:
    """Return a run's name without the suffix that marks a rescored version."""
    return _VERSION_SUFFIX.sub("", name)


def runs_sharing_gold(library: Library, manifest: Manifest) -> dict[str, Manifest]:
    """Return the current runs on this run's gold, whether or not they correct it."""
    current = library.current_names()
    return {
        name: other
        for name, other in library.manifests().items()
        if name in current and _gold_of(other) == _gold_of(manifest)
    }


def _gold_of(manifest: Manifest) -> tuple[object, str]:
    return manifest.get("documents_fingerprint"), _journal_name(manifest)


def _journal_name(manifest: Manifest) -> str:
    if "corrections" in manifest:
        return manifest["corrections"]["name"]
    gold = content_hash([manifest["gold_fingerprint"], manifest["rules"]["id_key"]])[:8]
    return f"gold-{gold}.jsonl"


def journal_for(library: Library, manifest: Manifest) -> Journal:
    """Return the journal in which corrections to this run's gold are recorded.

    It is beside the stored runs, unless the run was scored with a corrections file of its own.
    """
    store, name = library.store or Path(DEFAULT_STORE), _journal_name(manifest)
    shared = _shared_journal(library, store / "corrections" / name, manifest)
    if not (recorded := manifest.get("corrections")):
        return shared
    # The recorded path comes last, because in a copied folder it leads back to the original.
    original = Journal(recorded["path"])
    for journal in (shared, Journal(store / name), Journal(store.parent / name), original):
        if journal.read(recorded["bytes"]).digest != recorded["digest"]:
            continue
        if journal is not original or not _SHARED_JOURNAL_NAME.fullmatch(name):
            return journal
        if not shared.path.exists():
            write_new(shared.path, read_bytes(original.path, "corrections file"))
            return Journal(shared.path)
    raise InputError(
        Message(
            "corrections_changed",
            "This run's corrections file, {path}, is gone or its lines were edited. "
            "Put the original back, or score again with {corrections}.",
            path=printable(recorded["path"]),
        )
    )


def _shared_journal(library: Library, path: Path, manifest: Manifest) -> Journal:
    """Return the journal at this path, which stays in memory while no run on its gold is stored."""
    if path.exists():
        return Journal(path)
    if library.temporary.issuperset(runs_sharing_gold(library, manifest)):
        return library.temporary_journals.setdefault(path, MemoryJournal(path))
    if (journal := library.temporary_journals.get(path)) and journal.content:
        write_new(path, journal.content)
    return Journal(path)


def edits_of(library: Library, manifest: Manifest) -> GoldEdits:
    """Return the edits that this run was scored with."""
    applied = manifest.get("corrections")
    corrections = journal_for(library, manifest).read(applied["bytes"]) if applied else None
    return GoldEdits(ignored_words(manifest), corrections)


def edits_in_force(library: Library, manifest: Manifest) -> GoldEdits:
    """Return the words that runs on this gold ignore, and the latest corrections that one has."""
    runs = runs_sharing_gold(library, manifest).values()
    words = sorted({word for run in runs for word in ignored_words(run)})
    corrected = [run for run in runs if "corrections" in run]
    latest = max(corrected, key=lambda run: run["corrections"]["bytes"], default=None)
    return GoldEdits(words, edits_of(library, latest).corrections if latest else None)


def outdated_runs(library: Library, manifest: Manifest, edits: GoldEdits) -> list[str]:
    """Return the names of the current runs on this gold that lack the edits."""
    runs = runs_sharing_gold(library, manifest)
    return [name for name, run in runs.items() if not edits.are_in(run)]


def apply_to_all(library: Library, name: str, edits: GoldEdits) -> tuple[str, list[InputError]]:
    """Score the named run and all others on its gold again, with these edits.

    Return the name of that run's new version, and an error for each other run that failed.
    """
    others = outdated_runs(library, library.manifest(name), edits)
    new_names: dict[str, str] = {}

    def updated(old_name: str) -> str:
        if old_name not in new_names:
            old = library.run(old_name)
            if edits.are_in(old.manifest):
                return old_name
            if "members" in old.manifest:
                names = [
                    updated(latest_version(m["run"], m["name"])) for m in old.manifest["members"]
                ]
                new = _recombined(old, {member: library.run(member) for member in names})
            else:
                corrections = edits.corrections or edits_of(library, old.manifest).corrections
                new = rescore(old, corrections, edits.words, library.sources_of(old))
            suffix = "corrected" if "corrections" in new.manifest else "ignoring"
            preferred = f"{original_name(old_name)}-{suffix}"
            new_names[old_name] = library.keep_derived(preferred, new, [old_name])
        return new_names[old_name]

    def latest_version(run_id: str, recorded_name: str) -> str:
        runs = library.manifests()
        for key in ("parent", "id"):
            for other, run in runs.items():
                if run.get(key) == run_id:
                    return other if run["id"] == run_id else latest_version(run["id"], other)
        raise InputError(f"The ensemble's member {quoted(recorded_name)} is not here. Restore it.")

    new_name, errors = updated(name), []
    for other in others:
        try:
            updated(other)
        except InputError as error:
            errors.append(InputError(f"{quoted(other)} could not be scored again.", error))
    return new_name, errors


def _recombined(ensemble: RunData, members: dict[str, RunData]) -> RunData:
    """Build an ensemble again from new versions of its members, under their recorded contracts."""
    old = ensemble.manifest
    evaluations = {
        name: run.evaluate(
            contract_from_dict(record["contract"], MANIFEST), old["mode"], old["group_by"]
        )
        for (name, run), record in zip(members.items(), old["members"], strict=True)
    }
    new = combined(evaluations, old["votes"], old.get("picked_from", 1))
    manifest: Manifest = {**new.manifest, "parent": ensemble.id}
    if "picked_under" in old:
        manifest["picked_under"] = old["picked_under"]
    return RunData(manifest, new.tables)
