"""What the run in view can be compared with."""

from collections.abc import Iterator

from evalcore.dashboard import state
from evalcore.dashboard.components import as_control
from evalcore.dashboard.view import View
from evalcore.decisions.changes import are_versions
from evalcore.decisions.compare import why_not_comparable
from evalcore.errors import InputError, quoted
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import Manifest


def on_same_gold(view: View) -> dict[str, Manifest]:
    gold, manifests = view.run.manifest["gold_fingerprint"], state.library().manifests()
    return {name: of for name, of in manifests.items() if of["gold_fingerprint"] == gold}


def latest(view: View) -> dict[str, Manifest]:
    """The runs on this gold, but for those that were scored again with the words ignored here."""
    runs, words = on_same_gold(view), _words(view.run.manifest)
    redone = {of["inputs"]["predictions"]["digest"] for of in runs.values() if _words(of) == words}
    return {
        name: of
        for name, of in runs.items()
        if _words(of) == words or of["inputs"]["predictions"]["digest"] not in redone
    }


def peers(view: View) -> list[str]:
    """The other runs on this gold that ignore the same words."""
    runs, words = on_same_gold(view), _words(view.run.manifest)
    return [name for name, of in runs.items() if name != view.name and _words(of) == words]


def options(view: View) -> dict[str, str]:
    """Other runs on this gold or a version of it, this run as it was saved, then the rest."""
    alike, manifests = on_same_gold(view), state.library().manifests()
    versions = [name for name, of in manifests.items() if are_versions(of, view.run.manifest)]
    versions.sort(key=lambda name: manifests[name]["id"] != view.run.manifest.get("parent"))
    fitting = (
        {name: name for name in peers(view)}
        | {name: f"{name} (another version of the gold)" for name in versions}
        | {view.name: f"{view.name}, under the saved contract"}
    )
    return fitting | {
        name: f"{name} ({'ignores other words' if name in alike else 'other gold'})"
        for name in manifests
        if name not in fitting
    }


def members(
    view: View, names: list[str], left_out: list[str]
) -> Iterator[tuple[str, RunEvaluation]]:
    """The run in view as it is tuned, and the others under their own contracts.

    The reason why a run cannot stand beside it is added to `left_out`.
    """
    for name in names:
        try:
            member = view.evaluation if name == view.name else _stored(view, name)
            reason = why_not_comparable(view.evaluation, member)
        except InputError as error:
            left_out.append(f"{quoted(name)} is left out: {error.worded(as_control)}")
            continue
        if reason:
            left_out.append(
                f"{quoted(name)} is left out: it differs in {reason.worded(as_control)}."
            )
        else:
            yield name, member


def evaluation(view: View, name: str) -> RunEvaluation:
    if name == view.name:
        return view.evaluate_with(view.saved)
    try:
        return _stored(view, name)
    except InputError as error:
        # Its "this run" would be taken for the one in the sidebar.
        raise InputError(f"In the baseline {quoted(name)}: {error.worded(as_control)}") from None


def _stored(view: View, name: str) -> RunEvaluation:
    run = state.library().run(name)
    return view.evaluate_with(run.contract, run)


def _words(manifest: Manifest) -> list[str]:
    return list(manifest["rules"].get("ignore_words", ()))
