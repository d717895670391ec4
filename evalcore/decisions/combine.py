"""Combine several runs into an ensemble, by union or by vote."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.analysis.caveats import Caveat, Kind, attributed, list_caveats
from evalcore.analysis.certificate import fitted_here, label_map_warning
from evalcore.analysis.contracts import describe_contract
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.arrays import Ints, Mask, column, distinct, recoded, running_total, starts_of_runs
from evalcore.core.axis import BOUNDS, within
from evalcore.decisions.members import Members, Subjects, members_of, unfiltered, warnings_of
from evalcore.decisions.pairing import rows_in
from evalcore.errors import InputError, Message, listing, warn
from evalcore.evaluation import Run
from evalcore.files import Json, PathLike, content_hash, name_of_file
from evalcore.run.contract import Contract, settings_hash
from evalcore.run.data import RunData, RunEvaluation
from evalcore.run.folder import check_writable, write_run
from evalcore.run.manifest import Manifest, Member, as_recorded, format_of, notices_of
from evalcore.run.tables import MOVED, REWRITTEN, SHOWN_IN, UNANNOTATED, Tables

# The columns are "document", "type" and the `BOUNDS`, which are relative to the document.
Spans = dict[str, Ints]

# An ensemble does not inherit these keys from its members' manifests.
_NOT_INHERITED = (
    *("tables", "checksum", "parent", "picked_from", "picked_under"),
    *("notices", "outside_scores"),
)
# A member's near misses and repeats are already among its spans, so an ensemble adds none.
_MEMBER_RULES = ("near_misses", "repeats")


def voted_predictions(members: Sequence[RunEvaluation], votes: int) -> pa.Table:
    """Return an ensemble's table of predictions, in the first member's document order.

    Predictions that the members keep but do not mask are voted on too, and stored as unmasked.
    The result is therefore right in detection mode, and still attributes a leak to policy.
    """
    types = sorted({name for member in members for name in member.index.predicted_types})
    lengths = column(members[0].index.tables.documents, "length")
    origins = running_total(lengths + 1)

    def agreed(rows: list[Mask]) -> Spans:
        by_member = [_spans(members[0], *pair, types) for pair in zip(members, rows, strict=True)]
        return (
            _concatenated(by_member)
            if votes == 1
            else _clipped_to_agreement(by_member, origins, votes)
        )

    masked = agreed([member.policy.kept & member.policy.maskable for member in members])
    spans = _concatenated([masked, agreed([member.policy.kept for member in members])])
    keys = (spans["type"], spans["end"], origins[spans["document"]] + spans["start"])
    # The sort is stable, so a masked span comes before an equal one that is only kept.
    order = np.lexsort(keys)
    rows = order[starts_of_runs(*(key[order] for key in keys))]
    names = pa.DictionaryArray.from_arrays(spans["type"][rows], pa.array(types, pa.string()))
    return pa.table(
        {name: spans[name][rows].astype(np.int32) for name in ("document", *BOUNDS)}
        | {"type": names, "label": names, "score": pa.nulls(len(rows), pa.float64())}
        | {"masked": rows < len(masked["type"]), "copy": np.zeros(len(rows), dtype=bool)}
    )


def _spans(reference: RunEvaluation, member: RunEvaluation, rows: Mask, types: list[str]) -> Spans:
    """Return each contiguous piece of a member's selected predictions that has offsets."""
    index, table = member.index, member.index.tables.predictions
    pieces = index.predictions.pieces
    pieces = pieces.take(np.flatnonzero(pieces.from_spans(rows) & (pieces.end > pieces.start)))
    ranks = running_total(column(index.tables.documents, "scored_chars"))[pieces.document]
    offsets = pieces.from_spans(index.predictions.spans.start - column(table, "start"))
    origins = zip(BOUNDS, (offsets, offsets, ranks, ranks), strict=True)
    return {name: getattr(pieces, name) - origin for name, origin in origins} | {
        "document": rows_in(reference, member)[pieces.document],
        "type": recoded(pieces.from_spans(index.predicted_type), index.types, types),
    }


