"""Score predictions against gold: read the inputs, measure them and build a run."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import cast

from evalcore.analysis.task import EXTRACTION, REDACTION, TASKS
from evalcore.arrays import encoded
from evalcore.core.contract import MODES, LabelMap, type_of
from evalcore.core.tables import SLICE
from evalcore.errors import (
    EvalcoreWarning,
    InputError,
    Message,
    as_flag,
    listing,
    validate_choice,
    warn,
)
from evalcore.evaluation import Run, unwrap
from evalcore.files import Json, PathLike, content_hash
from evalcore.progress import Progress, progress_bar
from evalcore.read.added_spans import with_added_spans
from evalcore.read.corpus import read_corpus
from evalcore.read.detect.format_detection import format_names
from evalcore.read.options import FieldNames, ReadOptions, Source
from evalcore.read.schema import BadDocument, Batch, Reading
from evalcore.run import findings
from evalcore.run.build import BuildOptions, Built, Part, build_part
from evalcore.run.contract import (
    Contract,
    load_label_map,
    needs_no_map,
    stated_decoding,
    with_decoding,
)
from evalcore.run.corrected import Builder, as_child
from evalcore.run.corrections import Corrections, applied_corrections, load_corrections
from evalcore.run.data import (
    Levels,
    Names,
    RunData,
    adjusted,
    names_of,
    refuse_holding_in_extraction,
)
from evalcore.run.direct import absent_types, listed_types, with_direct_types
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
    contract_mismatches,
    decoding_for,
    format_of,
    notices_of,
)
from evalcore.run.measure import measure
from evalcore.run.source import Moved, find_input, stored_ids
from evalcore.run.tables import Tables

_BAD_DOCUMENTS_LEFT_OUT = (
    "Documents that cannot be read: {count:,} ({names}). {skip_bad_documents:True} left them out, "
    "so no figure counts them. The manifest lists each of them under bad_documents."
)
_OTHER_LABEL_MAP = (
    "The contract has a different label map from the run, so production would decide differently. "
    "The run's map is used, and is not certified. Score without {label_map}, or tune a contract "
    "on this run."
)
_GOLD_DROPPED_BY_CONTRACT = (
    "The contract's label map drops {spans:,} gold spans, which production would miss. "
    "If that is intended, confirm it by giving the same map as {label_map}."
)
_EXTRACTION_IGNORES_NOTHING = (
    "{ignore_words} has no effect with {task:extraction}, which compares exact offsets. Omit it, "
    "or change the gold spans with {corrections}."
)
_EXTRACTION_NEEDS_SPANS = (
    "{task:extraction} needs predicted spans with types, but the predictions are redacted text. "
    "Give the spans, or score this text as a redaction."
)
_REPEATS_NEED_SPANS = (
    "{repeats:True} needs predicted spans, but the predictions are redacted text. Give the spans."
)
# The arguments of `score` that a manifest records at its top level, outside its rules.
_TOP_LEVEL_ARGUMENTS = (
    "annotation_version",
    "tokenizer_version",
    "model_digest",
    "mode",
    "group_by",
)
_CORRECTIONS_SUFFIX = "+corrections."


def score(
    gold: Source,
    predictions: Source | None = None,
    *,
    out: PathLike | None = None,
    task: str = "redaction",
    texts: Source | None = None,
    label_map: LabelMap | PathLike | None = None,
    ignore_words: WordList | None = None,
    corrections: PathLike | None = None,
    direct: Names = (),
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
    near_misses: float | None = None,
    repeats: bool = False,
    hold_above: float | None = None,
    mode: str = "redaction",
    progress: Progress | bool = True,
    gold_format: str | None = None,
    format: str | None = None,
    gold_offset_unit: str | None = None,
    offset_unit: str | None = None,
    annotator: str | None = None,
    layer: str | None = None,
    scheme: str = "auto",
    stray_i: str | None = None,
    span_score: str | None = None,
    overlap: str = "keep",
    unscored: str = "default",
    ignore_unknown_documents: bool = False,
    gold_field: FieldNames | None = None,
    field: FieldNames | None = None,
    encoding: str | None = None,
    skip_bad_documents: bool = False,
    unannotated: str | None = None,
    gold_annotator: str | None = None,
) -> Run:
    """Score a model's predictions against gold annotations.

    Formats and fields are detected from the content, so the two inputs are usually enough.

    Parameters
    ----------
    gold : path, iterable of dicts or DataFrame
        The documents with their annotated spans. A path may be a file, a folder or an archive.
    predictions : path, iterable of dicts or DataFrame, optional
        The predicted spans or the redacted text. Omit it if `gold` holds both sides.
    out : path, optional
        A new folder in which to store the run.
    task : {"redaction", "extraction"}, default "redaction"
        Redaction is judged on what stays readable. Extraction is judged on spans whose type, start
        and end match exactly. It scores every kept prediction, and preserves no type by default.
    texts : path, iterable of dicts or DataFrame, optional
        The documents' texts, if the gold does not hold them.
    label_map : dict or path, optional
        The type that each label counts as. A label that maps to None is dropped.
    ignore_words : list of str, path or "titles", optional
        Words that are not a leak when they stay visible inside a gold span.
    corrections : path, optional
        A JSON Lines file of spans to add to the gold, to remove or to change.
    direct : str or list of str, optional
        The gold types that are direct identifiers. Other spans are quasi-identifiers, unless the
        gold marks them as direct.
    restrict_to_gold_types : bool, default False
        Whether to drop predictions whose type the gold never uses.
    only_predicted_documents : bool, default False
        Whether to leave out gold documents that have no prediction record.
    slices : str or list of str, optional
        Metadata fields by which to break down every metric.
    group_by : str, optional
        A metadata field, such as a patient id, whose groups are the independent units of bounds.
    hash_ids : bool, default False
        Whether to store keyed hashes in place of document ids.
    annotation_version, tokenizer_version, model_digest : str, optional
        Identifiers that the run records in its manifest.
    contract : Contract or path, optional
        The settings under which the run is evaluated by default.
    threshold : float or dict, optional
        The lowest score at which a prediction is kept, overall or by type.
    accept : float or dict, optional
        The review threshold, overall or by type. Kept predictions below it are sent to review.
    preserve : str or list of str, optional
        The predicted types that are left visible. The default is OTHER_DATE.
    near_misses : float, optional
        The lowest probability of being an entity at which a word tagged `O` is predicted too. This
        needs tokens whose `O` tags have a score. The default is the contract's setting.
    repeats : bool, default False
        Whether to predict a found string again wherever it repeats in its document. A contract
        can switch this on too.
    hold_above : float, optional
        The risk above which a document is held for a person. A document's risk is the sum of the
        scores of its dropped predictions.
    mode : {"redaction", "detection"}, default "redaction"
        Whether to score only the predictions that are masked, or all that are kept.
    progress : bool or callable, default True
        Whether to show a progress bar, or a function to call with a stage and the fraction done.

    Other Parameters
    ----------------
    gold_format, format : str, optional
        The format of the gold and of the predictions. By default each is detected.
    gold_offset_unit, offset_unit : str, optional
        What the offsets of the gold and of the predictions count: "codepoint", "utf16", "utf8",
        "grapheme", "crlf-as-one", "inclusive-end", "token" or "token-inclusive".
    annotator : str, optional
        Whose spans to read, if an input has several annotators.
    layer : str, optional
        Which span layer, tag column or sheet to read, if an input has several.
    scheme : {"auto", "bio", "iob1", "io", "bioes", "bilou"}, default "auto"
        The tagging scheme of token labels.
    stray_i : {"drop", "begin"}, optional
        Whether an I- tag that continues no span is dropped or begins one. The default is what the
        contract's file states, or else "drop".
    span_score : {"product", "minimum", "mean", "first"}, optional
        How token scores are combined into a span's score. The default is what the contract's file
        states, or else "product".
    overlap : str, default "keep"
        Give "priority:A,B" to flatten overlapping gold spans, preferring types in that order.
    unscored : {"default", "unicode"}, default "default"
        Which spaces and punctuation never count: the common ASCII ones, or all in Unicode.
    ignore_unknown_documents : bool, default False
        Whether to ignore predictions for documents that are not in the gold.
    gold_field, field : dict, optional
        The field that plays each role in the gold and in the predictions. The roles are "id",
        "text", "spans", "start", "end", "type", "score", "quote", "language" and "identifier".
    encoding : str, optional
        The encoding of files that are not UTF-8, such as "cp1250".
    skip_bad_documents : bool, default False
        Whether to leave out and list the documents that cannot be read.
    unannotated : {"clean", "skip"}, optional
        Whether gold that is unfinished or has no list of spans is complete, or is left out.
    gold_annotator : str, optional
        Whose spans are the gold. `annotator` then applies only to the predictions.

    Returns
    -------
    Run
        The scored spans, without any document text. Call its `evaluate` method for the metrics.

    Raises
    ------
    InputError
        If an input or an option cannot be used.

    Examples
    --------
    >>> ann = {"start": 0, "end": 3, "entity_type": "NAME"}
    >>> bob = {"start": 8, "end": 11, "entity_type": "NAME"}
    >>> gold = [{"document_id": "a", "text": "Ann met Bob.", "entities": [ann, bob]}]
    >>> run = evalcore.score(gold, [{"document_id": "a", "entities": [ann]}])
    >>> run.evaluate().to_dict()["leakage"]["leakage_rate"]
    1.0
    """
    read_options = ReadOptions.from_arguments(locals())
    validate_choice(mode, MODES, "mode")
    if validate_choice(task, TASKS, "task") == EXTRACTION.name:
        mode = "detection"  # An extraction system masks nothing, so every kept prediction counts.
        preserve = () if preserve is None and contract is None else preserve
        if ignore_words:
            warn(Message("extraction_ignores_nothing", _EXTRACTION_IGNORES_NOTHING))
            ignore_words = None
    base = Contract() if contract is None else contract
    serving = adjusted(base, threshold, accept, preserve, hold_above)
    serving = _with_levers(serving, near_misses, repeats)
    if task == EXTRACTION.name:
        refuse_holding_in_extraction(serving)
    stated = stated_decoding(serving)
    read_options = dataclasses.replace(
        read_options,
        near_misses=serving.near_misses,
        repeats=serving.repeats,
        stray_i=stray_i or stated.get("stray_i", ReadOptions.stray_i),
        span_score=span_score or stated.get("span_score", ReadOptions.span_score),
    )
    read_options.validate(format_names())
    direct_types = listed_types(names_of(direct))
    build_options = BuildOptions(
        load_label_map(serving.label_map if label_map is None else label_map),
        restrict_to_gold_types,
        only_predicted_documents,
        names_of(slices),
        IdHasher() if hash_ids else None,
        read_options.overlap_priority(),
    )
    ignored_words = frozenset(load_words(ignore_words))
    for message in possible_names(sorted(ignored_words)):
        warn(message)  # The run stores these words, so warn before anything is written.
    corrections_file = None if corrections is None else load_corrections(corrections)
    if out is not None:
        check_writable(out)

    score_batch = partial(_score_batch, read_options, ignored_words, direct_types, build_options)
    builder = Builder(score_batch, build_options, corrections_file)
    with progress_bar(progress) as report_progress:
        parts, reading = read_corpus(
            gold, predictions, read_options, builder.process, texts=texts, progress=report_progress
        )
    built, corrected = builder.build(parts, [document.id for document in reading.bad_documents])
    built.tables.units(group_by)  # This raises an error if no document has the field.
    if built.tables.is_redacted_text:
        serving = _for_redacted_text(serving, task, preserve)

    def describe(built: Built) -> tuple[Manifest, Tables]:
        run_map = _effective_label_map(built, build_options)
        rules = _scoring_rules(read_options, build_options, ignored_words, direct_types, task)
        predicted = cast(Input, dataclasses.asdict(reading.predictions))
        as_scored = with_decoding(serving, decoding_for(rules, reading.scheme, predicted))
        identity = Identity(
            gold_fingerprint=built.gold_fingerprint,
            documents_fingerprint=built.documents_fingerprint,
            annotation_version=_optional_text(annotation_version),
            tokenizer_version=_optional_text(tokenizer_version),
            model_digest=_optional_text(model_digest),
            rules=rules,
            mode=mode,
            group_by=group_by,
            contract=as_scored.replace(label_map=run_map).to_dict(),
        )
        window = silent_window(built.tables)
        messages = [window.notice()] if window else []
        messages += absent_types(built.tables.gold, direct_types, build_options.label_map)
        if contract is not None:
            messages += _contract_mismatches(serving, run_map, built, label_map is None)
        manifest = _build_manifest(identity, built, reading, build_options, messages)
        return manifest, window.marked(built.tables) if window else built.tables

    manifest, tables = describe(built)
    if corrections_file and corrected:
        manifest, tables = as_child(describe(corrected), (manifest, tables), corrections_file)
    if out is not None:
        manifest = write_run(manifest, tables, out)
    for message in notices_of(manifest):
        warn(message)
    return Run(RunData(manifest, tables))


def _with_levers(contract: Contract, near_misses: float | None, repeats: bool | None) -> Contract:
    """Return the contract with the levers that are given switched on."""
    lowest = contract.near_misses if near_misses is None else near_misses
    return contract.replace(near_misses=lowest, repeats=repeats or contract.repeats)


def _for_redacted_text(contract: Contract, task: str, preserve: Names | None) -> Contract:
    """Return the contract for a run of redacted text, and refuse the options that need spans."""
    if task == EXTRACTION.name:
        raise InputError(Message("extraction_from_text", _EXTRACTION_NEEDS_SPANS))
    if contract.repeats:
        raise InputError(Message("repeats_in_text", _REPEATS_NEED_SPANS))
    # No policy can reveal what a text already masks.
    return contract.replace(preserve=()) if preserve is None else contract


def _score_batch(
    read_options: ReadOptions,
    ignored_words: frozenset[str],
    direct_types: list[str],
    options: BuildOptions,
    batch: Batch,
) -> Part:
    """Measure one batch of documents, and return its part of the run's tables."""
    predictions = with_added_spans(batch.predictions, batch.texts, read_options)
    batch = dataclasses.replace(batch, predictions=predictions)
    if direct_types:
        gold = with_direct_types(batch.gold, direct_types, options.label_map)
        batch = dataclasses.replace(batch, gold=gold)
    if batch.redacted_texts is not None:
        # Imported here, so that scoring spans does not load the text alignment.
        from evalcore.read.redacted.masks import with_masks

        batch = with_masks(batch)
    measured = measure(batch, read_options.unscored, ignored_words, options.label_map)
    return build_part(measured, options)


