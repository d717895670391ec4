"""The caveats that qualify the figures of an evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcore.analysis.certificate import fitted_here
from evalcore.analysis.gold_changes import gold_notes
from evalcore.arrays import column
from evalcore.core.tables import GROUP, UNANNOTATED, with_column
from evalcore.errors import Message, listing
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import Manifest, Member, all_members, misfits_of

_DELIVERS_TEXT = (
    "A member delivers text and no offsets. A combination with it holds only if production aligns "
    "that text with the original, puts all masks on the original, and never ships that member's "
    "own text. Running one member on another's output is not what was measured."
)
_MOVED = " Gold that it delivered elsewhere does not leak here where others mask it in place."


def member_notes(manifest: Manifest) -> Iterator[Message]:
    if "members" in manifest:
        yield Message(
            "combination",
            "This is a combination. Production must run every member under its own contract, "
            "and mask {recipe}.",
            recipe=_recipe(manifest["members"], manifest["votes"]),
        )
        yield from delivery_notes([manifest])
    members = list(all_members(manifest))
    for member in members:
        if not member["members"] or member["contract"]["preserve"]:
            yield Message(
                "member",
                "Member {name} is run {run}, model {model}. {terms}",
                name=member["name"],
                run=member["run"],
                model=(member["model_digest"] or "not recorded")[:19],
                terms=member["terms"],
            )
    here = manifest["documents_fingerprint"]
    contracts = [(member["name"], member["contract"]) for member in members]
    if tuned := [n for n, c in contracts if c["tuned_on"] and c["tuned_on"]["documents"] == here]:
        yield Message(
            "member_tuned_here",
            "These members' contracts were tuned on the same documents, so the figures may "
            "flatter the combination: {members}.",
            members=listing(tuned),
        )
    if reviewed := [n for n, c in contracts if c["accept"] or c["type_accepts"]]:
        yield Message(
            "member_review",
            "What these members send to review counts as masked, and is in no review load here: "
            "{members}.",
            members=listing(reviewed),
        )
    if "picked_from" in manifest:
        yield Message(
            "picked",
            "It was picked from {systems:,} systems on these documents. A verdict or a "
            "certificate therefore takes wider bounds, which hold for all of them at once.",
            systems=manifest["picked_from"],
        )


def delivery_notes(manifests: Iterable[Manifest]) -> list[Message]:
    """What it takes to combine these runs in production, if any of them is delivered text."""
    moved = [of["findings"]["moved_spans"] for of in manifests if "moved_spans" in of["findings"]]
    said = _DELIVERS_TEXT + (_MOVED if any(moved) else "")
    return [Message("member_delivers_text", said)] if moved else []


def attributed(notices: Mapping[str, list[Message]]) -> list[Message]:
    """Each notice under its member's name, or once and unnamed where all members have it."""
    common = set.intersection(*(set(map(str, own)) for own in notices.values()))
    found = {}
    for name, own in notices.items():
        for notice in own:
            if str(notice) not in common:
                key = f"member_{len(notice.values)}"  # a member may have members
                values = {**notice.values, key: name}
                notice = Message(notice.code, f"{{{key}}}: {notice.template}", **values)
            found[str(notice)] = notice
    return list(found.values())


def _recipe(members: list[Member], votes: int) -> str:
    names = ", ".join(
        f"({_recipe(of['members'], of['votes'])})" if of["members"] else of["name"]
        for of in members
    )
    return f"what any of {names} masks" if votes == 1 else f"what at least {votes} of {names} mask"


_OF_THESE_TYPES = Message(
    "precision_of_types", "Precision, F1 and calibration count the predictions of those types."
)
_OF_EVERY_IDENTIFIER = Message(
    "precision_unfiltered",
    "A prediction is neither direct nor quasi, so precision, F1 and calibration are unfiltered.",
)
# Leaving these out cannot hide a leak.
_HARMLESS = ("duplicate_spans", "zero_width_spans")


def scope_notes(evaluation: RunEvaluation) -> list[Message]:
    """What is left out. Every output repeats these."""
    manifest = evaluation.run.manifest
    notes = []
    if manifest["rules"]["only_predicted_documents"]:
        notes.append(
            Message(
                "only_predicted_documents",
                "Only documents with predictions are scored ({only_predicted_documents}): "
                "{left_out:,} are left out.",
                left_out=manifest["findings"]["documents_without_predictions"],
            )
        )
    if filters := evaluation.index.scope.describe():
        notes.append(Message("filtered", "Filtered to {filters}.", filters=filters))
    if evaluation.index.scope.gold_types:
        notes.append(_OF_THESE_TYPES)
    if evaluation.index.scope.identifier:
        notes.append(_OF_EVERY_IDENTIFIER)
    notes += _dropped_gold(manifest)
    return [*notes, *member_notes(manifest), *gold_notes(evaluation)]


def dropped_gold(manifest: Manifest) -> dict[str, int]:
    """Gold spans that were read and are not scored, by reason."""
    set_aside = manifest["spans"]["gold"]["set_aside"]
    return {why: spans for why, spans in set_aside.items() if why not in _HARMLESS}