def _concatenated(parts: list[Spans]) -> Spans:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _clipped_to_agreement(by_member: list[Spans], origins: Ints, votes: int) -> Spans:
    """Clip every member's spans to the stretches that at least `votes` members cover."""
    spans = _concatenated(by_member)
    origin = origins[spans["document"]]
    start, end = origin + spans["start"], origin + spans["end"]
    cuts = distinct(np.concatenate([[0], start, end]))
    first, last = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    # Every cut is some span's boundary, so its rank is known without the text.
    rank = np.zeros_like(cuts)
    rank[first], rank[last] = spans["rank_start"], spans["rank_end"]

    count = np.zeros(len(cuts), dtype=np.int32)
    parts = np.cumsum([len(member_spans["type"]) for member_spans in by_member])[:-1]
    for own in zip(np.split(first, parts), np.split(last, parts), strict=True):
        count += within(*own, len(cuts))
    edges = np.flatnonzero(np.diff(count >= votes, prepend=False))
    opens, closes = edges[::2], edges[1::2]

    # Each span is repeated once for every agreed stretch that it overlaps.
    earliest = np.searchsorted(closes, first, side="right")
    reached = np.searchsorted(opens, last) - earliest
    row = np.repeat(np.arange(len(first)), reached)
    stretch = np.arange(len(row)) + (earliest - running_total(reached)[:-1])[row]
    low, high = np.maximum(first[row], opens[stretch]), np.minimum(last[row], closes[stretch])
    bounds = (cuts[low] - origin[row], cuts[high] - origin[row], rank[low], rank[high])
    return {name: spans[name][row] for name in ("document", "type")} | dict(
        zip(BOUNDS, bounds, strict=True)
    )


def combine(
    *runs: Subjects, votes: int = 1, picked_from: int = 1, out: PathLike | None = None
) -> Run:
    """Build an ensemble that masks a character if at least `votes` of these runs mask it.

    Parameters
    ----------
    *runs : Run, Evaluation, path, or a list or mapping of them
        Two or more redaction runs on the same gold. An evaluation brings its own contract.
    votes : int, default 1
        How many runs must mask a character. One vote gives their union.
    picked_from : int, default 1
        How many systems were compared on these documents before choosing this one. Its bounds get
        a Bonferroni correction for that number. `Ranking.run` sets it for you.
    out : path, optional
        A new folder in which to store the run.

    Returns
    -------
    Run
        The ensemble, which can be evaluated and gated like any other run.

    Examples
    --------
    >>> union = evalcore.combine(evalcore.demo_run("v2"), evalcore.demo_run("rules"))
    >>> union.evaluate().headline()["leakage"]["documents_with_leaked_chars"]
    3
    """
    if out is not None:
        check_writable(out)
    members = members_of(runs)
    if len(members) < 2:
        raise InputError("A combination takes at least two runs. Name another.")
    if task_of(next(iter(members.values()))) is EXTRACTION:
        raise InputError(
            "Extraction runs cannot be combined, because an ensemble votes on characters and not "
            "on whole spans. Merge the predictions as production would, and score the result."
        )
    if not (isinstance(votes, int) and 1 <= votes <= len(members)):
        raise InputError(
            Message(
                "votes", "{votes} must be from 1 to {most}, the number of runs.", most=len(members)
            )
        )
    if not (isinstance(picked_from, int) and picked_from >= 1):
        raise InputError(Message("picked_from", "{picked_from} must be a whole number from 1 up."))
    run = combined(members, votes, picked_from * math.prod(map(choices, members.values())))
    for notice in notices_of(run.manifest):
        warn(notice)
    if out is not None:
        run = RunData(write_run(run.manifest, run.tables, out), run.tables, name_of_file(out))
    return Run(run)


def choices(member: RunEvaluation) -> int:
    """Return the number of systems that a run was picked from, which is usually 1."""
    return member.run.manifest.get("picked_from", 1)


def title_of(members: list[str], votes: int) -> str:
    """Name an ensemble, bracketing any member whose name looks like an ensemble's."""
    names = [f"({name})" if re.search(r" \+ |, |^\d+ of ", name) else name for name in members]
    return " + ".join(names) if votes == 1 else f"{votes} of {', '.join(names)}"