def _optional_text(value: object) -> str | None:
    return None if value is None else str(value)


def _scoring_rules(
    read_options: ReadOptions,
    options: BuildOptions,
    ignored_words: frozenset[str],
    direct_types: list[str],
    task: str,
) -> ScoringRules:
    """Return the options that the manifest records, which also enter the run's id."""
    rules = read_options.recorded() | {
        "label_map": dict(options.label_map),
        "restrict_to_gold_types": options.restrict_to_gold_types,
        "only_predicted_documents": options.only_predicted_documents,
        "id_key": options.hash_id.key_name if options.hash_id else None,
    }
    if ignored_words:
        rules["ignore_words"] = sorted(ignored_words)
    if direct_types:
        rules["direct"] = direct_types
    if task != REDACTION.name:
        rules["task"] = task
    return cast(ScoringRules, rules)


def _contract_mismatches(
    contract: Contract, run_map: LabelMap, built: Built, uses_contracts_map: bool
) -> Iterator[Message]:
    """Yield a warning for each way in which the run differs from the contract in production."""
    _, predicted_labels = encoded(built.tables.predictions["label"])
    types_and_labels = [(type_of(label, run_map) or label, label) for label in predicted_labels]
    if contract.label_map != run_map and not needs_no_map(contract, types_and_labels):
        yield Message("other_label_map", _OTHER_LABEL_MAP)
    if uses_contracts_map and (spans := built.gold_tally["dropped_by_label_map"]):
        yield Message("gold_dropped_by_contract", _GOLD_DROPPED_BY_CONTRACT, spans=spans)


