"""Every format, a file for each family. To add one, write its object and list it here."""

from evalcore.read.formats import annotation_tools as tools
from evalcore.read.formats import (
    conll,
    datasets,
    huggingface,
    inception,
    model_answers,
    redacted_text,
    services,
    spacy,
    span_tables,
    standoff,
)
from evalcore.read.formats import inception as cas
from evalcore.read.plan import Format
from evalcore.read.spans import span_lists

# The first that fits is taken, so the particular come before the general.
FORMATS: list[Format] = [
    standoff.BRAT,
    inception.XMI,
    inception.WEBANNO_TSV,
    spacy.DOC_BIN,
    redacted_text.REDACTED,
    redacted_text.INLINE,
    standoff.I2B2,
    conll.CONLL,
    cas.CAS_JSON,
    tools.LABEL_STUDIO,
    tools.LABEL_STUDIO_MIN,
    tools.PRODIGY,
    datasets.TAB,
    spacy.DOCS,
    huggingface.OFFSET_MAPPING,
    huggingface.TAGGED_WORDS,
    model_answers.ANSWERS,
    span_tables.TABLE,
    conll.TOKEN_TABLE,
    datasets.GLINER_TRAINING,
    datasets.AI4PRIVACY,
    datasets.NEMOTRON,
    datasets.GRETEL_FINANCE,
    datasets.PRESIDIO_RESEARCH,
    *services.AWS,
    services.AZURE,
    *services.GOOGLE,
    *tools.DOCCANO,
    spacy.TRAINING_DATA,
    datasets.TAB_MASKS,
    *huggingface.PIPELINES,
    *services.PRESIDIO,
    services.MEDCAT,
    services.GLINER,
    span_lists.SPANS,
    span_lists.TRIPLES,
    span_lists.TOKEN_RANGES,
    model_answers.GRETEL_MASKING,
    model_answers.STRINGS,
    span_lists.TOKENS,
]

# In a folder, the files of the first kind that is present are the data. Other formats' follow.
SUFFIXES = (
    standoff.BRAT.suffixes,
    (".json", ".jsonl", ".ndjson", ".out"),
    (".parquet", ".arrow", ".feather"),
    (".xmi", ".spacy"),
    standoff.I2B2.suffixes,
    conll.CONLL.suffixes,
    span_tables.TABLE.suffixes,
)
