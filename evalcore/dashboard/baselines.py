"""Finds the runs that the current run can be compared with, and evaluates them."""

from collections.abc import Iterator
from dataclasses import replace

from evalcore.dashboard import state
from evalcore.dashboard.components import as_control
from evalcore.dashboard.shared_gold import ignored_words, original_name
from evalcore.dashboard.view import View
from evalcore.decisions.changes import are_versions
from evalcore.decisions.compare import why_not_comparable
from evalcore.errors import InputError, quoted
from evalcore.run.data import RunEvaluation
from evalcore.run.manifest import Manifest, task_name


def on_same_gold(view: View) -> dict[str, Manifest]:
    """Return the manifests of all runs on the current run's gold and task, by name."""
    fingerprint = view.run.manifest["gold_fingerprint"]
    return {
        name: manifest
        for name, manifest in state.library().manifests().items()
        if manifest["gold_fingerprint"] == fingerprint and task_name(manifest) == view.task.name
    }


def latest(view: View) -> dict[str, Manifest]:
    """Return the runs on this gold, except those since rescored with this run's ignored words."""
    runs, words = on_same_gold(view), ignored_words(view.run.manifest)
    digests = {name: run["inputs"]["predictions"]["digest"] for name, run in runs.items()}
    matching = {name for name, run in runs.items() if ignored_words(run) == words}
    rescored = {digests[name] for name in matching}
    wanted = set(state.library().current_names())
    return {
        name: run
        for name, run in runs.items()
        if name in matching or (name in wanted and digests[name] not in rescored)
    }


def versions_of_detector(view: View) -> list[str]:
    """Return the runs on this gold whose names differ from the current one's only in numbers."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalpha, original_name(name))).casefold()

    return [name for name in latest(view) if letters(name) == letters(view.name)]


def peers(view: View) -> list[str]:
    """Return the names of the other runs on this gold that ignore the same words."""
    words = ignored_words(view.run.manifest)
    return [
        name
        for name, manifest in on_same_gold(view).items()
        if name != view.name and ignored_words(manifest) == words
    ]


def options(view: View) -> dict[str, str]:
    """Return a caption for each run that could be the baseline, the most suitable first."""
    same_gold, manifests = on_same_gold(view), state.library().manifests()
    other_task = {
        name: f"{name} (scored for {task_name(run)})"
        for name, run in manifests.items()
        if task_name(run) != view.task.name
    }
    manifests = {name: run for name, run in manifests.items() if name not in other_task}
    versions = [name for name, run in manifests.items() if are_versions(run, view.run.manifest)]
    versions.sort(key=lambda name: manifests[name]["id"] != view.run.manifest.get("parent"))
    comparable = (
        {name: name for name in peers(view)}
        | {name: f"{name} (another version of the gold)" for name in versions}
        | {view.name: f"{view.name}, before your changes to its thresholds"}
    )
    others = {
        name: f"{name} ({'ignores other words' if name in same_gold else 'scored on another gold'})"
        for name in manifests
        if name not in comparable
    }
    return comparable | others | other_task


def baseline_view(view: View, name: str) -> View:
    """Return a view of the named baseline, with the current view's mode and filters.

    If the baseline is the current run itself, it is evaluated with the saved contract.
    """
    if name == view.name:
        return replace(view, evaluation=view.evaluate_with(view.saved))
    try:
        evaluation = _with_own_contract(view, name)
    except InputError as error:
        # The error says "this run", which a reader would take for the run in the sidebar.
        raise InputError(f"In the baseline {quoted(name)}: {error.worded(as_control)}") from None
    return View(name, evaluation.run, evaluation, evaluation.run.contract)


def members(
    view: View, names: list[str], left_out: list[str]
) -> Iterator[tuple[str, RunEvaluation]]:
    """Yield the named runs that can be compared with the current one, with their evaluations.

    The current run is evaluated as it is tuned, and the others with their own contracts. For each
    run that is skipped, a sentence that says why is appended to `left_out`.
    """
    for name in names:
        try:
            member = view.evaluation if name == view.name else _with_own_contract(view, name)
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


def _with_own_contract(view: View, name: str) -> RunEvaluation:
    run = state.library().run(name)
    return view.evaluate_with(run.contract, run)