def _effective_label_map(built: Built, options: BuildOptions) -> LabelMap:
    """Return the label map, extended with the labels that `restrict_to_gold_types` dropped.

    The run's contract carries this map, so that applying the contract decides as the run does.
    """
    dropped = dict.fromkeys(label.casefold() for label in built.dropped_labels)
    return load_label_map({**options.label_map, **dropped})


def _bad_document_entry(document: BadDocument, hash_id: IdHasher | None) -> Json:
    """Return the manifest's entry for a document that could not be read."""
    if hash_id:  # The error names the real id and the file, so it must not be stored.
        return {"id": hash_id(document.id), "language": document.language, "fault": None}
    fault = document.error.worded(as_flag)
    return {"id": document.shown_id, "language": document.language, "fault": fault}


def _build_manifest(
    identity: Identity,
    built: Built,
    reading: Reading,
    options: BuildOptions,
    more_messages: list[Message],
) -> Manifest:
    """Return the manifest of a new run, with its id, inputs, findings and warnings."""
    sides = {"gold": reading.gold, "predictions": reading.predictions, "texts": reading.texts}
    inputs = {side: cast(Input, dataclasses.asdict(info)) for side, info in sides.items() if info}
    digests = [info["digest"] for info in inputs.values()]
    messages = reading.warnings + findings.notices(built, options) + more_messages
    if "near_misses" in identity["rules"]:
        messages += findings.near_miss_notices(built, reading)
    bad = [_bad_document_entry(document, options.hash_id) for document in reading.bad_documents]
    if bad:
        ids = listing(entry["id"] for entry in bad)
        messages.append(
            Message("bad_documents", _BAD_DOCUMENTS_LEFT_OUT, count=len(bad), names=ids)
        )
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
        **as_recorded(messages),  # type: ignore[typeddict-item]  # Optional keys are added later.
    }
    if bad:
        manifest["bad_documents"] = bad
    if reading.records_with_outside_scores:
        manifest["outside_scores"] = True
    if reading.scheme != identity["rules"]["scheme"]:
        manifest["detected_scheme"] = reading.scheme
    manifest["format_version"] = format_of(manifest)
    return manifest