def _dropped_gold(manifest: Manifest) -> Iterator[Message]:
    reasons = {why: f"{n:,} {why.replace('_', ' ')}" for why, n in dropped_gold(manifest).items()}
    if "dropped_by_label_map" in reasons:
        labels = [label for label, to in manifest["rules"]["label_map"].items() if to is None]
        reasons["dropped_by_label_map"] += f" (it drops {listing(labels)})"
    if reasons:
        yield Message(
            "dropped_gold",
            "Gold spans that are not scored, and so cannot leak: {reasons}.",
            reasons="; ".join(reasons.values()),
        )


def fitting_notes(evaluation: RunEvaluation) -> list[Message]:
    flattered = Message(
        "fitted_here",
        "The contract was fitted on half of these documents, so these figures may flatter it. "
        "The gate and the certificate use only the other half.",
    )
    return [flattered] if fitted_here(evaluation) else []


class Doubt(NamedTuple):
    notice: Message  # the reason, and what settles it
    # The evaluation as it is if the doubt is true, or None if it then proves nothing.
    reading: Callable[[RunEvaluation], RunEvaluation | None] = lambda _: None


def doubts_of(evaluation: RunEvaluation) -> Iterator[Doubt]:
    documents, group_by = evaluation.index.tables.documents, evaluation.group_by
    if UNANNOTATED in documents.column_names and (
        count := int(column(documents, UNANNOTATED).sum())
    ):
        notice = Message(
            "unannotated",
            "{count:,} gold documents have no list of spans, and this does not hold if they were "
            "never annotated. Score again with {unannotated:clean} or {unannotated:skip}.",
            count=count,
        )
        yield Doubt(notice, _without_unannotated)
    if group_by not in (None, "language") and (count := documents[f"{GROUP}{group_by}"].null_count):
        notice = Message(
            "ungrouped",
            "{count:,} documents lack the field {field}, and this does not hold if they are one "
            "group. Fill in the field of {group_by}.",
            count=count,
            field=str(group_by),
        )
        yield Doubt(notice, _as_one_group)
    if count := int(evaluation.index.tables.rewritten.sum()):
        yield Doubt(
            Message(
                "rewritten",
                "{count:,} delivered documents were summarised, refused or cut off, so only what "
                "survives literally can be seen in them. Redact them again.",
                count=count,
            )
        )
    yield from map(Doubt, misfits_of(evaluation.run.manifest))
    if bad := evaluation.run.manifest.get("bad_documents"):
        notice = Message(
            "bad_documents",
            "{count:,} documents were left out as unreadable, and this does not hold if they "
            "leak. Mend them, and score again without {skip_bad_documents}.",
            count=len(bad),
        )
        yield Doubt(notice, partial(_with_leaking, [document["language"] for document in bad]))


DETECTION_MODE = Doubt(
    Message(
        "detection_mode",
        "Detection mode counts preserved types as masked, and this does not hold for what "
        "production masks. Judge with {mode:redaction}.",
    ),
    lambda evaluation: replace(evaluation, mode="redaction"),
)


def _without_unannotated(evaluation: RunEvaluation) -> RunEvaluation | None:
    annotated = ~column(evaluation.index.tables.documents, UNANNOTATED)
    return evaluation.only(annotated) if annotated.any() else None


def _with_leaking(languages: list[str], evaluation: RunEvaluation) -> RunEvaluation | None:
    """One more document for each, in a group of its own, with a missed span of every type."""
    index, tables = evaluation.index, evaluation.index.tables
    present = index.languages[1]
    # Where a record's language could not be read, it is the one in which a leak weighs most.
    rarest = present[np.bincount(index.languages[0]).argmin()]
    named = [rarest if name == "und" and name not in present else name for name in languages]
    named = [name for name in named if name in present or not index.scope.languages]
    scored = np.flatnonzero(index.gold.chars > 0)
    if not (named and len(scored)):
        return None if named else evaluation
    spans = index.gold.table.take(scored[np.unique(index.gold_type[scored], return_index=True)[1]])
    spans = spans.sort_by([("start", "ascending"), ("end", "ascending")])
    rows = np.arange(index.size, index.size + len(named), dtype=np.int32)
    gold = with_column(pa.concat_tables([spans] * len(rows)), "document", rows.repeat(len(spans)))
    more = tables.documents.take(np.zeros(len(rows), int))
    columns = {
        "language": named,
        **{
            size: [column(tables.documents, size).max()] * len(rows)
            for size in ("length", "scored_chars")
        },
        **{GROUP + field: [None] * len(rows) for field in tables.fields(GROUP)},
    }
    for name, values in columns.items():
        more = with_column(more, name, pa.array(values, more[name].type))
    documents, gold = (
        pa.concat_tables(t).combine_chunks()
        for t in ((tables.documents, more), (tables.gold, gold))
    )
    return replace(evaluation, index=index.on(replace(tables, documents=documents, gold=gold)))


def _as_one_group(evaluation: RunEvaluation) -> RunEvaluation:
    tables, name = evaluation.index.tables, f"{GROUP}{evaluation.group_by}"
    filled = tables.documents[name].fill_null(len(evaluation.run.tables.documents))
    tables = replace(tables, documents=with_column(tables.documents, name, filled))
    return replace(evaluation, index=evaluation.index.on(tables))