def combined(members: Members, votes: int, picked_from: int) -> RunData:
    """Build the run of an ensemble from its members' unfiltered evaluations."""
    members = unfiltered(members)
    evaluations = list(members.values())
    _require_one_holdout_split(members)
    tables = _tables(evaluations, votes)
    if uncorrected := _before_corrections(evaluations):
        tables = replace(tables, uncorrected=_tables(uncorrected, votes))
    return RunData(_with_identity(_manifest(members, votes, tables), picked_from), tables)


def picked(name: str, member: RunEvaluation, picked_from: int) -> RunData:
    """Return one member as a run that records how many systems it was picked from.

    Its certificate is removed, because it was proved without allowing for that choice.
    """
    if picked_from == choices(member) and member.contract == member.run.contract:
        return member.run
    contract = member.contract.replace(certificate=None).to_dict()
    manifest = {
        key: value
        for key, value in member.run.manifest.items()
        if key not in ("tables", "checksum", "parent", "picked_under")
    }
    manifest |= {"contract": contract, "mode": member.mode, "group_by": member.group_by}
    # Once the contract is the run's own, only this warning shows that its label map differs.
    if mismatches := list(label_map_warning(member)):
        manifest |= as_recorded(notices_of(member.run.manifest) + mismatches)
    return RunData(_with_identity(manifest, picked_from), member.run.tables, name)


def _require_one_holdout_split(members: Members) -> None:
    """Raise an error unless some half of the documents was held out from every member."""
    fitted = {name: origin for name, member in members.items() if (origin := fitted_here(member))}
    if len({(origin.id_key, origin.group_by) for origin in fitted.values()}) > 1:
        raise InputError(
            Message(
                "other_halves",
                "The contracts of {members} were fitted on different halves of these documents. "
                "Fit them again with the same {group_by} and {hash_ids}.",
                members=listing(fitted),
            )
        )


def _tables(members: list[RunEvaluation], votes: int) -> Tables:
    """Return an ensemble's documents, gold and predictions."""
    gold = members[0].run.tables.gold
    # An ensemble masks the original text, so an identifier that one member moved is irrelevant.
    gold = gold.select([name for name in gold.column_names if name not in (MOVED, SHOWN_IN)])
    return Tables(_documents(members, votes), gold, voted_predictions(members, votes))


def _before_corrections(members: list[RunEvaluation]) -> list[RunEvaluation]:
    """Evaluate the members on the uncorrected gold, if they all have the same corrections."""
    digests = {
        member.run.manifest["corrections"]["digest"]
        for member in members
        if "corrections" in member.run.manifest
    }
    uncorrected = [
        RunData(member.run.manifest, tables).evaluate(
            member.contract, member.mode, member.group_by, member.index.scope
        )
        for member in members
        if (tables := member.run.tables.uncorrected)
    ]
    return uncorrected if len(digests) == 1 and len(uncorrected) == len(members) else []


def _documents(members: list[RunEvaluation], votes: int) -> pa.Table:
    """Merge the members' tables of documents, in the first member's order."""
    aligned = [member.run.tables.documents.take(rows_in(member, members[0])) for member in members]

    def stacked(name: str) -> Any:
        return np.array([column(table, name) for table in aligned], dtype=np.float64)

    # Past this offset, too few members have read the text to outvote anyone.
    window_end = np.sort(np.nan_to_num(stacked("window_end"), nan=np.inf), axis=0)[-votes]
    unread = np.isfinite(window_end)
    columns = {
        "predicted": stacked("predicted").sum(axis=0) >= votes,
        "window_end": pa.array(np.where(unread, window_end, 0).astype(np.int32), mask=~unread),
        "processing_ms": pa.array(stacked("processing_ms").sum(axis=0), from_pandas=True),
        "token_count": pa.nulls(len(unread), pa.float64()),
    }
    if rewritten := [
        table[REWRITTEN].cast(pa.string()) for table in aligned if REWRITTEN in table.column_names
    ]:
        columns[REWRITTEN] = pc.coalesce(*rewritten).dictionary_encode()
    if flags := [
        column(table, UNANNOTATED) for table in aligned if UNANNOTATED in table.column_names
    ]:
        columns[UNANNOTATED] = np.any(flags, axis=0)
    # A column that any member has, such as a slice field, is inherited.
    known = {name: table[name] for table in aligned[::-1] for name in table.column_names}
    return pa.table(known | columns)


