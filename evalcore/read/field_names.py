"""List the names that tools commonly give to fields and columns.

Where a record has several fields from one tuple, the first that is not null is read.
"""

import re
from functools import lru_cache

BARE_LIST = "(bare list)"  # A list of spans without a record around it is put under this field.

DOCUMENT_IDS = ("document_id", "meta.document_id", "data.document_id", "metadata.document_id")
OTHER_IDS = ("doc_id", "id", "uid", "documentId", "docId", "docid", "note_id", "text_id",
             "record_id")  # fmt: skip
ROW_IDS = ("document_id", "doc_id", "docid", "note_id", "text_id", "record_id", "document", "doc",
           "file", "filename", "file_name")  # fmt: skip
TABLE_IDS = (*ROW_IDS, "id", "uid")
WHOLE_TEXTS = ("document_text", "full_text", "source_text", "note_text")
TEXTS = ("text", "full_text", "source_text", "document_text")
LANGUAGES = ("language", "lang", "metadata.language", "meta.language")
METADATA = ("metadata", "meta")
# These count as metadata wherever they are, because unequal weights invalidate the bounds.
WEIGHTS = SAMPLE_WEIGHT, WEIGHT = ("sample_weight", "weight")
ANNOTATORS = ("annotator", "annotator_id", "annotator_name", "annotated_by", "rater", "coder")
MEASURES = ("processing_ms", "token_count")

SPAN_LISTS = ("entities", "spans", "results", "predictions", "annotations", "labels", BARE_LIST)
TAG_LISTS = ("ner_tags", "tags", "labels", "ner", "bio_tags", "predictions", "predicted_tags")
TOKEN_LISTS = ("tokens", "words", "tokenized_text")
OUTPUTS = ("output", "response", "completion", "llm_output", "answer")

STARTS = ("start", "begin", "start_offset", "start_char", "char_start", "start_position",
          "begin_offset", "start_index", "start_idx", "start_pos", "span_start")  # fmt: skip
ENDS = ("end", "stop", "end_offset", "end_char", "char_end", "end_position", "end_index",
        "end_idx", "end_pos", "span_end")  # fmt: skip
LABELS = ("entity_type", "label", "type", "entity_group", "category", "tag", "labels")
SCORES = ("score", "confidence", "probability", "confidence_score", "confidenceScore", "Score",
          "prob", "conf")  # fmt: skip
QUOTES = ("text", "value", "entity", "string", "span", "name", "extraction_text", "quote", "word",
          "mention")  # fmt: skip
TAG_FIELDS = ("label", "tag", "entity", "labels")

REDACTED_TEXTS = ("redacted_text", "anonymized_text", "anonymised_text", "deidentified_text",
                  "de_identified_text", "masked_text", "delivered_text", "scrubbed_text",
                  "redactedText", "anonymizedText", "deid_text", "sanitized_text",
                  "pseudonymized_text", "item.value")  # fmt: skip
# These are the columns of a table that has one token on each row.
WORDS = ("token", "tokens", "word", "words", "form")
WORD_TAGS = (*TAG_LISTS, "label", "tag", "ner_tag", "bio", "iob", "entity", "ne", "gold", "true",
             "gold_label", "true_label", "y_true", "pred", "prediction", "predicted", "pred_label",
             "predicted_label", "y_pred")  # fmt: skip
SENTENCE_IDS = ("sentence_id", "sent_id", "sentence", "sentence_idx", "sentence_number", "sent")

KNOWN_NAMES = frozenset((
    *OTHER_IDS, *ROW_IDS, *WHOLE_TEXTS, *TEXTS, *LANGUAGES, *METADATA, *SPAN_LISTS, *OUTPUTS,
    *STARTS, *ENDS, *LABELS, *SCORES, *WORDS, *WORD_TAGS, *SENTENCE_IDS, *REDACTED_TEXTS,
    "privacy_mask", "pii_spans", "generated_text", "content",
))  # fmt: skip

_REDACTED_NAME = re.compile(
    r"(.*_)?(redacted|deid|de_?identified|masked|scrubbed|(anonym|pseudonym|sanit)i[sz]ed)"
    r"(_(text|note|prompt|content|output|document))?(_0)?"
)
_OUTPUT_NAME = re.compile(r"(.*_)?(output|response|result|completion)(_text)?")
_INPUT_NAME = re.compile(
    r"(.*_)?(inputs?|prompt|source|src|orig(inal)?|raw|request|query|unredacted)(_.*)?"
    r"|((data|fields|full|text|content|body|note|doc|document|message|sentence)(_|$))+"
)
# This matches the result of `column_name` for a field that may hold a span's type.
TYPE_FIELD = re.compile(r"(.*_)?(type|label|category|class|kind|tag)")
# These words are common in entity types and identify nobody. They only decide doubtful cases,
# and a type need not be made of them.
_TYPE_WORDS = frozenset("""
    account address age bank birth card city code company contact country credit date datum doctor
    e email entity event facility family fax fecha first full given gpe hospital id identifier ip
    last license loc location mail medical misc name nom nombre number of org organisation
    organization ort other patient people per person phi phone pii place postal product profession
    record security social ssn state street surname telephone time title url user username zip
""".split())  # noqa: SIM905  # fmt: skip


def is_named_as_redacted(path: str) -> bool:
    """Return whether a field's name says that it holds redacted text."""
    return path in REDACTED_TEXTS or bool(_REDACTED_NAME.fullmatch(column_name(path)))


def is_named_as_output(path: str) -> bool:
    """Return whether a field's name says that it is a system's whole output.

    A field inside the output does not count, because many services echo their input there.
    """
    return "." not in path and bool(_OUTPUT_NAME.fullmatch(column_name(path)))


def is_named_as_input(path: str) -> bool:
    """Return whether a field's name says that it holds what the system was given."""
    return not is_named_as_redacted(path) and bool(_INPUT_NAME.fullmatch(column_name(path)))


def is_usual_type(name: str) -> bool:
    """Return whether a name consists only of words that are common in entity types."""
    words = column_name(name).split("_")
    return all(word in _TYPE_WORDS or word.removesuffix("s") in _TYPE_WORDS for word in words)


def is_type_like(name: str) -> bool:
    """Return whether a name is a usual entity type, or is written like one, as NHC is."""
    return is_usual_type(name) or bool(re.fullmatch(r"[A-Z][A-Z_]*|[a-z][a-z_]*", name))


def is_name_like(name: str) -> bool:
    """Return whether a string could be a field's name, rather than a value or a sentence."""
    words = re.findall(r"[^\W_]+", name)
    is_short = len(name) <= 40 and 0 < len(words) <= 4 and len(name.split()) <= 3
    return is_short and not re.search(r"@|\d{3}|^\W*\d", name) and max(name) < "\u0e00"


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    """Normalize a field's name, so that `Document ID` and `documentId` become `document_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))
