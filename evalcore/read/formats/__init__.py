"""This package has every input format, in one module for each family of formats.

To add a format:

1. Define it in the module of its family. If its records hold a list of spans, a `SpanList` with
   the right field names is enough::

       ACME = SpanList("acme", lists=("hits",), start=("from",), end=("to",), label=("kind",))

   Otherwise, subclass `read.plan.Format`. Implement `detect`, and either `convert`, which turns
   one JSON object or table row into `Record`s, or `read`, which does so for a whole file.
   `annotation_tools.Prodigy` and `standoff.I2b2` are short examples of each.
2. List it in `FORMATS`, before any more general format that would also accept its files. Its name
   is then a valid `format=` in Python, on the command line and in the dashboard.
3. If its files have a new suffix, give it `suffixes=`, so that they are found in a folder.
4. Add a sample to tests/fixtures/format-samples with its expected spans in expected.json, and
   describe the format in docs/reference/input-formats.md.

A format only reports what the file says. Later stages convert the offset units, check the quotes
and pair the documents.
"""

from evalcore.read.formats import (
    annotation_tools,
    conll,
    datasets,
    detectors,
    model_answers,
    nlp_libraries,
    redacted_text,
    span_tables,
    standoff,
)
from evalcore.read.plan import Format
from evalcore.read.spans import span_lists

# Detection takes the first format that fits, so specific formats come before general ones.
FORMATS: list[Format] = [
    standoff.BRAT,
    standoff.CAS_XMI,
    standoff.WEBANNO_TSV,
    nlp_libraries.SPACY_DOC_BIN,
    redacted_text.REDACTED,
    redacted_text.INLINE,
    standoff.I2B2,
    conll.CONLL,
    standoff.CAS_JSON,
    annotation_tools.LABEL_STUDIO,
    annotation_tools.LABEL_STUDIO_MIN,
    annotation_tools.PRODIGY,
    datasets.TAB,
    nlp_libraries.SPACY_DOCS,
    nlp_libraries.OFFSET_MAPPING,
    nlp_libraries.TAGGED_WORDS,
    model_answers.ANSWERS,
    span_tables.TABLE,
    conll.TOKEN_TABLE,
    datasets.GLINER_TRAINING,
    datasets.AI4PRIVACY,
    datasets.NEMOTRON,
    datasets.GRETEL_FINANCE,
    datasets.PRESIDIO_RESEARCH,
    detectors.AWS_COMPREHEND_MEDICAL,
    detectors.AWS_COMPREHEND,
    detectors.AZURE,
    *detectors.GOOGLE_DLP,
    *annotation_tools.DOCCANO,
    nlp_libraries.SPACY_TRAINING_DATA,
    datasets.TAB_MASKS,
    *nlp_libraries.TRANSFORMERS_PIPELINES,
    *detectors.PRESIDIO,
    detectors.MEDCAT,
    detectors.GLINER,
    span_lists.SPANS,
    span_lists.TRIPLES,
    span_lists.TOKEN_RANGES,
    model_answers.GRETEL_MASKING,
    model_answers.STRINGS,
    span_lists.TOKENS,
]

# If a folder has several kinds of file, the first of these groups that is present holds the data.
# The suffixes of formats that are not named here are tried afterwards.
SUFFIXES = (
    standoff.BRAT.suffixes,
    (".json", ".jsonl", ".ndjson", ".out"),
    (".parquet", ".arrow", ".feather"),
    (".xmi", ".spacy"),
    standoff.I2B2.suffixes,
    conll.CONLL.suffixes,
    span_tables.TABLE.suffixes,
)
