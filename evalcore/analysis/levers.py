"""Check that a contract adds and decodes predictions in the same way as the run did."""

from collections.abc import Iterator

from evalcore.errors import Message
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import decoding_of


def mismatch(evaluation: RunEvaluation) -> Iterator[Message]:
    """Say if production would work with other predictions than those that the run holds.

    Near misses and repeats are added while scoring, so a contract cannot change them afterwards.
    """
    contract, manifest = evaluation.contract, evaluation.run.manifest
    scored = manifest["rules"].get("near_misses"), manifest["rules"].get("repeats", False)
    if (contract.near_misses, contract.repeats) != scored:
        yield Message(
            "other_levers",
            "The contract has {wanted}, but this run was scored with {scored}, so these figures do "
            "not hold for production. Score again with {contract}, or use the run's own contract.",
            wanted=_describe(contract.near_misses, contract.repeats),
            scored=_describe(*scored),
        )
    used, wanted = decoding_of(manifest), contract.decoding or {}
    # The values are among the choices of their options, so they are safe in a template.
    if options := [f"{{{name}:{value}}}" for name, value in wanted.items() if value != used[name]]:
        yield Message(
            "other_levers",
            "The contract reads predictions with " + " and ".join(options) + ", unlike this run, "
            "so these figures do not hold for production. Score again in that way.",
        )


def _describe(near_misses: float | None, repeats: bool) -> str:
    lowest = "no near misses" if near_misses is None else f"near misses from {near_misses:g}"
    return f"{lowest} and {'repeats' if repeats else 'no repeats'}"