def _manifest(members: Members, votes: int, tables: Tables) -> Json:
    """Build an ensemble's manifest, apart from its id and time of creation."""
    first = next(iter(members.values()))
    manifests = [member.run.manifest for member in members.values()]
    records = [_member_record(name, member) for name, member in members.items()]
    # The digest depends only on the models and settings, so a certificate carries over to new data.
    models = sorted(
        (str(record["model_digest"]), settings_hash(member.contract))
        for record, member in zip(records, members.values(), strict=True)
    )
    has_digests = all(manifest["model_digest"] for manifest in manifests)
    predictions = {
        "name": title_of(list(members), votes),
        "path": None,
        "digest": "sha256:"
        + content_hash([[(record["run"], record["contract"]) for record in records], votes]),
        "format": "combination",
        "offset_unit": None,
    }
    # The first member's rules take precedence, because its gold may have to be read again.
    rules = {
        name: value
        for manifest in manifests[::-1]
        for name, value in manifest["rules"].items()
        if name not in _MEMBER_RULES
    }
    findings = {
        name: max(manifest["findings"].get(name, 0) for manifest in manifests)
        for member_manifest in manifests
        for name in member_manifest["findings"]
    }
    spans = len(tables.predictions)
    return {
        # Whatever any member records about the gold, such as its corrections, is inherited.
        **{
            key: value
            for manifest in manifests[::-1]
            for key, value in manifest.items()
            if key not in _NOT_INHERITED
        },
        "inputs": manifests[0]["inputs"] | {"predictions": predictions},
        "tokenizer_version": None,
        "model_digest": "sha256:" + content_hash([models, votes]) if has_digests else None,
        "rules": rules,
        "mode": first.mode,
        "group_by": first.group_by,
        # Each member's policy has already been applied to the spans.
        "contract": Contract(preserve=()).to_dict(),
        "members": records,
        "votes": votes,
        "findings": findings,
        "spans": manifests[0]["spans"]
        | {"predictions": {"read": spans, "scored": spans, "set_aside": {}}},
        "token_accuracy": None,
        **as_recorded(
            [caveat.message for caveat in warnings_of(members) + _left_out_by_others(members)]
        ),
    }


def _left_out_by_others(members: Members) -> list[Caveat]:
    """Return caveats about gold that later members left out and the first member did not."""
    omitted = {
        name: list_caveats(member, kind=Kind.OMITTED_GOLD) for name, member in members.items()
    }
    first = set(map(str, next(iter(omitted.values()))))
    return attributed(
        {
            name: [caveat for caveat in caveats if str(caveat) not in first]
            for name, caveats in omitted.items()
        }
    )


def _member_record(name: str, member: RunEvaluation) -> Member:
    """Return what an ensemble's manifest records about one member."""
    manifest, contract = member.run.manifest, member.contract.to_dict()
    return {
        "name": name,
        "run": manifest["id"],
        "model_digest": manifest["model_digest"],
        "contract": contract,
        "terms": describe_contract(contract),
        "members": manifest.get("members", []),
        "votes": manifest.get("votes", 1),
    }


def _with_identity(manifest: Json, picked_from: int) -> Manifest:
    """Complete a manifest with its id, time of creation and versions."""
    if picked_from > 1:
        manifest["picked_from"] = picked_from
    identity = ("id", "gold_fingerprint", "contract", "mode", "group_by", "picked_from")
    digests = [file["digest"] for file in manifest["inputs"].values()]
    manifest["id"] = content_hash([[manifest.get(key) for key in identity], digests])[:12]
    manifest["created"] = datetime.now(UTC).isoformat(timespec="seconds")
    manifest["evalcore_version"] = version("evalcore")
    sealed = cast(Manifest, manifest)
    sealed["format_version"] = format_of(sealed)
    return sealed
