"""Find the field in which records with predicted spans also hold a redacted text."""

from dataclasses import replace

from evalcore.errors import Message, quoted
from evalcore.read import field_names
from evalcore.read.field_names import (
    REDACTED_TEXTS,
    is_named_as_input,
    is_named_as_output,
    is_named_as_redacted,
)
from evalcore.read.fields import suggested_path
from evalcore.read.formats.model_answers import ANSWERS, answer_json
from evalcore.read.formats.redacted_text import (
    SAMPLE_SIZE,
    TextPairs,
    has_placeholder,
    ids_of,
    is_marked_inline,
    originals_of,
    shares_most_words,
    string_fields,
)
from evalcore.read.plan import ReadingPlan
from evalcore.read.spans.span_lists import SpanList
from evalcore.read.values import looks_like_text, pick

_UNSCORED_VERSION = (
    "{file} holds another version of each document in {name}, which was not scored. If recipients "
    "get that text, score it with {format:redacted} {field:text={example}}."
)
_UNREDACTED_COPY = (
    "{file} holds an unredacted copy of each document in {name}. If it is the model's input, say "
    "so with {field:text={example}}. If recipients get that text, add {format:redacted} as well."
)


def with_text_beside_spans(
    plan: ReadingPlan, texts: dict[str, str] | None, warnings: list[Message]
) -> ReadingPlan:
    """Return the plan with the field that holds a redacted text beside the predicted spans.

    Reading checks that text against the spans. Any other version of the document gets a warning,
    unless it is clearly the model's input. `texts` are the originals, if they were given apart.
    """
    if plan.format.is_returned_text or not plan.format.has_records:
        return plan
    versions = _versions_beside_spans(plan, texts)
    by_name = sorted(versions, key=lambda path: not is_named_as_redacted(path))
    checked = next((path for path in by_name if _is_redaction(path, versions[path], plan)), None)
    for path, pairs in versions.items():
        is_copy = _may_be_input(pairs, plan) and not is_named_as_redacted(path)
        if is_copy or path != checked:
            example = suggested_path(path, plan.raw_sample)
            name = "a field" if example == "NAME" else quoted(path)
            template = _UNREDACTED_COPY if is_copy else _UNSCORED_VERSION
            warnings.append(plan.message("second_text", template, name=name, example=example))
    return replace(plan, redacted_field=checked)


def _versions_beside_spans(plan: ReadingPlan, texts: dict[str, str] | None) -> dict[str, TextPairs]:
    """Return the sampled texts of each field that repeats the document and is not its input."""
    inputs = {*field_names.TEXTS, plan.fields.get("text")}
    if isinstance(plan.format, SpanList):
        inputs.update(plan.format.text)
    if plan.gold and plan.is_shared:
        inputs.add(plan.gold.fields.get("text"))
    candidates = [
        (row, path, text)
        for row, value in enumerate(plan.raw_sample)
        for path, text in string_fields(value)
        if path not in inputs and _may_be_version(path, text, plan)
    ]
    originals = originals_of(plan, ids_of(plan.raw_sample, plan), texts) if candidates else []
    fields: dict[str, TextPairs] = {}
    for row, path, text in candidates:
        original = originals[row] or str(pick(plan.raw_sample[row], field_names.TEXTS) or "")
        fields.setdefault(path, []).append((original, text))
    return {path: pairs for path, pairs in fields.items() if _is_own_version(path, pairs, plan)}


def _may_be_version(path: str, text: str, plan: ReadingPlan) -> bool:
    """Return whether a string is worth comparing with the original, which is slow to look up."""
    if is_named_as_redacted(path):
        return True
    answer = answer_json(text)
    if isinstance(answer, dict) and plan.format is not ANSWERS:
        return any(isinstance(item, str) and looks_like_text(item) for item in answer.values())
    # The quotes in a list of spans are not a version of the text.
    is_prose = looks_like_text(text) and not is_named_as_input(path)
    return not answer and (is_prose or has_placeholder(text))


def _is_own_version(path: str, pairs: TextPairs, plan: ReadingPlan) -> bool:
    """Return whether a field holds a version of the document that the system may have written."""
    if path in REDACTED_TEXTS or _adds_placeholders(pairs):
        return True
    if is_named_as_redacted(path):  # It may be a flag, such as `is_redacted`.
        return any(looks_like_text(text) for _, text in pairs)
    gold = plan.gold.raw_sample if plan.gold and plan.gold.has_records else []
    is_from_gold = not plan.is_shared and any(pick(value, (path,)) for value in gold)
    if is_from_gold or is_named_as_input(path):
        return False
    known = [pair for pair in pairs if pair[0]][:SAMPLE_SIZE]
    has_copy = any(original == text for original, text in known)
    return has_copy or 2 * sum(shares_most_words(*pair) for pair in known) > len(known)


def _is_redaction(path: str, pairs: TextPairs, plan: ReadingPlan) -> bool:
    """Return whether a version of the document is clearly meant to be its redacted text."""
    if is_named_as_redacted(path):
        return True
    is_json = 2 * sum(bool(answer_json(text)) for _, text in pairs) > len(pairs)
    if is_json or is_marked_inline(pairs[:SAMPLE_SIZE]):
        return False  # This is a detector's answer, from which the spans were taken.
    if is_named_as_output(path) or _adds_placeholders(pairs):
        return True
    # A record echoes its input only once, so a further copy is an output that redacts nothing.
    echoes = (
        text == pairs[0][1] and other != path and is_named_as_input(other)
        for value in plan.raw_sample
        for other, text in string_fields(value)
    )
    return "text" not in plan.fields and _may_be_input(pairs, plan) and any(echoes)


def _may_be_input(pairs: TextPairs, plan: ReadingPlan) -> bool:
    """Return whether the texts equal their originals, and the user can name them as the input.

    Beside a model's raw answer, a field that is named as the text is read as redacted text.
    """
    known = [(original, text) for original, text in pairs if original]
    return plan.format is not ANSWERS and bool(known) and all(a == b for a, b in known)


def _adds_placeholders(pairs: TextPairs) -> bool:
    """Return whether a text has placeholders, and is neither a prompt nor a repeated setting."""
    is_setting = len({text for _, text in pairs}) == 1 and len(pairs) > 2
    pairs = [pair for pair in pairs if pair[0]] or pairs  # An original may have placeholders too.
    return any(
        has_placeholder(text)
        and not (original and original.strip() in text)
        and (not is_setting or shares_most_words(original, text))
        for original, text in pairs
    )
