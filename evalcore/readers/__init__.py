"""From the files that people have to checked batches of documents, in code points."""

from evalcore.readers.corpus import read_corpus, read_texts
from evalcore.readers.decoding import Decoded, decode_bio
from evalcore.readers.files import source_digest
from evalcore.readers.findings import FINDINGS

__all__ = ["FINDINGS", "Decoded", "decode_bio", "read_corpus", "read_texts", "source_digest"]
