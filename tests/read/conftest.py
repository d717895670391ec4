from dataclasses import dataclass

import pytest

from evalcore.errors import InputError, as_flag
from evalcore.read.corpus import read_corpus
from evalcore.read.options import ReadOptions
from evalcore.read.schema import Reading


@dataclass
class Corpus:
    """Every batch as plain values, by document id."""

    documents: dict
    reading: Reading

    def spans(self, side, *fields):
        fields = fields or ("start", "end", "label")
        return {
            name: sorted(tuple(span.get(field) for field in fields) for span in document[side])
            for name, document in self.documents.items()
        }

    def column(self, field):
        return [document[field] for document in self.documents.values()]

    @property
    def warnings(self):
        return " ".join(map(str, self.reading.warnings))


def documents_of(batch):
    batch.texts.validate(full=True)
    documents = [
        {
            "text": batch.texts[row].as_py(),
            "language": batch.languages[row].as_py(),
            "metadata": {k: v[row].as_py() for k, v in batch.metadata.items() if v[row].is_valid},
            "predicted": bool(batch.predicted[row]),
            "window_end": int(batch.window_end[row]),
            "measures": (str(batch.processing_ms[row]), str(batch.token_count[row])),
            "gold": [],
            "predictions": [],
        }
        for row in range(len(batch.ids))
    ]
    for side in ("gold", "predictions"):
        for span in getattr(batch, side).to_pylist():
            document = documents[span.pop("document")]
            document[side].append({k: v for k, v in span.items() if v is not None})
    return list(zip(batch.ids.to_pylist(), documents, strict=True))


@pytest.fixture(scope="session")
def read():
    def read(gold, predictions=None, texts=None, **options):
        batches, reading = read_corpus(
            gold, predictions, ReadOptions(**options), documents_of, texts=texts
        )
        return Corpus(dict(pair for batch in batches for pair in batch), reading)

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(*sources, **options):
        with pytest.raises(InputError) as caught:
            read(*sources, **options)
        assert caught.value.__cause__ is None
        assert caught.value.__context__ is None or caught.value.__suppress_context__
        return caught.value.worded(as_flag)

    return refusal
