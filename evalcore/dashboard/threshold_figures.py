"""The headline of the Thresholds page, and the cards that show what a change has done."""

from collections.abc import Callable

import streamlit as st

from evalcore.analysis.abstention import hold_figures
from evalcore.analysis.curves import sweep
from evalcore.analysis.extraction import extraction_figures
from evalcore.analysis.task import EXTRACTION, task_of
from evalcore.dashboard.glossary import with_tooltips
from evalcore.dashboard.view import View
from evalcore.display import counted, level, percent, points, whole
from evalcore.files import Json
from evalcore.run.data import RunEvaluation

# Each figure has a label, a number format, and whether more is better.
_CARDS: dict[str, tuple[str, Callable[[float | None], str], bool]] = {
    "leaking_documents": ("Leaking documents", whole, False),
    "over_redacted_chars": ("Over-redacted characters", whole, False),
    "released_leaking": ("Released with a leak", whole, False),
    "held_documents": ("Held for a person", whole, False),
    "automatic_documents": ("Automatic documents", whole, True),
    "automatic_wrong_documents": ("Wrong and not reviewed", whole, False),
    "typed_precision": ("Exact precision", percent, True),
    "typed_recall": ("Exact recall", percent, True),
}
_MASKING = ("leaking_documents", "over_redacted_chars")
_HOLDING = ("released_leaking", "held_documents")
_AUTOMATION = ("automatic_documents", "automatic_wrong_documents")
_ACCURACY = ("typed_precision", "typed_recall")


def headline(evaluation: RunEvaluation) -> str:
    """Say how many documents fail without a person seeing them, at the settings in force."""
    contract, documents = evaluation.contract, counted(evaluation.index.size, "document")
    now = _figures(evaluation, with_hold=contract.hold_above is not None)
    if task_of(evaluation) is EXTRACTION:
        wrong = now["automatic_wrong_documents"]
        return (
            f"{now['automatic_documents']:,} of {documents} go through automatically, and "
            f"{wrong:,} of those {'is' if wrong == 1 else 'are'} wrong."
        )
    setting = f"a threshold of {level(contract.threshold)}"
    setting = "these per-type thresholds" if contract.type_thresholds else setting
    setting += " on the calibrated score" if contract.calibrator else ""
    if contract.hold_above is not None:
        held, leaking = now["held_documents"], now["released_leaking"]
        return (
            f"{held:,} of {documents} {'is' if held == 1 else 'are'} held at {setting}, and "
            f"{leaking:,} of the others {'leaks' if leaking == 1 else 'leak'}."
        )
    leaking = now["leaking_documents"]
    verb = "leaks" if 1 in (leaking, evaluation.index.size) else "leak"
    return f"{leaking:,} of {documents} {verb} ({percent(now['leakage_rate'])}) at {setting}."


def show_cards(view: View) -> None:
    """Show the main figures, each compared with the saved contract or else the run's own."""
    with_hold = view.contract.hold_above is not None
    now = _figures(view.evaluation, with_hold)
    before = _figures(view.evaluate_with(view.saved), with_hold)
    # Unmapped labels make exact precision and recall misleading, and redaction does not need them.
    accuracy = () if view.has_unmapped_labels else _ACCURACY
    keys = (*_HOLDING, *_MASKING) if with_hold else (*_MASKING, *accuracy)
    if task_of(view.evaluation) is EXTRACTION:
        keys = (*_AUTOMATION, *_ACCURACY)
    cards = "".join(_card(key, now[key], before[key]) for key in keys)
    st.html(f'<div class="changes">{cards}</div>')


def _figures(evaluation: RunEvaluation, with_hold: bool) -> Json:
    figures = sweep(evaluation).at(evaluation.contract.threshold)
    if task_of(evaluation) is EXTRACTION:
        return figures | evaluation.memo.get("automation", lambda: extraction_figures(evaluation))
    return figures | (hold_figures(evaluation) if with_hold else {})


def _card(key: str, new: float | None, old: float | None) -> str:
    label, format_value, more_is_better = _CARDS[key]
    tone = change = ""
    if new is not None and old is not None and new != old:
        tone = "better" if (new > old) == more_is_better else "worse"
        size = f"{new - old:+,}" if format_value is whole else points(new - old)
        change = f"<strong>{size} {tone}</strong> (was {format_value(old)})"
    # The empty line keeps the card's height, so the controls below it do not move.
    return (
        f'<div class="{tone}"><p>{with_tooltips(label)}</p><p class="value">{format_value(new)}</p>'
        f"<p>{change or '&nbsp;'}</p></div>"
    )
