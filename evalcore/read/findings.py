"""The findings that the readers count, and the words in which each is reported.

A finding is something irregular that did not stop the reading. Each entry of the tables below has
a description of what is counted and a piece of advice. Only findings with advice become warnings.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from evalcore.errors import Message
from evalcore.read.options import for_side
from evalcore.read.schema import Reading

if TYPE_CHECKING:
    from evalcore.read.plan import ReadingPlan

_FINDINGS = {
    "malformed_transitions": (
        "Tags that break their scheme, such as an I- tag with no span to continue",
        "For IOB1 or IO tags, give {scheme}.",
    ),
    "truncated_documents": (
        "Documents whose tokens stop before the text does",
        "Identifiers past that point count as missed. Run the model over windows of the text.",
    ),
    "truncated_spans": ("Spans that were still open where the tokens stop", ""),
    "trimmed_spaces": ("Spans from which a tokenizer's leading space was trimmed", ""),
    "differing_tokens": (
        "Tokens that differ from the gold's token in the same position",
        "They were paired by position. Check that both files hold the same sentences.",
    ),
    "unannotated_tokens": (
        "Tokens tagged -, which nobody annotated",
        "They count as O, so a prediction there is a false positive.",
    ),
    "bad_documents": (
        "Documents that cannot be read, and were left out by {skip_bad_documents:True}",
        "",
    ),
    "partly_read_outputs": (
        "Model outputs with a part that was not read as spans",
        "That part is commentary or truncated JSON. Check that it names no identifier.",
    ),
    "unaligned_texts": (
        "Documents whose tokens do not spell out their own text",
        "Their tokens, joined by spaces, were scored instead.",
    ),
    "unlabeled_spans": ("Spans without a label", "They are scored with the type UNLABELED."),
    "unlabeled_tokens": (
        "Rows of a table of tokens that have no label",
        "They were read as text outside any span.",
    ),
    "unread_ranges": (
        "Spans that list several ranges of offsets",
        "Only one range of each was read. Give each range a span of its own.",
    ),
    "unread_gold_spans": (
        "Documents with spans outside their list of spans, which were not read",
        "If those are identifiers, move them into that list.",
    ),
    "tags_as_labels": (
        "Spans whose label is a tag, such as B-NAME, O or LABEL_1",
        "Each was scored as a span of its own. To have tags decoded, list them under tokens.",
    ),
    "unread_span_groups": (
        "spaCy documents with span groups as well as ents",
        "Only ents was read. Choose with {layer:ents} or {layer:GROUP}.",
    ),
    "pooled_sources": (
        "Documents whose rows come from more than one model, system or source",
        "The rows were pooled. To score one of them, give it a table of its own.",
    ),
    "texts_as_languages": (
        "Documents whose language looks like running text",
        "The value was discarded, so their language is und. Give a code such as de.",
    ),
    "texts_as_labels": (
        "Predicted spans whose label may be a piece of the document",
        "The label was replaced by UNLABELED. Ask the model for types such as LAST_NAME.",
    ),
    "unprefixed_tags": (
        "Tags without a prefix such as B-, among tags that have one",
        "Each was read as a type. If they mean no entity, write O.",
    ),
    "texts_by_order": (
        "Documents without an id that took their text from {texts} by order",
        "Check that both list the documents in the same order.",
    ),
    "located_strings": (
        "Strings without offsets that were found in the text",
        "Every occurrence of such a string counts as a span.",
    ),
    "corrected_offsets": (
        "Spans in a model's answer whose offsets do not hold their string",
        "Each was moved to the nearest occurrence of its string, so production must do the same. "
        "If production masks every occurrence, give {format:llm}.",
    ),
    "ignored_offsets": (
        "Spans in a model's answer whose offsets were ignored",
        "Every occurrence of their strings counts. If production masks only the listed ones, "
        "leave out {format:llm}.",
    ),
    "unlocated_strings": (
        "Predicted strings that are not in the text",
        "Each is a false positive that masks nothing.",
    ),
    "unreadable_outputs": (
        "Model outputs that hold no readable JSON",
        "Their documents count as having no predicted span.",
    ),
    "quotes_in_another_case": (
        "Spans whose quote differs from the text in letter case",
        "Their offsets were trusted.",
    ),
    "unverified_offsets": (
        "Documents where offset units disagree and no quote can decide",
        "They were read as {unit}. If the file counts otherwise, these spans are misplaced. "
        "State the unit with {offset_unit} (utf16, grapheme or codepoint).",
    ),
    "byte_order_marks": (
        "Text files that start with a byte-order mark",
        "It counts as character 0, unless the spans' quotes show otherwise.",
    ),
    "uncounted_byte_order_marks": (
        "Documents whose offsets do not count the text's byte-order mark",
        "Their quotes show it, so these spans were moved by one. Spans without quotes were not.",
    ),
    "records_without_spans_field": (
        "Records that lack the field which holds the spans",
        "They were read as having none. Write an empty list if that is meant.",
    ),
    "documents_without_rows": (
        "Documents in {texts} that have no row in the gold table",
        "",
    ),
    "gold_without_span_list": (
        "Gold documents with no list of spans, or whose annotation is unfinished or is empty "
        "where another annotator's is not",
        "They were scored as they are. Confirm that they are complete with {unannotated:clean}, "
        "or leave them out with {unannotated:skip}.",
    ),
    "unfinished_versions": (
        "Annotations that are unfinished, or empty where another annotator's is not",
        "Another annotator's version of each document was used.",
    ),
    "empty_annotations": (
        "Documents with an empty annotation, which the tool also saves if nobody annotated them",
        "They count as holding no identifier. Remove any that were not annotated, and confirm the "
        "rest with {unannotated:clean}.",
    ),
    "unannotated_documents": (
        "Documents with no accepted annotation (from the chosen annotator)",
        "They were left out, and do not count as documents without entities.",
    ),
    "rejected_annotations": ("Annotations that were cancelled, rejected or ignored", ""),
    "failed_documents": (
        "Documents whose call failed, was refused or returned null",
        "They have no predictions, so all their identifiers leak.",
    ),
    "incomplete_results": (
        "Documents whose result was cut off or has more pages",
        "Only the spans that arrived were scored. Raise the limit, or fetch every page.",
    ),
    "ambiguous_gold": (
        "Redacted texts that can be aligned with their original in several ways",
        "The edges of their spans may be misplaced.",
    ),
    "ranks_not_scores": (
        "Findings with a likelihood, which is a rank and not a probability",
        "They have no score, so every threshold keeps them.",
    ),
    "unknown_documents": (
        "Prediction records for documents that the gold lacks",
        "They were not scored.",
    ),
    "ignored_files": (
        "Files of another kind in the folder or archive",
        "They were not read. Keep each input in a folder of its own.",
    ),
}
# The reasons for which a span that was read is not scored.
_SET_ASIDE = {
    "no_mask": ("Mentions marked NO_MASK, which are not identifiers", ""),
    "in_unknown_documents": ("Spans predicted for documents that the gold lacks", ""),
    "in_unannotated_documents": ("Spans predicted for documents that nobody annotated", ""),
    "in_bad_documents": ("Spans of documents that were left out as unreadable", ""),
    "outside_spans": ("Spans with the label O", "O means no entity, so they mask nothing."),
    "repeated_strings": ("Strings listed more than once for a document", ""),
    "unlocated_gold_strings": (
        "Gold strings that are not in the text",
        "They cannot be scored, and were left out.",
    ),
}

_STRAY_I_ADVICE = {
    "drop": "A stray tag opens no span. {stray_i:begin} opens one, as conlleval and most published "
    "scores do.",
    "begin": "Each stray tag opens a span, as {stray_i:begin} asks.",
}

_ALL_FINDINGS = _FINDINGS | _SET_ASIDE
# The description of each finding, as the HTML report shows it.
FINDINGS = {
    name: str(Message(name, f"{description}.")) for name, (description, _) in _ALL_FINDINGS.items()
}


def describe_finding(name: str, count: int) -> Message:
    """Return a finding's description followed by its count."""
    description, _ = _ALL_FINDINGS[name]
    return Message(name, description + ": {count:,}.", count=count)


def report_findings(reading: Reading, findings: Counter[str], plan: ReadingPlan) -> None:
    """Add one side's findings to the reading, with a warning for each one that has advice."""
    set_aside = reading.gold_set_aside if plan.is_gold else reading.predictions_set_aside
    for name, (description, _) in _ALL_FINDINGS.items():
        if not (count := int(findings[name])):
            continue
        totals = set_aside if name in _SET_ASIDE else reading.findings
        totals[name] += count
        if advice := _advice_for(name, plan):
            template = for_side(
                f"{description}: {{count:,}} in the {{side}}. {advice}", plan.is_gold
            )
            reading.warnings.append(
                Message(name, template, count=count, side=plan.side, unit=str(plan.unit))
            )


def _advice_for(name: str, plan: ReadingPlan) -> str:
    _, advice = _ALL_FINDINGS[name]
    if name == "malformed_transitions":
        return f"{_STRAY_I_ADVICE[plan.options.stray_i]} {advice}"
    if name == "records_without_spans_field" and plan.is_gold:
        return ""  # The warning for "gold_without_span_list" covers these records.
    return advice
