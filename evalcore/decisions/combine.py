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
from evalcore.run.tables import MOVED, REWRITTEN, UNANNOTATED, Tables

Spans = dict[str, Ints]  # columns: document, type, and BOUNDS within the document


def voted_predictions(members: Sequence[RunEvaluation], votes: int) -> pa.Table:
    """The table of a run, on the first member's documents.

    What the members keep is voted on too, and stored as not masked. So the result is right in
    detection mode as well, and a leak that their policies cause is still put down to policy.
    """
    types = sorted({name for member in members for name in member.index.predicted_types})
    lengths = column(members[0].index.tables.documents, "length")
    origins = running_total(lengths + 1)

    def agreed(rows: list[Mask]) -> Spans:
        of_each = [_spans(members[0], *pair, types) for pair in zip(members, rows, strict=True)]
        return _joined(of_each) if votes == 1 else _clipped(of_each, origins, votes)

    masked = agreed([of.policy.kept & of.policy.maskable for of in members])
    spans = _joined([masked, agreed([of.policy.kept for of in members])])
    keys = (spans["type"], spans["end"], origins[spans["document"]] + spans["start"])
    order = np.lexsort(keys)  # stable, so of equal spans the masked one is first
    rows = order[starts_of_runs(*(key[order] for key in keys))]
    names = pa.DictionaryArray.from_arrays(spans["type"][rows], pa.array(types, pa.string()))
    return pa.table(
        {name: spans[name][rows].astype(np.int32) for name in ("document", *BOUNDS)}
        | {"type": names, "label": names, "score": pa.nulls(len(rows), pa.float64())}
        | {"masked": rows < len(masked["type"]), "copy": np.zeros(len(rows), dtype=bool)}
    )


def _spans(reference: RunEvaluation, member: RunEvaluation, rows: Mask, types: list[str]) -> Spans:
    """One for each contiguous piece. A string that was not found in the text has none."""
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


def _joined(parts: list[Spans]) -> Spans:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _clipped(of_each: list[Spans], origins: Ints, votes: int) -> Spans:
    spans = _joined(of_each)
    origin = origins[spans["document"]]
    start, end = origin + spans["start"], origin + spans["end"]
    cuts = distinct(np.concatenate([[0], start, end]))
    first, last = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    # Every cut is some span's boundary, so its rank is known without the text.
    rank = np.zeros_like(cuts)
    rank[first], rank[last] = spans["rank_start"], spans["rank_end"]

    count = np.zeros(len(cuts), dtype=np.int32)
    parts = np.cumsum([len(of["type"]) for of in of_each])[:-1]
    for own in zip(np.split(first, parts), np.split(last, parts), strict=True):
        count += within(*own, len(cuts))
    edges = np.flatnonzero(np.diff(count >= votes, prepend=False))
    opens, closes = edges[::2], edges[1::2]

    # Each span, once for every agreed stretch that it reaches.
    earliest = np.searchsorted(closes, first, side="right")
    reached = np.searchsorted(opens, last) - earliest
    row = np.repeat(np.arange(len(first)), reached)
    stretch = np.arange(len(row)) + (earliest - running_total(reached)[:-1])[row]
    low, high = np.maximum(first[row], opens[stretch]), np.minimum(last[row], closes[stretch])
    bounds = (cuts[low] - origin[row], cuts[high] - origin[row], rank[low], rank[high])
    return {name: spans[name][row] for name in ("document", "type")} | dict(
        zip(BOUNDS, bounds, strict=True)
    )


_OF_ONE_RUN = ("tables", "checksum", "parent", "picked_from", "notices")


def combine(
    *runs: Subjects, votes: int = 1, picked_from: int = 1, out: PathLike | None = None
) -> Run:
    """One run that masks a character when at least `votes` of these runs mask it.

    Each is a run, its folder, or an evaluation that gives it another contract; a mapping names
    them. `picked_from` is how many systems were looked at on these documents to choose this one,
    and widens its bounds. `Ranking.run` counts them for you. With `out`, the run is stored there.
    """
    if out is not None:
        check_writable(out)
    members = members_of(runs)
    if len(members) < 2:
        raise InputError("A combination takes at least two runs. Name another.")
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
    return Run(
        run
        if out is None
        else RunData(write_run(run.manifest, run.tables, out), run.tables, name_of_file(out))
    )


def choices(member: RunEvaluation) -> int:
    """How many systems a run stands for: itself, or all those that it was picked from."""
    return member.run.manifest.get("picked_from", 1)


def title_of(members: list[str], votes: int) -> str:
    """A member that is named like a combination is bracketed, so no two titles are the same."""
    names = [f"({name})" if re.search(r" \+ |, |^\d+ of ", name) else name for name in members]
    return " + ".join(names) if votes == 1 else f"{votes} of {', '.join(names)}"


def combined(members: Members, votes: int, picked_from: int) -> RunData:
    members = unfiltered(members)
    every = list(members.values())
    _refuse_other_halves(members)
    tables = _tables(every, votes)
    if earlier := _before_corrections(every):
        tables = replace(tables, uncorrected=_tables(earlier, votes))
    return RunData(_sealed(_manifest(members, votes, tables), picked_from), tables)


