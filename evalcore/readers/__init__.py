"""From the files that people have to checked batches of documents, in code points."""

from evalcore.readers.corpus import read_corpus, read_texts
from evalcore.readers.decoding import Decoded, decode_bio
from evalcore.readers.findings import FINDINGS
from evalcore.readers.inputs import source_digest

__all__ = ["FINDINGS", "Decoded", "decode_bio", "read_corpus", "read_texts", "source_digest"]