def rescore(
    run: RunData, corrections: Corrections | None, more_words: Iterable[str] = (), moved: Moved = ()
) -> RunData:
    """Score a run's inputs again, with corrections or with more words to ignore.

    Every other option stays as the run recorded it, and the new run names this one as its parent.
    `moved` says where the inputs are now, if they are no longer at their recorded paths.
    """
    arguments = _recorded_arguments(run, moved)
    arguments["ignore_words"] = [*arguments.get("ignore_words", ()), *more_words]
    if corrections:
        base_version = (arguments["annotation_version"] or "").partition(_CORRECTIONS_SUFFIX)[0]
        short_digest = corrections.digest.removeprefix("sha256:")[:8]
        arguments["annotation_version"] = base_version + _CORRECTIONS_SUFFIX + short_digest
        arguments["corrections"] = corrections
    child = _score_again(run, arguments)
    return RunData({**child.manifest, "parent": run.id}, child.tables)


def with_levers(
    run: RunData,
    near_misses: float | None = None,
    repeats: bool | None = None,
    moved: Moved = (),
    contract: Contract | None = None,
) -> RunData:
    """Score a run's inputs again, with near misses or repeats switched on.

    Everything else stays as it is in the run, or in `contract` if one is given. `moved` says where
    the inputs are now. Raises `InputError` if they are missing or cannot have near misses.
    """
    serving = _with_levers(contract or run.contract, near_misses, repeats)
    arguments = _recorded_arguments(run, moved) | {
        "contract": serving,
        "preserve": serving.preserve,
        "near_misses": serving.near_misses,
        "repeats": serving.repeats,
    }
    if "corrections" in run.manifest:
        arguments["corrections"] = applied_corrections(run.manifest["corrections"])
    return _score_again(run, arguments)


