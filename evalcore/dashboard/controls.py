"""The controls of the upload form, and the names by which messages refer to controls."""

from collections.abc import Sequence
from typing import NamedTuple

from evalcore.decisions.rules import RULES
from evalcore.read.detect.format_detection import format_names
from evalcore.read.options import READING_OPTIONS, Option


class Control(NamedTuple):
    """A control that sets one argument of `score`."""

    label: str
    takes: Sequence[str] | type[str | bool | float | list[str]] = str  # choices or a type
    hint: str = ""  # shown while the control is empty
    tooltip: str | None = None


def _control_for(option: Option) -> Control:
    """Return the control for a reading option."""
    if option.kind == "switch":
        return Control(option.label, bool, tooltip=option.help)
    hint = option.placeholder or str(option.default)
    if option.kind in ("text", "number"):
        return Control(option.label, str if option.kind == "text" else float, hint, option.help)
    choices = format_names() if option.kind == "format" else option.choices
    # An empty control already means "detect", so "auto" would be a second way to say that.
    return Control(
        option.label, [choice for choice in choices if choice != "auto"], hint, option.help
    )


# Fields are chosen in each file's preview, so they have no control among these.
_READING_CONTROLS = {
    name: _control_for(option)
    for name, option in READING_OPTIONS.items()
    if option.kind != "fields"
}
_SCORING_CONTROLS = {
    "ignore_words": Control(
        "Words to ignore in gold spans",
        list,
        "mr, mrs, ms",
        "These words may stay readable inside a longer gold span. Type “titles” for common titles.",
    ),
    "hold_above": Control(
        "Hold documents with a risk above",
        float,
        "Off",
        "A held document goes to a person. Its risk is the sum of its dropped predictions' scores.",
    ),
    "direct": Control(
        "Types that are direct identifiers",
        list,
        "NAME, PHONE",
        "These identify a person by themselves. You can then filter every page to them.",
    ),
    "slices": Control("Metadata fields to filter by", list, "ward, source"),
    "group_by": Control(
        "Metadata field to group by",
        str,
        "patient",
        "Documents about one patient or case are alike, so intervals should group them.",
    ),
    "restrict_to_gold_types": Control("Drop labels that the gold never uses", bool),
    "only_predicted_documents": Control("Only documents with predictions", bool),
    "hash_ids": Control("Hash the document ids", bool),
}

# The controls under "Options", in the order of the form, which puts the checkboxes last.
OPTIONS = dict(
    sorted((_READING_CONTROLS | _SCORING_CONTROLS).items(), key=lambda item: item[1].takes is bool)
)

# The label of every control on the Open page, including those outside "Options".
LABELS = {
    **{name: option.label for name, option in READING_OPTIONS.items()},
    **{name: control.label for name, control in _SCORING_CONTROLS.items()},
    "texts": "Texts, if the gold has none",
    "source": "Attach the original files",
    "task": "Task",
    "label_map": "Label map",
    "model_digest": "Model version",
}

# How messages refer to the options that are set on other pages.
PAGE_CONTROLS = {
    **{
        key: f"“{rule.label}” on the Release page"
        for key, rule in RULES.items()
        if rule.measure and rule.label
    },
    "hold_above": "“Hold above risk” on the Thresholds page",
    "per_type": "“Per-type thresholds” under “Options”",
    "among": "“Leakage among: Documents with an identifier”",
    "baseline": "a run under “No new leaks against”",
    "min_recall": "the choices under “Target”",
    "mode": "“Mode: Redaction” in the sidebar",
}
