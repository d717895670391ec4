"""The messages that describe an ensemble and its members. `caveats` lists them."""

from collections.abc import Iterable, Iterator

from evalcore.analysis.filters import plain_filters
from evalcore.errors import Message, listing
from evalcore.run.data import RunEvaluation, scope_from
from evalcore.run.manifest import Manifest, Member, all_members

_DIGEST_CHARS = 19  # This is "sha256:" and twelve digits.


def recipe(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say what production must run to reproduce an ensemble."""
    manifest = evaluation.run.manifest
    if "members" in manifest:
        yield Message(
            "combination",
            "This is an ensemble. Production must run every member under its own contract, "
            "and mask {recipe}.",
            recipe=_voting_rule(manifest["members"], manifest["votes"]),
        )


def _voting_rule(voters: list[Member], votes: int) -> str:
    """Say which spans an ensemble masks, as in "what at least 2 of a, b, c mask"."""
    names = ", ".join(
        f"({_voting_rule(voter['members'], voter['votes'])})" if voter["members"] else voter["name"]
        for voter in voters
    )
    return f"what any of {names} masks" if votes == 1 else f"what at least {votes} of {names} mask"


def redacted_member(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say what production must do if a member of this ensemble returns redacted text."""
    if "members" in evaluation.run.manifest:
        yield from redacted_members([evaluation.run.manifest])


def redacted_members(manifests: Iterable[Manifest]) -> Iterator[Message]:
    """Say what production must do to combine these runs, if any of them is of redacted text."""
    findings = [manifest["findings"] for manifest in manifests]
    moved_spans = [counts["moved_spans"] for counts in findings if "moved_spans" in counts]
    if not moved_spans:
        return
    text = (
        "A member returns redacted text and no offsets. These figures hold only if production "
        "aligns that text with the original, puts all masks on the original, and never ships that "
        "member's own text. Running one member on another's output is not what was measured."
    )
    if any(moved_spans):
        text += " An identifier that it moved does not count as a leak if another member masks it."
    yield Message("member_delivers_text", text)


def members(evaluation: RunEvaluation) -> Iterator[Message]:
    """Name the run, model and contract of each member that has settings of its own."""
    for member in all_members(evaluation.run.manifest):
        if not member["members"] or member["contract"]["preserve"]:
            yield Message(
                "member",
                "Member {name} is run {run}, model {model}. {terms}",
                name=member["name"],
                run=member["run"],
                model=(member["model_digest"] or "not recorded")[:_DIGEST_CHARS],
                terms=member["terms"],
            )


def members_tuned_here(evaluation: RunEvaluation) -> Iterator[Message]:
    """Name the members whose thresholds were chosen on the documents that are being scored."""
    manifest = evaluation.run.manifest
    names = [
        member["name"]
        for member in all_members(manifest)
        if (origin := member["contract"]["tuned_on"])
        and origin["documents"] == manifest["documents_fingerprint"]
    ]
    if names:
        yield Message(
            "member_tuned_here",
            "These members' contracts were tuned on the same documents, so the ensemble's figures "
            "may be optimistic: {members}.",
            members=listing(names),
        )


def members_with_review(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn that the ensemble ignores the review thresholds of its members, if any has one."""
    names = [
        member["name"]
        for member in all_members(evaluation.run.manifest)
        if member["contract"]["accept"] or member["contract"]["type_accepts"]
    ]
    if names:
        yield Message(
            "member_review",
            "Spans that these members send to review count as masked, and are left out of the "
            "review load: {members}.",
            members=listing(names),
        )


def members_that_hold(evaluation: RunEvaluation) -> Iterator[Message]:
    """Warn that the ensemble holds no documents for a person, if any of its members does."""
    members = all_members(evaluation.run.manifest)
    if names := [member["name"] for member in members if "hold_above" in member["contract"]]:
        yield Message(
            "member_holds",
            "Documents that these members would hold count as released: {members}.",
            members=listing(names),
        )


def picked_from_many(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say that the run was chosen as the best of several, which widens its bounds."""
    if "picked_from" in evaluation.run.manifest:
        yield Message(
            "picked",
            "It was picked from {systems:,} systems on these documents. A verdict or a "
            "certificate therefore uses wider bounds, which hold for all of them at once.",
            systems=evaluation.run.manifest["picked_from"],
        )


def picked_under_other_filters(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say so if the run was picked from a ranking whose filters are not those in force."""
    if filters := evaluation.run.manifest.get("picked_under"):
        scope = scope_from(**filters)
        if scope != evaluation.index.scope:
            yield Message(
                "picked_under",
                "This run was picked as the best when counting only {filters}. "
                "These figures are filtered differently.",
                filters=plain_filters(scope.describe()),
            )