def _score_again(run: RunData, arguments: Json) -> RunData:
    """Score with these arguments, and keep the facts that the new run inherits from this one."""
    # The new run's manifest keeps these warnings, and the caller shows them from there.
    with warnings.catch_warnings(action="ignore", category=EvalcoreWarning):
        child = unwrap(score(**arguments, progress=False))
    return RunData(_inherit_from(run, child.manifest), child.tables)


def _recorded_arguments(run: RunData, moved: Moved) -> Json:
    """Return the arguments with which `score` would reproduce this run."""
    manifest: Json = dict(run.manifest)
    if "members" in manifest:
        raise InputError("This run was made from other runs. Score those again, and combine them.")
    stored_ids(run.manifest)  # This raises an error if the ids were hashed with a different key.
    inputs: Json = {side: find_input(info, moved) for side, info in run.manifest["inputs"].items()}
    if manifest["pairing"] == "same file":
        inputs["predictions"] = inputs["gold"]
    rules, parameters = manifest["rules"], inspect.signature(score).parameters
    return {
        **inputs,
        **{name: value for name, value in rules.items() if name in parameters},
        **{name: manifest[name] for name in _TOP_LEVEL_ARGUMENTS},
        "slices": run.tables.fields(SLICE),
        "hash_ids": bool(rules["id_key"]),
        "contract": run.contract,
        "preserve": run.contract.preserve,
    }


def _inherit_from(parent: RunData, manifest: Manifest) -> Manifest:
    """Return the manifest of a rescored run, with the facts that it keeps from its parent."""
    manifest = manifest.copy()
    # Only the first scoring saw the contract's own label map, so its warnings still apply.
    if mismatches := contract_mismatches(parent.manifest):
        codes = {message.code for message in mismatches}
        others = [message for message in notices_of(manifest) if message.code not in codes]
        manifest = {**manifest, **as_recorded(others + mismatches)}
    # The parent was the best of several systems, and the bounds must still correct for that.
    if "picked_from" in parent.manifest:
        manifest["picked_from"] = parent.manifest["picked_from"]
        if "picked_under" in parent.manifest:
            manifest["picked_under"] = parent.manifest["picked_under"]
        manifest["id"] = content_hash([manifest["id"], parent.id])[:12]
        manifest["format_version"] = format_of(manifest)
    return manifest