def picked(name: str, member: RunEvaluation, picked_from: int) -> RunData:
    """One member alone, remembering the choice. A certificate proved without it is void."""
    if picked_from == choices(member) and member.contract == member.run.contract:
        return member.run
    contract = member.contract.replace(certificate=None).to_dict()
    manifest = {
        k: v for k, v in member.run.manifest.items() if k not in ("tables", "checksum", "parent")
    }
    manifest |= {"contract": contract, "mode": member.mode, "group_by": member.group_by}
    # Once the contract is the run's own, nothing else shows that its label map is another.
    if misfits := list(label_map_warning(member)):
        manifest |= as_recorded(notices_of(member.run.manifest) + misfits)
    return RunData(_sealed(manifest, picked_from), member.run.tables, name)


def _refuse_other_halves(members: Members) -> None:
    """A combination is judged on the half that no member was fitted on, so there must be one."""
    fitted = {name: origin for name, of in members.items() if (origin := fitted_here(of))}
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
    gold = members[0].run.tables.gold
    # What one member delivered elsewhere says nothing of masks put on the original text.
    gold = gold.select([name for name in gold.column_names if name != MOVED])
    return Tables(_documents(members, votes), gold, voted_predictions(members, votes))


def _before_corrections(members: list[RunEvaluation]) -> list[RunEvaluation]:
    """The members on the gold as its file has it, if the same corrections made each one's."""
    files = {
        of.run.manifest["corrections"]["digest"]
        for of in members
        if "corrections" in of.run.manifest
    }
    earlier = [
        RunData(of.run.manifest, tables).evaluate(of.contract, of.mode, of.group_by, of.index.scope)
        for of in members
        if (tables := of.run.tables.uncorrected)
    ]
    return earlier if len(files) == 1 and len(earlier) == len(members) else []


def _documents(members: list[RunEvaluation], votes: int) -> pa.Table:
    aligned = [of.run.tables.documents.take(rows_in(of, members[0])) for of in members]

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
        of[REWRITTEN].cast(pa.string()) for of in aligned if REWRITTEN in of.column_names
    ]:
        columns[REWRITTEN] = pc.coalesce(*rewritten).dictionary_encode()
    if flags := [column(of, UNANNOTATED) for of in aligned if UNANNOTATED in of.column_names]:
        columns[UNANNOTATED] = np.any(flags, axis=0)
    # What any member knows of a document, such as its slice, holds here too.
    known = {name: of[name] for of in aligned[::-1] for name in of.column_names}
    return pa.table(known | columns)


def _manifest(members: Members, votes: int, tables: Tables) -> Json:
    first = next(iter(members.values()))
    infos = [member.run.manifest for member in members.values()]
    listed = [_member(name, member) for name, member in members.items()]
    # Equal wherever the same models run under the same settings, so a certificate carries over.
    models = sorted(
        (str(m.run.manifest["model_digest"]), settings_hash(m.contract)) for m in members.values()
    )
    has_digests = all(info["model_digest"] for info in infos)
    predictions = {
        "name": title_of(list(members), votes),
        "path": None,
        "digest": "sha256:" + content_hash([[(m["run"], m["contract"]) for m in listed], votes]),
        "format": "combination",
        "offset_unit": None,
    }
    # The gold is the first member's, and is read again by its rules. The others add theirs.
    rules = {name: value for info in infos[::-1] for name, value in info["rules"].items()}
    findings = {
        name: max(info["findings"].get(name, 0) for info in infos)
        for of in infos
        for name in of["findings"]
    }
    spans = len(tables.predictions)
    return {
        # Whatever any member records of the gold, such as its corrections, holds here too.
        **{key: of for info in infos[::-1] for key, of in info.items() if key not in _OF_ONE_RUN},
        "inputs": infos[0]["inputs"] | {"predictions": predictions},
        "tokenizer_version": None,
        "model_digest": "sha256:" + content_hash([models, votes]) if has_digests else None,
        "rules": rules,
        "mode": first.mode,
        "group_by": first.group_by,
        # Each member's policy is in the spans already.
        "contract": Contract(preserve=()).to_dict(),
        "members": listed,
        "votes": votes,
        "findings": findings,
        "spans": infos[0]["spans"]
        | {"predictions": {"read": spans, "scored": spans, "set_aside": {}}},
        "token_accuracy": None,
        **as_recorded([c.message for c in warnings_of(members) + _left_out_by_others(members)]),
    }


def _left_out_by_others(members: Members) -> list[Caveat]:
    """The manifest accounts for the first member's gold. Another's may have lost more."""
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


def _member(name: str, member: RunEvaluation) -> Member:
    info, contract = member.run.manifest, member.contract.to_dict()
    return {
        "name": name,
        "run": info["id"],
        "model_digest": info["model_digest"],
        "contract": contract,
        "terms": describe_contract(contract),
        "members": info.get("members", []),
        "votes": info.get("votes", 1),
    }


def _sealed(manifest: Json, picked_from: int) -> Manifest:
    manifest |= {"picked_from": picked_from} if picked_from > 1 else {}
    identity = ("id", "gold_fingerprint", "contract", "mode", "group_by", "picked_from")
    digests = [info["digest"] for info in manifest["inputs"].values()]
    manifest["id"] = content_hash([[manifest.get(key) for key in identity], digests])[:12]
    manifest["created"] = datetime.now(UTC).isoformat(timespec="seconds")
    manifest["evalcore_version"] = version("evalcore")
    sealed = cast(Manifest, manifest)
    sealed["format_version"] = format_of(sealed)
    return sealed
