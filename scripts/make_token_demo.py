"""Rebuild the demo's token predictions: fit a tagger, and save every token with its score.

Unlike the other demo detectors, this one uses no patterns and keeps its O tokens, so near misses,
repeats and holding can all be tried on it. It is fitted on separate synthetic documents.
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from demo_corpus.documents import demo_documents, training_documents
from demo_corpus.tagger import OUTSIDE, Tagger, TaggerSettings
from make_demo import BUNDLED_DEMO, SEED, Record

TRAINING_DOCUMENTS_PER_LANGUAGE = 100
# To keep the file small, only an O token below this probability names its likeliest entity tag.
SURE_OUTSIDE = 0.999


def fit_tagger() -> Tagger:
    """Return a tagger for every type that the training documents have."""
    documents = training_documents(SEED, TRAINING_DOCUMENTS_PER_LANGUAGE)
    types = sorted({entity.entity_type for doc in documents for entity in doc.entities})
    settings = TaggerSettings(
        tokenizer_version="words-2",
        entity_types=tuple(types),
        window=3,
        inverse_regularisation=10.0,
        entity_floor=0.5,
    )
    return Tagger(settings, documents)


def tagged_tokens(tagger: Tagger, text: str) -> Iterator[Record]:
    """Yield each token with its likeliest tag, and with that tag's probability as its score."""
    tokens, labels, previous = tagger.tokenize(text), tagger.classifier.labels, OUTSIDE
    for token, probabilities in zip(tokens, tagger.probabilities(tokens), strict=True):
        ranked = sorted(zip(probabilities.round(4).tolist(), labels, strict=True), reverse=True)
        (score, label), (next_score, next_label) = ranked[:2]
        if token[0].isspace():
            previous = OUTSIDE
            continue
        tag = label if label == OUTSIDE else f"{'I' if label == previous else 'B'}-{label}"
        row: Record = {"start": token.start(), "end": token.end(), "label": tag, "score": score}
        if label == OUTSIDE and score <= SURE_OUTSIDE:
            row["scores"] = {next_label: next_score}
        previous = label
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=BUNDLED_DEMO, metavar="DIR")
    path: Path = parser.parse_args().out / "predictions-token-tagger.jsonl.gz"
    tagger = fit_tagger()
    records = (
        {"document_id": f"doc-{number:03}", "tokens": list(tagged_tokens(tagger, document.text))}
        for number, document in enumerate(demo_documents(SEED), 1)
    )
    lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    path.write_bytes(gzip.compress(lines.encode(), mtime=0))
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
