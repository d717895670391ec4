"""`evalcore.score`: read the inputs, measure them and build a run."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, cast

from evalcore.arrays import encoded
from evalcore.characters import UNSCORED_SETS
from evalcore.core.contract import MODES, Contract, LabelMap, load_label_map, needs_no_map, type_of
from evalcore.core.tables import SLICE, Tables
from evalcore.errors import EvalcoreWarning, InputError, Message, listing, validate_choice, warn
from evalcore.evaluation import Run, unwrap
from evalcore.files import Json, PathLike, content_hash
from evalcore.progress import Progress, progress_bar
from evalcore.read.corpus import read_corpus
from evalcore.read.options import ReadOptions, Source, overlap_priority
from evalcore.read.redacted.masks import with_masks
from evalcore.read.schema import BadDocument, Batch, Reading
from evalcore.run import findings
from evalcore.run.build import BuildOptions, Built, Part, part_of
from evalcore.run.corrected import Builder, as_child
from evalcore.run.corrections import Corrections, load_corrections
from evalcore.run.data import Levels, Names, RunData, adjusted, names_of
from evalcore.run.findings import silent_window
from evalcore.run.folder import check_writable, write_run
from evalcore.run.ignored_words import WordList, load_words, possible_names
from evalcore.run.manifest import (
    Identity,
    IdHasher,
    Input,
    Manifest,
    ScoringRules,
    as_recorded,
    format_of,
    misfits_of,
    notices_of,
)
from evalcore.run.measure import measure
from evalcore.run.source import Moved, located, read_options, stored_ids

# Any other option is recorded only where it is used, so that adding one changes no run's id.
_ALWAYS_RECORDED = (
    *("gold_format", "format", "gold_offset_unit", "offset_unit", "annotator", "layer", "scheme"),
    *("stray_i", "span_score", "overlap", "unscored", "ignore_unknown_documents"),
)
_LEFT_OUT = (
    "Documents that cannot be read: {count:,} ({names}). {skip_bad_documents} left them out, so no "
    "figure counts them. The manifest's bad_documents lists each."
)
_OTHER_LABEL_MAP = Message(
    "other_label_map",
    "The contract has another label map than the run, so production would decide otherwise. "
    "The run's is used, uncertified. Score without {label_map}, or tune a contract on this run.",
)


def score(
    gold: Source,
    predictions: Source | None = None,
    *,
    out: PathLike | None = None,
    texts: Source | None = None,
    label_map: LabelMap | PathLike | None = None,
    ignore_words: WordList | None = None,
    corrections: PathLike | None = None,
    restrict_to_gold_types: bool = False,
    only_predicted_documents: bool = False,
    slices: Names = (),
    group_by: str | None = None,
    hash_ids: bool = False,
    annotation_version: str | None = None,
    tokenizer_version: str | None = None,
    model_digest: str | None = None,
    contract: Contract | PathLike | None = None,
    threshold: Levels | None = None,
    accept: Levels | None = None,
    preserve: Names | None = None,
    mode: str = "redaction",
    progress: Progress | bool = True,
    **reading: Any,
) -> Run:
    """Score predictions against gold. Each is a path, a list of dicts or a DataFrame.

    The arguments are the flags of `evalcore score`. `reading` takes `gold_format`, `format`,
    `gold_offset_unit`, `offset_unit`, `annotator`, `layer`, `scheme`, `stray_i`, `span_score`,
    `overlap`, `unscored`, `ignore_unknown_documents`, `gold_field`, `field` (role to name),
    `encoding`, `unannotated` and `skip_bad_documents`. With `out`, the run is stored there.
    With `gold_annotator`, `annotator` is the predictions' alone. Bad input raises `InputError`.
    """
    for unknown in reading.keys() - {field.name for field in dataclasses.fields(ReadOptions)}:
        raise TypeError(f"score() got an unexpected keyword argument {unknown!r}")
    read_options = ReadOptions(**reading)
    validate_choice(read_options.unscored, UNSCORED_SETS, "set of unscored characters")
    validate_choice(mode, MODES, "mode")
    serving = adjusted(Contract() if contract is None else contract, threshold, accept, preserve)
    options = BuildOptions(
        load_label_map(serving.label_map if label_map is None else label_map),
        restrict_to_gold_types,
        only_predicted_documents,
        names_of(slices),
        IdHasher() if hash_ids else None,
        overlap_priority(read_options),
    )
    words = frozenset(load_words(ignore_words))
    for notice in possible_names(sorted(words)):
        warn(notice)  # before anything is stored
    file = None if corrections is None else load_corrections(corrections)
    if out is not None:
        check_writable(out)

    def part(batch: Batch) -> Part:
        measured = measure(with_masks(batch), read_options.unscored, words, options.label_map)
        return part_of(measured, options)

    builder = Builder(part, options, file)
    with progress_bar(progress) as report_progress:
        parts, found = read_corpus(
            gold, predictions, read_options, builder.process, texts=texts, progress=report_progress
        )
    built, corrected = builder.build(parts, [of.id for of in found.bad_documents])
    built.tables.units(group_by)  # refuses an unknown field
    if built.tables.is_delivered and preserve is None:
        serving = serving.replace(preserve=())  # what a text masks, no policy leaves visible

    def described(built: Built) -> tuple[Manifest, Tables]:
        run_map = _map_of_run(built, options)
        identity = Identity(
            gold_fingerprint=built.gold_fingerprint,
            documents_fingerprint=built.documents_fingerprint,
            annotation_version=_recorded(annotation_version),
            tokenizer_version=_recorded(tokenizer_version),
            model_digest=_recorded(model_digest),
            rules=_rules(read_options, options, words),
            mode=mode,
            group_by=group_by,
            contract=serving.replace(label_map=run_map).to_dict(),
        )
        window = silent_window(built.tables)
        more = [window.notice()] if window else []
        if contract is not None:
            more += _misfits(serving, run_map, built, adopted=label_map is None)
        manifest = _manifest(identity, built, found, options, more)
        return manifest, window.marked(built.tables) if window else built.tables

    manifest, tables = described(built)
    if file and corrected:
        manifest, tables = as_child(described(corrected), (manifest, tables), file)
    if out is not None:
        manifest = write_run(manifest, tables, out)
    for notice in notices_of(manifest):
        warn(notice)
    return Run(RunData(manifest, tables))


def _recorded(given: object) -> str | None:
    return None if given is None else str(given)


def _rules(reading: ReadOptions, options: BuildOptions, words: frozenset[str]) -> ScoringRules:
    defaults = dataclasses.asdict(ReadOptions())
    rules = {
        name: value
        for name, value in dataclasses.asdict(reading).items()
        if name in _ALWAYS_RECORDED or value != defaults[name]
    }
    rules |= {
        "label_map": dict(options.label_map),
        "restrict_to_gold_types": options.restrict_to_gold_types,
        "only_predicted_documents": options.only_predicted_documents,
        "id_key": options.hash_id.key_name if options.hash_id else None,
    }
    if words:
        rules["ignore_words"] = sorted(words)
    return cast(ScoringRules, rules)


def _misfits(
    contract: Contract, run_map: LabelMap, built: Built, adopted: bool
) -> Iterator[Message]:
    """Where the run is not what production would do with this contract. The gate doubts both."""
    labels = [(type_of(n, run_map) or n, n) for n in encoded(built.tables.predictions["label"])[1]]
    if contract.label_map != run_map and not needs_no_map(contract, labels):
        yield _OTHER_LABEL_MAP
    if adopted and (spans := built.gold_tally["dropped_by_label_map"]):
        yield Message(
            "gold_dropped_by_contract",
            "The contract's label map drops {spans:,} gold spans, which production would leave "
            "visible. If they need no masking, say so by giving that map as {label_map}.",
            spans=spans,
        )


def _map_of_run(built: Built, options: BuildOptions) -> LabelMap:
    """The run's contract carries the run's map, so that applying it decides as the run does."""
    dropped = dict.fromkeys(label.casefold() for label in built.dropped_labels)
    return load_label_map({**options.label_map, **dropped})


def _bad_document(document: BadDocument, hash_id: IdHasher | None) -> Json:
    """The fault names the id and the file, so it goes where ids are hashed."""
    name, fault = (hash_id(document.id), None) if hash_id else (document.id, str(document.error))
    return {"id": name, "language": document.language, "fault": fault}


def _manifest(
    identity: Identity, built: Built, reading: Reading, options: BuildOptions, more: list[Message]
) -> Manifest:
    sides = {"gold": reading.gold, "predictions": reading.predictions, "texts": reading.texts}
    inputs = {side: cast(Input, dataclasses.asdict(info)) for side, info in sides.items() if info}
    digests = [info["digest"] for info in inputs.values()]
    notices = reading.warnings + findings.notices(built, options) + more
    bad = [_bad_document(document, options.hash_id) for document in reading.bad_documents]
    if bad:
        names = listing(document["id"] for document in bad)
        notices.append(Message("bad_documents", _LEFT_OUT, count=len(bad), names=names))
    manifest: Manifest = {
        "format_version": 1,
        "id": content_hash([identity, digests, sorted(options.slices)])[:12],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "evalcore_version": version("evalcore"),
        "documents": len(built.tables.documents),
        "inputs": inputs,
        "pairing": reading.pairing,
        **identity,
        "findings": findings.findings(built, reading),
        "spans": findings.accounts(built, reading),
        "token_accuracy": reading.token_accuracy,
        **as_recorded(notices),  # type: ignore[typeddict-item]  # the optional keys come later
    }
    if bad:
        manifest["bad_documents"] = bad
    manifest["format_version"] = format_of(manifest)
    return manifest


_RECORDED = ("annotation_version", "tokenizer_version", "model_digest", "mode", "group_by")
_CORRECTED = "+corrections."


def rescore(
    run: RunData, corrections: Corrections | None, more_words: Iterable[str] = (), moved: Moved = ()
) -> RunData:
    """Everything else stays as the run has it. The new run names this one as its parent."""
    manifest: Json = dict(run.manifest)
    rules = manifest["rules"]
    if "members" in manifest:
        raise InputError("This run was made from other runs. Score those again, and combine them.")
    stored_ids(run.manifest)  # refuses another key
    arguments: Json = {side: located(of, moved) for side, of in run.manifest["inputs"].items()}
    if manifest["pairing"] == "same file":
        arguments["predictions"] = arguments["gold"]
    arguments |= dataclasses.asdict(read_options(run.manifest))
    arguments |= {
        name: rules[name] for name in inspect.signature(score).parameters if name in rules
    }
    arguments |= {name: manifest[name] for name in _RECORDED}
    arguments["ignore_words"] = [*rules.get("ignore_words", ()), *more_words]
    if corrections:
        base = (manifest["annotation_version"] or "").partition(_CORRECTED)[0]
        version = base + _CORRECTED + corrections.digest.removeprefix("sha256:")[:8]
        arguments |= {"corrections": corrections.path, "annotation_version": version}
    # The new run holds its warnings.
    with warnings.catch_warnings(action="ignore", category=EvalcoreWarning):
        child = score(
            **arguments,
            slices=run.tables.fields(SLICE),
            hash_ids=bool(rules["id_key"]),
            contract=run.contract,
            preserve=run.contract.preserve,
            progress=False,
        )
    info = unwrap(child).manifest.copy()
    info["parent"] = run.id
    if misfits := misfits_of(
        run.manifest
    ):  # only the first scoring saw the contract's own label map
        codes = {notice.code for notice in misfits}
        listed = [notice for notice in notices_of(info) if notice.code not in codes] + misfits
        info = {**info, **as_recorded(listed)}
    if "picked_from" in manifest:  # its bounds still owe for the choice
        info["picked_from"] = manifest["picked_from"]
        info["id"], info["format_version"] = content_hash([child.id, run.id])[:12], format_of(info)
    return RunData(info, unwrap(child).tables)
